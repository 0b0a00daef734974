"""A call that was denied to a node's role: which pod fell back to it, and why."""

import re
from dataclasses import replace

from idkit.chain.agents import meant_for_node_role
from idkit.chain.evidence import Evidence
from idkit.chain.hosts import instance_id, node_roles
from idkit.chain.seats import Seat, main_seat, next_seats
from idkit.chain.units import Unit, all_units
from idkit.chain.walk import from_principal, from_seat
from idkit.iam.arn import name_of, parse_arn, principal_key
from idkit.questions.explain.behind import route_behind, seats_of
from idkit.questions.explain.case import Case, only
from idkit.questions.explain.replay import replay, weigh, would_allow
from idkit.questions.who import Who
from idkit.rules.finding import Finding, listed
from idkit.rules.logged import SDK_IGNORES
from idkit.rules.metadata import FALLBACK
from idkit.rules.routes import judge_route
from idkit.rules.service_accounts import MISMATCH
from idkit.rules.workloads import judge_unit, wants_aws

_PASSED_OVER_BY = {
    "irsa": "an SDK from before IRSA; Java without its `sts` module; Go v1's `session.New`; a profile or a "
    "credentials provider chosen in code",
    "pod-identity": "an SDK from before Pod Identity; Java or JavaScript v2 going on after the agent failed; a "
    "credentials provider chosen in code",
}


def _instance(principal: str) -> str:
    arn = parse_arn(principal)
    return arn.session if arn and re.fullmatch(r"i-[0-9a-zA-Z*]{8,}", arn.session) else ""


def is_a_node(evidence: Evidence, principal: str) -> bool:
    return bool(_instance(principal)) or principal_key(principal) in map(principal_key, node_roles(evidence))


def by_the_node(case: Case, principal: str) -> list[Finding]:
    instance, nodes = _instance(principal), case.evidence.snapshot.nodes.values()
    node = next((node.name for node in nodes if instance and instance_id(node) == instance), "")
    if (route := route_behind(case, principal)) and route.seat and route.walk:
        own = judge_unit(case.evidence, route.seat.unit, declared=False)
        findings = weigh(case, route.walk, route.subject, [*own, *judge_route(case.evidence, route)])
    elif case.who and case.units:
        findings = _by_this_pod(case, principal, _calling_seat(case, case.who, case.units[0]))
    else:
        findings = _by_some_pod(case, principal, node)
    whose = f"node `{node}`" if node else "an EC2 instance"
    plainly = f"The caller is `{name_of(principal)}`, the role of {whose}, and not a pod's own."
    return [replace(findings[0], message=f"{findings[0].message} {plainly}"), *findings[1:]]


def _calling_seat(case: Case, who: Who, unit: Unit) -> Seat:
    """The workload's own container is the caller if the webhook skips it, whatever its sidecars get."""
    skipped = (seat for seat in next_seats(case.evidence, unit) if seat.skipped and seat.container.name == unit.name)
    return (None if who.container else next(skipped, None)) or who.seat(case.evidence, unit)


def _by_this_pod(case: Case, principal: str, seat: Seat) -> list[Finding]:
    own = only(judge_unit(case.evidence, seat.unit, seat.container.name), "error", "unknown", "warning")
    if only(own, "error"):
        case.show(from_seat(seat))
        return own
    if seat.credentials.injected:
        case.show(from_seat(seat))
        return [_passed_over(seat), *own]
    start = from_seat(seat) if seat.credentials.source == "node-role" else from_principal(case.evidence, principal)
    return _why_it_fell_back(own) + replay(case, start)


def _by_some_pod(case: Case, principal: str, node: str) -> list[Finding]:
    evidence, error = case.evidence, case.error
    seats = [seat for seat in _seats_on(evidence, node) if _may_be_on(seat, principal)]
    on_node = [
        seat
        for seat in seats
        if seat.credentials.source == "node-role"
        or (seat.credentials.source == "kube2iam" and seat.credentials.role == error.resource)
    ]
    # The Java and JavaScript SDKs go on to the node's role when their own is refused.
    refused = [seat for seat in seats if seat.credentials.injected and from_seat(seat).works is False]
    suspects = [seat for seat in on_node if wants_aws(seat)]
    suspects += [seat for seat in refused if _is_meant_to(case, seat)]
    suspects = [seat for seat in suspects if _is_meant_to(case, seat)] or suspects
    units = list(dict.fromkeys(seat.unit for seat in suspects or on_node))
    entitled = [seat for seat in seats if seat.credentials.injected and would_allow(error, from_seat(seat))]
    if len(units) == 1 and (suspects or not entitled):
        return _by_this_pod(case, principal, _next_of(evidence, main_seat(suspects or on_node)))
    own = [finding for unit in units if suspects for finding in judge_unit(evidence, unit)]
    if only(own, "error"):
        case.show(from_seat(suspects[0]))
        return only(own, "error", "unknown", "warning")
    if len({seat.unit for seat in entitled}) == 1 and not suspects:
        case.show(from_seat(entitled[0]))
        findings = [_passed_over(entitled[0], "It is the likeliest caller, since that role would be allowed.")]
    else:
        findings = _why_it_fell_back(own) + replay(case, from_principal(evidence, principal))
    return [_with_other_suspects(findings[0], [unit.subject for unit in units]), *findings[1:]]


def _seats_on(evidence: Evidence, node: str) -> list[Seat]:
    """On every node where that one is gone. The node's own agents are left out."""
    units = [unit for unit in all_units(evidence) if not meant_for_node_role(unit.name, unit.spec)]
    there = [unit for unit in units if not node or not unit.pods or any(pod.node == node for pod in unit.pods)]
    return [s for s in seats_of(evidence, there) if not (node and s.pods) or any(p.node == node for p in s.pods)]


def _may_be_on(seat: Seat, principal: str) -> bool:
    return seat.host.role is None or principal_key(seat.host.role) == principal_key(principal)


def _next_of(evidence: Evidence, seat: Seat) -> Seat:
    return Who("", container=seat.container.name).seat(evidence, seat.unit)


def _is_meant_to(case: Case, seat: Seat) -> bool:
    """Whether the role that was meant for it would be allowed the call."""
    role = seat.wiring.role
    return bool(role and would_allow(case.error, from_principal(case.evidence, role)))


def _why_it_fell_back(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in only(findings, "warning") if finding.rule in (FALLBACK.name, MISMATCH.name)]


def _with_other_suspects(finding: Finding, subjects: list[str]) -> Finding:
    others = f" The call may be from any pod that gets the node's role: {listed(subjects, 8)}." if subjects else ""
    advice = f"{finding.advice} Name the workload that logged the error to narrow it down."
    return replace(finding, message=finding.message + others, advice=advice.strip())


def _passed_over(seat: Seat, why: str = "") -> Finding:
    subject, role = seat.unit.subject, seat.credentials.role or ""
    siblings = next_seats(seat.evidence, seat.unit)
    skipped = list(dict.fromkeys(other.container.name for other in siblings if other.skipped))
    advice = (
        f"Look inside the image for {_PASSED_OVER_BY[seat.credentials.source]}; or a child process that doesn't "
        "inherit the variables."
    )
    if skipped:
        advice = f"First make sure that the error isn't from {listed(skipped)}, which the webhook skips. {advice}"
    return SDK_IGNORES(
        subject,
        f"`{subject}` is wired well for `{name_of(role)}`, so its SDK passed that role over. {why}".strip(),
        ("Caller", role or "its own role", seat.host.role or "the node's role"),
        advice=advice,
        role=role,
    )
