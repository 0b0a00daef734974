import json

import pytest

from idkit.exceptions import IdkitError
from idkit.model.store import NotebookRecord, pack_text, read_record
from idkit.render.draw import bundle, read_blocks
from tests.render.samples import TYPICAL


def test_blocks_and_record_survive_saving():
    record = NotebookRecord(
        snapshot="abc", questions="[]", verdict="broken", report=pack_text("{}"), guide="triage", stamp="1"
    )
    data, metadata = bundle(TYPICAL, record)
    saved = json.loads(json.dumps({"data": data, "metadata": metadata}))
    assert read_blocks(saved) == TYPICAL
    assert read_record({"cells": [{"outputs": [saved]}]}) == record
    assert saved["metadata"]["idkit"]["snapshot"] == "abc"
    assert data["text/plain"].startswith("✕ Broken") and data["text/plain"].count("\n") == 12


def test_the_last_record_counts():
    shown = [{"metadata": bundle([], NotebookRecord(verdict=verdict))[1]} for verdict in ("ok", "failed")]
    assert read_record({"cells": [{"outputs": shown}, {"outputs": [{}]}]}).verdict == "failed"


@pytest.mark.parametrize("cells", [None, [1], [{"outputs": 1}], [{"outputs": [{"metadata": {"idkit": 1}}]}]])
def test_other_shapes_hold_no_record(cells):
    assert read_record({"cells": cells}) is None


@pytest.mark.parametrize("packed", ["!", 5, pack_text("[]")[:-12], pack_text("{"), pack_text('[{"type": "New"}]')])
def test_damage_is_named(packed):
    with pytest.raises(IdkitError, match="Run the notebook again"):
        read_blocks({"metadata": {"idkit": {"blocks": packed}}})
