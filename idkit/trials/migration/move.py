"""The changes that move one row, found by making the association on a copy and mending what then breaks."""

import json
from collections.abc import Collection
from dataclasses import replace

from idkit.chain.evidence import Evidence
from idkit.chain.hops import ASSUME, TAG_SESSION, pod_identity_hops
from idkit.chain.seats import main_seat, next_seats
from idkit.chain.units import Unit, find_unit, users_of
from idkit.chain.walk import from_seat
from idkit.chain.webhook import INJECTIONS
from idkit.changes import model as m
from idkit.changes.apply import apply
from idkit.changes.order import ordered
from idkit.changes.trust import new_role, pod_identity_statement, trust_pod_identity
from idkit.changes.wiring import (
    associate,
    drop_variables,
    edit_template,
    free_role_arn,
    own_service_account,
    restart,
    target_of,
)
from idkit.iam.arn import account_of, name_of, without_path
from idkit.iam.document import texts
from idkit.rules.finding import Finding, distinct, listed
from idkit.rules.hops import judge_walk
from idkit.rules.unread import unread
from idkit.rules.workloads import judge_unit, scene_of
from idkit.snapshot.aws import Association
from idkit.snapshot.model import Need, Snapshot
from idkit.trials.fixes import mend
from idkit.trials.migration.node_role import application_rights, carry_over, leaning_on
from idkit.trials.migration.onward import Path, paths_of, tag_wide_patterns, wide_patterns
from idkit.trials.migration.readiness import NOT_MOVABLE
from idkit.trials.migration.rows import Row, live_seats

_CURES = {  # what the readiness table says of a fault that the plan mends
    "agent-missing": "The plan installs the agent.",
    "node-cannot-call-eks-auth": "The plan gives the node's role its eks-auth right.",
    "proxy-hides-agent": "The plan exempts the agent from the proxy.",
    "network-policy-blocks-agent": "The plan lets it reach the agent through its network policy.",
    "tag-session-missing": f"The plan adds {TAG_SESSION} for its onward hops.",
}


def move(first: Evidence, state: Snapshot, row: Row, leave_out: Collection[str]) -> Snapshot:
    """Plans the row on `state`, which holds the earlier rows' changes. `first` is the evidence before any."""
    paths = paths_of(first, row)
    seed = _wiring(first, Evidence(state), row, leave_out)
    if row.status == "blocked":
        return state
    wired = apply(state, ordered(seed))
    while change := next(tag_wide_patterns(Evidence(wired), row.role), None):
        seed.append(change)
        wired = apply(wired, [change])

    def judge(evidence: Evidence) -> list[Finding]:
        return _judge(evidence, row, paths)

    made, behind, after = mend(wired, judge, most=12 + 4 * sum(map(len, paths)))
    final = Evidence(after)
    left = [finding for finding in distinct(judge(final)) if finding.severity in ("error", "unknown")]
    for need in final.needs:
        first.has(need)
    row.reasons += dict.fromkeys(_CURES[finding.rule] for finding in behind if finding.rule in _CURES)
    _weigh(first, final, row, paths, left)
    if row.status != "ready":
        return state
    row.changes = (*seed, *made, *_verifications(final, row))
    return after


def _units(evidence: Evidence, row: Row) -> list[Unit]:
    return [find_unit(evidence, *unit.key) or unit for unit in row.units]


def _wiring(first: Evidence, evidence: Evidence, row: Row, leave_out: Collection[str]) -> list[m.Change]:
    changes: list[m.Change] = []
    account = row.service_account
    if row.shares:
        account, renaming = own_service_account(evidence, row.units[0], always=True)
        changes += renaming
        if renaming:
            row.new_service_account = account
            row.caveats.append(
                f"It gets its own service account, `{account}`, without the RBAC rights of `{row.service_account}`."
            )
        elif len(users_of(evidence, row.namespace, account)) > 1:
            message = f"`{row.units[0].subject}` shares `{row.name}` with other pods, and its template can't be edited."
            row.block(NOT_MOVABLE(row.name, message, advice="Give it a service account of its own first."))
    if association := row.seat.wiring.association:
        row.role = association.target_role or association.role or ""
        row.reasons.append("Its association exists, and some pods don't use it yet.")
    else:
        changes += _role_and_association(first, evidence, row, account, leave_out)
    for unit in row.units:
        seats = [seat for seat in next_seats(first, unit) if not seat.skipped]
        hand_set = [name for injection in INJECTIONS.values() for name in injection.pair]
        if drops := list(dict.fromkeys(part for seat in seats for part in drop_variables(seat, hand_set))):
            row.reasons.append("The plan removes hand-set variables, which would keep winning.")
            changes += edit_template(unit, drops)
        if not association or any(seat.credentials.source != "pod-identity" for seat in live_seats(first, [unit])):
            changes += restart(unit)
    return changes


def _role_and_association(
    first: Evidence, evidence: Evidence, row: Row, account: str, leave_out: Collection[str]
) -> list[m.Change]:
    namespace = row.namespace
    held = row.seat.credentials.first_role or row.seat.wiring.annotated
    fresh = free_role_arn(evidence, namespace, account)
    create = new_role(fresh, pod_identity_statement(evidence, namespace, [account]))
    if not held or held == row.seat.host.role:
        row.role = fresh
        return [create, *_from_node(first, row, held, leave_out), associate(namespace, account, fresh)]
    row.role = held
    if account_of(held) not in ("", evidence.account):
        row.reasons.append(
            f"Its role is in another account, so the new `{name_of(fresh)}` leads to it as a target role."
        )
        return [create, associate(namespace, account, fresh, held)]
    first.principal(held)
    hop = pod_identity_hops(evidence, Association(namespace, account, role=held))[0]
    trust = [trust_pod_identity(evidence, hop.target, namespace, account)] if hop.target and hop.works is False else []
    return [*trust, associate(namespace, account, held)]


def _from_node(first: Evidence, row: Row, node_role: str, leave_out: Collection[str]) -> list[m.Change]:
    if not node_role:
        row.reasons.append("It has no credentials now, so its new role starts empty.")
        return []
    rights = application_rights(first, node_role)
    if rights is None:
        row.block(
            unread(first, row.name, f"what `{row.name}` may do now", [Need("permissions", without_path(node_role))])
        )
        return []
    kept = [right for right in rights if right.name not in leave_out or not right.optional]
    row.reasons.append(
        f"Its new role `{name_of(row.role)}` gets {len(kept)} of the node role's {len(rights)} application rights."
    )
    if rights:
        row.reasons.append(f"They are {listed([right.name for right in rights], 12)}.")
    if others := [subject for subject in leaning_on(first, node_role) if subject != row.units[0].subject]:
        row.reasons.append(f"The node's role keeps them, since {listed(others)} may lean on them too.")
    naming = [arn for arn, resource in first.snapshot.resources.items() if node_role in json.dumps(resource.policy)]
    named = [r for right in kept if right.statement for r in texts(right.statement.get("Resource")) if r != "*"]
    places = dict.fromkeys(naming + [r.partition("/")[0] if ":s3:::" in r else r for r in named])
    row.caveats.append(
        f"Its role's ARN changes. Bucket, key, queue and trust policies that name `{name_of(node_role)}` must name "
        f"`{name_of(row.role)}` too" + (f"; look at {listed(list(places), 8)}." if places else ".")
    )
    if (node := first.principal(node_role)) and node.boundary:
        row.caveats.append(f"The node's role has the boundary `{name_of(node.boundary)}`. Set it on the new role too.")
    return carry_over(row.role, kept)


def _judge(evidence: Evidence, row: Row, paths: list[Path]) -> list[Finding]:
    units = _units(evidence, row)
    findings = [f for unit in units for f in judge_unit(evidence, unit, declared=False) if f.severity != "warning"]
    seat = main_seat(next_seats(evidence, units[0]))
    start = from_seat(seat)
    for path in paths:
        findings += (
            f for f in judge_walk(scene_of(seat), start.then(path), start.first_hops) if f.severity != "warning"
        )
    return findings


def _weigh(first: Evidence, final: Evidence, row: Row, paths: list[Path], left: list[Finding]) -> None:
    """What is left after mending blocks the row, but for onward accounts that can't be read."""
    onward = {step.role for path in paths for step in path} | {row.role}
    for finding in left:
        abroad = finding.role in onward and account_of(finding.role) != first.account
        if finding.severity == "unknown" and (abroad or finding.role in onward - {row.role}):
            row.caveats.append(
                f"`{finding.role}` must allow `{ASSUME}` and `{TAG_SESSION}` for the new session, which can't be seen."
            )
            row.findings.append(finding)
        else:
            row.block(replace(finding, changes=()))
    if patterns := wide_patterns(final, row.role):
        row.caveats.append(f"It may assume {listed(patterns)}. Each such role that it uses must allow `{TAG_SESSION}`.")
    seats = [seat for unit in _units(final, row) for seat in next_seats(final, unit) if not seat.skipped]
    stuck = next((seat for seat in seats if seat.credentials.source != "pod-identity"), None)
    if stuck and row.status != "blocked":
        message = (
            f"Container `{stuck.container.name}` of `{stuck.unit.subject}` would keep using {stuck.credentials.source}."
        )
        row.block(
            NOT_MOVABLE(row.name, message, advice="Remove its hand-set credential variables where they are kept.")
        )
    elif any(seat.host.kind == "auto" for seat in seats):
        row.reasons.append("Auto Mode's nodes have the agent built in.")


def _verifications(final: Evidence, row: Row) -> list[m.Change]:
    checks: list[m.Change] = []
    for unit in _units(final, row):
        names = dict.fromkeys(seat.container.name for seat in next_seats(final, unit) if not seat.skipped)
        if unit.pods:
            checks.append(m.Verify(target_of(unit), tuple(names), "pod-identity", row.role))
    return checks
