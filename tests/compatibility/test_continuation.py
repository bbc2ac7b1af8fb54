"""Continuations that the first release sent to phones."""

import json

import numpy as np
import pytest

from beatenpath.fixes import Fixes
from beatenpath.histories.continuation import Continuation
from beatenpath.histories.matching import match_history
from beatenpath.traveller import Visit
from tests.compatibility.interfaces import RELEASED, assert_contains

CHECKPOINTS = list(map(json.loads, (RELEASED / "continuations.jsonl").read_text().splitlines()))


@pytest.fixture(params=CHECKPOINTS, ids=lambda checkpoint: checkpoint["fix_count"])
def checkpoint(request):
    return request.param


def test_released_continuation_resumes_to_same_visits(checkpoint, guide):
    remaining_fixes = np.loadtxt(RELEASED / "track.csv", delimiter=",")[checkpoint["fix_count"] :]
    matched = match_history(
        guide.lookup,
        Fixes(*remaining_fixes.T.copy()),
        [Visit(*fields) for fields in checkpoint["visits"]],
        Continuation.from_bytes(checkpoint["continuation"].encode()),
    )
    expected = json.loads((RELEASED / "track_visits.json").read_text())
    assert list(matched.visits) == [Visit(*fields) for fields in expected]


def test_released_continuation_keeps_keys_and_values_when_reencoded(checkpoint):
    """Decoding ignores unknown keys, so a renamed field would silently take its default."""
    encoded = Continuation.from_bytes(checkpoint["continuation"].encode()).to_bytes()
    assert_contains(json.loads(encoded), json.loads(checkpoint["continuation"]))
