"""The triage notebook on the large cluster: its size when filled, and a pick's time against the first answer."""

import statistics
import time
from collections.abc import Callable
from functools import partial

from benchmarks import large
from benchmarks.measure import IDKIT, figure, goal, heading, race, scratch
from tests.notebook.page import pages

PICKS = 10


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _picks(source: str) -> tuple[float, list[float]]:
    """All that the kernel does for Run All and then for each pick, widgets and drawing included."""
    with pages() as page_of:
        started = time.perf_counter()
        page = page_of("triage", source=source)
        first = time.perf_counter() - started
        broken = list(page.guide.report.findings.subject[:3])
        every = list(page.guide.cluster.workloads.subject)
        chosen = [*broken, *every[3 :: len(every) // (PICKS - 3)]][:PICKS]
        return first, [_seconds(partial(page.pick, "workload", name)) for name in chosen]


def main() -> None:
    heading(f"The triage notebook on {large.PODS:,} pods")
    with scratch() as folder:
        source, filled = str(large.write(folder / "dumps")), folder / "filled.ipynb"
        (filling,) = race(([*IDKIT, "run", "triage", "-p", "source", source, "-o", filled], 1))
        figure("idkit run triage", filling)
        goal("the filled notebook, in MB", filled.stat().st_size / 1e6, at_most=5)
        first, picks = _picks(source)
    figure("the first answer", f"{first:.2f} s")
    figure(f"a pick, of {len(picks)}", f"median {statistics.median(picks):.2f} s, slowest {max(picks):.2f} s")
    figure("the median pick against the first answer", f"{statistics.median(picks) / first:.3f}")
    goal("the slowest pick, in seconds", max(picks), at_most=1)


if __name__ == "__main__":
    main()
