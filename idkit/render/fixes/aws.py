"""The objects of IAM, EKS and EC2 that changes write to. A type that takes more than its calls has a class."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from idkit.analysis.fixes.apply import addon_for, addon_of, settings_of
from idkit.analysis.identity.network import ranges_of
from idkit.iam.arn import name_of, parse_arn, partition_of, principal_kind
from idkit.model import changes as m
from idkit.render.fixes import C, Op
from idkit.render.fixes.shell import Bash, var


def role_path(arn: str) -> str | None:
    path = arn.partition("/")[2].rpartition("/")[0]
    return f"/{path}/" if path else None


class AwsOp(Op[C]):
    def on_principal(self, operation: str, arn: str, **more: Any) -> str:
        """Return a call of IAM about a role or a user. Which it is fills the braces in `operation`."""
        kind = principal_kind(arn)
        return self.aws(f"iam {operation.format(kind)}", **{f"{kind.title()}Name": name_of(arn)}, **more)

    def association_ids(self, **names: str) -> str:
        query = "associations[].associationId"
        return self.aws("eks list-pod-identity-associations", **names, query=query, output="text")

    def update_addon(self, name: str, **settings: Any) -> str:
        """Return an update that keeps what was changed in the cluster, which would otherwise make it fail."""
        return self.aws("eks update-addon", addonName=name, resolveConflicts="PRESERVE", **settings)


class SimpleOp(AwsOp[m.Change]):
    """An object of IAM, or the agent. A step that only a script can take has no commands."""

    def state(self) -> Any:
        return self.change.policy if isinstance(self.change, m.Attachment) else super().state()

    def commands(self, document: Bash | None = None) -> list[str] | None:
        """Return the calls. A script gives a variable for a policy's `document`."""
        change, name, policy = self.change, name_of(self.change.owner), document or self.state()
        match change:
            case m.ProviderEdit(arn, after=None):
                return [self.aws("iam delete-open-id-connect-provider", OpenIDConnectProviderArn=arn)]
            case m.ProviderEdit(before=None, issuer=issuer, after=ids):
                return [self.aws("iam create-open-id-connect-provider", Url=f"https://{issuer}", ClientIDList=ids)]
            case m.ProviderEdit(arn, added=added, removed=removed):
                edits = [("add-client-id-to", each) for each in added] + [("remove-client-id-from", e) for e in removed]
                own = {"OpenIDConnectProviderArn": arn}
                return [self.aws(f"iam {verb}-open-id-connect-provider", **own, ClientID=each) for verb, each in edits]
            case m.TrustEdit(after=None):  # IAM refuses while it has a policy, so nobody's additions are lost
                return [self.aws("iam delete-role", RoleName=name)]
            case m.TrustEdit(role, boundary, tags, before=None):
                role_of = {"RoleName": name, "Path": role_path(role), "AssumeRolePolicyDocument": policy}
                listed = [{"Key": key, "Value": value} for key, value in tags] or None
                return [self.aws("iam create-role", **role_of, PermissionsBoundary=boundary or None, Tags=listed)]
            case m.TrustEdit():
                return [self.aws("iam update-assume-role-policy", RoleName=name, PolicyDocument=policy)]
            case m.InlinePolicyEdit(arn, inline, after=None):
                return [self.on_principal("delete-{}-policy", arn, PolicyName=inline)]
            case m.InlinePolicyEdit(arn, inline):
                return [self.on_principal("put-{}-policy", arn, PolicyName=inline, PolicyDocument=policy)]
            case m.Attachment(policy=arn, present=present):
                return [self.aws(f"iam {'attach' if present else 'detach'}-role-policy", RoleName=name, PolicyArn=arn)]
            case m.AgentAddon(present=False):
                return [self.aws("eks delete-addon", addonName=change.path)]
            case m.AgentAddon():  # the tag tells a later plan that its rollback may remove the add-on
                create = self.aws("eks create-addon", addonName=change.path, tags="made-by=idkit")
                return [create, self.aws("eks wait addon-active", addonName=change.path)]
        return None


class EndpointEditOp(AwsOp[m.EndpointEdit]):
    """A new interface endpoint comes with a security group of its own, which admits HTTPS from the VPC."""

    @property
    def ranges(self) -> Sequence[str]:
        return ranges_of(self.batch.evidence)

    def state(self) -> Any:
        it = self.change.state
        own: dict[str, Any] = {"SubnetIds": it.subnets or None, "PrivateDnsEnabled": it.private_dns}
        own = {"RouteTableIds": it.route_tables} if it.type == "Gateway" else own
        return {"VpcId": it.vpc, "ServiceName": it.service, "VpcEndpointType": it.type, **own}

    def ids(self, more: dict[str, list[str]]) -> str:
        it = self.change.state
        names = {"vpc-id": [it.vpc], "service-name": [it.service], **more}
        filters = [{"Name": name, "Values": values} for name, values in names.items()]
        query = f"VpcEndpoints[?VpcEndpointType=='{it.type}' && State!='deleted'].VpcEndpointId"
        return self.aws("ec2 describe-vpc-endpoints", Filters=filters, query=query, output="text")

    def commands(self) -> list[str]:
        old, it = self.change.before, self.change.state
        if self.change.gone:
            listing = self.ids({"tag:made-by": ["idkit"]})
            return [self.aws("ec2 delete-vpc-endpoints", VpcEndpointIds=Bash(f"$({listing})"))]
        if old:
            added = [table for table in it.route_tables if table not in old.route_tables] or None
            removed = [table for table in old.route_tables if table not in it.route_tables] or None
            edits: dict[str, Any] = {"AddRouteTableIds": added, "RemoveRouteTableIds": removed}
            edits = edits if it.type == "Gateway" else {"PrivateDnsEnabled": it.private_dns}
            return [self.aws("ec2 modify-vpc-endpoint", VpcEndpointId=it.id, **edits)]
        wanted = self.state() | {"TagSpecifications": "ResourceType=vpc-endpoint,Tags=[{Key=made-by,Value=idkit}]"}
        if it.type == "Gateway":
            return [self.aws("ec2 create-vpc-endpoint", **wanted)]
        group = {"VpcId": it.vpc, "GroupName": f"idkit-{it.service}", "Description": "HTTPS from the VPC"}
        https = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "IpRanges": [{"CidrIp": r} for r in self.ranges]}
        return [
            Bash(f"group=$({self.aws('ec2 create-security-group', **group, query='GroupId', output='text')})"),
            self.aws("ec2 authorize-security-group-ingress", GroupId=var("group"), IpPermissions=[https]),
            self.aws("ec2 create-vpc-endpoint", **wanted, SecurityGroupIds=var("group")),
        ]


class AssociationEditOp(AwsOp[m.AssociationEdit]):
    """One that an EKS add-on owns is changed through that add-on."""

    @property
    def addon(self) -> str:
        return addon_for(self.change, self.snapshot)

    def state(self) -> Any:
        return self.change.after and settings_of(self.change.after)

    @property
    def lacks_settings(self) -> bool:
        """Whether the call, or that of its reverse, takes a setting that was not read."""
        first, *others = states = [state for state in (self.change.before, self.change.after) if state]
        unnamed = first.workload_identity and not (first.identity_template and first.identity_provider)
        return any(state.role is None for state in states) or bool(unnamed and not others)

    def write(self, known_id: str) -> str:
        before, after = self.change.before, self.change.after
        if after is None:
            return self.aws("eks delete-pod-identity-association", associationId=known_id)
        # White space counts toward a session policy's small quota.
        new = settings_of(after) | {"policy": after.policy and json.dumps(after.policy, separators=(",", ":"))}
        if before is None:
            names = {"namespace": self.change.namespace, "serviceAccount": self.change.service_account}
            arns = {"templateArn": after.identity_template, "providerArn": after.identity_provider}
            spiffe = {"enabled": True, **arns} if after.workload_identity else None
            return self.aws("eks create-pod-identity-association", **names, **new, workloadIdentityConfig=spiffe)
        # Only an empty value clears a setting. One that is left out stays as it is.
        old, cleared = settings_of(before), {"targetRoleArn": "", "disableSessionTags": False, "policy": ""}
        settings = {key: value or (cleared[key] if old[key] else None) for key, value in new.items()}
        return self.aws("eks update-pod-identity-association", associationId=known_id, **settings)

    def addon_list(self) -> list[dict[str, Any]] | None:
        """Return all associations of the add-on after the whole batch, or None unless all were read."""
        snapshot, addon = self.snapshot, self.addon
        links = snapshot.associations.values()
        held = (each for each in links if addon_of(snapshot, each.namespace, each.service_account) == addon)
        edits = (edit for edit in (*self.batch.changes, self.change) if isinstance(edit, m.AssociationEdit))
        after = {edit.service_account: edit.after for edit in edits if addon_for(edit, snapshot) == addon}
        listed = [*(each for each in held if each.service_account not in after), *filter(None, after.values())]
        if snapshot.origin.narrowed or any(each.role is None for each in listed):
            return None
        return [{"serviceAccount": each.service_account, "roleArn": each.role} for each in listed]

    def commands(self) -> list[str] | None:
        change = self.change
        if self.lacks_settings:
            return None
        if self.addon:
            listed, addon = self.addon_list(), self.snapshot.addons.get(self.addon)
            role = (addon and addon.role) or None
            update = self.update_addon(self.addon, podIdentityAssociations=listed, serviceAccountRoleArn=role)
            return None if listed is None else [update]
        listing = self.association_ids(namespace=change.namespace, serviceAccount=change.service_account)
        return [self.write((change.before and change.before.id) or Bash(f'"$({listing})"'))]


class AccessPolicyEditOp(AwsOp[m.AccessPolicyEdit]):
    @property
    def arn(self) -> str:
        return f"arn:{partition_of(self.change.principal)}:eks::aws:cluster-access-policy/{self.change.state.name}"

    def grant(self) -> dict[str, Any]:
        names = self.change.state.namespaces
        scope = {"type": "cluster"} if names is None else {"type": "namespace", "namespaces": names}
        return {"policyArn": self.arn, "accessScope": scope}

    def state(self) -> Any:
        return {"policyArn": self.arn, "namespaces": []} | self.grant()["accessScope"]

    def commands(self) -> list[str]:
        principal = self.change.principal
        if self.change.gone:
            return [self.aws("eks disassociate-access-policy", principalArn=principal, policyArn=self.arn)]
        return [self.aws("eks associate-access-policy", principalArn=principal, **self.grant())]


class AccessEntryEditOp(AwsOp[m.AccessEntryEdit]):
    def settings(self) -> dict[str, Any]:
        """Return what to create it with. EKS picks a node's name and groups, and a default name, by itself."""
        entry, arn = self.change.state, parse_arn(self.change.state.principal)
        if entry.type not in (None, "STANDARD"):
            return {"type": entry.type}
        session = f"arn:{arn.partition}:sts::{arn.account}:assumed-role/{arn.name}/{{{{SessionName}}}}" if arn else ""
        named = {} if entry.username in ("", entry.principal, session) else {"username": entry.username}
        return {"type": "STANDARD", **named, "kubernetesGroups": list(entry.groups)}

    def policies(self) -> list[AccessPolicyEditOp]:
        entry = self.change.state
        edits = (m.AccessPolicyEdit(entry.principal, before=None, after=each) for each in entry.policies or ())
        return [AccessPolicyEditOp(edit, self.batch) for edit in edits]

    def policies_apart(self) -> list[str]:
        """Return the ARNs of the entry's policies that other steps set."""
        edits = (edit for edit in self.batch.changes if isinstance(edit, m.AccessPolicyEdit))
        return [AccessPolicyEditOp(e, self.batch).arn for e in edits if e.principal == self.change.state.principal]

    def state(self) -> Any:
        grants = [policy.grant() for policy in self.policies()]
        return {"principalArn": self.change.state.principal, **self.settings(), "policies": grants}

    def work(self) -> dict[str, list[str]]:
        """Return the calls of each phase, under the name that `entry_work` gives it."""
        before, after, work = self.change.before, self.change.after, {}
        if before:
            work["delete"] = [self.aws("eks delete-access-entry", principalArn=before.principal)]
        if after:
            settings = {key: value for key, value in self.settings().items() if value}
            work["create"] = [self.aws("eks create-access-entry", principalArn=after.principal, **settings)]
        if after and after.policies:
            work["grant"] = [call for policy in self.policies() for call in policy.commands()]
        return work

    def commands(self) -> list[str]:
        entry = self.change.state
        if self.change.only_groups:
            return [self.aws("eks update-access-entry", principalArn=entry.principal, kubernetesGroups=entry.groups)]
        return [command for commands in self.work().values() for command in commands]

    def halves(self) -> list["AccessEntryEditOp"]:
        """Return the making of the new entry, and then the removal of the old."""
        halves = replace(self.change, before=None), replace(self.change, after=None)
        return [AccessEntryEditOp(half, self.batch, self.place) for half in halves]

    @property
    def stale_until(self) -> str:
        """The time up to which an entry is the one to replace. A reverse has none: no role id comes back."""
        before, after = self.change.before, self.change.after
        if not before or not after or (after.created and (not before.created or after.created < before.created)):
            return ""
        return before.created or self.batch.origin.time
