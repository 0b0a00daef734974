"""Wildcards, ARNs and the catalogue of actions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idkit.iam import arn, catalog
from idkit.iam.wildcards import literal, matches, plain
from tests.iam.asking import HOME, OBJECT, ROLE, ROOT, SESSION, USER


def naive(pattern, text):
    if not pattern:
        return not text
    if pattern[0] == "*":
        return any(naive(pattern[1:], text[start:]) for start in range(len(text) + 1))
    return bool(text) and pattern[0] in ("?", text[0]) and naive(pattern[1:], text[1:])


@settings(max_examples=1000, deadline=None)
@given(st.text("ab**?", max_size=7) | st.text("a*?.[\\\n", max_size=5), st.text("ab") | st.text("a*?.[\\\n"))
def test_matching_agrees_with_a_naive_matcher(pattern, text):
    assert matches(pattern, text[:9]) == naive(pattern, text[:9])


@given(st.text("a*?", max_size=4), st.text("a*?", max_size=4))
def test_a_literal_matches_only_itself(text, other):
    assert plain(literal(text)) == text
    assert matches(literal(text), text)
    assert matches(literal(text), other) == (text == other)


@pytest.mark.parametrize("piece", ["*a", "*a?", "*?"])
def test_patterns_that_would_take_a_backtracking_matcher_for_ever(piece):
    assert not matches(piece * 300 + "b", "a" * 2000)
    assert matches(piece * 300 + "b", "a" * 2000 + "b")


@pytest.mark.parametrize(
    ("text", "name", "bare", "is_role"),
    [
        (ROLE, "billing", f"arn:aws:iam::{HOME}:role/billing", True),
        (SESSION, "billing", f"arn:aws:iam::{HOME}:role/billing", False),
        (f"arn:aws-cn:iam::{HOME}:role/a/b/C", "C", f"arn:aws-cn:iam::{HOME}:role/C", True),
        (USER, "deploy", USER, False),
        (ROOT, "root", ROOT, False),
        ("arn:aws:iam::123:role/a", "a", "arn:aws:iam::123:role/a", False),
        ("billing", "billing", "billing", False),
    ],
)
def test_arns(text, name, bare, is_role):
    assert (arn.name_of(text), arn.without_path(text), arn.is_role_arn(text)) == (name, bare, is_role)
    assert arn.principal_key(text) == bare.lower()


@pytest.mark.parametrize(
    ("region", "partition"),
    [("us-east-1", "aws"), ("cn-north-1", "aws-cn"), ("us-gov-west-1", "aws-us-gov"), ("us-isob-east-1", "aws-iso-b")],
)
def test_partitions(region, partition):
    assert arn.partition_of_region(region) == partition


def test_the_catalogue():
    assert catalog.spelling("S3:getobject") == catalog.nearest_action("s3:GetObjet") == "s3:GetObject"
    assert catalog.spelling("s3:GetObjet") is catalog.nearest_action("madeup:Get") is None
    assert (catalog.takes_resource("s3:GetObject"), catalog.takes_resource("s3:ListAllMyBuckets")) == (True, False)
    assert (catalog.fits("s3:GetObject", OBJECT), catalog.fits("s3:ListBucket", OBJECT)) == (True, False)
    assert catalog.may_send("s3:ListBucket", "s3:prefix") and catalog.may_send("madeup:Get", "s3:prefix")
    assert not catalog.may_send("s3:GetObject", "s3:prefix")
