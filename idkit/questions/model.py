"""What can be asked, and what an answer holds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from idkit.chain.access.mapping import Entrance
from idkit.chain.access.rbac import Authorization
from idkit.chain.controllers.route import Route
from idkit.chain.seats import Seat
from idkit.chain.walk import Walk
from idkit.changes.model import Change
from idkit.errors import LoggedError
from idkit.rules.finding import Finding
from idkit.trials.migration.plan import Plan


class _Question(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Check(_Question, frozen=True):
    who: str = ""
    namespace: str = ""


class Assume(_Question, frozen=True):
    """All but `who` and `roles` apply to the last hop."""

    who: str
    roles: tuple[str, ...]
    external_id: str = ""
    duration: int | None = None
    source_identity: str = ""
    tags: dict[str, str] = {}
    transitive: tuple[str, ...] = ()


class Can(_Question, frozen=True):
    who: str
    actions: tuple[str, ...]
    resources: tuple[str, ...]
    via: tuple[str, ...] = ()
    context: dict[str, tuple[str, ...]] = {}
    resource_policy: dict[str, Any] | None = None
    external_id: str = ""  # for the last of `via`


class Access(_Question, frozen=True):
    who: str
    via: tuple[str, ...] = ()
    verb: str = ""
    resource: str = ""
    namespace: str = ""


class Explain(_Question, frozen=True):
    """It holds the errors and not the text, which may be large or hold secrets."""

    errors: tuple[LoggedError, ...]
    who: str = ""


class Migrate(_Question, frozen=True):
    who: tuple[str, ...] = ()
    namespace: str = ""
    clean_up: bool = False
    leave_out: tuple[str, ...] = ()  # rights of the node's role that the new role shouldn't get


class Reach(_Question, frozen=True):
    """With `who`, the roles that it can reach. With `role`, the workloads that reach it."""

    who: str = ""
    role: str = ""


class SetUp(_Question, frozen=True):
    """IRSA for one workload. With no `role`, the one that it names already, or a new one."""

    who: str
    role: str = ""
    policy: str = ""
    actions: tuple[str, ...] = ()
    resource: str = ""


Question = Check | Assume | Can | Access | Explain | Migrate | Reach | SetUp


class Task(NamedTuple):
    """A step of the IRSA set-up. `done` is None where that isn't known."""

    name: str
    title: str
    done: bool | None
    note: str
    changes: tuple[Change, ...] = ()
    findings: tuple[Finding, ...] = ()


class Proven(NamedTuple):
    """One hop as predicted, and as STS answered it."""

    role: str
    predicted: str
    observed: str


@dataclass
class Answer:
    findings: list[Finding]
    if_ok: str  # the verdict's sentence where nothing is wrong
    ranked: bool = False  # the findings are in the order of likelihood
    seats: list[Seat] = field(default_factory=list)  # running containers
    walks: list[Walk] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    reached: list[Walk] = field(default_factory=list)
    entrance: Entrance | None = None
    authorization: Authorization | None = None
    dates: list[tuple[str, str]] = field(default_factory=list)  # (time, what happened)
    plan: Plan | None = None
    tasks: list[Task] = field(default_factory=list)
    proof: list[Proven] = field(default_factory=list)
