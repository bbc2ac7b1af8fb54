import pytest

from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from beatenpath_services.registry.model_registry import ModelRegistry
from tests.redis_server import redis_server  # noqa: F401
from tests.registry.fake_store import InstrumentedBackend
from tests.store.samples import make_city


@pytest.fixture
def store():
    return ModelStore(InstrumentedBackend())


@pytest.fixture
def make_registry(store):
    """Return a factory of registries that refresh once and start no background threads."""

    def create_registry(redis=None, **settings):
        registry = ModelRegistry(store, redis, **settings)
        registry.refresh_models()
        return registry

    return create_registry


@pytest.fixture
def make_preloaded_registry(store, make_registry):
    """Return a factory of preloaded registries, which load later cities only on demand."""

    def create_registry(redis=None):
        publish(store, make_city(city_id="warm"))
        registry = make_registry(redis)
        store.backend.read_counts.clear()
        return registry

    return create_registry
