"""Answers from a narrowed snapshot: what was cut away is unknown, and never absent or fine."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import msgspec

from idkit.analysis.access import Authentication
from idkit.analysis.evidence import Evidence
from idkit.analysis.identity.who import Selection, resolve
from idkit.analysis.rules import EVIDENCE_MISSING, unread
from idkit.exceptions import LeftOut
from idkit.iam.arn import without_path
from idkit.iam.context import WITHHELD_TOKEN, is_withheld
from idkit.iam.document import texts
from idkit.model.finding import RULES, Finding, Link
from idkit.model.record import WITHHELD
from idkit.model.snapshot import Coverage, Incident, Origin, Read, ReadKey, Snapshot
from idkit.questions.answers.model import Answer, Question, say

IDS_NOTE = "the real external ids and session names"  # the key of the note by which a copy says that it lacks them
COUNTED = cast(dict[str, str], say.texts["counted"])
HOW_TO_GET_WITHHELD = say("withheld")
_DISARMED = "# A value here was withheld when this was shared. Put the real one back, then remove the comment marks."


def left_out(subject: str, doubt: str, why: str = "This shared copy holds only a part of the evidence.") -> Finding:
    """Return the finding for what a copy lacks. `doubt` completes "Can't tell …"."""
    return EVIDENCE_MISSING(subject, f"Can't tell {doubt}. {why}", advice=say("ask-for-more"))


def covered(evidence: Evidence, names: Iterable[str]) -> tuple[list[Selection], list[Finding]]:
    """Return those of the names that the evidence holds, and a finding for each that a shared copy left out."""
    found, cut = [], []
    for name in names:
        try:
            found.append(resolve(evidence, name))
        except LeftOut as refusal:
            cut.append(left_out(name, f"anything of `{name}`", str(refusal)))
    return found, cut


def as_its_author_saw(snapshot: Snapshot, question: Question) -> Snapshot:
    """Return the copy as whole for its author's questions: it holds all that they turn on."""
    kept = snapshot.origin.kept
    if kept and kept.listings and as_text(question) in kept.questions:
        return snapshot.merged(reads=dict.fromkeys(kept.listings, Read()))
    return with_pseudonyms_marked(snapshot, question)


def doubt_what_was_cut(evidence: Evidence, question: Question, found: Answer) -> None:
    """Make the answer unknown, unless its question or its workload was checked at the export."""
    origin = evidence.snapshot.origin
    kept = origin.kept or Coverage()
    if origin.incident and origin.incident.questions.startswith(f"[{as_text(question)}"):
        _keep_authors_verdict(origin, origin.incident, question, found)
    if not origin.narrowed or as_text(question) in kept.questions:
        return
    # A resource's policy is the one optional read that can allow a call as well as deny it.
    policy_was_cut = "resources" in kept.totals and any(
        need.what == "resource" and need.key not in kept.unread for need in evidence.needs
    )
    if policy_was_cut:
        found.findings = [
            left_out(f.subject, "what the resource's policy says") if f.rule.link is Link.CALL else f
            for f in found.findings
        ]
    if policy_was_cut or not _is_of_kept_workload(evidence, question, found, kept):
        if not any(finding.severity in ("error", "unknown") for finding in found.findings):
            found.if_not = f"This shared copy holds too little to tell. Of what it holds: {found.if_ok}"
        found.findings.append(left_out("the shared copy", "whether anything else is broken"))


def _keep_authors_verdict(origin: Origin, incident: Incident, question: Question, found: Answer) -> None:
    """Allow for what only the author had: further clusters, a live proof, or an error that a tried fix cured."""
    if origin.simulated:
        if incident.verdict == "ok":
            found.findings = [
                replace(f, severity="info") if f.rule is RULES["not-reproduced"] else f for f in found.findings
            ]
        return
    # Where a step lacked a pick, the notebook is unknown whatever its other questions say.
    was_worse = incident.verdict == "broken" or (incident.verdict == "unknown" and question.surveys)
    if was_worse and not any(finding.severity in ("error", "unknown") for finding in found.findings):
        found.findings.append(EVIDENCE_MISSING("the notebook", say("authors-verdict", verdict=incident.verdict)))


def _is_of_kept_workload(evidence: Evidence, question: Question, found: Answer, kept: Coverage) -> bool:
    who = getattr(question, "who", None)
    searches_roles = any(need.what == "iam-roles" for need in evidence.needs)
    if not who or not isinstance(who, str) or not found.walks or searches_roles:
        return False
    if who.startswith("arn:"):  # workloads that were found by their role may be only some of its holders
        return not found.identities
    name = "/".join(who.split("/")[:2])
    subjects = {walk.identity.subject for walk in found.walks if walk.identity}
    return {*subjects, *([] if name in evidence.snapshot.pods else [name])} <= {*kept.workloads}


def as_text(question: Question) -> str:
    return msgspec.json.encode(question).decode()


def authentication_kept(authentication: Authentication) -> ReadKey:
    """Return the read by which a narrowed snapshot says that it holds all of this principal's mappings and bindings."""
    return ReadKey("access-entry", without_path(authentication.caller.arn))


def doubt_cut_mappings(evidence: Evidence, found: Answer) -> None:
    who = found.authentication
    if who and evidence.snapshot.origin.narrowed and not evidence.was_read(authentication_kept(who)):
        doubt = f"what `{who.caller.name}` may do in the cluster"
        found.findings = [
            unread(evidence, f.subject, doubt, [ReadKey("access-entries")]) if f.rule.by_absence else f
            for f in found.findings
        ]


def only_what_was_shared(evidence: Evidence) -> str:
    """Return what to add to a sentence that counts workloads or roles."""
    return say("only-what-was-shared", narrowed=evidence.snapshot.origin.narrowed)


def extent(snapshot: Snapshot) -> str:
    """Return `2 of 5 access entries, …`, for each collection that lost records."""
    totals = (snapshot.origin.kept or Coverage()).totals
    return ", ".join(
        f"{len(getattr(snapshot, field)):,} of {totals[field]:,} {name}"
        for field, name in COUNTED.items()
        if field in totals
    )


def what_was_cut(snapshot: Snapshot) -> str:
    """Return a sentence to stand beside a table. Empty for evidence that is whole."""
    return say("what-was-cut", extent=extent(snapshot)) if snapshot.origin.narrowed else ""


def commented_out(runnable: str) -> str:
    """Comment a command out if running it would write a withheld value's stand-in into a real policy."""
    if not WITHHELD_TOKEN.search(runnable) or runnable.startswith(_DISARMED):
        return runnable
    return "\n".join([_DISARMED, *(f"# {line}" for line in runnable.splitlines())])


def with_pseudonyms_marked(snapshot: Snapshot, question: Question) -> Snapshot:
    """Mark as withheld the external ids of an early copy, whose pseudonyms look like real ones.

    An id that the asker brings from elsewhere can't be compared with them.
    An id that the copy itself holds is judged as its author's was.
    """
    origin = snapshot.origin
    given = {getattr(question, "external_id", ""), *getattr(question, "external_ids", {}).values()} - {""}
    if not given or not (origin.masked or IDS_NOTE in snapshot.notes):
        return snapshot
    plain = msgspec.to_builtins({"principals": snapshot.principals, "policies": snapshot.policies})
    held = msgspec.json.encode(plain).decode()
    if is_withheld(held):  # a copy that marks them
        return snapshot
    held += origin.incident.questions if origin.incident else ""
    if all(is_withheld(value) or msgspec.json.encode(value).decode() in held for value in given):
        return snapshot
    marked = msgspec.convert(_marked(plain, {*given, "true", "false"}), Snapshot)  # the two are the Null operator's
    return snapshot.replace(principals=marked.principals, policies=marked.policies)


def _marked(value: Any, spared: set[str], key: str = "") -> Any:
    if key.lower() == "sts:externalid":
        return [each if each in spared else WITHHELD for each in texts(value)]
    if isinstance(value, dict):
        return {name: _marked(inner, spared, name) for name, inner in value.items()}
    return [_marked(inner, spared) for inner in value] if isinstance(value, list | tuple) else value
