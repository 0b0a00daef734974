"""The routes and the work that each controller's objects declare. KEDA and the secret stores have their own files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from idkit.analysis.controllers.installed import Installed, installations
from idkit.analysis.controllers.route import (
    ControllerPath,
    Trigger,
    by_any,
    controller_of,
    mounting,
    objects,
    present,
    role_step,
    route_for_pod,
    route_of,
    use_of,
)
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.environment import STS_AUDIENCE, TOKEN_FILE
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.nodes import class_role
from idkit.analysis.identity.walk import AssumeRole, token_hop, web_identity_hop
from idkit.iam.arn import repository_arn
from idkit.model.addons import CATALOG
from idkit.model.kube import Custom
from idkit.model.record import WITHHELD, dig, each, text, texts
from idkit.model.snapshot import ReadKey

_OWNER = "services.k8s.aws/owner-account-id"
_MAP = "ack-role-account-map"


def tags_in(fields: dict[str, Any], key: str) -> dict[str, str]:
    return {text(tag, "key"): text(tag, "value") for tag in each(fields, key)}


def ack_routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield the routes of AWS Controllers for Kubernetes: each selector's role, and each namespace's account."""
    controllers = installations(evidence, "ack")
    selecting = [c for c in controllers if "IAMRoleSelector=true" in (c.setting("gates") or "")]
    selectors = objects(evidence, "IAMRoleSelector") if selecting else []
    for selector in selectors:
        step = AssumeRole(text(selector.spec, "arn"))
        acting = [c for c in selecting if any(c.is_for(group) for group, _ in _types(selector))] or selecting
        route = by_any([route_of(evidence, "ack", selector, c.identity).onward(step) for c in acting])
        if twin := next((other for other in selectors if other is not selector and _overlap(selector, other)), None):
            route = replace(route, note=f"It overlaps `{twin.name}`, and a resource that both select is refused.")
        yield route
    if not (mapping := list(filter(_uses_the_map, controllers))):
        return
    evidence.request(ReadKey("namespaces"))
    for namespace in evidence.snapshot.namespaces.values():
        acting = [c for c in mapping if _watches(c, namespace.name)]
        if acting and (account := namespace.annotations.get(_OWNER)):
            yield by_any([_mapped(evidence, controller, namespace.name, account) for controller in acting])


def _uses_the_map(controller: Installed) -> bool:
    watched = controller.setting("watched")
    return controller.setting("carm") == "true" and watched is not None and (not watched or "," in watched)


def _watches(controller: Installed, namespace: str) -> bool:
    watched = controller.setting("watched")
    return not watched or namespace in watched.split(",")


def _mapped(evidence: Evidence, controller: Installed, namespace: str, account: str) -> ControllerPath:
    what = f"account {account} of namespace {namespace}"
    route = replace(route_of(evidence, "ack", Custom("ConfigMap", namespace, _MAP), controller.identity), what=what)
    home = controller.setting("home")
    if home in (None, WITHHELD):
        return replace(route, unknown="which namespace holds its account map isn't known")
    need = ReadKey("configmap", f"{home}/{_MAP}")
    if not evidence.request_and_check(need):
        return replace(route, unknown="its account map wasn't read", needs=(need,))
    settings = evidence.snapshot.settings.get(f"{home}/ConfigMap/{_MAP}")
    if settings is None or account not in settings.data:
        return replace(route, fault=f"ConfigMap {home}/{_MAP} has no key for that account")
    if not (role := settings.data[account]):
        return replace(route, fault=f"its value in ConfigMap {home}/{_MAP} is not a role's ARN")
    return route.onward(AssumeRole(role.strip()))


def _types(selector: Custom) -> set[tuple[str, str]]:
    return {(text(kind, "group"), text(kind, "kind")) for kind in each(selector.spec, "resourceTypeSelector")}


def _overlap(*pair: Custom) -> bool:
    """Whether both surely select some resource. An empty selector matches everything."""
    namespaces = [dig(selector.spec, "namespaceSelector") for selector in pair]
    labels = [*(dig(n, "labelSelector") for n in namespaces), *(dig(s.spec, "resourceLabelSelector") for s in pair)]
    names, types = [set(texts(n, "names")) for n in namespaces], [_types(selector) for selector in pair]
    if any(any(selector.values()) for selector in labels):
        return False
    return (not all(names) or bool(names[0] & names[1])) and (not all(types) or bool(types[0] & types[1]))


def cert_manager_routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield the routes of cert-manager's Route 53 solver."""
    identity = controller_of(evidence, "cert-manager")
    for issuer in present(evidence, "Issuer", "ClusterIssuer"):
        for number, solver in enumerate(each(dig(issuer.spec, "acme"), "solvers"), 1):
            if "route53" in dig(solver, "dns01"):
                route = route_of(evidence, "cert-manager", issuer, identity, f"solver {number}")
                yield _cert_manager_route(route, issuer, dig(solver, "dns01", "route53"))


def _cert_manager_route(route: ControllerPath, issuer: Custom, solver: dict[str, Any]) -> ControllerPath:
    evidence, identity, role = route.evidence, route.identity, text(solver, "role")
    route = replace(route, uses=lambda: [use_of("solver", issuer, zone=text(solver, "hostedZoneID").split("/")[-1])])
    if any(key.lower().startswith(("accesskeyid", "secretaccesskey")) and solver[key] for key in solver):
        return replace(route, keys=True)
    if ref := dig(solver, "auth", "kubernetes", "serviceAccountRef"):
        if not role:
            return replace(route, fault="it names a service account but no role")
        home = (identity.variables.flag("--cluster-resource-namespace")[1] or identity.namespace) if identity else ""
        if not (namespace := issuer.namespace or home):
            return route.onward()  # only the controller's pod, which isn't there, tells the namespace
        name, audience = text(ref, "name"), next(iter(texts(ref, "audiences")), STS_AUDIENCE)
        if not evidence.service_account(namespace, name) and evidence.was_read(ReadKey("serviceaccounts", namespace)):
            return replace(route, fault=f"service account {namespace}/{name} doesn't exist")
        return route.through([web_identity_hop(evidence, namespace, name, role, audience)])
    flag = "--issuer-ambient-credentials" if issuer.namespace else "--cluster-issuer-ambient-credentials"
    if identity and not identity.variables.switch(flag, default=not issuer.namespace):
        return replace(route, fault=f"it names neither keys nor a service account, and {flag} is off")
    return route.onward(AssumeRole(role, session="cert-manager")) if role else route.onward()


def crossplane_routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield a route for each ProviderConfig: its starting identity, then its `assumeRoleChain`."""
    if providers := installations(evidence, "crossplane"):
        for config in (one for kind in CATALOG["crossplane"].kinds.values() for one in objects(evidence, kind.kind)):
            yield by_any([_crossplane_route(config, provider.identity) for provider in providers])


def _crossplane_route(config: Custom, provider: ContainerContext) -> ControllerPath:
    route, credentials = route_of(provider.evidence, "crossplane", config, provider), dig(config.spec, "credentials")
    links = each(config.spec, "assumeRoleChain")
    steps = [role_step(link, "roleARN", "externalID", tags_in(link, "tags")) for link in links]
    if text(credentials, "source") in ("IRSA", "PodIdentity"):  # both run the SDK's default chain
        return route.onward(*steps)
    if text(credentials, "source") != "WebIdentity":
        return replace(route, keys=True)
    web_identity = dig(credentials, "webIdentity")
    if "tokenConfig" in web_identity:
        return replace(route, note="It takes its token from `tokenConfig`, and isn't checked.")
    if not provider.variables[TOKEN_FILE].present:
        return replace(route, fault=f"the source WebIdentity needs {TOKEN_FILE}, which `{provider.subject}` lacks")
    return route.through([token_hop(provider, text(web_identity, "roleARN"))], *steps)


_KINDS = {"source": ("OCIRepository", "GitRepository", "HelmRepository", "Bucket"), "images": ("ImageRepository",)}
_GATE = "ObjectLevelWorkloadIdentity"
_OWN_ACCOUNTS = {"source": "1.6.0", "images": "0.35.0"}  # before, a source's service account gave only pull secrets
_CODE_COMMIT = re.compile(r"https://git-codecommit(?:-fips)?\.([\w-]+)\.[\w.]+/v1/repos/([\w.-]+)")


def flux_routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield a route for each source with `provider: aws`, as its controller or the service account that it names."""
    # Shards of one controller share a service account.
    for part, installed in {one.part.name: one for one in installations(evidence, "flux")}.items():
        for source in (one for kind in _KINDS.get(part, ()) for one in objects(evidence, kind)):
            ignored = source.kind == "HelmRepository" and text(source.spec, "type") != "oci"
            if ignored or text(source.spec, "provider") != "aws" or source.spec.get("suspend") is True:
                continue
            route = route_of(evidence, "flux", source, installed.identity, uses=partial(_source, source))
            yield replace(route, keys=True) if "secretRef" in source.spec else _flux_route(installed, source, route)


def _flux_route(installed: Installed, source: Custom, route: ControllerPath) -> ControllerPath:
    """Return the route from the source's own service account, the default one, or else the controller's role."""
    account = text(source.spec, "serviceAccountName") or installed.setting("default-account")
    if not account or source.kind == "HelmRepository" or installed.is_older_than(_OWN_ACCOUNTS[installed.part.name]):
        return route.onward()
    gates = installed.setting("gates")
    if account == WITHHELD or gates is None or gates == WITHHELD:
        return replace(route, unknown="the value of one of its controller's flags isn't known")
    if f"{_GATE}=true" not in gates and source.kind in ("OCIRepository", "ImageRepository"):
        return replace(route, unknown=f"with the gate {_GATE} off it stalls, unless {account} has pull secrets")
    if f"{_GATE}=true" not in gates:
        return replace(route, fault=f"it names the service account {account}, and stalls since the gate {_GATE} is off")
    return route.as_service_account(source.namespace, account, "irsa")


def _source(source: Custom) -> list[Trigger]:
    spec = source.spec
    address = text(spec, "url") or text(spec, "image")
    if source.kind == "HelmRepository":  # each chart is a repository under it
        address = f"{address.rstrip('/')}/*"
    repository, region = repository_arn(address.removeprefix("oci://")), text(spec, "region")
    if git := _CODE_COMMIT.match(address):
        region, repository = git.groups()
    elif repository:
        region = repository.split(":")[3]
    values = {"bucket": text(spec, "bucketName"), "prefix": text(spec, "prefix")}
    if source.kind == "ImageRepository" or "semver" in dig(spec, "ref"):
        values["lists_tags"] = "true"
    return [use_of("source", source, kind=source.kind, repository=repository, region=region, **values)]


def class_uses(evidence: Evidence, kind: str) -> Iterator[Trigger]:
    for node_class in objects(evidence, kind):
        role = class_role(evidence, node_class)
        known = role and evidence.exists(role)
        # A role that wasn't read may have any path.
        name = role.partition(":role/")[2] if known else f"*{role.rpartition('/')[2]}"
        named = "true" if text(node_class.spec, "role") else ""
        yield use_of("node-class", node_class, role=name, tags=text(node_class.spec, "tags"), makes_profile=named)


def classes_in_use(evidence: Evidence, kind: str) -> list[Custom]:
    """Those that a NodePool launches nodes from."""
    classes = objects(evidence, kind)
    refs = [dig(pool.spec, "template", "spec", "nodeClassRef") for pool in objects(evidence, "NodePool") if classes]
    named = {text(ref, "name") for ref in refs if (text(ref, "kind") or "EC2NodeClass") == kind}
    return [node_class for node_class in classes if node_class.name in named]


def mountpoint_uses(installed: Installed) -> Iterator[Trigger]:
    for volume in filter(_is_signed, objects(installed.identity.evidence, "PersistentVolume")):
        attributes = dig(volume.spec, "csi", "volumeAttributes")
        if not _by_pod(volume):
            yield from _volume(volume)
        elif not text(attributes, "stsRegion") and "region" not in dig(volume.spec, "mountOptions"):
            yield use_of("regionless-volume", volume)


def mountpoint_routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield the routes of Mountpoint's volumes with `authenticationSource: pod`. Others are mounted as the driver."""
    installed = bool(installations(evidence, "mountpoint"))
    for volume in filter(_by_pod, filter(_is_signed, objects(evidence, "PersistentVolume", wanted=installed))):
        claim = dig(volume.spec, "claimRef")
        for workload in mounting(evidence, text(claim, "namespace")).get(("claim", text(claim, "name")), ()):
            route = route_for_pod(evidence, "mountpoint", volume, workload, partial(_volume, volume))
            yield route.as_service_account(workload.namespace, workload.service_account, "either")


def _is_signed(volume: Custom) -> bool:
    own = text(dig(volume.spec, "csi"), "driver") == CATALOG["mountpoint"].provisioner
    return own and "no-sign-request" not in dig(volume.spec, "mountOptions")


def _by_pod(volume: Custom) -> bool:
    return text(dig(volume.spec, "csi", "volumeAttributes"), "authenticationSource") == "pod"


def _volume(volume: Custom) -> list[Trigger]:
    bucket, options = text(dig(volume.spec, "csi", "volumeAttributes"), "bucketName"), dig(volume.spec, "mountOptions")
    values = {name: text(options, name) for name in ("prefix", "region", "read-only", "allow-delete")}
    return [use_of("volume", volume, bucket=bucket, modes=" ".join(texts(volume.spec, "accessModes")), **values)]


LOAD_BALANCERS = "load-balancer-controller"
_SERVICE = "service.beta.kubernetes.io/aws-load-balancer-"
_GATEWAYS = {"gateway.k8s.aws/alb": "app", "gateway.k8s.aws/nlb": "net"}


def load_balancer_routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield a route for each TargetGroupBinding that names a role."""
    for installed in installations(evidence, LOAD_BALANCERS)[:1]:
        for binding in objects(evidence, "TargetGroupBinding"):
            if _names_role(installed, binding):
                route = route_of(evidence, LOAD_BALANCERS, binding, installed.identity, uses=partial(_targets, binding))
                yield route.onward(role_step(binding.spec, "iamRoleArnToAssume", "assumeRoleExternalId"))


def _names_role(installed: Installed, binding: Custom) -> bool:
    return bool(text(binding.spec, "iamRoleArnToAssume")) and not installed.is_older_than("2.12.0")


def _targets(binding: Custom) -> list[Trigger]:
    named = text(binding.spec, "targetGroupARN").partition(":targetgroup/")[2].partition("/")[0]
    return [use_of("targets", binding, group=named or text(binding.spec, "targetGroupName"))]


def load_balancer_uses(installed: Installed) -> Iterator[Trigger]:
    evidence = installed.identity.evidence
    kinds = ("Ingress", "Service", *(["Gateway"] if _gateway_classes(evidence) else []))
    balancers = [use for kind in kinds for one in objects(evidence, kind) if (use := balancer_for(installed, one))]
    bindings = objects(evidence, "TargetGroupBinding")
    # Where every binding names a role, even the calls that it can't do without are those roles'.
    if balancers or not bindings:
        yield Trigger("targets")
    else:
        yield from (use for binding in bindings if not _names_role(installed, binding) for use in _targets(binding))
    yield from balancers


def balancer_for(installed: Installed, custom: Custom) -> Trigger | None:
    """The load balancer that this controller makes for an Ingress, Service or Gateway."""
    evidence, notes = installed.identity.evidence, dig(custom.spec, "metadata", "annotations")
    if installed.setting("namespace") not in ("", custom.namespace):
        return None
    kind = listeners = ""
    if custom.kind == "Ingress" and _serves_ingress(installed, custom):
        kind, listeners = "app", "http"
    elif custom.kind == "Service" and _serves_service(installed, custom):
        tcp = any(text(port, "protocol") in ("", "TCP") for port in each(custom.spec, "ports"))
        kind, listeners = "net", "tcp" if tcp and f"{_SERVICE}ssl-cert" not in notes else ""
    elif custom.kind == "Gateway":
        kind = _gateway_classes(evidence).get(text(custom.spec, "gatewayClassName"), "")
        tcp = any(text(listener, "protocol") == "TCP" for listener in each(custom.spec, "listeners"))
        listeners = "http" if kind == "app" else "tcp" if tcp else ""
    if not kind:
        return None
    return use_of("balancer", custom, kind=custom.kind, type=kind, listeners=listeners, annotations=" ".join(notes))


def _serves_ingress(installed: Installed, ingress: Custom) -> bool:
    evidence, own = installed.identity.evidence, installed.setting("ingress-class")
    if annotated := text(dig(ingress.spec, "metadata", "annotations"), "kubernetes.io/ingress.class"):
        return annotated == own
    name = text(ingress.spec, "ingressClassName")
    for known in objects(evidence, "IngressClass"):
        default = text(dig(known.spec, "metadata", "annotations"), "ingressclass.kubernetes.io/is-default-class")
        if known.name == name or (not name and default == "true"):
            return text(known.spec, "controller") == "ingress.k8s.aws/alb"
    # The chart makes a class of the flag's name. Auto Mode's often has the same one, so there it has to be read.
    cluster = evidence.snapshot.cluster
    return bool(name) and name == own and not (cluster and cluster.auto_mode)


def _serves_service(installed: Installed, service: Custom) -> bool:
    if given := text(service.spec, "loadBalancerClass"):
        return given == installed.setting("balancer-class")
    kind = text(dig(service.spec, "metadata", "annotations"), f"{_SERVICE}type")
    only_balancers = "servicetypeloadbalanceronly=true" in (installed.setting("gates") or "").lower()
    return kind in ("external", "nlb-ip") and (text(service.spec, "type") == "LoadBalancer" or not only_balancers)


def _gateway_classes(evidence: Evidence) -> dict[str, str]:
    named = ((known.name, text(known.spec, "controllerName")) for known in objects(evidence, "GatewayClass"))
    return {name: _GATEWAYS[controller] for name, controller in named if controller in _GATEWAYS}
