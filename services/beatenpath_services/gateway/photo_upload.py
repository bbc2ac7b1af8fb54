"""Streamed album uploads. Each chunk is encoded on arrival, and only embeddings are retained.

A slow client therefore blocks no thread of the photos service, and a chunk can be retried on any
replica.
"""

from beatenpath_services import limits
from beatenpath_services.errors import ApiError
from beatenpath_services.gateway.call_context import Backends, CallContext
from beatenpath_services.gateway.validation import validate_request
from beatenpath_services.runtime.rpc_methods import ENCODE_PHOTOS, BackendMethod
from beatenpath_services.stubs.internal.v1.photos_service_pb2 import PlacePhotosRequest
from beatenpath_services.stubs.v1.photo_pb2 import LocatePhotosRequest

# Encoding this many thumbnails takes about 1 s of CPU, and counts as one call for rate limiting.
THUMBNAILS_PER_CALL = 25


class PhotoUpload:
    """The accumulated state of one `LocatePhotos` stream."""

    def __init__(
        self, backends: Backends, method: BackendMethod, call_context: CallContext
    ) -> None:
        self._backends, self._method, self._call_context = backends, method, call_context
        self._backend_request, self._encoder = PlacePhotosRequest(), ""
        self._chunk_count = self._photo_count = self._thumbnail_count = 0

    def accept_chunk(self, chunk: LocatePhotosRequest) -> int:
        """Validate `chunk`, and set its `city` and `encoder` to those of the first chunk.

        Returns:
            The number of additional calls to charge against the rate limit.

        Raises:
            ApiError: If a field is invalid or the stream exceeds `MAX_PHOTOS`.
        """
        backend_request = self._backend_request
        if self._chunk_count == 0:
            backend_request.city, backend_request.language = chunk.city, chunk.language
            self._encoder = chunk.encoder
        elif chunk.city not in ("", backend_request.city):
            raise ApiError.from_violations(("city", "must be empty or match the first chunk"))
        chunk.city, chunk.encoder = backend_request.city, self._encoder
        validate_request(chunk)
        self._chunk_count += 1
        self._photo_count += len(chunk.photos)
        if self._photo_count > limits.MAX_PHOTOS or self._chunk_count > limits.MAX_PHOTOS + 1:
            limit_text = f"{limits.MAX_PHOTOS:,} photos in {limits.MAX_PHOTOS + 1:,} chunks"
            received = f"{self._photo_count:,} in {self._chunk_count:,}"
            raise ApiError.from_violations(
                ("photos", f"must contain at most {limit_text}, got {received}")
            )
        charged_calls = self._thumbnail_count // THUMBNAILS_PER_CALL
        for index, photo in enumerate(chunk.photos):
            if len(photo.name) > limits.MAX_TEXT_CHARACTERS:
                description = (
                    f"must have at most {limits.MAX_TEXT_CHARACTERS} characters, "
                    f"got {len(photo.name)}"
                )
                raise ApiError.from_violations((f"photos[{index}].name", description))
            self._thumbnail_count += bool(photo.thumbnail)
        return self._thumbnail_count // THUMBNAILS_PER_CALL - charged_calls

    async def encode_chunk(self, chunk: LocatePhotosRequest) -> int:
        """Embed the photos of `chunk`, append them to the album and return the retained byte
        count.
        """
        encoded = await self._backends.call_method(ENCODE_PHOTOS, chunk, self._call_context)
        return self._backend_request.album.MergeFromString(encoded)

    async def finish_upload(self) -> bytes:
        """Locate the album and return the serialised response. Raise `ApiError` for an empty
        stream.
        """
        if self._chunk_count == 0:
            raise ApiError.from_violations(("city", "is required, but the stream was empty"))
        return await self._backends.call_method(
            self._method, self._backend_request, self._call_context
        )
