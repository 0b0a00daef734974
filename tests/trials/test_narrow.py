"""A narrowed snapshot answers the same, holds nobody else, and never lets what was cut away pass for absent."""

import functools

import msgspec
import pytest

from idkit.chain.evidence import Evidence
from idkit.chain.units import all_units
from idkit.errors import read_errors
from idkit.problems import IdkitError
from idkit.questions import model as q
from idkit.questions.narrow import narrow
from idkit.questions.result import Result
from idkit.sources import demo
from idkit.sources.demo.scenarios import SCENARIOS
from tests.trials.worlds import AWAY, HOME, OBJECT, arn, holding, irsa, kube2iam, plain, snapshot_of, world_after

load = functools.cache(demo.load)
ERRORS = (
    "Not authorized to perform sts:AssumeRoleWithWebIdentity",
    f"User: arn:aws:sts::{HOME}:assumed-role/prod-node/i-0123456789abcdef0 is not authorized to perform: s3:GetObject",
)


def questions_for(snapshot):
    units = [unit for unit in all_units(Evidence(snapshot)) if unit.namespace != "kube-system"]
    roles = [p.arn for p in snapshot.principals.values()]
    yield from (q.Check(), q.Migrate(), *(q.Explain(tuple(read_errors(error))) for error in ERRORS))
    yield from (q.Check(namespace=namespace) for namespace in sorted({unit.namespace for unit in units}))
    for who in (unit.subject for unit in units):
        yield from (q.Check(who), q.Migrate((who,)), q.Migrate((who,), clean_up=True), q.SetUp(who), q.Reach(who))
        yield from (q.Can(who, ("s3:GetObject",), (OBJECT,)), q.Assume(who, (roles[-1],)))
    for role in roles[-6:]:
        yield from (q.Access(role), q.Access(role, (), "list", "pods", "shop"), q.Reach(role=role))


def narrowed(snapshot, *questions):
    return narrow(snapshot, msgspec.json.encode(questions).decode())


def outcome(snapshot, question):
    result = Result(snapshot, question)
    rows = result.answer.plan.rows if result.answer.plan else ()
    findings = [(f.rule, f.severity, f.subject) for f in result.findings if f.severity != "info"]
    return findings, [(row.name, row.status, row.role) for row in rows], len(result.answer.reached)


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_question_gets_the_same_answer(name):
    whole = load(name)
    for question in questions_for(whole):
        assert outcome(narrowed(whole, question), question) == outcome(whole, question), question


@pytest.mark.parametrize("who", ["shop/orders", "shop/worker", "dns/external-dns", "analytics/reports"])
@pytest.mark.parametrize("ask", [q.Check, q.Reach, q.SetUp, lambda who: q.Migrate((who,))])
def test_no_other_team_is_left(who, ask):
    text = msgspec.json.encode(narrowed(load(""), ask(who))).decode()
    assert [word for word in ("payments", "indexer", "ci-cache", "cart", "deployer", "AddOns") if word in text] == []


@pytest.mark.parametrize(
    "first",
    [
        q.Check(),
        q.Check("shop/orders"),
        q.Check("shop/worker"),
        q.Check(namespace="ci"),
        q.Migrate(("payments/api",)),
        q.Assume("analytics/reports", (arn("data-reader", AWAY),)),
        q.Access(arn("cart-irsa")),
        q.Access(arn("ci/deployer"), (), "delete", "nodes", "*"),
    ],
    ids=repr,
)
def test_a_new_question_finds_no_fault_that_the_whole_does_not_have(first):
    whole = load("")
    part = narrowed(whole, first)
    for question in questions_for(whole):
        try:
            found = Result(part, question).findings
        except IdkitError as refusal:
            assert "doesn't cover" in str(refusal), question
            continue
        claims = {(f.rule, f.subject) for f in found if f.severity in ("error", "warning")}
        if claims and not isinstance(question, q.Explain):
            assert claims <= {(f.rule, f.subject) for f in Result(whole, question).findings}, question


def test_a_namespace_that_was_cut_away_is_unknown_and_not_healthy():
    part = holding(narrowed(load(""), q.Check("shop/orders")))
    assert part.check(namespace="payments").verdict == "unknown"
    assert "shared evidence only" in part.reach(role="ledger-irsa").headline
    assert not [row for row in holding(load("")).diff(part).to_dict()["differences"] if "unknown" not in row["kind"]]


def test_a_finding_that_rests_on_absence_survives():
    whole = snapshot_of(world_after(plain(annotations={"iam.amazonaws.com/role": "orders"}), irsa(name="cart")))
    question = q.Check("shop/orders")
    assert outcome(narrowed(whole, question), question)[0][0][0] == "kube2iam-absent"
    with_proxy = snapshot_of(world_after(kube2iam, plain(annotations={"iam.amazonaws.com/role": "orders"})))
    assert outcome(narrowed(with_proxy, question), question) == outcome(with_proxy, question)


def test_pods_that_were_never_read_stay_unknown():
    assert holding(narrowed(snapshot_of(world_after(irsa()), ["Pod"]), q.Check())).check().verdict == "unknown"


def test_questions_that_cannot_be_read_are_refused():
    with pytest.raises(IdkitError, match="can't be read"):
        narrow(load(""), '[{"type": "Guess"}]')
