"""The DataFrames: declared, typed, and made to be joined."""

import re

import pandas
import pytest

import idkit
from idkit.questions.check import Check
from idkit.render import frames as shown
from idkit.render.draw import terminal
from idkit.render.tables import schema
from idkit.sources import demo
from tests.support.inside import snapshot_in
from tests.support.policies import allow, trusts
from tests.worlds import AWAY, HOME, OBJECT, READ, arn, holding, irsa, opened, plain, pod_identity, world_after

TABLES, COLUMNS = schema().tables, schema().columns
DTYPES = {"text": "string", "number": "Int64", "flag": "boolean", "time": "datetime64[s, UTC]"}


def frames(cluster):
    names = [name for name in TABLES if name != "calls"]
    return {name: getattr(cluster, name) for name in names} | {"calls": cluster.calls("s3:GetObject", OBJECT)}


@pytest.mark.parametrize("source", demo.names())
def test_each_table_has_its_declared_columns_and_types(source):
    found = frames(idkit.open(source))
    assert found.keys() == TABLES.keys()
    for name, frame in found.items():
        assert list(frame.columns) == [*TABLES[name].columns, "cluster"]
        for column in frame.columns:
            kind = COLUMNS[column][0]
            assert str(frame[column].dtype) == DTYPES.get(kind, "object"), (name, column)
            if kind in ("list", "mapping"):
                assert all(cell is pandas.NA or type(cell) in (list, dict) for cell in frame[column]), (name, column)


def test_every_declared_column_is_in_some_table():
    assert {name for table in TABLES.values() for name in table.columns} == COLUMNS.keys() - {"cluster"}


def test_tables_join_on_the_role_and_on_the_subject():
    cluster = idkit.open("demo")
    orders = cluster.workloads.query("subject == 'shop/orders'")
    assert (orders.state.item(), orders.pods.item()) == ("error", 3)
    assert orders.merge(cluster.trust, on=["cluster", "role"]).own_cluster.item()
    assert len(orders.merge(cluster.pods, on="subject")) == 3
    assert orders.merge(cluster.findings, on="subject").rule.tolist() == ["trust-condition-mismatch"]
    assert set(cluster.hops.target_role.dropna()) <= set(cluster.roles.role)


def test_permissions_have_a_row_for_each_statement_and_mark_what_was_not_read():
    limited = allow(["s3:PutObject", "s3:DeleteObject"], "arn:aws:s3:::orders/*", Bool={"aws:SecureTransport": "true"})
    frame = opened(world_after(irsa(READ, limited))).permissions
    own = frame[frame.role == arn("orders")]
    assert own.actions.tolist() == [["s3:GetObject"], ["s3:PutObject", "s3:DeleteObject"]]
    assert own.conditions.tolist() == [[], [{"operator": "Bool", "key": "aws:SecureTransport", "values": ["true"]}]]
    world = world_after(irsa(boundary=[READ]))
    snapshot = snapshot_in(opened(world))
    unread = holding(snapshot.replace(policies={})).permissions.query("role == @arn('orders')")
    assert (unread.policy_type.item(), unread.read.item(), unread.actions.item()) == ("boundary", False, pandas.NA)


def test_trust_names_its_service_accounts_and_issuer():
    row = opened(world_after(irsa(trusted="old"))).trust.query("role == @arn('orders')").iloc[0]
    assert (row.subjects, row.audiences, row.own_cluster) == (["shop/old"], ["sts.amazonaws.com"], True)


def test_a_role_is_unused_only_where_every_pod_was_read():
    world = world_after(irsa(), lambda world: world.aws.role("spare", world.irsa("shop", "gone")))
    users = opened(world).roles.set_index("name").used_by
    assert (users["orders"], users["spare"]) == (["shop/orders"], [])
    assert opened(world, ["Pod"]).roles.set_index("name").used_by["spare"] is pandas.NA


def test_access_marks_what_is_stale_or_ignored():
    frame = idkit.open("demo").access_entries
    assert frame.set_index("principal").standing[arn("release")] == "stale"
    assert set(frame.standing) >= {"active", "stale"}


def test_calls_agree_with_can():
    cluster = idkit.open("demo")
    verdicts = {"ok": "allowed", "broken": "denied", "unknown": "unknown"}
    for row in cluster.calls("s3:GetObject,sqs:SendMessage").itertuples():
        assert row.verdict == verdicts[cluster.can(row.subject, row.action, row.resource).verdict], row


def test_calls_go_on_through_further_roles():
    far = arn("reader", AWAY)

    def reader(world):
        world.account("data", AWAY).role("reader", trusts(arn("orders")), allow("sqs:SendMessage"))

    cluster = opened(world_after(irsa(allow("sts:AssumeRole", far)), reader, pod_identity(name="cart"), plain("web")))
    assert not (cluster.calls("sqs:SendMessage").verdict == "allowed").any()
    able = cluster.calls("sqs:SendMessage", onward=True).query("verdict == 'allowed'")
    assert able[["subject", "role", "via"]].to_numpy().tolist() == [["shop/orders", far, [far]]]
    assert cluster.calls("sqs:SendMessage", who=arn("orders", HOME), onward=True).verdict.tolist() == [
        "denied",
        "allowed",
    ]


def test_a_namespace_limits_the_tables():
    cluster = idkit.open("demo", namespace="shop")
    for frame in (cluster.pods, cluster.identities, cluster.service_accounts, cluster.workloads, cluster.associations):
        assert set(frame.namespace) <= {"shop"}
    assert len(cluster.pods)


def test_saving_and_the_role_tables_run_no_check(tmp_path, monkeypatch):
    monkeypatch.setattr(Check, "answer", None)
    cluster = idkit.open("demo")
    assert cluster.save(tmp_path / "saved.json").exists()
    assert len(cluster.roles) and len(cluster.trust) and len(cluster.permissions) and len(cluster.identities)


def test_editing_a_cell_changes_neither_the_evidence_nor_a_later_frame(tmp_path):
    cluster = idkit.open("demo")
    for frame in frames(cluster).values():
        for cell in frame.to_numpy().flat:
            if isinstance(cell, dict):
                cell["edited"] = "here"
            elif isinstance(cell, list):
                cell.append("edited")
    assert not [name for name, frame in frames(cluster).items() if "'edited'" in frame.to_csv()]
    assert '"edited"' not in cluster.save(tmp_path / "saved.json").read_text()


def as_shown(frame):
    return [*shown.bundle(frame, (), str).values(), terminal([shown.table(frame)], 1000)]


@pytest.mark.parametrize("source", ["demo", "demo:fresh"])
def test_no_missing_value_is_shown_raw(source):
    found = frames(idkit.open(source))
    by_role = found["service_accounts"].groupby(["role", "associated_role"], dropna=False).size()
    for frame in (*found.values(), by_role.to_frame(), by_role.unstack()):
        assert not re.search(r"<NA>|&lt;NA&gt;|\b(NaT|NaN|nan|None)\b", " ".join(as_shown(frame)))
    assert "<NA>" not in " ".join(as_shown(shown.bars(by_role.unstack())))


def test_an_empty_table_tells_unread_from_absent_and_from_filtered_out():
    cluster = idkit.open("demo:renamed-subject")
    snapshot = snapshot_in(cluster)
    absent = holding(snapshot.replace(nodes={})).nodes
    reads = {key: read for key, read in snapshot.reads.items() if not key.startswith("nodes ")}
    unread = holding(snapshot.replace(nodes={}, reads=reads)).nodes
    filtered = cluster.nodes.query("node == 'none'")
    forms = [as_shown(frame.query("ready")[["node"]]) for frame in (absent, unread, filtered)]
    assert all(len(set(alike)) == 3 for alike in zip(*forms, strict=True))
    assert all("nodes" in text for text in forms[1])
