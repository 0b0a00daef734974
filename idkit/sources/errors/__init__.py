"""Read a whole paste: find its errors, group the repeats and put the most telling first."""

import re
from collections.abc import Callable, Hashable, Iterator
from functools import cache, lru_cache

from idkit.iam.arn import principal_key
from idkit.model.failures import LoggedError
from idkit.model.scrub import scrub
from idkit.sources.errors.clues import known_clues
from idkit.sources.errors.documents import extract_documents, read_document
from idkit.sources.errors.known import DENIED, CallStage, kind_of, known_errors, rule_of
from idkit.sources.errors.recognise import read_entry
from idkit.sources.errors.text import (
    join_partial_lines,
    normalise,
    single_spaced,
    split_entries,
    without_chatter,
    without_quiet_records,
)

__all__ = ["LoggedError", "kind_of", "read_errors", "rule_of"]

_EXCERPT = 400
_TAIL = 20_000  # the characters at a text's end in which a guess needs no sign of AWS
# Details that make two otherwise equal errors two faults. A pod or a session doesn't: replicas fail alike.
_DISTINCT = ("namespace", "service_account", "role", "issuer", "group", "scaled_object", "object", "pulled")
_OF_ONE_REQUEST = ("encoded_message", "authorization_id")


def read_errors(text: str, echoes: bool = False, of_a_caller: bool = False) -> list[LoggedError]:
    """Return the known errors in a text, each once with its count, the most telling first.

    A guess or a bare refusal most likely repeats a known error beside it. With `echoes` it stays, marked so.
    With `of_a_caller`, a text that holds no other error may give guesses without any sign of AWS, marked so too.
    Beside other guesses, it gives only those that name a cause, such as an untrusted certificate.
    """
    groups: dict[Hashable, LoggedError] = {}
    found = list(_each_error(text))
    if of_a_caller and all("unfamiliar" in error.details for error in found):
        tail = without_chatter(normalise(text[-_TAIL:]))
        guesses = (error for entry in split_entries(tail) for error in read_entry(entry, True))
        guessed = {error.kind for error in found}
        causes = (e for e in guesses if not guessed or (e.kind not in guessed and kind_of(e).stage is CallStage.UNSEEN))
        found += [error.replace(details=error.details | {"of_any_app": "yes"}) for error in causes]
    for error in found:
        key = _identity(error)
        groups[key] = _merged(groups[key], error) if key in groups else error
    clean = lru_cache(maxsize=256)(scrub)
    errors = list(groups.values())
    known = not all("unfamiliar" in error.details for error in errors)
    has_action = any(error.kind == DENIED and error.action for error in errors)
    kinds = [row.kind for row in known_errors().values()] if errors else []
    ranked, repeats = [], []
    for error in sorted(errors, key=lambda error: (_rank(error, kinds), -error.count)):
        guess = "unfamiliar" in error.details and not error.inferred_action
        if not ((known and guess) or (has_action and _says_nothing(error))):
            ranked.append(error)
        elif echoes:
            repeats.append(error.replace(details=error.details | {"echo": "yes"}))
    return [_scrubbed(error, clean) for error in (*ranked, *repeats)]


def _says_nothing(error: LoggedError) -> bool:
    return error.kind == DENIED and not (error.action or error.principal or error.details.get("operation"))


def _each_error(text: str) -> Iterator[LoggedError]:
    text = join_partial_lines(text)
    if "\n" in text:
        text = without_quiet_records(text, _words_of_trouble())
    documents, rest = extract_documents(normalise(text))
    for document in documents:
        yield from read_document(document)
    read = lru_cache(maxsize=256)(read_entry)
    for entry in split_entries(rest):
        if len(entry) >= len("AccessDenied"):
            yield from read(entry)


@cache
def _words_of_trouble() -> list[str]:
    """Return words of which every known error has one."""
    words = list(known_clues().trouble)
    for phrase in (phrase.lower() for row in known_errors().values() for phrase in row.phrases):
        if not any(word in phrase for word in words):
            words.append(max(re.findall(r"[\w.:-]+", phrase), key=len))
    return words


def _identity(error: LoggedError) -> Hashable:
    is_denial = error.kind == DENIED
    call = (error.call or error.details.get("operation")) if is_denial else error.action
    return (
        error.kind,
        principal_key(error.principal or ""),
        (call or "").lower(),
        error.resource,
        "unfamiliar" in error.details and error.details.get("likely_action", ""),
        error.layer,
        error.explicit,
        "" if is_denial or error.principal else error.summary,
        # A named caller lacks the same permission whichever object it was working on.
        *(() if is_denial and error.principal else (error.details.get(name) for name in _DISTINCT)),
    )


def _merged(first: LoggedError, repeat: LoggedError) -> LoggedError:
    return first.replace(
        count=first.count + repeat.count,
        time=repeat.time or first.time,
        code=first.code or repeat.code,
        sdk=first.sdk or repeat.sdk,
        context=first.context or repeat.context,
        # AWS can say more about a denial for a limited time, so the latest is the one to ask about.
        details=first.details | {name: repeat.details[name] for name in _OF_ONE_REQUEST if name in repeat.details},
    )


def _rank(error: LoggedError, kinds: list[str]) -> tuple[int, int]:
    """Return the rows' order, with a denial that names its action ahead of the errors that name nothing."""
    if error.kind == DENIED and (error.action or error.principal):
        is_hop = error.call.lower().startswith("sts:")
        return kinds.index("kms-denied"), -2 if is_hop else -1
    return kinds.index(error.kind), 0


def _scrubbed(error: LoggedError, clean: Callable[[str], str]) -> LoggedError:
    # An entry has lost the indentation that tells where a YAML block ends, so the excerpt stops before one.
    excerpt = re.split(r": [|>][+-]?\n", error.excerpt, maxsplit=1)[0]
    # Scrubbed as it stood, since line ends tell where a value stops, and only then shortened.
    excerpt = clean(single_spaced(clean(excerpt)))
    return error.replace(
        principal=error.principal and clean(error.principal),
        action=error.action and clean(error.action),
        resource=error.resource and clean(error.resource),
        policy=error.policy and clean(error.policy),
        code=clean(error.code),
        summary=clean(error.summary),
        details={name: clean(value) for name, value in error.details.items()},
        context={clean(key): tuple(map(clean, values)) for key, values in error.context.items()},
        excerpt=excerpt if len(excerpt) <= _EXCERPT else excerpt[: _EXCERPT - 1] + "…",
    )
