"""Properties of the ranking, and causes that need more of the evidence than the workload's own role."""

import pytest

import idkit
from tests.analysis.rules.helpers import without
from tests.failures import SESSION, crashed, denial, dumped, event, pods, unready
from tests.support.manifests import container
from tests.support.policies import allow, trusts
from tests.worlds import (
    HOME,
    KEYS,
    OBJECT,
    READ,
    annotated_late,
    irsa,
    kube2iam,
    opened,
    plain,
    pod_identity,
    raised,
    said,
    snapshot_of,
    world_after,
)

NOTHING = "Unable to locate credentials"
BARE = "AccessDenied: Access Denied\n\tstatus code: 403, request id: 8QW3, host id: c2FtcGxl"
BY_NODE = denial(caller=f"arn:aws:sts::{HOME}:assumed-role/prod-node/i-0123456789abcdef0")
TEXTS = [
    *(NOTHING, BARE, BY_NODE, denial()),
    "could not assume role: context deadline exceeded",
    'Post "https://sts.eu-west-1.amazonaws.com/": i/o timeout',
    "Not authorized to perform sts:AssumeRoleWithWebIdentity",
    "InvalidClientTokenId: The security token included in the request is invalid",
    "You must specify a region",
    "operation error ec2imds: GetMetadata, context deadline exceeded",
    "error: You must be logged in to the server (Unauthorized)",
    f'Failed to pull image "{HOME}.dkr.ecr.eu-west-1.amazonaws.com/a:1": 403 Forbidden',
]
BROKEN = {"trust": irsa(trusted="old"), "late": annotated_late, "agent": pod_identity(agent=False)}


def causes(report):
    return [cause["rule"] for cause in report.to_dict()["causes"]]


def logging(folder, world, text, name="orders"):
    pod = pods(world, name)[0]
    path = f"pods/logs/{pod['metadata']['namespace']}/{pod['metadata']['name']}/{pod['spec']['containers'][0]['name']}"
    return idkit.open(dumped(world, folder, **{f"{path}.log": f"{text}\n"}))


@pytest.mark.parametrize("fault", BROKEN)
def test_a_recognised_text_drops_no_error_that_an_empty_one_reports(fault):
    cluster = opened(world_after(BROKEN[fault]))
    assert (expected := set(raised(cluster.explain("", "shop/orders"), "error")))
    for text in TEXTS:
        assert expected <= set(raised(cluster.explain(text, "shop/orders"), "error")), text


REWORDINGS = [
    [
        "An error occurred (AccessDenied) when calling the PutObject operation: Access Denied",
        "operation error S3: PutObject, https response error StatusCode: 403, api error AccessDenied: Access Denied",
        "S3 error: AccessDenied on upload",
        "failed to put object to s3: forbidden",
        "Failed to write object: StatusCode 403 Forbidden",
    ],
    [NOTHING, "NoCredentialProviders: no valid providers in chain", "boot error: no usable AWS creds"],
]


@pytest.mark.parametrize("step", [irsa(allow("s3:*", "arn:aws:s3:::orders")), BROKEN["trust"], annotated_late])
@pytest.mark.parametrize("texts", REWORDINGS)
def test_a_rewording_keeps_the_first_cause(step, texts):
    cluster = opened(world_after(step))
    assert len({causes(cluster.explain(text, "shop/orders"))[0] for text in texts}) == 1


def beside_an_unused_role(world):
    world.aws.role("writer", world.irsa("shop", "exporter"), allow("s3:*"))
    world.workload("shop", "orders")


MORE_AND_MORE = [
    "upload stopped",
    "upload stopped: 403 Forbidden",
    "upload to s3 stopped: 403 Forbidden",
    "An error occurred (403) when calling the PutObject operation: Forbidden",
    "s3://orders/a.csv: An error occurred (403) when calling the PutObject operation: Forbidden",
]


@pytest.mark.parametrize(
    ("step", "true", "whole"),
    [
        (irsa(READ), "permission-missing", denial()),
        (beside_an_unused_role, "node-role-fallback", BY_NODE),
        (irsa(allow("*"), trusted="old"), "trust-condition-mismatch", BY_NODE),
    ],
)
def test_a_true_fact_never_lowers_the_true_causes_rank(step, true, whole):
    cluster = opened(world_after(step))
    ranks = [[*causes(cluster.explain(text, "shop/orders")), true].index(true) for text in (*MORE_AND_MORE, whole)]
    assert ranks == sorted(ranks, reverse=True)
    assert ranks[-1] == 0


@pytest.mark.parametrize("step", [irsa(allow("*")), pod_identity(READ), plain()])
def test_every_answer_has_a_picture_and_at_most_three_causes_with_a_command(step):
    cluster = opened(world_after(step))
    for text in (*TEXTS, "lorem ipsum"):
        report = cluster.explain(text, "shop/orders")
        assert report.verdict != "ok", text
        assert "↓" in str(report), text
        assert len(report.causes) <= 3, text
        assert report.causes.command.str.match("aws |kubectl |idkit |syft ").all(), text
        assert report.causes.because.all(), text


def test_a_pod_without_a_role_is_told_so_before_anything_else():
    def waiting_role(world):
        world.aws.role("chunks", world.irsa("shop", "orders"), READ)

    report = opened(world_after(waiting_role, plain(account="orders"))).explain(BARE, "shop/orders")
    assert (raised(report)[0], report.verdict) == ("annotation-missing", "unknown")
    assert "chunks" in report.headline
    assert report.fixes


@pytest.mark.parametrize(
    ("beside", "first"),
    [
        (irsa(allow("s3:*"), name="cart"), "node-role-fallback"),
        (pod_identity(allow("s3:*"), name="cart"), "node-role-fallback"),
        (irsa(allow("sqs:*"), name="cart"), "permission-missing"),
        (irsa(allow("s3:*"), name="cart", namespace="other"), "permission-missing"),
    ],
)
def test_the_fallback_leads_only_where_a_role_seems_meant(beside, first):
    rules = raised(opened(world_after(beside, plain())).explain(BY_NODE, "shop/orders"))
    assert (rules[0], set(rules)) == (first, {"node-role-fallback", "permission-missing"})


def test_a_lost_annotation_comes_before_the_lack_of_credentials():
    world = world_after(plain(), hop_limit=1)
    world.aws.role("orders", world.irsa("shop", "orders"), READ)
    report = opened(world).explain(NOTHING, "shop/orders")
    assert (raised(report), report.verdict) == (["annotation-missing", "no-credentials"], "broken")


@pytest.mark.parametrize("annotations", [{}, {"iam.amazonaws.com/role": "orders"}])
def test_a_symptom_is_not_sure_where_the_way_to_credentials_is_sound(annotations):
    world = world_after(*([kube2iam] if annotations else []), plain(annotations=annotations), node_allows=[allow("*")])
    world.aws.role("orders", trusts(world.node_role), READ)
    assert opened(world).explain(NOTHING, "shop/orders").verdict == "unknown"


def test_a_fault_of_the_sdk_names_the_workload_its_image_and_the_version_needed():
    world = world_after(pod_identity(READ))
    said_of_it = said(opened(world).explain("botocore: Unsupported host '169.254.170.23'", "shop/orders"))
    assert all(word in said_of_it for word in ("`shop/orders`", "registry.example.com/orders:1.4.2", "1.34.41"))


def test_a_pod_that_never_started_is_not_told_to_get_a_role():
    world = world_after(plain(), hop_limit=1)
    unready(pods(world)[0], "Pending")
    assert raised(opened(world).explain("lorem ipsum", "shop/orders")) == ["error-unrecognised"]


def test_a_replica_that_works_rules_out_the_image():
    world = world_after(irsa(READ, replicas=2), crashed(NOTHING))
    assert raised(opened(world).explain(NOTHING, "shop/orders"))[0] == "sdk-ignores-identity"
    pods(world)[0]["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    assert raised(opened(world).explain(NOTHING, "shop/orders"))[0] == "not-reproduced"


def test_the_agents_own_log_explains_its_silence(tmp_path):
    said = 'unable to fetch credentials from EKS Auth: Post "https://eks-auth.eu-west-1.api.aws/": i/o timeout'
    cluster = logging(tmp_path, world_after(pod_identity(READ), nodes=1), said, "eks-pod-identity-agent")
    report = cluster.explain('Get "http://169.254.170.23/v1/credentials": i/o timeout', "shop/orders")
    assert causes(report)[0] == "node-cannot-call-eks-auth"


def test_a_container_that_was_added_after_the_webhook_lacks_the_role():
    world = world_after(irsa(allow("*")))
    pods(world)[0]["spec"]["containers"].append(container("secrets-agent"))
    assert causes(opened(world).explain(BY_NODE, "shop/orders"))[0] == "pod-not-injected"


def test_an_object_with_the_same_error_names_the_further_role():
    text = "Not authorized to perform sts:AssumeRoleWithWebIdentity"
    world = world_after(irsa(READ))
    role = world.aws.role("reader", world.irsa("shop", "other"))
    world.add("Sync", "shop", "db", apiVersion="example.com/v1", spec={"roleArn": role}, status={"message": text})
    first = opened(world).explain(text, "shop/orders").to_dict()["findings"][0]
    assert (first["rule"], first["role"], first["severity"]) == ("trust-condition-mismatch", role, "unknown")


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("eu-west-1: PUT https://b.s3.us-east-2.amazonaws.com/k: InvalidAccessKeyId", "wrong-region"),
        ("GET https://b.s3.amazonaws.com/k?X-Amz-Expires=600: 403 Forbidden", "credentials-expired"),
    ],
)
def test_an_error_may_speak_against_its_own_phrase(text, rule):
    assert causes(opened(world_after(irsa(allow("*")))).explain(text, "shop/orders"))[0] == rule


@pytest.mark.parametrize("where", ["args", "env"])
@pytest.mark.parametrize("role", [irsa(allow("*")), plain()])
def test_a_presigned_url_in_the_pod_is_suspected_and_never_kept(tmp_path, where, role):
    url = "https://b.s3.amazonaws.com/k?X-Amz-Expires=600&X-Amz-Signature=5ec2e7f00d"
    world = world_after(role)
    given = {"args": [url], "env": [{"name": "MODEL", "value": url}]}[where]
    world.items["Deployment", "shop", "orders"]["spec"]["template"]["spec"]["containers"][0][where] = given
    pods(world)[0]["spec"]["containers"][0].setdefault(where, []).extend(given)
    assert causes(opened(world).explain("curl: (22) The requested URL returned error: 403", "shop/orders"))[0] == (
        "credentials-expired"
    )
    assert "5ec2e7f00d" not in repr(snapshot_of(world))


DRIVERS = {
    "aws-mountpoint-s3-csi-driver:v1.15.0": "initial ListObjectsV2 failed for bucket b: No signing credentials found",
    "amazon/aws-efs-csi-driver:v2.1.0": "Mounting arguments: -t efs -o tls,iam fs-12345678:/ /data Output: "
    "AWS Access Key ID and Secret Access Key are not found in AWS credentials file",
}


def with_driver(image, trusted="", env=None):
    world = world_after(irsa(allow("*")), hop_limit=1)
    role = world.aws.role("driver", world.irsa("kube-system", trusted), allow("*")) if trusted else ""
    world.service_account("kube-system", "csi-node", role)
    world.workload("kube-system", "csi-node", "DaemonSet", [container("plugin", image, env)])
    return opened(world)


@pytest.mark.parametrize("image", DRIVERS)
@pytest.mark.parametrize(("trusted", "rule"), [("", "no-credentials"), ("old", "trust-condition-mismatch")])
def test_a_mount_fails_by_the_drivers_credentials_and_not_the_pods(image, trusted, rule):
    first = with_driver(image, trusted).explain(DRIVERS[image], "shop/orders").to_dict()["findings"][0]
    assert (first["rule"], first["subject"]) == (rule, "kube-system/csi-node")


def test_a_drivers_keys_come_before_its_role():
    cluster = with_driver(next(iter(DRIVERS)), "csi-node", KEYS)
    report = cluster.explain("initial ListObjectsV2 failed for bucket b: Forbidden: Access Denied", "shop/orders")
    assert raised(report)[0] == "static-keys-win"


@pytest.mark.parametrize(
    ("other", "rule", "restarts"),
    [("", "webhook-missing", False), ("before", "pod-not-injected", False), ("after", "pod-not-injected", True)],
)
def test_a_restart_is_promised_only_where_the_webhook_is_seen_to_work(other, rule, restarts):
    cart = irsa(READ, name="cart")
    world = world_after(*[cart] * (other == "before"), pod_identity(READ), *[cart] * (other == "after"))
    pods(world)[0]["spec"] |= {"containers": [container("orders")], "volumes": []}
    report = opened(world).explain(BY_NODE, "shop/orders")
    assert (raised(report)[0], bool(report.fixes)) == (rule, restarts)


def test_a_pod_that_never_ran_is_not_said_to_have_logs():
    world = world_after(irsa(READ))
    waiting = {"name": "orders", "state": {"waiting": {"reason": "CreateContainerConfigError"}}}
    unready(pods(world)[0], "Pending")
    pods(world)[0]["status"]["containerStatuses"] = [waiting]
    report = opened(world).check()
    assert raised(report) == ["workload-failing"]
    assert "logs" not in said(report)


@pytest.mark.parametrize(
    ("options", "of_pod", "of_container", "found"),
    [
        ([], {"runAsUser": 1001}, {}, 1),
        ([], {}, {"runAsUser": 1001}, 1),
        ([], {}, {"runAsNonRoot": True}, 1),
        (["allow-other"], {"runAsUser": 1001}, {}, 0),
        ([], {"runAsUser": 1001}, {"runAsUser": 0}, 0),
        ([], {}, {}, 0),
    ],
)
def test_a_bucket_that_only_root_may_enter(options, of_pod, of_container, found):
    world = world_after(plain(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
    mounts = {"volumeMounts": [{"name": "data", "mountPath": "/data"}], "securityContext": of_container}
    pods(world)[0]["spec"] |= {"securityContext": of_pod, "containers": [container("orders") | mounts]}
    spec = {"claimRef": {"namespace": "shop", "name": "data"}, "csi": {"driver": "s3.csi.aws.com"}}
    world.add("PersistentVolume", "", "data", apiVersion="v1", spec=spec | {"mountOptions": options})
    assert raised(opened(world).check()) == ["mount-option-missing"] * found


NO_STS = "WARN To use web identity tokens, the 'sts' service module must be on the class path."


@pytest.mark.parametrize("text", [BY_NODE, f"{NO_STS}\nERROR {BY_NODE}"])
def test_a_pod_that_is_only_a_guess_gets_no_fix(text):
    report = opened(world_after(irsa(allow("*")), plain("web"), nodes=1)).explain(text)
    errors = {finding["subject"] for finding in report.to_dict()["findings"] if finding["severity"] == "error"}
    assert not report.fixes
    assert "shop/web" not in errors
    assert ("shop/orders" in errors) == (text != BY_NODE)


@pytest.mark.parametrize(("end", "verdict"), [("", "broken"), ("-??????", "unknown")])
def test_a_secret_that_is_denied_by_name_is_judged_with_its_random_end(end, verdict):
    action = "secretsmanager:GetSecretValue"
    cluster = opened(world_after(irsa(allow(action, f"arn:aws:secretsmanager:eu-west-1:{HOME}:secret:prod/db{end}"))))
    report = cluster.explain(denial(action=action, resource="prod/db"), "shop/orders")
    assert (report.verdict, bool(report.fixes)) == (verdict, not end)
    assert all("secret:prod/db-??????" in fix.short for fix in report.fixes)


@pytest.mark.parametrize(("name", "rule"), [("orders", "permission-missing"), ("db-ABC123", "evidence-missing")])
def test_a_database_must_be_allowed_by_its_id(name, rule):
    cluster = opened(world_after(irsa(allow("rds-db:connect", f"arn:aws:rds-db:eu-west-1:{HOME}:dbuser:{name}/app"))))
    assert raised(cluster.explain('PAM authentication failed for user "app"', "shop/orders")) == [rule]


@pytest.mark.parametrize("whose", ["", "AWS "])
def test_an_endpoint_of_the_pods_own_is_named_when_keys_are_refused(whose):
    cluster = opened(world_after(irsa(allow("*"), env={"S3_ENDPOINT": "http://minio:9000"})))
    report = cluster.explain(f"InvalidAccessKeyId: The {whose}Access Key Id you provided does not exist", "shop/orders")
    assert raised(report)[0] == "sdk-misconfigured"
    assert "S3_ENDPOINT" in said(report)


HEALTHY = [
    "WARN auth: ExpiredToken: user JWT has expired, status 401",
    "INFO s3 stats: AccessDenied=0 NoSuchKey=3",
    'WARN s3 stats {"AccessDenied":0}',
    "WARN aws s3 sync status ok=403 errors=0",
    'aws_s3_requests_total{code="403",error="AccessDenied"} 12',
    "(NotAuthorizedException) when calling the InitiateAuth operation: Incorrect username or password.",
    '{"status":403,"msg":"Forbidden","headers":{"x-amzn-trace-id":"Root=1-67891233-abcdef012345678912345678"}}',
    "WARN 403 Forbidden for /admin, with X-Amz-Cf-Id: 4Ab and HTTP_X_AMZN_OIDC_IDENTITY=bob",
    'WARN status 403 for "GET /healthz" from "Amazon CloudFront"',
    "GET http://shop-123.eu-west-1.elb.amazonaws.com/admin 403 Forbidden",
    "GET http://shop-123.elb.eu-west-1.amazonaws.com/admin 403 Forbidden",
    "dial ec2-203-0-113-5.compute-1.amazonaws.com:8125: connection refused",
    'WARN no region from IMDS: Get "http://169.254.169.254/latest/meta-data/": i/o timeout',
]
REFUSED = [
    "PermissionError: Access Denied",
    "GET https://orders.s3.amazonaws.com/a.csv 403 Forbidden, x-amzn-trace-id: Root=1-67891233",
    'Post "https://rds.eu-west-1.amazonaws.com/": i/o timeout',
    "s3fs: Failed to access bucket.",
    "AccessDeniedException: You don't have access to the model with the specified model ID.",
    "The specified queue does not exist or you do not have access to it.",
    f"2099-01-01T00:00:00Z ERROR {denial(caller=SESSION)}",
]


@pytest.mark.parametrize("line", HEALTHY + REFUSED)
def test_check_tells_a_healthy_log_from_a_refusal(tmp_path, line):
    assert (logging(tmp_path, world_after(irsa(READ)), line).check().verdict == "ok") == (line in HEALTHY)


@pytest.mark.parametrize("before", ["INFO start", f"2026-03-02 12:00:00 INFO served {'a long request ' * 9}in 4 ms"])
@pytest.mark.parametrize(
    "crash",
    [
        '** (ExAws.Error) ExAws Request Error! {:error, {:http_error, 403, %{body: ""}}}',
        "getaddrinfo ENOTFOUND sqs.eu-west-1.amazonaws.com",
        "(node:1) s3 upload: 403 Forbidden",
    ],
)
def test_a_crash_without_a_prefix_is_no_part_of_the_line_before(tmp_path, before, crash):
    cluster = logging(tmp_path, world_after(irsa(READ)), f"{before}\n{crash}\nINFO next")
    assert cluster.check().verdict == "unknown"


@pytest.mark.parametrize(
    "line",
    [
        "stripe.error.AuthenticationError: Invalid credentials provided",
        "GET http://shop-123.eu-west-1.elb.amazonaws.com/admin 403 Forbidden",
        'Get "https://api.example.com/": x509: certificate signed by unknown authority',
    ],
)
def test_a_crash_with_no_sign_of_aws_is_only_a_failing_workload(tmp_path, line):
    cluster = logging(tmp_path, world_after(irsa(READ), crashed("")), line)
    assert raised(cluster.check(), "warning") == raised(cluster.check()) == ["workload-failing"]
    assert cluster.check("shop/orders").verdict == cluster.explain(who="shop/orders").verdict == "unknown"


def test_an_event_from_the_future_makes_no_denial_old():
    world = world_after(irsa(READ), crashed(denial(resource=OBJECT), ready=True), event("disk is full"))
    next(item for key, item in world.items.items() if key[0] == "Event")["lastTimestamp"] = "2099-01-01T00:00:00Z"
    assert opened(world).check().verdict == "broken"


def test_the_crash_loop_that_a_tried_fix_cures_is_not_reported_after_it():
    cluster = opened(world_after(irsa(READ, trusted="old"), irsa(READ, name="cart"), crashed(""), crashed("", "cart")))
    after = cluster.after(cluster.check()).check()
    assert [finding["subject"] for finding in after.to_dict()["findings"]] == ["shop/cart"]
    assert "failing" not in after.headline


def test_a_lack_of_credentials_is_unknown_while_the_node_that_may_give_them_is_unread():
    report = opened(world_after(plain(), without("Node"))).explain(NOTHING, "shop/orders")
    assert (report.verdict, raised(report)) == ("unknown", ["evidence-missing", "no-credentials"])
