"""Who is to move: a row for each service account, with where it stands and what is in its way."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from idkit.analysis.controllers.installed import Installed, how_to_know, note_unknown_sdk, recognise, shown_able
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.effects import facts, same_workload
from idkit.analysis.identity.identities import ContainerContext, next_identities, running_identities
from idkit.analysis.identity.nodes import role_key
from idkit.analysis.identity.requests import identity_policies
from idkit.analysis.identity.walk import from_identity
from idkit.analysis.identity.who import calling_identity, is_node_agent, wants_aws
from idkit.analysis.identity.workloads import Workload, logs_of, users_of
from idkit.analysis.rules import EVIDENCE_MISSING, unread
from idkit.analysis.rules.add_ons import check_image, is_sdk_unknown
from idkit.analysis.rules.injection import check_injection, identity_words
from idkit.analysis.rules.pod_identity import unsupported
from idkit.analysis.rules.workloads import check_workload
from idkit.exceptions import IdkitError
from idkit.iam.document import conditions, statements
from idkit.iam.request import AssumeRole
from idkit.model.addons import sdk_in
from idkit.model.aws import Association, TrailEvent
from idkit.model.changes import Change
from idkit.model.finding import RULES, Finding, Rule
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey
from idkit.model.wording import Phrases, fill
from idkit.questions.explain.failures import failures_near, of_workloads
from idkit.questions.explain.recorded import recorded_against
from idkit.sources.errors.known import CallStage, kind_of

Status = Literal["ready", "blocked", "done"]

NOT_MOVABLE = RULES["migration-blocked"]
TOO_LARGE = RULES["trust-policy-too-large"]
SDK_TOO_OLD = RULES["sdk-too-old"]
EVERY_ROW = "all"
SDK_UNKNOWN = "The SDK's version is unknown."

_REVISION = re.compile(r"-[0-9a-f]{12}$")

say = Phrases("moves")


def worded(name: str, rule: Rule, subject: str, *rows: tuple[str, str, str], role: str = "", **values: Any) -> Finding:
    """Return the finding whose message and advice have this name in moves.yaml."""
    message, advice = (fill(text, values | {"subject": subject, "role": role}) for text in say.texts[name])
    return rule(subject, message, *rows, advice=advice, role=role)


@dataclass(eq=False)
class Candidate:
    namespace: str
    service_account: str
    workloads: list[Workload]
    identity: ContainerContext  # the container whose identity the row carries over
    source: str
    shares: bool = False  # workloads with another identity use the service account too
    leave_out: tuple[str, ...] = ()  # this and the next are the user's choices, as in `Migrate`
    new_role: bool = False
    status: Status = "ready"
    role: str = ""  # what the pods hold afterwards
    new_service_account: str = ""
    reasons: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)  # the user accepts these before the row is exported
    findings: list[Finding] = field(default_factory=list)
    paths: Sequence[tuple[AssumeRole, ...]] = ()  # to the further roles that it has to keep
    tried: tuple[Change, ...] = ()  # the changes that were made for it on a copy
    fixed: tuple[Finding, ...] = ()  # the faults that some of those are for
    changes: tuple[Change, ...] = ()  # its steps, if it can move
    last_call: str = ""  # when CloudTrail last saw it call AWS through its association
    last: int = 0  # above zero where the nodes depend on it. Such rows move alone, the highest at the very end
    waits_for: str = ""  # why its clean-up is withheld
    needs_word: bool = False  # the user's confirmation would end that wait
    denied: bool = False  # a call of its pods was denied, and that isn't known to be over
    fails: bool = False  # it has moved, and has an error or a recorded failure

    @property
    def evidence(self) -> Evidence:
        return self.identity.evidence

    @property
    def name(self) -> str:
        """A workload that leaves a shared service account is a row by itself."""
        return f"{self.namespace}/{self.service_account}" + (f"/{self.workloads[0].name}" if self.shares else "")

    @property
    def names(self) -> set[str]:
        """All that the user may call it."""
        account = f"{self.namespace}/{self.service_account}"
        return {EVERY_ROW, self.name, account, *(workload.subject for workload in self.workloads)}

    def answers_to(self, *names: str) -> bool:
        return not self.names.isdisjoint(names)

    @property
    def account(self) -> str:
        """The service account that has the association."""
        return self.new_service_account or self.service_account

    @property
    def association(self) -> Association | None:
        """The one that its service account has already."""
        return self.identity.assignment.association

    @property
    def verification(self) -> str:
        if self.last_call and self.status == "done":
            return f"verified: a call was seen at {self.last_call}"
        return "set up; no real call has been seen yet" if self.status == "done" else ""

    @property
    def logs_unread(self) -> bool:
        """Whether a live source gave none of its running pods' logs."""
        origin = self.evidence.snapshot.origin
        logs = [need for workload in self.workloads for pod in workload.pods for need in logs_of(pod)]
        is_live = origin.kind == "live" and not origin.simulated
        return is_live and bool(logs) and not any(map(self.evidence.snapshot.has_read, logs))

    @property
    def own_role(self) -> str:
        """The role that it holds or is annotated with. Nothing where all it has is its node's."""
        identity = self.identity
        held = identity.credentials.first_role or ""
        return held if held and held != identity.node.role else identity.assignment.annotated

    @cached_property
    def served(self) -> list[ContainerContext]:
        return served_identities(self.evidence, self.workloads)

    @property
    def live(self) -> list[ContainerContext]:
        return live_identities(self.evidence, self.workloads)

    @property
    def node_roles(self) -> list[str]:
        """The node roles that its containers get. Its pods may run in several node groups."""
        return list(
            dict.fromkeys(s.node.role for s in self.served if s.node.role and s.credentials.role == s.node.role)
        )

    @property
    def old_roles(self) -> list[str]:
        return [self.own_role] if self.own_role else self.node_roles

    @property
    def unverified(self) -> list[str]:
        return [say("unverified", workload=workload) for workload in self.workloads if not workload.pods]

    def note(self, name: str, **values: object) -> None:
        self.reasons.append(say(name, row=self, **values))

    def warn(self, name: str, **values: object) -> None:
        self.caveats.append(say(name, row=self, **values))

    def obstacle(self, name: str, rule: Rule = NOT_MOVABLE, *rows: tuple[str, str, str], **values: Any) -> Finding:
        return worded(name, rule, self.name, *rows, row=self, **values)

    def block(self, finding: Finding) -> None:
        self.status = "blocked"
        self.findings.append(finding)
        self.reasons.insert(0, finding.message)

    def block_on(self, question: str, *needs: ReadKey) -> None:
        """Block it until these reads answer the question."""
        self.block(unread(self.evidence, self.name, question, needs))

    def copy(self) -> "Candidate":
        return replace(self, reasons=[*self.reasons], caveats=[*self.caveats], findings=[*self.findings])


def refuse_strangers(rows: Iterable[Candidate], names: Iterable[str], verb: str) -> None:
    known = {EVERY_ROW}.union(*(row.names for row in rows)) if names else set()
    if stranger := next((name for name in names if name not in known), None):
        raise IdkitError(f"The plan has no row {stranger} to {verb}. Rows are named NAMESPACE/SERVICE_ACCOUNT.")


def worth_moving(evidence: Evidence, workload: Workload) -> bool:
    identity = calling_identity(evidence, workload)
    if identity.credentials.source == "static-keys":
        return bool(identity.assignment.mode)
    by_default = identity.credentials.source == "kube2iam" and role_key(evidence) not in identity.annotations
    return bool(wants_aws(identity)) and not by_default


def rows_for(evidence: Evidence, workloads: Iterable[Workload], **choices: Any) -> Iterator[Candidate]:
    """Yield the rows. An association moves every pod of its service account, so a row takes in all that use it."""
    taken: set[tuple[str, str, str]] = set()
    for named in workloads:
        if named.key in taken:
            continue
        workload = same_workload(evidence, named)  # one of its pods may have been named
        identity, account = calling_identity(evidence, workload), workload.service_account
        users = [user for user in users_of(evidence, workload.namespace, account) if user.service_account == account]
        users = users or [workload]
        identities = [calling_identity(evidence, user) for user in users]
        if identity.skipped:
            identity = next((other for other in identities if not other.skipped), identity)
        mixed = len({(other.credentials.source, other.credentials.role) for other in identities}) > 1
        apart = not identity.assignment.mode and (mixed or account == "default")
        identity, members = (calling_identity(evidence, workload), [workload]) if apart else (identity, users)
        taken |= {member.key for member in members}
        row = Candidate(workload.namespace, account, members, identity, identity.credentials.source, apart, **choices)
        if row.source == "pod-identity":  # only once every container has it
            sources = (each.credentials.source for each in (*row.live, *row.served))
            row.source = next((source for source in sources if source != "pod-identity"), row.source)
        yield row


def served_identities(evidence: Evidence, workloads: list[Workload]) -> list[ContainerContext]:
    """Return the next pods' containers that the webhook serves."""
    return [identity for workload in workloads for identity in _served(evidence, workload)]


@cached
def _served(evidence: Evidence, workload: Workload) -> list[ContainerContext]:
    return [identity for identity in next_identities(evidence, workload) if not identity.skipped]


def live_identities(evidence: Evidence, workloads: list[Workload]) -> list[ContainerContext]:
    """Return the same containers of the running pods."""
    served = {(identity.workload, identity.container.name) for identity in served_identities(evidence, workloads)}
    running = (identity for workload in workloads for identity in running_identities(evidence, workload))
    return [i for i in running if (i.workload, i.container.name) in served and not i.pods[0].terminating]


def assess(row: Candidate, read_trail: bool, for_clean_up: bool) -> None:
    """Set the row's status, reasons and caveats from the state before any change."""
    add_ons = list(filter(None, map(recognise, row.served)))
    row.last = 2 if is_node_agent(row.identity) else int(any(found.add_on.nodes_depend_on_it for found in add_ons))
    if read_trail and row.own_role:
        row.evidence.request(ReadKey("trail", row.own_role))
    if finding := next(filter(None, map(unsupported, row.served)), None):
        row.block(replace(finding, changes=(), advice="Leave it on IRSA, or move it to Linux EC2 nodes first."))
    elif row.source == "pod-identity":
        _assess_moved(row, for_clean_up)
    elif finding := next(_obstacles(row, add_ons), None):
        row.block(finding)
    else:
        _note_stale_pods(row)
        if row.source in ("irsa", "kube2iam") and from_identity(row.identity).works is False:
            row.note("no-way-in-now")
        policies = [policy for role in row.old_roles for policy in identity_policies(row.evidence, role)]
        if row.own_role and (names := [policy.name for policy in policies if policy.document is None]):
            row.warn("policies-unread", names=names)
        if not row.own_role and (names := [p.name for p in policies if "aws:principaltag/" in str(p.document).lower()]):
            row.warn("role-tags", names=names)
        _check_sdk(row, add_ons)
        apt = (f for f in add_ons if not f.add_on.account_name_changes or _REVISION.search(f.identity.service_account))
        row.caveats += dict.fromkeys(filter(None, (found.add_on.migration_caveat for found in apt)))


def _assess_moved(row: Candidate, for_clean_up: bool) -> None:
    """Mark the row done, unless it has an error, a failure is recorded, or its pods aren't seen to run."""
    row.status, row.role = "done", row.identity.credentials.role or ""
    found = [finding for workload in row.workloads for finding in check_workload(row.evidence, workload)]
    row.findings += (finding for finding in found if finding.severity != "error")
    origin = row.evidence.snapshot.origin
    ran = [w for w in row.workloads if not (origin.simulated and any(pod.created == origin.time for pod in w.pods))]
    recorded = recorded_against(row.evidence, ran, found) if ran else []  # a simulated pod has logged nothing
    faults = [finding for finding in (*found, *recorded) if finding.severity == "error"]
    if for_clean_up and recorded and not faults and _has_its_credentials(row):  # the user's word may outweigh it
        row.findings += (replace(finding, severity="warning") for finding in recorded)
        row.denied, recorded = True, []
    row.fails = bool(faults or recorded)
    for fault in faults or recorded:
        row.block(fault)
    if (made := row.association) and not row.evidence.snapshot.origin.simulated:
        events = _trail_events(row.evidence).get(row.name, ())
        calls = (seen for seen in events if seen.kind == "call" and seen.role in (row.role, made.role))
        row.last_call = next((seen.time for seen in calls if seen.time >= max(made.created, made.modified)), "")
    pods = (pod for workload in row.workloads for pod in workload.pods if pod.node and not pod.terminating)
    if not row.evidence.request_and_check(listing := ReadKey("pods", row.namespace)):
        row.block_on(f"whether the pods of `{row.name}` run on Pod Identity", listing)
    elif row.status == "done" and (down := [pod.name for pod in pods if not pod.ready]):
        row.block(row.obstacle("not-ready", EVIDENCE_MISSING, pods=down, several=len(down) > 1))
    if row.status != "done":
        row.note("roll-back")


def _has_its_credentials(row: Candidate) -> bool:
    """Tell whether all that is recorded against the row is the denial of calls that it made on Pod Identity."""
    records = of_workloads(row.evidence, row.workloads, failures_near(row.evidence, row.workloads))
    errors = (each.failure.error for each in records if not each.is_echo)
    return all(kind_of(e).stage is CallStage.AUTHORIZATION and e.source in ("", "pod-identity") for e in errors)


def _obstacles(row: Candidate, add_ons: list[Installed]) -> Iterator[Finding]:
    """Yield what keeps the row from moving, the surest first. Each may rest on there being no earlier one."""
    evidence, identities, credentials = row.evidence, row.served, row.identity.credentials
    for old in add_ons:
        if short := old.shortfall("pod-identity"):
            versions = [("Version", short.first, str(old.version))] if short.first else []
            yield row.obstacle("old-image", SDK_TOO_OLD, *versions, short=short)
    images = (check_image(identity, "pod-identity", row.name) for identity in identities)
    yield from (finding for finding in images if finding and finding.severity == "error")
    if keyed := next((identity for identity in identities if identity.credentials.source == "static-keys"), None):
        yield next(check_injection(keyed), None) or row.obstacle("static-keys")
    if not identities:
        yield row.obstacle("skipped")
    needs = [*row.identity.assignment.needs, *([] if evidence.cluster_arn else [ReadKey("cluster")])]
    needs += () if row.own_role else credentials.needs
    needs += () if evidence.request_and_check(pods := ReadKey("pods", row.namespace)) else [pods]
    if needs or (not row.own_role and credentials.source in ("unknown", "irsa")):
        why = f": {credentials.why}" if credentials.why and not needs else ""
        yield unread(evidence, row.name, f"where `{row.name}` stands{why}", needs)
    held = (identity.credentials for identity in identities)
    if len(roles := {each.role for each in held if each.role and each.source in ("irsa", "kube2iam")}) > 1:
        yield row.obstacle("several-roles", roles=sorted(roles))
    for role in row.old_roles:
        for policy in identity_policies(evidence, role):
            keys = (key for statement in statements(policy.document) for _, key, _ in conditions(statement))
            lost = (key for key in keys if key.lower().startswith(facts().lost_condition_keys))
            yield from (row.obstacle("lost-condition", role=role, policy=policy, key=key) for key in lost)


def _note_stale_pods(row: Candidate) -> None:
    """Note the running pods that lack what their service account is already set up for."""
    made = row.association
    if not (meant := row.identity.credentials.role if made else row.own_role):
        return
    stale = (i for i in row.live if (i.credentials.source != "pod-identity" if made else i.credentials.role != meant))
    for holds, identities in grouped((identity_words(identity), identity) for identity in stale).items():
        pods = {pod.name: pod.created for identity in identities for pod in identity.pods}
        early = made and all(created and created < made.created for created in pods.values())
        row.note("stale-pod", pods=list(pods), early=early, meant=meant, holds=holds)
        if (held := identities[0].credentials.role) and held != meant:
            row.warn("gives-up-role", pods=list(pods), held=held)


@cached
def _trail_events(evidence: Evidence) -> dict[str, list[TrailEvent]]:
    """Return CloudTrail's events by service account, the latest first."""
    events = sorted(evidence.snapshot.sightings.values(), key=lambda event: event.time, reverse=True)
    return grouped((f"{event.namespace}/{event.service_account}", event) for event in events)


def _check_sdk(row: Candidate, add_ons: list[Installed]) -> None:
    evidence = row.evidence
    # The user agent of a Pod Identity exchange is the agent's own.
    agent = next((s.user_agent for s in _trail_events(evidence).get(row.name, ()) if s.kind != "pod-identity"), "")
    callers = [calling_identity(evidence, workload) for workload in row.workloads]
    in_doubt = (check_image(each, "pod-identity", row.name) for each in row.served)
    row.caveats += dict.fromkeys(finding.message for finding in in_doubt if finding)
    if agent and (seen := sdk_in(agent)):
        sdk, part, version = seen
        used = f"{sdk.title} {version}"
        if part.pod_identity and (needed := version.short_of(part.pod_identity)):
            row.block(row.obstacle("old-sdk-seen", SDK_TOO_OLD, ("SDK", needed, used), used=used, needed=needed))
        else:
            row.note("new-enough", what=f"{used}, which it last called with,")
    elif known := _new_enough(add_ons, callers):
        row.note("new-enough", what=f"{known.add_on.name} {known.version}")
    elif unknown := [identity for identity in callers if is_sdk_unknown(identity, "pod-identity")]:
        row.caveats.append(SDK_UNKNOWN)
        row.reasons += dict.fromkeys(map(how_to_know, unknown))
        for identity in unknown:
            note_unknown_sdk(identity, "pod-identity")
    elif all(shown_able(each, "pod-identity") for each in callers):
        row.note("new-enough", what="The SDK in its image")


def _new_enough(add_ons: list[Installed], callers: list[ContainerContext]) -> Installed | None:
    """Return what shows that the row can use Pod Identity. A plain client speaks only for its own container."""
    able = [found for found in add_ons if found.can_use("pod-identity")]
    covered = {(found.identity.workload, found.identity.container.name) for found in able}
    whole = all((caller.workload, caller.container.name) in covered for caller in callers)
    return next((found for found in able if whole or not found.add_on.category), None)
