"""What would it take to move these workloads to Pod Identity?"""

from idkit.chain.evidence import Evidence
from idkit.problems import IdkitError
from idkit.questions.check import units_of_namespace
from idkit.questions.model import Answer, Migrate
from idkit.questions.who import resolve
from idkit.rules.unread import unread
from idkit.snapshot.model import EVERYWHERE, Need
from idkit.trials.migration.plan import make_plan
from idkit.trials.migration.rows import worth_moving

_NOTHING = "No workload has a role of its own to move. To move one off its node's role, name it."


def migrate(evidence: Evidence, question: Migrate) -> Answer:
    named = [resolve(evidence, name) for name in question.who]
    if principal := next((who for who in named if not who.units), None):
        raise IdkitError(f"{principal.name} is an ARN. Name a workload or a service account as NAMESPACE/NAME.")
    units = [unit for who in named for unit in who.units]
    units = units or [unit for unit in units_of_namespace(evidence, question.namespace) if worth_moving(evidence, unit)]
    plan = make_plan(evidence, units, question.clean_up, question.leave_out)
    findings = list(plan.findings)
    pods = Need("pods", question.namespace or EVERYWHERE)
    if not named and not evidence.has(pods) and not units:
        findings.append(unread(evidence, "pods", "what there is to move", [pods]))
    statuses = [row.status for row in plan.rows]
    counts = ", ".join(
        f"{statuses.count(status)} {status}" for status in ("ready", "blocked", "done") if status in statuses
    )
    sentence = f"Service accounts for Pod Identity: {counts}." if counts else _NOTHING
    if question.clean_up:
        count = sum(bool(row.changes) for row in plan.rows)
        sentence = f"Old wiring to remove for {count} of {len(statuses)} service accounts."
    return Answer(findings, sentence, plan=plan)
