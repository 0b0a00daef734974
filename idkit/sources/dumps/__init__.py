"""Saved output of `kubectl get` and the AWS CLI, and what idkit itself saved earlier."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from posixpath import basename, dirname
from typing import Any

import msgspec
from msgspec.structs import replace

from idkit.exceptions import IdkitError
from idkit.model import store
from idkit.model.failures import LoggedError
from idkit.model.io import Allowance
from idkit.model.kube import Bill
from idkit.model.reads import LISTINGS
from idkit.model.snapshot import Declarations, Incident, Origin, Snapshot
from idkit.model.text import joined
from idkit.sources.dumps.accounts import DumpedAccounts, Response, described, reads_of
from idkit.sources.dumps.bills import bill_in, is_bill, with_bills
from idkit.sources.dumps.cluster_objects import ELSEWHERE, ClusterObjects, Notes, is_inside, without_logs
from idkit.sources.dumps.copies import settle_copies
from idkit.sources.dumps.files import FORMS, File, files_of, printable
from idkit.sources.dumps.state import Held, held_in, is_state, with_managers
from idkit.sources.dumps.text import Stray, documents
from idkit.sources.failures import FailureIntake, with_pasted
from idkit.sources.parse import Malformed, schemas
from idkit.version import __version__

_CUT_IN_THE_ROLES = ["GroupDetailList", "Policies", "RoleDetailList"]  # the AWS CLI sorts the keys of its YAML
_UNKNOWN = "it is not the JSON or YAML output of a kubectl or AWS command that idkit reads"


def load_path(path: str | os.PathLike[str], declarations: Declarations | None = None) -> Snapshot:
    """Open a folder, zip or file of dumps, a saved snapshot or a filled notebook."""
    if not os.fspath(path) or "\0" in os.fspath(path):
        raise IdkitError(f"There is no file or folder {os.fspath(path)!r}.")
    where = Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises for an unknown user
    dump = _of_one_cluster(files_of(where), declarations)
    snapshot = dump.finish(Origin(label=printable(where.resolve().name if where.name in ("", "..") else where.name)))
    if not _is_empty(snapshot):
        left_out = dict.fromkeys(dump.saved, "it holds evidence that idkit saved earlier; open it by itself")
        return snapshot.merged(notes=left_out)
    if len(dump.saved) > 1:
        raise IdkitError(f"{where} holds several snapshots or notebooks ({joined(list(dump.saved))}). Name one.")
    if dump.saved:
        return next(iter(dump.saved.values()))
    if list(snapshot.notes) == [printable(where.name)]:
        raise IdkitError(f"Can't use {where}: {snapshot.notes[printable(where.name)]}.")
    reasons = joined([f"{name} ({why})" for name, why in snapshot.notes.items()])
    raise IdkitError(f"{where} holds nothing that idkit can use: {reasons or 'no Kubernetes object, no AWS output'}.")


def from_objects(
    objects_by_folder: Mapping[str, Iterable[Mapping[str, Any]]],
    origin: Origin,
    declarations: Declarations | None = None,
) -> Snapshot:
    """Load each object as a file of its folder; "" is the top one. Empty fields of `origin` are filled in."""
    files = [
        _as_file(f"{folder}/object {position}".lstrip("/"), obj)
        for folder, objects in objects_by_folder.items()
        for position, obj in enumerate(objects, 1)
    ]
    return _of_one_cluster(files, declarations).finish(origin)


def _as_file(name: str, obj: object) -> File:
    return File(name, lambda _: msgspec.json.encode(obj))


def _of_one_cluster(files: list[File], declarations: Declarations | None) -> "_Dump":
    """Read the files, and again without the folders of other clusters, which only all of them together show."""
    dump = _Dump(files, declarations)
    return _Dump(files, declarations, foreign) if (foreign := dump.foreign_folders()) else dump


def _is_empty(snapshot: Snapshot) -> bool:
    bare = snapshot.replace(origin=Origin(), notes={}, reads={}, objects={})
    return bare == Snapshot() and all(read.outcome != "ok" for read in snapshot.reads.values())


class _Outline(msgspec.Struct):
    """Enough of a JSON document to tell what it is, with the items of a List left undecoded."""

    kind: Any = None
    format: Any = None
    items: list[msgspec.Raw] | None = None
    metadata: Any = None
    api_version: Any = msgspec.field(default=None, name="apiVersion")


class _Dump:
    """What the files hold, but for the cluster's objects and outputs in the `foreign` folders."""

    def __init__(self, files: list[File], declarations: Declarations | None, foreign: Collection[str] = ()) -> None:
        self.saved: dict[str, Snapshot] = {}
        self._foreign = foreign
        self._parser = FailureIntake(declarations=declarations)
        self._notes: Notes = defaultdict(list)
        self._objects = ClusterObjects(self._parser, self._notes)
        self._responses: list[Response] = []
        self._state: list[Held] = []
        self._bills: list[Bill] = []
        self._histories = count()
        self._damaged: dict[str, str] = {}
        allowance = Allowance()
        for file in files:
            self._take_file(file.name, partial(file.read, allowance))

    def _take_file(self, file: str, read: Callable[[], bytes]) -> None:
        self._parser.file = file
        if listing := LISTINGS.get(basename(file).partition("-errors.")[0]) if "-errors." in file else None:
            self._objects.doubt([listing.kind], f"{file} says that the listing failed")  # in a troubleshoot.sh bundle
        text: str | None = ""
        used: list[bool | None] = []
        try:
            data = read()
            outline = None if FORMS["log_file"].search(file) else _outlined(data)
            if outline and outline["format"] != store.FORMAT:
                used.append(self._take(file, outline))  # the largest files are Lists, and never need to be text
            else:
                _refuse_shared_page(whole := data.decode())
                del data
                text = whole if is_inside(dirname(file), self._foreign) else without_logs(self._parser, file, whole)
                if text is None:
                    return
                for each in documents(text):
                    used.append(self._take(file, each))
        except IdkitError as error:
            self._notes[file].append(why := str(error).rstrip("."))
            if not isinstance(error, Stray):
                self._doubt_all_in(text or "", f"`{file}` can't be read in full: {why}.")
        if any(used) and False in used:
            self._notes[file].append(f"{used.count(False):,} of its {len(used):,} documents can't be recognised")
        elif not any(used) and file not in self._notes:
            self._notes[file].append(_UNKNOWN if False in used else "it holds no object of a kind that idkit reads")

    def _doubt_all_in(self, text: str, why: str) -> None:
        """Note the reads that a broken file may have been part of."""
        self._objects.doubt(kinds := set(FORMS["kind"].findall(text)), why)
        reads = ["aws-auth"] if "ConfigMap" in kinds else []
        reads += (what for key in FORMS["top_key"].findall(text) for what in reads_of(key))
        self._damaged |= dict.fromkeys(reads, why)

    def _take(self, file: str, found: Any, *, nested: bool = False) -> bool | None:
        """Take a document. Return True if it was used, None if it is known but of no use, False if it is unknown."""
        body = _outline(found)
        if isinstance(body, list) and not nested:  # jq .items, jq -s, --output yaml-stream
            used = [self._take(file, item, nested=True) for item in body]
            return False not in used and (any(used) or None)
        if not isinstance(body, dict):
            return False
        if body.get("format") == store.FORMAT:
            self.saved[file] = store.loads(msgspec.json.encode(found))  # which leaves undecoded JSON as it is
            return True
        if is_bill(body):
            self._bills.append(bill_in(body))
            return True
        if is_state(body):
            self._state += held_in(body)
            return True
        if need := self._parser.history(body, str(next(self._histories))):
            self._parser.mark(need)
            return True
        if list(body)[-3:] == _CUT_IN_THE_ROLES and not isinstance(found, msgspec.Raw):
            raise Malformed("its YAML is cut short, since `UserDetailList` doesn't follow the roles")
        # Not an else-branch: YAML outputs that were appended to one file read as one object.
        if (response := Response(file, body)).shapes:
            self._responses.append(response)
        if "cells" in body and "nbformat" in body:
            self.saved[file] = evidence_of(body)
            return True
        is_list = isinstance(body.get("items"), list) and (body.get("kind") or body.get("apiVersion"))
        if not (is_list or (body.get("kind") and (body.get("apiVersion") or body.get("metadata")))):
            return bool(response.shapes)
        if not is_list and body["kind"] == "Status":
            raise Malformed("it holds an error of the API server")
        if is_inside(dirname(file), self._foreign):
            self._notes[file].append(ELSEWHERE)
            return None
        return self._objects.take_list(file, body if is_list else {"kind": "List", "items": [found]})

    def foreign_folders(self) -> set[str]:
        """Return the folders that hold another cluster's Kubernetes objects."""
        by_objects, folders = self._objects.foreign_folders(), set(map(dirname, self._objects.files))
        by_outputs = DumpedAccounts(self._responses, by_objects).foreign_folders()
        return by_objects | {outer for outer in by_outputs if any(is_inside(each, [outer]) for each in folders)}

    def finish(self, origin: Origin) -> Snapshot:
        parser, accounts = self._parser, DumpedAccounts(self._responses, self._foreign)
        accounts.take(parser, self._notes)
        for kind, why in settle_copies(parser):
            self._objects.doubt([kind], why)
        self._objects.mark_reads()
        for need in described(parser.snapshot()):
            parser.mark(need, parser.get("reads", need.key))
        snapshot = parser.snapshot()
        regions = {node.labels.get("topology.kubernetes.io/region", "") for node in snapshot.nodes.values()} - {""}
        top = min(map(dirname, self._objects.files), default="")
        name, account, region = accounts.cluster or ("", accounts.account_of(top), min(regions, default=""))
        found = {"time": parser.newest, "version": __version__, "account": account, "region": region}
        found["cluster_name"] = snapshot.cluster.name if snapshot.cluster else name
        origin = replace(origin, damaged=self._damaged, **{k: v for k, v in found.items() if not getattr(origin, k)})
        notes = {file: joined(list(dict.fromkeys(reasons))) for file, reasons in sorted(self._notes.items())}
        return with_managers(with_bills(snapshot.replace(origin=origin, notes=notes), self._bills), self._state)


def _outline(found: Any) -> Any:
    """Return the document as plain values, except that a List or a snapshot is decoded no further than to know it."""
    return (_outlined(found) or schemas.decoded(found)) if isinstance(found, msgspec.Raw) else found


def _outlined(data: bytes | msgspec.Raw) -> dict[str, Any] | None:
    """Outline one List or snapshot in JSON, or return None. A List's items point into the data."""
    try:
        outline = msgspec.json.decode(data, type=_Outline)
    except (msgspec.DecodeError, RecursionError):
        return None
    if outline.items is None and outline.format != store.FORMAT:
        return None
    return msgspec.structs.asdict(outline) | {"apiVersion": outline.api_version}


class _Saved(msgspec.Struct):
    """What is read here of a saved question or block."""

    type: str
    who: Any = ""
    errors: tuple[LoggedError, ...] = ()
    state: str = ""


def evidence_of(notebook: Mapping[str, Any]) -> Snapshot:
    """Return a notebook's evidence, with what its author asked, pasted and concluded. Its questions stay JSON."""
    record = store.read_record(notebook)
    if record is None:
        raise IdkitError("This notebook holds no evidence. Run all its cells and save it, or fill it with `idkit run`.")
    if not record.snapshot:
        why = "Its source couldn't be read" if record.verdict == "failed" else "It was filled with no source"
        raise IdkitError(f"This notebook holds no evidence. {why}. Open it to read what it says")
    questions = _saved_list(record.questions)
    drawn = (store.saved_in(output).get("blocks") for output in store.outputs(notebook) if store.record_in(output))
    blocks = [block for packed in drawn if packed for block in _saved_list(store.unpack_text(packed))]
    warned = any(block.type == "Verdict" and block.state == "warning" for block in blocks)
    incident = Incident(record.questions, record.verdict, record.headline, warned)
    snapshot = store.loads(store.unpack_text(record.snapshot), incident)
    for question in questions:
        if question.type == "Explain":
            snapshot = with_pasted(snapshot, question.errors, question.who)
    return snapshot


def _saved_list(text: str) -> list[_Saved]:
    try:
        return msgspec.json.decode(text or "[]", type=list[_Saved])
    except (msgspec.MsgspecError, RecursionError) as error:
        raise IdkitError(f"What is saved in the notebook is damaged ({error}). Run it again.") from error


def _refuse_shared_page(text: str) -> None:
    """Raise for the other forms of a shared copy, which look as if they could be opened too."""
    if footer := re.search(rf"(?m)^(<footer>)?{store.SHARED_WITH} \d", text[-2000:]):
        form = ".html" if footer[1] else ".md"
        raise IdkitError(f"it is the {form} form of a shared notebook. Only the .ipynb holds evidence: ask for that")
