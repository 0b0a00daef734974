"""Three-valued logic: None is "nobody knows"."""

from collections.abc import Iterable

Tri = bool | None


def any_of(values: Iterable[Tri]) -> Tri:
    result: Tri = False
    for value in values:
        if value:
            return True
        if value is None:
            result = None
    return result


def all_of(values: Iterable[Tri]) -> Tri:
    result: Tri = True
    for value in values:
        if value is False:
            return False
        if value is None:
            result = None
    return result


def negate(value: Tri) -> Tri:
    return None if value is None else not value
