"""The hops that controllers declare in their flags and objects. A controller's module lists its routes."""

from collections.abc import Iterator

from idkit.chain.controllers import cert_manager, external_secrets, keda
from idkit.chain.controllers.route import Route
from idkit.chain.evidence import Evidence, remembered

_CONTROLLERS = (keda, external_secrets, cert_manager)


@remembered
def object_routes(evidence: Evidence) -> list[Route]:
    """The routes that custom objects declare, throughout the snapshot."""
    return list(_routes(evidence))


def _routes(evidence: Evidence) -> Iterator[Route]:
    for controller in _CONTROLLERS:
        yield from controller.routes(evidence)
