"""One report from those of a fleet's clusters."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from idkit.iam.arn import name_of
from idkit.model.finding import RULES, SEVERITIES, Finding
from idkit.model.io import AnyPath
from idkit.model.text import counted, listed
from idkit.questions.answers.model import Answer, say
from idkit.questions.answers.result import MAX_FIXES, Result, conclude
from idkit.render import tables
from idkit.render.as_json import Json, finding_json, report_json
from idkit.render.blocks import Block, Bullets, Card, Details, Heading, Text, Verdict
from idkit.render.cards import finding_card, outline_blocks
from idkit.render.fixes.cards import tried_words
from idkit.version import __version__

T = TypeVar("T")
Fault = tuple[str, ...]

_MAX_CLUSTERS = 200


@dataclass
class Member(Generic[T]):
    """One source of a fleet, with what was last worked out for it."""

    source: AnyPath
    name: str = ""  # its cluster's, or the source's where that is unknown or another's too
    value: T | None = None
    problem: str = ""  # why there is no value
    note: str = ""


class Packed:
    """A cluster's JSON report, with its lists and cards compressed so that hundreds of them take little memory."""

    def __init__(self, report: Json, cards: dict[Fault, Card], external_ids: list[str]) -> None:
        """`cards` are of its first faults, which are all that the fleet's report can show."""
        self.plain = {name: value for name, value in report.items() if not isinstance(value, list)}
        self.lists = {name: _compress(value) for name, value in report.items() if name not in self.plain}
        self.external_ids, self._cards = external_ids, _compress(list(cards.items()))

    def rows(self, field: str) -> list[Json]:
        return list(msgspec.json.decode(zlib.decompress(self.lists[field]))) if field in self.lists else []

    def card(self, fault: Fault) -> Card:
        return dict(msgspec.json.decode(zlib.decompress(self._cards), type=list[tuple[Fault, Card]]))[fault]


def pack(result: Result, external_ids: list[str]) -> Packed:
    report = report_json(result)
    trials = {subject: trial for trial in result.trials.values() for subject in trial.subjects}
    fixes: dict[tuple[str, ...], Details] = {}
    cards: dict[Fault, Card] = {}
    for finding, row in zip(result.findings, report["findings"], strict=True):
        if finding.severity == "info" or len(cards) == MAX_FIXES:
            break
        card = finding_card(finding)
        if trial := trials.get(finding.subject):
            if trial.subjects not in fixes:
                tried = Text(tried_words(trial), muted=True)
                name = result.evidence.cluster_name or result.snapshot.origin.label
                title = f"The fix in {name}, whose own check prints the commands"
                fixes[trial.subjects] = Details(title, (*outline_blocks(trial, result.snapshot), tried))
            card = replace(card, blocks=(*card.blocks, fixes[trial.subjects]))
        cards.setdefault(_fault(row), card)
    return Packed(report, cards, external_ids)


def _compress(value: object) -> bytes:
    return zlib.compress(msgspec.json.encode(value))


def unread_finding(member: Member[Any]) -> Finding:
    return RULES["evidence-missing"](str(member.source), member.problem)


def _unread(member: Member[Any]) -> Packed:
    finding = unread_finding(member)
    row, gap = finding_json(finding, []), {"what": finding.subject, "why": member.problem}
    report = {"verdict": "unknown", "headline": member.problem, "findings": [row], "gaps": [gap]}
    return Packed(report, {_fault(row): finding_card(finding)}, [])


def _fault(finding: Json) -> Fault:
    """Return what one mistake has alike in every cluster: not the account, nor the issuer in a message."""
    return finding["rule"], finding["severity"], finding["subject"], name_of(finding["role"] or "")


def _bare_finding(row: Json) -> Finding:
    """Return as much of a finding as a verdict rests on."""
    return Finding(RULES[row["rule"]], row["severity"], row["subject"], row["message"], accepted="accepted" in row)


class FleetResult:
    """The merged reports. Rows are unpacked one cluster at a time."""

    def __init__(self, members: list[Member[Packed]]) -> None:
        self.members = [(member, member.value or _unread(member)) for member in members]
        self.external_ids = [each for _, report in self.members for each in report.external_ids]
        self.verdicts = [report.plain["verdict"] for _, report in self.members]
        faults = {_fault(row): _bare_finding(row) for row in self.rows("findings")}
        self.has_warning = any(finding.severity == "warning" for finding in faults.values())
        self.conclusion = conclude(faults.values(), self._wording())

    def _wording(self) -> Answer:
        clusters, counts = counted(len(self.members), "cluster"), Counter(self.verdicts)
        each = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in ("broken", "unknown", "ok") if counts[verdict])
        fields = {field for _, report in self.members for field in report.lists}
        scope = say("fleet-scope", clusters=clusters, is_review="resolved" in fields, is_audit="shared_roles" in fields)
        return Answer([], f"No fault found in {scope}.", f"Of {clusters}, {each}.", f"No error found in {scope}.")

    def fields(self) -> Iterator[tuple[str, Any]]:
        """Yield the fields of the JSON report, each list as an iterator."""
        yield "verdict", self.conclusion.verdict
        yield "headline", self.conclusion.headline
        rows = zip(self.clusters().records(), self.members, strict=True)
        yield "clusters", (report.plain | {"origin": report.plain.get("source")} | row for row, (_, report) in rows)
        for field in dict.fromkeys(field for _, report in self.members for field in report.lists):
            merged = self.findings if field in ("findings", "resolved") else self.rows
            yield field, self.gaps() if field == "gaps" else merged(field)

    def json(self) -> Iterator[bytes]:
        """Yield the JSON report as text, a row at a time."""
        for place, (name, value) in enumerate(self.fields()):
            yield b'%s\n "%s": ' % (b"," if place else b"{", name.encode())
            if isinstance(value, Iterator):
                yield b"["
                yield from (b"%s\n  %s" % (b"," if n else b"", msgspec.json.encode(row)) for n, row in enumerate(value))
                yield b"\n ]"
            else:
                yield msgspec.json.encode(value)
        yield b"\n}\n"

    def clusters(self) -> tables.Rows:
        rows = ((str(m.source), m.name, k.plain["verdict"], k.plain["headline"], m.note) for m, k in self.members)
        return tables.rows("source cluster verdict headline note", rows)

    def rows(self, field: str) -> Iterator[Json]:
        return (row | {"cluster": member.name} for member, report in self.members for row in report.rows(field))

    def gaps(self) -> Iterator[Json]:
        where: dict[tuple[str, str], list[str]] = defaultdict(list)
        for gap in self.rows("gaps"):
            where[gap["what"], gap["why"]].append(gap["cluster"])
        return ({"what": what, "why": why, "clusters": clusters} for (what, why), clusters in where.items())

    def findings(self, field: str = "findings") -> Iterator[Json]:
        """Yield each fault as the first of its clusters has it. `variants` are the other clusters' own words."""
        where: dict[Fault, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for finding in self.rows(field):
            where[_fault(finding)][finding["message"]].append(finding["cluster"])
        for severity in [each for each in SEVERITIES if any(fault[1] == each for fault in where)]:
            for finding in self.rows(field):
                if finding["severity"] == severity and (messages := where.pop(_fault(finding), None)):
                    clusters = list(dict.fromkeys(name for names in messages.values() for name in names))
                    variants = [{"message": message, "clusters": names} for message, names in messages.items()][1:]
                    yield finding | {"clusters": clusters, "variants": variants}


def fleet_blocks(fleet: FleetResult) -> list[Block]:
    reports = {member.name: report for member, report in fleet.members}
    changed = any(report.plain.get("source", {}).get("simulated") for report in reports.values())
    blocks: list[Block] = [Verdict(fleet.conclusion.state, fleet.conclusion.headline, f"idkit {__version__}", changed)]
    blocks.append(fleet.clusters().block(most=_MAX_CLUSTERS))
    raised = (finding for finding in fleet.findings() if finding["severity"] != "info")
    for finding in islice(raised, MAX_FIXES):
        card = reports[finding["cluster"]].card(_fault(finding))
        variants = tuple(_with_clusters(each["message"], each) for each in finding["variants"][:5])
        where = Text(_with_clusters("", finding)), *([Bullets(variants)] if variants else [])
        blocks.append(replace(card, blocks=(*where, *card.blocks)))
    if left := sum(1 for _ in raised):
        blocks.append(Text(f"{left:,} more findings are in the JSON report, and in each cluster's own.", muted=True))
    if cured := tuple(_with_clusters(f["message"], f) for f in islice(fleet.findings("resolved"), MAX_FIXES)):
        blocks += [Heading("Resolved"), Bullets(cured)]
    if granted := [tuple(row.values()) for row in fleet.rows("granted")]:
        blocks += [Heading("Granted"), tables.rows("subject action resource cluster", granted).block()]
    if gaps := [_with_clusters(f"{gap['what']}: {gap['why']}", gap) for gap in fleet.gaps()]:
        blocks.append(Details(f"Not read, or assumed ({len(gaps):,})", (Bullets(tuple(gaps[:50])),)))
    return blocks


def _with_clusters(text: str, row: Json) -> str:
    stop = "" if text[-1:] in ("", ".", "?") else "."
    return f"{text}{stop} In {listed(row['clusters'], 8)}.".strip()
