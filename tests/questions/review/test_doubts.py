"""Plans whose outcome can't be told, and that must not pass for harmless."""

import json

import pytest

import idkit
from tests.questions.review.plans import created, document, replaced, resource, role, updated, write_plan
from tests.questions.review.test_plans import CART, CLUSTER, INLINE, ORDERS, WORLD, others, trusting
from tests.support.policies import allow, deny
from tests.worlds import HOME, READ, irsa, opened, raised, said, world_after


@pytest.fixture
def check(tmp_path):
    def review(*resources, cluster=CLUSTER):
        return cluster.with_changes(write_plan(tmp_path / "plan.json", *resources)).check()

    return review


@pytest.mark.parametrize(
    ("kind", "values"), [("aws_iam_role_policy", INLINE), ("aws_eks_pod_identity_association", CART)]
)
def test_a_rename_without_a_moved_block_may_destroy_last(check, kind, values):
    report = check(resource(f"{kind}.old", "delete", values), created(f"{kind}.new", values))
    assert report.verdict == "unknown" and "`moved`" in said(report) and f"{kind}.old" in said(report)
    assert check(resource(f"{kind}.own", "create delete", values, values)).verdict == "unknown"
    assert check(resource(f"{kind}.own", "delete create", values, values)).verdict == "ok"


def test_a_policy_under_a_new_name_races_with_nothing(check):
    new = created("aws_iam_role_policy.new", INLINE | {"name": "new"})
    assert check(resource("aws_iam_role_policy.old", "delete", INLINE), new).verdict == "ok"


def one_namespace():
    """Dumps of `payroll` alone, with all of the account's IAM."""
    world = world_after(irsa(READ), irsa(READ, name="pay", namespace="payroll"), others)
    world.items = {key: item for key, item in world.items.items() if key[1] in ("", "payroll")}
    return opened(world)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (resource("aws_eks_pod_identity_association.cart", "delete", CART), "unknown"),
        (resource("aws_iam_role.orders", "delete", ORDERS), "unknown"),
        (resource("aws_iam_role_policy.read", "delete", INLINE), "unknown"),
        (created("aws_iam_role.ci", role("ci", trusting(HOME))), "ok"),
        (created("aws_iam_role_policy.more", INLINE | {"role": "pay", "name": "more"}), "ok"),
    ],
)
def test_a_change_for_a_namespace_that_was_not_read(check, change, verdict):
    report = check(change, cluster=one_namespace())
    assert report.verdict == verdict, said(report)
    assert verdict != "ok" or "in `payroll`." in report.headline


def test_a_fault_that_a_new_one_hides_is_not_resolved(check):
    report = check(replaced(role("old", WORLD.irsa("shop", "nobody")), name="older"))
    assert raised(report) == ["role-missing"] and report.resolved.empty


SHOP, ALLOWED_ROLES = {"kind": "Namespace", "metadata": [{"name": "shop"}]}, "iam.amazonaws.com/allowed-roles"
TOPIC = {"arn": f"arn:aws:sns:eu-west-1:{HOME}:orders"}
STREAM = {"resource_arn": f"arn:aws:kinesis:eu-west-1:{HOME}:stream/orders", "policy": document(READ)}


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (created("aws_sns_topic_policy.p", TOPIC | {"policy": document(deny("sns:Publish"))}), "unknown"),
        (created("aws_sns_topic_policy.p", TOPIC | {"policy": document(allow("sns:Publish"))}), "ok"),
        (created("aws_sns_topic_policy.p", {"policy": document(deny("sns:Publish"))}, arn="aws_sns_topic.t"), "ok"),
        (created("aws_vpc_endpoint_policy.p", {"vpc_endpoint_id": "vpce-1", "policy": document(READ)}), "unknown"),
        (resource("aws_kinesis_resource_policy.p", "delete", STREAM), "unknown"),
        (updated("aws_iam_access_key.k", {"user": "ci", "status": "Active"}, status="Inactive"), "unknown"),
        (updated("aws_ecr_lifecycle_policy.p", {"policy": "{}"}, policy="[]"), "ok"),
        (created("kubernetes_env.e", {"container": "orders", "env": [{"name": "AWS_ACCESS_KEY_ID"}]}), "unknown"),
        (created("kubernetes_annotations.a", SHOP | {"annotations": {ALLOWED_ROLES: "[]"}}), "unknown"),
        (created("kubernetes_annotations.a", SHOP | {"annotations": {"team": "shop"}}), "ok"),
    ],
)
def test_what_is_not_interpreted_and_may_refuse(check, change, verdict):
    assert check(change).verdict == verdict


def test_grants_beyond_the_limit_are_said_not_to_be_compared(check):
    wide = allow([f"s3:Get{n}" for n in range(50)], [f"arn:aws:s3:::bucket-{n}" for n in range(41)])
    report = check(created("aws_iam_role_policy.wide", INLINE | {"name": "wide", "policy": document(wide)}))
    assert len(report.granted) == 2001 and not report.granted.resource.iloc[-1].startswith("arn:")


@pytest.mark.parametrize("source", ["demo:keda", "demo:kube2iam", "demo:cross-account"])
def test_a_plan_of_iam_alone_is_judged_as_one_that_changes_more(source, tmp_path):
    """Such a plan spares checking some workloads twice."""
    cluster, namespace = idkit.open(source), tmp_path / "namespace.json"
    namespace.write_text(json.dumps({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "idle"}}))
    for arn in cluster.roles.role:
        gone = resource("aws_iam_role.gone", "delete", {"arn": arn})
        plan = write_plan(tmp_path / "plan.json", gone)
        alone, beside = (cluster.with_changes(*files).check().to_dict() for files in ([plan], [plan, namespace]))
        for part in ("findings", "resolved"):
            assert [each["message"] for each in alone[part]] == [each["message"] for each in beside[part]], arn


def test_a_fault_behind_a_controller_that_breaks_is_not_resolved(check):
    gone = resource("aws_iam_role.operator", "delete", {"arn": f"arn:aws:iam::{HOME}:role/keda-operator"})
    report = check(gone, cluster=idkit.open("demo:keda"))
    assert report.verdict == "broken" and report.resolved.empty
