# Every rule that a finding can carry. `Rule` in model/finding.py says what the fields mean.
# An explanation's first sentence is also a card's title and a row's cause: keep it short, and name no option in it.
# docs/generate.py writes docs/rules.md from this file.

- name: annotation-misplaced
  explanation: The role annotation is on a pod or a workload, or its key is misspelt.
  family: Getting credentials
  link: credential source
  example: '`eks.amazonaws.com/role-arn` is under a chart''s `podAnnotations`.'
  source: https://github.com/aws/amazon-eks-pod-identity-webhook#readme

- name: webhook-missing
  explanation: The pod identity webhook is missing, or fails for every pod. It counts where a pod needs it.
  family: Getting credentials
  link: credential source
  example: A clean-up deleted the MutatingWebhookConfiguration `pod-identity-webhook`.
  source: https://github.com/aws/amazon-eks-pod-identity-webhook#readme
  optional_read: mutatingwebhookconfigurations

- name: env-half-set
  explanation: One variable of a pair is set by hand, so the webhook injects neither.
  family: Getting credentials
  link: credential source
  example: The template sets `AWS_ROLE_ARN`, so `AWS_WEB_IDENTITY_TOKEN_FILE` is never added.
  source: https://github.com/aws/amazon-eks-pod-identity-webhook#readme

- name: token-volume-wrong
  explanation: The token's path doesn't lead to a projected service account token.
  family: Getting credentials
  link: credential source
  example: '`AWS_WEB_IDENTITY_TOKEN_FILE` is set by hand, and nothing is mounted there.'
  source: https://github.com/aws/amazon-eks-pod-identity-webhook#readme

- name: static-keys-win
  explanation: Access keys are used in place of the role. They come first in every SDK's order.
  severity: warning
  family: Getting credentials
  link: credential source
  example: '`AWS_ACCESS_KEY_ID` stayed in the template after the move to IRSA.'
  source: https://docs.aws.amazon.com/sdkref/latest/guide/standardized-credentials.html

- name: webhook-skipped
  explanation: The service account has a role, and a label keeps the pod from the webhook.
  severity: warning
  family: Getting credentials
  link: credential source
  loses_role: true
  example: 'The pod has the label `eks.amazonaws.com/skip-pod-identity-webhook: "false"`. Any value skips.'
  source: https://github.com/aws/amazon-eks-pod-identity-webhook#readme

- name: pod-not-injected
  explanation: The pod started without its service account's role. A new pod would get it.
  family: Getting credentials
  link: credential source
  example: The pod started at 09:00, and its association was made at 09:05.
  source: https://github.com/aws/amazon-eks-pod-identity-webhook#readme

- name: pod-stale-identity
  explanation: The pod has another role or mechanism than a new pod would have. A warning if what it holds still
    works.
  family: Getting credentials
  link: credential source
  example: The annotation now names `orders-v2`, and the running pod still holds `orders`.
  source: https://github.com/aws/amazon-eks-pod-identity-webhook#readme

- name: node-role-fallback
  explanation: The container falls back to its node's role. It counts where the container wants AWS.
  severity: warning
  family: Getting credentials
  link: credential source
  example: external-dns runs without an annotation or an association.
  source: https://docs.aws.amazon.com/sdkref/latest/guide/standardized-credentials.html

- name: no-credentials
  explanation: The container gets no AWS credentials. It wants AWS, and the metadata service is blocked, or absent.
  family: Getting credentials
  link: credential source
  example: A controller without a role runs on a node whose hop limit is 1.
  source: https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/configuring-instance-metadata-options.html

- name: kube2iam-absent
  explanation: The pod has kube2iam's annotation, and kube2iam does not run on its node.
  family: Getting credentials
  link: credential source
  example: A manifest with `iam.amazonaws.com/role` was copied from an older cluster.
  source: https://github.com/jtblin/kube2iam#readme

- name: kube2iam-refuses
  explanation: The namespace's restrictions don't allow the role that the pod names.
  family: Getting credentials
  link: credential source
  example: '`iam.amazonaws.com/allowed-roles` on the namespace lacks the pod''s role.'
  source: https://github.com/jtblin/kube2iam#readme

- name: kube2iam-bypassed
  explanation: The pod uses the host's network, so its calls never reach kube2iam.
  family: Getting credentials
  link: credential source
  example: 'A DaemonSet has both `hostNetwork: true` and `iam.amazonaws.com/role`.'
  source: https://github.com/jtblin/kube2iam#readme

- name: service-account-mismatch
  explanation: The role seems to be on the wrong service account. An association or an annotated service account is
    unused, beside a similarly named workload that has no identity.
  severity: warning
  family: Getting credentials
  link: container
  loses_role: true
  example: The association is for `orders`, and the chart named its account `shop-orders`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/pod-id-association.html

- name: annotation-missing
  explanation: A role trusts the service account, which lacks the annotation. The trust names exactly this one of this
    cluster, and its workload has no identity.
  severity: warning
  family: Getting credentials
  link: credential source
  loses_role: true
  example: A chart upgrade dropped the annotation, and the role still trusts `shop/orders`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/associate-service-account-role.html
  optional_read: iam-roles

- name: association-recently-changed
  explanation: The pod may still get its association's former role. The agent caches it for up to six hours.
  severity: warning
  family: Pod Identity
  link: credential source
  example: The association was pointed at a new role an hour ago, and no pod was recreated.
  source: https://github.com/aws/eks-pod-identity-agent/blob/main/internal/credsretriever/refreshing_cache.go

- name: pod-identity-unsupported
  explanation: Pod Identity doesn't work on Fargate or Windows.
  family: Pod Identity
  link: credential source
  example: A pod with an association matches a Fargate profile.
  source: https://docs.aws.amazon.com/eks/latest/userguide/pod-identities.html

- name: agent-missing
  explanation: No Pod Identity agent is ready on the pod's node.
  family: Pod Identity
  link: credential source
  example: An association was made, and the add-on `eks-pod-identity-agent` was never installed.
  source: https://docs.aws.amazon.com/eks/latest/userguide/pod-id-agent-setup.html

- name: node-cannot-call-eks-auth
  explanation: The node's role may not call `eks-auth:AssumeRoleForPodIdentity`.
  family: Pod Identity
  link: credential source
  example: The node's role has an old copy of `AmazonEKSWorkerNodePolicy`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/pod-id-agent-setup.html
  optional_read: nodes

- name: proxy-hides-agent
  explanation: The container sends HTTP through a proxy, and doesn't exempt the agent's address.
  family: Pod Identity
  link: credential source
  example: '`HTTP_PROXY` is set, and `NO_PROXY` lacks `169.254.170.23`.'
  source: https://docs.aws.amazon.com/eks/latest/userguide/pod-identities.html

- name: network-policy-blocks-agent
  explanation: A network policy limits the pod's egress and doesn't allow the agent. It counts where `aws-node`, Auto
    Mode, Cilium or Calico enforces it.
  family: Pod Identity
  link: credential source
  example: The namespace allows egress only to DNS and port 443.
  source: https://kubernetes.io/docs/concepts/services-networking/network-policies/
  optional_read: networkpolicies

- name: pod-security-group-blocks-agent
  explanation: The pod's own security group keeps it from the Pod Identity agent. In strict mode its traffic never
    passes its node's agent.
  family: Pod Identity
  link: credential source
  example: A SecurityGroupPolicy selects a pod that uses Pod Identity, and `aws-node` has the default enforcing mode.
  source: https://docs.aws.amazon.com/eks/latest/userguide/security-groups-for-pods.html
  optional_read: securitygrouppolicies

- name: no-route-to-aws
  explanation: The VPC has no route to an AWS service that the pod or its node needs. A transit gateway, a firewall, a
    proxy and a shared VPC are never a fault. Unknown where the only way is an endpoint without private DNS.
  family: Getting credentials
  link: network
  example: A private subnet has an endpoint for STS and none for EKS Auth, and its pods move to Pod Identity.
  source: https://docs.aws.amazon.com/eks/latest/userguide/private-clusters.html
  for_each_call: true
  optional_read: vpc-endpoints

- name: association-missing
  explanation: A role trusts the service account, which has no association. The trust names exactly this one, and its
    workload has no identity. An error where the container asks the agent all the same.
  severity: warning
  family: Pod Identity
  link: credential source
  loses_role: true
  example: The association was deleted, and the role still trusts the tags of `shop/orders`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/pod-id-association.html
  optional_read: iam-roles

- name: role-arn-malformed
  explanation: The role's ARN is malformed. The webhook injects it all the same.
  family: Roles and trust
  link: role
  example: The annotation holds `orders`, the role's name alone.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_identifiers.html

- name: role-missing
  explanation: The role doesn't exist. Its account was read, and its path and case count.
  family: Roles and trust
  link: role
  example: The annotation ends in `role/orders`, and the role in `role/apps/orders`.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_identifiers.html

- name: oidc-provider-missing
  explanation: The role's account has no IAM OIDC provider for the cluster's issuer.
  family: Roles and trust
  link: role
  example: The cluster was rebuilt, and IAM still has only the old one's issuer.
  source: https://docs.aws.amazon.com/eks/latest/userguide/enable-iam-roles-for-service-accounts.html

- name: oidc-audience-missing
  explanation: The provider in the role's account doesn't list the token's audience.
  family: Roles and trust
  link: role
  example: The token is for `sts.amazonaws.com`, and the provider lists `sts.amazonaws.com.cn`.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/id_roles_providers_create_oidc.html

- name: trust-principal-mismatch
  explanation: The trust policy doesn't name the caller. That is the OIDC provider, the service or the role.
  family: Roles and trust
  link: role
  example: The policy names another cluster's OIDC provider.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_policies_elements_principal.html
  of_policy: true

- name: trust-principal-deleted
  explanation: The trust policy names a deleted principal, and not the caller. It holds an `AROA…` id, and a role that
    was made again under the same name is a stranger to it.
  family: Roles and trust
  link: role
  example: The caller's role was deleted and made again, and the other account's policy was not saved anew.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_policies_elements_principal.html
  of_policy: true

- name: trust-action-missing
  explanation: The trust policy names the caller, but not the action.
  family: Roles and trust
  link: role
  example: The statement for the OIDC provider allows `sts:AssumeRole`, not `sts:AssumeRoleWithWebIdentity`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/associate-service-account-role.html
  of_policy: true

- name: trust-condition-mismatch
  explanation: A condition in the trust policy fails. Its Allow names the caller. Unknown where that can't be decided.
  family: Roles and trust
  link: role
  example: '`sub` wants `system:serviceaccount:shop:*` under `StringEquals`.'
  source: https://docs.aws.amazon.com/eks/latest/userguide/associate-service-account-role.html
  of_policy: true

- name: trust-too-broad
  explanation: Any service account of the cluster, or anyone at all, can assume the role. It counts whether or not the
    role is in use. An error in an audit, and in a review where the change brings it. AWS's default Pod Identity trust
    doesn't count. An audit also warns of an administrator's role that trusts a service account's name in any namespace.
  severity: warning
  family: Roles and trust
  link: role
  example: The statement for the cluster's OIDC provider has no condition on `sub`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/associate-service-account-role.html
  of_policy: true

- name: tag-session-missing
  explanation: Session tags are passed or inherited, and either side lacks `sts:TagSession`. Pod Identity's tags travel
    along every later hop.
  family: Roles and trust
  link: role
  example: The trust policy allows `pods.eks.amazonaws.com` only `sts:AssumeRole`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/pod-id-role.html
  of_policy: true

- name: session-tag-resent
  explanation: A hop passes a tag that the session already carries as transitive.
  family: Roles and trust
  link: role
  example: A pod on Pod Identity passes the tag `kubernetes-namespace` on its next hop.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/id_session-tags.html

- name: role-assumes-itself
  explanation: The role assumes itself, and its trust policy doesn't allow that.
  family: Roles and trust
  link: role
  example: '`--aws-assume-role` names the role that the service account gives already.'
  source: https://aws.amazon.com/blogs/security/announcing-an-update-to-iam-role-trust-policy-behavior/

- name: duration-too-long
  explanation: The session that is asked for is too long. The limit is the role's own, or an hour for a chained one.
  family: Roles and trust
  link: role
  example: A pod's role asks for a session of 7200 seconds in a second role.
  source: https://docs.aws.amazon.com/STS/latest/APIReference/API_AssumeRole.html

- name: permission-missing
  explanation: No Allow covers the action and resource. The action may be `sts:AssumeRole`.
  family: Permissions
  link: call
  example: The policy allows `s3:GetObject` on the bucket, and not on `bucket/*`.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_policies_evaluation-logic.html
  of_policy: true
  for_each_call: true

- name: permission-condition
  explanation: An Allow covers the call, but its condition fails. Unknown where that can't be decided.
  family: Permissions
  link: call
  example: The Allow wants a tag that the Auto Scaling group lacks.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_policies_elements_condition.html
  of_policy: true
  for_each_call: true

- name: explicit-deny
  explanation: A Deny in an identity, trust or resource policy matches the call.
  family: Permissions
  link: call
  example: A bucket policy denies every role but two.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_policies_evaluation-logic.html
  of_policy: true
  for_each_call: true

- name: resource-kind-mismatch
  explanation: The action never takes this kind of resource. An Allow for that pair shows nothing.
  severity: unknown
  family: Permissions
  link: call
  example: '`s3:ListBucket` is asked on an object, and AWS judges it on the bucket.'
  source: https://docs.aws.amazon.com/service-authorization/latest/reference/reference.html
  for_each_call: true

- name: boundary-blocks
  explanation: The caller's permissions boundary denies the call or doesn't allow it.
  family: Permissions
  link: call
  example: The role's policy allows SQS, and its boundary only S3.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/access_policies_boundaries.html
  of_policy: true
  for_each_call: true
  layer: boundary

- name: session-policy-blocks
  explanation: The session's own policy denies the call or doesn't allow it.
  family: Permissions
  link: call
  example: The association's `policy` allows reading, and the pod writes.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/access_policies.html#policies_session
  for_each_call: true
  layer: session

- name: scp-blocks
  explanation: A service control policy of the caller's account denies the call or doesn't allow it.
  family: Permissions
  link: call
  example: An SCP denies every call outside two regions.
  source: https://docs.aws.amazon.com/organizations/latest/userguide/orgs_manage_policies_scps.html
  optional_read: guardrails
  for_each_call: true
  layer: scp

- name: simulator-disagrees
  explanation: IAM's policy simulator and idkit disagree. They judge the caller's own policies differently, so neither
    verdict is given.
  severity: unknown
  family: Permissions
  link: call
  example: The role's policy was changed between the two reads.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/access_policies_testing-policies.html

- name: rcp-blocks
  explanation: A resource control policy of the resource's account denies the call.
  family: Permissions
  link: call
  example: An RCP denies S3 to callers outside the organization.
  source: https://docs.aws.amazon.com/organizations/latest/userguide/orgs_manage_policies_rcps.html
  optional_read: guardrails
  for_each_call: true
  layer: rcp

- name: resource-policy-blocks
  explanation: A key policy, or another account's resource policy, doesn't allow the call.
  family: Permissions
  link: call
  example: A key policy names neither the role nor its account.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_policies_evaluation-logic-cross-account.html
  layer: resource

- name: endpoint-policy-blocks
  explanation: A VPC endpoint's policy doesn't allow the call. The policy shows that, or an error says so.
  family: Permissions
  link: call
  example: The error ends in `because no VPC endpoint policy allows the s3:GetObject action`.
  optional_read: vpc-endpoints
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/troubleshoot_access-denied.html
  layer: endpoint

- name: role-has-no-permissions
  explanation: The role has no policy. It is in use, and neither another role's trust nor the cluster's access names it.
  severity: warning
  family: Permissions
  link: call
  example: The role was made, and its policy never attached.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/access_policies.html
  optional_read: iam-roles

- name: resource-not-allowed
  explanation: The role allows nothing on a resource that the workload is set to use. That is a bucket, queue, table,
    topic, stream, secret, parameter, key or log group in its variables, flags or configuration.
  severity: warning
  family: Permissions
  link: call
  example: "`INVOICE_BUCKET` is `invoices-prod`, and the role's policy still names `invoices-staging`."
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_policies_elements_resource.html

- name: metadata-unreachable
  explanation: The container can't reach the metadata service. It needs it for something other than credentials.
  family: Add-ons and controllers
  link: credential source
  example: The load balancer controller looks up its VPC on a node whose hop limit is 1.
  source: https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/configuring-instance-metadata-options.html

- name: add-on-degraded
  explanation: The add-on may lack a permission, or its settings may keep it from its role.
  severity: warning
  family: Add-ons and controllers
  link: call
  example: Velero has a role by IRSA, and its chart still sets `AWS_SHARED_CREDENTIALS_FILE`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/add-ons-iam.html
  of_policy: true
  for_each_call: true

- name: mount-option-missing
  explanation: A volume lacks an option that lets in a user other than root or, on EFS, a role.
  severity: warning
  family: Add-ons and controllers
  link: call
  example: A pod has `runAsUser` 1001, and its Mountpoint volume lacks the mount option `allow-other`.
  source: https://github.com/awslabs/mountpoint-s3/blob/main/doc/CONFIGURATION.md#file-and-directory-permissions

- name: controller-no-credentials
  explanation: A KEDA trigger, a secret store or an issuer resolves to no credentials.
  family: Add-ons and controllers
  link: credential source
  example: An `aws-sqs-queue` trigger has neither an `authenticationRef` nor keys.
  source: https://keda.sh/docs/latest/authentication-providers/aws/

- name: controller-note
  explanation: A controller's setting is deprecated, or can't be followed.
  severity: info
  family: Add-ons and controllers
  link: any
  example: A TriggerAuthentication uses the provider `aws-eks`.
  source: https://keda.sh/docs/latest/authentication-providers/aws-eks/

- name: principal-not-mapped
  explanation: Neither an access entry nor aws-auth maps the principal, so the API answers 401.
  family: Cluster access
  link: cluster access
  example: A pipeline's new role runs `kubectl`, and nobody made an access entry for it.
  source: https://docs.aws.amazon.com/eks/latest/userguide/access-entries.html
  by_absence: true

- name: aws-auth-path
  explanation: A `rolearn` in aws-auth holds the role's path, and so never matches.
  family: Cluster access
  link: cluster access
  example: '`rolearn` ends in `role/teams/deploy`, and has to end in `role/deploy`.'
  source: https://docs.aws.amazon.com/eks/latest/userguide/auth-configmap.html

- name: aws-auth-unparseable
  explanation: A key of aws-auth isn't valid YAML, which empties all of its mappings.
  family: Cluster access
  link: cluster access
  example: One row of `mapRoles` is indented wrongly, and all nodes drop out.
  source: https://github.com/kubernetes-sigs/aws-iam-authenticator#readme

- name: access-entry-stale
  explanation: The access entry was made for an earlier role of the same name.
  family: Cluster access
  link: cluster access
  example: Terraform replaced the role `deploy` and left its access entry alone.
  source: https://docs.aws.amazon.com/eks/latest/userguide/creating-access-entries.html

- name: access-entry-wrong-type
  explanation: The access entry's type doesn't fit the node, or is a node's and used by another.
  family: Cluster access
  link: cluster access
  example: A node group's role has an entry of type `STANDARD`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/creating-access-entries.html

- name: rbac-denied
  explanation: 'The principal gets in, and no access policy or RBAC rule allows the request: 403.'
  family: Cluster access
  link: cluster access
  example: A role with `AmazonEKSViewPolicy` deletes a pod.
  source: https://docs.aws.amazon.com/eks/latest/userguide/access-policies.html
  by_absence: true

- name: evidence-missing
  explanation: The verdict needs something that wasn't read. The finding names it, with the permission or command for
    it.
  severity: unknown
  family: Evidence
  link: any
  example: The role is in an account for which no profile or dump was given.

- name: not-reproduced
  explanation: The evidence allows what the error denies.
  severity: unknown
  family: Errors and recorded failures
  link: any
  example: The policy was fixed after the error was logged.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/troubleshoot_access-denied.html
  may_be_cured: true

- name: workload-failing
  explanation: The pod is down, and no error that still stands says why. It counts where the pod wants AWS or holds a role.
    Unknown when the question is about that workload.
  severity: warning
  family: Errors and recorded failures
  link: any
  example: A pod with an IRSA role is in a crash loop, and the dump holds no log of it.
  source: https://kubernetes.io/docs/tasks/debug/debug-application/debug-pods/
  may_be_cured: true

- name: error-unrecognised
  explanation: The text holds no error that idkit knows.
  severity: unknown
  family: Errors and recorded failures
  link: any
  example: The text is a stack trace, cut off before AWS's message.

- name: caller-identified
  explanation: Who made the call that the error is about.
  severity: info
  family: Errors and recorded failures
  link: any
  example: The error's session is named `i-0abc…`, so the caller is a node's role.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_identifiers.html

- name: sdk-ignores-identity
  explanation: The pod is given its role, and its client calls as the node, with other keys or as nobody.
  family: Errors and recorded failures
  link: credential source
  example: Go code calls `session.New`, which skips the web identity token.
  source: https://docs.aws.amazon.com/eks/latest/userguide/iam-roles-for-service-accounts-minimum-sdk.html
  of_sdk: true

- name: sdk-too-old
  explanation: The container's SDK is older than IRSA or Pod Identity needs.
  family: Errors and recorded failures
  link: credential source
  example: botocore 1.29 says `Unsupported host '169.254.170.23'`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/pod-id-minimum-sdk.html
  of_sdk: true

- name: sdk-sts-module-missing
  explanation: The SDK for Java or .NET lacks its STS module, so it can't use the web identity token.
  family: Errors and recorded failures
  link: credential source
  example: The log says `the 'sts' service module must be on the class path`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/iam-roles-for-service-accounts-minimum-sdk.html
  of_sdk: true

- name: token-unreadable
  explanation: The container can't open its token's file.
  family: Errors and recorded failures
  link: credential source
  example: The log says `permission denied` for the token's path.
  source: https://github.com/aws/amazon-eks-pod-identity-webhook#readme

- name: token-expired
  explanation: The token that was sent had expired, as when it is read only once.
  family: Errors and recorded failures
  link: credential source
  example: Calls fail a day after each start, with `ExpiredTokenException`.
  source: https://docs.aws.amazon.com/STS/latest/APIReference/API_AssumeRoleWithWebIdentity.html

- name: sts-unreachable
  explanation: The container can't reach STS, or STS can't reach the issuer.
  family: Errors and recorded failures
  link: role
  example: A private subnet has neither a NAT gateway nor an endpoint for STS.
  source: https://docs.aws.amazon.com/eks/latest/userguide/private-clusters.html

- name: region-missing
  explanation: The SDK has no region, or one that doesn't exist.
  family: Errors and recorded failures
  link: call
  example: boto3 says `You must specify a region`.
  source: https://docs.aws.amazon.com/sdkref/latest/guide/feature-region.html

- name: wrong-region
  explanation: The call went to another region than its resource's.
  family: Errors and recorded failures
  link: call
  example: S3 says `the region 'us-east-1' is wrong; expecting 'eu-central-1'`.
  source: https://docs.aws.amazon.com/sdkref/latest/guide/feature-region.html

- name: session-tags-too-large
  explanation: The session's tags and policies together pass STS's limit.
  family: Errors and recorded failures
  link: role
  example: Long namespace and pod names give `PackedPolicyTooLarge`.
  source: https://docs.aws.amazon.com/STS/latest/APIReference/API_AssumeRole.html

- name: oidc-thumbprint-mismatch
  explanation: The provider's thumbprint doesn't match the issuer's certificate.
  family: Errors and recorded failures
  link: role
  example: STS says that the certificate `doesn't match configured thumbprint`.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/id_roles_providers_create_oidc_verify-thumbprint.html

- name: kms-denied
  explanation: The call needs a KMS key that the caller may not use.
  family: Errors and recorded failures
  link: call
  example: Secrets Manager says `Access to KMS is not allowed`.
  source: https://docs.aws.amazon.com/kms/latest/developerguide/key-policies.html

- name: keys-invalid
  explanation: AWS doesn't accept the access key or its signature.
  family: Errors and recorded failures
  link: call
  example: A deleted key gives `InvalidClientTokenId`.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/id_credentials_access-keys.html

- name: credentials-expired
  explanation: The credentials that signed the call had expired.
  family: Errors and recorded failures
  link: call
  example: Code assumed a role once at start, and gets `ExpiredToken` an hour later.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/id_credentials_temp.html

- name: sts-endpoint-wrong
  explanation: The call for credentials went to the wrong endpoint. That is one that isn't STS, a region that doesn't
    exist, or the global endpoint from a VPC without a way to the internet.
  family: Errors and recorded failures
  link: role
  example: An endpoint set for S3 is used for the token exchange too, and answers 405.
  source: https://docs.aws.amazon.com/sdkref/latest/guide/feature-ss-endpoints.html

- name: session-name-changes
  explanation: The session's name changes at each renewal. The service ties a connection to that name.
  family: Errors and recorded failures
  link: role
  example: MSK says `Cannot change principals during re-authentication`.
  source: https://github.com/aws/aws-msk-iam-auth#readme

- name: sdk-misconfigured
  explanation: The client's own settings stop it before it tries the pod's role.
  family: Errors and recorded failures
  link: credential source
  example: '`AWS_PROFILE` names a profile that the image doesn''t have.'
  source: https://docs.aws.amazon.com/sdkref/latest/guide/standardized-credentials.html
  of_sdk: true

- name: proof-disagrees
  explanation: STS answered a live walk otherwise than predicted. Unknown where the network or an unread layer could
    explain it.
  family: Planned changes, live proof and the guides
  link: live proof
  example: The evidence allows a hop, and STS answers `AccessDenied`.
  source: https://docs.aws.amazon.com/STS/latest/APIReference/API_AssumeRole.html

- name: proof-note
  explanation: What a live proof showed, or why it has to be run from elsewhere.
  severity: info
  family: Planned changes, live proof and the guides
  link: live proof
  example: The walk starts at a node's role, so it has to be run from a pod.
  source: https://docs.aws.amazon.com/STS/latest/APIReference/API_AssumeRole.html

- name: identity-lost
  explanation: The change leaves the workload without its role or its service account. Raised in a review.
  family: Planned changes, live proof and the guides
  link: container
  example: A chart's new version reads the role's annotation from another value, so its render has none.
  source: https://docs.aws.amazon.com/eks/latest/userguide/associate-service-account-role.html

- name: role-is-admin
  explanation: The workload holds or can reach a role that allows everything. Its boundary and Denies count. Raised in
    an audit, and in a review where the change brings it.
  family: Permissions
  link: call
  example: A 403 was ended by attaching `AdministratorAccess` to the workload's role.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/best-practices.html

- name: privilege-escalation
  explanation: The workload can make itself an administrator. It can edit IAM, pass a role, make an access entry, or use
    RBAC over a service account that can. Raised in an audit, and in a review where the change brings it.
  family: Permissions
  link: call
  example: The workload's role may call `iam:PutRolePolicy` on every role, its own included.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/id_roles_use_passrole.html

- name: permissions-lost
  explanation: The change takes away permissions, or rights in the cluster. Raised in a review. An error where a
    workload would lose all its actions, or all on a resource that its settings name.
  severity: warning
  family: Planned changes, live proof and the guides
  link: call
  example: A new path replaces a role, and the plan doesn't attach its policies again.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_policies_evaluation-logic.html
  for_each_call: true

- name: cluster-admin-lost
  explanation: The change leaves the cluster without an administrator. Raised in a review.
  family: Planned changes, live proof and the guides
  link: cluster access
  example: A plan deletes the only access entry that has `AmazonEKSClusterAdminPolicy`.
  source: https://docs.aws.amazon.com/eks/latest/userguide/access-entries.html

- name: set-up-unfinished
  explanation: A step of the IRSA guide is still to do.
  family: Planned changes, live proof and the guides
  link: any
  example: The role exists, and the service account isn't annotated yet.
  source: https://docs.aws.amazon.com/eks/latest/userguide/associate-service-account-role.html

- name: migration-blocked
  explanation: Moving to Pod Identity would take something away. No step can prevent that. Nothing is broken as it
    stands.
  severity: warning
  family: Planned changes, live proof and the guides
  link: any
  example: Two containers of one service account hold different roles.
  source: https://docs.aws.amazon.com/eks/latest/userguide/service-accounts.html

- name: trust-policy-too-large
  explanation: A planned trust policy passes the default quota of 2,048 characters.
  severity: warning
  family: Planned changes, live proof and the guides
  link: role
  example: A role trusts four clusters, and the plan adds a fifth statement.
  source: https://docs.aws.amazon.com/IAM/latest/UserGuide/reference_iam-quotas.html
  of_policy: true
