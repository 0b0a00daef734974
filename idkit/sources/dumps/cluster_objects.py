"""The Kubernetes half of a dump, and which listings it amounts to."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from idkit.snapshot.intake import Intake, Malformed
from idkit.snapshot.intake.core import kind_of
from idkit.snapshot.model import EVERYWHERE, Need, Read
from idkit.snapshot.reads import LISTINGS


class ClusterObjects:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._namespaces: dict[str, set[str]] = defaultdict(set)  # by kind
        self._partial: dict[str, str] = {}  # kind → why some of its objects may be missing

    def take(self, objects: Iterable[Any], file: str, kind: str = "") -> tuple[set[str], list[str]]:
        """The kinds that were of use, and what was wrong with any object."""
        kinds, doubted, problems = set(), set(), []
        for obj in objects:
            found = ""
            try:
                if found := kind_of(obj, kind):
                    kinds.add(found)
                    namespace = self._intake.take(obj, found)
                    self._namespaces[found].add(namespace)
            except Malformed as error:
                problems.append(str(error) if found else f"an item: {error}")
                doubted.add(found)
        self.doubt(kinds if "" in doubted else doubted, f"an object in {file} can't be read")
        return kinds, problems

    def doubt(self, kinds: Iterable[str], why: str) -> None:
        """These kinds' objects are used, but nothing follows from the absence of one."""
        for kind in kinds:
            self._partial.setdefault(kind, why)

    def mark_reads(self) -> None:
        cluster_wide = "kube-system" in self._namespaces.get("Pod", ())
        for what, listing in LISTINGS.items():
            why, shown = self._partial.get(listing.kind), self._namespaces.get(listing.kind, set())
            if shown or why:
                everywhere = cluster_wide or not listing.namespaced or not shown
                for scope in [EVERYWHERE] if everywhere else shown:
                    self._intake.mark(Need(what, scope), Read("failed", why) if why else Read())
