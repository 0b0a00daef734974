import nbformat
import pytest

from idkit.render import blocks as b
from idkit.render.draw import bundle, html
from tests.lab.browser import chromium, command, jupyterlab
from tests.render.samples import TYPICAL, everywhere

pytestmark = pytest.mark.lab

OUTLINE = """root => [...root.querySelectorAll('*')].map(e => [e.tagName, e.style.cssText, e.open, e.title])"""
PARSE = "text => new DOMParser().parseFromString(text, 'text/html').body.firstChild"
FITS = "e => e.scrollWidth <= e.clientWidth + 1"
LONG_PATH = b.Picture(tuple(b.Box("role", f"{'数据' * 9}{'x' * 70}-{n}", arrow="AssumeRole") for n in range(9)))
BLOCKS = (*TYPICAL, LONG_PATH, *everywhere("<img src=x> $a$ " + "long" * 30))


def test_an_untrusted_notebook_shows_every_element_and_style(tmp_path):
    data, metadata = bundle(BLOCKS)
    shown = nbformat.v4.new_output("display_data", data, metadata=metadata)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("", outputs=[shown])])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "shown.ipynb")
    with jupyterlab(tmp_path, tmp_path) as server, chromium() as page:
        server.open(page, "shown.ipynb")
        result = page.wait_for_selector(".idkit")
        assert page.evaluate("jupyterapp.shell.currentWidget.content.widgets[0].model.trusted") is False
        pairs = zip(page.evaluate_handle(PARSE, html(BLOCKS)).evaluate(OUTLINE), result.evaluate(OUTLINE), strict=True)
        assert not {f"{written} became {shown}" for written, shown in pairs if written != shown}
        assert result.evaluate("e => e.scrollWidth <= e.clientWidth")
        assert result.evaluate(f"e => [...e.querySelectorAll('figure, figure div')].every({FITS})")
        assert "costs $5 and $6" in result.inner_text()

        colour = "getComputedStyle(document.querySelector('.idkit td')).color"
        light = page.evaluate(colour)
        command(page, "apputils:change-theme", theme="JupyterLab Dark")
        page.wait_for_function(f"{colour}.includes('255, 255, 255')")
        assert "0, 0, 0" in light
