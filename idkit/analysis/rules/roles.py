"""A role or an OIDC provider that isn't there."""

import difflib
import re
from itertools import chain

from msgspec.structs import replace

from idkit.analysis.access import authentication_of
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import annotate, restart_users
from idkit.analysis.identity.environment import assignment_of
from idkit.analysis.identity.identities import API_AUDIENCE
from idkit.analysis.identity.requests import AwsPrincipal, identity_policies
from idkit.analysis.identity.walk import Hop
from idkit.analysis.rules import report
from idkit.analysis.rules.permissions import FindingSubject
from idkit.iam.arn import account_of, is_role_arn, name_of, partition_of, principal_key
from idkit.iam.document import conditions, principals, statements
from idkit.model.changes import AssociationEdit, Change, ProviderEdit
from idkit.model.finding import RULES, Finding
from idkit.model.snapshot import ReadKey
from idkit.model.text import SimilarNames

MALFORMED = RULES["role-arn-malformed"]
ROLE_MISSING = RULES["role-missing"]
PROVIDER_MISSING = RULES["oidc-provider-missing"]
AUDIENCE_MISSING = RULES["oidc-audience-missing"]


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
    evidence, trimmed = about.evidence, hop.role.strip()
    name = hop.role.strip(" \t\n\"'").rpartition("/")[2].rpartition(":")[2]
    account = found[0] if (found := re.search(r"\b\d{12}\b", hop.role)) else evidence.account
    guess = f"arn:{evidence.partition}:iam::{account}:role/{name}"
    meant = evidence.principal(guess) if account and is_role_arn(guess) else None
    changes = _point_at(about, hop, meant.arn) if meant else ()
    if hop.fault == "malformed":
        padded = trimmed != hop.role
        return report("role-arn-malformed", about, hop.role, changes, meant=meant, trimmed=trimmed, padded=padded)
    facts = {"name": name, "account": account}
    if meant:
        how = "partition" if partition_of(meant.arn) != partition_of(hop.role) else "path"
        how = "case, which AWS documents as significant" if meant.arn.lower() == hop.role.lower() else how
        return report("role-spelt-otherwise", about, hop.role, changes, facts, meant=meant.arn, how=how)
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
        return AssociationEdit(*account, before=old, after=replace(old, role=role), manager=old.manager), *restarts
    return (annotate(evidence, *account, role), *restarts) if assignment.annotated == hop.role else ()


def same_cluster(text: str, issuer: str) -> bool:
    """Tell whether the text ends in the issuer's id. An issuer has a standard and a dual-stack host name."""
    return "/id/" in issuer and text.endswith(issuer[issuer.index("/id/") :])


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
