"""The commands, with their options in model/data/commands.yaml. Each imports what it needs, so all start quickly."""

import gc
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import msgspec

from idkit.api.arguments import pairs
from idkit.exceptions import IdkitError
from idkit.model.io import read_text, refuse_overwriting
from idkit.model.knowledge import load_data
from idkit.model.record import grouped
from idkit.model.text import listed

if TYPE_CHECKING:
    from idkit.api.cluster import Cluster
    from idkit.api.report import Checked, Diff, Report

_TAKES = load_data("commands", dict[str, list[dict[str, dict[str, Any]]]])
_OPENING = "namespace", "cluster", "region", "profile", "state", "needs", "accept", "sbom"  # as `idkit.open` has them
_SOURCE = re.compile(r"(idkit \w+ )SOURCE")  # in advice about dumps, whose path the evidence doesn't hold


class Shared(NamedTuple):
    """The values of the shared options, which a command that reads a source gets as its first argument."""

    sources: Sequence[str]
    opening: dict[str, Any]  # how to open them
    form: str = "table"
    fail_on: str | None = None
    save_fixed: str | None = None
    expand: bool = False

    @property
    def is_fleet(self) -> bool:
        from idkit.sources import is_fleet

        return len(self.sources) > 1 or is_fleet(self.sources[0])

    def protect_inputs(self, outputs: Iterable[str], *further: str | None) -> None:
        how = self.opening
        inputs = [*self.sources, *further, *how["state"], *how["sbom"], how.get("accept"), how["needs"]]
        refuse_overwriting([*outputs, self.save_fixed], inputs)

    def open(self, source: str | None = None, **how: Any) -> "Cluster":
        """Open this source, by default the command's own."""
        from idkit.api.cluster import Cluster
        from idkit.api.session import open_session

        self.protect_inputs((), source)
        return Cluster(open_session(self.sources[0] if source is None else source, **self.opening | how))

    def ask_each(self, ask: Callable[["Cluster"], "Report"], **how: Any) -> int:
        """Print one report of all the sources' answers, and return the exit status."""
        from idkit.api.fleet import FleetReport, packed_answer, work_on_sources

        if self.save_fixed:
            raise IdkitError("--save-fixed saves one cluster. Name one source.")
        gc.set_threshold(min(gc.get_threshold()[0], 200_000))  # sooner than for one cluster, since each leaves garbage
        report = FleetReport(work_on_sources(self.sources, self.opening | how, partial(packed_answer, ask)))
        if self.form != "json":
            return self.show_report(report)
        sys.stdout.buffer.writelines(report.json_chunks())
        return exit_status(report.verdict, report.has_warning, self.fail_on)

    def finish(self, cluster: "Cluster", report: "Report") -> int:
        """Save the fixed snapshot if asked to, print the report, and return the exit status."""
        from idkit.api.cluster import session_of
        from idkit.api.report import incident_of

        session = session_of(cluster)
        if self.save_fixed:
            cluster.after(report).save(self.save_fixed)
        if self.form in ("table", "markdown") and (incident := incident_of(session.snapshot)):
            click.echo((incident.to_markdown() if self.form == "markdown" else incident.to_text()).rstrip() + "\n")
        status = self.show_report(report)
        for fitting in session.fitting_accounts():
            click.echo(f"A profile of yours fits an account that wasn't read. Try: --account {fitting}", err=True)
        return status

    def show_report(self, report: "Checked") -> int:
        """Print the report, and return the exit status."""
        if self.form == "junit":
            click.echo(report.to_junit(bool(self.fail_on)))
        else:
            self.show(report)
        return exit_status(report.verdict, report.has_warning, self.fail_on)

    def show(self, shown: "Checked | Diff") -> None:
        """Print it. Markdown is made to be handed on, so its commands name no path."""
        source = shlex.quote(self.sources[0]) if len(self.sources) == 1 else "SOURCE"
        if self.form == "json":
            text = msgspec.json.format(msgspec.json.encode(shown.to_dict()), indent=1).decode()
            click.echo(_SOURCE.sub(lambda found: found[1] + json.dumps(source)[1:-1], text).encode())
        elif self.form == "markdown":
            click.echo(shown.to_markdown())
        else:
            colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
            text = shown.to_text(shutil.get_terminal_size((140, 40)).columns, colour, self.expand)
            text = _SOURCE.sub(lambda found: found[1] + source, text)
            click.echo(text + ("\n\n--expand prints what is folded under each ▸." if "▸" in text else ""))


def exit_status(verdict: str, has_warning: bool, fail_on: str | None) -> int:
    if fail_on and has_warning:
        return 1
    return {"ok": 0, "broken": 1, "unknown": 3}[verdict]


def check(shared: Shared, who: str, changes: tuple[str, ...], prove: bool) -> int:
    """Which identity does each container get, and what is broken? Several sources, or kube:*, are a fleet."""
    from idkit.questions.review.reading import read_changes

    if prove and not who:
        raise IdkitError("--prove follows one workload. Name the workload with --as.")
    shared.protect_inputs((), *changes)
    proposed, namespace = read_changes(changes, shared.opening["namespace"]), shared.opening["namespace"]
    how = {"namespace": ""} if proposed else {}  # it is the render's, and limits nothing

    def changed(cluster: "Cluster") -> "Cluster":
        return cluster.with_changes(*proposed) if proposed else cluster

    def ask(cluster: "Cluster") -> "Report":
        return cluster.check(who, namespace=namespace if who else "", prove=prove)

    if shared.is_fleet:
        return shared.ask_each(lambda cluster: ask(changed(cluster)), **how)
    cluster = changed(shared.open(survey=not who, **how))
    return shared.finish(cluster, ask(cluster))


def audit(shared: Shared) -> int:
    """Who can do too much? Several sources, or kube:*, are a fleet."""
    if shared.is_fleet:
        return shared.ask_each(lambda cluster: cluster.audit())
    cluster = shared.open()
    return shared.finish(cluster, cluster.audit())


def assume(shared: Shared, roles: tuple[str, ...], who: str, tag: tuple[str, ...], **options: Any) -> int:
    """Can WHO assume these roles in turn?"""
    cluster = shared.open()
    return shared.finish(cluster, cluster.assume(who, *roles, tags=dict(pairs(tag, "--tag")), **options))


def can(shared: Shared, resources: tuple[str, ...], resource_policy: str | None, **options: Any) -> int:
    """Is this call allowed? Actions joined by commas, or several resources, give a matrix."""
    keys = grouped((key.lower(), value) for key, value in pairs(options.pop("context"), "--context"))
    policy = "".join(read_text(resource_policy)) if resource_policy else None
    shared.protect_inputs((), resource_policy)
    cluster = shared.open()
    return shared.finish(cluster, cluster.can(resource=resources, context=keys, resource_policy=policy, **options))


def access(shared: Shared, into: str | None, all_namespaces: bool, **options: Any) -> int:
    """Does this principal get into the cluster, and may it do that? VERB may be a kubectl command, such as exec."""
    from idkit.api.report import result_of

    options["namespace"] = "*" if all_namespaces else shared.opening["namespace"]
    if not into:
        cluster = shared.open(allow_lockout=True)
        return shared.finish(cluster, cluster.access(**options))
    # The options that name a cluster or its login are the first one's.
    other = shared.open(into, cluster="", region="", profile="", allow_lockout=True)
    cluster = shared.open(namespace="", allow_lockout=True)
    report = cluster.access(into=other, **options)
    return shared.finish(other if result_of(report).answer.authentication else cluster, report)


def explain(shared: Shared, error: str | None, who: str, named: str = "") -> int:
    """Why did it fail? Without --error, the failure is fetched. The likeliest cause comes first."""
    from idkit.api.cluster import explain as from_text_alone

    if who and named:
        raise IdkitError(f"Both {named} and --as {who} name the workload. Give one of them.")
    who = who or named
    if error is None and not (shared.sources and who):
        raise IdkitError("Give the error with --error FILE, or a source and a workload, such as deploy/orders.")
    if who and not shared.sources:
        raise IdkitError("--as names a workload of a source. Give the source too, or leave --as out.")
    if shared.save_fixed and not shared.sources:
        raise IdkitError("--save-fixed needs a source.")
    text = "" if error is None else "".join(read_text(error))
    if not shared.sources:
        return shared.show_report(from_text_alone(text))
    shared.protect_inputs((), error)
    cluster = shared.open(allow_lockout=True)
    return shared.finish(cluster, cluster.explain(text, who))


def reach(shared: Shared, who: str, role: str) -> int:
    """Which roles can WHO reach, or which workloads reach a role?"""
    cluster = shared.open()
    return shared.finish(cluster, cluster.reach(who, role=role))


def migrate(shared: Shared, who: tuple[str, ...], accept_caveats: tuple[str, ...], **options: Any) -> int:
    """The plan that moves workloads to Pod Identity."""
    paths = {form: path for form in ("script", "rollback", "terraform") if (path := options.pop(form))}
    if options["clean_up"] and "script" in paths and "rollback" not in paths:
        paths |= _undo_beside(Path(paths["script"]))
    shared.protect_inputs(paths.values())
    cluster = shared.open()
    plan = cluster.migrate(*who, accept=accept_caveats, **options)
    if paths:
        without = f", without {listed(plan.held_back, 8)}: see `--accept-caveats`" if plan.held_back else ""
        wrote = f"Wrote {', '.join(paths.values())}{without}."
        click.echo(wrote if plan.write(paths) else "No file was written: the plan has no steps.", err=True)
    return shared.finish(cluster, plan)


def _undo_beside(script: Path) -> dict[str, str]:
    """Return where a clean-up's undo goes, since it is never left out. A pipe has nothing beside it."""
    if (script.exists() and not script.is_file()) or script.parts[:2] == ("/", "dev"):
        return {}
    return {"rollback": str(script.with_name(f"{script.stem}.undo{script.suffix}"))}


def lab(jupyter_options: tuple[str, ...]) -> None:
    """Open the notebooks in JupyterLab, copying them to this folder where needed."""
    from idkit.notebook import notebooks

    notebooks.lab(jupyter_options)


def simulate(file: str) -> None:
    """Judge requests that bring their own policies, one JSON object a line."""
    from idkit.iam.simulate import format_verdicts

    click.echo(format_verdicts(read_text(file)), nl=False)


def snapshot(shared: Shared, output: str, **options: bool) -> None:
    """Save the evidence as plain, versioned JSON."""
    shared.protect_inputs([output])
    click.echo(f"Wrote {shared.open().save(output, **options)}.", err=True)


def diff(shared: Shared, before: str, after: str) -> int:
    """What changed between two sources, and what did that break? Status 1 where they differ."""
    found = shared.open(before).diff(shared.open(after))
    shared.show(found)
    return int(bool(found))


def run(
    notebook: str, parameters: tuple[tuple[str, str], ...], output: str, report: str | None, fail_on: str | None
) -> int:
    """Fill a notebook, and exit by its verdict.

    NOTEBOOK is a path, or triage, irsa, migration, cross-account, access-denied, cluster-access, inventory or review.
    """
    from idkit.notebook import headless

    outcome = headless.run(notebook, dict(parameters), output, report)
    click.echo(f"{outcome.verdict}: {outcome.headline}")
    return exit_status(outcome.verdict, outcome.has_warning, fail_on)


def share(notebook: str, output: str, **options: Any) -> None:
    """Write a filled notebook as .ipynb, .html or .md that is safe to hand on."""
    from idkit.api.share.export import share as export

    click.echo("\n".join(export(notebook, output, **options).lines))


def command_of(function: Callable[..., Any], **settings: Any) -> click.Command:
    """Return the command that calls the function with what commands.yaml declares for it."""

    def call(**options: Any) -> Any:
        if "namespace" not in options:
            return function(**options)
        if "external_id_for" in options:
            options["external_id_for"] = dict(options["external_id_for"])
        source = options.pop("source", None)
        options.setdefault("sources", () if source is None else (source,))
        opening = {name: options.pop(name) for name in _OPENING if name in options}
        opening["accounts"] = dict(pairs(options.pop("account"), "--account"))
        opening["progress"] = partial(click.echo, err=True)
        shared = {name: options.pop(name) for name in Shared._fields if name in options}
        return function(Shared(opening=opening, **shared), **options)

    parameters = [_parameter(name, **how) for group in _TAKES[function.__name__] for name, how in group.items()]
    return click.Command(function.__name__, settings, call, parameters, help=function.__doc__)


def _parameter(declared: str, choices: Sequence[str] = (), number: bool = False, **settings: Any) -> click.Parameter:
    if choices or number:
        settings["type"] = int if number else click.Choice(choices)
    return (click.Option if declared.startswith("-") else click.Argument)(declared.split(), **settings)


_ALL = (check, assume, can, access, explain, migrate, reach, audit, lab, simulate, snapshot, diff, run, share)
COMMANDS = [command_of(function, ignore_unknown_options=function is lab) for function in _ALL]
