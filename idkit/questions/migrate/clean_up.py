"""Taking away one service account's old setup, once all of its pods run on Pod Identity."""

from collections.abc import Iterator, Sequence

from idkit.analysis.controllers import object_routes, routes_with
from idkit.analysis.controllers.installed import image_shortfall, recognitions
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import annotate, edit_template, one_or_many, set_trust
from idkit.analysis.fixes.order import ordered, with_values
from idkit.analysis.identity.identities import next_identities, running_identities
from idkit.analysis.identity.index import uses_of
from idkit.analysis.identity.nodes import metadata_proxy, role_key
from idkit.analysis.identity.walk import provider_arn, subject_of
from idkit.analysis.identity.who import resolve
from idkit.analysis.identity.workloads import users_of
from idkit.analysis.rules import EVIDENCE_MISSING
from idkit.iam.document import Statement, conditions, principals, statements
from idkit.iam.wildcards import matches
from idkit.model.addons import KINDS
from idkit.model.changes import Change, PodAnnotationEdit
from idkit.model.finding import Finding
from idkit.model.reads import reading
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey
from idkit.model.text import listed
from idkit.questions.explain.failures import fetched
from idkit.questions.migrate.associate import PlanBuilder
from idkit.questions.migrate.rows import EVERY_ROW, Candidate, worded


def clean_up(evidence: Evidence, rows: Sequence[Candidate], confirmed: Sequence[str], most_trails: int) -> list[Change]:
    """Fill in the rows, and return their changes. Each row that is withheld says what it waits for."""
    builder, trails = PlanBuilder(evidence), set[str]()
    for row in rows:
        row.waits_for, said = _too_early(evidence, row), len(row.reasons)
        changes = [] if row.waits_for else _removals(builder, row)
        if changes:
            row.waits_for = _users_unseen(evidence)
        if changes and not row.waits_for and not row.answers_to(*set(confirmed) - {EVERY_ROW}):
            row.waits_for = _in_doubt(row)
            row.needs_word = bool(row.waits_for)
        if changes and not row.waits_for and not row.answers_to(*confirmed):
            if len(trails) < most_trails:
                trails.add(row.own_role)
                evidence.request(ReadKey("trail", row.own_role))
            row.waits_for = _unproven(evidence, row)
            row.needs_word = bool(row.waits_for)
        if row.waits_for:
            row.reasons[said:] = [f"Its clean-up waits for {row.waits_for}."]  # and no word yet of what may go
        else:
            row.changes = ordered(map(builder.make, changes))
    return builder.changes


def withheld(rows: Sequence[Candidate]) -> Iterator[Finding]:
    """Yield one finding for all rows that wait for the same thing."""
    for alike in grouped((row.waits_for, row) for row in rows if row.waits_for).values():
        names = [row.name for row in alike]
        yield worded("withheld", EVIDENCE_MISSING, f"clean-up of {names[0]}", row=alike[0], names=names)


def _too_early(evidence: Evidence, row: Candidate) -> str:
    """Return what the clean-up waits for that the user's confirmation can't replace."""
    if evidence.snapshot.origin.simulated:
        return "a fresh read of the cluster, since this evidence is simulated"
    needs = [*row.identity.assignment.needs, ReadKey("pods", row.namespace)]
    if lacking := [need for need in needs if not evidence.request_and_check(need)]:
        return f"a read of {reading(lacking[0]).title}"
    if row.source != "pod-identity" or not row.association:
        return "every pod to run on Pod Identity"
    if down := [pod.name for w in row.workloads for pod in w.pods if not pod.ready and not pod.terminating]:
        return f"pod {listed(down, 3)} to be ready"
    if fault := next((finding for finding in row.findings if finding.severity in ("error", "unknown")), None):
        return f"`{fault.rule.name}` to be gone, since its old setup is its way back"
    user = _still_used_by(evidence, row)
    return user and f"{user} to stop using its IRSA setup"


def _in_doubt(row: Candidate) -> str:
    """Return what a row waits for that may not work on Pod Identity. A word for all rows won't do."""
    if row.denied:
        return f"its denied call to be cured, or `--confirmed {row.name}`"
    for identity in row.served:
        known = (found.shortfall("pod-identity") for found in recognitions(identity))
        if short := next(filter(None, known), None) or image_shortfall(identity, "pod-identity"):
            return f"an upgrade, or `--confirmed {row.name}`, since it {short.says}"
    return ""


def _users_unseen(evidence: Evidence) -> str:
    """Return the read that would show what else uses the old setup, or nothing."""
    if evidence.snapshot.origin.narrowed:
        return "the whole evidence, since a shared copy leaves out who else uses the old setup"
    refused = (need for need in _kinds_unread(evidence) if evidence.snapshot.outcome(need))
    return next((f"a read of {reading(need).title}" for need in refused), "")


@cached
def _kinds_unread(evidence: Evidence) -> list[ReadKey]:
    """Return the listings that weren't read, of the controllers that run."""
    untracked = Evidence(evidence.snapshot)
    object_routes(untracked)
    return [need for need in untracked.needs if need.what in KINDS]


def _unproven(evidence: Evidence, row: Candidate) -> str:
    if not row.last_call:
        return "a real call by Pod Identity, and none has been seen"
    association = row.association
    since = max(association.created, association.modified) if association else ""
    errors = [each.failure.error for w in row.workloads for each in fetched(evidence, resolve(evidence, w.subject))]
    if error := next((error for error in errors if not error.time or error.time >= since), None):
        return f"your word, since a failure was recorded after the move: {error.summary.rstrip('.')}"
    # A dump can't show that a kind has no objects.
    kinds = [need.what for need in _kinds_unread(evidence)]
    return f"a read of {listed(kinds)}, or your word that none uses its IRSA setup" if kinds else ""


def _removals(builder: PlanBuilder, row: Candidate) -> list[Change]:
    evidence, assignment = builder.evidence, row.identity.assignment
    changes: list[Change] = []
    if assignment.annotated:
        changes.append(annotate(evidence, row.namespace, row.service_account, None))
    roles = [assignment.annotated, assignment.role, row.role]
    by_kube2iam = False
    for workload in row.workloads:
        if workload.template and (named := workload.template.annotations.get(role_key(evidence))):
            changes += edit_template(workload, [PodAnnotationEdit(role_key(evidence), before=named, after=None)])
            roles.append((proxy := metadata_proxy(evidence)) and proxy.arn(named))
            by_kube2iam = True
    for arn in dict.fromkeys(filter(None, roles)):
        role = evidence.principal(arn) and builder.role(arn)
        if not role or role.trust is None:
            row.note("trust-unread", role=arn)
            continue
        old = statements(role.trust)
        kept = [s for statement in old if (s := _without_subject(evidence, row, arn, statement))]
        if by_kube2iam and (node := row.identity.node.role) and not _reached_through_a_node(evidence, arn):
            kept = [each for each in kept if each.get("Effect") != "Allow" or principals(each) != [("AWS", node)]]
        if kept and kept != old:
            changes.append(set_trust(role, kept))
        elif old and not kept:
            row.note("role-left-over", role=arn)
    return changes


def _still_used_by(evidence: Evidence, row: Candidate) -> str:
    for workload in users_of(evidence, row.namespace, row.service_account):
        for identity in (*running_identities(evidence, workload), *next_identities(evidence, workload)):
            stays = not (identity.running and identity.pods[0].terminating)
            if stays and identity.credentials.source == "irsa" and identity.service_account == row.service_account:
                return f"container `{identity.container.name}` of `{workload.subject}`"
    account, subjects = (row.namespace, row.service_account), {workload.subject for workload in row.workloads}
    annotated = row.identity.assignment.annotated
    for route in (each for name in ("/".join(account), *sorted(subjects)) for each in routes_with(evidence, name)):
        hops = route.walk.hops if route.walk else ()
        if hops and hops[0].kind == "pod-identity" and hops[0].service_account == account:
            continue
        by_token = any(hop.kind == "web-identity" and hop.service_account == account for hop in hops)
        by_annotation = route.serves in subjects and (route.walk is None or any(hop.role == annotated for hop in hops))
        if by_token or (annotated and by_annotation):
            return route.what
    return ""


def _without_subject(evidence: Evidence, row: Candidate, role: str, statement: Statement) -> Statement | None:
    """Return the statement without this service account, or None where that was all that it let in."""
    own = subject_of(row.namespace, row.service_account)
    if statement.get("Effect") != "Allow" or ("Federated", provider_arn(evidence, role)) not in principals(statement):
        return statement
    for operator, key, values in conditions(statement):
        if key.lower() != f"{evidence.issuer}:sub".lower() or operator not in ("StringEquals", "StringLike"):
            continue
        if own in values:
            rest = [value for value in values if value != own]
            return with_values(statement, operator, key, one_or_many(rest)) if rest else None
        if any(matches(value, own) for value in values):
            row.note("wildcard-stays")
    return statement


def _reached_through_a_node(evidence: Evidence, role: str) -> bool:
    unseen = evidence.snapshot.origin.narrowed or not evidence.was_read(ReadKey("pods"))
    return unseen or any(walk.start for walk in uses_of(evidence, role))
