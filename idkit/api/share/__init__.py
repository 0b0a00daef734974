"""Making filled notebooks safe to hand on. `export` is the way in, and model/data/sharing.yaml has the knowledge."""

import msgspec

from idkit.model.knowledge import Patterns, load_data


class _Knowledge(msgspec.Struct):
    parts: dict[str, str]
    in_text: dict[str, list[str]]
    by_label: dict[str, str]
    shapes: dict[str, list[str]]
    lists: dict[str, str]


KNOWN = load_data("sharing", _Knowledge)
SHAPES = Patterns(KNOWN.parts | {name: "|".join(alternatives) for name, alternatives in KNOWN.shapes.items()})
LISTS = {name: frozenset(words.split()) for name, words in KNOWN.lists.items()}
