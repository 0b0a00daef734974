"""A copy of the snapshot with changes made, and pods recreated as the webhook would admit them."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.order import dropped
from idkit.analysis.identity.environment import AGENT_ADDRESS, AGENT_ADDRESS_V6, admit
from idkit.analysis.identity.identities import next_template
from idkit.analysis.identity.nodes import AGENT, SYSTEM, node_traits
from idkit.analysis.identity.workloads import Workload, find_workload
from idkit.iam.arn import account_of, principal_key, principal_kind, without_path
from idkit.iam.document import statements
from idkit.model import aws, kube
from idkit.model import changes as m
from idkit.model.reads import AWS_READS
from idkit.model.record import Document
from idkit.model.snapshot import ReadKey, Records, Snapshot
from idkit.model.wording import Phrases

_AGENT_KEY = f"{SYSTEM}/DaemonSet/{AGENT}"
_LEAVE_NO_RECORD = (m.Guard, m.Wait, m.Restart, m.Verify)
_OF_A_PART = (m.InlinePolicyEdit, m.Attachment, m.AnnotationEdit, m.AccessPolicyEdit)  # their record stays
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
            return "access_entries", change.state.principal
        case m.TemplateEdit(target):
            return "workloads", target.key
        case m.AwsAuthEdit():
            return "aws_auth", ""
    return change.collection, principal_key(change.owner) if change.collection == "principals" else change.path


def edited(change: m.Change, old: Any) -> Any:
    """Return the record as a change that doesn't delete it leaves it."""
    match change:
        case m.ProviderEdit():
            return replace(old or aws.Provider(change.arn), audiences=change.after)
        case m.TrustEdit():
            new = aws.Principal(change.role, inline={}, attached=(), boundary=change.boundary, tags=dict(change.tags))
            return replace(old or new, trust=change.after)
        case m.RestoreTrust() if dropped({"Statement": change.statement}, old.trust):
            return replace(old, trust=change.whole | {"Statement": [*statements(old.trust), change.statement]})
        case m.InlinePolicyEdit():
            return replace(old, inline=_with(old.inline, change.name, change.after))
        case m.Attachment():
            others = tuple(policy for policy in old.attached or () if policy != change.policy)
            return replace(old, attached=(*others, change.policy) if change.present else others)
        case m.NewServiceAccount():
            return kube.ServiceAccount(change.namespace, change.name)
        case m.AnnotationEdit():
            old = old or kube.ServiceAccount(change.namespace, change.service_account)
            return replace(old, annotations=_with(old.annotations, change.key, change.after))
        case m.AgentEgress():
            return _egress(change)
        case m.RbacGrant(namespace, name):
            return kube.Binding(namespace, name, "Role" if namespace else "ClusterRole", name, (change.subject,))
        case m.AccessPolicyEdit(before=before, after=after):
            names = [policy.name for policy in (before, after) if policy]
            others = tuple(policy for policy in old.policies or () if policy.name not in names)
            return replace(old, policies=(*others, after) if after else others)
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
    if isinstance(change, m.AgentAddon):
        (_install_agent if change.present else _remove_agent)(records)
    elif isinstance(change, m.AwsAuthEdit):
        field = f"{principal_kind(change.state.arn)}s"
        records.put("aws_auth", "", _edit_list(records.get("aws_auth") or kube.AwsAuth(), field, change))
    else:
        collection, key = _slot(change)
        deletes = change.gone and not isinstance(change, _OF_A_PART)
        records.put(collection, key, None if deletes else edited(change, records.get(collection, key)))


def is_made(change: m.Change, snapshot: Snapshot) -> bool:
    """Whether the evidence shows this change. It shows none whose object is unread, nor a restart."""
    if isinstance(change, (*_LEAVE_NO_RECORD, m.RestoreTrust)) or lacking_reads(change, snapshot):
        return False
    if isinstance(change, m.AwsAuthEdit):
        rows = kube.rows_of(snapshot.aws_auth)
        return change.after in rows if change.after else change.before not in rows
    collection, key = _slot(change)
    if (held := getattr(snapshot, collection).get(key)) is None:
        return change.gone
    match change:
        case m.TrustEdit() | m.InlinePolicyEdit():  # later steps may have added to the policy
            now, gone = policy_of(change, held), dropped(change.before, change.after)
            return not dropped(change.after, now) and dropped({"Statement": gone}, now) == gone
        case m.ProviderEdit():
            return set(held.audiences or ()) == set(change.after or ())
        case m.Attachment():
            return (change.policy in (held.attached or ())) == change.present
        case m.AssociationEdit():
            return _settings(held) == _settings(change.after)
        case m.AccessPolicyEdit():
            return change.after in (held.policies or ()) if change.after else change.before not in (held.policies or ())
        case m.AccessEntryEdit():
            return not change.gone and held != change.before
    return change.present if isinstance(change, m.Presence) else bool(edited(change, held) == held)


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


def _settings(found: aws.Association | None) -> object:
    return found and (found.role, found.target_role, found.tags_disabled, found.policy)


def _egress(change: m.AgentEgress) -> kube.NetworkPolicy:
    selector = tuple(kube.Requirement(key, "In", (value,)) for key, value in change.labels)
    agent = (kube.Peer(f"{AGENT_ADDRESS}/32"), kube.Peer(f"{AGENT_ADDRESS_V6}/128"))
    rule = kube.Egress((kube.Peer(entity="host"),) if change.cilium else agent, (kube.Port(port=80),))
    kind = "CiliumNetworkPolicy" if change.cilium else "NetworkPolicy"
    return kube.NetworkPolicy(change.namespace, change.name, selector, (rule,), kind)


def _edit_list(record: Any, field: str, change: m.Edit[Any]) -> Any:
    """Return the record with one item of a list replaced, added or taken out."""
    items = [change.after if item == change.before else item for item in getattr(record, field)]
    if change.new and change.after not in items:
        items.append(change.after)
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
            containers = tuple(_edit_list(c, field, part) if c.name == part.container else c for c in spec.containers)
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
