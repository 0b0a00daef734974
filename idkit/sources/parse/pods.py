"""Pods and the workloads that make them, with the variables and flags that bear on identity."""

import re
import shlex
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from itertools import starmap
from pprint import pformat
from sys import intern
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from idkit.model import allowlist, kube
from idkit.model.addons import AddOn, is_image
from idkit.model.addons.model import Component
from idkit.model.kube import Flag
from idkit.model.resources import has_sign
from idkit.sources.parse import managers, named, schemas
from idkit.sources.parse.named import ConfigValue
from idkit.sources.parse.values import Malformed, timestamp

_API_VOLUME = "kube-api-access-"
_HIDDEN = "***HIDDEN***"  # what troubleshoot.sh puts for any variable that is named like a token, its path included
_TOKEN_PATHS = {
    "AWS_WEB_IDENTITY_TOKEN_FILE": "/var/run/secrets/eks.amazonaws.com/serviceaccount/token",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": (
        "/var/run/secrets/pods.eks.amazonaws.com/serviceaccount/eks-pod-identity-token"
    ),
}
_PULLED = re.compile(r"@(sha256:[0-9a-f]{64})$")
_REMEMBERED = 2048
_FLAG = re.compile(r"(--?[A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
_SHELL_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)")
_ASSIGNMENT = re.compile(r"(?<![\w-])(\w+)=")
_RUN_LINE = re.compile(r"-[a-z]*c")
_LONGEST_LINE = 131_072  # Linux refuses a longer argument
_ARN = re.compile(r"arn:aws[\w-]*:[\w+=,.@:/$()-]{1,500}", re.ASCII)
_NAME_OR_PATH = re.compile(r"[\w./$()-]{1,255}", re.ASCII)
Filters = Mapping[str, allowlist.Filter]
_Declared = tuple[str, allowlist.Filter]


class Specs:
    """Converts pod specs, each distinct one once, and hands out one object for all that are equal."""

    def __init__(self, applications: Sequence[AddOn] = ()) -> None:
        self.applications = applications
        self._recent: dict[tuple[str, bytes], dict[str, Any]] = {}
        self._interned: dict[kube.PodSpec, kube.PodSpec] = {}
        self._container = lru_cache(_REMEMBERED)(_container)  # a template and its pods share many, as do sidecars

    def pod_fields(self, raw: schemas.RawPodSpec, namespace: str) -> dict[str, Any]:
        """Return those fields of a pod's record that its spec decides, other than its node."""
        shared = msgspec.json.encode(replace(raw, node_name=""))
        for volume in raw.volumes:
            if volume.name.startswith(_API_VOLUME):  # which has another name in each replica
                shared = shared.replace(volume.name.encode(), _API_VOLUME.encode())
        key = namespace if self.applications else "", shared
        if key not in self._recent:
            if len(self._recent) >= _REMEMBERED:  # the keys hold whole command lines; replicas come together anyway
                self._recent.clear()
            spec = self.convert(raw, namespace)
            in_ecr = any(".dkr" in container.image for container in spec.containers)
            claims = {v.name: v.persistent_volume_claim.claim_name for v in raw.volumes if v.persistent_volume_claim}
            not_root = _not_root(raw)
            self._recent[key] = {
                "spec": spec,
                "claims": tuple(claims.values()),
                "pull_secrets": bool(raw.image_pull_secrets) if in_ecr else None,
                "mounts_as_user": any(mount.name in claims for each in not_root for mount in each.volume_mounts),
                "not_root": tuple(container.name for container in not_root),
            }
        return self._recent[key]

    def convert(self, raw: schemas.RawPodSpec, namespace: str) -> kube.PodSpec:
        if not raw.containers:
            raise Malformed("it has no containers")
        containers = [self._container(_without_api_mount(c), (), init=True) for c in raw.init_containers]
        for c in raw.containers:
            declared = tuple(declared_settings(self.applications, namespace, c))
            containers.append(self._container(_without_api_mount(c), declared, init=False))
        account = intern(raw.service_account_name or raw.service_account or "default")  # as for a pod's phase
        selector = tuple(sorted(raw.node_selector.items()))
        volumes = tuple(_volume(volume) for volume in raw.volumes if not volume.name.startswith(_API_VOLUME))
        spec = kube.PodSpec(tuple(containers), account, raw.host_network, selector, volumes)
        return self._interned.setdefault(spec, spec)


def declared_settings(
    applications: Iterable[AddOn], namespace: str, container: schemas.RawContainer | None = None
) -> Iterator[_Declared]:
    """Yield the flags and variables that declarations name for this container, or for the namespace's ConfigMaps."""
    for app in applications:
        if not any(_may_fit(part, namespace, container) for part in app.parts):
            continue
        for setting in app.settings.values():
            for name in setting.names:
                if (allowlist.flag_filter if name.startswith("-") else allowlist.variable_filter)(name):
                    continue  # the allowlist has its own rule for it
                by_kind = setting.keep in ("switch", "hidden", "keys") and not allowlist.is_secret_name(name)
                yield name, allowlist.KEEP[setting.keep] if by_kind else partial(_resource, name)


def _may_fit(part: Component, namespace: str, container: schemas.RawContainer | None) -> bool:
    if part.workloads and not any(fnmatchcase(namespace, name.partition("/")[0]) for name in part.workloads):
        return False
    if container is None or not (part.images or part.containers):
        return True
    return container.name in part.containers or is_image(container.image, part.images)


def _resource(name: str, value: str) -> str | None:
    """Keep an ARN, or a name or path unless the setting is named like a secret."""
    if _ARN.fullmatch(value) or (_NAME_OR_PATH.fullmatch(value) and not allowlist.is_secret_name(name)):
        return allowlist.plain(value)
    return allowlist.variable(name, value)


def _without_api_mount(raw: schemas.RawContainer) -> schemas.RawContainer:
    return replace(raw, volume_mounts=tuple(m for m in raw.volume_mounts if not m.name.startswith(_API_VOLUME)))


def _container(raw: schemas.RawContainer, declared: Iterable[_Declared], *, init: bool) -> kube.Container:
    own = dict(declared) | allowlist.add_on_settings(raw.image, raw.name)
    found = flags(raw.command, raw.args, {variable.name for variable in raw.env}, own)
    words = (*raw.command, *raw.args, *(variable.value or "" for variable in raw.env))
    return kube.Container(
        raw.name,
        raw.image,
        init,
        environment([_unhidden(variable, raw) for variable in raw.env], found, own),
        tuple(ref for entry in raw.env_from if (ref := _env_from(entry))),
        found,
        tuple(kube.Mount(mount.name, mount.mount_path, mount.sub_path) for mount in raw.volume_mounts),
        tuple(name for name in own if not name[0].isupper()),
        presigned=any("X-Amz-Signature=" in word for word in words),
        resources=named.resources_in(_settings(raw)),
    )


def _settings(raw: schemas.RawContainer) -> Iterator[ConfigValue]:
    """Yield all its variables and flags, with each $(NAME) filled in whose value stands in the spec."""
    values: dict[str, str] = {}

    def expanded(text: str) -> str:
        if "$(" in text:
            text = allowlist.REFERENCE.sub(lambda found: values.get(found[1], found[0]), text)
        return text[: named.LONGEST_VALUE]

    for variable in raw.env:
        values[variable.name] = named.UNKNOWN if variable.value_from else expanded(variable.value)
    yield from starmap(ConfigValue, values.items())
    words = [*raw.command, *raw.args]
    scripts = [word for at, word in enumerate(words) if _is_shell_line(words, at)]
    lines = (line for script in scripts if has_sign(script) for line in _commands(script))
    options = (value.split() for value in values.values() if value.startswith("-"))  # such as JAVA_OPTS
    for line in ([word for word in words if word not in scripts], *lines, *options):
        if line:
            yield from named.arguments([expanded(word) for word in line])


def _unhidden(variable: schemas.EnvVar, container: schemas.RawContainer) -> schemas.EnvVar:
    """Restore a token's path that a support bundle hid, from the webhook's mount."""
    path = _TOKEN_PATHS.get(variable.name, "") if variable.value == _HIDDEN else ""
    mounted = path and any(mount.mount_path == path.rpartition("/")[0] for mount in container.volume_mounts)
    return schemas.EnvVar(variable.name, path) if mounted else variable


def environment(
    variables: Sequence[schemas.EnvVar], found: Iterable[kube.Flag] = (), own: Filters | None = None
) -> tuple[kube.Env, ...]:
    """Return every variable, with the values that the allowlist admits and those that they refer to as $(NAME)."""
    own, values = own or {}, []
    for v in variables:
        if v.value and v.name in own:
            values.append(own[v.name](v.value))
        else:
            values.append(None if v.value_from and not v.value else allowlist.variable(v.name, v.value))
    pending = [
        (f.value, own.get(f.name) or allowlist.flag_filter(f.name)) for f in found if f.value and "$(" in f.value
    ]
    pending += [
        (value, own.get(v.name) or allowlist.variable_filter(v.name))
        for v, value in zip(variables, values, strict=True)
        if value and "$(" in value
    ]
    while pending:
        # What is referred to passes the filter of the setting that it becomes part of.
        source, keep = pending.pop()
        for reference in allowlist.REFERENCE.finditer(source):
            if keep is None or allowlist.is_secret_name(reference[1]):
                continue
            if keep in (allowlist.url, allowlist.proxy) and reference[0] != source:
                continue  # a piece of a URL may be its password, and can't be told from a host
            for index, v in enumerate(variables):
                if v.name == reference[1] and v.value and values[index] is None and (value := keep(v.value)):
                    values[index] = value
                    pending.append((value, keep))
    values = [None if value and _HIDDEN in value else value for value in values]
    return tuple(
        kube.Env(v.name, value, _value_from(v.value_from) if v.value_from and not v.value else None)
        for v, value in zip(variables, values, strict=True)
    )


def _value_from(source: schemas.ValueFrom) -> kube.Ref | None:
    if ref := source.secret_key_ref:
        return kube.Ref("Secret", ref.name, ref.key, ref.optional)
    if ref := source.config_map_key_ref:
        return kube.Ref("ConfigMap", ref.name, ref.key, ref.optional)
    field = source.field_ref or source.resource_field_ref
    return kube.Ref("Field", field.field_path or field.resource) if field else None


def _env_from(entry: schemas.EnvFrom) -> kube.Ref | None:
    ref = entry.secret_ref or entry.config_map_ref
    kind: Literal["Secret", "ConfigMap"] = "Secret" if entry.secret_ref else "ConfigMap"
    return kube.Ref(kind, ref.name, optional=ref.optional, prefix=entry.prefix) if ref else None


def _volume(raw: schemas.RawVolume) -> kube.Volume:
    sources = [source.config_map for source in raw.projected.sources] if raw.projected else [raw.config_map]
    files = ((source.name, item) for source in sources if source for item in source.items or [schemas.KeyToPath()])
    config_maps = tuple(kube.Ref("ConfigMap", name, item.key, path=item.path) for name, item in files if name)
    if raw.projected:
        tokens = [source.service_account_token for source in raw.projected.sources]
        return kube.Volume(raw.name, "projected", tuple(filter(None, tokens)), config_maps=config_maps)
    if raw.csi and raw.csi.driver == "secrets-store.csi.k8s.io":
        return kube.Volume(raw.name, secret_class=raw.csi.volume_attributes.secret_provider_class)
    if raw.config_map:
        return kube.Volume(raw.name, "configMap", config_maps=config_maps)
    return kube.Volume(raw.name, "secret" if raw.secret else "other")


def _owner(meta: schemas.Metadata) -> kube.Owner | None:
    owners = meta.owner_references
    for owner in owners:
        if owner.controller:
            return kube.Owner(owner.kind, owner.name)
    # The API server doesn't set `controller` itself, and some operators leave it out.
    return kube.Owner(owners[0].kind, owners[0].name) if owners else None


def is_ready(status: schemas.Status, *, otherwise: bool) -> bool:
    for condition in status.conditions:
        if condition.type == "Ready":
            return condition.status in ("True", "true")
    return otherwise


def pod(raw: schemas.RawPod, namespace: str, specs: Specs) -> kube.Pod:
    meta, phase = raw.metadata, intern(raw.status.phase or "Running")  # so a saved file omits the default
    of_spec = specs.pod_fields(raw.spec, namespace)
    ready = is_ready(raw.status, otherwise=phase == "Running")
    statuses = raw.status.init_container_statuses + raw.status.container_statuses
    return kube.Pod(
        namespace,
        meta.name,
        labels=meta.labels,
        annotations=allowlist.annotations(meta.annotations),
        owner=_owner(meta),
        node=raw.spec.node_name,
        phase=phase,
        ready=ready,
        terminating=bool(meta.deletion_timestamp),
        created=timestamp(meta.creation_timestamp),
        failing=() if ready else tuple(each.name for each in statuses if _has_failed(each)),
        crashed=_last_crash(statuses) if ready else "",
        own_interface="vpc.amazonaws.com/pod-eni" in meta.annotations,
        start=_furthest_start(statuses) if phase == "Pending" and not ready else "ran",
        digests=_digests(of_spec["spec"], tuple((each.name, each.image_id) for each in statuses)),
        **of_spec,
    )


@lru_cache(maxsize=_REMEMBERED)
def _digests(spec: kube.PodSpec, pulled: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Return the digest of each image, from each container's name and image id."""
    found = {name: digest[1] for name, image_id in pulled if (digest := _PULLED.search(image_id))}
    return {container.image: found[container.name] for container in spec.containers if container.name in found}


def _not_root(spec: schemas.RawPodSpec) -> list[schemas.RawContainer]:
    """Return the containers that run as another user than root, unless `fsGroup` opens the volumes to them."""
    shared, containers = spec.security_context, spec.init_containers + spec.containers
    if shared and shared.fs_group is not None:
        return []
    return [c for c in containers if (shared or c.security_context) and _is_not_root(c.security_context, shared)]


def _is_not_root(*contexts: schemas.SecurityContext | None) -> bool:
    """Tell it by the first of these contexts that sets a user, or else by the first that sets `runAsNonRoot`."""
    given = [context for context in contexts if context]
    settings = (*(context.run_as_user for context in given), *(context.run_as_non_root for context in given))
    return bool(next((setting for setting in settings if setting is not None), None))


def _furthest_start(statuses: Sequence[schemas.ContainerStatus]) -> kube.Start:
    states = (state for each in statuses for state in (each.state, each.last_state))
    if any(state.running or state.terminated for state in states) or any(each.restart_count for each in statuses):
        return "ran"
    return "waiting" if statuses else "unreported"


def _last_crash(statuses: Sequence[schemas.ContainerStatus]) -> str:
    times = [timestamp(run.finished_at) for each in statuses if (run := each.last_state.terminated) and run.exit_code]
    return max(times) if times else ""


def _has_failed(status: schemas.ContainerStatus) -> bool:
    if status.state.terminated:
        return bool(status.state.terminated.exit_code)
    stuck = status.state.waiting and status.state.waiting.reason not in ("", "ContainerCreating", "PodInitializing")
    return bool(stuck or (status.restart_count and not status.ready))


def workload(raw: schemas.RawWorkload, kind: str, namespace: str, specs: Specs) -> kube.WorkloadObject:
    meta, spec, owner = raw.metadata, raw.spec, _owner(raw.metadata)
    source = spec.job_template.spec.template if spec.job_template else spec.template
    if owner and kind in ("ReplicaSet", "Job"):
        template = None
    elif source is None:
        raise Malformed("it has no pod template")
    else:
        notes = allowlist.annotations(source.metadata.annotations)
        template = kube.Template(specs.convert(source.spec, namespace), source.metadata.labels, notes)
    on_delete = spec.update_strategy.type == "OnDelete"
    holding = {c.type for c in raw.status.conditions if c.status in ("True", "true")}
    return kube.WorkloadObject(
        kind,
        namespace,
        meta.name,
        template,
        allowlist.annotations(meta.annotations),
        owner,
        replicas=raw.status.desired_number_scheduled if kind == "DaemonSet" else spec.replicas,
        rolling=kind in ("Deployment", "StatefulSet", "DaemonSet") and not on_delete and _rolling(raw, kind),
        on_delete=on_delete,
        finished=kind == "Job" and bool(holding & {"Complete", "Failed"}),
        manager=managers.of_object(meta),
        created=timestamp(meta.creation_timestamp),
        failed=kind == "Job" and "Failed" in holding,
        placement=_placement(source.spec) if source and kind == "DaemonSet" else 0,
    )


def _placement(spec: schemas.TemplateSpec) -> int:
    return zlib.crc32(pformat((spec.node_selector, spec.affinity or None, spec.tolerations or None)).encode())


def _rolling(raw: schemas.RawWorkload, kind: str) -> bool:
    status = raw.status
    if raw.spec.paused or any(c.reason == "ProgressDeadlineExceeded" for c in status.conditions):
        return False  # it won't finish by itself
    if status.observed_generation is not None and status.observed_generation < raw.metadata.generation:
        return True
    if status.current_revision and status.update_revision:
        return status.current_revision != status.update_revision
    updated = status.updated_number_scheduled if kind == "DaemonSet" else status.updated_replicas
    total = status.desired_number_scheduled if kind == "DaemonSet" else status.replicas
    # A count of zero is left out of a status, so its absence means zero only where a controller wrote that status.
    return (updated is not None or status.observed_generation is not None) and (updated or 0) < (total or 0)


def flags(command: Sequence[str], args: Sequence[str], variables: Set[str], own: Filters) -> tuple[Flag, ...]:
    """Return the flags of a command line that bear on identity.

    In a shell line, $NAME of one of the container's `variables` is written as Kubernetes would: $(NAME).
    `own` are an add-on's own settings. A subcommand among them is kept as a switch.
    """
    words = [*command, *args]
    found = []
    for position, name, value, width in _scan(words, variables, own, in_shell=False):
        field: Literal["args", "command"] = "command" if position < len(command) else "args"
        if field == "command" and position + width > len(command):
            width = 0  # its value is the first of args, so no edit of one list replaces it
        found.append(Flag(name, value, field, position if field == "command" else position - len(command), width))
    return tuple(found)


def _scan(
    words: Sequence[str], variables: Set[str], own: Filters, *, in_shell: bool
) -> Iterator[tuple[int, str, str | None, int]]:
    for position, item in enumerate(words):
        if match := _FLAG.fullmatch(item):
            name, value, width = match[1], match[2], 1
            if (keep := own.get(name) or allowlist.flag_filter(name)) is None:
                continue
            if value is None:
                following = words[position + 1] if position + 1 < len(words) else "-"
                bare = keep is allowlist.KEEP["switch"] or following.startswith("-")
                value, width = ("true", 1) if bare else (following, 2)
            if in_shell:
                value = _without_shell(value, variables)
            yield position, name, value and keep(value), width
        elif position < 2 and (word := item.rpartition("/")[2]) in own and word[0].islower():
            yield position, word, "true", 0
        elif (own or "-" in item) and _is_shell_line(words, position):
            unchanged = variables - set(_ASSIGNMENT.findall(item))
            for line in _commands(item):
                for _, name, value, _ in _scan(line, unchanged, own, in_shell=True):
                    yield position, name, value, 0


def _without_shell(value: str, variables: Set[str]) -> str | None:
    """Resolve a shell word, or return None where only running the script would tell."""

    def rewrite(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return f"$({name})" if name in variables else found[0]

    if value.count(")") > value.count("("):  # the end of a subshell
        value = value.removesuffix(")")
    value = _SHELL_VARIABLE.sub(rewrite, value)
    return None if re.search("[$`]", allowlist.REFERENCE.sub("", value)) else value


def _is_shell_line(words: Sequence[str], position: int) -> bool:
    """Tell whether the item follows -c, -ec or the like. Any other text with spaces is data, and may be secret."""
    before = [item for item in words[max(0, position - 2) : position] if item != "--"]
    return bool(before and _RUN_LINE.fullmatch(before[-1])) and len(words[position]) <= _LONGEST_LINE


def _commands(script: str) -> list[list[str]]:
    """Return the words of each simple command."""
    script = re.sub(r"(?m)^[ \t]*#.*$", "", script).replace("\\\n", " ")
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    try:
        for item in lexer:
            if item and not item.strip(";&|<>\n"):
                commands.append([])
            else:
                commands[-1].append(item)
    except ValueError:
        pass  # a quote that never closes, as in a here-document: the words before it still count
    return commands
