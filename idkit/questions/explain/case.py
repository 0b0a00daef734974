"""One error with what is known beside it, and the chains and dates that are shown for it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from idkit.chain.evidence import Evidence
from idkit.chain.units import Unit
from idkit.chain.walk import Walk
from idkit.errors import LoggedError
from idkit.iam.arn import name_of
from idkit.questions.model import Answer
from idkit.questions.who import Who
from idkit.rules.finding import Finding, Severity, distinct


@dataclass(frozen=True)
class Case:
    evidence: Evidence
    error: LoggedError
    who: Who | None
    answer: Answer

    @property
    def units(self) -> list[Unit]:
        """The workloads that the reader named."""
        return list(self.who.units) if self.who else []

    def show(self, walk: Walk) -> None:
        self.answer.walks.append(walk)
        events = ((self.error.time, "the error"), *_events(walk))
        self.answer.dates += sorted({(time, what) for time, what in events if time})


def only(findings: Iterable[Finding], *severities: Severity) -> list[Finding]:
    return [finding for finding in distinct(findings) if finding.severity in severities]


def _events(walk: Walk) -> Iterator[tuple[str, str]]:
    """When each link of the chain was made."""
    if walk.seat:
        yield from ((pod.created, f"pod {pod.name} started") for pod in walk.seat.unit.pods[:3])
        if association := walk.seat.wiring.association:
            yield association.created, "the association was made"
            if association.modified != association.created:
                yield association.modified, "the association was changed"
    for caller in filter(None, (walk.start, *(hop.session for hop in walk.hops))):
        if role := caller.principal:
            yield role.created, f"role {caller.name} was made"
            for policy in filter(None, map(walk.evidence.snapshot.policies.get, role.attached or ())):
                if ":aws:policy/" not in policy.arn:
                    yield policy.updated, f"policy {name_of(policy.arn)} became {policy.version or 'current'}"
