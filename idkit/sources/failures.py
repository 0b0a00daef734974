"""The parser, with what failed: containers' statuses, conditions, Events, EKS's health, logs and CloudTrail.

Only recognised errors reach a snapshot, without the words around them.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from idkit.model.failures import Failure, LoggedError, ObjectState
from idkit.model.reads import LISTINGS
from idkit.model.record import dig
from idkit.model.snapshot import ReadKey, Snapshot
from idkit.sources.errors import read_errors
from idkit.sources.parse import Malformed, Parser, schemas, timestamp
from idkit.sources.parse.values import Fields, number, part, parts, text

MAX_ERRORS = 100
"""Errors from one text. A log may name another object in each line."""

NO_ERROR = LoggedError(kind="")
"""Stands in a `Failure` that so far only says where a text was found."""

_SHORT = 4096  # as long as a container's status gets
_read_short = lru_cache(maxsize=256)(read_errors)  # replicas, and objects of one kind, say the same


def failures_in(text: str, place: Failure, part: str = "", time: str = "", count: int = 1) -> dict[str, Failure]:
    """Return a text's failures by their keys in a snapshot. `part` tells one object's texts apart."""
    in_log = place.origin == "log"
    found = (_read_short if len(text) <= _SHORT else read_errors)(text, in_log, in_log)
    errors = [error.replace(time=time or timestamp(error.time), count=max(count, error.count)) for error in found]
    return _keyed([error.replace(details=error.details | place.error.details) for error in errors], place, part)


def with_pasted(snapshot: Snapshot, errors: Iterable[LoggedError], who: str = "") -> Snapshot:
    """Add what a notebook's author pasted, as recorded failures."""
    place = Failure("pasted", NO_ERROR, name=who)
    known = [failure.error for failure in snapshot.failures.values() if replace(failure, error=NO_ERROR) == place]
    fresh = [error for error in errors if _kept(error) not in known]
    return snapshot.merged(failures=_keyed(fresh, place, str(len(known))))


def in_turns(errors: Iterable[LoggedError]) -> list[LoggedError]:
    """Return one error of each call before any call's second, so that a limit cuts only repeats while it can."""
    turns: Counter[object] = Counter()

    def turn(error: LoggedError) -> tuple[int, int]:
        call = error.kind, error.call, error.layer
        folder = call, (error.resource or "").rpartition("/")[0] or error.resource
        turns.update((call, folder))
        return turns[folder], turns[call]

    return sorted(errors, key=turn)


def cut_off(what: str, **details: str) -> LoggedError:
    """Return the record of what a limit left unread. It counts as an error whose cause nobody knows."""
    advice = "Give that part to `explain` as a text."
    return LoggedError(kind="cut-off", summary=f"Not read: {what}.", advice=advice, details={"cut": "yes", **details})


def _keyed(errors: list[LoggedError], place: Failure, part: str) -> dict[str, Failure]:
    if left := len(errors[MAX_ERRORS:]):
        rest = cut_off(f"{left:,} further errors, beyond {MAX_ERRORS} of one text")
        errors = [*in_turns(errors)[:MAX_ERRORS], rest]
    start = "/".join((place.namespace, place.kind, place.name, place.origin, part))
    return {f"{start}/{number:02}": replace(place, error=_kept(error)) for number, error in enumerate(errors)}


def _kept(error: LoggedError) -> LoggedError:
    """Return the error without its excerpt and external id."""
    context = {key: values for key, values in error.context.items() if key.lower() != "sts:externalid"}
    return error.replace(excerpt="", context=context)


LOG_TAIL = 10 * 2**20
"""How many characters are read from the end of one log. By default, the kubelet starts a new file at that size."""

_GROUPS = {listing.kind: listing.group for listing in LISTINGS.values()}
_SERVED = ("Ingress", "Service", "PersistentVolumeClaim", "Gateway", "VolumeSnapshot", "VolumeSnapshotContent")
_STATUS_TEXTS = ("message", "reason", "status", "failureReason", "error.message", "operationState.message")
_ROLE = re.compile(r"arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]{1,512}")
_OF_A_START = re.compile(  # an Event's reason and reporter
    r"^(Failed(Mount|AttachVolume|CreatePodSandBox)?|BackOff)? |kubelet|scheduler|attachdetach|vpc-resource"
)
_HEALTH = {"cluster": ("Cluster", "name"), "addon": ("Addon", "addonName"), "nodegroup": ("Nodegroup", "nodegroupName")}


class Recorded(NamedTuple):
    kind: str  # with its group, unless it is an Event
    namespace: str


class FailureIntake(Parser):
    def take_failures(self, obj: Fields | msgspec.Raw, kind: str, common: schemas.Object, namespace: str) -> None:
        if kind != "Pod":
            with suppress(Malformed):  # an odd status is no reason to lose the object
                self._object(obj, kind.partition(".")[0], _GROUPS.get(kind, ""))
            return
        for each in common.status.init_container_statuses + common.status.container_statuses:
            now = each.state.terminated or each.state.waiting
            for which, run in (("lastState", each.last_state.terminated), ("state", now)):
                if run and run.message:
                    place = Failure("status", NO_ERROR, "Pod", namespace, common.metadata.name, each.name)
                    self._keep(run.message, place, f"{each.name}-{which}", run.finished_at, each.restart_count)

    def other(self, obj: Fields | msgspec.Raw, kind: str = "") -> Recorded | None:
        """Take an object of a kind that has no record of its own. Only an Event or a failing object is of use."""
        head = schemas.shaped(obj, schemas.Head)
        kind, group = head.kind or kind.removesuffix("List"), head.api_version.rpartition("/")[0]
        with suppress(Malformed):
            if kind == "Event" and group in ("", "events.k8s.io"):
                return Recorded(kind, self._event(schemas.decoded(obj)))
            return self._object(obj, kind, group)
        return None

    def aws(self, response: Fields, account: str = "", partition: str = "aws") -> bool:
        known = super().aws(response, account, partition)
        for key, (kind, name) in _HEALTH.items():
            with suppress(Malformed):
                for position, issue in enumerate(parts(part(response, key, "health"), "issues")):
                    place = Failure("health", NO_ERROR, kind, name=text(part(response, key), name))
                    self._keep(f"{text(issue, 'code')}: {text(issue, 'message')}", place, str(position))
        return known

    def log(self, log: str, namespace: str, pod: str, container: str, previous: bool = False) -> bool:
        """Take a container's log, and return whether it holds a known error."""
        place = Failure("log", NO_ERROR, "Pod", namespace, pod, container)
        self.mark(ReadKey("logs", f"{namespace}/{pod}/{container}"))
        if len(log) > LOG_TAIL:
            self.log_was_cut(namespace, pod, container, cut_off(f"all but the last {LOG_TAIL >> 20} MiB of a log"))
        return self._keep(log[-LOG_TAIL:], place, f"{container}-previous" if previous else container)

    def log_was_cut(self, namespace: str, pod: str, container: str, error: LoggedError) -> None:
        key = f"{namespace}/Pod/{pod}/log/{container}/cut"
        self.put("failures", key, Failure("log", error, "Pod", namespace, pod, container))

    def history(self, response: Fields, label: str) -> ReadKey | None:
        """Take what `cloudtrail lookup-events` or `logs filter-log-events` printed, and say which read that is."""
        if isinstance(response.get("Events"), list):
            events = (event.get("CloudTrailEvent") for event in parts(response, "Events"))
            lines = (event if isinstance(event, str) else json.dumps(event, default=str) for event in events)
            # CloudTrail gives the newest first, and an error takes the time of its last repeat.
            failed = [line for line in lines if '"errorCode"' in line][::-1]
            self._keep("\n".join(failed), Failure("trail", NO_ERROR), label)
            return ReadKey("denials")
        if isinstance(response.get("events"), list) and all("logStreamName" in e for e in parts(response, "events")):
            messages = (text(event, "message") for event in parts(response, "events"))
            self._keep("\n".join(messages), Failure("control-plane", NO_ERROR), label)
            return ReadKey("refusals")
        return None

    def _keep(self, said: str, place: Failure, which: str, time: object = "", count: int | None = None) -> bool:
        found = failures_in(said, place, which, timestamp(time), count or 1) if said else {}
        for key, failure in found.items():
            self.put("failures", key, failure)
        return any("of_any_app" not in failure.error.details for failure in found.values())

    def _object(self, obj: Any, kind: str, group: str) -> Recorded | None:
        if kind not in _SERVED and ("." not in group or group.endswith(".k8s.io")):
            return None  # no controller of Kubernetes itself calls AWS for it
        fields = schemas.decoded(obj)
        meta, status = part(fields, "metadata"), part(fields, "status")
        place = Failure("condition", NO_ERROR, kind, text(meta, "namespace"), text(meta, "name"), group=group)
        texts = list(_texts_of(status))
        if any(said for _, said, _ in texts) and (role := _ROLE.search(json.dumps(fields.get("spec"), default=str))):
            place = replace(place, error=NO_ERROR.replace(details={"object_role": role[0]}))
        failing = [self._keep(said, place, which, time) for which, said, time in texts]
        ready = (each for each in parts(status, "conditions") if each.get("type") in ("Ready", "Synced"))
        is_done = {text(each, "status").lower() for each in ready} == {"true"} or status.get("phase") == "Bound"
        state = ObjectState(kind, place.namespace, place.name, group, settled=is_done and not any(failing))
        self.put("objects", f"{place.namespace}/{kind}/{place.name}", state)
        return Recorded(f"{kind}.{group}", place.namespace) if any(failing) else None

    def _event(self, event: Fields) -> str:
        """Take an Event of either API, and return its namespace."""
        meta, series = part(event, "metadata"), part(event, "series")
        about = part(event, "involvedObject") or part(event, "regarding")
        if text(event, "type") != "Normal":
            container = text(about, "fieldPath").partition("{")[2].rstrip("}")
            kind, namespace, name, version = (text(about, key) for key in ("kind", "namespace", "name", "apiVersion"))
            reporter = text(event, "reportingController") or text(part(event, "source"), "component")
            is_running = kind == "Pod" and not _OF_A_START.search(f"{text(event, 'reason')} {reporter}")
            error = NO_ERROR.replace(details={"while_running": "yes"}) if is_running else NO_ERROR
            place = Failure("event", error, kind, namespace, name, container, version.rpartition("/")[0])
            said = f"{text(event, 'reason')} {reporter}: {text(event, 'message') or text(event, 'note')}"
            times = (event.get(field) for field in ("lastTimestamp", "deprecatedLastTimestamp", "eventTime"))
            time = series.get("lastObservedTime") or next(filter(None, times), meta.get("creationTimestamp"))
            count = number(series, "count") or number(event, "count") or number(event, "deprecatedCount")
            if timestamp(time) <= timestamp(datetime.now(UTC)):  # or a wrong clock would make all else look old
                self.saw(time)
            self._keep(said, place, text(meta, "name"), time, count)
        return text(meta, "namespace") or "default"


def _texts_of(status: Fields) -> Iterator[tuple[str, str, object]]:
    """Yield every message, whatever its condition's status: ACK reports a denial under True."""
    for condition in parts(status, "conditions"):
        yield text(condition, "type"), text(condition, "message"), condition.get("lastTransitionTime")
    for path in (path.split(".") for path in _STATUS_TEXTS):
        if isinstance(found := dig(status, *path[:-1]).get(path[-1]), str):
            yield path[0], found, ""
