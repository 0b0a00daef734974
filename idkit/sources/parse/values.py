"""Reading fields of raw objects.

Null counts as absent, and a number or switch stands for its text. Any other wrong type refuses the whole object,
because a field that was quietly dropped would later pass for one that isn't set. No message repeats a value.
"""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any

import msgspec

from idkit.exceptions import Malformed as Malformed
from idkit.iam.arn import parse_arn
from idkit.iam.document import from_text
from idkit.model.io import MAX_DEPTH, too_deep
from idkit.model.record import Document

Fields = Mapping[str, Any]

_UTC = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", re.ASCII)
_EPOCH = re.compile(r"\d{9,13}(\.\d+)?", re.ASCII)
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def as_text(value: object, name: str) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float | date):
        return str(value)
    raise Malformed(f"{name} should be text")


def as_switch(value: object, name: str) -> bool:
    found = _SWITCHES.get(as_text(value, name).lower() or "false")
    if found is None:
        raise Malformed(f"{name} should be true or false")
    return found


def text(fields: Fields, name: str) -> str:
    return as_text(fields.get(name), name)


def required(fields: Fields, name: str) -> str:
    if value := text(fields, name):
        return value
    raise Malformed(f"{name} is missing")


def required_arn(fields: Fields, name: str = "Arn") -> str:
    if parse_arn(value := required(fields, name)) is None:
        raise Malformed(f"{name} is not an ARN")
    return value


def switch(fields: Fields, name: str) -> bool:
    return as_switch(fields.get(name), name)


def number(fields: Fields, name: str) -> int | None:
    value = text(fields, name).removesuffix(".0")
    if value and not (value.isdecimal() and len(value) < 19):
        raise Malformed(f"{name} should be a whole number")
    return int(value) if value else None


def part(fields: Fields, *path: str) -> Fields:
    """Return the object at this path, or an empty one."""
    for name in path:
        value = fields.get(name)
        if value is None:
            return {}
        if not isinstance(value, dict):
            raise Malformed(f"{name} should be an object")
        fields = value
    return fields


def _list(fields: Fields, name: str) -> list[Any]:
    value = fields.get(name)
    if value is not None and not isinstance(value, list | tuple):
        raise Malformed(f"{name} should be a list")
    return [item for item in value or () if item is not None]


def parts(fields: Fields, name: str) -> list[Fields]:
    found = _list(fields, name)
    if not all(isinstance(item, dict) for item in found):
        raise Malformed(f"{name} should be a list of objects")
    return found


def texts(fields: Fields, name: str) -> tuple[str, ...]:
    return tuple(as_text(item, f"each item of {name}") for item in _list(fields, name))


def text_map(fields: Fields, name: str) -> dict[str, str]:
    return {str(key): as_text(value, f"each value of {name}") for key, value in part(fields, name).items()}


def tags(value: object) -> dict[str, str]:
    """Return tags from a mapping, or from a list of Key and Value (KMS: TagKey and TagValue) pairs."""
    holder = {"tags": value}
    if isinstance(value, dict):
        return text_map(holder, "tags")
    return {
        text(tag, "Key") or required(tag, "TagKey"): text(tag, "Value") or text(tag, "TagValue")
        for tag in parts(holder, "tags")
    }


def timestamp(value: object) -> str:
    """Return UTC text from a datetime, ISO 8601 text or an epoch; empty for anything else."""
    try:
        if isinstance(value, str):
            if _UTC.fullmatch(value):
                datetime.fromisoformat(value)
                return value
            value = float(value) if _EPOCH.fullmatch(value) else datetime.fromisoformat(value.strip())
        if isinstance(value, int | float) and not isinstance(value, bool):
            value = datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)  # some tools print millis
        if not isinstance(value, datetime):
            return ""
        moment = value.astimezone(UTC) if value.tzinfo else value
    except (ValueError, OverflowError, OSError):
        return ""
    return moment.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def document(value: object) -> Document:
    """Return a policy document from an object, JSON text or URL-encoded JSON text."""
    if isinstance(value, str):
        value = from_text(value)
    if not isinstance(value, dict):
        raise Malformed("a policy document should be a JSON object")
    _check_depth(value)
    copy: Document = msgspec.to_builtins(value, str_keys=True)
    return copy


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [child for each in children for child in each if isinstance(child, (dict, list))]):
            return
    raise too_deep()
