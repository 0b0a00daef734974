"""What to take back in a change: found by restoring its parts and asking again, and worded as an edit of code."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import apply
from idkit.analysis.identity.workloads import workloads_named
from idkit.model.changes import Restart, Target
from idkit.model.finding import Finding
from idkit.model.record import WITHHELD
from idkit.model.snapshot import ChangedRecord, Records
from idkit.questions.answers.model import TakeBack
from idkit.questions.review.impact import Impact
from idkit.questions.review.plan import DOCUMENT, PlannedResource, PlanReader, references
from idkit.questions.review.signs import facts, leaves
from idkit.sources.parse.values import Fields, part, parts, text

_MAX_TRIED = 20
_OF_MANIFESTS = ("workloads", "service_accounts", "settings", "custom")
_NOT_WRITTEN = ("manager", "created", "rolling", "finished", "replicas", "owner", "index", "sought")


class _Part(NamedTuple):
    """A record that the change alters, or one field of it."""

    collection: str
    key: str
    path: tuple[str, ...] = ()


def find_take_back(
    impact: Impact, subject: str, findings: Iterable[Finding], is_broken: Callable[[Evidence], bool]
) -> TakeBack | None:
    """Return the fewest parts of the change to take back, so that these findings go and the subject is sound."""
    after, edits = impact.after, _suspects(impact, subject, findings)
    old, new = Records(impact.before.snapshot), Records(after.snapshot)
    undos = {item.address: item.undo for item in impact.proposal.items}
    candidates: list[_Part] = []
    for edit in edits:
        was, now = (side.get(edit.collection, edit.key) for side in (old, new))
        by_field = edit.collection in _OF_MANIFESTS and not undos.get(edit.address)
        paths = _differences(was, now) if by_field else [()]
        candidates += (_Part(edit.collection, edit.key, path) for path in paths)
    needed = list(dict.fromkeys(candidates))
    if not needed or is_broken(_taken_back(old, after, subject, needed)):
        return None
    for piece in needed[:_MAX_TRIED]:
        others = [other for other in needed if other != piece]
        if others and not is_broken(_taken_back(old, after, subject, others)):
            needed = others
    steps: dict[str, str] = {}  # each with the first address that it is for
    for piece in needed:
        for edit in edits:
            if (edit.collection, edit.key) == (piece.collection, piece.key):
                steps.setdefault(undos.get(edit.address) or _in_manifest(edit, piece.path, old, new), edit.address)
    steps.pop("", None)
    where = next(filter(undos.get, steps.values()), "")
    return TakeBack(tuple(steps), _taken_back(old, after, subject, needed).snapshot, where) if steps else None


def _suspects(impact: Impact, subject: str, findings: Iterable[Finding]) -> list[ChangedRecord]:
    """Return the edits behind these findings, those of the subject's other records, and all of their objects."""
    own = [edit for finding in findings for edit in impact.behind(finding)]
    places = {(edit.collection, edit.key) for edit in own}
    own += (edit for edit in impact.of(subject) if (edit.collection, edit.key) not in places)
    addresses = {edit.address for edit in own}
    further = (edit for edit in impact.edits if edit.address in addresses)
    return [edit for edit in dict.fromkeys((*own, *further)) if not edit.unknown]


def _taken_back(old: Records, after: Evidence, subject: str, pieces: Sequence[_Part]) -> Evidence:
    records = Records(after.snapshot)
    for collection, key, path in pieces:
        records.put(collection, key, _restored(old.get(collection, key), records.get(collection, key), path))
    own = workloads_named(after, subject)
    return Evidence(apply(records.snapshot(), [Restart(Target(each.kind, each.namespace, each.name)) for each in own]))


def _members(value: Any) -> dict[str, Any] | None:
    """Return the fields of a record, the entries of a mapping, or the items of a list by their names."""
    if isinstance(value, Struct):
        return {name: getattr(value, name) for name in value.__struct_fields__ if name not in _NOT_WRITTEN}
    if isinstance(value, tuple) and all(hasattr(item, "name") for item in value):
        named = {getattr(item, "setting", item.name): item for item in value}
        return named if len(named) == len(value) else None
    return value if isinstance(value, dict) else None


def _differences(old: Any, new: Any) -> Iterator[tuple[str, ...]]:
    had, has = _members(old), _members(new)
    if had is None or has is None:
        if old != new:
            yield ()
        return
    for name in had | has:
        yield from ((name, *path) for path in _differences(had.get(name), has.get(name)))


def _restored(old: Any, new: Any, path: tuple[str, ...]) -> Any:
    if not path:
        return old
    name, members = path[0], _members(new) or {}
    value = _restored((_members(old) or {}).get(name), members.get(name), path[1:])
    if isinstance(new, Struct):
        return replace(new, **{name: value})
    kept = {key: each for key, each in (members | {name: value}).items() if each is not None or key != name}
    return kept if isinstance(new, dict) else tuple(kept.values())


def _in_manifest(edit: ChangedRecord, path: tuple[str, ...], old: Records, new: Records) -> str:
    was, now = (side.get(edit.collection, edit.key) for side in (old, new))
    if now is None and edit.collection in _OF_MANIFESTS:
        return f"render `{edit.address.partition(',')[0]}` again"
    if not path:
        is_planned = edit.collection in ("principals", "policies", "associations")  # it follows from another change
        return "" if is_planned else f"restore `{edit.address}`" if was else f"leave out `{edit.address}`"
    for name in path:
        was = (_members(was) or {}).get(name)
    if "resources" in path and edit.collection in ("workloads", "settings"):  # it is known by the setting that names it
        path = tuple(name for name in path if name not in ("resources", "name"))
    field = ".".join(facts().spellings.get(name, name) for name in path if name not in ("template", "spec"))
    if was is None:
        return f"in `{edit.address}`, leave out `{field}`"
    value = getattr(was, "value", was)
    is_shown = (
        isinstance(value, str | bool) and value != WITHHELD and "externalid" not in re.sub("[^a-z]", "", field.lower())
    )
    shown = str(value).lower() if isinstance(value, bool) else value
    return f"in `{edit.address}`, set `{field}` back to " + (f"`{shown}`" if is_shown else "its old value")


_SHOWN = re.compile(r"name|name_prefix|path|namespace|service_account|(addon_)?version|role|\w+_arn|\w+_boundary")
_ACTION = re.compile(r'"([\w-]+:[\w*]+)"')
_IDLE = ("description", "tags", "tags_all")


class _TerraformInput(NamedTuple):
    module: str
    name: str
    value: Any  # None where it isn't a constant


def undo_of(resource: PlannedResource, siblings: Sequence[PlannedResource]) -> str:
    """Return the edit as a clause, or nothing where the change only follows from another.

    `siblings` are the changes of the same module. A plan holds only the new configuration: a switch's old value
    follows from what it turned off, and any other's is in version control.
    """
    if not resource.before:
        return f"leave out `{resource.address}`"
    if not resource.writes or resource.changes("policy"):
        presets = [preset for each in siblings for preset in _dropped_presets(each)]
        if presets:
            return _set_back(presets, switches=True)
    if not resource.writes:
        expressions = [resource.block.get(name) for name in ("count_expression", "for_each_expression")]
        gates = list(_inputs(resource.plan, resource.module, expressions))
        off = [gate for gate in gates if gate.value is False]
        others = [gate for gate in gates if gate.value is not True]
        return _set_back(off, switches=True) or _set_back(others) or f"keep `{resource.address}`"
    changed = [n for n in resource.after if n in resource.changed and not resource.is_unknown(n)]
    edits = (_attribute(resource, name) for name in [n for n in changed if n not in _IDLE] or changed)
    return " and ".join(dict.fromkeys(edits))


def _attribute(resource: PlannedResource, name: str) -> str:
    old, new = resource.before.get(name), resource.after.get(name)
    inputs = list(_inputs(resource.plan, resource.module, resource.expressions.get(name)))
    switches = [each for each in inputs if isinstance(each.value, bool)]
    if switches and bool(old) != bool(new):
        return _set_back(switches, switches=True)
    if others := [each for each in inputs if each not in switches]:
        return _set_back(others)
    if not old:
        return f"leave `{name}` of `{resource.address}` unset"
    shown = isinstance(old, str) and _SHOWN.fullmatch(name) and not resource.is_sensitive(name)
    return f"give `{name}` of `{resource.address}` its old value" + (f", `{old}`" if shown else "")


def _set_back(inputs: Sequence[_TerraformInput], switches: bool = False) -> str:
    """Return the edit that restores these inputs. Where there are several, the plan doesn't show which changed."""
    if not inputs:
        return ""
    module, own = inputs[0].module, [each for each in inputs if each.module == inputs[0].module]
    if switches:
        settings = dict.fromkeys(f"`{each.name} = {'false' if each.value else 'true'}`" for each in own)
        return f"set {' or '.join(settings)} in `{module}`"
    return f"give {' or '.join(dict.fromkeys(f'`{each.name}`' for each in own))} of `{module}` its old value"


def _inputs(plan: PlanReader, module: str, expression: Any) -> Iterator[_TerraformInput]:
    """Yield the inputs that an expression uses, each at the outermost call that only hands it on."""
    for reference in references(expression):
        if module and (found := re.match(r"var\.([\w-]+)", reference)):
            parent, call = plan.call(module)
            given = part(call, "expressions", found[1])
            outer = list(_inputs(plan, parent, given))
            value = given.get("constant_value") if given else part(call, "module", "variables", found[1]).get("default")
            yield from outer if len(outer) == 1 else [_TerraformInput(module, found[1], value)]


def _dropped_presets(policy: PlannedResource) -> Iterator[_TerraformInput]:
    """Yield the switch, now off, of the module's policy document whose actions this policy would lose."""
    old, new = (set(_ACTION.findall(str(side.get("policy")))) for side in (policy.before, policy.after))
    if not (lost := old - new) or policy.is_unknown("policy"):
        return
    blocks = parts(policy.plan.module(policy.module), "resources")
    # Between two versions of a module, a document may gain or lose a few actions.
    nearest = min(blocks, key=lambda block: len((_actions(block) - new) ^ lost), default={})
    if len((_actions(nearest) - new) ^ lost) < len(lost) / 2:
        gates = _inputs(policy.plan, policy.module, nearest.get("count_expression"))
        yield from (gate for gate in gates if gate.value is False)


def _actions(block: Fields) -> set[str]:
    """Return the actions that a policy document's own statements spell out."""
    statements = part(block, "expressions").get("statement") if text(block, "type") == DOCUMENT else None
    return {value for path, value in leaves(statements) if path == ("actions", "constant_value")}
