"""The roles that a caller could get to by its token, its node and AssumeRole, whether or not it is set up to."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import msgspec

from idkit.analysis.controllers import routes_with
from idkit.analysis.evidence import Evidence, cached, index_of_roles
from idkit.analysis.identity.environment import STS_AUDIENCE
from idkit.analysis.identity.identities import ContainerContext, next_identities, running_identities
from idkit.analysis.identity.nodes import SOME_INSTANCE, reaches_imds
from idkit.analysis.identity.requests import Action, AwsPrincipal, identity_policies, own_allows, request_context
from idkit.analysis.identity.walk import (
    ASSUME,
    EXTERNAL_ID,
    WEB_IDENTITY,
    AssumeRole,
    CredentialPath,
    Hop,
    association_hops,
    assume_hop,
    from_identity,
    node_caller,
    provider_arn,
    web_identity_hop,
)
from idkit.analysis.identity.workloads import Workload
from idkit.iam.arn import account_of, is_role_arn, principal_key
from idkit.iam.context import Missing
from idkit.iam.document import Statement, allows_in, conditions, principals, statements, texts
from idkit.iam.statement import Naming, covers_action
from idkit.iam.wildcards import matches
from idkit.model.aws import Principal
from idkit.model.record import grouped
from idkit.model.snapshot import ReadKey

LONGEST_CHAIN = 5

_VARIABLE = re.compile(r"\$\{\s*([^},\s]+)[^}]*\}")
_EXACT = ("StringEquals", "StringLike", "ArnEquals", "ArnLike")


@cached
def assumable_patterns(evidence: Evidence, arn: str, action: str = ASSUME) -> list[str]:
    """The resources on which the principal's own policies allow AssumeRole, or another action."""
    allows = own_allows(evidence, arn)
    found = (r for s in allows if covers_action(s, action.lower()) for r in texts(s.get("Resource", "*")))
    return list(dict.fromkeys(found))


def starts_of(evidence: Evidence, workload: Workload, among: Callable[[str], bool] = bool) -> list[CredentialPath]:
    """Return each path to first credentials that its pods could take. Their token is tried at roles `among` these."""
    identities = *next_identities(evidence, workload), *running_identities(evidence, workload)
    alike = {(i.credentials.source, i.credentials.first_role, i.node, i.service_account): i for i in identities[::-1]}
    routes = (route.walk for route in routes_with(evidence, workload.subject) if route.walk)
    own = (replace(w, first_hops=len(w.hops)) for w in routes if w.identity and w.identity.workload is workload)
    starts = [*map(from_identity, reversed(alike.values())), *own]
    for identity in alike.values():
        starts += account_starts(evidence, identity, (identity.namespace, identity.service_account), among)
        node, is_open = identity.node, reaches_imds(identity.node, identity.spec)
        if is_open is not False and (identity.spec.host_network or not node.proxy):
            caller, needs = node_caller(evidence, node.role) if node.role else None, node.needs or (SOME_INSTANCE,)
            doubt = () if is_open and caller else needs
            starts.append(CredentialPath(evidence, identity, caller, is_set_up=False, needs=doubt))
    possible = [start for start in starts if start.works is not False]
    return list({(s.start and s.start.arn, s.hops, s.works): s for s in reversed(possible)}.values())[::-1]


def account_starts(
    evidence: Evidence, identity: ContainerContext | None, account: tuple[str, str], among: Callable[[str], bool]
) -> list[CredentialPath]:
    """Return the paths that a service account's token opens: by its association, and at each role that trusts it."""
    association, _ = evidence.association(*account)
    found = [association_hops(evidence, "/".join(account))] if association and association.role else []
    for role in (role for size in (2, 1, 0) for role in _trusting(evidence, account[:size], among)):
        found += ((web_identity_hop(evidence, *account, role, audience),) for audience in audiences_of(evidence, role))
    paths = (CredentialPath(evidence, identity, None, hops, first_hops=len(hops), is_set_up=False) for hops in found)
    return [path for path in paths if path.works is not False]


@cached
def _trusting(evidence: Evidence, named: tuple[str, ...], among: Callable[[str], bool]) -> list[str]:
    return list(filter(among, roles_by_subject(evidence).get(named, ())))


def audiences_of(evidence: Evidence, role: str) -> tuple[str, ...]:
    """Return those that a token for this role may have. A pod's author can ask for any."""
    provider = evidence.snapshot.providers.get(provider_arn(evidence, role))
    return (provider and provider.audiences) or (STS_AUDIENCE,)


@index_of_roles
def roles_by_subject(evidence: Evidence, role: Principal) -> Iterator[tuple[tuple[str, ...], None]]:
    """Index the roles that trust the cluster by as much of a namespace and name as their trust spells out."""
    provider = provider_arn(evidence, role.arn)
    for each in statements(role.trust):
        if {provider, "*"} & {name for _, name in principals(each)} and covers_action(each, WEB_IDENTITY.lower()):
            for subject in next(_wanted_values(each, ":sub"), ["*"]):
                yield tuple(takewhile(_is_spelt_out, subject.split(":")))[2:], None


def _wanted_values(statement: Statement, ending: str) -> Iterator[list[str]]:
    """Yield the values of each condition that a key with this ending must match."""
    return (values for test, key, values in conditions(statement) if test in _EXACT and key.lower().endswith(ending))


def _is_spelt_out(text: str) -> bool:
    return {"*", "?", "$"}.isdisjoint(text)


def paths_from(starts: Sequence[CredentialPath]) -> dict[str, CredentialPath]:
    """Return the surest and then the first path to each role, from these starts or onward."""
    own = (start for start in starts if start.identity or start.hops)
    going_on = (start for start in starts if start.caller and may_go_on(start.evidence, start.caller.arn))
    walks = sorted((*own, *(walk for start in going_on for walk in reachable(start))), key=lambda walk: not walk.works)
    return dict(reversed({walk.caller.arn: walk for walk in reversed(walks) if walk.caller}.items()))


@cached
def may_go_on(evidence: Evidence, arn: str) -> bool:
    """Tell, at little cost, whether the principal may be able to assume any role."""
    trusted = _roles_by_trusted(evidence)
    return bool(_globs(evidence, arn)) or principal_key(arn) in trusted or "*" in trusted


def unlisted(evidence: Evidence, arn: str) -> list[ReadKey]:
    """Request the roles of each account that is searched for the principal, and return the unread listings."""
    needs = (ReadKey("iam-roles", account) for account in sorted(searched_accounts(evidence, arn)))
    return [need for need in needs if not evidence.request_and_check(need)]


def searched_accounts(evidence: Evidence, arn: str) -> set[str]:
    """Return its own account, where a role that trusts it by name needs no Allow, and those its wildcards reach."""
    accounts = {account_of(arn)}
    for pattern in (pattern for pattern in _globs(evidence, arn) if not _is_exact(pattern)):
        named = account_of(pattern) or "*"
        accounts |= {named} if named.isdigit() else {each for each in _known_accounts(evidence) if matches(named, each)}
    return accounts


@cached
def _known_accounts(evidence: Evidence) -> set[str]:
    """The cluster's, those that a profile was given for, and those whose roles were listed."""
    listed = (key.partition(" ")[2] for key in evidence.snapshot.reads if key.startswith("iam-roles "))
    return {evidence.account, *evidence.snapshot.origin.profiles, *listed} - {"", "*"}


def best_hop(evidence: Evidence, caller: AwsPrincipal, role: str) -> Hop:
    """The hop as a caller would make it who knows the role's external id."""
    hop = assume_hop(evidence, caller, AssumeRole(role, Missing.UNKNOWN))
    layers = hop.decisions[ASSUME].layers if hop.decisions else []
    tests = (t for layer in layers for s in layer.statements if s.allows and s.applies is None for t in s.conditions)
    wanted = next((t.expected[0] for t in tests if t.key.lower() == EXTERNAL_ID.lower() and t.expected), Missing.ABSENT)
    return assume_hop(evidence, caller, AssumeRole(role, wanted))


def reachable(walk: CredentialPath, named_only: bool = False) -> Iterator[CredentialPath]:
    """Yield, lazily, the shortest walk onward to each role that isn't known to refuse.

    With `named_only`, follow only the hops where the caller's policy or the role's trust names the other side.
    """
    evidence = walk.evidence
    seen = {principal_key(walk.caller.arn)} if walk.caller else set()
    unseen: dict[_Candidates, list[str]] = {}  # many roles have the same candidates, which are gone through once
    frontier = deque([replace(walk, calls=())])
    while frontier:
        shorter = frontier.popleft()
        if (caller := shorter.caller) is None or caller.principal is None:
            continue
        candidates = _candidates(evidence, caller, named_only)
        roles, unseen[candidates] = unseen.get(candidates, _in_order(evidence, candidates)), []
        for role in (role for role in roles if principal_key(role) not in seen):
            if (hop := best_hop(evidence, caller, role)).works is False:
                unseen[candidates].append(role)
            elif len(shorter.hops) - len(walk.hops) == LONGEST_CHAIN:
                evidence.note_gap("chain-too-long", subject=walk.subject, most=LONGEST_CHAIN)
                return
            else:
                seen.add(principal_key(role))
                frontier.append(replace(shorter, hops=(*shorter.hops, hop)))
                yield frontier[-1]


class RoleSearch:
    """Find the `wanted` walks onward from many starts. A start that is like an earlier one retraces its finds."""

    def __init__(self, wanted: Callable[[CredentialPath], bool]) -> None:
        self._wanted = wanted
        self._by_start: dict[object, list[CredentialPath]] = {}  # many pods start from one role, such as the node's
        self._earlier: dict[object, tuple[list[str], list[CredentialPath]]] = {}  # the roles that refused, the finds
        self.followed: list[CredentialPath] = []  # wanted or not

    def onward(self, start: CredentialPath) -> list[CredentialPath]:
        if (caller := start.caller) is None or caller.principal is None:
            return []
        key = start.hops, start.needs, start.is_set_up, caller.arn, caller.source, caller.session, caller.senders
        if key not in self._by_start:
            self._by_start[key] = self._search(start.evidence, start, caller)
        return [replace(walk, identity=start.identity) for walk in self._by_start[key]]

    def _search(self, evidence: Evidence, start: CredentialPath, caller: AwsPrincipal) -> list[CredentialPath]:
        candidates = _candidates(evidence, caller, False)
        likeness = candidates, _carried(evidence, caller)
        if likeness in self._earlier:
            refused, finds = self._earlier[likeness]
            if all(best_hop(evidence, caller, role).works is False for role in refused):
                others = (find for find in finds if find.held[-1] != principal_key(caller.arn))
                retraced = [_retrace(start, find.hops[find.first_hops :]) for find in others]
                if all(walk.caller and self._wanted(walk) for walk in retraced):
                    return retraced
        walks = list(reachable(start))
        self.followed += walks
        finds = list(filter(self._wanted, walks))
        if not self._wanted(start):  # its own role is never among the finds, and another start may get there
            direct = {start.held[-1], *(walk.held[len(start.hops) + 1] for walk in walks)}
            refused = [role for role in _in_order(evidence, candidates) if principal_key(role) not in direct]
            self._earlier[likeness] = refused, finds
        return finds


def _retrace(walk: CredentialPath, hops: Sequence[Hop]) -> CredentialPath:
    for hop in hops:
        if walk.caller:
            walk = replace(walk, hops=(*walk.hops, best_hop(walk.evidence, walk.caller, hop.role)))
    return walk


def _carried(evidence: Evidence, caller: AwsPrincipal) -> object:
    """Return what later sessions inherit from the caller, as far as any policy can tell it apart."""
    tags = tuple(tag for tag in caller.tags.items() if _is_tested(evidence, tag[0]))
    return caller.source, caller.transitive, caller.source_identity, tags


@cached
def _is_tested(evidence: Evidence, tag: str) -> bool:
    snapshot = evidence.snapshot
    policies = msgspec.json.encode((snapshot.principals, snapshot.policies, snapshot.guardrails, snapshot.resources))
    return f"principaltag/{tag}".lower().encode() in policies.lower()


class _Candidates(NamedTuple):
    """Every role that may admit a caller, and few that don't: a large account has thousands that trust it."""

    exact: tuple[str, ...]  # the caller's policies name them
    open_to_it: tuple[frozenset[str], ...]  # their trust names the caller, or anyone
    patterns: tuple[str, ...] = ()  # the wildcards in the caller's policies
    open_to_account: tuple[frozenset[str], ...] = ()  # these must also match a pattern


def _candidates(evidence: Evidence, caller: AwsPrincipal, named_only: bool) -> _Candidates:
    unlisted(evidence, caller.arn)
    globs = _globs(evidence, caller.arn)
    exact, patterns = tuple(filter(_is_exact, globs)), tuple(glob for glob in globs if not _is_exact(glob))
    named = frozenset(_roles_by_trusted(evidence).get(principal_key(caller.arn), ()))
    if named_only:
        return _Candidates(exact, (named,))
    open_to_account = _admitting(evidence, caller, caller.account) if patterns else ()
    return _Candidates(exact, (named, *_admitting(evidence, caller, "*")), patterns, open_to_account)


@cached
def _in_order(evidence: Evidence, candidates: _Candidates) -> list[str]:
    matching = (
        roles & principals_matching(evidence, glob)
        for roles in candidates.open_to_account
        for glob in candidates.patterns
    )
    found = frozenset().union(*candidates.open_to_it, *matching)
    return list(dict.fromkeys((*candidates.exact, *sorted(found, key=principal_key))))


def _is_exact(pattern: str) -> bool:
    return is_role_arn(pattern) and not {"*", "?"} & set(pattern)


@cached
def _globs(evidence: Evidence, arn: str) -> list[str]:
    """Patterns that match at least every role that the principal's policies may let it assume."""
    unread = any(policy.document is None for policy in identity_policies(evidence, arn))
    return [*allowed_patterns(evidence, arn, ASSUME), *(["*"] if unread else [])]


@cached
def allowed_patterns(evidence: Evidence, arn: str, action: str) -> list[str]:
    """Patterns that match at least every resource on which the policies that were read allow the action."""
    globs = (_VARIABLE.sub("*", pattern) for pattern in assumable_patterns(evidence, arn, action))
    return [glob if glob.count(":") >= 5 or glob.endswith("*") else glob + "*" for glob in globs]


@cached
def principals_matching(evidence: Evidence, pattern: str) -> frozenset[str]:
    if _is_exact(pattern):
        return frozenset([pattern] if evidence.exists(pattern) is not False else [])
    return frozenset(role.arn for role in evidence.snapshot.principals.values() if matches(pattern, role.arn))


@index_of_roles
def _roles_by_trusted(_: Evidence, role: Principal) -> Iterator[tuple[str, frozenset[str]]]:
    """Index the roles by whom they trust: a principal's key, or else an account or `*`, with the keys tested."""
    for statement in allows_in(role.trust):
        limits = _wanted_values(statement, "aws:principalarn")
        only = next((arns for arns in limits if all(map(_is_spelt_out, arns))), [])
        for name in (name for kind, name in principals(statement) if kind in ("AWS", "*")):
            is_wide = name == "*" or name.isdigit() or name.endswith(":root")
            if is_wide and not only:
                keys = [key for each in statements(role.trust) for _, key, _ in conditions(each)]
                keys += _VARIABLE.findall(json.dumps(role.trust))
                yield account_of(name) or name, frozenset(map(str.lower, keys))
            else:
                yield from ((principal_key(arn), frozenset()) for arn in (only if is_wide else [name]))


@cached
def _by_tested_keys(evidence: Evidence, trusted: str) -> dict[frozenset[str], list[str]]:
    return grouped((keys, role) for role, keys in _roles_by_trusted(evidence).get(trusted, {}).items())


def _admitting(evidence: Evidence, caller: AwsPrincipal, trusted: str) -> tuple[frozenset[str], ...]:
    """Of the roles that trust this account or `*`, those that don't refuse the caller for certain.

    Callers that look the same to a trust policy get the same answer from it, so only the first of them is judged.
    """
    if not (groups := _by_tested_keys(evidence, trusted)):
        return ()
    context = request_context(evidence, caller, Action(ASSUME, None), None, whole=True)
    known: dict[object, frozenset[str]] = evidence.memory[_admitting]
    found = []
    for keys, roles in groups.items():
        seen = caller.account, caller.transitive, caller.source_identity, *map(context.get, sorted(keys))
        if (trusted, keys, seen) not in known:
            known[trusted, keys, seen] = frozenset(role for role in roles if not _refuses(evidence, caller, role))
        found.append(known[trusted, keys, seen])
    return tuple(filter(None, found))


def _refuses(evidence: Evidence, caller: AwsPrincipal, role: str) -> bool:
    """Whether the role's trust policy keeps out this caller, and not because of its name."""
    decisions = assume_hop(evidence, caller, AssumeRole(role, Missing.UNKNOWN)).decisions.values()
    for trust in filter(None, (decision.layer("resource") for decision in decisions)):
        denials = (s for s in trust.statements if s.denies and s.applies)
        if trust.allows() is False or any(s.naming == Naming.ACCOUNT or _names_anyone(s.statement) for s in denials):
            return True
    return False


def _names_anyone(statement: Statement) -> bool:
    return any(name == "*" for _, name in principals(statement))
