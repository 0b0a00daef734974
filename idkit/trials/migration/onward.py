"""The hops that a row makes beyond its first role, and that must still work afterwards."""

from collections.abc import Collection, Iterator

from idkit.chain.callers import named_caller
from idkit.chain.calls import Action, make_call
from idkit.chain.controllers import object_routes
from idkit.chain.controllers.settings import setting_routes
from idkit.chain.evidence import Evidence, remembered
from idkit.chain.hops import ASSUME, TAG_SESSION, Hop, Step
from idkit.chain.reach import assumable_patterns, reachable
from idkit.chain.walk import Walk, from_seat
from idkit.changes.model import Change
from idkit.changes.trust import grant
from idkit.iam.arn import account_of, is_role_arn, principal_key
from idkit.iam.document import principals, statements
from idkit.iam.wildcards import matches
from idkit.snapshot.model import Need
from idkit.trials.migration.node_role import roles_left_out
from idkit.trials.migration.rows import Row, live_seats, served_seats

Path = tuple[Step, ...]


def paths_of(evidence: Evidence, row: Row, leave_out: Collection[str]) -> list[Path]:
    """Those that controllers declare, and those that only the policies show."""
    seats = served_seats(evidence, row.units)
    if row.seat.wiring.association:  # the pods that are still to move show what has to keep working
        role = row.seat.credentials.role
        seats += [seat for seat in live_seats(evidence, row.units) if seat.credentials.role == role]
    elif row.own_role:
        seats = [seat for seat in seats if seat.credentials.first_role == row.own_role]
    walks = [route.walk for seat in seats for route in setting_routes(seat) if route.walk]
    keys = {unit.key for unit in row.units}
    for route in object_routes(evidence):
        if route.walk and route.seat and route.seat.unit.key in keys and _leans_on(route.walk, route.controller):
            walks.append(route.walk)
    for seat in {(seat.credentials.source, seat.credentials.role): seat for seat in seats}.values():
        walks += undeclared(from_seat(seat))
    unwanted = roles_left_out(evidence, row, leave_out)
    paths: dict[tuple[str, ...], Path] = {}
    for walk in walks:
        hops = walk.hops[walk.first_hops :]
        wanted = hops and not any(matches(pattern, hops[0].role) for pattern in unwanted)
        if wanted and all(hop.works is not False for hop in walk.hops):
            paths.setdefault(tuple(hop.role for hop in hops), tuple(hop.step for hop in hops))
    return list(paths.values())


def undeclared(start: Walk) -> list[Walk]:
    """The walks that the policies show. One that only an unread policy might allow is no reason to edit a role."""
    evidence, caller = start.evidence, start.caller
    if caller is None:
        return []
    named = {principal_key(caller.arn), "*"} & _named_in_trust(evidence)
    if not named and not assumable_patterns(evidence, caller.arn):
        return []  # it spares trying every role that trusts the account
    return [walk for walk in reachable(start) if not any(map(_rests_on_the_unread, walk.hops[walk.first_hops :]))]


@remembered
def _named_in_trust(evidence: Evidence) -> set[str]:
    trusting = (statement for role in evidence.snapshot.principals.values() for statement in statements(role.trust))
    return {principal_key(name) for statement in trusting for _, name in principals(statement)}


def _rests_on_the_unread(hop: Hop) -> bool:
    obstacles = hop.decisions[ASSUME].obstacles if hop.decisions else ()
    traces = [obstacle.trace for obstacle in obstacles if obstacle.trace.layer == "identity" and not obstacle.explicit]
    allowing = (s for trace in traces for s in trace.statements if s.allows and s.applies is not False)
    return any(trace.unread for trace in traces) and not any(allowing)


def _leans_on(walk: Walk, controller: str) -> bool:
    """KEDA's exchange uses the injected token, which goes away. The others ask for a token of their own."""
    return controller == "KEDA" or bool(walk.first_hops or walk.start)


def wide_patterns(evidence: Evidence, role: str) -> list[str]:
    """AssumeRole rights with a wildcard that reach into accounts whose roles can't be listed."""
    patterns = (pattern for pattern in assumable_patterns(evidence, role) if "*" in pattern or not is_role_arn(pattern))
    return [p for p in patterns if not evidence.snapshot.has_read(Need("iam-roles", account_of(p) or "any"))]


def tag_wide_patterns(evidence: Evidence, role: str) -> Iterator[Change]:
    """One grant at a time, since each builds on the last."""
    principal = evidence.principal(role)
    for pattern in wide_patterns(evidence, role):
        call = make_call(evidence, named_caller(evidence, role), Action(TAG_SESSION, pattern, resource_policy={}))
        identity = call.decision.layer("identity")
        if principal and principal.inline is not None and identity and identity.allows() is False:
            yield grant(principal, [TAG_SESSION], pattern)
