"""The record that each change edits, and a copy of the snapshot with changes made and pods admitted again."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.order import dropped
from idkit.analysis.identity.environment import AGENT_ADDRESS, AGENT_ADDRESS_V6, ROLE_ANNOTATION, admit
from idkit.analysis.identity.identities import next_template
from idkit.analysis.identity.nodes import AGENT, SYSTEM, node_traits
from idkit.analysis.identity.workloads import Workload, find_workload
from idkit.iam.arn import account_of, principal_key, principal_kind, without_path
from idkit.model import aws, kube
from idkit.model import changes as m
from idkit.model.addons import eks_add_on
from idkit.model.reads import AWS_READS
from idkit.model.record import Document, Manager
from idkit.model.snapshot import ReadKey, Records, Snapshot
from idkit.model.wording import Phrases

_AGENT_KEY = f"{SYSTEM}/DaemonSet/{AGENT}"
_LEAVE_NO_RECORD = (m.Guard, m.RestoreTrust, m.Wait, m.Restart, m.Verify)  # only a script restores a trust
# Their record stays.
_OF_A_PART = (m.InlinePolicyEdit, m.Attachment, m.AnnotationEdit, m.AccessPolicyEdit, m.AwsAuthEdit)
_listing = Phrases("change_reads")


def apply(before: Snapshot | Evidence, changes: Iterable[m.Change]) -> Snapshot:
    """Return a copy with the changes made. Given an Evidence, use its index of workloads, and ask no read of it."""
    evidence = before if isinstance(before, Evidence) else Evidence(before)
    records = Records(evidence.snapshot)
    now = None  # one run of restarts shares what the webhook sees
    for change in changes:
        if not isinstance(change, _LEAVE_NO_RECORD):
            _apply(records, change)
            now = None
        if isinstance(change, m.Restart) or (isinstance(change, m.TemplateEdit) and change.target.rolls):
            now = now or Evidence(records.view())
            _recreate(records, evidence, now, change.target)
    return records.view()


def _with(entries: dict[str, Any] | None, key: str, value: Any) -> dict[str, Any]:
    return {k: v for k, v in ((entries or {}) | {key: value}).items() if v is not None}


def _slot(change: m.Change) -> tuple[str, str]:
    """Return the collection and the key of the record that a change edits."""
    match change:
        case m.AgentEgress():
            return "network_policies", _egress(change).key
        case m.AccessEntryEdit():
            return change.collection, change.state.principal
        case m.TemplateEdit(target) | m.Restart(target):
            return "workloads", target.key
        case m.AwsAuthEdit():
            return "aws_auth", ""
    return change.collection, principal_key(change.owner) if change.collection == "principals" else change.path


def objects_of(changes: Iterable[m.Change], snapshot: Snapshot) -> set[object]:
    """Return a key for each object that the changes write to. An association counts as its service account."""
    found: set[object] = set()
    for change in changes:
        collection, key = _slot(change)
        if isinstance(change, m.AssociationEdit):
            found.add(("service_accounts", key))
            if addon := addon_for(change, snapshot):  # it keeps them all in one list
                found.add(("addons", addon))
        elif collection:
            found.add((collection, principal_key(key) if collection == "access_entries" else key))
    return found


def addon_of(snapshot: Snapshot, namespace: str, service_account: str) -> str:
    """Return the EKS add-on that owns this service account's association, or that would own a new one."""
    if association := snapshot.associations.get(f"{namespace}/{service_account}"):
        path = association.owner.split("/")  # …:addon/CLUSTER/NAME/ID
        return path[2] if len(path) > 2 else ""
    return addon_of_account(snapshot, namespace, service_account)


def addon_of_account(snapshot: Snapshot, namespace: str, name: str) -> str:
    """Return the EKS add-on of a service account, which may carry Helm's labels, or none."""
    account = snapshot.service_accounts.get(f"{namespace}/{name}")
    if account is None:
        return ""
    manager, role = account.manager, account.annotations.get(ROLE_ANNOTATION)
    names = [eks_add_on(name)]
    if isinstance(manager, Manager) and manager.kind == "eks-add-on":
        names += [manager.name, *(addon.name for addon in snapshot.addons.values() if addon.role == role)]
    return next((each for each in names if each in snapshot.addons), "")


def addon_for(change: m.AssociationEdit, snapshot: Snapshot) -> str:
    """Return the add-on whose list takes the association. One with more settings than a role stays outside it."""
    plain = all(state.is_plain for state in (change.before, change.after) if state)
    return addon_of(snapshot, change.namespace, change.service_account) if plain else ""


def edited(change: m.Change, old: Any) -> Any:
    """Return the record as a change that doesn't delete it leaves it."""
    match change:
        case m.ProviderEdit():
            return replace(old or aws.Provider(change.arn), audiences=change.after)
        case m.TrustEdit():
            new = aws.Principal(change.role, inline={}, attached=(), boundary=change.boundary, tags=dict(change.tags))
            return replace(old or new, trust=change.after)
        case m.InlinePolicyEdit():
            return replace(old, inline=_with(old.inline, change.name, change.after))
        case m.Attachment(policy=policy, present=present):
            return _edit_list(old, "attached", None if present else policy, policy if present else None)
        case m.NewServiceAccount():
            return kube.ServiceAccount(change.namespace, change.name)
        case m.AnnotationEdit():
            old = old or kube.ServiceAccount(change.namespace, change.service_account)
            return replace(old, annotations=_with(old.annotations, change.key, change.after))
        case m.AgentEgress():
            return _egress(change)
        case m.RbacGrant(namespace, name):
            return kube.Binding(namespace, name, "Role" if namespace else "ClusterRole", name, (change.subject,))
        case m.AccessPolicyEdit():
            return _edit_list(old, "policies", change.before, change.after)
        case m.AwsAuthEdit():
            field = f"{principal_kind(change.state.arn)}s"
            return _edit_list(old or kube.AwsAuth(), field, change.before, change.after)
        case m.TemplateEdit():
            return _edit_template(old, change)
    return change.after if isinstance(change, m.Edit) else old


def _apply(records: Records, change: m.Change) -> None:
    match change:
        case m.ProviderEdit():
            records.mark(ReadKey("provider", change.arn))
        case m.TrustEdit() if change.new or change.gone:
            records.mark(ReadKey("principal", without_path(change.role)))
        case m.RbacGrant(namespace, name, _, rule):
            records.put("rbac_roles", change.path, kube.RbacRole(namespace, name, (rule,)) if change.present else None)
        case m.AccessEntryEdit(before=before):
            records.put("access_entries", before.principal if before else change.principal, None)
        case m.AgentAddon():
            return _install_agent(records) if change.present else _remove_agent(records)
    collection, key = _slot(change)
    deletes = change.gone and not isinstance(change, _OF_A_PART)
    return records.put(collection, key, None if deletes else edited(change, records.get(collection, key)))


def is_made(change: m.Change, snapshot: Snapshot) -> bool:
    """Whether the evidence shows this change. It shows none whose object is unread, nor a restart."""
    if isinstance(change, _LEAVE_NO_RECORD) or lacking_reads(change, snapshot):
        return False
    if (held := Records(snapshot).get(*_slot(change))) is None:
        return change.gone
    match change:
        case m.TrustEdit() | m.InlinePolicyEdit():  # later steps may have added to the policy
            now, gone = policy_of(change, held), dropped(change.before, change.after)
            return not dropped(change.after, now) and dropped({"Statement": gone}, now) == gone
        case m.ProviderEdit():
            return set(held.audiences or ()) == set(change.after or ())
        case m.AssociationEdit():
            return change.after is not None and settings_of(held) == settings_of(change.after)
        case m.AccessEntryEdit():
            return not change.gone and held != change.before
        case m.Presence() if not isinstance(change, _OF_A_PART):
            return change.present
    # Making it again would change nothing, and taking it back would.
    return bool(edited(change, held) == held != edited(change.reverse(), held))


def lacking_reads(change: m.Change, snapshot: Snapshot) -> list[ReadKey]:
    """Return the reads without which the evidence can't show whether this change is made."""
    if isinstance(change, _LEAVE_NO_RECORD):
        return []
    evidence, (collection, key) = Evidence(snapshot), _slot(change)
    match change, Records(snapshot).get(collection, key):
        case _, None if collection == "principals":
            evidence.exists(change.owner)
        case _, None:
            evidence.request(ReadKey.from_key(_listing(change.kind, change=change, account=account_of(change.owner))))
        case m.InlinePolicyEdit() | m.Attachment(), aws.Principal(inline=None) | aws.Principal(attached=None):
            return [ReadKey("permissions", without_path(change.owner))]
        case _, aws.Provider(audiences=None) | aws.AccessEntry(policies=None) | aws.Association(role=None):
            return [ReadKey(what, key) for what, r in AWS_READS.items() if r.collection == collection and r.fills]
    return evidence.needs


def policy_of(change: m.PolicyEdit, role: aws.Principal) -> Document | None:
    return role.trust if isinstance(change, m.TrustEdit) else (role.inline or {}).get(change.name)


def settings_of(association: aws.Association) -> dict[str, Any]:
    """Return what a change of an association can set, by the names of the API."""
    return {
        "roleArn": association.role,
        "targetRoleArn": association.target_role or None,
        "disableSessionTags": association.tags_disabled or None,
        "policy": association.policy,
    }


def _egress(change: m.AgentEgress) -> kube.NetworkPolicy:
    selector = tuple(kube.Requirement(key, "In", (value,)) for key, value in change.labels)
    agent = (kube.Peer(f"{AGENT_ADDRESS}/32"), kube.Peer(f"{AGENT_ADDRESS_V6}/128"))
    rule = kube.Egress((kube.Peer(entity="host"),) if change.cilium else agent, (kube.Port(port=80),))
    kind = "CiliumNetworkPolicy" if change.cilium else "NetworkPolicy"
    return kube.NetworkPolicy(change.namespace, change.name, selector, (rule,), kind)


def _edit_list(record: Any, field: str, before: Any, after: Any) -> Any:
    """Return the record with one item of a list replaced, added or taken out."""
    items = [after if item == before else item for item in getattr(record, field) or ()]
    if before is None and after not in items:
        items.append(after)
    return replace(record, **{field: tuple(filter(None, items))})


def _install_agent(records: Records) -> None:
    snapshot = records.view()
    evidence = Evidence(snapshot)
    spec = kube.PodSpec((kube.Container(AGENT, AGENT),), host_network=True)
    labels, owner = {"app.kubernetes.io/name": AGENT}, kube.Owner("DaemonSet", AGENT)
    names = sorted(filter(None, {*snapshot.nodes, *(pod.node for pod in snapshot.pods.values())}))
    traits = {name: node_traits(evidence, name) for name in names}
    nodes = [name for name in names if traits[name].kind in ("ec2", "unknown") and not traits[name].windows]
    pods = [kube.Pod(SYSTEM, f"{AGENT}-{n}", spec, labels, owner=owner, node=node) for n, node in enumerate(nodes)]
    records.put("addons", AGENT, aws.Addon(AGENT, status="ACTIVE", by_idkit=True))
    records.put("workloads", _AGENT_KEY, kube.WorkloadObject("DaemonSet", SYSTEM, AGENT, kube.Template(spec, labels)))
    for pod in pods:
        records.put("pods", f"{SYSTEM}/{pod.name}", pod)


def _remove_agent(records: Records) -> None:
    for key in [key for key, pod in records.view().pods.items() if pod.owner and pod.owner.name == AGENT]:
        records.put("pods", key, None)
    records.put("addons", AGENT, None)
    records.put("workloads", _AGENT_KEY, None)


def _edit_template(workload: kube.WorkloadObject, change: m.TemplateEdit) -> kube.WorkloadObject:
    template = workload.template or kube.Template(kube.PodSpec())
    for part in change.parts:
        spec = template.spec
        if isinstance(part, m.PodAnnotationEdit):
            template = replace(template, annotations=_with(template.annotations, part.key, part.after))
        elif isinstance(part, m.ServiceAccountNameEdit):
            template = replace(template, spec=replace(spec, service_account=part.after or "default"))
        else:
            field = "env" if isinstance(part, m.VariableEdit) else "flags"
            edit = field, part.before, part.after
            containers = tuple(_edit_list(c, *edit) if c.name == part.container else c for c in spec.containers)
            template = replace(template, spec=replace(spec, containers=containers))
    return replace(workload, template=template)


def _recreate(records: Records, before: Evidence, now: Evidence, target: m.Target) -> None:
    """Admit the pods again. They keep their names and nodes, so that before and after can be compared row by row."""
    found, snapshot = find_workload(before, target.namespace, target.kind, target.name), now.snapshot
    if found is None:
        return
    pods = {key: pod for old in found.pods if (pod := records.get("pods", key := f"{old.namespace}/{old.name}"))}
    resource = found.resource and snapshot.workloads.get(target.key)
    template = next_template(Workload(found.kind, found.namespace, found.name, resource, list(pods.values())))
    spec = admit(now, target.namespace, template)
    fresh = {"spec": spec, "annotations": template.annotations, "created": snapshot.origin.time, "ready": True}
    for key, pod in pods.items():
        records.put("pods", key, replace(pod, **fresh))
