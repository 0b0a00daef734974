"""The way out of the VPC to AWS: routes, endpoints and their policies."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from msgspec import structs

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.words import SOURCES
from idkit.analysis.identity.identities import ContainerContext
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
from idkit.analysis.identity.nodes import instance_id
from idkit.analysis.identity.requests import request_context
from idkit.analysis.identity.walk import WEB_IDENTITY, node_caller
from idkit.analysis.rules import phrase, report
from idkit.analysis.rules.permissions import FindingSubject, check_obstacle
from idkit.iam.arn import account_of, name_of, parse_arn, repository_arn
from idkit.iam.context import Context, Missing
from idkit.iam.evaluate import evaluate
from idkit.iam.request import Action, Policies, Request, Requester
from idkit.model.aws import VpcEndpoint
from idkit.model.changes import EndpointEdit
from idkit.model.finding import RULES, Finding, Severity
from idkit.model.kube import Pod

NO_ROUTE = RULES["no-route-to-aws"]

EKS_AUTH = "eks-auth:AssumeRoleForPodIdentity"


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
