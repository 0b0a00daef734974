"""Each hop into a role: a role or provider that isn't there, both sides' policies, and controllers' routes."""

import difflib
import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from msgspec import structs

from idkit.analysis.access import authentication_of
from idkit.analysis.controllers.route import ControllerPath
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import (
    annotate,
    document,
    drop_variables,
    edit_template,
    new_role,
    restart_users,
    statements_for,
)
from idkit.analysis.identity.environment import assignment_of
from idkit.analysis.identity.identities import API_AUDIENCE
from idkit.analysis.identity.reach import best_hop
from idkit.analysis.identity.requests import AwsPrincipal, identity_policies
from idkit.analysis.identity.walk import (
    ASSUME,
    LONGEST_SESSION,
    TAG_SESSION,
    CredentialPath,
    Hop,
    capability_hop,
    longest_session,
)
from idkit.analysis.rules import phrase, report, unread
from idkit.analysis.rules.injection import check_fallback
from idkit.analysis.rules.network import check_way
from idkit.analysis.rules.permissions import FindingSubject, allowing, check_call, check_obstacle, closest, obstacles_on
from idkit.analysis.rules.trust import check_breadth, check_trust, same_cluster, with_action, with_trust_fix
from idkit.iam.arn import account_of, is_role_arn, name_of, partition_of, principal_key
from idkit.iam.context import is_withheld
from idkit.iam.document import conditions, principals, statements
from idkit.iam.evaluate import Obstacle
from idkit.model.changes import AssociationEdit, Change, FlagEdit, ProviderEdit, TemplatePart
from idkit.model.finding import RULES, Finding, Snippet
from idkit.model.kube import Flag
from idkit.model.snapshot import ReadKey
from idkit.model.text import SimilarNames

TAG_SESSION_MISSING = RULES["tag-session-missing"]
ASSUMES_ITSELF = RULES["role-assumes-itself"]
MALFORMED = RULES["role-arn-malformed"]


def check_walk(about: FindingSubject, walk: CredentialPath, start: int = 0) -> Iterator[Finding]:
    """Check the hops from number `start` on, and then the calls."""
    for hop in walk.hops[start:]:
        yield from check_hop(about, hop)
    for hop in walk.hops[max(start, walk.first_hops) :]:
        yield from check_way(about, hop.way, _doing(hop))
    for call in walk.calls:
        yield from check_way(about, call.way, f"call `{call.action.name}`")
        yield from check_call(about, call)


def check_hop(about: FindingSubject, hop: Hop) -> list[Finding]:
    if hop.works:
        return list(check_breadth(about, hop, hop.target)) if hop.target else []
    if absence := check_absence(about, hop):
        return [absence if _is_misspelt(about.evidence, hop) else with_new_role(about, hop, absence)]
    if hop.into_itself and hop.decisions[ASSUME].allowed is False:
        return [report("role-assumes-itself", about, hop.role)]
    findings = [finding for target_side in (True, False) if (finding := check_side(about, hop, target_side))]
    if len(findings) == 2 and all(finding.rule is TAG_SESSION_MISSING for finding in findings):
        findings = [_both_sides(*findings)]
    findings += (finding for finding in _denies(about, hop) if finding not in findings)
    if hop.fault and not any(finding.severity == "error" for finding in findings):
        findings.append(_check_parameters(about, hop))
    if hop.needs and (hop.works is None or hop.target is None):
        findings.append(unread_target(about, hop))
    return findings


def _denies(about: FindingSubject, hop: Hop) -> Iterator[Finding]:
    """Yield a finding for each Deny, since the hop fails until all are gone."""
    for decision in hop.decisions.values():
        for obstacle in obstacles_on(decision, True) + obstacles_on(decision, False):
            if obstacle.explicit and obstacle.certain:
                yield check_obstacle(about, hop.caller, decision, obstacle, _doing(hop))


def _is_misspelt(evidence: Evidence, hop: Hop) -> bool:
    """Tell whether a role of nearly this name lets the caller in, so that a new one would only hide a typo."""
    caller, name = hop.caller, name_of(hop.role)
    return caller is not None and any(best_hop(evidence, caller, role).works for role in similar_roles(evidence, name))


def with_new_role(about: FindingSubject, hop: Hop, absence: Finding) -> Finding:
    """Return the finding with the fix that creates a chained role. What the caller lacks shows when that is tried."""
    evidence = about.evidence
    if hop.caller is None or hop.fault != "missing" or evidence.exists(hop.role):
        return absence
    if partition_of(hop.role) != partition_of(hop.caller.arn):
        return absence
    identity_policies(evidence, hop.caller.arn)  # what a trial requests is never read
    finding = replace(absence, advice=phrase("create-the-role"), enclosures=tuple(for_the_owners(evidence, hop)))
    fixed = with_trust_fix(about, hop, finding, new_role(hop.role, *statements_for(evidence, hop)))
    return fixed if fixed.admits else replace(fixed, enclosures=())


def for_the_owners(evidence: Evidence, hop: Hop) -> Iterator[Snippet]:
    """Yield what to ask of the role's owners, where it is in another account than the cluster."""
    account = account_of(hop.role)
    if account == evidence.account or (hop.kind == "web-identity" and not evidence.issuer):
        return
    needed = statements_for(evidence, hop)
    added = needed if needed[1:] else needed[0]
    text = json.dumps(document(*needed) if hop.fault == "missing" else added, indent=2)
    yield Snippet(phrase("for-the-owners", hop=hop, account=account, withheld=is_withheld(text)), "json", text)


def _doing(hop: Hop) -> str:
    return phrase("assuming", hop=hop)


def check_side(about: FindingSubject, hop: Hop, target_side: bool) -> Finding | None:
    found = [(d, obstacle) for d in hop.decisions.values() for obstacle in obstacles_on(d, target_side)[:1]]
    if not found:
        return None
    decision, obstacle = min(found, key=lambda pair: not pair[1].certain)
    in_trust = obstacle.trace.layer == "resource"
    if in_trust and obstacle.trace.unread:
        return None
    lacking = obstacle.certain and not obstacle.explicit and obstacle.trace.layer in ("resource", "identity")
    if lacking and decision.request.action == TAG_SESSION:
        return _tag_session(about, hop, obstacle)
    if in_trust and not obstacle.explicit and hop.target:
        return check_trust(about, hop, hop.target, decision, obstacle, _doing(hop))
    actions = [d.request.action for d, _ in found]
    return check_obstacle(about, hop.caller, decision, obstacle, _doing(hop), actions)


def _tag_session(about: FindingSubject, hop: Hop, obstacle: Obstacle) -> Finding:
    start = about.cannot(_doing(hop))
    if obstacle.trace.layer == "identity" and hop.caller:
        advice, changes = allowing(about, hop.caller, [TAG_SESSION], hop.role)
        return report("caller-cannot-tag", about, hop.role, changes, start=start, hop=hop, advice=advice)
    finding = report("tag-session-missing", about, hop.role, start=start, hop=hop)
    trusting = [statement for statement in hop.trust() if statement.allows and statement.applies is not False]
    if not trusting or hop.target is None:
        return finding
    change = with_action(about.evidence, hop, hop.target, closest(trusting), TAG_SESSION)
    return replace(with_trust_fix(about, hop, finding, change), admits="")


def _both_sides(target: Finding, caller: Finding) -> Finding:
    return replace(
        target,
        message=target.message + " Neither do the caller's own policies.",
        evidence=target.evidence + caller.evidence,
        advice=" ".join(dict.fromkeys((target.advice, caller.advice))),
        changes=target.changes + tuple(change for change in caller.changes if change not in target.changes),
    )


def _check_parameters(about: FindingSubject, hop: Hop) -> Finding:
    start, longest = about.cannot(_doing(hop)), longest_session(hop) or LONGEST_SESSION
    if hop.fault == "tag-resent":
        return report("session-tag-resent", about, hop.role, start=start)
    return report("duration-too-long", about, hop.role, start=start, hop=hop, longest=longest)


def unread_target(about: FindingSubject, hop: Hop) -> Finding:
    evidence = about.evidence
    enclosures = [] if hop.target else list(for_the_owners(evidence, hop))
    if enclosures:
        command = f"aws iam get-role --role-name={shlex.quote(name_of(hop.role))} --output json"
        enclosures.append(Snippet("Ask them for the output of", "bash", command))
    return unread(evidence, about.subject, f"whether {about.actor} can {_doing(hop)}", hop.needs, hop.role, *enclosures)


def check_route(evidence: Evidence, route: ControllerPath) -> Iterator[Finding]:
    identity, walk, first = route.identity, route.walk, route.tried_first
    if route.note:
        yield report("controller-note", route)
    if route.unknown:
        yield unread(evidence, route.subject, f"which role {route.what} uses: {route.unknown}", route.needs)
    if route.fault:
        yield report("controller-too-old", route) if route.too_old else report("controller-no-credentials", route)
    if walk is None:
        return
    if identity and route.setting is None and route.as_controller:
        credentials = identity.credentials
        if identity.assignment.mode and not credentials.injected:
            return  # the controller's own finding names the cause
        if credentials.source == "none":
            yield report("controller-no-credentials", route)
        elif not credentials.injected and credentials.source != "kube2iam" and walk.works is not False:
            yield from filter(None, [check_fallback(identity, f"calls AWS for {route.what}")])
    if identity and identity.credentials.source == "node-role" and walk.unreached and not walk.hops:
        doubt = f"whether the node's role can assume `{name_of(walk.unreached[0])}` for {route.what}"
        yield unread(evidence, route.subject, doubt, identity.credentials.needs)
    actor = phrase("route-actor", route=route)
    for finding in check_walk(FindingSubject(evidence, route.subject, actor, identity), walk, walk.first_hops):
        if first and first.target and finding.severity == "error" and finding.role == first.role:
            finding = replace(finding, message=phrase("token-tried-first", message=finding.message))
        yield _without_the_setting(route, finding) if finding.rule is ASSUMES_ITSELF else finding


def _without_the_setting(route: ControllerPath, finding: Finding) -> Finding:
    identity, setting = route.identity, route.setting
    if identity is None or setting is None:
        return finding
    parts: list[TemplatePart] = []
    if not isinstance(setting, Flag):
        parts = drop_variables(identity, [setting.name])
    elif setting.width:
        parts = [FlagEdit(identity.container.name, identity.container.init, before=setting, after=None)]
    advice = f"Remove `{setting.name}`: the pod has that role already."
    return replace(finding, advice=advice, changes=edit_template(identity.workload, parts) if parts else ())


def check_capabilities(evidence: Evidence) -> Iterator[Finding]:
    """Check each capability's role. That is the subject, since `can` and `assume` take it as a principal."""
    evidence.request(ReadKey("capabilities"))
    for capability in evidence.snapshot.capabilities.values():
        actor = f"the {capability.type} capability `{capability.name}`"
        if capability.role:
            hop = capability_hop(evidence, capability.role)
            yield from check_hop(FindingSubject(evidence, capability.role, actor), hop)
        else:
            yield unread(evidence, capability.name, f"which role {actor} has", [ReadKey("capabilities")])


def check_empty_role(about: FindingSubject, caller: AwsPrincipal, named: bool) -> Finding | None:
    """Report a role with no policy that no trust names. The account's listing shows that, and brings all policies.

    So a role's own policies are read first only for a named workload, where they mostly spare that listing.
    """
    evidence, role, listing = about.evidence, caller.principal, ReadKey("iam-roles", caller.account)
    if role is None or role.inline or role.attached:
        return None
    if not (named or evidence.request_and_check(listing)) or identity_policies(evidence, role.arn):
        return None
    if not evidence.request_and_check(listing) or principal_key(role.arn) in _trusted(evidence):
        return None
    unmapped = authentication_of(evidence, caller).fault == "not-mapped"
    return report("role-has-no-permissions", about, role.arn) if unmapped else None


@cached
def _trusted(evidence: Evidence) -> set[str]:
    """Return the principals that some trust policy names, directly or in a condition."""
    trusts = [s for role in evidence.snapshot.principals.values() for s in statements(role.trust)]
    names = [name for statement in trusts for _, name in principals(statement)]
    tested = (values for s in trusts for _, key, values in conditions(s) if key.lower() == "aws:principalarn")
    return set(map(principal_key, chain(names, *tested)))


def check_absence(about: FindingSubject, hop: Hop) -> Finding | None:
    if hop.fault in ("malformed", "missing"):
        return _no_role(about, hop)
    return _no_provider(about, hop) if hop.fault in ("provider-missing", "audience-missing") else None


def _no_role(about: FindingSubject, hop: Hop) -> Finding:
    evidence, name = about.evidence, hop.role.strip(" \t\n\"'").rpartition("/")[2].rpartition(":")[2]
    account = found[0] if (found := re.search(r"\b\d{12}\b", hop.role)) else evidence.account
    guess = f"arn:{evidence.partition}:iam::{account}:role/{name}"
    meant = evidence.principal(guess) if account and is_role_arn(guess) else None
    changes = _point_at(about, hop, meant.arn) if meant else ()
    if hop.fault == "malformed":
        return report("role-arn-malformed", about, hop.role, changes, meant=meant, padded=hop.role != hop.role.strip())
    facts = {"name": name, "account": account}
    if meant:
        in_case = meant.arn.lower() == hop.role.lower()
        return report("role-spelt-otherwise", about, hop.role, changes, facts, meant=meant.arn, in_case=in_case)
    evidence.request(ReadKey("iam-roles", account))
    return report("role-missing", about, hop.role, (), facts, close=similar_roles(evidence, name))


def similar_roles(evidence: Evidence, name: str) -> list[str]:
    arns, similar = _role_names(evidence)
    return [arns[other] for other in difflib.get_close_matches(name, similar.candidates(name), n=2, cutoff=0.8)]


@cached
def _role_names(evidence: Evidence) -> tuple[dict[str, str], SimilarNames]:
    arns = {name_of(p.arn): p.arn for p in evidence.snapshot.principals.values() if ":role/" in p.arn}
    return arns, SimilarNames(arns)


def _point_at(about: FindingSubject, hop: Hop, role: str) -> tuple[Change, ...]:
    """Correct the ARN where an annotation or an association is what holds it."""
    if hop.kind in ("assume", "capability"):
        return ()
    evidence, account = about.evidence, hop.service_account
    assignment, restarts = assignment_of(evidence, *account), restart_users(evidence, *account)
    if hop.kind == "pod-identity" and (old := assignment.association):
        new = structs.replace(old, role=role)
        return AssociationEdit(*account, before=old, after=new, manager=old.manager), *restarts
    return (annotate(evidence, *account, role), *restarts) if assignment.annotated == hop.role else ()


def _no_provider(about: FindingSubject, hop: Hop) -> Finding:
    evidence, arn, account = about.evidence, hop.requester.name, account_of(hop.role)
    if provider := evidence.snapshot.providers.get(arn):
        held = provider.audiences or ()
        for_api = hop.audience == API_AUDIENCE  # whoever is shown such a token could use it against the cluster
        edit = ProviderEdit(arn, before=held, after=(*held, hop.audience), manager=provider.manager)
        changes = [] if for_api else [edit]
        return report("oidc-audience-missing", about, hop.role, changes, hop=hop, held=held, for_api=for_api)
    others = [other.partition("/")[2] for other in evidence.snapshot.providers if account_of(other) == account]
    facts = {
        "foreign": account != evidence.account,
        "same_id": any(same_cluster(other, evidence.issuer) for other in others),
        "for_eks": any(other.startswith(("oidc.eks.", "oidc-eks.")) for other in others),
    }
    changes = [ProviderEdit(arn, before=None, after=(hop.audience,))]
    return report("oidc-provider-missing", about, hop.role, changes, facts, account=account, others=others[:3])
