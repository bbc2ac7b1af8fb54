"""DINOv2 encoder (Oquab et al., 2023) on onnxruntime, using the published weights."""

import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from beatenpath.optional_dependencies import require_extra
from beatenpath.photos.encoder import (
    EncoderError,
    EncoderKind,
    EncoderSpec,
    Vectors,
    normalise_vectors,
)
from beatenpath.photos.image_decoding import RgbImage
from beatenpath.store.identifiers import compute_digest

# onnxruntime and huggingface_hub read these variables at import time.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

with require_extra("photos"):
    import huggingface_hub
    import onnxruntime
    from PIL import Image

    from beatenpath.photos.dinov2_graph import INPUT_NAME, SIDE_PX, build_graph

# Increment when embeddings change, so that existing indexes are rejected.
PREPROCESSING_VERSION = 1
# The reference preprocessing, so that a client's stock DINOv2 gives equal embeddings.
CROP_FRACTION = 224 / 256
CHANNEL_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
CHANNEL_STD = np.array([0.229, 0.224, 0.225], dtype=np.float32)


class Dinov2Encoder:
    def __init__(self, config_path: Path, weights_path: Path) -> None:
        version = f"dinov2-{PREPROCESSING_VERSION}-{compute_digest(weights_path.read_bytes())}"
        self.spec = EncoderSpec(EncoderKind.DINOV2, version)
        try:
            graph, arrays = build_graph(
                json.loads(config_path.read_bytes()), safetensors.numpy.load_file(weights_path)
            )
        except (SafetensorError, KeyError, ValueError) as error:
            raise EncoderError(
                f"{weights_path.parent} is not a valid DINOv2 model (small, base or large): {error}"
            ) from error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # InferenceSession copies the arrays, so they need not outlive this call.
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays.values()]
        options.add_external_initializers(list(arrays), values)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def encode(self, image: RgbImage) -> Vectors:
        """Return the unit-length class token of the centre crop of `image`."""
        (token,) = self._session.run(None, {INPUT_NAME: preprocess_image(image)})
        return normalise_vectors(token)


def preprocess_image(image: RgbImage) -> Vectors:
    """Centre-crop, resize and normalise `image` to shape (SIDE_PX, SIDE_PX, 3)."""
    half_side_px, x, y = min(image.size) * CROP_FRACTION / 2, image.width / 2, image.height / 2
    box = x - half_side_px, y - half_side_px, x + half_side_px, y + half_side_px
    crop = image.resize((SIDE_PX, SIDE_PX), Image.Resampling.BICUBIC, box)
    return np.asarray((np.asarray(crop) / 255 - CHANNEL_MEAN) / CHANNEL_STD, dtype=np.float32)


@cache
def load_dinov2(model: str) -> Dinov2Encoder:
    """Load and cache the encoder for `model`.

    Args:
        model: A Hugging Face model id, or a directory with config.json and model.safetensors.

    Raises:
        EncoderError: If a file is missing, cannot be downloaded or is not a DINOv2 model.
    """
    return Dinov2Encoder(
        _resolve_model_file(model, "config.json"), _resolve_model_file(model, "model.safetensors")
    )


def _resolve_model_file(model: str, file_name: str) -> Path:
    directory = Path(model).expanduser()
    if directory.is_dir() or directory.is_absolute() or model.startswith("."):
        if not (directory / file_name).is_file():
            raise EncoderError(f"Model directory {directory} has no {file_name}.")
        return directory / file_name
    try:
        # Prefer the local cache: it works offline, and hub updates cannot invalidate an index.
        with suppress(FileNotFoundError):
            return Path(huggingface_hub.hf_hub_download(model, file_name, local_files_only=True))
        return Path(huggingface_hub.hf_hub_download(model, file_name))
    except (OSError, ValueError) as error:
        raise EncoderError(
            f"Cannot download {file_name} of model {model}. To run offline, pass a directory "
            "containing config.json and model.safetensors."
        ) from error
