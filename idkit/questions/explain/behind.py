"""From the session in an error to the role, the controller and the workloads behind it."""

from collections.abc import Iterator
from dataclasses import replace

from idkit.chain.controllers import object_routes
from idkit.chain.controllers.route import Route
from idkit.chain.controllers.settings import setting_routes
from idkit.chain.evidence import Evidence
from idkit.chain.seats import Seat, current_seats, next_seats
from idkit.chain.units import Unit, all_units
from idkit.chain.walk import Walk, from_seat
from idkit.iam.arn import parse_arn, principal_key
from idkit.questions.explain.case import Case


def complete(evidence: Evidence, text: str | None) -> str | None:
    """An ARN whose account was blanked out, with the one account in which that name is known, or the cluster's."""
    arn = parse_arn(text or "")
    if arn is None or not arn.account or arn.account == "aws" or (arn.account.isdigit() and len(arn.account) == 12):
        return text
    same = {a.account for p in evidence.snapshot.principals.values() if (a := parse_arn(p.arn)) and a.name == arn.name}
    account = same.pop() if len(same) == 1 and arn.service in ("iam", "sts") else evidence.account
    evidence.caveats[f"the account in {text}"] = f"It is blanked out, and taken to be {account}."
    return str(arn._replace(account=account))


def seats_of(evidence: Evidence, units: list[Unit]) -> list[Seat]:
    return [seat for unit in units for seat in current_seats(evidence, unit)]


def _routes_of(evidence: Evidence, units: list[Unit] | None = None) -> Iterator[Route]:
    """Every declared route, or with `units` those that they take or that are taken for them."""
    subjects = {unit.subject for unit in units or ()}
    for route in object_routes(evidence):
        if units is None or route.serves in subjects or (route.seat and route.seat.unit.subject in subjects):
            yield route
    for unit in all_units(evidence) if units is None else units:
        for seat in next_seats(evidence, unit):
            yield from setting_routes(seat)


def route_behind(case: Case, principal: str) -> Route | None:
    """The controller's route that makes this very request."""
    key, action, resource = principal_key(principal), (case.error.action or "").lower(), case.error.resource
    for route in _routes_of(case.evidence, case.units or None):
        hops, calls = (route.walk.hops, route.walk.calls) if route.walk else ((), ())
        assumes = [hop.role for hop in hops if hop.caller and principal_key(hop.caller.arn) == key]
        asks = ((c.action.name.lower(), c.action.resource) for c in calls if principal_key(c.caller.arn) == key)
        if (action.startswith("sts:") and resource in assumes) or (action, resource) in asks:
            return route
    return None


def _up_to(walk: Walk, role: str) -> Walk | None:
    """The part of the walk that ends in this role."""
    key = principal_key(role)
    for count in range(len(walk.hops), -1, -1):
        part = replace(walk, hops=walk.hops[:count], calls=(), unreached=())
        holder = part.hops[-1].session if part.hops else part.start
        if holder and principal_key(holder.arn) == key:
            return part
    return None


def walks_into(evidence: Evidence, units: list[Unit], role: str) -> list[Walk]:
    """Each way in which these workloads come to hold the role."""
    walks = [from_seat(seat) for seat in seats_of(evidence, units)]
    walks += [route.walk for route in _routes_of(evidence, units) if route.walk]
    return [part for walk in walks if (part := _up_to(walk, role))]
