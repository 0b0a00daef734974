"""The one type of finding, and the rules that raise it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

import msgspec

from idkit.iam.request import Action, AssumeRole
from idkit.model.changes import Change
from idkit.model.knowledge import load_data
from idkit.model.snapshot import ReadKey

Severity = Literal["error", "unknown", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "unknown", "warning", "info")


class Family(Enum):
    """The headings of the rule reference, in its order."""

    CREDENTIALS = "Getting credentials"
    POD_IDENTITY = "Pod Identity"
    TRUST = "Roles and trust"
    PERMISSIONS = "Permissions"
    CONTROLLERS = "Add-ons and controllers"
    ACCESS = "Cluster access"
    EVIDENCE = "Evidence"
    ERRORS = "Errors and recorded failures"
    GUIDES = "Planned changes, live proof and the guides"


class Link(Enum):
    """Where a rule's fault lies, in order from the container to the call."""

    CONTAINER = "container"
    SOURCE = "credential source"
    NETWORK = "network"
    ROLE = "role"
    CALL = "call"
    CLUSTER = "cluster access"
    ANY = "any"
    PROOF = "live proof"


class Comparison(NamedTuple):
    """`expected` is what would work, and `actual` is what the evidence holds."""

    what: str
    expected: str
    actual: str


class Snippet(NamedTuple):
    """Text to copy: a statement for a role's owners, or a command."""

    title: str
    language: Literal["bash", "json"]
    text: str


class PathStep(NamedTuple):
    """One box of a finding's picture, with the arrow that leads into it."""

    kind: str
    name: str
    arrow: str = ""


class FailedCall(NamedTuple):
    """A request that a container made under another identity than a fix gives it."""

    workload: tuple[str, str, str]  # its key
    container: str
    request: Action | AssumeRole


@dataclass(frozen=True)
class Finding:
    rule: "Rule"
    severity: Severity
    subject: str
    message: str
    evidence: tuple[Comparison, ...] = ()
    advice: str = ""
    changes: tuple[Change, ...] = ()
    role: str = ""
    needs: tuple[ReadKey, ...] = ()
    enclosures: tuple[Snippet, ...] = ()
    admits: str = ""  # who the changes would newly let into `role`, which is its owner's decision
    failed_call: FailedCall | None = None  # a trial makes it again
    path: tuple[PathStep, ...] = ()
    accepted: bool = False
    recorded_call: tuple[str, str] = ("", "")  # the action and resource of the recorded failure that shows it

    @property
    def key(self) -> tuple[str, str, str]:
        """What makes it the same finding in another container, or on another day."""
        return self.rule.name, self.subject, self.role


class Rule(msgspec.Struct, frozen=True, eq=False, kw_only=True, forbid_unknown_fields=True):
    """One row of data/rules.yaml. Calling it makes a finding."""

    name: str
    explanation: str
    severity: Severity = "error"
    family: Family
    link: Link
    example: str  # one sentence: a case that raises it
    source: str = ""  # the address of the primary source; empty for a rule about idkit's own limits
    of_policy: bool = False  # it reads a policy that the evidence holds, so a tried fix shows in it
    layer: str = ""  # the kind of policy, beside the caller's own, whose refusal it reports
    of_sdk: bool = False  # the fault lies inside the image
    loses_role: bool = False  # it tells why a pod has no role, although one seems meant for it
    for_each_call: bool = False  # one subject and role may raise it several times
    by_absence: bool = False  # it rests on there being no mapping or binding
    may_be_cured: bool = False  # only a finding's own message tells whether the failure looks cured
    optional_read: str = ""  # without this kind of read it is simply not raised, and nothing unknown takes its place

    def __str__(self) -> str:
        return self.name

    def __call__(
        self,
        subject: str,
        message: str,
        *evidence: tuple[str, str, str],
        severity: Severity | None = None,
        advice: str = "",
        changes: Iterable[Change] = (),
        role: str = "",
        needs: Iterable[ReadKey] = (),
        enclosures: Iterable[Snippet] = (),
    ) -> Finding:
        rows = tuple(Comparison(*row) for row in evidence)
        level = severity or self.severity
        return Finding(
            self, level, subject, message, rows, advice, tuple(changes), role, tuple(needs), tuple(enclosures)
        )


RULES = {rule.name: rule for rule in load_data("rules", list[Rule])}


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """Return one of each finding, at its worst, ordered by severity."""
    kept: dict[object, Finding] = {}
    for finding in sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)):
        # One role may lack several permissions, and one verdict several reads.
        apart = finding.message if finding.rule.for_each_call else finding.needs
        kept.setdefault((finding.key, apart), finding)
    return list(kept.values())
