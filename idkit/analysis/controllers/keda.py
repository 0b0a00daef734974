"""KEDA. Its operator makes every call, and never with the scaled workload's token."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from idkit.analysis.controllers.route import ControllerPath, controller_of, present, route_of
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.environment import ROLE_ANNOTATION, Variables
from idkit.analysis.identity.requests import Action, own_allows
from idkit.analysis.identity.walk import AssumeRole, Hop, token_hop
from idkit.analysis.identity.workloads import Workload, find_workload
from idkit.analysis.rules import phrase
from idkit.iam.arn import account_of, partition_of
from idkit.iam.context import Missing
from idkit.iam.document import texts
from idkit.model.addons import CATALOG
from idkit.model.knowledge import lazy_data
from idkit.model.kube import Custom
from idkit.model.record import dig, each, text
from idkit.model.snapshot import ReadKey

ADD_ON = CATALOG["keda"]
_KEY_PARAMETERS = ("awsAccessKeyID", "awsAccessKeyId", "awsAccessKeyIDFromEnv")
_QUEUE_URL = re.compile(r"https?://[^/]+/(\d{12})/([^/]+)/?")


class _Scaler(msgspec.Struct):
    calls: tuple[tuple[str, str, str], ...] = ()
    signs_if: tuple[str, str] = ("", "")


_scalers = lazy_data("keda_scalers", dict[str, _Scaler])


def _calls_aws(trigger: dict[str, Any]) -> bool:
    scaler = _scalers().get(text(trigger, "type"), _Scaler())
    field, wanted = scaler.signs_if
    value = text(dig(trigger, "metadata"), field)
    return bool(scaler.calls or (value and wanted in ("", value)))


class _ScalerTrigger(NamedTuple):
    route: ControllerPath  # yet to be resolved
    scaled: Custom
    kind: str
    metadata: dict[str, Any]
    auth: Custom  # empty where it has none

    @property
    def provider(self) -> str:
        return text(dig(self.auth.spec, "podIdentity"), "provider")

    @property
    def target(self) -> Workload | None:
        ref, evidence = dig(self.scaled.spec, "scaleTargetRef"), self.route.evidence
        return find_workload(evidence, self.scaled.namespace, text(ref, "kind") or "Deployment", text(ref, "name"))

    def variable(self, name: str) -> str | None:
        """Return the value of a variable of the workload that it scales."""
        target, wanted = self.target, text(dig(self.scaled.spec, "scaleTargetRef"), "envSourceContainerName")
        containers = [c for c in target.spec.containers if not c.init and wanted in ("", c.name)] if target else []
        return Variables(self.route.evidence, self.scaled.namespace, containers[0])[name].value if containers else None


def routes(evidence: Evidence) -> Iterator[ControllerPath]:
    """Yield a route for each trigger that calls AWS."""
    operator = controller_of(evidence, "keda")
    for scaled in present(evidence, "ScaledObject", "ScaledJob"):
        target = text(dig(scaled.spec, "scaleTargetRef"), "name") or scaled.name
        for number, trigger in enumerate(each(scaled.spec, "triggers"), 1):
            if _calls_aws(trigger):
                route = route_of(evidence, "keda", scaled, operator, f"trigger {number} ({trigger['type']})")
                yield _trigger_route(replace(route, serves=f"{scaled.namespace}/{target}"), scaled, trigger)


def _trigger_route(route: ControllerPath, scaled: Custom, raw: dict[str, Any]) -> ControllerPath:
    """Return the route by the first of the trigger's settings that KEDA heeds."""
    evidence, ref = route.evidence, dig(raw, "authenticationRef")
    kind = text(ref, "kind") or "TriggerAuthentication"
    namespace = "" if kind.startswith("Cluster") else scaled.namespace
    auth = evidence.snapshot.custom.get(f"{namespace}/{kind}/{text(ref, 'name')}")
    listing = ReadKey(f"{kind.lower()}s", namespace or "*")
    if ref and auth is None and listing.what in ADD_ON.kinds and not evidence.request_and_check(listing):
        return replace(route, unknown=f"its {kind} wasn't read", needs=(listing,))
    identity = dig(auth and auth.spec, "podIdentity")
    provider, role = text(identity, "provider"), text(identity, "roleArn")
    by_operator = provider != "aws" and text(dig(raw, "metadata"), "identityOwner") not in ("", "pod")
    by_workload = provider == "aws-eks" or (provider == "aws" and text(identity, "identityOwner") == "workload")
    route = replace(route, note=phrase("keda-deprecation", by_operator=by_operator, provider=provider))
    trigger = _ScalerTrigger(route, scaled, raw["type"], dig(raw, "metadata"), auth or Custom(kind, namespace, ""))
    if by_operator:
        return _as_role(trigger, "")
    if provider == "aws-kiam":
        return replace(route, unknown="idkit doesn't judge the provider aws-kiam")
    if provider == "aws" and role and by_workload:
        return replace(route, fault="roleArn can't be set together with identityOwner: workload")
    if provider == "aws" and role:
        return _as_role(trigger, role, text(identity, "externalID"))
    if by_workload:
        return _as_workload(trigger)
    if given := _parameter(trigger, "awsRoleArn"):
        return _as_parameter(trigger, *given)
    if provider == "aws":
        return _as_role(trigger, "")
    gone = f"{kind} {text(ref, 'name')} doesn't exist, so " if ref and auth is None else ""
    return _with_keys(trigger, f"{gone}it names neither a pod identity, a role nor keys (awsAccessKeyID not found)")


def _with_keys(trigger: _ScalerTrigger, otherwise: str) -> ControllerPath:
    """Return the route by static keys, or else with that fault. The provider `aws` takes no keys."""
    named = any(_parameter(trigger, name) or trigger.metadata.get(name) for name in _KEY_PARAMETERS)
    if named and trigger.provider != "aws":
        return replace(trigger.route, keys=True)
    return replace(trigger.route, fault=otherwise)


def _as_workload(trigger: _ScalerTrigger) -> ControllerPath:
    """Return the route into the role that the scaled workload's service account is annotated with."""
    route, scaled = trigger.route, trigger.scaled
    if scaled.kind == "ScaledJob":
        name = job_account(scaled)
    elif target := trigger.target:
        name = target.service_account
    else:
        return replace(route, unknown="the workload that it scales isn't in the evidence")
    if (account := route.evidence.service_account(scaled.namespace, name)) is None:
        listing = ReadKey("serviceaccounts", scaled.namespace)
        return replace(route, unknown=f"service account {name} wasn't read", needs=(listing,))
    if role := account.annotations.get(ROLE_ANNOTATION):
        return _as_role(trigger, role)
    fault = f"service account {name} has no {ROLE_ANNOTATION} annotation, and KEDA reads no association"
    return _with_keys(trigger, fault)


def _parameter(trigger: _ScalerTrigger, name: str) -> tuple[str, dict[str, Any]] | None:
    """Return the place that gives this authentication parameter, and its entry there."""
    for place, holder in trigger.auth.spec.items():
        entries = each(holder, "secrets") if isinstance(holder, dict) else each(trigger.auth.spec, place)
        if entry := next((entry for entry in entries if entry.get("parameter") == name), None):
            return place, entry
    return None


def _as_parameter(trigger: _ScalerTrigger, place: str, entry: dict[str, Any]) -> ControllerPath:
    """Return the route into the role that the parameter `awsRoleArn` gives."""
    route, name = trigger.route, text(entry, "name")
    role = trigger.variable(name) if place == "env" else None
    if place == "configMapTargetRef":
        home = trigger.auth.namespace or (route.identity.namespace if route.identity else "keda")
        route.evidence.request(ReadKey("configmap", f"{home}/{name}"))
        settings = route.evidence.snapshot.settings.get(f"{home}/ConfigMap/{name}")
        role = settings.data.get(text(entry, "key")) if settings else None
    if not role:
        return replace(route, unknown=f"its role is kept behind {place}, which wasn't read")
    return _as_role(trigger, role)


def _as_role(trigger: _ScalerTrigger, role: str, external_id: str = "") -> ControllerPath:
    """Return the route into this role, or with none as the operator itself, and on to the scaler's calls."""
    operator, token_first = trigger.route.identity, trigger.provider == "aws"
    step = AssumeRole(role, external_id or Missing.ABSENT, session="KEDA" if token_first else None)
    if role and token_first and operator and operator.credentials.source == "irsa" and operator.credentials.token:
        route = _by_token_or_onward(trigger.route, token_hop(operator, role), step)
    else:
        route = trigger.route.onward(step) if role else trigger.route.onward()
    if route.walk and (caller := route.walk.caller):
        return replace(route, walk=route.walk.calling(_scaler_calls(trigger, caller.arn)))
    return route


def _by_token_or_onward(route: ControllerPath, exchange: Hop, step: AssumeRole) -> ControllerPath:
    """Return the route by the operator's token, or by the AssumeRole call that it falls back on."""
    if exchange.works:
        return route.through([exchange])
    onward = route.onward(step)
    assert onward.walk is not None
    if onward.walk.works:
        return onward
    if exchange.works is None:  # it may fall back, and then sends the external id
        return route.through([replace(exchange, step=step)])
    # Neither is known to work. Report the one that the role's trust policy was written for.
    is_meant = _is_named(exchange) and not any(map(_is_named, onward.walk.hops[onward.walk.first_hops :]))
    if is_meant and onward.walk.works is False:
        return route.through([exchange])
    return replace(onward, tried_first=exchange)


def _is_named(hop: Hop) -> bool:
    """Tell whether an Allow of the role's trust policy names this hop's caller, whatever else is wrong with it."""
    return any(statement.allows and statement.principal for statement in hop.trust())


def _scaler_calls(trigger: _ScalerTrigger, caller: str) -> Iterator[Action]:
    evidence, metadata = trigger.route.evidence, trigger.metadata
    region = text(metadata, "awsRegion") or evidence.region
    for action, field, form in _scalers()[trigger.kind].calls:
        name, account = text(metadata, field), account_of(caller)
        if not name and (variable := text(metadata, f"{field}FromEnv")):
            name = trigger.variable(variable) or ""
        if queue := _QUEUE_URL.fullmatch(name):
            account, name = queue.groups()
        if action == "dynamodb:Query" and name and (index := text(metadata, "indexName")):
            name += f"/index/{index}"
        arn = f"arn:{partition_of(caller)}:{action.partition(':')[0]}:{region}:{account}:{form.format(name)}"
        resource = "*" if form == "*" else name if name.startswith("arn:") else arn if name else None
        if resource and resource.endswith("/stream/*"):  # only a policy tells the creation time at the ARN's end
            named = (each for allow in own_allows(evidence, caller) for each in texts(allow.get("Resource")))
            resource = next((each for each in named if each.startswith(resource.removesuffix("*"))), resource)
        yield Action(action, resource, {"aws:RequestedRegion": region} if region else {})


def reads_kiam_annotations(evidence: Evidence) -> bool:
    """Tell whether KEDA may use aws-kiam, which reads kiam's annotation from the workload's own metadata."""
    auths = present(evidence, "TriggerAuthentication", "ClusterTriggerAuthentication")
    if not auths:  # they weren't read, and any trigger that refers to one may use that provider
        scaled = present(evidence, "ScaledObject")
        return any("authenticationRef" in trigger for one in scaled for trigger in each(one.spec, "triggers"))
    return any(text(dig(auth.spec, "podIdentity"), "provider") == "aws-kiam" for auth in auths)


def job_account(scaled_job: Custom) -> str:
    return text(dig(scaled_job.spec, "jobTargetRef", "template", "spec"), "serviceAccountName") or "default"
