"""Cache of image encoders, which cities with the same encoder version share."""

import threading

import structlog

from beatenpath.errors import BeatenPathError
from beatenpath.photos.encoder import Encoder, EncoderSpec
from beatenpath.photos.encoder_loading import load_encoder
from beatenpath_services.errors import ApiError, ErrorReason
from beatenpath_services.registry.failure_cache import FailureCache

log = structlog.get_logger()


class EncoderCache:
    """Loads each encoder version once. `model` is a DINOv2 Hugging Face ID or directory."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._encoders: dict[str, Encoder] = {}
        self._failure_cache = FailureCache()
        self._lock = threading.Lock()

    def get_encoder(self, spec: EncoderSpec) -> Encoder:
        """Return the encoder for `spec`, loading it on first use.

        Raises:
            ApiError: `NO_PHOTO_ENCODER` if loading fails.
        """
        version = spec.version
        with self._lock:
            if version not in self._encoders and not self._failure_cache.get_reason(version):
                try:
                    self._encoders[version] = load_encoder(spec, self._model)
                except BeatenPathError as error:
                    self._failure_cache.record_failure(version, str(error))
                    log.error("photo encoder refused", cause=str(error))
            if version not in self._encoders:
                raise ApiError(ErrorReason.NO_PHOTO_ENCODER)
            return self._encoders[version]
