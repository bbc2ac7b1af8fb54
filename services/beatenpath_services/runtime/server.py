"""The gRPC server of a backend service."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import grpc
import structlog
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from beatenpath_services.limits import MAX_INTERNAL_MESSAGE_BYTES
from beatenpath_services.registry.model_registry import ModelRegistry
from beatenpath_services.runtime.health import ReadinessTracker
from beatenpath_services.runtime.interceptors import wrap_handler
from beatenpath_services.runtime.ports import EXCLUSIVE_PORT_OPTION, KEEPALIVE_MS, bind_port
from beatenpath_services.runtime.rpc_methods import BACKEND_SERVICES
from beatenpath_services.runtime.servicers import create_servicer
from beatenpath_services.runtime.tracing import Tracer
from beatenpath_services.runtime.warm_up import warm_up_servicer
from beatenpath_services.settings import Service, Settings

# Threads for rejections and health checks while every method is at its concurrency limit.
RESERVED_THREAD_COUNT = 8
HEALTH_UPDATE_INTERVAL_S = 0.5

log = structlog.get_logger()


class BackendServer:
    """A context manager that serves one backend.

    If the store contains a city, the port is bound only after the warm-up.
    """

    def __init__(
        self,
        service: Service,
        settings: Settings,
        registry: ModelRegistry,
        tracer: Tracer | None = None,
    ) -> None:
        settings.check_exposure(service)
        self._service, self._settings, self._registry = service, settings, registry
        self._servicer = create_servicer(service, registry, settings)
        descriptor = BACKEND_SERVICES[service]
        thread_count = settings.max_calls * len(descriptor.methods) + RESERVED_THREAD_COUNT
        self._server = grpc.server(
            ThreadPoolExecutor(thread_count, thread_name_prefix=service),
            options=_build_server_options(settings),
        )
        handlers = {
            method.name: grpc.unary_unary_rpc_method_handler(
                wrap_handler(
                    service,
                    method.name,
                    getattr(self._servicer, method.name),
                    settings.max_calls,
                    tracer,
                ),
                GetMessageClass(method.input_type).FromString,
                GetMessageClass(method.output_type).SerializeToString,
            )
            for method in descriptor.methods
        }
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(descriptor.full_name, handlers)]
        )
        self._readiness = ReadinessTracker(service, descriptor.full_name)
        self._health_servicer = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health_servicer, self._server)
        reflection.enable_server_reflection(
            [descriptor.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
        self._is_warm = False
        self._draining = threading.Event()
        self._health_lock = threading.Lock()

    def __enter__(self) -> Self:
        self._update_health()
        self.address = bind_port(self._server, self._settings.get_listen_address(self._service))
        self._server.start()
        log.info("listening", service=self._service.value, address=self.address)
        threading.Thread(target=self._monitor_health, daemon=True).start()
        return self

    def start_draining(self) -> None:
        """Report NOT_SERVING while continuing to handle calls."""
        self._draining.set()
        self._update_health()

    def __exit__(self, *_: object) -> None:
        self.start_draining()
        self._server.stop(self._settings.grace_s).wait()

    def _monitor_health(self) -> None:
        while not self._draining.wait(HEALTH_UPDATE_INTERVAL_S):
            try:
                self._update_health()
            except Exception:
                log.exception("warm-up failed", service=self._service.value)

    def _update_health(self) -> None:
        if not self._is_warm and self._registry.is_ready and not self._draining.is_set():
            self._is_warm = warm_up_servicer(self._service, self._servicer, self._registry)
        with self._health_lock:
            is_ready = self._is_warm and self._registry.is_ready and not self._draining.is_set()
            for name, status in self._readiness.update_readiness(is_ready):
                self._health_servicer.set(name, status)


def _build_server_options(settings: Settings) -> list[tuple[str, int]]:
    return [
        EXCLUSIVE_PORT_OPTION,
        ("grpc.enable_channelz", 0),
        ("grpc.max_receive_message_length", MAX_INTERNAL_MESSAGE_BYTES),
        # Gateways re-resolve DNS when a connection closes, and so discover new replicas.
        ("grpc.max_connection_age_ms", round(1000 * settings.internal_connection_age_s)),
        ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
        ("grpc.keepalive_permit_without_calls", 1),
    ]
