"""External Secrets: a store's starting identity, then `additionalRoles` in order, then `role`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from idkit.analysis.controllers.installed import installations
from idkit.analysis.controllers.route import (
    ControllerPath,
    Trigger,
    as_service_account,
    controller_identity,
    external_id,
    mounting,
    objects,
    present,
    route_for_pod,
    route_of,
    secret_use,
    without_controller,
)
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.environment import STS_AUDIENCE
from idkit.analysis.identity.walk import POD_SERVICE, AssumeRole, from_identity
from idkit.analysis.identity.workloads import Workload
from idkit.iam.context import Missing
from idkit.model.addons import CATALOG
from idkit.model.kube import Custom
from idkit.model.record import WITHHELD, dig, each, text, texts

EXTERNAL_SECRETS = CATALOG["external-secrets"]
_OWN_TAGS = ("Simple", "Custom")  # the values of `sessionTagsPolicy` that replace `sessionTags`
_Asked = dict[str, list[tuple[Custom, dict[str, Any]]]]  # by namespace: ExternalSecrets, each with one of its entries


def external_secrets_routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield a route for each store: its starting identity, then `additionalRoles` in order, then `role`."""
    identity = controller_identity(evidence, EXTERNAL_SECRETS)
    for store in present(evidence, "SecretStore", "ClusterSecretStore"):
        if "aws" not in dig(store.spec, "provider"):
            continue
        aws = dig(store.spec, "provider", "aws")
        has_keys = identity and identity.credentials.source == "static-keys" and "auth" not in aws
        for namespace in _tagged_namespaces(evidence, store):
            route = route_of(EXTERNAL_SECRETS, store, identity, f"the session for {namespace}" if namespace else "")
            route, steps = replace(route, uses=partial(_secrets, evidence, store, namespace)), _steps(store, namespace)
            if ref := dig(aws, "auth", "jwt", "serviceAccountRef"):
                yield _by_token(evidence, route, store, ref, steps)
            elif has_keys or "secretRef" in dig(aws, "auth"):
                yield replace(route, keys=True)
            elif identity:
                yield replace(route, walk=from_identity(identity).then(steps))
            else:
                yield without_controller(evidence, route)


def _tagged_namespaces(evidence: Evidence, store: Custom) -> list[str]:
    """Return the namespaces for which a cluster's store makes sessions with tags of their own, or one empty name."""
    aws = dig(store.spec, "provider", "aws")
    if store.namespace or not text(aws, "role") or text(aws, "sessionTagsPolicy") not in _OWN_TAGS:
        return [""]
    return sorted(_entries(evidence).get((store.kind, "", store.name), [""]))


def _by_token(
    evidence: Evidence, route: ControllerPath, store: Custom, ref: dict[str, Any], steps: list[AssumeRole]
) -> ControllerPath:
    namespace, name = store.namespace or text(ref, "namespace"), text(ref, "name")
    if not namespace:
        return replace(
            route, note="It uses a service account of each ExternalSecret's own namespace, and isn't checked."
        )
    route = as_service_account(evidence, route, namespace, name, "irsa")
    return replace(route, walk=route.walk and route.walk.then(steps))


def _steps(store: Custom, namespace: str) -> list[AssumeRole]:
    aws = dig(store.spec, "provider", "aws")
    steps = [AssumeRole(role) for role in texts(aws, "additionalRoles")]
    if role := text(aws, "role"):
        given = {text(tag, "key"): text(tag, "value") for tag in each(aws, "sessionTags")}
        if (policy := text(aws, "sessionTagsPolicy")) in _OWN_TAGS:
            given = dict(dig(aws, "customSessionTags")) if policy == "Custom" else {}
            given["esoNamespace"] = store.namespace or namespace or WITHHELD
            given |= {"esoStoreName": store.name, "esoStoreKind": store.kind}
        tags = {key: Missing.HIDDEN if value == WITHHELD else value for key, value in given.items()}
        transitive = texts(aws, "transitiveTagKeys")
        steps.append(AssumeRole(role, external_id(aws, "externalID"), tags=tags, transitive=transitive))
    return steps


def _secrets(evidence: Evidence, store: Custom, namespace: str) -> Iterator[Trigger]:
    aws = dig(store.spec, "provider", "aws")
    values = {"service": text(aws, "service"), "region": text(aws, "region")}
    asked = _entries(evidence).get((store.kind, store.namespace, store.name), {})
    for secret, entry in asked[namespace] if namespace else chain.from_iterable(asked.values()):
        remote = dig(entry, "remoteRef") or dig(entry, "extract")
        if remote or "find" in entry:
            reads = "search" if not remote else "metadata" if text(remote, "metadataPolicy") == "Fetch" else "value"
            yield secret_use("secret", secret, text(aws, "prefix") + text(remote, "key"), reads=reads, **values)


@cached
def _entries(evidence: Evidence) -> dict[tuple[str, str, str], _Asked]:
    """By store, what each ExternalSecret asks of it."""
    found: dict[tuple[str, str, str], _Asked] = {}
    for secret in objects(evidence, "ExternalSecret"):
        for entry in (*each(secret.spec, "data"), *each(secret.spec, "dataFrom")):
            ref = dig(entry, "sourceRef", "storeRef") or dig(secret.spec, "secretStoreRef")
            kind = text(ref, "kind") or "SecretStore"
            store = kind, secret.namespace if kind == "SecretStore" else "", text(ref, "name")
            found.setdefault(store, {}).setdefault(secret.namespace, []).append((secret, entry))
    return found


SECRETS_STORE = CATALOG["secrets-store"]


def secrets_store_routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield the Secrets Store CSI provider's routes. It calls AWS as the pod that mounts a class."""
    installed = bool(installations(evidence, SECRETS_STORE.key))
    for secret_class in objects(evidence, "SecretProviderClass", wanted=installed):
        if secret_class.spec.get("provider") == "aws":
            for workload in mounting(evidence, secret_class.namespace)["class", secret_class.name]:
                yield _secrets_store_route(evidence, secret_class, workload)


def _secrets_store_route(evidence: Evidence, secret_class: Custom, workload: Workload) -> ControllerPath:
    route = replace(route_for_pod(SECRETS_STORE, secret_class, workload), uses=partial(_mounted_secrets, secret_class))
    by_agent = text(dig(secret_class.spec, "parameters"), "usePodIdentity").lower() == "true"
    account = workload.namespace, workload.service_account
    resolved = as_service_account(evidence, route, *account, "pod-identity" if by_agent else "irsa")
    passed_over = not by_agent and resolved.fault and evidence.association(*account)[0]
    for provider in installations(evidence, SECRETS_STORE.key)[:1]:
        if (by_agent or passed_over) and provider.shortfall("pod-identity"):
            fault = f"provider {provider.version} is older than `usePodIdentity`, which came with the image 1.0.r2-80"
            return replace(route, fault=fault, too_old=True)
        audience = POD_SERVICE if by_agent else STS_AUDIENCE
        if provider.version and provider.version.at_least("3.0.0") and _lacks_token_request(evidence, audience):
            fault = f"the CSIDriver has no `tokenRequests` entry for `{audience}`, which providers from 3.0.0 need"
            return replace(route, fault=fault)
    ignored = f"{resolved.fault}, and its association is ignored unless `usePodIdentity` is true"
    return replace(resolved, fault=ignored) if passed_over else resolved


def _lacks_token_request(evidence: Evidence, audience: str) -> bool:
    drivers = (driver for driver in objects(evidence, "CSIDriver") if driver.name == "secrets-store.csi.k8s.io")
    return any(audience not in [text(asked, "audience") for asked in each(d.spec, "tokenRequests")] for d in drivers)


def _mounted_secrets(secret_class: Custom) -> Iterator[Trigger]:
    parameters = dig(secret_class.spec, "parameters")
    for entry in each(parameters, "objects"):
        name = text(entry, "objectName")
        kind = text(entry, "objectType") or ("ssmparameter" if ":ssm:" in name else "secretsmanager")
        yield secret_use("object", secret_class, name, type=kind, region=text(parameters, "region"))
