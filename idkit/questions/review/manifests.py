"""Kubernetes objects that a change applies or deletes, and a whole render with its hooks and what it prunes."""

from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.environment import ROLE_ANNOTATION, identity_webhook
from idkit.analysis.identity.identities import next_template
from idkit.analysis.identity.network import cni_is
from idkit.analysis.identity.nodes import daemons, image_name
from idkit.analysis.identity.workloads import Workload, all_workloads, find_workload, selects, users_of, workloads_in
from idkit.model import kube
from idkit.model.addons import is_add_on
from idkit.model.record import Manager, grouped
from idkit.questions.review import signs
from idkit.questions.review.draft import RELEASES, Draft, Place
from idkit.questions.review.signs import facts, fields_of
from idkit.sources.parse import LISTING_OF_KIND, Malformed, Parser, kind_of
from idkit.sources.parse.values import Fields, part, parts, text, text_map


def lacks_namespace(obj: Fields) -> bool:
    """Return whether it needs a namespace and has none, for the kinds that idkit reads."""
    listing = LISTING_OF_KIND.get(kind_of(obj))
    return bool(listing and listing.namespaced and not text(part(obj, "metadata"), "namespace"))


def with_namespace(obj: Fields, namespace: str) -> Fields:
    return {**obj, "metadata": {**part(obj, "metadata"), "namespace": namespace}} if lacks_namespace(obj) else obj


def name_in(obj: Fields) -> str:
    """Return its name, or the start of the one that it will be given."""
    metadata = part(obj, "metadata")
    return text(metadata, "name") or text(metadata, "generateName").rstrip("-")


def title_of(obj: Fields) -> str:
    namespace = text(part(obj, "metadata"), "namespace")
    return f"{text(obj, 'kind')} {namespace}/{name_in(obj)}" if namespace else f"{text(obj, 'kind')} {name_in(obj)}"


def records_of(draft: Draft, obj: Fields) -> list[tuple[str, str, Any]]:
    parser = Parser(declarations=draft.before.snapshot.applications)
    if kind := kind_of(obj):
        parser.take({**obj, "metadata": {**part(obj, "metadata"), "name": name_in(obj)}}, kind)
        parser.name_by_variables(draft.before.snapshot)
    return [added for added in parser.added() if added[0] in (*facts().timings, "reads")]


def apply_object(draft: Draft, obj: Fields, namespace: str = "", delete: bool = False) -> list[Place]:
    """Apply an object, and return the place of each record that it stands for."""
    records = records_of(draft, obj) or _other_kind(draft, obj, namespace, delete)
    if kind_of(obj) == "MutatingWebhookConfiguration":
        _replace_webhooks(draft, name_in(obj), {key: record for _, key, record in records})
    if not delete:
        _note_keys(draft, obj, records)
    for collection, key, record in records:
        if collection == "reads":
            draft.put(collection, key, record)
        elif delete:
            remove(draft, collection, key)
        else:
            draft.change(collection, key, _merged(draft.get(collection, key), record))
        if collection == "workloads" and not delete:
            _doubt_placement(draft, key, record)
        if collection == "group_policies" and not delete and record != draft.before.snapshot.group_policies.get(key):
            _doubt_own_groups(draft, record)
        if collection == "settings" and _hides_role(obj, record):
            draft.mark_unknown("it names an IAM role in a text that idkit doesn't interpret")
    return [(collection, key) for collection, key, _ in records if collection != "reads"]


def _doubt_placement(draft: Draft, key: str, new: kube.WorkloadObject) -> None:
    """Mark a DaemonSet that serves credentials, if its selector, affinity or tolerations change."""
    for product in facts().credential_daemons.values():
        old = next((each.resource for each in daemons(draft.before, product) if "/".join(each.key) == key), new)
        if old is None or old.placement != new.placement:
            draft.mark_unknown("it serves credentials, and may come to run on other nodes", "addons", product)


def _doubt_own_groups(draft: Draft, policy: kube.SecurityGroupPolicy) -> None:
    """Mark the associations of the pods that it may select, where `check` can't tell that it takes effect."""
    is_on = cni_is(draft.before, "ENABLE_POD_ENI", "true")
    is_strict = not cni_is(draft.before, "POD_SECURITY_GROUP_ENFORCING_MODE", "standard")
    if is_strict and (is_on is None or (is_on and policy.account_selector)):
        for workload in workloads_in(draft.before, policy.namespace):
            place = "associations", f"{workload.namespace}/{workload.service_account}"
            if draft.get(*place) and selects(policy.selector, next_template(workload).labels):
                draft.mark_unknown("a security group of their own may keep pods from the Pod Identity agent", *place)


def _replace_webhooks(draft: Draft, configuration: str, new: dict[str, kube.Webhook]) -> None:
    """Remove the webhooks that no longer see new pods."""
    snapshot = draft.before.snapshot
    for key, old in list(draft.entries("webhooks")):
        if old.configuration == configuration and key not in new:
            remove(draft, "webhooks", key)
        elif key in new and identity_webhook(draft.before) == old:
            is_changed = new[key].namespace_selector not in ((), old.namespace_selector)
            if is_changed and not snapshot.namespaces.keys() >= set(draft.before.namespaces):
                draft.mark_unknown("it selects namespaces, and their labels weren't read")


def _note_keys(draft: Draft, obj: Fields, records: list[tuple[str, str, Any]]) -> None:
    fields = fields_of(obj)
    for key in signs.keys_in(fields):
        owners = [place.split("/", 2) for collection, place, _ in records if collection == "workloads"]
        if kind_of(obj) == "ConfigMap":
            owners.append([text(part(obj, "metadata"), "namespace")])
        resource = signs.KeyUse(draft.address, key, text(obj, "apiVersion"), [value for _, value in fields])
        draft.key_uses += [signs.KeyUse(draft.address, key, names=names) for names in owners] or [resource]


def _hides_role(obj: Fields, record: kube.Settings) -> bool:
    given = text_map(obj, "data") | text_map(obj, "stringData")
    return any(record.data.get(key) is None and signs.ROLE_ARN.search(value) for key, value in given.items())


def _other_kind(draft: Draft, obj: Fields, namespace: str, delete: bool) -> list[tuple[str, str, Any]]:
    """Return a workload for each pod template in the object, and mark as unknown whatever else of it may matter."""
    api, kind, name = text(obj, "apiVersion"), text(obj, "kind"), name_in(obj)
    if reason := facts().inert_groups.get(api.partition("/")[0]):
        draft.pass_over(reason)
        return []
    namespace = text(part(obj, "metadata"), "namespace") or namespace
    templates = list(signs.pod_templates(obj)) if namespace else []
    try:
        records = [_workload(draft, obj, namespace, template, number) for number, template in enumerate(templates)]
    except Malformed:
        templates, records = [], []
    fields = fields_of(obj, templates)
    made = list(_by_owner(draft.before).get((namespace, kind, name), ()))
    if templates:  # the operator may make its workloads through further objects
        made += (each for each in workloads_in(draft.before, namespace) if _may_come_from(each, name))
    for key in {"/".join(workload.key) for workload in made} - {key for _, key, _ in records}:
        draft.mark_unknown("its operator makes those pods, and idkit can't tell how", "workloads", key)
    roles = [] if delete else signs.annotated_roles(fields)
    if len(roles) == 1:
        _give_role(draft, name, made, roles[0])
    is_chart = signs.holds_chart(fields)
    if why := signs.HOLDS_CHART if is_chart else signs.sign_in(fields):
        for role in roles or [""]:
            draft.note(RELEASES if is_chart and not delete else "", name, unknown=why, role=role)
    held = [found for _, found in signs.mappings_in(obj) if found.get("kind") == "ServiceAccount" and name_in(found)]
    for found in held:
        place = "service_accounts", f"{text(part(found, 'metadata'), 'namespace') or namespace}/{name_in(found)}"
        if (account := draft.get(*place)) and not why and (delete or ROLE_ANNOTATION in account.annotations):
            draft.mark_unknown("it holds their service account, without a role", *place)
    draft.search(api, fields, is_judged=bool(records or made or why or held))
    return records


def _workload(draft: Draft, obj: Fields, namespace: str, template: Fields, number: int) -> tuple[str, str, Any]:
    kind, name = text(obj, "kind"), f"{name_in(obj)}-{number + 1}" if number else name_in(obj)
    containers = [{"name": name, **container} for container in parts(part(template, "spec"), "containers")]
    stand_in = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {**part(obj, "metadata"), "name": name, "namespace": namespace},
        "spec": {"template": {**template, "spec": {**part(template, "spec"), "containers": containers}}},
    }
    ((collection, _, record),) = records_of(draft, stand_in)
    return collection, f"{namespace}/{kind}/{name}", replace(record, kind=kind)


@cached
def _by_owner(evidence: Evidence) -> dict[tuple[str, str, str], list[Workload]]:
    owners = (((each.resource and each.resource.owner) or each, each) for each in all_workloads(evidence))
    return grouped(((each.namespace, owner.kind, owner.name), each) for owner, each in owners)


def _may_come_from(workload: Workload, name: str) -> bool:
    return bool(workload.resource is None or workload.resource.owner) and workload.name.startswith(f"{name}-")


def _give_role(draft: Draft, name: str, made: Sequence[Workload], role: str) -> None:
    """Annotate the service account that has a role from this object today, if there is just one."""
    used = {f"{workload.namespace}/{workload.service_account}" for workload in made}
    accounts = [
        (key, account)
        for key, account in draft.entries("service_accounts")
        if ROLE_ANNOTATION in account.annotations and (key in used or getattr(account.manager, "name", "") == name)
    ]
    if len(accounts) == 1 and ("service_accounts", accounts[0][0]) not in draft.rendered:
        key, account = accounts[0]
        draft.update("service_accounts", key, annotations=account.annotations | {ROLE_ANNOTATION: role})


def remove(draft: Draft, collection: str, key: str) -> None:
    if collection == "workloads" and (workload := find_workload(draft.before, *key.split("/", 2))):
        for pod in workload.pods:
            draft.remove("pods", f"{pod.namespace}/{pod.name}")
    draft.change(collection, key, None)


def _merged(old: Any, new: Any) -> Any:
    """Return the new record with what the API server and others added to the old, which an apply keeps."""
    if old is None:
        return new
    new = replace(new, **{name: getattr(old, name) for name in ("manager", "created") if hasattr(old, name)})
    if isinstance(old, kube.ServiceAccount):
        stay = {key: value for key, value in old.annotations.items() if key in old.by_hand}
        return replace(new, annotations=stay | new.annotations, by_hand=old.by_hand, pinned=old.pinned)
    if isinstance(old, kube.WorkloadObject):
        return replace(new, replicas=old.replicas if new.replicas is None else new.replicas)
    return replace(new, labels=old.labels | new.labels) if isinstance(old, kube.Namespace) else new


_HOOKS = ("helm.sh/hook", "argocd.argoproj.io/hook")
_INSTANCE = "app.kubernetes.io/instance"
_PRUNED = ("service_accounts", "workloads", "custom")


class Render(NamedTuple):
    name: str
    objects: tuple[Fields, ...]
    namespace: str = ""  # the one that it is installed into, where that was given


def apply_render(draft: Draft, render: Render) -> None:
    rendered: dict[Place, Fields] = {}
    # Hooks come first, so an object of the release takes the place of a hook with its name.
    for obj in sorted((with_namespace(each, render.namespace) for each in render.objects), key=_is_hook, reverse=True):
        draft.begin(f"{title_of(obj)} of {render.name}")
        if _is_hook(obj) and _runs_only_tools(draft, obj):
            draft.pass_over("this hook runs kubectl or an add-on's own image, on Kubernetes objects alone")
            continue
        places = apply_object(draft, obj, render.namespace)
        rendered |= dict.fromkeys(places, obj)
        draft.rendered.update(places)
        _compare_namespace(draft, render, obj, places)
    _note_deleted_hooks(draft, rendered, render.name)
    _prune(draft, rendered, render.name)
    # A file that holds a release's object isn't that release's render.
    charts = {name_in(obj) for obj in render.objects if signs.holds_chart(fields_of(obj))}
    draft.rendered |= {(RELEASES, name) for name in set(_release_names(draft, rendered)) - charts}


def _is_hook(obj: Fields) -> bool:
    return any(hook in part(obj, "metadata", "annotations") for hook in _HOOKS)


def _runs_only_tools(draft: Draft, obj: Fields) -> bool:
    """Return whether a hook needs no role. Velero's, for one, runs under a service account that none trusts."""
    templates = [record.template for collection, _, record in records_of(draft, obj) if collection == "workloads"]
    containers = [container for template in templates if template for container in template.spec.containers]
    return bool(containers) and all("kubectl" in image_name(c) or is_add_on(c.image) for c in containers)


def _compare_namespace(draft: Draft, render: Render, obj: Fields, places: list[Place]) -> None:
    """Note an object in another namespace. Without `-n` a chart may write `default`, and so replace nothing."""
    own = text(part(obj, "metadata"), "namespace")
    if not render.namespace or own in ("", render.namespace):
        return
    said = f"Some objects of {render.name} name namespace `{own}`, and were judged there, not in `{render.namespace}`."
    draft.remarks[f"namespace {own} in {render.name}"] = said
    for collection, key in places:
        held = getattr(draft.before.snapshot, collection)
        if collection in _PRUNED and key not in held and key.replace(own, render.namespace, 1) in held:
            draft.mark_unknown(f"its namespace is `{own}`, but the one that exists is in `{render.namespace}`")


def _note_deleted_hooks(draft: Draft, rendered: dict[Place, Fields], file: str) -> None:
    lasting = (draft.get(*place) for place, obj in rendered.items() if place[0] == "workloads" and not _is_hook(obj))
    for key in {f"{each.namespace}/{each.template.spec.service_account}" for each in lasting if each.template}:
        obj = rendered.get(("service_accounts", key), {})
        policies = (text(part(obj, "metadata", "annotations"), f"{hook}-delete-policy") for hook in _HOOKS)
        if _is_hook(obj) and any("succeeded" in policy.lower() for policy in policies):
            draft.begin(f"{title_of(obj)} of {file}")
            draft.mark_unknown("it is deleted once the hooks have run, and later pods can't start without it")


def _release_names(draft: Draft, rendered: dict[Place, Fields]) -> Iterator[str]:
    """Yield what the release may be called. A render doesn't state it, but its workloads do."""
    for place, obj in rendered.items():
        if place[0] == "workloads":
            record = draft.get(*place)
            yield from (record.name, *(release_of(record) or ())[1:])
            yield from (text(part(obj, "metadata", "labels"), label) for label in (_INSTANCE, "release"))


def release_of(record: kube.ServiceAccount | kube.WorkloadObject | kube.Custom) -> tuple[str, str] | None:
    """Return the namespace and name of the Helm release that holds it. Argo CD only renders, and has no release."""
    manager = record.manager
    if not isinstance(manager, Manager) or manager.kind not in ("helm", "flux-helm", "terraform") or not manager.chart:
        return None
    name = manager.release or manager.name
    return (manager.namespace or record.namespace, name) if name else None


def held_by(draft: Draft, release: tuple[str, str]) -> list[Place]:
    return [place for place, record in _unowned(draft) if release_of(record) == release]


def _unowned(draft: Draft) -> Iterator[tuple[Place, Any]]:
    for collection in _PRUNED:
        for key, record in draft.entries(collection):
            # A StatefulSet's claims carry its release's labels, and no chart renders them.
            if not getattr(record, "owner", None) and getattr(record, "kind", "") != "PersistentVolumeClaim":
                yield (collection, key), record


def _synced_by(record: Any) -> tuple[str, str] | None:
    """Return the Argo CD application or Flux Kustomization that applies the record, with the record's namespace."""
    manager = record.manager
    is_synced = isinstance(manager, Manager) and manager.kind in ("argocd", "flux-kustomize")
    return (str(manager), record.namespace) if is_synced else None


def _prune(draft: Draft, rendered: dict[Place, Fields], file: str) -> None:
    """Remove what a Helm release no longer renders. Argo CD and Flux do so under a setting that isn't read."""
    known = [draft.get(*place) for place in rendered if place[0] in ("service_accounts", "workloads")]
    releases, syncs = set(map(release_of, known)) - {None}, set(map(_synced_by, known))
    lasting = (place for place, obj in rendered.items() if place[0] == "workloads" and not _is_hook(obj))
    new = {place: draft.get(*place) for place in lasting if place[1] not in draft.before.snapshot.workloads}
    marks = {mark for each in new.values() if each.template for mark in marks_of(each.template.spec)}
    # A render has no tracking id, so with every object renamed only its labels tell the application.
    labelled = {(new[place].namespace, text(part(rendered[place], "metadata", "labels"), _INSTANCE)) for place in new}
    syncs |= {_synced_by(record) for _, record in _unowned(draft) if labelled & _instances(record)}
    lacking = {
        place: record
        for place, record in _unowned(draft)
        if place not in draft.rendered and not getattr(record, "pinned", False)
        if release_of(record) in releases or (_synced_by(record) and _synced_by(record) in syncs)
    }
    for place, record in lacking.items():
        title = f"{getattr(record, 'kind', 'ServiceAccount')} {record.namespace}/{record.name}"
        address = f"{title}, which {file} no longer has"
        template = getattr(record, "template", None)
        if release_of(record) or (template and marks & marks_of(template.spec)):  # a new workload is like it
            draft.begin(address)
            remove(draft, *place)
            draft.note(*place, pruned=True)
        elif _is_needed(draft, record, lacking):
            why = f"{record.manager} deletes it if pruning is on. Give all that it applies in this namespace"
            draft.begin(address)
            draft.mark_unknown(why, *place)


def _instances(record: Any) -> set[tuple[str, str]]:
    """Return a synced workload's namespace, with its application's name and with its pods' instance label."""
    if not (_synced_by(record) and getattr(record, "template", None)):
        return set()
    return {(record.namespace, name) for name in (record.manager.name, record.template.labels.get(_INSTANCE)) if name}


def marks_of(spec: kube.PodSpec) -> set[tuple[str, str]]:
    """Return its containers' names, and their images without a version."""
    images = map(image_name, spec.containers)
    return {*(("name", each.name) for each in spec.containers), *(("image", image) for image in images if image)}


def _is_needed(draft: Draft, record: Any, lacking: Container[Place]) -> bool:
    """Return whether it is a workload, or a service account that a workload which stays would still use."""
    if not isinstance(record, kube.ServiceAccount):
        return isinstance(record, kube.WorkloadObject) and not record.finished
    for workload in users_of(draft.before, record.namespace, record.name):
        now = draft.get(*(place := ("workloads", "/".join(workload.key))))
        if place not in lacking and (not (now and now.template) or now.template.spec.service_account == record.name):
            return True
    return False
