"""What idkit knows of each add-on and controller: one file each in `model/data/addons`.

Other programs that use AWS, and the SDKs, are declared in the same form, by category, in `model/data/clients`.
A controller with logic of its own also has code in `idkit.analysis.controllers`.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import msgspec

from idkit.model.addons.model import AddOn as AddOn
from idkit.model.addons.model import Component, Version, version_of
from idkit.model.knowledge import DATA, read_data


def _declarations() -> Iterator[dict[str, Any]]:
    """Yield each declaration. Every scalar stays text, so that version 1.10 isn't a number."""
    for path in sorted(DATA.glob("addons/*.yaml")):
        yield read_data(path, typed=False) | {"key": path.stem}
    for path in sorted(DATA.glob("clients/*.yaml")):
        for key, declared in read_data(path, typed=False).items():
            yield declared | {"key": key, "category": path.stem}


CATALOG = {declared["key"]: msgspec.convert(declared, AddOn, strict=False) for declared in _declarations()}
SDKS = [add_on for add_on in CATALOG.values() if add_on.category == "sdks"]
_AGENTS = [(sdk, part, agent) for sdk in SDKS for part in sdk.parts for agent in part.agents]
KINDS = {plural: kind for add_on in CATALOG.values() for plural, kind in add_on.kinds.items()}
DAEMONS = [add_on.daemon for add_on in CATALOG.values() if add_on.daemon]


def repository(image: str) -> str:
    """The image without its tag and digest."""
    folder, slash, name = image.partition("@")[0].rpartition("/")
    return folder + slash + name.partition(":")[0]


@lru_cache(maxsize=1024)
def _ending(ending: str) -> re.Pattern[str]:
    name = re.escape(ending).replace("/", "[/_-]").replace(r"\*", "[^/]*")
    return re.compile(f"(?:^|{_separator(ending)}){name}(?:-fips)?$")


def _separator(ending: str) -> str:
    """A mirror without folders joins the path's segments. Only a long name is still unmistakable after a hyphen."""
    return "[/_-]" if "/" in ending or (ending.count("-") >= 2 and "*" not in ending) else "/"


def is_image(image: str, endings: tuple[str, ...]) -> bool:
    """Whether the repository's last segments match one of these patterns."""
    name = repository(image)
    return any(_ending(ending).search(name if "/" in name else f"library/{name}") for ending in endings if ending)


# Each pattern with a word that its images' last segment must hold, so that few patterns are ever compiled.
_IMAGES = [
    (ending.rpartition("/")[2].partition("*")[0], ending, add_on.key)
    for add_on in CATALOG.values()
    for part in add_on.parts
    for ending in part.images
]
_BY_CONTAINER = {name: add_on for add_on in CATALOG.values() for part in add_on.parts for name in part.containers}


@lru_cache(maxsize=32768)
def candidates(image: str, container: str) -> list[AddOn]:
    """The add-ons that such a container may be a part of. Its settings and its workload decide."""
    named = [_BY_CONTAINER[container]] if container in _BY_CONTAINER else []
    name = repository(image).rpartition("/")[2]
    keys = dict.fromkeys(key for word, ending, key in _IMAGES if word in name and is_image(image, (ending,)))
    return [CATALOG[key] for key in keys] or named


def is_add_on(image: str, container: str = "") -> bool:
    """Tell whether such a container may be an add-on, as against a plain client, of whose calls nothing is known."""
    return any(not add_on.category for add_on in candidates(image, container))


def _squeezed(text: str) -> str:
    return "".join(text.lower().split())


@lru_cache(maxsize=1024)
def _wanted(signs: tuple[str, ...]) -> list[str]:
    return list(map(_squeezed, signs))


def clients_in(text: str) -> list[AddOn]:
    """Return the programs whose words are in an error, and then the first SDK whose words are. Spaces don't count."""
    squeezed = _squeezed(text)
    found = [add_on for add_on in CATALOG.values() if any(sign in squeezed for sign in _wanted(add_on.signs))]
    sdks = [add_on for add_on in found if add_on.category == "sdks"]
    sdks += (sdk for sdk in SDKS if any(sign in squeezed for sign in _wanted(sdk.faint_signs)))
    return [add_on for add_on in found if add_on.category != "sdks"] + sdks[:1]


def sdk_in(user_agent: str) -> tuple[AddOn, Component, Version] | None:
    """Return the SDK that a user agent names, with its major line and its version."""
    for sdk, part, agent in _AGENTS:
        found = re.search(rf"(?:^|[\[ ]){re.escape(agent)}(\d+\.\d+\.\d+)", user_agent)
        if found and (version := version_of(f":{found[1]}")) and version.within(part):
            return sdk, part, version
    return None


def package_of(url: str) -> tuple[str, str]:
    """Return a package URL's type and name in one spelling, and its version, which is empty unless it is a number."""
    main, _, subpath = url.partition("#")  # where syft puts the end of a Go module's path
    name, *version = re.split("(?<!/)@", unquote(main.partition("?")[0]), maxsplit=1)
    number = re.match(r"v?(\d{1,6}(\.\d{1,6}){1,3})", "".join(version), re.ASCII)
    return f"{name}/{subpath}".rstrip("/").lower(), number[1] if number else ""


def _having(service_account: str) -> AddOn | None:
    return next((add_on for add_on in CATALOG.values() if service_account in add_on.service_accounts), None)


def chart_values(chart: str, service_account: str, version: str = "") -> tuple[str, ...] | None:
    """The path of the values that hold this account's `annotations`, `name` and `create`. `chart` may be empty."""
    charts = [known for add_on in CATALOG.values() for known in add_on.charts if known.name == chart]
    if not chart and (owner := _having(service_account)):
        charts = list(owner.charts)
    known = version_of(f"{chart}:{version}")
    charts = [each for each in charts if not each.since or (known and known.at_least(each.since))]
    paths = (path for c in charts for name, path in c.service_accounts.items() if fnmatchcase(service_account, name))
    return next((tuple(path.split(".")) for path in paths), None)


def other_value(chart: str, annotation: str) -> tuple[str, ...]:
    """Return the path of a further value from which the chart writes this annotation, if it has one."""
    charts = (known for add_on in CATALOG.values() for known in add_on.charts if known.name == chart)
    return next((tuple(path.split(".")) for known in charts if (path := known.annotations.get(annotation))), ())


def eks_add_on(service_account: str) -> str:
    """The EKS add-on that makes a service account of this name."""
    owner = _having(service_account)
    return owner.eks_add_on if owner else ""
