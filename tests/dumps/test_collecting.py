"""The script in the docs, run with the real kubectl and AWS CLI against the loopback servers."""

import re
from pathlib import Path

from idkit.snapshot.model import Need
from idkit.sources.dumps import load_path
from tests.lab import require
from tests.snapshot import raw

PAGE = Path(__file__).parents[2] / "docs" / "snapshots.md"


def test_the_script_collects_a_dump_without_gaps(lab, tmp_path):
    require("kubectl", "aws")
    left_out = {"fargateProfile", "InstanceProfile", "Role", "User", "Policy", "AutoScalingGroups"}
    responses = [each for each in raw.responses() if not left_out & each.keys()]
    lab.seed({"": [raw.pod("dns", "kube-system"), *responses]})
    script = re.search(r"```bash\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    lab.run("bash", "-c", script, "collect.sh", "blue", cwd=tmp_path)

    found = load_path(tmp_path / "dump")
    assert (found.notes, found.origin.cluster_name) == ({}, "blue")
    assert found.principals[raw.arn("role/api")].inline == {"own": raw.GRANT}
    for need in (
        Need("pods"),
        Need("clusterroles"),
        Need("nodegroup", "workers"),
        Need("association", "web/api"),
        Need("access-entry", raw.arn("role/ci")),
        Need("iam-roles", raw.ACCOUNT),
        Need("provider", raw.arn(f"oidc-provider/{raw.ISSUER}")),
    ):
        assert found.has_read(need), need
