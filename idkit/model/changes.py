"""The kinds of change. Most hold a state `before` and `after`, where None means that the object doesn't exist.

A new kind that sets a whole record is an `Edit` with a `collection`, listed in `Change`. It is then merged and
simulated with no further code. model/data/fixes.yaml words it, and its `Op` and macros in `render.fixes` print it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, Self, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from idkit.model.aws import AccessEntry, AccessPolicy, Association, VpcEndpoint
from idkit.model.kube import Env, Flag, Mapping, RbacRule, Subject
from idkit.model.record import Document, Managed

T = TypeVar("T")


class _BaseChange(Struct, frozen=True, kw_only=True, tag=True):
    collection: ClassVar[str] = ""  # of the snapshot, which holds the object under its path
    manager: Managed = ""

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def path(self) -> str:
        """The first one or two fields, which name the object."""
        return "/".join([str(getattr(self, name)) for name in type(self).__match_args__[:2]])

    @property
    def owner(self) -> str:
        """The ARN of the IAM object that it touches, if it touches one."""
        return getattr(self, type(self).__match_args__[0]) if self.collection in ("principals", "providers") else ""

    @property
    def gone(self) -> bool:
        """Whether the change leaves nothing of its object."""
        return (isinstance(self, Edit) and self.after is None) or (isinstance(self, Presence) and not self.present)

    def reverse(self) -> Self:
        return self


class Edit(_BaseChange, Generic[T], frozen=True, kw_only=True):
    before: T | None
    after: T | None

    @property
    def new(self) -> bool:
        return self.before is None

    @property
    def state(self) -> T:
        """The state after, or for a removal the one before."""
        return cast(T, self.before if self.after is None else self.after)

    def reverse(self) -> Self:
        return replace(self, before=self.after, after=self.before)


class Presence(_BaseChange, frozen=True, kw_only=True):
    """Adds the object, or with `present` false removes it."""

    present: bool = True

    def reverse(self) -> Self:
        return replace(self, present=not self.present)


class ProviderEdit(Edit[tuple[str, ...]], frozen=True):
    """An IAM OIDC provider and its audiences."""

    collection = "providers"
    arn: str

    @property
    def issuer(self) -> str:
        return self.arn.partition("/")[2] or self.arn

    @property
    def added(self) -> list[str]:
        return [audience for audience in self.after or () if audience not in (self.before or ())]

    @property
    def removed(self) -> list[str]:
        return self.reverse().added


class TrustEdit(Edit[Document], frozen=True):
    """A role's trust policy. From None it creates the role, and to None it deletes it."""

    collection = "principals"
    role: str
    boundary: str = ""  # this and the tags are for a role that is created
    tags: tuple[tuple[str, str], ...] = ()


class RestoreTrust(_BaseChange, frozen=True):
    """Puts one statement back into a trust policy, where a clean-up has taken it out. It has no reverse."""

    collection = "principals"
    role: str
    statement: Document
    whole: Document  # the policy that held it


class InlinePolicyEdit(Edit[Document], frozen=True):
    """An inline policy of a role or user."""

    collection = "principals"
    principal: str
    name: str


class Attachment(Presence, frozen=True):
    """A managed policy on a role."""

    collection = "principals"
    role: str
    policy: str


class AgentAddon(Presence, frozen=True):
    """The eks-pod-identity-agent add-on."""

    collection, path = "addons", "eks-pod-identity-agent"


class EndpointEdit(Edit[VpcEndpoint], frozen=True):
    """A VPC endpoint, by its id, or by its service while it is new."""

    collection = "endpoints"
    name: str


class NewServiceAccount(Presence, frozen=True):
    collection = "service_accounts"
    namespace: str
    name: str


class AnnotationEdit(Edit[str], frozen=True):
    """One annotation of a service account."""

    collection = "service_accounts"
    namespace: str
    service_account: str
    key: str


class AssociationEdit(Edit[Association], frozen=True):
    """A Pod Identity association. One that a change creates has no id yet."""

    collection = "associations"
    namespace: str
    service_account: str


class AgentEgress(Presence, frozen=True):
    """A further NetworkPolicy that lets pods with these labels reach the Pod Identity agent."""

    namespace: str
    name: str
    labels: tuple[tuple[str, str], ...]
    cilium: bool = False  # Cilium counts the agent as the host, which no ipBlock matches


class RbacGrant(Presence, frozen=True):
    """A Role of one rule and its RoleBinding. Without a namespace they are a ClusterRole and a ClusterRoleBinding."""

    collection = "bindings"
    namespace: str
    name: str
    subject: Subject
    rule: RbacRule


class AccessPolicyEdit(Edit[AccessPolicy], frozen=True):
    """One access policy of an entry that exists, with its scope."""

    collection = "access_entries"
    principal: str


class AccessEntryEdit(Edit[AccessEntry], frozen=True):
    """An access entry with its policies. With both states given it is deleted and made again, for a new role id."""

    collection = "access_entries"
    principal: str

    @property
    def only_groups(self) -> bool:
        """Whether only its groups change. It is then updated in place, and nobody is locked out meanwhile."""
        before, after = self.before, self.after
        return bool(before and after and before != after and replace(before, groups=after.groups) == after)


class AwsAuthEdit(Edit[Mapping], frozen=True):
    """One row of aws-auth: of mapUsers for a user's ARN, otherwise of mapRoles."""


class VariableEdit(Edit[Env], frozen=True):
    """Part of a template edit: one variable. Its value or reference is always known."""

    container: str
    init: bool = False


class FlagEdit(Edit[Flag], frozen=True):
    """Part of a template edit: one flag taken out or put back, at its index. Never one inside a shell line."""

    container: str
    init: bool = False


class PodAnnotationEdit(Edit[str], frozen=True):
    """Part of a template edit: one annotation of the pods."""

    key: str


class ServiceAccountNameEdit(Edit[str], frozen=True):
    """Part of a template edit: the pods' service account."""


TemplatePart = VariableEdit | FlagEdit | PodAnnotationEdit | ServiceAccountNameEdit


class Target(Struct, frozen=True):
    """A workload as kubectl knows it."""

    kind: str  # Deployment, StatefulSet, DaemonSet, CronJob, Job, ReplicaSet, Pod, or another controller's kind
    namespace: str
    name: str
    rolls: bool = True  # editing its template replaces its pods, and `kubectl rollout status` can wait for that
    pods: tuple[str, ...] = ()  # the pods that were seen
    labels: tuple[tuple[str, str], ...] = ()  # what its pods have in common, whatever their revision

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.kind}/{self.name}"

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.name}"


class TemplateEdit(_BaseChange, frozen=True):
    """Edits of a pod template, made in one patch so that there is one rollout."""

    target: Target
    parts: tuple[TemplatePart, ...]

    def reverse(self) -> Self:
        return replace(self, parts=tuple(part.reverse() for part in reversed(self.parts)))


class Wait(_BaseChange, frozen=True):
    """A pause in which IAM, an association or an annotation reaches the webhook."""


class Restart(_BaseChange, frozen=True):
    """Recreates the pods: by a rollout where the target rolls, otherwise by deleting them one by one.

    Nothing recreates a bare Pod, so that step is left to a person.
    """

    target: Target


class Verify(_BaseChange, frozen=True):
    """Stops a script unless every running pod of the target is ready and these containers are set up for `source`.

    `source` is irsa (AWS_ROLE_ARN equals `role`) or pod-identity. It has no reverse.
    """

    target: Target
    containers: tuple[str, ...]
    source: str
    role: str


class Guard(_BaseChange, frozen=True):
    """Stops a script, before it removes their old setup, unless a service account's pods can do without it.

    The names may hold wildcards. `guards` places these, and one has no reverse.
    """

    namespace: str
    service_account: str
    old: Literal["irsa", "pod-identity"]  # what no pod may still hold
    old_role: str = ""  # for IRSA; any role where empty
    spared: tuple[str, ...] = ()  # patterns of the subjects that keep it
    association: Association | None = None  # it must exist, its role must trust it, and the pods be ready on it
    annotation: str = ""  # likewise, for this role by IRSA
    running: bool = False  # and there must be a pod


PolicyEdit = TrustEdit | InlinePolicyEdit
LinkEdit = AnnotationEdit | AssociationEdit  # either can give a service account its role

Change = (
    Guard
    | RestoreTrust
    | EndpointEdit
    | AgentAddon
    | ProviderEdit
    | TrustEdit
    | InlinePolicyEdit
    | Attachment
    | AccessEntryEdit
    | AccessPolicyEdit
    | AwsAuthEdit
    | RbacGrant
    | AgentEgress
    | NewServiceAccount
    | AnnotationEdit
    | AssociationEdit
    | Wait
    | TemplateEdit
    | Restart
    | Verify
)
"""Every kind, in the order that they are made in: what a pod depends on comes before the pod is recreated."""


@dataclass(frozen=True)
class Stage:
    """Changes that run in this order, under one heading."""

    title: str
    changes: tuple[Change, ...]


def changes_in(stages: Iterable[Stage]) -> list[Change]:
    return [change for stage in stages for change in stage.changes]
