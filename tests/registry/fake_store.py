"""A store backend with read counting and fault injection."""

from collections import Counter

from obstore.store import MemoryStore

from beatenpath.store.backends.object_storage import ObjectStorageBackend
from beatenpath.store.errors import StoreError


class InstrumentedBackend(ObjectStorageBackend):
    def __init__(self):
        object_store = MemoryStore()
        super().__init__(lambda _: object_store)
        self.read_counts = Counter()
        self.is_reachable = True
        self.before_read = lambda path: None

    @property
    def model_read_count(self):
        return sum(
            count for path, count in self.read_counts.items() if path.startswith("versions/")
        )

    def read_file(self, path):
        self.read_counts[path] += 1
        self.before_read(path)
        self._check_reachability()
        return super().read_file(path)

    def list_etags(self, directory):
        self._check_reachability()
        return super().list_etags(directory)

    def _check_reachability(self):
        if not self.is_reachable:
            raise StoreError("Store is unreachable: is_reachable is False.")
