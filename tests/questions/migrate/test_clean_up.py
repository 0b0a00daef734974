"""The old wiring goes only once the new is read, runs and has been used."""

import pytest
from msgspec.structs import replace

from idkit.exceptions import IdkitError
from idkit.model.aws import TrailEvent
from tests.failures import DENIED_READ, logging
from tests.questions.explain.test_failing_pods import OLD_SDK
from tests.questions.migrate.clusters import WHO, after_moving, associated_late, cleaned_up, legacy, row_of, trust_of
from tests.support.inside import snapshot_in
from tests.support.manifests import container
from tests.support.policies import POD_IDENTITY
from tests.support.world import World
from tests.worlds import READ, arn, holding, irsa, kube2iam, opened, plain, pod_identity, raised, said, world_after

CALL = {"one": TrailEvent("call", arn("orders"), "shop", "orders", "2026-03-09T00:00:00Z")}


@pytest.fixture(scope="module")
def moved():
    return snapshot_in(after_moving(opened(world_after(irsa(READ, replicas=2))))).merged(sightings=CALL)


def first_pod(snapshot, **fields):
    key = next(key for key in snapshot.pods if key.startswith("shop/"))
    return snapshot.merged(pods={key: replace(snapshot.pods[key], **fields)})


def unread(snapshot, what, **fields):
    return snapshot.replace(
        reads={key: read for key, read in snapshot.reads.items() if key.split()[0] != what}, **fields
    )


def test_a_real_call_releases_the_clean_up(moved):
    cluster = holding(moved)
    plan = cluster.migrate(clean_up=True)
    assert (plan.verdict, "oidc" in trust_of(cluster), "oidc" in trust_of(cluster.after(plan))) == ("ok", True, False)
    assert "eks.amazonaws.com/role-arn-" in plan.script


# What changes the moved cluster, what the clean-up then waits for, and whether the user's word ends the wait.
WITHHELD = {
    "no call": (lambda s: s.replace(sightings={}), "a real call", True),
    "a denied call": (logging(DENIED_READ), "denied call", True),
    "no credentials": (logging("NoCredentialsError: Unable to locate credentials"), "to be gone", False),
    "an old SDK": (logging(OLD_SDK), "sdk-too-old", False),
    "simulated": (lambda s: s.replace(origin=replace(s.origin, simulated=("a step",))), "simulated", False),
    "a pod that crashes": (lambda s: first_pod(s, ready=False), "to be ready", False),
    "a pod with no node": (lambda s: first_pod(s, ready=False, node="", phase="Pending"), "to be ready", False),
    "the association is gone": (lambda s: s.replace(associations={}), "every pod", False),
    "associations unread": (lambda s: unread(s, "associations", associations={}), "associations", False),
    "pods unread": (lambda s: unread(s, "pods", pods={}), "pods", False),
    "IAM unread": (lambda s: unread(s, "iam-roles", principals={}), "evidence-missing", False),
}


@pytest.mark.parametrize("name", WITHHELD)
def test_a_withheld_clean_up_has_no_steps_and_says_what_it_waits_for(moved, name):
    change, words, by_word = WITHHELD[name]
    cluster = holding(change(moved))
    plan = cluster.migrate(WHO, clean_up=True, accept=True)
    assert (row_of(plan)["steps"], plan.script, plan.terraform) == ([], "", "")
    assert "evidence-missing" in raised(plan)
    assert words in said(plan).partition("waits for")[2]
    assert "delete that role" not in str(plan) and "nothing to do" not in str(plan)
    assert bool(row_of(cluster.migrate(WHO, clean_up=True, confirmed=WHO))["steps"]) == by_word


@pytest.mark.parametrize("error", [DENIED_READ, OLD_SDK])
def test_a_failure_that_stands_is_in_every_clean_up_and_outweighs_a_word_for_all(moved, error):
    cluster = holding(logging(error)(moved))
    assert cluster.migrate(clean_up=True, confirmed="all").script == ""
    assert set(raised(cluster.migrate())) <= set(raised(cluster.migrate(clean_up=True, confirmed=WHO))) != set()


def test_a_pod_that_crashes_is_not_done_and_has_a_way_back(moved):
    plan = holding(first_pod(moved, ready=False)).migrate()
    assert (row_of(plan)["status"], plan.verdict) == ("blocked", "unknown")
    assert "delete-pod-identity-association" in plan.rollback


def test_a_fault_on_pod_identity_keeps_the_old_wiring():
    plan = opened(world_after(irsa(READ), associated_late, plain())).migrate(clean_up=True, confirmed="all")
    assert (row_of(plan)["status"], row_of(plan)["steps"], plan.verdict) == ("blocked", [], "broken")


def test_nothing_waits_where_there_is_no_old_wiring():
    assert raised(opened(world_after(pod_identity(READ))).migrate(clean_up=True)) == []


def test_the_word_for_a_row_that_is_not_there_is_refused(moved):
    with pytest.raises(IdkitError, match="no row shop/order to confirm"):
        holding(moved).migrate(clean_up=True, confirmed="shop/order")


def test_the_nodes_trust_stays_while_another_pod_gets_the_role_by_kube2iam():
    cluster = opened(world_after(kube2iam, legacy, plain("cart", annotations={"iam.amazonaws.com/role": "orders"})))
    for who, trusted in (((WHO,), True), ((), False)):
        assert ("prod-node" in trust_of(cleaned_up(after_moving(cluster, *who), *who))) == trusted


def test_a_word_for_all_rows_leaves_out_a_client_that_may_be_too_old():
    world = World()
    associated_late(world)
    world.service_account("shop", "orders", world.aws.role("orders", POD_IDENTITY, READ))
    world.workload("shop", "orders", containers=[container("orders", "fluent/fluent-bit:2.2.2")])
    plans = (opened(world).migrate(clean_up=True, confirmed=word) for word in ("all", WHO))
    assert [bool(row_of(plan)["steps"]) for plan in plans] == [False, True]


def test_what_blocks_a_move_is_no_error_of_a_clean_up():
    cluster = opened(world_after(irsa(READ, containers=[container("orders", "grafana/loki:2.8.2")])))
    assert raised(cluster.migrate(), "error") == ["sdk-too-old"] and "leave it on IRSA" in said(cluster.migrate())
    assert raised(cluster.migrate(clean_up=True), "error") == []
