"""Flux's sources with `provider: aws`, fetched as their controller or as a service account that they name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from idkit.addons import CATALOG
from idkit.chain.controllers.installed import installations
from idkit.chain.controllers.route import Route, Use, as_service_account, objects, onward, route_of, text, use_of
from idkit.chain.evidence import Evidence
from idkit.iam.ecr import repository_arn
from idkit.snapshot.kube import Custom

ADD_ON = CATALOG["flux"]
_KINDS = {"source": ("OCIRepository", "GitRepository", "HelmRepository", "Bucket"), "images": ("ImageRepository",)}
_CODE_COMMIT = re.compile(r"https://git-codecommit(?:-fips)?\.([\w-]+)\.[\w.]+/v1/repos/([\w.-]+)")


def routes(evidence: Evidence) -> Iterator[Route]:
    # Shards of one controller share a service account.
    for part, installed in {each.part.name: each for each in installations(evidence, ADD_ON.key)}.items():
        gate = "ObjectLevelWorkloadIdentity=true" in (installed.setting("gates") or "")
        for source in (one for kind in _KINDS.get(part, ()) for one in objects(evidence, kind)):
            ignored = source.kind == "HelmRepository" and text(source.spec, "type") != "oci"
            if ignored or text(source.spec, "provider") != "aws" or source.spec.get("suspend") is True:
                continue
            route = replace(route_of(ADD_ON, source, installed.identity), uses=partial(_source, source))
            if "secretRef" in source.spec:
                yield replace(route, keys=True)
            elif gate and (account := text(source.spec, "serviceAccountName")):
                yield as_service_account(evidence, route, source.namespace, account, "irsa")
            else:
                yield onward(route, [])


def _source(source: Custom) -> list[Use]:
    spec = source.spec
    address = text(spec, "url") or text(spec, "image")
    if source.kind == "HelmRepository":  # each chart is a repository under it
        address = f"{address.rstrip('/')}/*"
    repository, region = repository_arn(address.removeprefix("oci://")), text(spec, "region")
    if git := _CODE_COMMIT.match(address):
        region, repository = git.groups()
    elif repository:
        region = repository.split(":")[3]
    values = {"bucket": text(spec, "bucketName"), "prefix": text(spec, "prefix")}
    return [use_of("source", source, kind=source.kind, repository=repository, region=region, **values)]
