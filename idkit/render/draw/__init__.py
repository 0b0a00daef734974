"""Draw a result as HTML, Markdown, terminal text or a notebook's output. Text from a cluster stays text in all."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import msgspec

from idkit.exceptions import IdkitError
from idkit.model.store import NOTEBOOK_KEY, NotebookRecord, pack_text, saved_in, unpack_text
from idkit.render.blocks import Block
from idkit.render.draw import words
from idkit.render.draw.as_text import terminal as terminal

Json = dict[str, Any]

_PLAIN_LINES = 12
_LONG_WORD = re.compile(r"\S{32,}")
_JOINT = re.compile(r"(?<=/)(?!/)|(?<=\d{12}:)")
_UNBROKEN = re.compile(r"[^\s/-]{48}")


def html(blocks: Iterable[Block]) -> str:
    """Return one <div> that loads nothing and runs nothing."""
    return str(macros().page(blocks))


def markdown(blocks: Iterable[Block]) -> str:
    return str(macros("markdown").page(blocks)).rstrip("\n") + "\n"


def bundle(blocks: Iterable[Block], record: NotebookRecord | None = None) -> tuple[Json, Json]:
    """Return the data and the metadata of a notebook's output.

    The blocks and the record go into the metadata, which survives saving, papermill and an untrusted viewer. Anything
    structured is stored as one string, because JupyterLab rewrites JSON numbers.
    """
    blocks = tuple(blocks)
    lines = terminal(blocks).split("\n")
    text = "\n".join(lines if len(lines) <= _PLAIN_LINES else [*lines[:_PLAIN_LINES], "…"])
    ours = {"blocks": pack_text(msgspec.json.encode(blocks))} | (msgspec.structs.asdict(record) if record else {})
    return {"text/html": html(blocks), "text/plain": text}, {NOTEBOOK_KEY: ours}


def read_blocks(output: Mapping[str, Any]) -> tuple[Block, ...] | None:
    """Return the result that an output shows, or None if idkit didn't draw it."""
    packed = saved_in(output).get("blocks")
    if packed is None:
        return None
    try:
        return msgspec.json.decode(unpack_text(packed), type=tuple[Block, ...])
    except (msgspec.MsgspecError, RecursionError) as error:
        raise IdkitError(f"A result saved in the notebook can't be read ({error}). Run the notebook again.") from error


@cache
def macros(form: str = "html") -> Any:
    """Return the macros of that form's template. Jinja2 is loaded only here, since the terminal doesn't need it."""
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup, escape

    def jointed(text: str) -> str:
        """Escape the text, and let its ARNs and URLs wrap after the account or a slash."""
        return Markup(_LONG_WORD.sub(lambda word: _JOINT.sub("<wbr>", word[0]), escape(text)))

    jinja = Environment(loader=PackageLoader(__name__, "."), trim_blocks=True, lstrip_blocks=True, optimized=False)
    jinja.autoescape, jinja.undefined = form != "markdown", StrictUndefined
    jinja.globals |= {"words": words, "unbroken": _UNBROKEN.search}
    jinja.filters |= {"jointed": jointed, "kind": lambda block: type(block).__name__}
    return jinja.get_template(f"{form}.j2").module
