"""The rows of each DataFrame, from the function of its name. model/data/tables.yaml declares their columns."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from idkit.analysis.access import Authentication, authentication_of
from idkit.analysis.controllers.installed import scan_command, sdks_of
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.environment import ROLE_ANNOTATION
from idkit.analysis.identity.identities import current_identities, main_identity, next_identities, running_identities
from idkit.analysis.identity.index import users_of_role
from idkit.analysis.identity.nodes import instance_id, node_traits
from idkit.analysis.identity.requests import identity_policies, named_caller
from idkit.analysis.identity.who import wants_aws, who_again
from idkit.analysis.identity.workloads import top_owner
from idkit.analysis.resources import allowed_actions, resources_of, verdict_on
from idkit.analysis.rules.network import exchange_of, pulls_of
from idkit.iam.arn import account_of, is_role_arn, name_of, parse_arn, without_path
from idkit.iam.document import Statement, conditions, principals, statements, texts
from idkit.model.aws import Principal
from idkit.model.finding import Finding
from idkit.model.kube import rows_of
from idkit.model.record import Document
from idkit.model.resources import KNOWN
from idkit.model.snapshot import EVERYWHERE, ReadKey, Snapshot
from idkit.model.text import first_sentence
from idkit.questions.answers.result import Result
from idkit.questions.check import Check
from idkit.questions.explain.case import only
from idkit.questions.explain.failures import distinct_failures, failures_in_scope, place_of
from idkit.questions.explain.pipeline import explain_error
from idkit.questions.explain.recorded import report_of
from idkit.questions.survey import Survey, workloads_of_namespace, worst_first
from idkit.render import tables
from idkit.render.cards import fault_numbers
from idkit.render.frames import typed_frame
from idkit.render.tables import Row, schema

if TYPE_CHECKING:
    from pandas import DataFrame

_SUBJECT = "system:serviceaccount:"


class Scope(NamedTuple):
    evidence: Evidence
    namespace: str  # empty for all

    def holds(self, namespace: str) -> bool:
        return self.namespace in ("", namespace)


def findings(result: Result) -> Iterator[Row]:
    return finding_rows(result.findings)


def finding_rows(found: list[Finding]) -> Iterator[Row]:
    for f, fault in zip(found, fault_numbers(found), strict=True):
        said = f.severity, f.rule.name, f.subject, f.message, f.role, f.advice
        yield *said, first_sentence(f.message), fault, f.rule.link.value


def gaps(result: Result) -> Iterator[Row]:
    return tables.gaps(result)


def hops(result: Result) -> Iterator[Row]:
    for row, route in zip(tables.hops(result), result.answer.routes, strict=True):
        onward = route.walk.hops[route.walk.first_hops :] if route.walk else ()
        caller = onward[0].caller if onward else route.walk.caller if route.walk else None
        via = [hop.role for hop in onward]
        yield *row[:4], *row[5:], caller.arn if caller else None, via if route.walk else None, via[-1] if via else None


def needs(result: Result[Survey]) -> Iterator[Row]:
    for (subject, *what), need in zip(tables.needs(result), worst_first(result.answer.needs), strict=True):
        namespace, _, workload = ("", "", "") if subject.startswith("arn:") else subject.partition("/")
        yield subject, namespace, workload, *what, need.call.caller.arn if need.call else None


def workloads(result: Result) -> Iterator[Row]:
    assert isinstance(result.question, Check)
    states = tables.states(result)
    for workload in workloads_of_namespace(result.evidence, result.question.namespace):
        identities = current_identities(result.evidence, workload)
        wanting = [identity for identity in identities if wants_aws(identity)]
        main, made = main_identity(wanting or identities), workload.resource
        yield (
            *(workload.subject, states.get(workload.subject, "ok"), workload.namespace, workload.name, workload.kind),
            *(len(workload.pods), main.service_account, main.credentials.source, main.credentials.role, bool(wanting)),
            *((str(made.manager), made.created) if made else (None, None)),
        )


def identities(scope: Scope) -> Iterator[Row]:
    for workload in workloads_of_namespace(*scope):
        for identity in running_identities(scope.evidence, workload):
            for row, pod in zip(tables.identity_rows(identity), identity.pods, strict=True):
                yield *row, workload.subject, workload.kind, pod.node


def images(scope: Scope) -> Iterator[Row]:
    for workload in workloads_of_namespace(*scope):
        by_name = {each.container.name: each for each in next_identities(scope.evidence, workload) if wants_aws(each)}
        for name, identity in by_name.items():
            place = workload.subject, name, identity.container.image, identity.credentials.source
            for found in (sdks := sdks_of(identity)):
                able = found.can_use("irsa"), found.can_use("pod-identity"), found.needed_for("pod-identity") or None
                yield *place, found.sdk.name, found.package, str(found.version), *able, None
            if not sdks:
                yield *place, *[None] * 6, scan_command(identity)


def pods(scope: Scope) -> Iterator[Row]:
    for pod in scope.evidence.snapshot.pods.values():
        if scope.holds(pod.namespace):
            kind, name = top_owner(scope.evidence, pod)
            place = pod.spec.service_account, pod.node, pod.phase
            yield pod.namespace, pod.name, kind, name, *place, f"{pod.namespace}/{name}", pod.ready, pod.created


def service_accounts(scope: Scope) -> Iterator[Row]:
    for account in scope.evidence.snapshot.service_accounts.values():
        if scope.holds(account.namespace):
            link, lacking = scope.evidence.association(account.namespace, account.name)
            annotated = account.annotations.get(ROLE_ANNOTATION)
            role = link.target_role or link.role if link else None if lacking else annotated
            named = annotated, link.role if link else None
            yield account.namespace, account.name, *named, str(account.manager), _role(role), account.created


def associations(scope: Scope) -> Iterator[Row]:
    scope.evidence.request(ReadKey("associations", scope.namespace or EVERYWHERE))
    for link in scope.evidence.snapshot.associations.values():
        if scope.holds(link.namespace):
            scope.evidence.association(link.namespace, link.service_account)
            roles = link.role, link.target_role, not link.tags_disabled
            yield link.namespace, link.service_account, *roles, link.id, link.created, link.modified


def nodes(scope: Scope) -> Iterator[Row]:
    for node in scope.evidence.snapshot.nodes.values():
        traits = node_traits(scope.evidence, node.name)
        offers = traits.role, traits.imds, traits.agent
        yield node.name, traits.kind, instance_id(node), *offers, node.ready, node.created


def paths(scope: Scope) -> Iterator[Row]:
    evidence = scope.evidence
    for workload in workloads_of_namespace(*scope):
        exchanges = filter(None, map(exchange_of, current_identities(evidence, workload)))
        pulls = (pull for pod in workload.pods for pull in pulls_of(evidence, pod))
        for name, found in (("credentials", exchanges), ("image", pulls)):
            ways = ((way.service, way.state, way.endpoint and way.endpoint.id, way.why) for way, _ in found)
            yield from ((workload.subject, name, *way) for way in dict.fromkeys(ways))


def access_entries(scope: Scope) -> Iterator[Row]:
    evidence = scope.evidence
    for what in ("access-entries", "aws-auth"):
        evidence.request(ReadKey(what))
    for arn, entry in evidence.snapshot.access_entries.items():
        way = authentication_of(evidence, named_caller(evidence, arn))
        groups, policies = None if entry.type is None else entry.groups, entry.policies
        rights = entry.type, entry.username, groups, None if policies is None else [str(policy) for policy in policies]
        yield arn, _role(arn), "access entry", *_entry_standing(way), *rights, entry.created
    if (auth := evidence.snapshot.aws_auth) is None:
        return
    for row in rows_of(auth):
        way = authentication_of(evidence, named_caller(evidence, row.arn))
        standing = _row_standing(way, way.row is row, evidence.exists(row.arn))
        yield row.arn, _role(row.arn), "aws-auth", *standing, None, row.username, row.groups, None, None


def _role(text: str | None) -> str | None:
    return text if text and is_role_arn(text) else None


def _entry_standing(way: Authentication) -> tuple[str, str]:
    if way.mode == "CONFIG_MAP":
        return "ignored", "The cluster's authentication mode is CONFIG_MAP."
    if way.fault or not way.entry:
        return "stale", "Its principal was deleted, or made again, after the entry."
    if not way.entry.created or not way.caller.principal:
        return "unknown", "Whether the entry is older than its principal wasn't read."
    return "active", ""


def _row_standing(way: Authentication, chosen: bool, exists: bool | None) -> tuple[str, str]:
    if way.mode == "API":
        return "ignored", "The cluster's authentication mode is API."
    if way.fault == "path":
        return "ignored", "aws-auth never matches a role's ARN with a path."
    if way.needs:
        return "unknown", "Whether an access entry comes first wasn't read."
    if not chosen or way.fault:
        return "ignored", "An access entry comes first." if way.entry else "Another row wins, or it matches nobody."
    return ("stale", "Its principal doesn't exist.") if exists is False else ("active", "")


def _roles(evidence: Evidence) -> list[Principal]:
    """Return the account's roles where they can be read at once, and otherwise those in use."""
    if evidence.account:
        evidence.request(ReadKey("iam-roles", evidence.account))
    return [principal for principal in evidence.snapshot.principals.values() if is_role_arn(principal.arn)]


def roles(scope: Scope) -> Iterator[Row]:
    evidence = scope.evidence
    whole = evidence.was_read(ReadKey("pods")) and not evidence.snapshot.origin.narrowed
    for role in _roles(evidence):
        if role.inline is None or role.attached is None:
            evidence.request(ReadKey("permissions", without_path(role.arn)))
        users = [workload.subject for workload in users_of_role(evidence, role.arn)]
        policies = role.boundary, role.inline, role.attached
        rest = users if users or whole else None, role.tags, str(role.manager), role.created, role.last_used
        yield role.arn, name_of(role.arn), account_of(role.arn), *policies, *rest


def trust(scope: Scope) -> Iterator[Row]:
    for role in _roles(scope.evidence):
        for number, statement in enumerate(statements(role.trust), 1):
            actions = texts(statement.get("Action"))
            for kind, name in principals(statement):
                issuer = name.partition(":oidc-provider/")[2]
                audiences = _named(statement, f"{issuer}:aud") if issuer else []
                yield (
                    *(role.arn, number, statement.get("Effect"), kind, name),
                    *(actions, _conditions(statement), _subjects(statement, issuer), audiences, issuer),
                    *(_is_own(scope.evidence, issuer), _exists(scope.evidence, name) if issuer else None),
                    bool(_named(statement, "sts:ExternalId")),
                )


def _named(statement: Statement, key: str) -> list[str]:
    """Return the values that the key may have."""
    tests = (
        values for test, name, values in conditions(statement) if name.lower() == key.lower() and "Not" not in test
    )
    return next(tests, [])


def _subjects(statement: Statement, issuer: str) -> list[str]:
    """Return the service accounts that it names, by a token's `sub`, or by Pod Identity's session tags."""
    if issuer:
        named = _named(statement, f"{issuer}:sub")
        return [sub.removeprefix(_SUBJECT).replace(":", "/") if sub.startswith(_SUBJECT) else sub for sub in named]
    namespaces, names = (_named(statement, f"aws:RequestTag/kubernetes-{t}") for t in ("namespace", "service-account"))
    if not namespaces and not names:
        return []
    return [f"{namespace}/{name}" for namespace in namespaces or "*" for name in names or "*"]


def _is_own(evidence: Evidence, issuer: str) -> bool | None:
    return issuer == evidence.issuer if issuer and evidence.issuer else None


def _exists(evidence: Evidence, provider: str) -> bool | None:
    if provider in evidence.snapshot.providers:
        return True
    return False if evidence.request_and_check(ReadKey("providers", account_of(provider))) else None


def _conditions(statement: Statement) -> list[dict[str, Any]]:
    return [{"operator": test, "key": key, "values": values} for test, key, values in conditions(statement)]


def permissions(scope: Scope) -> Iterator[Row]:
    evidence = scope.evidence
    for role in _roles(evidence):
        identity_policies(evidence, role.arn)
        if role.inline is None or role.attached is None:
            yield from _statements(role, None, None, None)
        for name, document in (role.inline or {}).items():
            yield from _statements(role, name, "inline", document)
        for arn in filter(None, (*(role.attached or ()), role.boundary)):
            if (policy := evidence.snapshot.policies.get(arn)) is None:
                evidence.request(ReadKey("policy", arn))
            kind = "managed" if arn in (role.attached or ()) else "boundary"
            yield from _statements(role, arn, kind, policy.document if policy else None)


def _statements(role: Principal, name: str | None, kind: str | None, document: Document | None) -> Iterator[Row]:
    if document is None:
        yield role.arn, name, kind, False, *[None] * 8
    for number, statement in enumerate(statements(document), 1):
        head = role.arn, name, kind, True, number, *(texts(statement.get(key) or "")[0] for key in ("Sid", "Effect"))
        yield *head, *_element(statement, "Action"), *_element(statement, "Resource"), _conditions(statement)


def _element(statement: Statement, name: str) -> tuple[list[str], bool]:
    negated = f"Not{name}" in statement
    return texts(statement.get(f"Not{name}" if negated else name)), negated


def providers(scope: Scope) -> Iterator[Row]:
    evidence = scope.evidence
    if evidence.account:
        evidence.request(ReadKey("providers", evidence.account))
    for arn, provider in evidence.snapshot.providers.items():
        if provider.audiences is None:
            evidence.request(ReadKey("provider", arn))
        issuer = arn.partition(":oidc-provider/")[2]
        yield arn, account_of(arn), issuer, provider.audiences, _is_own(evidence, issuer), str(provider.manager)


def resources(scope: Scope) -> Iterator[Row]:
    for workload in workloads_of_namespace(*scope):
        for use in resources_of(scope.evidence, workload):
            (allowed, doubt), identity = verdict_on(use), use.identity
            what = use.arn, use.named.kind, use.named.name, identity.container.name, use.where
            verdict = {True: "allowed", False: "denied", None: "unknown"}[allowed]
            actions = None if allowed is None else allowed_actions(use)
            yield workload.subject, *what, actions, verdict, identity.credentials.role, KNOWN.reasons.get(doubt)


def failures(scope: Scope) -> Iterator[Row]:
    evidence = scope.evidence
    for group in distinct_failures(failures_in_scope(evidence, scope.namespace)):
        failure, who, callers = group[0]
        standing = report_of(evidence, group).findings
        still = only(standing, "error")
        causes = still or explain_error(evidence, failure.error, who and who_again(evidence, who)).findings
        for failure in (each.failure for each in group):
            error = failure.error
            principal = without_path(error.principal) if error.principal and parse_arn(error.principal) else None
            yield (
                *(error.time, error.count, place_of(failure), failure.origin),
                *(callers[0].subject if callers else None, principal, error.action or error.inferred_action),
                *(error.resource, causes[0].rule.name, None if standing and not still else bool(still)),
                first_sentence(error.summary),
            )


def frame(name: str, rows: Sequence[Row], snapshot: Snapshot) -> "DataFrame":
    """Return the rows as a declared table. An empty one carries the reason."""
    found = typed_frame(name, rows, cluster_name(snapshot))
    if not rows:
        declared = schema().tables[name]
        read = {key.partition(" ")[0] for key, each in snapshot.reads.items() if each.outcome == "ok"}
        unread = ", ".join(what for what in declared.reads if what not in read)
        reason = f"No rows: idkit found no {declared.holds} in what it read."
        found.attrs[tables.IF_EMPTY] = f"{reason} Not read: {unread}." if unread else reason
    return found


def cluster_name(snapshot: Snapshot) -> str:
    return snapshot.cluster.name if snapshot.cluster else snapshot.origin.cluster_name or snapshot.origin.label
