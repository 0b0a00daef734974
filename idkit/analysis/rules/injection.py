"""A pod that doesn't get the role that was meant, now or when it is recreated, and what it has instead."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from idkit.analysis.controllers.installed import lacks
from idkit.analysis.controllers.keda import job_account
from idkit.analysis.controllers.route import objects
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import (
    annotate,
    drop_variables,
    edit_template,
    editable,
    give_role,
    restart,
    restore_role,
    template_variable,
)
from idkit.analysis.identity.environment import (
    AGENT_AUDIENCE,
    INJECTIONS,
    KEY_ID,
    ROLE,
    ROLE_ANNOTATION,
    SECRET_KEY,
    SKIP_LABEL,
    STS_AUDIENCE,
    TOKEN_FILE,
    assignment_of,
    bypasses,
    webhook_exists,
)
from idkit.analysis.identity.identities import ContainerContext, went_through_webhook
from idkit.analysis.identity.index import admits, borrowed_for, former_role, waiting_roles
from idkit.analysis.identity.nodes import (
    ALLOWED_ROLES,
    POD_ROLE,
    Proxy,
    daemons_were_read,
    metadata_proxy,
    namespace_allows,
    role_key,
)
from idkit.analysis.identity.requests import identity_policies
from idkit.analysis.identity.walk import from_identity, web_identity_hop
from idkit.analysis.identity.who import is_node_agent, stray_annotation
from idkit.analysis.identity.workloads import Workload, hours_between, users_of
from idkit.analysis.rules import phrase, report, unread
from idkit.analysis.rules.permissions import likeness
from idkit.iam.arn import is_role_arn
from idkit.model.aws import Association
from idkit.model.changes import AssociationEdit, Change, PodAnnotationEdit, ServiceAccountNameEdit
from idkit.model.finding import RULES, Finding, Severity
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey
from idkit.model.text import SimilarNames

HALF_SET = RULES["env-half-set"]
TOKEN_WRONG = RULES["token-volume-wrong"]
KEYS_WIN = RULES["static-keys-win"]
FALLBACK = RULES["node-role-fallback"]
NO_CREDENTIALS = RULES["no-credentials"]
NOT_INJECTED = RULES["pod-not-injected"]
STALE = RULES["pod-stale-identity"]
CACHED = RULES["association-recently-changed"]
ANNOTATION_MISSING = RULES["annotation-missing"]
NO_ASSOCIATION = RULES["association-missing"]

HOURS_CACHED = 6  # the longest that a session of the agent lasts
_HOURS_TO_SPREAD = 5 / 60  # a new association reaches the webhook within seconds
_KEYS = (KEY_ID, SECRET_KEY, "AWS_SESSION_TOKEN")


def check_skip(identity: ContainerContext) -> Finding | None:
    """Report a pod that the webhook skips, where it has no role by other means."""
    if not identity.assignment.mode or not bypasses(identity.evidence, identity.namespace, identity.labels):
        return None
    label = (identity.labels[SKIP_LABEL] or "empty") if SKIP_LABEL in identity.labels else None
    return report("webhook-skipped", identity, identity.assignment.role, label=label)


def check_injection(identity: ContainerContext) -> Iterator[Finding]:
    credentials, assignment, variables = identity.credentials, identity.assignment, identity.variables
    if credentials.source == "static-keys":
        by_proxy = identity.node.proxy and identity.annotations.get(POD_ROLE)
        needs_keys = lacks(identity, assignment.mode)  # its client couldn't use the role
        if (assignment.mode or by_proxy or variables[TOKEN_FILE].present) and not needs_keys:
            role = assignment.role or variables[ROLE].value
            yield report("static-keys-win", identity, role, _without_keys(identity), key=variables[KEY_ID])
    elif half := _half_set(identity):
        yield half
    elif credentials.injected:
        yield from _token(identity)
    elif assignment.mode and not identity.skipped and webhook_exists(identity.evidence) is False:
        yield report("webhook-missing", identity, assignment.role)
    elif not assignment.mode and credentials.source != "kube2iam" and (stray := stray_annotation(identity)):
        # With no pod to show otherwise, a service account that wasn't read may hold the annotation too.
        account_unread = any(need.what == "serviceaccounts" for need in assignment.needs)
        if identity.pods or not account_unread:
            yield _misplaced(identity, *stray)


def _misplaced(identity: ContainerContext, place: str, key: str, value: str) -> Finding:
    evidence, workload = identity.evidence, identity.workload
    role = value if value.startswith("arn:") else evidence.role_arn(value)
    changes: tuple[Change, ...] = give_role(evidence, workload, role) if is_role_arn(role) else ()
    if changes and place == "service account":
        changes += (annotate(evidence, identity.namespace, identity.service_account, None, key),)
    elif changes and place == "pod":
        changes += edit_template(workload, [PodAnnotationEdit(key, before=value, after=None)])
    return report("annotation-misplaced", identity, role, changes, place=place, key=key, value=value)


def _half_set(identity: ContainerContext) -> Finding | None:
    credentials, assignment, variables = identity.credentials, identity.assignment, identity.variables
    listed = {env.name for env in identity.container.env}
    for mode, injection in INJECTIONS.items():
        present = [name for name in injection.pair if variables[name].present]
        written = [name for name in injection.pair if name in listed or name in present]
        if len(present) == 2 or not written or (not present and assignment.mode != mode):
            continue
        # Alone, the role's variable or the agent's token does nothing, which is no fault where another source works.
        by_another = credentials.source in ("irsa", "pod-identity", "kube2iam") and credentials.source != mode
        if by_another or credentials.other_endpoint:
            continue
        if not (assignment.mode == mode and listed.intersection(written)) and variables.unread():
            continue  # the other half may come from envFrom
        named, lacking = variables[ROLE].value or "", [name for name in injection.pair if name not in present]
        changes = _without_variables(identity, written, named if mode == "irsa" else "")
        rows = [(n, "set by the webhook", "set by hand" if n in written else "missing") for n in injection.pair]
        facts = {"written": written, "lacking": lacking[-1], "same_mode": assignment.mode == mode}
        return report("env-half-set", identity, assignment.role or named, changes, facts, rows=rows)
    return None


def _without_variables(identity: ContainerContext, names: Sequence[str], role: str) -> tuple[Change, ...]:
    """Return the changes that drop hand-set variables. A service account without a role is given theirs."""
    drops = drop_variables(identity, names)
    changes = edit_template(identity.workload, drops) if drops else ()
    if identity.assignment.mode:
        return changes
    return (*changes, *give_role(identity.evidence, identity.workload, role)) if changes and is_role_arn(role) else ()


def _token(identity: ContainerContext) -> Iterator[Finding]:
    credentials, subject = identity.credentials, identity.subject
    token, injection = credentials.token, INJECTIONS[credentials.source]
    if credentials.token_path is None:
        holder = identity.variables[injection.pair[1]].holder
        doubt = f"whether `{subject}` finds its token: `{injection.pair[1]}` comes from {holder}"
        yield unread(identity.evidence, subject, doubt, ())
    fits = token and (credentials.source != "pod-identity" or token.audience == AGENT_AUDIENCE)
    if credentials.token_path and not fits:
        role, usual_path = credentials.first_role or "", credentials.token_path == injection.path
        changes = _without_variables(identity, injection.pair, role) if editable(identity.workload) else ()
        yield report("token-volume-wrong", identity, role, changes, injection=injection, usual_path=usual_path)


def _without_keys(identity: ContainerContext) -> tuple[Change, ...]:
    """Remove the keys, only if they can be put back, seem to be for AWS, and a role with a policy replaces them."""
    evidence, variables, role = identity.evidence, identity.variables, identity.assignment.role
    present = [name for name in _KEYS if variables[name].present is not False]
    restorable = all(template_variable(identity.workload, identity.container.name, name) for name in present)
    elsewhere = any("ENDPOINT" in env.name and "STS" not in env.name for env in identity.container.env)
    if not role or identity.skipped or not restorable or elsewhere:
        return ()
    association = identity.assignment.association
    policies = identity_policies(evidence, (association.target_role if association else "") or role)
    useful = any(policy.document for policy in policies)
    return edit_template(identity.workload, drop_variables(identity, present)) if useful else ()


def check_fallback(identity: ContainerContext, reason: str) -> Finding | None:
    """Report a container with no role of its own. `reason` says why it seems to call AWS, if anything does."""
    evidence, credentials, subject = identity.evidence, identity.credentials, identity.subject
    if identity.assignment.needs and not identity.pods:
        return unread(evidence, subject, f"which role a new pod of `{subject}` would get", identity.assignment.needs)
    if credentials.source == "node-role":
        return report("node-role-fallback", identity, reason=reason)
    if credentials.source == "none":
        return report("no-credentials", identity, reason=reason, notes=" ".join(credentials.notes))
    if credentials.source != "unknown" or (identity.node.settling and identity.pods):
        return None
    return unread(evidence, subject, f"which identity `{subject}` gets: {credentials.why}", credentials.needs)


def check_kube2iam(identity: ContainerContext) -> Finding | None:
    evidence, workload, credentials = identity.evidence, identity.workload, identity.credentials
    read_key = role_key(evidence)
    key = read_key if identity.annotations.get(read_key) else POD_ROLE
    named = identity.annotations.get(key)
    if not named or credentials.injected or credentials.source == "static-keys":
        return None
    proxy, drop = metadata_proxy(evidence), PodAnnotationEdit(key, before=named, after=None)
    if proxy and proxy.name == "kiam":
        return None  # its credentials are unknown, and `check_fallback` says so
    role = proxy.arn(named) if proxy else named if named.startswith("arn:") else evidence.role_arn(named)
    if proxy and key != read_key:
        renamed = edit_template(workload, [drop, PodAnnotationEdit(read_key, before=None, after=named)])
        return report("kube2iam-reads-another-key", identity, role, renamed, key=read_key)
    if proxy and credentials.source == "kube2iam":
        return _check_restriction(identity, proxy, role)
    if proxy is None and not daemons_were_read(evidence):
        doubt = f"whether kube2iam runs for `{workload.subject}`"
        return unread(evidence, workload.subject, doubt, [ReadKey("pods")], role)
    changes = give_role(evidence, workload, role) if is_role_arn(role) and not identity.assignment.mode else ()
    if changes:
        changes += edit_template(workload, [drop])
    if proxy and identity.spec.host_network:
        return report("kube2iam-bypassed", identity, role, changes, key=key)
    return report("kube2iam-absent", identity, role, changes, key=key, proxy=proxy)


def _check_restriction(identity: ContainerContext, proxy: Proxy, role: str) -> Finding | None:
    evidence, namespace = identity.evidence, identity.evidence.snapshot.namespaces.get(identity.namespace)
    if allowed := namespace_allows(evidence, proxy, identity.namespace, role):
        return None
    if allowed is None or namespace is None:
        doubt = f"whether kube2iam allows `{role}` in `{identity.namespace}`"
        return unread(evidence, identity.subject, doubt, [] if namespace else [ReadKey("namespaces")], role)
    return report("kube2iam-refuses", identity, role, written=namespace.annotations.get(ALLOWED_ROLES, "not set"))


def own_source(identity: ContainerContext) -> tuple[object, ...]:
    """Return the credential source that the pod's own spec decides. That is empty for the node's, whatever it gives."""
    credentials = identity.credentials
    if credentials.source in ("node-role", "none", "unknown"):
        return ()
    return credentials.source, credentials.first_role, credentials.token.audience if credentials.token else ""


def identity_words(identity: ContainerContext) -> str:
    source, role = phrase("source", source=identity.credentials.source), identity.credentials.role
    return f"{source}, {role}" if role else source


def check_drift(now: ContainerContext, then: ContainerContext) -> Finding | None:
    """Compare the running container `now` with `then`, the same container of the next pod."""
    if webhook_exists(now.evidence) is False and then.assignment.mode and not then.credentials.injected:
        return None
    if not then.credentials.injected or own_source(now) or _has_any_variable(now):
        return _stale(now, then)
    if now.workload.template is None and went_through_webhook(now.spec):
        return None  # a sidecar that another webhook added afterwards
    return _not_injected(now, then)


def _not_injected(now: ContainerContext, then: ContainerContext) -> Finding:
    """Report pods without their role. A restart is the cure only if nothing shows the webhook to be failing."""
    association, last = now.assignment.association, _last_injection(now.evidence)
    started, newest = min(pod.created for pod in now.pods), max(pod.created for pod in now.pods)
    late, role = association and started and association.created > started, then.credentials.first_role
    missed = association and hours_between(association.modified or association.created, newest) > _HOURS_TO_SPREAD
    ever = last is not None or not now.evidence.was_read(ReadKey("pods"))
    facts = {"pods": [pod.name for pod in now.pods], "several": now.pods[1:], "then": then, "started": started}
    if missed and (last or "") < newest:
        rule = NOT_INJECTED if ever else RULES["webhook-missing"]
        return report("webhook-failed", now, role, (), facts, rule=rule, ever=ever)
    changes = restart(now.workload)
    return report("pod-not-injected", now, role, changes, facts, late=late, missed=missed, proven=ever or late)


@cached
def _last_injection(evidence: Evidence) -> str | None:
    """Return when the newest pod that the webhook gave a role was made."""
    newest = sorted(evidence.snapshot.pods.values(), key=lambda pod: pod.created, reverse=True)
    return next((pod.created for pod in newest if went_through_webhook(pod.spec)), None)


def _stale(now: ContainerContext, then: ContainerContext) -> Finding:
    workload, credentials = now.workload, now.credentials
    orphaned = credentials.source == "pod-identity" and credentials.association is None and not credentials.needs
    tokenless = credentials.token is None if credentials.injected else not own_source(now) and _has_any_variable(now)
    works = False if orphaned or tokenless else from_identity(now).works
    rolling = bool(workload.resource and workload.resource.rolling)
    severity: Severity = "error" if works is False else "info" if rolling else "warning"
    changes: tuple[Change, ...] = ()
    if former := former_role(then) if orphaned and not own_source(then) else None:
        remedy, changes = "restore", restore_role(then, former, "pod-identity")
    elif not own_source(then):
        remedy = "keep"
    elif works is not False and workload.kind.endswith("Job"):
        remedy = "wait"
    else:
        remedy, changes = "restart" if works is False else "restart later", restart(workload)
    held = (now.credentials, then.credentials)
    old, new = (phrase("holding", held=each, source=phrase("source", source=each.source)) for each in held)
    facts = {"pods": [pod.name for pod in now.pods], "several": now.pods[1:], "then": then, "old": old, "new": new}
    facts |= {"alike": old == new, "tokenless": tokenless, "orphaned": orphaned, "works": works, "remedy": remedy}
    finding = report("pod-stale-identity", now, former or credentials.first_role, changes, facts, severity=severity)
    return replace(finding, admits=f"service account {now.namespace}/{now.service_account}") if former else finding


def check_cache(now: ContainerContext) -> Finding | None:
    """Report pods older than an edit of their association. The agent keeps their credentials for hours."""
    association, read = now.credentials.association, now.evidence.snapshot.origin.time
    if not (association and read and "" < association.created < association.modified):
        return None
    older = [pod for pod in now.pods if "" < pod.created < association.modified]
    if not older or hours_between(association.modified, read) > HOURS_CACHED:
        return None
    changes = () if now.workload.kind.endswith("Job") else restart(now.workload)
    facts = {"pods": [pod.name for pod in older], "several": older[1:], "started": min(pod.created for pod in older)}
    return report("association-recently-changed", now, now.credentials.first_role, changes, facts)


def held_back(finding: Finding) -> Finding:
    """Drop the advice to recreate a working pod, for a workload whose next pod is broken."""
    if finding.rule not in (STALE, CACHED) or finding.severity == "error" or not finding.changes:
        return finding
    return replace(finding, advice="Don't recreate the pod yet: a new one would fail. Fix that first.", changes=())


def _has_any_variable(identity: ContainerContext) -> bool:
    return any(identity.variables[name].present for injection in INJECTIONS.values() for name in injection.pair)


def check_lost_role(identity: ContainerContext, only: str = "") -> Finding | None:
    """Find a role that still trusts a service account which has none. `only` limits it to one mechanism."""
    if identity.assignment.needs or identity.skipped or is_node_agent(identity):
        return None
    if not (roles := waiting_roles(identity, only)):
        return None
    (role, mode), *others = roles.items()
    rule, what = (ANNOTATION_MISSING, "role annotation") if mode == "irsa" else (NO_ASSOCIATION, "association")
    changes = () if others else restore_role(identity, role, mode)
    return report("role-lost", identity, role, changes, rule=rule, roles=list(roles), others=others, what=what)


@cached
def accounts_with_roles(evidence: Evidence) -> dict[str, dict[str, str]]:
    """Index by namespace the service accounts with a role, each with what gives it the role."""
    found: dict[str, dict[str, str]] = {}
    for account in evidence.snapshot.service_accounts.values():
        if account.annotations.get(ROLE_ANNOTATION):
            found.setdefault(account.namespace, {})[account.name] = "annotated"
    for association in evidence.snapshot.associations.values():
        found.setdefault(association.namespace, {})[association.service_account] = "associated"
    return found


@cached
def _unused(evidence: Evidence, namespace: str) -> dict[str, str]:
    """Return those of a namespace that no workload, finished job or controller uses."""
    if not evidence.was_read(ReadKey("pods", namespace)):
        return {}
    accounts = accounts_with_roles(evidence).get(namespace, {})
    if not (idle := [name for name in accounts if not users_of(evidence, namespace, name)]):
        return {}
    used = _of_jobs(evidence, namespace)
    return {name: accounts[name] for name in idle if name not in used and not borrowed_for(evidence, (namespace, name))}


def _of_jobs(evidence: Evidence, namespace: str) -> set[str]:
    """Return the service accounts of work that has finished, or that KEDA has yet to start."""
    templates = (w.template for w in evidence.snapshot.workloads_by_namespace.get(namespace, ()) if w.template)
    specs = [*(t.spec for t in templates), *(p.spec for p in evidence.snapshot.pods_by_namespace.get(namespace, ()))]
    scaled = (job_account(job) for job in objects(evidence, "ScaledJob", wanted=False) if job.namespace == namespace)
    return {*(spec.service_account for spec in specs), *scaled}


def _alike(first: str, second: str) -> bool:
    if "default" in (first, second):
        return False
    if (first in second and f"-{first}-" in f"-{second}-") or (second in first and f"-{second}-" in f"-{first}-"):
        return True
    # Each letter that only one name has lowers their likeness, and counting those is far cheaper.
    unshared = (_letters(first) ^ _letters(second)).bit_count()
    return unshared <= 0.15 * len(first + second) and likeness(first, second) >= 0.85


@lru_cache(maxsize=8192)
def _letters(name: str) -> int:
    """Return a bit for each letter that the name has."""
    return sum(1 << ord(letter) for letter in set(name))


@cached
def _lookalikes(evidence: Evidence, namespace: str) -> SimilarNames:
    return SimilarNames(_unused(evidence, namespace))


@cached
def _stray_associations(evidence: Evidence) -> dict[str, list[str]]:
    """Index by service account the namespaces of associations for one that doesn't exist, as after a slip."""
    stray = (
        each for key, each in evidence.snapshot.associations.items() if key not in evidence.snapshot.service_accounts
    )
    return grouped((each.service_account, each.namespace) for each in stray if each.service_account != "default")


def check_service_account(evidence: Evidence, workload: Workload) -> Iterator[Finding]:
    """Find an unused service account whose role seems meant for this workload, which has none."""
    home, own = workload.namespace, workload.service_account
    assignment = assignment_of(evidence, home, own)
    if assignment.mode or (assignment.needs and not workload.pods):
        return
    similar = _lookalikes(evidence, home)
    alike = {other for name in {own, workload.name} for other in similar.candidates(name) if _alike(other, name)}
    near = [(home, name) for name in sorted(alike)]
    near += ((space, own) for space in _stray_associations(evidence).get(own, ()) if own in _unused(evidence, space))
    for namespace, name in near[:1]:
        changes = () if near[1:] else _only_way(evidence, workload, namespace, name)
        role, how = assignment_of(evidence, namespace, name).role, _unused(evidence, namespace)[name]
        facts = {"namespace": namespace, "name": name, "how": how, "beside": namespace == home}
        yield report("service-account-mismatch", workload, role, changes, facts)


def _only_way(evidence: Evidence, workload: Workload, namespace: str, name: str) -> tuple[Change, ...]:
    """The changes that give the workload the unused service account's role, where they take nothing away."""
    own, waiting = (workload.namespace, workload.service_account), assignment_of(evidence, namespace, name)
    exists = namespace == workload.namespace and f"{namespace}/{name}" in evidence.snapshot.service_accounts
    if own[1] == "default":  # it is shared, and holds no rights that the pods would miss
        return edit_template(workload, [ServiceAccountNameEdit(before="default", after=name)]) if exists else ()
    if not waiting.role or len(users_of(evidence, *own)) > 1:
        return ()
    if old := waiting.association:
        new = Association(*own, "", old.role, old.target_role, tags_disabled=old.tags_disabled, policy=old.policy)
        assign: Change = AssociationEdit(*own, before=None, after=new)
        trusted = admits(evidence, new) and not old.workload_identity
    else:
        assign = annotate(evidence, *own, waiting.role)
        trusted = bool(web_identity_hop(evidence, *own, waiting.role, STS_AUDIENCE).works)
    # Otherwise either the trust or the pods' service account has to change, and that is the owner's choice.
    return (assign, *restart(workload)) if trusted or not exists else ()
