"""What all guides share: the picks, the evidence behind them, and the questions that were asked."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.workloads import all_workloads
from idkit.api.arguments import pairs
from idkit.api.cluster import Cluster
from idkit.api.report import Report
from idkit.api.session import Session, open_session
from idkit.exceptions import IdkitError
from idkit.model.scrub import scrub
from idkit.model.snapshot import Snapshot
from idkit.notebook.inputs import GUIDES, SPECS, Picks, say, split_names
from idkit.notebook.notebooks import located
from idkit.notebook.state import History, Offer, State, own_path
from idkit.questions.answers.model import A, Question
from idkit.questions.answers.result import Result, load_accepted
from idkit.questions.check import Check
from idkit.questions.saved import Saved, read_questions
from idkit.render.answers import body_blocks, incident_blocks, proof_blocks
from idkit.render.blocks import Block, Card, Facts, Text
from idkit.render.cards import findings_blocks, gaps_blocks, provenance, verdict_block
from idkit.sources import Overlaid, Source

if TYPE_CHECKING:
    from idkit.api.fleet import Fleet, FleetReport

WORST_FIRST = ("broken", "unknown", "ok")


class Unanswered(IdkitError):
    """A step lacks a pick. It shows as a prompt, and leaves the verdict unknown."""


class Guide:
    """Its entry in guides.yaml names the methods that draw its steps, act on its buttons and give to its cells."""

    def __init__(self, name: str, state: State, saved: Snapshot | None, headless: bool) -> None:
        """`saved` is the evidence from before a restart. It stands in if the source can't be read."""
        self.name, self.state, self.spec = name, state, GUIDES[name]
        self.input = {each.name: each for each in self.spec.parameters}
        self.picks: Picks = state.picks
        self.progress: Callable[[str], None] = lambda line: None
        self.headless = headless  # nobody can pick, so parameters stand for the fields
        self.asked: list[Question] = []  # by the results on screen, but for overviews
        self.last_picked = ""  # the field that a new error is laid to
        self.why_saved = ""  # why the page shows saved evidence, where it does
        self._saved = saved
        self.earlier = saved  # the read before this one
        self._real: Session | IdkitError | None = None
        self._tried: list[Session] = []  # a copy for each Try it, each laid over the one before
        self._proofs: dict[str, Result] = {}
        self._read_whole = True  # and not just one namespace
        self._subjects: tuple[Snapshot, dict[str, None]] | None = None
        self._show_example()
        self.read_with = self._source_picks()  # those of the last read that succeeded

    def call(self, named: str, *further: str) -> Any:
        """Call a method as guides.yaml names it, with the words after it as its arguments."""
        method, *arguments = named.split()
        return getattr(self, method)(*arguments, *further)

    def main(self) -> Result:
        """Return the answer that gives the notebook its verdict."""
        raise NotImplementedError

    def cluster(self) -> "Cluster | Fleet":
        return Cluster(self.read())

    def report(self) -> "Report | FleetReport":
        return Report(self.main())

    def further_evidence(self) -> tuple[str, ...]:
        """Return the packed snapshots of the other clusters that the page is about."""
        return ()

    def report_json(self) -> dict[str, Any]:
        return self.report().to_dict()

    def given(self) -> dict[str, Callable[[], Any]]:
        """Return what a cell may take, by name."""
        methods = {"cluster": "cluster", "report": "report"} | self.spec.gives
        picks = {name: partial(self.picks.get, name) for name in self.input}
        return picks | {name: partial(self.call, method) for name, method in methods.items()}

    def locate(self, path: str) -> str:
        return path if self.headless else located(path)

    def opening(self) -> list[Block]:
        """Return what comes before the verdict: that the page goes on from something saved."""
        saved = [Card("warning", say("saved-evidence"), (Text(self.why_saved),))] if self.why_saved else []
        return [*saved, *incident_blocks(self._real.snapshot)] if isinstance(self._real, Session) else []

    def banner(self, *warnings: Block) -> list[Block]:
        """Return the verdict and what it is about. The gaps are closed, to leave the pickers on the first screen."""
        result = self.main()
        gaps = (replace(block, open=False) for block in gaps_blocks(result))
        undo = self.undo() if self.spec.undo_on_top else []
        return [*warnings, verdict_block(result, warned=bool(warnings)), *self.about(), *gaps, *undo]

    def about(self) -> list[Block]:
        """Return whom and what the page is about."""
        return [self.picked()]

    def picked(self) -> Facts:
        shown = []
        for each in (self.input[name] for name in self.spec.about):
            if value := self.picks[each.name]:
                words = "yes" if value is True else ", ".join(value) if isinstance(value, tuple) else value
                shown.append((each.label, scrub(words)))
        return Facts(tuple(shown))

    def pick(self, name: str, value: Any) -> None:
        before = self.picks.get(self.spec.subject)
        self.picks |= {name: value, "prove": False}
        self.last_picked = name
        if name == "source":
            self.picks |= {each.name: each.empty for each in self.spec.inputs if each.kind != "lines"}
            self.picks |= {"namespace": ""} | {k: "" for k, v in self.spec.example.items() if self.picks[k] == v}
            self._show_example()
        if name == "namespace" and value and self.spec.subject:
            self.picks[self.spec.subject] = _within(self.picks[self.spec.subject], value)
        if name != "source" and before and not _names(before) & _names(self.picks[self.spec.subject]):
            self.forget_subject()
        if name == "namespace" and self._read_whole and isinstance(self._real, Session):
            for session in (self._real, *self._tried):
                session.namespace = value
        elif self.input[name].rereads or name == "namespace":
            self.recheck()

    def forget_subject(self) -> None:
        self.picks |= {name: self.input[name].empty for name in self.spec.of_subject}

    def picks_from(self, questions: Sequence[Question]) -> Picks:
        """Return the picks that ask a notebook's saved questions again. The first question has the last word."""
        picks: Picks = {}
        for question in reversed(questions):
            fields = self.spec.asks.get(type(question).__name__, {})
            if "via" in fields or not getattr(question, "via", ()):  # without its roles it would be another question
                values = {name: getattr(question, field) for field, name in fields.items()}
                picks |= {name: self.input[name].from_field(value) for name, value in values.items() if value}
        return picks

    def _show_example(self) -> None:
        if self.picks["source"] == "demo" and not any(self.picks[name] for name in self.spec.example):
            self.picks |= self.spec.example

    @property
    def is_read(self) -> bool:
        return isinstance(self._real, Session)

    def read(self) -> Session:
        """Return the evidence, simulated changes included. Each choice of source is opened once, even if that fails."""
        if self._real is None:
            try:
                self._real = self._open_or_restore()
            except IdkitError as error:
                self._real = error
            else:
                self._go_on_from_author(self._real.snapshot)
                self._real.namespace, self.read_with = self.picks["namespace"], self._source_picks()
                for _ in range(2 if self._real.source.live else 0):  # an object, and then its policies
                    self._real.fetch(self.history.needs(self._real.snapshot))
                self.try_again()
        if isinstance(self._real, IdkitError):
            raise self._real
        return self._tried[-1] if self._tried else self._real

    def _go_on_from_author(self, snapshot: Snapshot) -> None:
        """Open a notebook that is the source on what its author asked, unless the reader has asked something."""
        incident = snapshot.origin.incident
        asking = (each for each in self.spec.inputs if each.rereads or not each.path)  # any other path is an output
        if incident and not any(self.picks[each.name] for each in asking):
            self.picks |= self.picks_from(read_questions(incident.questions))

    def _source_picks(self) -> Picks:
        return {name: self.picks[name] for name, each in self.input.items() if each.rereads}

    def stand_in(self) -> Snapshot | None:
        """Return the last evidence, if it is of the source that is picked now. A headless run must fail instead."""
        return self.earlier if self.read_with == self._source_picks() and not self.headless else None

    def _open_or_restore(self) -> Session:
        picks = self.picks | {each.name: self.locate(self.picks[each.name]) for each in SPECS.shared if each.path}
        picks["namespace"] = "" if self.state.stays_whole else picks["namespace"]
        self._read_whole = not picks["namespace"]
        saved, why = self.stand_in(), ""
        if saved is None or self._saved is None or picks["source"] != str(own_path()):
            try:
                return self._open(picks)
            except IdkitError as error:
                if saved is None:
                    raise
                why = scrub(str(error))
        accepted = load_accepted(picks["accept"]) if picks["accept"] else []
        self.why_saved = say("why-saved", error=why)
        restored = saved.replace(origin=replace(saved.origin, restored=True))
        return Session(Source(lambda: restored), picks["namespace"], accepted)

    def _open(self, picks: Picks) -> Session:
        if picks["source"] == "none":
            return Session(Source(Snapshot))
        names = "namespace", "cluster", "region", "profile", "accept", "needs", "state", "sbom"
        options = {name: picks[name] for name in names} | {"allow_lockout": self.spec.allow_lockout}
        accounts = dict(pairs(picks["accounts"], "`--account`", "ID=PROFILE"))
        return self.open(picks["source"], **options, accounts=accounts, progress=self.progress)

    def open(self, source: str, **options: Any) -> Session:
        return open_session(source, earlier=self.earlier, **options)

    @property
    def snapshot(self) -> Snapshot:
        return self.read().snapshot

    @property
    def subjects(self) -> dict[str, None]:
        """Every workload's name, in order."""
        if self._subjects is None or self._subjects[0] is not self.snapshot:
            self._subjects = self.snapshot, dict.fromkeys(w.subject for w in all_workloads(Evidence(self.snapshot)))
        return self._subjects[1]

    def role_as_read(self, role: str) -> str:
        """Return the ARN as the tables have it, which may differ from an annotation's in its path or case."""
        principal = Evidence(self.snapshot).principal(role)
        return principal.arn if principal else role

    def last_role(self, answer: str, acting: str = "") -> str:
        """Return the role at which that answer's path breaks, or else ends; with `acting`, the one that asks for it."""
        found = self.call(answer).answer
        walks = (*found.walks, *(route.walk for route in found.routes if route.walk))
        walk = min(walks, key=lambda walk: walk.works is not False, default=None)
        role = walk and (walk.hops[-1].role if walk.hops else walk.start and walk.start.arn)
        if acting and walk and walk.hops and not walk.hops[-1].works and (caller := walk.hops[-1].caller):
            role = caller.arn
        if not role:
            raise Unanswered("There is no role that idkit can name.")
        return self.role_as_read(role)

    def ask(self, question: Question[A], overview: bool = False) -> Result[A]:
        session = self.read()
        result = session.ask(question)
        if session.source.live and result.snapshot.failures != session.snapshot.failures:
            result = session.ask(question, again=True)  # a later question has read a log, which the tables show
        if not overview:
            self.asked.append(question)
        return result

    def proven(self, question: Question) -> Result:
        """Return the answer with its live proof, once that was asked for. Each click proves it once."""
        predicted = self.ask(question)
        if not self.picks.get("prove"):
            return predicted
        if repr(question) not in self._proofs:
            self._proofs[repr(question)] = self.read().answer(question, prove=True)
        return self._proofs[repr(question)]

    def subject(self) -> str:
        """Return whom the page is about."""
        return str(self.needed(self.spec.subject))

    def proven_check(self) -> Result:
        return self.proven(Check(self.subject()))

    def needed(self, name: str) -> Any:
        if not self.picks[name]:
            raise Unanswered(say("prompt", prompt=self.spec.prompts[name], name=name, headless=self.headless))
        return self.picks[name]

    def actions(self) -> tuple[str, ...]:
        return split_names(self.needed("action"))

    @property
    def latest(self) -> Snapshot | None:
        """The last evidence that was really read, which the next read goes on from."""
        return (self.untried or self._real.snapshot) if isinstance(self._real, Session) else self.earlier

    def recheck(self) -> None:
        if self._real is not None:
            self.picks |= {"try_it": False, "prove": False}
            self.state.tried = []
        self.earlier = self.latest
        self._real, self._saved, self._tried, self.why_saved = None, None, [], ""
        self._proofs.clear()

    def simulate(self, changed: Session) -> None:
        self._tried.append(changed)
        self.picks["prove"] = False

    def try_fixes(self, question: Question, step: str = "") -> None:
        """Go on with the fixes of that question's answer, or with one step of a set-up."""
        result: Result[Any] = self.ask(question, overview=True)
        if step:
            changes = next((task.changes for task in result.answer.tasks if task.name == step), ())
        else:
            changes = result.fix_changes()
        if changes:
            self.simulate(self.read().after(changes))
            self.state.tried.append((cast(Saved, question), step))

    def try_answer(self, answer: str) -> None:
        self.try_fixes(self.call(answer).question)

    def can_try(self, answer: str) -> bool:
        return can_fix(self.call(answer))

    def try_again(self) -> None:
        """Repeat each Try it on the evidence as it now stands, so that no change of an earlier read is laid over it."""
        tried, self.state.tried, self._tried = self.state.tried, [], []
        for question, step in tried:
            with contextlib.suppress(IdkitError):  # what it was about is gone
                self.try_fixes(question, step)
        if self.picks["try_it"] and not tried:
            with contextlib.suppress(Unanswered):
                self.try_everything()

    @property
    def untried(self) -> Snapshot | None:
        """The evidence under the simulated changes, with all that was read since. None where there are none."""
        return cast(Overlaid, self._tried[0].source).underlying if self._tried else None

    def try_everything(self) -> None:
        self.try_fixes(self.main().question)

    @property
    def history(self) -> History:
        return self.state.histories.setdefault(self.picks["source"], History())

    def offers(self) -> list[Offer]:
        """Return the fixes that are on the page."""
        results = {self.ask(question, overview=True): None for question in self.asked}
        return [(trial.subjects, trial.changes) for result in results for trial in result.trials.values()]

    def undo(self) -> list[Block]:
        if not isinstance(self._real, Session) or self._real.snapshot.origin.simulated:
            return []
        return self.history.blocks(self._real.snapshot)

    def prove(self) -> None:
        self._proofs.clear()
        self.picks["prove"] = True

    # The steps that several guides have. `answer` names the method that gives the answer.

    def answer(self, answer: str) -> list[Block]:
        return body_blocks(self.call(answer))

    def fixes(self, answer: str) -> list[Block]:
        result = self.call(answer)
        return [verdict_block(result), *findings_blocks(result)] if result.verdict == "ok" else findings_blocks(result)

    def proof(self, answer: str) -> list[Block]:
        waiting = Text("Nothing is sent to STS until you ask.", muted=True)
        return proof_blocks(self.call(answer)) if self.picks["prove"] else [waiting]

    def provenance(self) -> list[Block]:
        origin = self.snapshot.origin
        who = {"Kubernetes user": origin.kube_user, "AWS caller": origin.aws_caller}
        where = {"Account": origin.account, "Region": origin.region}
        facts = Facts(tuple((name, value) for name, value in (who | where).items() if value))
        return [Text(f"Evidence: {provenance(self.snapshot)}"), facts]


def can_fix(result: Result) -> bool:
    return any(trial.harmless for trial in result.trials.values())


def _names(subject: str | tuple[str, ...]) -> set[str]:
    return {subject} if isinstance(subject, str) else set(subject)


def _within(subject: Any, namespace: str) -> Any:
    """Return the picked workload or workloads, less those of another namespace."""
    if isinstance(subject, tuple):
        return tuple(each for each in subject if _within(each, namespace))
    return subject if subject.startswith((f"{namespace}/", "arn:")) else ""
