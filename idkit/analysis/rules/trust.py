"""A role's trust policy that doesn't let the caller in, or lets in too many."""

import copy
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import add_trust, assume_statement, one_or_many, replace_trust, statements_for
from idkit.analysis.fixes.order import subjects
from idkit.analysis.identity.environment import STS_AUDIENCE
from idkit.analysis.identity.index import token_senders
from idkit.analysis.identity.reach import audiences_of, roles_by_subject
from idkit.analysis.identity.requests import is_handler
from idkit.analysis.identity.walk import ASSUME, EXTERNAL_ID, Hop, provider_arn, subject_of, web_identity_hop
from idkit.analysis.rules import Row, phrase, report
from idkit.analysis.rules.permissions import (
    FindingSubject,
    closest,
    condition_row,
    condition_words,
    instead_of_the_node,
    is_node,
    near_miss_words,
    sent,
)
from idkit.iam.arn import parse_arn, principal_key
from idkit.iam.conditions import ConditionTrace
from idkit.iam.context import Context, Missing
from idkit.iam.document import allows_in, conditions, named_in, principals, texts
from idkit.iam.evaluate import Decision, Obstacle
from idkit.iam.request import Policy, Request, Requester
from idkit.iam.statement import Naming, StatementTrace, check_policy
from idkit.iam.wildcards import matches
from idkit.model.aws import Principal
from idkit.model.changes import Change, TrustEdit
from idkit.model.finding import RULES, Finding
from idkit.model.record import Document
from idkit.model.snapshot import ReadKey

PRINCIPAL_MISMATCH = RULES["trust-principal-mismatch"]
DELETED = re.compile(r"A(ROA|IDA)[A-Z0-9]{12,}")
_PLAIN = ("StringEquals", "StringLike")
_POD_IDENTITY_KEYS = ("aws:requesttag/", "aws:sourcearn", "aws:principaltag/")


def same_cluster(text: str, issuer: str) -> bool:
    """Tell whether the text ends in the issuer's id. An issuer has a standard and a dual-stack host name."""
    return "/id/" in issuer and text.endswith(issuer[issuer.index("/id/") :])


def _names_nobody(evidence: Evidence, subject: str) -> bool:
    """Tell whether a `sub` value is known to name no service account that exists."""
    parts = subject.split(":")
    if "*" in subject:
        return False
    if len(parts) != 4 or parts[:2] != ["system", "serviceaccount"] or parts[3] != parts[3].strip().lower():
        return True
    is_absent = f"{parts[2]}/{parts[3]}" not in evidence.snapshot.service_accounts
    return is_absent and evidence.was_read(ReadKey("serviceaccounts", parts[2])) and parts[2] not in _left_out(evidence)


@cached
def _left_out(evidence: Evidence) -> set[str]:
    """Return the namespaces that show no service account. Each has `default`, so the listing passed them over."""
    return set(evidence.snapshot.namespaces) - {each.namespace for each in evidence.snapshot.service_accounts.values()}


def _is_old_name(evidence: Evidence, hop: Hop, subject: str) -> bool:
    """Tell whether the caller may take this subject's place. Another namespace's may be deployed at any time."""
    foreign = subject.count(":") == 3 and subject.split(":")[2] != hop.service_account[0]
    return not foreign and _names_nobody(evidence, subject)


def _meant_for_others(evidence: Evidence, hop: Hop, role: Principal) -> list[str]:
    """Return the subjects of a role that was set up for another issuer, unless one of them is the caller."""
    allows = allows_in(role.trust)
    if hop.kind != "web-identity" or any(subjects(each) == ["*"] for each in allows):
        return []
    tests = ((key, values) for each in allows for _, key, values in conditions(each) if key.endswith(":sub"))
    named = [(value, same_cluster(key[:-4], evidence.issuer)) for key, values in tests for value in values]
    own = subject_of(*hop.service_account)
    is_meant = any(matches(value, own) or (here and _is_old_name(evidence, hop, value)) for value, here in named)
    return [] if is_meant or all(here for _, here in named) else list(dict.fromkeys(value for value, _ in named))


def names_subject(statement: StatementTrace) -> bool:
    """Whether the statement is for named service accounts only."""
    tests = (test for test in statement.conditions if test.operator in _PLAIN and test.key.endswith(":sub"))
    return any(not {"*", "?"} & set("".join(test.expected)) for test in tests)


def with_action(evidence: Evidence, hop: Hop, role: Principal, near: StatementTrace, action: str) -> Change:
    """Allow the action for this caller. A statement that names others too isn't widened for them."""
    alone = len(principals(near.statement)) == 1 and near.naming > Naming.ACCOUNT and "Action" in near.statement
    limited = hop.kind != "web-identity" or names_subject(near)
    # AWS lists the external id as a key of AssumeRole alone.
    kept = [test for test in near.conditions if action == ASSUME or test.key.lower() != EXTERNAL_ID.lower()]
    if alone and limited and len(kept) == len(near.conditions) and ("AWS", "*") not in principals(near.statement):
        return replace_trust(role, near.number, near.statement | {"Action": [*texts(near.statement["Action"]), action]})
    if hop.kind == "assume":
        return add_trust(role, assume_statement(hop.requester.name, [action], _condition(kept)))
    return add_trust(role, *statements_for(evidence, hop))


def _condition(tests: Iterable[ConditionTrace]) -> dict[str, dict[str, str | list[str]]]:
    condition: dict[str, dict[str, str | list[str]]] = {}
    for test in tests:
        condition.setdefault(test.operator, {})[test.key] = one_or_many(test.expected)
    return condition


def deleted_ids(trust: Document | None) -> list[str]:
    return [name for name in named_in(trust) if DELETED.fullmatch(name)]


def with_caller_restored(hop: Hop, role: Principal, near: StatementTrace) -> Change:
    """Put the caller in place of all deleted ids in the statement, since IAM won't save a policy with one."""
    listed = near.statement["Principal"]
    alive = [name for name in texts(listed.get("AWS")) if not DELETED.fullmatch(name)]
    principal = listed | {"AWS": one_or_many([*alive, hop.requester.name])}
    return replace_trust(role, near.number, near.statement | {"Principal": principal})


def with_conditions_met(evidence: Evidence, hop: Hop, role: Principal, near: StatementTrace) -> Change | None:
    """Return the edit that lets the caller in, or None where a condition is a deliberate limit."""
    keys = [test.key.lower() for test in near.failing]
    if any("Not" in test.operator or test.operator == "Null" for test in near.failing):
        return None
    if hop.kind == "pod-identity" and all(key.startswith(_POD_IDENTITY_KEYS) for key in keys):
        return _keeping_limits(evidence, hop, role, near, _POD_IDENTITY_KEYS)
    if hop.kind == "assume" and keys == ["aws:principalarn"]:
        return _keeping_limits(evidence, hop, role, near, ("aws:principalarn",))
    if hop.kind != "web-identity" or not all(key.endswith((":sub", ":aud")) for key in keys):
        return None
    # Fixing only the audience of a statement that names no subject would let the whole cluster in.
    limited = names_subject(near) or any(key.endswith(":sub") for key in keys)
    if not limited or len(principals(near.statement)) > 1 or any(test.operator not in _PLAIN for test in near.failing):
        return _keeping_limits(evidence, hop, role, near, (":sub", ":aud"))
    fixed = copy.deepcopy(near.statement)
    for test in near.failing:
        key = f"{evidence.issuer}:{test.key[-3:].lower()}"
        del fixed["Condition"][test.operator][test.key]
        fixed["Condition"][test.operator][key] = one_or_many(_claim_values(evidence, hop, test, key))
    return replace_trust(role, near.number, fixed)


def _claim_values(evidence: Evidence, hop: Hop, test: ConditionTrace, key: str) -> list[str]:
    """The values that admit someone now, and this caller."""
    own = subject_of(*hop.service_account) if key.endswith(":sub") else hop.audience
    if test.key.lower() != key.lower():
        return [own]  # the old key never matched, so its values admitted nobody
    if key.endswith(":aud"):
        return [*test.expected, own]
    kept = [value for value in test.expected if test.operator != "StringEquals" or "*" not in value]
    if len(kept) == 1 and _is_old_name(evidence, hop, kept[0]):
        kept = []
    return [*kept, own]


def _keeping_limits(
    evidence: Evidence, hop: Hop, role: Principal, near: StatementTrace, naming_keys: tuple[str, ...]
) -> Change:
    """A further statement for this caller, under those of the near one's conditions that don't name a caller."""
    main, *others = statements_for(evidence, hop)
    condition = _condition(test for test in near.conditions if not any(key in test.key.lower() for key in naming_keys))
    for operator, tests in main.get("Condition", {}).items():
        condition[operator] = tests | condition.get(operator, {})
    return add_trust(role, main | ({"Condition": condition} if condition else {}), *others)


def check_trust(
    about: FindingSubject, hop: Hop, role: Principal, decision: Decision, obstacle: Obstacle, doing: str
) -> Finding:
    """Explain a trust policy that was read, and in which no Allow applies for certain."""
    action, start = decision.request.action, about.cannot(doing, obstacle.certain)
    allows = [statement for statement in obstacle.trace.statements if statement.allows]
    named = [statement for statement in allows if statement.principal is not False]
    change: Change | None
    if acting := [statement for statement in named if statement.action]:
        near = closest(acting)
        mismatches = [_mismatch(about.evidence, hop, test, action) for test in near.failing]
        facts = {
            "why": " ".join(words for words, _ in mismatches),
            "withheld": any(test.withheld for test in near.failing),
            "on_external_id": any(test.key.lower() == EXTERNAL_ID.lower() for test in near.failing),
            "certain": obstacle.certain,
        }
        rows = [row for _, row in mismatches]
        finding = report("trust-condition-mismatch", about, "", (), facts, rows=rows, start=start, hop=hop, near=near)
        finding = finding if obstacle.certain else replace(finding, severity="unknown")
        change = with_conditions_met(about.evidence, hop, role, near) if obstacle.certain else None
    elif named:
        near = closest(named)
        written = texts(near.statement.get("Action"))
        finding = report("trust-action-missing", about, start=start, near=near, action=action, written=written)
        change = with_action(about.evidence, hop, role, near, action)
    else:
        finding, change = _unnamed(about, hop, role, allows, start)
    if others := _meant_for_others(about.evidence, hop, role):
        finding, change = replace(finding, advice=phrase("meant-for-others", others=others)), None
    return with_trust_fix(about, hop, replace(finding, role=hop.role), change)


def with_trust_fix(about: FindingSubject, hop: Hop, finding: Finding, change: Change | None) -> Finding:
    """Return the finding with this edit of the trust policy, unless the caller is one that no role should trust."""
    caller = hop.caller
    if caller and is_node(about.evidence, caller):
        advice, changes = instead_of_the_node(about)
        return replace(finding, advice=advice, changes=changes)
    gone = caller and caller.principal is None and about.evidence.exists(caller.arn) is False
    if caller and is_handler(caller.arn):
        trusted = named_in(hop.target.trust if hop.target else None)
        finding = replace(finding, advice=phrase("cdk-handler", handlers=list(filter(is_handler, trusted)), gone=gone))
    if change is None or gone:
        return finding
    if isinstance(change, TrustEdit) and (left := deleted_ids(change.after)):
        finding = replace(finding, advice=phrase("deleted-id-left", advice=finding.advice, ids=left))
    admits = caller.arn if caller else "service account " + "/".join(hop.service_account)
    admits = hop.requester.name if hop.kind == "capability" else admits
    return replace(finding, changes=(*finding.changes, change), admits=admits)


def _unnamed(
    about: FindingSubject, hop: Hop, role: Principal, allows: list[StatementTrace], start: str
) -> tuple[Finding, Change]:
    trusted = list(dict.fromkeys(name for statement in allows for _, name in principals(statement.statement)))
    if hop.caller and (ids := list(filter(DELETED.fullmatch, trusted))):
        holders = (s for s in allows if any(name in ids for _, name in principals(s.statement)))
        near = min(holders, key=lambda statement: (not statement.action, len(statement.failing)))
        finding = report("trust-principal-deleted", about, start=start, hop=hop, trusted=trusted, ids=ids)
        return finding, with_caller_restored(hop, role, near)
    hint = _near_principal(hop, trusted)
    finding = report("trust-principal-mismatch", about, start=start, hop=hop, trusted=trusted, near=hint)
    return finding, add_trust(role, *statements_for(about.evidence, hop))


def _near_principal(hop: Hop, trusted: list[str]) -> str:
    """Return how the principals that the role trusts come near the caller, as findings.yaml names it, or nothing."""
    own = parse_arn(hop.requester.name)
    for name in trusted:
        arn = parse_arn(name)
        if arn and own and arn.kind == own.kind == "oidc-provider":
            if arn.resource == own.resource or same_cluster(name, own.resource):
                return "another account" if arn.resource == own.resource else "another host"
            if "oidc.eks." in name or "oidc-eks." in name:
                return "another cluster" if "/id/" in name else "no id"
        if arn and own and hop.caller and principal_key(name) == principal_key(hop.caller.arn):
            return "a session" if arn.kind == "assumed-role" else "another spelling"
        if arn and hop.caller and "*" in name:
            return "a wildcard"
    providers = [":oidc-provider/" in name for name in trusted]
    if hop.kind == "assume":
        return "only providers" if providers and all(providers) else ""
    if "ec2.amazonaws.com" in trusted:
        return "EC2"
    return "IRSA" if hop.kind == "pod-identity" and any(providers) else ""


def _mismatch(evidence: Evidence, hop: Hop, test: ConditionTrace, action: str) -> tuple[str, Row]:
    """Return why one condition of a trust policy fails, in words and as evidence."""
    issuer, _, claim = test.key.rpartition(":")
    if hop.kind != "web-identity" or claim.lower() not in ("sub", "aud"):
        untagged = hop.kind == "pod-identity" and not hop.session.tags and "aws:requesttag/" in test.key.lower()
        words = condition_words(test, action) + (" The association has session tags turned off." if untagged else "")
    elif issuer.lower() == evidence.issuer.lower():
        all_gone = claim == "sub" and all(_names_nobody(evidence, value) for value in test.expected)
        facts = {"claim": claim, "sent": sent(test), "near_miss": near_miss_words(test), "all_gone": all_gone}
        words = phrase("claim-differs", test=test, **facts)
    else:
        wanted, is_this_cluster = f"{evidence.issuer}:{claim}", same_cluster(issuer, evidence.issuer)
        faults = {"is_url": "://" in issuer, "is_arn": issuer.startswith("arn:"), "has_id": "/id/" in issuer}
        words = phrase("issuer-in-key", key=test.key, wanted=wanted, is_this_cluster=is_this_cluster, **faults)
        return words, ("Condition key", wanted, test.key)
    return words, condition_row(test)


def check_breadth(about: FindingSubject, hop: Hop, role: Principal) -> Iterator[Finding]:
    """Report a trust policy that lets in anyone or the whole cluster, for a hop that works."""
    evidence, provider = about.evidence, ("Federated", provider_arn(about.evidence, role.arn))
    if finding := _check_anyone(about.subject, role):
        yield finding
    elif any(s.allows and provider in principals(s.statement) and not names_subject(s) for s in hop.trust()):
        unseen = any(hop.service_account) and hop.service_account not in token_senders(evidence, role.arn)
        also = (hop.service_account,) if unseen else ()
        if finding := _check_whole_cluster(evidence, role.arn, hop.audience or STS_AUDIENCE, *also):
            yield replace(finding, subject=about.subject)


@cached
def _check_whole_cluster(evidence: Evidence, role: str, audience: str, *also: tuple[str, str]) -> Finding | None:
    """Report a role that any service account can assume, once for all its users. The fix keeps them and `also`."""
    probe = web_identity_hop(evidence, "any-namespace", "any-name", role, audience)
    if not (probe.works and probe.target):
        return None
    broad = next(statement for statement in probe.trust() if statement.applies and statement.allows)
    users, changes = sorted(subject_of(*user) for user in (*token_senders(evidence, role), *also)), []
    if users and evidence.was_read(ReadKey("serviceaccounts")) and len(principals(broad.statement)) <= 1:
        condition = _condition(test for test in broad.conditions if not test.key.endswith(":sub"))
        condition.setdefault("StringEquals", {})[f"{evidence.issuer}:sub"] = one_or_many(users)
        changes.append(replace_trust(probe.target, broad.number, broad.statement | {"Condition": condition}))
    written = [value for test in broad.conditions if test.key.endswith(":sub") for value in test.expected]
    return report("trust-too-broad", role, role, changes, number=broad.number, written=written, subjects=users)


@cached
def check_open_roles(evidence: Evidence) -> list[Finding]:
    """Report each role that was read and that anyone or the whole cluster can assume, in use or not."""
    found: list[Finding | None] = []
    for role in evidence.snapshot.principals.values():
        if finding := _check_anyone(role.arn, role):
            found.append(finding)
        elif role.arn in roles_by_subject(evidence).get((), ()):
            found += (_check_whole_cluster(evidence, role.arn, each) for each in audiences_of(evidence, role.arn))
    return list(filter(None, found))


def _check_anyone(subject: str, role: Principal) -> Finding | None:
    if "*" not in named_in(role.trust):
        return None
    stranger = Requester("AWS", "arn:aws:iam::000000000000:user/anyone")
    request = Request(stranger, ASSUME, role.arn, "", Context({}, lambda key: Missing.UNKNOWN))
    traces = check_policy(Policy("its trust policy", role.trust), request, named=True, trust=True)
    if any(statement.denies and statement.applies is not False for statement in traces):
        return None
    numbers = [statement.number for statement in traces if statement.allows and statement.applies]
    return report("trust-open-to-anyone", subject, role.arn, number=numbers[0]) if numbers else None
