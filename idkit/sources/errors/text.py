"""From a pasted text to its entries: a line with its causes and stack, without colours, margins and escapes."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from idkit.sources.errors.known import named

# Whatever reads an entry may then cost a little more than linear time without a hostile paste making that matter.
LONGEST = 8000
_USUAL_WIDTHS = (80, 100, 120, 132, 160)
_LOOKALIKES = {"odd_space": " ", "odd_quote": '"', "odd_apostrophe": "'", "odd_hyphen": "-"}
_ESCAPED = {"n": "\n", "r": "", "t": "\t", "033": "\x1b", "e": "\x1b"} | {sign: sign for sign in "\"'/_-"}
_NUMERALS = b"0123456789"
_DIGITS = str.maketrans("123456789", "0" * 9)


def normalise(text: str) -> str:
    """Return plain lines, without colours, quoting margins, emphasis and typographic characters."""
    lookalikes = {} if text.isascii() else _LOOKALIKES
    for name, plain in {"colour": "", "line_break": "\n", **lookalikes, "invisible": "", "margin": ""}.items():
        text = named(name).sub(plain, text)
    text = text if text.isascii() else named("right_margin").sub("", text)
    if "*" not in text and "_" not in text:
        return text
    for name, inside in (("bold_line", r"\1"), ("marked_name", r"\2"), ("bold", r"\1")):
        text = named(name).sub(inside, text)
    return text


def unescape(text: str) -> str:
    """Remove every layer of JSON, logfmt, Python, YAML and HTML escaping at once."""
    plain = named("escape").sub(_unescaped, text) if "\\" in text else text
    if "&" in plain:
        plain = named("entity").sub(lambda entity: html.unescape(html.unescape(entity[0])), plain)
    return text if plain == text else normalise(plain)


def _unescaped(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2]:
        return chr(int(digits, 16))
    return _ESCAPED.get(escape[3], "") if escape[3] else escape[0]


def without_whitespace(text: str) -> str:
    """Return it in lower case without white space: the form in which no wrapping can hide a phrase."""
    return "".join(text.split()).lower()


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def join_partial_lines(text: str) -> str:
    """Join the long lines that a container runtime cut, in each stream, into parts marked P and a last one marked F."""
    if "stdout P " not in text and "stderr P " not in text:
        return text
    lines: list[list[str]] = []
    unfinished: dict[str, list[str]] = {}
    for line in text.split("\n"):
        if (match := named("runtime_line").fullmatch(line)) is None:
            lines.append([line])
            continue
        prefix, stream, mark, part = match.groups()
        if (parts := unfinished.pop(stream, None)) is None:
            lines.append(parts := [f"{prefix} F "])
        parts.append(part)
        if mark == "P":
            unfinished[stream] = parts
    return "\n".join(map("".join, lines))


def without_quiet_records(text: str, words: Iterable[str]) -> str:
    """Return a log without the one-line records that hold none of these words, which is most of a long one."""
    lower = text.encode("ascii", "replace").lower() + b"\n"  # one byte for each character
    ends = {0, len(text)}
    # But for their numbers, a log's lines are few, so most words are soon known to be absent.
    distinct = b"\n".join(set(lower.translate(None, _NUMERALS).split(b"\n")))
    for word in map(str.encode, words):
        if word.translate(None, _NUMERALS) not in distinct:
            continue
        end = 0
        while (found := lower.find(word, end)) >= 0:
            ends.add(end := lower.index(b"\n", found))
    # Each piece ends in a line that is kept, since no record follows it there.
    return "".join(named("one_line_record").sub("", text[start:end]) for start, end in pairwise(sorted(ends)))


def is_chatter(entry: str) -> bool:
    """Tell whether the entry is logged as INFO or below, and shows no trouble."""
    return named("chatter").search(entry, 0, 120) is not None and not named("outright").search(entry.lower())


def without_chatter(text: str) -> str:
    """Return a log with only the first and last line of each run of chatter."""
    return named("chatter_run").sub(lambda run: run[1] + run[2] if is_chatter(run[0]) else run[0], text)


def split_entries(text: str) -> Iterator[str]:
    """Yield unescaped entries of at most LONGEST characters. A line break in one may or may not be a space."""
    for lines in _group(text.split("\n")):
        joined = unescape(_join(lines))
        for entry in named("inner_record").split(joined):
            yield from _bounded("\n".join(filter(None, map(str.strip, entry.split("\n")))))


def _group(lines: list[str]) -> Iterator[list[str]]:
    entry: list[str] = []
    after_blank = chained = in_python_frame = False
    frames = 0
    for line in lines:
        if not line.strip():
            after_blank = True
            continue
        body = line[prefix.end() :] if (prefix := named("line_prefix").match(line)) else line
        if named("stack_frame").match(body):
            # Frames tell the SDK and the operation, but hundreds would push the cause out of the entry.
            in_python_frame = "File " in body
            if frames < 12 and re.search("aws|boto|s3", body) and ("Client." in body or frames < 6):
                frames += 1
                entry.append(body)
        elif in_python_frame and body.startswith("    "):
            pass  # source code, which names errors that didn't happen
        elif named("chained").match(body):
            chained = True
        elif in_python_frame or chained or named("sequel").match(body):
            entry.append(body)
            chained, in_python_frame = chained and body.startswith("Traceback"), False
        elif entry and body != line and body.startswith(("  ", "\t", "}")):
            entry.append(body)
        elif entry and _continues(entry, line, after_blank):
            entry.append(line)
        else:
            if entry:
                yield entry
            entry, frames = [line], 0
        after_blank = False
    if entry:
        yield entry


def _continues(entry: list[str], line: str, after_blank: bool) -> bool:
    last, bare = entry[-1], line.strip()
    if len(bare) > 12 and bare[:12].translate(_DIGITS) == entry[0].lstrip()[:12].translate(_DIGITS):
        return False  # the same prefix again, in whatever format this log has
    if len(entry) > 1 and len(entry[-2]) == len(last) >= max(len(line), 30) and not after_blank:
        return True
    if named("entry_start").match(bare):
        return False
    is_message = named("message_start").match(bare)
    if named("open_end").search(last.rstrip()[-300:]) and not (is_message and last.rstrip()[-1] not in ":,"):
        return True
    if is_message or (after_blank and not bare[0].islower()):
        return False
    if not line[0].isspace() and is_chatter(last) and not named("error_start").search(last):
        return False  # a crash has no prefix, and would pass for a part of the INFO before it
    if line[0].isspace() or not bare[0].isupper():
        return True
    # A capital starts a new message, unless its word was too long for the line before.
    return max(len(line), 39) < len(last) + 1 + len(bare.split()[0]) <= 260


def _join(lines: list[str]) -> str:
    """Glue the lines that a terminal broke at its last column, in the middle of a word or an escape."""
    if len(lines) == 1:
        return lines[0]
    lengths = [len(line) for line in lines[:-1]]
    width = max(lengths)
    full = lengths.count(width)
    nearly_full = full + lengths.count(width - 1)  # the last column held a space, since trimmed
    is_ragged = nearly_full < 0.65 * len(lengths) or (full < 2 and width not in _USUAL_WIDTHS)
    if len(lines[-1]) > width or width < 30 or is_ragged:
        return "\n".join(lines)
    margin = min(len(line) - len(line.lstrip()) for line in lines)
    return "".join(line[margin:] + ("" if len(line) == width else "\n") for line in lines)


def _bounded(entry: str) -> Iterator[str]:
    start = 0
    while len(entry) - start > LONGEST:
        low, high = start + LONGEST // 2, start + LONGEST
        error = named("error_start").search(entry, high - 1000, high)
        cut = error.start() if error else max(entry.rfind("\n", low, high), low) if "\n" in entry[low:high] else high
        yield entry[start:cut]
        start = cut
    yield entry[start:]
