"""Serialises landmarks to protobuf bytes, cached per model version."""

from weakref import WeakKeyDictionary

from beatenpath.city import City
from beatenpath.guide import Guide
from beatenpath.landmarks.card import build_card
from beatenpath.landmarks.landmark import Landmark
from beatenpath.landmarks.place_types import PlaceType
from beatenpath_services.converters.common import read_location, write_duration, write_location
from beatenpath_services.stubs.v1 import landmark_pb2

MAX_RESPONSE_TAGS = 5

_ACCESS_NUMBERS = {
    None: landmark_pb2.WHEELCHAIR_ACCESS_UNSPECIFIED,
    "yes": landmark_pb2.WHEELCHAIR_ACCESS_YES,
    "limited": landmark_pb2.WHEELCHAIR_ACCESS_LIMITED,
    "no": landmark_pb2.WHEELCHAIR_ACCESS_NO,
}
_ACCESS_VALUES = {number: value for value, number in _ACCESS_NUMBERS.items()}


def get_localised_name(landmark: Landmark, language: str) -> str:
    """Return the name of `landmark` for the longest matching prefix of the tag `language`.

    For "pt-BR", the lookup order is "pt-BR", "pt", then the default name.
    """
    if language and landmark.names_by_language:
        names = {tag.lower(): name for tag, name in landmark.names_by_language.items()}
        tag = language.lower().replace("_", "-")
        while tag:
            if tag in names:
                return names[tag]
            tag = tag.rpartition("-")[0]
    return landmark.name


def read_landmark(message: landmark_pb2.Landmark) -> Landmark:
    """Convert `message` to a `Landmark` for export, with its id, name, location and card."""
    return Landmark(
        message.id,
        message.name,
        read_location(message.location),
        place_type=PlaceType(message.place_type) if message.place_type else None,
        importance=message.importance if message.HasField("importance") else None,
        description=message.description or None,
        website=message.website or None,
        wikidata=message.wikidata_id or None,
        fee=message.fee if message.HasField("fee") else None,
        wheelchair=_ACCESS_VALUES[message.wheelchair],
        indoor=message.indoor if message.HasField("indoor") else None,
    )


class LandmarkSerialiser:
    """Serialises each landmark as field 1, its number in stop, prediction and page messages.

    Merging the bytes into one of those messages sets or appends the landmark.
    """

    def __init__(self, city: City) -> None:
        self._landmarks = city.landmarks.items
        self._index_by_id = city.landmarks.index_by_id
        self._visit_durations_s = city.times.stays_s
        self._default_name_cache: list[bytes] = [b""] * len(self._landmarks)
        # Keyed by (index, name): client-supplied language tags would make the cache unbounded.
        self._localised_name_cache: dict[tuple[int, str], bytes] = {}

    def serialise_by_index(self, index: int, language: str) -> bytes:
        """Return the cached bytes of the landmark at `index`, with its name in `language`."""
        landmark = self._landmarks[index]
        if language and (name := get_localised_name(landmark, language)) != landmark.name:
            if (index, name) not in self._localised_name_cache:
                self._localised_name_cache[index, name] = self._serialise_uncached(index, name)
            return self._localised_name_cache[index, name]
        if not self._default_name_cache[index]:
            self._default_name_cache[index] = self._serialise_uncached(index, landmark.name)
        return self._default_name_cache[index]

    def serialise_by_indices(self, indices: list[int], language: str) -> bytes:
        """Return the concatenated bytes of the landmarks at `indices`, named in `language`."""
        if not language and all(chunks := [self._default_name_cache[index] for index in indices]):
            return b"".join(chunks)
        return b"".join([self.serialise_by_index(index, language) for index in indices])

    def serialise_landmark(self, landmark: Landmark, language: str) -> bytes:
        """Return the cached bytes of `landmark`, with its name in `language`."""
        return self.serialise_by_index(self._index_by_id[landmark.id], language)

    def _serialise_uncached(self, index: int, name: str) -> bytes:
        landmark = self._landmarks[index]
        card = build_card(landmark)
        message = landmark_pb2.Landmark(
            id=landmark.id,
            name=name,
            location=write_location(landmark.location),
            radius_meters=round(landmark.radius_m),
            visitor_count=landmark.visitors,
            categories=[category.value for category in landmark.categories],
            tags=landmark.tags[:MAX_RESPONSE_TAGS],
            typical_stay=write_duration(
                landmark.fixed_stay_s or int(self._visit_durations_s[index])
            ),
            opening_hours=landmark.opening_hours or "",
            barred=landmark.barred,
            place_type=card.place_type or "",
            importance=card.importance,
            description=card.description or "",
            website=card.website or "",
            wikidata_id=card.wikidata or "",
            fee=card.fee,
            wheelchair=_ACCESS_NUMBERS[card.wheelchair],
            indoor=card.indoor,
        )
        if image := landmark.picture:
            message.picture.url = image.url
            message.picture.author = image.author
            message.picture.licence = image.licence
            message.picture.page_url = image.page_url
        return landmark_pb2.ListLandmarksResponse(landmarks=[message]).SerializeToString()


# Weak keys: an entry is removed when its model version is garbage-collected.
_SERIALISER_BY_GUIDE: WeakKeyDictionary[Guide, LandmarkSerialiser] = WeakKeyDictionary()


def get_landmark_serialiser(guide: Guide) -> LandmarkSerialiser:
    """Return the serialiser for the city of `guide`, creating it on first use."""
    return _SERIALISER_BY_GUIDE.get(guide) or _SERIALISER_BY_GUIDE.setdefault(
        guide, LandmarkSerialiser(guide.city)
    )
