"""Finding the shipped notebooks, and opening them in JupyterLab."""

import hashlib
import json
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from idkit.api.share.ipynb import read, shipped_folder
from idkit.exceptions import IdkitError
from idkit.model.io import write_atomically
from idkit.notebook.inputs import GUIDES

SHIPPED = {name: spec.file for name, spec in GUIDES.items()}
_LAB_FOLDER = "IDKIT_LAB_FOLDER"  # a kernel starts in its notebook's folder, which in a clone is notebooks/
_COPIES = ".idkit-notebooks.json"  # file name → the digest of what was copied, to tell an old copy from an edited one


def find(notebook: str) -> Path:
    """Return the shipped notebook of this name, or else the file at this path."""
    if notebook in SHIPPED:
        return shipped_folder() / SHIPPED[notebook]
    if not os.path.isfile(path := Path(notebook).expanduser()):  # noqa: PTH113 (Path raises on a name too long)
        raise IdkitError(f"There is no notebook {notebook}. Give a path, or one of: {', '.join(SHIPPED)}.")
    return path


@cache
def cells_of(notebook: str) -> dict[str, str]:
    """Return the source of each cell of a shipped notebook, by its id."""
    return {cell["id"]: cell["source"] for cell in read(find(notebook))["cells"]}


def install(folder: Path) -> Path:
    """Put the notebooks in the folder, and return the first. An edited or filled copy is left as it is."""
    source = shipped_folder()
    for place in (folder, folder / "notebooks"):
        if place.resolve() == source.resolve():
            return place / SHIPPED["triage"]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        copies = _copies(folder)
        for name in SHIPPED.values():
            target, content = folder / name, (source / name).read_bytes()
            present = _digest(target.read_bytes()) if target.exists() else None
            if present != _digest(content) and present in (None, copies.get(name)):
                write_atomically(target, content)
                copies[name] = _digest(content)
                write_atomically(folder / _COPIES, json.dumps(copies, indent=1))
    except OSError as error:
        raise IdkitError(f"Can't copy the notebooks to {folder}: {error}.") from error
    return folder / SHIPPED["triage"]


def lab(extra_args: Sequence[str] = ()) -> None:
    """Serve the working folder in JupyterLab, with triage open. Returns when the server stops."""
    root = Path.cwd()
    first = install(root).relative_to(root).as_posix()
    os.environ[_LAB_FOLDER] = str(root)

    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(  # type: ignore[no-untyped-call]
        [
            f"--ServerApp.root_dir={root}",
            f"--LabApp.default_url=/lab/tree/{first}",
            "--ServerApp.kernel_spec_manager_class=idkit.notebook.headless.OwnKernelSpecs",
            *extra_args,
        ]
    )


def located(text: str) -> str:
    """Return the path from where `lab` was started, if it leads to something there, and else from the notebook."""
    path = os.path.join(os.environ.get(_LAB_FOLDER, ""), text)  # noqa: PTH118 (Path would turn "" into ".")
    is_path = text not in ("", "demo", "none") and os.path.lexists(path)
    return os.path.relpath(path) if is_path and not os.path.isabs(text) else text  # noqa: PTH117


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _copies(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _COPIES).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
