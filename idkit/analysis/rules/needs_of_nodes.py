"""The roles that no pod holds: a node's and Fargate's, which pull images, a node class's, and Auto Mode's."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from idkit.analysis.access import authentication_of
from idkit.analysis.controllers.installed import installations
from idkit.analysis.controllers.others import classes_in_use
from idkit.analysis.controllers.route import objects
from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.build import add_trust, grant_statements
from idkit.analysis.identity.nodes import class_role, node_traits
from idkit.analysis.identity.requests import Action, Call, make_call, need_for, policies_of
from idkit.analysis.identity.walk import ASSUME, TAG_SESSION, node_caller
from idkit.analysis.needs import auto_mode_needs
from idkit.analysis.rules import report, unread
from idkit.analysis.rules.access import check_authentication, node_types
from idkit.analysis.rules.add_ons import DEGRADED, check_needs
from idkit.analysis.rules.hops import TAG_SESSION_MISSING
from idkit.analysis.rules.network import check_pull_ways
from idkit.analysis.rules.permissions import LACKS_AN_ALLOW, FindingSubject, denials_of
from idkit.analysis.rules.trust import PRINCIPAL_MISMATCH
from idkit.iam.arn import account_of, repository_arn, without_path
from idkit.iam.context import Context, Missing
from idkit.iam.evaluate import evaluate
from idkit.iam.request import Policies, Policy, Request, Requester
from idkit.model.aws import AccessEntry, AccessPolicy, Principal
from idkit.model.changes import AccessEntryEdit, Change
from idkit.model.finding import RULES, Finding
from idkit.model.kube import Custom, Pod
from idkit.model.snapshot import ReadKey
from idkit.model.text import listed

_LOG_IN = "ecr:GetAuthorizationToken"
_PULL = ("ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer")
_AUTO_NODE = "AmazonEKSAutoNodePolicy"
_EKS = "eks.amazonaws.com"
_MAX_REPOSITORIES = 20  # in a fix; more are allowed by their registry


def check_other_roles(evidence: Evidence) -> Iterator[Finding]:
    yield from check_pulls(evidence, evidence.snapshot.pods.values())
    yield from _cluster_role(evidence)
    cluster = evidence.snapshot.cluster
    # Karpenter's classes are read with every cluster, and a class matters only where its controller is there.
    if installations(evidence, "karpenter"):
        yield from _node_classes(evidence, "EC2NodeClass", "EC2_LINUX")
    if cluster and cluster.auto_mode:
        yield from _node_classes(evidence, "NodeClass", "EC2")


def check_pulls(evidence: Evidence, pods: Iterable[Pod]) -> Iterator[Finding]:
    """Check the pods' image pulls, which are made as the node."""
    pulls: dict[str, dict[str, list[Pod]]] = {}
    for pod in pods:
        if pod.pull_secrets is False and pod.node and pod.phase in ("Pending", "Running") and not pod.terminating:
            role = pulling_role(evidence, pod)
            for repository in filter(None, (repository_arn(c.image) for c in pod.spec.containers if role)):
                pulls.setdefault(role, {}).setdefault(repository, []).append(pod)
    for role, wanted in sorted(pulls.items()):
        # An image that the node holds already hides the fault until the next node.
        waiting = {arn for arn, users in wanted.items() if any(pod.phase == "Pending" for pod in users)}
        names = {
            arn: [f"{pod.namespace}/{pod.name}" for pod in sorted(users, key=lambda pod: pod.phase != "Pending")]
            for arn, users in wanted.items()
        }
        yield from check_pulls_by(evidence, role, names, waiting)
        stuck = (pod for users in wanted.values() for pod in users if pod.failing and pod.start == "waiting")
        yield from check_pull_ways(evidence, role, stuck)


def pulling_role(evidence: Evidence, pod: Pod) -> str:
    traits = node_traits(evidence, pod.node)
    if traits.kind != "fargate":
        return traits.role or ""
    profile = evidence.snapshot.fargate_profiles.get(pod.labels.get("eks.amazonaws.com/fargate-profile", ""))
    if profile is None:
        evidence.request(ReadKey("fargate-profiles"))
    return profile.role if profile else ""


def check_pulls_by(
    evidence: Evidence, role: str, users: dict[str, list[str]], waiting: set[str], failed: bool = False
) -> Iterator[Finding]:
    """Check a role's pulls. `users` gives each repository's pods or node classes; `*` is logging in alone."""
    caller = node_caller(evidence, role)
    policies_of(evidence, caller, None, caller.account)
    requests = [Action(_LOG_IN), *(Action(action, arn) for arn in users if arn != "*" for action in _PULL)]
    calls = [make_call(evidence.untracked, caller, request) for request in requests]
    denied = [call for call in calls if call.decision.allowed is False]

    def stops(call: Call) -> set[str]:
        """Return the pulls that surely fail. In its own account a repository's policy, never read, may allow one."""
        repository = call.action.resource or "*"
        sure = failed or call.decision.outcome == "explicit-deny" or account_of(repository) != caller.account
        return waiting if repository == "*" else waiting & {repository} if sure else set()

    if not denied:
        own = calls[0].decision.layer("identity")
        if waiting and calls[0].decision.allowed is None and own and own.unread:
            yield unread(evidence, role, f"whether `{caller.name}` may pull images", map(need_for, own.unread), role)
        return
    about = FindingSubject(evidence, role, f"the role `{caller.name}`")
    stopped = {arn for call in denied for arn in stops(call)}
    first = next((call for call in denied if stops(call)), denied[0])
    cause = denials_of(about, first)[0]
    repositories = sorted({call.action.resource or "*" for call in denied} - {"*"})
    actions = list(dict.fromkeys(call.action.name for call in denied))
    affected = list(dict.fromkeys(name for arn in sorted(stopped) or repositories or users for name in users[arn]))
    limit = None if cause.rule in LACKS_AN_ALLOW else cause
    changes = [] if limit else _allow_pulls(caller.principal, _LOG_IN in actions, repositories)
    facts = {"stopped": stopped, "sources": listed(repositories, 2), "actions": actions, "affected": affected}
    rule = cause.rule if stopped else DEGRADED
    yield report("pulls-denied", role, role, changes, facts, rule=rule, rows=cause.evidence, limit=limit)


def _allow_pulls(role: Principal | None, log_in: bool, repositories: list[str]) -> list[Change]:
    if len(repositories) > _MAX_REPOSITORIES:
        repositories = sorted({f"{arn.partition('/')[0]}/*" for arn in repositories})
    statements = [{"Effect": "Allow", "Action": [_LOG_IN], "Resource": ["*"]}] if log_in else []
    if repositories:
        statements.append({"Effect": "Allow", "Action": list(_PULL), "Resource": repositories})
    return [grant_statements(role, statements)] if role and role.inline is not None else []


def _node_classes(evidence: Evidence, kind: str, entry_type: str) -> Iterator[Finding]:
    used = classes_in_use(evidence, kind)
    for node_class in objects(evidence, kind):
        role = class_role(evidence, node_class)
        exists = evidence.exists(role) if role else True
        if exists is False:
            rule = RULES["role-missing"] if node_class in used else DEGRADED
            yield report("class-role-missing", role, role, rule=rule, node_class=node_class, account=account_of(role))
        elif exists is None and node_class in used:
            doubt = f"whether the role of {kind} {node_class.name} exists"
            yield unread(evidence, role, doubt, [ReadKey("principal", without_path(role))], role)
        elif role and node_class in used:
            # EKS's own images come from ECR, and a new node holds none of them.
            yield from check_pulls_by(evidence, role, {"*": [f"{kind} {node_class.name}"]}, {"*"})
            authentication = authentication_of(evidence, node_caller(evidence, role))
            # Nothing shows whether the class is for Linux or Windows, so any entry for a node will do.
            had = (authentication.entry.type or "") if authentication.entry else ""
            wanted = had if had and entry_type != "EC2" and had.startswith("EC2") else entry_type
            judged = role in node_types(evidence) or authentication.fault == "unparseable"
            if not judged and authentication.gets_in is not None:
                yield from check_authentication(evidence, role, authentication, wanted)
            if had == entry_type == "EC2" and authentication.entry:
                yield from _auto_node_policy(node_class, role, authentication.entry)
            elif entry_type == "EC2" and had.startswith("EC2_") and authentication.entry:
                yield from _entry_of_other_nodes(evidence, node_class, role, authentication.entry)


def _entry_of_other_nodes(evidence: Evidence, node_class: Custom, role: str, entry: AccessEntry) -> Iterator[Finding]:
    held_by = node_types(evidence).get(role)
    if held_by == "EC2":  # its nodes are there, and have a finding of their own
        return
    shared = held_by or any(class_role(evidence, other) == role for other in objects(evidence, "EC2NodeClass"))
    fresh = AccessEntry(entry.principal, "EC2", policies=(AccessPolicy(_AUTO_NODE),))
    changes = [] if shared else [AccessEntryEdit(entry.principal, before=entry, after=fresh, manager=entry.manager)]
    yield report("class-entry-wrong-type", role, role, changes, node_class=node_class, had=entry.type, shared=shared)


def _auto_node_policy(node_class: Custom, role: str, entry: AccessEntry) -> Iterator[Finding]:
    if entry.policies is not None and _AUTO_NODE not in (held := [policy.name for policy in entry.policies]):
        fixed = replace(entry, policies=(*entry.policies, AccessPolicy(_AUTO_NODE)))
        edit = AccessEntryEdit(entry.principal, before=entry, after=fixed, manager=entry.manager)
        yield report("class-entry-lacks-policy", role, role, [edit], node_class=node_class, held=held)


def _cluster_role(evidence: Evidence) -> Iterator[Finding]:
    needs = auto_mode_needs(evidence)
    principal = evidence.principal(needs[0].subject) if needs else None
    if principal and principal.trust:
        role, cluster = principal.arn, evidence.cluster_arn
        context = Context({"aws:SourceArn": cluster, "aws:SourceAccount": evidence.account}, lambda _: Missing.UNKNOWN)
        trust = Policies(resource=Policy("the trust policy", principal.trust, holder=role))
        eks = Requester("Service", _EKS)
        requests = (Request(eks, action, role, account_of(role), context) for action in (ASSUME, TAG_SESSION))
        if refused := [request.action for request in requests if evaluate(request, trust).allowed is False]:
            change = add_trust(principal, {"Effect": "Allow", "Principal": {"Service": _EKS}, "Action": refused})
            rule = PRINCIPAL_MISMATCH if ASSUME in refused else TAG_SESSION_MISSING
            yield report("cluster-role-untrusting", role, role, [change], rule=rule, refused=refused)
            return
    yield from check_needs(evidence, needs)
