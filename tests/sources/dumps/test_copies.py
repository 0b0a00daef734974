"""Two copies of one object: the newer counts where that can be told, and otherwise neither, in any order."""

import json
from itertools import permutations

import pytest

import idkit
from idkit.model.snapshot import Origin, ReadKey
from idkit.sources.dumps import from_objects
from tests.model import raw
from tests.sources.live import world as w

ROLE = raw.arn("role/api")


def in_any_order(*objects):
    return [from_objects({"": order}, Origin()) for order in permutations(objects)]


def account(role, **meta):
    return raw.obj("ServiceAccount", "api", meta={"annotations": {"eks.amazonaws.com/role-arn": role}, **meta})


def test_equal_copies_are_one():
    for found in in_any_order(raw.pod(), raw.pod(), raw.details(raw.role()), {"Role": raw.role()}):
        assert found.pods and found.principals and not found.notes
        assert {read.outcome for read in found.reads.values()} == {"ok"}


def test_the_order_of_a_policys_principals_is_no_difference():
    trusts = [w.allow("sts:AssumeRole", Principal={"AWS": list(order)}) for order in ("ab", "ba")]
    for found in in_any_order(*(raw.details(raw.role(AssumeRolePolicyDocument=trust)) for trust in trusts)):
        assert ROLE in found.principals


def test_the_higher_resource_version_wins():
    for found in in_any_order(account("old", resourceVersion="99"), account("new", resourceVersion="100")):
        assert list(found.service_accounts["web/api"].annotations.values()) == ["new"]
        assert found.has_read(ReadKey("serviceaccounts", "web"))


@pytest.mark.parametrize("meta", [{}, {"resourceVersion": "7", "uid": "of another cluster"}])
def test_objects_that_differ_are_not_read(meta):
    for found in in_any_order(account("a", resourceVersion="5"), account("b", **meta)):
        assert not found.service_accounts
        assert "object 1 and object 2" in found.outcome(ReadKey("serviceaccounts", "web")).detail


def test_the_association_that_was_modified_last_wins():
    old, new = (
        {"association": raw.association(roleArn=role, modifiedAt=f"2026-0{month}-01T00:00:00Z")}
        for role, month in (("old", 5), ("new", 6))
    )
    for found in in_any_order(old, new, {"associations": [raw.association()]}):
        assert found.associations["web/api"].role == "new"


def test_what_only_one_whole_listing_has_is_in_doubt():
    described = {"association": raw.association(roleArn="r")}
    for found in in_any_order({"associations": []}, {"associations": [raw.association()]}, described):
        assert found.associations["web/api"].role is None and not found.has_read(ReadKey("association", "web/api"))
    for found in in_any_order(raw.details(raw.role("both")), raw.details(raw.role("both"), raw.role())):
        assert list(found.principals) == [raw.arn("role/both")]
        assert not found.has_read(ReadKey("iam-roles", raw.ACCOUNT))


def test_a_role_without_the_policy_that_another_output_shows_is_in_doubt():
    own = [{"PolicyName": "own", "PolicyDocument": raw.GRANT}]
    for found in in_any_order(raw.details(raw.role()), {"RoleDetailList": [raw.role(RolePolicyList=own)]}):
        assert found.principals[ROLE].inline is None and not found.has_read(ReadKey("permissions", ROLE))


def test_listings_of_different_namespaces_add_up():
    listings = ({"associations": [raw.association(namespace=name)]} for name in "ab")
    for found in in_any_order(*listings):
        assert len(found.associations) == 2 and {read.outcome for read in found.reads.values()} == {"ok"}


@pytest.mark.parametrize(
    ("change", "check", "can"),
    [
        ({}, "ok", "ok"),
        ({"AssumeRolePolicyDocument": w.irsa_trust("shop:old")}, "unknown", "unknown"),
        ({"AttachedManagedPolicies": []}, "ok", "unknown"),
        ({"PermissionsBoundary": {"PermissionsBoundaryArn": w.policy_arn("table")}}, "unknown", "unknown"),
    ],
    ids=["another role", "trust", "policies", "boundary"],
)
@pytest.mark.parametrize("name", ["a-old.json", "z-old.json"])
def test_a_verdict_is_unknown_only_where_it_depends_on_the_copy(tmp_path, name, change, check, can):
    role = w.role("orders", w.irsa_trust("shop:orders"), attached=[w.policy_arn("queue")])
    variables = {"AWS_ROLE_ARN": role["Arn"], "AWS_WEB_IDENTITY_TOKEN_FILE": "/t/token"}
    container = {"name": "app", "env": [{"name": key, "value": value} for key, value in variables.items()]}
    container["volumeMounts"] = [{"name": "t", "mountPath": "/t"}]
    token = {"serviceAccountToken": {"path": "token", "audience": "sts.amazonaws.com"}}
    spec = {"serviceAccountName": "orders", "containers": [container]}
    spec["volumes"] = [{"name": "t", "projected": {"sources": [token]}}]
    rest = [w.cluster(), {"Url": w.HOST, "ClientIDList": ["sts.amazonaws.com"]}, {"associations": []}]
    rest += [w.kube("Pod", "shop/orders", spec=spec), w.workload("shop/orders", role=role["Arn"])[0]]
    policies = [
        w.managed(w.policy_arn(each), w.allow(f"{each}:*".replace("queue", "sqs"))) for each in ("queue", "table")
    ]
    files = {
        "rest.json": rest,
        "iam.json": {"RoleDetailList": [role, w.role("other", w.irsa_trust("a:b"))], "Policies": policies},
        name: {"RoleDetailList": [role | change, w.role("other", w.irsa_trust("a:c"))], "Policies": policies},
    }
    for file, content in files.items():
        (tmp_path / file).write_text(json.dumps(content))
    cluster = idkit.open(tmp_path)
    call = cluster.can("shop/orders", "sqs:SendMessage", f"arn:aws:sqs:eu-west-1:{w.HOME}:jobs")
    assert (cluster.check("shop/orders").verdict, call.verdict) == (check, can)
    assert name in str(call.to_dict()["gaps"])
