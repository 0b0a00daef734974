"""The resources that a container is set to use, and whether its roles allow anything on them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from idkit.analysis.controllers.route import setting_routes
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.identities import ContainerContext, next_identities
from idkit.analysis.identity.reach import assumable_patterns, reachable
from idkit.analysis.identity.requests import Action, AwsPrincipal, Call, make_call, own_allows
from idkit.analysis.identity.walk import from_identity
from idkit.analysis.identity.workloads import Workload, workloads_in
from idkit.iam import catalog
from idkit.iam.arn import is_role_arn, parse_arn
from idkit.iam.document import texts
from idkit.iam.logic import Tri, any_of
from idkit.iam.statement import covers_action
from idkit.iam.wildcards import matches
from idkit.model.addons import AddOn, candidates
from idkit.model.kube import NamedResource, Ref, mounted
from idkit.model.resources import KNOWN, ResourceKind, key_of, kinds_under, pattern
from idkit.model.snapshot import ReadKey

OWN_ROLE = ("irsa", "pod-identity", "kube2iam")


@dataclass(frozen=True)
class ResourceUse:
    """A resource that one container's settings name."""

    identity: ContainerContext
    named: NamedResource
    config_map: str = ""
    doubt: str = ""  # why IAM may have no say, as a key of the table's `reasons`

    @property
    def kind(self) -> ResourceKind:
        return KNOWN.kinds[self.named.kind]

    @property
    def file(self) -> str:
        return f"{self.config_map}/{self.named.key}" if self.named.in_file else ""

    @property
    def where(self) -> str:
        file = f" in {self.named.key}" if self.file else ""
        return self.named.setting + (f"{file} of ConfigMap {self.config_map}" if self.config_map else "")

    @property
    def arn(self) -> str:
        return self.arns()[0]

    def arns(self, anywhere: bool = False) -> list[str]:
        """Return the ARNs of it and its parts. A bare name is in the role's account and region, or else `anywhere`."""
        evidence, named, role = self.identity.evidence, self.named, parse_arn(self.identity.credentials.role or "")
        region = self.identity.variables["AWS_REGION"].value or evidence.region
        home = ("*", "*") if anywhere else (region or "*", role.account if role else evidence.account or "*")
        place = ":" if self.kind.service == "s3" else f"{named.region or home[0]}:{named.account or home[1]}"
        start = f"arn:{evidence.partition}:{self.kind.service}:{place}:"
        return [start + form.format(name=named.name) for form in self.kind.arns]

    def holds(self, arn: str) -> bool:
        """Tell whether the ARN is that of this resource, or of a part of it."""
        return any(arn == own or arn.startswith(f"{own}/") for own in self.arns())

    def is_read_by(self, add_on: AddOn) -> bool:
        """Tell whether the program's declaration lists this setting."""
        keys = tuple(map(key_of, add_on.resources.get(self.named.kind, ())))
        return re.sub(r"_\d+(?=_)", "", key_of(self.named.setting)).endswith(keys)

    def requests(self, actions: Iterable[str], anywhere: bool = False) -> Iterator[Action]:
        """Return each action on the ARNs that it works on. An alias holds a key's policy, so it counts as one."""
        pairs = ((action, arn) for action in actions for arn in self.arns(anywhere))
        return (Action(a, arn, partial=True) for a, arn in pairs if catalog.fits(a, arn.replace(":alias/", ":key/")))


def _in_config_maps(identity: ContainerContext) -> Iterator[tuple[NamedResource, str]]:
    evidence, container = identity.evidence, identity.container
    own = {env.name for env in container.env}

    def held(ref: Ref) -> list[NamedResource]:
        name = f"{identity.namespace}/{ref.name}"
        if ref.kind == "ConfigMap":
            evidence.request(ReadKey("configmap", name))
        record = evidence.snapshot.settings.get(f"{identity.namespace}/{ref.kind}/{ref.name}")
        skipped = record.skipped if record else {}
        if key := next((key for key in skipped if ref.key in ("", key)), None):
            evidence.caveats[f"the resources that ConfigMap {name} names"] = f"`{key}` {skipped[key]}."
        return [named for named in record.resources if ref.key in ("", named.key)] if record else []

    for ref in container.env_from:
        set_here = (named for named in held(ref) if named.setting == ref.prefix + named.key and not named.in_file)
        yield from ((named, ref.name) for named in set_here if named.setting not in own)
    for name, ref in ((env.name, env.ref) for env in container.env if env.ref):
        for named in held(ref):
            if named.in_file or named.setting == name:
                yield named, ref.name
            elif named.setting == named.key and kinds_under(key_of(name)).get(named.kind) is False:
                yield replace(named, setting=name), ref.name
    for ref in mounted(identity.spec, container):
        yield from ((named, ref.name) for named in held(ref) if named.in_file or named.setting == named.key)


@cached
def settings_of(evidence: Evidence, identity: ContainerContext, asked: bool) -> list[ResourceUse]:
    """Return its resources and its doubts about a kind. ConfigMaps count only if it has a role, or is `asked` about."""
    found = [(named, "") for named in identity.container.resources]
    if asked or identity.credentials.source in OWN_ROLE:
        found += _in_config_maps(identity)
    every = [ResourceUse(identity, named, config_map, named.doubt) for named, config_map in dict.fromkeys(found)]
    return [use if use.doubt else replace(use, doubt=_doubt_about(use, every)) for use in every]


def named_by(evidence: Evidence, identity: ContainerContext, asked: bool = False) -> list[ResourceUse]:
    """Return what the container's settings name."""
    return [use for use in settings_of(evidence, identity, asked) if use.named.name]


def _doubt_about(use: ResourceUse, every: list[ResourceUse]) -> str:
    """Return why other settings put it in doubt. A file with a resource of its own says nothing of another file's."""
    named, identity = use.named, use.identity
    others = [other for other in every if use.file and other.named.name and other.file != use.file]
    apart = {other.file for other in others if other.file and other.named.kind == named.kind and not other.named.vague}
    if doubts := [o.doubt for o in every if not o.named.name and o.named.kind == named.kind and o.file not in apart]:
        return doubts[-1]
    keys = {*identity.variables.names, *(other.named.setting for other in others)}
    keys -= {o.named.setting for o in others if o.named.name == named.name}
    return "overridden" if use.file and any(key_of(key).endswith(key_of(named.setting)) for key in keys) else ""


def resources_of(evidence: Evidence, workload: Workload, asked: bool = False) -> list[ResourceUse]:
    """Return what the containers of its next pod are set to use, less vague names that its role doesn't bear out."""
    alike = {(each.container.name, each.credentials.role): each for each in next_identities(evidence, workload)}
    return [use for identity in alike.values() for use in named_by(evidence, identity, asked) if is_resource(use)]


def is_resource(use: ResourceUse) -> bool:
    """Tell whether the value counts. A key that a known program doesn't list for that kind is a vague one too."""
    known = candidates(use.identity.container.image, use.identity.container.name)
    is_unlisted = any(use.named.kind in add_on.resources and not use.is_read_by(add_on) for add_on in known)
    is_sample = use.named.account in KNOWN.stock_accounts and use.named.account != use.identity.evidence.account
    return not (use.named.vague or is_unlisted or is_sample) or is_borne_out(use)


def allowed_like(use: ResourceUse, role: str = "") -> list[str]:
    """Return the names, or patterns, of the resources of this kind that a role's policies allow, by default its own."""
    role, start = role or use.identity.credentials.role or "", use.kind.arns[0].partition("{")[0]
    allows = own_allows(use.identity.evidence, role) if role else []
    arns = (parse_arn(text) for statement in allows for text in texts(statement.get("Resource")))
    own = (arn.resource for arn in arns if arn and arn.service == use.kind.service)
    names = (resource.removeprefix(start) for resource in own if resource.startswith(start) or resource == "*")
    ending = r"/.*" if use.kind.service in ("s3", "dynamodb", "kinesis") else r":.*|-\?{6}$"
    return list(dict.fromkeys(re.sub(ending, "", name) for name in names))


def is_borne_out(use: ResourceUse) -> bool:
    """Tell whether the role's policy has this very name, or that of another stage which no setting uses."""
    names, stages = allowed_like(use), pattern(KNOWN.stages)
    if any(name.strip("*") and matches(name, use.named.name) for name in names):
        return True
    spare = set(names) - {other.named.name for other in named_by(use.identity.evidence, use.identity)}
    return stages.sub("", use.named.name).strip("-") in {stages.sub("", name).strip("-") for name in spare}


def callers_of(identity: ContainerContext) -> Iterator[AwsPrincipal | None]:
    """Yield its own role, and then each further one. None stands for roles that aren't known."""
    walk = from_identity(identity)
    yield walk.caller
    yield from (route.walk.caller if route.walk else None for route in setting_routes(identity))
    if walk.caller:
        yield from (onward.caller for onward in reachable(walk, named_only=True))
        allows = own_allows(identity.evidence, walk.caller.arn)
        hands_on = any(covers_action(allow, action.lower()) for allow in allows for action in KNOWN.hands_on)
        if hands_on or not all(map(is_role_arn, assumable_patterns(identity.evidence, walk.caller.arn))):
            yield None


def calls_on(use: ResourceUse, caller: AwsPrincipal, anywhere: bool = False) -> Iterator[Call]:
    """Try the usual actions, and those that the role's policies spell out. That is no reason to read the resource."""
    evidence, start = use.identity.evidence, f"{use.kind.service}:"
    written = (action for statement in own_allows(evidence, caller.arn) for action in texts(statement.get("Action")))
    spelt = (name for action in written if action.lower().startswith(start) for name in catalog.actions_like(action))
    for request in use.requests(chain(use.kind.actions, spelt), anywhere):
        yield make_call(evidence.untracked, caller, request)


def passes(call: Call) -> Tri:
    """Tell whether the call is allowed on any part of the resource, or on a condition that may hold."""
    if call.decision.allowed is not None:
        return call.decision.allowed
    return None if any(obstacle.trace.unread for obstacle in call.decision.obstacles) else True


@cached
def access_to(evidence: Evidence, use: ResourceUse) -> Tri:
    """Tell whether any of the container's roles may do anything with the resource."""
    found: Tri = False
    for caller in callers_of(use.identity):
        own = any_of(map(passes, calls_on(use, caller))) if caller else None
        if own:
            return True
        is_bare = use.arns() != use.arns(anywhere=True)
        if own is None or (caller and is_bare and any_of(map(passes, calls_on(use, caller, True))) is not False):
            found = None
    return found


def allowed_actions(use: ResourceUse) -> list[str]:
    """Return what the first of its roles that may do anything with the resource may do."""
    tried = (calls_on(use, caller) for caller in callers_of(use.identity) if caller)
    return next(filter(None, (sorted({call.action.name for call in calls if passes(call)}) for calls in tried)), [])


def verdict_on(use: ResourceUse) -> tuple[Tri, str]:
    """Return whether anything is allowed on it, and else why that isn't known. A denial reads the resource's policy."""
    identity, evidence = use.identity, use.identity.evidence
    if use.doubt or identity.credentials.source not in OWN_ROLE:
        return None, use.doubt or "no-role"
    calls = (call for caller in callers_of(identity) if caller for call in calls_on(use, caller))
    if (allowed := access_to(evidence, use)) and use.kind.is_alias and not any(c.decision.allowed for c in calls):
        return None, "alias"
    if allowed is not False:
        return allowed, "" if allowed else "unread"
    if identity.variables.unread() and not allowed_like(use):
        return None, "secret"
    if use.config_map and use in _meant_for_others(evidence, identity.namespace) and not is_borne_out(use):
        return None, "shared"
    from_identity(identity).calling([Action(use.kind.actions[0], use.arn, partial=True)])
    return False, ""


@cached
def _meant_for_others(evidence: Evidence, namespace: str) -> set[ResourceUse]:
    """Return the uses of those settings of ConfigMaps that some workload of the namespace is allowed to follow."""
    every = (each for workload in workloads_in(evidence, namespace) for each in next_identities(evidence, workload))
    uses = [use for identity in every for use in named_by(evidence, identity) if use.config_map]
    served = {(use.config_map, use.named) for use in uses if access_to(evidence, use) is not False}
    return {use for use in uses if (use.config_map, use.named) in served}
