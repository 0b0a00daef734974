"""Requests that bring their own policies, one JSON object a line."""

import difflib
import multiprocessing
import signal
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice, takewhile
from typing import Annotated, Any

import msgspec

from idkit.exceptions import IdkitError
from idkit.iam.arn import account_of, parse_arn, principal_key, without_path
from idkit.iam.context import Context, Value
from idkit.iam.document import read_policy, texts
from idkit.iam.evaluate import Decision, evaluate, reason
from idkit.iam.request import Policies, Policy, Request, Requester

_Document = dict[str, Any] | str
_Text = Annotated[str, msgspec.Meta(min_length=1)]
_DOCUMENTS = msgspec.json.Decoder(list[_Document] | _Document | None)
_OTHER_NAMES = {
    "policies": "identity_policies",
    "policy": "identity_policies",
    "trust_policy": "resource_policy",
    "bucket_policy": "resource_policy",
    "key_policy": "resource_policy",
    "permissions_boundary": "boundary",
    "permissions_boundary_policies": "boundary",
    "service_control_policies": "scps",
    "resource_control_policies": "rcps",
}
_PIECES_IN_A_TASK = 8
_PUBLIC_PROVIDERS = ("cognito-identity.amazonaws.com", "accounts.google.com", "graph.facebook.com", "www.amazon.com")


class _Line(msgspec.Struct):
    principal: _Text
    action: _Text
    resource: str = "*"
    resource_account: str | None = None
    context: dict[str, Any] | None = None
    identity_policies: msgspec.Raw = msgspec.Raw(b"null")  # most of a line, and often the same from line to line
    resource_policy: _Document | None = None
    boundary: _Document | None = None
    session_policy: _Document | None = None
    scps: list[list[_Document] | _Document] | None = None
    rcps: list[list[_Document] | _Document] | None = None


class _ExactLine(_Line, forbid_unknown_fields=True):
    pass


_ANY, _EXACT = msgspec.json.Decoder(_Line), msgspec.json.Decoder(_ExactLine)


def format_verdicts(pieces: Iterable[str]) -> str:
    """Return a line for each request of a text that comes in pieces: the outcome, a tab, and what decided.

    All but the first few pieces are decided on all cores.
    """
    blocks = _blocks(pieces)
    printed = [_format_block(block) for block in islice(blocks, _PIECES_IN_A_TASK)]
    if further := next(blocks, None):
        pool = multiprocessing.Pool(initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
        is_over = False
        try:
            rest = takewhile(lambda _: not is_over, chain([further], blocks))
            printed += pool.imap(_format_block, rest, _PIECES_IN_A_TASK)
        finally:  # `terminate`, as after a bad line, waits for ever if it kills a worker that is sending its result
            is_over = True
            pool.close()
            pool.join()
    return "".join(printed)


def _blocks(pieces: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Yield runs of whole lines, each with the number of its first."""
    begun: list[str] = []
    number = 1
    for piece in pieces:
        lines, newline, rest = piece.rpartition("\n")
        if newline:
            yield "".join([*begun, lines]), number
            begun, number = [], number + piece.count("\n")
        begun.append(rest)
    yield "".join(begun), number


def _format_block(block: tuple[str, int]) -> str:
    return "".join(f"{decision.outcome}\t{' '.join(reason(decision).split())}\n" for decision in simulate(*block))


def simulate(text: str, first_line: int = 1, *, brief: bool = True) -> Iterator[Decision]:
    """Decide each line's request. The context is taken as complete. `brief` is as for `evaluate`."""
    for number, raw in enumerate(text.split("\n"), first_line):
        if not raw or raw.isspace():
            continue
        try:
            line = _decoded(raw)
            decision = evaluate(_request(line), _policies(line), brief=brief)
        except (msgspec.MsgspecError, ValueError) as error:
            raise IdkitError(f"Line {number} is not a request: {error}.{_hint(raw)}") from error
        except RecursionError:
            raise IdkitError(f"Line {number} is not a request: it is nested too deeply.") from None
        yield decision


def _decoded(raw: str) -> _Line:
    """A key of the user's own, such as a name, is passed over. A misspelt one would drop a layer of policy."""
    try:
        return _EXACT.decode(raw)
    except msgspec.ValidationError:
        line = _ANY.decode(raw)
    for key in msgspec.json.decode(raw, type=dict[str, msgspec.Raw]):
        if meant := _misspelt(key):
            raise ValueError(f"it has the key {key!r}, where `{meant}` seems to be meant")
    return line


@lru_cache(maxsize=256)
def _misspelt(key: str) -> str:
    fields = _Line.__struct_fields__
    if key in fields:
        return ""
    close = difflib.get_close_matches(key.lower(), [*fields, *_OTHER_NAMES], n=1, cutoff=0.8)
    return _OTHER_NAMES.get(close[0], close[0]) if close else ""


def _hint(raw: str) -> str:
    if raw.rstrip().endswith(("{", "[")):
        return " It seems to be indented over several lines. Put each request on one, as `jq -c` does."
    return " Take the comma off its end." if raw.rstrip().endswith("},") else ""


def _request(line: _Line) -> Request:
    context = Context(
        {
            key: value if type(value) is str else texts(value)
            for key, value in (line.context or {}).items()
            if value is not None
        }
    )
    account = line.resource_account or account_of(line.resource)
    requester = _requester(line.principal, context.get("aws:PrincipalArn"))
    return Request(requester, line.action, line.resource, account, context)


@lru_cache(maxsize=1024)
def _requester(principal: str, stated: Value) -> Requester:
    arn = parse_arn(principal)
    if arn is None:
        return Requester("Federated" if principal in _PUBLIC_PROVIDERS else "Service", principal)
    if arn.kind in ("oidc-provider", "saml-provider"):
        return Requester("Federated", principal)
    if arn.kind != "assumed-role":
        return Requester("AWS", principal, session="")
    if isinstance(stated, tuple) and stated and principal_key(stated[0]) == principal_key(principal):
        return Requester("AWS", stated[0], arn.session)
    return Requester("AWS", without_path(principal), arn.session, path_known=False)


def _policies(line: _Line) -> Policies:
    return Policies(
        _identity(bytes(line.identity_policies)),
        _one("the resource policy", line.resource_policy, of_resource=True),
        _one("the boundary", line.boundary),
        _one("the session policy", line.session_policy),
        _levels("SCP", line.scps) if line.scps else (),
        sum(_levels("RCP", line.rcps), ()) if line.rcps else (),
    )


def _levels(kind: str, levels: list[list[_Document] | _Document]) -> tuple[tuple[Policy, ...], ...]:
    return tuple(_several(f"level {number}, {kind}", level, kind == "RCP") for number, level in enumerate(levels, 1))


@lru_cache(maxsize=8)
def _identity(raw: bytes) -> tuple[Policy, ...]:
    try:
        return _several("identity policy", _DOCUMENTS.decode(raw))
    except msgspec.ValidationError as error:
        raise msgspec.ValidationError(f"{error} in `identity_policies`") from None


def _one(name: str, given: _Document | None, of_resource: bool = False) -> Policy | None:
    return None if given is None else _policy(name, given, of_resource)


def _several(name: str, given: list[_Document] | _Document | None, of_resource: bool = False) -> tuple[Policy, ...]:
    listed = given if isinstance(given, list) else [] if given is None else [given]
    return tuple([_policy(f"{name} {number}", each, of_resource) for number, each in enumerate(listed, 1)])


def _policy(name: str, given: _Document, of_resource: bool) -> Policy:
    try:
        return Policy(name, read_policy(given, of_resource=of_resource), by_action={})
    except ValueError as error:
        raise ValueError(f"{name} is no policy, since {error}") from None
