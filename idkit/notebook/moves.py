"""The guides that give workloads another identity: a role by IRSA, and the move to Pod Identity."""

import shlex
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.build import restart
from idkit.analysis.fixes.trial import Attempt, Trial
from idkit.analysis.rules.injection import NOT_INJECTED, STALE
from idkit.api.report import Migration
from idkit.exceptions import IdkitError
from idkit.model.text import counted, listed
from idkit.notebook.base import Guide, Unanswered
from idkit.notebook.inputs import Choice, plain, say, split_names
from idkit.notebook.state import Offer, digest
from idkit.questions.answers.result import Result
from idkit.questions.migrate import Migrate, Plan, Planned
from idkit.questions.migrate.rows import EVERY_ROW, Candidate
from idkit.questions.set_up import Progress, SetUp, Task
from idkit.render import migration
from idkit.render.answers import TASK_STATES, picture_blocks
from idkit.render.blocks import Block, Bullets, Card, Code, Details, Menu, Overview, Text
from idkit.render.blocks import State as Mark
from idkit.render.cards import finding_card, findings_blocks, gaps_blocks, verdict_block
from idkit.render.draw.words import LOOKS
from idkit.render.fixes.cards import fix_blocks
from idkit.render.migration import Export

_FIRST = ("provider", "trust", "permissions")
# Only step 5 earns a green mark.
_MOVE_STATES: dict[str, Mark] = {"blocked": "warning", "held back": "todo", "ready": "todo", "done": "info"}
_MAX_STEPS = 12


class SetUpGuide(Guide):
    """A guide that draws a set-up's steps, and tries them one by one."""

    def set_up(self) -> Result[Progress]:
        raise NotImplementedError

    def task(self, name: str = "") -> Task:
        """Return the step of this name, or else the current one: the first to do, else unknown, else the last."""
        if not (tasks := self.set_up().answer.tasks):
            raise Unanswered("There is nothing to set up.")
        current = (task for done in (False, None) for task in tasks if task.done is done)
        return next((task for task in tasks if task.name == name) if name else current, tasks[-1])

    def title(self, task: Task) -> str:
        return f"{self.set_up().answer.tasks.index(task) + 1}. {task.title}"

    def counts(self) -> dict[str, int]:
        tasks = self.set_up().answer.tasks
        return {"done": sum(bool(task.done) for task in tasks), "count": len(tasks)}

    def has_changes(self, name: str = "") -> bool:
        return bool(self.task(name).changes)

    def try_step(self, name: str = "") -> None:
        self.try_fixes(self.set_up().question, self.task(name).name)

    def try_everything(self) -> None:
        for task in self.set_up().answer.tasks:
            if self.has_changes(task.name):
                self.try_step(task.name)

    def _trial(self, task: Task) -> Trial:
        subject = self.set_up().answer.walks[0].subject
        trial = Trial(Evidence(self.snapshot), Attempt((subject,), task.changes, task.findings), lambda *_: [])
        # That the pods then need a restart is no harm: it is the next step.
        trial.harm = [finding for finding in trial.harm if finding.rule not in (NOT_INJECTED, STALE)]
        return trial

    def draw_task(self, task: Task, summary: str) -> Block:
        """Draw the current step open, and any other as one closed line."""
        result, state = self.set_up(), TASK_STATES[task.done]
        body: list[Block] = [Text(task.note)]
        if task.done is None or not task.changes:
            body = [*map(finding_card, task.findings)] or body
        if task.changes and not self.has_changes(task.name):
            body.append(Text("Finish the provider, the trust policy and the permissions first."))
        elif task.changes:
            trial = self._trial(task)
            is_done = result.question.answer(Evidence(trial.after)).tasks[result.answer.tasks.index(task)].done
            body += fix_blocks(trial, result.snapshot, "this step is done" if is_done else "this step needs more")
        if task.name == "verification" and result.answer.tasks[-2].done:  # until then, it has its old credentials
            body += picture_blocks(result)
        subject, simulated = self.picks[self.spec.subject], result.snapshot.origin.simulated
        blocks = Text(say("steps-done", subject=subject, simulated=simulated, **self.counts()), muted=True), *body
        if task.name == self.task().name:
            return Card(state, self.title(task), blocks, "done" if task.done else "")
        return Details(f"{LOOKS[state].mark} {summary}", blocks)


class Irsa(SetUpGuide):
    """From nothing, or from any half-finished state, to a verified role."""

    def main(self) -> Result[Progress]:
        return self.set_up()

    def set_up(self) -> Result[Progress]:
        picks, actions = self.picks, split_names(self.picks["action"])
        return self.ask(SetUp(self.subject(), picks["role"], picks["policy"], actions, picks["resource"]))

    def resolved(self) -> str:
        return self.main().answer.walks[0].subject

    def role(self) -> str:
        return self.role_as_read(self.main().answer.role)

    def service_account(self) -> str:
        return self.main().answer.service_account

    def offers(self) -> list[Offer]:
        """Offer each step. A restart leaves no trace, so it goes with the annotation that calls for it."""
        answer = self.main().answer
        workload = answer.walks[0].identity.workload if answer.walks[0].identity else None
        restarts = restart(workload) if workload else ()
        steps = [(*t.changes, *(restarts if t.name == "annotation" else ())) for t in answer.tasks if t.changes]
        return [([self.resolved()], changes) for changes in steps]

    def has_changes(self, name: str = "") -> bool:
        """Tell whether the step has changes to make now. A pod gets no role that isn't ready for it."""
        waits = self.task(name).name not in _FIRST and any(self.task(first).done is False for first in _FIRST)
        return super().has_changes(name) and not waits

    def step(self, name: str = "") -> list[Block]:
        task = self.task(name)
        return [self.draw_task(task, task.note), *(self.undo() if task.name == "verification" else ())]

    def checklist(self) -> list[Block]:
        rows = tuple((TASK_STATES[task.done], self.title(task), "") for task in self.main().answer.tasks)
        return [Menu(rows, self.title(self.task()))]


@lru_cache(maxsize=2)
def _exported(result: Result[Planned], accept: tuple[str, ...]) -> Export:
    """Return the export, which is cached: a large plan takes a second, and every pick draws it again."""
    return Export(result, accept)


class MigrationGuide(Guide):
    """Moving to Pod Identity, verifying, and cleaning up later."""

    def pick(self, name: str, value: Any) -> None:
        if name == "namespace" and self.picks[name] and not self.picks["workloads"]:
            self.forget_subject()
        self.state.stays_whole |= name == "namespace" and self._read_whole and self.is_read
        super().pick(name, value)

    def banner(self, *warnings: Block) -> list[Block]:
        """Say first what the files hold back, which the plan itself counts as ready."""
        held = self._export().held_back
        said = f"{counted(len(held), 'move')} held back until you accept the caveats."
        return super().banner(Card("warning", said)) if held else super().banner()

    def by_namespace(self) -> list[Block]:
        """Count each namespace's service accounts. A namespace that was read alone is the only one."""
        whole = Migrate((), "" if self._read_whole else self.picks["namespace"], new_role=self.picks["new_role"])
        counts: dict[str, Counter[str]] = {}
        for row in self.ask(whole, overview=True).answer.plan.rows:
            is_held = _asks_for("accept_caveats", row) and row.name not in self.picks["accept_caveats"]
            counts.setdefault(row.namespace, Counter())["held back" if is_held else row.status] += 1
        rows = []
        for namespace, own in sorted(counts.items()):
            state = next(state for status, state in _MOVE_STATES.items() if own[status])
            rows.append((state, namespace, ", ".join(f"{count:,} {status}" for status, count in sorted(own.items()))))
        return [Overview((Menu(tuple(rows), self.picks["namespace"], "namespace"),))] if rows else []

    def _current(self) -> str:
        """Return the step to take now. There is none while the whole cluster is on the page, and nothing is chosen."""
        if not any(self.picks[name] for name in ("namespace", "workloads", "accept_caveats", "confirmed")):
            return ""
        if self._plan().stages:
            return "export"
        return "clean-up" if self.clean_up().answer.plan.stages else "verify"

    def next_step(self) -> list[Block]:
        if not (step := self._current()):
            card = Card("todo", "Next: pick a namespace", (Text(say("pick-a-namespace")),))
            return [card, *findings_blocks(self.main(), folded=True)]
        fixes = (block for block in findings_blocks(self.main(), folded=True) if isinstance(block, Details))
        failing = self._failing()
        body = Bullets(tuple(" ".join(row.reasons) for row in failing[:_MAX_STEPS])), *self._way_back()
        first = [Card("broken", "Not seen to work on Pod Identity", body)] if failing and step != "verify" else []
        return [*first, *self.step(step), *fixes, *migration.readiness_blocks(self._plan())[:1]]

    def _failing(self) -> list[Candidate]:
        return [row for row in self._plan().rows if row.source == "pod-identity" and row.status == "blocked"]

    def _way_back(self) -> list[Block]:
        """Say what to do about the failing rows, with the rollback that was last written for each."""
        written = {self.state.rollbacks.get(f"{row.namespace}/{row.account}", "") for row in self._failing()}
        lines = [Code(shlex.join(["bash", f]), "bash", runnable=True) for f in sorted(written) if Path(f).is_file()]
        return [Text(say("cure-or-roll-back", names=[row.name for row in self._failing()], lines=lines)), *lines]

    def step(self, step: str) -> list[Block]:
        """Draw the current step open, and any other as one closed line."""
        if step == "verify":
            blocks = migration.progress_blocks(self.main())
            if self._failing():
                blocks += self._way_back()
            elif any(row.status == "done" for row in self._plan().rows) and self.unconfirmed():
                blocks.append(Text(say("after-the-move")))
        else:
            blocks = self._export_step() if step == "export" else self._clean_up_step()
        if step == "clean-up" and not self.clean_up().answer.plan.stages:
            return blocks  # they say why there is nothing to write
        if step == self._current():
            return [Card("todo", say("migration-step", step=step), tuple(blocks))]
        said = next((block for block in blocks if isinstance(block, Text)), Text("The scripts"))
        rest = tuple(block for block in blocks if block is not said)
        return [Details(said.text, rest) if rest else said]

    def with_caveats(self) -> list[Choice]:
        return _each_or_all([row.name for row in self._plan().rows if _asks_for("accept_caveats", row)])

    def unconfirmed(self) -> list[Choice]:
        return _each_or_all(migration.unconfirmed(self.clean_up()))

    def main(self) -> Result[Planned]:
        picks = self.picks
        if outside := [name for name in picks["workloads"] if picks["namespace"] not in ("", name.partition("/")[0])]:
            raise IdkitError(f"`{outside[0]}` is not in the namespace `{picks['namespace']}`. Drop one of the two.")
        move = Migrate(picks["workloads"], picks["namespace"], False, picks["leave_out"], picks["new_role"])
        result = self.ask(move)
        if EVERY_ROW in picks["confirmed"]:
            for_all = self.ask(replace(move, clean_up=True, confirmed=(EVERY_ROW,)), overview=True).answer.plan
            covered = (row.name for row in for_all.rows if row.changes)
            picks["confirmed"] = (*(name for name in picks["confirmed"] if name != EVERY_ROW), *covered)
        for pick in ("accept_caveats", "confirmed"):
            self._hold_to_what_was_seen(pick, result)
        return result

    def clean_up(self) -> Result[Planned]:
        move = cast(Migrate, self.main().question)
        return self.ask(replace(move, clean_up=True, confirmed=self._rows_named("confirmed")))

    def _hold_to_what_was_seen(self, pick: str, result: Result[Planned]) -> None:
        """Turn the reader's word into the names of rows as they stand now, and drop a name whose row has changed."""
        seen = self.state.seen.pop(pick, {})
        if not self.picks[pick]:
            return
        held = {name: seen[name] for name in self.picks[pick] if name in seen}
        fresh = [name for name in self.picks[pick] if name not in seen]
        for row in result.answer.plan.rows:
            shown = _what_is_shown(pick, row)
            if row.name not in held and row.answers_to(*fresh) and _asks_for(pick, row):
                held[row.name] = shown
            elif row.name in held and not result.snapshot.origin.simulated and not set(shown) <= set(held[row.name]):
                del held[row.name]
        self.state.seen[pick], self.picks[pick] = held, tuple(held)

    def report(self) -> Migration:
        return Migration(self.main(), self._rows_named("accept_caveats"))

    def offers(self) -> list[Offer]:
        """Offer nothing to undo, since a plan has its own rollback."""
        return []

    def optional_rights(self) -> list[Choice]:
        rights = migration.node_rights(self.main())
        return [(f"{right.name}: {right.summary}"[:120], right.name) for right in rights if right.optional]

    def _plan(self) -> Plan:
        return self.main().answer.plan

    def _rows_named(self, pick: str) -> tuple[str, ...]:
        """Return the picked names, less those of rows that another pick has since taken off the plan."""
        names = {row.name for row in self._plan().rows}
        return tuple(name for name in self.picks[pick] if name in names)

    def _export(self, plan: str = "main") -> Export:
        """Return the files of the plan that this method gives."""
        return _exported(self.call(plan), self._rows_named("accept_caveats"))

    def has_stages(self) -> bool:
        return bool(self._plan().stages)

    def rights(self) -> list[Block]:
        return migration.rights_blocks(self.main())

    def stages(self) -> list[Block]:
        advice = [block for block in migration.readiness_blocks(self._plan()) if isinstance(block, Text)]
        blocks = *advice, *findings_blocks(self.main()), *migration.stage_blocks(self._plan())
        return [Details("The plan, stage by stage", blocks)]

    def _export_step(self) -> list[Block]:
        export = self._export()
        blocks = [*export.blocks(), *export.caveat_blocks()] or [Text("There is nothing to export.")]
        if export.rows:
            moved, steps = listed([row.name for row in export.rows], 8), export.printed.steps
            said = Text(f"The script moves {moved} to Pod Identity, in {counted(len(steps), 'step')}.")
            blocks = [said, *([Bullets(tuple(steps), numbered=True)] if len(steps) <= _MAX_STEPS else []), *blocks]
        return [*self._wrote("main"), *blocks]

    def can_write(self, plan: str) -> bool:
        return bool(self._export(plan).rows) and not self.snapshot.origin.simulated and not self.snapshot.origin.masked

    def write(self, plan: str) -> None:
        export = self._export(plan)
        folder = export.write_folder(Path(self.locate("."))).resolve()
        self.state.written[export.files["script"]] = str(folder), digest({"script": export.text("script")})
        moved = (f"{row.namespace}/{row.account}" for row in export.rows if plan == "main")
        self.state.rollbacks |= dict.fromkeys(moved, str(folder / export.files["rollback"]))

    def _wrote(self, plan: str) -> list[Block]:
        export = self._export(plan)
        folder, script = self.state.written.get(export.files["script"], ("", ""))
        if not folder or not Path(folder).is_dir():
            return []
        is_current = bool(export.rows) and digest({"script": export.text("script")}) == script
        said = say("wrote-plan", is_current=is_current, files=export.files.values(), folder=Path(folder).name)
        command = shlex.join(["bash", str(Path(folder, export.files["script"]))])
        return [Text(said), Code(command, "bash", runnable=True)] if is_current else [Text(said, muted=True)]

    def _clean_up_step(self) -> list[Block]:
        if all(row.source != "pod-identity" for row in self._plan().rows):
            return [Text(say("not-moved-yet"), muted=True)]
        body = [*self._export("clean_up").clean_up_blocks(), *self._wrote("clean_up")]
        return [verdict_block(self.clean_up()), *body, *(replace(b, open=False) for b in gaps_blocks(self.clean_up()))]


def _asks_for(pick: str, row: Candidate) -> bool:
    return row.source == "pod-identity" if pick == "confirmed" else bool(row.changes and row.caveats)


def _what_is_shown(pick: str, row: Candidate) -> tuple[str, ...]:
    """Return what the reader's word about a row rests on."""
    association = msgspec.json.encode(row.identity.assignment.association).decode()
    return (association, row.source, row.status) if pick == "confirmed" else (association, *row.caveats)


def _each_or_all(names: list[str]) -> list[Choice]:
    return [("every row", EVERY_ROW), *plain(names)] if names else []
