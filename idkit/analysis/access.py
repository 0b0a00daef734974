"""Getting into the cluster: which Kubernetes user an IAM principal is, and what access policies and RBAC allow it."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

import msgspec

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.requests import AwsPrincipal
from idkit.exceptions import IdkitError
from idkit.iam.arn import partition_of, principal_key, without_path
from idkit.iam.logic import Tri, all_of, any_of
from idkit.iam.wildcards import matches
from idkit.model.aws import AccessEntry
from idkit.model.knowledge import lazy_data, load_data
from idkit.model.kube import AwsAuth, Binding, Mapping, RbacRule, Subject
from idkit.model.reads import LISTINGS
from idkit.model.snapshot import ReadKey

Fault = Literal["", "not-mapped", "path", "unparseable", "stale"]


@dataclass(frozen=True)
class Authentication:
    caller: AwsPrincipal
    mode: str  # empty where the cluster wasn't described
    entry: AccessEntry | None = None
    row: Mapping | None = None  # the row that matches, or with a fault, the one that was meant to
    fault: Fault = ""
    needs: tuple[ReadKey, ...] = ()  # reads that could change who the principal is
    unsure: bool = False  # some of them could change whether it gets in

    @property
    def gets_in(self) -> Tri:
        return None if self.unsure else not self.fault

    @property
    def username(self) -> str:
        """The Kubernetes user name, with `*` for a session name that isn't known."""
        caller, mapping = self.caller, self.entry or self.row
        session = f"arn:{partition_of(caller.arn)}:sts::{caller.account}:assumed-role/{caller.name}/{{{{SessionName}}}}"
        return self._filled((mapping and mapping.username) or (session if caller.is_role else caller.arn))

    @property
    def groups(self) -> tuple[str, ...]:
        mapping = self.entry or self.row
        return (*map(self._filled, mapping.groups if mapping else ()), "system:authenticated")

    def _filled(self, template: str) -> str:
        session = self.caller.session or "*"
        values = {"AccountID": self.caller.account, "SessionName": session.replace("@", "-"), "SessionNameRaw": session}
        for name, value in (values | {"AccessKeyID": "*", "EC2PrivateDNSName": "*"}).items():
            template = template.replace(f"{{{{{name}}}}}", value)
        return template


def authentication_of(evidence: Evidence, caller: AwsPrincipal) -> Authentication:
    snapshot = evidence.snapshot
    mode = snapshot.cluster.authentication_mode if snapshot.cluster else ""
    result = Authentication(caller, mode)
    needs = [] if snapshot.cluster or evidence.request_and_check(ReadKey("cluster")) else [ReadKey("cluster")]
    entry = _entries(evidence).get(principal_key(caller.arn))
    if entry and mode != "CONFIG_MAP":
        described = ReadKey("access-entry", entry.principal)
        lacking = [described] if entry.type is None or entry.policies is None else []
        if lacking:
            evidence.request(described)
        outlived = _outlived(evidence, entry, caller)
        if outlived is None and entry.type is not None:
            lacking.insert(0, ReadKey("principal", without_path(caller.arn)))
        result = replace(result, entry=entry, needs=tuple(lacking), unsure=outlived is None)
        if not outlived:
            return result
        result = replace(result, fault="stale")
    elif mode != "CONFIG_MAP" and not evidence.request_and_check(ReadKey("access-entries")):
        needs.append(ReadKey("access-entries"))
    row, fault = _row(snapshot.aws_auth or AwsAuth(), caller)
    if mode != "API" and row and not fault:  # an entry that wasn't read would override the row
        return Authentication(caller, mode, row=row, needs=tuple(needs), unsure=bool(needs))
    if mode != "API" and snapshot.aws_auth is None and not evidence.request_and_check(ReadKey("aws-auth")):
        needs.append(ReadKey("aws-auth"))
    if needs:  # a refusal is certain only once every other way in was read
        return Authentication(caller, mode, needs=tuple(needs), unsure=True)
    return result if result.fault else replace(result, row=row, fault=(mode != "API" and fault) or "not-mapped")


@cached
def _entries(evidence: Evidence) -> dict[str, AccessEntry]:
    return {principal_key(entry.principal): entry for entry in reversed(evidence.snapshot.access_entries.values())}


def _outlived(evidence: Evidence, entry: AccessEntry, caller: AwsPrincipal) -> Tri:
    """Tell whether the entry was made for an earlier role of this name: it is tied to an id, and not to the ARN."""
    if caller.principal is None and not caller.arn.endswith(":root"):
        return True if evidence.exists(caller.arn) is False else None
    if entry.type is None:
        return None
    return bool(entry.created and caller.principal and caller.principal.created > entry.created)


def _row(auth: AwsAuth, caller: AwsPrincipal) -> tuple[Mapping | None, Fault]:
    # The authenticator sees a session, whose ARN has no path. Of rows for one role, the last wins.
    seen = (without_path(caller.arn) if caller.is_role else caller.arn).lower()
    if row := next((row for row in reversed((*auth.users, *auth.roles)) if row.arn.lower() == seen), None):
        return row, ""
    if caller.account in auth.accounts:
        return Mapping(caller.arn, without_path(caller.arn)), ""
    near = next((row for row in reversed(auth.roles) if principal_key(row.arn) == principal_key(caller.arn)), None)
    if near and caller.is_role:
        return near, "path" if ":role/" in near.arn else "not-mapped"
    return None, "unparseable" if ("mapRoles" if caller.is_role else "mapUsers") in auth.errors else ""


class _Api(msgspec.Struct, dict=True):
    """data/kubernetes.yaml"""

    namespaced: dict[str, list[str]]
    cluster_wide: dict[str, list[str]]
    subresources: set[str]
    verbs: list[str]
    commands: dict[str, list[str]]

    @cached_property
    def resources(self) -> dict[str, tuple[str, str, bool]]:
        """By each spelling: the plural, the group, and whether it is namespaced."""
        return {
            spelling: (entry.partition(":")[0], group, table is self.namespaced)
            for table in (self.namespaced, self.cluster_wide)
            for group, entries in table.items()
            for entry in entries
            for spelling in _spellings(entry)
        }


_api = lazy_data("kubernetes", _Api)


class Operation(NamedTuple):
    verb: str
    resource: str  # a plural, or a path such as /healthz
    group: str | None = None  # None for a custom resource that was named without its group
    subresource: str = ""
    name: str = ""
    namespace: str = ""  # empty at the cluster scope
    unheard_of: bool = False  # neither Kubernetes nor the evidence shows that there is such a verb or resource

    @property
    def path(self) -> str:
        return f"{self.resource}/{self.subresource}" if self.subresource else self.resource

    def __str__(self) -> str:
        where = f"in namespace {self.namespace}" if self.namespace else "at the cluster scope"
        return " ".join(filter(None, (self.verb, self.path, self.name, where)))


def _spellings(entry: str) -> set[str]:
    plural, _, short = entry.partition(":")
    singular = re.sub(r"(?<=ss|us)es$|s$", "", re.sub(r"ies$", "y", plural))
    return {plural, singular, short or plural}


def operations_of(evidence: Evidence, verb: str, resource: str, namespace: str) -> list[Operation]:
    """The requests behind an RBAC verb or one of kubectl's commands, the main one first."""
    verb, found = verb.strip().lower(), []
    for request in _api().commands.get(verb, (verb,)):
        own, _, fixed = request.partition(" ") if verb in _api().commands else (verb, "", "")
        named = resource.partition("/")[0] + fixed if fixed.startswith("/") else fixed or resource
        if not own or not named or (named == fixed and fixed.startswith("/")):
            raise IdkitError("Give both a verb and a resource, such as `create deployments`, or neither.")
        found.append(_checked(evidence, parse_operation(own, named.strip(), namespace)))
    return found


def _checked(evidence: Evidence, operation: Operation) -> Operation:
    """Refuse a near miss of a verb or resource. RBAC takes any word, and custom resources bring their own."""
    rules = [rule for role in evidence.snapshot.rbac_roles.values() for rule in role.rules]
    verb, resource, group = operation.verb, operation.resource, operation.group
    if verb not in _api().verbs and not any(verb in rule.verbs for rule in rules):
        if close := difflib.get_close_matches(verb, (*_api().verbs, *_api().commands), n=1, cutoff=0.7):
            raise IdkitError(f"Kubernetes has no verb {verb}. Did you mean {close[0]}?")
        return operation._replace(unheard_of=True)
    custom = group not in (None, *_api().namespaced, *_api().cluster_wide)
    named = any(resource in rule.resources for rule in rules) or resource in LISTINGS
    if custom or named or resource in _api().resources or resource.startswith(("/", "*")):
        return operation
    if close := difflib.get_close_matches(resource, _api().resources, n=1, cutoff=0.85):
        raise IdkitError(f"Kubernetes has no resource {resource}. Did you mean {_api().resources[close[0]][0]}?")
    return operation._replace(unheard_of=True)


def parse_operation(verb: str, resource: str, namespace: str) -> Operation:
    """Parse a resource as `kubectl auth can-i` does: deploy, deployments.apps, pods/log or secrets/name."""
    if resource.startswith("/"):
        return Operation(verb.lower(), resource, "")
    kind, _, rest = resource.partition("/")
    plural, dot, given = kind.lower().partition(".")
    group: str | None = given if dot else None
    if plural in _api().resources and group in (None, _api().resources[plural][1]):
        plural, group, namespaced = _api().resources[plural]
        namespace = namespace if namespaced else ""
    rest = "log" if (plural, rest) == ("pods", "logs") else rest
    subresource, name = (rest, "") if rest in _api().subresources else ("", rest)
    if plural == "namespaces" and group == "" and name:
        namespace = name  # the API server counts a namespace as lying inside itself
    group = "*" if plural == "*" and group is None else group
    return Operation(verb.lower(), plural, group, subresource, name, namespace)


class _AccessPolicyRules(msgspec.Struct):
    rules: tuple[RbacRule, ...]
    includes: str = ""


@cache
def access_policy_rules(name: str) -> tuple[RbacRule, ...]:
    """Return what an EKS access policy allows, or nothing for one that idkit doesn't know."""
    policy = load_data("access_policies", dict[str, _AccessPolicyRules]).get(name) if name else None
    return (*access_policy_rules(policy.includes), *policy.rules) if policy else ()


class Grant(NamedTuple):
    """One way in which the user has rights, and whether it covers the operation."""

    title: str
    covers: Tri


class Authorization(NamedTuple):
    operation: Operation
    grants: list[Grant]
    needs: list[ReadKey]

    @property
    def allowed(self) -> Tri:
        otherwise = None if self.needs or self.operation.unheard_of else False
        return any_of((*(grant.covers for grant in self.grants), otherwise))


def authorize(evidence: Evidence, authentication: Authentication, operation: Operation) -> Authorization:
    grants = list(_policy_grants(authentication, operation))
    if "system:masters" in authentication.groups:
        grants.append(Grant("the group system:masters", True))
    if "system:nodes" in authentication.groups:
        grants.append(Grant("the Node authorizer, which idkit doesn't model", None))
    if any(grant.covers for grant in grants):
        return Authorization(operation, grants, [])
    result = by_rbac(evidence, authentication.username, authentication.groups, operation)
    return Authorization(operation, grants + result.grants, [*authentication.needs, *result.needs])


def authorize_all(evidence: Evidence, authentication: Authentication, operations: Sequence[Operation]) -> Authorization:
    """The result for the first request that is refused, or else in doubt, or else for the main one."""
    results = (authorize(evidence, authentication, operation) for operation in operations)
    return min(results, key=lambda result: (False, None, True).index(result.allowed))


def by_rbac(evidence: Evidence, username: str, groups: tuple[str, ...], operation: Operation) -> Authorization:
    listings = [ReadKey("clusterrolebindings")]
    listings += [ReadKey("rolebindings", operation.namespace)] if operation.namespace else []
    needs = [need for need in listings if not evidence.request_and_check(need)]
    grants = []
    for binding in evidence.snapshot.bindings.values():
        bound = any_of(_is_subject(subject, binding, username, groups) for subject in binding.subjects)
        if bound is False:
            continue
        title = f"{binding.role_kind} {binding.role_name}, by binding {binding.name}"
        if binding.namespace not in ("", operation.namespace):
            grants.append(Grant(f"{title} in namespace {binding.namespace} only", False))
            continue
        home = binding.namespace if binding.role_kind == "Role" else ""
        role = evidence.snapshot.rbac_roles.get(f"{home}/{binding.role_name}")
        listing = ReadKey("roles", home) if home else ReadKey("clusterroles")
        if role is None and not evidence.request_and_check(listing):
            needs.append(listing)
        title += ", if the session's name fits" if bound is None else ""
        allowed = role is not None and any(covers(rule, operation) for rule in role.rules)
        grants.append(Grant(title, all_of((bound, allowed))))
    return Authorization(operation, grants, needs)


def _policy_grants(authentication: Authentication, operation: Operation) -> Iterator[Grant]:
    entry = authentication.entry
    for policy in (entry and entry.policies) or ():
        scope = policy.namespaces
        title = f"{policy.name} in {', '.join(scope)}" if scope is not None else f"{policy.name}, cluster-wide"
        inside = scope is None or (bool(operation.namespace) and any(matches(s, operation.namespace) for s in scope))
        rules = access_policy_rules(policy.name)
        title += "" if rules else ", whose rules idkit doesn't know"
        yield Grant(title, inside and (any(covers(rule, operation) for rule in rules) if rules else None))


def _is_subject(subject: Subject, binding: Binding, username: str, groups: tuple[str, ...]) -> Tri:
    if subject.kind == "ServiceAccount":
        return username == f"system:serviceaccount:{subject.namespace or binding.namespace}:{subject.name}"
    names = groups if subject.kind == "Group" else (username,)
    return any_of(name == subject.name or (None if matches(name, subject.name) else False) for name in names)


def covers(rule: RbacRule, operation: Operation) -> bool:
    if not {"*", operation.verb} & set(rule.verbs):
        return False
    if operation.resource.startswith("/"):
        path = operation.resource
        return any(url == path or (url.endswith("*") and path.startswith(url.rstrip("*"))) for url in rule.urls)
    # Without a group to go by, a rule that lists the custom resource by name is taken to mean it.
    in_group = {"*", operation.group} & set(rule.groups) or (
        operation.group is None and operation.path in rule.resources
    )
    spellings = {"*", operation.path, *([f"*/{operation.subresource}"] if operation.subresource else [])}
    return bool(in_group and spellings & set(rule.resources)) and (not rule.names or operation.name in rule.names)
