"""A denied AWS call: who made it, and the same request replayed on the evidence."""

from dataclasses import replace

from idkit.chain.calls import Action
from idkit.chain.controllers.route import Route
from idkit.chain.evidence import Evidence
from idkit.chain.hops import SET_SOURCE_IDENTITY, TAG_SESSION, Step
from idkit.chain.hosts import node_roles
from idkit.chain.seats import Seat
from idkit.chain.units import Unit, all_units
from idkit.chain.walk import Walk, from_principal, from_seat
from idkit.errors import LoggedError
from idkit.iam import catalog
from idkit.iam.arn import name_of, parse_arn, principal_key
from idkit.iam.context import Missing
from idkit.iam.evaluate import is_trust_request
from idkit.questions.check import holders_of
from idkit.questions.explain.behind import complete, node_behind, routes_of, seats_of, walks_into
from idkit.questions.explain.dates import dates_of
from idkit.questions.explain.text import not_reproduced, text_alone
from idkit.questions.follow import principal_scene
from idkit.questions.model import Answer
from idkit.questions.who import Who
from idkit.rules.finding import Finding, distinct, listed
from idkit.rules.hops import judge_walk
from idkit.rules.logged import CALLER, SDK_IGNORES
from idkit.rules.metadata import FALLBACK
from idkit.rules.routes import judge_route
from idkit.rules.workloads import judge_unit, scene_of, wants_aws

_UNSEEN = (
    "Not seen: VPC endpoint policies, a session policy that the application passes, the request's own parameters, "
    "and whatever the gaps list."
)


def explain_denial(evidence: Evidence, error: LoggedError, who: Who | None, answer: Answer) -> None:
    cut = error.details.get("cut_short")
    principal = complete(evidence, error.principal) if cut != "principal" else None
    error = replace(error, resource=complete(evidence, error.resource) if cut != "resource" else None)
    arn = parse_arn(principal or "")
    units = list(who.units) if who else []
    if principal is None or arn is None or arn.kind not in ("role", "user", "assumed-role", "root"):
        _by_someone_unnamed(evidence, error, who, answer)
    elif arn.session.startswith("i-") or any(
        principal_key(r) == principal_key(principal) for r in node_roles(evidence)
    ):
        _by_the_node(evidence, error, principal, units, answer)
    elif route := _declared(evidence, error, principal, units or None):
        _replay(
            evidence,
            error,
            route.walk or from_principal(evidence, principal),
            answer,
            list(judge_route(evidence, route)),
        )
    else:
        _by_a_role(evidence, error, principal, units, answer)


def _causes(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in distinct(findings) if finding.severity == "error"]


def _declared(evidence: Evidence, error: LoggedError, principal: str, units: list[Unit] | None) -> Route | None:
    """The controller's route that makes this very request."""
    key, action = principal_key(principal), (error.action or "").lower()
    for route in routes_of(evidence, units):
        hops, calls = (route.walk.hops, route.walk.calls) if route.walk else ((), ())
        if any(hop.caller and (principal_key(hop.caller.arn), hop.role) == (key, error.resource) for hop in hops):
            return route
        if any(
            (principal_key(c.caller.arn), c.action.name.lower(), c.action.resource) == (key, action, error.resource)
            for c in calls
        ):
            return route
    return None


def _by_someone_unnamed(evidence: Evidence, error: LoggedError, who: Who | None, answer: Answer) -> None:
    if who is None:
        answer.findings.append(text_alone(error, lacking="The text doesn't say who called. Name the workload."))
    elif not who.units:
        _replay(evidence, error, _request(error, from_principal(evidence, who.name)), answer)
    else:
        seat = who.seat(evidence, who.units[0])
        own = judge_unit(evidence, seat.unit, seat.container.name, declared=False)
        if _causes(own) or from_seat(seat).caller is None:
            answer.findings += distinct(own) or [text_alone(error, who.name, "Its credentials' owner can't be seen.")]
            answer.walks.append(from_seat(seat))
        else:
            _replay(evidence, error, _request(error, from_seat(seat)), answer)
            answer.findings += own


def _by_a_role(evidence: Evidence, error: LoggedError, principal: str, units: list[Unit], answer: Answer) -> None:
    walks = walks_into(evidence, units or holders_of(evidence, principal), principal)
    walks = [walk for walk in walks if walk.caller]
    subjects = list(dict.fromkeys(walk.seat.unit.subject for walk in walks if walk.seat))
    start = walks[0] if walks else from_principal(evidence, principal)
    own = [
        f
        for unit in units or ([start.seat.unit] if start.seat else [])
        for f in judge_unit(evidence, unit, declared=False)
    ]
    stale = [finding for finding in own if finding.rule in ("pod-stale-identity", "static-keys-win")]
    if stale and (units or len(subjects) == 1) and _next_pod_would_do(evidence, error, stale[0].subject):
        answer.findings.append(
            replace(stale[0], severity="error", message=f"{stale[0].message} Its own role would be allowed.")
        )
        answer.walks.append(_request(error, start))
    else:
        _replay(evidence, error, _request(error, start), answer)
        answer.findings += stale
    if subjects:
        answer.findings.append(CALLER(principal, f"`{name_of(principal)}` is held by {listed(subjects)}."))
    elif units:
        message = (
            f"`{units[0].subject}` doesn't get `{name_of(principal)}` from the cluster: its code or keys lead there."
        )
        answer.findings.append(CALLER(principal, message))


def _next_pod_would_do(evidence: Evidence, error: LoggedError, subject: str) -> bool:
    unit = next(unit for unit in all_units(evidence) if unit.subject == subject)
    seat = Who(subject).seat(evidence, unit)
    return seat.credentials.injected and bool(_request(error, from_seat(seat)).works)


def _by_the_node(evidence: Evidence, error: LoggedError, principal: str, units: list[Unit], answer: Answer) -> None:
    arn = parse_arn(principal)
    node = node_behind(evidence, arn.session if arn else "")
    plainly = f"The caller is `{name_of(principal)}`, the role of {f'node `{node}`' if node else 'a node'}, and not a pod's own."
    route = _declared(evidence, error, principal, units or None)
    if route and route.seat:
        own = judge_unit(evidence, route.seat.unit, declared=False)
        findings = distinct([*own, *judge_route(evidence, route)])
        _replay(evidence, error, route.walk or from_seat(route.seat), answer, findings)
        answer.findings.append(CALLER(principal, f"{plainly} It made the call for {route.what}."))
        return
    there = [unit for unit in all_units(evidence) if any(not node or pod.node == node for pod in unit.pods)]
    seats = [
        s for s in seats_of(evidence, units or there) if units or s.credentials.source in ("node-role", "kube2iam")
    ]
    suspects = units or list(dict.fromkeys(seat.unit for seat in seats if wants_aws(seat)))
    seat = Who("").seat(evidence, suspects[0]) if suspects else None
    own = distinct(
        f for unit in suspects for f in judge_unit(evidence, unit, seat.container.name if seat and units else "")
    )
    if seat and _causes(own):
        answer.findings += own
        answer.walks.append(from_seat(seat))
        answer.dates += dates_of(error, answer.walks[-1])
    elif seat and units and seat.credentials.injected:
        answer.findings.append(_ignores(seat, plainly))
        answer.walks.append(from_seat(seat))
    else:
        alone = seat and len(suspects) == 1 and seat.credentials.source == "node-role"
        start = from_seat(seat) if seat and alone else from_principal(evidence, principal)
        answer.findings += [finding for finding in own if finding.rule in (FALLBACK.name, "service-account-mismatch")]
        _replay(evidence, error, _request(error, start), answer)
    others = list(dict.fromkeys(seat.unit.subject for seat in seats if seat.credentials.source == "node-role"))
    shared = f" It is what {listed(others, 8)} get there." if others and not units else ""
    answer.findings.append(
        CALLER(principal, plainly + shared, advice="" if units else "Name the workload to narrow it down.")
    )


def _ignores(seat: Seat, plainly: str) -> Finding:
    irsa = seat.credentials.source == "irsa"
    suspects = (
        "an SDK from before IRSA; Java without its `sts` module; Go v1's `session.New`; a profile or a credentials "
        "provider chosen in code"
        if irsa
        else "an SDK from before Pod Identity; Java or JavaScript v2 going on after the agent failed; a provider chosen in code"
    )
    return SDK_IGNORES(
        seat.unit.subject,
        f"{plainly} `{seat.unit.subject}` is wired well for `{name_of(seat.credentials.role or '')}`, so its SDK passed that over.",
        ("Caller", seat.credentials.role or "its own role", seat.host.role or "the node's role"),
        advice=f"Look inside the image for {suspects}; or a child process that doesn't inherit the variables.",
        role=seat.credentials.role or "",
    )


def _request(error: LoggedError, walk: Walk) -> Walk:
    """The walk, with the denied request at its end."""
    action = error.action or error.inferred_action
    if action is None or error.details.get("cut_short") == "action":
        return walk
    action = catalog.spelling(action) or action
    if error.resource and is_trust_request(action, error.resource):
        tagged = action == TAG_SESSION and not (walk.caller and walk.caller.transitive)
        identity = "unknown" if action == SET_SOURCE_IDENTITY else ""
        return walk.then(
            [Step(error.resource, Missing.UNKNOWN, tags={"unknown": ""} if tagged else {}, source_identity=identity)]
        )
    resource = error.resource if error.resource == "*" or parse_arn(error.resource or "") else None
    if resource is None and catalog.takes_resource(action) is False:
        resource = "*"
    return walk.calling([Action(action, resource, error.context)])


def _replay(
    evidence: Evidence, error: LoggedError, walk: Walk, answer: Answer, found: list[Finding] | None = None
) -> None:
    """Weigh what the evidence says against the layer that AWS blames."""
    scene = scene_of(walk.seat) if walk.seat else principal_scene(evidence, walk.start.arn if walk.start else "")
    answer.walks.append(walk)
    answer.dates += dates_of(error, walk)
    decisions = [c.decision for c in walk.calls] or [
        d for hop in walk.hops[walk.first_hops :][-1:] for d in hop.decisions.values()
    ]
    findings = distinct(judge_walk(scene, walk, walk.first_hops)) if found is None else found
    findings = [finding for finding in findings if finding.severity != "info"]
    blamed = "resource" if error.layer == "trust" else error.layer
    stops = {obstacle.trace.layer for decision in decisions for obstacle in decision.obstacles}
    layers = [layer for decision in decisions for layer in decision.layers if layer.layer == blamed]
    seen = blamed in ("identity", "resource", "boundary") and any(
        layer.policies or blamed == "identity" for layer in layers
    )
    seen = (seen and not any(layer.unread for layer in layers)) or (blamed == "boundary" and _was_read(walk))
    unexplained = error.rule and not seen and not any(_of_layer(f, error, blamed in stops) for f in findings)
    if unexplained and (blamed or not _causes(findings)):
        answer.findings += [text_alone(error, scene.subject), *findings]
    elif findings:
        # AWS has said which layer refused, so a doubt in that layer is settled.
        settled = blamed in stops and not _causes(findings)
        answer.findings += [
            _settled(f, error, scene.subject) if settled and f.severity == "unknown" else f for f in findings
        ]
    if not unexplained and not any(finding.severity in ("error", "unknown") for finding in findings):
        said = (
            "Yet the evidence allows that call." if decisions else "It names no action to replay, and the chain holds."
        )
        answer.findings.append(not_reproduced(error, scene.subject, said, _UNSEEN))


def _was_read(walk: Walk) -> bool:
    caller = walk.calls[0].caller if walk.calls else walk.hops[-1].caller if walk.hops else None
    return caller is not None and caller.principal is not None


def _of_layer(finding: Finding, error: LoggedError, layer_stops: bool) -> bool:
    return (
        layer_stops
        and finding.rule != "evidence-missing"
        and (finding.rule == error.rule or finding.severity == "error")
    )


def _settled(finding: Finding, error: LoggedError, subject: str) -> Finding:
    if finding.rule == "evidence-missing":
        return text_alone(error, subject) if error.rule else finding
    return replace(finding, severity="error", message=f"{finding.message} AWS's own words blame this policy.")
