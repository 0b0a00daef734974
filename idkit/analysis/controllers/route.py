"""A route that a controller will take, and finding the controller that takes it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, Self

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
from idkit.model.addons import CATALOG, KINDS, AddOn
from idkit.model.kube import Custom, Env, Flag
from idkit.model.record import WITHHELD, grouped, text, texts
from idkit.model.snapshot import EVERYWHERE, ReadKey

_Mechanism = Literal["irsa", "pod-identity", "either"]
_PLURALS = {kind.kind: plural for plural, kind in KINDS.items()}


@dataclass(frozen=True)
class Trigger:
    """A piece of work that turns on the calls whose `each` is its name."""

    name: str
    what: str = ""  # the object that asks for it
    values: Mapping[str, Any] = field(default_factory=dict)
    namespace: str = ""


Uses = Callable[[], Iterable[Trigger]]


@dataclass(frozen=True)
class ControllerPath:
    """How a controller gets credentials for one object or setting. With no `walk`, `fault`, `unknown` or `keys` is set.

    Each of its methods returns the route resolved in one way.
    """

    evidence: Evidence
    controller: str
    subject: str  # namespace/name of the object or workload that declares it
    what: str  # the flag, trigger or store
    identity: ContainerContext | None = None  # the controller's container
    add_on: AddOn | None = None  # for a route that an object declares
    uses: Uses = tuple  # the work that is done along it; finding that may take further reads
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

    @property
    def caller(self) -> str:
        """The workload whose calls these are: the controller, or the one that a CSI driver calls as."""
        return self.identity.subject if self.identity else self.serves

    @property
    def as_controller(self) -> bool:
        """Whether the walk begins with the controller's own credentials, and not with a token that it exchanges."""
        walk = self.walk
        return walk is not None and bool(walk.first_hops or walk.start or not walk.hops)

    def onward(self, *steps: AssumeRole) -> Self:
        """Start from the controller's own credentials, if its pod is in the snapshot."""
        if self.identity and self.identity.credentials.source == "static-keys":
            return replace(self, keys=True)
        if self.identity:
            return replace(self, walk=from_identity(self.identity).then(steps))
        if self.evidence.was_read(ReadKey("pods")):
            return replace(self, note=f"{self.controller} doesn't run in this cluster.", serves="")
        unknown = f"{self.controller}'s own pod, which makes the calls, wasn't read"
        return replace(self, unknown=unknown, needs=(ReadKey("pods"),), note="")

    def through(self, hops: Iterable[Hop], *steps: AssumeRole) -> Self:
        """Start from the hops that a token is exchanged by."""
        return replace(self, walk=CredentialPath(self.evidence, self.identity, None, tuple(hops)).then(steps))

    def as_service_account(self, namespace: str, name: str, by: _Mechanism, *steps: AssumeRole) -> Self:
        """Start from a token that the controller asks for as this service account. IRSA comes first."""
        evidence, listing = self.evidence, ReadKey("serviceaccounts", namespace)
        account = evidence.service_account(namespace, name)
        if account is None and not evidence.was_read(listing):
            return replace(self, unknown=f"service account {namespace}/{name} wasn't read", needs=(listing,))
        if account is None:
            return replace(self, fault=f"service account {namespace}/{name} doesn't exist")
        if by != "pod-identity" and (role := account.annotations.get(ROLE_ANNOTATION)):
            audience = account.annotations.get(AUDIENCE_ANNOTATION) or STS_AUDIENCE
            return self.through([web_identity_hop(evidence, namespace, name, role, audience)], *steps)
        association, need = (None, None) if by == "irsa" else evidence.association(namespace, name)
        if need:
            return replace(self, unknown=f"the association of {namespace}/{name} wasn't read", needs=(need,))
        if association:
            return self.through(pod_identity_hops(evidence, association), *steps)
        lacks = {"irsa": f"{ROLE_ANNOTATION} annotation", "pod-identity": "association", "either": "role"}
        return replace(self, fault=f"service account {namespace}/{name} has no {lacks[by]}")


def route_of(
    evidence: Evidence, key: str, custom: Custom, identity: ContainerContext | None, part: str = "", uses: Uses = tuple
) -> ControllerPath:
    """Return an add-on's route that is yet to be resolved. `part` is the part of the object that declares it."""
    what = f"{part} of {_title(custom)}" if part else _title(custom)
    return ControllerPath(evidence, CATALOG[key].name, subject_of(custom), what, identity, CATALOG[key], uses)


def route_for_pod(evidence: Evidence, key: str, custom: Custom, workload: Workload, uses: Uses) -> ControllerPath:
    """Return the route that a CSI driver takes as the pod that mounts its volume."""
    route, subject = route_of(evidence, key, custom, None, uses=uses), workload.subject
    return replace(route, subject=subject, what=f"{route.what} in {subject}", serves=subject)


@cached
def mounting(evidence: Evidence, namespace: str) -> dict[tuple[str, str], list[Workload]]:
    """Index a namespace's workloads by each ("claim", NAME) and ("class", NAME) that they mount."""
    workloads = workloads_in(evidence, namespace)
    claims = ((("claim", claim), w) for w in workloads for pod in w.pods for claim in pod.claims)
    classes = ((("class", volume.secret_class), w) for w in workloads for volume in w.spec.volumes)
    return grouped(dict.fromkeys((*claims, *classes)))


def by_any(routes: list[ControllerPath]) -> ControllerPath:
    """Return the best of one route as several controllers take it. Nothing shows which do, so one is enough."""

    def works(route: ControllerPath) -> Tri:
        return route.walk.works if route.walk else False if route.fault else None

    best = min(routes, key=lambda route: (True, None, False).index(works(route)))
    refused = [route.caller for route in routes if works(route) is False]
    if works(best) and refused:
        return replace(best, note=f"It works for `{best.caller}`, and not for `{'`, `'.join(refused)}`.")
    return best


def role_step(fields: dict[str, Any], role: str, external_id: str, tags: dict[str, str] | None = None) -> AssumeRole:
    """Return the call that an object's fields describe. `role` and `external_id` are the names of two of them."""
    values = {key: Missing.HIDDEN if value == WITHHELD else value for key, value in (tags or {}).items()}
    sent = Missing.HIDDEN if fields.get(external_id) == WITHHELD else text(fields, external_id) or Missing.ABSENT
    return AssumeRole(text(fields, role), sent, tags=values, transitive=texts(fields, "transitiveTagKeys"))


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


def _title(custom: Custom) -> str:
    return f"{custom.kind.partition('.')[0]} {subject_of(custom)}"


def subject_of(custom: Custom) -> str:
    return f"{custom.namespace}/{custom.name}" if custom.namespace else custom.name


def controller_of(evidence: Evidence, key: str) -> ContainerContext | None:
    """Return the controller's next container. Where there is one, its kinds of object are worth reading."""
    found = installations(evidence, key)
    for plural, kind in CATALOG[key].kinds.items():
        if found and kind.usual:
            evidence.request(ReadKey(plural))
    return found[0].identity if found else None


# Escalator and external-dns send the value as it is. Another program may well take a role's bare name.
_ARN_ONLY = ("--aws-assume-role-arn", "--aws-assume-role", "EXTERNAL_DNS_AWS_ASSUME_ROLE")
_TO_ASSUME = re.compile(r"(assumed?.?(iam.?)?role|role.?(arn.?)?to.?assume|sts.?role)(.?arn)?$", re.IGNORECASE)
_EXTERNAL_ID = re.compile(r"external.?id$", re.IGNORECASE)
_names_role_to_assume = lru_cache(maxsize=8192)(_TO_ASSUME.search)


def role_settings(identity: ContainerContext) -> Iterator[tuple[Flag | Env, str | None]]:
    """Yield each flag or variable that plainly names a role to assume, with the ARN, or None where that isn't known."""
    for setting, (present, value, ref) in identity.variables.settings(_names_role_to_assume):
        refers_elsewhere = "$" in (setting.value or "") if isinstance(setting, Flag) else present and ref
        is_sent = value and (value.startswith("arn:") or setting.name in _ARN_ONLY)
        if (is_sent or (value is None and refers_elsewhere)) and image_name(identity.container) != "kiam":
            yield setting, value


def setting_routes(identity: ContainerContext) -> Iterator[ControllerPath]:
    """Yield a route for each role that the container's own settings tell it to assume."""
    name, variables = identity.workload.name, identity.variables
    for setting, role in role_settings(identity):
        route = ControllerPath(identity.evidence, name, identity.subject, setting.name, identity, setting=setting)
        if role is None:
            yield replace(route, unknown="its value is in a Secret or ConfigMap that wasn't read")
        else:
            ids = (each.value or Missing.HIDDEN for _, each in variables.settings(_EXTERNAL_ID.search) if each.present)
            yield route.onward(AssumeRole(role, next(ids, Missing.ABSENT)))
