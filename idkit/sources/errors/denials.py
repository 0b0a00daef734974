"""AWS's sentence `User: P is not authorized to perform: A on resource: R because …`, and what it establishes."""

import re
from collections.abc import Iterator

from idkit.iam.arn import account_of, instance_of, name_of, parse_arn, principal_key
from idkit.model.failures import LoggedError
from idkit.model.wording import fill
from idkit.sources.errors.actions import is_action, is_service
from idkit.sources.errors.clues import PolicyLayer, known_clues
from idkit.sources.errors.known import DENIED, known_errors, named, of_row, say
from idkit.sources.errors.text import single_spaced, without_whitespace

Denial = tuple[int, int, LoggedError]  # after the start and end of the text that belongs to it


def find_denials(entry: str) -> Iterator[Denial]:
    """Yield each of AWS's denials in an entry. An application's in the same words names a customer, who isn't kept."""
    verbs = list(named("denial_verb").finditer(entry))
    callers = [
        _caller(entry, max(verbs[index - 1].end() if index else 0, verb.start() - 800), verb.start())
        for index, verb in enumerate(verbs)
    ]
    for index, (verb, (start, principal)) in enumerate(zip(verbs, callers, strict=True)):
        end = callers[index + 1][0] if index + 1 < len(verbs) else len(entry)
        denial = _read_request(entry[verb.end() : min(end, verb.end() + 2000)], principal)
        if denial and (is_service((denial.action or "").partition(":")[0]) or named("of_aws").search(entry)):
            yield start, end, denial


def principal_in(text: str) -> str | None:
    """Return the caller of a denial that has other words, or was cut off before its action."""
    user = named("denial_user").search(text)
    words = text[user.end() :].split(maxsplit=1) if user else []
    return words[0].rstrip("\"'`,.") if words and words[0].startswith("arn:") else None


def _caller(entry: str, low: int, high: int) -> tuple[int, str | None]:
    users = list(named("denial_user").finditer(entry, low, high))
    if users:
        start, after = users[-1].span()
    else:
        start = after = entry.rfind("arn:", low, high)
    match = named("denial_principal").match(entry[after:high]) if after >= 0 else None
    if match is None or (not users and after + match.end() < high - 4):
        return high, None
    return start, match[1].replace("\n", "")


def _read_request(text: str, principal: str | None) -> LoggedError | None:
    action, rest = _read_action(text)
    if not action or action.lower() == "sts:assumerolewithwebidentity":
        return None  # the table has it: no principal is named there
    resource, details = None, {}
    if on := named("on_resource").match(rest):
        resource, rest, has_end = _read_resource(rest[on.end() :])
        if resource and (not has_end or named("ellipsis").search(resource) or _is_unfinished(resource)):
            resource, details = named("ellipsis").sub("", resource) or None, {"cut_short": "resource"}
    elif not named("ellipsis").sub("", rest).strip("\"'} \n") and not is_action(action):
        details = {"cut_short": "action"}
    squeezed = without_whitespace(rest[:500])
    if squeezed.startswith("ontheresourceassociatedwiththisciphertext"):
        return of_row(LoggedError(kind="", principal=principal, action=action), known_errors()["kms-denied"])
    reason = named("denial_reason").search(squeezed, 0, 40)
    policy = named("denial_policy").search(rest, 0, 500) if reason else None
    return LoggedError(
        kind=DENIED,
        principal=principal,
        action=action,
        resource=resource,
        layer=_layer(squeezed[reason.start() :][:90]) if reason else "",
        explicit=reason is not None and reason[0] == "explicitdeny",
        policy=policy[1].rstrip(".") if policy else None,
        details=details,
    )


def _read_action(text: str) -> tuple[str, str]:
    tail = named("denial_tail").search(text, 0, 200)
    head = text[: tail.start() if tail else 200]
    match = named("denial_action").match(head)
    if match is None:
        return "", text
    end = match.end()
    whole = re.compile(r"(?:\n\w++)++").match(head, end)
    if whole and tail and not head[whole.end() :].strip():
        end = whole.end()
    elif (more := re.compile(r"\n\w++").match(head, end)) and is_action(head[: more.end()].replace("\n", "")):
        end = more.end()
    return head[:end].replace("\n", ""), text[end:]


def _read_resource(text: str) -> tuple[str | None, str, bool]:
    """Return the resource, the text after it, and whether it is certain where it ends."""
    for pattern in map(named, ("quoted_before_reason", "quoted_word")):
        if (quoted := pattern.match(text)) is None or named("denial_tail").search(quoted[2]):
            continue
        if not re.search(f"{quoted[1]}[,;] ?[\"'`]", quoted[2]):
            resource = None if quoted[2][0] in ",} " else quoted[2].replace("\n", "")
            return resource, text[quoted.end() :] if resource else "", True
    text = text.lstrip("\"'`")
    tail = named("denial_tail").search(text)
    head = text[: tail.start()].rstrip() if tail else text
    if tail and re.fullmatch(r"(?!a\n?r\n?n\n?:)[a-z][a-z ]{1,30}[ \n][^\s\"]++", head) and tail[0][0] in "bwd":
        return single_spaced(head), text[tail.start() :], True  # IAM writes `role NAME`
    reason = without_whitespace(text[tail.start() :][:40]).removeprefix("withan") if tail else ""
    ends_at_reason = named("denial_reason").match(reason)
    if tail and ends_at_reason and re.fullmatch(r"arn:[\w-]+:s3:::[^\s/]+/[^\n\"]*[^\s\"'`.,]", head):
        return head, text[tail.start() :], True  # an object's key may hold spaces
    end = _token_end(head, 0)
    while head.startswith("\n", end):
        further = _token_end(head, end + 1)
        word, after = head[end + 1 : further], head[further:]
        before_tail = tail is not None and " " not in after
        if not word or not (before_tail or _carries_on(head[:end].replace("\n", ""), word, after)):
            break
        end = further
    resource = head[:end].replace("\n", "")
    if not named("ellipsis").search(resource):
        resource = _trimmed(resource)
    if (column := re.search("[,;|]", resource)) and not (ends_at_reason and end == len(head)):
        return _trimmed(resource[: column.start()]) or None, "", not named("may_hold_comma").match(resource)
    return resource or None, text[end:], not (":s3:::" in resource and named("rest_of_key").match(head, end))


def _token_end(text: str, start: int) -> int:
    token = named("bare_resource").match(text, start)
    return token.end() if token else start


def _carries_on(resource: str, word: str, after: str) -> bool:
    """Tell whether the first word of the next line is the rest of the resource, and not the start of something else."""
    if _is_unfinished(resource) or resource.endswith("-"):
        return True
    if resource.endswith((".", ",", ")")) or after.startswith(" "):
        return False
    return after.startswith(("'", '"')) or named("rest_of_name").fullmatch(word) is not None


def _is_unfinished(resource: str) -> bool:
    if not "arn:".startswith(resource[:4]):
        return False
    arn = parse_arn(resource)
    if arn is None or not arn.resource:
        return True
    return arn.service == "iam" and arn.resource != "root" and not arn.resource.partition("/")[2]


def _trimmed(resource: str) -> str:
    """Return it without the punctuation of the sentence or list around it."""
    # A log stream's ARN may end with a colon, and so may one that is cut short.
    keeps_colon = ":log-group:" in resource or _is_unfinished(resource)
    resource = resource.rstrip(".,;" if keeps_colon else ".,;:")
    for opening, closing in ("()", "[]", "{}"):
        if resource.count(closing) > resource.count(opening):
            resource = resource.rstrip(".,;)]}")
    return resource


def _layer(reason: str) -> str:
    """Return the layer named first, unless an SCP acts through an endpoint policy, and is the one to change."""
    if "transitivelythroughaservicecontrol" in reason:
        return "scp"
    layers = known_clues().layers.items()
    found = [(reason.find(word), layer) for layer, each in layers for word in each.signs if word in reason]
    return min(found)[1] if found else ""


def _with_session(error: LoggedError) -> LoggedError:
    """Return the error with the name of its caller's session. A node's is named after its instance."""
    if (arn := parse_arn(error.principal or "")) is None or not arn.session:
        return error
    source = error.source or ("node-role" if instance_of(str(arn)) else "")
    return error.replace(source=source, details=error.details | {"session": arn.session})


def judge(error: LoggedError) -> LoggedError:
    """Return the error with its session, and for a denial with the rule, summary and advice that its words give."""
    if (denial := _with_session(error)).kind != DENIED:
        return denial
    if (denial.principal or "").lower() == "anonymous":  # to allow that caller would make the resource public
        return of_row(denial.replace(principal=None), known_errors()["request-unsigned"])
    layer = known_clues().layers.get(denial.layer) or PolicyLayer([], "policy", _advice_without_layer(denial))
    caller, operation = name_of(denial.principal or ""), denial.details.get("operation")
    summary = say("denial", denial=denial, caller=caller, operation=operation, policy=layer.title)
    denial = denial.replace(rule=layer.rule, summary=summary, advice=layer.advice)
    if denial.layer not in ("", "identity", "resource", "trust"):
        return denial
    fields = known_clues().denials.get(_special_case(denial), {})
    return denial.replace(**{name: fill(text, {"denial": denial}) for name, text in fields.items()})


def _special_case(denial: LoggedError) -> str:
    """Return the key that `denials` in clues.yaml may have for it."""
    if denial.explicit:
        return "explicit"
    action = denial.call.lower()
    caller, target = denial.principal or "", denial.resource or ""
    if action == "sts:assumerole" and named("no_role").match(target):
        return "assuming no role"
    if action != "sts:assumerole" or not caller or name_of(caller) != name_of(target):
        return action
    if not (account_of(caller).isdigit() and account_of(target).isdigit()):
        return "assuming its namesake"
    return "assuming itself" if principal_key(caller) == principal_key(target) else action


def _advice_without_layer(denial: LoggedError) -> str:
    action, texts = denial.call.lower(), known_clues().advice_without_layer
    facts = {action, *denial.details, "" if denial.action else f"unprinted {action}", denial.principal and "caller"}
    return next((text for fact, text in texts.items() if fact in facts), texts["else"])
