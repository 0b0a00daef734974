"""The inventory notebook, and the CSV that it saves."""

import csv
import io

import pandas
import pytest

import idkit
from idkit.api.share.export import share
from idkit.render.frames import as_csv, bars, bundle
from tests.support.policies import allow
from tests.worlds import OBJECT, READ, irsa, opened, plain, pod_identity, world_after

GONE = "oidc.eks.eu-west-1.amazonaws.com/id/0LD"


def leftovers(world):
    world.workload("shop", "worker", account="orders")
    world.aws.role("spare", world.irsa("shop", "removed"))
    federated = {"Principal": {"Federated": world.aws.arn(f"oidc-provider/{GONE}")}}
    world.aws.role("orphan", {"Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity"} | federated)


@pytest.fixture
def inventory(page_of, tmp_path):
    world = world_after(irsa(READ), pod_identity(allow("sqs:*"), name="cart"), plain("web"), leftovers)
    source = opened(world).save(tmp_path / "prod.json")
    return page_of("inventory", source=str(source), action="s3:GetObject", resource=OBJECT)


def test_each_question_is_answered(inventory):
    assert "shop/worker" in inventory.text("call") and "shop/cart" not in inventory.text("call")
    assert "role/orders" in inventory.text("shared") and "role/cart" not in inventory.text("shared")
    assert "role/spare" in inventory.text("unused") and "role/orders" not in inventory.text("unused")
    assert f"{GONE} [] False" in inventory.text("gone") and "role/spare" not in inventory.text("gone")
    assert "shop/web" in inventory.text("legacy") and "shop/cart" not in inventory.text("legacy")
    assert inventory.outputs["progress-cell"][0]["data"]["text/plain"].split()[-8:] == ["shop", *"1200000"]


def test_the_saved_answers_follow_the_picks(inventory, tmp_path):
    inventory.pick("csv_folder", str(tmp_path / "audit"))
    inventory.pick("resource", "")
    inventory.pick("action", "sqs:SendMessage")
    inventory.click("csv", "Save as CSV")
    assert len(list((tmp_path / "audit").glob("*.csv"))) == 8
    assert {pandas.read_csv(path).columns[0] for path in (tmp_path / "audit").glob("*.csv")} == {"cluster"}
    assert pandas.read_csv(tmp_path / "audit/who-can.csv").subject.tolist() == ["shop/cart"]
    assert "Wrote" in inventory.text("csv")
    inventory.pick("action", "s3:GetObject")
    assert "Wrote" not in inventory.text("csv")


@pytest.mark.parametrize("source", ["demo", "demo:fresh", "demo:cdk"])
def test_no_cell_fails_on_few_rows(page_of, source):
    assert "raised" not in page_of("inventory", source=source, action="s3:GetObject").text()


@pytest.mark.parametrize("name", ["=1+1", "+cmd", "-2", "@SUM(A1)", "\t=1", " =1", "a;=1", "a\n=1"])
def test_a_name_never_becomes_a_formula(name):
    frame = pandas.DataFrame({name: [name], "list": [[name]], "count": [-2]}, index=pandas.Index([name], name="key"))
    for separator in ",;":
        cells = [
            cell
            for row in csv.reader(io.StringIO(as_csv(frame).decode("utf-8-sig")), delimiter=separator)
            for cell in row
        ]
        assert [cell for cell in cells if cell.lstrip().startswith(("=", "+", "@", "-"))] == ["-2"] * (separator == ",")


def test_a_name_stays_text_in_the_chart():
    chart = bundle(bars(pandas.DataFrame({"<script>": [1], "irsa": [3]}, index=["<script>"])), (), str)["text/html"]
    assert "<script>" not in chart and "width:75.00%" in chart and "3 irsa" in chart


def test_a_fleet_gives_the_verdict_and_the_tables(page_of, tmp_path):
    page = page_of("inventory", source="demo:healthy", fleet=f"demo:kube2iam,{tmp_path}/absent", action="s3:GetObject")
    assert "Of 3 clusters, 1 unknown, 2 ok" in page.text("verdict") and page.guide.report.verdict == "unknown"
    assert "demo:kube2iam" in page.text("legacy") and "raised" not in page.text()
    page.pick("fleet", ())
    assert "25 workloads" in page.text("verdict") and "demo:kube2iam" not in page.text("legacy")


@pytest.mark.parametrize("mask", [False, True])
def test_a_copy_holds_the_rows_and_replays_the_fleet(page_of, tmp_path, mask):
    worlds = world_after(irsa(READ)), world_after(irsa(allow("*"), name="deployer"), region="us-east-2")
    worlds[1].cluster |= {"name": "staging", "arn": worlds[1].eks_arn("cluster/staging")}
    first, second = (str(opened(world).save(tmp_path / f"{n}.json")) for n, world in enumerate(worlds))
    page_of("inventory", source=first, fleet=second, action="s3:GetObject", resource=OBJECT).save(tmp_path / "a.ipynb")
    page = share(tmp_path / "a.ipynb", tmp_path / "copy.html", mask).path.read_text()
    assert "s3:GetObject" in page and "shop/orders" in page and ("staging" in page) != mask
    assert "s3:GetObject" in share(tmp_path / "a.ipynb", tmp_path / "copy.md", mask).path.read_text()
    copy = share(tmp_path / "a.ipynb", tmp_path / "copy.ipynb", mask).path
    replay = page_of("inventory", source=str(copy), csv_folder=str(tmp_path / "csv"))
    assert replay.guide.report.table.verdict.tolist() == ["broken", "ok"]
    assert replay.guide.picks["action"] == "s3:GetObject" and replay.guide.picks["resource"].startswith("arn:aws:s3:::")
    assert "shop/orders" in replay.text("call") and "shop/deployer" in replay.text("call")
    assert idkit.open(f"{copy}#2").audit().verdict == "ok"
