"""Times whole processes, and prints results."""

import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.lab.environment import safe_environment, using

IDKIT = (sys.executable, "-m", "idkit")
ROUNDS = 3

# Linux starts a child's peak memory at its parent's, so a small process does the starting and the measuring.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds, unit = time.perf_counter() - started, 1 if sys.platform == "darwin" else 1024
figures = [seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6]
open(sys.argv[1], "w").write(repr(figures))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu:.2f} s of CPU), {self.megabytes:,.0f} MB"


def run(command: Sequence[str | Path], status: int = 0, environment: Mapping[str, str] | None = None) -> Run:
    with tempfile.NamedTemporaryFile("r") as figures, tempfile.TemporaryFile("w+") as output:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *command]
        done = subprocess.run(launch, stdout=output, stderr=subprocess.PIPE, text=True, env=environment)
        if done.returncode != status:
            raise SystemExit(f"{' '.join(map(str, command))} exited {done.returncode}, not {status}:\n{done.stderr}")
        seconds, cpu, megabytes = json.load(figures)
        output.seek(0)
        return Run(seconds, cpu, megabytes, output.read())


def race(*entrants: tuple[Sequence[str | Path], int], rounds: int = ROUNDS) -> list[Run]:
    """The best run of each (command, exit status). They take turns, so that a busy minute slows them alike."""
    runs = [[run(command, status) for command, status in entrants] for _ in range(rounds)]
    return [min(own) for own in zip(*runs, strict=True)]


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, and an environment that leads to no real cluster or account."""
    with tempfile.TemporaryDirectory() as name, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        environment = safe_environment(Path(name), endpoint)  # type: ignore[no-untyped-call]
        # Where bytecode is never kept, each start would compile every import. Here only the first round does.
        with using(environment | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{name}/bytecode"}):
            yield Path(name)


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def figure(name: str, value: object) -> None:
    print(f"  {name:<52} {value}", flush=True)


def goal(name: str, value: float, *, at_most: float = float("inf"), at_least: float = 0) -> None:
    wanted = f"at least {at_least:.3g}" if at_least else f"at most {at_most:.3g}"
    figure(name, f"{value:.3g}  ({wanted}: {'met' if at_least <= value <= at_most else 'MISSED'})")
