"""A fake identity provider on loopback, and self-signed TLS certificates."""

import ipaddress
import json
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

ISSUER = "https://issuer.example"
AUDIENCE = "the-app"


def generate_key(algorithm="RS256"):
    if algorithm == "ES256":
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(65537, 2048)


class FakeIdentityProvider:
    """Serves `keys` as a JWKS, or the (status, body) in `response_override` if it is set."""

    def __init__(self):
        self.keys = {"first": ("RS256", generate_key())}
        self.response_override = None
        self.fetch_count = 0
        provider = self

        class JwksHandler(BaseHTTPRequestHandler):
            def do_GET(self):
                provider.fetch_count += 1
                status, body = provider.response_override or (
                    200,
                    json.dumps(provider.get_jwks()).encode(),
                )
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), JwksHandler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/jwks.json"
        self.settings = {"jwks_url": self.url, "token_issuer": ISSUER, "token_audience": AUDIENCE}

    def get_jwks(self):
        return {
            "keys": [
                jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
                | {"kid": key_id, "alg": algorithm, "use": "sig"}
                for key_id, (algorithm, key) in self.keys.items()
            ]
        }

    def issue_token(self, key_id="first", algorithm=None, key=None, **claim_overrides):
        """Return a signed JWT. Claims set to None in `claim_overrides` are omitted."""
        claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": "someone", "exp": int(time.time()) + 3600}
        claims = {
            name: value for name, value in (claims | claim_overrides).items() if value is not None
        }
        default_algorithm, default_key = self.keys.get(key_id, self.keys.get("first", (None, None)))
        key = None if algorithm == "none" else key or default_key
        return jwt.encode(claims, key, algorithm or default_algorithm, {"kid": key_id})

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def make_bearer_metadata(token):
    return [("authorization", f"Bearer {token}")]


def write_certificate(directory):
    """Write a self-signed certificate and key for 127.0.0.1, and return the TLS settings."""
    key, now = generate_key("ES256"), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "127.0.0.1")])
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(hosts, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (directory / "tls.crt").write_bytes(certificate.public_bytes(pem))
    (directory / "tls.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return {"tls_certificate": directory / "tls.crt", "tls_key": directory / "tls.key"}
