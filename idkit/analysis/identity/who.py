"""What a name on the command line or in a picker stands for, in idkit's forms and in kubectl's."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from idkit.analysis.controllers import controllers_of
from idkit.analysis.controllers.installed import recognise
from idkit.analysis.controllers.keda import reads_kiam_annotations
from idkit.analysis.controllers.route import role_settings
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.environment import AGENT_TOKEN_FILE, AGENT_URI, KEY_ID, ROLE, ROLE_ANNOTATION, TOKEN_FILE
from idkit.analysis.identity.identities import ContainerContext, main_identity, next_identities
from idkit.analysis.identity.index import holders_of
from idkit.analysis.identity.nodes import POD_ROLE, image_name, meant_for_node_role, role_key
from idkit.analysis.identity.requests import is_handler
from idkit.analysis.identity.workloads import (
    WORKLOAD_LISTINGS,
    Workload,
    all_workloads,
    find_workload,
    top_owner,
    users_of,
    workloads_named,
)
from idkit.exceptions import IdkitError, LeftOut
from idkit.iam.arn import is_role_arn, parse_arn
from idkit.model.allowlist import near_miss
from idkit.model.failures import ObjectState
from idkit.model.kube import Container, Pod, PodSpec, Template, WorkloadObject
from idkit.model.reads import LISTINGS, Listing, is_called
from idkit.model.snapshot import EVERYWHERE, ReadKey
from idkit.model.text import joined

_CREDENTIAL_VARIABLES = (ROLE, TOKEN_FILE, AGENT_URI, AGENT_TOKEN_FILE, KEY_ID)


@cached
def calling_identity(evidence: Evidence, workload: Workload, container: str = "") -> ContainerContext:
    """Return the next pod's named container, or else the main one of those that call AWS."""
    identities = next_identities(evidence, workload)
    named = [identity for identity in identities if identity.container.name == container]
    return main_identity(named or [identity for identity in identities if wants_aws(identity)] or identities)


def wants_aws(identity: ContainerContext) -> str:
    """Why the container is taken to call AWS, or nothing. A region variable alone doesn't count."""
    return _why_aws(identity.evidence, identity)


@cached
def _why_aws(evidence: Evidence, identity: ContainerContext) -> str:
    variables, annotations = identity.variables, identity.annotations
    annotated = annotations.get(POD_ROLE) or annotations.get(role_key(evidence))
    if identity.skipped and not identity.credentials.injected and not annotated:
        return ""
    if identity.credentials.injected or any(variables[name].present for name in _CREDENTIAL_VARIABLES):
        return "has credential variables"
    if identity.assignment.mode:
        return "has a service account with a role"
    if is_node_agent(identity):
        return ""
    if annotated or stray_annotation(identity):
        return "has a role annotation"
    with_arns = (flag.name.lower() for flag in identity.container.flags if (flag.value or "").startswith("arn:"))
    if any(role_settings(identity)) or any("role" in name for name in with_arns):
        return "names a role in its settings"
    installed = recognise(identity)
    if installed is None or not installed.part.for_aws:
        return ""
    return f"is {installed.add_on.title}" + (", set up for AWS" if installed.part.when else "")


def is_node_agent(identity: ContainerContext) -> bool:
    return meant_for_node_role(identity.workload.name, identity.spec) or image_name(identity.container) == "kiam"


def stray_annotation(identity: ContainerContext) -> tuple[str, str, str] | None:
    """The place, key and value of a role annotation that nothing reads."""
    account = identity.evidence.service_account(identity.namespace, identity.service_account)
    owner = identity.workload.resource
    places: list[tuple[str, Mapping[str, str], tuple[str, ...]]] = [
        ("service account", account.annotations if account else {}, (POD_ROLE,)),
        ("pod", identity.annotations, (ROLE_ANNOTATION,)),
        (identity.workload.kind, owner.annotations if owner else {}, (ROLE_ANNOTATION, POD_ROLE)),
    ]
    for place, annotations, wrong_here in places:
        for key, value in annotations.items():
            if key == POD_ROLE and (key in identity.annotations or reads_kiam_annotations(identity.evidence)):
                continue
            if place == "pod" and key == role_key(identity.evidence):
                continue
            if value and (key in wrong_here or near_miss(key, value)):
                return place, key, value
    return None


_OWN_KINDS = [*(LISTINGS[name] for name in (*WORKLOAD_LISTINGS, "serviceaccounts")), Listing("Rollout", "argoproj.io")]


def own_kind(written: str) -> str:
    """Return the kind that is written so, if it stands for pods. Other kinds are served by a controller."""
    return next((each.kind for each in _OWN_KINDS if is_called(written, each.kind, each.group)), "")


class Selection(NamedTuple):
    """Workloads, or else a principal's ARN."""

    name: str
    identities: tuple[ContainerContext, ...] = ()  # for each workload, the container in its next pod
    container: str = ""  # where the name gives one
    object: ObjectState | None = None  # where it names an object; the workloads are then its controller's

    @property
    def workloads(self) -> tuple[Workload, ...]:
        return tuple(identity.workload for identity in self.identities)


class Unresolved(IdkitError):
    """The name fits nothing in the evidence, and these reads might change that."""

    def __init__(self, message: str, needs: Iterable[ReadKey]) -> None:
        super().__init__(message)
        self.needs = list(needs)


def resolve(evidence: Evidence, name: str, container: str = "") -> Selection:
    """Resolve NAMESPACE/NAME[/CONTAINER], a pod's bare name, KIND:NAMESPACE/NAME or an ARN."""
    name = full = name.strip()
    if name.startswith("arn:"):
        return Selection(_principal(evidence, name))
    if lacks_namespace(name) and "/" not in (pod := name.removeprefix("pod/")):
        full = qualified(evidence, f"pod/{pod}", "")
    kind, _, path = full.rpartition(":")
    if kind and not own_kind(kind):
        return _served(evidence, full)
    namespace, own, written = (*path.split("/", 2), "", "")[:3]
    workloads = workloads_of_kind(evidence, own_kind(kind), namespace, own) or workloads_for(evidence, namespace, own)
    if not workloads:
        _refuse_if_left_out(evidence, name)
        raise IdkitError(_not_found(evidence, name, namespace if "/" in name else EVERYWHERE))
    container = container or written
    names = list(dict.fromkeys(c.name for workload in workloads for c in workload.spec.containers))
    if written and written not in names:
        raise IdkitError(f"{namespace}/{own} has no container {container}. It has {', '.join(names)}.")
    container = container if container in names else ""  # a sidecar that was added on admission
    whole = "/".join(filter(None, (namespace, own, container)))
    return Selection(whole, tuple(calling_identity(evidence, workload, container) for workload in workloads), container)


def who_is(evidence: Evidence, workloads: Sequence[Workload]) -> Selection:
    return Selection(workloads[0].subject, tuple(calling_identity(evidence, workload) for workload in workloads))


def who_again(evidence: Evidence, who: Selection) -> Selection:
    """The same, for another `Evidence` of the same snapshot."""
    return who._replace(identities=tuple(calling_identity(evidence, w, who.container) for w in who.workloads))


def pods_named(evidence: Evidence, name: str) -> list[Pod]:
    pods = evidence.snapshot.pods
    return [pods[key] for namespace in evidence.namespaces if (key := f"{namespace}/{name}") in pods]


def _not_found(evidence: Evidence, name: str, namespace: str) -> str:
    """Return the message for a name that fits nothing in the namespace, or in any."""
    if namespace == EVERYWHERE:
        what, where = f"No pod is named {name!r}, and it isn't NAMESPACE/NAME or an ARN.", "every namespace"
    else:
        what, where = f"No workload, pod or service account is named {name}.", f"all of namespace {namespace}"
    why = "" if evidence.was_read(ReadKey("pods", namespace)) else f" The evidence doesn't cover {where}."
    unused = [f"{file} ({note})" for file, note in evidence.snapshot.notes.items()]
    why += f" Not used in full: {joined(unused)}." if why and unused else ""
    return what + why + _suggestion(evidence, name)


def _served(evidence: Evidence, text: str) -> Selection:
    """Resolve an object to the controller that calls AWS for it."""
    kind, _, path = text.partition(":")
    namespace, _, name = path.rpartition("/")
    if not name or "/" in f"{namespace}{kind}":
        raise IdkitError(f"{text!r} is not of the form KIND:NAMESPACE/NAME.")
    snapshot, need = evidence.snapshot, ReadKey("object", f"{namespace}/{kind.lower()}/{name}")
    fitting = (state for state in known_objects(evidence) if (state.namespace, state.name) == (namespace, name))
    found = next((state for state in fitting if is_called(kind, state.kind, state.group)), None)
    if found is None:
        _refuse_if_left_out(evidence, text)
        read = snapshot.outcome(need)
        why = "The cluster has no" if read and read.outcome == "ok" else "The evidence holds no"
        raise Unresolved(f"{why} {kind} {path}" + (f": {read.detail}." if read and read.detail else "."), [need])
    known = controllers_of(evidence, found.kind, namespace, name, found.group)
    if not (workloads := known or _named_in_failures(evidence, found)):
        message = f"idkit finds no controller that calls AWS for {found.kind} {path}. Name the controller's workload."
        raise Unresolved(message, [ReadKey("events", namespace or "default")])
    return who_is(evidence, workloads)._replace(name=text, object=found)


def known_objects(evidence: Evidence) -> list[ObjectState]:
    snapshot = evidence.snapshot
    noted = (ObjectState(f.kind, f.namespace, f.name, f.group) for f in snapshot.failures.values() if f.kind)
    kept = (ObjectState(custom.kind, custom.namespace, custom.name) for custom in snapshot.custom.values())
    return [*snapshot.objects.values(), *noted, *kept]


def _named_in_failures(evidence: Evidence, state: ObjectState) -> list[Workload]:
    """Find a controller that idkit doesn't know by the role in its errors."""
    place = state.kind, state.namespace, state.name
    failures = (f for f in evidence.snapshot.failures.values() if (f.kind, f.namespace, f.name) == place)
    roles = {f.error.principal for f in failures if f.error.principal and f.error.source != "node-role"}
    return list(dict.fromkeys(workload for role in sorted(roles) for workload in holders_of(evidence, role)))


def role_named(evidence: Evidence, role: str) -> str:
    """Return the role's ARN. A bare name stands for a role of the cluster's account."""
    role = role.strip()
    arn = role if role.startswith("arn:") or not evidence.account else evidence.role_arn(role)
    return arn if is_role_arn(arn) else role


def workloads_of_kind(evidence: Evidence, kind: str, namespace: str, name: str) -> list[Workload]:
    """Return the workloads that the object of this kind stands for."""
    if not kind:
        return []
    if kind == "ServiceAccount":
        return _with_account(evidence, namespace, name)
    if kind == "Pod":
        return workloads_for(evidence, namespace, name) if f"{namespace}/{name}" in evidence.snapshot.pods else []
    if kind == "ReplicaSet":
        for pod in evidence.snapshot.pods_by_namespace.get(namespace, ()):
            if pod.owner and (pod.owner.kind, pod.owner.name) == (kind, name):
                kind, name = top_owner(evidence, pod)
                break
    return [each for each in workloads_for(evidence, namespace, name) if (each.kind, each.name) == (kind, name)]


def workloads_for(evidence: Evidence, namespace: str, name: str) -> list[Workload]:
    """Return what the name stands for, trying it as a workload, a pod, a Job and a service account."""
    snapshot = evidence.snapshot
    if named := workloads_named(evidence, f"{namespace}/{name}"):
        return named
    if pod := snapshot.pods.get(f"{namespace}/{name}"):
        kind, owner = top_owner(evidence, pod)
        workload = find_workload(evidence, namespace, kind, owner) or Workload(kind, namespace, owner)
        return [replace(workload, pods=[pod])]
    if job := snapshot.workloads.get(f"{namespace}/Job/{name}"):
        pods = [pod for pod in snapshot.pods_by_namespace.get(namespace, ()) if pod.owner and pod.owner.name == name]
        if job.template or pods:
            return [Workload("Job", namespace, name, job if job.template else None, pods)]
    return _with_account(evidence, namespace, name)


def _with_account(evidence: Evidence, namespace: str, name: str) -> list[Workload]:
    snapshot = evidence.snapshot
    if users := users_of(evidence, namespace, name):
        return users
    if f"{namespace}/{name}" in snapshot.service_accounts or f"{namespace}/{name}" in snapshot.associations:
        template = Template(PodSpec((Container(name),), name))  # any pod that would use it
        stand_in = WorkloadObject("ServiceAccount", namespace, name, template)
        return [Workload(stand_in.kind, namespace, name, stand_in)]
    return []


def _principal(evidence: Evidence, text: str) -> str:
    arn = parse_arn(text)
    if not arn or arn.kind not in ("role", "user", "assumed-role", "root") or not arn.account.isdigit():
        raise IdkitError(f"{text} is not the ARN of a role, a user or a role's session.")
    # A session shows that its role existed, and CDK's handler vanishes in a rollback: both are still worth judging.
    mapped = text in evidence.snapshot.access_entries
    if arn.kind in ("role", "user") and evidence.exists(text) is False and not is_handler(text) and not mapped:
        known = [principal.arn for principal in evidence.snapshot.principals.values()]
        close = difflib.get_close_matches(text, known, n=1, cutoff=0.95)
        raise IdkitError(f"Account {arn.account} has no {text}." + (f" Did you mean {close[0]}?" if close else ""))
    return text


def _refuse_if_left_out(evidence: Evidence, name: str) -> None:
    if evidence.snapshot.origin.narrowed:
        raise LeftOut(f"This shared copy doesn't cover {name}.{_suggestion(evidence, name)}")


def _suggestion(evidence: Evidence, name: str) -> str:
    subjects = [workload.subject for workload in all_workloads(evidence)]
    own = name.rpartition("/")[2]
    names = {subject.rpartition("/")[2] for subject in subjects}
    alike = {own} & names if "/" in name else difflib.get_close_matches(own, names, n=1)
    close = [s for s in subjects if s.rpartition("/")[2] in alike] or difflib.get_close_matches(name, subjects)
    return f" Did you mean {' or '.join(close[:3])}?" if close else ""


def lacks_namespace(name: str) -> bool:
    """Tell whether the name reads as NAME or KIND/NAME."""
    head, slash, _ = name.strip().partition("/")
    return bool(head) and ":" not in head and (not slash or _is_kind(head))


@lru_cache(maxsize=1024)
def _is_kind(word: str) -> bool:
    return "." in word or any(is_called(word, each.kind) for each in (*_OWN_KINDS, *LISTINGS.values()))


def qualified(evidence: Evidence, name: str, namespace: str) -> str:
    """Return the name in a form that `resolve` takes. Without a namespace, KIND/NAME is sought in all of them.

    Where a namespace is called like a kind and holds the name, NAMESPACE/NAME wins.
    """
    if not lacks_namespace(name):
        return name
    head, slash, path = name.strip().partition("/")
    if not slash:
        is_here = namespace and (workloads_for(evidence, namespace, head) or not pods_named(evidence, head))
        return f"{namespace}/{head}" if is_here else name
    own = path.partition("/")[0]
    if workloads_for(evidence, head, own):
        return name
    kind = own_kind(head)
    namespace = namespace or _only_namespace(evidence, head, own)
    if not namespace:
        return name
    if not kind:
        return f"{head}:{namespace}/{path}"
    meant, found = workloads_of_kind(evidence, kind, namespace, own), workloads_for(evidence, namespace, own)
    if found and not meant:
        raise IdkitError(f"No {kind} {own} was read in {namespace}. Did you mean {namespace}/{own}, a {found[0].kind}?")
    return f"{namespace}/{path}" if meant == found else f"{kind}:{namespace}/{path}"


def _only_namespace(evidence: Evidence, word: str, name: str) -> str:
    """Return the namespace that holds this object, or nothing if none does."""
    if kind := own_kind(word):
        every = {*evidence.namespaces, *(account.namespace for account in evidence.snapshot.service_accounts.values())}
        holding = sorted(namespace for namespace in every if workloads_of_kind(evidence, kind, namespace, name))
    else:
        named = (each for each in known_objects(evidence) if each.name == name)
        holding = sorted({each.namespace for each in named if is_called(word, each.kind, each.group)})
    if len(holding) > 1:
        raise IdkitError(f"Several namespaces hold {word}/{name}. Name one of them: {', '.join(holding[:5])}.")
    return holding[0] if holding else ""
