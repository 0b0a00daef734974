"""A printed script never takes a working role away, with the real aws and kubectl."""

import json

from msgspec.structs import replace

import idkit
from idkit.analysis.fixes.apply import is_made
from idkit.analysis.fixes.build import associate
from idkit.api.cluster import session_of
from idkit.model import changes as m
from idkit.model.aws import AccessPolicy
from idkit.model.kube import RbacRule, Subject
from idkit.render.fixes.cards import Printed
from tests.lab import require
from tests.render.fixes.running import stops, succeeds
from tests.render.fixes.samples import role, staged
from tests.render.fixes.test_end_to_end import account_state, identities
from tests.support.inside import snapshot_in
from tests.support.policies import POD_IDENTITY, trusts
from tests.support.world import World
from tests.worlds import READ, irsa, kube2iam, world_after

PODS = "/api/v1/namespaces/shop/pods"


def shared_statement(world):
    """One statement names two service accounts, so that a clean-up edits it and can't just drop it."""
    statement = world.irsa("shop", "orders") | {"Sid": "Shop"}
    tests = statement["Condition"]["StringEquals"]
    key = next(key for key in tests if key.endswith(":sub"))
    tests[key] = [tests[key], "system:serviceaccount:shop:carts"]
    world.service_account("shop", "orders", world.aws.role("orders", statement, READ))
    world.workload("shop", "orders", replicas=2)


def by_kube2iam(world):
    kube2iam(world)
    world.aws.role("orders", trusts(world.node_role), READ)
    world.workload("shop", "orders", annotations={"iam.amazonaws.com/role": "orders"})


def moved(lab, tmp_path, step):
    require("aws", "kubectl")
    lab.seed(world_after(World.agent, step).objects())
    plan, first = (
        idkit.open("kube:lab").migrate("shop/orders", accept=True),
        (account_state(lab), identities("shop/orders")),
    )
    with lab.controllers():
        succeeds(plan.script, tmp_path)
    return plan, first, idkit.open("kube:lab").migrate("shop/orders", clean_up=True, confirmed="all")


def test_a_clean_up_after_try_it_prints_nothing(lab):
    lab.seed(world_after(irsa(READ)).objects())
    cluster = idkit.open("kube:lab")
    clean_up = cluster.after(cluster.migrate("shop/orders", accept=True)).migrate(
        "shop/orders", clean_up=True, confirmed="all"
    )
    assert "annotat" not in json.dumps(clean_up.to_dict()["plan"][0]["steps"]).lower()
    assert "kubectl" not in clean_up.to_text(expand=True)


def test_a_clean_up_checks_the_replacement_and_the_rollback_works_after_it(lab, tmp_path):
    plan, first, clean_up = moved(lab, tmp_path, shared_statement)
    state, iam = account_state(lab), lab.client("iam")
    pod = lab.kube.get(PODS)["items"][0]

    associations, lab.cluster.associations = lab.cluster.associations, {}
    assert "association of service account shop/orders is gone" in stops(clean_up.script, tmp_path)
    lab.cluster.associations = associations

    def ready(status):
        lab.kube.patch(
            f"{PODS}/{pod['metadata']['name']}/status",
            {"status": {"conditions": [{"type": "Ready", "status": status}]}},
        )

    ready("False")
    assert "is not ready" in stops(clean_up.script, tmp_path)
    ready("True")

    # A pod of a workload that the plan never saw, with the old wiring.
    variables = [
        {"name": "AWS_ROLE_ARN", "value": role("orders")},
        {"name": "AWS_WEB_IDENTITY_TOKEN_FILE", "value": "/t"},
    ]
    spec = {"serviceAccountName": "orders", "containers": [{"name": "app", "image": "app", "env": variables}]}
    lab.kube.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "late"}, "spec": spec}
    )
    assert "pod shop/late still uses IRSA" in stops(clean_up.script, tmp_path)
    lab.kube.delete(f"{PODS}/late")
    assert account_state(lab) == state

    with lab.controllers():
        succeeds(clean_up.script, tmp_path)
        assert "shop:orders" not in json.dumps(iam.get_role(RoleName="orders")["Role"]["AssumeRolePolicyDocument"])
        succeeds(plan.rollback, tmp_path)
    assert (account_state(lab), identities("shop/orders")) == first


def test_the_rollback_of_a_move_from_kube2iam_works_after_its_clean_up(lab, tmp_path):
    plan, first, clean_up = moved(lab, tmp_path, by_kube2iam)
    with lab.controllers():
        succeeds(clean_up.script, tmp_path)
        assert "iam.amazonaws.com/role" not in json.dumps(lab.kube.get(PODS))
        succeeds(plan.rollback, tmp_path)
    assert (account_state(lab), identities("shop/orders")) == first


def test_an_add_on_keeps_the_rest_of_its_list_and_its_role(lab, tmp_path):
    require("aws")
    world = World()
    arn = world.aws.role("ebs", POD_IDENTITY, READ)
    world.service_account("kube-system", "ebs-csi-controller-sa")
    lab.seed(world.objects())
    eks, names = lab.client("eks"), {"clusterName": "prod", "addonName": "aws-ebs-csi-driver"}
    eks.create_addon(**names, serviceAccountRoleArn=arn)
    eks.update_addon(**names, podIdentityAssociations=[{"serviceAccount": "other", "roleArn": arn}])
    snapshot = session_of(idkit.open("kube:lab")).complete()
    printed = Printed("Move", staged(associate("kube-system", "ebs-csi-controller-sa", arn)), snapshot)

    def owned():
        return sorted(each["serviceAccount"] for each in lab.cluster.associations.values() if each.get("ownerArn"))

    assert f"--service-account-role-arn {arn}" in traced(printed.commands, tmp_path)
    assert owned() == ["ebs-csi-controller-sa", "other"]
    succeeds(printed.undo, tmp_path)
    assert owned() == ["other"]


def traced(text, folder):
    return succeeds(text.replace("set -euo pipefail", "exec 2>&1; set -euxo pipefail"), folder)


def test_access_policies_groups_and_rbac(lab, tmp_path):
    require("aws", "kubectl")
    world = World()
    world.access_entry(world.aws.role("dev", POD_IDENTITY))
    world.workload("shop", "orders")
    lab.seed(world.objects())

    def read():
        cluster = idkit.open("kube:lab")
        cluster.access(role("dev"), "delete", "secrets", namespace="shop")
        return snapshot_in(cluster)

    entry, rule = read().access_entries[role("dev")], RbacRule(("get",), ("",), ("pods",))
    changes = (
        m.AccessEntryEdit(role("dev"), before=entry, after=replace(entry, groups=("dev", "ops"))),
        m.AccessPolicyEdit(role("dev"), before=None, after=AccessPolicy("AmazonEKSViewPolicy", ("shop", "ci"))),
        m.RbacGrant("shop", "reader", Subject("Group", "dev"), rule),
        m.RbacGrant("", "reader", Subject("User", "me"), rule),
    )
    printed = Printed("Fix", staged(*changes), read())
    succeeds(printed.commands, tmp_path)
    assert all(is_made(change, after) for after in [read()] for change in changes)
    assert "eks:DeleteAccessEntry" not in lab.aws.calls
    succeeds(printed.undo, tmp_path)
    assert not any(is_made(change, after) for after in [read()] for change in changes[1:])
    assert read().access_entries[role("dev")] == entry


def test_an_entry_that_is_made_with_its_policy_can_be_made_again_and_undone(lab, tmp_path):
    require("aws", "kubectl")
    world = World()
    world.aws.role("dev", POD_IDENTITY)
    world.workload("shop", "orders")
    lab.seed(world.objects())

    def ask():
        return idkit.open("kube:lab").access(role("dev"), "list", "pods", namespace="shop").to_dict()

    (fix,) = ask()["findings"][0]["fixes"]
    for script, verdict in ((fix["commands"], "ok"), (fix["commands"], "ok"), (fix["undo"], "broken")):
        succeeds(script, tmp_path)
        assert ask()["verdict"] == verdict
