"""A file that was collected and can't be read never turns a fault into `ok`."""

import json
import shutil
from xml.etree import ElementTree

import pytest
import yaml

import idkit
from tests.api.share.filled import write_dumps
from tests.worlds import READ, irsa, opened, raised, said, world_after


def listing(kind, version="apps/v1"):
    owner = {"kind": "Pod", "name": "orders"}
    item = {"apiVersion": version, "kind": kind, "metadata": {"ownerReferences": [owner], "name": "a" * 80}}
    return {"apiVersion": "v1", "kind": "List", "items": [item]}


def healthy(folder):
    return write_dumps(folder, world_after(irsa(READ)).objects())


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (json.dumps(listing("CronJob", "batch/v1"))[:-30], "unknown"),
        (json.dumps(listing("Event", "v1"), indent=4)[:-60], "unknown"),
        (yaml.safe_dump(listing("StatefulSet")) + "  - {", "unknown"),
        ('{\n    "capabilities": [{"capabilityName": "a', "unknown"),
        (json.dumps(listing("ServiceMonitor", "monitoring.coreos.com/v1"))[:-30], "ok"),
        ('{"holidays": [', "ok"),
    ],
)
def test_a_broken_file_is_unknown_where_its_kind_bears_on_the_question(tmp_path, text, verdict):
    (healthy(tmp_path / "dumps") / "broken").write_text(text)
    report = idkit.open(tmp_path / "dumps").check()
    assert report.verdict == verdict and ("broken" in said(report)) is (verdict == "unknown")


def test_a_cut_file_is_named_in_its_clusters_case_of_a_fleets_junit(tmp_path):
    world = json.loads(json.dumps(world_after(irsa(READ)).objects()).replace("111122223333", "555566667777"))
    folders = [healthy(tmp_path / "whole"), write_dumps(tmp_path / "cut", world)]
    iam = next(path for path in folders[1].iterdir() if "RoleDetailList" in path.read_text())
    iam.write_text(iam.read_text()[:200])
    cases = ElementTree.fromstring(idkit.open(folders).check().to_junit()).iter("testcase")
    found = {case.get("name"): case[0].text for case in cases}
    assert found.keys() == {f"verdict in {folders[0]}", f"evidence-missing in {folders[1]}"}
    assert iam.name in found[f"evidence-missing in {folders[1]}"]


@pytest.mark.parametrize("ready", [True, False])
def test_dumps_without_aws_auth_are_unknown_even_while_the_nodes_are_ready(ready):
    world = world_after(irsa(READ), lambda world: world.node(ready=ready))
    report = opened(world, without=("cluster", "accessEntries", "accessEntry", "ConfigMap")).check()
    assert "nodes get into the cluster" in said(report) and raised(report, "error") == []


def test_iam_in_yaml_that_is_cut_anywhere_invents_no_fault(tmp_path):
    folder = healthy(tmp_path / "dumps")
    iam = next(path for path in folder.iterdir() if "RoleDetailList" in path.read_text())
    text = yaml.safe_dump({"GroupDetailList": [], "UserDetailList": []} | json.loads(iam.read_text()))
    for end in range(0, len(text), len(text) // 40):
        iam.write_text(text[:end])
        assert idkit.open(folder).check().verdict != "broken", end
    iam.write_text(text)
    assert idkit.open(folder).check().verdict == "ok"


def test_a_name_that_is_not_found_points_to_the_damaged_file(tmp_path):
    folder = healthy(tmp_path / "dumps")
    objects = next(path for path in folder.iterdir() if '"Pod"' in path.read_text())
    objects.write_text("")
    with pytest.raises(idkit.IdkitError, match=objects.name):
        idkit.open(folder).check("shop/orders")


def test_an_archives_own_folder_may_be_hidden(tmp_path):
    (tmp_path / "home/me").mkdir(parents=True)
    healthy(tmp_path / "home/me/.evidence")
    archive = shutil.make_archive(tmp_path / "dumps", "zip", tmp_path, "home")
    assert idkit.open(archive).check().verdict == "ok"
