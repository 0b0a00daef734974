# Regular expressions that the known errors share. A row writes {{name}} for one.

gave_up: '{{no_answer}}|cancell?ed|send request failed|request send failed'
refused: '\bdenied\b|\bforbidden\b|\b(?:un|not )authori[sz]ed\b|\bauthori[sz]ation (?:error|fail|exception)|\bauth
  failure|\b(?:insufficient|missing|no|lack(?:s|ed)?|not have|n''t have)(?: \w+){0,2} (?:permissions?|privileges?|access\b(?!
  key))|\b(?:status|code|http|response|error|returned|got)\W{1,4}(?:\w+\W{1,4})?40[13]\b(?![.-]\d)'
# A setting, such as timeout=5s, is no failure.
no_answer: timed? ?out(?!["=:\s]{1,3}\d+ ?m?s\b|=\d)|i/o timeout|deadline exceeded|no such host|unknown host|unreachable|no route to|getaddrinfo|name resolution|connection
  (?:was )?(?:refused|reset|closed)|\be(?:conn\w+|notfound|timedout)\b|(?:not|n't|to) (?:connect|resolve host)|execution expired|name or service not known|eai again|dns
  error|server misbehaving|failed to open tcp|temporarily unavailable|socket (?:disconnected|hang up)|inaccessible host|ehostunreach|enetunreach|error
  sending request|broken pipe|":\s(?:unexpected )?eof\b|c ?url ?(?:error|code):? \(?(?:6|7|28|35|52|56)\b
# The client refuses the server's certificate. A server's `remote error: tls: bad certificate` is not among them.
untrusted: unknown (?:authority|issuer)|certificate verify (?:failed|error)|pkix path|unable to (?:get local issuer|verify the
  first)|self.signed cert\w* in (?:certificate )?chain|error:? self.signed cert|failed to (?:verify certificate|load system roots)|invalid peer certificate|certificate is (?:valid
  for .{1,300}, not|invalid)|any of the subject alternative names|ssl (?:certificate problem|peer certificate|ca cert|validation failed)|trust anchors|x509:\scertificate|no (?:valid |native )?(?:root |ca )+certificates|c
  ?url ?(?:error|code):? \(?(?:60|77)\b
by_proxy: 'proxyconnect|(?:to|not) connect to proxy|proxy (?:connection )?error|tunneling socket could|tunnel (?:connection )?failed|unable to tunnel|upstream connect error|proxy
  authentication required|gave http response to https|amazonaws\.com/?": (?:forbidden|service unavailable|bad gateway)'
to_sts: \bsts(?:-fips)?\.[\w.-]{0,40}amazonaws\.com|assume role(?!$| for)|get caller identity|web identity
to_eks_auth: eks-auth\.[\w-]{1,30}\.(?:api\.aws|amazonaws)|\beks auth\b|assume role for pod identity
# An API's host. Those of a cluster, a database or a load balancer are the customer's own.
to_aws: (?<!\.eks)(?<!\.rds)(?<!\.elb)(?<!\.cache)(?<!\.compute)\.amazonaws\.com|\.api\.aws\b|dispatch failure|aws error network connection|unable to execute http request|seahorse
no_other_host: \A(?!.*https?://(?![\w.-]{1,200}\.amazonaws\.com))
absent: (?:missing|\bno\b|\bnot\b|n't\b|empty|unable|cannot|fail\w*|invalid|required|error)
credentials: \bcred(?:ential)?s?\b|\baccess key\b|\b(?:security|session) token\b|\binstance profile\b
exchange: web ?identity|\baws role arn\b|\birsa\b|\bpod identity\b|\bassum(?:e|ing) (?:\w+ ){0,2}role\b|(?<!:)\bsts\b
not_elsewhere: \A(?!.*(?:\b(?:open|mkdir|stat|exec|chown|chmod) \.?/|errno 13|eacces|is forbidden|admission webhook))
region: (?:us-(?:east|west)-[12]|us-gov-(?:east|west)-1|ca-(?:central|west)-1|(?:mx|il)-central-1|sa-(?:east|west)-1|eu-(?:central|south)-[12]|eu-west-[123]|eu-north-1|me-(?:south|central)-1|af-south-1|cn-north(?:west)?-1|ap-(?:east|south)-[12]|ap-northeast-[123]|ap-southeast-[1-7])
of_aws: amazonaws\.com|x-amz-|\bs3a?://|AmazonS3|\barn:aws

# No sign of a call to AWS: what its front doors add to an application's incoming requests, and the customer's own hosts.
incoming: (?:http_)?x[-_]amzn?[-_](?:trace|oidc|cf|m?tls|waf|vpce|apigateway|sns)[\w-]*|amazon[ -](?:cloudfront|route53-health-check)
own_host: (?<![\w.-])[\w.-]{1,200}\.(?:elb|rds|cache|compute(?:-1)?)\.(?:[a-z0-9-]{1,30}\.)?amazonaws\.com
no_call: (?i){{incoming}}|{{own_host}}

name: '[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?'

is: '[\"'']?(?:: ?|=)[\"'']?'

bucket: (?P<bucket>[a-z0-9][a-z0-9.-]{1,61}[a-z0-9])

key: (?P<key>/(?:[^\s\"':,?]|[':,](?=\w)){0,1024})?

time: \d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?|(?<=^[IWEF])\d{4} \d\d:\d\d:\d\d(?:\.\d{1,9})?|(?<=\"ts\":)
  ?\d{10}(?:\.\d{1,9})?

repeats: '\(x(\d{1,9}) over |\bcount\"?: ?(\d{1,9})\b'

ecr_image: \b\w{1,40}\.dkr\.ecr\.[\w.-]{1,80}/(?!v2/)[\w./-]{1,256}

efs: '\befs\b|\bfs-[0-9a-f]{8}|mounting 127\.0\.0\.1:'

of_s3: 'AmazonS3Exception|AccessDenied: Access Denied|PermissionError: (?:Access Denied|Forbidden)|returning EPERM|result of checking service|\bhost id: |\b[Bb]ucket\b|\blist-type=2\b'

attempt: '(?:\b(?:to|not|cannot|error|failed)|n''t|[,:](?= [a-z]{3,9}ing )) (?:auto-)?(?=([a-z]{3,12}(?: [a-z0-9]{1,20}){1,5}))'

hump: (?<=[a-z0-9])(?=[A-Z])|(?<=IMDS)(?=v)|(?<=[A-Z])(?=[A-Z][a-z]{2})|_

resource_name: (?<=bucket )[^\s:]+|(?<![\w./-])\w++(?:[-/][\w.]++)++

chatter: '\b(?:INFO|DEBUG|TRACE)\b|(?i:(?:level\W{1,4}|\[ ?)(?:info|debug|trace)\b)|^I\d{4} '

# Trouble, at whatever level it is logged, in a text in lower case. Each word looks behind only once it is found.
outright: err(?<!\werr)(?:or)?\"?[=:]|failed to\b(?<!\wfailed to)|could not\b(?<!\wcould not)|denied\b(?<!\wdenied)

# A count, such as denied=0, is no failure.
counter: (?i)\b(?:(?:access_?)?denied|forbidden|unauthori[sz]ed|errors|failed|failures)"?(?:=|":|:) ?(?!40[13]\b)\d+\b|\b(?!\w*(?:status|code|http|response|err|result))\w+"?(?:=|":) ?40[13]\b|\b40[13]"?(?:=|":) ?\d+\b

# One sample in Prometheus's format, whose labels may name any error.
metric: '(?:\S+Z )?[a-z_:][\w:]*\{[^{}]*\} -?[\d.e+]+(?: \d+)?(?:\n|\Z)'

# Trouble that passes: words of the sentence, and not of a name in it such as fallback-data.
passing: (?i)(?<![\w./'-])(?<!bucket )(?<!queue )(?<!table )(?<!topic )(?:fall(?:ing|s)?\s+back|fallback(?=:|\s+to\b)|(?:using|trying)\s[\w
  ]{0,20}fallback|(?:request)?throttl(?:ed|ing)(?:exception)?|rate\s+exceeded|trying\s+next|skipping)(?![\w-]|[./]\w)

# A name such as aws-node, ebs.csi.aws.com or an image's says where something runs, and not whom it called.
words_of_aws: (?<![\w./-])(?:aws|amazon|boto3?|botocore|s3a?|sqs|sns|sts|kms|ec2|ecr|ssm|imds|irsa|seahorse|dynamo ?db|kinesis|firehose|route
  ?53|cloud ?watch|secrets ?manager|bedrock|athena|sig ?v4)(?![\w-]|\.\w)|\barn:aws|x-amz|\blist-type=2\b|\b(?:com\.amazonaws|awssdk|botocore)\.|aws-sdk|web
  ?identity|assume role|eks-auth\.|instance profile|169\.254\.(?:170\.23|169\.254)|eks\.amazonaws\.com/serviceaccount

# A region that a request or its answer names. That of an image or an issuer doesn't count.
request_region: (?<!ecr\.)(?<!oidc\.eks\.)(?<![a-z0-9-])({{region}})(?![a-z0-9-])

# The name of a variable that tells a client which credential provider to use.
provider_choice: (?:AWS|S3)\w*(?:CRED(?:ENTIAL)?S?_?(?:FROM|PROVIDER|SOURCE|TYPE|MODE|CHAIN)|AUTH\w*_(?:TYPE|MODE|METHOD|PROVIDER)|USE_(?:INSTANCE_PROFILE|EC2|ECS))

# The name of a variable that gives a client of S3 its endpoint.
endpoint: (?:S3|MINIO)\w*ENDPOINT|^AWS_ENDPOINT(?:_URL)?(?:_S3)?$

# The names of calls.
api_host: '[\w.-]{1,160}(?=\.amazonaws\.com)'
action_name: '\b[a-z0-9-]{2,40}:[A-Z]\w{2,80}'
operation_name: '\b(?:[A-Za-z][a-z]{2,20})(?:[A-Z][a-z0-9]{1,20}|_[a-z0-9]{2,20}){1,7}\b'
operation_word: '(?<![A-Za-z0-9])(?P<operation>(?:[A-Z][a-z0-9]{1,20}){2,8})(?![A-Za-z0-9])'

# The error code of a denial, or none.
denial_code: '\A\Z|\A40[13]|(?i:denied|forbid|authori|permi|access|unknown|client)'

encoded_message: '(?a)failure message: ([\w-]{100,10240})'

# The parts of `User: P is not authorized to perform: A on resource: R because …`, in their order.
denial_user: '<<User:|Principal:>>\s*+[\"''`]?'
# People put `<account id>` in place of a number.
arn_part: '(?:<[^<>/]{1,40}>|\[[^\[\]]{1,40}\]|[^\s\"''`<])'
denial_principal: '((?:{{arn_part}}|\n){1,700}?)[\"''`]?\s*+(?:<<is>>\s*+\Z|\Z| )'
denial_verb: '(?i)<<not authorized to perform|not authorised to perform>>\s*+(?:<<action>>)?:?\s*+[\"''`]?(?=[\w\n-]{2,40}:\n?\w)'
denial_action: '[\w\n-]++:\n?[\w*]++'
on_resource: '[\"''`]?\s*+(?:<<on resource>>(?:\(s\)|s)?|on(?= arn:))\s*+:?\s*+'
bare_resource: '(?:{{arn_part}}|(?<=\w)''(?=\w))*+'
quoted: '[\"''`]*([\"''`])(?![\"''`])(.{1,1500}?)\1[\"''`]*+'
# A key may hold quotes, so the closing one is that before AWS's next words, or else the first that ends a word.
quoted_before_reason: '(?s){{quoted}}(?=\s*+<<because no|with an explicit>>)'
quoted_word: '(?s){{quoted}}(?=(?!\w))'
denial_tail: '<<because no|because the|because public|with an explicit|due to an explicit|on resource|on the resource|status
  code|(Service:|Encoded authorization>>'
denial_reason: 'becauseno|explicitdeny|becausepublic'
denial_policy: '(?i)(?:policy|boundary):?\s*+\(?(arn:[\w-]+:(?:iam|organizations):[^\s\"'',)]++)'

# Where a denial's resource ends.
may_hold_comma: 'arn:[\w-]+:(?:s3:::[^/,;|]+/|iam:|sts:)'
rest_of_key: '''?(?: [\w()&+''-]++){1,6}(?:/|\.[a-z]\w{1,6}(?![\w:]))'
# Neither a plain word, a date nor a place in a source file.
rest_of_name: '(?=.*[\d/_*-])(?!\d{4}-\d\d-|/|.*\.\w+:\d)[\w:/.*+=@-]++(?<!:)'
ellipsis: '(?:\.\.\.|…|\[truncated\]|\(truncated\)).*'

# What people give AssumeRole in place of a role's ARN.
no_role: 'arn:[\w-]+:(?:iam|sts)::[^:]*:(?:role:|(?:user|policy|instance-profile|assumed-role)/)\w'

# What the names in an error tell.
agent_session: 'eks-(.+?)(?:-[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f-]*)?'
queue_address: 'sqs\.([\w-]+)\.[\w.]+/(\w+)/(.+)'
secret_name: '[\w/+=.@!-]+'
blanked_out: '[<{\[*]|\A(?i:x{3,}|redacted)\Z'
node_role_name: '(?i)node-?(?:instance-?)?role|eks-node-group'

# The versions of Kubernetes whose kubelet writes a projected token for root alone, unless the pod has an fsGroup.
root_only_token: '1\.1[0-8](?!\d)'
