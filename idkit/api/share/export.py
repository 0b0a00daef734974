"""The one way out: a filled notebook is reduced and cleaned, and only then given its format."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from msgspec.structs import replace

from idkit.api.share import ipynb
from idkit.api.share.cells import Cell, DrawnOutput, inputs_of, reduce
from idkit.api.share.cleaner import Cleaner, Redrawing, names_cut
from idkit.api.share.names import NameKind
from idkit.api.share.narrow import narrow, results_of, tally
from idkit.api.share.walk import rewrite
from idkit.exceptions import IdkitError
from idkit.model import store
from idkit.model.io import AnyPath, refuse_overwriting, write_atomically
from idkit.model.snapshot import Snapshot
from idkit.model.store import SHARED_WITH, NotebookRecord
from idkit.questions.answers.model import Question
from idkit.questions.answers.partial import HOW_TO_GET_WITHHELD, extent
from idkit.questions.audit import Audit
from idkit.questions.explain import Explain
from idkit.questions.saved import read_questions
from idkit.render import blocks as b
from idkit.render import draw
from idkit.render.draw.words import plain
from idkit.version import __version__

_SUMMARY_CARDS = 5
_SUMMARY_ROWS = 10
_TRIED = b.Text("The steps that were tried, and are still to be made:")
_TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""), autoescape=select_autoescape(), trim_blocks=True, undefined=StrictUndefined
)


class Receipt(NamedTuple):
    """What went into a shared file, and what did not."""

    path: Path
    lines: list[str]  # the last are the warnings
    warnings: list[str]


class _SharedCopy(NamedTuple):
    """All that leaves, already clean."""

    cells: list[Cell]
    record: NotebookRecord | None
    questions: list[Question]
    footer: str
    tried: tuple[b.Block, ...]  # the steps of the fixes that the verdict assumes

    def results(self) -> list[DrawnOutput]:
        return [each for cell in self.cells for each in cell.outputs if isinstance(each, DrawnOutput)]


def share(
    notebook_path: AnyPath,
    output_path: AnyPath,
    mask: bool = False,
    everything: bool = False,
    stamp: str = "",
    *,
    whole_namespace: bool = False,
    mask_names: bool = False,
    own_outputs: bool = False,
) -> Receipt:
    """Write a copy to hand on, as .ipynb, .html or .md.

    `mask` also replaces account ids, issuer ids, and cluster and host names, and `mask_names` those and the names of
    namespaces, workloads and roles. With a `stamp`, a file that was saved with another one is refused as stale.
    """
    source, target = Path(notebook_path).expanduser(), Path(output_path).expanduser()
    if (write := {".ipynb": _notebook, ".html": _page, ".md": _summary}.get(target.suffix.lower())) is None:
        raise IdkitError(f"Can't tell the format of {target}. End its name with .ipynb, .html or .md.")
    notebook = ipynb.read(source)
    record = store.read_record(notebook)
    questions = read_questions(record.questions if record else "")
    everything |= questions[:1] == [Audit()]  # an inventory of whole clusters, whose every record is its subject
    inputs = inputs_of(notebook, record, questions)
    if stamp and (record is None or record.stamp != stamp):
        raise IdkitError(f"{source} on disk doesn't hold the results shown here: save the notebook first.")
    if not any(store.outputs(notebook)):
        raise IdkitError(f"{source} has no results to share. Run all its cells and save it, or use `idkit run`.")
    refuse_overwriting([target], [source, *(name for name in inputs.sources if name.endswith(".ipynb"))])
    whole = store.unpack(record.snapshot) if record and record.snapshot else None
    evidence = narrow(whole, questions, whole_namespace) if whole and not everything else whole
    further = [store.unpack(each) for each in record.others] if record and everything else []

    dropped: Counter[str] = Counter()
    reduced = reduce(notebook, dropped, own_outputs, mask or mask_names)
    shown = [[cell.private for cell in reduced], record.headline if record else ""]
    notes = [cell.source for cell in reduced if cell.is_own]
    cleaner = Cleaner(mask, whole, questions, shown, mask_names, inputs, notes, evidence, further)
    others = None if everything else names_cut(whole, evidence, questions) if whole else set()
    lacks_clusters = inputs.is_fleet and not further and (cleaner.mask or not everything)
    redrawing = Redrawing(cleaner, others, dropped, lacks_clusters)
    cells, asked = list(map(redrawing.cell, reduced)), rewrite(questions, cleaner.text)
    tried = redrawing.blocks([_TRIED, b.Bullets(whole.tried)]) if whole and whole.tried else ()

    packed, differs, wider = "", False, {}
    if whole and evidence and write is _notebook:
        shared = cleaner.snapshot(evidence)
        packed, differs = store.pack(shared), _answers(shared, asked) != _answers(whole, questions)
        if not everything and not whole_namespace:
            wider["--whole-namespace"] = _size(store.pack(narrow(whole, questions, whole_namespaces=True)))
        if not everything:
            wider["--everything"] = _size(store.pack(whole))
    if record:
        dropped["stored JSON report"] += bool(record.report)
        text, headline = msgspec.json.encode(asked).decode(), cleaner.text(record.headline)
        record = NotebookRecord(
            snapshot=packed, questions=text, verdict=record.verdict, headline=headline, guide=record.guide
        )
        record = replace(record, others=tuple(store.pack(cleaner.snapshot(each)) for each in further if packed))

    visible = (cell for cell in cells if write is _notebook or (write is _page and cell.is_on_page))
    facts = {"cleaner": cleaner, "cells": cells, "visible": list(visible), "kinds": NameKind}
    words: Any = _TEMPLATES.get_template("receipt.j2").make_module(facts)
    footer = f"{SHARED_WITH} {__version__}. {words.footer(HOW_TO_GET_WITHHELD)}"
    write_atomically(target, write(_SharedCopy(cells, record, asked, footer, tried)))

    saved = datetime.fromtimestamp(source.stat().st_mtime, UTC)
    held = evidence and {"size": packed and _size(packed), "extent": extent(evidence), "wider": wider}
    warnings = words.warnings(record is None or record.verdict == "failed", differs).splitlines()
    lines = words.receipt(target, source, saved, write is _summary, held, dropped).splitlines()
    return Receipt(target, [*lines, *warnings], warnings)


def _size(packed: str) -> str:
    return f"{-(-len(packed) // 1000):,} kB"


def _answers(snapshot: Snapshot, questions: list[Question]) -> list[object]:
    """Return the findings and the kinds of change in each fix, which no pseudonym alters."""
    results = results_of(snapshot, questions)
    return [(tally(r.answer), Counter(type(c) for trial in r.trials.values() for c in trial.changes)) for r in results]


def _notebook(copy: _SharedCopy) -> str:
    carrier = next((result for result in reversed(copy.results()) if result.has_record), None)
    cells = []
    for cell in copy.cells:
        made: dict[str, Any] = {"cell_type": cell.kind, "metadata": {"tags": cell.tags}, "source": cell.source}
        if "parameters" in cell.tags:  # the results name the inputs that were really chosen
            made["metadata"]["jupyter"] = {"source_hidden": True}
        if cell.kind == "code":
            shown = [_output(each, copy.record if each is carrier else None) for each in cell.outputs]
            made |= {"execution_count": None, "outputs": shown}
        cells.append(made)
    cells.append({"cell_type": "markdown", "metadata": {}, "source": f"*{copy.footer}*"})
    content = {
        "cells": [{"id": f"cell-{number}", **cell} for number, cell in enumerate(cells, 1)],
        "metadata": {
            "kernelspec": {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"},
            "language_info": {"name": "python"},
        },
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


def _output(output: DrawnOutput | str, record: NotebookRecord | None) -> dict[str, Any]:
    data, metadata = ({"text/plain": output}, {}) if isinstance(output, str) else draw.bundle(output.blocks, record)
    return {"output_type": "display_data", "data": data, "metadata": metadata}


def _page(copy: _SharedCopy) -> str:
    """Return one HTML file that loads nothing and runs nothing."""
    import nh3
    from markdown_it import MarkdownIt

    notes = MarkdownIt("commonmark").enable("table")
    sanitise = partial(nh3.clean, tags=nh3.ALLOWED_TAGS - {"img", "area", "map"}, url_schemes={"http", "https"})
    tools = {"markdown": lambda text: sanitise(notes.render(text)), "draw": draw.html, "Code": b.Code, "plain": plain}
    return _TEMPLATES.get_template("page.html").render(tools, shared=copy) + "\n"


def _summary(copy: _SharedCopy) -> str:
    """Return the verdict, the inputs, the first table of states, the picture and the first findings."""
    shown = (block for result in copy.results() for block in result.blocks)
    blocks = list(dict.fromkeys(inner for block in shown for inner in _unfolded(block)))
    if copy.record is None or copy.record.verdict == "failed":
        cause = copy.record.headline if copy.record else ""
        verdict = b.Verdict("unknown", "The notebook didn't run to its end.", cause)
    else:
        verdicts = (block for block in blocks if isinstance(block, b.Verdict))
        verdict = next(verdicts, b.Verdict(copy.record.verdict, copy.record.headline))
    facts = [block for block in blocks if isinstance(block, b.Facts)]
    tables = [block for block in blocks if isinstance(block, b.Table) and block.state_column]
    pictures = [block for block in blocks if isinstance(block, b.Picture)]
    pictures.sort(key=lambda picture: all(box.state == "ok" for box in picture.boxes))
    cards = [block for block in blocks if isinstance(block, b.Card) and block.state not in ("ok", "saved")]
    errors = dict.fromkeys(e.excerpt for q in copy.questions if isinstance(q, Explain) for e in q.errors if e.excerpt)

    chosen = [verdict, *copy.tried, *b.replaced([*facts[:2], *tables[:1]], _shortened)]
    chosen += [b.Text("The error:"), b.Code("\n".join(list(errors)[:_SUMMARY_CARDS]))] if errors else []
    chosen += [*pictures[:1], *b.replaced(cards[:_SUMMARY_CARDS], _shortened)]
    if len(cards) > _SUMMARY_CARDS:
        chosen.append(b.Text(f"{len(cards) - _SUMMARY_CARDS:,} more are in the notebook."))
    return draw.markdown([*chosen, b.Text(copy.footer)])


def _unfolded(block: b.Block) -> list[b.Block]:
    """Return what an overview holds, and a card for a fix that was folded."""
    if isinstance(block, b.Overview):
        return [inner for each in block.blocks for inner in _unfolded(each)]
    if isinstance(block, b.Details) and _commands(block.blocks):
        return [b.Card("todo", block.summary, block.blocks)]
    return [block]


def _shortened(block: b.Block) -> Iterator[b.Block]:
    """Yield what is open, with a table's first rows. A card keeps its first command even if that is folded."""
    if isinstance(block, b.Card) and not _commands(b.replaced(block.blocks, _shortened)):
        yield replace(block, blocks=(*block.blocks, *_commands(block.blocks)[:1]))
    elif isinstance(block, b.Table):
        yield replace(block, rows=block.rows[:_SUMMARY_ROWS], total=max(block.total, len(block.rows)))
    elif not isinstance(block, b.Picture) and getattr(block, "open", True):
        yield block


def _commands(blocks: tuple[b.Block, ...]) -> list[b.Code]:
    return [block for block in b.flattened(blocks) if isinstance(block, b.Code) and block.language == "bash"]
