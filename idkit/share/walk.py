"""Visiting every text in records, blocks and parsed JSON."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import msgspec

T = TypeVar("T")

# Fields that hold one of idkit's or Kubernetes' own words, or a time.
_FIXED = frozenset(
    ("state", "side", "language", "tag", "kind", "field", "outcome", "operator", "phase", "created", "time")
)


def texts(value: object, label: str = "") -> Iterator[tuple[str, str]]:
    """Each text, keys included, with the name of the field, key or variable that it is the value of."""
    if isinstance(value, str):
        yield label, value
    elif isinstance(value, msgspec.Struct):
        for field in value.__struct_fields__:
            if (inner := getattr(value, field)) and field not in _FIXED:
                yield from texts(inner, getattr(value, "name", field) if field == "value" else field)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield "", key
            yield from texts(inner, key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts(item, label)
        if len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], str | list):  # a name and its value
            yield from texts(value[1], value[0])


def rewrite(value: T, change: Callable[[str], str], keys: Callable[[str], bool] = bool) -> T:
    """A copy with each text changed, and each key for which `keys` is true. What was shared stays shared."""
    done: dict[int, Any] = {}

    def visit(item: Any) -> Any:
        if isinstance(item, str):
            return change(item)
        if isinstance(item, dict):
            return {change(key) if keys(key) else key: visit(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return type(item)(map(visit, item))
        if not isinstance(item, msgspec.Struct):
            return item
        if id(item) not in done:
            fields = {name: getattr(item, name) for name in item.__struct_fields__ if name not in _FIXED}
            done[id(item)] = msgspec.structs.replace(item, **{name: visit(v) for name, v in fields.items() if v})
        return done[id(item)]

    return cast(T, visit(value))
