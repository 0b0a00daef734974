"""The Kubernetes objects that changes write to, one class for each type, and the steps that wait, restart and check."""

import json
import re
from typing import Any, Literal, NamedTuple, TypeVar

import yaml

from idkit.analysis.fixes.apply import apply
from idkit.analysis.fixes.order import merged, subject
from idkit.analysis.identity.environment import AGENT_ADDRESS, AGENT_ADDRESS_V6
from idkit.iam.arn import principal_kind
from idkit.model import changes as m
from idkit.model.kube import Env, Flag, Mapping
from idkit.render.fixes import Batch, C, Op, put_at, shell
from idkit.render.fixes.shell import Bash, literal

T = TypeVar("T", bound=m.TemplateEdit | m.Restart | m.Verify)

_RESTARTED = "idkit/restarted"
_RBAC = "rbac.authorization.k8s.io"
_NAMING = ("apiVersion", "kind", "metadata")
# The kinds whose pod template can be edited, with their API version and the way to it. A Job's is immutable.
_TEMPLATES = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"), ("apps/v1", ("spec", "template"))),
    "CronJob": ("batch/v1", ("spec", "jobTemplate", "spec", "template")),
}
# Go's parsers take y, n, 1e3 and 0o7 for booleans and numbers, which PyYAML would leave unquoted.
_PLAIN = re.compile(r"(?![yYnN]$)[A-Za-z$/][\w./@:-]*", re.ASCII)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if _PLAIN.fullmatch(data) else "|" if data.endswith("\n") else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(value: Any) -> str:
    """Return YAML that Kubernetes and Helm read back as it was meant."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=1 << 30)


def manifest(version: str, kind: str, namespace: str, name: str, **rest: Any) -> dict[str, Any]:
    metadata = {"namespace": namespace, "name": name} if namespace else {"name": name}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}


class Patch(NamedTuple):
    """`head` names the object. The body of a strategic merge lacks those names, and a deletion's goes unused."""

    how: Literal["create", "delete", "strategic", "json"]
    head: dict[str, Any]
    body: Any

    @property
    def document(self) -> Any:
        """The patch as Kustomize takes it."""
        if self.how == "json":
            return self.body
        body = {"$patch": "delete"} if self.how == "delete" else self.body
        return self.head | body | {"metadata": self.head["metadata"] | body.get("metadata", {})}

    @property
    def name(self) -> str:
        """The object for kubectl, with its group, since Calico has a NetworkPolicy too, and ACK a Role."""
        group = self.head["apiVersion"].rpartition("/")[0]
        return ".".join(filter(None, (self.head["kind"].lower(), group))) + f"/{self.head['metadata']['name']}"


class KubeOp(Op[C]):
    def manifests(self) -> list[dict[str, Any]]:
        """Return the objects that the change adds or removes whole."""
        return []

    def state(self) -> Any:
        return self.manifests() or super().state()

    def patches(self) -> list[Patch] | None:
        """Return the patches, or None where the evidence doesn't hold enough for them."""
        how: Literal["create", "delete"] = "delete" if self.change.gone else "create"
        # Taking the names out leaves the body.
        return [Patch(how, {key: found.pop(key) for key in _NAMING}, found) for found in self.manifests()]

    def commands(self) -> list[str] | None:
        return list(map(self.patch_command, self.patches() or ())) or None

    def patch_command(self, patch: Patch) -> str:
        namespace = patch.head["metadata"].get("namespace", "")
        if patch.how == "create":
            return self.kubectl(namespace, "create", "-f", "-", Bash(f"<<<{literal(patch.document)}"))
        if patch.how == "delete":
            return self.kubectl(namespace, "delete", patch.name)
        if patch.how == "json":
            return self.kubectl(namespace, "patch", patch.name, "--type", "json", "--patch", literal(patch.body))
        return self.kubectl(namespace, "patch", patch.name, "--patch", json.dumps(patch.body))


class AgentEgressOp(KubeOp[m.AgentEgress]):
    def manifests(self) -> list[dict[str, Any]]:
        change, names = self.change, (self.change.namespace, self.change.name)
        selector = {"matchLabels": dict(change.labels)} if change.labels else {}
        rule: dict[str, Any]
        if change.cilium:
            rule = {"toEntities": ["host"], "toPorts": [{"ports": [{"port": "80", "protocol": "TCP"}]}]}
            spec = {"endpointSelector": selector, "egress": [rule]}
            return [manifest("cilium.io/v2", "CiliumNetworkPolicy", *names, spec=spec)]
        peers = [{"ipBlock": {"cidr": cidr}} for cidr in (f"{AGENT_ADDRESS}/32", f"{AGENT_ADDRESS_V6}/128")]
        rule = {"to": peers, "ports": [{"protocol": "TCP", "port": 80}]}
        spec = {"podSelector": selector, "policyTypes": ["Egress"], "egress": [rule]}
        return [manifest("networking.k8s.io/v1", "NetworkPolicy", *names, spec=spec)]


class RbacGrantOp(KubeOp[m.RbacGrant]):
    def manifests(self) -> list[dict[str, Any]]:
        rule, who, names = self.change.rule, self.change.subject, (self.change.namespace, self.change.name)
        kind = "Role" if self.change.namespace else "ClusterRole"
        lists = {"apiGroups": rule.groups, "resources": rule.resources, "resourceNames": rule.names}
        lists |= {"nonResourceURLs": rule.urls, "verbs": rule.verbs}
        place = {"namespace": who.namespace} if who.kind == "ServiceAccount" else {"apiGroup": _RBAC}
        role = {"apiGroup": _RBAC, "kind": kind, "name": self.change.name}
        subjects = [{"kind": who.kind, "name": who.name, **place}]
        return [
            manifest(f"{_RBAC}/v1", kind, *names, rules=[{key: list(each) for key, each in lists.items() if each}]),
            manifest(f"{_RBAC}/v1", f"{kind}Binding", *names, roleRef=role, subjects=subjects),
        ]


class NewServiceAccountOp(KubeOp[m.NewServiceAccount]):
    def manifests(self) -> list[dict[str, Any]]:
        return [manifest("v1", "ServiceAccount", self.change.namespace, self.change.name)]

    def commands(self) -> list[str] | None:
        if self.change.gone or self.change.name.startswith("-"):
            return super().commands()
        return [self.kubectl(self.change.namespace, "create", "serviceaccount", self.change.name)]


class AnnotationEditOp(KubeOp[m.AnnotationEdit]):
    def patches(self) -> list[Patch]:
        head = manifest("v1", "ServiceAccount", self.change.namespace, self.change.service_account)
        return [Patch("strategic", head, {"metadata": {"annotations": {self.change.key: self.change.after}}})]

    def commands(self) -> list[str] | None:
        change = self.change
        if not shell.is_key(change.key):
            return super().commands()
        words = [f"{change.key}-"] if change.gone else ["--overwrite", f"{change.key}={change.after}"]
        return [self.kubectl(change.namespace, "annotate", f"serviceaccount/{change.service_account}", *words)]


class AwsAuthEditOp(KubeOp[m.AwsAuthEdit]):
    @property
    def key(self) -> str:
        return f"map{principal_kind(self.change.state.arn).title()}s"

    def _fields(self, row: Mapping) -> dict[str, Any]:
        found = {"userarn" if self.key == "mapUsers" else "rolearn": row.arn, "username": row.username}
        return {key: value for key, value in (found | {"groups": list(row.groups)}).items() if value}

    def state(self) -> Any:
        return self.change.after and self._fields(self.change.after)

    def rows(self) -> list[dict[str, Any]] | None:
        """Return all rows of the key, which is one text. None unless all were read: a lost row locks someone out."""
        snapshot, auth = self.snapshot, self.snapshot.aws_auth
        if auth is None or self.key in auth.errors or snapshot.origin.narrowed:
            return None
        edits = [edit for edit in self.batch.changes or [self.change] if isinstance(edit, m.AwsAuthEdit)]
        auth = apply(snapshot, edits).aws_auth or auth
        return list(map(self._fields, auth.users if self.key == "mapUsers" else auth.roles))

    def patches(self) -> list[Patch] | None:
        rows, head = self.rows(), manifest("v1", "ConfigMap", "kube-system", "aws-auth")
        return None if rows is None else [Patch("strategic", head, {"data": {self.key: as_yaml(rows)}})]


class _LoweredPart(NamedTuple):
    """A part of a template edit, lowered. The state of a variable or a flag is the items that it has in its list."""

    path: list[str]  # from the template, with a container's name for its index
    before: Any
    after: Any
    more: dict[str, Any]  # what else `template_patch` needs to find it


def _lower_part(part: m.TemplatePart) -> _LoweredPart:
    if isinstance(part, m.PodAnnotationEdit):
        return _LoweredPart(["metadata", "annotations", part.key], part.before, part.after, {})
    if isinstance(part, m.ServiceAccountNameEdit):
        names = part.before or "default", part.after or "default"
        return _LoweredPart(["spec", "serviceAccountName"], *names, {"default": "default"})
    path, item = ["spec", "initContainers" if part.init else "containers", part.container], part.state
    states = _items(part.before), _items(part.after)
    if isinstance(item, Env):
        return _LoweredPart([*path, "env"], *states, {"name": item.name})
    return _LoweredPart([*path, item.field], *states, {"name": item.name, "index": item.index})


def _items(state: Env | Flag | None) -> list[Any]:
    if state is None:
        return []
    if isinstance(state, Flag):
        joined = state.name if state.value == "true" else f"{state.name}={state.value or ''}"
        return [state.name, state.value or ""] if state.width == 2 else [joined]
    if (ref := state.ref) is None:
        return [{"name": state.name, "value": state.value} if state.value else {"name": state.name}]
    if ref.kind == "Field":
        return [{"name": state.name, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": ref.name}}}]
    source = {"name": ref.name, "key": ref.key, **({"optional": True} if ref.optional else {})}
    return [{"name": state.name, "valueFrom": {"secretKeyRef" if ref.kind == "Secret" else "configMapKeyRef": source}}]


class OnWorkload(KubeOp[T]):
    def __init__(self, change: T, batch: Batch, place: int = 0) -> None:
        super().__init__(change, batch, place)
        self.target: m.Target = change.target
        self.version, self.root = _TEMPLATES.get(self.target.kind, ("", ()))

    @property
    def selector(self) -> str:
        return ",".join("=".join(label) for label in self.target.labels if all(map(shell.is_key, label)))

    def on_workload(self, *verb: str) -> str:
        return self.kubectl(self.target.namespace, *verb, f"{self.target.kind.lower()}/{self.target.name}")


VerifyOp = OnWorkload


class TemplateEditOp(OnWorkload[m.TemplateEdit]):
    def state(self) -> Any:
        """Return each value that it sets, under its path. A script takes `parts` instead."""
        parts = (part for part in map(_lower_part, merged(self.change.parts)) if part.after not in (None, []))
        values = {"/".join([*part.path, part.more.get("name", "")]).rstrip("/"): part.after for part in parts}
        return dict(sorted(values.items())) or None

    def patches(self) -> list[Patch] | None:
        target, parts = self.change.target, merged(self.change.parts)
        if not self.root:
            return None
        template: dict[str, Any] = {}
        for part in parts:
            if isinstance(part, m.PodAnnotationEdit):
                put_at(template, _lower_part(part).path, part.after)
            elif isinstance(part, m.ServiceAccountNameEdit):
                # The deprecated twin would otherwise bring the old name back.
                template.setdefault("spec", {}).update(serviceAccountName=part.after, serviceAccount=part.after)
            elif isinstance(part, m.VariableEdit):
                path, before, after, name = _lower_part(part)
                variable = _clearing(before and before[0], after[0]) if after else name | {"$patch": "delete"}
                containers = template.setdefault("spec", {}).setdefault(path[1], [])
                if not any(container["name"] == part.container for container in containers):
                    containers.append({"name": part.container, "env": []})
                next(each for each in containers if each["name"] == part.container)["env"].append(variable)
        if (operations := self._flag_operations([part for part in parts if isinstance(part, m.FlagEdit)])) is None:
            return None
        head = manifest(self.version, target.kind, target.namespace, target.name)
        found = Patch("strategic", head, template and put_at({}, self.root, template)), Patch("json", head, operations)
        return [patch for patch in found if patch.body]

    def _flag_operations(self, flags: list[m.FlagEdit]) -> list[dict[str, Any]] | None:
        """Return a JSON patch, since a merge would replace all arguments. It tests what it finds at each position."""
        target, operations = self.change.target, []
        workload = self.snapshot.workloads.get(target.key)
        containers = workload.template.spec.containers if workload and workload.template else ()
        out = sorted(((flag.before, flag) for flag in flags if flag.before), key=lambda pair: -pair[0].index)
        back = sorted(((flag.after, flag) for flag in flags if flag.after), key=lambda pair: pair[0].index)
        for number, (state, flag) in enumerate(out + back):
            names = [container.name for container in containers if container.init == flag.init]
            if flag.container not in names:
                return None
            path = (*self.root, *_lower_part(flag).path[:2], names.index(flag.container))
            at = "".join(f"/{key}" for key in path)
            operations.append({"op": "test", "path": f"{at}/name", "value": flag.container})
            for index, item in enumerate(_items(state), state.index):
                if number < len(out):
                    place = f"{at}/{state.field}/{state.index}"
                    operations += [{"op": "test", "path": place, "value": item}, {"op": "remove", "path": place}]
                else:
                    operations.append({"op": "add", "path": f"{at}/{state.field}/{index}", "value": item})
        return operations

    def parts(self) -> list[dict[str, Any]]:
        """Return the parts as `template_patch` takes them."""
        parts, later = [], [part for edit in self.later() for part in edit.parts]
        # Flags go back in from the left, since each index counts the flags before it.
        for part in sorted(merged(self.change.parts), key=lambda p: p.after.index if isinstance(p.after, Flag) else 0):
            path, before, after, more = _lower_part(part)
            ahead = [_lower_part(other).after for other in later if subject(other) == subject(part)]
            parts.append({"in": path, **more, "before": before, "after": after, "later": ahead})
        return parts


class WaitOp(Op[m.Wait]):
    def commands(self) -> list[str]:
        return ["sleep 15"]


class RestartOp(OnWorkload[m.Restart]):
    @property
    def rolls(self) -> bool:
        return self.target.rolls and bool(self.root)

    @property
    def key(self) -> str:
        """What holds the stamp. With one key for two restarts of a workload, a second run would take them in turns."""
        return f"{_RESTARTED}-{self.turn + 1}" if self.turn else _RESTARTED

    def stamping(self) -> Any:
        return put_at({}, (*self.root, "metadata", "annotations", self.key), self.batch.stamp)

    def commands(self) -> list[str] | None:
        target = self.target
        if self.rolls:
            return [self.on_workload("rollout", "restart")]
        alone = len(target.pods) == 1 and target.kind != "Pod"  # one command would take several down together
        return [self.kubectl(target.namespace, "delete", f"pod/{target.pods[0]}")] if alone else None


def _clearing(before: Any, after: Any) -> Any:
    """Return `after`, with a null for each key of `before` that a merge would otherwise keep."""
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return after
    return {key: _clearing(before.get(key), after.get(key)) for key in after | before}
