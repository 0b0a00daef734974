"""A running pod that is wired otherwise than its next pod would be."""

from idkit.chain.seats import Seat, went_through_webhook
from idkit.chain.walk import from_seat
from idkit.chain.webhook import INJECTIONS, webhook_exists
from idkit.changes.wiring import restart
from idkit.rules.finding import Finding, Rule, Severity, listed
from idkit.rules.wiring import outcome

NOT_INJECTED = Rule(
    "pod-not-injected",
    "The service account has a role, the container has none of the variables, and a new pod would get them.",
)
STALE = Rule(
    "pod-stale-identity",
    "The pod is wired for another role or mechanism than a new pod would be. A warning if what it holds still works.",
)

_WORDS = {
    "irsa": "IRSA",
    "pod-identity": "Pod Identity",
    "static-keys": "static keys",
    "node-role": "the node's role",
    "none": "no credentials",
    "unknown": "an unknown source",
}


def wired_for(seat: Seat) -> tuple[object, ...]:
    """What the pod's own spec decides. Falling through to the node is one state, whatever the node gives."""
    credentials = seat.credentials
    if credentials.source in ("node-role", "none", "unknown"):
        return ()
    complete = credentials.token.audience if credentials.token else None
    return credentials.source, credentials.first_role, complete


def identity_words(seat: Seat) -> str:
    credentials = seat.credentials
    source = _WORDS.get(credentials.source, credentials.source)
    return f"{source}, {credentials.role}" if credentials.role else source


def judge_drift(now: Seat, then: Seat) -> Finding | None:
    """`now` is running, and `then` is the same container of the next pod."""
    unit, evidence = now.unit, now.evidence
    if webhook_exists(evidence) is False and then.wiring.mode and not then.credentials.injected:
        return None
    pods = listed([pod.name for pod in now.pods], 2)
    row = ("Identity", f"{identity_words(then)} (a new pod)", f"{identity_words(now)} (running)")
    if then.credentials.injected and not wired_for(now):
        if unit.template is None and went_through_webhook(now.spec) and not _has_any_variable(now):
            return None  # a sidecar that another webhook added afterwards
        return NOT_INJECTED(
            unit.subject,
            f"Pod {pods} of `{unit.subject}` started without its role, and a new pod would get it. "
            f"{_why_missed(now)} {outcome(now)}".strip(),
            row,
            advice="Recreate the pod. The webhook acts only when a pod is created; restarting a container isn't enough.",
            changes=restart(unit),
            role=then.credentials.first_role or "",
        )
    credentials = now.credentials
    has_token = not credentials.injected or credentials.token is not None
    orphaned = credentials.source == "pod-identity" and credentials.association is None and not credentials.needs
    works = from_seat(now).works is not False and has_token and not orphaned
    rolling = bool(unit.workload and unit.workload.rolling)
    severity: Severity = "error" if not works else "info" if rolling else "warning"
    gains = bool(wired_for(then))
    holds = (
        "What it holds still works." if works else "Its association is gone." if orphaned else "That no longer works."
    )
    return STALE(
        unit.subject,
        f"Pod {pods} of `{unit.subject}` has {identity_words(now)}, and a new pod would have {identity_words(then)}. {holds}",
        row,
        severity=severity,
        advice="Recreate the pod when it suits you; the next eviction does it anyway."
        if gains
        else "A restart would leave it without a role of its own. Restore the annotation or association, unless that is meant.",
        changes=restart(unit) if gains else (),
        role=credentials.first_role or "",
    )


def _has_any_variable(seat: Seat) -> bool:
    return any(seat.variables[name].present for injection in INJECTIONS.values() for name in injection.pair)


def _why_missed(seat: Seat) -> str:
    association, started = seat.wiring.association, min(pod.created for pod in seat.pods)
    if association and started and association.created > started:
        return f"It started at {started}, before its association was made at {association.created}."
    made = "association" if association else "annotation"
    return f"Either it is older than the {made}, or the webhook missed it."
