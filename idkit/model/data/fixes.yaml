# What idkit says of changes and of fixes. model/wording.py says how a text is written.

# The object of each kind of change. `owner` is the ARN of the IAM object, where it touches one.

object of ProviderEdit: OIDC provider {change.issuer:code}
object of TrustEdit: &owner "{owner:principal}"
object of RestoreTrust: *owner
object of InlinePolicyEdit: *owner
object of Attachment: *owner
object of AgentAddon: add-on {change.path:code}
object of EndpointEdit: VPC endpoint {change.path:code}
object of NewServiceAccount: &account service account {change.path:code}
object of AnnotationEdit: *account
object of Guard: *account
object of AssociationEdit: the Pod Identity association of {change.path:code}
object of AgentEgress: [{change.cilium: CiliumNetworkPolicy, else: NetworkPolicy}, "{change.path:code}"]
object of RbacGrant:
  change.namespace: Role and RoleBinding {change.path:code}
  else: ClusterRole and ClusterRoleBinding {change.name:code}
object of AccessEntryEdit: &entry the access entry of {change.principal:principal}
object of AccessPolicyEdit: *entry
object of AwsAuthEdit: ConfigMap `kube-system/aws-auth`
object of TemplateEdit: &workload "{change.target.kind:line} {change.target.subject:code}"
object of Restart: *workload
object of Verify: *workload
object of Wait: the webhook

# The part of that object, `it`, which the change edits.

part:
  change.kind=ProviderEdit: the audiences of {it}
  change.kind=TrustEdit: the trust policy of {it}
  change.kind=InlinePolicyEdit: inline policy {change.name:code} of {it}
  change.kind=Attachment: the attached policies of {it}
  change.kind=AnnotationEdit: annotation {change.key:code} of {it}
  change.kind=AccessPolicyEdit: "{change.state.name:code} in {it}"
  change.kind=TemplateEdit: the pod template of {it}
  else: "{it}"

# Its sentence, without the full stop. `it` is the object, and `_details` in analysis/fixes/words.py gives the rest.

ProviderEdit:
  change.gone: Delete {it}
  change.new: Create {it}
  change.added:
    change.removed: Set the audiences of {it} to {change.after:codes}
    else: Add audience {change.added:codes} to {it}
  change.removed: Remove audience {change.removed:codes} from {it}
  else: Check that {it} is there
TrustEdit:
  change.gone: Delete {it}
  change.new: Create {it}{details}
  else: Edit the trust policy of {it}{details}
RestoreTrust: Make sure that {it} trusts {details}
InlinePolicyEdit:
  change.gone: Remove inline policy {change.name:code} from {it}
  change.new: Add inline policy {change.name:code} to {it}{details}
  else: Edit inline policy {change.name:code} of {it}{details}
Attachment:
  change.gone: Detach policy {change.policy:name|code} from {it}
  else: Attach policy {change.policy:name|code} to {it}
AgentAddon: {change.gone: "Remove {it}", else: "Install {it}"}
EndpointEdit: {change.gone: "Delete {it}", change.new: "Create {it}", else: "Edit {it}"}
NewServiceAccount: {change.gone: "Delete {it}", else: "Create {it}"}
AnnotationEdit:
  change.gone: Remove annotation {change.key:code} from {it}
  else: Annotate {it} with {details:code}
AssociationEdit:
  change.gone: Delete {it}
  else:
    - {change.new: "Associate service account {change.path:code} with", else: "Point {it} at"}
    - {change.after.role: "{change.after.role:principal}", else: its role}
    - {change.after.target_role: "and then {change.after.target_role:principal}"}
AgentEgress:
  change.gone: Delete {it}
  else: Create {it}, which lets the pods reach the Pod Identity agent
RbacGrant:
  change.gone: Delete {it}
  else:
    - Create {it}, to allow {change.subject.kind:line|lower} {change.subject.name:code} {change.rule.verbs:codes} on
    - {change.rule.resources: "{change.rule.resources:codes}", else: "{change.rule.urls:codes}"}
AccessEntryEdit:
  change.gone: Delete {it}
  change.new: Create {it}
  change.only_groups: Set the groups of {it} to {change.after.groups:codes}
  else: Recreate {it}
AccessPolicyEdit:
  change.gone: Remove {change.before:code} from {it}
  change.new: Add {change.after:code} to {it}
  else: Set {change.after:code} on {it}
AwsAuthEdit:
  change.gone: Remove the row for {change.before.arn:principal} from `aws-auth`
  change.new: Add a row for {change.after.arn:principal} to `aws-auth`
  else: Replace the row for {change.before.arn:principal} in `aws-auth`
TemplateEdit: "Edit {it}: {details}"
VariableEdit: &of-container
  change.gone: remove {change.before.name:code} from container {change.container:code}
  else: set {change.after.name:code} in container {change.container:code}
FlagEdit: *of-container
PodAnnotationEdit: [{change.gone: remove, else: set}, "pod annotation {change.key:code}"]
ServiceAccountNameEdit: [use service account, {change.after: "{change.after:code}", else: "`default`"}]
Wait: Wait for the changes to reach {it}
Restart:
  change.target.kind=Pod: Recreate {it} by hand, since no controller owns it
  change.target.rolls: Restart {it}
  else: Delete the pods of {it} one by one, so that they are recreated
Verify: ["Verify that {it} is ready and set up for", {change.source=irsa: IRSA, else: Pod Identity}]
Guard:
  change.association: Check that {it} has its association and trust, and that its pods are ready on Pod Identity
  change.annotation: Check that {it} has its annotation and trust, and that its pods are ready on IRSA
  else:
    - {"change.path=*/*": Check that no pod still uses, else: "Check that no pod of {it} still uses"}
    - change.spared: "{change.old_role:principal}, but for those that stay trusted"
      change.old_role: "{change.old_role:principal}"
      change.old=irsa: IRSA
      else: Pod Identity

cut-over: "This is the cut-over: any pod created from here on switches."
owned: "{it:capital} seems to be owned by {manager:line}, which would revert a direct edit: make the change there."

# What to know before a fix is run

grants-more:
  - "Mind what else it grants. After it: {message}"
  - others: The same goes for {others:listed:12}.
admits: It admits {who} to `{role:name}`, which is the role owner's decision.
oversized: The trust policy of `{role:name}` would have {size:,} characters; the default quota is {quota:,}.
common-prefix: "Several object keys were denied, so it allows their common prefix: every object in `{prefix}`. Narrow
  that if the application needs less."
shared-role: "`{role:name}` is shared, so its new rights also go to {others:listed:12}."
leaves-node-role:
  - "`{workload.subject}` stops using the node's role `{role:name}`,"
  - lost: and loses {lost:joined:12}. First allow its own role those that it uses.
    else: whose policies weren't all read. Check that it needs none of their rights.

# What a trial showed

gone:
  gone:
    - "{gone:listed}"
    - partly: [{one: is, else: are}, "gone; a part of {partly:listed} stays"]
      else: [{one: is, else: are}, gone]
  partly: a part of {partly:listed} stays
  else: it doesn't remove the finding
still-denied: {denied: "a call of {denied:listed} is still denied"}
shift: ["{names:listed}", {gains: {one: gains, else: gain}, one: loses, else: lose}, "`{role:name}`"]
no-shift: {gains: nobody else gains a role, else: nobody loses a role}
tried:
  - "Tried on the snapshot: {said}."
  - unchecked: The roles of {unchecked} more workloads weren't compared.

# Why a form isn't printed

harms: No command is printed, since it would break something else.
removes-on-a-copy: Nothing that removes is printed from a simulated copy. Make the earlier changes, then read again.
unfounded: No command is printed, since nothing that was read takes the place of the role of {accounts:listed}.
no-undo: No undo is printed from a simulated copy, since it would remove things.
too-long: It has {lines:,} lines, too many to show. Write it to a file, or plan less at once.
