"""Which identity does each container get, and what is broken?"""

from collections.abc import Collection, Iterator

from idkit.chain.controllers import object_routes
from idkit.chain.controllers.route import Route
from idkit.chain.controllers.settings import setting_routes
from idkit.chain.evidence import Evidence
from idkit.chain.seats import Seat, next_seats, running_seats
from idkit.chain.units import Unit, all_units, units_in
from idkit.chain.walk import from_seat
from idkit.iam.arn import name_of, principal_key
from idkit.problems import IdkitError
from idkit.questions.model import Answer, Check
from idkit.questions.who import Who, resolve
from idkit.rules.access import judge_nodes
from idkit.rules.drift import identity_words
from idkit.rules.finding import Finding
from idkit.rules.routes import judge_route
from idkit.rules.unread import unread
from idkit.rules.workloads import judge_unit
from idkit.snapshot.model import EVERYWHERE, Need

_KINDS = ("serviceaccounts", "deployments", "statefulsets", "daemonsets", "cronjobs")


def check(evidence: Evidence, question: Check) -> Answer:
    if question.who:
        return _one(evidence, resolve(evidence, question.who))
    namespace = question.namespace
    units = units_of_namespace(evidence, namespace)
    routes = [route for route in object_routes(evidence) if not namespace or route.subject.startswith(f"{namespace}/")]
    findings = [finding for unit in units for finding in judge_unit(evidence, unit)]
    findings += _judge_routes(evidence, routes, units)
    findings += () if namespace else judge_nodes(evidence)
    findings += _coverage(evidence, namespace)
    seats = [seat for unit in units for seat in running_seats(evidence, unit)]
    where = f" in `{namespace}`" if namespace else ""
    sentence = f"Nothing is broken in {len(units):,} workload{'' if len(units) == 1 else 's'}{where}."
    return Answer(findings, sentence, seats=seats, routes=routes + _setting_routes(evidence, units))


def units_of_namespace(evidence: Evidence, namespace: str) -> list[Unit]:
    """All of them where no namespace is given."""
    snapshot = evidence.snapshot
    if not namespace:
        return all_units(evidence)
    listed = snapshot.has_read(Need("namespaces")) and snapshot.has_read(Need("pods", namespace))
    if listed and namespace not in snapshot.namespaces and namespace not in evidence.namespaces:
        raise IdkitError(f"The cluster has no namespace {namespace}.")
    return units_in(evidence, namespace)


def _coverage(evidence: Evidence, namespace: str) -> Iterator[Finding]:
    """Silence about pods that nobody read is no clean bill of health."""
    snapshot = evidence.snapshot
    whole = evidence.has(Need("pods", namespace or EVERYWHERE))
    scopes = [namespace or EVERYWHERE] if whole or namespace else evidence.namespaces
    for scope in scopes:
        for kind in _KINDS:
            evidence.has(Need(kind, scope))
    lacking = [Need("pods", scope) for scope in scopes if not snapshot.has_read(Need("pods", scope))]
    if snapshot.pods and not namespace:
        lacking = [need for need in lacking if snapshot.outcome(need) or not _idle(evidence, need.scope)]
    if not scopes or (lacking and not snapshot.origin.narrowed):
        yield unread(evidence, "pods", "what the running pods have", lacking or [Need("pods")])


def _idle(evidence: Evidence, namespace: str) -> bool:
    """A dump can't show that a namespace has no pods, but its workloads can show that they want none."""
    return all(u.kind == "CronJob" or (u.workload and u.workload.replicas == 0) for u in units_in(evidence, namespace))


def _judge_routes(evidence: Evidence, routes: list[Route], judged: Collection[Unit]) -> list[Finding]:
    """A controller's own faults are in the way of the routes that it takes, even where it wasn't asked about."""
    keys = {unit.key for unit in judged}
    controllers = dict.fromkeys(
        r.seat.unit for r in routes if r.seat and r.as_controller and r.seat.unit.key not in keys
    )
    own = (finding for unit in controllers for finding in judge_unit(evidence, unit, declared=False))
    findings = [finding for finding in own if finding.severity in ("error", "unknown")]
    return findings + [finding for route in routes for finding in judge_route(evidence, route)]


def _setting_routes(evidence: Evidence, units: Collection[Unit]) -> list[Route]:
    seats = (seat for unit in units for seat in next_seats(evidence, unit))
    return list({(route.subject, route.what): route for seat in seats for route in setting_routes(seat)}.values())


def routes_about(evidence: Evidence, units: Collection[Unit]) -> list[Route]:
    """The routes that these workloads take as controllers, or that are taken on their behalf."""
    subjects = {unit.subject for unit in units}
    accounts = {(unit.namespace, unit.service_account) for unit in units}
    return [
        route
        for route in object_routes(evidence)
        if route.serves in subjects
        or (route.seat and route.seat.unit.subject in subjects)
        or (route.walk and any(hop.service_account in accounts for hop in route.walk.hops))
    ]


def holders_of(evidence: Evidence, role: str) -> list[Unit]:
    """The workloads that hold this role now, or whose next pod would."""
    key, quiet = principal_key(role), Evidence(evidence.snapshot)
    keys = {
        unit.key
        for unit in all_units(quiet)
        for seat in (*running_seats(quiet, unit), *next_seats(quiet, unit))
        if key in (principal_key(seat.credentials.role or ""), principal_key(seat.credentials.first_role or ""))
    }
    return [unit for unit in all_units(evidence) if unit.key in keys]


def _one(evidence: Evidence, who: Who) -> Answer:
    units = who.units or tuple(holders_of(evidence, who.name))
    if not units:
        raise IdkitError(
            f"No workload holds {who.name}. To follow the principal itself, ask `assume`, `can` or `access`."
        )
    seats = [who.seat(evidence, unit) for unit in units]
    routes = routes_about(evidence, units)
    findings = [f for seat in seats for f in judge_unit(evidence, seat.unit, seat.container.name if who.units else "")]
    findings += _judge_routes(evidence, routes, units)
    routes += _setting_routes(evidence, units)
    running = [seat for unit in units for seat in running_seats(evidence, unit)]
    sentence = f"`{who.name}` {_gets(seats[0])}." if who.units else f"Every holder of `{name_of(who.name)}` gets it."
    return Answer(findings, sentence, seats=running, walks=[from_seat(seats[0])], routes=routes)


def _gets(seat: Seat) -> str:
    credentials = seat.credentials
    means = {"irsa": "IRSA", "pod-identity": "Pod Identity", "kube2iam": "kube2iam"}.get(credentials.source)
    if means and credentials.role:
        return f"gets `{name_of(credentials.role)}` by {means}"
    return f"gets {identity_words(seat)}"


def about_subject(evidence: Evidence, subject: str) -> list[Finding]:
    """What `check` says of one subject, without judging the rest of the cluster."""
    if subject.startswith("arn:") or subject == "kube-system/aws-auth":
        return [finding for finding in judge_nodes(evidence) if finding.subject == subject]
    units = [unit for unit in units_in(evidence, subject.partition("/")[0]) if unit.subject == subject]
    routes = [route for route in object_routes(evidence) if route.subject == subject]
    findings = [finding for unit in units for finding in judge_unit(evidence, unit)]
    return findings + _judge_routes(evidence, routes, units)
