"""Changes as text: a diff, commands, a guarded script, Terraform, patches, and each owner's own form.

A change is lowered to an `Op` on one object, and every form follows from that. `aws` and `kube` hold the `Op` of each
kind of change, and script.sh.j2 and resources.tf.j2 a macro that is named after it.
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.order import subject
from idkit.iam.arn import account_of
from idkit.model import changes as m
from idkit.model.record import grouped
from idkit.render.fixes import shell
from idkit.render.fixes.shell import Bash

C = TypeVar("C", bound=m.Change)
_ACCOUNT = re.compile(r"[0-9]{12}")
_MACRO = re.compile(r"^{% macro (\w+).*?^{% endmacro %}", re.MULTILINE | re.DOTALL)


def stamp_of(stages: Sequence[m.Stage], evidence: Evidence, title: str = "") -> str:
    """Return the mark of a plan's restarts: the same whenever it is printed, and different for its reverse."""
    return hashlib.sha256(ascii((evidence.snapshot.origin.time, title, tuple(stages))).encode()).hexdigest()[:12]


class Batch:
    """Changes that are printed together, for the evidence's cluster. Its commands are those that a person types."""

    def __init__(self, changes: Sequence[m.Change], evidence: Evidence, stamp: str = "") -> None:
        self.changes, self.evidence, self.stamp, self.origin = changes, evidence, stamp, evidence.snapshot.origin
        # An association's role can be in no other account than the cluster's.
        told = (account_of(change.state.role or "") for change in changes if isinstance(change, m.AssociationEdit))
        self.account = next(filter(_ACCOUNT.fullmatch, chain([evidence.account], told)), "")

    @cached_property
    def places(self) -> dict[object, list[int]]:
        """Where the changes of each subject stand."""
        return grouped((subject(change), place) for place, change in enumerate(self.changes))

    def writer(self, account: str) -> str:
        """Return the profile to try for an account. A reader role's ARN is of no use for writing."""
        profile = self.origin.profile if account == self.account else self.origin.profiles.get(account, "")
        return "" if profile.startswith("arn:") else profile

    def aws(self, account: str, operation: str, **parameters: Any) -> Bash:
        """Return a call of the AWS CLI. Parameters go by their names in the API, and one of EKS gets the cluster."""
        cluster = (self.evidence.cluster_name or "CLUSTER") if operation.startswith("eks ") else None
        region = None if operation.startswith("iam ") else self.evidence.region or None
        profile = self.writer(account) or None
        return shell.aws("aws", operation, profile=profile, clusterName=cluster, region=region, **parameters)

    def kubectl(self) -> list[str]:
        return ["kubectl", "--context", self.origin.context] if self.origin.context else ["kubectl"]


class Op(Generic[C]):
    """A change of one type of object. A subclass gives its `state` and the `commands` that write it."""

    def __init__(self, change: C, batch: Batch, place: int = 0) -> None:
        self.change, self.batch, self.place, self.snapshot = change, batch, place, batch.evidence.snapshot
        self.account = account_of(change.owner) if change.owner else batch.account
        self.has_account = not change.owner or bool(_ACCOUNT.fullmatch(self.account))

    def state(self) -> Any:
        """Return what the change leaves, as a diff shows it and a script reads it. It isn't asked of a removal."""
        return self.change.after if isinstance(self.change, m.Edit) else self.change.path

    def commands(self) -> list[str] | None:
        """Return the commands that make the change, or None where no plain command does it."""
        return None

    @property
    def turn(self) -> int:
        """How many earlier steps have the same subject."""
        return self.batch.places[subject(self.change)].index(self.place)

    def later(self) -> list[Any]:
        """Return the changes that further steps make to the same object."""
        return [self.batch.changes[n] for n in self.batch.places[subject(self.change)] if n > self.place]

    def states(self) -> list[Any]:
        """Return the state before, the state after, and those that further steps leave."""
        changes: list[Any] = [self.change.reverse(), self.change]
        changes += (edit for edit in self.later() if isinstance(edit, m.Edit))
        return [None if change.gone else type(self)(change, self.batch).state() for change in changes]

    def aws(self, operation: str, **parameters: Any) -> str:
        return self.batch.aws(self.account, operation, **parameters)

    def kubectl(self, namespace: str, *words: str) -> str:
        return shell.command(*self.batch.kubectl(), *(["-n", namespace] if namespace else []), *words)


def load_macros(file: str, write: Callable[[Any], str], filters: dict[str, Any], names: dict[str, Any]) -> Any:
    """Return the macros of a template beside this file. All that they print goes through `write`, which quotes it."""
    from jinja2 import DictLoader, Environment, StrictUndefined
    from markupsafe import Markup

    text = Path(__file__).with_name(file).read_text(encoding="utf-8")
    sources = {found[1]: found[0] for found in _MACRO.finditer(text)}
    # Under autoescape a macro returns Markup, which tells its text from a value.
    jinja = Environment(
        loader=DictLoader(sources),
        optimized=False,
        autoescape=True,
        finalize=lambda value: Markup(str(value).rstrip("\n") if isinstance(value, Markup) else write(value)),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )

    def call(name: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Run a macro. Each is compiled when first used, since all of them would take a tenth of a second."""
        return getattr(jinja.get_template(name).module, name)(*arguments, **keywords)

    macros = {name: partial(call, name) for name in sources}
    jinja.filters |= filters
    jinja.globals |= names | macros
    return SimpleNamespace(**macros)


def put_at(tree: dict[str, Any], path: Sequence[str], value: Any) -> dict[str, Any]:
    """Set a value in nested dictionaries, and return the outermost."""
    branch = tree
    for key in path[:-1]:
        branch = branch.setdefault(key, {})
    branch[path[-1]] = value
    return tree
