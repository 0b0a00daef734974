"""Checks every workload, or one, from its credentials to its calls."""

import difflib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from idkit.analysis.controllers import object_routes, routes_with
from idkit.analysis.controllers.route import ControllerPath, setting_routes
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.environment import KEY_ID
from idkit.analysis.identity.identities import next_identities, running_identities
from idkit.analysis.identity.index import holders_of, uses_of
from idkit.analysis.identity.walk import CredentialPath, from_identity
from idkit.analysis.identity.who import Selection, calling_identity, resolve
from idkit.analysis.identity.workloads import Workload, all_workloads, down_in, logs_of, workloads_in, workloads_named
from idkit.analysis.needs import VERDICTS, NeededCall, auto_mode_needs, needs_along, needs_of
from idkit.analysis.rules import phrase, unread
from idkit.analysis.rules.access import check_nodes
from idkit.analysis.rules.add_ons import check_needs, check_unmatched
from idkit.analysis.rules.hops import check_capabilities, check_route
from idkit.analysis.rules.needs_of_nodes import check_other_roles, check_pulls
from idkit.analysis.rules.trust import check_open_roles
from idkit.analysis.rules.workloads import check_workload
from idkit.exceptions import IdkitError
from idkit.model.addons import is_add_on
from idkit.model.finding import Finding
from idkit.model.kube import Container, Pod
from idkit.model.snapshot import EVERYWHERE, ReadKey
from idkit.model.text import counted, listed
from idkit.questions.answers.model import Answer
from idkit.questions.answers.partial import only_what_was_shared

_KINDS = ("serviceaccounts", "deployments", "statefulsets", "daemonsets", "cronjobs")


@dataclass(eq=False, repr=False)
class Survey(Answer):
    needs: list[NeededCall] = field(default_factory=list)


def survey(evidence: Evidence, who: str = "", namespace: str = "", among: Callable[[Workload], bool] = bool) -> Survey:
    """Check one workload, or else the nodes, the controllers' objects and the workloads `among` these."""
    if who:
        return survey_of(evidence, resolve(evidence, who))
    return _all(evidence, namespace, list(filter(among, workloads_of_namespace(evidence, namespace))))


def first_look(evidence: Evidence) -> Survey:
    """Check only the workloads whose roles' policies are likely to matter, to learn what to read."""
    return survey(evidence, among=lambda workload: any(map(_takes_policies, workload.spec.containers)))


def _takes_policies(container: Container) -> bool:
    """Tell whether its role's policies matter: for an add-on's needs, or to replace its static keys."""
    return is_add_on(container.image, container.name) or any(env.name == KEY_ID for env in container.env)


def _all(evidence: Evidence, namespace: str, workloads: list[Workload]) -> Survey:
    routes = [route for route in object_routes(evidence) if not namespace or route.subject.startswith(f"{namespace}/")]
    found = _checked(evidence, dict.fromkeys(workloads, ""), routes)
    if namespace:
        served = _served_from_elsewhere(evidence, namespace)
        found.findings += (*check_needs(evidence, served), *_check_waiting(evidence, workloads))
        found.needs += served
    else:
        found.findings += _without_pods(evidence)
        found.needs += auto_mode_needs(evidence)
    found.findings += (*check_unmatched(evidence, workloads, namespace), *check_coverage(evidence, namespace))
    scope = _scope(evidence, namespace, len(workloads), found.needs)
    return replace(found, if_ok=f"No fault found in {scope}", if_warned=f"No error found in {scope}")


def _checked(evidence: Evidence, workloads: dict[Workload, str], routes: list[ControllerPath]) -> Survey:
    """Check these routes and workloads. Each workload comes with the container that is asked about, if any."""
    findings = [finding for each, named in workloads.items() for finding in check_workload(evidence, each, named)]
    findings += _check_routes(evidence, routes, workloads)
    needs = [need for workload in workloads for need in needs_of(evidence, workload)]
    running = [identity for workload in workloads for identity in running_identities(evidence, workload)]
    return Survey(findings, "", identities=running, routes=routes + _setting_routes(evidence, workloads), needs=needs)


def _scope(evidence: Evidence, namespace: str, workloads: int, needs: list[NeededCall]) -> str:
    """Return the end of an `ok` headline, which says how far the survey looked."""
    scope = "1 workload's identity" if workloads == 1 else f"{workloads:,} workloads' identity"
    if covered := _covered(needs):
        scope += f" and {covered}"
    scope += where_it_looked(evidence, namespace)
    return f"{scope}{_failing(evidence, down_in(evidence, namespace))}.{only_what_was_shared(evidence)}"


def where_it_looked(evidence: Evidence, namespace: str) -> str:
    if namespace:
        return f", in `{namespace}`"
    is_partial = not evidence.was_read(ReadKey("pods")) and evidence.namespaces
    return f", in {listed(evidence.namespaces)} only" if is_partial else ""


def _failing(evidence: Evidence, down: list[Pod]) -> str:
    """Return the clauses of an `ok` headline that count the workloads which are down, whether or not they want AWS."""
    if evidence.snapshot.origin.simulated:
        return ""  # the pods' state is from before the change
    read = sum(all(map(evidence.was_read, logs_of(pod))) for pod in down)
    counts = {"for reasons not read": len(down) - read, "with no open AWS error in the logs": read}
    return "".join(f"; {n:,} {'is' if n == 1 else 'are'} failing {why}" for why, n in counts.items() if n)


def _without_pods(evidence: Evidence) -> list[Finding]:
    """The roles that no pod holds."""
    listed_roles = evidence.snapshot.has_read(ReadKey("iam-roles", evidence.account))
    idle = [f for f in check_open_roles(evidence) if not _is_reached(evidence, f.role)] if listed_roles else []
    return [*check_nodes(evidence), *check_other_roles(evidence), *check_capabilities(evidence), *idle]


def _is_reached(evidence: Evidence, role: str) -> bool:
    return any(walk.hops and walk.works for walk in uses_of(evidence, role))


def _covered(needs: list[NeededCall]) -> str:
    """Count, in words, the add-ons and applications whose every call was judged."""
    unjudged = {need.add_on.name for need in needs if need.verdict == "unknown"}
    built_in = list({n.add_on.name: bool(n.add_on.key) for n in needs if n.add_on.name not in unjudged}.values())
    counts = {"add-on": built_in.count(True), "application": built_in.count(False)}
    words = " and ".join(counted(number, noun) for noun, number in counts.items() if number)
    return words and f"the needs of {words}"


def _served_from_elsewhere(evidence: Evidence, namespace: str) -> list[NeededCall]:
    """The calls that controllers of other namespaces make for this one's objects."""
    routes = (r for r in object_routes(evidence) if r.identity and r.identity.namespace != namespace)
    return [need for route in routes for need in needs_along(evidence, route, namespace)]


def _check_waiting(evidence: Evidence, workloads: Collection[Workload]) -> Iterator[Finding]:
    """Check image pulls for pending pods alone, since only they make the node's role worth reading here."""
    return check_pulls(evidence, (pod for workload in workloads for pod in workload.pods if pod.phase == "Pending"))


def workloads_of_namespace(evidence: Evidence, namespace: str) -> list[Workload]:
    """Return the namespace's workloads, or all where none is given."""
    if not namespace:
        return all_workloads(evidence)
    if evidence.snapshot.has_read(ReadKey("pods", namespace)) and (absent := no_such_namespace(evidence, namespace)):
        raise IdkitError(absent)
    return workloads_in(evidence, namespace)


def no_such_namespace(evidence: Evidence, namespace: str) -> str:
    """Say that the cluster has no such namespace, with the nearest name. Nothing where it has, or may have."""
    known = {"", *evidence.snapshot.namespaces, *evidence.namespaces}
    if namespace in known or evidence.snapshot.origin.narrowed or not evidence.snapshot.has_read(ReadKey("namespaces")):
        return ""
    close = difflib.get_close_matches(namespace, known, n=1)
    return f"The cluster has no namespace {namespace}." + (f" Did you mean {close[0]}?" if close else "")


def check_coverage(evidence: Evidence, namespace: str) -> Iterator[Finding]:
    """Yield an unknown finding where pods weren't read."""
    snapshot = evidence.snapshot
    whole = evidence.request_and_check(ReadKey("pods", namespace or EVERYWHERE))
    if not namespace:
        evidence.rests_on(("addon", "nodegroup"))  # for EKS's health issues
    scopes = [namespace or EVERYWHERE] if whole or namespace else evidence.namespaces
    for scope in scopes:
        for kind in _KINDS:
            evidence.request(ReadKey(kind, scope))
    lacking = [ReadKey("pods", scope) for scope in scopes if not snapshot.has_read(ReadKey("pods", scope))]
    if snapshot.pods and not namespace:  # a dump can't show that a namespace of idle workloads has no pods
        busy = {workload.namespace for workload in all_workloads(evidence) if not workload.is_idle}
        lacking = [need for need in lacking if snapshot.outcome(need) or need.scope in busy]
    if not scopes or (lacking and not snapshot.origin.narrowed):
        yield unread(evidence, "pods", "what the running pods have", lacking or [ReadKey("pods")])


def _check_routes(evidence: Evidence, routes: list[ControllerPath], judged: Collection[Workload]) -> list[Finding]:
    """Check the routes, and the controllers that take them, whose own faults are in their way."""
    keys = {workload.key for workload in judged}
    controllers = dict.fromkeys(route.identity.workload for route in routes if route.identity and route.as_controller)
    own = (f for w in controllers if w.key not in keys for f in check_workload(evidence, w, declared=False))
    findings = [finding for finding in own if finding.severity in ("error", "unknown")]
    return findings + [finding for route in routes for finding in check_route(evidence, route)]


def _setting_routes(evidence: Evidence, workloads: Collection[Workload]) -> list[ControllerPath]:
    identities = (identity for workload in workloads for identity in next_identities(evidence, workload))
    routes = (route for identity in identities for route in setting_routes(identity))
    return list({(route.subject, route.what): route for route in routes}.values())


def routes_about(evidence: Evidence, workloads: Collection[Workload]) -> list[ControllerPath]:
    """The routes that these workloads take as controllers, or that are taken on their behalf."""
    subjects = {workload.subject for workload in workloads}
    accounts = {(workload.namespace, workload.service_account) for workload in workloads}
    if not any(routes_with(evidence, name) for name in (*subjects, *map("/".join, accounts))):
        return []
    return [
        route
        for route in object_routes(evidence)
        if route.serves in subjects
        or (route.identity and route.identity.subject in subjects)
        or (route.walk and any(hop.service_account in accounts for hop in route.walk.hops))
    ]


def survey_of(evidence: Evidence, who: Selection) -> Survey:
    workloads = who.workloads or tuple(holders_of(evidence, who.name))
    if not workloads:
        raise IdkitError(
            f"No workload holds {who.name}. To follow it, ask `idkit assume`, `idkit can` or `idkit access`."
        )
    identities = [calling_identity(evidence, workload, who.container) for workload in workloads]
    named = {identity.workload: identity.container.name if who.workloads else "" for identity in identities}
    found = _checked(evidence, named, routes_about(evidence, workloads))
    found.findings += _check_waiting(evidence, workloads)
    passes = found.needs and all(need.verdict in ("ok", "scoped", "harmless") for need in found.needs)
    held = identities[0].credentials
    sentence = phrase("gets-its-role", who=who, held=held, source=phrase("source", source=held.source), passes=passes)
    return replace(found, if_ok=sentence, walks=[_to_the_calls(from_identity(identities[0]), found.needs)])


def _to_the_calls(walk: CredentialPath, needs: list[NeededCall]) -> CredentialPath:
    """The walk of the worst need, ending at its calls. Those that may be denied at no cost are left out."""
    shown = [need for need in worst_first(needs) if need.call and need.verdict not in ("harmless", "scoped")]
    if not shown:
        return walk
    return replace(shown[0].walk, calls=tuple(n.call for n in shown if n.call and n.walk is shown[0].walk))


def findings_about(evidence: Evidence, subject: str) -> list[Finding]:
    """What `check` says of one subject, without judging the rest of the cluster."""
    if subject.startswith("arn:") or subject == "kube-system/aws-auth":
        return [finding for finding in _without_pods(evidence) if finding.subject == subject]
    workloads = workloads_named(evidence, subject)
    routes = [route for route in routes_with(evidence, subject) if route.subject == subject]
    findings = [finding for workload in workloads for finding in check_workload(evidence, workload)]
    return findings + _check_routes(evidence, routes, workloads)


def worst_first(found: Iterable[NeededCall]) -> list[NeededCall]:
    """One for each workload, role, action and resource: a call may be needed with several tags."""
    kept: dict[object, NeededCall] = {}
    for need in sorted(found, key=lambda need: VERDICTS.index(need.verdict)):
        kept.setdefault((need.subject, need.call and need.call.caller.arn, need.action, need.resource), need)
    return list(kept.values())
