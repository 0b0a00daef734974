"""Who manages an object, and a change in that manager's language."""

import json
import subprocess

import pytest
import yaml
from msgspec.structs import replace

import idkit
from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.build import associate
from idkit.model import changes as m
from idkit.model import store
from idkit.model.aws import Addon, Association, Principal
from idkit.model.kube import AwsAuth, Mapping, ServiceAccount
from idkit.model.record import Chart, Manager, TerraformModule
from idkit.model.snapshot import Origin, Snapshot
from idkit.render.fixes.forms import manifests, plain_commands
from idkit.render.fixes.owner_forms import owners
from idkit.render.fixes.terraform import terraform
from idkit.sources.dumps.state import held_in, with_managers
from idkit.sources.parse import managers
from idkit.sources.parse.schemas import FieldManager, Metadata
from tests.lab import require
from tests.questions.review import plans
from tests.render.fixes.samples import DESTINATION, EC2, HOSTILE, PODS, ROLE_KEY, every_kind, policy, role, staged
from tests.render.fixes.test_guards import trusting
from tests.worlds import READ, irsa, opened, snapshot_of, world_after

KINDS = every_kind()
RELEASE = {"meta.helm.sh/release-name": "r", "meta.helm.sh/release-namespace": "ops"}
EBS = Chart("aws-ebs-csi-driver", "2.64.0")
TRACKING = "argocd.argoproj.io/tracking-id"
MANAGERS = [
    *(Manager(kind, "r", "ops", chart) for kind in ("argocd", "terraform") for chart in (EBS, None)),
    *(Manager(kind, "r", "ops", EBS) for kind in ("helm", "flux-helm")),
    *(Manager(kind) for kind in ("flux-kustomize", "terraform", "eksctl", "cloudformation", "eks-add-on")),
    *(
        Manager("terraform", "module.m.aws_iam_role.this[0]", module=TerraformModule(kind, "module.m"))
        for kind in ("irsa-5", "irsa-6", "pod-identity")
    ),
]


@pytest.mark.parametrize(
    ("fields", "manager"),
    [
        (
            {"annotations": RELEASE, "labels": {"helm.sh/chart": "aws-ebs-csi-driver-2.64.0"}},
            Manager("helm", "r", "ops", EBS),
        ),
        (
            {"annotations": RELEASE, "labels": {"chart": "k8s-2-v1.2.3_b"}},
            Manager("helm", "r", "ops", Chart("k8s-2", "v1.2.3+b")),
        ),
        ({"annotations": {TRACKING: "argo_shop:/ServiceAccount:shop/a"}}, Manager("argocd", "shop", "argo")),
        ({"annotations": {TRACKING: "shop:/ServiceAccount:shop/the-original"}}, ""),
        (
            {"annotations": RELEASE, "managed_fields": (FieldManager("terraform-provider-helm_v3.1.2"),)},
            Manager("terraform", "", "ops", Chart(), "r"),
        ),
    ],
)
def test_an_objects_manager(fields, manager):
    assert managers.of_object(Metadata("a", "shop", **fields)) == manager


@pytest.mark.parametrize(
    ("name", "manager"),
    [
        ("shop-prod-OrdersRole-1KX9Q7ZP4M2AB", Manager("cloudformation", "shop-prod", logical_id="OrdersRole")),
        ("Shop-OrdersRole5F2C7A1B-xQ3vLp0ZtR8w", Manager("cloudformation", "Shop", logical_id="OrdersRole5F2C7A1B")),
        ("eksctl-prod-addon-iamserviceaccount-Role1-1KX9Q7ZP4M2AB", Manager("eksctl")),
        ("orders-20260302090700123400000001", Manager("terraform")),
        ("prod-eks-ExternalDNS1", ""),
        ("prod-shop-thumbnailing", ""),
    ],
)
def test_a_roles_manager_by_its_name(name, manager):
    assert managers.of_role(name, {}) == manager


def forms(manager, *changes, destination=DESTINATION):
    (owner,) = owners([replace(change, manager=manager) for change in changes], destination)
    return owner.forms


ANNOTATE = m.AnnotationEdit("kube-system", "ebs-csi-controller-sa", ROLE_KEY, before=None, after=role("ebs"))
VALUES = {"controller": {"serviceAccount": {"annotations": {ROLE_KEY: role("ebs")}}}}


@pytest.mark.parametrize(
    ("kind", "path"),
    [("helm", ()), ("flux-helm", ("spec", "values"))],
)
def test_values_stand_at_the_charts_own_path(kind, path):
    (form,) = (form for form in forms(Manager(kind, "r", "ops", EBS), ANNOTATE) if form.language == "yaml")
    found = yaml.safe_load(form.text)
    assert not path or found["metadata"] == {"namespace": "ops", "name": "r"}
    for key in path:
        found = found[key]
    assert found == VALUES
    assert "usual names" not in form.advice


def test_an_unknown_chart_gets_the_usual_names_and_a_new_service_account_joins_its_workloads_release():
    rename = m.TemplateEdit(KINDS["restart"].target, (m.ServiceAccountNameEdit(before="default", after="orders"),))
    changes = [
        KINDS["service account"],
        KINDS["annotation"],
        replace(rename, manager=Manager("helm", "r", "shop", Chart())),
    ]
    ((_, values, upgrade),) = (owner.forms for owner in owners(changes, DESTINATION))
    account = {"create": True, "name": "orders", "annotations": {ROLE_KEY: role("orders")}}
    assert yaml.safe_load(values.text) == {"serviceAccount": account}
    assert "usual names" in values.advice
    assert "--version" in upgrade.advice


HELM, BY_TERRAFORM = Manager("helm", "r", "shop", Chart()), Manager("terraform", "", "shop", Chart(), "r")
RENAME = m.TemplateEdit(
    m.Target("Deployment", "shop", "orders"), (m.ServiceAccountNameEdit(before="default", after="theirs"),)
)


@pytest.mark.parametrize(
    ("release", "holder", "foreign"),
    [
        (HELM, "", True),
        (HELM, replace(HELM, namespace="ops"), True),
        (HELM, replace(HELM, chart=EBS), False),
        (BY_TERRAFORM, Manager("terraform"), True),
        (BY_TERRAFORM, replace(BY_TERRAFORM, release="other"), True),
        (BY_TERRAFORM, BY_TERRAFORM, False),
    ],
)
def test_a_chart_is_not_to_create_a_service_account_that_exists_outside_it(release, holder, foreign):
    account = ServiceAccount("shop", "theirs", manager=holder)
    found = forms(release, RENAME, destination=Evidence(Snapshot(service_accounts={"shop/theirs": account})))
    (text,) = (" ".join(form.text.split()) for form in found if form.language != "bash")
    assert ("create: false" in text or '.create" value = "false"' in text) == foreign


@pytest.mark.parametrize(("change", "warned"), [(RENAME, True), (ANNOTATE, False)])
def test_a_value_that_other_workloads_of_the_release_may_read_has_a_warning(change, warned):
    _, values, _ = forms(HELM, change)
    assert ("other workloads" in values.advice) == warned


@pytest.mark.parametrize(
    ("manager", "words"),
    [
        (Manager("terraform", 'aws_iam_role.app["a"]'), "this instance alone"),
        (Manager("terraform", "module.m.aws_iam_role.app"), "through an input"),
        (Manager("terraform", "x", module=TerraformModule("pod-identity", 'module.m["a"]')), "this instance alone"),
        (Manager("terraform", "aws_iam_role.app"), ""),
        (Manager("terraform", "module.m.aws_iam_role.this[0]", module=TerraformModule("pod-identity", "module.m")), ""),
    ],
)
def test_a_block_that_makes_other_objects_too_is_not_to_be_pasted(manager, words):
    (form,) = forms(manager, KINDS["trust"])
    caveat = form.advice.partition(". That ")[2]
    assert words in caveat and bool(caveat) == bool(words)


def test_eksctl_keeps_its_small_letter():
    (owner,) = owners([replace(KINDS["trust"], manager=Manager("eksctl"))], DESTINATION)
    assert owner.note.startswith("eksctl seems")


def test_an_add_on_is_given_the_rest_of_its_list():
    name = "aws-ebs-csi-driver"
    other = Association("kube-system", "node", role=role("node"), owner=f"arn:aws:eks:r:1:addon/main/{name}/id")
    snapshot = Snapshot(
        addons={name: Addon(name, role=role("old"))},
        associations={"kube-system/node": other},
        service_accounts={"kube-system/ebs-csi-controller-sa": ServiceAccount("kube-system", "ebs-csi-controller-sa")},
    )
    (owner,) = owners([associate("kube-system", "ebs-csi-controller-sa", role("ebs"))], Evidence(snapshot))
    assert (owner.manager, owner.where) == ("eks-add-on", name)
    assert all(part in owner.text for part in ("update-addon", role("node"), role("ebs"), f"role-arn {role('old')}"))


def test_two_associations_of_one_add_on_dont_replace_each_other():
    manager, names = Manager("eks-add-on", "adot"), ("metrics", "traces")
    accounts = {f"otel/{name}": ServiceAccount("otel", name, manager=manager) for name in names}
    evidence = Evidence(Snapshot(addons={"adot": Addon("adot")}, service_accounts=accounts))
    changes = [associate("otel", name, role(name)) for name in names]
    (owner,) = owners(changes, evidence)
    updates = owner.text.split("aws eks update-addon")[1:]
    blocks = terraform(staged(*changes), evidence).split('resource "aws_eks_addon"')[1:]
    assert updates and len(blocks) == 1
    assert all(role(name) in text for text in (*updates, *blocks) for name in names)


@pytest.mark.parametrize("kind", ["cloudformation", "eksctl"])
def test_a_tool_that_no_test_runs_gets_the_place_and_the_value_and_no_command(kind):
    manager = Manager(kind, "shop", logical_id="Orders")
    (form,) = forms(manager, KINDS["trust"])
    assert "AssumeRolePolicyDocument" in form.advice
    assert json.loads(form.text) == policy(EC2, PODS)
    for name in ("new inline", "attachment", "audience", "entry", "association", "annotation", "template", "row"):
        for change in (KINDS[name], KINDS[name].reverse()):
            assert {form.language for form in forms(manager, change)} <= {"text", "diff"}


def widened(statement, **condition):
    return statement | {"Condition": statement["Condition"] | condition}


ORDERS = trusting("a:b")
SUB = next(key for key in ORDERS["Condition"]["StringEquals"] if key.endswith(":sub"))
DENY = PODS | {"Effect": "Deny"}
LINK = KINDS["association"]


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        *(
            ("irsa-6", m.TrustEdit(role("r"), before=policy(ORDERS), after=policy(ORDERS, other)))
            for other in (
                PODS,
                ORDERS | {"Effect": "Deny"},
                widened(trusting("a:*", operator="StringLike"), StringNotEquals={SUB: "system:serviceaccount:a:b"}),
                widened(ORDERS, IpAddress={"aws:SourceIp": "10.0.0.0/8"}),
            )
        ),
        ("pod-identity", m.TrustEdit(role("r"), before=policy(PODS, EC2), after=policy(PODS))),
        ("pod-identity", m.TrustEdit(role("r"), before=policy(PODS), after=policy(PODS, EC2, DENY))),
        ("pod-identity", m.TrustEdit(role("r"), before=policy(PODS), after=policy(PODS, EC2 | {"NotAction": "a:b"}))),
        ("pod-identity", LINK),
        ("pod-identity", LINK.reverse()),
        ("pod-identity", KINDS["attachment"].reverse()),
    ],
)
def test_what_a_modules_inputs_cannot_say_exactly_is_not_given_to_them(kind, change):
    manager = Manager("terraform", "module.m.aws_iam_role.this[0]", module=TerraformModule(kind, "module.m"))
    if isinstance(change, m.AssociationEdit):
        manager = replace(manager, name='module.m.aws_eks_pod_identity_association.this["a"]')
    (form,) = forms(manager, change)
    assert form.language in ("text", "diff")


def test_an_association_does_not_take_the_defaults_of_a_modules_others():
    manager = Manager("terraform", "module.m.aws_iam_role.this[0]", module=TerraformModule("pod-identity", "module.m"))
    held = Snapshot(principals={role("orders"): Principal(role("orders"), manager=manager)})
    for snapshot, start in ((held, "module"), (held.merged(associations={"shop/orders": LINK.after}), "resource")):
        (owner,) = owners([associate("shop", "new", role("orders"))], Evidence(snapshot))
        assert owner.forms[0].text.startswith(start)


def test_a_removal_names_the_address_or_the_lines():
    held = Manager("terraform", "aws_iam_role.r", parts=(("orders", "aws_iam_role_policy.own"),))
    assert "from = aws_iam_role_policy.own" in forms(held, KINDS["new inline"].reverse())[0].text
    (form,) = forms(Manager("terraform"), KINDS["annotation"].reverse())
    assert form.language == "diff"
    assert form.text.splitlines()[3:] == [f'-"{role("orders")}"']


@pytest.mark.lab
def test_every_form_of_every_change_parses_whatever_the_names(tmp_path):
    require("tofu")
    changes = [
        c for name in ("".join(HOSTILE),) for each in every_kind(name, name).values() for c in (each, each.reverse())
    ]
    found = {
        form
        for manager in MANAGERS
        for c in changes
        for o in owners([replace(c, manager=manager)], DESTINATION)
        for form in o.forms
    }
    for number, form in enumerate(found):
        assert form.advice.isprintable()
        if form.language == "hcl":
            (tmp_path / f"{number}.tf").write_text(form.text, encoding="utf-8")
        elif form.language == "yaml":
            list(yaml.safe_load_all(form.text))
    commands = "".join(form.text for form in found if form.language == "bash") + plain_commands(changes, DESTINATION)
    subprocess.run(
        [
            "bash",
            "-c",
            "aws() { :; }; kubectl() { :; }; helm() { :; }; sleep() { :; }; CHART=c; . /dev/stdin",
        ],
        input=commands,
        cwd=tmp_path,
        text=True,
        check=True,
    )
    assert not (tmp_path / "pwned").exists()
    done = subprocess.run(["tofu", "fmt", "-check", "-diff", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_aws_auth_is_patched_whole_only_where_all_rows_were_read():
    snapshot = Snapshot(aws_auth=AwsAuth((Mapping(role("node"), "n"),)))
    rows = yaml.safe_load(yaml.safe_load(manifests([KINDS["row"]], Evidence(snapshot)))["data"]["mapRoles"])
    assert [row["rolearn"] for row in rows] == [role("node"), role("orders")]
    for partial in (
        snapshot.replace(origin=Origin(narrowed=True)),
        Snapshot(aws_auth=AwsAuth(errors={"mapRoles": "bad"})),
    ):
        assert yaml.safe_load(manifests([KINDS["row"]], Evidence(partial))) is None


def resource(kind, name, module="", /, **values):
    return {"address": f"{module}{kind}.{name}", "mode": "managed", "type": kind, "name": name, "values": values}


def state(*resources, modules=()):
    root = {"resources": list(resources), "child_modules": list(modules)}
    return {"format_version": "1.0", "terraform_version": "1.11.5", "values": {"root_module": root}}


def test_a_state_gives_addresses_and_nothing_else():
    snapshot = snapshot_of(world_after(irsa(READ)))
    account = replace(snapshot.service_accounts["shop/orders"], manager=Manager("helm", "r", "shop", EBS))
    snapshot = snapshot.merged(service_accounts={"shop/orders": account}, addons={"coredns": Addon("coredns")})
    deep = {
        "address": "module.a.module.b",
        "resources": [
            resource(
                "aws_iam_role", "own", "module.a.module.b.", arn=role("orders"), name="orders", description="s3cr3t"
            )
        ],
    }
    held = state(
        resource(
            "helm_release", "shop", name="r", namespace="shop", chart="oci://me:s3cr3t@host/x", values=["a: s3cr3t"]
        ),
        resource("aws_iam_role_policy", "more", role="orders", name="idkit", policy="s3cr3t"),
        resource("aws_eks_addon", "far", cluster_name="another", addon_name="coredns"),
        resource("aws_db_instance", "db", password="s3cr3t"),
        modules=[{"address": "module.a", "child_modules": [deep]}],
    )
    marked = with_managers(snapshot, held_in(held))
    manager = marked.principals[role("orders").lower()].manager
    assert (manager.name, manager.parts) == (
        "module.a.module.b.aws_iam_role.own",
        (("idkit", "aws_iam_role_policy.more"),),
    )
    assert marked.service_accounts["shop/orders"].manager == Manager("terraform", "helm_release.shop", "shop", EBS, "r")
    assert not marked.addons["coredns"].manager
    assert with_managers(marked, held_in(held)) is marked
    assert b"s3cr3t" not in store.dumps(marked)
    assert store.loads(store.dumps(marked)) == marked


@pytest.mark.parametrize(
    ("sources", "kind"),
    [
        ("iam_policy_document.assume[0] partition.current[0]", "irsa-6"),
        ("iam_policy_document.this[0] partition.current caller_identity.current region.current", "irsa-5"),
        ("iam_policy_document.assume[0] iam_policy_document.base[0] partition.current", "pod-identity"),
        ("iam_policy_document.assume[0] partition.current[0] caller_identity.current[0]", None),  # a blueprints add-on
        ("iam_policy_document.this[0] partition.current[0] caller_identity.current[0]", None),  # iam-role 6
        ("iam_policy_document.this[0] partition.current caller_identity.current", None),  # version 4
        ("iam_policy_document.assume[0]", None),  # a team's own
    ],
)
def test_a_module_is_told_from_its_look_alikes(sources, kind):
    read = [{"address": f'module.m["a"].data.aws_{name}', "mode": "data"} for name in sources.split()]
    made = resource("aws_iam_role", "this[0]", 'module.m["a"].', arn=role("orders"))
    (held,) = held_in(state(modules=[{"address": 'module.m["a"]', "resources": [*read, made]}]))
    assert held.manager.module == (kind and TerraformModule(kind, 'module.m["a"]'))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_state_beside_any_source(tmp_path, encoding):
    text = json.dumps(state(resource("aws_iam_role", "orders", arn=role("orders-irsa"), name="orders-irsa")))
    (tmp_path / "state").write_text(text, encoding=encoding)
    (fix,) = idkit.open("demo:renamed-subject", state=tmp_path / "state").check("shop/orders").fixes
    assert (fix.owner["manager"], fix.owner["where"]) == ("terraform", "aws_iam_role.orders")
    assert "aws iam update-assume-role-policy" in fix.short


def test_the_owners_form_shows_in_the_terminal_in_markdown_and_in_a_notebook(tmp_path):
    world = world_after(irsa(READ), irsa(READ, name="x"))
    before = plans.role("orders", world.irsa("shop", "orders"))
    change = plans.updated("aws_iam_role.orders", before, assume_role_policy=plans.document(world.irsa("shop", "x")))
    held = tmp_path / "state.json"
    held.write_text(json.dumps(state(resource("aws_iam_role", "orders", arn=role("orders-irsa"), name="orders-irsa"))))
    for report in (
        idkit.open("demo:renamed-subject", state=held).check("shop/orders"),
        opened(world).with_changes(plans.write_plan(tmp_path / "plan.json", change)).check(),
    ):
        assert report.fixes[0].owner["where"] == "aws_iam_role.orders"
        for shown in (str(report), report.to_markdown(), report._repr_mimebundle_()[0]["text/html"]):
            assert "assume_role_policy = jsonencode(" in shown


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 4, "terraform_version": "1.11.5", "lineage": "s3cr3t", "resources": []}', "tofu show -json"),
        ('{"format_version": "1.2", "terraform_version": "1.11.5", "planned_values": {"a": "s3cr3t"}}', "a plan"),
        ('{"format_version": "2.0", "terraform_version": "2.0"}', "format_version"),
        ('{"format_version": "1.0", "terraform_version": "1", "values": "s3cr3t"}', "values"),
        ('{"format_version": "1.0", "values": {"password": "s3cr3t', "state"),
        ("", "state"),
    ],
)
def test_what_is_no_state_is_refused_without_being_quoted(tmp_path, text, cause):
    (tmp_path / "given").write_text(text)
    with pytest.raises(idkit.IdkitError, match=cause) as refused:
        idkit.open("demo", state=tmp_path / "given")
    assert "s3cr3t" not in str(refused.value)
