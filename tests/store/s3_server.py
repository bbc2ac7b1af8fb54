"""Fake S3 server on loopback, with the operations and conditional writes a store uses."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from beatenpath.store.backends.object_storage import ObjectStorageBackend

CHUNK_BYTES = 2**14


def compute_etag(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


class S3RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        query = parse_qs(urlsplit(self.path).query)
        if "list-type" in query:
            self._list_objects(query["prefix"][0])
        elif (content := self.server.objects.get(self._key)) is None:
            self._write_response(404)
        else:
            self._write_response(200, content, compute_etag(content))

    def do_PUT(self):
        size = int(self.headers["Content-Length"])
        content = b"".join(
            self.rfile.read(end - start) for start, end in self._generate_throttled_ranges(size)
        )
        if len(content) < size:
            return None  # S3 discards an interrupted upload.
        with self.server.lock:
            existing = self.server.objects.get(self._key)
            already_exists = self.headers["If-None-Match"] == "*" and existing is not None
            etag_mismatch = self.headers["If-Match"] not in (None, compute_etag(existing or b""))
            if already_exists or etag_mismatch:
                return self._write_response(412)
            self.server.objects[self._key] = content
            if self.server.responses_to_drop and self.headers["If-Match"]:
                self.server.responses_to_drop -= 1
                return self._write_response(500)
            return self._write_response(200, etag=compute_etag(content))

    def do_DELETE(self):
        self.server.objects.pop(self._key, None)
        self._write_response(204)

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        key = request.partition("<Key>")[2].partition("</Key>")[0]
        self.server.objects.pop(key, None)
        self._write_response(
            200, f"<DeleteResult><Deleted><Key>{key}</Key></Deleted></DeleteResult>".encode()
        )

    def log_message(self, *_):
        pass

    @property
    def _key(self):
        return self.path.removeprefix("/bucket/")

    def _list_objects(self, prefix):
        items = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(content)}</Size><ETag>{compute_etag(content)}</ETag>"
            "<LastModified>2030-01-01T00:00:00Z</LastModified></Contents>"
            for key, content in self.server.objects.copy().items()
            if key.startswith(prefix)
        )
        self._write_response(200, f"<ListBucketResult>{items}</ListBucketResult>".encode())

    def _write_response(self, status, body=b"", etag=None):
        self.send_response(self.server.forced_status or status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", "Tue, 01 Jan 2030 00:00:00 GMT")
        if etag:
            self.send_header("ETag", etag)
        self.end_headers()
        for start, end in self._generate_throttled_ranges(len(body)):
            self.wfile.write(body[start:end])

    def _generate_throttled_ranges(self, size):
        """Yield the byte ranges of a body of `size` bytes at the server's `bytes_per_s`."""
        for start in range(0, size, CHUNK_BYTES):
            end = min(start + CHUNK_BYTES, size)
            if self.server.stall_after_bytes is not None and end > self.server.stall_after_bytes:
                self.server.closed.wait()
                return
            if self.server.bytes_per_s:
                time.sleep((end - start) / self.server.bytes_per_s)
            yield start, end


class FakeS3Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), S3RequestHandler)
        self.objects = {}
        self.lock = threading.Lock()
        self.responses_to_drop = 0
        self.forced_status = None
        self.bytes_per_s = None
        self.stall_after_bytes = None
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def server_close(self):
        self.closed.set()
        super().server_close()

    def create_backend(self):
        """Return a backend with explicit settings, so that no credential lookup occurs."""
        return ObjectStorageBackend.from_url(
            "s3://bucket/models",
            endpoint=f"http://127.0.0.1:{self.server_port}",
            region="us-east-1",
            access_key_id="dummy",
            secret_access_key="dummy",
            client_options={"allow_http": True},
        )
