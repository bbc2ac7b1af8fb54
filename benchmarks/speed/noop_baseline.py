"""Throughput upper bound: the same call graph over plain gRPC, with no-op handlers.

`python -m benchmarks.speed.noop_baseline PORT` runs a backend. With three more ports, it runs a
gateway to those backends, without authentication or limits.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import uvloop

SERVICE = "beatenpath.v1.GuideService"
LANDMARKS, INTERESTS, ROUTES = range(3)
# The backends that the real gateway calls for each benchmarked method.
BACKENDS_BY_METHOD = {
    "ListLandmarks": (LANDMARKS,),
    "PredictNext": (INTERESTS, ROUTES),
    "RecommendRoutes": (LANDMARKS, INTERESTS, ROUTES),
}


def serve_noop_backend(port: str) -> None:
    server = grpc.server(ThreadPoolExecutor(16))
    handler = grpc.unary_unary_rpc_method_handler(lambda request, context: b"")
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("E", {"Do": handler})])
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    server.wait_for_termination()


async def serve_noop_gateway(port: str, service_ports: list[str]) -> None:
    channels = [
        grpc.aio.insecure_channel(f"127.0.0.1:{service_port}") for service_port in service_ports
    ]
    services = [channel.unary_unary("/E/Do") for channel in channels]

    def make_handler(hops: tuple[int, ...]) -> grpc.RpcMethodHandler:
        async def forward_request(message: bytes, context: object) -> bytes:
            for hop in hops:
                message = await services[hop](message, wait_for_ready=True)
            return message

        return grpc.unary_unary_rpc_method_handler(forward_request)

    server = grpc.aio.server()
    handlers = {method: make_handler(hops) for method, hops in BACKENDS_BY_METHOD.items()}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    port, *service_ports = sys.argv[1:]
    if service_ports:
        uvloop.run(serve_noop_gateway(port, service_ports))
    else:
        serve_noop_backend(port)
