"""Which techniques of data/escalation.yaml one caller may use, by AWS's policies and by RBAC."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from idkit.analysis.access import access_policy_rules, authentication_of, covers, parse_operation
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.reach import allowed_patterns, principals_matching
from idkit.analysis.identity.requests import FULL_ACCESS, AwsPrincipal, identity_policies, policies_of, request_context
from idkit.analysis.identity.walk import POD_SERVICE, capability_hop, pod_identity_hops, subject_of
from idkit.iam.arn import account_of, principal_key
from idkit.iam.context import Keys, Missing
from idkit.iam.document import allows_in, conditions, statements, texts
from idkit.iam.evaluate import Decision, evaluate
from idkit.iam.logic import Tri, all_of, any_of
from idkit.iam.request import Action, Policies, Policy, Request
from idkit.iam.statement import covers_action
from idkit.iam.wildcards import matches
from idkit.model.aws import Association
from idkit.model.knowledge import load_data
from idkit.model.kube import RbacRule
from idkit.model.snapshot import ReadKey

Gain = Literal["accounts", "workloads", "nodes"]
Rights = dict[str, list[RbacRule]]  # by namespace or its pattern; empty for the whole cluster


class _TechniqueCall(Struct, forbid_unknown_fields=True):
    action: str
    resource: str = "{target}"
    keys: dict[str, str] = {}
    despite_scps: bool = False
    attaches: bool = False


class _TechniqueEdit(_TechniqueCall, kw_only=True):
    target: Literal["role", "user"]
    adds: bool = False
    removes: Literal["", "inline", "attached", "boundary"] = ""


class _Technique(Struct, forbid_unknown_fields=True):
    does: str
    target: str
    calls: list[_TechniqueCall]
    service: str = ""
    when: list[Literal["entries", "own-entry", "admin-group"]] = []


class _RbacTechnique(Struct, forbid_unknown_fields=True):
    requests: list[str]
    gives: list[Gain]
    by_name: bool = False
    cluster_wide: bool = False


class _Techniques(Struct, forbid_unknown_fields=True):
    everything: list[_TechniqueCall]
    chosen_keys: tuple[str, ...]
    strong_policies: list[str]
    edits: list[_TechniqueEdit]
    takeovers: list[_Technique]
    creations: list[_Technique]
    rbac: list[_RbacTechnique]


_KNOWN = load_data("escalation", _Techniques)
_FIRST_CALLS = [*_KNOWN.edits, *(each.calls[0] for each in (*_KNOWN.takeovers, *_KNOWN.creations))]
_FIRST_ACTIONS = {call.action.lower() for call in _FIRST_CALLS}
_ANY_NAME = "any-name"
_CREATE_POLICY, _TAG_ROLE = _TechniqueCall("iam:CreatePolicy"), _TechniqueCall("iam:TagRole")


class Use(NamedTuple):
    """A technique that isn't known to be refused."""

    does: str
    actions: list[str]
    target: str  # the principal that it leads to, where that exists
    works: Tri


@cached
def has_powers(evidence: Evidence, arn: str) -> bool:
    """Tell, at little cost, whether any technique may be open to the principal."""
    documents = [policy.document for policy in identity_policies(evidence, arn)]
    named = (covers_action(allow, *_FIRST_ACTIONS) for allow in allows_in(*documents))
    return None in documents or any(named) or bool(rights_of_role(evidence, arn))


def _names(evidence: Evidence, caller: AwsPrincipal) -> dict[str, str]:
    cluster = {"region": evidence.region, "cluster": evidence.cluster_name, "admin_group": _admin_group(evidence)}
    return {"partition": evidence.partition, "account": caller.account, **cluster}


def is_administrator(evidence: Evidence, caller: AwsPrincipal, edited: Policies | None = None) -> Tri:
    policies = edited or policies_of(evidence, caller, None, caller.account)

    def allows(call: _TechniqueCall) -> Tri:
        resource = call.resource.format_map(_names(evidence, caller)).replace("*", _ANY_NAME)
        context = request_context(evidence, caller, Action(call.action, resource, account=caller.account), {}, True)
        request = Request(caller.requester, call.action, resource, caller.account, context)
        return evaluate(request, policies._replace(scps=()) if call.despite_scps else policies).allowed

    return all_of(map(allows, _KNOWN.everything))


def _allows(
    evidence: Evidence, caller: AwsPrincipal, call: _TechniqueCall, edited: Policies | None = None, **names: str
) -> Tri:
    """Judge the call as a caller would make it who picks the resource's name and the parameters to fit its policies."""
    if not edited and not allowed_patterns(evidence, caller.arn, call.action):
        return False
    names |= _names(evidence, caller)
    keys: dict[str, str | Missing] = {"iam:PassedToService": names.get("service") or Missing.ABSENT}
    keys |= {key: value.format_map(names) for key, value in call.keys.items()}

    def on(resource: str, given: Keys, retagged: bool = False) -> Tri:
        account, target = account_of(resource), evidence.snapshot.principals.get(principal_key(resource))
        policies = edited or policies_of(evidence, caller, None, account)
        tags = target.tags if target and not retagged else None

        def decide(chosen: Keys) -> Decision:
            sent = {**chosen, "iam:PermissionsBoundary": (target and target.boundary) or Missing.ABSENT, **given}
            action = Action(call.action, resource, sent, account=account)
            context = request_context(evidence, caller, action, tags, whole=False)
            return evaluate(Request(caller.requester, call.action, resource, account, context), policies)

        first = decide({})
        allowed = decide(dict(_fitting_keys(first, retagged))).allowed if first.allowed is None else first.allowed
        if allowed or retagged or call is _TAG_ROLE or ":role/" not in resource:
            return allowed
        may_tag = _allows(evidence, caller, _TAG_ROLE, edited, target=resource)
        return any_of((allowed, may_tag is not False and all_of((may_tag, on(resource, given, retagged=True)))))

    resources = _choices(call.resource.format_map(names), _patterns(evidence, caller, [call]))
    if not call.attaches:
        return any_of(on(resource, keys) for resource in resources)
    tries = ((each, arn, exists) for arn, exists in _strong_policies(evidence, caller) for each in resources)
    return any_of(all_of((exists, on(each, keys | {"iam:PolicyARN": arn}))) for each, arn, exists in tries)


def _strong_policies(evidence: Evidence, caller: AwsPrincipal) -> Iterator[tuple[str, Tri]]:
    """Yield each policy whose holder can allow itself everything, and whether it exists or the caller may make it."""
    start = f"arn:{evidence.partition}:iam::"
    yield from ((f"{start}aws:policy/{name}", True) for name in _KNOWN.strong_policies)
    yield from ((arn, True) for arn in _policies_over_iam(evidence) if account_of(arn) in ("aws", caller.account))
    own = (each for policy in identity_policies(evidence, caller.arn) for each in statements(policy.document))
    named = [arn for each in own for _, key, arns in conditions(each) if key.lower() == "iam:policyarn" for arn in arns]
    for arn in _choices(f"{start}{caller.account}:policy/*", (*named, *_patterns(evidence, caller, [_CREATE_POLICY]))):
        if arn not in evidence.snapshot.policies:
            yield arn, _allows(evidence, caller, _CREATE_POLICY, target=arn)


@cached
def _policies_over_iam(evidence: Evidence) -> list[str]:
    held = ((arn, each) for arn, policy in evidence.snapshot.policies.items() for each in allows_in(policy.document))
    outright = ((arn, s) for arn, s in held if "*" in texts(s.get("Resource")) and "Condition" not in s)
    action = _KNOWN.everything[0].action.lower()
    return [arn for arn, each in outright if covers_action(each, action)]


def _fitting_keys(decision: Decision, retagged: bool) -> Iterator[tuple[str, str]]:
    for statement in (each for layer in decision.layers for each in layer.statements if each.applies is None):
        for test in statement.failing:
            is_wanted = test.expected and statement.allows != ("Not" in test.operator) and test.operator != "Null"
            key = test.key.lower()
            if is_wanted and (retagged if "resourcetag/" in key else key.startswith(_KNOWN.chosen_keys)):
                yield test.key, test.expected[0]


def _patterns(evidence: Evidence, caller: AwsPrincipal, calls: Sequence[_TechniqueCall]) -> list[str]:
    return [pattern for call in calls for pattern in allowed_patterns(evidence, caller.arn, call.action)]


def _choices(form: str, patterns: Iterable[str]) -> list[str]:
    """Return ARNs of this form: one of any name, and one for each pattern."""
    *head, last = form.split(":", 5)
    fitting = (tail for pattern in patterns if matches(last, tail := pattern.split(":", 5)[-1]))
    return [":".join((*head, tail.replace("*", _ANY_NAME))) for tail in dict.fromkeys((last, *fitting))]


def creations(evidence: Evidence, caller: AwsPrincipal) -> Iterator[Use]:
    """Yield the ways in which the caller can make a new administrator."""
    way, at_home = authentication_of(evidence, caller), caller.account == evidence.account
    holds = {
        "entries": at_home and (way.mode != "CONFIG_MAP" if way.mode else None),
        "own-entry": bool(way.entry and way.entry.type == "STANDARD"),
        "admin-group": bool(_admin_group(evidence)),
    }
    for each in _KNOWN.creations:
        targets = _choices(each.target.format_map(_names(evidence, caller)), _patterns(evidence, caller, each.calls))
        allowed = any_of(all_of(_allows(evidence, caller, c, target=target) for c in each.calls) for target in targets)
        if (works := all_of((allowed, *(holds[fact] for fact in each.when)))) is not False:
            yield Use(each.does, [call.action for call in each.calls], "", works)


@cached
def _admin_group(evidence: Evidence) -> str:
    """Return a group that is bound to cluster-admin. An access entry can't name one of Kubernetes' own."""
    bindings = (b for b in evidence.snapshot.bindings.values() if b.role_name == "cluster-admin" and not b.namespace)
    groups = (subject.name for binding in bindings for subject in binding.subjects if subject.kind == "Group")
    return next((name for name in groups if not name.startswith(("system:", "eks:"))), "")


def takeovers(evidence: Evidence, caller: AwsPrincipal, account: tuple[str, str]) -> Iterator[Use]:
    """Yield the ways in which the caller, with this service account, can act as another principal."""
    for each in _KNOWN.takeovers:
        first, *others = each.calls
        patterns = allowed_patterns(evidence, caller.arn, first.action)
        if not patterns or (ready := all_of(_allows(evidence, caller, call) for call in others)) is False:
            continue
        evidence.request(ReadKey("iam-roles" if each.target == "role" else "iam-users", caller.account))
        for target in sorted({arn for pattern in patterns for arn in principals_matching(evidence, pattern)}):
            if f":{caller.account}:{each.target}/" not in target or (is_reserved(target) and not each.service):
                continue
            allowed = _allows(evidence, caller, first, target=target, service=each.service)
            if (works := all_of((ready, allowed, _admits(evidence, target, each.service, account)))) is not False:
                yield Use(each.does, [call.action for call in each.calls], target, works)


def _admits(evidence: Evidence, role: str, service: str, account: tuple[str, str]) -> Tri:
    if service == POD_SERVICE:
        return pod_identity_hops(evidence, Association(*account, role=role))[0].works
    return not service or capability_hop(evidence, role, service).works


def is_reserved(arn: str) -> bool:
    """Tell whether only AWS may edit the role."""
    return any(path in arn for path in (":role/aws-service-role/", ":role/aws-reserved/"))


def edits(evidence: Evidence, caller: AwsPrincipal, target: AwsPrincipal, sure: bool) -> Use | None:
    """Return the edits by which the caller makes `target` allow everything. With `sure`, only certain ones count."""
    policies = policies_of(evidence, target, None, target.account)
    made: dict[str, Tri] = {}
    for edit in (each for each in _KNOWN.edits * 2 if f":{each.target}/" in target.arn):  # one may open an earlier one
        for policy in _worth_editing(policies, edit):
            actors = [(caller, None), *([(target, policies)] if made else [])]
            works = any_of(_allows(evidence, a, edit, own, target=target.arn, policy=policy.arn) for a, own in actors)
            if not works and (sure or works is False):
                continue
            kept = tuple(each for each in policies.identity if each is not policy)
            boundary = None if edit.removes == "boundary" else policies.boundary
            policies = policies._replace(identity=(*kept, FULL_ACCESS) if edit.adds else kept, boundary=boundary)
            made[edit.action] = works
            if (result := is_administrator(evidence, target, policies)) or (result is None and not sure):
                return Use(f"make `{target.name}` allow everything", list(made), "", all_of((result, *made.values())))
    return None


def _worth_editing(policies: Policies, edit: _TechniqueEdit) -> list[Policy]:
    """Return the policies whose edit lifts a limit, or adds the Allow that is still lacking."""
    widens = edit.adds and FULL_ACCESS not in policies.identity
    if not edit.removes:
        return [Policy("a new policy", {})] if widens else []
    own = (policy for policy in policies.identity if bool(policy.arn) == (edit.removes == "attached"))
    found = [p for p in own if widens or any(s.get("Effect") == "Deny" for s in statements(p.document))]
    found = list(filter(None, [policies.boundary])) if edit.removes == "boundary" else found
    return [policy for policy in found if edit.resource != "{policy}" or account_of(policy.arn) != "aws"]


def may_edit(evidence: Evidence, caller: AwsPrincipal) -> bool:
    return bool(_patterns(evidence, caller, _KNOWN.edits))


class Opening(NamedTuple):
    """Those whom RBAC lets a user act as."""

    gives: Gain
    namespace: str  # or its pattern; empty for all
    name: str = ""  # of one service account


def openings(rights: Rights) -> Iterator[tuple[Opening, list[str]]]:
    """Yield each opening that these rights give, with the requests that it takes."""
    for namespace, own in rights.items():
        rules = [*own, *rights.get("", ())] if namespace else own
        for each in (each for each in _KNOWN.rbac if not (namespace and each.cluster_wide)):
            operations = [parse_operation(*request.partition(" ")[::2], namespace) for request in each.requests]
            names = [name for rule in own for name in rule.names] if each.by_name else []
            for name in dict.fromkeys(("", *names)):
                if all(any(covers(rule, op._replace(name=name)) for rule in rules) for op in operations):
                    yield from ((Opening(gives, namespace, name), each.requests) for gives in each.gives)


def rights_of(evidence: Evidence, user: str, groups: Iterable[str]) -> Rights:
    """Return the rules of a Kubernetes user's bindings, as far as they may serve a technique."""
    rights: Rights = defaultdict(list)
    for subject in (("User", user), *(("Group", group) for group in groups)):
        for namespace, rules in bindings_by_subject(evidence).get(subject, ()):
            rights[namespace] += rules
    return rights


@cached
def rights_of_role(evidence: Evidence, arn: str) -> Rights:
    """Return the same for an IAM principal, with its access policies."""
    way = authentication_of(evidence, AwsPrincipal(arn, evidence.principal(arn)))
    if way.fault or not (way.entry or way.row):
        return {}
    rights = rights_of(evidence, way.username, way.groups)
    if "system:masters" in way.groups:
        rights[""] += access_policy_rules("AmazonEKSClusterAdminPolicy")
    for policy in (way.entry and way.entry.policies) or ():
        for namespace in policy.namespaces or ("",):
            rights[namespace] += access_policy_rules(policy.name)
    return rights


@cached
def bindings_by_subject(evidence: Evidence) -> dict[tuple[str, str], list[tuple[str, list[RbacRule]]]]:
    """Index the bindings' namespaces and rules by the kind and name of each subject."""
    for listing in ("clusterrolebindings", "rolebindings", "clusterroles", "roles"):
        evidence.request(ReadKey(listing))
    verbs = {"*", *(request.partition(" ")[0] for each in _KNOWN.rbac for request in each.requests)}
    found = defaultdict(list)
    for binding in evidence.snapshot.bindings.values():
        home = binding.namespace if binding.role_kind == "Role" else ""
        role = evidence.snapshot.rbac_roles.get(f"{home}/{binding.role_name}")
        if role and (rules := [rule for rule in role.rules if verbs & set(rule.verbs)]):
            for each in binding.subjects:
                account = "User", subject_of(each.namespace or binding.namespace, each.name)
                subject = account if each.kind == "ServiceAccount" else (each.kind, each.name)
                found[subject].append((binding.namespace, rules))
    return found
