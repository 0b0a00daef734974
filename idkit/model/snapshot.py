"""The snapshot: all evidence, and the outcome of each read."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec

from idkit.model import aws, kube
from idkit.model.failures import Failure, ObjectState
from idkit.model.record import Record, grouped

EVERYWHERE = "*"
_SINGLE = ("origin", "cluster", "aws_auth")  # the fields that hold one record

Declarations = dict[str, dict[str, Any]]
T = TypeVar("T")


class ReadKey(NamedTuple):
    """A read that a question lacks. `idkit.model.reads` lists the kinds and their scopes."""

    what: str
    scope: str = EVERYWHERE
    request: str = ""  # what its reader needs beyond the scope, as JSON; it is never saved

    @property
    def key(self) -> str:
        return f"{self.what} {self.scope}"

    @staticmethod
    def from_key(key: str) -> "ReadKey":
        return ReadKey(*key.split(" ", 1))


@cache
def _key_of_all(what: str) -> str:
    return ReadKey(what).key


class Read(Record, frozen=True):
    """How a read went. "ok" covers learning that the object, or its whole kind, doesn't exist."""

    outcome: Literal["ok", "denied", "failed"] = "ok"
    detail: str = ""  # why not, with the permission that was refused


class Coverage(Record, frozen=True):
    """What a narrowed copy is known to hold in full. About anything else it may be silent."""

    questions: tuple[str, ...] = ()  # as JSON; they get the same findings as on the whole evidence
    workloads: tuple[str, ...] = ()  # namespace/name; likewise
    unread: tuple[str, ...] = ()  # ReadKey.key of reads that they asked for, and that the whole evidence lacked too
    listings: tuple[str, ...] = ()  # ReadKey.key of the lists of roles and users that count as read, for those alone
    totals: dict[str, int] = {}  # each collection that lost records → how many the whole evidence had


class Incident(Record, frozen=True):
    """What the author of a filled notebook asked and concluded."""

    questions: str  # JSON; the first gave the verdict
    verdict: Literal["ok", "broken", "unknown", "failed"]
    headline: str
    warned: bool = False  # a warning stood beside an ok


class Origin(Record, frozen=True):
    """Where and when the evidence was gathered, and by whom."""

    kind: Literal["live", "dumps", "demo"] = "dumps"
    label: str = ""  # kube:prod, demo, or a dump's file name without its folders
    time: str = ""  # of the read; for dumps, the newest time found in them
    version: str = ""  # of idkit
    context: str = ""
    profile: str = ""
    region: str = ""
    account: str = ""  # the cluster's
    cluster_name: str = ""  # known even where the cluster couldn't be described
    issuer: str = ""  # as the API server states it
    kube_user: str = ""
    aws_caller: str = ""
    profiles: dict[str, str] = {}  # further account → the profile or reader role that read it
    damaged: dict[str, str] = {}  # a kind of read → the sentence on a file of the dumps that held it and is broken
    simulated: tuple[str, ...] = ()  # the changes that were tried on this copy
    plan_only: bool = False  # those changes are a migration's, and no fix
    settings_searched: bool = True  # for the resources that they name, which earlier versions didn't do
    masked: bool = False
    narrowed: bool = False  # cut down to what one notebook's questions used
    kept: Coverage | None = None  # for a narrowed copy
    incident: Incident | None = None  # where the source is a notebook; it is never saved
    restored: bool = False  # a notebook's saved evidence, shown for a source that can't be read; never saved either


Timing = Literal["call", "at-once", "refresh", "pod", "node"]  # "call" is at once too, but only for calls


class ChangedRecord(Record, frozen=True):
    """A record that a plan or a render changes."""

    address: str  # in the plan, or the manifest's kind and name
    collection: str = ""  # the snapshot's field; empty for an unknown change that may affect anything
    key: str = ""  # or * for all
    takes_effect: Timing = msgspec.field(default="pod", name="bites")
    unknown: str = msgspec.field(default="", name="doubt")  # why it isn't known how the record changes
    role: str = ""  # one that an object which isn't judged gives to a service account
    pruned: bool = False  # it is taken to be deleted only because a render lacks it


class Item(Record, frozen=True):
    """One object of a render, or one change of a plan."""

    address: str
    passed: str = ""  # why it can't affect this cluster's identities; empty where it was laid over the evidence
    undo: str = ""  # the edit of the Terraform code that would take it back


class Proposal(Record, frozen=True):
    """The plans and renders that were laid over a copy."""

    before: "Snapshot"  # without them, and with the same pods recreated
    files: tuple[str, ...] = ()
    touches: tuple[ChangedRecord, ...] = ()
    considered: int = 0
    passed_over: int = 0  # changes that can't affect this cluster's identities
    items: tuple[Item, ...] = ()  # of both sorts; a shared copy has only those behind its findings
    remarks: dict[str, str] = {}  # what was assumed of the files → why


class Snapshot(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """Evidence. Nothing changes it in place: a further read or a tried change makes a new one."""

    origin: Origin = Origin()
    reads: dict[str, Read] = {}  # ReadKey.key
    notes: dict[str, str] = {}  # a file or other input that was left out → why

    namespaces: dict[str, kube.Namespace] = {}  # name
    pods: dict[str, kube.Pod] = {}  # namespace/name
    workloads: dict[str, kube.WorkloadObject] = {}  # namespace/Kind/name
    service_accounts: dict[str, kube.ServiceAccount] = {}  # namespace/name
    nodes: dict[str, kube.Node] = {}  # name
    webhooks: dict[str, kube.Webhook] = {}  # configuration/name
    network_policies: dict[str, kube.NetworkPolicy] = {}  # NetworkPolicy.key
    group_policies: dict[str, kube.SecurityGroupPolicy] = {}  # namespace/name
    settings: dict[str, kube.Settings] = {}  # namespace/Kind/name
    custom: dict[str, kube.Custom] = {}  # namespace/Kind/name, the namespace empty where there is none
    applications: Declarations = {}  # name → what a team declared of it, as an add-on is declared
    bills: dict[str, kube.Bill] = {}  # the image's names and digests
    aws_auth: kube.AwsAuth | None = None
    rbac_roles: dict[str, kube.RbacRole] = {}  # namespace/name, likewise
    bindings: dict[str, kube.Binding] = {}  # namespace/name, likewise

    cluster: aws.EksCluster | None = None
    addons: dict[str, aws.Addon] = {}  # name
    capabilities: dict[str, aws.Capability] = {}  # name
    nodegroups: dict[str, aws.Nodegroup] = {}  # name
    fargate_profiles: dict[str, aws.FargateProfile] = {}  # name
    associations: dict[str, aws.Association] = {}  # namespace/service account
    access_entries: dict[str, aws.AccessEntry] = {}  # principal ARN
    instances: dict[str, aws.Instance] = {}  # id
    route_tables: dict[str, aws.RouteTable] = {}  # id, as for the next three
    endpoints: dict[str, aws.VpcEndpoint] = {}
    nat_gateways: dict[str, aws.NatGateway] = {}
    security_groups: dict[str, aws.SecurityGroup] = {}
    instance_profiles: dict[str, str] = {}  # ARN → role ARN, or empty where it holds none
    providers: dict[str, aws.Provider] = {}  # ARN
    principals: dict[str, aws.Principal] = {}  # idkit.iam.arn.principal_key
    policies: dict[str, aws.ManagedPolicy] = {}  # ARN
    guardrails: dict[str, aws.Guardrails] = {}  # account
    resources: dict[str, aws.Resource] = {}  # ARN; for S3 the bucket's
    simulations: dict[str, aws.Simulation] = {}  # a number
    sightings: dict[str, aws.TrailEvent] = {}  # namespace/service account/kind/role ARN

    failures: dict[str, Failure] = {}  # namespace/Kind/name/origin/the container, event or condition/number
    objects: dict[str, ObjectState] = {}  # namespace/Kind/name

    proposal: Proposal | None = None  # a notebook keeps it, and a saved file doesn't

    @property
    def tried(self) -> tuple[str, ...]:
        """The steps of the fixes that were tried on this copy, after any plans and renders."""
        return self.origin.simulated[len(self.proposal.files) if self.proposal else 0 :]

    @cached_property
    def pods_by_namespace(self) -> dict[str, list[kube.Pod]]:
        return self.index(_pods_by_namespace, "pods")

    @cached_property
    def workloads_by_namespace(self) -> dict[str, list[kube.WorkloadObject]]:
        return self.index(_workloads_by_namespace, "workloads")

    @cached_property
    def _indexes(self) -> dict[tuple[object, tuple[str, ...]], Any]:
        return {}

    def index(self, build: Callable[["Snapshot"], T], *collections: str) -> T:
        """Return what `build` makes of these collections alone. A copy that doesn't replace them inherits it."""
        if (build, collections) not in self._indexes:
            part = Snapshot(**{name: getattr(self, name) for name in collections})
            part._indexes.update((key, index) for key, index in [*self._indexes.items()] if {*key[1]} <= {*collections})
            self._indexes[build, collections] = build(part)
        return self._indexes[build, collections]  # type: ignore[no-any-return]

    def replace(self, **fields: Any) -> "Snapshot":
        """Return a copy with these fields replaced."""
        copy = msgspec.structs.replace(self, **fields)
        copy._indexes.update((key, index) for key, index in [*self._indexes.items()] if not fields.keys() & key[1])
        return copy

    def merged(self, **collections: dict[str, Any]) -> "Snapshot":
        """Return a copy with these entries added to, or replaced in, the named collections."""
        return self.replace(**{name: getattr(self, name) | entries for name, entries in collections.items()})

    def outcome(self, need: ReadKey) -> Read | None:
        """Return how this read went, itself or as part of one that covered everywhere; None if it was never tried."""
        exact, wide = self.reads.get(need.key), self.reads.get(_key_of_all(need.what))
        return wide if wide and (exact is None or wide.outcome == "ok") else exact

    def has_read(self, need: ReadKey) -> bool:
        read = self.outcome(need)
        return read is not None and read.outcome == "ok"


def _pods_by_namespace(snapshot: Snapshot) -> dict[str, list[kube.Pod]]:
    return grouped((pod.namespace, pod) for pod in snapshot.pods.values())


def _workloads_by_namespace(snapshot: Snapshot) -> dict[str, list[kube.WorkloadObject]]:
    return grouped((workload.namespace, workload) for workload in snapshot.workloads.values())


class Records:
    """A snapshot while it is being filled or changed. Each collection is copied once, when it is first written to.

    Collections are named as the snapshot's fields. `origin`, `cluster` and `aws_auth` ignore the key.
    """

    def __init__(self, base: Snapshot | None = None) -> None:
        self._base = base or Snapshot()
        self._changed: dict[str, Any] = {}

    def get(self, collection: str, key: str = "") -> Any:
        held = self._changed.get(collection, getattr(self._base, collection))
        return held if collection in _SINGLE else held.get(key)

    def put(self, collection: str, key: str, record: Any) -> None:
        """Set an entry, or with None remove it."""
        if collection in _SINGLE:
            self._changed[collection] = record
        elif record is None:
            self._own(collection).pop(key, None)
        else:
            self._own(collection)[key] = record

    def remove(self, collection: str, key: str) -> None:
        self.put(collection, key, None)

    def added(self) -> Iterator[tuple[str, str, Any]]:
        """Yield the collection, key and record of all in the collections that were changed."""
        for name, held in self._changed.items():
            yield from ((name, key, record) for key, record in ({"": held} if name in _SINGLE else held).items())

    def add(self, other: "Records") -> None:
        for collection, key, record in other.added():
            self.put(collection, key, record)

    def _own(self, collection: str) -> Any:
        """Return a collection to change. The base's is copied at the first change."""
        if collection not in self._changed:
            self._changed.setdefault(collection, dict(getattr(self._base, collection)))  # threads may race to it
        return self._changed[collection]

    def mark(self, need: ReadKey, read: Read | None = None) -> None:
        """Note how a read went, by default well."""
        self.put("reads", need.key, read or Read())

    def snapshot(self) -> Snapshot:
        # Sorted, so that neither the order of files nor that of parallel reads shows in a result.
        changed = list(self._changed.items())
        return self._base.replace(
            **{name: held if name in _SINGLE else {key: held[key] for key in sorted(held)} for name, held in changed}
        )

    def view(self) -> Snapshot:
        """Return the records as they stand, neither copied nor sorted. It holds only until the next change."""
        return self._base.replace(**self._changed) if self._changed else self._base
