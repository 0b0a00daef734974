"""Visiting every text in records, blocks and questions."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal, TypeVar, cast, get_origin

import msgspec

from idkit.api.share import LISTS
from idkit.model.failures import LoggedError
from idkit.model.kube import NamedResource

T = TypeVar("T")


@cache
def _fields(kind: type) -> tuple[str, ...]:
    """Return the fields that may hold a user's text. Any other value has none."""
    is_struct = issubclass(kind, msgspec.Struct)
    fields: Any = msgspec.structs.fields(kind) if is_struct else getattr(kind, "__dataclass_fields__", {}).values()
    fixed = LISTS["fixed_fields"] | ({"source"} if kind is LoggedError else set())
    return tuple(each.name for each in fields if each.name not in fixed and get_origin(each.type) is not Literal)


def places(value: object, field: str = "", label: str = "") -> Iterator[tuple[str, str, str]]:
    """Yield each text after the record's field that holds it, and the name that it is the value of. A key has none."""
    if isinstance(value, str):
        yield field, label, value
    elif isinstance(value, dict) and value.keys() == {"key", "value"}:  # a tag, in a controller's object
        yield from places({str(value["key"]): value["value"]}, "tags")
    elif isinstance(value, NamedResource) and value.name:  # a setting's value, which only looks like a name
        yield "named", value.kind, value.name
        yield from places(msgspec.structs.replace(value, name=""))
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield field, "", key
            yield from places(inner, field, label if label == "external_ids" else key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from places(item, field, label)
    else:
        for name in _fields(cast(type, type(value))):
            if inner := getattr(value, name):
                yield from places(inner, name, getattr(value, "name", name) if name == "value" else name)


def texts(value: object) -> Iterator[tuple[str, str]]:
    """Yield each text, keys included, with the name of the field, key or variable that it is the value of."""
    return ((label, text) for _, label, text in places(value))


def rewrite(value: T, change: Callable[[str], str], but_for: type | None = None) -> T:
    """Return a copy with each text changed, keys included, but for one kind of record. What was shared stays shared."""
    done: dict[int, Any] = {}

    def visit(item: Any) -> Any:
        if isinstance(item, str):
            return change(item)
        if isinstance(item, dict):
            return {change(key): visit(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return (list if isinstance(item, list) else tuple)(map(visit, item))
        if type(item) is but_for or not (names := _fields(cast(type, type(item)))):
            return item
        if id(item) not in done:
            replace: Any = msgspec.structs.replace if isinstance(item, msgspec.Struct) else dataclasses.replace
            done[id(item)] = replace(item, **{name: visit(inner) for name in names if (inner := getattr(item, name))})
        return done[id(item)]

    return cast(T, visit(value))
