"""Terraform states, in a dump or beside a source, which tell the address of each object that they hold."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from idkit.exceptions import Malformed
from idkit.iam.arn import principal_key
from idkit.model.io import AnyPath
from idkit.model.knowledge import load_data
from idkit.model.record import Chart, Manager, ModuleKind, TerraformModule
from idkit.model.snapshot import Records, Snapshot
from idkit.sources.dumps.text import read_documents
from idkit.sources.parse.values import Fields, part, parts, text


class _Type(Struct, forbid_unknown_fields=True):
    collection: str  # the snapshot's field, or "releases"
    key: str  # with the resource's attributes in braces; for Kubernetes, those of its metadata
    only: str = ""  # the one key that counts
    in_module: bool = False  # a known module may make it
    with_policies: bool = False


class _Module(Struct, forbid_unknown_fields=True):
    always: list[str]
    never: str = ""


class _StateTypes(Struct):
    types: dict[str, _Type]
    policies: dict[str, str]  # a type that gives a role a policy → the attribute that names the policy
    modules: dict[ModuleKind, _Module]


_TABLE = load_data("states", _StateTypes)
_SHOW = "give the output of `tofu show -json` or `terraform show -json`"


class Held(NamedTuple):
    """One object of a state: where a snapshot keeps it, and its manager."""

    collection: str
    key: str
    manager: Manager
    cluster: str = ""  # where the resource names one


def state_overlay(paths: Sequence[AnyPath]) -> Callable[[Snapshot], Snapshot]:
    """Read states, and return what adds their addresses to a snapshot."""
    held = [each for state in read_documents(paths, "state", held_in) for each in state]
    return lambda snapshot: with_managers(snapshot, held)


def is_state(document: Fields) -> bool:
    """Tell a state, or what people take for one, so that `held_in` can say what to give instead."""
    shown = "format_version" in document and ("terraform_version" in document or len(document) == 1)
    return shown or {"terraform_version", "lineage"} <= document.keys()


def held_in(document: Fields) -> list[Held]:
    if "planned_values" in document:
        raise Malformed(f"it is a plan, and not a state: {_SHOW}, with no plan file")
    if not is_state(document) or "format_version" not in document:
        raise Malformed(f"it is not a state in the form that idkit reads: {_SHOW}")
    if text(document, "format_version").partition(".")[0] not in ("0", "1"):
        raise Malformed("its format_version is not 1.x")
    known = ((module, _known(module)) for module in modules_in(document))
    resources = [(kind, each) for module, kind in known for each in parts(module, "resources")]
    managed = [(kind, each) for kind, each in resources if text(each, "mode") == "managed"]
    policies = defaultdict(list)
    for _, each in managed:
        if field := _TABLE.policies.get(text(each, "type")):
            values = part(each, "values")
            policies[text(values, "role")].append((text(values, field), text(each, "address")))
    return [held for module, each in managed if (held := _held(module, each, policies))]


def modules_in(state: Fields) -> Iterator[Fields]:
    waiting = [part(state, "values", "root_module")]
    while waiting:
        yield (module := waiting.pop())
        waiting += parts(module, "child_modules")


def _known(module: Fields) -> TerraformModule | None:
    address = text(module, "address")
    names = {text(each, "address").removeprefix(f"{address}.") for each in parts(module, "resources")}
    if address and "aws_iam_role.this[0]" in names:
        for kind, reads in _TABLE.modules.items():
            if {f"data.{name}" for name in reads.always} <= names and f"data.{reads.never}" not in names:
                return TerraformModule(kind, address)
    return None


def _held(module: TerraformModule | None, resource: Fields, policies: dict[str, list[tuple[str, str]]]) -> Held | None:
    kind = text(resource, "type").removesuffix("_v1")
    if (row := _TABLE.types.get(kind)) is None:
        return None
    values = part(resource, "values")
    if kind.startswith("kubernetes_"):
        values = next(iter(parts(values, "metadata")), {})
    values = {**values, "namespace": text(values, "namespace") or "default"}
    key, name = re.sub(r"\{(\w+)\}", lambda field: text(values, field[1]), row.key), text(values, "name")
    manager = Manager("terraform", text(resource, "address"), module=module if row.in_module else None)
    if row.with_policies:
        manager = replace(manager, parts=tuple(policies[name]))
    if row.collection == "releases":
        chart = Chart(text(values, "chart").rpartition("/")[2], text(values, "version"))
        manager = replace(manager, namespace=values["namespace"], chart=chart, release=name)
    key = principal_key(key) if row.collection == "principals" else key
    return Held(row.collection, key, manager, text(values, "cluster_name")) if row.only in ("", key) else None


def with_managers(snapshot: Snapshot, state: Sequence[Held]) -> Snapshot:
    """Return the snapshot with the address of each object that the state holds. Another cluster's are passed over."""
    cluster = snapshot.cluster.name if snapshot.cluster else snapshot.origin.cluster_name
    own = [held for held in state if not (held.cluster and cluster) or held.cluster == cluster]
    releases = {held.key: held.manager for held in own if held.collection == "releases"}
    records = Records(snapshot)
    for collection, key, manager, _ in (*own, *_rendered(snapshot, releases)):
        if collection != "releases" and (record := records.get(collection, key)) and record.manager != manager:
            records.put(collection, key, replace(record, manager=manager))
    return records.snapshot() if any(records.added()) else snapshot


def _rendered(snapshot: Snapshot, releases: dict[str, Manager]) -> Iterator[Held]:
    """Yield the objects of these releases."""
    for collection in ("service_accounts", "workloads"):
        for key, record in getattr(snapshot, collection).items():
            helm = record.manager
            if not (isinstance(helm, Manager) and helm.kind in ("helm", "terraform") and helm.chart):
                continue
            if release := releases.get(f"{helm.namespace}/{helm.release or helm.name}"):
                yield Held(collection, key, replace(release, chart=helm.chart) if helm.chart.name else release)
