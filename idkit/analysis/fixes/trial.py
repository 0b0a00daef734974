"""A fix: the changes that some subjects' findings call for, and what trying them shows.

A fix is sought on an excerpt: a snapshot with only the pods and workloads that it is about. An excerpt still claims to
have read everything, so it is no evidence to answer from or hand on.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from idkit.analysis.controllers import object_routes, routes_with
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.apply import apply, objects_of
from idkit.analysis.fixes.build import in_own_policy
from idkit.analysis.fixes.effects import Effects, admissions_of, cautions_of, effects_of, harm_of, touched
from idkit.analysis.fixes.order import ordered
from idkit.analysis.fixes.words import describe
from idkit.analysis.identity.nodes import IN_THE_WAY, daemons
from idkit.analysis.identity.requests import Action
from idkit.analysis.identity.walk import from_identity
from idkit.analysis.identity.who import calling_identity
from idkit.analysis.identity.workloads import FINISHED, Workload, find_workload, workloads_in
from idkit.analysis.rules.hops import check_walk
from idkit.analysis.rules.workloads import about_container
from idkit.model.changes import AssociationEdit, Change, ProviderEdit
from idkit.model.finding import Finding, Link, distinct
from idkit.model.kube import Pod
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey, Snapshot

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


@dataclass(frozen=True)
class Trial:
    subjects: tuple[str, ...]
    changes: tuple[Change, ...]
    after: Snapshot
    gone: tuple[Finding, ...]
    left: tuple[Finding, ...]  # what stays, or breaks next, for these subjects
    effects: Effects
    admissions: tuple[tuple[str, str], ...]  # (role, who is newly let in)
    cautions: tuple[str, ...]  # from `cautions_of`
    needs: list[ReadKey]  # reads that would make the trial more certain

    @property
    def harmless(self) -> bool:
        """Whether it fixes something and breaks nothing that worked."""
        return bool(self.gone) and not self.effects.new_findings


def is_fixable(finding: Finding) -> bool:
    return bool(finding.changes) and finding.severity in ("error", "warning")


def seek(before: Evidence, groups: Sequence[tuple[str, ...]], judge: Judge) -> list[Attempt]:
    """Return the fix of each group: make each subject's first finding's changes and ask again, until none is left."""
    made: list[list[Finding]] = [[] for _ in groups]
    made_by = {subject: own for group, own in zip(groups, made, strict=True) for subject in group}
    behind: dict[str, list[Finding]] = defaultdict(list)
    wanted: dict[str, set[object]] = defaultdict(set)
    edited: dict[Evidence, set[object]] = defaultdict(set)

    def propose(state: Evidence, subject: str) -> Sequence[Change] | None:
        # Two edits from one state of an object would overwrite each other, so the second waits a round.
        if wanted[subject] & edited[state]:
            return ()
        done = behind[subject]
        found = distinct(filter(is_fixable, [*judge(state, subject), *_retried(state, done)]))
        finding = next((f for f in found if all(f.changes != other.changes for other in done)), None)
        if finding is None or len(done) == _MAX_ROUNDS:
            return None
        wanted[subject] = objects_of(finding.changes, state.snapshot)
        if wanted[subject] & edited[state]:
            return ()
        edited[state] |= wanted[subject]
        done.append(finding)
        made_by[subject].append(finding)
        return finding.changes

    converge(before, made_by, propose)
    merged = (ordered(change for finding in own for change in finding.changes) for own in made)
    return [
        Attempt(group, tuple(in_own_policy(before, change) for change in changes), tuple(own))
        for group, changes, own in zip(groups, merged, made, strict=True)
    ]


def _retried(evidence: Evidence, behind: Sequence[Finding]) -> Iterator[Finding]:
    """Yield what stands against the calls that failed, made as the workload would now make them."""
    for call in filter(None, (finding.failed_call for finding in behind)):
        if workload := find_workload(evidence, *call.workload):
            identity = calling_identity(evidence, workload, call.container)
            start = from_identity(identity)
            walk = start.calling([call.request]) if isinstance(call.request, Action) else start.then([call.request])
            yield from check_walk(about_container(identity), walk, walk.first_hops)


def outcome(before: Evidence, after: Evidence, attempt: Attempt, judge: Judge) -> tuple[list[Finding], list[Finding]]:
    """Return the findings that are gone, and those that are left."""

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


def try_changes(before: Evidence, attempt: Attempt, judge: Judge) -> Trial:
    """Try the changes as they are printed, on the whole snapshot."""
    subjects, changes, behind = attempt
    after = Evidence(simulated(before, changes))
    gone, left = outcome(before, after, attempt, judge)
    cautions = tuple(cautions_of(before, after, changes, subjects, behind))
    needs = after.needs
    effects, admissions = effects_of(before, after, changes), admissions_of(changes, behind)
    return Trial(subjects, changes, after.snapshot, tuple(gone), tuple(left), effects, admissions, cautions, needs)


@cached
def only_daemons(evidence: Evidence) -> Snapshot:
    snapshot, found = evidence.snapshot, daemons(evidence, *IN_THE_WAY)
    keys = (f"{daemon.namespace}/DaemonSet/{daemon.name}" for daemon in found)
    workloads = {key: snapshot.workloads[key] for key in keys if key in snapshot.workloads}
    pods = {f"{pod.namespace}/{pod.name}": pod for daemon in found for pod in daemon.pods}
    return snapshot.replace(pods=pods, workloads=workloads)


def with_workloads(
    excerpt: Snapshot, whole: Snapshot, workloads: Iterable[Workload], more: Iterable[Pod] = ()
) -> Snapshot:
    """Return the excerpt with these workloads and further pods of the whole snapshot."""
    workloads = list(workloads)
    pods = [*more, *(pod for workload in workloads for pod in workload.pods)]
    keys = [f"{workload.namespace}/{workload.kind}/{workload.name}" for workload in workloads]
    keys += (f"{pod.namespace}/{pod.owner.kind}/{pod.owner.name}" for pod in pods if pod.owner)
    objects = {key: whole.workloads[key] for key in keys if key in whole.workloads}
    return excerpt.merged(pods={f"{pod.namespace}/{pod.name}": pod for pod in pods}, workloads=objects)


def around(evidence: Evidence, subjects: Sequence[str]) -> Snapshot:
    """Keep the nodes' agents, the subjects' namespaces, and those of the controllers that act for the subjects."""
    if any(subject.startswith("arn:") for subject in subjects):
        return evidence.snapshot  # a node's role pulls the images of any namespace
    namespaces = {subject.partition("/")[0] for subject in subjects}
    for route in (each for subject in subjects for each in routes_with(evidence, subject) if each.subject == subject):
        namespaces |= {route.identity.namespace} if route.identity else set()
        namespaces |= {hop.service_account[0] for hop in route.walk.hops} if route.walk else set()
    return _of_namespaces(evidence, tuple(sorted(namespaces)))


@cached
def _of_namespaces(evidence: Evidence, namespaces: tuple[str, ...]) -> Snapshot:
    workloads = (workload for namespace in namespaces for workload in workloads_in(evidence, namespace))
    # A Job's failure is recorded on a finished pod, and is over once a later one has succeeded.
    pods = (pod for name in namespaces for pod in evidence.snapshot.pods_by_namespace.get(name, ()))
    ended = (pod for pod in pods if pod.phase in FINISHED)
    return with_workloads(only_daemons(evidence), evidence.snapshot, workloads, ended)


class FixSearch:
    """The fixes of one answer. No two touch one object, so each can be run alone, and all in any order.

    With `on_excerpts`, a fix is sought on its subjects' namespaces alone, which keeps many fixes linear.
    """

    def __init__(self, snapshot: Snapshot, findings: Iterable[Finding], judge: Judge, on_excerpts: bool) -> None:
        self._before = Evidence(snapshot)  # of its own, since a trial's reads are nobody's gaps
        self._findings, self._judge, self._on_excerpts = list(findings), cached(judge), on_excerpts
        self._reported = {finding.subject for finding in self._findings}
        self._attempts: dict[tuple[str, ...], Attempt] = {}

    def trials(self, limit: int) -> list[Trial]:
        """Return the first fixes, each tried alone on the whole snapshot."""
        return [trial for attempt in self._disjoint(limit) for trial in self._try(attempt)][:limit]

    def harmless_changes(self) -> list[Change]:
        """Return the changes of all fixes that break nothing. Only a suspect is tried alone on the whole snapshot."""
        before, attempts = self._before, self._disjoint()
        while changes := [change for attempt in attempts for change in attempt.changes]:
            after = Evidence(simulated(before, changes))
            useful = [attempt for attempt in attempts if outcome(before, after, attempt, self._judge)[0]]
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
        trial = try_changes(self._before, attempt, self._judge)
        trials = [trial]
        if trial.effects.new_findings and len(attempt.subjects) > 1:
            alone = (try_changes(self._before, self._alone((subject,)), self._judge) for subject in attempt.subjects)
            guilty = {each.subjects[0]: each for each in alone if each.effects.new_findings}
            rest = self._alone(tuple(subject for subject in attempt.subjects if subject not in guilty))
            trials = [try_changes(self._before, rest, self._judge), *guilty.values()]
        return [trial for trial in trials if trial.changes and trial.gone]

    def _disjoint(self, limit: int | None = None) -> list[Attempt]:
        """Return the first fixes. Subjects are joined, and their fix sought again, until no two share an object."""
        changes: dict[str, list[Change]] = defaultdict(list)
        for finding in filter(is_fixable, self._findings):
            changes[finding.subject] += finding.changes
        blocked = list(_blocked_by(self._before, set(changes)))
        groups = self._groups(changes, blocked)
        while True:
            # All fixes are sought together, since a copy for each would be quadratic in a large namespace.
            attempts = list(self._seek(self._before, groups) if limit is None else map(self._alone, groups[:limit]))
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

    def _alone(self, subjects: tuple[str, ...]) -> Attempt:
        if subjects not in self._attempts:
            start = Evidence(around(self._before, subjects)) if self._on_excerpts else self._before
            (self._attempts[subjects],) = self._seek(start, [subjects])
        return self._attempts[subjects]

    def _seek(self, start: Evidence, groups: list[tuple[str, ...]]) -> Iterator[Attempt]:
        """Yield each group's fix, for those of its subjects that were reported or that it fixes."""

        def judge(state: Evidence, subject: str) -> list[Finding]:
            # Before any change an excerpt shows what the whole does, and the trial will ask the whole anyway.
            return self._judge(self._before if state is start else state, subject)

        for attempt in seek(start, groups, judge):
            fixed = {finding.subject for finding in attempt.behind}
            yield attempt._replace(subjects=tuple(s for s in attempt.subjects if s in self._reported or s in fixed))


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
