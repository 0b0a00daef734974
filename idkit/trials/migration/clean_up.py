"""Taking away one service account's old wiring, once all of its pods run on Pod Identity."""

import copy

from idkit.chain.controllers import object_routes
from idkit.chain.evidence import Evidence
from idkit.chain.hops import provider_arn, subject_of
from idkit.chain.kube2iam import POD_ROLE
from idkit.chain.seats import next_seats
from idkit.chain.units import all_units
from idkit.changes.apply import apply
from idkit.changes.model import Change, PodAnnotationEdit
from idkit.changes.trust import one_or_many, set_trust
from idkit.changes.wiring import annotate, edit_template
from idkit.iam.document import Statement, conditions, principals, statements
from idkit.iam.wildcards import matches
from idkit.snapshot.model import Need, Snapshot
from idkit.trials.migration.rows import Row


def clean_up(state: Snapshot, row: Row) -> Snapshot:
    if row.status != "done":
        row.reasons = ["Nothing is cleaned up until every pod runs on Pod Identity."]
        return state
    evidence, wiring = Evidence(state), row.seat.wiring
    if user := _still_used_by(evidence, row):
        row.reasons.append(f"Its IRSA wiring stays, since {user} still uses it.")
        return state
    changes: list[Change] = [annotate(evidence, row.namespace, row.service_account, None)] if wiring.annotated else []
    by_kube2iam = False
    for unit in row.units:
        if unit.template and (named := unit.template.annotations.get(POD_ROLE)):
            changes += edit_template(unit, [PodAnnotationEdit(POD_ROLE, before=named, after=None)])
            by_kube2iam = True
    for arn in dict.fromkeys(filter(None, (wiring.annotated, wiring.role, row.role))):
        role = evidence.principal(arn)
        old = statements(role.trust if role else None)
        kept = [s for statement in old if (s := _without_subject(evidence, row, arn, statement))]
        if by_kube2iam and row.seat.host.role and not _others_name(evidence, row, arn):
            kept = [statement for statement in kept if principals(statement) != [("AWS", row.seat.host.role)]]
        if role and kept and kept != old:
            changes.append(set_trust(role, kept))
        elif old and not kept:
            row.reasons.append(f"Nothing else is trusted by `{arn}`, so delete that role when you are sure of it.")
    row.changes = tuple(changes)
    return apply(state, changes)


def _still_used_by(evidence: Evidence, row: Row) -> str:
    account, subjects = (row.namespace, row.service_account), {unit.subject for unit in row.units}
    annotated = row.seat.wiring.annotated
    for route in object_routes(evidence):
        hops = route.walk.hops if route.walk else ()
        by_token = any(hop.kind == "web-identity" and hop.service_account == account for hop in hops)
        by_annotation = route.serves in subjects and (route.walk is None or any(hop.role == annotated for hop in hops))
        if by_token or (annotated and by_annotation):
            return route.what
    return ""


def _without_subject(evidence: Evidence, row: Row, role: str, statement: Statement) -> Statement | None:
    """None where this service account was all that the statement let in."""
    own = subject_of(row.namespace, row.service_account)
    if statement.get("Effect") != "Allow" or ("Federated", provider_arn(evidence, role)) not in principals(statement):
        return statement
    for operator, key, values in conditions(statement):
        if key.lower() != f"{evidence.issuer}:sub".lower() or operator not in ("StringEquals", "StringLike"):
            continue
        if own in values:
            rest = [value for value in values if value != own]
            narrower = copy.deepcopy(statement)
            narrower["Condition"][operator][key] = one_or_many(rest)
            return narrower if rest else None
        if any(matches(value, own) for value in values):
            row.reasons.append("A wildcard in the old trust covers other service accounts too, so it stays.")
    return statement


def _others_name(evidence: Evidence, row: Row, role: str) -> bool:
    """Whether any other pod may still get this role through its node."""
    if not evidence.snapshot.has_read(Need("pods")):
        return True
    keys = {unit.key for unit in row.units}
    seats = (seat for unit in all_units(evidence) if unit.key not in keys for seat in next_seats(evidence, unit))
    return any(seat.credentials.role == role and seat.credentials.source == "kube2iam" for seat in seats)
