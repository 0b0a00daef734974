"""All the rules for one workload, in order from its container to its calls, so that a cause hides its consequences."""

from collections.abc import Iterator
from dataclasses import replace

from idkit.analysis.controllers.installed import note_unknown_sdk, sdks_of
from idkit.analysis.controllers.route import present, setting_routes
from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.identities import ContainerContext, main_identity, next_identities, running_identities
from idkit.analysis.identity.nodes import SOME_INSTANCE
from idkit.analysis.identity.walk import from_identity
from idkit.analysis.identity.who import is_node_agent, wants_aws
from idkit.analysis.identity.workloads import Workload
from idkit.analysis.rules import report, unread
from idkit.analysis.rules.add_ons import NOT_ALLOWED, check_add_ons, check_image, check_resources, is_sdk_unknown
from idkit.analysis.rules.hops import check_empty_role, check_route, check_walk
from idkit.analysis.rules.injection import (
    FALLBACK,
    NO_CREDENTIALS,
    check_cache,
    check_drift,
    check_fallback,
    check_injection,
    check_kube2iam,
    check_lost_role,
    check_service_account,
    check_skip,
    held_back,
    own_source,
)
from idkit.analysis.rules.network import check_exchange
from idkit.analysis.rules.permissions import FindingSubject
from idkit.analysis.rules.pod_identity import check_agent, unsupported
from idkit.model.addons import CATALOG
from idkit.model.finding import Finding
from idkit.model.record import dig, text
from idkit.model.snapshot import ReadKey


def about_container(identity: ContainerContext) -> FindingSubject:
    return FindingSubject(identity.evidence, identity.subject, f"`{identity.subject}`", identity)


def check_workload(evidence: Evidence, workload: Workload, named: str = "", declared: bool = True) -> list[Finding]:
    """Check a workload. `named` is the container asked about. Without `declared`, further hops are left out."""
    upcoming = next_identities(evidence, workload)
    if upcoming and is_unforeseeable(upcoming[0]):
        return _in_doubt(upcoming)
    drifts: list[Finding] = []
    findings: list[Finding] = []
    identities = list(upcoming)
    for identity in running_identities(evidence, workload):
        twins = [twin for twin in upcoming if twin.container.name == identity.container.name]
        if not twins or identity.pods[0].terminating:
            continue  # a sidecar that isn't in the template shares the fate of the containers that are
        twin = next((twin for twin in twins if twin.node == identity.node), twins[0])
        if own_source(identity) != own_source(twin):
            drifts += filter(None, [check_drift(identity, twin)])
            continue
        drifts += filter(None, [check_cache(identity)])
        if _added_on_admission(identity, twin):
            identities.append(identity)
    for identity in identities:
        asked = identity.container.name == named and not (
            is_node_agent(identity) and identity.credentials.source == "node-role"
        )
        if (reason := wants_aws(identity)) or asked:
            findings += _check_identity(identity, reason, declared)
    next_pod_fails = any(finding.severity == "error" for finding in findings)
    findings = [*(map(held_back, drifts) if next_pod_fails else drifts), *findings]
    if upcoming and not any(map(own_source, upcoming)) and not any(f.severity == "error" and f.role for f in findings):
        findings = _with_the_reason(main_identity(upcoming), findings)
    if declared and not any(finding.severity == "error" for finding in findings):
        findings += check_resources(evidence, workload)
    findings += list(check_add_ons(evidence, workload, findings)) if declared else []
    if upcoming and not any(finding.severity in ("error", "unknown") for finding in findings):
        is_open = declared and not any(finding.rule is NOT_ALLOWED for finding in findings)
        findings += _in_doubt(upcoming) or (_empty_roles(upcoming, bool(named)) if is_open else [])
    return [*findings, *_check_mounts(evidence, workload)] if declared else findings


def _check_mounts(evidence: Evidence, workload: Workload) -> Iterator[Finding]:
    """Report a bucket's volume that the kernel lets only root into, whatever IAM allows."""
    for claim in dict.fromkeys(claim for pod in workload.pods if pod.mounts_as_user for claim in pod.claims):
        if volume := _root_only_volumes(evidence).get((workload.namespace, claim)):
            yield report("mount-option-missing", workload, volume=volume)


@cached
def _root_only_volumes(evidence: Evidence) -> dict[tuple[str, str], str]:
    """Return the names of Mountpoint's volumes without `allow-other`, by their claims."""
    return {
        (text(dig(volume.spec, "claimRef"), "namespace"), text(dig(volume.spec, "claimRef"), "name")): volume.name
        for volume in present(evidence, "PersistentVolume")
        if text(dig(volume.spec, "csi"), "driver") == CATALOG["mountpoint"].provisioner
        if "allow-other" not in dig(volume.spec, "mountOptions")
    }


def is_unforeseeable(identity: ContainerContext) -> bool:
    """Tell whether it has no pod to go by, and an unread association could override its template."""
    evidence, assignment = identity.evidence, identity.assignment
    unlisted = not assignment.association and not evidence.was_read(ReadKey("associations", identity.namespace))
    return unlisted and not identity.workload.pods


def _with_the_reason(identity: ContainerContext, findings: list[Finding]) -> list[Finding]:
    """The findings of a workload without a role, after one that tells where its role went."""
    reason = check_skip(identity) if identity.assignment.mode else check_lost_role(identity)
    reason = reason or next(check_service_account(identity.evidence, identity.workload), None)
    if reason is None:
        return findings
    advice = f"`{reason.role}` seems to be meant for it. {reason.advice}"
    kept = (finding for finding in findings if finding.rule is not FALLBACK)
    return [
        reason,
        *(replace(f, advice=advice, changes=reason.changes) if f.rule is NO_CREDENTIALS else f for f in kept),
    ]


def _in_doubt(identities: list[ContainerContext]) -> list[Finding]:
    """Report the first unread evidence that might have shown a fault, for a workload in which none was found."""
    evidence, workload, subject = identities[0].evidence, identities[0].workload, identities[0].subject
    on_the_node = (each for each in identities if each.credentials.source in ("pod-identity", "node-role"))
    relying = [each for each in on_the_node if wants_aws(each) and not (each.node.settling and each.pods)]
    doubts = {
        # A pod shows only what held when it was made: an annotation or association may have come or gone since.
        f"which role a new pod of `{subject}` would get": identities[0].assignment.needs,
        f"what the running pods of `{subject}` have": unlisted_pods(evidence, workload),
        f"whether its nodes can give `{subject}` credentials": [
            need
            for each in relying
            if each.credentials.source == "node-role" or each.node.role is None
            for need in each.node.needs
            if need != ReadKey("nodes")
            or evidence.was_read(ReadKey("pods"))  # rights to a few namespaces rarely include nodes
        ],
    }
    for doubt, needs in doubts.items():
        if lacking := [need for need in needs if need == SOME_INSTANCE or not evidence.was_read(need)]:
            return [unread(evidence, subject, doubt, lacking)]
    return []


def unlisted_pods(evidence: Evidence, workload: Workload) -> list[ReadKey]:
    """Return the pods' listing if it is lacking. A dump can't show that there are none, so idle ones pass."""
    need = ReadKey("pods", workload.namespace)
    if workload.kind == "ServiceAccount":  # no user of it was seen, and one may be among the unread templates
        for kind in ("deployments", "statefulsets", "daemonsets", "cronjobs"):
            evidence.request(ReadKey(kind, workload.namespace))
    may_have_none = workload.is_idle and not evidence.snapshot.outcome(need)
    return [] if evidence.request_and_check(need) or may_have_none else [need]


def _empty_roles(identities: list[ContainerContext], named: bool) -> list[Finding]:
    holders = {each.credentials.role: each for each in identities if each.credentials.injected}
    callers = ((about_container(each), from_identity(each).caller) for each in holders.values())
    return [finding for about, caller in callers if caller and (finding := check_empty_role(about, caller, named))]


def _added_on_admission(identity: ContainerContext, twin: ContainerContext) -> bool:
    """Whether the pod has variables that its template lacks, as when a policy engine adds a proxy to every pod."""
    owner = identity.workload.resource
    if owner and (owner.rolling or owner.on_delete):
        return False
    return not {env.name for env in identity.container.env} <= {env.name for env in twin.container.env}


def _check_identity(identity: ContainerContext, reason: str, declared: bool) -> Iterator[Finding]:
    credentials, evidence, subject = identity.credentials, identity.evidence, identity.subject
    if credentials.source == "pod-identity" and (finding := unsupported(identity)):
        yield finding
        return
    faults = [*check_injection(identity), *filter(None, [check_kube2iam(identity)])]
    yield from faults
    stopped = any(fault.severity == "error" for fault in faults)
    if credentials.source == "static-keys" or (stopped and (identity.assignment.mode or own_source(identity))):
        return
    walk = from_identity(identity)
    if not own_source(identity):
        yield from filter(None, [] if faults else [check_fallback(identity, reason)])
    elif credentials.source == "pod-identity" and not credentials.association and not credentials.needs:
        lost = check_lost_role(identity, "pod-identity")  # the agent's variables are set by hand
        yield report("association-missing", identity, "", lost.changes if lost else (), severity="error")
    elif credentials.first_role is None or (credentials.source == "kube2iam" and credentials.needs and not walk.start):
        doubt = f"which role `{subject}` gets" + (f": {credentials.why}" if credentials.why else "")
        yield unread(evidence, subject, doubt, credentials.needs)
    if credentials.source == "pod-identity":
        yield from check_agent(identity)
    yield from check_exchange(about_container(identity), identity)
    if credentials.source in ("irsa", "pod-identity"):
        yield from _check_sdk(identity, credentials.source)
    yield from check_walk(about_container(identity), walk)
    if declared:
        for route in setting_routes(identity):
            yield from check_route(evidence, route)


def _check_sdk(identity: ContainerContext, mechanism: str) -> Iterator[Finding]:
    """Report what the image's bill of materials shows, or note the gap where the main container has none."""
    yield from filter(None, [check_image(identity, mechanism, identity.subject)])
    is_main = main_identity(next_identities(identity.evidence, identity.workload)).container == identity.container
    if is_main and not sdks_of(identity) and is_sdk_unknown(identity, mechanism):
        note_unknown_sdk(identity, mechanism)
