"""A whole answer as blocks: the verdict, the picture, the findings and fixes, then the tables."""

from collections import Counter

from idkit.questions.model import Can, Check, Explain, Reach
from idkit.questions.result import Result
from idkit.views import plans, tables
from idkit.views.blocks import Block, Checklist, Details, Facts, Heading, Overview, State, Text
from idkit.views.cards import finding_card, findings_blocks, gaps_blocks, verdict_block
from idkit.views.pictures import picture_of
from idkit.views.sides import sides

TASK_STATES: dict[bool | None, State] = {True: "ok", False: "todo", None: "unknown"}
_MOST_PICTURES = 3


def answer_blocks(result: Result) -> list[Block]:
    question = result.question
    if isinstance(question, Check) and not question.who:
        body = [*findings_blocks(result), Heading("Identities"), *overview_blocks(result), *route_blocks(result)]
    elif result.answer.plan:
        plan = result.answer.plan
        body = [
            plans.readiness(plan).block("status"),
            *findings_blocks(result),
            *plans.stage_blocks(plan),
            *plans.outcome_blocks(plan),
        ]
    elif isinstance(question, Reach):
        body = [tables.reached(result.answer.reached).block("verdict"), *findings_blocks(result)]
    else:
        body = [*checklist(result), *picture_blocks(result), *findings_blocks(result), *detail_blocks(result)]
    return [verdict_block(result), *body, *gaps_blocks(result)]


def overview_blocks(result: Result) -> list[Block]:
    seats = result.answer.seats
    counts: Counter[str] = Counter()
    for seat in seats:
        counts[seat.credentials.source] += len(seat.pods)
    pairs = tuple((source, f"{count:,} container{'s' * (count != 1)}") for source, count in counts.most_common())
    return [Overview((Facts(pairs), tables.workloads(seats, result.findings).block("state")))] if seats else []


def route_blocks(result: Result) -> list[Block]:
    routes = sorted(result.answer.routes, key=lambda route: bool(route.walk and route.walk.works))
    return (
        [Overview((Heading("Hops that controllers declare"), tables.routes(routes).block("verdict")))] if routes else []
    )


def checklist(result: Result) -> list[Block]:
    items = tuple((TASK_STATES[task.done], task.title, task.note) for task in result.answer.tasks)
    return [Checklist(items)] if items else []


def picture_blocks(result: Result) -> list[Block]:
    answer = result.answer
    pictures = [picture_of(walk, result.findings, answer.entrance, answer.authorization) for walk in answer.walks]
    blocks: list[Block] = [*list(dict.fromkeys(pictures))[:_MOST_PICTURES]]
    declared = [route for route in answer.routes if route.walk and route.walk.hops[route.walk.first_hops :]]
    for route in sorted(declared, key=lambda route: bool(route.walk and route.walk.works))[:_MOST_PICTURES]:
        if route.walk:
            blocks += [
                Text(f"The hop that {route.what} declares:", muted=True),
                picture_of(route.walk, result.findings),
            ]
    return blocks


def _proof_table(result: Result) -> Block:
    return tables.rows("role predicted observed", result.answer.proof).block("predicted")


def proof_blocks(result: Result) -> list[Block]:
    cards = [finding_card(finding) for finding in result.findings if finding.rule.startswith("proof-")]
    agreed = [] if cards else [Text("STS answered each hop as predicted.")]
    return [*([_proof_table(result)] if result.answer.proof else []), *cards, *agreed]


def detail_blocks(result: Result) -> list[Block]:
    answer = result.answer
    blocks: list[Block] = []
    if answer.proof:
        blocks += [Heading("Live proof"), _proof_table(result)]
    if (calls := tables.calls(answer.walks)).rows[1:]:
        blocks.append(calls.block("verdict", most=200))
    if answer.seats:
        blocks.append(Details("Each container's identity", (tables.identities(answer.seats).block(),)))
    if answer.walks and (layers := sides(answer.walks[0])).rows:
        blocks.append(Details("Each layer of policy", (layers.block("verdict"),)))
    if answer.authorization and answer.authorization.grants:
        grants = ((grant.title, tables.VERDICTS[grant.covers]) for grant in answer.authorization.grants)
        blocks.append(
            Details("Its rights in the cluster", (tables.rows("right covers_it", grants).block("covers it"),))
        )
    if answer.dates:
        blocks.append(
            Details("The chain's dates", (tables.rows("time event", sorted(set(answer.dates))).block(),), open=True)
        )
    if isinstance(result.question, Explain) and result.question.errors:
        errors = (
            (error.count, error.principal, error.action, error.resource, error.excerpt)
            for error in result.question.errors
        )
        blocks.append(
            Details("The errors in the text", (tables.rows("count principal action resource text", errors).block(),))
        )
    return blocks


def main_table(result: Result) -> tables.Rows:
    answer, question = result.answer, result.question
    if answer.plan:
        return plans.readiness(answer.plan)
    if isinstance(question, Reach):
        return tables.reached(answer.reached)
    if isinstance(question, Can):
        return tables.calls(answer.walks)
    if isinstance(question, Check) or not answer.walks:
        return tables.identities(answer.seats)
    return sides(answer.walks[0])
