"""Errors that come as JSON, however nested, quoted or cut off: events, and AWS's own accounts of a denial."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from idkit.iam.arn import parse_arn
from idkit.model.failures import LoggedError
from idkit.model.record import dig
from idkit.sources.errors.actions import infer_action
from idkit.sources.errors.clues import known_clues, sdk_of
from idkit.sources.errors.denials import judge
from idkit.sources.errors.known import DENIED
from idkit.sources.errors.recognise import read_entry
from idkit.sources.errors.text import LONGEST, normalise, without_whitespace

_KEYS = ('"eventName"', '"explicitDeny"', '"auditID"', '"evaluations"')
_MENTION = re.compile(r"eventName|explicitDeny|auditID|evaluations")
_OBJECT = re.compile(r'\{\s*+"')
# A string may be wrapped, but one that was cut off ends where the next JSON line starts.
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\\n?.|\n(?!\{))*+(?P<closed>")?|[{}\[\],]')
_DEEPEST_QUOTING = 3


@dataclass(slots=True)
class _Unclosed:
    """An object or list whose end has not been seen."""

    start: int
    wanted: bool = False
    holds_wanted: bool = False
    last_comma: int = 0
    last_string: re.Match[str] | None = None


def extract_documents(text: str, quoting: int = 0) -> tuple[list[dict[str, Any]], str]:
    """Return the documents, and the text without them."""
    if not _MENTION.search(text):
        return [], text
    documents, pieces, done = [], [], 0
    for start, end, found in sorted(_scan(text, quoting), key=lambda span: span[0]):
        if start >= done:
            documents += found
            pieces.append(text[done:start])
            done = end
    return documents, "\n".join([*pieces, text[done:]])


def _scan(text: str, quoting: int) -> Iterator[tuple[int, int, list[dict[str, Any]]]]:
    # One pass with a stack, since trying a JSON parser at each brace would take quadratic time on broken text.
    stack: list[_Unclosed] = []
    position = 0
    while token := (_TOKEN if stack else _OBJECT).search(text, position):
        first, position = token[0][0], token.end() if stack else token.start() + 1
        if first in "{[":
            stack.append(_Unclosed(token.start()))
        elif first == ",":
            stack[-1].last_comma = token.start()
        elif first == '"':
            stack[-1].last_string = token
            stack[-1].wanted |= token[0] in _KEYS
            if quoting < _DEEPEST_QUOTING and '\\"' in token[0] and _MENTION.search(token[0]):
                inner = _parse(token[0] if token["closed"] else token[0] + '"')
                if inner and (found := extract_documents(inner, quoting + 1)[0]):
                    yield token.start(), position, found
        else:
            closed = stack.pop()
            if stack:
                stack[-1].holds_wanted |= closed.wanted or closed.holds_wanted
            if closed.wanted and not closed.holds_wanted and (document := _parse(text[closed.start : position])):
                yield closed.start, position, [document] if isinstance(document, dict) else []
    yield from _cut_off(text, stack)


def _cut_off(text: str, stack: list[_Unclosed]) -> Iterator[tuple[int, int, list[dict[str, Any]]]]:
    """Yield what can be saved of documents that never end: all up to their last string, or else their last comma."""
    for opened in stack:
        if opened.wanted and not opened.holds_wanted and (string := opened.last_string):
            for end, closing in ((string.end(), "}" if string["closed"] else '"}'), (opened.last_comma, "}")):
                if isinstance(document := _parse(text[opened.start : end] + closing), dict):
                    yield opened.start, end, [document]
                    break


def _parse(text: str) -> Any:
    try:
        return json.loads(text.replace("\n", ""), strict=False)
    except (ValueError, RecursionError):
        return None


def read_document(document: dict[str, Any]) -> list[LoggedError]:
    if "eventName" in document:
        return _read_event(document)
    if "auditID" in document:
        return _read_audit(document)
    return _read_evaluations(document) if "evaluations" in document else _read_decoded(document)


def _read_audit(event: dict[str, Any]) -> list[LoggedError]:
    """Return a 403 with the principal behind its user, which only the audit log tells."""
    arns = [arn for arn in _items(event, "user", "extra", "arn") if isinstance(arn, str)]
    details, time = {"arn": normalise(arns[0])} if arns else {}, _text(event, "requestReceivedTimestamp")
    errors = read_entry(_text(event, "responseStatus", "message"))
    return [error.replace(details=error.details | details, time=time) for error in errors]


def _read_evaluations(answer: dict[str, Any]) -> list[LoggedError]:
    """Return the denials in GetRequestAuthorizationDetails, whose policies may be pruned and aren't used."""
    denials, layers = [], {layer.check: name for name, layer in known_clues().layers.items() if layer.check}
    for evaluation in _items(answer, "evaluations"):
        effect = _text(evaluation, "evaluatedEffect")
        if effect not in ("EXPLICIT_DENY", "IMPLICIT_DENY"):
            continue
        check = next((each for each in _items(evaluation, "checks") if _text(each, "evaluatedEffect") == effect), None)
        context = _keys(answer, "requestContext") | _keys(evaluation, "context")
        denial = LoggedError(
            kind=DENIED,
            principal=next(iter(context.get("aws:PrincipalArn", ())), None),
            action=_text(evaluation, "action") or None,
            resource=_text(evaluation, "resource") or None,
            layer=layers.get(_text(check, "checkType"), ""),
            explicit=effect == "EXPLICIT_DENY",
            context=context,
        )
        denials.append(judge(denial))
    return denials


def _keys(data: Any, field: str) -> dict[str, tuple[str, ...]]:
    listed = {k: v if isinstance(v, list) else [v] for k, v in dig(data, field).items()}
    return {
        normalise(key): tuple(normalise(str(v).lower() if isinstance(v, bool) else str(v)) for v in values)
        for key, values in listed.items()
    }


def _read_event(event: dict[str, Any]) -> list[LoggedError]:
    code, message = _text(event, "errorCode"), _text(event, "errorMessage")
    if not code and not message:
        return []
    # In boto3's words the event is an ordinary message, and the one table of known errors applies.
    entry = f"An error occurred ({code}) when calling the {_text(event, 'eventName')} operation: {message}"
    # Its code is AWS's own, so one that no row has is no failure of access.
    return [_with_event(error, event) for error in read_entry(entry[:LONGEST]) if "unfamiliar" not in error.details]


def _with_event(error: LoggedError, event: dict[str, Any]) -> LoggedError:
    service, operation = _text(event, "eventSource"), _text(event, "eventName")
    error = error.replace(
        principal=error.principal or _text(event, "userIdentity", "arn") or None,
        resource=error.resource or _resource(event),
        inferred_action=None if error.action else infer_action(service, operation),
        # For Pod Identity the event shows the agent's SDK, not the workload's.
        sdk="" if error.source == "pod-identity" else sdk_of(without_whitespace(_text(event, "userAgent"))),
        details=error.details | _event_details(event),
        context=_event_context(event),
        time=_text(event, "eventTime"),
        excerpt=f"{operation}: {_text(event, 'errorCode')}: {_text(event, 'errorMessage')}"[:1000],
    )
    return judge(error)


def _event_details(event: dict[str, Any]) -> dict[str, str]:
    details = _fields(event, known_clues().event_details)
    provider = _text(event, "userIdentity", "identityProvider")
    details["issuer"] = provider.partition(":oidc-provider/")[2] or provider
    subject = _text(event, "userIdentity", "userName").split(":")
    if subject[:2] == ["system", "serviceaccount"] and len(subject) == 4:
        details["namespace"], details["service_account"] = subject[2:]
    details |= {name: _tags(event).get(tag) or details.get(name, "") for tag, name in known_clues().pod_tags.items()}
    return {name: value for name, value in details.items() if value}


def _event_context(event: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    values = _fields(event, known_clues().event_context)
    address = _text(event, "sourceIPAddress")
    if address[:1].isdigit():  # otherwise it is the name of a service
        values["aws:VpcSourceIp" if values["aws:SourceVpce"] else "aws:SourceIp"] = address
    tags = _tags(event)
    values |= {f"aws:RequestTag/{key}": value for key, value in tags.items()}
    context: dict[str, tuple[str, ...]] = {key: (value,) for key, value in values.items() if value}
    return context | ({"aws:TagKeys": tuple(tags)} if tags else {})


def _tags(event: dict[str, Any]) -> dict[str, str]:
    tags = _items(event, "requestParameters", "tags")
    return {key: _text(tag, "value") for tag in tags if (key := _text(tag, "key"))}


def _resource(event: dict[str, Any]) -> str | None:
    """Return the role asked for, or the one resource that the event lists. S3 lists an object with its bucket."""
    arns = sorted({arn for item in _items(event, "resources") if (arn := _text(item, "ARN"))}, key=len)
    listed = arns[-1] if arns and all(arns[-1].startswith(arn) for arn in arns) else None
    is_sts = _text(event, "eventName").startswith("AssumeRole")
    return (_text(event, "requestParameters", "roleArn") if is_sts else "") or listed


def _read_decoded(message: dict[str, Any]) -> list[LoggedError]:
    if message.get("allowed") is not False:
        return []
    principal = _text(message, "context", "principal", "arn") or None
    action, resource = _text(message, "context", "action"), _text(message, "context", "resource")
    arn, operation = parse_arn(resource), "" if ":" in action else action
    context = {
        key: tuple(_text(value, "value") for value in _items(condition, "values", "items"))
        for condition in _items(message, "context", "conditions", "items")
        if (key := _text(condition, "key"))
    }
    denial = LoggedError(
        kind=DENIED,
        principal=principal,
        action=action if ":" in action else None,
        resource=resource or None,
        inferred_action=infer_action("ec2", operation) or infer_action(arn.service if arn else "", operation),
        explicit=message.get("explicitDeny") is True,
        code="UnauthorizedOperation",
        details={"operation": operation} if operation else {},
        context=context,
        excerpt=f"Decoded authorization message: {action} on {resource}"[:1000],
    )
    return [judge(denial)]


def _fields(data: Any, paths: dict[str, list[str]]) -> dict[str, str]:
    return {name: _text(data, *path) for name, path in paths.items()}


def _text(data: Any, *path: str) -> str:
    value = dig(data, *path[:-1]).get(path[-1])
    return normalise(value[:LONGEST]) if isinstance(value, str) else ""


def _items(data: Any, *path: str) -> list[Any]:
    value = dig(data, *path[:-1]).get(path[-1])
    return value if isinstance(value, list) else []
