"""Pasted text to structured errors. This package reads only the text; tying it to evidence is done above it."""

from idkit.errors.model import LoggedError
from idkit.errors.reader import read_errors

__all__ = ["LoggedError", "read_errors"]
