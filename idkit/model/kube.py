"""Records of Kubernetes objects."""

from collections.abc import Iterator
from typing import Any, Literal

from idkit.model.record import Managed, Record


class Ref(Record, frozen=True):
    """Where a variable's value comes from, or with no `key`, one `envFrom` entry."""

    kind: Literal["Secret", "ConfigMap", "Field"]
    name: str
    key: str = ""
    optional: bool = False
    prefix: str = ""
    path: str = ""  # in a volume, the file that the key becomes


class Env(Record, frozen=True):
    """A variable. `value` is None when it is withheld or comes from `ref`; an empty value is always kept."""

    name: str
    value: str | None = None
    ref: Ref | None = None


class Flag(Record, frozen=True):
    """A command-line flag that bears on identity. A bare switch has the value "true", a withheld value is None."""

    name: str  # with its dashes
    value: str | None = None
    field: Literal["args", "command"] = "args"
    index: int = 0  # position in that list
    width: int = 1  # items taken: 1 for --a=b or a switch, 2 for --a b, 0 inside a shell line


Doubt = Literal["", "endpoint", "keys", "unselected"]


class NamedResource(Record, frozen=True):
    """An AWS resource that a setting names. Without a `name`, a setting whose `doubt` is about the whole kind."""

    kind: str  # of data/resources.yaml
    name: str = ""
    region: str = ""
    account: str = ""
    setting: str = ""  # the variable, the flag, or the path in a file
    key: str = ""  # of the ConfigMap that holds it
    in_file: bool = False
    vague: bool = False  # the value may be something else than a resource of AWS's
    doubt: Doubt = ""  # why IAM may have no say


class Mount(Record, frozen=True):
    volume: str
    path: str
    sub_path: str = ""


class Token(Record, frozen=True):
    """A projected service account token. An empty audience is the API server's own."""

    path: str = ""
    audience: str = ""


class Volume(Record, frozen=True):
    name: str
    kind: Literal["projected", "secret", "configMap", "other"] = "other"
    tokens: tuple[Token, ...] = ()
    secret_class: str = ""  # the SecretProviderClass that it mounts
    config_maps: tuple[Ref, ...] = ()


class Container(Record, frozen=True):
    name: str
    image: str = ""
    init: bool = False
    env: tuple[Env, ...] = ()  # every variable, in order
    env_from: tuple[Ref, ...] = ()
    flags: tuple[Flag, ...] = ()
    mounts: tuple[Mount, ...] = ()
    sought: tuple[str, ...] = ()  # an add-on's own flags that were looked for: only these are known to be absent
    presigned: bool = False  # an argument or a variable holds a presigned URL, of which nothing else is kept
    resources: tuple[NamedResource, ...] = ()  # those that its own variables and flags name


class PodSpec(Record, frozen=True, cache_hash=True):
    """Hashable and equal between replicas: the randomly named kube-api-access volume and its mounts are left out."""

    containers: tuple[Container, ...] = ()  # init containers first
    service_account: str = "default"
    host_network: bool = False
    node_selector: tuple[tuple[str, str], ...] = ()
    volumes: tuple[Volume, ...] = ()


def mounted(spec: PodSpec, container: Container) -> Iterator[Ref]:
    """Yield the ConfigMaps that it mounts, each with the one key that it sees, if not all."""
    for mount in container.mounts:
        for ref in (ref for volume in spec.volumes if volume.name == mount.volume for ref in volume.config_maps):
            if not ref.key:
                yield Ref("ConfigMap", ref.name, mount.sub_path)
            elif mount.sub_path in ("", ref.path):
                yield ref


def references(spec: PodSpec, container: Container) -> list[Ref]:
    """Return all that the container's variables and files come from."""
    return [*container.env_from, *(env.ref for env in container.env if env.ref), *mounted(spec, container)]


class Owner(Record, frozen=True):
    kind: str
    name: str


Start = Literal["ran", "waiting", "unreported"]
"""Until one of its containers has run, a pod has no log. "unreported": its kubelet has said nothing of them yet."""


class Pod(Record, frozen=True):
    namespace: str
    name: str
    spec: PodSpec
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}  # role annotations and their near misses only
    owner: Owner | None = None
    node: str = ""
    phase: str = "Running"
    ready: bool = True
    terminating: bool = False
    created: str = ""
    claims: tuple[str, ...] = ()  # its PersistentVolumeClaims
    pull_secrets: bool | None = None  # whether it has any; noted only where an image comes from ECR
    failing: tuple[str, ...] = ()  # containers that crashed or can't start; noted only where it isn't ready
    start: Start = "ran"
    digests: dict[str, str] = {}  # an image as its spec names it → the registry's digest of what was pulled
    mended: bool = False  # it is down, and a tried fix has removed the errors of its workload
    mounts_as_user: bool = False  # a container that isn't root mounts a claim, and there is no `fsGroup`
    not_root: tuple[str, ...] = ()  # containers that are set to run as another user, where there is no `fsGroup`
    own_interface: bool = False  # with security groups of its own
    crashed: str = ""  # when a container last failed; noted only where it is ready again


class Bill(Record, frozen=True):
    """What is kept of an image's bill of materials."""

    image: tuple[str, ...] = ()  # its names, each with a tag or the registry's digest
    digests: tuple[str, ...] = ()  # those too, and any other that the bill gives
    packages: tuple[str, ...] = ()  # the package URLs of AWS's SDKs, with their versions


class Template(Record, frozen=True):
    spec: PodSpec
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class WorkloadObject(Record, frozen=True):
    """A Deployment, StatefulSet, DaemonSet, CronJob, Job or ReplicaSet."""

    kind: str
    namespace: str
    name: str
    template: Template | None = None  # None for a ReplicaSet or Job with an owner: it only links pods to that owner
    annotations: dict[str, str] = {}
    owner: Owner | None = None
    replicas: int | None = None  # wanted; for a DaemonSet, desiredNumberScheduled
    rolling: bool = False  # its status shows a rollout under way
    on_delete: bool = False  # the update strategy leaves old pods until they are deleted
    finished: bool = False  # a Job that completed or failed
    manager: Managed = ""
    created: str = ""
    failed: bool = False  # a Job
    placement: int = 0  # a checksum of what decides a DaemonSet's nodes


class ServiceAccount(Record, frozen=True):
    namespace: str
    name: str
    annotations: dict[str, str] = {}
    manager: Managed = ""
    created: str = ""
    by_hand: tuple[str, ...] = ()  # annotations that its manifest didn't set, and that applying another leaves
    pinned: bool = False  # Helm keeps it when the chart no longer renders it


class Namespace(Record, frozen=True):
    name: str
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}  # kube2iam's and kiam's restrictions


class Node(Record, frozen=True):
    name: str
    provider_id: str = ""
    labels: dict[str, str] = {}
    taints: tuple[str, ...] = ()  # keys
    ready: bool = True
    created: str = ""


class Requirement(Record, frozen=True):
    """One term of a label selector. `matchLabels` entries become `In` terms."""

    key: str
    operator: str
    values: tuple[str, ...] = ()


Selector = tuple[Requirement, ...]


class Webhook(Record, frozen=True):
    """A mutating webhook for pods."""

    configuration: str
    name: str
    object_selector: Selector = ()
    namespace_selector: Selector = ()


class Peer(Record, frozen=True):
    """A destination of an egress rule. Pod and namespace selectors have no `cidr`."""

    cidr: str = ""
    excepts: tuple[str, ...] = ()
    entity: str = ""  # one of Cilium's: host, world, cluster, all…


class Port(Record, frozen=True):
    protocol: str = "TCP"
    port: int | str | None = None
    end: int | None = None


class Egress(Record, frozen=True):
    to: tuple[Peer, ...] = ()
    ports: tuple[Port, ...] = ()
    action: str = "Accept"  # or Deny, or in a tier Pass


class NetworkPolicy(Record, frozen=True):
    """Kubernetes' own, or a like kind of EKS or Cilium. One without a namespace is for the whole cluster."""

    namespace: str
    name: str
    selector: Selector = ()
    egress: tuple[Egress, ...] | None = None  # None where it doesn't restrict egress
    kind: str = "NetworkPolicy"
    namespace_selector: Selector = ()
    tier: str = ""  # Admin or Baseline, for a ClusterNetworkPolicy
    priority: int = 0  # within the tier; the lowest comes first
    isolates: bool = True  # the pods that it selects may send only what some policy allows

    @property
    def key(self) -> str:
        return "/".join((self.namespace, *([] if self.kind == "NetworkPolicy" else [self.kind]), self.name))


class SecurityGroupPolicy(Record, frozen=True):
    namespace: str
    selector: Selector = ()
    account_selector: Selector = ()
    groups: tuple[str, ...] = ()


class Settings(Record, frozen=True):
    """The keys of a ConfigMap or Secret that bear on identity. A Secret's values are always None."""

    kind: Literal["Secret", "ConfigMap"]
    namespace: str
    name: str
    data: dict[str, str | None] = {}
    resources: tuple[NamedResource, ...] = ()
    skipped: dict[str, str] = {}  # a key that wasn't searched for resources → why


class Custom(Record, frozen=True):
    """A controller's object. `spec` keeps its shape, pruned to what identity depends on."""

    kind: str
    namespace: str
    name: str
    spec: dict[str, Any] = {}
    manager: Managed = ""


class Mapping(Record, frozen=True):
    """A row of aws-auth."""

    arn: str
    username: str = ""
    groups: tuple[str, ...] = ()


class AwsAuth(Record, frozen=True):
    roles: tuple[Mapping, ...] = ()
    users: tuple[Mapping, ...] = ()
    accounts: tuple[str, ...] = ()
    errors: dict[str, str] = {}  # mapRoles, mapUsers or mapAccounts → why it can't be parsed
    manager: Managed = ""


def rows_of(auth: AwsAuth | None) -> tuple[Mapping, ...]:
    return (*auth.roles, *auth.users) if auth else ()


class RbacRule(Record, frozen=True):
    verbs: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()


class RbacRole(Record, frozen=True):
    """A Role, or with no namespace a ClusterRole."""

    namespace: str
    name: str
    rules: tuple[RbacRule, ...] = ()


class Subject(Record, frozen=True):
    kind: str
    name: str
    namespace: str = ""


class Binding(Record, frozen=True):
    """A RoleBinding, or with no namespace a ClusterRoleBinding."""

    namespace: str
    name: str
    role_kind: str
    role_name: str
    subjects: tuple[Subject, ...] = ()
