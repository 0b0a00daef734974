"""What `idkit.open` returns: evidence, its tables, and the questions that can be asked of it."""

from collections.abc import Mapping, Sequence
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

from idkit.api.arguments import checks_arguments
from idkit.api.report import Diff, Fix, Migration, Report, session_after
from idkit.api.session import Session, access_into
from idkit.api.tables import frame
from idkit.exceptions import IdkitError
from idkit.iam.document import read_policy, texts
from idkit.model import store
from idkit.model.io import AnyPath
from idkit.model.snapshot import Snapshot
from idkit.questions.audit import Audit
from idkit.questions.calls import Assume, Calls, Can, Reach
from idkit.questions.diff import compare
from idkit.questions.explain import Explain
from idkit.questions.follow import Access
from idkit.questions.migrate import Migrate
from idkit.questions.review.reading import Proposed
from idkit.render.cards import provenance
from idkit.render.tables import schema
from idkit.sources import Source
from idkit.sources.errors import LoggedError
from idkit.sources.errors.text import normalise

if TYPE_CHECKING:
    from pandas import DataFrame

Names = str | Sequence[str]


def names(given: Names) -> tuple[str, ...]:
    """Return the names, without the stars that a chat tool puts round an ARN."""
    return tuple(normalise(name).strip() for name in ((given,) if isinstance(given, str) else given) if name.strip())


def _actions(given: Names) -> tuple[str, ...]:
    """Split at commas. No action has one, whereas a resource's name may."""
    return names([action for listed in names(given) for action in listed.split(",")])


def _context(given: Mapping[str, Any] | None) -> dict[str, tuple[str, ...]]:
    return {key: tuple(texts(list(v) if isinstance(v, tuple) else v)) for key, v in (given or {}).items()}


def _policy(given: Mapping[str, Any] | str) -> dict[str, Any]:
    try:
        return read_policy(given if isinstance(given, str) else dict(given), of_resource=True)
    except (ValueError, RecursionError) as error:
        raise IdkitError(f"The given resource policy is not a policy, since {error}.") from error


class Tables:
    """The DataFrames of a cluster or a fleet: a property for each table of model/data/tables.yaml."""

    def _frame(self, name: str) -> "DataFrame":
        raise NotImplementedError

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> "DataFrame": ...


for _name in schema().tables.keys() - {"calls"}:  # which takes arguments
    setattr(Tables, _name, property(methodcaller("_frame", _name), doc=schema().tables[_name].about))


@checks_arguments
class Cluster(Tables):
    """On a live source, whatever a question turns out to lack is read, and joins the evidence."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def _frame(self, name: str) -> "DataFrame":
        return self._session.frame(name)

    def refresh(self) -> None:
        """Read the source again."""
        self._session.refresh()

    def __repr__(self) -> str:
        return f"<idkit.Cluster: {provenance(self._session.snapshot)}>"

    def check(self, who: str = "", *, namespace: str = "", prove: bool = False) -> Report:
        """Which identity does each container get, and what is broken?"""
        return Report(self._session.check(who, namespace, prove))

    def audit(self, *, namespace: str = "") -> Report:
        """Who can do too much: which workloads are administrators or can become one, and which trusts are open?"""
        return Report(self._session.answer(Audit(namespace or self._session.namespace)))

    def assume(
        self,
        who: str,
        *roles: str,
        external_id: str = "",
        duration: int | None = None,
        source_identity: str = "",
        tags: Mapping[str, str] | None = None,
        transitive: Names = (),
        external_id_for: Mapping[str, str] | None = None,
        prove: bool = False,
    ) -> Report:
        """Can WHO assume these roles in turn? `prove` also does it for real.

        `external_id_for` maps any of the roles to its external id. The other options apply to the last hop.
        """
        session = duration, source_identity, dict(tags or {}), names(transitive)
        question = Assume(who, names(roles), external_id, *session, dict(external_id_for or {}))
        return Report(self._session.answer(question, prove))

    def can(
        self,
        who: str,
        action: Names,
        resource: Names = (),
        *,
        via: Names = (),
        context: Mapping[str, Any] | None = None,
        resource_policy: Mapping[str, Any] | str | None = None,
        external_id: str = "",
        external_id_for: Mapping[str, str] | None = None,
        resource_account: str = "",
    ) -> Report:
        """Is this call allowed? Several actions or resources give a matrix. With no resource it is judged on `*`."""
        keys, policy = _context(context), None if resource_policy is None else _policy(resource_policy)
        ids = external_id, dict(external_id_for or {})
        question = Can(who, _actions(action), names(resource), names(via), keys, policy, *ids, resource_account)
        return Report(self._session.answer(question))

    def access(
        self,
        who: str,
        verb: str = "",
        resource: str = "",
        *,
        via: Names = (),
        namespace: str = "",
        external_id_for: Mapping[str, str] | None = None,
        into: "Cluster | None" = None,
    ) -> Report:
        """Does this principal get into the cluster, or `into` another, and may it do that?

        The namespace `*` is the cluster scope.
        """
        spoke = session_of(into or self)
        question = Access(who, names(via), verb, resource, namespace or spoke.namespace, dict(external_id_for or {}))
        return Report(access_into(self._session, spoke, question) if into else self._session.answer(question))

    def explain(self, error: str | Sequence[LoggedError] = "", who: str = "") -> Report:
        """Why did this error happen? With none given, WHO's failure is fetched. The likeliest cause comes first."""
        question = Explain.of(error, who) if isinstance(error, str) else Explain(tuple(error), who)
        return Report(self._session.answer(question))

    def reach(self, who: str = "", *, role: str = "") -> Report:
        """The roles that WHO can reach, or the workloads that reach `role`."""
        return Report(self._session.answer(Reach(who, role)))

    def migrate(
        self,
        *who: str,
        namespace: str = "",
        clean_up: bool = False,
        accept: bool | Names = False,
        leave_out: Names = (),
        new_role: bool = False,
        confirmed: Names = (),
    ) -> Migration:
        """The plan to Pod Identity. `accept` names the rows whose caveats you accept, or is true or "all".

        `new_role` makes a new role beside each old one. `confirmed` names the rows that you have seen work on Pod
        Identity, so that their clean-up waits for no recorded call.
        """
        namespace = namespace or self._session.namespace
        question = Migrate(names(who), namespace, clean_up, names(leave_out), new_role, names(confirmed))
        return Migration(self._session.ask(question), accept)

    def diff(self, later: "Cluster") -> Diff:
        """What changed from this source to a later one, and what that broke."""
        before, after = (session.complete(policies=True) for session in (self._session, session_of(later)))
        return Diff(compare(before, after, self._session.namespace))

    def calls(
        self,
        action: Names,
        resource: Names = (),
        *,
        who: Names = (),
        onward: bool = False,
        context: Mapping[str, Any] | None = None,
        resource_account: str = "",
    ) -> "DataFrame":
        """`can` for many callers as one frame; by default all, on any resource. `onward` adds their further roles."""
        asked = _actions(action), names(resource), names(who), self._session.namespace, onward, _context(context)
        result = self._session.ask(Calls(*asked, resource_account))
        return frame("calls", result.answer.cells, result.snapshot)

    def with_changes(self, *files: AnyPath | Proposed, namespace: str = "") -> "Cluster":
        """A simulated copy after these plans and rendered manifests. Its `check` tells what they break and cure.

        Objects without a namespace take `namespace`.
        """
        return Cluster(self._session.with_changes(files, namespace))

    def after(self, tried: Report | Fix) -> "Cluster":
        """A simulated copy, as it would be after one fix, or after a report's fixes or plan."""
        return Cluster(session_after(self._session, tried))

    def save(self, path: AnyPath, *, mask: bool = False, mask_names: bool = False, policies: bool = False) -> Path:
        """Write the evidence as a snapshot.

        Where IAM is read role by role, only `policies` adds those of the roles that no question has judged.
        """
        snapshot = self._session.complete(policies)
        if mask or mask_names:
            from idkit.api.share.cleaner import mask_snapshot

            snapshot = mask_snapshot(snapshot, mask_names)
        return store.save(snapshot, path)


@checks_arguments
def explain(error: str) -> Report:
    """What an error's text shows by itself, with no source."""
    return Cluster(Session(Source(Snapshot))).explain(error)


def session_of(cluster: Cluster) -> Session:
    """Return what is behind a `Cluster` that a user hands back."""
    return cluster._session
