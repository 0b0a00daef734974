from pathlib import Path

import pytest
from botocore.session import get_session

import idkit
from idkit.model.finding import RULES
from idkit.sources.errors import kind_of, read_errors
from idkit.sources.errors.known import known_errors
from tests.sources.errors.samples import ASSUME, CALLER, boto, only, request_of

TOKEN = "/var/run/secrets/eks.amazonaws.com/serviceaccount/token"
ISSUER = "https://oidc.eks.us-east-2.amazonaws.com/id/0123456789ABCDEF0123456789ABCDEF"
GO_V1 = "WebIdentityErr: failed to retrieve credentials\ncaused by: "
EXAMPLES = [(row, text) for row in known_errors().values() for text in row.examples]


@pytest.mark.parametrize(("row", "text"), EXAMPLES)
def test_an_example_gives_its_own_row_and_no_other(row, text):
    (error,) = read_errors(text, of_a_caller=row.only_of_a_caller)
    assert kind_of(error) is row
    assert error.summary.endswith(".")
    assert error.advice.endswith(".")


@pytest.mark.parametrize(("row", "text"), [example for example in EXAMPLES if example[0].phrases])
def test_wrapping_hides_no_known_error(row, text):
    line = " ".join(text.replace("│", "").split())
    assert only("\n".join(line[start : start + 40] for start in range(0, len(line), 40))).kind == row.kind


def test_every_row_has_an_id_of_its_own_an_example_and_real_rules():
    rows, files = known_errors(), (Path(idkit.__file__).parent / "model/data/errors").iterdir()
    assert len(rows) == sum(file.read_text().count("\n- id: ") for file in files)
    for row in rows.values():
        assert row.examples, row.id
        assert row.kind in rows
        assert {row.rule, row.likely, *row.causes} <= {"", *RULES}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "panic: nil map",
        "401: Invalid or missing authentication token",
        "User: jo@example.com is not authorized to perform: orders:Refund on resource: 4111-1111-1111-1111",
        'User "jo@example.com" cannot view resource "4111-1111-1111-1111"',
        "DEBUG Unable to load credentials from WebIdentity: You must specify a value for roleArn and roleSessionName",
        '"Retrieving IMDS metadata failed, falling back to Kubernetes" err="operation error ec2imds: GetMetadata"',
        "Unable to start server: listen tcp :8080: bind: address already in use",
        'Failed to pull image "docker.io/library/app:1": not found',
        'level=info msg="access denied to the dashboard"',
        "GET /admin: 401 Unauthorized",
        "ERROR 1045 (28000): Access denied for user 'app'@'10.0.0.1'",
        "pull access denied for app, repository does not exist",
        'GET /admin 403 "Forbidden"',
        "open /etc/app.conf: permission denied",
        f"INFO assumed {CALLER}",
        'INFO using https://sts.us-east-2.amazonaws.com\nERROR Get "https://db.internal": i/o timeout',
    ],
)
def test_other_text_holds_no_error(text):
    assert read_errors(text) == []


@pytest.mark.parametrize(
    ("text", "versions"),
    [
        ("CredentialsEndpointError: invalid endpoint host, only loopback hosts are allowed.", ["1.47.11"]),
        ("invalid endpoint host, only loopback hosts are allowed.", ["1.47.11", "1.22.2"]),
        ("Unsupported host '169.254.170.23'", ["1.34.41", "2.15.0"]),
        ("com.amazonaws.SdkClientException: URI has an invalid host. Host can only be one of", ["1.12.746"]),
        ("169.254.170.23 is not a valid container metadata service hostname", ["3.503.1"]),
        ("Unsupported hostname: AWS.RemoteCredentials only supports localhost", ["2.1550.0"]),
    ],
)
def test_an_old_sdk_is_told_its_minimum(text, versions):
    advice = only(text).advice
    assert all(version in advice for version in versions)
    assert advice.count(";") == len(versions) - 1


def test_details_tie_an_error_to_evidence():
    assert only(f"No OpenIDConnect provider found in your account for {ISSUER}").details == {"issuer": ISSUER}
    error = only(f"{GO_V1}open {TOKEN}: permission denied")
    assert error.source == "irsa"
    refusal = only("role requested app not valid for namespace of pod at 10.0.0.7 with namespace billing")
    assert refusal.details == {"role": "app", "ip": "10.0.0.7", "namespace": "billing"}
    logged = only(f'{{"pod":"billing/exporter-1","serviceAccount":"exporter","error":"{ASSUME}"}}')
    assert {
        "namespace": "billing",
        "pod": "exporter-1",
        "service_account": "exporter",
    }.items() <= logged.details.items()


def test_forbidden_names_user_verb_and_resource():
    error = only(
        f'Error from server (Forbidden): deployments.apps "web" is forbidden: User "{CALLER}" cannot patch resource '
        '"deployments/scale" in API group "apps" in the namespace "billing"'
    )
    assert request_of(error) == (CALLER, "patch", "deployments/scale")
    assert (error.rule, error.details["group"], error.details["namespace"]) == ("rbac-denied", "apps", "billing")


def test_forbidden_at_the_cluster_scope_has_no_namespace():
    user = "system:serviceaccount:billing:exporter"
    error = only(f'nodes is forbidden: User "{user}" cannot list resource "nodes" in API group "" at the cluster scope')
    assert (error.principal, error.details) == (user, {"group": ""})


def test_a_service_account_is_not_told_to_get_an_access_policy():
    error = only('pods is forbidden: User "system:serviceaccount:ci:runner" cannot list resource "pods"')
    assert "access policy" not in error.advice


def test_no_request_id_is_kept():
    assert only("Access Denied, requestId=4111-1111-1111-1111").details == {}


@pytest.mark.parametrize("width", [61, 77, 93])
def test_a_denial_copied_from_a_framed_terminal_is_whole(width):
    rows = (ASSUME[start : start + width] for start in range(0, len(ASSUME), width))
    assert request_of(only("\n".join(f"│ {row:{width}} │" for row in rows))) == request_of(only(ASSUME))


def test_markdowns_escapes_are_undone():
    assert request_of(only(ASSUME.replace("-", "\\-"))) == request_of(only(ASSUME))


def test_an_anonymous_request_is_no_fault_of_rbac():
    assert only('forbidden: User "system:anonymous" cannot get path "/"').rule is None


def test_only_a_region_that_does_not_exist_is_a_wrong_endpoint():
    real = [r for p in ("aws", "aws-cn", "aws-us-gov") for r in get_session().get_available_regions("sts", p)]
    made_up = ["us-east-5", "auto", "eu-west-1a"]
    kinds = {r: only(f'Post "https://sts.{r}.amazonaws.com/": no such host').kind for r in (*real, *made_up)}
    assert [region for region, kind in kinds.items() if kind != "sts-unreachable"] == made_up


@pytest.mark.parametrize(
    ("text", "action", "location"),
    [
        ("unexpected error from ListObjects on traces: Access Denied", "s3:ListBucket", "traces"),
        ("CreateLogStream API responded with error='AccessDeniedException'", "logs:CreateLogStream", None),
        (f"upload failed: a to s3://logs/a.gz {boto('Access Denied', 'PutObject')}", "s3:PutObject", "logs/a.gz"),
        (f"copy failed: s3://one/a to s3://two/a {boto('Access Denied', 'PutObject')}", "s3:PutObject", None),
    ],
)
def test_an_application_s_own_words_give_the_call_away(text, action, location):
    error = only(text)
    assert (error.inferred_action, error.details.get("s3_location")) == (action, location)
