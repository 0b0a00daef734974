"""A plan's resources of EKS and Kubernetes. The latter name no cluster, so they are taken to be for this one."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from idkit.analysis.identity.environment import ROLE_ANNOTATION
from idkit.analysis.identity.nodes import AGENT
from idkit.analysis.identity.workloads import users_of
from idkit.model import allowlist, aws, kube
from idkit.model.addons import CATALOG, candidates
from idkit.model.changes import AgentAddon
from idkit.model.record import WITHHELD, Manager
from idkit.model.snapshot import EVERYWHERE
from idkit.model.yaml_values import yaml_documents
from idkit.questions.review import manifests
from idkit.questions.review.draft import RELEASES, Draft
from idkit.questions.review.manifests import Render, apply_object, held_by, records_of, remove, with_namespace
from idkit.questions.review.plan import PlannedResource, marked, policy_in
from idkit.questions.review.signs import fields_of, mappings_in
from idkit.sources.parse import Malformed, kind_of
from idkit.sources.parse.values import Fields, number, part, parts, text, text_map, texts


def is_here(draft: Draft, resource: PlannedResource, values: Fields) -> bool:
    """Return whether a resource of EKS belongs to this cluster. A plan may hold several, in any region or account."""
    evidence, name = draft.before, text(values, "cluster_name")
    if not name and (made := resource.source("cluster_name", "aws_eks_cluster")):
        name = text(made.after, "name")
    theirs = (name, text(values, "region"), resource.account)
    ours = (evidence.cluster_name, evidence.region, evidence.account)
    return all(one == other for one, other in zip(theirs, ours, strict=True) if one and other)


def _block(values: Fields, name: str) -> Fields:
    """Return a block that a resource has at most once. A plan lists it all the same."""
    return next(iter(parts(values, name)), {})


def _account_key(values: Fields) -> str:
    return f"{text(values, 'namespace')}/{text(values, 'service_account')}"


def delete_association(draft: Draft, resource: PlannedResource) -> None:
    draft.change("associations", _account_key(resource.before), None, "refresh")


def write_association(draft: Draft, resource: PlannedResource) -> None:
    after, key = resource.after, _account_key(resource.after)
    role, target = (resource.arn_in(attribute) for attribute in ("role_arn", "target_role_arn"))
    policy = policy_in(resource, "policy")
    if resource.is_unknown("cluster_name", "namespace", "service_account"):
        draft.mark_at_apply("cluster or service account")
    elif role is None or target is None or policy is None:
        draft.mark_at_apply("policy" if policy is None else "role", "associations", key)
    else:
        fields: dict[str, object] = {"target_role": target, "tags_disabled": after.get("disable_session_tags") is True}
        if resource.creates or "policy" in after or policy:  # an older provider leaves the one that is there
            fields["policy"] = policy or None
        _associate(draft, key, role, **fields)


def _associate(draft: Draft, key: str, role: str, **fields: object) -> None:
    old = draft.get("associations", key)
    namespace, _, account = key.partition("/")
    new = old or aws.Association(namespace, account, manager=Manager("terraform", draft.address))
    draft.change("associations", key, replace(new, role=role, **fields), "refresh" if old else "pod")


def _accounts_of(draft: Draft, addon: str) -> Iterator[tuple[str, kube.ServiceAccount]]:
    names = {name for known in CATALOG.values() if known.eks_add_on == addon for name in known.service_accounts}
    own = Manager("eks-add-on", addon)
    return ((key, each) for key, each in draft.entries("service_accounts") if each.name in names or each.manager == own)


def _owned(draft: Draft, addon: str) -> list[str]:
    return [key for key, each in draft.entries("associations") if each.owner.split("/")[2:3] == [addon]]


def delete_addon(draft: Draft, resource: PlannedResource) -> None:
    name = text(resource.before, "addon_name")
    for key in _owned(draft, name):
        draft.change("associations", key, None, "refresh")
    if resource.before.get("preserve") is True or resource.creates:
        return
    if name == AGENT:
        draft.changes.append(AgentAddon(present=False))
        draft.note("addons", name)
        return
    for _, account in list(_accounts_of(draft, name)):
        for workload in users_of(draft.before, account.namespace, account.name):
            remove(draft, "workloads", "/".join(workload.key))


def write_addon(draft: Draft, resource: PlannedResource) -> None:
    name = text(resource.after, "addon_name")
    if name == AGENT and resource.creates and not resource.deletes:
        draft.changes.append(AgentAddon())
        draft.note("addons", name)
    accounts = dict(_accounts_of(draft, name))
    role = resource.arn_in("service_account_role_arn")
    if not accounts and (role != "" or resource.after.get("pod_identity_association")):
        draft.mark_unknown("it names a role for service accounts that aren't in the evidence")
    # Of an add-on's accounts, the role goes to the one that has it now, or else to its controller's.
    annotated = [key for key, each in accounts.items() if ROLE_ANNOTATION in each.annotations]
    for key in annotated or sorted(accounts, key=lambda key: "controller" not in key)[:1]:
        if role is None:
            draft.mark_at_apply("service_account_role_arn", "service_accounts", key)
        elif role != text(resource.before, "service_account_role_arn") or (role and resource.creates):
            notes = {k: v for k, v in (accounts[key].annotations | {ROLE_ANNOTATION: role}).items() if v}
            draft.update("service_accounts", key, "at-once", annotations=notes)
    if resource.changes("pod_identity_association"):
        _write_addon_associations(draft, resource, accounts)
    is_configured = resource.before or text(resource.after, "configuration_values")
    if is_configured and resource.changes("configuration_values"):
        for place in (("addons", name), *(("service_accounts", key) for key in accounts)):
            draft.mark_unknown("idkit doesn't interpret its configuration_values", *place)
    if resource.before and resource.changes("addon_version"):
        for account in accounts.values():
            _upgrade_images(draft, resource, account)


def _write_addon_associations(
    draft: Draft, resource: PlannedResource, accounts: dict[str, kube.ServiceAccount]
) -> None:
    """Replace all the associations that the add-on had."""
    name, attribute = text(resource.after, "addon_name"), "pod_identity_association"
    made = resource.arn_in(attribute) if resource.is_unknown(attribute) else None
    roles = {text(each, "service_account"): text(each, "role_arn") or made for each in parts(resource.after, attribute)}
    owned = _owned(draft, name)
    for key in dict.fromkeys((*owned, *accounts)):
        account = key.partition("/")[2]
        if resource.unknown.get(attribute) is True or (account in roles and not roles[account]):
            draft.mark_at_apply(attribute, "associations", key)
        elif role := roles.get(account):
            _associate(draft, key, role)
        elif key in owned:
            draft.change("associations", key, None, "at-once")


def _upgrade_images(draft: Draft, resource: PlannedResource, account: kube.ServiceAccount) -> None:
    """Retag each image whose tag is the add-on's version, so that the next version's needs are checked."""
    old, new = (text(values, "addon_version").partition("-")[0] for values in (resource.before, resource.after))
    tag = re.compile(rf":{re.escape(old)}(?![\d.]).*")
    for workload in users_of(draft.before, account.namespace, account.name):
        record = draft.get("workloads", key := "/".join(workload.key))
        if not (old and record and record.template):
            continue
        spec = record.template.spec
        own = [each for each in spec.containers if candidates(each.image, each.name) and tag.search(each.image)]
        if own and not new:
            draft.mark_at_apply("addon_version", "workloads", key)
        elif own:
            containers = (replace(c, image=tag.sub(f":{new}", c.image)) if c in own else c for c in spec.containers)
            template = replace(record.template, spec=replace(spec, containers=tuple(containers)))
            draft.update("workloads", key, "at-once", template=template)


def delete_entry(draft: Draft, resource: PlannedResource) -> None:
    draft.change("access_entries", text(resource.before, "principal_arn"), None)


def write_entry(draft: Draft, resource: PlannedResource) -> None:
    after, principal = resource.after, resource.arn_in("principal_arn")
    if not principal:
        draft.mark_at_apply("principal_arn")
        return
    kind = text(after, "type") or "STANDARD"
    old = None if resource.creates else draft.get("access_entries", principal)
    entry = old or aws.AccessEntry(principal, policies=() if resource.creates else None, created=draft.now)
    username, groups = text(after, "user_name") or entry.username, texts(after, "kubernetes_groups")
    if kind != "STANDARD":  # what EKS fills in for a node
        node = "{{EC2PrivateDNSName}}" if kind.startswith("EC2_") else "{{SessionName}}"
        username, groups = username or f"system:node:{node}", groups or ("system:nodes",)
    draft.change("access_entries", principal, replace(entry, type=kind, username=username, groups=groups))


def _set_access(draft: Draft, principal: str, values: Fields, present: bool) -> None:
    name, scope = text(values, "policy_arn").rpartition("/")[2], _block(values, "access_scope")
    entry = draft.get("access_entries", principal)
    if entry and entry.policies is not None:
        new = aws.AccessPolicy(name, None if text(scope, "type") == "cluster" else texts(scope, "namespaces"))
        others = tuple(each for each in entry.policies if each.name != name)
        draft.update("access_entries", principal, policies=(*others, new) if present else others)
    elif entry:
        draft.mark_unknown("the entry's other policies weren't read", "access_entries", principal)


def delete_access(draft: Draft, resource: PlannedResource) -> None:
    _set_access(draft, text(resource.before, "principal_arn"), resource.before, False)


def write_access(draft: Draft, resource: PlannedResource) -> None:
    principal = resource.arn_in("principal_arn")
    if principal is None and (entry := resource.source("principal_arn", "aws_eks_access_entry")):
        principal = entry.arn_in("principal_arn")
    if not principal or resource.is_unknown("policy_arn", "access_scope"):
        draft.mark_at_apply("principal, policy or scope")
    else:
        _set_access(draft, principal, resource.after, True)


def write_launch_template(draft: Draft, resource: PlannedResource) -> None:
    """Apply the metadata options to the instances, as stand-ins for the nodes that will follow them."""
    old, new = (_block(values, "metadata_options") for values in (resource.before, resource.after))
    options = {
        "imds_enabled": {"enabled": True, "disabled": False}.get(text(new, "http_endpoint")),
        "tokens_required": {"required": True, "optional": False}.get(text(new, "http_tokens")),
        "hop_limit": number(new, "http_put_response_hop_limit"),
    }
    if not resource.before or all(old.get(name) == value for name, value in new.items()):
        return
    template = text(resource.before, "id")
    made = [key for key, each in draft.entries("instances") if each.tags.get("aws:ec2launchtemplate:id") == template]
    for key in made:
        draft.update("instances", key, "node", **{name: value for name, value in options.items() if value is not None})
    if not made:  # a managed node group launches from a copy of its template
        why = "it changes metadata_options, and which nodes will come from it can't be told"
        draft.mark_unknown(why, "instances", EVERYWHERE)


_RENDER_IT = "it hides the objects of its chart. Give the output of `helm template` too"
_BARE: Fields = {"template": {}}  # the least that the parser takes for a workload
_EXTERNAL_ID = re.compile(r"external[_.-]?id", re.IGNORECASE)
_VALUES = ("values", "set", "set_list", "set_sensitive", "set_wo_revision")
_OF_RELEASE = ("chart", "repository", "version", "postrender", *_VALUES)


def _metadata(values: Fields) -> Fields:
    found: Fields = _block(values, "metadata")
    return {"name": text(found, "name"), "namespace": text(found, "namespace") or "default"} | {
        "annotations": {key: value for key, value in part(found, "annotations").items() if value is not None}
    }


def _object(resource: PlannedResource, values: Fields) -> Fields:
    """Return the manifest that the resource stands for."""
    if resource.type == "kubernetes_manifest":
        return part(values, "manifest")
    if resource.type == "kubectl_manifest":
        found = next(iter(yaml_documents(text(values, "yaml_body"))), None)
        return with_namespace(found, text(values, "override_namespace") or "default") if isinstance(found, dict) else {}
    kind = "ConfigMap" if "config_map" in resource.type else "ServiceAccount"
    return {"apiVersion": "v1", "kind": kind, "metadata": _metadata(values), "data": part(values, "data")}


def _unknown(resource: PlannedResource) -> list[tuple[str, ...]]:
    """Return the paths in its manifest of the unknown values that matter."""
    if resource.type in ("kubernetes_manifest", "kubectl_manifest"):
        return marked([resource.unknown.get("manifest"), resource.unknown.get("yaml_body")])
    own = [("metadata",), *(("metadata", name) for name in ("name", "namespace", "annotations"))]
    return [path for path in marked(resource.unknown) if path[0] == "data" or path[:2] in own]


def delete_object(draft: Draft, resource: PlannedResource) -> None:
    if obj := _object(resource, resource.before):
        apply_object(draft, obj, delete=True)


def write_object(draft: Draft, resource: PlannedResource) -> None:
    obj, unknown = msgspec.to_builtins(_object(resource, resource.after)), _unknown(resource)
    _withhold(resource, obj, ("manifest",) if resource.type == "kubernetes_manifest" else ())
    holder = "manifest" if resource.type == "kubernetes_manifest" else "metadata"
    if unknown == [("metadata", "annotations", ROLE_ANNOTATION)] and (role := resource.arn_in(holder)):
        obj["metadata"]["annotations"], unknown = {**part(obj, "metadata", "annotations"), ROLE_ANNOTATION: role}, []
    if not text(part(obj, "metadata"), "name"):
        draft.mark_at_apply("object")
    elif unknown:
        names = {name: text(part(obj, "metadata"), name) for name in ("name", "namespace")}
        outline = {"apiVersion": obj.get("apiVersion"), "kind": obj.get("kind"), "metadata": names, "spec": _BARE}
        for collection, key, _ in records_of(draft, outline) or [("", "", None)]:
            draft.mark_unknown("a part of its object is known only at apply", collection, key)
    elif resource.type.endswith("_data"):
        _write_data(draft, obj)
    else:
        old = _object(resource, resource.before) if resource.before else {}
        if old and not kind_of(old):  # it may stop naming a role
            draft.search(text(old, "apiVersion"), fields_of(old), is_judged=True)
        dropped = part(old, "metadata", "annotations")
        for collection, key in apply_object(draft, obj):
            if collection == "service_accounts":  # Terraform knows which keys were its own
                _annotate(draft, key, dropped, part(obj, "metadata", "annotations"))


def _withhold(resource: PlannedResource, obj: Any, path: tuple[str, ...]) -> None:
    """Withhold the external ids that the plan marks as sensitive. Nothing else that the parser keeps is a secret."""
    for keys, found in mappings_in(obj, path):
        for key, value in found.items():
            if _EXTERNAL_ID.search(f"{key} {found.get('name') if key == 'value' else ''}") and isinstance(value, str):
                found[key] = WITHHELD if resource.is_sensitive(*keys, key) else value


def _write_data(draft: Draft, obj: Fields) -> None:
    """Apply a kubernetes_config_map_v1_data, which owns only the keys that it names."""
    for collection, key, new in records_of(draft, obj):
        old = draft.get(collection, key)
        if collection == "aws_auth":
            fields = {"mapRoles": "roles", "mapUsers": "users", "mapAccounts": "accounts"}
            others = {field: getattr(old, field) for name, field in fields.items() if old and name not in obj["data"]}
            draft.change(collection, key, replace(new, **others))
        elif collection == "settings" and old:
            named = (*(each for each in old.resources if each.key not in new.data), *new.resources)
            draft.update(collection, key, data=old.data | new.data, resources=named)


def _annotate(draft: Draft, key: str, before: Fields, after: Fields) -> None:
    if account := draft.get("service_accounts", key):
        draft.update("service_accounts", key, annotations=_patched(account.annotations, before, after))


def _patched(annotations: dict[str, str], before: Fields, after: Fields) -> dict[str, str]:
    """Return the annotations without those that the resource set before, and with those that it sets now."""
    others = {name: value for name, value in annotations.items() if name not in before}
    return others | allowlist.annotations(text_map({"annotations": after}, "annotations"))


def set_annotations(draft: Draft, resource: PlannedResource) -> None:
    """Apply a kubernetes_annotations, which owns only its keys. Deleting it leaves the object."""
    values = resource.after or resource.before
    namespace, name, kind = _metadata(values)["namespace"], _metadata(values)["name"], text(values, "kind")
    old, new = (text_map(each, "annotations") for each in (resource.before, resource.after))
    unknown = marked(resource.unknown.get("annotations"))
    if unknown == [(ROLE_ANNOTATION,)] and (role := resource.arn_in("annotations")):
        new, unknown = new | {ROLE_ANNOTATION: role}, []
    if kind == "ServiceAccount" and unknown:
        draft.mark_at_apply("annotations", "service_accounts", f"{namespace}/{name}")
    elif kind == "ServiceAccount":
        _annotate(draft, f"{namespace}/{name}", old, new)
    elif (
        unknown
        or resource.is_unknown("template_annotations")
        or allowlist.annotations(old) != allowlist.annotations(new)
    ):
        draft.mark_unknown("it may change an annotation that affects identity, and not of a service account")
    elif (record := draft.get("workloads", key := f"{namespace}/{kind}/{name}")) and record.template:
        sides = (part(each, "template_annotations") for each in (resource.before, resource.after))
        notes = _patched(record.template.annotations, *sides)
        draft.update("workloads", key, template=replace(record.template, annotations=notes))


def _release(values: Fields) -> tuple[str, str]:
    return text(values, "namespace") or "default", text(values, "name")


def delete_release(draft: Draft, resource: PlannedResource) -> None:
    if not resource.creates:
        for collection, key in held_by(draft, _release(resource.before)):
            remove(draft, collection, key)


def write_release(draft: Draft, resource: PlannedResource) -> None:
    if not any(map(resource.changes, _OF_RELEASE)):
        draft.pass_over("its chart and its values stay the same")
        return
    namespace, name = release = _release(resource.after)
    if manifest := text(resource.after, "manifest"):  # only under the provider's experiments.manifest
        try:
            objects = msgspec.json.decode(manifest, type=dict[str, dict[str, Any]]).values()
        except msgspec.DecodeError:
            raise Malformed("its manifest is not a JSON object") from None
        manifests.apply_render(draft, Render(resource.address, tuple(objects), namespace))
        return
    held = [key for collection, key in held_by(draft, release) if collection == "workloads"]
    nearby = ((key, w.template) for key, w in draft.entries("workloads") if w.namespace == namespace and w.template)
    for key in held or [key for key, template in nearby if template.labels.get("app.kubernetes.io/instance") == name]:
        draft.mark_unknown(_RENDER_IT, "workloads", key)
    if any(resource.after.get(v) or resource.before.get(v) or resource.unknown.get(v) is True for v in _VALUES):
        draft.mark_unknown(_RENDER_IT, RELEASES, name)
