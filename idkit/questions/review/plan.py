"""A plan as `tofu show -json` prints it, and what can be derived of the values that it leaves until apply.

A plan holds secrets in clear. Only named attributes of known types are ever read, and no message quotes it.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec

from idkit.iam.arn import account_of, parse_arn
from idkit.iam.document import VERSION, conditions, statements
from idkit.model.record import WITHHELD, Document, dig, grouped
from idkit.model.scrub import scrub
from idkit.questions.review.signs import ROLE_ARN, leaves
from idkit.sources.dumps.state import modules_in
from idkit.sources.parse.values import Fields, document, part, parts, text, texts

ROLE, POLICY, PROVIDER = "aws_iam_role", "aws_iam_policy", "aws_iam_openid_connect_provider"
DOCUMENT = "aws_iam_policy_document"

_INDEX = r'\[(?:"(?:[^"\\]|\\.)*"|\d+)\]'
_STEP = re.compile(rf"([\w-]+)({_INDEX})?")
_MAX_STEPS = 50
_NAMED = {ROLE: "role", POLICY: "policy"}  # types whose ARN follows from their name


class _ResourceChange(msgspec.Struct):
    address: str
    type: str
    name: str = ""
    mode: str = "managed"
    module_address: str = ""
    index: int | str | None = None
    deposed: str = ""
    change: dict[str, Any] = {}


class _Deferred(msgspec.Struct):
    resource_change: _ResourceChange


class TerraformPlan(msgspec.Struct):
    name: str = ""
    format_version: str = ""
    errored: bool = False
    complete: bool = True
    resource_changes: list[_ResourceChange] = []
    deferred_changes: list[_Deferred] = []  # put off until a later round
    configuration: Any = None
    prior_state: msgspec.Raw = msgspec.Raw(b"null")  # large, and seldom needed


def marked(mask: Any) -> list[tuple[str, ...]]:
    """Return the paths that a mask of unknown or sensitive values marks. `false`, [] and {} are filler."""
    return [path for path, value in leaves(mask) if value == "True"] if mask else []


class PlannedResource:
    """One resource of a plan, with the values that it will have. None is a value that is known only at apply."""

    def __init__(self, plan: "PlanReader", listed: _ResourceChange) -> None:
        self.plan, self.listed = plan, listed
        self.address, self.type, self.module = listed.address, listed.type, listed.module_address
        self.before, self.after, self.unknown = (dig(listed.change, n) for n in ("before", "after", "after_unknown"))
        self.actions = texts(listed.change, "actions")
        self.creates, self.deletes = "create" in self.actions, "delete" in self.actions
        self.writes = self.creates or "update" in self.actions

    @property
    def block(self) -> Fields:
        return self.plan.block(self.address)

    @property
    def expressions(self) -> Fields:
        return dig(self.block, "expressions")  # what the code sets each attribute to

    @cached_property
    def changed(self) -> set[str]:
        """The attributes that get another value, or an unknown one. Unset text may be empty or null."""
        before, after = self.before, self.after
        differing = {name for name in before | after if (before.get(name) or None) != (after.get(name) or None)}
        return differing | {path[0] for path in marked(self.unknown)}

    def changes(self, attribute: str) -> bool:
        return self.creates or attribute in self.changed

    def is_unknown(self, *attributes: str) -> bool:
        """Return whether any part of any of these attributes is known only at apply."""
        return any(marked(self.unknown.get(name)) for name in attributes)

    def is_sensitive(self, *path: str) -> bool:
        """Return whether the plan marks any of the value at this path, before or after: the two may be alike."""
        masks = [self.listed.change.get(side) for side in ("before_sensitive", "after_sensitive")]
        for name in path:
            masks = [mask.get(name) if isinstance(mask, dict) else mask for mask in masks]
        return bool(marked(masks))

    @property
    def account(self) -> str | None:
        return self.plan.account_of(self.address)

    @property
    def name(self) -> str | None:
        """Its name. One that Terraform makes up gets a stand-in, which likewise matches nothing that exists."""
        if name := text(self.after, "name"):
            return name
        if not (self.creates and self.is_unknown("name")):
            return None
        prefix = text(self.after, "name_prefix") or "terraform-"
        return f"{prefix}named-at-apply-{zlib.crc32(self.address.encode()):08x}"

    @property
    def arn(self) -> str | None:
        if known := text(self.after, "arn"):
            return known
        account = account_of(text(self.before, "arn")) or self.account
        if self.type == PROVIDER:
            issuer = text(self.after, "url").removeprefix("https://")
            return self.plan.iam_arn(account, "oidc-provider/", issuer)
        # A name that the code builds from an unknown value has no stand-in.
        is_built = self.is_unknown("name") and "name" in self.expressions and not text(self.after, "name_prefix")
        if is_built or self.type not in _NAMED or self.is_unknown("path"):
            return None
        return self.plan.iam_arn(account, _NAMED[self.type] + (text(self.after, "path") or "/"), self.name)

    def referred(self, expression: Any, kind: str) -> list["PlannedResource"]:
        """Return the resources of this type that an expression uses, and whose values wait for the apply."""
        found = dict.fromkeys(self.plan.targets(self.module, expression, self.block, _MAX_STEPS))
        waiting = [each for each in found if each.type == kind and (each.creates or each.actions == ("read",))]
        # With `count` or `for_each` on both, each instance goes with its like.
        twins = [each for each in waiting if self.listed.index is not None and each.listed.index == self.listed.index]
        return twins if len({(each.module, each.listed.name) for each in waiting}) == 1 and twins else waiting

    def source(self, attribute: str, kind: str) -> "PlannedResource | None":
        """Return the one resource of this type that an unknown attribute can have its value from."""
        found = self.referred(self.expressions.get(attribute), kind)
        return found[0] if len(found) == 1 else None

    def arn_in(self, attribute: str, kind: str = ROLE) -> str | None:
        """Return the ARN, of a resource of this type, that an attribute holds. It is empty where it isn't set."""
        if not self.is_unknown(attribute):
            return text(self.after, attribute)
        source = self.source(attribute, kind)
        return source.arn if source else None

    def role_in(self, attribute: str) -> str | None:
        """Return the ARN of the role that an attribute gives by its name."""
        return self.arn_in(attribute) if self.is_unknown(attribute) else self.role_named(text(self.after, attribute))

    def role_named(self, name: str) -> str | None:
        return self.plan.iam_arn(self.account, "role/", name)


class PlanReader:
    """A plan as it would turn out in one cluster's partition, with the default provider at that cluster's account."""

    def __init__(self, file: TerraformPlan, partition: str, home: str) -> None:
        self.partition, self._home, self._file = partition, home, file
        self._blocks = dict(_blocks_of(self.module("")))
        listed = (*file.resource_changes, *(each.resource_change for each in file.deferred_changes))
        self.resources = [PlannedResource(self, each) for each in listed]
        kept = (r for r in self.resources if not r.listed.deposed and r.actions not in (("delete",), ("forget",)))
        self._instances = grouped(((each.module, each.listed.mode, each.type, each.listed.name), each) for each in kept)

    def iam_arn(self, account: str | None, path: str, name: str | None) -> str | None:
        return f"arn:{self.partition}:iam::{account}:{path}{name}" if account and name else None

    def block(self, address: str) -> Fields:
        """Return a resource's configuration."""
        return self._blocks.get(re.sub(_INDEX, "", address), {})

    @cached_property
    def _accounts(self) -> dict[str, set[str]]:
        """Each provider's accounts, by the ARNs of what it has made and by what it said of itself."""
        found: dict[str, set[str]] = defaultdict(set)
        for each in self.resources:
            if each.listed.mode == "managed" and each.type.startswith(("aws_iam_", "aws_eks_")):
                arn = parse_arn(text(each.before, "arn"))
                found[self._provider(each.address)] |= {arn.account} if arn else set()
        state = None if all(found.values()) else msgspec.json.decode(self._file.prior_state)
        for held in (each for module in modules_in(dig(state)) for each in parts(module, "resources")):
            if text(held, "type") == "aws_caller_identity":
                found[self._provider(text(held, "address"))].add(text(part(held, "values"), "account_id"))
        for key, provider in dig(self._file.configuration, "provider_config").items():
            roles = ROLE_ARN.findall(str(part(provider, "expressions").get("assume_role")))
            found[key] = found[key] or set(map(account_of, roles[-1:]))
        return found

    @cached_property
    def vpcs(self) -> dict[str, str]:
        """The VPC of each resource that exists and states one, by its id."""
        return {text(r.before, "id"): vpc for r in self.resources if isinstance(vpc := r.before.get("vpc_id"), str)}

    def _provider(self, address: str) -> str:
        """Return its provider's key. An inherited one has the parent's, so `module.M:aws` is configured inside M."""
        return text(self.block(address), "provider_config_key") or "aws"

    def account_of(self, address: str) -> str | None:
        """Return a resource's account, which a plan doesn't state."""
        provider = self._provider(address)
        accounts = self._accounts.get(provider) or ({self._home} if provider == "aws" else set())
        return next(iter(accounts)) or None if len(accounts) == 1 else None

    def targets(self, module: str, expression: Any, block: Fields, steps: int) -> Iterator[PlannedResource]:
        """Yield the resources that an expression of this block uses, through at most `steps` variables and outputs."""
        if not steps:
            return
        for reference in references(expression):
            (first, _), (second, key), *rest = (*_STEP.findall(reference), ("", ""), ("", ""), ("", ""))
            if first == "var" and module:
                parent, given = self.call(module)
                yield from self.targets(parent, part(given, "expressions").get(second), given, steps - 1)
            elif first == "each":
                yield from self.targets(module, block.get("for_each_expression"), {}, steps - 1)
            elif first == "module":
                inner = f"{module}.module.{second}{key}".lstrip(".")
                output = part(self.module(inner), "outputs", rest[0][0]).get("expression")
                yield from self.targets(inner, output, {}, steps - 1)
            else:
                place = (module, "data", second, rest[0][0]) if first == "data" else (module, "managed", first, second)
                key = rest[0][1] if first == "data" else key
                yield from (each for each in self._instances.get(place, ()) if each.address.endswith(key))

    def call(self, module: str) -> tuple[str, Fields]:
        """Return the address of the module that calls this one, and that call."""
        *outer, _, (name, _) = _STEP.findall(module)
        parent = ".".join(step + index for step, index in outer)
        return parent, part(self.module(parent), "module_calls", name)

    def module(self, address: str) -> Fields:
        """Return a module's configuration."""
        calls = (step for name, _ in _STEP.findall(address)[1::2] for step in ("module_calls", name, "module"))
        return dig(self._file.configuration, "root_module", *calls)


def _blocks_of(module: Fields, prefix: str = "") -> Iterator[tuple[str, Fields]]:
    """Yield the configuration of each resource at any depth, with its address without instance keys."""
    yield from ((prefix + text(block, "address"), block) for block in parts(module, "resources"))
    for name in part(module, "module_calls"):
        yield from _blocks_of(part(module, "module_calls", name, "module"), f"{prefix}module.{name}.")


def references(expression: Any) -> Iterator[str]:
    """Yield the references of an expression or its blocks, without the prefixes that a plan lists beside each."""
    if isinstance(expression, list):
        yield from (reference for inner in expression for reference in references(inner))
    elif isinstance(expression, dict) and "references" in expression:
        listed = texts(expression, "references")
        yield from (one for one in listed if not any(other.startswith((f"{one}.", f"{one}[")) for other in listed))
    elif isinstance(expression, dict) and "constant_value" not in expression:
        yield from references(list(expression.values()))


_LISTS = {"actions": "Action", "not_actions": "NotAction", "resources": "Resource", "not_resources": "NotResource"}
_NO_SECRET = ("arn:", "system:serviceaccount:", "sts.amazonaws.com")
_MAX_NESTED = 10


def policy_in(resource: PlannedResource, attribute: str) -> Document | None:
    """Return the policy in an attribute: None where a part is known only at apply, and empty where it isn't set."""
    given: Document | str | None = text(resource.after, attribute)
    if resource.is_unknown(attribute):
        source = resource.source(attribute, DOCUMENT)
        given = _rebuilt(source, _MAX_NESTED) if source else None
    return None if given is None else without_secrets(given, resource.is_sensitive(attribute))


def without_secrets(given: Document | str, sensitive: bool) -> Document:
    """Return the policy with the condition values that may be secrets withheld, which makes them unknown."""
    policy = document(given or {})
    for statement in statements(policy):
        for operator, key, values in conditions(statement):
            hidden = [scrub(value) != value or (sensitive and not value.startswith(_NO_SECRET)) for value in values]
            if any(hidden):
                kept = [WITHHELD if is_hidden else value for value, is_hidden in zip(values, hidden, strict=True)]
                statement["Condition"][operator][key] = kept
    return policy


def _rebuilt(data: PlannedResource, depth: int) -> Document | None:
    """Return the policy that an aws_iam_policy_document will give, from its blocks."""
    sources, overrides = (_nested(data, f"{kind}_policy_documents", depth) for kind in ("source", "override"))
    unknown = data.unknown.get("statement") or []  # only a principal can be told from what it refers to
    if sources is None or overrides is None or any(path[:1] != ("principals",) for path in marked(unknown)):
        return None
    masks = dict(enumerate(unknown))
    own = [_statement(data, block, masks.get(index)) for index, block in enumerate(parts(data.after, "statement"))]
    # A statement takes the place of an earlier one with the same Sid.
    merged: dict[object, Any] = {}
    for number, statement in enumerate((*sources, *own, *overrides)):
        if statement is None:
            return None
        merged[statement.get("Sid") or number] = statement
    rebuilt = {"Version": text(data.after, "version") or VERSION, "Statement": list(merged.values())}
    return without_secrets(rebuilt, data.is_sensitive())


def _nested(data: PlannedResource, attribute: str, depth: int) -> list[Fields] | None:
    """Return the statements of the documents that this one takes in."""
    given = data.after.get(attribute) or []
    found: list[Document | None] = [document(each) for each in given if each]
    if data.is_unknown(attribute):
        waiting = data.referred(data.expressions.get(attribute), DOCUMENT) if depth else []
        if len(waiting) != given.count(None) or not waiting:
            return None
        found += (_rebuilt(each, depth - 1) for each in waiting)
    return None if None in found else [statement for each in found for statement in statements(each)]


def _statement(data: PlannedResource, block: Fields, unknown: Any) -> Fields | None:
    statement: dict[str, Any] = {"Sid": text(block, "sid"), "Effect": text(block, "effect") or "Allow"}
    statement |= {name: _with_variables(block, attribute) for attribute, name in _LISTS.items()}
    for attribute, name in (("principals", "Principal"), ("not_principals", "NotPrincipal")):
        statement[name] = {}
        for each in parts(block, attribute):
            kind = text(each, "type")
            names = [known or _identifier(data, kind) for known in each.get("identifiers") or [""]]
            if not all(names) or not kind:
                return None
            statement[name].setdefault(kind, []).extend(names)
        statement[name] = "*" if "*" in statement[name] else statement[name]
    if marked(unknown) and not statement["Principal"]:
        return None
    for test in parts(block, "condition"):
        tests = statement.setdefault("Condition", {}).setdefault(text(test, "test"), {})
        tests.setdefault(text(test, "variable"), []).extend(_with_variables(test, "values"))
    return {name: value for name, value in statement.items() if value}


def _identifier(data: PlannedResource, kind: str) -> str | None:
    """Return the principal that the same plan makes, if only one can be meant."""
    expressions = [block.get("principals") for block in parts(data.expressions, "statement")]
    found = data.referred(expressions, {"AWS": ROLE, "Federated": PROVIDER}.get(kind, ""))
    return found[0].arn if len(found) == 1 else None


def _with_variables(block: Fields, attribute: str) -> list[str]:
    """Return the texts with IAM's policy variables. The data source writes &{…}, since ${…} is Terraform's own."""
    return [value.replace("&{", "${") for value in texts(block, attribute)]
