"""What a workload's role lacks: an add-on's needs or a resource that it is set to use; and settings that defeat it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from idkit.analysis.controllers.installed import Installed, applications, holds, image_shortfall, recognitions, sdks_of
from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.build import drop_variables, edit_template, grant_statements
from idkit.analysis.identity.identities import ContainerContext, next_identities
from idkit.analysis.identity.nodes import reaches_imds
from idkit.analysis.identity.requests import AwsPrincipal, need_for
from idkit.analysis.identity.who import is_node_agent, wants_aws
from idkit.analysis.identity.workloads import Workload
from idkit.analysis.needs import NeededCall, denied_policy_calls, installed_in, needs_of, statements_of, triggers_of
from idkit.analysis.resources import (
    OWN_ROLE,
    ResourceUse,
    allowed_like,
    callers_of,
    calls_on,
    named_by,
    resources_of,
    verdict_on,
)
from idkit.analysis.rules import phrase, report, unread
from idkit.analysis.rules.injection import check_fallback
from idkit.analysis.rules.permissions import (
    LACKS_AN_ALLOW,
    PERMISSION_MISSING,
    FindingSubject,
    denials_of,
    instead_of_the_node,
    is_node,
    likeness,
)
from idkit.iam.evaluate import reason
from idkit.model.addons.declared import is_unbound
from idkit.model.addons.model import MECHANISMS, Lookup
from idkit.model.aws import Principal
from idkit.model.changes import Attachment, Change, FlagEdit, VariableEdit
from idkit.model.finding import RULES, Finding, Severity
from idkit.model.kube import Env, Flag, PodSpec
from idkit.model.record import grouped
from idkit.model.resources import KNOWN
from idkit.model.text import first_sentence, listed

DEGRADED = RULES["add-on-degraded"]
NOT_ALLOWED = RULES["resource-not-allowed"]

_MAX_RESOURCES = 3
_MAX_TOLD = 5
_NAMED = re.compile(r"[^*]$|(:s3:::|:repository/)[^*]")


def check_needs(evidence: Evidence, needs: Sequence[NeededCall]) -> Iterator[Finding]:
    # A path that doesn't work has a finding of its own.
    groups = grouped(((need.subject, need.call.caller.arn), need) for need in needs if need.call and need.walk.works)
    for (subject, role), group in groups.items():
        denied = [need for verdict in ("broken", "doubtful") for need in group if need.verdict == verdict]
        if denied:
            yield _denied(evidence, denied, group)
        vital = (need for need in group if need.declared.denied == "broken" and not need.declared.is_guess)
        unknown = [need for need in vital if need.verdict == "unknown"]
        if unknown and not (denied and denied[0].verdict == "broken"):
            layers = (o.trace for need in unknown if need.call for o in need.call.decision.obstacles)
            lacking = [need_for(policy) for layer in layers if not layer.on_target_side for policy in layer.unread]
            doubt = f"whether {_actor(unknown[0])} may make its calls"
            yield unread(evidence, subject, doubt, lacking, role) if lacking else _unknown_values(unknown, doubt, role)


def _unknown_values(needs: list[NeededCall], doubt: str, role: str) -> Finding:
    """Return the finding that names the settings whose values would decide."""
    names = [
        need.add_on.settings[name].names[0] if name in need.add_on.settings else name.lstrip(".")
        for need in needs
        for name in (*need.unknown_conditions, *need.unknown_values)
    ]
    facts = {"doubt": doubt, "actions": _actions(needs), "names": list(dict.fromkeys(names))}
    return report("setting-unknown", needs[0], role, (), facts)


def _actions(needs: Iterable[NeededCall]) -> list[str]:
    return list(dict.fromkeys(need.action for need in needs))


def _actor(need: NeededCall) -> str:
    if need.walk.identity is None and need.subject.startswith("arn:"):
        return need.add_on.title
    return f"`{need.subject}` ({' '.join(filter(None, (need.add_on.name, need.version)))})"


def _denied(evidence: Evidence, denied: list[NeededCall], every: list[NeededCall]) -> Finding:
    """Return one finding for all of a role's denied calls, under the evaluator's rule for the first."""
    first, calls = denied[0], [need.call for need in denied if need.call]
    about, caller = FindingSubject(evidence, first.subject, _actor(first), first.walk.identity), calls[0].caller
    worst, is_broken = [need for need in denied if need.verdict == first.verdict], first.verdict == "broken"
    causes = [denials_of(about, call) for call in calls]
    cause, limits = causes[0][0], [each for own in causes for each in own if each.rule not in LACKS_AN_ALLOW]
    lacking = [need for need, own in zip(denied, causes, strict=True) if own[0].rule in LACKS_AN_ALLOW]
    advice, changes = _granting(about, caller, lacking, every)
    told = limits if cause.rule is PERMISSION_MISSING else [cause, *limits]
    rows = [(f"{need.action} on {need.resource}", "allowed", "denied") for need in denied]
    rows += (row for each in told for row in each.evidence)
    reasons = [*(need.doubt for need in denied), *(f.message.removeprefix(first_sentence(f.message)) for f in told)]
    actions, needed = listed(_actions(worst), 2), _calls(worst)
    facts = {
        "start": about.cannot(f"call {actions} as `{caller.name}`", is_broken),
        "needed": needed if ";" in needed else needed.replace(actions, "that", 1),
        "doubtful": _calls(denied[len(worst) :]),
        "reasons": " ".join(dict.fromkeys(reason.strip() for reason in reasons if reason)),
        "waiting": list(dict.fromkeys(what for need in worst for what in need.used_by)),
        "advice": " ".join(dict.fromkeys(filter(None, (advice, *(limit.advice for limit in limits))))),
    }
    rule = cause.rule if is_broken else DEGRADED
    return report("needs-denied", about, caller.arn, changes, facts, rule=rule, rows=dict.fromkeys(rows))


def _calls(needs: list[NeededCall]) -> str:
    """Every action, with the resources that have a name and the reason that it is needed."""
    by_detail: dict[str, list[str]] = {}
    for action, alike in grouped((need.action, need) for need in needs).items():
        named = list(dict.fromkeys(need.resource for need in alike if _NAMED.search(need.resource)))
        declared = alike[0].declared
        why = ", ".join(filter(None, (f"since {declared.since}" if declared.since else "", declared.why)))
        detail = (f" on {listed(named, _MAX_RESOURCES)}" if named else "") + (f" ({why})" if why else "")
        by_detail.setdefault(detail, []).append(action)
    return "; ".join(listed(actions, len(actions)) + detail for detail, actions in by_detail.items())


def _granting(
    about: FindingSubject, caller: AwsPrincipal, needs: list[NeededCall], every: list[NeededCall]
) -> tuple[str, tuple[Change, ...]]:
    if not needs:
        return "", ()
    add_on, role = needs[0].add_on, caller.principal
    if needs[0].declared.is_guess:
        return "See what its configuration names, and ask `can` about that.", ()
    # The agents of a node are meant to use its role.
    if is_node(about.evidence, caller) and not (about.identity and is_node_agent(about.identity)):
        return instead_of_the_node(about)
    bare, unnamed = _is_bare(needs, every), _actions(need for need in needs if need.unnamed)
    policies = listed(add_on.managed_policies, 9) if bare else ""
    advice = phrase("allow-needs", caller=caller, add_on=add_on, bare=bare, policies=policies, unnamed=unnamed)
    return advice, grant_needs(about.evidence, role, needs, every) if role and role.inline is not None else ()


def _is_bare(denied: Sequence[NeededCall], every: Sequence[NeededCall]) -> bool:
    """Return whether the role was never given the add-on's policy, as against an old or trimmed copy of it."""
    return 2 * len(denied) >= len(every)


def grant_needs(
    evidence: Evidence, role: Principal, denied: Sequence[NeededCall], every: Sequence[NeededCall]
) -> tuple[Change, ...]:
    """Return the changes that allow the denied calls. A bare role is given all of the add-on's work."""
    whole: list[NeededCall] = []
    if _is_bare(denied, every):
        arns = [f"arn:{evidence.partition}:iam::aws:policy/{name}" for name in denied[0].add_on.managed_policies]
        if lacking := [arn for arn in arns if arn not in (role.attached or ())]:
            return tuple(Attachment(role.arn, arn, manager=role.manager) for arn in lacking)
        for needer in {id(need.needer): need.needer for need in denied}.values():
            whole += denied_policy_calls(evidence, needer)
    covered = {need.action for need in whole}
    allows = statements_of([*(need for need in denied if need.action not in covered), *whole])
    return (grant_statements(role, allows),) if allows else ()


def check_add_ons(evidence: Evidence, workload: Workload, earlier: Sequence[Finding]) -> Iterator[Finding]:
    """Check the workload's add-ons. `earlier` are the findings about its credentials and its role."""
    parts, needs = installed_in(evidence, workload), needs_of(evidence, workload)
    if any(need.is_from_setting for need in needs):  # a resource on which nothing is allowed has its own rule
        shut = [use for use in resources_of(evidence, workload) if verdict_on(use)[0] is False]
        needs = [n for n in needs if not (n.is_from_setting and any(use.holds(n.resource) for use in shut))]
    for installed in parts:
        _note_limits(installed)
        yield from _too_old(installed)
        yield from _pitfalls(installed)
        identity = installed.identity
        # A pod without credentials has a finding already, and the role that fixes it brings a region too.
        if identity.credentials.source != "none" or not wants_aws(identity):
            for lookup in installed.add_on.metadata:
                yield from _lookup(installed, lookup)
        own = (n for n in needs if n.needer.installed is installed and n.declared.denied == "broken")
        need, credentials = next(own, None), identity.credentials
        if need and credentials.source in ("node-role", "unknown") and credentials.needs and is_node_agent(identity):
            # Nearly every cluster has such an agent, and a dump without its nodes should still give a verdict.
            evidence.note_gap("node-role-unread", subject=identity.subject)
        elif need and credentials.source == "node-role" and credentials.needs:
            doubt = f"whether the node's role allows the calls that `{identity.subject}` needs"
            yield unread(evidence, identity.subject, doubt, credentials.needs)
        # With no sign of AWS in the pod itself, it is its work that shows it to need credentials.
        if need and not wants_aws(identity) and not is_node_agent(identity):
            reason = f"calls AWS for {need.used_by[0]}" if need.used_by else f"needs `{need.action}`"
            if credentials.source != "unknown" or credentials.needs:
                yield from filter(None, [check_fallback(identity, reason)])
    # A pod that was meant to have a role and fell back on the node's is fixed by giving it that role.
    fell_back = any(not p.identity.credentials.injected and not is_node_agent(p.identity) for p in parts)
    if not (fell_back and any(finding.severity == "error" for finding in earlier)):
        has_fix = fell_back and any(finding.changes for finding in earlier)
        yield from (replace(found, changes=()) if has_fix else found for found in check_needs(evidence, needs))


def _note_limits(installed: Installed) -> None:
    add_on, checked, version = installed.add_on, installed.part.checked, installed.version
    identity, injected = installed.identity, installed.identity.credentials.injected
    if add_on.unchecked:
        identity.evidence.note_gap("further-roles-unchecked", add_on=add_on)
    judged = (add_on.needs and not add_on.may_not_call) or (injected and (add_on.needs or add_on.hops))
    beyond = (version is None or version.newer_than(checked)) if checked else add_on.key
    if judged and (add_on.checked or beyond):
        identity.evidence.note_gap("version-unchecked", subject=identity.subject, installed=installed)


def _too_old(installed: Installed) -> Iterator[Finding]:
    identity, version, mechanism = installed.identity, installed.version, installed.identity.credentials.source
    support, short, add_on = installed.part.support(mechanism), installed.shortfall(mechanism), installed.add_on
    if not (short and support and version and installed.is_the_caller):
        return
    in_doubt = version.rebuilt or support.basis == "sdk" or add_on.may_not_call
    facts = {"mechanism": MECHANISMS[mechanism], "short": short, "version": version, "support": support}
    rule = DEGRADED if in_doubt else None
    yield report("version-too-old", identity, identity.credentials.role, (), facts, rule=rule, add_on=add_on)


def check_image(identity: ContainerContext, mechanism: str, subject: str) -> Finding | None:
    """Report an SDK in the container's image that can't use that mechanism. One that may not run is a warning."""
    if (short := image_shortfall(identity, mechanism)) is None:
        return None
    severity: Severity | None = "warning" if short.doubt else None
    role = identity.credentials.role
    return report("image-too-old", subject, role, rule=RULES[short.rule], severity=severity, short=short)


def is_sdk_unknown(identity: ContainerContext, mechanism: str) -> bool:
    """Tell whether neither the image's tag nor its bill of materials says if it can use that mechanism."""
    by_tag = (found.can_use(mechanism) for found in recognitions(identity))
    return all(able is None for able in (*by_tag, *(sdk.can_use(mechanism) for sdk in sdks_of(identity))))


def _pitfalls(installed: Installed) -> Iterator[Finding]:
    identity = installed.identity
    for pitfall in installed.pitfalls():
        if pitfall.rare or not installed.is_the_caller:
            continue
        dropped = drop_variables(identity, pitfall.drop)
        changes = edit_template(identity.workload, dropped) if dropped else ()
        yield report("pitfall", identity, "", changes, pitfall=pitfall, link=installed.add_on.link(pitfall.source))


def _lookup(installed: Installed, lookup: Lookup) -> Iterator[Finding]:
    identity, subject = installed.identity, installed.identity.subject
    in_versions = installed.in_versions(lookup)
    if in_versions is False or not holds(lookup, installed.setting):
        return
    if lookup.each and not any(use.name == lookup.each for use in triggers_of(installed)):
        return
    disabled = (identity.variables["AWS_EC2_METADATA_DISABLED"].value or "").lower() == "true"
    by_proxy = identity.node.proxy and not identity.spec.host_network
    reaches = False if disabled else True if by_proxy else reaches_imds(identity.node, identity.spec)
    sure = lookup.denied == "broken" and bool(in_versions)
    if reaches is None and sure and not identity.spec.host_network and identity.node.needs:
        doubt = f"whether `{subject}` can look up {lookup.what} in the metadata service"
        yield unread(identity.evidence, subject, doubt, identity.node.needs)
    if reaches is not False or (identity.node.kind == "hybrid" and not lookup.setting):
        return
    setting = installed.add_on.settings.get(lookup.setting)
    changes = _giving(installed, setting.names[0], lookup.setting) if setting else ()
    facts = {"what": lookup.what, "setting": setting, "disabled": disabled}
    yield report("metadata-unreachable", identity, "", changes, facts, rule=None if sure else DEGRADED)


def _giving(installed: Installed, name: str, what: str) -> tuple[Change, ...]:
    identity, evidence = installed.identity, installed.identity.evidence
    container, cluster = identity.container, evidence.snapshot.cluster
    value = {"region": evidence.region, "vpc": cluster.vpc if cluster else ""}.get(what)
    # A snapshot holds only some of a command line, so a new flag goes before one that it does hold.
    beside = next((flag for flag in container.flags if flag.width), None)
    if value and not name.startswith("-"):
        return edit_template(identity.workload, [VariableEdit(container.name, before=None, after=Env(name, value))])
    if value and beside:
        flag = Flag(name, value, beside.field, beside.index)
        return edit_template(identity.workload, [FlagEdit(container.name, before=None, after=flag)])
    return ()


def check_unmatched(evidence: Evidence, workloads: Sequence[Workload], namespace: str) -> Iterator[Finding]:
    """Report each declaration that fits no container, since it checks nothing and mustn't seem to pass."""
    if any(map(is_unbound, evidence.snapshot.applications.values())):
        evidence.note_gap("needs-unbound")
    declared = [part for workload in workloads for part in installed_in(evidence, workload) if not part.add_on.key]
    for app in applications(evidence):
        fitted = [part.identity.subject for part in declared if part.add_on.name == app.name]
        named = [name for part in app.parts for name in part.workloads if namespace in ("", name.partition("/")[0])]
        missed = [name for name in named if not any(fnmatchcase(subject, name) for subject in fitted)]
        if missed or not (fitted or namespace):
            yield report("declaration-unmatched", app.name, missed=missed)


def check_resources(evidence: Evidence, workload: Workload) -> Iterator[Finding]:
    """Yield one finding for each role. A resource with a denied need of an add-on or a team is left to that."""
    by_role: dict[str, dict[str, ResourceUse]] = {}
    needs, uses = needs_of(evidence, workload), resources_of(evidence, workload)
    denied = [need.resource for need in needs if need.verdict in ("broken", "doubtful") and not need.is_from_setting]
    for use in (use for use in uses if use.identity.credentials.source in OWN_ROLE):
        allowed, doubt = verdict_on(use)
        if doubt:
            evidence.caveats[f"whether {workload.subject} may use {use.named.name}"] = KNOWN.reasons[doubt]
        elif not allowed and not any(map(use.holds, denied)):
            by_role.setdefault(use.identity.credentials.role or "", {}).setdefault(use.arn, use)
    if not uses and any(each.credentials.source in OWN_ROLE for each in next_identities(evidence, workload)):
        if not evidence.snapshot.origin.settings_searched:
            evidence.caveats["the resources that workloads are set to use"] = KNOWN.reasons["older"]
        elif _has_secret_settings(workload.spec) and all(need.declared.is_guess for need in needs):
            evidence.caveats[f"the resources that {workload.subject} is set to use"] = KNOWN.reasons["unnamed"]
    yield from (not_allowed(list(own.values()), needs) for own in by_role.values())


def _has_secret_settings(spec: PodSpec) -> bool:
    in_bulk = (ref.kind for container in spec.containers for ref in container.env_from)
    return "Secret" in in_bulk or any(volume.kind == "secret" for volume in spec.volumes)


def not_allowed(uses: Sequence[ResourceUse], needs: Sequence[NeededCall]) -> Finding:
    """Return the finding, for the first of its roles that has resources of that kind. Only `needs` give it a fix."""
    identity = uses[0].identity
    callers = list(filter(None, callers_of(identity)))
    caller = next((each for each in callers if any(allowed_like(use, each.arn) for use in uses)), callers[0])
    known = [need for need in needs if need.is_from_setting and any(use.holds(need.resource) for use in uses)]
    changes = grant_needs(identity.evidence, caller.principal, known, known) if known and caller.principal else ()
    limits = {use: _limit_on(use, caller) for use in uses}
    facts = {
        "stopped": all(limits.values()),
        "names": [use.named.name for use in uses],
        "details": " ".join(_set_to(use, caller, limits[use]) for use in uses[:_MAX_TOLD]),
        "arns": [arn for use in uses for arn in use.arns()[: 2 if use.kind.service == "s3" else 1]],
        "actions": _actions(known),
    }
    rows = [(f"{use.where}: {use.arn}", "some call allowed", "none") for use in uses[_MAX_TOLD:]]
    return report("resource-not-allowed", identity, caller.arn, changes, facts, rows=rows)


def _limit_on(use: ResourceUse, caller: AwsPrincipal) -> str:
    """Return what stops a call that the role's own policies allow."""
    decisions = (call.decision for call in calls_on(use, caller))
    return next((reason(d) for d in decisions if (own := d.layer("identity")) and own.allows() is not False), "")


def _set_to(use: ResourceUse, caller: AwsPrincipal, limit: str) -> str:
    """Name the limit, or else the most similar resource that the role allows, and rather one that no setting names."""
    taken = {other.named.name for other in named_by(use.identity.evidence, use.identity)}
    others = (name for name in allowed_like(use, caller.arn) if name != use.named.name and not limit)
    nearest = max(others, key=lambda name: (name not in taken, likeness(name, use.named.name)), default="")
    return phrase("set-to", use=use, nearest=nearest, limit=limit)
