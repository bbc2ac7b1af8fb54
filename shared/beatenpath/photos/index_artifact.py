"""Declares the photo index as an artifact of a city."""

from beatenpath.photos.index import PhotoIndex
from beatenpath.photos.locator import PhotoLocator
from beatenpath.store.artifacts import ArtifactScope, ArtifactType

PHOTO_INDEX = ArtifactType(
    name="photo_index",
    scope=ArtifactScope.CITY,
    stored_type=PhotoIndex,
    build=PhotoLocator,
    create_command="beatenpath photos index",
    # An index is in memory twice: as stored, and at twice the stored precision.
    bytes_per_file_byte=3,
    # Reindexing must erase a person's photos, and `photos index` does not connect to Redis.
    use_redis=False,
)
