"""DataFrames: how they are typed, shown, charted and saved."""

import csv
import json
import re
from collections.abc import Callable, Collection, Sequence
from html import escape, unescape
from typing import TYPE_CHECKING, Any

from msgspec import to_builtins

from idkit.render.blocks import Table
from idkit.render.draw import macros
from idkit.render.draw.words import visible
from idkit.render.tables import IF_EMPTY, MAX_ROWS, Row, schema, state_column

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_CELL = re.compile(r"<td>([^<]*)</td>")
_HEADING = re.compile(r"<th>[^<]*")
_ROW = re.compile(r"<tr>(.*?)</tr>", re.DOTALL)
_JOINT = re.compile(r"(?<=\w/)(?=\w)|(?<=\d{12}:)|(?<=::)(?=\w)|(?<=[a-z]{3})(?=[A-Z][a-z]{3})")
_NAMED = re.compile(r"`([^`]+)`")
_AS_BARS = "as_bars"  # a key of a DataFrame's `attrs`
_DTYPES = {"text": "string", "number": "Int64", "flag": "boolean", "time": "datetime64[s, UTC]"}
# Where the list separator is a semicolon, a spreadsheet also starts a cell after one, whatever the quotes.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@＝＋－＠])")


def typed_frame(name: str, rows: Sequence[Row], cluster: str) -> "DataFrame":
    """Return the rows of a declared table, with each column in its dtype."""
    import pandas

    columns = {column: [row[n] for row in rows] for n, column in enumerate(schema().tables[name].columns)}
    columns["cluster"] = [cluster] * len(rows)
    return pandas.DataFrame({column: _series(cells, schema().columns[column][0]) for column, cells in columns.items()})


def _series(values: list[Any], kind: str) -> "Series[Any]":
    """Return a column in which empty text is missing. An empty list is not: it was read, and holds nothing."""
    import pandas

    missing = None if kind == "time" else pandas.NA
    if kind not in _DTYPES:  # copy each, or editing a cell would edit the evidence
        values = to_builtins([v if kind == "mapping" or v in (None, "") else list(v) for v in values])
    return pandas.Series([missing if v is None or v == "" else v for v in values], dtype=_DTYPES.get(kind, "object"))


def bundle(frame: "DataFrame", clickable: Collection[str], reword: Callable[[str], str]) -> dict[str, str]:
    """Return the frame as pandas displays it, with whole ARNs. A click on a row picks its cell among `clickable`."""
    import pandas

    def row(found: re.Match[str]) -> str:
        pick = next((text for text in map(unescape, _CELL.findall(found[1])) if text in clickable), None)
        start = f'<tr data-pick="{escape(pick)}" title="Follow {escape(pick)}">' if pick else "<tr>"
        return start + _CELL.sub(lambda cell: _cell(reword(cell[1])), found[1]) + "</tr>"

    shown, index = _without_gaps(frame), _has_labels(frame)
    with pandas.option_context("display.max_colwidth", None):
        markup = shown.to_html(notebook=True, max_rows=MAX_ROWS, show_dimensions=len(frame) > MAX_ROWS, index=index)
        text = _why_empty(frame) or shown.to_string(max_rows=MAX_ROWS, index=index)
    markup = _HEADING.sub(lambda heading: heading[0].replace("_", "_<wbr>"), markup)
    html = macros().frame(_ROW.sub(row, visible(markup)), _why_empty(frame))
    return {"text/html": str(_chart(shown) if frame.attrs.get(_AS_BARS) else html), "text/plain": reword(visible(text))}


def _why_empty(frame: "DataFrame") -> str:
    return "" if len(frame) else str(frame.attrs.get(IF_EMPTY, "No rows: nothing that was read fits this selection."))


def _without_gaps(frame: "DataFrame") -> "DataFrame":
    """Return a copy with blanks for missing cells, and a word for missing labels. pandas prints `<NA>` and `NaT`."""
    shown = frame.rename(index=_named if _has_labels(frame) else None, columns=_named)
    for place, (_, cells) in enumerate(frame.items()):
        if cells.hasnans:
            shown.isetitem(place, cells.astype(object).where(cells.notna(), "").to_numpy())
    return shown


def _named(label: Any) -> Any:
    import pandas

    return "(none)" if pandas.isna(label) is True else label


def _has_labels(frame: "DataFrame") -> bool:
    """Whether the index says more than where a row stood before it was filtered."""
    return any(frame.index.names) or frame.index.dtype.kind != "i"


def _cell(text: str) -> str:
    if len(text) <= 24 and " " not in text:
        return f'<td class="short">{text}</td>'
    markup = _NAMED.sub(r"<code>\1</code>", _JOINT.sub("<wbr>", text))
    return f'<td class="long">{markup}</td>' if len(text) > 32 else f"<td>{markup}</td>"


def table(frame: "DataFrame") -> Table:
    """Return the frame as a block, which a shared copy can draw again."""

    def words(value: Any) -> str:
        return ", ".join(map(words, value)) if isinstance(value, list | tuple) else str(value)

    shown = _without_gaps(frame.head(MAX_ROWS)).reset_index(drop=not _has_labels(frame))
    columns = tuple(str(name).replace("_", " ") for name in shown.columns)
    rows = tuple(tuple(map(words, row)) for row in shown.itertuples(index=False))
    return Table(columns, rows, len(frame), state_column(columns), _why_empty(frame))


def as_csv(frame: "DataFrame") -> bytes:
    """Return CSV in which no name becomes a formula, with the byte-order mark that Excel needs to read UTF-8."""
    flat = frame.reset_index(drop=not any(frame.index.names)).map(_csv_cell).rename(columns=_csv_cell)
    return flat.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig")


def _csv_cell(value: object) -> object:
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    elif isinstance(value, list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return _FORMULA.sub("'", value) if isinstance(value, str) else value


def bars(counts: "DataFrame") -> "DataFrame":
    """Return the counts, to be shown as stacked bars: a bar for each row and a stretch for each column."""
    marked = counts.fillna(0).astype(int)
    marked.attrs[_AS_BARS] = True
    return marked


def _chart(counts: "DataFrame") -> str:
    longest = max(counts.sum(axis="columns"), default=0) or 1
    rows = [(_label(name), row.tolist()) for name, row in counts.head(MAX_ROWS).iterrows()]
    return str(macros().bars(rows, list(map(_label, counts.columns)), longest, len(counts) - len(rows)))


def _label(value: object) -> str:
    return visible(" / ".join(map(str, value)) if isinstance(value, tuple) else str(value))
