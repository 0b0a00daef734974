"""Proposers that make the failed request again on the evidence, at AWS or at the cluster's API."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.build import POLICY_NAME, allow_statement
from idkit.analysis.identity.network import way_of_call
from idkit.analysis.identity.requests import Action, Call
from idkit.analysis.identity.walk import SET_SOURCE_IDENTITY, TAG_SESSION, AssumeRole, CredentialPath
from idkit.analysis.identity.workloads import all_workloads
from idkit.analysis.needs import needs_of
from idkit.analysis.resources import ResourceUse, is_resource, named_by, verdict_on
from idkit.analysis.rules import EVIDENCE_MISSING, report
from idkit.analysis.rules.add_ons import not_allowed
from idkit.analysis.rules.hops import MALFORMED, check_route, check_walk
from idkit.analysis.rules.needs_of_nodes import check_pulls_by
from idkit.analysis.rules.network import NO_ROUTE, check_pull_ways, check_way
from idkit.analysis.rules.permissions import PERMISSION_MISSING, FindingSubject, check_call, with_simulator
from idkit.analysis.rules.workloads import about_container
from idkit.iam import catalog
from idkit.iam.arn import parse_arn, repository_arn
from idkit.iam.context import Missing
from idkit.iam.document import statements, texts
from idkit.iam.evaluate import Decision, is_trust_request
from idkit.model.finding import RULES, Finding
from idkit.model.kube import Pod
from idkit.model.text import listed
from idkit.questions.explain.case import Backing, Caller, Cause, Ground, Observation, contradiction, only
from idkit.questions.follow import about_principal
from idkit.sources.errors import LoggedError, rule_of
from idkit.sources.errors.actions import action_names, actions_of
from idkit.sources.errors.clues import known_clues
from idkit.sources.errors.known import DENIED, CallStage

RANDOM_END = "-??????"  # of a secret's ARN
_USUAL_OF_S3 = ("s3:GetObject", "s3:PutObject", "s3:ListBucket")


def complete(evidence: Evidence, text: str | None) -> str | None:
    """Return an ARN whose account was blanked out, with the one account that has that name, or the cluster's."""
    arn = parse_arn(text or "")
    if arn is None or not arn.account or arn.account == "aws" or (arn.account.isdigit() and len(arn.account) == 12):
        return text
    same = {a.account for p in evidence.snapshot.principals.values() if (a := parse_arn(p.arn)) and a.name == arn.name}
    account = same.pop() if len(same) == 1 and arn.service in ("iam", "sts") else evidence.account
    evidence.note_gap("account-blanked", arn=text, account=account)
    return str(arn._replace(account=account))


def s3_resource(evidence: Evidence, action: str, place: str) -> str | None:
    """Return the part of BUCKET or BUCKET/KEY that the action is judged on."""
    bucket, _, key = place.partition("/")
    arns = (f"arn:{evidence.partition}:s3:::{each}" for each in (bucket, *([place] if key else [])))
    return next((arn for arn in arns if catalog.fits(action, arn)), None)


def request_of(error: LoggedError, walk: CredentialPath) -> Action | AssumeRole | None:
    if not error.call or error.details.get("cut_short") == "action":
        return None
    action = catalog.spelling(error.call) or error.call
    if error.resource and is_trust_request(action, error.resource):
        tagged = action == TAG_SESSION and not (walk.caller and walk.caller.transitive)
        identity = "unknown" if action == SET_SOURCE_IDENTITY else ""
        tags = {"unknown": ""} if tagged else {}
        return AssumeRole(error.resource, Missing.UNKNOWN, tags=tags, source_identity=identity)
    resource = error.resource if error.resource == "*" or parse_arn(error.resource or "") else None
    if resource is None and catalog.takes_resource(action) is False:
        resource = "*"
    return Action(action, resource, error.context, partial=(resource or "").endswith(RANDOM_END))


def with_request(error: LoggedError, walk: CredentialPath) -> CredentialPath:
    """Return the walk with the denied request at its end."""
    if (request := request_of(error, walk)) is None:
        return walk
    return walk.calling([request]) if isinstance(request, Action) else walk.then([request])


def would_allow(error: LoggedError, start: CredentialPath) -> bool:
    """Tell whether the request is known to succeed from there. An error that names none shows nothing."""
    walk = with_request(error, start)
    return walk is not start and bool(walk.works)


def subject_at(walk: CredentialPath) -> FindingSubject:
    return about_container(walk.identity) if walk.identity else about_principal(walk.evidence, walk.subject)


def printed_request(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose what refuses the request that the error names. AWS blames one layer, even where several refuse."""
    error, start = seen.error, caller.start
    if error.kind != DENIED or "pulled" in error.details or rule_of(error) == MALFORMED.name or start is None:
        return
    if caller.route:
        walk, subject, found = start, caller.route.subject, list(check_route(seen.evidence, caller.route))
    elif seen.by_node and caller.identity and caller.identity.credentials.injected:
        return  # what the node's role may do is beside the point
    elif start.caller and (seen.action or not seen.is_guess):
        walk = with_request(error, start)
        named = {} if error.action else named_walks(seen, start)
        if named and all(use.doubt == "endpoint" or each.works is False for use, each in named.items()):
            return  # `named_requests` tells of the denied ones, and IAM has no say in another store
        walk = _on_the_wrong_form(start, walk) or on_the_named(seen, start) or walk
        subject, found = walk.subject, list(check_walk(subject_at(walk), walk, walk.first_hops))
    else:
        return
    if seen.evidence.asks_simulator:
        walk = with_simulator(walk)
    findings, agreeing = only(found, "error", "unknown", "warning"), _rules_that_agree(error)
    for finding in findings:
        yield _weighed(error, walk, finding, finding.rule.name in agreeing)
    if not any(f.rule.name in agreeing for f in findings) and not (error.rule and _words_stand(error, walk, findings)):
        yield contradiction(seen, subject, "call" if _decisions(error, walk) else "caller")._replace(walk=walk)


def _weighed(error: LoggedError, walk: CredentialPath, finding: Finding, agrees: bool) -> Cause:
    if finding.severity == "warning":
        return Cause(finding, Backing.NOTED, walk=walk)
    if finding.severity == "error":
        fits = agrees or not (error.layer or error.explicit)
        return Cause(finding, Backing.REPRODUCED if fits else Backing.UNRELATED, walk=walk)
    if agrees and error.layer:  # AWS has settled a condition that the evidence left open
        lead = f"AWS blames a policy whose condition decides `{error.action or 'the call'}` for `{finding.subject}`."
        return Cause(replace(finding, message=f"{lead} {finding.message}"), Backing.REPRODUCED, Ground.WORDS, walk=walk)
    reworded = _without_a_resource(finding, walk.calls[0]) if walk.calls else finding
    # A client is far likelier to stray from a prefix than from its bucket, and then S3 checks more than one action.
    allowed = _allowed_on(walk.calls[0]) if reworded.rule is PERMISSION_MISSING and not error.action else None
    whole_buckets = allowed and all(re.fullmatch(r"arn:[\w-]+:s3:::[^/]+(?:/\*)?", each) for each in allowed)
    return Cause(reworded, Backing.SUGGESTED if whole_buckets else Backing.UNREAD, walk=walk)


def _rules_that_agree(error: LoggedError) -> list[str]:
    """Return the names of the rules that would find what the error blames."""
    rules = known_clues().agreeing_rules
    if error.explicit:
        return [rule_of(error)] if error.layer else rules["any deny"]
    return rules.get(error.layer, [rule_of(error)])


def _without_a_resource(finding: Finding, call: Call) -> Finding:
    """Reword a doubt: AWS refused an action that the caller has on some resources, so it most likely met another."""
    if (allowed := _allowed_on(call)) is None:
        return finding
    # One call is authorised on each resource that it touches, as a new volume is on its snapshot.
    forms = {re.split("[A-Z_]{2}", form.split(":", 5)[5])[0] for form in catalog.resource_forms(call.action.name)}
    starts = [pattern.split(":", 5)[-1].partition("*")[0] for pattern in allowed]
    forms = set() if call.action.name.startswith("s3:") else forms  # an access point is another way in, and no part
    kinds = sorted(f"{form}*" for form in forms if not any(form.startswith(s) or s.startswith(form) for s in starts))
    words = f" Of those that the call may touch, no policy allows {listed(kinds)}." if kinds else ""
    if finding.rule is EVIDENCE_MISSING and not finding.needs and allowed and "*" not in allowed:
        facts = {"call": call, "allowed": allowed, "words": words}
        return report("denied-elsewhere", finding.subject, call.caller.arn, (), facts, severity="unknown")
    return replace(finding, message=f"{finding.message} The message names no resource.{words}") if kinds else finding


def _allowed_on(call: Call) -> list[str] | None:
    """Return, for a call whose resource nobody knows, the patterns on which the caller's policies allow it."""
    own = call.decision.layer("identity")
    if call.action.resource or own is None or own.unread:
        return None
    return [each for s in own.statements if s.allows and s.action for each in texts(s.statement.get("Resource", "*"))]


def _on_the_wrong_form(start: CredentialPath, walk: CredentialPath) -> CredentialPath | None:
    """Return the denied walk of an action for buckets that is allowed only on objects, or the reverse."""
    if walk.works is not None or not walk.calls:
        return None
    action, evidence = walk.calls[0].action, walk.evidence
    named = [re.fullmatch(r"arn:[\w-]+:s3:::([\w.-]+)(?:/.*)?", each) for each in _allowed_on(walk.calls[0]) or ()]
    arns = [match and s3_resource(evidence, action.name, f"{match[1]}/*") for match in named]
    walks = [start.calling([replace(action, resource=arn, partial=True)]) for arn in arns if arn]
    if not (arns and all(arns)):
        return None
    # A fix that allows it on the right form is tried with the call that it was made for.
    role = walk.calls[0].caller.principal
    own = (policy for name, policy in ((role and role.inline) or {}).items() if name.startswith(POLICY_NAME))
    grant = allow_statement([action.name], arns[0] or "")
    is_mended = evidence.snapshot.tried and any(grant in statements(policy) for policy in own)
    if not is_mended and any(each.works is not False for each in walks):
        return None
    evidence.note_gap("bucket-of-denial", arn=arns[0])
    return walks[0]


def _words_stand(error: LoggedError, walk: CredentialPath, findings: list[Finding]) -> bool:
    """Tell whether the cause that the words name stands, although no finding bears it out."""
    if not error.layer and not error.explicit:  # the rule follows from the request alone, as for sts:TagSession
        on_a_condition = any(finding.rule is not EVIDENCE_MISSING for finding in only(findings, "unknown"))
        return not only(findings, "error") and not on_a_condition and not walk.works
    layer = "resource" if error.layer == "trust" else error.layer
    decisions = _decisions(error, walk)
    obstacles = [obstacle for decision in decisions for obstacle in decision.obstacles]
    if any(obstacle.trace.layer == layer and obstacle.explicit == error.explicit for obstacle in obstacles):
        return True  # the evidence has it too, in doubt or behind another layer's refusal
    in_doubt = any(finding.rule is EVIDENCE_MISSING for finding in findings)
    return in_doubt or not decisions or not _was_read(layer, walk, decisions)


def _decisions(error: LoggedError, walk: CredentialPath) -> list[Decision]:
    """Return those about the denied request. A controller's route may go on beyond it."""
    hops = [hop for hop in walk.hops if hop.caller and hop.role == error.resource]
    return [*hops[-1].decisions.values()] if hops else [call.decision for call in walk.calls]


def _was_read(layer: str, walk: CredentialPath, decisions: list[Decision]) -> bool:
    """Tell whether the layer is known in full, which SCPs, RCPs, session and endpoint policies never are."""
    traces = [trace for decision in decisions for trace in decision.layers if trace.layer == layer]
    if any(trace.unread for trace in traces):
        return False
    if layer == "resource":  # a key's policy that wasn't read is assumed, and so doesn't count
        resources = walk.evidence.snapshot.resources
        holders = (policy.holder for trace in traces for policy in trace.policies)
        return any(":role/" in h or (h in resources and resources[h].policy is not None) for h in holders)
    caller = walk.calls[0].caller if walk.calls else walk.hops[-1].caller
    return layer in ("identity", "boundary") and caller is not None and caller.principal is not None


def _image(seen: Observation) -> str:
    return re.sub(r"^(?!\d{12}\.)\w+", seen.evidence.account, seen.error.details["pulled"])  # its account may be blank


def pulling_pods(seen: Observation) -> list[Pod]:
    """Return the scheduled pods that may be waiting for the error's image."""
    image, everything = _image(seen), all_workloads(seen.evidence)
    users = (w for w in everything if image and any(c.image.startswith(image) for c in w.spec.containers))
    return [pod for workload in seen.workloads or users for pod in workload.pods if pod.node]


def known_requests(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose the denial of a call that the error's row says it stands for, such as those of a pull or a mount."""
    error, row, is_pull = seen.error, seen.row, "pulled" in seen.error.details
    named = error.action if is_pull else row.calls and error.details.get("likely_action")
    names = [named] if named else row.calls
    if seen.stage is not CallStage.AUTHORIZATION or not (caller.start and caller.start.caller and (names or is_pull)):
        return
    resource, sure, found = error.resource, row.refused, []
    if is_pull:
        pods, resource = pulling_pods(seen), repository_arn(_image(seen)) or error.resource or "*"
        waiting = {resource: [f"{pod.namespace}/{pod.name}" for pod in pods] or [_image(seen) or resource]}
        # With a pull secret, the refusal may be that secret's.
        if sure := sure and bool(seen.principal or not any(pod.pull_secrets for pod in pods)):
            found = list(check_pulls_by(seen.evidence, caller.start.subject, waiting, {resource}, failed=True))
            found += check_pull_ways(seen.evidence, caller.start.subject, pods)
        sure = sure and bool(error.action)
    walk = caller.start.calling(Action(name, resource if catalog.takes_resource(name) else "*") for name in names)
    for finding in only(found, "error", "unknown"):
        yield Cause(finding, Backing.REPRODUCED if finding.severity == "error" else Backing.UNREAD, walk=walk)
    allowed = _allowed_on(walk.calls[0]) if walk.calls else None
    if not found and (denied := _denial(walk)):
        if sure:
            advice = error.advice if is_pull else denied.advice  # the node does need it
            denied = replace(denied, message=f"{denied.message} {error.summary}", advice=advice)
        else:
            words = f"{error.summary} {denied.message}"
            denied = replace(denied, rule=RULES.get(row.likely) or denied.rule, message=words, advice=error.advice)
        yield Cause(denied, Backing.REPRODUCED if sure else Backing.LIKELY, walk=walk)
    elif allowed and row.misfit and all(re.search(row.misfit, each) for each in allowed):
        finding = report("allowed-on-a-misfit", walk.subject, error=error, call=walk.calls[0], allowed=allowed)
        yield Cause(finding, Backing.LIKELY, Ground.WORDS, walk=walk)
    elif not found and walk.calls:
        shown = f"The evidence {'allows' if walk.works else 'does not rule out'} {listed(list(names))}."
        finding = EVIDENCE_MISSING(walk.subject, error.summary, advice=f"{error.advice} {shown}")
        yield Cause(finding, Backing.OPEN, Ground.WORDS, walk=walk)
        if walk.works and error.layer == "identity":
            yield contradiction(seen, walk.subject, "known calls", shown)._replace(walk=walk)


def closed_ways(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose that the VPC has no way to the service from which no answer came."""
    service, start = seen.error.details.get("likely_service"), caller.start
    if service and seen.is_guess and NO_ROUTE.name in seen.row.causes and start and start.caller:
        way = way_of_call(seen.evidence, start.caller.senders, Action(f"{service}:", None))
        found = check_way(subject_at(start), way, f"reach `{service}`")
        yield from (Cause(finding, Backing.REPRODUCED, walk=start) for finding in found)


def _denial(walk: CredentialPath) -> Finding | None:
    """Return one finding for all the calls that the evidence denies."""
    calls = [call for call in walk.calls if call.decision.allowed is False]
    found = only(check_call(subject_at(walk), calls[0]), "error") if calls else []
    others = f" It may not call {listed([call.action.name for call in calls[1:]])} either." if calls[1:] else ""
    return replace(found[0], message=found[0].message + others) if found else None


def _names_no_action(seen: Observation) -> bool:
    named = seen.error.action or seen.row.calls or "pulled" in seen.error.details
    return seen.stage is CallStage.AUTHORIZATION and not named


def candidate_requests(seen: Observation, start: CredentialPath) -> list[Action]:
    """Return the calls that an error which prints no action may stand for. Further sources of candidates go here."""
    details = seen.error.details
    if not _names_no_action(seen):
        return []
    service, place = details.get("likely_service", ""), details.get("s3_location", "")
    action = seen.action or details.get("likely_action")
    names = [action] if action else _USUAL_OF_S3 if place or service == "s3" else actions_of(service).values()
    if not place:
        return [Action(name, None) for name in names]
    whole = place if "/" in place else f"{place}/*"
    return [Action(name, s3_resource(start.evidence, name, whole), partial="/" not in place) for name in names]


def suggested_requests(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose the denial of what the words suggest, and of what AWS checks beside an operation's own action."""
    start, details = caller.start, seen.error.details
    if not (start and start.caller and _names_no_action(seen)):
        return
    subject, role, actions = start.subject, start.caller, candidate_requests(seen, start)
    if further := denied_companions(seen, start):
        needed = "; ".join(f"`{name}`, if {condition}" for name, condition in further.items())
        finding = report("companions-denied", subject, role.arn, action=seen.action, needed=needed)
        because = f"`{role.name}` isn't allowed these, and AWS reports their denial under the operation's name."
        yield Cause(finding, Backing.SUGGESTED, Ground.HABIT, because, walk=with_request(seen.error, start))
    if seen.action or role.on_node:
        return
    walks = [start.calling([action]) for action in actions]
    tried = walks[: len(_USUAL_OF_S3)] or [start.calling([Action(name, None)]) for name in _USUAL_OF_S3]
    misfits = [wrong for walk in tried if (wrong := _on_the_wrong_form(start, walk))]
    denied = [walk for walk in walks if walk.works is False]
    if misfits and (denial := _denial(misfits[0])):
        because = "The role's policy names this action on a form of ARN that can never match it."
        yield Cause(denial, Backing.LIKELY, because=because, walk=misfits[0])
    elif denied and (len(denied) == len(walks) or len(walks) == len(_USUAL_OF_S3)):
        names = [walk.calls[0].action.name for walk in denied] if len(walks) <= len(_USUAL_OF_S3) else []
        service, place = details.get("likely_service"), details.get("s3_location")
        finding = report("suggested-call-denied", subject, role.arn, names=names, service=service, place=place)
        support = Backing.LIKELY if len(denied) == len(walks) else Backing.SUGGESTED
        yield Cause(finding, support, Ground.HABIT, "No policy of the role allows it.", walk=denied[0])


def named_walks(seen: Observation, start: CredentialPath) -> dict[ResourceUse, CredentialPath]:
    """Return, for an error that names no resource, its call on each one that the container is set to use."""
    details = seen.error.details
    if not start.identity or seen.error.resource or "s3_location" in details or seen.by_node:
        return {}
    action = seen.action or details.get("likely_action")
    service = action.partition(":")[0].lower() if action else details.get("likely_service")
    uses = (use for use in named_by(seen.evidence, start.identity, True) if service in (None, "", use.kind.service))
    fitting = (use for use in uses if is_resource(use) and (not action or any(use.requests([action]))))
    return {use: start.calling(islice(use.requests([action]), 1)) if action else start for use in fitting}


def on_the_named(seen: Observation, start: CredentialPath) -> CredentialPath | None:
    """Return the error's call on the one resource that the settings name for it."""
    walks = {use.arn: walk for use, walk in named_walks(seen, start).items() if walk.calls and not use.doubt}
    return walks.popitem()[1] if len(walks) == 1 and not seen.error.action else None


def named_requests(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose the denial of the resources that the container is set to use."""
    start, details = caller.start, seen.error.details
    if not (start and start.caller and start.identity) or caller.route or seen.stage is not CallStage.AUTHORIZATION:
        return
    walks = {} if seen.row.calls or "pulled" in details else named_walks(seen, start)
    uses = [use for use in walks if not use.doubt]
    because = "The error names no resource, and the container's settings name this one."
    if shut := [use for use in uses if verdict_on(use)[0] is False]:
        finding, walk = not_allowed(shut, needs_of(seen.evidence, start.identity.workload)), walks[shut[0]]
        service = seen.action or details.get("likely_action") or details.get("likely_service")
        is_sure = service and len(shut) == len(uses) and not seen.is_guess
        denial = _denial(walk) if len(shut) == 1 and not finding.changes else None
        finding = replace(finding, severity="error", changes=denial.changes if denial else finding.changes)
        yield Cause(finding, Backing.PRESENT if is_sure else Backing.LIKELY, because=because, walk=walk)
    denied = {use: denial for use in uses if use not in shut and (denial := _denial(walks[use]))}
    for use, denial in denied.items():
        finding = replace(denial, message=f"{denial.message} {use.where} names that {use.named.kind}.")
        is_only = len(denied) + len(shut) == len(uses)
        yield Cause(finding, Backing.LIKELY if is_only else Backing.SUGGESTED, because=because, walk=walks[use])


def denied_companions(seen: Observation, start: CredentialPath) -> dict[str, str]:
    """Return the denied actions that AWS checks with the error's operation, each with when it does."""
    further = action_names().companions.get(seen.error.inferred_action or "", {})
    return {name: when for name, when in further.items() if start.calling([Action(name, None)]).works is False}


OF_THE_REQUEST = (closed_ways, named_requests, suggested_requests, printed_request, known_requests)
