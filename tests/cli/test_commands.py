"""The command line: its statuses, its formats, and what it says to bad input."""

import io
import json
import re

import pytest

from idkit import cli
from idkit.api.cluster import Cluster
from tests.support.policies import deny, policy

READER, ARCHIVE = (f"arn:aws:iam::444455556666:role/{name}" for name in ("data-reader", "archive"))
DEPLOYER = "arn:aws:iam::111122223333:role/ci/deployer"


@pytest.fixture
def idkit(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = cli.run(line.split())
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("check demo", 1, "pod-not-injected"),
        ("check demo:healthy", 0, "demo:healthy"),
        ("check demo -n dns --expand", 0, "dns-zones"),
        ("check demo --as shop/cart --prove", 0, "proof-note"),
        ("check demo --as shop/orders --expand", 1, "update-assume-role-policy"),
        (f"assume demo --as analytics/reports {READER}", 0, "data-reader"),
        (f"assume demo --as analytics/reports {READER} {ARCHIVE}", 1, "trust-principal-deleted"),
        (f"assume demo --as analytics/reports {READER} --duration 7200", 1, "duration-too-long"),
        (f"assume demo --as analytics/reports {READER} --tag team=a", 1, "tag-session-missing"),
        ("can demo --as shop/cart dynamodb:GetItem,dynamodb:Scan *", 1, "dynamodb:Scan"),
        ("can demo --as marketing/mailer ses:SendEmail *", 3, "evidence-missing"),
        (f"access demo --as {DEPLOYER} create deploy -n shop", 0, "deployments"),
        (f"access demo --as {DEPLOYER} list pods -A", 1, "rbac-denied"),
        ("migrate demo --as shop/cart", 0, "cart-irsa"),
        (f"reach demo --role {READER}", 0, "analytics/reports"),
    ],
)
@pytest.mark.parametrize("form", ["table", "markdown", "json"])
def test_a_question_exits_by_its_verdict(idkit, line, status, words, form):
    got, out, err = idkit(f"{line} --format {form}")
    assert (got, err) == (status, "")
    assert words in " ".join(out.replace("\\", "").split())
    if form == "json":
        assert json.loads(out)["verdict"] == {0: "ok", 1: "broken", 3: "unknown"}[status]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("check dmeo", "dmeo"),
        ("check demo:nope", "demo:healthy"),
        ("check kube:nope", "kubeconfig"),
        ("check demo --as shop/ordrs", "Did you mean shop/orders"),
        ("check demo --as orders", "NAMESPACE/NAME"),
        ("check demo -n nowhere", "no namespace nowhere"),
        ("check demo --account 444455556666", "KEY=VALUE"),
        ("check demo --accept nothing.yaml", "nothing.yaml"),
        ("check demo --prove", "Name the workload"),
        ("check demo --save-fixed no/such/folder.json", "no/such/folder.json"),
        ("check", "SOURCE"),
        ("can demo --as shop/cart GetItem *", "SERVICE:Action"),
        ("can demo --as shop/cart s3:GetObject s3://bucket/key", "arn:aws:s3:::"),
        ("can demo --as shop/cart s3:GetObject * --resource-policy none.json", "none.json"),
        (f"access demo --as {DEPLOYER} create", "both a verb and a resource"),
        ("migrate demo --as shop/cart --script m.sh", "accept the caveats"),
        ("migrate demo --accept-caveats shop/nobody", "shop/nobody"),
        ("explain --error nothing.txt", "nothing.txt"),
        ("simulate nothing.jsonl", "nothing.jsonl"),
    ],
)
def test_bad_input_is_status_2_and_names_the_cause(idkit, line, words):
    status, out, err = idkit(line)
    assert (status, out) == (2, "")
    assert words in err and "bug in idkit" not in err


def test_the_json_report_has_the_promised_fields(idkit):
    report = json.loads(idkit("check demo --format json")[1])
    assert {"rule", "severity", "subject", "message", "evidence", "fixes"} <= set(report["findings"][0])
    assert set(report["gaps"][0]) == {"what", "why"}
    assert {"namespace", "pod", "container", "service_account", "source", "role"} <= set(report["identities"][0])
    row = json.loads(idkit("migrate demo --format json")[1])["plan"][0]
    assert {"namespace", "service_account", "from", "status", "steps"} <= set(row)


def test_the_fixed_snapshot_is_sound_and_says_that_it_is_simulated(idkit):
    assert idkit("snapshot demo -o before.json")[0] == 0
    assert idkit("check before.json --save-fixed after.json")[0] == 1
    status, out, _ = idkit("check after.json")
    assert status == 0 and "imulated" in out
    assert idkit("diff before.json demo")[0] == 0
    status, out, _ = idkit("diff after.json before.json --format json")
    assert status == 1 and "trust-condition-mismatch" in out


def test_a_source_is_never_overwritten(idkit, tmp_path):
    idkit("snapshot demo -o s.json")
    kept = (tmp_path / "s.json").read_bytes()
    assert [idkit(line)[0] for line in ("check s.json --save-fixed ./s.json", "snapshot s.json -o s.json --mask")] == [
        2,
        2,
    ]
    assert (tmp_path / "s.json").read_bytes() == kept


def test_masked_evidence_keeps_its_verdict_and_prints_no_command(idkit):
    idkit("snapshot demo:renamed-subject -o m.json --mask")
    status, out, _ = idkit("check m.json --format json")
    assert status == 1 and "111122223333" not in out
    assert json.loads(out)["findings"][0]["fixes"][0]["commands"] == ""


def test_explain_reads_standard_input_without_a_source(idkit, monkeypatch):
    text = "To use web identity tokens, the 'sts' service module must be on the class path."
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-16"))))
    status, out, _ = idkit("explain --error -")
    assert status == 1 and "sdk-sts-module-missing" in out


@pytest.mark.parametrize("wrap", [lambda p: p, lambda p: {"Policy": json.dumps(p)}])
def test_a_resource_policy_from_a_file(idkit, tmp_path, wrap):
    (tmp_path / "p.json").write_text(json.dumps(wrap(policy(deny("s3:*") | {"Principal": "*"}))))
    line = f"can demo --as analytics/reports --via {READER} s3:GetObject arn:aws:s3:::data-lake/a"
    assert idkit(line)[0] == 0
    assert "explicit-deny" in idkit(f"{line} --resource-policy p.json")[1]


def test_only_accepted_rows_are_exported(idkit, tmp_path):
    status, _, _ = idkit(
        "migrate demo -n shop --accept-caveats shop/cart --script m.sh --rollback r.sh --terraform m.tf"
    )
    assert status == 0
    for name in ("m.sh", "r.sh", "m.tf"):
        text = (tmp_path / name).read_text()
        assert "cart" in text and all(line.startswith("#") for line in text.splitlines() if "orders" in line)
    assert "shop/orders" in (tmp_path / "m.sh").read_text()


@pytest.mark.parametrize(("error", "words"), [(KeyError("x"), "bug in idkit"), (KeyboardInterrupt(), "Interrupted")])
def test_a_crash_or_an_interrupt_is_not_a_verdict(idkit, monkeypatch, error, words):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr(Cluster, "check", fail)
    status, _, err = idkit("check demo")
    assert status == 2 and words in err and "Traceback" not in err


def test_check_folds_the_rows_that_are_ok_and_no_others(idkit):
    folded, whole = idkit("check demo")[1], idkit("check demo --expand")[1]
    for sound in ("shop/storefront", "keda-shop", "route53:ListHostedZones"):
        assert sound in whole and sound not in folded
    assert re.search(r"^error +shop/orders ", folded, re.MULTILINE)


def test_only_a_fix_is_called_a_fix(idkit):
    idkit("migrate demo --as shop/cart --save-fixed moved.json")
    idkit("check moved.json --save-fixed fixed.json")
    moved, fixed = (json.loads(idkit(f"check {name}.json --format json")[1]) for name in ("moved", "fixed"))
    assert moved["source"]["simulated"] and "plan" in moved["headline"] and "fix" not in moved["headline"]
    assert "tried fix" in fixed["headline"]
