"""A request that a policy layer stops, at a hop or at the final call, by idkit's evaluator or by AWS's simulator."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

import msgspec

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.build import grant_call, own_identity
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.index import waiting_roles
from idkit.analysis.identity.nodes import node_roles
from idkit.analysis.identity.requests import AwsPrincipal, Call, need_for
from idkit.analysis.identity.walk import CredentialPath
from idkit.analysis.rules import Row, phrase, report, unread
from idkit.iam import catalog
from idkit.iam.arn import account_of, parse_arn, partition_of, without_path
from idkit.iam.conditions import ConditionTrace
from idkit.iam.context import Context, Missing
from idkit.iam.document import texts
from idkit.iam.evaluate import Decision, LayerTrace, Obstacle
from idkit.iam.logic import all_of, negate
from idkit.iam.request import Request
from idkit.iam.statement import StatementTrace
from idkit.iam.wildcards import literal, matches
from idkit.model.aws import Simulation
from idkit.model.changes import Change, InlinePolicyEdit
from idkit.model.finding import RULES, Finding, Severity
from idkit.model.reads import simulator_facts
from idkit.model.snapshot import ReadKey
from idkit.model.text import capital

PERMISSION_MISSING = RULES["permission-missing"]
PERMISSION_CONDITION = RULES["permission-condition"]
LACKS_AN_ALLOW = (PERMISSION_MISSING, PERMISSION_CONDITION)
EXPLICIT_DENY = RULES["explicit-deny"]
BLOCKS = {rule.layer: rule for rule in RULES.values() if rule.layer}

_DISAGREES = RULES["simulator-disagrees"]
_SIMULATED_LAYERS = ("identity", "boundary")
_GIVE_KEYS = ("guardrails", "resource", "instance", "principal", "permissions")  # the reads that a context comes from


def likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first[:300], second[:300]).ratio()


def sent(test: ConditionTrace) -> str:
    return test.actual.value if isinstance(test.actual, Missing) else ", ".join(test.actual)


def condition_row(test: ConditionTrace) -> Row:
    return f"{test.operator} {test.key}", ", ".join(test.expected), sent(test)


def closest(statements: Iterable[StatementTrace]) -> StatementTrace:
    """Of statements whose conditions don't hold: an undecided one, or else the one that is least wrong."""

    def distance(statement: StatementTrace) -> tuple[bool, int, float]:
        alike = (likeness(value, sent(test)) for test in statement.failing for value in test.expected)
        return statement.applies is False, len(statement.failing), -max(alike, default=0)

    return min(statements, key=distance)


def condition_words(test: ConditionTrace, action: str) -> str:
    """Return why a condition fails, with a near miss named as such."""
    key = test.key.lower()
    on_tag, is_absent = ":resourcetag/" in key, test.actual is Missing.ABSENT
    is_specific = (on_tag or not key.startswith("aws:")) and not action.startswith("sts:")
    never_sent = is_absent and is_specific and not catalog.may_send(action, test.key)
    facts = {"key": key, "on_tag": on_tag, "is_absent": is_absent, "has_no_value": isinstance(test.actual, Missing)}
    facts |= {"decided": test.holds is not None, "never_sent": never_sent, "near_miss": near_miss_words(test)}
    return phrase("condition-fails", test=test, sent=sent(test), action=action, **facts)


def near_miss_words(test: ConditionTrace) -> str:
    actual = sent(test)
    as_wildcard = "Equals" in test.operator and any("*" in value and matches(value, actual) for value in test.expected)
    loosely = "Not" not in test.operator and any(
        v != actual and v.strip().lower() == actual.lower() for v in test.expected
    )
    return phrase("near-miss", test=test, as_wildcard=as_wildcard, loosely=loosely)


def _doubt_about_request(action: str, resource: str | None) -> str:
    """Return what seems wrong with the question itself."""
    if catalog.spelling(action) is None:
        nearest = catalog.nearest_action(action)
        return f"`{action}` is not in AWS's list of actions" + (f"; did you mean `{nearest}`?" if nearest else ".")
    if resource and resource != "*" and catalog.takes_resource(action) is False:
        return f"`{action}` takes no resource, so AWS judges it on `*`."
    if resource and catalog.fits(action, resource) is False:
        form = max(catalog.resource_forms(action, partition_of(resource)), key=lambda form: likeness(form, resource))
        return f"`{action}` works on `{form}`, which `{resource}` doesn't look like."
    return ""


def _nearest_allow(trace: LayerTrace, request: Request) -> tuple[str, list[Row]]:
    """Return the words and evidence for an Allow of the action on another resource, or of a misspelling of it."""
    allows = [statement for statement in trace.statements if statement.allows]
    action, resource = request.action, request.resource or ""
    elsewhere = [(p, s) for s in allows if s.action and s.resource is False for p in texts(s.statement.get("Resource"))]
    if elsewhere:
        pattern, statement = max(elsewhere, key=lambda pair: likeness(pair[0], resource))
        words = phrase("allowed-elsewhere", statement=statement, pattern=pattern, slip=_slip(pattern, request))
        return words, [(f"Resource in {statement.title}", resource, pattern)]
    for statement in allows:
        for written in texts(statement.statement.get("Action")):
            alike = written[:2].lower() == action[:2].lower() and likeness(written.lower(), action.lower()) >= 0.9
            if alike and "*" not in written and catalog.spelling(written) is None:
                words = f"`{written}` in {statement.title} is no AWS action, and looks like a misspelling of it."
                return words, [(f"Action in {statement.title}", action, written)]
    return "", []


def _slip(pattern: str, request: Request) -> str:
    """Return why the pattern misses the resource, as findings.yaml names it: by the first repair that would match."""
    resource, written = request.resource or "", parse_arn(pattern)
    if resource == "*":
        return "takes no resource" if catalog.takes_resource(request.action) is False else "limited"
    if "${" in pattern or written is None:
        return "variables" if "${" in pattern else "no ARN"
    repairs = {"case": pattern}
    repairs |= {field: str(written._replace(**{field: "*"})) for field in ("partition", "region", "account")}
    if catalog.fits(request.action, resource) is not False:  # otherwise the slip is the request's
        repairs |= {"objects": f"{pattern}/*", "bucket": pattern.removesuffix("/*")}
    repairs["suffix"] = f"{pattern}:*"
    repairs |= {"secret": f"{pattern}-??????"} if written.service == "secretsmanager" else {}
    repairs["path"] = f"arn:*:{written.service}:*/{literal(written.name)}"
    return next((slip for slip, repaired in repairs.items() if matches(repaired.lower(), resource.lower())), "")


@dataclass(frozen=True)
class FindingSubject:
    """Whom a finding is about. `actor` starts its sentence."""

    evidence: Evidence
    subject: str
    actor: str
    identity: ContainerContext | None = None

    def cannot(self, doing: str, certain: bool = True) -> str:
        return capital(f"{self.actor} can't {doing}." if certain else f"{self.actor} may be unable to {doing}.")


def obstacles_on(decision: Decision, target_side: bool) -> list[Obstacle]:
    """Return each Deny of one side, since the request fails until all are gone, or else its most certain obstacle."""
    side = [each for each in decision.obstacles if each.trace.on_target_side == target_side]
    traces = (each.trace for each in side if each.explicit)
    denies = [Obstacle(trace._replace(statements=[deny]), True, True) for trace in traces for deny in trace.denying]
    return denies or sorted(side, key=lambda each: (not each.certain, each.certain != each.explicit))[:1]


def is_node(evidence: Evidence, caller: AwsPrincipal) -> bool:
    """Whether rights given to this caller would go to every pod of a node. With kube2iam that is the design."""
    return caller.source != "kube2iam" and (caller.on_node or caller.arn in node_roles(evidence))


def instead_of_the_node(about: FindingSubject) -> tuple[str, tuple[Change, ...]]:
    """Return the advice and changes where the caller is the node's role."""
    if about.identity is None or about.identity.credentials.source != "node-role":
        return phrase("not-for-the-node", trusting=[]), ()
    return phrase("not-for-the-node", trusting=list(waiting_roles(about.identity))), own_identity(about.identity)


def allowing(
    about: FindingSubject, caller: AwsPrincipal, actions: Sequence[str], resource: str | None
) -> tuple[str, tuple[Change, ...]]:
    """Return the advice and changes that give the caller these actions."""
    if is_node(about.evidence, caller):
        return instead_of_the_node(about)
    if "/aws-reserved/" in caller.arn or "/aws-service-role/" in caller.arn:
        return "AWS manages this role. For single sign-on, add the action to its permission set.", ()
    is_known, takes_resource = catalog.spelling(actions[0]), catalog.takes_resource(actions[0])
    if not is_known and catalog.nearest_action(actions[0]):
        return "Check the action's name first: an Allow for one that doesn't exist does nothing.", ()
    spelt, on = [catalog.spelling(action) or action for action in actions], "*" if takes_resource is False else resource
    one_object = on and ":s3:::" in on and "/" in on and "*" not in on
    advice = phrase("allow", actions=spelt, on=on, caller=caller, one_object=one_object, limitable=takes_resource)
    role = caller.principal
    return advice, (grant_call(role, spelt, on),) if is_known and on and role and role.inline is not None else ()


def check_call(about: FindingSubject, call: Call) -> Iterator[Finding]:
    """Report what stops the call. Where IAM's simulator disagrees, the caller's own policies are in doubt."""
    action, heard = call.action, _check_simulator(about.evidence, about.identity, call)
    yield from filter(None, [heard])
    for obstacle in _obstacles(call):
        if heard and heard.rule is _DISAGREES and obstacle.trace.layer in _SIMULATED_LAYERS:
            continue
        finding = check_obstacle(about, call.caller, call.decision, obstacle, _doing(call), tags=call.resource_tags)
        if call.way and call.way.keys and obstacle.certain and _turns_on(obstacle, dict(call.way.keys)):
            finding = replace(finding, advice=phrase("way-of-the-call", way=call.way))
        # An Allow on a resource that the call never names is of no use, and one on a guessed `*` gives too much.
        grants = any(isinstance(change, InlinePolicyEdit) for change in finding.changes)
        if grants and (action.misfit or action.guessed) and catalog.takes_resource(action.name):
            finding = replace(finding, advice=phrase("name-the-resource"), changes=())
        yield finding
    if action.misfit and call.decision.allowed is None:
        doubt = _doubt_about_request(action.name, action.resource)
        yield report("resource-kind-mismatch", about, call.caller.arn, doing=_doing(call), doubt=doubt)


def denials_of(about: FindingSubject, call: Call) -> list[Finding]:
    """Return a finding for each policy that surely denies the call."""
    certain = (each for each in _obstacles(call) if each.certain)
    return [check_obstacle(about, call.caller, call.decision, each, _doing(call)) for each in certain]


def _obstacles(call: Call) -> list[Obstacle]:
    return obstacles_on(call.decision, False) + obstacles_on(call.decision, True)


def _doing(call: Call) -> str:
    return phrase("calling", call=call)


def _turns_on(obstacle: Obstacle, keys: Iterable[str]) -> bool:
    """Tell whether the call is stopped for lacking a wanted value of one of these condition keys."""
    found = [each for each in obstacle.trace.statements if each.action and each.resource is not False]
    denying = (test for each in found if each.denies and each.applies for test in each.conditions)
    failing = (test for each in found if each.allows and not obstacle.explicit for test in each.failing)
    wanting = (*(t for t in denying if "Not" in t.operator), *(t for t in failing if "Not" not in t.operator))
    return not {test.key.lower() for test in wanting}.isdisjoint(map(str.lower, keys))


def check_obstacle(
    about: FindingSubject,
    caller: AwsPrincipal | None,
    decision: Decision,
    obstacle: Obstacle,
    doing: str,
    actions: Sequence[str] = (),
    tags: Mapping[str, str] | None = None,
) -> Finding:
    """Return the finding for one layer that stops a request. `doing` completes "… can't"; `tags` are the resource's."""
    trace, request = obstacle.trace, decision.request
    role = request.resource or "" if request.action.startswith("sts:") else caller.arn if caller else ""
    wanted = [s for s in trace.statements if (s.denies if obstacle.explicit else s.allows)]
    open_ended = [s for s in wanted if s.applies is None]
    if not obstacle.certain and not any(s.failing for s in open_ended):
        doubt = phrase("call-in-doubt", about=about, doing=doing, unread=trace.unread)
        return unread(about.evidence, about.subject, doubt, map(need_for, trace.unread), role)
    severity: Severity | None = None if obstacle.certain else "unknown"
    start = about.cannot(doing, obstacle.certain)
    facts: dict[str, object] = {"start": start, "layer": trace.layer, "request": request}
    if obstacle.explicit:
        deny = next((s for s in wanted if s.applies), None) or open_ended[0]
        rule = EXPLICIT_DENY if trace.layer in ("identity", "resource") else BLOCKS[trace.layer]
        rows = [(f"{t.operator} {t.key}, which denies", ", ".join(t.expected), sent(t)) for t in deny.conditions]
        facts |= {"statement": deny, "advice": _condition_advice(deny, request, None)}
        return report("explicit-deny", about, role, (), facts, rule=rule, severity=severity, rows=rows)
    if near := [s for s in wanted if s.action and s.resource is not False and s.principal is not False and s.failing]:
        allow, rule = closest(near), BLOCKS.get(trace.layer, PERMISSION_CONDITION)
        rows = [condition_row(test) for test in allow.failing]
        why = " ".join(condition_words(test, request.action) for test in allow.failing)
        facts |= {"statement": allow, "why": why, "advice": _condition_advice(allow, request, tags)}
        return report("permission-condition", about, role, (), facts, rule=rule, severity=severity, rows=rows)
    names = ", ".join(policy.name for policy in trace.policies)
    nearest, rows = _nearest_allow(trace, request)
    rows = rows or [(f"{request.action} in {names or 'any policy'}", "Allow", "none")]
    if trace.layer != "identity" or caller is None:
        rule = BLOCKS[trace.layer]
        return report("layer-blocks", about, role, (), facts, rule=rule, rows=rows, names=names, nearest=nearest)
    advice, changes = allowing(about, caller, actions or [request.action], request.resource)
    facts |= {"caller": caller, "hint": _doubt_about_request(request.action, request.resource)}
    return report("permission-missing", about, role, changes, facts, rows=rows, nearest=nearest, advice=advice)


def _condition_advice(statement: StatementTrace, request: Request, tags: Mapping[str, str] | None) -> str:
    keys = [test.key for test in statement.failing]
    on_tags = [key for key in keys if ":resourcetag/" in key.lower()]
    return phrase(
        "meet-the-condition",
        on_tags=on_tags,
        is_sent=request.action.startswith("sts:") or any(catalog.may_send(request.action, key) for key in on_tags),
        request=request,
        tags=None if tags is None else [f"{key}={value}" for key, value in tags.items()],
        withheld=any(test.withheld for test in statement.failing),
        decided=statement.applies is not None,
        on_owner=all(key.lower().endswith(":resourceaccount") for key in keys),
        options=[f"--context {key}=VALUE" for key in keys],
    )


def _question(identity: ContainerContext | None, call: Call) -> Simulation:
    who, given = identity.subject if identity else call.caller.arn, Context(call.action.context).known()
    return Simulation(who, call.caller.arn, call.action.name, call.action.resource or "", given)


def _answer(evidence: Evidence, asked: Simulation) -> Simulation | None:
    fields = operator.attrgetter("who", "role", "action", "resource", "context")
    return next((each for each in evidence.snapshot.simulations.values() if fields(each) == fields(asked)), None)


def with_simulator(walk: CredentialPath) -> CredentialPath:
    """Return the walk with each call's outcome as it stands once the simulator is heard."""
    _request(walk)

    def heard(call: Call) -> Call:
        finding = _check_simulator(walk.evidence, walk.identity, call)
        if finding and finding.severity == "error":
            return replace(call, decision=call.decision._replace(outcome="explicit-deny"))
        in_doubt = finding and (call.decision.allowed or finding.rule is _DISAGREES)
        return replace(call, decision=call.decision._replace(outcome="unknown")) if in_doubt else call

    return replace(walk, calls=tuple(map(heard, walk.calls)))


def _request(walk: CredentialPath) -> None:
    """Request AWS's verdict on the walk's calls, where a live source couldn't read the caller's SCPs."""
    evidence, snapshot = walk.evidence, walk.evidence.snapshot
    waiting = any(need.what in _GIVE_KEYS and snapshot.outcome(need) is None for need in evidence.needs)
    if snapshot.origin.kind != "live" or snapshot.origin.simulated or waiting:
        return
    for call in walk.calls:
        action, caller, asked = call.action, call.caller, _question(walk.identity, call)
        is_exact = action.resource and not (action.partial or action.misfit) and call.decision.layers
        has_scps = snapshot.has_read(ReadKey("guardrails", caller.account))
        if is_exact and caller.principal and not has_scps and _answer(evidence, asked) is None:
            need = ReadKey("simulation", without_path(caller.arn))
            evidence.was_read(need)  # so that its failure counts
            request = msgspec.json.encode((asked, call.decision.request.context.known()))
            evidence.request(need._replace(request=request.decode()))


def _check_simulator(evidence: Evidence, identity: ContainerContext | None, call: Call) -> Finding | None:
    """Report the simulator's word that an SCP denies the call, or that idkit misjudges the caller's own policies."""
    if (answer := _answer(evidence, _question(identity, call))) is None:
        return None
    traces = [trace for trace in call.decision.layers if trace.layer in _SIMULATED_LAYERS]
    if answer.organization_denies:  # behind a Deny of the caller's own, that can't be told apart
        return None if any(trace.denies() for trace in traces) else _denied_by_scp(answer, call)
    if answer.decision == "implicitDeny" and account_of(answer.resource) not in ("", "aws", call.caller.account):
        return None  # it lacks the other account's Allow, which it is never given
    own = all_of(each for trace in traces for each in (trace.allows(), negate(trace.denies())))
    if own is None or own == (answer.decision == "allowed") or evidence.snapshot.origin.simulated:
        return None
    return report("simulator-disagrees", answer.who, answer.role, doing=_doing(call), answer=answer, allowed=own)


def _denied_by_scp(answer: Simulation, call: Call) -> Finding:
    is_explicit, context = answer.decision == "explicitDeny", call.decision.request.context
    keys = (*answer.missing, *(simulator_facts().often_demanded if is_explicit else ()))
    unknown = [key for key in dict.fromkeys(keys) if context.get(key) in (Missing.UNKNOWN, Missing.HIDDEN)]
    on_all = is_explicit and answer.may_deny_everything
    facts = {"doing": _doing(call), "keys": unknown, "on_all": on_all, "doubt": unknown or on_all, "answer": answer}
    severity: Severity | None = "unknown" if facts["doubt"] else None
    return report("scp-by-simulator", answer.who, answer.role, (), facts, severity=severity)
