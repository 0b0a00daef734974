"""What a reader types, picks or confirms is what is used, and the page's words match the change."""

import json
import re

import boto3
import pytest
from msgspec.structs import replace

import idkit
from idkit.analysis.fixes.apply import apply
from idkit.api.report import result_of
from idkit.model import store
from idkit.model.snapshot import Snapshot
from idkit.notebook import GUIDES
from idkit.notebook.inputs import with_field_names
from idkit.notebook.state import History
from idkit.sources import demo
from tests.failures import DENIED_READ, logging
from tests.notebook.test_pages import LEDGER_ERROR, tasks_of, with_a_failing_ledger
from tests.questions.explain.test_failing_pods import OLD_SDK
from tests.questions.migrate.clusters import WHO, after_moving, as_read, node_allows, plan_of, row_of
from tests.support.inside import snapshot_in
from tests.support.policies import allow
from tests.worlds import READ, irsa, opened, plain, world_after


@pytest.mark.parametrize("name", ["role", "policy", "resource"])
def test_enter_completes_nothing_that_may_be_typed(page_of, name):
    page = page_of("irsa")
    field = page.field(name)
    typed = field.main.options[-1][1][:-2]
    field.enter(typed)
    assert page.guide.picks[name] == typed


def test_a_pick_from_an_earlier_list_is_the_entry_that_was_seen(page_of):
    page = page_of("irsa")
    seen = page.field("workload").main
    entry = seen.options[3][1]
    page.pick("source", "demo:healthy")
    seen.set_state({"index": 3})
    assert page.guide.picks["workload"] == entry != page.field("workload").main.options[3][1]


@pytest.mark.parametrize("as_parameter", [False, True])
def test_a_confirmation_covers_the_rows_as_they_were_seen(page_of, tmp_path, as_parameter):
    first = after_moving(opened(world_after(irsa(READ), irsa(READ, name="cart"))), WHO)
    source = store.save(snapshot_in(first), tmp_path / "cluster.json")
    page = page_of("migration", source=str(source), confirmed="all" if as_parameter else "")
    if not as_parameter:
        page.pick("confirmed", ("all",))
    both = snapshot_in(after_moving(first, "shop/cart"))
    store.save(both, source)
    page.click("clean-up", "Re-check")
    assert page.guide.picks["confirmed"] == (WHO,) and not page.button("clean-up", "Write the files").disabled
    store.save(both.merged(associations={WHO: replace(both.associations[WHO], id="a-another")}), source)
    page.click("clean-up", "Re-check")
    assert page.guide.picks["confirmed"] == () and page.button("clean-up", "Write the files").disabled


@pytest.mark.parametrize("error", [DENIED_READ, OLD_SDK])
@pytest.mark.parametrize("fails_later", [False, True])
def test_every_row_leaves_out_one_that_fails_which_stays_in_view(page_of, tmp_path, monkeypatch, error, fails_later):
    monkeypatch.chdir(tmp_path)
    moved = snapshot_in(after_moving(opened(world_after(irsa(READ), irsa(READ, name="cart")))))
    source = store.save(moved if fails_later else logging(error)(moved), tmp_path / "cluster.json")
    page = page_of("migration", source=str(source), namespace="shop")
    assert ("Next: watch" if fails_later else f"Next: cure {WHO}") in page.text("start")
    page.pick("confirmed", ("all",))
    store.save(logging(error)(moved), source)
    page.click("clean-up", "Re-check")
    assert page.guide.picks["confirmed"] == ("shop/cart",)
    assert f"Pod:{WHO}-" in page.text("start").partition("6. Clean up")[0]
    page.click("clean-up", "Write the files")
    script = tmp_path / "clean-up-1/clean-up.sh"
    assert "orders" not in script.read_text() and f"bash {script}" in page.text("start")


def test_a_failing_move_is_named_with_its_own_rollback(page_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = opened(world_after(irsa(READ), irsa(READ, name="cart")))
    source = store.save(snapshot_in(first), tmp_path / "cluster.json")
    page = page_of("migration", source=str(source))
    for who in (WHO, "shop/cart"):
        page.pick("workloads", (who,))
        page.pick("accept_caveats", ("all",))
        page.click("export", "Write the files")
    store.save(logging(OLD_SDK)(snapshot_in(after_moving(first))), source)
    page.pick("workloads", (WHO,))
    page.click("start", "Re-check")
    assert WHO in page.guide.report.headline and f"bash {tmp_path}/move-1/move.rollback.sh" in page.text("start")
    assert f"{WHO}: {WHO}" not in page.text("clean-up") and not re.search("<details[^>]* open", page.html("clean-up"))


def test_accepting_every_rows_caveats_covers_no_later_row_or_caveat(page_of):
    page = page_of("migration", workloads="shop/cart")
    page.pick("accept_caveats", ("all",))
    page.pick("workloads", ("shop/cart", "payments/ledger"))
    assert page.guide.report.held_back == ["payments/ledger"]
    page.pick("new_role", True)
    assert "shop/cart" in page.guide.report.held_back


def test_a_clean_up_has_no_form_but_its_script(page_of, tmp_path):
    moved = after_moving(opened(world_after(irsa(READ))))
    clean_up = moved.migrate(clean_up=True, confirmed=WHO)
    assert clean_up.script and clean_up.rollback and not clean_up.terraform
    assert not any(f"```{language}" in clean_up.to_markdown() for language in ("hcl", "yaml"))


def test_a_deny_that_is_carried_over_is_called_one():
    deny = allow("s3:DeleteObject") | {"Effect": "Deny"}
    steps = " ".join(row_of(opened(world_after(node_allows(READ, deny), plain())).migrate(WHO))["steps"])
    assert "to allow `s3:GetObject`, to deny `s3:DeleteObject`" in steps


def test_a_resumed_move_shows_only_the_rights_that_its_role_got(page_of, tmp_path):
    cluster = opened(world_after(node_allows(READ, allow("sqs:SendMessage")), plain()))
    prepared = plan_of(cluster.migrate(WHO, leave_out="apps#2")).stages[0].changes
    source = store.save(snapshot_in(as_read(apply(snapshot_in(cluster), prepared))), tmp_path / "cluster.json")
    rights = page_of("migration", source=str(source), workloads=WHO).text("rights")
    assert f"yes {WHO} prod-node apps#1" in rights and f"no {WHO} prod-node apps#2" in rights


def test_done_so_far_forgets_a_step_that_was_undone(page_of, tmp_path):
    states = [demo.load("fresh")]
    source = store.save(states[0], tmp_path / "cluster.json")
    page = page_of("irsa", source=str(source), workload="shop/thumbnails", policy="AmazonS3ReadOnlyAccess")

    def done_in(snapshot):
        store.save(snapshot, source)
        page.click("trust", "Re-check")
        return page.text("verification").partition("Done so far")[2].partition("To undo it")[0]

    for place in (1, 2, 3):
        states.append(apply(states[-1], tasks_of(page)[place].changes))
        done = done_in(states[-1])
    assert "Attach" in done and "Detach" not in done
    assert "Create role" in (done := done_in(states[2])) and "Attach" not in done
    assert done_in(states[0]) == ""


@pytest.mark.parametrize("source", demo.names())
def test_done_so_far_keeps_what_was_not_read_again_and_gains_nothing_by_it(source):
    before = demo.load(source.partition(":")[2])
    for trial in result_of(idkit.open(source).check()).trials.values():
        after, history = apply(before, trial.changes), History()
        listed = {key: replace(role, inline=None, attached=None) for key, role in after.principals.items()}
        history.offer([(trial.subjects, trial.changes)])
        assert not history.blocks(Snapshot(after.origin)) and not history.done
        history.blocks(after)
        done = list(history.done)
        for less in (after.replace(principals=listed), Snapshot(after.origin)):
            history.blocks(less)
            assert history.done == done
        assert not history.blocks(before)


@pytest.mark.lab
def test_done_so_far_reads_the_role_of_a_workload_that_is_no_longer_picked(lab, page_of):
    lab.seed(world_after(irsa(READ), irsa(READ, name="cart")).objects())
    page = page_of("irsa", source="kube:lab", workload="shop/orders", action="sqs:SendMessage")
    tasks = result_of(page.guide.report).answer.tasks
    (change,) = next(task for task in tasks if task.name == "permissions").changes
    policy = {"RoleName": change.principal.rpartition("/")[2], "PolicyName": change.name}
    iam = boto3.client("iam")
    iam.put_role_policy(**policy, PolicyDocument=json.dumps(change.after))
    page.pick("workload", "shop/cart")
    for _ in range(2):
        page.click("trust", "Re-check")
        assert change.name in page.text("verification").partition("Done so far")[2]
    iam.delete_role_policy(**policy)
    page.click("trust", "Re-check")
    assert "Done so far" not in page.text()


@pytest.mark.parametrize("command", ["access kube:a --as X", "check 'a b' --as x/y", "can demo --as x/y s3:Get *"])
@pytest.mark.parametrize("rest", [" Re-check reads the source again.", ". Then go on.", ", or else wait."])
def test_fields_take_the_place_of_a_command_and_of_no_word_after_it(command, rest):
    for spec in GUIDES.values():
        said = with_field_names(spec.parameters, f"See why with idkit {command}{rest}")
        assert said.endswith(f"`{command.split()[-1]}`{rest}") and "idkit" not in said
        assert ("this notebook" in said) == (command.split()[0] in spec.commands)


def test_a_clean_up_that_waits_says_why_in_the_open(page_of, tmp_path):
    source = store.save(snapshot_in(after_moving(opened(world_after(irsa(READ))))), tmp_path / "cluster.json")
    page = page_of("migration", source=str(source), namespace="shop")
    assert page.button("clean-up", "Write the files").disabled
    assert "real call" in page.html("clean-up").partition("<details")[0]


def test_no_card_is_left_with_a_title_alone_and_no_age_is_drawn(page_of, tmp_path):
    assert "evidence-missing" not in page_of("inventory", until="verdict").text("start")
    snapshot = demo.load("")
    source = store.save(snapshot.replace(origin=replace(snapshot.origin, kind="live")), tmp_path / "cluster.json")
    top = page_of("triage", until="verdict", source=str(source)).text("verdict")
    assert snapshot.origin.time in top and " ago" not in top


@pytest.mark.parametrize(("name", "field"), [("triage", "error"), ("triage", "workload"), ("access-denied", "who")])
def test_no_spelling_of_the_caller_sets_its_error_aside(page_of, name, field):
    pod = next(pod for pod in demo.load("").pods.values() if pod.name.startswith("cart-"))
    error, cluster = LEDGER_ERROR.replace("ledger-irsa", "cart-irsa"), idkit.open("demo")
    page = page_of(name, until="verdict", error=error)
    with_kind = "deploy/cart", "deployment/cart", "sa/cart", "Deployment:shop/cart", f"pod/{pod.name}"
    for spelling in (*with_kind, pod.name, f"shop/{pod.name}", f"shop/cart/{pod.spec.containers[0].name}"):
        page.pick(field, spelling)
        assert page.guide.report.verdict == cluster.explain(error, who=spelling).verdict == "broken", spelling
        assert "set aside" not in page.text("verdict")


def test_the_migration_keeps_its_summary_and_its_files_over_a_new_read(page_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "move.ipynb"))
    page = page_of("migration", until="verdict")
    namespaces = re.findall(r'data-pick="([^"]+)"', page.html("start"))
    page.pick("namespace", "shop")
    assert "2 moves held back" in page.text("verdict")[:40] and "shop 2 held back" in page.text("start")
    assert page.text("start").count("can't assume") == 1 and "can't assume orders-irsa" in page.text("start")
    page.pick("accept_caveats", ("all",))
    assert "held back" not in page.text("verdict") and "moves shop/cart and shop/orders" in page.text("start")
    page.click("start", "Write the files")
    page.click("start", "Try it")
    assert page.guide.report.headline not in page.text("start")
    page.click("start", "Re-check")
    page.save(tmp_path / "move.ipynb")
    for _ in ("re-checked", "restarted"):
        assert re.findall(r'data-pick="([^"]+)"', page.html("start")) == namespaces
        assert "Wrote move.sh" in page.text("start") and "move-1" in page.text("start")
        assert set(page.guide.cluster.workloads.namespace) == {"shop"}
        page.restart()


def test_an_error_beside_a_field_names_a_field_and_no_flag(page_of, tmp_path):
    (tmp_path / "sa.yaml").write_text("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: orders}\n")
    page = page_of("review", until="verdict")
    page.pick("changes", (str(tmp_path / "sa.yaml"),))
    assert "“Install into”" in page.field("changes").error and "“Install into”" in page.text("verdict")
    page.pick("in_namespace", "shop")
    assert not page.field("changes").error


def test_advice_in_a_browser_names_no_command_or_parameter(page_of):
    assert "access-denied notebook" in (text := page_of("triage", until="verdict", workload="marketing/mailer").text())
    assert "with can " not in text and "parameter" not in page_of("irsa", until="verdict", source="demo:fresh").text()


@pytest.mark.parametrize("name", ["triage", "access-denied"])
@pytest.mark.parametrize("error", ["S3 error: AccessDenied", "failed to put object to s3: 403 Forbidden"])
def test_a_command_that_settles_a_cause_becomes_a_notebook_and_its_fields(page_of, name, error):
    commands = idkit.open("demo").explain(error, "shop/cart").causes.command
    assert commands.str.startswith("idkit ").any()
    text = page_of(name, error=error, **{GUIDES[name].subject: "shop/cart"}).text()
    assert not re.search(r"idkit (can|check|access) |--as\b|--resource", text) and "“Caller” shop/cart" in text


def test_triages_verdict_names_the_workload_that_is_opened(page_of, tmp_path):
    page = page_of("triage", until="verdict", source=with_a_failing_ledger(tmp_path))
    assert page.guide.cluster.findings.subject[0] != "payments/ledger"
    assert set(re.findall(r"\b[a-z]+/[a-z]+\b", page.text("verdict").partition("Not read")[0])) == {"payments/ledger"}


def test_no_mark_is_green_while_moves_are_held_back(page_of):
    page = page_of("migration", until="verdict", namespace="shop")
    assert page.guide.report.held_back and "✓" not in page.text() + page.guide.report.to_markdown()
    page.pick("accept_caveats", ("all",))
    assert "✓" in page.text("verdict")


def test_a_new_role_that_allows_nothing_points_to_its_next_step(page_of):
    page = page_of("cross-account", until="verdict", who="shop/cart", roles="arn:aws:iam::444455556666:role/new")
    assert "0 of 4 steps done" in page.text("start")
    page.click("start", "Try it")
    assert page.guide.report.verdict == "ok" and "2 of 4 steps done" in page.text("start")[:60]


def test_the_inventory_opens_with_who_may_make_the_call(page_of):
    page = page_of("inventory", until="verdict")
    for action in ("s3:GetObject", "s3:DeleteObject"):
        page.pick("action", action)
        calls = page.guide.cluster.calls(action, page.guide.picks["resource"], onward=True)
        said = page.text("start").partition("Step 2")[0]
        assert set(re.findall(r"[\w-]+/[\w-]+", said)) == set(calls.query("verdict == 'allowed'").subject)


def test_a_principal_may_be_typed_by_name_and_a_missing_namespace_is_named(page_of):
    page = page_of("cluster-access", until="verdict")
    deployer = page.guide.picks["who"]
    page.pick("who", "deployer")
    assert page.guide.picks["who"] == deployer and "no namespace" not in page.text()
    page.pick("in_namespace", "paymnts")
    assert "no namespace paymnts. Did you mean payments?" in page.text("start")


def test_a_fields_error_has_one_banner(page_of):
    page = page_of("irsa")
    page.pick("action", "s3:GetObjekt")
    assert page.field("action").error and "s3:GetObject?" in page.text("issuer")
    assert page.html().count("font-size:16px;font-weight:600") == 1


def test_a_change_that_is_kept_has_commands_for_its_fix(page_of):
    assert "update-assume-role-policy" in page_of("review", until="verdict").text("start").partition("Or keep")[2]
