"""Changes of Kubernetes objects for Helm, Argo CD and Flux: a chart's values, or else patches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from idkit.addons import chart_values
from idkit.changes import model as m
from idkit.changes.order import merged
from idkit.changes.printing import api_objects, shell
from idkit.changes.printing.destination import Destination
from idkit.changes.printing.for_owners.form import Form
from idkit.changes.printing.patches import manifests, patches
from idkit.changes.printing.words import code
from idkit.changes.printing.yaml_text import as_yaml
from idkit.snapshot.intake.allowlist import BEFORE_MIGRATION
from idkit.snapshot.manager import Chart, Managed, Manager
from idkit.snapshot.model import Snapshot

VALUES_FILE = "release-values.yaml"
_USUAL = ("serviceAccount",)  # as `helm create` lays a chart out
_GUESSED = " These are the usual names: check them against the chart's values.yaml."


class Values(NamedTuple):
    values: dict[str, Any]
    gone: list[Form]  # lines to take out, since Helm may render a null in their place as an empty annotation
    caveat: str
    rest: list[m.Change]  # what has no value of a usual name


def values_for(changes: Sequence[m.Change], chart: Chart, to: Destination) -> Values:
    snapshot = to.snapshot
    values: dict[str, Any] = {}
    gone: dict[str, Any] = {}
    rest: list[m.Change] = []
    guessed = False

    def put(account: str, *keys: str, value: Any, old: Any = None, of_pods: bool = False) -> None:
        nonlocal guessed
        known = chart_values(chart.name, account)
        guessed |= known is None or of_pods
        path = known or _USUAL
        if of_pods:  # a component's values stand beside its service account's
            path = tuple(key for key in path[: path.index("serviceAccount")] if key != "rbac")
        place = gone if value is None else values
        for key in (*path, *keys[:-1]):
            place = place.setdefault(key, {})
        place[keys[-1]] = old if value is None else value

    for change in changes:
        if isinstance(change, m.AnnotationEdit):
            put(change.service_account, "annotations", change.key, value=change.after, old=change.before)
        elif isinstance(change, m.NewServiceAccount):
            put(change.name, "create", value=change.present)
        elif isinstance(change, m.TemplateEdit):
            others = []
            for part in merged(change.parts):
                if isinstance(part, m.ServiceAccountNameEdit):
                    put(part.after or "default", "name", value=part.after or "default")
                    if _is_foreign(part.after or "default", change, snapshot):
                        put(part.after or "default", "create", value=False)
                elif isinstance(part, m.PodAnnotationEdit):
                    account = _account_of(change.target, snapshot)
                    put(account, "podAnnotations", part.key, value=part.after, old=part.before, of_pods=True)
                else:
                    others.append(part)
            rest += [replace(change, parts=tuple(others))] if others else []
        else:
            rest.append(change)
    lines = as_yaml(gone).splitlines() if gone else []
    text = "".join(f"{' ' if line.endswith(':') else '-'}{line}\n" for line in lines)
    caveat = _GUESSED * guessed + _also_changed(changes, to)
    return Values(values, [Form("Take this out of the values.", text, "diff")] * bool(gone), caveat, rest)


def _also_changed(changes: Sequence[m.Change], to: Destination) -> str:
    """The fix was tried on one template, and a chart may render several from the same value."""
    edits = [change for change in changes if isinstance(change, m.TemplateEdit)]
    edited = {(edit.target.kind, edit.target.name) for edit in edits}
    others = {
        code(each.namespace, each.name): None
        for edit in edits
        for part in edit.parts
        if isinstance(part, m.ServiceAccountNameEdit | m.PodAnnotationEdit) and not _is_journal(part)
        for each in to.evidence.snapshot.workloads_by_namespace.get(edit.target.namespace, ())
        if each.template and (each.kind, each.name) not in edited and _same_release(each.manager, edit.manager)
        if isinstance(part, m.PodAnnotationEdit) or each.template.spec.service_account == (part.before or "default")
    }
    return f" They may also change {', '.join(others)}, which was not tried: compare the renders." * bool(others)


def _is_journal(part: m.TemplatePart) -> bool:
    return isinstance(part, m.PodAnnotationEdit) and part.key == BEFORE_MIGRATION


def _same_release(one: Managed, other: Managed) -> bool:
    """Not all objects of a release carry the chart's label."""
    if not (isinstance(one, Manager) and isinstance(other, Manager) and (one.name or one.release)):
        return False
    return replace(one, chart=None) == replace(other, chart=None)


def _is_foreign(name: str, change: m.TemplateEdit, snapshot: Snapshot) -> bool:
    """Whether the service account exists outside the workload's release. Helm refuses to create such a one."""
    account = snapshot.service_accounts.get(f"{change.target.namespace}/{name}")
    return not _same_release(account.manager, change.manager) if account else name == "default"


def _account_of(target: m.Target, snapshot: Snapshot) -> str:
    workload = snapshot.workloads.get(f"{target.namespace}/{target.kind}/{target.name}")
    return workload.template.spec.service_account if workload and workload.template else ""


def as_patches(changes: Sequence[m.Change], snapshot: Snapshot, advice: str = "") -> list[Form]:
    text = manifests([replace(change, manager="") for change in changes], snapshot)
    return [Form(advice or "Make this change in its manifests, or add it as a patch.", text, "yaml")] if text else []


def without_values(rest: Sequence[m.Change], snapshot: Snapshot) -> list[Form]:
    advice = (
        "Charts have no common value for variables and flags. Change the value that renders this, or post-render it."
    )
    return as_patches(rest, snapshot, advice)


def helm(manager: Manager, changes: Sequence[m.Change], to: Destination) -> list[Form]:
    chart = manager.chart or Chart()
    values, gone, caveat, rest = values_for(changes, chart, to)

    def command(*words: str, version: str = "") -> str:
        options = {"--kube-context": to.context, "--namespace": manager.namespace, "--version": version}
        return shell.command("helm", *words, *(f"{option}={value}" for option, value in options.items() if value))

    release, source = manager.name or "RELEASE", shell.Code('"${CHART:?set it to the chart of the release}"')
    current = f"{command('get', 'values', release, '--output=yaml')} >{VALUES_FILE}\n"
    upgrade = command("upgrade", release, source, f"--values={VALUES_FILE}", version=chart.version)
    newest = "" if chart.version else " Add `--version`, or Helm takes the newest chart."
    forms = [
        Form("Unless you keep the release's values in a file, save them. They may hold secrets.", current, "bash"),
        *[
            Form(
                f"Merge this into the values: of a key that is written twice, only the last counts.{caveat}",
                as_yaml(values),
                "yaml",
            )
        ]
        * bool(values),
        *gone,
        Form(f"Upgrade the release with all its values.{newest}", f"{upgrade}\n", "bash"),
    ]
    return forms * bool(values or gone) + without_values(rest, to.snapshot)


def argo(manager: Manager, changes: Sequence[m.Change], to: Destination) -> list[Form]:
    if manager.chart is None:
        return as_patches(changes, to.snapshot)
    values, gone, caveat, rest = values_for(changes, manager.chart, to)
    spec = {"source": {"helm": {"valuesObject": values}}}
    application = api_objects.manifest(
        "argoproj.io/v1alpha1", "Application", manager.namespace, manager.name, spec=spec
    )
    advice = "Add this to the application. If it has `values`, put it there, since `valuesObject` would replace them."
    return (
        [Form(advice + caveat, as_yaml(application), "yaml")] * bool(values) + gone + without_values(rest, to.snapshot)
    )


def flux(manager: Manager, changes: Sequence[m.Change], to: Destination) -> list[Form]:
    if manager.chart is None:
        return as_patches(changes, to.snapshot)
    values, gone, caveat, rest = values_for(changes, manager.chart, to)
    edits = [
        {
            "target": {"kind": patch.head["kind"], "name": patch.head["metadata"]["name"]},
            "patch": as_yaml(patch.document),
        }
        for change in rest
        for patch in patches(change, to.snapshot) or ()
    ]
    spec = {"values": values, "postRenderers": edits and [{"kustomize": {"patches": edits}}]}
    spec = {key: value for key, value in spec.items() if value}
    release = api_objects.manifest(
        "helm.toolkit.fluxcd.io/v2", "HelmRelease", manager.namespace, manager.name, spec=spec
    )
    return [Form(f"Add this to the HelmRelease.{caveat}", as_yaml(release), "yaml")] * bool(spec) + gone
