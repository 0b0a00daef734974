"""A review judges each object, passes over it for a reason, or says that it can't tell."""

import json

import msgspec
import pytest
import yaml

import idkit
from idkit.api.share.export import share
from idkit.model import store
from idkit.model.snapshot import ChangedRecord
from idkit.sources import demo
from tests.api.share.filled import write_filled
from tests.questions.review.plans import created, document, replaced, resource, role, updated, write_plan
from tests.questions.review.test_plans import CART, CLUSTER, DENIAL, INLINE, NEW_ROLE, ORDERS, deleted
from tests.questions.review.test_renders import ANNOTATION, account, deployment, shop
from tests.support.inside import snapshot_in
from tests.support.manifests import container
from tests.support.policies import POD_IDENTITY, allow, deny, trusts
from tests.worlds import HOME, READ, arn, irsa, opened, plain, pod_identity, raised, said, world_after

SHOP = opened(shop())


@pytest.fixture
def rendered(tmp_path):
    def review(*objects, cluster=SHOP):
        (tmp_path / "render.yaml").write_text(yaml.safe_dump_all(objects))
        return cluster.with_changes(tmp_path / "render.yaml", namespace="shop").check()

    return review


@pytest.fixture
def planned(tmp_path):
    def review(*resources, cluster=CLUSTER, **fields):
        return cluster.with_changes(write_plan(tmp_path / "plan.json", *resources, **fields)).check()

    return review


def custom(kind, name="orders", group="example.com", /, **spec):
    return {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def hook(obj, **notes):
    notes |= obj["metadata"].get("annotations", {}) | {"helm.sh/hook": "pre-upgrade"}
    return obj | {"metadata": obj["metadata"] | {"annotations": notes}}


def template(account, image="orders:2"):
    return deployment(account=account, image=image)["spec"]["template"]


def job(account, image="orders:2"):
    return hook(custom("Job", "migrate", "batch", template=template(account, image)))


def annotating(role):
    return {"serviceAccount": {"annotations": {ANNOTATION: arn(role)}}}


UNKNOWN = ["evidence-missing"]
WHOLE = [account(), deployment()]
SCHEMA = {"properties": {"values": {"type": "object"}, "serviceAccountName": {"type": "string"}}}
OBJECTS = {
    "a hook's service account": ([hook(account(role="gone")), deployment()], ["role-missing"]),
    "a hook whose role doesn't trust it": ([hook(account("copy")), job("copy")], ["trust-condition-mismatch"]),
    "a hook that runs only kubectl": ([hook(account("copy")), job("copy", "bitnami/kubectl:1")], []),
    "a hook that is deleted": (
        [hook(account(), **{"helm.sh/hook-delete-policy": "hook-succeeded"}), WHOLE[1]],
        UNKNOWN,
    ),
    "a test pod": ([*WHOLE, hook(custom("Pod", "test", **template("default")["spec"]) | {"apiVersion": "v1"})], []),
    "a rollout in a deployment's place": ([account(), custom("Rollout", template=template("orders"))], []),
    "one without the role": ([account(), custom("Rollout", template=template("default"))], ["identity-lost"]),
    "a release with a missing role": (
        [custom("Release", "new", values=annotating("gone"))],
        ["role-missing", *UNKNOWN],
    ),
    "a release's values as text": (
        [custom("Application", "new", source={"helm": {"values": yaml.dump(annotating("gone"))}})],
        ["role-missing", *UNKNOWN],
    ),
    "a release whose role doesn't trust it": (
        [custom("Release", values=annotating("old"))],
        ["trust-condition-mismatch", *UNKNOWN],
    ),
    "a release with no sign of AWS": ([custom("Release", "new", values={"replicas": 2})], UNKNOWN),
    "a release beside objects of its name": ([*WHOLE, custom("Release", values={"replicas": 2})], UNKNOWN),
    "an operator's service account": ([custom("Database", "db", serviceAccountName="db")], UNKNOWN),
    "a patch of an operator's pods": ([custom("Database", "db", containers=[{"name": "db"}])], UNKNOWN),
    "a role in use": ([custom("Role", "x", "iam.services.k8s.aws", name="orders")], UNKNOWN),
    "a role that the render needs": (
        [account(role="new"), deployment(), custom("Role", "new", "iam.aws.upbound.io")],
        UNKNOWN,
    ),
    "a role that nothing uses": ([custom("Role", "ci", "iam.services.k8s.aws", name="ci")], []),
    "an eksctl config": ([custom("ClusterConfig", "prod", "eksctl.io")], UNKNOWN),
    "a role in a file of settings": (
        [custom("ConfigMap") | {"apiVersion": "v1", "data": {"config": f"role_arn = {arn('old')}"}}],
        UNKNOWN,
    ),
    "a monitor": ([custom("ServiceMonitor", selector={"matchExpressions": [{"key": "role", "values": ["a"]}]})], []),
    "an autoscaler": ([custom("Autoscaler", scaleTargetRef={"kind": "Deployment", "name": "orders"})], []),
    "a kind's definition": ([custom("CustomResourceDefinition", "a", "apiextensions.k8s.io", schema=SCHEMA)], []),
}


@pytest.mark.parametrize("name", OBJECTS)
def test_an_object_is_judged_by_what_it_holds(rendered, name):
    objects, rules = OBJECTS[name]
    report = rendered(*objects)
    assert [rule for rule in raised(report) if rule != "annotation-missing"] == rules, said(report)
    rows = report.checked.to_dict("records")
    assert rows == report.to_dict()["checked"]
    assert len(rows) >= len(objects) and all(row["why"] for row in rows)
    assert any(row["outcome"] == "unknown" for row in rows) == ("evidence-missing" in rules)


@pytest.mark.parametrize("scenario", demo.names())
def test_an_unknown_kind_that_names_a_role_never_passes(rendered, scenario):
    cluster = idkit.open(scenario)
    named = next(iter(cluster.identities.role.dropna()), arn("orders"))
    for spec in ({"anything": [{"at": named}]}, {"values": {"annotations": {ANNOTATION: named}}}):
        assert rendered(custom("Widget", **spec), cluster=cluster).verdict != "ok"


def test_an_unknown_kind_never_cures_a_fault(rendered):
    assert (
        rendered(account(role="gone"), deployment(), custom("Release", values=annotating("orders"))).verdict == "broken"
    )


def test_an_operators_object_that_drops_its_role_is_unknown(rendered):
    owner = {"ownerReferences": [{"kind": "Database", "name": "db", "controller": True}]}
    cluster = opened(world_after(irsa(READ, metadata=owner)))
    assert [rendered(custom("Database", name), cluster=cluster).verdict for name in ("db", "other")] == [
        "unknown",
        "ok",
    ]


@pytest.mark.parametrize(
    ("marks", "spared"),
    [
        ({"argocd.argoproj.io/instance": "shop"}, {"argocd.argoproj.io/sync-options": "Prune=false"}),
        ({"kustomize.toolkit.fluxcd.io/name": "apps"}, {"kustomize.toolkit.fluxcd.io/prune": "disabled"}),
    ],
)
def test_what_a_sync_may_prune_is_unknown(rendered, marks, spared):
    def synced(**notes):
        world = world_after(irsa(READ))
        for obj in world.objects()[""][0]["items"]:
            if (meta := obj["metadata"])["name"] == "orders":
                meta |= {"labels": marks, "annotations": meta.get("annotations", {}) | notes}
        return opened(world)

    cluster = synced()
    assert [rendered(*objects, cluster=cluster).verdict for objects in (WHOLE, WHOLE[1:])] == ["ok", "unknown"]
    assert rendered(account("new"), deployment(account="new"), cluster=cluster).verdict == "broken"
    assert rendered(deployment(), cluster=synced(**spared)).verdict == "ok"


@pytest.mark.parametrize(("name", "verdict"), [("orders", "unknown"), ("other", "ok")])
def test_a_namespace_other_than_the_given_one_is_named(rendered, name, verdict):
    obj = account(name, role="")
    obj["metadata"]["namespace"] = "default"
    report = rendered(obj)
    assert report.verdict == verdict and any("default" in what for what in report.gaps.what)


RELEASE = {"name": "app", "namespace": "shop", "set_wo_revision": 1, "repository": "a"}
PLANS = {
    "the only policy goes": ([deleted("aws_iam_role_policy.read", INLINE)], "broken"),
    "a Deny on everything": (
        [created("aws_iam_role_policy.no", INLINE | {"name": "no", "policy": document(deny("*"))})],
        "broken",
    ),
    "a session policy that denies everything": (
        [updated("aws_eks_pod_identity_association.cart", CART, policy=document(deny("*")))],
        "broken",
    ),
    "a session policy that allows the same": (
        [updated("aws_eks_pod_identity_association.cart", CART, policy=document(READ))],
        "ok",
    ),
    "a release's write-only values": ([updated("helm_release.app", RELEASE, set_wo_revision=2)], "unknown"),
    "a release's repository": ([updated("helm_release.app", RELEASE, repository="b")], "unknown"),
    "a release's timeout": ([updated("helm_release.app", RELEASE, timeout=9)], "ok"),
    "an unknown type that names a role in use": ([created("other_thing.a", {"target": arn("orders")})], "unknown"),
    "one that names another role": ([created("other_thing.a", {"target": arn("ci")})], "ok"),
    "one that holds a chart": ([created("argocd_application.a", {"source": [{"chart": "orders"}]})], "unknown"),
    "a bucket with a role's name": ([created("aws_s3_bucket.a", {"bucket": "orders"})], "ok"),
    "a typed workload": ([created("kubernetes_deployment.a", {"template": [{"container": [{}]}]})], "unknown"),
    "a manifest that stops naming a role": (
        [updated("kubernetes_manifest.a", {"manifest": custom("Widget", a=arn("orders"))}, manifest=custom("Widget"))],
        "unknown",
    ),
    "a manifest of another kind": (
        [created("kubernetes_manifest.a", {"manifest": custom("Release", values=annotating("orders"))})],
        "unknown",
    ),
}


@pytest.mark.parametrize("name", PLANS)
def test_a_plan_earns_its_verdict(planned, name):
    resources, verdict = PLANS[name]
    report = planned(*resources)
    assert report.verdict == verdict, said(report)
    assert raised(report, "error") == (["permissions-lost"] if verdict == "broken" else [])


def test_an_incomplete_plan_is_never_ok(planned):
    later = [{"reason": "provider_config_unknown", "resource_change": deleted("aws_iam_role.orders", ORDERS)}]
    assert planned(complete=False).verdict == "unknown"
    assert raised(planned(complete=False, deferred_changes=later)) == ["role-missing", "evidence-missing"]


@pytest.mark.parametrize(("key", "verdict"), [("aws", "broken"), ("module.other:aws", "ok")])
def test_a_provider_inside_a_module_is_not_the_roots(planned, key, verdict):
    theirs = created("module.other.aws_iam_role.new", NEW_ROLE["change"]["after"] | {"name": "orders"})
    module = {"resources": [{"address": "aws_iam_role.new", "provider_config_key": key}]}
    calls = {"root_module": {"module_calls": {"other": {"module": module}}}}
    assert planned(theirs, configuration=calls).verdict == verdict


@pytest.mark.parametrize("mask", [True, {"policy": True, "data": {"EXTERNAL_ID": True}}])
def test_values_that_were_sensitive_are_withheld(tmp_path, mask):
    policy = document(DENIAL | {"Condition": {"StringNotEquals": {"aws:Referer": "planted"}}})
    settings = {"metadata": [{"name": "app"}], "data": {"EXTERNAL_ID": "planted"}}
    changes = [
        deleted("aws_s3_bucket_policy.orders", {"bucket": "orders", "policy": policy}),
        updated("kubernetes_config_map.app", settings, immutable=True),
    ]
    for each in changes:
        each["change"]["before_sensitive"] = mask
    packed = store.pack(snapshot_in(CLUSTER.with_changes(write_plan(tmp_path / "plan.json", *changes))))
    assert "aws:Referer" in store.unpack_text(packed) and "planted" not in store.unpack_text(packed)


@pytest.mark.parametrize(("queue", "severity"), [("jobs", "error"), ("other", "warning")])
def test_losing_a_resource_that_the_settings_name_is_an_error(planned, queue, severity):
    send = allow("sqs:SendMessage", f"arn:aws:sqs:eu-west-1:{HOME}:jobs")
    env = {"QUEUE_URL": f"https://sqs.eu-west-1.amazonaws.com/{HOME}/{queue}"}
    change = updated("aws_iam_role_policy.read", INLINE | {"policy": document(READ, send)}, policy=document(READ))
    assert "permissions-lost" in raised(
        planned(change, cluster=opened(world_after(irsa(READ, send, env=env)))), severity
    )


@pytest.mark.parametrize(
    ("others", "rule"),
    [
        ({"policies": {"AmazonEKSAdminPolicy": None}}, "cluster-admin-lost"),
        ({"policies": {"AmazonEKSClusterAdminPolicy": ["shop"]}}, "cluster-admin-lost"),
        ({"policies": {"AmazonEKSClusterAdminPolicy": None}}, None),
        ({"groups": ["operators"]}, "evidence-missing"),
    ],
)
def test_the_last_administrator(planned, others, rule):
    world, root = world_after(irsa(READ)), trusts(f"arn:aws:iam::{HOME}:root")
    world.access_entry(world.aws.role("admin", root, READ), policies={"AmazonEKSClusterAdminPolicy": None})
    world.access_entry(world.aws.role("other", root, READ), **others)
    cluster, entry = opened(world), {"cluster_name": "prod", "principal_arn": arn("admin")}
    for change in (
        deleted("aws_eks_access_entry.admin", entry),
        deleted("aws_eks_access_policy_association.admin", entry | {"policy_arn": "x/AmazonEKSClusterAdminPolicy"}),
        deleted("aws_iam_role.admin", role("admin", root)),
    ):
        assert raised(planned(change, cluster=cluster), "error", "unknown") == ([rule] if rule else [])


def test_replacing_a_pod_identity_role_asks_for_a_restart(planned):
    inline = INLINE | {"role": "cart"}
    report = planned(
        replaced(role("cart", POD_IDENTITY)), resource("aws_iam_role_policy.a", "delete create", inline, inline)
    )
    assert (report.verdict, raised(report)) == ("ok", ["pod-stale-identity"])


def first_fix(report):
    return json.dumps(report.to_dict()["findings"][0]["fixes"][0]["steps"])


def test_a_renders_fix_is_the_old_value_of_the_one_field_at_fault(rendered):
    report = rendered(account(role="gone"), deployment(image="orders:3"))
    assert ANNOTATION in first_fix(report) and arn("orders") in first_fix(report) and "image" not in first_fix(report)
    assert arn("orders") in report.table.fix[0] and ANNOTATION in report.to_markdown()
    assert "serviceAccountName" in first_fix(rendered(account("new"), deployment(account="new")))


def in_module(*blocks, **defaults):
    variables = {name: {"default": value} for name, value in defaults.items()}
    return {"root_module": {"module_calls": {"role": {"module": {"resources": blocks, "variables": variables}}}}}


def using(*names):
    return {"references": [f"var.{name}" for name in names]}


def test_a_plans_fix_names_the_switch_that_renames_the_role(planned):
    after = {"name_prefix": "orders-", "path": "/", "assume_role_policy": ORDERS["assume_role_policy"]}
    change = resource("module.role.aws_iam_role.this", "delete create", ORDERS, after, {"name": True, "arn": True})
    naming = dict.fromkeys(("name", "name_prefix"), using("use_name_prefix", "name"))
    module = in_module({"address": "aws_iam_role.this", "expressions": naming}, use_name_prefix=True, name="")
    assert "use_name_prefix = false" in first_fix(planned(change, configuration=module))


def test_a_plans_fix_names_the_preset_that_it_drops(planned):
    actions = ["elasticloadbalancing:*", "ec2:*", "acm:ListCertificates"]

    def preset(name, actions):
        statement = [{"actions": {"constant_value": actions}}]
        block = {"type": "aws_iam_policy_document", "count_expression": using("create", name)}
        return block | {"address": f"data.aws_iam_policy_document.{name}", "expressions": {"statement": statement}}

    presets = preset("attach_dns", ["route53:*"]), preset("attach_lb", actions), preset("attach_ec2", actions[1:2])
    module = in_module(*presets, create=True, attach_dns=False, attach_lb=False, attach_ec2=False)
    controller = container("aws-load-balancer-controller", "public.ecr.aws/eks/aws-load-balancer-controller:v2.13.0")
    cluster = opened(world_after(irsa(allow(actions), containers=[controller])))
    change = deleted("module.role.aws_iam_role_policy.this", INLINE | {"policy": document(allow(actions))})
    report = planned(change, cluster=cluster, configuration=module)
    assert "permissions-lost" in raised(report, "error") and not any(fix.commands for fix in report.fixes)
    assert [name for name in ("attach_dns", "attach_lb", "attach_ec2") if name in first_fix(report)] == ["attach_lb"]


def test_a_shared_review_still_lacks_its_administrator(tmp_path):
    world = world_after(irsa(READ))
    admin = world.aws.role("admin", trusts(f"arn:aws:iam::{HOME}:root"), READ)
    world.access_entry(admin, policies={"AmazonEKSClusterAdminPolicy": None})
    change = deleted("aws_eks_access_entry.admin", {"cluster_name": "prod", "principal_arn": admin})
    changed = opened(world).with_changes(write_plan(tmp_path / "plan.json", change))
    filled = write_filled(
        tmp_path / "in.ipynb", snapshot=snapshot_in(changed), questions=[{"type": "Review"}], blocks=[]
    )
    assert raised(idkit.open(share(filled, tmp_path / "copy.ipynb").path).check()) == ["cluster-admin-lost"]


def test_a_changed_record_keeps_its_saved_field_names():
    saved = {"address": "aws_iam_role.a", "bites": "call", "doubt": "it is known only at apply"}
    assert msgspec.to_builtins(msgspec.convert(saved, ChangedRecord)) == saved


INSTANCE = {"app.kubernetes.io/instance": "shop"}
MANAGERS = {
    "Helm": lambda name: {"annotations": {"meta.helm.sh/release-name": "shop"}},
    "Argo CD's id": lambda name: {"annotations": {"argocd.argoproj.io/tracking-id": f"shop:apps/Kind:shop/{name}"}},
    "Argo CD's label": lambda name: {"labels": INSTANCE, "managedFields": [{"manager": "argocd-controller"}]},
    "Flux": lambda name: {"labels": {"kustomize.toolkit.fluxcd.io/name": "shop"}},
}


def managed(manager):
    """`orders` has a role and `web` has none."""
    world = world_after(irsa(READ), plain("web"), hop_limit=1)
    for obj in world.objects()[""][0]["items"]:
        if (meta := obj["metadata"])["name"] in ("orders", "web"):
            marks = MANAGERS[manager](meta["name"])
            meta |= marks | {"annotations": meta.get("annotations", {}) | marks.get("annotations", {})}
    return opened(world)


@pytest.mark.parametrize("manager", MANAGERS)
@pytest.mark.parametrize("others", [[], [account("web", role=""), deployment("web", "web")]])
def test_pruning_hides_no_fault(rendered, manager, others):
    cluster = managed(manager)
    for name in ("", "gone"):
        assert rendered(account(role=name), *others, cluster=cluster).verdict != "ok"
    assert rendered(*WHOLE, *others, cluster=cluster).verdict == "ok"
    assert manager != "Helm" or rendered(account(), *others, cluster=cluster).verdict == "ok"


def test_a_doubt_about_pruning_is_shared(tmp_path):
    (tmp_path / "one.yaml").write_text(yaml.safe_dump(account(role="")))
    changed = managed("Helm").with_changes(tmp_path / "one.yaml", namespace="shop")
    filled = write_filled(
        tmp_path / "in.ipynb", snapshot=snapshot_in(changed), questions=[{"type": "Review"}], blocks=[]
    )
    assert raised(idkit.open(share(filled, tmp_path / "copy.ipynb").path).check()) == raised(changed.check()) == UNKNOWN


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (deleted("aws_iam_role.orders", ORDERS), "ok"),
        (updated("aws_iam_role.orders", ORDERS, assume_role_policy=document(POD_IDENTITY)), "unknown"),
    ],
)
def test_only_a_deleted_role_confirms_that_a_workload_goes(tmp_path, change, verdict):
    (tmp_path / "web.yaml").write_text(yaml.safe_dump_all([account("web", role=""), deployment("web", "web")]))
    files = tmp_path / "web.yaml", write_plan(tmp_path / "plan.json", change)
    assert managed("Helm").with_changes(*files, namespace="shop").check().verdict == verdict


@pytest.mark.parametrize("manager", ["Argo CD's id", "Argo CD's label"])
def test_an_application_is_told_by_its_label_when_all_is_renamed(rendered, manager):
    def renamed(account_name, labels):
        obj = deployment("shop-orders", account_name)
        obj["metadata"]["labels"] = labels
        return raised(rendered(account("shop-orders", role=""), obj, cluster=managed(manager)), "error", "unknown")

    assert renamed("shop-orders", INSTANCE) == ["identity-lost"]
    assert renamed("shop-orders", {"app.kubernetes.io/instance": "other"}) == []
    assert rendered(account(), deployment("shop-orders"), cluster=managed(manager)).verdict == "ok"


@pytest.mark.parametrize(("name", "verdict"), [("orders", "unknown"), ("web", "ok")])
def test_a_service_account_is_found_inside_any_kind(rendered, name, verdict):
    for spec in ({"forProvider": {"manifest": account(name, role="")}}, {"resources": [account(name, role="")]}):
        report = rendered(custom("Widget", "any", **spec), cluster=managed("Helm"))
        assert report.verdict == verdict and "passed over" not in set(report.checked.outcome)


@pytest.mark.parametrize(
    ("cni", "selectors", "rules"),
    [
        ({"ENABLE_POD_ENI": "true"}, {}, ["pod-security-group-blocks-agent"]),
        ({"ENABLE_POD_ENI": "true"}, {"podSelector": {"matchLabels": {"app": "db"}}}, []),
        ({"ENABLE_POD_ENI": "true"}, {"serviceAccountSelector": {"matchLabels": {"app": "db"}}}, UNKNOWN),
        ({"ENABLE_POD_ENI": "true", "POD_SECURITY_GROUP_ENFORCING_MODE": "standard"}, {}, []),
        ({}, {}, []),
        (None, {}, UNKNOWN),
    ],
)
def test_a_security_group_policy_is_judged(rendered, cni, selectors, rules):
    world = world_after(pod_identity(READ))
    world.items = {key: obj for key, obj in world.items.items() if not key[2].startswith("aws-node")}
    if cni is not None:
        world.workload("kube-system", "aws-node", "DaemonSet", [container("aws-node", env=cni)], hostNetwork=True)
    spec = {"podSelector": {}, "securityGroups": {"groupIds": ["sg-1"]}} | selectors
    report = rendered(custom("SecurityGroupPolicy", "db", "vpcresources.k8s.aws", **spec), cluster=opened(world))
    assert raised(report) == rules, said(report)
