"""The files of a folder, a zip, a tar archive or a single path, within limits."""

import io
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, cast

from idkit.exceptions import IdkitError
from idkit.model.io import Allowance, as_utf8, decode, read_file, read_stream
from idkit.model.knowledge import Patterns, Written, load_data
from idkit.sources.parse import Malformed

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
