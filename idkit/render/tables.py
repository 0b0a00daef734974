"""An answer's tables as rows, for DataFrames, JSON and drawn tables alike. model/data/tables.yaml declares them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec

from idkit.analysis.identity.identities import ContainerContext
from idkit.iam.arn import name_of
from idkit.iam.evaluate import Decision, LayerTrace
from idkit.model.knowledge import lazy_data
from idkit.questions.answers.model import VERDICTS, say
from idkit.questions.answers.result import Result
from idkit.questions.audit import Audited
from idkit.questions.calls import Reached
from idkit.questions.explain.case import Explanation
from idkit.questions.review.question import ChangeCause, Reviewed
from idkit.questions.set_up import Progress
from idkit.questions.survey import Survey, worst_first
from idkit.render.blocks import Table

if TYPE_CHECKING:
    import pandas

Row = tuple[Any, ...]

MAX_ROWS = 40
IF_EMPTY = "if_empty"  # the key, in a DataFrame's `attrs`, of the sentence that says why it has no rows
_STATE_COLUMNS = ("severity", "state", "status", "verdict", "predicted", "covers it")
_LAYERS = ("identity", "boundary", "session", "scp", "endpoint", "resource", "rcp")  # in the order that they are shown


class Declaration(msgspec.Struct, frozen=True):
    about: str
    holds: str
    columns: tuple[str, ...]
    reads: tuple[str, ...] = ()
    of_check: bool = False
    surveys: bool = False
    meanings: dict[str, str] = {}


class AnswerTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    columns: tuple[str, ...]
    title: str = ""  # where it is folded; `{count}` stands for its rows
    if_empty: str = ""
    reported_by: tuple[str, ...] = ()
    main_of: tuple[str, ...] = ()


class Schema(msgspec.Struct, frozen=True):
    tables: dict[str, Declaration]
    of_answers: dict[str, AnswerTable]
    columns: dict[str, tuple[Literal["text", "number", "flag", "time", "list", "mapping"], str]]


schema = lazy_data("tables", Schema)


class Rows(NamedTuple):
    """The one table, from which a DataFrame, JSON records and a drawn block all come."""

    columns: tuple[str, ...]
    rows: list[Row]
    if_empty: str = ""

    def frame(self) -> "pandas.DataFrame":
        import pandas

        frame = pandas.DataFrame(self.rows, columns=list(self.columns))
        if self.if_empty and not self.rows:
            frame.attrs[IF_EMPTY] = self.if_empty
        return frame

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def block(self, marked: str = "", most: int = MAX_ROWS) -> Table:
        """Return it to be drawn, without the columns that are empty in the rows shown. `marked` holds the states."""
        shown = [[_text(cell) for cell in row] for row in self.rows[:most]]
        kept = [n for n in range(len(self.columns)) if not shown or any(row[n] for row in shown)]
        columns = tuple(self.columns[n].replace("_", " ") for n in kept)
        cells = tuple(tuple(row[n] for n in kept) for row in shown)
        return Table(columns, cells, len(self.rows), marked or state_column(columns), "" if cells else self.if_empty)


def _text(cell: object) -> str:
    return ", ".join(map(str, cell)) if isinstance(cell, list) else "" if cell is None else str(cell)


def state_column(columns: Iterable[str]) -> str:
    return next((name for name in columns if name in _STATE_COLUMNS), "")


def rows(columns: str, found: Iterable[Row]) -> Rows:
    return Rows(tuple(columns.split()), list(found))


def of(name: str, result: Result) -> Rows:
    """Return the declared table of this name. It is empty for a kind of answer that has none."""
    declared, answer = schema().of_answers[name], result.answer
    held = answer.roles if isinstance(answer, Audited) else vars(answer)
    found = globals()[name](result) if name in globals() else held.get(name, ())
    return Rows(declared.columns, list(found), declared.if_empty)


def reported(result: Result) -> dict[str, Rows]:
    """Return the tables that the JSON report of this kind of answer has."""
    kinds = {kind.__name__ for kind in type(result.answer).__mro__}
    return {name: of(name, result) for name, each in schema().of_answers.items() if kinds & {*each.reported_by}}


def identities(result: Result) -> Iterator[Row]:
    return (row for identity in result.answer.identities for row in identity_rows(identity))


def identity_rows(identity: ContainerContext) -> list[Row]:
    credentials = identity.credentials
    note = " ".join((*credentials.notes, *([f"Because {credentials.why}."] if credentials.why else [])))
    gets = identity.container.name, identity.service_account, credentials.source, credentials.role
    return [(identity.namespace, pod.name, *gets, identity.workload.name, note) for pod in identity.pods]


def states(result: Result) -> dict[str, str]:
    """Return the worst severity of each subject that has a finding above info."""
    # One unread layer is reported once for all whom it leaves in doubt.
    in_doubt = {f.subject: f.severity for f in result.answer.findings if f.severity == "unknown"}
    return {**in_doubt, **{f.subject: f.severity for f in reversed(result.findings) if f.severity != "info"}}


def workloads(result: Result) -> list[Row]:
    """Return a row for each workload and identity: those with findings first, then those with a role of their own.

    Containers are named only where those of one workload differ.
    """
    worst = states(result)
    groups: dict[tuple[str, str, str], tuple[dict[str, None], set[str]]] = {}
    for identity in result.answer.identities:
        key = identity.subject, identity.credentials.source, name_of(identity.credentials.role or "")
        containers, pods = groups.setdefault(key, ({}, set()))
        containers[identity.container.name] = None
        pods.update(pod.name for pod in identity.pods)
    order, mixed = ("error", "unknown", "warning", "ok"), Counter(subject for subject, _, _ in groups)
    found = []
    for (subject, source, role), (containers, pods) in groups.items():
        named = ", ".join(containers) if mixed[subject] > 1 else ""
        found.append((worst.get(subject, "ok"), subject, named, len(pods), source, role))
    return sorted(found, key=lambda row: (order.index(row[0]), row[4] in ("node-role", "none", "unknown"), row[1]))


def gaps(result: Result) -> Iterator[Row]:
    return ((gap.what, gap.why) for gap in result.gaps)


def hops(result: Result) -> Iterator[Row]:
    for route in result.answer.routes:
        walk = route.walk
        onward = walk.hops[walk.first_hops :] if walk else ()
        if first := onward[0].caller if onward else walk and walk.caller:
            caller = first.name
        elif onward:
            caller = f"token of {'/'.join(onward[0].service_account)}"
        else:
            caller = "static keys" if route.keys else ""
        verdict = "denied" if route.fault else VERDICTS[walk.works] if walk else "unknown" if route.unknown else "info"
        chain = " → ".join(name_of(hop.role) for hop in onward) or ("its own" if walk else "")
        yield route.controller, route.subject, route.what.partition(" of ")[0], caller, chain, verdict, route.note


def calls(result: Result) -> Iterator[Row]:
    for call in (call for walk in result.answer.walks for call in walk.calls):
        yield call.action.name, call.action.resource, call.caller.name, VERDICTS[call.decision.allowed]


def needs(result: Result[Survey]) -> Iterator[Row]:
    for need in worst_first(result.answer.needs):
        yield need.subject, need.add_on.name, need.version or None, need.action, need.resource, need.why, need.verdict


def grants(result: Result) -> list[Row]:
    rights = result.answer.authorization
    return [(grant.title, VERDICTS[grant.covers]) for grant in rights.grants] if rights else []


def sides(result: Result) -> Iterator[Row]:
    """Yield the two sides of each hop of the first path, layer by layer, so that what passed shows as passed."""
    for walk in result.answer.walks[:1]:
        for hop in walk.hops:
            start = hop.caller.name if hop.caller else "/".join(hop.service_account)
            for decision in hop.decisions.values():
                yield from _layers(f"{start} → {name_of(hop.role)}", decision, "trust policy")
        for call in walk.calls:
            yield from _layers(f"{call.caller.name} → the call", call.decision, "resource policy")


def _layers(hop: str, decision: Decision, resource: str) -> Iterator[Row]:
    for trace in sorted(decision.layers, key=lambda trace: _LAYERS.index(trace.layer)):
        verdict, by = _standing(decision, trace)
        if trace.policies or verdict != "ok":
            side, layer = "target" if trace.on_target_side else "caller", trace.layer
            yield hop, decision.request.action, side, say("policy-layer", layer=layer, resource=resource), verdict, by


def _standing(decision: Decision, trace: LayerTrace) -> tuple[str, str]:
    obstacle = next((obstacle for obstacle in decision.obstacles if obstacle.trace is trace), None)
    if obstacle is None and trace.layer == "resource" and trace.unread:
        return "unknown", "not read"
    if obstacle is None:
        allowing = next((s.title for s in trace.statements if s.allows and s.applies), None)
        return "ok", allowing or ("no Deny" if trace.layer == "rcp" else "no Allow needed here")
    if not obstacle.certain:
        return "unknown", "not read" if trace.unread else "a condition that can't be decided"
    if obstacle.explicit:
        return "denied", " and ".join(s.title for s in trace.denying)
    near = (
        s for s in trace.statements if s.allows and s.action and s.failing and False not in (s.resource, s.principal)
    )
    return "denied", next((f"the condition of {s.title}" for s in near), "no Allow applies")


def reach(result: Result[Reached]) -> Iterator[Row]:
    for walk in result.answer.reached:
        path = [*([walk.start.name] if walk.start else []), *(name_of(hop.role) for hop in walk.hops)]
        needs_id = any(isinstance(hop.step.external_id, str) for hop in walk.hops[walk.first_hops :])
        start = walk.identity.subject if walk.identity else path[0]
        role = walk.caller.arn if walk.caller else None
        way = ", then ".join(filter(None, walk.ways)) + ("" if walk.is_set_up else " (not set up for it)")
        yield start, role, " → ".join(path), VERDICTS[walk.works], "with an external id" if needs_id else "", way


def steps(result: Result[Progress]) -> Iterator[Row]:
    return ((task.name, task.done, task.note) for task in result.answer.tasks)


def paths(result: Result) -> Iterator[Row]:
    for found in result.findings:
        yield found.severity, found.rule.name, found.subject, found.role, " → ".join(step.name for step in found.path)


def causes(result: Result) -> Iterable[Row]:
    return result.answer.causes if isinstance(result.answer, Explanation) else ()


def dates(result: Result[Explanation]) -> list[Row]:
    return sorted(set(result.answer.dates))


def changes(result: Result[Reviewed]) -> Iterator[Row]:
    """Yield a row for each finding of a review, with the part of the change that brings it."""
    for finding in result.findings:
        addresses, when = result.answer.causes.get(finding.key, ChangeCause())
        fix = str(result.answer.take_backs.get(finding.subject, ""))
        yield finding.severity, finding.subject, finding.rule.name, ", ".join(addresses), when, fix
