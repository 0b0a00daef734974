"""Errors that name no denied request: look for the findings that would cause one of their kind."""

import re

from idkit.chain.evidence import Evidence
from idkit.errors import LoggedError
from idkit.iam.arn import parse_arn
from idkit.iam.wildcards import matches
from idkit.questions.check import check
from idkit.questions.explain.dates import dates_of
from idkit.questions.explain.text import not_reproduced, text_alone
from idkit.questions.follow import access
from idkit.questions.model import Access, Answer, Check
from idkit.questions.who import Who
from idkit.rules.finding import Finding, distinct

_TRUST = (
    *("trust-condition-mismatch", "trust-principal-mismatch", "trust-action-missing", "role-missing", "explicit-deny"),
    *("rcp-blocks", "pod-stale-identity"),
)
_WIRING = (
    *("pod-not-injected", "env-half-set", "annotation-misplaced", "webhook-missing", "token-volume-wrong"),
    *("service-account-mismatch", "kube2iam-absent", "kube2iam-bypassed", "no-credentials", "pod-stale-identity"),
)
_AGENT = ("agent-missing", "pod-identity-unsupported", "proxy-hides-agent", "network-policy-blocks-agent")
_CAUSES = {  # the kind of error → the rules that lead to it, and the credential source that they must be about
    "web-identity-denied": (_TRUST, "irsa"),
    "pod-identity-denied": ((*_TRUST, "tag-session-missing", "node-cannot-call-eks-auth"), "pod-identity"),
    "association-missing": (("pod-stale-identity", "association-missing"), "pod-identity"),
    "agent-unreachable": (_AGENT, ""),
    "no-credentials": ((*_WIRING, *_AGENT, "controller-no-credentials"), ""),
    "token-unreadable": (("token-volume-wrong",), ""),
    "keys-invalid": (("static-keys-win",), ""),
    "credentials-expired": (("static-keys-win",), ""),
}
_IN_THE_IMAGE = ("sdk-", "token-expired", "sts-", "region-", "session-tags-", "oidc-thumbprint", "kms-")


def explain_kind(evidence: Evidence, error: LoggedError, who: Who | None, answer: Answer) -> None:
    if error.kind.startswith("cluster-"):
        _cluster(evidence, error, who, answer)
        return
    name = who.name if who else _named_in(evidence, error)
    if error.kind.startswith(_IN_THE_IMAGE):
        answer.findings.append(text_alone(error, name, ""))
        return
    checked = check(evidence, Check(name))
    answer.walks += checked.walks
    answer.dates += (date for walk in checked.walks for date in dates_of(error, walk))
    rules, source = _CAUSES.get(error.kind, ((error.kind,), ""))
    fitting = [f for f in distinct(checked.findings) if f.rule in rules and _about(checked, f, source)]
    role = error.details.get("role") or error.resource
    causes = [finding for finding in fitting if finding.role == role] or fitting
    if any(cause.severity != "warning" for cause in causes):
        answer.findings += causes
        return
    doubts = [finding for finding in checked.findings if finding.severity == "unknown"]
    wired_well = who and checked.walks and checked.walks[0].hops and checked.walks[0].works
    if (error.rule or error.kind not in _CAUSES or causes or error.kind.startswith(("keys-", "credentials-"))) and not (
        wired_well and error.kind == "no-credentials"
    ):
        answer.findings += [text_alone(error, name, ""), *causes]
    elif doubts:
        answer.findings += doubts
    else:
        unseen = f"{error.advice} idkit can't see inside the image, or another cluster that the error may come from."
        answer.findings.append(
            not_reproduced(error, name or "the cluster", "Nothing in the evidence would cause that.", unseen)
        )


def _named_in(evidence: Evidence, error: LoggedError) -> str:
    """The pod or service account that the text names, if the evidence has it."""
    snapshot, namespace = evidence.snapshot, error.details.get("namespace")
    pod, account = (f"{namespace}/{error.details.get(key)}" for key in ("pod", "service_account"))
    return pod if pod in snapshot.pods else account if account in snapshot.service_accounts else ""


def _about(checked: Answer, finding: Finding, source: str) -> bool:
    """Whether the finding is about the exchange that this credential source makes."""
    if not source or not finding.role:
        return True
    own = [seat.credentials for seat in checked.seats if seat.unit.subject == finding.subject]
    hops = [
        hop for route in checked.routes if route.walk and route.subject == finding.subject for hop in route.walk.hops
    ]
    if any(hop.role == finding.role and hop.works is not True for hop in hops):
        return any(
            hop.role == finding.role and hop.kind == {"irsa": "web-identity"}.get(source, source) for hop in hops
        )
    return not own or any(credentials.source == source for credentials in own)


def _cluster(evidence: Evidence, error: LoggedError, who: Who | None, answer: Answer) -> None:
    printed = error.principal if parse_arn(error.principal or "") else ""
    name = (who.name if who else "") or printed or _mapped_to(evidence, error.principal)
    if not name and error.kind == "cluster-unauthorized":
        name = evidence.snapshot.origin.aws_caller
    if not name:
        answer.findings.append(
            text_alone(error, lacking="Name the caller: `aws sts get-caller-identity` prints its ARN.")
        )
        return
    question = Access(name)
    if error.action and error.resource:
        kind, slash, subresource = error.resource.partition("/")
        resource = ".".join(filter(None, (kind, error.details.get("group")))) + slash + subresource
        question = Access(name, (), error.action, resource, error.details.get("namespace", "*"))
    result = access(evidence, question)
    answer.walks += result.walks
    answer.entrance, answer.authorization = result.entrance, result.authorization
    if any(finding.severity == "error" for finding in result.findings):
        answer.findings += distinct(result.findings)
    elif any(finding.severity == "unknown" for finding in result.findings):
        answer.findings += [*([text_alone(error, name)] if error.rule else []), *result.findings]
    else:
        unseen = "The call may have used other credentials, or a token for another cluster or one that had expired."
        answer.findings.append(not_reproduced(error, name, f"Yet by the evidence, {result.if_ok}", unseen))


def _mapped_to(evidence: Evidence, username: str | None) -> str:
    """The one principal that has this Kubernetes username."""
    snapshot = evidence.snapshot
    rows = (*snapshot.aws_auth.roles, *snapshot.aws_auth.users) if snapshot.aws_auth else ()
    mapped = [(entry.username, entry.principal) for entry in snapshot.access_entries.values()]
    mapped += [(row.username, row.arn) for row in rows]
    found = {
        arn for template, arn in mapped if template and matches(re.sub(r"\{\{\w+\}\}", "*", template), username or "")
    }
    return arn if len(found) == 1 and evidence.exists(arn := found.pop()) is not False else ""
