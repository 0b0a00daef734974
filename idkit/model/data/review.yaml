# What idkit knows of objects and settings when it reviews a change.

# How soon a change of each collection of the snapshot takes effect, unless the code knows better. A manifest can
# change only these.
timings:
  workloads: pod
  service_accounts: pod
  settings: pod
  namespaces: pod
  webhooks: pod
  custom: at-once
  aws_auth: at-once
  bindings: at-once
  rbac_roles: at-once
  network_policies: refresh
  group_policies: pod
  principals: call
  policies: call
  resources: call
  providers: refresh
  addons: refresh
  associations: pod
  access_entries: at-once
  instances: node

# Each timing in words, the soonest first.
when:
  at-once: at once
  call: at once
  refresh: at the next credential refresh
  pod: at the next pod
  node: on the next node

# API groups whose objects name service accounts, or describe pod templates, and do nothing to either.
inert_groups:
  apiextensions.k8s.io: it defines a kind, and is no object of it
  flowcontrol.apiserver.k8s.io: it only ranks requests to the API server

# Keys under which an object only describes itself.
labels: [labels, matchLabels, tags, tags_all, description, status]

# Keys by which an object installs a chart, or a repository's manifests.
chart_keys: [chart, chartRef, helm, valuesObject, valuesFrom, valuesContent, repoURL, repo_url, prune]

# Why a field of an unknown kind of object can affect identity, with a pattern of `path.to.field=value`.
signs:
  it gives a role to pods that idkit can't see: 'amazonaws\\?\.com/role'
  it names an annotation or a label by which pods get their role, or skip it:
    'amazonaws\\?\.com(/|~1)(role|skip-|allowed-roles|audience)'
  it patches the service account, variables or network of pods:
    '(/spec/|^spec\.location=spec\.)(serviceAccount|hostNetwork|(init)?containers[^\n]{0,40}[./]env\b)'
  it holds a part of a pod template: '(^|\.)containers?\.(name|image)=|\bcontainers"?:\s*[\[-]'
  it names a service account: '^[^=]*service_?accounts?(_?name|(_?ref)?(\.metadata)?\.name)?=[a-z0-9.-]+$'
  it names an IAM role: '^[^=]*=arn:[\w-]+:iam::\d{12}:role/[\w+=,.@/-]+$'
  it holds a policy with a Deny: '\.Effect=Deny$|"Effect"\s*:\s*"Deny"'
  it may limit where pods connect, and so keep them from STS or the Pod Identity agent:
    '^spec\.(egress(Deny)?[.=]|\w*types=Egress$|outboundTrafficPolicy\.mode=REGISTRY_ONLY)'

# For each source of credentials, the DaemonSet that serves it. A pod that kiam answers has an unknown source.
credential_daemons: {pod-identity: eks-pod-identity-agent, kube2iam: kube2iam, unknown: kiam}

# The variables by which an SDK gets its credentials elsewhere, or from another server. What a profile holds and what
# answers at an address can't be read.
redirecting_variables: "AWS_(ENDPOINT_URL(_STS)?|(DEFAULT_)?PROFILE|(CONFIG|SHARED_CREDENTIALS|CREDENTIAL_PROFILES)_FILE\
  |EC2_METADATA_SERVICE_ENDPOINT|CA_BUNDLE)|(?i:(HTTPS|ALL)_PROXY)"

# For each service that uses a KMS key with its caller's rights: a call, and what that needs on the key.
key_actions:
  s3: {s3:GetObject: kms:Decrypt, s3:PutObject: kms:GenerateDataKey}
  sqs: {sqs:ReceiveMessage: kms:Decrypt, sqs:SendMessage: kms:GenerateDataKey}
  sns: {sns:Publish: kms:GenerateDataKey}
  kinesis: {kinesis:GetRecords: kms:Decrypt, kinesis:PutRecord: kms:GenerateDataKey}
  dynamodb: {dynamodb:GetItem: kms:Decrypt, dynamodb:PutItem: kms:Decrypt}
  secretsmanager: {secretsmanager:GetSecretValue: kms:Decrypt}
  ssm: {ssm:GetParameter: kms:Decrypt}

# A record's field as a manifest spells it.
spellings: {service_account: serviceAccountName, host_network: hostNetwork, env_from: envFrom, flags: args}
