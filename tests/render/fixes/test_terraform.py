import base64
import json
import re
import subprocess

import pytest
from msgspec.structs import replace

from idkit.analysis.fixes.order import rolled_back
from idkit.model import changes as m
from idkit.render.fixes import hcl
from idkit.render.fixes.terraform import terraform
from tests.lab import require
from tests.render.fixes.samples import DESTINATION, HOSTILE, NOWHERE, OTHER, PODS, every_kind, policy, staged

KINDS = every_kind()


def blocks(text):
    found = re.finditer(r'(?ms)^resource "(\w+)" "(\w+)" \{\n(.*?)^\}', text)
    return {f"{each[1]}.{each[2]}": each[3] for each in found}


def waits_for(text, address):
    found = re.search(r"(?s)depends_on +=(.*?)\]", blocks(text)[address])
    direct = set(re.findall(r"\w+\.\w+", found[1])) if found else set()
    return direct.union(*(waits_for(text, other) for other in direct))


def test_every_kind_is_formatted_as_printed(tmp_path):
    require("tofu")
    plans = [staged(change) for change in KINDS.values()]
    plans += [staged(*every_kind(name, name).values()) for name in ("orders", *HOSTILE)]
    for number, stages in enumerate(plans + [rolled_back(stages) for stages in plans]):
        for name, destination in (("known", DESTINATION), ("unknown", NOWHERE)):
            (tmp_path / f"{name}{number}.tf").write_text(terraform(stages, destination), encoding="utf-8")
    done = subprocess.run(["tofu", "fmt", "-check", "-diff", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_strings_come_back_as_they_were(tmp_path):
    require("tofu")
    names = [*HOSTILE, "$$${a}", "$%{b}", "%${c}", "$$", "\\${d}"]
    question = f"base64encode(jsonencode([{', '.join(map(hcl.string, names))}]))"
    done = subprocess.run(["tofu", "console"], input=question, cwd=tmp_path, capture_output=True, text=True)
    assert json.loads(base64.b64decode(done.stdout.split('"')[-2])) == names


def test_an_existing_role_is_one_block_and_no_import():
    text = terraform(staged(KINDS["trust"]), DESTINATION)
    assert re.findall(r"(?m)^\w.*\{$", text) == ['resource "aws_iam_role" "orders" {']
    assert "It exists already" in text


def test_another_account_has_its_own_provider():
    text = terraform(staged(KINDS["new role"], KINDS["far trust"]), DESTINATION)
    assert f"aws.account_{OTHER}" in blocks(text)["aws_iam_role.far"]
    assert waits_for(text, "aws_iam_role.far") == {"aws_iam_role.new_orders"}


def test_a_target_role_names_the_first_provider_that_has_it():
    assert ">= 6.2" in terraform(staged(KINDS["association"]), DESTINATION)


@pytest.mark.parametrize("pause", [(m.Wait(),), ()])
def test_trust_and_agent_come_before_the_association_and_that_before_the_restart(pause):
    steps = KINDS["agent"], KINDS["trust"], KINDS["new association"], *pause, KINDS["restart"], KINDS["verify"]
    text, association = terraform(staged(*steps), DESTINATION), "aws_eks_pod_identity_association.shop_orders2"
    assert waits_for(text, association) == {"aws_eks_addon.eks_pod_identity_agent", "aws_iam_role.orders"}
    assert association in waits_for(text, "kubernetes_annotations.restart_shop_orders")


def test_two_edits_of_one_role_make_one_resource():
    second = replace(KINDS["trust"], before=KINDS["trust"].after, after=policy(PODS))
    (body,) = blocks(terraform(staged(KINDS["trust"]) + staged(second), DESTINATION)).values()
    assert "pods.eks" in body
    assert "ec2" not in body


def test_names_that_differ_only_in_punctuation_get_different_labels():
    accounts = (m.NewServiceAccount("1", name) for name in ("a-b", "a.b"))
    assert len(blocks(terraform(staged(*accounts), DESTINATION))) == 2


def test_what_terraform_cannot_say_is_a_comment():
    """Without the other rows of aws-auth, a block would drop them."""
    text = terraform(staged(KINDS["row"], KINDS["verify"], KINDS["guard"]), DESTINATION)
    assert all(line.startswith("#") for line in text.splitlines() if line)


def test_a_session_policy_is_never_left_out():
    change = KINDS["session policy"]
    (body,) = blocks(terraform(staged(change), DESTINATION)).values()
    assert re.search(r"(?s)disable_session_tags += true.*policy = jsonencode.*s3:GetObject", body)
    lifted = replace(change, before=change.after, after=replace(change.after, policy=None))
    assert not blocks(terraform(staged(lifted), DESTINATION))


def test_a_removal_is_a_removed_block():
    assert "removed {\n  from = aws_iam_role.new_orders\n" in terraform(
        staged(KINDS["new role"].reverse()), DESTINATION
    )
