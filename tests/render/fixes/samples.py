"""One change of every kind, with names that can be swapped for hostile ones."""

from msgspec.structs import replace

from idkit.analysis.evidence import Evidence
from idkit.model import changes as m
from idkit.model.aws import AccessEntry, AccessPolicy, Association, EksCluster, VpcEndpoint
from idkit.model.kube import Env, Flag, Mapping, RbacRule, Ref, Subject
from idkit.model.snapshot import Origin, Snapshot

ACCOUNT, OTHER = "111122223333", "444455556666"
ROLE_KEY = "eks.amazonaws.com/role-arn"
NOWHERE = Evidence(Snapshot())
HOSTILE = (
    "-x'\"; touch pwned #",
    "$(touch pwned)`touch pwned`!!",
    "a\ntouch pwned\n\t\r\x1b\x7f\\",
    "${x}%{if}$${y}%%{z}",
    "file://pwned",
    "é\u2028\x85😀: no",
)


def destination(endpoint="", **origin):
    """Evidence of nothing but where the cluster is."""
    given = {"context": "prod", "profile": "ops", "cluster_name": "main", "time": "2026-03-02T09:07:00Z"} | origin
    cluster = EksCluster(given["cluster_name"], "", endpoint) if endpoint else None
    return Evidence(Snapshot(Origin(region="eu-west-1", account=ACCOUNT, **given), cluster=cluster))


DESTINATION = destination()


def role(name, account=ACCOUNT):
    return f"arn:aws:iam::{account}:role/{name}"


def policy(*statements):
    return {"Version": "2012-10-17", "Statement": list(statements)}


def trusting(kind, name, **more):
    return {"Effect": "Allow", "Principal": {kind: name}, "Action": ["sts:AssumeRole", "sts:TagSession"], **more}


def allowing(action, resource="*"):
    return {"Effect": "Allow", "Action": action, "Resource": resource}


EC2, PODS = trusting("Service", "ec2.amazonaws.com"), trusting("Service", "pods.eks.amazonaws.com")


def every_kind(name="orders", namespace="shop"):
    arn, target = role(name), m.Target("Deployment", namespace, name, labels=(("app", name),))
    provider = f"arn:aws:iam::{ACCOUNT}:oidc-provider/oidc.example/id/{name}"
    old = Association(namespace, name, "a-1", arn)
    new = Association(namespace, name, "a-1", arn, role("far", OTHER), tags_disabled=True)
    limited = Association(namespace, name, "", arn, tags_disabled=True, policy=policy(allowing("s3:GetObject", name)))
    grants = (AccessPolicy("AmazonEKSViewPolicy"), AccessPolicy("AmazonEKSEditPolicy", (namespace,)))
    entry = AccessEntry(arn, "STANDARD", name, (name,), grants, created="2026-01-01T00:00:00Z")
    endpoint = VpcEndpoint("", "vpc-1", "com.amazonaws.eu-west-1.sts", private_dns=True, subnets=("subnet-1",))
    made = replace(endpoint, id="vpce-1")
    parts = (
        m.VariableEdit(name, before=None, after=Env("NO_PROXY", name)),
        m.VariableEdit(name, True, before=Env("AWS_ACCESS_KEY_ID", ref=Ref("Secret", name, "id")), after=None),
        m.FlagEdit(name, before=Flag("--role", name, index=1, width=2), after=None),
        m.PodAnnotationEdit("iam.amazonaws.com/role", before=name, after=None),
        m.ServiceAccountNameEdit(before="default", after=name),
    )
    return {
        "agent": m.AgentAddon(),
        "endpoint": m.EndpointEdit(name, before=None, after=endpoint),
        "private DNS": m.EndpointEdit("vpce-1", before=replace(made, private_dns=False), after=made),
        "new provider": m.ProviderEdit(provider, before=None, after=("sts.amazonaws.com",)),
        "audience": m.ProviderEdit(provider + "2", before=("old",), after=("old", name)),
        "new role": m.TrustEdit(role(f"team/new-{name}"), before=None, after=policy(PODS)),
        "trust": m.TrustEdit(arn, before=policy(EC2), after=policy(EC2, PODS), manager=f"stack {name}"),
        "far trust": m.TrustEdit(
            role("far", OTHER), before=policy(EC2), after=policy(EC2, trusting("AWS", role(f"team/new-{name}")))
        ),
        "new inline": m.InlinePolicyEdit(arn, name, before=None, after=policy(allowing("s3:GetObject", name))),
        "user inline": m.InlinePolicyEdit(
            f"arn:aws:iam::{ACCOUNT}:user/ci", name, before=policy(allowing("s3:Get*")), after=policy(allowing("s3:*"))
        ),
        "attachment": m.Attachment(arn, "arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy"),
        "new entry": m.AccessEntryEdit(role("node"), before=None, after=AccessEntry(role("node"), "EC2_LINUX")),
        "entry": m.AccessEntryEdit(arn, before=entry, after=entry),
        "row": m.AwsAuthEdit(before=None, after=Mapping(arn, name, (name,))),
        "groups": m.AccessEntryEdit(arn, before=entry, after=replace(entry, groups=(name, "more"))),
        "access policy": m.AccessPolicyEdit(role("dev"), before=None, after=grants[1]),
        "rbac": m.RbacGrant(namespace, name, Subject("Group", name), RbacRule(("get",), ("",), ("pods",))),
        "guard": m.Guard(namespace, name, "irsa", association=old, running=True),
        "restore": m.RestoreTrust(arn, EC2, policy(EC2)),
        "cilium": m.AgentEgress(namespace, name, (("app", name),), cilium=True),
        "egress": m.AgentEgress(namespace, name, (("app", name),)),
        "service account": m.NewServiceAccount(namespace, name),
        "annotation": m.AnnotationEdit(namespace, name, ROLE_KEY, before=None, after=arn),
        "odd annotation": m.AnnotationEdit(namespace, name, name, before=name, after=None),
        "new association": m.AssociationEdit(namespace, f"{name}2", before=None, after=old),
        "association": m.AssociationEdit(namespace, name, before=old, after=new),
        "session policy": m.AssociationEdit(namespace, f"{name}3", before=None, after=limited),
        "wait": m.Wait(),
        "template": m.TemplateEdit(target, parts, manager=f"Helm release {name}"),
        "job template": m.TemplateEdit(m.Target("Job", namespace, name, rolls=False), parts),
        "restart": m.Restart(target),
        "deletion": m.Restart(m.Target("StatefulSet", namespace, name, rolls=False)),
        "bare pod": m.Restart(m.Target("Pod", namespace, name, rolls=False)),
        "verify": m.Verify(target, (name,), "pod-identity", arn),
    }


def staged(*changes):
    return [m.Stage("Fix", tuple(changes))]
