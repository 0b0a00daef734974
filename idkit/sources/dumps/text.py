"""From the text of one file to its documents, past what a terminal put round them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from idkit.exceptions import IdkitError
from idkit.model.io import Allowance, AnyPath, odd_space, too_deep
from idkit.model.yaml_values import yaml_documents
from idkit.sources.dumps.files import FORMS, files_of
from idkit.sources.parse import Malformed, schemas
from idkit.sources.parse.values import Fields

T = TypeVar("T")


class Stray(Malformed):
    """Other text between documents that are themselves whole."""

    def __init__(self, text: str, position: int, syntax: str) -> None:
        line = text.count("\n", 0, position) + 1
        super().__init__(f"the text at line {line} is not {syntax}; a command may have failed there")


def documents(text: str) -> Iterator[Any]:
    """Yield each document; JSON stays undecoded, as `Raw`. Raises `Malformed` after the last good one."""
    text = FORMS["colour"].sub("", text) if "\x1b" in text else text
    if not text or text.isspace():
        raise Malformed("it is empty; the command that wrote it may have failed")
    if FORMS["json_start"].match(text):
        try:
            yield msgspec.json.decode(text, type=msgspec.Raw)
        except msgspec.DecodeError:
            yield from _json_stream(text)
        except RecursionError:
            raise too_deep() from None
    elif FORMS["json_line"].search(text[:16384].rstrip("{[ \r\n")) and not re.search(r"(?m)^apiVersion:", text):
        yield from _json_stream(text)
    elif FORMS["kubectl_describe"].search(text) and not re.search(r"(?m)^apiVersion:", text):
        raise Malformed("it is the output of `kubectl describe`, which leaves fields out. Use `kubectl get -o json`")
    else:
        yield from _yaml_stream(text.replace("\ufeff", ""))  # joining files leaves their BOMs in the middle


def read_documents(paths: Iterable[AnyPath], what: str, read: Callable[[Fields], T]) -> list[T]:
    """Return what `read` makes of each document in these files, folders or archives. `what` names one in an error."""
    found: list[T] = []
    for path in paths:
        try:
            files, allowance = files_of(Path(path).expanduser()), Allowance()
            decoded = [schemas.decoded(each) for file in files for each in documents(file.read(allowance).decode())]
            found += (read(each if isinstance(each, dict) else {}) for each in decoded or [{}])
        except Malformed as error:
            raise IdkitError(f"Can't use the {what} {path}: {error}.") from None
    return found


def _is_harmless(lines: str) -> bool:
    commands = re.sub(r"\\\r?\n", " ", lines).splitlines()
    said = (line for line in commands if not FORMS["between_documents"].fullmatch(line))
    return all(FORMS["prompt"].match(line) or FORMS["warning"].match(line) for line in said)


def _json_stream(text: str) -> Iterator[msgspec.Raw]:
    """Yield outputs in a row, perhaps with prompts, warnings or the errors of failed commands between them."""
    # It only finds each document's end, and keeps nothing. int refuses NaN and Infinity, as JSON does.
    finder = json.JSONDecoder(object_pairs_hook=len, parse_constant=int)
    position, stray = 0, None
    while (between := FORMS["between_documents"].match(text, position)) and (position := between.end()) < len(text):
        if text[position] != "{" and not FORMS["json_start"].match(text, position):
            following = FORMS["json_line"].search(text, position)
            end = following.start() if following else len(text)
            if stray is None and not _is_harmless(text[position:end]):
                stray = Stray(text, position, "JSON")
        else:
            try:
                end = finder.raw_decode(text, position)[1]
            except json.JSONDecodeError as error:
                raise Malformed(_json_problem(error)) from None
            except ValueError:
                raise Malformed("it holds NaN, Infinity or an overlong number, which is not valid JSON") from None
            except RecursionError:
                raise too_deep() from None
            yield msgspec.Raw(text[position:end].encode())
        position = end
    if stray:
        raise stray


def _json_problem(error: json.JSONDecodeError) -> str:
    text, position = error.doc, error.pos
    if error.msg.startswith("Unterminated") or FORMS["json_cut_short"].match(text, position):
        return f"its JSON is cut short at line {error.lineno}"
    comma = text.rfind(",", 0, position + 1)
    if comma >= 0 and (trailing := re.compile(r",\s*[}\]]").match(text, comma)) and trailing.end() > position:
        line = text.count("\n", 0, comma) + 1
        return f"it has a trailing comma at line {line}, which JSON doesn't allow"
    return f"it is not valid JSON at line {error.lineno}, column {error.colno}{odd_space(text[position])}"


def _yaml_stream(text: str) -> Iterator[Any]:
    strays = []

    def skipped(found: re.Match[str]) -> str:
        line, newlines = found[0], "\n" * found[0].count("\n")
        if FORMS["warning"].match(line):
            return newlines
        if not FORMS["prompt"].match(line):
            if FORMS["yaml_goes_on"].match(text, found.end()):  # inside a document, as when a terminal wrapped it
                return line
            strays.append(found.start())
        return "---" + newlines

    found = False
    for document in yaml_documents(FORMS["not_yaml"].sub(skipped, text)):
        if document is not None:
            found = True
            yield document
    if strays and found:
        raise Stray(text, strays[0], "YAML")
    if strays:
        yield text  # prose, a table or a log
