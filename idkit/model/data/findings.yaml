# The words of the findings that analysis/rules raises. `report` and `phrase` there fill them in.
#
# An entry has a `message`, and may have `advice` and rows of `evidence`: what, expected, actual. Its rule is `rule`, or
# else the entry's name, unless the code names one. An entry that is only a message is a phrase for other entries.
# model/wording.py says how a text is written. `{subject}`, `{role}` and `{about}` are always there.
# A row is left out if its first text is empty, or if the other two are equal.

how-to-read:
  message: ["Reading it takes {permissions}.", {commands: "For dumps, add the output of {commands:listed:2}."}]

# Getting credentials

webhook-skipped:
  message:
    - "`{subject}` doesn't get its service account's role:"
    - label: its pods have the label `eks.amazonaws.com/skip-pod-identity-webhook`, and any value skips the webhook,
        `false` too.
      else: the webhook's selectors leave out its labels, or those of its namespace.
    - &outcome
      about.credentials.source=node-role:
        about.credentials.role: Calls to AWS are made as the node's role, `{about.credentials.role}`.
        else: Calls to AWS are made as the node's role.
      about.credentials.source=none: Calls to AWS find no credentials.
  evidence: [[{label: eks.amazonaws.com/skip-pod-identity-webhook}, no such label, "{label}"]]
  advice:
    label: Remove the label from the pod template, unless the pods are meant to go without the role.
    else: Compare them with `kubectl get mutatingwebhookconfiguration pod-identity-webhook -o yaml`.

webhook-missing:
  message: New pods of `{subject}` get no role, because the cluster has no pod identity webhook.
  evidence: [[MutatingWebhookConfiguration, pod-identity-webhook, none]]
  advice: EKS manages `pod-identity-webhook`. Restore it from a backup or a like cluster, or ask AWS Support, and then
    recreate the pods. Until then, don't restart pods that still hold their role.

annotation-misplaced:
  message:
    - "`{subject}` doesn't get `{value}`. Its {place} has the annotation `{key}`, and the webhook reads only
      `eks.amazonaws.com/role-arn` on the service account."
    - key=iam.amazonaws.com/role: kube2iam reads this one only on the pod itself.
  evidence:
    - [{key=eks.amazonaws.com/role-arn: "", else: Annotation key}, eks.amazonaws.com/role-arn, "{key}"]
    - [{place=service account: "", else: Annotated object}, "service account {about.service_account}", "the {place}"]
  advice: Annotate the service account, then recreate the pods.

env-half-set:
  message:
    - Container `{about.container.name}` of `{subject}` sets `{written[0]}` by hand,
    - same_mode: so the webhook adds neither of the pair, and `{lacking}` has no value.
      about.assignment.mode: without `{lacking}`, which stops the SDK before it comes to the service account's role.
      else: without `{lacking}`, and alone it assumes nothing.
    - *outcome
  advice:
    same_mode: Remove `{written[0]}` from the template and let the webhook set both.
    about.assignment.mode: Remove `{written[0]}` from the template.
    else: Remove `{written[0]}`, and name the role in the service account's annotation or an association.

token-volume-wrong:
  message:
    - In container `{about.container.name}` of `{subject}`, `{injection.pair[1]}` leads to
    - about.credentials.token: a token for `{about.credentials.token.audience}`.
      else: no projected token.
  evidence:
    - - {usual_path: Token at that path}
      - projected
      - {about.credentials.token: "{about.credentials.token.audience}", else: none}
    - [{usual_path: "", else: "{injection.pair[1]}"}, "{injection.path}", "{about.credentials.token_path}"]
  advice: Remove the hand-set variables and let the webhook inject them, or mount a projected token there.

static-keys-win:
  message: Container `{about.container.name}` of `{subject}` calls AWS with static keys, and not as its role.
  evidence:
    - - Credentials
      - {role: "{role}", else: the configured role}
      - [AWS_ACCESS_KEY_ID from, {key.ref: "{key.holder}", else: the pod spec}]
  advice:
    - If the role is what it should use, check with `can` that the role allows its calls, then remove the key
      variables. If the keys are for another service, give them names that the AWS SDK doesn't read.
    - key.ref: If {key.holder} holds them empty, the SDK passes them over, and the role is used after all.

node-role-fallback:
  message:
    - &container ["Container `{about.container.name}` of `{subject}`", {reason: "{reason}, and"}]
    - has no role of its own.
    - *outcome
  evidence: [[Identity, a role of its own, {about.credentials.role: "{about.credentials.role}", else: the node's role}]]
  advice:
    - Every pod on the node shares that role.
    - &own-role "Give it a role of its own: the IRSA guide does that step by step, and `idkit migrate` does it with Pod
      Identity."

no-credentials:
  message: [*container, "gets no credentials. It has no role of its own, and {about.credentials.why}.", "{notes}"]
  evidence: [[Identity, a role of its own, none]]
  advice: *own-role

kube2iam-reads-another-key:
  rule: kube2iam-absent
  message: "The annotation `iam.amazonaws.com/role` on `{subject}` does nothing: kube2iam reads `{key}` instead."
  evidence: [[--iam-role-key, iam.amazonaws.com/role, "{key}"]]
  advice: Rename the annotation.

kube2iam-refuses:
  message: "kube2iam refuses `{subject}` the role `{role}`: its namespace doesn't allow it."
  evidence: [[iam.amazonaws.com/allowed-roles, "{role}", "{written}"]]
  advice: Ask the namespace's owner to add the role to `iam.amazonaws.com/allowed-roles`, or move to Pod Identity with
    `idkit migrate`.

kube2iam-bypassed:
  message:
    - "The annotation `{key}` on `{subject}` does nothing: with `hostNetwork` its calls never reach kube2iam."
    - *outcome
  evidence: [[hostNetwork, "false", "true"]]
  advice: &by-irsa Give the role to the pod's service account by IRSA, and drop the annotation.

kube2iam-absent:
  message:
    - "The annotation `{key}` on `{subject}` does nothing: kube2iam doesn't run"
    - {proxy: on its node., else: in this cluster.}
    - *outcome
  evidence: [[DaemonSet, kube2iam, none]]
  advice: *by-irsa

# A running pod against its next one, and lost roles

source:
  message:
    source=irsa: IRSA
    source=pod-identity: Pod Identity
    source=static-keys: static keys
    source=node-role: the node's role
    source=none: no credentials
    source=unknown: an unknown source
    else: "{source}"

holding:
  message:
    held.role: {held.source=node-role: "{source} `{held.role}`", else: "`{held.role}` by {source}"}
    else: "{source}"

gets-its-role:
  message:
    - who.workloads:
        - "`{who.name}` gets"
        - held.role:
            held.injected: &by-source "`{held.role:name}` by {source}."
            held.source=kube2iam: *by-source
            else: "{source}, {held.role}."
          else: "{source}."
      else: Every holder of `{who.name:name}` gets it.
    - passes: Nothing denies the calls that it is known to need.

pod-not-injected:
  message:
    - &pods [{several: Pods, else: Pod}, "{pods:listed:2} of `{subject}`"]
    - &started [started without, {several: their, else: its}]
    - proven: role, and a new pod would get it.
      else: role. A new pod gets it if the webhook works, which no other pod shows.
    - late: The association was made at {about.assignment.association.created}, after the pod started at {started}.
      missed: The association is older than the pod, so the webhook missed it.
      about.assignment.association: Either the association came after the pod, or the webhook missed it.
      else: Either the annotation came after the pod, or the webhook missed it.
    - *outcome
  evidence:
    - &new-source [Source, "{then.credentials.source}", "{about.credentials.source}"]
    - &new-role [Role, "{then.credentials.role:or none}", "{about.credentials.role:or none}"]
  advice: Recreate the pod. The webhook acts only when a pod is created; restarting a container isn't enough.

webhook-failed:
  message:
    - *pods
    - *started
    - role, because the pod identity webhook failed. The association is older than the pod, and
    - {ever: no pod has been given a role since., else: no pod of the cluster has been given a role.}
    - *outcome
  evidence: [*new-source, *new-role]
  advice: A new pod may fare the same. To find out, create one with this service account and `--dry-run=server -o yaml`,
    and look for AWS_CONTAINER_CREDENTIALS_FULL_URI. If it is there, recreate the pod. If not, compare the
    MutatingWebhookConfiguration `pod-identity-webhook` with a like cluster's, and search the API server's log for
    "Failed calling webhook".

pod-stale-identity:
  message:
    - *pods
    - {several: have, else: has}
    - tokenless: {about.credentials.injected: "{old}, with no token.", else: only half of the variables for a role.}
      alike: {about.credentials.token: "a token for the audience `{about.credentials.token.audience}`."}
      else: "{old}."
    - orphaned: The association is gone.
      works: That still works.
      works=False: That doesn't work.
      else: Whether that still works isn't known.
    - A new pod would have
    - alike: {then.credentials.token: "a token for the audience `{then.credentials.token.audience}`.", else: no token.}
      else: "{new}."
  evidence:
    - *new-source
    - *new-role
    - - {alike: Audience}
      - {then.credentials.token: "{then.credentials.token.audience}", else: none}
      - {about.credentials.token: "{about.credentials.token.audience}", else: none}
  advice:
    remedy=restore: Restore the association, unless its removal was meant. `{role}` seems to be its role.
    remedy=keep: A restart would leave it without a role of its own. Restore the annotation or association, unless that
      is meant.
    remedy=wait: Let it finish, since deleting the pod would lose its work. The next run gets the new settings.
    remedy=restart: Recreate the pod.
    else: Recreate the pod when it suits you; the next eviction does it anyway.

association-recently-changed:
  message:
    - *pods
    - may still hold a former role. The association was changed at {about.credentials.association.modified}, and the
      agent keeps a running pod's credentials for up to six hours.
  evidence: [[Pod started, "after {about.credentials.association.modified}", "{started}"]]
  advice: If that changed the role or the session policy, recreate the pods, or wait.

role-lost:
  message:
    - "`{subject}` has no role of its own, and {roles:listed} still"
    - {others: trust, else: trusts}
    - exactly its service account, `{about.service_account}`. The {what} may have been lost.
  evidence: [["{what:capital}", "{role}", none]]
  advice:
    - If it is meant to have
    - {others: "one of these roles,", else: "that role,"}
    - restore the {what} and recreate the pods. Otherwise take the service account out of the trust policy.

service-account-mismatch:
  message: "`{subject}` runs as service account `{about.service_account}`, which has no role. `{namespace}/{name}` is
    {how} with one, and nothing uses it."
  evidence: [[Service account, "{namespace}/{name}", "{about.namespace}/{about.service_account}"]]
  advice:
    - If the role is meant for this workload, either give it to `{about.namespace}/{about.service_account}`,
    - beside: which keeps the pods' RBAC rights, or run the pods as `{name}`, which keeps the role's trust.
      else: or move the workload to `{namespace}`.

# Pod Identity

pod-identity-unsupported:
  message: "`{subject}` runs on {where}, where no Pod Identity agent can run."
  evidence: [[Node, Linux on EC2, "{where}"]]
  advice: Use IRSA for this service account and delete its association, or move the pods to Linux EC2 nodes.

association-missing:
  message: "`{subject}` sets the agent's variables by hand, and its service account has no association."
  evidence: [[Association, "{about.namespace}/{about.service_account}", none]]
  advice: Either create an association for that service account, or remove the variables.

agent-not-ready:
  rule: agent-missing
  message:
    - "`{subject}` gets no credentials on"
    - {nodes: "{nodes:listed},", else: "its nodes,"}
    - where no Pod Identity agent is ready.
  evidence: [[Agent pod on the node, ready, absent or not ready]]
  advice: "Look at `kubectl -n kube-system describe daemonset eks-pod-identity-agent`: its tolerations and affinity,
    room on the node, and its log. Where IPv6 is off, the agent starts only with `-b 169.254.170.23`."

agent-missing:
  message: "`{subject}` asks the Pod Identity agent for credentials, and the cluster has none."
  evidence: [[Add-on, eks-pod-identity-agent, none]]
  advice: Install the add-on `eks-pod-identity-agent`.

node-cannot-call-eks-auth:
  message:
    - "The agent can't get credentials for `{subject}`: the node's role may not call
      `eks-auth:AssumeRoleForPodIdentity`."
    - limit: It is stopped by {stopper}.
  evidence:
    - - eks-auth:AssumeRoleForPodIdentity as {role:name}
      - allowed
      - {limit: {limit.explicit: denied, else: no Allow}, else: no Allow}
  advice:
    limit:
      limit.trace.layer=boundary: &boundary "A boundary is a deliberate limit: ask whoever set it to widen it, or do
        without the call."
      limit.trace.layer=scp: &scp Only the organization's administrators can change an SCP. Ask for an exception, or do
        without the call.
      else: &deny A Deny beats every Allow. Ask its owner for an exception, or do without the call.
    else: Allow that action on the cluster. `AmazonEKSWorkerNodePolicy` includes it.

proxy-hides-agent:
  message:
    - Container `{about.container.name}` of `{subject}` sets `{proxy}`,
    - by_range: and exempts the agent at {address} only by a range, which Go reads and Python doesn't.
      else: so its calls to the agent at {address} go to the proxy.
  advice: Add both of the agent's addresses to `NO_PROXY` and `no_proxy`.

network-policy-blocks-agent:
  message:
    - "`{subject}` can't reach the agent at {address}:"
    - names: its egress is limited by network policy {names:listed},
      shut.enforcer=Auto Mode: its NodeClass denies by default,
      else: no policy selects it, and the mode `strict` denies by default,
    - which {shut.enforcer} enforces.
    - shut.by_address: A rule allows that address, but Cilium classes the agent as `host`, which no address block
        matches. Only Cilium 1.16 has been seen to class it as `world`.
  evidence: [[Egress, [TCP 80 to, {shut.enforcer=cilium: the entity host, else: "{address}"}], not allowed]]
  advice:
    shut.final: No further policy can lift that Deny. Ask the owner of {names:listed} to exempt the agent.
    shut.enforcer=cilium: Add a CiliumNetworkPolicy that allows TCP 80 to the entity `host`.
    else:
      - Add a network policy that allows this one address and port.
      - first: It becomes the first policy that selects the pod, so it must allow all else that the pod needs.

# Roles and hops

assuming:
  message:
    - assume `{hop.role:name}`
    - hop.caller:
        hop.caller.source: ["as `{hop.caller.name}`", {hop.caller.on_node: (the node's role)}]

role-has-no-permissions:
  message: "{about.actor:capital} gets `{role}`, which has no policy. Only a resource's own policy could allow it a
    call."
  evidence: [[Policies, at least one, none]]
  advice: Attach the policy that was meant for it. `can` shows what a call needs.

resource-not-allowed:
  message:
    stopped: "`{subject}` is set to use {names:listed}, which `{role:name}` is kept from. {details}"
    else: "`{subject}` is set to use {names:listed}, on which `{role:name}` allows nothing. {details}"
  advice:
    - stopped: If the setting is right, change what stops the role. A further Allow in its own policies won't help.
      actions: If the setting is right, allow `{role:name}` the program's calls, such as {actions:listed}, on
        {arns:listed}.
      else: If the setting is right, allow `{role:name}` the actions that the application calls, on {arns:listed}.
    - Otherwise correct the setting. `can` tries one call.

set-to:
  message:
    nearest: "{use.where} is set to the {use.named.kind} `{use.named.name}`; the role is allowed on `{nearest}`."
    limit: "{use.where} is set to the {use.named.kind} `{use.named.name}`; the role is stopped by {limit}."
    else: "{use.where} is set to the {use.named.kind} `{use.named.name}`."

role-arn-malformed:
  message:
    - "{about.actor:capital} can't assume its role. {role:code} is not a role's ARN, and STS will call it invalid."
    - padded: It has a space or a line break around it.
  evidence:
    - [Role ARN, {meant: "{meant.arn}", else: "arn:{about.evidence.partition}:iam::ACCOUNT:role/NAME"}, "{role}"]
  advice: Set the role's full ARN, as `aws iam get-role` prints it.

role-spelt-otherwise:
  rule: role-missing
  message:
    - &no-role "{about.actor:capital} can't assume `{name}`. Account {account} has no role `{role}`."
    - in_case: "`{meant}` differs in its case, which AWS documents as significant."
      else: "`{meant}` differs in its path or partition."
  evidence: [[Role ARN, "{meant}", "{role}"]]
  advice: Use the role's exact ARN.

role-missing:
  message: [*no-role, {close: "Did you mean {close:listed}?"}]
  evidence: [[Role ARN, a role that exists, "{role}"]]
  advice: "Either name the role that was meant, or create this one: the IRSA guide does that step by step."

oidc-provider-missing:
  message:
    - &cannot-assume "{about.actor:capital} can't assume `{role:name}`."
    - Account {account} has no OIDC provider for this cluster's issuer, `{about.evidence.issuer}`.
    - foreign: It must be in the role's account, which isn't the cluster's.
    - same_id: One has this cluster's id under another host name, and the whole issuer has to match.
      for_eks: The one it has for EKS is another cluster's issuer.
  evidence: [[OIDC provider, "{about.evidence.issuer}", "{others:or none}"]]
  advice: Register the issuer as an IAM OIDC provider in that account.

oidc-audience-missing:
  message:
    - *cannot-assume
    - Its token's audience is `{hop.audience}`, and the provider lists
    - {held: "{held:listed}.", else: none.}
  evidence: [[The provider's audiences, "{hop.audience}", "{held:or none}"]]
  advice:
    for_api: That is the API server's own token. Mount one for STS, or let the webhook do it.
    else: Add the audience to the provider, or ask for one that it lists with `eks.amazonaws.com/audience`.

role-assumes-itself:
  message:
    - *cannot-assume
    - It already holds that role, and a role may assume itself only if its own trust policy says so.
  evidence: [[Role to assume, none, "{role}"]]
  advice: "Drop the hop: it gains nothing."

caller-cannot-tag:
  rule: tag-session-missing
  message:
    - &tagged
      - "{start}"
      - hop.caller:
          hop.caller.source=pod-identity: Pod Identity's session tags travel along every hop,
          else: The session is tagged,
        hop.kind=pod-identity: Pod Identity tags every session,
        else: The session is tagged,
      - so it needs `sts:TagSession` too.
    - No policy of `{hop.caller.name}` allows that.
  evidence: [[The caller's policies, "sts:AssumeRole, sts:TagSession", "sts:AssumeRole"]]
  advice: "{advice}"

tag-session-missing:
  message: [*tagged, The trust policy doesn't allow that.]
  evidence: [[The trust policy, "sts:AssumeRole, sts:TagSession", "sts:AssumeRole"]]
  advice: Add `sts:TagSession` to the statement that trusts this caller.

session-tag-resent:
  message: "{start} It passes a tag that its session already carries as transitive."
  advice: Leave that tag out; it travels along anyway.

duration-too-long:
  message:
    - "{start} It asks for {hop.step.duration} seconds."
    - hop.caller.is_role: A session that a role asks for lasts an hour at most.
      else: That is more than the role permits.
  evidence: [[DurationSeconds, "at most {longest}", "{hop.step.duration}"]]
  advice: Ask for {longest} seconds, and let the SDK renew the session.

create-the-role:
  message: Name the role that was meant, or create this one and then give it its permissions.

for-the-owners:
  message:
    - withheld:
        - "Don't hand this on: its external id was withheld."
        - &ask-the-author Whoever shared this evidence sees the real value when they ask the same of their own source.
    - "For the owners of account {account}:"
    - hop.fault=missing: please create {hop.role} for {hop.requester.name}, with this trust policy
      else: the trust policy of {hop.role:name} needs

route-actor:
  message:
    - {route.identity: "`{route.identity.subject}`,", else: "{route.controller},"}
    - {route.setting: "told by `{route.what}`,", else: "acting for {route.what},"}

token-tried-first:
  message: "{message} KEDA tries the operator's own token first, which fails too."

keda-deprecation:
  message:
    by_operator: "The trigger's identityOwner is deprecated: use a TriggerAuthentication with `provider: aws`."
    provider=aws-eks: "The provider aws-eks is deprecated: use `provider: aws` with `identityOwner: workload`."
    provider=aws-kiam: "The provider aws-kiam was removed in KEDA 2.15: use `provider: aws` with `roleArn`."

controller-note:
  message: "{about.what:capital}: {about.note}"

controller-no-credentials:
  message:
    - "{about.what:capital} has no credentials:"
    - about.fault: "{about.fault}."
      else: "it relies on `{about.identity.subject}`, which has none: {about.identity.credentials.why}."
  evidence: [[Credentials, a role, none]]
  advice: {about.add_on: "{about.add_on.no_credentials}"}

controller-too-old:
  rule: sdk-too-old
  message: "{about.what:capital} can't use Pod Identity: {about.fault}."
  evidence: [[Credentials, a role, none]]
  advice: Upgrade {about.add_on.title} first, since no setting makes this release use an association. Or annotate the
    service account with a role, for IRSA.

# Trust

trust-condition-mismatch:
  message:
    - "{start}"
    - why: "{why}"
      else: Its trust policy names one session, and this one's name isn't known, or one of the two was withheld.
    - That is in statement {near.number} of its trust policy, which comes nearest.
  advice:
    withheld: *ask-the-author
    on_external_id:
      hop.into_target:
        hop.session.tags: AWS promises an association's external id only with its session tags off. Put the condition
          on `aws:RequestTag/eks-cluster-arn`, `kubernetes-namespace` and `kubernetes-service-account` instead.
        else: An association's external id can't be chosen, so the role's owner has to name the one that it sends.
      else: "Send the external id that the role's owner gave you: by the controller's setting, or here with
        `--external-id`, and for an earlier hop with `--external-id-for`."
    certain: Either change the caller to meet the condition, or have the role's owner change the condition.
    else: The value can't be seen from here. Ask the role's owner, or look at CloudTrail's record of the call.

issuer-in-key:
  message:
    - The key `{key}`
    - is_url: starts with `https://`,
      is_arn: starts with an ARN,
      is_this_cluster: has another host name,
      has_id: is another cluster's,
      else: lacks its `/id/` part,
    - so no token has it. It must be `{wanted}`.

claim-differs:
  message:
    - The token says `{sent}`, but `{test.operator}` on `{claim}` wants `{test.expected:commas}`.
    - "{near_miss}"
    - all_gone: No service account of that name exists.

meant-for-others:
  message: The role is for {others:listed}, and trusts this service account under no issuer. Give it another. Only the
    role's owner can decide to admit it.

deleted-id-left:
  message: "{advice} IAM won't save the policy while it holds {ids:listed}, a deleted principal's id: remove that too."

trust-action-missing:
  message: "{start} Statement {near.number} of its trust policy names the caller, but doesn't allow `{action}`."
  evidence: [["Action in statement {near.number}", "{action}", "{written:commas}"]]
  advice: Allow `{action}` for this caller.

trust-principal-deleted:
  message: "{start} Its trust policy holds {ids:listed}, the id of a deleted principal. If that was an earlier
    `{hop.caller.name}`, the new one isn't trusted until its ARN is saved in the policy again."
  evidence: &principal [["Principal ({hop.requester.kind})", "{hop.requester.name}", "{trusted:or none}"]]
  advice: Put the caller's ARN in place of the id.

trust-principal-mismatch:
  message:
    - "{start} Its trust policy"
    - {trusted: "names {trusted:listed},", else: "allows nobody,"}
    - and not `{hop.requester.name}`.
    - near=another account: That is this cluster's provider in another account or partition; it must be the role's own.
      near=another host: That is this cluster's id under another host name, and the whole issuer has to match.
      near=another cluster: That is another cluster's issuer.
      near=no id: That provider lacks its `/id/` part.
      near=a session: An `assumed-role` principal matches only with the session's exact name; name the role itself.
      near=another spelling: That ARN differs from the caller's in its path or case.
      near=a wildcard: A principal takes no partial wildcard.
      near=only providers: An OIDC provider plays no part in `sts:AssumeRole`.
      near=EC2: It is an instance's role, made for EC2.
      near=IRSA: It is set up for IRSA, and an association overrides the annotation.
  evidence: *principal
  advice: Add a statement for this caller alone.

cdk-handler:
  message:
    - This is CDK's kubectl handler. `Cluster.fromClusterAttributes` makes a new one in each stack, and the kubectl
      role trusts only the first. Pass
    - {handlers: "{handlers:listed}", else: the original cluster's `kubectlLambdaRole`}
    - as `kubectlLambdaRole`, or share the first stack's provider as `kubectlProvider` (with both set, the provider
      wins).
    - gone: This handler's role no longer exists, as after a rollback, and the next deployment makes another.

trust-open-to-anyone:
  rule: trust-too-broad
  message: "Anyone with an AWS account can assume `{role}`: statement {number} trusts `*`."
  evidence: [[Principal, named roles, "*"]]
  advice: Name the principals that need the role. CloudTrail's AssumeRole events show who uses it now.

trust-open-to-namespaces:
  rule: trust-too-broad
  message: A service account named `{name}` in any namespace can assume `{role}`, and so be an administrator.
  advice: Name the namespace in the condition on `sub`. Until then, whoever may create a service account has the role.

trust-too-broad:
  message: Every service account of the cluster can assume `{role}`, by statement {number} of its trust policy.
  evidence: [[Condition on sub, {subjects: "{subjects:commas}", else: named service accounts}, "{written:or none}"]]
  advice: Limit `sub` to the service accounts that need the role.

# Permissions

role-is-admin:
  message:
    - "`{subject}` can act as `{role:name}`, which allows everything."
    - ways: It gets there by {ways}.
  advice: Allow the role only the calls that its workloads make, or keep this workload from the role. If it is meant
    to be an administrator, accept the finding with that reason.

power-in-doubt:
  message:
    needs: {role: "whether `{subject}` can be an administrator as `{role:name}`", else: "which roles `{subject}` can get"}
    how: "whether `{subject}` can make itself an administrator. If a condition that can't be decided here holds: {how}"
    role: "whether `{subject}` is an administrator as `{role:name}`, which rests on a condition that can't be decided here"
    else: "what `{subject}` may do, since it has static keys or other credentials that idkit can't see"

privilege-escalation:
  message: "`{subject}` can make itself an administrator. {how:capital}."
  advice:
    - is_borrowed: The rights are those of `{role:name}`. Limiting that role ends this for every workload. Or else
        take away one step of the path.
      else: Take away one step of the path.
    - Limit such rights to the roles and namespaces that hold no more than the workload does. If it is meant to have
      them, accept the finding with that reason.

explicit-deny:
  message:
    - "{start} {statement.title:capital}"
    - {statement.applies: denies it., else: denies it if its condition holds.}
    - layer=boundary: That is its permissions boundary.
  advice:
    - {statement.applies: "", else: "{advice}"}
    - layer=resource: *deny
      else: &owner
        layer=boundary: *boundary
        layer=session: Widen the session policy where the session is made, such as the association's `policy`.
        layer=scp: *scp
        layer=rcp: Only the administrators of the resource's organization can change an RCP.
        layer=resource: The resource's owner has to name this caller, or its account, in that policy.
        layer=endpoint:
          - That endpoint's policy must allow `{request.action}`
          - request.resource: on `{request.resource}`
          - and have no Deny of it. Its owner sets it with `aws ec2 modify-vpc-endpoint --policy-document`.
        else: *deny

permission-condition:
  message: "{start} {statement.title:capital} allows it on a condition: {why}"
  advice: "{advice}"

scp-by-simulator:
  rule: scp-blocks
  message:
    - doubt: "`{subject:name}` may be unable to {doing}: IAM's policy simulator says that an SCP denies it."
      else: "`{subject:name}` can't {doing}: IAM's policy simulator says that an SCP denies it."
    - keys: That may be for lack of {keys:listed}, whose value isn't known.
    - on_all: That may be a Deny on every call from an unknown network, as the simulator was given no address.
  evidence: [[The organization's verdict, allowed, "{answer.decision}"]]
  advice:
    - doubt: Give the values that the call sends, as `--context KEY=VALUE`, and ask again.
    - The simulator names no statement, and no policy of the role overrides one. Ask the organization's
      administrators, or give a profile for the management account with `--account ID=PROFILE`.

simulator-disagrees:
  message:
    - "Can't tell whether `{subject:name}` may {doing}: by the caller's own policies idkit finds it"
    - allowed: allowed, and IAM's policy simulator finds it denied.
      else: denied, and IAM's policy simulator finds it allowed.
  evidence: [[The simulator's verdict, {allowed: allowed, else: denied}, "{answer.decision}"]]
  advice: Read again, in case a policy has just changed. If they still differ, the real call decides; please report it
    as a fault of idkit's, with a masked snapshot.

layer-blocks:
  message:
    - "{start} Nothing in"
    - names: {layer=boundary: "its permissions boundary, {names},", else: "{names}"}
      else: the resource policy
    - allows it.
    - "{nearest}"
  advice: *owner

permission-missing:
  message: ["{start} No policy of `{caller.name}` allows `{request.action}` there.", "{nearest}", "{hint}"]
  advice: "{advice}"

not-for-the-node:
  message:
    - The caller is the node's role, which every pod on the node shares, so don't give it this right. Give the calling
      pod a role of its own, with whatever else it now gets from the node's.
    - trusting: Its service account is already trusted by {trusting:listed}.

calling:
  message:
    - call `{call.action.name}`
    - {"call.action.resource=*": "", call.action.resource: "on `{call.action.resource}`"}
    - as `{call.caller.name}`

allowed-elsewhere:
  message:
    - The nearest is {statement.title}, which allows it on `{pattern}`.
    - slip=takes no resource: This action takes no resource, and needs `*`.
      slip=variables: Its variables are filled in from the caller's session.
      slip=no ARN: That is no ARN.
      slip=case: They differ only in case.
      slip=objects: The objects inside need the suffix `/*`.
      slip=bucket: That covers the objects, and this action is on the bucket itself.
      slip=secret: A secret's ARN ends in six random characters, so it needs the suffix `-??????`.
      slip=suffix: It needs the suffix `:*`.
      slip=limited: ""
      slip: That is another {slip}.

allow:
  message:
    - Allow {actions:listed}
    - "on": on `{on}` in a policy of `{caller.name}`.
      else: on the resource that the call names.
    - one_object: That is this one object; if the application uses others, end the resource in their prefix and `*`.
      "on=*":
        limitable: "That is every resource, and the action can be limited: name the real one for a narrower Allow."

condition-fails:
  message:
    - "`{test.operator}` on `{test.key}` wants `{test.expected:commas}`,"
    - test.withheld: and the request has `{sent}`. The real value was withheld from this evidence.
      decided:
        never_sent: and `{action}` never sends that key.
        is_absent: {on_tag: and the resource has no such tag., else: and the request doesn't carry that key.}
        else:
          - but the request has `{sent}`.
          - "{near_miss}"
          - key=aws:sourcearn: That Pod Identity sends the cluster's ARN as `aws:SourceArn` rests on users' reports, not on
              AWS's documents.
      has_no_value: and its value isn't known.
      else: and a variable in it isn't known.

near-miss:
  message:
    as_wildcard: Under `{test.operator}` a `*` is an ordinary character; only `StringLike` reads it as a wildcard.
    loosely: They differ only in case or spaces.

call-in-doubt:
  message:
    unread: whether {about.actor} may {doing}
    else: "whether {about.actor} may {doing}: that depends on the resource or the session's name, and neither is known"

meet-the-condition:
  message:
    - on_tags:
        is_sent:
          - The Allow hangs on a resource tag, so an untagged or vanished resource is denied.
          - {request.resource: "", else: The request may name something that no longer exists.}
          - {tags=None: "", else: "The resource's tags: {tags:or none}."}
        else: "No tag on the resource can meet it: the action needs a statement without that key."
    - withheld: *ask-the-author
      decided: Either make the request meet the condition, or ask the policy's owner to change it.
      on_owner: The ARN doesn't say whose the resource is. Name its account with `--resource-account`.
      else: Find the value that the call really sends, and ask again with {options:listed:9}.

resource-kind-mismatch:
  message: Can't tell whether {about.actor} may {doing}. {doubt}
  advice: &name-the-resource Ask again with the ARN of the resource that the call is really on.

name-the-resource:
  message: [*name-the-resource, The fix is then an Allow on that alone.]

# The way out of the VPC

no-route-to-aws:
  message:
    - "{start} The way to `{way.service}` is shut. {way.why}"
    - way.reason.lacks_endpoint:
        old: Endpoint `{old.id}` isn't in the subnet's route table.
        else: The VPC has no endpoint for it.
  advice:
    - way.reason.lacks_endpoint:
        old: Add that route table to the endpoint.
        is_abroad: Call the service in the cluster's region, or give the subnet a route to a NAT gateway.
        else: Give the VPC the endpoint `{way.service}`, or a route to a NAT gateway.
    - "{way.advice}"

route-in-doubt:
  rule: no-route-to-aws
  message: "{start} {way.why}"
  advice: "{way.advice}"

exchange-in-doubt:
  message:
    - The agent may not reach `{way.service}`.
    - only_sts: STS has an endpoint in the VPC, and EKS Auth has none.
    - "{way.why}"

way-of-the-call:
  message:
    way.endpoint: The call goes through endpoint `{way.endpoint.id}` of `{way.endpoint.vpc}`. Have the policy name that.
    else: The subnet has no endpoint `{way.service}`, so the call leaves by `{way.via}` and names no VPC. Give the subnet
      that endpoint, and have the policy name it.

pod-security-group-blocks-agent:
  message:
    - "`{subject}` has a security group of its own."
    - own.strict: In strict mode all its traffic leaves by its own interface, so it can't reach the Pod Identity agent.
      else: The VPC CNI's mode wasn't read, and in strict mode, the default, it can't reach the Pod Identity agent.
  advice: Set `POD_SECURITY_GROUP_ENFORCING_MODE=standard` on `aws-node` and recreate the pods, or use IRSA for them.
    In standard mode, traffic out of the VPC is judged by the node's groups.

# Add-ons

setting-unknown:
  rule: evidence-missing
  message: "Can't tell {doubt}. The verdict on {actions:listed} depends on {names:listed}."
  advice: "That value isn't known: it is unset, lies in a Secret or an unread ConfigMap, or wasn't kept when the
    snapshot was saved. Look it up, and ask `can` about the real resource."

needs-denied:
  message:
    - "{start}"
    - {needed=that: "", else: "It needs {needed}."}
    - doubtful: "Also denied, and in doubt: {doubtful}."
    - "{reasons}"
    - waiting: "Waiting on that: {waiting:listed}."
  advice: "{advice}"

allow-needs:
  message:
    - policies: "Attach AWS's policies for it to `{caller.name}`: {policies}."
      else:
        - Allow these calls in a policy of `{caller.name}`.
        - bare:
            add_on.policy: It allows so little that the fix also covers the rest of its work, after {add_on.source}.
            add_on.key: &official "The official policy for its version also covers its rarer work: see {add_on.source}."
          add_on.key: *official
    - unnamed: The evidence doesn't name the resource of {unnamed:listed}, so no fix covers that.

version-too-old:
  rule: sdk-too-old
  message:
    - "`{subject}` is given {mechanism}, and {short.says}."
    - version.rebuilt: Its tag is a vendor's, whose build may be newer.
      support.basis=sdk: That is inferred from the SDK that it was built with.
      add_on.may_not_call: It may not be set to use AWS, or may have keys.
  evidence: [[{short.first: Version}, "{short.first} or later", "{version}"]]
  advice: "{short.advice}"

runs:
  message:
    - runs {program} {version}, which
    - {first: "can use {by} only from {first}", else: "can't use {by}, up to {checked} at least"}

upgrade-or:
  message:
    - first:
        instead: ["Upgrade it to {first} or later, or", {is_on_it: leave it on, else: give it its role by}, "{instead}."]
        else: Upgrade it to {first} or later.
      instead: [{is_on_it: Leave it on, else: Give it its role by}, "{instead}."]
      else: Give it credentials by a setting of its own.
    - See {link}.

image-has:
  message:
    first: has {sdk} in `{identity.container.image}`, and {mechanism} needs {first} or later
    else: has {sdk} in `{identity.container.image}` without {module}, which IRSA needs

sdk-may-not-run:
  message:
    other: It also has {other}, and a bill doesn't show which of them runs.
    is_main: {own: "Its program may find credentials by other code, or need none."}
    else: Container `{identity.container.name}` may never call AWS.

rebuild-the-image:
  message:
    first: Build the image with {sdk.package} {first} or later.
    else: Add {module} to the image, or use Pod Identity, which doesn't need it.

image-too-old:
  message: ["`{subject}` {short.says}.", "{short.doubt}"]
  advice: "{short.advice}"

pitfall:
  rule: add-on-degraded
  message: "`{subject}` {pitfall.says}."
  advice: ["{pitfall.advice}", {pitfall.source: "See {link}."}]

mount-option-missing:
  message: "`{subject}` doesn't run as root, and its bucket's volume `{volume}` lacks `allow-other`."
  advice: Add the mount options `allow-other` and `uid`, with the pod's user. No policy helps.

metadata-unreachable:
  message:
    - "`{subject}` asks the metadata service for"
    - {setting: "{what}, since it has no `{setting.names[0]}`,", else: "{what}"}
    - "and can't reach it:"
    - disabled: AWS_EC2_METADATA_DISABLED is true.
      about.node.barrier: "{about.node.barrier}."
      else: it is out of reach.
  evidence: [[{setting: "{setting.names[0]}"}, set, not set]]
  advice:
    setting:
      setting.chart_value: Set `{setting.names[0]}`, the chart's `{setting.chart_value}`.
      else: Set `{setting.names[0]}`.
    else: Let it reach the metadata service.

declaration-unmatched:
  rule: add-on-degraded
  message:
    - "The needs declared for `{subject}` weren't judged where no container that was read fits:"
    - {missed: "{missed:listed}.", else: its `parts`.}
  advice: Correct its `parts`, or take them out.

# Cluster access

access-entry-stale:
  message: "{start} The access entry is tied to the id of an earlier {kind} of that name."
  evidence: [["{kind:capital} created", "before {entry.created}", {made: "{made}", else: deleted}]]
  advice: Delete the entry and create it again, with the same groups and policies.

aws-auth-path:
  message: "{start} Its row in aws-auth holds a path, and the authenticator compares the ARN without one."
  evidence: [[rolearn, "{edit.after.arn}", "{edit.before.arn}"]]
  advice: Take the path out of `rolearn`.

node-groups-missing:
  rule: rbac-denied
  message: Nodes with the role `{role:name}` get in without the group `system:nodes`, so the kubelet is refused.
  evidence: [[groups, "{edit.after.groups:commas}", "{edit.before.groups:or none}"]]
  advice: Add the nodes' groups to the row.

aws-auth-unparseable:
  message:
    - "{start}"
    - "`{key}` in aws-auth can't be parsed, so none of its mappings count."
    - doubt: The cluster's authentication mode wasn't read, so it may do no harm.
  evidence: [["{key}", valid YAML, "{error}"]]
  advice: Fix the YAML with `kubectl -n kube-system edit configmap aws-auth`, as the cluster's creator or through an
    access entry.

mapping:
  message:
    mode=API: an access entry
    mode=CONFIG_MAP: a row in aws-auth
    else: an access entry or a row in aws-auth

not-for-a-node:
  message: &not-for-a-node This is a node's role, which every pod on the node shares, so don't give it rights in the
    cluster. Give the calling pod a role of its own.

principal-not-mapped:
  message:
    - "{start} Nothing maps"
    - {node_type: that role, else: it}
    - to a Kubernetes user.
    - seen.row:
        seen.mode=API: aws-auth has a row for it, which the mode API ignores.
        else: aws-auth has a row for `{seen.row.arn}`, and a session's ARN never matches.
      node_type: ""
      seen.mode=CONFIG_MAP: The one exception is the principal that created the cluster, which no API shows.
  evidence: [[["Mapping, in mode", {seen.mode: "{seen.mode}", else: unknown}], "{places}", none]]
  advice:
    node_type: Give it {places}.
    seen.caller.on_node: *not-for-a-node
    else: "Give it {places}. The cluster's administrators decide that. Choose its rights: an access policy (view, edit
      or admin) for some namespaces, or groups that RBAC binds. The fix gives none but those that the asked request
      needs."

access-entry-wrong-type:
  message:
    - The access entry of `{role:name}` has the type `{had}`, and
    - node_type: [{shared: some of}, "these nodes need `{wanted}`."]
      else: that is for nodes alone.
  evidence: [[Type, "{wanted}", "{had}"]]
  advice:
    shared: Give those nodes a role of their own. Replacing the entry would cut off the others.
    else: "A type can't be changed: delete the entry and create it again as `{wanted}`."

rbac-denied:
  message: "`{role:name}` gets in as `{seen.username}`, and may not {operation} (403)."
  evidence: [[Rights, "{operation}", "{rights:or none}"]]
  advice:
    seen.caller.on_node: *not-for-a-node
    else:
      - The cluster's administrators decide that.
      - by_rbac: They can bind a role that allows just this to the {fix.subject.kind:lower} `{fix.subject.name}`, which is
          its alone.
        fix: "`{fix.after}` is the smallest access policy that covers it, and it allows more than this."
        operation.group=None: Name the resource with its group, as PLURAL.GROUP, to get a role that allows it.
        else: They can give it an access policy, or bind a role to a group of its mapping.

call-allowed:
  message:
    assumed: "{asked}, if that is in account {assumed.caller.account} and no policy on it denies the call."
    is_unread: "{asked}, unless the resource's own policy, which wasn't read, denies it."
    else: "{asked}."

request-in-doubt:
  message:
    operation.unheard_of: "whether `{caller.name}` may {operation}: Kubernetes has no such verb or resource, and the
      evidence shows no custom one. Check the spelling with `kubectl api-resources -o wide`, and name a custom resource
      as PLURAL.GROUP"
    open_ended: "whether `{caller.name}` may {operation}: that hangs on {open_ended[0]}"
    else: whether `{caller.name}` may {operation}

# The roles of nodes, node classes and Auto Mode

pulls-denied:
  message:
    - Nodes with the role `{role:name}`
    - {stopped: can't, else: may be unable to}
    - {sources: "pull images from {sources}.", else: pull images.}
    - "Denied: {actions:listed}. That"
    - {stopped: stops, else: may stop the next pull for}
    - "{affected:listed}."
    - limit: "{limit.message}"
  advice:
    limit: "{limit.advice}"
    else: "Allow that on the node's role, never the pod's: `AmazonEC2ContainerRegistryPullOnly` includes it."

class-role-missing:
  message: "{node_class.kind} {node_class.name} can launch no node: account {account} has no role `{role:name}`."
  evidence: [[spec.role, a role that exists, "{role:name}"]]
  advice: Name the role that was meant, or create this one.

class-entry-wrong-type:
  rule: access-entry-wrong-type
  message:
    - &cannot-join "Nodes of {node_class.kind} {node_class.name} can't join: the access entry of `{role:name}`"
    - has the type `{had}`, and Auto Mode needs `EC2`.
  evidence: [[Type, EC2, "{had}"]]
  advice:
    shared: Give the class a role of its own. Replacing the entry would cut off the other nodes.
    else: "A type can't be changed: delete the entry and create it again as `EC2`."

class-entry-lacks-policy:
  rule: rbac-denied
  message: [*cannot-join, lacks `AmazonEKSAutoNodePolicy`.]
  evidence: [[Access policy, AmazonEKSAutoNodePolicy, "{held:or none}"]]
  advice: Associate that policy with the entry, for the whole cluster.

cluster-role-untrusting:
  message: Auto Mode can't act as the cluster's role `{role:name}`, so it launches no node. It tags its sessions, and
    the trust policy doesn't give `eks.amazonaws.com` {refused:listed}.
  evidence:
    - [The trust policy, "sts:AssumeRole, sts:TagSession", {"refused[0]=sts:AssumeRole": none, else: "sts:AssumeRole"}]
  advice: Allow `eks.amazonaws.com` {refused:listed} in the role's trust policy.

# What `explain` says of an error's causes, and `check` of recorded failures.

workload-failing:
  message:
    - cured: "`{subject}` is now allowed {cured:listed}, which it was denied, but has yet to restart or retry."
      else: "`{subject}` is failing, and nothing that was read says why."
    - "Pod `{pod.name}`"
    - unread: is down. Its logs weren't read.
      pod.start=ran: is down. Its logs hold no error of AWS's that still stands.
      else: has never run, so it has no log, and its code has made no call to AWS.
  advice:
    unread: "{unread}"
    cured: A crash loop waits up to five minutes between tries. Wait, or recreate the pod, and check again. If it stays
      down, look at `kubectl describe pod -n {pod.namespace} {pod.name}`.
    pod.start=ran: Look at `kubectl describe pod -n {pod.namespace} {pod.name}`, and at the rest of its logs.
    else: "`kubectl describe pod -n {pod.namespace} {pod.name}` says what it waits for: an image, a volume, a Secret or an address."

job-failed:
  rule: workload-failing
  message: "`{subject}` is failing, and nothing that was read says why. Its last Job failed, and no pod of it is left to
    hold a log."
  advice: "Look in the cluster's log store, or run it again with `restartPolicy: Never`, which keeps a failed pod."

now-allowed:
  message: {cured: "It is now allowed {cured:listed}, which it was denied."}

where-seen:
  message:
    - Seen
    - failure.origin=event: in an Event on
      failure.origin=health: in EKS's health of
      failure.origin=log: in the log of
      failure.origin=trail: in CloudTrail
      failure.origin=control-plane: in the control plane's logs
      failure.origin=pasted: in the text that the notebook's author pasted
      else: in the status of
    - {place: "`{place}`"}
    - count=1: {failure.error.time: "at {failure.error.time}"}
      failure.error.time: "{count:,} times, last at {failure.error.time}"
      else: "{count:,} times"

error-unrecognised:
  message: The text holds no error that idkit knows.
  advice:
    - Paste the SDK's whole error, with the lines that say what caused it. Or
    - {who: "leave the text out,", else: "give a source and name the workload,"}
    - and idkit looks for the failure itself.

no-failure:
  rule: evidence-missing
  message: ["The evidence holds no failure of `{subject}` that idkit knows.", {places: "Not read: {places:commas}."}]
  advice: {unread: "{unread} Or paste the error.", else: "Make it fail again, with the SDK's logs turned up."}

not-reproduced:
  message:
    - sound=credentials: Nothing in the evidence would cause this error.
      sound=changed: "The error looks cured by a change to {shown:listed}, but the caller has yet to restart or retry."
      sound=metadata: "`{subject}` reaches the metadata service."
      sound=caller: "`{subject}` gets its credentials, and the error doesn't say which call was refused."
      sound=call: The evidence allows the denied call.
      sound=access: By the evidence, {shown}
      sound=known calls: "{shown}"
    - "The error says: {error.summary}"
  advice:
    - sound=credentials:
        - {error.rule: "", else: "{error.advice}"}  # a rule's advice would mend what is in order
        - idkit can't see inside the image, or another cluster that the error may come from.
      sound=metadata: A proxy or a network policy may be in the way, or the pod may have run on another node.
      sound=access: The call may have used other credentials, or a token for another cluster or one that had expired.
      sound=known calls: ""
      sound=changed: Nothing in the evidence causes it now. Wait for the next try, or recreate the pod, and check again.
      else: "Not seen: VPC endpoint policies, a session policy that the application passes, the request's own parameters,
        and whatever the gaps list."
    - {sound=changed: "", else: "The error may also be older than a change: compare its time with the dates below."}

caller-identified:
  message:
    holders: "`{subject:name}` is held by {holders:listed}."
    asked: "`{asked[0].subject}` doesn't get `{subject:name}` from the cluster: its code or keys lead there."

called-by-another:
  rule: caller-identified
  message: The error shows that the call wasn't made by `{subject}`.

called-as-node:
  message:
    - The caller is `{principal:name}`, the role of
    - {node: "node `{node}`,", else: "an EC2 instance,"}
    - and not a pod's own.

efs-caller-unknown:
  message:
    client=anonymous: This mount lacks the option iam, so no role had a part in it.
    else: The driver's node pods, in kube-system, weren't seen.

may-call-as-further-role:
  message: The error names no caller, though, and the client may be calling as a further role that it assumes.

may-not-be-iam:
  message: The error's code or sender is not that of a denial by IAM, though, so it may have another cause.

may-use-own-token:
  message: That is the cause if the client signs in with this role, to this cluster, and not with its service account's token.

effect-of-old-pod:
  message:
    got_nothing: "That explains the error: {seen.error.summary}"
    seen.by_node: An SDK that gets nothing there may go on to the node's role.
    else: The agent keeps a pod's credentials for hours, so it still calls as `{seen.principal:name}`.

because-role-passed-over:
  message: The error names the node's role, and the evidence shows nothing that keeps the pod from its own.

metadata-gives-no-answer:
  rule: metadata-unreachable
  message:
    - "`{subject}` gets no answer from the instance metadata service:"
    - {about.node.barrier: "{about.node.barrier}.", else: kube2iam or kiam answers in its place.}
    - "{error.summary}"
  advice: "{error.advice}"

logs-error:
  message:
    own: "{error.summary} The log of `{subject}` says so."
    else: "`{subject}` gets no credentials from `{pod.name}`, the agent on its node. {error.summary}"
  advice: "{error.advice}"

egress-limit:
  message:
    - "`{sender.subject}` sends the call, and"
    - names: network policy {names:listed} limits its egress.
      else: its node denies egress by default.

denied-as-another:
  rule: static-keys-win  # only its words are taken
  message:
    - "`{subject}` is denied because it calls with"
    - {stale: "the identity that its pods started with,", else: "static keys,"}
    - and not as `{meant}`, which would be allowed.
  advice: {stale: Recreate the pods., else: Remove the key variables from the container.}

older-than-association:
  rule: pod-stale-identity
  message: "{pods} of `{subject}` started before its association for `{held:name}`, as of {changed}, took effect. {effect}"
  advice: Recreate the pod.

added-after-webhook:
  rule: pod-not-injected
  message: Container `{about.container.name}` of `{subject}` lacks the role's variables, which its pod's other containers
    have. Another webhook added it after EKS's had run, and a new pod would fare the same.
  advice: "Set `reinvocationPolicy: IfNeeded` on EKS's webhook, or give the container the variables by hand."

role-passed-over:
  rule: sdk-ignores-identity
  message:
    role: "`{subject}` called as its node and not as `{role:name}`, so its SDK skipped that role or failed to get it."
    else: "`{subject}` called as its node, so its SDK skipped the role that its variables name, or failed to get it."
  evidence: [[Caller, {role: "{role}", else: its own role}, {about.node.role: "{about.node.role}", else: the node's role}]]
  advice:
    - skipped: First make sure that the error isn't from {skipped:listed}, which the webhook skips.
    - "{habits}"

kube2iam-unready:
  rule: kube2iam-absent
  message:
    - "`{subject}` gets no credentials from `{pod.name}`, the agent on its node. It isn't ready."
    - tokens: That node requires IMDSv2, which an old kube2iam can't use.
  advice: Read `kubectl logs -n {pod.namespace} {pod.name}`. Upgrade kube2iam, or move to Pod Identity.

allowed-on-a-misfit:
  rule: permission-missing
  message: "`{subject}` is allowed `{call.action.name}` only on {allowed:listed}, which isn't the form of ARN that AWS
    judges it on. {error.summary}"
  advice: "{error.advice}"

companions-denied:
  rule: permission-missing
  message: "`{subject}` may lack what AWS checks beside `{action}`: {needed}."
  advice: Allow whichever applies to the role.

suggested-call-denied:
  rule: permission-missing
  message:
    - "`{subject}` fails, and its error suggests a call that `{role:name}` may not make:"
    - place: [{names: "{names:listed}", else: "any action of `{service}`"}, "on `s3://{place}`."]
      else: {names: "{names:listed}.", else: "any action of `{service}`."}
  advice: If that is the call, allow it to the role, on the resource that it uses.

denied-elsewhere:
  rule: permission-missing
  message:
    - "`{subject}` was denied `{call.action.name}`, which `{call.caller.name}` is allowed only on {allowed:listed}."
    - The message names no resource, and most likely it was another.{words}
  advice: Find the resource in the client's settings or in CloudTrail. If the call is meant, allow it there.

# Reviewing a plan or a render

identity-lost:
  message: "`{subject}` would lose `{role:name}`, and get {now}."
  evidence: [[Its identity, "{was}", "{now}"]]
  advice: Give service account `{about.service_account}` its role in the same change, by annotation or association.

service-account-lost:
  rule: identity-lost
  message: "`{subject}` could start no pod, since its service account `{about.service_account}` wouldn't exist."
  advice: Render or create that service account.

service-account-in-doubt:
  rule: evidence-missing
  message: Can't tell what would create service account `{about.service_account}` for `{subject}`.

pruning-in-doubt:
  rule: evidence-missing
  message: "Can't tell whether what the render lacks is deleted. If it stays: {fault}"
  advice: Give the whole render. If it is whole, delete those objects in a change of their own first.

successor-in-doubt:
  rule: evidence-missing
  message: Can't tell whether {bare:listed}, with no role, would take the place of `{subject}`, which has `{role:name}`.
  advice: If so, give it that role in the same change.

credentials-redirected:
  rule: evidence-missing
  message: Can't tell whether `{subject}` would get credentials with the new {names:listed}.
  advice: idkit can't see a profile, a file or a server that a variable names. Try it on one pod first.

egress-in-doubt:
  rule: evidence-missing
  message:
    - Can't tell whether `{subject}` reaches AWS through an endpoint or a proxy, as
    - {names: "{names:listed}", else: the default deny}
    - shuts off the internet.

role-replaced-under-pods:
  rule: pod-stale-identity
  message: The pods of `{subject}` would need a restart, since their role `{old.name}` is replaced. Until then the agent
    may give them the old role's credentials, for up to six hours.
  advice: Restart them after the apply.

hop-in-doubt:
  rule: evidence-missing
  message: Can't tell whether `{subject}` can still assume `{role:name}`.

service-role-deleted:
  rule: role-missing
  message: "`{role:name}` would be deleted, and `{service}` assumes it to run this cluster."
  advice: Keep the role as it is for as long as the cluster uses it.

service-role-untrusted:
  rule: trust-principal-mismatch
  message: The trust policy of `{role:name}` would no longer let `{service}` assume it to run this cluster.
  advice: Keep the role as it is for as long as the cluster uses it.

service-role-in-doubt:
  rule: evidence-missing
  message: Can't tell whether `{service}` could still assume `{role:name}`.

cluster-rights-lost:
  rule: permissions-lost
  message: "`{role:name}` would lose {lost:listed}."

cluster-admin-lost:
  message:
    - "`{role:name}` would no longer be the cluster's administrator, and no other principal is one."
    - by_aws_auth: Only its creator might still get in, whom EKS doesn't list.
  advice: Make another principal an administrator first.

permissions-lost:
  message:
    - "`{subject}` would lose"
    - {whole: "{whole}: {names:listed},", else: "{names:listed}"}
    - as `{role:name}`.
    - moved: It is `{old.name}` today.
  advice: Unless it no longer makes these calls, allow them in the same change.

permissions-in-doubt:
  rule: evidence-missing
  message:
    most: Can't tell whether `{subject}` keeps more than the first {most:,} calls.
    names: Can't tell whether `{subject}` keeps {names:listed}.
    else: Can't tell whether `{role:name}` allows all that `{old.name}` does, whose policies weren't all read.

unread-policy-lost:
  rule: permissions-lost
  message: "`{subject}` would lose {names:listed}, which wasn't read."

change-in-doubt:
  rule: evidence-missing
  message:
    users: "Can't tell what `{subject}` does to {users:listed}: {why}."
    else: "Can't tell what `{subject}` does: {why}."
  advice: Review it by hand, or check again once what it waits for has been applied.

given-role-missing:
  rule: role-missing
  message: "`{subject}` gives a service account `{given}`, which doesn't exist."
  advice: Correct it, or make the role first.

change-judged:
  message:
    users: compared before and after for {users:listed}
    changes: it is part of no workload's own identity
    else: it changes nothing that identity rests on

review-scope:
  message:
    - this change, with {proposal.considered:,} of {total:,} objects
    - {who: "judged for `{who}`{end}", namespaces: "judged in {namespaces:listed}{end}", else: "judged{end}"}
    - proposal.passed_over: the others can't affect identity.
    - new: The cluster has no namespace {new:listed} yet, so all there is new.
    - "{remarks}"
    - {resolved: "It resolves {resolved}."}

review-fails:
  message:
    only_excess: "This change grants too much: see {broken:listed}."
    broken: This change breaks {broken:listed}.
    else: Can't tell whether this change is safe.
