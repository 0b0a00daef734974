"""A container's environment: the variables and flags that it has, and those that EKS's webhook would give it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

from msgspec.structs import replace

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.workloads import selects
from idkit.iam.logic import Tri
from idkit.model import allowlist
from idkit.model.aws import Association
from idkit.model.kube import Container, Env, Flag, Mount, PodSpec, Ref, Settings, Template, Token, Volume, Webhook
from idkit.model.snapshot import ReadKey

ROLE = "AWS_ROLE_ARN"
TOKEN_FILE = "AWS_WEB_IDENTITY_TOKEN_FILE"
AGENT_URI = "AWS_CONTAINER_CREDENTIALS_FULL_URI"
AGENT_TOKEN_FILE = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"
KEY_ID = "AWS_ACCESS_KEY_ID"
SECRET_KEY = "AWS_SECRET_ACCESS_KEY"

_REFERENCE = re.compile(r"\$\((\w+)\)|\$\{(\w+)\}|\$(\w+)")


class Variable(NamedTuple):
    """`present` is None for an optional reference that wasn't read. An empty value counts as absent, as in the SDKs."""

    present: Tri = False
    value: str | None = None
    ref: Ref | None = None

    @property
    def holder(self) -> str:
        """Where a value that isn't known is kept."""
        return f"{self.ref.kind} {self.ref.name}" if self.ref else "a value that idkit doesn't keep"


_ABSENT = Variable()


class Variables:
    def __init__(self, evidence: Evidence, namespace: str, container: Container) -> None:
        self._evidence, self._namespace, self._container = evidence, namespace, container
        self._env = {env.name: env for env in container.env}
        self._in_bulk: dict[str, Variable] = {}  # what the `envFrom` entries are known to set
        for ref in container.env_from:
            if settings := self._settings(ref, fetch=False):
                self._in_bulk |= {ref.prefix + key: Variable(v != "", v, ref) for key, v in settings.data.items()}

    @property
    def names(self) -> list[str]:
        return list(self._env | self._in_bulk)

    def __getitem__(self, name: str) -> Variable:
        env = self._env.get(name)
        if env is None:
            return self._in_bulk.get(name, _ABSENT)
        if env.ref is None:
            return Variable(env.value != "", self.expand(env.value, but=name))
        if env.ref.kind == "Field":
            return Variable(True, None, env.ref)
        settings = self._settings(env.ref, fetch=True)
        if settings and env.ref.key in settings.data:
            return Variable(settings.data[env.ref.key] != "", settings.data[env.ref.key], env.ref)
        return Variable((False if settings else None) if env.ref.optional else True, None, env.ref)

    def expand(self, text: str | None, but: str = "") -> str | None:
        """The text with $(NAME) and a shell's $NAME filled in, or None where one of them isn't known."""
        if text is None or "$" not in text:
            return text
        pieces, position = [], 0
        for found in _REFERENCE.finditer(text):
            name = found[1] or found[2] or found[3]
            env = self._env.get(name)
            nested = name == but or (env is not None and "$" in (env.value or ""))
            if nested or (value := self[name].value) is None:
                return None
            pieces += [text[position : found.start()], value]
            position = found.end()
        return "".join(pieces) + text[position:]

    def flag(self, *names: str) -> tuple[Flag | None, str | None]:
        """The last of these flags, and its value."""
        found = next((flag for flag in reversed(self._container.flags) if flag.name in names), None)
        return found, self.expand(found.value) if found else None

    def switch(self, name: str, default: bool = False) -> bool:
        flag, value = self.flag(name)
        return default if flag is None else (value or "").lower() != "false"

    def unread(self) -> list[Ref]:
        """Return the `envFrom` entries whose keys aren't known."""
        return [ref for ref in self._container.env_from if self._settings(ref, fetch=True) is None]

    def settings(self, is_wanted: Callable[[str], object]) -> Iterator[tuple[Flag | Env, Variable]]:
        """Yield each flag and then each variable whose name is wanted, with its value."""
        for flag in self._container.flags:
            if is_wanted(flag.name):
                yield flag, Variable(flag.value != "", self.expand(flag.value))
        for name in filter(is_wanted, self.names):
            yield self._env.get(name) or Env(name), self[name]

    def _settings(self, ref: Ref, fetch: bool) -> Settings | None:
        found = self._evidence.snapshot.settings.get(f"{self._namespace}/{ref.kind}/{ref.name}")
        if found is None and fetch and ref.kind == "ConfigMap":
            gone = self._evidence.request_and_check(ReadKey("configmap", f"{self._namespace}/{ref.name}"))
            return Settings("ConfigMap", self._namespace, ref.name) if gone else None
        return found


ROLE_ANNOTATION = allowlist.ROLE_ANNOTATION
AUDIENCE_ANNOTATION = "eks.amazonaws.com/audience"
SKIP_CONTAINERS = "eks.amazonaws.com/skip-containers"
SKIP_LABEL = "eks.amazonaws.com/skip-pod-identity-webhook"
STS_AUDIENCE = "sts.amazonaws.com"
AGENT_AUDIENCE = "pods.eks.amazonaws.com"
AGENT_ADDRESS = "169.254.170.23"
AGENT_ADDRESS_V6 = "fd00:ec2::23"
_REGIONS = {"AWS_REGION", "AWS_DEFAULT_REGION"}
_REGIONAL = "AWS_STS_REGIONAL_ENDPOINTS"


class Injection(NamedTuple):
    pair: tuple[str, str]  # the second names the token's file
    volume: str
    folder: str
    file: str

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.file}"


INJECTIONS = {
    "irsa": Injection(
        (ROLE, TOKEN_FILE), "aws-iam-token", "/var/run/secrets/eks.amazonaws.com/serviceaccount", "token"
    ),
    "pod-identity": Injection(
        (AGENT_URI, AGENT_TOKEN_FILE),
        "eks-pod-identity-token",
        "/var/run/secrets/pods.eks.amazonaws.com/serviceaccount",
        "eks-pod-identity-token",
    ),
}


class RoleAssignment(NamedTuple):
    """What a service account is set up for. `needs` are the reads that could change it."""

    mode: Literal["irsa", "pod-identity", ""]
    annotated: str  # the role annotation, which an association overrides
    audience: str
    association: Association | None
    needs: tuple[ReadKey, ...]

    @property
    def role(self) -> str | None:
        return self.association.role if self.association else self.annotated or None


@cached
def assignment_of(evidence: Evidence, namespace: str, name: str) -> RoleAssignment:
    association, lacking = evidence.association(namespace, name)
    account = evidence.service_account(namespace, name)
    annotations = account.annotations if account else {}
    annotated = annotations.get(ROLE_ANNOTATION, "")
    if association:
        return RoleAssignment("pod-identity", annotated, AGENT_AUDIENCE, association, (lacking,) if lacking else ())
    # A pod can't be made without its service account, so one that isn't there is taken as unread.
    needs = (*([lacking] if lacking else []), *([] if account else [ReadKey("serviceaccounts", namespace)]))
    audience = annotations.get(AUDIENCE_ANNOTATION) or STS_AUDIENCE
    return RoleAssignment("irsa" if annotated else "", annotated, audience, None, needs)


@cached
def identity_webhook(evidence: Evidence) -> Webhook | None:
    hooks = evidence.snapshot.webhooks.values()
    names = ("iam-for-pods", "pod-identity-webhook")
    return next((hook for hook in hooks if any(name in hook.name + hook.configuration for name in names)), None)


def webhook_exists(evidence: Evidence) -> Tri:
    if identity_webhook(evidence):
        return True
    return False if evidence.request_and_check(ReadKey("mutatingwebhookconfigurations")) else None


def bypasses(evidence: Evidence, namespace: str, labels: Mapping[str, str]) -> bool:
    """Whether the pod's or its namespace's labels keep it from the webhook."""
    hook = identity_webhook(evidence)
    if hook is None:
        return SKIP_LABEL in labels
    space = evidence.snapshot.namespaces.get(namespace) if hook.namespace_selector else None
    if space and not selects(hook.namespace_selector, {"kubernetes.io/metadata.name": namespace} | space.labels):
        return True
    return not selects(hook.object_selector, labels)


def skipped_containers(annotations: Mapping[str, str]) -> list[str]:
    return annotations.get(SKIP_CONTAINERS, "").split(",")  # the webhook doesn't trim, so "a, b" misses b


def admit(evidence: Evidence, namespace: str, template: Template) -> PodSpec:
    """The pod that this template would give now. A webhook that wasn't read is taken to exist, as EKS installs it."""
    spec = template.spec
    assignment = assignment_of(evidence, namespace, spec.service_account)
    if not assignment.mode or webhook_exists(evidence) is False or bypasses(evidence, namespace, template.labels):
        return spec
    injection, skipped = INJECTIONS[assignment.mode], skipped_containers(template.annotations)
    first = assignment.annotated if assignment.mode == "irsa" else _agent_uri(evidence)
    containers = tuple(
        c if c.name in skipped else _inject(c, injection, first, evidence.region) for c in spec.containers
    )
    volumes = spec.volumes
    if all(volume.name != injection.volume for volume in volumes):
        volumes += (Volume(injection.volume, "projected", (Token(injection.file, assignment.audience),)),)
    return replace(spec, containers=containers, volumes=volumes)


def _agent_uri(evidence: Evidence) -> str:
    cluster = evidence.snapshot.cluster
    host = f"[{AGENT_ADDRESS_V6}]" if cluster and cluster.ip_family == "ipv6" else AGENT_ADDRESS
    return f"http://{host}/v1/credentials"


def _inject(container: Container, injection: Injection, first: str, region: str) -> Container:
    names = {env.name for env in container.env}
    by_hand = not names.isdisjoint(injection.pair)
    if by_hand and names & _REGIONS and _REGIONAL in names:
        return container
    added = [] if _REGIONAL in names else [Env(_REGIONAL, "regional")]
    if region and not names & _REGIONS:
        added += [Env("AWS_DEFAULT_REGION", region), Env("AWS_REGION", region)]
    if not by_hand:
        added += [Env(injection.pair[0], first), Env(injection.pair[1], injection.path)]
    mounts = container.mounts
    if all(mount.volume != injection.volume for mount in mounts):
        mounts += (Mount(injection.volume, injection.folder),)
    return replace(container, env=container.env + tuple(added), mounts=mounts)


def before_admission(spec: PodSpec) -> PodSpec:
    """A pod without what the webhook seems to have added, to stand for a template that wasn't read."""
    for injection in INJECTIONS.values():
        if any(volume.name == injection.volume for volume in spec.volumes):
            stripped = tuple(_strip(container, injection) for container in spec.containers)
            if stripped != spec.containers:
                volumes = tuple(volume for volume in spec.volumes if volume.name != injection.volume)
                spec = replace(spec, containers=stripped, volumes=volumes)
    return spec


def _strip(container: Container, injection: Injection) -> Container:
    env = {env.name: env for env in container.env}
    first, token = (env.get(name) for name in injection.pair)
    if first is None or first.ref or token is None or posix(token.value or "") != injection.path:
        return container
    return replace(
        container,
        env=tuple(env for env in container.env if env.name not in injection.pair),
        mounts=tuple(mount for mount in container.mounts if mount.volume != injection.volume),
    )


def posix(path: str) -> str:
    """A path inside a container, with Windows' drive and backslashes taken out."""
    return path.replace("\\", "/").removeprefix("C:").removeprefix("c:")
