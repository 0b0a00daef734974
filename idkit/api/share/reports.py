"""Markdown and JUnit reports, which end up in pull requests and CI logs, without external ids and personal data."""

import re
import secrets
from collections.abc import Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from idkit.api.share import SHAPES
from idkit.api.share.names import NameFinder, NameKind, mark, marks
from idkit.api.share.walk import rewrite, texts
from idkit.questions.answers.partial import commented_out
from idkit.render.blocks import Block, Code

T = TypeVar("T")

_TEXT = rb'"(?:[^"\\]|\\.)*+"'
# In JSON: a condition's key or a question's field, or a variable or a flag with its value.
_SENT = re.compile(rb'(?i)external[-_]?ids?"(?:,"value")?:(%s|\[(?:%s,?)*\]|\{(?:%s[:,]?)*\})' % (_TEXT, _TEXT, _TEXT))


def external_ids(*evidence: object) -> list[str]:
    """Return those that stand in a snapshot or a question."""
    found = (msgspec.json.decode(value) for value in set(_SENT.findall(msgspec.json.encode(evidence))))
    return [text for label, text in texts({"external_ids": list(found)}) if label]


def without_private(shown: T, *evidence: object) -> T:
    """Return it with a mark for each of the evidence's external ids, and each address in a resource's end.

    An id that is also a name in an ARN stays. An address is an e-mail address or a phone number.
    """
    key, lines = secrets.token_bytes(32), "\n".join(text for _, text in texts(shown))
    finder = NameFinder([NameKind.EXTERNAL_ID])
    finder.read({"external_ids": external_ids(*evidence)})
    finder.keys = "\n".join(re.findall(r"arn:aws[^\s\"'`]+", lines))
    ids, personal = marks(key, finder), SHAPES["personal"]
    addresses = {each for end in SHAPES["resource"].finditer(lines) for each in personal.findall(end[0])}

    def marked(text: str) -> str:
        return personal.sub(lambda found: mark(key, found[0]) if found[0] in addresses else found[0], ids.replace(text))

    return rewrite(shown, marked) if ids.entries or addresses else shown


def disarmed(block: Block) -> Iterator[Block]:
    """Yield the block, commented out if it is a command that would write a mark into a policy."""
    if isinstance(block, Code) and block.is_command:
        block = replace(block, text=commented_out(block.text))
    yield block
