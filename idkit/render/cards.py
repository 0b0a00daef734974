"""The parts that every answer has: its verdict, its findings with their fixes, and its gaps."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from idkit.analysis.fixes.trial import Trial
from idkit.model.changes import Restart
from idkit.model.finding import Finding
from idkit.model.snapshot import Snapshot
from idkit.model.text import first_sentence, joined, listed
from idkit.questions.answers.result import MAX_FIXES, Result
from idkit.render import blocks as b
from idkit.render.blocks import Block, Box, Bullets, Card, Code, Compare, Details, Picture, State, Text, Verdict
from idkit.render.draw.words import LOOKS, state_of
from idkit.render.fixes.cards import fix_card, printed_fix, warnings_of
from idkit.version import __version__

_MAX_FAULTS = 30  # that are shown above one fix
_STATES: dict[str, State] = {"error": "broken", "unknown": "unknown", "warning": "warning", "info": "info"}


def provenance(snapshot: Snapshot) -> str:
    """Return where the evidence is from, and its time. An age would be false in any output that is read later."""
    origin = snapshot.origin
    if snapshot == Snapshot():
        return f"From the text alone · idkit {__version__}"
    cluster = snapshot.cluster.name if snapshot.cluster else origin.cluster_name
    when = "made-up data"
    if origin.time and origin.kind != "demo":
        when = f"{'read' if origin.kind == 'live' else 'newest object from'} {origin.time}"
    parts = [origin.label, cluster and f"cluster {cluster}", origin.time and when, "masked" if origin.masked else ""]
    if origin.restored:
        parts.append("as saved in the notebook, so it may be out of date")
    return " · ".join(filter(None, (*parts, f"idkit {__version__}")))


def verdict_block(result: Result, warned: bool = False) -> Verdict:
    """Return the verdict, which isn't green where the caller has `warned` beside it."""
    kinds = [gap.layer for gap in result.gaps if gap.layer]
    unread = f" · not read: {joined(kinds)}" if kinds else ""
    _, state, headline, _ = result.conclusion
    state = "warning" if warned and state == "ok" else state
    return Verdict(state, headline, provenance(result.snapshot) + unread, bool(result.snapshot.origin.simulated))


def without_green(block: Block) -> Iterator[Block]:
    """Yield the block as it is shown on saved evidence, where nothing may pass for sound now."""
    match block:
        case Verdict(state="ok"):
            block = replace(block, state="warning")
        case Card(state="ok"):
            block = replace(block, state="saved")
        case Details():
            block = replace(block, summary=block.summary.replace(LOOKS["ok"].mark, LOOKS["saved"].mark))
        case Picture(boxes):
            block = Picture(tuple(replace(box, state="saved") if box.state == "ok" else box for box in boxes))
        case b.Checklist(items):
            block = replace(block, items=tuple(("saved", *row[1:]) if row[0] == "ok" else row for row in items))
        case b.Table(rows=rows) if block.state_column:
            marked = (tuple(f"{cell} when saved" if state_of(cell) == "ok" else cell for cell in row) for row in rows)
            block = replace(block, rows=tuple(marked))
    yield block


def finding_card(finding: Finding) -> Card:
    title = first_sentence(finding.message)
    rest = finding.message.removeprefix(title).strip()
    blocks: list[Block] = [Text(rest)] if rest else []
    if finding.path[1:]:
        reached = Box("", "", state="warning", word="reached")  # a hop that works is the fault here
        look = Box("", "", state="unknown") if finding.severity == "unknown" else reached
        first, *steps = (replace(look, kind=kind, name=name, arrow=arrow) for kind, name, arrow in finding.path)
        blocks.append(Picture((replace(first, state="info", word="starts here"), *steps)))
    blocks += [Compare(finding.evidence)] if finding.evidence else []
    blocks += [Text(finding.advice)] if finding.advice else []
    for enclosure in finding.enclosures:
        blocks.append(Text(f"{enclosure.title}:", muted=True))
        blocks.append(Code(enclosure.text, enclosure.language, runnable=enclosure.language == "bash"))
    return Card(_STATES[finding.severity], title, tuple(blocks), finding.rule.name)


def findings_blocks(result: Result, folded: bool = False) -> list[Block]:
    """Return the findings, with each fix after those that it covers. With `folded`, a fix is one closed line."""
    by_subject: dict[str, list[Finding]] = {}
    faults: dict[str, set[int]] = {}
    for finding, fault in zip(result.findings, fault_numbers(result.findings), strict=True):
        if finding.severity != "info":
            by_subject.setdefault(finding.subject, []).append(finding)
            faults.setdefault(finding.subject, set()).add(fault)
    trials = {subject: trial for trial in result.trials.values() for subject in trial.subjects}
    sections: dict[object, dict[frozenset[int], list[str]]] = {}  # a fix, or a fault without one → who is alike in it
    for subject, numbers in faults.items():
        key = trials[subject].subjects[0] if subject in trials else frozenset(numbers)
        sections.setdefault(key, {}).setdefault(frozenset(numbers), []).append(subject)
    blocks: list[Block] = []
    left = 0
    for place, section in enumerate(sections.values()):
        alike = list(section.values())
        trial = trials.get(alike[0][0])
        shown = _MAX_FAULTS if trial or place < MAX_FIXES else 0
        left += sum(map(len, alike[shown:]))
        for subject, *others in alike[:shown]:
            blocks += map(finding_card, by_subject[subject][:10])
            blocks += [Text(f"The same goes for {listed(others, 8)}.")] if others else []
        if trial:
            card = fix_card(trial, result.snapshot)
            blocks.append(Details(f"{card.title}, tried on the snapshot", card.blocks) if folded else card)
    if left:
        advice = "Narrow the question to a namespace or a workload."
        blocks.append(Text(f"{left:,} more workloads have findings. {advice}", muted=True))
    infos = [finding for finding in result.findings if finding.severity == "info"]
    blocks += (finding_card(finding) for finding in infos if finding.enclosures)
    notes = tuple(finding.message for finding in infos if not finding.enclosures)
    if notes:
        bullets = Bullets(notes[:20])
        blocks.append(bullets if len(notes) <= 2 else Details(f"{len(notes):,} notes", (bullets,)))
    return blocks


def outline_blocks(trial: Trial, snapshot: Snapshot) -> tuple[Block, ...]:
    """Return a fix without its commands: the steps, the warnings, the diff and the owner's form."""
    fix = printed_fix(trial, snapshot)
    diff = [Code(fix.diff, "diff")] if fix.diff else []
    warnings = map(Text, warnings_of(trial, snapshot))
    return Bullets(tuple(fix.steps), numbered=True), *warnings, *diff, *fix.owner_blocks()


def gaps_blocks(result: Result) -> list[Details]:
    gaps, simulated = result.gaps, result.snapshot.origin.simulated
    blocks = [Details(f"Simulated changes ({len(simulated)})", (Bullets(simulated[:100]),))] if simulated else []
    if gaps:
        items = Bullets(tuple(f"{gap.what}: {gap.why}" for gap in gaps[:50]))
        blocks.append(Details(f"Not read, or assumed ({len(gaps)})", (items,), open=result.verdict == "unknown"))
    return blocks


def fault_numbers(findings: Iterable[Finding]) -> list[int]:
    """Number each finding. The number is the same for workloads that one service account or role fails alike."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(_fault(finding), len(numbers) + 1) for finding in findings]


def _fault(finding: Finding) -> str:
    edits = [change for change in finding.changes if not isinstance(change, Restart)]
    # A fix that only restarts is the workload's own, and so is a fault that has neither a fix nor a role.
    shared = edits or (finding.role and not finding.changes)
    whose = finding.subject.partition("/")[0] if shared else (finding.subject, finding.message)
    what = finding.rule.name, finding.severity, finding.role, finding.evidence, finding.advice, finding.path[1:]
    return repr((whose, what, edits))
