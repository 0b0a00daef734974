"""What a reader has done in a notebook, which outlives Run All and, in the saved file, a kernel restart."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from idkit.analysis.fixes.apply import is_made, lacking_reads
from idkit.analysis.fixes.order import subject
from idkit.api.share import ipynb
from idkit.exceptions import IdkitError
from idkit.model import store
from idkit.model.changes import Change, Restart, Verify, Wait
from idkit.model.snapshot import ReadKey, Snapshot
from idkit.model.store import NotebookRecord, read_record
from idkit.notebook.inputs import Picks
from idkit.questions.saved import Saved
from idkit.render.blocks import Block, Bullets, Details
from idkit.render.fixes.cards import step_words, undo_blocks
from idkit.sources.errors import LoggedError

_MAX_OFFERS = 200
_ACTS = (Restart, Verify, Wait)  # they leave no trace of their own


Offer = tuple[Sequence[str], Sequence[Change]]  # a fix's subjects and changes


class History(msgspec.Struct):
    """One undo for all that was done. idkit runs nothing, so it tells that from what it offered and then read."""

    offered: list[tuple[Change, ...]] = []
    done: list[Change] = []
    subjects: dict[str, tuple[str, ...]] = {}  # a change's key → whom it was last offered for

    def offer(self, fixes: Iterable[Offer]) -> None:
        fresh = []
        for subjects, changes in fixes:
            fresh.append(tuple(changes))
            self.subjects |= {_key(change): tuple(subjects) for change in changes if not isinstance(change, _ACTS)}
        self.offered = [*(changes for changes in self.offered if changes not in fresh), *fresh][-_MAX_OFFERS:]

    def needs(self, snapshot: Snapshot) -> list[ReadKey]:
        """Return the reads that would show what became of each change, whichever workload the page is about now."""
        return [need for fix in (self.done, *self.offered) for step in fix for need in lacking_reads(step, snapshot)]

    def blocks(self, snapshot: Snapshot) -> list[Block]:
        """Draw the undo. What the real `snapshot` shows to be made moves to `done`, and stays if it is edited on."""
        for place, changes in enumerate(self.offered):
            if made := [change for change in changes if is_made(change, snapshot)]:
                self.done += [c for c in changes if (c in made and c not in self.done) or isinstance(c, _ACTS)]
                self.offered[place] = tuple(change for change in changes if change not in made)
        self.done = _still_standing(self.done, snapshot)
        if not any(is_made(change, snapshot) or lacking_reads(change, snapshot) for change in self.done):
            return []
        steps = Bullets(tuple(step_words(c) for c in self.done if not isinstance(c, _ACTS)), numbered=True)
        subjects = [name for change in self.done for name in self.subjects.get(_key(change), ())]
        undo = undo_blocks(self.done, subjects, snapshot)
        folded = [Details("To undo it", tuple(undo))] if undo else []
        return [Details(f"Done so far ({len(steps.items)}), with one undo for all of it", (steps, *folded))]


def _key(change: Change) -> str:
    return hashlib.sha256(msgspec.json.encode(change)).hexdigest()[:16]


def _still_standing(done: Sequence[Change], snapshot: Snapshot) -> list[Change]:
    """Return the steps not seen to be undone. An object that is as it was before a step loses its later steps too."""
    undone: set[object] = set()
    standing = []
    for change in done:
        if is_made(change.reverse(), snapshot) and not is_made(change, snapshot):
            undone.add(subject(change))
        if subject(change) not in undone:
            standing.append(change)
    return [] if all(isinstance(change, _ACTS) for change in standing) else standing


class State(msgspec.Struct):
    """All that the reader has done to a guide, but for what the evidence holds."""

    picks: dict[str, str | bool | tuple[str, ...]]
    parameters: str = ""  # a digest of those that the picks started from
    errors: tuple[LoggedError, ...] = ()  # read from the pick `error`
    picked_last: bool = False  # the subject was picked after the error was pasted
    histories: dict[str, History] = {}  # by source
    tried: list[tuple[Saved, str]] = []  # for each Try it, its question and the step of the answer, if just one
    untried: str = ""  # the packed evidence under those changes, where there are any
    seen: dict[str, dict[str, tuple[str, ...]]] = {}  # by pick and row: how the row stood when it was picked
    stays_whole: bool = False  # the namespace was picked from a summary of all, which a new read must keep
    written: dict[str, tuple[str, str]] = {}  # by script: the folder that it was written to, and its digest
    rollbacks: dict[str, str] = {}  # by service account: the rollback that was last written with its move

    def saved(self) -> str:
        """Return it packed. Of a pasted text, only its recognised errors go into the file."""
        pasted = {"error": excerpts(self.errors)} if "error" in self.picks else {}
        return store.pack_text(msgspec.json.encode(replace(self, picks=self.picks | pasted)))


def excerpts(errors: tuple[LoggedError, ...]) -> str:
    return "\n".join(error.excerpt or error.summary for error in errors)


def digest(parameters: Mapping[str, Any]) -> str:
    """Hash those that are set, so that a parameter which a later release adds doesn't change it."""
    given = {name: value for name, value in parameters.items() if value}
    return hashlib.sha256(msgspec.json.encode(given, order="sorted")).hexdigest()[:16]


def own_path() -> Path:
    return Path(os.environ.get("JPY_SESSION_NAME", ""))


def from_file(guide: str, parameters: Picks, untouched: bool) -> tuple[State, Snapshot | None] | None:
    """Return what this notebook held when it was last saved, unless its parameters have changed since.

    A shared copy, or a notebook that an earlier version saved, has no state. While its parameters are `untouched`,
    it goes on from its evidence's questions.
    """
    path = own_path()
    try:
        record = read_record(ipynb.read(path))
        if record and record.verdict == "failed":
            record = msgspec.json.decode(record.resume, type=NotebookRecord)
        if record is None or record.guide != guide:
            return None
        if record.resume:
            state = msgspec.json.decode(store.unpack_text(record.resume), type=State)
            state.picks = parameters | state.picks
            packed = state.untried or record.snapshot
            saved = store.unpack(packed) if packed else None
            return (state, saved) if state.parameters == digest(parameters) else None
    except (IdkitError, msgspec.MsgspecError):
        return None
    if not untouched or not record.snapshot:
        return None
    return State(parameters | {"source": str(path)}, digest(parameters)), None
