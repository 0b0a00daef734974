"""Follows one caller: into further roles, to an AWS call, or into the cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from idkit.analysis.access import authentication_of, authorize_all, operations_of
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.identities import ContainerContext, running_identities
from idkit.analysis.identity.nodes import node_roles
from idkit.analysis.identity.walk import AssumeRole, CredentialPath, from_identity, from_principal
from idkit.analysis.identity.who import Selection, resolve, role_named
from idkit.analysis.rules import unread
from idkit.analysis.rules.access import check_authentication, check_authorization, node_types
from idkit.analysis.rules.hops import check_walk
from idkit.analysis.rules.injection import STALE
from idkit.analysis.rules.permissions import FindingSubject
from idkit.analysis.rules.workloads import about_container, check_workload, is_unforeseeable
from idkit.exceptions import IdkitError
from idkit.iam.arn import name_of, principal_key
from idkit.iam.context import Missing
from idkit.model.finding import Finding
from idkit.model.snapshot import ReadKey
from idkit.questions.answers.model import Answer, Question
from idkit.questions.answers.partial import doubt_cut_mappings
from idkit.questions.survey import no_such_namespace


def follow(
    evidence: Evidence, who: Selection, onward: Callable[[CredentialPath], CredentialPath]
) -> tuple[list[Finding], list[CredentialPath]]:
    """Return the findings from WHO's credentials to the end of `onward`."""
    if not who.workloads:
        walk = onward(from_principal(evidence, who.name))
        return list(check_walk(about_principal(evidence, who.name), walk)), [walk]
    findings, walks = [], []
    for identity in who.identities:
        workload = identity.workload
        walk = onward(from_identity(identity))
        own = check_workload(evidence, workload, identity.container.name, declared=False)
        if is_unforeseeable(identity):
            findings += own
            walks.append(CredentialPath(evidence, identity, None))
            continue
        if walk.works and _running_pods_fail(identity, onward):
            why = "But it isn't enough for this, and a new pod's role is."
            own = [replace(f, severity="error", message=f"{f.message} {why}") if f.rule is STALE else f for f in own]
        broken = any(finding.severity == "error" for finding in own)
        if not (broken and identity.assignment.mode and not identity.credentials.injected):
            own += check_walk(about_container(identity), walk, walk.first_hops)
        if walk.works is None and not any(finding.severity in ("error", "unknown") for finding in own):
            why = identity.credentials.why or "its role was not read"
            if identity.credentials.source == "static-keys":
                why = "its static keys belong to someone idkit can't see"
            doubt = f"who `{workload.subject}` is to AWS: {why}"
            own.append(unread(evidence, workload.subject, doubt, identity.credentials.needs))
        findings += own
        walks.append(walk)
    return findings, walks


def about_principal(evidence: Evidence, arn: str) -> FindingSubject:
    return FindingSubject(evidence, arn, f"`{name_of(arn)}`")


def _running_pods_fail(identity: ContainerContext, onward: Callable[[CredentialPath], CredentialPath]) -> bool:
    running = running_identities(identity.evidence, identity.workload)
    twins = (other for other in running if other.container.name == identity.container.name)
    stale = (other for other in twins if other.credentials != identity.credentials)
    return any(onward(from_identity(other)).works is False for other in stale)


def assumptions(
    evidence: Evidence, roles: Sequence[str], external_id: str = "", external_ids: Mapping[str, str] | None = None
) -> list[AssumeRole]:
    """Return a step for each role. `external_id` is for the last, and `external_ids` for the roles that it names."""
    arns = [role_named(evidence, role) for role in roles]
    ids = {}
    for role, sent in (external_ids or {}).items():
        fitting = [arn for arn in arns if principal_key(arn) == principal_key(role_named(evidence, role))]
        fitting = fitting or [arn for arn in arns if name_of(arn) == role.strip()]
        if len(set(fitting)) != 1:
            known = ", ".join(arns) or "no role"
            raise IdkitError(f"An external id is given for {role}, which isn't one of the roles to assume: {known}.")
        ids[principal_key(fitting[0])] = sent
    steps = [AssumeRole(arn, ids.get(principal_key(arn)) or Missing.ABSENT) for arn in arns]
    if steps and external_id:
        if steps[-1].external_id not in (external_id, Missing.ABSENT):
            raise IdkitError(f"Two different external ids are given for the last hop, into {arns[-1]}.")
        steps[-1] = replace(steps[-1], external_id=external_id)
    return steps


class Access(Question[Answer], frozen=True):
    """Does this principal get into the cluster, and may it do that?"""

    who: str
    via: tuple[str, ...] = ()
    verb: str = ""
    resource: str = ""
    namespace: str = ""
    external_ids: dict[str, str] = {}  # by the role that a hop leads into
    elsewhere: bool = False  # it calls another cluster, so this evidence shows only who it is when it does

    def answer(self, evidence: Evidence) -> Answer:
        namespace = "" if self.namespace == "*" else self.namespace or "default"
        operations = operations_of(evidence, self.verb, self.resource, namespace) if self.verb or self.resource else []
        who, steps = resolve(evidence, self.who), assumptions(evidence, self.via, external_ids=self.external_ids)
        findings, walks = follow(evidence, who, lambda walk: walk.then(steps))
        caller, name = walks[0].caller, name_of(who.name)
        if_ok = f"`{name}` calls the other cluster as `{caller.name}`." if caller else ""
        answer = Answer(findings, if_ok, walks=walks)
        if caller is None or self.elsewhere:
            return answer
        subject = who.workloads[0].subject if who.workloads else who.name
        answer.authentication = authentication = authentication_of(evidence, caller)
        node_type = node_types(evidence).get(caller.arn, "") if caller.arn in node_roles(evidence) else ""
        refusals = list(check_authentication(evidence, subject, authentication, node_type))
        for_nodes = node_type or (authentication.entry and authentication.entry.type not in (None, "STANDARD"))
        if for_nodes and not refusals and not evidence.request_and_check(ReadKey("nodes")):
            doubt = f"whether the mapping of `{caller.name}` suits its nodes"
            refusals = [unread(evidence, subject, doubt, [ReadKey("nodes")])]
        answer.findings += refusals
        answer.if_ok = f"`{name}` gets into the cluster as `{authentication.username}`."
        if operations and authentication.gets_in and not refusals:
            answer.authorization = authorize_all(evidence, authentication, operations)
            denials = check_authorization(evidence, subject, authentication, answer.authorization, operations)
            absent = no_such_namespace(evidence, operations[0].namespace) if self.namespace else ""
            answer.findings += (replace(each, message=f"{each.message} {absent}".strip()) for each in denials)
            may = " and ".join(map(str, operations))
            answer.if_ok = f"`{name}` gets into the cluster, and may {may}. {absent}".strip()
        doubt_cut_mappings(evidence, answer)
        return answer
