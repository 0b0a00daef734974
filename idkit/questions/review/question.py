"""The findings that a change brings, and those that it removes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from msgspec import structs

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import apply
from idkit.analysis.identity.identities import next_identities
from idkit.analysis.identity.index import trusted_accounts
from idkit.analysis.identity.who import wants_aws
from idkit.analysis.identity.workloads import Workload, all_workloads, find_workload, workloads_named
from idkit.analysis.needs import installed_in
from idkit.analysis.rules import EVIDENCE_MISSING, phrase, report
from idkit.analysis.rules.add_ons import NOT_ALLOWED
from idkit.analysis.rules.escalation import check_gain, check_power
from idkit.analysis.rules.injection import FALLBACK, NO_CREDENTIALS, STALE
from idkit.exceptions import IdkitError
from idkit.model.changes import Restart, Target
from idkit.model.finding import RULES, Finding, Link, distinct
from idkit.model.record import grouped
from idkit.model.snapshot import ChangedRecord, ReadKey, Records
from idkit.model.text import counted, listed
from idkit.questions.answers.model import Answer, SurveyQuestion
from idkit.questions.audit import causes_first, check_excess
from idkit.questions.check import Check
from idkit.questions.explain.recorded import reported
from idkit.questions.review.impact import Impact, checked, places_of, unknown_changes, unread_namespaces
from idkit.questions.review.losses import find_losses, left_out
from idkit.questions.review.permissions import granted
from idkit.questions.review.signs import facts
from idkit.questions.review.take_back import find_take_back

MAX_TAKE_BACKS = 10

_IDENTITY_LOST, _PERMISSIONS_LOST = RULES["identity-lost"], RULES["permissions-lost"]
_Known = dict[object, list[Finding]]  # what `check` said before the change, by key and severity


class ChangeCause(NamedTuple):
    addresses: tuple[str, ...] = ()
    when: str = ""


@dataclass(eq=False, repr=False)
class Reviewed(Answer):
    resolved: list[Finding] = field(default_factory=list)
    in_doubt: list[str] = field(default_factory=list)  # the subjects that an unknown value may affect
    checked: list[tuple[str, ...]] = field(default_factory=list)  # change, outcome, why
    causes: dict[tuple[str, str, str], ChangeCause] = field(default_factory=dict)  # by a finding's key
    granted: list[tuple[str, str, str]] = field(default_factory=list)  # subject, action, resource


class Review(SurveyQuestion[Reviewed], frozen=True):
    """`Check` of a copy that a plan or a render was applied to, less what it said before."""

    who: str = ""
    namespace: str = ""

    def answer(self, evidence: Evidence) -> Reviewed:
        snapshot = evidence.snapshot
        if (proposal := snapshot.proposal) is None:
            raise IdkitError("There is no change to review. Give a plan or rendered manifests.")
        before = Evidence(proposal.before.replace(origin=snapshot.origin, applications=snapshot.applications))
        check, impact = Check(self.who, self.namespace), Impact(proposal, before, evidence)
        answer = _compared(check, impact)
        answer.findings += _hidden_by_pruning(check, impact, answer)
        for need in before.needs:
            evidence.request(need)
        evidence.caveats |= proposal.remarks
        return answer

    def recheck(self, evidence: Evidence, subject: str) -> list[Finding]:
        return Check(self.who, self.namespace).recheck(evidence, subject)


def _compared(check: Check, impact: Impact) -> Reviewed:
    before, after = impact.before, impact.after
    now = check.answer(after)
    later = _raised(now)
    try:
        earlier = _raised(check.answer(before, _may_have_differed(impact, later)))
    except IdkitError:  # the change brings that workload or namespace
        earlier = []
    # `check` leaves out a recorded failure that another finding explains, and the change may remove only that one.
    recorded = (finding for each in reported(before) for finding in each.findings)
    known: _Known = grouped(((finding.key, finding.severity), finding) for finding in (*earlier, *recorded))
    asked = {identity.subject for identity in (*now.identities, *(walk.identity for walk in now.walks)) if identity}

    def in_scope(subject: str) -> bool:
        return subject in asked if check.who else not check.namespace or subject.startswith(f"{check.namespace}/")

    lost = [finding for finding in find_losses(impact) if in_scope(finding.subject)]
    new = _without_consequences([finding for finding in later if _is_new(finding, known, impact)], lost)
    workloads = [workload for workload in all_workloads(after) if in_scope(workload.subject)]
    answer = Reviewed([], "", identities=now.identities, walks=now.walks, routes=now.routes)
    with before.forgetting(), after.forgetting():
        powerful = [workload for workload in workloads if check_power(after, workload)]
        answer.granted = list(dict.fromkeys(granted(impact, workloads)))
    excess = [f for f in _new_excess(before, after, powerful) if in_scope(f.subject) or f.subject == f.role]
    for finding in distinct((*new, *lost, *excess)):
        behind = impact.behind(finding)
        # What would be there is unknown, so nothing can be held against it.
        if finding.rule is EVIDENCE_MISSING or not any(edit.unknown for edit in behind):
            answer.findings.append(_with_cause(finding, behind, answer))
    _add_take_backs(answer, check, impact, known)

    unknowns = list(unknown_changes(impact, in_scope))
    for finding, edit, subjects in unknowns:
        answer.findings.append(finding)
        answer.causes[finding.key] = ChangeCause((edit.address,), facts().when[edit.takes_effect])
        answer.in_doubt += subjects
    answer.checked = checked(impact, {edit.address: edit.unknown for _, edit, _ in unknowns})
    if not (check.who or check.namespace):
        answer.findings += unread_namespaces(impact)
    stay = {finding.key for finding in later}
    answer.resolved = _resolved((finding for finding in earlier if finding.key not in stay), answer)
    scope = _scope(check, impact, len(answer.resolved))
    answer.if_ok, answer.if_warned = f"No fault found in {scope}", f"No error found in {scope}"
    broken = list(dict.fromkeys(f.subject for f in answer.findings if f.severity == "error"))
    only_excess = broken and {*broken} <= {finding.subject for finding in excess if finding.severity == "error"}
    answer.if_not = phrase("review-fails", broken=broken, only_excess=only_excess)
    return answer


def _hidden_by_pruning(check: Check, impact: Impact, answer: Reviewed) -> list[Finding]:
    """Review again with what a render lacks left in place, since the file may be only a part of its release."""
    if not (places := left_out(impact)):
        return []
    old, records = Records(impact.before.snapshot), Records(impact.after.snapshot)
    for place in places:
        records.put(*place, old.get(*place))
    keys = (key.split("/", 2) for collection, key in places if collection == "workloads")
    kept = Evidence(apply(records.snapshot(), [Restart(Target(kind, ns, name)) for ns, kind, name in keys]))
    restored = set(impact.at(places))
    proposal = structs.replace(impact.proposal, touches=tuple(edit for edit in impact.edits if edit not in restored))
    found = _compared(check, Impact(proposal, impact.before, kept)).findings
    for need in kept.needs:
        impact.after.request(need)
    said = {each.subject for each in answer.findings if each.severity in ("error", "unknown")}
    hidden = (each for each in found if each.severity in ("error", "unknown") and each.subject not in said)
    return distinct(report("pruning-in-doubt", each.subject, fault=each.message) for each in hidden)


def _may_have_differed(impact: Impact, later: list[Finding]) -> Callable[[Workload], bool]:
    """Return a test for the workloads to check before the change too. IAM has no say over the others."""
    before, after, faulty = impact.before, impact.after, {finding.subject for finding in later}
    if not impact.only_iam or before.snapshot.applications:
        return bool

    def may_differ(workload: Workload) -> bool:
        if workload.subject in faulty or (workload.namespace, workload.service_account) in trusted_accounts(before):
            return True
        twin = find_workload(after, *workload.key)
        uses_aws = twin is None or installed_in(after, twin) or any(map(wants_aws, next_identities(after, twin)))
        return bool(uses_aws or impact.of(workload.subject))

    return may_differ


def _raised(answer: Answer) -> list[Finding]:
    return [finding for finding in distinct(answer.findings) if finding.severity != "info"]


def _is_new(finding: Finding, known: _Known, impact: Impact) -> bool:
    same = known.get((finding.key, finding.severity))
    if not same:
        return True
    if finding.rule is EVIDENCE_MISSING:
        # An identity that can't be judged stays so, but then neither can a change to it. With no pods read, none can.
        unread_pods = any(need.what == "pods" for need in finding.needs) and "/" not in finding.subject
        return unread_pods or any(edit.collection != "workloads" for edit in impact.of(finding.subject))
    # One finding names every call that is denied, and there may be more of those now.
    denied = {row.what for old in same for row in old.evidence}
    return finding.rule.link is Link.CALL and any(row.what not in denied for row in finding.evidence)


def _without_consequences(new: list[Finding], lost: list[Finding]) -> Iterator[Finding]:
    """Yield what doesn't just follow from a loss. Of a workload that loses its role, only a fix that restores it."""
    cut_off = {finding.subject for finding in lost if finding.rule is _IDENTITY_LOST}
    losing = {finding.subject for finding in lost if finding.rule is _PERMISSIONS_LOST and finding.severity == "error"}
    for finding in (each for each in new if each.rule is not NOT_ALLOWED or each.subject not in losing):
        restores = finding.rule.link is not Link.CALL and finding.rule not in (FALLBACK, NO_CREDENTIALS)
        if finding.subject not in cut_off or (restores and finding.changes):
            yield finding


def _new_excess(before: Evidence, after: Evidence, workloads: Sequence[Workload]) -> Iterator[Finding]:
    """Yield what an audit finds only after the change."""
    after.request(ReadKey("iam-roles", after.account))
    if is_open := list(check_excess(after, ())):
        was_open = {(finding.role, finding.severity) for finding in check_excess(before.untracked, ())}
        yield from (f for f in is_open if was_open.isdisjoint({(f.role, f.severity), (f.role, "error")}))
    yield from causes_first(filter(None, (check_gain(before, after, workload) for workload in workloads)))


def _with_cause(finding: Finding, behind: list[ChangedRecord], answer: Reviewed) -> Finding:
    if not behind:
        return finding
    addresses, when = tuple(dict.fromkeys(edit.address for edit in behind)), facts().when[behind[0].takes_effect]
    answer.causes[finding.key] = ChangeCause(addresses, when)
    effect = "" if finding.severity == "unknown" else f", and takes effect {when}"
    return replace(finding, message=f"{finding.message} It comes from {listed(addresses, 3)}{effect}.")


def _add_take_backs(answer: Reviewed, check: Check, impact: Impact, known: _Known) -> None:
    """Say what to take back, for the first few subjects that were there before the change."""

    def is_broken(subject: str, copy: Evidence) -> bool:
        brought = [f for f in check.recheck(copy, subject) if f.severity != "info" and _is_new(f, known, impact)]
        own = find_losses(Impact(impact.proposal, impact.before, copy), subject)
        too_much = _new_excess(impact.before, copy, workloads_named(copy, subject))
        return bool(brought) or any(finding.subject == subject for finding in (*own, *too_much))

    by_subject: dict[str, dict[int, Finding]] = {}  # each with its place in the answer
    for number, finding in enumerate(answer.findings):
        if finding.severity != "unknown" and finding.rule is not STALE and places_of(impact.before, finding.subject):
            by_subject.setdefault(finding.subject, {})[number] = finding
    for subject, findings in list(by_subject.items())[:MAX_TAKE_BACKS]:
        if take_back := find_take_back(impact, subject, findings.values(), partial(is_broken, subject)):
            answer.take_backs[subject] = take_back
            # A policy for the few calls that are known to be needed would leave the others lost.
            is_losing = any(finding.rule is _PERMISSIONS_LOST for finding in findings.values())
            for number, finding in findings.items():
                changes = () if is_losing and finding.rule.link is Link.CALL else finding.changes
                advice = f"Fix the change: {'; '.join(take_back.steps)}. {take_back.tried}"
                advice = advice if number == min(findings) else finding.advice
                answer.findings[number] = replace(finding, advice=advice, changes=changes)


def _resolved(gone: Iterable[Finding], answer: Reviewed) -> list[Finding]:
    """Return the findings that are really gone. A doubt, or a new fault at its link or before, only hides one."""
    unsure = {*answer.in_doubt, *(finding.subject for finding in answer.findings if finding.severity == "unknown")}
    errors = [each for each in answer.findings if each.severity == "error" and each.rule.link is not Link.CALL]
    broken = {error.subject for error in errors}
    # A controller that gets no role never comes to its objects' faults.
    stopped = (route for route in answer.routes if route.identity and route.identity.subject in broken)
    unsure |= {subject for route in stopped for subject in (route.subject, route.serves)} - broken
    links = list(Link)
    hidden = {(error.subject, link) for error in errors for link in links[links.index(error.rule.link) :]}
    sure = (finding for finding in gone if finding.rule is not EVIDENCE_MISSING and finding.subject not in unsure)
    return [finding for finding in sure if (finding.subject, finding.rule.link) not in hidden]


def _scope(check: Check, impact: Impact, resolved: int) -> str:
    """Return what was checked, in words that complete "No fault found in"."""
    before, after, proposal = impact.before, impact.after, impact.proposal
    # A shared copy keeps less of the state before, so the one after tells what was read.
    is_whole = check.who or check.namespace or after.was_read(ReadKey("pods"))
    only_read = [] if is_whole else [ns for ns in after.namespaces if after.snapshot.has_read(ReadKey("pods", ns))]
    # With a mistyped `-n`, a render replaces nothing.
    new = sorted({*after.namespaces} - {*before.namespaces, *after.snapshot.namespaces})
    return phrase(
        "review-scope",
        proposal=proposal,
        total=proposal.considered + proposal.passed_over,
        who=check.who,
        namespaces=[check.namespace] if check.namespace else only_read,
        end=";" if proposal.passed_over else ".",
        new=before.was_read(ReadKey("namespaces")) and new,
        remarks=" ".join(proposal.remarks.values()),
        resolved=resolved and counted(resolved, "finding"),
    )
