"""What `assume`, `can`, `access` and `reach` take beside a caller: external ids, owners, and another cluster."""

import json
import random

import pytest

from idkit.analysis.identity import reach
from idkit.api.report import result_of
from idkit.exceptions import IdkitError
from idkit.iam.document import statements
from idkit.model.aws import Resource
from idkit.model.snapshot import Read, ReadKey
from tests.analysis.rules.helpers import (
    DATA,
    KEYS,
    ORDERS,
    OWN,
    READER,
    irsa,
    may_assume,
    opened,
    pod_identity,
    raised,
    reader,
    snapshot_of,
    steps,
    without,
    words,
)
from tests.analysis.rules.lost_role_incidents import TWO_WAYS
from tests.support.inside import snapshot_in
from tests.support.policies import POD_IDENTITY, WITH_TAGS, allow, deny, trusts
from tests.support.world import World

WHO, BUCKET = "shop/orders", "arn:aws:s3:::data"
LAST = f"arn:aws:iam::{DATA}:role/last"


def cluster_of(*builders, **options):
    world = World(**options)
    steps(*builders)(world)
    return opened(snapshot_of(world))


def wanting(value, caller=ORDERS, actions="sts:AssumeRole"):
    return trusts(caller, actions, StringEquals={"sts:ExternalId": value})


def chain(first="one", last="two"):
    return cluster_of(
        lambda w: irsa(w, None, may_assume()),
        lambda w: reader(w, wanting(first)),
        lambda w: w.others["data"].role("last", wanting(last, READER)),
    )


def test_each_hop_has_its_own_external_id():
    cluster = chain()
    assert raised(cluster.assume(WHO, READER, LAST, external_id="two")) == ["trust-condition-mismatch"]
    assert cluster.assume(WHO, READER, LAST, external_id="two", external_id_for={"reader": "one"}).verdict == "ok"
    with pytest.raises(IdkitError, match="role/last"):
        cluster.assume(WHO, READER, external_id_for={LAST: "two"})
    with pytest.raises(IdkitError, match="Two different"):
        cluster.assume(WHO, READER, external_id="a", external_id_for={READER: "b"})


def test_the_proof_command_sends_the_ids_of_hops_past_a_break():
    report = chain().assume(WHO, READER, LAST, external_id_for={READER: "wrong", LAST: "two"}, prove=True)
    (command,) = (enclosure.text for finding in result_of(report).findings for enclosure in finding.enclosures)
    assert "--external-id=wrong" in command
    assert "--external-id=two" in command


@pytest.mark.parametrize(
    ("sent", "verdict"), [("real", "unknown"), ("WITHHELD-3fa9c1", "ok"), ("WITHHELD-000000", "broken"), ("", "broken")]
)
def test_a_withheld_id_is_never_a_wrong_one(sent, verdict):
    report = chain("WITHHELD-3fa9c1").assume(WHO, READER, external_id=sent)
    assert report.verdict == verdict
    assert ("was withheld" in words(report)) == (verdict == "unknown")
    assert not report.fixes


def with_target(trust, tags):
    link = {"targetRoleArn": READER, "disableSessionTags": not tags}
    return cluster_of(
        lambda w: pod_identity(w, POD_IDENTITY, may_assume(tags=True), association=link), lambda w: reader(w, trust)
    )


@pytest.mark.parametrize(("tags", "verdict"), [(True, "unknown"), (False, "ok")])
def test_a_target_role_is_promised_the_external_id_only_without_tags(tags, verdict):
    assert with_target(wanting(f"eu-west-1/{OWN}/prod/shop/orders", actions=WITH_TAGS), tags).check().verdict == verdict
    assert with_target(wanting("another", actions=WITH_TAGS), tags).check().verdict == "broken"


@pytest.mark.parametrize("tags", [True, False])
def test_no_fix_puts_tagging_under_the_external_id(tags):
    cluster = with_target(trusts(LAST), tags)
    fixed = cluster.after(cluster.check())
    assert fixed.check().verdict == "ok"
    added = [json.dumps(each) for each in statements(snapshot_in(fixed).principals[READER].trust)[1:]]
    assert [("TagSession" in each, "ExternalId" in each, "RequestTag" in each) for each in added] == (
        [(True, False, True)] if tags else [(False, True, False), (True, False, False)]
    )


def reading(**condition):
    return cluster_of(lambda w: irsa(w, None, allow("s3:GetObject", f"{BUCKET}/*", **condition)))


def gets(cluster, **options):
    return cluster.can(WHO, "s3:GetObject", f"{BUCKET}/a", **options)


@pytest.mark.parametrize("key", ["aws:ResourceAccount", "s3:ResourceAccount"])
def test_a_condition_on_the_owner_needs_the_owner(key):
    cluster = reading(StringEquals={key: OWN})
    assert [gets(cluster, resource_account=owner).verdict for owner in ("", OWN, DATA)] == ["unknown", "ok", "broken"]
    assert "--resource-account" in words(gets(cluster))


def test_a_bucket_of_another_account_must_allow_too():
    assert raised(gets(reading(), resource_account=DATA)) == ["evidence-missing?"]
    policy = {"Statement": [trusts(LAST, "s3:GetObject")]}
    assert raised(gets(reading(), resource_account=DATA, resource_policy=policy)) == ["resource-policy-blocks"]
    with pytest.raises(IdkitError, match="twelve digits"):
        gets(reading(), resource_account="prod")


def test_a_refused_bucket_policy_is_not_shown_as_passed():
    refused = {ReadKey("resource", BUCKET).key: Read("denied", "s3:GetBucketPolicy was refused")}
    report = gets(
        opened(snapshot_in(reading()).merged(resources={BUCKET: Resource(BUCKET, OWN, tags={})}, reads=refused))
    )
    assert "wasn't read" in report.headline
    assert result_of(report).answer.walks[0].calls[0].decision.layer("resource").unread


@pytest.mark.parametrize(("abac", "verdict"), [(True, "ok"), (False, "broken"), (None, "unknown")])
def test_a_buckets_tags_count_only_with_abac(abac, verdict):
    bucket = Resource(BUCKET, OWN, {}, {"team": "shop"}, abac)
    snapshot = snapshot_in(reading(StringEquals={"aws:ResourceTag/team": "shop"}))
    assert gets(opened(snapshot.merged(resources={BUCKET: bucket}))).verdict == verdict


def test_tagging_is_not_advised_for_an_action_that_sends_no_tags():
    tagged = allow("ec2:DescribeInstances", StringEquals={"aws:ResourceTag/team": "shop"})
    report = cluster_of(lambda w: irsa(w, None, tagged)).can(WHO, "ec2:DescribeInstances")
    assert report.verdict == "broken" and "No tag on the resource can meet it" in words(report)


def test_a_tables_policy_covers_its_index():
    table = f"arn:aws:dynamodb:eu-west-1:{OWN}:table/orders"
    policy = {"Statement": [deny("dynamodb:Query", f"{table}/index/*") | {"Principal": "*"}]}
    snapshot = snapshot_in(cluster_of(lambda w: irsa(w, None, allow("dynamodb:*"))))
    cluster = opened(snapshot.merged(resources={table: Resource(table, policy=policy)}))
    assert raised(cluster.can(WHO, "dynamodb:Query", f"{table}/index/by-day")) == ["explicit-deny"]


def test_no_fix_allows_an_action_on_a_resource_that_nobody_named():
    cluster = cluster_of(irsa)
    assert not cluster.can(WHO, "s3:GetObject").fixes
    assert not cluster.can(WHO, "s3:GetObject", BUCKET).fixes
    assert cluster.can(WHO, "ec2:DescribeInstances").fixes  # it takes no resource
    assert "every resource" in words(cluster.can(WHO, "s3:GetObject", "*"))


def test_no_fix_where_there_is_a_choice_or_no_way_back():
    assert not cluster_of(TWO_WAYS).check().fixes
    assert not cluster_of(lambda w: irsa(w, env=KEYS)).check().fixes


@pytest.mark.parametrize(("request_", "meant"), [("get deploymnets", "deployments"), ("lsit pods", "list")])
def test_a_misspelt_request_is_no_403(request_, meant):
    with pytest.raises(IdkitError, match=f"Did you mean {meant}"):
        cluster_of(irsa).access(ORDERS, *request_.split())


def test_a_hubs_pod_is_asked_against_the_spokes_mappings():
    hub = cluster_of(lambda w: irsa(w, None, may_assume()), lambda w: w.access_entry(READER))
    spoke = cluster_of(
        lambda w: reader(w, trusts(ORDERS)),
        lambda w: w.add("ClusterRoleBinding", "", "none", roleRef={"kind": "ClusterRole", "name": "none"}),
    )
    report = hub.access(WHO, "list", "pods", via=READER, namespace="*", into=spoke)
    assert raised(report) == ["principal-not-mapped"]
    assert spoke.after(report).access(READER, "list", "pods", namespace="*").verdict == "ok"
    assert raised(hub.access(WHO, via=LAST, into=spoke)) == ["role-missing"]


def test_reach_counts_apart_what_it_cannot_tell():
    unread = "arn:aws:iam::777788889999:role/far"
    report = cluster_of(lambda w: irsa(w, None, may_assume(unread))).reach(WHO)
    assert "reaches 2 roles for certain, and perhaps 1 more" in report.headline
    assert cluster_of(irsa, without("RoleDetailList")).reach(role=ORDERS).verdict == "unknown"


def test_reach_wants_each_account_that_a_wildcard_may_lead_into():
    snapshot = snapshot_in(cluster_of(lambda w: irsa(w, None, may_assume("arn:aws:iam::*:role/reader"))))
    given = snapshot.replace(origin=type(snapshot.origin)(account=OWN, profiles={DATA: "data"}))
    assert ReadKey("iam-roles", DATA) in result_of(opened(given).reach(WHO)).evidence.needs


@pytest.mark.parametrize(
    "refusing",
    [
        lambda n: trusts(OWN, Bool={"aws:MultiFactorAuthPresent": "true"}),
        lambda n: trusts(OWN, ArnEquals={"aws:PrincipalArn": f"arn:aws:iam::{OWN}:role/other-{n}"}),
        lambda n: trusts(OWN, StringEquals={"aws:PrincipalTag/team": f"team-{n}"}),
        lambda n: [trusts(OWN), trusts("*") | {"Effect": "Deny"}],
    ],
)
def test_reach_judges_each_refusing_role_once_and_not_for_each_caller(refusing, monkeypatch):
    def build(world):
        for n in range(20):
            world.aws.role(f"shut-{n}", refusing(n))
            role = world.aws.role(f"app-{n}", world.irsa("shop", f"app-{n}"), may_assume("*"))
            world.service_account("shop", f"app-{n}", role)
            world.workload("shop", f"app-{n}")
        world.aws.role("open", trusts(OWN))

    cluster, judged, real = cluster_of(build), [], reach.assume_hop
    monkeypatch.setattr(reach, "assume_hop", lambda *given: judged.append(given) or real(*given))
    assert "reached by 20 workloads" in cluster.reach(role="open").headline
    assert len(judged) < 100


@pytest.mark.parametrize("seed", range(12))
def test_who_reaches_a_role_agrees_with_what_each_workload_reaches(seed):
    draw, roles = random.Random(seed), [f"arn:aws:iam::{OWN}:role/role-{n}" for n in range(5)]
    apps, tagged = [f"app-{n}" for n in range(6)], ["sts:AssumeRole", "sts:TagSession"]

    def rights():
        denial = allow(tagged, draw.choice(roles)) | {"Effect": "Deny"}
        return draw.choice([[allow(tagged)], [allow(tagged)], [allow(tagged), denial], []])

    def build(world):
        world.agent()
        only_one = {"aws:PrincipalTag/kubernetes-service-account": draw.choice(apps)}
        for role in roles:
            named = trusts(draw.choice(roles), tagged)
            trust = draw.choice([trusts(OWN, tagged), named, named | {"Condition": {"StringEquals": only_one}}])
            world.aws.role(role.partition("/")[2], trust, *rights())
        for app in apps:
            trust = trusts("pods.eks.amazonaws.com", tagged, "Service")
            world.associate("shop", app, world.aws.role(app, trust, *rights()))
            world.workload("shop", app)

    cluster = cluster_of(build)
    forward = [row for app in apps for row in cluster.reach(f"shop/{app}").to_dict()["reach"]]
    backward = [row for role in roles for row in cluster.reach(role=role).to_dict()["reach"]]
    assert sorted(backward, key=str) == sorted((row for row in forward if row["role"] in roles), key=str)


def test_a_profile_is_noted_whichever_source_wins():
    (identity,) = result_of(cluster_of(lambda w: irsa(w, env={"AWS_PROFILE": "dev"})).check(WHO)).answer.identities
    assert identity.credentials.source == "irsa"
    assert any("AWS_PROFILE is set" in note for note in identity.credentials.notes)


@pytest.mark.parametrize("stars", ["*", "**"])
def test_stars_round_a_pasted_arn_change_nothing(stars):
    cluster = cluster_of(lambda w: irsa(w, None, allow("s3:GetObject", f"{BUCKET}/*")))
    assert cluster.can(WHO, "s3:GetObject", f"{stars}{BUCKET}/key{stars}").verdict == "ok"


def test_two_sessions_of_one_role_are_followed_apart():
    sessions = [f"arn:aws:sts::{OWN}:assumed-role/people/{name}" for name in ("ann", "bob")]

    def build(world):
        world.aws.role("people", trusts(OWN), may_assume("*"))
        world.aws.role("reports", trusts(OWN, StringLike={"aws:userid": "*:ann"}), allow("s3:GetObject"))

    for who in (sessions, sessions[::-1]):
        calls = cluster_of(build).calls("s3:GetObject", f"{BUCKET}/key", who=who, onward=True)
        assert list(calls[calls.verdict == "allowed"].iloc[:, 0]) == sessions[:1]


def test_a_role_is_used_by_a_workload_that_names_it_in_lower_case():
    role = f"arn:aws:iam::{OWN}:role/team"

    def build(world):
        irsa(world, None, may_assume(role), env={"assume_role_arn": role})
        world.aws.role("team", trusts(ORDERS))

    assert list(cluster_of(build).roles.set_index("role").used_by[role]) == [WHO]
