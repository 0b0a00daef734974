"""A snapshot cut down to the evidence that some questions used. The rest counts as not read."""

from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from idkit.chain.agents import AGENT, SYSTEM, daemons
from idkit.chain.evidence import Evidence
from idkit.chain.hosts import host_of, instance_id
from idkit.chain.seats import next_seats
from idkit.chain.units import Unit, all_units, users_of
from idkit.iam.arn import principal_key
from idkit.problems import IdkitError
from idkit.questions.check import about_subject
from idkit.questions.model import Check, Question
from idkit.questions.result import Result, answer
from idkit.snapshot.kube import AwsAuth
from idkit.snapshot.model import Need, Read, Snapshot

V = TypeVar("V")

_BY_KEY = (
    *("namespaces", "service_accounts", "settings", "rbac_roles", "associations", "instances", "instance_profiles"),
    *("providers", "principals", "policies", "guardrails", "resources", "nodegroups"),
)
_DAEMONS = (AGENT, "kube2iam", "kiam", "aws-node", "cilium", "calico-node")
_NOTE = {"the rest of the cluster and its accounts": "It was left out when this evidence was shared."}


class _Watched(dict[str, V]):
    """Remembers the keys that were looked up."""

    def __init__(self, entries: dict[str, V]) -> None:
        super().__init__(entries)
        self.seen: set[str] = set()

    def get(self, key: str, default: Any = None) -> Any:
        self.seen.add(key)
        return super().get(key, default)

    def __getitem__(self, key: str) -> V:
        self.seen.add(key)
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        self.seen.add(str(key))
        return super().__contains__(key)


def narrow(snapshot: Snapshot, questions_json: str) -> Snapshot:
    try:
        questions = msgspec.json.decode(questions_json or "[]", type=list[Question])
    except msgspec.MsgspecError as error:
        raise IdkitError(f"The notebook's questions can't be read ({error}). Run it again.") from error
    watched = {name: _Watched(getattr(snapshot, name)) for name in _BY_KEY}
    evidence = Evidence(snapshot.but(**watched))
    subjects: set[str] = set()
    for question in questions:
        result = Result(snapshot, question)
        subjects |= set(_subjects(result))
        if not isinstance(question, Check) or question.who:
            answer(evidence, question)
    for subject in subjects:
        about_subject(evidence, subject)
    units = [unit for unit in all_units(evidence) if unit.subject in subjects]
    units = list(dict.fromkeys(units + [u for unit in units for u in _sharing(evidence, unit)]))
    for unit in units:
        next_seats(evidence, unit)
    return _cut(snapshot, evidence, units, subjects, {name: entries.seen for name, entries in watched.items()})


def _sharing(evidence: Evidence, unit: Unit) -> list[Unit]:
    """Workloads with the same wired service account, since a change to it is a change to them."""
    wired = next_seats(evidence, unit)[0].wiring.mode
    return users_of(evidence, unit.namespace, unit.service_account) if wired else []


def _subjects(result: Result) -> Iterator[str]:
    found = result.answer
    whole = isinstance(result.question, Check) and not result.question.who
    raised = {finding.subject for finding in found.findings if finding.severity != "info"}
    yield from raised
    routes = [route for route in found.routes if not whole or route.subject in raised]
    for route in routes:
        yield from (route.subject, route.serves, *([route.seat.unit.subject] if route.seat else []))
    yield from (walk.seat.unit.subject for walk in (*found.walks, *found.reached) if walk.seat)
    yield from (seat.unit.subject for seat in found.seats if not whole)
    yield from (unit.subject for row in (found.plan.rows if found.plan else ()) for unit in row.units)


def _cut(
    snapshot: Snapshot, evidence: Evidence, units: list[Unit], subjects: set[str], seen: dict[str, set[str]]
) -> Snapshot:
    pods = [pod for unit in units for pod in unit.pods]
    nodes = {pod.node for pod in pods}
    if any(not unit.pods for unit in units) or any(subject.startswith("arn:") for subject in subjects):
        nodes |= _one_of_each_kind(evidence)
    helpers = daemons(evidence, *_DAEMONS) if units else []
    pods += (pod for daemon in helpers for pod in daemon.pods if pod.node in nodes)
    names = {(unit.namespace, unit.name) for unit in units} | {(d.namespace, d.name) for d in helpers}
    names |= {(pod.namespace, pod.owner.name) for pod in pods if pod.owner}
    namespaces = {unit.namespace for unit in units} | {subject.partition("/")[0] for subject in subjects}
    kept = {name: {k: v for k, v in getattr(snapshot, name).items() if k in keys} for name, keys in seen.items()}
    instances = {instance_id(snapshot.nodes[name]) for name in nodes if name in snapshot.nodes}
    asked_about = {i for i in kept["instances"] if not any(instance_id(n) == i for n in snapshot.nodes.values())}
    kept["instances"] = {key: value for key, value in snapshot.instances.items() if key in instances | asked_about}
    entered = any(need.what.startswith(("access-", "aws-auth", "clusterrole")) for need in evidence.asked)
    return snapshot.but(
        **kept,
        origin=msgspec.structs.replace(snapshot.origin, narrowed=True),
        notes=snapshot.notes | _NOTE,
        reads=_reads(snapshot, evidence, namespaces),
        pods={f"{pod.namespace}/{pod.name}": pod for pod in pods},
        workloads={key: w for key, w in snapshot.workloads.items() if (w.namespace, w.name) in names},
        nodes={name: node for name, node in snapshot.nodes.items() if name in nodes},
        network_policies={key: p for key, p in snapshot.network_policies.items() if p.namespace in namespaces},
        custom={
            key: c for key, c in snapshot.custom.items() if _wanted(c.kind, c.namespace, c.name, subjects, namespaces)
        },
        access_entries={k: e for k, e in snapshot.access_entries.items() if principal_key(k) in seen["principals"]},
        sightings={key: s for key, s in snapshot.sightings.items() if s.namespace in namespaces},
        bindings=snapshot.bindings if entered and seen["rbac_roles"] else {},
        aws_auth=_rows(snapshot, seen["principals"]),
    )


def _one_of_each_kind(evidence: Evidence) -> set[str]:
    return set({host_of(evidence, name): name for name in evidence.snapshot.nodes}.values())


def _wanted(kind: str, namespace: str, name: str, subjects: set[str], namespaces: set[str]) -> bool:
    if kind.endswith("TriggerAuthentication") or kind == "EC2NodeClass":
        return not namespace or namespace in namespaces
    return (f"{namespace}/{name}" if namespace else name) in subjects


def _rows(snapshot: Snapshot, principals: set[str]) -> AwsAuth | None:
    auth = snapshot.aws_auth
    if auth is None:
        return None
    roles, users = (
        tuple(row for row in rows if principal_key(row.arn) in principals) for rows in (auth.roles, auth.users)
    )
    return msgspec.structs.replace(auth, roles=roles, users=users)


def _reads(snapshot: Snapshot, evidence: Evidence, namespaces: set[str]) -> dict[str, Read]:
    """Only the reads that were asked for, so that nothing that was cut away can pass for absent."""
    reads = {}
    for need, there in evidence.asked.items():
        if need.what not in ("iam-roles", "iam-users") and (read := Read() if there else snapshot.outcome(need)):
            reads[need.key] = read
    for namespace in (*namespaces, SYSTEM):
        for what in ("pods", "daemonsets") if namespace == SYSTEM else ("pods",):
            if snapshot.has_read(Need(what, namespace)):
                reads[Need(what, namespace).key] = Read()
    return reads
