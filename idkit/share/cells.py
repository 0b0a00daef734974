"""A notebook reduced to what may be shared. Only what is named here is carried over, so no metadata slips through."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import nh3
from msgspec.structs import replace

from idkit.share import notebooks
from idkit.share.cleaner import Cleaner
from idkit.share.walk import rewrite
from idkit.views import blocks as b
from idkit.views import output as outputs

_TAGS = ("parameters", "injected-parameters", "papermill-error-cell-tag")
_HOW_TO_RUN = "how-to-run"  # running a copy would replace its results with those of its parameters, often the demo's
_HOW_TO_REPLAY = (
    "This is a shared copy, and needs no running. To ask your own questions of its evidence, give the `.ipynb` form "
    "as the source of a fresh notebook."
)
_VALUES = {"href": r"https?://\S+", "colspan": r"\d{1,3}", "rowspan": r"\d{1,3}"}
_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_HOME = re.compile(r"(?<![\w/])(?:/home|/Users)/[^/\s]+(?=/)")
_NO_COMMAND = b.Text("A command was left out of this masked copy.", muted=True)
_NO_OVERVIEW = b.Text("An overview of other workloads was left out of this copy.", muted=True)
_DISARMED = "# A value here was replaced when this was shared. Put the real one back, then remove the comment marks."


class Result(NamedTuple):
    """An output that idkit drew."""

    blocks: tuple[b.Block, ...]
    has_record: bool = False


class Foreign(NamedTuple):
    """Any other output."""

    kind: Literal["stdout", "stderr", "error", "display"]
    text: str
    html: str = ""


class Cell(NamedTuple):
    kind: str
    source: str
    tags: tuple[str, ...]
    outputs: tuple[Result | Foreign, ...]


def sanitise(markup: str) -> str:
    """HTML that loads nothing and runs nothing: text, tables and links to the web."""
    return nh3.clean(
        markup,
        tags=nh3.ALLOWED_TAGS - {"img", "area", "map"},
        clean_content_tags={"script", "style", "svg", "math", "template"},
        attributes={"a": {"href"}, "td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}, "*": set()},
        attribute_filter=lambda _, name, value: value if re.fullmatch(_VALUES.get(name, ".*"), value) else None,
    )


def reduce(notebook: dict[str, Any], removed: Counter[str]) -> list[Cell]:
    """The cells, not yet cleaned. What has no place in them is counted in `removed`."""
    metadata = notebook.get("metadata")
    for key, name in (("widgets", "saved widget state"), ("papermill", "record of papermill's parameters and paths")):
        removed[name] += isinstance(metadata, dict) and bool(metadata.get(key))
    cells = []
    for cell in notebook["cells"]:
        if _HOW_TO_RUN in notebooks.tags(cell):
            cells.append(Cell("markdown", _HOW_TO_REPLAY, (), ()))
            continue
        removed["attachment"] += bool(cell.get("attachments"))
        kind = cell["cell_type"] if cell.get("cell_type") in ("code", "markdown") else "raw"
        tags = tuple(tag for tag in _TAGS if tag in notebooks.tags(cell))
        shown = _outputs(outputs.outputs({"cells": [cell]}), removed) if kind == "code" else []
        cells.append(Cell(kind, cell["source"], tags, tuple(shown)))
    return cells


def private_parts(cells: list[Cell]) -> Iterator[object]:
    """All that `clean` will touch."""
    for cell in cells:
        yield cell.source
        for each in cell.outputs:
            yield from [each.blocks] if isinstance(each, Result) else (each.text, _shown_text(each.html), each.html)


def clean(cell: Cell, cleaner: Cleaner, everything: bool, removed: Counter[str]) -> Cell:
    cleaned: list[Result | Foreign] = []
    for each in cell.outputs:
        if isinstance(each, Result):
            cleaned.append(each._replace(blocks=_blocks(each.blocks, cleaner, everything, removed)))
        else:
            cleaned.append(Foreign(each.kind, cleaner.foreign(each.text), _clean_html(each.html, cleaner)))
    source = _HOME.sub("~", cell.source) if cleaner.mask else cell.source
    return cell._replace(source=cleaner.foreign(source), outputs=tuple(cleaned))


def _outputs(raw: Iterable[dict[str, Any]], removed: Counter[str]) -> list[Result | Foreign]:
    found: list[Result | Foreign] = []
    for output in raw:
        blocks, has_record = outputs.read_blocks(output), outputs.record_in(output) is not None
        if blocks is not None or has_record:
            found.append(Result(blocks or (), has_record))
        elif output.get("output_type") == "stream":
            kind: Literal["stdout", "stderr"] = "stderr" if output.get("name") == "stderr" else "stdout"
            # A secret may be cut in two where the kernel flushed.
            last = found[-1] if found else None
            before = last.text if isinstance(last, Foreign) and last.kind == kind and found.pop() else ""
            found.append(Foreign(kind, _COLOURS.sub("", before + notebooks.joined(output.get("text")))))
        elif output.get("output_type") == "error":
            lines = output.get("traceback") or [f"{output.get('ename')}: {output.get('evalue')}"]
            text = "\n".join(map(str, lines if isinstance(lines, list) else [lines]))
            found.append(Foreign("error", _HOME.sub("~", _COLOURS.sub("", text))))
        elif isinstance(data := output.get("data"), dict):
            found += _display(data, removed)
    return found


def _display(data: dict[str, Any], removed: Counter[str]) -> list[Foreign]:
    if any("widget" in mime for mime in data):
        removed["widget"] += 1
        return []
    # Nothing can tell what a picture shows or what a script does.
    removed["picture, script or data output"] += bool(data.keys() - {"text/plain", "text/html", "text/markdown"})
    text = _COLOURS.sub("", notebooks.joined(data.get("text/markdown") or data.get("text/plain")))
    markup = sanitise(notebooks.joined(data.get("text/html")))
    return [Foreign("display", text, markup)] if text or markup else []


def _shown_text(markup: str) -> str:
    """The text as it is read: highlighting may have put tags in the middle of a secret."""
    markup = re.sub(r"</t[dh]>\s*<td[^>]*>", ": ", markup)
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</(?:tr|th|p|div|li|pre|h\d)>|<br>", "\n", markup)))


def _clean_html(markup: str, cleaner: Cleaner) -> str:
    """Sanitised HTML, cleaned piece by piece; nothing, so that the plain text is shown, where that is not enough."""

    def piece(found: re.Match[str]) -> str:
        text = found[0]
        if not text.startswith("<"):
            return html.escape(cleaner.foreign(html.unescape(text)), quote=False)
        return "<a>" if text.startswith("<a ") and not cleaner.is_clean(html.unescape(text)) else text

    cleaned = sanitise(re.sub(r'<(?:[^>"]|"[^"]*")*>|[^<]+', piece, markup))
    return cleaned if cleaner.is_clean(_shown_text(cleaned)) else ""


def _blocks(
    blocks: Iterable[b.Block], cleaner: Cleaner, everything: bool, removed: Counter[str]
) -> tuple[b.Block, ...]:
    cleaned: list[b.Block] = []
    for block in blocks:
        if isinstance(block, b.Overview) and not everything:
            removed["overview of other workloads"] += 1
            cleaned += [] if _NO_OVERVIEW in cleaned else [_NO_OVERVIEW]
        elif isinstance(block, b.Overview | b.Card | b.Details):
            inside = _blocks(block.blocks, cleaner, everything, removed)
            cleaned.append(replace(rewrite(replace(block, blocks=()), cleaner.text), blocks=inside))
        elif isinstance(block, b.Code) and (block.runnable or block.language == "bash"):
            cleaned.append(_command(block, cleaner, removed))
        else:
            cleaned.append(rewrite(block, cleaner.text))
    return tuple(cleaned)


def _command(code: b.Code, cleaner: Cleaner, removed: Counter[str]) -> b.Block:
    if cleaner.mask:
        removed["command"] += 1
        return _NO_COMMAND
    text = cleaner.text(code.text)
    if text == code.text or text.startswith(_DISARMED):
        return replace(code, text=text)
    # Run as it stands, it would write a pseudonym into a real policy.
    return replace(code, text="\n".join([_DISARMED, *(f"# {line}" for line in text.splitlines())]))
