import asyncio
import base64
import hashlib
import hmac
import json
import time

import grpc
import pytest
from cryptography.hazmat.primitives import serialization

from beatenpath.errors import InputError
from beatenpath_services.errors import ApiError, ErrorReason
from beatenpath_services.gateway import jwks
from beatenpath_services.gateway.authentication import Authenticator
from beatenpath_services.runtime.rpc_methods import GUIDE_SERVICE
from beatenpath_services.settings import Settings
from tests.api.fake_identity_provider import (
    AUDIENCE,
    FakeIdentityProvider,
    generate_key,
    make_bearer_metadata,
    write_certificate,
)
from tests.api.harness import TIMEOUT_S, ApiClient, FakeBackend, capture_rpc_error, run_gateway

KEY = "a-backend's-own-long-random-key"
SERVICE_KEYS = {"planner": {"sha256": hashlib.sha256(KEY.encode()).hexdigest()}}


@pytest.fixture(scope="module")
def authenticated_gateway():
    with (
        FakeIdentityProvider() as provider,
        FakeBackend() as backend,
        run_gateway(backend.addresses, service_keys=SERVICE_KEYS, **provider.settings) as client,
    ):
        yield client, provider, backend


def sign_with_public_key(provider):
    """Return an HS256 token whose secret is the RSA public key (algorithm confusion)."""
    public = provider.keys["first"][1].public_key()
    pem = public.public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )

    def encode_base64url(content):
        return base64.urlsafe_b64encode(content).rstrip(b"=").decode()

    header = encode_base64url(json.dumps({"alg": "HS256", "kid": "first"}).encode())
    signed = f"{header}.{provider.issue_token().split('.')[1]}"
    return f"{signed}.{encode_base64url(hmac.digest(pem, signed.encode(), 'sha256'))}"


INVALID_TOKENS = {
    "expired": lambda provider: provider.issue_token(exp=int(time.time()) - 60),
    "not yet valid": lambda provider: provider.issue_token(nbf=int(time.time()) + 600),
    "never expiring": lambda provider: provider.issue_token(exp=None),
    "expiring at infinity": lambda provider: provider.issue_token(exp=float("inf")),
    "expiring at a list": lambda provider: provider.issue_token(exp=[1]),
    "unsigned": lambda provider: provider.issue_token(algorithm="none"),
    "another audience": lambda provider: provider.issue_token(aud="other-app"),
    "a longer audience": lambda provider: provider.issue_token(aud=f"{AUDIENCE}-2"),
    "no audience": lambda provider: provider.issue_token(aud=None, client_id=AUDIENCE),
    "another issuer": lambda provider: provider.issue_token(iss="https://other.example"),
    "no subject": lambda provider: provider.issue_token(sub=None),
    "another algorithm": lambda provider: provider.issue_token(algorithm="RS512"),
    "the public key as a secret": sign_with_public_key,
    "another key": lambda provider: provider.issue_token(key=generate_key()),
    "an unknown key id": lambda provider: provider.issue_token("second"),
    "a list for a key id": lambda provider: "eyJhbGciOiJSUzI1NiIsImtpZCI6W119.e30.AA",
    "no token at all": lambda provider: "a.b.c",
}


@pytest.mark.parametrize("kind", INVALID_TOKENS)
def test_invalid_token_is_rejected_before_backend_call(authenticated_gateway, kind):
    client, provider, backend = authenticated_gateway
    backend.calls.clear()
    error = capture_rpc_error(
        client.ListCities, metadata=make_bearer_metadata(INVALID_TOKENS[kind](provider))
    )
    assert error.code == "UNAUTHENTICATED"
    assert error.reason == ("TOKEN_EXPIRED" if kind == "expired" else "CREDENTIALS_INVALID")
    assert backend.calls == []


@pytest.mark.parametrize("method", [method.name for method in GUIDE_SERVICE.methods])
def test_rpc_is_rejected_without_credentials(authenticated_gateway, method):
    assert (
        capture_rpc_error(authenticated_gateway[0].get_raw_rpc(method), b"", TIMEOUT_S).reason
        == "CREDENTIALS_MISSING"
    )


@pytest.mark.parametrize(
    "claims",
    [{}, {"aud": ["other", AUDIENCE]}, {"aud": None, "token_use": "access", "client_id": AUDIENCE}],
    ids=["firebase", "auth0", "cognito"],
)
def test_valid_token_is_accepted(authenticated_gateway, claims):
    client, provider, backend = authenticated_gateway
    backend.calls.clear()
    client.ListCities(metadata=make_bearer_metadata(provider.issue_token(**claims)))
    assert backend.calls == ["ListCities"]


def test_service_key_is_accepted_only_on_exact_match(authenticated_gateway):
    client = authenticated_gateway[0]
    client.ListCities(metadata=[("x-api-key", KEY)])
    for invalid_key in (KEY + "x", SERVICE_KEYS["planner"]["sha256"]):
        error = capture_rpc_error(client.ListCities, metadata=[("x-api-key", invalid_key)])
        assert error.reason == "CREDENTIALS_INVALID"


def test_empty_service_key_is_rejected_when_digest_is_configured():
    settings = Settings(service_keys={"unset": {"sha256": hashlib.sha256(b"").hexdigest()}})
    with pytest.raises(ApiError) as caught:
        asyncio.run(
            Authenticator(settings, None).authenticate_request({"x-api-key": ""}, "ipv4:127.0.0.1")
        )
    assert caught.value.reason is ErrorReason.CREDENTIALS_MISSING


def test_signing_keys_rotate_and_stay_cached_during_provider_outage(provider, backend, monkeypatch):
    monkeypatch.setattr(jwks, "MIN_FETCH_INTERVAL_S", 0)
    with run_gateway(backend.addresses, **provider.settings) as client:
        old_metadata = make_bearer_metadata(provider.issue_token())
        client.ListCities(metadata=old_metadata)
        provider.keys = {"second": ("ES256", generate_key("ES256"))}
        client.ListCities(metadata=make_bearer_metadata(provider.issue_token("second")))
        assert capture_rpc_error(client.ListCities, metadata=old_metadata).code == "UNAUTHENTICATED"

        for provider.response_override in ((503, b""), (200, b"<html>"), (200, b'{"keys": []}')):
            assert (
                capture_rpc_error(client.ListCities, metadata=old_metadata).code
                == "UNAUTHENTICATED"
            )
            client.ListCities(
                metadata=make_bearer_metadata(
                    provider.issue_token("second", sub=str(provider.response_override))
                )
            )
        assert client.check_health() == "SERVING"


def test_jwks_fetches_are_throttled_for_unknown_key_ids(provider, backend):
    with run_gateway(backend.addresses, **provider.settings) as client:
        for number in range(10):
            capture_rpc_error(
                client.ListCities,
                metadata=make_bearer_metadata(provider.issue_token(f"key-{number}")),
            )
    assert provider.fetch_count <= 2


def test_gateway_is_unavailable_before_first_jwks_fetch(provider, backend):
    provider.response_override = (503, b"")
    with run_gateway(backend.addresses, **provider.settings) as client:
        assert client.check_health() == "NOT_SERVING"
        assert (
            capture_rpc_error(
                client.ListCities, metadata=make_bearer_metadata(provider.issue_token())
            ).code
            == "UNAVAILABLE"
        )


def test_cached_token_is_rejected_after_expiry(provider):
    async def run_scenario():
        now_s, keys = [time.time()], jwks.JwksCache(provider.url)
        authenticator = Authenticator(Settings(**provider.settings), keys, lambda: now_s[0])
        headers = dict(make_bearer_metadata(provider.issue_token()))
        await authenticator.authenticate_request(headers, "")
        now_s[0] += 3700
        with pytest.raises(ApiError) as caught:
            await authenticator.authenticate_request(headers, "")
        await keys.close()
        return caught.value.reason

    assert asyncio.run(run_scenario()) is ErrorReason.TOKEN_EXPIRED


def test_gateway_requires_tls_and_reloads_renewed_certificate(backend, tmp_path):
    files = write_certificate(tmp_path)

    def check_health_over_tls(root_certificate):
        credentials = grpc.ssl_channel_credentials(root_certificate)
        with grpc.secure_channel(plaintext_client.running.address, credentials) as channel:
            return ApiClient(channel).check_health()

    with run_gateway(backend.addresses, **files) as plaintext_client:
        assert capture_rpc_error(plaintext_client.ListCities).code == "UNAVAILABLE"
        first_certificate = files["tls_certificate"].read_bytes()
        assert check_health_over_tls(first_certificate) == "SERVING"
        files["tls_key"].write_text("half written")
        assert check_health_over_tls(first_certificate) == "SERVING"
        write_certificate(tmp_path)
        assert check_health_over_tls(files["tls_certificate"].read_bytes()) == "SERVING"


def test_gateway_startup_fails_with_mismatched_tls_key(backend, tmp_path):
    files = write_certificate(tmp_path)
    key = files["tls_key"].read_bytes()
    write_certificate(tmp_path)["tls_key"].write_bytes(key)
    with (
        pytest.raises(InputError, match=files["tls_key"].name),
        run_gateway(backend.addresses, **files),
    ):
        pass
