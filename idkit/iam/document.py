"""A policy document: the loose forms that it may take, and reading one that a person gives as IAM would."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse
from typing import Annotated, Any, Literal
from urllib.parse import unquote, unquote_plus

import msgspec

from idkit.iam.conditions import parse_operator

Statement = dict[str, Any]

VERSION = "2012-10-17"


def statements(document: dict[str, Any] | None) -> list[Statement]:
    found = (document or {}).get("Statement")
    if isinstance(found, list):
        return [statement for statement in found if isinstance(statement, dict)]
    return [found] if isinstance(found, dict) else []


def allows_in(*documents: dict[str, Any] | None) -> list[Statement]:
    return [each for document in documents for each in statements(document) if each.get("Effect") == "Allow"]


def texts(value: Any) -> list[str]:
    """A scalar or a list as a list of text, the way IAM reads unquoted booleans and numbers."""
    if isinstance(value, str):
        return [value]
    if value is None:
        return []
    return [v if isinstance(v, str) else json.dumps(v) for v in (value if isinstance(value, list) else [value])]


def principals(statement: Statement, element: str = "Principal") -> list[tuple[str, str]]:
    """Each (type, name) that the element lists. A bare "*" has the type "*"."""
    found = statement.get(element)
    if isinstance(found, dict):
        return [(kind, name) for kind, names in found.items() for name in texts(names)]
    return [("*", "*")] if "*" in texts(found) else []


def named_in(document: dict[str, Any] | None) -> list[str]:
    """Return the name of each principal that a statement lists, whatever its effect."""
    return [name for statement in statements(document) for _, name in principals(statement)]


def conditions(statement: Statement) -> list[tuple[str, str, list[str]]]:
    """Each (operator, key, values) of the statement."""
    block = statement.get("Condition")
    if not isinstance(block, dict):
        return []
    return [
        (operator, key, texts(values))
        for operator, tests in block.items()
        if isinstance(tests, dict)
        for key, values in tests.items()
    ]


def has_malformed_condition(statement: Statement) -> bool:
    """Whether `conditions` had to pass over a part of the block."""
    block = statement.get("Condition")
    if not isinstance(block, dict):
        return block is not None
    return not all(isinstance(tests, dict) for tests in block.values())


def size(document: dict[str, Any]) -> int:
    """The characters that count toward a quota."""
    return len(json.dumps(document, separators=(",", ":"), ensure_ascii=False))


_WRAPPERS = (
    *("PolicyVersion", "Document", "PolicyDocument", "Role", "AssumeRolePolicyDocument"),  # IAM
    *("Attributes", "ResourcePolicy", "policyText", "Policy", "Content"),  # resources, and Organizations
)

_Names = str | Annotated[list[str], msgspec.Meta(min_length=1)] | None
_Principals = Literal["*"] | dict[Literal["AWS", "Service", "Federated", "CanonicalUser"], _Names] | None
_Value = str | bool | int | float


class _Statement(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    Effect: Literal["Allow", "Deny"]
    Sid: str = ""
    Action: _Names = None
    NotAction: _Names = None
    Resource: _Names = None
    NotResource: _Names = None
    Principal: _Principals = None
    NotPrincipal: _Principals = None
    Condition: dict[str, dict[str, _Value | list[_Value]]] | None = None


class _PolicyDocument(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    Statement: _Statement | list[_Statement]
    Version: Literal["2012-10-17", "2008-10-17"] = "2008-10-17"
    Id: str = ""


def from_text(text: str) -> object:
    """JSON or URL-encoded JSON, as IAM's API gives a document. None for anything else."""
    text = text.strip()
    # Plain JSON is never unquoted: a % in a resource name is meant.
    for candidate in (text,) if text.startswith(("{", '"')) else (unquote(text), unquote_plus(text)):
        try:
            return msgspec.json.decode(candidate)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            continue
    return None


def read_policy(given: object, *, of_resource: bool) -> dict[str, Any]:
    """Raises a ValueError that names what IAM would refuse. A resource's policy, or a trust policy, has principals."""
    document = _unwrapped(given)
    try:
        found = msgspec.convert(document, _PolicyDocument).Statement
    except msgspec.ValidationError as error:
        raise ValueError(f"IAM would refuse it: {error}") from None
    listed = found if isinstance(found, list) else [found]
    for statement, fault in _faults(listed, of_resource):
        raise ValueError(f"IAM would refuse it: statement {listed.index(statement) + 1} {fault}")
    return document


def _unwrapped(given: object) -> dict[str, Any]:
    while not isinstance(given, dict) or "Statement" not in given:
        if isinstance(given, str):
            given = from_text(given)
        elif not isinstance(given, dict):
            raise ValueError("it is not a JSON object")
        elif key := next((key for key in _WRAPPERS if key in given), None):
            given = given[key]
        else:
            raise ValueError("it has no `Statement`")
    return given


def _faults(listed: list[_Statement], of_resource: bool) -> Iterator[tuple[_Statement, str]]:
    for each in listed:
        actions, resources = each.Action or each.NotAction, each.Resource or each.NotResource
        if not actions or (each.NotAction and each.Action):
            yield each, "needs either `Action` or `NotAction`"
        if (not resources and not of_resource) or (each.NotResource and each.Resource):
            yield each, "needs either `Resource` or `NotResource`"
        if each.Principal or each.NotPrincipal:
            if not of_resource:
                yield each, "has a `Principal`, which only a resource's policy may have"
        elif of_resource:
            yield each, "needs a `Principal`"
        for action in (actions,) if type(actions) is str else actions or ():
            if ":" not in action and action != "*":
                yield each, f"has the action {action!r}, which lacks its service's prefix"
        for resource in (resources,) if type(resources) is str else resources or ():
            if resource[:4] != "arn:" and resource != "*":
                yield each, f"has the resource {resource!r}, which is neither an ARN nor *"
        if each.Condition:
            for operator in filterfalse(_is_operator, each.Condition):
                yield each, f"has the condition operator {operator!r}, which doesn't exist"


@lru_cache(maxsize=256)
def _is_operator(name: str) -> bool:
    return name.rpartition(":")[2] == "Null" or parse_operator(name) is not None
