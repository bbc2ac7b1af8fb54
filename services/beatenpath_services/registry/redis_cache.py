"""Redis cache of model blobs, and change notifications. Data from Redis is untrusted."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, cast

from beatenpath.store.identifiers import Blob, get_blob_directory

if TYPE_CHECKING:
    from redis import Redis

    from beatenpath_services.redis_client import RedisClient

CHANGES_CHANNEL = "beatenpath:changes"
# Bounds how long a pruned model stays cached if the prune could not reach Redis.
ENTRY_TTL_S = 24 * 3600
# Redis blocks all clients while it copies a value, including the gateway's rate limiter.
MAX_ENTRY_BYTES = 32 * 2**20
# Interval between checks of the stop event, and between reconnection attempts.
SUBSCRIBER_POLL_INTERVAL_S = 0.25
# The rate limiter stores one key per client, and SCAN defaults to 10 keys per round trip.
SCAN_BATCH_SIZE = 5000
NOTIFICATION_FAILED_NOTE = (
    "Redis PUBLISH failed. Replicas will detect the change on their next store poll."
)


def make_redis_key(path: str) -> str:
    """Return the Redis key of the blob stored at `path`."""
    return f"beatenpath:{path}"


class RedisModelCache:
    """Blob cache and pub/sub channel. Redis failures are returned as results, never raised."""

    def __init__(self, redis_client: "RedisClient") -> None:
        self._redis_client = redis_client

    def get_blob(self, blob: Blob) -> bytes | None:
        """Return the cached content of `blob`, or None on a miss, digest mismatch or error."""
        # GETRANGE bounds the transfer size if the entry is corrupt and oversized.
        reply = self._redis_client.run_command(
            lambda client: client.getrange(make_redis_key(blob.path), 0, MAX_ENTRY_BYTES)
        )
        content = cast(bytes | None, reply)
        return content if content and blob.matches_content(content) else None

    def put_blob(self, blob: Blob, content: bytes) -> None:
        """Cache `content` as `blob` for `ENTRY_TTL_S`, unless it exceeds `MAX_ENTRY_BYTES`."""
        if len(content) <= MAX_ENTRY_BYTES:
            self._redis_client.run_command(
                lambda client: client.set(make_redis_key(blob.path), content, ex=ENTRY_TTL_S)
            )

    def evict_city(self, city: str, retained_blobs: Iterable[Blob]) -> bool:
        """Delete the cached blobs of `city` except `retained_blobs`; return True on success."""
        retained_keys = {make_redis_key(blob.path).encode() for blob in retained_blobs}

        def delete_keys(client: "Redis") -> bool:
            for key in client.scan_iter(
                make_redis_key(f"{get_blob_directory(city)}/*"), count=SCAN_BATCH_SIZE
            ):
                if key not in retained_keys:
                    client.unlink(key)
            return True

        return bool(self._redis_client.run_command(delete_keys))

    def notify_change(self, city: str) -> bool:
        """Notify replicas that `city` changed. Return whether Redis accepted the message."""
        return (
            self._redis_client.run_command(lambda client: client.publish(CHANGES_CHANNEL, city))
            is not None
        )

    def listen_for_changes(
        self, on_notification: Callable[[], None], stop_event: threading.Event
    ) -> None:
        """Call `on_notification` for each pub/sub message until `stop_event` is set.

        The payload is ignored. The subscription is reopened after a connection failure.
        """

        def consume_messages(client: "Redis") -> None:
            with client.pubsub() as subscription:
                subscription.subscribe(CHANGES_CHANNEL)
                while not stop_event.is_set():
                    # The subscription confirmation also triggers a refresh: earlier messages may
                    # have been missed.
                    if subscription.get_message(timeout=SUBSCRIBER_POLL_INTERVAL_S):
                        on_notification()

        while not stop_event.is_set():
            self._redis_client.run_command(consume_messages)
            stop_event.wait(SUBSCRIBER_POLL_INTERVAL_S)


@contextmanager
def open_redis_cache(redis_url: str | None) -> Iterator[RedisModelCache | None]:
    """Yield a cache for `redis_url`, or None if it is unset, and close it on exit.

    Raises:
        InputError: If `redis_url` is malformed.
    """
    if not redis_url:
        yield None
        return
    from beatenpath_services.redis_client import RedisClient  # redis is slow to import.

    with closing(RedisClient(redis_url)) as redis_client:
        yield RedisModelCache(redis_client)
