"""How a read goes wrong without stopping the others."""

from idkit.scrub import scrub
from idkit.snapshot.model import Read


class Unread(Exception):
    """A read that was refused or that failed. It becomes a gap."""

    def __init__(self, outcome: str, detail: str) -> None:
        super().__init__(detail)
        self.read = Read("denied" if outcome == "denied" else "failed", detail)


class Absent(Exception):
    """The server says that there is no such thing, which counts as a successful read."""


def brief(text: object) -> str:
    """A server's or a program's words, on one line and without secrets."""
    line = " ".join(scrub(str(text)[:20_000]).split())
    return line if len(line) <= 400 else line[:400] + "…"
