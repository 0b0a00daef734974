"""Tells AWS responses apart by their shape, and turns them into records as data/responses.yaml says."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace

from idkit.iam.arn import Arn, account_of, holder_of, parse_arn, principal_key
from idkit.iam.document import statements
from idkit.iam.document import texts as listed_texts
from idkit.model import aws
from idkit.model.knowledge import load_data
from idkit.model.reads import Layout
from idkit.model.record import dig, each
from idkit.model.text import joined
from idkit.sources.parse import managers, values
from idkit.sources.parse.records import ParsedRecords, completed, https_peers, items_of, place, record_type
from idkit.sources.parse.values import Fields, Malformed, document, part, parts, required, required_arn, text, texts

_GUARDRAILS = {"SERVICE_CONTROL_POLICY": "scps", "RESOURCE_CONTROL_POLICY": "rcps"}


class Home(NamedTuple):
    """The account that answered."""

    account: str
    partition: str

    def known(self) -> str:
        if not self.account:
            raise Malformed("it doesn't say which account it is from, and the files beside it don't settle that")
        return self.account


def _take_managed_policy(into: ParsedRecords, raw: Fields, _: Home) -> None:
    arn, default = required_arn(raw), text(raw, "DefaultVersionId")
    for version in parts(raw, "PolicyVersionList"):
        name = text(version, "VersionId")
        if values.switch(version, "IsDefaultVersion") or (default and name == default):
            updated = into.saw(raw.get("UpdateDate"))
            into.put("policies", arn, aws.ManagedPolicy(arn, document(version.get("Document")), name, updated))


def _take_profiles_of_role(into: ParsedRecords, role: Fields, _: Home) -> None:
    for profile in parts(role, "InstanceProfileList"):
        into.put("instance_profiles", required_arn(profile), required_arn(role))


def _take_instance_profile(into: ParsedRecords, raw: Fields, _: Home) -> None:
    # The role inside lacks its boundary and tags, so it doesn't become a record.
    into.put("instance_profiles", required_arn(raw), next(map(required_arn, parts(raw, "Roles")), ""))


def _take_provider(into: ParsedRecords, response: Fields, home: Home) -> None:
    issuer = required(response, "Url").removeprefix("https://")
    arn = f"arn:{home.partition}:iam::{home.known()}:oidc-provider/{issuer}"
    into.saw(response.get("CreateDate"))
    manager = managers.of_tags(values.tags(response.get("Tags")))
    into.put("providers", arn, aws.Provider(arn, texts(response, "ClientIDList"), manager))


def _take_guardrail(into: ParsedRecords, raw: Fields, home: Home) -> None:
    """Add the policy to the one level that a dump can show."""
    summary = part(raw, "PolicySummary")
    layer = _GUARDRAILS.get(text(summary, "Type"))
    if layer is None:
        raise Malformed("it is neither a service control policy nor a resource control policy")
    name = text(summary, "Name") or required(summary, "Id")
    policy = aws.Guardrail(name, document(raw.get("Content")))
    known = into.get("guardrails", home.known()) or aws.Guardrails()
    level = [other for level in getattr(known, layer) or () for other in level if other != policy]
    record = replace(known, **{layer: (tuple(sorted([*level, policy], key=lambda each: each.name)),)})
    arn = parse_arn(text(summary, "Arn"))
    if arn and arn.resource.startswith("policy/o-"):  # AWS's own policies name no organization
        record = replace(record, organization=arn.resource.split("/")[1], management_account=arn.account)
    into.put("guardrails", home.account, record)


def _own_policy(response: Fields, paths: tuple[str, ...]) -> Any:
    """Return what is a resource's policy at one of these paths, or the response where it is nothing but one."""
    for *outer, name in (path.split(".") for path in paths if path.partition(".")[0] in response):
        held = dig(response, *outer).get(name)
        if isinstance(held, str | dict) and "Statement" in held:
            return held
    listed = statements(dict(response)) if "Statement" in response else []
    return response if listed and all("Principal" in one and "Resource" in one for one in listed) else None


def _take_resource_policy(into: ParsedRecords, response: Fields, home: Home) -> None:
    """Give the policy to the resource that the response names, or else to those that its statements do."""
    shape = SHAPES["resource-policy"]
    policy = document(_own_policy(response, shape.policy_at))
    own = (text(*place(response, path)) for path in shape.resource_at)
    named = (name for one in statements(policy) for name in listed_texts(one.get("Resource", one.get("NotResource"))))
    arns = filter(None, map(parse_arn, [*filter(None, own)] or named))
    if not (holders := {holder for holder in map(holder_of, arns) if "*" not in holder and "${" not in holder}):
        raise Malformed("it is a resource's policy that names no resource; give it with `--resource-policy`")
    for holder in holders:
        into.put("resources", holder, aws.Resource(holder, "" if account_of(holder) else home.account, policy))


class Shape(Layout, frozen=True, forbid_unknown_fields=True):
    """One kind of response. Its field holds a list, or with `inner`, one object that has this further field."""

    inner: str = ""
    of_cluster: bool = False  # it is about one cluster, or that cluster's VPC
    arn: str = ""  # where an item names the account that answered; the roles that it refers to may be anyone's
    read: str = ""  # the read that the whole listing amounts to
    names: str = ""  # likewise, but only once all that it names is described too
    bears_on: tuple[str, ...] = ()  # the reads that a broken one leaves in doubt, beside those of its `collection`
    parser: str = ""  # in `_PARSERS`, for what a layout can't say how to read
    whole: bool = False  # the response itself is the one item
    bare: bool = False  # items are only texts, and a layout reads each as `name`
    only_listed: bool = False  # a record that is there already says more
    amends: bool = False  # a record that is there already tells what this one leaves empty
    policy_at: tuple[str, ...] = ()  # the paths at which a response holds a resource's policy; any of them marks it
    resource_at: tuple[str, ...] = ()  # those at which it names that resource


SHAPES = load_data("responses", dict[str, Shape])


def shapes_of(response: Fields) -> dict[str, Shape]:
    """Return a response's shapes. YAML outputs that were appended to one file read as one object with several."""
    found: dict[str, Shape] = {}
    for key, shape in SHAPES.items():
        value = response.get(key)
        if shape.policy_at:
            fits = _own_policy(response, shape.policy_at) is not None
        elif key == "Policies":  # a later page of the authorization details, unlike other lists of policies
            fits = any("PolicyVersionList" in policy for policy in each(response, key))
        elif shape.inner:
            fits = isinstance(value, dict) and shape.inner in value
        else:
            fits = value is not None if shape.whole else isinstance(value, list)
        if fits:
            found[key] = shape
    return found


def take(into: ParsedRecords, response: Fields, home: Home, shapes: dict[str, Shape]) -> None:
    """Put a response's records. An item of the wrong form is raised only after the others are taken."""
    problems = []
    for key, shape in shapes.items():
        for raw in _items(response, key, shape):
            try:
                if shape.record:
                    _put(into, shape, into.fields_of(shape, raw))
                if shape.parser:
                    _PARSERS[shape.parser](into, raw, home)
            except Malformed as error:
                arn = parse_arn(str(raw.get(shape.arn)))
                problems.append(f"{arn}: {error}" if arn else str(error))
    if problems:
        raise Malformed(joined(problems, 1))


def own_arns(response: Fields, key: str, shape: Shape) -> list[Arn]:
    """Return the ARNs by which the items under this key name the account that answered."""
    try:
        arns = [parse_arn(text(*place(raw, shape.arn))) for raw in _items(response, key, shape)]
    except Malformed:  # `take` says what is wrong
        return []
    return [arn for arn in arns if arn and arn.account.isdecimal()]


def _items(response: Fields, key: str, shape: Shape) -> list[Fields]:
    if shape.whole or shape.inner:
        return [response if shape.whole else part(response, key)]
    if shape.bare:
        return [{"name": name} for name in texts(response, key)]
    return [raw for item in parts(response, key) for raw in items_of(shape, item)]


def _put(into: ParsedRecords, shape: Shape, fields: dict[str, Any]) -> None:
    key = principal_key(fields["arn"]) if shape.collection == "principals" else shape.key.format_map(fields)
    record, known = record_type(shape)(**fields), into.get(shape.collection, key)
    # A principal that was made anew has another id.
    if known and shape.amends and len({getattr(each, "id", "") for each in (record, known)} - {""}) < 2:
        record = completed(record, known)
    if not (known and shape.only_listed):
        into.put(shape.collection, key, record)


def _take_access_policies(into: ParsedRecords, response: Fields, _: Home) -> None:
    principal = required(response, "principalArn")
    entry = into.get("access_entries", principal) or aws.AccessEntry(principal)
    policies = {policy.name: policy for policy in entry.policies or ()}  # from earlier pages
    for raw in parts(response, "associatedAccessPolicies"):
        name, scope = required(raw, "policyArn").rpartition("/")[2], part(raw, "accessScope")
        everywhere = required(scope, "type") == "cluster"
        policies[name] = aws.AccessPolicy(name, None if everywhere else texts(scope, "namespaces"))
    into.put("access_entries", principal, replace(entry, policies=tuple(policies.values())))


def _take_group_rule(into: ParsedRecords, rule: Fields, _: Home) -> None:
    name, side = required(rule, "GroupId"), "outbound" if values.switch(rule, "IsEgress") else "inbound"
    group = into.get("security_groups", name) or aws.SecurityGroup(name)
    peers = tuple(sorted({*getattr(group, side), *https_peers([rule])}))
    into.put("security_groups", name, replace(group, **{side: peers}))


_PARSERS: dict[str, Callable[[ParsedRecords, Fields, Home], None]] = {
    "access-policies": _take_access_policies,
    "managed-policy": _take_managed_policy,
    "profiles-of-role": _take_profiles_of_role,
    "instance-profile": _take_instance_profile,
    "provider": _take_provider,
    "guardrail": _take_guardrail,
    "group-rule": _take_group_rule,
    "resource-policy": _take_resource_policy,
}
