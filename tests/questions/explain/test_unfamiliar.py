"""Errors that name no call, judged by their clues."""

import pytest

import idkit
from idkit.analysis.rules.hops import MALFORMED
from tests.failures import crashed
from tests.support.manifests import container
from tests.support.policies import allow
from tests.worlds import HOME, READ, irsa, opened, plain, pod_identity, raised, said, world_after

QUEUE = "error receiving message from sqs: not authorized"
BUCKET = "PUT https://b.s3.eu-west-1.amazonaws.com/k returned 401"
NOTHING = "boot error: no usable AWS creds"
MOUNT = "Mounting arguments: -t efs -o {} fs-0123abcd:/ /x Output: access denied by server while mounting 127.0.0.1:/"


def efs_driver(action):
    image = [container("efs-plugin", "public.ecr.aws/efs-csi-driver/amazon/aws-efs-csi-driver:v2.1.0")]
    return irsa(allow(action), name="efs-csi-node", namespace="kube-system", kind="DaemonSet", containers=image)


@pytest.mark.parametrize(
    ("step", "text", "rule", "verdict"),
    [
        (irsa(READ), QUEUE, "permission-missing", "unknown"),
        (irsa(allow("sqs:*")), QUEUE, "sdk-ignores-identity", "unknown"),
        (irsa(allow("sqs:*")), BUCKET, "permission-missing", "unknown"),
        (irsa(READ), BUCKET, "permission-missing", "unknown"),
        (irsa(READ), "aws: failed to list hosted zones", "permission-missing", "unknown"),
        (irsa(READ, trusted="old"), NOTHING, "trust-condition-mismatch", "broken"),
        (irsa(READ), NOTHING, "sdk-ignores-identity", "unknown"),
        (pod_identity(allow("s3:*")), BUCKET, "sdk-ignores-identity", "unknown"),
        (irsa(READ), "UnauthorizedOperation: You are not authorized", "permission-missing", "unknown"),
        (irsa(READ), "error: IMDSv2 token request timed out", "not-reproduced", "unknown"),
        (plain(), BUCKET, "node-role-fallback", "unknown"),
    ],
)
def test_only_the_evidence_makes_a_guess_sure(step, text, rule, verdict):
    report = opened(world_after(step, crashed(text))).explain(who="shop/orders")
    assert (raised(report)[0], report.verdict) == (rule, verdict)
    assert idkit.explain(text).verdict == "unknown"


@pytest.mark.parametrize("text", [QUEUE, BUCKET, NOTHING])
def test_check_reports_a_guess_as_unknown_and_only_while_the_pod_is_down(text):
    assert opened(world_after(irsa(READ), crashed(text))).check().verdict == "unknown"
    assert raised(opened(world_after(irsa(READ), crashed(text, ready=True))).check()) == []


@pytest.mark.parametrize(
    ("allowed", "options", "rule", "words"),
    [
        ("Describe*", "tls,iam", "permission-missing", "kube-system/efs-csi-node"),
        ("Client*", "tls,iam", "evidence-missing", "elasticfilesystem:ClientMount"),
        ("Describe*", "tls", "mount-option-missing", "lacks the option iam"),
    ],
)
def test_an_efs_mount_is_the_drivers(allowed, options, rule, words):
    driver = efs_driver(f"elasticfilesystem:{allowed}")
    report = opened(world_after(plain(), driver)).explain(MOUNT.format(options), "shop/orders")
    assert (raised(report)[0], report.verdict) == (rule, "unknown")
    assert words in said(report)


@pytest.mark.parametrize(
    ("allowed", "rule"), [("elasticfilesystem", "permission-missing"), ("s3files", "evidence-missing")]
)
def test_s3_files_has_its_own_action(allowed, rule):
    text = MOUNT.format("tls").replace("-t efs", "-t s3files").replace(" Output", "\nOutput")
    report = opened(world_after(plain(), efs_driver(f"{allowed}:*"))).explain(text, "shop/orders")
    assert (raised(report)[0], report.verdict) == (rule, "unknown")
    assert "`s3files:ClientMount`" in said(report)


@pytest.mark.parametrize(
    ("resource", "rule"), [(f"arn:aws:sqs:eu-west-1:{HOME}:old", "permission-missing"), ("*", "not-reproduced")]
)
def test_a_denial_without_a_resource_most_likely_went_to_another(resource, rule):
    text = f"User: arn:aws:sts::{HOME}:assumed-role/orders/1 is not authorized to perform: sqs:SendMessage"
    report = opened(world_after(irsa(allow("sqs:*", resource)))).explain(text)
    assert (raised(report)[0], report.verdict) == (rule, "unknown")


def test_a_role_may_be_assuming_itself_where_the_accounts_are_blanked_out():
    caller, target = "arn:aws:sts::xx:assumed-role/orders/1", "arn:aws:iam::yy:role/orders"
    report = idkit.explain(f"User: {caller} is not authorized to perform: sts:AssumeRole on resource: {target}")
    assert report.verdict == "unknown"
    assert "assumes itself" in said(report)


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("UnauthorizedOperation: Encoded authorization failure message: cut", "decode-authorization-message"),
        (QUEUE, "AttributeValue=AssumeRoleWithWebIdentity"),
    ],
)
def test_the_suspects_include_what_no_snapshot_holds(text, command):
    report = opened(world_after(irsa(allow("*")))).explain(text, "shop/orders")
    assert command in str(report.to_dict()["findings"][0])


def test_no_policy_is_blamed_for_a_target_that_is_no_role():
    caller, target = f"arn:aws:sts::{HOME}:assumed-role/orders/1", f"arn:aws:iam::{HOME}:role:reader"
    text = f"User: {caller} is not authorized to perform: sts:AssumeRole on resource: {target}"
    assert raised(opened(world_after(irsa(READ))).explain(text)) == raised(idkit.explain(text)) == [MALFORMED.name]


@pytest.mark.parametrize(("step", "rule"), [(irsa(READ), "sdk-ignores-identity"), (plain(), "node-role-fallback")])
def test_a_nodes_role_in_a_services_own_refusal_shows_who_called(step, rule):
    text = f"no permissions for [indices:data/write/bulk] and User [name=arn:aws:iam::{HOME}:role/prod-node, roles=[]]"
    assert raised(opened(world_after(step)).explain(text, "shop/orders"))[0] == rule
