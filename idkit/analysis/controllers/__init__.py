"""What controllers' objects declare: hops into further roles, and work that takes calls.

Only a controller with logic of its own has code here. Its plain facts are in `idkit.model.addons`.
"""

from collections.abc import Callable, Container, Iterable
from fnmatch import fnmatchcase

from idkit.analysis.controllers import keda, others, secrets
from idkit.analysis.controllers.installed import Installed, installations
from idkit.analysis.controllers.route import ControllerPath, Trigger, objects
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.workloads import Workload
from idkit.iam.arn import principal_key
from idkit.model.addons import CATALOG, AddOn
from idkit.model.kube import Custom
from idkit.model.record import dig, grouped, text

_ROUTES = (
    *(keda.routes, secrets.external_secrets_routes, others.cert_manager_routes, others.crossplane_routes),
    *(others.ack_routes, others.flux_routes, others.load_balancer_routes, others.mountpoint_routes),
    secrets.secrets_store_routes,
)
OWN_USES: dict[str, Callable[[Installed], Iterable[Trigger]]] = {
    "karpenter": lambda installed: others.class_uses(installed.identity.evidence, "EC2NodeClass"),
    "load-balancer-controller": others.load_balancer_uses,
    "mountpoint": others.mountpoint_uses,
}
"""By add-on, the work that it does with its own credentials."""


@cached
def object_routes(evidence: Evidence) -> list[ControllerPath]:
    """The routes that custom objects declare, throughout the snapshot."""
    return [route for routes in _ROUTES for route in routes(evidence)]


def routes_with(evidence: Evidence, name: str) -> list[ControllerPath]:
    """Return the routes that involve a role's ARN, or the NAMESPACE/NAME of an object, workload or service account."""
    if name.startswith("arn:"):
        return _route_index(evidence).get(principal_key(name), [])
    return _route_index(evidence).get(name, []) if name in _names_with_routes(evidence) else []


@cached
def _names_with_routes(evidence: Evidence) -> Container[str]:
    """Return whom routes involve. That takes the controllers' objects, but is no reason to read their roles."""
    return {name for route in evidence.without_aws_reads(object_routes) for name in _involved(route)}


@cached
def _route_index(evidence: Evidence) -> dict[str, list[ControllerPath]]:
    return grouped((name, route) for route in object_routes(evidence) for name in _involved(route))


def _involved(route: ControllerPath) -> set[str]:
    names = {route.subject, route.serves}
    if identity := route.identity:
        names |= {identity.subject, f"{identity.namespace}/{identity.service_account}"}
    if route.walk:
        names |= {*route.walk.held, *("/".join(hop.service_account) for hop in route.walk.hops)}
    return names


def controllers_of(evidence: Evidence, kind: str, namespace: str, name: str, group: str = "") -> list[Workload]:
    """Return the controllers of an object, or all for its kind if it wasn't read. `Addon` is an EKS add-on."""
    if kind in ("Ingress", "Service", "Gateway"):
        found = installations(evidence, others.LOAD_BALANCERS)
        if custom := _object(evidence, kind, namespace, name) if found else None:
            found = [installed for installed in found if others.balancer_for(installed, custom)]
    elif kind in ("PersistentVolumeClaim", "PersistentVolume"):
        found = _all(evidence, [add_on for add_on in CATALOG.values() if add_on.provisioner])
        if driver := _driver(evidence, kind, namespace, name) if found else "":
            found = [installed for installed in found if installed.add_on.provisioner == driver]
    elif (kind, group) == ("Addon", ""):
        found = _all(evidence, [add_on for add_on in CATALOG.values() if add_on.eks_add_on == name])
    else:
        found = _all(evidence, [add_on for add_on in CATALOG.values() if _acts_on(add_on, kind, group)])
        found = [installed for installed in found if installed.is_for(group)] or found
    return [installed.identity.workload for installed in found]


def _all(evidence: Evidence, add_ons: list[AddOn]) -> list[Installed]:
    return [installed for add_on in add_ons for installed in installations(evidence, add_on.key)]


def _acts_on(add_on: AddOn, kind: str, group: str) -> bool:
    known = [*add_on.serves, *(f"{k.kind.partition('.')[0]}.{k.group}" for k in add_on.kinds.values())]
    if not group:
        return any(pattern.partition(".")[0] == kind for pattern in known)
    return any(fnmatchcase(f"{kind}.{group}", pattern) for pattern in known)


def _object(evidence: Evidence, kind: str, namespace: str, name: str) -> Custom | None:
    objects(evidence, kind, scope=namespace)  # asks for the listing
    return evidence.snapshot.custom.get(f"{namespace}/{kind}/{name}")


def _driver(evidence: Evidence, kind: str, namespace: str, name: str) -> str:
    """Return the CSI driver, or nothing where the claim, its class or its volume wasn't read."""
    if kind == "PersistentVolume":
        volume = _object(evidence, kind, "", name)
        return text(dig(volume.spec, "csi"), "driver") if volume else ""
    claim = _object(evidence, kind, namespace, name)
    if claim is None:
        return ""
    if storage_class := _object(evidence, "StorageClass", "", text(claim.spec, "storageClassName")):
        provisioner = text(storage_class.spec, "provisioner")
        return "ebs.csi.aws.com" if provisioner == "kubernetes.io/aws-ebs" else provisioner
    return _driver(evidence, "PersistentVolume", "", text(claim.spec, "volumeName"))
