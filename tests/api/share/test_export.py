import base64
import gzip
import io
import json
import re
import zipfile

import msgspec
import nbformat
import pandas
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output, new_raw_cell

import idkit
from idkit.api.share.export import share
from idkit.exceptions import IdkitError
from idkit.model import store
from idkit.model.snapshot import Read
from idkit.model.store import outputs, read_record
from idkit.notebook.widgets import Sharing
from idkit.questions.answers.result import Result
from idkit.questions.explain import Explain
from idkit.render import blocks as b
from idkit.render.answers import body_blocks, incident_blocks
from idkit.render.draw import read_blocks
from idkit.sources import demo
from tests.api.share.filled import (
    ACCOUNT,
    CALLER,
    EXTERNAL_ID,
    ISSUER_ID,
    RESULT,
    ROLE,
    evidence,
    exposed,
    result_cell,
    write_filled,
)
from tests.lab.browser import chromium
from tests.sources.errors.samples import SEND, boto
from tests.support.inside import snapshot_in

FORMATS = ["ipynb", "html", "md"]
FRAME = pd.DataFrame([["sam", "planted-frame"]], columns=["user", "password"])
WIDGET = "application/vnd.jupyter.widget-view+json"


def encoded(content):
    return base64.b64encode(content if isinstance(content, bytes) else content.encode()).decode()


def zipped(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("notes", text)
    return packed.getvalue()


def showing(data, **options):
    return new_code_cell("x", outputs=[new_output("display_data", data, **options)])


def printing(*texts):
    return new_code_cell("print(x)", outputs=[new_output("stream", text=text) for text in texts])


@pytest.fixture
def planted(tmp_path):
    """A notebook with a secret in every place. Each holds `planted` and says where it is."""
    pasted = f"AccessDenied for {ACCOUNT}; Authorization: Bearer planted-pasted-1"
    traceback = ["\x1b[31mpassword\x1b[39m \x1b[1m=\x1b[0m \x1b[33m'planted-traceback-1'\x1b[0m"]
    cells = [
        new_code_cell(
            f"error = {'planted-bare' + chr(10) + pasted!r}", metadata={"tags": ["injected-parameters", "planted-tag"]}
        ),
        new_code_cell('os.environ["AWS_SECRET_ACCESS_KEY"] = "planted-source-1"', metadata={"note": "planted-meta"}),
        printing("planted-source-1\n"),
        printing("tok", "en=planted-stream-1\n"),
        new_markdown_cell(
            "Log in at https://me:planted-markdown-1@host.example/ ![a](attachment:a.png)",
            attachments={"a.png": {"image/png": encoded("planted-attachment, in a screenshot")}},
        ),
        new_raw_cell("api_key: planted-raw-1"),
        new_markdown_cell("password: `planted-ticks`\n\n**Password:** planted-bold\n\n| api_token | planted-row |"),
        new_code_cell("!curl -u admin:planted-curl h\n!docker login -p planted-docker\n!mysql -pplanted-mysql"),
        new_code_cell(
            'pd.DataFrame([["sam", "planted-frame"]], columns=["user", "password"])',
            outputs=[new_output("display_data", {"text/html": FRAME.to_html(), "text/plain": repr(FRAME)})],
        ),
        new_code_cell("f()", outputs=[new_output("error", ename="E", evalue="token=planted-1", traceback=traceback)]),
        showing({"text/plain": "{'SessionToken': 'planted-repr-1'}"}, metadata={"x": "planted-output-metadata"}),
        showing({"text/html": "<pre><b>password</b>=<i>planted-html-1</i></pre>", "text/plain": "<Code>"}),
        showing({"text/html": "<table><tr><th>password</th><td>planted-table-1</td></tr></table>"}),
        showing(
            {"text/html": '<a href="https://h.example/?token=planted-link-1" title="planted">a</a><!-- planted -->'}
        ),
        showing({"application/json": {"a": "planted-json"}, "image/svg+xml": "<svg>planted-svg</svg>"}),
        showing({WIDGET: {"model_id": "1"}, "text/plain": "Text(value='planted-widget-view')"}),
        printing(encoded("password=planted-base64-1")),
        printing(base64.encodebytes(b"x " * 50 + b"password=planted-wrapped-1 " + b"y " * 50).decode()),
        printing(encoded(gzip.compress(b"password=planted-gzip-1"))),
        printing(encoded("data: " + encoded("password=planted-twice-1"))),
        printing(encoded(zipped("planted-zip"))),
        result_cell([b.Text(pasted), b.Picture((b.Box("call", "password=planted-picture-1"),))]),
    ]
    return write_filled(
        tmp_path / "incident.ipynb",
        *cells,
        snapshot=evidence(reads={"pods *": Read("failed", "via https://me:planted-snapshot-1@proxy.example")}),
        questions=[{"type": "Explain", "errors": [{"kind": "denied", "excerpt": pasted}]}],
        widgets={"state": {"value": "planted-widget-state"}},
        papermill={"parameters": {"error": "planted-papermill"}, "environment_variables": {"A": "planted-env"}},
    )


@pytest.mark.parametrize("own_outputs", [False, True])
@pytest.mark.parametrize("mask", [False, True])
@pytest.mark.parametrize("suffix", FORMATS)
def test_no_planted_secret_survives(planted, suffix, mask, own_outputs):
    before = planted.read_bytes()
    places = set(re.findall(r"planted-[a-z]+", exposed(before.decode())))
    assert {f"planted-{p}" for p in ("twice", "gzip", "wrapped", "zip", "snapshot", "picture", "attachment")} <= places

    receipt = share(planted, planted.with_name(f"out.{suffix}"), mask, everything=True, own_outputs=own_outputs)
    text = exposed(receipt.path.read_text())
    assert re.findall(r"planted[\w-]*", text) == []
    for gone in (EXTERNAL_ID, "jordan", "widget-view", "in-the-report"):
        assert gone not in text
    for name in (ACCOUNT, ISSUER_ID, "kube:prod", "10-20-30-41", "kubectl rollout"):
        assert (name in text) is not mask
    assert "trust-principal-mismatch" in text
    assert planted.read_bytes() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_base64_that_holds_any_text_goes_and_a_long_name_stays(tmp_path, encoding):
    names = f"{ISSUER_ID} AWSLoadBalancerControllerIAMPolicy aws-load-balancer-controller-7d9f8c6b5-x2k4p"
    cell = new_markdown_cell(f"{names} {encoded('no pattern knows this'.encode(encoding))}")
    copy = share(write_filled(tmp_path / "in.ipynb", cell), tmp_path / "out.ipynb").path
    assert json.loads(copy.read_text())["cells"][1]["source"] == f"{names} [redacted]"


def test_the_receipt_tells_what_went(planted):
    lines = "\n".join(share(planted, planted.with_name("out.ipynb"), True, True, own_outputs=True).lines)
    for words in (
        " kB (all of it)",
        "(raw) “api_key: [redacted]”",
        "outputs of your own that name",
        "1 widget;",
        "saved widget state",
        "packed content",
        "2 commands",
        "1 account id",
    ):
        assert words in lines
    assert "planted" not in lines


def test_the_copy_is_a_valid_notebook_that_can_be_shared_again(planted):
    first = share(planted, planted.with_name("a.ipynb"), everything=True).path
    notebook = nbformat.read(share(first, planted.with_name("b.ipynb"), everything=True).path, 4)
    nbformat.validate(notebook)
    assert len(notebook.cells) == len(nbformat.read(first, 4).cells)
    assert read_record(notebook).verdict == "broken"


def test_evidence_results_questions_and_parameters_agree(tmp_path):
    cell = new_code_cell(f'external_id = "{EXTERNAL_ID}"')
    source = write_filled(
        tmp_path / "in.ipynb",
        cell,
        questions=[{"type": "Assume", "who": CALLER, "roles": [ROLE], "external_id": EXTERNAL_ID}],
    )
    notebook = json.loads(share(source, tmp_path / "out.ipynb", mask=True, everything=True).path.read_text())
    record = read_record(notebook)
    snapshot, pseudonym = store.unpack(record.snapshot), json.loads(record.questions)[0]["external_id"]
    _, _, picture, card, _ = read_blocks(next(outputs(notebook)))
    assert pseudonym != EXTERNAL_ID and pseudonym in repr(snapshot.principals)
    assert card.blocks[0].rows[0][1] == pseudonym
    assert notebook["cells"][1]["source"] == f'external_id = "{pseudonym}"'
    assert picture.boxes[1].detail == snapshot.origin.account
    assert record.headline == f"Broken in {snapshot.origin.account}."


def test_a_command_with_a_withheld_value_cannot_be_run_by_accident(tmp_path):
    text = share(write_filled(tmp_path / "in.ipynb"), tmp_path / "out.md").path.read_text()
    assert "\nkubectl rollout restart" in text
    assert "\n# aws sts assume-role" in text and "\n#   --external-id WITHHELD-" in text
    assert "the author gets the real text" in text


def test_overviews_go_unless_everything_is_asked_for(tmp_path):
    source = write_filled(tmp_path / "in.ipynb")
    assert "payroll" not in exposed(share(source, tmp_path / "a.html").path.read_text())
    assert "payroll" in share(source, tmp_path / "b.html", everything=True).path.read_text()


@pytest.mark.parametrize("suffix", ["html", "md"])
def test_page_and_summary_carry_no_snapshot(tmp_path, suffix):
    text = share(write_filled(tmp_path / "in.ipynb"), tmp_path / f"out.{suffix}", everything=True).path.read_text()
    assert "H4sI" not in text and "images." not in exposed(text)


def test_the_summary_is_short(tmp_path):
    cards = [b.Card("warning", f"Finding {number}") for number in range(30)]
    source = write_filled(tmp_path / "in.ipynb", printing("a long log\n" * 99), blocks=(*RESULT, *cards))
    text = share(source, tmp_path / "out.md").path.read_text()
    assert text.startswith("**✕ `shop/orders` can't assume") and "26 more are in the notebook" in text
    assert "long" not in text


@pytest.mark.lab
def test_the_page_loads_nothing_and_runs_nothing(tmp_path):
    markup = (
        '<script>document.title = "ran"</script><img src="http://host.example/a.png" onerror="alert(1)">'
        '<iframe src="http://host.example"></iframe><link rel="stylesheet" href="http://host.example/a.css">'
        '<style>@import "http://host.example/b.css";</style><meta http-equiv="refresh" content="0;http://host.example">'
        '<p style="background:url(http://host.example/b)">kept <a href="javascript:alert(1)">link</a></p>'
    )
    cells = [
        new_markdown_cell(f"# Notes\n\n![a](http://host.example/c.png)\n\n{markup}"),
        showing({"text/html": markup}),
    ]
    path = share(write_filled(tmp_path / "in.ipynb", *cells), tmp_path / "out.html", own_outputs=True).path
    body = BeautifulSoup(path.read_text(), "html.parser").body
    assert not body.find_all(["script", "iframe", "link", "style", "meta"])
    assert "host.example" not in str(body) and "javascript" not in str(body)
    with chromium() as page:
        page.goto(path.as_uri())
        assert page.title() == f"Broken in {ACCOUNT}."
        assert page.inner_text("h1") == "Notes" and page.inner_text("body").count("kept link") == 1
        assert page.locator("img").count() == 0 and "orders-irsa" in page.inner_text("figure")
        assert page.outside == []


def test_a_stale_file_is_refused(tmp_path):
    source = write_filled(tmp_path / "in.ipynb")
    with pytest.raises(IdkitError, match="save the notebook first"):
        share(source, tmp_path / "out.md", stamp="newer")
    assert not (tmp_path / "out.md").exists()
    assert share(source, tmp_path / "out.md", stamp="saved").path.exists()


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_the_input_is_never_overwritten(tmp_path, link):
    source = write_filled(tmp_path / "in.ipynb")
    getattr(tmp_path / "other.html", link)(source)
    for target in (source, tmp_path / "other.html"):
        with pytest.raises(IdkitError, match="would overwrite"):
            share(source, target)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (None, "out.md", "Can't read"),
        ("{", "out.md", "isn't valid JSON"),
        ("[]", "out.md", "no list of cells"),
        ('{"cells": [{"cell_type": "code", "outputs": []}]}', "out.md", "no results to share"),
        ('{"cells": [{"outputs": [{"metadata": {"idkit": {"verdict": 1}}}]}]}', "out.md", "damaged"),
        ("{}", "out.pdf", "End its name with"),
    ],
)
def test_bad_input_is_named(tmp_path, content, name, message):
    if content:
        (tmp_path / "in.ipynb").write_text(content)
    with pytest.raises(IdkitError, match=message):
        share(tmp_path / "in.ipynb", tmp_path / name)


def test_a_masked_copy_names_no_home_folder(tmp_path):
    source = write_filled(tmp_path / "in.ipynb", new_code_cell('source = "/Users/sam/dumps"'))
    text = share(source, tmp_path / "out.ipynb", mask=True, everything=True).path.read_text()
    assert "a masked source" in text and "/sam/" not in text


def test_own_outputs_stay_out_unless_asked_for_and_the_footer_says_what_is_in(tmp_path):
    source = write_filled(tmp_path / "in.ipynb", printing("swordfish"))
    receipt = share(source, tmp_path / "a.ipynb")
    assert "swordfish" not in receipt.path.read_text() and "1 output of your own" in str(receipt.lines)
    assert receipt.lines[2].endswith(": 2 (code) “print(x)”.")
    assert "It holds 1 cell of its author's own" in receipt.path.read_text()
    text = share(source, tmp_path / "b.html", own_outputs=True).path.read_text()
    assert "swordfish" in text and "1 cell and outputs of its author" in text


def test_a_wide_table_of_ones_own_keeps_every_column(tmp_path):
    frame = pandas.DataFrame([{f"column {n}": f"a value <{n}>" for n in range(15)}])
    shown = new_output("display_data", {"text/plain": "column 0 ... column 14", "text/html": frame._repr_html_()})
    source = write_filled(tmp_path / "in.ipynb", new_code_cell("frame", outputs=[shown]))
    copy = json.loads(share(source, tmp_path / "out.ipynb", own_outputs=True).path.read_text())
    head, row = copy["cells"][1]["outputs"][0]["data"]["text/plain"].splitlines()
    assert [head.index(name) for name in frame] == [row.index(value) for value in frame.iloc[0]]


def test_rows_of_other_workloads_go_and_the_table_says_so(tmp_path):
    table = b.Table(("subject", "pod"), (("shop/orders", "x"), ("payments/api", "y"), ("shop/cart", "z")))
    questions = [{"type": "Check", "who": "shop/orders"}]
    source = write_filled(tmp_path / "in.ipynb", snapshot=demo.load(), questions=questions, blocks=[table])
    text = share(source, tmp_path / "out.html").path.read_text()
    assert "shop/orders" in text and "shows 1 of the table" in text and not re.search("payments|shop/cart", text)
    assert "shop/cart" in share(source, tmp_path / "out.html", whole_namespace=True).path.read_text()


def test_the_summary_shows_the_error_and_a_folded_command(tmp_path):
    fix = b.Details("Fix for it", (b.Details("Commands", (b.Code("kubectl annotate sa", "bash", True),)),))
    questions = [
        {"type": "Explain", "errors": [{"kind": "denied", "summary": "A call was denied", "excerpt": "no such right"}]}
    ]
    text = share(
        write_filled(tmp_path / "in.ipynb", questions=questions, blocks=[fix]), tmp_path / "out.md"
    ).path.read_text()
    assert "A call was denied" in text and "kubectl annotate sa" in text


def test_the_notebook_that_was_its_source_is_never_overwritten(tmp_path):
    theirs = write_filled(tmp_path / "theirs.ipynb")
    cell = new_code_cell(f"source = {str(theirs)!r}", metadata={"tags": ["parameters"]})
    with pytest.raises(IdkitError, match="would overwrite"):
        share(write_filled(tmp_path / "mine.ipynb", cell), theirs)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("error", [boto(SEND), "Service account token cannot be parsed: token is malformed"])
@pytest.mark.parametrize(
    "form", ['{{"msg":"{}","db":"planted-7"}}', 'a=planted-7 msg="{}" b=planted-7', "{}\nthen planted-7"]
)
def test_of_a_log_entry_only_its_error_leaves(tmp_path, suffix, error, form):
    pasted = form.format(error)
    question = Explain.of(pasted, "")
    cell = new_code_cell(f"error = {pasted!r}", metadata={"tags": ["parameters"]})
    blocks = [b.Code(question.errors[0].excerpt), *body_blocks(Result(evidence(), question))]
    source = write_filled(tmp_path / "in.ipynb", cell, questions=[msgspec.to_builtins(question)], blocks=blocks)
    text = exposed(share(source, tmp_path / f"out.{suffix}").path.read_text())
    assert "planted" not in text and question.errors[0].summary in text


@pytest.mark.parametrize(
    "form",
    [
        "The password for admin is `{}`.",
        "<b>Password (prod):</b> {}",
        "### Password\n\n```\n{}\n```",
        "%env GITHUB_TOKEN {}",
        "def connect(password: str = '{}')",
        "get(url, auth=('sam', '{}'))",
        "CREATE USER sam IDENTIFIED BY '{}'",
    ],
)
def test_a_word_that_looks_secret_goes_from_beside_a_secrets_name(tmp_path, form):
    note = form.format("planted-7") + f" for {ROLE}, s3:GetObject and orders-1\n\nSo far.\n\nSee ticket OPS-1234."
    source = write_filled(tmp_path / "in.ipynb", new_markdown_cell(note), printing("planted-7"))
    copy = share(source, tmp_path / "out.ipynb", own_outputs=True).path
    assert "planted" not in copy.read_text()
    assert json.loads(copy.read_text())["cells"][1]["source"] == note.replace("planted-7", "[redacted]")


def shown_by(code, value):
    data = {"text/html": value._repr_html_()} if isinstance(value, pd.DataFrame) else {"text/plain": value}
    return new_code_cell(code, outputs=[new_output("display_data", data)])


VALUES = ["plantedone", "plantedtwo", "plantedthree"]
FLAGS = pd.DataFrame({"role": ["orders", "cart"], "external_id": [True, False], "via": ["a", "b"]})
SECRET_CODE = [
    "api_keys = [\n '{}',\n '{}',\n '{}',\n]",
    "token = (  # prod\n '{}'\n '{}'\n '{}'\n)",
    "passwords: dict[str, str] = {{\n 'a': '{}',\n 'b': '{}',\n 'c': '{}',\n}}",
    "db_password = '''\n{}\n{}\n{}\n'''",
    "SESSION_TOKEN = '{}' \\\n '{}' + '{}'",
]
SECRET_NOTES = [
    "kind: Secret\nstringData:\n  a: {}\n  b: {}\n  c: {}",
    "data:\n  a: {}\n  b: {}\n  c: {}\nkind: Secret",
    "**Passwords:**\n\n- a: {}\n- b: {}\n- c: {}",
    "<tr><th>user</th><th>password</th></tr>\n<tr><td>a</td><td>{}</td></tr>\n<tr><td>b</td><td>{}</td></tr>",
    "USER   PASSWORD   HOST\na      {}   x\nb      {}   y",
    "user,password\na,{}\nb,{}",
    "Here are the passwords\n- {}\n- {}",
]
SECRET_OUTPUTS = [
    *(pd.DataFrame({"on": True, name: VALUES}) for name in ("pwd", "PWD", "ExternalId", "external_id")),
    str(pd.DataFrame({"ExternalId": VALUES})),
    pd.DataFrame({"url": [f"postgresql://orders_service:{'planted' * 4}@db.example/x"]}),
    "{'u': 'Authorization: Basic '\n      'planted'}",
]
ORDINARY = [
    "The pod can't read its token:\n\n- the Secret is mounted\n- no external id is asked for",
    "## Token\n\nIt expired.\n\nNAME   SECRETS   AGE\norders   0   3d",
    "- serviceAccountToken:\n    audience: sts\n- secret:\n    secretName: orders",
    "tokens = [t for t in found]\nif tokens:\n    print(c.trust[['role', 'external_id']])",
    "The token:\n\nis at\n\ntoken_path = '/var/' + name\nprint(token_path)",
    str(FLAGS),
]


@pytest.mark.parametrize(
    ("cell", "stays"),
    [
        *((new_code_cell(form.format(*VALUES)), False) for form in SECRET_CODE),
        *((new_markdown_cell(form.format(*VALUES)), False) for form in SECRET_NOTES),
        *((shown_by("x", value), False) for value in SECRET_OUTPUTS),
        *((shown_by(code, "planted"), False) for code in ("d['password']", "!echo $API_TOKEN", "d['ExternalId']")),
        *((new_markdown_cell(text), True) for text in ORDINARY),
        *((shown_by("c.trust  # and its token", value), True) for value in (FLAGS, FLAGS.T, "https://h:8443/a...")),
    ],
)
def test_a_secret_goes_whole_and_a_mere_mention_stays(tmp_path, cell, stays):
    copy = share(write_filled(tmp_path / "in.ipynb", cell), tmp_path / "out.ipynb", own_outputs=True).path
    shared = nbformat.read(copy, 4).cells[1]
    assert "planted" not in copy.read_text()
    assert (shared.source == cell.source and len(shared.get("outputs", ())) == len(cell.get("outputs", ()))) is stays


def test_the_notebooks_receipt_names_its_controls_and_no_option(tmp_path, monkeypatch):
    source = write_filled(tmp_path / "in.ipynb", printing("x"))
    monkeypatch.setattr(Sharing, "saved_notebook", lambda self, stamp: source)
    sharing = Sharing(lambda: None)
    sharing.export()
    assert "kB with the whole cluster" in sharing.status.value and "--" not in sharing.status.value


def test_an_authors_verdict_on_a_simulated_copy_says_so(tmp_path):
    snapshot = evidence()
    snapshot = snapshot.replace(origin=msgspec.structs.replace(snapshot.origin, simulated=("Edit a trust policy.",)))
    copy = share(write_filled(tmp_path / "in.ipynb", snapshot=snapshot), tmp_path / "out.ipynb").path
    assert "Simulated" in str(incident_blocks(snapshot_in(idkit.open(copy))))
