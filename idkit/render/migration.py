"""A migration as it is shown and exported: readiness, steps, progress, and its scripts and Terraform."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from idkit.analysis.controllers.installed import minimums
from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import addon_of
from idkit.analysis.fixes.effects import NodeRight, same_workload
from idkit.analysis.fixes.words import describe
from idkit.analysis.identity.identities import ContainerContext, current_identities
from idkit.analysis.identity.requests import identity_policies
from idkit.analysis.identity.walk import from_identity
from idkit.exceptions import IdkitError
from idkit.iam.arn import name_of
from idkit.iam.document import statements
from idkit.model import changes as m
from idkit.model.io import AnyPath, write_together
from idkit.model.record import grouped
from idkit.model.snapshot import Snapshot
from idkit.model.text import listed
from idkit.questions.answers.model import Answer
from idkit.questions.answers.result import Result, conclude
from idkit.questions.migrate import Migrate, Plan, Planned
from idkit.questions.migrate.associate import rights_of
from idkit.questions.migrate.move import MAX_UNNAMED, onward_walks
from idkit.questions.migrate.rows import EVERY_ROW, SDK_UNKNOWN, Candidate, refuse_strangers, say
from idkit.render.blocks import Block, Bullets, Card, Checklist, State, Text
from idkit.render.cards import verdict_block
from idkit.render.fixes import Batch, load_macros
from idkit.render.fixes.aws import role_path
from idkit.render.fixes.cards import Printed, step_words
from idkit.render.fixes.hcl import Expression, comment, inline
from idkit.render.fixes.owner_forms import OwnerForm
from idkit.render.tables import MAX_ROWS, Rows, rows

_MAX_STAGES = 12
_NOT_NEEDED_FIRST = (m.AgentAddon, m.NewServiceAccount, m.AssociationEdit, m.Wait, m.Restart, m.Verify)
FILES = {"script": "move.sh", "rollback": "move.rollback.sh", "terraform": "move.tf"}
_CLEAN_UP_FILES = {"script": "clean-up.sh", "rollback": "clean-up.rollback.sh"}


def _reasons(row: Candidate) -> str:
    return " ".join(filter(None, (*row.reasons, row.verification and f"It is {row.verification}.")))


def readiness(plan: Plan) -> Rows:
    def cells(row: Candidate) -> tuple[str, ...]:
        caveats = " ".join(row.caveats) if row.status == "ready" else ""
        account = f"{row.namespace}/{row.service_account}"
        return row.status, account, row.source, name_of(row.role), _reasons(row), caveats, row.name

    return rows("status service_account from role reasons caveats name", map(cells, plan.rows))


def caveats(found: Iterable[Candidate], most: int = 4) -> list[str]:
    """Return each caveat once, with the rows that have it."""
    holders = grouped((caveat, row.name) for row in found for caveat in row.caveats)
    return [f"{listed(names, most)}: {caveat}" for caveat, names in holders.items()]


def readiness_blocks(plan: Plan) -> list[Block]:
    found = ((row.status, row.name, row.source, name_of(row.role), _reasons(row)) for row in plan.rows)
    blocks: list[Block] = [rows("status service_account from role reasons", found).block("status")]
    if said := caveats(row for row in plan.rows if row.changes and row.status == "ready"):
        more = [f"And {len(said) - MAX_ROWS:,} more, which the table holds."] if len(said) > MAX_ROWS else []
        more += [minimums("pod-identity")] if any(SDK_UNKNOWN in row.caveats for row in plan.rows) else []
        blocks.append(Card("warning", "Caveats: what idkit can't see", (Bullets((*said[:MAX_ROWS], *more)),)))
    edits = ((row, change) for row in plan.rows for change in row.changes if isinstance(change, m.TrustEdit))
    if any(edit.before and edit.role == row.own_role == row.role and row.status == "ready" for row, edit in edits):
        blocks.append(Text(say("kept-roles"), muted=True))
    return blocks


def _moves(plan: Plan) -> Iterator[tuple[str, ...]]:
    """Yield each container, with how it stands before the plan and after it."""
    sides = Evidence(plan.before), Evidence(plan.after)
    for workload in (workload for row in plan.rows for workload in row.workloads):
        old, new = ({i.container.name: i for i in current_identities(s, same_workload(s, workload))} for s in sides)
        for name, identity in old.items():
            yield workload.subject, name, *_standing(identity), *_standing(new.get(name, identity))


def _standing(identity: ContainerContext) -> tuple[str, str, str]:
    """Return the credential source, the role, and the further roles that it can reach."""
    walks, is_whole = onward_walks(from_identity(identity))
    reaches = list(map(name_of, sorted(walk.hops[-1].role for walk in walks)))
    reaches += [] if is_whole else [f"over {MAX_UNNAMED} roles by wildcard"]
    return identity.credentials.source, name_of(identity.credentials.role or ""), ", ".join(reaches)


def outcomes(plan: Plan) -> Rows:
    columns = "workload container source_before role_before reaches_before source_after role_after reaches_after"
    return rows(columns, _moves(plan))


def outcome_blocks(plan: Plan) -> list[Block]:
    if not plan.stages:
        return []
    total = sum(len(workload.spec.containers) for row in plan.rows for workload in row.workloads)

    def words(source: str, role: str, reaches: str) -> str:
        return ", ".join(filter(None, (source, role))) + (f" → {reaches}" if reaches else "")

    found = [(w, c, words(*rest[:3]), words(*rest[3:])) for w, c, *rest in islice(_moves(plan), MAX_ROWS)]
    table = rows("workload container before after", found).block()
    return [Text(say("tried"), muted=True), replace(table, total=max(total, len(found)))]


def stage_blocks(plan: Plan) -> list[Block]:
    cards: list[Block] = []
    for number, stage in enumerate(plan.stages[:_MAX_STAGES], 1):
        steps = Bullets(tuple(map(step_words, stage.changes[:MAX_ROWS])), numbered=True)
        cards.append(Card("todo", f"{number}. {stage.title}", (steps,)))
    if len(plan.stages) > _MAX_STAGES or any(len(stage.changes) > MAX_ROWS for stage in plan.stages):
        cards.append(Text("The list is cut short here. The script has every step.", muted=True))
    waiting, unknown = any(row.waits_for for row in plan.rows), plan.before.origin.narrowed and not plan.rows
    return cards or [Text(say("no-steps", waiting=waiting, unknown=unknown))]


def row_json(row: Candidate) -> dict[str, Any]:
    return {
        "namespace": row.namespace,
        "service_account": row.service_account,
        "from": row.source,
        "status": row.status,
        "name": row.name,
        "role": row.role or None,
        "new_service_account": row.new_service_account or None,
        "workloads": [workload.subject for workload in row.workloads],
        "reasons": row.reasons,
        "caveats": row.caveats,
        "verification": row.verification or None,
        "steps": [step_words(change) for change in row.changes],
    }


def node_rights(result: Result[Planned]) -> list[NodeRight]:
    """Return the rights that each new role would take over from a node's role."""
    return [right for row in result.answer.plan.rows for right in rights_of(row)]


def rights_blocks(result: Result[Planned]) -> list[Block]:
    """Show each right of a node's role, and whether the new role has it once the plan has run."""
    plan = result.answer.plan
    if not any(row.identity.credentials.source == "node-role" and not row.own_role for row in plan.rows):
        return [Text("No chosen workload starts from its node's role, so there is nothing to pick.", muted=True)]
    after, found = Evidence(plan.after), []
    for row in plan.rows:
        policies = identity_policies(after, row.role) if row.role else []
        for right in rights_of(row):
            held = "yes" if right.is_in(policies) else "no"
            found.append((held, right.who, right.node_role, right.label, right.summary))
    if not found:
        return [Text("The node's role has only the node's own rights.")]
    return [rows("carried_over workload node_role right what_it_allows", found).block()]


def unconfirmed(result: Result[Planned]) -> list[str]:
    """Return the rows of a clean-up that wait only for evidence that they work, or the user's word."""
    return [row.name for row in result.answer.plan.rows if row.needs_word]


def progress_blocks(result: Result[Planned]) -> list[Block]:
    said = ((row.name, *_progress(row)) for row in result.answer.plan.rows)
    items = [(state, name, text.removeprefix(f"`{name}`").lstrip(": ")) for name, state, text in said]
    items.sort(key=lambda item: item[0] != "broken")
    states = [state for state, _, _ in items if state != "info"]
    done = sum(row.status == "done" for row in result.answer.plan.rows)
    text = f"On Pod Identity: {done:,} of the {len(states):,} service accounts that can move."
    return [verdict_block(result), Text(text), Checklist(tuple(items[:MAX_ROWS]))]


def _progress(row: Candidate) -> tuple[State, str]:
    if row.status == "done":
        faults = [finding for finding in row.findings if finding.severity != "info"]
        mark = conclude(faults, Answer([], "")).state
        if mark == "ok" and row.logs_unread:
            return "warning", f"It is {row.verification}. Its logs weren't read."
        return mark, " ".join(fault.message for fault in faults) or f"It is {row.verification}."
    if row.source == "pod-identity":
        return "broken", " ".join(row.reasons)
    if row.identity.assignment.association and row.status == "ready":
        return "broken" if row.source in ("none", "node-role") else "warning", " ".join(row.reasons)
    return "todo" if row.status == "ready" else "info", f"It is on {row.source}, and {row.status}."


class _TableRow(NamedTuple):
    first: list[str]  # comments on what has to be done before it
    cells: dict[str, Any]
    policies: dict[str, Any]  # the inline policies of a new role


@cache
def _macros() -> Any:
    filters = {"inline": inline, "comment": lambda text: Expression(comment(text))}
    return load_macros("migrate.tf.j2", inline, filters, {"Expression": Expression})


def _table_row(row: Candidate, snapshot: Snapshot, alone: bool) -> _TableRow:
    changes, policies = row.changes, {}
    made = next((c.after for c in changes if isinstance(c, m.AssociationEdit)), None)
    if made is None:
        return _TableRow([f"{row.name} has its association, and the script has the rest."], {}, {})
    cells: dict[str, Any] = {"namespace": made.namespace, "service_account": made.service_account, "role": made.role}
    cells["target_role"] = made.target_role
    if role := next((c for c in changes if isinstance(c, m.TrustEdit) and c.before is None), None):
        cells |= {"create": True, "path": role_path(role.role), "boundary": role.boundary, "tags": dict(role.tags)}
        cells["attach"] = [c.policy for c in changes if isinstance(c, m.Attachment) and c.role == role.role]
        policies = {c.name: c.after for c in changes if isinstance(c, m.InlinePolicyEdit) and c.principal == role.role}
    cells = {key: value for key, value in cells.items() if value}
    first = [text for change in changes if (text := _prerequisite(change, cells))]
    if add_on := addon_of(snapshot, row.namespace, row.account):
        first.append(f"Leave this row off, and give the EKS add-on {add_on} a pod_identity_association block instead.")
    elif row.last and not alone:
        first.append("First move and verify the other rows, since the nodes depend on this one.")
    return _TableRow(first, cells | ({"associate": False} if first else {}), policies)


def _prerequisite(change: m.Change, cells: dict[str, Any]) -> str:
    """Say what must be there before the association, and this configuration doesn't make."""
    words = f"First: {describe(change)}".replace("`", "")
    if isinstance(change, m.PolicyEdit):
        added = [s for s in statements(change.after) if s not in statements(change.before)]
        own = "create" in cells and change.owner == cells["role"]
        return "" if own else f"{words} Add {', '.join(map(inline, added))}"
    if isinstance(change, m.TemplateEdit):
        return words if any(isinstance(part, m.VariableEdit) and part.after for part in change.parts) else ""
    if isinstance(change, m.Attachment):
        return "" if "create" in cells else words
    return "" if isinstance(change, _NOT_NEEDED_FIRST) else words


@dataclass(frozen=True, kw_only=True)
class _PrintedMove(Printed):
    """A move. Its Terraform is one table of the rows."""

    moving: Sequence[Candidate]

    @cached_property
    def terraform(self) -> str:
        table = [_table_row(row, self.snapshot, alone=len(self.moving) == 1) for row in self.moving]
        used = {key for row in table for key in row.cells} | {"inline" for row in table if row.policies}
        used |= {"agent" for row in self.moving if m.AgentAddon() in row.changes}
        profile = Batch((), self._evidence).writer(self._evidence.account)
        text = str(_macros().configuration(table, used, self._evidence, profile, self.notes))
        return self._forward(text if table else "")


class _PrintedCleanUp(Printed):
    """A clean-up. Only its script can check that the pods do without what it removes, so it has no other form."""

    short = terraform = manifest = ""

    @cached_property
    def owners(self) -> list[OwnerForm]:
        return []


class Export:
    """What of a plan is printed, and its files. A row with caveats is exported only once they are accepted."""

    def __init__(self, result: Result[Planned], accept: bool | Collection[str]) -> None:
        assert isinstance(result.question, Migrate)
        self._result, self._question, self.plan = result, result.question, result.answer.plan
        accepted = {EVERY_ROW} if accept is True else {accept} if isinstance(accept, str) else set(accept or ())
        if not result.snapshot.origin.narrowed:  # a shared copy may have left the named row out
            refuse_strangers(self.plan.rows, accepted, "accept")
            refuse_strangers(self.plan.rows, self._question.confirmed, "confirm")
        moving = [row for row in self.plan.rows if row.changes]
        self.rows = [row for row in moving if self._question.clean_up or not row.caveats or row.names & accepted]
        exported = set(self.rows)
        self.held_back = [row.name for row in moving if row not in exported]
        self.files = _CLEAN_UP_FILES if self._question.clean_up else FILES

    @cached_property
    def printed(self) -> Printed:
        plan, question = self.plan, self._question
        if self.held_back and not self.rows:
            raise IdkitError(f"Nothing is exported until you accept the caveats of {', '.join(self.held_back[:5])}.")
        if question.clean_up:
            words = [row.name for row in self.rows if row.answers_to(*question.confirmed)]
            notes = [f"On your word that {listed(words, len(words))} works on Pod Identity."] if words else []
            return _PrintedCleanUp("Remove the old setup", plan.stages, plan.before, notes)
        if self.held_back:
            # A shared role's one trust edit must hold the exported rows and no others, so they are planned again.
            workloads = [workload for row in plan.rows for workload in row.workloads]
            plan = question.plan(self._result.evidence, workloads, set(self.held_back))
        notes = [f"Accepted caveat of {caveat}" for caveat in caveats(self.rows, len(self.rows))]
        notes += [f"Held back for their caveats: {listed(self.held_back, 8)}."] if self.held_back else []
        notes += (reason for row in self.rows for reason in row.unverified)
        left = [say("left-moved", names=listed(plan.staying, len(plan.staying)))] if plan.staying else []
        title, moving = "Move to Pod Identity", [row for row in plan.rows if row.changes]
        return _PrintedMove(title, plan.stages, plan.before, notes, whole=plan.whole, undo_notes=left, moving=moving)

    def text(self, form: str) -> str:
        """Return one form, by its key in FILES."""
        printed = self.printed
        return printed.commands if form == "script" else printed.undo if form == "rollback" else printed.terraform

    def write(self, paths: Mapping[str, AnyPath]) -> bool:
        """Write all of these forms, or none and return False where one is empty, so that no file is ever emptied."""
        texts = self._texts(paths)
        if all(texts.values()):
            write_together({paths[form]: text for form, text in texts.items()})
        return all(texts.values())

    def _texts(self, forms: Collection[str]) -> dict[str, str]:
        origin = self.plan.before.origin
        if self._question.clean_up and "terraform" in forms:
            raise IdkitError("A clean-up has no Terraform, since only its script can check the pods first.")
        if forms and (origin.simulated or origin.masked):
            raise IdkitError(say("not-the-cluster", origin=origin))
        return {
            form: self.text(form) or (say("no-way-back") if form == "rollback" and self.rows else "") for form in forms
        }

    def write_folder(self, parent: Path = Path()) -> Path:
        """Write every file to a new folder. A rollback belongs to the script that was run, so none is replaced."""
        if not all(self._texts(self.files).values()):
            raise IdkitError("The plan has no steps, so there is nothing to write.")
        stem = self.files["script"].removesuffix(".sh")
        folder = next(path for number in count(1) if not (path := parent / f"{stem}-{number}").exists())
        try:
            folder.mkdir()
        except OSError as error:
            raise IdkitError(f"Can't make {folder.resolve()}: {error.strerror}.") from error
        self.write({form: folder / name for form, name in self.files.items()})
        return folder

    def notice(self) -> list[Block]:
        """Say, ahead of the plan, that the files hold less than it."""
        title = say("held-back-title", names=[row.name for row in self.rows])
        return [Card("warning", title, (Text(say("held-back-steps", names=self.held_back)),))] if self.held_back else []

    def blocks(self) -> list[Block]:
        held = [Text(say("held-back", names=self.held_back))] if self.held_back else []
        return [*held, *(self.printed.blocks(open_diff=False) if self.rows or not held else [])]

    def caveat_blocks(self) -> list[Block]:
        """Show what is still to be accepted."""
        held = set(self.held_back)
        said = caveats(row for row in self.plan.rows if row.name in held)
        return [Bullets(tuple(said[:MAX_ROWS]))] if said else []

    def clean_up_blocks(self) -> list[Block]:
        """Show the steps and scripts of a clean-up, and what it leaves in place."""
        plan = self.plan
        said = ((f"`{row.name}`", text) for row in plan.rows if row.source == "pod-identity" for text in row.reasons)
        notes = [text if text.startswith(name) else f"{name}: {text}" for name, text in said]
        body = [*stage_blocks(plan), *self.blocks()] if plan.stages else []
        return [*body, *([Bullets(tuple(notes[:MAX_ROWS]))] if notes else [])]
