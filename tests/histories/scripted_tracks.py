"""Fixture landmarks and a track builder. Positions are metres north and east of `ORIGIN`."""

import numpy as np

from beatenpath.durations import HOUR_S
from beatenpath.fixes import Fixes
from beatenpath.geo import Location, offset_coordinates
from beatenpath.histories.matching import match_history
from beatenpath.landmarks.landmark import Landmark, Landmarks
from beatenpath.landmarks.lookup import LandmarkLookup
from testkit.simulated_tracks import MORNING_S

NOW_S = MORNING_S + 30 * 24 * HOUR_S
ORIGIN = Location(41.9, 12.5)
TOWER, MUSEUM, CHAPEL, PARK, STREET = (0, 0), (0, 600), (0, 680), (1500, 0), (-500, 0)
FOUNTAIN = (1500, 150)  # Inside the park's radius.


def to_test_location(position):
    return Location(*map(float, offset_coordinates(*ORIGIN, *position)))


LOOKUP = LandmarkLookup(
    Landmarks(
        (
            Landmark("tower", "Tower", to_test_location(TOWER), aliases=("old-tower",)),
            Landmark("museum", "Museum", to_test_location(MUSEUM), radius_m=40),
            Landmark("chapel", "Chapel", to_test_location(CHAPEL), radius_m=40),
            Landmark("park", "Park", to_test_location(PARK), radius_m=300),
            Landmark("fountain", "Fountain", to_test_location(FOUNTAIN), radius_m=40),
        )
    )
)


class TrackBuilder:
    """Builds a track that starts `hours` after 10:00 local time in Rome."""

    def __init__(self, position=STREET, hours=0.0, interval_s=10, noise_m=8.0):
        self.position = np.array(position, dtype=float)
        self.time_s = MORNING_S + hours * HOUR_S
        self.interval_s, self.noise_m = interval_s, noise_m
        self.rows = [(*position, self.time_s)]

    def move_to(self, position, speed_m_per_s=1.3):
        return self._append_leg(position, np.linalg.norm(position - self.position) / speed_m_per_s)

    def wait_minutes(self, minutes):
        return self._append_leg(self.position, minutes * 60)

    def add_gap(self, minutes, position=None):
        self.time_s += minutes * 60
        self.position = np.array(position or self.position, dtype=float)
        self.rows.append((*self.position, self.time_s))
        return self

    def build_fixes(self, accuracy_m=15.0, photo=False):
        north_m, east_m, time_s = np.array(self.rows).T
        noise_m = np.random.default_rng(0).normal(0, self.noise_m, (2, len(time_s)))
        degrees = offset_coordinates(*ORIGIN, north_m + noise_m[0], east_m + noise_m[1])
        return Fixes(
            *degrees, time_s, np.full_like(time_s, accuracy_m), np.full_like(time_s, photo)
        )

    def _append_leg(self, position, duration_s):
        step_count = max(round(duration_s / self.interval_s), 1)
        for point in np.linspace(self.position, position, step_count + 1)[1:]:
            self.time_s += self.interval_s
            self.rows.append((*point, self.time_s))
        self.position = np.array(position, dtype=float)
        return self


def match_fixes(fixes, visits=(), continuation=None):
    return match_history(LOOKUP, fixes, visits, continuation, NOW_S)


def match_landmark_ids(track, **options):
    return [visit.landmark_id for visit in match_fixes(track.build_fixes(**options)).visits]


def get_duration_minutes(visit):
    return (visit.leave_s - visit.arrive_s) / 60


def make_two_visit_track(**options):
    return (
        TrackBuilder(**options)
        .move_to(TOWER)
        .wait_minutes(20)
        .move_to(MUSEUM)
        .wait_minutes(30)
        .move_to((300, 600))
    )
