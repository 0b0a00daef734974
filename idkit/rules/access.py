"""Getting into the cluster, for people, pipelines and nodes."""

from collections.abc import Iterator

from msgspec.structs import replace

from idkit.chain.access.mapping import Entrance, entrance_of
from idkit.chain.access.rbac import Authorization
from idkit.chain.evidence import Evidence
from idkit.chain.hosts import Host, host_of
from idkit.chain.walk import node_caller
from idkit.changes.model import AccessEntryEdit, AwsAuthEdit, Change
from idkit.iam.arn import without_path
from idkit.rules import cdk
from idkit.rules.finding import Finding, Rule
from idkit.rules.unread import unread
from idkit.snapshot.aws import AccessEntry, AccessPolicy
from idkit.snapshot.kube import Mapping

NOT_MAPPED = Rule(
    "principal-not-mapped", "Neither an access entry nor aws-auth maps the principal, so the API answers 401."
)
AUTH_PATH = Rule("aws-auth-path", "A `rolearn` in aws-auth holds the role's path, and so never matches.")
UNPARSEABLE = Rule("aws-auth-unparseable", "A key of aws-auth isn't valid YAML, which empties all of its mappings.")
ENTRY_STALE = Rule("access-entry-stale", "The access entry was made for an earlier role of the same name.")
WRONG_TYPE = Rule(
    "access-entry-wrong-type", "The access entry's type doesn't fit the node, or is a node's and used by another."
)
RBAC_DENIED = Rule("rbac-denied", "The principal gets in, and no access policy or RBAC rule allows the request: 403.")


def judge_entrance(evidence: Evidence, subject: str, entrance: Entrance, node_type: str = "") -> Iterator[Finding]:
    """`node_type` is the type of access entry that the principal needs as a node's role."""
    caller, entry, row = entrance.caller, entrance.entry, entrance.row
    start = f"{'Nodes with the role ' if node_type else ''}`{caller.name}` can't get into the cluster (401)."
    if entrance.gets_in is None and not node_type:
        yield unread(evidence, subject, f"whether `{caller.name}` gets into the cluster", entrance.needs, caller.arn)
    elif entrance.fault == "stale" and entry:
        made = caller.principal.created if caller.principal else ""
        renewed = AccessEntryEdit(
            caller.arn, before=entry, after=replace(entry, principal=caller.arn), manager=entry.manager
        )
        yield ENTRY_STALE(
            subject,
            f"{start} Its access entry is tied to the id of an earlier role of that name.",
            ("Role created", f"before its entry, {entry.created}", made or "it no longer exists"),
            advice="Delete the entry and create it again, with the same groups and policies.",
            changes=[renewed] if made and not entrance.needs else [],
            role=caller.arn,
        )
    elif entrance.fault == "path" and row:
        bare, auth = without_path(caller.arn), evidence.snapshot.aws_auth
        yield AUTH_PATH(
            subject,
            f"{start} Its row in aws-auth holds a path, and the authenticator compares the ARN without one.",
            ("rolearn", bare, row.arn),
            advice="Take the path out of `rolearn`.",
            changes=[AwsAuthEdit(before=row, after=replace(row, arn=bare), manager=auth.manager if auth else "")],
            role=caller.arn,
        )
    elif entrance.fault == "unparseable":
        yield from judge_aws_auth(evidence, subject, start)
    elif entrance.fault:
        yield _not_mapped(subject, entrance, start, node_type)
    elif entry and entry.type and (finding := _wrong_type(subject, entrance, entry, node_type)):
        yield finding
    elif node_type and row and "system:nodes" not in row.groups:
        groups = tuple(dict.fromkeys((*row.groups, *_NODE_GROUPS)))
        yield RBAC_DENIED(
            subject,
            f"Nodes with the role `{caller.name}` get in without the group `system:nodes`, so the kubelet is refused.",
            ("groups", ", ".join(groups), ", ".join(row.groups) or "none"),
            advice="Add the nodes' groups to the row.",
            changes=[AwsAuthEdit(before=row, after=replace(row, groups=groups))],
            role=caller.arn,
        )


_NODE_GROUPS = ("system:bootstrappers", "system:nodes")


def judge_aws_auth(evidence: Evidence, subject: str, start: str = "") -> Iterator[Finding]:
    auth = evidence.snapshot.aws_auth
    for key, error in (auth.errors if auth else {}).items():
        yield UNPARSEABLE(
            subject,
            f"{start} `{key}` in aws-auth can't be parsed, so none of its mappings count.".strip(),
            (key, "valid YAML", error),
            advice="Mend the YAML with `kubectl -n kube-system edit configmap aws-auth`, as the cluster's creator or "
            "through an access entry.",
        )


def _node_entry(arn: str, node_type: str) -> AccessEntry:
    policies = (AccessPolicy("AmazonEKSAutoNodePolicy"),) if node_type == "EC2" else ()
    return AccessEntry(arn, node_type, policies=policies)


def _not_mapped(subject: str, entrance: Entrance, start: str, node_type: str) -> Finding:
    caller, mode = entrance.caller, entrance.mode
    places = {"API": "an access entry", "CONFIG_MAP": "a row in aws-auth"}.get(
        mode, "an access entry or a row in aws-auth"
    )
    note = f" aws-auth has a row for it, which the mode {mode} ignores." if entrance.row else ""
    if mode == "CONFIG_MAP" and not node_type:
        note = " The one exception is the principal that created the cluster, which no API shows."
    changes: list[Change] = []
    if node_type and mode != "CONFIG_MAP":
        changes = [AccessEntryEdit(caller.arn, before=None, after=_node_entry(caller.arn, node_type))]
    elif node_type == "EC2_LINUX":
        row = Mapping(without_path(caller.arn), "system:node:{{EC2PrivateDNSName}}", _NODE_GROUPS)
        changes = [AwsAuthEdit(before=None, after=row)]
    choices = (
        "Choose its rights: an access policy (view, edit or admin) for some namespaces, or groups that RBAC binds."
    )
    return NOT_MAPPED(
        subject,
        f"{start} It has no mapping.{note}",
        (f"Mapping, in mode {mode or 'unknown'}", places, "none"),
        severity="unknown" if mode == "CONFIG_MAP" and cdk.is_creation_role(caller.arn) else None,
        advice=f"Give it {places}." + ("" if node_type else f" The cluster's administrators decide that. {choices}"),
        changes=changes,
        role=caller.arn,
    )


def _wrong_type(subject: str, entrance: Entrance, entry: AccessEntry, node_type: str) -> Finding | None:
    caller, wanted = entrance.caller, node_type or "STANDARD"
    if entry.type == wanted or (not node_type and caller.on_node):
        return None
    renewed = AccessEntryEdit(caller.arn, before=entry, after=_node_entry(caller.arn, wanted), manager=entry.manager)
    return WRONG_TYPE(
        subject,
        f"The access entry of `{caller.name}` has the type `{entry.type}`, and "
        + (f"these nodes need `{wanted}`." if node_type else "that is for nodes alone."),
        ("Type", wanted, entry.type or ""),
        advice=f"A type can't be changed: delete the entry and create it again as `{wanted}`.",
        changes=[renewed] if node_type and not entrance.needs else [],
        role=caller.arn,
    )


def judge_authorization(
    evidence: Evidence, subject: str, entrance: Entrance, result: Authorization
) -> Iterator[Finding]:
    caller = entrance.caller
    if result.allowed is None:
        doubt = f"whether `{caller.name}` may {result.operation}"
        doubt += (
            ""
            if result.needs
            else ": that depends on the session's name, or on an access policy that idkit doesn't know"
        )
        yield unread(evidence, subject, doubt, result.needs, caller.arn)
    elif not result.allowed:
        yield RBAC_DENIED(
            subject,
            f"`{caller.name}` gets in as `{entrance.username}`, and may not {result.operation} (403).",
            ("Rights", str(result.operation), "; ".join(grant.title for grant in result.grants) or "none"),
            advice="The cluster's administrators can widen the scope of its access policy, or bind a role that allows "
            f"this to one of its groups ({', '.join(entrance.groups)}).",
            role=caller.arn,
        )


def node_types(evidence: Evidence) -> dict[str, str]:
    """Each role of settled nodes or of a node group → the type of access entry that it needs."""
    hosts = {host_of(evidence, name) for name in evidence.snapshot.nodes}
    types: dict[str, set[str]] = {}
    for host in hosts:
        if host.role and not host.settling:
            types.setdefault(host.role, set()).add(_type_for(host))
    # A role that serves two kinds of node can't suit both, and Windows' type admits Linux nodes too.
    found = {role: max(kinds, key=("EC2", "EC2_LINUX", "EC2_WINDOWS").index) for role, kinds in types.items()}
    entries = evidence.snapshot.access_entries
    for group in evidence.snapshot.nodegroups.values():
        windows = group.role in entries and entries[group.role].type == "EC2_WINDOWS"
        if group.role and not any(host.role == group.role and host.settling for host in hosts):
            found.setdefault(group.role, "EC2_WINDOWS" if windows else "EC2_LINUX")
    return found


def _type_for(host: Host) -> str:
    return "EC2" if host.kind == "auto" else "EC2_WINDOWS" if host.windows else "EC2_LINUX"


def judge_nodes(evidence: Evidence) -> Iterator[Finding]:
    cluster = evidence.snapshot.cluster
    if not (cluster and cluster.authentication_mode == "API"):
        yield from judge_aws_auth(evidence, "kube-system/aws-auth")
    for role, node_type in sorted(node_types(evidence).items()):
        entrance = entrance_of(evidence, node_caller(evidence, role))
        if entrance.fault != "unparseable":
            yield from judge_entrance(evidence, role, entrance, node_type)
