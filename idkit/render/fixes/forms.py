"""Changes as a diff, as plain commands, as a guarded script and as patches."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import settings_of
from idkit.analysis.fixes.effects import serves_associations, users
from idkit.analysis.fixes.order import merged, removes, subject
from idkit.analysis.fixes.words import SOURCES, describe, ownership_notes, part_of, thing
from idkit.analysis.identity.walk import POD_SERVICE, subject_of
from idkit.analysis.rules.trust import deleted_ids
from idkit.iam.arn import account_of, name_of, principal_key
from idkit.iam.document import principals, statements
from idkit.model import changes as m
from idkit.model.snapshot import ReadKey, Snapshot
from idkit.model.text import one_line
from idkit.render.fixes import Batch, Op, aws, kube, load_macros, shell, stamp_of
from idkit.render.fixes.shell import Bash

Accounts = set[str] | None  # service accounts, as NAMESPACE/NAME

_NOWHERE = Batch((), Evidence(Snapshot()))
_CONTEXT = 6  # lines: enough to show which statement an edit is in


class Form(NamedTuple):
    """A piece to put into the manager's source, or to run. `advice` is a sentence that says where it goes."""

    advice: str
    text: str
    language: Literal["yaml", "hcl", "bash", "diff", "text"]


def lower(change: m.Change, batch: Batch = _NOWHERE, place: int = 0) -> Op[Any]:
    """Return the `Op` that is named after the change's kind, where it has a class of its own."""
    name = f"{change.kind}Op"
    op: type[Op[Any]] = vars(aws).get(name) or vars(kube).get(name) or aws.SimpleOp
    return op(change, batch, place)


def _text_after(change: m.Change) -> list[str]:
    """Return the lines of the state that a change leaves: YAML for Kubernetes, and JSON for AWS."""
    op = lower(change)
    if change.gone or (state := op.state()) is None:
        return []
    if isinstance(state, dict):
        state = {key: value for key, value in state.items() if value is not None}
    is_yaml = isinstance(op, kube.KubeOp) and not isinstance(state, str)
    text = kube.as_yaml(state).rstrip() if is_yaml else json.dumps(state, indent=2, ensure_ascii=False)
    return list(map(one_line, text.split("\n")))


def place_and_value(change: m.Change, place: str) -> Form:
    """Name where a change goes and the value that it leaves, or takes out, in no tool's language."""
    if change.gone or isinstance(change, m.TemplateEdit):
        return Form(f"In {place}, make this change.", diff([change]), "diff")
    return Form(f"In {place}, set {part_of(change)} to this.", "\n".join(_text_after(change)) + "\n", "text")


def diff(changes: Iterable[m.Change]) -> str:
    """Return the lines that change in each object. A step that changes none, such as a check, is a comment."""
    sections = []
    for change in changes:
        before, after, title = _text_after(change.reverse()), _text_after(change), _plain(part_of(change))
        lines = difflib.unified_diff(before, after, title, title, lineterm="", n=_CONTEXT)
        sections.append("\n".join(lines) or f"# {describe(change)}")
    return "\n".join(f"{section}\n" for section in sections)


def _plain(words: str) -> str:
    return words.replace("`", "")


def plain_commands(changes: Sequence[m.Change], evidence: Evidence) -> str:
    """Return the commands that a person would type, with none of a script's guards."""
    batch = Batch(changes, evidence)
    lines: list[str] = []
    signed_in = batch.account
    last_removal = max((place for place, change in enumerate(changes) if removes(change)), default=0)
    for place, change in enumerate(changes):
        op = lower(change, batch)
        if (commands := op.commands()) is None:
            lines.append(shell.comment(f"By hand: {describe(change)}"))
            continue
        if isinstance(op, kube.OnWorkload) and op.target.rolls and place < last_removal:
            commands.append(op.on_workload("rollout", "status"))
        wanted = op.account if batch.account and not batch.writer(op.account) else batch.account
        if wanted != signed_in:
            lines.append(shell.comment(f"As account {wanted}:"))
            signed_in = wanted
        lines.append(" &&\n  ".join(commands))  # each runs only if the one before it worked
    return "".join(f"{line}\n" for line in lines if line)


def script(
    stages: Sequence[m.Stage], evidence: Evidence, title: str = "", notes: Sequence[str] = (), own: Accounts = None
) -> str:
    """Return a script to paste into bash or to run as a file, or nothing where there is no change.

    For an undo, `own` are the service accounts that may lose by it. What others use is then kept.
    """
    changes = m.changes_in(stages)
    if not changes:
        return ""
    batch, places = _Script(changes, evidence, stamp_of(stages, evidence, title), own), count()
    macros, paragraphs = _script_macros(), []
    for stage in stages:
        if stage.title and stage.changes and len(stages) > 1:
            paragraphs.append(str(shell.comment(f"== {stage.title} ==")))
        ops = (lower(change, batch, next(places)) for change in stage.changes)
        paragraphs += (str(macros.step(op, getattr(macros, op.change.kind))).rstrip("\n") for op in ops)
    steps = "\n\n".join(paragraphs)
    body = macros.body(batch, steps, batch.calls_kubectl or "pinned_kubectl" in _functions(steps))
    return str(macros.script(batch, title, [*ownership_notes(changes), *notes], _functions(str(body)), body))


@cache
def _script_macros() -> Any:
    functions = (shell.command, shell.comment, shell.is_key, shell.var, Bash, settings_of, deleted_ids)
    names = {each.__name__: each for each in (*functions, account_of, name_of, one_line, removes, subject_of)}
    filters = {"indent": shell.indent, "json": json.dumps, "literal": shell.literal}
    filters |= {"what": lambda op: _plain(thing(op.change)), "part": lambda op: _plain(part_of(op.change))}
    filters |= {"sentence": lambda op: _plain(describe(op.change))}
    return load_macros("script.sh.j2", shell.quote, filters, names | {"SOURCES": SOURCES})


class _Script(Batch):
    """What script.sh.j2 asks about the changes as a whole. It notes what their commands need pinned."""

    def __init__(self, changes: Sequence[m.Change], evidence: Evidence, stamp: str, own: Accounts) -> None:
        super().__init__(changes, evidence, stamp)
        self.own = own
        self.restored = {principal_key(change.role) for change in changes if isinstance(change, m.RestoreTrust)}
        self.first_write = next((n for n, each in enumerate(changes) if not isinstance(each, m.Guard)), len(changes))
        self.accounts: dict[str, str] = {}  # with the function that calls AWS there; "" is the cluster's, if unknown
        self.calls_kubectl = self.calls_eks = self.by_hand = False

    def aws(self, account: str, operation: str, **parameters: Any) -> Bash:
        self.accounts[account] = f"aws_{account}" if account else "pinned_aws"
        if operation.startswith("eks "):
            self.calls_eks, parameters = True, {"clusterName": shell.var("cluster"), **parameters}
        return shell.aws(self.accounts[account], operation, **parameters)

    def kubectl(self) -> list[str]:
        self.calls_kubectl = True
        return ["pinned_kubectl"]

    def to_do(self, sentence: str) -> str:
        self.by_hand = True
        return f"To do: {sentence}".strip()

    def makes_account(self, namespace: str, name: str) -> bool:
        return subject(m.NewServiceAccount(namespace, name)) in self.places

    def follows(self, op: Op[Any]) -> bool:
        """Say whether the step starts from what an earlier one leaves, which the first pass can't see."""
        if isinstance(op.change, m.Guard):
            return op.place > self.first_write
        if isinstance(op.change, m.TrustEdit) and principal_key(op.change.role) in self.restored:
            return True
        return isinstance(op.change, m.Edit | m.TemplateEdit) and op.turn > 0

    def holders(self, op: Op[Any]) -> tuple[str, list[str], list[str], bool]:
        """Return how an undo finds who else uses a role's policy.

        That is the role, who may lose by it, the namespaces to list annotations in, and whether to list associations.
        """
        evidence, own, arn = self.evidence, self.own or set(), op.change.owner
        if serves_associations(evidence, op.change):
            return "", sorted(own), [], True
        role = evidence.snapshot.principals.get(principal_key(arn))
        trusted = [each for statement in statements(role.trust if role else None) for each in principals(statement)]
        namespaces = {""} if evidence.was_read(ReadKey("serviceaccounts")) else {each.partition("/")[0] for each in own}
        by_irsa = any(kind == "Federated" for kind, _ in trusted)
        by_pod_identity = ("Service", POD_SERVICE) in trusted and op.account == self.account
        # Those that held it when it was read go back to what they had.
        return arn, sorted(own | users(evidence, op.change)), sorted(namespaces) if by_irsa else [], by_pod_identity


def _functions(text: str) -> Bash:
    """Return the definitions of the helpers that this bash names, and of those that they call."""
    bash = _library("helpers.sh", "\n\n", r"(\w+)\(\) \{")
    python = _library("script_helpers.py", "\n\n\n", r"def (\w+)")
    names: set[str] = set()
    more = _words(text)
    while more := (more & {*bash, *python}) - names:
        names |= more
        more = {call for name in more for call in _calls(bash.get(name, ""), python.get(name, ""))}
    texts = [text for name, text in bash.items() if name in names]
    if code := "\n".join(text for name, text in python.items() if name in names):
        modules = (name for name in ("datetime", "fnmatch", "json", "re", "subprocess") if f"{name}." in code)
        texts.append(str(_script_macros().py(Bash(", ".join((*modules, "sys"))), Bash(code))).rstrip())
    return Bash("\n".join(texts))


@cache
def _calls(bash: str, python: str) -> set[str]:
    return _words(bash) | set(re.findall(r"(?<![\w.])(\w+)\(", python))


def _words(bash: str) -> set[str]:
    return set(re.sub(r"(?m)^ *#.*|[(;)]", " ", bash).split())


@cache
def _library(file: str, separator: str, definition: str) -> dict[str, str]:
    texts = Path(__file__).with_name(file).read_text(encoding="utf-8").strip().split(separator)
    return {found[1]: text for text in texts if (found := re.search(f"^{definition}", text, re.MULTILINE))}


def patches(change: m.Change, batch: Batch) -> list[kube.Patch] | None:
    op = lower(change, batch)
    return op.patches() if isinstance(op, kube.KubeOp) else []


def manifests(changes: Iterable[m.Change], evidence: Evidence) -> str:
    """Return a YAML document for each patch. What the evidence doesn't hold enough for is a comment."""
    documents, remarks, batch = [], [], Batch(merged(changes), evidence)
    for change in batch.changes:
        if (found := patches(change, batch)) == []:
            continue
        comments = "".join(f"# {one_line(line)}\n" for line in (describe(change), *ownership_notes([change])))
        if found is None:
            remarks.append(f"{comments}# No patch can be written for this. Change it where the object is defined.\n")
        for patch in found or ():
            kind = "# A JSON patch.\n" if patch.how == "json" else ""
            documents.append(comments + kind + kube.as_yaml(patch.document))
    return "\n".join(filter(None, ["---\n".join(documents), "".join(remarks)]))
