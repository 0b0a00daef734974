"""The changes that move one row, found by making the association on a copy and mending what then breaks."""

from collections.abc import Collection
from dataclasses import replace

from idkit.chain.evidence import Evidence
from idkit.chain.hops import ASSUME, TAG_SESSION
from idkit.chain.seats import main_seat, next_seats
from idkit.chain.units import Unit, find_unit
from idkit.chain.walk import from_seat
from idkit.changes import model as m
from idkit.changes.apply import apply
from idkit.changes.order import ordered
from idkit.changes.wiring import target_of
from idkit.iam.arn import account_of
from idkit.rules.finding import Finding, distinct, listed
from idkit.rules.hops import judge_walk
from idkit.rules.workloads import judge_unit, scene_of
from idkit.snapshot.model import Snapshot
from idkit.trials.excerpt import with_units
from idkit.trials.fixes import mend
from idkit.trials.migration.onward import Path, paths_of, tag_wide_patterns, wide_patterns
from idkit.trials.migration.rows import NOT_MOVABLE, Row, served_seats
from idkit.trials.migration.wire import wire

_CURES = {  # what the readiness table says of a fault that the plan mends
    "node-cannot-call-eks-auth": "The plan gives the node's role its eks-auth right.",
    "proxy-hides-agent": "The plan exempts the agent from the proxy.",
    "network-policy-blocks-agent": "The plan lets it reach the agent through its network policy.",
    "tag-session-missing": f"The plan adds {TAG_SESSION} for its onward hops.",
}


def move(first: Evidence, state: Snapshot, row: Row, leave_out: Collection[str]) -> Snapshot:
    """Fills in the row, and gives the state with its changes.

    `first` is the evidence before any change. `state` has the earlier rows' changes, and of pods only the daemons.
    """
    scene = with_units(state, first.snapshot, row.units)
    paths = paths_of(first, row, leave_out)
    now = Evidence(scene)
    changes = wire(first, now, row, leave_out)
    if row.status == "blocked":
        return state
    scene = apply(scene, ordered(changes))
    while grant := next(tag_wide_patterns(Evidence(scene), row.role), None):
        changes.append(grant)
        scene = apply(scene, [grant])
    most = 12 + 4 * sum(map(len, paths))
    mends, mended, scene = mend(scene, lambda evidence: _faults(evidence, row, paths), most)
    final = Evidence(scene)
    _weigh_what_is_left(final, row, paths)
    for need in (*now.needs, *final.needs):  # a live source reads them, and the plan is made again
        first.has(need)
    if row.status != "ready":
        return state
    row.reasons += dict.fromkeys(_CURES[finding.rule] for finding in mended if finding.rule in _CURES)
    row.changes = (*_agent(first, row), *changes, *mends, *_verifications(final, row))
    return apply(state, (c for c in ordered((*changes, *mends)) if not isinstance(c, m.TemplateEdit | m.Restart)))


def _units(evidence: Evidence, row: Row) -> list[Unit]:
    return [find_unit(evidence, *unit.key) or unit for unit in row.units]


def _faults(evidence: Evidence, row: Row, paths: list[Path]) -> list[Finding]:
    """What stands between the row's next pods and their role, or the roles beyond it."""
    units = _units(evidence, row)
    findings = [finding for unit in units for finding in judge_unit(evidence, unit, declared=False)]
    seat = main_seat(served_seats(evidence, units) or next_seats(evidence, units[0]))
    start = from_seat(seat)
    for path in paths:
        findings += judge_walk(scene_of(seat), start.then(path), start.first_hops)
    return [finding for finding in distinct(findings) if finding.severity in ("error", "unknown")]


def _weigh_what_is_left(final: Evidence, row: Row, paths: list[Path]) -> None:
    """A fault that mending left blocks the row, but for a doubt about a role that lies beyond the first."""
    beyond = {step.role for path in paths for step in path}
    beyond |= {row.role} if account_of(row.role) != final.account else set()
    for finding in _faults(final, row, paths):
        if finding.severity == "unknown" and finding.role in beyond:
            row.caveats.append(
                f"`{finding.role}` must allow `{ASSUME}` and `{TAG_SESSION}` for the new session, which can't be seen."
            )
            row.findings.append(finding)
        else:
            row.block(replace(finding, changes=()))
    if patterns := wide_patterns(final, row.role):
        row.caveats.append(f"It may assume {listed(patterns)}. Each such role that it uses must allow `{TAG_SESSION}`.")
    seats = served_seats(final, _units(final, row))
    stuck = next((seat for seat in seats if seat.credentials.source != "pod-identity"), None)
    if stuck and row.status != "blocked":
        message = (
            f"Container `{stuck.container.name}` of `{stuck.unit.subject}` wouldn't use Pod Identity, because "
            f"{stuck.credentials.why or 'variables that the plan cannot edit come first'}."
        )
        row.block(NOT_MOVABLE(row.name, message, advice="Remove what comes first where it is kept, and plan again."))


def _agent(first: Evidence, row: Row) -> list[m.Change]:
    """Every row that needs the agent lists it, although an earlier row may have installed it already."""
    hosts = [seat.host for seat in served_seats(first, row.units)]
    if any(host.kind == "auto" for host in hosts):
        row.reasons.append("Auto Mode's nodes have the agent built in.")
    if not any(host.agent is False and not host.settling for host in hosts):
        return []
    row.reasons.append("The plan installs the agent.")
    return [m.AgentAddon()]


def _verifications(final: Evidence, row: Row) -> list[m.Change]:
    checks: list[m.Change] = []
    for unit in _units(final, row):
        names = dict.fromkeys(seat.container.name for seat in served_seats(final, [unit]))
        if unit.pods and names:
            checks.append(m.Verify(target_of(unit), tuple(names), "pod-identity", row.role))
    return checks
