"""Who is to move: a row for each service account, with where it stands."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from idkit.chain.evidence import Evidence
from idkit.chain.kube2iam import POD_ROLE
from idkit.chain.seats import Seat, main_seat, next_seats, running_seats
from idkit.chain.units import Unit, users_of
from idkit.changes.model import Change
from idkit.rules.finding import Finding
from idkit.rules.workloads import wants_aws

Status = Literal["ready", "blocked", "done"]


@dataclass(eq=False)
class Row:
    namespace: str
    service_account: str
    units: list[Unit]
    seat: Seat  # the container whose identity the row carries over
    source: str
    shares: bool = False  # workloads with another identity use the service account too
    status: Status = "ready"
    role: str = ""  # what the pods hold afterwards
    new_service_account: str = ""
    reasons: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)  # the user accepts these before the row is exported
    findings: list[Finding] = field(default_factory=list)
    changes: tuple[Change, ...] = ()
    verification: str = ""

    @property
    def name(self) -> str:
        return f"{self.namespace}/{self.service_account}"

    def block(self, finding: Finding) -> None:
        self.status = "blocked"
        self.findings.append(finding)
        self.reasons.append(finding.message)


def _seat(evidence: Evidence, unit: Unit) -> Seat:
    """The next pod shows what is meant, unless it already has an association that the running pods lack."""
    seats = next_seats(evidence, unit)
    return main_seat([seat for seat in seats if wants_aws(seat)] or seats)


def _identity(seat: Seat) -> tuple[str, str | None]:
    credentials = seat.credentials
    return credentials.source, credentials.role


def worth_moving(evidence: Evidence, unit: Unit) -> bool:
    seat = _seat(evidence, unit)
    if seat.credentials.source == "static-keys":
        return bool(seat.wiring.mode)
    return bool(wants_aws(seat)) and (seat.credentials.source != "kube2iam" or POD_ROLE in seat.place.annotations)


def rows_for(evidence: Evidence, units: Iterable[Unit]) -> Iterator[Row]:
    """An association moves every pod of its service account, so each row takes in the other workloads that use it."""
    taken: set[tuple[str, str, str]] = set()
    for unit in units:
        if unit.key in taken:
            continue
        seat, account = _seat(evidence, unit), unit.service_account
        users = [user for user in users_of(evidence, unit.namespace, account) if user.service_account == account] or [
            unit
        ]
        mixed = len({_identity(_seat(evidence, user)) for user in users}) > 1
        apart = not seat.wiring.mode and (mixed or account == "default")
        members = [unit] if apart else users
        taken |= {member.key for member in members}
        yield Row(unit.namespace, account, members, seat, _source(evidence, members, seat), shares=apart)


def live_seats(evidence: Evidence, units: list[Unit]) -> list[Seat]:
    """The running containers that the webhook serves."""
    names = {seat.container.name for unit in units for seat in next_seats(evidence, unit) if not seat.skipped}
    seats = (seat for unit in units for seat in running_seats(evidence, unit))
    return [seat for seat in seats if seat.container.name in names and not seat.pods[0].terminating]


def _source(evidence: Evidence, units: list[Unit], seat: Seat) -> str:
    if seat.credentials.source != "pod-identity":
        return seat.credentials.source
    upcoming = [other for unit in units for other in next_seats(evidence, unit) if not other.skipped]
    sources = (other.credentials.source for other in (*live_seats(evidence, units), *upcoming))
    return next((source for source in sources if source != "pod-identity"), "pod-identity")
