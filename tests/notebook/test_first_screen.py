"""What the first screen holds, and how the guides lead."""

import inspect
import re
from pkgutil import resolve_name

import pytest

from idkit.model import store
from idkit.notebook import GUIDES, notebooks
from idkit.notebook.inputs import SPECS
from idkit.sources import demo
from tests.notebook.test_pages import LEDGER_ERROR, dumps_of
from tests.support.inside import snapshot_in
from tests.support.policies import allow, trusts
from tests.support.world import World

OBJECT = "arn:aws:s3:::files/a"


def marked(page):
    return re.findall(r'aria-current="true".*?<b[^>]*>([^<]*)', page.html("start"), re.DOTALL)


def beside(page):
    """The fields that show an error."""
    return {name for name in page.guide.picks if page.widgets(f"idkit-{name}") and page.field(name).error}


def deny(sid, action):
    return allow(action) | {"Effect": "Deny", "Sid": sid}


def with_role(tmp_path, *statements):
    world = World()
    world.service_account("app", "web", role=world.aws.role("web", world.irsa("app", "web"), *statements))
    world.workload("app", "web")
    return dumps_of(world, tmp_path / "dumps.json")


@pytest.mark.parametrize("name", GUIDES)
def test_steps_are_numbered_in_order_and_bare_controls_start_collapsed(name):
    cells = notebooks.read(notebooks.find(name))["cells"]
    numbers = [int(found[1]) for cell in cells if (found := re.match(r"## (\d+)\.", cell["source"]))]
    assert numbers == list(range(1, len(numbers) + 1))
    for cell in cells:
        if cell["cell_type"] == "code" and cell["id"] != "own-cell":
            assert ("jupyter" in cell["metadata"]) == ("def _(" not in cell["source"]), cell["id"]
    assert set(GUIDES[name].if_empty) <= {cell["id"] for cell in cells}


@pytest.mark.parametrize("spec", GUIDES.values(), ids=GUIDES)
def test_each_method_and_field_that_a_guides_entry_names_is_there(spec):
    named = list(spec.gives.values())
    for step in spec.steps.values():
        assert {*step.fields, *step.rare} <= {each.name for each in spec.parameters}
        for name, *arguments in map(str.split, step.buttons):
            button = SPECS.buttons[name]
            named += [" ".join([method, *arguments]) for method in (button.does, button.possible) if method]
        named += filter(None, (step.shows, step.menu))
    guide = resolve_name(spec.code)
    for method, *arguments in map(str.split, named):
        inspect.signature(getattr(guide, method)).bind(None, *arguments)
        if method in ("answer", "fixes", "proof", "last_role", "try_answer", "can_try", "write"):
            assert callable(getattr(guide, arguments[0]))


@pytest.mark.parametrize("name", GUIDES)
def test_no_page_shows_a_raw_gap_a_bare_empty_table_or_a_flag(page_of, name):
    page = page_of(name)
    assert not re.search(r"\bNaT\b|<NA>|\bNaN\b", page.text())
    assert len(re.findall(r"<tbody>\s*</tbody>\s*</table>\s*</div><small>No rows", page.html())) == len(
        re.findall(r"<tbody>\s*</tbody>\s*</table>\s*</div>(?!</div>)", page.html())
    )
    assert not re.findall(r"<code[^>]*>(--[a-z-]+)", page.html())


def test_triage_lists_the_broken_and_one_box_takes_a_name_or_an_error(page_of):
    page = page_of("triage")
    broken = set(page.guide.cluster.findings.query("severity != 'info'").subject)
    assert set(re.findall(r'data-pick="([^"]+)"', page.html("start"))) == broken
    for typed, subject in (
        ("controller-0", "ci/controller"),
        (LEDGER_ERROR, "payments/ledger"),
        ("cart\n", "shop/cart"),
    ):
        page.pick("error", typed)
        assert marked(page) == [subject]
    start = page_of("triage", workload="shop/orders").text("start")
    assert start.index("update-assume-role-policy") < start.index("+++")


def test_an_error_stands_beside_its_field_until_it_is_mended(page_of):
    page = page_of("triage")
    page.pick("workload", "shop/absent")
    page.pick("namespace", "shop")
    assert beside(page) == {"workload"} and "shop/orders" in page.text("start")
    page.pick("workload", "")
    page.pick("needs", "no-such-file")
    assert beside(page) == {"needs"} and page.widgets("idkit-more")[0].value
    page.pick("needs", "")
    assert beside(page) == set()
    assert beside(page_of("triage", source="no-such-folder")) == {"source"}


def test_a_plain_cell_can_use_the_cluster_under_that_name(page_of):
    page = page_of("triage")
    example = notebooks.cells_of("triage")["own-cell"].splitlines()[-1].removeprefix("# ")
    page.run("own-cell", f"counts = {example}\ncluster = guide.cluster")
    page.run("verdict", notebooks.cells_of("triage")["verdict"])
    assert page.variables["counts"].sum() == len(page.guide.cluster.workloads)


def test_irsa_opens_one_step_and_counts_as_its_headings_do(page_of):
    page = page_of("irsa", source="demo:fresh", workload="shop/thumbnails", policy="AmazonS3ReadOnlyAccess")
    headings = [text.splitlines()[0][3:] for text in notebooks.cells_of("irsa").values() if re.match(r"## \d", text)]
    assert re.findall(r"<b [^>]*>([^<]*)", page.html("start"))[: len(headings)] == headings
    for heading in headings[1:6]:
        assert marked(page) == [heading]
        assert all(page.html(step).partition(">")[2].startswith("<details style") for step in ("trust", "restart"))
        page.click("start", "Try it")
    assert f"{len(headings)} of {len(headings)} steps done" in page.text("start")


@pytest.mark.parametrize("statements", [(), (deny("No", "s3:*"),)], ids=["no policy", "only a Deny"])
def test_irsa_gives_no_pod_a_role_that_allows_nothing(page_of, tmp_path, statements):
    world = World()
    role = world.aws.role("web", world.irsa("app", "web"), *statements)
    world.service_account("app", "web")
    world.workload("app", "web", account="web")
    page = page_of("irsa", source=dumps_of(world, tmp_path / "dumps.json"), workload="app/web", role=role, try_it=True)
    assert marked(page) == ["4. Permissions"] and page.button("start", "Try it").disabled
    assert "kubectl" not in page.text()
    page.pick("action", "sqs:ListQueues")
    page.click("start", "Try it")
    assert "kubectl" in page.text("start")


@pytest.mark.parametrize(
    ("name", "subject", "other", "picks"),
    [
        ("irsa", "workload", "shop/cart", {"role": "mine", "policy": "ReadOnlyAccess", "action": "s3:*"}),
        ("cross-account", "who", "shop/cart", {"external_id": "x1", "action": "s3:GetObject"}),
        ("access-denied", "who", "shop/cart", {"action": "s3:GetObject"}),
    ],
)
def test_another_subject_starts_without_the_last_ones_picks(page_of, name, subject, other, picks):
    page = page_of(name)
    for field, value in picks.items():
        page.pick(field, value)
    page.pick(subject, other)
    assert not any(page.guide.picks[field] for field in (*picks, *GUIDES[name].of_subject))


@pytest.mark.parametrize("caller", ["shop/cart", "arn:aws:iam::111122223333:role/release"])
@pytest.mark.parametrize("role", ["ledger-irsa", "developer"])
def test_another_caller_sets_a_pasted_error_aside(page_of, caller, role):
    page = page_of("access-denied", error=LEDGER_ERROR.replace("ledger-irsa", role))
    headline = page.guide.report.headline
    page.pick("who", caller)
    assert "set aside" in page.text("verdict") and "s3:PutObject" not in page.text("verdict") + page.text("start")
    page.pick("who", "")
    assert page.guide.report.headline == headline


def test_each_deny_has_its_card_and_each_call_its_statement(page_of, tmp_path):
    source = with_role(tmp_path, allow("s3:*"), deny("NoPut", "s3:Put*"), deny("NoWrite", ["s3:Put*", "s3:Delete*"]))
    page = page_of(
        "access-denied", source=source, who="app/web", action="s3:PutObject s3:DeleteObject", resource=OBJECT
    )
    put, delete = page.text("can-cell$").split("s3:DeleteObject")
    assert "statement 2 (NoPut)" in put and "statement 3 (NoWrite)" in put
    assert "statement 3 (NoWrite)" in delete and "NoPut" not in delete
    assert list(page.guide.report.findings.rule) == ["explicit-deny"] * 3
    error = LEDGER_ERROR.replace("ledger-irsa", "web").partition(" because")[0]
    page.pick("action", "")
    page.pick("error", f"{error} with an explicit deny in an identity-based policy")
    assert page.text("start").count("explicit-deny") == 2


def test_the_evidence_is_that_of_the_role_where_it_breaks(page_of, tmp_path):
    world = World()
    first = world.aws.role("first", world.irsa("app", "web"), allow("sqs:ListQueues"))
    second = world.aws.role("second", trusts(world.aws.arn("role/other")), allow("sns:ListTopics"))
    world.service_account("app", "web", role=first)
    world.workload("app", "web")
    error = (
        f"AccessDenied: User: {first.replace(':iam:', ':sts:').replace('role/', 'assumed-role/')}/s is not authorized "
        f"to perform: sts:AssumeRole on resource: {second}"
    )
    page = page_of("triage", source=dumps_of(world, tmp_path / "dumps.json"), error=error)
    assert second in page.text("identity-cell-2") and "sqs:ListQueues" in page.text("identity-cell-3")


def test_a_namespace_is_one_pick_and_the_files_say_what_they_are(page_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = page_of("migration")
    namespaces = re.findall(r'data-pick="([^"]+)"', page.html("start"))
    assert "shop" in namespaces and "create-pod-identity-association" not in page.text("start")
    page.pick("namespace", "shop")
    page.pick("accept_caveats", ("all",))
    assert marked(page) == ["shop"] and re.findall(r'data-pick="([^"]+)"', page.html("start")) == namespaces
    page.click("start", "Write the files")
    page.click("start", "Try it")
    moved = snapshot_in(page.guide.cluster).replace(origin=demo.load("").origin)
    page = page_of("migration", source=str(store.save(moved, tmp_path / "moved")), namespace="shop", confirmed="all")
    assert "6. Clean up" in page.text("start")
    page.click("clean-up", "Write the files")
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.glob("*/*")) == [
        *("clean-up-1/clean-up.rollback.sh", "clean-up-1/clean-up.sh"),
        *("move-1/move.rollback.sh", "move-1/move.sh", "move-1/move.tf"),
    ]


def test_a_moved_row_that_cannot_work_is_not_done_and_its_fix_stays_on_the_first_screen(page_of):
    page = page_of("migration", until="verdict", source="demo:private", namespace="shop")
    rows = page.guide.report.to_dict()["plan"]
    assert [(row["status"], "eks-auth" in row["reasons"][0]) for row in rows] == [("blocked", True)] * 2
    assert "create-vpc-endpoint" in page.text("start") and "shop/invoices shop/invoices" not in page.text("start")


def test_no_hop_of_an_escalation_is_drawn_as_sound_or_as_stopped(page_of):
    markup = page_of("inventory", until="verdict", source="demo:cdk").html("start")
    picture = markup.partition("<figure")[2].partition("</figure>")[0]
    assert picture.count(">reached<") == 4 and ">broken<" not in picture and "dashed" not in picture
