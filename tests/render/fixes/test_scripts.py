"""The script's text and its guards, with stand-ins for aws and kubectl."""

import ast
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from idkit.analysis.fixes.order import rolled_back
from idkit.model import changes as m
from idkit.model.aws import AccessEntry, Association
from idkit.render.fixes import script_helpers, shell
from idkit.render.fixes.forms import script
from tests.render.fixes.running import calls, environment, stand_in, stops, succeeds
from tests.render.fixes.samples import (
    ACCOUNT,
    DESTINATION,
    EC2,
    HOSTILE,
    NOWHERE,
    OTHER,
    PODS,
    destination,
    every_kind,
    policy,
    role,
    staged,
    trusting,
)

KINDS = every_kind()
HELPERS = re.findall(r"^(\w+)\(\) \{", Path(shell.__file__).with_name("helpers.sh").read_text(), re.MULTILINE)


def fake_aws(folder, cases=""):
    """It is in the other account under the profile `far`, and finds nothing but what `cases` answers."""
    stand_in(
        folder,
        "aws",
        f"""case "$*" in
        {cases}
        *far*get-caller-identity*) echo {OTHER} ;;
        *get-caller-identity*) echo {ACCOUNT} ;;
        *" get-"*) echo 'An error occurred (NoSuchEntity) when calling' >&2; exit 254 ;;
        *describe-a*) echo 'An error occurred (ResourceNotFoundException) when calling' >&2; exit 254 ;;
        esac""",
    )


def live_trust(folder, document):
    (folder / "trust.json").write_text(json.dumps(document))
    fake_aws(folder, "*get-role*) cat trust.json ;;")


def made(folder, operation):
    return [call for call in calls(folder) if operation in call]


@pytest.mark.parametrize("kind", KINDS)
def test_a_script_parses_and_defines_just_the_helpers_that_it_calls(kind):
    stages = staged(KINDS[kind])
    for text in filter(None, (script(stages, DESTINATION), script(rolled_back(stages), DESTINATION))):
        subprocess.run(["bash", "-n"], input=text, text=True, check=True)
        assert "\n  # 1. " in text
        code = re.sub(r"(?m)^ *#.*", "", text)
        code = re.sub(r"'[^']*'", "", code)
        defined = {name for name in HELPERS if f"\n{name}() {{" in code}
        assert defined == {name for name in HELPERS if re.search(rf"\b{name}\b(?!\()", code)}


@pytest.mark.parametrize("kind", KINDS)
def test_a_script_embeds_all_the_python_that_it_calls(kind):
    text = script(staged(KINDS[kind], KINDS[kind].reverse()), DESTINATION)
    called = set(re.findall(r'(?:\bpy |pods_of "\S+" )(\w+)', text))
    for code in re.findall(r"python3 -Ic '([^']*)' \"\$@\"", text):
        defined = {}
        exec(code.rpartition("\n")[0], defined)
        loads = re.findall(r"(?<![\w.])(\w+)[(.]", re.sub(r'(?s)""".*?"""', "", code))
        called = (called | (set(loads) & set(vars(script_helpers)))) - set(defined)
    assert not called


def test_the_python_fits_between_single_quotes_and_an_old_interpreter():
    source = Path(script_helpers.__file__).read_text()
    assert "'" not in source
    ast.parse(source, feature_version=(3, 8))


def test_nothing_to_change_gives_no_script():
    assert script([], DESTINATION) == script(staged(), DESTINATION) == ""


@pytest.mark.parametrize("name", HOSTILE)
def test_names_reach_the_programs_as_they_are(name, tmp_path):
    fake_aws(tmp_path)
    stand_in(tmp_path, "kubectl", """case "$*" in *"get pods"*) echo '{"items": []}' ;; esac""")
    kinds = every_kind(name, name)
    chosen = ["new inline", "service account", "annotation", "new association", "restart", "verify", "job template"]
    hostile = destination(context=name, profile=name, cluster_name=name, time=name)
    succeeds(script([m.Stage(name, tuple(kinds[kind] for kind in chosen)), m.Stage(name, ())], hostile, name), tmp_path)
    assert not (tmp_path / "pwned").exists()
    (create,) = made(tmp_path, "create-pod-identity-association")
    assert create[2] == name
    if name.startswith("file://"):
        assert json.loads(create[-1])["namespace"] == name
    else:
        assert f"--namespace={name}" in create or create[create.index("--namespace") + 1] == name
    (put,) = made(tmp_path, "put-role-policy")
    assert json.loads(put[put.index("--policy-document") + 1]) == kinds["new inline"].after
    assert made(tmp_path, "rollout")[0][:8] == [
        "kubectl",
        "--context",
        name,
        "-n",
        name,
        "rollout",
        "status",
        f"deployment/{name}",
    ]


@pytest.mark.parametrize("name", HOSTILE)
def test_no_name_gets_out_of_a_comment_or_onto_the_terminal(name):
    stages = staged(*every_kind(name, name).values())
    for text in (script(stages, DESTINATION, name), script(rolled_back(stages), DESTINATION, name)):
        subprocess.run(["bash", "-n"], input=text, text=True, check=True)
        assert text.replace("\n", "").isprintable()
        assert not re.search(r"(?m)^ *touch|^ *# .*[`$;'\"]", text)


def test_a_pasted_script_that_stops_leaves_the_shell_as_it_was(tmp_path):
    fake_aws(tmp_path)
    stages = staged(*every_kind(HOSTILE[1]).values())
    pasted = script(stages, destination(context="")) + 'false\necho "alive ${pass-unset} $-"\n'
    variables = environment(tmp_path, HISTFILE=os.devnull)
    done = subprocess.run(
        ["bash", "--norc", "-i"],
        input=pasted,
        cwd=tmp_path,
        env=variables,
        capture_output=True,
        text=True,
        start_new_session=True,
    )
    assert re.fullmatch(r"alive unset [^eu]*\n", done.stdout)
    assert "bash: IDKIT_CONTEXT: set it to" in done.stderr
    assert "event not found" not in done.stderr
    assert not calls(tmp_path)


def test_iams_own_spelling_of_a_policy_is_the_same_policy(tmp_path):
    mine = trusting("AWS", [OTHER, role("a")], Condition={"Bool": {"aws:SecureTransport": [True]}})
    theirs = trusting(
        "AWS", [role("a"), f"arn:aws:iam::{OTHER}:root"], Condition={"Bool": {"aws:SecureTransport": "true"}}
    )
    live_trust(tmp_path, {"Statement": [theirs, trusting("Service", ["ec2.amazonaws.com"])], "Version": "2012-10-17"})
    succeeds(
        script(staged(m.TrustEdit(role("r"), before=policy(EC2, mine), after=policy(PODS))), DESTINATION), tmp_path
    )
    assert len(made(tmp_path, "update-assume-role-policy")) == 1


def test_a_restored_trust_policy_is_named(tmp_path):
    live_trust(tmp_path, policy(PODS))
    assert "Restoring the trust policy" in succeeds(script(staged(KINDS["restore"]), DESTINATION), tmp_path)


def test_a_policy_edited_meanwhile_stops_the_script(tmp_path):
    live_trust(tmp_path, policy(EC2, trusting("AWS", role("colleague"))))
    assert "has changed since it was read" in stops(script(staged(KINDS["trust"]), DESTINATION), tmp_path)
    assert not made(tmp_path, "update-assume-role-policy")


def test_a_policy_that_two_stages_edit_is_done_at_its_last_state(tmp_path):
    first = KINDS["trust"]
    second = replace(first, before=first.after, after=policy(PODS))
    live_trust(tmp_path, second.after)
    assert succeeds(script(staged(first) + staged(second), DESTINATION), tmp_path).count("Already done") == 2
    fake_aws(tmp_path, '*get-role*) cat trust.json ;; *update-assume*) echo "${@: -1}" >trust.json ;;')
    succeeds(script(rolled_back(staged(first) + staged(second)), DESTINATION), tmp_path)
    assert json.loads((tmp_path / "trust.json").read_text()) == first.before


def test_a_trust_policy_that_names_a_new_role_is_tried_again(tmp_path):
    refuse = "[ -e seen ] || { touch seen; echo '(MalformedPolicyDocument) Invalid principal' >&2; exit 254; }"
    fake_aws(
        tmp_path, f"*'get-role --role-name far'*) echo '{json.dumps(policy(EC2))}' ;; *update-assume*) {refuse} ;;"
    )
    succeeds(
        script(staged(KINDS["new role"], KINDS["far trust"]), destination(profiles={OTHER: "far"})),
        tmp_path,
    )
    assert [call[2] for call in made(tmp_path, "update-assume-role-policy")] == ["far", "far"]


def test_another_account_needs_a_profile_and_a_reader_role_is_none(tmp_path):
    fake_aws(tmp_path)
    text = script(
        staged(KINDS["new role"], KINDS["far trust"]),
        destination(profiles={OTHER: role("reader", OTHER)}),
    )
    assert f"The owners of account {OTHER} must run this step" in text
    assert f"IDKIT_PROFILE_{OTHER}: set it to" in stops(text, tmp_path)
    assert f"is {ACCOUNT}, not {OTHER}" in stops(text, tmp_path, **{f"IDKIT_PROFILE_{OTHER}": "ops"})
    assert not made(tmp_path, "create-role")
    succeeds(text, tmp_path, **{f"IDKIT_PROFILE_{OTHER}": "skip"})
    assert made(tmp_path, "create-role")
    assert not made(tmp_path, "far")


def test_what_the_evidence_lacks_comes_from_the_environment(tmp_path):
    fake_aws(tmp_path)
    text = script(staged(KINDS["new association"]), NOWHERE)
    assert "IDKIT_REGION" in stops(text, tmp_path)
    assert "IDKIT_CLUSTER" in stops(text, tmp_path, IDKIT_REGION="r")
    succeeds(text, tmp_path, IDKIT_REGION="r", IDKIT_CLUSTER="c")
    (create,) = made(tmp_path, "create-pod-identity-association")
    assert " ".join(create).startswith(
        "aws --region r --output json eks create-pod-identity-association --cluster-name c"
    )


def test_a_rollback_keeps_the_agent_for_other_associations(tmp_path):
    fake_aws(tmp_path, "*--service-account*) ;; *list-pod-identity*) echo a-9 ;;")
    assert "Kept add-on" in succeeds(
        script(rolled_back(staged(KINDS["agent"], KINDS["new association"])), DESTINATION), tmp_path
    )
    assert not made(tmp_path, "delete-addon")


def test_an_access_entry_moves_to_the_roles_new_path(tmp_path):
    fake_aws(tmp_path, """*describe-access*role/old/r*) echo '{"type": "EC2"}' ;; *list-associated*) echo [] ;;""")
    before, after = AccessEntry(role("old/r"), "EC2"), AccessEntry(role("r"), "EC2")
    succeeds(script(staged(m.AccessEntryEdit(role("r"), before=before, after=after)), DESTINATION), tmp_path)
    assert role("old/r") in made(tmp_path, "delete-access-entry")[0]
    assert role("r") in made(tmp_path, "create-access-entry")[0]


def test_what_cannot_be_scripted_is_left_to_a_person(tmp_path):
    listed = m.AssociationEdit("shop", "orders", before=Association("shop", "orders", "a-1"), after=None)
    output = succeeds(script(staged(KINDS["bare pod"], KINDS["job template"], listed), DESTINATION), tmp_path)
    assert output.count("To do: ") == 3
    assert "Done, but" in output


def test_the_restart_stamp_is_fixed_and_differs_in_the_reverse():
    def stamp(stages, evidence=DESTINATION):
        return re.search(r'"idkit/restarted": "(\w+)"', script(stages, evidence))[1]

    stages = staged(KINDS["restart"])
    assert stamp(stages) == stamp(staged(every_kind()["restart"]))
    assert len({stamp(stages), stamp(rolled_back(stages)), stamp(stages, destination(time="later"))}) == 3


AGENT = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "u", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "t"}


def pod(name, variables=AGENT, owner="orders-5d8f", ready="True", phase="Running", **metadata):
    return {
        "metadata": {"name": name, "ownerReferences": [{"kind": "ReplicaSet", "name": owner}], **metadata},
        "spec": {"containers": [{"name": "orders", "env": [{"name": k, "value": v} for k, v in variables.items()]}]},
        "status": {"phase": phase, "conditions": [{"type": "Ready", "status": ready}]},
    }


@pytest.mark.parametrize(
    ("other", "refusal"),
    [
        (pod("early", {}), "pod early, container orders, is not set up for Pod Identity"),
        (pod("both", AGENT | {"AWS_ROLE_ARN": "r", "AWS_WEB_IDENTITY_TOKEN_FILE": "t"}), "pod both"),
        (pod("sick", ready="False"), "pod sick is not ready"),
        (pod("leaving", {}, deletionTimestamp="now"), ""),
        (pod("evicted", {}, phase="Failed"), ""),
        (pod("neighbour", {}, owner="orders-api-5d8f"), ""),
    ],
)
def test_verification(other, refusal, tmp_path):
    (tmp_path / "pods.json").write_text(json.dumps({"items": [pod("good"), other]}))
    stand_in(tmp_path, "kubectl", "cat pods.json")
    text = script(staged(KINDS["verify"]), DESTINATION)
    if refusal:
        assert refusal in stops(text, tmp_path)
    else:
        assert "1 pod(s) set up for Pod Identity" in succeeds(text, tmp_path)
