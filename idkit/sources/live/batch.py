"""Schedules reads, of Kubernetes and AWS alike, and notes how each went."""

import threading
import time
from collections.abc import Callable, Collection, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from idkit.iam.arn import Arn, parse_arn
from idkit.model.reads import LISTINGS, reading
from idkit.model.snapshot import EVERYWHERE, Read, ReadKey, Snapshot
from idkit.sources import Options
from idkit.sources.failures import FailureIntake
from idkit.sources.live.kube_api import KubeApi
from idkit.sources.live.login import AccountLogins, Login, TargetCluster
from idkit.sources.live.workers import Absent, Once, Task, Unread, Workers, brief, started
from idkit.sources.parse import Malformed

Reader = Callable[["ReadBatch", str], object]
R = TypeVar("R", bound=Reader)

READERS: dict[str, Reader] = {}
"""By kind of read. A reader takes a scope, puts its records into the batch, and may raise `Absent` or `Unread`."""
BULK_READERS: list[Callable[["ReadBatch", Collection[ReadKey]], Iterable[Task]]] = []
"""Each gives tasks that do many of the wanted reads in few calls. What those leave is read singly."""


def reader(kind: str) -> Callable[[R], R]:
    def register(function: R) -> R:
        READERS[kind] = function
        return function

    return register


class ReadBatch(FailureIntake):
    """The records that some reads add to a snapshot. Without `target`, it reads only Kubernetes."""

    def __init__(
        self, base: Snapshot, options: Options, workers: Workers, kube: KubeApi, target: TargetCluster | None
    ) -> None:
        self.declarations = options.declarations()
        super().__init__(base, self.declarations)
        self.base, self.workers, self.kube, self._target = base, workers, kube, target
        self.began = time.monotonic()
        self.done: dict[ReadKey, Read] = {}
        self.next: list[ReadKey] = []  # reads that those done so far call for
        self.once = Once()
        self.lock = threading.Lock()  # for changing a record that another task may change too

    @property
    def target(self) -> TargetCluster:
        assert self._target is not None
        return self._target

    @property
    def accounts(self) -> AccountLogins:
        return self.target.accounts

    def fetch(self, needs: Collection[ReadKey]) -> None:
        """Do these reads side by side, and those that they call for."""
        with Workers(lambda _: None) as aside:  # logs wait for kubelets, and must not hold up the rest
            logs = started(partial(aside.run, [partial(self.read, need) for need in needs if need.what == "logs"]))
            self.next += (need for need in needs if need.what != "logs")
            while wanted := [need for need in dict.fromkeys(self.next) if need not in self.done]:
                self.next = []
                self.workers.run(task for in_bulk in BULK_READERS for task in in_bulk(self, wanted))
                self.workers.run(partial(self.read, need) for need in wanted if need not in self.done)
            self.workers.run([logs.result])

    def read(self, need: ReadKey) -> Read:
        """Do one read, unless it was done, and return how it went."""
        if need not in self.done:
            self.once(need, partial(self._read, need))
        return self.done[need]

    def _read(self, need: ReadKey) -> None:
        self.workers.pause()
        how = READERS.get(need.what)
        never = Read("denied", f"idkit never reads {need.what}")
        self.note([need], attempt(partial(how, self, need.scope), need) if how else never)

    def note(self, needs: Iterable[ReadKey], outcome: Read) -> None:
        for need in needs:
            self.done[need] = outcome
            self.mark(need, outcome)

    def take_answer(self, login: Login, answer: dict[str, Any]) -> None:
        with self.lock:
            if not self.aws(answer, login.account, login.partition):
                raise Malformed("it lacks what was asked for")


def attempt(read: Task, need: ReadKey | None = None) -> Read:
    """Do a read, and return how it went. With `need`, the API server's refusal names the permission that it takes."""
    try:
        read()
    except Absent:
        pass
    except Unread as error:
        return _refusal_of(need) if need and error.status == HTTPStatus.FORBIDDEN else error.read
    except Malformed as error:
        return Read("failed", f"the answer can't be understood: {brief(error)}")
    return Read()


def _refusal_of(need: ReadKey) -> Read:
    permission = reading(need).permission
    if need.what == "namespaces" and need.scope != EVERYWHERE:
        permission = f"get namespace {need.scope}"
    elif need.what in LISTINGS:
        permission += " across the cluster" if need.scope == EVERYWHERE else f" in {need.scope}"
    return Read("denied", f"{permission} was refused")


def arn_in(scope: str) -> Arn:
    if (arn := parse_arn(scope)) is None or not arn.resource:
        raise Unread("failed", f"{scope!r} is not an ARN")
    return arn
