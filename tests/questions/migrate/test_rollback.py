"""A move that stops half-way: the next plan is what is left, and its rollback restores the first state."""

import pytest

from idkit.analysis.fixes.apply import apply
from idkit.analysis.fixes.order import rolled_back, subject
from idkit.model import changes as m
from idkit.questions.migrate.rows import say
from tests.questions.migrate.clusters import (
    ASSUME,
    BY_HAND,
    READY,
    WHO,
    after_moving,
    as_read,
    cleaned_up,
    node_allows,
    plan_of,
    reader,
    row_of,
    started_before_its_association,
    state_of,
)
from tests.support.inside import snapshot_in
from tests.support.policies import POD_IDENTITY
from tests.worlds import READ, arn, irsa, opened, plain, pod_identity, snapshot_of, world_after

# These begin with pods that a rollback would recreate as something else, or with somebody else's half of a move.
NO_FIRST_STATE = (
    "older than its annotation",
    "older than its association",
    "association without trust",
    "broken IRSA",
    "half a pair",
)
MOVES = {name: (steps, [WHO], {}) for name, (steps, _, _) in READY.items() if name not in NO_FIRST_STATE} | {
    "onward hop": ([irsa(ASSUME), reader()], [], {}),
    "new role": ([irsa(READ, ASSUME, boundary=[READ, ASSUME | {"Action": "sts:*"}]), reader()], [], {"new_role": True}),
    "node's role with a hop": ([node_allows(READ, ASSUME), plain(), reader(arn("prod-node"))], [WHO], {}),
    "three waves": ([irsa(READ), irsa(READ, name="cart"), irsa(READ, name="jobs", namespace="ci")], [], {}),
    "two on default": (
        [node_allows(READ), plain(account="default"), plain("cart", account="default")],
        [WHO, "shop/cart"],
        {},
    ),
}


def undone(plan, state):
    return apply(state, (change for stage in rolled_back(plan.whole) for change in stage.changes))


def lasting(changes):
    return {subject(change) for change in changes if not isinstance(change, m.Wait | m.Verify | m.Restart)}


@pytest.mark.parametrize("name", MOVES)
def test_a_stop_after_every_step(name):
    steps, who, options = MOVES[name]
    first = plan_of(opened(world_after(*steps)).migrate(*who, **options))
    for count in range(len(first.changes) + 1):
        # Once the role is there, the option needn't be given again.
        again = options if count < 2 else {}
        second = plan_of(as_read(apply(first.before, first.changes[:count])).migrate(*who, **again))
        assert lasting(second.changes) == lasting(first.changes[count:]), count
        assert state_of(second.after) == state_of(first.after), count
        assert state_of(undone(second, second.after)) == state_of(first.before), count


def test_a_fresh_plan_takes_back_nothing_of_one_that_was_finished():
    moved = after_moving(opened(world_after(irsa(ASSUME), reader(), irsa(READ, name="cart"))), WHO)
    plan = plan_of(moved.migrate())
    assert state_of(undone(plan, plan.after)) == state_of(plan.before)


@pytest.mark.parametrize("new_role", [False, True])
def test_there_is_no_rollback_once_the_old_wiring_is_gone(new_role):
    moved = after_moving(opened(world_after(irsa(READ))), new_role=new_role)
    assert "delete-pod-identity-association" in moved.migrate().rollback
    assert cleaned_up(moved).migrate().rollback == ""


def test_a_role_that_somebody_added_to_is_not_taken_back():
    moved = after_moving(opened(world_after(node_allows(READ), plain())), WHO)
    more = m.InlinePolicyEdit(arn("prod-shop-orders"), "more", before=None, after={"Statement": [ASSUME]})
    assert "delete-role" in moved.migrate(WHO).rollback
    assert as_read(apply(snapshot_in(moved), [more])).migrate(WHO).rollback == ""


def test_what_was_set_up_by_hand_is_not_taken_back():
    assert opened(world_after(pod_identity(READ))).migrate().rollback == ""
    plan = opened(world_after(started_before_its_association)).migrate(WHO, accept=True)
    assert ("rollout status" in plan.script, plan.rollback) == (True, "")


def test_a_row_that_stays_keeps_what_was_prepared_for_it():
    def associated_by_hand(world):
        world.agent()
        world.workload("shop", "cart")
        world.associate("shop", "cart", world.aws.role("cart", world.irsa("shop", "another"), READ))

    report = opened(world_after(irsa(READ), associated_by_hand)).migrate(accept=True)
    plan = plan_of(report)
    back = undone(plan, plan.after)
    assert back.principals[arn("cart")].trust == plan.after.principals[arn("cart")].trust
    assert back.principals[arn("orders")].trust == plan.before.principals[arn("orders")].trust
    assert as_read(back).check("shop/cart").verdict == "ok"
    assert "# It leaves shop/cart on Pod Identity" in report.rollback
    assert say("stays-moved") in row_of(report, "shop/cart")["reasons"]


def test_a_role_of_the_same_name_that_is_somebody_elses_is_left_alone():
    world = world_after(node_allows(READ), plain())
    world.aws.role("prod-shop-orders", POD_IDENTITY)
    assert opened(world).migrate(WHO).to_dict()["plan"][0]["role"] == arn("prod-shop-orders-2")


def test_a_templates_old_values_are_read_back_from_the_cluster():
    moved = snapshot_in(after_moving(opened(world_after(irsa(READ, env=BY_HAND)))))
    note = moved.workloads["shop/Deployment/orders"].template.annotations
    read = snapshot_of(world_after(irsa(READ, annotations=note)))
    assert read.workloads["shop/Deployment/orders"].template.annotations == note
    assert "AWS_ROLE_ARN" in "".join(note.values())
