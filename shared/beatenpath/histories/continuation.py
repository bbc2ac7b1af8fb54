"""Matcher state that the client stores between uploads, so the server is stateless."""

import math
from dataclasses import astuple, dataclass, field

from pydantic import TypeAdapter

from beatenpath.durations import MAX_UNIX_TIME_S
from beatenpath.errors import InvalidRequestError
from beatenpath.histories.fix_filters import MIN_TIME_S
from beatenpath.histories.outlier_filter import OutlierFilterState
from beatenpath.histories.segmentation import SegmentationState
from beatenpath.histories.visit_detector import VisitDetectorState
from beatenpath.traveller import Visit

# Several times the size of a valid continuation.
MAX_CONTINUATION_BYTES = 8192
# Exceeds every valid coordinate, time and count, and its square does not overflow a float.
_MAX_ABS_VALUE = 1e12


@dataclass(frozen=True, slots=True)
class Continuation:
    """The matcher state before the newest fix. Its size is independent of history length."""

    # (latitude, longitude, time_s, accuracy_m or 0, is_photo). Processing is deferred because the
    # next upload may contain a better fix with the same timestamp.
    newest: tuple[float, float, float, float, bool]
    jumps: OutlierFilterState = field(default_factory=OutlierFilterState)
    spots: SegmentationState = field(default_factory=SegmentationState)
    presence: VisitDetectorState = field(default_factory=VisitDetectorState)
    # Visits of the previous response that later fixes may extend or retract.
    provisional: tuple[Visit, ...] = ()

    @property
    def until_s(self) -> float:
        return self.newest[2]

    def to_bytes(self) -> bytes:
        """Serialise to JSON. The field names are part of the wire format."""
        return _ADAPTER.dump_json(self)

    @staticmethod
    def from_bytes(data: bytes) -> "Continuation":
        """Parse and validate `data`, the output of `to_bytes`.

        Raises:
            InvalidRequestError: If `data` exceeds `MAX_CONTINUATION_BYTES`, is malformed or holds
                inconsistent state.
        """
        try:
            if len(data) <= MAX_CONTINUATION_BYTES and _is_valid_state(
                state := _ADAPTER.validate_json(data)
            ):
                return state
        except ValueError:
            pass  # Pydantic's message would include coordinates.
        raise InvalidRequestError(
            "history.continuation",
            f"is malformed or exceeds {MAX_CONTINUATION_BYTES} bytes (got {len(data)} bytes); "
            "send the value from the previous response unmodified, or omit the field",
        )


_ADAPTER = TypeAdapter(Continuation)


def _is_valid_state(state: Continuation) -> bool:
    """Return whether `state` has in-range values and the time order the matcher requires."""
    segments = [segment for segment in (state.spots.current, state.spots.away) if segment.fixes]
    readings = [reading for reading in (state.jumps.good, state.jumps.doubted) if reading]
    intervals = [interval for interval in (state.presence.ended, state.presence.run) if interval]
    sequences_s = [
        [time_s for segment in segments for time_s in (segment.first_s, segment.last_s)],
        [reading.time_s for reading in readings],
        *([interval.arrive_s, interval.leave_s] for interval in intervals),
    ]
    return (
        _is_bounded(astuple(state))
        and all(
            [MIN_TIME_S, *times_s, state.until_s, MAX_UNIX_TIME_S]
            == sorted([MIN_TIME_S, *times_s, state.until_s, MAX_UNIX_TIME_S])
            for times_s in sequences_s
        )
        and all(segment.fixes >= 1 and segment.weight > 0 for segment in segments)
        and (bool(state.spots.current.fixes) or not segments)
        and all(reading.accuracy_m >= 1 for reading in readings)
        and state.spots.smoothed.variance_m2 >= 0
        and state.spots.smoothed.time_s <= min([state.until_s, *sequences_s[1]])
    )


def _is_bounded(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_bounded, value))
    return not isinstance(value, float) or math.fabs(value) <= _MAX_ABS_VALUE
