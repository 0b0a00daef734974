"""Every kind of change with the real aws and kubectl: forward, again, and back."""

import copy

import pytest
import yaml
from msgspec.structs import replace

from idkit.analysis.fixes.order import rolled_back
from idkit.model import changes as m
from idkit.model.aws import AccessEntry, AccessPolicy, Association
from idkit.model.kube import Env, Flag, Mapping, Ref
from idkit.render.fixes.forms import manifests, script
from tests.lab import require
from tests.render.fixes.running import stops, succeeds
from tests.render.fixes.samples import (
    ACCOUNT,
    EC2,
    NOWHERE,
    OTHER,
    PODS,
    ROLE_KEY,
    allowing,
    destination,
    policy,
    role,
    staged,
    trusting,
)

LAB = {"context": "lab", "profile": "default", "cluster_name": "prod", "profiles": {OTHER: "far"}}
DESTINATION = destination(**LAB)
PROVIDER = f"arn:aws:iam::{ACCOUNT}:oidc-provider/oidc.example/id/"
MANAGED = "arn:aws:iam::aws:policy/ReadOnlyAccess"
READ, WRITE = (
    policy(allowing("s3:GetObject")),
    policy(allowing(["s3:GetObject", "s3:PutObject"], "arn:aws:s3:::b/it's $(odd)!")),
)
ORDERS = m.Target("Deployment", "shop", "orders", labels=(("app", "orders"),))
LEDGER = m.Target("StatefulSet", "shop", "ledger", rolls=False, labels=(("tier", "back"),))
DEPLOYMENT = "/apis/apps/v1/namespaces/shop/deployments/orders"
AWS_AUTH = "/api/v1/namespaces/kube-system/configmaps/aws-auth"
ROWS = f"""\
# nodes
- rolearn: {role("node")}
  username: system:node:{{{{EC2PrivateDNSName}}}}
  groups:
  - system:nodes

# people
- groups: [admins]  # all of them
  "rolearn": "{role("team/admin")}"
  username: admin
"""


def details(arn, **more):
    return {"Arn": arn, "AssumeRolePolicyDocument": policy(EC2), **more}


def obj(kind, name, version="v1", namespace="shop", **rest):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **rest}


def workload(kind, name, **spec):
    labels = {"app": name, "tier": "back"}
    key = {"name": "AWS_ACCESS_KEY_ID", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "id"}}}
    env = [{"name": "NO_PROXY", "value": "localhost"}, key, {"name": "COPY", "value": "$(AWS_ACCESS_KEY_ID)"}]
    containers = [{"name": "app", "image": "app"}]
    if name == "orders":
        containers.insert(0, {"name": "old", "image": "old", "env": env, "args": ["-v", "--role", "r", "--on", "-x"]})
    pods = {"metadata": {"labels": labels}, "spec": {"serviceAccountName": "orders", "containers": containers}}
    return obj(
        kind, name, "apps/v1", spec={"replicas": 2, "selector": {"matchLabels": labels}, "template": pods, **spec}
    )


@pytest.fixture
def shop(lab):
    require("aws", "kubectl")
    rule = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    home = [
        {"RoleDetailList": [details(role("orders"), RolePolicyList=[{"PolicyName": "s3", "PolicyDocument": READ}])]},
        {"Policies": [{"Arn": MANAGED, "PolicyVersionList": [{"Document": READ}]}]},
        {"Url": "oidc.example/id/OLD", "ClientIDList": ["other"]},
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "pod-identity-webhook"},
            "webhooks": [{"name": "iam-for-pods.amazonaws.com", "rules": [rule]}],
        },
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}},
        obj("ServiceAccount", "orders"),
        obj("ConfigMap", "aws-auth", namespace="kube-system", data={"mapRoles": ROWS}),
        workload("Deployment", "orders"),
        workload("StatefulSet", "ledger", updateStrategy={"type": "OnDelete"}),
    ]
    lab.seed({"": home, "far": [{"RoleDetailList": [details(role("far", OTHER))]}]})
    lab.reconcile()
    return lab


def iam_state(lab):
    found = {}
    for profile in ("default", "far"):
        iam = lab.client("iam", profile)
        for each in iam.get_account_authorization_details(Filter=["Role"])["RoleDetailList"]:
            inline = {p["PolicyName"]: p["PolicyDocument"] for p in each["RolePolicyList"]}
            attached = [p["PolicyArn"] for p in each["AttachedManagedPolicies"]]
            found[each["Arn"]] = each["AssumeRolePolicyDocument"], inline, attached
        for each in iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]:
            found[each["Arn"]] = iam.get_open_id_connect_provider(OpenIDConnectProviderArn=each["Arn"])["ClientIDList"]
    return found


def writes(lab):
    return [call for call in lab.aws.calls if not call.partition(":")[2].startswith(("Get", "List", "Describe"))]


def pods(lab, app):
    found = lab.kube.get(f"/api/v1/namespaces/shop/pods?labelSelector=app%3D{app}")["items"]
    return {pod["metadata"]["uid"] for pod in found}


def test_iam_changes(shop, tmp_path):
    new, far = role("team/new"), policy(EC2, trusting("AWS", role("team/new")))
    stages = staged(
        m.ProviderEdit(PROVIDER + "NEW", before=None, after=("sts.amazonaws.com",)),
        m.ProviderEdit(PROVIDER + "OLD", before=("other",), after=("other", "sts.amazonaws.com")),
        m.TrustEdit(new, before=None, after=policy(PODS)),
        m.TrustEdit(role("far", OTHER), before=policy(EC2), after=far),
        m.InlinePolicyEdit(new, "-own", before=None, after=READ),
        m.InlinePolicyEdit(role("orders"), "s3", before=READ, after=WRITE),
        m.Attachment(new, MANAGED),
    )
    first = iam_state(shop)
    wanted = {
        PROVIDER + "NEW": ["sts.amazonaws.com"],
        PROVIDER + "OLD": ["other", "sts.amazonaws.com"],
        new: (policy(PODS), {"-own": READ}, [MANAGED]),
        role("far", OTHER): (far, {}, []),
        role("orders"): (policy(EC2), {"s3": WRITE}, []),
    }
    succeeds(script(stages, DESTINATION), tmp_path)
    assert iam_state(shop) == wanted
    shop.calm()
    succeeds(script(stages, DESTINATION), tmp_path)
    assert writes(shop) == [
        "iam:AddClientIDToOpenIDConnectProvider",
        "iam:AttachRolePolicy",
    ]  # repeats that IAM ignores
    assert iam_state(shop) == wanted
    succeeds(script(rolled_back(stages), DESTINATION), tmp_path)
    assert iam_state(shop) == first


def test_a_stale_policy_a_refused_read_or_a_wrong_account_stops_it_before_any_change(shop, tmp_path):
    text = script(
        staged(
            m.TrustEdit(role("new"), before=None, after=policy(PODS)),
            m.InlinePolicyEdit(role("orders"), "s3", before=WRITE, after=policy(allowing("s3:*"))),
        ),
        DESTINATION,
    )
    assert "inline policy s3 of role orders has changed since it was read" in stops(text, tmp_path)
    assert f"is {OTHER}, not {ACCOUNT}" in stops(text, tmp_path, IDKIT_PROFILE="far")
    shop.aws.inject("iam:GetRole", "deny")
    assert "AccessDenied" in stops(text, tmp_path)
    assert not writes(shop)


def test_association_edit_and_access_entries(shop, tmp_path):
    arn, view = role("orders"), (AccessPolicy("AmazonEKSViewPolicy", ("shop",)),)
    eks = shop.client("eks")
    eks.create_pod_identity_association(clusterName="prod", namespace="shop", serviceAccount="orders", roleArn=arn)
    eks.create_access_entry(clusterName="prod", principalArn=arn, username="file://me", kubernetesGroups=["b", "a"])
    shop.cluster.entries[arn]["createdAt"] = 1_700_000_000
    plain = Association("shop", "orders", role=arn)
    chained = Association("shop", "orders", "", arn, role("far", OTHER), tags_disabled=True, policy=READ)
    entry = AccessEntry(arn, "STANDARD", "file://me", ("a", "b"), (), created="2023-11-14T22:13:20Z")
    stages = staged(
        m.AccessEntryEdit(arn, before=entry, after=AccessEntry(arn, "STANDARD", "file://me", ("a", "b"), view)),
        m.AssociationEdit("shop", "orders", before=plain, after=chained),
    )

    def state():
        found, association = shop.cluster.entries[arn], shop.cluster.association("shop", "orders")
        scopes = [each["accessScope"] for each in shop.cluster.policies.get(arn, {}).values()]
        settings = [association.get(key) or None for key in ("targetRoleArn", "disableSessionTags", "policy")]
        return found["username"], sorted(found["kubernetesGroups"]), scopes, *settings

    first = state()
    succeeds(script(stages, DESTINATION), tmp_path)
    assert shop.cluster.entries[arn]["createdAt"] > 1_700_000_000
    assert state()[:5] == (*first[:2], [{"type": "namespace", "namespaces": ["shop"]}], role("far", OTHER), True)
    assert yaml.safe_load(state()[5]) == READ
    shop.calm()
    succeeds(script(stages, DESTINATION), tmp_path)
    assert not writes(shop)
    succeeds(script(rolled_back(stages), DESTINATION), tmp_path)
    assert state() == first


def test_rollback_of_a_script_that_stopped_half_way(shop, tmp_path):
    node = AccessEntry(role("node"), "EC2_LINUX")
    stages = staged(
        m.AgentAddon(),
        m.AccessEntryEdit(role("node"), before=None, after=node),
        m.NewServiceAccount("shop", "new"),
        m.AnnotationEdit("shop", "new", ROLE_KEY, before=None, after=role("orders")),
        m.AssociationEdit("shop", "new", before=None, after=Association("shop", "new", role=role("orders"))),
    )
    shop.aws.inject("eks:CreatePodIdentityAssociation", "deny")
    assert "AccessDenied" in stops(script(stages, DESTINATION), tmp_path)
    assert shop.cluster.addons
    assert shop.cluster.entries[role("node")]["type"] == "EC2_LINUX"
    succeeds(script(rolled_back(stages), DESTINATION), tmp_path)
    assert (shop.cluster.addons, shop.cluster.entries) == ({}, {})
    assert not shop.kube.exists("/api/v1/namespaces/shop/serviceaccounts/new")


def test_wiring_restarts_and_verification(shop, tmp_path):
    verify = m.Verify(ORDERS, ("app",), "irsa", role("orders"))
    assert "container app, is not set up for IRSA" in stops(script(staged(verify), DESTINATION), tmp_path)
    stages = staged(
        m.AgentEgress("shop", "agent", (("app", "orders"),)),
        m.NewServiceAccount("shop", "new"),
        m.AnnotationEdit("shop", "orders", ROLE_KEY, before=None, after=role("orders")),
        m.Wait(),
        m.Restart(LEDGER),
        m.Restart(ORDERS),
        verify,
        replace(verify, target=LEDGER),
    )
    made = (
        "/apis/networking.k8s.io/v1/namespaces/shop/networkpolicies/agent",
        "/api/v1/namespaces/shop/serviceaccounts/new",
    )
    old = pods(shop, "orders") | pods(shop, "ledger")
    with shop.controllers():
        assert succeeds(script(stages, DESTINATION), tmp_path).count("2 pod(s) set up for IRSA") == 2
        new = pods(shop, "orders") | pods(shop, "ledger")
        assert len(new - old) == 4
        assert all(map(shop.kube.exists, made))
        succeeds(script(stages, DESTINATION), tmp_path)
        assert pods(shop, "orders") | pods(shop, "ledger") == new
        keys_win = replace(verify, containers=("old",))
        assert "container old, is not set up" in stops(script(staged(keys_win), DESTINATION), tmp_path)
        succeeds(script(rolled_back(stages), DESTINATION), tmp_path)
    assert len((pods(shop, "orders") | pods(shop, "ledger")) - new) == 4
    assert not any(map(shop.kube.exists, made))
    assert "AWS_ROLE_ARN" not in str(shop.kube.get("/api/v1/namespaces/shop/pods"))


def test_deleting_pods_spares_other_workloads_with_the_same_labels(shop, tmp_path):
    others = pods(shop, "orders")
    with shop.controllers():
        succeeds(script(staged(m.Restart(LEDGER)), DESTINATION), tmp_path)
    assert pods(shop, "orders") == others


PARTS = (
    m.VariableEdit("old", before=Env("NO_PROXY", "localhost"), after=Env("NO_PROXY", ref=Ref("ConfigMap", "net", "k"))),
    m.VariableEdit("old", before=Env("AWS_ACCESS_KEY_ID", ref=Ref("Secret", "keys", "id")), after=None),
    m.VariableEdit("app", before=None, after=Env("AWS_REGION", "no")),
    m.PodAnnotationEdit("a.example/b", before=None, after="it's\n$(odd)"),
    m.ServiceAccountNameEdit(before="orders", after="default"),
)


def edited(template):
    wanted = copy.deepcopy(template)
    old, app = wanted["spec"]["containers"]
    old["env"][:2] = [{"name": "NO_PROXY", "valueFrom": {"configMapKeyRef": {"name": "net", "key": "k"}}}]
    app["env"] = [{"name": "AWS_REGION", "value": "no"}]
    wanted["metadata"]["annotations"] = {"a.example/b": "it's\n$(odd)"}
    wanted["spec"] |= {"serviceAccountName": "default", "serviceAccount": "default"}
    return wanted


def test_template_edit(shop, tmp_path):
    flags = (
        m.FlagEdit("old", before=Flag("--role", "r", index=1, width=2), after=None),
        m.FlagEdit("old", before=Flag("--on", "true", index=3), after=None),
    )
    stages = staged(m.TemplateEdit(ORDERS, PARTS + flags))
    first = shop.kube.get(DEPLOYMENT)["spec"]["template"]
    wanted = edited(first)
    wanted["spec"]["containers"][0]["args"] = ["-v", "-x"]
    with shop.controllers():
        for _ in range(2):
            succeeds(script(stages, DESTINATION), tmp_path)
            now = shop.kube.get(DEPLOYMENT)
            assert (now["spec"]["template"], now["metadata"]["generation"]) == (wanted, 2)
        succeeds(script(rolled_back(stages), DESTINATION), tmp_path)
    assert shop.kube.get(DEPLOYMENT)["spec"]["template"] == first
    shop.run("kubectl", "-n", "shop", "set", "env", "deployment/orders", "NO_PROXY=mine")
    assert "has changed since it was read" in stops(script(stages, DESTINATION), tmp_path)


def test_manifest_patch_does_what_the_script_does(shop):
    wanted = edited(shop.kube.get(DEPLOYMENT)["spec"]["template"])
    patch = manifests([m.TemplateEdit(ORDERS, PARTS)], NOWHERE)
    shop.run("kubectl", "-n", "shop", "patch", "deployment/orders", "--patch", patch)
    assert shop.kube.get(DEPLOYMENT)["spec"]["template"] == wanted


def test_aws_auth_keeps_the_rest_of_its_text(shop, tmp_path):
    admin, user = Mapping(role("team/admin"), "admin", ("admins",)), f"arn:aws:iam::{ACCOUNT}:user/ci"
    stages = staged(
        m.AwsAuthEdit(before=admin, after=Mapping(role("admin"), "admin", ("admins",))),
        m.AwsAuthEdit(before=None, after=Mapping(role("dev"), "{{SessionName}}: #1", ("yes",))),
        m.AwsAuthEdit(before=None, after=Mapping(user, "ci")),
    )
    for _ in range(2):
        succeeds(script(stages, DESTINATION), tmp_path)
        data = shop.kube.get(AWS_AUTH)["data"]
        assert data["mapRoles"].startswith(ROWS.replace("team/admin", "admin"))
        added = {"rolearn": role("dev"), "username": "{{SessionName}}: #1", "groups": ["yes"]}
        assert yaml.safe_load(data["mapRoles"])[2:] == [added]
        assert yaml.safe_load(data["mapUsers"]) == [{"userarn": user, "username": "ci"}]
    succeeds(script(rolled_back(stages), DESTINATION), tmp_path)
    assert shop.kube.get(AWS_AUTH)["data"] == {"mapRoles": ROWS}


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        (None, ""),
        ('[{"rolearn": "a", "groups": ["g"]}]', ""),
        ("---\n  -\n    rolearn: a\n    groups:\n    - g", ""),
        ("- rolearn: a\n groups: [", "not YAML"),
        (f"- rolearn: {role('dev')}\n  username: somebody\n", "has changed since it was read"),
    ],
)
def test_aws_auth_in_other_shapes(lab, tmp_path, text, refusal):
    require("kubectl")
    lab.seed({"": [obj("ConfigMap", "aws-auth", namespace="kube-system", data={"mapRoles": text})] if text else []})
    printed = script(staged(m.AwsAuthEdit(before=None, after=Mapping(role("dev"), "dev"))), DESTINATION)
    if refusal:
        assert refusal in stops(printed, tmp_path)
        assert lab.kube.get(AWS_AUTH)["data"]["mapRoles"] == text
    else:
        succeeds(printed, tmp_path)
        rows = yaml.safe_load(lab.kube.get(AWS_AUTH)["data"]["mapRoles"])
        assert rows == [*yaml.safe_load(text or "[]"), {"rolearn": role("dev"), "username": "dev"}]


def test_without_a_context_the_server_must_be_the_clusters(shop, tmp_path):
    stages = staged(m.AnnotationEdit("shop", "orders", "a", before=None, after="b"))
    text = script(stages, destination(shop.kube.url, **LAB | {"context": ""}))
    assert f"not {shop.kube.url}" in stops(text, tmp_path, IDKIT_CONTEXT="lab-proxy")
    assert "Changing annotation a" in succeeds(text, tmp_path)
