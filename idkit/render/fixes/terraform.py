"""Changes as Terraform: for the user's own configuration, and in place of what a state or a module holds."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.order import dropped, merged, subjects
from idkit.analysis.fixes.words import describe
from idkit.analysis.identity.environment import STS_AUDIENCE
from idkit.analysis.identity.nodes import AGENT
from idkit.analysis.identity.walk import WEB_IDENTITY
from idkit.iam.arn import name_of, principal_key, principal_kind
from idkit.iam.document import Statement, conditions, named_in, principals, statements, texts
from idkit.model import changes as m
from idkit.model.aws import Association
from idkit.model.record import Manager, ModuleKind
from idkit.model.text import code
from idkit.model.wording import Phrases
from idkit.render.fixes import Batch, aws, hcl, load_macros, stamp_of
from idkit.render.fixes.forms import Form, lower, place_and_value
from idkit.render.fixes.hcl import Expression

_LAST = re.compile(r"([\w-]+)\.([\w-]+)(\[.*?\])?$")  # an address ends in a type, a name and perhaps a key
_NAMING = re.compile(r"(?m)^(name|path|url|cluster_name|namespace|service_account|addon_name|role|user|force) +=.*")
_ATTACHED = {"irsa-5": "role_policy_arns", "irsa-6": "policies", "pod-identity": "additional_policy_arns"}
_ELEMENTS = {"Sid", "Effect", "Action", "Principal", "Condition"}
_ACCOUNT = "system:serviceaccount:"
_EXISTS = "It exists already: set this in the resource that holds it."

advice = Phrases("owners")


class _HclResource(NamedTuple):
    type: str
    name: str  # any text: `label` makes it fit
    body: str
    note: str
    requires: str  # a sentence on the provider's version


@cache
def _macros() -> Any:
    names = {each.__name__: each for each in (Expression, hcl.label, name_of, principal_kind, aws.role_path)}
    return load_macros("resources.tf.j2", hcl.attribute, {}, names | {"EXISTS": _EXISTS})


def _resources(change: m.Change, batch: Batch) -> list[_HclResource]:
    """Return the resources that a change leaves. A removal leaves none, unless its object is one of a list."""
    op = lower(change, batch)
    found: list[_HclResource] = []

    def resource(kind: str, name: str, note: str = "", requires: str = "", *, caller: Callable[[], str]) -> str:
        exists = isinstance(op, aws.AwsOp) and isinstance(change, m.Edit) and not change.new and not found
        note = note or (_EXISTS if exists else "")
        found.append(_HclResource(kind, name, hcl.formatted(str(caller())), note, requires))
        return ""

    macro = getattr(_macros(), change.kind, None)
    if macro and (not change.gone or isinstance(change, m.AwsAuthEdit | m.AssociationEdit)):
        macro(op, resource)
    return found


def terraform(stages: Sequence[m.Stage], evidence: Evidence) -> str:
    """Return blocks for the user's own configuration, which has the providers. Any restarts must come last."""
    changes = merged(m.changes_in(stages))
    changes.sort(key=lambda change: not (isinstance(change, m.ProviderEdit | m.TrustEdit) and change.new))
    writer = _Writer(Batch(changes, evidence, stamp_of(stages, evidence)))
    paragraphs = list(map(writer.paragraph, changes))
    if not evidence.cluster_name and any(address.startswith("aws_eks_") for address in writer.addresses):
        paragraphs.insert(0, hcl.block('variable "cluster_name"', {"type": Expression("string")}))
    return "\n\n".join(paragraphs) + "\n" if paragraphs else ""


def _subjects(change: m.Change) -> tuple[list[str], list[str]]:
    """Return the roles and other things that a change prepares, and those that it depends on."""
    match change:
        case m.ProviderEdit():
            return [principal_key(change.arn)], []
        case m.TrustEdit():
            return [principal_key(change.role)], list(map(principal_key, named_in(change.after)))
        case m.InlinePolicyEdit(role) | m.Attachment(role) | m.AccessEntryEdit(role):
            return [principal_key(role)], [principal_key(role)]
        case m.AgentAddon() | m.NewServiceAccount():
            return [change.path], []
        case m.AgentEgress():
            return [f"egress {change.namespace}"], []
        case m.AnnotationEdit():
            return [], [change.path, principal_key(change.after or "")]
        case m.AssociationEdit() if change.after:
            roles = [principal_key(role) for role in (change.after.role, change.after.target_role) if role]
            return [], [AGENT, f"egress {change.namespace}", *roles]
    return [], []


class _Writer:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.by_subject: dict[str, list[str]] = defaultdict(list)
        self.prepared: list[str] = []  # what a restart waits for
        self.addresses: set[str] = set()
        self.written: set[_HclResource] = set()  # the rows of aws-auth share one, as do an add-on's associations

    def paragraph(self, change: m.Change) -> str:
        op, notes, blocks = lower(change, self.batch), [describe(change)], []
        if op.has_account and (found := _resources(change, self.batch)):
            provider = None
            if self.batch.account not in ("", op.account):
                notes.append(f"It is in account {op.account}, so it needs a provider for that account.")
                provider = Expression(f"aws.account_{op.account}")
            notes += [note for resource in found for note in (resource.note, resource.requires) if note]
            blocks = [self._block(change, resource, provider) for resource in found if resource not in self.written]
            self.written.update(found)
        elif op.has_account and change.gone and (found := _resources(change.reverse(), self.batch)):
            notes.append("Put this in place of the resource that holds it, with that resource's address.")
            if isinstance(change, m.AssociationEdit | m.AnnotationEdit):
                notes.append("Apply it by itself first: a removal can't be ordered before a restart.")
            blocks = [hcl.removed(f"{resource.type}.{self._label(resource)}") for resource in found]
        else:
            notes.append("Terraform can't do this: use the script.")
        return "\n".join(filter(None, [*map(hcl.comment, notes), "\n\n".join(blocks)]))

    def _block(self, change: m.Change, resource: _HclResource, provider: Expression | None) -> str:
        name = self._label(resource)
        first = [Expression(other) for other in self._place(change, f"{resource.type}.{name}")]
        attributes = {"provider": provider, "depends_on": first or None}
        return hcl.block(f'resource "{resource.type}" "{name}"', attributes, resource.body)

    def _place(self, change: m.Change, address: str) -> list[str]:
        """Record a resource, and return those that it depends on."""
        if isinstance(change, m.Restart | m.TemplateEdit):
            return self.prepared
        if isinstance(change, m.Wait):
            first, self.prepared = self.prepared, [address]
            return first
        gives, takes = _subjects(change)
        first = list(dict.fromkeys(other for name in takes for other in self.by_subject[name]))
        for name in gives:
            self.by_subject[name].append(address)
        self.prepared.append(address)
        return first

    def _label(self, resource: _HclResource) -> str:
        name, number = hcl.label(resource.name), 1
        while f"{resource.type}.{name}" in self.addresses:
            number += 1
            name = f"{hcl.label(resource.name)}_{number}"
        self.addresses.add(f"{resource.type}.{name}")
        return name


def with_warning(sentence: str, address: str) -> str:
    """Add a warning where one block may make many objects, since a value that is pasted into it is set on them all."""
    return f"{sentence} {advice('shared', instance='[' in address, in_module=address.count('.') > 1)}".rstrip()


def _set_in(address: str) -> str:
    return with_warning(advice("set-in", address=address), address)


def header_for(address: str, kind: str, name: str) -> str:
    found = _LAST.search(address)
    kind, name = found.group(1, 2) if found else (kind, hcl.label(name))
    return f"resource {hcl.string(kind)} {hcl.string(name)}"


def terraform_form(manager: Manager, change: m.Change, among: Sequence[m.Change], evidence: Evidence) -> Form:
    holder = manager.module.address if manager.module else manager.name
    if manager.module and (inputs := _module_inputs(manager.module.kind, change, evidence)):
        block = hcl.block(f"module {hcl.string(_LAST.findall(holder)[0][1])}", inputs)
        where = advice("inputs", address=holder, replaces="oidc_providers" in inputs)
        return Form(with_warning(where, holder), f"{block}\n", "hcl")
    if isinstance(change, m.AnnotationEdit) and change.after is not None:
        return _annotation(manager.name, change)
    address = _address(manager, change)
    unsaid = isinstance(change, m.TemplateEdit) or (change.gone and not isinstance(change, m.AwsAuthEdit))
    found = [] if unsaid else _resources(change, Batch(among, evidence))
    if found and not address and (holder or change.reverse().gone):
        where = advice("add-beside", address=holder)
    elif found and not (manager.module and address.startswith(f"{holder}.")):
        where = _set_in(address)
    elif _ends_resource(change, address):
        return Form(f"Put this in place of {code(address)}.", f"{hcl.removed(address)}\n", "hcl")
    else:
        return place_and_value(change, f"what makes {code(address)}" if address else "its configuration")
    if isinstance(change, m.AccessEntryEdit) and change.before and not change.only_groups:
        where += advice("replace-entry")
    return Form(f"{where} {found[0].requires}".rstrip(), _text(found, address), "hcl")


def _ends_resource(change: m.Change, address: str) -> bool:
    """Whether a `removed` block says the change. It takes no key, and would destroy all that its resource holds."""
    whole = change.gone and not isinstance(change, m.AnnotationEdit | m.AwsAuthEdit)
    return whole and re.fullmatch(r"(?!aws_eks_addon\.)[\w-]+\.[\w-]+", address) is not None


def _address(manager: Manager, change: m.Change) -> str:
    """Return the address of the resource that the change edits, or nothing where it needs a new one."""
    if isinstance(change, m.InlinePolicyEdit | m.Attachment):
        return dict(manager.parts).get(change.name if isinstance(change, m.InlinePolicyEdit) else change.policy, "")
    found = _LAST.search(manager.name)
    beside = isinstance(change, m.AssociationEdit) and found and found[1] == "aws_iam_role"
    return "" if beside or isinstance(change, m.AccessPolicyEdit | m.NewServiceAccount) else manager.name


def _text(found: Sequence[_HclResource], address: str) -> str:
    """Write the resources. The one that the address names shows only what changes."""
    first, *others = found
    body = _NAMING.sub("", first.body) if address else first.body
    blocks = [hcl.block(header_for(address, first.type, first.name), {}, body)]
    blocks += (hcl.block(header_for("", each.type, each.name), {}, each.body) for each in others)
    return "\n\n".join(blocks) + "\n"


def _annotation(address: str, change: m.AnnotationEdit) -> Form:
    found = _LAST.search(address)
    if found and found[1] == "aws_eks_addon":
        block = hcl.block(header_for(address, "", ""), {"service_account_role_arn": change.after})
        return Form(_set_in(address), f"{block}\n", "hcl")
    own = address if found and found[1].startswith("kubernetes_service_account") else ""
    metadata = hcl.block("metadata", {"annotations": {change.key: change.after}})
    block = hcl.block(header_for(own, "kubernetes_service_account_v1", change.service_account), {}, metadata)
    return Form(_set_in(own), f"{block}\n", "hcl")


def _module_inputs(kind: ModuleKind, change: m.Change, evidence: Evidence) -> dict[str, Any]:
    """Return the inputs of terraform-aws-modules' role modules that make exactly this change in every major version.

    Permissions have none. The modules' own go into a managed policy, which other inputs may turn off, override or
    fill to its quota, so the inline policy that was tried is a resource beside the module.
    """
    match change:
        case m.TrustEdit() if kind == "pod-identity":
            return _trust_statements(change)
        case m.TrustEdit():
            return _oidc_providers(statements(change.after), kind)
        case m.Attachment(present=True):
            return {_ATTACHED[kind]: {name_of(change.policy): change.policy}}
        case m.AssociationEdit(before=None, after=Association() as new) if kind == "pod-identity":
            # Version 1 ignores further settings. Version 2 may copy the others' from `association_defaults`.
            others = (each for each in evidence.snapshot.associations.values() if each.role == new.role)
            if new.is_plain and all(each.is_plain for each in others):
                cluster = evidence.cluster_name or Expression("var.cluster_name")
                names = {"cluster_name": cluster, "namespace": new.namespace, "service_account": new.service_account}
                return {"associations": {change.path: names}}
    return {}


def _trust_statements(change: m.TrustEdit) -> dict[str, Any]:
    """Return the input that adds statements. None removes one, since the module always writes its own."""
    denies = [[s for s in statements(trust) if s.get("Effect") != "Allow"] for trust in (change.before, change.after)]
    added = dropped(change.after, change.before)
    if dropped(change.before, change.after) or denies[0] != denies[1] or any(set(s) - _ELEMENTS for s in added):
        return {}
    return {"trust_policy_statements": list(map(_statement, added))} if added else {}


def _statement(statement: Statement) -> dict[str, Any]:
    tests = [{"test": test, "variable": key, "values": values} for test, key, values in conditions(statement)]
    found = {
        "actions": texts(statement.get("Action")),
        "principals": [{"type": kind, "identifiers": [name]} for kind, name in principals(statement)],
        # Each version silently drops the other's key, and the statement would then admit far more.
        "conditions": tests,  # version 1
        "condition": tests,  # version 2
    }
    return {key: value for key, value in found.items() if value}


def _oidc_providers(listed: list[Statement], kind: ModuleKind) -> dict[str, Any]:
    """Return the inputs for a trust of the module's one kind of statement, with one operator."""
    if not listed or not all(map(_is_modules_own, listed)):
        return {}
    accounts: dict[str, list[str]] = {}
    for statement in listed:
        names = accounts.setdefault(principals(statement)[0][1], [])
        names += (name.removeprefix(_ACCOUNT) for name in subjects(statement))
    providers = {
        f"cluster_{number}" if len(accounts) > 1 else "main": {"provider_arn": arn, "namespace_service_accounts": names}
        for number, (arn, names) in enumerate(accounts.items(), 1)
    }
    like = any(operator == "StringLike" for statement in listed for operator, _, _ in conditions(statement))
    test = "assume_role_condition_test" if kind == "irsa-5" else "trust_condition_test"
    return {test: "StringLike" if like else None, "oidc_providers": providers}


def _is_modules_own(statement: Statement) -> bool:
    """Whether the statement tests one provider's service accounts and the usual audience, and nothing else."""
    names, callers, tests = subjects(statement), principals(statement), conditions(statement)
    if not (names and len(callers) == 1 and texts(statement.get("Action")) == [WEB_IDENTITY]):
        return False
    issuer = callers[0][1].partition("/")[2]
    wanted = {f"{issuer}:sub": names, f"{issuer}:aud": [STS_AUDIENCE]}
    return all(name.startswith(_ACCOUNT) for name in names) and all(
        operator in ("StringEquals", "StringLike") and wanted.get(key) == values for operator, key, values in tests
    )
