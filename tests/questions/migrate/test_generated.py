"""Over generated clusters: nothing that works is taken away, planning twice adds nothing, and rollback restores."""

import random

import pytest

from idkit.analysis.evidence import Evidence
from idkit.analysis.fixes.apply import apply
from idkit.analysis.fixes.order import rolled_back
from idkit.analysis.identity.identities import running_identities
from idkit.analysis.identity.reach import best_hop
from idkit.analysis.identity.requests import Action
from idkit.analysis.identity.walk import from_identity
from idkit.analysis.identity.workloads import all_workloads
from idkit.analysis.rules.pod_identity import check_agent
from tests.questions.migrate.clusters import as_read, cleaned_up, plan_of, state_of
from tests.support.inside import snapshot_in
from tests.support.manifests import container
from tests.support.policies import POD_IDENTITY, allow, deny, trusts
from tests.support.world import World
from tests.worlds import AWAY, HOME, KEYS, TOKEN, arn, kube2iam, opened, raised

ACTIONS = ("sqs:ListQueues", "sns:ListTopics", "s3:ListAllMyBuckets", "dynamodb:ListTables")
TARGETS = (arn("near"), arn("far", AWAY), arn("further", AWAY))


def rights(dice):
    chosen = [allow(action) for action in dice.sample(ACTIONS, 2)]
    chosen += [allow("sts:AssumeRole", target) for target in (*TARGETS[:2], "*") if dice.random() < 0.3]
    return chosen + [deny(dice.choice(ACTIONS))] * (dice.random() < 0.2)


def generate(seed):
    dice = random.Random(seed)
    world = World(hop_limit=dice.choice([1, 2, 2]), node_allows=rights(dice))
    data = world.account("data", AWAY)
    data.providers[world.issuer] = ["sts.amazonaws.com"]
    has_agent, has_kube2iam = dice.random() < 0.5, dice.random() < 0.3
    for wanted, step in ((has_agent, World.agent), (has_kube2iam, kube2iam)):
        if wanted:
            step(world)
    fargate = world.node(fargate=True)
    trusted = {(dice.choice([world.aws, world.aws, data]), f"role-{number}"): [] for number in range(3)}
    names = []
    for number in range(dice.randint(2, 7)):
        namespace, name = dice.choice(["shop", "ci"]), f"app-{number}"
        account = dice.choice([name, name, name, "shared", "default"])
        owner, role_name = dice.choice(list(trusted))
        role, trust = owner.arn(f"role/{role_name}"), trusted[owner, role_name]
        ways = ["irsa", "irsa", "by hand", "node", *["kube2iam"] * 2 * has_kube2iam]
        way = dice.choice(ways + ["agent"] * (has_agent and owner is world.aws))
        way = "node" if ("ServiceAccount", namespace, account) in world.items and way != "kube2iam" else way
        env = dice.choice([{}, {}, {}, {}, {"HTTP_PROXY": "http://proxy:3128"}, KEYS])
        if way in ("irsa", "by hand"):
            trust.append(world.irsa(namespace, account, owner))
            world.service_account(namespace, account, role)
            env = env | ({"AWS_ROLE_ARN": role, "AWS_WEB_IDENTITY_TOKEN_FILE": TOKEN} if way == "by hand" else {})
        elif way == "agent":
            trust.append(POD_IDENTITY)
            world.associate(namespace, account, role)
        elif way == "kube2iam":
            trust.append(trusts(world.node_role))
        world.workload(
            namespace,
            name,
            dice.choice(["Deployment", "StatefulSet"]),
            [container(name, env=env), *[container("shipper")] * (dice.random() < 0.3)],
            account=account,
            replicas=dice.randint(1, 2),
            nodes=[fargate] if way == "irsa" and dice.random() < 0.2 else [],
            annotations={"iam.amazonaws.com/role": role} if way == "kube2iam" else {},
        )
        names.append(f"{namespace}/{name}")
    roles = [owner.role(n, trust or trusts(world.node_role), *rights(dice)) for (owner, n), trust in trusted.items()]
    callers = [*roles, world.node_role, f"arn:aws:iam::{HOME}:root"]
    world.aws.role("near", [trusts(caller) for caller in dice.sample(callers, 2)])
    data.role("far", [trusts(caller) for caller in dice.sample(callers, 2)], allow("sts:AssumeRole", TARGETS[2]))
    data.role("further", trusts(TARGETS[1]))
    return opened(world), dice.choice([[], names, dice.sample(names, 2)])


def abilities(cluster):
    """Each running container's calls and hops that work."""
    evidence, found = Evidence(snapshot_in(cluster)), set()
    for identity in (
        identity for workload in all_workloads(evidence) for identity in running_identities(evidence, workload)
    ):
        walk, name = from_identity(identity), (identity.workload.subject, identity.container.name)
        cut_off = identity.credentials.source == "pod-identity" and any(check_agent(identity))
        if cut_off or not walk.works:
            continue
        found |= {(*name, action) for action in ACTIONS if walk.calling([Action(action)]).works}
        for hop in (best_hop(evidence, walk.caller, target) for target in TARGETS):
            found |= {(*name, hop.role)} if hop.works else set()
            found |= (
                {(*name, "via", hop.role)} if hop.works and best_hop(evidence, hop.session, TARGETS[2]).works else set()
            )
    return found


@pytest.mark.parametrize("seed", range(150))
def test_a_plan_takes_nothing_away_and_can_be_repeated_and_undone(seed):
    cluster, who = generate(seed)
    options = {"new_role": seed % 3 == 0}
    plan = plan_of(cluster.migrate(*who, **options))
    moved = as_read(plan.after)
    cleaned = cleaned_up(moved, *who)
    assert abilities(cluster) <= abilities(moved) <= abilities(cleaned)
    assert set(raised(cleaned.check(), "error")) <= set(raised(cluster.check(), "error"))

    assert [row["steps"] for row in moved.migrate(*who, **options).to_dict()["plan"] if row["steps"]] == []

    undone = apply(plan.after, (change for stage in rolled_back(plan.whole) for change in stage.changes))
    assert state_of(undone) == state_of(plan.before)
