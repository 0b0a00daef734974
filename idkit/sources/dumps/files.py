"""From a path to its files, within limits, and from a file to its documents, past what a terminal put round them."""

import io
import json
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar, cast

import msgspec

from idkit.exceptions import IdkitError
from idkit.model.io import Allowance, AnyPath, as_utf8, decode, odd_space, read_file, read_stream, too_deep
from idkit.model.knowledge import Patterns, Written, load_data
from idkit.model.yaml_values import yaml_documents
from idkit.sources.parse import Malformed, schemas
from idkit.sources.parse.values import Fields

T = TypeVar("T")

MAX_FILES = 50_000
FORMS = Patterns(load_data("dumps", dict[str, Written]))

_HEAD = 4096
_UNPACKING = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, NotImplementedError, ValueError, OSError)


class File(NamedTuple):
    name: str  # from the top folder, with forward slashes
    read: Callable[[Allowance], bytes]  # gives UTF-8, whatever the file is in; raises Malformed


def printable(name: str) -> str:
    """Return a file's name as valid Unicode, which JSON needs."""
    return name.encode(errors="replace").decode()


def files_of(path: Path) -> list[File]:
    """Return the files of a folder or an archive, which can be read again, or else the one file itself."""
    try:
        if path.is_dir():
            return _in_order(path, _folder(path))
        held = [_content(read_file(path), or_archive=True)]
    except (FileNotFoundError, NotADirectoryError):
        raise IdkitError(f"There is no file or folder {path}.") from None
    except (OSError, Malformed) as error:
        raise IdkitError(f"Can't use {path}: {getattr(error, 'strerror', None) or error}.") from None
    if not (kind := _archive_kind(held[0])):
        return [File(printable(path.name), lambda _: held.pop())]  # so that the bytes are freed once they are text
    try:
        return _in_order(path, _zip(held[0]) if kind == "zip" else _tar(held[0]))
    except _UNPACKING:
        raise IdkitError(f"{path} is a damaged or incomplete {kind}. Copy it again.") from None


def _in_order(path: Path, files: Iterable[File]) -> list[File]:
    """Return the files by name, without litter. Windows' Compress-Archive writes names with backslashes."""
    if len(found := list(islice(files, MAX_FILES + 1))) > MAX_FILES:
        remedy = " Name the folder of the dumps." if path.is_dir() else ""
        raise IdkitError(f"{path} holds more than the limit of {MAX_FILES:,} files.{remedy}")
    named = [File(printable(name).replace("\\", "/").removeprefix("./"), read) for name, read in found]
    # The folder that an archive was made of may be a hidden one.
    top = os.path.commonprefix([name for name, _ in named if not name.endswith("/")]).rfind("/") + 1  # noqa: RUF071
    return sorted((file for file in named if not FORMS["litter"].search(file.name[top:])), key=lambda file: file.name)


def _folder(top: Path) -> Iterator[File]:
    """Yield a folder's files at any depth. Links are followed, but into no folder twice."""
    pending, seen = [top], {top.resolve()}
    while pending:
        for path in pending.pop().iterdir():
            is_folder = os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises where a link can't be followed
            if is_folder and (FORMS["litter"].search(f"{path.name}/*") or path.resolve() in seen):
                continue
            if is_folder and os.access(path, os.R_OK):
                seen.add(path.resolve())
                pending.append(path)
            else:
                yield File(str(path.relative_to(top)), partial(_read_file, path))


def _read_file(path: Path, allowance: Allowance) -> bytes:
    try:
        if not path.is_file():  # a pipe would hang
            raise Malformed("it is neither a file nor a folder that can be listed")
        return _content(read_file(path, allowance=allowance))
    except OSError as error:
        raise Malformed(f"it can't be read: {error.strerror or error}") from None


def _archive_kind(head: bytes) -> str:
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    return "tar archive" if head[257:262] == b"ustar" else ""


def _content(pieces: Iterator[bytes], or_archive: bool = False) -> bytes:
    """Return text as UTF-8, or an archive as it is. A binary file is refused by its start, without reading the rest."""
    head = next(pieces, b"")
    if kind := _archive_kind(head):
        if or_archive:
            return b"".join([head, *pieces])
        raise Malformed(f"it is a {kind} inside the dump; open it by itself, or unpack it")
    if "\0" in decode(head[:_HEAD]):
        raise Malformed("it is not text")
    return as_utf8(head, pieces)


def _tar(data: bytes) -> Iterator[File]:
    archive = tarfile.TarFile(fileobj=io.BytesIO(data))

    def read(member: tarfile.TarInfo, allowance: Allowance) -> bytes:
        return _content(read_stream(cast(IO[bytes], archive.extractfile(member)), member.size, allowance))

    return (File(each.name, partial(read, each)) for each in archive if each.isfile() and not each.issparse())


def _zip(data: bytes) -> Iterator[File]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    return (File(entry.filename, partial(_read_entry, archive, entry)) for entry in archive.infolist())


def _read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, allowance: Allowance) -> bytes:
    if entry.flag_bits & 1:
        raise Malformed("it is encrypted; unpack the zip first")
    # zipfile can't bound what the other methods unpack in one step.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Malformed("it is packed with a method other than deflate; unpack the zip first")
    allowance.check(entry.file_size, entry.compress_size)  # one that is refused unread costs the others nothing
    allowance.spend(entry.file_size, entry.compress_size)
    try:
        with archive.open(entry) as file:
            return _content(read_stream(file, entry.compress_size, allowance))
    except _UNPACKING:
        raise Malformed("it is damaged inside the zip") from None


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
