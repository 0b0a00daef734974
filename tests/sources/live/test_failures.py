"""From a name to its failure, on the real API server with a stand-in kubelet."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

import idkit
from idkit.model.snapshot import ReadKey
from idkit.sources.live import limits
from tests.failures import CUSTOMER, SESSION, denial, event, noisy, pods, queue, trail_event, unready
from tests.lab.kubelet import Kubelet
from tests.support.manifests import container
from tests.support.policies import allow
from tests.worlds import HOME, OBJECT, READ, arn, irsa, opened, raised, said, world_after

BY_OPERATOR = denial("sqs:TagQueue", f"arn:aws:sqs:eu-west-1:{HOME}:jobs", SESSION.replace("orders", "operator"))
AUDIT = "kube-apiserver-audit-"
NOW = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@pytest.fixture(scope="module")
def scene(lab):
    sidecars = [container(f"sidecar-{number}") for number in range(9)]
    world = world_after(
        irsa(READ, replicas=20, containers=[container("orders"), *sidecars], initContainers=[container("setup")]),
        irsa(allow("sqs:CreateQueue"), name="operator", namespace="ops"),
        event(BY_OPERATOR),
        queue(BY_OPERATOR),
    )
    unready(failing := pods(world)[17])
    failing["status"]["containerStatuses"] = [{"name": "orders", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]
    world.cluster["logging"] = {"clusterLogging": [{"types": ["authenticator", "audit"], "enabled": True}]}
    kubelet = Kubelet(lab.folder)
    kubelet.serve(node for (kind, _, _), node in world.items.items() if kind == "Node")
    with lab.activated():
        lab.seed(world.objects())
    yield SimpleNamespace(world=world, kubelet=kubelet, pod=failing["metadata"]["name"])
    kubelet.close()


@pytest.fixture
def kubelet(lab, scene):
    scene.kubelet.calm()
    scene.kubelet.logs.clear()
    lab.aws.trail.reset()
    return scene.kubelet


def logs_asked(lab):
    return [call for call in lab.proxy.calls if "/log?" in call]


def gaps(report):
    return " ".join(f"{gap['what']}: {gap['why']}" for gap in report.to_dict()["gaps"])


@pytest.mark.parametrize(("name", "previous"), [("orders", False), ("orders", True), ("setup", False)])
def test_a_pods_name_is_enough(lab, scene, kubelet, tmp_path, name, previous):
    kubelet.logs[scene.pod, name, previous] = "INFO fine\n" * 2000 + noisy(denial())
    cluster = idkit.open("kube:lab")
    report = cluster.explain(who=scene.pod)
    assert (raised(report), report.to_dict()["workload"]) == (["permission-missing"], "shop/orders")
    assert cluster.after(report).can("shop/orders", "s3:PutObject", OBJECT).verdict == "ok"
    saved = cluster.save(tmp_path / "saved.json")
    assert CUSTOMER not in saved.read_text() + str(report)
    assert raised(idkit.open(saved).explain(who=scene.pod)) == ["permission-missing"]


def test_cloudtrail_is_the_last_resort_and_the_reads_are_bounded(lab, kubelet):
    exchange = {"eventName": "AssumeRoleWithWebIdentity", "eventTime": NOW, "resources": [{"ARN": arn("orders")}]}
    for key in range(70):
        keys = {"credentials": {"accessKeyId": str(key)}}
        lab.aws.trail.add(exchange | {"requestParameters": {"roleArn": arn("orders")}, "responseElements": keys})
        lab.aws.trail.add(trail_event(NOW, userIdentity={"arn": SESSION, "accessKeyId": str(key)}))
    cluster = idkit.open("kube:lab-proxy")
    lab.calm()
    report = cluster.explain(who="shop/orders")
    assert (raised(report), report.to_dict()["error"]["action"]) == (
        ["permission-missing"],
        "secretsmanager:GetSecretValue",
    )
    assert len(lab.proxy.calls) + len(lab.aws.calls) <= 40


@pytest.mark.parametrize("fault", ["hang", 500, "refused"])
def test_a_log_that_does_not_come_is_a_gap(lab, scene, kubelet, monkeypatch, fault):
    context = "lab-proxy"
    if fault == "refused":
        kinds = ["pods", "serviceaccounts", "nodes", "events", "deployments", "replicasets"]
        context = lab.kube_user("no-logs", [{"apiGroups": ["", "apps"], "resources": kinds, "verbs": ["list"]}])
    else:
        kubelet.inject("*", fault)
    cluster = idkit.open(f"kube:{context}")
    cluster.check(namespace="ops")
    monkeypatch.setattr(limits, "ANSWER_SECONDS", 2)
    report = cluster.explain(who=f"shop/{scene.pod}/orders")
    assert (raised(report)[0], report.verdict) == ("evidence-missing", "unknown")
    assert f"the logs of shop/{scene.pod}/orders" in gaps(report)
    assert sum(scene.pod in call for call in logs_asked(lab)) == (fault != "refused")


def test_hanging_kubelets_cost_no_more_than_the_deadline_for_all_logs(lab, scene, kubelet, source, monkeypatch):
    monkeypatch.setattr(limits, "LOGS_SECONDS", 1)
    kubelet.inject("*", "hang")
    live = source("lab-proxy")
    snapshot = live.read()
    needs = [ReadKey("logs", f"{key}/orders") for key in snapshot.pods if key.startswith("shop/")]
    snapshot = live.fetch(snapshot, needs)
    assert {snapshot.outcome(need).outcome for need in needs} == {"failed"}
    assert len(logs_asked(lab)) <= limits.THREADS < len(needs)


def test_check_reads_events_and_one_failing_pods_logs_and_agrees_with_dumps(lab, scene, kubelet):
    live = idkit.open("kube:lab-proxy").check()
    assert raised(live) == raised(opened(scene.world).check()) == ["permission-missing", "workload-failing"]
    assert [scene.pod in call for call in logs_asked(lab)] == [True, True]


@pytest.mark.parametrize(
    ("previous", "verdict"),
    [
        (noisy(denial()), "broken"),
        (noisy(denial()) + noisy(denial("s3:GetObject")) * 200, "unknown"),
        (500, "unknown"),
    ],
    ids=["a denial", "pushed out by cured ones", "it does not come"],
)
def test_check_weighs_the_previous_log(lab, scene, kubelet, previous, verdict):
    if previous == 500:
        kubelet.inject("*previous=true*", 500)
    else:
        kubelet.logs[scene.pod, "orders", True] = previous
    report = idkit.open("kube:lab").check("shop/orders")
    assert (report.verdict, raised(report, "warning")) == (verdict, [])
    assert ("evidence-missing" in raised(report)) == (verdict == "unknown")


def test_logs_beyond_the_bound_are_not_read_and_are_unknown(lab, kubelet, monkeypatch):
    monkeypatch.setattr("idkit.questions.explain.recorded.MAX_WORKLOADS", 0)
    report = idkit.open("kube:lab-proxy").check()
    assert (raised(report, "unknown"), logs_asked(lab)) == (["evidence-missing"], [])


def test_a_ready_pods_logs_beyond_the_bound_are_unknown(lab, kubelet, monkeypatch):
    monkeypatch.setattr("idkit.questions.explain.recorded.MAX_WORKLOADS", 0)
    report = idkit.open("kube:lab-proxy").check("ops/operator")
    assert (raised(report, "unknown"), logs_asked(lab)) == (["evidence-missing"], [])


def test_an_object_of_any_kind_is_found_by_discovery(lab, kubelet):
    cluster = idkit.open("kube:lab")
    assert cluster.explain(who="queues:shop/jobs").to_dict()["workload"] == "ops/operator"
    with pytest.raises(idkit.IdkitError, match="The cluster has no Queue shop/none"):
        cluster.explain(who="Queue:shop/none")


def test_the_authenticators_log_says_who_got_a_401(lab, kubelet, monkeypatch):
    line = f'level=warning msg="access denied" arn="{arn("orders")}" error="identity is not mapped"'

    def filter_log_events(request, caller, region):
        wanted = request["logStreamNamePrefix"] == "authenticator-"
        return {"events": [{"logStreamName": "authenticator-1", "message": line}] * wanted}

    monkeypatch.setitem(lab.aws._stand_ins, "logs", SimpleNamespace(filter_log_events=filter_log_events))
    cluster = idkit.open("kube:lab")
    for report in (
        cluster.explain("error: You must be logged in to the server (Unauthorized)"),
        cluster.explain(who=arn("orders")),
    ):
        finding = report.to_dict()["findings"][0]
        assert (finding["rule"], finding["subject"]) == ("principal-not-mapped", arn("orders"))


def test_the_audit_log_says_which_principal_got_a_403(lab, kubelet, monkeypatch):
    refusal = 'pods is forbidden: User "deployer" cannot list resource "pods" in API group "" in the namespace "shop"'
    record = {
        "kind": "Event",
        "auditID": "1",
        "user": {"username": "deployer", "extra": {"arn": [SESSION]}},
        "requestObject": {"note": CUSTOMER},
        "responseStatus": {"code": 403, "message": refusal},
    }

    def filter_log_events(request, caller, region):
        wanted = (request["logStreamNamePrefix"], request["filterPattern"]) == (AUDIT, '"forbid" "deployer"')
        return {"events": [{"logStreamName": f"{AUDIT}1", "message": json.dumps(record)}] * wanted}

    monkeypatch.setitem(lab.aws._stand_ins, "logs", SimpleNamespace(filter_log_events=filter_log_events))
    report = idkit.open("kube:lab").explain(refusal)
    finding = report.to_dict()["findings"][0]
    assert (finding["rule"], finding["subject"]) == ("rbac-denied", arn("orders"))
    assert CUSTOMER not in str(report)


def test_a_node_group_without_nodes_is_read_for_its_health(lab, kubelet, monkeypatch):
    issue = {"code": "NodeCreationFailure", "message": "Instances failed to join the kubernetes cluster"}
    group = {"nodegroupName": "spare", "nodeRole": arn("operator"), "health": {"issues": [issue]}}
    (stand_in,) = lab.aws.eks.clusters.values()
    monkeypatch.setitem(stand_in.nodegroups, "spare", group)
    cluster = idkit.open("kube:lab")
    for report in (cluster.check(), idkit.open("kube:lab").explain(issue["message"])):
        found = [(finding["rule"], finding["subject"]) for finding in report.to_dict()["findings"]]
        assert found.count(("principal-not-mapped", arn("operator"))) == 1
    assert "Nodegroup:spare" in set(cluster.failures["object"])


def test_an_encoded_message_is_decoded_and_never_saved(lab, kubelet, monkeypatch, tmp_path):
    blob, volume = "Zm9v_" * 60, f"arn:aws:ec2:eu-west-1:{HOME}:volume/*"

    def decode(request, caller, region):
        assert request["EncodedMessage"] == blob
        context = {"principal": {"arn": SESSION}, "action": "ec2:CreateVolume", "resource": volume}
        return {"DecodedMessage": json.dumps({"allowed": False, "explicitDeny": False, "context": context})}

    monkeypatch.setattr(lab.aws.sts, "decode_authorization_message", decode, raising=False)
    cluster = idkit.open("kube:lab")
    report = cluster.explain(
        f"You are not authorized to perform this operation. Encoded authorization failure message: {blob}"
    )
    assert (raised(report), report.to_dict()["workload"]) == (["permission-missing"], "shop/orders")
    assert "ec2:CreateVolume" in said(report)
    assert blob[:20] not in cluster.save(tmp_path / "saved.json").read_text()


def test_an_authorization_id_is_followed_to_the_layer_that_refused(lab, kubelet, monkeypatch):
    asked = []

    def details(request, caller, region):
        asked.append((region, request["authorizationId"]))
        if "nextToken" not in request:
            allowed = {"action": "kms:Decrypt", "resource": "*", "evaluatedEffect": "ALLOW"}
            return {"requestContext": {}, "evaluations": [allowed], "nextToken": "second"}
        checks = [{"checkType": "SERVICE_CONTROL_POLICY", "evaluatedEffect": "EXPLICIT_DENY"}]
        verdict = {"action": "s3:GetObject", "resource": OBJECT, "evaluatedEffect": "EXPLICIT_DENY", "checks": checks}
        return {"requestContext": {}, "evaluations": [verdict]}

    monkeypatch.setitem(lab.aws._stand_ins, "iam-toolbox", SimpleNamespace(get_request_authorization_details=details))
    error = (
        f"User: {SESSION} is not authorized to perform: s3:GetObject on resource: {OBJECT}. Go to https://us-east-1."
        "console.aws.amazon.com/iam/home?region=us-east-1#/authorization-details/a1b2 for complete details, or call "
        "the GetRequestAuthorizationDetails API with the following authorization id: a1b2"
    )
    assert raised(idkit.open("kube:lab").explain(error)) == ["scp-blocks"]
    assert asked == [("us-east-1", "a1b2")] * 2

    lab.aws.inject("iam-toolbox:*", "deny")
    assert "iam:GetRequestAuthorizationDetails was refused" in gaps(idkit.open("kube:lab").explain(error))


def test_a_global_services_denial_is_found_in_its_own_region(lab, kubelet):
    keys = {"credentials": {"accessKeyId": "key"}}
    exchange = {"eventName": "AssumeRoleWithWebIdentity", "eventTime": NOW, "resources": [{"ARN": arn("orders")}]}
    lab.aws.trail.add(exchange | {"requestParameters": {"roleArn": arn("orders")}, "responseElements": keys})
    named = {"eventName": "ListHostedZones", "eventSource": "route53.amazonaws.com", "awsRegion": "us-east-1"}
    caller, message = {"arn": SESSION, "accessKeyId": "key"}, denial("route53:ListHostedZones", "*")
    lab.aws.trail.add(trail_event(NOW, **named, userIdentity=caller, errorMessage=message))
    report = idkit.open("kube:lab").explain(who="shop/orders")
    assert (raised(report), report.to_dict()["error"]["action"]) == (["permission-missing"], "route53:ListHostedZones")


@pytest.mark.parametrize("pages", [4, 50])
def test_the_control_planes_log_is_read_newest_first_and_a_cut_is_told(lab, kubelet, monkeypatch, pages):
    line = f'level=warning msg="access denied" arn="{arn("orders")}" error="identity is not mapped"'

    def filter_log_events(request, caller, region):
        page = int(request.get("nextToken", 0))
        place = pages - 1 - page if request.get("startFromHead", True) else page  # counted from the newest
        found = [{"logStreamName": "authenticator-1", "message": line}] if place == 3 else []
        return {"events": found, "nextToken": str(page + 1) if page + 1 < pages else None}

    monkeypatch.setitem(lab.aws._stand_ins, "logs", SimpleNamespace(filter_log_events=filter_log_events))
    report = idkit.open("kube:lab").explain("error: You must be logged in to the server (Unauthorized)")
    assert raised(report) == ["principal-not-mapped"] + ["evidence-missing"] * (pages == 50)
