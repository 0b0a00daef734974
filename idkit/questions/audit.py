"""Who can do too much?"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.index import users_of_role
from idkit.analysis.identity.nodes import node_roles
from idkit.analysis.identity.walk import POD_SERVICE, provider_arn
from idkit.analysis.identity.workloads import Workload
from idkit.analysis.rules import unread
from idkit.analysis.rules.escalation import check_open_namespaces, check_other_paths, check_power
from idkit.analysis.rules.trust import check_open_roles
from idkit.iam.document import named_in
from idkit.model.finding import Finding
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey
from idkit.model.text import counted
from idkit.questions.answers.model import Answer, SurveyQuestion
from idkit.questions.survey import check_coverage, where_it_looked, workloads_of_namespace


@dataclass(eq=False, repr=False)
class Audited(Answer):
    roles: dict[str, list[tuple[Any, ...]]] = field(default_factory=dict)  # the rows of each table of roles


class Audit(SurveyQuestion[Audited], frozen=True):
    namespace: str = ""

    def answer(self, evidence: Evidence) -> Audited:
        workloads = workloads_of_namespace(evidence, self.namespace)
        evidence.request(ReadKey("iam-roles", evidence.account))
        findings = [*check_excess(evidence, workloads), *check_coverage(evidence, self.namespace)]
        lacking = [need for need in evidence.needs if need.what in ("iam-roles", "associations")]
        if lacking := lacking + ([] if evidence.issuer else [ReadKey("cluster")]):
            findings.append(unread(evidence, "roles", "which roles the workloads could reach", lacking))
        scope = f"what {counted(len(workloads), 'workload')} can reach{where_it_looked(evidence, self.namespace)}"
        reads = (key.partition(" ") for key, read in evidence.snapshot.reads.items() if read.outcome == "ok")
        accounts = ", ".join(sorted(account for what, _, account in reads if what == "iam-roles"))
        where = f"found in {scope}, among the roles of {accounts}."
        sentence = f"No administrator, escalation or open trust {where}"
        return Audited(findings, sentence, if_warned=f"No error {where}", roles=_role_tables(evidence))

    def hidden_by(self, evidence: Evidence, answer: Answer, accepted: set[str]) -> list[Finding]:
        roles = grouped((each.subject, each.role) for each in answer.findings if each.path and each.subject in accepted)
        workloads = (each for each in workloads_of_namespace(evidence, self.namespace) if each.subject in roles)
        return causes_first(f for each in workloads for f in check_other_paths(evidence, each, {*roles[each.subject]}))

    def recheck(self, evidence: Evidence, subject: str) -> list[Finding]:
        """Only an open trust has a fix to try."""
        return [finding for finding in check_excess(evidence, ()) if finding.subject == subject]


def check_excess(evidence: Evidence, workloads: Iterable[Workload]) -> Iterator[Finding]:
    """Report the workloads that can be an administrator, and each open trust under its users, as `check` does."""
    yield from causes_first(finding for workload in workloads for finding in check_power(evidence, workload))
    yield from check_open_namespaces(evidence)
    for finding in check_open_roles(evidence):
        users = [workload.subject for workload in users_of_role(evidence, finding.role)]
        yield from (replace(finding, subject=subject, severity="error") for subject in users or [finding.role])


def causes_first(findings: Iterable[Finding]) -> list[Finding]:
    """Put the shortest paths first: whoever holds a right comes before those who can act as the holder."""
    return sorted(findings, key=lambda finding: len(finding.path))


def _role_tables(evidence: Evidence) -> dict[str, list[tuple[Any, ...]]]:
    unused: list[tuple[Any, ...]] = []
    other_issuers: list[tuple[Any, ...]] = []
    shared: list[tuple[Any, ...]] = []
    for role in evidence.snapshot.principals.values():
        trusted = set(named_in(role.trust))
        own = provider_arn(evidence, role.arn)
        others = sorted(name for name in trusted - {own} if evidence.issuer and ":oidc-provider/oidc.eks." in name)
        other_issuers += ((role.arn, name.partition("/")[2], role.last_used or None) for name in others)
        users = [] if role.arn in node_roles(evidence) else [w.subject for w in users_of_role(evidence, role.arn)]
        if users[1:]:
            shared.append((role.arn, users))
        elif not users and trusted & {own, POD_SERVICE} and evidence.snapshot.has_read(ReadKey("pods")):
            unused.append((role.arn, role.last_used or None))
    return {"unused_roles": unused, "other_issuers": other_issuers, "shared_roles": shared}
