"""An answer as the JSON report."""

from typing import Any

from idkit.changes.order import ordered
from idkit.questions.model import Check, Explain, Reach
from idkit.questions.result import Result
from idkit.rules.finding import Finding
from idkit.snapshot.model import Snapshot
from idkit.trials.fixes import Trial
from idkit.trials.migration.rows import Row
from idkit.views import tables
from idkit.views.cards import headline
from idkit.views.fixes import printed_fix, step_words, tried_words, warnings_of

Json = dict[str, Any]


def report_json(result: Result) -> Json:
    answer, question, origin = result.answer, result.question, result.snapshot.origin
    fixes = {subject: [_fix(trial, result.snapshot)] for subject, trial in result.trials.items()}
    report: Json = {
        "verdict": result.verdict,
        "headline": headline(result),
        "source": {"label": origin.label, "time": origin.time or None, "simulated": list(origin.simulated)},
        "findings": [_finding(f, fixes.get(f.subject, []) if f.severity != "info" else []) for f in result.findings],
        "gaps": tables.gaps(result.gaps).records(),
    }
    if isinstance(question, Check):
        report |= {
            "identities": tables.identities(answer.seats).records(),
            "hops": tables.routes(answer.routes).records(),
        }
    if isinstance(question, Explain):
        errors = [
            {key: getattr(error, key) for key in ("principal", "action", "resource", "count")}
            for error in question.errors
        ]
        first = {key: errors[0][key] if errors else None for key in ("principal", "action", "resource")}
        report |= {
            "error": first,
            "errors": errors,
            "dates": tables.rows("time event", sorted(set(answer.dates))).records(),
        }
    if isinstance(question, Reach):
        report["reach"] = tables.reached(answer.reached).records()
    if answer.plan:
        report["plan"] = [_row(row) for row in answer.plan.rows]
    if calls := tables.calls(answer.walks).records():
        report["calls"] = calls
    if answer.proof:
        report["proof"] = [proven._asdict() for proven in answer.proof]
    if answer.tasks:
        report["steps"] = [{"step": task.name, "done": task.done, "note": task.note} for task in answer.tasks]
    return report


def _finding(finding: Finding, fixes: list[Json]) -> Json:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "subject": finding.subject,
        "message": finding.message,
        "role": finding.role or None,
        "evidence": [row._asdict() for row in finding.evidence],
        "advice": finding.advice,
        "enclosures": [{"title": enclosure.title, "text": enclosure.text} for enclosure in finding.enclosures],
        "fixes": fixes,
    }


def _fix(trial: Trial, snapshot: Snapshot) -> Json:
    printed = printed_fix(trial, snapshot)
    return {
        "steps": printed.steps,
        "tried": tried_words(trial),
        "warnings": warnings_of(trial, snapshot),
        "owners_decision": bool(trial.admissions),
        **{form: getattr(printed, form) for form in ("diff", "commands", "undo", "terraform", "manifest")},
    }


def _row(row: Row) -> Json:
    return {
        "namespace": row.namespace,
        "service_account": row.service_account,
        "from": row.source,
        "status": row.status,
        "role": row.role or None,
        "new_service_account": row.new_service_account or None,
        "workloads": [unit.subject for unit in row.units],
        "reasons": row.reasons,
        "caveats": row.caveats,
        "verification": row.verification or None,
        "steps": [step_words(change) for change in ordered(row.changes)],
    }
