"""Assumes the roles for real, and compares what STS said with the prediction."""

import json
import shlex
from functools import partial
from typing import TYPE_CHECKING

from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.requests import NETWORK_KEYS
from idkit.analysis.identity.walk import AssumeRole, CredentialPath, Hop
from idkit.iam.arn import principal_key
from idkit.model.finding import RULES, Finding, Snippet
from idkit.questions.answers.model import VERDICTS, Proven, say
from idkit.questions.answers.result import Result
from idkit.render.fixes import load_macros
from idkit.sources import Source

DISAGREES = RULES["proof-disagrees"]
PROOF = RULES["proof-note"]

if TYPE_CHECKING:
    from idkit.sources.live.proof import Observed


def add_proof(source: Source, result: Result) -> None:
    """Add the proof to the result's answer. It changes nothing in the cluster or the account."""
    answer = result.answer
    walk = answer.walks[0]
    if finding := _cannot(source, result, walk):
        answer.findings.append(finding)
        return
    from idkit.sources.live import LiveSource, proof

    assert isinstance(source, LiveSource)
    steps = [
        proof.StsCall(hop.role, hop.kind == "web-identity", _external_id(hop.step), hop.step.duration)
        for hop in walk.hops
    ]
    first = walk.hops[0]
    observed = proof.walk(source, steps, first.service_account if walk.identity else None, first.audience)
    for hop, seen in zip(walk.hops, observed, strict=False):
        said = seen.caller if seen.ok else f"{seen.code}: {seen.message}"
        answer.proof.append(Proven(hop.role, VERDICTS[hop.works], said))
        answer.findings += filter(None, [_weigh(result, walk.subject, hop, seen)])


def _external_id(step: AssumeRole) -> str:
    return step.external_id if isinstance(step.external_id, str) else ""


def _cannot(source: Source, result: Result, walk: CredentialPath) -> Finding | None:
    """Return why assuming the roles from this machine would prove nothing, if so."""
    identity, own = walk.identity, result.snapshot.origin.aws_caller
    if identity and (identity.credentials.source != "irsa" or not source.live) and not result.snapshot.origin.masked:
        title = "It starts a short-lived pod, and prints who it is at each hop"
        command = Snippet(title, "bash", _in_cluster(identity, walk))
        return PROOF(walk.subject, say("proof-is-yours", source=identity.credentials.source), enclosures=[command])
    obstacles = {
        "no_hop": not source.live or not walk.hops,
        "is_another": walk.start and principal_key(walk.start.arn) != principal_key(own),
        "sends_more": any(hop.step.tags or hop.step.source_identity for hop in walk.hops),
    }
    why = say("no-proof", own=own, start=walk.start, **obstacles)
    return PROOF(walk.subject, why) if why else None


def _weigh(result: Result, subject: str, hop: Hop, seen: "Observed") -> Finding | None:
    """Return the finding where STS didn't answer as predicted."""
    role = hop.role
    if not seen.ok and not seen.refused:
        return DISAGREES(subject, say("proof-unanswered", role=role, seen=seen), severity="unknown", role=role)
    if hop.works == seen.ok:
        return None
    if hop.works is None and seen.ok:
        return PROOF(subject, say("proof-adds", role=role), role=role)
    # An SCP or RCP can only take away, so one that wasn't read explains a refusal and never an admission.
    unread = hop.works and any(need.what == "guardrails" for need in result.evidence.needs)
    doubt = say("proof-doubt", key=_network_key(hop), unread=unread)
    disagrees = partial(DISAGREES, subject, severity="unknown" if doubt else None, role=role)
    if hop.works is None:
        return disagrees(say("proof-refused", role=role, seen=seen, doubt=doubt))
    row = "The hop", VERDICTS[hop.works], "allowed" if seen.ok else f"{seen.code}: {seen.message}"
    return disagrees(say("proof-disagrees", role=role, seen=seen, doubt=doubt), row, advice=say("proof-advice"))


def _network_key(hop: Hop) -> str:
    """Return a condition key of the hop's policies whose value depends on where the call is made."""
    statements = (s for decision in hop.decisions.values() for layer in decision.layers for s in layer.statements)
    keys = (test.key for statement in statements for test in statement.conditions)
    return next((key for key in keys if key.lower().startswith(NETWORK_KEYS)), "")


def _in_cluster(identity: ContainerContext, walk: CredentialPath) -> str:
    """Return a command that makes the hops from a pod."""
    spec: dict[str, object] = {"serviceAccountName": identity.service_account}
    if not identity.credentials.injected:
        spec["hostNetwork"] = identity.spec.host_network
        if identity.pods:
            spec["nodeName"] = identity.pods[0].node
    overrides = json.dumps({"metadata": {"annotations": dict(identity.annotations)}, "spec": spec})
    steps = *(hop.step for hop in walk.hops[walk.first_hops :]), *walk.unwalked
    macros = load_macros("proof.sh.j2", shlex.quote, {}, {})
    script = str(macros.hops([(step.role, _external_id(step)) for step in steps])).strip()
    return str(macros.in_pod(identity.evidence.snapshot.origin.context, identity.namespace, overrides, script)).strip()
