# What a shared copy knows of names and records. In a pattern, ${part} stands for that entry of `parts`.
#
# What a copy leaves as it is, since it is no secret or an answer would change:
# - Pod Identity's own external id, REGION/ACCOUNT/CLUSTER/NAMESPACE/SERVICE-ACCOUNT, which changes only with its parts.
# - Sessions of machines: instance ids, the SDKs' defaults, and names of workloads.
# - The addresses of the metadata service, the Pod Identity agent and loopback.
# - The letters beside a wildcard where they are few or part of a common word, as in `pro*`.
# Some older copies hold a pseudonym with no mark. An external id is unknown against it, unless the copy holds that id.

parts:
  quote: (?:\\*["'`]|&quot;)
  id: '[\w+=,.@:/*?-]{2,1224}'
  person: '[\w+=,.@*?-]{2,64}'
  name: '[A-Za-z0-9][\w-]{0,99}'
  domain: (?:[a-z0-9-]{1,63}\.){1,8}
  region: '[a-z]{2,4}(?:-[a-z]+){1,2}-\d'
  endings: com|net|org|io|dev|cloud|internal|local|corp|lan|intranet|private|example|test|gov|edu|co|uk|de|fr|nl|eu|cn
  infrastructure: iam|sts|eks|ec2|ecr|kms|autoscaling|elasticloadbalancing|elasticfilesystem|organizations|route53
  base64_character: '[A-Za-z0-9+/_-]'
  line_break: '(?:\r?\n|\\n)[ \t]*'
  named_types: table|function|stream|deliverystream|cluster|domain|workspace|event-bus|stateMachine

# For each kind of name, where it stands in a text. The group is the name.
in_text:
  EXTERNAL_ID:
    - (?i)external[-_ ]?id${quote}?(?:\s*[:=]\s*\[?\s*| (?:is |was |of )?)${quote}(${id})${quote}
    - (?i)external[-_]?id=(${id})
    - (?i)--[\w-]{0,40}external-id +(?!-)(${id})
    - '(?im)external[-_ ]?id: +(${id}$|(?=[\w-]*[\d-])${id})'
  SESSION:
    - assumed-role/[\w+=,.@*?-]{1,64}/(${person})
    - federated-user/(${person})
    - AROA[A-Z0-9]{12,20}:(${person})
    - (?i)(?:role[-_]?session[-_]?name|source[-_]?identity)${quote}?\s*[:=]\s*${quote}?(${person})
    - --(?:role-session-name|source-identity) +${quote}?(${person})
  ACCOUNT:
    - (?<!\d)(\d{12})(?!\d)
    - (?<![\d-])(\d{4}-\d{4}-\d{4})(?![\d-])
    - '::?(\d{9,14}):[a-z]'
  ISSUER:
    - /id/([0-9A-Za-z]{8,64})
    - (?<![0-9A-Za-z])([0-9A-F]{32}|[0-9a-f]{32}(?=\.\w+\.))(?![0-9A-Za-z])
  AWS_ID:
    - \b(A(?:RO|ID|IP|GP)A[A-Z0-9]{12,20}|i-[0-9a-f]{8,17}|o-[a-z0-9]{10,32}|ou-\w{4,32}-\w{8,32})\b
    - \b((?:vpc|vpce|subnet|rtb|sg|nat|igw|eigw|tgw|vgw|pcx|eni|pl|lgw|cagw)-[0-9a-f]{8,17})\b
  CLUSTER:
    - ':eks:[^:\s]*:[^:\s]*:(?:cluster|nodegroup|addon|fargateprofile|podidentityassociation|access-entry)/(${name})'
    - (?:kubernetes\.io/cluster/|k8s\.io/cluster-autoscaler/(?!enabled|node-template))(${name})
    - (?:--cluster-name[ =]|--cluster[ =]|\bcluster(?:_name)? = (?=${quote}))${quote}?(?!CLUSTER\b|NAME\b)(${name})
    - \bkube:(?!arn:|CONTEXT\b)(${name}(?:[.@]${name})*)
    - \b${region}/\d{12}/(${name})/
  HOST:
    - (?i)\b(?:https?|socks5h?|wss?|tcp|postgres(?:ql)?|mysql|redis|amqps?)://(?:[^\s/@]{1,200}@)?([a-z][\w.-]*)
    - (?i)(?:oidc-provider/|\blookup |\bhost=['"]?|\w@)(${domain}[a-z]{2,24})\b
    - (?<![\w.-])\.?(${domain}(?:${endings}))(?![\w(-]|\.\w)
  NAME:
    - (?::(?:iam|sts)::\d+:(?:role|user|group|policy|instance-profile)/)(?:[\w+=,.@-]+/)*([\w+=,.@-]+)
    - ':(?:iam|sts)::\d+:(?:assumed-role|role|user)/([\w+=,.@-]+)/'
    - (?:s3://|:s3:::)(?!BUCKET)([\w.*?-]+)
    - (?:s3://|:s3:::)(?!BUCKET)[\w.*?-]+/([\w./=*?-]+)
    - ':(?:sqs|sns):[\w*-]*:[\d*]*:([\w.*?-]+)'
    - ':[\d*]+:(?:${named_types})[/:](?![A-Z_]+\b)([\w.*?-]+)'
    - system:serviceaccounts?:([a-z0-9-]+)
    - system:serviceaccount:[a-z0-9*?-]+:([a-z0-9.-]+)
  ADDRESS:
    - \b((?:ip|ec2)(?:-\d{1,3}){4})(?!\d)

# The fields, keys and variables whose value is such a name. The first that fits decides.
by_label:
  EXTERNAL_ID: (?i)external[-_ ]?ids?$
  SECRET: (?i)^aws:(Referer|UserAgent)$
  SESSION: (?i)^(sts:RoleSessionName|(sts|aws):SourceIdentity|session([_ ]name)?)$
  CLUSTER: (?i)cluster[-_]?name$|^(cluster|(aws_)?profile)$
  NAME: ^(namespaces?|service_account|who|roles?|via)$
  HOST: (?i)^(image|no_proxy|(https?|all)_proxy|kubernetes\.io/hostname)$

# Each is one pattern, given as its alternatives.
shapes:
  # Pod Identity builds its external id from the region, account, cluster, namespace and service account. It is no
  # secret, and must keep following those parts.
  derived_id: ['(${region}|[a-z-]*\*)/(\d{12}|\d*\*)(/.*)?']
  # A condition's key or operator, which stands where a value might.
  no_value: ['(sts|aws):\w+', '(ForA\w+:)?(String|Arn)[A-Z]\w+', 'Null']
  machine_session:
    - i-[0-9a-fxX*]+|[\d*?]+|[xX*.]+|SESSION(_NAME)?|KEDA|EKS\w*|GitHubActions|AWSCloudFormation|OrganizationAccount\w*
    - (botocore-session|aws-(go-)?sdk|eks|kiam|atlassian-escalator|external-secrets|cert-manager|terraform)(-.*)?
    - AWSCDK.*|.*(OnEventHandler|IsCompleteHandler|Handler[0-9A-F]{8}).*|[0-9a-f]{8}-.*(?<!\.com)
  public_host:
    - (^|\.)(amazon\w*\.\w+(\.cn)?|aws|kubernetes\.io|(x-)?k8s\.io|keda\.sh|karpenter\.sh|helm\.sh|eksctl\.io)$
    - (^|\.)(cert-manager|external-secrets|argoproj|fluxcd|crossplane|upbound|cilium|docker|ghcr|quay|gcr)\.io$
    - (^|\.)((github|githubusercontent|gitlab|google|facebook)\.com|(w3|projectcalico|python|jupyter)\.org)$
  # In a host of AWS's, what stands before the region or the service is the customer's.
  customer_part: ['(.+?)\.(?:${region}\.(?:rds|elb|es|vpce|redshift)|elb|execute-api|\w+\.cache)\.']
  own_address: ['(?!0\.|127\.|169\.254\.)\d+(\.\d+){3}']
  # Numbers, years, versions and zones.
  number: ['\d{1,3}', '(19|20)\d\d', '[a-z]', 'v\d', '\d[a-f]']
  # AWS's and Kubernetes' own words, which a team may have taken for a name as well: a namespace `events`, say.
  reserved:
    - arn:aws[\w-]*:(?:iam::aws:policy/[\w/-]+|[\w-]+:)
    - (?<![\w:/.-])[a-z0-9-]+:(?:[A-Z][\w*]+|\*)
    - \bAWS_[A-Z_]+
    - '(?<=:::)[\w*-]+-starport-layer-bucket'  # ECR's, which an S3 endpoint's policy must allow
    - (?<![\w.-])[a-z0-9-]+\.amazonaws\.com
    - (?:k8s|kubernetes)\.io/(?!cluster/|cluster-autoscaler/)[\w.-]+
    - amazonaws\.com/(?!id/)[a-z-]+(?![\w:/-])
    - (?<!\S)--[a-z-]+
  # The labels, tags, annotations and variables that idkit reads itself.
  read_by_idkit:
    - eks\.amazonaws\.com/(compute-type|nodegroup|fargate-profile|nodeclass)|karpenter\.k8s\.aws/ec2nodeclass
    - kubernetes\.io/(os|metadata\.name)|topology\.kubernetes\.io/region|app\.kubernetes\.io/(name|instance)
    - (rollouts-)?pod-template-hash|aws:ec2launchtemplate:id|alpha\.eksctl\.io/\w+-name
    - iam\.amazonaws\.com/(allowed-roles|permitted)|idkit/.*|(?i:\w+_proxy|.*external.?id)
  # The condition keys whose values are principals, accounts and services, or have marks of their own.
  names_in_condition:
    - (?i:.*:(sub|aud|amr|\w*TagKeys|\w*(Account|OrgID|OrgPaths|Region|Service|ServiceName)|CreateAction))
    - (?i:aws:(Principal(Arn|Type)|SourceArn|SourceVpce?|CalledVia\w*|Referer|UserAgent|\w+Tag/(kubernetes|eks-cluster)-.*))
    - (?i:sts:(ExternalId|RoleSessionName)|(sts|aws):SourceIdentity)
  # A resource whose end an application chooses: an object's key, a parameter's name, a path, an address. The group
  # is the part that stays. A service or a type that isn't listed keeps only what precedes its first slash or colon.
  resource:
    - ((?:s3://|arn:aws[\w-]*:s3:(?:::|[\w-]*:\d+:accesspoint/))[\w.-]+)/.*
    - (arn:aws[\w-]*:(?!(?:${infrastructure}):)[\w-]+:[\w*-]*:[\d*]*:(?:(?:${named_types})[/:])?+[\w.-]*+)\S+
  # What stays free text even where a finding cites it: an e-mail address, or a phone number.
  personal: ['(?<![\w.+%-])[\w.+%-]+@[\w.-]+', '\+\d{7,15}']
  # Values that are no free text: an ARN, actions, a region, an account, a path in a container, or an endpoint.
  structured:
    - \s*arn:\S+\s*|[a-z\d-]+:[A-Z][A-Za-z\d]+(, ?[a-z\d-]+:\w+)*|${region}|\d{12}
    - \d{1,5}|regional|legacy|[a-z\d.-]+\.amazonaws\.com|/(var/)?run/[\w./-]+
    - https?://(169\.254\.[\d.]+|\[fd00:ec2::\d+\]|[\w.-]+\.amazonaws\.com)(/v1/credentials|/\d{12}/[\w.-]+)?/?
  ip_address:
    - (?<![\w.])(\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)|(?<!:)[0-9a-fA-F]{1,4}(?::[0-9a-fA-F]{0,4}){2,7}(?![\w:]))(/\d{1,3})?
  # The end of an escape or of a colour code, after which a new word starts.
  escape: ['(\\[nrt]|%[0-9a-f]{2}|\\u00[0-9a-f]{2}|\[[\d;]*m|\dm)\Z']
  home_folder: ['(?<![\w/])(?:/home|/Users)/[^/\s]+(?=/)']
  # The group is its top folder. Those that idkit's own advice and scripts name are left out.
  absolute_path: ['(?<![\w/:.~*?<})\]$-])(?!/(?:dev|var/run|usr/bin|usr/share|lib)/)(/[\w.-]+)(?:/[\w.@+~-]*\w)+']
  # Wrapped over lines, or in one piece.
  base64: ['(?:${base64_character}{60,76}+${line_break}(?=${base64_character}))++${base64_character}++=*', '${base64_character}{20,}+=*']

# Each is a set of words.
lists:
  # The parameters of a notebook that name the author's files and logins.
  source_parameters: source profile accounts accept state sbom needs changes fleet csv_folder
  # The metadata service, the Pod Identity agent, loopback and "anywhere": verdicts depend on these.
  fixed_ranges: 169.254.0.0/16 127.0.0.0/8 0.0.0.0/32 fd00:ec2::/32 ::/127

  # What a narrowed copy holds whole.
  whole_collections: origin cluster addons capabilities fargate_profiles webhooks
  # The collections that narrow.py cuts in a way of their own. Of any other, and so of a new one, a copy holds the
  # records whose key is made of names that it holds already, as a managed policy's is named by its role.
  own_step_collections: >
    reads notes namespaces pods workloads service_accounts nodes network_policies settings custom applications
    rbac_roles bindings nodegroups associations access_entries instances group_policies route_tables endpoints
    nat_gateways security_groups instance_profiles providers principals guardrails resources sightings failures objects
    bills simulations
  # The objects that are looked up although nothing names them: by name, and by kind.
  implied_names: default amazon-vpc-cni ack-role-account-map
  implied_kinds: IngressClass IngressClassParams CSIDriver IAMRoleSelector

  # The fields that hold one of idkit's or Kubernetes' own words, or a time. They are never searched or changed.
  fixed_fields: >
    tag kind rule operator phase created verdict totals layer code sdk action actions inferred_action packages
  policy_fields: document trust inline policy resource_policy
  # Those that are made from other text.
  derived_fields: excerpt summary advice simulated

  # The fields of records and questions whose text is made of names and ids, and stays. The text of any other field, and
  # so of a new one, is free text: a word of it stays only where an answer needs it.
  name_fields: >
    destination endpoints group_policies inbound nat_gateways outbound route_tables security_groups service state subnet
    subnets target zone
    access_entries account accounts addons address applications arn associations attached audience audiences
    authentication_mode auto_node_role aws_caller bindings boundary by_hand capabilities cidr claims mended mounts_as_user presigned cluster_name
    collection configuration confirmed container custom detail details document endpoint entity errors excepts
    not_root external_id external_ids failing failures fargate_profiles files group groups guardrails headline id
    identity_provider identity_template image inline instance_profiles instances ip_family issuer key kube_user label
    leave_out logical_id management_account manager modified name names namespace namespaces network_policies node
    node_selector nodegroups nodes notes objects organization owner parts passed path pods policies policy port prefix
    principal principals profile profiles protocol provider_id providers rbac_roles reads region release remarks resource
    resource_account resource_policy resources role role_kind role_name roles secret_class service_account
    service_accounts setting settings skipped sightings sought source_identity spec status sub_path taints target_role tier time
    transitive trust type undo unknown updated urls username values variant verb verbs version via volume vpc webhooks
    who workloads bills damaged digests simulations missing

  # Words that belong to AWS, Kubernetes or idkit. They tell nothing, and verdicts depend on them.
  common_words: >
    aws amazon amazonaws amazoneks arn iam sts eks ec2 ecr s3 sqs sns kms ssm rds elb lambda dynamodb route53 logs
    autoscaling secretsmanager cloudformation cloudtrail organizations dkr vpce fargate cdk sso oidc imds irsa api sdk
    account accounts role roles user users group groups root assumed federated provider instance profile policy
    principal resource action effect statement condition allow deny version tag tags session external id key keys
    aud sub audience token tokens credentials secret secrets identity web access entry association addon nodegroup
    us eu ap ca sa me af il mx cn gov iso north south east west central northeast northwest southeast southwest
    kubernetes k8s kube kubectl eksctl helm system cluster clusters namespace node nodes pod pods container containers
    service services serviceaccount serviceaccounts deployment deployments daemonset daemonsets statefulset job jobs
    cronjob configmap configmaps default public masters admin edit view bootstrappers authenticated rbac auth apps
    batch get put post list watch create update patch delete webhook agent proxy controller operator manager server network
    app name names type compute os linux windows auto hybrid standard ready running region env var run data
    keda karpenter escalator autoscaler cilium calico kube2iam kiam cert dns csi ebs efs cni vpc load balancer ingress
    crossplane velero vault registry http https www localhost local internal svc com net org io ip
    idkit guide show share demo source workload error check assume can explain migrate migration triage findings via
    dump dumps evidence snapshot json yaml zip ipynb withheld masked coredns metrics lease
    alb nlb strict gateway terraform opentofu tofu argocd flux kustomize
    ok broken unknown warning info trust none null true false absent missing not sent value any all the and for with
