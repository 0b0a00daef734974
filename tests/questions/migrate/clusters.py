"""Clusters to move, and ways to look at a plan."""

import json

from msgspec.structs import replace

from idkit.api.report import result_of
from tests.support.inside import snapshot_in
from tests.support.manifests import container
from tests.support.policies import POD_IDENTITY, allow, trusts
from tests.worlds import (
    AWAY,
    HOME,
    READ,
    TOKEN,
    annotated_late,
    arn,
    holding,
    irsa,
    kube2iam,
    plain,
)

WHO, READER = "shop/orders", arn("reader", AWAY)
ASSUME = allow("sts:AssumeRole", READER)
BY_HAND = {"AWS_ROLE_ARN": arn("orders"), "AWS_WEB_IDENTITY_TOKEN_FILE": TOKEN}


def row_of(report, name=WHO):
    return next(row for row in report.to_dict()["plan"] if name in row["workloads"])


def words_of(row):
    return " ".join([*row["reasons"], *row["caveats"], *row["steps"]])


def trust_of(cluster, role="orders"):
    return json.dumps(next(p.trust for p in snapshot_in(cluster).principals.values() if p.arn.endswith(f"/{role}")))


def node_allows(*statements):
    def step(world):
        policy = world.aws.managed("apps", *statements)
        world.aws.roles["prod-node"]["AttachedManagedPolicies"].append({"PolicyName": "apps", "PolicyArn": policy})

    return step


def reader(trusted=None, **condition):
    return lambda world: world.account("data", AWAY).role("reader", trusts(trusted or arn("orders"), **condition))


def no_eks_auth(world):
    world.aws.roles["prod-node"]["AttachedManagedPolicies"] = []


def closed_egress(world):
    agent = container("aws-eks-nodeagent", args=["--enable-network-policy=true"])
    world.workload("kube-system", "aws-node", "DaemonSet", [container("aws-node"), agent], hostNetwork=True)
    world.add("NetworkPolicy", "shop", "closed", spec={"podSelector": {}, "policyTypes": ["Egress"]})


def on_new_node(labels=None, fargate=False):
    def step(world):
        world.nodes = [world.node(labels, fargate=fargate)]

    return step


def auto_mode(world):
    on_new_node({"eks.amazonaws.com/compute-type": "auto"})(world)
    world.items = {key: item for key, item in world.items.items() if key[0] != "Node" or key[2] in world.nodes}
    world.access_entry(world.node_role, "EC2", groups=["system:nodes"])


def role_abroad(world):
    data = world.account("data", AWAY)
    data.providers[world.issuer] = ["sts.amazonaws.com"]
    bucket = allow("s3:GetObject", "arn:aws:s3:::orders/*")
    world.service_account("shop", "orders", data.role("orders", world.irsa("shop", "orders", data), bucket))
    world.workload("shop", "orders")


def legacy(world):
    world.aws.role("orders", trusts(world.node_role), READ)
    world.workload("shop", "orders", annotations={"iam.amazonaws.com/role": "orders"})


def associated_late(world):
    world.agent()
    world.associate("shop", "orders", arn("orders"))


def started_before_its_association(world):
    role = world.aws.role("orders", POD_IDENTITY, READ)
    world.workload("shop", "orders", "StatefulSet")
    associated_late(world)
    world.associate("shop", "cart", role)
    world.workload("shop", "cart")


def scaled_by_keda(**identity):
    def step(world):
        world.add("TriggerAuthentication", "shop", "aws", spec={"podIdentity": {"provider": "aws", **identity}})
        queue = {"queueURL": f"https://sqs.eu-west-1.amazonaws.com/{HOME}/orders", "awsRegion": "eu-west-1"}
        trigger = {"type": "aws-sqs-queue", "metadata": queue, "authenticationRef": {"name": "aws"}}
        world.add("ScaledObject", "shop", "orders", spec={"scaleTargetRef": {"name": "orders"}, "triggers": [trigger]})
        role = world.aws.roles["orders"]
        role["AssumeRolePolicyDocument"]["Statement"].append(world.irsa("keda", "keda-operator"))
        irsa(READ, name="keda-operator", namespace="keda")(world)

    return step


# The steps that make the cluster, where the row starts from, and words that the row must hold.
READY = {
    "IRSA": ([irsa(READ, replicas=3)], "irsa", "installs the agent"),
    "CronJob": ([irsa(READ, kind="CronJob")], "irsa", "cut-over"),
    "scaled to zero": ([irsa(READ, replicas=0)], "irsa", "cut-over"),
    "broken IRSA": ([irsa(READ, trusted="old")], "irsa", "trust"),
    "older than its annotation": ([annotated_late], "irsa", "gives up the rights of `prod-node`"),
    "Auto Mode": ([auto_mode, irsa(READ)], "irsa", "built in"),
    "eks-auth": ([no_eks_auth, irsa(READ)], "irsa", "eks-auth right"),
    "proxy": ([irsa(READ, env={"HTTP_PROXY": "http://proxy:3128", "NO_PROXY": ".svc"})], "irsa", "from the proxy"),
    "network policy": ([irsa(READ), closed_egress], "irsa", "network policy"),
    "hand-set pair": ([irsa(READ, env=BY_HAND)], "irsa", "hand-set"),
    "half a pair": ([irsa(READ, env={"AWS_ROLE_ARN": arn("orders")})], "node-role", "hand-set `AWS_ROLE_ARN`"),
    "role in another account": ([role_abroad], "irsa", "target role"),
    "node's role": ([node_allows(READ), plain(), plain("cart")], "node-role", "may lean"),
    "node's role, as default": ([node_allows(READ), plain(account="default")], "node-role", "own service account"),
    "kube2iam": ([kube2iam, legacy], "kube2iam", "cut-over"),
    "older than its association": ([started_before_its_association], "node-role", "`orders-0` started before its"),
    "association without trust": ([irsa(READ), associated_late], "irsa", "started before its association"),
    "scaled by KEDA": ([irsa(READ, allow("sqs:*")), scaled_by_keda(identityOwner="workload")], "irsa", "cut-over"),
}


def as_read(snapshot):
    """A tried state, as if the changes had been made and the cluster read again."""
    return holding(snapshot.replace(origin=replace(snapshot.origin, simulated=())))


def after_moving(cluster, *who, **options):
    return as_read(snapshot_in(cluster.after(cluster.migrate(*who, **options))))


def cleaned_up(cluster, *who):
    return after_moving(cluster, *who, clean_up=True, confirmed="all")


def plan_of(report):
    return result_of(report).answer.plan


def state_of(snapshot):
    """What a rollback must restore. A variable that is put back comes last, so their order doesn't count."""
    pods = {
        key: (pod.spec.service_account, pod.annotations, [set(each.env) for each in pod.spec.containers])
        for key, pod in snapshot.pods.items()
    }
    names = ("principals", "associations", "service_accounts", "addons", "network_policies")
    return {name: getattr(snapshot, name) for name in names} | {"pods": pods}
