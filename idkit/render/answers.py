"""A whole answer as blocks: the verdict, the picture, the findings and fixes, then the tables."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from idkit.analysis.access import Authentication, Authorization
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.requests import Call
from idkit.analysis.identity.walk import WAYS, CredentialPath, Hop
from idkit.analysis.rules.permissions import BLOCKS
from idkit.iam.arn import account_of, name_of
from idkit.iam.evaluate import refusing_side
from idkit.iam.logic import Tri
from idkit.model.finding import Finding, Link
from idkit.model.snapshot import Snapshot
from idkit.model.text import counted, first_sentence, listed
from idkit.questions.answers.model import Question, say
from idkit.questions.answers.partial import what_was_cut
from idkit.questions.answers.result import Result
from idkit.questions.audit import Audited
from idkit.questions.calls import Can, Matrix, Reached
from idkit.questions.explain import Explain
from idkit.questions.explain.case import Explanation
from idkit.questions.migrate import Planned
from idkit.questions.review.question import MAX_TAKE_BACKS, Reviewed
from idkit.questions.saved import read_questions
from idkit.questions.set_up import Progress
from idkit.questions.survey import Survey
from idkit.render import blocks as b
from idkit.render import migration, tables
from idkit.render.blocks import Block, Box, State
from idkit.render.cards import finding_card, findings_blocks, gaps_blocks, outline_blocks, provenance, verdict_block
from idkit.render.draw.words import SIMULATED
from idkit.render.fixes.cards import printed_fix

STATES: dict[Tri, State] = {True: "ok", False: "broken", None: "unknown"}
_MAX_PICTURES = 3
_MAX_OPEN_CALLS = 8
_MAX_LISTED = 20
_MAX_ERRORS = 3
_SENT = ("external_id", "external_ids", "context", "tags", "resource_policy")  # these may hold secrets
TASK_STATES: dict[bool | None, State] = {True: "ok", False: "todo", None: "unknown"}


def answer_blocks(result: Result, warnings: Sequence[Block] = ()) -> list[Block]:
    return [verdict_block(result, bool(warnings)), *warnings, *body_blocks(result), *gaps_blocks(result)]


def body_blocks(result: Result) -> list[Block]:
    """Return what is shown between the verdict and the gaps."""
    match answer := result.answer:
        case Reviewed():
            return _review_blocks(result, answer)
        case Explanation():
            return [*path_blocks(result), *_error_blocks(result, answer)]
        case Survey():
            return _survey_blocks(result, answer)
        case Audited():
            folded = (block for name in answer.roles for block in _folded(name, result))
            return [*findings_blocks(result), *(b.Overview((block,)) for block in folded)]
        case Matrix():
            return [main_table(result).block()]
        case Reached():
            return [*findings_blocks(result), main_table(result).block()]
        case Progress():
            return [checklist(answer), *path_blocks(result)]
        case Planned(plan=plan):
            steps = (*migration.stage_blocks(plan), *migration.outcome_blocks(plan))
            return [*findings_blocks(result), *migration.readiness_blocks(plan), *steps]
    return path_blocks(result)


def main_table(result: Result) -> tables.Rows:
    """Return the table of what the question is about."""
    answer = result.answer
    if isinstance(answer, Planned):
        return migration.readiness(answer.plan)
    own = (name for name, table in tables.schema().of_answers.items() if type(answer).__name__ in table.main_of)
    of_path = "calls" if isinstance(result.question, Can) else "sides" if answer.walks else "identities"
    return tables.of(next(own, of_path), result)


def _folded(name: str, result: Result, most: int = tables.MAX_ROWS, open: bool = False) -> list[Block]:
    """Return the table of this name under its title, or nothing if it has no rows."""
    table = tables.of(name, result)
    title = tables.schema().of_answers[name].title.format(count=len(table.rows))
    return [b.Details(title, (table.block(most=most),), open)] if table.rows else []


def path_blocks(result: Result) -> list[Block]:
    return [*picture_blocks(result), *findings_blocks(result), *_detail_blocks(result)]


def checklist(progress: Progress) -> b.Checklist:
    return b.Checklist(tuple((TASK_STATES[task.done], task.title, task.note) for task in progress.tasks))


def _survey_blocks(result: Result, answer: Survey) -> list[Block]:
    if not result.question.surveys:
        return [*path_blocks(result), *_folded("needs", result)]
    blocks, needs, hops = findings_blocks(result), tables.of("needs", result).block(), tables.of("hops", result)
    if answer.identities:
        counts: Counter[str] = Counter()
        for identity in answer.identities:
            counts[identity.credentials.source] += len(identity.pods)
        sources = b.Facts(tuple((source, counted(count, "container")) for source, count in counts.most_common()))
        blocks.append(b.Overview((b.Heading("Identities"), sources, tables.of("workloads", result).block())))
    if hops.rows:
        hops.rows.sort(key=lambda row: row[hops.columns.index("verdict")] == "allowed")
        blocks.append(b.Overview((b.Heading("Hops that controllers declare"), hops.block())))
    if result.verdict == "unknown" and any(need.verdict == "unknown" for need in answer.needs):
        blocks.append(b.Overview((b.Details("What add-ons need", (needs,)),)))  # the findings say what to read
    elif needs.rows:
        blocks.append(b.Overview((b.Heading("What add-ons need"), needs)))
    return blocks


def _error_blocks(result: Result, answer: Explanation) -> list[Block]:
    assert isinstance(result.question, Explain)
    pasted = result.question.errors
    blocks = _folded("dates", result, open=True)
    if found := [(e.count, e.principal, e.action, e.resource, e.excerpt or e.summary) for e in pasted or answer.errors]:
        title = "The errors in the text" if pasted else "The recorded failures"
        blocks.append(b.Details(title, (tables.rows("count principal action resource text", found).block(),)))
    return blocks


def _review_blocks(result: Result, answer: Reviewed) -> list[Block]:
    """Return a review, short enough for a pull request. A fix has commands only beside a way to mend the change."""
    proposal = result.snapshot.proposal
    assert proposal is not None
    counts = f"Changes considered: {proposal.considered:,}. Passed over: {proposal.passed_over:,}."
    blocks: list[Block] = [b.Text(f"{listed(proposal.files)}. {counts}", muted=True)]
    blocks += map(b.Text, proposal.remarks.values())
    shown = result.findings[:MAX_TAKE_BACKS]
    # A fix stands once, after the last finding that it is for.
    trials = {subject: trial for trial in result.trials.values() if trial.harmless for subject in trial.subjects}
    last = {trials[finding.subject].subjects: finding for finding in shown if finding.subject in trials}
    for finding in shown:
        blocks.append(finding_card(finding))
        if (trial := trials.get(finding.subject)) and last[trial.subjects] is finding:
            title, fix = "What would fix it", outline_blocks(trial, result.snapshot)
            if finding.subject in answer.take_backs:
                title, printed = "Or keep the change, and do this too", printed_fix(trial, result.snapshot)
                if printed.short and not printed.owners:
                    commands = b.Code(printed.short, "bash", runnable=True)
                    fix += (b.Details("Commands, which take the change as made", (commands,)),)
            blocks.append(b.Details(title, fix, open=True))
    if len(result.findings) > len(shown):
        blocks.append(main_table(result).block(most=MAX_TAKE_BACKS + _MAX_LISTED))
    blocks += _folded("granted", result, _MAX_LISTED, open=True)
    if resolved := answer.resolved:
        cured = tuple(f"{first_sentence(f.message)} (`{f.rule.name}`)" for f in resolved[:_MAX_LISTED])
        blocks.append(b.Details(f"Resolved by it ({len(resolved):,})", (b.Bullets(cured),), open=True))
    return blocks + _folded("checked", result, _MAX_LISTED, open=result.verdict == "ok")


def picture_blocks(result: Result) -> list[Block]:
    answer = result.answer
    pictures = [picture_of(walk, result.findings, answer.authentication, answer.authorization) for walk in answer.walks]
    blocks: list[Block] = [*list(dict.fromkeys(pictures))[:_MAX_PICTURES]]
    routes = sorted(answer.routes, key=lambda route: bool(route.walk and route.walk.works))
    declared = [(route.what, walk) for route in routes if (walk := route.walk) and walk.hops[walk.first_hops :]]
    for what, walk in declared[:_MAX_PICTURES]:
        blocks += [b.Text(f"The hop that {what} declares:", muted=True), picture_of(walk, result.findings)]
    return blocks


def proof_blocks(result: Result) -> list[Block]:
    cards = [finding_card(finding) for finding in result.findings if finding.rule.link is Link.PROOF]
    agreed = [] if cards else [b.Text("STS answered each hop as predicted.")]
    return [*([tables.of("proof", result).block()] if result.answer.proof else []), *cards, *agreed]


def _detail_blocks(result: Result) -> list[Block]:
    blocks: list[Block] = [b.Heading("Live proof"), tables.of("proof", result).block()] if result.answer.proof else []
    calls = tables.of("calls", result)
    if len(calls.rows) > _MAX_OPEN_CALLS:
        blocks += _folded("calls", result, most=200)
    elif len(calls.rows) > 1:
        blocks.append(calls.block())
    return blocks + [block for name in ("identities", "sides", "grants") for block in _folded(name, result)]


def incident_blocks(snapshot: Snapshot) -> list[Block]:
    """Return what a notebook's author asked and found, and the evidence's age, where the source is one."""
    if (incident := snapshot.origin.incident) is None:
        return []
    state: State = "unknown" if incident.verdict == "failed" else "warning" if incident.warned else incident.verdict
    blocks: list[Block] = [b.Facts(tuple(in_words(question))) for question in read_questions(incident.questions)[:1]]
    blocks.append(b.Text(f"Evidence: {provenance(snapshot)}. {what_was_cut(snapshot)}".strip(), muted=True))
    if snapshot.origin.simulated:
        blocks += [b.Text(f"{SIMULATED}.", muted=True), b.Bullets(snapshot.origin.simulated[:_MAX_LISTED])]
    return [b.Card(state, f"This notebook's author found: {incident.headline}", tuple(blocks))]


def in_words(question: Question) -> Iterator[tuple[str, str]]:
    """Yield the question's name, and each of its fields that was given and is no secret."""
    fields = msgspec.to_builtins(question)
    yield "Asked", fields.pop("type").lower()
    if isinstance(question, Explain) and question.errors:
        fields["errors"] = [error.summary for error in question.errors[:_MAX_ERRORS]]
    for name, value in fields.items():
        if value and name not in _SENT:
            yield name.replace("_", " "), ", ".join(value) if isinstance(value, list | tuple) else str(value)


def picture_of(
    walk: CredentialPath,
    findings: Sequence[Finding],
    authentication: Authentication | None = None,
    authorization: Authorization | None = None,
) -> b.Picture:
    boxes = list(_start(walk.identity, findings)) if walk.identity else []
    cut_off = any(box.state == "broken" for box in boxes)
    if walk.start:
        kind = "node's role" if walk.start.on_node else "role" if walk.start.is_role else "user"
        boxes.append(Box(kind, walk.start.name, f"account {walk.start.account}"))
    boxes += map(_hop, walk.hops)
    # An endpoint's refusal that the walk doesn't show is one of the exchange for credentials.
    own = [f for f in findings if f.subject == walk.subject and f.severity != "info"]
    shut = next((f for f in own if f.rule.link is Link.NETWORK or (f.rule is BLOCKS["endpoint"] and walk.works)), None)
    if shut and walk.identity:
        at_call = any(call.way and call.way.state == "closed" for call in walk.calls)
        cut_off |= shut.severity == "error" and not at_call
        box = Box("network", "the VPC", shut.rule.name, state="broken" if shut.severity == "error" else shut.severity)
        boxes.insert(len(boxes) if at_call else 2, box)
    boxes += _calls(walk.calls)
    if walk.works and walk.caller and not shut:  # a recorded failure may show a denied call that this walk didn't make
        at_fault = [f for f in own if f.rule.link is Link.CALL and f.role == walk.caller.arn]
        denied = [_denied_call(f) for f in at_fault if f.severity == "error"]
        doubted = [Box("call", "in doubt", f.rule.name, state="warning") for f in at_fault if f.severity == "warning"]
        boxes += (denied or doubted)[:1]
    boxes += (
        Box("role" if name.startswith("arn:") else "call", name_of(name), state="todo") for name in walk.unreached[:3]
    )
    if authentication:
        boxes += _cluster(authentication, authorization)
    # The pod doesn't get this far, whatever the policies say.
    if cut_off and walk.identity and walk.identity.credentials.injected:
        boxes[2:] = [replace(box, state="todo") if box.state == "ok" else box for box in boxes[2:]]
    return b.Picture(tuple(boxes))


def _start(identity: ContainerContext, findings: Sequence[Finding]) -> Iterator[Box]:
    yield Box("container", identity.container.name, f"{identity.subject}, service account {identity.service_account}")
    source = identity.credentials.source
    name = say("credential-source", source=source)
    own = [f for f in findings if f.subject == identity.subject and f.rule.link is Link.SOURCE and f.severity != "info"]
    state: State = "unknown" if source == "unknown" else "info" if source == "none" else "ok"
    if own:
        state = "broken" if own[0].severity == "error" else own[0].severity
    yield Box("credential source", name, own[0].rule.name if own else "", state=state)


def _calls(calls: Sequence[Call]) -> Iterator[Box]:
    """Yield one box for them all, which is as bad as the worst."""
    worst = [call for outcome in (False, None) for call in calls if call.decision.allowed is outcome] or calls
    if not worst:
        return
    call = worst[0]
    state, side = STATES[call.decision.allowed], refusing_side([call.decision])
    if len(calls) == 1:
        yield Box("call", call.action.name, call.action.resource or "", "", state, side)
    elif state == "ok":
        yield Box("calls", f"all {len(calls)}", state=state)
    else:
        alike = sum(other.decision.allowed is call.decision.allowed for other in calls)
        yield Box("calls", call.action.name, f"{alike} of {len(calls)} calls", "", state, side)


def _denied_call(finding: Finding) -> Box:
    action, resource = finding.recorded_call
    return Box("call", action or "denied", resource if action else finding.rule.name, state="broken")


def _hop(hop: Hop) -> Box:
    detail = f"account {account_of(hop.role)}" if account_of(hop.role) else ""
    return Box("role", name_of(hop.role), detail, WAYS[hop.kind], STATES[hop.works], hop.refusing_side)


def _cluster(authentication: Authentication, authorization: Authorization | None) -> Iterator[Box]:
    way = "access entry" if authentication.entry else "aws-auth" if authentication.row else "token"
    if not authentication.gets_in:
        name = "401" if authentication.fault else "unknown"
        yield Box("cluster", name, "not authenticated", way, STATES[authentication.gets_in])
        return
    user = authentication.username.rpartition("assumed-role/")[2]
    yield Box("cluster user", user, ", ".join(authentication.groups[:-1]), way)
    if authorization:
        operation = authorization.operation
        where = f"in {operation.namespace}" if operation.namespace else "cluster scope"
        yield Box("request", f"{operation.verb} {operation.path}", where, "RBAC", STATES[authorization.allowed])
