"""Cities and photo indexes for the fault-injection stores."""

import itertools

from beatenpath.photos.encoder import EncoderKind
from beatenpath.photos.index_artifact import PHOTO_INDEX
from beatenpath.photos.indexing import index_directory
from beatenpath.store.artifact_commands import replace_artifact
from beatenpath.store.publishing import publish
from tests.cities import train_synthetic_city
from tests.photos.samples import get_guide, write_reference_images

_people_counts = itertools.count(210, 10)


def make_retrained_city():
    """Return a city trained on more people than the previous one, so that responses differ."""
    return train_synthetic_city(people=next(_people_counts))


def populate_store(store, directory):
    publish(store, train_synthetic_city())
    indexed = index_directory(
        write_reference_images(directory / "pictures"), get_guide().lookup, EncoderKind.CLASSIC
    )
    replace_artifact(store, "town", PHOTO_INDEX, indexed.index)
    return store
