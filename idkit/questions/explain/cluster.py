"""The proposer for a 401 or a 403 from the cluster's API."""

import re
from collections.abc import Iterator
from contextlib import suppress

from idkit.analysis.evidence import Evidence
from idkit.analysis.rules.access import UNPARSEABLE, check_nodes
from idkit.exceptions import IdkitError
from idkit.iam.arn import parse_arn, without_path
from idkit.iam.wildcards import matches
from idkit.model.finding import Finding
from idkit.model.kube import rows_of
from idkit.model.snapshot import EVERYWHERE, ReadKey
from idkit.questions.explain.case import Backing, Basis, Caller, Cause, Observation, contradiction, only
from idkit.questions.explain.failures import want_nodegroups
from idkit.questions.explain.requests import complete
from idkit.questions.explain.suspects import by_words
from idkit.questions.follow import Access
from idkit.sources.errors import LoggedError
from idkit.sources.errors.known import CallStage

_SUPPORT = {"error": Backing.REPRODUCED, "unknown": Backing.UNREAD, "warning": Backing.NOTED}


def cluster_access(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose what keeps the caller out of the cluster, or from its request there."""
    error = seen.error
    if seen.stage is not CallStage.CLUSTER or not seen.has_evidence or caller.basis is Basis.BYSTANDER:
        return
    if not (name := _user(seen)):
        yield from (Cause(finding, Backing.PRESENT) for finding in _faults_for_anyone(seen))
        return
    try:
        result = _question(error, name).answer(seen.evidence)
    except IdkitError as problem:
        if seen.who and name == seen.who.name and not error.action:
            raise
        yield by_words(seen, name, str(problem))  # the text names a caller or a resource that isn't there
        return
    if error.rule and result.authentication and result.authentication.gets_in is False:
        yield by_words(seen, name, "It was mapped then, and by the evidence it no longer is.")
        return
    causes = [Cause(f, _SUPPORT[f.severity]) for f in only(result.findings, "error", "unknown", "warning")]
    if error.rule and (only(result.findings, "unknown") or result.authorization is None):
        causes += [] if only(result.findings, "error") else [by_words(seen, name)]
    else:
        causes.append(contradiction(seen, name, "access", result.if_ok))
    yield from (cause._replace(access=result, walk=next(iter(result.walks), None)) for cause in causes)


def _user(seen: Observation) -> str:
    """Return whom to judge. What the cluster printed comes first, since a named caller may have changed its role."""
    evidence, user = seen.evidence, seen.error.iam_caller
    if parse_arn(user):
        return complete(evidence, user) or user
    if user.startswith("system:serviceaccount:"):
        return ""  # it came with Kubernetes' own token, so IAM has no part in it
    if seen.who:
        return seen.who.name
    return (user and _mapped_to(evidence, user)) or _logged_by_the_cluster(seen, user)


def _logged_by_the_cluster(seen: Observation, user: str) -> str:
    """Return the one principal that the control plane refused in the same way."""
    evidence = seen.evidence
    if "from_node" in seen.error.details:
        return ""
    evidence.request(ReadKey("refusals", user or EVERYWHERE))
    logged = (failure.error for failure in evidence.snapshot.failures.values() if failure.origin == "control-plane")
    alike = (error for error in logged if error.kind == seen.error.kind and user in ("", error.principal))
    found = set(filter(parse_arn, (without_path(e.iam_caller) for e in alike)))
    if len(found) == 1 and not user:
        evidence.note_gap("refused-by-authenticator")
    return found.pop() if len(found) == 1 else ""


def _faults_for_anyone(seen: Observation) -> list[Finding]:
    """Return the causes of a 401 that names nobody: a node's mapping, a broken aws-auth, or the reader's own login."""
    evidence, reader = seen.evidence, seen.evidence.snapshot.origin.aws_caller
    if seen.error.kind == "cluster-forbidden":
        return []
    if from_kubelet := "from_node" in seen.error.details:
        want_nodegroups(evidence)
    faults = [fault for fault in only(check_nodes(evidence), "error") if from_kubelet or fault.rule is UNPARSEABLE]
    if reader and not faults and not from_kubelet:
        evidence.note_gap("refused-reader")
        with suppress(IdkitError):
            faults = only(Access(reader).answer(evidence).findings, "error")
    return faults


def _question(error: LoggedError, name: str) -> Access:
    if not (error.action and error.resource):
        return Access(name)
    kind, slash, subresource = error.resource.partition("/")
    resource = ".".join(filter(None, (kind, error.details.get("group")))) + slash + subresource
    return Access(name, (), error.action, resource, error.details.get("namespace", "*"))


def _mapped_to(evidence: Evidence, username: str) -> str:
    """Return the one principal that has this Kubernetes username."""
    snapshot = evidence.snapshot
    mapped = [(entry.username, entry.principal) for entry in snapshot.access_entries.values()]
    mapped += [(row.username, row.arn) for row in rows_of(snapshot.aws_auth)]
    found = {arn for template, arn in mapped if template and matches(re.sub(r"\{\{\w+\}\}", "*", template), username)}
    return found.pop() if len(found) == 1 else ""
