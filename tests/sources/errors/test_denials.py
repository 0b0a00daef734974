import pytest

from tests.sources.errors.samples import ASSUME, CALLER, QUEUE, REQUEST, TARGET, boto, go, only, request_of

DENIED = f"User: {CALLER} is not authorized to perform:"
SCP = "arn:aws:organizations::999988887777:policy/o-a1b2c3d4e5/service_control_policy/p-abcd1234"


@pytest.mark.parametrize(
    ("reason", "layer", "explicit", "rule"),
    [
        ("", "", False, None),
        ("because no identity-based policy allows the action", "identity", False, "permission-missing"),
        ("because no resource-based policy allows the action", "resource", False, "resource-policy-blocks"),
        ("because no service control policy allows the action", "scp", False, "scp-blocks"),
        ("because no permissions boundary allows the action", "boundary", False, "boundary-blocks"),
        ("because no session policy allows the action", "session", False, "session-policy-blocks"),
        ("because no VPC endpoint policy allows the action", "endpoint", False, "endpoint-policy-blocks"),
        ("because no role trust policy allows the action", "trust", False, None),
        ("with an explicit deny", "", True, "explicit-deny"),
        ("with an explicit deny in an identity-based policy", "identity", True, "explicit-deny"),
        ("with an explicit deny in a resource-based policy", "resource", True, "explicit-deny"),
        ("with an explicit deny in the role trust policy", "trust", True, "explicit-deny"),
        ("with an explicit deny in a resource control policy", "rcp", True, "rcp-blocks"),
        ("with an explicit deny in a permissions boundary", "boundary", True, "boundary-blocks"),
        ("with an explicit deny in a sessions policy", "session", True, "session-policy-blocks"),
        ("due to an explicit deny in a Service Control Policy", "scp", True, "scp-blocks"),
        (
            "with an explicit deny in a VPC endpoint policy transitively through a service control policy",
            *("scp", True, "scp-blocks"),
        ),
        (
            "because public ACLs are prevented by the BlockPublicAcls setting in S3 Block Public Access",
            *("resource", False, "resource-policy-blocks"),
        ),
    ],
)
def test_the_reason_names_the_layer(reason, layer, explicit, rule):
    error = only(f"{DENIED} sqs:SendMessage on resource: {QUEUE} {reason}")
    assert (error.resource, error.layer, error.explicit, error.rule) == (QUEUE, layer, explicit, rule)


def test_the_denying_policy_is_named():
    assert only(f"{DENIED} ec2:RunInstances with an explicit deny in a service control policy: {SCP}.").policy == SCP


@pytest.mark.parametrize(
    ("printed", "resource"),
    [
        ('"arn:aws:s3:::reports/year end.csv" because no session policy', "arn:aws:s3:::reports/year end.csv"),
        ("* because no identity-based policy allows", "*"),
        ("db-password", "db-password"),
        ("role deployer because no identity-based policy allows", "role deployer"),
        (
            "arn:aws:logs:us-east-2:1:log-group:a:log-stream: because no",
            "arn:aws:logs:us-east-2:1:log-group:a:log-stream:",
        ),
        (f"{QUEUE}. Encoded authorization failure message: Ab1_cd-ef", QUEUE),
        (f"{QUEUE}, retrying in 5s", QUEUE),
        (f"{QUEUE}]", QUEUE),
        (f"{QUEUE}</Message>", QUEUE),
    ],
)
def test_resources_as_printed(printed, resource):
    assert only(f"{DENIED} s3:GetObject on resource: {printed}").resource == resource


def test_tag_session():
    assert only(ASSUME.replace("AssumeRole", "TagSession")).rule == "tag-session-missing"
    blocked = ASSUME.replace("AssumeRole", "TagSession") + " with an explicit deny in a service control policy"
    assert only(blocked).rule == "scp-blocks"


def test_a_role_assuming_itself_needs_a_real_account():
    text = ASSUME.replace(TARGET, "arn:aws:iam::123456789012:role/apps/billing-exporter")
    assert only(text).rule == "role-assumes-itself"
    assert only(text.replace("123456789012", "XXX")).rule is None
    assert only(ASSUME).rule is None


def test_the_node_may_not_call_eks_auth():
    node = "arn:aws:sts::123456789012:assumed-role/nodes/i-0123456789abcdef0"
    error = only(
        f"unable to fetch credentials from EKS Auth: User: {node} is not authorized to perform: "
        "eks-auth:AssumeRoleForPodIdentity on resource: arn:aws:eks:us-east-2:123456789012:cluster/main"
    )
    assert (error.kind, error.source, error.principal) == ("node-cannot-call-eks-auth", "pod-identity", node)
    assert error.details["session"] == "i-0123456789abcdef0"


def test_kms_without_a_key():
    error = only(
        f"{DENIED} kms:Decrypt on the resource associated with this ciphertext because the resource does not exist in "
        "this Region, no resource-based policies allow access, or a resource-based policy explicitly denies access"
    )
    assert (error.kind, error.rule, error.layer) == ("kms-denied", "kms-denied", "")
    assert request_of(error) == (CALLER, "kms:Decrypt", None)


@pytest.mark.parametrize(
    ("text", "action"),
    [
        (boto("Access Denied", "ListObjectsV2"), "s3:ListBucket"),
        (boto("Forbidden", "HeadObject", "403"), "s3:GetObject"),
        (boto("Access Denied", "UploadPart"), "s3:PutObject"),
        (boto("no", "DescribeInstances", "UnauthorizedOperation"), "ec2:DescribeInstances"),
        (boto("Access Denied", "TagResource"), None),
        (boto("Access Denied", "Frobnicate"), None),
        (go("Access Denied", "Route 53: ListHostedZones"), "route53:ListHostedZones"),
        (go("Access Denied", "CloudWatch Logs: TagResource"), "logs:TagResource"),
        (go("Access Denied", "S3: PutObject, get identity: " + go("", "STS: AssumeRole")), "sts:AssumeRole"),
        (f"AccessDenied: Access Denied\n\tstatus code: 403, request id: {REQUEST}", None),
        (
            "S3Exception: Access Denied (Service: S3, Status Code: 403)\n"
            "\tat software.amazon.awssdk.services.s3.DefaultS3Client.putObject(DefaultS3Client.java:1)",
            "s3:PutObject",
        ),
    ],
)
def test_a_bare_denial_infers_its_action(text, action):
    error = only(text)
    assert (error.kind, error.rule, error.action, error.inferred_action) == ("denied", None, None, action)


REASON = " because no identity-based policy allows the s3:GetObject action"


@pytest.mark.parametrize("key", ["o'brien.pdf", "kids' toys/a b.pdf", "a,b;c.csv", "it`s.txt"])
@pytest.mark.parametrize("quote", ['"', '""', "'", ""])
@pytest.mark.parametrize("after", [REASON, REASON + ",2026-03-02,orders"])
def test_a_key_is_read_to_its_end(key, quote, after):
    error = only(f"{DENIED} s3:GetObject on resource: {quote}arn:aws:s3:::data/{key}{quote}{after}")
    assert (error.resource, error.details.get("cut_short")) == (f"arn:aws:s3:::data/{key}", None)


@pytest.mark.parametrize("columns", [",2026-03-02T12:00:00Z,orders", ";orders", "|orders", '","orders"', "\torders"])
def test_the_next_column_is_no_part_of_a_resource(columns):
    error = only(f"{DENIED} sqs:SendMessage on resource: {QUEUE}{columns}")
    assert (error.resource, error.details.get("cut_short")) == (QUEUE, None)


@pytest.mark.parametrize("end", ["a.csv,2026-03-02,orders", "a;b.csv", "my report.pdf", "kids' toys/a"])
def test_a_key_whose_end_is_in_doubt_counts_as_cut_short(end):
    assert only(f"{DENIED} s3:GetObject on resource: arn:aws:s3:::data/{end}").details["cut_short"] == "resource"


@pytest.mark.parametrize(("session", "instance"), [("i-0123456789abcdef0", True), ("i-promotions", False)])
def test_only_an_instances_id_makes_a_session_a_nodes(session, instance):
    caller = f"{CALLER.rpartition('/')[0]}/{session}"
    assert (only(f"User: {caller} is not authorized to perform: s3:GetObject").source == "node-role") == instance


def test_a_caller_whose_name_is_cut_off_leaves_no_hole_in_the_summary():
    start = "An error occurred (AccessDenied) when calling the SendMessage operation: "
    assert only(f"{start}User: arn:aws:sts::111122223333:assumed-role/").summary == only(f"{start}Denied").summary
