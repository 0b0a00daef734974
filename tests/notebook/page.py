"""A notebook run in this process, with real widgets and a stand-in for Jupyter. It is quick where a browser is slow."""

import html
import itertools
import re
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import ipywidgets
import nbformat
import pytest
from IPython.core.formatters import DisplayFormatter

from idkit.notebook import notebook, notebooks, outputs, widgets

VIEW = "application/vnd.jupyter.widget-view+json"


class Output(dict):
    def update(self, data, metadata=None, raw=True):
        self["data"], self["metadata"] = data, metadata or {}


def inside(widget, style="", kind=ipywidgets.Widget):
    """The widgets in this one that have this CSS class, and are of this kind."""
    if isinstance(widget, kind) and (not style or style in widget.get_state("_dom_classes")["_dom_classes"]):
        yield widget
    for child in getattr(widget, "children", ()):
        yield from inside(child, style, kind)


class Field:
    """A field, as a reader sees and works it."""

    def __init__(self, box):
        self.box = box

    @property
    def main(self):
        return next(inside(self.box, "idkit-slot")).children[0]

    @property
    def error(self):
        return "".join(each.value for each in inside(self.box, "idkit-fault"))

    def enter(self, text):
        """Type beside the list, and press Enter."""
        search = next(child for child in self.box.children if isinstance(child, ipywidgets.Text))
        search.value = text
        search.comm.handle_msg(
            {"content": {"data": {"method": "custom", "content": {"event": "submit"}}}, "buffers": []}
        )

    def take(self, value):
        if isinstance(self.main, ipywidgets.Dropdown) and value not in dict(self.main.options).values():
            self.enter(value)
        else:
            self.main.value = value


class Page:
    def __init__(self, name, patch, until="", browser=True, **parameters):
        self.cells = [
            cell for cell in notebooks.read(notebooks.find(str(name)))["cells"] if cell["cell_type"] == "code"
        ]
        if until:
            del self.cells[[cell["id"] for cell in self.cells].index(until) + 1 :]
        self.parameters, self.variables, self._runs = parameters, {}, itertools.count()
        self.outputs, self.panels = {}, {}  # by cell
        self.browser = browser
        kernel = SimpleNamespace(get_parent=lambda: self._request)
        shell = SimpleNamespace(kernel=kernel, display_formatter=DisplayFormatter())
        patch.setattr(outputs, "get_ipython", lambda: shell)
        patch.setattr(outputs, "display", self._display)
        patch.setattr(widgets, "display", self._display_widget)
        self.run_all()

    def _display(self, data, metadata, **_):
        shown = self.outputs[self._request["metadata"]["cellId"]]
        shown.append(Output(output_type="display_data", data=data, metadata=metadata))
        return shown[-1]

    def _display_widget(self, data, **_):
        box = ipywidgets.widget_serialization["from_json"](f"IPY_MODEL_{data[VIEW]['model_id']}", None)
        self.panels[self._request["metadata"]["cellId"]].append(box)

    def run_all(self):
        for cell in self.cells:
            self.run(cell["id"], cell["source"])
            self.variables.update(self.parameters if cell["id"] == "parameters" else {})

    def run(self, cell, source):
        self.outputs[cell], self.panels[cell] = [], []
        self._request = {
            "header": {"msg_id": str(next(self._runs))},
            "metadata": {"cellId": cell},
            "content": {"allow_stdin": self.browser, "code": source},
        }
        exec(source, self.variables)

    def save(self, path):
        cells = [cell | {"outputs": self.outputs[cell["id"]]} for cell in self.cells]
        Path(path).write_text(nbformat.writes(nbformat.from_dict({**nbformat.v4.new_notebook(), "cells": cells})))

    def restart(self):
        notebook.RUNNING.clear()
        self.variables = {}
        self.run_all()

    @property
    def guide(self):
        return self.variables["guide"]

    def html(self, step=""):
        """Of all the step's cells, or of the whole page. `start` is what the verdict's cell shows under the verdict."""
        top = self.outputs["verdict"]
        outputs = self.outputs | {"verdict": top[:1], "start": top[1:]}
        cells = (shown for cell, shown in outputs.items() if not step or re.fullmatch(rf"{step}(-cell.*)?", cell))
        return "\n".join(output["data"].get("text/html", "") for shown in cells for output in shown)

    def text(self, step=""):
        """What is read there, with each picture's description."""
        markup = re.sub(r'(?s)<figure title="([^"]*)".*?</figure>', r" \1 ", self.html(step))
        markup = re.sub(r"<style.*?</style>|</?(?:code|wbr|b)\b[^>]*>", "", markup, flags=re.DOTALL)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())

    def widgets(self, style="", kind=ipywidgets.Widget, cells=()):
        boxes = (box for cell in cells or self.panels for box in self.panels.get(cell, ()))
        return [widget for box in boxes for widget in inside(box, style, kind)]

    def field(self, name):
        return Field(self.widgets(f"idkit-{name}")[0])

    def pick(self, name, value):
        """Pick or type it. Of several, those that stay are left alone."""
        field = self.field(name)
        if isinstance(value, tuple):
            while (chosen := self.guide.picks[name]) != value[: len(chosen)]:
                next(inside(field.box, "idkit-chosen")).children[-1].click()
            for each in value[len(chosen) :]:
                field.take(each)
        else:
            field.take(value)
        assert not self.status()

    def button(self, step, label):
        """The step's own, or else the one on the first screen."""
        buttons = self.widgets(kind=ipywidgets.Button, cells=(f"{step}-cell", "verdict"))
        return next(button for button in buttons if button.description == label)

    def click(self, step, label):
        assert not self.button(step, label).disabled
        self.button(step, label).click()

    def status(self):
        return "".join(row.children[-1].value for row in self.widgets("idkit-buttons"))


@contextmanager
def pages():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(notebook, "RUNNING", {})
        patch.delenv("JPY_SESSION_NAME", raising=False)
        yield lambda name, **parameters: Page(name, patch, **parameters)
