"""Where a pod or a node sends from, and its way to one of AWS's services: by a VPC endpoint, a route, or none."""

from ipaddress import IPv4Network
from typing import Literal, NamedTuple

import msgspec

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.environment import Variables
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.nodes import AGENT, daemon_variables, instance_id, node_kind, node_traits
from idkit.analysis.identity.workloads import selects
from idkit.iam.arn import parse_arn
from idkit.iam.context import Context, Missing
from idkit.iam.logic import Tri, all_of, any_of, negate
from idkit.iam.request import Action, Policy
from idkit.model.aws import RouteTable, VpcEndpoint
from idkit.model.knowledge import load_data
from idkit.model.kube import SecurityGroupPolicy
from idkit.model.snapshot import ReadKey

WAY_OUT = "the way out of the VPC"  # as a gap
_ANYWHERE = "0.0.0.0/0"
_DOMAINS = {"eks-auth": "api.aws"}
_KEYS = ("aws:SourceVpc", "aws:SourceVpce")


class Reason(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    state: Literal["closed", "doubtful", "unknown", "open"]
    text: str
    advice: str = ""
    lacks_endpoint: bool = False
    unread: bool = False
    raised: bool = False
    holds_back: bool = False


class _NetworkFacts(msgspec.Struct):
    endpoints: dict[str, str]
    by_gateway: list[str]
    indirect: list[str]
    policy_kinds: dict[str, dict[str, str]]
    reasons: dict[str, Reason]


FACTS = load_data("network", _NetworkFacts)


class Sender(NamedTuple):
    """Where traffic starts. Security groups that aren't known are empty, and so is a subnet."""

    subnets: tuple[str, ...] = ("",)  # it leaves the VPC from one of these
    groups: tuple[str, ...] = ()  # toward an address in the VPC
    outer_groups: tuple[str, ...] = ()  # toward one outside
    public: Tri = None  # it leaves with a public address
    translated: bool = True  # false where it is known to get no source NAT from a node
    proxied: Tri = False
    exempt: frozenset[str] = frozenset()  # the domains that it calls past its proxy
    urls: tuple[tuple[str, str | None], ...] = ()  # a service → the address that its variables give for it
    region: str = ""  # its SDK's
    legacy: bool = False  # AWS_STS_REGIONAL_ENDPOINTS


class Way(NamedTuple):
    reason: Reason
    via: str = ""
    place: str = ""  # what to edit
    cidr: str = ""  # what a security group must let pass
    endpoint: VpcEndpoint | None = None  # that it goes through
    policy: Policy | None = None  # that endpoint's
    keys: tuple[tuple[str, str | Missing], ...] = ()  # the condition keys that this settles
    service: str = ""  # as its endpoint is named
    sender: Sender = Sender()

    @property
    def state(self) -> str:
        return self.reason.state

    @property
    def why(self) -> str:
        return self.reason.text.format_map(self._asdict())

    @property
    def advice(self) -> str:
        return self.reason.advice.format_map(self._asdict())


def _way(reason: str, via: str = "", place: str = "", cidr: str = "") -> Way:
    return Way(FACTS.reasons[reason], via, place, cidr)


def _has(evidence: Evidence, what: str) -> bool:
    """Ask for a listing of the cluster's VPC, and tell whether it is there."""
    cluster = evidence.snapshot.cluster
    return bool(cluster and cluster.vpc and evidence.request_and_check(ReadKey(what, cluster.vpc)))


@cached
def vpc_of(evidence: Evidence) -> str:
    """Return the cluster's VPC, if its route tables or its endpoints were read."""
    snapshot, read = evidence.snapshot, (_has(evidence, "route-tables"), _has(evidence, "vpc-endpoints"))
    if snapshot.cluster is None and (snapshot.route_tables or snapshot.endpoints):
        evidence.note_gap("vpc-unknown")
    return snapshot.cluster.vpc if snapshot.cluster and any(read) else ""


@cached
def endpoints_of(evidence: Evidence) -> list[VpcEndpoint]:
    found = evidence.snapshot.endpoints.values() if _has(evidence, "vpc-endpoints") else ()
    return [e for e in found if e.vpc == vpc_of(evidence) and e.state.lower() in ("available", "pending", "partial")]


@cached
def _tables(evidence: Evidence) -> list[RouteTable]:
    found = evidence.snapshot.route_tables.values() if _has(evidence, "route-tables") else ()
    return [table for table in found if table.vpc == vpc_of(evidence)]


def tables_for(evidence: Evidence, subnet: str) -> list[RouteTable]:
    """Return the subnet's route table, or for an unknown subnet all. A listing without the main one is only a part."""
    tables = _tables(evidence)
    main = [table for table in tables if table.main]
    return ([table for table in tables if subnet in table.subnets] or main) if subnet or not main else tables


@cached
def ranges_of(evidence: Evidence) -> list[str]:
    """Return the VPC's own IPv4 ranges, which every route table has as local routes."""
    routes = (route for table in _tables(evidence) for route in table.routes)
    return sorted({route.destination for route in routes if route.target == "local" and "." in route.destination})


def way_of_call(evidence: Evidence, senders: tuple[Sender, ...], action: Action) -> Way | None:
    """Return the way that a call takes, where its service is one that is followed."""
    prefix = action.name.partition(":")[0].lower()
    indirect = prefix in FACTS.indirect
    by_another_service = indirect and (not action.typed or "kms:ViaService" in action.context)
    if not senders or prefix not in FACTS.endpoints or by_another_service:
        return None
    arn, stated = parse_arn(action.resource or ""), Context(action.context).get("aws:RequestedRegion")
    region = stated[0] if isinstance(stated, tuple) and stated else arn.region if arn else ""
    way = worst_way(evidence, senders, FACTS.endpoints[prefix], "" if "*" in region else region)
    return way._replace(reason=FACTS.reasons["indirect"]) if way and indirect and way.state == "closed" else way


@cached
def worst_way(evidence: Evidence, senders: tuple[Sender, ...], name: str, region: str = "") -> Way | None:
    """Return the worst of the senders' ways to a service, by the end of its endpoint's name."""
    ways = [way_to(evidence, sender, name, region or sender.region or evidence.region) for sender in senders]
    way = min(ways, key=lambda way: (way.state != "closed", not way.endpoint, way.state == "open"), default=None)
    return way._replace(keys=()) if way and any(other.keys != way.keys for other in ways) else way


@cached
def way_to(evidence: Evidence, sender: Sender, name: str, region: str) -> Way:
    service, url = f"com.amazonaws.{region}.{name}", dict(sender.urls).get(name, "")
    is_global = name == "sts" and "//sts.amazonaws.com" in (url or "")
    way = _by_name(evidence, sender, "" if is_global else service)
    if is_global and way.reason.lacks_endpoint:
        way = _way("global-sts")
    elif name == "sts" and way.reason.lacks_endpoint and region == sender.region != evidence.region:
        at_home = _by_name(evidence, sender, f"com.amazonaws.{evidence.region}.sts")
        way = _way("other-region", at_home.via, evidence.region) if at_home.endpoint else way
    elif name == "sts" and sender.legacy and way.endpoint and way.state != "closed":
        way = _way("legacy-sts" if _by_name(evidence, sender, "").state == "closed" else "proxy")
    is_usual = url == "" or is_global or f"//{name}.{region}.amazonaws.com" in (url or "")
    host = ".sts.amazonaws.com" if is_global else f".{name}.{region}.{_DOMAINS.get(name, 'amazonaws.com')}"
    proxied = False if any(each == "*" or host.endswith(f".{each}") for each in sender.exempt) else sender.proxied
    if proxied or not is_usual or (proxied is None and (way.state in ("closed", "doubtful") or way.reason.raised)):
        way = _way("proxy")
    way = way._replace(service=service, sender=sender)
    if way.state == "unknown" and not way.reason.unread:
        evidence.caveats.setdefault(WAY_OUT, f"It isn't known for {service}. {way.why}")
    return way


def _by_name(evidence: Evidence, sender: Sender, service: str) -> Way:
    """Return the way to a service's usual host name, which an interface endpoint with private DNS takes over."""
    own = [each for each in endpoints_of(evidence) if each.service.removeprefix("cn.") == service]
    if taking := next((each for each in own if each.private_dns and not each.inbound_only), None):
        return _through(evidence, sender, taking)
    tables = [tables_for(evidence, subnet) for subnet in sender.subnets]
    ways = [_by_table(evidence, sender, table, own) for found in tables for table in found]
    if all(tables) and len({(way.state, way.keys) for way in ways}) == 1:
        return ways[0]
    return _way("subnet-unknown" if _has(evidence, "route-tables") else "unread")


def _by_table(evidence: Evidence, sender: Sender, table: RouteTable, own: list[VpcEndpoint]) -> Way:
    targets = [route.target for route in table.routes if route.is_to_gateway_endpoint]
    if gateway := next((each for each in own if each.id in targets or table.id in each.route_tables), None):
        return _through(evidence, sender, gateway)
    if table.account not in ("", evidence.account):
        return _way("shared", table.account)
    way, listed = _to_internet(evidence, sender, table), {each.id for each in endpoints_of(evidence)}
    is_filtered = listed and not listed.issuperset(targets)  # it lacks an endpoint that a route names
    if is_filtered or not _has(evidence, "vpc-endpoints"):
        return _way("endpoints-unread", way.why) if way.state == "closed" else _way("unread")
    # A private hosted zone may lead to an endpoint that has no private DNS.
    if unnamed := next((each for each in own if each.type == "Interface" and not each.private_dns), None):
        is_only_way = way.state == "closed" or way.reason.holds_back
        return _way("no-private-dns", unnamed.id) if is_only_way else way._replace(keys=())
    return way


def _to_internet(evidence: Evidence, sender: Sender, table: RouteTable) -> Way:
    """Return the way by the default route. Any further route may lead to a proxy, or to another VPC's endpoints."""
    default, others = _exits(table)
    if default.startswith("nat-"):
        way = _by_nat(evidence, default, table)
    elif not default:
        dead = [each.target for each in table.routes if (each.destination, each.state) == (_ANYWHERE, "blackhole")]
        way = _way("blackhole", dead[0], table.id) if dead else _way("no-route", table.id)
    elif not default.startswith("igw-"):
        way = _way("beyond", default)
    elif sender.public is False:
        way = _way("no-address" if sender.translated else "not-translated", default)
    else:
        way = _way("internet" if sender.public else "address-unknown", default)
    if way.state == "open":
        way = _past_groups(evidence, way, sender.outer_groups, None)
        way = way if others else way._replace(keys=tuple((key, Missing.ABSENT) for key in _KEYS))
    return _way("narrow-route", others[0]) if others and way.state == "closed" else way


def _exits(table: RouteTable) -> tuple[str, list[str]]:
    """Return the target of the default route, and those of the other routes out but for gateway endpoints."""
    routes = [r for r in table.routes if r.state == "active" and r.target != "local" and not r.is_to_gateway_endpoint]
    default = next((route.target for route in routes if route.destination == _ANYWHERE), "")
    return default, [route.target for route in routes if route.destination != _ANYWHERE]


def _by_nat(evidence: Evidence, name: str, table: RouteTable) -> Way:
    nat = evidence.snapshot.nat_gateways.get(name)
    if not _has(evidence, "nat-gateways"):
        return _way("unread")
    if nat and nat.state in ("failed", "deleting", "deleted"):
        return _way("nat-down", name, table.id)
    tables = tables_for(evidence, nat.subnet) if nat and nat.subnet and nat.type != "private" else []
    default, others = _exits(tables[0]) if tables else ("", [name])
    if default.startswith("igw-"):
        return _way("internet", name)
    is_cut_off = not others and default in ("", name)
    return _way("nat-cut-off", name, tables[0].id) if is_cut_off else _way("beyond", default or name)


def _through(evidence: Evidence, sender: Sender, endpoint: VpcEndpoint) -> Way:
    if endpoint.state.lower() != "available":
        return _way("other-endpoint", endpoint.id)
    way, title = _way("endpoint", endpoint.id or endpoint.service), f"the policy of VPC endpoint {endpoint.id}"
    if endpoint.type == "Gateway":
        way = _past_groups(evidence, way, sender.outer_groups, None)
    else:  # one that a fix makes has no id, and comes with a group that admits the whole VPC
        admits = _lets(evidence, endpoint.groups, "inbound", sender.groups) if endpoint.id else True
        way = _past_groups(evidence, way, sender.groups, endpoint.groups, admits)
    if endpoint.id and endpoint.policy is None:
        evidence.caveats[title] = "It isn't in the evidence, and is taken to allow."
    keys = tuple(zip(_KEYS, (endpoint.vpc, endpoint.id or Missing.HIDDEN), strict=True))
    policy = Policy(title, endpoint.policy) if endpoint.policy else None
    return way._replace(endpoint=endpoint, policy=policy, keys=keys)


_Groups = tuple[str, ...]


def _past_groups(evidence: Evidence, way: Way, groups: _Groups, peer: _Groups | None, admits: Tri = True) -> Way:
    """Return the way, if the sender's groups let it out and the other end admits it."""
    passes = all_of((admits, _lets(evidence, groups, "outbound", peer)))
    if passes is False:
        cidr = _ANYWHERE if peer is None else next(iter(ranges_of(evidence)), "RANGE")
        if admits is False and peer:
            return _way("group-keeps-out", way.via, peer[0], cidr)
        return _way("group-keeps-in", "`, `".join(groups), groups[0], cidr)
    return way if passes else _way("groups-undecided" if _has(evidence, "security-groups") else "unread", way.via)


def _lets(evidence: Evidence, groups: _Groups, side: Literal["inbound", "outbound"], peer: _Groups | None) -> Tri:
    """Tell whether the groups let HTTPS pass, to or from a holder of the groups `peer`. None is outside the VPC."""
    if not _has(evidence, "security-groups") or not groups:
        return None
    found = [evidence.snapshot.security_groups.get(name) for name in groups]
    named = (name for group in found if group for name in getattr(group, side))
    return any_of((*(_covers(evidence, name, peer) for name in named), False if all(found) else None))


def _covers(evidence: Evidence, name: str, peer: _Groups | None) -> Tri:
    """Tell whether a rule's group, range or prefix list takes in the peer, whose own address isn't known."""
    if name.startswith("sg-"):
        return False if peer is None else name in peer if peer else None
    try:
        block, ranges = IPv4Network(name, strict=False), [IPv4Network(each) for each in ranges_of(evidence)]
    except ValueError:  # a prefix list, or IPv6
        return None
    if name == _ANYWHERE or (peer is not None and ranges and all(map(block.supernet_of, ranges))):
        return True
    misses = any(map(block.subnet_of, ranges)) if peer is None else ranges and not any(map(block.overlaps, ranges))
    return False if misses else None


_PROXIES = ("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")
_DETOURS = ("AWS_ENDPOINT_URL", "AWS_USE_FIPS_ENDPOINT")
_JAVA_OPTIONS = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "JAVA_OPTS", "CATALINA_OPTS")
_OWN_URL = "AWS_ENDPOINT_URL_"


class OwnGroups(NamedTuple):
    """The security groups of a pod that has a network interface to itself."""

    ids: tuple[str, ...]  # empty where they aren't known
    strict: Tri


@cached
def cni_is(evidence: Evidence, name: str, wanted: str) -> Tri:
    """Tell whether a variable of the VPC CNI has this value, which isn't its default."""
    cni = [variables[name] for variables in daemon_variables(evidence, "aws-node")]
    found = (each.value.lower() == wanted if each.value else None for each in cni if each.present is not False)
    return any_of(found) if cni else None


@cached
def _group_policies(evidence: Evidence, namespace: str) -> list[SecurityGroupPolicy]:
    evidence.request(ReadKey("securitygrouppolicies", namespace))
    return [policy for policy in evidence.snapshot.group_policies.values() if policy.namespace == namespace]


def own_groups(identity: ContainerContext) -> OwnGroups | None:
    evidence, has_interface = identity.evidence, any(pod.own_interface for pod in identity.pods)
    is_offered = identity.node.kind == "ec2" and cni_is(evidence, "ENABLE_POD_ENI", "true")
    if identity.spec.host_network or not (has_interface or (is_offered and not identity.running)):
        return None
    fitting = [
        each for each in _group_policies(evidence, identity.namespace) if selects(each.selector, identity.labels)
    ]
    certain = [policy for policy in fitting if not policy.account_selector]  # a service account's labels aren't kept
    ids = tuple(group for policy in fitting for group in policy.groups) if certain == fitting else ()
    strict = negate(cni_is(evidence, "POD_SECURITY_GROUP_ENFORCING_MODE", "standard"))
    return OwnGroups(ids, strict) if has_interface or certain else None


@cached
def node_sender(evidence: Evidence, name: str) -> Sender | None:
    """Return the node's primary interface. There is none for a hybrid node, or where the VPC wasn't read."""
    node = evidence.snapshot.nodes.get(name)
    if not vpc_of(evidence) or (kind := node_kind(node, name)) == "hybrid":
        return None
    if kind == "fargate":
        evidence.request(ReadKey("fargate-profiles"))
        subnets = {subnet for each in evidence.snapshot.fargate_profiles.values() for subnet in each.subnets or [""]}
        return Sender(tuple(sorted(subnets)) or ("",), public=False, translated=False)
    instance = instance_id(node) if node else ""
    is_unread = instance and not evidence.request_and_check(ReadKey("instance", instance))
    if is_unread and not node_traits(evidence.untracked, name).settling:
        evidence.note_gap("instance-unread")
    held = evidence.snapshot.instances.get(instance)
    return Sender((held.subnet,), held.groups, held.groups, held.public) if held and held.subnet else Sender()


@cached
def _pod_sender(evidence: Evidence, name: str, own: OwnGroups | None, on_host: bool) -> Sender | None:
    """Return a pod's side. Source NAT gives it the node's primary interface, but only on its way out of the VPC."""
    node, snapshot = node_sender(evidence, name), evidence.snapshot
    if on_host or node is None or node.public is None or not node.translated:
        return node
    is_cni = node_kind(snapshot.nodes.get(name), name) == "ec2"
    apart = cni_is(evidence, "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", "true") if is_cni else None
    external = cni_is(evidence, "AWS_VPC_K8S_CNI_EXTERNALSNAT", "true") if is_cni else None
    groups = own.ids if own else node.groups if apart is False else ()
    if translated := all_of((negate(external), negate(own.strict) if own else True)):
        return node._replace(groups=groups)
    subnets = {*node.subnets, *snapshot.instances[instance_id(snapshot.nodes[name])].subnets}
    subnets |= {""} if apart and len(subnets) == 1 else set()  # its ENIConfig names one that doesn't show
    if translated is None:
        return Sender(tuple(sorted(subnets)), groups, public=None if node.public else False)
    return Sender(tuple(sorted(subnets)), groups, groups, public=False, translated=False)


def _senders(identity: ContainerContext, own: OwnGroups | None, on_host: bool) -> list[Sender]:
    nodes = [pod.node for pod in identity.pods if pod.node] or (["fargate-"] if identity.node.kind == "fargate" else [])
    if not nodes:
        return _on_any_node(identity.evidence, identity.spec.node_selector, own, on_host)
    return list(dict.fromkeys(filter(None, (_pod_sender(identity.evidence, name, own, on_host) for name in nodes))))


@cached
def _on_any_node(
    evidence: Evidence, selector: tuple[tuple[str, str], ...], own: OwnGroups | None, on_host: bool
) -> list[Sender]:
    """Return what all the nodes have in common on which a pod without a node might land."""
    names = [name for name, node in evidence.snapshot.nodes.items() if dict(selector).items() <= node.labels.items()]
    senders = {_pod_sender(evidence, name, own, on_host) or Sender() for name in names} or {Sender()}
    columns = zip(Sender._fields, zip(*senders, strict=True), strict=True)
    shared = {field: values[0] for field, values in columns if len(set(values)) == 1}
    return [Sender(**shared)._replace(subnets=tuple(sorted({each for sender in senders for each in sender.subnets})))]


def _proxy(variables: Variables) -> tuple[Tri, frozenset[str]]:
    """Return whether a container has a proxy or its own address for every service, and the domains that it exempts."""
    in_java = variables.flag("-Dhttps.proxyHost")[0] or any(variables[name].value for name in _JAVA_OPTIONS)
    if in_java or any(variables[name].present is not False for name in _DETOURS):
        return True, frozenset()
    if all(variables[name].present is False for name in _PROXIES):
        return None if variables.unread() else False, frozenset()
    # SDKs differ in which of the two they read.
    lists = (variables[name].value or "" for name in ("NO_PROXY", "no_proxy") if variables[name].present is not False)
    domains = [frozenset(each.strip(" .") for each in written.split(",")) for written in lists]
    return True, frozenset.intersection(*domains) if domains else frozenset()


@cached
def senders_of(evidence: Evidence, identity: ContainerContext) -> tuple[Sender, ...]:
    """Return each different place that the container's replicas send from."""
    if not vpc_of(evidence):
        return ()
    variables, names = identity.variables, (env.name for env in identity.container.env)
    urls = tuple((n[len(_OWN_URL) :].replace("_", "").lower(), variables[n].value) for n in names if _OWN_URL in n)
    region = variables["AWS_REGION"].value or variables["AWS_DEFAULT_REGION"].value or ""
    legacy = variables["AWS_STS_REGIONAL_ENDPOINTS"].value == "legacy"
    senders = _senders(identity, own_groups(identity), identity.spec.host_network)
    proxied, exempt = _proxy(variables)
    return tuple(s._replace(urls=urls, region=region, legacy=legacy, proxied=proxied, exempt=exempt) for s in senders)


def agent_senders(evidence: Evidence, identity: ContainerContext) -> tuple[Sender, ...]:
    """Return the places from which the Pod Identity agent calls for the container: its nodes."""
    agents = daemon_variables(evidence, AGENT)
    # Auto Mode's own agent, and one that wasn't read, may have a proxy that doesn't show.
    unseen = identity.node.kind == "auto" or (identity.node.agent is not False and not agents)
    senders = _senders(identity, None, True) if vpc_of(evidence) else []
    if unseen or not agents or not senders:
        return tuple(each._replace(proxied=None if unseen else False) for each in senders)
    # It isn't known which of its containers makes the call, so one with a proxy speaks for all.
    proxied, exempt = max(map(_proxy, agents), key=lambda found: (bool(found[0]), found[0] is None))
    return tuple(each._replace(proxied=proxied, exempt=exempt) for each in senders)
