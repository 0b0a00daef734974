"""The AWS calls for one workload whose role has two policies, on the large cluster against a small one."""

from typing import Any

from benchmarks import large
from benchmarks.measure import ROUNDS, figure, goal, heading
from benchmarks.seeded import Check, check, lab_with

SMALL = 200
LATENCY = 0.05


def _best(lab: Any) -> Check:
    return min(check(lab, "--as", large.WORKLOAD, status=0, latency=LATENCY) for _ in range(ROUNDS))


def measure(lab: Any) -> None:
    heading(f"One workload, with {LATENCY * 1000:.0f} ms added to each AWS call")
    on_large = _best(lab)
    lab.seed({"": large.cluster(SMALL)}, protobuf=True)
    on_small = _best(lab)
    for pods, ours in ((large.PODS, on_large), (SMALL, on_small)):
        figure(f"among {pods:,} pods", ours.run)
        figure(f"  {ours.calls.total()} AWS calls", ours.calls_by_action)
    goal("AWS calls", on_large.calls.total(), at_most=25)
    goal("calls against the small cluster", on_large.calls.total() / on_small.calls.total(), at_most=1)


if __name__ == "__main__":
    with lab_with(large.PODS) as running:
        measure(running)
