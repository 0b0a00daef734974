"""Who is to move: a row for each service account, with where it stands."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from idkit.chain.evidence import Evidence
from idkit.chain.kube2iam import POD_ROLE
from idkit.chain.seats import Seat, main_seat, next_seats, running_seats
from idkit.chain.units import Unit, find_unit, users_of
from idkit.changes.model import Change
from idkit.rules.finding import Finding, Rule
from idkit.rules.workloads import wants_aws

Status = Literal["ready", "blocked", "done"]

NOT_MOVABLE = Rule(
    "migration-blocked",
    "Moving to Pod Identity would take something away, and no step can prevent that. Nothing is broken as it stands.",
    "warning",
)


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

    @property
    def own_role(self) -> str:
        """The role that it holds or is annotated with. Nothing where all it has is its node's."""
        seat = self.seat
        held = seat.credentials.first_role or ""
        return held if held and held != seat.host.role else seat.wiring.annotated

    def block(self, finding: Finding) -> None:
        self.status = "blocked"
        self.findings.append(finding)
        self.reasons.append(finding.message)


def _seat(evidence: Evidence, unit: Unit) -> Seat:
    """The next pod shows what is meant."""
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
    for named in units:
        if named.key in taken:
            continue
        unit = find_unit(evidence, *named.key) or named  # one of its pods may have been named
        seat, account = _seat(evidence, unit), unit.service_account
        users = [user for user in users_of(evidence, unit.namespace, account) if user.service_account == account]
        users = users or [unit]
        if seat.skipped:
            seat = next((other for user in users if not (other := _seat(evidence, user)).skipped), seat)
        mixed = len({_identity(_seat(evidence, user)) for user in users}) > 1
        apart = not seat.wiring.mode and (mixed or account == "default")
        seat, members = (_seat(evidence, unit), [unit]) if apart else (seat, users)
        taken |= {member.key for member in members}
        yield Row(unit.namespace, account, members, seat, _source(evidence, members, seat), shares=apart)


def served_seats(evidence: Evidence, units: list[Unit]) -> list[Seat]:
    """The next pods' containers that the webhook serves."""
    return [seat for unit in units for seat in next_seats(evidence, unit) if not seat.skipped]


def live_seats(evidence: Evidence, units: list[Unit]) -> list[Seat]:
    """The same containers of the running pods."""
    served = {(seat.unit, seat.container.name) for seat in served_seats(evidence, units)}
    seats = (seat for unit in units for seat in running_seats(evidence, unit))
    return [seat for seat in seats if (seat.unit, seat.container.name) in served and not seat.pods[0].terminating]


def _source(evidence: Evidence, units: list[Unit], seat: Seat) -> str:
    """Pod Identity only once every container has it."""
    if seat.credentials.source != "pod-identity":
        return seat.credentials.source
    sources = (other.credentials.source for other in (*live_seats(evidence, units), *served_seats(evidence, units)))
    return next((source for source in sources if source != "pod-identity"), "pod-identity")
