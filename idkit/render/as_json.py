"""An answer as the JSON report, and that as JUnit XML."""

import re
from typing import Any

import msgspec

from idkit.analysis.fixes.trial import Trial
from idkit.model.finding import Finding
from idkit.model.snapshot import Snapshot
from idkit.model.text import capital
from idkit.questions.answers.model import TakeBack
from idkit.questions.answers.result import MAX_FIXES, Result
from idkit.questions.explain import Explain
from idkit.questions.explain.case import Explanation
from idkit.questions.migrate import Planned
from idkit.questions.review.question import Reviewed
from idkit.questions.saved import Uncovered
from idkit.render import migration, tables
from idkit.render.draw import macros
from idkit.render.fixes.cards import printed_fix, tried_words, warnings_of

Json = dict[str, Any]

_FORMS = ("diff", "short", "commands", "undo", "terraform", "manifest")
_NOT_XML = r"[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]"


def report_json(result: Result) -> Json:
    answer, origin = result.answer, result.snapshot.origin
    fixes: dict[str, list[Json]] = {}
    for trial in result.trials.values():  # under all its subjects, a large fix would make the report quadratic
        fix = fix_json(trial, result.snapshot)
        fixes |= {subject: [fix] for subject in trial.subjects[:MAX_FIXES]}
    for subject, take_back in answer.take_backs.items():
        fixes[subject] = [take_back_json(subject, take_back), *fixes.get(subject, ())]
    report: Json = {
        "verdict": result.verdict,
        "headline": result.conclusion.headline,
        "source": {"label": origin.label, "time": origin.time or None, "simulated": list(origin.simulated)},
        "findings": [
            finding_json(f, fixes.get(f.subject, []) if f.severity != "info" else []) for f in result.findings
        ],
    }
    report |= {name: table.records() for name, table in tables.reported(result).items()} | _own_fields(result)
    report |= {name: records for name in ("calls", "proof") if (records := tables.of(name, result).records())}
    if incident := origin.incident:
        asked = next(iter(msgspec.json.decode(incident.questions or "[]")), None)
        report["author"] = {"question": asked, "verdict": incident.verdict, "headline": incident.headline}
    return report


def _own_fields(result: Result) -> Json:
    """Return the fields that only this kind of answer has, beside its tables."""
    match answer := result.answer:
        case Reviewed() if proposal := result.snapshot.proposal:
            counts = {"considered": proposal.considered, "passed_over": proposal.passed_over}
            changes = {"files": list(proposal.files), **counts, "causes": tables.of("changes", result).records()}
            return {"resolved": [finding_json(finding, []) for finding in answer.resolved], "changes": changes}
        case Explanation() if isinstance(result.question, Explain):
            printed, found = ("principal", "action", "resource"), result.question.errors or answer.errors
            errors = [{key: getattr(error, key) for key in (*printed, "count")} for error in found]
            first = {key: errors[0][key] if errors else None for key in printed}
            return {"error": first, "errors": errors, "workload": answer.workload or None}
        case Planned():
            return {"plan": [migration.row_json(row) for row in answer.plan.rows]}
    return {"identities": []} if isinstance(result.question, Uncovered) else {}


def finding_json(finding: Finding, fixes: list[Json]) -> Json:
    return {
        "rule": finding.rule.name,
        "severity": finding.severity,
        "subject": finding.subject,
        "message": finding.message,
        "role": finding.role or None,
        "evidence": [row._asdict() for row in finding.evidence],
        "advice": finding.advice,
        "enclosures": [{"title": enclosure.title, "text": enclosure.text} for enclosure in finding.enclosures],
        "fixes": fixes,
        **({"accepted": True} if finding.accepted else {}),
        **({"path": [step._asdict() for step in finding.path]} if finding.path else {}),
    }


def fix_json(trial: Trial, snapshot: Snapshot) -> Json:
    printed = printed_fix(trial, snapshot)
    return {
        "subjects": list(trial.subjects),
        "steps": printed.steps,
        "tried": tried_words(trial),
        "warnings": warnings_of(trial, snapshot),
        "owners_decision": bool(trial.admissions),
        "owner": printed.owner,
        **{form: getattr(printed, form) for form in _FORMS},
    }


def take_back_json(subject: str, take_back: TakeBack) -> Json:
    owner = {"manager": "terraform", "where": take_back.where, "text": str(take_back)}
    return {
        "subjects": [subject],
        "steps": [f"{capital(step)}." for step in take_back.steps],
        "tried": take_back.tried,
        "warnings": [],
        "owners_decision": False,
        "owner": owner if take_back.where else None,
        **dict.fromkeys(_FORMS, ""),
    }


def junit(report: Json, fail_on_warning: bool = False) -> str:
    """Return a JSON report as JUnit XML: a case for each finding in each cluster, and one for a cluster with none."""
    findings = [finding for finding in report["findings"] if finding["severity"] != "info" or finding.get("accepted")]
    cases = [(cluster, finding) for finding in findings for cluster in finding.get("clusters", [""])]
    outcomes = {"error": "failure", "unknown": "error", "info": "skipped"}  # any other passes
    if fail_on_warning:
        outcomes["warning"] = "failure"
    faulty = {cluster for cluster, finding in cases if finding["severity"] != "info"}
    sound = [row for row in report.get("clusters", [report]) if row.get("cluster", "") not in faulty]
    tagged = [(cluster, finding, outcomes.get(finding["severity"])) for cluster, finding in cases]
    return re.sub(_NOT_XML, "?", macros("junit").suite(tagged, sound))
