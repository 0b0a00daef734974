"""What keeps a pod from the Pod Identity agent, or the agent from EKS Auth."""

import re
from collections.abc import Iterator

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import annotate, edit_template, grant, restart_users, target_of, template_variable
from idkit.analysis.identity.egress import blockage, inside
from idkit.analysis.identity.environment import AGENT_ADDRESS, AGENT_ADDRESS_V6, AGENT_URI
from idkit.analysis.identity.identities import ContainerContext, running_identities
from idkit.analysis.identity.nodes import AGENT, SYSTEM, agent_installed
from idkit.analysis.identity.requests import make_call
from idkit.analysis.identity.walk import node_caller
from idkit.analysis.rules import report, unread
from idkit.analysis.rules.network import EKS_AUTH
from idkit.iam.evaluate import Decision
from idkit.iam.request import Action
from idkit.model.changes import AgentAddon, AgentEgress, AssociationEdit, Change, VariableEdit
from idkit.model.finding import RULES, Finding
from idkit.model.kube import Env
from idkit.model.snapshot import ReadKey

PROXY_HIDES = RULES["proxy-hides-agent"]
_PROXIES = ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")  # the agent speaks plain HTTP
_EXEMPTIONS = ("NO_PROXY", "no_proxy")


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
