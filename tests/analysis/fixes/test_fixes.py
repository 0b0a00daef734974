"""A fix covers the faults that hide each other, and what it does is tried on the whole snapshot."""

import pytest

import idkit
from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import apply, is_made, objects_of
from idkit.analysis.fixes.build import document, set_trust
from idkit.analysis.fixes.order import merged, removes
from idkit.analysis.fixes.trial import FixSearch
from idkit.analysis.fixes.words import describe, say
from idkit.api.report import result_of
from idkit.model.aws import Addon
from idkit.model.changes import Edit, InlinePolicyEdit
from idkit.model.finding import RULES
from idkit.model.snapshot import Snapshot
from idkit.sources import demo
from tests.support.inside import trial_of
from tests.support.policies import POD_IDENTITY
from tests.worlds import READ, arn, irsa, opened, plain, raised, snapshot_of, world_after


@pytest.mark.parametrize("name", demo.names())
def test_a_fix_was_tried_just_as_it_is_printed(name):
    result = result_of(idkit.open(name).check())
    for trial in result.trials.values():
        assert trial.after.replace(origin=result.snapshot.origin) == apply(result.snapshot, trial.changes)


def test_the_fixed_demo_has_no_error_left():
    cluster = idkit.open("demo")
    assert raised(cluster.after(cluster.check()).check(), "error") == []


def test_faults_that_hide_each_other_share_one_fix():
    def unregistered(world):
        world.aws.providers.clear()

    cluster = opened(world_after(irsa(READ, trusted="old", env={"AWS_ROLE_ARN": arn("orders")}), unregistered))
    (fix,) = cluster.check().fixes
    assert [type(change).__name__ for change in trial_of(fix).changes] == ["ProviderEdit", "TrustEdit", "TemplateEdit"]
    assert raised(cluster.after(fix).check()) == []


def test_a_fix_says_who_else_gains_a_role_in_another_namespace():
    def no_agent(world):
        role = world.aws.role("shared", POD_IDENTITY)
        for namespace in ("shop", "ci"):
            world.associate(namespace, "orders", role)
            world.workload(namespace, "orders")

    shifts = trial_of(opened(world_after(no_agent)).check().fixes[0]).shifts
    assert {(shift.workload, shift.gains) for shift in shifts} == {("shop/orders", True), ("ci/orders", True)}


def test_a_subject_that_is_still_in_use_stays_trusted():
    def borrowed(world):
        world.service_account("ci", "runner", arn("orders"))

    cluster = opened(
        world_after(
            irsa(
                READ,
            ),
            borrowed,
            plain("runner", "ci"),
        )
    )
    (fix,) = cluster.check().fixes
    assert trial_of(fix).admissions == ((arn("orders"), "service account ci/runner"),)
    assert raised(cluster.after(fix).check()) == []


def test_a_new_kind_of_change_needs_only_its_class_and_its_words(monkeypatch):
    class AddonEdit(Edit[Addon], frozen=True):
        collection = "addons"
        name: str

    change, before = AddonEdit("coredns", before=None, after=Addon("coredns")), Snapshot()
    after = apply(before, [change])
    assert after.addons == {"coredns": change.after}
    assert apply(after, [change.reverse()]) == before
    assert [is_made(each, after) for each in (change, change.reverse())] == [True, False]
    assert [removes(each) for each in (change, change.reverse())] == [False, True]
    assert merged([change, change]) == [change]
    assert objects_of([change], before)
    monkeypatch.setitem(say.texts, "object of AddonEdit", "add-on {change.path:code}")
    monkeypatch.setitem(say.texts, "AddonEdit", "Install {it}")
    assert "`coredns`" in describe(change)


@pytest.mark.parametrize("culprit", ["cart", "orders"])
def test_a_fix_that_breaks_a_sound_workload_is_split_off_and_never_made(culprit):
    """Both fixes edit one role, so they start as one. The culprit's also takes the trust from `shop/sound`."""
    snapshot = snapshot_of(world_after(irsa(READ), irsa(READ, name="cart"), irsa(READ, name="sound")))
    sound = snapshot.principals[arn("sound")]

    def judge(evidence, subject):
        name = subject.removeprefix("shop/")
        if name in evidence.principal(sound.arn).inline:
            return []
        changes = [InlinePolicyEdit(sound.arn, name, before=None, after=document(READ))]
        changes += [set_trust(sound, [POD_IDENTITY])] if name == culprit else []
        return [RULES["permission-missing"](subject, "It is denied.", changes=tuple(changes))]

    findings = [finding for name in ("cart", "orders") for finding in judge(Evidence(snapshot), f"shop/{name}")]
    search, (other,) = FixSearch(snapshot, findings, judge), {"cart", "orders"} - {culprit}
    assert [(trial.subjects, trial.harmless) for trial in search.trials(30)] == [
        ((f"shop/{other}",), True),
        ((f"shop/{culprit}",), False),
    ]
    assert [change.name for change in search.harmless_changes()] == [other]
