import json
from functools import partial

import msgspec
import pytest

from idkit.analysis.identity.workloads import logs_of
from idkit.model import kube
from idkit.model.reads import Listing
from idkit.model.snapshot import ReadKey
from idkit.sources import parse
from idkit.sources.failures import FailureIntake
from idkit.sources.parse import Malformed, Parser, continue_token, page_items
from tests.model import raw


def taken(*objects):
    intake = Parser()
    for each in objects:
        intake.kubernetes(each)
    return intake.snapshot()


def only(collection):
    (record,) = collection.values()
    return record


def test_a_pod_keeps_its_wiring():
    pod = taken(*raw.cluster_objects()).pods["web/api-1"]
    assert (pod.node, pod.owner, pod.created) == ("n1", kube.Owner("ReplicaSet", "api-x"), raw.TIME)
    assert pod.spec.volumes == (kube.Volume("aws-iam-token", "projected", (kube.Token("token", "sts.amazonaws.com"),)),)
    (container,) = pod.spec.containers
    assert container.env == (
        kube.Env("AWS_ROLE_ARN", raw.arn("role/team/api")),
        kube.Env("COLOUR"),
        kube.Env("KEY", ref=kube.Ref("Secret", "s", "k")),
    )
    assert container.env_from == (kube.Ref("ConfigMap", "settings", optional=True, prefix="X_"),)
    assert container.mounts == (kube.Mount("aws-iam-token", "/token"),)


def test_the_other_kinds():
    found = taken(*raw.cluster_objects())
    assert found.nodes["n1"] == kube.Node("n1", "aws:///eu-north-1a/i-1", taints=("gpu",), created=raw.TIME)
    assert only(found.webhooks).object_selector == (kube.Requirement("skip", "DoesNotExist"),)
    egress = kube.Egress((kube.Peer("0.0.0.0/0", ("169.254.0.0/16",)),), (kube.Port("TCP", 443),))
    selector = (kube.Requirement("app", "In", ("api",)),)
    assert found.network_policies["web/out"] == kube.NetworkPolicy("web", "out", selector, (egress,))
    assert found.rbac_roles["/view"].rules == (kube.RbacRule(("get",), ("",), ("pods",)),)
    assert found.bindings["web/ci"] == kube.Binding("web", "ci", "ClusterRole", "view", (kube.Subject("Group", "ci"),))
    assert found.settings["web/ConfigMap/settings"].data == {"AWS_REGION": "eu-north-1", "COLOUR": None}
    assert found.has_read(ReadKey("configmap", "web/settings"))
    assert found.has_read(ReadKey("aws-auth"))


@pytest.mark.parametrize("each", raw.cluster_objects(), ids=lambda each: each["kind"])
def test_a_page_gives_what_its_objects_give(each):
    item = {key: value for key, value in each.items() if key not in ("kind", "apiVersion")}
    intake = Parser()
    body = json.dumps({"metadata": {"continue": "next"}, "items": [item]}).encode()
    intake.take(*page_items(body, each["kind"]), each["kind"])
    assert continue_token(body) == continue_token(body.replace(b" ", b"")) == "next"
    assert intake.snapshot() == taken(each)


@pytest.mark.parametrize("body", [b"<html>", b'{"kind": "Status", "code": 500}', b'{"items": [{"metadata"'])
@pytest.mark.parametrize("split", [page_items, partial(page_items, of_pods=True)])
def test_an_answer_that_is_no_page_never_counts_as_empty(body, split):
    with pytest.raises(Malformed, match="not a list of Pod objects"):
        split(body, "Pod")


@pytest.mark.parametrize("labels", [{"app": "web"}, {"version": 2}, None])
def test_pods_shaped_with_their_page_give_the_same_records_and_failures(labels):
    message = "An error occurred (InvalidIdentityToken) when calling the AssumeRoleWithWebIdentity operation: Incorrect"
    state = {"name": "app", "restartCount": 2, "lastState": {"terminated": {"exitCode": 1, "message": message}}}
    pod = {
        "metadata": {"name": "web", "labels": labels},
        "spec": {"containers": [{"name": "app"}]},
        "status": {"containerStatuses": [state]},
    }
    body = json.dumps({"metadata": {"continue": "next"}, "items": [pod]}).encode()
    paged, single = FailureIntake(), FailureIntake()
    paged.take(*page_items(body, "Pod", of_pods=True), "Pod")
    single.kubernetes(pod, "Pod")
    assert paged.snapshot().failures
    assert paged.snapshot() == single.snapshot()


def test_replicas_share_one_spec():
    def replica(suffix):
        volume = f"kube-api-access-{suffix}"
        pod = raw.pod(suffix, env={"NONCE": suffix}, volumeMounts=[{"name": volume, "mountPath": "/var/run"}])
        pod["spec"]["volumes"] = [{"name": volume, "projected": {}}]
        return pod

    first, second = taken(replica("a"), replica("b")).pods.values()
    assert first.spec is second.spec
    assert first.spec.volumes == first.spec.containers[0].mounts == ()


def test_init_containers_come_first():
    pod = raw.pod()
    pod["spec"]["initContainers"] = [{"name": "setup"}]
    assert [(c.name, c.init) for c in only(taken(pod).pods).spec.containers] == [("setup", True), ("app", False)]


@pytest.mark.parametrize(
    ("status", "start"),
    [
        ({}, "unreported"),
        ({"containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}, "waiting"),
        ({"initContainerStatuses": [{"name": "setup", "state": {"running": {}}}]}, "ran"),
        ({"initContainerStatuses": [{"name": "a", "state": {"waiting": {}}, "lastState": {"terminated": {}}}]}, "ran"),
        ({"phase": "Failed"}, "ran"),
    ],
)
def test_a_pod_has_logs_to_read_only_once_a_container_has_run(status, start):
    pod = only(taken(raw.pod() | {"status": {"phase": "Pending"} | status}).pods)
    assert (pod.start, bool(logs_of(pod))) == (start, start == "ran")


def test_a_row_of_data_is_enough_for_a_kind(monkeypatch):
    row = {"record": "Binding", "collection": "bindings", "key": "{namespace}/{name}"}
    row["fields"] = {"required": {"role_kind": "spec.role.kind", "role_name": "spec.role.name"}}
    row["lists"] = {
        "subjects": {"record": "Subject", "within": "spec.to", "fields": {"text": {"kind": "a", "name": "b"}}}
    }
    monkeypatch.setitem(parse.LISTING_OF_KIND, "Grant", msgspec.convert({"kind": "Grant", "layout": row}, Listing))
    spec = {"role": {"kind": "Role", "name": "view"}, "to": [{"a": "Group", "b": "ci"}]}
    found = taken({"kind": "Grant", "metadata": {"name": "ci", "namespace": "web"}, "spec": spec})
    assert found.bindings == {"web/ci": kube.Binding("web", "ci", "Role", "view", (kube.Subject("Group", "ci"),))}


def test_the_base_is_left_as_it_was():
    base = taken(raw.pod("a"))
    intake = Parser(base)
    intake.kubernetes(raw.pod("b"))
    between = intake.snapshot()
    intake.kubernetes(raw.pod("c"))
    assert [len(each.pods) for each in (base, between, intake.snapshot())] == [1, 2, 3]


@pytest.mark.parametrize(("kind", "version"), [("Role", "iam.services.k8s.aws/v1alpha1"), ("Endpoints", "v1")])
def test_a_kind_of_another_group_is_not_ours(kind, version):
    assert not Parser().kubernetes(raw.obj(kind, "x") | {"apiVersion": version})


def test_nulls_are_absent_and_numbers_are_text():
    pod = raw.pod(args=["--duration-seconds", 900], envFrom=None)
    pod["metadata"] |= {"labels": {"version": 2}, "annotations": None}
    found = only(taken(pod).pods)
    assert (found.labels, found.spec.containers[0].flags[0].value) == ({"version": "2"}, "900")


def test_a_field_of_the_wrong_type_refuses_the_object():
    pod = raw.pod()
    pod["spec"]["containers"][0]["env"] = {"AWS_ROLE_ARN": "hunter2"}
    with pytest.raises(Malformed, match=r"containers\[0\]\.env") as error:
        taken(pod)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("kind", "spec", "status", "rolling"),
    [
        ("Deployment", {}, {"replicas": 3, "updatedReplicas": 1}, True),
        ("Deployment", {}, {"replicas": 2, "observedGeneration": 2}, True),
        ("Deployment", {}, {"replicas": 2, "updatedReplicas": 2, "observedGeneration": 1}, True),
        ("Deployment", {}, {"replicas": 2, "updatedReplicas": 2, "observedGeneration": 2}, False),
        ("Deployment", {"paused": True}, {"replicas": 3, "updatedReplicas": 1}, False),
        ("DaemonSet", {}, {"desiredNumberScheduled": 2}, False),
        ("DaemonSet", {}, {"desiredNumberScheduled": 2, "updatedNumberScheduled": 1}, True),
        ("StatefulSet", {}, {"currentRevision": "a", "updateRevision": "b"}, True),
        (
            "StatefulSet",
            {"updateStrategy": {"type": "OnDelete"}},
            {"currentRevision": "a", "updateRevision": "b"},
            False,
        ),
    ],
)
def test_rollouts(kind, spec, status, rolling):
    workload = raw.obj(kind, "x", meta={"generation": 2}, spec=spec | {"template": {"spec": raw.spec()}}, status=status)
    assert only(taken(workload).workloads).rolling is rolling


def test_a_cronjob_has_the_template_and_its_job_only_the_link():
    job = {"template": {"spec": raw.spec()}}
    owned = {"ownerReferences": [{"kind": "CronJob", "name": "nightly", "controller": True}]}
    done = {"conditions": [{"type": "Complete", "status": "True"}]}
    cron, run = taken(
        raw.obj("CronJob", "nightly", spec={"jobTemplate": {"spec": job}}),
        raw.obj("Job", "nightly-1", meta=owned, spec=job, status=done),
    ).workloads.values()
    assert cron.template.spec.service_account == "api"
    assert (run.template, run.finished, run.owner.name) == (None, True, "nightly")


def test_only_webhooks_for_new_pods_are_kept():
    hooks = [
        {"name": name, "rules": [{"operations": [operation], "resources": [resource]}]}
        for name, operation, resource in [("a", "CREATE", "services"), ("b", "UPDATE", "pods"), ("c", "*", "*")]
    ]
    assert list(taken(raw.obj("MutatingWebhookConfiguration", "m", webhooks=hooks)).webhooks) == ["m/c"]


@pytest.mark.parametrize(("types", "egress"), [([], None), (["Ingress"], None), (["Egress"], ())])
def test_a_policy_without_egress_rules(types, egress):
    assert only(taken(raw.obj("NetworkPolicy", "p", spec={"policyTypes": types})).network_policies).egress == egress


@pytest.mark.parametrize(
    ("meta", "manager"),
    [
        ({}, ""),
        ({"annotations": {"meta.helm.sh/release-name": "shop"}}, "Helm release shop"),
        (
            {
                "annotations": {
                    "argocd.argoproj.io/tracking-id": "shop:/ServiceAccount:web/aws-node",
                    "meta.helm.sh/release-name": "x",
                }
            },
            "Argo CD application shop",
        ),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "Flux Kustomization apps"),
        ({"labels": {"app.kubernetes.io/managed-by": "eksctl"}}, "eksctl"),
        ({"managedFields": [{"manager": "Terraform"}]}, "Terraform"),
        ({"managedFields": [{"manager": "eks"}]}, "the EKS add-on vpc-cni"),
    ],
)
def test_managers(meta, manager):
    assert str(only(taken(raw.obj("ServiceAccount", "aws-node", meta=meta)).service_accounts).manager) == manager


def aws_auth(**data):
    return taken(raw.obj("ConfigMap", "aws-auth", "kube-system", data=data)).aws_auth


def test_aws_auth_rows():
    found = aws_auth(
        mapRoles="- roleARN: a\n  username: system:node:{{EC2PrivateDNSName}}\n  groups: [g]\n- username: no-arn",
        mapUsers='[{"userarn": "u"}]',
        mapAccounts="- 012345670123",
    )
    roles = (kube.Mapping("a", "system:node:{{EC2PrivateDNSName}}", ("g",)),)
    assert found == kube.AwsAuth(roles, (kube.Mapping("u"),), ("012345670123",))


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("- rolearn: a\n username: hunter2", "line 2"),
        ("rolearn: hunter2", "not a YAML list"),
        ("- *hunter2", "alias"),
    ],
)
def test_a_broken_aws_auth_key_is_emptied_without_being_quoted(text, why):
    found = aws_auth(mapRoles=text, mapUsers="- userarn: u")
    assert (found.roles, len(found.users)) == ((), 1)
    assert why in found.errors["mapRoles"]
    assert "hunter2" not in repr(found)


def test_a_wrongly_typed_field_of_aws_auth_costs_only_that_field():
    found = aws_auth(mapRoles="- rolearn: a\n  groups: hunter2\n- rolearn: b\n  groups: [g]")
    assert [(row.arn, row.groups) for row in found.roles] == [("a", ()), ("b", ("g",))]
    assert "hunter2" not in repr(found)


def test_a_node_class_gets_the_profile_of_its_status():
    found = raw.obj("EC2NodeClass", "d", spec={"role": "node", "userData": "x"}, status={"instanceProfile": "p"})
    assert taken(found).custom["/EC2NodeClass/d"].spec == {"role": "node", "instanceProfile": "p"}


def test_a_tiered_network_policy_has_its_ports_in_each_form():
    ports = [
        {"portNumber": {"protocol": "UDP", "port": 53}},
        {"portRange": {"start": 1, "end": 90}},
        {"namedPort": "a"},
    ]
    rule = {"action": "Deny", "to": [{"networks": ["10.0.0.0/8"]}, {"pods": {}}], "ports": ports}
    spec = {
        "tier": "Admin",
        "priority": 3,
        "subject": {"namespaces": {"matchLabels": {"team": "shop"}}},
        "egress": [rule],
    }
    policies = taken(raw.obj("ClusterNetworkPolicy", "wall", spec=spec)).network_policies
    policy = only(policies)
    assert (list(policies), policy.tier, policy.priority) == ([policy.key], "Admin", 3)
    assert policy.namespace_selector == (kube.Requirement("team", "In", ("shop",)),)
    wanted = kube.Port("UDP", 53), kube.Port("TCP", 1, 90), kube.Port("TCP", "a")
    assert policy.egress == (kube.Egress((kube.Peer("10.0.0.0/8"), kube.Peer()), wanted, "Deny"),)
