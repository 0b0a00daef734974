"""What a fix does beyond its purpose is said before its commands."""

import pytest

from idkit.iam.document import statements
from tests.support.inside import trial_of
from tests.support.policies import allow, trusts
from tests.worlds import HOME, READ, arn, irsa, opened, plain, raised, world_after

BUCKET = "arn:aws:s3:::uploads"


def denied(session, key):
    return (
        f"An error occurred (AccessDenied) when calling the PutObject operation: User: arn:aws:sts::{HOME}:"
        f'assumed-role/{session} is not authorized to perform: s3:PutObject on resource: "{BUCKET}/{key}" because no '
        "identity-based policy allows the s3:PutObject action"
    )


def fix_for(*keys):
    cluster = opened(world_after(irsa(READ)))
    (fix,) = cluster.explain("\n".join(denied("orders/app", key) for key in keys), "shop/orders").fixes
    (edit,) = trial_of(fix).changes
    return cluster.after(fix), fix, [each["Resource"].removeprefix(f"{BUCKET}/") for each in statements(edit.after)]


@pytest.mark.parametrize(
    ("keys", "granted"),
    [
        (["in/a.csv"], ["in/a.csv"]),
        (["in/2026/a.csv", "in/2026/ab.csv"], ["in/2026/*"]),
        (["in/2026/a.csv", "in/2026/b.csv", "in/2027/a.csv"], ["in/*"]),
        ([f"in/{number}/a.csv" for number in range(20)], ["in/*"]),
        (["in/a.csv", "secret/a.csv", "in/b.csv"], ["in/*", "secret/a.csv"]),
        (["a.csv", "in/a.csv"], ["a.csv", "in/a.csv"]),
        (["a.csv", "b.csv"], ["*"]),
        (["in/${date}/a.csv"], ["in/${$}{date}/a.csv"]),
        (["in/${date}/a.csv", "in/${date}/b.csv"], ["in/${$}{date}/*"]),
    ],
)
def test_denied_keys_of_one_folder_get_their_prefix(keys, granted):
    after, fix, resources = fix_for(*keys)
    assert sorted(resources) == granted
    assert [raised(after.can("shop/orders", "s3:PutObject", f"{BUCKET}/{key}")) for key in keys] == [[]] * len(keys)
    prefixes = [f"{BUCKET}/{each}" for each in granted if each.endswith("*")]
    assert len(fix.warnings) == len(prefixes)
    assert all(prefix in warning for prefix, warning in zip(prefixes, fix.warnings, strict=True))


def test_a_later_key_widens_an_earlier_fix_and_removes_nothing():
    after, _, _ = fix_for("in/a.csv")
    (fix,) = after.can("shop/orders", "s3:PutObject", f"{BUCKET}/in/b.csv").fixes
    assert f"{BUCKET}/in/*" in fix.short


@pytest.mark.parametrize("others", [(), ("cart", "mail")])
def test_a_shared_role_names_the_others_that_gain(others):
    def shared(world):
        names = ("orders", *others)
        role = world.aws.role("shared", [world.irsa("shop", name) for name in names], READ)
        for name in names:
            world.service_account("shop", name, role)
            world.workload("shop", name)

    report = opened(world_after(shared)).can("shop/orders", "s3:PutObject", f"{BUCKET}/a")
    (fix,) = report.fixes
    assert len(fix.warnings) == bool(others)
    for name in others:
        assert f"shop/{name}" in fix.warnings[0]
        assert fix.commands.index(f"shop/{name}") < fix.commands.index("put-role-policy")
        assert str(report).index(f"shop/{name}") < str(report).index("put-role-policy")


@pytest.mark.parametrize("rights", [(), ("sqs:SendMessage", "sns:Publish")])
def test_leaving_the_node_role_names_the_rights_that_are_lost(rights):
    world = world_after(plain(), node_allows=[allow("eks-auth:AssumeRoleForPodIdentity"), *map(allow, rights)])
    (fix,) = opened(world).can("shop/orders", "s3:PutObject", f"{BUCKET}/a").fixes
    assert len(fix.warnings) == bool(rights)
    assert all(right in fix.warnings[0] for right in rights)
    assert "eks-auth" not in "".join(fix.warnings)


@pytest.mark.parametrize(
    ("action", "resource", "rule"),
    [
        ("iam:PutRolePolicy", arn("orders"), "privilege-escalation"),
        ("sts:AssumeRole", arn("boss"), "role-is-admin"),
        ("s3:PutObject", f"{BUCKET}/a", None),
    ],
)
def test_a_grant_has_a_caution_just_where_the_audit_would_then_find_something(action, resource, rule):
    world = world_after(irsa(READ))
    world.aws.role("boss", trusts(f"arn:aws:iam::{HOME}:root"), allow("*"))
    cluster = opened(world)
    (fix,) = cluster.can("shop/orders", action, resource).fixes
    assert [line.split()[2] for line in fix.short.splitlines() if line.startswith("aws ")] == ["put-role-policy"]
    found = cluster.after(fix).audit().findings
    assert (raised(cluster.audit()), list(found.rule)) == ([], [rule] if rule else [])
    assert len(fix.warnings) == len(found)
    assert all(message in warning for message, warning in zip(found.message, fix.warnings, strict=True))
