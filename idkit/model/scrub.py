"""Take secrets out of free text, and leave what a diagnosis needs.

A secret is known by its shape or by the name it is assigned to. Only the secret is replaced, never a quote or half of
an escape, so JSON stays JSON. data/secrets.yaml has the shapes and the names, and says how a pattern stays linear.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import msgspec

from idkit.model.knowledge import Patterns, Written, load_data

REDACTED = "[redacted]"


class _Secret(NamedTuple):
    kind: str
    start: int
    end: int
    replacement: str = REDACTED


class _SecretShape(msgspec.Struct, forbid_unknown_fields=True):
    kind: str = ""
    hint: str = ""  # a cheap test that spares most texts the pattern
    pattern: Written = ""  # its first group is the secret
    using: dict[str, str] = {}
    accept: str = ""  # a further test of what was found, in `_TESTS`
    finder: str = ""  # in `_SEARCHES`, in place of all these


class _SecretForms(msgspec.Struct):
    patterns: dict[str, Written]
    shapes: list[_SecretShape]


_TABLE = load_data("secrets", _SecretForms)
_PATTERNS = Patterns(_TABLE.patterns)


def scrub(text: str) -> str:
    """Return the text with each secret replaced by `[redacted]`."""
    return scrub_counting(text)[0]


def scrub_counting(text: str) -> tuple[str, dict[str, int]]:
    """Return the scrubbed text, and how many secrets of each kind it held."""
    counts: Counter[str] = Counter()
    # A replacement makes new word edges, and those can bare a secret that was glued to the first.
    for _ in range(4):
        before = text
        for finder in _FINDERS:
            text = _replace(text, finder(text), counts)
        if text == before:
            break
    return text, dict(counts)


def _replace(text: str, secrets: Iterator[_Secret], counts: Counter[str]) -> str:
    pieces, done = [], 0
    for secret in secrets:
        if secret.start >= done and text[secret.start : secret.end] != REDACTED:
            pieces += [text[done : secret.start], secret.replacement]
            done = secret.end
            counts[secret.kind] += 1
    return "".join([*pieces, text[done:]])


# Secrets known by their shape


def _is_random(value: str) -> bool:
    """Tell forty random characters from a name, a path or a commit hash of that length."""
    in_words = sum(map(len, re.findall(r"[A-Z]?[a-z]{4,}|[A-Z][a-z]{3}|[0-9A-F]{8,}", value)))
    return value not in (value.lower(), value.upper()) and in_words < 0.55 * len(value)


def _finder(shape: _SecretShape) -> Callable[[str], Iterator[_Secret]]:
    @cache
    def compiled(field: str) -> re.Pattern[str]:  # when first needed
        return re.compile(_PATTERNS.expanded(getattr(shape, field), **shape.using), re.ASCII)

    def find(text: str) -> Iterator[_Secret]:
        if compiled("hint").search(text):
            found = (match for match in compiled("pattern").finditer(text) if _TESTS[shape.accept](match[1]))
            yield from (_Secret(shape.kind, *match.span(1)) for match in found)

    return _SEARCHES[shape.finder] if shape.finder else find


def _private_keys(text: str) -> Iterator[_Secret]:
    for match in _PATTERNS["pem"].finditer(text):
        # A notebook keeps its lines as a list of strings; the seams between them stay.
        seams = re.findall(r'",\s*"', match[1])
        yield _Secret("private-key", *match.span(1), REDACTED + "".join(seams))


# Secrets known by their name


def _named(text: str) -> Iterator[_Secret]:
    done = 0
    for name in _PATTERNS["name"].finditer(text):
        if name.start() >= done and (assignment := _PATTERNS["assignment"].match(text, name.end())):
            secret, done = _assigned(text, name, assignment)
            value = text[secret.start : secret.end] if secret else ""
            if secret and value and not _PATTERNS["not_a_secret"].fullmatch(value):
                done = secret.end
                yield secret


def _assigned(text: str, name: re.Match[str], assignment: re.Match[str]) -> tuple[_Secret | None, int]:
    """Return a name's value, if it may be a secret, and the place before which no further name counts."""
    kind, start = name.lastgroup or "secret", assignment.end()
    lead = text[max(0, name.start() - 80) : name.end()]
    key = re.split(r"\\[nrt]|[^\w.-]", lead)[-1]
    lead = lead[: -len(key)]
    in_arn = "arn:aws" in re.split(r"[\s\"',]", lead)[-1] and "?" not in lead
    is_action = lead.endswith(":") and re.match(r"[A-Z][a-z]+[A-Z]", key) and re.search(r"\b[a-z][\w-]*:$", lead)
    is_argument = assignment["listed"] or assignment["spaced"]
    if in_arn or is_action or _PATTERNS["not_a_secret_name"].fullmatch(key):
        return None, start
    if is_argument and not (key.startswith("--") or key.lower().startswith("aws_")):
        return None, start
    if opening := _PATTERNS["opening_quote"].match(text, start):
        is_key = assignment["closed"] or assignment["listed"] or re.search(r"[\"']:", assignment["pair"] or "")
        if not is_key and _PATTERNS["after_string"].match(text, opening.end()):
            return None, start  # the quote closes the string that holds the name
        end = _string_end(text, opening)
        value = text[opening.end() : end]
        harmless = (kind == "credential" and not _looks_secret(value)) or (is_argument and value.startswith("-"))
        is_next_key = assignment["listed"] and _PATTERNS["end_of_key"].match(text, end)  # "name": "AWS_…", "$patch": …
        return None if harmless or is_next_key else _Secret(kind, opening.end(), end), start
    if block := _PATTERNS["yaml_block"].match(text, start):
        return _Secret(kind, *block.span(2)), start
    quote = re.search(r'(\\*+")\s*+:\s*+$', assignment[0])
    if quote:  # in JSON only a number can be a secret without quotes, and its replacement needs them
        number = _PATTERNS["number"].match(text, start) if kind != "credential" else None
        return number and _Secret(kind, *number.span(), quote[1] + REDACTED + quote[1]), start
    return _bare(text, kind, key, lead, assignment)


def _bare(text: str, kind: str, key: str, lead: str, assignment: re.Match[str]) -> tuple[_Secret | None, int]:
    """Likewise for a value without quotes. After a colon it may be prose: `failed to get token: access denied`."""
    start = assignment.end()
    word = _PATTERNS["bare_word"].match(text, start)
    if not word or text.startswith(("{", "[", "<", "$("), start):
        return None, start
    value = word[0].rstrip(")]}") or word[0]
    if value.endswith(REDACTED[:-1]):
        value += "]"
    secret = _Secret(kind, start, start + len(value))
    ends_line = re.match(r" *(?:[\r\n\"'#]|\\+[nr\"]|$)", text[word.end() : word.end() + 20]) is not None
    starts_line = re.search(r"(?:^|[\n\"]|\\n)[ \t]*+(?:- |export )?$", lead) is not None
    if assignment["spaced"]:
        accept = not value.startswith("-") and (_looks_secret(value) or ends_line or _is_option_value(key, value))
    elif kind == "credential":
        accept = _looks_secret(value) and not lead.endswith(("/", ":"))
    elif assignment["sign"] == ":" and not assignment["gap"]:
        accept = not lead.endswith(("/", ":")) and re.search(r"(?i)pass|key|session|security", key) is not None
    elif assignment["sign"] == ":" and not assignment["closed"]:
        alone = ends_line and (starts_line or kind == "password")
        accept = alone or _looks_secret(value) or (starts_line and kind == "password")
    else:
        # In logfmt `token= next=1` is an empty value, whereas in an INI file the sign has a space on each side.
        accept = not (assignment[0].startswith("= ") and "=" in value.rstrip("="))
    is_phrase = assignment["pair"] or (starts_line and kind == "password" and assignment["gap"])
    if accept and is_phrase and not ends_line and (line := _PATTERNS["rest_of_line"].match(text, start)):
        secret = _Secret(kind, start, max(secret.end, start + len(line[0].rstrip())))
    return secret if accept else None, word.end() if len(value) > 200 else start


def _is_option_value(key: str, value: str) -> bool:
    return key.startswith("--") and value not in ("is", "or", "and", "to", "must", "flag", "option", "was", "requires")


def _looks_secret(value: str) -> bool:
    """Tell what is neither a word, a name, a path, an address nor the next cause in a wrapped error."""
    if len(value) < 6 or value.endswith(":") or re.search(r"\s|://|\w\(", value[:200]):
        return False
    if re.fullmatch(r"[\d.:TZ-]++|[a-z0-9.-]++/[a-z0-9./-]++", value) and not value.isdigit():
        return False
    return re.search(r"[\d!@#$%^*+]|=$", value) is not None or (len(value) >= 20 and _is_random(value))


def _string_end(text: str, opening: re.Match[str]) -> int:
    """Return where a quoted value stops: at its closing quote, at that of a string around it, or with the line."""
    depth = _escape_depth(len(opening[1]))
    for mark in _PATTERNS["in_string"].finditer(text, opening.end()):
        last, level = mark[0][-1], _escape_depth(len(mark[0]) - 1)
        if last == "\n":
            return mark.start() - (text[mark.start() - 1] == "\r")
        if last == opening[2] == "'" and (len(mark[0]) - 1) == len(opening[1]):
            return mark.start()
        if last == '"' and (level <= depth if opening[2] == '"' else _PATTERNS["after_string"].match(text, mark.end())):
            return mark.end() - (1 << level)
    return len(text)


def _escape_depth(backslashes: int) -> int:
    """Count the strings that enclose a quote. Each layer of escaping doubles its backslashes and adds one."""
    return (backslashes ^ (backslashes + 1)).bit_length() - 1


# Secrets as people note them down


def is_secrets_name(text: str) -> bool:
    """Tell whether a table's heading, or a key, says that secrets stand under it."""
    is_name = len(text) < 100 and _PATTERNS["heading"].fullmatch(text) is not None
    return is_name and not _PATTERNS["not_a_secret_name"].fullmatch(text.strip("*_` :"))


def start_of_secrets(text: str) -> int | None:
    """Return where a list, a block or a column of secrets starts. Where it ends can't be told."""
    for found in _PATTERNS["opens_secrets"].finditer(text):
        column = found.end() - text.rfind("\n", 0, found.end()) - len("\nexternal_id")
        if not (found[0].endswith("external_id") and _PATTERNS["flag"].match(found["row"] or "", column)):
            return found.end()
    return None


def names_a_secret(text: str) -> bool:
    """Tell whether an output, or the code that made it, may show a secret far from its name or only in part."""
    is_named = any(map(is_secrets_name, set(_PATTERNS["whole_name"].findall(text))))
    return is_named or start_of_secrets(text) is not None or _PATTERNS["hides_a_name"].search(text) is not None


def scrub_near_names(text: str, is_harmless: Callable[[str], bool]) -> tuple[str, int]:
    """Remove each word that looks like a secret and closely follows a secret's name, and count them.

    This would take too much from an error or a policy. It is for notes and code, where any layout may join the two.
    """

    def found() -> Iterator[_Secret]:
        for name in _PATTERNS["near_a_name"].finditer(text):
            for word in _PATTERNS["noted_word"].finditer(text, *name.span(1)):
                value = word[0].strip("*_.:")
                if _looks_secret(value) and not (_PATTERNS["of_a_diagnosis"].fullmatch(value) or is_harmless(value)):
                    start = word.start() + word[0].index(value)
                    yield _Secret("", start, start + len(value))

    counts: Counter[str] = Counter()
    return _replace(text, found(), counts), counts.total()


def _in_tables(text: str) -> Iterator[_Secret]:
    """Yield, in a Markdown table, the cell after a secret's name, and those under it where the name is a heading."""
    columns: set[int] | None = None  # None outside a table that has a heading
    lines = list(_PATTERNS["table_row"].finditer(text)) if "|" in text else []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        cells = list(re.finditer(r"(?:^|(?<=\|))[^|]*+", line[1]))
        named = {index for index, cell in enumerate(cells) if is_secrets_name(cell[0])}
        if following and "|" in following[1] and "-" in following[1] and not following[1].strip("|:- \t\r"):
            columns = named
            continue
        columns = columns if len(cells) > 1 else None
        named -= {0} if columns is None else set()  # `get-login-password | docker login` is no table
        for index, cell in enumerate(cells):
            value = cell[0].strip(" \t\r`")
            if (index in (columns or ()) or index - 1 in named) and value.strip(":-") and _is_value(value):
                start = line.start() + cell.start() + cell[0].index(value)
                yield _Secret("password", start, start + len(value))


def _is_value(value: str) -> bool:
    return not _PATTERNS["not_a_secret"].fullmatch(value) and REDACTED[:-1] not in value


_TESTS: dict[str, Callable[[str], bool]] = {
    "": bool,
    "jwt": lambda value: "." in value or value.startswith(("eyJhbGci", "eyJraWQi", "eyJ0eXAi", "eyJwYXls")),
    "no-word": lambda value: not _PATTERNS["plain_words"].fullmatch(value),
    "random": _is_random,
    "secret": _looks_secret,
    "value": _is_value,
}
_SEARCHES = {"private-keys": _private_keys, "tables": _in_tables, "named": _named}
_FINDERS = [_finder(shape) for shape in _TABLE.shapes]
