"""A notebook reduced to what may be shared. Only what is named here is carried over, so no metadata slips through.

No list of patterns finds every secret, so what idkit didn't write or draw is left out, or listed for the author.
"""

import ast
import contextlib
import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, zip_longest
from typing import Any, NamedTuple

import msgspec

from idkit import sources
from idkit.api.share import LISTS, SHAPES, ipynb
from idkit.model import store
from idkit.model.failures import LoggedError
from idkit.model.record import dig, texts
from idkit.model.scrub import names_a_secret
from idkit.model.store import SHARED_WITH, NotebookRecord
from idkit.render.blocks import Block
from idkit.render.draw import read_blocks
from idkit.sources.errors import read_errors

_PARAMETERS = ("parameters", "injected-parameters")
_PASTED = "error"  # the parameter that takes pasted text
_SOURCES = LISTS["source_parameters"]
_TAGS = (*_PARAMETERS, "papermill-error-cell-tag")
_HOW_TO_RUN = "how-to-run"  # running a copy would replace its results with those of its parameters, often the demo's
_HOW_TO_REPLAY = (
    "This is a shared copy, and needs no running. To ask your own questions of its evidence, give the `.ipynb` form "
    "as the source of a fresh notebook."
)
_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_CELL = re.compile(r"<t[hd]\b[^<>]*>((?:(?!</?t[hd]\b).)*)", re.DOTALL)
_WIDEST = 80  # to which a table's cells are padded
_COMMENT = re.compile(r"(?m)(?:^|\s)# .*")
_STEP = re.compile(r'guide\.(show\("[\w -]+"\)|finish\(\))')


class DrawnOutput(NamedTuple):
    """An output that idkit drew."""

    blocks: tuple[Block, ...]
    has_record: bool = False


class Cell(NamedTuple):
    kind: str
    source: str
    tags: tuple[str, ...]
    outputs: tuple[DrawnOutput | str, ...]  # of any output that idkit didn't draw, only the text
    shipped: bool = False  # its source is as idkit wrote it

    @property
    def is_own(self) -> bool:
        return not self.shipped and not self.tags and bool(self.source.strip())

    @property
    def is_on_page(self) -> bool:
        """Whether a page shows its source. A result explains itself, whereas what a user printed needs its code."""
        return self.kind != "code" or any(isinstance(each, str) for each in self.outputs)

    @property
    def private(self) -> list[object]:
        """All of it that will be cleaned."""
        shown = (each.blocks if isinstance(each, DrawnOutput) else each for each in self.outputs)
        return ["" if self.shipped else self.source, *shown]


def reduce(notebook: dict[str, Any], removed: Counter[str], own_outputs: bool, mask: bool) -> list[Cell]:
    """Return the cells, not yet cleaned. What has no place in them is counted in `removed`."""
    for key, name in (("widgets", "saved widget state"), ("papermill", "record of papermill's parameters and paths")):
        removed[name] += bool(dig(notebook, "metadata").get(key))
    cells = []
    for cell in notebook["cells"]:
        tags, source = ipynb.tags(cell), cell["source"]
        if _HOW_TO_RUN in tags or source == _HOW_TO_REPLAY:
            cells.append(Cell("markdown", _HOW_TO_REPLAY, (), (), shipped=True))
        elif not source.startswith(f"*{SHARED_WITH} "):  # a copy of a copy gets its own footer
            removed["attachment"] += bool(cell.get("attachments"))
            kind = cell["cell_type"] if cell.get("cell_type") in ("code", "markdown") else "raw"
            if {*_PARAMETERS} & {*tags}:
                source = _parameters(source, mask, removed)
            shipped = source.strip() in ipynb.shipped_cells() or _STEP.fullmatch(source) is not None
            code = "" if shipped else _COMMENT.sub("", source)
            shown = tuple(_outputs(cell, code, removed, own_outputs)) if kind == "code" else ()
            cells.append(Cell(kind, source, tuple(tag for tag in _TAGS if tag in tags), shown, shipped))
    return cells


def _parameters(source: str, mask: bool, removed: Counter[str]) -> str:
    """Write the cell anew from its values, with only the facts of a pasted text's errors."""
    values = {name: value for name, value in _assigned(source).items() if not (mask and name in _SOURCES)}
    if pasted := values.get(_PASTED):
        values[_PASTED] = "\n".join(map(facts_of, read_errors(str(pasted))))
        removed["pasted text, but for its recognised errors"] += values[_PASTED] != pasted
    return "\n".join(["# Parameters", *(f"{name} = {value!r}" for name, value in values.items())])


def _outputs(cell: dict[str, Any], code: str, removed: Counter[str], own_outputs: bool) -> Iterator[DrawnOutput | str]:
    """Yield what idkit drew, and with `own_outputs` the text of the rest."""
    for is_stream, run in groupby(store.outputs({"cells": [cell]}), lambda each: each.get("output_type") == "stream"):
        # A secret may be cut in two where the kernel flushed.
        for output in [{"text": "".join(ipynb.joined(each.get("text")) for each in run)}] if is_stream else run:
            blocks, has_record = read_blocks(output), store.record_in(output) is not None
            if blocks is not None or has_record:
                yield DrawnOutput(blocks or (), has_record)
            elif not (text := _COLOURS.sub("", _text_of(output, removed))):
                continue
            elif not own_outputs:
                removed["output of your own (see --own-outputs)"] += 1
            elif names_a_secret(text) or names_a_secret(code):
                removed["output of your own that named a secret"] += 1
            else:
                yield text


def _text_of(output: dict[str, Any], removed: Counter[str]) -> str:
    if output.get("output_type") == "error":
        lines = texts(output, "traceback") or [f"{output.get('ename')}: {output.get('evalue')}"]
        return SHAPES["home_folder"].sub("~", _COLOURS.sub("", "\n".join(lines)))
    data = dig(output, "data")
    if any("widget" in mime for mime in data):
        removed["widget"] += 1
        return ""
    # Nothing can tell what a picture shows or what a script does.
    removed["picture, script or HTML output"] += bool(data.keys() - {"text/plain", "text/markdown"})
    table = _table_in(ipynb.joined(data.get("text/html")))
    return table or ipynb.joined(output.get("text") or data.get("text/markdown") or data.get("text/plain"))


def _table_in(markup: str) -> str:
    """Return an HTML table as aligned text. A DataFrame's own text leaves out the columns that don't fit a terminal."""
    rows = [_CELL.findall(row) for row in re.split(r"<tr\b", markup)]
    cells = [[html.unescape(re.sub(r"<[^<>]*>", "", cell)).strip() for cell in row] for row in rows if row]
    widths = [min(max(map(len, column)), _WIDEST) for column in zip_longest(*cells, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


class _Picked(msgspec.Struct):
    """As much of a guide's saved state as holds the author's text."""

    picks: dict[str, Any] = {}
    errors: tuple[LoggedError, ...] = ()


class Inputs(NamedTuple):
    """What a notebook's author typed, pasted and picked."""

    sources: tuple[str, ...] = ()  # paths, contexts and profiles
    typed: tuple[str, ...] = ()  # every other value, and the further clusters
    errors: tuple[LoggedError, ...] = ()
    is_fleet: bool = False


def inputs_of(notebook: dict[str, Any], record: NotebookRecord | None, questions: Iterable[object]) -> Inputs:
    """Return them from its parameters, from its fields as they last stood, and from its questions."""
    picked = _Picked()
    if record and (state := record.state if record.verdict == "failed" else record.resume):
        picked = msgspec.json.decode(store.unpack_text(state), type=_Picked)
    cells = (_assigned(cell["source"]) for cell in notebook["cells"] if {*_PARAMETERS} & {*ipynb.tags(cell)})
    given = [
        (name, item)
        for values in (*cells, picked.picks)
        for name, value in values.items()
        for item in (value if isinstance(value, list | tuple) else [value])
        if item and isinstance(item, str)
    ]
    given += [(name, item.strip()) for name, text in given if name in _SOURCES for item in text.split(",") if item]
    last = {name: text for name, text in given if name == "source"}
    is_fleet = any(name == "fleet" for name, _ in given) or sources.is_fleet(last.get("source", ""))
    typed = (text for name, text in given if name not in (*_SOURCES, _PASTED))
    further = (file_name(text) for name, text in given if name == "fleet" or (is_fleet and name == "source"))
    errors = [error for name, text in given if name == _PASTED for error in read_errors(text)]
    errors += (error for each in (picked, *questions) for error in getattr(each, "errors", ()))
    return Inputs(tuple(text for name, text in given if name in _SOURCES), (*typed, *further), tuple(errors), is_fleet)


def _assigned(source: str) -> dict[str, object]:
    """Return the plain values that a cell assigns to names."""
    values: dict[str, object] = {}
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        for statement in ast.parse(source).body:
            if isinstance(statement, ast.Assign) and isinstance(name := statement.targets[0], ast.Name):
                with contextlib.suppress(ValueError, TypeError):
                    values[name.id] = ast.literal_eval(statement.value)
    return values


def file_name(path: str) -> str:
    """Return a path without its folders. A context, a profile or a role's ARN stays as it is."""
    return path if "arn:" in path or path.startswith("kube:") else re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def facts_of(error: LoggedError) -> str:
    """Return what stands for an error's own sentence, in which any word may be a password."""
    parts = (error.principal, error.action or error.inferred_action, error.resource)
    unsaid = ", ".join(f"`{part}`" for part in parts if part and part not in error.summary)
    summary = f"{error.code}: {error.summary}" if error.code else error.summary
    return f"{summary} ({unsaid})" if unsaid else summary
