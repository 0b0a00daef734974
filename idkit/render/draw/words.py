"""What the three drawings share: the words and marks for states, and the handling of untrusted text."""

import re
from collections.abc import Iterator
from os.path import commonprefix
from typing import NamedTuple

from idkit.render.blocks import Box, State, Table


class Look(NamedTuple):
    mark: str
    word: str
    rgb: str  # dark enough under white text, and light enough to see on a dark page
    ansi: str
    synonyms: tuple[str, ...] = ()  # further words for it in a table's state column


LOOKS: dict[State, Look] = {
    "ok": Look("✓", "ok", "31,136,61", "32", ("allowed", "wired")),
    "broken": Look("✕", "broken", "209,48,58", "31", ("error", "blocked", "denied")),
    "warning": Look("!", "warning", "166,104,0", "33", ("doubtful",)),
    "unknown": Look("?", "unknown", "130,80,223", "35"),
    "info": Look("i", "info", "31,111,210", "36", ("harmless", "scoped", "done")),
    "todo": Look("○", "to do", "108,117,128", "2", ("todo", "ready")),
    "saved": Look("~", "ok when saved", "108,117,128", "2", ("allowed when saved",)),
}
SIMULATED = "Simulated: a changed copy, not the cluster"

_STATES = {word: state for state, look in LOOKS.items() for word in (look.word, *look.synonyms)}
_SIDES = {"caller": "caller refuses", "target": "target refuses", "both": "both refuse"}
# Controls, and the characters that hide or reorder text or that XML and UTF-8 can't hold.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
_SYNTAX = re.compile(r"[\\`*\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#+=|:-]))")
# In Markdown, a backslash doesn't stop these from becoming a link, a mention or an emoji; a code span does.
_LINKED = re.compile(r"://|www\.|@|#\d|:[a-z0-9_+-]+:", re.IGNORECASE)


def state_of(word: str) -> State | None:
    """Return the state that a word in a table's state column stands for."""
    return _STATES.get(word.strip().lower())


def visible(text: str) -> str:
    """Return the text with each control character spelt out. Line feeds and tabs stay."""
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Like `visible`, on one line, so that a value can't pose as a further line of the result."""
    return visible(text).replace("\n", " ").replace("\t", " ")


def spans(prose: str) -> list[tuple[str, bool]]:
    """Return the pieces of prose, each with whether it stood between backticks."""
    pieces = re.split("`([^`]+)`", one_line(prose))
    return [(piece, index % 2 == 1) for index, piece in enumerate(pieces) if piece]


def plain(prose: str) -> str:
    return "".join(piece for piece, _ in spans(prose))


def difference(one: str, other: str) -> tuple[str, str, str]:
    """Cut `one` in three: the start that it shares with `other`, the part that differs, and the shared end."""
    start = len(commonprefix([one, other]))  # noqa: RUF071 (these are no paths)
    end = len(commonprefix([one[start:][::-1], other[start:][::-1]]))  # noqa: RUF071
    # Where both sides hold something else, whole words read better than the letters that happen to differ.
    if start + end < min(len(one), len(other)):
        while start and one[start - 1].isalnum():
            start -= 1
        while end and one[-end].isalnum():
            end -= 1
        if not any(map(str.isalnum, one[len(one) - end :])):  # a shared bracket alone is no common ground
            end = 0
    return one[:start], one[start : len(one) - end], one[len(one) - end :]


def cells(table: Table) -> list[tuple[str, ...]]:
    """Return the rows, each as long as the header."""
    count = len(table.columns)
    return [(*row, *[""] * count)[:count] for row in table.rows]


def row_count(table: Table) -> str:
    """Return what to say under a table that was cut short, or is empty."""
    if table.total > len(table.rows):
        return f"first {len(table.rows):,} of {table.total:,}"
    return "" if table.rows else one_line(table.if_empty) or "no rows"


def refusal(box: Box) -> str:
    return _SIDES.get(box.side, "")


def state_word(box: Box) -> str:
    return "not reached" if box.state == "todo" else box.word or LOOKS[box.state].word


def outcome(box: Box) -> str:
    """Return the state of one box, and which side refuses."""
    return f"{state_word(box)}, {refusal(box)}" if box.side else state_word(box)


def markdown_prose(text: str) -> str:
    """Return prose as Markdown that shows it as it is, on one line."""
    pieces: list[tuple[str, bool]] = []
    for span, marked in spans(text):
        for piece, code in [(span, True)] if marked else _linked_words(span):
            # Code spans that touched would run their backticks together, and let their contents out.
            if code and pieces and pieces[-1][1]:
                pieces[-1] = (pieces[-1][0] + piece, True)
            elif piece:
                pieces.append((piece, code))
    line = "".join(markdown_span(piece) if code else _SYNTAX.sub(r"\\\g<0>", piece) for piece, code in pieces)
    return _BLOCK_START.sub(r"\1\\", line.strip())


def _linked_words(text: str) -> Iterator[tuple[str, bool]]:
    for word in re.split("( +)", text):
        if _LINKED.search(word):
            core = word.rstrip(".,;")
            yield from ((core, True), (word[len(core) :], False))
        else:
            yield word, False


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def markdown_span(text: str) -> str:
    text = one_line(text)
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return text and f"{ticks}{pad}{text}{pad}{ticks}"


def markdown_fence(text: str, language: str) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"
