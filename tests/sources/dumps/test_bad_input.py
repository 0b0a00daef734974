"""A bad file becomes a note that says why, and the rest is still used."""

import copy
import gzip
import json
import os
import zipfile

import pytest
import yaml

from idkit.exceptions import IdkitError
from idkit.model import io as idkit_io
from idkit.model import store
from idkit.model.snapshot import Origin, ReadKey
from idkit.sources.dumps import files, from_objects, load_path
from tests.model import raw

GOOD = json.dumps(raw.obj("Node", "n"))
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def beside_a_good_file(tmp_path, content):
    (tmp_path / "good").write_text(GOOD)
    (tmp_path / "bad").write_bytes(content if isinstance(content, bytes) else content.encode())
    found = load_path(tmp_path)
    assert list(found.nodes) == ["n"]
    return found


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", "empty"),
        ("NAME   READY\napi-1  1/1\n", "not the JSON or YAML output"),
        ('{"Buckets": []}', "not the JSON or YAML output"),
        (json.dumps(raw.obj("LimitRange", "s")), "no object of a kind"),
        ('{"kind": "Status", "apiVersion": "v1"}', "error of the API server"),
        (json.dumps(raw.details(raw.role()))[:150], "cut short"),
        ('{"a": hunter2, "b": "long enough"}', "not valid JSON at line 1, column 7"),
        ('{"a": "\\ud800"}', "not valid JSON"),
        ('{"a": 1,}', "trailing comma at line 1"),
        ('{"a": [\n1,\n]}', "trailing comma at line 2"),
        ('{"a": [1,], "b": nonsense}', "trailing comma"),
        ("a: " + "[" * 2000, "limit of 100 levels"),
        ('{"a": NaN}', "NaN"),
        ("a: b\n c: hunter2", "not valid YAML at line 2"),
        ("a:\n\tb: hunter2", "a tab"),
        ("a:\xa0b\nc: d", "no-break space"),
        ('{"a": 1,\n\xa0\xa0"b": "long enough"}', "no-break space"),
        (json.dumps(raw.pod() | {"kind": "pod"}), "should be spelt Pod"),
        ("kind: {{ .Values.kind }}", "template"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
        (gzip.compress(GOOD.encode())[:-9], "damaged gzip"),
        (gzip.compress(b" " * 2**25), "500 times"),
        ("[" * 200_000, "limit of 100 levels"),
        ("a: " + "[" * 200 + "]" * 200, "limit of 100 levels"),
        (ALIASES, "limit of 1,000,000 values"),
        ("a: &a [*a]", "alias"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_files(tmp_path, content, why):
    found = beside_a_good_file(tmp_path, content)
    assert why in found.notes["bad"]
    assert "hunter2" not in found.notes["bad"]
    with pytest.raises(IdkitError, match=f"bad: .*{why}"):
        load_path(tmp_path / "bad")


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(raw.pod()) + json.dumps(raw.pod("api-2"))[:-30],
        yaml.safe_dump(raw.listing(raw.pod(), raw.pod("api-2"))).rpartition("serviceAccountName")[0].rstrip(),
    ],
    ids=["json", "yaml"],
)
def test_the_start_of_a_cut_file_is_used_but_proves_no_absence(tmp_path, content):
    found = beside_a_good_file(tmp_path, content)
    assert list(found.pods) == ["web/api-1"]
    assert not found.has_read(ReadKey("pods", "web"))
    assert "cut short" in found.notes["bad"]


def test_an_error_between_outputs_is_noted(tmp_path):
    found = beside_a_good_file(tmp_path, f"{GOOD}\nError from server (Forbidden): no\n{json.dumps(raw.pod())}")
    assert found.has_read(ReadKey("pods", "web"))
    assert "line 2" in found.notes["bad"]


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    (tmp_path / "good").write_text(GOOD)
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(idkit_io.MAX_FILE + 1)
    assert load_path(tmp_path).notes == {"huge": "it is larger than the limit of 1,024 MiB"}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and links")
def test_pipes_and_links_in_a_folder_hang_nothing(tmp_path):
    (tmp_path / "good").write_text(GOOD)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to(tmp_path / "gone")
    assert load_path(tmp_path).notes == dict.fromkeys(
        ("dangling", "pipe"), "it is neither a file nor a folder that can be listed"
    )


def zipped(tmp_path, **contents):
    with zipfile.ZipFile(tmp_path / "dump.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return tmp_path / "dump.zip"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes")
def test_a_piped_dump_with_a_second_clusters_folder_equals_the_file(tmp_path):
    ours, theirs = ([raw.cluster(name), raw.pod(name)] for name in ("blue", "green"))
    path = zipped(tmp_path, **{"all.json": json.dumps(ours), "green/all.json": json.dumps(theirs)})
    outlet, inlet = os.pipe()
    os.write(inlet, path.read_bytes())
    os.close(inlet)
    try:
        piped = load_path(f"/dev/fd/{outlet}")
    finally:
        os.close(outlet)
    assert list(piped.pods) == ["web/blue"] and piped.notes == load_path(path).notes


def test_zip_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(idkit_io, "MAX_UNPACKED", 2**20)
    path = zipped(tmp_path, a=GOOD, bomb=" " * 2**25, more=" " * 2**20)
    notes = load_path(path).notes
    assert "500 times" in notes["bomb"]
    assert "limit of 1 MiB" in notes["more"]
    monkeypatch.setattr(files, "MAX_FILES", 2)
    with pytest.raises(IdkitError, match="limit of 2 files"):
        load_path(path)


def test_gzipped_members_share_the_zips_limits(tmp_path, monkeypatch):
    bombs = dict.fromkeys("bcd", gzip.compress(b" " * 2**24))
    notes = load_path(zipped(tmp_path, a=GOOD, **bombs)).notes
    assert "500 times" in notes["c"] and "500 times" in notes["d"]
    monkeypatch.setattr(idkit_io, "MAX_UNPACKED", 2**20)
    member = gzip.compress(GOOD.encode() + b" " * 400_000)
    assert list(load_path(zipped(tmp_path, **dict.fromkeys("abcd", member))).notes) == ["c", "d"]


def test_a_line_that_a_terminal_wrapped_is_not_skipped(tmp_path):
    text = yaml.safe_dump(raw.pod()).replace("\n  name: api-1\n", "\n  name: ap\ni-1\n")
    found = beside_a_good_file(tmp_path, text)
    assert not found.pods and "not valid YAML" in found.notes["bad"]


def test_a_bundles_note_of_a_failed_listing_counts(tmp_path):
    (tmp_path / "pods.json").write_text(json.dumps(raw.pod("dns", "kube-system")))
    (tmp_path / "pods-errors.json").write_text('{"web": "forbidden"}')
    assert not load_path(tmp_path).has_read(ReadKey("pods", "web"))


def test_a_zip_is_opened_only_at_the_top(tmp_path):
    assert "zip inside" in beside_a_good_file(tmp_path, zipped(tmp_path, a=GOOD).read_bytes()).notes["bad"]


def test_a_zip_that_was_cut(tmp_path):
    path = zipped(tmp_path, a=GOOD)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(IdkitError, match="damaged or incomplete zip"):
        load_path(path)


def test_nothing_to_use_names_the_path(tmp_path):
    with pytest.raises(IdkitError, match=r"no file or folder .*absent"):
        load_path(tmp_path / "absent")
    (tmp_path / "list").write_text(json.dumps(raw.listing()))
    with pytest.raises(IdkitError, match=f"{tmp_path.name} holds nothing"):
        load_path(tmp_path)


def places(value, path=()):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(child, (*path, key))


@pytest.mark.parametrize("original", [raw.listing(raw.pod()), *raw.cluster_objects(), *raw.responses()])
def test_any_field_of_any_type_gives_a_snapshot_that_can_be_saved(original):
    for *path, last in places(original):
        for wrong in (None, 7, -1.5, True, "", "x", [], [None], [["x"]], [{}], {}, {"x": [1]}):
            holder = changed = copy.deepcopy(original)
            for key in path:
                holder = holder[key]
            holder[last] = wrong
            found = from_objects({"": [changed, {"Role": raw.role("anchor")}]}, Origin())
            assert store.loads(store.dumps(found)) == found, (path, last, wrong)
