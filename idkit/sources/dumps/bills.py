"""Bills of materials, in a dump or beside a source. Of each, only the image's names and its AWS SDKs are kept."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from idkit.exceptions import Malformed
from idkit.model.addons import SDKS, package_of
from idkit.model.io import AnyPath
from idkit.model.kube import Bill
from idkit.model.snapshot import Snapshot
from idkit.sources.dumps.text import read_documents
from idkit.sources.parse.values import Fields, part, parts, text, texts

_KEPT = {package_of(url)[0] for sdk in SDKS for each in sdk.parts for url in (*each.packages, *each.sts_packages)}
_DIGEST = re.compile(r"sha256(?::|%3[Aa])([0-9a-f]{64})")
_TAGGED = re.compile(r"(?!sha256:)[a-z0-9][\w.:/-]{0,255}(:\w[\w.-]{0,127}|@sha256:[0-9a-f]{64})", re.ASCII)
_SCHEME = re.compile(r"^(registry|docker|podman|containerd):(//)?(?=.*[:@])(?!\d+/)")  # how syft was told to fetch it
_HOW = "give the JSON of CycloneDX, SPDX 2 or syft, as `syft scan registry:IMAGE -o syft-json` prints it"


def is_bill(document: Fields) -> bool:
    """Tell the JSON of CycloneDX, SPDX or syft."""
    return "bomFormat" in document or "spdxVersion" in document or {"artifacts", "source"} <= document.keys()


def bill_in(document: Fields) -> Bill:
    """Return the record of a bill of materials, or raise `Malformed`."""
    if not is_bill(document):
        raise Malformed(f"it holds something other than bills of materials: {_HOW}")
    if "bomFormat" in document:
        subject = part(document, "metadata", "component")
        names = [text(each, "value") for each in parts(subject, "properties") if ":Repo" in text(each, "name")]
        urls = [text(each, "purl") for each in (*_components(subject), *_components(document))]
        return _bill(text(subject, "name"), text(subject, "version"), names, [text(subject, "purl")], urls)
    if "spdxVersion" in document:
        links = (each for each in parts(document, "relationships") if each.get("relationshipType") == "DESCRIBES")
        described = {*texts(document, "documentDescribes"), *(text(each, "relatedSpdxElement") for each in links)}
        packages = parts(document, "packages")
        roots = [each for each in packages if text(each, "SPDXID") in described]
        subject = roots[0] if len(roots) == 1 else {}
        names, urls = [text(document, "name")], [url for each in packages for url in _locators(each)]
        return _bill(text(subject, "name"), text(subject, "versionInfo"), names, _locators(subject), urls)
    subject = part(document, "source")
    image = part(subject, "metadata") or part(subject, "target")  # the second before syft 0.85
    names = [text(image, "userInput"), *texts(image, "tags"), *texts(image, "repoDigests")]
    urls = [text(each, "purl") for each in parts(document, "artifacts")]
    return _bill(text(subject, "name"), text(subject, "version"), names, [text(image, "manifestDigest")], urls)


def _components(holder: Fields) -> Iterator[Fields]:
    pending = list(parts(holder, "components"))
    while pending:
        yield (component := pending.pop())
        pending += parts(component, "components")


def _locators(package: Fields) -> list[str]:
    return [text(reference, "referenceLocator") for reference in parts(package, "externalRefs")]


def _bill(name: str, version: str, names: list[str], digests: list[str], urls: list[str]) -> Bill:
    names = [*names, name if _TAGGED.fullmatch(name) or _DIGEST.search(version) else f"{name}:{version}"]
    image = tuple(sorted({each for each in (_SCHEME.sub("", given) for given in names) if _TAGGED.fullmatch(each)}))
    found = tuple(sorted({f"sha256:{each}" for each in _DIGEST.findall(" ".join((name, version, *image, *digests)))}))
    if not image and not found:
        raise Malformed(
            "it names no image by tag or digest; for a folder, give syft --source-name and --source-version"
        )
    packages = {f"{package}@{number}" for package, number in map(package_of, urls) if package in _KEPT}
    return Bill(image, found, tuple(sorted(packages)))


def with_bills(snapshot: Snapshot, bills: Iterable[Bill]) -> Snapshot:
    """Return the snapshot with these bills. Two of one image, as for two platforms, become one."""
    held = dict(snapshot.bills)
    for bill in bills:
        key = " ".join((*bill.image, *bill.digests))
        packages = {*bill.packages, *held.get(key, bill).packages}
        held[key] = Bill(bill.image, bill.digests, tuple(sorted(packages)))
    return snapshot.replace(bills=dict(sorted(held.items())))


def bills_overlay(paths: Sequence[AnyPath]) -> Callable[[Snapshot], Snapshot]:
    """Read files or folders of bills, and return what adds them to a snapshot."""
    bills = read_documents(paths, "bill of materials", bill_in)
    return lambda snapshot: with_bills(snapshot, bills)
