"""Caveats, the plan's files, and its Terraform."""

import subprocess

import pytest
from msgspec.structs import replace

from idkit import cli
from idkit.model import store
from tests.lab import require
from tests.questions.migrate.clusters import ASSUME, READY, WHO, after_moving, node_allows, reader, role_abroad
from tests.support.inside import snapshot_in
from tests.worlds import READ, irsa, opened, plain, world_after


def on_default():
    return opened(world_after(node_allows(READ), plain(account="default"), plain("cart", account="default")))


@pytest.mark.parametrize(
    ("accept", "held"),
    [
        (False, ["shop/default/orders", "shop/default/cart"]),
        ("shop/default/cart", ["shop/default/orders"]),
        (["shop/cart"], ["shop/default/orders"]),
        ("shop/default", []),
        ("all", []),
        (["all"], []),
    ],
)
def test_workloads_on_default_are_accepted_one_by_one(accept, held):
    assert on_default().migrate(WHO, "shop/cart", accept=accept).held_back == held


def test_a_caveat_is_shown_once_and_printed_in_the_script_once_accepted():
    plan = on_default().migrate(WHO, "shop/cart", accept="shop/cart")
    assert plan.to_markdown().partition("Held back")[0].count("version is unknown") == 1
    (line,) = (line for line in plan.script.splitlines() if "version is unknown" in line)
    assert ("Accepted caveat" in line, "shop/default/cart" in line, "prod-shop-orders" in plan.script) == (
        True,
        True,
        False,
    )


@pytest.fixture
def migrate(tmp_path, monkeypatch):
    """Runs the command on a snapshot, in a folder that holds an older script."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.sh").write_text("older")

    def run(snapshot, options):
        store.save(snapshot, "source.json")
        saved = (tmp_path / "source.json").read_text()
        status = cli.run(["migrate", "source.json", "--accept-caveats", "all", *options.split()])
        assert (tmp_path / "source.json").read_text() == saved
        return status, {path.name: path.read_text() for path in tmp_path.iterdir() if path.name != "source.json"}

    return run


FRESH = snapshot_in(opened(world_after(irsa(READ))))


@pytest.mark.parametrize(
    ("origin", "options"),
    [
        ({}, "--script m.sh --rollback ./m.sh"),
        ({}, "--script m.sh --terraform source.json"),
        ({}, "--script m.sh --save-fixed m.sh"),
        ({}, "--script m.sh --rollback nowhere/r.sh"),
        ({"masked": True}, "--script m.sh --rollback r.sh"),
        ({"simulated": ("a step",)}, "--script m.sh --rollback r.sh"),
    ],
)
def test_no_file_is_written_unless_all_can_be(migrate, origin, options):
    assert migrate(FRESH.replace(origin=replace(FRESH.origin, **origin)), options) == (2, {"m.sh": "older"})


def test_a_finished_move_empties_no_file_and_its_clean_up_comes_with_an_undo(migrate):
    moved = snapshot_in(after_moving(opened(world_after(irsa(READ)))))
    assert migrate(moved, "--script m.sh --rollback r.sh") == (0, {"m.sh": "older"})
    assert migrate(moved, "--clean-up --script m.sh") == (3, {"m.sh": "older"})
    status, files = migrate(moved, "--clean-up --confirmed shop/orders --script m.sh")
    assert (status, "role-arn-" in files["m.sh"], "role-arn=" in files["m.undo.sh"]) == (0, True, True)


def many(count):
    steps = [irsa(READ, name=f"app-{number}", boundary=[READ]) for number in range(count)]
    return opened(world_after(*steps, role_abroad, node_allows(READ), plain("cart"))).migrate(
        *(f"shop/app-{number}" for number in range(count)), WHO, "shop/cart", new_role=True, accept=True
    )


def test_terraform_grows_by_a_few_lines_for_each_account():
    small, large = (len(many(count).terraform.splitlines()) for count in (1, 21))
    assert small <= 60 + 3 * 3
    assert large - small == 20 * 3


def test_terraform_leaves_a_role_that_exists_to_its_owner_and_waits_for_the_edit():
    cluster = opened(world_after(irsa(READ)))
    kept, copied = (cluster.migrate(accept=True, new_role=new).terraform for new in (False, True))
    assert ("import" in kept, '"aws_iam_role"' in kept, ", associate = false" in kept) == (False, False, True)
    assert 'Add { Effect = "Allow", Principal = { Service = "pods.eks.amazonaws.com" }' in kept
    assert ('"aws_iam_role"' in copied, ", associate = false" in copied) == (True, False)


@pytest.mark.lab
def test_terraform_is_formatted_as_printed(tmp_path):
    require("tofu")
    hostile = READ | {"Resource": 'arn:aws:s3:::a/${aws:username}/"\n%{x}'}
    worlds = [steps for steps, _, _ in READY.values()] + [[irsa(hostile, ASSUME), reader()]]
    plans = [
        opened(world_after(*steps)).migrate(WHO, accept=True, new_role=new) for steps in worlds for new in (False, True)
    ]
    for number, plan in enumerate([*plans, many(2)]):
        (tmp_path / f"{number}.tf").write_text(plan.terraform)
    done = subprocess.run(["tofu", "fmt", "-check", "-diff", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_plan_and_its_script_say_what_they_leave_out_or_dont_verify():
    world = world_after(irsa(READ), irsa(READ, name="nightly", replicas=0), plain("legacy"))
    plan = opened(world).migrate(accept="shop/nightly")
    head = plan.script.partition("set -euo")[0]
    assert "shop/orders" in head and "shop/nightly has no pod" in head
    assert "only `shop/nightly`" in str(plan).partition("status")[0] and "only a node's role" in plan.headline
