import pytest

from tests.deployment.runtimes import mount_image


@pytest.fixture(scope="package")
def image():
    with mount_image("beatenpath") as runtime:
        yield runtime
