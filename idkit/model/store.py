"""The saved form of a snapshot: plain JSON in a file, and the same gzipped inside a notebook."""

import base64
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from idkit.exceptions import IdkitError
from idkit.model import allowlist
from idkit.model.io import AnyPath, write_atomically
from idkit.model.kube import PodSpec
from idkit.model.record import dig, each
from idkit.model.snapshot import Coverage, Incident, Snapshot

FORMAT = "idkit-snapshot"
VERSION = 2
NOTEBOOK_KEY = "idkit"  # in an output's metadata
SHARED_WITH = "Shared with idkit"  # how every copy's footer starts
MAX_UNPACKED = 2**29

# In a variable's record, or among a ConfigMap's keys.
_PROXY = re.compile(rb'(_(?i:(?:(?<="http_)|(?<="https_)|(?<="all_))proxy)"(?:,\s*"value")?:\s*)("(?:[^"\\]|\\.)*+")')


def dumps(snapshot: Snapshot) -> bytes:
    return msgspec.json.format(_compact(snapshot.replace(proposal=None)), indent=1) + b"\n"


def _compact(snapshot: Snapshot) -> bytes:
    snapshot = snapshot.replace(origin=replace(snapshot.origin, incident=None, restored=False))
    fields = {name: value for name, value in msgspec.structs.asdict(snapshot).items() if value}
    fields["origin"] = origin = msgspec.to_builtins(snapshot.origin)
    if origin.pop("settings_searched", True):  # a file says so, and one that doesn't is of an earlier version
        origin["settings_searched"] = True
    return msgspec.json.encode({"format": FORMAT, "version": VERSION, **fields})


def loads(data: bytes | str, incident: Incident | None = None) -> Snapshot:
    data = data.encode(errors="replace") if isinstance(data, str) else data
    try:
        _check_header(msgspec.json.decode(data, type=dict[str, msgspec.Raw]))
        snapshot = upgrade(data, incident)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise _damaged(str(error)) from None
    except RecursionError:
        raise _damaged("it is nested too deeply") from None
    specs: dict[PodSpec, PodSpec] = {}  # replicas share one
    pods = {key: replace(pod, spec=specs.setdefault(pod.spec, pod.spec)) for key, pod in snapshot.pods.items()}
    return snapshot.replace(pods=pods)


def upgrade(data: bytes, incident: Incident | None = None) -> Snapshot:
    """Decode a snapshot of any earlier version as today's. `incident` is that of the notebook which holds it."""
    # Earlier versions kept more of a proxy's address, and with it sometimes a password.
    snapshot = msgspec.json.decode(_PROXY.sub(_host_and_port, data), type=Snapshot)
    is_searched = snapshot.origin.settings_searched and b'"settings_searched"' in data  # earlier versions don't say
    origin = replace(snapshot.origin, incident=incident, settings_searched=is_searched)
    if incident and origin.narrowed and not origin.kept and incident.verdict != "unknown":
        # They checked a shared copy against its questions too, but didn't note it.
        questions = msgspec.json.decode(incident.questions or "[]", type=list[dict[str, Any]])
        texts = tuple(msgspec.json.encode(question).decode() for question in questions)
        named = tuple(who for question in questions if isinstance(who := question.get("who"), str))
        origin = replace(origin, kept=Coverage(texts, named))
    return snapshot.replace(origin=origin)


def _host_and_port(variable: re.Match[bytes]) -> bytes:
    value = msgspec.json.decode(variable[2])
    return variable[1] + msgspec.json.encode(value and allowlist.proxy(value))


def _check_header(fields: dict[str, msgspec.Raw]) -> None:
    name, version = (msgspec.json.decode(fields.pop(key, b"null")) for key in ("format", "version"))
    if name != FORMAT:
        raise IdkitError(f'This is not an idkit snapshot: it lacks "format": "{FORMAT}".')
    if type(version) is not int or version < 1:
        raise _damaged("its version is not a whole number from 1 up")
    if version > VERSION:
        raise IdkitError(
            f"This snapshot has format version {version}, which is newer than this idkit reads (up to {VERSION}). "
            "Upgrade idkit: pip install --upgrade eks-idkit"
        )
    # Skipping a collection would leave its read marked as done, and its objects would seem not to exist.
    if unknown := sorted(fields.keys() - set(Snapshot.__struct_fields__)):
        raise _damaged(f"it has the unknown field {unknown[0][:60]!r}")


def _damaged(reason: str) -> IdkitError:
    return IdkitError(f"The snapshot is damaged: {reason}. Copy or save it again.")


def save(snapshot: Snapshot, path: AnyPath) -> Path:
    return write_atomically(path, dumps(snapshot))


def pack(snapshot: Snapshot) -> str:
    return pack_text(_compact(snapshot))


def unpack(packed: str) -> Snapshot:
    return loads(unpack_text(packed))


def pack_text(text: str | bytes) -> str:
    """Gzip, then base64, for a notebook's metadata. The same text always packs to the same string."""
    packed = io.BytesIO()
    # Unlike gzip.compress, GzipFile writes the same header on every system and Python version.
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=6, mtime=0) as file:
        file.write(text.encode(errors="replace") if isinstance(text, str) else text)
    return base64.b64encode(packed.getvalue()).decode()


def unpack_text(packed: str) -> str:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(base64.b64decode(packed))) as file:
            data = file.read(MAX_UNPACKED + 1)
    except (ValueError, TypeError, OSError, EOFError, zlib.error):
        raise IdkitError(
            "What is saved in the notebook is damaged: it is cut short or altered. Run the notebook again."
        ) from None
    if len(data) > MAX_UNPACKED:
        raise IdkitError(f"What is saved in the notebook unpacks to more than the limit of {MAX_UNPACKED >> 20} MiB.")
    return data.decode(errors="replace")


class NotebookRecord(msgspec.Struct, frozen=True, kw_only=True):
    """The evidence that a notebook used, and what it concluded. One output of the notebook carries it."""

    snapshot: str = ""  # from `pack`; empty where nothing could be read
    others: tuple[str, ...] = ()  # likewise, the further clusters of a fleet
    questions: str = ""  # JSON: what the notebook asked, first the question that gives the verdict
    resume: str = ""  # what a guide needs to go on after a kernel restart; no export keeps it
    state: str = ""  # where it failed, the guide's state then, whose picks its error may name; no export keeps it
    verdict: Literal["ok", "broken", "unknown", "failed"]
    headline: str = ""
    report: str = ""  # the JSON report, from pack_text
    guide: str = ""
    stamp: str = ""  # changes whenever a shown result changes


def outputs(notebook: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield every output of a parsed notebook, in order. Parts of the wrong shape are passed over."""
    for cell in each(notebook, "cells"):
        yield from each(cell, "outputs")


def record_in(output: Mapping[str, Any]) -> NotebookRecord | None:
    ours = saved_in(output)
    try:
        return msgspec.convert(ours, NotebookRecord) if "verdict" in ours else None
    except msgspec.ValidationError as error:
        raise IdkitError(f"The evidence saved in the notebook is damaged ({error}). Run it again.") from error


def read_record(notebook: Mapping[str, Any]) -> NotebookRecord | None:
    """Return the notebook's record; the last one, should it have several."""
    return next(filter(None, map(record_in, reversed(list(outputs(notebook))))), None)


def saved_in(output: Mapping[str, Any]) -> dict[str, Any]:
    """Return what idkit keeps in an output's metadata."""
    return dig(output, "metadata", NOTEBOOK_KEY)
