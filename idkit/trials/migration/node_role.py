"""Leaving the node's role: which of its rights are the application's."""

from typing import NamedTuple

from idkit.chain.agents import meant_for_node_role
from idkit.chain.callers import identity_policies
from idkit.chain.evidence import Evidence, remembered
from idkit.chain.seats import running_seats
from idkit.chain.units import all_units
from idkit.changes.model import Attachment, Change, InlinePolicyEdit
from idkit.changes.trust import document, one_or_many
from idkit.iam.arn import account_of, name_of
from idkit.iam.document import Statement, statements, texts

_NODE_POLICIES = (
    "AmazonEKSWorkerNodePolicy",
    "AmazonEKSWorkerNodeMinimalPolicy",
    "AmazonEKS_CNI_Policy",
    "AmazonEKS_CNI_IPv6_Policy",
    "AmazonEC2ContainerRegistryReadOnly",
    "AmazonEC2ContainerRegistryPullOnly",
    "AmazonSSMManagedInstanceCore",
)
_NODE_ACTIONS = ("eks-auth:", "ec2:assignipv6addresses", "ec2:assignprivateipaddresses", "ssmmessages:", "ec2messages:")


class Right(NamedTuple):
    """A statement of the node's role, or one of AWS's policies as a whole."""

    name: str  # policy#number, or the policy's name
    statement: Statement | None = None
    policy: str = ""

    @property
    def summary(self) -> str:
        if self.statement is None:
            return "AWS's managed policy"
        actions = ", ".join(texts(self.statement.get("Action"))) or "all but some actions"
        condition = ", on a condition" if self.statement.get("Condition") else ""
        return (
            f"{self.statement.get('Effect')} {actions} on {', '.join(texts(self.statement.get('Resource')))}{condition}"
        )

    @property
    def optional(self) -> bool:
        """A Deny always comes along, or the new role could do more than the old."""
        return self.statement is None or self.statement.get("Effect") == "Allow"


def application_rights(evidence: Evidence, role: str) -> list[Right] | None:
    """None where some of the role's own policies weren't read."""
    rights = []
    for policy in identity_policies(evidence, role):
        if name_of(policy.arn) in _NODE_POLICIES:
            continue
        if account_of(policy.arn) == "aws":
            rights.append(Right(name_of(policy.arn), policy=policy.arn))
            continue
        if policy.document is None:
            return None
        for number, statement in enumerate(statements(policy.document), 1):
            if kept := _without_node_actions(statement):
                rights.append(Right(f"{policy.name.rpartition(' ')[2]}#{number}", kept))
    return rights


def _without_node_actions(statement: Statement) -> Statement | None:
    kept = {key: value for key, value in statement.items() if key != "Sid"}  # ids of several policies may clash
    if "Action" not in statement or statement.get("Effect") != "Allow":
        return kept
    actions = [action for action in texts(statement["Action"]) if not action.lower().startswith(_NODE_ACTIONS)]
    return kept | {"Action": one_or_many(actions)} if actions else None


@remembered
def leaning_on(evidence: Evidence, role: str) -> list[str]:
    """The workloads that get this node role, but for the agents that are meant to."""
    quiet = Evidence(evidence.snapshot)  # a hint is no reason to read the whole cluster's instances
    units = (unit for unit in all_units(quiet) if not meant_for_node_role(unit.name, unit.spec))
    return [u.subject for u in units if any(seat.credentials.role == role for seat in running_seats(quiet, u))]


def carry_over(role: str, rights: list[Right]) -> list[Change]:
    listed = [right.statement for right in rights if right.statement]
    inline = [InlinePolicyEdit(role, "from-node-role", before=None, after=document(*listed))] if listed else []
    return [*inline, *(Attachment(role, right.policy) for right in rights if right.policy)]
