"""What the pipeline passes on: an error's facts, its candidate callers, and its causes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import NamedTuple

from idkit.analysis.controllers.route import ControllerPath
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.walk import CredentialPath
from idkit.analysis.identity.who import Selection
from idkit.analysis.identity.workloads import Workload
from idkit.analysis.rules import report
from idkit.model.failures import Failure, LoggedError
from idkit.model.finding import Finding, Severity, distinct
from idkit.questions.answers.model import Answer
from idkit.sources.errors.known import CallStage, KnownError


@dataclass(frozen=True)
class Observation:
    """The facts of one error. A text that isn't understood has none, and goes the same way."""

    evidence: Evidence
    error: LoggedError
    row: KnownError
    who: Selection | None  # whom it is tied to
    container: str  # the one that logged it, which may have been added on admission
    principal: str  # the caller's ARN, where that is printed whole
    by_node: bool  # that is a node's role, and the call isn't the node's own to make
    has_evidence: bool

    @property
    def stage(self) -> CallStage:
        return self.row.stage

    @property
    def action(self) -> str:
        return self.error.call

    @property
    def is_guess(self) -> bool:
        return self.row.depth == "guess"

    @property
    def is_refusal(self) -> bool:
        return self.stage is CallStage.AUTHORIZATION and self.row.refused

    @property
    def lacks_credentials(self) -> bool:
        """Whether it says that none came, and not why."""
        return self.stage is CallStage.CREDENTIALS or (
            self.row.vague and (self.is_guess or self.stage is CallStage.METADATA)
        )

    @property
    def workloads(self) -> list[Workload]:
        return list(self.who.workloads) if self.who else []


class Basis(IntEnum):
    """How a caller is known."""

    BYSTANDER = 0  # it only waits for another's call, as a pod does for its image
    GUESSED = 1  # it is one of several
    KNOWN = 2


class Caller(NamedTuple):
    """Who may have made the failed call. With neither `start` nor `who`, it is anyone in the cluster."""

    start: CredentialPath | None = None  # leads to the principal that signed the call
    who: Selection | None = None  # the workload behind that
    basis: Basis = Basis.KNOWN
    route: ControllerPath | None = None  # a controller's declared path that makes this very request
    note: str = ""  # is added to the first finding
    remarks: tuple[Finding, ...] = ()
    doubt: str = ""  # why another principal may have signed, so that a request made again from `start` proves nothing

    @property
    def identity(self) -> ContainerContext | None:
        return self.who.identities[0] if self.who and self.who.identities else None


class Backing(IntEnum):
    """How far the error and the evidence bear a cause out. Causes are ranked by it."""

    NOTED = 0  # a finding that has no part in this error
    POSSIBLE = 1  # nothing speaks against it
    OPEN = 2  # the words, where they name no cause
    CONTRADICTED = 3  # what the words blame is in order
    SUGGESTED = 4  # the words point to it
    UNREAD = 5  # what would decide wasn't read
    UNRELATED = 6  # a fault, though it doesn't give this error
    SYMPTOM = 7  # the words prove it, and something else lies behind it
    EFFECT = 8  # it is proven and accounts for the error, and its own reason is open
    LIKELY = 9  # the words and the evidence point to it
    STATED = 10  # the words prove it
    PRESENT = 11  # the evidence has the fault, and it fits the error
    REPRODUCED = 12  # the evidence gives this very error


class Ground(Enum):
    """What a cause rests on. Only one that rests on the evidence goes away with a tried fix."""

    EVIDENCE = "evidence"
    WORDS = "words"
    HABIT = "habit"  # what is often behind such an error


class Cause(NamedTuple):
    finding: Finding
    support: Backing
    ground: Ground = Ground.EVIDENCE
    because: str = ""  # what speaks for it; each degree of support has a default
    command: str = ""  # what settles it; each rule has a default
    walk: CredentialPath | None = None  # the path that it breaks
    caller: Caller = Caller()
    access: Answer | None = None  # the cluster's judgement of the caller

    @property
    def accounts_for_error(self) -> bool:
        return self.support in (Backing.REPRODUCED, Backing.EFFECT) or (
            self.support is Backing.PRESENT and self.finding.severity == "error"
        )


class RankedCause(NamedTuple):
    """One row of a report's `causes`."""

    error: int  # the error's number, from 1
    rank: int
    rule: str
    subject: str
    certain: bool
    cause: str
    because: str
    command: str


@dataclass(eq=False, repr=False)
class Explanation(Answer):
    dates: list[tuple[str, str]] = field(default_factory=list)  # (time, what happened)
    errors: list[LoggedError] = field(default_factory=list)  # pasted or fetched, in the order of their findings
    failures: list[Failure] = field(default_factory=list)  # the recorded ones that it rests on
    workload: str = ""  # NAMESPACE/NAME of the workload whose error comes first, where that is known
    causes: list[RankedCause] = field(default_factory=list)


def has_run(identity: ContainerContext) -> bool:
    """Tell whether it may have made a call, which it hasn't while all its pods wait to start."""
    return not identity.pods or any(pod.start == "ran" for pod in identity.pods)


def only(findings: Iterable[Finding], *severities: Severity) -> list[Finding]:
    return [finding for finding in distinct(findings) if finding.severity in severities]


def contradiction(seen: Observation, subject: str, sound: str, shown: str = "") -> Cause:
    """Return the cause that says that the evidence doesn't give the error. findings.yaml lists what may be `sound`."""
    return Cause(report("not-reproduced", subject, sound=sound, shown=shown, error=seen.error), Backing.CONTRADICTED)
