"""Changes in the language of whatever manages their objects: a chart's values, patches, or a place and a value."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import addon_for, addon_of_account
from idkit.analysis.fixes.order import merged
from idkit.analysis.fixes.words import thing
from idkit.analysis.identity.environment import ROLE_ANNOTATION
from idkit.iam.arn import principal_key
from idkit.model import changes as m
from idkit.model.addons import chart_values, other_value
from idkit.model.record import Chart, Managed, Manager, grouped
from idkit.model.snapshot import Snapshot
from idkit.model.text import code, one_line
from idkit.render.fixes import Batch, hcl, put_at, shell
from idkit.render.fixes.aws import AwsOp
from idkit.render.fixes.forms import Form, manifests, patches, place_and_value, plain_commands
from idkit.render.fixes.kube import as_yaml, manifest
from idkit.render.fixes.terraform import advice, header_for, terraform_form, with_warning

VALUES_FILE = "release-values.yaml"


class OwnerForm(NamedTuple):
    """The changes of one manager's objects."""

    manager: str
    where: str
    note: str
    forms: list[Form]
    changes: list[m.Change]

    @property
    def text(self) -> str:
        return "\n".join(f"# {one_line(form.advice)}\n{form.text}" for form in self.forms)


def owners(changes: Sequence[m.Change], evidence: Evidence) -> list[OwnerForm]:
    edits = [change for change in changes if isinstance(change, m.TemplateEdit)]
    managed = ((manager, c) for c in merged(changes) if (manager := _manager_of(c, edits, evidence.snapshot)))
    # Not all objects of a release carry the chart's label.
    groups = grouped((replace(manager, chart=None), (manager, change)) for manager, change in managed)
    found = (_owner(group, evidence) for group in groups.values())
    spoken = [owner for owner in found if owner.forms]
    links = (c for owner in spoken for c in owner.changes if isinstance(c, m.LinkEdit))
    restarts = plain_commands([change for change in changes if isinstance(change, m.Restart)], evidence)
    # An add-on restarts its own pods. No other manager does for a change of a service account or an association.
    if restarts and any(links) and spoken[-1].manager != "eks-add-on":
        spoken[-1].forms.append(Form(advice("restart"), restarts, "bash"))
    return spoken


def _manager_of(change: m.Change, templates: Sequence[m.TemplateEdit], snapshot: Snapshot) -> Manager | None:
    """Return who manages the changed object. A new one goes to the manager of what it belongs with."""
    found = change.manager
    match change:
        case m.AssociationEdit() if addon := addon_for(change, snapshot):
            return _of_addon(snapshot, addon)
        case m.AssociationEdit(before=None):
            role = snapshot.principals.get(principal_key(change.state.role or ""))
            found = role.manager if role else ""
        case m.AnnotationEdit(namespace, name) if addon := addon_of_account(snapshot, namespace, name):
            return _of_addon(snapshot, addon) if change.key == ROLE_ANNOTATION else Manager("eks-add-on", addon)
        case m.NewServiceAccount(namespace, name) | m.AnnotationEdit(namespace, name) if not found:
            edits = (edit for edit in templates if edit.target.namespace == namespace)
            users = (e for e in edits for p in e.parts if isinstance(p, m.ServiceAccountNameEdit) and p.after == name)
            found = next((edit.manager for edit in users), "")
    return found if isinstance(found, Manager) else None


def _of_addon(snapshot: Snapshot, name: str) -> Manager:
    addon = snapshot.addons.get(name)
    return addon.manager if addon and isinstance(addon.manager, Manager) else Manager("eks-add-on", name)


def _owner(group: list[tuple[Manager, m.Change]], evidence: Evidence) -> OwnerForm:
    manager, _ = max(group, key=lambda pair: (bool(pair[0].chart and pair[0].chart.name), bool(pair[0].chart)))
    changes = [change for _, change in group]
    place = manager.name if manager.kind == "terraform" else f"{manager.namespace}/{manager.name}".lstrip("/")
    where = one_line(manager.module.address if manager.module else place if manager.name else "")
    who, things = str(replace(manager, name=where and code(where))), " and ".join(dict.fromkeys(map(thing, changes)))
    note = advice("note", manager=manager, who=who, things=things)
    where = where or thing(changes[0]).replace("`", "")
    return OwnerForm(advice("name", manager=manager), where, note, _forms(manager, changes, evidence), changes)


def _forms(manager: Manager, changes: Sequence[m.Change], evidence: Evidence) -> list[Form]:
    if manager.kind in ("eksctl", "cloudformation"):
        return [_in_stack(manager, change) for change in changes]
    if manager.kind == "eks-add-on":
        return _addon(manager, changes, evidence)
    if manager.chart is not None or manager.kind == "helm":
        return _chart(manager, changes, evidence)
    if manager.kind == "terraform":
        return [terraform_form(manager, change, changes, evidence) for change in changes]
    return _as_patches(changes, evidence, "patch")


def _in_stack(manager: Manager, change: m.Change) -> Form:
    return place_and_value(change, advice("stack-place", manager=manager, key=advice("stack-key", change=change)))


def _addon(manager: Manager, changes: Sequence[m.Change], evidence: Evidence) -> list[Form]:
    # Each update replaces the whole list, so it has to hold all these associations.
    links = [change for change in changes if isinstance(change, m.AssociationEdit)]
    forms, rest = [Form(advice("addon-list"), plain_commands(links, evidence), "bash")] if links else [], []
    for change in changes:
        if isinstance(change, m.AnnotationEdit) and change.key == ROLE_ANNOTATION and change.after:
            update = AwsOp(change, Batch((), evidence)).update_addon(manager.name, serviceAccountRoleArn=change.after)
            forms.append(Form(advice("addon-role"), f"{update}\n", "bash"))
        elif change not in links:
            rest.append(change)
    return forms + _as_patches(rest, evidence, "addon-patch")


def _chart(manager: Manager, changes: Sequence[m.Change], evidence: Evidence) -> list[Form]:
    """Return the values in the manager's language, those to take out, and patches for what has no value."""
    found = _ChartValues(manager.chart or Chart(), evidence.snapshot, changes)
    values, removals = found.values, found.removals()
    where = advice("values", manager=manager, guessed=found.guessed, shared=found.shared)
    if manager.kind.startswith("flux"):
        release = _helm_release(manager, values, found.rest, evidence)
        return [Form(where, as_yaml(release), "yaml"), *removals] if release["spec"] else removals
    forms = [_values_form(manager, values, where), *removals] if values else removals
    if forms and manager.kind == "helm":
        forms = _with_upgrade(manager, forms, evidence)
    return forms + _as_patches(found.rest, evidence, "no-value")


def _values_form(manager: Manager, values: dict[str, Any], where: str) -> Form:
    parameters = _as_parameters(values)
    if manager.kind == "terraform":
        items = [{"name": n, "value": v, "type": "string" if is_text else "auto"} for n, v, is_text in parameters]
        block = hcl.block(header_for(manager.name, "helm_release", manager.release), {"set": items})
        return Form(with_warning(where, manager.name), f"{block}\n", "hcl")
    if manager.kind == "argocd":  # it fills in $VARIABLES
        listed = [{"name": n, "value": v.replace("$", "$$"), "forceString": is_text} for n, v, is_text in parameters]
        values = {"helm": {"parameters": listed}}
    return Form(where, as_yaml(values), "yaml")


def _with_upgrade(manager: Manager, forms: list[Form], evidence: Evidence) -> list[Form]:
    def command(*words: str, version: str = "") -> str:
        context = evidence.snapshot.origin.context
        options = {"--kube-context": context, "--namespace": manager.namespace, "--version": version}
        return shell.command("helm", *words, *(f"{option}={value}" for option, value in options.items() if value))

    release, source = manager.name or "RELEASE", shell.Bash('"${CHART:?set it to the chart of the release}"')
    version = manager.chart.version if manager.chart else ""
    save = command("get", "values", release, "--output=yaml")
    upgrade = command("upgrade", release, source, f"--values={VALUES_FILE}", version=version)
    last = Form(advice("upgrade", version=version), f"{upgrade}\n", "bash")
    return [Form(advice("save-values"), f"{save} >{VALUES_FILE}\n", "bash"), *forms, last]


def _helm_release(
    manager: Manager, values: dict[str, Any], rest: Sequence[m.Change], evidence: Evidence
) -> dict[str, Any]:
    edits = [
        {"target": {"kind": each.head["kind"], "name": each.head["metadata"]["name"]}, "patch": as_yaml(each.document)}
        for change in rest
        for each in patches(change, Batch((), evidence)) or ()
    ]
    spec = {"values": values, "postRenderers": edits and [{"kustomize": {"patches": edits}}]}
    spec = {key: value for key, value in spec.items() if value}
    return manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", manager.namespace, manager.name, spec=spec)


def _as_patches(changes: Sequence[m.Change], evidence: Evidence, where: str) -> list[Form]:
    text = manifests([replace(change, manager="") for change in changes], evidence)
    return [Form(advice(where), text, "yaml")] if text else []


class _ChartValues:
    """The values that make some changes in a chart."""

    def __init__(self, chart: Chart, snapshot: Snapshot, changes: Sequence[m.Change]) -> None:
        self._chart, self._snapshot = chart, snapshot
        self.values: dict[str, Any] = {}
        self._gone: dict[str, Any] = {}
        self.guessed = False
        self.shared = False  # a chart may render other workloads from a value of the pods, too
        self.rest: list[m.Change] = []  # what has no value of a usual name
        for change in changes:
            if isinstance(change, m.AnnotationEdit):
                self._edit((*self._path(change.service_account), "annotations", change.key), change)
                if change.before and (other := other_value(chart.name, change.key)):
                    put_at(self.values, other, "")  # or the chart would go on writing the old annotation too
            elif isinstance(change, m.NewServiceAccount):
                put_at(self.values, (*self._path(change.name), "create"), change.present)
            elif not isinstance(change, m.TemplateEdit):
                self.rest.append(change)
            elif others := self._edit_template(change):
                self.rest.append(replace(change, parts=others))

    def _path(self, account: str) -> tuple[str, ...]:
        """Return the way to a service account's values."""
        known = chart_values(self._chart.name, account, self._chart.version)
        self.guessed |= known is None
        return known or ("serviceAccount",)  # as `helm create` lays a chart out

    def _edit(self, path: Sequence[str], edit: m.Edit[str]) -> None:
        put_at(self._gone if edit.gone else self.values, path, edit.state)

    def _edit_template(self, change: m.TemplateEdit) -> tuple[m.TemplatePart, ...]:
        """Set the values of the parts that have one, and return the others."""
        parts = merged(change.parts)
        for part in parts:
            if isinstance(part, m.ServiceAccountNameEdit):
                name = part.after or "default"
                put_at(self.values, (*self._path(name), "name"), name)
                if _is_foreign(name, change, self._snapshot):
                    put_at(self.values, (*self._path(name), "create"), False)
            elif isinstance(part, m.PodAnnotationEdit):  # a component's values stand beside its service account's
                workload = self._snapshot.workloads.get(change.target.key)
                path = self._path(workload.template.spec.service_account if workload and workload.template else "")
                component = (key for key in path[: path.index("serviceAccount")] if key != "rbac")
                self._edit((*component, "podAnnotations", part.key), part)
                self.guessed = True
        others = tuple(part for part in parts if isinstance(part, m.VariableEdit | m.FlagEdit))
        self.shared |= len(others) < len(parts)
        return others

    def removals(self) -> list[Form]:
        """Return the lines to take out, since Helm may render a null in their place as an empty annotation."""
        text = "".join(f"{' ' if line.endswith(':') else '-'}{line}\n" for line in as_yaml(self._gone).splitlines())
        return [Form(advice("take-out"), text, "diff")] if self._gone else []


def _as_parameters(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str, bool]]:
    """Yield each value's name and text, escaped for Helm's `--set`, and whether it takes `--set-string`."""
    for key, value in values.items():
        name = prefix + re.sub(r"[\\.,=\[]", r"\\\g<0>", key)
        if isinstance(value, dict):
            yield from _as_parameters(value, f"{name}.")
        elif isinstance(value, str):
            yield name, re.sub(r"[\\,{]", r"\\\g<0>", value), True
        else:
            yield name, str(value).lower(), False


def _same_release(one: Managed, other: Managed) -> bool:
    """Compare two managers without the chart's label, which not all objects of a release carry."""
    if not (isinstance(one, Manager) and isinstance(other, Manager) and (one.name or one.release)):
        return False
    return replace(one, chart=None) == replace(other, chart=None)


def _is_foreign(name: str, change: m.TemplateEdit, snapshot: Snapshot) -> bool:
    """Whether the service account exists outside the workload's release. Helm refuses to create such a one."""
    account = snapshot.service_accounts.get(f"{change.target.namespace}/{name}")
    return not _same_release(account.manager, change.manager) if account else name == "default"
