"""npm's iam-simulate, installed into a temporary folder. It is under the AGPL, so it is only ever run."""

import shutil
import subprocess
from pathlib import Path

PACKAGE = "@cloud-copilot/iam-simulate@0.1.173"


def install(folder: Path) -> list[str | Path]:
    """Returns a command that, like `idkit simulate`, takes a file of requests and prints a verdict for each."""
    if not (shutil.which("npm") and shutil.which("node")):
        raise SystemExit("This needs Node.js and npm on PATH.")
    command = ["npm", "install", "--prefix", str(folder), "--ignore-scripts", "--no-audit", "--no-fund", PACKAGE]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"Can't install {PACKAGE}:\n{done.stderr}")
    return ["node", shutil.copy(Path(__file__).with_name("peer.cjs"), folder)]
