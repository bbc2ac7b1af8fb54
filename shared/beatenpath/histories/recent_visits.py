"""Landmarks visited during the current city stay, which recommendations exclude."""

from collections.abc import Sequence

from beatenpath.durations import DAY_S
from beatenpath.traveller import Visit

# A longer gap between visits ends the city stay; a shorter one may be a side trip.
MAX_CITY_STAY_GAP_S = 7 * DAY_S
# A resident's history has no such gap, so visits also expire at this age.
MAX_CITY_STAY_S = 30 * DAY_S


def find_recently_visited_ids(visits: Sequence[Visit], now_s: int | None = None) -> set[str]:
    """Return the landmark ids of the current city stay's `visits` and of untimed visits.

    `now_s` defaults to the end of the latest visit rather than the system clock, so that identical
    requests get identical responses.
    """
    landmark_ids = set()
    spans = []
    for visit in visits:
        times_s = [time_s for time_s in (visit.arrive_s, visit.leave_s) if time_s is not None]
        if times_s:
            spans.append((times_s[-1], times_s[0], visit.landmark_id))
        else:
            landmark_ids.add(visit.landmark_id)
    if not spans:
        return landmark_ids

    spans.sort(reverse=True)
    now_s = since_s = spans[0][0] if now_s is None else now_s
    for leave_s, arrive_s, landmark_id in spans:
        if since_s - leave_s > MAX_CITY_STAY_GAP_S or now_s - leave_s > MAX_CITY_STAY_S:
            break
        landmark_ids.add(landmark_id)
        since_s = min(since_s, arrive_s)
    return landmark_ids
