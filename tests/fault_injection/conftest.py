import pytest

from beatenpath.store.model_store import ModelStore
from beatenpath.store.publishing import publish
from tests.cities import train_simulated_rome
from tests.fault_injection.cities import populate_store
from tests.fault_injection.deployment import run_deployment
from tests.fault_injection.fake_dependencies import FaultyObjectStore
from tests.fault_injection.load_generator import run_background_load


@pytest.fixture(scope="package")
def bucket():
    with FaultyObjectStore() as server:
        yield server


@pytest.fixture(scope="package")
def shared_replicated_deployment(tmp_path_factory, bucket):
    directory = tmp_path_factory.mktemp("replicated")
    store = populate_store(ModelStore(bucket.create_backend()), directory)
    environment = bucket.credentials | {"BEATENPATH_STORE": bucket.URL}
    with run_deployment(directory, store, environment, replicas=2) as deployment:
        yield deployment


@pytest.fixture(scope="package")
def shared_single_replica_deployment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("single")
    store = populate_store(ModelStore(directory / "store"), directory)
    publish(store, train_simulated_rome())
    with run_deployment(
        directory, store, {"BEATENPATH_STORE": directory / "store"}, replicas=1
    ) as deployment:
        yield deployment


@pytest.fixture
def deployment(shared_replicated_deployment):
    """A ready deployment with two replicas per service, backed by object storage."""
    shared_replicated_deployment.ensure_ready()
    return shared_replicated_deployment


@pytest.fixture
def single_replica_deployment(shared_single_replica_deployment):
    """A ready deployment with one replica per service, backed by a local directory."""
    shared_single_replica_deployment.ensure_ready()
    return shared_single_replica_deployment


@pytest.fixture
def load_generator(deployment):
    with run_background_load(deployment) as generator:
        yield generator
