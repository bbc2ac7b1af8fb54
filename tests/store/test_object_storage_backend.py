import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from beatenpath.store.backends import object_storage
from beatenpath.store.backends.object_storage import ObjectStorageBackend
from beatenpath.store.errors import StoreError

CONTENT = random.Random(0).randbytes(2 * object_storage.SMALL_UPLOAD_BYTES)


@pytest.mark.system
def test_10_mb_upload_and_download_succeed_at_2_mbit_per_s(s3_server):
    content = random.Random(0).randbytes(10_000_000)
    s3_server.bytes_per_s = 250_000
    s3_server.objects["models/download"] = content
    with ThreadPoolExecutor(1) as pool:
        download = pool.submit(s3_server.create_backend().read_file, "download")
        s3_server.create_backend().write_file("upload", content)
        assert download.result().content == s3_server.objects["models/upload"] == content


def test_transfer_succeeds_when_duration_exceeds_read_timeout(s3_server, monkeypatch):
    monkeypatch.setattr(object_storage, "READ_TIMEOUT_S", 0.5)
    s3_server.bytes_per_s = len(CONTENT) / 0.7
    backend = s3_server.create_backend()
    backend.write_file("model", CONTENT)
    assert backend.read_file("model").content == CONTENT


@pytest.mark.parametrize("stall_after_bytes", [0, len(CONTENT) // 2])
def test_transfer_times_out_when_store_stalls(s3_server, monkeypatch, stall_after_bytes):
    monkeypatch.setattr(object_storage, "READ_TIMEOUT_S", 0.05)
    monkeypatch.setattr(object_storage, "MIN_UPLOAD_BYTES_PER_S", 20 * len(CONTENT))
    monkeypatch.setitem(object_storage.RETRY_CONFIG, "max_retries", 0)
    s3_server.objects["models/download"] = CONTENT
    s3_server.stall_after_bytes = stall_after_bytes
    backend = s3_server.create_backend()
    with pytest.raises(StoreError):
        backend.read_file("download")
    with pytest.raises(StoreError):
        backend.write_file("upload", CONTENT)
    assert "models/upload" not in s3_server.objects


def test_client_options_from_environment_apply_to_large_uploads(s3_server, monkeypatch):
    environment = {
        "AWS_ENDPOINT": f"http://127.0.0.1:{s3_server.server_port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    ObjectStorageBackend.from_url("s3://bucket/models").write_file("model", CONTENT)
    assert s3_server.objects["models/model"] == CONTENT


@pytest.mark.parametrize(
    ("url", "prefix", "settings"),
    [
        ("s3://bucket/models", "AWS_", {}),
        ("gs://bucket/models", "GOOGLE_", {}),
        ("az://container/models", "AZURE_", {"account_name": "dummy"}),
    ],
)
def test_client_has_timeouts_and_environment_options_for_each_provider(
    monkeypatch, url, prefix, settings
):
    """Creating a client sends no request."""
    for name in object_storage.CLIENT_OPTION_NAMES:
        monkeypatch.delenv(prefix + name.upper(), raising=False)
    monkeypatch.setenv(prefix + "CONNECT_TIMEOUT", "7s")
    options = ObjectStorageBackend.from_url(
        url, skip_signature=True, **settings
    )._client.client_options
    assert options == {"connect_timeout": "7s", "read_timeout": "30s", "timeout": "1h"}
