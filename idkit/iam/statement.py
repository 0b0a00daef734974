"""Judging one statement against one request."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from idkit.iam.arn import parse_arn, principal_key
from idkit.iam.conditions import ConditionTrace, check_condition
from idkit.iam.context import WITHHELD_TOKEN, is_withheld, mismatch
from idkit.iam.document import VERSION, Statement, conditions, has_malformed_condition, principals, statements, texts
from idkit.iam.logic import Tri, all_of, any_of, negate
from idkit.iam.request import Policy, Request, Requester
from idkit.iam.wildcards import matches, overlaps


class Naming(IntEnum):
    """How closely a `Principal` names the caller. The closer, the fewer other policies have to agree."""

    NONE = 0
    ACCOUNT = 1
    ROLE = 2
    DIRECT = 3  # the session, a user, a provider, a service, or everyone


_HOLDER = True, Naming.DIRECT, False  # a policy without principals is about whoever holds it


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
    may_name_session: bool = False  # it lists a session of the caller's role, and the caller's session is unknown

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
        shown = f" ({sid})" if sid and isinstance(sid, str) and sid.isprintable() else ""
        return f"statement {self.number}{shown} of {self.policy.name}"


def check_policy(
    policy: Policy,
    request: Request,
    *,
    named: bool = False,
    trust: bool = False,
    bounded: bool = False,
    brief: bool = False,
) -> list[StatementTrace]:
    """Trace each statement. `named` policies have principals; `bounded` says that the caller has a boundary.

    `brief` leaves out the statements that are about other actions or resources.
    """
    action = request.action.lower()
    numbered = _about(policy, action) if brief else list(enumerate(statements(policy.document), 1))
    if not numbered:
        return []
    variables = policy.document is not None and policy.document.get("Version") == VERSION
    # A trust or repository policy is about the resource that holds it. In a key policy, no resource means none.
    implied = trust or (named and not action.startswith("kms:"))
    traces = []
    for number, statement in numbered:
        acts = brief or covers_action(statement, action)
        if not acts and not named:
            traces.append(StatementTrace(policy, number, statement, False, False))
            continue
        resource = _covers_resource(statement, request, variables, implied)
        if brief and resource is False:
            continue
        principal, naming, maybe = _names(statement, request.requester, bounded) if named else _HOLDER
        applies = all_of((acts, resource, principal)) if named else resource
        tests: tuple[ConditionTrace, ...] = ()
        if "Condition" in statement:
            tests = tuple([check_condition(*test, request.context, variables) for test in conditions(statement)])
            applies = all_of([applies, not has_malformed_condition(statement), *[test.holds for test in tests]])
        traces.append(
            StatementTrace(policy, number, statement, applies, acts, resource, principal, naming, tests, maybe)
        )
    return traces


def _about(policy: Policy, action: str) -> list[tuple[int, Statement]]:
    memo = policy.by_action
    if memo and action in memo:
        return memo[action]
    found, others = [], _known_to_miss(action)
    for number, statement in enumerate(statements(policy.document), 1):
        try:
            # Most statements are turned away here, since even distinct policies share their actions.
            if type(listed := statement.get("Action")) is list and others.issuperset(listed):
                continue
        except TypeError:
            continue
        if covers_action(statement, action):
            found.append((number, statement))
        elif type(listed) is list:
            others.update(listed)
    if memo is not None:
        memo[action] = found
    return found


@lru_cache(maxsize=1024)
def _known_to_miss(action: str) -> set[object]:
    """The patterns that were seen not to cover this action."""
    return set()


def covers_action(statement: Statement, *actions: str) -> bool:
    """Tell whether it covers any of these actions, which are in lower case."""
    positive = "Action" in statement
    listed = statement["Action"] if positive else statement.get("NotAction")
    if not listed:
        return False
    try:
        return _covers(actions, tuple(listed) if type(listed) is list else (listed,), positive)
    except TypeError:  # an object or a further list in place of a name
        return False


@lru_cache(maxsize=16384)
def _covers(actions: tuple[str, ...], patterns: tuple[object, ...], positive: bool) -> bool:
    return any(any(matches(str(pattern).lower(), action) for pattern in patterns) == positive for action in actions)


def _covers_resource(statement: Statement, request: Request, variables: bool, implied: bool) -> Tri:
    if isinstance(only := statement.get("Resource"), str):
        return _resource_matches(only, request, variables)
    if "Resource" in statement:
        return any_of(_resource_matches(p, request, variables) for p in texts(statement["Resource"]))
    if "NotResource" in statement:
        patterns = texts(statement["NotResource"])
        return bool(patterns) and negate(any_of(_resource_matches(p, request, variables) for p in patterns))
    return implied


def _resource_matches(pattern: str, request: Request, variables: bool) -> Tri:
    if pattern == "*":
        return True
    if request.resource is None:
        return None
    if (lacking := 5 - pattern.count(":")) > 0:
        padding = ":*" * lacking if pattern.startswith("arn:") and not pattern.endswith("*") else ""
        return _fits(pattern + padding, request.resource, request.partial)
    if variables and "${" in pattern:
        *head, last = pattern.split(":", 5)
        tail, certain = request.context.expand(last)
        fits = tail is not None and _fits(":".join([*head, tail]), request.resource, request.partial)
        return fits and (certain or None)
    return _fits(pattern, request.resource, request.partial)


def _fits(pattern: str, resource: str, partial: bool) -> Tri:
    if matches(pattern, resource):
        return True
    if is_withheld(pattern) and not is_withheld(resource):
        pattern, partial = WITHHELD_TOKEN.sub("*", pattern), True
    return None if partial and overlaps(pattern, resource) else False


def _names(statement: Statement, requester: Requester, bounded: bool) -> tuple[Tri, Naming, bool]:
    """Whether the statement is about the caller, how closely it names them, and whether it may name their session."""
    element = "NotPrincipal" if "NotPrincipal" in statement else "Principal"
    found = [_naming(kind, name, requester) for kind, name in principals(statement, element)]
    if element == "NotPrincipal":
        return bool(found) and negate(_spared(statement, found, requester, bounded)), Naming.DIRECT, False
    maybe = any(holds is None for holds, _ in found)
    if certain := [naming for holds, naming in found if holds]:
        return True, max(certain), maybe
    return (None, Naming.DIRECT, True) if maybe else (False, Naming.NONE, False)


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
    if not listed.session or listed.name != caller.name:
        return False, Naming.NONE
    if requester.session is None:
        return None, Naming.DIRECT
    return listed.session == requester.session or mismatch(listed.session, requester.session), Naming.DIRECT
