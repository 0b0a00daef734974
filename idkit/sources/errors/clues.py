"""What an entry gives away beside its error: the SDK, the code, the call, and ties to a workload, role or moment."""

import hashlib
import re
from collections import deque
from collections.abc import Mapping, Sequence
from functools import lru_cache

import msgspec

from idkit.model.addons import SDKS, clients_in
from idkit.model.knowledge import lazy_data
from idkit.model.wording import Phrase
from idkit.sources.errors.actions import infer_action
from idkit.sources.errors.known import compiled, named, say
from idkit.sources.errors.text import without_whitespace

CUT_MESSAGE = "present"
"""Stands for an encoded message that is too short to be whole."""

_clients = lru_cache(maxsize=256)(clients_in)
# EC2's encoded message is as sensitive as its request. It stays in memory, and an error has only its digest.
_encoded_messages: deque[tuple[str, str]] = deque(maxlen=256)


class PolicyLayer(msgspec.Struct):
    signs: list[str]
    title: str
    advice: str
    rule: str | None = None
    check: str = ""


class Clues(msgspec.Struct, forbid_unknown_fields=True):
    """errors/clues.yaml, which says what the fields mean."""

    shared_wordings: dict[str, list[str]]
    codes: list[str]
    calls: list[str]
    details: list[dict[str, str]]
    marks: dict[str, dict[str, list[str]]]
    sources: dict[str, list[str]]
    locations: list[str]
    foreign: list[str]
    of_end_users: list[str]
    trouble: list[str]
    layers: dict[str, PolicyLayer]
    agreeing_rules: dict[str, list[str]]
    advice_without_layer: dict[str, str]
    denials: dict[str, dict[str, Phrase]]
    event_context: dict[str, list[str]]
    event_details: dict[str, list[str]]
    pod_tags: dict[str, str]


known_clues = lazy_data("errors/clues", Clues)


def first_signed(signs: Mapping[str, Sequence[str]], squeezed: str) -> str | None:
    """Return the first key that has one of its signs in the text."""
    return next((key for key, own in signs.items() for sign in own if sign in squeezed), None)


def sdk_of(text: str) -> str:
    return next((client.name for client in _clients(shape_of(text)) if client.category == "sdks"), "")


@lru_cache(maxsize=1)  # each entry is asked about several times in a row
def shape_of(squeezed: str) -> str:
    """Return an entry without its times, counters and ids, so that its repeats share one search for fixed words."""
    return named("varying").sub("0", squeezed)


def upgrade_advice(sdk: str, text: str) -> str:
    """Return advice that names the first version with Pod Identity, of each SDK that could have written the text."""
    first = {
        each.name: " or ".join(dict.fromkeys(versions))
        for each in SDKS
        if (versions := [since for part in each.parts if part.pod_identity for since in part.pod_identity.since])
    }
    squeezed, shared = without_whitespace(text), known_clues().shared_wordings
    names = next((names for sign, names in shared.items() if sign in squeezed), list(first))
    if sdk == "boto3" and "boto" not in squeezed:
        names = ["boto3", "AWS CLI"]
    elif sdk in first:
        names = [sdk]
    return say("upgrade", least="; ".join(f"{name} {first[name]}" for name in names))


def code_of(text: str, position: int) -> str:
    """Return the error code of the message at this position."""
    found = [match for pattern in known_clues().codes for match in compiled(pattern).finditer(text)]
    return _nearest(found, position, group=1)[1].replace("\n", "") if found else ""


def call_of(text: str, position: int, in_any_words: bool = False) -> dict[str, str]:
    """Return the innermost operation around this position, with its service where that is printed.

    An application may word the message itself. `in_any_words` then takes whatever word is an operation's name.
    """
    found = [match for pattern in known_clues().calls for match in compiled(pattern).finditer(text)]
    if in_any_words and not found:
        found = [match for match in named("operation_word").finditer(text) if infer_action("", match[0])]
    if not found:
        return {}
    call = {name: value.replace("\n", "") for name, value in _nearest(found, position, "operation").groupdict().items()}
    return call | {"operation": call["operation"][0].upper() + call["operation"][1:]}


def _nearest(matches: list[re.Match[str]], position: int, group: int | str) -> re.Match[str]:
    """Return the last match before the position, which is the innermost, since wrappers precede what they wrap."""
    if before := [match for match in matches if match.start(group) <= position]:
        return max(before, key=lambda match: match.start(group))
    return min(matches, key=lambda match: match.start(group))


def details_of(line: str, squeezed: str) -> dict[str, str]:
    details: dict[str, str] = {}
    for clue in known_clues().details:
        if clue["sign"] in squeezed and (match := compiled(f"(?a){clue['pattern']}").search(line)):
            details = {name: value for name, value in match.groupdict().items() if value} | details
    for name, signs in known_clues().marks.items():
        if (value := first_signed(signs, squeezed)) is not None:
            details[name] = value
    if program := next((client for client in _clients(shape_of(squeezed)) if client.category != "sdks"), None):
        details["program"] = program.key
    if "pulled" in details and (image := named("ecr_image").search(line)):
        details["pulled"] = image[0]
    if "encodedauthorizationfailuremessage" in squeezed:
        details["encoded_message"] = _hold(line)
    if len(regions := dict.fromkeys(named("request_region").findall(line))) > 1:
        details["regions"] = " and ".join(regions)
    return details


def _hold(line: str) -> str:
    """Keep the line's encoded message for a live source to have decoded, and return its digest."""
    if (match := named("encoded_message").search(line)) is None:
        return CUT_MESSAGE
    digest = hashlib.sha256(match[1].encode()).hexdigest()[:12]
    _encoded_messages.append((digest, match[1]))
    return digest


def encoded_message(digest: str) -> str:
    return dict(_encoded_messages.copy()).get(digest, "")


def s3_location(entry: str) -> str:
    """Return BUCKET or BUCKET/KEY, unless a copy names two, or a comma or colon may start the next field."""
    for pattern in map(compiled, known_clues().locations):
        if found := {match["bucket"] + (match["key"] or "") for match in pattern.finditer(entry)}:
            return found.pop() if len(found) == 1 and not re.search("[,:]", min(found)) else ""
    return ""


def mount_details(line: str) -> dict[str, str]:
    """Return whom a mount of EFS, whose helper goes through a local tunnel, was made as."""
    if not named("efs").search(line):
        return {}
    if "-t s3files " in line:  # it always mounts with a role, and has actions of its own
        return {"efs_client": "driver", "likely_action": "s3files:ClientMount"}
    options = re.search(r"-t efs (?:-o (\S+) )?fs-", line)
    return {"efs_client": "anonymous" if options and "iam" not in (options[1] or "").split(",") else "driver"}
