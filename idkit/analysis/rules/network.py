"""The ways to credentials and to AWS: from a pod to the Pod Identity agent, and out of the VPC."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from msgspec import structs

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import annotate, edit_template, grant, restart_users, target_of, template_variable
from idkit.analysis.fixes.words import SOURCES
from idkit.analysis.identity.egress import blockage, inside
from idkit.analysis.identity.environment import AGENT_ADDRESS, AGENT_ADDRESS_V6, AGENT_URI
from idkit.analysis.identity.identities import ContainerContext, running_identities
from idkit.analysis.identity.network import (
    FACTS,
    Way,
    agent_senders,
    endpoints_of,
    node_sender,
    own_groups,
    ranges_of,
    senders_of,
    tables_for,
    vpc_of,
    worst_way,
)
from idkit.analysis.identity.nodes import AGENT, SYSTEM, agent_installed, instance_id
from idkit.analysis.identity.requests import make_call, request_context
from idkit.analysis.identity.walk import WEB_IDENTITY, node_caller
from idkit.analysis.rules import phrase, report, unread
from idkit.analysis.rules.permissions import FindingSubject, check_obstacle
from idkit.iam.arn import account_of, name_of, parse_arn, repository_arn
from idkit.iam.context import Context, Missing
from idkit.iam.evaluate import Decision, evaluate
from idkit.iam.request import Action, Policies, Request, Requester
from idkit.model.aws import VpcEndpoint
from idkit.model.changes import AgentAddon, AgentEgress, AssociationEdit, Change, EndpointEdit, VariableEdit
from idkit.model.finding import RULES, Finding, Severity
from idkit.model.kube import Env, Pod
from idkit.model.snapshot import ReadKey

NO_ROUTE = RULES["no-route-to-aws"]
PROXY_HIDES = RULES["proxy-hides-agent"]

EKS_AUTH = "eks-auth:AssumeRoleForPodIdentity"
_PROXIES = ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")  # the agent speaks plain HTTP
_EXEMPTIONS = ("NO_PROXY", "no_proxy")


def exchange_of(identity: ContainerContext) -> tuple[Way, Action] | None:
    """Return the way and the call by which the container gets its credentials, where the VPC was read."""
    evidence, source = identity.evidence, identity.credentials.source
    if source == "irsa" and (way := worst_way(evidence, senders_of(evidence, identity), "sts")):
        return way, Action(WEB_IDENTITY, identity.credentials.first_role)
    if source == "pod-identity" and (way := worst_way(evidence, agent_senders(evidence, identity), "eks-auth")):
        return way, Action(EKS_AUTH, evidence.cluster_arn or None)
    return None


def pulls_of(evidence: Evidence, pod: Pod) -> Iterator[tuple[Way, Action]]:
    """Yield the ways and calls by which the pod's node pulls its images from ECR."""
    repositories = filter(None, (parse_arn(repository_arn(container.image)) for container in pod.spec.containers))
    for arn in dict.fromkeys(repositories if pod.node and pod.pull_secrets is False else ()):
        layers = f"arn:{arn.partition}:s3:::prod-{arn.region}-starport-layer-bucket/layer"
        calls = {"ecr.api": Action("ecr:GetAuthorizationToken"), "ecr.dkr": Action("ecr:BatchGetImage", str(arn))}
        for name, action in (calls | {"s3": Action("s3:GetObject", layers)}).items():
            if way := worst_way(evidence, tuple(filter(None, [node_sender(evidence, pod.node)])), name, arn.region):
                yield way, action


def check_exchange(about: FindingSubject, identity: ContainerContext) -> Iterator[Finding]:
    by_agent = identity.credentials.source == "pod-identity"
    if by_agent and (own := own_groups(identity)) and own.strict is not False:
        yield report("pod-security-group-blocks-agent", identity, severity=None if own.strict else "unknown", own=own)
    if exchange := exchange_of(identity):
        role = (identity.node.role or "") if by_agent else ""
        yield from check_passage(about, *exchange, role, f"get credentials by {SOURCES[identity.credentials.source]}")


def doubt_about_exchange(identity: ContainerContext) -> str:
    """Return why the agent may not reach EKS Auth, where what was read of the VPC speaks against it."""
    way, _ = exchange_of(identity) or (None, None)
    if way is None or way.state != "unknown" or way.reason.unread or way.reason.raised:
        return ""
    local = {each.service.rpartition(".")[2] for each in endpoints_of(identity.evidence)}
    only_sts = "sts" in local and "eks-auth" not in local
    return phrase("exchange-in-doubt", way=way, only_sts=only_sts) if only_sts or way.reason.holds_back else ""


def check_pull_ways(evidence: Evidence, role: str, pods: Iterable[Pod]) -> Iterator[Finding]:
    """Check pods whose pull fails. For any other, its node may hold the image, or use a proxy that can't be seen."""
    about = FindingSubject(evidence, role, f"a node with the role `{name_of(role)}`")
    for pod in pods:
        doing = f"pull the image of `{pod.namespace}/{pod.name}`"
        if found := [f for each in pulls_of(evidence, pod) for f in check_passage(about, *each, role, doing)]:
            changes = tuple(change for finding in found for change in finding.changes)
            yield replace(found[0], message=" ".join(f.message for f in found), changes=changes, role=role)
            return


def check_passage(about: FindingSubject, way: Way, action: Action, role: str, doing: str) -> Iterator[Finding]:
    """Check the way, and then its endpoint's policy alone. `role` is the node's, where the node makes the call."""
    yield from check_way(about, way, doing)
    if way.state == "closed" or not way.policy:
        return
    evidence, resource = about.evidence.untracked, action.resource
    account = account_of(resource or "")
    if role and not action.name.startswith("s3:"):
        caller, call = node_caller(evidence, role), Action(action.name, resource, dict(way.keys), account=account)
        context = request_context(evidence, caller, call, None, whole=False)
        requesters = [caller.requester]
    else:
        # ECR signs a layer's address itself, and AWS doesn't say who a token's bearer is to an endpoint.
        context = Context(dict(way.keys), lambda _: Missing.UNKNOWN)
        requesters = [Requester("Federated", ""), *([Requester("AWS", resource)] if resource and account else [])]
    requests = (Request(requester, action.name, resource, account, context) for requester in requesters)
    decisions = [evaluate(request, Policies(endpoint=way.policy)) for request in requests]
    obstacles = [[each for each in decision.obstacles if each.trace.layer == "endpoint"] for decision in decisions]
    certain = [next((each for each in found if each.certain), None) for found in obstacles]
    if certain[0] and all(certain):
        yield check_obstacle(about, None, decisions[0], certain[0], f"{doing} (`{action.name}`)")
    elif any(obstacles):
        about.evidence.caveats[way.policy.name] = f"Taken to allow {action.name}, which depends on what isn't known."


def check_way(about: FindingSubject, way: Way | None, doing: str) -> Iterator[Finding]:
    if way and way.reason.raised:  # its fix is tried only once an error has made it certain
        changes, start = filter(None, [_endpoint_for(about.evidence, way)]), about.cannot(doing, False)
        yield report("route-in-doubt", about, "", changes, severity="unknown", start=start, way=way)
    elif way and way.state in ("closed", "doubtful"):
        edit = _endpoint_for(about.evidence, way) if way.reason.lacks_endpoint else None
        facts = {"start": about.cannot(doing, way.state == "closed"), "way": way, "old": edit and edit.before}
        is_abroad = f".{about.evidence.region}." not in way.service
        severity: Severity = "error" if way.state == "closed" else "warning"
        yield report("no-route-to-aws", about, "", filter(None, [edit]), facts, severity=severity, is_abroad=is_abroad)


def _endpoint_for(evidence: Evidence, way: Way) -> EndpointEdit | None:
    """Return the endpoint that would serve it: a new one, or the one that lacks private DNS or this route table."""
    _, _, region, name = way.service.split(".", 3)
    if region != evidence.region or not ranges_of(evidence):
        return None
    kind = "Gateway" if name in FACTS.by_gateway else "Interface"
    own = (each for each in endpoints_of(evidence) if each.service.endswith(way.service))
    old = next((each for each in own if each.type == kind), None)
    in_china = evidence.partition == "aws-cn" and kind == "Interface"
    new = old or VpcEndpoint("", vpc_of(evidence), f"cn.{way.service}" if in_china else way.service, kind)
    if kind == "Gateway":
        tables = (table.id for subnet in way.sender.subnets for table in tables_for(evidence, subnet))
        new = structs.replace(new, route_tables=tuple(dict.fromkeys((*new.route_tables, *tables))))
    else:
        subnets = new.subnets if old else _subnet_of_each_zone(evidence) or way.sender.subnets[:1]
        new = structs.replace(new, private_dns=True, subnets=subnets)
    return EndpointEdit(new.id or new.service, before=old, after=new) if all(new.subnets) else None


@cached
def _subnet_of_each_zone(evidence: Evidence) -> tuple[str, ...]:
    of_nodes = set(map(instance_id, evidence.snapshot.nodes.values()))
    instances = (each for name, each in evidence.snapshot.instances.items() if each.subnet and name in of_nodes)
    return tuple(sorted({each.zone: each.subnet for each in instances}.values()))


def unsupported(identity: ContainerContext) -> Finding | None:
    windows = identity.node.windows or ("kubernetes.io/os", "windows") in identity.spec.node_selector
    if identity.node.kind != "fargate" and not windows:
        return None
    evidence, association = identity.evidence, identity.assignment.association
    changes: tuple[Change, ...] = ()
    if association and association.role and not (association.target_role or association.policy):
        account = identity.namespace, identity.service_account
        drop = AssociationEdit(*account, before=association, after=None, manager=association.manager)
        changes = (annotate(evidence, *account, association.role), drop, *restart_users(evidence, *account))
    where = "Windows" if windows else "Fargate"
    return report("pod-identity-unsupported", identity, identity.credentials.first_role, changes, where=where)


def check_agent(identity: ContainerContext) -> Iterator[Finding]:
    yield from filter(None, (_agent(identity), _eks_auth(identity)))
    for judge in (_proxy, _network_policy):
        first, *other = (judge(identity, address) for address in _addresses(identity))
        if other and bool(first) != bool(other[0]):
            doubt = f"whether `{identity.subject}` reaches the agent, whose address hangs on the cluster's IP family"
            yield unread(identity.evidence, identity.subject, doubt, [ReadKey("cluster")])
        elif first:
            yield first


def _agent(identity: ContainerContext) -> Finding | None:
    evidence, subject, node = identity.evidence, identity.subject, identity.node
    installed = agent_installed(evidence)
    if node.agent or (node.settling and (installed is not False or identity.workload.kind == "Pod")):
        return None
    if installed and node.kind == "unknown" and all(pod.phase == "Pending" for pod in identity.pods):
        return None  # its node wasn't read, and may have just joined
    if node.agent is None or (installed and node.kind == "unknown"):
        needs = node.needs if installed is not None and node.kind == "unknown" else (ReadKey("pods", SYSTEM),)
        return unread(evidence, subject, f"whether a Pod Identity agent runs beside `{subject}`", needs)
    if installed or AGENT in evidence.snapshot.addons:
        return report("agent-not-ready", identity, nodes=sorted({pod.node for pod in identity.pods if pod.node}))
    return report("agent-missing", identity, "", [AgentAddon()])


@cached
def _node_may_call(evidence: Evidence, role: str) -> Decision:
    return make_call(evidence, node_caller(evidence, role), Action(EKS_AUTH, evidence.cluster_arn or None)).decision


def _eks_auth(identity: ContainerContext) -> Finding | None:
    evidence, role = identity.evidence, identity.node.role
    if not role or (identity.node.settling and identity.pods):
        return None
    decision = _node_may_call(evidence, role)
    if decision.allowed is not False:
        return None
    certain = (obstacle for obstacle in decision.obstacles if obstacle.certain)
    if limit := next((each for each in certain if each.explicit or each.trace.layer != "identity"), None):
        denying = [s.title for s in limit.trace.statements if s.denies and s.applies]
        stopper = denying[0] if denying else ", ".join(policy.name for policy in limit.trace.policies)
        return report("node-cannot-call-eks-auth", identity, role, limit=limit, stopper=stopper)
    principal = evidence.principal(role)
    changes = [grant(principal, [EKS_AUTH], evidence.cluster_arn)] if principal and evidence.cluster_arn else []
    return report("node-cannot-call-eks-auth", identity, role, changes, limit=None, stopper="")


def _addresses(identity: ContainerContext) -> list[str]:
    """Return the agent's address, or both where the webhook's choice can't be told."""
    foreseen = identity.evidence.snapshot.cluster or identity.running
    known = [identity] if foreseen else running_identities(identity.evidence, identity.workload)
    uri = next(filter(None, (each.variables[AGENT_URI].value for each in known)), "")
    both = [AGENT_ADDRESS, AGENT_ADDRESS_V6]
    return [address for address in both if address in uri] or both


def _proxy(identity: ContainerContext, address: str) -> Finding | None:
    variables, subject = identity.variables, identity.subject
    proxy = next((name for name in _PROXIES if variables[name].present), None)
    if proxy is None:
        return None
    lists = {name: variables[name].value for name in _EXEMPTIONS if variables[name].present}
    if None in lists.values() or (not lists and variables.unread()):
        doubt = f"whether `{subject}` exempts the agent from its proxy: `NO_PROXY` is kept in a Secret or ConfigMap"
        return unread(identity.evidence, subject, doubt, ())
    entries = [entry.strip("[]") for value in lists.values() for entry in re.split(r"[,\s]+", value or "")]
    if {"*", address, f"{address}:80"} & set(entries):
        return None
    written, facts = next(iter(lists.values()), None), {"proxy": proxy, "address": address}
    rows = [("NO_PROXY", _with_agent(written), written or "not set")]
    if any(inside(entry, address) for entry in entries):
        return report("proxy-hides-agent", identity, "", (), facts, rows=rows, severity="info", by_range=True)
    return report("proxy-hides-agent", identity, "", _exempt(identity, list(lists)), facts, rows=rows, by_range=False)


def _with_agent(exemptions: str | None) -> str:
    return ",".join(filter(None, (exemptions, AGENT_ADDRESS, f"[{AGENT_ADDRESS_V6}]")))


def _exempt(identity: ContainerContext, present: list[str]) -> tuple[Change, ...]:
    container, edits = identity.container, []
    for name in present or _EXEMPTIONS:
        before = template_variable(identity.workload, container.name, name)
        if present and (before is None or before.ref):
            return ()  # the list is kept somewhere else, and a copy here would go stale
        after = Env(name, _with_agent(before.value if before else ""))
        edits.append(VariableEdit(container.name, container.init, before=before, after=after))
    return edit_template(identity.workload, edits)


def _network_policy(identity: ContainerContext, address: str) -> Finding | None:
    workload, shut = identity.workload, blockage(identity, address)
    if shut is None:
        return None
    labels, tiers, changes = target_of(workload).labels, [policy.tier for policy in shut.policies], []
    # A pod's first policy shuts off all that it doesn't name, which a Baseline Accept may allow today.
    if labels and not shut.final and not any(tiers):
        name = f"{workload.name}-pod-identity"
        changes = [AgentEgress(workload.namespace, name, labels, cilium=shut.enforcer == "cilium")]
    facts = {"shut": shut, "address": address, "names": [policy.name for policy in shut.policies], "first": all(tiers)}
    return report("network-policy-blocks-agent", identity, "", changes, facts)
