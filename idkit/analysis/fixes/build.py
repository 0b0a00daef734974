"""Changes that give a workload a role, or a role its trust and permissions."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from msgspec.structs import replace

from idkit.analysis.controllers.installed import lacks
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.environment import ROLE_ANNOTATION, STS_AUDIENCE
from idkit.analysis.identity.identities import ContainerContext, next_template
from idkit.analysis.identity.index import waiting_roles
from idkit.analysis.identity.nodes import agent_installed
from idkit.analysis.identity.walk import (
    ASSUME,
    EXTERNAL_ID,
    POD_SERVICE,
    SET_SOURCE_IDENTITY,
    TAG_SESSION,
    WEB_IDENTITY,
    Hop,
    provider_arn,
    subject_of,
    web_identity_hop,
)
from idkit.analysis.identity.who import calling_identity
from idkit.analysis.identity.workloads import Workload, users_of
from idkit.iam.context import Missing
from idkit.iam.document import VERSION, Statement, conditions, statements
from idkit.model import changes as m
from idkit.model.aws import Association, Principal
from idkit.model.changes import InlinePolicyEdit, TrustEdit
from idkit.model.kube import Env
from idkit.model.record import Document
from idkit.model.snapshot import ReadKey

POLICY_NAME = "idkit"
_NAMING_TAGS = ("eks-cluster-arn", "kubernetes-namespace", "kubernetes-service-account")


def one_or_many(values: Sequence[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else list(values)


def irsa_statement(evidence: Evidence, role: str, namespace: str, service_account: str, audience: str) -> Statement:
    claims = {f"{evidence.issuer}:aud": audience, f"{evidence.issuer}:sub": subject_of(namespace, service_account)}
    return _allow({"Federated": provider_arn(evidence, role)}, [WEB_IDENTITY], {"StringEquals": claims})


def pod_identity_statement(evidence: Evidence, namespace: str, accounts: Sequence[str], tags: bool = True) -> Statement:
    """Trust these service accounts by Pod Identity. Without session tags, only the cluster can be named."""
    scope = {
        "aws:RequestTag/eks-cluster-arn": evidence.cluster_arn,
        "aws:RequestTag/kubernetes-namespace": namespace,
        "aws:RequestTag/kubernetes-service-account": one_or_many(accounts),
    }
    condition = {"StringEquals": scope} if tags else {"ArnEquals": {"aws:SourceArn": evidence.cluster_arn}}
    return _allow({"Service": POD_SERVICE}, [ASSUME, TAG_SESSION], condition)


def assume_statement(caller: str, actions: Sequence[str], condition: dict[str, Any] | None = None) -> Statement:
    return _allow({"AWS": caller}, actions, condition)


def statements_for(evidence: Evidence, hop: Hop) -> list[Statement]:
    """Return what the role's trust policy needs for this hop."""
    (namespace, name), actions = hop.service_account, list(hop.decisions) or _actions_sent(hop)
    if hop.kind == "web-identity":
        return [irsa_statement(evidence, hop.role, namespace, name, hop.audience)]
    if hop.kind == "pod-identity":
        statement = pod_identity_statement(evidence, namespace, [name], tags=bool(hop.session.tags))
        return [statement | {"Action": list(dict.fromkeys((*statement["Action"], *actions)))}]
    if hop.kind == "capability":
        return [_allow({"Service": hop.requester.name}, actions, None)]
    caller, sent = hop.requester.name, hop.step.external_id
    if hop.into_target and hop.caller and hop.caller.tags:  # the external id is promised only without session tags
        known = {tag: hop.caller.tags[tag] for tag in _NAMING_TAGS if isinstance(hop.caller.tags[tag], str)}
        return [
            assume_statement(caller, actions, {"StringEquals": {f"aws:RequestTag/{t}": v for t, v in known.items()}})
        ]
    if not isinstance(sent, str):
        return [assume_statement(caller, actions)]
    # AWS lists the external id as a key of AssumeRole alone, and the other actions admit nobody without that one.
    others = actions[1:] or ([TAG_SESSION] if hop.into_target else [])
    guarded = assume_statement(caller, [ASSUME], {"StringEquals": {EXTERNAL_ID: sent}})
    return [guarded, *([assume_statement(caller, others)] if others else [])]


def _actions_sent(hop: Hop) -> list[str]:
    """Return the actions of a hop that no policy was asked about, since its role doesn't exist."""
    session = hop.session
    sent = {ASSUME: True, TAG_SESSION: session.tags, SET_SOURCE_IDENTITY: session.source_identity is not Missing.ABSENT}
    return [action for action, is_sent in sent.items() if is_sent]


def _allow(principal: dict[str, str], actions: Sequence[str], condition: dict[str, Any] | None) -> Statement:
    statement: Statement = {"Effect": "Allow", "Principal": principal, "Action": one_or_many(actions)}
    return statement | ({"Condition": condition} if condition else {})


def document(*listed: Statement, like: Document | None = None) -> Document:
    return (like or {"Version": VERSION}) | {"Statement": list(listed)}


def new_role(arn: str, *trusted: Statement) -> TrustEdit:
    return TrustEdit(arn, before=None, after=document(*trusted))


def set_trust(role: Principal, listed: Sequence[Statement]) -> TrustEdit:
    return TrustEdit(role.arn, before=role.trust, after=document(*listed, like=role.trust), manager=role.manager)


def add_trust(role: Principal, *added: Statement) -> TrustEdit:
    return set_trust(role, [*statements(role.trust), *added])


def replace_trust(role: Principal, number: int, statement: Statement) -> TrustEdit:
    return set_trust(role, [statement if n == number else old for n, old in enumerate(statements(role.trust), 1)])


def trust_pod_identity(evidence: Evidence, role: Principal, namespace: str, account: str) -> TrustEdit:
    """Trust a service account. Those of a namespace share a statement, since a trust policy's size is limited."""
    for number, statement in enumerate(statements(role.trust), 1):
        others = [v for _, key, values in conditions(statement) if key.endswith("service-account") for v in values]
        if others and statement == pod_identity_statement(evidence, namespace, others):
            return replace_trust(role, number, pod_identity_statement(evidence, namespace, [*others, account]))
    return add_trust(role, pod_identity_statement(evidence, namespace, [account]))


def grant(principal: Principal, actions: Sequence[str], resource: str) -> InlinePolicyEdit:
    return grant_statements(principal, [allow_statement(actions, resource)])


def grant_call(principal: Principal, actions: Sequence[str], resource: str) -> InlinePolicyEdit:
    """Allow a call that was denied. An S3 object beside one that is allowed already widens that to their prefix."""
    resource = resource.replace("${", "${$}{")  # or IAM would read a policy variable
    edit = grant(principal, actions, resource)
    own = {name: policy for name, policy in (principal.inline or {}).items() if name.startswith(POLICY_NAME)}
    for name, policy in own.items():
        for place, old in enumerate(listed := statements(policy)):
            other = old.get("Resource")
            alike = isinstance(other, str) and old == allow_statement(actions, other)
            if alike and (prefix := _common_prefix(resource, str(other))):
                listed = [*listed[:place], allow_statement(actions, f"{prefix}*"), *listed[place + 1 :]]
                return replace(edit, name=name, before=policy, after=document(*listed, like=policy))
    return edit


def _common_prefix(one: str, other: str) -> str:
    """Return the folder that holds two S3 objects. That is the whole bucket only where both are at its top."""
    folder = one.rpartition("/")[0]
    while folder and not other.startswith(f"{folder}/"):
        folder = folder.rpartition("/")[0]
    at_top = one.count("/") == other.count("/") == 1
    return f"{folder}/" if ":s3:::" in folder and ("/" in folder or at_top) else ""


def allow_statement(actions: Sequence[str], resource: str) -> Statement:
    return {"Effect": "Allow", "Action": one_or_many(actions), "Resource": resource}


def grant_statements(principal: Principal, allows: Sequence[Statement], name: str = POLICY_NAME) -> InlinePolicyEdit:
    """Add them to an inline policy of its own, since a managed policy may be attached to others too."""
    before = (principal.inline or {}).get(name)
    after = document(*statements(before), *allows, like=before)
    return InlinePolicyEdit(principal.arn, name, before=before, after=after, manager=principal.manager)


def in_own_policy(evidence: Evidence, change: m.Change) -> m.Change:
    """Move a grant to a policy that is named after it, so that a fix from another run can't overwrite it."""
    if not (isinstance(change, InlinePolicyEdit) and change.name.startswith(POLICY_NAME) and change.after):
        return change
    added = [each for each in statements(change.after) if each not in statements(change.before)]
    # The sum is short, since a shared copy shows it and may withhold what the grant names.
    name = f"{POLICY_NAME}-{zlib.crc32(json.dumps(added).encode()) & 0xFFFF:04x}"
    principal = evidence.untracked.principal(change.principal) or Principal(change.principal)
    return grant_statements(principal, added, name)


_ROLLING = ("Deployment", "StatefulSet", "DaemonSet")
_OF_ONE_POD = ("hash", "pod-name", "pod-index", "controller-uid", "job-name", "template-generation", "completion-index")


def target_of(workload: Workload) -> m.Target:
    rolls = workload.kind in _ROLLING and not (workload.resource and workload.resource.on_delete)
    shared = set(next_template(workload).labels.items()).intersection(*(pod.labels.items() for pod in workload.pods))
    labels = sorted(label for label in shared if not label[0].endswith((*_OF_ONE_POD, "/pod-identity")))
    pods = tuple(pod.name for pod in workload.pods if not pod.terminating)
    return m.Target(workload.kind, workload.namespace, workload.name, rolls, pods, tuple(labels))


def restart(workload: Workload) -> tuple[m.Change, ...]:
    return (m.Restart(target_of(workload)),) if workload.pods else ()


def restart_users(evidence: Evidence, namespace: str, service_account: str) -> tuple[m.Change, ...]:
    """Restart all workloads of a service account, so that none is left to switch at its next eviction."""
    return tuple(change for workload in users_of(evidence, namespace, service_account) for change in restart(workload))


def editable(workload: Workload) -> bool:
    """Whether its template can change. A Job's can't, and idkit knows none of a pod or a foreign controller."""
    return workload.template is not None and workload.kind in (*_ROLLING, "CronJob", "ReplicaSet")


def edit_template(workload: Workload, parts: Iterable[m.TemplatePart]) -> tuple[m.Change, ...]:
    if not editable(workload) or workload.resource is None:
        return ()
    return m.TemplateEdit(target_of(workload), tuple(parts), manager=workload.resource.manager), *restart(workload)


def template_variable(workload: Workload, container: str, name: str) -> Env | None:
    """Return the variable as the template sets it, if that is known well enough to put it back."""
    containers = workload.template.spec.containers if workload.template else ()
    found = [env for c in containers if c.name == container for env in c.env if env.name == name]
    return found[-1] if found and (found[-1].value is not None or found[-1].ref) else None


def drop_variables(identity: ContainerContext, names: Iterable[str]) -> list[m.TemplatePart]:
    """Remove them from every container that sets them, since they are usually pasted into all."""
    return [
        m.VariableEdit(container.name, container.init, before=env, after=None)
        for name in names
        for container in identity.spec.containers
        if (env := template_variable(identity.workload, container.name, name))
        and env == template_variable(identity.workload, identity.container.name, name)
    ]


def annotate(evidence: Evidence, namespace: str, name: str, value: str | None, key: str = ROLE_ANNOTATION) -> m.Change:
    account = evidence.service_account(namespace, name)
    before, manager = (account.annotations.get(key), account.manager) if account else (None, "")
    return m.AnnotationEdit(namespace, name, key, before=before, after=value, manager=manager)


def own_service_account(evidence: Evidence, workload: Workload) -> tuple[str, tuple[m.Change, ...]]:
    """Return a service account that only this workload uses, so that a role given to it reaches nobody else.

    Only `default` is replaced: any other may hold RBAC rights that a new one would lack.
    """
    old = workload.service_account
    if not editable(workload) or old != "default":
        return old, ()
    name = workload.name
    while users_of(evidence, workload.namespace, name) or evidence.service_account(workload.namespace, name):
        name += "-aws"
    rename = m.ServiceAccountNameEdit(before=old, after=name)
    return name, (m.NewServiceAccount(workload.namespace, name), *edit_template(workload, [rename]))


def give_role(evidence: Evidence, workload: Workload, role: str) -> tuple[m.Change, ...]:
    """Give the role by IRSA, unless its client can't use that. What the trust still lacks shows when it is tried."""
    if lacks(calling_identity(evidence, workload), "irsa"):
        return ()
    name, changes = own_service_account(evidence, workload)
    alone = len(users_of(evidence, workload.namespace, "default")) == 1
    if changes and alone and web_identity_hop(evidence, workload.namespace, "default", role, STS_AUDIENCE).works:
        name, changes = "default", ()
    return *changes, *_link(evidence, workload.namespace, name, role, "irsa")


def _link(evidence: Evidence, namespace: str, name: str, role: str, mode: str) -> tuple[m.Change, ...]:
    """Give a service account the role, by IRSA or by Pod Identity, and restart what runs as it."""
    link = annotate(evidence, namespace, name, role) if mode == "irsa" else associate(namespace, name, role)
    return link, *restart_users(evidence, namespace, name)


def role_arns_for(evidence: Evidence, namespace: str, service_account: str) -> Iterator[str]:
    """Yield the ARNs that a new role of this service account may take, without end."""
    stem = re.sub(r"[^\w+=,.@-]", "-", f"{evidence.cluster_name}-{namespace}-{service_account}", flags=re.ASCII)[:60]
    return (evidence.role_arn(f"{stem}-{number}" if number > 1 else stem) for number in count(1))


def free_role_arn(evidence: Evidence, namespace: str, service_account: str) -> str:
    return next(arn for arn in role_arns_for(evidence, namespace, service_account) if not evidence.exists(arn))


def own_identity(identity: ContainerContext) -> tuple[m.Change, ...]:
    """Give a pod that calls AWS as its node the role that trusts its service account, or else a new, empty one."""
    evidence, workload = identity.evidence, identity.workload
    if identity.assignment.mode or identity.skipped or not evidence.cluster_arn:
        return ()
    if waiting := {role: mode for role, mode in waiting_roles(identity).items() if not lacks(identity, mode)}:
        (role, mode), *others = waiting.items()
        return () if others else restore_role(identity, role, mode)
    name, changes = own_service_account(evidence, workload)
    role = free_role_arn(evidence, workload.namespace, name)
    evidence.request(ReadKey("providers", evidence.account))  # or a live source would seem to have no provider
    has_provider = provider_arn(evidence, role) in evidence.snapshot.providers
    by_irsa, by_agent = bool(evidence.issuer) and not lacks(identity, "irsa"), not lacks(identity, "pod-identity")
    if by_agent and (not by_irsa or (agent_installed(evidence) and not has_provider)):
        mode, trusted = "pod-identity", pod_identity_statement(evidence, workload.namespace, [name])
    else:
        mode, trusted = "irsa", irsa_statement(evidence, role, workload.namespace, name, STS_AUDIENCE)
    link = _link(evidence, workload.namespace, name, role, mode)
    return (new_role(role, trusted), *changes, *link) if by_irsa or by_agent else ()


def restore_role(identity: ContainerContext, role: str, mode: str) -> tuple[m.Change, ...]:
    """Give the container's service account a role that already trusts it, by IRSA or by Pod Identity."""
    account = identity.namespace, identity.service_account
    return () if lacks(identity, mode) else _link(identity.evidence, *account, role, mode)


def associate(namespace: str, name: str, role: str, target_role: str = "") -> m.AssociationEdit:
    association = Association(namespace, name, role=role, target_role=target_role)
    return m.AssociationEdit(namespace, name, before=None, after=association)
