"""Status reporting for the gRPC health service."""

from collections.abc import Iterator

import structlog
from grpc_health.v1.health_pb2 import HealthCheckResponse

from beatenpath_services.runtime.metrics import READY_GAUGE
from beatenpath_services.settings import Service

# This name reports SERVING while the process responds. All other names report readiness.
LIVENESS_SERVICE_NAME = "liveness"


log = structlog.get_logger()


class ReadinessTracker:
    """Converts readiness transitions to status updates for a gRPC health servicer."""

    def __init__(self, service: Service, full_name: str) -> None:
        self._service = service
        self._readiness_names = ("", full_name)
        self.is_ready: bool | None = None

    def update_readiness(self, is_ready: bool) -> Iterator[tuple[str, int]]:
        """Yield the (service name, status) pairs to set, or nothing if `is_ready` is unchanged.

        The new state is recorded and logged once the iterator is exhausted.
        """
        if is_ready == self.is_ready:
            return
        yield LIVENESS_SERVICE_NAME, HealthCheckResponse.SERVING
        for name in self._readiness_names:
            yield name, HealthCheckResponse.SERVING if is_ready else HealthCheckResponse.NOT_SERVING
        self.is_ready = is_ready
        READY_GAUGE.labels(self._service).set(is_ready)
        log.info("ready" if is_ready else "not ready", service=self._service.value)
