"""All the rules for one workload, in the order of its chain, so that a cause hides its consequences."""

from collections.abc import Iterator

from idkit.chain import variables as names
from idkit.chain.agents import image_name, meant_for_node_role
from idkit.chain.controllers.settings import made_for_aws, role_settings, setting_routes
from idkit.chain.evidence import Evidence
from idkit.chain.kube2iam import POD_ROLE
from idkit.chain.seats import Seat, next_seats, running_seats
from idkit.chain.units import Unit
from idkit.chain.walk import from_seat
from idkit.rules.agent import judge_agent, no_association, unsupported
from idkit.rules.drift import held_back, judge_drift, wired_for
from idkit.rules.finding import Finding
from idkit.rules.hops import judge_walk
from idkit.rules.metadata import ASKED, FALLBACK, judge_fallback, judge_kube2iam
from idkit.rules.permissions import Scene
from idkit.rules.routes import judge_route
from idkit.rules.service_accounts import judge_service_account
from idkit.rules.unread import unread
from idkit.rules.wiring import judge_wiring, stray_annotation

_CREDENTIAL_VARIABLES = (names.ROLE, names.TOKEN_FILE, names.AGENT_URI, names.AGENT_TOKEN_FILE, names.KEY_ID)


def scene_of(seat: Seat) -> Scene:
    return Scene(seat.evidence, seat.unit.subject, f"`{seat.unit.subject}`", seat)


def wants_aws(seat: Seat) -> str:
    """Why the container is taken to call AWS, or nothing. A region variable alone doesn't count."""
    variables = seat.variables
    if seat.skipped and not seat.credentials.injected and not seat.place.annotations.get(POD_ROLE):
        return ""
    if seat.credentials.injected or any(variables[name].present for name in _CREDENTIAL_VARIABLES):
        return "has credential variables"
    if seat.wiring.mode:
        return "has a service account with a role"
    if _is_node_agent(seat):
        return ""
    if seat.place.annotations.get(POD_ROLE) or stray_annotation(seat):
        return "has a role annotation"
    flags = seat.container.flags
    if any(role_settings(seat)) or any("role" in f.name.lower() and (f.value or "").startswith("arn:") for f in flags):
        return "names a role in its settings"
    return f"is {what}" if (what := made_for_aws(seat)) else ""


def _is_node_agent(seat: Seat) -> bool:
    return meant_for_node_role(seat.unit.name, seat.spec) or image_name(seat.container) == "kiam"


def judge_unit(evidence: Evidence, unit: Unit, named: str = "", declared: bool = True) -> list[Finding]:
    """`named` is a container that a question asks about. Without `declared`, its own further hops are left out."""
    upcoming = next_seats(evidence, unit)
    drifts: list[Finding] = []
    findings: list[Finding] = []
    seats = list(upcoming)
    for seat in running_seats(evidence, unit):
        twins = [twin for twin in upcoming if twin.container.name == seat.container.name]
        if not twins or seat.pods[0].terminating:
            continue  # a sidecar that isn't in the template shares the fate of the containers that are
        twin = next((twin for twin in twins if twin.host == seat.host), twins[0])
        if wired_for(seat) != wired_for(twin):
            drifts += filter(None, [judge_drift(seat, twin)])
        elif _added_on_admission(seat, twin):
            seats.append(seat)
    for seat in seats:
        asked = seat.container.name == named and not (_is_node_agent(seat) and seat.credentials.source == "node-role")
        if reason := wants_aws(seat) or (ASKED if asked else ""):
            findings += _judge_seat(seat, reason, declared)
    next_pod_fails = any(finding.severity == "error" for finding in findings)
    findings = [*(map(held_back, drifts) if next_pod_fails else drifts), *findings]
    if not any(wired_for(seat) for seat in upcoming) and not any(f.severity == "error" and f.role for f in findings):
        mismatches = list(judge_service_account(evidence, unit))
        findings = mismatches + [finding for finding in findings if not (mismatches and finding.rule == FALLBACK.name)]
    return findings


def _added_on_admission(seat: Seat, twin: Seat) -> bool:
    """Whether the pod has variables that its template lacks, as when a policy engine adds a proxy to every pod."""
    workload = seat.unit.workload
    if workload and (workload.rolling or workload.on_delete):
        return False
    return not {env.name for env in seat.container.env} <= {env.name for env in twin.container.env}


def _judge_seat(seat: Seat, reason: str, declared: bool) -> Iterator[Finding]:
    credentials, evidence, subject = seat.credentials, seat.evidence, seat.unit.subject
    if credentials.source == "pod-identity" and (finding := unsupported(seat)):
        yield finding
        return
    faults = [*judge_wiring(seat), *filter(None, [judge_kube2iam(seat)])]
    yield from faults
    stopped = any(fault.severity == "error" for fault in faults)
    if credentials.source == "static-keys" or (stopped and (seat.wiring.mode or wired_for(seat))):
        return
    walk = from_seat(seat)
    if not wired_for(seat):
        yield from filter(None, [] if faults else [judge_fallback(seat, reason)])
    elif credentials.source == "pod-identity" and not credentials.association and not credentials.needs:
        yield no_association(seat)
    elif credentials.first_role is None or (credentials.source == "kube2iam" and credentials.needs and not walk.start):
        doubt = f"which role `{subject}` gets" + (f": {credentials.why}" if credentials.why else "")
        yield unread(evidence, subject, doubt, credentials.needs)
    if credentials.source == "pod-identity":
        yield from judge_agent(seat)
    yield from judge_walk(scene_of(seat), walk)
    for route in setting_routes(seat) if declared else ():
        yield from judge_route(evidence, route)
