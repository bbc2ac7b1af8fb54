"""Conversion of `VisitLog` rows to the `Visit` objects that a client sends."""

from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.traveller import Visit


def convert_log_to_visits(log: VisitLog, landmarks: Landmarks) -> list[Visit]:
    """Return one `Visit` per row of `log`, with its id taken from `landmarks`."""
    columns = log.landmark, log.arrive_s, log.leave_s
    return [
        Visit(landmarks[landmark].id, arrive_s, leave_s)
        for landmark, arrive_s, leave_s in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]
