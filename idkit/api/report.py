"""What a question returns. Each of these renders as a card in a notebook, and as text under `print`."""

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Literal

from idkit.analysis.fixes.trial import Trial
from idkit.api.session import Session
from idkit.api.tables import finding_rows, frame
from idkit.model.snapshot import Snapshot
from idkit.questions.answers.model import TakeBack
from idkit.questions.answers.result import Result
from idkit.questions.diff import SnapshotDiff
from idkit.questions.migrate import Planned
from idkit.questions.review.question import Reviewed
from idkit.questions.saved import read_questions
from idkit.render import draw, migration, tables
from idkit.render.answers import answer_blocks, incident_blocks, main_table
from idkit.render.as_json import Json, fix_json, junit, report_json, take_back_json
from idkit.render.blocks import Block, Text, Verdict, replaced
from idkit.render.cards import provenance, without_green
from idkit.render.fixes.cards import fix_card, folded_for_good
from idkit.render.fleet import FleetResult
from idkit.render.migration import Export

if TYPE_CHECKING:
    from pandas import DataFrame


class Drawn:
    """`draw` gives its blocks, and `behind` the evidence and the question that they come from."""

    def __init__(self, draw: Callable[[], Sequence[Block]], *behind: object) -> None:
        self._draw, self._behind = draw, behind

    def _blocks(self) -> Sequence[Block]:
        is_restored = any(isinstance(each, Snapshot) and each.origin.restored for each in self._behind)
        return replaced(self._draw(), without_green) if is_restored else self._draw()

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return draw.bundle(self._blocks())

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"<idkit.{type(self).__name__}: {draw.terminal(self._blocks()[:1], 1000).splitlines()[0].strip()}>"

    def to_text(self, width: int = 100, colour: bool = False, expand: bool = False) -> str:
        """Return it as a terminal shows it. `expand` also gives what is folded."""
        with nullcontext() if expand else folded_for_good():
            return draw.terminal(self._blocks(), width, colour, expand)

    def to_markdown(self) -> str:
        """Return it for a pull request or a ticket, so with a mark for each external id."""
        from idkit.api.share.reports import disarmed, without_private

        return draw.markdown(replaced(without_private(self._blocks(), self._behind), disarmed))


class Checked(Drawn):
    """What has a verdict: the report of a cluster or of a fleet."""

    _result: Result | FleetResult

    @property
    def verdict(self) -> Literal["ok", "broken", "unknown"]:
        return self._result.conclusion.verdict

    @property
    def headline(self) -> str:
        return self._result.conclusion.headline

    @property
    def has_warning(self) -> bool:
        return self._result.has_warning

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_junit(self, fail_on_warning: bool = False) -> str:
        """Return it as JUnit XML, with a mark for each external id."""
        from idkit.api.share.reports import without_private

        return junit(without_private(self.to_dict(), self._behind), fail_on_warning)


class Fix(Drawn):
    """The changes for its subjects' findings, already tried on the evidence. idkit runs none of them."""

    subjects: list[str]
    steps: list[str]
    tried: str
    warnings: list[str]
    diff: str
    short: str
    owner: dict[str, str] | None
    commands: str
    undo: str
    terraform: str
    manifest: str

    def __init__(self, fix: Trial | TakeBack, fields: Json, snapshot: Snapshot) -> None:
        super().__init__(self._card, snapshot)
        self._trial, self._snapshot = fix, snapshot
        vars(self).update(fields)
        self.subject = self.subjects[0]

    def _card(self) -> list[Block]:
        if isinstance(self._trial, TakeBack):
            return [Text(str(self._trial)), Text(self.tried)]
        return [fix_card(self._trial, self._snapshot)]


class Report(Checked):
    """The answer to one question."""

    _result: Result

    def __init__(self, result: Result, more: Callable[[], list[Block]] = list, lead: Sequence[Block] = ()) -> None:
        super().__init__(lambda: [*answer_blocks(result, lead), *more()], result.snapshot, result.question)
        self._result = result

    @property
    def findings(self) -> "DataFrame":
        return frame("findings", list(finding_rows(self._result.findings)), self._result.snapshot)

    @property
    def resolved(self) -> "DataFrame":
        """The findings that a change removes. Empty for any other answer."""
        answer = self._result.answer
        gone = answer.resolved if isinstance(answer, Reviewed) else []
        return frame("findings", list(finding_rows(gone)), self._result.snapshot)

    @property
    def granted(self) -> "DataFrame":
        """Each workload's new calls and roles after a change. Empty for any other answer."""
        return tables.of("granted", self._result).frame()

    @property
    def role_tables(self) -> dict[str, "DataFrame"]:
        """An audit's `unused_roles`, `other_issuers` and `shared_roles`. Empty for any other answer."""
        return {name: tables.of(name, self._result).frame() for name in getattr(self._result.answer, "roles", ())}

    @property
    def checked(self) -> "DataFrame":
        """Each object of a change: judged, passed over or unknown, and why. Empty for any other answer."""
        return tables.of("checked", self._result).frame()

    @property
    def causes(self) -> "DataFrame":
        """Up to three ranked causes of each error, with what speaks for each and a command that settles it."""
        return tables.of("causes", self._result).frame()

    @property
    def gaps(self) -> "DataFrame":
        return frame("gaps", list(tables.gaps(self._result)), self._result.snapshot)

    @property
    def fixes(self) -> list[Fix]:
        result, snapshot = self._result, self._result.snapshot
        take_backs = [
            Fix(take_back, take_back_json(subject, take_back), snapshot)
            for subject, take_back in result.answer.take_backs.items()
        ]
        return take_backs + [Fix(trial, fix_json(trial, snapshot), snapshot) for trial in result.trials.values()]

    @property
    def table(self) -> "DataFrame":
        """What the question is about: identities, each layer of policy, the calls' matrix, roles, or readiness."""
        return main_table(self._result).frame()

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return report_json(self._result)


class Migration(Report):
    """A plan. A row with caveats is exported only once they are accepted."""

    def __init__(self, result: Result[Planned], accept: bool | Collection[str]) -> None:
        self._export = Export(result, accept)
        super().__init__(result, self._export.blocks, self._export.notice())
        self.held_back: list[str] = self._export.held_back

    @property
    def before_and_after(self) -> "DataFrame":
        return migration.outcomes(self._export.plan).frame()

    @property
    def script(self) -> str:
        return self._export.text("script")

    @property
    def rollback(self) -> str:
        return self._export.text("rollback")

    @property
    def terraform(self) -> str:
        return self._export.text("terraform")

    def write(self, paths: dict[str, str]) -> bool:
        """Write any of `script`, `rollback` and `terraform` to its path. Return False if the plan has no steps."""
        return bool(self._export.write(paths))


class Diff(Drawn):
    """What changed between two sources. It is true where they differ."""

    def __init__(self, comparison: SnapshotDiff) -> None:
        super().__init__(lambda: _diff_blocks(comparison, self._rows), comparison.before, comparison.after)
        self._rows = tables.rows("kind subject before after", comparison.differences)

    def __bool__(self) -> bool:
        return bool(self._rows.rows)

    @property
    def table(self) -> "DataFrame":
        return self._rows.frame()

    def to_dict(self) -> dict[str, Any]:
        return {"differences": self._rows.records()}


def _diff_blocks(comparison: SnapshotDiff, rows: tables.Rows) -> list[Block]:
    before, after, found, broke = comparison
    note = f"Before: {provenance(before)}. After: {provenance(after)}. Only what both read is compared."
    if not found:
        return [Verdict("ok", "Nothing differs.", note)]
    text = f"Differences: {len(found):,}. New errors among them: {broke:,}."
    return [Verdict("broken" if broke else "info", text, note), rows.block(most=200)]


def incident_of(snapshot: Snapshot) -> Drawn | None:
    """Return what a notebook's author asked and found, where the source is one."""
    if incident := snapshot.origin.incident:
        return Drawn(lambda: incident_blocks(snapshot), snapshot, read_questions(incident.questions))
    return None


def result_of(report: Report) -> Result:
    """Return what is behind a report that a user hands back."""
    return report._result


def blocks_of(drawn: Drawn) -> Sequence[Block]:
    """Return the blocks of a report, fix or diff that a user hands back."""
    return drawn._blocks()


def session_after(session: Session, tried: Report | Fix) -> Session:
    """Return the simulated copy after a report or a fix that a user hands back."""
    if isinstance(tried, Report):
        return session.after(result_of(tried).fix_changes())
    fix = tried._trial
    return session.changed(lambda _: fix.after) if isinstance(fix, TakeBack) else session.after(fix.changes)
