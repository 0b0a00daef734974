"""Several clusters as one: read side by side, so that one that fails costs the others nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar, overload

from idkit.analysis.evidence import Evidence
from idkit.api.arguments import checks_arguments
from idkit.api.cluster import Cluster, Tables
from idkit.api.report import Checked, Report, result_of
from idkit.api.session import Session, open_session
from idkit.api.tables import cluster_name, finding_rows
from idkit.exceptions import IdkitError
from idkit.model.io import AnyPath
from idkit.model.scrub import scrub
from idkit.questions.review.reading import read_changes
from idkit.render.fleet import FleetResult, Member, Packed, fleet_blocks, pack, unread_finding
from idkit.render.frames import typed_frame
from idkit.render.tables import rows
from idkit.sources import is_fleet, is_live, source_names
from idkit.sources.live import import_clients, limits
from idkit.sources.live.workers import Once, Workers
from idkit.sources.shared_iam import IamPart, SharedIam, lacking

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")

_PARTS = {"principals": "roles", "providers": "OIDC providers", "guardrails": "guardrails"}


@overload
def open_sources(source: AnyPath, **options: Any) -> Cluster: ...
@overload
def open_sources(source: list[Any] | tuple[AnyPath, ...], **options: Any) -> "Fleet": ...
@checks_arguments  # type: ignore[misc]
def open_sources(
    source: AnyPath | Sequence[AnyPath],
    *,
    namespace: str = "",
    cluster: str = "",
    region: str = "",
    profile: str = "",
    accounts: Mapping[str, str] | None = None,
    accept: AnyPath | None = None,
    state: AnyPath | Sequence[AnyPath] = (),
    sbom: AnyPath | Sequence[AnyPath] = (),
    needs: AnyPath | None = None,
    progress: Callable[[str], None] | None = None,
    allow_lockout: bool = False,
) -> "Cluster | Fleet":
    """Read `demo`, `kube:CONTEXT`, a folder of dumps, a snapshot or a filled notebook, and give a `Cluster`.

    A list of them, or a pattern of contexts such as `kube:prod-*`, gives a `Fleet`.

    `accounts` maps each further account's id to a profile or a reader role's ARN. `accept` is a file of accepted
    findings. `state` is one or more Terraform states, as `tofu show -json` prints them. `needs` is a file that
    declares what your own applications need. With `allow_lockout`, a cluster that refuses you is a gap, and AWS is
    still read. `sbom` is one or more bills of materials of the images, in the JSON of CycloneDX, SPDX or syft.
    """
    options = {name: value for name, value in locals().items() if name != "source"}
    if not is_fleet(source):
        return Cluster(open_session(source, **options))  # type: ignore[arg-type]
    return Fleet(lambda: work_on_sources(source, options, lambda session: session))


@checks_arguments
class Fleet(Tables):
    """It has each table of a `Cluster`, with the rows of all. One that can't be read is a finding and a gap."""

    def __init__(self, read: Callable[[], list[Member[Session]]]) -> None:
        self._read = read
        self.refresh()

    def refresh(self) -> None:
        """Read every source again."""
        self._members = self._read()

    def __repr__(self) -> str:
        return f"<idkit.Fleet: {', '.join(self)}>"

    def __iter__(self) -> Iterator[str]:
        """The values of the `cluster` column."""
        return (member.name for member in self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, name: str) -> Cluster:
        """By its name in the `cluster` column, or by its source."""
        member = next((each for each in self._members if name in (each.name, str(each.source))), None)
        if member is None or member.value is None:
            raise IdkitError(member.problem if member else f"The fleet has no {name}. It has {', '.join(self)}.")
        return Cluster(member.value)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"A fleet has no {name}. To ask one of its clusters, take it out: fleet[NAME].")

    def check(self, who: str = "", *, namespace: str = "") -> "FleetReport":
        """What is broken, and where? A fault that several clusters share is reported once."""
        return self._ask(lambda cluster: cluster.check(who, namespace=namespace))

    def audit(self, *, namespace: str = "") -> "FleetReport":
        """Who can do too much, and where?"""
        return self._ask(lambda cluster: cluster.audit(namespace=namespace))

    def _ask(self, ask: Callable[[Cluster], Report]) -> "FleetReport":
        return FleetReport(work_on_members(self._members, partial(packed_answer, ask)))

    def with_changes(self, *files: AnyPath, namespace: str = "") -> "Fleet":
        """A simulated copy of each cluster after these plans and rendered manifests."""
        own = next(member.value.namespace for member in self._members if member.value)
        changes, members = read_changes(files, namespace or own), self._members
        return Fleet(lambda: work_on_members(members, lambda session: session.with_changes(changes)))

    def calls(self, *arguments: Any, **options: Any) -> "DataFrame":
        """As `Cluster.calls`."""
        return self._joined("calls", lambda session: Cluster(session).calls(*arguments, **options))

    @property
    def clusters(self) -> "DataFrame":
        return self.check().table

    def _frame(self, name: str) -> "DataFrame":
        return self._joined(name, lambda session: session.frame(name))

    def _joined(self, name: str, table: Callable[[Session], "DataFrame"]) -> "DataFrame":
        import pandas

        frames = []
        for member in work_on_members(self._members, table):
            if (frame := member.value) is not None:
                frames.append(frame.assign(cluster=pandas.Series([member.name] * len(frame), frame.index, "string")))
            elif name == "findings":
                frames.append(typed_frame(name, list(finding_rows([unread_finding(member)])), member.name))
            elif name == "gaps":
                frames.append(typed_frame(name, [(str(member.source), member.problem)], member.name))
        return pandas.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)


class FleetReport(Checked):
    """The check of several clusters. A fault that they share is in it once, with its clusters."""

    _result: FleetResult

    def __init__(self, members: list[Member[Packed]]) -> None:
        self._result = FleetResult(members)
        super().__init__(partial(fleet_blocks, self._result), {"external_ids": self._result.external_ids})

    @property
    def table(self) -> "DataFrame":
        """A row for each source."""
        return self._result.clusters().frame()

    @property
    def findings(self) -> "DataFrame":
        return _frame("severity rule subject message role advice clusters", self._result.findings())

    @property
    def gaps(self) -> "DataFrame":
        return _frame("what why clusters", self._result.gaps())

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return {name: list(value) if isinstance(value, Iterator) else value for name, value in self._result.fields()}

    def json_chunks(self) -> Iterator[bytes]:
        """The JSON report as text, a row at a time."""
        return self._result.json()


def _frame(columns: str, records: Iterable[dict[str, Any]]) -> "DataFrame":
    return rows(columns, (tuple(record[name] for name in columns.split()) for record in records)).frame()


def packed_answer(ask: Callable[[Cluster], Report], session: Session) -> Packed:
    from idkit.api.share.reports import external_ids

    result = result_of(ask(Cluster(session)))
    return pack(result, external_ids(result.snapshot, result.question))


def work_on_sources(
    given: AnyPath | Sequence[AnyPath], options: Mapping[str, Any], work: Callable[[Session], T]
) -> list[Member[T]]:
    """Open each source and keep only what `work` returns of it, so a large fleet is never in memory at once."""
    members = {source: Member[T](source) for source in source_names(given)}
    if options.get("cluster") and len(members) > 1:
        raise IdkitError("`--cluster` names one cluster, and so can't be given for several sources.")
    say, finished = options.get("progress") or (lambda line: None), count(1)
    logins, iam, with_files = Once(), SharedIam(), not all(map(is_live, members))
    lacks: dict[AnyPath, set[IamPart]] = {}
    contexts: dict[AnyPath, tuple[str, int]] = {}  # each one's cluster, and how many of its reads failed

    def opened(source: AnyPath) -> Session:
        return open_session(source, **{**options, "progress": lambda line: say(f"{source}: {line}"), "shared": logins})

    def alone(member: Member[T]) -> T:
        source, session = member.source, opened(member.source)
        member.name = cluster_name(session.snapshot)
        if is_live(source) and (arn := Evidence(session.snapshot).cluster_arn):
            contexts[source] = arn, sum(read.outcome != "ok" for read in session.snapshot.reads.values())
        if with_files:
            whole = session.whole()
            iam.add(whole.snapshot)
            lacks[source] = set() if is_live(source) else lacking(whole.snapshot, whole.evidence.needs)
        return work(session)

    def with_borrowed(member: Member[T]) -> T:
        borrowed = iam.lendable(lacks[member.source])
        member.note = _borrowing(borrowed)
        return work(opened(member.source).changed(partial(iam.lent_to, parts=borrowed)))

    def report(member: Member[T]) -> None:
        say(f"{next(finished)} of {len(members)} done: {member.source}{' (unknown)' if member.problem else ''}")

    if any(map(is_live, members)):
        import_clients()
    _side_by_side(list(members.values()), alone, report)
    # Only now is it known what the others hold.
    _side_by_side([members[source] for source, parts in lacks.items() if iam.lendable(parts)], with_borrowed)
    best: dict[str, Member[T]] = {}  # a cluster counts once, under the context that could read the most
    for source in sorted(filter(contexts.__contains__, members), key=lambda source: contexts[source][1]):
        if (first := best.setdefault(contexts[source][0], members[source])).source != source:
            first.note = f"{first.note} Also given as {source}.".strip()
            del members[source]
    counts = Counter(member.name for member in members.values())
    for member in members.values():
        if not member.name or counts[member.name] > 1:
            member.name = str(member.source)
    return _unless_all_failed(list(members.values()))


def _borrowing(parts: set[IamPart]) -> str:
    accounts = sorted({part.account for part in parts})
    taken = (
        f"{', '.join(words for name, words in _PARTS.items() if IamPart(name, account) in parts)} of account {account}"
        for account in accounts
    )
    return f"Taken from the other sources: {'; '.join(taken)}."


def work_on_members(members: list[Member[Session]], work: Callable[[Session], T]) -> list[Member[T]]:
    copies: list[Member[Any]] = [replace(member) for member in members]
    _side_by_side([member for member in copies if member.value], lambda member: work(member.value))
    return _unless_all_failed(copies)


def _side_by_side(members: list[Member[T]], work: Callable[[Any], T], done: Callable[[Any], object] = bool) -> None:
    """Give each its value, or its problem. A live cluster waits for the network, so it has a thread; files queue."""

    def attempt(*queue: Member[T]) -> None:
        for member in queue:
            try:
                member.value, member.problem = work(member), ""
            except IdkitError as error:
                member.value, member.problem = None, scrub(str(error))
            done(member)

    files = partial(attempt, *(member for member in members if not is_live(member.source)))
    live = (partial(attempt, member) for member in members if is_live(member.source))
    Workers(lambda line: None).run([files, *live], limits.CLUSTERS)


def _unless_all_failed(members: list[Member[T]]) -> list[Member[T]]:
    if all(member.value is None for member in members):
        if len({member.problem for member in members}) == 1:
            raise IdkitError(members[0].problem)
        problems = (f"{member.source}: {member.problem}" for member in members[:5])
        raise IdkitError("\n".join(["No source can be answered.", *problems]))
    return members
