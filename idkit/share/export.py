"""The one way out: a filled notebook is reduced and cleaned, and only then given its format."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from idkit.files import write_atomically
from idkit.problems import IdkitError
from idkit.share import cells, formats, notebooks
from idkit.share.cleaner import Cleaner
from idkit.share.notebooks import AnyPath
from idkit.share.walk import rewrite
from idkit.snapshot import store
from idkit.snapshot.model import Snapshot
from idkit.version import __version__
from idkit.views import output as outputs
from idkit.views.output import Record

_WRITERS = {".ipynb": formats.notebook, ".html": formats.page, ".md": formats.summary}
_COUNTED = {
    "pod": "pods",
    "workload": "workloads",
    "service account": "service_accounts",
    "node": "nodes",
    "IAM principal": "principals",
    "managed policy": "policies",
}


class Receipt(NamedTuple):
    """What went into a shared file, and what did not."""

    path: Path
    kept: tuple[str, ...]
    removed: tuple[str, ...]
    replaced: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def lines(self) -> list[str]:
        lists = (("Kept", self.kept), ("Removed", self.removed), ("Pseudonyms for", self.replaced))
        return [
            f"Wrote {self.path}.",
            *(f"{name}: {'; '.join(items)}." for name, items in lists if items),
            *self.warnings,
        ]


def share(
    notebook_path: AnyPath, output_path: AnyPath, mask: bool = False, everything: bool = False, stamp: str = ""
) -> Receipt:
    """Write a copy that is safe to hand on, as .ipynb, .html or .md.

    `mask` also replaces account ids, issuer ids, and cluster and host names. `everything` keeps the evidence and the
    overviews of other workloads. With a `stamp`, a file that was saved with another one is refused as stale.
    """
    source, target = Path(notebook_path).expanduser(), Path(output_path).expanduser()
    if (write := _WRITERS.get(target.suffix.lower())) is None:
        raise IdkitError(f"Can't tell the format of {target}. End its name with .ipynb, .html or .md.")
    if notebooks.same_file(source, target):
        raise IdkitError(f"{target} is the notebook itself. Choose another name, so that the original stays whole.")
    notebook = notebooks.read(source)
    record = _current_record(notebook, source, stamp)
    snapshot = store.unpack(record.snapshot) if record and record.snapshot else None
    questions = _questions(record)

    removed: Counter[str] = Counter()
    reduced = cells.reduce(notebook, removed)
    shown = [*cells.private_parts(reduced), record.headline if record else ""]
    cleaner = Cleaner(mask, snapshot, questions, shown)
    cleaned = [cells.clean(cell, cleaner, everything, removed) for cell in reduced]

    kept = ["a summary of the results" if write is formats.summary else "the cells and their results"]
    left_out = []
    if record:
        removed["stored JSON report"] += bool(record.report)
        packed = ""
        if snapshot and write is formats.notebook:
            evidence = snapshot if everything else _narrowed(snapshot, record.questions)
            packed = store.pack(cleaner.snapshot(evidence))
            kept.append(f"the evidence ({_extent(evidence, snapshot)})")
            left_out += ["the other evidence, now marked as not read"] * (evidence != snapshot)
        elif snapshot:
            left_out.append("the evidence")
        # Of the questions' keys, only context keys hold names; the others are idkit's own.
        asked = rewrite(questions, cleaner.text, keys=lambda key: not key.isidentifier())
        asked_text = json.dumps(asked) if record.questions else ""
        record = replace(
            record, snapshot=packed, questions=asked_text, headline=cleaner.text(record.headline), report=""
        )

    footer = f"Shared with idkit {__version__}. Secrets were removed, and " + (
        "accounts, issuers, clusters, hosts, external ids and people's sessions have pseudonyms."
        if mask
        else "external ids and people's session names have pseudonyms."
    )
    write_atomically(target, write(formats.Shared(cleaned, record, footer)))

    if secrets := ", ".join(sorted(kind.replace("-", " ") for kind in cleaner.secrets)):
        left_out.append(f"{_count(cleaner.secrets.total(), 'secret')} ({secrets})")
    left_out += [_count(number, what) for what, number in removed.items() if number]
    replaced = [_count(number, kind.value) for kind, number in cleaner.pseudonyms.counts().items()]
    return Receipt(target, tuple(kept), tuple(left_out), tuple(replaced), tuple(_warnings(cleaner, record)))


def _current_record(notebook: dict[str, Any], source: Path, stamp: str) -> Record | None:
    record = outputs.read_record(notebook)
    if stamp and (record is None or record.stamp != stamp):
        raise IdkitError(f"{source} on disk doesn't hold the results shown here: save the notebook first.")
    if not any(outputs.outputs(notebook)):
        raise IdkitError(f"{source} has no results to share. Run all its cells and save it, or use `idkit run`.")
    return record


def _questions(record: Record | None) -> object:
    try:
        return json.loads(record.questions) if record and record.questions else None
    except (ValueError, RecursionError) as error:
        raise IdkitError(f"The questions saved in the notebook are damaged ({error}). Run it again.") from error


def _narrowed(snapshot: Snapshot, questions: str) -> Snapshot:
    from idkit.questions.narrow import narrow  # it loads every rule, which `idkit run` and `idkit lab` don't need

    return narrow(snapshot, questions)


def _extent(kept: Snapshot, whole: Snapshot) -> str:
    counts = ((what, len(getattr(kept, field)), len(getattr(whole, field))) for what, field in _COUNTED.items())
    parts = [(f"{some:,} of " if some < total else "") + _count(total, what) for what, some, total in counts if total]
    return ", ".join(parts) or "what was read"


def _count(number: int, what: str) -> str:
    """`1 overview of others`, `2 overviews of others`."""
    noun, of, rest = what.partition(" of ")
    return f"{number:,} {noun if number == 1 else re.sub('y$', 'ie', noun) + 's'}{of}{rest}"


def _warnings(cleaner: Cleaner, record: Record | None) -> list[str]:
    warnings = []
    if left := ", ".join(map(repr, dict.fromkeys(cleaner.pseudonyms.left))):
        warnings.append(f"Not replaced, being too short or made of words that AWS and Kubernetes use: {left}.")
    if record is None or record.verdict == "failed":
        warnings.append("The notebook didn't run to its end, so the copy has no verdict.")
    if cleaner.mask:
        warnings.append("Names of namespaces, workloads, roles and resources, and IP addresses, are not masked.")
    return warnings
