"""One person's unfiltered GPS fixes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from beatenpath.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Fixes:
    """GPS fixes as columns of shape (fixes,), unsorted and unvalidated. NaN is missing."""

    latitude: FloatArray
    longitude: FloatArray
    # Unix seconds.
    time_s: FloatArray
    # Defaults to NaN for every fix.
    accuracy_m: FloatArray = field(default_factory=lambda: np.empty(0))
    # True for a photo's geotag, which counts as a stop regardless of duration.
    photo: BoolArray = field(default_factory=lambda: np.empty(0, dtype=np.bool_))

    def __post_init__(self) -> None:
        count = len(self.time_s)
        for name, default in (("accuracy_m", np.nan), ("photo", False)):
            if len(getattr(self, name)) == 0:
                object.__setattr__(self, name, np.full(count, default))
        for name, column in vars(self).items():
            if len(column) != count:
                raise ValueError(f"{name} must have length {count}, as time_s, got {len(column)}")
            # A read-only or non-contiguous array would trigger a second kernel compilation.
            column = np.ascontiguousarray(column, np.bool_ if name == "photo" else np.float64)
            object.__setattr__(self, name, column if column.flags.writeable else column.copy())

    def __len__(self) -> int:
        return len(self.time_s)

    def select_rows(self, rows: BoolArray | IntArray | slice) -> "Fixes":
        """Return the fixes at `rows`: a mask, an index array or a slice."""
        return Fixes(*(column[rows] for column in vars(self).values()))

    @classmethod
    def create_empty(cls) -> "Fixes":
        """Return an instance with no fixes."""
        return cls(np.empty(0), np.empty(0), np.empty(0))

    @classmethod
    def from_parts(cls, parts: Sequence["Fixes"]) -> "Fixes":
        """Concatenate `parts` in order."""
        if len(parts) <= 1:
            return parts[0] if parts else cls.create_empty()
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))
