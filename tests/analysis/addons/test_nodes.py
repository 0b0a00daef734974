"""The roles that no pod holds."""

import pytest

from tests.analysis.addons.worlds import HOME, NOTHING, check, install, mended, rules, words
from tests.support.manifests import container
from tests.support.policies import WITH_TAGS, allow, trusts
from tests.support.world import World

EC2 = trusts("ec2.amazonaws.com", kind="Service")
LOG_IN = allow("ecr:GetAuthorizationToken")
AWAY = "444455556666"


def pulling(world, account=HOME, phase="Pending", **more):
    image = f"{account}.dkr.ecr.eu-west-1.amazonaws.com/shop/orders:1"
    (pod,) = world.workload("shop", "orders", containers=[container("orders", image)], **more)
    pod["status"] = {"phase": phase}


@pytest.mark.parametrize(
    ("allows", "pod", "found"),
    [
        ([], {}, ["permission-missing"]),
        ([], {"phase": "Running"}, ["add-on-degraded"]),
        ([], {"imagePullSecrets": [{"name": "ecr"}]}, []),
        ([LOG_IN], {}, ["add-on-degraded"]),
        ([LOG_IN], {"account": AWAY}, ["permission-missing"]),
        ([allow("ecr:*")], {"account": AWAY}, []),
    ],
)
def test_the_node_pulls_images(allows, pod, found):
    pulling(world := World(node_allows=allows), **pod)
    result = check(world)
    assert (rules(result), rules(mended(result))) == (found, [])
    assert all(finding.subject == world.node_role for finding in result.findings)


def test_one_workload_reads_the_node_role_only_while_it_waits():
    for phase, found in (("Pending", ["permission-missing"]), ("Running", [])):
        pulling(world := World(), phase=phase)
        assert rules(check(world, namespace="shop")) == found


def test_on_fargate_the_execution_role_pulls():
    world = World(node_allows=[allow("ecr:*")])
    role = world.aws.role("fargate", trusts("eks-fargate-pods.amazonaws.com", kind="Service"), NOTHING)
    world.access_entry(role, "FARGATE_LINUX")
    profile = {"fargateProfileName": "shop", "clusterName": "prod", "podExecutionRoleArn": role, "selectors": []}
    world.aws.further.append({"fargateProfile": profile})
    pulling(world, nodes=[world.node(fargate=True)], labels={"eks.amazonaws.com/fargate-profile": "shop"})
    assert [(finding.rule.name, finding.subject) for finding in check(world).findings] == [("permission-missing", role)]


def node_class(world, kind, allows=(LOG_IN,), entry="EC2_LINUX", policies=None, exists=True, used=True, **spec):
    if exists:
        role = world.aws.role("gpu", EC2, *allows, path="/nodes/")
        if entry:
            world.access_entry(role, entry, policies=policies)
    world.add(kind, "", "gpu", spec={"role": "gpu", **spec})
    ref = {"kind": kind, "name": "gpu" if used else "other"}
    world.add("NodePool", "", "gpu", spec={"template": {"spec": {"nodeClassRef": ref}}})


@pytest.mark.parametrize(
    ("passes", "made", "found"),
    [
        ("nodes/gpu", {}, []),
        ("gpu", {}, ["permission-missing"]),
        ("*", {"exists": False}, ["role-missing"]),
        ("*", {"exists": False, "used": False}, ["add-on-degraded"]),
        ("*", {"entry": ""}, ["principal-not-mapped"]),
        ("*", {"entry": "", "used": False}, []),
        ("*", {"allows": [NOTHING]}, ["permission-missing"]),
    ],
)
def test_a_node_class_of_karpenter(passes, made, found):
    world = World()
    rest = allow(["ec2:*", "eks:*", "iam:*InstanceProfile"])
    install(world, "karpenter/controller:1.6.0", rest, allow("iam:PassRole", world.aws.arn(f"role/{passes}")))
    node_class(world, "EC2NodeClass", **made)
    result = check(world)
    assert rules(result) == found
    assert rules(mended(result)) == ([] if made.get("exists", True) else found)


LAUNCH_KEYS = ["eks:eks-cluster-name", "eks:kubernetes-node-class-name", "eks:kubernetes-node-pool-name"]
LAUNCH = allow(
    "ec2:*",
    StringEquals={"aws:RequestTag/eks:eks-cluster-name": "${aws:PrincipalTag/eks:eks-cluster-name}"},
    **{"ForAllValues:StringLike": {"aws:TagKeys": LAUNCH_KEYS}},
)
JOINS = {"entry": "EC2", "policies": {"AmazonEKSAutoNodePolicy": []}}


@pytest.mark.parametrize(
    ("trusted", "allows", "made", "found", "said"),
    [
        (WITH_TAGS, [LAUNCH], JOINS, [], ""),
        ("sts:AssumeRole", [LAUNCH], JOINS, ["tag-session-missing"], "control-plane"),
        (WITH_TAGS, [LAUNCH], JOINS | {"tags": {"team": "shop"}}, ["add-on-degraded"], "own tags"),
        (WITH_TAGS, [LAUNCH], {"entry": ""}, ["principal-not-mapped"], "gpu"),
        (WITH_TAGS, [LAUNCH], {"entry": "EC2"}, ["rbac-denied"], "AmazonEKSAutoNodePolicy"),
    ],
)
def test_auto_mode_acts_as_the_cluster_role(trusted, allows, made, found, said):
    world = World()
    role = world.aws.role("control-plane", trusts("eks.amazonaws.com", trusted, "Service"), allow("iam:*"), *allows)
    world.cluster |= {"roleArn": role, "computeConfig": {"enabled": True}}
    node_class(world, "NodeClass", **made)
    result = check(world)
    assert (rules(result), rules(mended(result))) == (found, [])
    assert said in words(result)


@pytest.mark.parametrize("shared", [False, True])
def test_an_auto_mode_class_needs_an_entry_of_its_own_type(shared):
    world = World(node_allows=[allow("ecr:*")])
    world.cluster |= {"computeConfig": {"enabled": True}}
    world.access_entry(world.aws.role("auto", trusts("ec2.amazonaws.com", kind="Service"), allow("ecr:*")), "EC2_LINUX")
    world.add("NodeClass", "", "own", spec={"role": "prod-node" if shared else "auto"})
    world.add(
        "NodePool", "", "own", spec={"template": {"spec": {"nodeClassRef": {"kind": "NodeClass", "name": "own"}}}}
    )
    (finding,) = (result := check(world)).findings
    assert "Auto Mode needs `EC2`" in finding.message
    assert not finding.changes if shared else rules(mended(result)) == []


def test_a_bare_role_of_auto_mode_is_given_the_managed_policies():
    world = World()
    role = world.aws.role("control-plane", trusts("eks.amazonaws.com", WITH_TAGS, "Service"), allow("iam:*"))
    world.cluster |= {"roleArn": role, "computeConfig": {"enabled": True}}
    node_class(world, "NodeClass", **JOINS)
    (finding,) = (result := check(world)).findings
    assert finding.rule.name == "permission-missing" and "ec2:CreateFleet" in finding.message
    assert "arn:aws:iam::aws:policy/AmazonEKSLoadBalancingPolicy" in [change.policy for change in finding.changes]
    assert rules(mended(result)) == ["evidence-missing"]  # a dump doesn't hold a policy that nothing uses


def test_pods_are_not_stale_because_kube2iam_runs_on_only_some_of_their_nodes():
    world = World()
    world.node()
    world.workload("kube-system", "kube2iam", "DaemonSet", nodes=list(world.nodes)[:1], hostNetwork=True)
    world.workload(
        "shop", "orders", annotations={"iam.amazonaws.com/role": "orders"}, nodes=list(world.nodes), replicas=3
    )
    found = rules(check(world))
    assert "kube2iam-absent" in found and "pod-stale-identity" not in found
