"""Each container of a workload where it runs now, and where its next pod would."""

from dataclasses import dataclass

from idkit.chain.credentials import Credentials, Place, credentials_of
from idkit.chain.evidence import Evidence, remembered
from idkit.chain.hosts import Host, host_of, likely_host
from idkit.chain.kube2iam import Proxy, metadata_proxy
from idkit.chain.units import Unit
from idkit.chain.variables import AGENT_URI, ROLE, Variables
from idkit.chain.webhook import (
    INJECTIONS,
    Wiring,
    admit,
    before_admission,
    bypasses,
    skipped_containers,
    wiring_of,
)
from idkit.snapshot.kube import Container, Pod, PodSpec, Template


@dataclass(eq=False, slots=True)
class Seat:
    """One container of all the replicas that are alike and run on like nodes."""

    evidence: Evidence
    unit: Unit
    place: Place
    labels: dict[str, str]
    container: Container
    credentials: Credentials
    pods: list[Pod]  # for the next pod: those whose place it would take
    running: bool

    @property
    def namespace(self) -> str:
        return self.unit.namespace

    @property
    def spec(self) -> PodSpec:
        return self.place.spec

    @property
    def host(self) -> Host:
        return self.place.host

    @property
    def service_account(self) -> str:
        return self.spec.service_account

    @property
    def variables(self) -> Variables:
        return Variables(self.evidence, self.namespace, self.container)

    @property
    def wiring(self) -> Wiring:
        return wiring_of(self.evidence, self.namespace, self.service_account)

    @property
    def skipped(self) -> bool:
        """Whether the pod asks the webhook to leave this container alone."""
        listed = self.container.name in skipped_containers(self.place.annotations)
        return listed or bypasses(self.evidence, self.namespace, self.labels)


@remembered
def running_seats(evidence: Evidence, unit: Unit) -> list[Seat]:
    groups: dict[object, tuple[Place, list[Pod]]] = {}
    for pod in unit.pods:
        host = host_of(evidence, pod.node) if pod.node else likely_host(evidence, pod.namespace, _as_template(pod))
        proxy = _proxy_on(evidence, pod.node, host)
        key = (pod.spec, host, proxy is None, pod.terminating, *pod.annotations.items())
        if key not in groups:
            groups[key] = Place(pod.namespace, pod.spec, pod.annotations, host, proxy), []
        groups[key][1].append(pod)
    return [
        seat for place, pods in groups.values() for seat in _seats(evidence, unit, place, pods[0].labels, pods, True)
    ]


@remembered
def next_seats(evidence: Evidence, unit: Unit) -> list[Seat]:
    """The next pod, on each kind of node that the workload runs on."""
    template = next_template(unit)
    spec = unit.newest.spec if _wired_by_the_unread(evidence, unit) else admit(evidence, unit.namespace, template)
    places: dict[tuple[Host, Proxy | None], list[Pod]] = {}
    for seat in running_seats(evidence, unit):
        stays = seat.spec.node_selector == spec.node_selector and not seat.pods[0].terminating
        if stays and seat.container is seat.spec.containers[0]:
            places.setdefault((seat.host, seat.place.proxy), []).extend(seat.pods)
    if not places:
        places[likely_host(evidence, unit.namespace, template), metadata_proxy(evidence)] = []
    return [
        seat
        for (host, proxy), pods in places.items()
        for seat in _seats(
            evidence, unit, Place(unit.namespace, spec, template.annotations, host, proxy), template.labels, pods, False
        )
    ]


def current_seats(evidence: Evidence, unit: Unit) -> list[Seat]:
    """The running containers, or the next pod's where nothing runs."""
    return running_seats(evidence, unit) or next_seats(evidence, unit)


def next_template(unit: Unit) -> Template:
    """The workload's template, or where it wasn't read, the newest pod as it was before admission."""
    if unit.template:
        return unit.template
    pod = unit.newest
    return Template(before_admission(pod.spec), pod.labels, pod.annotations)


def _wired_by_the_unread(evidence: Evidence, unit: Unit) -> bool:
    """Whether the newest pod shows wiring that an unread association or service account would explain."""
    wiring = wiring_of(evidence, unit.namespace, unit.service_account)
    if not unit.pods or not wiring.needs or wiring.association:
        return False
    names = {env.name for container in unit.newest.spec.containers for env in container.env}
    return any({"associations": AGENT_URI, "serviceaccounts": ROLE}[need.what] in names for need in wiring.needs)


def went_through_webhook(spec: PodSpec) -> bool:
    return any(volume.name == injection.volume for volume in spec.volumes for injection in INJECTIONS.values())


def _as_template(pod: Pod) -> Template:
    return Template(pod.spec, pod.labels, pod.annotations)


def _proxy_on(evidence: Evidence, node: str, host: Host) -> Proxy | None:
    proxy = metadata_proxy(evidence)
    return proxy if proxy and (not proxy.nodes or node in proxy.nodes or host.settling) else None


def _seats(
    evidence: Evidence, unit: Unit, place: Place, labels: dict[str, str], pods: list[Pod], running: bool
) -> list[Seat]:
    return [
        Seat(evidence, unit, place, labels, container, credentials_of(evidence, place, container), pods, running)
        for container in place.spec.containers
    ]


_SIDECARS = ("istio-proxy", "linkerd-proxy", "envoy", "consul-dataplane", "vault-agent", "daprd", "kube-rbac-proxy")


def main_seat(seats: list[Seat]) -> Seat:
    """The container that people mean when they name the workload."""

    def rank(seat: Seat) -> tuple[bool, ...]:
        name = seat.container.name
        named = name in seat.unit.name or seat.unit.name in name
        return seat.container.init, name in _SIDECARS, seat.skipped, not seat.container.flags, not named

    return min(seats, key=rank)
