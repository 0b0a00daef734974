"""The changes that every move starts with: the agent, a role that trusts Pod Identity, the association, new pods."""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.apply import edited, policy_of
from idkit.analysis.fixes.build import (
    associate,
    document,
    drop_variables,
    edit_template,
    editable,
    pod_identity_statement,
    restart,
    role_arns_for,
    trust_pod_identity,
)
from idkit.analysis.fixes.effects import NodeRight, application_rights
from idkit.analysis.fixes.order import merged, takes_in
from idkit.analysis.identity.environment import INJECTIONS
from idkit.analysis.identity.nodes import AGENT, agent_installed
from idkit.analysis.identity.requests import identity_policies
from idkit.analysis.identity.walk import ASSUME, POD_SERVICE, node_caller, pod_identity_hops
from idkit.analysis.identity.workloads import Workload, users_of
from idkit.analysis.resources import calls_on, resources_of
from idkit.analysis.rules.trust import deleted_ids
from idkit.iam.arn import account_of, name_of, principal_key, without_path
from idkit.iam.document import Statement, conditions, named_in, size, statements, texts
from idkit.iam.statement import covers_action
from idkit.model import changes as m
from idkit.model.allowlist import BEFORE_MIGRATION
from idkit.model.aws import Association, Principal
from idkit.model.finding import Finding
from idkit.model.snapshot import ReadKey, Records
from idkit.questions.migrate.rows import NOT_MOVABLE, Candidate, live_identities, served_identities, worded

_Noted = m.VariableEdit | m.ServiceAccountNameEdit

_MARK = "idkitMove"  # starts the Sid of a statement that the plan adds to somebody's policy
CARRIED_OVER = "from-node-role"  # the inline policy of a new role
_INLINE_QUOTA = 10240


class PlanBuilder:
    """Collects the changes. Rows share roles, so each edit of a policy starts from what the last one left."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.changes: list[m.Change] = []  # in the order that they were made in
        self.taken: set[str] = set()  # the roles and service accounts that earlier rows have chosen
        self._records = Records(evidence.snapshot)
        self._added: dict[tuple[str, str], m.PolicyEdit] = {}

    def role(self, arn: str) -> Principal | None:
        role: Principal | None = self._records.get("principals", principal_key(arn))
        return role

    def make(self, change: m.Change) -> m.Change:
        self.changes.append(change)
        if isinstance(change, m.TrustEdit) or (isinstance(change, m.InlinePolicyEdit) and self.role(change.owner)):
            self._records.put("principals", principal_key(change.owner), edited(change, self.role(change.owner)))
        return change

    def add_fix(self, change: m.Change) -> m.Change:
        """Make a fix's edit of a policy as marked statements beside those that are there.

        So the fixes of many rows add up in any order, and a later plan can tell what to take out again.
        """
        if not isinstance(change, m.PolicyEdit) or not (role := self.role(change.owner)):
            return self.make(change)
        old, new = statements(change.before), statements(change.after)
        added = [_marked(statement) for statement in new if statement not in old]
        key = role.arn, json.dumps(added)
        if key not in self._added:
            now = policy_of(change, role)
            # IAM refuses to save a policy that still holds the id of a deleted principal.
            kept = [s for s in statements(now) if s in new or s not in old or not deleted_ids(document(s))]
            after = document(*kept, *(s for s in added if s not in kept), like=now)
            self._added[key] = replace(change, before=now, after=after)
            self.make(self._added[key])
        return self._added[key]


def _marked(statement: Statement) -> Statement:
    rest = {key: value for key, value in statement.items() if key != "Sid"}
    return {"Sid": _MARK + hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()[:6]} | rest


def is_marked(statement: Statement) -> bool:
    return str(statement.get("Sid", "")).startswith(_MARK)


def admitted_by(evidence: Evidence, statement: Statement, namespace: str) -> list[str]:
    """Return the service accounts, if this is a trust statement as the plan writes it for that namespace."""
    accounts = [name for _, key, names in conditions(statement) if key.endswith("service-account") for name in names]
    planned = accounts and pod_identity_statement(evidence, namespace, accounts)
    return accounts if planned and takes_in(planned, statement) and takes_in(statement, planned) else []


def _role_for(evidence: Evidence, namespace: str, account: str, taken: Collection[str] = ()) -> str:
    """Return the role that an earlier run made for this service account, or else the first free name."""

    def is_available(arn: str) -> bool:
        if (role := evidence.principal(arn)) is None:
            return principal_key(arn) not in taken
        own = [statement for statement in statements(role.trust) if not is_marked(statement)]
        return len(own) == 1 and admitted_by(evidence, own[0], namespace) == [account]

    return next(filter(is_available, role_arns_for(evidence, namespace, account)))


@cached
def begun_role(evidence: Evidence, namespace: str, account: str) -> Principal | None:
    return evidence.principal(_role_for(evidence, namespace, account))


def is_begun(row: Candidate, account: str) -> bool:
    """Return whether an earlier run has prepared a role for this service account: the row's own, or a new one."""
    evidence = row.evidence
    own = evidence.principal(row.own_role) if row.own_role else None
    admitted = (admitted_by(evidence, each, row.namespace) for each in statements(own.trust if own else None))
    return any(account in accounts for accounts in admitted) or begun_role(evidence, row.namespace, account) is not None


def with_journal(row: Candidate) -> Iterator[m.Change]:
    """Yield its changes, and for each edited template an annotation that notes what it held. Nothing else would."""
    yield from row.tried
    edits = {(e.target.kind, e.target.name): e for e in merged(c for c in row.tried if isinstance(c, m.TemplateEdit))}
    for workload in row.workloads:
        if (edit := edits.get((workload.kind, workload.name))) and workload.template:
            parts = merged([*journal(workload), *(part for part in edit.parts if isinstance(part, _Noted))])
            old, new = workload.template.annotations.get(BEFORE_MIGRATION), msgspec.json.encode(parts).decode()
            yield m.TemplateEdit(edit.target, (m.PodAnnotationEdit(BEFORE_MIGRATION, before=old, after=new),))


def journal(workload: Workload) -> tuple[_Noted, ...]:
    """Return the edits that the annotation notes, if the template still shows them all."""
    template = workload.template
    if template is None or BEFORE_MIGRATION not in template.annotations:
        return ()
    try:
        parts = msgspec.json.decode(template.annotations[BEFORE_MIGRATION], type=tuple[_Noted, ...])
    except msgspec.MsgspecError:
        return ()
    variables = {(c.name, env.name): env for c in template.spec.containers for env in c.env}

    def shows(part: _Noted) -> bool:
        if isinstance(part, m.ServiceAccountNameEdit):
            return part.after == template.spec.service_account
        return part.state is not None and variables.get((part.container, part.state.name)) == part.after

    return parts if all(map(shows, parts)) else ()


_PAIRS = [name for injection in INJECTIONS.values() for name in injection.pair]


def first_changes(builder: PlanBuilder, row: Candidate) -> list[m.Change]:
    """Return the changes that put the row on Pod Identity, but for those that an earlier run has made."""
    changes = _install_agent(row) + _own_service_account(builder, row)
    if association := row.association:
        row.role = association.target_role or association.role or ""
    elif not row.own_role:
        _name_role(builder, row)
        changes += _new_role(row, _leave_node_role(row))
    elif account_of(row.own_role) not in ("", row.evidence.account):
        _name_role(builder, row)
        row.note("target-role")
        changes += _new_role(row, [], target_role=row.own_role)
        row.role = row.own_role
    elif row.new_role or (
        (begun := begun_role(row.evidence, row.namespace, row.account)) and begun.arn != row.own_role
    ):
        changes += _copy_role(builder, row)
    else:
        changes += _keep_role(builder, row)
    return changes + [change for workload in row.workloads for change in _new_pods(row, workload)]


def _install_agent(row: Candidate) -> list[m.Change]:
    """Return the agent's installation. Every row that needs it lists it, even after an earlier row."""
    nodes = [identity.node for identity in row.served]
    if any(node.kind == "auto" for node in nodes):
        row.note("agent-built-in")
    lacking = any(node.agent is False for node in nodes)
    if not lacking or agent_installed(row.evidence) is not False or AGENT in row.evidence.snapshot.addons:
        return []
    row.note("installs-agent")
    return [m.AgentAddon()]


def _own_service_account(builder: PlanBuilder, row: Candidate) -> list[m.Change]:
    evidence, workload = row.evidence, row.workloads[0]
    if not row.shares:
        return []
    if not editable(workload):
        if len(users_of(evidence, row.namespace, row.service_account)) > 1:
            row.block(row.obstacle("shared-account"))
        return []
    name = workload.name
    while f"{row.namespace}/{name}" in builder.taken or not _is_free(row, name):
        name += "-aws"
    builder.taken.add(f"{row.namespace}/{name}")
    row.new_service_account = name
    row.note("own-account")
    row.warn("own-account-lacks")
    create = [] if evidence.service_account(row.namespace, name) else [m.NewServiceAccount(row.namespace, name)]
    return [*create, *edit_template(workload, [m.ServiceAccountNameEdit(before=row.service_account, after=name)])]


def _is_free(row: Candidate, name: str) -> bool:
    """Return whether the row may take this service account: it is new, or unused with a role prepared for it."""
    is_used = users_of(row.evidence, row.namespace, name)
    return not is_used and (not row.evidence.service_account(row.namespace, name) or is_begun(row, name))


def _associate(row: Candidate, target_role: str = "") -> list[m.Change]:
    made, _ = row.evidence.association(row.namespace, row.account)
    return [] if made else [associate(row.namespace, row.account, row.role, target_role)]


def _keep_role(builder: PlanBuilder, row: Candidate) -> list[m.Change]:
    evidence, row.role = row.evidence, row.own_role
    role, changes = evidence.principal(row.role), _associate(row)
    if role and role.arn == row.role and role.trust is not None and _refuses(row, role):
        changes.insert(0, trust_pod_identity(evidence, builder.role(row.role) or role, row.namespace, row.account))
    return changes


def _refuses(row: Candidate, role: Principal) -> bool:
    if {POD_SERVICE, "*"}.isdisjoint(named_in(role.trust)):
        return True
    return pod_identity_hops(row.evidence, Association(row.namespace, row.account, role=role.arn))[0].works is False


def _name_role(builder: PlanBuilder, row: Candidate, like: Principal | None = None) -> None:
    row.role = _role_for(row.evidence, row.namespace, row.account, builder.taken)
    if like and not builder.role(row.role):
        row.role = f"{like.arn.rpartition('/')[0]}/{name_of(row.role)}"  # conditions and SCPs may go by the path
    builder.taken.add(principal_key(row.role))


def _new_role(
    row: Candidate, policies: list[m.Change], like: Principal | None = None, target_role: str = ""
) -> list[m.Change]:
    """Make `row.role` with these policies, and associate it."""
    if begun := row.evidence.principal(row.role):
        row.note("begun-role")
        if _with_policies(row, row.role):
            policies = [change for change in policies if not _holds(begun, change)]
    else:
        trust = document(pod_identity_statement(row.evidence, row.namespace, [row.account]))
        boundary, tags = (like.boundary, _tested_tags(row.evidence, like)) if like else ("", ())
        policies = [m.TrustEdit(row.role, before=None, after=trust, boundary=boundary, tags=tags), *policies]
    return [*policies, *_associate(row, target_role)]


def _holds(role: Principal, change: m.Change) -> bool:
    """Return whether the policy is there. It stays as it is: an earlier run may have left something out."""
    if isinstance(change, m.Attachment):
        return change.policy in (role.attached or ())
    return isinstance(change, m.InlinePolicyEdit) and change.before is None and change.name in (role.inline or {})


def _tested_tags(evidence: Evidence, role: Principal) -> tuple[tuple[str, str], ...]:
    """Return the tags that its policies test. The others mostly say who manages the old role."""
    boundary = evidence.snapshot.policies.get(role.boundary)
    tested = str([boundary, *identity_policies(evidence, role.arn)]).lower() if role.tags else ""
    return tuple((key, value) for key, value in role.tags.items() if f"aws:principaltag/{key.lower()}" in tested)


def _with_policies(row: Candidate, arn: str) -> Principal | None:
    """Return the role if its policies were read, and otherwise block the row."""
    identity_policies(row.evidence, arn)
    role = row.evidence.principal(arn)
    if role and role.inline is not None and role.attached is not None:
        return role
    row.block_on(f"what `{name_of(arn)}` may do", ReadKey("permissions", without_path(arn)))
    return None


def _copy_role(builder: PlanBuilder, row: Candidate) -> list[m.Change]:
    if row.evidence.exists(row.own_role) is False:
        return _keep_role(builder, row)  # trying that names the fault
    if not (old := _with_policies(row, row.own_role)):
        return []
    _name_role(builder, row, old)
    row.note("copied-role", old=old)
    return _new_role(row, policies_like(old, row.role), old)


def policies_like(role: Principal, arn: str) -> list[m.Change]:
    """Return the changes that give `arn` this role's policies."""
    inline = (m.InlinePolicyEdit(arn, name, before=None, after=each) for name, each in (role.inline or {}).items())
    return [*inline, *(m.Attachment(arn, policy) for policy in role.attached or ())]


def _new_pods(row: Candidate, workload: Workload) -> list[m.Change]:
    identities = served_identities(row.evidence, [workload])
    served = {identity.container.name for identity in identities}
    parts = dict.fromkeys(part for identity in identities for part in drop_variables(identity, _PAIRS))
    # A container that the webhook skips would get nothing in place of its variables.
    drops = [part for part in parts if isinstance(part, m.VariableEdit) and part.container in served]
    changes: list[m.Change] = []
    if drops:
        changes += edit_template(workload, drops)
        row.note("drops-variables", names=list(dict.fromkeys(part.state.name for part in drops)))
    sources = {identity.credentials.source for identity in live_identities(row.evidence, [workload])}
    if (identities and not row.association) or sources - {"pod-identity"}:
        changes += restart(workload)
        if workload.kind == "Pod":
            row.note("bare-pod", workload=workload)
    return changes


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


def kept_rights(row: Candidate) -> list[NodeRight]:
    return [right for right in rights_of(row) if not any(_is_named(right, text, row) for text in row.leave_out)]


def roles_left_out(row: Candidate) -> set[str]:
    """Return the ARN patterns that only rights which the user left out let the row assume."""

    def assumable(rights: list[NodeRight]) -> set[str]:
        allows = (right.statement for right in rights if right.statement and right.optional)
        return {
            arn for each in allows if covers_action(each, ASSUME.lower()) for arn in texts(each.get("Resource", "*"))
        }

    return assumable(rights_of(row)) - assumable(kept_rights(row)) if row.leave_out else set()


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


def _leave_node_role(row: Candidate) -> list[m.Change]:
    """Return the changes that give the row's new role the application's rights."""
    evidence, roles = row.evidence, row.node_roles
    if not roles:
        row.note("starts-empty")
        return []
    if unread := next((role for role in roles if application_rights(evidence, role) is None), None):
        row.block_on(f"what `{row.name}` may do now", ReadKey("permissions", without_path(unread)))
        return []
    rights, kept, begun = rights_of(row), kept_rights(row), evidence.principal(row.role)
    before = (begun.inline or {}).get(CARRIED_OVER) if begun else None
    stays = before and kept == rights
    names = [f"{right.node_role}:{right.label}" if len(roles) > 1 else right.label for right in kept]
    row.note("carried-over", stays=stays, kept=len(kept), total=len(rights), names=names)
    _note_what_is_used(row, rights)
    row.note("node-keeps-rights")
    for node in map(evidence.principal, roles):
        if node and node.boundary:
            row.warn("node-boundary", boundary=node.boundary)
    changes: list[m.Change] = [m.Attachment(row.role, arn) for arn in dict.fromkeys(r.policy for r in kept if r.policy)]
    own = {json.dumps(right.statement): right.statement for right in kept if right.statement}
    after = document(*own.values()) if own else None
    if after != before and not stays:
        changes.insert(0, m.InlinePolicyEdit(row.role, CARRIED_OVER, before=before, after=after))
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
