"""Text from the bytes of a file: UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. A bad byte is U+FFFD."""

import codecs
import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain


def decoded(head: bytes, rest: Iterable[bytes] = ()) -> Iterator[str]:
    """Piece by piece, for a file that is too large to hold twice."""
    return codecs.iterdecode(chain([head], rest), json.detect_encoding(head), "replace")


def decode(data: bytes) -> str:
    return "".join(decoded(data))


def as_utf8(head: bytes, rest: Iterable[bytes]) -> bytes:
    utf8 = io.BytesIO()
    utf8.writelines(map(str.encode, decoded(head, rest)))
    return utf8.getvalue()
