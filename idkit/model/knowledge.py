"""Load the YAML files under model/data, and compile their patterns."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from idkit.model.yaml_values import yaml_documents

T = TypeVar("T")
DATA = Path(__file__).with_name("data")

Written = str | list[str]
"""A pattern in a data file. `${name}` stands for another, and a list is one pattern written over several lines."""


def load_data(name: str, shape: type[T]) -> T:
    """Return data/NAME.yaml, checked against `shape`."""
    return msgspec.convert(read_data(DATA / f"{name}.yaml"), shape)


def lazy_data(name: str, shape: type[T]) -> Callable[[], T]:
    """Return a function that gives the same, and reads the file only when it is first called."""
    return cache(lambda: load_data(name, shape))


def read_data(path: Path, typed: bool = True) -> Any:
    (document,) = yaml_documents(path.read_text(encoding="utf-8"), typed)
    return document


class Patterns(dict[str, re.Pattern[str]]):
    """A data file's patterns, by name. Each is compiled when first used, since a command uses few."""

    def __init__(self, written: Mapping[str, Written]) -> None:
        self._written = written

    def __missing__(self, name: str) -> re.Pattern[str]:
        return self.setdefault(name, re.compile(self.expanded(self._written[name])))

    def expanded(self, pattern: Written, **using: str) -> str:
        """Return the text of a pattern that may refer to these, or to `using`."""
        known = {**self._written, **using}
        return re.sub(r"\$\{(\w+)\}", lambda name: self.expanded(known[name[1]], **using), "".join(pattern))
