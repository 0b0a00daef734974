"""What a caller can do: assume roles, make calls, and reach further roles."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from typing import Any, NamedTuple

from idkit.analysis.evidence import Evidence
from idkit.analysis.identity import reach
from idkit.analysis.identity.reach import RoleSearch, allowed_patterns, may_go_on, paths_from, starts_of
from idkit.analysis.identity.requests import Action, identity_policies, need_for
from idkit.analysis.identity.walk import CredentialPath, from_identity, from_principal
from idkit.analysis.identity.who import Selection, resolve, role_named, who_is
from idkit.analysis.identity.workloads import all_workloads
from idkit.analysis.rules import phrase, unread
from idkit.analysis.rules.permissions import with_simulator
from idkit.analysis.rules.workloads import unlisted_pods
from idkit.exceptions import IdkitError
from idkit.iam import catalog
from idkit.iam.arn import account_of, is_role_arn, name_of, principal_key
from idkit.iam.evaluate import reason
from idkit.model.finding import Link, distinct
from idkit.model.record import grouped
from idkit.model.snapshot import EVERYWHERE, ReadKey
from idkit.model.text import counted, first_sentence, listed
from idkit.questions.answers.model import VERDICTS, Answer, Question, SurveyQuestion, say
from idkit.questions.answers.partial import covered, only_what_was_shared
from idkit.questions.explain.recorded import against_a_call
from idkit.questions.follow import assumptions, follow
from idkit.questions.survey import workloads_of_namespace

_VERDICTS = {"error": "denied", "unknown": "unknown"}
_SHORTEST_SESSION = 900
# A list in one ARN. An S3 key or an alarm's name may hold a comma or a space, and an IAM name a comma.
_LIST = r"s3:::([^/]*[\s,;]|.*[*/][,;])|iam:.*\s|(sqs|sns|dynamodb|kinesis|kms|secretsmanager|ssm|ecr|logs):.*[\s,;]"


class Assume(Question[Answer], frozen=True):
    """All but `who`, `roles` and `external_ids` apply to the last hop."""

    who: str
    roles: tuple[str, ...]
    external_id: str = ""
    duration: int | None = None
    source_identity: str = ""
    tags: dict[str, str] = {}
    transitive: tuple[str, ...] = ()
    external_ids: dict[str, str] = {}  # by the role that a hop leads into

    def answer(self, evidence: Evidence) -> Answer:
        if not self.roles:
            raise IdkitError("Name at least one role to assume.")
        if self.duration is not None and self.duration < _SHORTEST_SESSION:
            raise IdkitError(f"A session lasts at least {_SHORTEST_SESSION} seconds, not {self.duration}.")
        *steps, last = assumptions(evidence, self.roles, self.external_id, self.external_ids)
        options = {name: getattr(self, name) for name in ("duration", "source_identity", "tags", "transitive")}
        who = resolve(evidence, self.who)
        findings, walks = follow(evidence, who, lambda walk: walk.then([*steps, replace(last, **options)]))
        roles = ", then ".join(f"`{name_of(role)}`" for role in self.roles)
        return Answer(findings, f"`{name_of(who.name)}` can assume {roles}.", walks=walks)


class Can(Question[Answer], frozen=True):
    who: str
    actions: tuple[str, ...]
    resources: tuple[str, ...]  # with none, the actions are judged on `*`, and no fix allows them there
    via: tuple[str, ...] = ()
    context: dict[str, tuple[str, ...]] = {}
    resource_policy: dict[str, Any] | None = None
    external_id: str = ""  # for the last of `via`
    external_ids: dict[str, str] = {}  # by the role that a hop leads into
    resource_account: str = ""  # for ARNs that name no account

    def answer(self, evidence: Evidence) -> Answer:
        actions = self.calls(evidence)
        steps = assumptions(evidence, self.via, self.external_id, self.external_ids)
        who = resolve(evidence, self.who)
        findings, walks = follow(evidence, who, lambda walk: walk.then(steps).calling(actions))
        walks = list(map(with_simulator, walks))
        if not any(finding.severity == "error" for finding in findings):
            findings += against_a_call(evidence, who, self.actions)
        made = [call for walk in walks for call in walk.calls]
        assumed = next((call for call in made if call.owner_assumed), None)
        is_unread = any(trace.layer == "resource" and trace.unread for call in made for trace in call.decision.layers)
        asked = f"`{name_of(who.name)}` may call {calls_in_words(actions)}"
        return Answer(findings, phrase("call-allowed", asked=asked, assumed=assumed, is_unread=is_unread), walks=walks)

    def calls(self, evidence: Evidence, only_fitting: bool = False) -> list[Action]:
        """Return each action on each resource, or only on those of its kinds."""
        owner, resources = self.resource_account.strip(), arns_in(evidence.partition, *self.resources)
        if owner and not re.fullmatch(r"[0-9]{12}", owner):
            raise IdkitError(f"{owner!r} is not an account's id, which has twelve digits.")
        for action in self.actions:
            if ":" not in action or "*" in action or action.startswith("arn:"):
                raise IdkitError(f"{action!r} is not one action. Name it as SERVICE:Action, such as s3:GetObject.")
        for resource in resources:
            if owner and account_of(resource) not in ("", owner):
                raise IdkitError(f"{resource} is in account {account_of(resource)}, and not in {owner}.")
        if not self.actions:
            raise IdkitError("Name an action and a resource.")
        asked = paired(self.actions, resources) if only_fitting else product(self.actions, resources or ["*"])
        return [
            Action(name, resource, self.context, self.resource_policy, account=owner, typed=True, guessed=not resources)
            for name, resource in asked
        ]


def arns_in(partition: str, *texts: str) -> list[str]:
    """Return the resources that were typed. An S3 key may hold a comma or a space, so only `arn:` starts another."""
    found = [part.strip(' \t\n,;"') for text in texts if text for part in re.split(r'[\s,;](?="?arn:)', text)]
    for resource in found:
        if resource != "*" and (resource.count(":") < 5 or re.match(rf"s3://|arn:[^:]*:({_LIST})", resource)):
            in_s3 = re.match(r"(?:s3://|arn:[^:]*:s3:::)?([a-z0-9.-]+(/[^\s,;]*)?)(?![^\s,;])", resource)
            raise IdkitError(say("not-one-arn", typed=resource, partition=partition, path=in_s3 and in_s3[1]))
    return found


def paired(actions: Sequence[str], resources: list[str]) -> Iterator[tuple[str, str]]:
    """Give each action the resources of its kinds. What goes with nothing stays, so that it is reported."""
    resources = [re.sub(r"(:s3:.*|:parameter/.+|:secret:.+)/$", r"\1/*", each) for each in resources]  # folders
    by_bucket = grouped((each.partition("/")[0] if ":s3:::" in each else each, each) for each in resources)
    stray = [each for given in by_bucket.values() if not any(fitting(a, given) for a in actions) for each in given]
    for action in actions:
        own = [each for given in by_bucket.values() for each in fitting(action, given)] + stray or resources
        yield from product([action], own if own and catalog.takes_resource(action) is not False else ["*"])


def fitting(action: str, given: list[str]) -> list[str]:
    """Return those that the action works on. Where none fits, a bucket and its objects stand in for each other."""
    buckets = dict.fromkeys(each.partition("/")[0] for each in given if ":s3:::" in each)
    derived = [each for bucket in buckets for each in (bucket, f"{bucket}/*") if catalog.fits(action, each)]
    return [each for each in given if catalog.fits(action, each) is not False] or derived


def calls_in_words(calls: Sequence[Action]) -> str:
    """Return such as "`a` and `b` on `x`, and `c` on `y`"."""
    resources = grouped(dict.fromkeys((call.name, call.resource or "*") for call in calls))
    alike = grouped((tuple(on), name) for name, on in resources.items())
    return ", and ".join(f"{listed(names)} on {listed(on)}" for on, names in alike.items())


def refuse_misspelt(actions: tuple[str, ...]) -> None:
    """Refuse a near miss of an action. Any other name may be newer than the catalogue."""
    for name in (name for name in actions if "*" not in name and not catalog.spelling(name)):
        if nearest := catalog.nearest_action(name):
            raise IdkitError(f"AWS has no action {name}. Did you mean {nearest}?")


class CallVerdict(NamedTuple):
    subject: str
    action: str
    resource: str | None
    verdict: str
    role: str | None  # that would make the call
    via: tuple[str, ...]
    by: str


@dataclass(eq=False, repr=False)
class Matrix(Answer):
    cells: list[CallVerdict] = field(default_factory=list)


class Calls(SurveyQuestion[Matrix], frozen=True):
    """`Can` for many callers. A denial is a cell, not a finding. No `who` means all, and no resource any."""

    actions: tuple[str, ...]
    resources: tuple[str, ...]
    who: tuple[str, ...] = ()
    namespace: str = ""
    onward: bool = False
    context: dict[str, tuple[str, ...]] = {}
    resource_account: str = ""

    def answer(self, evidence: Evidence) -> Matrix:
        one = Can("", self.actions, self.resources, context=self.context, resource_account=self.resource_account)
        actions = one.calls(evidence)
        refuse_misspelt(self.actions)
        callers, cut = covered(evidence, self.who)
        if not self.who:
            callers = [who_is(evidence, [workload]) for workload in workloads_of_namespace(evidence, self.namespace)]
        if self.onward:
            # A role that trusts the caller by name needs no Allow.
            evidence.request(ReadKey("iam-roles", evidence.account))
        search = RoleSearch(lambda walk: any(_possible(walk, action) for action in actions))
        cells: list[CallVerdict] = []
        singly = ([Selection(i.subject, (i,)) for i in named.identities] or [named] for named in callers)
        for who in chain.from_iterable(singly):
            start = from_identity(who.identities[0]) if who.identities else from_principal(evidence, who.name)
            further = search.onward(start) if self.onward else []
            cells += (cell for action in actions for cell in _cells(who, start, action, further))
        cells += (
            CallVerdict(f.subject, a.name, a.resource, "unknown", None, (), f.message) for f in cut for a in actions
        )
        allowed = {cell.subject for cell in cells if cell.verdict == "allowed"}
        return Matrix(cut, f"Of {len(callers):,} callers, {len(allowed):,} may make such a call.", cells=cells)


def _cells(who: Selection, start: CredentialPath, action: Action, further: list[CredentialPath]) -> list[CallVerdict]:
    """Return the verdict on the caller's own call, and on each that a further role isn't denied."""
    own = _possible(start, action) if action.guessed else []
    cells = [_cell(start.evidence, who, each, None) for each in own or [action]]
    onward = (_cell(start.evidence, who, each, walk) for walk in further for each in _possible(walk, action))
    return cells + [cell for cell in onward if cell.verdict != "denied"]


def _possible(walk: CredentialPath, action: Action) -> list[Action]:
    """Return the call unless it is denied. With no resource named, it is tried on each that a policy allows."""
    calls = [action]
    if action.guessed and (caller := walk.caller):
        patterns = allowed_patterns(walk.evidence, caller.arn, action.name)
        own = (re.sub(r"^((?:[^:]*:){4})\*:", rf"\g<1>{caller.account}:", pattern) for pattern in patterns)
        calls = [each for resource in own if not (each := replace(action, resource=resource)).misfit] or calls
    return [call for call in calls if walk.calling([call]).works is not False]


def _cell(evidence: Evidence, who: Selection, action: Action, further: CredentialPath | None) -> CallVerdict:
    """Judge one call as `can` does, which takes in the pod's settings as well as the policies."""
    onward = further.hops[further.first_hops :] if further else ()

    def to_the_call(walk: CredentialPath) -> CredentialPath:
        return replace(walk, hops=(*walk.hops, *onward)).calling([action])

    findings, (walk,) = follow(evidence, who, to_the_call)
    worst = next((finding for finding in distinct(findings) if finding.severity in _VERDICTS), None)
    verdict = _VERDICTS[worst.severity] if worst else VERDICTS[walk.works]
    by = first_sentence(worst.message) if worst else reason(walk.calls[0].decision) if walk.works else ""
    if worst and worst.severity == "error" and worst.rule.link is Link.CALL:  # it goes on to name the statement
        denies = (reason(call.decision) for call in walk.calls if call.decision.outcome == "explicit-deny")
        by = next(denies, worst.message)
    if any(isinstance(hop.step.external_id, str) for hop in onward):
        by += ", given the external id"
    role = walk.hops[-1].role if walk.hops else walk.start.arn if walk.start else None
    return CallVerdict(who.name, action.name, action.resource, verdict, role, tuple(hop.role for hop in onward), by)


@dataclass(eq=False, repr=False)
class Reached(Answer):
    reached: list[CredentialPath] = field(default_factory=list)


class Reach(SurveyQuestion[Reached], frozen=True):
    """With `who`, the roles that it can reach. With `role`, the workloads that reach it."""

    who: str = ""
    role: str = ""

    def answer(self, evidence: Evidence) -> Reached:
        if bool(self.who) == bool(self.role):
            raise IdkitError("Name either a workload or principal to start from, or a role to end at.")
        subject = self.who or self.role
        walks, starts = _from(evidence, subject) if self.who else _into(evidence, role_named(evidence, subject))
        doubtful = [walk for walk in walks if walk.works is None]
        doubts: dict[str, list[ReadKey]] = {}
        if doubtful:
            doubts[f"whether {len(doubtful)} of these paths work"] = [n for walk in doubtful for n in walk.lacking]
        unseen = [need for walk in (*starts, *walks) for need in _unseen(evidence, walk)]
        if unseen := unseen + _unlisted_workloads(evidence, self.who):
            doubts["whether this list is complete"] = unseen
        elif self.who and any(start.caller is None and start.works is None for start in starts):
            doubts["whether this list is complete: whose credentials it has isn't known"] = []
        findings = [unread(evidence, subject, doubt, needs) for doubt, needs in doubts.items()]
        certain = sum(walk.works is True for walk in walks)
        found = f"reaches {counted(certain, 'role')}" if self.who else f"is reached by {counted(certain, 'workload')}"
        sentence = f"`{name_of(subject)}` {found}"
        sentence += f" for certain, and perhaps {len(doubtful)} more" if doubtful else ""
        callers = (walk.caller.arn for walk in (*starts, *walks) if self.who and walk.caller)
        searched = {account for arn in callers for account in reach.searched_accounts(evidence, arn)}
        if accounts := sorted(account for account in searched if evidence.was_read(ReadKey("iam-roles", account))):
            sentence += f", among those of {'accounts' if accounts[1:] else 'account'} {', '.join(accounts)}"
        sentence += f".{only_what_was_shared(evidence)}"
        incomplete = " The list may be incomplete." if len(findings) > bool(doubtful) else ""
        return Reached(findings, sentence, sentence + incomplete, reached=walks)


def _unseen(evidence: Evidence, walk: CredentialPath) -> list[ReadKey]:
    """Return the unread evidence that may hide a role beyond this walk's end."""
    if walk.caller is None:
        return [*walk.needs, *walk.identity.credentials.needs] if walk.identity and walk.works is None else []
    policies = identity_policies(evidence, walk.caller.arn)
    return reach.unlisted(evidence, walk.caller.arn) + [need_for(each) for each in policies if each.document is None]


def _unlisted_workloads(evidence: Evidence, who: str) -> list[ReadKey]:
    """Return the unread listings that may hide a start. A running pod can hold a role that its template has lost."""
    if who:
        return [need for workload in resolve(evidence, who).workloads for need in unlisted_pods(evidence, workload)]
    scopes = evidence.namespaces or [EVERYWHERE]
    needs = (ReadKey(what, scope) for scope in scopes for what in ("pods", "serviceaccounts", "associations"))
    return [need for need in needs if not evidence.request_and_check(need)]


def _from(evidence: Evidence, name: str) -> tuple[list[CredentialPath], list[CredentialPath]]:
    """Return the paths to each role, and those that the search started from."""
    who = resolve(evidence, name)
    evidence.request(ReadKey("iam-roles", evidence.account))
    starts = [start for workload in who.workloads for start in starts_of(evidence, workload)]
    starts = starts if who.workloads else [from_principal(evidence, who.name)]
    return list(paths_from(starts).values()), starts


def _into(evidence: Evidence, role: str) -> tuple[list[CredentialPath], list[CredentialPath]]:
    """Return the path of each workload that gets there, and all that were followed."""
    if not is_role_arn(role) or evidence.exists(role) is False:
        raise IdkitError(f"There is no role {role}.")

    def ends_there(walk: CredentialPath) -> bool:
        return walk.caller is not None and principal_key(walk.caller.arn) == principal_key(role)

    def may_lead_there(first: str) -> bool:
        return principal_key(first) == principal_key(role) or may_go_on(evidence, first)

    search = RoleSearch(ends_there)
    found, followed = [], []
    for workload in all_workloads(evidence):
        starts = starts_of(evidence, workload, may_lead_there)
        followed += starts
        walks = (walk for start in starts for walk in (start, *search.onward(start)) if ends_there(walk))
        found += sorted(walks, key=lambda walk: (not walk.works, not walk.is_set_up, len(walk.hops)))[:1]
    return found, [*followed, *search.followed]
