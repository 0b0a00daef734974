"""A pod that doesn't get the role that was meant, and what the node or kube2iam gives it instead."""

from collections.abc import Iterator, Sequence

from idkit.analysis.controllers.installed import lacks
from idkit.analysis.fixes.build import annotate, drop_variables, edit_template, editable, give_role, template_variable
from idkit.analysis.identity.environment import (
    AGENT_AUDIENCE,
    INJECTIONS,
    KEY_ID,
    ROLE,
    SECRET_KEY,
    SKIP_LABEL,
    TOKEN_FILE,
    bypasses,
    webhook_exists,
)
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.nodes import (
    ALLOWED_ROLES,
    POD_ROLE,
    Proxy,
    daemons_were_read,
    metadata_proxy,
    namespace_allows,
    role_key,
)
from idkit.analysis.identity.requests import identity_policies
from idkit.analysis.identity.who import stray_annotation
from idkit.analysis.rules import phrase, report
from idkit.analysis.rules.unread import unread
from idkit.iam.arn import is_role_arn
from idkit.model.changes import Change, PodAnnotationEdit
from idkit.model.finding import RULES, Finding
from idkit.model.snapshot import ReadKey

HALF_SET = RULES["env-half-set"]
TOKEN_WRONG = RULES["token-volume-wrong"]
KEYS_WIN = RULES["static-keys-win"]

_KEYS = (KEY_ID, SECRET_KEY, "AWS_SESSION_TOKEN")


def check_skip(identity: ContainerContext) -> Finding | None:
    """Report a pod that the webhook skips, where it has no role by other means."""
    if not identity.assignment.mode or not bypasses(identity.evidence, identity.namespace, identity.labels):
        return None
    label = (identity.labels[SKIP_LABEL] or "empty") if SKIP_LABEL in identity.labels else None
    return report("webhook-skipped", identity, identity.assignment.role, label=label, outcome=outcome(identity))


def check_injection(identity: ContainerContext) -> Iterator[Finding]:
    credentials, assignment, variables = identity.credentials, identity.assignment, identity.variables
    if credentials.source == "static-keys":
        by_proxy = identity.node.proxy and identity.annotations.get(POD_ROLE)
        needs_keys = lacks(identity, assignment.mode)  # its client couldn't use the role
        if (assignment.mode or by_proxy or variables[TOKEN_FILE].present) and not needs_keys:
            role = assignment.role or variables[ROLE].value
            yield report("static-keys-win", identity, role, _without_keys(identity), key=variables[KEY_ID])
    elif half := _half_set(identity):
        yield half
    elif credentials.injected:
        yield from _token(identity)
    elif assignment.mode and not identity.skipped and webhook_exists(identity.evidence) is False:
        yield report("webhook-missing", identity, assignment.role)
    elif not assignment.mode and credentials.source != "kube2iam" and (stray := stray_annotation(identity)):
        # With no pod to show otherwise, a service account that wasn't read may hold the annotation too.
        account_unread = any(need.what == "serviceaccounts" for need in assignment.needs)
        if identity.pods or not account_unread:
            yield _misplaced(identity, *stray)


def _misplaced(identity: ContainerContext, place: str, key: str, value: str) -> Finding:
    evidence, workload = identity.evidence, identity.workload
    role = value if value.startswith("arn:") else evidence.role_arn(value)
    changes: tuple[Change, ...] = give_role(evidence, workload, role) if is_role_arn(role) else ()
    if changes and place == "service account":
        changes += (annotate(evidence, identity.namespace, identity.service_account, None, key),)
    elif changes and place == "pod":
        changes += edit_template(workload, [PodAnnotationEdit(key, before=value, after=None)])
    return report("annotation-misplaced", identity, role, changes, place=place, key=key, value=value)


def _half_set(identity: ContainerContext) -> Finding | None:
    credentials, assignment, variables = identity.credentials, identity.assignment, identity.variables
    listed = {env.name for env in identity.container.env}
    for mode, injection in INJECTIONS.items():
        present = [name for name in injection.pair if variables[name].present]
        written = [name for name in injection.pair if name in listed or name in present]
        if len(present) == 2 or not written or (not present and assignment.mode != mode):
            continue
        # Alone, the role's variable or the agent's token does nothing, which is no fault where another source works.
        by_another = credentials.source in ("irsa", "pod-identity", "kube2iam") and credentials.source != mode
        if by_another or credentials.other_endpoint:
            continue
        if not (assignment.mode == mode and listed.intersection(written)) and variables.unread():
            continue  # the other half may come from envFrom
        return _half_finding(identity, mode, written, [name for name in injection.pair if name not in present])
    return None


def _half_finding(identity: ContainerContext, mode: str, written: list[str], lacking: list[str]) -> Finding:
    assignment, named = identity.assignment, identity.variables[ROLE].value or ""
    role, changes = assignment.role or named, _without_variables(identity, written, named if mode == "irsa" else "")
    rows = [(n, "set by the webhook", "set by hand" if n in written else "missing") for n in INJECTIONS[mode].pair]
    facts = {"written": written, "lacking": lacking[-1], "same_mode": assignment.mode == mode}
    return report("env-half-set", identity, role, changes, facts, rows=rows, outcome=outcome(identity))


def _without_variables(identity: ContainerContext, names: Sequence[str], role: str) -> tuple[Change, ...]:
    """Return the changes that drop hand-set variables. A service account without a role is given theirs."""
    drops = drop_variables(identity, names)
    changes = edit_template(identity.workload, drops) if drops else ()
    if identity.assignment.mode:
        return changes
    return (*changes, *give_role(identity.evidence, identity.workload, role)) if changes and is_role_arn(role) else ()


def outcome(identity: ContainerContext, who: str = "It") -> str:
    """Say what a container that missed its role has instead."""
    return phrase("outcome", credentials=identity.credentials, who=who)


def _token(identity: ContainerContext) -> Iterator[Finding]:
    credentials, subject = identity.credentials, identity.subject
    token, injection = credentials.token, INJECTIONS[credentials.source]
    if credentials.token_path is None:
        holder = identity.variables[injection.pair[1]].holder
        doubt = f"whether `{subject}` finds its token: `{injection.pair[1]}` comes from {holder}"
        yield unread(identity.evidence, subject, doubt, ())
    fits = token and (credentials.source != "pod-identity" or token.audience == AGENT_AUDIENCE)
    if credentials.token_path and not fits:
        role, usual_path = credentials.first_role or "", credentials.token_path == injection.path
        changes = _without_variables(identity, injection.pair, role) if editable(identity.workload) else ()
        yield report("token-volume-wrong", identity, role, changes, injection=injection, usual_path=usual_path)


def _without_keys(identity: ContainerContext) -> tuple[Change, ...]:
    """Remove the keys, only if they can be put back, seem to be for AWS, and a role with a policy replaces them."""
    evidence, variables, role = identity.evidence, identity.variables, identity.assignment.role
    present = [name for name in _KEYS if variables[name].present is not False]
    restorable = all(template_variable(identity.workload, identity.container.name, name) for name in present)
    elsewhere = any("ENDPOINT" in env.name and "STS" not in env.name for env in identity.container.env)
    if not role or identity.skipped or not restorable or elsewhere:
        return ()
    association = identity.assignment.association
    policies = identity_policies(evidence, (association.target_role if association else "") or role)
    useful = any(policy.document for policy in policies)
    return edit_template(identity.workload, drop_variables(identity, present)) if useful else ()


FALLBACK = RULES["node-role-fallback"]
NO_CREDENTIALS = RULES["no-credentials"]


def check_fallback(identity: ContainerContext, reason: str) -> Finding | None:
    """Report a container with no role of its own. `reason` says why it seems to call AWS, if anything does."""
    evidence, credentials, subject = identity.evidence, identity.credentials, identity.subject
    if identity.assignment.needs and not identity.pods:
        return unread(evidence, subject, f"which role a new pod of `{subject}` would get", identity.assignment.needs)
    if credentials.source == "node-role":
        return report("node-role-fallback", identity, reason=reason, outcome=outcome(identity))
    if credentials.source == "none":
        return report("no-credentials", identity, reason=reason, notes=" ".join(credentials.notes))
    if credentials.source != "unknown" or (identity.node.settling and identity.pods):
        return None
    return unread(evidence, subject, f"which identity `{subject}` gets: {credentials.why}", credentials.needs)


def check_kube2iam(identity: ContainerContext) -> Finding | None:
    evidence, workload, credentials = identity.evidence, identity.workload, identity.credentials
    read_key = role_key(evidence)
    key = read_key if identity.annotations.get(read_key) else POD_ROLE
    named = identity.annotations.get(key)
    if not named or credentials.injected or credentials.source == "static-keys":
        return None
    proxy, drop = metadata_proxy(evidence), PodAnnotationEdit(key, before=named, after=None)
    if proxy and proxy.name == "kiam":
        return None  # its credentials are unknown, and `check_fallback` says so
    role = proxy.arn(named) if proxy else named if named.startswith("arn:") else evidence.role_arn(named)
    if proxy and key != read_key:
        renamed = edit_template(workload, [drop, PodAnnotationEdit(read_key, before=None, after=named)])
        return report("kube2iam-reads-another-key", identity, role, renamed, key=read_key)
    if proxy and credentials.source == "kube2iam":
        return _check_restriction(identity, proxy, role)
    if proxy is None and not daemons_were_read(evidence):
        doubt = f"whether kube2iam runs for `{workload.subject}`"
        return unread(evidence, workload.subject, doubt, [ReadKey("pods")], role)
    changes = give_role(evidence, workload, role) if is_role_arn(role) and not identity.assignment.mode else ()
    if changes:
        changes += edit_template(workload, [drop])
    if proxy and identity.spec.host_network:
        return report("kube2iam-bypassed", identity, role, changes, key=key, outcome=outcome(identity))
    return report("kube2iam-absent", identity, role, changes, key=key, proxy=proxy, outcome=outcome(identity))


def _check_restriction(identity: ContainerContext, proxy: Proxy, role: str) -> Finding | None:
    evidence, namespace = identity.evidence, identity.evidence.snapshot.namespaces.get(identity.namespace)
    if allowed := namespace_allows(evidence, proxy, identity.namespace, role):
        return None
    if allowed is None or namespace is None:
        doubt = f"whether kube2iam allows `{role}` in `{identity.namespace}`"
        return unread(evidence, identity.subject, doubt, [] if namespace else [ReadKey("namespaces")], role)
    return report("kube2iam-refuses", identity, role, written=namespace.annotations.get(ALLOWED_ROLES, "not set"))
