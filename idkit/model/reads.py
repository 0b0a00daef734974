"""Every kind of read: its name, the permission that it takes, and how it is done. The table is data/reads.yaml."""

import shlex
from typing import Any, Literal

import msgspec

from idkit.model.addons import KINDS
from idkit.model.knowledge import lazy_data, load_data
from idkit.model.snapshot import EVERYWHERE, ReadKey


class Layout(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a raw object becomes a record. A path joins the names of fields with dots, and alternatives with spaces."""

    record: str = ""  # in `idkit.model.kube` or `idkit.model.aws`
    collection: str = ""  # the snapshot's field
    key: str = "{name}"
    within: str = ""  # the path of a list whose items are the real objects
    fields: dict[str, dict[str, str]] = {}  # a way of reading, in `idkit.sources.parse.records` → each field's path
    lists: dict[str, "Layout"] = {}  # the fields that hold further records
    defaults: dict[str, Any] = {}  # for fields that come out empty
    times: tuple[str, ...] = ()  # these only tell how recent a dump is


class Listing(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kind: str
    group: str = ""
    namespaced: bool = True
    layout: Layout | None = None  # without one, the parser has code for the kind


class AwsCall(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A plain get, list or describe. IAM is asked in the account that the scope names, the rest in the cluster's."""

    service: str
    operation: str  # as boto3 names it
    parameters: dict[str, Any] = {}  # `filled` has their placeholders. EKS is also told the cluster's name
    field: str = ""  # a path to the part of the answer that is wanted, where that isn't all of it
    none_if: str = ""  # the error by which the service says that there is no such part
    each: "AwsCall | None" = None  # describes each thing that `field` lists, whose name is its scope

    def filled(self, scope: str, account: str) -> dict[str, Any]:
        """Fill in `{scope}`, `{name}` (what follows its last slash) and `{account}`. Leave out a parameter of `*`."""

        def fill(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: fill(item) for key, item in value.items()}
            if isinstance(value, list):
                return [fill(item) for item in value]
            return value.format_map(names) if isinstance(value, str) else value

        names = {"scope": scope, "name": scope.rpartition("/")[2], "account": account}
        return {name: value for name, value in fill(self.parameters).items() if value != EVERYWHERE}


class ResourceCalls(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    policy: AwsCall
    tags: AwsCall
    abac: AwsCall | None = None


class ReadKind(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str  # here and in the command, `{}` stands for the scope
    permission: str
    command: str = ""  # does the read by hand
    optional: bool = False  # the shipped role and policy can do without it, so its refusal is only a gap
    collection: str = ""  # the snapshot's field that it fills
    covers: Literal["cluster", "account", "vpc", "record"] = "cluster"  # how much of it; a record's key is the scope
    fills: tuple[str, ...] = ()  # the fields that a record lacks while it is only listed
    lent_with: str = ""  # the part of an account that its clusters share, whole or not at all
    calls: tuple[AwsCall, ...] = ()  # without any, the live source has a reader of its own


class _ReadsFile(msgspec.Struct):
    listings: dict[str, Listing]
    short_names: dict[str, str]
    kubernetes: dict[str, ReadKind]
    aws: dict[str, ReadKind]
    resources: dict[str, ResourceCalls]


_TABLE = load_data("reads", _ReadsFile)
LISTINGS = _TABLE.listings | {plural: Listing(k.kind, k.group, k.namespaced) for plural, k in KINDS.items()}
AWS_READS = _TABLE.aws
VPC_READS = tuple(what for what, kind in AWS_READS.items() if kind.covers == "vpc")
RESOURCE_CALLS = _TABLE.resources
_OTHERS = _TABLE.kubernetes | AWS_READS
KINDS_OF_READ = {*LISTINGS, *_OTHERS}


def plural_of(what: str) -> str:
    """A listing's name ends in its group where two groups have the same resource."""
    return what.partition(".")[0]


def is_called(written: str, kind: str, group: str = "") -> bool:
    """Tell whether this is the kind as kubectl takes it: in any case, singular or plural, with its group or without."""
    name, _, own_group = written.lower().partition(".")
    kind = kind.lower()
    forms = (kind, f"{kind}s", f"{kind}es", f"{kind[:-1]}ies")
    return _TABLE.short_names.get(name, name) in forms and own_group in ("", group)


def name_of_read(need: ReadKey) -> str:
    """Return the name by which a finding tells of this read, and by which it can be accepted."""
    return need.what if need.scope == EVERYWHERE else need.key


def is_in_cluster(need: ReadKey) -> bool:
    """Tell whether the API server answers this read, and not AWS."""
    return need.what in LISTINGS or need.what in _TABLE.kubernetes


def is_optional(need: ReadKey) -> bool:
    """Tell whether only an optional part of the shipped role or policy grants this read."""
    of_user = need.what in ("principal", "permissions") and ":role/" not in need.scope
    return of_user or (need.what in _OTHERS and _OTHERS[need.what].optional)


def reading(need: ReadKey, cluster: str = "") -> ReadKind:
    """Return a read's row, with its scope and the cluster's name filled in."""
    if listing := LISTINGS.get(need.what):
        resource = f"{plural_of(need.what)}.{listing.group}" if listing.group else need.what
        everywhere = need.scope == EVERYWHERE or not listing.namespaced
        where = "" if not listing.namespaced else " -A" if everywhere else f" -n {shlex.quote(need.scope)}"
        title = need.what if everywhere else f"{need.what} in {need.scope}"
        return ReadKind(title, f"list {resource}", f"kubectl get {resource}{where} -o json")
    kind = _OTHERS[need.what]
    command = kind.command.replace("CLUSTER", shlex.quote(cluster or "CLUSTER")).replace("{}", shlex.quote(need.scope))
    return msgspec.structs.replace(kind, title=kind.title.replace("{}", need.scope), command=command)


class SimulatorFacts(msgspec.Struct, forbid_unknown_fields=True):
    types: dict[str, str]
    often_demanded: list[str]
    control_action: str


simulator_facts = lazy_data("simulator", SimulatorFacts)
