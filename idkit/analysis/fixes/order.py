"""What a change touches and removes, who manages that, and the order that makes changes safe, forward and back."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from idkit.analysis.identity.environment import ROLE_ANNOTATION
from idkit.iam.arn import principal_key
from idkit.iam.document import Statement, allows_in, conditions, principals, statements, texts
from idkit.model import changes as m
from idkit.model.addons import eks_add_on
from idkit.model.record import Document, Manager
from idkit.model.snapshot import Snapshot


def manager_of(change: m.Change, templates: Sequence[m.TemplateEdit], snapshot: Snapshot) -> Manager | None:
    """Return who manages the changed object. A new one goes to the manager of what it belongs with."""
    found = change.manager
    if isinstance(change, m.AssociationEdit) and (addon := addon_for(change, snapshot)):
        return _of_addon(snapshot, addon)
    if isinstance(change, m.AssociationEdit) and change.before is None and change.after:
        role = snapshot.principals.get(principal_key(change.after.role or ""))
        found = role.manager if role else ""
    elif isinstance(change, m.AnnotationEdit) and (
        addon := _addon_of_account(snapshot, change.namespace, change.service_account)
    ):
        return _of_addon(snapshot, addon) if change.key == ROLE_ANNOTATION else Manager("eks-add-on", addon)
    elif isinstance(change, m.NewServiceAccount | m.AnnotationEdit) and not found:
        name = change.name if isinstance(change, m.NewServiceAccount) else change.service_account
        edits = (edit for edit in templates if edit.target.namespace == change.namespace)
        users = (e for e in edits for p in e.parts if isinstance(p, m.ServiceAccountNameEdit) and p.after == name)
        found = next((edit.manager for edit in users), "")
    return found if isinstance(found, Manager) else None


def _of_addon(snapshot: Snapshot, name: str) -> Manager:
    addon = snapshot.addons.get(name)
    return addon.manager if addon and isinstance(addon.manager, Manager) else Manager("eks-add-on", name)


def addon_of(snapshot: Snapshot, namespace: str, service_account: str) -> str:
    """Return the EKS add-on that owns this service account's association, or that would own a new one."""
    if association := snapshot.associations.get(f"{namespace}/{service_account}"):
        path = association.owner.split("/")  # …:addon/CLUSTER/NAME/ID
        return path[2] if len(path) > 2 else ""
    return _addon_of_account(snapshot, namespace, service_account)


def _addon_of_account(snapshot: Snapshot, namespace: str, name: str) -> str:
    """Return the EKS add-on of a service account, which may carry Helm's labels, or none."""
    account = snapshot.service_accounts.get(f"{namespace}/{name}")
    if account is None:
        return ""
    manager, role = account.manager, account.annotations.get(ROLE_ANNOTATION)
    names = [eks_add_on(name)]
    if isinstance(manager, Manager) and manager.kind == "eks-add-on":
        names += [manager.name, *(addon.name for addon in snapshot.addons.values() if addon.role == role)]
    return next((each for each in names if each in snapshot.addons), "")


def addon_for(change: m.AssociationEdit, snapshot: Snapshot) -> str:
    """Return the add-on whose list takes the association. One with more settings than a role stays outside it."""
    plain = all(state.is_plain for state in (change.before, change.after) if state)
    return addon_of(snapshot, change.namespace, change.service_account) if plain else ""


_NAMING = ("StringEquals", "StringLike", "ArnEquals", "ArnLike")  # more values let more in


def removes(change: m.Change) -> bool:
    """Whether something that could give a pod or a person access is gone afterwards."""
    match change:
        case m.TrustEdit() | m.InlinePolicyEdit():
            return change.after is None or bool(dropped(change.before, change.after))
        case m.ProviderEdit():
            return change.gone or bool(change.removed)
        case m.TemplateEdit():
            return any(part.before is not None and part.after is None for part in change.parts)
    return change.before is not None if isinstance(change, m.Edit) else change.gone


def dropped(before: Document | None, after: Document | None) -> list[Statement]:
    """Return the Allows of `before`, one for each subject, that no statement of `after` plainly takes in."""
    kept = statements(after)
    changed = (old for old in allows_in(before) if old not in kept)
    return [one for old in changed for one in by_subject(old) if not any(_takes_in(new, one) for new in kept)]


def by_subject(statement: Statement) -> list[Statement]:
    """Return a statement for each of the `sub` values that this one lists."""
    for operator, key, values in conditions(statement):
        if key.endswith(":sub") and operator in _NAMING:
            return [with_values(statement, operator, key, value) for value in values]
    return [statement]


def with_values(statement: Statement, operator: str, key: str, values: str | list[str]) -> Statement:
    block = statement["Condition"]
    return statement | {"Condition": block | {operator: block[operator] | {key: values}}}


def subjects(statement: Statement) -> list[str]:
    """Return patterns of the token subjects that an Allow lets in. A wildcard under StringEquals is none."""
    issuers = [name.partition("/")[2].lower() for kind, name in principals(statement) if kind == "Federated"]
    if not issuers or statement.get("Effect") != "Allow":
        return []
    for operator, key, values in conditions(statement):
        if key.endswith(":sub") and operator in _NAMING:
            own = key.lower().removesuffix(":sub") in issuers
            return [value for value in values if own and (operator.endswith("Like") or not {"*", "?"} & set(value))]
    return ["*"]


def _takes_in(new: Statement, old: Statement) -> bool:
    had = {(operator, key): set(values) for operator, key, values in conditions(old)}
    resources = set(texts(new.get("Resource")))
    folders = tuple(each.removesuffix("*") for each in resources if each.endswith("/*"))
    return (
        all(new.get(element) == old.get(element) for element in ("Effect", "NotAction", "NotResource", "NotPrincipal"))
        and set(texts(old.get("Action"))) <= set(texts(new.get("Action")))
        and all(each in resources or each.startswith(folders) for each in texts(old.get("Resource")))
        and set(principals(old)) <= set(principals(new))
        and all(
            (was := had.get((operator, key))) is not None
            and (was <= set(values) if operator in _NAMING else was == set(values))
            for operator, key, values in conditions(new)
        )
    )


C = TypeVar("C", bound=m.Change | m.TemplatePart)

_OF_THE_PODS = (m.AnnotationEdit, m.AssociationEdit, m.Wait, m.TemplateEdit, m.Restart)
_ONE_WAY = (m.Guard, m.RestoreTrust, m.Verify)
_AT_POD_START = {m.AgentAddon, m.AgentEgress, m.NewServiceAccount, m.AnnotationEdit, m.AssociationEdit}
_RANKS = {kind: rank for rank, kind in enumerate(get_args(m.Change))}


def subject(change: m.Change | m.TemplatePart) -> object:
    """Return the key that two changes of the same thing share."""
    match change:
        case m.TemplateEdit() | m.Restart() | m.Verify():
            return type(change), change.target.key
        case m.TrustEdit():
            return m.TrustEdit, principal_key(change.role)
        case m.AssociationEdit() | m.Guard():
            return type(change), change.namespace, change.service_account
        case m.RestoreTrust():
            return m.RestoreTrust, principal_key(change.role), str(change.statement)
        case m.AccessPolicyEdit() | m.VariableEdit() | m.FlagEdit():
            return type(change), change.path, change.state.name
        case m.AwsAuthEdit():
            return change
    return type(change), *(getattr(change, name) for name in type(change).__match_args__)


def objects_of(changes: Iterable[m.Change], snapshot: Snapshot) -> set[object]:
    """Return a key for each object that the changes write to. A role's policies count as the role."""
    found: set[object] = set()
    for change in changes:
        match change:
            case m.TrustEdit(role=arn) | m.Attachment(role=arn) | m.InlinePolicyEdit(principal=arn):
                found.add(principal_key(arn))
            case m.AccessEntryEdit() | m.AccessPolicyEdit():
                found.add((m.AccessEntryEdit, principal_key(change.principal)))
            case m.AssociationEdit() if addon := addon_for(change, snapshot):
                found |= {addon, (m.NewServiceAccount, change.path)}  # it keeps them all in one list
            case m.AnnotationEdit() | m.AssociationEdit() | m.NewServiceAccount():
                found.add((m.NewServiceAccount, change.path))
            case m.TemplateEdit() | m.Restart():
                found.add(change.target.key)
            case m.AwsAuthEdit():
                found.add(m.AwsAuthEdit)
            case m.Edit() | m.Presence():
                found.add(subject(change))
    return found


def merged(changes: Iterable[C]) -> list[C]:
    """Return one change for each subject, from its first state to its last, where the first of them stood."""
    found: dict[object, Any] = {}
    for change in changes:
        first = found.get(key := subject(change))
        if isinstance(first, m.Edit) and isinstance(change, m.Edit):
            found[key] = replace(first, after=change.after)
        elif isinstance(first, m.TemplateEdit) and isinstance(change, m.TemplateEdit):
            found[key] = replace(first, parts=tuple(merged(first.parts + change.parts)))
        else:
            found[key] = change
    return list(found.values())


def ordered(changes: Iterable[m.Change]) -> tuple[m.Change, ...]:
    """Merge changes that were made one after another, and put them in a safe order."""
    changes = merged(changes)
    rolled = {c.target.key for c in changes if isinstance(c, m.TemplateEdit) and c.target.rolls}
    kept = [change for change in changes if not _is_idle(change, rolled)]
    kinds = set(map(type, kept))
    if kinds & _AT_POD_START and kinds & {m.TemplateEdit, m.Restart}:
        kept.append(m.Wait())
    return tuple(sorted(kept, key=_rank))


def undone(changes: Sequence[m.Change]) -> tuple[m.Change, ...]:
    """Return the reverse. What the pods go back to comes first, and what they use goes only after their restart."""
    back = [change.reverse() for change in reversed(changes) if not isinstance(change, _ONE_WAY)]

    def only(*kinds: type[m.Change]) -> list[m.Change]:
        return [change for change in back if isinstance(change, kinds)]

    pods = only(m.AnnotationEdit, m.AssociationEdit) + only(m.Wait)[:1] + only(m.TemplateEdit) + only(m.Restart)
    rest = [change for change in back if not isinstance(change, _OF_THE_PODS)]
    return *(change for change in rest if not removes(change)), *pods, *filter(removes, rest)


def rolled_back(stages: Sequence[m.Stage]) -> tuple[m.Stage, ...]:
    back = (m.Stage(f"Undo: {stage.title}", undone(stage.changes)) for stage in reversed(stages))
    return tuple(stage for stage in back if stage.changes)


def _rank(change: m.Change) -> tuple[int, bool]:
    # IAM refuses a trust policy that names a role which doesn't exist yet.
    return _RANKS[type(change)], isinstance(change, m.TrustEdit) and not change.new


def _is_idle(change: m.Change, rolled: set[str]) -> bool:
    """Whether the step can go: a pause, an edit to the same state, or a restart that an edit brings anyway."""
    if isinstance(change, m.Edit):
        return change.before == change.after and not isinstance(change, m.AccessEntryEdit)
    return isinstance(change, m.Wait) or (isinstance(change, m.Restart) and change.target.key in rolled)
