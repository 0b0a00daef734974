"""Questions that follow one chain: into further roles, to an AWS call, or into the cluster."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from idkit.chain.access.mapping import entrance_of
from idkit.chain.access.rbac import authorize
from idkit.chain.access.resources import parse_operation
from idkit.chain.calls import Action
from idkit.chain.evidence import Evidence
from idkit.chain.hops import Step
from idkit.chain.hosts import node_roles
from idkit.chain.seats import Seat, running_seats
from idkit.chain.walk import Walk, from_principal, from_seat
from idkit.iam.arn import name_of
from idkit.iam.context import Missing
from idkit.problems import IdkitError
from idkit.questions.model import Access, Answer, Assume, Can
from idkit.questions.who import Who, resolve, role_named
from idkit.rules.access import judge_authorization, judge_entrance, node_types
from idkit.rules.drift import STALE
from idkit.rules.finding import Finding, listed
from idkit.rules.hops import judge_walk
from idkit.rules.permissions import Scene
from idkit.rules.unread import unread
from idkit.rules.workloads import judge_unit, scene_of

_SHORTEST_SESSION = 900


def follow(evidence: Evidence, who: Who, onward: Callable[[Walk], Walk]) -> tuple[list[Finding], list[Walk]]:
    """The findings from WHO's credentials to the end of `onward`."""
    if not who.units:
        walk = onward(from_principal(evidence, who.name))
        return list(judge_walk(principal_scene(evidence, who.name), walk)), [walk]
    findings, walks = [], []
    for unit in who.units:
        seat = who.seat(evidence, unit)
        walk = onward(from_seat(seat))
        own = judge_unit(evidence, unit, seat.container.name, declared=False)
        if walk.works and _running_pods_fail(seat, onward):
            own = [_as_cause(finding) if finding.rule == STALE.name else finding for finding in own]
        broken = any(finding.severity == "error" for finding in own)
        if not (broken and seat.wiring.mode and not seat.credentials.injected):
            own += judge_walk(scene_of(seat), walk, walk.first_hops)
        if walk.works is None and not any(finding.severity in ("error", "unknown") for finding in own):
            why = (
                "its static keys belong to someone idkit can't see" if seat.credentials.source == "static-keys" else ""
            )
            doubt = f"who `{unit.subject}` is to AWS: {why or seat.credentials.why or 'its role was not read'}"
            own.append(unread(evidence, unit.subject, doubt, seat.credentials.needs))
        findings += own
        walks.append(walk)
    return findings, walks


def principal_scene(evidence: Evidence, arn: str) -> Scene:
    return Scene(evidence, arn, f"`{name_of(arn)}`")


def _running_pods_fail(seat: Seat, onward: Callable[[Walk], Walk]) -> bool:
    running = (s for s in running_seats(seat.evidence, seat.unit) if s.container.name == seat.container.name)
    return any(onward(from_seat(other)).works is False for other in running if other.credentials != seat.credentials)


def _as_cause(finding: Finding) -> Finding:
    return replace(
        finding, severity="error", message=f"{finding.message} But it isn't enough for this, and a new pod's role is."
    )


def _steps(evidence: Evidence, roles: Sequence[str], external_id: str = "") -> list[Step]:
    steps = [Step(role_named(evidence, role)) for role in roles]
    return [*steps[:-1], replace(steps[-1], external_id=external_id or Missing.ABSENT)] if steps else []


def assume(evidence: Evidence, question: Assume) -> Answer:
    if not question.roles:
        raise IdkitError("Name at least one role to assume.")
    if question.duration is not None and question.duration < _SHORTEST_SESSION:
        raise IdkitError(
            f"A session lasts at least {_SHORTEST_SESSION} seconds, and {question.duration} were asked for."
        )
    *steps, last = _steps(evidence, question.roles, question.external_id)
    options = {name: getattr(question, name) for name in ("duration", "source_identity", "tags", "transitive")}
    who = resolve(evidence, question.who)
    findings, walks = follow(evidence, who, lambda walk: walk.then([*steps, replace(last, **options)]))
    chain = ", then ".join(f"`{name_of(role)}`" for role in question.roles)
    return Answer(findings, f"`{name_of(who.name)}` can assume {chain}.", walks=walks)


def can(evidence: Evidence, question: Can) -> Answer:
    for action in question.actions:
        if ":" not in action or "*" in action or action.startswith("arn:"):
            raise IdkitError(f"{action!r} is not one action. Name it as SERVICE:Action, such as s3:GetObject.")
    for resource in question.resources:
        if resource != "*" and resource.count(":") < 5:
            raise IdkitError(f"{resource!r} is neither an ARN nor *. An S3 object is arn:aws:s3:::BUCKET/KEY.")
    if not question.actions or not question.resources:
        raise IdkitError("Name an action and a resource.")
    steps = _steps(evidence, question.via, question.external_id)
    context, policy = question.context, question.resource_policy
    actions = [Action(name, resource, context, policy) for name in question.actions for resource in question.resources]
    who = resolve(evidence, question.who)
    findings, walks = follow(evidence, who, lambda walk: walk.then(steps).calling(actions))
    return Answer(
        findings,
        f"`{name_of(who.name)}` may call {listed(question.actions)} on {listed(question.resources)}.",
        walks=walks,
    )


def access(evidence: Evidence, question: Access) -> Answer:
    if bool(question.verb) != bool(question.resource):
        raise IdkitError("Give both a verb and a resource, such as `create deployments`, or neither.")
    who, steps = resolve(evidence, question.who), _steps(evidence, question.via)
    findings, walks = follow(evidence, who, lambda walk: walk.then(steps))
    answer = Answer(findings, "", walks=walks)
    caller = walks[0].caller
    if caller is None:
        return answer
    subject = who.units[0].subject if who.units else who.name
    answer.entrance = entrance = entrance_of(evidence, caller)
    node_type = node_types(evidence).get(caller.arn, "") if caller.arn in node_roles(evidence) else ""
    refusals = list(judge_entrance(evidence, subject, entrance, node_type))
    findings += refusals
    answer.if_ok = f"`{name_of(who.name)}` gets into the cluster as `{entrance.username}`."
    if question.verb and entrance.gets_in and not refusals:
        namespace = "" if question.namespace == "*" else question.namespace or "default"
        operation = parse_operation(question.verb, question.resource, namespace)
        answer.authorization = authorize(evidence, entrance, operation)
        findings += judge_authorization(evidence, subject, entrance, answer.authorization)
        answer.if_ok = f"`{name_of(who.name)}` gets into the cluster, and may {operation}."
    return answer
