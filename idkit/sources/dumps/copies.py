"""Objects that a dump holds more than once. Where the copies differ and none is known to be newer, none is believed."""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from typing import Any

import msgspec

from idkit.iam.arn import account_of, without_path
from idkit.model.reads import AWS_READS
from idkit.model.snapshot import EVERYWHERE, Read, ReadKey
from idkit.sources.parse.records import Copy, ParsedRecords, completed

_IMMATERIAL = ("version", "status", "manager", "created", "modified", "updated")
_POLICIES = {"inline", "attached", "groups"}
_UNORDERED = (*_POLICIES, "trust", "document", "audiences", "policies")
_ADDED_UP = ("scps", "rcps")


def settle_copies(into: ParsedRecords) -> Iterator[tuple[str, str]]:
    """Put the newest copy of each object that has one. Withdraw any other, and yield its form with the reason."""
    for (collection, key), copies in into.copies.items():
        if len(copies) == 1:
            continue
        copies = list({(c.form, c.age, c.uid, repr(c.record)): c for c in reversed(copies)}.values())[::-1]
        current = [copy for copy in copies if not any(_is_newer(other, copy) for other in copies)]
        differing = [(a, b, fields) for a, b in combinations(current, 2) if (fields := _differences(a, b))]
        if differing:
            one, other, _ = differing[0]
            where = f"{one.file} holds" if one.file == other.file else f"{one.file} and {other.file} hold"
            why = f"{where} differing copies of {key or 'it'}, and nothing tells which is newer; keep only one"
            fields = {name for _, _, names in differing for name in names}
            for need in _withdraw(into, collection, key, one.record or other.record, fields):
                into.mark(need, Read("failed", why))
            yield one.form, why
        elif len(current) < len(copies):
            first, *others = (copy.record for copy in current if copy.record is not None)
            into.put(collection, key, reduce(completed, others, first) if isinstance(first, msgspec.Struct) else first)


def _is_newer(one: Copy, other: Copy) -> bool:
    return bool(one.age and other.age) and one.uid == other.uid and one.age > other.age


def _differences(one: Copy, other: Copy) -> set[str]:
    """Return the fields that differ, or "" for the whole. Different commands each leave some fields out."""
    alike = one.form == other.form
    if not (isinstance(one.record, msgspec.Struct) and isinstance(other.record, msgspec.Struct)):
        lacking = (one.record is None) != (other.record is None)
        return {""} if lacking or (alike and one.record != other.record) else set()
    pairs = {name: (getattr(one.record, name), getattr(other.record, name)) for name in one.record.__struct_fields__}
    return {
        name
        for name, (a, b) in pairs.items()
        if a != b
        and name not in _IMMATERIAL
        and (alike or name == "boundary" or (a and b and name not in _ADDED_UP))
        and (name not in _UNORDERED or _unordered(a) != _unordered(b))
    }


def _unordered(value: Any) -> Any:
    """Sort a value deeply, since IAM gives principals and policies in no fixed order."""
    if isinstance(value, dict):
        return sorted((key, _unordered(item)) for key, item in value.items())
    return sorted(repr(_unordered(item)) for item in value) if isinstance(value, list | tuple) else value


def _withdraw(into: ParsedRecords, collection: str, key: str, record: Any, fields: set[str]) -> list[ReadKey]:
    """Take back what is in doubt, and return each read that would make its absence pass for a fact."""
    if collection == "principals" and fields <= _POLICIES:
        into.put(collection, key, msgspec.structs.replace(into.get(collection, key), inline=None, attached=None))
        return [ReadKey("permissions", without_path(record.arn))]
    if collection == "associations":
        into.put(collection, key, type(record)(record.namespace, record.service_account, record.id))
        return [ReadKey("association", key)]
    into.remove(collection, key)
    if collection == "principals":
        arn, listing = without_path(record.arn), "iam-roles" if ":role/" in record.arn else "iam-users"
        return [ReadKey("permissions", arn), ReadKey("principal", arn), ReadKey(listing, account_of(arn))]
    if collection == "aws_auth":
        return [ReadKey("aws-auth")]
    if collection == "settings" and record.kind == "ConfigMap":
        return [ReadKey("configmap", f"{record.namespace}/{record.name}")]
    scopes = {"cluster": EVERYWHERE, "account": account_of(key), "record": key, "vpc": getattr(record, "vpc", "")}
    kinds = ((what, kind) for what, kind in AWS_READS.items() if kind.collection == collection)
    return [ReadKey(what, scopes[kind.covers] or EVERYWHERE) for what, kind in kinds]
