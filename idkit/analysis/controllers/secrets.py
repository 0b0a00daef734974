"""The routes of External Secrets and of the Secrets Store CSI provider, and the secrets that they read."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from idkit.analysis.controllers.installed import installations
from idkit.analysis.controllers.others import tags_in
from idkit.analysis.controllers.route import (
    ControllerPath,
    Trigger,
    controller_of,
    mounting,
    objects,
    present,
    role_step,
    route_for_pod,
    route_of,
    use_of,
)
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.environment import STS_AUDIENCE
from idkit.analysis.identity.walk import POD_SERVICE, AssumeRole
from idkit.analysis.identity.workloads import Workload
from idkit.model.kube import Custom
from idkit.model.record import WITHHELD, dig, each, text, texts

_OWN_TAGS = ("Simple", "Custom")  # the values of `sessionTagsPolicy` that replace `sessionTags`
_Asked = dict[str, list[tuple[Custom, dict[str, Any]]]]  # by namespace: ExternalSecrets, each with one of its entries


def external_secrets_routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield a route for each store: its starting identity, then `additionalRoles` in order, then `role`."""
    identity = controller_of(evidence, "external-secrets")
    for store in present(evidence, "SecretStore", "ClusterSecretStore"):
        if "aws" in dig(store.spec, "provider"):
            for namespace in _tagged_namespaces(evidence, store):
                part = f"the session for {namespace}" if namespace else ""
                uses = partial(_secrets, evidence, store, namespace)
                route = route_of(evidence, "external-secrets", store, identity, part, uses)
                yield _store_route(route, store, namespace)


def _tagged_namespaces(evidence: Evidence, store: Custom) -> list[str]:
    """Return the namespaces for which a cluster's store makes sessions with tags of their own, or one empty name."""
    aws = dig(store.spec, "provider", "aws")
    if store.namespace or not text(aws, "role") or text(aws, "sessionTagsPolicy") not in _OWN_TAGS:
        return [""]
    return sorted(_entries(evidence).get((store.kind, "", store.name), [""]))


def _store_route(route: ControllerPath, store: Custom, session_for: str) -> ControllerPath:
    aws = dig(store.spec, "provider", "aws")
    steps = [AssumeRole(role) for role in texts(aws, "additionalRoles")]
    if text(aws, "role"):
        steps.append(role_step(aws, "role", "externalID", _session_tags(store, session_for)))
    if not (ref := dig(aws, "auth", "jwt", "serviceAccountRef")):
        return replace(route, keys=True) if "secretRef" in dig(aws, "auth") else route.onward(*steps)
    if namespace := store.namespace or text(ref, "namespace"):
        return route.as_service_account(namespace, text(ref, "name"), "irsa", *steps)
    return replace(route, note="It uses a service account of each ExternalSecret's own namespace, and isn't checked.")


def _session_tags(store: Custom, namespace: str) -> dict[str, str]:
    aws = dig(store.spec, "provider", "aws")
    if (policy := text(aws, "sessionTagsPolicy")) not in _OWN_TAGS:
        return tags_in(aws, "sessionTags")
    custom, namespace = dig(aws, "customSessionTags") if policy == "Custom" else {}, store.namespace or namespace
    return custom | {"esoNamespace": namespace or WITHHELD, "esoStoreName": store.name, "esoStoreKind": store.kind}


def _secrets(evidence: Evidence, store: Custom, namespace: str) -> Iterator[Trigger]:
    aws = dig(store.spec, "provider", "aws")
    values = {"service": text(aws, "service"), "region": text(aws, "region")}
    asked = _entries(evidence).get((store.kind, store.namespace, store.name), {})
    for secret, entry in asked[namespace] if namespace else chain.from_iterable(asked.values()):
        remote = dig(entry, "remoteRef") or dig(entry, "extract")
        if remote or "find" in entry:
            reads = "search" if not remote else "metadata" if text(remote, "metadataPolicy") == "Fetch" else "value"
            yield _secret_use("secret", secret, text(aws, "prefix") + text(remote, "key"), reads=reads, **values)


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


def _secret_use(use: str, custom: Custom, name: str, **values: str) -> Trigger:
    """Return the use of a secret or parameter, by name or ARN. A secret's ARN may lack its random end."""
    if ":secret:" in name and not re.search(r"-[A-Za-z0-9]{6}$", name):
        name += "-??????"
    return use_of(use, custom, name=name, **values)


def secrets_store_routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield the Secrets Store CSI provider's routes. It calls AWS as the pod that mounts a class."""
    installed = bool(installations(evidence, "secrets-store"))
    for secret_class in objects(evidence, "SecretProviderClass", wanted=installed):
        if secret_class.spec.get("provider") == "aws":
            for workload in mounting(evidence, secret_class.namespace).get(("class", secret_class.name), ()):
                yield _secrets_store_route(evidence, secret_class, workload)


def _secrets_store_route(evidence: Evidence, secret_class: Custom, workload: Workload) -> ControllerPath:
    route = route_for_pod(evidence, "secrets-store", secret_class, workload, partial(_mounted_secrets, secret_class))
    by_agent = text(dig(secret_class.spec, "parameters"), "usePodIdentity").lower() == "true"
    account = workload.namespace, workload.service_account
    resolved = route.as_service_account(*account, "pod-identity" if by_agent else "irsa")
    passed_over = not by_agent and resolved.fault and evidence.association(*account)[0]
    for provider in installations(evidence, "secrets-store")[:1]:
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
        yield _secret_use("object", secret_class, name, type=kind, region=text(parameters, "region"))
