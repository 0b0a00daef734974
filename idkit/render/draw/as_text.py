"""Blocks as terminal text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple, assert_never

from msgspec.structs import replace

from idkit.render import blocks as b
from idkit.render.draw import words
from idkit.render.draw.words import LOOKS, one_line, plain

_BOLD, _DIM = "1", "2"


def terminal(blocks: Iterable[b.Block], width: int = 100, colour: bool = False, expand: bool = False) -> str:
    """Return lines with no final line feed. Names are never broken, so that they can be copied and searched for.

    Unless `expand` is set, a closed `Details` shows only its summary, and an `Overview` only counts its sound rows.
    """
    return "\n".join(line.rstrip(" ") for line in _Pen(width, colour, expand).all(blocks))


def _wrap(text: str, width: int) -> list[str]:
    lines: list[str] = []
    for word in text.split(" "):
        if lines and len(lines[-1]) + 1 + len(word) <= width:
            lines[-1] += " " + word
        else:
            lines.append(word)
    return lines


class _Pen(NamedTuple):
    width: int
    colour: bool
    expand: bool
    indent: str = ""
    folds_rows: bool = False

    def paint(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.colour and code and text else text

    def inside(self) -> "_Pen":
        return self._replace(indent=self.indent + "  ")

    def lines(self, text: str, code: str = "", lead: str = "", lead_code: str = "") -> Iterator[str]:
        """Yield wrapped text that hangs from `lead`."""
        if not text and not lead:
            return
        hang = " " * len(lead)
        for number, line in enumerate(_wrap(text, self.width - len(self.indent + hang))):
            yield self.indent + (hang if number else self.paint(lead, lead_code)) + self.paint(line, code)

    def marked(self, state: b.State, text: str, code: str = "") -> Iterator[str]:
        return self.lines(text, code, f"{LOOKS[state].mark} ", LOOKS[state].ansi)

    def all(self, blocks: Iterable[b.Block]) -> Iterator[str]:
        before: b.Block | None = None
        for block in blocks:
            if lines := list(self.block(block)):
                close = isinstance(before, b.Heading) or (isinstance(before, b.Details) and len(lines) == 1)
                yield from lines if before is None or close else ["", *lines]
                before = block

    def block(self, block: b.Block) -> Iterator[str]:
        match block:
            case b.Verdict():
                yield from self.marked(block.state, one_line(block.text), f"{_BOLD};{LOOKS[block.state].ansi}")
                yield from self.inside().lines(f"{words.SIMULATED}." if block.simulated else "", _BOLD)
                yield from self.inside().lines(one_line(block.note), _DIM)
            case b.Heading():
                yield from self.lines(one_line(block.text), f"{_BOLD};4")
            case b.Text():
                yield from self.lines(one_line(block.text), _DIM if block.muted else "")
            case b.Bullets():
                for number, item in enumerate(block.items, 1):
                    yield from self.lines(one_line(item), lead=f"{number}. " if block.numbered else "- ")
            case b.Facts():
                yield from self.lines(" · ".join(f"{plain(name)}: {plain(value)}" for name, value in block.pairs))
            case b.Table():
                yield from self.folded_table(block) if self.folds_rows else self.table(block)
                yield from self.lines(words.row_count(block), _DIM)
            case b.Picture():
                yield from self.picture(block)
            case b.Compare():
                for what, expected, actual in block.rows:
                    yield from self.lines(one_line(what))
                    yield from self.inside().compare(one_line(expected), one_line(actual))
            case b.Checklist():
                for state, title, note in block.items:
                    yield from self.marked(state, one_line(f"{title} — {note}" if note else title))
            case b.Code():
                yield from self.code(block)
            case b.Details():
                shown = block.open or self.expand
                yield from self.lines(one_line(block.summary), "" if shown else _DIM, "▾ " if shown else "▸ ")
                yield from self.inside().all(block.blocks if shown else ())
            case b.Card():
                title = f"{LOOKS[block.state].word}: {block.title}" + (block.tag and f" [{block.tag}]")
                yield from self.marked(block.state, one_line(title), _BOLD)
                yield from self.inside().all(block.blocks)
            case b.Overview():
                yield from self._replace(folds_rows=not self.expand).all(block.blocks)
            case _:
                assert_never(block)

    def picture(self, picture: b.Picture) -> Iterator[str]:
        for index, box in enumerate(picture.boxes):
            if index:
                yield from self.lines(plain(box.arrow), _DIM, "↓ ")
            text = one_line(f"{box.kind} {box.name}") + (box.detail and f" ({plain(box.detail)})")
            text += "" if box.state == "ok" else f": {words.outcome(box)}"
            yield from self.marked(box.state, text, _BOLD if box.state == "broken" else "")

    def compare(self, expected: str, actual: str) -> Iterator[str]:
        sides = (("expected  ", expected, actual, LOOKS["ok"]), ("actual    ", actual, expected, LOOKS["broken"]))
        for label, value, other, look in sides:
            start, middle, end = words.difference(value, other)
            shown = start + self.paint(middle, f"{_BOLD};4;{look.ansi}") + end if value else "(empty)"
            yield self.indent + self.paint(label, _DIM) + shown
            if middle and (start or end) and not self.colour and len(self.indent + label + value) <= self.width:
                yield " " * len(self.indent + label + start) + "^" * len(middle)

    def code(self, code: b.Code) -> Iterator[str]:
        # Commands start in the first column: an indented here-document would never end when pasted.
        indent = "" if code.is_command else self.indent + "  "
        colours = {"+": LOOKS["ok"].ansi, "-": LOOKS["broken"].ansi} if code.language == "diff" else {"#": _DIM}
        for line in words.visible(code.text).strip("\n").split("\n"):
            yield indent + self.paint(line, colours.get(line[:1], ""))

    def folded_table(self, table: b.Table) -> Iterator[str]:
        """Draw the rows that need attention, and count the others by their state."""
        shown, folded = [], Counter[str]()
        for row in words.cells(table):
            word = dict(zip(table.columns, row, strict=True)).get(table.state_column, "")
            if words.state_of(word) in ("ok", "info"):
                folded[word] += 1
            else:
                shown.append(row)
        yield from self.table(replace(table, rows=tuple(shown)))
        if folded:
            yield from self.lines(", ".join(f"{count:,} {word}" for word, count in folded.items()), _DIM, "▸ ")

    def table(self, table: b.Table) -> Iterator[str]:
        head = [plain(name) for name in table.columns]
        rows = [[plain(text) for text in row] for row in words.cells(table)]
        if not rows or not head:
            return
        widths, pad = _fit([head, *rows], self.width - len(self.indent)), max(map(len, head)) + 2
        if widths:
            yield from self.row(head, widths, [_DIM] * len(head))
        for number, row in enumerate(rows):
            pairs = zip(table.columns, row, strict=True)
            states = (words.state_of(text) if name == table.state_column else None for name, text in pairs)
            codes = [LOOKS[state].ansi if state else "" for state in states]
            if widths:
                yield from self.row(row, widths, codes)
                continue
            if number:  # too wide for columns, so each row is a paragraph
                yield ""
            for name, text, code in zip(head, row, codes, strict=True):
                if text:
                    yield from self.lines(text, code, name.ljust(pad), _DIM)

    def row(self, texts: list[str], widths: list[int], codes: list[str]) -> Iterator[str]:
        for parts in zip_longest(*map(_wrap, texts, widths), fillvalue=""):
            yield self.indent + "  ".join(
                self.paint(part, code) + " " * (width - len(part))
                for part, width, code in zip(parts, widths, codes, strict=True)
            )


def _fit(rows: list[list[str]], room: int) -> list[int]:
    """Return column widths that fit the room without breaking a word, or none if there are no such widths."""
    by_column = list(zip(*rows, strict=True))
    room -= 2 * (len(by_column) - 1)
    least = [max(len(word) for text in column for word in text.split(" ")) for column in by_column]
    widths = [max(low, min(room, max(map(len, column)))) for low, column in zip(least, by_column, strict=True)]
    if sum(least) > room:
        return []
    while sum(widths) > room:
        widest = max((i for i, low in enumerate(least) if widths[i] > low), key=widths.__getitem__)
        widths[widest] -= 1
    return widths
