"""Reading a plan or rendered manifests, and applying them to a copy of the snapshot.

Any other file must never pass for an empty change.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

import msgspec

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.workloads import all_workloads
from idkit.analysis.resources import resources_of
from idkit.exceptions import IdkitError
from idkit.iam.arn import principal_key
from idkit.model import aws
from idkit.model.io import AnyPath, decode, read_file
from idkit.model.knowledge import lazy_data
from idkit.model.reads import AWS_READS
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey, Snapshot
from idkit.questions.review import signs
from idkit.questions.review.cluster import is_here
from idkit.questions.review.draft import RELEASES, Draft
from idkit.questions.review.manifests import Render, apply_render, lacks_namespace, title_of
from idkit.questions.review.plan import POLICY, PlannedResource, PlanReader, TerraformPlan, marked, policy_in
from idkit.questions.review.signs import ROLE_ARN, KeyUse, Leaf, fields_of, keys_in, mappings_in
from idkit.questions.review.take_back import undo_of
from idkit.sources.dumps.files import printable
from idkit.sources.dumps.text import Stray, documents
from idkit.sources.parse import Malformed, schemas
from idkit.sources.parse.values import Fields, text

Proposed = TerraformPlan | Render

MAX_FILE = 2**29

_HELM_WARNING = re.compile(r"\A(?:(?:WARNING|\w+\.go:\d+): .*\n)+")  # with 2>&1, they come before the render
_RELEASE = re.compile(r"^NAMESPACE: (\S+)\s+STATUS: ", re.MULTILINE)  # in the output of `helm upgrade --dry-run`
_BEFORE_PLAN = re.compile(r'^[^\s{][^\n{]{0,500}(?=\{"format_version")', re.MULTILINE)  # such as Terragrunt's prefix
_SHOW = "`tofu show -json PLANFILE`, or the same with terraform, after `tofu plan -out PLANFILE`"
_RENDER = "`helm template RELEASE CHART -f VALUES` or `kustomize build`"
_HOLDERS = ("arn", "resource_arn", "vpc_endpoint_id", "file_system_id")  # unknown where the plan makes the holder too
_READ_OF_ID = {"rtb": "route-tables", "nat": "nat-gateways", "vpce": "vpc-endpoints"}
_ELSEWHERE = "it belongs to another cluster"
_RACE = "it creates what `{}` destroys, and the destroy may come last. For a rename, add a `moved` block"


def read_changes(files: Iterable[AnyPath | Proposed], namespace: str = "") -> tuple[Proposed, ...]:
    """`-` is standard input. Objects without a namespace take `namespace`."""
    return tuple(each if isinstance(each, TerraformPlan | Render) else _read(each, namespace) for each in files)


def _read(file: AnyPath, namespace: str) -> Proposed:
    name = "standard input" if file == "-" else printable(os.fspath(file))
    try:
        data = b"".join(read_file(file, MAX_FILE))
        if data.startswith(b"PK\x03\x04"):
            raise Malformed(f"it is a binary plan. Give the output of {_SHOW}")
        return _recognised(decode(data), name if file == "-" else printable(Path(file).name), namespace)
    except (OSError, ValueError) as error:
        raise IdkitError(f"Can't read {name}: {getattr(error, 'strerror', None) or 'it is no valid path'}.") from None
    except Malformed as error:
        raise IdkitError(f"Can't use {name} as a change: {error}.".replace("?.", "?")) from None


def _recognised(text: str, name: str, namespace: str) -> Proposed:
    objects: list[Any] = []
    plans: list[TerraformPlan] = []
    is_bare = text.startswith("{") and "\n" not in text.rstrip()  # as a plan is printed; searching it would be slow
    if not is_bare and (release := _RELEASE.search(text)):
        before_notes = re.split(r"(?m)^NOTES:", text)[0]
        text = "---".join(re.split(r"(?m)^(?:HOOKS|MANIFEST):", before_notes)[1:])
        namespace = namespace or release[1]
    elif not is_bare and not re.search(r"(?m)^apiVersion:", text):
        text = _BEFORE_PLAN.sub("", text)
    try:
        for document in documents(_HELM_WARNING.sub("", text)):
            if plan := _plan(document, name):
                plans.append(plan)
            else:
                objects += _objects(schemas.decoded(document) if isinstance(document, msgspec.Raw) else document)
    except Stray:
        if not plans:  # a CI job's wrapper prints its own lines round a plan
            raise
    if len(plans) > 1 or (plans and objects):
        raise Malformed("it holds a plan and more. Give each as a file of its own")
    if plans:
        return plans[0]
    if not objects:
        raise Malformed("it holds no object; the command that wrote it may have failed")
    if not namespace and (lacking := next(filter(lacks_namespace, objects), None)):
        raise Malformed(f"{title_of(lacking)} has no namespace, as after `helm template`. Give it with `--namespace`")
    return Render(name, tuple(objects), namespace)


def _plan(document: Any, name: str) -> TerraformPlan | None:
    try:
        keys = msgspec.json.decode(document, type=dict[str, msgspec.Raw]) if isinstance(document, msgspec.Raw) else {}
    except (msgspec.DecodeError, RecursionError):
        return None
    if {"planned_values", "resource_changes", "errored"}.isdisjoint(keys):
        return None
    try:
        plan = msgspec.json.decode(document, type=TerraformPlan)
    except (msgspec.DecodeError, RecursionError):
        raise Malformed(f"its changes are not in the form of a plan's. Give the output of {_SHOW}") from None
    if plan.errored:
        raise Malformed("planning failed, so the plan lacks some changes")
    if plan.format_version.partition(".")[0] not in ("0", "1"):
        raise Malformed("its format_version is not 1.x")
    return msgspec.structs.replace(plan, name=name)


def _objects(document: Any) -> Iterator[Any]:
    fields = document if isinstance(document, dict) else {}
    if isinstance(document, list) or (isinstance(fields.get("items"), list) and "apiVersion" in fields):
        yield from (obj for item in fields.get("items", document) if item for obj in _objects(item))
    elif fields.get("apiVersion") and fields.get("kind") and isinstance(fields.get("metadata"), dict):
        if fields["kind"] == "Kustomization" and "spec" not in fields:
            raise Malformed("it is a kustomization. Give the output of `kustomize build`")
        yield fields
    elif "@level" in fields:
        raise Malformed(f"it is the log that `plan -json` prints. Give the output of {_SHOW}")
    elif "format_version" in fields or "lineage" in fields:
        raise Malformed(f"it is a state, which holds no change. Give the output of {_SHOW}")
    elif not (fields and fields.keys() <= {"Pulled", "Digest"}):  # what Helm prints of a chart from a registry
        raise Malformed(
            f"it is neither a plan nor manifests. For a chart's values give the output of {_RENDER}, "
            f"and for Terraform that of {_SHOW}"
        )


# Nobody can call a resource that is gone, which to the evaluator is a Deny.
_DESTROYED = {"Sid": "Destroyed", "Effect": "Deny", "Principal": "*", "Action": "*"}


class _KnownType(msgspec.Struct):
    write: str
    delete: str = ""
    named_by: tuple[str, ...] = ()
    of_cluster: bool = False


class _OtherType(msgspec.Struct):
    types: str
    attributes: list[str]
    new_may_deny: Literal["never", "always", "by-policy"] = "never"
    of_vpc: bool = False


class _Types(msgspec.Struct):
    known: dict[str, _KnownType]
    uninterpreted: list[_OtherType]
    named_in_settings: dict[str, str]


_types = lazy_data("terraform", _Types)


def overlay_changes(snapshot: Snapshot, changes: Sequence[Proposed]) -> Snapshot:
    """Return the copy after these changes, in order, with its `proposal` saying what they changed."""
    draft = Draft(snapshot)
    for change in changes:
        try:
            if isinstance(change, TerraformPlan):
                _apply_plan(draft, change)
            else:
                apply_render(draft, change)
        except Malformed as error:
            raise IdkitError(f"Can't use {change.name}: {error}.") from None
    return draft.finish([change.name for change in changes])


def _apply_plan(draft: Draft, file: TerraformPlan) -> None:
    plan, types = PlanReader(file, draft.before.partition, draft.before.account), _types().known
    managed = [each for each in plan.resources if each.listed.mode == "managed"]
    changed = [each for each in managed if each.deletes or each.writes]
    if not file.complete or file.deferred_changes:
        draft.begin(file.name)
        draft.mark_unknown("the plan is incomplete, as after `-target`, and further changes will follow")
    known = [each for name in types for each in changed if each.type == name]
    policies = grouped((each.module, each) for each in known if each.module and each.before.get("policy"))

    def is_ours(resource: PlannedResource, *sides: Fields) -> bool:
        return not types[resource.type].of_cluster or any(is_here(draft, resource, each) for each in sides)

    ours = []
    for resource in known:
        draft.begin(resource.address, undo_of(resource, policies.get(resource.module, ())))
        if is_ours(resource, *filter(None, (resource.before, resource.after))):
            ours.append(resource)
        else:
            draft.pass_over(_ELSEWHERE)
    steps = [(types[each.type].delete, each, each.before) for each in reversed(ours) if each.deletes]
    steps += [(types[each.type].write, each, each.after) for each in ours if each.writes]
    functions = {name: resolve_name(f"{__package__}.{name}") for name in {step[0] for step in steps} if name}
    for name, resource, values in steps:
        draft.address = resource.address
        try:
            if name and is_ours(resource, values):
                functions[name](draft, resource)
        except (Malformed, TypeError, AttributeError, LookupError):
            draft.address = resource.address  # a release's objects have their own
            draft.mark_unknown("its values don't have the form that idkit expects")  # the error might quote one
    draft.mark_again({old.address: (new.address, _RACE.format(old.address)) for old, new in _races(ours)})
    # A policy that the plan attaches may never have been read, since nothing had it.
    for resource in (each for each in managed if each.type == POLICY and not each.deletes):
        arn = text(resource.after, "arn")
        if arn and not draft.get("policies", arn) and (policy := policy_in(resource, "policy")):
            draft.put("policies", arn, aws.ManagedPolicy(arn, policy))
    for resource in (each for each in changed if each.type not in types):
        draft.begin(resource.address)
        _other_type(draft, resource)
        draft.key_uses += _new_keys(resource)


def _races(resources: Sequence[PlannedResource]) -> Iterator[tuple[PlannedResource, PlannedResource]]:
    """Yield each destroy and create of one object that nothing orders. Only a plain replacement does."""

    def identity(resource: PlannedResource, values: Fields) -> tuple[str | None, ...] | None:
        names = [text(values, name).removeprefix("https://") for name in _types().known[resource.type].named_by]
        return (resource.type, resource.account, *names) if names and all(names) else None

    destroyed = {identity(each, each.before): each for each in resources if each.deletes}
    for new in (each for each in resources if each.creates):
        old = destroyed.get(key) if (key := identity(new, new.after)) else None
        if old and (old is not new or new.actions[0] == "create"):
            yield old, new


def _other_type(draft: Draft, resource: PlannedResource) -> None:
    """Mark a change that idkit doesn't interpret as unknown, unless there is a reason to pass over it."""
    values = resource.before or resource.after
    kind = _kind_of_type(resource.type)
    cluster = text(values, "cluster_name") or text(values, "name") if resource.type.startswith("aws_eks_") else ""
    if cluster and not is_here(draft, resource, {**values, "cluster_name": cluster}):
        draft.pass_over(_ELSEWHERE)
    elif kind and kind.of_vpc and _is_of_another_vpc(draft.before, resource):
        draft.pass_over("it belongs to another VPC")
    elif arn := _destroyed_in_use(draft, resource):
        denial = _DESTROYED | {"Resource": [arn, f"{arn}/*"]}
        draft.change("resources", arn, aws.Resource(arn, policy={"Statement": denial}))
    elif kind and _alters(resource, kind):
        draft.mark_unknown(why := f"idkit doesn't interpret {resource.type}")
        if cluster:  # it or a node group may give up a role that the same plan deletes
            old, new = (set(ROLE_ARN.findall(str(side))) for side in (resource.before, resource.after))
            for role in sorted(old - new):
                draft.mark_unknown(why, "principals", principal_key(role), "refresh")
    elif kind and resource.before:
        draft.pass_over(f"it changes none of {', '.join(kind.attributes)}")
    elif _only_tags_change(resource):
        draft.pass_over("only its tags change")
    else:
        fields = fields_of([resource.before, resource.after])
        if not resource.type.startswith("aws"):
            _search_for_objects(draft, resource, fields)
        draft.search(resource.type, fields)


@cache
def _kind_of_type(name: str) -> _OtherType | None:
    return next((each for each in _types().uninterpreted if re.fullmatch(each.types, name)), None)


def _is_of_another_vpc(evidence: Evidence, resource: PlannedResource) -> bool:
    """Tell it by its region, by the VPC that the plan states for it or its holder, or by the cluster's own listings."""
    snapshot, values = evidence.snapshot, resource.before
    if evidence.region and text(values, "region") not in ("", evidence.region):
        return True
    if not (ours := snapshot.cluster and snapshot.cluster.vpc):
        return False
    for name in filter(None, (text(values, key) for key in ("id", "route_table_id", "vpc_endpoint_id", "subnet_id"))):
        if stated := resource.plan.vpcs.get(name):
            return stated != ours
        if (what := _READ_OF_ID.get(name.partition("-")[0])) and snapshot.has_read(ReadKey(what, ours)):
            listed = getattr(snapshot, AWS_READS[what].collection).get(name)
            return listed is None or listed.vpc != ours
    return False


def _destroyed_in_use(draft: Draft, resource: PlannedResource) -> str:
    """Return the ARN of a resource that some workload is set to use, and that the plan destroys for good."""
    arn, attribute = text(resource.before, "arn"), _types().named_in_settings.get(resource.type)
    if not (attribute and resource.deletes and arn in _named_in_settings(draft.before)):
        return ""
    kept = (text(each.after, attribute) for each in resource.plan.resources if each.type == resource.type)
    return "" if text(resource.before, attribute) in kept else arn


@cached
def _named_in_settings(evidence: Evidence) -> set[str]:
    return {use.arn for each in all_workloads(evidence) for use in resources_of(evidence, each) if not use.doubt}


def _new_keys(resource: PlannedResource) -> list[KeyUse]:
    """Return the KMS keys that a resource which exists would newly be encrypted with."""
    if _only_tags_change(resource) or (resource.creates and not resource.deletes and "encryption" not in resource.type):
        return []
    names = tuple(filter(None, (text(resource.after, name) for name in ("bucket", "name"))))
    old, new = (keys_in(fields_of(side)) for side in (resource.before, resource.after))
    unknown = (path[-1] for path, value in fields_of(resource.unknown) if value == "True")
    # The provider computes one that the code doesn't set.
    if any(re.search("kms.*key", name) and name in str(resource.expressions) for name in unknown):
        new.append("named-at-apply")
    return [KeyUse(resource.address, key, resource.type, names) for key in new if names and key not in old]


def _search_for_objects(draft: Draft, resource: PlannedResource, fields: list[Leaf]) -> None:
    """Look for Kubernetes objects, which any provider may install. A role that is merely named is no sign."""
    if signs.holds_chart(fields):
        draft.mark_unknown(signs.HOLDS_CHART, RELEASES, text(resource.after, "name"))
    elif why := signs.sign_in([f for f in fields if "annotations" in f.path or not ROLE_ARN.fullmatch(f.value)]):
        draft.mark_unknown(why)


def _only_tags_change(resource: PlannedResource) -> bool:
    return not (resource.creates or resource.deletes or resource.changed - {"tags", "tags_all"})


def _alters(resource: PlannedResource, kind: _OtherType) -> bool:
    """Return whether it can take something from what runs. Something new that only grants can't."""
    if not (resource.before or _may_deny(resource, kind)):
        return False
    if resource.type == "aws_eks_cluster" and resource.deletes:
        return True
    sides = resource.before, resource.after, resource.unknown
    changed = ({name: side.get(name) for name in resource.changed} for side in sides)
    before, after, unknown = (_under(each, kind.attributes) for each in changed)
    return before != after or bool(marked([mask for _, mask in unknown]))


def _may_deny(new: PlannedResource, kind: _OtherType) -> bool:
    if kind.new_may_deny != "by-policy" or new.is_unknown(*_HOLDERS):
        return kind.new_may_deny == "always"
    denies = new.is_unknown(*kind.attributes) or any('"Deny"' in text(new.after, name) for name in kind.attributes)
    # A first policy for an endpoint takes the place of one that allows everything.
    return denies or new.type == "aws_vpc_endpoint_policy"


def _under(values: Fields, names: list[str]) -> list[tuple[str, Any]]:
    """Return what is set under a key of these names, at any depth."""
    return [(name, found[name]) for _, found in mappings_in(values) for name in names if found.get(name)]
