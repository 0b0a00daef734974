"""The path from a container or a principal, through the roles that it assumes, to its calls or first refusal."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.hops import AssumeRole, Hop, assume_hop, pod_identity_hops, web_identity_hop
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.network import senders_of, worst_way
from idkit.analysis.identity.nodes import POD_EXTERNAL_ID
from idkit.analysis.identity.requests import Action, AwsPrincipal, Call, make_call, named_caller
from idkit.iam.arn import principal_key
from idkit.iam.context import Missing
from idkit.iam.logic import Tri, all_of
from idkit.model.snapshot import ReadKey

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


def from_token(identity: ContainerContext, namespace: str, account: str, role: str, audience: str) -> CredentialPath:
    """Return the path of a container that exchanges a service account's token for this role."""
    way = worst_way(identity.evidence, senders_of(identity.evidence, identity), "sts")
    hop = web_identity_hop(identity.evidence, namespace, account, role, audience, *(way.keys if way else ()))
    return CredentialPath(identity.evidence, identity, None, (hop,))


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
        audience = credentials.token.audience if credentials.token else identity.assignment.audience
        hops = from_token(identity, identity.namespace, identity.service_account, role, audience).hops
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
@cached
def node_caller(evidence: Evidence, role: str) -> AwsPrincipal:
    return replace(named_caller(evidence, role), source="node-role", on_node=True)


@cached
def association_hops(evidence: Evidence, key: str) -> tuple[Hop, ...]:
    return tuple(pod_identity_hops(evidence, evidence.snapshot.associations[key]))
