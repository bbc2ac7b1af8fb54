import sys

import numpy as np
import pytest

from beatenpath.photos.dinov2 import INPUT_NAME, _resolve_model_file, load_dinov2
from beatenpath.photos.encoder import (
    DEFAULT_MODEL,
    EncoderError,
    EncoderKind,
    EncoderSpec,
    normalise_vectors,
)
from beatenpath.photos.encoder_loading import load_encoder
from tests.photos.samples import draw_image

# First components of the normalised class token from transformers 4.57.6 on PyTorch, for
# `make_sinusoid_input()`.
EXPECTED_TOKEN_PREFIX = [-0.0565061, 0.0287672, -0.0017460, 0.0003895, -0.0247460, 0.0229357]


def make_sinusoid_input():
    y, x = np.mgrid[:224, :224]
    return np.stack([np.sin(x / 9), np.cos(y / 13), np.sin((x + y) / 21)], -1).astype(np.float32)


@pytest.mark.system
def test_graph_matches_reference_output_without_importing_torch():
    (token,) = load_dinov2(DEFAULT_MODEL)._session.run(None, {INPUT_NAME: make_sinusoid_input()})
    assert normalise_vectors(token)[:6] == pytest.approx(EXPECTED_TOKEN_PREFIX, abs=1e-5)
    assert "torch" not in sys.modules


@pytest.mark.system
def test_load_encoder_gives_equal_embeddings_for_directory_and_model_id():
    by_name = load_dinov2(DEFAULT_MODEL)
    directory = _resolve_model_file(DEFAULT_MODEL, "config.json").parent
    from_directory = load_encoder(by_name.spec, str(directory))
    first, second = (
        [encoder.encode(draw_image(n)) for n in range(3)] for encoder in (by_name, from_directory)
    )
    assert np.array(first) == pytest.approx(np.array(second))


@pytest.mark.system
def test_load_encoder_raises_on_version_mismatch():
    with pytest.raises(EncoderError, match="dinov2-1-other"):
        load_encoder(EncoderSpec(EncoderKind.DINOV2, "dinov2-1-other"))


def test_load_dinov2_raises_on_missing_or_invalid_model_files(tmp_path):
    with pytest.raises(EncoderError, match=r"has no config\.json"):
        load_dinov2(str(tmp_path))
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_text("not weights")
    with pytest.raises(EncoderError, match="DINOv2 model"):
        load_dinov2(str(tmp_path))
