"""Who is each pod, and what is broken?"""

import contextlib
import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from idkit.api.report import Report
from idkit.api.session import Session
from idkit.exceptions import IdkitError
from idkit.iam.arn import principal_key
from idkit.model.finding import RULES, Link
from idkit.model.text import first_sentence
from idkit.notebook import choices
from idkit.notebook.base import Guide, Unanswered
from idkit.notebook.inputs import Picks, say
from idkit.notebook.state import excerpts
from idkit.questions.answers.model import Question
from idkit.questions.answers.result import Cured, Result
from idkit.questions.check import Check
from idkit.questions.explain import Explain
from idkit.questions.explain.case import Explanation
from idkit.render.blocks import Block, Details, Facts, Menu, Overview, State, Text
from idkit.render.cards import finding_card, findings_blocks
from idkit.sources.errors import LoggedError, read_errors

_MAX_ERRORS = 20
_NAME = re.compile(r"(?:[A-Za-z]+[:/])?[a-z0-9][a-z0-9./-]{0,252}")  # as Kubernetes spells one, perhaps after its kind
_NOT_REPRODUCED = RULES["not-reproduced"]


class ErrorGuide(Guide):
    """A guide that takes a pasted error: whose it is, and whether a simulated change has fixed it."""

    @property
    def errors(self) -> tuple[LoggedError, ...]:
        if not self.state.errors and self.pasted:
            errors = read_errors(self.picks["error"], of_a_caller=True)
            if self.latest and self.latest.origin.kind == "live":  # a change that a later read finds may be the cure
                errors = [e.replace(details=e.details | {"pasted_at_read": self.latest.origin.time}) for e in errors]
            self.state.errors = tuple(errors)
        return self.state.errors

    @property
    def pasted(self) -> bool:
        return bool(self.picks["error"].strip())

    def pick(self, name: str, value: Any) -> None:
        before = self.picks["error"]
        super().pick(name, value)
        if self.picks["error"] != before:
            self.state.errors, self.state.picked_last = (), False
        if name == self.spec.subject:
            self.state.picked_last = bool(value)
        elif name == "error" and self.picks[self.spec.subject] and self.errors:
            blamed = self.blamed(self.errors)
            if blamed and self.picks[self.spec.subject] not in blamed:
                self.picks[self.spec.subject] = ""
        if name in ("error", self.spec.subject) and self.state.tried:
            self.try_again()  # the changes cure the earlier error, which says nothing of this one

    def blamed(self, errors: tuple[LoggedError, ...], who: str = "") -> list[str]:
        """Return the workloads that the evidence ties these errors to, the likeliest first.

        Any pod may call as its node, so the evidence alone ties no such error to a workload.
        """
        result = self.ask(Explain(errors, who), overview=True)
        walks = [walk for walk in result.answer.walks if walk.identity]
        if not who and any(walk.start and walk.start.on_node and not walk.hops for walk in walks):
            return []
        faulty = (finding.subject for finding in result.findings if finding.severity == "error")
        subjects = dict.fromkeys((result.answer.workload, *faulty, *(walk.subject for walk in walks)))
        return [subject for subject in subjects if subject in self.subjects]

    @property
    def unrecognised(self) -> bool:
        return self.pasted and not self.errors

    def explained(self) -> Result[Explanation]:
        """Explain the subject's errors. With nothing pasted, the failure is fetched."""
        return self.ask(Explain(self._followed_errors(), self.picks[self.spec.subject], unrecognised=self.unrecognised))

    def to_explain(self) -> str | tuple[LoggedError, ...]:
        """Return what a cell hands to `explain`."""
        return str(self.picks["error"]) if self.unrecognised else self._followed_errors()

    def _followed_errors(self) -> tuple[LoggedError, ...]:
        return self._own_errors()

    def _own_errors(self) -> tuple[LoggedError, ...]:
        """Return those of the pasted errors that may be the subject's."""
        errors, picked = self.errors, self.picks[self.spec.subject]
        if not self.state.picked_last and len(errors) < 2:
            return errors
        subject = picked if self.state.picked_last else next(iter(self.blamed(errors, picked)), "")
        others = [error for error in errors[:_MAX_ERRORS] if subject and self._is_of_another(error, subject)]
        return tuple(error for error in errors if error not in others)

    def _is_of_another(self, error: LoggedError, subject: str) -> bool:
        blamed = self.blamed((error,))
        if subject in blamed or not (blamed or error.principal):
            return False
        caller = principal_key(error.principal or "")
        if subject.startswith("arn:"):
            return principal_key(subject) != caller
        walks = self.ask(Check(subject), overview=True).answer.walks
        meant = {walk.subject for walk in walks}  # the name may be a pod's, a service account's, or in kubectl's form
        if not meant.isdisjoint(blamed):
            return False
        if not blamed:  # it names a role that no workload holds as its own, such as a node's
            starts = (walk.start for walk in walks)
            if not self.state.picked_last or any(start and principal_key(start.arn) == caller for start in starts):
                return False
        findings = self.ask(Explain((error,), subject), overview=True).findings
        return not any(finding.subject in meant and finding.severity == "error" for finding in findings)

    def _set_aside(self) -> list[Block]:
        own = self._own_errors()
        aside = (error for error in self.errors if error not in own)
        others = dict.fromkeys(next(iter(self.blamed((error,))), error.principal or "") for error in aside)
        return [Overview((Text(say("set-aside", others=list(others)), muted=True),))] if others else []

    def simulate(self, changed: Session) -> None:
        """Go on with the changed copy, where an error that the evidence no longer gives counts as fixed."""
        before = self.explained() if self.errors or self.picks[self.spec.subject] else None
        super().simulate(changed)
        if before and before.verdict == "broken" and all(f.rule is not _NOT_REPRODUCED for f in before.findings):
            fixed = Cured(_NOT_REPRODUCED.name, "*", "The simulated changes are what fixes it.")
            changed.accepted = [*changed.accepted, fixed]

    def picks_from(self, questions: Sequence[Question]) -> Picks:
        self.state.errors = next((q.errors for q in questions if isinstance(q, Explain) and q.errors), ())
        return super().picks_from(questions) | {"error": excerpts(self.state.errors)}


class Triage(ErrorGuide):
    def broken(self) -> list[Block]:
        """List the workloads with a finding, the worst first, each with its cause, and the one that is followed."""
        rows: dict[str, tuple[State, str, str]] = {}
        followed, findings = "", self._whole().findings
        with contextlib.suppress(IdkitError):  # the list stays beside a name that is wrong
            followed = self.resolved()
            findings = [*findings, *(f for f in self.followed().findings if f.subject == followed)]
        for finding in findings:
            is_unread = finding.severity == "unknown" and " " in finding.subject  # no name that a click could pick
            if finding.severity != "info" and not is_unread and finding.subject not in rows:
                own = finding.message.removeprefix(f"`{finding.subject}`: ")
                cause = first_sentence(own if finding.rule.may_be_cured else finding.rule.explanation)
                rows[finding.subject] = finding_card(finding).state, finding.subject, cause
        if followed and followed not in rows:
            rows[followed] = self.followed().conclusion.state, followed, "No finding of its own."
        return [Overview((Menu(tuple(rows.values()), followed, "workload"),))] if rows else []

    def resolved(self) -> str:
        """Return the subject's workload, since a pod's name may be picked."""
        return self.ask(Check(self.subject())).answer.walks[0].subject

    def pick(self, name: str, value: Any) -> None:
        typed_in = name
        if name == "error" and _NAME.fullmatch(value.strip()) and not read_errors(value):
            named = [subject for subject in self.subjects if subject.endswith(f"/{value.strip()}")]
            name, value = "workload", named[0] if len(named) == 1 else value.strip()
        super().pick(name, value)
        self.last_picked = typed_in

    def explained_workload(self) -> str:
        return str(self.picks["workload"]) if self.is_explaining() else self.subject()

    def main(self) -> Result:
        if self.is_explaining():
            return self.explained()
        return self.proven_check() if self.picks["workload"] else self._whole()

    def report_json(self) -> dict[str, Any]:
        """Return the JSON report. With nothing pasted it has `check`'s fields too."""
        if self.pasted or not self.is_explaining():
            return super().report_json()
        return Report(self.ask(Check(self.subject()))).to_dict() | super().report_json()

    def about(self) -> list[Block]:
        if not (subject := self._likeliest()):
            return []
        label = "Workload" if self._focused else "Shown below"
        return [Facts(((label, subject), *self.picked().pairs)), *self._set_aside(), *self._elsewhere()]

    def _elsewhere(self) -> list[Block]:
        """Say so if another workload is broken, since the tables list them all under the subject's `ok`."""
        if not self._focused or self.main().verdict != "ok" or self._whole().verdict == "ok":
            return []
        return [Overview((Facts((("Among the other workloads", self._whole().conclusion.headline),)),))]

    def try_answer(self, answer: str) -> None:
        question = self.call(answer).question
        self.picks["workload"] = self.picks["workload"] or self._likeliest()  # or the page would jump to the next one
        self.try_fixes(question)

    def picks_from(self, questions: Sequence[Question]) -> Picks:
        """Take only the verdict's question: with no pick, the page still follows some workload."""
        who = getattr(questions[0], "who", "") if questions else ""
        return super().picks_from(questions[:1]) | ({"workload": who} if who in self.subjects else {})

    def subject(self) -> str:
        if subject := self._likeliest():
            return subject
        raise Unanswered(say("no-subject", pasted=self.pasted))

    def _likeliest(self) -> str:
        picked = str(self.picks["workload"])
        if errors := self._own_errors():
            return self.explained().answer.workload or next(iter(self.blamed(errors, picked)), picked)
        if picked or self.unrecognised:
            return picked
        whole = self._whole()
        return whole.lead or self._first_to_look_at(whole)

    def _first_to_look_at(self, whole: Result) -> str:
        """Return one that is failing now, else one with a finding, else one with a role of its own."""
        failing = self.read().frame("failures").query("reproduced.fillna(False)").subject.dropna()
        with_role = (identity.subject for identity in whole.answer.identities if identity.credentials.injected)
        workloads = dict(choices.workloads(self))
        faulty = (f.subject for f in whole.findings if f.severity != "info" and f.subject in workloads)
        return next(chain(failing, with_role if whole.verdict == "ok" else (), faulty, workloads), "")

    def is_explaining(self) -> bool:
        """Tell whether there is an error to explain: a pasted one, or one that the picked workload has recorded."""
        if self._own_errors() or (self.unrecognised and not self.state.picked_last):
            return True
        if not self.picks["workload"] or self.unrecognised:
            return False
        fetched = self.ask(Explain((), self.picks["workload"]), overview=True)
        checked = self.ask(Check(self.picks["workload"]), overview=True)
        if not fetched.answer.failures:
            return False
        if checked.verdict in ("broken", fetched.verdict):
            # The check comes first, since it names every fault. Only the explanation draws a call that a log names.
            logged = any(failure.origin in ("log", "trail") for failure in fetched.answer.failures)
            faults = {f.key for f in checked.findings if f.severity == "error"}
            calls = {f.key for f in fetched.findings if f.severity == "error" and f.rule.link is Link.CALL}
            return logged and bool(faults) and faults <= calls and not checked.answer.needs
        return any(f.severity in ("error", "unknown") and f.rule is not _NOT_REPRODUCED for f in fetched.findings)

    @property
    def _focused(self) -> bool:
        return bool(self.picks["workload"]) or self.pasted

    def _whole(self) -> Result:
        """Return the check of everything. With nothing picked, its headline names the workload that is opened."""
        whole = self.ask(Check(namespace=self.picks["namespace"]), overview=self._focused)
        if not self._focused and not whole.lead:
            whole.lead = self._first_to_look_at(whole)
        return whole

    def followed(self) -> Result:
        return self.explained() if self.is_explaining() else self.ask(Check(self.subject()))

    def with_a_path(self) -> Result:
        return self.followed() if self.followed().answer.walks else self.ask(Check(self.subject()))

    def summaries(self) -> list[Block]:
        if not self.errors:
            return [Text(say("pasted", pasted=self.pasted), muted=not self.pasted)]
        return [*(Text(error.summary, muted=True) for error in self._own_errors()[:5]), *self._set_aside()]

    def in_full(self) -> list[Block]:
        if self._focused or not (cards := findings_blocks(self._whole(), folded=True)):
            return []
        return [Details("Every workload's findings in full, with their fixes", tuple(cards))]
