"""Properties of every client in the catalogue."""

from pathlib import Path

import pytest
import yaml

from idkit.model import changes as m
from idkit.model.addons import CATALOG, SDKS, candidates, clients_in, repository, sdk_in
from idkit.model.addons.model import MECHANISMS, version_of
from idkit.questions.answers.result import Result
from idkit.questions.calls import Can
from idkit.questions.set_up import SetUp
from tests.analysis.addons.worlds import check, install, rules, words
from tests.support.manifests import container
from tests.support.world import World
from tests.worlds import KEYS, opened, snapshot_of

EXAMPLES = yaml.safe_load(Path(__file__).with_name("clients.yaml").read_text())
CLIENTS = [client for client in CATALOG.values() if client.category]
BY = {"irsa": "irsa", "pod-identity": "agent"}
each_client = pytest.mark.parametrize("client", CLIENTS, ids=lambda client: client.key)


def version(text):
    return version_of(f"image:{text}")


def just_before(text):
    numbers = list(version(text).numbers)
    last = max(at for at, number in enumerate(numbers) if number)
    return ".".join(map(str, [*numbers[:last], numbers[last] - 1, *[99] * (len(numbers) - last - 1)]))


def supports(client):
    return [(part, name, support) for part in client.parts for name in MECHANISMS if (support := part.support(name))]


def newest_without(part, support):
    return part.checked if support.never else just_before(support.since[0])


def unable(mechanism):
    """An image of each program, in the newest version that lacks the mechanism."""
    return [
        f"{repository(EXAMPLES[client.key]['images'][0])}:{newest_without(part, support)}"
        for client in CLIENTS
        for part, name, support in supports(client)
        if client.is_program and part.images and name == mechanism and not support.seen
    ]


def test_there_are_sixty_clients_each_with_examples_and_a_key_of_its_own():
    data = Path(__file__).parents[3] / "idkit/model/data"
    keys = [key for path in data.glob("clients/*.yaml") for key in yaml.safe_load(path.read_text())]
    assert sorted(keys) == sorted(EXAMPLES)
    assert len(keys) >= 60
    assert not {path.stem for path in data.glob("addons/*.yaml")} & set(keys)


@pytest.mark.parametrize("client", CATALOG.values(), ids=CATALOG)
def test_every_fact_has_a_source(client):
    facts = [*(support for _, _, support in supports(client)), client.use_role, client.debug, *client.pitfalls]
    sources = [*(fact.source for fact in facts if fact), *client.recognised_from]
    assert client.recognised_from or not (client.signs or any(part.images for part in client.parts))
    assert all(source and client.link(source).startswith("https://") for source in sources)
    assert client.sdk in ("", *(sdk.key for sdk in SDKS))


@each_client
def test_ranges_are_ordered(client):
    for part, name, support in supports(client):
        assert [bool(support.since), bool(support.seen), support.never].count(True) == 1
        assert support.never <= bool(part.checked)
        assert list(support.since) == sorted(set(support.since), key=version)
        for first in support.since:
            assert [part.can_use(name, version(each)) for each in (just_before(first), first)] == [False, True]
        if support.seen:
            assert part.can_use(name, version(just_before(support.seen))) is None
        assert part.can_use(name, version("999.0.0")) is (None if support.never else True)
        assert part.can_use(name, None) is None
    assert all(version(bad.since) < version(bad.before) for bad in client.pitfalls if bad.since)


@each_client
def test_its_examples_are_it_and_nothing_else(client):
    images, lines = (EXAMPLES[client.key].get(kind, []) for kind in ("images", "lines"))
    assert images or lines
    assert (bool(images), bool(lines)) == (any(part.images for part in client.parts), bool(client.signs))
    assert [candidates(image, "app") for image in images] == [[client]] * len(images)
    assert [clients_in(line) for line in lines] == [[client]] * len(lines)


@pytest.mark.parametrize(
    "image", ["corp/airflow:1.0.3", "corp/registry:2.1.0", "cp-schema-registry:7.8.0", "grafana/tempo-query:2.4.0"]
)
def test_a_lookalike_is_no_client(image):
    assert candidates(image, "app") == []


def test_a_program_is_named_before_its_sdk_however_the_line_is_wrapped():
    line = "error fetching AWS KMS\n  wrapping key information: NoCredentialProviders"
    assert [client.key for client in clients_in(line)] == ["vault", "go-v1"]
    assert clients_in("renewal-gateway: GET /healthz 403 Access Denied") == []


def test_each_user_agent_gives_its_own_line_of_releases():
    agents = [(sdk, part, agent) for sdk in SDKS for part in sdk.parts for agent in part.agents]
    for sdk, part, agent in agents:
        first = part.pod_identity.since[0]
        assert sdk_in(f"[{agent}{first} os/linux]") == (sdk, part, version(first))


def test_eight_languages_have_a_package_with_a_minimum():
    packages = [package for sdk in SDKS for part in sdk.parts if part.pod_identity for package in part.packages]
    kinds = {package.removeprefix("pkg:").partition("/")[0] for package in packages}
    assert kinds == {"golang", "pypi", "maven", "npm", "nuget", "cargo", "gem", "composer"}


@pytest.mark.parametrize("by", ["irsa", "agent", ""])
def test_current_releases_raise_no_alarm(by):
    world, mechanism = World(), "pod-identity" if by == "agent" else by
    for client in CLIENTS:
        if not any(support.never and name == mechanism for _, name, support in supports(client)):
            for image in EXAMPLES[client.key].get("images", [])[:1]:
                install(world, image, name=client.key, by=by)
    assert rules(check(world)) == []


@pytest.mark.parametrize("mechanism", BY)
def test_a_version_without_its_mechanism_is_a_warning_that_gives_the_source(mechanism):
    world, images = World(), unable(mechanism)
    for number, image in enumerate(images):
        install(world, image, name=f"it{number}", by=BY[mechanism])
    findings = [finding for finding in check(world).findings if finding.severity != "info"]
    assert {finding.subject for finding in findings} == {f"system/it{number}" for number in range(len(images))}
    assert {(finding.rule.name, "https://" in finding.advice) for finding in findings} == {("add-on-degraded", True)}


@pytest.mark.parametrize(
    ("image", "by", "env", "raised"),
    [
        ("amazon/aws-cli:2.13.0", "agent", {}, ["sdk-too-old"]),
        ("hashicorp/vault:1.14.0", "irsa", {}, ["add-on-degraded"]),
        ("hashicorp/vault:1.14.0", "agent", {}, []),
        ("prom/prometheus:v3.7.0", "irsa", {}, []),  # only its EC2 discovery is harmed
        ("grafana/tempo:latest", "agent", {}, []),
        ("percona-pgbackrest:2.58.0", "agent", {"PGBACKREST_REPO1_S3_KEY_TYPE": "web-id"}, ["add-on-degraded"]),
        ("percona-pgbackrest:2.58.0", "irsa", {"PGBACKREST_REPO1_S3_KEY_TYPE": "web-id"}, []),
        ("registry:2.8.3", "irsa", {"REGISTRY_STORAGE_S3_ACCESSKEY": "own"}, []),
        ("registry:2.8.3", "irsa", KEYS, []),  # without them it would stop working
        ("registry:3.0.0", "irsa", KEYS, ["static-keys-win"]),
    ],
)
def test_releases_and_settings(image, by, env, raised):
    install(world := World(), image, by=by, env=env)
    assert rules(check(world)) == raised


def test_a_mechanism_that_it_also_lacks_is_not_advised():
    install(world := World(), "goharbor/registry-photon:v2.14.1", by="agent")
    assert rules(result := check(world)) == ["add-on-degraded"]
    assert "IRSA" not in words(result)


@pytest.mark.parametrize(
    "images", [["shop/orders:1.0.0", "aws-sigv4-proxy:1.7"], ["prom/prometheus:v2.45.0", "thanos:v0.38.0"]]
)
def test_the_role_may_be_for_another_container(images):
    install(world := World(), images[0], by="agent")
    world.workload("system", "it", containers=list(map(container, ("it", "beside"), images)))
    assert not [finding for finding in check(world).findings if "Pod Identity" in finding.message]


def starting_with(image, by):
    install(world := World(), "shop/orders:1.0.0", by=by)
    world.items = {key: item for key, item in world.items.items() if key[1] != "system" or key[0] == "ServiceAccount"}
    world.workload("system", "it", initContainers=[container("first", image)])
    return world


def test_a_client_counts_in_an_init_container():
    cluster = opened(starting_with("amazon/aws-secrets-manager-secret-sidecar:v0.1.4", "agent"))
    assert cluster.check().verdict == "ok"  # it may have keys, or need none
    first = cluster.explain("NoCredentialProviders", "system/it/first").to_dict()["findings"][0]
    assert (first["rule"], "0.1.4, which" in first["message"]) == ("sdk-too-old", True)


def test_an_old_aws_cli_in_an_init_container_keeps_the_pod_from_pod_identity():
    assert rules(check(starting_with("amazon/aws-cli:2.13.0", "agent"))) == ["sdk-too-old"]
    (row,) = opened(starting_with("amazon/aws-cli:2.13.0", "irsa")).migrate().to_dict()["plan"]
    assert row["status"] == "blocked"


@pytest.mark.parametrize("by", ["irsa", "agent", ""])
def test_an_init_container_raises_no_alarm(by):
    for image in ("public.ecr.aws/karpenter/controller:1.6.1", "grafana/loki:3.5.0", "amazon/aws-cli:2.27.0"):
        assert rules(check(starting_with(image, by))) == [], image


@pytest.mark.parametrize(
    ("image", "links"),
    [
        ("grafana/tempo:2.6.0", {m.AssociationEdit}),
        ("grafana/tempo:2.5.0", {m.AnnotationEdit}),
        ("goharbor/registry-photon:v2.14.1", set()),
    ],
)
def test_a_new_role_comes_by_a_mechanism_that_it_can_use(image, links):
    world = World()
    world.agent()
    world.aws.providers.clear()  # which makes Pod Identity the first choice
    install(world, image, by="")
    result = Result(snapshot_of(world), Can("system/it", ("s3:GetObject",), ("arn:aws:s3:::traces/one",)))
    assert rules(result)
    kinds = {type(change) for finding in result.findings for change in finding.changes}
    assert kinds & {m.AssociationEdit, m.AnnotationEdit} == links


def test_a_version_without_pod_identity_blocks_its_move():
    world, images = World(), unable("pod-identity")
    for number, image in enumerate(images):
        install(world, image, name=f"it{number}")
    assert [row["status"] for row in opened(world).migrate().to_dict()["plan"]] == ["blocked"] * len(images)


@pytest.mark.parametrize(
    ("images", "sure"), [(["grafana/tempo:2.6.0"], True), (["shop/orders:1.0.0", "aws-sigv4-proxy:1.10"], False)]
)
def test_a_new_enough_sidecar_says_nothing_of_the_application(images, sure):
    install(world := World(), images[0])
    world.workload("system", "it", containers=list(map(container, ("it", "beside"), images)))
    (row,) = opened(world).migrate().to_dict()["plan"]
    assert (row["status"], not row["caveats"]) == ("ready", sure)


@pytest.mark.parametrize(("image", "annotates"), [("registry:2.8.3", False), ("registry:3.0.0", True)])
def test_the_guide_annotates_only_what_can_use_irsa(image, annotates):
    install(world := World(), image, by="")
    tasks = Result(snapshot_of(world), SetUp("system/it")).answer.tasks
    assert any(isinstance(change, m.AnnotationEdit) for task in tasks for change in task.changes) == annotates
