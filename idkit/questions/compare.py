"""It worked yesterday: what changed between two snapshots, and what did that break?"""

from typing import NamedTuple

from idkit.questions.model import Check
from idkit.questions.result import Result
from idkit.snapshot.model import Snapshot
from idkit.trials.diff import Difference, differences


class Comparison(NamedTuple):
    before: Snapshot
    after: Snapshot
    differences: list[Difference]  # the findings that came and went are first


def compare(before: Snapshot, after: Snapshot, namespace: str = "") -> Comparison:
    old, new = (
        {f.key: f for f in Result(snapshot, Check(namespace=namespace)).findings if f.severity != "info"}
        for snapshot in (before, after)
    )
    came = [
        Difference(f"new {f.severity}: {f.rule}", f.subject, "", f.message) for key, f in new.items() if key not in old
    ]
    went = [Difference(f"gone: {f.rule}", f.subject, f.message, "") for key, f in old.items() if key not in new]
    changed = [
        difference
        for difference in differences(before, after)
        if not namespace or difference.subject.startswith((f"{namespace}/", "arn:")) or "/" not in difference.subject
    ]
    return Comparison(before, after, came + went + changed)
