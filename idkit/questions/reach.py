"""Which roles can a workload reach, and which workloads reach a role?"""

from idkit.chain.controllers import object_routes
from idkit.chain.evidence import Evidence
from idkit.chain.reach import reachable
from idkit.chain.seats import next_seats
from idkit.chain.units import all_units
from idkit.chain.walk import Walk, from_principal, from_seat
from idkit.iam.arn import is_role_arn, name_of, principal_key
from idkit.problems import IdkitError
from idkit.questions.check import routes_about
from idkit.questions.model import Answer, Reach
from idkit.questions.who import resolve, role_named
from idkit.rules.unread import unread
from idkit.snapshot.model import Need


def reach(evidence: Evidence, question: Reach) -> Answer:
    if bool(question.who) == bool(question.role):
        raise IdkitError("Name either a workload or principal to start from, or a role to end at.")
    evidence.has(Need("iam-roles", evidence.account))  # a role that trusts the caller by name needs no Allow
    walks = _from(evidence, question.who) if question.who else _into(evidence, role_named(evidence, question.role))
    doubtful = [walk for walk in walks if walk.works is None]
    needs = [need for walk in doubtful for hop in walk.hops for need in hop.needs]
    subject = question.who or question.role
    findings = [unread(evidence, subject, f"whether {len(doubtful)} of these chains work", needs)] if doubtful else []
    count = len(walks) if question.who else len({walk.seat.unit for walk in walks if walk.seat})
    counted = f"reaches {count} role" if question.who else f"is reached by {count} workload"
    return Answer(findings, f"`{name_of(subject)}` {counted}{'' if count == 1 else 's'}.", reached=walks)


def _everything(start: Walk) -> list[Walk]:
    return [*([start] if start.seat and start.caller else []), *reachable(start)]


def _from(evidence: Evidence, name: str) -> list[Walk]:
    who = resolve(evidence, name)
    starts = [from_seat(who.seat(evidence, unit)) for unit in who.units] or [from_principal(evidence, who.name)]
    own = [r.walk for r in routes_about(evidence, who.units) if r.walk and r.seat and r.seat.unit in who.units]
    walks = [*(walk for start in starts for walk in _everything(start)), *own]
    return list({walk.caller.arn: walk for walk in reversed(walks) if walk.caller}.values())[::-1]


def _into(evidence: Evidence, role: str) -> list[Walk]:
    if not is_role_arn(role) or evidence.exists(role) is False:
        raise IdkitError(f"There is no role {role}.")
    onward: dict[object, list[Walk]] = {}  # the node's role is every unwired pod's, so each start is followed once
    walks = [route.walk for route in object_routes(evidence) if route.walk]
    for seat in (seat for unit in all_units(evidence) for seat in next_seats(evidence, unit)):
        start = from_seat(seat)
        key = (start.hops, start.start and start.start.arn)
        if key not in onward:
            onward[key] = _everything(start)
        walks += (Walk(evidence, seat, w.start, w.hops, first_hops=w.first_hops) for w in onward[key])
    ending = [w for w in walks if w.seat and w.caller and principal_key(w.caller.arn) == principal_key(role)]
    return list({walk.seat.unit: walk for walk in reversed(ending) if walk.seat}.values())[::-1]
