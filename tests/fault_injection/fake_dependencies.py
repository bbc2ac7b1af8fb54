"""A loopback object store and identity provider with injectable outages."""

import threading
from contextlib import contextmanager

from tests.api.fake_identity_provider import FakeIdentityProvider
from tests.store.s3_server import FakeS3Server


class OutageInjector:
    """Makes an HTTP server drop connections, immediately or after stalling for the outage."""

    def __init__(self, server):
        self._finish_request, server.finish_request = server.finish_request, self._intercept_request
        # Ignore broken connections from killed clients.
        server.handle_error = lambda *_: None
        self._disconnect = None
        self.dropped_count = 0

    @contextmanager
    def __call__(self, stall=False):
        disconnect = threading.Event()
        if not stall:
            disconnect.set()
        self._disconnect, self.dropped_count = disconnect, 0
        try:
            yield self
        finally:
            self._disconnect = None
            disconnect.set()

    def _intercept_request(self, request, address):
        if disconnect := self._disconnect:
            self.dropped_count += 1
            disconnect.wait()
        else:
            self._finish_request(request, address)


class FaultyObjectStore(FakeS3Server):
    URL = "s3://bucket/models"

    def __init__(self):
        super().__init__()
        self.inject_outage = OutageInjector(self)
        # A complete set prevents the client from querying other credential providers.
        self.credentials = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
        }

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class FaultyIdentityProvider(FakeIdentityProvider):
    def __init__(self):
        super().__init__()
        self.inject_outage = OutageInjector(self._server)
