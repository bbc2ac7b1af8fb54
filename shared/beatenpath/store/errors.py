"""Store exceptions. A missing city or version raises `NotFoundError` instead."""

from beatenpath.errors import BeatenPathError


class StoreError(BeatenPathError):
    """The storage backend is unavailable, or a read or write failed. A retry may succeed."""


class UnreadableModelError(BeatenPathError):
    """A stored file is missing, corrupt or in an unsupported format version."""
