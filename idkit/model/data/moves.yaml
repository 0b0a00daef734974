# What a move to Pod Identity says. model/wording.py says how a text is written. A text about a row has that `row`.

# What blocks a row: the finding's message, and then its advice.

not-ready:
  - - "`{row.name}` isn't seen to work on Pod Identity:"
    - {several: "pods {pods:listed:3} aren't ready.", else: "pod {pods:listed:3} isn't ready."}
  - Look for the cause first, in the triage of `{row.workloads[0].subject}`.
static-keys: ["`{row.name}` has static keys, which would keep winning.", Remove the keys first.]
skipped: ["The pods of `{row.name}` ask the webhook to skip them.", ""]
several-roles:
  - The containers of `{row.name}` hold {roles:listed}, and an association gives all of them one role.
  - Give each role a service account and pods of its own first.
lost-condition:
  - For `{row.name}`, {policy.name} tests `{key}`, which a Pod Identity session doesn't carry.
  - Rewrite the condition, as with `aws:PrincipalTag/kubernetes-service-account`, and plan again.
shared-account:
  - "`{row.workloads[0].subject}` shares its service account, and its template can't be edited."
  - Give it a service account of its own first.
no-room:
  - The trust policy of `{role:name}` has no room for all the rows that it must let in.
  - Move fewer at once, or let one statement cover them all.
comes-first:
  - - Container `{stuck.container.name}` of `{stuck.subject}` wouldn't use Pod Identity, because
    - {stuck.credentials.why: "{stuck.credentials.why}.", else: variables that the plan cannot edit come first.}
  - Remove what comes first where it is kept, and plan again.
controller:
  - - "{route.what:capital} can't use Pod Identity:"
    - {route.fault: "{route.fault}.", else: "it has the token of `{row.name}` exchanged by IRSA."}
  - route.identity: Let it use its controller's own credentials, and plan again. Or leave this service account on IRSA.
    else: "Set it to use Pod Identity, plan again, and run the plan at once: in between, new pods get nothing through
      it. Or leave this service account on IRSA."
old-image: ["The move of `{row.name}` is blocked: it {short.says}.", "{short.advice}"]
old-sdk-seen:
  - "`{row.name}` last called with {used}, and Pod Identity needs {needed} or later."
  - Upgrade the image first.
ambiguous-right:
  - "`{text}` stands for different statements of different node roles."
  - "Say which to leave out with `--leave-out`: {names:listed}."

# Other findings, likewise

no-such-right:
  - "`{subject}` is no right of a node's role that can be left out, so it leaves nothing out."
  - Name one such as {names:listed}.
too-large:
  - The planned trust policy of `{role:name}` has {size:,} characters, and the default quota is {quota:,}.
  - Raise the quota L-C07B4B0D in Service Quotas first, or move fewer service accounts and clean up between.
withheld:
  - The clean-up of {names:listed} is withheld. It waits for {row.waits_for}.
  - row.needs_word: CloudTrail shows a call some minutes after it is made, where `cloudtrail:LookupEvents` is allowed; a
      live proof of the workload gives a command that makes one. If you have seen the workload itself work, say so with
      `--confirmed NAMESPACE/NAME`.

# A row's reasons

roll-back: If the move broke it, run the `move.rollback.sh` that was written with that move. It also puts back what a
  clean-up has removed.
no-way-in-now: It can't assume `{row.own_role:name}` now, so a rollback won't give it a role.
stale-pod:
  - Pod {pods:listed:3}
  - early: started before its association,
    row.association: doesn't use its association,
    else: doesn't get `{meant:name}`,
  - and has {holds}. The plan recreates it.
new-enough: "{what} is new enough."
agent-built-in: Auto Mode's nodes have the agent built in.
installs-agent: The plan installs the agent.
own-account: It gets its own service account, `{row.account}`.
target-role: Its role is in another account, so the new `{row.role:name}` leads to it as a target role.
begun-role: An earlier run made `{row.role:name}`, and the plan goes on with it.
copied-role: Its new role `{row.role:name}` has the policies of `{old.arn:name}`, which stays as it is.
drops-variables: The plan removes the hand-set {names:listed}, which could keep winning.
bare-pod: Nothing recreates the bare pod `{workload.name}`, so that step is yours.
fixed:
  rule=node-cannot-call-eks-auth: The plan gives the node's role its eks-auth right.
  rule=proxy-hides-agent: The plan exempts the agent from the proxy.
  rule=network-policy-blocks-agent: The plan lets it reach the agent through its network policy.
  rule=tag-session-missing: The plan adds sts:TagSession for its onward hops.
unverified: "`{workload.subject}` has no pod now, so no step verifies its cut-over. Watch its next run."
starts-empty: It has no credentials now, so its new role starts empty.
carried-over:
  stays: "`{row.role:name}` keeps the statements that it was given."
  else:
    - Its new role `{row.role:name}` gets {kept} of the node role's {total} application
    - {names: "rights: {names:listed:12}.", else: rights.}
rights-used: Its settings name {names:listed}, so keep {labels:listed:12}.
rights-unused: No setting calls for {labels:listed:12}. Unless its code does, give that to `--leave-out`.
node-keeps-rights: The node's role keeps them, since other pods may lean on them too.
new-role-added: The plan adds the new role to {places:joined:8}, beside `{old:name}`.
stays-moved: A rollback written now leaves it on Pod Identity, since its old setup isn't known to work.
trust-unread: The trust policy of `{role}` isn't in the evidence, so it stays as it is.
role-left-over: Nothing else is trusted by `{role}`, so delete that role when you are sure of it.
wildcard-stays: A wildcard in the old trust covers other service accounts too, so it stays.

# A row's caveats

policies-unread: "Not read: {names:commas}. A role assumed by them will need `sts:TagSession`."
role-tags: The node role's tags are tested by {names:commas}. Tag the new role alike.
gives-up-role: Pod {pods:listed:3} gives up the rights of `{held:name}`.
own-account-lacks: Its own service account lacks the RBAC rights and pull secrets of `{row.service_account}`.
too-many-roles: Wildcards let it assume more than {most} roles, so the plan prepares only those that are named. For each
  other role that it uses, both that role's trust and its own policy must allow `sts:TagSession`.
wide-patterns:
  - {onward: "Its onward role `{role:name}`", else: It}
  - may assume {patterns:listed}. Each such role that it uses must allow `sts:TagSession`.
roles-unlisted: The account's roles weren't listed. One whose trust names this role will need `sts:TagSession`.
onward-role-unseen: "`{role}` must allow `sts:AssumeRole` and `sts:TagSession` for the new session, which can't be seen."
rights-too-large: Its rights pass the {quota:,} characters of an inline policy. Leave some out.
node-boundary: The node's role has the boundary `{boundary:name}`. Set it on the new role too.
old-role-named: "`{old:name}` is named by {places:joined:8}. Name `{row.role:name}` there first."
resources-unread: "Not read, and may name the old role: the policy of {arns:listed:8}."
listings-unread: "Not read, and may name the old role: {titles:commas}."
new-arn: Its role's ARN changes. A policy that names the old role can't be seen if it is in an account that wasn't read,
  or on a resource that the role's own policies don't name.

# The plan as a whole

headline:
  clean_up: Old setup to remove for {with_steps} of {total} service accounts.
  counts:
    - failing: "Failing on Pod Identity: {failing:listed}."
    - "Service accounts for Pod Identity: {counts:commas}."
    - everyone: Workloads with only a node's role are left out. To move one, name it.
  whole: No workload has a role of its own to move. To move one off its node's role, name it.
kept-roles: The plan edits the trust of roles that exist. Where Terraform or CloudFormation manages one, its next run may
  take that edit back, and the pods' role with it. `--new-role` makes a new role beside each, and edits none.
tried: The whole plan was tried on the snapshot. An arrow leads to the further roles that can be reached.
no-steps:
  waiting: Nothing is removed yet. Each row says what it waits for.
  unknown: This shared copy holds nothing to plan for.
  else: There is nothing to do.
left-moved: "It leaves {names} on Pod Identity: nothing else is known to work."
no-way-back: |
  #!/usr/bin/env bash
  echo 'Nothing to undo: the associations are older than the plan, and nothing else is known to work.'
not-the-cluster:
  - This evidence is
  - {origin.masked: "masked,", else: "simulated,"}
  - so its scripts wouldn't fit the cluster. Read the cluster again.
held-back: "Held back until you accept their caveats with `--accept-caveats`: {names:listed:8}."
held-back-title: [The script and the Terraform move, {names: "only {names:listed:8}.", else: nothing.}]
held-back-steps: The steps below also cover {names:listed:8}, whose caveats aren't accepted yet.
