"""gRPC servicer of the photos service. Only thumbnails require the `photos` extra."""

import os
import threading

import grpc
import numpy as np

from beatenpath.errors import BeatenPathError, InputError, InvalidRequestError, NotFoundError
from beatenpath.photos.album import Photo, SkippedPhoto, get_capture_time_s
from beatenpath.photos.encoder import Vectors, normalise_vectors
from beatenpath.photos.index import PhotoIndex
from beatenpath.photos.index_artifact import PHOTO_INDEX
from beatenpath.photos.locator import PhotoLocator
from beatenpath.reading.formats.exif import read_exif
from beatenpath_services.converters.photos import (
    read_photo,
    write_album,
    write_photo,
    write_skipped_photo,
)
from beatenpath_services.errors import ApiError, ErrorReason
from beatenpath_services.limits import MAX_THUMBNAIL_PIXELS
from beatenpath_services.photos.encoder_cache import EncoderCache
from beatenpath_services.registry.artifact_cache import LoadedArtifact
from beatenpath_services.registry.model_registry import ModelRegistry
from beatenpath_services.settings import Settings
from beatenpath_services.stubs.internal.v1.photos_service_pb2 import (
    EncodedPhotos,
    PlacePhotosRequest,
)
from beatenpath_services.stubs.internal.v1.photos_service_pb2_grpc import PhotosServiceServicer
from beatenpath_services.stubs.v1 import photo_pb2

# Each worker may allocate 64 MB of pixels or distances.
MAX_WORKERS = 4

LoadedPhotoIndex = LoadedArtifact[PhotoIndex, PhotoLocator]


class PhotosServicer(PhotosServiceServicer):
    """Implements `PhotosService`, with at most `MAX_WORKERS` concurrent computations."""

    def __init__(self, registry: ModelRegistry, settings: Settings) -> None:
        registry.register_artifact(PHOTO_INDEX, "photo index refused")
        self._registry, self._encoder_cache = registry, EncoderCache(settings.photo_model)
        # Acquired per photo when encoding, so that a large album does not block a small one.
        self._worker_semaphore = threading.Semaphore(min(os.cpu_count() or 1, MAX_WORKERS))

    def warm_up(self) -> bool:
        """Load the first usable index and its encoder, and run one query.

        Return False if indexes exist but none can be loaded.
        """
        cities = self._registry.list_cities_with_artifact(PHOTO_INDEX)
        for city in cities:
            try:
                locator = self._get_index(city).built
                self._encoder_cache.get_encoder(locator.encoder)
            except BeatenPathError:
                continue
            locator.locate_photos([Photo("", normalise_vectors(np.ones(locator.dimension_count)))])
            return True
        return not cities

    def EncodePhotos(
        self, request: photo_pb2.LocatePhotosRequest, context: grpc.ServicerContext
    ) -> EncodedPhotos:
        """Resolve each of `request.photos` to a location or embedding, skipping invalid ones.

        Raises:
            InvalidRequestError: If `request.encoder` differs from the index's encoder.
            ApiError: If the index or encoder is unavailable, or the call is cancelled.
        """
        loaded_index = self._get_index(request.city)
        encoder_version = loaded_index.built.encoder.version
        has_embeddings = any(message.embedding for message in request.photos)
        if request.encoder != encoder_version and (request.encoder or has_embeddings):
            raise InvalidRequestError(
                "encoder", f'must match the index encoder, "{encoder_version}"'
            )
        response = EncodedPhotos(encoders=[encoder_version])
        for message in request.photos:
            with self._worker_semaphore:
                if not context.is_active():
                    raise ApiError(ErrorReason.CANCELLED)
                try:
                    response.photos.append(write_photo(self._resolve_photo(message, loaded_index)))
                except InputError as error:
                    response.skipped.append(
                        write_skipped_photo(SkippedPhoto(message.name, str(error)))
                    )
        return response

    def PlacePhotos(
        self, request: PlacePhotosRequest, context: grpc.ServicerContext
    ) -> photo_pb2.LocatePhotosResponse:
        """Assign the encoded photos in `request.album` to landmarks.

        Raises:
            ApiError: `MODEL_UNAVAILABLE` if the index's encoder changed after encoding.
        """
        loaded_index = self._get_index(request.city)
        if set(request.album.encoders) != {loaded_index.built.encoder.version}:
            raise ApiError(
                ErrorReason.MODEL_UNAVAILABLE,
                "Photo index encoder changed during the request. Retry.",
            )
        with self._worker_semaphore:
            album = loaded_index.built.locate_photos(
                [read_photo(message) for message in request.album.photos]
            )
        response = write_album(
            album,
            loaded_index.model,
            loaded_index.digest,
            loaded_index.built.encoder,
            request.language,
        )
        response.skipped.extend(request.album.skipped)
        return response

    def _get_index(self, city: str) -> LoadedPhotoIndex:
        model = self._registry.get_model(city)
        try:
            return self._registry.get_artifact(model, PHOTO_INDEX)
        except NotFoundError as error:
            raise ApiError(ErrorReason.NO_PHOTO_INDEX, str(error)) from None

    def _resolve_photo(self, message: photo_pb2.Photo, loaded_index: LoadedPhotoIndex) -> Photo:
        """Convert `message` to a photo with a location or a unit vector, or raise `InputError`."""
        photo, dimensions = read_photo(message), loaded_index.built.dimension_count
        if photo.vector is not None and photo.location is None:
            if len(photo.vector) != dimensions:
                raise InputError(
                    f"embedding must have {dimensions} values, got {len(photo.vector)}"
                )
            if not (np.isfinite(photo.vector).all() and photo.vector.any()):
                raise InputError("embedding must be finite and non-zero")
            return Photo(
                photo.name, normalise_vectors(photo.vector.astype(np.float64)), photo.time_s
            )
        time_s, location = photo.time_s, photo.location
        if message.thumbnail:
            exif = read_exif(message.thumbnail)
            location = location or exif.location
            if time_s is None:
                time_s = get_capture_time_s(exif, loaded_index.model.guide.city.time_zone)
        if location:
            return Photo(photo.name, None, time_s, location)
        if not message.thumbnail:
            raise InputError("one of thumbnail, embedding or location is required")
        return Photo(photo.name, self._encode_thumbnail(message.thumbnail, loaded_index), time_s)

    def _encode_thumbnail(self, thumbnail: bytes, loaded_index: LoadedPhotoIndex) -> Vectors:
        encoder = self._encoder_cache.get_encoder(loaded_index.built.encoder)
        # Requires the `photos` extra.
        from beatenpath.photos.image_decoding import decode_image

        return encoder.encode(decode_image(thumbnail, MAX_THUMBNAIL_PIXELS))
