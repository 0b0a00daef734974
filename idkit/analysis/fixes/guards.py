"""What makes a removal safe: the checks before it, who else uses its object, and a reverse that outlives a clean-up."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from idkit.analysis.controllers import object_routes
from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import policy_of
from idkit.analysis.fixes.build import editable, target_of
from idkit.analysis.fixes.order import by_subject, dropped, merged, objects_of, removes, rolled_back, subjects
from idkit.analysis.identity.environment import AGENT_URI, ROLE, ROLE_ANNOTATION
from idkit.analysis.identity.index import token_senders, users_of_role
from idkit.analysis.identity.nodes import POD_ROLE, metadata_proxy, node_roles
from idkit.analysis.identity.walk import provider_arn, subject_of
from idkit.analysis.identity.workloads import find_workload, users_of, workloads_named
from idkit.iam.arn import principal_key
from idkit.iam.document import allows_in, principals, statements, texts
from idkit.iam.wildcards import matches
from idkit.model import changes as m
from idkit.model.kube import PodSpec
from idkit.model.snapshot import ReadKey
from idkit.model.text import listed

Account = tuple[str, str]  # a service account's namespace and name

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


_USERS_READ: dict[type, ReadKey] = {m.ProviderEdit: ReadKey("serviceaccounts"), m.AgentAddon: ReadKey("associations")}


def own_accounts(evidence: Evidence, changes: Sequence[m.Change], subjects: Iterable[str]) -> set[str]:
    """Return the service accounts that the changes were made for, as NAMESPACE/NAME."""
    named = set(subjects)
    own = {f"{w.namespace}/{w.service_account}" for subject in named for w in workloads_named(evidence, subject)}
    walks = (route.walk for route in object_routes(evidence) if route.walk and route.subject in named)
    own |= {"/".join(hop.service_account) for walk in walks for hop in walk.hops}
    links = (change for change in changes if isinstance(change, m.LinkEdit))
    return own | {link.path for link in links}


def kept(evidence: Evidence, done: Sequence[m.Change], subjects: Iterable[str]) -> list[tuple[m.Change, str]]:
    """Return the changes that an undo must leave, each with the reason. `evidence` was read after they were made."""
    edited = {(c.target.namespace, c.target.kind, c.target.name) for c in done if isinstance(c, m.TemplateEdit)}
    created = ((c.namespace, c.name) for c in done if isinstance(c, m.NewServiceAccount))
    adopted = {"/".join(a) for a in created if any(user.key not in edited for user in users_of(evidence, *a))}
    own = own_accounts(evidence, done, subjects) - adopted
    grown = objects_of((change for change in done if _added_to(evidence, change)), evidence.snapshot)
    found = []
    for change in done:
        if others := sorted(users(evidence, change) - own):
            found.append((change, f"it also serves service account {listed(others, 1)}"))
        elif grown & objects_of([change], evidence.snapshot):
            found.append((change, "somebody has added to the role's policies"))
        elif type(change) in _USERS_READ and not evidence.was_read(_USERS_READ[type(change)]):
            found.append((change, "namespaces that weren't read may use it"))
    return found


def users(evidence: Evidence, change: m.Change) -> set[str]:
    """Return the service accounts that may depend on what the change adds."""
    snapshot = evidence.snapshot
    if serves_associations(evidence, change):
        return set(snapshot.associations)
    match change:
        case m.ProviderEdit():
            annotated = {key: a.annotations.get(ROLE_ANNOTATION) for key, a in snapshot.service_accounts.items()}
            roles = (r.arn for r in snapshot.principals.values() if provider_arn(evidence, r.arn) == change.arn)
            senders = {"/".join(account) for role in roles for account in token_senders(evidence, role)}
            return senders | {key for key, r in annotated.items() if r and provider_arn(evidence, r) == change.arn}
        case m.TrustEdit(role=role, before=None) | m.InlinePolicyEdit(principal=role) | m.Attachment(role=role):
            if role in node_roles(evidence):
                return set()  # any other right of a node is for all its pods alike
            holders = {f"{user.namespace}/{user.service_account}" for user in users_of_role(evidence, role)}
            return holders | {"/".join(account) for account in token_senders(evidence, role)}
        case m.NewServiceAccount() | m.AnnotationEdit() | m.AssociationEdit():
            return {change.path}
    return set()


def serves_associations(evidence: Evidence, change: m.Change) -> bool:
    """Whether every association depends on it, as on the agent and on the nodes' right to call EKS Auth."""
    if isinstance(change, m.InlinePolicyEdit) and change.principal in node_roles(evidence):
        differing = dropped(change.after, change.before) + dropped(change.before, change.after)
        return any(action.startswith("eks-auth:") for each in differing for action in texts(each.get("Action")))
    return isinstance(change, m.AgentAddon)


def _added_to(evidence: Evidence, change: m.Change) -> bool:
    """Whether the policy now holds more than the change left, which writing the old one back would take out."""
    if not isinstance(change, m.PolicyEdit):
        return False
    if (role := evidence.snapshot.principals.get(principal_key(change.owner))) is None:
        return False
    now = policy_of(change, role)
    denies = (each for each in statements(now) if each.get("Effect") == "Deny")
    return bool(dropped(now, change.after)) or any(each not in statements(change.after) for each in denies)
