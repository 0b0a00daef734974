"""What a node offers its pods: a role, the metadata service, the Pod Identity agent and kube2iam."""

import json
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from idkit.analysis.evidence import Evidence, cached, index_of
from idkit.analysis.identity.environment import Variables
from idkit.analysis.identity.workloads import Workload, find_workload, hours_between, selects_by_wildcard, top_owner
from idkit.iam.arn import account_of, is_role_arn
from idkit.iam.logic import Tri, any_of
from idkit.iam.wildcards import matches
from idkit.model.addons import DAEMONS
from idkit.model.allowlist import POD_ROLE as POD_ROLE
from idkit.model.allowlist import may_name_role
from idkit.model.aws import Instance
from idkit.model.kube import Container, Custom, Node, Pod, PodSpec, Template
from idkit.model.snapshot import EVERYWHERE, ReadKey

AGENT = "eks-pod-identity-agent"
SYSTEM = "kube-system"
_ON_THE_NODE_ROLE = [name for daemon in DAEMONS if daemon.on_node_role for name in daemon.names]
IN_THE_WAY = [name for daemon in DAEMONS for name in daemon.names]
"""The DaemonSets that bear on other pods' credentials."""


def image_name(container: Container) -> str:
    """The last part of the image's path, without tag or digest."""
    return container.image.partition("@")[0].rpartition("/")[2].partition(":")[0]


def _is(name: str, spec: PodSpec, product: str) -> bool:
    return name == product or name.startswith(f"{product}-") or any(image_name(c) == product for c in spec.containers)


def meant_for_node_role(name: str, spec: PodSpec) -> bool:
    return spec.host_network and any(_is(name, spec, product) for product in _ON_THE_NODE_ROLE)


@index_of("pods", "workloads")
def _all_daemons(evidence: Evidence) -> list[Workload]:
    """Return each DaemonSet. Where owners weren't kept, any pod on the host's network may be one's."""
    keys = {(w.namespace, w.kind, w.name) for w in evidence.snapshot.workloads.values() if w.kind == "DaemonSet"}
    for pod in evidence.snapshot.pods.values():
        if pod.spec.host_network or (pod.owner and pod.owner.kind == "DaemonSet"):
            keys.add((pod.namespace, *top_owner(evidence, pod)))
    return [workload for key in sorted(keys) if (workload := find_workload(evidence, *key))]


@cached
def daemons(evidence: Evidence, *products: str) -> list[Workload]:
    return [d for d in _all_daemons(evidence) if any(_is(d.name, d.spec, product) for product in products)]


def daemons_were_read(evidence: Evidence, namespace: str = EVERYWHERE) -> bool:
    """Tell whether a DaemonSet that isn't seen is known to be absent."""
    return evidence.was_read(ReadKey("daemonsets", namespace)) or evidence.request_and_check(ReadKey("pods", namespace))


@cached
def agent_installed(evidence: Evidence) -> Tri:
    if daemons(evidence, AGENT):
        return True
    if daemons_were_read(evidence, SYSTEM):
        return False
    return True if evidence.request_and_check(ReadKey("addons")) and AGENT in evidence.snapshot.addons else None


@cached
def _nodes_with_agent(evidence: Evidence) -> frozenset[str]:
    pods = (pod for daemon in daemons(evidence, AGENT) for pod in daemon.pods)
    return frozenset(pod.node for pod in pods if pod.ready and pod.phase == "Running")


def has_agent(evidence: Evidence, node: str) -> Tri:
    """Tell whether the node has a ready agent. Only a whole listing of the agent's pods shows that it has none."""
    found, ready = daemons(evidence, AGENT), _nodes_with_agent(evidence)
    if node in ready:
        return True
    if found and all(evidence.was_read(ReadKey("pods", daemon.namespace)) for daemon in found):
        return False
    return None if any(daemon.pods for daemon in found) else agent_installed(evidence)


def daemon_variables(evidence: Evidence, product: str) -> list[Variables]:
    """Return the variables and flags of each container of a DaemonSet."""
    return [Variables(evidence, d.namespace, each) for d in daemons(evidence, product) for each in d.spec.containers]


Kind = Literal["ec2", "auto", "fargate", "hybrid", "unknown"]

_COMPUTE_TYPE = "eks.amazonaws.com/compute-type"
_KINDS: dict[str, Kind] = {"auto": "auto", "fargate": "fargate", "hybrid": "hybrid"}
_CLASSES = {"EC2NodeClass": "karpenter.k8s.aws/ec2nodeclass", "NodeClass": "eks.amazonaws.com/nodeclass"}
_STARTUP_TAINTS = ("not-ready", "uninitialized", "unregistered")
_HOURS_TO_SETTLE = 5 / 60

SOME_INSTANCE = ReadKey("instance", "ID")
"""Stands for any unread instance, so that a large cluster isn't judged node by node."""


class NodeTraits(NamedTuple):
    """A node without its name, so that pods on like nodes are judged once."""

    kind: Kind = "unknown"
    windows: bool = False
    role: str | None = None  # empty where the instance has none
    imds: Tri = None  # for an ordinary pod
    imds_on_host: Tri = None  # for a pod with hostNetwork
    barrier: str = ""  # what keeps a pod from the metadata service
    agent: Tri = None
    settling: bool = False  # it has just joined or isn't ready, or the pod has no node: raise nothing about it
    needs: tuple[ReadKey, ...] = ()
    default_deny: bool = False  # its class shuts off the pods that no network policy selects
    proxy: "Proxy | None" = None  # kube2iam or kiam, where it runs there


def instance_id(node: Node) -> str:
    last = node.provider_id.rpartition("/")[2]
    return last if last.startswith("i-") else ""


@cached
def node_traits(evidence: Evidence, name: str) -> NodeTraits:
    node, cluster, proxy = evidence.snapshot.nodes.get(name), evidence.snapshot.cluster, metadata_proxy(evidence)
    kind = node_kind(node, name)
    if kind == "fargate":
        return _FARGATE
    # If nodes were read and this one isn't among them, it came or went between the two listings.
    settling = _is_settling(evidence, node) if node else evidence.request_and_check(ReadKey("nodes"))
    if proxy and proxy.nodes and name not in proxy.nodes and not settling:
        proxy = None
    traits = NodeTraits(kind, agent=kind == "auto" or has_agent(evidence, name), settling=settling, proxy=proxy)
    if node is None:
        if not traits.agent and (name.startswith("i-") or (cluster and cluster.auto_mode)):
            traits = traits._replace(agent=None)  # perhaps a node of Auto Mode, which has the agent built in
        return traits._replace(needs=(ReadKey("nodes"),))
    traits = traits._replace(windows=node.labels.get("kubernetes.io/os") == "windows")
    if kind == "hybrid":
        return traits._replace(imds=False, imds_on_host=False, barrier="a hybrid node has no metadata service")
    if node_class := node_class_of(evidence, node):
        traits = traits._replace(default_deny=node_class.spec.get("networkPolicy") == "DefaultDeny")
    instance = evidence.snapshot.instances.get(instance_id(node))
    role, need = _role(evidence, node, instance)
    return _with_imds(evidence, traits._replace(role=role, needs=(need,) if need else ()), node, instance)


def _is_settling(evidence: Evidence, node: Node) -> bool:
    return not node.ready or any(taint.endswith(_STARTUP_TAINTS) for taint in node.taints) or is_new(evidence, node)


_FARGATE = NodeTraits("fargate", imds=False, imds_on_host=False, barrier="Fargate has no metadata service", agent=False)


def node_kind(node: Node | None, name: str) -> Kind:
    if name.startswith("fargate-") or (node and node.provider_id.rpartition("/")[2].startswith("fargate-")):
        return "fargate"
    return _KINDS.get(node.labels.get(_COMPUTE_TYPE, ""), "ec2") if node else "unknown"


def is_new(evidence: Evidence, node: Node) -> bool:
    now = evidence.snapshot.origin.time
    return bool(now and node.created) and hours_between(node.created, now) < _HOURS_TO_SETTLE


def _with_imds(evidence: Evidence, traits: NodeTraits, node: Node, instance: Instance | None) -> NodeTraits:
    if traits.role == "":
        return traits._replace(imds=False, imds_on_host=False, barrier="the instance has no role")
    if instance and instance.imds_enabled is False:
        return traits._replace(imds=False, imds_on_host=False, barrier="the instance's metadata service is turned off")
    if traits.kind == "auto" or (instance and instance.tokens_required and instance.hop_limit == 1):
        return traits._replace(imds=False, imds_on_host=True, barrier="the node requires IMDSv2 with a hop limit of 1")
    if instance and (instance.tokens_required is False or instance.hop_limit):
        return traits._replace(imds=True, imds_on_host=True)
    if instance_id(node):
        evidence.request(ReadKey("instance", instance_id(node)))
    return traits._replace(imds_on_host=True, needs=(SOME_INSTANCE,))


def _role(evidence: Evidence, node: Node, instance: Instance | None) -> tuple[str | None, ReadKey | None]:
    snapshot = evidence.snapshot
    if instance and (not instance.profile or instance.profile in snapshot.instance_profiles):
        return snapshot.instance_profiles.get(instance.profile, ""), None
    group = node.labels.get("eks.amazonaws.com/nodegroup", "")
    if (nodegroup := snapshot.nodegroups.get(group)) and nodegroup.role:
        return nodegroup.role, None
    if role := class_role(evidence, node_class_of(evidence, node)):
        return role, None
    built_in = node_kind(node, node.name) == "auto" and node.labels.get(_CLASSES["NodeClass"], "default") == "default"
    if built_in and snapshot.cluster and snapshot.cluster.auto_node_role:
        return snapshot.cluster.auto_node_role, None
    if instance:
        need = ReadKey("instance-profile", instance.profile)
        if not evidence.request_and_check(need) and group and snapshot.outcome(need):
            evidence.request(ReadKey("nodegroup", group))
        return None, need
    if snapshot.outcome(ReadKey("instance", instance_id(node))) and group:
        evidence.request(ReadKey("nodegroup", group))
    return None, SOME_INSTANCE


def node_class_of(evidence: Evidence, node: Node) -> Custom | None:
    """Karpenter's or Auto Mode's class that the node was made from."""
    keys = (f"/{kind}/{node.labels[label]}" for kind, label in _CLASSES.items() if label in node.labels)
    if _CLASSES["NodeClass"] in node.labels:
        evidence.request(ReadKey("nodeclasses"))
    return evidence.snapshot.custom.get(next(keys, ""))


def class_role(evidence: Evidence, node_class: Custom | None) -> str:
    """Return the role of a node class's nodes, or nothing where it lies in a profile that wasn't read."""
    if node_class is None or not evidence.account:
        return ""
    if name := str(node_class.spec.get("role") or ""):
        return name if name.startswith("arn:") else evidence.role_arn(name)
    ending = f"/{node_class.spec.get('instanceProfile')}"
    profiles = evidence.snapshot.instance_profiles.items()
    return next((role for arn, role in profiles if arn.endswith(ending) and account_of(arn) == evidence.account), "")


def likely_node(evidence: Evidence, namespace: str, template: Pod | Template) -> NodeTraits:
    """Return what all the nodes have in common on which a pod without a node might land."""
    evidence.request(ReadKey("fargate-profiles"))
    for profile in evidence.snapshot.fargate_profiles.values():
        for selector in profile.selectors:
            if matches(selector.namespace, namespace) and selects_by_wildcard(selector.labels, template.labels):
                return _FARGATE
    return _common(evidence, template.spec.node_selector)


@cached
def _common(evidence: Evidence, selector: tuple[tuple[str, str], ...]) -> NodeTraits:
    wanted = dict(selector)
    if wanted.get(_COMPUTE_TYPE) == "fargate":
        return _FARGATE
    nodes = [node for node in evidence.snapshot.nodes.values() if wanted.items() <= node.labels.items()]
    alike = {node_traits(evidence, node.name) for node in nodes if node_kind(node, node.name) != "fargate"}
    alike = {traits for traits in alike if not traits.settling} or alike
    windows = wanted.get("kubernetes.io/os") == "windows"
    alike = {traits for traits in alike if traits.windows == windows}
    if not alike:
        alike = {NodeTraits(needs=() if evidence.request_and_check(ReadKey("nodes")) else (ReadKey("nodes"),))}
    columns = zip(NodeTraits._fields, zip(*alike, strict=True), strict=True)
    shared = {field: values[0] for field, values in columns if len(set(values)) == 1}
    cluster = evidence.snapshot.cluster
    agent = any(traits.agent for traits in alike) or bool(cluster and cluster.auto_mode) or agent_installed(evidence)
    return NodeTraits(**shared)._replace(windows=windows, agent=agent, settling=True, proxy=metadata_proxy(evidence))


def reaches_imds(traits: NodeTraits, spec: PodSpec) -> Tri:
    return traits.imds_on_host if spec.host_network else traits.imds


@cached
def node_roles(evidence: Evidence) -> frozenset[str]:
    """The roles of the cluster's nodes and node groups."""
    snapshot, untracked = evidence.snapshot, evidence.untracked
    roles = {_role(untracked, node, instance)[0] for node, instance in _one_node_each(evidence)}
    return frozenset(role for role in roles | {group.role for group in snapshot.nodegroups.values()} if role)


@index_of("nodes", "instances")
def _one_node_each(evidence: Evidence) -> list[tuple[Node, Instance | None]]:
    """Return one node, with its instance, for each instance profile and each group or class."""
    found = {}
    for node in evidence.snapshot.nodes.values():
        instance = evidence.snapshot.instances.get(instance_id(node))
        labels = map(node.labels.get, ("eks.amazonaws.com/nodegroup", *_CLASSES.values()))
        found[instance and instance.profile, node_kind(node, node.name), *labels] = node, instance
    return list(found.values())


POD_EXTERNAL_ID = "iam.amazonaws.com/external-id"
ALLOWED_ROLES = "iam.amazonaws.com/allowed-roles"

# A namespace's owner writes these patterns. Anything but plain sequences and alternatives could take very long.
_NESTED_REPEAT = re.compile(r"\)[*+{]")
_MAX_REPEATS = 8


class Proxy(NamedTuple):
    name: str  # kube2iam, or kiam, whose answers aren't judged
    base: str  # the ARN that a bare role name is added to
    default_role: str
    restricted: bool
    regexp: bool
    nodes: frozenset[str]  # empty where its pods weren't read
    role_key: str = POD_ROLE

    def arn(self, role: str) -> str:
        return role if role.startswith("arn:") else self.base + role.lstrip("/")

    def role_for(self, annotations: Mapping[str, str], node_role: str | None) -> str | None:
        """Return the pod's role: empty where it gets none, and None for the role of a node that wasn't read."""
        role = annotations.get(self.role_key) or self.default_role
        return node_role if role == _NODES else self.arn(role) if role else ""


_NODES = "the node's role"


@cached
def metadata_proxy(evidence: Evidence) -> Proxy | None:
    name = next((name for name in ("kube2iam", "kiam") if daemons(evidence, name)), None)
    if name is None:
        return None
    containers = daemon_variables(evidence, name)

    def value(flag: str) -> str:
        return next((found for variables in containers if (found := variables.flag(flag)[1])), "")

    def switch(flag: str) -> bool:
        return any(variables.switch(flag) for variables in containers)

    role_key = value("--iam-role-key") or POD_ROLE
    if not may_name_role(role_key):
        evidence.note_gap("proxy-key-not-kept", proxy=name, key=role_key)
    return Proxy(
        name,
        value("--base-role-arn") or evidence.role_arn(""),
        value("--default-role") or (_NODES if switch("--auto-discover-default-role") else ""),
        switch("--namespace-restrictions"),
        value("--namespace-restriction-format") == "regexp",
        frozenset(pod.node for daemon in daemons(evidence, name) for pod in daemon.pods),
        role_key,
    )


def role_key(evidence: Evidence) -> str:
    """The pod annotation that names a role in this cluster."""
    proxy = metadata_proxy(evidence)
    return proxy.role_key if proxy else POD_ROLE


def namespace_allows(evidence: Evidence, proxy: Proxy, namespace: str, role: str) -> Tri:
    if not proxy.restricted or (proxy.default_role and role == proxy.arn(proxy.default_role)):
        return True
    space = evidence.snapshot.namespaces.get(namespace)
    if space is None:
        evidence.request(ReadKey("namespaces"))
        return None
    try:
        listed = json.loads(space.annotations.get(ALLOWED_ROLES, "[]"))
    except ValueError:
        return False
    written = listed if isinstance(listed, list) else []
    patterns = (proxy.arn(pattern) for pattern in written if isinstance(pattern, str))
    return any_of(_search(pattern, role) if proxy.regexp else matches(pattern, role) for pattern in patterns)


def _search(pattern: str, role: str) -> Tri:
    if _NESTED_REPEAT.search(pattern) or len(re.findall(r"[*+]", pattern)) > _MAX_REPEATS or not is_role_arn(role):
        return None
    try:
        return re.search(pattern, role) is not None
    except re.error:
        return None
