"""What changes do beyond their purpose: who gains, who loses, and what to know before they are run."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from idkit.analysis.controllers import object_routes, routes_with
from idkit.analysis.controllers.route import setting_routes
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.apply import objects_of, policy_of
from idkit.analysis.fixes.build import one_or_many
from idkit.analysis.fixes.order import dropped, removes, takes_in
from idkit.analysis.fixes.words import say
from idkit.analysis.identity.environment import ROLE_ANNOTATION
from idkit.analysis.identity.identities import current_identities, next_identities
from idkit.analysis.identity.index import token_senders, users_of_role
from idkit.analysis.identity.nodes import node_roles
from idkit.analysis.identity.reach import assumable_patterns, best_hop
from idkit.analysis.identity.requests import identity_policies
from idkit.analysis.identity.walk import from_identity, provider_arn
from idkit.analysis.identity.workloads import Workload, find_workload, users_of, workloads_named
from idkit.analysis.rules.escalation import check_gain
from idkit.analysis.rules.hops import check_route
from idkit.analysis.rules.pod_identity import check_agent
from idkit.analysis.rules.workloads import check_workload
from idkit.analysis.techniques import has_powers
from idkit.iam.arn import account_of, name_of, principal_key
from idkit.iam.document import Statement, principals, size, statements, texts
from idkit.iam.request import Policy
from idkit.model import changes as m
from idkit.model.finding import Finding
from idkit.model.knowledge import lazy_data
from idkit.model.snapshot import ReadKey
from idkit.model.text import listed

MAX_WORKLOADS = 40
TRUST_QUOTA = 2048


class Shift(NamedTuple):
    workload: str
    role: str
    gains: bool


def shifts_of(
    before: Evidence, after: Evidence, changes: Sequence[m.Change], workloads: Sequence[Workload]
) -> Iterator[Shift]:
    """Yield each role that one of these workloads gains or loses."""
    # Only a role that trusts an IAM principal can be assumed from another role.
    edited = [c.role for c in changes if isinstance(c, m.TrustEdit) and (_trusted(c.before) or _trusted(c.after))]
    for workload in workloads:
        had, has = roles_of(before, workload, edited), roles_of(after, same_workload(after, workload), edited)
        yield from (Shift(workload.subject, role, role in has) for role in sorted(had ^ has))


def harm_of(
    before: Evidence, after: Evidence, changes: Sequence[m.Change], workloads: Sequence[Workload]
) -> list[Finding]:
    """Return the errors that these workloads, and the hops that lead through them, gain where they had none."""
    new = [finding for workload in workloads for finding in check_workload(after, same_workload(after, workload))]
    failing = {finding.subject for finding in new if finding.severity == "error"}
    old = [finding for w in workloads if w.subject in failing for finding in check_workload(before, w)]
    subjects = {workload.subject for workload in workloads}
    edited = {change.role for change in changes if isinstance(change, m.TrustEdit)}
    for was, route in zip(object_routes(before), object_routes(after), strict=False):
        through = was.walk and any(hop.role in edited for hop in was.walk.hops)
        if through or was.serves in subjects or (was.identity and was.identity.subject in subjects):
            old += check_route(before, was)
            if not was.walk or was.walk.works is not False:  # or its controller's fault only hid what is new
                new += check_route(after, route)
    broken = {finding.subject for finding in old if finding.severity == "error"}
    return [finding for finding in new if finding.severity == "error" and finding.subject not in broken]


def same_workload(after: Evidence, workload: Workload) -> Workload:
    """Return the workload as a changed copy has it."""
    return find_workload(after, *workload.key) or workload


def roles_of(evidence: Evidence, workload: Workload, candidates: Iterable[str] = ()) -> set[str]:
    """Return the roles that the workload's next pod holds, is told to assume, or could assume among `candidates`."""
    roles: set[str] = set()
    for identity in next_identities(evidence, workload):
        walk = from_identity(identity)
        faults = check_agent(identity) if identity.credentials.source == "pod-identity" else ()
        if any(fault.severity == "error" for fault in faults) or (caller := walk.caller) is None:
            continue
        onward = [best_hop(evidence, caller, role) for role in candidates if role != caller.arn]
        declared = [hop for route in setting_routes(identity) if route.walk for hop in route.walk.hops]
        roles |= {caller.arn, *(hop.role for hop in (*onward, *declared) if hop.works)}
    return roles


def touched(evidence: Evidence, changes: Sequence[m.Change]) -> list[Workload]:
    """Return the workloads that the changes touch. Those that could lose something come first."""
    direct: list[Workload] = []
    wider: set[str] = set()
    roles: dict[str, None] = {}
    for change in changes:
        match change:
            case m.AnnotationEdit() | m.AssociationEdit():
                direct += users_of(evidence, change.namespace, change.service_account)
            case m.TemplateEdit(target=target) | m.Restart(target=target):
                direct += filter(None, [find_workload(evidence, target.namespace, target.kind, target.name)])
            case m.TrustEdit():
                roles |= dict.fromkeys((change.role, *sorted(_trusted(change.before) ^ _trusted(change.after))))
            case m.InlinePolicyEdit(principal=role) | m.Attachment(role=role):
                roles[role] = None
            case m.ProviderEdit() | m.AgentAddon():
                wider |= users(evidence, change)
    direct += (user for role in roles for user in users_of_role(evidence, role))
    direct += (user for account in sorted(wider) for user in users_of(evidence, *account.split("/", 1)))
    return list(dict.fromkeys(direct))


_USERS_READ: dict[type, ReadKey] = {m.ProviderEdit: ReadKey("serviceaccounts"), m.AgentAddon: ReadKey("associations")}


def own_accounts(evidence: Evidence, changes: Sequence[m.Change], subjects: Iterable[str]) -> set[str]:
    """Return the service accounts that the changes were made for, as NAMESPACE/NAME."""
    named = set(subjects)
    own = {f"{w.namespace}/{w.service_account}" for subject in named for w in workloads_named(evidence, subject)}
    walks = (route.walk for route in object_routes(evidence) if route.walk and route.subject in named)
    own |= {"/".join(hop.service_account) for walk in walks for hop in walk.hops}
    links = (change for change in changes if isinstance(change, m.LinkEdit))
    return own | {link.path for link in links}


def kept(evidence: Evidence, done: Sequence[m.Change], subjects: Iterable[str]) -> list[tuple[m.Change, str]]:
    """Return the changes that an undo must leave, each with the reason. `evidence` was read after they were made."""
    edited = {(c.target.namespace, c.target.kind, c.target.name) for c in done if isinstance(c, m.TemplateEdit)}
    created = ((c.namespace, c.name) for c in done if isinstance(c, m.NewServiceAccount))
    adopted = {"/".join(a) for a in created if any(user.key not in edited for user in users_of(evidence, *a))}
    own = own_accounts(evidence, done, subjects) - adopted
    grown = objects_of((change for change in done if _added_to(evidence, change)), evidence.snapshot)
    found = []
    for change in done:
        if others := sorted(users(evidence, change) - own):
            found.append((change, f"it also serves service account {listed(others, 1)}"))
        elif grown & objects_of([change], evidence.snapshot):
            found.append((change, "somebody has added to the role's policies"))
        elif type(change) in _USERS_READ and not evidence.was_read(_USERS_READ[type(change)]):
            found.append((change, "namespaces that weren't read may use it"))
    return found


def users(evidence: Evidence, change: m.Change) -> set[str]:
    """Return the service accounts that may depend on what the change adds."""
    snapshot = evidence.snapshot
    if serves_associations(evidence, change):
        return set(snapshot.associations)
    match change:
        case m.ProviderEdit():
            annotated = {key: a.annotations.get(ROLE_ANNOTATION) for key, a in snapshot.service_accounts.items()}
            roles = (r.arn for r in snapshot.principals.values() if provider_arn(evidence, r.arn) == change.arn)
            senders = {"/".join(account) for role in roles for account in token_senders(evidence, role)}
            return senders | {key for key, r in annotated.items() if r and provider_arn(evidence, r) == change.arn}
        case m.TrustEdit(role=role, before=None) | m.InlinePolicyEdit(principal=role) | m.Attachment(role=role):
            if role in node_roles(evidence):
                return set()  # any other right of a node is for all its pods alike
            holders = {f"{user.namespace}/{user.service_account}" for user in users_of_role(evidence, role)}
            return holders | {"/".join(account) for account in token_senders(evidence, role)}
        case m.NewServiceAccount() | m.AnnotationEdit() | m.AssociationEdit():
            return {change.path}
    return set()


def serves_associations(evidence: Evidence, change: m.Change) -> bool:
    """Whether every association depends on it, as on the agent and on the nodes' right to call EKS Auth."""
    if isinstance(change, m.InlinePolicyEdit) and change.principal in node_roles(evidence):
        differing = dropped(change.after, change.before) + dropped(change.before, change.after)
        return any(action.startswith("eks-auth:") for each in differing for action in texts(each.get("Action")))
    return isinstance(change, m.AgentAddon)


def _added_to(evidence: Evidence, change: m.Change) -> bool:
    """Whether the policy now holds more than the change left, which writing the old one back would take out."""
    if not isinstance(change, m.PolicyEdit):
        return False
    if (role := evidence.snapshot.principals.get(principal_key(change.owner))) is None:
        return False
    now = policy_of(change, role)
    denies = (each for each in statements(now) if each.get("Effect") == "Deny")
    return bool(dropped(now, change.after)) or any(each not in statements(change.after) for each in denies)


def _trusted(trust: dict[str, object] | None) -> set[str]:
    return {name for statement in statements(trust) for kind, name in principals(statement) if kind == "AWS"}


def oversized(changes: Sequence[m.Change]) -> list[tuple[str, int]]:
    """Return each role whose trust policy these changes take past the default quota, with its size."""
    sizes = ((change, size(change.after)) for change in changes if isinstance(change, m.TrustEdit) and change.after)
    return [(edit.role, new) for edit, new in sizes if new > TRUST_QUOTA and new > size(edit.before or {})]


def cautions_of(
    before: Evidence, after: Evidence, changes: Sequence[m.Change], subjects: Sequence[str], behind: Sequence[Finding]
) -> Iterator[str]:
    """Yield what a person must know before running a fix. Every format shows these ahead of the commands."""
    named = (workload for subject in subjects for workload in workloads_named(before, subject))
    principals_named = [subject for subject in subjects if subject.startswith("arn:")]
    workloads = touched(before, changes)
    holders: list[Workload | str] = [*principals_named, *dict.fromkeys((*named, *workloads))]
    may_gain = not all(_only_adds_plain_rights(after.untracked, change) for change in changes)
    if may_gain and (gains := list(filter(None, (check_gain(before, after, holder) for holder in holders)))):
        yield say("grants-more", message=gains[0].message, others=[gain.subject for gain in gains[1:]])
    yield from (say("admits", role=role, who=who) for role, who in admissions_of(changes, behind))
    yield from (say("oversized", role=role, size=length, quota=TRUST_QUOTA) for role, length in oversized(changes))
    yield from (say("common-prefix", prefix=prefix) for prefix in _prefixes(behind))
    yield from _shared_roles(before, changes, subjects)
    for workload in workloads[:MAX_WORKLOADS]:
        yield from _lost_with_node_role(before, after, workload)


def _only_adds_plain_rights(after: Evidence, change: m.Change) -> bool:
    """Tell whether it is a new inline policy for a role that is left with no technique and no role to assume."""
    if not (isinstance(change, m.InlinePolicyEdit) and change.before is None):
        return False
    return not has_powers(after, change.principal) and not assumable_patterns(after, change.principal)


def admissions_of(changes: Sequence[m.Change], behind: Sequence[Finding]) -> tuple[tuple[str, str], ...]:
    """Return each role that exists and lets somebody new in, with who that is."""
    created = {change.role for change in changes if isinstance(change, m.TrustEdit) and change.before is None}
    return tuple(dict.fromkeys((f.role, f.admits) for f in behind if f.admits and f.role not in created))


def _prefixes(behind: Sequence[Finding]) -> list[str]:
    """Return the resources that took the place of narrower ones, and weren't replaced in turn."""
    found: dict[str, None] = {}
    for edit in (c for finding in behind for c in finding.changes if isinstance(c, m.InlinePolicyEdit)):
        for old, new in zip(statements(edit.before), statements(edit.after), strict=False):
            if old.get("Resource") != new.get("Resource"):
                found.pop(old["Resource"], None)
                found[new["Resource"]] = None
    return list(found)


def _shared_roles(evidence: Evidence, changes: Sequence[m.Change], subjects: Sequence[str]) -> Iterator[str]:
    """Name each role that gains rights, with its users that the fix isn't for."""
    grants = (c for c in changes if isinstance(c, m.InlinePolicyEdit | m.Attachment) and removes(c.reverse()))
    for role in dict.fromkeys(grant.owner for grant in grants):
        holders = {user.subject for user in users_of_role(evidence, role)}
        holders |= {route.subject for route in routes_with(evidence, role)}
        if others := sorted(holders - {*subjects}):
            yield say("shared-role", role=role, others=others)


def _lost_with_node_role(before: Evidence, after: Evidence, workload: Workload) -> Iterator[str]:
    """Name the rights that a workload has from its node's role, where it gets a role that lacks them."""
    had = {c.credentials.role for c in current_identities(before, workload) if c.credentials.source == "node-role"}
    if not had:
        return
    has = {each.credentials.role for each in current_identities(after, same_workload(after, workload))}
    policies = [policy for role in filter(None, has) for policy in identity_policies(after, role)]
    for role in sorted(filter(None, had - has)):
        rights = application_rights(after, role)
        lost = [str(right) for right in rights or () if right.optional and not right.is_in(policies)]
        if lost or rights is None:
            yield say("leaves-node-role", workload=workload, role=role, lost=lost)


class NodeRight(NamedTuple):
    """A statement of a node's role, or one of AWS's policies as a whole."""

    node_role: str  # its name
    label: str  # policy#number, or the policy's name
    statement: Statement | None = None
    policy: str = ""  # the ARN, where there is no statement
    who: str = ""  # the workload or service account that would take it over

    @property
    def name(self) -> str:
        return f"{self.who}:{self.node_role}:{self.label}"

    @property
    def optional(self) -> bool:
        """Whether it may be left out. A Deny always comes along, or a new role could do more than the old."""
        return self.statement is None or self.statement.get("Effect") == "Allow"

    def is_in(self, policies: Sequence[Policy]) -> bool:
        if self.statement is None:
            return any(policy.arn == self.policy for policy in policies)
        return any(takes_in(held, self.statement) for policy in policies for held in statements(policy.document))

    @property
    def summary(self) -> str:
        if self.statement is None:
            return "AWS's managed policy"
        actions, resources = (", ".join(texts(self.statement.get(key))) for key in ("Action", "Resource"))
        condition = ", on a condition" if self.statement.get("Condition") else ""
        return f"{self.statement.get('Effect')} {actions or 'all but some actions'} on {resources}{condition}"

    def __str__(self) -> str:
        if self.statement is None:
            return f"policy `{self.label}`"
        actions, resources = (listed(texts(self.statement.get(key))) for key in ("Action", "Resource"))
        return f"{actions or 'all but some actions'} on {resources or 'all but some resources'}"


class _MigrationFacts(Struct):
    lost_condition_keys: tuple[str, ...]
    node_policies: tuple[str, ...]
    node_actions: tuple[str, ...]
    resource_policy_services: set[str]


facts = lazy_data("migration", _MigrationFacts)


@cached
def application_rights(evidence: Evidence, role: str) -> list[NodeRight] | None:
    """Return a node role's rights that aren't for the node itself, or None where a policy wasn't read."""
    rights = []
    for policy in identity_policies(evidence, role):
        if name_of(policy.arn) in facts().node_policies:
            continue
        if account_of(policy.arn) == "aws":
            rights.append(NodeRight(name_of(role), name_of(policy.arn), policy=policy.arn))
        elif policy.document is None:
            return None
        else:
            kept, name = map(_without_node_actions, statements(policy.document)), policy.name.rpartition(" ")[2]
            rights += (NodeRight(name_of(role), f"{name}#{n}", each) for n, each in enumerate(kept, 1) if each)
    return rights


def _without_node_actions(statement: Statement) -> Statement | None:
    kept = {key: value for key, value in statement.items() if key != "Sid"}  # ids of several policies may clash
    if "Action" not in statement or statement.get("Effect") != "Allow":
        return kept
    actions = [name for name in texts(statement["Action"]) if not name.lower().startswith(facts().node_actions)]
    return kept | {"Action": one_or_many(actions)} if actions else None
