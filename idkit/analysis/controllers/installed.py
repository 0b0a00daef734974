"""What a container runs: which add-on or SDK, in which version, with which settings, and what that can use."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

from idkit.analysis.evidence import Evidence, cached, index_of
from idkit.analysis.identity.identities import ContainerContext, main_identity, next_identities
from idkit.analysis.identity.workloads import Workload, workloads_in
from idkit.analysis.rules import phrase
from idkit.exceptions import IdkitError
from idkit.iam.logic import Tri, all_of, any_of, negate
from idkit.model.addons import SDKS, AddOn, candidates, is_image, package_of, repository
from idkit.model.addons.declared import application, checked, is_unbound
from idkit.model.addons.model import (
    MECHANISMS,
    Component,
    Conditional,
    Conditions,
    Pitfall,
    Setting,
    Values,
    Version,
    version_of,
)
from idkit.model.allowlist import flag_filter
from idkit.model.kube import Bill, PodSpec
from idkit.model.record import WITHHELD, grouped

_FOR_SEVERAL = "Give bills of materials with `--sbom`. Asking about one workload prints the `syft` command for its own."
_DOCKER_HUB = re.compile(r"^((index\.|registry-1\.)?docker\.io/)?(library/)?")
_PARTS = [(package_of(url)[0], sdk, part) for sdk in SDKS for part in sdk.parts for url in part.packages]


class PackagedSdk(NamedTuple):
    """One version of an SDK in an image."""

    sdk: AddOn
    part: Component
    package: str  # as people name it
    version: Version
    lacks_sts: bool  # it takes a further package for IRSA, and the image has none

    def __str__(self) -> str:
        return f"{self.package} {self.version}"

    def can_use(self, mechanism: str) -> Tri:
        return False if mechanism == "irsa" and self.lacks_sts else self.part.can_use(mechanism, self.version)

    def needed_for(self, mechanism: str) -> str:
        """Return the version to reach for that mechanism, or nothing where this one will do."""
        support = self.part.support(mechanism)
        return self.version.short_of(support) if support else ""


def _tagged(image: str) -> str:
    """Return an image's repository and tag in one spelling, or nothing where a digest takes the tag's place."""
    name, _, digest = image.partition("@")
    if name == repository(image):
        name = "" if digest else f"{name}:latest"
    return _DOCKER_HUB.sub("", name)


@cached
def _bills_by_name(evidence: Evidence) -> dict[str, list[Bill]]:
    bills = evidence.snapshot.bills.values()
    return grouped((name, bill) for bill in bills for name in {*bill.digests, *map(_tagged, bill.image)} - {""})


def _digests(workload: Workload, image: str) -> set[str]:
    """Return the digest that the image is pinned to, or else those that the workload's pods pulled."""
    pinned = image.partition("@")[2]
    return {pinned} if pinned else {pod.digests[image] for pod in workload.pods if image in pod.digests}


def bills_of(evidence: Evidence, workload: Workload, image: str) -> list[Bill]:
    """Return the image's bills: by digest, or else by tag, unless a digest shows them to be of another build."""
    if not (index := _bills_by_name(evidence)):
        return []
    digests = sorted(_digests(workload, image))
    if digests and all(digest in index for digest in digests):
        return [bill for digest in digests for bill in index[digest]]
    by_tag = index.get(_tagged(image), [])
    if "@" in image:
        return [bill for bill in by_tag if not bill.digests]
    # A bill's bare digest may be one platform's, where a pod shows that of the index. Only the registry's compares.
    return [bill for bill in by_tag if not (digests and any("@" in name for name in bill.image))]


def sdks_of(identity: ContainerContext) -> list[PackagedSdk]:
    """Return the SDKs that the container's image is known to hold."""
    bills = bills_of(identity.evidence, identity.workload, identity.container.image)
    return list({str(sdk): sdk for bill in bills for sdk in _sdks_in(identity.evidence, bill)}.values())


@cached
def _sdks_in(_: Evidence, bill: Bill) -> list[PackagedSdk]:
    packages = [package_of(url) for url in bill.packages]
    found: list[PackagedSdk] = []
    names = {name for name, _ in packages}
    for name, sdk, part in _PARTS:
        if package_of(part.unless_package)[0] in names:
            continue
        lacks_sts = bool(part.sts_packages) and names.isdisjoint(package_of(url)[0] for url in part.sts_packages)
        versions = (version_of(f":{number}") for package, number in packages if package == name)
        # Go gives 0.0.0 to a module that was built from a commit.
        known = (version for version in versions if version and any(version.numbers) and version.within(part))
        found += (PackagedSdk(sdk, part, name.partition("/")[2], version, lacks_sts) for version in known)
    return found


def shown_able(identity: ContainerContext, mechanism: str) -> bool:
    """Tell whether the image's bill lists an SDK, and each one can use that mechanism."""
    sdks = sdks_of(identity)
    return bool(sdks) and all(sdk.can_use(mechanism) for sdk in sdks)


def scan_command(identity: ContainerContext) -> str:
    """Return the command that writes the bill of the very build that the container runs."""
    image = identity.container.image
    digests = _digests(identity.workload, image)
    file = re.sub(r"[^\w.]+", "-", image.rpartition("/")[2], flags=re.ASCII)[:60].strip("-.")
    exact = f"{image}@{min(digests)}" if len(digests) == 1 and "@" not in image else image
    return shlex.join(["syft", "scan", f"registry:{exact}", "-o", f"syft-json={file}.sbom.json"])


def how_to_know(identity: ContainerContext) -> str:
    """Return why the container's SDK isn't known, or how to make it so."""
    if bills_of(identity.evidence, identity.workload, identity.container.image):
        return f"The bill of `{identity.container.image}` shows no SDK that decides it; one may be bundled or shaded."
    stray = "No bill that was given names this build. " if identity.evidence.snapshot.bills else ""
    return f"{stray}To learn its SDK, run `{scan_command(identity)}` and give that file with `--sbom`."


def note_unknown_sdk(identity: ContainerContext, mechanism: str) -> None:
    """Add the container to the one gap about images. That of several workloads names none, as it may be shared."""
    noted, caveats = identity.evidence.memory[note_unknown_sdk], identity.evidence.caveats
    if mechanism in noted.get("mechanisms", ()) and len(noted["subjects"]) > 1:
        return
    noted.setdefault("subjects", set()).add(identity.subject)
    noted.setdefault("mechanisms", set()).add(mechanism)
    how = _FOR_SEVERAL if len(noted["subjects"]) > 1 else how_to_know(identity)
    caveats["the SDK versions inside the images"] = " ".join((how, *map(minimums, sorted(noted["mechanisms"]))))


@cache
def minimums(mechanism: str) -> str:
    lines = ((sdk, part, part.support(mechanism)) for sdk in SDKS for part in sdk.parts)
    named = (f"{sdk.name} {part.name}".strip() + f" {s.since[0]}" for sdk, part, s in lines if s and s.since)
    return f"{MECHANISMS[mechanism]} needs at least {', '.join(dict.fromkeys(named))}."


_REGION = Setting(("AWS_REGION", "AWS_DEFAULT_REGION"))
_SWITCHES = {"1": "true", "t": "true", "0": "false", "f": "false"}
_OTHER = {"irsa": "pod-identity", "pod-identity": "irsa", "imdsv2": "irsa"}


class Shortfall(NamedTuple):
    """Why a version can't use a mechanism."""

    first: str  # the version to reach; empty where none is known to work
    says: str  # follows the workload's name
    advice: str
    rule: str = "sdk-too-old"
    doubt: str = ""  # why the container may work all the same


@dataclass(frozen=True)
class Installed:
    """A container that is a part of an add-on."""

    add_on: AddOn
    part: Component
    identity: ContainerContext

    FACTS = ("credentials", "part", "region-variable")

    @property
    def version(self) -> Version | None:
        images = [c.image for c in self.identity.spec.containers if is_image(c.image, (self.part.plugin,))]
        return version_of(images[0] if self.part.plugin else self.identity.container.image)

    @property
    def is_the_caller(self) -> bool:
        """Whether the pod's role is taken to be for it. Beside a program, another container may be the caller."""
        is_only_one = all(other is self.add_on for other in _add_ons_in(self.identity.spec))
        return not self.add_on.is_program or (is_only_one and _is_main(self.identity))

    def is_older_than(self, release: str) -> bool:
        return self.version is not None and not self.version.at_least(release)

    def can_use(self, mechanism: str) -> Tri:
        """Tell whether its version can use `irsa`, `pod-identity` or `imdsv2`."""
        return self.part.can_use(mechanism, self.version)

    def shortfall(self, mechanism: str) -> Shortfall | None:
        """Return why it can't use that mechanism, where a source says that it can't."""
        support, version = self.part.support(mechanism), self.version
        if not (support and version and self.can_use(mechanism) is False):
            return None
        first, other = version.short_of(support), _OTHER[mechanism]
        program, checked = self.part.plugin or self.add_on.title, self.part.checked
        says = phrase("runs", program=program, version=version, by=MECHANISMS[mechanism], first=first, checked=checked)
        instead = "" if self.can_use(other) is False else MECHANISMS[other]
        is_on_it, link = self.identity.credentials.source == other, self.add_on.link(support.source)
        return Shortfall(first, says, phrase("upgrade-or", first=first, instead=instead, is_on_it=is_on_it, link=link))

    @property
    def region(self) -> str:
        """The one that it is told to use, `*` where that isn't known, or nothing."""
        own = self.setting("region") if "region" in self.add_on.settings else ""
        region = self.setting("region-variable") if own == "" else own
        return "*" if region is None or region == WITHHELD else region

    def in_versions(self, conditional: Conditional) -> Tri:
        if (version := self.version) is None:
            # An image without a version is more likely a new one, so what only old ones do is left out.
            return False if conditional.before else None if conditional.since else True
        return version.within(conditional)

    def is_for(self, group: str) -> bool:
        """Whether its image names this API group's service, as `s3-controller` does for s3.services.k8s.aws."""
        return group.partition(".")[0] in repository(self.identity.container.image).rpartition("/")[2].split("-")

    def pitfalls(self) -> list[Pitfall]:
        return [p for p in self.add_on.pitfalls if self.in_versions(p) is not False and holds(p, self.setting)]

    def setting(self, name: str) -> str | None:
        """Return one of the add-on's settings, or of `FACTS`. None stands for a value that isn't known."""
        if name in ("credentials", "part"):
            return self.part.name if name == "part" else self.identity.credentials.source
        setting = _REGION if name == "region-variable" else self.add_on.settings[name]
        if setting.since and self.is_older_than(setting.since):
            return setting.default
        for given in setting.names:
            if (value := self._given(given, setting)) != "":
                return _SWITCHES.get(value.lower(), value) if value and setting.keep == "switch" else value
        return setting.default

    def _given(self, name: str, setting: Setting) -> str | None:
        """Return `WITHHELD` for a value that is set and isn't known."""
        variables = self.identity.variables
        withheld = None if setting.keep == "switch" else WITHHELD
        if name[0].isupper():
            variable = variables[name]
            if variable.ref and variable.ref.kind == "Field":
                nodes = (pod.node for pod in self.identity.pods)
                fields = {"metadata.namespace": self.identity.namespace, "spec.nodeName": next(nodes, "*")}
                return fields.get(variable.ref.name, WITHHELD)
            if variable.present:
                return variable.value or withheld
            # A ConfigMap or Secret that is taken whole may set it.
            return None if variable.present is None or variables.unread() else ""
        flag, value = variables.flag(name)
        if flag is None:
            return "" if name in self.identity.container.sought or (name[0] == "-" and flag_filter(name)) else None
        return withheld if value is None else value


def holds(conditional: Conditional, values: Values) -> Tri:
    """Whether its `when` and `unless` hold."""
    return all_of((*matches(conditional.when, values), negate(any_of(matches(conditional.unless, values)))))


def matches(conditions: Conditions, values: Values) -> Iterator[Tri]:
    for name, wanted in conditions.items():
        value, patterns = values(name), (wanted,) if isinstance(wanted, str) else wanted
        if value is None or (value in ("*", WITHHELD) and "*" not in patterns):
            yield None
        else:
            yield bool(value) and any(fnmatchcase(value.lower(), pattern.lower()) for pattern in patterns)


@cached
def applications(evidence: Evidence) -> list[AddOn]:
    """Those that a team declared."""
    held = [declared for declared in evidence.snapshot.applications.values() if not is_unbound(declared)]
    try:
        return [application(declared) for declared in checked(held).values()] if held else []
    except IdkitError as error:
        raise IdkitError(f"The snapshot's declared needs are damaged: {error}.") from None


def recognise(identity: ContainerContext) -> Installed | None:
    """The add-on that the container is, or else the application that it was declared to be."""
    return next(recognitions(identity), None)


def recognitions(identity: ContainerContext) -> Iterator[Installed]:
    """Yield what the container is: a known add-on or client, and each application that a team declared it to be.

    An init container can only be a client. With an application's or add-on's image, it mostly copies files or waits.
    """
    container = identity.container
    known = (*candidates(container.image, container.name), *applications(identity.evidence))
    for add_on in (each for each in known if each.category or not container.init):
        parts = (Installed(add_on, part, identity) for part in add_on.parts if _fits(part, identity))
        yield from islice(filter(_is_set_up_as, parts), 1)


def shortfall_of(identity: ContainerContext, mechanism: str) -> Shortfall | None:
    """Return why the container's client can't use that mechanism, where that is known."""
    shortfalls = (found.shortfall(mechanism) for found in recognitions(identity) if found.is_the_caller)
    return next((each for each in (*shortfalls, image_shortfall(identity, mechanism)) if each and not each.doubt), None)


def image_shortfall(identity: ContainerContext, mechanism: str) -> Shortfall | None:
    """Return why an SDK that the image's bill of materials lists can't use that mechanism."""
    sdks = sdks_of(identity)
    if (old := next((sdk for sdk in sdks if sdk.can_use(mechanism) is False), None)) is None:
        return None
    first, other = old.needed_for(mechanism), next((sdk for sdk in sdks if sdk.can_use(mechanism) is not False), None)
    has_other_code = any(found.add_on.is_program or found.can_use(mechanism) for found in recognitions(identity))
    doubt = phrase("sdk-may-not-run", identity=identity, other=other, is_main=_is_main(identity), own=has_other_code)
    module = "" if first else old.part.sts_packages[0].partition("/")[2]
    says = phrase("image-has", identity=identity, sdk=old, mechanism=MECHANISMS[mechanism], first=first, module=module)
    advice = phrase("rebuild-the-image", sdk=old, first=first, module=module)
    return Shortfall(first, says, advice, "sdk-too-old" if first else "sdk-sts-module-missing", doubt)


def lacks(identity: ContainerContext, mechanism: str) -> bool:
    """Tell whether the container is known to be unable to use `irsa` or `pod-identity`."""
    return shortfall_of(identity, mechanism) is not None


def _is_main(identity: ContainerContext) -> bool:
    main = main_identity(next_identities(identity.evidence, identity.workload))
    return main.container.name == identity.container.name


def _is_set_up_as(found: Installed) -> bool:
    """Tell whether the container is this part. Its image decides, unless a setting is known to say otherwise."""
    part = found.part
    unless = matches(part.unless, found.setting)
    return found.in_versions(part) is not False and all(matches(part.when, found.setting)) and not any(unless)


def _fits(part: Component, identity: ContainerContext) -> bool:
    container = identity.container
    if part.workloads and not any(fnmatchcase(identity.subject, name) for name in part.workloads):
        return False
    if not part.images and not part.containers:
        return _is_main(identity)
    return (
        (container.name in part.containers or is_image(container.image, part.images))
        and container.name not in part.other_containers
        and identity.workload.kind not in part.other_kinds
        and (not part.plugin or any(is_image(other.image, (part.plugin,)) for other in identity.spec.containers))
    )


@lru_cache(maxsize=8192)
def _add_ons_in(spec: PodSpec) -> list[AddOn]:
    """Return the add-ons that its containers may be a part of."""
    return [add_on for container in spec.containers for add_on in candidates(container.image, container.name)]


@index_of("pods", "workloads")
def _namespaces(evidence: Evidence) -> dict[str, list[str]]:
    """Index by add-on the namespaces that may hold it."""
    specs = {(pod.namespace, pod.spec) for pod in evidence.snapshot.pods.values()}
    specs |= {(each.namespace, each.template.spec) for each in evidence.snapshot.workloads.values() if each.template}
    return grouped(sorted({(add_on.key, namespace) for namespace, spec in specs for add_on in _add_ons_in(spec)}))


@cached
def installations(evidence: Evidence, key: str) -> list[Installed]:
    """The next container of each workload that runs this add-on."""
    found: list[Installed] = []
    for namespace in _namespaces(evidence).get(key, ()):
        for workload in workloads_in(evidence, namespace):
            if any(add_on.key == key for add_on in _add_ons_in(workload.spec)):
                parts = map(recognise, next_identities(evidence, workload))
                found += [part for part in parts if part and part.add_on.key == key][:1]
    return found
