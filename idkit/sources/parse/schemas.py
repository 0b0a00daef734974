"""The fields that are read of the numerous Kubernetes kinds. The decoder skips all others without building them."""

from collections.abc import Callable
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, inspect

from idkit.model.io import too_deep
from idkit.model.kube import Token
from idkit.sources.parse.values import Malformed, as_switch, as_text

T = TypeVar("T")

_layout: Callable[[Any], inspect.Type] = cache(inspect.type_info)


class Wire(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, rename="camel"):
    """An object as the API server sends it. By itself, one of which only its presence matters."""


class Head(Wire, frozen=True):
    kind: str = ""
    api_version: str = ""


class Page(Wire, Generic[T], frozen=True):
    items: list[T] | None


class OwnerReference(Wire, frozen=True):
    kind: str = ""
    name: str = ""
    controller: bool = False


class FieldManager(Wire, frozen=True):
    manager: str = ""
    subresource: str = ""


class Metadata(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    managed_fields: tuple[FieldManager, ...] = ()
    generation: int = 0
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    continue_token: str = msgspec.field(default="", name="continue")  # of a listing


class KeyRef(Wire, frozen=True):
    name: str = ""
    key: str = ""
    optional: bool = False


class FieldRef(Wire, frozen=True):
    field_path: str = ""
    resource: str = ""


class ValueFrom(Wire, frozen=True):
    secret_key_ref: KeyRef | None = None
    config_map_key_ref: KeyRef | None = None
    field_ref: FieldRef | None = None
    resource_field_ref: FieldRef | None = None


class EnvVar(Wire, frozen=True):
    name: str
    value: str = ""
    value_from: ValueFrom | None = None


class EnvFrom(Wire, frozen=True):
    prefix: str = ""
    secret_ref: KeyRef | None = None
    config_map_ref: KeyRef | None = None


class VolumeMount(Wire, frozen=True):
    name: str
    mount_path: str = ""
    sub_path: str = ""


class SecurityContext(Wire, frozen=True):
    run_as_user: int | str | None = None
    run_as_non_root: bool | None = None
    fs_group: int | str | None = None


class RawContainer(Wire, frozen=True):
    name: str
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[EnvVar, ...] = ()
    env_from: tuple[EnvFrom, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()
    security_context: SecurityContext | None = None


class KeyToPath(Wire, frozen=True):
    key: str = ""
    path: str = ""


class ConfigMapFiles(Wire, frozen=True):
    name: str = ""
    items: tuple[KeyToPath, ...] = ()


class Projection(Wire, frozen=True):
    config_map: ConfigMapFiles | None = None
    service_account_token: Token | None = None


class Projected(Wire, frozen=True):
    sources: tuple[Projection, ...] = ()


class CsiAttributes(Wire, frozen=True):
    secret_provider_class: str = ""


class Csi(Wire, frozen=True):
    driver: str = ""
    volume_attributes: CsiAttributes = CsiAttributes()


class Claim(Wire, frozen=True):
    claim_name: str = ""


class RawVolume(Wire, frozen=True):
    name: str
    projected: Projected | None = None
    secret: Wire | None = None
    config_map: ConfigMapFiles | None = None
    csi: Csi | None = None
    persistent_volume_claim: Claim | None = None


class RawPodSpec(Wire, frozen=True):
    security_context: SecurityContext | None = None
    containers: tuple[RawContainer, ...] = ()
    init_containers: tuple[RawContainer, ...] = ()
    service_account_name: str = ""
    service_account: str = ""
    host_network: bool = False
    image_pull_secrets: tuple[Wire, ...] = ()
    node_name: str = ""
    node_selector: dict[str, str] = {}
    volumes: tuple[RawVolume, ...] = ()


class Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: str | None = None
    last_heartbeat_time: str | None = None


class Run(Wire, frozen=True):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    finished_at: str | None = None


class ContainerState(Wire, frozen=True):
    waiting: Run | None = None
    running: Wire | None = None
    terminated: Run | None = None


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    image_id: str = msgspec.field(default="", name="imageID")
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class Status(Wire, frozen=True):
    phase: str = ""
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    conditions: tuple[Condition, ...] = ()
    observed_generation: int | None = None
    replicas: int = 0
    updated_replicas: int | None = None
    desired_number_scheduled: int | None = None
    updated_number_scheduled: int | None = None
    current_revision: str = ""
    update_revision: str = ""


class Object(Head, frozen=True):
    metadata: Metadata = Metadata()
    status: Status = Status()


class RawPod(Object, frozen=True):
    spec: RawPodSpec = RawPodSpec()


class Strategy(Wire, frozen=True):
    type: str = ""


class TemplateSpec(RawPodSpec, frozen=True):
    affinity: Any = None
    tolerations: Any = None


class RawTemplate(Object, frozen=True):
    spec: TemplateSpec = TemplateSpec()


class WorkloadSpec(Wire, frozen=True):
    template: RawTemplate | None = None
    replicas: int | None = None
    paused: bool = False
    update_strategy: Strategy = Strategy()
    job_template: "RawWorkload | None" = None


class RawWorkload(Object, frozen=True):
    spec: WorkloadSpec = WorkloadSpec()


BY_KIND: dict[str, type[Object]] = {
    "Pod": RawPod,
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"), RawWorkload),
}


def shaped(source: Any, shape: type[T]) -> T:
    """Return undecoded JSON or plain values in this shape. Only what doesn't fit takes the slow, forgiving way."""
    if isinstance(source, shape):
        return source
    try:
        try:
            if isinstance(source, Raw):
                return msgspec.json.decode(source, type=shape)
            return msgspec.convert(source, shape)
        except msgspec.ValidationError:
            return msgspec.convert(_normalised(decoded(source), _layout(shape), "the object"), shape, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise _malformed(error) from None


def decoded(source: Any) -> Any:
    """Return plain values, from undecoded JSON or as they came."""
    try:
        return msgspec.json.decode(source) if isinstance(source, Raw) else source
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise _malformed(error) from None


def _malformed(error: Exception) -> Malformed:
    if isinstance(error, msgspec.ValidationError):  # which names types and paths, never values
        return Malformed(str(error)[:1].lower() + str(error)[1:])
    return too_deep() if isinstance(error, RecursionError) else Malformed("it is not valid JSON")


def _normalised(value: Any, layout: inspect.Type, name: str) -> Any:
    """Return the value without nulls, and with text where hand-written YAML gave a number or a switch."""
    match layout:
        case inspect.UnionType():
            return _normalised(value, layout.types[0], name)
        case inspect.StrType():
            return as_text(value, name)
        case inspect.BoolType():
            return as_switch(value, name)
        case inspect.StructType() if isinstance(value, dict):
            present = [field for field in layout.fields if value.get(field.encode_name) is not None]
            return {f.encode_name: _normalised(value[f.encode_name], f.type, f.encode_name) for f in present}
        case inspect.DictType() if isinstance(value, dict):
            return {str(key): as_text(item, f"each value of {name}") for key, item in value.items()}
        case inspect.VarTupleType(item_type=inspect.StructType(cls=cls)) if cls is ContainerStatus:
            listed = value if isinstance(value, list | tuple) else [value]
            return [_container_status(each) for each in listed if each is not None]
        case inspect.VarTupleType() if isinstance(value, list | tuple):
            return [_normalised(item, layout.item_type, f"each item of {name}") for item in value if item is not None]
    return value


def _container_status(value: Any) -> ContainerStatus:
    """Return one container's status. An odd one is no reason to lose the pod, or what the others' say."""
    try:
        return msgspec.convert(_normalised(value, _layout(ContainerStatus), "a status"), ContainerStatus, strict=False)
    except (Malformed, msgspec.ValidationError):
        return ContainerStatus(state=ContainerState(running=Wire()))
