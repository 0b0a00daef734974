"""Rendered manifests, the files that are no change, and the forms of the report."""

import io
import json
import shlex
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

import idkit
from idkit import cli
from idkit.api.share.export import share
from idkit.questions.review import reading as change_files
from idkit.sources import demo
from tests.api.share.filled import exposed, write_filled
from tests.questions.review.plans import document, resource, role, updated, write_plan
from tests.support.inside import snapshot_in
from tests.support.policies import POD_IDENTITY
from tests.worlds import KEYS, READ, arn, holding, irsa, opened, raised, said, world_after

ANNOTATION = "eks.amazonaws.com/role-arn"
LABELS = {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "orders"}
RELEASE = {"meta.helm.sh/release-name": "orders", "meta.helm.sh/release-namespace": "shop"}


def account(name="orders", role="orders"):
    notes = {ANNOTATION: arn(role)} if role else {}
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "annotations": notes}}


def deployment(name="orders", account="orders", image="orders:2"):
    spec = {"serviceAccountName": account, "containers": [{"name": "orders", "image": image}]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": LABELS},
        "spec": {"template": {"spec": spec}},
    }


def shop(**metadata):
    """A cluster whose `shop/orders` Helm installed. `metadata` is added to its service account's."""
    world = world_after(irsa(READ), irsa(READ, name="old", namespace="payroll", trusted="nobody"))
    for obj in world.objects()[""][0]["items"]:
        meta = obj["metadata"]
        if meta["name"] == "orders":
            more = metadata if obj["kind"] == "ServiceAccount" else {}
            meta |= more | {"annotations": meta.get("annotations", {}) | RELEASE | more.get("annotations", {})}
    return world


@pytest.fixture
def render(tmp_path):
    def write(*objects):
        (tmp_path / "render.yaml").write_text(yaml.safe_dump_all([None, *objects]))
        return tmp_path / "render.yaml"

    return write


def owning(manager):
    return {"manager": manager, "fieldsV1": {"f:metadata": {"f:annotations": {f"f:{ANNOTATION}": {}}}}}


HOOK = account("hook") | {"metadata": {"name": "orders", "annotations": {"helm.sh/hook": "pre-upgrade"}}}
LOST = ["identity-lost", "annotation-missing"]


@pytest.mark.parametrize(
    ("objects", "metadata", "rules"),
    [
        ([account(), deployment(), HOOK], {}, []),
        (
            [{"apiVersion": "v1", "kind": "List", "items": [account("new"), deployment(account="new")]}],
            {},
            ["trust-condition-mismatch"],
        ),
        ([account(role=""), deployment()], {}, LOST),
        ([account(role=""), deployment()], {"managedFields": [owning("helm"), {"manager": "other"}]}, LOST),
        ([account(role=""), deployment()], {"managedFields": [{"manager": "helm"}, owning("kubectl-annotate")]}, []),
        ([deployment()], {}, ["identity-lost"]),
        ([deployment()], {"annotations": {"helm.sh/resource-policy": "keep"}}, []),
        ([account("new", role=""), deployment("new", "new")], {}, ["identity-lost"]),
    ],
    ids=["same", "renamed", "dropped", "Helm's own", "set by hand", "pruned", "kept", "renamed workload"],
)
def test_a_render_raises_only_what_it_breaks(render, objects, metadata, rules):
    report = opened(shop(**metadata)).with_changes(render(*objects), namespace="shop").check()
    assert [rule for rule in raised(report) if rule != "annotation-missing" or rule in rules] == rules, said(report)
    assert all("render.yaml" in change for change in report.table.change)


def test_keys_in_the_place_of_a_role_are_a_lost_identity(render):
    keyed = deployment()
    keyed["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": name, "value": "planted"} for name in KEYS]
    report = opened(shop()).with_changes(render(account(role=""), keyed), namespace="shop").check()
    assert raised(report, "error") == ["identity-lost"] and "planted" not in json.dumps(report.to_dict())


def test_a_plan_and_a_render_are_judged_together(render, tmp_path):
    world = shop()
    old, new = (world.irsa("shop", name) for name in ("orders", "new"))
    release = updated("helm_release.orders", {"name": "orders", "namespace": "shop", "version": "1"}, version="2")
    trust = updated("aws_iam_role.orders", role("orders", old), assume_role_policy=document(new))
    plan, renamed = (
        write_plan(tmp_path / "plan.json", trust, release),
        render(account("new"), deployment(account="new")),
    )
    cluster = opened(world)
    assert "helm template" in said(cluster.with_changes(write_plan(tmp_path / "release.json", release)).check())
    assert cluster.with_changes(renamed, namespace="shop").check().verdict == "broken"
    assert raised(cluster.with_changes(plan, renamed, namespace="shop").check()) == []
    assert raised(cluster.with_changes(renamed, namespace="shop").with_changes(write_plan(plan, trust)).check()) == []


def test_an_upgrade_that_outgrows_its_policy_is_caught(render):
    new = demo.load("add-ons")
    workload = next(w for w in new.workloads.values() if w.name == "aws-load-balancer-controller" and w.template)
    (container,) = workload.template.spec.containers

    def at(version):
        obj = deployment(
            workload.name, workload.template.spec.service_account, f"{container.image.rpartition(':')[0]}:{version}"
        )
        obj["spec"]["template"]["spec"]["containers"][0] |= {
            "name": container.name,
            "args": [f"{f.name}={f.value}" for f in container.flags],
        }
        return render(obj)

    assert raised(holding(new).with_changes(at("v2.8.0"), namespace=workload.namespace).check()) == []
    older = holding(new.replace(failures={})).with_changes(at("v2.8.0"), namespace=workload.namespace)
    assert "permission-missing" in set(older.check().resolved.rule)
    report = (
        holding(snapshot_in(older).replace(proposal=None))
        .with_changes(at("v2.13.0"), namespace=workload.namespace)
        .check()
    )
    assert raised(report, "error") == ["permission-missing"] and "DescribeListenerAttributes" in said(report)
    assert report.table.when[0] == "at the next pod"


def zipped():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("tfplan", "planted")
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (zipped(), "binary plan.*tofu show -json"),
        ('{"@level": "info", "@message": "planted"}\n{"@level": "info"}', "plan -json.*tofu show -json"),
        ('{"version": 4, "lineage": "planted", "resources": []}', "a state.*tofu show -json"),
        ('{"format_version": "1.0", "values": {"a": "planted"}}', "a state"),
        ("serviceAccount:\n  name: planted\n", "helm template"),
        ('{"format_version": "1.2", "planned_values": {}, "errored": true}', "planning failed"),
        ('{"format_version": "2.0", "planned_values": {}}', "not 1.x"),
        ('{"format_version": "1.2", "resource_changes": "planted"}', "not in the form"),
        ('{"format_version": "1.2", "variables": "planted', "cut short"),
        ("kind: Secret\nstringData: {a: planted\n", "YAML"),
        (yaml.safe_dump(account()), "ServiceAccount orders has no namespace.*-n"),
        ("", "empty"),
        (None, "Can't read"),
    ],
)
def test_a_file_that_is_no_change_is_refused_without_a_quote(tmp_path, content, words):
    if content is not None:
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(idkit.IdkitError, match=words) as refusal:
        change_files.read_changes([tmp_path / "file"])
    assert "planted" not in str(refusal.value)


def test_helms_warnings_before_a_render_are_passed_over(render):
    path = render(account())
    path.write_text(f"WARNING: Kubernetes configuration file is group-readable. Location: config\n{path.read_text()}")
    assert len(change_files.read_changes([path], "shop")[0].objects) == 1


def test_a_file_past_the_limit_is_refused(render, monkeypatch):
    monkeypatch.setattr(change_files, "MAX_FILE", 10)
    with pytest.raises(idkit.IdkitError, match="limit"):
        change_files.read_changes([render(account())])


@pytest.mark.parametrize("form", ["{}", "[command]/bin/terraform-bin show -json plan\n{}\n::debug::exitcode: 0\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_plan_is_read_as_a_job_saves_it(tmp_path, form, encoding):
    plan = write_plan(tmp_path / "plan.json", resource("aws_vpc.main", "create"))
    plan.write_text(form.format(plan.read_text()), encoding)
    assert len(change_files.read_changes([plan])[0].resource_changes) == 1


@pytest.fixture
def check(tmp_path, render, capsys, monkeypatch):
    """Runs the command with a breaking render on standard input."""
    source = str(opened(shop()).save(tmp_path / "snapshot.json"))

    def run(*arguments):
        text = render(account("new\x07<b>"), deployment(account="new\x07<b>")).read_bytes()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
        assert cli.run(["check", source, *arguments, "--with", "-", "-n", "shop"]) == 1
        return capsys.readouterr().out

    return run


def test_the_comment_is_short_and_has_no_script(check):
    text = check("--format", "markdown")
    assert text.startswith("**✕ This change breaks `shop/orders`.") and "Changes considered: 3" in text
    assert "payroll" not in text and "```bash" not in text and len(text) < 5000


@pytest.mark.parametrize("fleet", [[], ["demo:healthy"]])
def test_junit_has_a_failing_case_for_each_error(check, fleet):
    suite = ElementTree.fromstring(check(*fleet, "--format", "junit"))[0]
    failed = [(case.get("classname"), each.get("type")) for case in suite for each in case.findall("failure")]
    assert ("shop/orders", "trust-condition-mismatch") in failed and suite.get("failures") == str(len(failed))


def test_a_review_is_shared_as_the_same_incident(render, tmp_path):
    changed = opened(shop()).with_changes(render(account(role=""), deployment()), namespace="shop")
    filled = write_filled(
        tmp_path / "in.ipynb", snapshot=snapshot_in(changed), questions=[{"type": "Review"}], blocks=[]
    )
    for options in ({}, {"mask_names": True}):
        receipt = share(filled, tmp_path / "copy.ipynb", **options)
        assert raised(idkit.open(receipt.path).check()) == raised(changed.check())
        assert "payroll" not in exposed(receipt.path.read_text()) and "Replaying" not in str(receipt.warnings)
    assert "orders" not in exposed(receipt.path.read_text()).replace("Broken in", "")
    assert "proposal" not in json.loads(changed.save(tmp_path / "s.json").read_text())


def test_a_shared_review_that_passes_claims_its_authors_scope(render, tmp_path):
    changed = opened(shop()).with_changes(render(account(), deployment()), namespace="shop")
    filled = write_filled(
        tmp_path / "in.ipynb", snapshot=snapshot_in(changed), questions=[{"type": "Review"}], blocks=[]
    )
    replayed = idkit.open(share(filled, tmp_path / "copy.ipynb").path).check()
    assert replayed.verdict == "ok" and "kube-system" not in replayed.headline


def test_the_documented_jobs_commands_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    opened(shop()).save("prod.json")
    write_plan(tmp_path / "plan.json", resource("aws_iam_role.orders", "delete", {"arn": arn("orders")}))
    jobs = Path(__file__).parents[3] / "deploy/ci"
    github, gitlab = (yaml.safe_load((jobs / f"{name}-review.yaml").read_text()) for name in ("github", "gitlab"))
    lines = [*(step.get("run", "") for step in github["jobs"]["identity"]["steps"]), *gitlab["identity"]["script"]]
    commands = [shlex.split(line.partition(">")[0])[1:] for line in lines if line.startswith("idkit ")]
    assert [cli.run(command) for command in commands] == [1, 1]
    assert capsys.readouterr().out.count("role-missing") >= 2


def component(release, name, container="", **spec):
    made = deployment(f"{release}-{name}", release)
    made["spec"]["template"]["spec"] |= {"containers": [container_named(container or name)], **spec}
    return made


def container_named(name):
    return {"name": name, "image": f"example/{name}:2"}


def chart_of_two():
    """`shop-web` has a role and `shop-worker` has none. Their containers are alike."""
    world = world_after()
    world.agent()
    world.associate("shop", "shop", world.aws.role("web", POD_IDENTITY, READ))
    held = {"annotations": RELEASE}
    world.workload("shop", "shop-web", containers=[container_named("app")], account="shop", metadata=held)
    world.workload("shop", "shop-worker", containers=[container_named("app")], account="plain", metadata=held)
    return opened(world)


@pytest.mark.parametrize(
    ("objects", "found"),
    [
        ([component("new", "worker", "app"), component("new", "web", "app")], [("identity-lost", "shop/new-web")]),
        ([component("new", "worker", "app"), component("new", "web", "app", serviceAccountName="shop")], []),
        ([component("new", "worker", "app")], []),
        ([component("new", "one"), component("new", "two")], [("evidence-missing", "shop/shop-web")]),
    ],
    ids=["both renamed", "the role follows", "one goes for good", "nothing is alike"],
)
def test_several_workloads_are_renamed_at_once(render, objects, found):
    file = render(account("new", role=""), account("shop", role=""), *objects)
    findings = chart_of_two().with_changes(file, namespace="shop").check().findings
    serious = findings[findings.severity.isin(["error", "unknown"])]
    assert list(zip(serious.rule, serious.subject, strict=True)) == found


def test_a_service_of_the_workloads_name_is_no_cause(render):
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "orders"}, "spec": {"type": "ClusterIP"}}
    file = render(service, account(role=""), deployment())
    table = opened(shop()).with_changes(file, namespace="shop").check().table
    assert set(table.when) == {"at the next pod"} and not any("Service shop" in change for change in table.change)


def test_a_namespace_that_does_not_exist_is_named(render):
    file = render(account(role=""), deployment())
    assert "no namespace `shopp`" in opened(shop()).with_changes(file, namespace="shopp").check().headline
