"""Load the YAML files under model/data."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from idkit.model.yaml_values import yaml_documents

T = TypeVar("T")
DATA = Path(__file__).with_name("data")


def load_data(name: str, shape: type[T]) -> T:
    """Return data/NAME.yaml, checked against `shape`."""
    return msgspec.convert(read_data(DATA / f"{name}.yaml"), shape)


def lazy_data(name: str, shape: type[T]) -> Callable[[], T]:
    """Return a function that gives the same, and reads the file only when it is first called."""
    return cache(lambda: load_data(name, shape))


def read_data(path: Path, typed: bool = True) -> Any:
    (document,) = yaml_documents(path.read_text(encoding="utf-8"), typed)
    return document
