"""From the bytes of one file to its documents."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from idkit.encoding import BYTE_ORDER_MARKS
from idkit.snapshot.intake import Malformed
from idkit.snapshot.intake.values import too_deep

_STARTS_AS_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\]\[])')
_JSON_LINE = re.compile(r'^\{\s*"', re.MULTILINE)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_UNFINISHED = re.compile(r"[\w.\\+-]{0,6}\s*\Z")
_FENCE = re.compile(rb"(?m)^```\w*\r?$")
_BETWEEN = re.compile(r"(?:[\s\ufeff\x1a]+|---|#[^\n]*)*+")
_HARMLESS_LINE = re.compile(r"\s*($|---|#|//|```|Warning:|[$%>+] |PS [^>]*>|\S+[$#%] (kubectl|aws) )")


def _encoding(head: bytes) -> str:
    for bom, name in BYTE_ORDER_MARKS:
        if head.startswith(bom):
            return name
    # JSON and YAML start in ASCII, so without a BOM the zero bytes give UTF-16 away.
    if len(head) >= 4 and head[0] and head[2] and not head[1] and not head[3]:
        return "utf-16-le"
    if len(head) >= 4 and head[1] and head[3] and not head[0] and not head[2]:
        return "utf-16-be"
    return "utf-8"


def is_text(head: bytes) -> bool:
    return "\0" not in head.decode(_encoding(head), errors="ignore")


def to_utf8(data: bytes) -> bytes:
    encoding = _encoding(data[:4])
    if encoding != "utf-8":
        data = data.decode(encoding, errors="replace").encode()
    elif not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError:
            data = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace").encode()
    if b"\x1b[" in data[:4096]:  # jq -C, or a terminal's transcript
        data = _COLOUR.sub(b"", data)
    return data.removeprefix(codecs.BOM_UTF8)


def documents(data: bytes) -> Iterator[Any]:
    """Each document of UTF-8 text; JSON stays undecoded, as `Raw`. Raises `Malformed` after the last good one."""
    if not data or data.isspace():
        raise Malformed("it is empty; the command that wrote it may have failed")
    if _STARTS_AS_JSON.match(data):
        try:
            yield msgspec.json.decode(data, type=msgspec.Raw)
        except msgspec.DecodeError:
            yield from _json_stream(data.decode())
        except RecursionError:
            raise too_deep() from None
    elif _JSON_LINE.search(data[:4096].decode(errors="ignore")) and not re.search(rb"(?m)^apiVersion:", data):
        yield from _json_stream(data.decode())
    else:
        from idkit.snapshot.intake.yaml_text import yaml_documents

        # Joining files leaves their BOMs in the middle, and copying from a chat its fences.
        source = _FENCE.sub(b"---", data.replace(codecs.BOM_UTF8, b""))
        yield from (found for found in yaml_documents(source) if found is not None)


def _json_stream(source: str) -> Iterator[msgspec.Raw]:
    """Outputs in a row, perhaps with prompts, warnings or the errors of failed commands between them."""
    # It only finds each document's end, and keeps nothing. int refuses NaN and Infinity, as JSON does.
    finder = json.JSONDecoder(object_pairs_hook=len, parse_constant=int)
    position, stray = 0, None
    while (between := _BETWEEN.match(source, position)) and (position := between.end()) < len(source):
        if source[position] not in "{[":
            following = _JSON_LINE.search(source, position)
            end = following.start() if following else len(source)
            if stray is None and not all(map(_HARMLESS_LINE.match, source[position:end].splitlines())):
                stray = source.count("\n", 0, position) + 1
        else:
            try:
                end = finder.raw_decode(source, position)[1]
            except json.JSONDecodeError as error:
                if error.msg.startswith("Unterminated") or _UNFINISHED.match(source, error.pos):
                    raise Malformed(f"its JSON is cut short at line {error.lineno}") from None
                raise Malformed(f"it is not valid JSON at line {error.lineno}, column {error.colno}") from None
            except ValueError:
                raise Malformed("it holds NaN, Infinity or an overlong number, which is not valid JSON") from None
            except RecursionError:
                raise too_deep() from None
            yield msgspec.Raw(source[position:end].encode())
        position = end
    if stray is not None:
        raise Stray(f"the text at line {stray} is not JSON; a command may have failed there")


class Stray(Malformed):
    """Other text between documents that are themselves whole."""
