"""A snapshot cut down to the evidence that some questions used. The rest counts as not read.

A copy holds the answers' subjects and what these refer to: nodes, controllers, objects, service accounts, roles and
policies. It is then asked beside the whole, and notes the questions and workloads for which the two agree.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from idkit.analysis.controllers import object_routes
from idkit.analysis.controllers.installed import bills_of
from idkit.analysis.controllers.route import setting_routes, subject_of, use_of
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.identities import next_identities
from idkit.analysis.identity.network import node_sender, way_to
from idkit.analysis.identity.nodes import IN_THE_WAY, daemons, instance_id, node_class_of, node_roles, node_traits
from idkit.analysis.identity.reach import assumable_patterns
from idkit.analysis.identity.requests import identity_policies
from idkit.analysis.identity.walk import CredentialPath, from_identity
from idkit.analysis.identity.who import resolve, role_named
from idkit.analysis.identity.workloads import all_workloads, top_owner, users_of, workloads_in
from idkit.analysis.needs import installed_in, needs_of
from idkit.analysis.resources import resources_of
from idkit.api.share import LISTS
from idkit.api.share.walk import places, texts
from idkit.exceptions import IdkitError
from idkit.iam.arn import account_of, is_role_arn, principal_key, without_path
from idkit.iam.wildcards import matches
from idkit.model.addons import KINDS
from idkit.model.failures import Failure
from idkit.model.snapshot import EVERYWHERE, ChangedRecord, Coverage, Origin, Proposal, Read, ReadKey, Snapshot
from idkit.questions.answers.model import Answer, Question
from idkit.questions.answers.partial import COUNTED, as_text, authentication_kept
from idkit.questions.answers.result import Result
from idkit.questions.calls import Reach
from idkit.questions.check import Check
from idkit.questions.explain.case import Explanation
from idkit.questions.explain.failures import pod_of
from idkit.questions.explain.recorded import reported
from idkit.questions.follow import Access
from idkit.questions.migrate import Migrate, Planned
from idkit.questions.migrate.move import undeclared
from idkit.questions.migrate.rows import Candidate, live_identities
from idkit.questions.review.question import Review, Reviewed
from idkit.questions.review.signs import mapped_principals
from idkit.questions.survey import findings_about, routes_about

V = TypeVar("V")

_WHOLE = LISTS["whole_collections"]
_FREE_TEXT = ("labels", "annotations", "value")  # which refers to no object
_BY_NAMESPACE = ("pods", "serviceaccounts", "associations")
_OF_IAM = ("reads", "principals", "policies", "providers", "guardrails", "resources", "instance_profiles")
_OF_ACCOUNTS = ("iam-roles", "iam-users")
_MAX_WAITING = 4
_NOTE = {"the rest of the cluster and its accounts": "It was left out when this evidence was shared."}
_TOKEN = re.compile(r"[\w+=.@:/-]*\w")


def narrow(whole: Snapshot, questions: Sequence[Question], whole_namespaces: bool = False) -> Snapshot:
    """Return the copy. With `whole_namespaces`, it holds the neighbours of the questions' workloads too."""
    evidence, results = Evidence(whole), [Result(whole, question) for question in questions]
    subjects = {subject for result in results for subject in _subjects(result)}
    asked_namespaces = {r.question.namespace for r in results if isinstance(r.question, Check | Migrate)} - {""}
    if whole_namespaces:
        named = {subject.partition("/")[0] for subject in subjects} | {getattr(q, "namespace", "") for q in questions}
        for namespace in sorted(named.intersection(evidence.namespaces)):
            results.append(neighbours := Result(whole, Check(namespace=namespace)))
            subjects.update(_subjects(neighbours))
            subjects.update(workload.subject for workload in workloads_in(evidence, namespace))
            subjects.update(route.subject for route in neighbours.answer.routes)
    cited = subjects | _tokens([_cited(result) for result in results])
    cut = type(whole)(notes=whole.notes | _NOTE, **{field: getattr(whole, field) for field in _WHOLE})
    cut, declaring = _with_workloads(cut, evidence, results, subjects)
    cut = _with_objects(cut, evidence, results, declaring, cited)
    cut = _with_iam(cut, evidence, results, cited)
    cut = _with_access(cut, whole, results)
    for field, records in collections_of(whole).items():
        if records and field not in _WHOLE | LISTS["own_step_collections"]:
            names = cited | _tokens(cut)
            kept = {key: record for key, record in records.items() if names.issuperset(_TOKEN.findall(key))}
            cut = cut.replace(**{field: kept})
            cited.update(kept)  # so that their reads stay too
    cut = cut.replace(proposal=whole.proposal and _narrow_proposal(whole.proposal, cut, whole, subjects))
    namespaces = {*asked_namespaces, *Evidence(cut).namespaces, *(a.namespace for a in cut.service_accounts.values())}
    cut = cut.replace(
        namespaces=_chosen(whole.namespaces, lambda name, _: name in namespaces),
        network_policies=_chosen(whole.network_policies, lambda _, p: not p.namespace or p.namespace in namespaces),
    )
    cut = _with_vpc(cut, whole, results, namespaces)
    return _with_coverage(_with_reads(cut, whole, results, namespaces, cited), whole, results)


def tally(answer: Answer) -> Counter[tuple[str, str]]:
    """Count the findings by rule and severity, which pseudonyms don't change."""
    raised = {(finding.key, finding.severity) for finding in answer.findings if finding.severity != "info"}
    return Counter((rule, severity) for (rule, *_), severity in raised)


def results_of(snapshot: Snapshot, questions: Sequence[Question]) -> list[Result]:
    """Return the answers, but for the questions that name what this evidence lacks."""
    results = []
    for question in questions:
        with contextlib.suppress(IdkitError):
            results.append(Result(snapshot, question))
    return results


def collections_of(snapshot: Snapshot) -> dict[str, dict[str, Any]]:
    return {field: records for field, records in asdict(snapshot).items() if isinstance(records, dict)}


def _chosen(records: dict[str, V], is_kept: Callable[[str, V], object]) -> dict[str, V]:
    return {key: record for key, record in records.items() if is_kept(key, record)}


def _tokens(value: object) -> set[str]:
    """Return the names, keys and ARNs in the texts of a record."""
    return {token for text in {text for _, text in texts(value)} for token in _TOKEN.findall(text)}


def _rows(answer: Answer) -> list[Candidate]:
    return answer.plan.rows if isinstance(answer, Planned) else []


def _walks(answer: Answer) -> list[CredentialPath]:
    return [*answer.walks, *getattr(answer, "reached", ())]


def _subjects(result: Result) -> Iterator[str]:
    """Yield whom the answer is about. For a check of everything, that is only those with a finding."""
    answer, evidence, who = result.answer, result.evidence, getattr(result.question, "who", ())
    yield from (finding.subject for finding in answer.findings if finding.severity != "info")
    for pod in filter(None, (pod_of(evidence, failure) for failure in _failures_behind(result))):
        yield f"{pod.namespace}/{top_owner(evidence, pod)[1]}"
    if isinstance(answer, Reviewed):
        yield from (*(finding.subject for finding in answer.resolved), *answer.in_doubt)
    for name in filter(None, [who] if isinstance(who, str) else who):  # its answer may not name it
        yield from (workload.subject for workload in resolve(evidence, name).workloads)
    if who or not isinstance(result.question, Check | Review):
        yield from (route.subject for route in answer.routes)
        yield from (identity.subject for identity in answer.identities)
    yield from (walk.identity.subject for walk in _walks(answer) if walk.identity)
    yield from (workload.subject for row in _rows(answer) for workload in row.workloads)
    for trial in result.trials.values():  # those that a fix names as gaining or losing by it
        yield from (shift.workload for shift in trial.shifts)
        yield from (finding.subject for finding in trial.harm)


def _cited(result: Result) -> list[object]:
    """Return what the question, its findings and its fixes say. The copy's results show that anyway."""
    answer = result.answer
    return [
        result.question,
        getattr(answer, "role", ""),
        [(f.role, f.message, f.advice, f.evidence) for f in answer.findings if f.severity != "info"],
        [each.changes for each in (*result.trials.values(), *getattr(answer, "tasks", ()))],
        [(row.own_role, row.caveats, row.changes) for row in _rows(answer)],
        [call.action.resource for walk in answer.walks for call in walk.calls],
    ]


def _failures_behind(result: Result) -> list[Failure]:
    if isinstance(result.answer, Explanation):
        return result.answer.failures
    if not isinstance(result.question, Check | Review):
        return []
    raised = {finding.key for finding in result.answer.findings}
    return [each.failure for each in reported(result.evidence) if any(f.key in raised for f in each.findings)]


def _with_workloads(
    cut: Snapshot, evidence: Evidence, results: list[Result], subjects: set[str]
) -> tuple[Snapshot, set[str]]:
    """Add the workloads, their controllers, nodes and daemons. Return also the objects that declare their hops."""
    whole = evidence.snapshot
    workloads = [workload for workload in all_workloads(evidence) if workload.subject in subjects]
    for workload in workloads.copy():  # the others that get any role which is given to its service account
        if workload.service_account != "default" or next_identities(evidence, workload)[0].assignment.mode:
            workloads += users_of(evidence, workload.namespace, workload.service_account)
    planned = {workload.subject for r in results for row in _rows(r.answer) for workload in row.workloads}
    served = {workload.subject for workload in workloads}
    # A controller that is merely involved doesn't bring its other tenants along, but one that is to move does.
    routes = [route for route in object_routes(evidence) if route.subject in subjects or route.serves in served]
    routes += routes_about(evidence, [workload for workload in workloads if workload.subject in planned])
    involved = {name for route in routes for name in (route.serves, route.identity and route.identity.subject)}
    workloads += [workload for workload in all_workloads(evidence) if workload.subject in involved]
    nodes = {pod.node for workload in workloads for pod in workload.pods}
    if not nodes or not all(workload.pods for workload in workloads) or any(s.startswith("arn:") for s in subjects):
        nodes.update({(node_traits(evidence, n), node_sender(evidence, n)): n for n in whole.nodes}.values())
    agents, pods = daemons(evidence, *IN_THE_WAY), [pod for workload in workloads for pod in workload.pods]
    keys = [f"{each.namespace}/{each.kind}/{each.name}" for each in (*agents, *workloads)]
    keys += (f"{pod.namespace}/{pod.owner.kind}/{pod.owner.name}" for pod in pods if pod.owner)
    beside = (pod for agent in agents for pod in agent.pods if pod.node in nodes)
    cut = cut.replace(
        pods={f"{pod.namespace}/{pod.name}": pod for pod in (*beside, *pods)},
        workloads={key: whole.workloads[key] for key in keys if key in whole.workloads},
        nodes=_chosen(whole.nodes, lambda name, _: name in nodes),
    )
    return cut, subjects | {route.subject for route in routes}


def _with_objects(
    cut: Snapshot, evidence: Evidence, results: list[Result], declaring: set[str], cited: set[str]
) -> Snapshot:
    """Add the objects that declare a hop or wait for a call, what the copy refers to by name, and the failures."""
    whole, here = evidence.snapshot, Evidence(cut)
    subjects = {workload.subject for workload in all_workloads(here)}
    workloads = [workload for workload in all_workloads(evidence) if workload.subject in subjects]
    needs = [need for result in results for need in getattr(result.answer, "needs", ())]
    needs += (need for workload in workloads for need in needs_of(evidence, workload))
    raised = {f.subject for result in results for f in result.answer.findings if f.severity != "info"}
    failing = (need for need in needs if need.verdict in ("broken", "doubtful", "unknown") and need.subject in raised)
    waiting = {what for need in failing for what in need.used_by[:_MAX_WAITING]}
    kinds = {kind.kind for kind in KINDS.values()}
    known = _chosen(whole.custom, lambda _, each: each.kind in kinds)
    new = _chosen(known, lambda _, each: subject_of(each) in declaring or use_of("", each).what in waiting)
    classes = (node_class_of(evidence, node) for node in cut.nodes.values())
    names = {each.name for each in classes if each} | {each.name for each in workloads} | LISTS["implied_names"]
    names |= {text for field, _, text in places((cut.pods, cut.workloads)) if field not in _FREE_TEXT}
    custom, namespaces = dict(new), {"", *here.namespaces}
    while True:
        names.update(text for _, text in texts(new))
        namespaces.update(text for label, text in texts(new) if label == "namespace")
        near = (key for key, each in known.items() if each.namespace in namespaces and key not in custom)
        new = {key: known[key] for key in near if known[key].name in names or known[key].kind in LISTS["implied_kinds"]}
        if not new:
            break
        custom |= new

    def is_named(key: str, _: object) -> bool:
        return key in cited or (key.partition("/")[0] in namespaces and key.rpartition("/")[2] in names)

    used = [failure for result in results for failure in _failures_behind(result)]
    failures = _chosen(whole.failures, lambda _, failure: failure in used or pod_of(here, failure))
    failed = {f"{failure.namespace}/{failure.kind}/{failure.name}" for failure in failures.values()}
    installed = {each.add_on.name for workload in workloads for each in installed_in(evidence, workload)}
    bills = {bill for w in workloads for each in w.spec.containers for bill in bills_of(evidence, w, each.image)}
    return cut.replace(
        bills=_chosen(whole.bills, lambda _, bill: bill in bills),
        custom=_chosen(known, lambda key, _: key in custom),
        service_accounts=_chosen(whole.service_accounts, is_named),
        associations=_chosen(whole.associations, is_named),
        settings=_chosen(whole.settings, is_named),
        failures=failures,
        objects=_chosen(whole.objects, lambda key, _: key in failed or _subject_at(key) in declaring),
        applications=_chosen(whole.applications, lambda name, _: name in installed or name in cited),
    )


def _subject_at(key: str) -> str:
    namespace, _, name = key.split("/", 2)
    return f"{namespace}/{name}".removeprefix("/")


def _roles_used(result: Result) -> Iterator[str]:
    """Yield the principals on the answer's paths. A search also uses those that refused it."""
    answer, question, evidence = result.answer, result.question, result.evidence
    walks = _walks(answer)
    for row in _rows(answer):
        for identity in (row.identity, *live_identities(evidence, row.workloads)):
            walks += (from_identity(identity), *undeclared(from_identity(identity)))
    roles = {role for walk in walks for role in _roles_on(walk)} | {r.own_role for r in _rows(answer) if r.own_role}
    if isinstance(question, Reach) and question.role:
        roles.add(role_named(evidence, question.role))
    yield from roles
    if isinstance(question, Migrate | Reach):
        roles.update(role for each in answer.identities for role in _roles_on(from_identity(each)))
        yield from (pattern for role in roles for pattern in assumable_patterns(evidence, role) if is_role_arn(pattern))


def _roles_on(walk: CredentialPath) -> list[str]:
    return [hop.role for hop in walk.hops] + ([walk.start.arn] if walk.start else [])


def _resource_name(arn: str) -> str:
    """Return what an ARN has in common with its record's: an object's bucket, or an Auto Scaling group's name."""
    return arn.partition("/")[0] if ":s3:::" in arn else arn.rpartition(":autoScalingGroupName/")[2]


def _with_iam(cut: Snapshot, evidence: Evidence, results: list[Result], cited: set[str]) -> Snapshot:
    """Add the nodes' instances, the roles that the copy and its answers use, and the resources that they call."""
    whole = evidence.snapshot
    ids = {instance_id(node) for node in cut.nodes.values()} | {token.rpartition("/")[2] for token in cited}
    labels = _tokens([node.labels for node in cut.nodes.values()]) | cited
    cut = cut.replace(
        instances=_chosen(whole.instances, lambda key, _: key in ids),
        nodegroups=_chosen(whole.nodegroups, lambda name, group: name in labels or group.role in cited),
    )
    here = Evidence(cut.replace(**{field: getattr(whole, field) for field in _OF_IAM}))
    workloads = all_workloads(here)
    needs = [need for workload in workloads for need in needs_of(here, workload)]
    identities = [each for w in workloads for each in (*next_identities(here, w), *live_identities(here, [w]))]
    routes = [*object_routes(here), *(route for identity in identities for route in setting_routes(identity))]
    walks = [*map(from_identity, identities), *(route.walk for route in routes if route.walk)]
    named = cited | _tokens((cut.service_accounts, cut.associations, cut.custom, cut.instances, cut.cluster))
    named |= _tokens((cut.capabilities, cut.fargate_profiles, [need.request.resource for need in needs]))
    named.update(use.arn for workload in workloads for use in resources_of(here, workload))
    named |= {*node_roles(here), *(role for walk in walks for role in _roles_on(walk))}
    named.update(role for result in results for role in _roles_used(result))
    named.update(evidence.role_arn(name) for label, name in texts(cut.custom) if label == "role")  # of a node class
    called = {_resource_name(arn) for arn in named}
    cut = cut.replace(simulations=_chosen(whole.simulations, lambda _, each: {each.who, each.role} <= named))
    cut = cut.replace(resources=_chosen(whole.resources, lambda arn, _: _resource_name(arn) in called))
    return _with_principals(cut, evidence, {arn for arn in named if arn.startswith("arn:")})


def _with_principals(cut: Snapshot, evidence: Evidence, arns: set[str]) -> Snapshot:
    """Add these principals with their groups and guardrails, and what their trust policies name."""
    whole, keys = evidence.snapshot, set(map(principal_key, arns))
    held = [principal for key, principal in whole.principals.items() if key in keys]
    policies = [policy for principal in held for policy in identity_policies(evidence, principal.arn)]
    keys.update(principal_key(policy.holder) for policy in policies)
    owners = {evidence.account, *(account_of(principal.arn) for principal in held)}
    trusted = _tokens([principal.trust for principal in held])
    issuer_id = evidence.issuer.partition("/")[2]
    trusted.update(arn for arn in whole.providers if issuer_id and issuer_id in arn and account_of(arn) in owners)
    # A fix replaces a trusted service account only if it knows that one to be unused.
    accounts = {"/".join(name.split(":")[2:]) for name in trusted if name.startswith("system:serviceaccount:")}
    accounts.update(cut.service_accounts, cut.associations)
    return cut.replace(
        principals=_chosen(whole.principals, lambda key, _: key in keys),
        instance_profiles=_chosen(whole.instance_profiles, lambda arn, role: arn in arns or role in arns),
        providers=_chosen(whole.providers, lambda arn, _: arn in trusted),
        guardrails=_chosen(whole.guardrails, lambda account, _: account in owners),
        service_accounts=_chosen(whole.service_accounts, lambda key, _: key in accounts),
        associations=_chosen(whole.associations, lambda key, _: key in accounts),
        sightings=_chosen(whole.sightings, lambda _, seen: f"{seen.namespace}/{seen.service_account}" in accounts),
    )


def _with_vpc(cut: Snapshot, whole: Snapshot, results: list[Result], namespaces: set[str]) -> Snapshot:
    """Add the cluster's routes, and its endpoints. Their policies name others' resources, so only those in use stay."""
    vpc = whole.cluster.vpc if whole.cluster else ""
    ways = (way for r in results for seen in (r.evidence, r.evidence.untracked) for way in seen.memory[way_to].values())
    used = {way.endpoint.id for way in ways if way.endpoint}
    endpoints = {
        key: each if key in used or each.service.endswith((".sts", ".eks-auth")) else replace(each, policy=None)
        for key, each in whole.endpoints.items()
        if each.vpc == vpc and ".vpce-svc-" not in each.service
    }
    policies = _chosen(whole.group_policies, lambda _, policy: policy.namespace in namespaces)
    groups = _tokens((cut.instances, policies, [each.groups for each in endpoints.values()]))
    return cut.replace(
        endpoints=endpoints,
        group_policies=policies,
        route_tables=_chosen(whole.route_tables, lambda _, table: table.vpc == vpc),
        nat_gateways=_chosen(whole.nat_gateways, lambda _, nat: nat.vpc == vpc),
        security_groups=_chosen(whole.security_groups, lambda key, _: key in groups),
    )


def _with_access(cut: Snapshot, whole: Snapshot, results: list[Result]) -> Snapshot:
    """Add how the copy's principals, and those that were asked about, get into the cluster."""
    asked = [result for result in results if result.answer.authentication]
    # A fix may map the principal to a group, whose bindings are then evidence too.
    asked += [Result(trial.after, result.question) for result in asked for trial in result.trials.values()]
    logins = [result.answer.authentication for result in asked if result.answer.authentication]
    arns = (*node_roles(Evidence(cut)), *(login.caller.arn for login in logins))
    keys = {*cut.principals, *map(principal_key, arns)}
    names = [name for login in logins for name in (login.username, *login.groups)]
    bindings = _chosen(whole.bindings, lambda _, b: any(matches(name, s.name) for name in names for s in b.subjects))
    bound = {f"{b.namespace if b.role_kind == 'Role' else ''}/{b.role_name}" for b in bindings.values()}
    if auth := whole.aws_auth:
        roles, users = (tuple(r for r in rows if principal_key(r.arn) in keys) for rows in (auth.roles, auth.users))
        auth = replace(auth, roles=roles, users=users)
    return cut.replace(
        access_entries=_chosen(whole.access_entries, lambda arn, _: principal_key(arn) in keys),
        bindings=bindings,
        rbac_roles=_chosen(whole.rbac_roles, lambda key, _: key in bound),
        aws_auth=auth,
        reads={authentication_kept(login).key: Read() for login in logins},
    )


def _narrow_proposal(proposal: Proposal, cut: Snapshot, whole: Snapshot, subjects: set[str]) -> Proposal:
    """Return the same subjects as they were before the change, and what it does to their records."""
    earlier = Evidence(proposal.before.replace(origin=whole.origin))
    there = {workload.subject for workload in all_workloads(earlier)} & subjects
    principals = sorted(subjects.intersection(mapped_principals(earlier)))
    before = narrow(earlier.snapshot, [*map(Check, sorted(there)), *map(Access, principals)]).replace(origin=Origin())
    before = before.merged(resources=_chosen(earlier.snapshot.resources, lambda key, _: key in cut.resources))

    def is_kept(touch: ChangedRecord) -> bool:
        held = (getattr(side, touch.collection, None) for side in (cut, before))
        return touch.address in subjects or any(isinstance(records, dict) and touch.key in records for records in held)

    touches = tuple(filter(is_kept, proposal.touches))
    addresses = {touch.address for touch in touches}
    items = tuple(item for item in proposal.items if item.address in addresses)
    return replace(proposal, before=before, touches=touches, items=items, remarks={})


def _with_reads(
    cut: Snapshot, whole: Snapshot, results: list[Result], namespaces: set[str], cited: set[str]
) -> Snapshot:
    """Add the reads of what the copy holds, and those that failed: a copy is in doubt where its author was.

    A listing of the whole cluster or of an account lost members. It counts for the author's questions alone, unless an
    answer asks for it.
    """
    scopes = namespaces | cited | _tokens(cut.cluster) | {without_path(each.arn) for each in cut.principals.values()}
    scopes.update(cut.associations, cut.providers, cut.resources, cut.guardrails, cut.instances, cut.instance_profiles)
    accounts = {whole.origin.account, *(account_of(each.arn) for each in cut.principals.values())}
    reads, listings = dict(cut.reads), []
    for key in (*whole.reads, *(whole.origin.kept or Coverage()).listings):
        need = ReadKey.from_key(key)
        is_listing = need.scope in accounts if need.what in _OF_ACCOUNTS else need.scope == EVERYWHERE
        if is_listing and all(result.snapshot.has_read(need) for result in results):
            listings.append(key)
        elif key in whole.reads and need.what not in _OF_ACCOUNTS and (is_listing or need.scope in scopes):
            reads[key] = whole.reads[key]
    replayed, there = Evidence(cut.replace(reads=whole.reads)), Evidence(whole)
    asked = {need for r in results for need in Result(replayed.snapshot, r.question).evidence.asked}
    for workload in all_workloads(replayed):
        findings_about(replayed, workload.subject)
    asked |= {*replayed.asked, *(ReadKey(what, name) for what in _BY_NAMESPACE for name in namespaces)}
    for need in sorted(asked, key=lambda need: need.key):
        if need.what == "principal" and there.exists(need.scope) is False:  # which a listing may have shown
            reads[need.key] = Read()
        elif need.what not in _OF_ACCOUNTS and (read := whole.outcome(need)):
            reads[need.key] = read
    lost_members = {ReadKey("serviceaccounts").key, ReadKey("associations").key}
    reads = _chosen(reads, lambda key, read: read.outcome != "ok" or key not in lost_members)
    unread = sorted(need.key for need in asked if need.what == "resource" and not whole.has_read(need))
    kept = Coverage(tuple(as_text(r.question) for r in results), unread=tuple(unread), listings=tuple(listings))
    return cut.replace(reads=reads, origin=replace(whole.origin, narrowed=True, kept=kept))


def _with_coverage(cut: Snapshot, whole: Snapshot, results: list[Result]) -> Snapshot:
    """Note the questions and workloads for which the copy gives the same findings as the whole."""
    here, there = Evidence(cut), Evidence(whole)
    earlier = whole.origin.kept or Coverage()  # a copy of a copy knows no more than the first

    def agrees(name: str) -> bool:
        if whole.origin.narrowed and name not in earlier.workloads:
            return False
        try:
            mine, theirs = (Check(name).answer(evidence) for evidence in (here, there))
        except IdkitError:
            return False
        return tally(mine) == tally(theirs) and len(mine.identities) == len(theirs.identities)

    names = dict.fromkeys([*(workload.subject for workload in all_workloads(here)), *cut.service_accounts])
    same = (r.question for r in results if tally(Result(cut, r.question).answer) == tally(r.answer))
    sizes = {field: (len(getattr(cut, field)), len(getattr(whole, field))) for field in COUNTED}
    kept = replace(
        cut.origin.kept or Coverage(),
        questions=tuple(map(as_text, same)),
        workloads=tuple(filter(agrees, names)),
        totals={field: total for field, (some, total) in sizes.items() if some < total} | earlier.totals,
    )
    return cut.replace(origin=replace(cut.origin, kept=kept))
