"""An IAM principal with what its session carries, and the policies that bind it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from idkit.analysis.evidence import Evidence, cached
from idkit.analysis.identity.network import Sender, Way, way_of_call
from idkit.iam import catalog
from idkit.iam.arn import (
    Arn,
    account_of,
    holder_of,
    instance_of,
    name_of,
    parse_arn,
    partition_of,
    principal_key,
    without_path,
)
from idkit.iam.context import Context, Missing
from idkit.iam.document import Statement, allows_in, statements
from idkit.iam.evaluate import Decision, LayerTrace, evaluate, is_trust_request
from idkit.iam.request import Action as Action
from idkit.iam.request import Policies, Policy, Request, Requester, Tags
from idkit.iam.statement import covers_action
from idkit.model.aws import Guardrails, Principal, Resource
from idkit.model.knowledge import load_data
from idkit.model.record import Document
from idkit.model.snapshot import ReadKey

_Tags = Mapping[str, str] | None  # of a resource; None where they weren't read
_AWS_POLICIES = load_data("aws_policies", dict[str, Document])


@dataclass(frozen=True)
class AwsPrincipal:
    arn: str  # of the role, with its path where that is known, or of the user
    principal: Principal | None = None  # None where it wasn't read, or no longer exists
    source: str = ""  # how its path began: a container's credential source, or empty for a named principal
    session: str | None = None
    tags: Tags = field(default_factory=dict)
    transitive: frozenset[str] = frozenset()
    source_identity: str | Missing = Missing.ABSENT
    session_policy: Document | None = None
    claims: Mapping[str, str] = field(default_factory=dict)  # of a web identity token, which stay in the session
    on_node: bool = False  # these are an instance profile's credentials
    senders: tuple[Sender, ...] = ()  # where in the VPC it calls from

    @property
    def account(self) -> str:
        return account_of(self.arn)

    @property
    def name(self) -> str:
        return name_of(self.arn)

    @property
    def is_role(self) -> bool:
        return ":role/" in self.arn

    @property
    def requester(self) -> Requester:
        known = self.principal
        return Requester("AWS", self.arn, self.session, known.id if known else "", path_known=known is not None)


def named_caller(evidence: Evidence, arn: str) -> AwsPrincipal:
    """The principal behind an IAM or STS ARN."""
    parsed = parse_arn(arn)
    session = parsed.session if parsed else ""
    principal = evidence.principal(arn) if parsed and parsed.kind != "root" else None
    own = principal.arn if principal else without_path(arn) if parsed and parsed.service == "sts" else arn
    return AwsPrincipal(own, principal, session=session or None, on_node=bool(instance_of(arn)))


def policies_of(
    evidence: Evidence, caller: AwsPrincipal, resource: Policy | None, resource_account: str, way: Way | None = None
) -> Policies:
    principal = caller.principal
    identity = identity_policies(evidence, caller.arn) if not caller.arn.endswith(":root") else ()
    boundary = _managed(evidence, principal.boundary, principal.arn) if principal and principal.boundary else None
    session = Policy("the association's session policy", caller.session_policy) if caller.session_policy else None
    guardrails = _scps(evidence, caller.account), rcps(evidence, resource_account)
    return Policies(identity, resource, boundary, session, *guardrails, way.policy if way else None)


@cached
def identity_policies(evidence: Evidence, arn: str) -> tuple[Policy, ...]:
    principal = evidence.principal(arn)
    if principal is None or principal.inline is None or principal.attached is None:
        if principal or evidence.exists(arn) is None:
            evidence.request(ReadKey("permissions", without_path(arn)))
        return (Policy(f"the policies of {name_of(arn)}", None, holder=arn),)
    found = [
        Policy(f"inline policy {name}", document, holder=principal.arn) for name, document in principal.inline.items()
    ]
    found += [_managed(evidence, attached, principal.arn) for attached in principal.attached]
    for name in principal.groups:
        group = f"arn:{partition_of(arn)}:iam::{account_of(arn)}:group/{name}"
        if principal_key(group) in evidence.snapshot.principals:
            found += identity_policies(evidence, group)
        else:
            found.append(Policy(f"the policies of group {name}", None, holder=arn))
    return tuple(found)


def own_allows(evidence: Evidence, arn: str) -> list[Statement]:
    """Return the Allows of those of the principal's own policies that were read."""
    return allows_in(*(policy.document for policy in identity_policies(evidence, arn)))


def need_for(policy: Policy) -> ReadKey:
    """The read that would give an unread policy."""
    if policy.arn:
        return ReadKey("policy", policy.arn)
    is_principals = ":iam:" in policy.holder
    return ReadKey("permissions", without_path(policy.holder)) if is_principals else ReadKey("resource", policy.holder)


def _managed(evidence: Evidence, arn: str, holder: str) -> Policy:
    found = evidence.snapshot.policies.get(arn)
    if found is None:
        evidence.request(ReadKey("policy", arn))
    # AWS's own policies hardly ever deny, so one that wasn't read is a gap and doesn't cloud an Allow.
    may_deny = account_of(arn) != "aws" or "Deny" in arn or "Quarantine" in arn
    known = _AWS_POLICIES.get(arn.partition(":iam::aws:policy/")[2])
    return Policy(f"policy {name_of(arn)}", found.document if found else known, arn, holder, may_deny)


def guardrails_of(evidence: Evidence, account: str) -> Guardrails:
    found = evidence.snapshot.guardrails.get(account)
    read = not account or (found and found.complete) or evidence.request_and_check(ReadKey("guardrails", account))
    if found and read and not found.complete:
        evidence.note_gap("guardrails-partial", account=account)
    return found or Guardrails()


@cached
def _scps(evidence: Evidence, account: str) -> tuple[tuple[Policy, ...], ...]:
    guardrails = guardrails_of(evidence, account)
    if guardrails.management_account == account:
        return ()
    levels = []
    for level in guardrails.scps or ():
        # An account under nothing but Denies could do nothing at all, so the Allow is among the policies not given.
        partial = not guardrails.complete and not any(allows_in(policy.document) for policy in level)
        given = tuple(Policy(f"SCP {policy.name}", policy.document) for policy in level)
        levels.append((*given, FULL_ACCESS) if partial else given)
    return tuple(levels)


@cached
def rcps(evidence: Evidence, account: str) -> tuple[Policy, ...]:
    guardrails = guardrails_of(evidence, account)
    levels = () if guardrails.management_account == account else guardrails.rcps or ()
    return tuple(Policy(f"RCP {policy.name}", policy.document) for level in levels for policy in level)


FULL_ACCESS = Policy("FullAWSAccess (assumed)", {"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}})


NETWORK_KEYS = ("aws:sourceip", "aws:sourcevpc", "aws:vpcsourceip", "aws:vpce", "aws:ec2instancesource")
_GLOBAL_SERVICES = ("iam", "route53", "cloudfront", "organizations")
_GLOBAL_REGIONS = {"aws": "us-east-1", "aws-cn": "cn-northwest-1", "aws-us-gov": "us-gov-west-1"}
_OF_THE_INSTANCE = ("aws:ec2instancesource", "ec2:roledelivery", "ec2:sourceinstancearn")
_UNSEEN = (
    *NETWORK_KEYS,
    *("aws:useragent", "aws:tokenissuetime", "aws:principalorg", "aws:resourceorg", "aws:resourceaccount"),
    *("aws:requestedregion", "aws:currenttime", "aws:epochtime"),
)


def request_context(evidence: Evidence, caller: AwsPrincipal | None, call: Action, tags: _Tags, whole: bool) -> Context:
    """Return a call's condition keys. `tags` are its resource's. With `whole`, it has all of its own parameters."""
    action, account = call.name, call.account
    keys: dict[str, str | tuple[str, ...] | Missing] = {"aws:SecureTransport": "true", "aws:ViaAWSService": "false"}
    if now := evidence.snapshot.origin.time:
        keys |= {"aws:CurrentTime": now, "aws:EpochTime": str(int(datetime.fromisoformat(now).timestamp()))}
    if region := _region(evidence, action, call.resource):
        keys["aws:RequestedRegion"] = region
    if account:
        keys |= {"aws:ResourceAccount": account, **_organization(evidence, account, "aws:ResourceOrgID")}
        keys |= {"s3:ResourceAccount": account} if action.lower().startswith("s3:") else {}
    service = "iam" if action.startswith("sts:") else action.partition(":")[0].lower()
    for name, value in (tags or {}).items():
        for key in (f"aws:ResourceTag/{name}", f"{service}:{'Bucket' if service == 's3' else 'Resource'}Tag/{name}"):
            if catalog.may_send(action, key):
                keys[key] = value
    if caller:
        keys |= _caller_keys(evidence, caller)

    def otherwise(key: str) -> Missing:
        if key.startswith(_OF_THE_INSTANCE):
            return Missing.HIDDEN if caller and caller.on_node else Missing.ABSENT
        if key.startswith(_UNSEEN):
            return Missing.UNKNOWN
        if key.startswith("aws:principaltag/"):
            return Missing.UNKNOWN if caller and _may_have_other_tags(caller) else Missing.ABSENT
        if ":resourcetag/" in key or key.startswith("s3:buckettag/"):
            return Missing.UNKNOWN if tags is None and catalog.may_send(action, key) else Missing.ABSENT
        if key.startswith("aws:multifactorauth"):
            return Missing.UNKNOWN if caller and not caller.source else Missing.ABSENT
        own = not key.startswith("aws:") or key.startswith(("aws:requesttag/", "aws:tagkeys"))
        return Missing.UNKNOWN if own and not whole and catalog.may_send(action, key) else Missing.ABSENT

    return Context({**keys, **call.context}, otherwise)


def note_assumed_region(evidence: Evidence, decision: Decision) -> None:
    """Say so where a policy looked at a region that was only taken from the cluster."""
    arn = parse_arn(decision.request.resource or "")
    tests = (test for layer in decision.layers for statement in layer.statements for test in statement.conditions)
    looked = any(test.key.lower() == "aws:requestedregion" and test.actual == (evidence.region,) for test in tests)
    if looked and not (arn and arn.region):
        evidence.note_gap("region-of-call", region=evidence.region)


def _may_have_other_tags(caller: AwsPrincipal) -> bool:
    """Tell whether the role wasn't read, or someone else began the session and was free to tag it."""
    if caller.principal is None:
        return True
    taggable = any(covers_action(statement, "sts:tagsession") for statement in statements(caller.principal.trust))
    return taggable and bool(caller.session) and not caller.source


def _region(evidence: Evidence, action: str, resource: str | None) -> str:
    arn = parse_arn(resource or "")
    if arn and arn.region:
        return arn.region
    if action.partition(":")[0].lower() in _GLOBAL_SERVICES:
        return _GLOBAL_REGIONS.get(evidence.partition, "")
    return evidence.region


def _organization(evidence: Evidence, account: str, key: str) -> dict[str, str]:
    organization = guardrails_of(evidence, account).organization
    return {key: organization} if organization else {}


def _caller_keys(evidence: Evidence, caller: AwsPrincipal) -> dict[str, str | Missing]:
    principal = caller.principal
    keys: dict[str, str | Missing] = {
        "aws:PrincipalArn": caller.arn,
        "aws:PrincipalAccount": caller.account,
        "aws:PrincipalIsAWSService": "false",
        "aws:PrincipalType": "AssumedRole" if caller.is_role else "Account" if caller.name == "root" else "User",
        "aws:SourceIdentity": caller.source_identity,
        "aws:userid": Missing.HIDDEN,
        "kms:CallerAccount": caller.account,
        **_organization(evidence, caller.account, "aws:PrincipalOrgID"),
        **caller.claims,
    }
    if principal and principal.id and (caller.session or not caller.is_role):
        keys["aws:userid"] = f"{principal.id}:{caller.session}" if caller.is_role else principal.id
    if not caller.is_role:
        keys["aws:username"] = caller.name
    if caller.source:
        keys["aws:MultiFactorAuthPresent"] = "false"
    for name, value in (*(principal.tags if principal else {}).items(), *caller.tags.items()):
        keys[f"aws:PrincipalTag/{name}"] = value
    return keys


_WITH_POLICIES = ("s3", "sqs", "sns", "kms", "secretsmanager", "dynamodb")
_READABLE = (*_WITH_POLICIES, "autoscaling")


@dataclass(frozen=True)
class Call:
    caller: AwsPrincipal
    action: Action
    decision: Decision
    resource_tags: _Tags
    owner_assumed: bool = False  # nothing shows whose the resource is, so it was taken to be the caller's
    way: Way | None = None


def make_call(evidence: Evidence, caller: AwsPrincipal, action: Action) -> Call:
    arn = parse_arn(action.resource or "")
    owner, policy, tags = _resource(evidence, arn, action.name) if arn else ("", None, None)
    if action.resource == "*" and catalog.takes_resource(action.name) is False:
        tags = {}
    owner = action.account or (owner if arn else caller.account)
    if arn and not owner:
        evidence.note_gap("owner-assumed", holder=holder_of(arn), account=caller.account)
    account, assumed = owner or caller.account, False
    if action.resource_policy is not None:
        policy = Policy("the given resource policy", action.resource_policy, holder=holder_of(arn) if arn else "")
    elif arn and policy is None:
        policy = _unread_policy(evidence, arn, account == caller.account)
        assumed = account == caller.account and arn.service in _WITH_POLICIES
    way = way_of_call(evidence, caller.senders, action)
    given = {**dict(way.keys), **action.context} if way else action.context
    context = request_context(evidence, caller, Action(action.name, action.resource, given, account=owner), tags, False)
    request = Request(caller.requester, action.name, action.resource, account, context, action.partial)
    decision = evaluate(request, policies_of(evidence, caller, policy, account, way))
    note_assumed_region(evidence, decision)
    if arn and assumed:
        decision = _with_policy_unread(decision, holder_of(arn))
    if action.misfit and decision.allowed:
        decision = decision._replace(outcome="unknown")
    if arn and tags is None and arn.resource.startswith("instance/") and "*" not in arn.resource:
        evidence.request(ReadKey("instance", arn.resource.partition("/")[2]))
    return Call(caller, action, decision, tags, owner_assumed=not owner, way=way)


def _with_policy_unread(decision: Decision, holder: str) -> Decision:
    """Mark the resource's policy as unread in the trace. In the caller's own account that is only a gap."""
    unread = LayerTrace("resource", (Policy(f"the policy of {holder}", None, holder=holder),), [])
    return decision._replace(layers=[unread if trace.layer == "resource" else trace for trace in decision.layers])


def _resource(evidence: Evidence, arn: Arn, action: str) -> tuple[str, Policy | None, _Tags]:
    """Its account, policy and tags, as far as they were read."""
    snapshot, holder = evidence.snapshot, holder_of(arn)
    account = "" if arn.account == "aws" else arn.account
    if arn.service == "ec2" and (instance := snapshot.instances.get(arn.resource.partition("/")[2])):
        return account, None, instance.tags
    if arn.service == "iam" and arn.kind in ("role", "user") and "*" not in holder:
        role = evidence.principal(holder)
        trust = Policy(f"the trust policy of {arn.name}", role.trust if role else None, holder=holder)
        return account, trust if is_trust_request(action, holder) else None, role.tags if role else None
    found = snapshot.resources.get(holder) or _group_named(evidence, arn)
    if (found is None or found.policy is None) and arn.service in _READABLE and "*" not in holder:
        evidence.request(ReadKey("resource", holder))
    if found is None:
        return account, None, None
    policy = None if found.policy is None else Policy(f"the policy of {holder}", found.policy, holder=holder)
    return account or found.account, policy, _bucket_tags(evidence, found) if arn.service == "s3" else found.tags


def _bucket_tags(evidence: Evidence, bucket: Resource) -> _Tags:
    """Return the bucket's tags as conditions see them, which is only once its ABAC is turned on."""
    if bucket.tags and not bucket.abac:
        evidence.note_gap("bucket-tags", arn=bucket.arn, is_off=bucket.abac is False)
        return {} if bucket.abac is False else None
    return bucket.tags


def _group_named(evidence: Evidence, arn: Arn) -> Resource | None:
    """Find an Auto Scaling group by its unique name, since people rarely know the id in its ARN."""
    if arn.service != "autoscaling":
        return None
    start, end = f"arn:{arn.partition}:autoscaling:{arn.region}:{arn.account}:", arn.resource.rpartition(":")[2]
    resources = evidence.snapshot.resources
    return next((resources[key] for key in resources if key.startswith(start) and key.endswith(f":{end}")), None)


def _unread_policy(evidence: Evidence, arn: Arn, own_account: bool) -> Policy | None:
    holder = holder_of(arn)
    read = evidence.snapshot.outcome(ReadKey("resource", holder))
    is_disputed = evidence.snapshot.origin.kind == "dumps" and read is not None and read.outcome == "failed"
    if not own_account or is_disputed:
        return Policy(f"the policy of {holder}", None, holder=holder)
    if arn.service == "kms":
        evidence.note_gap("key-policy-assumed", holder=holder)
        root = f"arn:{arn.partition}:iam::{arn.account}:root"
        default = {"Effect": "Allow", "Principal": {"AWS": root}, "Action": "kms:*", "Resource": "*"}
        return Policy("the default key policy (assumed)", {"Statement": default}, holder=holder)
    if arn.service in _WITH_POLICIES and holder in evidence.snapshot.resources:
        evidence.note_gap("resource-policy-unread", holder=holder)
    return None


# CloudFormation cuts long names short, so only the start of the construct's id can be relied on.
_HANDLER = re.compile(r"HandlerServiceRo|KubectlHandler|-awscdkawseks", re.IGNORECASE)
_CREATOR = re.compile(r"CreationRole", re.IGNORECASE)


def is_handler(arn: str) -> bool:
    return _HANDLER.search(name_of(arn)) is not None


def is_creation_role(arn: str) -> bool:
    return _CREATOR.search(name_of(arn)) is not None
