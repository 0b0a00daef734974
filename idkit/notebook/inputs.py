"""The guides' inputs and steps, from `model/data/guides.yaml`: read from parameters, and named in advice."""

import ast
import difflib
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import msgspec

from idkit.api.arguments import pairs
from idkit.exceptions import IdkitError
from idkit.model.knowledge import load_data
from idkit.model.scrub import scrub
from idkit.model.text import capital
from idkit.model.wording import Phrases

Picks = dict[str, Any]
Choice = tuple[str, str]  # label, value
Kind = Literal["words", "number", "lines", "tick", "pick", "several", "each"]  # each: CHOICE=TEXT for every choice
FAIL_ON = {  # its value → the severities that fail a run
    "": (),
    "broken": ("error",),
    "unknown": ("error", "unknown"),
    "warning": ("error", "unknown", "warning"),
}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}
# In advice: a whole command with its arguments; and in a code span, an option with its value, or a command's name.
COMMAND = re.compile(
    r"idkit (check|access|(can)) (?:'[^']*'|\S+) --as (\S+(?(2)(?: \w\S* \S+)?)(?<![.,;]))( --resource-policy FILE)?"
)
_OPTION = re.compile(r"`(?:idkit )?(--[a-z-]+|can(?=`)|(?<=idkit )[a-z]+(?=`))(?: ([^`\"\\]+))?`")


class Input(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    label: str
    kind: Kind = "words"
    choices: str = ""  # the guide's method that gives them, or else a function of `choices`
    values: tuple[str, ...] = ()  # or the choices themselves
    hint: str = ""  # the placeholder, or what an empty pick means
    free: bool = False  # a value that isn't among the choices may be typed
    default: str = ""
    flag: str = ""  # the option of the command line that it stands for, as advice names it
    path: bool = False  # what is typed may name a file
    rereads: bool = False  # a new value reads the source again
    live: bool = False  # it is shown only for a live source

    @property
    def empty(self) -> Any:
        return False if self.kind == "tick" else () if self.kind in ("several", "each") else self.default

    def from_field(self, value: Any) -> Any:
        """Return the pick that stands for this value of a question's field."""
        if isinstance(value, dict) and self.kind == "each":
            return tuple(f"{key}={text}" for key, text in value.items())
        if isinstance(value, dict):
            return shlex.join(f"{key}={text}" for key, values in value.items() for text in values)
        if isinstance(value, tuple) and self.kind != "several":
            return ", ".join(value)
        return str(value) if self.kind == "number" else value


class Button(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    label: str
    tip: str
    does: str  # the guide's method
    possible: str = ""  # its method that tells whether there is anything to do, or the button is greyed out


class Step(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    fields: tuple[str, ...] = ()
    rare: tuple[str, ...] = ()  # fields that are folded away
    buttons: tuple[str, ...] = ()
    shows: str = ""  # the guide's method that draws its result, where no cell of the notebook does
    menu: str = ""  # its method that gives a list to stand beside that


class GuideSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    file: str
    code: str  # its class, by name, so that the process behind `idkit run` doesn't load the rules as well as its kernel
    inputs: tuple[Input, ...]  # beside the shared ones
    about: tuple[str, ...]  # the inputs that stand under the verdict
    steps: dict[str, Step]  # `start` is the first screen
    gives: dict[str, str] = {}  # what a cell may take beside the picks → the guide's method that gives it
    of_subject: tuple[str, ...] = ()  # the picks that are cleared when another subject is picked
    if_empty: dict[str, str] = {}  # a cell's id → why its table has no rows
    prompts: dict[str, str] = {}  # an input → what a step says while it lacks that pick
    subject: str = ""  # the input that names whom the notebook is about
    example: dict[str, str | tuple[str, ...]] = {}  # what the demo shows until its first input is given
    asks: dict[str, dict[str, str]] = {}  # a kind of question → its fields → the inputs that they come from
    cells: dict[str, list[str]] = {}  # a step that `show` draws as these other steps and shipped cells
    commands: dict[str, tuple[str, ...]] = {}  # a command that asks the same → the inputs for its arguments
    allow_lockout: bool = False
    needs_no_source: bool = False
    picks_by_click: bool = False  # a click on a workload's row picks it
    undo_on_top: bool = True

    @property
    def parameters(self) -> tuple[Input, ...]:
        return *SPECS.shared, *self.inputs


class _GuidesFile(msgspec.Struct):
    shared: tuple[Input, ...]
    with_source: tuple[str, ...]
    buttons: dict[str, Button]
    export: dict[str, dict[str, str]]
    guides: dict[str, GuideSpec]
    without_field: dict[str, str]  # an option that no input stands for → what does


SPECS = load_data("guides", _GuidesFile)
GUIDES = SPECS.guides
say = Phrases("pages")


def plain(values: Sequence[str]) -> list[Choice]:
    return [(value, value) for value in values]


def split_names(text: str) -> tuple[str, ...]:
    """Split at commas or spaces."""
    return tuple(text.replace(",", " ").split())


def read_parameters(inputs: Sequence[Input], variables: Mapping[str, Any]) -> dict[str, Any]:
    """Read them strictly: papermill only warns of a misspelt one, and guesses at types."""
    history = variables.get("In")
    # Under papermill, the last parameters cell that ran is the one that it added.
    cells = [cell for cell in history if cell.startswith("# Parameters")] if isinstance(history, list) else []
    refuse_unknown(assigned(cells[-1]) if cells else [], [each.name for each in inputs])
    values = {each.name: _value(each, variables.get(each.name, each.empty)) for each in inputs}
    if values["fail_on"] not in FAIL_ON:
        raise IdkitError(f"fail_on is {values['fail_on']!r}. It may be broken, unknown, warning, or empty.")
    return values


def assigned(cell: str) -> list[str]:
    """Return the names that a parameters cell sets."""
    try:
        nodes = ast.walk(ast.parse(cell))
    except (SyntaxError, ValueError) as error:
        raise IdkitError(f"The parameters cell is not plain Python: {error}.") from error
    names = (node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return [name for name in names if not name.startswith("PAPERMILL_")]


def refuse_unknown(given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            raise IdkitError(say("unknown-parameter", name=repr(scrub(name)), close=close, known=known))


def _value(wanted: Input, given: object) -> Any:
    match wanted.kind, given:
        case _, None:
            return wanted.empty
        case "tick", _ if str(given).lower() in _TRUTHS:
            return _TRUTHS[str(given).lower()]
        case "number", _ if re.fullmatch(r"\d{0,9}", str(given)):
            return str(given)
        case "several" | "each", [*items] if all(isinstance(item, str) for item in items):
            return tuple(items)
        case "several", str(text):
            return split_names(text)
        case "each", str(text):  # a comma may be part of the text
            return tuple(f"{name}={each.removesuffix(',')}" for name, each in pairs(text.split(), wanted.name))
        case "words" | "pick" | "lines", str(text):
            return text if wanted.kind == "lines" else text.strip()
    raise IdkitError(say("bad-parameter", wanted=wanted, given=repr(given), type=type(given).__name__))


def with_field_names(inputs: Sequence[Input], text: str) -> str:
    """Return advice with a notebook or a field in place of each command and option. `inputs` are this notebook's."""

    def worded(found: re.Match[str]) -> str:
        words = _command_words(inputs, found) if found.re is COMMAND else _option_words(inputs, found)
        return capital(words) if found.start() == 0 or found.string.endswith(". ", 0, found.start()) else words

    return _OPTION.sub(worded, COMMAND.sub(worded, text))


def _command_words(inputs: Sequence[Input], command: re.Match[str]) -> str:
    name, spec = next((name, spec) for name, spec in GUIDES.items() if command[1] in spec.commands)
    labels = {each.name: each.label for each in spec.inputs}
    arguments = zip(spec.commands[command[1]], command[3].replace("'", "").split(), strict=False)
    fields = ", ".join(f"“{labels[field]}” `{value}`" for field, value in arguments)
    return f"{_notebook(name, inputs)}, with {fields}" + (", and `--resource-policy`" if command[4] else "")


def _notebook(name: str, own_inputs: Sequence[Input]) -> str:
    return "this notebook" if GUIDES[name].parameters == own_inputs else f"the {name} notebook"


def _option_words(inputs: Sequence[Input], option: re.Match[str]) -> str:
    flag, value = option[1], f" (`{option[2]}`)" if option[2] else ""
    if own := next((each for each in reversed(inputs) if each.flag == flag), None):
        return f"the field “{own.label}”{value}"
    for name, spec in GUIDES.items():
        if flag in spec.commands:
            return _notebook(name, inputs)
        if other := next((each for each in spec.inputs if each.flag == flag), None):
            return f"the {name} notebook's field “{other.label}”{value}"
    return SPECS.without_field.get(flag, option[0])
