"""The guides about a whole cluster: its inventory, and what a change would do to it."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from idkit.api.cluster import Cluster, names, session_of
from idkit.api.fleet import Fleet, FleetReport, work_on_sources
from idkit.api.report import Report, blocks_of
from idkit.api.session import Session
from idkit.exceptions import IdkitError
from idkit.model import store
from idkit.model.io import refuse_overwriting, write_together
from idkit.model.snapshot import Snapshot
from idkit.model.text import counted
from idkit.notebook.base import WORST_FIRST, Guide
from idkit.notebook.inputs import Choice, plain, say
from idkit.notebook.state import State
from idkit.questions.answers.result import Result
from idkit.questions.audit import Audit
from idkit.questions.calls import Calls
from idkit.render.blocks import Block, Details, Facts, Overview, Text
from idkit.render.frames import as_csv, bars
from idkit.sources import further_clusters, is_fleet

if TYPE_CHECKING:
    from pandas import DataFrame


class Inventory(Guide):
    """Who holds which role, and who can do what, across a cluster or a fleet?"""

    def __init__(self, name: str, state: State, saved: Snapshot | None, headless: bool) -> None:
        super().__init__(name, state, saved, headless)
        self._kept: dict[str, DataFrame] = {}
        self._wrote_in = ""  # the folder that holds those
        self._fleet: tuple[Fleet, FleetReport] | None = None  # with its audit
        self._others: list[Session] = []

    def overview(self) -> list[Block]:
        """Show who may make the call and the audit's cards, but for a fleet, whose verdict has its own."""
        return [] if self._fleet else [Overview((*self._callers(), *self.answer("main")))]

    def _callers(self) -> list[Block]:
        with contextlib.suppress(IdkitError):  # the call's own step says what is wrong with it
            result = self.ask(self._calls(), overview=True)
            allowed = dict.fromkeys(cell.subject for cell in result.answer.cells if cell.verdict == "allowed")
            unknown = {cell.subject for cell in result.answer.cells if cell.verdict == "unknown"} - set(allowed)
            counts = counted(len(unknown), "workload")
            return [Text(say("who-may-call", allowed=list(allowed), unknown=unknown, workloads=counts))]
        return []

    def _calls(self) -> Calls:
        return Calls(self.actions(), names(self.picks["resource"]), (), self.picks["namespace"], onward=True)

    def main(self) -> Result:
        return self.ask(Audit(self.picks["namespace"]))

    def open(self, source: str, **options: Any) -> Session:
        """Open it, or of a fleet the cluster with the worst verdict, which stands for it as a source."""
        held = (f"{source}#{number}" for number, _ in enumerate(further_clusters(source), 2))
        if not (further := [*held, *map(self.locate, self.picks["fleet"])]) and not is_fleet(source):
            return super().open(source, **options)
        members = work_on_sources([source, *further], options, lambda session: session)
        self._fleet = (fleet := Fleet(lambda: members)), fleet.audit()
        ranked = sorted(zip(self._fleet[1].table.verdict, members, strict=True), key=lambda m: WORST_FIRST.index(m[0]))
        worst, *self._others = (member.value for _, member in ranked if member.value)
        return worst

    def stand_in(self) -> Snapshot | None:
        """Return none for a fleet, of which one cluster would pass for all."""
        return None if self.picks["fleet"] or is_fleet(self.picks["source"]) else super().stand_in()

    def further_evidence(self) -> tuple[str, ...]:
        return tuple(store.pack(session.snapshot) for session in self._others)

    def report(self) -> Report | FleetReport:
        self.read()
        return self._fleet[1] if self._fleet else super().report()

    def banner(self, *warnings: Block) -> list[Block]:
        if not self._fleet:
            return super().banner()
        verdict, clusters, *findings = blocks_of(self._fleet[1])
        folded = Details("Findings, and what wasn't read", tuple(findings))
        return [verdict, *self.about(), Overview((clusters, folded))]

    def given(self) -> dict[str, Callable[[], Any]]:
        return super().given() | {"keep": lambda: self._keep, "bars": lambda: bars}

    def pick(self, name: str, value: Any) -> None:
        self._kept.clear()
        self._wrote_in = ""
        super().pick(name, value)
        if name == "namespace" and self._fleet:
            self.recheck()

    def recheck(self) -> None:
        self._kept.clear()
        self._wrote_in, self._fleet, self._others = "", None, []
        super().recheck()

    def recorded_actions(self) -> tuple[str, ...]:
        """Return the actions, and keep the call with the page's questions, from which a replay takes its picks."""
        self.asked.append(self._calls())
        return self.actions()

    def cluster(self) -> Cluster | Fleet:
        cluster = Cluster(self.read())
        return self._fleet[0] if self._fleet else cluster

    def _keep(self, name: str, frame: "DataFrame") -> "DataFrame":
        if not re.fullmatch(r"\w[\w .-]*", name):
            raise IdkitError(f"{name!r} can't name a file. Use letters, digits and hyphens.")
        self._kept[name] = frame
        return frame

    def save(self) -> None:
        folder = self.locate(".") / Path(self.picks["csv_folder"] or "inventory").expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise IdkitError(f"Can't make the folder {folder}: {error.strerror}.") from error
        files = {folder / f"{name}.csv": as_csv(frame) for name, frame in self._kept.items()}
        refuse_overwriting(files, [self.locate(self.picks["source"])])
        write_together(files)
        self._wrote_in = str(folder)

    def saved_files(self) -> list[Block]:
        if self.picks["csv_folder"] and self.headless and not self._wrote_in:
            self.save()
        files = [f"{name}.csv" for name in self._kept]
        return [Text(say("tables-kept", folder=self._wrote_in, files=files, names=list(self._kept)), muted=True)]


_EXAMPLE = "demo:chart-upgrade"
_MAX_FILES = 200


class ReviewGuide(Guide):
    """What would this plan or render break, and what would it cure?"""

    def open(self, source: str, **options: Any) -> Session:
        session, example = super().open(source, **options), Path(__file__).with_name("example_change.yaml")
        files = [example if name == _EXAMPLE else self.locate(name) for name in self.picks["changes"]]
        return session.with_changes(files, self.picks["in_namespace"]) if files else session

    def pick(self, name: str, value: Any) -> None:
        if name == "changes" and value[1:]:
            value = tuple(each for each in value if each != _EXAMPLE)
        super().pick(name, value)

    def main(self) -> Result:
        return session_of(self.changed()).check()

    def files(self) -> list[Choice]:
        folder = Path(self.locate("."))
        found = (path.name for path in folder.glob("[!.]*") if path.suffix in (".json", ".yaml", ".yml"))
        return plain(sorted(found)[:_MAX_FILES])

    def changed(self) -> Cluster:
        """Return the evidence with the change. A notebook as the source brings its own."""
        if self.snapshot.proposal is None:
            self.needed("changes")
        return Cluster(self.read())

    def counts(self) -> list[Block]:
        proposal = self.main().snapshot.proposal
        assert proposal
        counts = ("Changes considered", proposal.considered), ("Passed over", proposal.passed_over)
        return [Facts(tuple((name, f"{count:,}") for name, count in counts))]
