"""A snapshot while a change is applied to it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import apply
from idkit.analysis.identity.workloads import Workload, all_workloads, find_workload, users_of, workloads_in
from idkit.iam.arn import name_of, principal_key
from idkit.model.aws import Resource
from idkit.model.changes import Change, Restart, Target
from idkit.model.snapshot import EVERYWHERE, ChangedRecord, Item, Origin, Proposal, ReadKey, Records, Snapshot, Timing
from idkit.questions.review.signs import KeyUse, Leaf, cluster_named, denied_key, facts, is_of_iam, roles_named

Place = tuple[str, str]  # a snapshot's field, and a key in it

RELEASES = "releases"  # as an unknown record's collection: a render of the release that its key names settles it
_NOTHING_HELD = "it holds no pod template or chart values, and names no role, policy or service account in use"


class Draft(Records):
    """The changed records, with a note of which object changed each."""

    def __init__(self, base: Snapshot) -> None:
        super().__init__(base)
        self.before = Evidence(base)
        self.address = ""  # of the object that is being applied, which each note is about
        self.changes: list[Change] = []  # for what takes more than one record
        self.rendered: set[tuple[str, str]] = set()  # the collection and key of each object in a render
        self.known_before: dict[str, Resource] = {}  # resource policies that only a plan shows, as they were
        self.items: dict[str, Item] = {}  # by address
        self.key_uses: list[KeyUse] = []
        self.remarks: dict[str, str] = {}
        self._searches: list[tuple[str, str, list[Leaf], bool]] = []
        self.now = max(base.origin.time, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
        self._noted: dict[ChangedRecord, None] = {}

    def entries(self, collection: str) -> Iterator[tuple[str, Any]]:
        """Yield the records that were there at the start and still are, as they now stand."""
        found = ((key, self.get(collection, key)) for key in getattr(self.before.snapshot, collection))
        return ((key, record) for key, record in found if record is not None)

    def begin(self, address: str, undo: str = "") -> None:
        """List an object or a change of a plan, and turn to it."""
        self.address, self.items[address] = address, Item(address, undo=undo)

    def change(self, collection: str, key: str, record: Any, takes_effect: Timing | None = None) -> None:
        """Put the record, or remove it if it is None, and note that."""
        if record != self.get(collection, key):
            self.put(collection, key, record)
            self.note(collection, key, takes_effect)

    def update(self, collection: str, key: str, takes_effect: Timing | None = None, **fields: object) -> None:
        self.change(collection, key, replace(self.get(collection, key), **fields), takes_effect)

    def destroy(self, collection: str, key: str, read: ReadKey, takes_effect: Timing) -> None:
        """Remove the record, and note that even if it was never read. It is now known not to exist."""
        self.mark(read)
        self.remove(collection, key)
        self.note(collection, key, takes_effect)

    def note(self, collection: str, key: str, takes_effect: Timing | None = None, **doubt: Any) -> None:
        """Note that the object changes this record, by default as soon as is usual for its collection."""
        takes_effect = takes_effect or facts().timings.get(collection, "pod")
        self._noted[ChangedRecord(self.address, collection, key, takes_effect, **doubt)] = None

    def pass_over(self, why: str) -> None:
        self.items[self.address] = Item(self.address, why)

    def search(self, kind: str, fields: list[Leaf], is_judged: bool = False) -> None:
        """Look for the names of what is in use, once all changes are applied. With none found, it is passed over."""
        self._searches.append((self.address, kind, fields, is_judged))

    def mark_unknown(self, why: str, collection: str = "", key: str = "", takes_effect: Timing | None = None) -> None:
        """Note that the outcome is unknown. That is reported if some identity uses the record, or none is given."""
        self.note(collection, key, takes_effect, unknown=why)

    def mark_at_apply(self, what: str, collection: str = "", key: str = "", takes_effect: Timing | None = None) -> None:
        self.mark_unknown(f"its {what} is known only at apply", collection, key, takes_effect)

    def mark_again(self, unknowns: Mapping[str, tuple[str, str]]) -> None:
        """Mark each record that one of these addresses has changed as unknown, with another address and reason."""
        for edit in [edit for edit in self._noted if edit.address in unknowns]:
            self.address, why = unknowns[edit.address]
            self.mark_unknown(why, edit.collection, edit.key, edit.takes_effect)

    @cached_property
    def tested_tags(self) -> set[str]:
        """The keys of the tags that some policy in the evidence tests."""
        snapshot = self.before.snapshot
        text = msgspec.json.encode((snapshot.principals, snapshot.policies, snapshot.guardrails, snapshot.resources))
        return {key.decode().lower() for key in re.findall(rb'Tag/([^"}]+)', text)}

    def finish(self, files: Sequence[str]) -> Snapshot:
        base = self.before.snapshot
        earlier = base.proposal or Proposal(base)
        after = Evidence(apply(self.snapshot(), self.changes))
        before = Evidence(earlier.before.replace(origin=base.origin).merged(resources=self.known_before))
        self._run_searches(before, after)
        for use in self.key_uses:  # a grant or the key's own policy may allow it, and the key may be for something else
            if denial := denied_key(after, use, self.rendered):
                self.begin(use.address, self.items[use.address].undo)
                self.mark_unknown(f"it names a KMS key, on which {denial}")
        # A render shows what a Helm release hides.
        unknowns = (edit for edit in (*earlier.touches, *self._noted) if edit.unknown)
        settled = {edit for edit in unknowns if (edit.collection, edit.key) in self.rendered}
        edits = [edit for edit in self._noted if edit not in settled]
        passed = sum(bool(item.passed) for item in self.items.values())
        keys = {workload.key for evidence in (before, after) for workload in _readmitted(evidence, edits)}
        # Both sides get new pods, so that a pod which was stale already counts neither for the change nor against it.
        restarts = [Restart(Target(kind, namespace, name)) for namespace, kind, name in sorted(keys)]
        proposal = Proposal(
            apply(before, restarts).replace(origin=Origin(), proposal=None),
            (*earlier.files, *files),
            (*(edit for edit in earlier.touches if edit not in settled), *edits),
            earlier.considered + len(self.items) - passed,
            earlier.passed_over + passed,
            (*earlier.items, *self.items.values()),
            earlier.remarks | self.remarks,
        )
        simulated = (*base.origin.simulated, *(f"The changes of {name}." for name in files))
        return apply(after, restarts).replace(origin=replace(base.origin, simulated=simulated), proposal=proposal)

    def _run_searches(self, *sides: Evidence) -> None:
        touched = {edit.address for edit in self._noted}
        for address, kind, fields, is_judged in self._searches:
            self.address = address
            roles = [role for side in sides for role in roles_named(side, kind, fields)]
            if roles:
                why = f"it names `{name_of(roles[0])}` or a policy of it, and idkit doesn't know its kind"
                if is_of_iam(kind):  # it may be what makes or mends that role
                    for role in roles:
                        self.mark_unknown(why, "principals", principal_key(role), "refresh")
                self.mark_unknown(why)
            elif why := cluster_named(sides[-1], kind, fields):
                self.mark_unknown(why)
            elif not is_judged and address not in touched:
                self.pass_over(_NOTHING_HELD)


def _readmitted(evidence: Evidence, edits: Sequence[ChangedRecord]) -> Iterator[Workload]:
    """Yield the workloads whose next pod may be admitted differently."""
    for edit in edits:
        namespace, _, name = edit.key.partition("/")
        if edit.collection in ("service_accounts", "associations") and edit.key != EVERYWHERE:
            yield from users_of(evidence, namespace, name)
        elif edit.collection == "workloads":
            yield from filter(None, [find_workload(evidence, namespace, *name.split("/", 1))])
        elif edit.collection in ("webhooks", "namespaces", "group_policies"):
            yield from all_workloads(evidence) if edit.collection == "webhooks" else workloads_in(evidence, namespace)
