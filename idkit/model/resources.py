"""The kinds of AWS resource that a setting can name, and the forms and keys that tell them: data/resources.yaml."""

import re
from functools import cache, lru_cache

import msgspec

from idkit.model.knowledge import Patterns, Written, load_data
from idkit.model.kube import Doubt


class ResourceKind(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    service: str
    arns: tuple[str, ...]
    name: str
    forms: tuple[str, ...]
    keys: str
    words: str
    actions: tuple[str, ...]
    hints: tuple[str, ...] = ()
    vague: str = "(?!)"
    lookalikes: str = "(?!)"
    is_alias: bool = False


class DoubtRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    why: Doubt
    key: str
    value: str
    unless: str = "(?!)"


class _ResourceFacts(msgspec.Struct, forbid_unknown_fields=True):
    parts: dict[str, str]
    kinds: dict[str, ResourceKind]
    hands_on: tuple[str, ...]
    signs: tuple[str, ...]
    context: tuple[str, ...]
    pipelines: str
    component: str
    formats: dict[str, tuple[str, ...]]
    syntax: dict[str, Written]
    samples: str
    inert: str
    vague_keys: str
    stock_names: str
    stock_accounts: tuple[str, ...]
    stages: str
    doubts: tuple[DoubtRule, ...]
    reasons: dict[str, str]


KNOWN = load_data("resources", _ResourceFacts)


@cache
def pattern(text: str, words: str = "") -> re.Pattern[str]:
    """Compile a pattern of the table. Its spaces only come from folded lines."""
    return re.compile(Patterns(KNOWN.parts).expanded(text, words=words).replace(" ", ""), re.ASCII)


def has_sign(text: str, more: tuple[str, ...] = ()) -> bool:
    """Tell whether a text may name a resource, or holds one of `more`, and so is worth parsing."""
    return any(map(text.lower().__contains__, KNOWN.signs + more))


@lru_cache(maxsize=8192)
def key_of(setting: str) -> str:
    """Return S3_BUCKET for s3.bucket, --s3-bucket and s3Bucket alike."""
    return re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|[\W_]+", "_", setting[:400]).strip("_").upper()


@lru_cache(maxsize=8192)
def kinds_under(key: str) -> dict[str, bool]:
    """Return the kinds that a bare name under this key may be, each with whether the key is vague about it."""
    fitting = ((name, kind) for name, kind in KNOWN.kinds.items() if pattern(f"{kind.keys}|{kind.vague}").search(key))
    return {name: not pattern(k.keys).search(key) for name, k in fitting if not pattern(k.lookalikes).search(key)}
