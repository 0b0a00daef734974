"""A notebook says what the command line says, before and after a restart."""

import json
from contextlib import closing
from functools import partial

import pytest
from click.testing import CliRunner

import idkit
from idkit.api.share.export import share
from idkit.cli.commands import COMMANDS
from idkit.model import store
from idkit.model.failures import Failure
from idkit.notebook import GUIDES
from idkit.render.blocks import Verdict
from idkit.render.draw import read_blocks
from idkit.sources import demo
from idkit.sources.errors import read_errors
from tests.lab.kubelet import Kubelet
from tests.notebook.test_pages import LEDGER_ERROR
from tests.support.inside import snapshot_in
from tests.worlds import READ, irsa, opened, world_after

DENIAL = LEDGER_ERROR.replace("ledger-irsa", "ledger")
BARE_403 = "botocore.exceptions.ClientError: An error occurred (403) when calling the HeadObject operation: Forbidden"
LEDGER = irsa(READ, name="ledger", namespace="payments")
ROLE = "arn:aws:iam::111122223333:role/prod-node"
RENDER = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "orders", "namespace": "shop"}}


def questions(who, folder):
    """By notebook: its parameters, and the command that asks the same. No command asks the IRSA guide's question."""
    (error := folder / "error.txt").write_text(LEDGER_ERROR)
    (render := folder / "render.json").write_text(json.dumps(RENDER))
    return {
        "triage": ({"workload": who}, ["check", "--as", who]),
        "migration": ({"workloads": who}, ["migrate", "--as", who]),
        "cross-account": ({"who": who, "roles": ROLE}, ["assume", "--as", who, ROLE]),
        "access-denied": ({"error": LEDGER_ERROR}, ["explain", "--error", str(error)]),
        "cluster-access": ({"who": ROLE}, ["access", "--as", ROLE]),
        "inventory": ({}, ["audit"]),
        "review": ({"changes": str(render)}, ["check", "--with", str(render)]),
    }


def by_command(name, source, *arguments):
    command = next(each for each in COMMANDS if each.name == name)
    report = json.loads(CliRunner().invoke(command, [source, *arguments, "--format", "json"]).stdout)
    warned = report["verdict"] == "ok" and any(finding["severity"] == "warning" for finding in report["findings"])
    warned |= report["verdict"] == "ok" and any(row["caveats"] and row["steps"] for row in report.get("plan", ()))
    return "warning" if warned else report["verdict"], report["headline"]


def on_top(page):
    shown = next(block for block in read_blocks(page.outputs["verdict"][0]) if isinstance(block, Verdict))
    return shown.state, shown.text


@pytest.mark.parametrize("source", demo.names())
def test_every_notebook_has_the_commands_mark_and_headline(page_of, tmp_path, source):
    cluster = idkit.open(source)
    who = next(
        s for s in (*cluster.findings.subject, *cluster.workloads.subject) if s in set(cluster.workloads.subject)
    )
    asked = questions(who, tmp_path)
    assert set(GUIDES) - set(asked) == {"irsa"}
    for name, (parameters, (command, *arguments)) in asked.items():
        page = page_of(name, until="verdict", source=source, **parameters)
        assert on_top(page) == by_command(command, source, *arguments), name
    # Of several, the page names the workload that it opens.
    whole = on_top(page_of("triage", until="verdict", source=source)), by_command("check", source)
    assert len({(state, headline.rpartition("` and ")[2]) for state, headline in whole}) == 1


def with_record(path, origin, text):
    """A sound cluster, but for this failure."""
    snapshot = snapshot_in(opened(world_after(LEDGER)))
    (pod,) = (pod for pod in snapshot.pods.values() if pod.namespace == "payments")
    failure = Failure(origin, read_errors(text)[0], "Pod", "payments", pod.name, "ledger")
    return str(store.save(snapshot.replace(failures={"it": failure}), path))


@pytest.mark.parametrize(
    ("origin", "text"), [("log", DENIAL), ("trail", DENIAL), ("log", BARE_403)], ids=["log", "trail", "bare 403"]
)
@pytest.mark.parametrize("picks", [{"workload": "payments/ledger"}, {}], ids=str)
def test_triage_is_never_green_above_a_denial(page_of, tmp_path, origin, text, picks):
    page = page_of("triage", source=with_record(tmp_path / "logged.json", origin, text), **picks)
    assert "payments/ledger" in page.text("failures") and on_top(page)[0] != "ok"
    if text == DENIAL:
        page.click("fix", "Try it")
        assert on_top(page)[0] == "ok" and "payments/ledger" not in page.text("failures")


def test_one_workloads_ok_does_not_pass_for_the_others(page_of):
    page = page_of("triage", workload="shop/cart")
    assert on_top(page)[0] == "ok" and idkit.open("demo").check().headline.replace("`", "") in page.text("verdict")


def test_a_further_call_that_is_denied_takes_the_green_from_a_cured_error(page_of):
    page = page_of("access-denied", error=LEDGER_ERROR, action="sqs:ListQueues")
    page.click("cause", "Try it")
    assert on_top(page)[0] == "broken"


@pytest.fixture
def restart(tmp_path, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "saved.ipynb"))

    def save_and_restart(page):
        page.save(tmp_path / "saved.ipynb")
        page.restart()

    return save_and_restart


def test_after_a_restart_the_picks_are_back_and_the_source_is_read_again(page_of, restart, tmp_path):
    source = opened(world_after(irsa(READ, trusted="old"))).save(tmp_path / "prod.json")
    page = page_of("triage")
    page.pick("source", str(source))
    page.pick("workload", "shop/orders")
    assert on_top(page)[0] == "broken"
    opened(world_after(irsa(READ))).save(source)
    restart(page)
    assert on_top(page) == by_command("check", str(source), "--as", "shop/orders") and on_top(page)[0] == "ok"
    assert "saved evidence" not in page.text()


@pytest.mark.parametrize("name", GUIDES)
def test_nothing_is_green_on_saved_evidence(page_of, restart, tmp_path, name):
    source = opened(world_after(irsa(READ))).save(tmp_path / "prod.json")
    parameters = questions("shop/orders", tmp_path).get(name, [{"workload": "shop/orders"}])[0]
    page = page_of(name, source=str(source), **parameters)

    def of_ones_own():
        return str(page.guide.cluster.reach("shop/orders")) + page.guide.cluster.check("shop/orders").to_markdown()

    restart(page)
    assert "✓" in of_ones_own() or name == "review"
    source.unlink()
    restart(page)
    page.save(tmp_path / "saved.ipynb")
    shared = share(tmp_path / "saved.ipynb", tmp_path / "copy.html", everything=True).path.read_text()
    assert "✓" not in page.html() + of_ones_own() + shared and "out of date" in str(page.guide.report)


@pytest.mark.parametrize("name", GUIDES)
def test_the_last_evidence_stands_in_for_its_own_source_alone(page_of, tmp_path, name):
    cluster = opened(world_after(irsa(READ)))
    source = cluster.save(tmp_path / "prod.json")
    parameters = questions("shop/orders", tmp_path).get(name, [{"workload": "shop/orders"}])[0]
    page = page_of(name, until="verdict", source=str(source), **parameters)
    source.unlink()
    recheck = partial(page.click, "start", "Re-check")
    for read_again in (recheck, page.run_all, recheck):
        read_again()
        assert "shop/orders" in set(page.guide.cluster.workloads.subject)
        assert "out of date" in page.text() and "There is no file" in page.text() and "✓" not in page.html()
    cluster.save(source)
    recheck()
    assert "out of date" not in page.text()
    for read_again in (partial(page.pick, "source", str(tmp_path / "other.json")), recheck, page.run_all):
        read_again()
        assert "There is no file" in page.text() and "out of date" not in page.text() and "orders" not in page.text()


def test_a_live_sources_logs_are_read_after_a_restart(lab, page_of, restart):
    world = world_after(LEDGER)
    with closing(Kubelet(lab.folder)) as kubelet:
        kubelet.serve(node for (kind, _, _), node in world.items.items() if kind == "Node")
        lab.seed(world.objects())
        page = page_of("triage", source="kube:lab", workload="payments/ledger")
        assert on_top(page)[0] == "ok"
        (pod,) = page.guide.cluster.pods.query("namespace == 'payments'").pod
        kubelet.logs[pod, "ledger", False] = DENIAL + "\n"
        restart(page)
        assert on_top(page)[0] == "broken" and "s3:PutObject" in page.text("failures")
        page.pick("workload", "")
        assert on_top(page)[0] == "broken"


@pytest.mark.parametrize(
    ("name", "step", "picks"),
    [
        ("triage", "fix", {"error": DENIAL}),
        ("triage", "fix", {"workload": "payments/ledger"}),
        ("access-denied", "cause", {"who": "payments/ledger"}),
        ("irsa", "permissions", {"workload": "payments/ledger", "action": "s3:PutObject"}),
        ("migration", "verify", {"workloads": "payments/ledger"}),
    ],
)
def test_a_tried_fix_keeps_its_verdict_across_restarts(page_of, restart, tmp_path, name, step, picks):
    page = page_of(name, source=with_record(tmp_path / "logged.json", "log", DENIAL), **picks)
    page.click(step, "Try it")
    tried, changes = on_top(page), page.guide.report.to_dict()["source"]["simulated"]
    assert changes and tried[0] == "ok"
    for mark in ("ok", "warning"):  # the second time, only the saved evidence is left
        restart(page)
        assert (on_top(page), page.guide.report.to_dict()["source"]["simulated"]) == ((mark, tried[1]), changes)
        (tmp_path / "logged.json").unlink(missing_ok=True)


def test_a_tried_fix_does_not_cure_an_error_that_is_pasted_later(page_of):
    page = page_of("triage", error=LEDGER_ERROR)
    page.click("fix", "Try it")
    page.pick("error", LEDGER_ERROR.replace("/a.csv", ""))
    assert on_top(page)[0] == "unknown"
