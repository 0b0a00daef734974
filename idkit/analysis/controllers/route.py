"""A route that a controller will take, and finding the controller that takes it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from idkit.analysis.controllers.installed import installations
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.environment import AUDIENCE_ANNOTATION, ROLE_ANNOTATION, STS_AUDIENCE
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.nodes import image_name
from idkit.analysis.identity.walk import (
    AssumeRole,
    CredentialPath,
    Hop,
    from_identity,
    pod_identity_hops,
    web_identity_hop,
)
from idkit.analysis.identity.workloads import Workload, workloads_in
from idkit.iam.context import Missing
from idkit.iam.logic import Tri
from idkit.model.addons import KINDS, AddOn
from idkit.model.kube import Custom, Env, Flag
from idkit.model.record import WITHHELD, grouped, text
from idkit.model.snapshot import EVERYWHERE, ReadKey

_PLURALS = {kind.kind: plural for plural, kind in KINDS.items()}


@dataclass(frozen=True)
class Trigger:
    """A piece of work that turns on the calls whose `each` is its name."""

    name: str
    what: str = ""  # the object that asks for it
    values: Mapping[str, Any] = field(default_factory=dict)
    namespace: str = ""


@dataclass(frozen=True)
class ControllerPath:
    """With no `walk`, one of `fault`, `unknown` and `keys` says why."""

    controller: str
    subject: str  # namespace/name of the object or workload that declares it
    what: str  # the flag, trigger or store
    identity: ContainerContext | None = None  # the controller's container
    walk: CredentialPath | None = None
    fault: str = ""  # why it resolves to no credentials
    too_old: bool = False  # the fault is that the controller's release predates Pod Identity
    unknown: str = ""
    needs: tuple[ReadKey, ...] = ()
    keys: bool = False  # it uses static keys, whose owner can't be seen
    note: str = ""
    serves: str = ""  # namespace/name of the workload that it acts for
    setting: Flag | Env | None = None  # what names the role, in the container itself
    tried_first: Hop | None = None  # an exchange that the controller tries, and falls back from
    add_on: AddOn | None = None  # for a route that an object declares
    uses: Callable[[], Iterable[Trigger]] = tuple  # the work that is done along it; finding that may take further reads

    @property
    def caller(self) -> str:
        """The workload whose calls these are: the controller, or the one that a CSI driver calls as."""
        return self.identity.subject if self.identity else self.serves

    @property
    def as_controller(self) -> bool:
        """Whether the walk begins with the controller's own credentials, and not with a token that it exchanges."""
        walk = self.walk
        return walk is not None and bool(walk.first_hops or walk.start or not walk.hops)


def route_of(add_on: AddOn, custom: Custom, identity: ContainerContext | None, piece: str = "") -> ControllerPath:
    """Return a route that is yet to be resolved. `piece` is the part of the object that declares it."""
    what = f"{piece} of {_title(custom)}" if piece else _title(custom)
    return ControllerPath(add_on.name, subject_of(custom), what, identity, add_on=add_on)


@cached
def mounting(evidence: Evidence, namespace: str) -> dict[tuple[str, str], list[Workload]]:
    """Index a namespace's workloads by each ("claim", NAME) and ("class", NAME) that they mount."""
    found: dict[tuple[str, str], list[Workload]] = defaultdict(list)
    for workload in workloads_in(evidence, namespace):
        claims = {("claim", claim) for pod in workload.pods for claim in pod.claims}
        for key in claims | {("class", volume.secret_class) for volume in workload.spec.volumes}:
            found[key].append(workload)
    return found


def route_for_pod(add_on: AddOn, custom: Custom, workload: Workload) -> ControllerPath:
    """Return the route that a CSI driver takes as the pod that mounts its volume."""
    what = f"{_title(custom)} in {workload.subject}"
    return ControllerPath(add_on.name, workload.subject, what, serves=workload.subject, add_on=add_on)


def onward(route: ControllerPath, steps: Iterable[AssumeRole]) -> ControllerPath:
    """From the controller's own credentials."""
    assert route.identity is not None
    if route.identity.credentials.source == "static-keys":
        return replace(route, keys=True)
    return replace(route, walk=from_identity(route.identity).then(steps))


def as_service_account(
    evidence: Evidence, route: ControllerPath, namespace: str, name: str, by: Literal["irsa", "pod-identity", "either"]
) -> ControllerPath:
    """Resolve the route from a token that the controller asks for as this service account. IRSA comes first."""
    account, listing = evidence.service_account(namespace, name), ReadKey("serviceaccounts", namespace)
    if account is None and not evidence.request_and_check(listing):
        return replace(route, unknown=f"service account {namespace}/{name} wasn't read", needs=(listing,))
    if account is None:
        return replace(route, fault=f"service account {namespace}/{name} doesn't exist")
    if by != "pod-identity" and (role := account.annotations.get(ROLE_ANNOTATION)):
        audience = account.annotations.get(AUDIENCE_ANNOTATION) or STS_AUDIENCE
        hop = web_identity_hop(evidence, namespace, name, role, audience)
        return replace(route, walk=CredentialPath(evidence, route.identity, None, (hop,)))
    association, need = (None, None) if by == "irsa" else evidence.association(namespace, name)
    if need:
        return replace(route, unknown=f"the association of {namespace}/{name} wasn't read", needs=(need,))
    if association:
        hops = tuple(pod_identity_hops(evidence, association))
        return replace(route, walk=CredentialPath(evidence, route.identity, None, hops))
    lacks = {"irsa": f"{ROLE_ANNOTATION} annotation", "pod-identity": "association", "either": "role"}
    return replace(route, fault=f"service account {namespace}/{name} has no {lacks[by]}")


def by_any(routes: Sequence[ControllerPath]) -> ControllerPath:
    """Return the best of one route as several controllers take it. Nothing shows which do, so one is enough."""

    def works(route: ControllerPath) -> Tri:
        return route.walk.works if route.walk else False if route.fault else None

    best = min(routes, key=lambda route: (True, None, False).index(works(route)))
    refused = [route.identity.subject for route in routes if route.identity and works(route) is False]
    if works(best) and refused and best.identity:
        return replace(best, note=f"It works for `{best.identity.subject}`, and not for `{'`, `'.join(refused)}`.")
    return best


def objects(evidence: Evidence, kind: str, wanted: bool = True, scope: str = "") -> list[Custom]:
    """The objects of a declared kind. Asking for them is a reason to read them, unless `wanted` is false."""
    if wanted:
        evidence.request(ReadKey(_PLURALS[kind], scope or EVERYWHERE))
    return _by_kind(evidence).get(kind, [])


def present(evidence: Evidence, *kinds: str) -> list[Custom]:
    """Those that the snapshot holds already."""
    evidence.rests_on(_PLURALS[kind] for kind in kinds)
    return [custom for kind in kinds for custom in _by_kind(evidence).get(kind, ())]


@cached
def _by_kind(evidence: Evidence) -> dict[str, list[Custom]]:
    return grouped((custom.kind, custom) for custom in evidence.snapshot.custom.values())


def use_of(use: str, custom: Custom, /, **values: Any) -> Trigger:
    return Trigger(use, _title(custom), values, custom.namespace)


def secret_use(use: str, custom: Custom, name: str, **values: str) -> Trigger:
    """Return the use of a secret or parameter, by name or ARN. A secret's ARN may lack its random end."""
    if ":secret:" in name and not re.search(r"-[A-Za-z0-9]{6}$", name):
        name += "-??????"
    return use_of(use, custom, name=name, **values)


def external_id(holder: dict[str, Any], key: str) -> str | Missing:
    return Missing.HIDDEN if holder.get(key) == WITHHELD else text(holder, key) or Missing.ABSENT


def _title(custom: Custom) -> str:
    return f"{custom.kind.partition('.')[0]} {subject_of(custom)}"


def subject_of(custom: Custom) -> str:
    return f"{custom.namespace}/{custom.name}" if custom.namespace else custom.name


def controller_identity(evidence: Evidence, add_on: AddOn) -> ContainerContext | None:
    """The controller's next container. Where there is one, its kinds of object are worth reading."""
    found = installations(evidence, add_on.key)
    for plural, kind in add_on.kinds.items():
        if found and kind.usual:
            evidence.request(ReadKey(plural))
    return found[0].identity if found else None


def without_controller(evidence: Evidence, route: ControllerPath) -> ControllerPath:
    """The route of an object whose controller isn't in the snapshot."""
    if evidence.was_read(ReadKey("pods")):
        return replace(route, note=f"{route.controller} doesn't run in this cluster.", serves="")
    unknown = f"{route.controller}'s own pod, which makes the calls, wasn't read"
    return replace(route, unknown=unknown, needs=(ReadKey("pods"),), note="")


# Escalator and external-dns send the value as it is. Another program may well take a role's bare name.
_ARN_ONLY = ("--aws-assume-role-arn", "--aws-assume-role", "EXTERNAL_DNS_AWS_ASSUME_ROLE")
_TO_ASSUME = re.compile(r"(assumed?.?(iam.?)?role|role.?(arn.?)?to.?assume|sts.?role)(.?arn)?$", re.IGNORECASE)
_EXTERNAL_ID = re.compile(r"external.?id$", re.IGNORECASE)
_names_role_to_assume = lru_cache(maxsize=8192)(_TO_ASSUME.search)


def role_settings(identity: ContainerContext) -> Iterator[tuple[Flag | Env, str | None]]:
    """Each flag or variable that plainly names a role to assume, with the ARN, or None where that isn't known."""
    container = identity.container
    settings: list[Flag | Env] = [*container.flags, *container.env, *map(Env, identity.variables.in_bulk())]
    for setting in settings:
        if not _names_role_to_assume(setting.name) or image_name(container) == "kiam":
            continue
        if isinstance(setting, Flag):
            value, hidden = identity.variables.expand(setting.value), "$" in (setting.value or "")
        else:
            variable = identity.variables[setting.name]
            value, hidden = variable.value, bool(variable.present and variable.ref)
        if (value and (value.startswith("arn:") or setting.name in _ARN_ONLY)) or (value is None and hidden):
            yield setting, value


def setting_routes(identity: ContainerContext) -> Iterator[ControllerPath]:
    for setting, role in role_settings(identity):
        route = ControllerPath(identity.workload.name, identity.subject, setting.name, identity, setting=setting)
        if role is None:
            yield replace(route, unknown="its value is in a Secret or ConfigMap that wasn't read")
        else:
            yield onward(route, [AssumeRole(role, _external_id(identity))])


def _external_id(identity: ContainerContext) -> str | Missing:
    for flag in identity.container.flags:
        if _EXTERNAL_ID.search(flag.name) and flag.value != "":
            return identity.variables.expand(flag.value) or Missing.HIDDEN
    for name in (*(env.name for env in identity.container.env), *identity.variables.in_bulk()):
        if _EXTERNAL_ID.search(name) and (variable := identity.variables[name]).present:
            return variable.value or Missing.HIDDEN
    return Missing.ABSENT
