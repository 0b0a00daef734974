"""A fix: the changes that some subjects' findings call for, and what trying them shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from idkit.analysis.controllers import object_routes
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.apply import apply, objects_of
from idkit.analysis.fixes.build import in_own_policy
from idkit.analysis.fixes.effects import MAX_WORKLOADS, admissions_of, cautions_of, harm_of, shifts_of, touched
from idkit.analysis.fixes.order import ordered
from idkit.analysis.fixes.words import describe
from idkit.analysis.identity.requests import Action
from idkit.analysis.identity.walk import from_identity
from idkit.analysis.identity.who import calling_identity
from idkit.analysis.identity.workloads import find_workload
from idkit.analysis.rules.hops import check_walk
from idkit.analysis.rules.workloads import about_container
from idkit.model.changes import AssociationEdit, Change, ProviderEdit
from idkit.model.finding import Finding, Link, distinct
from idkit.model.record import grouped
from idkit.model.snapshot import Snapshot

T = TypeVar("T")
_NEW_CLUSTER = "new cluster"


def converge(
    state: Evidence, subjects: Iterable[T], propose: Callable[[Evidence, T], Sequence[Change] | None]
) -> list[Evidence]:
    """Make what is proposed for each subject, in rounds, until None is proposed. Return the state in each round.

    The subjects of a round share one copy, since every changed copy is indexed afresh.
    """
    states, pending = [state], list(subjects)
    while True:
        proposals = [(each, changes) for each in pending if (changes := propose(states[-1], each)) is not None]
        if not proposals:
            return states
        pending = [each for each, _ in proposals]
        states.append(Evidence(apply(states[-1], ordered(change for _, changes in proposals for change in changes))))


def simulated(evidence: Evidence, changes: Sequence[Change]) -> Snapshot:
    """Return the changed copy, marked so that nobody takes it for the cluster."""
    origin = evidence.snapshot.origin
    steps = (*origin.simulated, *map(describe, changes))
    return apply(evidence, changes).replace(origin=replace(origin, simulated=steps))


Judge = Callable[[Evidence, str], list[Finding]]  # gives one subject's findings

_MAX_ROUNDS = 12  # for each subject


class Attempt(NamedTuple):
    subjects: tuple[str, ...]
    changes: tuple[Change, ...]
    behind: tuple[Finding, ...]  # the findings that the changes came from


class Trial:
    """What an attempt's changes do to a copy of the snapshot, just as they are printed."""

    def __init__(self, before: Evidence, attempt: Attempt, judge: Judge) -> None:
        self.subjects, self.changes, behind = attempt
        after, workloads = Evidence(simulated(before, self.changes)), touched(before, self.changes)
        self.after = after.snapshot
        self.gone, self.left = _outcome(before, after, attempt, judge)
        self.admissions = admissions_of(self.changes, behind)
        self.cautions = list(cautions_of(before, after, self.changes, self.subjects, behind))
        self.needs = after.needs  # reads that would make the trial more certain
        self.shifts = list(shifts_of(before, after, self.changes, workloads[:MAX_WORKLOADS]))
        self.unchecked = len(workloads[MAX_WORKLOADS:])
        self.harm = harm_of(before, after, self.changes, workloads)

    @property
    def harmless(self) -> bool:
        """Whether it fixes something and breaks nothing that worked."""
        return bool(self.gone) and not self.harm


def _is_fixable(finding: Finding) -> bool:
    return bool(finding.changes) and finding.severity in ("error", "warning")


def _findings_to_fix(before: Evidence, subjects: Iterable[str], judge: Judge) -> list[tuple[str, Finding]]:
    """Make each subject's first finding's changes and ask again, until none is left. Return those findings in turn."""
    fixed: list[tuple[str, Finding]] = []
    behind: dict[str, list[Finding]] = defaultdict(list)
    wanted: dict[str, set[object]] = defaultdict(set)
    edited: dict[Evidence, set[object]] = defaultdict(set)

    def propose(state: Evidence, subject: str) -> Sequence[Change] | None:
        # Two edits from one state of an object would overwrite each other, so the second waits a round.
        if wanted[subject] & edited[state]:
            return ()
        done = behind[subject]
        found = distinct(filter(_is_fixable, [*judge(state, subject), *_retried(state, done)]))
        finding = next((f for f in found if all(f.changes != other.changes for other in done)), None)
        if finding is None or len(done) == _MAX_ROUNDS:
            return None
        wanted[subject] = objects_of(finding.changes, state.snapshot)
        if wanted[subject] & edited[state]:
            return ()
        edited[state] |= wanted[subject]
        done.append(finding)
        fixed.append((subject, finding))
        return finding.changes

    converge(before, subjects, propose)
    return fixed


def _retried(evidence: Evidence, behind: Sequence[Finding]) -> Iterator[Finding]:
    """Yield what stands against the calls that failed, made as the workload would now make them."""
    for call in filter(None, (finding.failed_call for finding in behind)):
        if workload := find_workload(evidence, *call.workload):
            identity = calling_identity(evidence, workload, call.container)
            start = from_identity(identity)
            walk = start.calling([call.request]) if isinstance(call.request, Action) else start.then([call.request])
            yield from check_walk(about_container(identity), walk, walk.first_hops)


def _outcome(before: Evidence, after: Evidence, attempt: Attempt, judge: Judge) -> tuple[list[Finding], list[Finding]]:
    """Return the findings that are gone, and those that stay or break next."""

    def findings(evidence: Evidence) -> list[Finding]:
        return [f for subject in attempt.subjects for f in judge(evidence, subject) if f.severity != "info"]

    old = distinct(findings(before))
    left = distinct([*findings(after), *(f for f in _retried(after, attempt.behind) if f.severity != "info")])
    still = {(finding.key, finding.message) for finding in left}
    # A call that is now denied to another role has moved, and still fails.
    roles = {(finding.subject, finding.role) for finding in old}
    moved = {f.subject for f in left if is_denial(f) and (f.subject, f.role) not in roles}
    return [f for f in old if (f.key, f.message) not in still and not (is_denial(f) and f.subject in moved)], left


def is_denial(finding: Finding) -> bool:
    return finding.rule.link is Link.CALL and finding.severity == "error"


class FixSearch:
    """The fixes of one answer. No two touch one object, so each can be run alone, and all in any order."""

    def __init__(self, snapshot: Snapshot, findings: Iterable[Finding], judge: Judge) -> None:
        self._before = Evidence(snapshot)  # of its own, since a trial's reads are nobody's gaps
        self._findings, self._judge = list(findings), cached(judge)
        self._reported = {finding.subject for finding in self._findings}
        self._alone = cache(lambda subjects: self._seek([subjects])[0])

    def trials(self, limit: int) -> list[Trial]:
        """Return the first fixes, each tried alone."""
        return [trial for attempt in self._disjoint(limit) for trial in self._try(attempt)][:limit]

    def harmless_changes(self) -> list[Change]:
        """Return the changes of all fixes that break nothing. Only a suspect is tried alone."""
        before, attempts = self._before, self._disjoint()
        while changes := [change for attempt in attempts for change in attempt.changes]:
            after = Evidence(simulated(before, changes))
            useful = [attempt for attempt in attempts if _outcome(before, after, attempt, self._judge)[0]]
            harmed = {finding.subject for finding in harm_of(before, after, changes, touched(before, changes))}
            if harmed:
                attempts = self._without_harm(useful, harmed)
            elif useful != attempts:
                attempts = useful
            else:
                break
        return changes

    def _without_harm(self, attempts: list[Attempt], harmed: set[str]) -> list[Attempt]:
        near = {a.subjects for a in attempts if any(w.subject in harmed for w in touched(self._before, a.changes))}
        suspects = near or {attempt.subjects for attempt in attempts}
        cleared = {t.subjects for subjects in suspects for t in self._try(self._alone(subjects)) if t.harmless}
        others = [attempt for attempt in attempts if attempt.subjects not in suspects]
        # Where each is harmless alone, they do the harm together, and none of them is made.
        return others if cleared == suspects else others + [self._alone(subjects) for subjects in sorted(cleared)]

    def _try(self, attempt: Attempt) -> list[Trial]:
        """Return its trial, unless it cures nothing. Subjects whose own changes do harm are split from the rest."""
        trial = Trial(self._before, attempt, self._judge)
        trials = [trial]
        if trial.harm and len(attempt.subjects) > 1:
            alone = (Trial(self._before, self._alone((subject,)), self._judge) for subject in attempt.subjects)
            guilty = {each.subjects[0]: each for each in alone if each.harm}
            rest = self._alone(tuple(subject for subject in attempt.subjects if subject not in guilty))
            trials = [Trial(self._before, rest, self._judge), *guilty.values()]
        return [trial for trial in trials if trial.changes and trial.gone]

    def _disjoint(self, limit: int | None = None) -> list[Attempt]:
        """Return the first fixes. Subjects are joined, and their fix sought again, until no two share an object."""
        changes: dict[str, list[Change]] = defaultdict(list)
        for finding in filter(_is_fixable, self._findings):
            changes[finding.subject] += finding.changes
        blocked = list(_blocked_by(self._before, set(changes)))
        groups = self._groups(changes, blocked)
        while True:
            # All fixes are sought together, since a copy for each would be quadratic in a large namespace.
            attempts = self._seek(groups) if limit is None else list(map(self._alone, groups[:limit]))
            for attempt in attempts:
                changes[attempt.subjects[0]] += attempt.changes
            if (joined := self._groups(changes, blocked)) == groups:
                return [attempt for attempt in attempts if attempt.changes]
            groups = joined

    def _groups(self, changes: dict[str, list[Change]], blocked: list[tuple[str, str]]) -> list[tuple[str, ...]]:
        """Join the subjects that share an object or a cause. A new cluster lacks its provider and its associations."""
        keys = {subject: objects_of(own, self._before.snapshot) for subject, own in changes.items()}
        if any(_creates(own, ProviderEdit) for own in changes.values()):
            for subject, own in changes.items():
                if _creates(own, ProviderEdit) or _creates(own, AssociationEdit):
                    keys[subject].add(_NEW_CLUSTER)
        for controller, subject in blocked:
            keys[controller].add(controller)
            keys.setdefault(subject, set()).add(controller)
        return _connected(keys)

    def _seek(self, groups: list[tuple[str, ...]]) -> list[Attempt]:
        """Return each group's fix, for those of its subjects that were reported or that it fixes."""
        group_of = {subject: number for number, group in enumerate(groups) for subject in group}
        fixed = grouped((group_of[name], f) for name, f in _findings_to_fix(self._before, group_of, self._judge))
        attempts = []
        for number, group in enumerate(groups):
            behind = tuple(fixed.get(number, ()))
            subjects = self._reported.intersection(group) | {finding.subject for finding in behind}
            changes = ordered(change for finding in behind for change in finding.changes)
            own = tuple(in_own_policy(self._before, change) for change in changes)
            attempts.append(Attempt(tuple(name for name in group if name in subjects), own, behind))
        return attempts


def _blocked_by(evidence: Evidence, subjects: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each of these that is a controller without its role, with whom it acts for. Their faults show later."""
    for route in object_routes(evidence):
        identity = route.identity
        if not (identity and identity.subject in subjects and route.as_controller):
            continue
        if not (identity.credentials.injected and from_identity(identity).works):
            yield identity.subject, route.subject


def _creates(changes: Sequence[Change], kind: type[ProviderEdit | AssociationEdit]) -> bool:
    return any(isinstance(change, kind) and change.new for change in changes)


def _connected(keys: dict[str, set[object]]) -> list[tuple[str, ...]]:
    """Group the subjects that shared keys link, keeping their order."""
    holders = grouped((key, subject) for subject, own in keys.items() for key in own)
    first: dict[str, str] = {}
    for subject in keys:
        reached = [subject]
        while reached:
            if (other := reached.pop()) not in first:
                first[other] = subject
                reached += (holder for key in keys[other] for holder in holders.pop(key, ()))
    return [tuple(group) for group in grouped((first[subject], subject) for subject in keys).values()]
