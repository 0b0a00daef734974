"""What every text passes through on its way out: secrets are removed, then ids withheld and names replaced."""

import base64
import os
import re
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from idkit.api.share import SHAPES
from idkit.api.share.cells import Cell, DrawnOutput, Inputs, facts_of, file_name
from idkit.api.share.free_text import FreeText
from idkit.api.share.names import MARK, Addresses, NameFinder, NameKind, NameTable, is_ordinary, marks, pseudonyms
from idkit.api.share.narrow import collections_of
from idkit.api.share.reports import disarmed
from idkit.api.share.walk import rewrite, texts
from idkit.model.kube import rows_of
from idkit.model.scrub import REDACTED, is_secrets_name, scrub, scrub_counting, scrub_near_names, start_of_secrets
from idkit.model.snapshot import Origin, Snapshot
from idkit.questions.answers.model import Question
from idkit.questions.answers.partial import HOW_TO_GET_WITHHELD, IDS_NOTE, as_text
from idkit.questions.saved import read_questions
from idkit.render import blocks as b

KEY_VARIABLE = "IDKIT_MASK_KEY"

_NO_SOURCE = "a masked source"
_NO_INPUTS = Inputs()
_NO_COMMAND = b.Text("A command was left out, since values in it were replaced in this copy.", muted=True)
_NO_OVERVIEW = b.Text("An overview of other workloads was left out of this copy.", muted=True)
_NO_REST = f" {REDACTED} (the rest of this cell was left out)"
_OF_OTHERS = "A line about other workloads was left out of this copy."
_NAME = re.compile(r"[\w+=.@-]*\w")
_LITERAL = re.compile(r"""(["'])((?:(?!\1)[^\\\n]|\\.)+)\1""")
_PACKED = (
    *(b"\x1f\x8b\x08", b"\x78\x9c", b"\x78\xda", b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"),  # archives
    *(b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF"),
)
_PRINTABLE = re.compile(rb"[\t\n\r -~]{16}|\A[\t\n\r -~]{8,}\Z")  # a long name decodes to noise, with less than this


class Cleaner:
    """Made from all that is to be cleaned, since a name or secret that one place shows may stand bare in another.

    `names` implies `mask`. `own` are the texts of the author's own cells, and `evidence` is the part of the snapshot
    that the copy holds. `further` are a fleet's other clusters, which it holds whole.
    """

    def __init__(
        self,
        mask: bool,
        snapshot: Snapshot | None,
        questions: Sequence[Question] = (),
        shown: object = None,
        names: bool = False,
        inputs: Inputs = _NO_INPUTS,
        own: Sequence[str] = (),
        evidence: Snapshot | None = None,
        further: Sequence[Snapshot] = (),
    ) -> None:
        self.mask, self.names = mask or names, names
        self.secrets: Counter[str] = Counter()
        self._done: dict[str, str] = {}
        self._shorter = {error.excerpt: facts_of(error) for error in inputs.errors if error.excerpt}
        local = _local_paths(inputs.sources, shown, [*filter(None, (snapshot, *further))], questions)
        paths = [path for path in local if file_name(path) not in (path, "", ".", "..")]
        self._shorter |= {path: _NO_SOURCE if self.mask else file_name(path) for path in paths}
        self._longer = re.compile("|".join(map(re.escape, sorted(self._shorter, key=len, reverse=True))) or "(?!)")
        finder = NameFinder([k for k in NameKind if k.is_withheld or (names if k is NameKind.NAME else self.mask)])
        for each in filter(None, (snapshot, *further)):
            finder.snapshot(each.replace(origin=replace(each.origin, kept=None, incident=None)))
        finder.source(*map(file_name, inputs.sources))
        finder.read(questions, evidence=True)
        finder.read(shown)
        self._keys = set(re.split(r"[\n/:]", finder.keys))
        key = os.environ.get(KEY_VARIABLE, "").encode(errors="replace") or secrets.token_bytes(32)
        whole, self._marks = snapshot or Snapshot(), marks(key, finder)
        held = (whole, evidence or whole), *((each, each) for each in further)
        others = {name: kind for name, kind in finder.names.items() if name not in self._marks.entries}
        masks = pseudonyms(key, finder, others) if self.mask else NameTable({}, self._marks.left, False)
        self.left = masks.left  # the names that should have been replaced, and couldn't be
        # In this order, so that no pseudonym takes a part of what a mark withholds.
        self._replacers: list[NameTable | FreeText | Addresses] = [self._marks]
        self._replacers += (*(FreeText(key, *pair, questions, inputs) for pair in held), masks)
        if names:
            self._replacers.append(Addresses(key))
        free = {text for _, text in texts((questions, shown))}
        known = {secret for text in free for secret in _secrets_in(text, scrub(text))}
        known.update(s for text in own for s in _secrets_in(text, scrub_near_names(text, self._is_evidence)[0]))
        self._known = sorted(known, key=len, reverse=True)
        label = whole.origin.label
        self._source = re.compile(rf"(?<!\S){re.escape(label)}(?= ·)" if label else "(?!)")

    def text(self, text: str) -> str:
        """Clean a text of the evidence or the results."""
        if text not in self._done:
            self._done[text] = self._without_names(self._without_secrets(self._shortened(text)))
        return self._done[text]

    def replaced(self) -> Counter[NameKind]:
        """Count the names of each kind that were replaced so far."""
        return Counter(kind for replacer in self._replacers for kind in replacer.replaced.values())

    def source(self, cell: Cell) -> str:
        if cell.shipped:
            return cell.source
        start = start_of_secrets(cell.source) if cell.is_own else None
        source = self.written(cell.source[:start], cell.is_own)
        if start and cell.source[start:].strip():
            self.secrets["rest of a cell"] += 1
            source = source.rstrip() + _NO_REST
        # `DataFrame(rows, columns=["user", "password"])`: which of the cell's strings is the secret can't be told.
        if cell.kind == "code" and cell.is_own and any(is_secrets_name(text) for _, text in _LITERAL.findall(source)):
            self.secrets["string beside a secret's name"] += 1
            return _LITERAL.sub(lambda s: s[0] if is_secrets_name(s[2]) else s[1] + REDACTED + s[1], source)
        return source

    def written(self, text: str, is_own: bool) -> str:
        """Clean what a user wrote or printed, where a secret assigned in one cell may be shown bare by the next."""
        text = self._without_secrets(self._shortened(text))
        for secret in self._known:
            if secret in text:
                self.secrets["repeated secret"] += 1
                text = text.replace(secret, REDACTED)
        text = self._without_names(text)
        if is_own:  # notes and code name a secret in too many ways for a pattern each
            text, count = scrub_near_names(text, self._is_evidence)
            self.secrets += Counter({"word beside a secret's name": count})
        return text

    def _is_evidence(self, word: str) -> bool:
        return word in self._keys or MARK in word

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        origin, kept = replace(snapshot.origin, incident=None, kept=None), snapshot.origin.kept
        if self.mask:
            profiles = dict.fromkeys(origin.profiles, "")
            origin = replace(origin, masked=True, label=_NO_SOURCE, context="", profile="", profiles=profiles)
        cleaned = rewrite(snapshot.replace(origin=origin), self.text)
        if kept:  # a question must come out as the notebook's own does, so it is cleaned as one and not as text
            questions = rewrite(read_questions(f"[{','.join(kept.questions)}]"), self.text)
            kept = replace(rewrite(replace(kept, questions=()), self.text), questions=tuple(map(as_text, questions)))
        # The caller's own session bears on no verdict.
        if any(MARK in text for _, text in texts(cleaned.replace(origin=Origin()))):
            cleaned = cleaned.merged(notes={IDS_NOTE: HOW_TO_GET_WITHHELD})
        return cleaned.replace(origin=replace(cleaned.origin, kept=kept))

    def _shortened(self, text: str) -> str:
        """Put an error's facts for its sentence, and a file's name for its path."""
        return self._longer.sub(lambda found: self._shorter[found[0]], text)

    def _without_names(self, text: str) -> str:
        if self.mask:
            text = SHAPES["home_folder"].sub("~", self._source.sub(_NO_SOURCE, text))
        for replacer in self._replacers:
            text = replacer.replace(text)
        return text

    def _without_secrets(self, text: str) -> str:
        if text in self._marks.entries:  # a random one looks like a key, but two different ones must stay different
            return text
        text, counts = scrub_counting(text)
        self.secrets.update(counts)
        return SHAPES["base64"].sub(self._unless_packed, text)

    def _unless_packed(self, run: re.Match[str]) -> str:
        """Return a run of base64's letters, or a mark where it holds text, an archive or a picture."""
        # The run may have begun in an escape, a URL's path or the line before.
        for start in [0, 1, *(edge.end() for edge in re.finditer(r"[/_\n-]", run[0][:100]))][:8]:
            letters = SHAPES["line_break"].sub("", run[0][start:]).rstrip("=")
            if len(letters) < 20 or letters.islower():
                break
            data = base64.urlsafe_b64decode(letters[: len(letters) - (len(letters) % 4 == 1)] + "==")
            if data.startswith(_PACKED) or _PRINTABLE.search(data.replace(b"\0", b"")):  # without NULs, UTF-16 too
                self.secrets["packed content"] += 1
                return run[0][:start] + REDACTED
        return run[0]


def mask_snapshot(snapshot: Snapshot, names: bool = False) -> Snapshot:
    """Return the same evidence under pseudonyms, for a vendor or a public issue."""
    return Cleaner(True, snapshot, names=names).snapshot(snapshot)


def _local_paths(typed: Sequence[str], shown: object, snapshots: list[Snapshot], asked: object) -> set[str]:
    """Return the author's paths: as typed, as opened, and any other on this machine that is no path of a pod's."""
    opened = {os.path.normpath(form) for path in typed for form in (path, os.path.expanduser(path))}  # noqa: PTH111
    said = texts((shown, [(each.origin, each.reads, each.notes) for each in snapshots]))
    found = (path for text in {text for _, text in said} for path in SHAPES["absolute_path"].finditer(text))
    here = {path[0] for path in found if os.path.isdir(path[1]) or SHAPES["home_folder"].match(path[0])}  # noqa: PTH112
    records = [each.replace(origin=Origin(), reads={}, notes={}) for each in snapshots]
    evidence = "\n".join(text for _, text in texts((records, asked))) if here else ""
    return {*typed, *opened, *(path for path in here if path not in evidence)}


def names_cut(whole: Snapshot, *kept: object) -> set[str]:
    """Return the names of the whole evidence's objects that stand nowhere in what is kept."""
    keys = [key for records in collections_of(whole.replace(reads={}, notes={})).values() for key in records]
    keys += (principal.arn for principal in whole.principals.values())
    keys += (row.arn for row in rows_of(whole.aws_auth))
    names = {name for key in keys for name in (key.partition("/")[0], re.split("[/:]", key)[-1])}
    names -= {name for _, text in texts(kept) for name in _NAME.findall(text)}
    return {name for name in names if not is_ordinary(name, 2)}


class Redrawing:
    """Cleans what idkit drew, leaving out other teams' rows and any command that could do harm.

    `others` are the names that no row may show. With None, overviews of other workloads stay too.
    In a fleet's tables, nothing tells one cluster's part from another's, so `of_fleet` leaves them out.
    """

    def __init__(self, cleaner: Cleaner, others: set[str] | None, removed: Counter[str], of_fleet: bool) -> None:
        self._cleaner, self._others, self._removed, self._of_fleet = cleaner, others, removed, of_fleet

    def cell(self, cell: Cell) -> Cell:
        shown = (
            self._cleaner.written(each, is_own=True)
            if isinstance(each, str)
            else DrawnOutput(self.blocks(each.blocks), each.has_record)
            for each in cell.outputs
        )
        return cell._replace(source=self._cleaner.source(cell), outputs=tuple(shown))

    def blocks(self, blocks: Sequence[b.Block]) -> tuple[b.Block, ...]:
        cleaned = rewrite(b.replaced(blocks, self._without_others), self._cleaner.text)
        return tuple(block for block, _ in groupby(b.replaced(cleaned, self._harmless)))  # a note isn't said twice

    def _without_others(self, block: b.Block) -> Iterator[b.Block]:
        is_of_fleet = self._of_fleet and isinstance(block, b.Overview | b.Table)
        if is_of_fleet or (isinstance(block, b.Overview) and self._others is not None):
            self._removed["overview of other workloads"] += 1
            yield _NO_OVERVIEW
        elif isinstance(block, b.Table):
            yield from self._own_rows(block)
        elif isinstance(block, b.Bullets) and not block.numbered:
            items = (_OF_OTHERS if self._names_others(item) else item for item in block.items)
            yield b.Bullets(tuple(dict.fromkeys(items)))
        else:
            yield block

    def _own_rows(self, table: b.Table) -> list[b.Block]:
        rows = tuple(row for row in table.rows if not self._names_others(" ".join(row)))
        if rows == table.rows:
            return [table]
        self._removed["row of other workloads"] += len(table.rows) - len(rows)
        total = max(table.total, len(table.rows))
        said = b.Text(f"This copy shows {len(rows):,} of the table's {total:,} rows. The rest were left out.", True)
        return [replace(table, rows=rows, total=0), said] if rows else [said]

    def _names_others(self, text: str) -> bool:
        return not (self._others or set()).isdisjoint(_NAME.findall(text))

    def _harmless(self, block: b.Block) -> Iterator[b.Block]:
        if isinstance(block, b.Code) and block.is_command and (self._cleaner.mask or REDACTED in block.text):
            self._removed["command"] += 1
            block = _NO_COMMAND
        return disarmed(block)


def _secrets_in(text: str, scrubbed: str) -> Iterator[str]:
    """Yield what scrubbing takes out of the text, where that is distinctive enough to look for elsewhere."""
    first, *kept = scrubbed.split(REDACTED)
    position = len(first)
    for index, piece in enumerate(kept, 1):
        end = len(text) - len(piece) if index == len(kept) else text.find(piece, position + 1)
        if end < position:
            return
        secret = text[position:end]
        if len(secret) >= 6 and REDACTED not in secret and not re.fullmatch("[A-Za-z][a-z]{0,11}", secret):
            yield secret
        position = end + len(piece)
