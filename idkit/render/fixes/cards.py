"""Changes in all their printed forms, and what trying them showed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.build import restart_users
from idkit.analysis.fixes.effects import kept, own_accounts
from idkit.analysis.fixes.order import guarded, ordered, removes, rolled_back, subject, undoing, unfounded
from idkit.analysis.fixes.trial import Trial, is_denial
from idkit.analysis.fixes.words import describe, ownership_notes, say
from idkit.model.changes import AssociationEdit, Change, Guard, LinkEdit, Restart, Stage, Verify, Wait, changes_in
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey, Snapshot
from idkit.model.text import listed
from idkit.questions.answers.partial import commented_out
from idkit.render.blocks import Block, Bullets, Card, Code, Details, Text
from idkit.render.fixes import forms
from idkit.render.fixes.forms import script
from idkit.render.fixes.owner_forms import OwnerForm, owners
from idkit.render.fixes.terraform import terraform

_MAX_NOTES = 10
_MAX_OPEN_LINES = 40
_MAX_CHARACTERS = 100_000
_CAN_UNFOLD = ContextVar("can_unfold", default=True)


@dataclass(frozen=True)
class Printed:
    """Changes in every form. Masked evidence has made-up names, so nothing runnable is printed from it."""

    title: str
    stages: Sequence[Stage]
    snapshot: Snapshot
    notes: Sequence[str] = ()  # for the head of the script
    subjects: Sequence[str] | None = None  # whom a fix is for. Its undo keeps what others have come to use
    harms: bool = False  # it would break something that works
    whole: Sequence[Stage] | None = None  # the stages with those of earlier runs, which the undo reverses too
    undo_notes: Sequence[str] = ()

    @property
    def changes(self) -> list[Change]:
        return changes_in(self.stages)

    @property
    def steps(self) -> list[str]:
        return [step_words(change) for change in self.changes]

    @cached_property
    def withheld(self) -> str:
        """Why no command is printed: the changes do harm, or remove something that nothing seen replaces."""
        if self.harms:
            return say("harms")
        if self._on_a_copy(self.stages):
            return say("removes-on-a-copy")
        alone = unfounded(self.stages, self._evidence)
        return say("unfounded", accounts=alone) if alone else ""

    @cached_property
    def diff(self) -> str:
        return forms.diff(change for change in self.changes if not isinstance(change, Restart | Wait | Verify))

    @cached_property
    def short(self) -> str:
        """The plain commands. Empty where running pods depend on a check that only the script makes."""
        changes = self._with_reminders
        if any(isinstance(change, Guard) and change.association for change in changes):
            return ""
        return self._forward(forms.plain_commands(changes, self._evidence))

    @cached_property
    def commands(self) -> str:
        return self._forward(script(self._guarded, self._evidence, self.title, self.notes))

    @cached_property
    def undo(self) -> str:
        own = None if self.subjects is None else own_accounts(self._evidence, self.changes, self.subjects)
        return self._back(script(self._reverse, self._evidence, f"Undo: {self.title}", self.undo_notes, own))

    @cached_property
    def short_undo(self) -> str:
        return self._back(forms.plain_commands(changes_in(rolled_back(self.stages)), self._evidence))

    @cached_property
    def terraform(self) -> str:
        return self._forward(terraform([Stage(self.title, tuple(self._with_reminders))], self._evidence))

    @cached_property
    def manifest(self) -> str:
        return self._forward(forms.manifests(self.changes, self._evidence))

    @cached_property
    def owners(self) -> list[OwnerForm]:
        found = owners(self.changes, self._evidence)
        left = ([form._replace(text=text) for form in it.forms if (text := self._forward(form.text))] for it in found)
        return [owner._replace(forms=own) for owner, own in zip(found, left, strict=True) if own]

    @property
    def owner(self) -> dict[str, str] | None:
        """The owner as the JSON report has it. The text of any further owner follows the first one's."""
        if not self.owners:
            return None
        first = self.owners[0]
        text = "\n".join(f"# {owner.note}\n{owner.text}" for owner in self.owners)
        return {"manager": first.manager, "where": first.where, "text": text}

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self.snapshot)

    @cached_property
    def _guarded(self) -> list[Stage]:
        return guarded(self.stages, self._evidence)

    @property
    def _with_reminders(self) -> list[Change]:
        """For forms that can't check: the changes, with those guards that the evidence doesn't settle by itself."""
        return [c for c in changes_in(self._guarded) if not isinstance(c, Guard) or c.association or c.spared]

    @cached_property
    def _reverse(self) -> list[Stage]:
        return undoing(self.stages if self.whole is None else self.whole, self._evidence)

    def _on_a_copy(self, stages: Sequence[Stage]) -> bool:
        return bool(self.snapshot.origin.simulated) and any(map(removes, changes_in(stages)))

    def _forward(self, text: str) -> str:
        return "" if self.withheld else self._runnable(text)

    def _back(self, text: str) -> str:
        return "" if self.withheld or self._on_a_copy(self._reverse) else self._runnable(text)

    def _runnable(self, text: str) -> str:
        return "" if self.snapshot.origin.masked else commented_out(text)

    def blocks(self, open_diff: bool = True) -> list[Block]:
        """Show every form. Without `open_diff`, as for a long plan, all is folded and there are no plain commands."""
        brief = open_diff and self.diff.count("\n") < _MAX_OPEN_LINES
        said = {subject(change) for owner in self.owners for change in owner.changes}
        notes = ownership_notes(change for change in self.changes if subject(change) not in said)
        notes = [*(owner.note for owner in self.owners), *notes][:_MAX_NOTES]
        blocks: list[Block] = [*map(Text, filter(None, [*notes, self.withheld]))]
        if open_diff:
            blocks += _folded("Commands", Code(self.short, "bash", runnable=True), True)
        blocks += [*self.owner_blocks(open_diff), *_folded("Diff", Code(self.diff, "diff"), brief)]
        if self.changes and not (self.withheld or self.snapshot.origin.masked):
            blocks += _on_demand("Script, with guards", lambda: Code(self.commands, "bash", runnable=True))
            if self._on_a_copy(self._reverse):
                blocks.append(Text(say("no-undo"), muted=True))
            elif changes_in(self._reverse):
                blocks += _on_demand("Script to undo it", lambda: Code(self.undo, "bash", runnable=True))
            blocks += _on_demand("Terraform", lambda: Code(self.terraform, "hcl", runnable=True))
        return blocks + _folded("Manifest patch", Code(self.manifest, "yaml", runnable=True))

    def owner_blocks(self, shown: bool = True) -> list[Block]:
        """Return each owner's forms, under the name of the place that they go into."""
        blocks: list[Block] = []
        for owner in self.owners[:_MAX_NOTES]:
            pairs = ((Text(form.advice), _whole(Code(form.text, form.language, runnable=True))) for form in owner.forms)
            blocks.append(Details(f"In {owner.where}", tuple(chain(*pairs)), shown))
        return blocks


def _folded(title: str, code: Code, shown: bool = False) -> list[Block]:
    return [Details(title, (_whole(code),), shown)] if code.text else []


def _on_demand(title: str, code: Callable[[], Code]) -> list[Block]:
    return _folded(title, code()) if _CAN_UNFOLD.get() else [Details(title, ())]


@contextmanager
def folded_for_good() -> Iterator[None]:
    """Draw only the titles of scripts and Terraform meanwhile. Their templates take a tenth of a second to compile."""
    token = _CAN_UNFOLD.set(False)
    try:
        yield
    finally:
        _CAN_UNFOLD.reset(token)


def undo_blocks(changes: Sequence[Change], subjects: Sequence[str], snapshot: Snapshot) -> list[Block]:
    """Show one undo for changes that were made one after another, however the pods came to be recreated meanwhile."""
    evidence = Evidence(snapshot)
    changes = ordered(changes)
    staying = kept(evidence, changes, subjects)
    changes = [change for change in changes if all(change is not other for other, _ in staying)]
    links = (change for change in changes if isinstance(change, LinkEdit))
    restarts = (step for change in links for step in restart_users(evidence, change.namespace, change.service_account))
    printed = Printed("all that was done", [Stage("", ordered([*changes, *restarts]))], snapshot, subjects=subjects)
    steps = Bullets(tuple(map(describe, changes_in(rolled_back(printed.stages)))), numbered=True)
    blocks = _folded("Commands to undo it", Code(printed.short_undo, "bash", runnable=True), True)
    blocks += _folded("Script to undo it, with guards", Code(printed.undo, "bash", runnable=True))
    notes = (Text(f"Not undone, since {why}: {describe(change)}") for change, why in staying)
    return [steps, *notes, *blocks] if blocks else list(notes)


def _whole(code: Code) -> Block:
    """Return the code, or a note where it is too long to show. Half a script is worse than none."""
    return code if len(code.text) <= _MAX_CHARACTERS else Text(say("too-long", lines=len(code.text.splitlines())))


def step_words(change: Change) -> str:
    is_cut_over = isinstance(change, AssociationEdit) and change.new
    return f"{describe(change)} {say('cut-over')}" if is_cut_over else describe(change)


def printed_fix(trial: Trial, snapshot: Snapshot) -> Printed:
    title = f"Fix {listed(trial.subjects)}".replace("`", "")
    return Printed(title, [Stage(title, trial.changes)], snapshot, trial.cautions, trial.subjects, bool(trial.harm))


def tried_words(trial: Trial, outcome: str = "") -> str:
    """Say what the trial showed. `outcome` stands in for the findings that went."""
    left = {finding.key for finding in trial.left}
    gone = list(dict.fromkeys(finding.rule.name for finding in trial.gone if finding.key not in left))
    partly = list(dict.fromkeys(finding.rule.name for finding in trial.gone if finding.key in left))
    said = [outcome or say("gone", gone=gone, partly=partly, one=len(gone) == 1)]
    said.append(say("still-denied", denied=list(dict.fromkeys(f.subject for f in trial.left if is_denial(f)))))
    for gains in (False, True):
        shifts = (s for s in trial.shifts if s.gains == gains and not (gains and s.workload in trial.subjects))
        roles = grouped((shift.role, shift.workload) for shift in shifts)
        words = [say("shift", names=names, one=len(names) == 1, gains=gains, role=r) for r, names in roles.items()]
        said += words or [say("no-shift", gains=gains)]
    return say("tried", said="; ".join(filter(None, said)), unchecked=trial.unchecked)


def warnings_of(trial: Trial, snapshot: Snapshot) -> list[str]:
    words = [f"{'Still unknown' if f.severity == 'unknown' else 'Next'}: {f.message}" for f in trial.left]
    words += (f"It would break something else: {finding.message}" for finding in trial.harm[:5])
    words += trial.cautions
    if not snapshot.has_read(ReadKey("pods")):
        words.append("Only the namespaces that were read could be compared.")
    return words


def fix_blocks(trial: Trial, snapshot: Snapshot, outcome: str = "") -> list[Block]:
    printed = printed_fix(trial, snapshot)
    steps = Bullets(tuple(printed.steps), numbered=True)
    return [steps, Text(tried_words(trial, outcome)), *map(Text, warnings_of(trial, snapshot)), *printed.blocks()]


def fix_card(trial: Trial, snapshot: Snapshot) -> Card:
    sound = trial.harmless and not any(finding.severity == "error" for finding in trial.left)
    return Card("todo" if sound else "warning", f"Fix for {listed(trial.subjects)}", tuple(fix_blocks(trial, snapshot)))
