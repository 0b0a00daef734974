import json

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from idkit.api.share.export import share
from idkit.exceptions import IdkitError
from idkit.model.store import read_record
from idkit.notebook.headless import Outcome, run
from tests.api.share.filled import exposed

pytestmark = pytest.mark.lab

CONCLUDE = """
from idkit.model.store import NotebookRecord, pack_text
from idkit.render.blocks import Text
from idkit.render.draw import bundle
record = NotebookRecord(verdict=verdict, headline=repr(source), report=pack_text('{"a": 1}'))
data, metadata = bundle([Text(error)], record)
display(data, metadata=metadata, raw=True)
if fail_on:
    raise RuntimeError("fail_on")
"""


@pytest.fixture
def blank(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.chdir(tmp_path)

    def write(*sources):
        names = 'source = "demo"\nverdict = "ok"\nerror = ""\nfail_on = ""\npassword = ""'
        cells = [new_code_cell(names, metadata={"tags": ["parameters"]}), *map(new_code_cell, sources)]
        nbformat.write(new_notebook(cells=cells), "blank.ipynb")
        return "blank.ipynb"

    return write


def test_a_run(blank, tmp_path, monkeypatch):
    """Values stay text, secrets and widget state stay out, and another python3 kernel doesn't win."""
    (tmp_path / "kernels/python3").mkdir(parents=True)
    (tmp_path / "kernels/python3/kernel.json").write_text(
        '{"argv": ["false"], "display_name": "x", "language": "python"}'
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    values = {"source": "012345678901", "verdict": "broken", "fail_on": "broken", "password": "planted"}
    values["error"] = 'denied: "{x}" \\ \U0001f525\naws_secret_access_key = planted-1'
    notebook = blank("import ipywidgets; box = ipywidgets.Text('typed')", "print(ascii(error))", CONCLUDE)

    assert run(notebook, values, "out {x}.ipynb", "report.json") == Outcome("broken", "'012345678901'", False)
    saved = nbformat.read("out {x}.ipynb", 4)
    nbformat.validate(saved)
    assert "widgets" not in saved.metadata
    assert saved.cells[3].outputs[0].text.strip() == ascii(values["error"].replace("planted-1", "[redacted]"))
    assert "planted" not in exposed(json.dumps(saved))
    assert json.loads((tmp_path / "report.json").read_text()) == {"a": 1}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("from idkit.exceptions import IdkitError; raise IdkitError('Log in again.')", "^Log in again"),
        ("1 / 0", "^ZeroDivisionError"),
        ("import os; os._exit(1)", "^The kernel stopped"),
    ],
)
def test_a_failed_run_leaves_a_notebook_that_says_so(blank, tmp_path, source, cause):
    (tmp_path / "report.json").write_text('{"verdict": "ok"}')
    with pytest.raises(IdkitError, match=cause):
        run(blank(CONCLUDE, source, "print('never')"), {}, "out.ipynb", "report.json")
    saved = nbformat.read("out.ipynb", 4)
    nbformat.validate(saved)
    assert "This run failed" in saved.cells[0].source and saved.cells[-1].outputs == []
    assert read_record(saved).verdict == json.loads((tmp_path / "report.json").read_text())["verdict"] == "failed"
    assert "didn't run to its end" in share("out.ipynb", "out.md").path.read_text()


def test_a_notebook_without_a_verdict_is_no_success(blank):
    with pytest.raises(IdkitError, match="gave no verdict"):
        run(blank("1"), {}, "out.ipynb")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("blank.ipynb", {"sorce": "x"}, "out.ipynb"), "no parameter 'sorce'. Did you mean source"),
        (("trage", {}, "out.ipynb"), "one of: triage, irsa"),
        (("blank.ipynb", {}, "./blank.ipynb"), "would overwrite"),
        (("blank.ipynb", {"source": "out.ipynb"}, "out.ipynb"), "would overwrite"),
        (("blank.ipynb", {}, "out.ipynb", "out.ipynb"), "would overwrite"),
        (("blank.ipynb", {"error": "x" * 9000}, "absent/out.ipynb"), "folder doesn't exist"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(blank, tmp_path, arguments, message):
    blank("open('ran', 'w')")
    with pytest.raises(IdkitError, match=message):
        run(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["blank.ipynb"]


def test_a_shared_copy_is_not_run_on_the_demo(blank, tmp_path):
    run(blank(CONCLUDE), {}, "filled.ipynb")
    share("filled.ipynb", "copy.ipynb")
    with pytest.raises(IdkitError, match="is a shared copy"):
        run("copy.ipynb", {}, "again.ipynb")
    assert not (tmp_path / "again.ipynb").exists()
