"""The guides that ask what one caller may do: a denied call, a path through roles, and access to the cluster."""

import contextlib
import shlex
from collections.abc import Sequence
from functools import partial
from typing import Any

from idkit.analysis.identity.who import role_named
from idkit.api.arguments import pairs
from idkit.api.cluster import names
from idkit.exceptions import IdkitError
from idkit.iam.arn import name_of, parse_arn
from idkit.model.record import grouped
from idkit.notebook import choices
from idkit.notebook.base import WORST_FIRST, Guide, Unanswered, can_fix
from idkit.notebook.inputs import Choice, Picks, say, split_names
from idkit.notebook.moves import SetUpGuide
from idkit.notebook.triage import ErrorGuide
from idkit.questions.answers.model import Question
from idkit.questions.answers.result import Result
from idkit.questions.calls import Assume, Can, Reach, fitting
from idkit.questions.follow import Access
from idkit.questions.set_up import Progress, SetUpChain
from idkit.render.blocks import Block, Card, Code, Details, Facts, Text
from idkit.render.cards import findings_blocks
from idkit.sources.errors import LoggedError

_STRAIGHT_QUOTES = str.maketrans("“”‘’", "\"\"''")
_MAX_SHOWN = 5
_OF_PODS = ("exec", "logs")  # kubectl's words that need no resource


class AccessDenied(ErrorGuide):
    """Paste an error, get its cause."""

    def main(self) -> Result:
        """Return the error's answer, unless a further call that the page lists fares worse."""
        if not self.picks["action"]:
            return self.explained()
        if self._has_error and self.explained().verdict != "ok":
            return self.explained()
        return min(self._answers(), key=lambda result: WORST_FIRST.index(result.verdict))

    def about(self) -> list[Block]:
        caller = self._behind_the_error() or self.picks["who"]
        return [Facts((("Caller", caller),) if caller else ()), self.picked(), *self._set_aside()]

    def pick(self, name: str, value: Any) -> None:
        followed = self._own_errors() if name == "who" else ()
        super().pick(name, value)
        if followed and not self._own_errors():  # the further calls were picked for the error's caller
            self.forget_subject()

    @property
    def _has_error(self) -> bool:
        return self.unrecognised or (self.pasted and bool(self._followed_errors()))

    def _followed_errors(self) -> tuple[LoggedError, ...]:
        if not self.picks["who"]:
            self.needed("error")
        return self._own_errors() if self.state.picked_last else self.errors

    def calls(self) -> list[tuple[tuple[str, ...], str]]:
        """Return the actions, grouped by the resource that each is asked on."""
        walks = self.explained().answer.walks if self._has_error else []
        denied = dict.fromkeys(call.action.name for walk in walks for call in walk.calls)
        actions = denied if denied and not self.picks["action"] else self.actions()
        groups = grouped((self.picks["resource"] or self._resource_for(action), action) for action in actions)
        return [(tuple(group), resource) for resource, group in groups.items()]

    def _resource_for(self, action: str) -> str:
        """Return an error's resource if the action works on that kind, or else its bucket or the bucket's objects."""
        named = [error.resource for error in self._own_errors() if error.resource and parse_arn(error.resource)]
        return next(iter(fitting(action, named)), "")

    def context(self) -> dict[str, tuple[str, ...]]:
        return read_context(self.picks["context"])

    def _answers(self) -> list[Result]:
        calls = self.calls()
        asked = partial(Can, self.caller(), context=self.context(), resource_account=self.picks["resource_account"])
        return [self.ask(asked(actions, names(resource))) for actions, resource in calls]

    def can_try_calls(self) -> bool:
        return any(map(can_fix, self._answers()))

    def try_calls(self) -> None:
        for place in range(len(self.calls())):
            self.try_fixes(self._answers()[place].question)

    def caller(self) -> str:
        return self._behind_the_error() or str(self.needed("who"))

    def _behind_the_error(self) -> str:
        if not self.errors or not self._has_error:
            return ""
        answer = self.explained().answer
        shown = (walk.subject for walk in answer.walks)
        return answer.workload or next(iter([*shown, *self.blamed(self.errors, self.picks["who"])]), "")

    def error_cards(self) -> list[Block]:
        self.needed("error")
        errors = self.errors
        blocks: list[Block] = []
        for error in errors[:_MAX_SHOWN]:
            named = {"Caller": error.principal, "Action": error.action, "Resource": error.resource, "SDK": error.sdk}
            facts = Facts((*((name, value) for name, value in named.items() if value), ("Seen", f"{error.count:,}×")))
            blocks.append(Card("info", error.summary, (facts, Code(error.excerpt))))
        if len(errors) > _MAX_SHOWN:
            blocks.append(Text(f"The text holds {len(errors) - _MAX_SHOWN:,} more kinds of error.", muted=True))
        return blocks or [Text(say("pasted", pasted=True))]

    def more_fixes(self) -> list[Block]:
        answers = self._answers() if self.picks["action"] else []
        return [block for result in answers for block in findings_blocks(result)]


def read_context(text: str) -> dict[str, tuple[str, ...]]:
    """Read KEY=VALUE pairs, apart by spaces or commas, and quoted as in a shell. A repeated key makes a list."""
    words = shlex.shlex(text.translate(_STRAIGHT_QUOTES), posix=True)
    words.whitespace, words.whitespace_split, words.commenters = f"{words.whitespace},", True, ""
    try:
        given = pairs(words, "`--context`", advice=say("bad-context"))
    except ValueError as error:
        raise IdkitError(f"The context can't be read: {str(error).lower()}.") from error
    return {key: tuple(values) for key, values in grouped(given).items()}


class CrossAccount(SetUpGuide):
    """Can this caller assume these roles in turn, and which side refuses?"""

    def with_next_step(self) -> list[Block]:
        """Draw the answer, and what the set-up still lacks. That comes first where the answer has nothing to fix."""
        answer = self.answer("main")
        with contextlib.suppress(IdkitError):  # the set-up's own cell says what it lacks
            if (task := self.task()).done is False:
                where = Text(say("where-to-go-on", task=task))
                card = Card("todo", say("next-step", task=task, **self.counts()), (where,))
                return [card, *answer] if self.main().verdict == "ok" else [*answer, card]
        return answer

    def set_up(self) -> Result[Progress]:
        picks, who, roles = self.picks, self.needed("who"), self.needed("roles")
        rights = picks["policy"], split_names(picks["action"]), names(self.picks["resource"])
        return self.ask(SetUpChain(who, roles, _external_ids(picks), *rights, picks["as_target"]))

    def all_steps(self) -> list[Block]:
        result = self.set_up()
        blocks = [self.draw_task(task, self.title(task)) for task in result.answer.tasks] or findings_blocks(result)
        if message := "\n\n".join(f"{ask.title}:\n{ask.text}" for ask in result.answer.for_owners):
            blocks.append(Details("A message for the other account's owners", (Code(message, runnable=True),), True))
        return blocks

    def try_everything(self) -> None:
        self.try_fixes(self.main().question)
        if self.picks["roles"]:
            super().try_everything()

    def onward(self) -> tuple[str, ...]:
        """Return the roles that the caller assumes itself. EKS assumes a target role for it."""
        if self.picks["as_target"] and self.set_up().verdict != "ok":
            raise Unanswered("Finish setting up the target role first.")
        return tuple(self.picks["roles"][1:] if self.picks["as_target"] else self.picks["roles"])

    def chain(self) -> tuple[str, ...]:
        if self.needed("roles") and not self.onward():
            raise Unanswered("EKS assumes the target role, and the caller assumes no further one.")
        return self.onward()

    def main(self) -> Result:
        if self.picks["as_target"]:
            return self.set_up()
        if self.picks["action"] and (not self.picks["roles"] or self.assumed().verdict == "ok"):
            return self.called()
        return self.assumed()

    def picks_from(self, questions: Sequence[Question]) -> Picks:
        picks = self.picks | super().picks_from(questions)
        return picks | _ids_by_hop(picks["roles"], _external_ids(picks))

    def pick(self, name: str, value: Any) -> None:
        if name == "roles":  # an external id stays with its role, as roles come and go
            self.picks |= _ids_by_hop(value, _external_ids(self.picks))
        super().pick(name, value)

    def earlier_hops(self) -> list[Choice]:
        return [(name_of(role), role) for role in self.picks["roles"][:-1]]

    def reachable(self) -> list[Choice]:
        if self.picks["who"]:
            self.ask(Reach(self.picks["who"]), overview=True)  # on a live source, this reads the roles within reach
        return choices.roles(self)

    def duration(self) -> int | None:
        duration = self.picks["duration"]
        if duration and not duration.isdecimal():
            raise IdkitError(f"The duration is a number of seconds, not {duration!r}.")
        return int(duration) if duration else None

    def assumed(self) -> Result:
        who, roles = self.needed("who"), self.chain()
        return self.proven(Assume(who, roles, duration=self.duration(), external_ids=self.external_ids()))

    def external_ids(self) -> dict[str, str]:
        by_eks = self.picks["roles"][:1] if self.picks["as_target"] else ()
        return {role: sent for role, sent in _external_ids(self.picks).items() if role not in by_eks}

    def called(self) -> Result:
        call = self.needed("who"), self.actions(), names(self.picks["resource"])
        return self.ask(Can(*call, self.onward(), external_ids=self.external_ids()))

    def target(self) -> str:
        evidence, last = self.set_up().evidence, self.picks["roles"][-1]
        if not evidence.exists(role_named(evidence, last)):
            raise Unanswered("The last role doesn't exist, or wasn't read.")
        return str(last)


def _external_ids(picks: Picks) -> dict[str, str]:
    roles, last = picks["roles"], picks["external_id"]
    return dict(pairs(picks["external_id_for"], "`--external-id-for`")) | ({roles[-1]: last} if roles and last else {})


def _ids_by_hop(roles: Sequence[str], given: dict[str, str]) -> Picks:
    """Return the picks that send each role its external id."""
    ids = {role: given.get(role) or given.get(name_of(role), "") for role in roles}
    last = ids.pop(roles[-1]) if roles else ""
    return {"external_id": last, "external_id_for": tuple(f"{role}={sent}" for role, sent in ids.items() if sent)}


class ClusterAccess(Guide):
    """Does this person, pipeline or Lambda get into the cluster, and may it do that?"""

    def main(self) -> Result:
        return self.may() if self._has_request else self.gets_in()

    def pick(self, name: str, value: Any) -> None:
        """Take a principal's bare name for its ARN, where only one in the list has it."""
        listed = choices.of_the_account(self, "principals") if name == "who" and self.is_read else []
        named = {arn for _, arn in listed if name_of(arn) == value}
        super().pick(name, named.pop() if len(named) == 1 else value)

    def who(self) -> str:
        return str(self.picks["who"] or self.snapshot.origin.aws_caller or self.needed("who"))

    def gets_in(self) -> Result:
        return self.ask(Access(self.who(), self.picks["via"], namespace=self.picks["namespace"]))

    @property
    def _has_request(self) -> bool:
        return bool(self.picks["verb"] and (self.picks["resource"] or self.picks["verb"] in _OF_PODS))

    def _request(self) -> tuple[str, str]:
        return self.needed("verb"), self.picks["resource"] if self._has_request else self.needed("resource")

    def requested(self, name: str) -> str:
        """Return the pick of the verb or the resource, once both are there and the principal gets in."""
        self._request()
        if self.gets_in().verdict == "broken":
            raise Unanswered("It doesn't get in, so its rights don't matter yet.")
        return str(self.picks[name])

    def may(self) -> Result:
        namespace = self.picks["in_namespace"] or self.picks["namespace"]
        return self.ask(Access(self.who(), self.picks["via"], *self._request(), namespace))

    def scopes(self) -> list[Choice]:
        return [("the whole cluster", "*"), *choices.namespaces(self)]

    def mode(self) -> list[Block]:
        cluster = self.snapshot.cluster
        return [Facts((("Authentication mode", (cluster and cluster.authentication_mode) or "unknown"),))]
