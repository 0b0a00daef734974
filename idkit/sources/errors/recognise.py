"""The errors in one log entry."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import get_args

from idkit.model.failures import LoggedError
from idkit.sources.errors import clues
from idkit.sources.errors.actions import host_service, infer_action, likely_call, named_action
from idkit.sources.errors.denials import Denial, find_denials, judge, principal_in
from idkit.sources.errors.known import (
    DENIED,
    CallStage,
    Depth,
    KnownError,
    compiled,
    kind_of,
    known_errors,
    named,
    of_row,
    say,
    wrap_tolerant,
)
from idkit.sources.errors.text import is_chatter, single_spaced, without_whitespace

_GAP = 300
_MAX_EXCERPT = 1000


def read_entry(entry: str, of_a_caller: bool = False) -> list[LoggedError]:
    """Return the innermost errors of an entry, whose excerpts are still long and unscrubbed.

    `of_a_caller` says that its writer is suspected of calling AWS, so that a guess needs no sign of AWS.
    """
    if of_a_caller and is_chatter(entry):  # only a guess is sought then, and most of a log is such
        return []
    squeezed = without_whitespace(entry)
    if named("metric").match(entry) or any(sign in squeezed for sign in clues.known_clues().of_end_users):
        return []
    foreign = any(sign in squeezed for sign in clues.known_clues().foreign)
    foreign = foreign and not named("of_aws").search(_of_calls(entry))
    rows = {row: text for row, text in _matching_rows(entry, squeezed).items() if not (foreign and row.kind == DENIED)}
    denials = list(find_denials(entry)) if "edtoperform" in squeezed else []
    guessed = None if rows or denials else _guess_row(entry, of_a_caller, foreign)
    if not rows and not denials and not guessed:
        return []
    shared = _shared_facts(single_spaced(entry), squeezed)
    if guessed:
        return [_read_guess(entry, guessed, shared)]
    errors = list(_read_denials(entry, denials, shared))
    deepest = max([*(row.depth for row in rows), *("cause" for _ in denials)], key=get_args(Depth).index)
    for row, phrase in rows.items():
        if row.depth == deepest and all(error.kind != row.kind for error in errors):
            errors += _read_row(entry, row, phrase, shared)
    # A client that got no answer from its provider also says that it has no credentials.
    specific = [error for error in errors if kind_of(error).stage is not CallStage.CREDENTIALS]
    return specific if deepest == "symptom" and any(kind_of(error).source for error in specific) else errors


def _of_calls(entry: str) -> str:
    """Return the entry without what names AWS and is no sign of a call to it, such as a load balancer's header."""
    lower = entry.lower()
    return named("no_call").sub("", entry) if "amz" in lower or "amazon" in lower else entry  # the search is slow


def _shared_facts(line: str, squeezed: str) -> LoggedError:
    time = named("time").search(line)
    repeats = named("repeats").search(line) if "Warning" in line else None  # of a Kubernetes Event
    return LoggedError(
        kind="",
        sdk=clues.sdk_of(squeezed),
        source=clues.first_signed(clues.known_clues().sources, squeezed) or "",
        details=clues.details_of(line, squeezed),
        count=max(1, int(repeats[1] or repeats[2])) if repeats else 1,
        time=time[0].strip() if time else "",
    )


@cache
def _phrases() -> list[tuple[str, str, KnownError]]:
    """Return each phrase after its first part without spaces, and with its row."""
    phrases = ((phrase, row) for row in known_errors().values() for phrase in row.phrases)
    return [(without_whitespace(phrase).partition("…")[0], phrase, row) for phrase, row in phrases]


@lru_cache(maxsize=256)
def _phrases_starting_in(shape: str) -> list[tuple[KnownError, str]]:
    return [(row, phrase) for first, phrase, row in _phrases() if first in shape]


def _matching_rows(entry: str, squeezed: str) -> dict[KnownError, str]:
    """Return the rows that the entry fits, each with the first of its phrases that it holds."""
    found: dict[KnownError, str] = {}
    for row, phrase in _phrases_starting_in(clues.shape_of(squeezed)):
        is_said = row not in found and _pattern_of(phrase).search(squeezed)
        if is_said and (not row.only_if or compiled(row.only_if).search(_of_calls(entry))):
            found[row] = phrase
    return found


@cache
def _pattern_of(phrase: str) -> re.Pattern[str]:
    """Return a pattern for its parts close behind one another, each at its first place after the one before."""
    first, *rest = map(re.escape, without_whitespace(phrase).split("…"))
    return re.compile(first + "".join(f"(?>.{{0,{_GAP}}}?{part})" for part in rest))


def _guess_row(entry: str, of_a_caller: bool, foreign: bool) -> KnownError | None:
    """Return the kind of failure that an entry in unfamiliar words points to."""
    entry = named("counter").sub("", entry)
    if is_chatter(entry):
        return None
    return _row_by_signs(named("varying").sub("0", named("time").sub("", entry)), of_a_caller, foreign)


@lru_cache(maxsize=256)  # without their times and ids, most of a log's entries are repeats
def _row_by_signs(entry: str, of_a_caller: bool, foreign: bool) -> KnownError | None:
    if not (of_a_caller or _shows_aws(entry)) or named("passing").search(entry):
        return None
    words = _words(entry)
    guesses = (row for row in known_errors().values() if row.signs)
    rows = (row for row in guesses if (of_a_caller if row.only_of_a_caller else not foreign))
    row = next((row for row in rows if all(compiled(sign).search(words) for sign in row.signs)), None)
    if row is None or (row.unless and compiled(row.unless).search(_words(named("resource_name").sub("", entry)))):
        return None
    return row if row.refused or row.calls or "likely_action" in likely_call(entry) else None


def _shows_aws(entry: str) -> bool:
    own = _of_calls(entry)
    return bool(named("words_of_aws").search(_words(own)) or host_service(own) or named_action(own, ""))


def _words(entry: str) -> str:
    return " ".join(named("hump").sub(" ", entry).lower().split())


def _read_guess(entry: str, row: KnownError, shared: LoggedError) -> LoggedError:
    """Return the error without excerpt, code, key or caller, since its words may be an application's own."""
    call = clues.call_of(entry, len(entry)) if row.kind == DENIED else {}
    action = infer_action(call.get("service", ""), call.get("operation", ""))
    details = shared.details | likely_call(entry) | (call if action else {}) | {"unfamiliar": "yes"}
    details.pop("queue", None)
    source = shared.source if row.vague else ""
    return judge(of_row(shared, row).replace(inferred_action=action, source=source, details=details))


def _read_denials(entry: str, denials: list[Denial], shared: LoggedError) -> Iterator[LoggedError]:
    previous, seen = 0, []
    for start, end, denial in denials:
        # An exception that wraps another repeats its message, which makes it no second failure.
        if denial not in seen or not re.search('[Cc]aused by|Traceback|"stack|Verbose"', entry):
            seen.append(denial)
            own, position = entry[previous:end], start - previous
            details = shared.details | denial.details | clues.call_of(own, position)
            details.pop("role", None)  # it would be the resource, or another denial's
            error = denial.replace(sdk=shared.sdk, count=shared.count, time=shared.time, details=details)
            yield judge(error.replace(code=clues.code_of(own, position), excerpt=entry[start:end][:_MAX_EXCERPT]))
        previous = start


def _read_row(entry: str, row: KnownError, phrase: str, shared: LoggedError) -> list[LoggedError]:
    match = compiled(f"(?i){wrap_tolerant(phrase.split('…')[0])}").search(entry)
    position = match.start() if match else 0
    call = clues.call_of(entry, match.end() + 40 if match else 0, in_any_words=row.kind == DENIED)
    start = _message_start(entry, position)
    error = of_row(shared, row).replace(
        inferred_action=infer_action(call.get("service", ""), call.get("operation", "")),
        code=clues.code_of(entry, position),
        source=row.source or shared.source,
        details=shared.details | call,
        excerpt=entry[start : start + _MAX_EXCERPT],
    )
    if row.kind == DENIED:
        return [_bare_denial(error, entry)]
    if row.by_driver:
        return [error.replace(details=error.details | clues.mount_details(single_spaced(entry)))]
    if not row.advice:
        return [error.replace(advice=clues.upgrade_advice(error.sdk, entry))]
    if action := row.action:
        printed = action in phrase
        return [error.replace(action=action if printed else None, inferred_action=None if printed else action)]
    matches = list(compiled(row.fields).finditer(single_spaced(entry))) if row.fields else []
    return [_with_fields(error, match) for match in matches] or [error]


def _message_start(entry: str, position: int) -> int:
    """Return where an excerpt starts: at the wrapper or the words before a phrase, never inside another value."""
    lead = entry[max(0, position - 160) : position]
    wrapper = max(lead.rfind("An error occurred"), lead.rfind("operation error"))
    if wrapper >= 0:
        return position - len(lead) + wrapper
    return 0 if position <= 160 and not entry.startswith("{") else position


def _bare_denial(error: LoggedError, entry: str) -> LoggedError:
    principal, details = principal_in(entry), dict(error.details)
    if principal and entry.rstrip("\"'.…} ").endswith(principal.rstrip("…")):
        details["cut_short"] = "principal"
    if not error.inferred_action:
        details |= likely_call(entry)
    if location := clues.s3_location(entry):
        details["s3_location"] = location
    return judge(error.replace(principal=principal, source="", details=details))


def _with_fields(error: LoggedError, match: re.Match[str]) -> LoggedError:
    """Return the error with what its row's pattern found. With an action, that is the cluster's 403."""
    # No such field holds a space, so one in it is where a line was wrapped.
    fields = {name: value.replace(" ", "") for name, value in match.groupdict().items() if value is not None}
    user, action = fields.pop("principal", None), fields.pop("action", None)
    resource = fields.pop("resource", None) or fields.pop("plain_resource", None)
    if not (user and action):
        return error.replace(principal=user, details=error.details | fields)
    # Its namespace is the request's, and absent at the cluster scope.
    details = {name: value for name, value in error.details.items() if name not in ("namespace", "service_account")}
    user = user if ":" in user else match["principal"]
    error = error.replace(principal=user, action=action, resource=resource, details=details | fields, source="")
    summary = say("forbidden", error=error, namespace=fields.get("namespace"), resource=resource or "that")
    advice = say("forbidden-advice", error=error, is_account=user.startswith("system:serviceaccount:"))
    return error.replace(rule=None if user == "system:anonymous" else "rbac-denied", summary=summary, advice=advice)
