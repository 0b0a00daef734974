"""Why did this error happen? The text is tied to the evidence, and the likeliest cause comes first."""

from idkit.chain.evidence import Evidence
from idkit.questions.explain.case import Case
from idkit.questions.explain.causes import explain_kind
from idkit.questions.explain.denials import explain_denial
from idkit.questions.explain.kubernetes import explain_refusal
from idkit.questions.explain.text import text_alone
from idkit.questions.model import Answer, Explain
from idkit.questions.who import resolve
from idkit.rules.finding import SEVERITIES, Finding
from idkit.rules.logged import UNRECOGNISED
from idkit.snapshot.model import Snapshot

MOST_ERRORS = 20


def explain(evidence: Evidence, question: Explain) -> Answer:
    answer = Answer([], "The error is explained.", ranked=True)
    has_source = evidence.snapshot != Snapshot()
    who = resolve(evidence, question.who) if question.who and has_source else None
    explanations = [
        _explain(Case(evidence, error, who, answer)) if has_source else [text_alone(error)]
        for error in question.errors[:MOST_ERRORS]
    ]
    # Of a whole log's errors, those with a cause come before those without.
    for findings in sorted(explanations, key=lambda found: min(SEVERITIES.index(f.severity) for f in found)):
        answer.findings += findings
    if not question.errors:
        advice = "Paste the SDK's whole error, with the lines that say what caused it. `check` needs no error at all."
        answer.findings.append(UNRECOGNISED("the text", "The text holds no error that idkit knows.", advice=advice))
    if len(question.errors) > MOST_ERRORS:
        evidence.caveats[f"{len(question.errors) - MOST_ERRORS} further kinds of error"] = "Paste them apart."
    return answer


def _explain(case: Case) -> list[Finding]:
    if case.error.kind == "denied":
        return explain_denial(case)
    return explain_refusal(case) if case.error.kind.startswith("cluster-") else explain_kind(case)
