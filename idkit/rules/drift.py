"""A running pod that is wired otherwise than its next pod would be."""

from dataclasses import replace

from idkit.chain.seats import Seat, went_through_webhook
from idkit.chain.walk import from_seat
from idkit.chain.webhook import INJECTIONS, webhook_exists
from idkit.changes.model import Change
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
_HOLDS = {True: "That still works.", False: "That doesn't work.", None: "Whether that still works isn't known."}


def wired_for(seat: Seat) -> tuple[object, ...]:
    """What the pod's own spec decides. Falling through to the node is one state, whatever the node gives."""
    credentials = seat.credentials
    if credentials.source in ("node-role", "none", "unknown"):
        return ()
    return credentials.source, credentials.first_role, _audience(seat)


def identity_words(seat: Seat) -> str:
    credentials = seat.credentials
    source = _WORDS.get(credentials.source, credentials.source)
    return f"{source}, {credentials.role}" if credentials.role else source


def _in_a_sentence(seat: Seat) -> str:
    credentials = seat.credentials
    source = _WORDS.get(credentials.source, credentials.source)
    if not credentials.role:
        return source
    return (
        f"{source} `{credentials.role}`" if credentials.source == "node-role" else f"`{credentials.role}` by {source}"
    )


def judge_drift(now: Seat, then: Seat) -> Finding | None:
    """`now` is running, and `then` is the same container of the next pod."""
    unit = now.unit
    if webhook_exists(now.evidence) is False and then.wiring.mode and not then.credentials.injected:
        return None
    if not then.credentials.injected or wired_for(now) or _has_any_variable(now):
        return _stale(now, then)
    if unit.template is None and went_through_webhook(now.spec):
        return None  # a sidecar that another webhook added afterwards
    return NOT_INJECTED(
        unit.subject,
        f"{_pods(now)} started without {'its' if len(now.pods) == 1 else 'their'} role, and a new pod would get it. "
        f"{_why_missed(now)} {outcome(now, 'The pod')}".strip(),
        *_rows(now, then),
        advice="Recreate the pod. The webhook acts only when a pod is created; restarting a container isn't enough.",
        changes=restart(unit),
        role=then.credentials.first_role or "",
    )


def _stale(now: Seat, then: Seat) -> Finding:
    unit, credentials = now.unit, now.credentials
    orphaned = credentials.source == "pod-identity" and credentials.association is None and not credentials.needs
    tokenless = credentials.token is None if credentials.injected else not wired_for(now) and _has_any_variable(now)
    works = False if orphaned or tokenless else from_seat(now).works
    rolling = bool(unit.workload and unit.workload.rolling)
    severity: Severity = "error" if works is False else "info" if rolling else "warning"
    changes: tuple[Change, ...] = ()
    if not wired_for(then):
        advice = (
            "A restart would leave it without a role of its own. Restore the annotation or association, unless that "
            "is meant."
        )
    elif works is False:
        advice, changes = "Recreate the pod.", restart(unit)
    elif unit.kind.endswith("Job"):
        advice = "Let it finish, since deleting the pod would lose its work. The next run is wired anew."
    else:
        advice, changes = "Recreate the pod when it suits you; the next eviction does it anyway.", restart(unit)
    old, new = _in_a_sentence(now), _in_a_sentence(then)
    if tokenless and not credentials.injected:
        old = "only half of the variables for a role"
    elif old == new:
        old, new = (f"a token for the audience `{a}`" if (a := _audience(seat)) else "no token" for seat in (now, then))
    has = "has" if len(now.pods) == 1 else "have"
    holds = "The association is gone." if orphaned else _HOLDS[works]
    return STALE(
        unit.subject,
        f"{_pods(now)} {has} {old}. {holds} A new pod would have {new}.",
        *_rows(now, then),
        severity=severity,
        advice=advice,
        changes=changes,
        role=credentials.first_role or "",
    )


def held_back(finding: Finding) -> Finding:
    """For a workload whose next pod is broken, where recreating a pod that works would cause the outage."""
    if finding.rule != STALE.name or finding.severity == "error" or not finding.changes:
        return finding
    return replace(finding, advice="Don't recreate the pod yet: a new one would fail. Mend that first.", changes=())


def _pods(seat: Seat) -> str:
    names = [pod.name for pod in seat.pods]
    return f"{'Pod' if len(names) == 1 else 'Pods'} {listed(names, 2)} of `{seat.unit.subject}`"


def _audience(seat: Seat) -> str:
    return seat.credentials.token.audience if seat.credentials.token else ""


def _rows(now: Seat, then: Seat) -> list[tuple[str, str, str]]:
    """What a new pod would have, beside what the running one has."""
    rows = [
        ("Source", then.credentials.source, now.credentials.source),
        ("Role", then.credentials.role or "none", now.credentials.role or "none"),
    ]
    return [row for row in rows if row[1] != row[2]] or [("Audience", _audience(then), _audience(now) or "none")]


def _has_any_variable(seat: Seat) -> bool:
    return any(seat.variables[name].present for injection in INJECTIONS.values() for name in injection.pair)


def _why_missed(seat: Seat) -> str:
    association, started = seat.wiring.association, min(pod.created for pod in seat.pods)
    if association and started and association.created > started:
        return f"The association was made at {association.created}, after the pod started at {started}."
    made = "association" if association else "annotation"
    return f"Either the {made} came after the pod, or the webhook missed it."
