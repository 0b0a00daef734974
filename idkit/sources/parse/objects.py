"""Kubernetes objects other than pods and workloads."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from idkit.model import allowlist, kube
from idkit.model.addons import KINDS
from idkit.model.record import WITHHELD, Managed
from idkit.model.yaml_values import yaml_documents
from idkit.sources.parse import managers, named, schemas
from idkit.sources.parse.named import ConfigValue
from idkit.sources.parse.pods import Filters, environment, is_ready
from idkit.sources.parse.records import port_in, selector
from idkit.sources.parse.values import (
    Fields,
    Malformed,
    as_text,
    number,
    part,
    parts,
    required,
    text,
    text_map,
    texts,
    timestamp,
)

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_BY_HAND = ("kubectl-annotate", "kubectl-patch", "kubectl-edit")
_BESIDE_A_CHART = ("eksctl", "terraform")  # they annotate an account that something else made


def common_fields(obj: Fields | msgspec.Raw, common: schemas.Object, namespace: str) -> dict[str, Any]:
    """Return what any object tells. A record takes those that it has a field for."""
    meta, notes = common.metadata, allowlist.annotations(common.metadata.annotations)
    return {
        "name": meta.name,
        "namespace": namespace,
        "labels": meta.labels,
        "annotations": notes,
        "manager": managers.of_object(meta),
        "created": timestamp(meta.creation_timestamp),
        "ready": is_ready(common.status, otherwise=True),
        "by_hand": _by_hand(obj, meta, notes),
        "pinned": _is_pinned(meta),
    }


def webhooks(raw: Fields, configuration: str) -> Iterator[kube.Webhook]:
    for hook in parts(raw, "webhooks"):
        rules = parts(hook, "rules")
        if not rules or any(map(_sees_new_pods, rules)):  # without rules, the file was trimmed by hand
            selectors = selector(part(hook, "objectSelector")), selector(part(hook, "namespaceSelector"))
            yield kube.Webhook(configuration, required(hook, "name"), *selectors)


def _sees_new_pods(rule: Fields) -> bool:
    resources, operations = texts(rule, "resources"), texts(rule, "operations") or ("*",)
    return bool({"pods", "*", "*/*"}.intersection(resources) and {"CREATE", "*"}.intersection(operations))


def settings(
    raw: Fields, kind: Literal["Secret", "ConfigMap"], namespace: str, name: str, declared: Filters
) -> kube.Settings:
    data: dict[str, str | None] = {
        str(key): None for field in ("data", "stringData", "binaryData") for key in part(raw, field)
    }
    if kind == "Secret":
        doubts = named.resources_in(ConfigValue(key, named.UNKNOWN) for key in data)
        return kube.Settings(kind, namespace, name, data, tuple(replace(each, key=each.setting) for each in doubts))
    for key, value in (values := text_map(raw, "data")).items():
        data[key] = declared[key](value) if key in declared else allowlist.setting(key, value)
    return kube.Settings(kind, namespace, name, data, *named.in_config_map(values))


def aws_auth(data: Mapping[str, Any], manager: Managed) -> kube.AwsAuth:
    """Read the aws-auth ConfigMap as aws-iam-authenticator does."""
    rows: dict[str, tuple[Any, ...]] = {}
    errors = {}
    for key, arn_field in (("mapRoles", "rolearn"), ("mapUsers", "userarn"), ("mapAccounts", "")):
        try:
            items = _items(data.get(key))
            accounts = (str(item) for item in items if isinstance(item, str | int))
            rows[key] = tuple(_rows(items, arn_field) if arn_field else accounts)
        except Malformed as error:
            rows[key], errors[key] = (), str(error)
    return kube.AwsAuth(rows["mapRoles"], rows["mapUsers"], rows["mapAccounts"], errors, manager)


def _items(source: object) -> list[Any]:
    if isinstance(source, str):
        source = next(yaml_documents(source), None)
    if source is not None and not isinstance(source, list):
        raise Malformed("it is not a YAML list")
    return [item for item in source or () if item is not None]


def _rows(items: list[Any], arn_field: str) -> Iterator[kube.Mapping]:
    """Yield the rows. Like the authenticator, keep a row without a field of the wrong type."""
    for item in (item for item in items if isinstance(item, dict)):
        row = {str(key).lower(): value for key, value in item.items()}  # Go matches field names in any case
        arn, username = (value if isinstance(value := row.get(key), str) else "" for key in (arn_field, "username"))
        groups = row["groups"] if isinstance(row.get("groups"), list) else []
        if arn:
            yield kube.Mapping(arn, username, tuple(group for group in groups if group and isinstance(group, str)))


def _by_hand(obj: Fields | msgspec.Raw, meta: schemas.Metadata, keys: Collection[str]) -> tuple[str, ...]:
    """Return the annotations that someone other than the manifest set. An apply removes only its own."""
    if not keys:
        return ()
    if len(meta.managed_fields) > 1:
        owners = [
            (text(entry, "manager").lower(), part(entry, "fieldsV1", "f:metadata", "f:annotations"))
            for entry in parts(part(schemas.decoded(obj), "metadata"), "managedFields")
        ]
        writers = {key: {name for name, owned in owners if f"f:{key}" in owned} for key in keys}
        return tuple(key for key, names in writers.items() if names and names <= {*_BY_HAND, *_BESIDE_A_CHART})
    with contextlib.suppress(KeyError, msgspec.DecodeError, RecursionError, Malformed):
        applied = part(msgspec.json.decode(meta.annotations[_LAST_APPLIED], type=dict), "metadata", "annotations")
        # Helm keeps no such note, so one on its object is older than the release.
        return () if "meta.helm.sh/release-name" in meta.annotations else tuple(k for k in keys if k not in applied)
    return ()


def _is_pinned(meta: schemas.Metadata) -> bool:
    """Return whether the object stays when its manager no longer renders it."""
    marks = meta.labels | meta.annotations
    return (
        marks.get("helm.sh/resource-policy") == "keep"
        or "helm.sh/hook" in marks
        or "Prune=false" in marks.get("argocd.argoproj.io/sync-options", "")
        or marks.get("kustomize.toolkit.fluxcd.io/prune") == "disabled"
    )


_CILIUM = ("CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy")
NETWORK_POLICIES = ("NetworkPolicy", "ApplicationNetworkPolicy", *_CILIUM)


def network_policies(raw: Fields, kind: str, namespace: str, name: str) -> Iterator[tuple[str, kube.NetworkPolicy]]:
    """Yield each record with its key. One of Cilium's objects may hold several."""
    blank, spec = kube.NetworkPolicy(namespace, name, kind=kind), part(raw, "spec")
    if kind in _CILIUM:
        for position, each in enumerate(filter(None, (spec, *parts(raw, "specs")))):
            yield blank.key + (f"/{position}" if position else ""), _of_cilium(blank, each)
    else:
        yield blank.key, _namespaced(blank, spec)


def _namespaced(blank: kube.NetworkPolicy, spec: Fields) -> kube.NetworkPolicy:
    rules, types = parts(spec, "egress"), texts(spec, "policyTypes")
    restricts = "Egress" in types if types else bool(rules)
    egress = tuple(map(_egress, rules)) if restricts else None
    return replace(blank, selector=selector(part(spec, "podSelector")), egress=egress)


def _egress(rule: Fields) -> kube.Egress:
    blocks = [part(peer, "ipBlock") for peer in parts(rule, "to")]
    return kube.Egress(tuple(map(_block, blocks)), tuple(map(_port, parts(rule, "ports"))))


def _block(raw: Fields) -> kube.Peer:
    return kube.Peer(text(raw, "cidr"), texts(raw, "except"))


def _port(raw: Fields) -> kube.Port:
    return kube.Port(text(raw, "protocol") or "TCP", port_in(raw, "port"), number(raw, "endPort"))


def _of_cilium(blank: kube.NetworkPolicy, spec: Fields) -> kube.NetworkPolicy:
    if spec.get("nodeSelector") is not None:
        return blank  # it is about nodes, not pods
    terms = selector(part(spec, "endpointSelector"))
    allows, denies = parts(spec, "egress"), parts(spec, "egressDeny")
    rules = (*(_cilium_egress(r, "Deny") for r in denies), *(_cilium_egress(r, "Accept") for r in allows))
    return replace(
        blank,
        selector=tuple(replace(term, key=term.key.rpartition(":")[2]) for term in terms),  # without k8s: or any:
        egress=rules or None,
        isolates=part(spec, "enableDefaultDeny").get("egress") is not False,
    )


def _cilium_egress(rule: Fields, action: str) -> kube.Egress:
    ports = tuple(_port(port) for group in parts(rule, "toPorts") for port in parts(group, "ports"))
    peers = (
        *(kube.Peer(entity=entity) for entity in texts(rule, "toEntities")),
        *map(kube.Peer, texts(rule, "toCIDR")),
        *map(_block, parts(rule, "toCIDRSet")),
    )
    # Ports alone are open toward everything. An empty rule, unlike Kubernetes', matches nothing.
    anywhere = set(rule) == {"toPorts"}
    return kube.Egress(() if anywhere else peers or (kube.Peer(),), ports, action)


# Controllers' objects are pruned to what their identity and their AWS resource depend on. A declaration gives each
# kind's shape: a mapping of the fields to keep, a one-item list for a list of such, or the name of a filter in
# `_FILTERS` for a single value. A field's name may end in `*`.


def _filtered(keep: allowlist.Filter) -> Callable[[Any], Any]:
    def prune(value: Any) -> Any:
        source = as_text(value, "a field of its spec")
        return source and (keep(source) or WITHHELD)

    return prune


_TEXT = _filtered(allowlist.plain)


def _variables(value: Any) -> list[dict[str, Any]]:
    entries = parts({"env": value}, "env")
    kept = environment([schemas.shaped(entry, schemas.EnvVar) for entry in entries])
    return [
        _pruned(entry, {"name": "text", "valueFrom": "value-from"}, "env")
        | ({} if env.ref else {"value": WITHHELD if env.value is None else env.value})
        for entry, env in zip(entries, kept, strict=True)
    ]


def _mount_options(value: Any) -> dict[str, str]:
    options = (
        re.split(r"[ =]", option.strip().lstrip("-"), maxsplit=1)
        for option in texts({"mountOptions": value}, "mountOptions")
    )
    kept = ("prefix", "region", "no-sign-request", "read-only", "allow-delete", "allow-other")
    return {name: _TEXT(rest[0].strip()) if rest else "true" for name, *rest in options if name in kept}


def _secret_objects(value: Any) -> Any:
    """Prune a list that is written as YAML inside a string."""
    try:
        listed = next(yaml_documents(as_text(value, "objects")), None) or []
        return _pruned(listed, [{"objectName": "text", "objectType": "word"}], "objects")
    except Malformed:
        return WITHHELD


_FILTERS: dict[str, Any] = {
    **{name: _filtered(keep) for name, keep in allowlist.KEEP.items()},
    "": _TEXT,
    # AWS's own keys take no permission.
    "kms-key": lambda value: "" if "alias/aws/" in str(value) else _filtered(allowlist.KEEP["kms-key"])(value),
    "scalar": lambda value: value if isinstance(value, int) else _TEXT(value),
    "keys": lambda value: _TEXT(",".join(text_map({"tags": value}, "tags"))),
    "tags": lambda value: {key: _TEXT(given) for key, given in text_map({"tags": value}, "tags").items()},
    "mount-options": _mount_options,
    "secret-objects": _secret_objects,
    "annotations": lambda value: allowlist.annotations(text_map({"annotations": value}, "annotations")),
    "variables": _variables,
    "key-ref": {"name": "text", "key": "text", "namespace": "text", "optional": "scalar"},
    "value-from": {"secretKeyRef": "key-ref", "configMapKeyRef": "key-ref", "fieldRef": {"fieldPath": "text"}},
}
CUSTOM_KINDS = {kind.kind: kind for kind in KINDS.values()}


def custom_spec(raw: Fields, kind: str) -> dict[str, Any]:
    shape = CUSTOM_KINDS[kind]
    spec: dict[str, Any] = _pruned(part(raw, "spec"), shape.spec, "spec")
    spec |= _pruned(raw, shape.beside, "the object", shape.ignore_case)
    if kind == "EC2NodeClass" and (profile := text(part(raw, "status"), "instanceProfile")):
        spec.setdefault("instanceProfile", profile)
    return spec


def _pruned(value: Any, shape: Any, name: str, ignore_case: bool = False) -> Any:
    if isinstance(shape, str):
        shape = _FILTERS[shape]
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            raise Malformed(f"{name} should be an object")
        return {
            key: _pruned(given, inner, key, ignore_case)
            for key, inner in shape.items()
            for given in _given(value, key, ignore_case)
        }
    if isinstance(shape, list):
        if not isinstance(value, list | tuple):
            raise Malformed(f"{name} should be a list")
        return [_pruned(item, shape[0], f"each item of {name}") for item in value if item is not None]
    return shape(value)


def _given(fields: dict[str, Any], key: str, ignore_case: bool) -> Iterator[Any]:
    """Yield the values of the fields that this key of a shape stands for."""
    names = [key]
    if key.endswith("*"):
        names = [name for name in fields if name.startswith(key[:-1])]
    elif ignore_case:
        names = [name for name in fields if name.lower() == key.lower()]
    return (fields[name] for name in names if fields.get(name) is not None)
