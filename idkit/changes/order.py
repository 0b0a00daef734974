"""Merging changes, and the order that makes them safe, forward and back."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace

from idkit.changes import model as m

# What a pod leans on comes before the pod is recreated.
_IAM = (m.AgentAddon, m.ProviderEdit, m.TrustEdit, m.InlinePolicyEdit, m.Attachment, m.AccessEntryEdit, m.AwsAuthEdit)
_WIRING = (m.AgentEgress, m.NewServiceAccount, m.AnnotationEdit, m.AssociationEdit)
_PODS = (m.TemplateEdit, m.Restart)
_ORDER = (*_IAM, *_WIRING, m.Wait, *_PODS, m.Verify)


def ordered(changes: Iterable[m.Change]) -> tuple[m.Change, ...]:
    """Changes that were made one after another, as one list with one edit for each object."""
    merged: dict[object, m.Change] = {}
    for change in changes:
        key = _subject(change)
        merged[key] = _combine(merged[key], change) if key in merged else change
    rolled = {
        _subject(m.Restart(c.target)) for c in merged.values() if isinstance(c, m.TemplateEdit) and c.target.rolls
    }
    kept = [c for key, c in merged.items() if key not in rolled and not _idle(c)]
    if any(isinstance(c, (m.AgentAddon, *_WIRING)) for c in kept) and any(isinstance(c, _PODS) for c in kept):
        kept.append(m.Wait())
    return tuple(sorted(kept, key=_rank))


def undone(changes: Sequence[m.Change]) -> tuple[m.Change, ...]:
    """The reverse. Pods go back to their old wiring before the roles and trust that they now use are taken away."""

    def back(*kinds: type[m.Change]) -> list[m.Change]:
        return [change.reverse() for change in reversed(changes) if isinstance(change, kinds)]

    first = back(m.AnnotationEdit, m.AssociationEdit) + back(m.Wait)[:1]
    return (*first, *back(m.TemplateEdit), *back(m.Restart), *back(m.NewServiceAccount, m.AgentEgress), *back(*_IAM))


def rolled_back(stages: Sequence[m.Stage]) -> tuple[m.Stage, ...]:
    back = (m.Stage(f"Undo: {stage.title}", undone(stage.changes)) for stage in reversed(stages))
    return tuple(stage for stage in back if stage.changes)


def _rank(change: m.Change) -> tuple[int, bool]:
    # IAM refuses a trust policy that names a role which doesn't exist yet.
    return _ORDER.index(type(change)), isinstance(change, m.TrustEdit) and change.before is not None


def _idle(change: m.Change) -> bool:
    unchanged = isinstance(change, m.Edit) and change.before == change.after
    return isinstance(change, m.Wait) or (unchanged and not isinstance(change, m.AccessEntryEdit))


def _subject(change: m.Change) -> object:
    if isinstance(change, m.AwsAuthEdit):
        return change
    if isinstance(change, m.TemplateEdit | m.Restart | m.Verify):
        return type(change), str(change.target)
    names = [f.name for f in fields(change) if f.name not in ("before", "after", "present", "manager")]
    return type(change), *(getattr(change, name) for name in names)


def _combine(first: m.Change, second: m.Change) -> m.Change:
    if isinstance(first, m.Edit) and isinstance(second, m.Edit):
        return replace(first, after=second.after)
    if isinstance(first, m.TemplateEdit) and isinstance(second, m.TemplateEdit):
        return replace(first, parts=first.parts + tuple(part for part in second.parts if part not in first.parts))
    return first if isinstance(first, m.Restart) else second
