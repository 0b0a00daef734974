import json

import pytest

from idkit.sources.errors import read_errors
from tests.sources.errors.samples import ASSUME, CALLER, TARGET, only, request_of

ISSUER = "oidc.eks.us-east-2.amazonaws.com/id/0123456789ABCDEF0123456789ABCDEF"
EVENT = {
    "eventVersion": "1.09",
    "userIdentity": {"type": "AssumedRole", "arn": CALLER, "accessKeyId": "ASIA" + "Q3EGUPLANTED7XYZ"},
    "eventTime": "2026-01-02T03:04:05Z",
    "eventSource": "sts.amazonaws.com",
    "eventName": "AssumeRole",
    "awsRegion": "us-east-2",
    "sourceIPAddress": "192.0.2.7",
    "userAgent": "aws-sdk-go/1.45.1 (go1.21.4; linux; amd64)",
    "errorCode": "AccessDenied",
    "errorMessage": ASSUME,
    "requestParameters": None,
}
SUCCESS = {key: value for key, value in EVENT.items() if not key.startswith("error")}
DECODED = {
    "allowed": False,
    "explicitDeny": True,
    "matchedStatements": {"items": [{"statementId": "OnlySmall", "effect": "DENY"}]},
    "context": {
        "principal": {"id": "AROAEXAMPLE:s", "arn": CALLER},
        "action": "RunInstances",
        "resource": "arn:aws:ec2:us-east-2:123456789012:instance/*",
        "conditions": {"items": [{"key": "aws:TagKeys", "values": {"items": [{"value": "a"}, {"value": "b"}]}}]},
    },
}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(EVENT),
        json.dumps(EVENT, indent=4, sort_keys=True),
        json.dumps({"Records": [SUCCESS, EVENT]}),
        json.dumps({"detail": EVENT}),
        json.dumps({"Events": [{"EventName": "AssumeRole", "CloudTrailEvent": json.dumps(EVENT)}]}, indent=2),
        f'Found this "one:\n{json.dumps(SUCCESS)}\n{json.dumps(EVENT)}\nThanks',
        json.dumps(EVENT)[:-10],
        json.dumps(EVENT)[:-28],
        json.dumps(EVENT).replace("archive-", "archive-\n"),
    ],
)
def test_cloudtrail_in_every_envelope(text):
    error = only(text)
    assert request_of(error) == (CALLER, "sts:AssumeRole", TARGET)
    assert (error.count, error.time, error.sdk, error.code) == (1, "2026-01-02T03:04:05Z", "Go v1", "AccessDenied")
    assert error.context == {"aws:RequestedRegion": ("us-east-2",), "aws:SourceIp": ("192.0.2.7",)}
    assert "PLANTED" not in repr(error)


def test_other_events_are_no_errors():
    assert read_errors(json.dumps([SUCCESS, EVENT | {"errorCode": "InternalFailure", "errorMessage": "Later"}])) == []


def test_a_denied_exchange_names_the_service_account_and_role():
    identity = {
        "type": "WebIdentityUser",
        "userName": "system:serviceaccount:billing:exporter",
        "identityProvider": f"arn:aws:iam::123456789012:oidc-provider/{ISSUER}",
    }
    event = EVENT | {
        "userIdentity": identity,
        "eventName": "AssumeRoleWithWebIdentity",
        "errorMessage": "An unknown error occurred",
        "requestParameters": {"roleArn": TARGET},
    }
    error = only(json.dumps(event))
    assert (error.kind, error.source, error.resource) == ("web-identity-denied", "irsa", TARGET)
    expected = {"namespace": "billing", "service_account": "exporter", "role": TARGET, "issuer": ISSUER}
    assert expected.items() <= error.details.items()


def test_pod_identity_events_show_the_node_and_not_the_workloads_sdk():
    event = EVENT | {
        "userIdentity": {"arn": "arn:aws:sts::123456789012:assumed-role/nodes/i-0123456789abcdef0"},
        "eventSource": "eks-auth.amazonaws.com",
        "eventName": "AssumeRoleForPodIdentity",
        "errorMessage": "Unauthorized Exception! EKS does not have permissions to assume the associated role.",
    }
    error = only(json.dumps(event))
    assert (error.kind, error.sdk, error.details["session"]) == ("pod-identity-denied", "", "i-0123456789abcdef0")


def test_a_bare_s3_denial_takes_its_request_from_the_event():
    event = EVENT | {
        "eventSource": "s3.amazonaws.com",
        "eventName": "HeadObject",
        "errorMessage": "Access Denied",
        "resources": [{"ARN": "arn:aws:s3:::reports/a.csv"}, {"ARN": "arn:aws:s3:::reports"}],
    }
    error = only(json.dumps(event))
    assert request_of(error) == (CALLER, None, "arn:aws:s3:::reports/a.csv")
    assert error.inferred_action == "s3:GetObject"


@pytest.mark.parametrize("text", [json.dumps(DECODED), json.dumps({"DecodedMessage": json.dumps(DECODED)}, indent=4)])
def test_a_decoded_ec2_message(text):
    error = only(text)
    assert (error.principal, error.inferred_action, error.rule) == (CALLER, "ec2:RunInstances", "explicit-deny")
    assert error.explicit
    assert error.context == {"aws:TagKeys": ("a", "b")}
