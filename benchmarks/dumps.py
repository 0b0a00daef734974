"""`idkit check` on the large cluster's dumps, against `json.load` and against a tenth of the pods."""

import sys

from benchmarks import large
from benchmarks.measure import IDKIT, figure, goal, heading, race, scratch

_LOAD = "import json, pathlib, sys; kept = [json.load(f.open()) for f in pathlib.Path(sys.argv[1]).iterdir()]"


def main() -> None:
    with scratch() as folder:
        whole, tenth = large.write(folder / "whole"), large.write(folder / "tenth", large.PODS // 10)
        heading(f"Dumps of {large.PODS:,} pods: {sum(file.stat().st_size for file in whole.iterdir()) / 1e6:.0f} MB")
        ours, theirs, small = race(
            ([*IDKIT, "check", whole, "--format", "json"], 1),
            ([sys.executable, "-c", _LOAD, whole], 0),
            ([*IDKIT, "check", tenth, "--format", "json"], 1),
        )
    large.confirm(ours.output)
    large.confirm(small.output, large.PODS // 10)
    figure("idkit check", ours)
    figure("json.load", theirs)
    figure("idkit check on a tenth of the cluster", small)
    goal("time against json.load", ours.seconds / theirs.seconds, at_most=3)
    goal("time against a tenth", ours.seconds / small.seconds, at_most=11)


if __name__ == "__main__":
    main()
