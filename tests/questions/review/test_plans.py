"""What each type of resource does to a cluster where `shop/orders` reads a bucket by IRSA."""

import json

import pytest
from msgspec.structs import replace

from idkit.model import store
from tests.questions.review.plans import created, document, replaced, resource, role, updated, write_plan
from tests.support.inside import snapshot_in
from tests.support.policies import POD_IDENTITY, allow
from tests.worlds import (
    AWAY,
    HOME,
    OBJECT,
    READ,
    arn,
    holding,
    irsa,
    opened,
    plain,
    raised,
    said,
    snapshot_of,
    world_after,
)

LIMIT = f"arn:aws:iam::{HOME}:policy/tagging"
EDIT = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSEditPolicy"
ANNOTATION = "eks.amazonaws.com/role-arn"


def trusting(principal):
    return {"Effect": "Allow", "Principal": {"AWS": principal}, "Action": "sts:AssumeRole"}


def others(world):
    world.agent()
    world.associate("shop", "cart", world.aws.role("cart", POD_IDENTITY, READ))
    world.service_account("shop", "cart")
    world.workload("shop", "cart")
    world.aws.role("archive", trusting(arn("orders")), READ)
    world.access_entry(world.aws.role("deployer", trusting(HOME), READ), policies={"AmazonEKSEditPolicy": None})


WORLD = world_after(irsa(READ), irsa(READ, name="old", trusted="nobody"), others)
CLUSTER = opened(WORLD)
SNAPSHOT = snapshot_in(CLUSTER)
TRUST = WORLD.irsa("shop", "orders")
ORDERS = role("orders", TRUST)
INLINE = {"role": "orders", "name": next(iter(SNAPSHOT.principals[arn("orders")].inline)), "policy": document(READ)}
PROVIDER = next(iter(SNAPSHOT.providers))
CART = {"cluster_name": "prod", "namespace": "shop", "service_account": "cart", "role_arn": arn("cart")}
ENTRY = {"cluster_name": "prod", "principal_arn": arn("deployer")}
ACCOUNT = {"metadata": [{"name": "orders", "namespace": "shop", "annotations": {ANNOTATION: arn("orders")}}]}
IN_TEMPLATE = {"kind": "Deployment", "metadata": [{"name": "orders", "namespace": "shop"}]}
SKIP = {"eks.amazonaws.com/skip-containers": "orders"}
MANIFEST = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "orders", "namespace": "shop"}}
DENIAL = {"Effect": "Deny", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::orders/*"}
NEW_ROLE = created("aws_iam_role.new", {"name": "new", "path": "/", "assume_role_policy": document(TRUST)})
NEW_POLICY = created("aws_iam_role_policy.new", {"name": "read", "policy": document(READ)}, role="aws_iam_role.new.id")
TRUST_BLOCK = {
    "actions": ["sts:AssumeRoleWithWebIdentity"],
    "principals": [{"type": "Federated", "identifiers": [PROVIDER]}],
    "condition": [
        {
            "test": "StringEquals",
            "variable": f"{PROVIDER.partition('/')[2]}:sub",
            "values": ["system:serviceaccount:shop:orders"],
        }
    ],
}


def deferred(block, unknown=None):
    """A trust policy that waits for its data source."""
    data = resource(
        "data.aws_iam_policy_document.trust", "read", None, {"statement": [block]}, {"statement": [unknown or {}]}
    )
    after = {key: value for key, value in ORDERS.items() if key != "assume_role_policy"}
    uses = {"assume_role_policy": "data.aws_iam_policy_document.trust.json"}
    return [data, resource("aws_iam_role.orders", "update", ORDERS, after, {"assume_role_policy": True}, **uses)]


def deleted(address, before):
    return resource(address, "delete", before)


CASES = {
    "only tags": ([updated("aws_iam_role.orders", ORDERS, tags_all={"team": "web"})], []),
    "a forgotten role stays": ([resource("aws_iam_role.orders", "forget", ORDERS)], []),
    "a renamed subject": (
        [updated("aws_iam_role.orders", ORDERS, assume_role_policy=document(WORLD.irsa("shop", "other")))],
        ["trust-condition-mismatch"],
    ),
    "a deleted role": ([deleted("aws_iam_role.orders", ORDERS)], ["role-missing"]),
    "a replaced role loses its policies, and the roles that trusted it": (
        [replaced(ORDERS)],
        ["trust-principal-deleted", "role-has-no-permissions", "permissions-lost"],
    ),
    "a replaced role that gets both again": (
        [
            replaced(ORDERS),
            resource("aws_iam_role_policy.read", "delete create", INLINE, INLINE),
            updated(
                "aws_iam_role.archive",
                role("archive", trusting("x")),
                assume_role_policy=document(trusting(arn("orders"))),
            ),
        ],
        [],
    ),
    "a trust that drops a caller on purpose": (
        [
            updated(
                "aws_iam_role.archive",
                role("archive", trusting("x")),
                assume_role_policy=document(trusting(arn("cart"))),
            )
        ],
        ["trust-principal-mismatch"],
    ),
    "a replaced role's access entry": ([replaced(role("deployer", trusting(HOME)))], ["access-entry-stale"]),
    "a narrower policy": (
        [updated("aws_iam_role_policy.read", INLINE, policy=document(allow("s3:GetObject", OBJECT)))],
        ["permissions-lost"],
    ),
    "a wider policy": ([updated("aws_iam_role_policy.read", INLINE, policy=document(allow("s3:*", "*")))], []),
    "a policy that moves from inline to attached": (
        [
            deleted("aws_iam_role_policy.read", INLINE),
            created("aws_iam_policy.read", {"name": "read", "path": "/", "policy": document(READ)}),
            created("aws_iam_role_policy_attachment.read", {"role": "orders"}, policy_arn="aws_iam_policy.read.arn"),
        ],
        [],
    ),
    "a new boundary": (
        [
            created("aws_iam_policy.limit", {"name": "tagging", "path": "/", "policy": document(allow("sqs:*", "*"))}),
            updated("aws_iam_role.orders", ORDERS, permissions_boundary=LIMIT),
        ],
        ["permissions-lost"],
    ),
    "echoed policies aren't exclusive": (
        [updated("aws_iam_role.orders", ORDERS | {"inline_policy": []}, description="x")],
        [],
    ),
    "exclusive inline policies": (
        [created("aws_iam_role_policies_exclusive.own", {"role_name": "orders", "policy_names": []})],
        ["permissions-lost"],
    ),
    "deleting them removes nothing": ([deleted("aws_iam_role_policies_exclusive.own", {"role_name": "orders"})], []),
    "a provider's audience": (
        [updated("aws_iam_openid_connect_provider.eks", {"arn": PROVIDER}, client_id_list=["other"])],
        ["oidc-audience-missing"] * 2,
    ),
    "a bucket's denial": (
        [created("aws_s3_bucket_policy.orders", {"bucket": "orders", "policy": document(DENIAL)})],
        ["permissions-lost"] * 2,
    ),
    "a deleted association": ([deleted("aws_eks_pod_identity_association.cart", CART)], ["identity-lost"]),
    "another cluster's": ([deleted("aws_eks_pod_identity_association.cart", CART | {"cluster_name": "green"})], []),
    "the agent goes": (
        [deleted("aws_eks_addon.agent", {"cluster_name": "prod", "addon_name": "eks-pod-identity-agent"})],
        ["agent-missing"],
    ),
    "a deleted access entry": ([deleted("aws_eks_access_entry.deployer", ENTRY)], ["principal-not-mapped"]),
    "a deleted access policy": (
        [deleted("aws_eks_access_policy_association.edit", ENTRY | {"policy_arn": EDIT})],
        ["permissions-lost"],
    ),
    "an annotation that goes": (
        [updated("kubernetes_service_account_v1.orders", ACCOUNT, metadata=[{"name": "orders", "namespace": "shop"}])],
        ["identity-lost", "annotation-missing"],
    ),
    "a hidden map of annotations": (
        [
            resource(
                "kubernetes_service_account.orders", "update", ACCOUNT, ACCOUNT, {"metadata": [{"annotations": True}]}
            )
        ],
        ["evidence-missing"],
    ),
    "deleted kubernetes_annotations": (
        [
            deleted(
                "kubernetes_annotations.orders", {"kind": "ServiceAccount", "annotations": {ANNOTATION: "x"}} | ACCOUNT
            )
        ],
        ["identity-lost", "annotation-missing"],
    ),
    "a template's annotation that skips its container": (
        [created("kubernetes_annotations.pods", IN_TEMPLATE | {"template_annotations": SKIP})],
        ["identity-lost"],
    ),
    "a template's annotations that are unknown": (
        [created("kubernetes_annotations.pods", IN_TEMPLATE, template_annotations="local.notes")],
        ["evidence-missing"],
    ),
    "a manifest that names a new role": (
        [
            NEW_ROLE,
            NEW_POLICY,
            resource(
                "kubernetes_manifest.orders",
                "update",
                {"manifest": MANIFEST},
                {"manifest": MANIFEST},
                {"manifest": {"metadata": {"annotations": {ANNOTATION: True}}}, "object": True},
                manifest="aws_iam_role.new.arn",
            ),
        ],
        ["trust-principal-mismatch"],  # `archive` trusts the old one
    ),
    "a deferred document that is whole": (deferred(TRUST_BLOCK), []),
    "a deferred document that is wrong": (
        deferred(TRUST_BLOCK | {"actions": ["sts:AssumeRole"]}),
        ["trust-action-missing"],
    ),
    "a deferred document with a hole": (
        deferred(TRUST_BLOCK, {"condition": [{"values": [True]}]}),
        ["evidence-missing"],
    ),
    "an unknown policy of a role that nothing uses": (
        [resource("aws_iam_role_policy.x", "create", None, {"role": "deployer", "name": "x"}, {"policy": True})],
        [],
    ),
    "a release that hides its objects": (
        [updated("helm_release.app", {"name": "app", "namespace": "shop"}, values=[f"{ANNOTATION}: x"])],
        ["evidence-missing"],
    ),
    "a release with no sign of AWS": ([updated("helm_release.app", {"name": "app", "version": "1"}, version="2")], []),
    "a type that isn't interpreted": (
        [updated("aws_organizations_policy.scp", {"content": "a"}, content="b")],
        ["evidence-missing"],
    ),
    "a deleted namespace": (
        [deleted("kubernetes_namespace.shop", {"metadata": [{"name": "shop"}]})],
        ["evidence-missing"],
    ),
    "such a type's tags": ([updated("aws_organizations_policy.scp", {"content": "a"}, tags={"a": "b"})], []),
    "a value of the wrong form": (
        [updated("aws_iam_role.orders", ORDERS, assume_role_policy="[")],
        ["evidence-missing"],
    ),
}


@pytest.fixture
def review(tmp_path):
    return lambda *resources, cluster=CLUSTER, **fields: cluster.with_changes(
        write_plan(tmp_path / "plan.json", *resources, **fields)
    )


@pytest.mark.parametrize("name", CASES)
def test_a_plan_raises_only_what_it_breaks(review, name):
    resources, rules = CASES[name]
    report = review(*resources).check()
    assert sorted(raised(report)) == sorted(rules), said(report)
    addresses = {each["address"] for each in resources}
    assert all(set(change.split(", ")) <= addresses for change in report.table.change)


@pytest.mark.parametrize(
    ("name", "when"),
    [
        ("a narrower policy", "at once"),
        ("a renamed subject", "at the next credential refresh"),
        ("an annotation that goes", "at the next pod"),
    ],
)
def test_a_finding_says_when_it_takes_effect(review, name, when):
    report = review(*CASES[name][0]).check()
    assert report.table.when[0] == when and when in said(report)


def test_what_it_cures_and_how_much_it_weighed(review):
    cure = updated("aws_iam_role.old", role("old", TRUST), assume_role_policy=document(WORLD.irsa("shop", "old")))
    idle = resource("aws_iam_role.orders", "no-op", ORDERS, ORDERS)
    report = review(cure, idle, created("aws_vpc.main", {})).check()
    assert report.verdict == "ok" and list(report.resolved.subject) == ["shop/old"]
    assert report.to_dict()["changes"] | {"causes": 0} == {
        "files": ["plan.json"],
        "considered": 1,
        "passed_over": 1,
        "causes": 0,
    }


def test_every_question_works_on_the_changed_copy(review):
    changed = review(deleted("aws_iam_role_policy.read", INLINE))
    assert changed.can("shop/orders", "s3:GetObject", OBJECT).verdict == "broken"
    assert CLUSTER.can("shop/orders", "s3:GetObject", OBJECT).verdict == "ok"
    assert "permissions-lost" in raised(changed.check("shop/orders")) and not raised(changed.check("shop/cart"))


def test_a_role_with_a_made_up_name_is_followed_through_modules(review):
    made = resource(
        "module.role.aws_iam_role.this",
        "create",
        None,
        {"name_prefix": "cart-", "assume_role_policy": document(TRUST)},
        {"name": True},
    )
    after = {key: value for key, value in CART.items() if key != "role_arn"}
    link = resource("module.link.aws_eks_pod_identity_association.this", "update", CART, after, {"role_arn": True})
    calls = {
        "role": {
            "module": {
                "outputs": {"arn": {"expression": {"references": ["aws_iam_role.this.arn", "aws_iam_role.this"]}}}
            }
        },
        "link": {
            "expressions": {"role": {"references": ["module.role.arn", "module.role"]}},
            "module": {
                "resources": [
                    {
                        "address": "aws_eks_pod_identity_association.this",
                        "expressions": {"role_arn": {"references": ["var.role"]}},
                    }
                ]
            },
        },
    }
    report = review(made, link, configuration={"root_module": {"module_calls": calls}}).check()
    assert raised(report) == ["trust-principal-mismatch"] and "cart-named-at-apply" in said(report)


def test_a_role_of_the_same_name_in_another_account_is_not_ours(review):
    theirs = resource("aws_iam_role.orders", "no-op", ORDERS | {"arn": arn("orders", AWAY)}, ORDERS)
    assert "permissions-lost" not in raised(review(theirs, deleted("aws_iam_role_policy.read", INLINE)).check())


def test_a_launch_template_cuts_off_the_pods_that_use_the_nodes_role(review):
    world = world_after(
        plain(env={"AWS_SDK_LOAD_CONFIG": "1"}, annotations={"iam.amazonaws.com/role": "orders"}),
        irsa(READ, name="cart"),
    )
    snapshot = snapshot_of(world)
    tagged = {key: replace(each, tags={"aws:ec2launchtemplate:id": "lt-1"}) for key, each in snapshot.instances.items()}
    before = {"id": "lt-1", "metadata_options": [{"http_endpoint": "enabled"}]}
    change = updated("aws_launch_template.nodes", before, metadata_options=[{"http_endpoint": "disabled"}])
    changed = review(change, cluster=holding(snapshot.merged(instances=tagged)))
    assert set(changed.identities.query("service_account != 'cart' and namespace == 'shop'").source) == {"none"}
    assert raised(review(change, cluster=holding(snapshot)).check()) == ["evidence-missing"]


def test_no_secret_of_a_plan_reaches_a_report_or_a_snapshot(review, tmp_path):
    trust = trusting(arn("orders")) | {"Condition": {"StringEquals": {"sts:ExternalId": "planted-id"}}}
    values = role("archive", trusting("x"))
    after = values | {
        "assume_role_policy": document(trust),
        "tags_all": {"note": "planted-tag"},
        "description": "planted",
    }
    changed = review(
        resource("aws_iam_role.archive", "update", values, after, sensitive={"assume_role_policy": True}),
        updated("helm_release.app", {"name": "app"}, set_sensitive=[{"name": ANNOTATION, "value": "planted-set"}]),
        updated("aws_iam_role.orders", ORDERS, assume_role_policy="planted-and-no-json"),
        created("kubernetes_config_map.app", {"metadata": [{"name": "app"}], "data": {"DSN": "planted-data"}}),
        created("aws_db_instance.db", {"password": "planted-password"}),
        variables={"password": {"value": "planted-variable"}},
    )
    report = changed.check()
    shown = json.dumps(report.to_dict()) + report.to_markdown() + store.unpack_text(store.pack(snapshot_in(changed)))
    assert report.verdict == "unknown" and "planted" not in shown + changed.save(tmp_path / "s.json").read_text()


@pytest.mark.parametrize(
    ("action", "resource", "lost"), [("s3:*", "*", True), ("s3:*", OBJECT, True), ("ec2:*", "*", False)]
)
def test_a_deny_that_is_wider_than_the_allow_takes_it_away(tmp_path, action, resource, lost):
    policy = {"role": "orders", "name": "limit", "policy": document(allow(action, resource) | {"Effect": "Deny"})}
    plan = write_plan(tmp_path / "plan.json", created("aws_iam_role_policy.limit", policy))
    assert raised(opened(world_after(irsa(READ))).with_changes(plan).check()) == ["permissions-lost"] * lost


def test_a_pod_that_calls_aws_as_the_node_loses_what_the_nodes_role_does(review):
    cluster = opened(world_after(plain(annotations={"iam.amazonaws.com/role": "orders"})))
    node = cluster.identities.query("namespace == 'shop'").role.iloc[0].rpartition("/")[2]
    denial = {"role": node, "name": "limit", "policy": document(allow("*", "*") | {"Effect": "Deny"})}
    found = review(created("aws_iam_role_policy.limit", denial), cluster=cluster).check().findings
    assert list(found.query("rule == 'permissions-lost'").subject) == ["shop/orders", arn(node)]
