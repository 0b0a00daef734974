"""Fill a notebook with papermill, and tell its verdict."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import zmq
from ipykernel.kernelspec import RESOURCES, get_kernel_dict
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from idkit.api.share import ipynb
from idkit.exceptions import IdkitError
from idkit.model import store
from idkit.model.io import AnyPath, refuse_overwriting, write_atomically
from idkit.model.scrub import REDACTED, scrub
from idkit.notebook import notebooks
from idkit.notebook.inputs import assigned, refuse_unknown
from idkit.render.blocks import Text, Verdict
from idkit.render.draw import markdown

_FAILURE_TAG = "papermill-error-cell-tag"  # papermill removes such a cell when it runs the notebook again


class OwnKernelSpecs(KernelSpecManager):
    """Gives the interpreter that runs idkit, whichever other `python3` kernel is installed."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        if kernel_name != "python3":
            return super().get_kernel_spec(kernel_name)
        return KernelSpec(resource_dir=str(RESOURCES), **get_kernel_dict())


class OwnKernel(AsyncKernelManager):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, kernel_spec_manager=OwnKernelSpecs())
        # Evidence crosses a loopback port. Releases that can encrypt it also warn on every run that doesn't.
        if self.has_trait("transport_encryption") and zmq.has("curve"):
            self.transport_encryption = "auto"


@contextmanager
def _started() -> Iterator[OwnKernel]:
    """Start a kernel, which loads what the notebooks need while the caller loads papermill."""
    kernel = OwnKernel(kernel_name="python3")
    options = [
        "--IPKernelApp.log_level=CRITICAL",  # it reports the signal that ends it as an error
        "--HistoryManager.hist_file=:memory:",  # or the parameters would be kept in IPython's history
        "--IPKernelApp.exec_lines=__import__('idkit.notebook.notebook') and __import__('pandas') and None",
    ]
    run_sync(kernel.start_kernel)(extra_arguments=options)
    try:
        yield kernel
    finally:
        if kernel.has_kernel:
            run_sync(kernel.shutdown_kernel)(now=True)


class Outcome(NamedTuple):
    verdict: Literal["ok", "broken", "unknown"]
    headline: str
    has_warning: bool


def run(notebook: str, parameters: Mapping[str, str], output: AnyPath, report_path: AnyPath | None = None) -> Outcome:
    """Write the filled notebook, and the JSON report if asked. A failed run writes both too, and then raises."""
    path = notebooks.find(notebook)
    blank = ipynb.read(path)
    is_copy = any(cell["source"].startswith(f"*{store.SHARED_WITH} ") for cell in blank["cells"])
    if is_copy and "source" not in parameters:  # it would answer about its default source, the demo
        raise IdkitError(f"{path} is a shared copy. Give it as a fresh notebook's source: -p source {path}")
    values = _values(parameters, blank)
    refuse_overwriting([output, report_path], [path, *parameters.values()])

    with _started() as kernel:
        filled, crash = _execute(blank, values, path, kernel)
    record = store.read_record(filled)
    cause = _cause(filled, record) or crash
    if cause or record is None or record.verdict == "failed":
        cause = scrub(cause or f"{path.name} ran, but gave no verdict.")
        _write(filled, output, cause)
        if report_path:  # an earlier run's "ok" must not stay there
            write_atomically(report_path, json.dumps({"verdict": "failed", "cause": cause}) + "\n")
        raise IdkitError(f"{cause}\nThe notebook, as far as it got, is in {output}.")

    _write(filled, output)
    report = record.report and store.unpack_text(record.report).rstrip()
    if report_path and not report:
        raise IdkitError(f"{path.name} made no report to write. The notebook is in {output}.")
    if report_path:
        write_atomically(report_path, report + "\n")
    findings = json.loads(report or "{}").get("findings", [])
    return Outcome(record.verdict, record.headline, any(f["severity"] == "warning" for f in findings))


def _values(parameters: Mapping[str, str], notebook: dict[str, Any]) -> dict[str, str]:
    declared = assigned(next((cell["source"] for cell in notebook["cells"] if "parameters" in ipynb.tags(cell)), ""))
    refuse_unknown(parameters, declared)
    values = {name: _without_secrets(name, value) for name, value in parameters.items()}
    # fail_on is for plain papermill. Here the verdict is returned, and an exception would hide it.
    return values | ({"fail_on": ""} if "fail_on" in declared else {})


def _without_secrets(name: str, value: str) -> str:
    """Remove secrets before the kernel starts, so that no output, traceback or metadata can repeat them."""
    value = value.encode(errors="replace").decode()
    if name in ("external_id", "external_id_for") or os.path.lexists(value):
        return value  # these may look random, and must arrive as they are
    named_as_secret = value and scrub(f'{name}="x1y2z3w4"') == f'{name}="{REDACTED}"'
    return REDACTED if named_as_secret else scrub(value)


def _execute(blank: dict[str, Any], values: dict[str, str], path: Path, kernel: OwnKernel) -> tuple[Any, str]:
    """Return the notebook as far as it ran, and why its kernel was lost, if it was."""
    # jsonschema would build this optional checker's grammars, which takes over a second. No notebook's schema uses it.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    import nbformat
    from papermill.engines import papermill_engines
    from papermill.parameterize import parameterize_notebook

    makers: dict[str, Any] = {"code": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    cells = []
    for old in blank["cells"]:
        if _FAILURE_TAG not in ipynb.tags(old):
            make = makers.get(str(old.get("cell_type")), nbformat.v4.new_raw_cell)
            cells.append(make(old["source"], metadata={"tags": list(dict.fromkeys(ipynb.tags(old)))}))
    metadata = {
        "kernelspec": {"name": kernel.kernel_name, "display_name": "Python 3 (ipykernel)", "language": "python"},
        "papermill": {"parameters": {}, "input_path": path.name},
    }
    notebook = nbformat.v4.new_notebook(cells=cells, metadata=metadata)
    if values:
        notebook = parameterize_notebook(notebook, values, kernel_name=kernel.kernel_name, language="python")
    try:
        papermill_engines.execute_notebook_with_engine(
            None,
            notebook,
            kernel_name=kernel.kernel_name,
            km=kernel,
            progress_bar=False,
            store_widget_state=False,
        )
    except (RuntimeError, OSError) as error:
        return notebook, f"The kernel stopped: {error}."
    unfinished = any(cell.metadata.papermill.status != "completed" for cell in notebook.cells)
    return notebook, "The run was interrupted." if unfinished else ""


def _cause(notebook: dict[str, Any], record: store.NotebookRecord | None) -> str:
    if record and record.verdict == "failed" and record.headline:
        return record.headline
    for error in (each for each in store.outputs(notebook) if each["output_type"] == "error"):
        message = re.sub(r"\x1b\[[\d;]*m", "", error["evalue"])
        return str(message if error["ename"] == IdkitError.__name__ else f"{error['ename']}: {message}")
    return ""


def _write(notebook: Any, output: AnyPath, failure: str = "") -> None:
    """Write the notebook. The cause of a `failure` goes at its top, and in place of its verdict."""
    import nbformat

    if failure:
        notice = markdown([Verdict("broken", "This run failed, so what follows is incomplete."), Text(failure)])
        notebook.cells.insert(0, nbformat.v4.new_markdown_cell(notice, metadata={"tags": [_FAILURE_TAG]}))
        for each in filter(store.record_in, store.outputs(notebook)):
            store.saved_in(each).update(verdict="failed", headline=failure)
    write_atomically(output, nbformat.writes(notebook) + "\n")
