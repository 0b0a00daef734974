"""What a dump proves to be absent, and what it only doesn't show."""

import pytest

from idkit.exceptions import IdkitError
from idkit.model.snapshot import Origin, ReadKey
from idkit.sources.dumps import from_objects
from tests.model import raw


def dump(*top, **folders):
    return from_objects({"": top, **folders}, Origin())


def read(snapshot):
    return {key for key, each in snapshot.reads.items() if each.outcome == "ok"}


def test_pods_of_kube_system_make_a_dump_cluster_wide():
    found = dump(raw.pod(), raw.pod("dns", "kube-system"), raw.obj("ServiceAccount", "api"))
    assert read(found) == {"pods *", "serviceaccounts *"}


def test_any_other_dump_covers_what_it_shows():
    found = dump(raw.pod(), raw.pod("b", "batch"), raw.obj("ServiceAccount", "x", "kube-system"), raw.obj("Node", "n"))
    assert read(found) == {"pods web", "pods batch", "serviceaccounts kube-system", "nodes *"}


def test_a_kind_without_objects_was_not_read():
    found = dump(raw.listing(), {"kind": "NodeList", "apiVersion": "v1", "items": []}, raw.pod())
    assert (read(found), found.notes) == ({"pods web"}, {})


def test_a_list_with_a_continue_token_is_partial():
    found = dump(raw.listing(raw.pod("dns", "kube-system"), **{"continue": "abc"}))
    assert (list(found.pods), read(found)) == (["kube-system/dns"], set())
    assert "one page" in found.notes["object 1"]


def test_an_unreadable_object_costs_the_listing_but_not_the_others():
    found = dump(raw.listing(raw.pod(), raw.obj("Pod", "odd", spec={"containers": "x"}), raw.obj("Node", "n")))
    assert (list(found.pods), read(found)) == (["web/api-1"], {"nodes *"})
    assert "left out a Pod" in found.notes["object 1"]


def test_an_item_without_a_kind_could_be_of_any_in_its_list():
    found = dump(raw.listing(raw.pod(), raw.pod("b") | {"kind": None}))
    assert (read(found), found.notes) == (set(), {"object 1": "left out an item: it has no kind"})


def test_empty_aws_listings_count_as_read():
    found = dump(raw.cluster(), {"associations": []}, {"OpenIDConnectProviderList": []}, {"fargateProfileNames": []})
    assert read(found) == {"cluster *", "associations *", f"providers {raw.ACCOUNT}", "fargate-profiles *"}


def test_a_described_association_proves_nothing_about_others():
    assert read(dump({"association": raw.association(roleArn="r")})) == {"association web/api"}
    assert read(dump({"associations": [raw.association()]})) == {"associations *"}


def test_an_unreadable_item_of_aws_costs_the_listing_but_not_the_others():
    found = dump({"associations": [raw.association(namespace=None), raw.association()]})
    assert (list(found.associations), read(found)) == (["web/api"], set())


def test_an_access_entry_is_read_with_its_policies():
    entry = {"accessEntry": {"principalArn": "p", "type": "STANDARD"}}
    policies = {"associatedAccessPolicies": [], "principalArn": "p"}
    assert read(dump(entry)) == read(dump(entry, policies | {"nextToken": "t"})) == set()
    assert read(dump(entry, policies)) == {"access-entry p"}


ONE_BY_ONE = {f"principal {raw.arn('role/api')}", f"permissions {raw.arn('role/api')}"}


@pytest.mark.parametrize(
    ("responses", "expected"),
    [
        ([raw.details(raw.role())], {f"iam-roles {raw.ACCOUNT}"}),
        ([raw.details(raw.role(), NextToken="t")], ONE_BY_ONE),
        ([raw.details(raw.role(), IsTruncated=True), raw.details(raw.role(), IsTruncated=False)], ONE_BY_ONE),
        ([{"RoleDetailList": [raw.role()]}], ONE_BY_ONE),
        ([raw.details(raw.role("bad", AssumeRolePolicyDocument="{"), raw.role())], ONE_BY_ONE),
        ([raw.details(UserDetailList=[{"Arn": raw.arn("user/ana")}])], {f"iam-users {raw.ACCOUNT}"}),
        ([{"Role": raw.role()}], {f"principal {raw.arn('role/api')}"}),
        (
            [raw.details(raw.role(AttachedManagedPolicies=[{"PolicyArn": "p"}]), Marker="m")],
            {f"principal {raw.arn('role/api')}"},
        ),
    ],
    ids=["whole", "max-items", "pages", "query", "damaged", "filter", "get-role", "policy on a later page"],
)
def test_only_a_whole_iam_listing_covers_the_account(responses, expected):
    assert read(dump(*responses)) == expected


def test_a_subfolder_is_another_account():
    theirs = [raw.provider(), raw.guardrail(), raw.details(raw.role(account=raw.OTHER))]
    found = dump(raw.cluster(), {"OpenIDConnectProviderList": []}, data=theirs)
    assert list(found.providers) == [raw.arn(f"oidc-provider/{raw.ISSUER}", raw.OTHER)]
    assert (list(found.guardrails), found.origin.account) == ([raw.OTHER], raw.ACCOUNT)
    assert not found.has_read(ReadKey("providers", raw.OTHER))


def test_roles_that_a_response_refers_to_do_not_tell_its_account():
    found = dump({"association": raw.association(roleArn=raw.arn("role/x", raw.OTHER))}, raw.guardrail())
    assert list(found.guardrails) == [raw.ACCOUNT]


@pytest.mark.parametrize("beside", [[], [raw.cluster(), {"Role": raw.role(account=raw.OTHER)}]])
def test_an_account_is_never_guessed(beside):
    found = dump({"OpenIDConnectProviderList": []}, *beside)
    assert not any(key.startswith("providers") for key in found.reads)
    assert "which account" in found.notes["object 1"]


def test_a_listing_or_the_caller_settles_the_account():
    caller = {"UserId": "AIDA1", "Account": raw.ACCOUNT, "Arn": raw.arn("user/ana")}
    expected = f"provider {raw.arn(f'oidc-provider/{raw.ISSUER}')}"
    assert expected in read(dump(raw.provider(), caller))
    assert expected in read(dump(raw.provider(), raw.providers(), {"Role": raw.role(account=raw.OTHER)}))


def test_another_cluster_in_a_subfolder_is_left_out():
    found = dump(raw.cluster(), data=[raw.cluster("green", raw.OTHER), {"associations": []}])
    assert (found.cluster.name, read(found)) == ("blue", {"cluster *"})
    assert set(found.notes.values()) == {"it is about another cluster"}


def test_two_clusters_side_by_side_are_refused():
    with pytest.raises(IdkitError, match=r"several clusters \(blue .*green "):
        dump(a=[raw.cluster()], b=[raw.cluster("green")])


def test_another_clusters_objects_in_a_subfolder_are_left_out():
    ours = [raw.cluster(), raw.obj("Node", "n1"), raw.pod()]
    described, bare = [raw.cluster("green"), raw.pod("theirs")], [raw.obj("Node", "n2"), raw.pod("theirs")]
    for theirs in (described, bare, [{"Role": raw.role(account=raw.OTHER)}, raw.pod("theirs")]):
        found = from_objects({"": ours, "green": theirs, "green/more": [raw.pod("too")]}, Origin())
        assert (list(found.pods), list(found.nodes), found.cluster.name) == (["web/api-1"], ["n1"], "blue")
        assert found.notes["green/object 2"] == "it is about another cluster"


def test_a_cluster_described_only_beside_other_nodes_is_not_this_one():
    found = dump(raw.obj("Node", "n1"), green=[raw.cluster("green"), {"associations": []}, raw.obj("Node", "n2")])
    assert (found.cluster, read(found)) == (None, {"nodes *"})


def test_one_clusters_files_may_lie_in_many_folders():
    found = dump(aws=[raw.cluster()], nodes=[raw.obj("Node", "n1")], a=[raw.pod()], b=[raw.pod("b", "batch")])
    assert (len(found.pods), found.notes) == (2, {})


def test_two_clusters_objects_side_by_side_are_refused():
    with pytest.raises(IdkitError, match=r"several clusters \(a, b\)"):
        dump(a=[raw.obj("Node", "n1")], b=[raw.obj("Node", "n2")])
    with pytest.raises(IdkitError, match="two clusters' kube-system"):
        dump(*(raw.obj("Namespace", "kube-system", meta={"uid": uid}) for uid in "ab"))


def test_cluster_info_dump_covers_only_its_namespaces():
    folders = {"kube-system": [raw.pod("dns", "kube-system")], "web": [raw.pod()]}
    assert read(dump(raw.obj("Node", "n"), **folders)) == {"nodes *", "pods kube-system", "pods web"}
    assert "pods *" in read(dump(raw.obj("Node", "n"), raw.pod("dns", "kube-system"), **folders))


def test_the_time_is_the_newest_shown_unless_given():
    node = raw.obj("Node", "n", status={"conditions": [{"lastHeartbeatTime": "2026-02-01T00:00:00Z"}]})
    assert dump(raw.pod(), node).origin.time == "2026-02-01T00:00:00Z"
    assert from_objects({"": [node]}, Origin(time=raw.TIME)).origin.time == raw.TIME
