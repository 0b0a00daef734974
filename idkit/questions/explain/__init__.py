"""Why did this error happen? The text is tied to the evidence, and the likeliest cause comes first."""

from collections.abc import Iterator
from dataclasses import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.walk import CredentialPath
from idkit.analysis.identity.who import Selection, resolve, who_again
from idkit.analysis.identity.workloads import hours_between
from idkit.analysis.rules import report, why_and_how
from idkit.exceptions import IdkitError
from idkit.iam.arn import name_of
from idkit.model.finding import RULES, SEVERITIES, Finding, Link
from idkit.model.snapshot import Snapshot
from idkit.model.text import first_sentence
from idkit.questions.answers.model import Question
from idkit.questions.answers.partial import doubt_cut_mappings
from idkit.questions.explain.callers import owner_of
from idkit.questions.explain.case import Backing, Explanation, Ground, only
from idkit.questions.explain.failures import AttributedFailure, distinct_failures, fetched, pod_of, where_seen
from idkit.questions.explain.pipeline import Explained, decoded, explain_error
from idkit.questions.explain.recorded import report_of
from idkit.questions.survey import findings_about
from idkit.sources.errors import LoggedError, kind_of, read_errors
from idkit.sources.errors.known import NO_FAILURE, CallStage
from idkit.sources.failures import in_turns
from idkit.sources.parse.values import timestamp

MAX_ERRORS = 20
_EFFECT_FIRST = (Link.ROLE, Link.CALL, Link.CLUSTER)
_PLACES = {"logs": "its logs", "events": "Events", "denials": "CloudTrail", "refusals": "the control plane's logs"}


class Explain(Question[Explanation], frozen=True):
    """It holds the errors and not the text, which may be large or hold secrets. With none, they are fetched."""

    errors: tuple[LoggedError, ...]
    who: str = ""
    unrecognised: bool = False  # there was a text, and it holds no known error

    @classmethod
    def of(cls, text: str, who: str = "") -> "Explain":
        errors = read_errors(text, of_a_caller=bool(who))
        # An SDK that says why it passed its role over tells which kind of pod went on to the node's.
        if source := next((e.source for e in errors if e.rule and kind_of(e).stage is CallStage.UNSEEN), ""):
            marked = {"passed_over": source}
            errors = [e.replace(details=e.details | marked) if e.source == "node-role" else e for e in errors]
        return cls(tuple(errors), who, unrecognised=bool(text.strip()) and not errors)

    def answer(self, evidence: Evidence) -> Explanation:
        snapshot, fetching = evidence.snapshot, self.who and not self.errors and not self.unrecognised
        if fetching and snapshot == Snapshot():
            raise IdkitError(f"Give a source in which to look for the failure of {self.who}, or give the error.")
        evidence.asks_simulator = True
        who = resolve(evidence, self.who) if self.who and snapshot != Snapshot() else None
        groups = distinct_failures(fetched(evidence, who)) if who and fetching else []
        errors = [error for error in self.errors if who or "of_any_app" not in error.details]
        explained = [_pasted(evidence, error, who) for error in in_turns(errors)[:MAX_ERRORS]]
        explained += [_recorded(evidence, group) for group in groups[:MAX_ERRORS]]
        explained = explained or [explain_error(evidence, _no_error(evidence, who, not fetching), who)]
        lead = "The" if snapshot.tried else "With the simulated changes, the"  # a tried fix is named by the headline
        mended = f"{lead} evidence no longer gives this error."
        answer = Explanation([], mended if snapshot.origin.simulated else "The error is explained.", ranked=True)
        answer.failures = [each.failure for group in groups[:MAX_ERRORS] for each in group]
        # Of a whole log's errors, those with a cause come before those without.
        for number, each in enumerate(sorted(explained, key=_certainty), 1):
            _add(answer, number, each)
        if left := len(self.errors[MAX_ERRORS:] or groups[MAX_ERRORS:]):
            evidence.note_gap("further-errors", left=left, most=MAX_ERRORS)
        doubt_cut_mappings(evidence, answer)
        _sum_up(answer, who)
        return answer

    def recheck(self, evidence: Evidence, subject: str) -> list[Finding]:
        """Return only what the evidence shows, since the old error stays in the text whatever is mended."""
        found = [finding for finding in super().recheck(evidence, subject) if finding.changes or finding.rule.of_policy]
        return found + [finding for finding in findings_about(evidence, subject) if finding.severity == "error"]


def _pasted(evidence: Evidence, error: LoggedError, picked: Selection | None) -> Explained:
    full = decoded(evidence, error, picked) if evidence.snapshot != Snapshot() else error
    who = owner_of(evidence, full, picked)
    explained = explain_error(evidence, full, who)
    if picked is None:  # nobody asked about the caller's other faults
        explained.shown[1:] = [cause for cause in explained.shown[1:] if cause.support is not Backing.NOTED]
    elif picked.workloads and not (who and {w.key for w in who.workloads} & {w.key for w in picked.workloads}):
        explained.remarks.append(report("called-by-another", picked.name))
    return explained._replace(seen=replace(explained.seen, error=error))


def _recorded(evidence: Evidence, group: list[AttributedFailure]) -> Explained:
    """Explain a group by a record that still fails, if it has one beside those that are cured."""
    worst = report_of(evidence, group).failure if len(group) > 1 else None
    group = sorted(group, key=lambda each: each.failure is not worst)
    failure, who, _ = group[0]
    who = who and who_again(evidence, who)
    explained = explain_error(evidence, decoded(evidence, failure.error, who), who, failure.container)
    first = explained.shown[0]
    finding = replace(first.finding, message=f"{first.finding.message} {where_seen(group)}")
    pod, age = pod_of(evidence, failure), hours_between(failure.error.time, evidence.snapshot.origin.time)
    if first.ground is Ground.WORDS and age > 1 and (pod is None or pod.ready) and failure.origin != "condition":
        finding = replace(finding, severity="unknown", message=f"{finding.message} It may be over.")
    explained.shown[0] = first._replace(finding=finding)
    return explained._replace(seen=replace(explained.seen, error=failure.error))


def _no_error(evidence: Evidence, who: Selection | None, pasted: bool) -> LoggedError:
    """Return what stands for a text that isn't understood, or for a failure of which nothing is recorded."""
    if pasted or who is None:
        told = report("error-unrecognised", "", who=who)
        return LoggedError(kind=told.rule.name, summary=told.message, advice=told.advice)
    lacking = [need for place in _PLACES for need in evidence.needs if need.what == place]
    places = list(dict.fromkeys(_PLACES[need.what] for need in lacking))
    told = report("no-failure", who.name, places=places, unread=why_and_how(evidence, lacking))
    return LoggedError(kind=NO_FAILURE, summary=told.message, advice=told.advice)


def _certainty(explained: Explained) -> tuple[int, bool]:
    worst = min(SEVERITIES.index(finding.severity) for finding in explained.findings)
    return worst, explained.contradicted


def _add(answer: Explanation, number: int, explained: Explained) -> None:
    error = explained.seen.error
    answer.findings += explained.findings
    answer.errors += [] if error.kind in (RULES["error-unrecognised"].name, NO_FAILURE) else [error]
    answer.causes += [row._replace(error=number) for row in explained.ranked]
    answer.walks += explained.walks
    for walk in explained.walks:
        dates = ((timestamp(error.time) or error.time, "the error"), *_dates(walk))
        answer.dates += [(time, what) for time, what in dates if time]
    if access := explained.shown[0].access:
        answer.authentication, answer.authorization = access.authentication, access.authorization


def _dates(walk: CredentialPath) -> Iterator[tuple[str, str]]:
    """Yield when each part of the path was made."""
    if walk.identity:
        yield from ((pod.created, f"pod {pod.name} started") for pod in walk.identity.workload.pods[:3])
        if association := walk.identity.assignment.association:
            yield association.created, "the association was made"
            if association.modified != association.created:
                yield association.modified, "the association was changed"
    for caller in filter(None, (walk.start, *(hop.session for hop in walk.hops))):
        if role := caller.principal:
            yield role.created, f"role {caller.name} was made"
            for policy in filter(None, map(walk.evidence.snapshot.policies.get, role.attached or ())):
                if ":aws:policy/" not in policy.arn:
                    yield policy.updated, f"policy {name_of(policy.arn)} became {policy.version or 'current'}"


def _sum_up(answer: Explanation, who: Selection | None) -> None:
    """Name the workload, and make a headline that goes on to the cause: a finding first says only what fails."""
    first = next(iter(only(answer.findings, "error", "unknown")), None)
    subjects = [walk.identity.subject for walk in answer.walks if walk.identity]
    subjects += [workload.subject for workload in who.workloads] if who and not answer.walks else []
    answer.workload = first.subject if first and first.subject in subjects else next(iter(subjects), "")
    lead = answer.findings[0]
    if first and first.severity == "unknown" and lead.severity == "warning":
        answer.if_not = f"The likeliest cause: {first_sentence(lead.message)}"
    elif first and first.severity == "error" and lead.severity != "error":
        answer.if_not = f"{first_sentence(first.message)} The likeliest cause: {first_sentence(lead.message)}"
    elif first and first.severity == "error":
        effect = first_sentence(first.message)
        cause = first_sentence(first.message.removeprefix(effect).strip())
        plain = cause[:1].lower() + cause[1:] if cause[1:2].islower() or cause[1:2] == " " else cause
        answer.if_not = f"{effect.removesuffix('.')}: {plain}" if first.rule.link in _EFFECT_FIRST and cause else ""
