"""The little that a guide asks of Jupyter."""

from collections.abc import Sequence
from typing import Any

from IPython import get_ipython
from IPython.display import display

from idkit.views.blocks import Block, Facts
from idkit.views.output import Record, bundle


def _request() -> dict[str, Any]:
    kernel = getattr(get_ipython(), "kernel", None)
    return dict(kernel.get_parent()) if kernel else {}


def is_headless() -> bool:
    """Only a browser offers standard input. Ask this in a cell: a widget's callback offers none either."""
    return not _request().get("content", {}).get("allow_stdin")


def browser_session() -> str:
    """It changes when the page is reloaded, after which updates of earlier outputs are lost."""
    return str(_request().get("header", {}).get("session", ""))


class Output:
    """A static output that can be replaced in place, and so survives saving."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._shown: object = None

    def show(self, blocks: Sequence[Block], record: Record | None = None) -> None:
        blocks = [block for block in blocks if block != Facts(())]
        if self._shown == (blocks, record):
            return
        self._shown = blocks, record
        data, metadata = bundle(blocks, record)
        if self._handle is None:
            self._handle = display(data, metadata=metadata, raw=True, display_id=True)
        else:
            self._handle.update(data, metadata=metadata, raw=True)
