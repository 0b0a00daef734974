"""Rules, one family a file. Each turns facts into findings, with changes that haven't been tried yet.

The code decides what was found. The words for it are in model/data/findings.yaml, which says how they are filled in.
"""

from collections.abc import Iterable, Mapping
from typing import Protocol

import msgspec

from idkit.model.changes import Change
from idkit.model.finding import RULES, Finding, Rule, Severity
from idkit.model.knowledge import lazy_data
from idkit.model.wording import Phrase, fill

Row = tuple[str, str, str]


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
