"""Records of what failed: an error, and where it was recorded."""

from typing import Any, Literal

import msgspec

from idkit.model.record import Record


class LoggedError(Record, frozen=True, kw_only=True):
    """One error, with its repeats. Every string in it is scrubbed of secrets.

    Saved notebooks hold these fields, so their names and meanings never change.
    """

    kind: str
    """With `variant`, the id of its row in model/data/errors."""
    rule: str | None = None
    """The name of the rule that the text alone establishes."""
    principal: str | None = None
    """As printed, like `action` and `resource`. For `cluster-forbidden` they are the user, verb and resource."""
    action: str | None = None
    resource: str | None = None
    inferred_action: str | None = None
    """What the failed operation usually needs, where no action is printed."""
    layer: str = ""
    """The kind of policy that is blamed: identity, resource, scp, rcp, boundary, session, endpoint or trust."""
    explicit: bool = False
    policy: str | None = None
    code: str = ""
    sdk: str = ""
    source: str = ""
    """The credential provider that failed: irsa, pod-identity or node-role. The last also marks a denied instance."""
    summary: str = ""
    advice: str = ""
    details: dict[str, str] = {}
    """Further ties to evidence. `cut_short` names a field whose end is missing.

    A controller logs the namespace of the object that it works on, so `namespace` need not be the caller's.
    """
    context: dict[str, tuple[str, ...]] = {}
    """The request's condition keys, from a decoded EC2 message or a CloudTrail event."""
    count: int = 1
    time: str = ""
    """That of the last repeat that has one, as printed."""
    excerpt: str = ""
    variant: str = ""

    @property
    def call(self) -> str:
        """The action that is printed, or that the printed operation needs, or nothing."""
        return self.action or self.inferred_action or ""

    @property
    def iam_caller(self) -> str:
        """The printed principal, or the one behind a Kubernetes user where the audit log tells it."""
        return self.details.get("arn") or self.principal or ""

    def replace(self, **fields: Any) -> "LoggedError":
        return msgspec.structs.replace(self, **fields)


RecordedIn = Literal["status", "event", "condition", "health", "log", "trail", "control-plane", "decoded", "pasted"]


class Failure(Record, frozen=True):
    """A recognised error, and the object that it was recorded on. The text around it is never kept.

    CloudTrail and the control plane's logs name no object. For "decoded", `name` is the scope of the read. For
    "pasted", `name` is whom the notebook's author named, as they wrote it.
    """

    origin: RecordedIn
    error: LoggedError  # its `time` is UTC where the origin gives one
    kind: str = ""  # Pod, Ingress or any other; for EKS's health: Cluster, Addon or Nodegroup
    namespace: str = ""
    name: str = ""
    container: str = ""
    group: str = ""  # the object's API group


class ObjectState(Record, frozen=True):
    """That an Ingress, a claim or a custom resource exists, and whether its controller is done with it."""

    kind: str
    namespace: str
    name: str
    group: str = ""
    settled: bool = False  # a claim is bound, or it has conditions and all of them are good
