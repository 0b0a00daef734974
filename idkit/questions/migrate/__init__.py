"""The plan that moves service accounts to Pod Identity, and the later one that cleans up."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import get_args

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.effects import TRUST_QUOTA, oversized
from idkit.analysis.fixes.order import ordered
from idkit.analysis.fixes.trial import simulated
from idkit.analysis.identity.nodes import SYSTEM
from idkit.analysis.identity.workloads import Workload
from idkit.analysis.rules import unread
from idkit.exceptions import IdkitError
from idkit.model import changes as m
from idkit.model.finding import Finding
from idkit.model.snapshot import EVERYWHERE, ReadKey, Snapshot
from idkit.questions.answers.model import Answer, SurveyQuestion
from idkit.questions.answers.partial import covered, only_what_was_shared
from idkit.questions.explain.recorded import want_records_of
from idkit.questions.migrate.associate import check_leave_out
from idkit.questions.migrate.clean_up import clean_up, withheld
from idkit.questions.migrate.move import move, warn_of_new_arn
from idkit.questions.migrate.rollback import Earlier, earlier_work
from idkit.questions.migrate.rows import TOO_LARGE, Candidate, Status, assess, rows_for, say, worded, worth_moving
from idkit.questions.survey import workloads_of_namespace

Changes = tuple[m.Change, ...]

_MAX_READ = 20  # rows whose CloudTrail events and resources are read. CloudTrail answers two requests a second
_PREPARATION = (m.AgentAddon, m.TrustEdit, m.InlinePolicyEdit, m.Attachment, m.ProviderEdit)


@dataclass(frozen=True)
class Plan:
    rows: list[Candidate]
    stages: tuple[m.Stage, ...]
    whole: tuple[m.Stage, ...]  # with what earlier runs have made: the stages that the rollback reverses
    before: Snapshot
    findings: list[Finding]
    staying: tuple[str, ...] = ()  # the rows that the rollback leaves on Pod Identity

    @property
    def changes(self) -> tuple[m.Change, ...]:
        return tuple(m.changes_in(self.stages))

    @cached_property
    def after(self) -> Snapshot:
        return simulated(Evidence(self.before), self.changes) if self.stages else self.before


def _clean_up_plan(evidence: Evidence, rows: list[Candidate], confirmed: Sequence[str]) -> Plan:
    changes = ordered(clean_up(evidence, rows, confirmed, _MAX_READ))
    stages = (m.Stage("Remove the old setup", changes),) if changes else ()
    moved = (row for row in rows if row.association)  # what keeps another from moving is the move's to say
    findings = [*(finding for row in moved for finding in row.findings), *withheld(rows)]
    return Plan(rows, stages, stages, evidence.snapshot, findings)


def _move_plan(evidence: Evidence, rows: list[Candidate], findings: list[Finding]) -> Plan:
    filled, made = move(evidence, [row for row in rows if row.status == "ready"])
    rows = [filled.get(row, row) for row in rows]
    moving: dict[Candidate, Changes] = {
        row: tuple(c for c in row.changes if not isinstance(c, _PREPARATION)) for row in rows if row.changes
    }
    for number, row in enumerate(moving):
        warn_of_new_arn(row, read=number < _MAX_READ)
    prepared = ordered(change for change in made if isinstance(change, _PREPARATION))
    findings += [*(finding for row in rows for finding in row.findings), *_too_large(prepared)]
    stages = _stages(prepared, moving)
    earlier = earlier_work(evidence, rows)
    whole = _whole(earlier, prepared, moving) or stages
    return Plan(rows, stages, whole, evidence.snapshot, findings, tuple(row.name for row in earlier.staying))


def _whole(earlier: Earlier, prepared: Changes, moving: dict[Candidate, Changes]) -> tuple[m.Stage, ...]:
    """Return the stages with those of earlier runs, or nothing where that makes no difference to a rollback."""
    if not earlier.prepared and not any(earlier.cut_over.values()) and len(earlier.cut_over) == len(moving):
        return ()
    both = {row: ordered((*made, *moving.get(row, ()))) for row, made in earlier.cut_over.items()}
    return m.Stage("What an earlier run prepared", earlier.prepared), *_stages(_spare(prepared, earlier), both)


def _spare(prepared: Changes, earlier: Earlier) -> Changes:
    """Return the preparations to roll back. A row that stays may need any, but those of the others' own roles."""
    if not (staying := [row for row in earlier.staying if row.changes]):
        return prepared
    needed = {*(row.role for row in staying), *(change.owner for row in staying for change in row.changes)}
    own = {row.role for row in earlier.cut_over} - needed - {""}
    return tuple(change for change in prepared if change.owner in own)


def _stages(prepared: Changes, own: dict[Candidate, Changes]) -> tuple[m.Stage, ...]:
    stages = [m.Stage("Prepare the agent, trust and onward hops; no pod changes yet", prepared)]
    by_risk = sorted(
        (row for row in own if not row.last),
        key=lambda row: (row.namespace == SYSTEM, _pods(row) == 0, _pods(row), row.name),
    )
    waves = [(f"Canary: {row.name}" if len(own) > 1 else f"Move {row.name}", [row]) for row in by_risk[:1]]
    rest = sorted(by_risk[1:], key=lambda row: (row.namespace == SYSTEM, row.name))
    waves += [(f"Namespace {namespace}", list(group)) for namespace, group in groupby(rest, lambda row: row.namespace)]
    stages += (m.Stage(title, ordered(change for row in wave for change in own[row])) for title, wave in waves)
    for row in sorted((row for row in own if row.last), key=lambda row: (row.last, row.name)):
        # A pod without credentials may be ready for a moment, so it is looked at a second time.
        checks = [change for change in own[row] if isinstance(change, m.Verify)]
        again: Changes = (m.Wait(), *checks) if checks else ()
        stages.append(m.Stage(f"Alone, since the nodes depend on it: {row.name}", own[row] + again))
    return tuple(stage for stage in stages if stage.changes)


def _pods(row: Candidate) -> int:
    return sum(len(workload.pods) for workload in row.workloads)


def _too_large(changes: Changes) -> Iterator[Finding]:
    for role, size in oversized(changes):
        sizes = "Characters", f"at most {TRUST_QUOTA}", str(size)
        yield worded("too-large", TOO_LARGE, role, sizes, role=role, size=size, quota=TRUST_QUOTA)


@dataclass(kw_only=True)
class Planned(Answer):
    plan: Plan


class Migrate(SurveyQuestion[Planned], frozen=True):
    who: tuple[str, ...] = ()
    namespace: str = ""
    clean_up: bool = False
    leave_out: tuple[str, ...] = ()  # rights of the node's role that the new role shouldn't get
    new_role: bool = False  # a copy of each role is associated, and the old one isn't edited
    confirmed: tuple[str, ...] = ()  # the rows that the user has seen work on Pod Identity

    def answer(self, evidence: Evidence) -> Planned:
        named, cut = covered(evidence, self.who)
        if principal := next((who for who in named if not who.workloads), None):
            raise IdkitError(f"{principal.name} is an ARN. Name a workload or a service account as NAMESPACE/NAME.")
        workloads = [workload for who in named for workload in who.workloads]
        if not self.who:
            workloads = [w for w in workloads_of_namespace(evidence, self.namespace) if worth_moving(evidence, w)]
        plan = self.plan(evidence, workloads)
        findings = [*cut, *plan.findings]
        pods = ReadKey("pods", self.namespace or EVERYWHERE)
        if not self.who:
            for kind in ("deployments", "statefulsets", "daemonsets", "cronjobs"):  # some have no pod just now
                evidence.request(ReadKey(kind, pods.scope))
            if not evidence.request_and_check(pods) and not workloads:
                findings.append(unread(evidence, "pods", "what there is to move", [pods]))
        statuses = Counter(row.status for row in plan.rows)
        counts = [f"{statuses[status]} {status}" for status in get_args(Status) if status in statuses]
        rows = {"total": len(plan.rows), "with_steps": sum(bool(row.changes) for row in plan.rows), "counts": counts}
        rows["failing"] = [row.name for row in plan.rows if row.fails]
        sentence = say("headline", **rows, clean_up=self.clean_up, whole=not cut, everyone=not self.who)
        sentence += "" if self.who else only_what_was_shared(evidence)
        return Planned(findings, sentence, sentence if plan.rows else "", planned=plan.changes, plan=plan)

    def plan(self, evidence: Evidence, workloads: Sequence[Workload], held_back: Collection[str] = ()) -> Plan:
        """Return the plan for these workloads. The rows named in `held_back` are left where they are."""
        rows = list(rows_for(evidence, workloads, leave_out=self.leave_out, new_role=self.new_role))
        want_records_of(evidence, [each for row in rows if row.source == "pod-identity" for each in row.workloads])
        for number, row in enumerate(rows):
            assess(row, read_trail=number < _MAX_READ and not self.clean_up, for_clean_up=self.clean_up)
        if self.clean_up:
            return _clean_up_plan(evidence, rows, self.confirmed)
        findings = list(check_leave_out(rows, self.leave_out))
        return _move_plan(evidence, [row for row in rows if row.name not in held_back], findings)
