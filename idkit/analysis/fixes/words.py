"""Changes in plain sentences. model/data/fixes.yaml has the words."""

from collections.abc import Iterable

from idkit.iam.arn import name_of
from idkit.iam.document import Statement, conditions, principals, statements, texts
from idkit.iam.wildcards import matches
from idkit.model import changes as m
from idkit.model.record import Document
from idkit.model.text import code, joined
from idkit.model.wording import Phrases

SOURCES = {"irsa": "IRSA", "pod-identity": "Pod Identity"}

say = Phrases("fixes")


def describe(change: m.Change) -> str:
    """Return one short imperative sentence, with names in backticks."""
    return say(change.kind, change=change, it=thing(change), details=_details(change)) + "."


def thing(change: m.Change) -> str:
    """Name the object that a change touches."""
    return say(f"object of {change.kind}", change=change, owner=change.owner)


def part_of(change: m.Change) -> str:
    """Name the part of its object that a change edits."""
    return say("part", change=change, it=thing(change))


def ownership_notes(changes: Iterable[m.Change]) -> list[str]:
    """Return a warning for each object that some tool seems to own."""
    owned = (change for change in changes if change.manager and not isinstance(change, m.Wait | m.Restart | m.Verify))
    return list(dict.fromkeys(say("owned", it=thing(change), manager=change.manager) for change in owned))


def _details(change: m.Change) -> str:
    match change:
        case m.TrustEdit() | m.InlinePolicyEdit():
            return _gist(change)
        case m.RestoreTrust():
            return ", ".join(_names_in({"Statement": change.statement}))
        case m.AnnotationEdit():
            return f"{change.key}={change.after}"
        case m.TemplateEdit():
            return ", ".join(say(part.kind, change=part) for part in change.parts)
    return ""


def _gist(change: m.TrustEdit | m.InlinePolicyEdit) -> str:
    """Return what an edit of a policy amounts to: the names that it allows, denies, drops and stops denying."""
    parts: list[str] = []
    for effect, adds, removes in (("Allow", "allow", "drop"), ("Deny", "deny", "stop denying")):
        old, new = _names_in(change.before, effect), _names_in(change.after, effect)
        added = [name for name in new if name not in old]
        removed = [name for name in old if name not in new and not any(matches(wider, name) for wider in added)]
        parts += (f", to {verb} {joined(names)}" for verb, names in ((adds, added), (removes, removed)) if names)
    return "".join(parts)


def _names_in(document: Document | None, effect: str = "Allow") -> list[str]:
    """Return the callers and actions that statements of this effect name, beyond the plain assuming of a role."""
    names = []
    for statement in statements(document):
        if statement.get("Effect") != effect:
            continue
        callers = [name for _, name in principals(statement)]
        if "pods.eks.amazonaws.com" in callers:
            accounts = _wanted(statement, "service-account")
            names += [f"{code(account)} by Pod Identity" for account in accounts] or ["Pod Identity"]
            continue
        subjects = [each.removeprefix("system:serviceaccount:") for each in _wanted(statement, ":sub")]
        names += [code(each.replace(":", "/")) for each in subjects] or map(_trusted, callers)
        actions = texts(statement.get("Action"))
        further = (f"the action {code(action)}" for action in actions if not action.startswith("sts:AssumeRole"))
        names += further if callers else map(code, actions)
        if excepted := texts(statement.get("NotAction")):
            names.append(f"every action but {', '.join(map(code, excepted))}")
    return list(dict.fromkeys(names))


def _trusted(caller: str) -> str:
    return f"every subject of issuer {code(name_of(caller))}" if ":oidc-provider/" in caller else code(name_of(caller))


def _wanted(statement: Statement, key_end: str) -> list[str]:
    tests = (values for test, key, values in conditions(statement) if key.endswith(key_end) and "Not" not in test)
    return [value for values in tests for value in values]
