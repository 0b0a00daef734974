"""JupyterLab in Chromium, started by `idkit lab` as a user would. IDKIT_SCREENSHOTS names a folder for pictures."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import TimeoutError, expect

from tests.lab import require
from tests.lab.browser import PATIENCE, command, jupyterlab

WIDGET = "jupyterapp.shell.currentWidget"
CELLS = f"{WIDGET}.content.widgets"
KERNEL = f"{WIDGET}.sessionContext?.session?.kernel"
TOO_WIDE = """[...document.querySelectorAll('.idkit-frame, .idkit div:has(> table)')]
    .filter(table => table.scrollWidth > table.clientWidth + 1)
    .map(table => [table.scrollWidth, table.textContent.slice(-200)])"""


class Reader:
    """Someone who follows a notebook by clicking."""

    def __init__(self, page, server, folder):
        self.page, self.server, self.folder = page, server, folder

    def run(self, notebook):
        self.open(notebook)
        self.run_all()

    def open(self, notebook):
        """Open it with a new kernel. JupyterLab itself, which is slow to load, is loaded once."""
        if self.page.url.startswith(self.server.url):
            command(self.page, "docmanager:open", path=notebook)
            self.page.wait_for_function(f"{WIDGET}?.context?.path === '{notebook}' && {KERNEL}?.status === 'idle'")
        else:
            self.server.open(self.page, notebook)
            command(self.page, "application:toggle-left-area")

    def close(self):
        """Close every notebook unsaved, and end its kernel."""
        self.page.evaluate(
            """async () => {
                for (const widget of [...window.jupyterapp?.shell.widgets('main') ?? []]) widget.context?.dispose();
                for (const widget of [...window.jupyterapp?.shell.widgets('main') ?? []]) widget.dispose();
                await window.jupyterapp?.serviceManager.sessions.shutdownAll();
            }"""
        )

    def run_all(self):
        command(self.page, "notebook:run-all-cells")
        self.page.locator(".idkit-share").wait_for(state="attached")
        self.mark_cells()

    def mark_cells(self):
        self.page.evaluate(f"{CELLS}.forEach(cell => cell.node.dataset.cell = cell.model.id)")

    def step(self, name):
        """The outputs of all the step's cells. `verdict` is the whole first screen."""
        return self.page.locator(f'[data-cell="{name}"], [data-cell^="{name}-cell"]').locator(".jp-OutputArea")

    def sees(self, step, text):
        try:
            self.step(step).filter(has_text=text).first.wait_for(state="attached")
        except TimeoutError as error:
            raise AssertionError(f"{text!r} is not in {self.step(step).all_inner_texts()}") from error

    def says(self, text):
        """Wait for the verdict itself, which is drawn last."""
        expect(self.step("verdict").locator(".idkit").first).to_contain_text(text, timeout=PATIENCE)

    def edit(self, cell, source):
        """Replace a cell's code, and run it."""
        place = self.page.evaluate(f"id => {CELLS}.findIndex(cell => cell.model.id == id)", cell)
        self.page.evaluate(f"([n, text]) => {CELLS}[n].model.sharedModel.setSource(text)", [place, source])
        self.page.evaluate("n => { jupyterapp.shell.currentWidget.content.activeCellIndex = n }", place)
        command(self.page, "notebook:run-cell")

    def restart(self):
        self.page.evaluate("async () => { await jupyterapp.shell.currentWidget.sessionContext.restartKernel() }")

    def enter(self, step, name, text):
        field = self.step(step).locator(f".idkit-{name} input")
        field.fill(text)
        field.press("Enter")

    def pick(self, step, name, label):
        self.step(step).locator(f".idkit-{name} select").select_option(label=label)

    def type(self, step, name, text):
        field = self.step(step).locator(f".idkit-{name}").locator("input, textarea")
        field.fill(text)
        field.blur()

    def click(self, step, label):
        self.step(step).get_by_role("button", name=label).click()

    def picture(self, step):
        return self.step(step).locator("figure").first.get_attribute("title")

    def first_screen(self, name, *wide, narrow=()):
        """Measure the top of the page in a laptop's window, and in half of one. `wide` is what else it must hold."""
        page, size = self.page, self.page.viewport_size
        always = (".idkit > div:first-child", ".idkit-source select", ".idkit-buttons")
        page.set_viewport_size(size | {"width": 720})
        page.wait_for_timeout(300)
        too_wide = page.evaluate(TOO_WIDE)
        assert not too_wide, too_wide
        for width, selectors in ((720, narrow), (1440, wide)):
            page.set_viewport_size({"width": width, "height": 900})
            page.evaluate(f"{WIDGET}.content.outerNode.scrollTo(0, 0)")
            for selector in (*always, *selectors):
                expect(self.step("verdict").locator(selector).first).to_be_in_viewport(ratio=0.99)
            expect(self.step("verdict").locator(".idkit-needs")).to_be_hidden()
        self.screenshots(name)
        page.set_viewport_size(size)

    def screenshots(self, name):
        folder = os.environ.get("IDKIT_SCREENSHOTS")
        size = self.page.viewport_size
        for theme, width in (("Dark", size["width"]), ("Light", 720), ("Light", size["width"])) if folder else ():
            command(self.page, "apputils:change-theme", theme=f"JupyterLab {theme}")
            self.page.locator(f'body[data-jp-theme-name="JupyterLab {theme}"]').wait_for(state="attached")
            self.page.locator("#jupyterlab-splash").wait_for(state="detached")
            self.page.set_viewport_size(size | {"width": width})
            self.page.wait_for_timeout(500)
            self.page.screenshot(path=Path(folder) / f"{name}-{theme.lower()}-{width}.png")


@contextmanager
def serving(place):
    require("chromium")
    folder, home = place / "work", place / "home"
    folder.mkdir()
    with jupyterlab(folder, home, start=(sys.executable, "-m", "idkit", "lab")) as server:
        yield server, folder
