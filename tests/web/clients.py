"""HTTP, gRPC-Web and raw socket clients for the gateway's HTTP port."""

import socket
import struct
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx

from tests.api.harness import TIMEOUT_S, run_gateway

API_PREFIX = "beatenpath.v1.GuideService/"
JSON_HEADERS = {"content-type": "application/json"}
HTML_INJECTION = '<img src=x id=injected>"&amp;]]>'


def create_http_client(url, verify=False):
    return httpx.Client(base_url=url, timeout=TIMEOUT_S, trust_env=False, verify=verify)


@contextmanager
def run_http_gateway(addresses, **settings):
    with (
        run_gateway(addresses, **{"tile_url": None} | settings) as gateway,
        create_http_client(gateway.running.web_url) as client,
    ):
        client.grpc, client.url = gateway, gateway.running.web_url
        yield client


def get_error_details(response):
    return {detail["type"]: detail["debug"] for detail in response.json()["details"]}


def get_error_reason(response):
    return get_error_details(response)["google.rpc.ErrorInfo"]["reason"]


def frame_message(message, flags=0):
    return struct.pack(">BI", flags, len(message)) + message


def call_grpc_web(client, method, body, **headers):
    """POST `body` to `method` as gRPC-Web, and return the response messages and trailers."""
    headers = {"content-type": "application/grpc-web+proto"} | headers
    remaining_bytes, frames = (
        client.post(API_PREFIX + method, content=body, headers=headers).content,
        [],
    )
    while remaining_bytes:
        end = 5 + int.from_bytes(remaining_bytes[1:5])
        frames.append(remaining_bytes[5:end])
        remaining_bytes = remaining_bytes[end:]
    return frames[:-1], dict(line.split(": ") for line in frames[-1].decode().splitlines())


def open_socket(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), TIMEOUT_S)


def build_request_head(method, length, content_type="application/json"):
    return (
        f"POST /{API_PREFIX}{method} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n"
        f"content-type: {content_type}\r\ncontent-length: {length}\r\n\r\n"
    ).encode()


def read_until_eof(connection):
    return connection.makefile("rb").read()
