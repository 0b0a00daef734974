"""On the real API server, a read that goes wrong gives `unknown`, unless the reader is expected to lack it."""

from types import SimpleNamespace

import pytest
import yaml

import idkit
from idkit.model.snapshot import ReadKey
from idkit.sources import Options
from idkit.sources.live import LiveSource, limits
from tests.failures import queue
from tests.sources.live.helpers import DEPLOY, gaps, shipped_actions
from tests.worlds import OBJECT, READ, arn, irsa, raised, world_after

OWN_NAMESPACE = [
    {"apiGroups": ["", "apps", "batch", "networking.k8s.io"], "resources": ["*"], "verbs": ["get", "list"]}
]


def rules_of(name):
    return yaml.safe_load((DEPLOY / name).read_text())["rules"]


@pytest.fixture(scope="module")
def sound(lab):
    def others(world):
        world.add("ScaledObject", "shop", "orders", apiVersion="keda.sh/v1alpha1", spec={"triggers": []})
        world.add("Ingress", "shop", "front", apiVersion="networking.k8s.io/v1", spec={"defaultBackend": backend})

    backend = {"service": {"name": "orders", "port": {"number": 80}}}
    with lab.activated():
        lab.seed(world_after(irsa(READ), others, queue("waiting")).objects())
        lab.client("s3").create_bucket(Bucket="orders", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
        return SimpleNamespace(dev=lab.kube_user("dev", OWN_NAMESPACE, "shop"))


@pytest.fixture(autouse=True)
def _one_attempt(monkeypatch):
    monkeypatch.setattr(limits, "ATTEMPTS", 1)
    monkeypatch.setattr(limits, "SILENT_ATTEMPTS", 1)


def test_with_every_read_it_is_ok(lab, sound):
    cluster = idkit.open("kube:lab-proxy")
    assert (cluster.check().verdict, cluster.can("shop/orders", "s3:GetObject", OBJECT).verdict) == ("ok", "ok")


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        ("/api/v1/events?*", 403),
        ("/api/v1/events?*", 404),
        ("/api/v1/events?*", 429),
        ("/apis/apps/v1/deployments?*", 500),
        ("/apis/batch/v1/jobs?*", "cut"),
        ("/apis", 500),
        ("/apis/keda.sh/*/scaledobjects?*", 403),
        ("/api/v1/pods?*", 403),
        ("eks:DescribeNodegroup", "error"),
        ("/api/v1/namespaces?*", 500),  # nothing in this cluster depends on this read, or on the next
        ("eks:ListFargateProfiles", "error"),
        ("organizations:*", "throttle"),
    ],
)
def test_a_failed_read_is_unknown_live_saved_and_in_a_fleet(lab, sound, tmp_path, call, fault):
    (lab.proxy if call.startswith("/") else lab.aws).inject(call, fault)
    cluster = idkit.open("kube:lab-proxy")
    assert set(raised(cluster.check())) == {"evidence-missing"}
    saved = cluster.save(tmp_path / "saved.json")
    assert idkit.open(saved).check().verdict == "unknown"
    assert idkit.open([saved, cluster.save(tmp_path / "twin.json")]).check().verdict == "unknown"


@pytest.mark.parametrize(("fault", "verdict"), [("deny", "ok"), ("error", "unknown")])
def test_an_optional_read_is_a_gap_only_where_it_is_refused(lab, sound, fault, verdict):
    lab.aws.inject("s3:GetBucketPolicy", fault)
    assert idkit.open("kube:lab").can("shop/orders", "s3:GetObject", OBJECT).verdict == verdict


def test_the_optional_statements_can_go(lab, sound):
    profile = lab.aws_user("least", shipped_actions(optional=False))
    context = lab.kube_user("least", rules_of("clusterrole.yaml"))
    assert idkit.open(f"kube:{context}", profile=profile).check().verdict == "ok"


def test_the_shipped_roles_read_a_named_object_and_acks_conditions(lab, sound):
    context = lab.kube_user("shipped", [*rules_of("clusterrole.yaml"), *rules_of("ack-role.yaml")])
    live = LiveSource(context, Options())
    snapshot = live.fetch(
        live.read(), [ReadKey("object", "shop/Ingress/front"), ReadKey("conditions", "sqs.services.k8s.aws")]
    )
    assert not gaps(snapshot) and {"shop/Ingress/front", "shop/Queue/jobs"} <= snapshot.objects.keys()


def test_a_reader_of_one_namespace_is_answered_for_it_and_not_for_the_cluster(lab, sound):
    cluster = idkit.open(f"kube:{sound.dev}")
    assert cluster.check("shop/orders").verdict == "ok"
    assert idkit.open(f"kube:{sound.dev}", namespace="shop").check().verdict == "ok"
    assert raised(cluster.check()) == ["evidence-missing"]


def test_naming_a_namespace_excuses_no_refusal_of_a_reader_who_holds_the_cluster(lab, sound):
    lab.proxy.inject("*/mutatingwebhookconfigurations?*", 403)
    assert idkit.open("kube:lab-proxy", namespace="shop").check().verdict == "unknown"


def test_accepting_one_read_hides_no_other(lab, sound, tmp_path):
    accepted = tmp_path / "accepted.yaml"
    accepted.write_text("- {rule: evidence-missing, read: events, reason: not granted}")
    lab.proxy.inject("/api/v1/events?*", 403)
    assert idkit.open("kube:lab-proxy", accept=accepted).check().verdict == "ok"
    lab.proxy.inject("/apis/apps/v1/deployments?*", 500)
    findings = idkit.open("kube:lab-proxy", accept=accepted).check().to_dict()["findings"]
    assert {(f["subject"], f["severity"]) for f in findings} == {("deployments", "unknown"), ("events", "info")}


def test_accepting_a_listing_takes_in_the_namespace_that_is_tried_in_its_place(lab, sound, tmp_path):
    accepted = tmp_path / "accepted.yaml"
    accepted.write_text("- {rule: evidence-missing, read: cronjobs, reason: not granted}")
    lab.proxy.inject("*/cronjobs?*", 403)
    assert [idkit.open("kube:lab-proxy", accept=each).check().verdict for each in (None, accepted)] == ["unknown", "ok"]


@pytest.mark.parametrize("call", ["/apis/apps/v1/deployments?*", "eks:DescribeNodegroup"])
def test_a_read_that_hangs_is_unknown(lab, sound, monkeypatch, call):
    assert idkit.open("kube:lab-proxy").check().verdict == "ok"  # so that nothing is slow for being the first
    monkeypatch.setattr(limits, "ANSWER_SECONDS", 2)
    (lab.proxy if call.startswith("/") else lab.aws).inject(call, "hang")
    report = idkit.open("kube:lab-proxy").check()
    assert (report.verdict, set(raised(report))) == ("unknown", {"evidence-missing"})


def test_reading_role_by_role_makes_up_for_the_bulk_read_except_in_a_search_of_all_roles(lab, sound):
    lab.aws.inject("iam:GetAccountAuthorizationDetails", "deny")
    cluster = idkit.open("kube:lab")
    assert cluster.check().verdict == "ok"
    assert "iam:GetAccountAuthorizationDetails" in lab.aws.calls
    assert cluster.reach(role=arn("orders")).verdict == "unknown"
