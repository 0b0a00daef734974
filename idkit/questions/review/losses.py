"""What a workload or a cluster's user has today and would lose. `check` knows only one state, so can't see that."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from idkit.analysis.access import Operation, authentication_of, authorize
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.egress import blockage
from idkit.analysis.identity.identities import ContainerContext, main_identity, next_identities
from idkit.analysis.identity.reach import best_hop
from idkit.analysis.identity.requests import named_caller
from idkit.analysis.identity.walk import ASSUME, CredentialPath, from_identity, from_principal
from idkit.analysis.identity.who import calling_identity, wants_aws
from idkit.analysis.identity.workloads import Workload, all_workloads, find_workload, workloads_in, workloads_named
from idkit.analysis.resources import OWN_ROLE
from idkit.analysis.rules import report, unread
from idkit.analysis.rules.hops import check_walk
from idkit.analysis.rules.injection import identity_words
from idkit.analysis.rules.workloads import about_container
from idkit.iam.arn import account_of, name_of, principal_key
from idkit.iam.context import Context, Missing
from idkit.iam.evaluate import evaluate
from idkit.iam.logic import Tri, any_of
from idkit.iam.request import Policies, Policy, Request, Requester
from idkit.model.finding import Finding
from idkit.model.kube import rows_of
from idkit.model.reads import LISTINGS
from idkit.model.snapshot import Read, ReadKey
from idkit.questions.follow import Access
from idkit.questions.review.draft import Place
from idkit.questions.review.iam import records_naming
from idkit.questions.review.impact import OF_ACCESS, Impact
from idkit.questions.review.manifests import marks_of
from idkit.questions.review.permissions import lost_permissions, paired_paths
from idkit.questions.review.signs import access_reads, facts, mapped_principals, service_roles

_EVERYTHING = Operation("*", "*", "*")
_PUBLIC_ADDRESS = "192.0.2.1"  # stands for STS


def find_losses(impact: Impact, subject: str = "") -> Iterator[Finding]:
    """Yield what is lost by this workload or by any, by the roles that run the cluster, and in access to it."""
    before, after = impact.before, impact.after
    further = any(map(impact.within, ("resources", "principals", "network_policies")))
    predecessors = {}
    for old in workloads_named(before, subject) if subject else all_workloads(before):
        if not ((affected := impact.of(old.subject)) or further):
            continue
        new = find_workload(after, *old.key) or _renames(before, after, old.namespace)[0].get(old)
        if new is None:
            yield from _lost_successor(impact, old)
            continue
        predecessors[new] = old
        now = from_identity(calling_identity(after, new))
        if affected:
            yield from _lost_identity(impact, old, new)
            if old.pods and (old.key, old.template) == (new.key, new.template):
                yield from _needs_restart(from_identity(calling_identity(before, old)), now)
        if affected or impact.within("resources"):
            for pair in paired_paths(impact, old, new):
                yield from lost_permissions(impact, new.subject, *pair)
        if impact.within("network_policies"):
            yield from _lost_egress(impact, old, new)
        yield from _lost_hops(impact, old, now)
    for new in workloads_named(after, subject) if subject else all_workloads(after):
        if impact.of(new.subject):
            yield from _lost_service_account(impact, predecessors.get(new), new)
            yield from _redirected(impact, predecessors.get(new), new)
    for role, service in service_roles(before).items():
        if subject in ("", role) and impact.of(role) and before.exists(role) is not False:
            yield from _lost_service_role(impact, role, service)
    yield from _lost_access(impact)


@cached
def _renames(before: Evidence, after: Evidence, namespace: str) -> tuple[dict[Workload, Workload], list[Workload]]:
    """Return the successor of each workload that goes, and the new ones like none. A render names no rename."""
    gone, new = (
        [each for each in workloads_in(one, namespace) if not find_workload(other, *each.key)]
        for one, other in ((before, after), (after, before))
    )
    # A hook or a test comes with a render, and takes the place of nothing that keeps running.
    new = [each for each in new if each.kind not in {"Job", "Pod"} - {other.kind for other in gone}]
    if len(gone) == len(new) == 1:
        return {gone[0]: new[0]}, []
    marks = {each: marks_of(each.spec) for each in (*gone, *new)}

    def likeness(pair: tuple[Workload, Workload]) -> tuple[bool, int, int]:
        """A chart's names are the release's and then the component's, so their ends tell twins apart."""
        one, other = pair
        ending = takewhile(bool, map(str.__eq__, one.name[::-1], other.name[::-1]))
        return one.kind == other.kind, len(marks[one] & marks[other]), sum(ending)

    successors: dict[Workload, Workload] = {}
    free = dict.fromkeys(new)
    for one, other in sorted(((a, b) for a in gone for b in new if marks[a] & marks[b]), key=likeness, reverse=True):
        if one not in successors and other in free:
            successors[one] = other
            del free[other]
    return successors, list(free)


def left_out(impact: Impact) -> list[Place]:
    """Return the records that only pruning removes, with their pods. A rename or a deleted role confirms it."""
    before, after = impact.before, impact.after
    places = [(edit.collection, edit.key) for edit in impact.edits if edit.pruned]
    places = [(collection, key) for collection, key in places if key not in getattr(after.snapshot, collection)]
    left = [place for place in places if place[0] != "workloads"]
    for place in (each for each in places if each[0] == "workloads"):
        old = find_workload(before, *place[1].split("/", 2))
        if old and old not in _renames(before, after, old.namespace)[0] and not _is_retired(impact, old):
            left += (place, *(("pods", f"{pod.namespace}/{pod.name}") for pod in old.pods))
    return left


def _is_retired(impact: Impact, old: Workload) -> bool:
    """Return whether both its service account and its role are deleted."""
    roles = (identity.credentials.role for identity in _working(impact.before, old))
    has_account = impact.after.service_account(old.namespace, old.service_account)
    return not has_account and any(role and impact.after.exists(role) is False for role in roles)


def _working(evidence: Evidence, workload: Workload) -> list[ContainerContext]:
    """Return its containers that have a role of their own."""
    own = (identity for identity in next_identities(evidence, workload) if identity.credentials.source in OWN_ROLE)
    return [identity for identity in own if from_identity(identity).works is not False]


def _has_no_role(identities: list[ContainerContext]) -> bool:
    """Return whether none has a role. Keys, or a file that may hold some, are none unless one is assigned too."""
    sources = {identity.credentials.source for identity in identities}
    unassigned = not any(identity.assignment.mode or identity.assignment.needs for identity in identities)
    return sources <= {"node-role", "none"} or (unassigned and not sources & {*OWN_ROLE})


def _lost_successor(impact: Impact, old: Workload) -> Iterator[Finding]:
    """Yield a finding for a workload that goes while others come, none of which is like it."""
    had = _working(impact.before, old)
    new = _renames(impact.before, impact.after, old.namespace)[1] if had else []
    if bare := [each.subject for each in new if _has_no_role(next_identities(impact.after, each))]:
        yield report("successor-in-doubt", old, had[0].credentials.role, bare=bare)


def _lost_identity(impact: Impact, old: Workload, new: Workload) -> Iterator[Finding]:
    had, after = _working(impact.before, old), impact.after
    names = {identity.container.name for identity in had}
    twins = [i for i in next_identities(after, new) if i.container.name in names] or [calling_identity(after, new)]
    if had and _has_no_role(twins) and not _lacks_service_account(after, new):
        was, now = identity_words(had[0]), identity_words(main_identity(twins))
        yield report("identity-lost", new, had[0].credentials.role, was=was, now=now)


def _lacks_service_account(evidence: Evidence, workload: Workload) -> bool:
    namespace, account = workload.namespace, workload.service_account
    is_listed = account != "default" and evidence.was_read(ReadKey("serviceaccounts", namespace))
    return is_listed and not evidence.service_account(namespace, account)


def _lost_service_account(impact: Impact, old: Workload | None, new: Workload) -> Iterator[Finding]:
    account = new.service_account
    was_lacking = old and old.service_account == account and _lacks_service_account(impact.before, old)
    if was_lacking or not _lacks_service_account(impact.after, new):
        return
    had = _working(impact.before, old) if old else []
    is_built_in = new.kind == "Pod" or f"{new.kind.lower()}s" in LISTINGS
    if had or (is_built_in and not impact.is_open):
        yield report("service-account-lost", new, had[0].credentials.role if had else "")
    else:  # an operator, or an object that isn't judged, may make it
        yield report("service-account-in-doubt", new)


def _redirected(impact: Impact, old: Workload | None, new: Workload) -> Iterator[Finding]:
    """Yield a finding for new settings that send the SDK to a profile or a server which idkit can't see."""
    earlier = {each.container.name: each.variables for each in next_identities(impact.before, old)} if old else {}
    suffix = r"amazonaws\.com(\.cn)?|api\.aws"
    own_sts = rf"https://([\w-]+\.)?sts(-fips)?\.{impact.after.region}\.(vpce\.)?({suffix})(:443)?/?"
    names = set()
    for identity in filter(wants_aws, next_identities(impact.after, new)):
        if identity.credentials.source == "static-keys":  # they may be for another store, and need no exchange
            continue
        variables, had = identity.variables, earlier.get(identity.container.name)
        is_exempt = any("amazonaws.com" in (variables[name].value or "") for name in ("NO_PROXY", "no_proxy"))
        for name in variables.names:
            if not re.fullmatch(facts().redirecting_variables, name) or not (now := variables[name]).present:
                continue
            is_kept = had is not None and (had[name].present, had[name].value) == (now.present, now.value)
            is_sts = name == "AWS_ENDPOINT_URL_STS" and re.fullmatch(own_sts, now.value or "")
            if not (is_kept or is_sts or (is_exempt and name.upper().endswith("_PROXY"))):
                names.add(name)
    if names:
        yield report("credentials-redirected", new, names=sorted(names))


def _lost_egress(impact: Impact, old: Workload, new: Workload) -> Iterator[Finding]:
    """Yield a finding where network policies newly shut off AWS's public addresses. `check` judges the agent's."""
    had = calling_identity(_with_policies_listed(impact.before), old)
    has = calling_identity(_with_policies_listed(impact.after), new)
    if wants_aws(has) and (shut := blockage(has, _PUBLIC_ADDRESS, 443)) and not blockage(had, _PUBLIC_ADDRESS, 443):
        yield report("egress-in-doubt", new, names=[policy.name for policy in shut.policies])


@cached
def _with_policies_listed(evidence: Evidence) -> Evidence:
    """Take the network policies in sight for all. One that wasn't read may allow more, and that is unknown too."""
    return Evidence(evidence.snapshot.merged(reads={ReadKey("networkpolicies").key: Read()}))


def _needs_restart(was: CredentialPath, now: CredentialPath) -> Iterator[Finding]:
    """Warn where a role is replaced under running pods, which keep getting the agent's cached credentials."""
    if (old := was.caller) and (new := now.caller) and old.source == new.source == "pod-identity":
        made = {caller.principal and caller.principal.created for caller in (old, new)}
        if old.arn != new.arn or len(made) > 1:
            yield report("role-replaced-under-pods", now, new.arn, severity="warning", old=old)


def _lost_hops(impact: Impact, predecessor: Workload, now: CredentialPath) -> Iterator[Finding]:
    """Check the roles that trust a workload's role by name. Its code may assume them with no setting that shows it."""
    if not ((new := now.caller) and new.source in OWN_ROLE and now.identity):
        return
    old = from_identity(calling_identity(impact.before, predecessor)).caller
    if not (old and old.source in OWN_ROLE):
        return
    own = {edit.address for edit in impact.at([("principals", principal_key(old.arn))])}
    for key in records_naming(impact.before, "principals", "trust").get(old.arn, ()):
        role = impact.before.snapshot.principals[key].arn
        edits = [edit for edit in impact.at([("principals", key)]) if edit.takes_effect != "call"]
        if not (edits or new.arn != old.arn) or not best_hop(impact.before, old, role).works:
            continue
        hop = best_hop(impact.after, new, role)
        if any(edit.unknown for edit in edits):
            yield report("hop-in-doubt", now, role)
        elif hop.works is False:
            # Editing the trust, or moving to another role, may mean to end that. Replacing a role doesn't.
            meant = principal_key(new.arn) != principal_key(old.arn) or any(edit.address not in own for edit in edits)
            onward = replace(now, hops=(*now.hops, hop))
            for finding in check_walk(about_container(now.identity), onward, len(now.hops)):
                yield replace(finding, severity="warning") if meant and finding.severity == "error" else finding


def _lost_service_role(impact: Impact, role: str, service: str) -> Iterator[Finding]:
    """Check a role that AWS assumes to run the cluster: it must exist, trust that service, and keep its rights."""
    before, after = impact.before, impact.after
    if after.exists(role) is False:
        yield report("service-role-deleted", role, role, service=service)
        return
    was, now = (_trusts_service(evidence, role, service) for evidence in (before, after))
    if was is not False and now is False:
        yield report("service-role-untrusted", role, role, service=service)
    elif was and now is None:
        yield report("service-role-in-doubt", role, role, service=service)
    lost = lost_permissions(impact, role, from_principal(before, role), from_principal(after, role))
    # A node's role often holds rights for pods, whose losses are theirs.
    yield from (finding for finding in lost if finding.severity == "error" or not service.startswith("ec2."))


def _trusts_service(evidence: Evidence, role: str, service: str) -> Tri:
    if not (principal := evidence.principal(role)) or principal.trust is None:
        return None
    known = {"aws:SourceAccount": evidence.account}
    known |= {"aws:SourceArn": evidence.cluster_arn} if service.startswith("eks.") else {}
    context = Context(known, lambda _: Missing.UNKNOWN)
    trust = Policies(resource=Policy("the trust policy", principal.trust, holder=role))
    names = [service, f"{service}.cn"] if evidence.partition == "aws-cn" else [service]
    requests = (Request(Requester("Service", name), ASSUME, role, account_of(role), context) for name in names)
    return any_of(evaluate(request, trust).allowed for request in requests)


def _lost_access(impact: Impact) -> Iterator[Finding]:
    """Yield the losses of the principals whose entry, row, role or binding the change changes."""
    before, after = impact.before, impact.after
    still, mapped = rows_of(after.snapshot.aws_auth), mapped_principals(before)
    touched = [arn for arn in mapped if impact.at([("access_entries", arn), ("principals", principal_key(arn))])]
    touched += (row.arn for row in rows_of(before.snapshot.aws_auth) if row not in still)
    if (touched or any(map(impact.within, OF_ACCESS))) and (last := _last_administrator(before, after)):
        yield last
        touched = [arn for arn in touched if (arn, "error") != (last.subject, last.severity)]
    for arn in dict.fromkeys(touched):
        yield from _lost_by(before, after, arn)


def _lost_by(before: Evidence, after: Evidence, arn: str) -> Iterator[Finding]:
    if not before.exists(arn) or after.exists(arn) is False or Access(arn).answer(before).findings:
        return
    entry, new = before.snapshot.access_entries.get(arn), after.snapshot.access_entries.get(arn)
    refusals = [finding for finding in Access(arn).answer(after).findings if finding.severity == "error"]
    # Taking a mapping away is how access is revoked. For a node's role `check` has an error of its own.
    yield from (replace(f, severity="warning", changes=()) if f.rule.by_absence else f for f in refusals)
    if entry and new and not refusals:
        lost = [str(policy) for policy in entry.policies or () if policy not in (new.policies or ())]
        lost += (f"group {group}" for group in entry.groups if group not in new.groups)
        if lost:
            yield report("cluster-rights-lost", arn, arn, lost=lost)


def _last_administrator(before: Evidence, after: Evidence) -> Finding | None:
    """Report an administrator who would no longer be one, unless another is left."""
    will_be = {arn: _is_administrator(after, arn) for arn in mapped_principals(after)}
    were = {arn: _is_administrator(before, arn) for arn in mapped_principals(before)}
    lost = [arn for arn, was in were.items() if was is not False and will_be.get(arn, False) is False]
    if not lost or any(will_be.values()):
        return None
    arn, ways = next((arn for arn in lost if were[arn]), lost[0]), access_reads(after)
    # A dump of a cluster that has no aws-auth can't show that, so only a failed read of it leaves it unknown.
    lacking = [need for need in ways if not after.request_and_check(need)]
    lacking = [need for need in lacking if need.what != "aws-auth" or after.snapshot.outcome(need)]
    if lacking or not were[arn] or None in will_be.values():
        needs = lacking or [need for need in [ReadKey("clusterrolebindings")] if not after.was_read(need)]
        return unread(after, arn, f"whether the cluster keeps an administrator without `{name_of(arn)}`", needs)
    return report("cluster-admin-lost", arn, arn, by_aws_auth=ways == [ReadKey("aws-auth")])


def _is_administrator(evidence: Evidence, arn: str) -> Tri:
    """Return whether it may do anything in the cluster. Nodes and AWS's own services don't count."""
    if "/aws-service-role/" in arn or evidence.exists(arn) is False:
        return False
    authentication = authentication_of(evidence, named_caller(evidence, arn))
    entry = authentication.entry
    is_node = "system:nodes" in authentication.groups or (entry and entry.type not in (None, "STANDARD"))
    if authentication.gets_in is False or is_node:
        return False
    allowed = authorize(evidence, authentication, _EVERYTHING).allowed
    # Bindings that weren't read are taken to name groups, and not single users.
    if allowed is None and len(authentication.groups) == 1 and not authentication.needs:
        return False
    return allowed
