"""The changes that move the rows, found by making the associations on a copy and fixing what then breaks."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from idkit.analysis.controllers import keda, routes_with
from idkit.analysis.controllers.route import ControllerPath, setting_routes
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.apply import apply
from idkit.analysis.fixes.build import grant, target_of
from idkit.analysis.fixes.effects import TRUST_QUOTA, facts, same_workload
from idkit.analysis.fixes.order import ordered, subject
from idkit.analysis.fixes.trial import converge
from idkit.analysis.identity.identities import main_identity, next_identities
from idkit.analysis.identity.network import WAY_OUT
from idkit.analysis.identity.reach import assumable_patterns, may_go_on, reachable, unlisted
from idkit.analysis.identity.requests import Action, identity_policies, make_call, named_caller
from idkit.analysis.identity.walk import (
    ASSUME,
    TAG_SESSION,
    AssumeRole,
    CredentialPath,
    from_identity,
)
from idkit.analysis.identity.workloads import Workload
from idkit.analysis.rules import unread
from idkit.analysis.rules.hops import check_walk
from idkit.analysis.rules.injection import HALF_SET, TOKEN_WRONG
from idkit.analysis.rules.network import NO_ROUTE, doubt_about_exchange
from idkit.analysis.rules.pod_identity import PROXY_HIDES
from idkit.analysis.rules.workloads import about_container, check_workload
from idkit.iam.arn import account_of, is_role_arn, name_of, parse_arn, principal_key
from idkit.iam.document import size, statements, texts
from idkit.iam.wildcards import matches
from idkit.model import changes as m
from idkit.model.finding import RULES, Finding, distinct
from idkit.model.kube import rows_of
from idkit.model.reads import LISTINGS, reading
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey
from idkit.questions.migrate.associate import PlanBuilder, first_changes, kept_rights, roles_left_out, with_journal
from idkit.questions.migrate.rows import TOO_LARGE, Candidate, say, served_identities, worded
from idkit.questions.review.signs import access_reads

MAX_UNNAMED = 50  # onward roles that only a wildcard leads to
_LARGEST_TRUST = 8 * TRUST_QUOTA


def _paths_of(row: Candidate) -> list[tuple[AssumeRole, ...]]:
    """Return the row's onward paths: those that controllers declare, and those that only the policies show."""
    evidence, identities, is_whole = row.evidence, row.served, True
    if row.association:  # the pods that are still to move show what has to keep working
        role = row.identity.credentials.role
        identities = [*identities, *(each for each in row.live if each.credentials.role == role)]
    elif row.own_role:
        identities = [identity for identity in identities if identity.credentials.first_role == row.own_role]
    walks = [route.walk for identity in identities for route in setting_routes(identity) if route.walk]
    for workload in row.workloads:
        routes = routes_with(evidence, workload.subject)
        own = (route for route in routes if route.identity and route.identity.workload.key == workload.key)
        # KEDA's exchange uses the injected token, which goes away. The others ask for a token of their own.
        walks += (r.walk for r in own if r.walk and (r.add_on is keda.ADD_ON or r.as_controller))
    for identity in {(each.credentials.source, each.credentials.role): each for each in identities}.values():
        if (role := identity.credentials.role) and may_go_on(evidence, role):  # most don't, which spares a walk
            onward, are_all = onward_walks(from_identity(identity))
            walks += filter(_is_shown_by_policies, onward)
            is_whole &= are_all
    if not is_whole:
        row.warn("too-many-roles", most=MAX_UNNAMED)
    unwanted = roles_left_out(row)
    paths: dict[tuple[str, ...], tuple[AssumeRole, ...]] = {}
    for walk in walks:
        hops = walk.hops[walk.first_hops :]
        wanted = hops and not any(matches(pattern, hops[0].role) for pattern in unwanted)
        if wanted and all(hop.works is not False for hop in walk.hops):
            paths.setdefault(tuple(hop.role for hop in hops), tuple(hop.step for hop in hops))
    return list(paths.values())


def onward_walks(start: CredentialPath) -> tuple[list[CredentialPath], bool]:
    """Return the walks to further roles, and whether they are all.

    Where wildcards lead to many roles, only the named ones are followed: that a role could be assumed is then no sign
    that it is, and no reason to edit every trust policy of the account.
    """
    rest = reachable(start)
    walks = list(islice(rest, MAX_UNNAMED + 1))
    if len(walks) <= MAX_UNNAMED:
        return walks, True
    named = list(reachable(start, named_only=True))
    walks += islice(rest, len(named))
    return (walks, True) if len(walks) <= MAX_UNNAMED + len(named) else (named, False)


def undeclared(start: CredentialPath) -> list[CredentialPath]:
    return list(filter(_is_shown_by_policies, onward_walks(start)[0]))


def _is_shown_by_policies(walk: CredentialPath) -> bool:
    """Return False for a walk that only an unread policy might allow, which is no reason to edit a role."""
    for decision in (hop.decisions[ASSUME] for hop in walk.hops[walk.first_hops :] if hop.decisions):
        traces = [each.trace for each in decision.obstacles if each.trace.layer == "identity" and not each.explicit]
        allowing = (s for trace in traces for s in trace.statements if s.allows and s.applies is not False)
        if any(trace.unread for trace in traces) and not any(allowing):
            return False
    return True


def _wildcards(evidence: Evidence, role: str) -> list[str]:
    return [pattern for pattern in assumable_patterns(evidence, role) if "*" in pattern or not is_role_arn(pattern)]


def _wide_patterns(evidence: Evidence, role: str) -> list[str]:
    """Return the AssumeRole wildcards that reach into accounts whose roles can't be listed."""
    patterns = _wildcards(evidence, role)
    return [each for each in patterns if not evidence.was_read(ReadKey("iam-roles", account_of(each) or "any"))]


def _tag_wide_patterns(evidence: Evidence, role: str) -> Iterator[m.Change]:
    principal = evidence.principal(role)
    for pattern in _wide_patterns(evidence, role):
        call = make_call(evidence, named_caller(evidence, role), Action(TAG_SESSION, pattern, resource_policy={}))
        identity = call.decision.layer("identity")
        if principal and principal.inline is not None and identity and identity.allows() is False:
            yield grant(principal, [TAG_SESSION], pattern)


def _note_unseen_roles(evidence: Evidence, row: Candidate) -> None:
    """Ask for the roles that the row may assume without naming them, and say what is still out of sight."""
    roles = list(dict.fromkeys((row.role, *(step.role for path in row.paths for step in path))))
    for role in roles:
        if patterns := _wide_patterns(evidence, role):
            row.warn("wide-patterns", role=role, onward=role != row.role, patterns=patterns)
    if needs := [need for role in roles if _wildcards(evidence, role) for need in unlisted(evidence, role)]:
        row.findings.append(unread(evidence, row.name, f"which further roles `{row.name}` assumes", needs))
    elif not evidence.request_and_check(ReadKey("iam-roles", evidence.account)):
        row.warn("roles-unlisted")


def move(evidence: Evidence, rows: Sequence[Candidate]) -> tuple[dict[Candidate, Candidate], list[m.Change]]:
    """Return each row's filled-in copy, and the changes of those that can move, in the order that they build on."""
    filled: dict[Candidate, Candidate] = {}
    while True:
        builder, copies = PlanBuilder(evidence), [row.copy() for row in rows]
        _try_moves(builder, copies)
        filled.update(zip(rows, copies, strict=True))
        lost = [change for row in copies if row.status == "blocked" for change in row.tried]
        kept = [change for row in copies if row.status != "blocked" for change in row.tried]
        edited = {subject(change) for change in lost if isinstance(change, m.PolicyEdit)}
        has_fixes = any(row.fixed for row in copies if row.status == "blocked")
        if not kept or not (has_fixes or (edited and any(subject(change) in edited for change in kept))):
            wanted = set(map(id, kept))
            return filled, [change for change in builder.changes if id(change) in wanted]
        # The others may have built on a change of a row that turned out blocked.
        rows = [row for row in rows if filled[row].status != "blocked"]


def _try_moves(builder: PlanBuilder, rows: list[Candidate]) -> None:
    for row in rows:
        row.paths = _paths_of(row)
        changes = first_changes(builder, row)
        if row.status != "blocked" and _has_room(builder, row, changes):
            row.tried = tuple(map(builder.make, changes))

    def propose(state: Evidence, row: Candidate) -> list[m.Change] | None:
        known = len(builder.changes)
        return builder.changes[known:] if _fix_next(builder, state, row) else None

    if movable := [row for row in rows if row.status != "blocked"]:
        for state in converge(Evidence(apply(builder.evidence, ordered(builder.changes))), movable, propose):
            for need in state.needs:  # a live source reads them, and the plan is made again
                builder.evidence.request(need)
            builder.evidence.caveats |= {what: why for what, why in state.caveats.items() if what == WAY_OUT}
            builder.evidence.unjudged |= state.unjudged


def _fix_next(builder: PlanBuilder, state: Evidence, row: Candidate) -> bool:
    """Add the fixes for what breaks now, and return whether there were any. Otherwise finish the row."""
    workloads = [same_workload(state, workload) for workload in row.workloads]
    grants = [each for each in map(builder.add_fix, _tag_wide_patterns(state, row.role)) if each not in row.tried]
    faults = [] if grants else _faults(state, row, workloads)
    tried = [finding.changes for finding in row.fixed]
    fixes = [f for f in faults if f.changes and f.severity == "error" and f.changes not in tried]
    fixes = [f for f in fixes if f.rule is not NO_ROUTE]  # an endpoint is for the VPC's owner to make
    if not _has_room(builder, row, (change for fix in fixes for change in fix.changes)):
        return False
    if grants or (fixes and len(row.fixed) < 12 + 4 * sum(map(len, row.paths))):
        row.tried += (*grants, *(builder.add_fix(change) for fix in fixes for change in fix.changes))
        row.fixed += tuple(fixes)
        return True
    if association := state.snapshot.associations.get(f"{row.namespace}/{row.account}"):
        row.role = association.target_role or association.role or row.role  # a fix may have spelt it out
    _block_on_faults(state, row, workloads, faults)
    _check_controllers(state, row)
    if row.status == "ready":
        _note_unseen_roles(state, row)
        row.caveats += dict.fromkeys(filter(None, map(doubt_about_exchange, served_identities(state, workloads))))
        row.reasons += dict.fromkeys(filter(None, (say("fixed", rule=finding.rule.name) for finding in row.fixed)))
        row.reasons += row.unverified
        row.changes = ordered((*with_journal(row), *_verifications(state, row, workloads)))
    return False


def _has_room(builder: PlanBuilder, row: Candidate, changes: Iterable[m.Change]) -> bool:
    """Block a row that would add to a trust policy which the plan has already taken far past any quota."""
    for edit in (change for change in changes if isinstance(change, m.TrustEdit)):
        role = builder.role(edit.role)
        if role and role is not row.evidence.principal(edit.role) and size(role.trust or {}) > _LARGEST_TRUST:
            row.block(worded("no-room", TOO_LARGE, edit.role, role=edit.role))
            return False
    return True


def _faults(evidence: Evidence, row: Candidate, workloads: list[Workload]) -> list[Finding]:
    """Return what stands between the row's next pods and their role, or the roles beyond it."""
    findings = [finding for workload in workloads for finding in check_workload(evidence, workload, declared=False)]
    if row.paths:
        identity = main_identity(served_identities(evidence, workloads) or next_identities(evidence, workloads[0]))
        start = from_identity(identity)
        for path in row.paths:
            findings += check_walk(about_container(identity), start.then(path), start.first_hops)
    return [finding for finding in distinct(findings) if finding.severity in ("error", "unknown")]


def _block_on_faults(final: Evidence, row: Candidate, workloads: list[Workload], faults: list[Finding]) -> None:
    """Block the row on each fault that is left. What is unknown of an onward role or a route is only a caveat."""
    beyond = {step.role for path in row.paths for step in path}
    beyond |= {row.role} if account_of(row.role) != final.account else set()
    for finding in faults:
        if finding.severity == "unknown" and finding.rule is NO_ROUTE:
            row.caveats.append(finding.message)
        elif finding.severity == "unknown" and finding.role in beyond:
            row.warn("onward-role-unseen", role=finding.role)
            row.findings.append(finding)
        elif finding.role in beyond and row.identity.credentials.source == "irsa" and not final.issuer:
            # The move takes nothing away if the token doesn't get it that far today either.
            row.block_on(f"whether `{row.name}` gets `{name_of(finding.role)}` today", ReadKey("cluster"))
        elif finding.severity == "error" and (needs := _reads_for_a_fix(final, finding, workloads)):
            row.block_on(f"whether the plan can fix `{finding.rule.name}`", *needs)
        else:
            row.block(finding if finding.rule is NO_ROUTE else replace(finding, changes=()))
    identities = served_identities(final, workloads)
    stuck = next((identity for identity in identities if identity.credentials.source != "pod-identity"), None)
    if stuck and row.status != "blocked":
        row.block(row.obstacle("comes-first", stuck=stuck))


def _reads_for_a_fix(evidence: Evidence, finding: Finding, workloads: list[Workload]) -> list[ReadKey]:
    """Return the reads that a fix lacks: the template to edit, or the listing in which to find a role by name."""
    needs = [ReadKey("iam-roles", evidence.account)] if finding.rule is RULES["role-arn-malformed"] else []
    if finding.rule in (PROXY_HIDES, HALF_SET, TOKEN_WRONG):
        needs += (ReadKey(f"{w.kind.lower()}s", w.namespace) for w in workloads if not w.template and w.kind != "Pod")
    return [need for need in needs if need.what in (*LISTINGS, "iam-roles") and not evidence.request_and_check(need)]


def _check_controllers(final: Evidence, row: Candidate) -> None:
    """Block the row where a store, class or issuer has the service account's token exchanged by IRSA."""
    account = row.namespace, row.account
    faulty = {route.what for route in routes_with(row.evidence, "/".join(account)) if route.fault}
    for route in routes_with(final, "/".join(account)):
        runs_as = route.identity and (route.identity.namespace, route.identity.service_account) == account
        breaks = runs_as and route.fault and route.what not in faulty
        if row.status != "blocked" and (breaks or _token_of(route) == account):
            row.block(row.obstacle("controller", route=route))


def _token_of(route: ControllerPath) -> tuple[str, str] | None:
    """Return the service account whose token the route starts with, unless it uses the controller's credentials."""
    hop = route.walk.hops[0] if route.walk and not route.as_controller else None
    return hop.service_account if hop and hop.kind == "web-identity" else None


def _verifications(final: Evidence, row: Candidate, workloads: list[Workload]) -> Iterator[m.Verify]:
    for workload in workloads:
        names = dict.fromkeys(identity.container.name for identity in served_identities(final, [workload]))
        if workload.pods and names:
            yield m.Verify(target_of(workload), tuple(names), "pod-identity", row.role)


_ROLE_ARN = re.compile(r"arn:[\w*-]+:(?:iam|sts)::[\d*]+:(?:assumed-)?role/[\w+=,.@/*?-]+")
_MAX_RESOURCES = 8


def warn_of_new_arn(row: Candidate, read: bool) -> None:
    """Add the caveats of a row whose role changes. With `read`, a live source reads the row's resources."""
    if row.association or row.role == row.own_role or not row.old_roles:
        return
    evidence, resources = row.evidence, list(dict.fromkeys(_resources(row)))
    # A node's role is in the cluster's access for the node's sake.
    needs = [ReadKey("iam-roles", evidence.account), *(access_reads(evidence) if row.own_role else ())]
    for need in (*needs, *(ReadKey("resource", arn) for arn in resources[:_MAX_RESOURCES] if read)):
        evidence.request(need)
    edited = {f"the trust policy of `{name_of(c.role)}`" for c in row.changes if isinstance(c, m.TrustEdit)}
    for old in row.old_roles:
        places = _policies_naming(evidence, old, row.role)
        if row.own_role:
            places += _in_cluster(evidence).get(principal_key(old), [])
        if fixed := [place for place in places if place in edited]:
            row.note("new-role-added", places=fixed, old=old)
        if left := [place for place in places if place not in edited]:
            row.warn("old-role-named", places=left, old=old)
    known = evidence.snapshot.resources
    if unread := [arn for arn in resources if arn not in known or known[arn].policy is None]:
        row.warn("resources-unread", arns=unread)
    if lacking := [reading(need).title for need in needs if not evidence.was_read(need)]:
        row.warn("listings-unread", titles=lacking)
    row.warn("new-arn")


def _resources(row: Candidate) -> Iterator[str]:
    """Yield the resources that the row's rights name and that can have a policy."""
    if row.own_role:
        rights = [s for policy in identity_policies(row.evidence, row.own_role) for s in statements(policy.document)]
    else:
        rights = [right.statement or {} for right in kept_rights(row)]
    for text in (text for statement in rights for text in texts(statement.get("Resource"))):
        if (arn := parse_arn(text)) and arn.service in facts().resource_policy_services:
            yield text.partition("/")[0] if arn.service == "s3" and not arn.account else text


def _policies_naming(evidence: Evidence, old: str, new: str) -> list[str]:
    """Return the policies that name or match the old role, and not the new."""
    exact, patterns = _policies_by_role(evidence)
    wide = (p for each, places in patterns.items() if matches(each, old) and not matches(each, new) for p in places)
    return list(dict.fromkeys([*exact.get(principal_key(old), ()), *wide]))


@cached
def _policies_by_role(evidence: Evidence) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Return the policies that name each role, by its key, and the same for each pattern."""
    snapshot = evidence.snapshot
    documents = [(f"the trust policy of `{name_of(role.arn)}`", role.trust) for role in snapshot.principals.values()]
    documents += ((f"the policy of `{arn}`", resource.policy) for arn, resource in snapshot.resources.items())
    levels = (level for found in snapshot.guardrails.values() for level in (*(found.scps or ()), *(found.rcps or ())))
    documents += ((f"the organization's policy `{p.name}`", p.document) for level in levels for p in level)
    named = [(arn, place) for place, policy in documents for arn in _ROLE_ARN.findall(json.dumps(policy))]
    # The key leaves out a session's name, which may be a wildcard where the role's is none.
    patterns = grouped((arn, place) for arn, place in named if {"*", "?"} & set(principal_key(arn)))
    return grouped((principal_key(arn), place) for arn, place in named), patterns


@cached
def _in_cluster(evidence: Evidence) -> dict[str, list[str]]:
    found = {principal_key(arn): ["an access entry"] for arn in evidence.snapshot.access_entries}
    for mapping in rows_of(evidence.snapshot.aws_auth):
        found.setdefault(principal_key(mapping.arn), []).append("a row of `aws-auth`")
    return found
