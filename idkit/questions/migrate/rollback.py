"""What earlier runs of the plan have made, read back from the evidence, so that a rollback reaches the first state."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import apply, is_made
from idkit.analysis.fixes.build import POLICY_NAME, document, edit_template, pod_identity_statement, restart, target_of
from idkit.analysis.fixes.effects import same_workload
from idkit.analysis.fixes.order import ordered, undone
from idkit.analysis.identity.identities import ContainerContext, main_identity
from idkit.analysis.identity.nodes import AGENT
from idkit.analysis.identity.walk import from_identity, from_principal
from idkit.iam.arn import principal_key
from idkit.iam.document import Statement, principals, statements
from idkit.model import changes as m
from idkit.model.allowlist import BEFORE_MIGRATION
from idkit.model.aws import Principal
from idkit.model.snapshot import ReadKey
from idkit.questions.migrate.associate import (
    CARRIED_OVER,
    admitted_by,
    begun_role,
    is_begun,
    is_marked,
    journal,
    policies_like,
)
from idkit.questions.migrate.move import onward_walks, undeclared
from idkit.questions.migrate.rows import Candidate, served_identities


class Earlier(NamedTuple):
    """The changes that led from the first state to the one that was read."""

    prepared: tuple[m.Change, ...]
    cut_over: dict[Candidate, list[m.Change]]
    staying: list[Candidate]  # on Pod Identity, for want of a way back


def earlier_work(evidence: Evidence, rows: Sequence[Candidate]) -> Earlier:
    """Return what earlier runs made. Finished rows count only if a move stopped half-way, or they are all."""
    begun = {row for row in rows if is_begun(row, row.account)}
    all_of_them = any(row.status != "done" for row in begun) or not any(row.changes for row in rows)
    rows = [row for row in rows if row.changes or (row in begun and all_of_them)]
    made_for = {row: _cut_over(row) for row in rows}
    changes = ordered(change for made in made_for.values() for change in made)
    first = Evidence(apply(evidence, undone(changes))) if changes else evidence
    old = {row: _first_identity(first, row) for row in rows}
    staying = [row for row in rows if made_for[row] and not _has_way_back(row, old[row], row in begun)]
    for row in staying:
        row.note("stays-moved")
        del old[row]
    for need in first.needs:
        evidence.request(need)
    return Earlier(_preparation(evidence, old, begun), {row: made_for[row] for row in old}, staying)


def _cut_over(row: Candidate) -> list[m.Change]:
    namespace, account, snapshot = row.namespace, row.account, row.evidence.snapshot
    changes: list[m.Change] = []
    renamed = bool(row.new_service_account)
    for workload in row.workloads:
        if workload.template and (parts := journal(workload)):
            note = workload.template.annotations[BEFORE_MIGRATION]
            changes += edit_template(workload, [*parts, m.PodAnnotationEdit(BEFORE_MIGRATION, before=None, after=note)])
            renamed |= any(isinstance(part, m.ServiceAccountNameEdit) for part in parts)
        for cilium in (False, True):
            egress = m.AgentEgress(namespace, f"{workload.name}-pod-identity", (), cilium)
            if snapshot.network_policies and is_made(egress, snapshot):
                changes.append(replace(egress, labels=target_of(workload).labels))
    if renamed and row.evidence.service_account(namespace, account):
        changes.append(m.NewServiceAccount(namespace, account))
    if made := snapshot.associations.get(f"{namespace}/{account}"):
        changes.append(m.AssociationEdit(namespace, account, before=None, after=made, manager=made.manager))
        changes += (change for workload in row.workloads for change in restart(workload))
    return changes


def _first_identity(first: Evidence, row: Candidate) -> ContainerContext:
    if not row.association:
        return row.identity
    workloads = [same_workload(first, workload) for workload in row.workloads]
    return main_identity(served_identities(first, workloads) or [row.identity])


def _has_way_back(row: Candidate, old: ContainerContext, begun: bool) -> bool:
    """Return whether the pods lose nothing that works by going back to this identity."""
    association, pods = row.association, row.live
    if association is None or (old.credentials.source in ("irsa", "kube2iam") and from_identity(old).works):
        return True
    if begun and pods and all(identity.credentials.source != "pod-identity" for identity in pods):
        return True
    role = begun_role(row.evidence, row.namespace, row.account)
    from_the_node = old.credentials.source in ("node-role", "none") and not association.target_role
    return (
        from_the_node and role is not None and role.arn == association.role and _adds_nothing(row.evidence, role, old)
    )


def _adds_nothing(evidence: Evidence, role: Principal, old: ContainerContext) -> bool:
    """Return whether a new role holds only what the plan gave it, so that deleting it loses nobody's work."""
    source = evidence.principal(old.credentials.role) if old.credentials.role else None
    inline, attached = (source.inline or {}, source.attached or ()) if source else ({}, ())
    if role.inline is None or role.attached is None or role is source:
        return False
    own = {name for name, policy in role.inline.items() if not all(map(is_marked, statements(policy)))} - set(inline)
    return set(role.attached) <= set(attached) and own <= ({CARRIED_OVER} if source else set())


def _preparation(
    evidence: Evidence, old: dict[Candidate, ContainerContext], begun: set[Candidate]
) -> tuple[m.Change, ...]:
    snapshot = evidence.snapshot
    changes: list[m.Change] = []
    created: set[str] = set()
    leaving: dict[str, set[tuple[str, str]]] = {}  # a role's key → the service accounts that go from its trust
    for row in (row for row in old if row in begun):
        role = begun_role(row.evidence, row.namespace, row.account)
        if role and _adds_nothing(evidence, role, old[row]):
            created.add(principal_key(role.arn))
            changes += [m.TrustEdit(role.arn, before=None, after=role.trust), *policies_like(role, role.arn)]
        elif row.own_role:
            leaving.setdefault(principal_key(row.own_role), set()).add((row.namespace, row.account))
    own = {f"{row.namespace}/{row.account}" for row in old}
    staying = [association for key, association in snapshot.associations.items() if key not in own]
    touched = spare = set[str]()
    if any(map(_has_marks, snapshot.principals.values())) or begun:
        nodes = {identity.node.role for row in old for identity in row.served}
        touched = _reached(evidence, {*nodes, *(r for row in old for r in (row.role, old[row].credentials.role))})
        held = {role for association in staying for role in (association.role, association.target_role)}
        held |= nodes if staying else set()
        if all(onward_walks(from_principal(evidence.untracked, role))[1] for role in held if role):
            spare = touched - _reached(evidence.untracked, held)  # otherwise a row that stays may need any of them
    for key in sorted((touched | set(leaving)) - created):
        if role := snapshot.principals.get(key):
            changes += _edits(evidence, role, leaving.get(key, set()), created, key in spare)
    if old and not staying and (agent := snapshot.addons.get(AGENT)):
        if not agent.status:  # it was only listed
            evidence.request(ReadKey("addon", AGENT))
        changes += [m.AgentAddon()] if agent.by_idkit else []
    return ordered(changes)


def _has_marks(role: Principal) -> bool:
    return any(map(is_marked, (*statements(role.trust), *statements((role.inline or {}).get(POLICY_NAME)))))


def _reached(evidence: Evidence, roles: Iterable[str | None]) -> set[str]:
    """Return the keys of these roles, and of those that they can assume."""
    starts = sorted(filter(None, roles))
    onward = (hop.role for role in starts for walk in undeclared(from_principal(evidence, role)) for hop in walk.hops)
    return set(map(principal_key, (*starts, *onward)))


def _edits(
    evidence: Evidence, role: Principal, leaving: set[tuple[str, str]], created: set[str], spare: bool
) -> list[m.Change]:
    """Return what the plan added to a role that it didn't make. Unless it is `spare`, others need its marks."""

    def earlier(statement: Statement) -> Statement | None:
        if is_marked(statement):
            goes = spare or any(principal_key(name) in created for _, name in principals(statement))
            return None if goes else statement
        for namespace in {namespace for namespace, _ in leaving}:
            accounts = admitted_by(evidence, statement, namespace)
            rest = [account for account in accounts if (namespace, account) not in leaving]
            if rest != accounts:
                return pod_identity_statement(evidence, namespace, rest) if rest else None
        return statement

    changes: list[m.Change] = []
    trust = list(filter(None, map(earlier, statements(role.trust))))
    if trust and trust != statements(role.trust):
        changes.append(m.TrustEdit(role.arn, before=document(*trust, like=role.trust), after=role.trust))
    policy = (role.inline or {}).get(POLICY_NAME)
    if (grants := list(filter(None, map(earlier, statements(policy))))) != statements(policy):
        before = document(*grants, like=policy) if grants else None
        changes.append(m.InlinePolicyEdit(role.arn, POLICY_NAME, before=before, after=policy))
    return changes
