"""Which values may enter a snapshot. Whatever no rule here or in data/allowlist.yaml admits is withheld.

A filter takes a value and returns what may be kept of it, or None.
"""

import re
from collections.abc import Callable, Mapping
from difflib import SequenceMatcher
from functools import lru_cache, partial

import msgspec

from idkit.iam.arn import ECR_HOST, is_role_arn
from idkit.model.addons import CATALOG, candidates
from idkit.model.knowledge import Patterns, load_data
from idkit.model.record import WITHHELD

Filter = Callable[[str], str | None]


class _Allowlist(msgspec.Struct):
    patterns: dict[str, str]
    shapes: dict[str, str]
    variables: dict[str, str]
    flags: dict[str, str]
    annotations: frozenset[str]


_TABLE = load_data("allowlist", _Allowlist)
_PATTERNS = Patterns(_TABLE.patterns | _TABLE.shapes)

ROLE_ANNOTATION = "eks.amazonaws.com/role-arn"
POD_ROLE = "iam.amazonaws.com/role"  # kube2iam's
BEFORE_MIGRATION = "idkit/before-migration"  # what a plan edited in a template, so that it can be rolled back
REFERENCE = _PATTERNS["reference"]

_LONGEST = 16_384


def plain(value: str) -> str | None:
    """Keep a setting that is never secret, unless someone pasted a key or token into it."""
    return None if len(value) > _LONGEST or _PATTERNS["credential"].search(value) else value


def url(value: str) -> str | None:
    """Keep a URL's scheme, host and port. Its path is withheld, but for a queue's, a repository's or the agent's."""
    scheme = re.match(r"[A-Za-z][A-Za-z0-9+]{0,15}://", value)
    start = scheme[0] if scheme else ""
    # Passwords hold unescaped / ? and @ often enough, so everything up to the last @ goes.
    rest = re.split(r"[?#]", value.removeprefix(start).rpartition("@")[2])[0]
    host, slash, path = rest.partition("/")
    if not _PATTERNS["host"].fullmatch(host):
        return None
    known = _PATTERNS["known_path"].fullmatch(path) or re.fullmatch(rf"{ECR_HOST}|git-codecommit[\w.-]*", host)
    return plain(f"{start}{host}{slash}{path if known else WITHHELD}")


def proxy(value: str) -> str | None:
    """Keep a proxy's host and port. Credentials are written before them, after them, and in the path."""
    scheme = re.match(r"(https?|socks(4a?|5h?)?)://", value, re.IGNORECASE)
    start = scheme[0] if scheme else ""
    user, _, rest = value.strip().removeprefix(start).rpartition("@")
    if (found := _PATTERNS["host_and_port"].fullmatch(rest)) is None:
        return value if REFERENCE.fullmatch(value) else None
    host, port, tail = found["host"], found["port"] or "", found["tail"] or ""
    if user and not (port or "." in host):
        return None  # the @ may lie inside a password that follows the host
    if (user and re.match(r"[^:]*:\d+[:/?#]", user)) or re.search(r":\d+/?$", tail):
        return None  # either end could be the host and port
    return plain(start + host + port)


def role_arn(value: str) -> str | None:
    return plain(value) if _PATTERNS["role_arn"].fullmatch(value) or REFERENCE.fullmatch(value) else None


def role(value: str) -> str | None:
    """Keep an IAM ARN, even a malformed one, or a role's name."""
    return plain(value) if _PATTERNS["role_name"].fullmatch(value) else role_arn(value)


def _shaped(shape: str, value: str) -> str | None:
    return plain(value) if _PATTERNS[shape].fullmatch(value) else None


def _registry(value: str) -> str | None:
    """Keep the address of an ECR or CodeCommit repository."""
    host = rf"{ECR_HOST}|git-codecommit[\w.-]*\.amazonaws\.com(\.cn)?"
    found = re.match(rf"(\w+://)?({host})(/[\w./-]*|$)", url(value) or "")
    return found[0] if found else None


KEEP: dict[str, Filter] = {
    "text": plain,
    "url": url,
    "proxy": proxy,
    "registry": _registry,
    # Of a JVM's options, only that they name a proxy.
    "jvm": lambda value: "-Dhttps.proxyHost" if re.search(r"-Dhttps?\.proxyHost", value) else None,
    "hidden": lambda value: None,
    "queue": lambda value: value if _PATTERNS["sqs_url"].fullmatch(value) else KEEP["word"](value),
    "switch": lambda value: value if value.lower() in ("true", "false", "t", "f", "1", "0") else role_arn(value),
    # Of a list of tags, such as `team:shop,stage:live`.
    "keys": lambda value: plain(",".join(re.split("[:=]", tag)[0] for tag in re.split(r"[\s,]+", value) if tag)),
    **{shape: partial(_shaped, shape) for shape in _TABLE.shapes},
}


def _canonical(name: str) -> str:
    """Return ROLE_ARN for role-arn, roleArn and role.arn alike."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name.lstrip("-")[:200]).upper()


def is_secret_name(name: str) -> bool:
    return _PATTERNS["secret_name"].search(_canonical(name)) is not None


def _filter(name: str, table: dict[str, str]) -> Filter | None:
    name = _canonical(name)
    if listed := next((KEEP[keep] for pattern, keep in table.items() if re.fullmatch(pattern, name)), None):
        return listed
    if not re.search(r"(^|_|ASSUME|IAM)ROLES?(_|$|ARN|NAME)", name):
        return None
    # Any short password looks like a role's name, and databases have roles too. So a name must say whose it is.
    names_role = _PATTERNS["aws_role"].fullmatch(name) and not _PATTERNS["secret_name"].search(name)
    return role if names_role else role_arn


@lru_cache(maxsize=8192)
def variable_filter(name: str) -> Filter | None:
    if keep := _filter(name, _TABLE.variables):
        return keep
    return KEEP["queue"] if re.search(r"QUEUE(_?(URL|NAME))?$", _canonical(name)) and not is_secret_name(name) else None


@lru_cache(maxsize=8192)
def flag_filter(name: str) -> Filter | None:
    """Return None for a flag that doesn't affect identity: even its name is left out."""
    return _filter(name, _TABLE.flags)


@lru_cache(maxsize=4096)
def add_on_settings(image: str, container: str) -> dict[str, Filter]:
    """Return the flags, subcommands and variables that a known add-on's declaration asks for."""
    settings = (setting for add_on in candidates(image, container) for setting in add_on.settings.values())
    return {name: KEEP[setting.keep] for setting in settings for name in setting.names}


def variable(name: str, value: str) -> str | None:
    """Return what may be kept of a variable's value."""
    if not value or _PATTERNS["sqs_url"].fullmatch(value):  # KEDA's queueURLFromEnv may name any variable
        return value
    keep = variable_filter(name)
    return keep(value) if keep else None


def setting(key: str, value: str) -> str | None:
    """Return what may be kept of a ConfigMap's value. A variable can take a role's ARN from a key of any name."""
    return value if is_role_arn(value.strip()) else variable(key, value)


def near_miss(key: str, value: str) -> bool:
    """Tell whether this annotation was probably meant to be eks.amazonaws.com/role-arn."""
    return _misspelt(key) or (_about_a_role(key) and is_role_arn(value.strip()))


@lru_cache(maxsize=4096)
def _misspelt(key: str) -> bool:
    given, meant = (re.sub(r"[^a-z]", "", each[:320].lower()) for each in (key, ROLE_ANNOTATION))
    return key not in _TABLE.annotations and SequenceMatcher(None, given, meant).ratio() >= 0.87


@lru_cache(maxsize=4096)
def _about_a_role(key: str) -> bool:
    # Other tools have role annotations of their own, under their own domains.
    domain, _, name = key.lower().rpartition("/")
    ours = not domain or "amazon" in domain or "eks" in domain.split(".")
    return ours and key not in _TABLE.annotations and re.search("role|arn", name) is not None


_DECLARED_ANNOTATIONS = frozenset(key for add_on in CATALOG.values() for key in add_on.annotations)


@lru_cache(maxsize=4096)
def may_name_role(key: str) -> bool:
    """Tell whether an annotation of this key is kept for kube2iam, which can be told to read any."""
    name = key.rpartition("/")[2]
    return re.search(r"(^|_|IAM)ROLE(_?(ARN|NAME))?$", _canonical(name)) is not None and not is_secret_name(name)


def annotations(found: Mapping[str, str]) -> dict[str, str]:
    kept = {}
    for key, value in found.items():
        if key.startswith(("eks.amazonaws.com/", "iam.amazonaws.com/")):
            harmless = key in _TABLE.annotations or not is_secret_name(key.partition("/")[2])
            keep: Filter = plain if harmless else role_arn
        elif near_miss(key, value) or may_name_role(key):
            keep = role
        elif key == BEFORE_MIGRATION or key in _DECLARED_ANNOTATIONS:
            keep = plain
        else:
            continue
        kept[key] = value and (keep(value) or WITHHELD)
    return kept
