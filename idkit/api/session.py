"""The internal API that the front ends use: ask, fetch what was lacking, and ask again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import structs

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.trial import simulated
from idkit.analysis.identity.requests import AwsPrincipal
from idkit.analysis.identity.who import Unresolved, qualified
from idkit.analysis.identity.workloads import subject_of, workloads_named
from idkit.analysis.rules import phrase
from idkit.api import tables
from idkit.api.proof import add_proof
from idkit.exceptions import IdkitError, LeftOut
from idkit.iam.arn import account_of, partition_of
from idkit.model.addons.declared import load_needs
from idkit.model.changes import Change
from idkit.model.failures import Failure
from idkit.model.io import AnyPath
from idkit.model.reads import LISTINGS
from idkit.model.snapshot import EVERYWHERE, ReadKey, Snapshot
from idkit.questions.answers.model import A, Question
from idkit.questions.answers.result import Accepted, Result, load_accepted
from idkit.questions.check import Check
from idkit.questions.explain.failures import pod_of
from idkit.questions.explain.recorded import want_records_of, with_mended_pods
from idkit.questions.follow import Access
from idkit.questions.review.question import Review
from idkit.questions.review.reading import Proposed, overlay_changes, read_changes
from idkit.questions.saved import Uncovered
from idkit.render.tables import Row, schema
from idkit.sources import Options, Overlaid, Source, source_for
from idkit.sources.dumps.bills import bills_overlay
from idkit.sources.dumps.state import state_overlay
from idkit.sources.shared_iam import with_iam_of

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")


class Session:
    """One source's evidence so far, and the answers that it gave."""

    def __init__(self, source: Source, namespace: str = "", accepted: Sequence[Accepted] = ()) -> None:
        self.source, self.namespace, self.accepted = source, namespace, accepted
        self.asked: dict[bytes, Question] = {}  # a notebook records these for whoever it is shared with
        self.refresh()

    def refresh(self) -> None:
        self.snapshot = self.source.read()
        self._results: dict[bytes, Result[Any]] = {}
        self._rows: dict[tuple[str, str], tuple[Snapshot, list[Row]]] = {}  # by table and namespace

    def whole(self) -> Result:
        """The check of everything, on the evidence as it now stands."""
        result = self.ask(Check(namespace=self.namespace))
        return result if result.snapshot is self.snapshot else self.ask(result.question, again=True)

    def complete(self, policies: bool = False) -> Snapshot:
        """The evidence, with all that a check of everything would read."""
        if self.source.live:
            self.read_in_use(policies)
            self.whole()
        return self.snapshot

    def ask(self, question: Question[A], again: bool = False) -> Result[A]:
        question = self._qualified(question)
        key = msgspec.json.encode(question)
        self.asked[key] = question
        if again or key not in self._results:
            self._results[key] = self._resolve(question)
        return self._results[key]

    def _qualified(self, question: Question[A]) -> Question[A]:
        """Return the question with each of kubectl's names written out, so that a saved one means the same anywhere."""
        who = getattr(question, "who", None)
        if not who:
            return question
        whole = partial(qualified, Evidence(self.snapshot), namespace=self.namespace)
        return structs.replace(question, who=whole(who) if isinstance(who, str) else tuple(map(whole, who)))

    def answer(self, question: Question, prove: bool = False) -> Result:
        """Ask as a user does. What a shared copy left out is then unknown, and no error. A proof is made anew."""
        try:
            if not prove:
                return self.ask(question)
            question = self._qualified(question)
            result = Result(self._resolve(question).snapshot, question, self.accepted)  # the first one is cached
        except LeftOut as refusal:
            return Result(self.snapshot, Uncovered(getattr(question, "who", ""), str(refusal)))
        # STS knows nothing of simulated changes, so such a copy is proven as a file would be.
        add_proof(Source(Snapshot) if self.snapshot.origin.simulated else self.source.origin, result)
        return result

    def check(self, who: str = "", namespace: str = "", prove: bool = False) -> Result:
        """Check the cluster, or review the change that this copy holds."""
        if prove and not who:
            raise IdkitError("Live proof follows one workload. Name it.")
        question, namespace = Review if self.snapshot.proposal else Check, namespace or self.namespace
        if who:
            who, namespace = qualified(Evidence(self.snapshot), who, namespace), ""
        return self.answer(question(who, namespace), prove)

    def frame(self, name: str) -> "DataFrame":
        """Return one of the declared tables."""
        key = name, self.namespace
        if key not in self._rows or self._rows[key][0] is not self.snapshot:
            found = self._read_rows(name)
            self._rows[key] = self.snapshot, found
        return tables.frame(name, self._rows[key][1], self.snapshot)

    def _read_rows(self, name: str) -> list[Row]:
        def attempt(snapshot: Snapshot) -> tuple[list[Row], Iterable[list[ReadKey]]]:
            evidence = Evidence(snapshot)
            return list(rows(tables.Scope(evidence, self.namespace))), [evidence.needs]

        declared, rows = schema().tables[name], getattr(tables, name)
        if declared.surveys:
            self.read_in_use()
        return list(rows(self.whole())) if declared.of_check else self._until_resolved(attempt)

    def after(self, changes: Sequence[Change]) -> "Session":
        """Return a simulated copy after these fixes, or after a plan that this session made."""
        is_plan = any(result.answer.planned == changes for result in self._results.values())

        def change(snapshot: Snapshot) -> Snapshot:
            after = with_mended_pods(snapshot, simulated(Evidence(snapshot), changes))
            plan_only = is_plan and (snapshot.origin.plan_only or not snapshot.tried)
            return after.replace(origin=structs.replace(after.origin, plan_only=plan_only))

        return self.changed(change)

    def with_changes(self, files: Sequence[AnyPath | Proposed], namespace: str = "") -> "Session":
        if not files:
            raise IdkitError("Name a plan, or a file of rendered manifests.")
        changes = read_changes(files, namespace or self.namespace)
        return self.changed(lambda snapshot: overlay_changes(snapshot, changes))

    def read_in_use(self, policies: bool = False) -> None:
        """Read the AWS objects in use in bulk, which is far quicker than one request after another."""
        self.snapshot = self.source.fetch_in_use(self.snapshot, policies)

    def changed(self, change: Callable[[Snapshot], Snapshot]) -> "Session":
        """A simulated copy, which goes on reading what its questions lack."""
        return Session(Overlaid(self.source, lambda: change, self.snapshot), self.namespace, self.accepted)

    def _resolve(self, question: Question[A]) -> Result[A]:
        def attempt(snapshot: Snapshot) -> tuple[Result[A], Iterable[list[ReadKey]]]:
            result = Result(snapshot, question, self.accepted)
            return result, lacking(result)

        def lacking(result: Result) -> Iterator[list[ReadKey]]:
            yield result.evidence.needs
            yield [need for trial in result.trials.values() for need in trial.needs]  # tried only once all else is read

        if question.surveys:
            self.read_in_use()
        recorded = -1
        while self.source.live and recorded != len(self.snapshot.failures):  # a log's errors call for further reads
            recorded = len(self.snapshot.failures)
            question.prefetch(evidence := Evidence(self.snapshot))
            self.fetch(evidence.needs)
        return self._until_resolved(attempt)

    def _until_resolved(self, attempt: Callable[[Snapshot], tuple[T, Iterable[list[ReadKey]]]]) -> T:
        """Try, read the first group of requests that holds anything new, and try again."""
        tried: set[ReadKey] = set()
        while True:
            try:
                found, groups = attempt(self.snapshot)
            except Unresolved as error:  # a name that only a further read can show to exist
                if not (self.source.live and self._untried(error.needs, tried)):
                    raise
                groups = [error.needs]
            needs = self.source.live and next(filter(None, (self._untried(group, tried) for group in groups)), None)
            if not needs:
                return found
            tried.update(needs)
            self.snapshot = self.source.fetch(self.snapshot, needs)

    def fitting_accounts(self) -> list[str]:
        """ID=PROFILE for each local profile that may lead into an account which some question couldn't read."""
        if not self.source.live:
            return []
        from idkit.sources.live import fitting_profiles

        lacking = {account_of(need.scope) for result in self._results.values() for need in result.evidence.needs}
        lacking -= {"", "aws", self.snapshot.origin.account, *self.snapshot.origin.profiles}
        return [
            f"{account}={profile}" for account in sorted(lacking) for profile in fitting_profiles(account, unsure=True)
        ]

    def fetch(self, needs: list[ReadKey]) -> None:
        self.snapshot = self.source.fetch(self.snapshot, self._untried(needs, set()))

    def _untried(self, needs: list[ReadKey], tried: set[ReadKey]) -> list[ReadKey]:
        def beyond_the_namespace(need: ReadKey) -> bool:
            listing = LISTINGS.get(need.what)
            return bool(self.namespace and listing and listing.namespaced and need.scope == EVERYWHERE)

        fresh = (need for need in dict.fromkeys(needs) if need not in tried and self.snapshot.outcome(need) is None)
        return [need for need in fresh if not beyond_the_namespace(need)]


def open_session(
    source: AnyPath,
    *,
    accept: AnyPath | None = None,
    state: AnyPath | Sequence[AnyPath] = (),
    sbom: AnyPath | Sequence[AnyPath] = (),
    needs: AnyPath | None = None,
    allow_lockout: bool = False,
    earlier: Snapshot | None = None,
    **how: Any,
) -> Session:
    """Open one source. `idkit.open` describes the arguments, and `how` holds the fields of `Options`."""
    declarations = partial(load_needs, needs) if needs else dict
    options = Options(declarations=declarations, **{name: value for name, value in how.items() if value})
    accepted = load_accepted(Path(accept)) if accept else []
    found = source_for(source, options, allow_lockout)
    if needs:
        found = Overlaid(found, lambda: partial(Snapshot.replace, applications=declarations()))
    for overlay, paths in ((state_overlay, state), (bills_overlay, sbom)):
        if paths:
            found = Overlaid(found, partial(overlay, [paths] if isinstance(paths, str | PathLike) else paths))
    if earlier is None or not found.live:
        return Session(found, options.namespace, accepted)
    session = Session(Overlaid(found, lambda: partial(carried_over, earlier)), options.namespace, accepted)
    session.fetch(logs_to_read_again(earlier, session.snapshot))
    return session


def carried_over(earlier: Snapshot, now: Snapshot) -> Snapshot:
    """Keep a log's errors until it is read again, and date each role that has changed, which IAM doesn't."""
    if earlier.origin.label != now.origin.label:
        return now
    kept = {
        key: each for key, each in earlier.failures.items() if each.origin == "log" and not now.has_read(_log(each))
    }
    dated = {}
    for key, new in now.principals.items():
        old = earlier.principals.get(key, new)
        parts = (old.trust, new.trust), (old.inline, new.inline), (old.attached, new.attached)
        differs = any(None not in part and part[0] != part[1] for part in parts)
        if changed := now.origin.time if differs else old.changed:
            dated[key] = structs.replace(new, changed=changed)
    return now.merged(failures=kept, principals=dated)


def logs_to_read_again(earlier: Snapshot, now: Snapshot) -> list[ReadKey]:
    """Return the logs that held errors, and a present one of each of their workloads."""
    old, new = Evidence(earlier), Evidence(now)
    logged = [each for each in now.failures.values() if each.origin == "log"]
    subjects = dict.fromkeys(subject_of(old, pod) for each in logged if (pod := pod_of(old, each)))
    want_records_of(new, [workload for subject in subjects for workload in workloads_named(new, subject)])
    return [*(_log(each) for each in logged if pod_of(new, each)), *new.needs]


def _log(failure: Failure) -> ReadKey:
    return ReadKey("logs", f"{failure.namespace}/{failure.name}/{failure.container}")


def access_into(hub: Session, spoke: Session, question: Access) -> Result:
    """Judge a workload of `hub` that calls the cluster `spoke`: its credentials in one, its mappings in the other.

    The result belongs to the cluster where the first fault lies, so that its fix is made there.
    """
    arrival = _arrival(hub, spoke, question)
    caller = arrival.answer.walks[0].caller
    if caller is None or arrival.verdict == "broken":
        return arrival
    there = structs.replace(question, who=_as_seen(caller), via=(), external_ids={})
    result = spoke.changed(partial(with_iam_of, other=arrival.snapshot)).ask(there)
    result = Result(result.snapshot, there, spoke.accepted)  # asking froze its own findings
    answer, name = result.answer, result.evidence.cluster_name
    if caller.on_node:
        advice = phrase("not-for-a-node")
        answer.findings = [replace(f, advice=advice, changes=()) if f.changes else f for f in answer.findings]
    answer.findings += (replace(finding, changes=()) for finding in arrival.findings)
    answer.walks = arrival.answer.walks
    answer.if_ok = f"For `{question.who}`{f', in cluster `{name}`' if name else ''}: {answer.if_ok}"
    own = {gap.what for gap in result.gaps}
    result.gaps += (gap for gap in arrival.gaps if gap.what not in own)
    return result


def _arrival(hub: Session, spoke: Session, question: Access) -> Result:
    """Find who the workload is when it calls. The roles of the second account are read through `spoke`."""
    while True:
        lent = spoke.snapshot
        result = hub.changed(partial(with_iam_of, other=lent)).ask(structs.replace(question, elsewhere=True))
        account = lent.origin.account
        spoke.fetch([need for need in result.evidence.needs if account in (need.scope, account_of(need.scope))])
        if spoke.snapshot == lent:
            return result


def _as_seen(caller: AwsPrincipal) -> str:
    """Return the caller's ARN, with its session's name where that is known, since a username may hold it."""
    if not caller.session:
        return caller.arn
    return f"arn:{partition_of(caller.arn)}:sts::{caller.account}:assumed-role/{caller.name}/{caller.session}"
