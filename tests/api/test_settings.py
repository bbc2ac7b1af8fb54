from pathlib import Path

import grpc
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from beatenpath.errors import InputError
from beatenpath_services.errors import ErrorReason
from beatenpath_services.launcher import run_services
from beatenpath_services.settings import Service, Settings, get_env_name
from tests.api.fake_identity_provider import write_certificate
from tests.api.harness import open_client, run_gateway

DOCS = Path(__file__).parents[2] / "docs"
TOKEN_SETTINGS = {"jwks_url": "https://id.example/keys", "token_issuer": "i", "token_audience": "a"}


def test_settings_precedence_is_options_then_environment_then_defaults(monkeypatch):
    monkeypatch.setenv("BEATENPATH_PORT", "7")
    monkeypatch.setenv("BEATENPATH_REDIS", "")
    monkeypatch.setenv("BEATENPATH_SERVICE_KEYS", f'{{"ours": {{"sha256": "{"a" * 64}"}}}}')
    settings = Settings.from_environment(port=None)
    assert (settings.port, settings.redis, list(settings.service_keys)) == (7, None, ["ours"])
    assert (
        Settings.from_environment(port=0, host="::1").get_listen_address(Service.ROUTES)
        == "[::1]:0"
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("port", "tcp://10.0.0.1:50051"),
        ("calls_per_minute", "0"),
        ("call_timeout_s", "nan"),
        ("service_keys", "hunter2"),
        ("service_keys", '{"ours": {"sha256": "hunter2"}}'),
        ("jwks_url", "https://id.example/keys"),
        ("tls_key", "missing.pem"),
        ("caller_header", "x-user"),
    ],
)
def test_invalid_setting_error_names_variable_and_omits_value(monkeypatch, name, value):
    monkeypatch.setenv(get_env_name(name), value)
    with pytest.raises(InputError, match=get_env_name(name)) as caught:
        Settings.from_environment()
    assert "hunter2" not in str(caught.value)


def test_jwks_url_requires_https():
    with pytest.raises(InputError, match="https"):
        Settings.from_environment(**TOKEN_SETTINGS | {"jwks_url": "http://id.example/keys"})


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "gateway.example", "127.0.0.1.example"])
def test_gateway_requires_tls_and_authentication_on_non_loopback_host(host, tmp_path):
    tls_settings = [write_certificate(tmp_path), {"tls_handled_elsewhere": True}]
    for auth_settings in (TOKEN_SETTINGS, {"auth_handled_elsewhere": True}):
        with pytest.raises(InputError, match="BEATENPATH_TLS_CERTIFICATE"):
            Settings(host=host, **auth_settings).check_exposure(Service.GATEWAY)
        for tls in tls_settings:
            Settings(host=host, **auth_settings, **tls).check_exposure(Service.GATEWAY)
            with pytest.raises(InputError, match="BEATENPATH_JWKS_URL"):
                Settings(host=host, **tls).check_exposure(Service.GATEWAY)


@pytest.mark.parametrize("service", [None, *Service])
def test_service_startup_fails_on_unprotected_public_host(service):
    variable = "TLS_CERTIFICATE" if service in (None, Service.GATEWAY) else "PRIVATE_NETWORK"
    with pytest.raises(InputError, match=variable), run_services(Settings(host="0.0.0.0"), service):
        pass


def test_gateway_startup_fails_when_port_is_in_use(server):
    port = int(server.address.rpartition(":")[2])
    with pytest.raises(InputError, match=f":{port}"), run_gateway(server.addresses, port=port):
        pass


def test_services_expose_health_reflection_and_only_own_api(server):
    for service in (Service.GATEWAY, Service.LANDMARKS, Service.INTERESTS, Service.ROUTES):
        with open_client(server.addresses[service]) as client:
            names = ProtoReflectionDescriptorDatabase(client.channel).get_services()
            (service_name,) = [name for name in names if name.startswith("beatenpath")]
            assert client.check_health(service_name) == "SERVING"
            assert ("internal" in service_name) == (service is not Service.GATEWAY)
    with open_client(server.address) as client, pytest.raises(grpc.RpcError) as caught:
        client.channel.unary_unary("/beatenpath.internal.v1.LandmarksService/ListCities")(b"")
    assert caught.value.code() is grpc.StatusCode.UNIMPLEMENTED


def test_docs_list_every_setting_and_error_reason():
    settings, api = ((DOCS / name).read_text() for name in ("configuration.md", "api.md"))
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in settings] == []
    assert [failure.name for failure in ErrorReason if f"`{failure.name}`" not in api] == []
