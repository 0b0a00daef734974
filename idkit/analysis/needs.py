"""The calls that a known add-on or a declared application needs, each judged by the one evaluator."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from idkit.analysis.controllers import OWN_USES, routes_with
from idkit.analysis.controllers.installed import Installed, holds, matches, recognise, recognitions
from idkit.analysis.controllers.others import class_uses
from idkit.analysis.controllers.route import ControllerPath, Trigger, objects, setting_routes, use_of
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import one_or_many
from idkit.analysis.identity.identities import next_identities
from idkit.analysis.identity.requests import Action, AwsPrincipal, Call, make_call, policies_of
from idkit.analysis.identity.walk import CredentialPath, from_identity
from idkit.analysis.identity.workloads import Workload
from idkit.analysis.resources import calls_on, is_resource, named_by, passes, settings_of, verdict_on
from idkit.iam import catalog
from idkit.iam.arn import parse_arn
from idkit.iam.context import Missing
from idkit.iam.document import Statement
from idkit.model.addons import CATALOG, KINDS, AddOn
from idkit.model.addons.declared import POLICY
from idkit.model.addons.model import NAME, UNNAMED, DeclaredCalls, Values, arn_of, filled, own_resources
from idkit.model.record import WITHHELD, grouped
from idkit.model.text import joined

Verdict = Literal["broken", "doubtful", "unknown", "harmless", "scoped", "ok"]
VERDICTS: tuple[Verdict, ...] = ("broken", "doubtful", "unknown", "harmless", "scoped", "ok")

_GRANTED_BY_THE_RESOURCE = ("s3", "sqs", "kms", "secretsmanager", "ecr")
_LIMITING_KEYS = ("CreateAction", "PassedToService", "AWSServiceName")
_MAX_POLICIES_READ = 3


@dataclass(frozen=True)
class CallOwner:
    """Who has the needs: an add-on's container, or something that calls with no container of its own."""

    subject: str
    add_on: AddOn
    walk: CredentialPath  # as far as the identity that makes the calls
    uses: tuple[Trigger, ...]  # one without a name stands for work that no object asks for
    installed: Installed | None = None
    doubt: str = ""  # why that may not be the identity after all


@dataclass(frozen=True)
class NeededCall:
    needer: CallOwner
    declared: DeclaredCalls
    request: Action
    used_by: tuple[str, ...]  # the objects that turn it on
    call: Call | None = None  # None where no identity is known to make it
    verdict: Verdict = "unknown"
    doubt: str = ""  # why its denial is only doubtful
    unknown_values: tuple[str, ...] = ()  # the settings and fields that the request holds, and that aren't known
    unknown_conditions: tuple[str, ...] = ()  # those that decide whether it is made at all

    @property
    def subject(self) -> str:
        return self.needer.subject

    @property
    def add_on(self) -> AddOn:
        return self.needer.add_on

    @property
    def walk(self) -> CredentialPath:
        return self.needer.walk

    @property
    def version(self) -> str:
        installed = self.needer.installed
        return str(installed.version or "") if installed and self.add_on.name != POLICY else ""

    @property
    def action(self) -> str:
        return self.request.name

    @property
    def resource(self) -> str:
        return self.request.resource or "*"

    @property
    def is_from_setting(self) -> bool:
        """Whether it is a known program's call on a resource that its settings name."""
        return self.declared.each in self.add_on.resources

    @property
    def unnamed(self) -> bool:
        """Whether it is about data or a role that the evidence doesn't name. Allowing it would allow them all."""
        guarded = self.action == "iam:PassRole" or self.action.partition(":")[0] in (*_GRANTED_BY_THE_RESOURCE, "ssm")
        if self.unknown_values and not _scope(self):
            return True
        if not self.add_on.key:  # a wildcard that a team wrote is its own choice
            return self.request.guessed
        if "::parameter/aws/" in self.resource:  # AWS's own, which are public
            return False
        if ":repository/" in self.resource:  # a folder of them is named as well as a bucket is
            return _holder_is_unknown(self.resource.removesuffix("/*")) or self.resource.endswith(":repository/*")
        return guarded and self.resource != "*" and _holder_is_unknown(self.resource)

    @property
    def why(self) -> str:
        declared, objects = self.declared, joined(self.used_by, 2)
        reasons = (declared.since and f"since {declared.since}", objects and f"for {objects}", declared.why)
        usual = "its settings name it" if self.is_from_setting else "always"
        return ", ".join(filter(None, reasons)) or ("if so configured" if declared.is_guess else usual)


def needed_calls(evidence: Evidence, needer: CallOwner) -> list[NeededCall]:
    """Return the judged calls for its uses."""
    needs, caller = _expand(evidence, needer, needer.add_on.needs), needer.walk.caller
    if caller is None or not needs:
        return needs
    policies_of(evidence, caller, None, caller.account)  # these are worth reading, whatever the calls
    judged = [_judge(evidence, caller, need) for need in needs]
    # A resource's own policy is read only where it could change the verdict, and only for the first few.
    doubtful = {need.resource: need for need in judged if need.call and _may_be_granted(evidence, need.call)}
    for need in list(doubtful.values())[:_MAX_POLICIES_READ]:
        if not _holder_is_unknown(need.resource):
            make_call(evidence, caller, need.request)
    if all(need.declared.is_guess for need in judged) and _one_way_works(evidence, caller, judged):
        return [replace(need, verdict="harmless") if need.verdict == "doubtful" else need for need in judged]
    return judged


def denied_policy_calls(evidence: Evidence, needer: CallOwner) -> list[NeededCall]:
    """Return the calls of the add-on's `policy` that its role is denied."""
    caller = needer.walk.caller
    assert caller is not None
    judged = (_judge(evidence, caller, need) for need in _expand(evidence, needer, needer.add_on.policy))
    return [need for need in judged if need.verdict in ("broken", "doubtful")]


def _expand(evidence: Evidence, needer: CallOwner, declarations: Iterable[DeclaredCalls]) -> list[NeededCall]:
    alike = grouped(((use.name, repr(use.values)), use) for use in needer.uses)
    found: dict[object, NeededCall] = {}
    for declared in declarations:
        for group in (group for group in alike.values() if group[0].name == declared.each):
            used_by = tuple(use.what for use in group if use.what)
            for need in _calls_of(evidence, needer, declared, values_of(evidence, needer, group[0])):
                key = need.action, need.resource, repr(need.request.context), declared.since, need.unknown_conditions
                earlier = found[key].used_by if key in found else ()
                found[key] = replace(need, used_by=tuple(dict.fromkeys((*earlier, *used_by))))
    return list(found.values())


def values_of(evidence: Evidence, needer: CallOwner, use: Trigger) -> Values:
    """Return a look-up of names: `.field` of the object, or else the use's value, a setting, or the cluster's."""
    installed, caller = needer.installed, needer.walk.caller

    def value(name: str) -> str | None:
        if name.startswith("."):
            return _field(use.values, name[1:])
        if name == "region":
            return use.values.get(name) or (installed and installed.region) or evidence.region or "*"
        if name in use.values:
            return str(use.values[name])
        if installed and name in (*installed.add_on.settings, *Installed.FACTS):
            return installed.setting(name)
        return {
            "account": (caller.account if caller else evidence.account) or "*",
            "cluster": evidence.cluster_name or "*",
            "partition": evidence.partition,
            "dns-suffix": "amazonaws.com.cn" if evidence.partition == "aws-cn" else "amazonaws.com",
        }.get(name, "")

    return value


def _field(holder: Any, path: str) -> str:
    """Return the value at a dotted path. A key may itself hold dots."""
    while isinstance(holder, dict) and path and path not in holder:
        key, _, path = path.partition(".")
        holder = holder.get(key)
    found = holder.get(path) if isinstance(holder, dict) else None
    return str(found or "")


def _calls_of(evidence: Evidence, needer: CallOwner, declared: DeclaredCalls, values: Values) -> Iterator[NeededCall]:
    installed = needer.installed
    if installed and (
        installed.in_versions(declared) is False or installed.part.name not in (declared.by or [installed.part.name])
    ):
        return
    if (needed := holds(declared, values)) is False:
        return
    if needer.add_on.key and None in matches(declared.when, values):  # nothing shows that this feature is on
        evidence.note_gap("settings-unknown", subject=needer.subject)
        return
    conditions = () if needed else _unknown((*declared.when, *declared.unless), values)
    sent = (declared.tags, declared.resource_tags, declared.context)
    in_resources = NAME.findall(" ".join(declared.resources))
    unknown = _unknown((*in_resources, *NAME.findall(repr(sent))), values)
    if not needer.add_on.key:  # a team's setting that isn't set says nothing of the resource either
        unknown += tuple(name for name in in_resources if values(name) in ("", "*"))

    def masked(name: str) -> str | None:
        return (value := values(name)) and value.replace(WITHHELD, "*")

    for request in _requests(needer, declared, masked):
        yield NeededCall(needer, declared, request, (), unknown_values=unknown, unknown_conditions=conditions)


def _unknown(names: Iterable[str], values: Values) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if (value := values(name)) is None or WITHHELD in value)


def _requests(needer: CallOwner, declared: DeclaredCalls, values: Values) -> Iterator[Action]:
    for action in declared.actions:
        service = action.partition(":")[0].lower()
        context = _context(declared, service, values)
        if needer.add_on.key:
            yield from (
                Action(action, arn_of(one, service, values), context, partial=True) for one in declared.resources
            )
            continue
        for template, arn in own_resources(action, declared.resources, values).items():
            guessed = arn is None or any(values(name) in (None, "", "*") for name in NAME.findall(template))
            yield Action(catalog.spelling(action) or action, arn, context, partial=True, guessed=guessed)


def _context(declared: DeclaredCalls, service: str, values: Values) -> dict[str, str | tuple[str, ...] | Missing]:
    def pairs(templates: dict[str, str]) -> dict[str, str | Missing]:
        given = {filled(key, values): filled(value, values) for key, value in templates.items()}
        return {k: Missing.HIDDEN if v == "*" else v or Missing.ABSENT for k, v in given.items() if "*" not in k}

    further = filter(None, filled(declared.more_tags, values).split(","))
    tags = pairs(declared.tags) | dict.fromkeys(further, Missing.HIDDEN)
    keys: dict[str, str | tuple[str, ...] | Missing] = {f"aws:RequestTag/{key}": value for key, value in tags.items()}
    if sent := tuple(key for key, value in tags.items() if value is not Missing.ABSENT):
        keys["aws:TagKeys"] = Missing.HIDDEN if "*" in sent else sent
    for key, value in pairs(declared.resource_tags).items():
        keys |= {f"aws:ResourceTag/{key}": value, f"{service}:ResourceTag/{key}": value}
    if service not in ("iam", "route53"):
        region = values("region") or "*"
        keys["aws:RequestedRegion"] = Missing.HIDDEN if region == "*" or service == "s3" else region
    return keys | pairs(declared.context)


def _holder_is_unknown(resource: str) -> bool:
    return "*" in (resource.partition("/")[0] if ":s3:::" in resource else resource)


def _judge(evidence: Evidence, caller: AwsPrincipal, need: NeededCall) -> NeededCall:
    request, arn = need.request, parse_arn(need.resource)
    if arn and arn.region:  # the call goes to the resource's region
        request = replace(request, context={k: v for k, v in request.context.items() if k != "aws:RequestedRegion"})
    call = make_call(evidence.untracked, caller, request)
    need = replace(need, call=call)
    if call.decision.allowed is None:
        own = [obstacle.trace for obstacle in call.decision.obstacles if not obstacle.trace.on_target_side]
        if not own and call.decision.request.resource_account == "*":
            return replace(need, verdict="ok")  # it may lie in any account, so there is no owner's policy to ask
        unknown = any(trace.unread for trace in own) or (own and need.unknown_values)
        return replace(need, verdict="unknown" if unknown else "scoped")
    if call.decision.allowed or need.declared.denied == "harmless":
        return replace(need, verdict="ok" if call.decision.allowed else "harmless")
    if need.unknown_conditions:
        return replace(need, verdict="unknown")
    doubt = _doubt(evidence, need, call)
    return replace(need, verdict="doubtful" if doubt or need.declared.denied == "doubtful" else "broken", doubt=doubt)


def _doubt(evidence: Evidence, need: NeededCall, call: Call) -> str:
    if need.declared.is_guess:
        return "The settings that were read name no resource, so it may not use AWS in any of these ways."
    if (need.declared.since or need.declared.before) and not need.version:
        return "Its image shows no version, and not every version makes the call."
    # What a team declares is held to the same standard as a call that it asks about.
    if need.add_on.key and _may_be_granted(evidence, call):
        return "The resource's own policy wasn't read, and might allow the call."
    return need.needer.doubt


def _may_be_granted(evidence: Evidence, call: Call) -> bool:
    """Whether the call is denied only for want of an Allow that the resource's unread policy could give."""
    decision, arn = call.decision, parse_arn(call.action.resource or "")
    if decision.outcome != "implicit-deny" or arn is None or arn.service not in _GRANTED_BY_THE_RESOURCE:
        return False
    own = decision.layer("resource")
    read = own is not None and any(policy.holder in evidence.snapshot.resources for policy in own.policies)
    beyond_it = any(obstacle.certain and obstacle.trace.layer != "identity" for obstacle in decision.obstacles)
    return not read and not beyond_it and decision.request.resource_account in (call.caller.account, "*")


def _one_way_works(evidence: Evidence, caller: AwsPrincipal, needs: list[NeededCall]) -> bool:
    """Tell whether one set of its calls is allowed, or a further role that its configuration may name."""
    denied = {id(need.declared) for need in needs if need.verdict == "doubtful"}
    onward = Action("sts:AssumeRole", f"arn:{evidence.partition}:iam::*:role/*", partial=True)
    own_side = make_call(evidence.untracked, caller, onward).decision.layer("identity")
    may_go_on = own_side is not None and own_side.allows() is not False
    return may_go_on or any(id(need.declared) not in denied for need in needs)


def statements_of(needs: Iterable[NeededCall]) -> list[Statement]:
    """Allows for just these calls, held to their resources and to the tags and keys that are known to be sent."""
    actions: dict[tuple[str, tuple[tuple[str, str], ...]], dict[str, None]] = {}
    for need in (need for need in needs if not need.unnamed):
        resource = "*" if catalog.takes_resource(need.action) is False else need.resource
        actions.setdefault((resource, _scope(need)), {})[need.action] = None
    resources = grouped(((tuple(names), scope), resource) for (resource, scope), names in actions.items())
    return [
        {"Effect": "Allow", "Action": one_or_many(names), "Resource": one_or_many(arns)}
        | ({"Condition": {_operator(scope): dict(scope)}} if scope else {})
        for (names, scope), arns in resources.items()
    ]


def _operator(scope: tuple[tuple[str, str], ...]) -> str:
    return "StringLike" if any("*" in value for _, value in scope) else "StringEquals"


def _scope(need: NeededCall) -> tuple[tuple[str, str], ...]:
    """The first tag whose value is known, and the keys that the declaration gives for the action's own service."""
    known = [(k, v) for k, v in need.request.context.items() if isinstance(v, str) and catalog.may_send(need.action, k)]
    tags = [pair for pair in known if pair[0].startswith(("aws:RequestTag/", "aws:ResourceTag/"))]
    own = [pair for pair in known if pair[0] in need.declared.context and pair[0].endswith(_LIMITING_KEYS)]
    return (*tags[:1], *own)


AUTO_MODE = CATALOG["auto-mode"]
_OBJECTS = {kind.kind for kind in KINDS.values()}


@cached
def installed_in(evidence: Evidence, workload: Workload) -> list[Installed]:
    """The add-ons in its next pod, on each kind of node that it runs on."""
    return [found for identity in next_identities(evidence, workload) for found in recognitions(identity)]


@cached
def needs_of(evidence: Evidence, workload: Workload) -> list[NeededCall]:
    """The calls that it makes, with its own credentials or along a route, and those that its volumes make as it."""
    found: list[NeededCall] = []
    parts = installed_in(evidence, workload)
    alike = {(p.add_on.name, p.identity.container.name, p.identity.credentials.role): p for p in parts}
    for installed in alike.values():
        walk, add_on = _own_walk(installed), installed.add_on
        if add_on.needs:
            doubt = next((f"It {pitfall.says}." for pitfall in installed.pitfalls() if pitfall.changes_identity), "")
            uses = tuple(triggers_of(installed))
            found += needed_calls(evidence, CallOwner(workload.subject, add_on, walk, uses, installed, doubt))
    mounts = any(volume.secret_class for volume in workload.spec.volumes) or any(pod.claims for pod in workload.pods)
    if parts or mounts:
        routes = (route for route in routes_with(evidence, workload.subject) if route.caller == workload.subject)
        found += (need for route in routes for need in needs_along(evidence, route))
    return found


def _own_walk(installed: Installed) -> CredentialPath:
    identity = installed.identity
    if installed.add_on.assumes and (route := next(setting_routes(identity), None)):
        return route.walk or CredentialPath(identity.evidence, identity, None)
    return from_identity(identity)


def triggers_of(installed: Installed) -> Iterator[Trigger]:
    """What it does with its own credentials."""
    yield Trigger("")
    yield from _objects_of(installed.identity.evidence, [need.each for need in installed.add_on.needs])
    if own := OWN_USES.get(installed.add_on.key):
        yield from own(installed)
    if installed.add_on.may_not_call and installed.identity.credentials.injected:
        yield from _named_resources(installed)


def _named_resources(installed: Installed) -> Iterator[Trigger]:
    """Yield each resource that the program's own settings name and its own role is to call, or else `UNNAMED`."""
    identity, caller = installed.identity, from_identity(installed.identity).caller
    uses = [use for use in named_by(identity.evidence, identity) if use.doubt or is_resource(use)]
    doubted = {use.named.kind for use in settings_of(identity.evidence, identity, False) if use.doubt}
    if not uses and doubted.isdisjoint(installed.add_on.resources):
        yield Trigger(UNNAMED)
    for use in (use for use in uses if use.is_read_by(installed.add_on)):
        allowed = verdict_on(use)[0]
        if allowed is False or (allowed and caller and any(map(passes, calls_on(use, caller)))):
            yield Trigger(use.named.kind, values={"resource": use.arn})


def _objects_of(evidence: Evidence, names: list[str]) -> Iterator[Trigger]:
    for kind in sorted(_OBJECTS.intersection(names)):
        yield from (use_of(kind, custom, **custom.spec) for custom in objects(evidence, kind))


def needs_along(evidence: Evidence, route: ControllerPath, namespace: str = "") -> list[NeededCall]:
    """Return the calls that are made along the route. With a namespace, only for the objects in it."""
    if route.add_on is None or route.walk is None or not route.add_on.needs:
        return []
    installed = recognise(route.identity) if route.identity else None
    uses = tuple(use for use in route.uses() if namespace in ("", use.namespace))
    return needed_calls(evidence, CallOwner(route.caller, route.add_on, route.walk, uses, installed))


@cached
def auto_mode_needs(evidence: Evidence) -> list[NeededCall]:
    """Return Auto Mode's calls. It has no pods, and calls as the cluster's role in a session that EKS tags."""
    cluster = evidence.snapshot.cluster
    if not (cluster and cluster.auto_mode and cluster.role) or evidence.exists(cluster.role) is False:
        return []
    tags = {"eks:eks-cluster-name": cluster.name}
    caller = AwsPrincipal(cluster.role, evidence.principal(cluster.role), "eks", tags=tags)
    uses = [Trigger(""), *class_uses(evidence, "NodeClass"), *_objects_of(evidence, [n.each for n in AUTO_MODE.needs])]
    if cluster.auto_node_role:
        uses.append(Trigger("node-class", "the built-in node pools", {"role": cluster.auto_node_role}))
    return needed_calls(evidence, CallOwner(cluster.role, AUTO_MODE, CredentialPath(evidence, None, caller), (*uses,)))
