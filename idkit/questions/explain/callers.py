"""An error's facts, and who may have made its call: what the error shows comes before whom the reader picked."""

import re
from collections.abc import Iterator
from dataclasses import replace

from idkit.analysis.controllers import object_routes, routes_with
from idkit.analysis.controllers.installed import installations, recognise
from idkit.analysis.controllers.route import ControllerPath, setting_routes
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.environment import AGENT_URI
from idkit.analysis.identity.identities import ContainerContext, current_identities, main_identity, next_identities
from idkit.analysis.identity.index import holders_of, up_to, users_of_role
from idkit.analysis.identity.nodes import SYSTEM, instance_id, meant_for_node_role, node_roles
from idkit.analysis.identity.requests import Action
from idkit.analysis.identity.walk import AssumeRole, CredentialPath, from_identity, from_principal
from idkit.analysis.identity.who import Selection, calling_identity, pods_named, resolve, wants_aws, who_is
from idkit.analysis.identity.workloads import Workload, all_workloads
from idkit.analysis.needs import needs_of
from idkit.analysis.rules import phrase, report
from idkit.analysis.rules.needs_of_nodes import pulling_role
from idkit.iam.arn import account_of, instance_of, name_of, parse_arn, principal_key, without_path
from idkit.iam.document import texts
from idkit.model.addons import candidates
from idkit.model.record import grouped
from idkit.model.snapshot import Snapshot
from idkit.model.text import listed
from idkit.questions.explain.case import Basis, Caller, Observation, has_run
from idkit.questions.explain.requests import RANDOM_END, complete, pulling_pods, s3_resource, with_request, would_allow
from idkit.sources.errors import LoggedError, kind_of
from idkit.sources.errors.known import BY_THE_AGENT, DENIED, CallStage, named

_NAMING_THE_CALLER = (CallStage.AUTHORIZATION, CallStage.UNSEEN)
_WITH_CREDENTIALS = (CallStage.AUTHORIZATION, CallStage.CLUSTER)


def observe(evidence: Evidence, error: LoggedError, who: Selection | None, container: str = "") -> Observation:
    """Return the error's facts, with what the evidence can fill in."""
    row, cut, has_evidence = kind_of(error), error.details.get("cut_short"), evidence.snapshot != Snapshot()
    arn = parse_arn(error.principal or "") if cut != "principal" and row.stage is not CallStage.CLUSTER else None
    principal = str(arn) if arn and arn.kind in ("role", "user", "assumed-role", "root") else ""
    if has_evidence:
        principal = complete(evidence, principal) or ""
        error = error.replace(resource=_resource(evidence, error, principal))
    is_node = is_a_node(evidence, principal) if has_evidence else named("node_role_name").search(name_of(principal))
    by_node = bool(is_node or instance_of(principal)) and row.stage in _NAMING_THE_CALLER
    if arn and who and who.workloads and not by_node and named("blanked_out").search(arn.name):
        evidence.note_gap("caller-blanked", principal=principal)
        principal = ""
    if by_node and who and who.identities and not has_run(who.identities[0]) and "ecr:" in (error.action or ""):
        error = error.replace(details={"pulled": ""} | error.details)  # so it is the kubelet's call
    container = container or error.details.get("container", "")
    by_node = by_node and "pulled" not in error.details and (error.action or "").lower() != BY_THE_AGENT
    return Observation(evidence, error, row, _speaker(error, who), container, principal, by_node, has_evidence)


def _speaker(error: LoggedError, who: Selection | None) -> Selection | None:
    """Return WHO, or its sidecar where the error is in the words of the program that runs there."""
    if not (who and len(who.workloads) == 1 and "program" in error.details) or who.container:
        return who
    own = (who.identities[0], *current_identities(who.identities[0].evidence, who.workloads[0]))
    running = (each for each in own if (found := recognise(each)) and found.add_on.key == error.details["program"])
    return who if (speaker := next(running, own[0])) is own[0] else _container(speaker)


def _resource(evidence: Evidence, error: LoggedError, principal: str) -> str | None:
    """Return the resource's ARN. IAM names its own in words, and a client of S3 often says where it went."""
    resource = complete(evidence, error.resource) if error.details.get("cut_short") != "resource" else None
    account = account_of(principal) or evidence.account
    if words := re.fullmatch(r"(role|user|instance profile) ([\w+=,.@/-]+)", resource or ""):
        arn = f"arn:{evidence.partition}:iam::{account}:{words[1].replace(' ', '-')}/{words[2]}"
        found = evidence.principal(arn) if words[1] != "instance profile" else None
        return found.arn if found else arn
    if not resource and (queue := named("queue_address").fullmatch(error.details.get("queue", ""))):
        return complete(evidence, f"arn:{evidence.partition}:sqs:{':'.join(queue.groups())}")
    if resource and (error.action or "").startswith("secretsmanager:") and named("secret_name").fullmatch(resource):
        evidence.note_gap("region-of-secret")
        return f"arn:{evidence.partition}:secretsmanager:{evidence.region}:{account}:secret:{resource}{RANDOM_END}"
    place = error.details.get("s3_location")
    if resource or not place or not error.inferred_action:
        return resource
    return s3_resource(evidence, error.inferred_action, place)


def is_a_node(evidence: Evidence, principal: str) -> bool:
    return bool(instance_of(principal)) or principal_key(principal) in map(principal_key, node_roles(evidence))


def owner_of(evidence: Evidence, error: LoggedError, picked: Selection | None) -> Selection | None:
    """Return whose error it is. None where it is nobody's in particular, as when several workloads hold its role."""
    if role := role_in(evidence, error):
        in_session = _by_session(evidence, error.details.get("session", ""), role)
        if picked and any(workload.key == own.key for workload in in_session for own in picked.workloads):
            return picked
        if len(in_session) == 1:
            return who_is(evidence, in_session)
        if holders := holders_of(evidence, role):
            return picked if picked and _may_hold(evidence, picked, role, holders) else None
    if is_an_add_ons(evidence, error, picked) and (found := installations(evidence, error.details["add_on"])):
        return who_is(evidence, [installed.identity.workload for installed in found])
    if picked or "pod" not in error.details:
        return picked
    pods = pods_named(evidence, error.details["pod"])
    pods = [pod for pod in pods if error.details.get("namespace") in (None, pod.namespace)]
    return resolve(evidence, f"{pods[0].namespace}/{pods[0].name}") if len(pods) == 1 else None


def is_an_add_ons(evidence: Evidence, error: LoggedError, who: Selection | None) -> bool:
    """Tell whether an add-on made the call, and not as WHO: Mountpoint may mount with the pod's own role."""
    key, workloads = error.details.get("add_on"), who.workloads if who else ()
    return bool(key) and all(need.add_on.key != key for w in workloads for need in needs_of(evidence, w))


def role_in(evidence: Evidence, error: LoggedError) -> str:
    """Return the role that made the denied call, unless it is a node's: that one tells nothing about the pod."""
    arn = parse_arn(error.principal or "")
    if arn is None or arn.kind not in ("role", "assumed-role") or error.kind != DENIED:
        return ""
    account = arn.account if arn.account.isdigit() else evidence.account
    return "" if is_a_node(evidence, str(arn)) else without_path(str(arn._replace(account=account)))


def _may_hold(evidence: Evidence, who: Selection, role: str, holders: list[Workload]) -> bool:
    """Tell whether it gets the role by its credentials or settings, or could by code of its own."""
    own = {workload.key for workload in who.workloads}
    return (
        not own
        or any(holder.key in own for holder in holders)
        or any(user.key in own for user in users_of_role(evidence, role))
        or any(from_identity(identity).then([AssumeRole(role)]).works for identity in who.identities)
    )


def _by_session(evidence: Evidence, session: str, role: str) -> list[Workload]:
    """Return the workloads in a session eks-CLUSTER-POD-UUID, whose names are shortened by an unpublished rule."""
    if (match := named("agent_session").fullmatch(session)) is None:
        return []
    middle, cluster = match[1], evidence.cluster_name
    cuts = (dash.start() for dash in re.finditer("-", middle))
    starts = tuple(middle[cut + 1 :] for cut in cuts if middle[cut + 1 :] and cluster.startswith(middle[:cut]))
    for workloads in (holders_of(evidence, role), _with_the_agent(evidence)):
        running = [w for w in workloads if any(pod.name.startswith(starts) for pod in w.pods)]
        replaced = [w for w in workloads if any(start.startswith(f"{w.name}-") for start in starts)]
        if found := running or sorted(replaced, key=lambda workload: len(workload.name))[-1:]:
            return found
    return []


@cached
def _with_the_agent(evidence: Evidence) -> list[Workload]:
    """Return those that ask the agent. Their associations may be unread, or may have had another role then."""
    return [
        workload
        for workload in all_workloads(evidence)
        if any(env.name == AGENT_URI for pod in workload.pods[:1] for each in pod.spec.containers for env in each.env)
    ]


def candidate_callers(seen: Observation) -> list[Caller]:
    """Return the callers, the likeliest first, and then the workload that only waits for them."""
    evidence, who, details = seen.evidence, seen.who, seen.error.details
    account = f"{details.get('namespace')}/{details.get('service_account')}"
    if not seen.has_evidence:
        return [Caller()]
    if "pulled" in details and seen.stage is CallStage.AUTHORIZATION:
        found = _pullers(seen)
    elif seen.row.by_driver:
        found = _drivers(seen)
    elif seen.by_node and who and not any(map(has_run, who.identities)) and is_an_add_ons(evidence, seen.error, who):
        found = _on_the_node(replace(seen, who=None))  # the pod waits for a driver whose image isn't recognised
    elif seen.principal and seen.stage in _NAMING_THE_CALLER:
        found = _on_the_node(seen) if seen.by_node else _along_a_route(seen) or [_holder(seen)]
    elif who and not who.workloads:
        found = [Caller(from_principal(evidence, who.name))]
    elif who:
        found = [_signer(seen, who)]
    elif account in evidence.snapshot.service_accounts and seen.stage not in _WITH_CREDENTIALS:
        found = [_as_itself(resolve(evidence, account))]
    else:
        found = []
    found = found or [Caller()]
    if who and who.workloads and not any(each.who and each.who.workloads[0] in who.workloads for each in found):
        found.append(Caller(who=who, basis=Basis.BYSTANDER))
    return found


def _as_itself(who: Selection) -> Caller:
    return Caller(from_identity(who.identities[0]), who)


def _signer(seen: Observation, who: Selection) -> Caller:
    """Return the workload as the role that signs its calls, for an error that names none. It may be a further one."""
    error, own = seen.error, _as_itself(who)
    action = seen.action or error.details.get("likely_action", "")
    if seen.stage is CallStage.CLUSTER and seen.row.depth in ("guess", "status"):
        return own._replace(doubt=phrase("may-use-own-token"))
    if seen.is_refusal and ("other_server" in error.details or not named("denial_code").search(error.code)):
        return own._replace(doubt=phrase("may-not-be-iam"))
    if not (seen.is_refusal and own.start and own.start.caller) or action.startswith("sts:"):
        return own
    walks = [r.walk for r in _routes_of(seen.evidence, seen.workloads) if r.walk and r.caller == own.start.subject]
    ends = {principal_key(walk.caller.arn): replace(walk, calls=()) for walk in walks if walk.caller}
    further = [walk for key, walk in ends.items() if key != principal_key(own.start.caller.arn)]
    if len(further) == len(ends) == 1:
        return Caller(further[0], who)
    may_go_on = further or _only_assumes(own.start, action.partition(":")[0])
    return own._replace(doubt=phrase("may-call-as-further-role")) if may_go_on else own


def _only_assumes(start: CredentialPath, service: str) -> bool:
    """Tell whether the caller's policies let it assume a role, and allow it nothing of that service."""
    with start.evidence.forgetting():
        own = start.calling([Action("sts:AssumeRole", None)]).calls[0].decision.layer("identity")
    allows = [each for each in own.statements if each.allows] if own else []
    services = {name.lower().partition(":")[0] for each in allows for name in texts(each.statement.get("Action", "*"))}
    return any(each.action for each in allows) and services.isdisjoint(("*", service.lower()))


def _container(identity: ContainerContext) -> Selection:
    return Selection(identity.subject, (identity,), identity.container.name)


def _pullers(seen: Observation) -> list[Caller]:
    """Return the roles that the kubelet pulls with: the node's, or on Fargate the pod execution role."""
    evidence, pods = seen.evidence, pulling_pods(seen)
    roles = {pulling_role(evidence, pod) for pod in pods} if pods else node_roles(evidence)
    chosen = [seen.principal] if seen.principal else sorted(filter(None, roles))
    return [Caller(from_principal(evidence, role)) for role in chosen]


def _drivers(seen: Observation) -> list[Caller]:
    """Return the EFS driver's node pods, which mount with their own role whichever pod waits for the volume."""
    client = seen.error.details.get("efs_client")
    drivers = [
        workload
        for workload in all_workloads(seen.evidence)
        if workload.kind == "DaemonSet"
        if any(add_on.key == "efs-csi" for c in workload.spec.containers for add_on in candidates(c.image, c.name))
    ]
    if client == "anonymous" or (client and not drivers):
        return [Caller(note=phrase("efs-caller-unknown", client=client))]
    return [_as_itself(who_is(seen.evidence, drivers))] if client else []


def _routes_of(evidence: Evidence, workloads: list[Workload]) -> Iterator[ControllerPath]:
    """Yield the declared routes that these workloads take or that are taken for them, or without any, all."""
    for subject in (workload.subject for workload in workloads):
        routes = routes_with(evidence, subject)
        yield from (r for r in routes if subject in (r.serves, r.identity and r.identity.subject))
    if not workloads:
        yield from object_routes(evidence)
    for workload in workloads or all_workloads(evidence):
        for identity in next_identities(evidence, workload):
            yield from setting_routes(identity)


def _along_a_route(seen: Observation) -> list[Caller]:
    """Return the controller whose declared route makes this very request."""
    key, action, resource = principal_key(seen.principal), (seen.error.action or "").lower(), seen.error.resource
    for route in _routes_of(seen.evidence, seen.workloads):
        hops, calls = (route.walk.hops, route.walk.calls) if route.walk else ((), ())
        assumes = [hop.role for hop in hops if hop.caller and principal_key(hop.caller.arn) == key]
        asks = ((c.action.name.lower(), c.action.resource) for c in calls if principal_key(c.caller.arn) == key)
        if (action.startswith("sts:") and resource in assumes) or (action, resource) in asks:
            who = Selection(route.identity.subject, (route.identity,)) if route.identity else None
            return [Caller(route.walk, who, route=route)]
    return []


def _identities(evidence: Evidence, workloads: list[Workload]) -> list[ContainerContext]:
    return [identity for workload in workloads for identity in current_identities(evidence, workload)]


def _holder(seen: Observation) -> Caller:
    """Return the printed principal, by the way in which a workload comes to hold it."""
    evidence, principal = seen.evidence, seen.principal
    workloads = seen.workloads or holders_of(evidence, principal)
    walks = [from_identity(identity) for identity in _identities(evidence, workloads)]
    walks += [route.walk for route in _routes_of(evidence, workloads) if route.walk] if workloads else []
    walks = [part for walk in walks if (part := up_to(walk, principal)) and part.caller]
    # Holders of one role differ in their session tags, so the one that is refused is the one that logged it.
    refused = (walk for walk in walks if with_request(seen.error, walk).works is False)
    start = next(refused, walks[0] if walks else from_principal(evidence, principal))
    suspects = list(dict.fromkeys(walk.identity.workload for walk in walks if walk.identity))
    holders = [workload.subject for workload in suspects]
    said = report("caller-identified", principal, holders=holders, asked=seen.workloads)
    if not suspects and not seen.workloads and ":user/" in principal:
        keyed = (s for s in _identities(evidence, all_workloads(evidence)) if s.credentials.source == "static-keys")
        suspects = list(dict.fromkeys(identity.workload for identity in keyed if identity.assignment.mode))
    who = seen.who if seen.workloads else who_is(evidence, suspects) if len(suspects) == 1 else None
    return Caller(start, who, remarks=(said,) if said.message else ())


def _on_the_node(seen: Observation) -> list[Caller]:
    """Return the pods that may have fallen back to the node's role."""
    evidence, instance = seen.evidence, instance_of(seen.principal)
    node = next((n.name for n in evidence.snapshot.nodes.values() if instance and instance_id(n) == instance), "")
    note = phrase("called-as-node", principal=seen.principal, node=node)
    if found := _along_a_route(seen):
        return [found[0]._replace(note=note)]
    if seen.who and seen.workloads:
        # The workload's own container is the caller if the webhook skips it, whatever its sidecars get.
        workload = seen.workloads[0]
        skipped = [s for s in next_identities(evidence, workload) if s.skipped and s.container.name == workload.name]
        # Of an add-on's several workloads, it is the one that is meant to have a role and doesn't get it.
        several = [calling_identity(evidence, each) for each in seen.workloads] if seen.workloads[1:] else []
        failing = (s for s in several if s.assignment.mode and not (s.credentials.injected and from_identity(s).works))
        suspects = skipped[:1] if skipped and not seen.who.container else [next(failing, seen.who.identities[0])]
    else:
        suspects = _suspects_on(seen, node)
    if len(suspects) > 1:
        note += f" The call may be from any of {listed([s.subject for s in suspects], 8)}. Name the one that logged it."
    as_node = from_principal(evidence, seen.principal)
    if len(suspects) == 1:
        start = from_identity(suspects[0]) if suspects[0].credentials.source == "node-role" else as_node
        return [Caller(start, _container(suspects[0]), note=note)]
    without = [s for s in suspects if not wants_aws(s)]
    guessed = (s for s in suspects if wants_aws(s) or not without[1:])
    return [*(Caller(None, _container(s), Basis.GUESSED, note=note) for s in guessed), Caller(as_node, note=note)]


def _suspects_on(seen: Observation, node: str) -> list[ContainerContext]:
    """Return the likeliest callers on the node, or on any if it is gone."""
    evidence, error = seen.evidence, seen.error
    workloads = [w for w in all_workloads(evidence) if not meant_for_node_role(w.name, w.spec)]
    there = [
        each
        for each in _identities(evidence, workloads)
        if not (node and each.pods) or any(pod.node == node for pod in each.pods)
        if each.node.role is None or principal_key(each.node.role) == principal_key(seen.principal)
        if error.details.get("passed_over", each.credentials.source) == each.credentials.source
    ]
    as_node = [
        each
        for each in there
        if each.credentials.source == "node-role"
        or (each.credentials.source == "kube2iam" and each.credentials.role == error.resource)
    ]
    wanting = list(filter(wants_aws, as_node))
    # The Java and JavaScript SDKs go on to the node's role when their own is refused.
    refused = [each for each in there if each.credentials.injected and from_identity(each).works is False]
    meant = [
        each
        for each in (*wanting, *refused)
        if each.assignment.role and would_allow(error, from_principal(evidence, each.assignment.role))
    ]
    # Failing those, it is a pod without a role, unless that is the cluster's own, or one with a role and a bad SDK.
    without_a_role = [each for each in as_node if each.namespace != SYSTEM and not each.container.init]
    entitled = [each for each in there if each.credentials.injected and would_allow(error, from_identity(each))]
    return _one_each(meant or wanting or without_a_role + entitled or as_node)


def _one_each(identities: list[ContainerContext]) -> list[ContainerContext]:
    """Return the main container of each workload, as in its next pod."""
    groups = grouped((identity.workload, identity) for identity in identities)
    return [calling_identity(own[0].evidence, w, main_identity(own).container.name) for w, own in groups.items()]
