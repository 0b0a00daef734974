"""A workload that is an administrator, or can make itself one: the shortest path there."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from idkit.analysis import techniques
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.nodes import node_traits
from idkit.analysis.identity.reach import (
    RoleSearch,
    account_starts,
    audiences_of,
    may_go_on,
    paths_from,
    roles_by_subject,
    starts_of,
)
from idkit.analysis.identity.requests import AwsPrincipal, named_caller, need_for, policies_of
from idkit.analysis.identity.walk import CredentialPath, subject_of, web_identity_hop
from idkit.analysis.identity.workloads import Workload, all_workloads, find_workload
from idkit.analysis.rules import phrase, report, unread
from idkit.analysis.rules.trust import check_open_roles
from idkit.analysis.techniques import Opening, Rights, Use, has_powers
from idkit.iam.arn import account_of, name_of
from idkit.iam.document import conditions, statements
from idkit.iam.logic import Tri, all_of
from idkit.iam.wildcards import matches
from idkit.model.finding import RULES, Finding, PathStep
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey
from idkit.model.text import listed

IS_ADMIN = RULES["role-is-admin"]

_EVERYTHING = PathStep("rights", "everything")
_POD_SECURITY = "pod-security.kubernetes.io/enforce"

Holder = Workload | Opening | str  # of rights. An opening with a name is a service account, and a text is an ARN


class Move(NamedTuple):
    """One use of a holder's rights."""

    to: Holder | None  # None for an administrator's rights
    path: tuple[PathStep, ...]
    says: str = ""  # empty where it takes no technique
    works: Tri = True
    role: str = ""  # that makes the calls
    needs: tuple[ReadKey, ...] = ()


def check_power(evidence: Evidence, holder: Workload | str) -> list[Finding]:
    """Report a workload or principal that is an administrator or can become one, or of which that can't be told.

    Each administrator's role that it can assume has a finding, as has each further account where it can become one.
    """
    if not (route := _route(evidence, holder, sure=False)):
        return []
    if not all(move.works for move in route):
        route = _route(evidence, holder, sure=True) or route
    routes, accounts = {route[-1].role: route}, {account_of(route[-1].role)}
    for walk, caller in _powerful(evidence, _starts(evidence, holder, every=False)):
        if walk.works and techniques.is_administrator(evidence, caller):
            routes.setdefault(caller.arn, (_move(walk, None, "", True, _EVERYTHING),))
        elif walk.works and caller.account not in accounts and (onward := _route(evidence, caller.arn, sure=True)):
            routes.setdefault(onward[-1].role, (_move(walk, caller.arn, "", True), *onward))
        else:
            continue
        accounts.add(caller.account)
    return [_finding(evidence, holder, each) for each in routes.values()]


def check_other_paths(evidence: Evidence, workload: Workload, known: set[str]) -> Iterator[Finding]:
    """Report a path for each further role whose rights make the workload an administrator. It adds them to `known`."""
    for sure in (True, False):
        ways: dict[Holder, tuple[Move, ...]] = {workload: ()}  # by RBAC alone, so that no role has acted yet
        frontier = deque(ways)
        while frontier:
            holder = frontier.popleft()
            for move in (move for move in _moves(evidence, holder, sure) if move.works or not sure):
                if move.to and not move.role:
                    frontier += [] if move.to in ways else [move.to]
                    ways.setdefault(move.to, (*ways[holder], move))
                elif move.role not in known:
                    rest = _route(evidence, move.to, sure) if move.to else ()
                    if rest or not move.to:
                        known.add(move.role)
                        yield _finding(evidence, workload, (*ways[holder], move, *rest))


def _finding(evidence: Evidence, holder: Workload | str, route: tuple[Move, ...]) -> Finding:
    subject = holder if isinstance(holder, str) else holder.subject
    role, says = next((move.role for move in route if move.role), ""), [move.says for move in route if move.says]
    path = PathStep("caller", name_of(subject)), *(step for move in route for step in move.path)
    how = "; then ".join(says)
    if all(move.works for move in route):
        ways = ", then ".join(step.arrow for step in path if step.arrow)
        finding = report("role-is-admin", subject, role, ways=ways)
        is_borrowed = not route[0].role
        finding = report("privilege-escalation", subject, role, how=how, is_borrowed=is_borrowed) if how else finding
    else:
        needs = [need for move in route for need in move.needs]
        doubt = phrase("power-in-doubt", subject=subject, role=role, needs=needs, how=how)
        finding = unread(evidence, subject, doubt, needs, role)
    return replace(finding, path=path)


def check_gain(before: Evidence, after: Evidence, holder: Workload | str) -> Finding | None:
    """Report what `check_power` finds only after a change. Only a new doubt is a reason to read anything."""
    old = holder if isinstance(holder, str) else find_workload(before.untracked, *holder.key)
    new = holder if isinstance(holder, str) else find_workload(after.untracked, *holder.key)
    if not new or not (found := check_power(after.untracked, new)):
        return None
    earlier = check_power(before.untracked, old) if old else []
    if certain := [finding for finding in found if finding.severity != "unknown"]:
        techniques.bindings_by_subject(after)  # now RBAC matters, since it may lead others there
        had = {(finding.role, finding.rule) for finding in earlier}
        return next((f for f in certain if had.isdisjoint({(f.role, f.rule), (f.role, IS_ADMIN)})), None)
    now, was = found[0], next(iter(earlier), None)
    for need in now.needs:
        after.request(need)
    # Evidence that wasn't read stays a gap, unless the change opens a technique that turns on it.
    is_open = any(move.says for move in _route(after.untracked, new, sure=False)) or (not now.needs and bool(now.role))
    return now if is_open and not (was and (was.path == now.path or was.severity == "error")) else None


def check_open_namespaces(evidence: Evidence) -> Iterator[Finding]:
    """Warn of each administrator's role whose trust names a service account, and leaves its namespace open."""
    wholly_open = {finding.role for finding in check_open_roles(evidence)}
    for role in (role for role in roles_by_subject(evidence).get((), ()) if role not in wholly_open):
        principal = evidence.principal(role)
        tests = (test for each in statements(principal.trust if principal else None) for test in conditions(each))
        for name in sorted({sub.rpartition(":")[2] for _, key, subs in tests if key.endswith(":sub") for sub in subs}):
            hops = (web_identity_hop(evidence, "any-namespace", name, role, a) for a in audiences_of(evidence, role))
            if any(hop.works for hop in hops) and any(f.severity == "error" for f in check_power(evidence, role)):
                yield report("trust-open-to-namespaces", role, role, severity="warning", name=name)


def _route(evidence: Evidence, start: Holder, sure: bool) -> tuple[Move, ...]:
    """Search breadth first. What a search learns of the holders on its way spares the later ones."""
    known: dict[Holder, tuple[Move, ...]] = evidence.memory[_route, sure]
    if start in known:
        return known[start]
    routes: dict[Holder, tuple[Move, ...]] = {start: ()}
    frontier = deque([start])
    while frontier:
        holder = frontier.popleft()
        for move in (move for move in _moves(evidence, holder, sure) if move.works or not sure):
            if move.to is None or known.get(move.to):
                route = *routes[holder], move, *(known[move.to] if move.to else ())
                known |= {each.to: route[place:] for place, each in enumerate(route, 1) if each.to}
                return route
            if move.to not in routes and move.to not in known:
                routes[move.to] = *routes[holder], move
                frontier.append(move.to)
    known |= dict.fromkeys(routes, ())
    return ()


def _moves(evidence: Evidence, holder: Holder, sure: bool) -> Iterator[Move]:
    if isinstance(holder, Opening) and not (holder.name and holder.namespace):
        yield from _nodes(evidence, holder) if holder.gives == "nodes" else _members(evidence, holder)
        return
    starts = _starts(evidence, holder, every=False)
    powerful = _powerful(evidence, starts)
    for walk, caller in powerful:
        if (is_administrator := techniques.is_administrator(evidence, caller)) is not False:
            yield _move(walk, None, "", is_administrator, _EVERYTHING)
    yield from (_move(start, None, "", None) for start in starts if start.caller is None)
    account = _account(holder)
    taken = [(walk, use) for walk, caller in powerful for use in techniques.takeovers(evidence, caller, account)]
    if editors := [(walk, caller) for walk, caller in powerful if techniques.may_edit(evidence, caller)]:
        yield from _edits(evidence, holder, editors, taken, sure)
    for walk, caller in powerful:
        yield from (_using(walk, use, None) for use in techniques.creations(evidence, caller))
    yield from (_using(walk, use, use.target) for walk, use in taken)
    for walk, caller in powerful:
        for move in _in_cluster(techniques.rights_of_role(evidence, caller.arn)):
            yield _move(walk, move.to, f"as `{caller.name}`, {move.says}", True, *move.path)
    if not isinstance(holder, str):
        groups = "system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{account[0]}"
        yield from _in_cluster(techniques.rights_of(evidence, subject_of(*account), groups))


def _powerful(evidence: Evidence, starts: list[CredentialPath]) -> list[tuple[CredentialPath, AwsPrincipal]]:
    """Return the walks, from these starts or onward, to each role that may have a technique."""
    going_on = (start for start in starts if start.caller and may_go_on(evidence, start.caller.arn))
    onward = (walk for start in going_on for walk in _search(evidence).onward(start))
    return [(walk, walk.caller) for walk in (*starts, *onward) if walk.caller and _is_powerful(walk)]


def _account(holder: Holder) -> tuple[str, str]:
    if isinstance(holder, str):
        return "any-namespace", "any-name"
    return holder.namespace, holder.service_account if isinstance(holder, Workload) else holder.name


def _starts(evidence: Evidence, holder: Holder, every: bool) -> list[CredentialPath]:
    """Return the paths to its first roles. Unless `every`, a token isn't tried at roles that lead nowhere."""
    among = bool if every else _may_matter(evidence)
    if isinstance(holder, str):
        return [CredentialPath(evidence, None, _session(evidence, holder))]
    if isinstance(holder, Workload):
        return starts_of(evidence, holder, among)
    return account_starts(evidence, None, _account(holder), among)


@cached
def _may_matter(evidence: Evidence) -> Callable[[str], bool]:
    return lambda role: has_powers(evidence, role) or may_go_on(evidence, role)


def _session(evidence: Evidence, arn: str) -> AwsPrincipal:
    return replace(named_caller(evidence, arn), source="assumed")


def _is_powerful(walk: CredentialPath) -> bool:
    return walk.caller is not None and has_powers(walk.evidence, walk.caller.arn)


@cached
def _search(evidence: Evidence) -> RoleSearch:
    return RoleSearch(_is_powerful)


def _edits(
    evidence: Evidence,
    holder: Holder,
    editors: list[tuple[CredentialPath, AwsPrincipal]],
    taken: list[tuple[CredentialPath, Use]],
    sure: bool,
) -> Iterator[Move]:
    """Yield a move for each principal that the holder reaches or takes over, and can make allow everything."""
    starts = _starts(evidence, holder, every=True)
    reached = *starts, *paths_from(starts).values()
    targets = [(_move(walk, None, "", True), walk.caller) for walk in reached if walk.caller]
    targets += ((_using(walk, use, use.target), _session(evidence, use.target)) for walk, use in taken)
    for way, target in (each for each in targets if not techniques.is_reserved(each[1].arn)):
        for walk, caller in editors:
            if use := techniques.edits(evidence, caller, target, sure):
                edit = _using(walk, use, None)
                says, path = "; then ".join(filter(None, (way.says, edit.says))), (*way.path, edit.path[-1])
                yield Move(None, path, says, all_of((way.works, edit.works)), edit.role, (*way.needs, *edit.needs))


def _using(walk: CredentialPath, use: Use, to: Holder | None) -> Move:
    assert walk.caller
    target = f" `{name_of(use.target)}`" if use.target else ""
    says = f"as `{walk.caller.name}`, with {listed(use.actions)}, it can {use.does}{target}"
    step = PathStep("principal" if to else "rights", name_of(use.target) or "everything", use.actions[-1])
    return _move(walk, to, says, use.works, step)


def _move(walk: CredentialPath, to: Holder | None, says: str, works: Tri, *further: PathStep) -> Move:
    """Return a move that the walk's last role makes."""
    roles = [*([walk.start.arn] if walk.start else []), *(hop.role for hop in walk.hops)]
    path = [PathStep("role", name_of(role), arrow) for role, arrow in zip(roles, walk.ways, strict=True) if arrow]
    needs = walk.lacking
    if (works := all_of((works, walk.works))) is None and walk.caller:
        policies = policies_of(walk.evidence, walk.caller, None, walk.caller.account)
        needs += (need_for(each) for each in (*policies.identity, policies.boundary) if each and each.document is None)
    return Move(to, (*path, *further), says, works, walk.caller.arn if walk.caller else "", tuple(needs))


def _in_cluster(rights: Rights) -> Iterator[Move]:
    for opening, requests in techniques.openings(rights):
        where = f"namespace {opening.namespace}" if opening.namespace else "every namespace"
        says = f"RBAC lets it {listed(requests)}" + (f" for `{opening.name}`" if opening.name else "") + f" in {where}"
        yield Move(opening, (PathStep("RBAC", opening.name or where, requests[-1]),), says)


def _members(evidence: Evidence, opening: Opening) -> Iterator[Move]:
    """Yield a move to each service account or workload of an opening."""
    for namespace, members in _by_namespace(evidence, opening.gives).items():
        if matches(opening.namespace or "*", namespace):
            for member in (each for each in members if opening.name in ("", each.name)):
                kind = "workload" if isinstance(member, Workload) else "service account"
                name = f"{namespace}/{member.name}"
                yield Move(member, (PathStep(kind, name),), f"it can act as {kind} `{name}`")


def _nodes(evidence: Evidence, opening: Opening) -> Iterator[Move]:
    """Yield a move to each role that a pod on the host's network gets, where the namespace admits such a pod."""
    namespaces = (n for n in evidence.snapshot.namespaces.values() if matches(opening.namespace or "*", n.name))
    admits = [each.labels.get(_POD_SECURITY) not in ("baseline", "restricted") for each in namespaces]
    needs = () if admits or evidence.request_and_check(ReadKey("namespaces")) else (ReadKey("namespaces"),)
    if needs or any(admits):
        for role in _host_roles(evidence):
            says = f"a pod on the host's network gets the node's role `{name_of(role)}`"
            step = PathStep("role", name_of(role), "hostNetwork")
            yield Move(role, (step,), says, None if needs else True, needs=needs)


@cached
def _host_roles(evidence: Evidence) -> list[str]:
    nodes = (node_traits(evidence.untracked, name) for name in evidence.snapshot.nodes)
    return sorted({node.role for node in nodes if node.role and node.imds_on_host})


@cached
def _by_namespace(evidence: Evidence, gives: str) -> dict[str, list[Workload | Opening]]:
    workloads = all_workloads(evidence)
    listed_ones = ((each.namespace, each.name) for each in evidence.snapshot.service_accounts.values())
    accounts = [Opening("accounts", *account) for account in sorted({*map(_account, workloads), *listed_ones})]
    members: Sequence[Workload | Opening] = workloads if gives == "workloads" else accounts
    return grouped((member.namespace, member) for member in members)
