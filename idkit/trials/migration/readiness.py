"""What stands in a row's way, and what the user should know before it moves."""

from dataclasses import replace

from idkit.chain.callers import identity_policies
from idkit.chain.evidence import Evidence
from idkit.chain.seats import next_seats
from idkit.iam.document import conditions, statements
from idkit.rules.agent import unsupported
from idkit.rules.finding import Rule
from idkit.rules.logged import SDK_TOO_OLD
from idkit.rules.unread import unread
from idkit.rules.wiring import judge_wiring
from idkit.snapshot.aws import Sighting
from idkit.snapshot.model import Need
from idkit.trials.migration.rows import Row
from idkit.trials.migration.sdks import MINIMUM_VERSIONS, judge_user_agent

NOT_MOVABLE = Rule(
    "migration-blocked", "Moving to Pod Identity would take something away, and no step can prevent that."
)
TOO_LARGE = Rule(
    "trust-policy-too-large", "A planned trust policy passes the default quota of 2,048 characters.", "warning"
)

_ONLY_BEFORE = (
    "oidc.eks.",
    "oidc-eks.",
    "aws:federatedprovider",
    "aws:ec2instancesource",
    "ec2:sourceinstancearn",
    "ec2:roledelivery",
)


def assess(evidence: Evidence, row: Row, read_trail: bool) -> None:
    """Sets the row's status, reasons and caveats from the state before any change."""
    seats = [seat for unit in row.units for seat in next_seats(evidence, unit)]
    role = row.seat.credentials.first_role or ""
    if read_trail and role and row.source != "node-role":
        evidence.has(Need("trail", role))
    if finding := next(filter(None, map(unsupported, seats)), None):
        row.block(replace(finding, changes=(), advice="Leave it on IRSA, or move it to Linux EC2 nodes first."))
    elif row.source == "pod-identity":
        row.status, row.role = "done", row.seat.credentials.role or ""
        call = _latest(evidence, row, "call")
        row.verification = f"a call was seen at {call.time}" if call else "wired; no real call has been seen yet"
    elif keyed := next((seat for seat in seats if seat.credentials.source == "static-keys"), None):
        finding = next(judge_wiring(keyed), None)
        row.block(finding or NOT_MOVABLE(row.name, f"`{row.name}` has static keys, which would keep winning."))
    elif row.seat.skipped:
        row.block(NOT_MOVABLE(row.name, f"The pods of `{row.name}` ask the webhook to skip them."))
    elif not evidence.cluster_arn or row.seat.wiring.needs or row.seat.credentials.needs or row.source == "unknown":
        needs = (
            *row.seat.wiring.needs,
            *row.seat.credentials.needs,
            *([] if evidence.cluster_arn else [Need("cluster")]),
        )
        row.block(unread(evidence, row.name, f"where `{row.name}` stands", needs))
    else:
        _conditions(evidence, row, role)
        _sdk(evidence, row)
        _ownership(evidence, row)


def _latest(evidence: Evidence, row: Row, *kinds: str) -> Sighting | None:
    own = (s for s in evidence.snapshot.sightings.values() if f"{s.namespace}/{s.service_account}" == row.name)
    return max((s for s in own if s.kind in kinds), key=lambda s: s.time, default=None)


def _conditions(evidence: Evidence, row: Row, role: str) -> None:
    for policy in identity_policies(evidence, role) if role else ():
        keys = [key for statement in statements(policy.document) for _, key, _ in conditions(statement)]
        if key := next((key for key in keys if key.lower().startswith(_ONLY_BEFORE)), None):
            message = f"For `{row.name}`, {policy.name} tests `{key}`, which a Pod Identity session doesn't carry."
            advice = (
                "Rewrite the condition to use `aws:PrincipalTag/kubernetes-service-account` as well, then plan again."
            )
            row.block(NOT_MOVABLE(row.name, message, advice=advice, role=role))


def _sdk(evidence: Evidence, row: Row) -> None:
    seen = _latest(evidence, row, "irsa", "call")
    fit, sdk, needed = judge_user_agent(seen.user_agent) if seen else (None, "", "")
    if fit is False:
        message = f"`{row.name}` last called with {sdk}, and Pod Identity needs {needed} or later."
        row.block(SDK_TOO_OLD(row.name, message, ("SDK", needed, sdk), advice="Upgrade the image first."))
    elif fit:
        row.reasons.append(f"It last called with {sdk}, which is new enough.")
    else:
        row.caveats.append("The SDK's version is unknown.")
        evidence.caveats["the SDK versions inside the images"] = f"Pod Identity needs at least {MINIMUM_VERSIONS}."


def _ownership(evidence: Evidence, row: Row) -> None:
    account = evidence.service_account(row.namespace, row.service_account)
    role = row.seat.credentials.first_role
    addon = next((a.name for a in evidence.snapshot.addons.values() if role and a.role == role), "")
    owner = f"the EKS add-on {addon}" if addon else account.manager if account and "add-on" in account.manager else ""
    if owner:
        row.caveats.append(
            f"It belongs to {owner}. `aws eks update-addon --pod-identity-associations` makes an association that "
            "the add-on owns; this plan makes one that it doesn't."
        )
