"""The recorded failures that `check` and `can` report: those that aren't known to be over."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from msgspec import structs

from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.identities import next_identities
from idkit.analysis.identity.index import holders_of
from idkit.analysis.identity.who import Selection, resolve, wants_aws, who_again
from idkit.analysis.identity.workloads import (
    Workload,
    down_in,
    failed_without_pod,
    hours_between,
    is_down,
    just_crashed,
    logs_of,
    one_down_each,
    subject_of,
    workloads_named,
)
from idkit.analysis.rules import phrase, report, why_and_how
from idkit.model.failures import Failure
from idkit.model.finding import SEVERITIES, Finding, Link, Severity
from idkit.model.kube import Pod
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey, Snapshot
from idkit.model.text import listed
from idkit.questions.explain.case import Backing, Cause, Ground, only
from idkit.questions.explain.failures import (
    MAX_LOGS,
    MAX_PODS,
    AttributedFailure,
    all_failures,
    distinct_failures,
    failures_in_scope,
    failures_near,
    of_workloads,
    pod_of,
    pods_of,
    want_nodegroups,
    want_records,
    where_seen,
)
from idkit.questions.explain.pipeline import Explained, explain_error
from idkit.questions.explain.suspects import by_words
from idkit.questions.survey import Survey, findings_about
from idkit.sources.errors import LoggedError, kind_of
from idkit.sources.errors.known import DENIED, CallStage

MAX_FAILURES = 1000
MAX_WORKLOADS = 100  # whose logs one question fetches
_HOURS_UNTIL_OLD = 24
_NAMING_NO_FAULT = (CallStage.SIGNING, CallStage.METADATA, CallStage.CREDENTIALS)
_SIGNS_OF_AWS = {"operation", "likely_service", "likely_action", "s3_location", "pulled", "unfamiliar", "add_on"}


class Reported(NamedTuple):
    failure: Failure
    findings: list[Finding]


def still_failing(evidence: Evidence, found: Survey, who: str = "", namespace: str = "") -> list[Finding]:
    """Return what recorded failures and pods that are down add to a survey of one workload, a namespace, or all.

    The survey of one workload also comes to say which of its denied calls are allowed by now.
    """
    if who:
        workloads = resolve(evidence, who).workloads or holders_of(evidence, who)
        want_records_of(evidence, workloads, MAX_PODS if len(workloads) <= MAX_PODS else 1)
        down = one_down_each(evidence, pods_of(evidence, workloads))
        jobs = [w for w in workloads if any(w.key == job.key for job in failed_without_pod(evidence, w.namespace))]
        records = list(of_workloads(evidence, workloads, all_failures(evidence)))
    else:
        records = failures_in_scope(evidence, namespace)
        if not namespace and evidence.was_read(ReadKey("pods")):
            want_nodegroups(evidence)
        down = [pod for pod in down_in(evidence, namespace) if _calls_aws(evidence, pod)]
        _want_logs(evidence, down + _between_crashes(evidence, namespace, down))
        namespaces = [namespace] if namespace else evidence.namespaces
        jobs = [job for each in namespaces for job in failed_without_pod(evidence, each)]
        jobs = [job for job in jobs if any(map(wants_aws, next_identities(evidence, job)))]
    weighed, failing = _look_at(evidence, down, records, found.findings, asked=bool(who))
    explained = {finding.subject for finding in only(chain(found.findings, *(r.findings for r in weighed)), "error")}
    severity = _severity_of_failing(evidence, asked=bool(who))
    failing += (report("job-failed", job, severity=severity, job=job) for job in jobs if job.subject not in explained)
    if who and (cured := _now_allowed(evidence, weighed)):
        found.if_ok += " " + phrase("now-allowed", cured=list(dict.fromkeys(chain(*cured.values()))))
    # A pull, or an add-on's need, is judged without a record too, and one fault makes one finding.
    raised = {finding.key for finding in found.findings if finding.severity == "error"}
    judged = {(need.subject, need.action) for need in found.needs if need.call and need.call.decision.allowed is False}

    def is_new(finding: Finding, error: LoggedError) -> bool:
        covered = "pulled" in error.details or (finding.subject, error.call) in judged
        return finding.key not in raised or (finding.rule.for_each_call and not covered)

    return [f for failure, findings in weighed for f in findings if is_new(f, failure.error)] + failing


def want_records_of(evidence: Evidence, workloads: Sequence[Workload], most: int = 1) -> None:
    """Ask for their Events, and for the logs of one pod of each that is down, or else of its `most` ready ones."""
    want_records(evidence, (workload.namespace for workload in workloads))
    pods = pods_of(evidence, workloads)
    down = one_down_each(evidence, pods)
    _want_logs(evidence, down + _ready_among(evidence, pods, down, most))


def _between_crashes(evidence: Evidence, namespace: str, down: list[Pod]) -> list[Pod]:
    crashed = (pod for pod in evidence.snapshot.pods.values() if just_crashed(evidence, pod))
    return _ready_among(evidence, [pod for pod in crashed if namespace in ("", pod.namespace)], down, 1)


def _ready_among(evidence: Evidence, pods: list[Pod], down: list[Pod], most: int) -> list[Pod]:
    """Return the first ready pods of each workload that calls AWS and isn't down, where their logs can be fetched."""
    if evidence.snapshot.origin.kind != "live" or evidence.snapshot.origin.simulated:
        return []
    failing = {subject_of(evidence, pod) for pod in down}
    ready = grouped((subject_of(evidence, pod), pod) for pod in pods if pod.ready)
    replicas = (own for subject, own in ready.items() if subject not in failing)
    return [pod for own in replicas for pod in islice(filter(partial(_calls_aws, evidence), own), most)]


def recorded_against(evidence: Evidence, workloads: Sequence[Workload], known: list[Finding]) -> list[Finding]:
    """Return the errors and unknowns that these workloads' recorded failures add to the `known` findings."""
    own = of_workloads(evidence, workloads, failures_near(evidence, workloads))
    weighed, _ = _look_at(evidence, [], list(own), known, asked=True)
    raised = {finding.key for finding in only(known, "error")}
    return only((f for each in weighed for f in each.findings if f.key not in raised), "error", "unknown")


def against_a_call(evidence: Evidence, who: Selection, actions: Collection[str]) -> list[Finding]:
    """Return what WHO's own pods say against calls that the policies allow. Another call's failure only warns."""
    records = of_workloads(evidence, who.workloads, failures_near(evidence, who.workloads)) if who.workloads else ()
    own = [each for each in records if each.failure.kind == "Pod"]
    down = one_down_each(evidence, pods_of(evidence, who.workloads))
    _want_logs(evidence, down)
    weighed, findings = _look_at(evidence, down, own, [], asked=True)
    asked = {action.lower() for action in actions}
    for failure, found in weighed:
        of_a_call = failure.error.kind == DENIED and failure.error.call.lower() not in ("", *asked)
        for finding in found:
            replayed = finding.rule.link is Link.CALL and finding.severity == "error"
            findings.append(replace(finding, severity="warning", changes=()) if of_a_call or replayed else finding)
    return findings


def _look_at(
    evidence: Evidence, down: list[Pod], records: list[AttributedFailure], known: list[Finding], asked: bool
) -> tuple[list[Reported], list[Finding]]:
    """Weigh the records, and return them with a finding for each pod that is down and that nothing explains."""
    groups = distinct_failures(records)
    if left := len(groups[MAX_FAILURES:]):
        evidence.note_gap("older-failures", left=left, most=MAX_FAILURES)
    explained = {finding.subject for finding in known if finding.severity == "error"}
    weighed = []
    # An echo comes last, since it adds nothing to the error that it repeats.
    for group in sorted(groups[:MAX_FAILURES], key=lambda group: group[0].is_echo):
        pods = filter(None, (pod_of(evidence, each.failure) for each in group))
        subjects = {subject_of(evidence, pod) for pod in pods}
        if group[0].is_echo and subjects <= explained:
            continue
        weighed.append(report_of(evidence, group))
        if weighed[-1].findings or evidence.snapshot.origin.simulated:
            explained |= subjects
    return weighed, list(_unexplained(evidence, down, explained, _now_allowed(evidence, weighed), asked))


def _now_allowed(evidence: Evidence, weighed: list[Reported]) -> dict[str, list[str]]:
    """Return, by workload, the actions whose denial is known to be cured."""
    cured: dict[str, list[str]] = {}
    for failure, findings in weighed:
        error, pod = failure.error, pod_of(evidence, failure)
        counts = pod and (failure.origin == "log" or is_down(evidence, pod))
        if pod and counts and error.kind == DENIED and error.action and not findings:
            cured.setdefault(subject_of(evidence, pod), []).append(error.action)
    return cured


def with_mended_pods(before: Snapshot, after: Snapshot) -> Snapshot:
    """Return `after`, with a mark on the pods that are down and whose workload's errors a tried fix has removed."""
    old, new = Evidence(before), Evidence(after)
    down = {subject_of(new, pod) for pod in down_in(new, "")}
    mended = {s for s in down if only(findings_about(old, s), "error") and not only(findings_about(new, s), "error")}
    pods = {key: pod for key, pod in after.pods.items() if mended and not pod.ready and subject_of(new, pod) in mended}
    return after.merged(pods={key: structs.replace(pod, mended=True) for key, pod in pods.items()}) if pods else after


def failing_about(evidence: Evidence, subject: str) -> list[Finding]:
    """Return what recorded failures say of one subject, for a trial, which asks that many times."""
    if subject.startswith("arn:"):
        own = all_failures(evidence)
    else:
        near = failures_near(evidence, workloads_named(evidence.untracked, subject), subject)
        own = [each for each in near if not each.callers or any(caller.subject == subject for caller in each.callers)]
    groups = distinct_failures(each for each in own if not each.is_echo)
    return [f for group in groups for f in report_of(evidence, group).findings if f.subject == subject]


def reported(evidence: Evidence) -> list[Reported]:
    """Return each failure that `check` weighs, with what it says of it."""
    return [report_of(evidence, group) for group in distinct_failures(all_failures(evidence))[:MAX_FAILURES]]


def report_of(evidence: Evidence, group: list[AttributedFailure]) -> Reported:
    """Return the record of the group that gives the worst finding, so that a cured one never stands for the rest."""
    reports = []
    for alike in grouped((_case_of(evidence, each.failure), each) for each in group).values():
        reports.append(Reported(alike[0].failure, _findings(evidence, alike)))
        if only(reports[-1].findings, "error"):
            break
    return min(reports, key=lambda r: min((SEVERITIES.index(f.severity) for f in r.findings), default=len(SEVERITIES)))


def _case_of(evidence: Evidence, failure: Failure) -> Hashable:
    """Return what tells a failure's records apart where one may be cured and another not, as two keys of a bucket."""
    error, pod = failure.error, pod_of(evidence, failure)
    target = error.summary, error.resource, error.details.get("s3_location"), error.details.get("role")
    return target, "of_any_app" in error.details, failure.origin, failure.container, pod and pod.ready


def _findings(evidence: Evidence, group: list[AttributedFailure]) -> list[Finding]:
    failure, who, callers = group[0]
    error, pod, row = failure.error, pod_of(evidence, failure), kind_of(failure.error)
    if pod and failure.origin == "log" and not _is_trouble_with_aws(evidence, error, pod):
        return []
    # A pod's log, and whatever is recorded on a pod that is down, counts until it is known to be cured.
    of_access = row.stage is not CallStage.CLUSTER and (row.refused or row.depth != "guess")
    counts = "cut" in error.details or (pod and (failure.origin == "log" or is_down(evidence, pod)) and of_access)
    if not counts and not callers and failure.origin not in ("pasted", "health"):
        return []  # nobody in the cluster makes that call any more
    if not counts and "unfamiliar" in error.details and not error.inferred_action:
        return []  # no call to make again, and a fault of its credentials is found without it
    explained = explain_error(evidence, error, who and who_again(evidence, who), failure.container)
    causes = [cause for cause in explained.shown if cause.support not in (Backing.UNRELATED, Backing.NOTED)]
    found = [weighed for cause in causes if (weighed := _weighed(evidence, group, cause))]
    if counts and not only(found, "error", "unknown"):
        if pod and _is_cured(evidence, explained, pod):
            return []
        cause = (causes or [by_words(explained.seen, callers[0].subject if callers else "")])[0].finding
        return [replace(cause, severity="unknown", message=f"{cause.message} {where_seen(group)}")]
    return found


def _is_trouble_with_aws(evidence: Evidence, error: LoggedError, pod: Pod) -> bool:
    """Tell whether a log's error counts. Any application can say "Access Denied", or be refused by the cluster."""
    stage, down = kind_of(error).stage, is_down(evidence, pod)
    if "of_any_app" in error.details:  # a guess without any sign of AWS is only for `explain`
        return False
    if stage is CallStage.METADATA and not down:  # many SDKs probe it, whether or not they need it
        identities = resolve(evidence, f"{pod.namespace}/{pod.name}").identities
        return not any(each.credentials.injected for each in identities)
    signs = error.action or error.principal or error.sdk or _SIGNS_OF_AWS & error.details.keys()
    of_anyone = stage is CallStage.CLUSTER or (error.kind == DENIED and not signs)
    return not of_anyone or (down and _calls_aws(evidence, pod))


def _is_cured(evidence: Evidence, explained: Explained, pod: Pod) -> bool:
    """Tell whether the policy that AWS blamed allows the call now, or a simulated change is seen to end the error."""
    seen, origin = explained.seen, evidence.snapshot.origin
    if not origin.simulated:
        return bool(seen.error.layer and seen.error.action) and explained.contradicted
    if "echo" in seen.error.details:
        return True
    denied = (cause.finding for cause in explained.shown if cause.support is not Backing.UNRELATED)
    if seen.stage is CallStage.UNSEEN or any(finding.rule.link is Link.CALL for finding in only(denied, "error")):
        return False
    is_vague = seen.row.vague or seen.error.kind == DENIED or seen.stage in _NAMING_NO_FAULT
    return bool(pod.created == origin.time or seen.action or not is_vague)  # the first holds for a recreated pod


def _weighed(evidence: Evidence, group: list[AttributedFailure], cause: Cause) -> Finding | None:
    """Return the cause's finding, at the severity that it has in `check`."""
    failure, origin, finding = group[0].failure, evidence.snapshot.origin, cause.finding
    down = any(_shows(evidence, each) for each in group)
    # A fault of its credentials is `check`'s own finding, and needs no witness.
    if finding.rule.link is Link.CALL or cause.ground is not Ground.EVIDENCE:
        call = failure.error.call, failure.error.resource or ""
        finding = replace(finding, message=f"{finding.message} {where_seen(group)}", recorded_call=call)
    if finding.severity != "error":
        return finding if finding.severity == "unknown" and finding.needs else None
    if cause.ground is Ground.EVIDENCE:
        recovered = not down and failure.origin != "log"
        old = recovered and hours_between(failure.error.time, origin.time) > _HOURS_UNTIL_OLD
        return replace(finding, severity="warning") if old else finding
    if failure.origin == "pasted":
        return None if origin.simulated else finding
    if not down:
        return None
    # More evidence could show a denial to be over, so its words alone don't settle the verdict.
    beyond_evidence = kind_of(failure.error).stage in (CallStage.UNSEEN, CallStage.METADATA)
    return finding if beyond_evidence and failure.origin != "event" else replace(finding, severity="warning")


def _shows(evidence: Evidence, each: AttributedFailure) -> bool:
    """Tell whether its object is still down, and the caller's pods are those that failed."""
    failure = each.failure
    if pod := pod_of(evidence, failure):
        return not pod.ready
    started = [pod.created for caller in each.callers for pod in caller.pods]
    return failure.origin != "event" or not failure.error.time or min(started, default="") <= failure.error.time


def _calls_aws(evidence: Evidence, pod: Pod) -> bool:
    return any(map(wants_aws, resolve(evidence, f"{pod.namespace}/{pod.name}").identities))


def _want_logs(evidence: Evidence, pods: list[Pod]) -> None:
    """Ask for these pods' logs within the bounds. On a live source, those that they cut off are unknown."""
    cut: list[Pod] = []
    for position, pod in enumerate(pods):
        logs, most = logs_of(pod), MAX_LOGS if position < MAX_WORKLOADS else 0
        for need in logs[:most]:
            evidence.request(need)
        if not all(map(evidence.was_read, logs[most:])):
            cut.append(pod)
    if not pods or evidence.snapshot.origin.kind != "live":
        return
    evidence.note_gap("log-tails", pods=MAX_PODS)
    if cut:
        names = listed([subject_of(evidence, pod) for pod in cut])
        evidence.note_gap("further-logs", names=names, workloads=MAX_WORKLOADS, containers=MAX_LOGS)


def _unexplained(
    evidence: Evidence, pods: list[Pod], explained: Collection[str], cured: dict[str, list[str]], asked: bool
) -> Iterator[Finding]:
    """Yield a finding for each pod whose workload isn't explained. `asked`: the question is about that workload."""
    for pod in pods:
        if (subject := subject_of(evidence, pod)) in explained or pod.mended:
            continue
        unread = why_and_how(evidence, [need for need in logs_of(pod) if not evidence.was_read(need)])
        severity = _severity_of_failing(evidence, asked)
        yield report("workload-failing", subject, severity=severity, pod=pod, unread=unread, cured=cured.get(subject))


def _severity_of_failing(evidence: Evidence, asked: bool) -> Severity:
    # No simulated change restarts a pod for real, so there its state can't speak against the change.
    return "unknown" if asked and not evidence.snapshot.origin.simulated else "warning"
