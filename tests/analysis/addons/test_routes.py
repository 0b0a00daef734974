"""Objects that name further roles, and the calls that are made along those routes."""

import pytest

from idkit.render.fixes.cards import tried_words
from tests.analysis.addons.worlds import HOME, NOTHING, check, install, mended, rules, verdicts, words
from tests.support.manifests import container
from tests.support.policies import POD_IDENTITY, allow, trusts
from tests.support.world import World

TEAM = f"arn:aws:iam::{HOME}:role/team"
MAY_ASSUME = allow("sts:AssumeRole", TEAM)
SECRETS = f"arn:aws:secretsmanager:eu-west-1:{HOME}:secret:"
MISMATCH, NONE = ["trust-principal-mismatch"], ["controller-no-credentials"]


def team(world, trusted, *allows, **condition):
    world.aws.role("team", trusts(world.aws.arn(f"role/{trusted}"), **condition), *allows or [NOTHING])


def secrets(key, *allows, service="SecretsManager", **aws):
    install(world := World(), "external-secrets:v2.0.0", *allows)
    world.add("ClusterSecretStore", "", "aws", spec={"provider": {"aws": {"service": service, **aws}}})
    store = {"kind": "ClusterSecretStore", "name": "aws"}
    world.add("ExternalSecret", "shop", "db", spec={"secretStoreRef": store, "data": [{"remoteRef": {"key": key}}]})
    return world


@pytest.mark.parametrize(
    ("key", "granted", "aws", "verdict"),
    [
        ("live/db", "live/*", {}, "ok"),
        ("db", "live/db-??????", {"prefix": "live/"}, "ok"),
        ("live/db", "live/db-AbC123", {}, "scoped"),
        ("live/db", "live/db", {}, "doubtful"),
        ("live/db", "live/*", {"region": "us-east-1"}, "doubtful"),
        (SECRETS + "live/db-AbC123", "live/db-AbC123", {}, "ok"),
        (SECRETS.replace(HOME, "444455556666") + "live/db", "*", {}, "broken"),
    ],
)
def test_an_external_secret(key, granted, aws, verdict):
    result = check(secrets(key, allow("secretsmanager:*", SECRETS + granted), **aws))
    assert verdicts(result) == {"secretsmanager:GetSecretValue": verdict}


@pytest.mark.parametrize(
    ("policy", "actions", "tag", "value", "found"),
    [
        ("Simple", "sts:*", "esoNamespace", "shop", []),
        ("Simple", "sts:*", "esoNamespace", "hr", ["trust-condition-mismatch"]),
        ("Simple", "sts:*", "written", "yes", ["trust-condition-mismatch"]),
        ("Simple", "sts:AssumeRole", "esoStoreKind", "ClusterSecretStore", ["tag-session-missing"]),
        ("Custom", "sts:*", "team", "shop", []),
        ("None", "sts:*", "written", "yes", []),
    ],
)
def test_a_store_tags_its_own_sessions(policy, actions, tag, value, found):
    tags = {"sessionTags": [{"key": "written", "value": "yes"}], "customSessionTags": {"team": "shop"}}
    world = secrets("db", allow("sts:*"), role=TEAM, sessionTagsPolicy=policy, **tags)
    trust = trusts(world.aws.arn("role/it"), actions, StringEquals={f"aws:RequestTag/{tag}": value})
    world.aws.role("team", trust, allow("secretsmanager:*"))
    assert rules(check(world)) == found


@pytest.mark.parametrize(
    ("env", "verdict"),
    [
        ({}, "ok"),
        ({"AWS_STS_REGIONAL_ENDPOINTS": "legacy"}, "unknown"),
        ({"AWS_ENDPOINT_URL_STS": "https://sts.amazonaws.com"}, "broken"),
    ],
)
def test_the_global_endpoint_of_sts_is_in_another_region(env, verdict):
    install(world := World(), "app:1.0.0", MAY_ASSUME, env={"ASSUME_ROLE_ARN": TEAM, **env})
    team(world, "it", StringEquals={"aws:RequestedRegion": "eu-west-1"})
    assert check(world).verdict == verdict


def test_a_parameter_is_read_as_the_last_role_and_shows_in_its_own_namespace():
    world = secrets("/live/db", MAY_ASSUME, allow("ssm:*"), service="ParameterStore", role=TEAM)
    team(world, "it")
    for result in (check(world), check(world, namespace="shop")):
        assert [(finding.rule.name, finding.role) for finding in result.findings] == [("permission-missing", TEAM)]
        assert "parameter/live/db`" in words(result) and rules(mended(result)) == []


def mounting(world, by, *allows, **volume):
    trust = POD_IDENTITY if by == "agent" else world.irsa("shop", "orders")
    role = world.aws.role("orders", trust, *allows or [NOTHING])
    world.agent()
    (world.associate if by == "agent" else world.service_account)("shop", "orders", role)
    world.workload("shop", "orders", volumes=[{"name": "data", **volume}])


@pytest.mark.parametrize(
    ("by", "use_agent", "action", "found"),
    [
        ("irsa", "", "ssm:GetParameters", []),
        ("irsa", "", "ssm:GetParameter", ["permission-missing"]),
        ("agent", "true", "ssm:GetParameters", []),
        ("agent", "", "ssm:GetParameters", NONE),
        ("irsa", "true", "ssm:GetParameters", NONE),
    ],
)
def test_a_secret_provider_class_is_read_as_the_pod(by, use_agent, action, found):
    csi = {"driver": "secrets-store.csi.k8s.io", "volumeAttributes": {"secretProviderClass": "db"}}
    mounting(world := World(), by, allow(action), csi=csi)
    parameters = {"objects": "- objectName: db\n  objectType: ssmparameter\n", "usePodIdentity": use_agent}
    world.add("SecretProviderClass", "shop", "db", spec={"provider": "aws", "parameters": parameters})
    for result in (check(world), check(world, who="shop/orders")):
        assert (rules(result), rules(mended(result))) == (found, NONE if found == NONE else [])


@pytest.mark.parametrize(
    ("source", "options", "subjects"),
    [
        ("driver", [], ["system/it"]),
        ("pod", [], ["shop/orders"]),
        ("pod", ["prefix in/"], []),
        ("driver", ["no-sign-request"], []),
    ],
)
def test_a_mountpoint_volume(source, options, subjects):
    install(world := World(), "aws-mountpoint-s3-csi-driver:v2.0.0", kind="DaemonSet")
    reads = allow("s3:ListBucket"), allow("s3:GetObject", "arn:aws:s3:::data/in/*")
    mounting(world, "irsa", *reads[: 1 + bool(options)], persistentVolumeClaim={"claimName": "data"})
    csi = {"driver": "s3.csi.aws.com", "volumeAttributes": {"bucketName": "data", "authenticationSource": source}}
    claim = {"namespace": "shop", "name": "data"}
    world.add("PersistentVolume", "", "data", spec={"csi": csi, "claimRef": claim, "mountOptions": options})
    result = check(world)
    assert ([finding.subject for finding in result.findings], rules(mended(result))) == (subjects, [])


@pytest.mark.parametrize(("sent", "found"), [("id", []), ("other", ["trust-condition-mismatch"])])
def test_bindings_that_all_name_a_role_need_nothing_of_the_controller(sent, found):
    install(world := World(), "aws-load-balancer-controller:v2.13.0", MAY_ASSUME)
    team(world, "it", allow("elasticloadbalancing:*"), StringEquals={"sts:ExternalId": "id"})
    world.add("TargetGroupBinding", "shop", "web", spec={"iamRoleArnToAssume": TEAM, "assumeRoleExternalId": sent})
    assert rules(check(world)) == found


@pytest.mark.parametrize(("trusted", "found"), [("s3", []), ("other", MISMATCH)])
@pytest.mark.parametrize(("group", "namespace"), [("aws.upbound.io", ""), ("aws.m.upbound.io", "shop")])
def test_a_provider_config_is_broken_only_if_it_fails_for_every_provider(group, namespace, trusted, found):
    world = World()
    for name in ("ec2", "s3"):
        install(world, f"upbound/provider-aws-{name}:v2.0.0", MAY_ASSUME, name=name)
    team(world, trusted)
    spec = {"credentials": {"source": "IRSA"}, "assumeRoleChain": [{"roleARN": TEAM}]}
    world.add("ProviderConfig", namespace, "default", spec=spec)["apiVersion"] = f"{group}/v1beta1"
    result = check(world)
    assert (rules(result), len(result.answer.routes)) == (found, 1)


def test_web_identity_needs_the_token_that_pod_identity_lacks():
    install(world := World(), "upbound/provider-aws-s3:v2.0.0", by="agent")
    spec = {"credentials": {"source": "WebIdentity", "webIdentity": {"roleARN": TEAM}}}
    world.add("ProviderConfig", "", "default", spec=spec)
    assert rules(check(world)) == NONE


@pytest.mark.parametrize(
    ("args", "accounts", "trusted", "found"),
    [
        ([], {HOME: TEAM}, "it", []),
        ([], {HOME: TEAM}, "other", MISMATCH),
        ([], {"444455556666": TEAM}, "it", NONE),
        ([], None, "it", ["evidence-missing"]),
        (["--enable-carm=false"], {}, "it", []),
        (["--watch-namespace", "shop"], {}, "it", []),
    ],
)
def test_the_account_map_of_ack(args, accounts, trusted, found):
    home = {"ACK_SYSTEM_NAMESPACE": {"fieldRef": {"fieldPath": "metadata.namespace"}}}
    install(world := World(), "aws-controllers-k8s/s3-controller:1.0.0", MAY_ASSUME, args=args, env=home)
    team(world, trusted)
    world.add("Namespace", "", "shop", {"annotations": {"services.k8s.aws/owner-account-id": HOME}})
    if accounts is not None:
        world.add("ConfigMap", "system", "ack-role-account-map", data=accounts)
    assert rules(check(world)) == found


@pytest.mark.parametrize(("carm", "found"), [("false", MISMATCH), ("true", [*MISMATCH, "add-on-degraded"])])
def test_a_role_selector_of_ack(carm, found):
    args, env = ["--feature-gates", "$(GATES)", f"--enable-carm={carm}"], {"GATES": "IAMRoleSelector=true"}
    install(world := World(), "aws-controllers-k8s/s3-controller:1.0.0", MAY_ASSUME, args=args, env=env)
    team(world, "other")
    world.add("IAMRoleSelector", "", "all", spec={"arn": TEAM})
    assert rules(check(world)) == found


GATE = "--feature-gates=ObjectLevelWorkloadIdentity=true"


def flux(version, args, account):
    install(world := World(), f"ghcr.io/fluxcd/source-controller:v{version}", args=args)
    mounting(world, "irsa", emptyDir={})
    url = f"oci://{HOME}.dkr.ecr.us-east-1.amazonaws.com/charts/orders"
    world.add("OCIRepository", "shop", "chart", spec={"provider": "aws", "url": url, "serviceAccountName": account})
    return world


def test_a_flux_source_with_an_account_stalls_without_the_gate_unless_that_has_pull_secrets():
    world = flux("1.6.0", [], "orders")
    assert rules(check(world)) == ["evidence-missing"]
    world.add("Bucket", "shop", "files", spec={"provider": "aws", "serviceAccountName": "orders"})
    assert rules(check(world)) == [*NONE, "evidence-missing"]


@pytest.mark.parametrize(
    ("version", "args", "account", "caller"),
    [
        ("1.5.0", [], "orders", "it"),
        ("1.6.0", [GATE], "orders", "orders"),
        ("1.7.0", [GATE], "", "it"),
        ("1.7.0", [GATE, "--default-service-account=orders"], "", "orders"),
    ],
)
def test_a_flux_source(version, args, account, caller):
    (finding,) = (result := check(world := flux(version, args, account))).findings
    assert (finding.rule.name, finding.role) == ("permission-missing", world.aws.arn(f"role/{caller}"))
    assert f"arn:aws:ecr:us-east-1:{HOME}:repository/charts/orders" in finding.message and rules(mended(result)) == []


@pytest.mark.parametrize(
    ("path", "spec", "allowed", "found"),
    [
        ("/charts/", {}, "", ["add-on-degraded"]),
        ("/charts", {}, "charts/orders", []),
        ("/charts", {}, "images/*", ["add-on-degraded"]),
        ("", {}, "charts/orders", []),
        ("/charts", {"suspend": True}, "", ["add-on-degraded"]),
        ("/charts", {"type": "default"}, "", []),
        ("/charts", {"secretRef": {"name": "login"}}, "", []),
    ],
)
def test_a_helm_repository_of_flux(path, spec, allowed, found):
    pulls = allow(
        ["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"], f"arn:aws:ecr:us-east-1:{HOME}:repository/{allowed}"
    )
    policy = [allow("ecr:GetAuthorizationToken"), pulls] if allowed else [allow("sqs:SendMessage")]
    install(world := World(), "ghcr.io/fluxcd/source-controller:v1.6.0", *policy)
    url = f"oci://{HOME}.dkr.ecr.us-east-1.amazonaws.com{path}"
    world.add("HelmRepository", "shop", "charts", spec={"provider": "aws", "type": "oci", "url": url} | spec)
    assert rules(result := check(world)) == found
    assert all("`HelmRepository shop/charts`" in finding.message for finding in result.findings)
    assert rules(mended(result)) == []


def test_a_fix_that_leaves_out_unnamed_repositories_says_that_a_part_stays():
    install(world := World(), "ghcr.io/fluxcd/source-controller:v1.6.0", allow("sqs:SendMessage"))
    url = f"oci://{HOME}.dkr.ecr.us-east-1.amazonaws.com"
    world.add("HelmRepository", "shop", "charts", spec={"provider": "aws", "type": "oci", "url": url})
    (trial,) = check(world).trials.values()
    assert "a part of `add-on-degraded` stays" in tried_words(trial) and "gone" not in tried_words(trial)


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        (f"oci://{HOME}.dkr-ecr.us-east-1.on.aws/charts/orders", True),
        (f"oci://me:hunter2@{HOME}.dkr.ecr.us-east-1.amazonaws.com/charts/orders;sig=hunter2", True),
        (f"https://example.com/{HOME}.dkr.ecr.us-east-1.amazonaws.com/hunter2", False),
    ],
)
def test_the_address_of_a_flux_source(url, kept):
    install(world := World(), "ghcr.io/fluxcd/source-controller:v1.6.0", allow("sqs:SendMessage"))
    world.add("OCIRepository", "shop", "chart", spec={"provider": "aws", "url": url})
    result = check(world)
    assert [":repository/charts/orders`" in finding.message for finding in result.findings] == [True] * kept
    assert "hunter2" not in repr(result.snapshot)


@pytest.mark.parametrize("spec", [{"secretRef": {"name": "login"}}, {"suspend": True}])
def test_a_flux_source_that_needs_nothing_of_the_controller(spec):
    install(world := World(), "ghcr.io/fluxcd/source-controller:v1.6.0", allow("sqs:SendMessage"))
    url = f"oci://{HOME}.dkr.ecr.us-east-1.amazonaws.com/charts/orders"
    world.add("OCIRepository", "shop", "chart", spec={"provider": "aws", "url": url} | spec)
    assert rules(check(world)) == []


@pytest.mark.parametrize(
    ("kind", "metadata", "found"),
    [
        ("prometheus", {"awsRegion": "eu-west-1"}, MISMATCH),
        ("prometheus", {"query": "up"}, []),
        ("apache-kafka", {"sasl": "aws_msk_iam"}, MISMATCH),
        ("kafka", {"saslTokenProvider": "aws_msk_iam"}, MISMATCH),
        ("kafka", {"sasl": "plaintext"}, []),
    ],
)
def test_keda_triggers_that_sign_in_to_aws(kind, metadata, found):
    install(world := World(), "ghcr.io/kedacore/keda:2.17.2", MAY_ASSUME)
    team(world, "other")
    world.add("TriggerAuthentication", "shop", "aws", spec={"podIdentity": {"provider": "aws", "roleArn": TEAM}})
    trigger = {"type": kind, "metadata": metadata, "authenticationRef": {"name": "aws"}}
    world.add("ScaledObject", "shop", "worker", spec={"scaleTargetRef": {"name": "worker"}, "triggers": [trigger]})
    assert rules(check(world)) == found


def test_kube2iam_may_read_another_annotation():
    world = World(node_allows=[MAY_ASSUME])
    proxy = container("kube2iam", "jtblin/kube2iam:0.13.0", args=["--iam-role-key=example.com/role"])
    world.workload("kube-system", "kube2iam", "DaemonSet", [proxy], hostNetwork=True)
    team(world, "other")
    world.workload("shop", "orders", annotations={"example.com/role": "team"})
    assert [(finding.rule.name, finding.role) for finding in check(world).findings] == [(*MISMATCH, TEAM)]


def test_the_roles_of_argo_cd_are_said_to_be_unchecked():
    install(world := World(), "quay.io/argoproj/argocd:v3.0.0")
    assert any("Argo CD" in gap.what and "roleARN" in gap.why for gap in check(world).gaps)


def test_a_controller_is_found_by_its_pods_where_no_template_shows_it():
    world = secrets("db", role=TEAM)
    team(world, "another")
    world.workload("shop", "orders")
    del world.items["Deployment", "system", "it"]
    assert "trust-principal-mismatch" in rules(check(world))
