# How a setting names an AWS resource. idkit/model/resources.py reads this.
#
# A key is a variable, a flag or a path in a file, written as S3_BUCKET whether it came as s3.bucket or --s3Bucket.
# In a file, the `type` or `name` beside it is a part of it: TYPE_S3_BUCKET. A pattern for a key is searched for in it.
# A pattern for a value must match all of it. ${part} stands for that entry of `parts`.

parts:
  arn: 'arn:aws[a-z-]*'
  place: '(?P<region>[a-z]{2,4}(?:-[a-z]+){1,2}-\d):(?P<account>\d{12})'
  region: '[a-z]{2,4}(?:-[a-z]+){1,2}-\d'
  # Not a number, a duration or a host, nor the alias of an access point or a directory bucket, which have other ARNs.
  bucket: '(?![\d.]+[a-z]{0,2}(?:/|$))(?!${region}(?:/|$))[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]
    (?<!-s3alias)(?<!-s3)(?<!\.mrap)(?<!\.svc)(?<!\.local)(?<!\.amazonaws\.com)|[a-z0-9][a-z0-9.-]{1,58}[a-z0-9]-s3(?<!--x-s3)(?<!--ol-s3)'
  near: '[A-Z\d]*?_?(?:[A-Z\d]+_)?'  # the rest of a word, and one more
  path: '(?:/[^@\s]*)?'
  named: '(?:_?NAMES?)?$'
  aws_host: '(?:amazonaws\.com(?:\.cn)?|api\.aws)'
  key_id: '(?:mrk-[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})'
  # A password or a token has a long run of letters of both cases, or of letters and digits.
  no_token: '(?!.*(?=[a-z\d+/]*[A-Z])(?=[A-Z\d+/]*[a-z])(?=[A-Za-z+/]*\d)[A-Za-z\d+]{16})(?!.*[0-9a-f]{24})'
  unknown: '.*[$%{<].*'  # a value that is filled in later, or kept in a Secret
  other_store: '(?i:local|disk|public|file|files|fs|file_?system|in_?memory|memory|none|noop|mock|database|db|pvc|tmp|
    gcs|gcp|gs|google\w*|azure\w*|microsoft|blob|abs|swift|openstack|oss|alibaba\w*|aliyun|cos|tencent|bos|obs|oci|oracle|
    minio|ceph|r2|cloudflare|wasabi|b2|backblaze|digitalocean|spaces|hdfs|nfs|s?ftp|localstack|
    redis|sync|rabbitmq|amqp|kafka|nats|${unknown})'
  selector: '(?:BACKEND|STORAGE|STORE|PROVIDER|TYPE|DRIVER|DISK|KIND|ENGINE|MODE|SERVICE)'
  own_key: '(?:ACCESS_?KEY(?:_?ID)?|CREDENTIALS?_?(?:FILE|PATH)|(?<=APPLICATION_)CREDENTIALS|(?<=AWS_)PROFILE|AWS_KEY_ID)'
  # Where a program keeps data on its way, which says nothing of where that data goes.
  buffer: '(?:^|_)(?:BUFFERS?|WAL|SPOOL|JOURNAL|SESSIONS?)_|(?:^|_)INPUTS?_\w+_STORAGE_TYPE$'
  "false": '(?i:false|0|no|off|${unknown})'

# arns:      What its calls work on, after the account. The first is the resource itself.
# forms:     Values that name one under any key. `hints` do so only as `vague` keys do.
# keys:      Keys that say what it is, unless one of `lookalikes` is in them. The value must then be a `name`.
# vague:     Keys that other systems use as well. They count only where the role's policy has that name, or nearly.
# words:     What marks a key as being about this service, for `doubts`.
# actions:   What is tried on it, beside the actions that the role's policies spell out.
kinds:
  bucket:
    service: s3
    arns: ["{name}", "{name}/*"]
    name: '(?P<name>${bucket})${path}'
    forms:
      - '${arn}:s3:::(?P<name>${bucket})${path}'
      - 's3[anp]?://(?P<name>${bucket})${path}(?:\?(?:aws)?[rR]egion=[\w-]+)?'
      - 's3://${region}/(?P<name>${bucket})'  # Loki's and Cortex's
      - 's3:(?://|https://)?s3[\w.-]*\.${aws_host}/(?P<name>${bucket})${path}'  # restic's
    hints:  # these are as often fetched unsigned
      - 'https://(?P<name>${bucket})\.s3[\w.-]*\.${aws_host}${path}'
      - 'https://s3[\w.-]*\.${aws_host}/(?P<name>${bucket})${path}'
    keys: '(?:^|_|S3)BUCKET(?:_?NAMES?|_ID)?$|(?:S3|AWS)_BUCKETS$|S3_BUCKET_(?:NAME_)?(?:[A-Z]+S|DATA|MEDIA|BACKUP)$'
    lookalikes: 'HISTOGRAM|RATE_?LIMIT|THROTTL|(?:^|_)(?:TOKEN|LEAKY|TIME|DATE|HASH|SIZE|AGE|KV|BIT|AB|TEST|METRIC)_BUCKET|
      (?:^|_)(?:GCS|GCP|GS|GCE|GKE|OSS|COS|OBS|BOS|OCI|R2|B2|DO|NATS|JETSTREAM|CB|RGW|SPACES)_|GOOGLE|GCLOUD|FIREBASE|
      BIG_?QUERY|AZURE|BLOB_|SWIFT|ALIBABA|ALIYUN|TENCENT|HUAWEI|BAIDU|QINIU|ORACLE|MINIO|CEPH|CLOUDFLARE|WASABI|
      BACKBLAZE|DIGITAL_?OCEAN|SCALEWAY|STORJ|SUPABASE|INFLUX|COUCH|RIAK|BOLT|SAMPLING|
      _(?:PERMISSIONS|OPTIONS|ACLS|TAGS|CORS|ADDRESS|ACCESS|STATUS|CLASS|CREDENTIALS|SECRETS|KEYS)$'
    words: 'S3|MINIO|BUCKET|STORAGE|OBJECT_?STORE|OBJSTORE|FILESYSTEM|GOOGLE_APPLICATION'
    actions: [s3:GetObject, s3:PutObject, s3:ListBucket, s3:DeleteObject]
  queue:
    service: sqs
    arns: ["{name}"]
    name: '(?P<name>[A-Za-z][\w-]{1,79}(?:\.fifo)?)'
    forms:
      - '${arn}:sqs:${place}:(?P<name>[\w-]{1,80}(?:\.fifo)?)'
      - '(?:https|sqs|awssqs)://(?:sqs(?:-fips)?\.)?(?P<region>${region})\.(?:queue\.)?${aws_host}/(?P<account>\d{12})/
        (?P<name>[\w-]{1,80}(?:\.fifo)?)/?'
    keys: 'SQS_(?:\w+_)?QUEUE${named}|SQS_NAME$'
    vague: '(?:^|_)QUEUE${named}'
    lookalikes: 'RABBIT|AMQP|REDIS|SIDEKIQ|RESQUE|BULL|JMS|MQ_|NATS|TEMPORAL|TASK_QUEUE|AZURE|SERVICE_?BUS|YARN'
    words: 'SQS|QUEUE'
    actions: [sqs:SendMessage, sqs:ReceiveMessage, sqs:GetQueueAttributes, sqs:GetQueueUrl, sqs:DeleteMessage]
  topic:
    service: sns
    arns: ["{name}"]
    name: '(?P<name>[A-Za-z][\w-]{1,255}(?:\.fifo)?)'
    forms: ['(?:awssns:///)?${arn}:sns:${place}:(?P<name>[\w-]{1,256}(?:\.fifo)?)']
    keys: 'SNS_(?:\w+_)?TOPIC${named}'
    vague: '(?:^|_)TOPIC${named}'
    lookalikes: 'KAFKA|MSK|PUB_?SUB|MQTT|PULSAR|NATS|NSQ|AZURE|SERVICE_?BUS'
    words: 'SNS'
    actions: [sns:Publish, sns:Subscribe, sns:GetTopicAttributes]
  table:
    service: dynamodb
    arns: ["table/{name}", "table/{name}/*"]
    name: '(?P<name>[A-Za-z][\w.-]{2,254})'
    forms: ['${arn}:dynamodb:${place}:table/(?P<name>[\w.-]{3,255})${path}']
    keys: '(?:DYNAMO(?:_?DB)?|(?:^|_)DDB)_(?:\w+_)?TABLE${named}'
    vague: '(?:^|_)TABLE${named}'
    lookalikes: '^(?!.*DYNAMO).*(?:SQL|POSTGRES|(?:^|_)(?:PG|DB)_|DATABASE|CLICKHOUSE|CASSANDRA|BIG_?(?:QUERY|TABLE)|ATHENA|GLUE|ICEBERG|ROUT)'
    words: 'DYNAMO|DDB'
    actions: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:Scan, dynamodb:UpdateItem,
      dynamodb:DescribeTable, dynamodb:BatchWriteItem, dynamodb:GetRecords]
  delivery stream:
    service: firehose
    arns: ["deliverystream/{name}"]
    name: '(?P<name>[A-Za-z][\w.-]{1,63})'
    forms: ['${arn}:firehose:${place}:deliverystream/(?P<name>[\w.-]{1,64})']
    keys: 'FIREHOSE_(?:\w+_)?STREAM${named}|DELIVERY_?STREAM${named}'
    words: 'FIREHOSE'
    actions: [firehose:PutRecordBatch, firehose:PutRecord]
  stream:
    service: kinesis
    arns: ["stream/{name}", "stream/{name}/*"]
    name: '(?P<name>[A-Za-z][\w.-]{1,127})'
    forms: ['${arn}:kinesis:${place}:stream/(?P<name>[\w.-]{1,128})${path}']
    keys: 'KINESIS_(?:\w+_)?STREAM${named}'
    vague: '(?:^|_)STREAM${named}'
    lookalikes: 'REDIS|NATS|JET|KAFKA|LOG_STREAM|CLOUD_?WATCH|VIDEO|DATA_STREAM_'
    words: 'KINESIS'
    actions: [kinesis:PutRecords, kinesis:PutRecord, kinesis:GetRecords, kinesis:DescribeStream, kinesis:ListShards]
  secret:
    service: secretsmanager
    arns: ["secret:{name}", "secret:{name}-??????"]
    name: '${no_token}(?P<name>[A-Za-z/][\w/.!-]{1,255})'
    forms: ['${arn}:secretsmanager:${place}:secret:(?P<name>[\w/+=.@!-]{1,512})(?::[\w:-]*)?']
    # A bare SECRET_NAME is mostly Kubernetes', and a bare SECRET_ID is Vault's password.
    keys: '(?:SECRETS?_?MANAGER|AWS_SM)_(?:\w+_)?(?:SECRET_)?(?:NAME|SECRET_ID)$|AWS_SECRETS?_(?:NAME|ID)$'
    lookalikes: 'GCP|GOOGLE|K8S|KUBE|ROLE|REGION|PROFILE|ACCESS_KEY'
    words: 'SECRETS?_?MANAGER'
    actions: [secretsmanager:GetSecretValue, secretsmanager:DescribeSecret, secretsmanager:PutSecretValue]
  parameter:
    service: ssm
    arns: ["parameter/{name}", "parameter/{name}/*"]
    name: '${no_token}/?(?!aws/)(?P<name>[A-Za-z][\w.-]*+(?:/[\w.-]++)*+)/?'
    forms:
      - '${arn}:ssm:${place}:parameter/(?P<name>[\w./-]{1,1011}?)/?'
      - 'aws-parameterstore:/(?P<name>[\w./-]{1,1011}?)/?'
    keys: '(?:^|_)SSM_(?:\w+_)?(?:PARAM(?:ETER)?S?${named}|(?:PATH|PREFIX)$)|PARAMETER_?STORE_(?:\w+_)?(?:NAME|PATH|PREFIX)$'
    lookalikes: 'AGENT|BINARY|_LOG_|CACHE'
    words: '(?:^|_)SSM|PARAMETER_?STORE'
    actions: [ssm:GetParameter, ssm:GetParameters, ssm:GetParametersByPath, ssm:PutParameter]
  key:
    service: kms
    arns: ["key/{name}"]
    name: '(?P<name>${key_id})'
    forms: ['(?:awskms:///?)?${arn}:kms:${place}:key/(?P<name>${key_id})']
    keys: &kms 'KMS_?(?:\w+_)?KEY(?:_?(?:ID|ARN|ALIAS))?$|SSEKMS_?KEY_?ID$'
    lookalikes: &other_kms 'GCP|GOOGLE|AZURE|ALICLOUD|ALIBABA|OCI_?KMS|YANDEX'
    words: 'KMS'
    actions: &use_key [kms:Decrypt, kms:Encrypt, kms:GenerateDataKey, kms:DescribeKey, kms:Sign, kms:CreateGrant]
  key alias:
    is_alias: true  # it may stand for any key
    service: kms
    arns: ["alias/{name}", "key/*"]
    name: 'alias/(?!aws/)(?P<name>[\w/-]{1,250})'
    forms: ['(?:awskms:///?)?${arn}:kms:${place}:alias/(?!aws/)(?P<name>[\w/-]{1,250})']
    keys: *kms
    lookalikes: *other_kms
    words: 'KMS'
    actions: *use_key
  log group:
    service: logs
    arns: ["log-group:{name}", "log-group:{name}:*", "log-group:{name}:log-stream:*"]
    name: '(?P<name>[A-Za-z/][\w./#-]{1,511})'
    forms: ['${arn}:logs:${place}:log-group:(?P<name>[\w./#-]{1,512})(?::\*)?']
    keys: 'CLOUD_?WATCH\w*_(?:LOG_)?GROUP${named}'
    words: 'CLOUD_?WATCH'
    actions: [logs:PutLogEvents, logs:CreateLogStream, logs:FilterLogEvents, logs:GetLogEvents, logs:StartQuery]

# A role with one of these hands work to another, which may be the one that uses the resource.
hands_on: [iam:PassRole, glue:StartJobRun, states:StartExecution, batch:SubmitJob, redshift-data:ExecuteStatement]

# A ConfigMap's file is parsed only if it holds one of these words, in any case.
signs: [bucket, s3, "arn:aws", amazonaws, aws_, aws., sqs, sns, dynamo, kinesis, firehose, kms, ssm, minio, localstack,
  cloudwatch, secretsmanager, secrets-manager, parameterstore]
# In such a file, a top-level section of YAML is parsed only if it holds one of those words, or one of these.
context: [aws, amazon, stor, filesystem, queue, topic, table, stream, ddb, secret, parameter, google, sign, profile,
  pipelines, "&"]

# An OpenTelemetry collector starts only the components that a pipeline lists.
pipelines: service.pipelines.
component: '(?:exporters|receivers|processors|connectors)\.([^.]+)\.'

# How a file is read, by its ending: each way is tried in turn. A file without an ending is taken for `""`.
formats:
  {yaml: [yaml], yml: [yaml], json: [json, yaml], toml: [toml], hcl: [hcl], alloy: [hcl], river: [hcl], ini: [ini],
   properties: [ini], env: [ini], cfg: [ini], cnf: [ini], conf: [hcl, ini], config: [hcl, ini],
   "": [json, yaml, toml, hcl, ini]}

# The tokens of the formats that no library reads. idkit/sources/parse/named.py builds blocks of their groups.
syntax:
  hcl:  # and what looks like it: Alloy's, Logstash's and HOCON
    - '\#.*|//.*|/\*(?s:.*?)(?:\*/|\Z)|(?P<close>\})'
    - '|(?<![\w.-])(?P<block>[\w.-]++(?:[ \t]+"[^"\n]*")*+)"?\s*+(?:[=:]\s*+)?\{|(?P<open>\{)'
    - '|(?<![\w.-])(?P<key>[\w.-]++)"?[ \t]*+(?:=>?|:)[ \t]*+(?P<value>"[^"\n]*"|\$\{[^}\n]*\}|[^\s,{}\[]+)'
    - '|"[^"\n]*"(?![ \t]*[=:])'
  ini:  # also properties, dotenv, Fluent Bit's repeated sections and Fluentd's nested tags
    - '(?m)^[ \t]*+(?:(?P<close></)|(?:(?P<section>\[)|<)(?P<block>(?(section)[^\]\n]++|\w++))|(?:export )?'
    - '(?P<key>[^\s=:#;!/][^\s=:]*+)[ \t]*+[=:]?[ \t]*+(?P<value>(?:[ \t]*+(?<!\s)[#;]|[ \t]*+[^\s#;])*+))'
  yaml_section: '(?m)^([\w.-]++:) *+\r?\n(?:(?:[ #]|- ).*+\n?|\r?\n)++'  # at the top level

# Files and keys that describe, list or match resources, and set none to be used.
samples: '(?i)(?:^|[._-])(?:example|sample|dist|bak|orig|old|readme|schema|dashboard|template|tmpl|tpl)s?(?:[._-]|$)'
inert: '(?:^|_)(?:EXAMPLES?|SAMPLES?|DESCRIPTION|COMMENTS?|HELP|DOCS?_URL|PLACEHOLDER|STATEMENT|PANELS|TEMPLATING|
  ANNOTATIONS|LABELS|TAGS|DIMENSIONS?|EXCLUDED?S?|IGNORED?|SKIP|DENY|DENIED|BLOCKED|ALLOWED|ALLOW_?LIST|WHITE_?LIST|
  BLACK_?LIST|TRUSTED|EXPECTED|PATTERN|REGEXP?|PASSWORD|PASSWD)(?:_|$)'

# These count only as a `vague` key does: another stage's section, an address for browsers, and stock names.
vague_keys: '(?:^|_)(?:DEV|DEVELOPMENT|TEST|TESTING|LOCAL|STAGING|LEGACY|OLD|FALLBACK|CDN|NEXT_PUBLIC|REACT_APP|VITE)_'
stock_names: '(?i)(?:.*[._/-])?(?:example|changeme|change-me|replace-?me|placeholder|dummy|todo|fixme|x{3,}|your|unused|
  not-?(?:set|used))(?:[._/-].*)?|(?:my|some|the|test|sample|default|s3)?[_-]?(?:s3[_-]?)?(?:bucket|queue|topic|table|stream)
  (?:[_-]?name)?|true|false|yes|off|none|null|nil|n-a|default|disabled|enabled|auto|undefined|unset|test|foo|bar|local|
  chunks|ruler|admin|loki|tempo|thanos|mimir-(?:tsdb|ruler|alertmanager|blocks)|enterprise-\w+-\w+|mlflow|mlpipeline|
  airbyte-(?:storage|bucket|dev-logs)|registry|git-lfs|gitlab-[a-z-]+|runner-cache|milvus-bucket|a-bucket|tmp'
stock_accounts: ["000000000000", "123456789012", "111122223333", "012345678901"]  # unless it is the cluster's
stages: '(?i)(?:^|[._/-])(?:prod|production|prd|live|stag(?:e|ing)|stg|dev|development|test|qa|uat|sandbox|old|new|v?\d+)(?=[._/-]|$)'

# Settings that put resources out of IAM's reach, or out of use. A `key` with the group `stem` bears on the keys that
# start with it. Any other bears on all resources of each kind whose `${words}` it has. The value must match `value`.
# Where `unless` matches the value of another such key nearby, it has no effect.
doubts:
  - why: endpoint
    key: '^(?P<stem>.*?)(?:REGION_?|CUSTOM_|USE_)?ENDPOINT(?:_?(?:URL|URI|OVERRIDE))?$'
    value: &elsewhere '(?!.*${aws_host}(?::443)?(?:/.*)?$)(?!(?i:false|none|null)$).*'
  - why: endpoint
    key: '(?:${words}|(?:^|_)AWS(?=_END|_URL|_HOST|_SERVICE_URL))${near}(?:ENDPOINT(?:_?(?:URL|URI|OVERRIDE))?|SERVER_?ADDRESS|SERVICE_?URL|HOST(?:_?NAME)?)$|
      ENDPOINT_URL_\w*(?:${words})\w*$|(?:^|_)LOCALSTACK_'
    value: *elsewhere
  - why: endpoint
    key: '(?:${words})(?:_(?:API_|BASE_|SERVER_)?(?:URL|URI|ADDRESS|ADDR|SERVER))?$'
    value: '(?!.*${aws_host})(?:https?://.*|[\w.-]+:\d+)|s3[an]?://(?:[^/]*:\d+.*|.*@.*|.*[?&]endpoint=.*)'
  - {why: keys, key: '^(?P<stem>.*?)${own_key}$', value: &set '(?!(?i:false|none|null|default)$).+'}
  - {why: keys, key: '(?:${words}|(?:^|_)(?:AWS|AMAZON))${near}(?:${own_key}|SECRET_?KEY)$', value: *set}
  - {why: keys, key: '(?:NO_SIGN_REQUEST|(?:${words})\w*(?:ANONYMOUS|UNSIGNED|ANON))$', value: '(?i:true|1|yes)'}
  - {why: unselected, key: '^(?P<stem>.*?)${selector}$', value: '${other_store}'}
  - why: unselected
    key: '^(?!.*(?:${buffer})).*(?:${words})(?:${near}(?:${selector}|CONNECTION|ADAPTER)|(?<=STORAGE)|(?<=STORE))$'
    value: '${other_store}'
    unless: '(?i:s3|aws|amazon|sqs)\w*'
  - {why: unselected, key: '^(?P<stem>.*?)(?:ENABLED?|ACTIVE)$', value: '${false}'}
  - {why: unselected, key: '^(?P<stem>.*?)DISABLED?$', value: '(?i:true|1|yes)'}
  - {why: unselected, key: '(?:^|_)(?:(?:USE|ENABLE)_(?:AWS|${words})|(?:AWS|${words})_ENABLED?)$', value: '${false}'}
  - {why: unselected, key: '^(?P<stem>.*?)LOG_GROUP_TEMPLATE$', value: '.+'}
  - {why: unselected, key: 'SPRING_(?:CONFIG_ACTIVATE_ON_PROFILE|PROFILES)$', value: '.+'}

reasons:
  endpoint: Its settings name another endpoint than AWS's, or one that isn't known.
  keys: Its settings hold credentials of their own, or ask for none.
  unselected: Its settings may select another store, or turn this one off.
  overridden: Another variable or file sets the same thing.
  alias: Its role is allowed on some keys, and nothing that was read says which key the alias stands for.
  unnamed: The settings that were read name none, and a Secret's values are never read. Ask `can` about what it names.
  older: The idkit that saved this snapshot didn't look for them. Read the cluster or its dumps again.
  no-role: It has no role of its own.
  unread: It can't get its role, or a policy or a further role that it may assume or hand work to wasn't read.
  secret: Its role has nothing of that service, and a Secret or ConfigMap that wasn't read may hold keys or an endpoint.
  shared: Its ConfigMap is shared with a workload that is allowed on it, so this one may not use it.
