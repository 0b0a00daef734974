"""Pods grouped under the workload that owns them, since a finding is about a workload and not a replica."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, partial

from idkit.analysis.evidence import Evidence, cached, index_of
from idkit.iam.wildcards import matches
from idkit.model.kube import Pod, PodSpec, Requirement, Selector, Template, WorkloadObject
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey

FINISHED = ("Succeeded", "Failed")
WORKLOAD_LISTINGS = ("pods", "deployments", "statefulsets", "daemonsets", "replicasets", "jobs", "cronjobs")


@dataclass(eq=False)
class Workload:
    """A workload with its pods. `resource` is None for a bare pod, or where the owner wasn't read."""

    kind: str
    namespace: str
    name: str
    resource: WorkloadObject | None = None
    pods: list[Pod] = field(default_factory=list)

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def key(self) -> tuple[str, str, str]:
        return self.namespace, self.kind, self.name

    @property
    def template(self) -> Template | None:
        return self.resource.template if self.resource else None

    @property
    def spec(self) -> PodSpec:
        """The template's, or else the newest pod's."""
        return self.template.spec if self.template else self.newest.spec

    @property
    def newest(self) -> Pod:
        return max(self.pods, key=lambda pod: (not pod.terminating, pod.created))

    @property
    def service_account(self) -> str:
        return self.spec.service_account

    @property
    def is_idle(self) -> bool:
        """Whether it is healthy without any pod."""
        return self.kind in ("CronJob", "ServiceAccount") or (self.resource is not None and self.resource.replicas == 0)


@cached
def workloads_in(evidence: Evidence, namespace: str) -> list[Workload]:
    """Return the namespace's workloads by name, without finished pods and Jobs."""
    evidence.rests_on(WORKLOAD_LISTINGS, namespace)
    return _grouping(evidence)(namespace)


@index_of("pods", "workloads")
def _grouping(evidence: Evidence) -> Callable[[str], list[Workload]]:
    """Return what groups one namespace, once for all copies that have the same pods."""
    return cache(partial(_grouped, evidence))


def _grouped(evidence: Evidence, namespace: str) -> list[Workload]:
    workloads = {
        (resource.kind, resource.name): Workload(resource.kind, namespace, resource.name, resource)
        for resource in evidence.snapshot.workloads_by_namespace.get(namespace, ())
        if resource.template and not resource.finished
    }
    tops: dict[object, tuple[str, str]] = {}
    for pod in evidence.snapshot.pods_by_namespace.get(namespace, ()):
        if pod.phase in FINISHED:
            continue
        key = tops.get(pod.owner) or top_owner(evidence, pod)
        if key[0] != "Pod":
            tops[pod.owner] = key
        if key not in workloads:
            workloads[key] = Workload(key[0], namespace, key[1])
        workloads[key].pods.append(pod)
    return sorted(workloads.values(), key=lambda workload: (workload.name, workload.kind))


def all_workloads(evidence: Evidence) -> list[Workload]:
    return [workload for namespace in evidence.namespaces for workload in workloads_in(evidence, namespace)]


def find_workload(evidence: Evidence, namespace: str, kind: str, name: str) -> Workload | None:
    return next((each for each in _by_name(evidence, namespace).get(name, ()) if each.kind == kind), None)


def workloads_named(evidence: Evidence, subject: str) -> list[Workload]:
    """Return the workloads of a NAMESPACE/NAME. Several kinds may share a name."""
    namespace, _, name = subject.partition("/")
    return _by_name(evidence, namespace).get(name, [])


@cached
def _by_name(evidence: Evidence, namespace: str) -> dict[str, list[Workload]]:
    return grouped((workload.name, workload) for workload in workloads_in(evidence, namespace))


def users_of(evidence: Evidence, namespace: str, service_account: str) -> list[Workload]:
    return _by_service_account(evidence, namespace).get(service_account, [])


@cached
def _by_service_account(evidence: Evidence, namespace: str) -> dict[str, list[Workload]]:
    specs = ((w, spec) for w in workloads_in(evidence, namespace) for spec in (w.spec, *(pod.spec for pod in w.pods)))
    return grouped(dict.fromkeys((spec.service_account, workload) for workload, spec in specs))


def top_owner(evidence: Evidence, pod: Pod) -> tuple[str, str]:
    """The kind and name of the workload whose template makes this pod."""
    owner = pod.owner
    if owner is None or owner.kind == "Node":
        return "Pod", pod.name
    workloads = evidence.snapshot.workloads
    if link := workloads.get(f"{pod.namespace}/{owner.kind}/{owner.name}"):
        top = link.owner if link.template is None and link.owner else owner
        return top.kind, top.name
    # The ReplicaSet or Job wasn't read, but its name is its owner's with a suffix.
    if owner.kind == "ReplicaSet":
        stem, _, suffix = owner.name.rpartition("-")
        if suffix == pod.labels.get("rollouts-pod-template-hash"):
            return "Rollout", stem
        if suffix == pod.labels.get("pod-template-hash") or f"{pod.namespace}/Deployment/{stem}" in workloads:
            return "Deployment", stem
    stem = re.sub(r"-\d{8,}$", "", owner.name)
    if owner.kind == "Job" and f"{pod.namespace}/CronJob/{stem}" in workloads:
        return "CronJob", stem
    return owner.kind, owner.name


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(_meets(term, labels) for term in selector)


def selects_by_wildcard(selector: Selector, labels: Mapping[str, str]) -> bool:
    """Match labels as a Fargate profile does, where `*` and `?` work in keys and values."""
    return all(
        any(
            matches(term.key, key) and matches(wanted, value) for key, value in labels.items() for wanted in term.values
        )
        for term in selector
    )


def _meets(term: Requirement, labels: Mapping[str, str]) -> bool:
    if term.operator in ("Exists", "DoesNotExist"):
        return (term.key in labels) == (term.operator == "Exists")
    return (labels.get(term.key) in term.values) == (term.operator == "In")


_HOURS_TO_START = 10 / 60  # a Deployment's default progress deadline


def is_down(evidence: Evidence, pod: Pod) -> bool:
    """Whether it failed last of its workload's runs, or is unready with a failed container or for too long."""
    if pod.phase == "Failed":
        return pod in last_failed(evidence, pod.namespace).get(top_owner(evidence, pod), ())
    if pod.ready or pod.terminating or not pod.node or pod.phase == "Succeeded":
        return False
    if pod.failing:
        return True
    node = evidence.snapshot.nodes.get(pod.node)
    if node and not node.ready:  # the node is the reason, and it serves no logs
        return False
    if node is None and pod.start == "unreported":  # likewise, for a reader who can't see nodes
        return False
    return hours_between(pod.created, evidence.snapshot.origin.time) > _HOURS_TO_START


def one_down_each(evidence: Evidence, pods: Iterable[Pod]) -> list[Pod]:
    """Return one pod for each workload that has any down: the newest of those with a failed container."""
    ranked = sorted((pod for pod in pods if is_down(evidence, pod)), key=lambda pod: (bool(pod.failing), pod.created))
    return list({subject_of(evidence, pod): pod for pod in ranked}.values())


@cached
def down_in(evidence: Evidence, namespace: str) -> list[Pod]:
    """Return one pod for each workload that is down, in one namespace or else in all."""
    pods = evidence.snapshot.pods_by_namespace.get(namespace, ()) if namespace else evidence.snapshot.pods.values()
    return one_down_each(evidence, pods)


def just_crashed(evidence: Evidence, pod: Pod) -> bool:
    """Tell whether a ready pod may be in a crash loop, between two of its crashes."""
    return bool(pod.crashed) and hours_between(pod.crashed, evidence.snapshot.origin.time) < _HOURS_TO_START


def logs_of(pod: Pod) -> list[ReadKey]:
    """Return the logs of its failed containers, or of all where none is known to have failed."""
    if pod.start != "ran":
        return []
    names = pod.failing or [container.name for container in pod.spec.containers]
    return [ReadKey("logs", f"{pod.namespace}/{pod.name}/{name}") for name in names]


def subject_of(evidence: Evidence, pod: Pod) -> str:
    return f"{pod.namespace}/{top_owner(evidence, pod)[1]}"


@cached
def last_failed(evidence: Evidence, namespace: str) -> dict[tuple[str, str], list[Pod]]:
    """By workload, the pods that failed with none after them that ran well: the last runs of a Job or CronJob."""
    found: dict[tuple[str, str], list[Pod]] = {}
    for pod in sorted(evidence.snapshot.pods_by_namespace.get(namespace, ()), key=lambda pod: pod.created):
        if pod.phase == "Failed":
            found.setdefault(top_owner(evidence, pod), []).append(pod)
        elif found and (pod.ready or pod.phase == "Succeeded"):
            found.pop(top_owner(evidence, pod), None)
    return found


@cached
def failed_without_pod(evidence: Evidence, namespace: str) -> list[Workload]:
    """Return the Jobs and CronJobs whose last run failed and left no pod, as `restartPolicy: OnFailure` does."""
    ended = [job for job in evidence.snapshot.workloads_by_namespace.get(namespace, ()) if job.finished]
    last = {((top := job.owner or job).kind, top.name): job for job in sorted(ended, key=lambda job: job.created)}
    found = []
    for (kind, name), job in last.items():
        if job.failed and (kind, name) not in last_failed(evidence, namespace):
            workload = find_workload(evidence, namespace, kind, name) or Workload(kind, namespace, name, job)
            if workload.template and not any(pod.ready for pod in workload.pods):
                found.append(workload)
    return found


def hours_between(earlier: str, later: str) -> float:
    """Return the hours between two times, or zero where either isn't known."""
    try:
        return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)) / timedelta(hours=1)
    except (ValueError, TypeError):
        return 0
