"""Changes that leave a workload's role alone and still break it, or the cluster, each beside a harmless twin."""

import copy
import json

import pytest
import yaml

from tests.questions.review.plans import created, document, resource, role, updated, write_plan
from tests.questions.review.test_renders import account, deployment
from tests.support.manifests import WEBHOOK, container
from tests.support.policies import POD_IDENTITY, allow, trusts
from tests.support.vpc import Vpc, id_of
from tests.support.world import VPC
from tests.worlds import HOME, READ, arn, irsa, opened, pod_identity, raised, said, world_after

OWN_KEY, OTHER_KEY = (f"arn:aws:kms:eu-west-1:{HOME}:key/{n * 8}-1111-2222-3333-444455556666" for n in "ab")
EC2, EKS, SSM = (trusts(f"{name}.amazonaws.com", kind="Service") for name in ("ec2", "eks", "ssm"))
VIA_S3 = {"Condition": {"StringEquals": {"kms:ViaService": "s3.eu-west-1.amazonaws.com"}}}


def cluster():
    world = world_after(irsa(READ, allow("kms:Decrypt", OWN_KEY) | VIA_S3))
    world.cluster["roleArn"] = world.aws.role("control", EKS, allow("ec2:DescribeInstances"))
    world.workload("kube-system", "calico-node", "DaemonSet", [container("calico-node")], hostNetwork=True)
    return opened(world)


CLUSTER = cluster()


def setting(**variables):
    obj = deployment()
    obj["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": k, "value": v} for k, v in variables.items()]
    return obj


def manifest(api, kind, name="x", **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}} | fields


def webhook(name="pod-identity-webhook", hook=WEBHOOK, **changes):
    return manifest("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name, webhooks=[hook | changes])


def job(name):
    return manifest("batch/v1", "Job", spec={"template": deployment(account=name)["spec"]["template"]})


def calico(*types):
    return manifest("projectcalico.org/v3", "GlobalNetworkPolicy", spec={"selector": "all()", "types": list(types)})


def egress(*rules):
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": list(rules)}
    return manifest("networking.k8s.io/v1", "NetworkPolicy", spec=spec)


def bucket(name, key):
    return manifest("s3.services.k8s.aws/v1alpha1", "Bucket", spec={"name": name, "encryption": {"kmsKeyID": key}})


def config(key):
    return manifest("v1", "ConfigMap", data={"app.yaml": f"sse:\n  type: SSE-KMS\n  kms_key_id: {key}\n"})


def mutating(**how):
    return manifest("kyverno.io/v1", "ClusterPolicy", spec={"rules": [{"name": "a", "mutate": how}]})


def removing(path):
    return mutating(patchesJson6902=f"- op: remove\n  path: {path}")


def labelling(key):
    return mutating(patchStrategicMerge={"metadata": {"labels": {f"+({key})": "true"}}})


OPT_IN = {"matchLabels": {"identity": "on"}}
HTTPS = {"to": [{"ipBlock": {"cidr": "0.0.0.0/0"}}], "ports": [{"port": 443}]}
RENDERS = {
    "the webhook's pods": (webhook(objectSelector=OPT_IN), webhook(timeoutSeconds=5)),
    "its namespaces": (webhook(namespaceSelector=OPT_IN), webhook("mesh", {"name": "mesh.io"}, objectSelector=OPT_IN)),
    "its rules": (webhook(rules=[{"resources": ["services"]}]), webhook(objectSelector={})),
    "an endpoint": tuple(
        setting(AWS_ENDPOINT_URL_STS=f"https://sts.{region}.amazonaws.com") for region in ("eu-wst-1", "eu-west-1")
    ),
    "a profile": (setting(AWS_PROFILE="prod"), setting(AWS_STAGE="prod", AWS_PROFILE="")),
    "a proxy": (setting(https_proxy="p.corp:80"), setting(https_proxy="p.corp:80", NO_PROXY=".amazonaws.com")),
    "a policy's patch": tuple(removing(f"/metadata/annotations/{k}") for k in ("eks.amazonaws.com~1role-arn", "team")),
    "its patch of pods": (removing("/spec/containers/0/env"), removing("/spec/containers/0/resources")),
    "its label": (labelling("eks.amazonaws.com/skip-pod-identity-webhook"), labelling("team")),
    "a job": (job("nobody"), job("orders")),
    "another network policy": (calico("Ingress", "Egress"), calico("Ingress")),
    "a network policy": (egress(), egress(HTTPS)),
    "a workload's key": (setting(SSE_KEY=OTHER_KEY), setting(SSE_KEY=OWN_KEY)),
    "its alias": (setting(KMS_KEY_ID="alias/orders"), setting(KMS_KEY_ID="alias/aws/s3")),
    "a key in a file": (config(OTHER_KEY[-36:]), config(OWN_KEY[-36:])),
    "a bucket's key": (bucket("orders", OTHER_KEY), bucket("orders", OWN_KEY)),
    "whose bucket it is": (bucket("orders", OTHER_KEY), bucket("logs", OTHER_KEY)),
}


@pytest.mark.parametrize("name", RENDERS)
def test_a_render_that_breaks_never_passes_and_its_twin_is_quiet(tmp_path, name):
    def review(obj):
        (tmp_path / "render.yaml").write_text(yaml.safe_dump_all([account(), obj]))
        return CLUSTER.with_changes(tmp_path / "render.yaml", namespace="shop").check()

    breaking, harmless = map(review, RENDERS[name])
    assert breaking.verdict != "ok"
    assert raised(harmless) == [], said(harmless)


def trusting(name, old, *new):
    return updated(f"aws_iam_role.{name}", role(name, old), assume_role_policy=document(*new))


def deleted(name, trust):
    return resource(f"aws_iam_role.{name}", "delete", role(name, trust))


def encrypted(key):
    rule = {"apply_server_side_encryption_by_default": [{"sse_algorithm": "aws:kms", "kms_master_key_id": key}]}
    return created("aws_s3_bucket_server_side_encryption_configuration.a", {"bucket": "orders", "rule": [rule]})


GROUP = resource("aws_eks_node_group.a", "delete", {"cluster_name": "prod", "node_role_arn": arn("prod-node")})
PLANS = {
    "the nodes' trust loses EC2": ([trusting("prod-node", EC2, SSM)], "broken"),
    "it gains a service": ([trusting("prod-node", EC2, EC2, SSM)], "ok"),
    "the control plane's loses EKS": ([trusting("control", EKS, EC2)], "broken"),
    "its role goes": ([deleted("control", EKS)], "broken"),
    "another cluster's goes": ([deleted("staging", EKS)], "ok"),
    "a node group goes with its role": ([GROUP, deleted("prod-node", EC2)], "unknown"),
    "a bucket gets a key that its reader can't use": ([encrypted(OTHER_KEY)], "unknown"),
    "one that it can": ([encrypted(OWN_KEY)], "ok"),
}


@pytest.mark.parametrize("name", PLANS)
def test_a_plan_is_judged_for_what_runs_the_cluster_and_for_keys(tmp_path, name):
    resources, verdict = PLANS[name]
    report = CLUSTER.with_changes(write_plan(tmp_path / "plan.json", *resources)).check()
    assert report.verdict == verdict and not (verdict == "ok" and report.has_warning), said(report)


def test_the_first_fix_takes_the_change_back(tmp_path):
    changed = CLUSTER.with_changes(write_plan(tmp_path / "plan.json", trusting("prod-node", EC2, SSM)))
    report = changed.check()
    fix, saved = report.fixes[0], report.to_dict()["findings"][0]["fixes"][0]
    assert (fix.subject, fix.steps, fix.commands) == (arn("prod-node"), saved["steps"], "")
    assert fix.owner["where"] == "aws_iam_role.prod-node" and fix.owner["where"] in fix.to_markdown()
    assert changed.after(fix).check().verdict == "ok"


AGENT = "eks-pod-identity-agent"


@pytest.mark.parametrize("is_used", [True, False])
def test_a_change_of_the_agent_is_unknown_where_a_workload_uses_it(tmp_path, is_used):
    world = world_after(irsa(READ))
    world.agent()
    if is_used:
        world.associate("shop", "cart", world.aws.role("cart", POD_IDENTITY, READ))
        world.workload("shop", "cart")
    spec = {"containers": [container(AGENT)], "hostNetwork": True, "nodeSelector": {"pool": "none"}}
    render = tmp_path / "render.yaml"
    render.write_text(yaml.safe_dump(manifest("apps/v1", "DaemonSet", AGENT, spec={"template": {"spec": spec}})))
    configured = updated("aws_eks_addon.a", {"cluster_name": "prod", "addon_name": AGENT}, configuration_values="{}")
    for change in (render, write_plan(tmp_path / "plan.json", configured)):
        report = opened(world).with_changes(change, namespace="kube-system").check()
        assert raised(report) == (["evidence-missing"] if is_used else []), said(report)
    if is_used:
        gone = write_plan(tmp_path / "plan.json", deleted("cart", POD_IDENTITY))
        assert opened(world).with_changes(render, gone, namespace="kube-system").check().verdict == "broken"


@pytest.mark.parametrize("placed", [{}, {"tolerations": [{"key": "gpu"}]}, {"affinity": {"nodeAffinity": {}}}])
def test_a_render_of_the_agent_passes_only_if_it_stays_on_its_nodes(tmp_path, placed):
    world = world_after(pod_identity(READ))
    agent = copy.deepcopy(world.items["DaemonSet", "kube-system", AGENT])
    agent["spec"]["template"]["spec"] |= placed
    (render := tmp_path / "render.json").write_text(json.dumps(agent))
    assert opened(world).with_changes(render).check().verdict == ("unknown" if placed else "ok")


def nat_goes(name, subnet=None):
    return resource("aws_nat_gateway.a", "delete", {"id": name, "subnet_id": subnet})


NAT, TABLE, ENDPOINT = id_of("nat", "public"), id_of("rtb", "private"), id_of("vpce", "sts")
THEIR_SUBNET = resource("aws_subnet.a", "no-op", *[{"id": "subnet-1", "vpc_id": "vpc-1"}] * 2)
NETWORK = {  # with the verdict where the VPC was read, and where it wasn't
    "its NAT gateway goes": ([nat_goes(NAT)], "unknown unknown"),
    "an unlisted one": ([nat_goes("nat-1")], "ok unknown"),
    "one in another VPC's subnet": (
        [THEIR_SUBNET, nat_goes("nat-1", "subnet-1")],
        "ok ok",
    ),
    "its tags": ([updated("aws_nat_gateway.a", {"id": NAT, "subnet_id": "s"}, tags={"a": "b"})], "ok ok"),
    "a new one": ([created("aws_nat_gateway.a", {"subnet_id": "s"})], "ok ok"),
    "its route": ([updated("aws_route.a", {"route_table_id": TABLE}, gateway_id="igw-1")], "unknown unknown"),
    "its endpoint's DNS": (
        [updated("aws_vpc_endpoint.a", {"id": ENDPOINT, "vpc_id": VPC}, private_dns_enabled=True)],
        "unknown unknown",
    ),
    "another VPC's": ([updated("aws_vpc_endpoint.a", {"id": "vpce-1", "vpc_id": "vpc-1"}, policy="{}")], "ok ok"),
}


@pytest.mark.parametrize("name", NETWORK)
def test_a_change_of_the_way_out_is_unknown_unless_it_is_of_another_vpc(tmp_path, name):
    resources, verdicts = NETWORK[name]
    Vpc(world := world_after(irsa(READ)), "sts").nat()
    plan = write_plan(tmp_path / "plan.json", *resources)
    assert [each.with_changes(plan).check().verdict for each in (opened(world), CLUSTER)] == verdicts.split()
