"""Sentences, diffs, manifests and the site."""

import subprocess
import sys
from typing import get_args

import pytest
import yaml
from msgspec.structs import replace

from idkit.analysis.fixes.words import describe, ownership_notes
from idkit.model import changes as m
from idkit.render.fixes.forms import diff, manifests
from tests.render.fixes.samples import HOSTILE, NOWHERE, ROLE_KEY, every_kind, role

KINDS = every_kind()


def test_the_samples_cover_every_kind():
    assert {type(change) for change in KINDS.values()} == set(get_args(m.Change))
    assert {type(part) for part in KINDS["template"].parts} == set(get_args(m.TemplatePart))


@pytest.mark.parametrize(
    ("kind", "forward", "back"),
    [
        ("agent", "Install add-on `eks-pod-identity-agent`.", "Remove add-on"),
        ("new provider", "Create OIDC provider `oidc.example/id/orders`.", "Delete OIDC provider"),
        ("audience", "Add audience `orders` to OIDC provider `oidc.example/id/orders2`.", "Remove audience `orders`"),
        ("new role", "Create role `new-orders`, to allow Pod Identity.", "Delete role"),
        ("trust", "Edit the trust policy of role `orders`, to allow Pod Identity.", "Edit the trust"),
        (
            "new inline",
            "Add inline policy `orders` to role `orders`, to allow `s3:GetObject`.",
            "Remove inline policy `orders` from",
        ),
        ("user inline", "Edit inline policy `orders` of user `ci`, to allow `s3:*`.", "Edit inline"),
        ("attachment", "Attach policy `AmazonEKSWorkerNodePolicy` to role `orders`.", "Detach"),
        ("entry", "Recreate the access entry of role `orders`.", "Recreate"),
        ("row", "Add a row for role `orders` to `aws-auth`.", "Remove the row"),
        ("service account", "Create service account `shop/orders`.", "Delete service account"),
        ("annotation", f"Annotate service account `shop/orders` with `{ROLE_KEY}={role('orders')}`.", "Remove annot"),
        ("new association", "Associate service account `shop/orders2` with role `orders`.", "Delete the Pod Identity"),
        ("restart", "Restart Deployment `shop/orders`.", "Restart"),
        ("verify", "Verify that Deployment `shop/orders` is ready and set up for Pod Identity.", "Verify"),
    ],
)
def test_sentences(kind, forward, back):
    assert describe(KINDS[kind]) == forward
    assert describe(KINDS[kind].reverse()).startswith(back)


@pytest.mark.parametrize("name", HOSTILE)
def test_a_name_stays_on_its_line_and_inside_its_backticks(name):
    for change in every_kind(name, name).values():
        for sentence in (describe(change), describe(change.reverse())):
            assert sentence.isprintable()
            assert "pwned" not in "".join(sentence.split("`")[::2])
        assert all(line[0] in "+-@# " for line in diff([change]).splitlines())


def test_an_owner_is_named_once_and_not_for_a_restart():
    edit = KINDS["template"]
    assert ownership_notes([edit, edit, KINDS["agent"], m.Restart(edit.target, manager="Argo CD")]) == [
        "Deployment `shop/orders` seems to be owned by Helm release orders, which would revert a direct edit: "
        "make the change there."
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_the_diff_of_the_reverse_swaps_the_signs(kind):
    def signed(change, sign):
        return sorted(line[1:] for line in diff([change]).splitlines()[2:] if line.startswith(sign))

    change = KINDS[kind]
    assert signed(change, "+") == signed(change.reverse(), "-")
    assert signed(change, "+") or signed(change, "-") or diff([change]) == f"# {describe(change)}\n"


def test_a_trust_diff_shows_only_what_is_added():
    lines = diff([KINDS["trust"]]).splitlines()
    assert lines[0] == "--- the trust policy of role orders"
    assert '+        "Service": "pods.eks.amazonaws.com"' in lines
    assert not [line for line in lines[2:] if line.startswith("-")]


@pytest.mark.parametrize("name", [*HOSTILE, "no", "007", "a:"])
def test_manifests_hold_each_name_as_it_is(name):
    kinds = every_kind(name, name)
    chosen = [kinds[kind] for kind in ("egress", "service account", "annotation")]
    chosen.append(
        replace(kinds["template"], parts=tuple(p for p in kinds["template"].parts if not isinstance(p, m.FlagEdit)))
    )
    egress, account, annotated, template = yaml.safe_load_all(manifests(chosen, NOWHERE))
    assert egress["spec"]["podSelector"] == {"matchLabels": {"app": name}}
    assert account == {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": name, "name": name}}
    assert annotated["metadata"]["annotations"] == {ROLE_KEY: role(name)}
    spec = template["spec"]["template"]["spec"]
    assert spec["containers"] == [{"name": name, "env": [{"name": "NO_PROXY", "value": name}]}]
    assert spec["initContainers"] == [{"name": name, "env": [{"name": "AWS_ACCESS_KEY_ID", "$patch": "delete"}]}]
    back = list(yaml.safe_load_all(manifests((change.reverse() for change in chosen), NOWHERE)))
    assert back[1] == account | {"$patch": "delete"}
    assert back[2]["metadata"]["annotations"] == {ROLE_KEY: None}


def test_there_is_no_manifest_without_a_kubernetes_object():
    assert manifests([KINDS["trust"], KINDS["new association"], KINDS["restart"]], NOWHERE) == ""


def test_nothing_heavy_is_imported():
    code = "import sys, idkit.render.fixes.cards; print({'boto3', 'pandas', 'kubernetes'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
