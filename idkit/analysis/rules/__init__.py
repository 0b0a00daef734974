"""Rules, one topic a file. Each turns facts into findings, with changes that haven't been tried yet.

A rule makes its finding here: with `report` in the words of model/data/findings.yaml, or with `unread` where it lacks
the evidence to judge.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import msgspec

from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.nodes import SOME_INSTANCE
from idkit.iam.arn import account_of
from idkit.model.changes import Change
from idkit.model.finding import RULES, Finding, Rule, Severity, Snippet
from idkit.model.knowledge import lazy_data
from idkit.model.reads import VPC_READS, reading
from idkit.model.snapshot import ReadKey
from idkit.model.text import listed
from idkit.model.wording import Phrase, fill

Row = tuple[str, str, str]

EVIDENCE_MISSING = RULES["evidence-missing"]

_IAM = ("principal", "permissions", "policy", "provider", "providers", "iam-roles", "iam-users")
_LAYERS = {
    "the nodes' instances and roles": ("nodes", "instance", "instance-profile", "nodegroup"),
    "Pod Identity associations": ("association", "associations"),
    "the VPC": VPC_READS,
    "access entries": ("access-entry", "access-entries"),
}


class _HasSubject(Protocol):
    @property
    def subject(self) -> str: ...


class _FindingTexts(msgspec.Struct, forbid_unknown_fields=True):
    message: Phrase
    evidence: list[tuple[Phrase, Phrase, Phrase]] = []
    advice: Phrase = ""
    rule: str = ""


_wordings = lazy_data("findings", dict[str, _FindingTexts])


def phrase(name: str, /, **values: object) -> str:
    """Return the message of this name, for use inside a finding."""
    return fill(_wordings()[name].message, values)


def report(
    name: str,
    about: str | _HasSubject,
    role: str | None = "",
    changes: Iterable[Change] = (),
    facts: Mapping[str, object] = {},
    /,
    *,
    rule: Rule | None = None,
    severity: Severity | None = None,
    rows: Iterable[Row] = (),
    **values: object,
) -> Finding:
    """Return the finding of this name in findings.yaml, filled from `facts` and `values`. `rows` are more evidence."""
    wording = _wordings()[name]
    subject = about if isinstance(about, str) else about.subject
    values |= {**facts, "about": about, "subject": subject, "role": role}
    filled = ((what, fill(b, values), fill(c, values)) for a, b, c in wording.evidence if (what := fill(a, values)))
    own = [(what, expected, actual) for what, expected, actual in filled if expected != actual]
    message, advice = fill(wording.message, values), fill(wording.advice, values)
    rule = rule or RULES[wording.rule or name]
    return rule(subject, message, *own, *rows, severity=severity, advice=advice, changes=changes, role=role or "")


def layer_of(need: ReadKey) -> str:
    """The body of evidence that a read belongs to. One that is out of reach is reported once."""
    if need.what in _IAM:
        account = account_of(need.scope) or need.scope
        return "AWS's managed policies" if account == "aws" else f"IAM in account {account}"
    return next((layer for layer, kinds in _LAYERS.items() if need.what in kinds), need.what)


def why_unread(evidence: Evidence, need: ReadKey) -> str:
    read = evidence.snapshot.outcome(need)
    if read and read.detail:
        return read.detail.rstrip(".") + "."
    return damage_to(evidence, need) or "It is not in the evidence."


def damage_to(evidence: Evidence, need: ReadKey) -> str:
    """Return why a file of the dumps can't be read that may have held this, or nothing."""
    return evidence.snapshot.origin.damaged.get(need.what, "")


def how_to_read(evidence: Evidence, needs: Sequence[ReadKey]) -> str:
    readings = [reading(need, evidence.cluster_name) for need in needs]
    permissions = "; ".join(dict.fromkeys(r.permission for r in readings))
    commands = list(dict.fromkeys(r.command for r in readings if r.command))
    return phrase("how-to-read", permissions=permissions, commands=commands)


def why_and_how(evidence: Evidence, lacking: Sequence[ReadKey]) -> str:
    """Return why these reads are lacking and how to get them, or nothing if there are none."""
    return f"{why_unread(evidence, lacking[0])} {how_to_read(evidence, lacking)}" if lacking else ""


def unread(
    evidence: Evidence, subject: str, doubt: str, needs: Iterable[ReadKey], role: str = "", *enclosures: Snippet
) -> Finding:
    """Return the finding for reads that a verdict lacks. `doubt` completes "Can't tell …"."""
    lacking = tuple(dict.fromkeys(needs))
    if not lacking:
        return EVIDENCE_MISSING(subject, f"Can't tell {doubt}.", role=role)
    titles = ", ".join("the nodes' instances" if need == SOME_INSTANCE else reading(need).title for need in lacking[:3])
    advice = why_and_how(evidence, lacking)
    account = account_of(lacking[0].scope)
    if lacking[0].what in _IAM and account not in ("", "aws", evidence.account):
        advice += f" Give a profile or reader role as `--account {account}=PROFILE`, or put its dumps in a subfolder."
    message = f"Can't tell {doubt}. Not read: {titles}."
    return EVIDENCE_MISSING(subject, message, advice=advice, needs=lacking, role=role, enclosures=enclosures)


def once_for_each_layer(findings: Iterable[Finding]) -> list[Finding]:
    groups: dict[object, list[Finding]] = {}
    for number, finding in enumerate(findings):
        lacking = finding.rule is EVIDENCE_MISSING and finding.needs
        groups.setdefault((layer_of(finding.needs[0]), finding.severity) if lacking else number, []).append(finding)
    return [group[0] if len(group) == 1 else _together(group) for group in groups.values()]


def _together(group: list[Finding]) -> Finding:
    layer = layer_of(group[0].needs[0])
    subjects = list(dict.fromkeys(finding.subject for finding in group))
    enclosures = tuple(dict.fromkeys(enclosure for finding in group[:5] for enclosure in finding.enclosures))
    if len(subjects) == 1:
        return replace(group[0], enclosures=enclosures)
    message = f"Not read: {layer}. So {listed(subjects, 6)} can't be judged."
    return replace(group[0], subject=layer, message=message, role="", enclosures=enclosures)
