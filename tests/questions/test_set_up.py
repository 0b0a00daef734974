"""The IRSA steps lead from any half-finished state to a verified role, and skip what is done."""

import itertools

import pytest
from msgspec.structs import replace

from idkit.analysis.fixes.apply import apply
from idkit.exceptions import IdkitError
from idkit.iam.document import statements, texts
from idkit.questions.answers.result import Result
from idkit.questions.set_up import SetUp
from tests.support.policies import trusts
from tests.support.world import World
from tests.worlds import (
    AWAY,
    KEYS,
    OBJECT,
    READ,
    arn,
    holding,
    irsa,
    plain,
    pod_identity,
    raised,
    snapshot_of,
    world_after,
)


def follow(snapshot, role=""):
    """Take the first step that has something to try, until none has. Gives those steps, the end, and its tasks."""
    taken = []
    while len(taken) < 10:
        tasks = Result(snapshot, SetUp("shop/orders", role, actions=("s3:GetObject",), resource=OBJECT)).answer.tasks
        task = next((task for task in tasks if not task.done and task.changes), None)
        if task is None:
            break
        taken.append(task.name)
        snapshot = apply(snapshot, task.changes)
    return taken, snapshot, {task.name: task.done for task in tasks}


STATES = itertools.product(
    ("home", "away"), (None, "vault", "sts.amazonaws.com"), ("", "ec2", "old", "orders"), ("no", "late", "early")
)


@pytest.mark.parametrize(("where", "audience", "trusted", "annotated"), list(STATES))
def test_from_every_half_finished_state(where, audience, trusted, annotated):
    world = World()
    account = world.aws if where == "home" else world.account("data", AWAY)
    account.providers = {world.issuer: [audience]} if audience else {}
    account.role("unrelated", trusts("ec2.amazonaws.com", kind="Service"))
    role, ready = account.arn("role/orders"), trusted == "orders"
    if trusted:
        ec2 = trusts("ec2.amazonaws.com", kind="Service")
        account.role("orders", ec2 if trusted == "ec2" else world.irsa("shop", trusted, account), *[READ] * ready)
    world.service_account("shop", "orders", role if annotated == "early" else "")
    world.workload("shop", "orders")
    world.service_account("shop", "orders", "" if annotated == "no" else role)

    taken, end, done = follow(snapshot_of(world), role)
    to_do = {
        "provider": audience != "sts.amazonaws.com",
        "trust": not ready,
        "permissions": not ready,
        "annotation": annotated == "no",
        "restart": annotated != "early",
    }
    assert taken == [name for name, open_step in to_do.items() if open_step]
    assert all(done.values())
    assert raised(holding(end).can("shop/orders", "s3:GetObject", OBJECT)) == []


def test_a_workload_on_the_default_service_account_gets_its_own():
    _, end, done = follow(snapshot_of(world_after(plain(account="default"), plain("cart", account="default"))))
    sources = holding(end).identities.query("namespace == 'shop'").set_index("container").source
    assert all(done.values())
    assert dict(sources) == {"orders": "irsa", "cart": "node-role"}


@pytest.mark.parametrize(
    "wanted",
    [
        {"policy": "AmazonS3ReadOnlyAcess"},
        {"policy": f"arn:aws:iam::{AWAY}:policy/theirs"},
        {"actions": ("sqs:SendMessage",), "resource": OBJECT},
        {"actions": ("s3:GetObject",), "resource": f"arn:aws:sqs:eu-west-1:{AWAY}:jobs"},
    ],
)
def test_a_permission_that_cannot_work_is_neither_offered_nor_done(wanted):
    task = Result(snapshot_of(world_after(irsa())), SetUp("shop/orders", **wanted)).answer.tasks[3]
    assert (task.name, task.changes, bool(task.done)) == ("permissions", (), False)


BUCKET = "arn:aws:s3:::orders"


@pytest.mark.parametrize(
    ("typed", "objects"),
    [
        *((f"{BUCKET}{between}{BUCKET}/*", ["*"]) for between in (",", ", ", " ", '", "')),
        (BUCKET, ["*"]),
        (f"{BUCKET}/ {BUCKET}/a/", ["*", "a/*"]),
        (f"{BUCKET}/*,", ["*"]),
        (f"{BUCKET}/a, b.csv {BUCKET}/c d", ["a, b.csv", "c d"]),
    ],
)
def test_each_action_takes_the_resources_that_fit_it(typed, objects):
    actions = "s3:GetObject", "s3:ListBucket"
    question, before = SetUp("shop/orders", actions=actions, resource=typed), snapshot_of(world_after(irsa()))
    after = apply(before, Result(before, question).answer.tasks[3].changes)
    assert Result(after, question).verdict == "ok"
    policies = after.principals[arn("orders")].inline.values()
    allows = [each for policy in policies for each in statements(policy)]
    wanted = {("s3:ListBucket", BUCKET), *(("s3:GetObject", f"{BUCKET}/{key}") for key in objects)}
    assert {(a, r) for each in allows for a in texts(each["Action"]) for r in texts(each["Resource"])} == wanted


@pytest.mark.parametrize("typed", ["orders", "s3://orders", f"{BUCKET}, b", f"{BUCKET}/*,b", f"{arn('a')} b"])
def test_what_is_not_one_arn_is_refused_with_one_to_type(typed):
    with pytest.raises(IdkitError, match=f"type {BUCKET}" if "orders" in typed else "several"):
        holding(snapshot_of(world_after(irsa()))).can("shop/orders", "s3:GetObject", typed)


def test_an_unread_role_is_named_once():
    role = f"arn:aws:iam::{AWAY}:role/hub"
    gaps = holding(snapshot_of(world_after(irsa()))).can(role, "s3:GetObject", OBJECT).gaps
    assert " ".join(gaps.what).count(role) == 1


def test_two_resources_in_one_text_are_both_judged():
    cluster = holding(snapshot_of(world_after(irsa(READ))))
    assert cluster.can("shop/orders", "s3:GetObject", f"{OBJECT}, arn:aws:s3:::other/a").verdict == "broken"
    assert "bucket itself" not in str(cluster.can("shop/orders", "s3:GetObject", BUCKET))


def test_a_role_that_trusts_the_service_account_is_preferred_to_a_new_one():
    world = world_after(plain(), lambda world: world.aws.role("waiting", world.irsa("shop", "orders"), READ))
    taken, end, _ = follow(snapshot_of(world))
    assert taken == ["annotation", "restart"]
    assert list(holding(end).identities.query("namespace == 'shop'").role) == [arn("waiting")]


def test_a_hand_set_variable_is_removed():
    taken, _, done = follow(snapshot_of(world_after(irsa(READ, env={"AWS_ROLE_ARN": arn("orders")}))))
    assert (taken, done["verification"]) == (["injection"], True)


@pytest.mark.parametrize(
    ("step", "name"), [(irsa(READ, env=dict.fromkeys(KEYS, "literal")), "injection"), (pod_identity(), "annotation")]
)
def test_what_a_person_must_decide_is_never_called_verified(step, name):
    _, _, done = follow(snapshot_of(world_after(step)))
    assert (done[name], done["verification"]) == (False, False)


def test_unread_steps_are_unknown_and_not_to_do():
    taken, _, done = follow(snapshot_of(world_after(irsa(READ)), ["RoleDetailList"]))
    assert (taken, done["trust"], done["permissions"], done["verification"]) == ([], None, None, None)
    world = world_after(irsa(READ), lambda world: world.aws.providers.clear())
    tasks = Result(snapshot_of(world, ["RoleDetailList"]), SetUp("shop/orders")).answer.tasks
    assert [task.done for task in tasks[1:4]] == [False, None, None]


def test_the_provider_is_never_opened_to_the_api_servers_own_tokens():
    snapshot = snapshot_of(world_after(irsa(READ)))
    account = snapshot.service_accounts["shop/orders"]
    annotations = account.annotations | {"eks.amazonaws.com/audience": "https://kubernetes.default.svc"}
    taken, _, done = follow(
        snapshot.merged(service_accounts={"shop/orders": replace(account, annotations=annotations)})
    )
    assert ("provider" in taken, done["provider"]) == (False, False)
