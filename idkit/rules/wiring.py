"""A pod that isn't wired for the role that was meant."""

from collections.abc import Iterator, Mapping

from idkit.chain import variables as names
from idkit.chain.controllers.keda import reads_kiam_annotations
from idkit.chain.kube2iam import POD_ROLE
from idkit.chain.seats import Seat
from idkit.chain.webhook import AGENT_AUDIENCE, INJECTIONS, ROLE_ANNOTATION, webhook_exists
from idkit.changes.model import Change, PodAnnotationEdit
from idkit.changes.wiring import annotate, drop_variables, edit_template, editable, give_role
from idkit.iam.arn import is_role_arn
from idkit.rules.finding import Finding, Rule
from idkit.rules.unread import unread
from idkit.snapshot.intake.allowlist import near_miss

MISPLACED = Rule("annotation-misplaced", "The role annotation is on a pod or a workload, or its key is misspelt.")
WEBHOOK_MISSING = Rule("webhook-missing", "Injection is wanted, and the cluster has no pod identity webhook.")
HALF_SET = Rule("env-half-set", "One variable of a pair is set by hand, so the webhook injects neither.")
TOKEN_WRONG = Rule("token-volume-wrong", "The token's path doesn't lead to a projected service account token.")
KEYS_WIN = Rule("static-keys-win", "Access keys come before the configured role in every SDK's order.", "warning")


def judge_wiring(seat: Seat) -> Iterator[Finding]:
    credentials, wiring = seat.credentials, seat.wiring
    if credentials.source == "static-keys":
        by_proxy = seat.place.proxy and seat.place.annotations.get(POD_ROLE)
        if wiring.mode or by_proxy or seat.variables[names.TOKEN_FILE].present:
            yield _keys_win(seat)
    elif half := _half_set(seat):
        yield half
    elif credentials.injected:
        yield from _token(seat)
    elif wiring.mode and not seat.skipped and webhook_exists(seat.evidence) is False:
        yield WEBHOOK_MISSING(
            seat.unit.subject,
            f"New pods of `{seat.unit.subject}` get no role, because the cluster has no pod identity webhook.",
            ("MutatingWebhookConfiguration", "pod-identity-webhook", "none"),
            advice="EKS manages `pod-identity-webhook`. Restore it from a backup or a like cluster, or ask AWS "
            "Support, and then recreate the pods. Until then, don't restart pods that still hold their role.",
            role=wiring.role or "",
        )
    elif not wiring.mode and credentials.source != "kube2iam" and (stray := stray_annotation(seat)):
        # With no pod to show otherwise, a service account that wasn't read may hold the annotation too.
        account_unread = any(need.what == "serviceaccounts" for need in wiring.needs)
        yield from [] if account_unread and not seat.pods else [_misplaced(seat, *stray)]


def stray_annotation(seat: Seat) -> tuple[str, str, str] | None:
    """The place, key and value of a role annotation that nothing reads."""
    account = seat.evidence.service_account(seat.namespace, seat.service_account)
    workload = seat.unit.workload
    places: list[tuple[str, Mapping[str, str], tuple[str, ...]]] = [
        ("service account", account.annotations if account else {}, (POD_ROLE,)),
        ("pod", seat.place.annotations, (ROLE_ANNOTATION,)),
        (seat.unit.kind, workload.annotations if workload else {}, (ROLE_ANNOTATION, POD_ROLE)),
    ]
    for place, annotations, wrong_here in places:
        for key, value in annotations.items():
            if key == POD_ROLE and (key in seat.place.annotations or reads_kiam_annotations(seat.evidence)):
                continue
            if value and (key in wrong_here or near_miss(key, value)):
                return place, key, value
    return None


def _misplaced(seat: Seat, place: str, key: str, value: str) -> Finding:
    evidence, unit, account = seat.evidence, seat.unit, seat.service_account
    role = value if value.startswith("arn:") else evidence.role_arn(value)
    changes: tuple[Change, ...] = give_role(evidence, unit, role) if is_role_arn(role) else ()
    if changes and place == "service account":
        changes += (annotate(evidence, seat.namespace, account, None, key),)
    elif changes and place == "pod":
        changes += edit_template(unit, [PodAnnotationEdit(key, before=value, after=None)])
    rows = [("Annotation key", ROLE_ANNOTATION, key)] if key != ROLE_ANNOTATION else []
    rows += [("Annotated object", f"service account {account}", f"the {place}")] if place != "service account" else []
    return MISPLACED(
        unit.subject,
        f"`{unit.subject}` doesn't get `{value}`. Its {place} has the annotation `{key}`, and the webhook reads only "
        f"`{ROLE_ANNOTATION}` on the service account."
        + (" kube2iam and kiam read this one only on the pod itself." if key == POD_ROLE else ""),
        *rows,
        advice="Annotate the service account, then recreate the pods.",
        changes=changes,
        role=role,
    )


def _half_set(seat: Seat) -> Finding | None:
    credentials, wiring, variables = seat.credentials, seat.wiring, seat.variables
    listed = {env.name for env in seat.container.env}
    for mode, injection in INJECTIONS.items():
        present = [name for name in injection.pair if variables[name].present]
        written = [name for name in injection.pair if name in listed or name in present]
        if len(present) == 2 or not written or (not present and wiring.mode != mode):
            continue
        # Alone, the role's variable or the agent's token does nothing, which is no fault where another source works.
        inert = credentials.source == "unknown" and credentials.why.endswith("Pod Identity agent")
        if inert or (credentials.source in ("irsa", "pod-identity", "kube2iam") and credentials.source != mode):
            continue
        if not (wiring.mode == mode and listed.intersection(written)) and variables.unread():
            continue  # the other half may come from envFrom
        return _half_finding(seat, mode, written, [name for name in injection.pair if name not in present])
    return None


def _half_finding(seat: Seat, mode: str, written: list[str], lacking: list[str]) -> Finding:
    unit, wiring = seat.unit, seat.wiring
    named = seat.variables[names.ROLE].value or ""
    drops = drop_variables(seat, written)
    changes = edit_template(unit, drops) if drops else ()
    if wiring.mode == mode:
        why = f"so the webhook adds neither of the pair, and `{lacking[-1]}` has no value"
        advice = f"Remove `{written[0]}` from the template and let the webhook set both."
    elif wiring.mode:
        why = f"without `{lacking[0]}`, which stops the SDK before it comes to the service account's role"
        advice = f"Remove `{written[0]}` from the template."
    else:
        why = f"without `{lacking[0]}`, and alone it assumes nothing"
        advice = f"Remove `{written[0]}`, and name the role in the service account's annotation or an association."
        usable = mode == "irsa" and is_role_arn(named) and changes
        changes = (*changes, *give_role(seat.evidence, unit, named)) if usable else ()
    sets = f"Container `{seat.container.name}` of `{unit.subject}` sets `{written[0]}` by hand"
    return HALF_SET(
        unit.subject,
        f"{sets}, {why}. {outcome(seat)}".rstrip(),
        *(
            (name, "set by the webhook", "missing" if name not in written else "set by hand")
            for name in INJECTIONS[mode].pair
        ),
        advice=advice,
        changes=changes,
        role=wiring.role or named,
    )


def outcome(seat: Seat, who: str = "It") -> str:
    """What a container that missed its role has instead."""
    credentials = seat.credentials
    if credentials.source == "node-role":
        return f"{who} calls AWS as the node's role" + (f", `{credentials.role}`." if credentials.role else ".")
    return f"{who} has no credentials." if credentials.source == "none" else ""


def _token(seat: Seat) -> Iterator[Finding]:
    credentials, unit = seat.credentials, seat.unit
    token, injection = credentials.token, INJECTIONS[credentials.source]
    for_agent = credentials.source == "pod-identity"
    if credentials.token_path is None:
        holder = seat.variables[injection.pair[1]].holder
        doubt = f"whether `{unit.subject}` finds its token: `{injection.pair[1]}` comes from {holder}"
        yield unread(seat.evidence, unit.subject, doubt, ())
    if not credentials.token_path or (token and not (for_agent and token.audience != AGENT_AUDIENCE)):
        return
    found = f"a token for `{token.audience}`" if token else "no projected token"
    same = credentials.token_path == injection.path
    row = ("Token at that path", "projected", token.audience if token else "none")
    drops = drop_variables(seat, injection.pair)
    changes = edit_template(unit, drops) if drops and editable(unit) else ()
    if not seat.wiring.mode:
        role = credentials.first_role or ""
        changes = (*changes, *give_role(seat.evidence, unit, role)) if changes and is_role_arn(role) else ()
    yield TOKEN_WRONG(
        unit.subject,
        f"In container `{seat.container.name}` of `{unit.subject}`, `{injection.pair[1]}` leads to {found}.",
        row if same else (injection.pair[1], injection.path, credentials.token_path),
        advice="Remove the hand-set variables and let the webhook inject them, or mount a projected token there.",
        changes=changes,
        role=credentials.first_role or "",
    )


def _keys_win(seat: Seat) -> Finding:
    role = seat.wiring.role or seat.variables[names.ROLE].value or ""
    key = seat.variables[names.KEY_ID]
    return KEYS_WIN(
        seat.unit.subject,
        f"Container `{seat.container.name}` of `{seat.unit.subject}` calls AWS with static keys, and not as its role.",
        (
            "Credentials",
            role or "the configured role",
            f"{names.KEY_ID} from {key.holder if key.ref else 'the pod spec'}",
        ),
        advice="If the role is what it should use, check with `can` that the role allows its calls, then remove the "
        "key variables. If the keys are for another service, give them names that the AWS SDK doesn't read.",
        role=role,
    )
