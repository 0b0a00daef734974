"""The path from a container or a principal, hop by hop through the roles that it assumes, to its calls."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.network import Way, senders_of, worst_way
from idkit.analysis.identity.nodes import POD_EXTERNAL_ID
from idkit.analysis.identity.requests import (
    Action,
    AwsPrincipal,
    Call,
    guardrails_of,
    make_call,
    named_caller,
    note_assumed_region,
    policies_of,
    rcps,
    request_context,
)
from idkit.iam.arn import account_of, is_role_arn, name_of, partition_of, principal_key, without_path
from idkit.iam.context import Missing
from idkit.iam.document import conditions, statements
from idkit.iam.evaluate import Decision, Side, evaluate, refusing_side
from idkit.iam.logic import Tri, all_of
from idkit.iam.request import AssumeRole as AssumeRole
from idkit.iam.request import Policies, Policy, Request, Requester, Tags
from idkit.iam.statement import StatementTrace, covers_action
from idkit.model.aws import Association, Principal
from idkit.model.snapshot import ReadKey

ASSUME = "sts:AssumeRole"
WEB_IDENTITY = "sts:AssumeRoleWithWebIdentity"
TAG_SESSION = "sts:TagSession"
SET_SOURCE_IDENTITY = "sts:SetSourceIdentity"
SET_CONTEXT = "sts:SetContext"
EXTERNAL_ID = "sts:ExternalId"
POD_SERVICE = "pods.eks.amazonaws.com"
CAPABILITY_SERVICE = "capabilities.eks.amazonaws.com"
HOUR, LONGEST_SESSION = 3600, 43200

Fault = Literal["", "malformed", "missing", "provider-missing", "audience-missing", "too-long", "tag-resent"]
_Keys = dict[str, str | tuple[str, ...] | Missing]


_NOBODY = AwsPrincipal("")


@dataclass(eq=False)
class Hop:
    kind: Literal["web-identity", "pod-identity", "capability", "assume"]
    step: AssumeRole
    requester: Requester
    caller: AwsPrincipal | None = None  # for an ordinary AssumeRole
    service_account: tuple[str, str] = ("", "")  # for web identity and Pod Identity
    audience: str = ""
    target: Principal | None = None
    fault: Fault = ""  # what stops it before or beside any policy
    decisions: dict[str, Decision] = field(default_factory=dict)  # by action, the main one first
    needs: list[ReadKey] = field(default_factory=list)
    session: AwsPrincipal = _NOBODY  # what it gives if it works
    into_target: bool = False  # EKS makes it, from an association's role into its target role
    way: Way | None = None  # from the caller to STS

    @property
    def role(self) -> str:
        return self.step.role

    @property
    def works(self) -> Tri:
        decided = [decision.allowed for decision in self.decisions.values()]
        return all_of((not self.fault, *decided, None if self.needs else True))

    def trust(self, action: str = "") -> list[StatementTrace]:
        """Return how each statement of the role's trust policy judged this action, by default the main one."""
        decision = self.decisions.get(action) if action else next(iter(self.decisions.values()), None)
        layer = decision.layer("resource") if decision else None
        return layer.statements if layer else []

    @property
    def into_itself(self) -> bool:
        return self.caller is not None and principal_key(self.caller.arn) == principal_key(self.role)

    @property
    def refusing_side(self) -> Side:
        at_fault: Side = "caller" if self.fault == "malformed" else "target" if self.fault else ""
        return refusing_side(self.decisions.values(), at_fault)


def subject_of(namespace: str, service_account: str) -> str:
    return f"system:serviceaccount:{namespace}:{service_account}"


def provider_arn(evidence: Evidence, role: str) -> str:
    """The cluster's OIDC provider in this role's account."""
    return f"arn:{partition_of(role)}:iam::{account_of(role)}:oidc-provider/{evidence.issuer}"


@cached
def web_identity_hop(
    evidence: Evidence, namespace: str, service_account: str, role: str, audience: str, *keys: tuple[str, str | Missing]
) -> Hop:
    provider = provider_arn(evidence, role)
    hop = Hop(
        "web-identity", AssumeRole(role), Requester("Federated", provider), None, (namespace, service_account), audience
    )
    claims = {f"{evidence.issuer}:sub": subject_of(namespace, service_account), f"{evidence.issuer}:aud": audience}
    _find_target(evidence, hop)
    hop.session = AwsPrincipal(role, hop.target, "irsa", claims={**claims, "aws:FederatedProvider": provider})
    if hop.fault:
        return hop
    if not evidence.issuer:
        evidence.request(ReadKey("cluster"))
        hop.needs.append(ReadKey("cluster"))
        return hop
    find_provider(evidence, hop)
    _decide(evidence, hop, [WEB_IDENTITY], {**claims, f"{evidence.issuer}:oaud": audience, **dict(keys)})
    return hop


def pod_identity_tags(evidence: Evidence, namespace: str, service_account: str) -> Tags:
    return {
        "eks-cluster-arn": evidence.cluster_arn or Missing.HIDDEN,
        "eks-cluster-name": evidence.cluster_name or Missing.HIDDEN,
        "kubernetes-namespace": namespace,
        "kubernetes-service-account": service_account,
        "kubernetes-pod-name": Missing.HIDDEN,
        "kubernetes-pod-uid": Missing.HIDDEN,
    }


def pod_identity_hops(evidence: Evidence, association: Association) -> list[Hop]:
    """Return the hop into the association's role, and the one into its target role where it has one."""
    account = association.namespace, association.service_account
    tags = {} if association.tags_disabled else pod_identity_tags(evidence, *account)
    hop = Hop("pod-identity", AssumeRole(association.role or ""), Requester("Service", POD_SERVICE), None, account)
    _find_target(evidence, hop)
    hop.session = AwsPrincipal(hop.role, hop.target, "pod-identity", tags=tags, transitive=frozenset(tags))
    actions, keys = [ASSUME, TAG_SESSION] if tags else [ASSUME], _service_keys(evidence, POD_SERVICE)
    keys |= {"aws:SourceArn": evidence.cluster_arn or Missing.HIDDEN, **_tag_keys(tags, tuple(tags))}
    if association.workload_identity:
        actions.append(SET_CONTEXT)
        keys["sts:RequestContextProviders"] = Missing.UNKNOWN
    if not hop.fault:
        _decide(evidence, hop, actions, keys)
    hops = [hop]
    if association.target_role and hop.works is not False:
        hops.append(_target_hop(evidence, hop.session, association))
    if association.policy is not None:
        hops[-1].session = replace(hops[-1].session, session_policy=association.policy)
    return hops


def _target_hop(evidence: Evidence, caller: AwsPrincipal, association: Association) -> Hop:
    """Return the hop into the target role. AWS promises the external id only while session tags are off."""
    parts = evidence.region, evidence.account, evidence.cluster_name, association.namespace, association.service_account
    step = AssumeRole(
        association.target_role, association.external_id or ("/".join(parts) if all(parts) else Missing.HIDDEN)
    )
    keys = _tag_keys(caller.tags, tuple(caller.tags))
    hop = assume_hop(evidence, caller, step, keys)
    if caller.tags and hop.works is not assume_hop(evidence, caller, AssumeRole(step.role), keys).works:
        hop = assume_hop(evidence, caller, step, keys | {EXTERNAL_ID: Missing.UNKNOWN})
    hop.into_target = True
    return hop


def capability_hop(evidence: Evidence, role: str, service: str = CAPABILITY_SERVICE) -> Hop:
    """Return EKS's own hop into a capability's role, or another service's. Its tags and source ARN aren't known."""
    hop = Hop("capability", AssumeRole(role), Requester("Service", service))
    _find_target(evidence, hop)
    hop.session = AwsPrincipal(role, hop.target, "capability")
    if not hop.fault:
        tested = (key for s in statements(hop.target.trust if hop.target else None) for _, key, _ in conditions(s))
        keys = dict.fromkeys(map(str.lower, tested), Missing.UNKNOWN) | _service_keys(evidence, service)
        _decide(evidence, hop, [ASSUME, TAG_SESSION] if service == CAPABILITY_SERVICE else [ASSUME], keys)
    return hop


def _service_keys(evidence: Evidence, service: str) -> _Keys:
    return {
        "aws:SourceAccount": evidence.account or Missing.HIDDEN,
        "aws:SourceOrgID": guardrails_of(evidence, evidence.account).organization or Missing.UNKNOWN,
        "aws:SourceOrgPaths": Missing.UNKNOWN,
        "aws:PrincipalIsAWSService": "true",
        "aws:PrincipalServiceName": service,
    }


def assume_hop(evidence: Evidence, caller: AwsPrincipal, step: AssumeRole, extra: _Keys | None = None) -> Hop:
    hop = Hop("assume", step, caller.requester, caller, way=worst_way(evidence, caller.senders, "sts"))
    _find_target(evidence, hop)
    inherited = {name: value for name, value in caller.tags.items() if name in caller.transitive}
    identity = step.source_identity or caller.source_identity
    tags, transitive = {**inherited, **step.tags}, caller.transitive | set(step.transitive)
    source = caller.source or "assumed"
    hop.session = AwsPrincipal(step.role, hop.target, source, step.session, tags, transitive, identity)
    if hop.fault:
        return hop
    keys: _Keys = {
        # No source says whether inherited tags count as request tags.
        **dict.fromkeys(_tag_keys(inherited, tuple(inherited)), Missing.UNKNOWN),
        **_tag_keys(step.tags, step.transitive),
        EXTERNAL_ID: step.external_id,
        "sts:SourceIdentity": identity,
        **dict(hop.way.keys if hop.way else ()),
        **(extra or {}),
    }
    actions = [ASSUME, *([TAG_SESSION] if inherited or step.tags else [])]
    _decide(evidence, hop, actions if identity is Missing.ABSENT else [*actions, SET_SOURCE_IDENTITY], keys)
    _note_id_on_tagging(evidence, hop)
    if {name.lower() for name in inherited} & {name.lower() for name in step.tags}:
        hop.fault = "tag-resent"
    elif step.duration and step.duration > HOUR:
        _limit_duration(evidence, hop, step.duration)
    return hop


def _note_id_on_tagging(evidence: Evidence, hop: Hop) -> None:
    allowing = [statement for statement in hop.trust(TAG_SESSION) if statement.allows and statement.applies]
    if allowing and all(any(test.key.lower() == EXTERNAL_ID.lower() for test in s.conditions) for s in allowing):
        evidence.note_gap("external-id-on-tagging")


def longest_session(hop: Hop) -> int | None:
    if hop.caller and hop.caller.is_role:
        return HOUR
    return hop.target.max_session if hop.target else None


def _limit_duration(evidence: Evidence, hop: Hop, duration: int) -> None:
    longest = longest_session(hop)
    if duration > (longest or LONGEST_SESSION):
        hop.fault = "too-long"
    elif longest is None:
        need = ReadKey("principal", without_path(hop.role))
        evidence.request(need)
        hop.needs.append(need)


def _tag_keys(tags: Tags, transitive: tuple[str, ...]) -> _Keys:
    keys: _Keys = {f"aws:RequestTag/{name}": value for name, value in tags.items()}
    return keys | ({"aws:TagKeys": tuple(tags), "sts:TransitiveTagKeys": transitive} if tags else {})


def _find_target(evidence: Evidence, hop: Hop) -> None:
    if not is_role_arn(hop.role):
        hop.fault = "malformed"
        return
    found = evidence.principal(hop.role)
    if found and found.arn == hop.role:
        hop.target = found
    elif found or evidence.exists(hop.role) is False:
        hop.fault = "missing"
    if not hop.fault and (found is None or found.trust is None):
        evidence.request(need := ReadKey("principal", without_path(hop.role)))
        hop.needs.append(need)


def find_provider(evidence: Evidence, hop: Hop) -> None:
    """Note on a web-identity hop what is wrong with its OIDC provider, or which read would show that."""
    arn = hop.requester.name
    provider, one = evidence.snapshot.providers.get(arn), ReadKey("provider", arn)
    if provider and provider.audiences is not None:
        hop.fault = "" if hop.audience in provider.audiences else "audience-missing"
    elif provider is None and evidence.was_read(ReadKey("providers", account_of(arn))):
        evidence.asked[one] = True
        hop.fault = "provider-missing"
    elif evidence.request_and_check(one) and provider is None:
        hop.fault = "provider-missing"
    else:
        hop.needs.append(one)


def _decide(evidence: Evidence, hop: Hop, actions: list[str], keys: _Keys) -> None:
    target, account = hop.target, account_of(hop.role)
    trust = Policy(f"the trust policy of {name_of(hop.role)}", target.trust if target else None, holder=hop.role)
    if hop.caller:
        policies = policies_of(evidence, hop.caller, trust, account, hop.way)
    else:
        policies = Policies(resource=trust, rcps=rcps(evidence, account))
    given = {"sts:RoleSessionName": hop.step.session or Missing.HIDDEN, **keys}
    call = Action(ASSUME, hop.role, given, account=account)
    context = request_context(evidence, hop.caller, call, target.tags if target else None, whole=True)
    first = evaluate(Request(hop.requester, actions[0], hop.role, account, context), policies)
    hop.decisions[actions[0]] = first
    note_assumed_region(evidence, first)
    for action in actions[1:]:
        request, traces = first.request._replace(action=action), (t for layer in first.layers for t in layer.statements)
        # Most statements cover all of a hop's actions or none, and then one decision holds for all.
        if all(covers_action(trace.statement, action.lower()) == trace.action for trace in traces):
            hop.decisions[action] = first._replace(request=request)
        else:
            hop.decisions[action] = evaluate(request, policies)
            note_assumed_region(evidence, hop.decisions[action])


WAYS = {"web-identity": "web identity", "pod-identity": "agent", "assume": "AssumeRole", "capability": "EKS"}


@dataclass(frozen=True)
class CredentialPath:
    evidence: Evidence
    identity: ContainerContext | None  # None where it starts from a named principal
    start: AwsPrincipal | None  # the node's role or the named principal; None where a hop gives the first credentials
    hops: tuple[Hop, ...] = ()
    calls: tuple[Call, ...] = ()
    first_hops: int = 0  # how many of the hops the credential source makes itself
    unreached: tuple[str, ...] = ()  # the roles and actions after the break
    unwalked: tuple[AssumeRole, ...] = ()  # those roles' calls, as they would have been sent
    is_set_up: bool = True  # or the pod could get these first credentials, and nothing tells it to
    needs: tuple[ReadKey, ...] = ()  # without these it isn't known whether it can

    @property
    def subject(self) -> str:
        """The workload or the principal that it starts from."""
        return self.identity.subject if self.identity else self.start.arn if self.start else ""

    @cached_property
    def caller(self) -> AwsPrincipal | None:
        """Who the walk has become, unless it is broken or its credentials aren't known."""
        if self.hops and self.hops[-1].works is False:
            return None
        caller = self.hops[-1].session if self.hops else self.start
        senders = senders_of(self.identity.evidence, self.identity) if caller and self.identity else ()
        return replace(caller, senders=senders) if caller and senders else caller

    @property
    def held(self) -> list[str]:
        """The key of the principal that it starts as, which may be empty, and then that of each role."""
        return [principal_key(arn) for arn in (self.start.arn if self.start else "", *(hop.role for hop in self.hops))]

    @property
    def lacking(self) -> list[ReadKey]:
        return [*self.needs, *(need for hop in self.hops for need in hop.needs)]

    @property
    def ways(self) -> list[str]:
        """How it gets each of its roles."""
        first = ["metadata service" if self.start.on_node else ""] if self.start else []
        return [*first, *(WAYS[hop.kind] for hop in self.hops)]

    @cached_property
    def works(self) -> Tri:
        if not self.hops and self.start is None:
            return False if self.identity and self.identity.credentials.source == "none" else None
        decided = *(hop.works for hop in self.hops), *(call.decision.allowed for call in self.calls)
        return all_of((*decided, None if self.needs else True))

    def then(self, steps: Iterable[AssumeRole]) -> "CredentialPath":
        walk = self
        for step in steps:
            if caller := walk.caller:
                hop = assume_hop(self.evidence, caller, step, _sts_region(self.identity))
                walk = replace(walk, hops=(*walk.hops, hop))
            else:
                walk = replace(walk, unreached=(*walk.unreached, step.role), unwalked=(*walk.unwalked, step))
        return walk

    def calling(self, actions: Iterable[Action]) -> "CredentialPath":
        if caller := self.caller:
            return replace(self, calls=tuple(make_call(self.evidence, caller, action) for action in actions))
        return replace(self, unreached=(*self.unreached, *(action.name for action in actions)))


def _sts_region(identity: ContainerContext | None) -> dict[str, str | tuple[str, ...] | Missing]:
    """Return the region of a container's calls to STS, where it may use the global endpoint."""
    if identity is None:
        return {}
    if "//sts.amazonaws.com" in (identity.variables["AWS_ENDPOINT_URL_STS"].value or ""):
        return {"aws:RequestedRegion": "us-east-1"}
    if identity.variables["AWS_STS_REGIONAL_ENDPOINTS"].value == "legacy":  # only some SDKs heed it
        return {"aws:RequestedRegion": Missing.UNKNOWN}
    return {}


def from_principal(evidence: Evidence, arn: str) -> CredentialPath:
    return CredentialPath(evidence, None, named_caller(evidence, arn))


def token_hop(identity: ContainerContext, role: str) -> Hop:
    """Return the hop by which a container exchanges its IRSA token for this role."""
    evidence, token = identity.evidence, identity.credentials.token if identity.credentials.source == "irsa" else None
    audience = token.audience if token else identity.assignment.audience
    way = worst_way(evidence, senders_of(evidence, identity), "sts")
    keys = way.keys if way else ()
    return web_identity_hop(evidence, identity.namespace, identity.service_account, role, audience, *keys)


def from_identity(identity: ContainerContext) -> CredentialPath:
    """Return the path as far as the credentials that the container's SDK gets by itself."""
    return _first_hops(identity.evidence, identity)


@cached
def _first_hops(evidence: Evidence, identity: ContainerContext) -> CredentialPath:
    credentials = identity.credentials
    role = credentials.first_role
    hops: tuple[Hop, ...] = ()
    start = None
    if credentials.source == "irsa" and role:
        hops = (token_hop(identity, role),)
    elif credentials.association and role:
        hops = association_hops(evidence, f"{identity.namespace}/{identity.service_account}")
    elif credentials.source == "node-role" and role:
        start = node_caller(evidence, role)
    elif credentials.source == "kube2iam" and role and (node_role := identity.node.role):
        start = replace(node_caller(evidence, node_role), source="kube2iam")
        if principal_key(role) != principal_key(start.arn):
            external_id = identity.annotations.get(POD_EXTERNAL_ID) or Missing.ABSENT
            hops = CredentialPath(evidence, identity, start).then([AssumeRole(role, external_id)]).hops
    return CredentialPath(evidence, identity, start, hops, first_hops=len(hops))


@cached
def node_caller(evidence: Evidence, role: str) -> AwsPrincipal:
    return replace(named_caller(evidence, role), source="node-role", on_node=True)


@cached
def association_hops(evidence: Evidence, key: str) -> tuple[Hop, ...]:
    return tuple(pod_identity_hops(evidence, evidence.snapshot.associations[key]))
