"""The steps from nothing, or from any half-finished state, to a workload that has its role by IRSA."""

from collections.abc import Iterator
from dataclasses import replace

from idkit.chain.callers import identity_policies
from idkit.chain.calls import Action, make_call
from idkit.chain.evidence import Evidence
from idkit.chain.hops import Hop, provider_arn, web_identity_hop
from idkit.chain.seats import Seat, running_seats
from idkit.chain.walk import from_seat
from idkit.chain.webhook import AUDIENCE_ANNOTATION, ROLE_ANNOTATION, STS_AUDIENCE
from idkit.changes.model import Attachment, Change, ProviderEdit
from idkit.changes.order import ordered
from idkit.changes.trust import grant, irsa_statement, new_role
from idkit.changes.wiring import annotate, free_role_arn, own_service_account, restart, role_name_for
from idkit.iam.arn import account_of, is_role_arn, name_of, without_path
from idkit.problems import IdkitError
from idkit.questions.model import Answer, SetUp, Task
from idkit.questions.who import resolve, role_named
from idkit.rules.drift import wired_for
from idkit.rules.finding import Finding, Rule, listed
from idkit.rules.hops import judge_hop
from idkit.rules.permissions import judge_call
from idkit.rules.unread import unread
from idkit.rules.wiring import judge_wiring
from idkit.rules.workloads import judge_unit, scene_of
from idkit.snapshot.model import Need

UNFINISHED = Rule("set-up-unfinished", "A step of the IRSA guide is still to do.")


def set_up(evidence: Evidence, question: SetUp) -> Answer:
    who = resolve(evidence, question.who)
    if not who.units:
        raise IdkitError("Name the workload as NAMESPACE/NAME.")
    seat = who.seat(evidence, who.units[0])
    account, renaming = (seat.service_account, ()) if seat.wiring.mode else own_service_account(evidence, seat.unit)
    role = role_named(evidence, question.role) if question.role else default_role(seat, account)
    if not is_role_arn(role):
        raise IdkitError(f"{role!r} is neither a role's name nor its ARN.")
    own = evidence.service_account(seat.namespace, account)
    audience = (own.annotations.get(AUDIENCE_ANNOTATION) if own else "") or STS_AUDIENCE
    hop = web_identity_hop(evidence, seat.namespace, account, role, audience)
    tasks = [
        _issuer(seat),
        _provider(seat, hop),
        _trust(seat, hop),
        _permissions(seat, hop, question),
        _annotation(seat, hop, renaming),
        _restart(seat, role),
        _injection(seat, role),
    ]
    tasks.append(_verification(seat, hop, tasks))
    sentence = f"`{seat.unit.subject}` gets `{name_of(role)}` by IRSA, as far as the evidence shows."
    return Answer(
        list(_findings(seat, tasks)),
        sentence,
        seats=running_seats(evidence, seat.unit),
        walks=[from_seat(seat)],
        tasks=tasks,
    )


def default_role(seat: Seat, account: str) -> str:
    """The role that the workload names, or else the one that this guide made or would make for it."""
    evidence = seat.evidence
    if is_role_arn(seat.wiring.annotated):
        return seat.wiring.annotated
    own = evidence.role_arn(role_name_for(evidence, seat.namespace, account))
    decisions = web_identity_hop(evidence, seat.namespace, account, own, STS_AUDIENCE).decisions.values()
    stranger = any(decision.allowed is False for decision in decisions)
    return free_role_arn(evidence, seat.namespace, account) if stranger else own


def _findings(seat: Seat, tasks: list[Task]) -> Iterator[Finding]:
    task = next((task for task in tasks if task.done is False), None) or next((t for t in tasks if not t.done), None)
    if task and task.done is False:
        message = f"`{seat.unit.subject}` isn't set up yet. Next step: {task.title.lower()}."
        yield UNFINISHED(seat.unit.subject, message, advice=task.note, changes=task.changes)
    elif task:
        yield from task.findings or [unread(seat.evidence, seat.unit.subject, f"about the step “{task.title}”", ())]


def _unknown(seat: Seat, name: str, title: str, doubt: str, *needs: Need) -> Task:
    finding = unread(seat.evidence, seat.unit.subject, doubt, needs)
    return Task(name, title, None, finding.message, findings=(finding,))


def _issuer(seat: Seat) -> Task:
    evidence, step = seat.evidence, ("issuer", "Issuer")
    if not evidence.issuer:
        return _unknown(seat, *step, "which issuer signs the cluster's tokens", Need("cluster"))
    return Task(*step, True, f"The cluster signs its tokens as `https://{evidence.issuer}`.")


def _provider(seat: Seat, hop: Hop) -> Task:
    evidence, step = seat.evidence, ("provider", "OIDC provider")
    arn, account = provider_arn(evidence, hop.role), account_of(hop.role)
    provider, need = evidence.snapshot.providers.get(arn), Need("provider", arn)
    if not evidence.issuer:
        return _unknown(seat, *step, "which provider is needed", Need("cluster"))
    if provider is None and (evidence.snapshot.has_read(Need("providers", account)) or evidence.has(need)):
        change = ProviderEdit(arn, before=None, after=(hop.audience,))
        return Task(*step, False, f"Account {account} doesn't know this issuer yet.", (change,))
    if provider is None or provider.audiences is None:
        evidence.has(need)
        return _unknown(seat, *step, f"whether account {account} knows this issuer", need)
    if hop.audience not in provider.audiences:
        change = ProviderEdit(arn, before=provider.audiences, after=(*provider.audiences, hop.audience))
        return Task(*step, False, f"The provider doesn't list the audience `{hop.audience}`.", (change,))
    return Task(*step, True, f"Account {account} accepts this issuer's tokens for `{hop.audience}`.")


def _trust(seat: Seat, hop: Hop) -> Task:
    evidence, step, name = seat.evidence, ("trust", "Role and trust policy"), name_of(hop.role)
    if hop.fault == "missing" and evidence.issuer and not evidence.principal(hop.role):
        statement = irsa_statement(evidence, hop.role, *hop.service_account, hop.audience)
        return Task(*step, False, f"The role `{name}` doesn't exist yet.", (new_role(hop.role, statement),))
    # The provider has its own step.
    fault = hop.fault if hop.fault in ("missing", "malformed") else ""
    alone = replace(hop, fault=fault, needs=[need for need in hop.needs if need.what != "provider"])
    findings = tuple(f for f in judge_hop(scene_of(seat), alone) if f.severity in ("error", "unknown"))
    if not findings:
        return Task(*step, True, f"`{name}` trusts service account `{'/'.join(hop.service_account)}`.")
    return Task(*step, False if alone.works is False else None, findings[0].message, findings[0].changes, findings)


def _permissions(seat: Seat, hop: Hop, question: SetUp) -> Task:
    evidence, step, role = seat.evidence, ("permissions", "Permissions"), hop.target
    if hop.fault == "missing":
        return Task(*step, False, "The role comes first.")
    if role is None or role.attached is None or role.inline is None:
        identity_policies(evidence, hop.role)
        return _unknown(seat, *step, "what the role allows", Need("permissions", without_path(hop.role)))
    policy = question.policy
    if policy and not policy.startswith("arn:"):
        known = (arn for arn in evidence.snapshot.policies if name_of(arn) == policy)
        policy = next(known, f"arn:{evidence.partition}:iam::aws:policy/{policy}")
    if policy and policy not in role.attached:
        return Task(
            *step,
            False,
            f"`{name_of(policy)}` isn't attached yet.",
            (Attachment(role.arn, policy, manager=role.manager),),
        )
    resource = question.resource or "*"
    calls = [make_call(evidence, hop.session, Action(action, resource)) for action in question.actions]
    findings = tuple(finding for call in calls for finding in judge_call(scene_of(seat), call))
    if findings:
        lacking = [c.action.name for c in calls if any(f.changes for f in judge_call(scene_of(seat), c))]
        changes: tuple[Change, ...] = (grant(role, lacking, resource),) if lacking else ()
        state = False if any(finding.severity == "error" for finding in findings) else None
        return Task(*step, state, findings[0].message, changes, findings)
    if calls:
        return Task(*step, True, f"The role may call {listed(question.actions)} on `{resource}`.")
    names = [*role.inline, *map(name_of, role.attached)]
    if not names:
        return Task(
            *step, False, "The role allows nothing yet. Pick a managed policy, or name an action and its resource."
        )
    return Task(*step, True, f"The role has {listed(names)}. Name an action to see whether they allow it.")


def _annotation(seat: Seat, hop: Hop, renaming: tuple[Change, ...]) -> Task:
    step, wiring, account = ("annotation", "Annotation"), seat.wiring, "/".join(hop.service_account)
    if wiring.association:
        return Task(
            *step,
            False,
            f"`{account}` has a Pod Identity association, which overrides IRSA. Keep it, or delete it first.",
        )
    if Need("serviceaccounts", seat.namespace) in wiring.needs and not renaming:
        return _unknown(seat, *step, f"what `{account}` is annotated with", *wiring.needs)
    if wiring.annotated == hop.role:
        return Task(*step, True, f"`{account}` has `{ROLE_ANNOTATION}` with this role.")
    note = f"`{account}` names `{wiring.annotated}`." if wiring.annotated else f"`{account}` names no role yet."
    note += (
        " The workload gets a service account of its own, so that other pods don't share the role." if renaming else ""
    )
    return Task(*step, False, note, ordered((*renaming, annotate(seat.evidence, *hop.service_account, hop.role))))


def _restart(seat: Seat, role: str) -> Task:
    step, unit = ("restart", "Restart"), seat.unit
    if seat.wiring.annotated != role:
        return Task(*step, False, "The annotation comes first: the webhook acts only when a pod is created.")
    running = [s for s in running_seats(seat.evidence, unit) if s.container.name == seat.container.name]
    old = [pod.name for s in running if wired_for(s) != wired_for(seat) for pod in s.pods if not pod.terminating]
    if old:
        return Task(*step, False, f"Pod {listed(old, 2)} started before the annotation.", restart(unit))
    return Task(*step, True, "Every running pod is as a new one would be." if running else "No pod is running.")


def _injection(seat: Seat, role: str) -> Task:
    step, credentials = ("injection", "Injection"), seat.credentials
    if seat.wiring.annotated != role:
        return Task(*step, False, "The annotation comes first.")
    if findings := tuple(judge_wiring(seat)):
        return Task(*step, False, findings[0].message, ordered(findings[0].changes), findings)
    if (credentials.source, credentials.role) != ("irsa", role):
        why = "the pod asks the webhook to skip it" if seat.skipped else "something else comes first"
        return Task(*step, False, f"Container `{seat.container.name}` gets {credentials.source}, because {why}.")
    return Task(*step, True, f"The webhook gives container `{seat.container.name}` the role's ARN and a token for STS.")


def _verification(seat: Seat, hop: Hop, earlier: list[Task]) -> Task:
    step = ("verification", "Verification")
    if open_steps := [task for task in earlier if not task.done]:
        state = False if any(task.done is False for task in open_steps) else None
        return Task(*step, state, f"Still open: {', '.join(task.title for task in open_steps)}.")
    findings = tuple(
        f for f in judge_unit(seat.evidence, seat.unit, seat.container.name) if f.severity in ("error", "unknown")
    )
    if findings:
        state = False if any(finding.severity == "error" for finding in findings) else None
        return Task(*step, state, findings[0].message, ordered(findings[0].changes), findings)
    return Task(*step, True, f"Verified on the evidence: the whole chain to `{name_of(hop.role)}` holds.")
