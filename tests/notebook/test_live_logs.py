"""A ready pod whose only sign of trouble is its log, over new reads of a live cluster."""

import json
import time
from datetime import UTC, datetime

import pytest

import idkit
from tests.failures import SESSION, denial, noisy, pods
from tests.lab.kubelet import Kubelet
from tests.questions.explain.test_failing_pods import OLD_SDK
from tests.support.policies import allow
from tests.worlds import READ, irsa, pod_identity, raised, world_after

REFUSED = "AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity"


@pytest.fixture(scope="module")
def scene(lab):
    world = world_after(irsa(READ), pod_identity(READ, name="cart"), irsa(READ, name="mail", trusted="old"))
    irsa(READ, name="web", replicas=3)(world)
    irsa(READ, name="loop", namespace="ops")(world)
    (looping,) = (pod for (kind, namespace, _), pod in world.items.items() if (kind, namespace) == ("Pod", "ops"))
    last = {"terminated": {"exitCode": 1, "finishedAt": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}}
    looping["status"]["containerStatuses"] = [{"name": "loop", "restartCount": 40, "lastState": last}]
    kubelet = Kubelet(lab.folder)
    kubelet.serve(node for (kind, _, _), node in world.items.items() if kind == "Node")
    for name, error in {"orders": denial(), "cart": OLD_SDK, "mail": REFUSED}.items():
        kubelet.logs[pods(world, name)[0]["metadata"]["name"], name, False] = noisy(error)
    kubelet.logs[looping["metadata"]["name"], "loop", True] = denial(caller=SESSION.replace("orders", "loop"))
    with lab.activated():
        lab.seed(world.objects())
    yield kubelet, [pod["metadata"]["name"] for pod in pods(world, "web")]
    kubelet.close()


pytestmark = pytest.mark.usefixtures("scene")


def test_a_check_and_a_move_read_a_ready_pods_log_and_are_not_green_without_it(lab):
    for ask in (lambda cluster: cluster.check("shop/cart"), lambda cluster: cluster.migrate("shop/cart")):
        lab.calm()
        report = ask(idkit.open("kube:lab-proxy"))
        assert raised(report) == ["sdk-too-old"] and report.verdict != "ok"
        lab.proxy.inject("*/log*", 403)
        report = ask(idkit.open("kube:lab-proxy"))
        assert report.verdict == "ok" and "logs" in report.headline and str(report).startswith("!")


@pytest.mark.parametrize("fault", [400, 429, 500, "hang"])
def test_a_fault_that_only_a_ready_pods_log_shows_is_not_ok_when_that_read_fails(lab, monkeypatch, fault):
    checked, moved = idkit.open("kube:lab-proxy"), idkit.open("kube:lab-proxy")
    monkeypatch.setattr("idkit.sources.live.limits.LOGS_SECONDS", 0.5)
    lab.proxy.inject("*/log*", fault)
    for report in (checked.check("shop/cart"), moved.migrate("shop/cart")):
        assert (report.verdict, raised(report, "unknown")) == ("unknown", ["evidence-missing"])


def test_a_check_of_a_workload_reads_the_replicas_that_explain_does(lab, scene):
    kubelet, replicas = scene
    for name in replicas:
        kubelet.logs[name, "web", False] = denial(caller=SESSION.replace("orders", "web"))
        assert raised(idkit.open("kube:lab").check("shop/web")) == ["permission-missing"]
        del kubelet.logs[name, "web", False]


def test_a_crash_loop_is_looked_at_between_two_crashes(lab):
    assert raised(idkit.open("kube:lab").check(namespace="ops")) == ["permission-missing"]


def test_a_denial_is_not_cured_by_a_policy_that_was_not_read(lab):
    lab.aws.inject("iam:GetRolePolicy", "deny")
    assert idkit.open("kube:lab").check("shop/orders").verdict != "ok"


def test_a_failure_that_was_seen_stays_until_it_is_cured(lab, page_of):
    page = page_of("triage", until="verdict", source="kube:lab-proxy", workload="shop/orders")
    page.pick("workload", "shop/mail")
    iam = lab.client("iam")
    trust = json.dumps(iam.get_role(RoleName="orders")["Role"]["AssumeRolePolicyDocument"]).replace("orders", "mail")
    iam.update_assume_role_policy(RoleName="mail", PolicyDocument=trust)
    page.click("start", "Re-check")
    page.run_all()
    assert 'data-pick="shop/orders"' in page.html("start")
    assert page.guide.report.verdict == "unknown" and "retry" in page.guide.report.headline

    page.pick("workload", "shop/orders")
    lab.proxy.inject("*/log*", 403)
    for _ in range(2):
        page.click("start", "Re-check")
        assert raised(page.guide.report, "error") == ["permission-missing"]
    page.click("start", "Try it")
    assert page.guide.report.verdict == "ok" and "s3:PutObject" in page.guide.report.headline

    lab.calm()
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allow("s3:PutObject")]})
    iam.put_role_policy(RoleName="orders", PolicyName="write", PolicyDocument=policy)
    page.click("start", "Re-check")
    assert page.guide.report.verdict == "ok" and "s3:PutObject" in page.guide.report.headline


@pytest.mark.parametrize(("name", "action"), [("access-denied", "s3:DeleteObject"), ("triage", "s3:PutObjectAcl")])
def test_a_pasted_denial_looks_cured_only_by_a_change_that_came_after_it(lab, page_of, name, action):
    page = page_of(name, until="verdict", source="kube:lab")
    error = denial(action, caller=SESSION.replace("orders", "web"))
    page.pick("error", error)
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allow(action)]})
    lab.client("iam").put_role_policy(RoleName="web", PolicyName=name, PolicyDocument=policy)
    time.sleep(1)  # reads are dated by the second
    page.click("start", "Re-check")
    assert "looks cured" in page.guide.report.headline and "KMS" not in page.text("start")
    assert ('class="idkit-row" title="The error looks cured' in page.html("start")) == (name == "triage")
    page.pick("error", f"Again: {error}")
    assert "looks cured" not in page.html("start")
    assert page.guide.report.verdict == "unknown" and "looks cured" not in page.guide.report.headline
