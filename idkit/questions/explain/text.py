"""What an error's words show without any evidence."""

from idkit.errors import LoggedError
from idkit.rules.finding import RULES, Finding
from idkit.rules.logged import NOT_REPRODUCED
from idkit.rules.unread import EVIDENCE_MISSING

_FROM_THE_NODE = "The session is named after an instance, so the caller is a node's role and not the pod's own."


def subject_of(error: LoggedError) -> str:
    return error.principal or "the error"


def text_alone(error: LoggedError, subject: str = "", lacking: str = "Give a source to find the cause.") -> Finding:
    """`lacking` says what would lead further, where the words name no cause."""
    rule = RULES.get(error.rule or "") or (
        RULES.get(error.kind) if error.kind.startswith(("keys-", "credentials-")) else None
    )
    message = " ".join(
        filter(None, (error.summary, _FROM_THE_NODE if error.source == "node-role" and error.principal else ""))
    )
    rows = [("Policy that AWS names", "no Deny", error.policy)] if error.policy else []
    if rule is None:
        return EVIDENCE_MISSING(subject or subject_of(error), message, advice=f"{error.advice} {lacking}".strip())
    return rule(subject or subject_of(error), message, *rows, advice=error.advice, role=error.action or "")


def not_reproduced(error: LoggedError, subject: str, seen: str, unseen: str) -> Finding:
    advice = f"{unseen} The error may also be older than a change: compare its time with the dates of the chain."
    return NOT_REPRODUCED(subject, f"{error.summary} {seen}", advice=advice.strip(), role=error.action or "")
