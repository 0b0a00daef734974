"""The one place where raw API objects become records, for dumps and live reads alike."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from idkit.model import kube
from idkit.model.addons.declared import application
from idkit.model.reads import LISTINGS, Listing
from idkit.model.snapshot import Declarations, ReadKey, Snapshot
from idkit.sources.parse import managers, named, objects, pods, responses, schemas
from idkit.sources.parse.records import Copy, ParsedRecords, record_type
from idkit.sources.parse.responses import Home
from idkit.sources.parse.values import Fields, Malformed, part, text_map, timestamp

__all__ = ["Malformed", "Parser", "continue_token", "kind_of", "page_items", "timestamp"]

LISTING_OF_KIND = {listing.kind: listing for listing in (*LISTINGS.values(), Listing("ConfigMap"), Listing("Secret"))}
_SPELLINGS = {kind.lower(): listing for kind, listing in LISTING_OF_KIND.items()}


def kind_of(obj: Fields | msgspec.Raw | schemas.Head, kind: str = "") -> str:
    """Return the object's kind, or nothing if idkit has no use for it, as for Calico's NetworkPolicy or ACK's Role."""
    head = schemas.shaped(obj, schemas.Head)
    return _kind(head.kind, head.api_version, kind)


@lru_cache(maxsize=1024)
def _kind(stated: str, api_version: str, kind: str) -> str:
    if not stated and not kind:
        raise Malformed("it has no kind")
    # Where two groups have a kind of one name, the second is known as Kind.group.
    group = api_version.rpartition("/")[0]
    if listing := LISTING_OF_KIND.get(f"{stated}.{group}") or LISTING_OF_KIND.get(stated or kind):
        return "" if api_version and group != listing.group else listing.kind
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", stated))).lower()
    if (meant := _SPELLINGS.get(letters)) and meant.group == group:
        raise Malformed(f"its kind should be spelt {meant.kind}")  # skipping it would make it seem not to exist
    return ""


def continue_token(body: bytes) -> str:
    """Return the token for the page after this one. A built-in kind's stands at the start, which spares the items."""
    start, found, _ = body[:4096].partition(b',"items":')
    head = start + b"}" if found and b'"metadata"' in start else body
    return schemas.shaped(msgspec.Raw(head), schemas.Object).metadata.continue_token


def page_items(body: bytes, kind: str, of_pods: bool = False) -> list[Any]:
    """Return the objects of one page of a listing, as the API server sent it.

    Pods are most of a cluster's bytes, so `of_pods` shapes them in the same pass, unless one is odd.
    """
    shape: Any = schemas.Page[schemas.RawPod] if of_pods else schemas.Page[msgspec.Raw]
    try:
        return msgspec.json.decode(body, type=shape).items or []
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        if of_pods:
            return page_items(body, kind)
        raise Malformed(f"the answer is not a list of {kind} objects in JSON") from None


class Parser(ParsedRecords):
    """Turns raw objects into records, on top of `base`. An object of the wrong form raises `Malformed`.

    Only the caller knows what it asked for, so it marks its listings and AWS reads itself. The values of the
    settings that `declarations` name are kept.
    """

    def __init__(self, base: Snapshot | None = None, declarations: Declarations | None = None) -> None:
        super().__init__(base)
        self._specs = pods.Specs([application(declared) for declared in (declarations or {}).values()])
        self._values: dict[str, dict[str, str]] = {}  # ConfigMaps' short values, which no snapshot holds

    def snapshot(self) -> Snapshot:
        if self._values:
            self.name_by_variables(super().snapshot())
        return super().snapshot()

    def name_by_variables(self, users: Snapshot) -> None:
        """Search the ConfigMaps again, under the variables' names that these workloads give their keys."""
        for namespace in {key.partition("/")[0] for key in self._values}:
            templates = (workload.template for workload in users.workloads_by_namespace.get(namespace, ()))
            specs = {holder.spec for holder in (*users.pods_by_namespace.get(namespace, ()), *templates) if holder}
            for name, renamed in named.renamed_keys(specs).items():
                if (key := f"{namespace}/ConfigMap/{name}") in self._values and (record := self.get("settings", key)):
                    self.put("settings", key, named.with_variables(record, self._values[key], renamed))

    def kubernetes(self, obj: Fields | msgspec.Raw, kind: str = "") -> bool:
        """Take one object; False if its kind is of no use. `kind` is for an object that doesn't state its own."""
        if found := kind_of(obj, kind):
            self.take(obj, found)
        return bool(found)

    def aws(self, response: Fields, account: str = "", partition: str = "aws") -> bool:
        """Take one AWS response; False if its shape is unknown. `account` is for those that hold no ARN."""
        responses.take(self, response, Home(account, partition), shapes := responses.shapes_of(response))
        return bool(shapes)

    def take(self, obj: Fields | msgspec.Raw, kind: str, shaped: schemas.Object | None = None) -> str:
        """Take an object whose kind `kind_of` has settled, and return its namespace. `shaped` spares decoding it."""
        shape = schemas.BY_KIND.get(kind, schemas.Object)
        name = ""
        try:
            common: schemas.Object = shaped if shaped and type(shaped) is shape else schemas.shaped(obj, shape)
            if not (name := common.metadata.name):
                raise Malformed("it has no name")
            namespace = (common.metadata.namespace or "default") if LISTING_OF_KIND[kind].namespaced else ""
            for collection, key, record in list(self._records(obj, common, kind, namespace)):
                if self.file:
                    uid, version = common.metadata.uid, common.metadata.resource_version
                    age = int(version) if version.isdecimal() and len(version) < 30 else None
                    self.copies[collection, key].append(Copy(record, self.file, kind, age, uid))
                self.put(collection, key, record)
        except Malformed as error:
            raise Malformed(f"{kind} {name}: {error}" if name else f"a {kind}: {error}") from None
        if kind == "ConfigMap":
            self.mark(ReadKey("configmap", f"{namespace}/{name}"))
            if (namespace, name) == ("kube-system", "aws-auth"):
                self.mark(ReadKey("aws-auth"))
        if self.file:  # dumps are dated by the newest time in them
            times = [each.last_heartbeat_time or each.last_transition_time or "" for each in common.status.conditions]
            if (latest := max([common.metadata.creation_timestamp or "", *times])) > self.newest:
                self.saw(latest)
        self.take_failures(obj, kind, common, namespace)
        return namespace

    def take_failures(self, obj: Fields | msgspec.Raw, kind: str, common: schemas.Object, namespace: str) -> None:
        """Take the errors in an object's status. That is left to `FailureIntake`, which can read errors."""

    def _records(self, obj: Any, common: schemas.Object, kind: str, namespace: str) -> Iterator[tuple[str, str, Any]]:
        meta, name = common.metadata, common.metadata.name
        key, long_key = f"{namespace}/{name}", f"{namespace}/{kind}/{name}"
        if isinstance(common, schemas.RawPod):
            yield "pods", key, pods.pod(common, namespace, self._specs)
        elif isinstance(common, schemas.RawWorkload):
            yield "workloads", long_key, pods.workload(common, kind, namespace, self._specs)
        elif layout := LISTING_OF_KIND[kind].layout:
            raw = schemas.decoded(obj) if layout.fields or layout.lists else {}
            fields, record = objects.common_fields(obj, common, namespace), record_type(layout)
            fields |= self.fields_of(layout, raw)
            own = {field: fields[field] for field in record.__struct_fields__ if field in fields}
            yield layout.collection, layout.key.format_map(fields), record(**own)
        elif kind == "MutatingWebhookConfiguration":
            for hook in objects.webhooks(schemas.decoded(obj), name):
                yield "webhooks", f"{name}/{hook.name}", hook
        elif kind in objects.NETWORK_POLICIES:
            for own_key, policy in objects.network_policies(schemas.decoded(obj), kind, namespace, name):
                yield "network_policies", own_key, policy
        elif kind in objects.CUSTOM_KINDS:
            spec = objects.custom_spec(schemas.decoded(obj), kind)
            yield "custom", long_key, kube.Custom(kind, namespace, name, spec, managers.of_object(meta))
        elif kind == "Secret":
            yield "settings", long_key, objects.settings(schemas.decoded(obj), "Secret", namespace, name, {})
        elif key == "kube-system/aws-auth":
            yield "aws_auth", "", objects.aws_auth(part(schemas.decoded(obj), "data"), managers.of_object(meta))
        else:
            declared = dict(pods.declared_settings(self._specs.applications, namespace))
            values = text_map(raw := schemas.decoded(obj), "data")
            self._values[long_key] = {key: value for key, value in values.items() if len(value) <= named.LONGEST_VALUE}
            yield "settings", long_key, objects.settings(raw, "ConfigMap", namespace, name, declared)
