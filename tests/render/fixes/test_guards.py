"""Which checks a removal gets, when nothing is printed, and the order of an undo."""

import json

import pytest
from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import apply, is_made
from idkit.analysis.fixes.build import annotate, associate, new_role, set_trust
from idkit.analysis.fixes.order import guarded, ordered, removes, undoing
from idkit.model import changes as m
from idkit.model.aws import Association
from idkit.render.fixes.cards import Printed, undo_blocks
from idkit.render.fixes.forms import script
from tests.render.fixes.running import stand_in, stops, succeeds
from tests.render.fixes.samples import ACCOUNT, DESTINATION, EC2, PODS, ROLE_KEY, allowing, policy, role, staged
from tests.support.world import World
from tests.worlds import READ, irsa, plain, snapshot_of, world_after

FORMS = ("short", "commands", "undo", "terraform", "manifest")
ORDERS = role("orders")


def trusting(*names, operator="StringEquals"):
    statement = World().irsa("shop", "orders", operator=operator)
    key = next(key for key in statement["Condition"][operator] if key.endswith(":sub"))
    statement["Condition"][operator][key] = [f"system:serviceaccount:{name}" for name in names]
    return statement


@pytest.mark.parametrize(
    ("before", "after", "gone"),
    [
        ([EC2], [EC2, PODS], False),
        ([EC2, PODS], [PODS], True),
        ([trusting("shop:a")], [trusting("shop:a", "shop:b")], False),
        ([trusting("shop:a", "shop:b")], [trusting("shop:b"), trusting("shop:a")], False),
        ([trusting("shop:a", "shop:b")], [trusting("shop:a")], True),
        ([allowing("s3:Get")], [allowing(["s3:Get", "s3:Put"])], False),
        ([PODS], [PODS | {"Condition": {"Bool": {"aws:SecureTransport": "true"}}}], True),
    ],
)
def test_what_counts_as_a_removal(before, after, gone):
    assert removes(m.TrustEdit(ORDERS, before=policy(*before), after=policy(*after))) == gone


def with_association(snapshot):
    return apply(snapshot, [associate("shop", "orders", ORDERS)])


def clean_up(snapshot):
    evidence = Evidence(snapshot)
    return staged(set_trust(evidence.principal(ORDERS), [PODS]), annotate(evidence, "shop", "orders", None))


def test_a_clean_up_starts_with_one_check_of_the_association_and_has_no_short_form():
    snapshot = with_association(snapshot_of(world_after(irsa(READ))))
    guard, *rest = guarded(clean_up(snapshot), Evidence(snapshot))[0].changes
    assert (guard.association.role, guard.running, len(rest)) == (ORDERS, True, 2)
    printed = Printed("", clean_up(snapshot), snapshot)
    assert (bool(printed.commands), bool(printed.undo), printed.short) == (True, True, "")


@pytest.mark.parametrize("without", [(), ("associations",)])
def test_nothing_is_removed_where_no_replacement_was_read(without):
    snapshot = snapshot_of(world_after(irsa(READ)), without)
    printed = Printed("", clean_up(snapshot), snapshot)
    assert "shop/orders" in printed.withheld
    assert not any(getattr(printed, form) for form in FORMS)


def test_a_simulated_copy_prints_what_adds_and_nothing_that_removes():
    real = with_association(snapshot_of(world_after(irsa(READ))))
    copy = real.replace(origin=replace(real.origin, simulated=("Associate.",)))
    removing = Printed("", clean_up(copy), copy)
    assert "simulated" in removing.withheld
    assert not any(getattr(removing, form) for form in FORMS)
    adding = Printed("", staged(new_role(role("new"), PODS)), copy)
    assert ("create-role" in adding.commands, adding.undo, adding.short_undo) == (True, "", "")


def test_one_undo_for_several_steps_frees_the_pods_before_their_role_goes():
    first = snapshot_of(world_after(lambda world: world.service_account("shop", "orders"), plain()))
    steps = [
        m.ProviderEdit(f"arn:aws:iam::{ACCOUNT}:oidc-provider/new.example", before=None, after=("sts.amazonaws.com",)),
        new_role(ORDERS, trusting("shop:orders")),
        m.InlinePolicyEdit(ORDERS, "idkit", before=None, after=policy(READ)),
        m.AnnotationEdit("shop", "orders", ROLE_KEY, before=None, after=ORDERS),
    ]
    done = apply(first, steps)
    assert [is_made(step, first) for step in steps] + [is_made(step, done) for step in steps] == [False] * 4 + [
        True
    ] * 4
    listed, short, _ = undo_blocks(steps, ["shop/orders"], done)
    verbs = ["Remove annotation", "Wait for", "Restart Deployment", "Remove inline", "Delete role", "Delete OIDC"]
    assert [" ".join(item.split()[:2]) for item in listed.items] == verbs
    assert short.blocks[0].text.index("rollout status") < short.blocks[0].text.index("delete-role")
    (stage,) = undoing(staged(*ordered(steps)), Evidence(done))
    assert [type(change) for change in stage.changes[:3]] == [m.AnnotationEdit, m.Guard, m.InlinePolicyEdit]


def test_an_undo_gives_trust_back_before_the_pods_need_it():
    snapshot = with_association(snapshot_of(world_after(irsa(READ))))
    (narrow, _), target = clean_up(snapshot)[0].changes, m.Target("Deployment", "shop", "orders")
    narrow = replace(narrow, before=policy(PODS, trusting("shop:orders")))
    (stage,) = undoing(staged(narrow, m.Restart(target)), Evidence(snapshot))
    assert [type(change) for change in stage.changes] == [m.TrustEdit, m.Restart]


def pod(account, arn=ORDERS):
    variables = [{"name": "AWS_ROLE_ARN", "value": arn}, {"name": "AWS_WEB_IDENTITY_TOKEN_FILE", "value": "/t"}]
    return {
        "metadata": {"namespace": "shop", "name": account},
        "spec": {"serviceAccountName": account, "containers": [{"env": variables}]},
        "status": {"phase": "Running"},
    }


@pytest.mark.parametrize(("other", "stopped"), [(pod("carts"), True), (pod("carts", role("carts")), False)])
def test_narrowing_a_wildcard_stops_for_a_pod_that_has_come_to_use_it(other, stopped, tmp_path):
    wide, narrow = policy(trusting("shop:*", operator="StringLike")), policy(trusting("shop:orders"))
    stages = guarded(staged(m.TrustEdit(ORDERS, before=wide, after=narrow)), Evidence(snapshot_of(World())))
    (tmp_path / "pods.json").write_text(json.dumps({"items": [pod("orders"), other]}))
    stand_in(tmp_path, "kubectl", "cat pods.json")
    text = script(staged(stages[0].changes[0]), DESTINATION)
    assert "pod shop/carts still uses IRSA" in stops(text, tmp_path) if stopped else succeeds(text, tmp_path)


@pytest.mark.parametrize(
    ("held", "trust", "refusal"),
    [(role("other"), PODS, "has changed"), (ORDERS, EC2, "does not trust"), (ORDERS, PODS, "no pod of")],
)
def test_the_replacement_must_be_the_one_that_was_read(held, trust, refusal, tmp_path):
    live = {"roleArn": held, "targetRoleArn": None, "disableSessionTags": None, "policy": None}
    answers = {"identity-associations": "a-1", "describe-pod": json.dumps(live), "get-role": json.dumps(policy(trust))}
    cases = " ".join(f"*{words}*) echo '{answer}' ;;" for words, answer in answers.items())
    stand_in(tmp_path, "aws", f'case "$*" in {cases} *) echo {ACCOUNT} ;; esac')
    stand_in(tmp_path, "kubectl", """echo '{"items": []}'""")
    guard = m.Guard("shop", "orders", "irsa", association=Association("shop", "orders", role=ORDERS), running=True)
    assert refusal in stops(script(staged(guard), DESTINATION), tmp_path)
