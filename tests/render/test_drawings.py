import re
import subprocess
import sys

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from idkit.render import blocks as b
from idkit.render.draw import html, markdown, terminal
from idkit.render.draw.words import difference
from tests.render.samples import CHAIN, ROLE, SUBJECT, TYPICAL, everywhere

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SYNTAX = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "`<b>`</code></pre></details></text>",
    "[x](javascript:alert(1)) ![y](//host/y.png) <http://host>",
    "a | b \\| c `d | e`",
    "```\n# heading\n```\n<i>",
    "1. one",
    "- **bold** _it_ ~~gone~~ $x$ &amp;",
    "`a``<b>`",
    "$(reboot); `id`",
]
TRICKY = st.lists(st.sampled_from([*"`*_[]()<>|\\#-+=!~&$:@ \n1.a", "<b>", "://", "```", "    "]), max_size=14).map(
    "".join
)


def soup(markup):
    return BeautifulSoup(markup, "html.parser")


def rendered(blocks):
    return soup(GITHUB.render(markdown(blocks)))


def outline(page):
    return [(tag.name, sorted(tag.attrs)) for tag in page.find_all(True) if tag.name not in ("code", "wbr", "span")]


@pytest.mark.parametrize("text", SYNTAX)
def test_syntax_in_a_name_adds_no_element(text):
    assert outline(soup(html(everywhere(text)))) == outline(soup(html(everywhere("plain"))))
    assert outline(rendered(everywhere(text))) == outline(rendered(everywhere("plain")))


@settings(derandomize=True, deadline=None, max_examples=400)
@given(TRICKY.filter(lambda text: text.strip("` \n")))
def test_markdown_shows_any_prose_as_it_is(text):
    table = b.Table(("a", "b"), ((text, "end"),))
    page = rendered([b.Text(text), b.Bullets((text,)), table])
    assert [tag.name for tag in page.find_all(True) if tag.name != "code"] == (
        ["p", "ul", "li", "table", "thead", "tr", "th", "th", "tbody", "tr", "td", "td"]
    )
    for shown in (page.p, page.li, page.td):
        assert re.sub(r"[`\s]", "", shown.text) == re.sub(r"[`\s]", "", text)


def test_markdown_makes_no_link_or_mention():
    text = markdown([b.Text("Ask @team about https://host.example/x.")])
    assert text == "Ask `@team` about `https://host.example/x`.\n"


@pytest.mark.parametrize("drawing", [html, markdown, terminal])
def test_control_characters_are_spelt_out(drawing):
    text = drawing(everywhere("a\x1b[2Jb\x07\x9b\u202ec\rd\x00\ud800"))
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ud800]", text)
    assert "\\x1b" in text


def test_a_value_cannot_pose_as_a_line_of_the_terminal():
    assert terminal([b.Text("pod\n✓ All is well")]) == "pod ✓ All is well"


@pytest.mark.parametrize(
    ("one", "other", "marked"),
    [
        (f"{SUBJECT}-chart", SUBJECT, "-chart"),
        (SUBJECT, f"{SUBJECT}-chart", ""),
        ("a:shop:x", "a:ship:x", "shop"),
        ("role/ ", "role/", " "),
        ("a (new)", "b (old)", "a (new)"),
        ("aaa", "aa", "a"),
        ("same", "same", ""),
    ],
)
def test_difference(one, other, marked):
    start, middle, end = difference(one, other)
    assert (middle, start + middle + end) == (marked, one)


def test_compare_marks_the_difference_without_colour_too():
    blocks = [b.Compare((("subject", "shop:orders-chart", "shop:orders"),))]
    assert [tag.text for tag in soup(html(blocks)).find_all("b")] == ["-chart"]
    _, expected, carets, _ = terminal(blocks).split("\n")
    assert expected[carets.index("^") :] == "-chart"


@pytest.mark.parametrize("drawing", [html, markdown, terminal])
def test_a_cut_table_says_so(drawing):
    rows = tuple((str(number),) for number in range(20))
    assert "first 20 of 1,204" in drawing([b.Table(("n",), rows, total=1204)])
    assert "first" not in drawing([b.Table(("n",), rows, total=20)])
    assert "no rows" in drawing([b.Table(("n",), ())])


@pytest.mark.parametrize(
    ("words", "mark"),
    [
        ("ok,allowed,wired", "✓"),
        ("error,broken,blocked,denied", "✕"),
        ("warning", "!"),
        ("unknown", "?"),
        ("info,done", "i"),
        ("to do,ready", "○"),
    ],
)
def test_state_words_get_a_mark_in_their_column_only(words, mark):
    for word in words.split(","):
        table = b.Table(("state", "name"), ((word, word),), state_column="state")
        assert [cell.text for cell in soup(html([table])).find_all("td")] == [f"{mark} {word}", word]


def test_the_picture_names_the_broken_link_and_the_side():
    picture = soup(html([b.Picture(CHAIN)])).figure
    assert "role orders-irsa (111122223333; by AssumeRoleWithWebIdentity; broken, target refuses)" in picture["title"]
    assert {"broken", "target refuses", "not reached"} <= set(picture.stripped_strings)


def test_closed_details_open_in_the_terminal_on_request():
    assert "How to undo it" in terminal(TYPICAL)
    assert "Put the old policy back" not in terminal(TYPICAL)
    assert "Put the old policy back" in terminal(TYPICAL, expand=True)


def test_the_terminal_wraps_prose_but_no_name_or_command():
    command = "cat > trust.json <<'EOF'\n{}\nEOF"
    card = b.Card("broken", "word " * 30, (b.Text(f"The role {ROLE} " * 3), b.Code(command, "bash", runnable=True)))
    table = b.Table(("name", "message"), (("orders", "word " * 30),))
    text = terminal([card, table], width=60)
    assert max(map(len, text.split("\n"))) <= 60
    assert text.count(ROLE) == 3
    assert f"\n{command}\n" in text


def test_colour_changes_no_word():
    blocks = [block for block in TYPICAL if not isinstance(block, b.Card)]
    coloured = terminal(blocks, colour=True)
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == terminal(blocks)


def test_drawing_loads_no_heavy_library():
    code = (
        "import sys, idkit.render.draw; print({'pandas', 'rich', 'IPython', 'jinja2', 'nbformat'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
