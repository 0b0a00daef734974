"""When each link of a chain was made, to hold beside an error's time."""

from collections.abc import Iterator

from idkit.chain.walk import Walk
from idkit.errors import LoggedError
from idkit.iam.arn import name_of


def dates_of(error: LoggedError, walk: Walk) -> list[tuple[str, str]]:
    return sorted({(time, what) for time, what in ((error.time, "the error"), *_events(walk)) if time})


def _events(walk: Walk) -> Iterator[tuple[str, str]]:
    if walk.seat:
        yield from ((pod.created, f"pod {pod.name} started") for pod in walk.seat.unit.pods[:3])
        if association := walk.seat.wiring.association:
            yield association.created, "the association was made"
            if association.modified != association.created:
                yield association.modified, "the association was changed"
    for caller in filter(None, (walk.start, *(hop.session for hop in walk.hops))):
        if role := caller.principal:
            yield role.created, f"role {caller.name} was made"
            for policy in filter(None, map(walk.evidence.snapshot.policies.get, role.attached or ())):
                if ":aws:policy/" not in policy.arn:
                    yield policy.updated, f"policy {name_of(policy.arn)} became {policy.version or 'current'}"
