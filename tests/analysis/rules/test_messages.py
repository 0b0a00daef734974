"""What the reader on call sees for the commonest faults."""

import pytest

from idkit.exceptions import IdkitError
from tests.analysis.rules.helpers import NODE, ORDERS, READER, irsa, may_assume, opened, raised, reader, snapshot_of
from tests.analysis.rules.test_incidents import INCIDENTS
from tests.support.policies import allow, trusts
from tests.support.world import World

POD = "orders-1c168adb0-4a123"
NAMED = {
    "older, templates unread": (POD, "shop/orders", NODE),
    "old role still works": (POD, f"`{ORDERS}`", f"`{ORDERS}-v2`", "IRSA"),
    "role set by hand": ("AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", NODE),
    "hop limit 1": ("shop/orders", "AWS Controllers for Kubernetes", "IMDSv2"),
    "instances unread": ("shop/orders", "metadata", "instances"),
    "CronJob": ("system:serviceaccount:shop:orders", "StringEquals", "system:serviceaccount:shop:old", "statement 1"),
    "no TagSession": ("Pod Identity", "sts:TagSession", "trust policy"),
    "no agent": ("shop/orders", "agent"),
    "hop past a boundary": ("`reader`", "`orders`", "boundary", "policy limit"),
    "key policy": ("kms:Decrypt", "arn:aws:kms:eu-west-1:111122223333:key/1234", "resource policy"),
    "KEDA: nothing": ("aws-sqs-queue", "ScaledObject shop/orders", "awsAccessKeyID"),
    "CONFIG_MAP: row with a path": ("deployer", "401", "aws-auth", "path"),
}


def report_of(name):
    (incident,) = (incident for incident in INCIDENTS if incident.name == name)
    return incident.ask(opened(snapshot_of(incident.made())))


@pytest.mark.parametrize("incident", NAMED)
def test_a_message_names_what_is_at_fault(incident):
    message = report_of(incident).to_dict()["findings"][0]["message"]
    assert [name for name in NAMED[incident] if name not in message] == []


@pytest.mark.parametrize(
    ("allowed", "told"),
    [
        ("arn:aws:s3:::orders", "suffix `/*`"),
        ("arn:aws:s3:::Orders/*", "case"),
        ("arn:aws-cn:s3:::orders/*", "partition"),
        ("arn:aws:s3:::orders/old/a.csv", "path"),
        ("arn:aws:s3:::invoices/*", ""),
    ],
)
def test_a_resource_that_nearly_matches_is_told_apart(allowed, told):
    world = World()
    irsa(world, None, allow("s3:GetObject", allowed))
    report = opened(snapshot_of(world)).can("shop/orders", "s3:GetObject", "arn:aws:s3:::orders/a.csv")
    _, found, slip = report.to_dict()["findings"][0]["message"].partition(f"`{allowed}`.")
    assert found
    assert told in slip if told else not slip


def test_a_job_whose_role_still_works_is_not_cut_short():
    assert report_of("a Job's old role still works").fixes == []


def test_a_working_pod_is_not_recreated_into_a_fault_that_has_no_fix():
    report = report_of("works now, and the new role doesn't exist")
    assert report.fixes == []
    assert report.to_dict()["findings"][1]["advice"].startswith("Don't recreate the pod yet")


def test_narrowing_a_trust_policy_keeps_a_user_that_is_wired_by_hand():
    world = World()
    irsa(world, world.irsa("*", "*", operator="StringLike"))
    world.service_account("hr", "payroll", ORDERS)
    (pod,) = world.workload("hr", "payroll")
    world.items["Deployment", "hr", "payroll"]["spec"]["template"]["spec"] = pod["spec"]
    world.service_account("hr", "payroll")
    cluster = opened(snapshot_of(world))
    assert raised(cluster.check()) == ["trust-too-broad!"] * 2
    assert raised(cluster.after(cluster.check("shop/orders")).check()) == []


@pytest.fixture(scope="module")
def cluster():
    world = World()
    irsa(world, None, may_assume(), replicas=2)[0]["status"]["phase"] = "Succeeded"
    reader(world, trusts(ORDERS))
    world.service_account("shop", "idle", ORDERS)
    world.workload("shop", "web")
    return opened(snapshot_of(world))


def test_who_may_be_a_workload_a_pod_an_account_or_a_role(cluster):
    finished = "orders-1c168adb0-4a123"
    assert cluster.check("shop/orders").headline == "`shop/orders` gets `orders` by IRSA."
    assert finished not in set(cluster.check().table["pod"])
    assert list(cluster.check(f"shop/{finished}").table["pod"]) == [finished]
    assert raised(cluster.check("shop/idle")) == ["trust-condition-mismatch"]
    assert set(cluster.check(ORDERS).table["service_account"]) == {"orders"}


@pytest.mark.parametrize(
    ("who", "says"),
    [
        ("orders", "or an ARN. Did you mean shop/orders?"),
        ("shop/ordres", "No workload, pod or service account is named shop/ordres. Did you mean shop/orders"),
        ("shop/orders/app", "has no container app. It has orders."),
        ("arn:aws:s3:::orders", "is not the ARN of a role, a user or a role's session."),
        (ORDERS + "s", f"Did you mean {ORDERS}?"),
    ],
)
def test_an_unknown_who_is_refused(cluster, who, says):
    with pytest.raises(IdkitError) as caught:
        cluster.check(who)
    assert says in str(caught.value)


def test_reach_goes_both_ways(cluster):
    assert (
        cluster.reach("shop/orders").headline
        == "`shop/orders` reaches 3 roles, among those of accounts 111122223333, 444455556666."
    )
    assert cluster.reach(role=READER).headline == "`reader` is reached by 1 workload."
