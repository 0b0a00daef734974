"""The steps from nothing, or from any half-finished state, to a role: by IRSA, or at the end of a chain of roles."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec

from idkit.analysis.controllers.installed import shortfall_of
from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import apply
from idkit.analysis.fixes.build import (
    allow_statement,
    annotate,
    document,
    free_role_arn,
    grant_statements,
    in_own_policy,
    irsa_statement,
    new_role,
    own_service_account,
    restart,
    restart_users,
    role_arns_for,
)
from idkit.analysis.fixes.effects import same_workload
from idkit.analysis.fixes.order import ordered
from idkit.analysis.identity.environment import AUDIENCE_ANNOTATION, STS_AUDIENCE
from idkit.analysis.identity.identities import ContainerContext, running_identities
from idkit.analysis.identity.index import waiting_roles
from idkit.analysis.identity.requests import Action, identity_policies, make_call
from idkit.analysis.identity.walk import (
    Hop,
    find_provider,
    from_identity,
    from_principal,
    pod_identity_hops,
    web_identity_hop,
)
from idkit.analysis.identity.who import Selection, resolve, role_named
from idkit.analysis.identity.workloads import users_of
from idkit.analysis.needs import NeededCall, installed_in, needs_of
from idkit.analysis.resources import ResourceUse, calls_on, passes, resources_of, verdict_on
from idkit.analysis.rules import unread
from idkit.analysis.rules.add_ons import grant_needs
from idkit.analysis.rules.hops import check_absence, check_hop, check_side, for_the_owners, unread_target, with_new_role
from idkit.analysis.rules.injection import check_injection, own_source
from idkit.analysis.rules.permissions import FindingSubject, check_call
from idkit.analysis.rules.workloads import about_container, check_workload
from idkit.exceptions import IdkitError
from idkit.iam.arn import account_of, is_role_arn, name_of, without_path
from idkit.iam.document import Statement, allows_in
from idkit.iam.logic import any_of
from idkit.model.aws import Principal
from idkit.model.changes import AssociationEdit, Attachment, Change
from idkit.model.finding import RULES, Finding, Snippet
from idkit.model.snapshot import ReadKey
from idkit.model.wording import Phrases
from idkit.questions.answers.model import Answer, Question
from idkit.questions.calls import Can, arns_in, calls_in_words, paired, refuse_misspelt
from idkit.questions.explain.recorded import recorded_against, want_records_of
from idkit.questions.follow import about_principal, assumptions, follow

UNFINISHED = RULES["set-up-unfinished"]

say = Phrases("set_up")


class Task(NamedTuple):
    """A step of a set-up. `done` is None where that isn't known."""

    name: str
    done: bool | None
    note: str
    changes: tuple[Change, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def title(self) -> str:
        return say(self.name)


@dataclass(eq=False, repr=False)
class Progress(Answer):
    tasks: list[Task] = field(default_factory=list)
    role: str = ""
    service_account: str = ""  # NAMESPACE/NAME of the one that is to carry the role
    for_owners: list[Snippet] = field(default_factory=list)  # what to ask of other accounts


class SetUp(Question[Progress], frozen=True):
    """IRSA for one workload. With no `role`, the one that it names already, or a new one."""

    who: str
    role: str = ""
    policy: str = ""
    actions: tuple[str, ...] = ()
    resource: str = ""

    def answer(self, evidence: Evidence) -> Progress:
        refuse_misspelt(self.actions)
        who = resolve(evidence, self.who)
        if not who.workloads:
            raise IdkitError("Name the workload as NAMESPACE/NAME.")
        identity, workload = who.identities[0], who.identities[0].workload
        has_role = identity.assignment.mode
        account, renaming = (identity.service_account, ()) if has_role else own_service_account(evidence, workload)
        role = role_named(evidence, self.role) if self.role else default_role(identity, account)
        if not is_role_arn(role):
            raise IdkitError(f"{role!r} is neither a role's name nor its ARN.")
        own = evidence.service_account(identity.namespace, account)
        audience = (own.annotations.get(AUDIENCE_ANNOTATION) if own else "") or STS_AUDIENCE
        hop = web_identity_hop(evidence, identity.namespace, account, role, audience)
        annotation = _annotation(identity, hop, renaming)
        uses = [use for use in resources_of(evidence, workload, True) if not use.doubt]
        actions = [action for name in self.actions for action in _on_named(name, uses)]
        if resources := arns_in(evidence.partition, self.resource):
            actions = [Action(name, resource, typed=True) for name, resource in paired(self.actions, resources)]
        needs = partial(_needs_as, identity, hop, annotation)
        tasks = [
            _issuer(identity),
            _provider(identity, hop),
            _trust(identity, hop),
            _permissions(about_container(identity), hop, self.policy, actions, needs, uses),
            annotation,
            _restart(identity, role),
            _injection(identity, role),
        ]
        check = partial(check_workload, evidence, workload, identity.container.name)
        tasks.append(_verification(evidence, who, hop, tasks, check))
        findings = _next_step(about_container(identity), tasks)
        if (need := ReadKey("serviceaccounts", identity.namespace)) in identity.assignment.needs:
            # Its annotation may name a role that is all set up, which would make every other step the wrong one.
            findings = [unread(evidence, identity.subject, "which role its service account names", [need])]
        return Progress(
            findings,
            f"`{identity.subject}` gets `{name_of(role)}` by IRSA, as far as idkit can see.",
            identities=running_identities(evidence, workload),
            walks=[from_identity(identity)],
            tasks=tasks,
            role=role,
            service_account=f"{identity.namespace}/{account}",
        )


def default_role(identity: ContainerContext, account: str) -> str:
    """Return the role that the workload names, or the one that trusts it, or else a new one."""
    evidence = identity.evidence
    if is_role_arn(identity.assignment.annotated):
        return identity.assignment.annotated
    if account == identity.service_account and len(waiting := waiting_roles(identity, "irsa")) == 1:
        return next(iter(waiting))
    own = next(role_arns_for(evidence, identity.namespace, account))
    decisions = web_identity_hop(evidence, identity.namespace, account, own, STS_AUDIENCE).decisions.values()
    stranger = any(decision.allowed is False for decision in decisions)
    return free_role_arn(evidence, identity.namespace, account) if stranger else own


def _next_step(about: FindingSubject, tasks: list[Task]) -> list[Finding]:
    if task := next((task for task in tasks if task.done is False), None):
        return [UNFINISHED(about.subject, say("next", about=about, task=task), advice=task.note, changes=task.changes)]
    if task := next((task for task in tasks if not task.done), None):
        return [*task.findings] or [unread(about.evidence, about.subject, f"about the step “{task.title}”", ())]
    return []


def _task(text: str, done: bool, *changes: Change, **values: object) -> Task:
    """Return the step that `text` starts with, and that text of set_up.yaml as its note."""
    return Task(text.partition(" ")[0], done, say(text, **values), changes)


def _unknown(about: ContainerContext | FindingSubject, name: str, doubt: str, *needs: ReadKey) -> Task:
    finding = unread(about.evidence, about.subject, doubt, needs)
    return Task(name, None, finding.message, findings=(finding,))


def _failed(name: str, findings: tuple[Finding, ...], changes: tuple[Change, ...]) -> Task:
    done = False if any(finding.severity == "error" for finding in findings) else None
    return Task(name, done, findings[0].message, changes, findings)


def _issuer(identity: ContainerContext) -> Task:
    if issuer := identity.evidence.issuer:
        return _task("issuer known", True, issuer=issuer)
    return _unknown(identity, "issuer", "which issuer signs the cluster's tokens", ReadKey("cluster"))


def _provider(identity: ContainerContext, hop: Hop) -> Task:
    evidence, account = identity.evidence, account_of(hop.role)
    if not evidence.issuer:
        return _unknown(identity, "provider", "which provider is needed", ReadKey("cluster"))
    find_provider(evidence, alone := replace(hop, fault="", needs=[]))  # the role has its own step
    if absence := check_absence(about_container(identity), alone):
        return _failed("provider", (absence,), absence.changes)
    if alone.needs:
        return _unknown(identity, "provider", f"whether account {account} knows this issuer", *alone.needs)
    return _task("provider accepts", True, account=account, hop=hop)


def _trust(identity: ContainerContext, hop: Hop) -> Task:
    evidence = identity.evidence
    if hop.fault == "missing" and evidence.issuer and not evidence.principal(hop.role):
        statement = irsa_statement(evidence, hop.role, *hop.service_account, hop.audience)
        return _task("trust lacks role", False, new_role(hop.role, statement), hop=hop)
    # The provider has its own step.
    fault = hop.fault if hop.fault in ("missing", "malformed") else ""
    alone = replace(hop, fault=fault, needs=[need for need in hop.needs if need.what != "provider"])
    findings = tuple(f for f in check_hop(about_container(identity), alone) if f.severity in ("error", "unknown"))
    if not findings:
        return _task("trust admits account", True, hop=hop, account="/".join(hop.service_account))
    return Task("trust", False if alone.works is False else None, findings[0].message, findings[0].changes, findings)


def _permissions(
    about: FindingSubject,
    hop: Hop,
    policy: str,
    actions: list[Action],
    needs: Callable[[], list[NeededCall]] = list,
    uses: Sequence[ResourceUse] = (),
) -> Task:
    evidence, role = about.evidence, hop.target
    if hop.fault == "missing":
        return _task("permissions wait for role", False)
    if role is None or role.attached is None or role.inline is None:
        identity_policies(evidence, hop.role)
        return _unknown(about, "permissions", "what the role allows", ReadKey("permissions", without_path(hop.role)))
    if policy and not policy.startswith("arn:"):
        accounts = "aws", account_of(role.arn)
        known = (arn for arn in evidence.snapshot.policies if name_of(arn) == policy and account_of(arn) in accounts)
        policy = next(known, f"arn:{evidence.partition}:iam::aws:policy/{policy}")
    if policy and policy not in role.attached:
        return _attach(about, role, policy)
    if actions:
        return _for_actions(about, hop, role, actions)
    if task := _for_an_add_on(evidence, needs(), role):
        return task
    open_uses = (use for use in uses if use.identity.credentials.role != role.arn or verdict_on(use)[0] is False)
    if shut := [use.arn for use in open_uses if any_of(map(passes, calls_on(use, hop.session))) is False]:
        return _task("permissions lack resources", False, arns=list(dict.fromkeys(shut)))
    documents = [policy.document for policy in identity_policies(evidence, role.arn)]
    if None not in documents and not allows_in(*documents):
        return _task("permissions empty", False)
    return _task("permissions present", True, names=[*role.inline, *map(name_of, role.attached)])


def _for_actions(about: FindingSubject, hop: Hop, role: Principal, actions: list[Action]) -> Task:
    calls = [make_call(about.evidence, hop.session, action) for action in actions]
    faults = [(call.action, finding) for call in calls for finding in check_call(about, call)]
    if not faults:
        return _task("permissions allow", True, calls=calls_in_words(actions))
    allows = _allows([action for action, finding in faults if finding.changes])
    changes = (in_own_policy(about.evidence, grant_statements(role, allows)),) if allows else ()
    return _failed("permissions", tuple(finding for _, finding in faults), changes)


def _on_named(action: str, uses: list[ResourceUse]) -> list[Action]:
    """Return the action on each resource in the workload's settings that it works on, or else on `*`."""
    named = {each.resource: each for use in uses for each in islice(use.requests([action]), 1)}
    return list(named.values()) or [Action(action, "*", typed=True)]


def _allows(actions: list[Action]) -> list[Statement]:
    resources = sorted({action.resource or "*" for action in actions}, reverse=True)
    return [allow_statement([*dict.fromkeys(a.name for a in actions if a.resource == on)], on) for on in resources]


def _attach(about: FindingSubject, role: Principal, policy: str) -> Task:
    """Offer to attach the policy only where it is known to exist."""
    if account_of(policy) not in ("aws", account_of(role.arn)):
        return _task("permissions of another account", False, policy=policy)
    if policy in about.evidence.snapshot.policies:
        return _task("permissions to attach", False, Attachment(role.arn, policy, manager=role.manager), policy=policy)
    if about.evidence.request_and_check(ReadKey("policy", policy)):
        return _task("permissions not found", False, policy=policy)
    return _unknown(about, "permissions", f"whether the policy `{policy}` exists", ReadKey("policy", policy))


def _for_an_add_on(evidence: Evidence, needs: list[NeededCall], role: Principal) -> Task | None:
    if lacking := [need for need in needs if need.verdict == "broken"]:
        grants = grant_needs(evidence, role, [need for need in needs if need.verdict in ("broken", "doubtful")], needs)
        actions = list(dict.fromkeys(need.action for need in lacking))
        return _task("permissions lack needs", False, *grants, add_on=lacking[0].add_on, actions=actions)
    has_policy = role.inline or role.attached
    return _task("permissions meet needs", True, add_on=needs[0].add_on) if needs and has_policy else None


def _needs_as(identity: ContainerContext, hop: Hop, annotation: Task) -> list[NeededCall]:
    """Return a known add-on's calls, judged as it will make them once it has the role."""
    evidence = identity.evidence
    if not installed_in(evidence, identity.workload):
        return []
    identity_policies(evidence, hop.role)  # what the copy below requests is never read
    annotated = Evidence(apply(evidence, annotation.changes)) if annotation.changes else evidence
    workload = same_workload(annotated, identity.workload)
    return [need for need in needs_of(annotated, workload) if need.call and need.call.caller.arn == hop.session.arn]


def _annotation(identity: ContainerContext, hop: Hop, renaming: tuple[Change, ...]) -> Task:
    evidence, assignment, account = identity.evidence, identity.assignment, "/".join(hop.service_account)
    if short := shortfall_of(identity, "irsa"):
        return _task("annotation useless", False, identity=identity, short=short)
    if assignment.association:
        return _task("annotation overridden", False, account=account)
    if ReadKey("serviceaccounts", identity.namespace) in assignment.needs and not renaming:
        return _unknown(identity, "annotation", f"what `{account}` is annotated with", *assignment.needs)
    if assignment.annotated == hop.role:
        return _task("annotation set", True, account=account)
    users = users_of(evidence, identity.namespace, identity.service_account)
    others = [workload.subject for workload in users if workload.key != identity.workload.key]
    values = {"account": account, "old": assignment.annotated, "renaming": renaming, "others": others}
    changes = ordered((*renaming, annotate(evidence, *hop.service_account, hop.role)))
    return _task("annotation to set", False, *changes, **values)


def _restart(identity: ContainerContext, role: str) -> Task:
    if identity.assignment.annotated != role:
        return _task("restart waits", False)
    containers = running_identities(identity.evidence, identity.workload)
    running = [each for each in containers if each.container.name == identity.container.name]
    old = [pod.name for s in running if own_source(s) != own_source(identity) for pod in s.pods if not pod.terminating]
    if old:
        return _task("restart due", False, *restart(identity.workload), pods=old)
    return _task("restart needless", True, running=running)


def _injection(identity: ContainerContext, role: str) -> Task:
    if identity.assignment.annotated != role:
        return _task("injection waits", False)
    if findings := tuple(check_injection(identity)):
        return Task("injection", False, findings[0].message, ordered(findings[0].changes), findings)
    works = (identity.credentials.source, identity.credentials.role) == ("irsa", role)
    return _task("injection works" if works else "injection loses", works, identity=identity)


def _verification(
    evidence: Evidence, who: Selection, hop: Hop, earlier: list[Task], check: Callable[[], list[Finding]]
) -> Task:
    if open_steps := [task for task in earlier if not task.done]:
        state = False if any(task.done is False for task in open_steps) else None
        return Task("verification", state, say("verification waits", titles=[task.title for task in open_steps]))
    found = [finding for finding in check() if finding.severity in ("error", "unknown")]
    want_records_of(evidence, who.workloads)
    if findings := (*found, *recorded_against(evidence, who.workloads, found)):
        return _failed("verification", findings, ordered(findings[0].changes))
    return _task("verification passed", True, hop=hop)


class SetUpChain(Question[Progress], frozen=True):
    """The roles of an `Assume`, and what the last may do. With `as_target`, Pod Identity assumes the first itself."""

    who: str
    roles: tuple[str, ...]
    external_ids: dict[str, str] = {}
    policy: str = ""
    actions: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    as_target: bool = False

    def answer(self, evidence: Evidence) -> Progress:
        refuse_misspelt(self.actions)
        who = resolve(evidence, self.who)
        identity = who.identities[0] if who.identities else None
        about = about_container(identity) if identity else about_principal(evidence, who.name)
        walk = from_identity(identity) if identity else from_principal(evidence, who.name)
        steps, first = assumptions(evidence, self.roles, "", self.external_ids), walk.first_hops
        if self.as_target and identity and (needs := identity.assignment.needs):
            return Progress([unread(evidence, about.subject, "which association it has", needs)], "", walks=[walk])
        edit = _target_edit(identity, steps.pop(0).role) if self.as_target else None
        if edit and edit.after:
            walk, first = replace(walk, hops=tuple(pod_identity_hops(evidence, edit.after))), 1
        walk = walk.then(steps)
        found, _ = follow(evidence, who, lambda start: start.then(steps))
        if not (hops := walk.hops[first:]):  # the caller's own identity fails, or isn't known
            return Progress(found, "", walks=[walk])
        actions = Can("", self.actions, self.resources).calls(evidence, only_fitting=True) if self.actions else []
        tasks = [_side(about, hops, True), _side(about, hops, False)]
        waiting = _task("permissions wait for hops", False)
        tasks.append(waiting if walk.unreached else _permissions(about, hops[-1], self.policy, actions))
        if edit:
            tasks.append(_target(evidence, edit, tasks))
        tasks.append(_verification(evidence, who, hops[-1], tasks, lambda: found))
        asks = [ask for hop in hops if not tasks[0].done and not hop.works for ask in for_the_owners(evidence, hop)]
        if account_of(hops[-1].role) != evidence.account and not (tasks[2].done or walk.unreached):
            asks += _asks_for_rights(hops[-1].role, self.policy, actions)
        sentence = f"`{name_of(who.name)}` gets to `{name_of(hops[-1].role)}`, which has its permissions."
        return Progress(_next_step(about, tasks), sentence, walks=[walk], tasks=tasks, for_owners=asks)


def _asks_for_rights(role: str, policy: str, actions: list[Action]) -> Iterator[Snippet]:
    if policy:
        yield Snippet(f"Please attach this managed policy to {role}", "json", json.dumps(policy))
    if allows := _allows([action for action in actions if not action.guessed]):
        yield Snippet(f"Please give {role} these permissions", "json", json.dumps(document(*allows), indent=2))


def _side(about: FindingSubject, hops: tuple[Hop, ...], target_side: bool) -> Task:
    """Return the step for the first hop that this side doesn't allow."""
    evidence, step = about.evidence, "trust" if target_side else "allow"
    for hop in hops:
        absence = check_absence(about, hop)
        if absence and not target_side:
            return _task("allow waits", False)
        finding = with_new_role(about, hop, absence) if absence else check_side(about, hop, target_side)
        if finding := finding or (unread_target(about, hop) if target_side and hop.needs else None):
            return _failed(step, (finding,), tuple(in_own_policy(evidence, each) for each in ordered(finding.changes)))
    return _task(f"{step} leads there", True, hop=hops[-1])


def _target_edit(identity: ContainerContext | None, role: str) -> AssociationEdit:
    old = identity.assignment.association if identity else None
    if old is None or not old.role:
        raise IdkitError("Only a Pod Identity association has a target role, and none was read for this caller.")
    new = msgspec.structs.replace(old, target_role=role)
    return AssociationEdit(old.namespace, old.service_account, before=old, after=new, manager=old.manager)


def _target(evidence: Evidence, edit: AssociationEdit, earlier: list[Task]) -> Task:
    if edit.before == edit.after:
        return _task("target set", True)
    if not all(task.done for task in earlier):
        return _task("target waits", False)
    restarts = restart_users(evidence, edit.namespace, edit.service_account)
    return _task("target to set", False, *ordered((edit, *restarts)), edit=edit)
