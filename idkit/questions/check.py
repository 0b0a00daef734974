"""Which identity does each container get, and what is broken?"""

from collections.abc import Callable

from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.workloads import Workload
from idkit.model.finding import Finding
from idkit.model.snapshot import ReadKey
from idkit.questions.answers.model import SurveyQuestion
from idkit.questions.explain.recorded import failing_about, still_failing
from idkit.questions.survey import Survey, findings_about, first_look, survey


class Check(SurveyQuestion[Survey], frozen=True):
    who: str = ""
    namespace: str = ""

    def answer(self, evidence: Evidence, among: Callable[[Workload], bool] = bool) -> Survey:
        answer = survey(evidence, self.who, self.namespace, among)
        answer.findings += still_failing(evidence, answer, self.who, self.namespace)
        return answer

    def prefetch(self, evidence: Evidence) -> None:
        if not self.who and not self.namespace:
            has_looked = evidence.snapshot.has_read(ReadKey("events"))  # they come with what a first look asks for
            still_failing(evidence, Survey([], "") if has_looked else first_look(evidence))

    def recheck(self, evidence: Evidence, subject: str) -> list[Finding]:
        own = super().recheck(evidence, subject) if self.who else []
        return [*own, *findings_about(evidence, subject), *failing_about(evidence, subject)]
