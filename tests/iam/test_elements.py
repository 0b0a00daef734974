"""Action, Resource, their negations, and policy variables."""

import pytest

from tests.iam.asking import ALL, ALLOWED, EXPLICIT, HOME, IMPLICIT, document, outcome, policy, statement

LOG = f"arn:aws:logs:eu-west-1:{HOME}:log-group:app:log-stream:one"


def assert_covers(element, patterns, covered, **request):
    """In an Allow and in a Deny, and the opposite under the element's negation."""
    for name, applies in ((element, covered), (f"Not{element}", not covered)):
        assert outcome(policy(**{name: patterns}), **request) == (ALLOWED if applies else IMPLICIT)
        assert outcome(ALL, policy("Deny", **{name: patterns}), **request) == (EXPLICIT if applies else ALLOWED)


@pytest.mark.parametrize(
    ("patterns", "covered"),
    [
        ("s3:GetObject", True),
        ("S3:getOBJECT", True),
        ("s3:*", True),
        ("s3:*t*ect", True),
        ("s3:Get?bject", True),
        ("s3:GetObject*", True),
        ("s3:GetObject?", False),
        ("s3:Get", False),
        ("s3:Get.bject", False),
        ("s3express:*", False),
        (["sqs:*", "s3:Get*"], True),
        (["sqs:*", "s3:Put*"], False),
    ],
)
def test_actions(patterns, covered):
    assert_covers("Action", patterns, covered)


@pytest.mark.parametrize(
    ("patterns", "resource", "covered"),
    [
        ("*", "*", True),
        ("arn:aws:s3:::*", "*", False),
        ("arn:aws:s3:::b", "arn:aws:s3:::b/k", False),
        ("arn:aws:s3:::b/*", "arn:aws:s3:::b", False),
        ("arn:aws:s3:::b*", "arn:aws:s3:::b/x/y:z", True),
        ("arn:aws:s3:::b/K", "arn:aws:s3:::b/k", False),
        ("arn:aws:s3:::b/?", "arn:aws:s3:::b/k", True),
        ("arn:aws:s3:::b/k", "arn:aws:s3:::b/*", False),
        ("arn:aws:s3:::b/(k)+", "arn:aws:s3:::b/(k)+", True),
        ("arn:aws:s3:*:*:b/k", "arn:aws:s3:::b/k", True),
        ("arn:aws:s3:::b/*", "arn:aws-cn:s3:::b/k", False),
        ("arn:*:s3:::b/*", "arn:aws-us-gov:s3:::b/k", True),
        ("arn:aws:logs:*:*:log-group:*", LOG, True),
        ("arn:aws:logs:*:*:log-group:app", LOG, False),
        ("arn:aws:logs:*:log-stream:one", LOG, True),
        ("arn:aws:logs:*", LOG, True),
        ("arn:aws:logs:eu-west-1", LOG, True),
        ("arn:aws:logs:us-east-1", LOG, False),
        (["arn:aws:s3:::a/*", "arn:aws:s3:::b/*"], "arn:aws:s3:::b/k", True),
    ],
)
def test_resources(patterns, resource, covered):
    assert_covers("Resource", patterns, covered, resource=resource)


VARIABLES = [
    ("${aws:username}/*", "ci", "ci/x", True),
    ("${AWS:UserName}/*", "ci", "ci/x", True),
    ("${aws:username}/*", "ci", "CI/x", False),
    ("${aws:username}-${aws:username}", "ci", "ci-ci", True),
    ("x${aws:username}", "", "x", True),
    ("${aws:username}*", None, "x", False),
    ("${aws:username}", None, "${aws:username}", False),
    ("${aws:username, 'all'}", None, "all", True),
    ("${aws:username,'all'}", "ci", "all", False),
    ("x${aws:username, ''}", None, "x", True),
    ("${aws:username}", "*", "x", False),
    ("${aws:username}", "?*", "?*", True),
    ("${aws:username}", "${$}", "${$}", True),
    ("${aws:username}", ["a", "b"], "a", False),
    ("${aws:TagKeys}", None, "only", False),
    ("${*}", None, "x", False),
    ("${*}${?}${$}", None, "*?$", True),
    ("${?}", None, "x", False),
    ("${$}{aws:username}", "ci", "${aws:username}", True),
    ("${open", None, "${open", True),
]


@pytest.mark.parametrize(("pattern", "name", "text", "covered"), VARIABLES)
def test_variables(pattern, name, text, covered):
    bucket = "arn:aws:s3:::b/"
    context = {"aws:username": name, "aws:TagKeys": ["only"], "text": text, "arn": bucket + text}
    assert_covers("Resource", bucket + pattern, covered, resource=bucket + text, context=context)
    for family, test in (("String", {"text": pattern}), ("Arn", {"arn": bucket + pattern})):
        assert (outcome(policy(Condition={f"{family}Like": test}), context=context) == ALLOWED) is covered
        assert (outcome(policy(Condition={f"{family}NotLike": test}), context=context) == ALLOWED) is not covered


@pytest.mark.parametrize("version", ["2008-10-17", None])
def test_older_versions_take_a_variable_as_text(version):
    pattern = "arn:aws:s3:::b/${name}"
    in_resource = document(statement(Resource=pattern), version=version)
    assert outcome(in_resource, resource="arn:aws:s3:::b/ci", context={"name": "ci"}) == IMPLICIT
    assert outcome(in_resource, resource=pattern, context={"name": "ci"}) == ALLOWED
    in_condition = document(statement(Condition={"StringEquals": {"name": "${name}"}}), version=version)
    assert outcome(in_condition, context={"name": "ci"}) == IMPLICIT


def test_a_resource_has_variables_only_after_the_fifth_colon():
    pattern = policy(Resource="arn:aws:logs:*:${aws:PrincipalAccount}:*")
    assert outcome(pattern, resource=LOG, context={"aws:PrincipalAccount": HOME}) == IMPLICIT


@pytest.mark.parametrize(
    ("operator", "value", "expected"),
    [
        ("StringEquals", "a*", ALLOWED),
        ("StringEqualsIgnoreCase", "a", ALLOWED),
        ("ArnEquals", LOG, ALLOWED),
        ("Bool", "true", IMPLICIT),
        ("NumericEquals", "1", IMPLICIT),
        ("DateEquals", "2026-01-01", IMPLICIT),
        ("IpAddress", "203.0.113.7", IMPLICIT),
    ],
)
def test_only_string_and_arn_conditions_have_variables(operator, value, expected):
    assert outcome(policy(Condition={operator: {"key": "${key}"}}), context={"key": value}) == expected


def test_a_statement_may_stand_without_a_list():
    assert outcome({"Statement": statement()}) == ALLOWED
