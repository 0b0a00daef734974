"""A snapshot while it is being filled, and the records that a row of data makes of a raw object."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from idkit.iam.arn import name_of
from idkit.model import aws, kube
from idkit.model.reads import Layout
from idkit.model.snapshot import Records, Snapshot
from idkit.sources.parse import managers, values
from idkit.sources.parse.values import Fields, number, part, parts, required, text, texts, timestamp

R = TypeVar("R", bound=Struct)

_LISTED_PEERS = "IpRanges/CidrIp Ipv6Ranges/CidrIpv6 PrefixListIds/PrefixListId UserIdGroupPairs/GroupId"


class Copy(Struct, frozen=True, gc=False):
    """An object as one file shows it."""

    record: Any  # None where a whole listing lacks it
    file: str
    form: str  # its kind, or the command that printed it
    age: Any = None  # grows with each change; only copies with the same `uid` compare
    uid: str = ""


class ParsedRecords(Records):
    """Records, with what their raw objects showed beside them."""

    def __init__(self, base: Snapshot | None = None) -> None:
        super().__init__(base)
        self.newest = ""  # the latest time that any object showed
        self.file = ""  # the one that is being read
        self.copies: dict[tuple[str, str], list[Copy]] = defaultdict(list)  # by collection and key

    def saw(self, time: object) -> str:
        """Return the time as UTC text, remembered if it is the newest yet."""
        found = timestamp(time)
        self.newest = max(self.newest, found)
        return found

    def fields_of(self, layout: Layout, raw: Fields) -> dict[str, Any]:
        """Read what a layout names of a raw object."""
        found: dict[str, Any] = {}
        for reader, paths in layout.fields.items():
            for field, path in paths.items():
                holder, name = place(raw, path)
                found[field] = self.saw(holder.get(name)) if reader == "time" else _READERS[reader](holder, name)
        for field, inner in layout.lists.items():
            found[field] = tuple(record_type(inner)(**self.fields_of(inner, item)) for item in items_of(inner, raw))
        for name in layout.times:
            self.saw(raw.get(name))
        return found | {field: value for field, value in layout.defaults.items() if not found.get(field)}


def completed(record: R, other: R) -> R:
    """Return the record with what another copy tells of the fields that it leaves empty."""
    told = {name: value for name, value in asdict(other).items() if value is not None and not getattr(record, name)}
    return replace(record, **told)


def record_type(layout: Layout) -> Any:
    return getattr(aws, layout.record, None) or getattr(kube, layout.record)


def items_of(layout: Layout, raw: Fields) -> list[Fields]:
    return parts(*place(raw, layout.within)) if layout.within else [raw]


def place(raw: Fields, paths: str) -> tuple[Fields, str]:
    """Return the object that holds a path's last field, and its name. Of several, the first that is set counts."""
    for outer, name in _split(paths):
        if (holder := part(raw, *outer) if outer else raw).get(name) not in (None, ""):
            break
    return holder, name


@cache
def _split(paths: str) -> list[tuple[list[str], str]]:
    return [(outer, name) for *outer, name in (path.split(".") for path in paths.split())]


def label_terms(raw: Fields, name: str) -> kube.Selector:
    return tuple(kube.Requirement(key, "In", (value,)) for key, value in values.text_map(raw, name).items())


def selector(raw: Fields) -> kube.Selector:
    return label_terms(raw, "matchLabels") + tuple(
        kube.Requirement(required(term, "key"), required(term, "operator"), texts(term, "values"))
        for term in parts(raw, "matchExpressions")
    )


def _each(raw: Fields, path: str) -> tuple[str, ...]:
    """Return the texts at `LIST/FIELD`."""
    within, name = path.split("/")
    return tuple(filter(None, (text(item, name) for item in parts(raw, within))))


def port_in(raw: Fields, name: str) -> int | str | None:
    """Return a port's number, or its name."""
    given = text(raw, name)
    return int(digits) if (digits := given.removesuffix(".0")).isdecimal() else given or None


def _networks(rule: Fields, name: str) -> tuple[kube.Peer, ...]:
    return tuple(kube.Peer(cidr) for peer in parts(rule, name) for cidr in texts(peer, "networks") or ("",))


def https_peers(rules: list[Fields]) -> tuple[str, ...]:
    """Return whom a security group's rules name for TCP 443, in the form of either command that prints them."""
    peers: list[str] = []
    for rule in rules:
        protocol = text(rule, "IpProtocol")
        is_tcp = protocol in ("tcp", "6")
        if protocol == "-1" or (is_tcp and (number(rule, "FromPort") or 0) <= 443 <= (number(rule, "ToPort") or 0)):
            peers += (peer for path in _LISTED_PEERS.split() for peer in _each(rule, path))
            peers.append(text(*place(rule, "CidrIpv4 CidrIpv6 PrefixListId ReferencedGroupInfo.GroupId")))
    return tuple(sorted(set(peers) - {""}))


def _inline_policy(raw: Fields) -> tuple[str, Fields]:
    return required(raw, "PolicyName"), values.document(raw.get("PolicyDocument"))


_READERS: dict[str, Callable[[Fields, str], Any]] = {
    "required": values.required,
    "arn": values.required_arn,
    "text": text,
    "texts": values.texts,
    "port": port_in,
    "networks": _networks,
    "switch": values.switch,
    "number": values.number,
    "on-or-off": lambda raw, name: text(raw, name) in ("enabled", "required") if text(raw, name) else None,
    "tags": lambda raw, name: values.tags(raw.get(name)),
    "labels": label_terms,
    "selector": lambda raw, name: selector(part(raw, name)),
    "each": _each,
    "any": lambda raw, path: "true" in _each(raw, path),
    "present": lambda raw, name: bool(text(raw, name)),
    "https-peers": lambda raw, name: https_peers(parts(raw, name)),
    "document": lambda raw, name: values.document(raw[name]) if raw.get(name) else None,
    "trust": lambda raw, name: values.document(raw.get(name)),
    "inline": lambda raw, name: dict(map(_inline_policy, parts(raw, name))),
    "attached": lambda raw, name: tuple(required(policy, "PolicyArn") for policy in parts(raw, name)),
    "role-manager": lambda raw, name: managers.of_role(name_of(text(raw, "Arn")), values.tags(raw.get(name))),
    "by-idkit": lambda raw, name: raw.get(name) == "idkit",
    "manager": managers.of_eks_object,
}
