"""Each notebook, followed by clicking."""

import json

import nbformat
import pytest
from playwright.sync_api import expect

import idkit
from idkit.notebook import notebooks
from idkit.sources import demo
from tests.lab import require
from tests.lab.browser import PATIENCE, chromium, command
from tests.notebook.reader import CELLS, KERNEL, Reader, serving
from tests.notebook.test_pages import LEDGER_ERROR

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("lab")) as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture
def page(browser):
    browser.set_viewport_size({"width": 1150, "height": 7000})  # JupyterLab draws only the cells in view
    browser.outside.clear()
    yield browser
    assert browser.outside == []


@pytest.fixture
def reader(served, page):
    server, folder = served
    for path in folder.glob("*.ipynb"):
        path.unlink()
    notebooks.install(folder)
    reader = Reader(page, server, folder)
    yield reader
    reader.close()


def subjects_on(reader):
    shown = reader.step("verdict").locator(".idkit > :not(.idkit-menu)"), reader.step("chain"), reader.step("identity")
    text = " ".join(text for each in shown for text in each.all_inner_texts())
    return {name for name in ("orders", "controller", "ledger") if name in text}


def test_every_result_of_triage_is_the_subjects(reader):
    reader.run("00_triage.ipynb")
    reader.says("others have an error")
    rows, marked = ".idkit-row:last-of-type", reader.step("verdict").locator("[aria-current]")
    reader.first_screen("triage", rows, ".idkit-error textarea", narrow=(rows, ".idkit-error textarea"))
    reader.step("verdict").locator('[data-pick="search/indexer"]').click()
    expect(marked).to_contain_text("search/indexer", timeout=PATIENCE)
    reader.step("findings").locator("tr", has_text="trust-condition-mismatch").click()
    reader.says("can't assume orders-irsa")
    reader.sees("chain", "No service account of that name exists")
    assert subjects_on(reader) == {"orders"}
    reader.first_screen(
        "picked", "[aria-current]", "figure", "text=No service account of", "text=Edit the trust", narrow=["figure"]
    )
    reader.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    reader.step("verdict").locator(".idkit-copy").first.click()
    expect(reader.step("verdict").locator(".idkit-copy").first).to_have_attribute("data-said", "Copied")
    copied = reader.page.evaluate("navigator.clipboard.readText()")
    assert copied == idkit.open("demo").check("shop/orders").fixes[0].short.strip()

    reader.click("verdict", "Try it")
    reader.says("gets orders-irsa by IRSA")
    reader.sees("identity", "Simulated")
    reader.click("verdict", "Re-check")
    reader.says("can't assume orders-irsa")

    reader.type("verdict", "error", LEDGER_ERROR)
    reader.says("can't call s3:PutObject")
    assert subjects_on(reader) == {"ledger"} and "broken" in reader.picture("chain")
    boxes = reader.step("verdict").locator("figure").first.locator("> div")
    assert boxes.count() == 4 and len(set(boxes.evaluate_all("all => all.map(box => box.offsetTop)"))) == 1
    size = reader.page.viewport_size
    reader.page.set_viewport_size(size | {"width": 470})  # half a window, less the file browser
    reader.page.wait_for_timeout(300)
    assert reader.step("verdict").locator(".idkit-source select").bounding_box()["width"] > 120
    reader.page.set_viewport_size(size)

    reader.edit("identity-cell", "@guide.follow\ndef _(subject):\n    return {'payments/ledger': 'mine'}[subject]")
    reader.sees("identity", "mine")
    reader.step("verdict").locator(".idkit-error textarea").fill("controller-0")
    reader.page.keyboard.press("Enter")
    reader.sees("identity", "This cell raised KeyError: 'ci/controller'")
    reader.sees("identity", "ci-cache")

    reader.enter("verdict", "source", "no-such-folder")
    reader.says("There is no file or folder no-such-folder")
    expect(reader.step("verdict").locator(".idkit-source .idkit-fault")).to_contain_text("no-such-folder")


def test_a_restart_loses_nothing_and_run_all_ends_at_the_verdict(reader):
    source = idkit.open("demo:keda").save(reader.folder / "prod.json")
    reader.run("00_triage.ipynb")
    reader.enter("verdict", "source", "prod.json")
    reader.says("demo:keda")  # drawn last, so the pickers now hold this source's workloads
    reader.pick("verdict", "workload", "shop/worker")
    reader.says("Workload shop/worker")
    command(reader.page, "docmanager:save")
    source.unlink()
    reader.restart()
    reader.page.set_viewport_size({"width": 1150, "height": 900})
    reader.run_all()
    reader.says("saved notebook's evidence")
    reader.says("Workload shop/worker")
    reader.page.wait_for_timeout(1500)
    expect(reader.step("verdict")).to_be_in_viewport()
    command(reader.page, "docmanager:save")
    assert "keda/keda-operator" in set(idkit.open(reader.folder / "00_triage.ipynb").workloads.subject)


def test_a_page_that_no_longer_follows_says_so_before_any_click(reader):
    reader.run("05_cluster_access.ipynb")
    note = reader.page.locator(".idkit-reloaded")
    expect(note).to_be_hidden()
    command(reader.page, "docmanager:save")
    expect(note).to_be_hidden()
    reader.close()
    reader.open("05_cluster_access.ipynb")
    expect(note).to_be_in_viewport(timeout=PATIENCE)
    reader.run_all()
    expect(note).to_be_hidden()
    command(reader.page, "docmanager:save")
    reader.restart()
    expect(note).to_be_in_viewport(timeout=PATIENCE)
    icons = "all => all.filter(each => getComputedStyle(each, '::before').display != 'none').length"
    assert not reader.step("verdict").locator(".jupyter-widgets-disconnected").evaluate_all(icons)
    reader.page.evaluate("async () => { await jupyterapp.serviceManager.sessions.shutdownAll() }")
    reader.page.reload()
    expect(note).to_be_in_viewport(timeout=PATIENCE)
    reader.page.wait_for_function(f"{KERNEL}?.status === 'idle'")
    reader.run_all()
    expect(note).to_be_hidden()


def test_what_was_typed_or_picked_is_what_is_used(reader):
    reader.run("01_irsa_setup.ipynb")
    reader.enter("verdict", "role", "orders")  # the demo has orders-irsa
    reader.sees("trust", "Create role orders,")
    reader.enter("verdict", "resource", "arn:aws:s3:::data-lake")
    expect(reader.step("verdict").locator(".idkit-resource select")).to_have_value("arn:aws:s3:::data-lake")

    # Both are sent before the kernel answers the first, so the workload is picked from the earlier source's list.
    reader.page.evaluate(
        """picks => picks.forEach(([name, label]) => {
            const list = document.querySelector(`.idkit-${name} select`);
            list.value = label;
            list.dispatchEvent(new Event('change', {bubbles: true}));
        })""",
        [["source", "demo:healthy"], ["workload", "ci/controller"]],
    )
    reader.sees("source", "Evidence: demo:healthy")
    reader.says("ci/controller")


def test_irsa_from_nothing_to_verified(reader):
    reader.run("01_irsa_setup.ipynb")
    reader.pick("verdict", "source", "demo:fresh")
    reader.says("Pick the workload")
    reader.pick("verdict", "workload", "shop/thumbnails")
    reader.pick("verdict", "policy", "AmazonS3ReadOnlyAccess (aws)")
    reader.sees("provider", "has no OIDC provider")
    reader.first_screen("irsa", ".idkit-row:last-child", "text=1 of 8 steps", narrow=["[aria-current]"])
    for done in (2, 3, 4):
        reader.click("verdict", "Try it")
        reader.sees("verdict", f"{done} of 8 steps done, on a simulated copy")
    reader.click("verdict", "Try it")
    reader.sees("restart", "started before the annotation")
    reader.click("verdict", "Try it")
    reader.sees("verification", "8 of 8 steps done")
    reader.says("by IRSA")


def test_migration_to_verified(reader):
    reader.run("02_pod_identity_migration.ipynb")
    reader.first_screen("migration-all", '[data-pick="shop"]', narrow=['[data-pick="shop"]'])
    reader.step("verdict").locator('[data-pick="shop"]').click()
    reader.says("2 ready.")
    reader.click("verdict", "More fields")
    reader.pick("verdict", "workloads", "shop/cart")
    reader.says("1 ready.")
    reader.sees("plan", "This is the cut-over")
    reader.sees("export", "Held back")
    reader.pick("verdict", "accept_caveats", "every row")
    reader.click("verdict", "Write the files")
    reader.sees("export", "Wrote move.sh")
    assert "create-pod-identity-association" in (reader.folder / "move-1/move.sh").read_text()
    reader.screenshots("migration")
    reader.sees("verify", "0 of the 1")
    reader.click("verdict", "Try it")
    reader.sees("verify", "1 of the 1")
    reader.sees("verify", "no real call")


def test_a_chain_of_three_roles(reader):
    reader.run("03_cross_account.ipynb")
    reader.click("verdict", "archive (444455556666)")
    reader.says("can assume data-reader.")
    reader.pick("verdict", "roles", "archive (444455556666)")
    reader.sees("chain", "trust-principal-deleted")
    assert "target" in reader.picture("chain")
    reader.first_screen("cross-account", "figure", "text=trust-principal-deleted", narrow=["figure"])
    reader.click("verdict", "Try it")
    reader.says("can assume data-reader, then archive")
    reader.type("call", "action", "s3:GetObject")
    reader.pick("call", "resource", "arn:aws:s3:::data-archive/*")
    reader.says("may call s3:GetObject")
    reader.click("proof", "Prove it live")
    reader.sees("proof", "kubectl")


def test_a_pasted_error(reader):
    reader.run("04_access_denied.ipynb")
    reader.sees("cause", "need the suffix /*")
    reader.first_screen("access-denied", "figure", "text=need the suffix", narrow=["figure"])
    reader.type("can", "action", "s3:PutObject, s3:GetObject")
    reader.sees("can", "s3:GetObject")
    reader.type("verdict", "error", "To use web identity tokens, the 'sts' service module must be on the class path.")
    reader.sees("cause", "sdk-sts-module-missing")
    reader.pick("verdict", "source", "none")
    reader.says("From the text alone")


def test_cluster_access(reader):
    reader.run("05_cluster_access.ipynb")
    reader.sees("request", "rbac-denied")
    reader.first_screen("cluster-access", "figure", "text=rbac-denied", narrow=["figure"])
    reader.pick("verdict", "in_namespace", "shop")
    reader.says("may create deployments in namespace shop")
    reader.pick("verdict", "who", "release (111122223333)")
    reader.sees("entrance", "access-entry-stale")
    reader.click("verdict", "Try it")
    reader.sees("entrance", "gets into the cluster")


def test_the_inventory_follows_its_call_and_is_saved(reader):
    reader.run("06_inventory.ipynb")
    reader.first_screen("inventory")
    reader.type("call", "action", "dynamodb:GetItem")
    reader.type("call", "resource", "arn:aws:dynamodb:eu-west-1:111122223333:table/carts")
    reader.sees("call", "shop/cart")
    reader.click("csv", "Save as CSV")
    reader.sees("csv", "Wrote")
    assert "shop/cart" in (reader.folder / "inventory/who-can.csv").read_text()


def test_a_change_is_reviewed(reader):
    reader.run("07_review_a_change.ipynb")
    reader.sees("breaks", "shop/cart")
    reader.first_screen("review", "text=Fix the change", narrow=["text=trust-condition-mismatch"])
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "ledger", "namespace": "payments"}}
    (reader.folder / "render.json").write_text(json.dumps(account))
    reader.enter("verdict", "changes", "render.json")
    reader.sees("breaks", "identity-lost")
    reader.enter("verdict", "changes", "absent.json")
    reader.says("absent.json")


def test_export_takes_the_page_as_it_stands_and_overwrites_nothing(reader):
    page, folder = reader.page, reader.folder
    notebook = nbformat.read(folder / "00_triage.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_markdown_cell("A private note"))
    nbformat.write(notebook, folder / "mine-shared.ipynb")
    reader.run("mine-shared.ipynb")
    command(page, "docmanager:save")
    page.evaluate(
        "n => jupyterapp.shell.currentWidget.content.model.sharedModel.deleteCell(n)", len(notebook.cells) - 1
    )
    assert "A private note" in (folder / "mine-shared.ipynb").read_text()

    reader.step("share").locator("select").nth(1).select_option(label="the whole namespace")
    reader.click("share", "Export")
    reader.sees("share", "mine-shared-2.ipynb from mine-shared.ipynb")
    reader.sees("share", "kB with the whole cluster")
    assert "A private note" not in (folder / "mine-shared-2.ipynb").read_text()
    assert idkit.open(folder / "mine-shared-2.ipynb").check().verdict == "broken"


def test_a_clicked_notebook_is_shared_and_stands_alone(reader):
    page = reader.page
    reader.run("00_triage.ipynb")
    command(page, "docmanager:save")
    reader.pick("verdict", "workload", "shop/orders")
    reader.says("can't assume orders-irsa")
    reader.click("share", "Export")
    reader.sees("share", "00_triage-shared.ipynb")
    reader.step("share").locator("select").first.select_option(label="one HTML page")
    reader.click("share", "Export")
    reader.sees("share", "00_triage-shared.html")

    replayed = idkit.open(reader.folder / "00_triage-shared.ipynb")
    assert list(replayed.check("shop/orders").findings.rule) == ["trust-condition-mismatch"]
    assert "payments" not in set(replayed.pods.namespace)

    reader.close()
    reader.open("00_triage-shared.ipynb")
    page.evaluate(f"{CELLS}.forEach(cell => cell.node.dataset.cell = 'verdict')")
    assert not page.evaluate("jupyterapp.shell.currentWidget.content.model.cells.get(3).trusted")
    reader.sees("verdict", "can't assume orders-irsa")
    reader.sees("verdict", "Tried on the snapshot")
    reader.sees("verdict", "shop/orders-chart")
    assert "orders-irsa" in reader.picture("verdict")
    reader.screenshots("shared")

    page.goto((reader.folder / "00_triage-shared.html").as_uri())
    assert "trust-condition-mismatch" in page.inner_text("body") and "Run All" not in page.inner_text("body")
    assert "target refuses" in page.locator("figure").first.inner_text()


def test_triage_by_hand_on_a_live_cluster(lab, page, tmp_path):
    require("aws")
    lab.seed(demo.objects("renamed-subject"))
    with serving(tmp_path) as served:
        reader = Reader(page, *served)
        reader.run("00_triage.ipynb")
        reader.pick("verdict", "source", "kube:lab")
        reader.sees("source", "AWS caller")
        reader.sees("chain", "trust-condition-mismatch")
        lab.run("bash", "-c", idkit.open("kube:lab").check().fixes[0].commands)
        lab.run("kubectl", "rollout", "restart", "deployment/orders", "-n", "shop")  # the lab ends no crash loop itself
        lab.reconcile()
        reader.click("verdict", "Re-check")
        reader.says("No fault found")
        reader.sees("verdict", "one undo for all of it")
        reader.click("proof", "Prove it live")
        reader.sees("proof", "assumed-role/orders-irsa/idkit-")
        reader.screenshots("live")


def test_run_all_ends_with_the_fix_in_view_whatever_runs_last(reader):
    path = reader.folder / "00_triage.ipynb"
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("import time; time.sleep(1); print('mine\\n' * 50)"))
    nbformat.write(notebook, path)
    reader.open(path.name)
    reader.page.set_viewport_size({"width": 1440, "height": 900})
    command(reader.page, "notebook:run-all-cells")
    reader.page.wait_for_timeout(4000)
    reader.mark_cells()
    for selector in (".idkit > div:first-child", ".idkit-copy"):
        expect(reader.step("verdict").locator(selector).first).to_be_in_viewport(ratio=0.99, timeout=PATIENCE)
