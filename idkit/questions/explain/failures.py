"""Recorded failures: whose they are, where to look for them, and whether they still go on."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import NamedTuple

from idkit.analysis.controllers import controllers_of
from idkit.analysis.controllers.installed import installations, recognise
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.identities import current_identities
from idkit.analysis.identity.index import holders_of
from idkit.analysis.identity.who import Selection, resolve, who_is
from idkit.analysis.identity.workloads import (
    Workload,
    is_down,
    just_crashed,
    last_failed,
    subject_of,
    top_owner,
    users_of,
)
from idkit.analysis.rules import phrase
from idkit.exceptions import IdkitError
from idkit.iam.arn import name_of, principal_key
from idkit.model.addons import repository
from idkit.model.failures import Failure
from idkit.model.kube import Pod
from idkit.model.record import grouped
from idkit.model.snapshot import EVERYWHERE, ReadKey
from idkit.questions.explain.callers import is_an_add_ons, owner_of, role_in

MAX_PODS, MAX_LOGS = 3, 6
"""For one question. Each log takes two requests."""


class AttributedFailure(NamedTuple):
    failure: Failure
    who: Selection | None  # whose call failed, where it is one workload's or one controller's
    callers: tuple[Workload, ...]  # those, or else all that hold the role which it names

    @property
    def key(self) -> Hashable:
        """Replicas, repeats and the objects of one bucket fail alike."""
        error = self.failure.error
        call = error.call, error.details.get("pulled"), error.layer, self.is_echo
        return tuple(caller.key for caller in self.callers), error.kind, principal_key(error.principal or ""), call

    @property
    def is_echo(self) -> bool:
        """Whether it most likely adds nothing to another error of the same log."""
        return "echo" in self.failure.error.details


def _attribute(evidence: Evidence, failure: Failure) -> AttributedFailure:
    who = owner_of(evidence, failure.error, _recorded_by(evidence, failure))
    role = "" if who else role_in(evidence, failure.error)
    return AttributedFailure(failure, who, who.workloads if who else tuple(holders_of(evidence, role)) if role else ())


def _recorded_by(evidence: Evidence, failure: Failure) -> Selection | None:
    """Return whose call it is, by the place where it was recorded."""
    details = failure.error.details
    if failure.origin == "pasted":
        try:
            return resolve(evidence, failure.name) if failure.name else None
        except IdkitError:
            return None
    if pod := pod_of(evidence, failure):
        who = resolve(evidence, f"{pod.namespace}/{pod.name}", failure.container)
        only_waits = failure.origin == "event" and is_an_add_ons(evidence, failure.error, who)
        return None if only_waits else who
    if failure.origin == "trail":
        workloads = users_of(evidence, details.get("namespace", ""), details.get("service_account", ""))
    else:
        workloads = controllers_of(evidence, failure.kind, failure.namespace, failure.name, failure.group)
    return who_is(evidence, workloads) if workloads else None


def pod_of(evidence: Evidence, failure: Failure) -> Pod | None:
    return evidence.snapshot.pods.get(f"{failure.namespace}/{failure.name}") if failure.kind == "Pod" else None


def _is_over(evidence: Evidence, failure: Failure) -> bool:
    """Tell by the state of the object that it was recorded on, whatever the policies say."""
    if failure.kind != "Pod":
        state = evidence.snapshot.objects.get(f"{failure.namespace}/{failure.kind}/{failure.name}")
        return state is not None and state.settled
    pod = pod_of(evidence, failure)
    if pod is None or pod.terminating or pod.phase == "Succeeded":
        return True
    if failure.origin == "event":  # most of a pod's Events are about its start, and outlive it where its name recurs
        has_started = pod.ready and "while_running" not in failure.error.details
        return has_started or "" < failure.error.time < pod.created
    return pod.phase == "Failed" and not is_down(evidence, pod)


def pods_of(evidence: Evidence, workloads: Iterable[Workload]) -> list[Pod]:
    """Return their pods and last failed runs: those in trouble first, and of those the newest."""
    pods = {
        (pod.namespace, pod.name): pod
        for w in workloads
        for pod in (*w.pods, *last_failed(evidence, w.namespace).get((w.kind, w.name), ()))
    }
    newest = sorted(pods.values(), key=lambda pod: pod.created, reverse=True)
    return sorted(newest, key=lambda pod: (pod.terminating, pod.ready, not just_crashed(evidence, pod)))


def want_records(evidence: Evidence, namespaces: Iterable[str]) -> None:
    """Ask for what holds failures, other than logs and the usual reads."""
    snapshot = evidence.snapshot
    for namespace in dict.fromkeys(namespaces):
        evidence.request(ReadKey("events", namespace))
    # ACK's controllers make no Events, and each has an API group of its own.
    for installed in installations(evidence, "ack"):
        service = repository(installed.identity.container.image).rpartition("/")[2].removesuffix("-controller")
        group = f"{service}.services.k8s.aws"
        if snapshot.origin.kind == "live" or all(state.group != group for state in snapshot.objects.values()):
            evidence.request(ReadKey("conditions", group))


def want_nodegroups(evidence: Evidence) -> None:
    """A group whose instances can't join has no node to lead to it. Dumps don't show whether they hold all groups."""
    if evidence.snapshot.origin.kind == "live" and evidence.snapshot.cluster:
        evidence.request(ReadKey("nodegroups"))


def _going_on(evidence: Evidence, failures: Iterable[Failure]) -> list[AttributedFailure]:
    """Return those that aren't over, each with its caller, the newest first."""
    lasting = (failure for failure in failures if failure.origin != "decoded" and not _is_over(evidence, failure))
    return [_attribute(evidence.untracked, each) for each in sorted(lasting, key=lambda f: f.error.time, reverse=True)]


@cached
def all_failures(evidence: Evidence) -> list[AttributedFailure]:
    return _going_on(evidence, evidence.snapshot.failures.values())


def failures_in_scope(evidence: Evidence, namespace: str) -> list[AttributedFailure]:
    """Return the failures of one namespace, or else all. Events are asked for as far as pods were read."""
    if not namespace:
        want_records(evidence, [EVERYWHERE] if evidence.was_read(ReadKey("pods")) else evidence.namespaces)
        return all_failures(evidence)
    want_records(evidence, [namespace])
    return [f for f in all_failures(evidence) if namespace in (f.failure.namespace, *(w.namespace for w in f.callers))]


def failures_near(evidence: Evidence, workloads: Collection[Workload], subject: str = "") -> list[AttributedFailure]:
    """Return the failures of the pods and roles of these workloads and this subject, and those that may be anyone's."""
    if not (index := _failure_index(evidence.untracked)):
        return []
    identities = [identity for w in workloads for identity in current_identities(evidence.untracked, w)]
    keys = {"*", subject or "*", *(principal_key(identity.credentials.role or "-") for identity in identities)}
    keys |= {subject_of(evidence, w.pods[0]) if w.pods else w.subject for w in workloads}  # a Job's is its CronJob
    found = {number: failure for key in keys for number, failure in index.get(key, ())}
    return _going_on(evidence, (found[number] for number in sorted(found)))


@cached
def _failure_index(evidence: Evidence) -> dict[str, list[tuple[int, Failure]]]:
    index: dict[str, list[tuple[int, Failure]]] = {}
    for number, failure in enumerate(evidence.snapshot.failures.values()):
        pod, error = pod_of(evidence, failure), failure.error
        if pod or failure.kind != "Pod":
            owner = subject_of(evidence, pod) if pod and "add_on" not in error.details else "*"
            for key in (owner, principal_key(error.principal or "")):
                index.setdefault(key, []).append((number, failure))
    return index


def of_workloads(
    evidence: Evidence, workloads: Collection[Workload], among: list[AttributedFailure]
) -> Iterator[AttributedFailure]:
    """Yield those recorded on their pods or those pods' claims, or anywhere else about a call of theirs."""
    pods, keys = pods_of(evidence, workloads), {workload.key for workload in workloads}
    places = {(pod.namespace, "Pod", pod.name) for pod in pods}
    places |= {(pod.namespace, "PersistentVolumeClaim", claim) for pod in pods if not pod.ready for claim in pod.claims}
    for each in among:
        failure, pod = each.failure, pod_of(evidence, each.failure)
        sibling = pod is not None and (pod.namespace, *top_owner(evidence, pod)) in keys  # of a pod that was named
        if (failure.namespace, failure.kind, failure.name) in places or (
            not sibling and any(caller.key in keys for caller in each.callers)
        ):
            yield each


def fetched(evidence: Evidence, who: Selection) -> list[AttributedFailure]:
    """Return all that is recorded about WHO, and ask for each place that is worth reading."""
    near = failures_near(evidence, who.workloads) if who.workloads else all_failures(evidence)
    everything = [each for each in near if not each.is_echo]
    workloads = list(who.workloads) or holders_of(evidence, who.name)
    namespaces = [who.object.namespace or "default"] if who.object else [w.namespace for w in workloads[:1]]
    for namespace in namespaces:
        evidence.request(ReadKey("events", namespace))
    for installed in filter(None, map(recognise, who.identities)):
        listed = evidence.snapshot.addons.get(installed.add_on.eks_add_on)
        if listed and not listed.version:
            evidence.request(ReadKey("addon", listed.name))  # for its health
    if who.object and (found := [each for each in everything if _is_on(each.failure, who)]):
        return found
    logs = _logs(evidence, who, workloads)
    for need in logs:
        evidence.request(need)
    found = list(of_workloads(evidence, workloads, everything))
    if not who.workloads:
        key = principal_key(who.name)
        named = [each for each in everything if principal_key(each.failure.error.iam_caller) == key]
        found += [each for each in named if each not in found]
        evidence.request(ReadKey("refusals", name_of(who.name)))
    snapshot = evidence.snapshot
    # CloudTrail is slow and minutes behind, so it waits until the logs turn out to hold nothing.
    guesses_only = all("unfamiliar" in each.failure.error.details for each in found)
    if guesses_only and (snapshot.origin.kind != "live" or all(map(snapshot.outcome, logs))):
        own = (identity.credentials for identity in who.identities[:1] if identity.credentials.source != "node-role")
        for role in [credentials.role for credentials in own] if who.workloads else [who.name]:
            if role:
                evidence.request(ReadKey("denials", role))
    return found


def _is_on(failure: Failure, who: Selection) -> bool:
    """Tell whether it is on the object, or on one that its controller named after it, such as a Challenge."""
    assert who.object
    if failure.namespace != who.object.namespace:
        return False
    if failure.kind == who.object.kind:
        return failure.name == who.object.name
    return failure.group.endswith(who.object.group or "/") and failure.name.startswith(f"{who.object.name}-")


def _logs(evidence: Evidence, who: Selection, workloads: list[Workload]) -> list[ReadKey]:
    """Return the logs of the likeliest pod, as far as the limit goes, and the calling container's of a few more."""
    main = {identity.container.name for identity in who.identities}
    scopes: list[tuple[bool, str]] = []
    for position, pod in enumerate([pod for pod in pods_of(evidence, workloads) if pod.node][:MAX_PODS]):
        for container in pod.spec.containers:
            if container.name in main or not (position or who.container):
                scopes.append((container.name not in main, f"{pod.namespace}/{pod.name}/{container.name}"))
    return [ReadKey("logs", scope) for _, scope in sorted(scopes, key=lambda scope: scope[0])[:MAX_LOGS]]


def distinct_failures(among: Iterable[AttributedFailure]) -> list[list[AttributedFailure]]:
    return list(grouped((each.key, each) for each in among).values())


def place_of(failure: Failure) -> str:
    """Return the object that it is recorded on, as `--as` takes it, or nothing."""
    return f"{failure.kind}:{failure.namespace}/{failure.name}".replace(":/", ":") if failure.kind else ""


def where_seen(group: list[AttributedFailure]) -> str:
    failure, count = group[0].failure, max(each.failure.error.count for each in group)
    return phrase("where-seen", failure=failure, place=place_of(failure), count=count) + "."
