"""A question's answer with its verdict, its accepted findings, its gaps and its tried fixes."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Generic, Literal, NamedTuple

import msgspec

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import apply
from idkit.analysis.fixes.trial import FixSearch, Trial
from idkit.analysis.identity.index import holders_of
from idkit.analysis.identity.who import resolve
from idkit.analysis.identity.workloads import subject_of
from idkit.analysis.rules import (
    EVIDENCE_MISSING,
    damage_to,
    how_to_read,
    layer_of,
    once_for_each_layer,
    why_unread,
)
from idkit.exceptions import IdkitError
from idkit.iam.arn import account_of, is_role_arn, name_of
from idkit.iam.wildcards import matches
from idkit.model.addons import KINDS
from idkit.model.addons.declared import POLICY, is_unbound
from idkit.model.changes import Change
from idkit.model.finding import RULES, SEVERITIES, Finding, distinct
from idkit.model.io import decode
from idkit.model.reads import KINDS_OF_READ, LISTINGS, is_in_cluster, is_optional, name_of_read, reading
from idkit.model.record import grouped
from idkit.model.snapshot import EVERYWHERE, ReadKey, Snapshot
from idkit.model.text import counted, first_sentence, joined, listed
from idkit.questions.answers.model import A, Answer, Question, say
from idkit.questions.answers.partial import as_its_author_saw, doubt_what_was_cut

Status = Literal["ok", "broken", "unknown"]
MAX_FIXES = 30
_MAX_PASSES = 4
_BULK_READS = ("iam-roles", "iam-users", "providers")


class Accepted(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entry names a `workload`, a `role` or both, or else one `read`. `workload` and `role` may hold wildcards."""

    rule: str
    workload: str = ""
    reason: str = ""
    role: str = "*"
    expires: datetime.date | None = None
    read: str = ""

    def names(self, need: ReadKey) -> bool:
        """Tell whether this entry accepts the lack of that read. A cluster's listing takes in each namespace's."""
        is_part = self.read == need.what and need.what in LISTINGS
        return self.rule == EVIDENCE_MISSING.name and (is_part or (self.read or self.workload) == name_of_read(need))

    def covers(self, finding: Finding) -> bool:
        if self.read:
            return finding.rule is EVIDENCE_MISSING and bool(finding.needs) and all(map(self.names, finding.needs))
        role = matches(self.role, finding.role) or matches(self.role, name_of(finding.role))
        # A workload's name alone must not hide that its role can no longer be read.
        lost = finding.rule is EVIDENCE_MISSING and finding.role and not is_role_arn(self.role)
        return not lost and self.rule == finding.rule.name and matches(self.workload, finding.subject) and role


class Cured(Accepted, frozen=True):
    """Covers what a tried fix has ended. Nobody accepted that, so it isn't counted or marked as accepted."""


class Gap(NamedTuple):
    what: str
    why: str
    layer: str = ""  # in a word or two; empty for what was assumed


class Conclusion(NamedTuple):
    verdict: Status
    state: Literal["ok", "warning", "broken", "unknown"]  # the mark, which is green only without a warning
    headline: str
    quoted: Finding | None = None  # the finding that the headline is about, where it is about just one


class Result(Generic[A]):
    def __init__(self, snapshot: Snapshot, question: Question[A], accepted: Sequence[Accepted] = ()) -> None:
        snapshot = _with_policy_for(as_its_author_saw(snapshot, question), getattr(question, "who", ""))
        self.snapshot, self.question, self._accepted = snapshot, question, accepted
        self._of_whole_cluster = question.surveys and not getattr(question, "namespace", "")
        self.evidence = Evidence(snapshot)
        self.lead = ""  # the subject that the headline names first, among those that decide the verdict
        self.answer = question.answer(self.evidence)
        if subjects := {f.subject for f in self.answer.findings if any(entry.covers(f) for entry in accepted)}:
            self.answer.findings += question.hidden_by(self.evidence, self.answer, subjects)
        doubt_what_was_cut(self.evidence, question, self.answer)

    @cached_property
    def findings(self) -> list[Finding]:
        found, ranked, unjudged = list(self.answer.findings), self.answer.ranked, self.evidence.unjudged
        found += (EVIDENCE_MISSING(what, f"Not judged: {what}.", advice=why) for what, why in unjudged.items())
        found += _failed_reads(self.evidence, found, self._accepted, self._of_whole_cluster)
        # A ranked answer keeps its order, and may hold one rule for one subject once for each error.
        kept = list({(f.key, f.message): f for f in found}.values()) if ranked else distinct(found)
        kept = once_for_each_layer(with_accepted(kept, self._accepted, datetime.date.today()))
        return sorted(kept, key=lambda f: f.severity == "info" if ranked else SEVERITIES.index(f.severity))

    @property
    def conclusion(self) -> Conclusion:
        findings = sorted(self.findings, key=lambda finding: finding.subject != self.lead)
        found = conclude(findings, self.answer, self.question.surveys)
        refused = [need for need in self.evidence.needs if need.what == "logs" and self.snapshot.outcome(need)]
        if found.verdict == "ok" and (names := list(dict.fromkeys(_whose_log(self.evidence, n) for n in refused))):
            found = found._replace(state="warning", headline=f"{found.headline} {say('logs-unread', names=names)}")
        if not self.snapshot.tried:
            return found
        return found._replace(headline=say("after-a-change", origin=self.snapshot.origin, found=found))

    @property
    def verdict(self) -> Status:
        return self.conclusion.verdict

    @property
    def has_warning(self) -> bool:
        return any(finding.severity == "warning" for finding in self.findings)

    @cached_property
    def gaps(self) -> list[Gap]:
        raised = [*self.answer.findings, *self.findings]
        named = (each for each in self._accepted if each.workload and not isinstance(each, Cured))
        idle = [each for each in named if self._of_whole_cluster and not any(map(each.covers, raised))]
        why = "It matches no finding here. Correct it, or remove it if the fault is gone."
        return _gaps(self.evidence) + [Gap(f"the acceptance of {e.rule} for {e.workload}", why) for e in idle]

    @cached_property
    def search(self) -> FixSearch:
        return FixSearch(self.snapshot, self.findings, self.question.recheck)

    @cached_property
    def trials(self) -> dict[str, Trial]:
        """Return the first few fixes, each under its first subject."""
        return {trial.subjects[0]: trial for trial in self.search.trials(MAX_FIXES)}

    def fix_changes(self) -> tuple[Change, ...]:
        """Return the plan's changes, or those of every fix that harms nothing, until none is left."""
        if self.answer.planned is not None:
            return self.answer.planned
        result: Result = self
        changes: list[Change] = []
        for _ in range(_MAX_PASSES):
            made = result.search.harmless_changes()
            if not made:
                break
            changes += made
            result = Result(apply(result.snapshot, made), self.question, self._accepted)
        return tuple(changes)


def _with_policy_for(snapshot: Snapshot, who: object) -> Snapshot:
    """Take a policy that was given as needs for those of the workload that the question is about."""
    if not (who and isinstance(who, str) and is_unbound(declared := snapshot.applications.get(POLICY, {}))):
        return snapshot
    evidence = Evidence(snapshot)
    selection = resolve(evidence, who)
    subjects = [workload.subject for workload in selection.workloads or holders_of(evidence, selection.name)]
    bound = declared | {"parts": [{"workloads": subjects}]}
    return snapshot.merged(applications={POLICY: bound}) if subjects else snapshot


def conclude(findings: Iterable[Finding], wording: Answer, counts_subjects: bool = False) -> Conclusion:
    """Return what the findings come to. Whatever wasn't judged must be among them, as an unknown one.

    `wording` gives only sentences, none of which can change the verdict. `counts_subjects` names one of several.
    """
    by_severity = grouped((finding.severity, finding) for finding in findings)
    if deciding := by_severity.get("error") or by_severity.get("unknown"):
        first, others = deciding[0], len({finding.subject for finding in deciding}) - 1
        verdict: Status = "broken" if first.severity == "error" else "unknown"
        if counts_subjects and others:
            counts = say("several-subjects", first=first.subject, others=counted(others, "other"), verdict=verdict)
            return Conclusion(verdict, verdict, wording.if_not or counts)
        quoted = None if wording.if_not and not wording.ranked else first
        return Conclusion(verdict, verdict, wording.if_not or first_sentence(first.message), quoted)
    accepted = sum(finding.accepted for finding in by_severity.get("info", ()))
    warnings = len(by_severity.get("warning", ()))
    headline = say("no-error", answer=wording, warnings=warnings, accepted=accepted)
    return Conclusion("ok", "warning" if warnings else "ok", headline)


def load_accepted(path: str | Path) -> list[Accepted]:
    """Read a team's accepted findings, a YAML or JSON list, so that a scheduled run fails only on new ones."""
    try:
        entries = msgspec.yaml.decode(decode(Path(path).expanduser().read_bytes()), type=list[Accepted] | None) or []
    except OSError as error:
        raise IdkitError(f"Can't read the accepted findings in {path}: {error.strerror}.") from error
    except (msgspec.MsgspecError, RecursionError) as error:
        raise IdkitError(f"{path} is not a list of accepted findings: {error}.") from error
    for number, entry in enumerate(entries, 1):
        if entry.role.strip("*?") and not (entry.workload or entry.read):
            entry = entries[number - 1] = msgspec.structs.replace(entry, workload="*")
        is_unread, kind = entry.rule == EVIDENCE_MISSING.name, entry.read.partition(" ")[0]
        faults = {
            "unknown_rule": entry.rule not in RULES,
            "names_both_or_none": bool(entry.workload) == bool(entry.read),
            "is_not_one_read": entry.read and not (is_unread and _is_one(entry.read) and kind in KINDS_OF_READ),
            "hides_lost_access": is_unread and not is_role_arn(entry.role) and not _is_one(entry.workload),
            "lacks_reason": not entry.reason.strip(),
        }
        if any(faults.values()):
            raise IdkitError(f"Entry {number} of {path} {say('accepted-fault', entry=entry, **faults)}")
    return entries


def _is_one(name: str) -> bool:
    return not any(wildcard in name for wildcard in "*?")


def with_accepted(findings: Iterable[Finding], accepted: Sequence[Accepted], today: datetime.date) -> list[Finding]:
    """Turn each accepted finding into info. Lost read access is a finding of its own, so it still shows."""
    marked = []
    for finding in findings:
        entries = [entry for entry in accepted if entry.covers(finding)]
        if any(isinstance(entry, Cured) for entry in entries):
            finding = replace(finding, severity="info", message=f"{finding.message} {entries[-1].reason}")
        elif live := next((entry for entry in entries if not entry.expires or today <= entry.expires), None):
            message = f"{finding.message} Accepted: {live.reason}"
            finding = replace(finding, severity="info", message=message, accepted=True)
        elif entries:
            finding = replace(finding, message=f"{finding.message} Its acceptance expired on {entries[0].expires}.")
        marked.append(finding)
    return marked


def _lacking(evidence: Evidence) -> list[ReadKey]:
    """Return the reads that were asked for or that failed, but for a bulk read whose place single ones took."""
    snapshot = evidence.snapshot
    failed = (ReadKey.from_key(key) for key, read in snapshot.reads.items() if read.outcome != "ok")
    unread = (need for need in dict.fromkeys((*evidence.needs, *failed)) if not snapshot.has_read(need))
    return [need for need in unread if need in evidence.asked or need.what not in _BULK_READS]


def _gaps(evidence: Evidence) -> list[Gap]:
    layers = grouped((layer_of(need), need) for need in _lacking(evidence))
    gaps = [Gap(name, why, name) for name, why in evidence.snapshot.notes.items()]
    optional_kinds_last = sorted(layers, key=lambda layer: layer in LISTINGS and "." in LISTINGS[layer].group)
    gaps += (_gap(evidence, layer, layers[layer]) for layer in optional_kinds_last)
    return gaps + [Gap(what, why) for what, why in evidence.caveats.items()]


def _gap(evidence: Evidence, layer: str, needs: list[ReadKey]) -> Gap:
    readings = [reading(need) for need in needs]
    named = {need.scope for need, r in zip(needs, readings, strict=True) if r.title != need.scope}
    what = joined(list(dict.fromkeys(r.title for r in readings if r.title not in named)))
    done = (key for key, read in evidence.snapshot.reads.items() if read.outcome == "ok")
    if layer in LISTINGS and any(key.startswith(f"{layer} ") for key in done):
        what = f"{layer} of other namespaces"
    telling = next((need for need in needs if evidence.snapshot.outcome(need)), needs[0])
    why = why_unread(evidence, telling)
    permissions = [p for p in dict.fromkeys(r.permission for r in readings) if p not in why]
    return Gap(what, f"{why} It takes {'; '.join(permissions)}." if permissions else why, say("layer", layer=layer))


def _failed_reads(
    evidence: Evidence, found: Sequence[Finding], accepted: Sequence[Accepted], of_whole_cluster: bool
) -> list[Finding]:
    """Return one finding for the failed reads that `found` doesn't tell of, and one for each acceptance of some."""
    standing = [finding for finding in found if not any(entry.covers(finding) for entry in accepted)]
    told = {need for finding in found if finding.rule is EVIDENCE_MISSING for need in finding.needs}
    told_layers = {layer_of(need) for f in standing if f.severity == "unknown" for need in f.needs}
    broken = {finding.subject for finding in standing if finding.severity == "error"}
    groups: dict[Accepted | None, list[ReadKey]] = {}
    for need in sorted(_lacking(evidence), key=lambda need: (need.what != "pods", need)):
        is_told = need in told or layer_of(need) in told_layers or _whose_log(evidence, need) in broken
        if not is_told and _may_hide_a_fault(evidence, need, of_whole_cluster):
            groups.setdefault(next((entry for entry in accepted if entry.names(need)), None), []).append(need)
    return [_finding(evidence, needs) for needs in groups.values()]


def _may_hide_a_fault(evidence: Evidence, need: ReadKey, of_whole_cluster: bool) -> bool:
    """Tell whether the read went wrong, and the answer looked for it, in whole or in part.

    An answer about a whole live cluster also counts every other read that failed, but for an optional one.
    """
    read, missed, is_damaged = evidence.snapshot.reads.get(need.key), evidence.missed, damage_to(evidence, need)
    if read is None:
        return bool(is_damaged)
    looked_for = need in missed or ReadKey(need.what) in missed
    if need.scope == EVERYWHERE:
        looked_for = any(each.what == need.what for each in missed)
    if of_whole_cluster and evidence.snapshot.origin.kind == "live" and not is_optional(need):
        looked_for |= read.outcome == "failed"
    return looked_for and bool(is_damaged or not _is_limit(evidence, need, of_whole_cluster))


def _whose_log(evidence: Evidence, need: ReadKey) -> str | None:
    """Return the workload whose log this is. Once its fault is found, the log's lack hides no verdict."""
    pod = evidence.snapshot.pods.get(need.scope.rpartition("/")[0]) if need.what == "logs" else None
    return subject_of(evidence, pod) if pod else None


def _is_limit(evidence: Evidence, need: ReadKey, of_whole_cluster: bool) -> bool:
    """Tell whether the read met a limit that the reader is expected to have, which leaves only a gap."""
    snapshot = evidence.snapshot
    if snapshot.origin.kind == "dumps" and not is_in_cluster(need):
        return True  # two outputs disagree or one is cut, and the rules say where a verdict depends on that
    if not _is_refused(evidence, need):
        return False
    if is_optional(need):
        return True
    if not is_in_cluster(need):
        account = need.scope if need.scope.isdigit() else account_of(need.scope)
        return account not in ("", "aws", evidence.account, *snapshot.origin.profiles)  # nobody gave credentials
    if of_whole_cluster or not _is_refused(evidence, ReadKey("pods")):
        return False
    # The reader holds only some namespaces, and there perhaps not the kinds of a controller that is out of sight.
    namespace = need.scope.partition("/")[0]
    held = need.what != "namespaces" and snapshot.has_read(ReadKey("pods", namespace))
    return not held or (need.what in KINDS and need not in evidence.asked)


def _is_refused(evidence: Evidence, need: ReadKey) -> bool:
    read = evidence.snapshot.outcome(need)
    return read is not None and read.outcome == "denied"


def _finding(evidence: Evidence, needs: list[ReadKey]) -> Finding:
    names = [name_of_read(need) for need in needs]
    advice = f"{why_unread(evidence, needs[0])} {how_to_read(evidence, needs[:3])}"
    if needs[0] == ReadKey("pods") and _is_refused(evidence, needs[0]):
        advice += " If you hold only one namespace, ask about that namespace."
    subject = names[0] if len(names) == 1 else f"{len(names):,} reads"
    message = f"Can't rule out a fault, since {listed(names)} couldn't be read."
    return EVIDENCE_MISSING(subject, message, advice=advice, needs=needs)
