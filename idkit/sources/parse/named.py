"""Find the AWS resources that settings and configuration files name.

Only a resource's name and where it stood are kept, and no message quotes the text, which may be secret.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from idkit.model import allowlist
from idkit.model.knowledge import Patterns
from idkit.model.kube import Doubt, NamedResource, PodSpec, Settings
from idkit.model.resources import KNOWN, DoubtRule, has_sign, key_of, kinds_under, pattern
from idkit.model.yaml_values import yaml_documents
from idkit.sources.parse.values import Malformed

UNKNOWN = "$"  # stands for a value that is kept elsewhere
MAX_BYTES = 2**20
MAX_NAMED = 100
LONGEST_VALUE = 2048

_ALL_WORDS = "|".join(kind.words for kind in KNOWN.kinds.values())
_ENDINGS = tuple(f".{ending}" for ending in KNOWN.formats)
_ARGUMENT = re.compile(r"(?:-D|--?(?:backend-config|conf)=(?=[\w.-]++=)|(?=-{0,2}[A-Za-z]))([\w.-]{1,200})=(.*)")
_FLAG = re.compile(r"--?[A-Za-z][\w.-]{0,200}")
_SYNTAX = Patterns(KNOWN.syntax)
_TYPES = ("type", "@type", "Name", "name", "kind")
_WORD = re.compile(r"[\w.-]{1,40}")
_LONGEST_PATH = 300


class ConfigValue(NamedTuple):
    path: str  # a variable, a flag, or the way to it in a file
    value: str
    typed: str = ""  # the path with the `type` of each block on it, where there is any


def arguments(words: Sequence[str]) -> Iterator[ConfigValue]:
    """Yield a command line's settings. A word that follows no flag stands under `args`."""
    for before, word, after in zip(["", *words], words, [*words[1:], "-"], strict=False):
        if given := _ARGUMENT.fullmatch(word):
            yield ConfigValue(given[1], given[2])
        elif not _FLAG.fullmatch(word):
            yield ConfigValue(before if _FLAG.fullmatch(before) else "args", word)
        elif after.startswith("-") or "://" in after:
            yield ConfigValue(word, "true")


def resources_in(settings: Iterable[ConfigValue]) -> tuple[NamedResource, ...]:
    """Return the resources that these settings name, each with any doubt, and the doubts about a whole kind."""
    keyed = [(key_of(s.typed or s.path), s.path, s.value.strip()[:LONGEST_VALUE]) for s in settings if s.value]
    about = [(rule, kind, stem, path, value) for key, path, value in keyed for rule, kind, stem in _rules_for(key)]
    lifted = {rule for rule, *_, value in about if pattern(rule.unless).fullmatch(value)}
    stems: dict[str, Doubt] = {}
    found = []
    for rule, kind, stem, path, value in about:
        if rule in lifted or not pattern(rule.value).fullmatch(value):
            continue
        if kind:
            found.append(NamedResource(kind, setting=path, doubt=rule.why))
        else:
            stems[stem] = rule.why
    for key, path, value in keyed:
        if ":" not in value and not kinds_under(key):
            continue
        for named in _named(key, value):
            doubt = next((stems[key[:end]] for end in range(len(key)) if key[:end] in stems), "")
            found.append(replace(named, setting=path, doubt=doubt))
    return tuple(named for named in dict.fromkeys(found) if allowlist.plain(f"{named.setting} {named.name}"))


@lru_cache(maxsize=8192)
def _rules_for(key: str) -> list[tuple[DoubtRule, str, str]]:
    """Return the doubts that a key may raise, each with the kind or else the stem that it bears on."""
    found = []
    for rule in KNOWN.doubts:
        if not (fits := pattern(rule.key, _ALL_WORDS).search(key)):
            continue
        if "stem" in fits.re.groupindex:
            found.append((rule, "", fits["stem"]))
        else:
            found += [(rule, name, "") for name, k in KNOWN.kinds.items() if pattern(rule.key, k.words).search(key)]
    return found


def _named(key: str, value: str) -> Iterator[NamedResource]:
    if pattern(KNOWN.inert).search(key):
        return
    by_key = kinds_under(key)
    for item in (item.strip(" \"'[]") for item in value.split(",")):
        is_address, is_arn = ":" in item and has_sign(item), item.startswith("arn:")
        if not (is_address or by_key):
            continue
        for name, kind in KNOWN.kinds.items():
            forms = [*kind.forms, *kind.hints] if is_address and (not is_arn or f":{kind.service}:" in item) else []
            forms += [kind.name] if name in by_key else []
            if forms and (parts := next(filter(None, (pattern(form).fullmatch(item) for form in forms)), None)):
                is_vague = by_key[name] if parts.re is pattern(kind.name) else parts.re in map(pattern, kind.hints)
                is_stock = pattern(KNOWN.vague_keys).search(key) or pattern(KNOWN.stock_names).fullmatch(parts["name"])
                region, account = (parts.groupdict().get(field, "") for field in ("region", "account"))
                yield NamedResource(name, parts["name"], region, account, vague=is_vague or bool(is_stock))


def in_config_map(data: Mapping[str, str]) -> tuple[tuple[NamedResource, ...], dict[str, str]]:
    """Return what a ConfigMap's values and files name, and why some keys weren't searched."""
    if sum(len(value.encode(errors="replace")) for value in data.values()) > MAX_BYTES:
        return (), dict.fromkeys(data, "is in a ConfigMap of more than 1 MiB")
    files = {
        key for key, text in data.items() if "\n" in text.strip() or text.startswith("{") or key.endswith(_ENDINGS)
    }
    values = resources_in(ConfigValue(key, value) for key, value in data.items() if key not in files)
    found, skipped = [replace(named, key=named.setting) for named in values], {}
    for key in sorted(key for key in files if has_sign(data[key]) and not pattern(KNOWN.samples).search(key)):
        try:
            found += (replace(named, key=key, in_file=True) for named in resources_in(_settings_in(key, data[key])))
        except Malformed as error:
            skipped[key] = str(error)
    if sum(bool(named.name) for named in found) > MAX_NAMED:
        return (), dict.fromkeys(data, f"is in a ConfigMap that names more than {MAX_NAMED} resources")
    return tuple(found), skipped


def renamed_keys(specs: Iterable[PodSpec]) -> dict[str, set[tuple[str, str]]]:
    """Return, by ConfigMap, each key with the variable that it becomes. For `envFrom`, no key and the prefix."""
    found = defaultdict(set)
    for container in (container for spec in specs for container in spec.containers):
        for ref, name in [(env.ref, env.name) for env in container.env] + [(r, r.prefix) for r in container.env_from]:
            if ref and ref.kind == "ConfigMap" and ref.key != name:
                found[ref.name].add((ref.key, name))
    return found


def with_variables(record: Settings, values: Mapping[str, str], renamed: set[tuple[str, str]]) -> Settings:
    """Return a ConfigMap with what its values name under the variables' names, which may say more than its keys."""
    pairs = [(key, name) for key, name in renamed if key in values]
    pairs += [(key, prefix + key) for whole, prefix in renamed if not whole for key in values]
    doubts = {named.key: named.doubt for named in record.resources}
    found = (
        replace(named, key=key, doubt=named.doubt or doubts.get(key, ""))
        for key, name in sorted(pairs)
        for named in resources_in([ConfigValue(name, values[key])])
    )
    return replace(record, resources=tuple(dict.fromkeys((*record.resources, *found))))


def _settings_in(name: str, text: str) -> list[ConfigValue]:
    """Parse a file in the way that its ending suggests."""
    ending = name.rpartition(".")[2].lower() if "." in name else ""
    for reader in KNOWN.formats.get(ending, ()):
        with suppress(Malformed, ValueError, RecursionError):
            if isinstance(parsed := _READERS[reader](text.removeprefix("\ufeff")), dict | list):
                return _started(list(_flattened(parsed, "", "")))
    raise Malformed("can't be parsed" if ending in KNOWN.formats else "is in a format that idkit doesn't read")


def _started(settings: list[ConfigValue]) -> list[ConfigValue]:
    """Leave out the components that a collector's file defines and puts in no pipeline."""
    used = {each.value for each in settings if each.path.startswith(KNOWN.pipelines)}
    return [s for s in settings if not (used and (part := pattern(KNOWN.component).match(s.path))) or part[1] in used]


def _flattened(value: Any, path: str, typed: str) -> Iterator[ConfigValue]:
    if len(path) > _LONGEST_PATH:
        return
    if isinstance(value, dict):
        words = (value[key] for key in _TYPES if key in value)
        typed += "".join(f".{word}" for word in words if isinstance(word, str) and _WORD.fullmatch(word))
        for key, inner in value.items():
            yield from _flattened(inner, f"{path}.{key}", f"{typed}.{key}")
    elif isinstance(value, list):
        for number, item in enumerate(value):
            index = f"[{number}]" if len(value) > 1 and isinstance(item, dict) else ""
            yield from _flattened(item, path + index, typed + index)
    elif value is not None:
        yield ConfigValue(path.lstrip("."), str(value), typed)


def _yaml(text: str) -> Any:
    """Read YAML. Its parser is slow, and so is spared the top-level sections that can't bear on a resource."""
    text = _SYNTAX["yaml_section"].sub(lambda s: s[0] if has_sign(s[0], KNOWN.context) else f"{s[1]}\n", text)
    return [document for document in yaml_documents(text) if isinstance(document, dict | list)] or None


def _blocks(form: str, text: str) -> dict[str, Any] | None:
    """Read the nested blocks and plain values that a form's tokens make. A section lasts until the next one."""
    stack: list[dict[str, Any]] = [{}]
    for token in map(re.Match.groupdict, _SYNTAX[form].finditer(text)):
        if token.get("section"):
            del stack[1:]
        if token["block"] or token.get("open"):
            name = ".".join(re.findall(r"[\w.-]+", token["block"] or ""))
            if not isinstance(stack[-1].get(name), list):
                stack[-1][name] = []
            stack.append({})
            stack[-2][name].append(stack[-1])
        elif token["key"]:
            stack[-1][token["key"]] = token["value"].strip("\"'")
        elif token["close"] and len(stack) > 1:
            stack.pop()
    has_blocks = any(isinstance(value, list) for name, value in stack[0].items() if name)
    return stack[0] if form == "ini" or (len(stack) == 1 and (has_blocks or '= "' in text)) else None


_READERS: dict[str, Callable[[str], Any]] = {
    "json": msgspec.json.decode,
    "yaml": _yaml,
    "toml": tomllib.loads,
    "ini": partial(_blocks, "ini"),
    "hcl": partial(_blocks, "hcl"),
}
