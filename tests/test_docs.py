"""What is generated is current; the manual is short, its examples are true, and what it points to exists."""

import re
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

import idkit
from idkit import cli
from idkit.model.store import outputs
from idkit.notebook import GUIDES, notebooks
from idkit.render.draw import read_blocks
from idkit.sources import demo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDE = ROOT / "docs/guide.md"
GENERATE = runpy.run_path(ROOT / "docs/generate.py")
REMEDY = "Run `python docs/generate.py`."


def test_the_rule_reference_is_current():
    assert GENERATE["REFERENCE"].read_text() == GENERATE["reference"](), REMEDY


def test_the_table_reference_is_current():
    assert GENERATE["TABLE_REFERENCE"].read_text() == GENERATE["tables"](), REMEDY


@pytest.mark.lab
def test_the_filled_example_is_current(tmp_path):
    def content(path):
        notebook = notebooks.read(path)
        return [cell["source"] for cell in notebook["cells"]], [read_blocks(output) for output in outputs(notebook)]

    GENERATE["fill_example"](tmp_path / "now.ipynb")
    assert content(GENERATE["EXAMPLE"]) == content(tmp_path / "now.ipynb"), REMEDY
    assert idkit.open(GENERATE["EXAMPLE"]).check("shop/orders").verdict == "broken"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def squeezed(text):
    return " ".join(text.split())


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_pages_that_other_files_name_exist():
    files = [path for folder in ("idkit", "deploy", "notebooks", "benchmarks") for path in (ROOT / folder).rglob("*")]
    texts = [path.read_text() for path in files if path.suffix in (".py", ".yaml", ".ipynb", ".sh", ".j2")]
    named = {name for text in texts for name in re.findall(r"(?<![\w/])docs/[\w-]+\.md", text)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_manual_is_short():
    generated = GENERATE["REFERENCE"], GENERATE["TABLE_REFERENCE"]
    written = {page.name: page.read_text().partition("<!-- Generated")[0] for page in PAGES if page not in generated}
    words = {name: len(text.split()) for name, text in written.items()}
    assert sum(words.values()) <= 12_000, words
    assert words["benchmarks.md"] <= 800


@pytest.mark.lab
def test_the_guides_output_is_real(tmp_path, monkeypatch, capsys):
    """Each part between two `…` is printed, in that order. Where lines break doesn't count."""
    monkeypatch.chdir(tmp_path)
    sessions = "".join(blocks(GUIDE, "console")).split("$ idkit ")[1:]
    commands = [session.partition("\n")[::2] for session in sessions]
    assert commands
    for command, shown in commands:
        assert cli.run(shlex.split(command)) in (0, 1), command
        rest = squeezed(capsys.readouterr().out)
        for part in filter(None, map(squeezed, shown.split("…"))):
            assert part in rest, command
            rest = rest.partition(part)[2]


def test_the_guides_python_runs():
    cluster = idkit.open("demo")
    role = cluster.workloads.set_index("subject").role["shop/orders"]
    shown = []
    names = {"guide": SimpleNamespace(follow=lambda function: shown.append(function(cluster, role)))}
    for code in blocks(GUIDE, "python"):
        exec(code, names)
    assert [list(frame.subject) for frame in shown] == [["shop/orders"]]


def test_every_option_parameter_and_demo_is_in_the_reference():
    options = {
        o for command in cli.idkit.commands.values() for p in command.params for o in p.opts if o.startswith("--")
    }
    parameters = {each.name for name in GUIDES for each in GUIDES[name].parameters}
    demos = {name.removeprefix("demo:") for name in demo.names()}
    reference = (ROOT / "docs/reference.md").read_text()
    names = {*cli.idkit.commands, *options, *parameters, *demos} - {"--output"}
    assert [name for name in names if not re.search(rf"[` \[]{name}[` ]", reference)] == []
