"""Reads of the API server: the cluster's objects, as far as the user's rights go, and what failed."""

import json
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from idkit.model.addons import KINDS
from idkit.model.io import decode
from idkit.model.reads import LISTINGS, is_called, plural_of
from idkit.model.snapshot import EVERYWHERE, Read, ReadKey
from idkit.sources.failures import FailureIntake, cut_off
from idkit.sources.live import limits
from idkit.sources.live.batch import BULK_READERS, READERS, ReadBatch, attempt, reader
from idkit.sources.live.kube_api import Expired, KubeApi, segment
from idkit.sources.live.workers import Absent, Task, Unread, started
from idkit.sources.parse import Malformed, continue_token, page_items, schemas
from idkit.sources.parse.values import part, parts, text, texts

LOG_LINES, LOG_BYTES = 500, 2**21
MAX_PAGES = 10  # of Events, or of a kind that is read only for its failures
_RESTARTS = 3
_NO_SUCH_RUN = 400  # the container is waiting to start, or never ran before
_NO_KUBELET = "no preferred addresses found"  # the API server's words for a Node that no machine stands behind
_NOT_SERVED = "HTTP 404: this server doesn't serve a kind that every cluster has"
_RBAC = "rbac.authorization.k8s.io"
_BUILT_IN = ("apps", "batch", "admissionregistration.k8s.io", "networking.k8s.io", "storage.k8s.io", _RBAC)
_AGGREGATED = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)


class _ApiResource(NamedTuple):
    kind: str
    plural: str
    group: str
    root: str
    namespaced: bool = True


_CORE = (
    _ApiResource("PersistentVolumeClaim", "persistentvolumeclaims", "", "/api/v1"),
    _ApiResource("Service", "services", "", "/api/v1"),
)


def first_reads(batch: ReadBatch, namespace: str) -> Iterator[Task]:
    """Yield what every read starts with, beside pods. RBAC and an add-on's rarer kinds wait for a question."""
    for what, listing in LISTINGS.items():
        if what != "pods" and listing.group != _RBAC and (what not in KINDS or KINDS[what].usual):
            yield partial(list_usual, batch, what, namespace)
    yield partial(batch.read, ReadKey("aws-auth"))


def list_usual(batch: ReadBatch, what: str, namespace: str) -> None:
    """List a kind in the namespace, or else everywhere. If that is refused, list it in the context's namespace."""
    namespaced = LISTINGS[what].namespaced
    if namespaced and namespace and not batch.kube.lockout:
        batch.read(ReadKey(what, namespace))
    elif batch.read(ReadKey(what)).outcome == "denied" and (namespaced or what == "namespaces"):
        batch.read(ReadKey(what, namespace or batch.kube.context.namespace))


def reads_outside(batch: ReadBatch, namespace: str) -> Iterator[Task]:
    """After a read of one namespace, yield those of the agents and KEDA's operator, which serve it from elsewhere."""
    if batch.get("reads", ReadKey("pods").key) == Read():
        return
    yield partial(batch.read, ReadKey("daemonsets", "kube-system"))
    yield partial(_list_controllers, batch, "kube-system")
    if namespace:
        yield partial(_note_rights, batch)
    if any(custom.kind in ("ScaledObject", "ScaledJob") for custom in batch.snapshot().custom.values()):
        yield partial(_find_keda, batch)


def _note_rights(batch: ReadBatch) -> None:
    """Record whether pods are refused across the cluster. Only then is a refusal outside the namespace expected."""
    list_one = partial(batch.kube.request, "/api/v1/pods", {"limit": 1}, pause=batch.workers.pause)
    if (outcome := attempt(list_one, ReadKey("pods"))).outcome == "denied":
        batch.note([ReadKey("pods")], outcome)


def _find_keda(batch: ReadBatch) -> None:
    found = ["keda"]
    with suppress(Absent, Unread):
        pods = batch.kube.json("/api/v1/pods", {"labelSelector": "app=keda-operator"}).get("items") or []
        found = sorted({pod["metadata"]["namespace"] for pod in pods}) or found
    for namespace in found:
        _list_controllers(batch, namespace)


def _list_controllers(batch: ReadBatch, namespace: str) -> None:
    for need in (ReadKey(what, namespace) for what in ("pods", "serviceaccounts", "deployments", "replicasets")):
        if (batch.get("reads", need.key) or batch.read(need)).outcome != "ok":
            break  # one gap says it all


def _under(namespace: str) -> str:
    return "" if namespace == EVERYWHERE else f"/namespaces/{segment(namespace)}"


@reader("configmap")
def _config_map(batch: ReadBatch, scope: str) -> None:
    namespace, _, name = scope.partition("/")
    path = f"/api/v1/namespaces/{segment(namespace)}/configmaps/{segment(name)}"
    batch.kubernetes(batch.kube.json(path), "ConfigMap")


def _config_maps_in_bulk(batch: ReadBatch, wanted: Collection[ReadKey]) -> Iterator[Task]:
    by_namespace: dict[str, dict[str, ReadKey]] = defaultdict(dict)
    for need in (need for need in wanted if need.what == "configmap"):
        namespace, _, name = need.scope.partition("/")
        by_namespace[namespace][name] = need
    for namespace, needs in by_namespace.items():
        if len(needs) >= limits.BULK_CONFIG_MAPS:
            yield partial(attempt, partial(_list_config_maps, batch, namespace, needs))


def _list_config_maps(batch: ReadBatch, namespace: str, needs: dict[str, ReadKey]) -> None:
    """Take the wanted ConfigMaps of a listing's first page, and no other. The rest are then read singly."""
    page = batch.kube.request(
        f"/api/v1{_under(namespace)}/configmaps", {"limit": limits.PAGE}, pause=batch.workers.pause
    )
    for item in page_items(page, "ConfigMap"):
        if need := needs.get(schemas.shaped(item, schemas.Object).metadata.name):
            batch.take(item, "ConfigMap")
            batch.note([need], Read())


BULK_READERS.append(_config_maps_in_bulk)


def _listing(what: str, batch: ReadBatch, namespace: str) -> None:
    listing = LISTINGS[what]
    if what == "namespaces" and namespace != EVERYWHERE:
        batch.kubernetes(batch.kube.json(f"/api/v1{_under(namespace)}"), listing.kind)
        return
    where = _under(namespace) if listing.namespaced else ""
    for root in _roots(batch, listing.group):
        with suppress(Absent):  # a group's versions don't all serve every kind
            _list_whole(batch, f"{root}{where}/{plural_of(what)}", what)
            return
    if listing.group in ("", *_BUILT_IN):
        raise Unread("failed", _NOT_SERVED)
    batch.note([ReadKey(what)], Read())


READERS.update((what, partial(_listing, what)) for what in LISTINGS)
READERS["aws-auth"] = lambda batch, _: _config_map(batch, "kube-system/aws-auth")


def _roots(batch: ReadBatch, group: str) -> list[str]:
    if not group:
        return ["/api/v1"]
    if group in _BUILT_IN:
        return [f"/apis/{group}/v1"]
    try:  # discovery is open to all, while listing a kind that doesn't exist gives a limited user a 403
        groups = batch.once("/apis", partial(batch.kube.json, "/apis"))["groups"]
    except (Absent, KeyError):
        raise Unread("failed", "the server doesn't list its API groups") from None
    return [f"/apis/{group}/{v['version']}" for each in groups if each["name"] == group for v in each["versions"]]


def _list_whole(batch: ReadBatch, path: str, what: str) -> None:
    """Parse a listing by itself, so that one which fails or restarts leaves nothing behind."""
    kind = LISTINGS[what].kind
    for _ in range(_RESTARTS):
        parser = FailureIntake(declarations=batch.declarations)
        with suppress(Expired):
            for number, (items, more) in enumerate(_pages(batch, path, kind), 1):
                for item in items:
                    parser.take(item, kind)
                if more:
                    batch.workers.say(f"{number * limits.LISTING_PAGE:,} {what} so far")
            return batch.add(parser)
        batch.workers.say(f"The listing of {what} expired (410); starting it again")
    raise Unread("failed", f"the listing expired (410 Gone) {_RESTARTS} times before its last page")


def _pages(
    batch: ReadBatch, path: str, kind: str, most: int | None = None, **query: str
) -> Iterator[tuple[list[Any], bool]]:
    """Yield each page's objects, and whether more follow. The server prepares the next page meanwhile."""

    def request(token: str) -> bytes:
        batch.workers.pause()
        paging = {"limit": limits.PAGE if most else limits.LISTING_PAGE} | ({"continue": token} if token else {})
        return batch.kube.request(path, query | paging, pause=batch.workers.pause)

    body, of_pods = request(""), kind == "Pod" and path.startswith("/api/v1/")
    for number in count(1):
        token = continue_token(body)
        following = started(partial(request, token)) if token and number != most else None
        yield page_items(body, kind, of_pods), bool(token)
        if following is None:
            return
        body = following.result()


def _list_failures(batch: ReadBatch, path: str, kind: str, **query: str) -> bool:
    """Take the failures of a listing's first pages, and return whether those were all."""
    with suppress(Expired):
        for items, more in _pages(batch, path, kind, MAX_PAGES, **query):
            for item in items:
                batch.other(item, kind)
            if not more:
                return True
    return False


@reader("events")
def _events(batch: ReadBatch, namespace: str) -> None:
    """Read Warnings through the core API. Both APIs serve the same Events, and the view role covers only that one."""
    try:
        whole = _list_failures(batch, f"/api/v1{_under(namespace)}/events", "Event", fieldSelector="type=Warning")
    except Absent:
        raise Unread("failed", _NOT_SERVED) from None
    if not whole:
        raise Unread("failed", f"only {MAX_PAGES * limits.PAGE:,} of them were read")


@reader("object")
def _object(batch: ReadBatch, scope: str) -> None:
    namespace, kind, name = scope.split("/")
    fitting = [each for each in _CORE if is_called(kind, each.kind, each.group)] or [
        each
        for each in _served(batch.kube)
        if is_called(kind, each.kind, each.group) and each.namespaced == bool(namespace)
    ]
    for resource in fitting:
        with suppress(Absent):  # the shipped role may list, and not get
            path = f"{resource.root}{_under(namespace or EVERYWHERE)}/{segment(resource.plural)}"
            _list_failures(batch, path, resource.kind, fieldSelector=f"metadata.name={name}")


@reader("conditions")
def _conditions(batch: ReadBatch, group: str) -> None:
    resources = [each for each in _served(batch.kube) if each.group == group]
    if cut := [r.kind for r in resources if not _list_failures(batch, f"{r.root}/{segment(r.plural)}", r.kind)]:
        raise Unread("failed", f"only {MAX_PAGES * limits.PAGE:,} objects of the kind {cut[0]} were read")


def _served(api: KubeApi) -> Iterator[_ApiResource]:
    """Yield every kind outside the core group, in its preferred version. Aggregated discovery takes one request."""
    try:
        groups = parts(json.loads(api.request("/apis", accept=_AGGREGATED)), "items")
    except (ValueError, AttributeError):
        raise Malformed("it is not a list of API groups") from None
    for group in groups:
        name, seen = text(part(group, "metadata"), "name"), set()
        for version in parts(group, "versions"):
            root = f"/apis/{segment(name)}/{segment(text(version, 'version'))}"
            for resource in parts(version, "resources"):
                kind = text(part(resource, "responseKind"), "kind")
                if kind not in seen and "list" in texts(resource, "verbs"):
                    seen.add(kind)
                    yield _ApiResource(
                        kind, text(resource, "resource"), name, root, resource.get("scope") == "Namespaced"
                    )


@reader("logs")
def _logs(batch: ReadBatch, scope: str) -> None:
    namespace, pod, container = scope.split("/")
    if (record := batch.get("pods", f"{namespace}/{pod}")) and record.start != "ran":
        return
    current, is_ready = b"", record is not None and record.ready
    for previous in (False, True):
        try:
            log = _log_tail(batch, namespace, pod, container, previous)
        except Absent:
            raise Unread("failed", "the pod or its node is gone") from None
        except Unread as error:
            if error.status == _NO_SUCH_RUN and (previous or not is_ready):
                continue
            if is_ready and _NO_KUBELET in error.read.detail:
                raise Unread("denied", "its node has no address, so no kubelet holds a log of it") from None
            if previous:
                raise Unread("failed", f"its previous log didn't come: {error.read.detail}") from None
            raise
        # Between two runs of a crash loop, both requests give the last one.
        has_errors = log != current and batch.log(decode(log), namespace, pod, container, previous)
        if has_errors and log.count(b"\n") >= LOG_LINES:  # they may have pushed out another
            earlier = cut_off(f"what came before the last {LOG_LINES} lines, which hold errors", echo="yes")
            batch.log_was_cut(namespace, pod, container, earlier)
        if len(log) >= LOG_BYTES:
            batch.log_was_cut(namespace, pod, container, cut_off(f"the end of a log, past {LOG_BYTES >> 20} MiB"))
            break
        current = log


def _log_tail(batch: ReadBatch, namespace: str, pod: str, container: str, previous: bool) -> bytes:
    if (left := batch.began + limits.LOGS_SECONDS - time.monotonic()) <= 0:
        raise Unread("failed", f"the limit of {limits.LOGS_SECONDS:g} s for all logs had passed; a kubelet may hang")
    query = {"container": container, "tailLines": LOG_LINES, "limitBytes": LOG_BYTES, "timestamps": "true"}
    path, query["previous"] = f"/api/v1{_under(namespace)}/pods/{segment(pod)}/log", str(previous).lower()
    return batch.kube.request(path, query, within=min(left, limits.ANSWER_SECONDS))
