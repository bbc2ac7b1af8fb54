"""The training pipeline, from records to a `City`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import polars as pl

from beatenpath.behaviour.fitting import fit_behaviour
from beatenpath.behaviour.settings import BehaviourSettings
from beatenpath.city import MIN_MOVES_PER_LANDMARK, City, TrainingSummary
from beatenpath.errors import InputError
from beatenpath.geo import find_time_zone
from beatenpath.histories.visit_extraction import build_visit_log
from beatenpath.histories.visit_log import VisitLog
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.landmarks.settings import LandmarkSettings
from beatenpath.plurals import format_count
from beatenpath.prizes.fitting import fit_prizes
from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import SCHEMAS, Place, Records
from beatenpath.timing.parameters import fit_timing_parameters
from beatenpath.training.blas import limit_blas_threads
from beatenpath.training.discovery import DiscoveryResult, find_landmarks


class TrainingStage(StrEnum):
    """Training stages. The values are progress labels."""

    LANDMARKS = "Finding landmarks"
    VISITS = "Extracting visits"
    BEHAVIOUR = "Fitting the behaviour model"
    PRIZES = "Fitting the prize model"


@dataclass(frozen=True)
class TrainingSettings:
    landmarks: LandmarkSettings = field(default_factory=LandmarkSettings)
    behaviour: BehaviourSettings = field(default_factory=BehaviourSettings)


DEFAULT_SETTINGS = TrainingSettings()

# The only reasons that a city stores for rows that the reader dropped, since the reader's own
# text may quote the input.
DUPLICATE = "duplicate"
UNREADABLE = "unusable in the input"


def select_settings(published: bool) -> TrainingSettings:
    """Return the default settings. `published` disables home removal and count thresholds."""
    return TrainingSettings(behaviour=BehaviourSettings(private=not published))


@limit_blas_threads()
def train(
    city_id: str,
    records: Records | None = None,
    places: Sequence[Place] = (),
    settings: TrainingSettings = DEFAULT_SETTINGS,
    previous: Landmarks | None = None,
    on_stage: Callable[[TrainingStage], object] = lambda stage: None,
) -> City:
    """Train a city model from `records`, `places` or both.

    Args:
        city_id: The id of the resulting city.
        records: Photos, tracks or visits. None trains from `places` alone.
        places: The operator's POIs.
        settings: Settings for landmark discovery and the behaviour model.
        previous: The live version's landmarks, whose ids are preserved.
        on_stage: Called at the start of each stage.

    Raises:
        InputError: If there is no input, `find_landmarks` rejects it, or no row of `records`
            matches a landmark.
    """
    has_records = records is not None
    if records is None:
        if not places:
            raise InputError("Cannot train: records or places is required.")
        records = Records(RecordKind.VISITS, pl.DataFrame(schema=SCHEMAS[RecordKind.VISITS]))
    on_stage(TrainingStage.LANDMARKS)
    private = settings.behaviour.private
    discovery = find_landmarks(
        records, places, settings.landmarks, previous, keep_homes=not private
    )
    on_stage(TrainingStage.VISITS)
    landmarks = discovery.landmarks
    log, unmatched = extract_training_visits(records, landmarks, settings)
    if has_records and not len(log) and not build_visit_log(records, landmarks)[0]:
        raise InputError(
            f"Cannot train: none of the {len(records.rows):,} rows is a visit to a landmark."
        )
    on_stage(TrainingStage.BEHAVIOUR)
    behaviour = fit_behaviour(landmarks, log, settings.behaviour)
    on_stage(TrainingStage.PRIZES)
    prizes = fit_prizes(landmarks, log, private)
    credits = records.credits | {place.credit for place in places if place.credit}
    return City(
        id=city_id,
        time_zone=find_time_zone(landmarks[0].location),
        landmarks=landmarks,
        behaviour=behaviour,
        prizes=prizes,
        times=fit_timing_parameters(landmarks, log),
        summary=_build_summary(records, discovery, log, unmatched),
        credits=tuple(sorted(credits)),
    )


def extract_training_visits(
    records: Records, landmarks: Landmarks, settings: TrainingSettings
) -> tuple[VisitLog, Counter[str]]:
    """Return the visits in `records` that `train` uses, and dropped row counts by reason.

    Rarely visited `landmarks`, by the threshold in `settings`, are removed from the log itself and
    not only from the stored counts, because every fitted weight would otherwise depend on the
    visits to them.
    """
    behaviour = settings.behaviour
    return build_visit_log(
        records, landmarks, keep_homes=not behaviour.private, min_people=behaviour.min_people
    )


def _build_summary(
    records: Records, discovery: DiscoveryResult, log: VisitLog, unmatched: Counter[str]
) -> TrainingSummary:
    move_count, landmark_count = len(log.find_transition_rows()), len(discovery.landmarks)
    notes = list(discovery.summary_notes)
    duplicate_count = records.dropped[DUPLICATE]
    reader_drops = Counter(
        {DUPLICATE: duplicate_count, UNREADABLE: records.dropped.total() - duplicate_count}
    )
    if not len(log):
        notes.append(
            "No visits: routes follow importance and distance, and visit lengths are estimated."
        )
    elif move_count < MIN_MOVES_PER_LANDMARK * landmark_count:
        notes.append(
            f"Only {format_count(move_count, 'move')} "
            f"between {format_count(landmark_count, 'landmark')}: "
            "routes will follow distance and popularity more than observed transitions."
        )
    return TrainingSummary(
        rows_used=len(records.rows) - unmatched.total(),
        rows_dropped=dict(sorted((reader_drops + unmatched).items())),
        people=len(np.unique(log.person)),
        trips=len(np.unique(log.trip)),
        visits=len(log),
        moves=move_count,
        notes=tuple(notes),
    )
