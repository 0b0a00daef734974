import re
from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idkit.api.share.cleaner import Cleaner, mask_snapshot
from idkit.api.share.narrow import tally
from idkit.api.share.walk import rewrite
from idkit.iam.arn import principal_key
from idkit.iam.context import WITHHELD_TOKEN
from idkit.iam.wildcards import matches
from idkit.model import aws, kube, store
from idkit.model.snapshot import Origin
from idkit.questions.answers.result import Result
from idkit.questions.check import Check
from idkit.questions.explain import Explain
from idkit.sources import demo
from tests.api.share.filled import ACCOUNT, CALLER, EXTERNAL_ID, ISSUER, ISSUER_ID, NODE, ROLE, evidence, policy
from tests.failures import denial
from tests.support.policies import allow
from tests.worlds import irsa, snapshot_of, world_after


@pytest.fixture(autouse=True)
def _fixed_key(monkeypatch):
    monkeypatch.setenv("IDKIT_MASK_KEY", "a key for the tests")


def cleaned(*texts, mask=True, snapshot=None):
    cleaner = Cleaner(mask, snapshot or evidence(), shown=texts)
    return [cleaner.text(text) for text in texts]


def shape(text):
    return re.sub("[a-z]", "a", re.sub("[A-Z]", "A", re.sub(r"\d", "0", text)))


def with_policy(document, cluster="prod"):
    return evidence(cluster, policies={"p": aws.ManagedPolicy("p", document)})


def test_a_masked_snapshot_holds_none_of_the_names_and_keeps_its_shape():
    before, masked = store.dumps(evidence()).decode(), mask_snapshot(evidence())
    after = store.dumps(masked.replace(origin=evidence().origin.__class__())).decode() + repr(masked.origin)
    for name in (ACCOUNT, ISSUER_ID, "prod", "initech", "jordan", EXTERNAL_ID, "10-20-30-41", "2XQ7TLM4ZC5NHB3KD"):
        assert name in before and name not in after
    assert masked.origin.masked
    assert shape(repr(masked.cluster)) == shape(repr(evidence().cluster))
    assert re.fullmatch(r"https://oidc\.eks\.eu-west-1\.amazonaws\.com/id/[0-9A-F]{32}", masked.cluster.issuer)
    ((key, role),) = masked.principals.items()
    assert key == principal_key(role.arn) == f"arn:aws:iam::{masked.origin.account}:role/orders-irsa"
    assert role.id.startswith("AROA")
    assert masked.pods["shop/orders-1"].node in masked.nodes


def test_the_key_decides(monkeypatch):
    fixed = mask_snapshot(evidence())
    assert mask_snapshot(evidence()) == fixed
    monkeypatch.delenv("IDKIT_MASK_KEY")
    assert len({fixed.origin.account, *(mask_snapshot(evidence()).origin.account for _ in range(2))}) == 3


def test_a_short_name_is_replaced_as_a_word_and_in_any_case():
    name, *texts = cleaned("prod", "karpenter-prod", "PROD_ROLE", "a%2Fprod", "a\\nprod", "not-reproduced product")
    assert name != "prod"
    assert texts == [
        f"karpenter-{name}",
        f"{name.upper()}_ROLE",
        f"a%2F{name}",
        f"a\\n{name}",
        "not-reproduced product",
    ]


def test_words_that_aws_uses_stay():
    snapshot = evidence("eks-initech-cluster")
    assert re.fullmatch("eks-(?!initech)[a-z]{7}-cluster", mask_snapshot(snapshot).cluster.name)
    cleaner = Cleaner(True, evidence("default"))
    assert cleaner.text("system:serviceaccount:default:default") == "system:serviceaccount:default:default"
    assert "default" in cleaner.left


@pytest.mark.parametrize(
    ("cluster", "pattern", "value"),
    [
        ("prod", "role/prod*", "role/production-reader"),
        ("prod", "role/prod*", "role/prod-reader"),
        ("prod", "role/*prod", "role/nonprod"),
        ("prod", "role/*prod*", "role/preproduction"),
        ("prod", "cluster/pro*", "cluster/prod"),
        ("prod", "cluster/p??d", "cluster/prod"),
        ("initech-prod", "initech-*", "initech-prod"),
        ("initech-prod", "initech-*", "initech-bucket"),
        ("initech-prod", "cluster/*-prod", "cluster/initech-prod"),
        ("initech-prod", "cluster/*-test", "cluster/initech-prod"),
        ("prod", "arn:aws:iam::7319046*:role/*", ROLE),
        ("prod", "arn:aws:iam::7319047*:role/*", ROLE),
        ("prod", "arn:aws:iam::7319????8155:role/*", ROLE),
        ("prod", "oidc.eks.*/id/7C1E94B2*", ISSUER),
        ("prod", "*:assumed-role/Operators/*@initech.com", CALLER),
        ("prod", "ip-10-20-*", NODE),
    ],
)
def test_wildcards_match_what_they_matched(cluster, pattern, value):
    new_pattern, new_value = cleaned(pattern, value, snapshot=with_policy(policy(Resource=pattern), cluster))
    assert new_value != value
    assert matches(new_pattern, new_value) == matches(pattern, value)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(["prod", "initech-prod-2", "eks-blue"]), st.data())
def test_any_stretch_of_an_arn_may_be_a_wildcard(cluster, data):
    value = f"arn:aws:eks:eu-west-1:{ACCOUNT}:cluster/{cluster}"
    start = data.draw(st.integers(0, len(value)))
    end = data.draw(st.integers(start, len(value)))
    pattern = value[:start] + data.draw(st.sampled_from(["*", "?" * (end - start)])) + value[end:]
    assert matches(*cleaned(pattern, value, snapshot=with_policy(policy(Resource=pattern), cluster)))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (ROLE, ROLE.replace(ACCOUNT, "732904628155")),
        (ISSUER, ISSUER.replace("7C1E", "7C2E")),
    ],
)
def test_a_near_miss_stays_a_miss(right, wrong):
    assert len({right, wrong, *cleaned(right, wrong)}) == 4


def test_an_account_with_a_digit_missing_is_masked_and_still_malformed():
    (text,) = cleaned(f"arn:aws:iam::{ACCOUNT[:-1]}:role/x")
    assert re.fullmatch(r"arn:aws:iam::\d{11}:role/x", text) and ACCOUNT[:8] not in text


def test_a_name_cut_short_is_masked():
    (text,) = cleaned(f"oidc.eks.eu-west-1.amazonaws.com/{ISSUER_ID[:20]}... arn:aws:iam::{ACCOUNT[:9]}…")
    assert ISSUER_ID[:8] not in text and ACCOUNT[:8] not in text


def test_an_associations_external_id_follows_its_parts():
    derived = f"eu-west-1/{ACCOUNT}/prod/shop/orders"
    snapshot = evidence(associations={"shop/orders": aws.Association("shop", "orders", external_id=derived)})
    assert Cleaner(False, snapshot).snapshot(snapshot).associations == snapshot.associations
    masked = mask_snapshot(snapshot)
    expected = f"eu-west-1/{masked.origin.account}/{masked.cluster.name}/shop/orders"
    assert masked.associations["shop/orders"].external_id == expected


@pytest.mark.parametrize(
    "container",
    [
        kube.Container("app", env=(kube.Env("EXTERNAL_DNS_AWS_ASSUME_ROLE_EXTERNAL_ID", "swordfish"),)),
        kube.Container("app", flags=(kube.Flag("--aws-assume-role-external-id", "swordfish"),)),
    ],
)
def test_a_containers_external_id_is_always_withheld(container):
    snapshot = evidence(pods={"a/b": kube.Pod("a", "b", kube.PodSpec((container,)))})
    shared = Cleaner(False, snapshot).snapshot(snapshot)
    assert "swordfish" not in repr(shared) and ACCOUNT in repr(shared)
    assert "the author gets the real text" in str(shared.notes)


@pytest.mark.parametrize(
    "text",
    [
        'external_id = "swordfish"',
        '{\\"externalId\\": \\"swordfish\\"}',
        "externalID: swordfish",
        "--context sts:ExternalId=swordfish",
        "It sends the external id `swordfish`.",
        "User: arn:aws:sts::111122223333:assumed-role/Admin/swordfish is not authorized",
        "arn%3Aaws%3Asts%3A%3A111122223333%3Aassumed-role%2FAdmin%2Fswordfish",
        '"principalId": "AROA2XQ7TLM4ZC5NHB3KD:swordfish"',
        '"roleSessionName": "swordfish"',
    ],
)
def test_external_ids_and_sessions_are_found_in_text(text):
    (shown,) = cleaned(text, mask=False)
    assert WITHHELD_TOKEN.sub("swordfish", shown) == text != shown


def test_two_random_external_ids_stay_two():
    ids = ["Zq8Lm2Xv9Rt4Kp7Wn3Bc6Hj1Fd5Gs0Ya8Ue2Io4P", "Tb3Nx7Qw1Er5Ty9Ui2Op6As0Df4Gh8Jk3Lz7Xc1V"]
    snapshot = with_policy(policy(Condition={"StringEquals": {"sts:ExternalId": ids}}))
    assert len({*ids, *cleaned(*ids, mask=False, snapshot=snapshot)}) == 4


@pytest.mark.parametrize("session", ["i-0a1b2c3d4e5f60718", "botocore-session-17", "eks-prod-orders-1f", "orders-1"])
def test_a_machines_session_stays(session):
    text = f"arn:aws:sts::{ACCOUNT}:assumed-role/node/{session}"
    assert cleaned(text, mask=False) == [text]


def test_a_session_is_the_same_person_in_kubernetes():
    session, user = cleaned("jordan.doe@initech.com", "admin:jordan.doe-initech.com", mask=False)
    assert "jordan" not in session and user == f"admin:{session.replace('@', '-')}"


@pytest.mark.parametrize(
    "text",
    [
        "http://hooli:3128",
        "dial tcp: lookup sts.hooli.xyz: no such host",
        "see wiki.hooli.com.",
        "hooli.c9akciq32.eu-west-1.rds.amazonaws.com",
    ],
)
def test_hosts_are_masked(text):
    assert "hooli" not in cleaned(text)[0]


def test_public_hosts_and_code_stay():
    text = "eks.amazonaws.com/role-arn eks.amazonaws.co/role-arn app.kubernetes.io/name 169.254.170.23 guide.show(x)"
    assert cleaned(text) == [text]


@pytest.mark.parametrize("pattern", ["partner-*", "*-7f3a91c2", "partner-7f3a91c?"])
def test_a_pattern_matches_the_withheld_id_that_it_matched(pattern):
    snapshot = with_policy(policy(Condition={"StringLike": {"sts:ExternalId": pattern}}))
    new_pattern, new_id = cleaned(pattern, EXTERNAL_ID, mask=False, snapshot=snapshot)
    assert matches(new_pattern, new_id) and not re.search("partner|7f3a", new_pattern + new_id)


def test_ids_that_differ_only_in_case_stay_two():
    one, other = cleaned(f"--external-id {EXTERNAL_ID}", f"--external-id {EXTERNAL_ID.upper()}", mask=False)
    assert one.lower() != other.lower()


def test_an_id_that_is_also_the_accounts_leaves_the_arns_whole():
    snapshot = with_policy(policy(Condition={"StringEquals": {"sts:ExternalId": ACCOUNT}}))
    cleaner = Cleaner(False, snapshot)
    assert ROLE in cleaner.snapshot(snapshot).principals and cleaner.left == [ACCOUNT]
    assert ACCOUNT not in repr(mask_snapshot(snapshot))


def test_masking_drops_the_folder_the_context_and_the_profiles():
    origin = Origin(label="hooli-outage", context="admin", profile="default", profiles={"444455556666": "edit"})
    masked = mask_snapshot(evidence(origin=origin, notes={"piedpiper/pods.json": "it is cut short"}))
    assert not re.search("hooli|piedpiper|admin|default|edit", repr((masked.origin, masked.notes)))


def test_names_are_masked_but_not_the_words_of_aws_that_they_share():
    snapshot = evidence(namespaces={name: kube.Namespace(name) for name in ("events", "shop")})
    cleaner = Cleaner(True, snapshot, names=True)
    theirs = "events:PutEvents arn:aws:events:eu-west-1: events.amazonaws.com"
    assert cleaner.text(theirs) == theirs
    assert not re.search("events|shop|orders", cleaner.text(f"events/app system:serviceaccount:events:* shop {ROLE}"))


@settings(derandomize=True, deadline=None)
@given(st.ip_addresses(v=4), st.integers(0, 32), st.ip_addresses(v=4))
def test_a_range_holds_the_addresses_that_it_held(inside, length, other):
    block, mask = ip_network(f"{inside}/{length}", strict=False), Cleaner(True, None, names=True).text
    for address in (inside, other, ip_address("169.254.170.23")):
        assert (ip_address(mask(str(address))) in ip_network(mask(str(block)))) == (address in block)


def test_addresses_that_verdicts_rest_on_stay():
    mask = Cleaner(True, None, names=True).text
    kept = "169.254.170.23 169.254.169.254 0.0.0.0/0 127.0.0.1 [fd00:ec2::23] 09:07:00 arn:aws:iam::aws:policy"
    assert mask(kept) == kept
    assert not re.search(r"10\.20\.30|db8:12", mask("10.20.30.41 and 2001:db8:12::7"))


@pytest.mark.parametrize("names", [False, True])
@pytest.mark.parametrize("name", demo.names())
def test_masking_keeps_a_demos_findings(name, names):
    snapshot = demo.load(name.partition(":")[2])
    masked = mask_snapshot(snapshot, names)
    assert tally(Result(masked, Check()).answer) == tally(Result(snapshot, Check()).answer)
    text = store.dumps(masked).decode()
    assert snapshot.origin.account not in text
    assert not names or not re.findall(r"(?i)\bshop\b|orders|ledger|analytics|thumbnails", text)


@pytest.mark.parametrize("allowed", ["acme-*/*", "acme-vault/globex/*", "acme-vault/glo*", "acme-vault/initrode/*"])
def test_masked_names_hide_a_pasted_errors_bucket_and_key_and_keep_the_verdict(allowed):
    snapshot = snapshot_of(world_after(irsa(allow("s3:PutObject", f"arn:aws:s3:::{allowed}"))))
    question = Explain.of(denial(resource="arn:aws:s3:::acme-vault/globex/payroll.csv"))
    cleaner = Cleaner(True, snapshot, [question], names=True)
    masked = Result(cleaner.snapshot(snapshot), rewrite(question, cleaner.text))
    assert tally(masked.answer) == tally(Result(snapshot, question).answer)
    assert not re.search("acme|globex|payroll|initrode", f"{masked.question} {store.dumps(masked.snapshot)}")


@pytest.mark.parametrize("text", ["arn:aws:s3:::prod-eu-west-1-starport-layer-bucket/*", "ingress.k8s.aws/alb"])
def test_a_name_of_awss_that_a_verdict_rests_on_stays(text):
    assert Cleaner(True, evidence(), shown=[text, {"namespace": "alb"}], names=True).text(text) == text
