"""Answers from a narrowed snapshot: what was cut away must not pass for absent."""

from idkit.chain.access.mapping import Entrance
from idkit.chain.evidence import Evidence
from idkit.iam.arn import without_path
from idkit.questions import model as q
from idkit.rules.unread import unread
from idkit.snapshot.model import EVERYWHERE, Need

PODS_UNREAD = "the running pods"  # a narrowed snapshot's note, where the whole one lacked them too
_BY_ABSENCE = ("principal-not-mapped", "rbac-denied")


def entrance_kept(entrance: Entrance) -> Need:
    """The read by which a narrowed snapshot says that it holds all of this principal's mappings and bindings."""
    return Need("access-entry", without_path(entrance.caller.arn))


def doubt_what_was_cut_away(evidence: Evidence, question: q.Question, found: q.Answer) -> None:
    if found.entrance and not evidence.snapshot.has_read(entrance_kept(found.entrance)):
        doubt = f"what `{found.entrance.caller.name}` may do in the cluster"
        found.findings = [
            unread(evidence, f.subject, doubt, [Need("access-entries")]) if f.rule in _BY_ABSENCE else f
            for f in found.findings
        ]
    if isinstance(question, q.Reach) or (isinstance(question, q.Check | q.Migrate) and not question.who):
        found.if_ok += " That is of the shared evidence only, which leaves most workloads and roles out."
    if isinstance(question, q.Check) and not question.who and all(f.subject != "pods" for f in found.findings):
        name = question.namespace
        cut_away = name and name not in evidence.namespaces and not evidence.has(Need("associations", name))
        if cut_away or PODS_UNREAD in evidence.snapshot.notes:
            needs = [Need("pods", name or EVERYWHERE)]
            found.findings.append(unread(evidence, "pods", "what the running pods have", needs))
