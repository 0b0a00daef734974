"""A page's outputs in Jupyter. A cell's function runs again on every pick, and its result is fitted to the page."""

import html
import inspect
import json
import re
import sys
import traceback
import uuid
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from IPython import get_ipython
from IPython.display import display
from IPython.utils.capture import capture_output
from msgspec.structs import replace

from idkit.api.report import Drawn, blocks_of
from idkit.api.share import ipynb
from idkit.api.share.walk import rewrite
from idkit.exceptions import IdkitError
from idkit.model.finding import RULES
from idkit.model.scrub import scrub
from idkit.model.store import NotebookRecord
from idkit.model.text import first_sentence
from idkit.notebook import notebooks
from idkit.notebook.base import Guide
from idkit.notebook.inputs import COMMAND, Input, say, with_field_names
from idkit.questions.answers.partial import what_was_cut
from idkit.render import draw, frames
from idkit.render.blocks import Block, Bullets, Card, Code, Details, Overview, Text, Verdict, flattened, replaced
from idkit.render.draw import Json
from idkit.render.draw.words import SIMULATED
from idkit.render.tables import IF_EMPTY


def _request() -> dict[str, Any]:
    kernel = getattr(get_ipython(), "kernel", None)
    return dict(kernel.get_parent()) if kernel else {}


def is_headless() -> bool:
    """Only a browser offers standard input. Ask this in a cell: a widget's callback offers none either."""
    return not _request().get("content", {}).get("allow_stdin")


def browser_session() -> str:
    """It changes when the page is reloaded, after which updates of earlier outputs are lost."""
    return str(_request().get("header", {}).get("session", ""))


class Run(NamedTuple):
    """One run of one cell."""

    id: str
    cell: str
    source: str
    deleted: Sequence[str]  # the cells that were deleted before it

    def replaces(self, other: "Run") -> bool:
        return other.cell in self.deleted or (bool(self.cell) and self.cell == other.cell and self.id != other.id)


def this_run() -> Run:
    header, cell, content = (_request().get(part) or {} for part in ("header", "metadata", "content"))
    return Run(header.get("msg_id", ""), cell.get("cellId", ""), content.get("code", ""), cell.get("deletedCells", ()))


def fit_page(back_to_top: bool = False) -> None:
    """Give the page its style, and its keys and clicks. A saved result reads well without either."""
    style, script = (Path(__file__).with_name(name).read_text("utf-8") for name in ("page.css", "page.js"))
    given = {"style": style, "ran": _request().get("header", {}).get("date")}
    given |= {"run": uuid.uuid4().hex} if back_to_top else {"note": say("reloaded")}
    script = f"const given = {json.dumps(given, default=datetime.isoformat)};{script}"
    Output().show(Shown(outputs=[{"application/javascript": script, "text/plain": ""}], shared_as=()))


class Shown(NamedTuple):
    """What one output holds: blocks, under any `outputs` that pandas or the reader's code made."""

    blocks: Sequence[Block] = ()
    outputs: Sequence[Json] = ()
    shared_as: Sequence[Block] | None = None  # those outputs in a shared copy. With None they are the reader's own


def note(text: str) -> Text:
    return Text(text, muted=True)


class Output:
    """A static output that can be replaced in place, and so survives saving."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._last: object = None

    def show(self, shown: Shown, record: NotebookRecord | None = None) -> None:
        if self._last == (shown, record):
            return
        self._last = shown, record
        data, metadata = draw.bundle([*(shown.shared_as or ()), *shown.blocks], record)
        if shown.outputs:
            data = _joined([*shown.outputs, draw.bundle(shown.blocks)[0]] if shown.blocks else shown.outputs)
            metadata = {} if shown.shared_as is None else metadata
        if self._handle is None:
            self._handle = display(data, metadata=metadata, raw=True, display_id=True)
        else:
            self._handle.update(data, metadata=metadata, raw=True)


def _joined(outputs: Sequence[Json]) -> Json:
    """Return several outputs as one."""
    if len(outputs) == 1:
        return outputs[0]
    markup = (each.get("text/html") or f"<pre>{html.escape(each.get('text/plain', ''))}</pre>" for each in outputs)
    return {"text/html": "".join(markup), "text/plain": "\n".join(each.get("text/plain", "") for each in outputs)}


class Follower:
    """A cell's function, which takes what its parameters name."""

    def __init__(self, guide: Guide, function: Callable[..., object], source: str) -> None:
        self._guide, self._function = guide, function
        self._names = list(inspect.signature(function).parameters)
        self._tags = ipynb.shipped_cells().get(source.strip())  # None for the reader's own, which may show anything
        cells = notebooks.cells_of(guide.name)
        self._if_empty = next((why for cell, why in guide.spec.if_empty.items() if cells.get(cell) == source), "")
        if strangers := [name for name in self._names if name not in guide.given()]:
            raise IdkitError(f"A cell of this notebook can't take {strangers[0]}, but: {', '.join(guide.given())}.")

    def run(self) -> Shown:
        given = self._guide.given()
        arguments = {name: given[name]() for name in self._names}
        session = self._guide.read()
        session.asked.clear()
        with capture_output() as captured:  # in a widget's callback, these would appear in no cell
            value = self._function(**arguments)
        self._guide.asked += [question for question in session.asked.values() if not question.surveys]
        own = [output.data for output in captured.outputs]
        if printed := captured.stdout + captured.stderr:
            own.insert(0, {"text/plain": printed})
        shown = self._shown(value)
        return Shown(shown.blocks, [*own, *shown.outputs]) if own else shown

    def _shown(self, value: Any) -> Shown:
        pandas, shell = sys.modules.get("pandas"), get_ipython()
        if value is None:
            return Shown()
        if isinstance(value, Drawn):
            return Shown(blocks_of(value))
        if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
            frame = pandas.DataFrame(value)
            frame.attrs = ({IF_EMPTY: f"No rows: {self._if_empty}"} if self._if_empty else {}) | value.attrs
            return self._frame(frame)
        return Shown(outputs=[shell.display_formatter.format(value)[0] if shell else {"text/plain": repr(value)}])

    def _frame(self, frame: Any) -> Shown:
        guide = self._guide
        clicks = guide.spec.picks_by_click and not guide.headless and "subject" in frame.columns
        data = frames.bundle(frame, guide.subjects if clicks else (), partial(with_field_names, guide.spec.parameters))
        said = f"{SIMULATED}." if guide.snapshot.origin.simulated else "", what_was_cut(guide.snapshot)
        notes, table = [note(text) for text in said if text], frames.table(frame)
        if self._tags is None:
            return Shown(notes, [data])
        return Shown(notes, [data], [Overview((table,)) if "overview" in self._tags else table])


def failure(error: Exception) -> Shown:
    """Draw the exception, at the reader's own line."""
    stack = traceback.extract_tb(error.__traceback__)
    own = [inner.line for outer, inner in pairwise(stack) if outer.filename == __file__][-1:]
    said = Verdict("broken", scrub(f"This cell raised {type(error).__name__}: {error}"))
    return Shown(outputs=[draw.bundle([said, *(Code(scrub(line)) for line in own if line)])[0]])


def said_once(blocks: Sequence[Block], banner: Sequence[Block]) -> Sequence[Block]:
    """Return the blocks without the banner's verdict and gaps. A card that a verdict quotes gets another title."""
    on_top = {block.text for block in banner if isinstance(block, Verdict)}
    headlines = "\n".join(block.text for block in (*banner, *blocks) if isinstance(block, Verdict))
    listed = {item for block in flattened(banner) if isinstance(block, Bullets) for item in block.items}

    def once(block: Block) -> Iterator[Block]:
        match block:
            case Verdict(text=text) if text in on_top:
                yield from [note(f"{SIMULATED}.")] if block.simulated else []
            case Details(blocks=[Bullets(items)]) if listed.issuperset(items):
                pass
            case Card(title=title, tag=rule) if rule in RULES and title.rstrip(".") in headlines:
                yield from [replace(block, title=first_sentence(RULES[rule].explanation))] if block.blocks else []
            case _:
                yield block

    left = replaced(blocks, once)
    return [note("The verdict at the top says it all.")] if blocks and not left else left


def fold_repeats(blocks: Sequence[Block], first_screen: Sequence[Block]) -> Sequence[Block]:
    """Return the blocks, with those that the first screen has already as one closed line."""
    repeated = tuple(block for block in blocks if block in first_screen and not isinstance(block, Text))
    others = [block for block in blocks if block not in repeated]
    return [*others, Details("As at the top of the page", repeated)] if repeated else blocks


def with_fields(blocks: Sequence[Block], inputs: Sequence[Input]) -> Sequence[Block]:
    """Return the blocks with a notebook's own words for each command or option that advice names.

    Code and quoted logs stay as they are, unless they are just a command of idkit's.
    """
    if not re.search(b"`--|`can`|idkit [a-z]+[ `]", msgspec.json.encode(blocks)):  # far quicker than a visit of each
        return blocks
    prose = replaced(blocks, lambda b: [Text(b.text) if isinstance(b, Code) and COMMAND.fullmatch(b.text) else b])
    return rewrite(prose, partial(with_field_names, inputs), but_for=Code)
