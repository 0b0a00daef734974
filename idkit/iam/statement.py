"""Judging one statement against one request."""

from enum import IntEnum
from typing import NamedTuple

from idkit.iam.arn import parse_arn, principal_key
from idkit.iam.conditions import ConditionTrace, judge_condition
from idkit.iam.document import VERSION, Statement, conditions, principals, statements, texts
from idkit.iam.logic import Tri, all_of, any_of, negate
from idkit.iam.request import Policy, Request, Requester
from idkit.iam.wildcards import matches


class Naming(IntEnum):
    """How closely a `Principal` names the caller. The closer, the fewer other policies have to agree."""

    NONE = 0
    ACCOUNT = 1
    ROLE = 2
    DIRECT = 3  # the session, a user, a provider, a service, or everyone


class StatementTrace(NamedTuple):
    """In a policy without principals, a statement about other actions is judged no further."""

    policy: Policy
    number: int  # counted from 1
    statement: Statement
    applies: Tri
    action: bool
    resource: Tri = False
    principal: Tri = True
    naming: Naming = Naming.DIRECT
    conditions: tuple[ConditionTrace, ...] = ()

    @property
    def allows(self) -> bool:
        return bool(self.statement.get("Effect") == "Allow")

    @property
    def denies(self) -> bool:
        return bool(self.statement.get("Effect") == "Deny")

    @property
    def failing(self) -> tuple[ConditionTrace, ...]:
        """The conditions that fail, or else those that can't be decided."""
        failed = tuple(c for c in self.conditions if c.holds is False)
        return failed or tuple(c for c in self.conditions if c.holds is None)

    @property
    def title(self) -> str:
        sid = self.statement.get("Sid")
        return f"statement {self.number}{f' ({sid})' if sid else ''} of {self.policy.name}"


def judge_policy(
    policy: Policy, request: Request, *, named: bool = False, trust: bool = False, bounded: bool = False
) -> list[StatementTrace]:
    """Trace each statement. `named` policies have principals; `bounded` says that the caller has a boundary."""
    variables = (policy.document or {}).get("Version") == VERSION
    action = request.action.lower()
    traces = []
    for number, statement in enumerate(statements(policy.document), 1):
        acts = covers_action(statement, action)
        if not acts and not named:
            traces.append(StatementTrace(policy, number, statement, False, False))
            continue
        resource = _covers_resource(statement, request, variables, trust)
        principal, naming = _names(statement, request.requester, bounded) if named else (True, Naming.DIRECT)
        tests = tuple(judge_condition(*test, request.context, variables) for test in conditions(statement))
        applies = all_of((acts, resource, principal, *(test.holds for test in tests)))
        traces.append(StatementTrace(policy, number, statement, applies, acts, resource, principal, naming, tests))
    return traces


def covers_action(statement: Statement, action: str) -> bool:
    """`action` is in lower case."""
    positive = "Action" in statement
    if not positive and "NotAction" not in statement:
        return False
    for pattern in texts(statement["Action" if positive else "NotAction"]):
        pattern = pattern.lower()
        if pattern == action or (("*" in pattern or "?" in pattern) and matches(pattern, action)):
            return positive
    return not positive


def _covers_resource(statement: Statement, request: Request, variables: bool, trust: bool) -> Tri:
    if "Resource" in statement:
        return any_of(_resource_matches(p, request, variables) for p in texts(statement["Resource"]))
    if "NotResource" in statement:
        return negate(any_of(_resource_matches(p, request, variables) for p in texts(statement["NotResource"])))
    return trust  # a trust policy is about its own role; elsewhere a statement without a resource is inert


def _resource_matches(pattern: str, request: Request, variables: bool) -> Tri:
    if pattern == "*":
        return True
    if request.resource is None:
        return None
    fields = pattern.split(":", 5)
    if len(fields) < 6:
        padding = "" if pattern.endswith("*") or fields[0] != "arn" else ":*" * (6 - len(fields))
        return matches(pattern + padding, request.resource)
    if variables and "${" in fields[5]:
        tail, certain = request.context.expand(fields[5])
        if tail is None or not matches(":".join([*fields[:5], tail]), request.resource):
            return False
        return certain or None
    return matches(pattern, request.resource)


def _names(statement: Statement, requester: Requester, bounded: bool) -> tuple[Tri, Naming]:
    element = "NotPrincipal" if "NotPrincipal" in statement else "Principal"
    found = [_naming(kind, name, requester) for kind, name in principals(statement, element)]
    if element == "NotPrincipal":
        return negate(_spared(statement, found, requester, bounded)), Naming.DIRECT
    if certain := [naming for holds, naming in found if holds]:
        return True, max(certain)
    return (None, Naming.DIRECT) if any(holds is None for holds, _ in found) else (False, Naming.NONE)


def _spared(statement: Statement, found: list[tuple[Tri, Naming]], requester: Requester, bounded: bool) -> Tri:
    if statement.get("Effect") != "Deny" or requester.kind != "AWS":
        return any_of(holds for holds, _ in found)
    if bounded:
        return False
    if any(name == "*" for _, name in principals(statement, "NotPrincipal")):
        return True
    # AWS checks the account, then the role, then the session, and denies at the first that isn't listed.
    arn = parse_arn(requester.name)
    levels = {"root": [], "role": [Naming.ROLE, Naming.DIRECT]}.get(arn.kind if arn else "", [Naming.DIRECT])
    return all_of(any_of(holds for holds, naming in found if naming == level) for level in (Naming.ACCOUNT, *levels))


def _naming(kind: str, name: str, requester: Requester) -> tuple[Tri, Naming]:
    if name == "*" and kind in ("*", "AWS"):
        return True, Naming.DIRECT
    if kind != requester.kind:
        return False, Naming.NONE
    caller = parse_arn(requester.name)
    if kind != "AWS" or caller is None:
        return name == requester.name, Naming.DIRECT
    if name in (caller.account, f"arn:{caller.partition}:iam::{caller.account}:root"):
        return True, Naming.ACCOUNT
    own = Naming.ROLE if caller.kind == "role" else Naming.DIRECT
    if name in (requester.name, requester.id):
        return bool(name), own
    listed = parse_arn(name)
    if listed is None or "*" in name or principal_key(name) != principal_key(requester.name):
        return False, Naming.NONE
    if listed.kind != "assumed-role":
        return not requester.path_known and listed.name == caller.name, own
    if not listed.session:
        return False, Naming.NONE
    return (None if requester.session is None else listed.session == requester.session), Naming.DIRECT
