"""Which of a change's records affect a subject and how soon, and what a review leaves unknown or doesn't cover."""

from collections.abc import Callable, Iterable, Iterator

from idkit.analysis.controllers import routes_with
from idkit.analysis.controllers.route import setting_routes, subject_of
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.environment import identity_webhook
from idkit.analysis.identity.identities import ContainerContext, next_identities
from idkit.analysis.identity.walk import POD_SERVICE, CredentialPath, from_identity
from idkit.analysis.identity.who import wants_aws
from idkit.analysis.identity.workloads import Workload, all_workloads, find_workload, workloads_named
from idkit.analysis.rules import phrase, report, unread
from idkit.iam.arn import account_of, principal_key
from idkit.iam.document import named_in
from idkit.model.aws import Principal
from idkit.model.finding import Finding, Link
from idkit.model.kube import references
from idkit.model.record import grouped
from idkit.model.snapshot import EVERYWHERE, ChangedRecord, Proposal, ReadKey
from idkit.model.text import listed
from idkit.questions.review.draft import RELEASES, Place
from idkit.questions.review.signs import facts, service_roles

OF_ACCESS = ("aws_auth", "bindings", "rbac_roles")
_OF_IAM = {"principals", "policies", "providers", "resources"}
_UNNAMED = ("custom", "webhooks", "network_policies", "group_policies", "resources")


class Impact:
    """The evidence before and after a change, and the records that it changes."""

    def __init__(self, proposal: Proposal, before: Evidence, after: Evidence) -> None:
        self.proposal, self.before, self.after, self.edits = proposal, before, after, proposal.touches
        self._by_place = grouped(((edit.collection, edit.key), edit) for edit in self.edits)
        self._by_collection = grouped((edit.collection, edit) for edit in self.edits)
        self.only_iam = self._by_collection.keys() <= _OF_IAM and not after.snapshot.tried  # a fix may change more
        # Whether it has a part that may do anything.
        self.is_open = any(edit.unknown for edit in (*self.within(""), *self.within(RELEASES)))

    def at(self, places: Iterable[Place]) -> list[ChangedRecord]:
        return [edit for place in dict.fromkeys(places) for edit in self._by_place.get(place, ())]

    def within(self, collection: str) -> list[ChangedRecord]:
        return self._by_collection.get(collection, [])

    def of(self, subject: str) -> list[ChangedRecord]:
        """Return those that the subject's identity rests on, before the change or after."""
        places = places_of(self.after, subject)
        if self.only_iam and self._by_place.keys().isdisjoint(places):  # two paths can part only at a changed record
            return []
        return self.at((*places_of(self.before, subject), *places))

    def behind(self, finding: Finding) -> list[ChangedRecord]:
        """Return those that may have caused it, the soonest first."""
        link = finding.rule.link
        # A doubt about a daemon neither causes another fault nor excuses it.
        found = [edit for edit in self.of(finding.subject) if not (edit.unknown and edit.collection == "addons")]
        if finding.role:
            found += self.at((*of_role(self.before, finding.role), *of_role(self.after, finding.role)))
        if link is Link.CLUSTER:
            found += (t for t in self.edits if t.collection in OF_ACCESS)
        found += (t for t in self.within("resources") if any(t.key in row.what for row in finding.evidence))
        if link is Link.CALL:
            likely = [t for t in found if t.takes_effect != "refresh" or t.collection == "associations"]
        elif link in (Link.CONTAINER, Link.SOURCE):
            likely = [t for t in found if t.collection not in ("principals", "policies", "providers")]
        else:
            likely = [t for t in found if t.takes_effect != "call"]
        # Some objects, such as an Ingress, turn on the need of a controller that they don't name.
        others = (t for t in self.edits if t.collection in _UNNAMED)
        soonest = list(facts().when).index
        return sorted(dict.fromkeys(likely or found or others), key=lambda edit: soonest(edit.takes_effect))


@cached
def places_of(evidence: Evidence, subject: str) -> list[Place]:
    if subject.startswith("arn:"):
        return [*of_role(evidence, subject), ("access_entries", subject)]
    workloads = workloads_named(evidence, subject) if "/" in subject else []
    # A chart gives its Service its workload's name. An object affects a workload only through a route.
    places: list[Place] = [] if workloads else [("custom", key) for key in _objects(evidence).get(subject, ())]
    for workload in workloads:
        places += (place for identity in next_identities(evidence, workload) for place in _of_identity(identity))
        places += (place for walk in walks_of(evidence, workload) for place in _of_walk(walk))
    for route in routes_with(evidence, subject):
        if subject not in (route.subject, route.serves, route.identity and route.identity.subject):
            continue
        places += _of_identity(route.identity) if route.identity else ()
        places += _of_walk(route.walk) if route.walk else ()
        declaring = _objects(evidence).get(route.subject, ())
        places += (("custom", key) for key in declaring if evidence.snapshot.custom[key].kind != "Service")
    return list(dict.fromkeys(places))


@cached
def walks_of(evidence: Evidence, workload: Workload) -> list[CredentialPath]:
    """Return the walk to each role that its next pod gets, or is told to assume."""
    identities = next_identities(evidence, workload)
    routes = (route for identity in identities for route in setting_routes(identity))
    return [*map(from_identity, identities), *(route.walk for route in routes if route.walk)]


@cached
def _objects(evidence: Evidence) -> dict[str, list[str]]:
    return grouped((subject_of(custom), key) for key, custom in evidence.snapshot.custom.items())


def _of_identity(identity: ContainerContext) -> Iterator[Place]:
    namespace, container, source = identity.namespace, identity.container, identity.credentials.source
    account = f"{namespace}/{identity.service_account}"
    yield from (("workloads", "/".join(identity.workload.key)), ("namespaces", namespace))
    yield from (("service_accounts", account), ("associations", account))
    for ref in references(identity.spec, container):
        yield "settings", f"{namespace}/{ref.kind}/{ref.name}"
    if identity.assignment.mode and (hook := identity_webhook(identity.evidence)):
        yield "webhooks", f"{hook.configuration}/{hook.name}"
    if daemon := facts().credential_daemons.get(source):
        yield "addons", daemon
    if source in ("node-role", "kube2iam", "none"):
        nodes = (identity.evidence.snapshot.nodes.get(pod.node) for pod in identity.pods)
        yield from (("instances", node.provider_id.rpartition("/")[2]) for node in nodes if node)
        yield "instances", EVERYWHERE


def _of_walk(walk: CredentialPath) -> Iterator[Place]:
    evidence = walk.evidence
    yield from of_role(evidence, walk.start.arn) if walk.start else ()
    for hop in walk.hops:
        yield from of_role(evidence, hop.role)
        if hop.kind == "web-identity":
            yield "service_accounts", "/".join(hop.service_account)
            yield "providers", f"arn:{evidence.partition}:iam::{account_of(hop.role)}:oidc-provider/{evidence.issuer}"


@cached
def of_role(evidence: Evidence, arn: str) -> list[Place]:
    role = evidence.snapshot.principals.get(key := principal_key(arn))
    policies = (*(role.attached or ()), role.boundary) if role else ()
    return [("principals", key), *(("policies", policy) for policy in policies)]


_OF_A_NAMESPACE = ("service_accounts", "associations")
# The records that matter only to the workloads and nodes that use them.
_USED = ("principals", "policies", "providers", "addons", "instances", "workloads", "settings", *_OF_A_NAMESPACE)
_OUTCOMES = ("unknown", "judged", "passed over")


def unknown_changes(
    impact: Impact, in_scope: Callable[[str], bool]
) -> Iterator[tuple[Finding, ChangedRecord, list[str]]]:
    """Yield a finding for each object whose outcome is unknown, with its edit and the subjects that it may affect.

    Where nothing of this cluster uses what it changes, that is only a gap.
    """
    after = impact.after
    unknowns: dict[ChangedRecord, list[str]] = {edit: [] for edit in impact.edits if edit.unknown}
    if not unknowns:
        return
    for workload in (each for each in all_workloads(after) if in_scope(each.subject)):
        for edit in (edit for edit in impact.of(workload.subject) if edit.unknown):
            if edit.collection in _OF_A_NAMESPACE or any(_uses_aws(side, workload) for side in (after, impact.before)):
                unknowns[edit].append(workload.subject)
    for role in (*service_roles(after), *after.snapshot.access_entries):
        for edit in impact.of(role):
            if edit.unknown and (role in service_roles(after) or edit.takes_effect != "call"):
                unknowns[edit].append(role)
    raised = set()
    for edit, subjects in unknowns.items():
        if _names_missing_role(impact, edit):
            yield report("given-role-missing", edit.address, given=edit.role), edit, []
        if (subjects or edit.collection not in _USED) and edit.address not in raised:
            raised.add(edit.address)
            users = list(dict.fromkeys(subjects))
            yield report("change-in-doubt", edit.address, users=users, why=edit.unknown), edit, subjects
    if idle := list(dict.fromkeys(edit.address for edit in unknowns if edit.address not in raised)):
        why = "They are unknown, and no workload or node that was read uses them for AWS."
        after.caveats[f"values of {listed(idle)}"] = why


def _uses_aws(evidence: Evidence, workload: Workload) -> bool:
    own = find_workload(evidence, *workload.key)
    return own is not None and any(map(wants_aws, next_identities(evidence, own)))


def _names_missing_role(impact: Impact, edit: ChangedRecord) -> bool:
    """Return whether it gives a role that nothing makes, to a service account whose workload can't report that."""
    if not edit.role or impact.after.exists(edit.role) is not False:
        return False
    given = any(other.address == edit.address for other in impact.within("service_accounts"))
    return not given and not any(other.unknown for other in impact.at([("principals", principal_key(edit.role))]))


def checked(impact: Impact, unknowns: dict[str, str]) -> list[tuple[str, ...]]:
    """Return a row for each object, the unknown ones first. `unknowns` has the reason for each of those, by address."""
    affected: dict[str, dict[str, None]] = {edit.address: {} for edit in impact.edits}
    for workload in all_workloads(impact.after):
        for edit in impact.of(workload.subject):
            affected[edit.address][workload.subject] = None
    rows: list[tuple[str, ...]] = []
    for item in impact.proposal.items:
        if item.address in unknowns:
            rows.append((item.address, "unknown", unknowns[item.address]))
        elif item.passed:
            rows.append((item.address, "passed over", item.passed))
        else:
            why = phrase("change-judged", users=list(affected.get(item.address, ())), changes=item.address in affected)
            rows.append((item.address, "judged", why))
    return sorted(rows, key=lambda row: _OUTCOMES.index(row[1]))


def unread_namespaces(impact: Impact) -> Iterator[Finding]:
    """Yield a finding for the changes that may affect a workload of a namespace that wasn't read."""
    before, pods = impact.before, ReadKey("pods")
    if before.was_read(pods) or not before.namespaces:
        return
    seen = {edit for workload in all_workloads(before) for edit in impact.of(workload.subject)}
    roles = before.snapshot.principals.values()
    for_pods = {place for role in roles if _trusts_pods(before, role) for place in of_role(before, role.arn)}
    all_roles = before.was_read(ReadKey("iam-roles", before.account))

    def may_affect(collection: str, key: str) -> bool:
        if collection in _OF_A_NAMESPACE:
            return not before.was_read(ReadKey("pods", key.partition("/")[0]))
        if collection not in ("principals", "policies"):
            return False
        return (collection, key) in for_pods or not (all_roles or key in before.snapshot.principals)

    unseen = (edit.address for edit in impact.edits if edit not in seen and may_affect(edit.collection, edit.key))
    if addresses := list(dict.fromkeys(unseen)):
        yield unread(before, "pods", f"whether a workload of another namespace needs {listed(addresses)}", [pods])


def _trusts_pods(evidence: Evidence, role: Principal) -> bool:
    provider = f":oidc-provider/{evidence.issuer}"
    return any(name == POD_SERVICE or name.endswith(provider) for name in named_in(role.trust))
