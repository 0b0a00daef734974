"""A narrowed snapshot answers the same, holds nobody else, and never lets what was cut away pass for absent."""

import contextlib
import functools
from typing import Literal

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.workloads import all_workloads
from idkit.api.share.cleaner import Cleaner
from idkit.api.share.narrow import narrow
from idkit.exceptions import LeftOut
from idkit.model.aws import Resource
from idkit.model.kube import Custom
from idkit.model.record import Record
from idkit.model.snapshot import Read, Snapshot
from idkit.questions.answers.partial import what_was_cut
from idkit.questions.answers.result import Result
from idkit.questions.saved import Access, Assume, Can, Check, Explain, Migrate, Reach, SetUp
from idkit.sources import demo
from idkit.sources.errors import read_errors
from tests.support.scenarios import SCENARIOS
from tests.worlds import HOME, OBJECT, arn, holding, irsa, kube2iam, plain, snapshot_of, world_after

load = functools.cache(demo.load)
ERRORS = (
    "Not authorized to perform sts:AssumeRoleWithWebIdentity",
    f"User: arn:aws:sts::{HOME}:assumed-role/prod-node/i-0123456789abcdef0 is not authorized to perform: s3:GetObject",
)


def questions_for(snapshot):
    workloads = [workload for workload in all_workloads(Evidence(snapshot)) if workload.namespace != "kube-system"]
    roles = [p.arn for p in snapshot.principals.values()]
    yield from (Check(), Migrate(), *(Explain(tuple(read_errors(error))) for error in ERRORS))
    yield from (Check(namespace=namespace) for namespace in sorted({workload.namespace for workload in workloads}))
    for who in (workload.subject for workload in workloads):
        yield from (Check(who), Migrate((who,)), Migrate((who,), clean_up=True), SetUp(who), Reach(who))
        yield from (Can(who, ("s3:GetObject",), (OBJECT,)), Assume(who, (roles[-1],)))
    for role in roles[-6:]:
        yield from (Access(role), Access(role, (), "list", "pods", "shop"), Reach(role=role))


def narrowed(snapshot, *questions):
    return narrow(snapshot, questions)


def outcome(snapshot, question):
    result = Result(snapshot, question)
    rows = result.answer.plan.rows if isinstance(question, Migrate) else ()
    findings = [(f.rule.name, f.severity, f.subject) for f in result.findings if f.severity != "info"]
    fixes = [
        (trial.changes, [f.key for f in trial.left], trial.shifts, Result(trial.after, question).verdict)
        for trial in result.trials.values()
    ]
    return findings, fixes, [(r.name, r.status, r.role) for r in rows], len(getattr(result.answer, "reached", ()))


@pytest.mark.lab  # slow: it sweeps every scenario
@pytest.mark.parametrize("name", SCENARIOS)
def test_the_authors_questions_and_fixes_give_the_same(name):
    whole = load(name)
    for question in questions_for(whole):
        assert outcome(narrowed(whole, question), question) == outcome(whole, question), question


@functools.cache
def verdicts(name):
    return [(question, Result(load(name), question).verdict) for question in questions_for(load(name))]


@pytest.mark.lab
@pytest.mark.parametrize("name", SCENARIOS)
@settings(derandomize=True, database=None, deadline=None, max_examples=5)
@given(st.data())
def test_any_other_question_gives_the_wholes_verdict_or_unknown(name, data):
    first, _ = data.draw(st.sampled_from(verdicts(name)))
    part = narrow(load(name), [first], whole_namespaces=data.draw(st.booleans()))
    for question, verdict in verdicts(name):
        with contextlib.suppress(LeftOut):
            assert Result(part, question).verdict in (verdict, "unknown"), question


def test_a_controller_whose_other_tenants_were_cut_is_not_healthy():
    whole = load("keda")
    part = holding(narrowed(whole, Check("shop/worker")))
    assert holding(whole).check("keda/keda-operator").verdict == "broken"
    assert part.check("keda/keda-operator").verdict == "unknown"
    assert part.check("shop/worker").verdict == holding(whole).check("shop/worker").verdict


def test_a_kept_workload_answers_new_questions_and_a_cut_one_is_unknown():
    whole = holding(load("healthy"))
    part = holding(narrowed(load("healthy"), Check("shop/orders")))
    for action in ("s3:GetObject", "s3:DeleteBucket"):
        assert part.can("shop/orders", action, OBJECT).verdict == whole.can("shop/orders", action, OBJECT).verdict
    assert part.check("payments/api").verdict == part.check().verdict == "unknown"


def test_a_cut_resource_policy_neither_allows_nor_denies():
    bucket = "arn:aws:s3:::neighbours"
    whole, role = snapshot_of(world_after(irsa())), arn("orders")
    statement = {
        "Effect": "Allow",
        "Principal": {"AWS": role},
        "Action": "s3:*",
        "Resource": f"{bucket}/*",
    }
    whole = whole.merged(
        resources={bucket: Resource(bucket, HOME, {"Statement": [statement]})}, reads={f"resource {bucket}": Read()}
    )
    question = Can("shop/orders", ("s3:GetObject",), (f"{bucket}/a",))
    assert Result(whole, question).verdict == "ok"
    assert Result(narrowed(whole, Check("shop/orders")), question).verdict == "unknown"


def test_the_whole_namespace_can_be_kept():
    whole, question = load(""), Check(namespace="shop")
    part = narrow(whole, [Check("shop/orders")], whole_namespaces=True)
    assert outcome(part, question) == outcome(whole, question)
    assert outcome(part, Check("shop/cart")) == outcome(whole, Check("shop/cart"))
    assert "payments" not in msgspec.json.encode(part).decode()


def test_a_copy_of_a_copy_is_no_surer():
    first = narrowed(load("keda"), Check("shop/worker"))
    question = Check("keda/keda-operator")
    assert Result(narrowed(first, question), question).verdict == "unknown"


def test_a_copy_says_how_much_it_holds():
    part = narrowed(load(""), Access(arn("ci/deployer")))
    assert f"{len(part.access_entries)} of {len(load('').access_entries)} access entries" in what_was_cut(part)
    assert what_was_cut(load("")) == ""


@pytest.mark.parametrize("who", ["shop/orders", "shop/worker", "dns/external-dns", "analytics/reports"])
@pytest.mark.parametrize("ask", [Check, Reach, SetUp, lambda who: Migrate((who,))])
def test_no_other_team_is_left(who, ask):
    text = msgspec.json.encode(narrowed(load(""), ask(who))).decode()
    assert [word for word in ("payments", "indexer", "ci-cache", "cart", "deployer", "AddOns") if word in text] == []


def test_a_namespace_that_was_cut_away_is_unknown_and_not_healthy():
    part = holding(narrowed(load(""), Check("shop/orders")))
    assert part.check(namespace="payments").verdict == "unknown"
    assert part.reach(role="ledger-irsa").verdict == "unknown"
    assert not [row for row in holding(load("")).diff(part).to_dict()["differences"] if "unknown" not in row["kind"]]


def test_a_finding_that_rests_on_absence_survives():
    whole = snapshot_of(world_after(plain(annotations={"iam.amazonaws.com/role": "orders"}), irsa(name="cart")))
    question = Check("shop/orders")
    assert outcome(narrowed(whole, question), question)[0][0][0] == "kube2iam-absent"
    with_proxy = snapshot_of(world_after(kube2iam, plain(annotations={"iam.amazonaws.com/role": "orders"})))
    assert outcome(narrowed(with_proxy, question), question) == outcome(with_proxy, question)


def test_pods_that_were_never_read_stay_unknown():
    assert holding(narrowed(snapshot_of(world_after(irsa()), ["Pod"]), Check())).check().verdict == "unknown"


class Novel(Record, frozen=True):
    said: str
    effect: Literal["implicitDeny", "allowed"] = "implicitDeny"


class Later(Snapshot, frozen=True):
    novel: dict[str, Novel] = {}
    single: Novel | None = None


def test_a_new_kind_of_record_is_cut_by_its_key_and_its_text_is_withheld():
    ours, theirs = (f"{arn(name)} shop/orders" for name in ("orders-irsa", "ledger-irsa"))
    records = {ours: Novel("planted-1 and planted"), theirs: Novel("x")}
    whole = Later(**msgspec.structs.asdict(load("")), novel=records, single=Novel("x"))
    part = narrowed(whole.merged(reads={f"novel {key}": Read() for key in records}), Check("shop/orders"))
    assert (list(part.novel), part.single) == ([ours], None)
    assert [key for key in part.reads if key.startswith("novel")] == [f"novel {ours}"]
    shared = Cleaner(False, part).snapshot(part)
    assert "planted" not in repr(shared) and shared.novel[ours].effect == "implicitDeny"


def test_an_object_of_an_unknown_kind_is_left_out():
    whole = load("").merged(custom={"shop/Novel/orders": Custom("Novel", "shop", "orders")})
    assert "shop/Novel/orders" not in narrowed(whole, Check("shop/orders")).custom
