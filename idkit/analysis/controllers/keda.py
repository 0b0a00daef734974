"""KEDA. Its operator makes every call, and never with the scaled workload's token."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import msgspec

from idkit.analysis.controllers.route import ControllerPath, controller_identity, present, route_of, without_controller
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.environment import ROLE_ANNOTATION, Variables
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.requests import Action, own_allows
from idkit.analysis.identity.walk import AssumeRole, CredentialPath, Hop, from_identity, from_token
from idkit.analysis.identity.workloads import Workload, find_workload
from idkit.analysis.rules import phrase
from idkit.iam.arn import account_of, partition_of
from idkit.iam.context import Missing
from idkit.iam.document import allows_in, principals, texts
from idkit.model.addons import CATALOG
from idkit.model.knowledge import load_data
from idkit.model.kube import Custom
from idkit.model.record import dig, each, text
from idkit.model.snapshot import ReadKey

_QUEUE_URL = re.compile(r"https?://[^/]+/(\d{12})/([^/]+)/?")


class _Scaler(msgspec.Struct):
    calls: tuple[tuple[str, str, str], ...] = ()
    signs_if: tuple[str, str] = ("", "")


@cache
def _scaler(kind: str) -> _Scaler:
    return load_data("keda_scalers", dict[str, _Scaler]).get(kind, _Scaler())


def calls_aws(trigger: dict[str, Any]) -> bool:
    scaler = _scaler(text(trigger, "type"))
    field, wanted = scaler.signs_if
    value = text(dig(trigger, "metadata"), field)
    return bool(scaler.calls or (value and wanted in ("", value)))


def scaler_actions(
    evidence: Evidence, kind: str, metadata: dict[str, Any], env: Variables | None, caller: str
) -> list[Action]:
    region = text(metadata, "awsRegion") or evidence.region
    actions = []
    for action, field, form in _scaler(kind).calls:
        name, account = text(metadata, field), account_of(caller)
        if not name and env and (variable := text(metadata, f"{field}FromEnv")):
            name = env[variable].value or ""
        if queue := _QUEUE_URL.fullmatch(name):
            account, name = queue.groups()
        if action == "dynamodb:Query" and name and (index := text(metadata, "indexName")):
            name += f"/index/{index}"
        arn = f"arn:{partition_of(caller)}:{action.partition(':')[0]}:{region}:{account}:{form.format(name)}"
        resource = "*" if form == "*" else name if name.startswith("arn:") else arn if name else None
        if resource and resource.endswith("/stream/*"):
            resource = _named_stream(evidence, caller, resource)
        actions.append(Action(action, resource, {"aws:RequestedRegion": region} if region else {}))
    return actions


def _named_stream(evidence: Evidence, caller: str, pattern: str) -> str:
    """Return the stream's ARN as a policy names it, since nothing else tells the creation time at its end."""
    resources = (resource for allow in own_allows(evidence, caller) for resource in texts(allow.get("Resource")))
    return next((resource for resource in resources if resource.startswith(pattern.removesuffix("*"))), pattern)


ADD_ON = CATALOG["keda"]
_KEY_PARAMETERS = ("awsAccessKeyID", "awsAccessKeyId", "awsAccessKeyIDFromEnv")


class _Choice(NamedTuple):
    """The role that a trigger names. With none, it is the operator's own credentials."""

    role: str = ""
    token_first: bool = False
    external_id: str = ""
    fault: str = ""
    unknown: str = ""
    needs: tuple[ReadKey, ...] = ()
    keys: bool = False


class _ScalerTrigger(NamedTuple):
    evidence: Evidence
    scaled: Custom
    metadata: dict[str, Any]
    auth: dict[str, Any]
    auth_namespace: str  # where its ConfigMaps are

    @property
    def target(self) -> Workload | None:
        ref = dig(self.scaled.spec, "scaleTargetRef")
        return find_workload(self.evidence, self.scaled.namespace, text(ref, "kind") or "Deployment", text(ref, "name"))

    @property
    def variables(self) -> Variables | None:
        target = self.target
        name = text(dig(self.scaled.spec, "scaleTargetRef"), "envSourceContainerName")
        containers = [c for c in target.spec.containers if not c.init and name in ("", c.name)] if target else []
        return Variables(self.evidence, self.scaled.namespace, containers[0]) if containers else None


def routes(evidence: Evidence) -> Iterator[ControllerPath]:
    operator = controller_identity(evidence, ADD_ON)
    for scaled in present(evidence, "ScaledObject", "ScaledJob"):
        for number, trigger in enumerate(each(scaled.spec, "triggers"), 1):
            if calls_aws(trigger):
                target = text(dig(scaled.spec, "scaleTargetRef"), "name") or scaled.name
                route = route_of(ADD_ON, scaled, operator, f"trigger {number} ({trigger['type']})")
                yield _resolve(evidence, replace(route, serves=f"{scaled.namespace}/{target}"), scaled, trigger)


def _resolve(evidence: Evidence, route: ControllerPath, scaled: Custom, raw: dict[str, Any]) -> ControllerPath:
    ref = dig(raw, "authenticationRef")
    kind = text(ref, "kind") or "TriggerAuthentication"
    namespace = "" if kind.startswith("Cluster") else scaled.namespace
    auth = evidence.snapshot.custom.get(f"{namespace}/{kind}/{text(ref, 'name')}")
    listing = ReadKey(f"{kind.lower()}s", namespace or "*")
    if ref and auth is None and listing.what in ADD_ON.kinds and not evidence.request_and_check(listing):
        return replace(route, unknown=f"its {kind} wasn't read", needs=(listing,))
    home = namespace or (route.identity.namespace if route.identity else "keda")
    trigger = _ScalerTrigger(evidence, scaled, dig(raw, "metadata"), auth.spec if auth else {}, home)
    provider = text(dig(trigger.auth, "podIdentity"), "provider")
    by_operator = provider != "aws" and text(trigger.metadata, "identityOwner") not in ("", "pod")
    choice = _Choice() if by_operator else _choose(trigger, provider)
    if choice.fault and ref and auth is None:
        choice = _Choice(fault=f"{kind} {text(ref, 'name')} doesn't exist, so {choice.fault}")
    route = replace(route, note=phrase("keda-deprecation", by_operator=by_operator, provider=provider))
    if choice.fault or choice.unknown or choice.keys:
        return replace(route, fault=choice.fault, unknown=choice.unknown, needs=choice.needs, keys=choice.keys)
    if route.identity is None:
        return without_controller(evidence, route)
    route = _walk(route, route.identity, choice)
    if route.walk and (caller := route.walk.caller):
        actions = scaler_actions(evidence, raw["type"], trigger.metadata, trigger.variables, caller.arn)
        return replace(route, walk=route.walk.calling(actions))
    return route


def reads_kiam_annotations(evidence: Evidence) -> bool:
    """Tell whether KEDA may use aws-kiam, which reads kiam's annotation from the workload's own metadata."""
    auths = present(evidence, "TriggerAuthentication", "ClusterTriggerAuthentication")
    if not auths:  # they weren't read, and any trigger that refers to one may use that provider
        scaled = present(evidence, "ScaledObject")
        return any("authenticationRef" in trigger for one in scaled for trigger in each(one.spec, "triggers"))
    return any(text(dig(auth.spec, "podIdentity"), "provider") == "aws-kiam" for auth in auths)


def _choose(trigger: _ScalerTrigger, provider: str) -> _Choice:
    identity = dig(trigger.auth, "podIdentity")
    role, for_workload = text(identity, "roleArn"), text(identity, "identityOwner") == "workload"
    if provider == "aws":
        if role and for_workload:
            return _Choice(fault="roleArn can't be set together with identityOwner: workload")
        if role:
            return _Choice(role, True, text(identity, "externalID"))
        return (_workload_role(trigger) if for_workload else _role_parameter(trigger))._replace(token_first=True)
    if provider == "aws-kiam":
        return _Choice(unknown="idkit doesn't judge the provider aws-kiam")
    choice = _workload_role(trigger) if provider == "aws-eks" else _role_parameter(trigger)
    if choice.role or choice.unknown:
        return choice
    if any(_parameter(trigger, name) or trigger.metadata.get(name) for name in _KEY_PARAMETERS):
        return _Choice(keys=True)
    return _Choice(fault=choice.fault or "it names neither a pod identity, a role nor keys (awsAccessKeyID not found)")


def job_account(scaled_job: Custom) -> str:
    return text(dig(scaled_job.spec, "jobTargetRef", "template", "spec"), "serviceAccountName") or "default"


def _workload_role(trigger: _ScalerTrigger) -> _Choice:
    evidence, scaled, namespace = trigger.evidence, trigger.scaled, trigger.scaled.namespace
    if scaled.kind == "ScaledJob":
        name = job_account(scaled)
    elif target := trigger.target:
        name = target.service_account
    else:
        return _Choice(unknown="the workload that it scales isn't in the evidence")
    account = evidence.service_account(namespace, name)
    if account is None:
        return _Choice(unknown=f"service account {name} wasn't read", needs=(ReadKey("serviceaccounts", namespace),))
    if role := account.annotations.get(ROLE_ANNOTATION):
        return _Choice(role)
    return _Choice(fault=f"service account {name} has no {ROLE_ANNOTATION} annotation, and KEDA reads no association")


def _parameter(trigger: _ScalerTrigger, name: str) -> tuple[str, dict[str, Any]] | None:
    """The place that gives this authentication parameter, and its entry there."""
    for place, holder in trigger.auth.items():
        entries = each(holder, "secrets") if isinstance(holder, dict) else each(trigger.auth, place)
        if entry := next((entry for entry in entries if entry.get("parameter") == name), None):
            return place, entry
    return None


def _role_parameter(trigger: _ScalerTrigger) -> _Choice:
    found = _parameter(trigger, "awsRoleArn")
    if found is None:
        return _Choice()
    place, entry = found
    role = None
    if place == "env" and trigger.variables:
        role = trigger.variables[text(entry, "name")].value
    elif place == "configMapTargetRef":
        trigger.evidence.request(ReadKey("configmap", f"{trigger.auth_namespace}/{text(entry, 'name')}"))
        settings = trigger.evidence.snapshot.settings.get(f"{trigger.auth_namespace}/ConfigMap/{text(entry, 'name')}")
        role = settings.data.get(text(entry, "key")) if settings else None
    return _Choice(role) if role else _Choice(unknown=f"its role is kept behind {place}, which wasn't read")


def _is_named(hop: Hop) -> bool:
    """Whether an Allow of the role's trust policy names this hop's caller, whatever else is wrong with it."""
    listed = allows_in(hop.target.trust if hop.target else None)
    account = account_of(hop.requester.name)
    names = [hop.requester.name]
    if hop.caller:
        names += account, f"arn:{partition_of(hop.role)}:iam::{account}:root"
    return any(name in names for statement in listed for _, name in principals(statement))


def _walk(route: ControllerPath, operator: ContainerContext, choice: _Choice) -> ControllerPath:
    credentials = operator.credentials
    attempt: CredentialPath | None = None
    if choice.role and choice.token_first and credentials.source == "irsa" and credentials.token:
        account = operator.namespace, operator.service_account
        attempt = from_token(operator, *account, choice.role, credentials.token.audience)
        if attempt.works:
            return replace(route, walk=attempt)
    if credentials.source == "static-keys":
        return replace(route, keys=True)
    step = AssumeRole(choice.role, choice.external_id or Missing.ABSENT, session="KEDA" if choice.token_first else None)
    walk = from_identity(operator).then([step] if choice.role else [])
    if attempt is None or walk.works:
        return replace(route, walk=walk)
    # Both ways fail or are unknown. Report the one that the role's trust policy was written for.
    meant = _is_named(attempt.hops[0]) and not any(_is_named(hop) for hop in walk.hops[walk.first_hops :])
    if attempt.works is None:  # it may fall back, and then sends the external id
        return replace(route, walk=replace(attempt, hops=(replace(attempt.hops[0], step=step),)))
    if meant and walk.works is False:
        return replace(route, walk=attempt)
    return replace(route, walk=walk, tried_first=attempt.hops[0])
