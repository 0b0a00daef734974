"""A guide on screen: static outputs that follow the picks, under one verdict that carries the evidence."""

import contextlib
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from idkit.api.cluster import Cluster
from idkit.api.report import Report
from idkit.exceptions import IdkitError
from idkit.model import store
from idkit.model.scrub import scrub
from idkit.model.snapshot import Snapshot
from idkit.model.store import NotebookRecord
from idkit.notebook import notebooks, outputs
from idkit.notebook.base import Guide, Unanswered
from idkit.notebook.inputs import FAIL_ON, GUIDES, Step, read_parameters, say
from idkit.notebook.outputs import Follower, Shown, note
from idkit.notebook.state import State, digest, from_file
from idkit.questions.answers.result import Result
from idkit.render.blocks import Block, Bullets, Text, Verdict, replaced
from idkit.render.cards import without_green

if TYPE_CHECKING:
    from idkit.api.fleet import FleetReport
    from idkit.notebook.widgets import Panel

F = TypeVar("F", bound=Callable[..., object])

_PROGRESS_SECONDS = 0.2
_SHIPPED_CELL = "__idkit_cell__"  # holds the source of a shipped cell that `show` runs

RUNNING: dict[str, "Notebook"] = {}  # by guide: the one that this kernel started last


def start(name: str, variables: Mapping[str, Any]) -> "Notebook":
    old, inputs, headless = RUNNING.get(name), GUIDES[name].parameters, outputs.is_headless()
    if old and isinstance(variables.get("cluster"), Cluster):  # a cell of the reader's has taken the parameter's name
        variables = {**variables, "cluster": old.picks["cluster"]}
    parameters = read_parameters(inputs, variables)
    state, saved, last_read = State(parameters.copy(), digest(parameters)), None, None
    if old:
        before, last_read = old.retire()
        state = before if before.parameters == state.parameters else replace(state, histories=before.histories)
    elif not headless:
        untouched = parameters == read_parameters(inputs, {})
        state, saved = from_file(name, parameters, untouched) or (state, None)
    if "prove" in parameters:
        state.picks["prove"] = parameters["prove"]
    guide = resolve_name(GUIDES[name].code)(name, state, saved, headless)
    if old:
        guide.earlier, guide.read_with = old._guide.latest, old._guide.read_with
    notebook = RUNNING[name] = Notebook(guide, last_read)
    notebook.start()
    return notebook


class _View(NamedTuple):
    """One output under the verdict, and the cell run that made it."""

    run: outputs.Run
    draw: Callable[[], Shown]
    output: outputs.Output


@lru_cache(maxsize=1)
def _packed_report(guide: Guide, result: Result) -> str:
    return store.pack_text(msgspec.json.encode(guide.report_json()))


class Notebook:
    """What `idkit.guide` returns. `follow`, `show`, `controls`, `finish`, `cluster` and `report` are public."""

    def __init__(self, guide: Guide, last_read: NotebookRecord | None = None) -> None:
        self._guide, self._headless, self._steps = guide, guide.headless, guide.spec.steps
        self._banner = outputs.Output()
        self._answer: Result | IdkitError | None = None  # to the page's own question
        self._on_top: Sequence[Block] = ()  # what the banner says of it
        self._under_it: Sequence[Block] = ()  # the rest of the first screen
        self._with_fields: set[str] = set()  # the runs of cells that have controls, whose results stay open
        self._errors: dict[str, str] = {}  # those on the page, each with the field that brought it
        self._views: list[_View] = []
        self._panels: list[Panel] = []
        self._packed: list[tuple[Snapshot, str]] = []
        self._record: NotebookRecord | None = None
        self._last_read = last_read  # the last record whose source could be read
        self._lines: list[str] = []
        self._last_progress = 0.0
        self._finished = False
        guide.progress = self._progress

    @property
    def cluster(self) -> Cluster:
        """The evidence behind the results, for your own questions and DataFrames."""
        return Cluster(self._guide.read())

    @property
    def report(self) -> "Report | FleetReport":
        """The answer that gives the notebook its verdict."""
        return self._guide.report()

    @property
    def picks(self) -> dict[str, Any]:
        return dict(self._guide.picks)

    def __repr__(self) -> str:
        return f"<idkit guide {self._guide.name}>"

    def start(self) -> None:
        self._banner.show(Shown([note("Reading…")]))
        if not self._headless:
            outputs.fit_page()
        self._update_banner()
        if self._headless and isinstance(self._answer, IdkitError) and not isinstance(self._answer, Unanswered):
            raise self._answer

    def follow(self, function: F) -> F:
        """Show what the function returns, now and after every pick. Its parameters name what it is given."""
        source = getattr(function, "__globals__", {}).get(_SHIPPED_CELL) or outputs.this_run().source
        self._add(Follower(self._guide, function, source).run)
        return function

    def show(self, step: str, controls: bool = True) -> None:
        """Show a step's controls, and its result, which then follows every pick."""
        if step == "share":
            self._share()
        elif step in self._guide.spec.cells:
            cells = notebooks.cells_of(self._guide.name)
            for part in self._guide.spec.cells[step]:
                if part in self._steps:
                    self._show(part)
                else:
                    exec(cells[part], {"guide": self, _SHIPPED_CELL: cells[part]})
        else:
            self._show(step, controls)

    def _show(self, step: str, controls: bool = True) -> None:
        shows = self._step(step).shows
        if controls:
            self.controls(step)
        if step == "start":
            self._add(self._first_screen)
        elif shows:
            self._add(lambda: Shown(self._guide.call(shows)))

    def _step(self, step: str) -> Step:
        if step not in self._steps:
            raise IdkitError(f"This guide has no step {step!r}. It has {', '.join(self._steps)} and share.")
        return self._steps[step]

    def _first_screen(self) -> Shown:
        """Return the list and the result. Where either lacks a pick or meets an error, the verdict has said so."""
        blocks = []
        for method in filter(None, (self._steps["start"].menu, self._steps["start"].shows)):
            with contextlib.suppress(IdkitError):
                blocks += self._guide.call(method)
        return Shown(blocks)

    def controls(self, step: str) -> None:
        """Show a step's fields and buttons alone. A headless run has none."""
        self._with_fields.add(outputs.this_run().id)
        if (self._step(step).fields or self._step(step).buttons) and not self._headless:
            from idkit.notebook.widgets import Panel

            self._panels.append(Panel(self._guide, self._steps[step], self._change))
            self._panels[-1].show(self._errors)

    def finish(self) -> None:
        """Record all that was asked, and go back to the verdict. In a headless run, fail here if `fail_on` says so."""
        self._update_banner()
        if not self._headless and not self._finished:
            outputs.fit_page(back_to_top=True)
        self._finished = True
        if self._headless and (fail_on := self._guide.picks["fail_on"]):
            if isinstance(self._answer, IdkitError):
                raise self._answer  # a run that answered nothing must not pass
            if (told := self.report).findings.severity.isin(FAIL_ON[fail_on]).any():
                raise IdkitError(f"The verdict is {told.verdict}, and fail_on is {fail_on}. {told.headline}")

    def retire(self) -> tuple[State, NotebookRecord | None]:
        """Close the widgets, clear the results, and return what the newer guide goes on from."""
        for panel in self._panels:
            panel.close()
        for view in self._views:
            view.output.show(Shown([note("Run this cell again to get its result.")]))
        return self._guide.state, self._last_read

    def _share(self) -> None:
        if self._headless:
            outputs.Output().show(Shown([note(say("how-to-share"))]))
            return
        from idkit.notebook.widgets import Sharing, show_widget

        show_widget(Sharing(lambda: self._record).box)

    def _add(self, draw: Callable[[], Shown]) -> None:
        run = outputs.this_run()
        self._views = [view for view in self._views if not run.replaces(view.run)]
        self._views.append(_View(run, draw, outputs.Output()))
        self._draw(self._views[-1])
        if self._finished and not self._headless:
            self._update_banner()

    def _change(self, act: Callable[[], None]) -> None:
        """Act on a pick or a click. Its exception would appear in no cell, so the panel shows it."""
        self._guide.last_picked = ""
        act()
        self._guide.asked.clear()
        self._lines.clear()
        earlier, self._errors = self._errors, {}
        self._ask()
        for view in self._views:
            self._draw(view)
        self._errors = {text: earlier.get(text) or field for text, field in self._errors.items()}
        for panel in self._panels:
            panel.update(self._errors)
        self._update_banner()  # last, since the steps and the pickers may read more

    def _draw(self, view: _View) -> None:
        shown = self._attempt(view)
        blocks = outputs.said_once(self._fitted(shown.blocks), self._on_top if isinstance(self._answer, Result) else ())
        if view.draw == self._first_screen:
            self._under_it = blocks
        elif view.run.id not in self._with_fields:
            blocks = outputs.fold_repeats(blocks, self._under_it)
        if self._guide.why_saved and (blocks or shown.outputs):
            blocks = [*blocks, note("From saved evidence, which may be out of date.")]
        view.output.show(Shown(blocks, shown.outputs, shown.shared_as and self._fitted(shown.shared_as)))

    def _attempt(self, view: _View) -> Shown:
        """Return what the view shows, or why it has nothing to show."""
        if not self._guide.is_read:  # a headless run has stopped before now
            return Shown([note("Nothing was read. The verdict at the top says why.")])
        try:
            return view.draw()
        except Unanswered as prompt:
            return Shown([note(str(prompt))])
        except Exception as error:
            if self._headless:
                raise
            if isinstance(error, IdkitError):
                self._errors.setdefault(str(error), self._guide.last_picked)
                is_on_top = isinstance(self._answer, IdkitError) and self._answer.args == error.args
                return Shown([note(scrub(str(error))) if is_on_top else Verdict("unknown", scrub(str(error)))])
            return outputs.failure(error)

    def _fitted(self, blocks: Sequence[Block]) -> Sequence[Block]:
        """Return the blocks in the notebook's own words. Nothing on saved evidence is green."""
        if self._guide.why_saved:
            blocks = replaced(blocks, without_green)
        return outputs.with_fields(blocks, self._guide.spec.parameters)

    def _ask(self) -> None:
        """Ask the page's question, and word the banner."""
        guide = self._guide
        try:
            guide.read()  # a source that can't be read matters more than a missing pick
            self._answer, blocks = guide.main(), guide.banner()
        except IdkitError as error:
            self._answer, blocks = error, [Verdict("unknown", scrub(str(error))), *guide.undo()]
            if not isinstance(error, Unanswered):
                self._errors.setdefault(str(error), guide.last_picked or ("" if guide.is_read else "source"))
        self._on_top = self._fitted([*guide.opening(), *blocks])

    def _update_banner(self) -> None:
        self._ask()
        record = self._recorded()
        self._record = replace(record, guide=self._guide.name, stamp=uuid.uuid4().hex)
        self._last_read = self._last_read if record.verdict == "failed" else self._record
        self._banner.show(Shown(self._on_top), self._record)

    def _recorded(self) -> NotebookRecord:
        """Return what the saved notebook keeps under its verdict: the evidence, the questions and the picks."""
        guide, answer = self._guide, self._answer
        if isinstance(answer, Result):
            if not self._headless:
                guide.history.offer(guide.offers())
            told, report = guide.report(), _packed_report(guide, answer) if self._headless else ""
            record = NotebookRecord(verdict=told.verdict, headline=told.headline, report=report)
        elif isinstance(answer, Unanswered):
            empty = {"verdict": "unknown", "headline": str(answer), "findings": [], "gaps": []}
            report = store.pack_text(msgspec.json.encode(empty))
            record = NotebookRecord(verdict="unknown", headline=str(answer), report=report)
        else:  # autosave must not trade the evidence for an error
            last = msgspec.json.encode(self._last_read).decode() if self._last_read else ""
            return NotebookRecord(verdict="failed", headline=scrub(str(answer)), resume=last, state=guide.state.saved())
        guide.state.untried = self._pack(guide.untried)
        first = [answer.question] if isinstance(answer, Result) else []
        asked = {msgspec.json.encode(question): question for question in (*first, *guide.asked)}
        questions, others = msgspec.json.encode(list(asked.values())).decode(), guide.further_evidence()
        snapshot = self._pack(guide.snapshot)
        return replace(record, snapshot=snapshot, others=others, questions=questions, resume=guide.state.saved())

    def _pack(self, snapshot: Snapshot | None) -> str:
        """Return the evidence as text. The last two are remembered, since every pick asks for them."""
        if snapshot is None or snapshot == Snapshot():
            return ""
        packed = next((text for known, text in self._packed if known is snapshot), "") or store.pack(snapshot)
        self._packed = [*self._packed[-1:], (snapshot, packed)]
        return packed

    def _progress(self, line: str) -> None:
        """Show who is reading what, and then the latest line."""
        self._lines.append(line)
        if not self._headless and (len(self._lines) <= 3 or time.monotonic() - self._last_progress > _PROGRESS_SECONDS):
            self._last_progress = time.monotonic()
            if self._record is None:  # later, the banner holds the evidence, and an autosave must find it there
                self._banner.show(Shown([Text("Reading…"), Bullets((*self._lines[:2], *self._lines[2:][-1:]))]))
            for panel in self._panels:
                panel.report_progress(line)
