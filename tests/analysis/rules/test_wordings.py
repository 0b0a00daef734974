"""Each entry of findings.yaml and gaps.yaml is used, and is given every value that any of its branches reads."""

import ast
import re
from functools import cache
from pathlib import Path
from string import Formatter

import yaml

import idkit
from idkit.model.finding import RULES

PACKAGE = Path(idkit.__file__).parent
WORDINGS = yaml.safe_load((PACKAGE / "model/data/findings.yaml").read_text())
GAPS = yaml.safe_load((PACKAGE / "model/data/gaps.yaml").read_text())


def values_read(text):
    if isinstance(text, str):
        return {re.match(r"\w+", field)[0] for _, field, _, _ in Formatter().parse(text) if field is not None}
    if isinstance(text, list):
        return set().union(*map(values_read, text))
    return {re.match(r"\w+", test)[0] for test in text if test != "else"} | values_read(list(text.values()))


@cache
def modules():
    return {path: ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}


@cache
def calls_of_entries():
    return list(uses())


def uses():
    """Yield each call's function and entry, and the names that it gives: keywords, and the keys of its `facts`."""
    own = (tree for path, tree in modules().items() if re.search(r"\b(report|phrase)\(", path.read_text()))
    for function in (node for module in own for node in ast.walk(module) if isinstance(node, ast.FunctionDef)):
        nodes = list(ast.walk(function))
        keys = {
            k.value for node in nodes if isinstance(node, ast.Dict) for k in node.keys if isinstance(k, ast.Constant)
        }
        assigned = (node for node in nodes if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
        keys |= {node.slice.value for node in assigned if isinstance(node.slice, ast.Constant)}
        for call in nodes:
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") in ("report", "phrase"):
                given = {keyword.arg for keyword in call.keywords}
                given |= keys if len(call.args) == 5 or None in given else set()
                yield call.func.id, call.args[0].value, given


def test_each_use_gives_what_its_entry_reads():
    for function, name, given in calls_of_entries():
        entry = WORDINGS[name]
        if function == "report":
            assert "rule" in given or entry.get("rule", name) in RULES, name
            given = given - {"rule", "rows", "severity"} | {"about", "subject", "role"}
        assert values_read(list(entry.values())) <= given, name


def test_each_entry_is_used():
    assert {name for _, name, _ in calls_of_entries()} == set(WORDINGS)


def test_each_gap_is_noted_with_just_what_it_reads():
    nodes = (node for path, tree in modules().items() if "note_gap" in path.read_text() for node in ast.walk(tree))
    calls = [node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "note_gap"]
    assert {call.args[0].value for call in calls} == set(GAPS)
    for call in calls:
        gap = GAPS[call.args[0].value]
        assert values_read([gap["what"], gap["why"]]) == {keyword.arg for keyword in call.keywords}, gap
