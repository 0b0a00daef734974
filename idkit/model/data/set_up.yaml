# The steps of a set-up: each one's title under its name, and then its notes. model/wording.py says how they are written.

next: "`{about.subject}` isn't set up yet. Next step: {task.title:lower}."

issuer: Issuer
issuer known: The cluster signs its tokens as `https://{issuer}`.

provider: OIDC provider
provider accepts: Account {account} accepts this issuer's tokens for `{hop.audience}`.

trust: Role and trust policy
trust lacks role: The role `{hop.role:name}` doesn't exist yet.
trust admits account: "`{hop.role:name}` trusts service account `{account}`."
trust leads there: Each role's trust policy allows the way to `{hop.role:name}`.

allow: The caller's Allow
allow waits: The role comes first.
allow leads there: The caller's side allows the way to `{hop.role:name}`.

permissions: Permissions
permissions wait for role: The role comes first.
permissions wait for hops: The earlier hops come first.
permissions of another account: "`{policy}` is neither one of AWS's policies nor one of the role's account."
permissions to attach: "`{policy:name}` isn't attached yet."
permissions not found: There is no policy `{policy}`. Pick another, or give its whole ARN.
permissions allow: The role may call {calls}.
permissions lack needs: "{add_on.name:capital} needs {actions:listed}. A role that allows little of that is also given
  the rest of its work. Allow those, or pick other permissions."
permissions meet needs: The role is denied none of the calls that {add_on.name} is known to need.
permissions lack resources: Its settings name {arns:listed:8}, on which the role allows nothing. Name the actions, to
  allow them there.
permissions empty: The role allows nothing yet. Pick a managed policy, or name an action and its resource.
permissions present: The role has {names:listed}. Name an action to see whether they allow it.

annotation: Annotation
annotation useless: "`{identity.subject}` {short.says}. {short.advice}"
annotation overridden: "`{account}` has a Pod Identity association, which overrides IRSA. Keep it, or delete it first."
annotation set: "`{account}` has `eks.amazonaws.com/role-arn` with this role."
annotation to set:
  - {old: "`{account}` names `{old}`.", else: "`{account}` names no role yet."}
  - renaming: The workload gets a service account of its own, so that other pods don't share the role.
    others:
      - The service account is shared with {others:listed}, whose next pods get this role too, and lose
      - {old: "`{old:name}`.", else: the node's role.}

restart: Restart
restart waits: "The annotation comes first: the webhook acts only when a pod is created."
restart due: Pod {pods:listed:2} started before the annotation.
restart needless: {running: Every running pod is as a new one would be., else: No pod is running.}

injection: Injection
injection waits: The annotation comes first.
injection loses:
  - Container `{identity.container.name}` gets {identity.credentials.source}, because
  - {identity.skipped: the pod asks the webhook to skip it., else: something else comes first.}
injection works: The webhook gives container `{identity.container.name}` the role's ARN and a token for STS.

target: Pod Identity's target role
target set: EKS assumes the target role, and the pods get its credentials.
target waits: The pods switch only to a role that is known to work, so the other steps come first.
target to set: Every pod of `{edit.path}` then gets the target role, and loses the rights that it has now.

verification: Verification
verification waits: "Still open: {titles:commas}."
verification passed: "Verified on what was read: every step to `{hop.role:name}` is in order."
