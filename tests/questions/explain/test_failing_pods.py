"""A pod that is down, or whose log holds an error of AWS's, is looked at. No limit hides a fault."""

import pytest

import idkit
from idkit.questions.answers.result import Result
from idkit.questions.set_up import SetUp
from tests.analysis.rules import helpers
from tests.analysis.rules.test_incidents import INCIDENTS
from tests.failures import SESSION, crashed, denial, dumped, event, pods, unready
from tests.support.inside import snapshot_in
from tests.support.manifests import owned_by
from tests.support.policies import allow, trusts
from tests.support.scenarios import SCENARIOS
from tests.worlds import OBJECT, READ, arn, irsa, opened, plain, pod_identity, raised, world_after

WRITE = allow("s3:PutObject", "arn:aws:s3:::granted/*")
BARE = "AccessDenied: Access Denied\n\tstatus code: 403, request id: 8QW3, host id: c2FtcGxl"
ERRORS = [
    BARE,
    denial(resource="arn:aws:s3:::other/a.csv"),
    denial("sqs:SendMessage", "arn:aws:sqs:eu-west-1:111122223333:jobs"),
    denial(resource="arn:aws:s3:::granted/0.csv").replace("identity-based", "service control"),
    "Unable to locate credentials",
    "Not authorized to perform sts:AssumeRoleWithWebIdentity",
    'Post "https://sqs.eu-west-1.amazonaws.com/": context deadline exceeded',
    "boot error: no usable AWS creds",
]
OLD_SDK = (
    "botocore.exceptions.CredentialRetrievalError: Error when retrieving credentials from container-role: "
    "Unsupported host '169.254.170.23'.  Can only retrieve metadata from these hosts: 169.254.170.2, localhost"
)
NOISE = 'INFO uploaded to s3\npanic: nil map\n{"code":"Forbidden","msg":"Access Denied"}\nerror: Unauthorized'


def cured(count, caller=SESSION):
    return [denial(resource=f"arn:aws:s3:::granted/{number}.csv", caller=caller) for number in range(count)]


def logging(folder, lines, *steps):
    world = world_after(irsa(READ, WRITE), *steps)
    path = f"pods/logs/shop/{pods(world)[0]['metadata']['name']}/orders.log"
    return idkit.open(dumped(world, folder, **{path: "".join(f"2026-03-02T12:00:00Z {line}\n" for line in lines)}))


@pytest.mark.parametrize("steps", [[], [crashed("")]], ids=["running", "down"])
@pytest.mark.parametrize("error", ERRORS)
def test_an_error_in_a_log_is_never_ok_however_many_cured_ones_stand_around_it(tmp_path, error, steps):
    for count in (0, 30, 120):
        cluster = logging(tmp_path / str(count), [*cured(count), error, *cured(count)], *steps)
        assert "ok" not in (cluster.check().verdict, cluster.check("shop/orders").verdict), count


@pytest.mark.parametrize("count", [30, 300])
def test_one_denial_on_many_keys_leaves_room_for_another(tmp_path, count):
    for number, error in enumerate(ERRORS[1:3]):
        cluster = logging(tmp_path / str(number), [*cured(count), error])
        for report in (cluster.check(), cluster.explain(who="shop/orders")):
            assert raised(report, "error") == ["permission-missing"]


def test_a_running_pod_with_cured_errors_or_none_of_aws_is_quiet(tmp_path):
    cluster = logging(tmp_path, [*cured(30), *NOISE.splitlines()])
    assert raised(cluster.check()) == raised(cluster.can("shop/orders", "s3:GetObject", OBJECT)) == []


def test_what_a_limit_cuts_off_is_unknown_in_a_saved_snapshot_too(tmp_path):
    cluster = logging(tmp_path / "dump", cured(101))
    assert cluster.check().verdict == idkit.open(cluster.save(tmp_path / "saved.json")).check().verdict == "unknown"


@pytest.mark.parametrize("lines", [None, ["panic: nil map"], cured(1)], ids=["no log", "not AWS's", "cured"])
def test_a_pod_that_nothing_explains_warns_and_is_unknown_when_asked_about(tmp_path, lines):
    cluster = logging(tmp_path, lines, crashed("")) if lines else opened(world_after(irsa(READ), crashed("")))
    assert (raised(cluster.check(), "warning"), cluster.check().verdict) == (["workload-failing"], "ok")
    for report in (cluster.check("shop/orders"), cluster.can("shop/orders", "s3:GetObject", OBJECT)):
        assert (raised(report), report.verdict) == (["workload-failing"], "unknown")


def test_another_calls_denial_only_warns_about_an_allowed_one(tmp_path):
    report = logging(tmp_path, ERRORS[2:3], crashed("")).can("shop/orders", "s3:GetObject", OBJECT)
    assert (raised(report, "warning"), report.verdict) == (["permission-missing"], "ok")


@pytest.mark.parametrize("steps", [[], [crashed("")]], ids=["running", "down"])
@pytest.mark.parametrize("error", [*ERRORS, OLD_SDK])
def test_a_move_is_not_done_while_a_log_holds_an_error(tmp_path, error, steps):
    world = world_after(pod_identity(READ, WRITE), *steps)
    log = {f"pods/logs/shop/{pods(world)[0]['metadata']['name']}/orders.log": error}
    cluster = idkit.open(dumped(world, tmp_path, **log))
    plan, checked = cluster.migrate(), cluster.check("shop/orders")
    (row,) = plan.to_dict()["plan"]
    assert (row["status"], plan.verdict, raised(plan, "error")) == (
        "blocked",
        checked.verdict,
        raised(checked, "error"),
    )
    assert "move.rollback.sh" in row["reasons"][-1]


@pytest.mark.parametrize("error", [*ERRORS, *cured(1)])
def test_a_set_up_is_not_verified_while_a_log_holds_an_error(tmp_path, error):
    cluster = logging(tmp_path, [error])
    assert Result(snapshot_in(cluster), SetUp("shop/orders")).verdict == cluster.check("shop/orders").verdict


@pytest.mark.parametrize("steps", [[], [crashed("")]], ids=["running", "down"])
def test_the_headline_names_a_denied_call_that_is_allowed_by_now(tmp_path, steps):
    assert "s3:PutObject" in logging(tmp_path / "fixed", cured(1), *steps).check("shop/orders").headline
    cluster = logging(tmp_path / "tried", ERRORS[2:3], *steps)
    report = cluster.after(cluster.check("shop/orders")).check("shop/orders")
    assert report.verdict == "ok" and "sqs:SendMessage" in report.headline


def test_a_fleet_looks_at_its_members_failing_pods(tmp_path):
    logging(tmp_path / "one", [BARE], crashed(""))
    logging(tmp_path / "two", ["INFO fine"])
    report = idkit.open([tmp_path / "one", tmp_path / "two"]).check().to_dict()
    assert [cluster["verdict"] for cluster in report["clusters"]] == ["unknown", "ok"]


def test_a_fix_of_another_workload_does_not_cure_a_bare_refusal(tmp_path):
    cluster = logging(tmp_path, [BARE], irsa(READ, name="carts", trusted="old"))
    assert cluster.after(cluster.check()).check().verdict == "unknown"


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda pod, now: None, ["workload-failing"]),
        (lambda pod, now: pod["metadata"].update(creationTimestamp=now), []),
        (lambda pod, now: pod["metadata"].update(deletionTimestamp=now), []),
        (lambda pod, now: pod["spec"].pop("nodeName"), []),
    ],
    ids=["stuck", "starting", "terminating", "unscheduled"],
)
def test_an_unready_pod_is_down_only_once_it_had_time_to_start(change, found):
    world = world_after(irsa(READ), plain("later"), plain("last"))
    unready(pods(world)[0], "Pending")
    change(pods(world)[0], world.now())
    assert raised(opened(world).check()) == found


def ended(*outcomes, owned=True):
    """Jobs of the CronJob that have left no pod, the oldest first."""

    def step(world):
        cron_job = world.items["CronJob", "shop", "orders"]
        for number, outcome in enumerate(outcomes):
            meta = {"ownerReferences": owned_by(cron_job)} if owned else {}
            status = {"conditions": [{"type": outcome, "status": "True"}]}
            world.add(
                "Job", "shop", f"orders-{number}", meta, spec=cron_job["spec"]["jobTemplate"]["spec"], status=status
            )

    return step


@pytest.mark.parametrize("outcomes", [["Failed"], ["Complete", "Failed"], ["Failed", "Complete"], ["Complete"]])
def test_a_last_job_that_failed_and_left_no_pod_is_failing(outcomes):
    cluster = opened(world_after(irsa(READ, kind="CronJob"), ended(*outcomes)))
    found = ["workload-failing"] if outcomes[-1] == "Failed" else []
    assert raised(cluster.check(), "warning") == raised(cluster.check("shop/orders"), "unknown") == found


def test_a_failed_job_without_a_pod_counts_only_if_it_wants_aws():
    own = opened(world_after(irsa(READ, kind="CronJob"), ended("Failed", owned=False)))
    assert raised(own.check(), "warning") == ["workload-failing"]
    assert raised(opened(world_after(plain(kind="CronJob"), ended("Failed"))).check()) == []


@pytest.mark.parametrize(("reason", "found"), [("MissingIAMPermissions", ["permission-missing"]), ("FailedMount", [])])
def test_a_ready_pods_event_counts_unless_it_is_about_its_start(reason, found):
    world = world_after(irsa(READ, WRITE))
    for message in (ERRORS[2], *cured(1)):
        world.warn(pods(world)[0], reason, message)
        assert raised(opened(world).check()) == (found if message == ERRORS[2] else [])


def test_a_denied_tag_session_that_both_sides_allow_points_to_the_open_condition():
    actions, target = ["sts:AssumeRole", "sts:TagSession"], arn("reader")
    world = world_after(pod_identity(allow(actions, target)))
    wanted = {"Action": actions, "Condition": {"StringEquals": {"sts:ExternalId": "wanted"}}}
    world.aws.role("reader", trusts(arn("orders")) | wanted)
    report = opened(world).explain(denial("sts:TagSession", target).partition(" because")[0], "shop/orders")
    assert raised(report)[0] == "trust-condition-mismatch" and "tag-session-missing" not in raised(report)


def test_a_pod_that_wants_no_aws_may_crash():
    report = opened(world_after(plain(), crashed("panic: nil map"))).check()
    assert raised(report) == []
    assert "1 is failing" in report.headline


def with_cured_failures(world, count):
    """A further workload, with an Event for each of many calls that it was denied and is allowed by now."""
    kinds = {kind for kind, _, _ in world.items}
    irsa(allow("s3:*"), name="mended", namespace="mended")(world)
    world.items = {key: item for key, item in world.items.items() if key[0] in kinds}  # an unread kind stays so
    for message in cured(count, SESSION.replace("orders", "mended")):
        event(message)(world)
    return world


def verdict_of(world, ask):
    return ask(helpers.opened(helpers.snapshot_of(world))).verdict


@pytest.mark.lab
def test_cured_failures_turn_no_scenarios_fault_into_ok():
    scenarios = [(name, make, lambda cluster: cluster.check()) for name, make in SCENARIOS.items()]
    scenarios += [(each.name, each.made, each.ask) for each in INCIDENTS if each.findings]
    crashes = [lambda text=text: world_after(irsa(READ), crashed(text)) for text in ERRORS]
    scenarios += [("a crash", make, lambda cluster: cluster.check()) for make in crashes]
    for name, make, ask in scenarios:
        cured_too = with_cured_failures(make(), 250 if make in crashes else 3)
        assert verdict_of(cured_too, ask) != "ok" or verdict_of(make(), ask) == "ok", name


def test_more_kinds_of_failure_than_are_weighed_are_unknown(monkeypatch):
    monkeypatch.setattr("idkit.questions.explain.recorded.MAX_FAILURES", 2)
    newer = [event(denial(action)) for action in ("s3:GetObject", "s3:GetObjectAcl")]
    assert opened(world_after(irsa(allow("s3:Get*")), event(denial()), *newer)).check().verdict == "unknown"
