"""What `idkit.open` returns: evidence, its tables, and the questions that can be asked of it."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from idkit.errors import read_errors
from idkit.iam.arn import account_of
from idkit.iam.document import texts
from idkit.problems import IdkitError
from idkit.proof import prove as prove_live
from idkit.questions import model as q
from idkit.questions.accepted import Accepted, load_accepted
from idkit.questions.compare import compare
from idkit.questions.result import Result
from idkit.report import Diff, Fix, Migration, Report
from idkit.snapshot import store
from idkit.snapshot.model import EVERYWHERE, Need, Snapshot
from idkit.snapshot.reads import LISTINGS
from idkit.sources import source_for
from idkit.sources.base import Options, Source
from idkit.views import tables
from idkit.views.cards import provenance

if TYPE_CHECKING:
    from pandas import DataFrame

AnyPath = str | os.PathLike[str]
Names = str | Sequence[str]


def open_source(
    source: AnyPath,
    *,
    namespace: str = "",
    cluster: str = "",
    region: str = "",
    profile: str = "",
    accounts: Mapping[str, str] | None = None,
    accept: AnyPath | None = None,
    progress: Callable[[str], None] | None = None,
    allow_lockout: bool = False,
) -> "Cluster":
    """Read `demo`, `kube:CONTEXT`, a folder of dumps, a snapshot or a filled notebook.

    `accounts` maps each further account's id to a profile or a reader role's ARN. `accept` is a file of accepted
    findings. With `allow_lockout`, a cluster that refuses you is a gap, and AWS is still read.
    """
    options = Options(namespace, cluster, region, profile, dict(accounts or {}), progress or (lambda line: None))
    accepted = load_accepted(Path(accept)) if accept else []
    return Cluster(source_for(source, options, allow_lockout), namespace, accepted)


def _names(given: Names) -> tuple[str, ...]:
    return tuple(name.strip() for name in ((given,) if isinstance(given, str) else given) if name.strip())


class Cluster:
    """On a live source, whatever a question turns out to lack is read, and joins the evidence."""

    def __init__(self, source: Source, namespace: str = "", accepted: Sequence[Accepted] = ()) -> None:
        self._source, self._namespace, self._accepted = source, namespace, accepted
        self._keeps_evidence = True  # it may be saved or shown, so it should serve later questions too
        self.refresh()

    def refresh(self) -> None:
        """Read the source again."""
        self._snapshot = self._source.read()
        self._results: dict[bytes, Result] = {}

    def __repr__(self) -> str:
        return f"<idkit.Cluster: {provenance(self._snapshot)}>"

    def check(self, who: str = "", *, namespace: str = "", prove: bool = False) -> Report:
        """Which identity does each container get, and what is broken?"""
        if prove and not who:
            raise IdkitError("Live proof follows one chain. Name the workload.")
        return Report(self._ask(q.Check(who, "" if who else namespace or self._namespace), prove))

    def assume(
        self,
        who: str,
        *roles: str,
        external_id: str = "",
        duration: int | None = None,
        source_identity: str = "",
        tags: Mapping[str, str] | None = None,
        transitive: Names = (),
        prove: bool = False,
    ) -> Report:
        """Can WHO walk this chain of roles? The options apply to the last hop. `prove` also walks it for real."""
        question = q.Assume(
            who, _names(roles), external_id, duration, source_identity, dict(tags or {}), _names(transitive)
        )
        return Report(self._ask(question, prove))

    def can(
        self,
        who: str,
        action: Names,
        resource: Names = "*",
        *,
        via: Names = (),
        context: Mapping[str, Names] | None = None,
        resource_policy: Mapping[str, Any] | None = None,
        external_id: str = "",
    ) -> Report:
        """Is this call allowed? Several actions or resources give a matrix."""
        keys = {key: tuple(texts(list(v) if isinstance(v, tuple) else v)) for key, v in (context or {}).items()}
        policy = None if resource_policy is None else dict(resource_policy)
        return Report(self._ask(q.Can(who, _names(action), _names(resource), _names(via), keys, policy, external_id)))

    def access(self, who: str, verb: str = "", resource: str = "", *, via: Names = (), namespace: str = "") -> Report:
        """Does this principal get into the cluster, and may it do that? The namespace `*` is the cluster scope."""
        return Report(self._ask(q.Access(who, _names(via), verb, resource, namespace or self._namespace)))

    def explain(self, error: str, who: str = "") -> Report:
        """Why did this pasted error happen? The likeliest cause comes first."""
        return Report(self._ask(q.Explain(tuple(read_errors(error)), who)))

    def reach(self, who: str = "", *, role: str = "") -> Report:
        """The roles that WHO can reach, or the workloads that reach `role`."""
        return Report(self._ask(q.Reach(who, role)))

    def migrate(
        self,
        *who: str,
        namespace: str = "",
        clean_up: bool = False,
        accept: bool | Collection[str] = False,
        leave_out: Names = (),
    ) -> Migration:
        """The plan to Pod Identity. `accept` names the rows whose caveats you accept, or is true for all of them."""
        question = q.Migrate(_names(who), namespace or self._namespace, clean_up, _names(leave_out))
        return Migration(self._ask(question), accept)

    def diff(self, later: "Cluster") -> Diff:
        """What changed from this source to a later one, and what that broke."""
        return Diff(compare(self._whole().snapshot, later._whole().snapshot, self._namespace))

    def after(self, tried: Report | Fix) -> "Cluster":
        """A simulated copy, as it would be after one fix, or after a report's fixes or plan."""
        return self._copy(tried._trial.after if isinstance(tried, Fix) else tried._result.fixed())

    def save(self, path: AnyPath, *, mask: bool = False) -> Path:
        """Write the evidence as a snapshot."""
        self._whole()
        if not mask:
            return store.save(self._snapshot, path)
        from idkit.share import mask_snapshot

        return store.save(mask_snapshot(self._snapshot), path)

    @property
    def identities(self) -> "DataFrame":
        return tables.identities(self._whole().answer.seats).frame()

    @property
    def findings(self) -> "DataFrame":
        return self.check().findings

    @property
    def gaps(self) -> "DataFrame":
        return self.check().gaps

    @property
    def hops(self) -> "DataFrame":
        """The hops that controllers declare."""
        return tables.routes(self._whole().answer.routes).frame()

    @property
    def pods(self) -> "DataFrame":
        return tables.pods(self._snapshot).frame()

    @property
    def service_accounts(self) -> "DataFrame":
        return tables.service_accounts(self._whole().snapshot).frame()

    @property
    def roles(self) -> "DataFrame":
        return tables.roles(self._whole().snapshot).frame()

    @property
    def trust(self) -> "DataFrame":
        return tables.trust(self._whole().snapshot).frame()

    @property
    def associations(self) -> "DataFrame":
        return tables.associations(self._whole().snapshot).frame()

    @property
    def nodes(self) -> "DataFrame":
        return tables.nodes(self._whole().snapshot).frame()

    def _copy(self, snapshot: Snapshot) -> "Cluster":
        return Cluster(Source(lambda: snapshot), self._namespace, self._accepted)

    def _whole(self) -> Result:
        """The check of everything. Asking it also makes a live source read all that is in use."""
        result = self._ask(q.Check(namespace=self._namespace))
        return result if result.snapshot is self._snapshot else self._ask(result.question, again=True)

    def _ask(self, question: q.Question, prove: bool = False, again: bool = False) -> Result:
        if prove:
            result = self._settle(question)
            result = Result(result.snapshot, question, self._accepted)  # settling froze the first one's findings
            prove_live(self._source, result)
            return result
        key = msgspec.json.encode(question)
        if again or key not in self._results:
            self._results[key] = self._settle(question)
        return self._results[key]

    def _settle(self, question: q.Question) -> Result:
        """Ask, read what was lacking, and ask again, until nothing new is lacking."""
        source = self._source
        if source.live and isinstance(question, q.Check | q.Migrate | q.Reach) and not question.who:
            self._snapshot = source.fetch_in_use(self._snapshot, policies=self._keeps_evidence)
        tried: set[Need] = set()
        while True:
            result = Result(self._snapshot, question, self._accepted)
            if not source.live:
                return result
            needs = self._untried(result.evidence.needs, tried)
            needs = needs or self._untried([need for trial in result.trials.values() for need in trial.needs], tried)
            if not needs:
                return result
            tried.update(needs)
            self._snapshot = source.fetch(self._snapshot, needs)

    def _fitting_accounts(self) -> list[str]:
        """ID=PROFILE for each local profile that leads into an account which some question couldn't read."""
        if not self._source.live:
            return []
        from idkit.sources.live import fitting_profiles

        lacking = {account_of(need.scope) for result in self._results.values() for need in result.evidence.needs}
        lacking -= {"", "aws", self._snapshot.origin.account, *self._snapshot.origin.profiles}
        return [f"{account}={profile}" for account in sorted(lacking) for profile in fitting_profiles(account)]

    def _fetch(self, needs: list[Need]) -> None:
        self._snapshot = self._source.fetch(self._snapshot, self._untried(needs, set()))

    def _untried(self, needs: list[Need], tried: set[Need]) -> list[Need]:
        def beyond_the_namespace(need: Need) -> bool:
            listing = LISTINGS.get(need.what)
            return bool(self._namespace and listing and listing.namespaced and need.scope == EVERYWHERE)

        fresh = (need for need in dict.fromkeys(needs) if need not in tried and self._snapshot.outcome(need) is None)
        return [need for need in fresh if not beyond_the_namespace(need)]


def explain(error: str) -> Report:
    """What an error's text shows by itself, with no source."""
    return Cluster(Source(Snapshot)).explain(error)
