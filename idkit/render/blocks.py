"""A result as data, so that one result can be drawn as HTML, Markdown or terminal text, and redrawn when shared.

All text is plain. In prose, a `pair of backticks` marks a name or value to be set as code.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import msgspec

State = Literal["ok", "broken", "warning", "unknown", "info", "todo", "saved"]  # saved: ok, on evidence that may be old


class _Block(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Verdict(_Block, frozen=True):
    """The answer in one sentence, and under it the evidence's source and age."""

    state: State
    text: str
    note: str = ""
    simulated: bool = False  # it describes a changed copy, not the cluster


class Heading(_Block, frozen=True):
    text: str


class Text(_Block, frozen=True):
    text: str
    muted: bool = False


class Bullets(_Block, frozen=True):
    items: tuple[str, ...]
    numbered: bool = False


class Facts(_Block, frozen=True):
    """Names with values, in one line: the inputs that were chosen."""

    pairs: tuple[tuple[str, str], ...]


class Table(_Block, frozen=True):
    """`total` counts the rows before they were cut short. A cell in the column `state_column` holds a state's word."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    total: int = 0
    state_column: str = ""
    if_empty: str = ""  # why it has no rows


class Box(msgspec.Struct, frozen=True, omit_defaults=True):
    """One box of a picture, with the arrow that leads into it. "todo" means that the walk didn't get this far."""

    kind: str  # container, credential source, role, call, cluster
    name: str
    detail: str = ""
    arrow: str = ""
    state: State = "ok"
    side: Literal["", "caller", "target", "both"] = ""  # which side of the hop refuses
    word: str = ""  # in place of the state's own


class Picture(_Block, frozen=True):
    boxes: tuple[Box, ...]


class Compare(_Block, frozen=True):
    """Rows of (what, expected, actual), drawn with the difference highlighted."""

    rows: tuple[tuple[str, str, str], ...]


class Checklist(_Block, frozen=True):
    """Rows of (state, title, note)."""

    items: tuple[tuple[State, str, str], ...]


class Menu(Checklist, frozen=True):
    """A list that stands beside a result, with the row that the result is about."""

    marked: str = ""
    field: str = ""  # where a click enters a row's title


class Code(_Block, frozen=True):
    """`runnable` code is left out of a masked export."""

    text: str
    language: Literal["bash", "diff", "hcl", "json", "yaml", "text"] = "text"
    runnable: bool = False

    @property
    def is_command(self) -> bool:
        return self.runnable or self.language == "bash"


class Details(_Block, frozen=True):
    summary: str
    blocks: "tuple[Block, ...]"
    open: bool = False


class Card(_Block, frozen=True):
    """A finding or a step. `tag` is a rule's name."""

    state: State
    title: str
    blocks: "tuple[Block, ...]" = ()
    tag: str = ""


class Overview(_Block, frozen=True):
    """Blocks about other workloads than the chosen one. Sharing leaves them out unless asked for everything."""

    blocks: "tuple[Block, ...]"


Nested = Details | Card | Overview  # these hold further blocks
Block = Verdict | Heading | Text | Bullets | Facts | Table | Picture | Compare | Checklist | Menu | Code | Nested


def flattened(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield each block, and after it those that it holds."""
    for block in blocks:
        yield block
        if isinstance(block, Nested):
            yield from flattened(block.blocks)


def replaced(blocks: Iterable[Block], change: Callable[[Block], Iterable[Block]]) -> tuple[Block, ...]:
    """Return the blocks with what `change` gives in place of each, at every depth and from the outside in."""
    return tuple(
        msgspec.structs.replace(new, blocks=replaced(new.blocks, change)) if isinstance(new, Nested) else new
        for block in blocks
        for new in change(block)
    )
