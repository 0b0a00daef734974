"""What makes changes safe, forward and back: their order, and the checks before whatever they remove."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.build import editable, target_of
from idkit.analysis.identity.environment import AGENT_URI, ROLE, ROLE_ANNOTATION
from idkit.analysis.identity.index import Account
from idkit.analysis.identity.nodes import POD_ROLE, metadata_proxy, node_roles
from idkit.analysis.identity.walk import provider_arn, subject_of
from idkit.analysis.identity.workloads import find_workload, users_of
from idkit.iam.arn import principal_key
from idkit.iam.document import Statement, allows_in, conditions, principals, statements, texts
from idkit.iam.wildcards import matches
from idkit.model import changes as m
from idkit.model.kube import PodSpec
from idkit.model.record import Document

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
    return [one for old in changed for one in by_subject(old) if not any(takes_in(new, one) for new in kept)]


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


def takes_in(new: Statement, old: Statement) -> bool:
    """Tell whether one statement plainly applies to every request that the other does."""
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
        case m.Guard() | m.RestoreTrust():
            return type(change), change.path
        case m.AccessPolicyEdit() | m.VariableEdit() | m.FlagEdit():
            return type(change), change.path, change.state.name
        case m.AwsAuthEdit():
            return change
    return type(change), *(getattr(change, name) for name in type(change).__match_args__)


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


_SUBJECT = "system:serviceaccount:"


def guarded(stages: Sequence[m.Stage], evidence: Evidence) -> list[m.Stage]:
    """Return the stages, each led by the checks for what it removes."""
    links = (change for change in m.changes_in(stages) if isinstance(change, m.LinkEdit))
    reassigned = {(link.namespace, link.service_account) for link in links if _assigns(link) and link.after}
    found = []
    for stage in stages:
        guards = {(g.path, g.old_role): g for change in stage.changes for g in _guards(evidence, change, reassigned)}
        found.append(m.Stage(stage.title, (*guards.values(), *stage.changes)))
    return found


def unfounded(stages: Sequence[m.Stage], evidence: Evidence) -> list[str]:
    """Return the service accounts that would lose their role, with nothing that was read to take its place."""
    guards = (change for change in m.changes_in(guarded(stages, evidence)) if isinstance(change, m.Guard))
    alone = (guard for guard in guards if not guard.association and not guard.spared)
    held = ((guard, _annotation(evidence, (guard.namespace, guard.service_account))) for guard in alone)
    return [g.path for g, role in held if role and g.old_role in ("", role)]


def _assigns(link: m.LinkEdit) -> bool:
    return isinstance(link, m.AssociationEdit) or link.key == ROLE_ANNOTATION


def _guards(evidence: Evidence, change: m.Change, reassigned: set[Account]) -> Iterator[m.Guard]:
    match change:
        case m.AnnotationEdit(after=None) if _assigns(change):
            if (account := (change.namespace, change.service_account)) not in reassigned:
                yield _moved(evidence, account) or m.Guard(*account, "irsa")
        case m.TemplateEdit(target=target) if any(_drops_kube2iam(part) for part in change.parts):
            workload = find_workload(evidence, target.namespace, target.kind, target.name)
            if workload and (account := (workload.namespace, workload.service_account)) not in reassigned:
                yield from filter(None, [_moved(evidence, account)])
        case m.TrustEdit():
            kept = tuple(subject for statement in statements(change.after) for subject in subjects(statement))
            gone = (subject for statement in dropped(change.before, change.after) for subject in subjects(statement))
            for account in filter(None, (_account_of(subject) for subject in gone if subject not in kept)):
                wild = bool({"*", "?"} & set("".join(account)))
                moved = None if wild or account in reassigned else _moved(evidence, account)
                yield moved or m.Guard(*account, "irsa", change.role, kept if wild else ())


def _drops_kube2iam(part: m.TemplatePart) -> bool:
    return isinstance(part, m.PodAnnotationEdit) and part.key == POD_ROLE and part.after is None


def _account_of(pattern: str) -> Account | None:
    """Return the service accounts that a subject names, or None where it can name none."""
    if not pattern.startswith(_SUBJECT):
        return ("*", "*") if pattern.endswith("*") and _SUBJECT.startswith(pattern[:-1]) else None
    namespace, colon, name = pattern.removeprefix(_SUBJECT).partition(":")
    return (namespace, name) if colon else (namespace, "*") if namespace.endswith("*") else None


def _moved(evidence: Evidence, account: Account) -> m.Guard | None:
    association = evidence.snapshot.associations.get("/".join(account))
    if association is None or association.role is None:
        return None
    # A Job's pods may well have ended when the script runs.
    running = any(workload.pods and target_of(workload).rolls for workload in users_of(evidence, *account))
    return m.Guard(*account, "irsa", association=association, running=running)


def _annotation(evidence: Evidence, account: Account) -> str:
    found = evidence.snapshot.service_accounts.get("/".join(account))
    return found.annotations.get(ROLE_ANNOTATION, "") if found else ""


def undoing(stages: Sequence[m.Stage], evidence: Evidence) -> list[m.Stage]:
    """Return the reverse. The old setup is back before the new goes, and no role is touched while a pod holds it."""
    changes = merged(m.changes_in(stages))
    new = [c for c in changes if isinstance(c, m.AssociationEdit) and c.before is None and c.after]
    own = {(c.namespace, c.service_account) for c in changes if isinstance(c, m.AnnotationEdit) and _assigns(c)}
    old = [step for c in new if (c.namespace, c.service_account) not in own for step in _old_setup(evidence, c)]
    found = [m.Stage("Put the old setup back, where a clean-up has removed it", tuple(merged(old)))] if old else []
    waiting: list[m.Change] = []
    for stage in rolled_back(stages):
        steps: list[m.Change] = []
        for change in stage.changes:
            if isinstance(change, m.LinkEdit):
                waiting += _let_go(evidence, change)
            elif removes(change) and not isinstance(change, m.TemplateEdit):
                steps, waiting = steps + waiting, []
            steps.append(change)
        found.append(m.Stage(stage.title, tuple(steps)))
    return found


def _old_setup(evidence: Evidence, change: m.AssociationEdit) -> Iterator[m.Change]:
    account = change.namespace, change.service_account
    if role := _annotation(evidence, account):
        provider = evidence.snapshot.providers.get(provider_arn(evidence, role))
        if provider and provider.audiences:
            yield m.ProviderEdit(provider.arn, before=provider.audiences, after=provider.audiences)
        own = subject_of(*account)
        yield from (step for step in _trust_of(evidence, role) if subjects(step.statement) == [own])
        yield m.AnnotationEdit(*account, ROLE_ANNOTATION, before=None, after=role)
    for workload in users_of(evidence, *account):
        if editable(workload) and workload.template and (named := workload.template.annotations.get(POD_ROLE)):
            nodes = [[("AWS", arn)] for arn in node_roles(evidence)]
            role = (proxy.arn(named) if (proxy := metadata_proxy(evidence)) else None) or ""
            yield from (step for step in _trust_of(evidence, role) if principals(step.statement) in nodes)
            # Pods that fail on Pod Identity never finish a rollout, so this one isn't waited for.
            target = replace(target_of(workload), rolls=False)
            yield m.TemplateEdit(target, (m.PodAnnotationEdit(POD_ROLE, before=None, after=named),))


def _trust_of(evidence: Evidence, arn: str) -> list[m.RestoreTrust]:
    role = evidence.snapshot.principals.get(principal_key(arn))
    if role is None or role.trust is None:
        return []
    allows = allows_in(role.trust)
    return [m.RestoreTrust(role.arn, one, role.trust) for statement in allows for one in by_subject(statement)]


def _let_go(evidence: Evidence, change: m.LinkEdit) -> list[m.Guard]:
    """Return the check that the pods have let go of what this step takes from them. Variables set by hand stay."""
    account = change.namespace, change.service_account
    users = users_of(evidence, *account)
    templates = [workload.template.spec for workload in users if workload.template]
    if isinstance(change, m.AnnotationEdit):
        due = _assigns(change) and not any(_sets(spec, ROLE) for spec in templates)
        return [m.Guard(*account, "irsa", change.before)] if due and change.before else []
    if change.after or any(_sets(spec, AGENT_URI) for spec in templates):
        return []
    pods = [pod for workload in users for pod in workload.pods]
    worked = all(pod.ready and (_sets(pod.spec, ROLE) or _sets(pod.spec, AGENT_URI)) for pod in pods)
    role = _annotation(evidence, account)
    trusted = (pattern for step in _trust_of(evidence, role) for pattern in subjects(step.statement))
    worked = worked and any(matches(pattern, subject_of(*account)) for pattern in trusted)
    return [m.Guard(*account, "pod-identity", annotation=role if worked else "")]


def _sets(spec: PodSpec, variable: str) -> bool:
    return any(env.name == variable for container in spec.containers for env in container.env)
