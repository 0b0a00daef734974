"""The collecting script, for a user who may read little, and for a context of another cluster."""

import subprocess

import pytest

import idkit
from idkit.analysis.identity.environment import ROLE_ANNOTATION
from tests.deploy.test_in_step import DEPLOY
from tests.lab import require
from tests.lab.kubelet import Kubelet
from tests.render.fixes.running import environment, stand_in
from tests.support.inside import snapshot_in
from tests.worlds import READ, arn, irsa, world_after

DENIED = (
    "An error occurred (AccessDenied) when calling the PutObject operation: User: arn:aws:sts::111122223333:"
    'assumed-role/orders/s is not authorized to perform: s3:PutObject on resource: "arn:aws:s3:::orders/a.csv"\n'
)


def collect(folder, **variables):
    command = ["sh", DEPLOY / "collect.sh", folder / "evidence", "prod"]
    return subprocess.run(command, env=environment(folder, **variables), capture_output=True, text=True, timeout=280)


@pytest.fixture
def kubelet(lab):
    yield (running := Kubelet(lab.folder))
    running.close()
    lab.reset()


def test_a_user_of_one_namespace_gets_its_objects_and_logs(lab, kubelet, tmp_path):
    require("kubectl", "aws")
    world = world_after(irsa(READ))
    kubelet.serve(node for (kind, _, _), node in world.items.items() if kind == "Node")
    (pod,) = (name for kind, namespace, name in world.items if (kind, namespace) == ("Pod", "shop"))
    kubelet.logs[pod, "orders", False] = f"2026-03-02T15:00:00Z {DENIED}"
    lab.seed(world.objects())
    metadata = {"namespace": "shop", "name": "charted", "labels": {"a": "b"}}
    lab.kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    lab.run("kubectl", "annotate", "serviceaccount/charted", "-n", "shop", f"{ROLE_ANNOTATION}={arn('orders')}")
    user = lab.kube_user("dev", [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}], "shop")
    lab.run("kubectl", "config", "use-context", user)
    done = collect(tmp_path, LOGS="shop shopp")
    assert done.returncode == 0 and "left out: the logs of shopp" in done.stderr
    cluster = idkit.open(tmp_path / "evidence")
    report = cluster.explain(who="shop/orders")
    assert report.verdict == "broken" and "s3:PutObject" in report.headline
    assert snapshot_in(cluster).service_accounts["shop/charted"].by_hand == (ROLE_ANNOTATION,)


@pytest.mark.parametrize(
    ("server", "status"),
    [
        ("https://BB.gr7.eu-west-1.eks.amazonaws.com", 2),
        ("https://aa.gr7.eu-west-1.eks.amazonaws.com:443", 0),
        ("https://proxy.example", 0),
    ],
)
def test_another_clusters_context_is_refused(tmp_path, server, status):
    stand_in(tmp_path, "kubectl", f'[ "$1" != config ] || echo {server}')
    stand_in(tmp_path, "aws", '[ "$2" != describe-cluster ] || echo https://AA.gr7.eu-west-1.eks.amazonaws.com')
    assert collect(tmp_path).returncode == status
    assert any((tmp_path / "evidence").iterdir()) == (status == 0)
