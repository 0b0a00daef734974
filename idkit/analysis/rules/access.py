"""Getting into the cluster, for people, pipelines and nodes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from idkit.analysis.access import (
    Authentication,
    Authorization,
    Operation,
    access_policy_rules,
    authentication_of,
    covers,
)
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.nodes import instance_id, is_new, node_traits
from idkit.analysis.identity.requests import AwsPrincipal, is_creation_role
from idkit.analysis.identity.walk import node_caller
from idkit.analysis.rules import phrase, report, unread
from idkit.iam.arn import without_path
from idkit.iam.document import named_in
from idkit.model.aws import AccessEntry, AccessPolicy
from idkit.model.changes import AccessEntryEdit, AccessPolicyEdit, AwsAuthEdit, Change, RbacGrant
from idkit.model.finding import RULES, Finding, Severity
from idkit.model.kube import Mapping, RbacRule, Subject, rows_of
from idkit.model.reads import LISTINGS
from idkit.model.snapshot import ReadKey

UNPARSEABLE = RULES["aws-auth-unparseable"]
_NODE_GROUPS = ("system:bootstrappers", "system:nodes")
_EC2_TYPES = ("EC2", "EC2_LINUX", "EC2_WINDOWS")
_NODE_SERVICES = ("ec2.", "eks-fargate-pods.", "ssm.", "rolesanywhere.", "sagemaker.")
_SMALLEST_FIRST = ("AmazonEKSViewPolicy", "AmazonEKSEditPolicy", "AmazonEKSAdminPolicy")


def let_in(evidence: Evidence, authentication: Authentication) -> list[Change]:
    """Return a mapping with no rights, but for the groups of a row that was meant for it."""
    caller, meant, auth = authentication.caller, authentication.row, evidence.snapshot.aws_auth
    if evidence.exists(caller.arn) is False or "/aws-service-role/" in caller.arn:
        return []
    if authentication.mode != "CONFIG_MAP":
        groups = tuple(group for group in meant.groups if not group.startswith("system:")) if meant else ()
        entry = AccessEntry(caller.arn, "STANDARD", groups=groups, policies=())
        return [AccessEntryEdit(caller.arn, before=None, after=entry)]
    arn = without_path(caller.arn) if caller.is_role else caller.arn
    username = caller.name + ":{{SessionName}}" if caller.is_role else caller.name
    row = structs.replace(meant, arn=arn) if meant else Mapping(arn, username)
    return [AwsAuthEdit(before=meant, after=row, manager=auth.manager if auth else "")]


def _grant(evidence: Evidence, authentication: Authentication, asked: Sequence[Operation]) -> list[Change]:
    """Return an access policy where one short of the cluster's admin fits, and otherwise RBAC."""
    entry, main = authentication.entry, asked[0]
    if any("*" in (each.verb, each.resource) for each in asked) or authentication.needs:
        return []
    if entry and entry.type == "STANDARD" and (name := _smallest_policy(asked)):
        before = next((policy for policy in entry.policies or () if policy.name == name), None)
        scope = (*((before.namespaces or ()) if before else ()), main.namespace) if main.namespace else None
        after = AccessPolicy(name, scope)
        return [AccessPolicyEdit(entry.principal, before=before, after=after, manager=entry.manager)]
    subject, changes = _subject(evidence, authentication)
    for operation in asked:
        if (rule := _rule(operation)) is None:
            return []
        name = _object_name("idkit", authentication.caller.name, operation.verb, operation.path, operation.name)
        changes.append(RbacGrant(operation.namespace, name, subject, rule))
    return changes


def _smallest_policy(asked: Sequence[Operation]) -> str:
    policies = ((name, access_policy_rules(name)) for name in _SMALLEST_FIRST)
    return next((name for name, rules in policies if all(any(covers(r, each) for r in rules) for each in asked)), "")


def _rule(operation: Operation) -> RbacRule | None:
    if operation.resource.startswith("/"):
        return RbacRule((operation.verb,), urls=(operation.resource,))
    listing = LISTINGS.get(operation.resource)
    group = listing.group if operation.group is None and listing else operation.group
    names = (operation.name,) if operation.name else ()
    return None if group is None else RbacRule((operation.verb,), (group,), (operation.path,), names)


def _subject(evidence: Evidence, authentication: Authentication) -> tuple[Subject, list[Change]]:
    """Return whom to bind so that nobody else gains: a shared group would pass the right on to the others."""
    caller, entry, row = authentication.caller, authentication.entry, authentication.row
    auth = evidence.snapshot.aws_auth
    username = replace(authentication, caller=replace(caller, session=None)).username
    group = _object_name("idkit", caller.account, caller.name)
    if username == caller.arn:
        return Subject("User", username), []
    changes: list[Change] = []
    if entry and group not in entry.groups:
        after = structs.replace(entry, groups=(*entry.groups, group))
        changes = [AccessEntryEdit(entry.principal, before=entry, after=after, manager=entry.manager)]
    elif row and auth and group not in row.groups:
        written = row if row in rows_of(auth) else None  # `mapAccounts` gives it none of its own
        grouped = Mapping(written.arn if written else without_path(caller.arn), row.username, (*row.groups, group))
        changes = [AwsAuthEdit(before=written, after=grouped, manager=auth.manager)]
    return Subject("Group", group), changes


def _object_name(*parts: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", "-".join(parts).lower()).strip("-")


def check_authentication(
    evidence: Evidence, subject: str, authentication: Authentication, node_type: str = ""
) -> Iterator[Finding]:
    """Check that the principal gets in. `node_type` is the type of access entry that a node's role needs."""
    caller, entry, row = authentication.caller, authentication.entry, authentication.row
    manager = auth.manager if (auth := evidence.snapshot.aws_auth) else ""
    start = f"{'Nodes with the role ' if node_type else ''}`{caller.name}` can't get into the cluster (401)."
    if authentication.gets_in is None:
        doubt = f"whether `{caller.name}` gets into the cluster"
        yield unread(evidence, subject, doubt, authentication.needs, caller.arn)
    elif authentication.fault == "stale" and entry:
        made, kind = caller.principal.created if caller.principal else "", "role" if caller.is_role else "user"
        fresh = structs.replace(entry, principal=caller.arn, created="")
        renewed = AccessEntryEdit(caller.arn, before=entry, after=fresh, manager=entry.manager)
        changes = [renewed] if made and not authentication.needs else []
        yield report("access-entry-stale", subject, caller.arn, changes, start=start, kind=kind, entry=entry, made=made)
    elif authentication.fault == "path" and row:
        edit = AwsAuthEdit(before=row, after=structs.replace(row, arn=without_path(caller.arn)), manager=manager)
        yield report("aws-auth-path", subject, caller.arn, [edit], start=start, edit=edit)
    elif authentication.fault == "unparseable":
        yield from check_aws_auth(evidence, subject, start)
    elif authentication.fault:
        yield _not_mapped(evidence, subject, authentication, start, node_type)
    elif entry and entry.type and (finding := _wrong_type(evidence, subject, authentication, entry, node_type)):
        yield finding
    elif node_type and row and "system:nodes" not in row.groups:
        groups = tuple(dict.fromkeys((*row.groups, *_NODE_GROUPS)))
        edit = AwsAuthEdit(before=row, after=structs.replace(row, groups=groups), manager=manager)
        yield report("node-groups-missing", subject, caller.arn, [edit], edit=edit)


def check_aws_auth(evidence: Evidence, subject: str, start: str = "") -> Iterator[Finding]:
    auth = evidence.snapshot.aws_auth
    for key, error in (auth.errors if auth else {}).items():
        # In the mode API, aws-auth plays no part.
        doubt: Severity | None = None if evidence.request_and_check(ReadKey("cluster")) else "unknown"
        yield report("aws-auth-unparseable", subject, severity=doubt, start=start, key=key, error=error, doubt=doubt)


def _node_entry(evidence: Evidence, arn: str, node_type: str) -> AccessEntry:
    by_id = arn in _named_by_instance(evidence)
    policies = (AccessPolicy("AmazonEKSAutoNodePolicy"),) if node_type == "EC2" and not by_id else ()
    return AccessEntry(arn, node_type, policies=policies)


def _not_mapped(
    evidence: Evidence, subject: str, authentication: Authentication, start: str, node_type: str
) -> Finding:
    caller, mode = authentication.caller, authentication.mode
    changes: list[Change] = []
    if node_type and mode != "CONFIG_MAP":
        changes = [AccessEntryEdit(caller.arn, before=None, after=_node_entry(evidence, caller.arn, node_type))]
    elif node_type == "EC2_LINUX" or (node_type and caller.arn in _named_by_instance(evidence)):
        name = "{{EC2PrivateDNSName}}" if node_type == "EC2_LINUX" else "{{SessionName}}"
        row = Mapping(without_path(caller.arn), f"system:node:{name}", _NODE_GROUPS)
        changes = [AwsAuthEdit(before=None, after=row)]
    elif not node_type and not caller.on_node:
        changes = let_in(evidence, authentication)
    severity: Severity | None = "unknown" if mode == "CONFIG_MAP" and is_creation_role(caller.arn) else None
    facts = {"start": start, "seen": authentication, "node_type": node_type, "places": phrase("mapping", mode=mode)}
    return report("principal-not-mapped", subject, caller.arn, changes, facts, severity=severity)


def _wrong_type(
    evidence: Evidence, subject: str, authentication: Authentication, entry: AccessEntry, node_type: str
) -> Finding | None:
    caller, wanted = authentication.caller, node_type or "STANDARD"
    seen = _types_by_role(evidence).get(caller.arn, set())
    # Only a node's name tells EC2 from EC2_LINUX, and a node group shows no names.
    unseen = node_type and not seen and entry.type in _EC2_TYPES
    unsuited = [each for each in sorted(seen or {wanted}) if not _suits(entry, each)]
    if unseen or not unsuited or (not node_type and _may_be_a_node(caller)):
        return None
    # A new entry must not cut off nodes that the present one serves.
    shared = any(each not in unsuited and not _suits(AccessEntry(caller.arn, wanted), each) for each in seen)
    wanted = unsuited[0] if shared else wanted
    fresh = _node_entry(evidence, caller.arn, wanted)
    renewed = AccessEntryEdit(caller.arn, before=entry, after=fresh, manager=entry.manager)
    changes = [renewed] if node_type and not shared and not authentication.needs else []
    facts = {"had": entry.type, "wanted": wanted, "node_type": node_type, "shared": shared}
    return report("access-entry-wrong-type", subject, caller.arn, changes, facts)


def _suits(entry: AccessEntry, node_type: str) -> bool:
    by_username = node_type == "EC2" and entry.username == "system:node:{{SessionName}}"
    return by_username or entry.type == node_type or (node_type, entry.type) == ("EC2_LINUX", "EC2_WINDOWS")


def _may_be_a_node(caller: AwsPrincipal) -> bool:
    if caller.on_node or caller.principal is None or caller.principal.trust is None:
        return True
    return any(name.startswith(_NODE_SERVICES) for name in named_in(caller.principal.trust))


def check_authorization(
    evidence: Evidence, subject: str, authentication: Authentication, result: Authorization, asked: Sequence[Operation]
) -> Iterator[Finding]:
    """Check that the user may make the request. `asked` are all the requests that one command makes."""
    caller = authentication.caller
    if result.allowed is None:
        open_ended = [grant.title for grant in result.grants if grant.covers is None]
        doubt = phrase("request-in-doubt", caller=caller, operation=result.operation, open_ended=open_ended)
        yield unread(evidence, subject, doubt, result.needs, caller.arn)
    elif not result.allowed:
        changes = [] if caller.on_node else _grant(evidence, authentication, asked)
        rights, fix = "; ".join(grant.title for grant in result.grants), changes[-1] if changes else None
        facts = {"seen": authentication, "operation": result.operation, "rights": rights, "fix": fix}
        yield report("rbac-denied", subject, caller.arn, changes, facts, by_rbac=isinstance(fix, RbacGrant))


def node_types(evidence: Evidence) -> dict[str, str]:
    """Each role of older nodes or of a node group → the type of access entry that it needs."""
    # A role that serves two kinds of node can't suit both, and Windows' type admits Linux nodes too.
    found = {role: max(kinds, key=_EC2_TYPES.index) for role, kinds in _types_by_role(evidence).items()}
    with_nodes = {node_traits(evidence, name).role for name in evidence.snapshot.nodes}
    idle = (group.role for group in evidence.snapshot.nodegroups.values() if group.role not in with_nodes)
    return dict.fromkeys(filter(None, idle), "EC2_LINUX") | found


@cached
def _types_by_role(evidence: Evidence) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for node in evidence.snapshot.nodes.values():
        traits = node_traits(evidence, node.name)
        # A node that lost its mapping soon stops being ready, so only its age excuses it.
        if traits.role and not is_new(evidence, node):
            by_id = traits.kind == "auto" or node.name == instance_id(node)
            by_name = "EC2_WINDOWS" if traits.windows else "EC2_LINUX"
            found.setdefault(traits.role, set()).add("EC2" if by_id else by_name)
    return found


@cached
def _named_by_instance(evidence: Evidence) -> set[str | None]:
    """The roles of nodes outside Auto Mode whose names are their instances' ids."""
    nodes = evidence.snapshot.nodes.values()
    named = (node_traits(evidence, node.name) for node in nodes if node.name == instance_id(node))
    return {traits.role for traits in named if traits.kind != "auto"}


def check_nodes(evidence: Evidence) -> Iterator[Finding]:
    cluster = evidence.snapshot.cluster
    if not (cluster and cluster.authentication_mode == "API"):
        yield from check_aws_auth(evidence, "kube-system/aws-auth")
    # Whoever read only some namespaces didn't set out to judge the nodes.
    both_ways = [ReadKey("aws-auth")] if not cluster or cluster.authentication_mode not in ("", "API") else []
    lacking = [need for need in (ReadKey("nodes"), *both_ways) if not evidence.request_and_check(need)]
    if lacking and evidence.was_read(ReadKey("pods")):
        yield unread(evidence, "nodes", "whether the nodes get into the cluster", lacking)
    for role, node_type in sorted(node_types(evidence).items()):
        authentication = authentication_of(evidence, node_caller(evidence, role))
        if authentication.fault != "unparseable":
            yield from check_authentication(evidence, role, authentication, node_type)
    for node in (node for node in evidence.snapshot.nodes.values() if not node.ready and not is_new(evidence, node)):
        if (traits := node_traits(evidence, node.name)).role is None and traits.needs:
            yield unread(evidence, "nodes", "whether the nodes that aren't ready get into the cluster", traits.needs)
    if any(node_traits(evidence, name).kind == "fargate" for name in evidence.snapshot.nodes):
        evidence.caveats["the role of Fargate nodes"] = "A node doesn't show it, so its mapping isn't checked."
