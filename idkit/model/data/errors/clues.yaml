# What a log entry gives away beside its error. Signs are in lower case and without spaces.

# Refusals of the agent's address that several SDKs word alike.
shared_wordings:
  onlyloopbackhosts: [Go v1, Go v2]
  hasaninvalidhost: [Java v1, Java v2]

# Patterns whose first group is an error code.
codes:
  - <<An error occurred (>>([\w.\n]{1,80})\)
  - '<<api error>>\s*+([A-Z][\w.\n]{1,80}?):'
  - <<Error Code:>>\s*+([A-Z][\w.\n]{1,80}?);
  - '(?:<Code>|\b(?:errorCode|[Cc]ode)[\"'']?: ?[\"''])([A-Z][\w.]{1,80})'
  - \b(AccessDenied(?:Exception)?|UnauthorizedOperation|AuthorizationError|Invalid(?:Identity|ClientToken)\w+|ExpiredToken\w*|ValidationError|SignatureDoesNotMatch|InvalidAccessKeyId|UnrecognizedClientException|NoCredentialProviders|ResourceNotFoundException|PackedPolicyTooLarge\w*|IDPCommunicationError|AuthFailure|RegionDisabledException|InvalidTokenException|MissingRegion|Forbidden|Unauthorized(?=\)))\b

# Patterns that name an operation, and perhaps its service.
calls:
  - <<operation error>>\s*+(?P<service>[\w\s-]{1,50}):\s*+(?P<operation>[A-Z][\w\n]{1,80}),
  - <<when calling the>>\s*+(?P<operation>[A-Z][\w\n]{1,80}?)\s*+<<operation>>
  - services\.(?P<service>\w{1,40})\.\w{1,60}Client\.(?!invoke|doInvoke|execute|lambda)(?P<operation>\w{1,80})\(
  - client-(?P<service>[\w-]{1,40})/dist\S{0,200}?/(?P<operation>\w{1,80})Command\.js
  - de_(?P<operation>\w{1,80})CommandError
  - Error executing \"(?P<operation>\w{1,80})\" on
  - authorized to call (?P<service>[\w-]{1,40}):(?P<operation>[A-Z]\w{1,80})

# A sign that the entry must hold, and a pattern whose groups are details. The first to give a detail wins.
details:
  - sign: 'system:serviceaccount:'
    pattern: system:serviceaccount:(?P<namespace>{{name}}):(?P<service_account>{{name}})
  - sign: '[pod/'
    pattern: \[pod/(?P<pod>{{name}})/(?P<container>{{name}})\]
  - sign: pod
    pattern: \b[Pp]od{{is}}(?P<namespace>{{name}})/(?P<pod>{{name}})
  - sign: pod
    pattern: \b[Pp]od(?:[_.-]?[Nn]ame)?{{is}}(?P<pod>{{name}})(?![\w/:-]| [a-z]+ )
  - sign: involvedobject
    pattern: \bkind{{is}}Pod[\"',\s]+name{{is}}(?P<pod>{{name}})
  - sign: warning
    pattern: Warning +\w+ +(?:pod/(?P<pod>{{name}})|(?P<object>(?:pod|deployment|statefulset|daemonset|job|cronjob|scaledobject|scaledjob|externalsecret)/{{name}}))
  - sign: warning
    pattern: '^(?P<namespace>{{name}}) +\d[\dsmhd]* (?:\([^()]{1,30}\))? *Warning '
  - sign: namespace
    pattern: '[Nn]amespace(?:_?[Nn]ame)?{{is}}(?P<namespace>{{name}})(?![\w/:-])'
  - sign: account
    pattern: '[Ss]ervice[_ -]?[Aa]ccount(?:_?[Nn]ame)?{{is}}(?P<service_account>{{name}})(?![\w/:-])'
  - sign: container
    pattern: \bcontainer(?:_?[Nn]ame)?{{is}}(?P<container>{{name}})(?![\w/:-]| [a-z]+ )
  - sign: scaledobject
    pattern: '[Ss]caledObject(?:\.[Nn]ame{{is}}|\": ?\{\"name{{is}})(?P<scaled_object>{{name}})'
  - sign: role/
    pattern: (?P<role>arn:aws[a-z-]*:iam::[^\s:]{1,40}:role/[\w+=,.@/-]{0,600}[\w+=@-])
  - sign: oidc
    pattern: (?P<issuer>(?:https://)?oidc[.-]eks\.[\w.-]{1,80}/id/\w{1,64})
  - sign: youraccountfor
    pattern: your account for (?P<issuer>https://[\w./-]{1,300}\w)
  - sign: https://sqs.
    pattern: https://(?P<queue>sqs\.[a-z0-9-]{1,30}\.amazonaws\.com(?:\.cn)?/\w{1,20}/[\w-]{1,80}(?:\.fifo)?)
  - sign: s3a
    pattern: \b(?P<client>s3a)(?:://|\.)
  - sign: ':443'
    pattern: (?:dial tcp|ETIMEDOUT|ECONNREFUSED) (?P<address>\d{1,3}(?:\.\d{1,3}){3}):443\b
  - sign: authorizationid
    pattern: 'authorization id: (?P<authorization_id>[0-9a-z]{1,256})\b'
  - sign: authorization-details
    pattern: region=(?P<region>[a-z0-9-]{1,30})#/authorization-details/

# A detail, and the signs for each of its values. `add_on` is the key of an add-on's declaration. So is `sent_by`,
# whose pod sends a call with another pod's role.
marks:
  add_on:
    ebs-csi: [ebs.csi.aws.com, couldnotcreatevolume, couldnotattachvolume]
    efs-csi: [efs.csi.aws.com, failedtocreateaccesspoint]
    load-balancer-controller: [faileddeploymodel, failedbuildmodel]
    mountpoint: [s3.csi.aws.com, initiallistobjectsv2failed, mount-s3]
    vpc-cni: [failedtoassignanipaddress]
  sent_by:
    secrets-store: [secretsstoreobjects, secretfromallregions, parametersfromallregions, failedfetchingsecret,
      failedfetchingparameters]
  global_sts:
    'yes': ['//sts.amazonaws.com/"', '//sts.amazonaws.com/:', '//sts.amazonaws.com"', '//sts.amazonaws.com/\', 'sts.amazonaws.com:443',
      "host='sts.amazonaws.com"]
  from_node:
    'yes': [kubelet, registernode, instancesfailedtojoin, workernodesdonothaveaccess]
  pulled:
    ? ''
    : [pullimage, pullingimage, pullandunpack, errimagepull, imagepullbackoff]
  other_server:
    'yes': ['://minio', ':9000/', '://localstack', ':4566/', r2.cloudflarestorage, storage.googleapis, zscaler, '(squid', 'squid/',
      'rbac:accessdenied']
  names_irsa:
    'yes': [aws_web_identity_token_file, aws_role_arn]
  got_401:
    'yes': ['statuscode:401', '401-unauthorized', '401unauthorized']
  hung_up:
    'yes': [client.timeoutexceeded]
  presigned:
    'yes': [x-amz-expires, presigned, pre-signed]

# The credential source that failed.
sources:
  irsa: [webidentityerr, assumerolewithwebidentity, secrets/eks.amazonaws.com/]
  pod-identity: [169.254.170.23, 'fd00:ec2::23', pods.eks.amazonaws.com, eksauth, container-role]
  node-role: [169.254.169.254, ec2imds, ec2rolerequesterror]

# Patterns that name a bucket, and perhaps a key.
locations:
  - \bs3a?://{{bucket}}{{key}}
  - https://{{bucket}}\.s3[\w.-]{0,40}\.amazonaws\.com{{key}}
  - https://s3[\w.-]{0,40}\.amazonaws\.com/{{bucket}}{{key}}
  - (?:\b[Bb]ucket(?:_?[Nn]ame)?(?:{{is}}| [\"'])|\bListObjects\w{0,2} on ){{bucket}}(?P<key>)(?![\w/-])

# Databases, registries and proxies say "access denied" too.
foreign: [accessdeniedforuser, pullaccessdenied, springframework.security, java.nio.file.accessdenied, java.security.accesscontrolexception,
  notauthorizedexception]

# An end user's wrong password or stale login is no fault of the pod's, although AWS refuses it.
of_end_users: [incorrectusernameorpassword, passwordattemptsexceeded, ':userisdisabled', '"userisdisabled', refreshtokenhas, invalidrefreshtoken,
  accesstokenhas, invalidaccesstoken, invalidlogintoken, invalidsessionfortheuser, usercannotbeconfirmed]

# A log's record that has none of these words, nor a known phrase, is skipped unread.
trouble: [fail, err, exception, deni, deny, forbid, authori, unable, not, n't, missing, expired, invalid, timeout,
  timed, '401', '403', cred, permission, insufficient, lack, deadline, refused, reset, unreachable, cancel, empty,
  region, signature, aws, amazon, '169.254', 'no ', wrongpass]

# The kinds of policy that a denial may blame. `rule` is what that proves without an explicit deny, and `check` is
# its name in AWS's authorization details.
layers:
  identity:
    signs: [identity-based]
    title: identity policy
    rule: permission-missing
    check: PRINCIPAL
    advice: Allow the action on this resource in a policy of the caller. If one does, check its conditions.
  resource:
    signs: [resource-based, blockpublic]
    title: resource policy
    rule: resource-policy-blocks
    check: RESOURCE
    advice: 'Allow the caller in the resource''s own policy: for KMS the key policy, for S3 the bucket policy.'
  scp:
    signs: [servicecontrol]
    title: service control policy
    rule: scp-blocks
    check: SERVICE_CONTROL_POLICY
    advice: Ask the organization's administrators about the SCP; no policy in the account can override it.
  rcp:
    signs: [resourcecontrol]
    title: resource control policy
    rule: rcp-blocks
    check: RESOURCE_CONTROL_POLICY
    advice: Ask the resource's organization about the RCP; no policy in the account can override it.
  boundary:
    signs: [permissionsboundary, permissionboundary]
    title: permissions boundary
    rule: boundary-blocks
    check: PERMISSIONS_BOUNDARY
    advice: The caller's permissions boundary must allow the action too, and must not deny it.
  session:
    signs: [sessionpolic, sessionspolic]
    title: session policy
    rule: session-policy-blocks
    check: SESSION
    advice: Change the policy that is passed when the role is assumed, or the one on the association.
  endpoint:
    signs: [vpcendpoint]
    title: VPC endpoint policy
    rule: endpoint-policy-blocks
    check: VPC_ENDPOINT
    advice: Change the policy of the VPC endpoint that the request passes through.
  trust:
    signs: [trustpolic]
    title: trust policy
    advice: Allow the caller and this action in the role's trust policy, and check its conditions.

# The rules whose findings bear out a denial for want of an Allow, by the layer that it blames. A layer that isn't here
# has only its own rule. `any deny` is for an explicit deny that names no layer.
agreeing_rules:
  identity: [permission-missing, permission-condition, tag-session-missing, role-assumes-itself]
  trust: [trust-principal-mismatch, trust-principal-deleted, trust-action-missing, trust-condition-mismatch, role-missing,
    tag-session-missing, role-assumes-itself]
  resource: [resource-policy-blocks, trust-principal-mismatch, trust-principal-deleted, trust-action-missing,
    trust-condition-mismatch, role-missing, tag-session-missing, role-assumes-itself]
  any deny: [explicit-deny, scp-blocks, rcp-blocks, boundary-blocks, session-policy-blocks]

# For a denial that blames no layer, the first that fits: by its action in lower case, a detail, or its naming a caller.
advice_without_layer:
  sts:assumerole: &both-sides "Check both sides: the target's trust policy and the caller's own. A missing role reads the same."
  sts:setsourceidentity: *both-sides
  encoded_message: Decode the message with aws sts decode-authorization-message, and paste the result here.
  unprinted s3:getobject: Check the caller's policy and the bucket's. Without s3:ListBucket, a missing object is denied too.
  caller: Check the caller's policies and their conditions, then its boundary, the resource's policy and SCPs.
  else: Find the caller with aws sts get-caller-identity in the same container, or look the call up in CloudTrail.

# Denials that say more than their layer does, with the fields that the error then has. A key is an action in lower
# case, or one of the cases that `_special_case` in denials.py tells.
denials:
  explicit:
    rule: explicit-deny
    advice:
      - Find the Deny statement and narrow it; no Allow can override it.
      - {denial.layer: "", else: "The message doesn't say where it is, so look at SCPs too."}
  assuming no role:
    rule: role-arn-malformed
    advice: That is no role's ARN, so no policy helps. Write it as arn:aws:iam::ACCOUNT:role/NAME in the client.
  assuming itself:
    rule: role-assumes-itself
    advice: The caller already holds this role. Remove the role setting from the application or controller.
  assuming its namesake:  # with the account masked, the same name may be another account's role
    advice: '{denial.advice} If both are in one account, the role assumes itself. Remove the role setting from the application or
      controller.'
  sts:tagsession:
    rule: tag-session-missing
    advice: Allow sts:TagSession beside sts:AssumeRole, in the caller's policy and in the target's trust policy. A Pod
      Identity session passes its tags on to every further role.
  eks-auth:assumeroleforpodidentity:
    kind: node-cannot-call-eks-auth
    rule: node-cannot-call-eks-auth
    source: pod-identity
    advice: Allow eks-auth:AssumeRoleForPodIdentity on the node role; AmazonEKSWorkerNodePolicy has it.

# Where a CloudTrail event has the value of a condition key.
event_context:
  aws:RequestedRegion: [awsRegion]
  aws:SourceVpce: [vpcEndpointId]
  aws:PrincipalArn: [userIdentity, sessionContext, sessionIssuer, arn]
  aws:PrincipalAccount: [userIdentity, accountId]
  aws:SourceIdentity: [userIdentity, sessionContext, sourceIdentity]
  sts:ExternalId: [requestParameters, externalId]
  sts:RoleSessionName: [requestParameters, roleSessionName]

# Where it has a detail.
event_details:
  region: [awsRegion]
  role: [requestParameters, roleArn]

# The session tags that Pod Identity sets, as details.
pod_tags:
  kubernetes-namespace: namespace
  kubernetes-service-account: service_account
  kubernetes-pod-name: pod
