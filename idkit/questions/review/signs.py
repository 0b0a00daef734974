"""Whether an object that idkit doesn't interpret can affect identity, told by what it holds.

A reason names what was found, and never quotes the object.
"""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import msgspec

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.environment import ROLE_ANNOTATION
from idkit.analysis.identity.index import users_of_role, uses_of
from idkit.analysis.identity.nodes import node_roles
from idkit.analysis.identity.requests import Action, own_allows
from idkit.analysis.identity.walk import from_identity
from idkit.analysis.identity.who import calling_identity, wants_aws
from idkit.analysis.identity.workloads import Workload, all_workloads, find_workload, workloads_in
from idkit.iam.arn import name_of, parse_arn, principal_key
from idkit.iam.document import texts
from idkit.iam.statement import covers_action
from idkit.iam.wildcards import matches
from idkit.model.knowledge import lazy_data
from idkit.model.kube import rows_of
from idkit.model.record import dig, grouped
from idkit.model.snapshot import ReadKey, Timing
from idkit.sources.parse.values import Fields

HOLDS_CHART = "it installs objects that aren't in the file. Give the output of `helm template` or `kustomize build` too"

ROLE_ARN = re.compile(r"arn:[\w-]+:iam::\d{12}:role/[\w+=,.@/-]+", re.ASCII)
_POLICY_ARN = re.compile(r"arn:[\w-]+:iam::\d{12}:policy/[\w+=,.@/-]+", re.ASCII)
_ANNOTATED = re.compile(rf"""{re.escape(ROLE_ANNOTATION)}["']?: *["']?({ROLE_ARN.pattern})(?![^\s"',}}])""")
_OF_IAM = re.compile(r"(?<![a-z])(iam|eks|eksctl)(?![a-z])")


class _ReviewFacts(msgspec.Struct):
    timings: dict[str, Timing]
    when: dict[str, str]
    inert_groups: dict[str, str]
    labels: set[str]
    chart_keys: set[str]
    signs: dict[str, str]
    credential_daemons: dict[str, str]
    redirecting_variables: str
    key_actions: dict[str, dict[str, str]]
    spellings: dict[str, str]


facts = lazy_data("review", _ReviewFacts)


class Leaf(NamedTuple):
    path: tuple[str, ...]
    value: str

    def __str__(self) -> str:
        return f"{'.'.join(self.path)}={self.value}"


def leaves(
    value: Any, skipped: Container[str] = (), without: Sequence[object] = (), path: tuple[str, ...] = ()
) -> Iterator[Leaf]:
    """Yield every value that is set, at any depth, but for those under a `skipped` key and the parts in `without`."""
    if without and any(value is part for part in without):
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            if key not in skipped or _has_skip_label(inner):
                yield from leaves(inner, skipped, without, (*path, str(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(inner, skipped, without, path)
    elif value is not None and value != "":
        yield Leaf(path, str(value))


def _has_skip_label(labels: Any) -> bool:
    """Tell labels that do more than describe: one of them keeps the webhook from a pod."""
    return isinstance(labels, dict) and any("amazonaws.com/skip-" in str(key) for key in labels)


def fields_of(value: Any, without: Sequence[object] = ()) -> list[Leaf]:
    """Return the values by which an object may act: all but its labels and tags."""
    return list(leaves(value, facts().labels, without))


def mappings_in(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """Yield every mapping at any depth, with the keys that lead to it."""
    if isinstance(value, dict):
        yield path, value
        for key, inner in value.items():
            yield from mappings_in(inner, (*path, str(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from mappings_in(inner, path)


def pod_templates(obj: Fields) -> Iterator[Fields]:
    """Yield the whole pod templates, wherever they stand. One without an image is a patch of an operator's own."""
    for path, found in mappings_in(obj):
        containers = dig(found, "spec").get("containers")
        is_template = "".join(path).lower().endswith("template") or found.get("kind") == "Pod"
        if is_template and isinstance(containers, list) and containers and all(map(_has_image, containers)):
            yield found


def _has_image(container: Any) -> bool:
    return isinstance(container, dict) and bool(container.get("image"))


def holds_chart(fields: Sequence[Leaf]) -> bool:
    """Return whether they install a chart or a repository's manifests. A selector has `values` too, but as a list."""
    return any(
        facts().chart_keys.intersection(path) or "values" in path[:-1] or (path[-1:] == ("values",) and ": " in value)
        for path, value in fields
    )


def annotated_roles(fields: Sequence[Leaf]) -> list[str]:
    """Return the roles of the role annotations below an object's own metadata, also in YAML that is held as text."""
    lines = (f"{path[-1]}: {value}" for path, value in fields if path[0] != "metadata")
    return list(dict.fromkeys(role for line in lines for role in _ANNOTATED.findall(line)))


def sign_in(fields: Sequence[Leaf]) -> str:
    """Return why these fields of a Kubernetes object can affect identity in any cluster, or nothing."""
    signs = ((why, re.compile(pattern, re.IGNORECASE | re.DOTALL)) for why, pattern in facts().signs.items())
    return next((why for why, pattern in signs if any(map(pattern.search, map(str, fields)))), "")


def is_of_iam(kind: str) -> bool:
    """Return whether an API group or a resource type belongs to a tool that manages IAM or EKS."""
    return _OF_IAM.search(kind) is not None


def roles_named(evidence: Evidence, kind: str, fields: Sequence[Leaf]) -> Iterator[str]:
    """Yield the roles in use that the fields name, themselves or by one of their policies."""
    of_iam = is_of_iam(kind)
    for path, value in fields:
        named = ROLE_ARN.findall(value)
        policies = _POLICY_ARN.findall(value)
        if of_iam or "role" in ".".join(path).lower() or (path[-1] != "name" and _is_only_a_role(evidence, value)):
            named.append(evidence.role_arn(value))
        if of_iam:
            policies.append(value)
        named += (role for policy in policies for role in _holders(evidence).get(policy, ()))
        yield from (role for role in named if _is_in_use(evidence, role))


def cluster_named(evidence: Evidence, kind: str, fields: Sequence[Leaf]) -> str:
    """Return why the fields reach this cluster's identities without naming a role, or nothing."""
    for path, value in fields:
        accounts = re.findall(r"system:serviceaccount:([\w.-]+):([\w.-]+)", value) if "{" in value else []
        if any("/".join(account) in evidence.snapshot.service_accounts for account in accounts):
            return "it names a service account of this cluster"
        if is_of_iam(kind) and (value == evidence.cluster_name or (evidence.issuer and evidence.issuer in value)):
            return "it names this cluster or its issuer"
        if is_of_iam(kind) and any(re.fullmatch(r"(role|policy)\w*(Ref|Selector)s?", key) for key in path):
            return "it names a role or a policy through another object"
    return ""


def _is_only_a_role(evidence: Evidence, name: str) -> bool:
    """Return whether the name can only mean a role. `orders` or `admin` is more likely a workload or a word."""
    exists = principal_key(evidence.role_arn(name)) in evidence.snapshot.principals
    return exists and not name.isalpha() and name not in _kubernetes_names(evidence)


@cached
def _kubernetes_names(evidence: Evidence) -> set[str]:
    snapshot = evidence.snapshot
    keys = (*snapshot.workloads, *snapshot.service_accounts, *evidence.namespaces)
    return {key.rpartition("/")[2] for key in keys}


@cached
def _holders(evidence: Evidence) -> dict[str, list[str]]:
    """Return the roles that have each managed policy, by its ARN and by its name."""
    roles = evidence.snapshot.principals.values()
    held = ((arn, role.arn) for role in roles for arn in (*(role.attached or ()), role.boundary))
    return grouped((name, role) for arn, role in held if _POLICY_ARN.fullmatch(arn) for name in (arn, name_of(arn)))


@cached
def _is_in_use(evidence: Evidence, role: str) -> bool:
    return principal_key(role) in _mapped(evidence) or bool(users_of_role(evidence, role) or uses_of(evidence, role))


@cached
def _mapped(evidence: Evidence) -> set[str]:
    return set(map(principal_key, (*service_roles(evidence), *mapped_principals(evidence))))


@cached
def service_roles(evidence: Evidence) -> dict[str, str]:
    """Return the roles that AWS assumes to run the cluster, each with the service that does."""
    snapshot = evidence.snapshot
    roles = dict.fromkeys(sorted(node_roles(evidence)), "ec2")
    roles |= {profile.role: "eks-fargate-pods" for profile in snapshot.fargate_profiles.values()}
    roles |= {capability.role or "": "capabilities.eks" for capability in snapshot.capabilities.values()}
    if cluster := snapshot.cluster:
        roles |= {cluster.auto_node_role: "ec2", cluster.role: "eks"}
    return {role: f"{service}.amazonaws.com" for role, service in roles.items() if role}


def mapped_principals(evidence: Evidence) -> list[str]:
    snapshot = evidence.snapshot
    return list(dict.fromkeys((*snapshot.access_entries, *(row.arn for row in rows_of(snapshot.aws_auth)))))


def access_reads(evidence: Evidence) -> list[ReadKey]:
    """Return the reads that show who gets into the cluster, in its authentication mode."""
    mode = evidence.snapshot.cluster.authentication_mode if evidence.snapshot.cluster else ""
    return [ReadKey(what) for what, unused in (("access-entries", "CONFIG_MAP"), ("aws-auth", "API")) if mode != unused]


_KMS_KEY = re.compile(r"arn:[\w-]+:kms:[\w-]+:\d{12}:(?:key|alias)/[\w/-]+")
# An id or an alias is told by the name before it, which for a variable is the field before.
_KMS_NAME = re.compile(r"(?i:kms)(?:.{0,200}\n)?.{0,200}?(alias/[\w/-]+|mrk-\w{32}|\w{8}(?:-\w{4}){3}-\w{12})")


def keys_in(fields: Iterable[Leaf]) -> list[str]:
    """Return the KMS keys that the fields name. AWS's own keys let every caller of their service use them."""
    text = "\n".join(map(str, fields))
    keys = _KMS_KEY.findall(text) or _KMS_NAME.findall(text)
    return [key for key in dict.fromkeys(keys) if "alias/aws/" not in key]


def resource_name(resource: str) -> str:
    """Return the name of the bucket, queue, table or the like in an ARN, or nothing."""
    arn = parse_arn(resource)
    steps = re.split("[/:]", arn.resource) if arn else [""]
    return steps[0] if len(steps) == 1 or (arn and arn.service == "s3") else steps[1]


class KeyUse(NamedTuple):
    """An object that names a KMS key: a resource of AWS, or else a workload or a ConfigMap."""

    address: str
    key: str
    kind: str = ""  # the resource's type or API group, which names its service
    names: Sequence[str] = ()  # what the resource may be called; or the namespace, and a workload's kind and name


class _KeyNeed(NamedTuple):
    """An action on a key that a workload needs, if a resource which its role may use is encrypted with that key."""

    workload: Workload
    service: str
    resource: str  # a name, or a pattern of names
    action: str


def denied_key(evidence: Evidence, use: KeyUse, rendered: Container[tuple[str, str]]) -> str:
    """Return which workload would need an action on the key that its role isn't allowed, or nothing."""
    own = f"arn:{evidence.partition}:kms:{evidence.region}:{evidence.account}:key/{use.key}"
    key = use.key if use.key.startswith("arn:") else own

    def may(workload: Workload, action: str) -> bool:
        calls = from_identity(calling_identity(evidence, workload)).calling([Action(action, key)]).calls
        return calls[0].decision.allowed is not False

    if use.kind:
        services = [service for service in facts().key_actions if service in re.split("[._]", use.kind)]
        found = (_needs_by_name(evidence, service).get(name, ()) for service in services for name in ("*", *use.names))
        needs = [need for each in found for need in each if any(matches(need.resource, name) for name in use.names)]
        denied = [need for need in needs if not may(need.workload, need.action)]
    else:
        # Which pods mount a ConfigMap isn't kept. It is taken to be for one of the same render, or else of any.
        named = len(use.names) > 1 and find_workload(evidence, *use.names)
        nearby = [named] if named else workloads_in(evidence, use.names[0])
        users = [each for each in nearby if ("workloads", "/".join(each.key)) in rendered] or nearby
        needs = [need for workload in users for need in _key_needs(evidence, workload)]
        # One that may sign or encrypt with the key calls KMS itself.
        denied = [
            need for need in needs if not any(may(need.workload, a) for a in (need.action, "kms:Sign", "kms:Encrypt"))
        ]
        if {need.workload for need in denied} != {need.workload for need in needs}:
            return ""
    return f"the role of `{denied[0].workload.subject}` isn't allowed {denied[0].action}" if denied else ""


@cached
def _key_needs(evidence: Evidence, workload: Workload) -> list[_KeyNeed]:
    identity = calling_identity(evidence, workload)
    if not (wants_aws(identity) and (caller := from_identity(identity).caller)):
        return []
    allows = own_allows(evidence, caller.arn)
    return [
        # A secret's ARN ends in six random characters.
        _KeyNeed(workload, service, resource_name(resource).removesuffix("-??????") or "*", action)
        for service, actions in facts().key_actions.items()
        for (call, action), allow in product(actions.items(), allows)
        if covers_action(allow, call.lower())
        for resource in texts(allow.get("Resource", "*"))
    ]


@cached
def _needs_by_name(evidence: Evidence, service: str) -> dict[str, list[_KeyNeed]]:
    """Return all workloads' needs by the resource's name, with the patterns under `*`."""
    needs = (need for each in all_workloads(evidence) for need in _key_needs(evidence, each) if need.service == service)
    return grouped(("*" if re.search("[*?]", need.resource) else need.resource, need) for need in needs)
