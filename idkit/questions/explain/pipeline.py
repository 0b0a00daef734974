"""From one error to its ranked causes: facts, callers, proposals, a test against each other, rank, and words.

To add a kind of cause, write a proposer and list it at the end of its file. Each runs for every error and caller.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.walk import CredentialPath, from_identity
from idkit.analysis.identity.who import Selection
from idkit.analysis.rules import report
from idkit.analysis.rules.injection import NO_CREDENTIALS
from idkit.iam.arn import account_of, name_of
from idkit.model.failures import LoggedError
from idkit.model.finding import FailedCall, Finding, Link, Snippet
from idkit.model.snapshot import ReadKey
from idkit.model.text import first_sentence
from idkit.questions.explain.callers import candidate_callers, observe
from idkit.questions.explain.case import Backing, Basis, Caller, Cause, Ground, Observation, RankedCause
from idkit.questions.explain.cluster import cluster_access
from idkit.questions.explain.faults import OF_THE_CALLER
from idkit.questions.explain.requests import OF_THE_REQUEST, request_of
from idkit.questions.explain.suspects import (
    by_words,
    command_for,
    has_working_replica,
    known_suspects,
    usual_suspects,
    with_client,
)
from idkit.sources.errors.clues import CUT_MESSAGE
from idkit.sources.errors.denials import judge
from idkit.sources.errors.known import CallStage
from idkit.sources.parse.values import timestamp

MAX_CAUSES = 3

Proposer = Callable[[Observation, Caller], Iterable[Cause]]
_REPLAYING = (*OF_THE_REQUEST, cluster_access)
PROPOSERS: tuple[Proposer, ...] = (*OF_THE_CALLER, *_REPLAYING, usual_suspects)
"""Of two causes with the same support, the earlier proposer's comes first."""

_PROVEN = (Backing.REPRODUCED, Backing.STATED, Backing.EFFECT, Backing.SYMPTOM)
_GUESSED = (Backing.LIKELY, Backing.SUGGESTED, Backing.POSSIBLE, Backing.OPEN)
_ONLY_IF_FIRST = (Backing.CONTRADICTED, Backing.OPEN, Backing.POSSIBLE)
_NO_CAUSE = (Backing.NOTED, Backing.OPEN, Backing.CONTRADICTED)


class Explained(NamedTuple):
    seen: Observation
    shown: list[Cause]  # those that become findings
    ranked: list[RankedCause]
    remarks: list[Finding]
    contradicted: bool  # what the error blames is in order by now

    @property
    def findings(self) -> list[Finding]:
        return [*(cause.finding for cause in self.shown), *self.remarks]

    @property
    def walks(self) -> list[CredentialPath]:
        """The paths to draw: those that the first cause and each further fault break."""
        leading = [self.shown[0], *(cause for cause in self.shown[1:] if cause.accounts_for_error)]
        # Of one subject's paths, a later cause's goes further: a pod without a role is followed by its denied call.
        return list({cause.walk.subject: cause.walk for cause in leading if cause.walk}.values())


def explain_error(evidence: Evidence, error: LoggedError, who: Selection | None, container: str = "") -> Explained:
    seen = observe(evidence, error, who, container)
    callers = candidate_callers(seen)
    causes = sorted(_tested(seen, callers), key=_rank)
    contradicted = any(cause.support is Backing.CONTRADICTED for cause in causes)
    shown, ranked = _worded(seen, _distinct(causes))
    return Explained(seen, shown, ranked, [remark for caller in callers for remark in caller.remarks], contradicted)


def _tested(seen: Observation, callers: list[Caller]) -> Iterator[Cause]:
    """Yield the proposed causes that stand beside each other, with the support that is left to them."""
    proposed = [
        (propose, cause._replace(caller=caller))
        for caller in callers
        for propose in PROPOSERS
        for cause in propose(seen, caller)
    ]
    causes = [cause for _, cause in proposed]
    accounting = [cause for cause in causes if cause.accounts_for_error]
    # A caller that isn't who it should be is denied as a matter of course, and no grant to that identity is the fix.
    of_caller = [cause for propose, cause in proposed if propose in OF_THE_CALLER and cause.accounts_for_error]
    misled = [cause for cause in of_caller if cause.finding.rule.link is not Link.CALL]
    shown = any(cause.ground is Ground.EVIDENCE for cause in misled)
    in_doubt = any(cause.support is Backing.UNREAD and cause.finding.needs for cause in causes)
    for propose, cause in proposed:
        outdone = cause.ground is Ground.WORDS and (shown or (accounting and cause.support is Backing.STATED))
        if outdone or (misled and propose in _REPLAYING and not cause.caller.route):
            continue
        if cause.caller.doubt and propose in _REPLAYING and cause.accounts_for_error:
            finding = replace(cause.finding, message=f"{cause.finding.message} {cause.caller.doubt}")
            cause = cause._replace(finding=finding, support=Backing.LIKELY)
        identity, of_client = cause.caller.identity, cause.finding.rule.link is Link.SOURCE
        ruled_out = of_client and (in_doubt or (identity is not None and has_working_replica(identity)))
        if cause.ground is Ground.HABIT and (ruled_out or seen.evidence.snapshot.origin.simulated):
            cause = cause._replace(support=Backing.POSSIBLE)  # after a tried fix, the error is simply the old one
        yield cause
    first = next((caller for caller in callers if caller.start or caller.who), callers[0])
    subject = first.identity.subject if first.identity else first.start.subject if first.start else ""
    words = by_words(seen, first.route.subject if first.route else subject)._replace(caller=callers[0])
    if in_doubt and first.identity and seen.stage is CallStage.CREDENTIALS:  # what is unread may contradict them
        words = words._replace(support=min(words.support, Backing.SUGGESTED))
    if words.support is Backing.LIKELY and any(cause.support is Backing.EFFECT for cause in causes):
        words = words._replace(support=Backing.SUGGESTED)  # the wrong caller is refused as a matter of course
    alike = (cause for cause in causes if cause.finding.rule is words.finding.rule and cause.ground is not Ground.HABIT)
    answered = any(cause.ground is Ground.WORDS or cause.support >= words.support for cause in alike)
    contradicted = any(cause.support is Backing.CONTRADICTED for cause in causes)
    if not (answered or contradicted) and (not accounting or (seen.stage is CallStage.UNSEEN and not seen.row.silent)):
        yield words


def _rank(cause: Cause) -> tuple[int, bool, bool, int]:
    """Return the sort key. Among the faults that fit, a cause comes before the lack or the request that it spoils."""
    fits, rule = cause.support >= Backing.PRESENT, cause.finding.rule
    of_request = fits and rule.link in (Link.CALL, Link.CLUSTER)
    return -min(cause.support, Backing.PRESENT), of_request, fits and rule is NO_CREDENTIALS, -cause.support


def _distinct(causes: list[Cause]) -> list[Cause]:
    """Return the causes without a second finding of one fault, or a warning that a cause has taken up."""
    kept: list[Cause] = []
    taken: set[object] = set()
    for cause in causes:
        finding = cause.finding
        apart = cause.ground is Ground.HABIT or (finding.rule.for_each_call and cause.support > Backing.UNRELATED)
        repeats = cause.support is Backing.NOTED and finding.message in taken
        repeats = repeats or (cause.ground is Ground.HABIT and finding.rule in taken and not cause.walk)
        if not repeats and ((finding.key, finding.message) if apart or finding.needs else finding.key) not in taken:
            kept.append(cause)
            if cause.ground is not Ground.HABIT or cause is causes[0]:
                taken |= {finding.key, finding.message}
            taken |= {(finding.key, finding.message), finding.rule}
    return kept


def _worded(seen: Observation, causes: list[Cause]) -> tuple[list[Cause], list[RankedCause]]:
    """Return the causes that are reported as findings, and the likeliest few."""
    accounted = any(cause.accounts_for_error for cause in causes)
    causes = [_with_severity(cause, cause is causes[0] and not accounted) for cause in causes]
    first, *rest = causes
    proven = any(cause.accounts_for_error and cause.ground is Ground.EVIDENCE for cause in causes)
    left = [cause for cause in causes if cause.support not in _NO_CAUSE and not (proven and cause.support in _GUESSED)]
    ranked = [_row(seen, rank, cause) for rank, cause in enumerate(left[:MAX_CAUSES], 1)]
    shown = [
        first,
        *(cause for cause in rest if cause.ground is not Ground.HABIT and cause.support not in _ONLY_IF_FIRST),
    ]
    if all(cause.finding.severity == "warning" for cause in shown):  # an error without a proven cause is never ok
        shown += [cause for cause in rest if cause.finding.severity == "unknown"][:1]
    finding, identity = first.finding, first.caller.identity
    walk = first.walk or (from_identity(identity) if identity else first.caller.start)
    if first.support is Backing.CONTRADICTED and walk and (changed := _changed_since(seen, walk)):
        finding, ranked = (
            report("not-reproduced", finding.subject, sound="changed", shown=changed, error=seen.error),
            [],
        )
    if not proven and any(not row.certain for row in ranked):
        steps = tuple(Snippet(f"{row.rank}. {row.cause.removesuffix('.')}", "bash", row.command) for row in ranked)
        advice = f"{finding.advice} The likeliest causes follow, each with the command that settles it.".strip()
        finding = replace(finding, advice=advice, enclosures=(*finding.enclosures, *steps))
    if identity and first.caller.basis is Basis.KNOWN and seen.stage is not CallStage.UNKNOWN:
        finding = with_client(finding, first.ground, identity)
    finding = replace(finding, message=f"{finding.message} {first.caller.note}".strip())
    waiting = seen.who.identities if seen.who else ()
    shown[0] = first._replace(finding=finding, walk=walk or next(map(from_identity, waiting), None))
    return [_with_failed_call(seen, cause) for cause in shown], ranked


def _changed_since(seen: Observation, walk: CredentialPath) -> list[str]:
    """Name the path's roles, and for a denied call their policies, that changed after the error was last seen."""
    roles = [caller.principal for caller in (walk.start, *(hop.session for hop in walk.hops)) if caller]
    times = {role.arn: role.changed for role in roles if role}
    attached = (arn for role in roles if role and seen.is_refusal for arn in role.attached or ())
    times |= {policy.arn: policy.updated for policy in filter(None, map(seen.evidence.snapshot.policies.get, attached))}
    last = timestamp(seen.error.time) or seen.error.details.get("pasted_at_read", "")
    return [name_of(arn) for arn, time in times.items() if "" < last < time and account_of(arn) != "aws"]


def _with_severity(cause: Cause, leads: bool) -> Cause:
    """Return the cause with its severity. Only what is proven is an error, and a guess draws no fix."""
    finding = cause.finding
    if cause.support in _PROVEN:
        finding = replace(finding, severity="error")
    elif cause.support in _GUESSED and (finding.severity == "error" or cause.ground is Ground.HABIT):
        finding = replace(finding, severity="unknown", changes=())
    elif leads and finding.severity == "warning" and not finding.changes:  # a warning keeps its tried fix
        finding = replace(finding, severity="unknown")
    return cause._replace(finding=finding)


def _row(seen: Observation, rank: int, cause: Cause) -> RankedCause:
    finding = cause.finding
    because = cause.because or known_suspects().because[cause.support.name.lower()]
    certain = finding.severity == "error" or cause.support is Backing.PRESENT
    words = first_sentence(finding.message)
    if cause.ground is Ground.HABIT and rank > 1:
        words = f"{words} {finding.advice}"
    return RankedCause(1, rank, finding.rule.name, finding.subject, certain, words, because, command_for(seen, cause))


def _with_failed_call(seen: Observation, cause: Cause) -> Cause:
    """Add the node's denied call to a pod's finding: once the pod has a role, a trial must make that call again."""
    identity = cause.caller.identity
    if not (seen.by_node and identity and cause.caller.basis is Basis.KNOWN) or cause.caller.route:
        return cause
    request = request_of(seen.error, from_identity(identity))
    call = FailedCall(identity.workload.key, identity.container.name, request) if request else None
    return cause._replace(finding=replace(cause.finding, failed_call=call))


def decoded(evidence: Evidence, error: LoggedError, who: Selection | None) -> LoggedError:
    """Return the error with the request as AWS recorded it, where it holds an encoded message or authorization id."""
    role = who.identities[0].credentials.role if who and who.identities else None
    named = account_of(error.principal or role or "")
    account, details = named if named.isdigit() else evidence.account, error.details
    needs = []
    if identifier := details.get("authorization_id"):
        needs.append(ReadKey("authorization", f"{account}/{details.get('region', evidence.region)}/{identifier}"))
    if details.get("encoded_message", CUT_MESSAGE) != CUT_MESSAGE:
        needs.append(ReadKey("decoded", f"{account}/{details['encoded_message']}"))
    for need in needs:
        evidence.request(need)
        failures = evidence.snapshot.failures.values()
        told = [each.error for each in failures if each.origin == "decoded" and each.name == need.scope]
        if full := next((each for each in told if each.action == error.action), told[0] if told else None):
            recorded = ("action", "inferred_action", "resource", "layer", "explicit")
            completed = error.replace(
                **{name: getattr(full, name) or getattr(error, name) for name in recorded},
                principal=error.principal or full.principal,
                source=error.source or full.source,
                details=full.details | {name: value for name, value in details.items() if name != "cut_short"},
                context=error.context | full.context,
            )
            return judge(completed)
    return error
