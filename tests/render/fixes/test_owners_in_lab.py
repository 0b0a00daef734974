"""Each owner's form, applied with the real tool: the finding goes, and the tool then has nothing left to change."""

import json
import shutil
from pathlib import Path

import botocore.session
import yaml
from msgspec.structs import replace

import idkit
from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.build import associate
from idkit.api.report import result_of
from idkit.iam.document import conditions, principals, statements, texts
from idkit.model import changes as m
from idkit.model.aws import AccessPolicy
from idkit.model.kube import Env, Flag, Mapping, RbacRule, Subject
from idkit.render.fixes.cards import printed_fix
from idkit.render.fixes.forms import plain_commands
from idkit.render.fixes.owner_forms import VALUES_FILE, owners
from idkit.render.fixes.terraform import terraform
from tests.lab import require
from tests.render.fixes.running import stand_in, succeeds
from tests.render.fixes.samples import ROLE_KEY, allowing, policy, role, staged, trusting
from tests.render.fixes.tofu import configuration
from tests.support.inside import snapshot_in
from tests.support.manifests import container
from tests.support.world import World
from tests.worlds import OBJECT, READ, raised

AWS = shutil.which("aws")  # the lab's own keeps its models loaded, and takes no other
CHART = {
    "Chart.yaml": "apiVersion: v2\nname: velero\nversion: 12.1.0\n",
    "values.yaml": "podAnnotations: {}\nserviceAccount: {server: {annotations: {}}}\n",
    "templates/all.yaml": """\
apiVersion: v1
kind: ServiceAccount
metadata:
  name: velero-server
  labels: {helm.sh/chart: velero-12.1.0}
  annotations: {{ toJson .Values.serviceAccount.server.annotations }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backup
  labels: {helm.sh/chart: velero-12.1.0}
spec:
  selector: {matchLabels: {app: backup}}
  template:
    metadata:
      labels: {app: backup}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: velero-server
      containers: [{name: backup, image: example/backup}]
""",
}


def owners_of(report):
    result = result_of(report)
    return [owner for trial in result.trials.values() for owner in printed_fix(trial, result.snapshot).owners]


def write_chart(folder):
    for name, text in CHART.items():
        (folder / "chart" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "chart" / name).write_text(text)
    return {f"HELM_{name}_HOME": str(folder / "helm") for name in ("CACHE", "CONFIG", "DATA")}


def test_helm(lab, tmp_path):
    require("helm")
    world = World()
    arn = world.aws.role("backup", world.irsa("shop", "velero-server"), READ)
    world.workload("shop", "other")
    lab.seed(world.objects())
    homes = write_chart(tmp_path)
    misplaced = json.dumps({ROLE_KEY: arn, "kept": "yes"})
    install = ["install", "backups", "./chart", "-n", "shop", "--set-json", f"podAnnotations={misplaced}"]
    lab.run("helm", *install, cwd=tmp_path, env=lab.environment | homes)
    lab.reconcile()
    report = idkit.open("kube:lab").check("shop/backup")
    assert "annotation-misplaced" in raised(report)
    ((manager, where, _, (save, add, take_out, upgrade), _),) = owners_of(report)
    assert (manager, where) == ("helm", "shop/backups")
    succeeds(save.text, tmp_path, **homes)
    unwanted = [line[1:] for line in take_out.text.splitlines() if line.startswith("-")]
    kept = [line for line in (tmp_path / VALUES_FILE).read_text().splitlines() if line not in unwanted]
    (tmp_path / VALUES_FILE).write_text("\n".join([*kept, add.text]))

    def upgraded():
        succeeds(upgrade.text, tmp_path, CHART="./chart", **homes)
        lab.reconcile()
        paths = (
            "/apis/apps/v1/namespaces/shop/deployments/backup",
            "/api/v1/namespaces/shop/serviceaccounts/velero-server",
        )
        deployment, account = map(lab.kube.get, paths)
        return (
            deployment["metadata"]["generation"],
            deployment["spec"]["template"]["metadata"],
            account["metadata"]["annotations"],
        )

    first = upgraded()
    assert first[1]["annotations"] == {"kept": "yes"}
    assert not raised(idkit.open("kube:lab").check("shop/backup"))
    assert upgraded() == first


def several_kinds(lab, world):
    """Rows, a template, RBAC and an access policy, on a cluster that has what they edit."""
    world.access_entry(world.aws.role("dev", world.irsa("shop", "dev")))
    world.add(
        "ConfigMap", "kube-system", "aws-auth", data={"mapRoles": yaml.dump([{"rolearn": role("a"), "groups": ["y"]}])}
    )
    arguments = ["-v", "--aws-assume-role", role("far"), "-x"]
    world.workload(
        "shop", "orders", containers=[container("side"), container("app", env={"NO_PROXY": "a"}, args=arguments)]
    )
    lab.seed(world.objects())
    cluster = idkit.open("kube:lab")
    cluster.check()
    parts = (
        m.VariableEdit("app", before=Env("NO_PROXY", "a"), after=None),
        m.FlagEdit("app", before=Flag("--aws-assume-role", role("far"), index=1, width=2), after=None),
    )
    changes = [
        m.AccessPolicyEdit(role("dev"), before=None, after=AccessPolicy("AmazonEKSViewPolicy", ("shop",))),
        m.AwsAuthEdit(before=None, after=Mapping(role("b"), "{{SessionName}}", ("no",))),
        m.AwsAuthEdit(before=None, after=Mapping(role("c"), "c")),
        m.RbacGrant("shop", "reader", Subject("Group", "dev"), RbacRule(("get",), ("",), ("pods",))),
        m.TemplateEdit(m.Target("Deployment", "shop", "orders"), parts),
    ]
    return changes, Evidence(snapshot_in(cluster))


def outcome(lab):
    rows = yaml.safe_load(lab.kube.get("/api/v1/namespaces/kube-system/configmaps/aws-auth")["data"]["mapRoles"])
    app = lab.kube.get("/apis/apps/v1/namespaces/shop/deployments/orders")["spec"]["template"]["spec"]["containers"][1]
    bound = lab.kube.exists("/apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings/reader")
    return [(row["rolearn"], row.get("groups")) for row in rows], app["args"], bool(app.get("env")), bound


BEFORE = [(role("a"), ["y"])], ["-v", "--aws-assume-role", role("far"), "-x"], True, False
AFTER = [(role("a"), ["y"]), (role("b"), ["no"]), (role("c"), None)], ["-v", "-x"], False, True


MODULES = Path(__file__).parent / "modules"
KINDS = {"irsa5": "irsa-5", "irsa6": "irsa-6", "pods1": "pod-identity", "pods2": "pod-identity"}
HELM_PROVIDER = """
terraform {
  required_providers {
    helm = { source = "registry.terraform.io/hashicorp/helm" }
  }
}
"""
MAIN = """
locals {
  providers = { main = { provider_arn = "%(provider)s", namespace_service_accounts = ["shop:renamed"] } }
}
module "irsa5" {
  source         = "./modules/irsa5"
  role_name      = "irsa5"
  oidc_providers = local.providers
}
module "irsa6" {
  source          = "./modules/irsa6"
  name            = "irsa6"
  use_name_prefix = false
  oidc_providers  = local.providers
}
module "pods1" {
  source          = "./modules/pods1"
  name            = "pods1"
  use_name_prefix = false
}
module "pods2" {
  source          = "./modules/pods2"
  name            = "pods2"
  use_name_prefix = false
}
resource "aws_iam_role" "plain" {
  name                 = "plain"
  max_session_duration = 7200
  description          = "s3cr3t"
  assume_role_policy   = jsonencode({ Version = "2012-10-17", Statement = [%(statement)s] })
}
resource "aws_iam_role_policy" "own" {
  role   = aws_iam_role.plain.name
  name   = "own"
  policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "sqs:*", Resource = "*" }] })
}
resource "aws_iam_openid_connect_provider" "other" {
  url             = "https://oidc.example/id/other"
  client_id_list  = ["old"]
  thumbprint_list = ["6959097001d10501ac7d54c0bdb8db61420f658f"]
}
resource "aws_eks_pod_identity_association" "held" {
  cluster_name    = "prod"
  namespace       = "shop"
  service_account = "held"
  role_arn        = aws_iam_role.plain.arn
}
resource "aws_eks_access_entry" "plain" {
  cluster_name  = "prod"
  principal_arn = aws_iam_role.plain.arn
}
resource "aws_eks_addon" "ebs" {
  cluster_name = "prod"
  addon_name   = "aws-ebs-csi-driver"
}
resource "kubernetes_service_account_v1" "typo" {
  metadata {
    namespace   = "shop"
    name        = "typo"
    annotations = { "eks.amazonaws.com/role-arn" = "typo" }
  }
}
provider "helm" {
  kubernetes = { config_path = "%(kubeconfig)s", config_context = "lab" }
}
resource "helm_release" "backups" {
  name      = "backups"
  namespace = "shop"
  chart     = "./chart"
  wait      = false
  values    = [yamlencode({ serviceAccount = { server = { annotations = { "eks.amazonaws.com/role-arn" = "old" } } } })]
}
"""
UNWANTED = """
resource "aws_iam_role_policy" "unwanted" {
  role   = aws_iam_role.plain.name
  name   = "unwanted"
  policy = aws_iam_role_policy.own.policy
}
"""
ONE_ACCOUNT = {"StringEquals": {"aws:RequestTag/kubernetes-service-account": "orders"}}
# Three statements that start with one action, as the load balancer controller's do.
TAGGING = policy(
    *(allowing("ec2:CreateTags", f"arn:aws:ec2:*:*:{kind}/*") | {"Condition": ONE_ACCOUNT} for kind in "abc")
)


def meaning(document):
    """The statements, whatever their order and wherever a list of one is written as a scalar."""
    return sorted(
        (s["Effect"], sorted(texts(s["Action"])), texts(s.get("Resource")), principals(s), sorted(conditions(s)))
        for s in statements(document)
    )


def changes_of_held_objects(snapshot, world, managed):
    """A change for each form that a state leads to."""
    roles = {name: snapshot.principals[role(name)] for name in ("plain", *KINDS)}
    changes = []
    for name, held in roles.items():
        changes.append(m.InlinePolicyEdit(held.arn, "tags", before=None, after=TAGGING, manager=held.manager))
        changes.append(m.Attachment(held.arn, managed, manager=held.manager))
        if name.startswith("pods"):
            more = policy(*statements(held.trust), trusting("AWS", role("dev"), Condition=ONE_ACCOUNT))
            changes.append(m.TrustEdit(held.arn, before=held.trust, after=more, manager=held.manager))
            changes += [associate("shop", name, held.arn), associate("shop", f"{name}-far", held.arn, role("far"))]
        elif name.startswith("irsa"):
            like = world.irsa("shop", f"{name}*", operator="StringLike")
            like["Condition"] = {"StringLike": like["Condition"]["StringLike"] | like["Condition"]["StringEquals"]}
            changes.append(m.TrustEdit(held.arn, before=held.trust, after=policy(like), manager=held.manager))
    plain, link, entry = roles["plain"], snapshot.associations["shop/held"], snapshot.access_entries[role("plain")]
    provider = next(each for arn, each in snapshot.providers.items() if arn.endswith("other"))
    release = snapshot.service_accounts["shop/velero-server"].manager
    view = AccessPolicy("AmazonEKSViewPolicy", ("shop",))
    return [
        *changes,
        m.InlinePolicyEdit(plain.arn, "own", before=plain.inline["own"], after=TAGGING, manager=plain.manager),
        m.InlinePolicyEdit(plain.arn, "unwanted", before=plain.inline["own"], after=None, manager=plain.manager),
        m.ProviderEdit(provider.arn, before=("old",), after=("new", "old"), manager=provider.manager),
        m.AssociationEdit("shop", "held", before=link, after=replace(link, role=role("pods1")), manager=link.manager),
        m.AccessEntryEdit(plain.arn, before=entry, after=replace(entry, groups=("dev",)), manager=entry.manager),
        m.AccessPolicyEdit(plain.arn, before=None, after=view, manager=entry.manager),
        m.AnnotationEdit("kube-system", "ebs-csi-controller-sa", ROLE_KEY, before=None, after=role("irsa6")),
        associate("kube-system", "ebs-csi-controller-sa", role("pods2")),
        m.NewServiceAccount("shop", "fresh", manager=snapshot.service_accounts["shop/typo"].manager),
        m.AnnotationEdit("shop", "velero-server", ROLE_KEY, before="old", after=role("a,b"), manager=release),
    ]


def assert_made(change, snapshot, lab):
    match change:
        case m.TrustEdit():
            assert meaning(snapshot.principals[change.role].trust) == meaning(change.after)
        case m.InlinePolicyEdit():
            assert meaning(snapshot.principals[change.principal].inline.get(change.name)) == meaning(change.after)
        case m.Attachment():
            assert snapshot.principals[change.role].attached == (change.policy,)
        case m.ProviderEdit():
            found = lab.client("iam").get_open_id_connect_provider(OpenIDConnectProviderArn=change.arn)
            assert sorted(found["ClientIDList"]) == list(change.after)
        case m.AssociationEdit(after=after):
            found = lab.cluster.association(change.namespace, change.service_account)
            assert (found["roleArn"], found.get("targetRoleArn", "")) == (after.role, after.target_role)
        case m.AccessEntryEdit():
            assert lab.cluster.entries[change.principal]["kubernetesGroups"] == ["dev"]
        case m.AccessPolicyEdit():
            assert lab.cluster.policies[change.principal]
        case m.NewServiceAccount():
            assert "shop/fresh" in snapshot.service_accounts
        case m.AnnotationEdit(namespace="kube-system"):
            assert lab.cluster.addons["aws-ebs-csi-driver"]["serviceAccountRoleArn"] == change.after
        case _:
            found = lab.kube.get("/api/v1/namespaces/shop/serviceaccounts/velero-server")
            assert found["metadata"]["annotations"][ROLE_KEY] == change.after


def read_all(**options):
    cluster = idkit.open("kube:lab", **options)
    cluster.check()
    for name in ("plain", *KINDS):
        cluster.can(role(name), "s3:GetObject", OBJECT)
    cluster.access(role("plain"))
    return cluster


def test_terraform(lab, tmp_path):
    """Every form shares two applies, since each run of tofu takes seconds."""
    world = World()
    world.aws.role("typo", world.irsa("shop", "typo"), READ)
    managed = world.aws.managed("queues", allowing("sqs:*"))
    world.service_account("kube-system", "ebs-csi-controller-sa")
    for name in ("plain", "irsa5", "irsa6"):
        world.service_account("shop", name, role(name))
        world.workload("shop", name)
    world.workload("shop", "typo", replicas=0)
    del world.items["ServiceAccount", "shop", "typo"]
    loose, destination = several_kinds(lab, world)
    shutil.copytree(MODULES, tmp_path / "modules")
    write_chart(tmp_path)
    statement = world.irsa("shop", "renamed")
    values = {"statement": json.dumps(statement), "provider": statement["Principal"]["Federated"]}
    main = MAIN % (values | {"kubeconfig": lab.environment["KUBECONFIG"]})
    blocks = terraform(staged(*loose), destination)
    tofu = configuration(lab, tmp_path, main=main, helm_override=HELM_PROVIDER, unwanted=UNWANTED, loose=blocks)
    tofu("apply", "-auto-approve")
    assert outcome(lab) == AFTER
    assert lab.cluster.policies[role("dev")]

    lab.reconcile()
    (tmp_path / "state.json").write_text(tofu("show", "-json"))
    cluster = read_all(state=tmp_path / "state.json")
    found = [*owners_of(cluster.can("shop/plain", "s3:GetObject", OBJECT)), *owners_of(cluster.check("shop/typo"))]
    assert [owner.where for owner in found] == ["aws_iam_role.plain", "kubernetes_service_account_v1.typo"]
    assert "s3cr3t" not in cluster.save(tmp_path / "snapshot.json").read_text()
    snapshot = snapshot_in(cluster)
    assert {name: snapshot.principals[role(name)].manager.module.kind for name in KINDS} == KINDS
    changes = changes_of_held_objects(snapshot, world, managed)
    forms = [form for owner in found + owners(changes, Evidence(snapshot)) for form in owner.forms]
    assert sum(form.text.startswith("module") for form in forms) == 10
    assert {form.language for form in forms} <= {"hcl", "bash"}

    (tmp_path / "unwanted.tf").unlink()
    # An override file sets attributes in a block that exists, as a person would. It replaces inner blocks whole.
    for number, form in enumerate(form for form in forms if form.language == "hcl"):
        exists = form.text.startswith("module") or form.text.partition("\n")[0] in main
        text = form.text.replace('"typo" {\n  metadata {', '"typo" {\nmetadata {\nnamespace = "shop"\nname = "typo"')
        (tmp_path / f"fix{number}{'_override' if exists else ''}.tf").write_text(text)
    kept, gone = [*loose[1:3], loose[4]], [loose[0].reverse(), loose[3].reverse()]
    (tmp_path / "loose.tf").write_text(terraform(staged(*kept, *gone), destination))
    assert "4 destroyed" in tofu("apply", "-auto-approve")
    assert (outcome(lab)[3], lab.cluster.policies[role("dev")]) == (False, {})
    lab.reconcile()
    cluster = read_all()
    for change in changes:
        assert_made(change, snapshot_in(cluster), lab)
    assert not [rule for name in ("irsa5", "irsa6", "typo") for rule in raised(cluster.check(f"shop/{name}"))]
    assert cluster.can("shop/plain", "s3:GetObject", OBJECT).verdict == "ok"
    assert "No changes" in tofu("plan")


def test_short_commands_and_their_reverse(lab, tmp_path):
    require("aws", "kubectl")
    changes, destination = several_kinds(lab, World())
    assert outcome(lab) == BEFORE
    with lab.controllers():
        succeeds("set -e\n" + plain_commands(changes, destination), tmp_path)
        assert outcome(lab) == AFTER
        assert lab.cluster.policies[role("dev")]
        succeeds("set -e\n" + plain_commands([change.reverse() for change in reversed(changes)], destination), tmp_path)
    assert (outcome(lab), lab.cluster.policies[role("dev")]) == (BEFORE, {})


def test_an_add_ons_role_and_an_association_with_workload_identity(lab, tmp_path):
    require("aws")
    world, name = World(), "aws-ebs-csi-driver"
    world.addons.append(name)
    world.service_account("kube-system", "ebs-csi-controller-sa")
    arns = {f"{part}Arn": world.aws.arn(f"workload-identity-{part}/shop") for part in ("template", "provider")}
    world.associate("shop", "orders", role("orders"), workloadIdentityConfig={"enabled": True, **arns})
    world.workload("shop", "orders")
    lab.seed(world.objects())
    cluster = idkit.open("kube:lab")
    cluster.check()
    to = Evidence(snapshot_in(cluster))
    annotate = m.AnnotationEdit("kube-system", "ebs-csi-controller-sa", ROLE_KEY, before=None, after=role("ebs"))
    ((form,),) = (owner.forms for owner in owners([annotate], to))
    undo = m.AssociationEdit("shop", "orders", before=None, after=to.snapshot.associations["shop/orders"])
    lab.cluster.associations.clear()
    # The CLI may be older than the option, so it is given botocore's model.
    model = botocore.session.get_session().get_service_data("eks")
    (folder := tmp_path / "models/eks" / model["metadata"]["apiVersion"]).mkdir(parents=True)
    (folder / "service-2.json").write_text(json.dumps(model))
    stand_in(tmp_path, "aws", f'exec "{AWS}" "$@"')
    succeeds(f"set -e\n{form.text}{plain_commands([undo], to)}", tmp_path, AWS_DATA_PATH=str(tmp_path / "models"))
    assert lab.cluster.addons[name]["serviceAccountRoleArn"] == role("ebs")
    assert lab.cluster.association("shop", "orders")["workloadIdentityConfig"] == {"enabled": True, **arns}
    unread = replace(undo, after=replace(undo.after, identity_template=""))
    assert "create-pod-identity-association" not in plain_commands([unread], to)
