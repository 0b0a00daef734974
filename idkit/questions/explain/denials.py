"""A denied AWS call: who made it, and why that caller was refused."""

from dataclasses import replace

from idkit.chain.seats import Seat
from idkit.chain.units import all_units
from idkit.chain.walk import Walk, from_principal, from_seat
from idkit.iam.arn import name_of, parse_arn
from idkit.questions.check import holders_of
from idkit.questions.explain.behind import complete, route_behind, seats_of, walks_into
from idkit.questions.explain.case import Case, only
from idkit.questions.explain.node import by_the_node, is_a_node
from idkit.questions.explain.replay import replay, weigh, with_request, would_allow
from idkit.questions.explain.text import text_alone
from idkit.questions.who import Who
from idkit.rules.drift import STALE
from idkit.rules.finding import Finding, listed
from idkit.rules.logged import CALLER
from idkit.rules.routes import judge_route
from idkit.rules.wiring import KEYS_WIN
from idkit.rules.workloads import judge_unit


def explain_denial(case: Case) -> list[Finding]:
    evidence, error = case.evidence, case.error
    cut = error.details.get("cut_short")
    principal = complete(evidence, error.principal) if cut != "principal" else None
    resource = complete(evidence, error.resource) if cut != "resource" else None
    case = replace(case, error=replace(error, resource=resource))
    arn = parse_arn(principal or "")
    if principal is None or arn is None or arn.kind not in ("role", "user", "assumed-role", "root"):
        return _by_someone_unnamed(case)
    if is_a_node(evidence, principal):
        return by_the_node(case, principal)
    if (route := route_behind(case, principal)) and route.walk:
        return weigh(case, route.walk, route.subject, list(judge_route(evidence, route)))
    return _by_a_principal(case, principal)


def _by_someone_unnamed(case: Case) -> list[Finding]:
    evidence, who = case.evidence, case.who
    if who is None:
        return [text_alone(case.error, lacking="The text doesn't say who called. Name the workload.")]
    if not who.units:
        return replay(case, from_principal(evidence, who.name))
    seat = who.seat(evidence, who.units[0])
    own = only(judge_unit(evidence, seat.unit, seat.container.name, declared=False), "error", "unknown", "warning")
    start = from_seat(seat)
    if only(own, "error"):
        case.show(start)
        return own
    if cause := _wrong_identity(case, seat, own):
        return [cause]
    if start.caller is None:
        case.show(start)
        return [*own, text_alone(case.error, seat.unit.subject, "Whose credentials it uses can't be seen.")]
    return replay(case, start) + own


def _by_a_principal(case: Case, principal: str) -> list[Finding]:
    evidence = case.evidence
    walks = [w for w in walks_into(evidence, case.units or holders_of(evidence, principal), principal) if w.caller]
    holders = list(dict.fromkeys(walk.seat.unit for walk in walks if walk.seat))
    start = _likeliest(case, walks) or from_principal(evidence, principal)
    suspects = case.units or holders
    if not suspects and ":user/" in principal:
        keyed = (s for s in seats_of(evidence, all_units(evidence)) if s.credentials.source == "static-keys")
        suspects = list(dict.fromkeys(seat.unit for seat in keyed if seat.wiring.mode))
    mix_ups = [
        finding
        for unit in suspects
        for finding in judge_unit(evidence, unit, declared=False)
        if finding.rule in (STALE.name, KEYS_WIN.name)
    ]
    seat = (case.who or Who("")).seat(evidence, suspects[0]) if case.units or len(suspects) == 1 else None
    if seat and (cause := _wrong_identity(case, seat, mix_ups)):
        case.show(with_request(case.error, start))
        findings = [cause]
    elif case.units and any(finding.rule == KEYS_WIN.name for finding in mix_ups):
        findings = mix_ups + replay(case, start)  # the keys explain the caller, which is the first surprise
    else:
        findings = replay(case, start) + mix_ups
    name = name_of(principal)
    if holders:
        findings.append(CALLER(principal, f"`{name}` is held by {listed([unit.subject for unit in holders])}."))
    elif case.units:
        message = f"`{case.units[0].subject}` doesn't get `{name}` from the cluster: its code or keys lead there."
        findings.append(CALLER(principal, message))
    return findings


def _likeliest(case: Case, walks: list[Walk]) -> Walk | None:
    """Holders of one role differ in their session tags, so the one that is refused is the one that logged it."""
    refused = (walk for walk in walks if with_request(case.error, walk).works is False)
    return next(refused, walks[0] if walks else None)


def _wrong_identity(case: Case, seat: Seat, findings: list[Finding]) -> Finding | None:
    """The cause, where the pod holds something other than the role meant for it, and that role would be allowed."""
    mix_up = next((finding for finding in findings if finding.rule in (STALE.name, KEYS_WIN.name)), None)
    if mix_up is None or not mix_up.role or case.error.layer not in ("", "identity"):
        return None
    meant = from_seat(seat) if mix_up.rule == STALE.name else from_principal(case.evidence, mix_up.role)
    if not would_allow(case.error, meant):
        return None
    subject, role = seat.unit.subject, name_of(meant.caller.arn if meant.caller else mix_up.role)
    held, advice = "static keys", "Remove the key variables from the container."
    if mix_up.rule == STALE.name:
        held, advice = "the identity that its pods started with", "Recreate the pods."
    message = f"`{subject}` is denied because it calls with {held}, and not as `{role}`, which would be allowed."
    return replace(mix_up, severity="error", message=message, advice=advice)
