"""The calls that one state allows a role and another denies. With the states swapped, they are what a change grants."""

from collections.abc import Iterable, Iterator
from itertools import product

from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.reach import RoleSearch, may_go_on, paths_from, starts_of
from idkit.analysis.identity.requests import Action, identity_policies, make_call
from idkit.analysis.identity.walk import ASSUME, WEB_IDENTITY, CredentialPath
from idkit.analysis.identity.who import is_node_agent, wants_aws
from idkit.analysis.identity.workloads import Workload, find_workload
from idkit.analysis.resources import OWN_ROLE, access_to, is_resource, named_by
from idkit.analysis.rules import report
from idkit.iam.arn import name_of, principal_key
from idkit.iam.document import Statement, principals, statements, texts
from idkit.iam.logic import Tri
from idkit.model.aws import Resource
from idkit.model.finding import Finding, Severity
from idkit.questions.review.impact import Impact, of_role, walks_of

_MAX_TRIED = 2000
_Call = tuple[str, str]  # an action and a resource


class _Rights:
    """All that the outcome of a call at the end of a path rests on."""

    def __init__(self, impact: Impact, walk: CredentialPath) -> None:
        assert walk.caller
        self.walk, self.caller = walk, walk.caller
        caller, role, snapshot = walk.caller, walk.caller.principal, walk.evidence.snapshot
        self.own = identity_policies(walk.evidence, caller.arn)
        self.unread = {name_of(policy.arn) for policy in self.own if policy.document is None and policy.arn}
        self.statements = [statement for policy in self.own for statement in statements(policy.document)]
        for resource in filter(None, (snapshot.resources.get(edit.key) for edit in impact.within("resources"))):
            self.statements += _statements_for(caller.arn, resource)
        self.allows = [each for each in self.statements if each.get("Effect") == "Allow"]
        bounds = role and (role.boundary, role.tags, snapshot.policies.get(role.boundary))
        self.limits = caller.arn, caller.source, caller.tags, caller.session_policy, bounds

    def may(self, call: _Call) -> Tri:
        # These calls are patterns from policies, and no reason to read the resources that they name.
        return make_call(self.walk.evidence.untracked, self.caller, Action(*call)).decision.allowed


def _statements_for(arn: str, resource: Resource) -> Iterator[Statement]:
    """Yield the statements of a resource's policy that are about this principal. In a key's, * is the key itself."""
    root = f"{arn.partition(':role/')[0]}:root"
    for statement in statements(resource.policy):
        if {name for _, name in principals(statement)} & {"*", arn, root}:
            yield {**statement, "Resource": resource.arn} if statement.get("Resource") == "*" else statement


def paired_paths(impact: Impact, old: Workload, new: Workload) -> list[tuple[CredentialPath, CredentialPath]]:
    """Return the path to each role of a workload, with the one that takes its place."""
    pairs = {}
    later = {_purpose(walk): walk for walk in walks_of(impact.after, new)}
    for walk in walks_of(impact.before, old):
        twin = later.get(_purpose(walk))
        if twin and _same_footing(walk.identity, twin.identity) and walk.caller and twin.caller:
            pairs[walk.caller.arn, twin.caller.arn] = walk, twin
    return list(pairs.values())


def _same_footing(old: ContainerContext | None, new: ContainerContext | None) -> bool:
    """Return whether both have their own role, or both the node's. A move between those is judged elsewhere."""
    if old is None or new is None:
        return False
    sources = {old.credentials.source, new.credentials.source}
    return sources <= {*OWN_ROLE} or (sources == {"node-role"} and bool(wants_aws(old)) and not is_node_agent(old))


def _purpose(walk: CredentialPath) -> tuple[str, int]:
    return walk.identity.container.name if walk.identity else "", len(walk.hops) - walk.first_hops


def _at_risk(impact: Impact, old: _Rights, new: _Rights) -> list[_Call]:
    """Return the action and resource of each call that the first may be allowed, and the second not."""
    had, has, allows, alike = old.statements, new.statements, old.allows, old.limits == new.limits
    denies = [s for s in has if s.get("Effect") == "Deny" and s not in had]
    unseen = new.unread - old.unread  # it may deny
    # Only what a statement that goes allowed, or one that comes denies, can be lost while the limits stay.
    suspects = [(s, s) for s in allows if denies or unseen or not (alike and s in has)]
    # Either of a Deny and an Allow may be the narrower, in its actions and in its resources.
    suspects += (pair for deny in denies for s in (deny, *allows) for pair in ((deny, s), (s, deny)))
    # An Allow of all but some actions may except more of them than before.
    suspects += (({"Action": s["NotAction"]}, s) for s in has if "NotAction" in s and s not in had)
    # A key's policy must let IAM decide, so an edit of it can take away what the role's own policies allow.
    on_keys = [s for s in allows if any(action.lower().startswith(("kms:", "*")) for action in texts(s.get("Action")))]
    keys = (edit.key for edit in impact.within("resources") if ":kms:" in edit.key)
    suspects += ((s, {"Resource": key}) for key in keys for s in on_keys)
    return list(dict.fromkeys(call for acting, naming in suspects for call in _calls(acting, naming)))


def granted(impact: Impact, workloads: Iterable[Workload]) -> Iterator[tuple[str, str, str]]:
    """Yield the gains of each workload that the change touches, or that can reach a role which it touches."""
    after = impact.after

    def is_edited(walk: CredentialPath) -> bool:
        return bool(walk.caller and impact.at(of_role(after, walk.caller.arn)))

    def may_matter(role: str) -> bool:
        return bool(impact.at(of_role(after, role))) or may_go_on(after, role)

    search = RoleSearch(is_edited)

    def reaches_an_edit(workload: Workload) -> bool:
        return any(is_edited(start) or search.onward(start) for start in starts_of(after, workload, may_matter))

    for workload in workloads:
        if impact.of(workload.subject) or impact.within("resources") or reaches_an_edit(workload):
            yield from ((workload.subject, *gain) for gain in _gains(impact, workload))


def _gains(impact: Impact, new: Workload) -> Iterator[_Call]:
    """Yield the action and resource of each role and call that a workload gains."""
    old = find_workload(impact.before, *new.key)
    had = paths_from(starts_of(impact.before, old)) if old else {}
    replaced = {now.held[-1]: was for was, now in paired_paths(impact, old, new)} if old else {}
    for role, walk in paths_from(starts_of(impact.after, new)).items():
        if role not in had and walk.hops:
            yield WEB_IDENTITY if walk.hops[-1].kind == "web-identity" else ASSUME, role
        twin = had.get(role) or replaced.get(walk.held[-1])
        if not (twin or walk.hops):  # what a new pod gets from its node is no grant of this change
            continue
        now = _Rights(impact, walk)
        if was := twin and _Rights(impact, twin):
            calls = _at_risk(impact, now, was)
            tried = ((call, now.may(call)) for call in calls[:_MAX_TRIED])
            gained = [call for call, may in tried if may is not False and was.may(call) not in (may, True)]
            gained += [(f"further calls beyond the first {_MAX_TRIED:,}", "not compared")] if calls[_MAX_TRIED:] else []
        else:
            gained = [call for call in _calls_of(now.allows) if now.may(call) is not False]
        written = _as_written(now.allows) if any("NotAction" in s or "NotResource" in s for s in now.allows) else {}
        yield from (written.get(call, call) for call in gained)
        unseen = now.unread - was.unread if was else now.unread
        yield from ((f"all of policy {name}", "not read") for name in sorted(unseen))


def _as_written(allows: list[Statement]) -> dict[_Call, _Call]:
    """Return words for each call that stands for a `NotAction` or `NotResource`, unless it is allowed outright too."""
    written: dict[_Call, _Call] = {}
    for allow in allows:
        actions, resources = (", ".join(texts(allow.get(key))) for key in ("NotAction", "NotResource"))
        for call in (call for call in _calls(allow, allow) if written.get(call) != call):
            action = f"everything but {actions}" if actions else call[0]
            written[call] = action, f"everything but {resources}" if resources else call[1]
    return written


def lost_permissions(impact: Impact, subject: str, before: CredentialPath, after: CredentialPath) -> Iterator[Finding]:
    old, new = _Rights(impact, before), _Rights(impact, after)
    role, calls = new.caller.arn, _at_risk(impact, old, new)
    tried, is_cut = [(call, old.may(call), new.may(call)) for call in calls[:_MAX_TRIED]], len(calls) > _MAX_TRIED
    unsure = list(dict.fromkeys(action for (action, _), was, now in tried if was and now is None))
    if lost := [call for call, was, now in tried if was is not False and now is False]:
        whole, names = _lost_wholly(old, new), list(dict.fromkeys(action for action, _ in lost))
        moved = principal_key(old.caller.arn) != principal_key(role)
        facts = {"whole": whole, "names": names, "moved": moved, "old": old.caller}
        rows = [(f"{action} on {resource}", "allowed", "denied") for action, resource in lost[:5]]
        yield report("permissions-lost", subject, role, (), facts, severity="error" if whole else "warning", rows=rows)
    elif is_cut or unsure or (old.caller.arn != role and any(each.document is None for each in old.own)):
        yield report("permissions-in-doubt", subject, role, most=is_cut and _MAX_TRIED, names=unsure, old=old.caller)
    elif missing := old.unread - new.unread:
        severity: Severity = "error" if _lost_wholly(old, new) else "warning"
        yield report("unread-policy-lost", subject, role, severity=severity, names=sorted(missing))


def _calls(acting: Statement, naming: Statement) -> Iterator[_Call]:
    return product(texts(acting.get("Action")) or ["*"], texts(naming.get("Resource")) or ["*"])


def _calls_of(allows: list[Statement]) -> list[_Call]:
    return list(dict.fromkeys(call for allow in allows for call in _calls(allow, allow)))


def _lost_wholly(old: _Rights, new: _Rights) -> str:
    """Return words for a loss that leaves nothing: of all that was allowed, or of a resource that a setting names."""
    # The first call stands for whatever a policy that wasn't read may allow.
    calls = [("*", "*"), *_calls_of(old.allows + new.allows)]
    if not any(old.may(call) is not False and new.may(call) is not False for call in calls):
        return "all that it is allowed"
    was, now = old.walk.identity, new.walk.identity
    if not (was and now):
        return ""
    had = (use for use in named_by(was.evidence, was, True) if not use.doubt and is_resource(use))
    named = {use.arn: use for use in named_by(now.evidence, now, True) if not use.doubt}
    for use in (use for use in had if use.arn in named):
        if access_to(now.evidence, named[use.arn]) is False and access_to(was.evidence, use) is not False:
            return f"all access to `{use.named.name}`, which its settings name"
    return ""
