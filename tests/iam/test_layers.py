"""The order of evaluation, and resource, trust and key policies."""

import pytest

from idkit.iam.simulate import simulate
from tests.iam.asking import (
    ALL,
    ALLOWED,
    DENY,
    EXPLICIT,
    HOME,
    IMPLICIT,
    NOTHING,
    OTHER,
    ROLE,
    ROOT,
    SESSION,
    USER,
    document,
    line,
    outcome,
    policy,
    statement,
)

DENY_ALL_CALLERS = policy("Deny", Principal="*")
THIS_ROLE = {"ArnEquals": {"aws:PrincipalArn": ROLE}}
PROVIDER = f"arn:aws:iam::{HOME}:oidc-provider/oidc.eks.eu-west-1.amazonaws.com/id/0A1B"
KEY = {"action": "kms:Decrypt", "resource": f"arn:aws:kms:eu-west-1:{HOME}:key/1234"}
ASSUME = {"action": "sts:AssumeRole", "resource": f"arn:aws:iam::{HOME}:role/target"}


def grants(name, kind="AWS", **elements):
    return policy(Principal={kind: name}, **elements)


@pytest.mark.parametrize(
    ("identity", "layers", "expected"),
    [
        ([], {}, IMPLICIT),
        ([NOTHING, ALL], {}, ALLOWED),
        ([ALL, DENY], {}, EXPLICIT),
        ([ALL], {"boundary": ALL, "session_policy": ALL, "scps": [[ALL]], "rcps": [[grants("*")]]}, ALLOWED),
        ([], {"boundary": ALL, "session_policy": ALL, "scps": [[ALL]], "rcps": [[grants("*")]]}, IMPLICIT),
        ([ALL], {"boundary": NOTHING}, IMPLICIT),
        ([ALL], {"session_policy": NOTHING}, IMPLICIT),
        ([ALL], {"session_policy": document()}, IMPLICIT),
        ([ALL], {"scps": [[ALL], [NOTHING, ALL]]}, ALLOWED),
        ([ALL], {"scps": [[ALL], [NOTHING], [ALL]]}, IMPLICIT),
        ([ALL], {"scps": [[ALL], []]}, IMPLICIT),
        ([ALL], {"rcps": [[policy("Deny", Principal="*", Action="sqs:*")]]}, ALLOWED),
        ([ALL], {"resource_policy": grants(OTHER)}, ALLOWED),
    ],
)
def test_layers(identity, layers, expected):
    assert outcome(*identity, **layers) == expected


@pytest.mark.parametrize(
    "layer",
    [{"boundary": DENY}, {"session_policy": DENY}, {"scps": [[ALL], [ALL, DENY]]}, {"rcps": [[DENY_ALL_CALLERS]]}],
)
def test_a_deny_in_any_layer_beats_a_direct_grant_and_a_missing_allow(layer):
    assert outcome(ALL, resource_policy=grants(SESSION), **layer) == EXPLICIT
    assert outcome(**layer) == EXPLICIT


@pytest.mark.parametrize("name", ["*", HOME, ROOT, ROLE, SESSION])
def test_a_resource_policy_denies_by_any_name_of_the_caller(name):
    assert outcome(ALL, resource_policy=policy("Deny", Principal={"AWS": name})) == EXPLICIT


@pytest.mark.parametrize("call", [{}, KEY])
@pytest.mark.parametrize(
    ("held", "needs_identity", "limited"),
    [
        (grants(HOME), True, True),
        (grants(ROOT), True, True),
        (grants(ROOT, Condition=THIS_ROLE), True, True),
        (grants(ROLE), False, True),
        (grants([ROOT, ROLE]), False, True),
        (grants(SESSION), False, False),
        (grants("*", Condition=THIS_ROLE), False, False),
        (policy(Principal="*"), False, False),
    ],
)
def test_what_a_principal_excuses(call, held, needs_identity, limited):
    same = call | {"resource_policy": held}
    foreign = same | {"resource_account": OTHER}
    assert outcome(**same) == (IMPLICIT if needs_identity else ALLOWED)
    assert (outcome(ALL, **same), outcome(ALL, **foreign), outcome(**foreign)) == (ALLOWED, ALLOWED, IMPLICIT)
    assert outcome(ALL, scps=[[NOTHING]], **same) == IMPLICIT
    for limit in ({"boundary": NOTHING}, {"session_policy": NOTHING}):
        assert outcome(ALL, **same, **limit) == (IMPLICIT if limited else ALLOWED)
        assert outcome(ALL, **foreign, **limit) == IMPLICIT


@pytest.mark.parametrize("call", [KEY, ASSUME, {"resource_account": OTHER}])
@pytest.mark.parametrize(
    "held",
    [
        None,
        grants(OTHER),
        grants(ROLE[:-1] + "*"),
        grants(SESSION.replace("nightly", "*")),
        grants(SESSION + "2"),
        grants(SESSION.replace("billing", "Billing")),
        grants(ROLE.replace("billing", "Billing")),
        grants(ROLE.replace("teams/", "")),
        grants(ROOT.replace(":aws:", ":aws-cn:")),
        grants("AROAEXAMPLEDELETED123"),
        grants(ROLE, "Federated"),
        grants("*", "Service"),
        grants(""),
    ],
)
def test_keys_roles_and_other_accounts_must_name_the_caller(call, held):
    assert outcome(ALL, resource_policy=held, **call) == IMPLICIT


def test_only_a_key_policy_needs_a_resource():
    held = grants(ROLE, Resource=None)
    assert outcome(ALL, resource_policy=held, **KEY) == IMPLICIT
    repository = {"action": "ecr:BatchGetImage", "resource": f"arn:aws:ecr:eu-west-1:{OTHER}:repository/app"}
    assert outcome(ALL, resource_policy=held, **repository) == ALLOWED


def test_an_identity_deny_counts_where_the_key_policy_does_not_delegate():
    assert outcome(DENY, resource_policy=grants(ROLE), **KEY) == EXPLICIT


@pytest.mark.parametrize(
    ("action", "resource"), [("kms:ListKeys", "*"), ("iam:GetPolicy", "arn:aws:iam::aws:policy/ReadOnlyAccess")]
)
def test_calls_that_no_resource_policy_guards(action, resource):
    assert outcome(ALL, action=action, resource=resource) == ALLOWED


@pytest.mark.parametrize(
    ("name", "identity", "more", "expected"),
    [
        (ROLE, [], {}, ALLOWED),
        (ROOT, [], {}, IMPLICIT),
        (ROOT, [ALL], {}, ALLOWED),
        (ROLE, [DENY], {}, EXPLICIT),
        (ROLE, [], {"resource_account": OTHER}, IMPLICIT),
        (ROLE, [], {"boundary": NOTHING}, IMPLICIT),
        (USER, [], {"boundary": NOTHING, "principal": USER}, IMPLICIT),
        (ROLE, [ALL], {"action": "sts:TagSession"}, IMPLICIT),
        (ROLE, [ALL], {"action": "sts:SetSourceIdentity"}, IMPLICIT),
        (USER, [ALL], {"resource": ROLE}, IMPLICIT),
        (ROLE, [], {"resource": ROLE}, ALLOWED),
    ],
)
def test_trust(name, identity, more, expected):
    trust = grants(name, Action="sts:AssumeRole", Resource=None)
    assert outcome(*identity, resource_policy=trust, **ASSUME | more) == expected


@pytest.mark.parametrize(
    ("caller", "kind"),
    [(PROVIDER, "Federated"), ("accounts.google.com", "Federated"), ("pods.eks.amazonaws.com", "Service")],
)
def test_providers_and_services_face_only_the_resource_side(caller, kind):
    call = ASSUME | {"principal": caller}
    assert outcome(resource_policy=grants(caller, kind), scps=[[DENY]], **call) == ALLOWED
    assert outcome(resource_policy=grants("*"), **call) == ALLOWED
    assert outcome(resource_policy=grants(caller, kind), rcps=[[DENY_ALL_CALLERS]], **call) == EXPLICIT
    for other in (grants(ROOT), grants(caller + "2", kind), grants(caller)):
        assert outcome(ALL, resource_policy=other, **call) == IMPLICIT


@pytest.mark.parametrize(
    ("caller", "listed", "boundary", "expected"),
    [
        (SESSION, [ROOT, ROLE, SESSION], None, ALLOWED),
        (SESSION, [ROOT, ROLE, SESSION], ALL, EXPLICIT),
        (SESSION, [ROOT, ROLE], None, EXPLICIT),
        (SESSION, [ROLE, SESSION], None, EXPLICIT),
        (SESSION, [ROOT, SESSION], None, EXPLICIT),
        (USER, [HOME, USER], None, ALLOWED),
        (USER, [HOME], None, EXPLICIT),
        (ROOT, [ROOT], None, ALLOWED),
    ],
)
def test_not_principal(caller, listed, boundary, expected):
    held = document(statement("Deny", NotPrincipal={"AWS": listed}))
    assert outcome(ALL, principal=caller, resource_policy=held, boundary=boundary) == expected


def test_a_session_without_its_path_is_resolved_by_account_and_name():
    assert outcome(resource_policy=grants(ROLE), context={}) == ALLOWED
    assert outcome(resource_policy=grants(ROLE.replace(HOME, OTHER)), context={}) == IMPLICIT


def test_a_named_user_passes_its_boundary():
    assert outcome(principal=USER, resource_policy=grants(USER), boundary=NOTHING) == ALLOWED


def test_the_root_user_needs_no_policy_but_is_bound_by_scps():
    assert outcome(principal=ROOT) == ALLOWED
    assert outcome(principal=ROOT, scps=[[NOTHING]]) == IMPLICIT
    assert outcome(principal=ROOT, resource_account=OTHER) == IMPLICIT


@pytest.mark.parametrize(
    ("caller", "expected"),
    [
        (f"arn:aws:iam::{HOME}:role/aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS", ALLOWED),
        (f"arn:aws:sts::{HOME}:assumed-role/AWSServiceRoleForAmazonEKS/eks", ALLOWED),
        (f"arn:aws:iam::{HOME}:role/service-role/lambda", EXPLICIT),
    ],
)
def test_guardrails_skip_service_linked_roles(caller, expected):
    assert outcome(ALL, principal=caller, scps=[[DENY]], rcps=[[DENY_ALL_CALLERS]]) == expected


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        *((f"{service}:Get", EXPLICIT) for service in ("s3", "sts", "kms", "sqs", "secretsmanager")),
        ("kms:RetireGrant", ALLOWED),
        ("madeup:Get", ALLOWED),
    ],
)
def test_rcps_bind_only_listed_services(action, expected):
    assert outcome(ALL, action=action, rcps=[[DENY_ALL_CALLERS]]) == expected


def test_get_caller_identity_cannot_be_denied():
    assert outcome(DENY, action="sts:GetCallerIdentity", resource="*", scps=[[DENY]]) == ALLOWED


@pytest.mark.parametrize("partition", ["aws-cn", "aws-us-gov", "aws-iso-b", "aws-eusc"])
@pytest.mark.parametrize("name", [HOME, ROOT, ROLE, SESSION])
def test_every_partition(partition, name):
    text = line(ALL, resource_policy=grants(name), **ASSUME).replace("arn:aws:", f"arn:{partition}:")
    assert [decision.outcome for decision in simulate(text)] == [ALLOWED]
