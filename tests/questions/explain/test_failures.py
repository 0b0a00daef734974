"""From a name to its cause, and what `check` makes of the same records."""

import json

import pytest

import idkit
from tests.failures import SESSION, crashed, denial, dumped, event, noisy, pods, queue, trail_event, unready, waiting
from tests.support.manifests import container
from tests.support.policies import allow
from tests.worlds import (
    HOME,
    OBJECT,
    READ,
    holding,
    irsa,
    opened,
    plain,
    pod_identity,
    raised,
    said,
    snapshot_of,
    world_after,
)

WRITE = allow("s3:PutObject")
IMAGE = f"{HOME}.dkr.ecr.eu-west-1.amazonaws.com/shop/orders:1"
OLD_SDK = "Unsupported host '169.254.170.23'"
BY_OPERATOR = denial("sqs:TagQueue", f"arn:aws:sqs:eu-west-1:{HOME}:jobs", SESSION.replace("orders", "operator"))
OPERATOR = irsa(READ, name="operator", namespace="ops")
EBS = [container("ebs-plugin", "public.ecr.aws/ebs-csi-driver/aws-ebs-csi-driver:v1.40.0", args=["controller"])]


def first(report):
    finding = report.to_dict()["findings"][0]
    return finding["rule"], finding["subject"], report.verdict


def errors(cluster, **options):
    return raised(cluster.check(**options), "error")


def test_a_crash_is_explained_by_any_name_and_its_fix_cures_it():
    world = world_after(irsa(READ), crashed(denial()))
    cluster, pod = opened(world), pods(world)[0]["metadata"]["name"]
    for name in ("shop/orders", pod, f"pod/{pod}", f"shop/{pod}", "deployment:shop/orders"):
        assert first(cluster.explain(who=name)) == ("permission-missing", "shop/orders", "broken")
    report = cluster.check()
    assert "4 times" in said(report)
    assert cluster.after(report).check().verdict == "ok"
    assert cluster.after(report).can("shop/orders", "s3:PutObject", OBJECT).verdict == "ok"


def test_replicas_that_fail_alike_are_one_finding():
    assert errors(opened(world_after(irsa(READ, replicas=3), crashed(denial())))) == ["permission-missing"]


@pytest.mark.parametrize(
    "steps",
    [
        [irsa(WRITE), crashed(denial(), ready=True)],
        [irsa(READ), crashed(OLD_SDK, ready=True)],
        [irsa(READ), event(denial(), "Pod", "orders-gone", "v1")],
        [irsa(READ), event(denial(caller=SESSION.replace("orders", "retired")))],
    ],
    ids=["recovered", "only its words", "its pod is gone", "nobody holds the role"],
)
def test_check_is_silent_on_a_failure_that_is_over(steps):
    assert raised(opened(world_after(*steps)).check()) == []


def test_an_event_is_over_once_its_object_is_ready():
    def ready(world):
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        world.add("Queue", "shop", "jobs", apiVersion="example.com/v1", status=status)

    noted = event(BY_OPERATOR, "Queue", "jobs", "example.com/v1")
    assert errors(opened(world_after(OPERATOR, noted))) == ["permission-missing"]
    assert errors(opened(world_after(OPERATOR, noted, ready))) == []


def test_without_the_policies_a_recorded_denial_is_neither_broken_nor_ok():
    world = world_after(irsa(WRITE), crashed(denial()))
    assert opened(world, without=["RoleDetailList"]).check().verdict == "unknown"


def test_a_pod_that_is_down_is_believed_about_its_own_sdk():
    assert errors(opened(world_after(irsa(READ), crashed(OLD_SDK)))) == ["sdk-too-old"]


def test_an_error_shows_that_a_plain_pod_wants_aws():
    world = world_after(plain(), crashed("Unable to locate credentials"), hop_limit=1)
    assert errors(opened(world)) == ["no-credentials"]


@pytest.mark.parametrize(
    ("step", "name"), [(queue(BY_OPERATOR), "queue:shop/jobs"), (event(BY_OPERATOR), "ing:shop/front")]
)
def test_an_object_leads_to_its_controller(step, name):
    cluster = opened(world_after(irsa(READ), OPERATOR, step))
    for report in (cluster.explain(who=name), cluster.check(), cluster.check(namespace="shop")):
        assert first(report) == ("permission-missing", "ops/operator", "broken")
    assert cluster.check("shop/orders").verdict == "ok"


def test_a_pending_pod_leads_by_its_claim_to_the_driver():
    def pending(world):
        unready(pods(world)[0], "Pending")

    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    failed = event('Could not create volume "v": no EC2 IMDS role found', "PersistentVolumeClaim", "data", "v1")
    driver = plain("ebs-csi-controller", "kube-system", containers=EBS)
    cluster = opened(world_after(plain(volumes=volumes), driver, pending, failed, hop_limit=1))
    for name in ("shop/orders", "pvc:shop/data"):
        assert first(cluster.explain(who=name)) == ("no-credentials", "kube-system/ebs-csi-controller", "broken")


def test_a_pull_is_the_nodes_and_its_fix_goes_to_the_node():
    steps = (
        irsa(allow("ecr:*"), containers=[container("orders", IMAGE)]),
        waiting(f'Failed to pull image "{IMAGE}": 403 Forbidden'),
    )
    cluster = opened(world_after(*steps))
    report, node = cluster.explain(who="shop/orders"), f"arn:aws:iam::{HOME}:role/prod-node"
    assert first(report) == ("permission-missing", node, "broken")
    repository = f"arn:aws:ecr:eu-west-1:{HOME}:repository/shop/orders"
    assert cluster.after(report).can(node, "ecr:BatchGetImage", repository).verdict == "ok"


def test_a_secrets_mount_is_the_mounting_pods():
    world = world_after(irsa(READ), waiting("MountVolume.SetUp failed: Failed to fetch secret from all regions: db"))
    report = opened(world).explain(who="shop/orders")
    assert first(report) == ("permission-missing", "shop/orders", "broken")
    assert "secretsmanager:GetSecretValue" in said(report)


def test_the_last_run_of_a_job_counts_until_one_succeeds():
    def run(phase):
        def step(world):
            (pod,) = world.workload("shop", f"orders-{len(world.items):08}", "Job", account="orders")
            job = world.items["Job", "shop", pod["metadata"]["ownerReferences"][0]["name"]]
            job["metadata"]["ownerReferences"] = [{"kind": "CronJob", "name": "orders", "controller": True}]
            said = {"state": {"terminated": {"message": denial() if phase == "Failed" else ""}}}
            pod["status"] = {"phase": phase, "containerStatuses": [{"name": "orders", **said}]}

        return step

    nightly = irsa(READ, kind="CronJob")
    assert errors(opened(world_after(nightly, run("Failed")))) == ["permission-missing"]
    cluster = opened(world_after(nightly, run("Failed")))
    assert cluster.after(cluster.check()).can("shop/orders", "s3:PutObject", OBJECT).verdict == "ok"
    assert opened(world_after(nightly, run("Failed"))).explain(who="shop/orders").verdict == "broken"
    assert errors(opened(world_after(nightly, run("Failed"), run("Succeeded")))) == []
    world = world_after(nightly, run("Failed"))
    (job,) = (name for kind, _, name in world.items if kind == "Job")
    (pod,) = pods(world)
    pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"] = "You must specify a region"
    assert first(opened(world).explain(who=f"shop/{job}"))[0] == "region-missing"


def test_a_bare_refusal_of_s3a_points_at_its_own_providers():
    text = "java.nio.file.AccessDeniedException: s3a://logs/a: AmazonS3Exception: 403 Forbidden"
    report = opened(world_after(irsa(allow("s3:*")))).explain(text, "shop/orders")
    assert first(report) == ("sdk-ignores-identity", "shop/orders", "unknown")
    assert "fs.s3a.aws.credentials.provider" in said(report)


@pytest.mark.parametrize(("version", "rule"), [("0.34.0", "sdk-too-old"), ("0.37.0", "sdk-ignores-identity")])
def test_a_bare_refusal_points_at_a_release_from_before_pod_identity(version, rule):
    def thanos(world):
        world.workload("shop", "orders", containers=[container("orders", f"quay.io/thanos/thanos:v{version}")])

    world = world_after(pod_identity(allow("s3:*")), thanos, crashed("iter bucket: Access Denied"))
    report = opened(world).explain(who="shop/orders")
    assert first(report) == (rule, "shop/orders", "unknown")


def test_a_pod_that_is_set_up_well_and_sends_no_token_may_have_an_old_sdk():
    world = world_after(pod_identity(READ), crashed("400 Bad Request: Service account token cannot be empty"))
    assert first(opened(world).explain(who="shop/orders")) == ("sdk-too-old", "shop/orders", "unknown")


def test_logs_and_cloudtrail_serve_explain_and_check(tmp_path):
    world = world_after(irsa(READ))
    log = {f"pods/logs/shop/{pods(world)[0]['metadata']['name']}/orders.log": noisy(denial())}
    trail = {"trail": {"Events": [{"CloudTrailEvent": json.dumps(trail_event())}]}}
    for folder, files, action in (("log", log, "s3:PutObject"), ("trail", trail, "secretsmanager:GetSecretValue")):
        cluster = idkit.open(dumped(world, tmp_path / folder, **files))
        report = cluster.explain(who="shop/orders")
        assert (report.verdict, report.to_dict()["error"]["action"]) == ("broken", action)
        assert errors(cluster) == ["permission-missing"]


def test_with_nothing_recorded_the_answer_says_what_to_read():
    report = opened(world_after(irsa(READ))).explain(who="shop/orders")
    assert first(report) == ("evidence-missing", "shop/orders", "unknown")
    assert "pods/log" in said(report)


@pytest.mark.parametrize("text", ["", "FATAL giving up"])
def test_with_no_known_error_a_broken_chain_is_the_cause(text):
    assert raised(opened(world_after(irsa(trusted="old"))).explain(text, "shop/orders")) == ["trust-condition-mismatch"]


def test_unknown_text_and_a_sound_chain_give_ranked_guesses():
    report = opened(world_after(irsa(READ))).explain("FATAL giving up", "shop/orders")
    guesses = report.to_dict()["findings"][0]["enclosures"]
    assert first(report) == ("error-unrecognised", "shop/orders", "unknown")
    assert [guess["title"][:2] for guess in guesses] == ["1.", "2.", "3."]
    assert all(guess["text"].startswith(("aws ", "kubectl ", "idkit ")) for guess in guesses)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("db-0", "Name one of them: one, two"),
        ("nobody", "No pod is named"),
        ("Ingress:shop/nothing", "holds no Ingress shop/nothing"),
        ("Ingress:a/b/c", "KIND:NAMESPACE/NAME"),
    ],
)
def test_a_name_that_fits_nothing_or_too_much_is_refused(name, words):
    cluster = opened(world_after(*(plain("db", namespace, kind="StatefulSet") for namespace in ("one", "two"))))
    with pytest.raises(idkit.IdkitError, match=words):
        cluster.explain(who=name)


def test_the_table_of_failures():
    snapshot = snapshot_of(world_after(irsa(WRITE), OPERATOR, crashed(denial()), event(BY_OPERATOR)))
    table = holding(snapshot).failures
    assert table[["count", "subject", "action", "cause", "reproduced"]].values.tolist() == [
        [3, "ops/operator", "sqs:TagQueue", "permission-missing", True],
        [4, "shop/orders", "s3:PutObject", "not-reproduced", False],
    ]
    assert table["object"][0] == "Ingress:shop/front"
    assert table["seen_at"].is_monotonic_decreasing
