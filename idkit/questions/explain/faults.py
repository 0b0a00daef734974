"""Proposers that look at how the caller gets its credentials: `check`'s findings, a wrong identity, and its node."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.fixes.build import restart
from idkit.analysis.identity.environment import assignment_of
from idkit.analysis.identity.identities import ContainerContext, running_identities, went_through_webhook
from idkit.analysis.identity.index import trusted_accounts
from idkit.analysis.identity.nodes import daemons, reaches_imds
from idkit.analysis.identity.walk import AssumeRole, CredentialPath, from_identity, from_principal, token_hop
from idkit.analysis.identity.who import calling_identity, wants_aws
from idkit.analysis.identity.workloads import hours_between, logs_of
from idkit.analysis.rules import phrase, report
from idkit.analysis.rules.hops import check_walk
from idkit.analysis.rules.injection import (
    CACHED,
    FALLBACK,
    HOURS_CACHED,
    KEYS_WIN,
    NO_CREDENTIALS,
    STALE,
    accounts_with_roles,
)
from idkit.analysis.rules.network import NO_ROUTE
from idkit.iam.arn import name_of, principal_key
from idkit.model.failures import Failure
from idkit.model.finding import RULES, Finding, Link
from idkit.model.kube import Pod
from idkit.model.record import grouped
from idkit.model.text import listed
from idkit.questions.explain.case import (
    Backing,
    Basis,
    Caller,
    Cause,
    Ground,
    Observation,
    contradiction,
    has_run,
    only,
)
from idkit.questions.explain.requests import subject_at, with_request, would_allow
from idkit.questions.explain.suspects import habits_of, requires_tokens, takes_its_role
from idkit.questions.survey import Survey, survey, survey_of
from idkit.sources.errors import kind_of, rule_of
from idkit.sources.errors.known import BY_THE_AGENT, NO_FAILURE, CallStage

_GETTING_CREDENTIALS = (CallStage.SETUP, CallStage.EXCHANGE, CallStage.CREDENTIALS)
_BEFORE_A_CALL = (CallStage.SETUP, CallStage.EXCHANGE, CallStage.UNSEEN)
_MOUNT_OPTION = RULES["mount-option-missing"]
_MESH_PROXIES = ("istio-proxy", "istio-init", "istio-validation", "linkerd-proxy", "linkerd-init", "envoy")
_MAX_ROLES_TRIED = 50
_HOURS_TO_SPREAD = 10 / 3600  # an association takes some seconds to be known everywhere


def _checked(seen: Observation, caller: Caller) -> Survey:
    """Return what `check` finds for the caller, or for the whole cluster where an error of anyone's could be in it."""
    memory, who = seen.evidence.memory[Survey], caller.who
    of_anyone = seen.has_evidence and seen.stage in (*_GETTING_CREDENTIALS, CallStage.SIGNING, CallStage.METADATA)
    if who is None and (seen.is_guess or not of_anyone):
        return Survey([], "")
    key = who and (who.name, who.identities[0].container.name)
    if key not in memory:
        memory[key] = survey_of(seen.evidence, who) if who else survey(seen.evidence)
    found: Survey = memory[key]
    return found


def checked_faults(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose each of `check`'s findings, and say so if they show that what the error blames is in order."""
    checked, identity = _checked(seen, caller), caller.identity
    findings = only(checked.findings, "error", "unknown", "warning")
    if identity and not wants_aws(identity) and not _may_call_aws(seen, caller, findings):
        findings = [finding for finding in findings if finding.rule not in (FALLBACK, NO_CREDENTIALS)]
    blamed = _blamed(seen, checked, findings) if seen.stage in (*_GETTING_CREDENTIALS, CallStage.UNSEEN) else set()
    for finding in findings:
        if identity and finding.key in blamed and finding.rule is NO_ROUTE and finding.severity == "unknown":
            finding = replace(finding, severity="error", message=f"{finding.message} The error shows that it fails.")
        support = Backing.REPRODUCED if finding.key in blamed and finding.severity == "error" else None
        support = support or _fit(seen, caller, checked, finding, finding.key in blamed)
        falls_back = finding.rule is FALLBACK and support is Backing.LIKELY
        if identity and falls_back and (meant := _role_meant(seen, identity)):
            finding, support = replace(finding, message=f"{finding.message} {meant}"), Backing.PRESENT
        if seen.workloads or support not in (Backing.UNRELATED, Backing.NOTED):
            yield Cause(finding, support, walk=_walk_to(checked, finding))
    if seen.stage not in _GETTING_CREDENTIALS or seen.is_guess or not seen.has_evidence:
        return
    if not rule_of(seen.error) or _is_in_order(seen, caller, checked):
        subject = identity.subject if identity else "the cluster"
        yield contradiction(seen, subject, "credentials")


def _role_meant(seen: Observation, identity: ContainerContext) -> str:
    """Name a role of a service account in its namespace that the call asks for, or that may make the call."""
    evidence, roles = seen.evidence, _roles_of_namespaces(seen.evidence).get(identity.namespace, {})
    for role, account in islice(roles.items(), _MAX_ROLES_TRIED if seen.action else 0):
        may_call = with_request(seen.error, from_principal(evidence, role)).works is not False
        if role == seen.error.resource or (may_call and evidence.principal(role)):
            return f"`{name_of(role)}` seems made for this call, and is for service account `{'/'.join(account)}`."
    return ""


@cached
def _roles_of_namespaces(evidence: Evidence) -> dict[str, dict[str, tuple[str, ...]]]:
    """Index by namespace the roles that a service account has or is trusted by, each with that account."""
    held = ((namespace, name) for namespace, names in accounts_with_roles(evidence).items() for name in names)
    pairs = [(role, account) for account, roles in trusted_accounts(evidence).items() for role in roles]
    pairs += [(assignment_of(evidence, *account).role or "", account) for account in held]
    index: dict[str, dict[str, tuple[str, ...]]] = {}
    for role, account in pairs:
        index.setdefault(account[0], {})[role] = account
    return index


def _may_call_aws(seen: Observation, caller: Caller, findings: list[Finding]) -> bool:
    """Tell whether the error could be from a call of its own, in a pod that shows no other sign of AWS."""
    presigned = caller.identity and caller.identity.container.presigned and not seen.principal and seen.is_refusal
    if caller.basis is Basis.BYSTANDER or presigned or any(finding.rule is _MOUNT_OPTION for finding in findings):
        return False
    if seen.principal and not seen.by_node:  # it has credentials, by a way of its own
        return False
    return seen.stage is not CallStage.UNKNOWN or caller.identity is None or has_run(caller.identity)


def _blamed(seen: Observation, checked: Survey, findings: list[Finding]) -> set[tuple[str, str, str]]:
    """Return the keys of the findings that the error's row names, and of those the ones that fit its details."""
    row, error = seen.row, seen.error
    found = [finding for finding in findings if finding.rule.name in (row.kind, *row.causes)]
    if seen.stage is CallStage.EXCHANGE:
        found = [finding for finding in found if _is_of_exchange(checked, finding, row.source)]
    role = error.details.get("role") or error.resource or (seen.who.name if seen.who and not seen.workloads else "")
    found = [finding for finding in found if role and finding.role == role] or found
    if seen.stage is CallStage.CREDENTIALS:  # a pod that falls back to its node's role does find credentials
        on_node = {identity.subject for identity in checked.identities if identity.credentials.source == "node-role"}
        on_node -= {identity.subject for identity in checked.identities if identity.credentials.source == "none"}
        found = [finding for finding in found if finding.subject not in on_node] or found
    return {finding.key for finding in found}


def _declared_walk(checked: Survey, finding: Finding) -> CredentialPath | None:
    """Return the route whose further hop the finding is about."""
    routes = checked.routes if finding.rule.link is not Link.SOURCE else []
    walks = (route.walk for route in routes if route.walk and route.subject == finding.subject)
    broken = (w for w in walks if any(hop.role == finding.role and not hop.works for hop in w.hops[w.first_hops :]))
    return next(broken, None)


def _walk_to(checked: Survey, finding: Finding) -> CredentialPath | None:
    """Return the path that shows where the finding breaks it."""
    if walk := _declared_walk(checked, finding) or next(iter(checked.walks), None):
        return walk
    own = next((identity for identity in checked.identities if identity.subject == finding.subject), None)
    return from_identity(calling_identity(own.evidence, own.workload)) if own else None


def _is_of_exchange(checked: Survey, finding: Finding, source: str) -> bool:
    """Tell whether the finding is about the exchange that this credential source makes, and not about a later hop."""
    if not finding.role:
        return True
    if walk := _declared_walk(checked, finding):
        return source == "irsa" and any(hop.kind == "web-identity" for hop in walk.hops if hop.role == finding.role)
    own = [identity.credentials.source for identity in checked.identities if identity.subject == finding.subject]
    return source in own or not (own or any(route.subject == finding.subject for route in checked.routes))


def _fit(seen: Observation, caller: Caller, checked: Survey, finding: Finding, blamed: bool) -> Backing:
    """Return how well a finding accounts for the error."""
    identity, rule = caller.identity, finding.rule
    fits = caller.basis is not Basis.BYSTANDER and _could_cause(seen, caller, checked, finding)
    if finding.severity == "error":
        of_any_app = seen.stage is CallStage.UNKNOWN or "of_any_app" in seen.error.details
        signed = seen.is_refusal and "operation" in seen.error.details and seen.error.sdk
        if fits and identity and (of_any_app or signed) and rule is NO_CREDENTIALS and not wants_aws(identity):
            return Backing.LIKELY  # only the question says that it calls AWS, or it may have keys in its own settings
        if fits:
            return Backing.PRESENT
        own = identity and finding.subject == identity.subject and rule.link is not Link.CALL
        if rule is NO_CREDENTIALS and seen.is_guess and identity and not wants_aws(identity):
            return Backing.NOTED  # it may have keys in its own settings, and the words point elsewhere
        return Backing.UNRELATED if own and caller.basis is Basis.KNOWN else Backing.NOTED
    if finding.severity == "unknown":
        decides = blamed or fits or (seen.stage in _GETTING_CREDENTIALS and rule.link is not Link.CALL)
        return Backing.UNREAD if decides else Backing.NOTED
    if identity is None or caller.basis is Basis.BYSTANDER or seen.error.kind == NO_FAILURE:
        return Backing.NOTED
    signed_as_another = seen.by_node or (seen.is_refusal and not seen.principal)
    if rule.loses_role and (signed_as_another or seen.lacks_credentials) and not identity.credentials.injected:
        return Backing.PRESENT
    if rule is KEYS_WIN and ":user/" in seen.principal:
        return Backing.PRESENT
    if rule is FALLBACK and seen.stage is CallStage.CREDENTIALS:
        return Backing.NOTED  # it would have found the node's
    # A fallback is no more than likely: the node's role may be meant, and then the denial leads.
    bears = rule.loses_role or rule in (STALE, CACHED, KEYS_WIN, FALLBACK, _MOUNT_OPTION)
    return Backing.LIKELY if bears and fits else Backing.NOTED


def _could_cause(seen: Observation, caller: Caller, checked: Survey, finding: Finding) -> bool:
    """Tell whether a fault at that place can show as this error."""
    identity, of_a_call = caller.identity, finding.rule.link is Link.CALL
    if seen.stage is CallStage.METADATA and finding.rule is RULES["metadata-unreachable"]:
        return True
    if identity is None:
        return False
    is_own = finding.subject == identity.subject and not _declared_walk(checked, finding)
    if seen.by_node or seen.stage is CallStage.CLUSTER:
        return is_own and not of_a_call and not (seen.stage is CallStage.CLUSTER and seen.error.principal)
    if seen.stage is CallStage.SIGNING:  # a session ends with its role, and a pod can't renew that of a role it lost
        return is_own and identity.credentials.injected and finding.rule in (STALE, RULES["role-missing"])
    if seen.stage is CallStage.AUTHORIZATION and seen.principal:  # it got credentials, though perhaps the wrong ones
        as_meant = principal_key(seen.principal) == principal_key(identity.credentials.role or "")
        return not seen.action if of_a_call else finding.severity == "warning" and not as_meant
    if seen.stage is CallStage.AUTHORIZATION:
        return (is_own and not of_a_call) or not seen.action or (seen.action.startswith("sts:") and not of_a_call)
    without_credentials = seen.row.vague or (seen.stage is CallStage.METADATA and not seen.row.rule)
    return seen.stage is CallStage.UNKNOWN or (without_credentials and not of_a_call)


def _is_in_order(seen: Observation, caller: Caller, checked: Survey) -> bool:
    """Tell whether the evidence shows the very thing that the words blame, and it is in order."""
    error, identity = seen.error, caller.identity
    if seen.stage is CallStage.CREDENTIALS and identity:
        twins = (each for each in checked.identities if each.container.name == identity.container.name)
        return all(each.credentials.source not in ("none", "unknown", "static-keys") for each in (identity, *twins))
    if error.kind in ("oidc-provider-missing", "oidc-audience-missing"):
        uses_irsa = any(each.credentials.source == "irsa" for each in checked.identities)
        return uses_irsa and not only(checked.findings, "unknown")
    if error.kind == "node-cannot-call-eks-auth" and seen.principal:
        return error.layer == "identity" and would_allow(error, from_principal(seen.evidence, seen.principal))
    return False


def wrong_identity(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose that the pod holds something other than the role that is meant for it."""
    checked, identity, row = _checked(seen, caller), caller.identity, seen.row
    if caller.basis is not Basis.KNOWN:
        return
    warnings = [f for f in only(checked.findings, "warning") if f.rule in (STALE, KEYS_WIN)]
    found = [cause for finding in warnings if (cause := _mix_up(seen, identity, finding))]
    got_nothing = STALE.name in row.causes and row.source != "irsa"
    for each in [identity] if identity else checked.identities:
        roles = map(principal_key, (each.credentials.first_role or "", each.credentials.role or ""))
        by_agent = seen.principal and seen.error.details.get("session", "").startswith("eks-")
        if got_nothing or seen.by_node or (by_agent and principal_key(seen.principal) not in roles):
            found += _older_than_association(each, phrase("effect-of-old-pod", seen=seen, got_nothing=got_nothing))
    if identity or len({cause.finding.subject for cause in found}) == 1:
        yield from found
    if identity is None or not identity.credentials.injected:
        return
    late = list(_added_late(seen, identity))
    yield from late
    faults = (f for f in only(checked.findings, "error") if _could_cause(seen, caller, checked, f))
    if seen.by_node and not found and not any(faults) and not any(cause.accounts_for_error for cause in late):
        yield _role_skipped(seen, identity, checked, is_shown=has_run(identity) and not late)


def _mix_up(seen: Observation, identity: ContainerContext | None, finding: Finding) -> Cause | None:
    """Return the cause, where static keys or a stale pod give this very error."""
    error = seen.error
    refused_keys = seen.stage is CallStage.SIGNING and finding.rule is KEYS_WIN
    if refused_keys or (finding.rule is STALE and finding.changes and STALE.name in seen.row.causes):
        support = Backing.LIKELY if refused_keys and not seen.row.rule else Backing.REPRODUCED
        return Cause(replace(finding, message=f"{finding.message} {error.summary}"), support, Ground.WORDS)
    if not (identity and finding.role and seen.is_refusal) or error.layer not in ("", "identity") or seen.by_node:
        return None
    meant = from_identity(identity) if finding.rule is STALE else from_principal(seen.evidence, finding.role)
    if not (meant.caller and would_allow(error, meant)):
        return None
    if principal_key(seen.principal) == principal_key(meant.caller.arn):  # the error shows that it did call as meant
        return None
    told = report("denied-as-another", identity, stale=finding.rule is STALE, meant=meant.caller.name)
    return Cause(replace(finding, message=told.message, advice=told.advice), Backing.REPRODUCED)


def _older_than_association(identity: ContainerContext, effect: str) -> list[Cause]:
    """Return the cause, where a pod started before its association was as it is now."""
    association, origin = identity.credentials.association, identity.evidence.snapshot.origin
    changed = association and (association.modified or association.created)
    if not changed or hours_between(changed, origin.time) > HOURS_CACHED:
        return []
    # A pod that a trial recreated bears the time of the evidence.
    real = (pod for pod in identity.pods if pod.created and not (origin.simulated and pod.created == origin.time))
    early = [pod.name for pod in real if hours_between(changed, pod.created) < _HOURS_TO_SPREAD]
    facts = {"pods": listed(early, 2), "held": identity.credentials.role or "", "changed": changed, "effect": effect}
    changes, role = restart(identity.workload), identity.credentials.first_role
    finding = report("older-than-association", identity, role, changes, facts, severity="error")
    return [Cause(finding, Backing.PRESENT, Ground.WORDS, walk=from_identity(identity))] if early else []


def _added_late(seen: Observation, identity: ContainerContext) -> Iterator[Cause]:
    """Propose a container that lacks the variables which the others of its pod have."""
    if not (seen.by_node or seen.lacks_credentials or (seen.is_refusal and not seen.principal)):
        return
    for each in running_identities(seen.evidence, identity.workload):
        name = each.container.name
        is_meant = name == seen.container if seen.container else name not in _MESH_PROXIES
        left_out = each.credentials.source in ("node-role", "none") and went_through_webhook(each.spec)
        if is_meant and left_out and not each.skipped:
            finding = report("added-after-webhook", each, identity.credentials.first_role)
            yield Cause(finding, Backing.PRESENT if seen.container else Backing.LIKELY, walk=from_identity(each))


def _role_skipped(seen: Observation, identity: ContainerContext, checked: Survey, is_shown: bool) -> Cause:
    skipped = list(dict.fromkeys(each.container.name for each in checked.identities if each.skipped))
    role, habits = identity.credentials.role, habits_of(seen, identity)
    finding = report("role-passed-over", identity, role, skipped=skipped, habits=habits)
    finding = replace(finding, rule=FALLBACK, advice="") if takes_its_role(identity) else finding
    support = Backing.EFFECT if is_shown else Backing.LIKELY
    return Cause(finding, support, Ground.WORDS, phrase("because-role-passed-over"))


def node_faults(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose what the caller's node shows: its metadata service, and the state and log of the agent on it."""
    identity, error, evidence = caller.identity, seen.error, seen.evidence
    if identity is None or caller.basis is not Basis.KNOWN:
        return
    subject, source = identity.subject, identity.credentials.source
    if seen.stage is CallStage.METADATA and (reaches := reaches_imds(identity.node, identity.spec)) is not None:
        if reaches and not identity.node.proxy:
            yield contradiction(seen, subject, "metadata")
        else:
            finding = report("metadata-gives-no-answer", identity, error=error)
            yield Cause(finding, Backing.STATED if seen.row.rule else Backing.SUGGESTED, Ground.WORDS)
    got_nothing = seen.by_node or seen.lacks_credentials or (seen.stage is CallStage.SETUP and seen.row.vague)
    agent = {"pod-identity": "eks-pod-identity-agent", "kube2iam": "kube2iam"}.get(source)
    if not got_nothing or evidence.snapshot.origin.simulated:
        return
    if identity.credentials.injected:
        for pod in identity.pods:
            yield from _logged_reasons(seen, subject, pod, identity.container.name)
    if not agent or all(each.credentials.source != source for each in running_identities(evidence, identity.workload)):
        return  # no pod that runs was set up to ask the agent
    nodes = {pod.node for pod in identity.pods if not pod.ready} or {pod.node for pod in identity.pods}
    for pod in [pod for daemon in daemons(evidence, agent) for pod in daemon.pods if pod.node in nodes][:1]:
        for need in logs_of(pod)[-1:]:
            evidence.request(need)
        yield from _logged_reasons(seen, subject, pod)
        if source == "kube2iam" and not pod.ready:
            finding = report("kube2iam-unready", subject, pod=pod, tokens=requires_tokens(identity))
            yield Cause(finding, Backing.PRESENT, Ground.WORDS)


def _logged_reasons(seen: Observation, subject: str, pod: Pod, container: str = "") -> Iterator[Cause]:
    """Propose why no credentials came, by the log of the caller's own container, or else of the agent's pod."""
    for failure in _failures_by_object(seen.evidence).get((pod.namespace, pod.name), ()):
        error, row = failure.error, kind_of(failure.error)
        tells_why = row.depth in ("cause", "root") and row.stage in _BEFORE_A_CALL and error.kind != seen.error.kind
        rule = RULES.get(rule_of(error) or row.likely) if container in ("", failure.container) else None
        if rule and ((tells_why and rule.link is not Link.CALL) or (error.action or "").lower() == BY_THE_AGENT):
            finding = report("logs-error", subject, rule=rule, pod=pod, error=error, own=container)
            yield Cause(finding, Backing.LIKELY, Ground.WORDS, f"The log of `{pod.name}` says so.")


@cached
def _failures_by_object(evidence: Evidence) -> dict[tuple[str, str], list[Failure]]:
    """Return the failures by their object's namespace and name, and those that name a role under an empty key too."""
    failures = evidence.snapshot.failures.values()
    with_role = grouped((("", f.error.kind), f) for f in failures if "object_role" in f.error.details)
    return grouped(((failure.namespace, failure.name), failure) for failure in failures) | with_role


def further_roles(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose the refusal of a role that the error names, or an object whose status holds the same error."""
    identity, error = caller.identity, seen.error
    by_token = seen.stage is CallStage.EXCHANGE and seen.row.source == "irsa"
    by_role = "sts:AssumeRole" in (seen.action, *seen.row.calls) and not error.resource
    if not (identity and caller.start and (by_token or by_role)):
        return
    alike = _failures_by_object(seen.evidence).get(("", error.kind), ())
    named = {f.error.details["object_role"]: f"{f.kind} `{f.name}`, whose status holds this error," for f in alike}
    named = {error.details["role"]: "The error"} if "role" in error.details else named
    for role, holder in list(named.items())[:3]:
        if by_token:
            walk = CredentialPath(seen.evidence, identity, None, (token_hop(identity, role),))
        else:
            walk = caller.start.then([AssumeRole(role)])
        if role != identity.credentials.first_role:
            for finding in only(check_walk(subject_at(walk), walk, walk.first_hops), "error")[:1]:
                message = f"{finding.message} {holder} names that role."
                yield Cause(replace(finding, message=message), Backing.LIKELY, because=f"{holder} names it.", walk=walk)


OF_THE_CALLER = (checked_faults, wrong_identity, node_faults, further_roles)
