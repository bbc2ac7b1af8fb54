"""Converts photos and located albums to and from protobuf messages."""

import numpy as np

from beatenpath.durations import MAX_UNIX_TIME_S
from beatenpath.errors import InputError
from beatenpath.photos.album import LocatedAlbum, Photo, SkippedPhoto
from beatenpath.photos.encoder import EncoderSpec
from beatenpath_services.converters.common import read_location, write_location, write_timestamp
from beatenpath_services.converters.landmarks import get_landmark_serialiser, get_localised_name
from beatenpath_services.converters.travellers import write_visits
from beatenpath_services.registry.loader import LoadedModel
from beatenpath_services.stubs.v1 import photo_pb2


def read_photo(message: photo_pb2.Photo) -> Photo:
    """Convert `message` to a `Photo`. A zero location or time, as phones send, is unknown.

    Raises:
        InputError: If the location or time is out of range.
    """
    location = read_location(message.location)
    if not (abs(location.latitude) <= 90 and abs(location.longitude) <= 180):
        raise InputError("location must have latitude in [-90, 90] and longitude in [-180, 180]")
    if not 0 <= message.time.seconds < MAX_UNIX_TIME_S:
        raise InputError("time must be in the years 1970 to 2199")
    vector = np.array(message.embedding, dtype=np.float32) if message.embedding else None
    return Photo(
        message.name, vector, message.time.seconds or None, location if any(location) else None
    )


def write_photo(photo: Photo) -> photo_pb2.Photo:
    """Convert `photo` to a message with its name, time, location and embedding."""
    return photo_pb2.Photo(
        name=photo.name,
        time=None if photo.time_s is None else write_timestamp(int(photo.time_s)),
        location=write_location(photo.location) if photo.location else None,
        embedding=None if photo.vector is None else photo.vector.tolist(),
    )


def write_skipped_photo(skipped: SkippedPhoto) -> photo_pb2.SkippedPhoto:
    """Convert `skipped` to a `SkippedPhoto` message."""
    return photo_pb2.SkippedPhoto(name=skipped.name, reason=skipped.reason)


def write_album(
    album: LocatedAlbum, model: LoadedModel, index_digest: str, encoder: EncoderSpec, language: str
) -> photo_pb2.LocatePhotosResponse:
    """Convert `album` to a response, with landmark names in `language`.

    `model`, `index_digest` and `encoder` supply the landmarks and the version fields.
    """
    city, serialiser = model.guide.city, get_landmark_serialiser(model.guide)
    response = photo_pb2.LocatePhotosResponse(
        visits=write_visits(album.visits, city.id),
        model_version=model.version,
        index_version=index_digest,
        encoder=encoder.version,
    )
    for visit in response.visits:
        landmark = city.landmarks[city.landmarks.index_by_id[visit.landmark_id]]
        visit.landmark_name = get_localised_name(landmark, language)
    for photo in album.photos:
        message = response.photos.add(
            name=photo.name,
            confidence=photo.confidence,
            location=write_location(photo.location) if photo.location else None,
            has_gps=photo.has_gps,
        )
        if photo.landmark:
            message.MergeFromString(serialiser.serialise_landmark(photo.landmark, language))
    return response
