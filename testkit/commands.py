"""The installed `beatenpath` executable, and the results that it publishes."""

import sys
from pathlib import Path

from beatenpath.store.model_store import ModelStore

BEATENPATH = str(Path(sys.executable).with_name("beatenpath"))


def get_live_versions(store: Path) -> dict[str, str]:
    """Return each city's live version, which is a digest of the model's bytes."""
    models = ModelStore(store)
    return {city: models.read_manifest(city).live for city in models.list_city_ids()}
