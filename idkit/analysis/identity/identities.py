"""Each container of a workload, now and in its next pod, and which credential source wins there in botocore's order."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.environment import (
    AGENT_ADDRESS,
    AGENT_ADDRESS_V6,
    AGENT_TOKEN_FILE,
    AGENT_URI,
    INJECTIONS,
    KEY_ID,
    ROLE,
    SECRET_KEY,
    TOKEN_FILE,
    RoleAssignment,
    Variables,
    admit,
    assignment_of,
    before_admission,
    bypasses,
    posix,
    skipped_containers,
)
from idkit.analysis.identity.nodes import (
    POD_ROLE,
    NodeTraits,
    daemons_were_read,
    likely_node,
    node_traits,
    reaches_imds,
)
from idkit.analysis.identity.workloads import Workload
from idkit.model.aws import Association
from idkit.model.kube import Container, Mount, Pod, PodSpec, Template, Token, Volume
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey

Source = Literal["irsa", "pod-identity", "static-keys", "kube2iam", "node-role", "none", "unknown"]

API_AUDIENCE = "https://kubernetes.default.svc"
_API_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
_IMDS_MODE = "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"
_PROFILE_IS_SET = "AWS_PROFILE is set: botocore fails before it tries any source unless a file defines that profile."
_JAVA_ON_IPV6 = f"The Java SDK v2 is reported to refuse the agent's IPv6 address unless {_IMDS_MODE} is IPv6."


class Credentials(NamedTuple):
    source: Source
    first_role: str | None = None
    association: Association | None = None
    token: Token | None = None  # what the token variable leads to
    token_path: str | None = ""  # None where it isn't known
    why: str = ""  # for none and unknown, and for a role that isn't known
    notes: tuple[str, ...] = ()
    needs: tuple[ReadKey, ...] = ()
    other_endpoint: bool = False  # it asks a credential endpoint that isn't the Pod Identity agent

    @property
    def role(self) -> str | None:
        """The role that the container ends up with, whether or not the exchange works."""
        return (self.association.target_role if self.association else "") or self.first_role

    @property
    def injected(self) -> bool:
        return self.source in ("irsa", "pod-identity")


@dataclass(eq=False, slots=True)
class ContainerContext:
    """One container of all the replicas that are alike and run on like nodes."""

    evidence: Evidence
    workload: Workload
    spec: PodSpec
    labels: dict[str, str]
    annotations: Mapping[str, str]
    node: NodeTraits
    pods: list[Pod]  # for the next pod: those whose place it would take
    running: bool
    container: Container
    variables: Variables = field(init=False)
    credentials: Credentials = field(init=False)

    def __post_init__(self) -> None:
        self.variables = Variables(self.evidence, self.namespace, self.container)
        self.credentials = _credentials(self)

    @property
    def subject(self) -> str:
        return self.workload.subject

    @property
    def namespace(self) -> str:
        return self.workload.namespace

    @property
    def service_account(self) -> str:
        return self.spec.service_account

    @property
    def assignment(self) -> RoleAssignment:
        return assignment_of(self.evidence, self.namespace, self.service_account)

    @property
    def skipped(self) -> bool:
        """Whether the pod asks the webhook to leave this container alone."""
        listed = self.container.name in skipped_containers(self.annotations)
        return listed or bypasses(self.evidence, self.namespace, self.labels)


def _credentials(identity: ContainerContext) -> Credentials:
    """Return the first source that gives any, with notes on the SDKs that would choose another."""
    variables, container = identity.variables, identity.container
    found = _static_keys(variables) or _web_identity(identity) or _shared_file(identity) or _agent(identity)
    found = found or _metadata(identity)
    notes = list(found.notes)
    if (key := variables[KEY_ID]).present is None:
        notes.append(f"Keys would win if the optional {key.holder} holds them.")
    if variables["AWS_PROFILE"].present:
        notes.append(_PROFILE_IS_SET)
    if found.source != "static-keys" and container.env_from:
        unread = variables.unread() if found.injected else [r for r in container.env_from if r.kind == "Secret"]
        notes += [f"Keys would win if {ref.kind} {ref.name} (envFrom) holds them." for ref in unread]
    return found._replace(notes=tuple(notes)) if notes else found


def _static_keys(variables: Variables) -> Credentials | None:
    if not variables[KEY_ID].present:
        return None
    notes = []
    if variables[SECRET_KEY].present is False and not variables.unread():
        notes.append(f"{SECRET_KEY} isn't set: botocore fails, and other SDKs go on to the next source.")
    if variables["AWS_PROFILE"].present:
        notes.append("The JavaScript SDK v3 skips the keys, since AWS_PROFILE is set.")
    return Credentials("static-keys", notes=tuple(notes))


def _web_identity(identity: ContainerContext) -> Credentials | None:
    variables = identity.variables
    role, file = variables[ROLE], variables[TOKEN_FILE]
    if not file.present:
        return None
    if role.present is False and variables.unread():
        return Credentials("unknown", why=f"{TOKEN_FILE} is set, and {ROLE} may come from envFrom")
    if role.present is False:
        note = "The Java and JavaScript SDKs go on to the next source."
        return Credentials("none", why=f"{TOKEN_FILE} is set without {ROLE}", notes=(note,))
    notes = ("The JavaScript SDK v2 takes Pod Identity first.",) if variables[AGENT_URI].present else ()
    why = "" if role.value else f"{ROLE} comes from {role.holder}"
    token = _token(identity.spec.volumes, identity.container.mounts, file.value)
    return Credentials("irsa", role.value, None, token, file.value, why, notes)


def _shared_file(identity: ContainerContext) -> Credentials | None:
    paths = [identity.variables[name].value for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE")]
    for mount in identity.container.mounts:
        folder = mount.path.rstrip("/")
        named = any(path and (path + "/").startswith(folder + "/") for path in paths)
        if named or folder.endswith(("/.aws", "/.aws/credentials")):
            kind = next((volume.kind for volume in identity.spec.volumes if volume.name == mount.volume), "other")
            if kind in ("secret", "configMap"):
                return Credentials("unknown", why=f"an AWS credentials or config file is mounted at {mount.path}")
    return None


def _agent(identity: ContainerContext) -> Credentials | None:
    variables, uri = identity.variables, identity.variables[AGENT_URI]
    if not uri.present and not variables["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"].present:
        return None
    if not any(address in (uri.value or "") for address in (AGENT_ADDRESS, AGENT_ADDRESS_V6)):
        why = "it asks a credential endpoint other than the Pod Identity agent"
        return Credentials("unknown", why=why, other_endpoint=True)
    association, need = identity.evidence.association(identity.namespace, identity.service_account)
    file = variables[AGENT_TOKEN_FILE]
    path = file.value if file.present else ""
    role = association.role if association else None
    token = _token(identity.spec.volumes, identity.container.mounts, path)
    notes = (_JAVA_ON_IPV6,) if AGENT_ADDRESS_V6 in (uri.value or "") and not variables[_IMDS_MODE].present else ()
    return Credentials("pod-identity", role, association, token, path, notes=notes, needs=(need,) if need else ())


def _metadata(identity: ContainerContext) -> Credentials:
    evidence, node, proxy = identity.evidence, identity.node, identity.node.proxy
    if (identity.variables["AWS_EC2_METADATA_DISABLED"].value or "").lower() == "true":
        return Credentials("none", why="AWS_EC2_METADATA_DISABLED is true")
    intercepted = not identity.spec.host_network and node.kind != "fargate"
    if intercepted and not proxy and identity.annotations.get(POD_ROLE) and not daemons_were_read(evidence):
        return Credentials("unknown", why="whether kube2iam runs on its node isn't known", needs=(ReadKey("pods"),))
    if intercepted and proxy:
        if proxy.name == "kiam":
            return Credentials("unknown", why="kiam answers on its node, and idkit doesn't judge kiam")
        role = proxy.role_for(identity.annotations, node.role)
        if role == "":
            return Credentials("none", why=f"{proxy.name} gives nothing to a pod that names no role")
        return Credentials("kube2iam", role, needs=node.needs)
    reaches = reaches_imds(node, identity.spec)
    if reaches is None:
        why = "whether it reaches the node's metadata service isn't known"
        return Credentials("unknown", why=why, needs=node.needs)
    if not reaches:
        return Credentials("none", why=node.barrier or "the metadata service is out of reach")
    return Credentials("node-role", node.role, needs=node.needs if node.role is None else ())


@lru_cache(maxsize=4096)
def _token(volumes: tuple[Volume, ...], mounts: tuple[Mount, ...], path: str | None) -> Token | None:
    """The projected token at this path."""
    if not path:
        return None
    path = posixpath.normpath(posix(path))
    above = [m for m in mounts if (path + "/").startswith(posix(m.path).rstrip("/") + "/")]
    mount = max(above, key=lambda m: len(m.path), default=None)
    if mount is None:
        return Token("token", API_AUDIENCE) if path == _API_TOKEN else None
    inside = posixpath.normpath(posixpath.join(mount.sub_path, path[len(posix(mount.path).rstrip("/")) + 1 :]))
    tokens = (token for volume in volumes if volume.name == mount.volume for token in volume.tokens)
    token = next((token for token in tokens if posixpath.normpath(token.path) == inside), None)
    return Token(token.path, token.audience or API_AUDIENCE) if token else None


@cached
def running_identities(evidence: Evidence, workload: Workload) -> list[ContainerContext]:
    """Return the running containers, once for all the replicas that are alike and run on like nodes."""

    def likeness(pod: Pod) -> tuple[PodSpec, NodeTraits, object]:
        node = node_traits(evidence, pod.node) if pod.node else likely_node(evidence, pod.namespace, pod)
        return pod.spec, node, (pod.terminating, *pod.annotations.items())

    return [
        ContainerContext(evidence, workload, spec, pods[0].labels, pods[0].annotations, node, pods, True, container)
        for (spec, node, _), pods in grouped((likeness(pod), pod) for pod in workload.pods).items()
        for container in spec.containers
    ]


@cached
def next_identities(evidence: Evidence, workload: Workload) -> list[ContainerContext]:
    """Return the next pod's containers, on each kind of node that the workload runs on."""
    namespace, template = workload.namespace, next_template(workload)
    spec = workload.newest.spec if _has_role_from_unread(evidence, workload) else admit(evidence, namespace, template)
    nodes: dict[NodeTraits, list[Pod]] = {}
    for identity in running_identities(evidence, workload):
        stays = identity.spec.node_selector == spec.node_selector and not identity.pods[0].terminating
        if stays and identity.container is identity.spec.containers[0]:
            nodes.setdefault(identity.node, []).extend(identity.pods)
    nodes = nodes or {likely_node(evidence, namespace, template): []}
    return [
        ContainerContext(evidence, workload, spec, template.labels, template.annotations, node, pods, False, container)
        for node, pods in nodes.items()
        for container in spec.containers
    ]


def current_identities(evidence: Evidence, workload: Workload) -> list[ContainerContext]:
    """The running containers, or the next pod's where nothing runs."""
    return running_identities(evidence, workload) or next_identities(evidence, workload)


def next_template(workload: Workload) -> Template:
    """The workload's template, or where it wasn't read, the newest pod as it was before admission."""
    if workload.template:
        return workload.template
    pod = workload.newest
    return Template(before_admission(pod.spec), pod.labels, pod.annotations)


def _has_role_from_unread(evidence: Evidence, workload: Workload) -> bool:
    """Whether the newest pod has variables that an unread association or service account would explain."""
    assignment = assignment_of(evidence, workload.namespace, workload.service_account)
    if not workload.pods or not assignment.needs or assignment.association:
        return False
    names = {env.name for container in workload.newest.spec.containers for env in container.env}
    return any({"associations": AGENT_URI, "serviceaccounts": ROLE}[need.what] in names for need in assignment.needs)


def went_through_webhook(spec: PodSpec) -> bool:
    return any(volume.name == injection.volume for volume in spec.volumes for injection in INJECTIONS.values())


_SIDECARS = ("istio-proxy", "linkerd-proxy", "envoy", "consul-dataplane", "vault-agent", "daprd", "kube-rbac-proxy")


def main_identity(identities: list[ContainerContext]) -> ContainerContext:
    """The container that people mean when they name the workload."""

    def rank(identity: ContainerContext) -> tuple[bool, ...]:
        name = identity.container.name
        named = name in identity.workload.name or identity.workload.name in name
        return identity.container.init, name in _SIDECARS, identity.skipped, not identity.container.flags, not named

    return identities[0] if len(identities) == 1 else min(identities, key=rank)
