"""The Kubernetes half of a dump: whose objects they are, which listings they amount to, and containers' logs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from posixpath import basename, dirname
from typing import Any

from idkit.exceptions import IdkitError
from idkit.model.reads import LISTINGS, Listing
from idkit.model.record import dig
from idkit.model.snapshot import EVERYWHERE, Read, ReadKey
from idkit.sources.dumps.files import FORMS
from idkit.sources.failures import FailureIntake
from idkit.sources.parse import Malformed, kind_of, schemas
from idkit.sources.parse.values import Fields

Notes = defaultdict[str, list[str]]  # a file → why it, or a part of it, was left out
ELSEWHERE = "it is about another cluster"


class ClusterObjects:
    def __init__(self, parser: FailureIntake, notes: Notes) -> None:
        self._parser, self._notes = parser, notes
        self._namespaces: dict[str, dict[str, set[str]]] = defaultdict(dict)  # by kind, then by file
        self._partial: dict[str, str] = {}  # kind → why some of its objects may be missing
        self._narrow: set[str] = set()  # files that are known to hold only the namespaces that they show

    @property
    def files(self) -> set[str]:
        return {file for files in self._namespaces.values() for file in files}

    def take_list(self, file: str, body: Fields) -> bool | None:
        """Take a List. Return None if it has items, and none is of use."""
        kind, items, why = body.get("kind"), body["items"], ""
        if kind == "ReplicationControllerList":  # which only `cluster-info dump` prints, even where there are none
            self._narrow.add(file)
        if not kind:  # kubectl's YAML names the kind last
            items, why = items[:-1], "it is cut short"
        elif dig(body, "metadata").get("continue"):
            why = "it holds only one page of a listing"
        kinds = self.take(file, items, _item_kind(body))
        if why:
            self._notes[file].append(why)
            self.doubt(kinds, f"{file} holds only a part of the listing")
        return bool(kinds) or not items or None

    def take(self, file: str, objects: Iterable[Any], kind: str = "") -> set[str]:
        """Take objects, and return the kinds that were of use."""
        kinds, doubted = set(), set()
        found = ""
        for obj in objects:
            # Objects of a kind come in a row, and reading one for its kind alone costs nearly as much as all.
            shaped, found = _shaped_like(obj, found), ""
            try:
                if found := kind_of(shaped or obj, kind):
                    kinds.add(found)
                    namespace = self._parser.take(obj, found, shaped)
                    self._namespaces[found].setdefault(file, set()).add(namespace)
                elif recorded := self._parser.other(obj, kind):
                    kinds.add(recorded.kind)
                    self._namespaces[recorded.kind].setdefault(file, set()).add(recorded.namespace)
            except Malformed as error:
                self._notes[file].append(f"left out {error}" if found else f"left out an item: {error}")
                doubted.add(found)
        self.doubt(kinds if "" in doubted else doubted, f"an object in {file} can't be read")
        return kinds

    def doubt(self, kinds: Iterable[str], why: str) -> None:
        """Mark these kinds as partly listed: their objects are used, but an absent one proves nothing."""
        for kind in kinds:
            self._partial.setdefault(kind, why)

    def mark_reads(self) -> None:
        with_nodes = set(map(dirname, self._namespaces["Node"]))

        def is_wide(file: str, shown: set[str]) -> bool:
            """Tell a cluster-wide listing from a NAMESPACE/pods.json, which `cluster-info dump` puts by nodes.json."""
            folder = dirname(file)
            return file not in self._narrow and not (shown == {basename(folder)} and dirname(folder) in with_nodes)

        cluster_wide = any("kube-system" in shown and is_wide(f, shown) for f, shown in self._namespaces["Pod"].items())
        for what, listing in (LISTINGS | {"events": Listing("Event")}).items():
            why, files = self._partial.get(listing.kind), self._namespaces[listing.kind]
            if files or why:
                wide = cluster_wide and any(is_wide(*each) for each in files.items())
                scopes = [EVERYWHERE] if wide or not listing.namespaced or not files else set().union(*files.values())
                for scope in scopes:
                    self._parser.mark(ReadKey(what, scope), Read("failed", why) if why else Read())

    def foreign_folders(self) -> set[str]:
        """Return the folders of another cluster than the topmost one's, by their nodes or kube-system's uid."""
        nodes: dict[str, set[str]] = defaultdict(set)  # by folder, as are the next
        hosts: dict[str, set[str]] = defaultdict(set)
        uids: dict[str, set[str]] = defaultdict(set)
        folder_of = cache(dirname)
        for (collection, key), copies in self._parser.copies.items():
            for copy in copies:
                if collection == "nodes":
                    nodes[folder_of(copy.file)].add(key)
                elif collection == "pods" and copy.record.node and copy.record.phase == "Running":
                    hosts[folder_of(copy.file)].add(copy.record.node)
                elif (collection, key) == ("namespaces", "kube-system") and copy.uid:
                    uids[folder_of(copy.file)].add(copy.uid)
        if not (folders := sorted({*nodes, *uids}, key=lambda folder: (depth(folder), folder))):
            return set()
        home = folders[0]
        if len(uids[home]) > 1:
            raise IdkitError("The dumps hold two clusters' kube-system. Give each cluster a folder of its own.")
        foreign = {f for f, own in uids.items() if own and uids[home] and own != uids[home]}
        shown = (hosts if home in hosts else {}) | nodes
        foreign |= {f for f, own in shown.items() if nodes.get(home) and own.isdisjoint(nodes[home])}
        if beside := [folder for folder in foreign if depth(folder) <= depth(home)]:
            raise several_clusters(sorted([home, *beside]))
        return foreign


def _item_kind(body: Fields) -> str:
    """Return the kind of a List's items. Those of the API server's own PodList don't repeat it."""
    kind = body.get("kind")
    if not isinstance(kind, str) or kind in ("", "List"):
        return ""
    return kind_of({"kind": kind.removesuffix("List"), "apiVersion": body.get("apiVersion")}) or kind


def _shaped_like(obj: Any, kind: str) -> schemas.Object | None:
    try:
        return schemas.shaped(obj, schemas.BY_KIND.get(kind, schemas.Object)) if kind else None
    except Malformed:
        return None


def is_inside(folder: str, outers: Collection[str]) -> bool:
    return any(not outer or f"{folder}/".startswith(f"{outer}/") for outer in outers)


def depth(folder: str) -> int:
    return folder.count("/") + bool(folder)


def several_clusters(names: Iterable[str]) -> IdkitError:
    return IdkitError(
        f"The dumps describe several clusters ({', '.join(names)}). Give each a folder of its own, and name that."
    )


def without_logs(parser: FailureIntake, file: str, text: str) -> str | None:
    """Take the logs of a `cluster-info dump` or a support bundle, and return what else the file holds, if anything."""
    if named := FORMS["log_file"].search(file):
        namespace, pod, container, variant = named.groups()
        if variant != "-logs-errors":
            parser.log(text, namespace, pod, container, previous=bool(variant))
        return None
    if "==== START logs" not in text:
        return text
    # Without --output-directory, the logs stand between the listings in one stream.
    rest, *sections = FORMS["log_start"].split(text)
    for container, namespace, pod, body in zip(*[iter(sections)] * 4, strict=True):
        log, *after = FORMS["log_end"].split(body, maxsplit=1)
        rest += "".join(after)
        if log.lstrip().startswith("Request log error:"):
            parser.mark(ReadKey("logs", f"{namespace}/{pod}/{container}"), Read("failed", "kubectl could not get it"))
        else:
            parser.log(log, namespace, pod, container)
    return rest if rest.strip() else None
