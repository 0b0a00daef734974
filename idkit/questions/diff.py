"""It worked yesterday: what changed between two snapshots, and what did that break?"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.identities import ContainerContext, current_identities
from idkit.analysis.identity.nodes import SYSTEM
from idkit.analysis.identity.workloads import all_workloads, workloads_named
from idkit.analysis.rules import EVIDENCE_MISSING
from idkit.analysis.rules.injection import identity_words
from idkit.iam.arn import account_of, without_path
from idkit.iam.document import statements, texts
from idkit.model.finding import Finding
from idkit.model.kube import rows_of
from idkit.model.reads import LISTINGS
from idkit.model.record import grouped
from idkit.model.snapshot import EVERYWHERE, ReadKey, Snapshot
from idkit.questions.answers.result import Result
from idkit.questions.check import Check

_AWS_AUTH = f"{SYSTEM}/aws-auth"
_LISTING_OF = {listing.kind: what for what, listing in LISTINGS.items()}


class Difference(NamedTuple):
    """An empty side means that it wasn't there."""

    kind: str
    subject: str
    before: str
    after: str


class _Fact(NamedTuple):
    kind: str
    subject: str
    values: Iterable[Any]  # texts; whatever is empty is left out
    absent_if: Sequence[ReadKey] = ()  # any of these reads shows that a snapshot without the fact really lacks it
    about: str = ""  # shown beside "exists", and not compared


def _differences(before: Snapshot, after: Snapshot) -> Iterator[Difference]:
    old, new = ({(fact.kind, fact.subject): fact for fact in _facts(snapshot)} for snapshot in (before, after))
    for key in sorted(old.keys() | new.keys()):
        fact = old.get(key) or new[key]
        silent = [snapshot for snapshot, facts in ((before, old), (after, new)) if key not in facts]
        if all(any(map(s.has_read, fact.absent_if)) and not s.origin.narrowed for s in silent):
            was, now = (set(filter(None, facts[key].values)) if key in facts else set() for facts in (old, new))
            if was != now:
                yield Difference(*key, _shown(was - now, fact.about), _shown(now - was, fact.about))


def _shown(values: set[str], about: str) -> str:
    return "\n".join(f"{value}, with {about}" if about else value for value in sorted(values))


def _canonical(value: Any) -> Any:
    """Return one spelling of a policy's part, since IAM reorders lists and writes a list of one as a scalar."""
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value)}
    items = sorted(texts(value))
    return items[0] if len(items) == 1 else items


def _lines(document: dict[str, Any] | None, prefix: str = "") -> set[str]:
    return {prefix + json.dumps(_canonical(statement), ensure_ascii=False) for statement in statements(document)}


def _facts(snapshot: Snapshot) -> Iterator[_Fact]:
    yield from _iam_facts(snapshot)
    yield from _identities(Evidence(snapshot))
    for key, account in snapshot.service_accounts.items():
        pairs = [f"{name}: {value}" for name, value in account.annotations.items()]
        yield _Fact("annotations", key, pairs, [ReadKey("serviceaccounts", account.namespace)])
    for key, link in snapshot.associations.items():
        parts = [link.role, link.target_role and f"target {link.target_role}", link.tags_disabled and "no session tags"]
        yield _Fact("association", key, ["exists"], [ReadKey("associations", link.namespace)], link.role or "")
        if link.role is not None:
            yield _Fact("association's roles", key, [*parts, *_lines(link.policy, "session policy: ")])
    for arn, entry in snapshot.access_entries.items():
        yield _Fact("access entry", arn, ["exists"], [ReadKey("access-entries")])
        if entry.type is not None and entry.policies is not None:
            yield _Fact("access entry's rights", arn, [entry.type, *entry.groups, *map(str, entry.policies)])
    if cluster := snapshot.cluster:
        settings = {"authentication": cluster.authentication_mode, "issuer": cluster.issuer}
        yield from (_Fact("cluster", name, [value]) for name, value in settings.items() if value)
    if (auth := snapshot.aws_auth) and not snapshot.origin.narrowed:
        rows = [f"{row.arn} as {row.username} in {', '.join(row.groups)}" for row in rows_of(auth)]
        yield _Fact("aws-auth", _AWS_AUTH, [*rows, *auth.accounts, *auth.errors.values()], [ReadKey("aws-auth")])
    for name in snapshot.addons:
        yield _Fact("add-on", name, ["installed"], [ReadKey("addons")])


def _identities(evidence: Evidence) -> Iterator[_Fact]:
    for workload in all_workloads(evidence):
        kind = "identity" if workload.pods else "next pod's identity"
        by_name = grouped((each.container.name, each) for each in current_identities(evidence, workload))
        for name, own in by_name.items():
            if all(map(_is_known, own)):
                yield _Fact(kind, f"{workload.subject}/{name}", map(identity_words, own))


def _is_known(identity: ContainerContext) -> bool:
    is_settled = identity.running or not identity.assignment.needs
    return is_settled and not identity.credentials.needs and identity.credentials.source != "unknown"


def _iam_facts(snapshot: Snapshot) -> Iterator[_Fact]:
    for principal in snapshot.principals.values():
        arn = principal.arn
        listing = ReadKey("iam-roles" if ":role/" in arn else "iam-users", account_of(arn))
        yield _Fact("principal", arn, ["exists"], [listing, ReadKey("principal", without_path(arn))])
        if principal.id:
            yield _Fact("id", arn, [principal.id])
        if principal.trust is not None:
            yield _Fact("trust policy", arn, _lines(principal.trust))
        if principal.inline is not None and principal.attached is not None:
            inline = [line for name, policy in principal.inline.items() for line in _lines(policy, f"{name}: ")]
            boundary = principal.boundary and f"boundary {principal.boundary}"
            yield _Fact("permissions", arn, [*inline, *principal.attached, boundary])
    for arn, policy in snapshot.policies.items():
        yield _Fact("managed policy", arn, _lines(policy.document))
    for arn, provider in snapshot.providers.items():
        yield _Fact("OIDC provider", arn, ["exists"], [ReadKey("providers", account_of(arn)), ReadKey("provider", arn)])
        if provider.audiences is not None:
            yield _Fact("audiences", arn, provider.audiences)
    for account, guardrails in snapshot.guardrails.items():
        policies = [policy for level in (*(guardrails.scps or ()), *(guardrails.rcps or ())) for policy in level]
        yield from (_Fact("SCP or RCP", f"{account}: {each.name}", _lines(each.document)) for each in policies)
        if guardrails.complete:  # dumps may hold only some of them
            yield _Fact("SCPs and RCPs in force", account, [policy.name for policy in policies])
    for arn, resource in snapshot.resources.items():
        if resource.policy is not None:
            yield _Fact("resource policy", arn, _lines(resource.policy))


class SnapshotDiff(NamedTuple):
    before: Snapshot
    after: Snapshot
    differences: list[Difference]  # the findings that came and went are first
    new_errors: int


def compare(before: Snapshot, after: Snapshot, namespace: str = "") -> SnapshotDiff:
    old, new = (Result(snapshot, Check(namespace=namespace)) for snapshot in (before, after))
    added = list(_only_in(new, old))
    came = [Difference(f"new {f.severity}: {f.rule}", f.subject, "", f.message) for f in added]
    stay = {finding.key for finding in new.findings}
    went = [Difference(f"gone: {f.rule}", f.subject, f.message, "") for f in _only_in(old, new) if f.key not in stay]
    within = (f"{namespace}/", "arn:") if namespace else ""
    changed = [d for d in _differences(before, after) if d.subject.startswith(within) or "/" not in d.subject]
    return SnapshotDiff(before, after, came + went + changed, sum(f.severity == "error" for f in added))


def _only_in(one: Result, other: Result) -> Iterator[Finding]:
    """Yield the findings that `other` lacks although it had the evidence to raise them."""
    shared = grouped(((finding.rule, finding.subject, finding.severity), finding.role) for finding in other.findings)
    in_doubt = {finding.subject for finding in other.answer.findings if finding.rule is EVIDENCE_MISSING}
    in_doubt |= {route.subject for route in other.answer.routes if route.walk and route.walk.works is None}
    for finding in one.findings:
        roles = set(shared.get((finding.rule, finding.subject, finding.severity), ()))
        # An empty role couldn't be named, so it stands for any.
        if finding.severity == "info" or roles & {finding.role, ""} or (roles and not finding.role):
            continue
        if finding.rule is EVIDENCE_MISSING or not (finding.subject in in_doubt or _unseen(finding, one, other)):
            yield finding


def _unseen(finding: Finding, one: Result, other: Result) -> bool:
    """Tell whether the finding may rest on something that only `one` has read."""
    here, there = one.snapshot, other.snapshot
    namespace, _, name = finding.subject.rpartition("/")
    if finding.rule.optional_read == "guardrails":
        return not here.guardrails.keys() <= there.guardrails.keys()
    if finding.subject.startswith("arn:"):
        needs = [ReadKey("nodes"), ReadKey("access-entries"), ReadKey("aws-auth")]
    else:
        needs = [ReadKey(what, namespace or EVERYWHERE) for what in ("pods", "serviceaccounts", "associations")]
        needs += [ReadKey(finding.rule.optional_read, namespace)] if finding.rule.optional_read else []
        needs += [ReadKey("aws-auth")] if finding.subject == _AWS_AUTH else []
        kinds = [each.kind for each in workloads_named(one.evidence, f"{namespace}/{name}") if not each.pods]
        kinds += [c.kind for c in here.custom.values() if (c.namespace, c.name) == (namespace, name)]
        needs += [ReadKey(_LISTING_OF[kind], namespace or EVERYWHERE) for kind in kinds if kind in _LISTING_OF]
    if there.origin.narrowed and not workloads_named(other.evidence, f"{namespace}/{name}"):
        return True
    return any(here.has_read(need) and not there.has_read(need) for need in needs)
