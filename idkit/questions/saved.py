"""The questions that a filled notebook holds."""

import msgspec

from idkit.analysis.evidence import Evidence
from idkit.exceptions import IdkitError
from idkit.questions.answers.model import Answer, Question
from idkit.questions.answers.partial import left_out
from idkit.questions.audit import Audit
from idkit.questions.calls import Assume, Calls, Can, Reach
from idkit.questions.check import Check
from idkit.questions.explain import Explain
from idkit.questions.follow import Access
from idkit.questions.migrate import Migrate
from idkit.questions.review.question import Review
from idkit.questions.set_up import SetUp, SetUpChain

Saved = Check | Assume | Can | Calls | Review | Access | Explain | Migrate | Reach | SetUp | SetUpChain | Audit


class Uncovered(Question, frozen=True):
    """Stands in for a question that names a workload which a shared copy left out."""

    who: str
    why: str

    def answer(self, evidence: Evidence) -> Answer:
        return Answer([left_out(self.who, f"anything of `{self.who}`", self.why)], "")


def read_questions(text: str) -> list[Question]:
    try:
        return [*msgspec.json.decode(text or "[]", type=list[Saved])]
    except (msgspec.MsgspecError, RecursionError) as error:
        raise IdkitError(f"The questions saved in the notebook are damaged ({error}). Run it again.") from error
