"""Proposers of what no snapshot shows: the cause that the words name, and the usual ones behind such an error."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

import msgspec

from idkit.analysis.controllers.installed import installations, recognise, scan_command, shown_able
from idkit.analysis.identity.egress import blockage
from idkit.analysis.identity.identities import ContainerContext
from idkit.analysis.identity.network import FACTS, Way, endpoints_of, ranges_of, worst_way
from idkit.analysis.identity.nodes import AGENT, daemons, instance_id, reaches_imds
from idkit.analysis.identity.walk import CredentialPath
from idkit.analysis.identity.workloads import workloads_named
from idkit.analysis.rules import EVIDENCE_MISSING, phrase
from idkit.analysis.rules.add_ons import check_image
from idkit.iam.arn import holder_of, name_of, parse_arn
from idkit.model.addons import CATALOG, SDKS
from idkit.model.addons.model import AddOn
from idkit.model.finding import RULES, Finding
from idkit.model.knowledge import lazy_data
from idkit.model.text import listed
from idkit.questions.explain.case import Backing, Basis, Caller, Cause, Ground, Observation, has_run
from idkit.questions.explain.requests import candidate_requests, denied_companions, on_the_named, with_request
from idkit.sources.errors import rule_of
from idkit.sources.errors.clues import upgrade_advice
from idkit.sources.errors.known import CallStage, named

_OUTSIDE = "198.51.100.1"  # stands for any address on the internet
_WITHOUT_ITS_ROLE = {"may-skip-role", "stage:unknown", "kind:request-unsigned"}


class Suspect(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    rule: str
    when: set[str]
    says: str
    because: str
    advice: str
    unless: set[str] = set()
    likely: list[set[str]] = []
    shown: list[set[str]] = []
    command: str = ""


class Suspects(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """errors/suspects.yaml, which says what the fields mean."""

    suspects: list[Suspect]
    habits: dict[str, str]
    commands: dict[str, str]
    because: dict[str, str]
    advice: dict[str, str]


known_suspects = lazy_data("errors/suspects", Suspects)


def by_words(seen: Observation, subject: str = "", more: str = "") -> Cause:
    """Return the cause that the error's own words prove or suggest, or else the words themselves."""
    error, row, texts = seen.error, seen.row, known_suspects().advice
    subject, message, advice = subject or error.principal or "the error", error.summary, error.advice
    if error.layer in ("", "identity") and not error.explicit and row.stage is CallStage.AUTHORIZATION:
        advice = texts["not-to-the-node"] if seen.by_node else advice
        advice = texts["pulls-as-the-node"] if error.layer and "pulled" in error.details else advice
    if rule := RULES.get(rule_of(error)):
        rows = [("Policy that AWS names", "no Deny", error.policy)] if error.policy else []
        of_the_node = seen.by_node and error.layer == "identity"
        unplaced = error.explicit and not error.layer
        is_symptom = of_the_node or unplaced or row.stage in (CallStage.SIGNING, CallStage.CREDENTIALS)
        support = Backing.SYMPTOM if is_symptom else Backing.STATED
        return Cause(rule(subject, f"{message} {more}".strip(), *rows, advice=advice), support, Ground.WORDS)
    support = Backing.SUGGESTED if row.likely and row.stage is not CallStage.UNKNOWN else Backing.OPEN
    if row.stage is CallStage.UNSEEN:
        support = Backing.SUGGESTED if seen.is_guess else Backing.LIKELY
    elif row.stage is not CallStage.UNKNOWN and not (seen.has_evidence and (seen.who or more)):
        advice += " " + texts["no-source" if not seen.has_evidence else "no-caller"]
    guess = RULES.get(row.likely) or EVIDENCE_MISSING
    return Cause(guess(subject, f"{message} {more}".strip(), advice=advice.strip()), support, Ground.WORDS)


def with_client(finding: Finding, ground: Ground, identity: ContainerContext) -> Finding:
    """Name the workload where the words don't, and for a fault of the SDK, the image and the version that it needs."""
    message, installed, image = finding.message, recognise(identity), identity.container.image
    if finding.subject == identity.subject and identity.subject not in message:
        message = f"`{identity.subject}`: {message}"
    short = installed and finding.rule is RULES["sdk-too-old"] and installed.shortfall(identity.credentials.source)
    if short and short.says not in message:
        return replace(finding, message=f"{message} It {short.says}.", advice=short.advice)
    if finding.rule.of_sdk and has_run(identity) and ground is not Ground.EVIDENCE and image not in message:
        message += f" Its image is `{image}`."
    return replace(finding, message=message)


def _programs(seen: Observation, identity: ContainerContext | None) -> list[AddOn]:
    """Return the program that failed, by its image or else its words, and then its SDK."""
    installed = recognise(identity) if identity else None
    program = installed.add_on if installed else CATALOG.get(seen.error.details.get("program", ""))
    sdk = next((sdk for sdk in SDKS if sdk.name == seen.error.sdk), CATALOG.get(program.sdk) if program else None)
    return [each for each in (program, sdk) if each]


def habits_of(seen: Observation, identity: ContainerContext) -> str:
    """Return where to look for what makes this client pass its role over."""
    programs, usual = _programs(seen, identity), known_suspects().habits[identity.credentials.source]
    own = [f"{each.name}: {each.use_role.says}" for each in programs if each.use_role]
    debug = [f"To see where it looks for credentials: {each.debug.says}" for each in programs if each.debug][:1]
    return " ".join(f"{sentence.removesuffix('.')}." for sentence in (*own, usual, *debug))


def takes_its_role(identity: ContainerContext) -> bool:
    """Tell whether it is an add-on that is made for AWS, in a release that can use the pod's mechanism."""
    found, source = recognise(identity), identity.credentials.source
    if not (found and (found.part.for_aws or found.add_on.eks_add_on)) or found.add_on.may_not_call or found.pitfalls():
        return False
    return found.can_use(source) is not False if source == "irsa" else bool(found.can_use(source))


def requires_tokens(identity: ContainerContext) -> bool:
    """Tell whether one of its pods is on an instance that answers only IMDSv2."""
    snapshot = identity.evidence.snapshot
    nodes = filter(None, (snapshot.nodes.get(pod.node) for pod in identity.pods))
    return any(each.tokens_required for each in filter(None, (snapshot.instances.get(instance_id(n)) for n in nodes)))


def has_working_replica(identity: ContainerContext) -> bool:
    """Tell whether one pod crashes while another with the same images is ready."""
    pods = [pod for workload in workloads_named(identity.evidence, identity.subject) for pod in workload.pods]
    failing = {tuple(c.image for c in pod.spec.containers) for pod in pods if pod.failing}
    return any(pod.ready and tuple(c.image for c in pod.spec.containers) in failing for pod in pods)


def _variables(identity: ContainerContext | None, pattern: str) -> str:
    """Name the container's variables that fit one of errors/patterns.yaml."""
    return listed([env.name for env in identity.container.env if named(pattern).search(env.name)] if identity else [])


def _egress_limit(seen: Observation, identity: ContainerContext | None) -> str:
    """Name the network policies that shut AWS off for the pod that sends the call, which may be a provider's."""
    evidence, details, key = seen.evidence, seen.error.details, seen.error.details.get("sent_by")
    sender = next((each.identity for each in installations(evidence, key)), None) if key else identity
    if not (sender and seen.row.silent):
        return ""
    by_endpoint = [block.partition("/")[0] for block in ranges_of(evidence) if endpoints_of(evidence)]
    addresses = [details["address"]] if "address" in details else [_OUTSIDE, *by_endpoint]
    shut = [blockage(sender, address, 443) for address in addresses]
    names = [policy.name for policy in shut[0].policies] if shut[0] else []
    return phrase("egress-limit", sender=sender, names=names) if all(shut) else ""


def _way_to_sts(seen: Observation, start: CredentialPath | None) -> Way | None:
    """Return the way of a call that got no answer: to the global host, if the error names that one."""
    senders = start.caller.senders if start and start.caller and seen.row.silent else ()
    urls = (("sts", "//sts.amazonaws.com"),) if "global_sts" in seen.error.details else ()
    return worst_way(seen.evidence, tuple(sender._replace(urls=urls or sender.urls) for sender in senders), "sts")


def _facts(seen: Observation, caller: Caller) -> dict[str, object]:
    """Return the facts that the rows of suspects.yaml ask for, each with the words that a row may quote."""
    evidence, error, identity, start = seen.evidence, seen.error, caller.identity, caller.start
    source = identity.credentials.source if identity else ""
    installed, programs = recognise(identity) if identity else None, _programs(seen, identity)
    bare = seen.is_refusal and not (seen.principal or error.layer or seen.row.calls or "pulled" in error.details)
    # AWS names the action only to a caller whom it knows, so such a denial shows credentials at work.
    unsigned = seen.by_node or (bare and not error.action) or seen.lacks_credentials or seen.stage is CallStage.SIGNING
    calls = start.calling(candidate_requests(seen, start)).calls if start and bare else ()
    denied = with_request(error, start).calls if start and start.caller and error.explicit and not error.layer else ()
    resource, way = parse_arn(error.resource or ""), _way_to_sts(seen, start)
    holds = {
        "workload": identity is not None,
        "has-role": identity and identity.credentials.injected,
        "refusal": seen.is_refusal,
        "bare": bare,
        "printed": error.action,
        "by-node": seen.by_node and name_of(seen.principal),
        "no-credentials-came": seen.lacks_credentials,
        "may-skip-role": unsigned and not (source == error.source == "irsa"),
        "holds-presigned": identity and identity.container.presigned,
        "sets-endpoint": _variables(identity, "endpoint"),
        "picks-provider": _variables(identity, "provider_choice"),
        **{f"setting-of-{p.use_role.decides}": p.name for p in programs if p.use_role and p not in SDKS},
        "is-agent": identity and any(each.name == identity.workload.name for each in daemons(evidence, AGENT)),
        "egress-limited": (source == "irsa" or not seen.lacks_credentials) and _egress_limit(seen, identity),
        "global-unserved": way and way.reason is FACTS.reasons["global-sts"],
        f"sts-way-{way and way.state}": way and not way.reason.unread and way.why,
        "sts-endpoint": way and any(each.service.endswith(".sts") for each in endpoints_of(evidence)),
        "has-evidence": seen.has_evidence,
        "tried-irsa": error.source == "irsa",
        "allowed": calls and all(call.decision.allowed is not False for call in calls),
        "denied": any(call.decision.allowed is False for call in calls),
        "unnamed": bare and not calls,
        "deny-unread": denied and not any(each.explicit for each in denied[0].decision.obstacles),
        "needs-more": start and denied_companions(seen, start),
        "strict": any(program.strict for program in programs),
        "can-use-role": installed and (installed.can_use(source) or installed.add_on.needs),
        "takes-its-role": identity and takes_its_role(identity),
        "metadata-shut": identity and reaches_imds(identity.node, identity.spec) is False and identity.node.barrier,
        "mounts-secrets": identity and any(volume.secret_class for volume in identity.spec.volumes),
        "not-root": identity and any(identity.container.name in pod.not_root for pod in identity.pods),
        "root-only-token": (cluster := evidence.snapshot.cluster) and named("root_only_token").match(cluster.version),
        "sdk-is-able": identity and shown_able(identity, "imdsv2" if source == "node-role" else source),
        "tokens-required": identity and requires_tokens(identity),
        "replica-works": identity and has_working_replica(identity),
        "policy-read": resource and holder_of(resource) in evidence.snapshot.resources,
    }
    given = {source, f"stage:{seen.stage.value}", f"kind:{error.kind}", *(f"detail:{name}" for name in error.details)}
    given |= {f"operation:{error.details.get('operation')}", *(f"client:{program.key}" for program in programs)}
    return dict.fromkeys(given, True) | {fact: value for fact, value in holds.items() if value}


def usual_suspects(seen: Observation, caller: Caller) -> Iterator[Cause]:
    """Propose what the catalogue knows against this client, and then each row of suspects.yaml that fits."""
    identity = caller.identity
    if caller.basis is not Basis.KNOWN:
        return
    quoted, subject = _facts(seen, caller), identity.subject if identity else seen.principal or "the error"
    facts = set(quoted)
    if identity and (facts & _WITHOUT_ITS_ROLE or seen.stage is CallStage.METADATA):
        yield from _known_of_client(seen, identity, facts)
    role = (identity.credentials.role if identity else "") or ""
    values = quoted | {
        "who": f"`{subject}`" if identity else "The client",
        "role": f"`{name_of(role)}`" if role else "its role",
        "regions": seen.error.details.get("regions", ""),
        "habits": habits_of(seen, identity) if identity and "has-role" in facts else "",
        "upgrade": upgrade_advice(seen.error.sdk, "") if "pod-identity" in facts else "",
    }
    for row in known_suspects().suspects:
        if row.when <= facts and not row.unless & facts:
            finding = RULES[row.rule](subject, row.says.format_map(values), advice=row.advice.format_map(values))
            support = Backing.LIKELY if any(more <= facts for more in row.likely) else Backing.POSSIBLE
            cause = Cause(finding, support, Ground.HABIT, row.because, row.command)
            is_shown = any(more <= facts for more in row.shown)
            yield cause._replace(support=Backing.PRESENT, ground=Ground.WORDS) if is_shown else cause


def _known_of_client(seen: Observation, identity: ContainerContext, facts: set[str]) -> Iterator[Cause]:
    """Propose a version that can't use the pod's mechanism, and a bad release or setting."""
    subject, role, installed = identity.subject, identity.credentials.role or "", recognise(identity)
    support = Backing.LIKELY if facts & _WITHOUT_ITS_ROLE else Backing.POSSIBLE
    by_metadata = {"node-role", "tokens-required"} <= facts and not seen.by_node
    mechanism = "imdsv2" if by_metadata else identity.credentials.source
    if installed and (short := installed.shortfall(mechanism)):
        finding = RULES["sdk-too-old"](subject, f"`{subject}` {short.says}.", advice=short.advice, role=role)
        yield Cause(finding, support, because="Its image's tag shows the version.")
    if listed := check_image(identity, mechanism, subject):
        yield Cause(replace(listed, severity="error"), support, because="Its image's bill of materials lists it.")
    for pitfall in installed.pitfalls() if installed else ():
        finding = RULES["sdk-misconfigured"](subject, f"`{subject}` {pitfall.says}.", advice=pitfall.advice, role=role)
        because = "Its version and settings are known to fail so."
        if seen.by_node and identity.credentials.injected and not pitfall.rare:
            yield Cause(replace(finding, rule=RULES["sdk-ignores-identity"]), Backing.STATED, because=because)
        else:
            yield Cause(finding, Backing.SUGGESTED if pitfall.rare else support, because=because)


def command_for(seen: Observation, cause: Cause) -> str:
    """Return the one command that settles a cause. A name in capitals is for the reader to fill in."""
    commands, finding, evidence = known_suspects().commands, cause.finding, seen.evidence
    identity, origin = (cause.walk and cause.walk.identity) or cause.caller.identity, evidence.snapshot.origin
    installed = recognise(identity) if identity else None
    own = cause.command or (seen.row.command if cause.ground is Ground.WORDS else "")
    if identity and finding.rule is RULES["sdk-too-old"] and not own:
        if not (installed and installed.shortfall(identity.credentials.source)):
            return scan_command(identity)
        own = "image"
    key = next(key for key in (own, finding.rule.name, finding.rule.link.value, "any") if key in commands)
    calls = cause.walk.calls if cause.walk else ()
    in_settings = cause.caller.start and on_the_named(seen, cause.caller.start)
    tried = (*calls[:1], *(in_settings.calls if in_settings else ()))
    resource = next((call.action.resource for call in tried if call.action.resource), seen.error.resource or "")
    pods = sorted(identity.pods, key=lambda pod: pod.ready) if identity else []
    pod = f"{identity.workload.kind.lower()}/{identity.workload.name}" if identity else "POD"
    values = {
        "source": (origin.kind != "dumps" and origin.label) or "SOURCE",
        "who": identity.subject if identity else seen.principal or (seen.who.name if seen.who else "WHO"),
        "namespace": identity.namespace if identity else "NAMESPACE",
        "pod": pods[0].name if pods else pod,
        "container": identity.container.name if identity else "CONTAINER",
        "role": name_of(finding.role or (identity and identity.credentials.role) or seen.principal) or "ROLE",
        "action": calls[0].action.name if calls else seen.action or seen.error.details.get("likely_action", "ACTION"),
        "resource": resource if resource == "*" or resource.startswith("arn:") else "RESOURCE",
        "region": evidence.region or "REGION",
    }
    return shlex.join(word.format_map(values) for word in commands[key].split())
