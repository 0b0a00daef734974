"""Leaving a role for a new one: which rights of a node's role come along, and which policies name the old role."""

import json
import re
from collections.abc import Collection, Iterator, Sequence

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import document
from idkit.analysis.fixes.effects import NodeRight, application_rights, facts
from idkit.analysis.identity.identities import running_identities
from idkit.analysis.identity.nodes import meant_for_node_role
from idkit.analysis.identity.requests import identity_policies
from idkit.analysis.identity.walk import ASSUME, node_caller
from idkit.analysis.identity.workloads import all_workloads
from idkit.analysis.resources import calls_on, resources_of
from idkit.iam.arn import name_of, parse_arn, principal_key, without_path
from idkit.iam.document import size, statements, texts
from idkit.iam.statement import covers_action
from idkit.iam.wildcards import matches
from idkit.model.aws import Principal
from idkit.model.changes import Attachment, Change, InlinePolicyEdit, TrustEdit
from idkit.model.finding import Finding
from idkit.model.kube import rows_of
from idkit.model.reads import reading
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey
from idkit.questions.migrate.rows import NOT_MOVABLE, Candidate, meaning, worded
from idkit.questions.review.signs import access_reads

CARRIED_OVER = "from-node-role"  # the inline policy of a new role

_INLINE_QUOTA = 10240


def rights_of(row: Candidate) -> list[NodeRight]:
    """Return what a row that leaves its nodes' roles has from them."""
    roles = [] if row.own_role or row.association else row.node_roles
    who = row.workloads[0].subject if row.shares else row.name
    return [right._replace(who=who) for role in roles for right in application_rights(row.evidence, role) or ()]


def _is_named(right: NodeRight, text: str, row: Candidate) -> bool:
    """Return whether the text names this right, as [NAMESPACE/NAME:][NODE_ROLE:]LABEL, and it may be left out."""
    *scopes, label = text.split(":")
    in_scope = all(scope == right.node_role or ("/" in scope and row.answers_to(scope)) for scope in scopes)
    return right.optional and label == right.label and in_scope


def _kept_rights(row: Candidate) -> list[NodeRight]:
    return [right for right in rights_of(row) if not any(_is_named(right, text, row) for text in row.leave_out)]


def holds_right(role: Principal, right: NodeRight) -> bool:
    if right.statement is None:
        return right.policy in (role.attached or ())
    return meaning(right.statement) in map(meaning, statements((role.inline or {}).get(CARRIED_OVER)))


@cached
def _users_of_node_role(evidence: Evidence, role: str) -> list[str]:
    """Return the workloads that get this node role, but for the agents that are meant to."""
    untracked = evidence.untracked  # a hint is no reason to read the whole cluster's instances
    workloads = (w for w in all_workloads(untracked) if not meant_for_node_role(w.name, w.spec))
    return [w.subject for w in workloads if any(i.credentials.role == role for i in running_identities(untracked, w))]


def roles_left_out(row: Candidate) -> set[str]:
    """Return the ARN patterns that only rights which the user left out let the row assume."""

    def assumable(rights: list[NodeRight]) -> set[str]:
        allows = (right.statement for right in rights if right.statement and right.optional)
        return {
            arn for each in allows if covers_action(each, ASSUME.lower()) for arn in texts(each.get("Resource", "*"))
        }

    return assumable(rights_of(row)) - assumable(_kept_rights(row)) if row.leave_out else set()


def check_leave_out(rows: Sequence[Candidate], leave_out: Collection[str]) -> Iterator[Finding]:
    """Block the rows of a name that stands for different statements, and warn of one that stands for none."""
    for text in leave_out:
        rights = [(row, right) for row in rows for right in rights_of(row) if right.optional]
        meant = [(row, right) for row, right in rights if _is_named(right, text, row)]
        if rights and not meant:
            yield worded("no-such-right", NOT_MOVABLE, text, names=[right.name for _, right in rights[:3]])
        elif any(right.statement != meant[0][1].statement for _, right in meant):
            names = list(dict.fromkeys(right.name for _, right in meant))
            for row in dict.fromkeys(row for row, _ in meant):
                row.block(row.obstacle("ambiguous-right", text=text, names=names))


def leave_node_role(row: Candidate) -> list[Change]:
    """Return the changes that give the row's new role the application's rights."""
    evidence, roles = row.evidence, row.node_roles
    if not roles:
        row.note("starts-empty")
        return []
    if unread := next((role for role in roles if application_rights(evidence, role) is None), None):
        row.block_on(f"what `{row.name}` may do now", ReadKey("permissions", without_path(unread)))
        return []
    rights, kept, begun = rights_of(row), _kept_rights(row), evidence.principal(row.role)
    before = (begun.inline or {}).get(CARRIED_OVER) if begun else None
    stays = before and kept == rights
    names = [f"{right.node_role}:{right.label}" if len(roles) > 1 else right.label for right in kept]
    row.note("carried-over", stays=stays, kept=len(kept), total=len(rights), names=names)
    _note_what_is_used(row, rights)
    for role in roles:
        _note_what_stays(row, role)
    changes: list[Change] = [Attachment(row.role, arn) for arn in dict.fromkeys(r.policy for r in kept if r.policy)]
    own = {json.dumps(right.statement): right.statement for right in kept if right.statement}
    after = document(*own.values()) if own else None
    if after != before and not stays:
        changes.insert(0, InlinePolicyEdit(row.role, CARRIED_OVER, before=before, after=after))
    if after and size(after) > _INLINE_QUOTA:
        row.warn("rights-too-large", quota=_INLINE_QUOTA)
    return changes


def _note_what_is_used(row: Candidate, rights: list[NodeRight]) -> None:
    """Say which statements touch the resources that the row's settings name. Its code may need the others too."""
    uses = [use for workload in row.workloads for use in resources_of(row.evidence, workload, True) if not use.doubt]
    callers = [node_caller(row.evidence, role) for role in row.node_roles]
    calls = ((use, call) for use in uses for caller in callers for call in calls_on(use, caller))
    traces = ((use, s) for use, call in calls for layer in call.decision.layers for s in layer.statements)
    touched = [(use.named.name, s) for use, s in traces if s.allows and s.applies is not False]
    used = [r for r in rights if any(r.statement == s.statement or r.policy == s.policy.arn != "" for _, s in touched)]
    if used:
        row.note("rights-used", names=list(dict(touched)), labels=[right.label for right in used])
        if others := [right.label for right in rights if right.optional and right not in used]:
            row.note("rights-unused", labels=others)


def _note_what_stays(row: Candidate, node_role: str) -> None:
    own = {workload.subject for workload in row.workloads}
    if others := [name for name in _users_of_node_role(row.evidence, node_role)[: len(own) + 4] if name not in own]:
        row.note("node-keeps-rights", others=others[:3])
    if (node := row.evidence.principal(node_role)) and node.boundary:
        row.warn("node-boundary", boundary=node.boundary)


_ROLE_ARN = re.compile(r"arn:[\w*-]+:(?:iam|sts)::[\d*]+:(?:assumed-)?role/[\w+=,.@/*?-]+")
_MAX_RESOURCES = 8


def warn_of_new_arn(row: Candidate, read: bool) -> None:
    """Add the caveats of a row whose role changes. With `read`, a live source reads the row's resources."""
    if row.association or row.role == row.own_role or not row.old_roles:
        return
    evidence, resources = row.evidence, list(dict.fromkeys(_resources(row)))
    # A node's role is in the cluster's access for the node's sake.
    needs = [ReadKey("iam-roles", evidence.account), *(access_reads(evidence) if row.own_role else ())]
    for need in (*needs, *(ReadKey("resource", arn) for arn in resources[:_MAX_RESOURCES] if read)):
        evidence.request(need)
    edited = {f"the trust policy of `{name_of(c.role)}`" for c in row.changes if isinstance(c, TrustEdit)}
    for old in row.old_roles:
        places = _policies_naming(evidence, old, row.role)
        if row.own_role:
            places += _in_cluster(evidence).get(principal_key(old), [])
        if fixed := [place for place in places if place in edited]:
            row.note("new-role-added", places=fixed, old=old)
        if left := [place for place in places if place not in edited]:
            row.warn("old-role-named", places=left, old=old)
    known = evidence.snapshot.resources
    if unread := [arn for arn in resources if arn not in known or known[arn].policy is None]:
        row.warn("resources-unread", arns=unread)
    if lacking := [reading(need).title for need in needs if not evidence.was_read(need)]:
        row.warn("listings-unread", titles=lacking)
    row.warn("new-arn")


def _resources(row: Candidate) -> Iterator[str]:
    """Yield the resources that the row's rights name and that can have a policy."""
    if row.own_role:
        rights = [s for policy in identity_policies(row.evidence, row.own_role) for s in statements(policy.document)]
    else:
        rights = [right.statement or {} for right in _kept_rights(row)]
    for text in (text for statement in rights for text in texts(statement.get("Resource"))):
        if (arn := parse_arn(text)) and arn.service in facts().resource_policy_services:
            yield text.partition("/")[0] if arn.service == "s3" and not arn.account else text


def _policies_naming(evidence: Evidence, old: str, new: str) -> list[str]:
    """Return the policies that name or match the old role, and not the new."""
    exact, patterns = _policies_by_role(evidence)
    wide = (p for each, places in patterns.items() if matches(each, old) and not matches(each, new) for p in places)
    return list(dict.fromkeys([*exact.get(principal_key(old), ()), *wide]))


@cached
def _policies_by_role(evidence: Evidence) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Return the policies that name each role, by its key, and the same for each pattern."""
    snapshot = evidence.snapshot
    documents = [(f"the trust policy of `{name_of(role.arn)}`", role.trust) for role in snapshot.principals.values()]
    documents += ((f"the policy of `{arn}`", resource.policy) for arn, resource in snapshot.resources.items())
    levels = (level for found in snapshot.guardrails.values() for level in (*(found.scps or ()), *(found.rcps or ())))
    documents += ((f"the organization's policy `{p.name}`", p.document) for level in levels for p in level)
    named = [(arn, place) for place, policy in documents for arn in _ROLE_ARN.findall(json.dumps(policy))]
    # The key leaves out a session's name, which may be a wildcard where the role's is none.
    patterns = grouped((arn, place) for arn, place in named if {"*", "?"} & set(principal_key(arn)))
    return grouped((principal_key(arn), place) for arn, place in named), patterns


@cached
def _in_cluster(evidence: Evidence) -> dict[str, list[str]]:
    found = {principal_key(arn): ["an access entry"] for arn in evidence.snapshot.access_entries}
    for mapping in rows_of(evidence.snapshot.aws_auth):
        found.setdefault(principal_key(mapping.arn), []).append("a row of `aws-auth`")
    return found
