"""A running pod whose credentials differ from its next pod's, and a workload that has lost its role."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from idkit.analysis.controllers.keda import job_account
from idkit.analysis.controllers.route import objects
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import annotate, edit_template, restart, restore_role
from idkit.analysis.identity.environment import INJECTIONS, ROLE_ANNOTATION, STS_AUDIENCE, assignment_of, webhook_exists
from idkit.analysis.identity.identities import ContainerContext, went_through_webhook
from idkit.analysis.identity.index import admits, borrowed_for, former_role, waiting_roles
from idkit.analysis.identity.walk import from_identity, web_identity_hop
from idkit.analysis.identity.who import is_node_agent
from idkit.analysis.identity.workloads import Workload, hours_between, users_of
from idkit.analysis.rules import phrase, report
from idkit.analysis.rules.injection import outcome
from idkit.analysis.rules.permissions import likeness
from idkit.analysis.rules.pod_identity import NO_ASSOCIATION
from idkit.model.aws import Association
from idkit.model.changes import AssociationEdit, Change, ServiceAccountNameEdit
from idkit.model.finding import RULES, Finding, Severity
from idkit.model.kube import Pod
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey
from idkit.model.text import SimilarNames, listed

NOT_INJECTED = RULES["pod-not-injected"]
STALE = RULES["pod-stale-identity"]
CACHED = RULES["association-recently-changed"]

HOURS_CACHED = 6  # the longest that a session of the agent lasts
_HOURS_TO_SPREAD = 5 / 60  # a new association reaches the webhook within seconds
_letters = lru_cache(maxsize=8192)(frozenset[str])


def own_source(identity: ContainerContext) -> tuple[object, ...]:
    """Return the credential source that the pod's own spec decides. That is empty for the node's, whatever it gives."""
    credentials = identity.credentials
    if credentials.source in ("node-role", "none", "unknown"):
        return ()
    return credentials.source, credentials.first_role, _audience(identity)


def identity_words(identity: ContainerContext) -> str:
    source, role = phrase("source", source=identity.credentials.source), identity.credentials.role
    return f"{source}, {role}" if role else source


def _in_a_sentence(identity: ContainerContext) -> str:
    return phrase("holding", held=identity.credentials, source=phrase("source", source=identity.credentials.source))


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
    pods = _pods(now.subject, now.pods)
    facts = {"pods": pods, "several": now.pods[1:], "outcome": outcome(now, "The pod"), "started": started}
    rows, ever = _rows(now, then), last is not None or not now.evidence.was_read(ReadKey("pods"))
    if missed and (last or "") < newest:
        rule = NOT_INJECTED if ever else RULES["webhook-missing"]
        return report("webhook-failed", now, role, (), facts, rule=rule, rows=rows, ever=ever)
    changes, proven = restart(now.workload), ever or late
    return report("pod-not-injected", now, role, changes, facts, rows=rows, late=late, missed=missed, proven=proven)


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
    old, new = _in_a_sentence(now), _in_a_sentence(then)
    if tokenless and not credentials.injected:
        old = "only half of the variables for a role"
    elif old == new:
        old, new = (f"a token for the audience `{a}`" if a else "no token" for a in map(_audience, (now, then)))
    state = "orphaned" if orphaned else {True: "working", False: "broken", None: "unknown"}[works]
    has, role = f"{_pods(now.subject, now.pods)} {'have' if now.pods[1:] else 'has'}", former or credentials.first_role
    facts = {"has": has, "old": old, "new": new, "state": state, "remedy": remedy}
    finding = report("pod-stale-identity", now, role, changes, facts, rows=_rows(now, then), severity=severity)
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
    facts = {"pods": _pods(now.subject, older), "started": min(pod.created for pod in older)}
    return report("association-recently-changed", now, now.credentials.first_role, changes, facts)


def held_back(finding: Finding) -> Finding:
    """Drop the advice to recreate a working pod, for a workload whose next pod is broken."""
    if finding.rule not in (STALE, CACHED) or finding.severity == "error" or not finding.changes:
        return finding
    return replace(finding, advice="Don't recreate the pod yet: a new one would fail. Fix that first.", changes=())


def _pods(subject: str, pods: list[Pod]) -> str:
    return f"{'Pods' if pods[1:] else 'Pod'} {listed([pod.name for pod in pods], 2)} of `{subject}`"


def _audience(identity: ContainerContext) -> str:
    return identity.credentials.token.audience if identity.credentials.token else ""


def _rows(now: ContainerContext, then: ContainerContext) -> list[tuple[str, str, str]]:
    """What a new pod would have, beside what the running one has."""
    rows = [
        ("Source", then.credentials.source, now.credentials.source),
        ("Role", then.credentials.role or "none", now.credentials.role or "none"),
    ]
    return [row for row in rows if row[1] != row[2]] or [("Audience", _audience(then), _audience(now) or "none")]


def _has_any_variable(identity: ContainerContext) -> bool:
    return any(identity.variables[name].present for injection in INJECTIONS.values() for name in injection.pair)


MISMATCH = RULES["service-account-mismatch"]
ANNOTATION_MISSING = RULES["annotation-missing"]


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
    if f"-{first}-" in f"-{second}-" or f"-{second}-" in f"-{first}-":
        return True
    # Each letter that only one name has lowers their likeness, and counting those is far cheaper.
    return len(_letters(first) ^ _letters(second)) <= 0.15 * len(first + second) and likeness(first, second) >= 0.85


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
