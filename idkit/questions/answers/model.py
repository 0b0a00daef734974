"""What every question offers, and what every answer holds."""

from dataclasses import dataclass, field
from typing import Generic, NamedTuple

import msgspec
from typing_extensions import TypeVar

from idkit.analysis.access import Authentication, Authorization
from idkit.analysis.controllers.route import ControllerPath
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.walk import CredentialPath
from idkit.model.changes import Change
from idkit.model.finding import Finding
from idkit.model.snapshot import Snapshot
from idkit.model.text import capital
from idkit.model.wording import Phrases

VERDICTS = {True: "allowed", False: "denied", None: "unknown"}
say = Phrases("answers")


class Proven(NamedTuple):
    """One hop as predicted, and as STS answered it."""

    role: str
    predicted: str
    observed: str


class TakeBack(NamedTuple):
    """What to take back in a reviewed change, tried on the evidence. It is an edit of code, and has no commands."""

    steps: tuple[str, ...]
    after: Snapshot  # with the rest of the change still made
    where: str = ""  # the address in a plan; empty for a render

    def __str__(self) -> str:
        return f"{capital('; '.join(self.steps))}."

    @property
    def tried(self) -> str:
        return "Tried on the snapshot: with that as it was, the change brings no finding here."


@dataclass(eq=False, repr=False)
class Answer:
    """A question with more to tell has a subclass. None is compared or printed, and those methods slow each start."""

    findings: list[Finding]
    if_ok: str  # the verdict's sentence where nothing is wrong
    if_not: str = ""  # the sentence otherwise; the first finding's where this is empty
    if_warned: str = ""  # replaces an `if_ok` that would claim too much beside a warning
    ranked: bool = False  # the findings are in the order of likelihood
    identities: list[ContainerContext] = field(default_factory=list)  # of running containers
    walks: list[CredentialPath] = field(default_factory=list)
    routes: list[ControllerPath] = field(default_factory=list)
    authentication: Authentication | None = None
    authorization: Authorization | None = None
    proof: list[Proven] = field(default_factory=list)
    planned: tuple[Change, ...] | None = None  # its own plan, where that stands in for the findings' fixes
    take_backs: dict[str, TakeBack] = field(default_factory=dict)  # by subject; they come before the findings' fixes


A = TypeVar("A", bound=Answer, default=Answer, covariant=True)


class Question(msgspec.Struct, Generic[A], frozen=True, tag=True, omit_defaults=True):
    """A question is data. Saved notebooks hold its class's name and its fields, so those never change."""

    def answer(self, evidence: Evidence) -> A:
        raise NotImplementedError

    def hidden_by(self, evidence: Evidence, answer: Answer, accepted: set[str]) -> list[Finding]:
        """Return what the answer left out for a shorter finding, about the subjects that have an accepted one."""
        return []

    def prefetch(self, evidence: Evidence) -> None:
        """Note the likely wants at a fraction of the answer's cost, so that a live source needs to answer only once."""

    @property
    def surveys(self) -> bool:
        """Whether it is about all workloads, and not about one that it names."""
        return False

    def recheck(self, evidence: Evidence, subject: str) -> list[Finding]:
        """One subject's findings, on a copy where a fix is being tried. For a survey that copy is an excerpt."""
        answers, key = evidence.memory[Question], msgspec.json.encode(self)
        if key not in answers:
            answers[key] = self.answer(evidence)
        return [finding for finding in answers[key].findings if finding.subject == subject]


class SurveyQuestion(Question[A], frozen=True):
    """A question about all workloads, unless its `who` names some."""

    @property
    def surveys(self) -> bool:
        return not getattr(self, "who", "")
