"""Whether network policies let a pod reach the Pod Identity agent, and what enforces them."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Literal, NamedTuple

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.network import FACTS, cni_is
from idkit.analysis.identity.nodes import SYSTEM, daemon_variables, daemons, daemons_were_read
from idkit.analysis.identity.workloads import selects
from idkit.iam.context import is_withheld
from idkit.model.kube import Egress, NetworkPolicy, Peer
from idkit.model.snapshot import ReadKey

Enforcer = Literal["aws-node", "Auto Mode", "cilium", "calico-node"]

_FURTHER_KINDS = FACTS.policy_kinds
_AGENT_PORT = 80
_WITH_THE_HOST = ("host", "cluster", "all")


class Blockage(NamedTuple):
    enforcer: Enforcer
    policies: list[NetworkPolicy]  # none where the node denies by default
    final: bool = False  # a Deny that no further policy in the pod's namespace can lift
    by_address: bool = False  # a rule allows the agent's address, which Cilium doesn't go by


def blockage(identity: ContainerContext, address: str, port: int = _AGENT_PORT) -> Blockage | None:
    """Return what shuts off the address, in EKS's order: the Admin tier, the namespace, the Baseline tier."""
    evidence = identity.evidence
    if identity.spec.host_network:
        return None
    listed = evidence.request_and_check(ReadKey("networkpolicies", identity.namespace))
    evidence.rests_on((*_FURTHER_KINDS["aws-node"].values(), *_FURTHER_KINDS["cilium"].values()), identity.namespace)
    selecting = _selecting(identity)
    starts_shut = identity.node.default_deny if identity.node.kind == "auto" else _is_strict(evidence)
    # Any policy of its own ends that, even one about ingress alone.
    default_deny = starts_shut and identity.node.kind != "fargate" and all(policy.tier for policy in selecting)
    selecting = [policy for policy in selecting if policy.egress is not None]
    if not selecting and not default_deny:
        return None
    enforcer = _auto_mode(evidence) if identity.node.kind == "auto" else _daemon(evidence)
    if enforcer is None:
        return None
    if enforcer == "aws-node" and identity.workload.kind == "Pod" and not starts_shut:
        evidence.note_gap("pod-without-owner", subject=identity.subject)
        return None
    for kind, listing in _FURTHER_KINDS[enforcer].items():
        need = ReadKey(listing) if "Cluster" in kind else ReadKey(listing, identity.namespace)
        if not evidence.request_and_check(need) and evidence.snapshot.outcome(need):
            return None  # the listing failed or was cut, and what it lacks may allow it
    policies = [policy for policy in selecting if policy.kind in ("NetworkPolicy", *_FURTHER_KINDS[enforcer])]

    def first_match(among: Iterable[NetworkPolicy], by_address: bool = False) -> tuple[str, list[NetworkPolicy]]:
        cilium = enforcer == "cilium" and port == _AGENT_PORT and not by_address
        rules = ((rule.action, [p]) for p in among for rule in p.egress or () if _matches(rule, address, port, cilium))
        return next(rules, ("", []))

    action, deciding = first_match(policy for policy in policies if policy.tier == "Admin")
    if action in ("Accept", "Deny"):
        return Blockage(enforcer, deciding, final=True) if action == "Deny" else None
    own = [policy for policy in policies if not policy.tier]
    if denying := [policy for policy in own if first_match([policy])[0] == "Deny"]:
        return Blockage(enforcer, denying, final=True)
    if not listed or first_match(own)[0]:
        return None  # a policy that wasn't read may allow it
    if isolating := [policy for policy in own if policy.isolates]:
        return Blockage(enforcer, isolating, by_address=bool(first_match(own, by_address=True)[0]))
    action, deciding = first_match(policy for policy in policies if policy.tier == "Baseline")
    shut = action == "Deny" or (action != "Accept" and default_deny)
    return Blockage(enforcer, deciding if action == "Deny" else []) if shut else None


def inside(network: str, address: str) -> bool:
    try:
        return ipaddress.ip_address(address) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


_ByValues = dict[tuple[str, ...], list[tuple[int, NetworkPolicy]]]


@cached
def _policy_index(evidence: Evidence) -> dict[str, dict[tuple[str, ...], _ByValues]]:
    """Index the policies, numbered by priority, by their namespace and the pod labels that they require."""
    index: dict[str, dict[tuple[str, ...], _ByValues]] = defaultdict(lambda: defaultdict(dict))
    for number, policy in enumerate(sorted(evidence.snapshot.network_policies.values(), key=lambda p: p.priority)):
        exact = (term for term in policy.selector if term.operator == "In" and len(term.values) == 1)
        labels = {term.key: term.values[0] for term in exact if not term.key.startswith("io.")}  # Cilium adds those
        index[policy.namespace][tuple(labels)].setdefault(tuple(labels.values()), []).append((number, policy))
    return index


def _selecting(identity: ContainerContext) -> list[NetworkPolicy]:
    index, found = _policy_index(identity.evidence), list[tuple[int, NetworkPolicy]]()
    for keys, by_values in (*index[""].items(), *index[identity.namespace].items()):
        values = tuple(identity.labels.get(key, "") for key in keys)
        found += chain(*by_values.values()) if any(map(is_withheld, values)) else by_values.get(values, ())
    return [policy for _, policy in sorted(found) if _selects(policy, identity)]


def _selects(policy: NetworkPolicy, identity: ContainerContext) -> bool:
    namespace = identity.evidence.snapshot.namespaces.get(identity.namespace)
    outer = {"kubernetes.io/metadata.name": identity.namespace} | (namespace.labels if namespace else {})
    if namespace is None and any(term.key not in outer for term in policy.namespace_selector):
        identity.evidence.request(ReadKey("namespaces"))
        return False
    labels = identity.labels
    if policy.kind in _FURTHER_KINDS["cilium"]:  # it sees a pod's namespace and service account as labels
        labels = labels | {f"io.cilium.k8s.namespace.labels.{key}": value for key, value in outer.items()}
        labels["io.kubernetes.pod.namespace"] = identity.namespace
        labels["io.cilium.k8s.policy.serviceaccount"] = identity.service_account
    for terms, held in ((policy.namespace_selector, outer), (policy.selector, labels)):
        if key := next((term.key for term in terms if term.values and is_withheld(held.get(term.key, ""))), ""):
            identity.evidence.note_gap("label-withheld", policy=policy.name, subject=identity.subject, key=key)
    return selects(policy.namespace_selector, outer) and selects(policy.selector, labels)


def _matches(rule: Egress, address: str, port: int, cilium: bool) -> bool:
    ports = (each for each in rule.ports if each.protocol in ("TCP", "ANY") and not isinstance(each.port, str))
    on_port = any(not p.port or int(p.port) <= port <= (p.end or int(p.port)) for p in ports)
    return (not rule.to or any(_is_agent(peer, address, cilium) for peer in rule.to)) and (not rule.ports or on_port)


def _is_agent(peer: Peer, address: str, cilium: bool) -> bool:
    """Tell whether the peer covers the agent. Cilium classes it as the node, which no address block matches."""
    if cilium:
        return peer.entity in _WITH_THE_HOST
    in_block = inside(peer.cidr, address) and not any(inside(block, address) for block in peer.excepts)
    return in_block or peer.entity in ("world", "all")


@cached
def _auto_mode(evidence: Evidence) -> Enforcer | None:
    """Return Auto Mode as the enforcer if its ConfigMap turns that on. Its nodes run no DaemonSet for this."""
    evidence.request(ReadKey("configmap", f"{SYSTEM}/amazon-vpc-cni"))
    switches = evidence.snapshot.settings.get(f"{SYSTEM}/ConfigMap/amazon-vpc-cni")
    return "Auto Mode" if switches and switches.data.get("enable-network-policy-controller") == "true" else None


def _is_strict(evidence: Evidence) -> bool:
    """Tell whether the VPC CNI shuts off the pods that no policy selects."""
    return bool(cni_is(evidence, "NETWORK_POLICY_ENFORCING_MODE", "strict")) and _daemon(evidence) == "aws-node"


@cached
def _daemon(evidence: Evidence) -> Enforcer | None:
    if any(variables.switch("--enable-network-policy") for variables in daemon_variables(evidence, "aws-node")):
        return "aws-node"
    if daemons(evidence, "cilium"):
        return "cilium"
    if daemons(evidence, "calico-node"):
        return "calico-node"
    if not daemons_were_read(evidence):
        evidence.note_gap("enforcer-unknown")
    return None
