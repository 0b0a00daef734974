"""The widgets: one input's field, one step's panel, and the form that exports the page."""

import contextlib
import html
import itertools
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from IPython.display import HTML, display

from idkit.api.arguments import pairs
from idkit.exceptions import IdkitError
from idkit.model.scrub import scrub
from idkit.model.store import NotebookRecord
from idkit.notebook import choices
from idkit.notebook.base import Guide
from idkit.notebook.inputs import SPECS, Choice, Input, Step, plain, say, with_field_names
from idkit.notebook.outputs import browser_session
from idkit.notebook.state import own_path

MAX_CHOICES = 200
_SEARCH_FROM = 8
_SAVING_SECONDS = 5
# JupyterLab runs a command for a click on such a button. Other front ends do nothing, and their users save by hand.
_SAVE = (
    '<button hidden id="idkit-save" data-commandlinker-command="docmanager:save"></button>'
    '<script>{const save = document.getElementById("idkit-save"); save.click(); save.remove()}</script>'
)


class Field:
    """One input. `changed` is called for the user's own edits, since `update` shows only the value that it holds."""

    def __init__(self, wanted: Input, changed: Callable[[Any], None]) -> None:
        self.input, self._changed = wanted, changed
        self._is_picker = wanted.kind in ("pick", "several")
        self._choices: Sequence[Choice] = ()
        self._value: Any = wanted.empty
        self._search = widgets.Text(placeholder="or type, and Enter" if wanted.free else "search")
        self._chosen = widgets.HBox().add_class("idkit-chosen")
        self._slot = widgets.Box().add_class("idkit-slot")
        self.error = widgets.HTML().add_class("idkit-fault")
        self._place(self._make())
        self._search.observe(lambda change: self._offer(), "value")
        self._search.on_msg(lambda _, event, __: self._entered() if event.get("event") == "submit" else None)
        extras = [self._search, self._chosen] if self._is_picker else []
        self.box = widgets.HBox([widgets.Label(wanted.label), self._slot, *extras, self.error])
        self.box.add_class("idkit-field").add_class(f"idkit-{wanted.name}")

    def _make(self) -> Any:
        wanted = self.input
        if wanted.kind == "lines":
            return widgets.Textarea(placeholder=wanted.hint, rows=2, continuous_update=False)
        if wanted.kind == "tick":
            return widgets.Checkbox(description=wanted.hint, indent=False)
        if self._is_picker:
            return widgets.Dropdown()
        return widgets.Text(placeholder=wanted.hint, continuous_update=False)

    def _place(self, widget: Any) -> None:
        widget.observe(self._edited, "value")
        self._main, self._slot.children = widget, [widget]

    def update(self, value: Any, offered: Sequence[Choice]) -> None:
        self._value, self._choices = value, offered
        if self._is_picker:
            self._search.layout.display = None if self.input.free or len(offered) >= _SEARCH_FROM else "none"
            self._offer()
        else:
            self._main.value = value

    def _offer(self) -> None:
        typed, several = self._search.value.strip(), self.input.kind == "several"
        labels = {value: label for label, value in self._choices}
        found = [choice for choice in self._matching(typed) if not (several and choice[1] in self._value)]
        current = "" if several else self._value
        options: list[tuple[str, str | None]] = [] if self.input.default else [(f"({self.input.hint or 'none'})", "")]
        if current and all(current != value for _, value in found[:MAX_CHOICES]):
            options.append((labels.get(current, current), current))
        if typed and self.input.free and typed not in (*labels, current):
            options.append((f"use “{typed}”", typed))
        options += found[:MAX_CHOICES]
        if len(found) > MAX_CHOICES:
            options.append((f"… and {len(found) - MAX_CHOICES:,} more: search to narrow them", None))
        if tuple(options) != tuple(self._main.options):
            # A browser sends a pick's position. The old list stays as it is, for a pick that is still on its way.
            self._place(widgets.Dropdown(options=options, value=current))
        self._main.value = current
        if several:
            self._chosen.children = [self._chip(labels.get(value, value), value) for value in self._value]

    def _matching(self, typed: str) -> list[Choice]:
        return [choice for choice in self._choices if typed.lower() in " ".join(choice).lower()]

    def _chip(self, label: str, value: str) -> Any:
        chip = widgets.Button(description=f"{label}  ✕", tooltip="Remove", layout={"width": "auto"})
        chip.on_click(lambda _: self._remove(value))
        return chip

    def _remove(self, value: str) -> None:
        if value in self._value:
            place = self._value.index(value)
            self._changed(self._value[:place] + self._value[place + 1 :])

    def _edited(self, change: dict[str, Any]) -> None:
        if change["new"] not in (None, self._value):
            self._take(change["new"])

    def _entered(self) -> None:
        """Take what was typed, as it is. Only a field that takes nothing but its choices completes it."""
        typed = self._search.value.strip()
        found = [value for _, value in self._matching(typed)]
        if typed and (self.input.free or typed in found):
            self._take(typed)
        elif typed and len(found) == 1:
            self._take(found[0])

    def _take(self, value: str) -> None:
        if self.input.kind != "several":
            self._value = value.strip() if self.input.kind in ("words", "number") else value
            self._changed(self._value)
        elif value:
            self._changed((*self._value, value))
        self._search.value = ""


class FieldForEach:
    """A line of text for each choice. Its value holds CHOICE=TEXT for those that have any."""

    def __init__(self, wanted: Input, changed: Callable[[Any], None]) -> None:
        self.input, self._changed = wanted, changed
        self._lines: dict[str, Field] = {}
        self._texts: dict[str, str] = {}
        self.box, self.error = widgets.VBox(), widgets.HTML().add_class("idkit-fault")

    def update(self, value: Any, offered: Sequence[Choice]) -> None:
        given = dict(pairs(value, self.input.name))
        self._texts = {choice: given.get(choice) or given.get(label, "") for label, choice in offered}
        for label, choice in offered:
            if choice not in self._lines:
                wanted = Input(self.input.name, self.input.label, hint=self.input.hint)
                self._lines[choice] = Field(wanted, partial(self._edited, choice))
                self._lines[choice].box.children += (widgets.Label(f"into {label}"),)
            self._lines[choice].update(self._texts[choice], ())
        self.box.children = [*(self._lines[choice].box for choice in self._texts), self.error]

    def _edited(self, choice: str, text: str) -> None:
        self._changed(tuple(f"{name}={each}" for name, each in (self._texts | {choice: text}).items() if each))


def show_widget(box: Any) -> None:
    """Display it without its own text form, which would keep its first value in the saved notebook."""
    data = box._repr_mimebundle_() | {"text/plain": "Run the notebook to get this step's controls."}
    display(data, raw=True)


def status_html(text: str) -> str:
    style = "line-height:1.5;white-space:pre-wrap"
    return f'<div class="mathjax_ignore" style="{style}">{html.escape(scrub(text))}</div>' if text else ""


class Panel:
    """One step's fields and buttons. page.css lays them out."""

    def __init__(self, guide: Guide, step: Step, change: Callable[[Callable[[], None]], None]) -> None:
        self._guide, self._change, self._session, self._busy = guide, change, browser_session(), False
        folded = *step.rare, *(SPECS.with_source if "source" in step.fields else ())
        usual = [self._field(guide.input[name]) for name in step.fields]
        self._rare = [self._field(guide.input[name]) for name in folded if name not in step.fields]
        self._fields = [*usual, *self._rare]
        self._buttons = {named: self._button(*named.split()) for named in step.buttons}
        self._status = widgets.HTML()
        self._more = widgets.ToggleButton(layout={"display": None if self._rare else "none"}).add_class("idkit-more")
        row = widgets.HBox([*self._buttons.values(), self._more, self._status])
        rare = widgets.Box([field.box for field in self._rare]).add_class("idkit-rare")
        self._box = widgets.Box([*(field.box for field in usual), row.add_class("idkit-buttons"), rare])
        self._box.add_class("idkit-panel")

    def show(self, errors: Mapping[str, str]) -> None:
        self.update(errors)
        show_widget(self._box)

    def close(self) -> None:
        self._box.children = [widgets.Label("Run this cell again to get its controls.")]

    def update(self, errors: Mapping[str, str]) -> None:
        """Show the picks as they stand. `errors` names the field that each stands beside."""
        picks, beside = self._guide.picks, {name: text for text, name in errors.items()}
        filled = sum(bool(picks[field.input.name]) for field in self._rare)
        self._more.description = f"More fields ({filled} set)" if filled else "More fields"
        self._more.value |= any(field.input.name in beside for field in self._rare)
        for field in self._fields:
            error = with_field_names(self._guide.spec.parameters, beside.get(field.input.name, ""))
            field.error.value = status_html(error.replace("`", ""))
            hidden = field.input.live and not picks["source"].startswith("kube:")
            field.box.layout.display = "none" if hidden else None
            field.update(picks[field.input.name], () if hidden else self._choices(field.input))
        for named, button in self._buttons.items():
            button.disabled = not self._is_possible(*named.split())

    def _is_possible(self, button: str, *arguments: str) -> bool:
        test = SPECS.buttons[button].possible
        try:
            return not test or bool(self._guide.call(test, *arguments))
        except IdkitError:
            return False

    def report_progress(self, line: str) -> None:
        if self._busy:
            self._status.value = status_html(line)

    def _field(self, wanted: Input) -> Field | FieldForEach:
        kind = FieldForEach if wanted.kind == "each" else Field
        return kind(wanted, lambda value: self._act(partial(self._guide.pick, wanted.name, value)))

    def _choices(self, wanted: Input) -> Sequence[Choice]:
        if not wanted.choices:
            return plain(wanted.values)
        name, *arguments = wanted.choices.split()
        offer = getattr(type(self._guide), name, None) or getattr(choices, name)
        try:
            return list(offer(self._guide, *arguments))
        except IdkitError:  # the result under the controls says what is wrong
            return ()

    def _button(self, name: str, *arguments: str) -> Any:
        wanted = SPECS.buttons[name]
        button = widgets.Button(description=wanted.label, tooltip=wanted.tip, layout={"width": "auto", "flex": "none"})
        button.on_click(lambda _: self._act(partial(self._guide.call, wanted.does, *arguments)))
        return button

    def _act(self, act: Callable[[], None]) -> None:
        self._busy, self._status.value = True, status_html("Working…")
        said = say("reloaded") if browser_session() != self._session else ""
        try:
            self._change(act)
        except IdkitError as error:
            said = str(error)
        except KeyboardInterrupt:
            said = "Interrupted. Re-check to read again."
        except Exception as error:  # a callback's traceback appears in no cell
            said = f"This is a bug in idkit: {type(error).__name__}: {error}"
        self._busy, self._status.value = False, status_html(said)


class Sharing:
    """The last step: exporting the page as it stands, under a name that nothing has yet.

    The kernel sees only the saved file, and can't tell whether a note was edited since. So Export has the page saved,
    and takes no file that is older than the click.
    """

    def __init__(self, record: Callable[[], NotebookRecord | None]) -> None:
        self._record = record
        self._before: dict[Path, int] | None = None  # when each notebook had been saved, at the click that still waits
        lists = (widgets.Dropdown(options=each.items(), layout={"width": "22em"}) for each in SPECS.export.values())
        self.form, self.scope, self.mask = lists
        self.own_outputs = widgets.Checkbox(description="include the outputs of my own cells", indent=False)
        self.status, self._saver = widgets.HTML(), widgets.Output()
        button = widgets.Button(description="Export", layout={"width": "auto"})
        button.on_click(lambda _: self.export())
        labels = (widgets.Label(name, layout={"width": "9.5em"}) for name in (*SPECS.export, ""))
        fields = self.form, self.scope, self.mask, self.own_outputs
        rows = [widgets.HBox(row) for row in zip(labels, fields, strict=True)]
        self.box: Any = widgets.VBox([*rows, widgets.HBox([button]), self.status, self._saver])
        self.box.add_class("idkit-share")

    def export(self) -> None:
        from idkit.api.share.export import share

        self.status.value = status_html("Saving the notebook…")
        try:
            stamp = record.stamp if (record := self._record()) else ""
            path = self.saved_notebook(stamp)
            receipt = share(
                path,
                _fresh(path, "masked" if self.mask.value else "shared", self.form.value),
                mask=bool(self.mask.value),
                everything=self.scope.value == "cluster",
                stamp=stamp,
                whole_namespace=self.scope.value == "namespace",
                mask_names=self.mask.value == "names",
                own_outputs=self.own_outputs.value,
            )
            said = re.sub("|".join(SPECS.without_field), lambda o: SPECS.without_field[o[0]], "\n".join(receipt.lines))
            self.status.value = status_html(said)
        except IdkitError as error:
            self.status.value = status_html(str(error))

    def saved_notebook(self, stamp: str) -> Path:
        """Return the file that was saved since the click, and holds what is on screen."""
        before = self._before = dict(_notebooks()) if self._before is None else self._before
        with self._saver:
            display(HTML(_SAVE))
        try:
            time.sleep(0.5)  # so that this save is taken, and not one that was made since an earlier click
            deadline = time.monotonic() + _SAVING_SECONDS
            while time.monotonic() < deadline:
                for path, saved in _notebooks():
                    if saved != before.get(path) and stamp.encode() in path.read_bytes():
                        self._before = None
                        return path
                time.sleep(0.2)
        finally:
            self._saver.clear_output()
        raise IdkitError("The saved file may differ from this page. Save the notebook, then export again.")


def _notebooks() -> Iterator[tuple[Path, int]]:
    """Yield each that this kernel may belong to, and when it was saved. Jupyter's name goes stale on a rename."""
    for path in (own_path(), *sorted(Path.cwd().glob("*.ipynb"))):
        with contextlib.suppress(OSError):
            if path.is_file():
                yield path, path.stat().st_mtime_ns


def _fresh(notebook: Path, word: str, suffix: str) -> Path:
    stem = f"{notebook.stem.removesuffix(f'-{word}')}-{word}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for name in names if not os.path.lexists(path := notebook.with_name(name + suffix)))
