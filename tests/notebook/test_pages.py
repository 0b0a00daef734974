"""What each notebook shows as its picks change."""

import json
import re
from pathlib import Path

import pytest

import idkit
from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import apply
from idkit.api.share.export import share
from idkit.model import store
from idkit.model.failures import Failure
from idkit.notebook import GUIDES, notebooks
from idkit.notebook.access import read_context
from idkit.notebook.state import digest
from idkit.questions.set_up import SetUp, SetUpChain
from idkit.render.draw import read_blocks
from idkit.sources import demo
from idkit.sources.errors import read_errors
from tests.analysis.rules.helpers import pod_identity, snapshot_of
from tests.support import stories
from tests.support.inside import snapshot_in
from tests.support.manifests import container
from tests.support.policies import allow, trusts
from tests.support.world import World

RELEASED = sorted((Path(__file__).parent / "released").glob("*.ipynb"))
IRSA_ERROR = (
    "WebIdentityErr: failed to retrieve credentials caused by: AccessDenied: Not authorized to perform "
    "sts:AssumeRoleWithWebIdentity"
)
LEDGER_ERROR = (
    "AccessDenied: User: arn:aws:sts::111122223333:assumed-role/ledger-irsa/botocore-session-1 is not authorized to "
    "perform: s3:PutObject on resource: arn:aws:s3:::payments-ledger/a.csv because no identity-based policy allows it"
)
DEMO_WORKLOADS = ("shop/orders", "ci/controller", "payments/ledger", "search/indexer")


def subjects_on(page):
    """Whom triage's verdict, chain and evidence name."""
    text = " ".join(page.text(step) for step in ("verdict", "chain", "identity", "proof"))
    return {name for name in DEMO_WORKLOADS if name in text.partition("Pasted errors of")[0] + page.text("chain")}


def tasks_of(page, question=SetUp("shop/thumbnails", policy="AmazonS3ReadOnlyAccess")):  # noqa: B008
    return question.answer(Evidence(snapshot_in(page.guide.cluster))).tasks


def dumps_of(world, path):
    path.write_text("".join(json.dumps(each) for folder in world.objects().values() for each in folder))
    return str(path)


@pytest.mark.parametrize("name", GUIDES)
def test_a_notebook_shows_three_dataframes_and_its_headline_once(page_of, name):
    page = page_of(name)
    assert page.html().count('class="dataframe"') >= 3
    assert "This cell raised" not in page.text()
    cards = "".join(page.text(cell) for cell in page.outputs if "dataframe" not in page.html(cell))
    assert cards.count(page.guide.report.headline.replace("`", "").partition(": ")[0].rstrip(".")) == 1


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_notebook_of_the_first_release_shows_every_step(page_of, path):
    page = page_of(path)
    assert all(page.text(cell) for cell in page.outputs if cell not in ("parameters", "share-cell"))
    assert "This cell raised" not in page.text() and page.guide.report.verdict != "unknown"


def test_a_pasted_error_takes_the_page_from_a_leftover_pick(page_of):
    page = page_of("triage")
    page.pick("error", IRSA_ERROR)
    assert subjects_on(page) == {"shop/orders"} and "orders-irsa" in page.text("identity")
    page.pick("workload", "ci/controller")
    assert subjects_on(page) == {"ci/controller"}
    page.pick("error", LEDGER_ERROR)
    assert subjects_on(page) == {"payments/ledger"} and "ledger-irsa" in page.text("identity")
    page.pick("workload", "search/indexer")
    assert subjects_on(page) == {"search/indexer"} and "payments/ledger are set aside" in page.text("verdict")


def test_a_text_with_no_known_error_names_no_workload_and_a_pod_stands_for_its_own(page_of):
    page = page_of("triage", error="hello")
    assert subjects_on(page) == set() and page.guide.report.verdict == "unknown"
    page.pick("workload", "ci/controller-0")
    assert "controller-0 controller controller node-role" in page.text("identity")


def test_of_a_log_only_the_subjects_errors_are_followed(page_of):
    page = page_of("triage", error=f"{LEDGER_ERROR}\n{IRSA_ERROR}")
    assert len(subjects_on(page)) == 1 and "are set aside" in page.text("verdict")


@pytest.mark.parametrize(("name", "step", "shown"), [("triage", "fix", "chain"), ("access-denied", "cause", "cause")])
def test_a_permission_fix_can_be_tried_and_ends_in_ok(page_of, name, step, shown):
    page = page_of(name, error=LEDGER_ERROR)
    assert "call s3:PutObject (arn:aws:s3:::payments-ledger/a.csv; broken" in page.text(shown)
    page.click(step, "Try it")
    assert page.guide.report.verdict == "ok" and "Simulated" in page.text("verdict")
    assert "call s3:PutObject (arn:aws:s3:::payments-ledger/a.csv; ok)" in page.text(shown)


def test_an_error_that_the_evidence_never_gave_stays_unknown_after_another_fix(page_of):
    error = LEDGER_ERROR.replace("/a.csv", "")
    page = page_of("access-denied", error=error, action="sqs:ListQueues")
    assert page.guide.report.verdict == "unknown"
    page.click("can", "Try it")
    assert page.guide.report.verdict == "unknown"


def test_an_edited_cell_follows_and_shows_its_own_error(page_of):
    page = page_of("triage", workload="shop/orders")
    (replaced,) = page.outputs["identity-cell"]
    page.run(
        "identity-cell",
        "@guide.follow\ndef _(subject):\n    print('seen', subject)\n    return {'shop': 1}[subject[:4]]",
    )
    assert page.text("identity-cell$") == "seen shop/orders 1"
    page.pick("workload", "ci/controller")
    assert "This cell raised KeyError" in page.text("identity-cell$") and "ci-cache" in page.text("identity-cell-2")
    assert "orders" in replaced["data"]["text/html"]  # the cell's earlier run no longer follows
    with pytest.raises(idkit.IdkitError, match=r"can't take wokload, but: .*workload"):
        page.run("identity-cell", "@guide.follow\ndef _(wokload): pass")


def test_only_a_shipped_cells_dataframe_counts_as_idkits_own(page_of):
    page = page_of("triage", workload="shop/orders")
    assert page.guide.report.to_dict()["identities"]
    assert read_blocks(page.outputs["identity-cell"][0])
    page.run("identity-cell", "@guide.follow\ndef _(cluster):\n    return cluster.pods")
    assert read_blocks(page.outputs["identity-cell"][0]) is None


def test_a_name_stays_text_in_a_dataframe(page_of):
    page = page_of("triage")
    source = "import pandas\n@guide.follow\ndef _():\n    return pandas.DataFrame({'subject': ['<img src=x>\"']})"
    page.run("identity-cell", source)
    assert "<img" not in page.html("identity-cell$") and "<img src=x>" in page.text("identity-cell$")


def test_a_namespace_limits_the_tables_and_drops_another_namespaces_picks(page_of):
    page = page_of("migration", workloads="shop/orders, dns/external-dns")
    page.pick("namespace", "shop")
    assert page.guide.picks["workloads"] == ("shop/orders",) and set(page.guide.cluster.pods.namespace) == {"shop"}
    page = page_of("migration", workloads="dns/external-dns", namespace="shop")
    assert "dns/external-dns is not in the namespace shop" in page.text("verdict")


def test_one_fault_of_a_service_account_is_one_row(page_of, tmp_path):
    world = World()
    world.service_account("app", "shared", role=world.aws.arn("role/absent"))
    for name in ("web", "api", "jobs"):
        world.workload("app", name, account="shared")
    page = page_of("triage", source=dumps_of(world, tmp_path / "dumps.json"))
    assert page.text("findings").count("role-missing") == 1 and page.text("findings").endswith(" 3")
    assert page.text("overview").count("The same goes for") == 1


def test_advice_names_the_notebooks_field(page_of):
    page = page_of("cross-account", who="analytics/reports", roles="arn:aws:iam::999988887777:role/elsewhere")
    page.click("fix", "Try it")
    assert "the field “Further accounts” (999988887777=PROFILE)" in page.text() and "--account" not in page.text()


def test_each_further_action_is_asked_on_a_resource_of_its_kind(page_of):
    page = page_of("access-denied", error=LEDGER_ERROR, action="s3:GetObject, s3:ListBucket, sqs:ListQueues")
    for call in (
        "GetObject arn:aws:s3:::payments-ledger/a.csv",
        "ListBucket arn:aws:s3:::payments-ledger ",
        "Queues *",
    ):
        assert call in page.text("can-cell$")
    page.click("can", "Try it")
    assert "denied" not in page.text("can-cell$")


def test_a_buckets_owner_can_be_named(page_of):
    page = page_of("access-denied", error=LEDGER_ERROR, action="s3:GetObject")
    page.click("can", "Try it")
    assert "allowed" in page.text("can-cell$")
    page.pick("resource_account", "999988887777")
    assert "unknown" in page.text("can-cell$") and "allowed" not in page.text("can-cell$")


def test_saved_picks_outlive_a_parameter_that_a_later_release_adds():
    assert digest({"source": "demo", "later": ""}) == digest({"source": "demo"}) != digest({"source": "kube:"})


@pytest.mark.parametrize(
    ("text", "context"),
    [
        ('s3:prefix="a, b/" aws:SourceVpc=vpc-1', {"s3:prefix": ("a, b/",), "aws:SourceVpc": ("vpc-1",)}),
        ("a:b=1, c:d=“2”,a:b='3#'", {"a:b": ("1", "3#"), "c:d": ("2",)}),
    ],
)
def test_context_as_people_type_it(text, context):
    assert read_context(text) == context


@pytest.mark.parametrize(("text", "words"), [("aws:TagKeys=a,b", "repeat the key"), ('a:b="x', "no closing")])
def test_ambiguous_context_is_refused(text, words):
    with pytest.raises(idkit.IdkitError, match=words):
        read_context(text)


def test_enter_takes_a_path_from_where_lab_was_started(page_of, tmp_path, monkeypatch):
    idkit.open("demo:half-set").save(tmp_path / "half")
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    monkeypatch.setenv("IDKIT_LAB_FOLDER", str(tmp_path))
    page = page_of("triage")
    page.field("source").enter("half")
    assert page.guide.picks["source"] == "half" and "AWS_ROLE_ARN" in page.text("verdict")


def test_irsa_shows_no_chain_until_it_is_the_new_one_and_names_who_else_moves(page_of, tmp_path):
    world = World()
    world.service_account("app", "shared")
    for name in ("web", "api"):
        world.workload("app", name, account="shared")
    page = page_of("irsa", source=dumps_of(world, tmp_path / "dumps.json"), workload="app/web")
    assert "The chain" not in page.text("verification")
    assert "shared with app/api, whose next pods get this role too, and lose the node's role" in page.text("annotation")


@pytest.mark.parametrize("as_target", [False, True])
def test_cross_account_sets_a_role_up_from_nothing_with_one_undo(page_of, tmp_path, as_target):
    world, role = World(), "arn:aws:iam::444455556666:role/exports"
    pod_identity(world)
    world.account("data", "444455556666").role("other", trusts(role))
    source = store.save(snapshot_of(world), tmp_path / "cluster.json")
    picks = {"who": "shop/orders", "roles": role, "action": "s3:GetObject", "resource": "arn:aws:s3:::data/*"}
    picks |= {"source": str(source), "as_target": as_target}
    assert page_of("cross-account", **picks, try_it=True).guide.report.verdict == "ok"
    page = page_of("cross-account", **picks)
    message = page.text("set-up").partition("A message for")[2]
    assert "role/orders" in message and "s3:GetObject" in message
    for command in ("create-role", "put-role-policy", "put-role-policy", "update-pod-identity")[: 3 + as_target]:
        assert page.guide.report.verdict == "broken" and command in page.text("set-up")
        asked = SetUpChain("shop/orders", (role,), {}, "", (picks["action"],), (picks["resource"],), as_target)
        task = next(task for task in tasks_of(page, asked) if not task.done)
        store.save(apply(snapshot_in(page.guide.cluster), task.changes), source)
        page.click("set-up", "Re-check")
    assert page.guide.report.verdict == "ok" and "role-assumes-itself" not in page.text()
    undo = page.text("verdict").partition("Commands to undo it")[2].partition("Script to undo it")[0]
    assert (undo.count("delete-role "), undo.count("delete-role-policy")) == (1, 2)
    assert ("update-pod-identity" in undo) == as_target


def test_one_undo_outlives_every_step_and_a_restart(page_of, tmp_path, monkeypatch):
    source = store.save(demo.load("fresh"), tmp_path / "cluster.json")
    page = page_of("irsa", source=str(source), workload="shop/thumbnails", policy="AmazonS3ReadOnlyAccess")
    assert "one undo" not in page.text()
    for place, step in enumerate(("provider", "trust", "permissions", "annotation", "restart"), 1):
        store.save(apply(snapshot_in(page.guide.cluster), tasks_of(page)[place].changes), source)
        page.click(step, "Re-check")
    page.save(tmp_path / "irsa.ipynb")
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "irsa.ipynb"))
    page.restart()
    text = page.text("verification")
    assert "8 of 8" in text
    undo = text.partition("one undo for all of it")[2]
    places = [undo.index(words) for words in ("role-arn-", "rollout restart", "delete-role ", "delete-open-id")]
    assert places == sorted(places)
    page.pick("workload", "")
    assert "delete-open-id" in page.text()
    source.unlink()
    page.click("start", "Re-check")
    assert "delete-open-id" in page.text()


def test_picks_and_evidence_come_back_after_a_restart_even_if_the_source_is_gone(page_of, tmp_path, monkeypatch):
    source, saved = idkit.open("demo").save(tmp_path / "prod.json"), tmp_path / "triage.ipynb"
    monkeypatch.setenv("JPY_SESSION_NAME", str(saved))
    page = page_of("triage")
    page.pick("source", str(source))
    page.pick("error", f"customer 4711 ordered\n{LEDGER_ERROR}")
    headline = page.guide.report.headline
    source.unlink()
    for _ in range(2):
        page.save(saved)
        page.restart()
        assert page.guide.report.headline == headline and "saved notebook's evidence" in page.text("verdict")
        assert all("From saved evidence" in page.text(step) for step in ("findings", "chain", "identity"))
        assert page.guide.picks["source"] == str(source) and "4711" not in page.guide.picks["error"]
        page.run_all()
        assert "There is no file" in page.text("verdict") and page.text().count("There is no file") == 1
        assert page.guide.report.headline == headline
    page.parameters = {"source": "demo:healthy"}
    page.save(saved)
    page.restart()
    assert "No fault found" in page.text("verdict") and "saved" not in page.text("verdict")


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("triage", {"workload": "shop/orders"}),
        ("triage", {"error": LEDGER_ERROR}),
        *((name, {}) for name in ("irsa", "cross-account", "access-denied", "cluster-access", "review")),
        ("migration", {"workloads": "dns/external-dns"}),
    ],
)
def test_a_shared_copy_opens_on_its_authors_question_and_verdict(page_of, tmp_path, name, parameters):
    author = page_of(name, **parameters)
    author.save(tmp_path / "filled.ipynb")
    headline = author.guide.report.headline
    share(tmp_path / "filled.ipynb", tmp_path / "copy.ipynb")
    assert "onclick" not in (tmp_path / "copy.ipynb").read_text()
    reader = page_of(notebooks.find(name), source=str(tmp_path / "copy.ipynb"))
    but_for_object_names = re.sub(r"WITHHELD-\w+", "[^`]+", re.escape(reader.guide.report.headline).replace(r"\-", "-"))
    assert re.fullmatch(but_for_object_names, headline) and "author found" in reader.text("verdict")
    assert "This cell raised" not in reader.text()


def test_someone_who_is_locked_out_gets_the_cause_and_a_fix_from_aws_alone(lab, page_of):
    lab.seed(demo.objects())
    context = lab.add_context("locked-out", {"token": "unknown-to-the-cluster"})
    me = lab.aws_user("me", arn="arn:aws:sts::111122223333:assumed-role/cart-irsa/jo")
    page = page_of("cluster-access", source=f"kube:{context}", profile=me)
    assert "role/release access entry stale" in page.text("mappings")
    assert "principal-not-mapped" in page.text("entrance"), page.text("verdict")
    page.pick("who", "arn:aws:iam::111122223333:role/release")
    assert "access-entry-stale" in page.text("entrance")
    page.click("entrance", "Try it")
    assert "gets into the cluster" in page.text("verdict") and "This cell raised" not in page.text()


def test_each_hop_has_a_field_for_its_external_id_which_stays_with_its_role(page_of, tmp_path):
    world = World()
    first = world.aws.role("first", world.irsa("app", "web"), allow("sts:AssumeRole"))
    middle = world.aws.role("middle", trusts(first, StringEquals={"sts:ExternalId": "m,1"}), allow("sts:AssumeRole"))
    last = world.aws.role("last", trusts(middle, StringEquals={"sts:ExternalId": "l-2"}), allow("s3:ListAllMyBuckets"))
    world.service_account("app", "web", role=first)
    world.workload("app", "web")
    source = dumps_of(world, tmp_path / "dumps.json")
    page = page_of("cross-account", source=source, who="app/web", roles=middle, external_id="m,1")
    page.pick("roles", (middle, last))
    assert "can't assume last" in page.text("verdict")
    page.pick("external_id", "l-2")
    assert page.guide.report.verdict == "ok"
    page.field("external_id_for").take("wrong")
    assert "can't assume middle" in page.text("verdict")
    page = page_of(
        "cross-account", source=source, who="app/web", roles=[middle, last], external_id_for="middle=m,1, last=l-2"
    )
    assert page.guide.report.verdict == "ok"


def test_a_403_and_an_unmapped_401_have_a_fix_to_try(page_of):
    page = page_of("cluster-access")
    assert "rbac-denied" in page.text("request")
    page.click("request", "Try it")
    assert "may create deployments in namespace payments" in page.text("verdict")
    page.pick("who", "arn:aws:iam::111122223333:role/orders-irsa")
    assert "principal-not-mapped" in page.text("entrance")
    page.click("entrance", "Try it")
    assert page.guide.report.verdict == "ok"


def test_written_files_are_not_claimed_for_a_plan_that_has_changed(page_of, tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    monkeypatch.setenv("IDKIT_LAB_FOLDER", str(tmp_path))
    page = page_of("migration", workloads="shop/cart", accept_caveats="all")
    page.click("export", "Write the files")
    assert "Wrote move.sh" in page.text("export") and (tmp_path / "move-1/move.rollback.sh").exists()
    page.pick("new_role", True)
    assert "Create role" in page.text("plan")
    assert "Wrote" not in page.text("export") and "holds an earlier plan" in page.text("export")


def test_a_clean_up_waits_for_the_readers_word_and_is_never_written_from_a_simulation(page_of, tmp_path):
    page = page_of("migration", workloads="shop/cart", try_it=True, confirmed="all")
    assert page.button("clean-up", "Write the files").disabled
    moved = snapshot_in(page.guide.cluster)
    source = store.save(moved.replace(origin=demo.load("").origin), tmp_path / "moved.json")
    page = page_of("migration", source=str(source), workloads="shop/cart")
    assert page.button("clean-up", "Write the files").disabled and "--confirmed" not in page.text()
    page.pick("confirmed", ("shop/cart",))
    assert not page.button("clean-up", "Write the files").disabled


def with_a_failing_ledger(folder):
    """Dumps in which another workload comes first among the findings."""
    world = World()
    stories.half_set(world)
    world.service_account(
        "payments", "ledger", world.aws.role("ledger-irsa", world.irsa("payments", "ledger"), allow("sqs:*"))
    )
    (pod,) = world.workload("payments", "ledger")
    died = {"terminated": {"exitCode": 1, "reason": "Error", "message": LEDGER_ERROR}}
    status = {"name": "ledger", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": died}
    pod["status"] = {"phase": "Running", "containerStatuses": [status]}
    return dumps_of(world, folder / "dumps.json")


def test_triage_starts_from_what_is_failing_and_explains_it_with_nothing_pasted(page_of, tmp_path):
    page = page_of("triage", source=with_a_failing_ledger(tmp_path))
    assert "call s3:PutObject (arn:aws:s3:::" in page.text("start")
    assert 'data-pick="payments/ledger"' in page.html("failures") and "permission-missing" in page.text("failures")
    assert "Shown below payments/ledger" in page.text("verdict") and "call s3:PutObject" in page.text("chain")
    page.pick("workload", "payments/ledger")
    assert "s3:PutObject" in page.text("verdict")
    page.click("fix", "Try it")
    assert page.guide.report.verdict == "ok"


def test_picking_a_workload_finds_the_failure_that_only_its_log_holds(page_of, tmp_path):
    snapshot = demo.load("")
    pod = next(pod for pod in snapshot.pods.values() if pod.name.startswith("ledger"))
    logged = Failure("log", read_errors(LEDGER_ERROR)[0], "Pod", pod.namespace, pod.name, "ledger")
    source = str(store.save(snapshot.replace(failures={"log": logged}), tmp_path / "logged.json"))
    page = page_of("triage", source=source)
    page.pick("workload", "payments/ledger")
    assert page.guide.report.verdict == "broken" and "call s3:PutObject" in page.text("chain")
    page.click("fix", "Try it")
    assert page.guide.report.verdict == "ok"
    unattended = page_of("triage", until="verdict", source=source, workload="payments/ledger", browser=False)
    as_json = json.loads(store.unpack_text(store.record_in(unattended.outputs["verdict"][0]).report))
    assert as_json["verdict"] == "broken" and as_json["identities"] and as_json["errors"]


def test_triage_shows_an_add_ons_needs_and_its_picture_ends_at_the_calls(page_of):
    page = page_of("triage", source="demo:add-ons", workload="kube-system/aws-load-balancer-controller")
    assert "broken elasticloadbalancing:DescribeListenerAttributes" in page.text("needs")
    assert re.search(r"→ calls \S+ \(\d+ of \d+ calls; broken", page.text("chain"))
    page.click("fix", "Try it")
    assert "broken" not in page.text("needs") and re.search(r"→ calls all \d+ \(ok\)", page.text("chain"))


def test_irsa_offers_an_add_on_what_it_needs(page_of, tmp_path):
    world = World()
    image = "public.ecr.aws/eks/aws-load-balancer-controller:v2.13.0"
    world.workload("kube-system", "lb", containers=[container("controller", image)])
    page = page_of("irsa", source=dumps_of(world, tmp_path / "dumps.json"), workload="kube-system/lb")
    page.click("trust", "Try it")
    assert "elasticloadbalancing:DescribeTargetHealth" in page.text("permissions")
    for step in ("permissions", "annotation", "restart"):
        page.click(step, "Try it")
    assert "8 of 8" in page.text("verification")


def test_a_review_follows_its_files(page_of, tmp_path):
    page = page_of("review")
    assert "shop/cart" in page.text("breaks") and "shop/orders" in page.text("cures")
    assert "ci/controller" not in page.text()
    page.click("fix", "Try it")
    assert page.guide.report.verdict == "ok"
    (values := tmp_path / "values.yaml").write_text("password: planted-1\n")
    page.pick("changes", (*page.guide.picks["changes"], str(values)))
    assert "helm template" in page.text("verdict") and "planted" not in page.html()
    page.pick("changes", ())
    assert "Add a plan or a render" in page.text("verdict")


def test_a_needs_file_adds_an_applications_calls(page_of, tmp_path):
    needs = [{"name": "cart", "parts": [{"workloads": ["shop/cart"]}], "needs": [{"actions": ["sqs:ListQueues"]}]}]
    (tmp_path / "needs.json").write_text(json.dumps(needs))
    page = page_of("triage", workload="shop/cart")
    assert page.guide.report.verdict == "ok"
    page.pick("needs", str(tmp_path / "needs.json"))
    assert "broken sqs:ListQueues" in page.text("needs") and page.guide.report.verdict == "broken"
