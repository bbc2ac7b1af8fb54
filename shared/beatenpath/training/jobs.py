"""Self-contained training jobs, which can run on any machine."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from beatenpath.city import City
from beatenpath.errors import BeatenPathError
from beatenpath.landmarks.landmark import Landmarks
from beatenpath.reading.files import combine
from beatenpath.reading.raw_table import BATCH_ROWS
from beatenpath.reading.records import Place, Records
from beatenpath.training import pipeline
from beatenpath.training.spill import deserialise_rows


@dataclass(frozen=True)
class TrainingJob:
    """The inputs for training one city. `repr` has only `city_id`, because Dask logs it."""

    city_id: str
    # The records without their rows, which are serialised in `chunks`.
    metadata: Records = field(repr=False)
    chunks: tuple[bytes, ...] = field(repr=False)
    places: Sequence[Place] = field(repr=False)
    settings: pipeline.TrainingSettings = field(repr=False)
    previous: Landmarks | None = field(repr=False)


@dataclass(frozen=True)
class JobFailure:
    """The reason why training failed for `city_id`."""

    city_id: str
    reason: str


JobResult = City | JobFailure


def run_job(job: TrainingJob) -> JobResult:
    """Train the city of `job`. Errors are returned as a `JobFailure`, not raised."""
    try:
        return pipeline.train(
            job.city_id, _load_records(job), job.places, job.settings, job.previous
        )
    except BeatenPathError as error:
        return JobFailure(job.city_id, str(error))
    except MemoryError:
        return JobFailure(job.city_id, "Training ran out of memory.")
    except (Exception, pl.exceptions.PanicException) as error:
        # Omit the exception message, which could contain input rows.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        source_location = f"{frame.filename}:{frame.lineno}"
        return JobFailure(
            job.city_id, f"Internal error: {type(error).__name__} at {source_location}."
        )


def _load_records(job: TrainingJob) -> Records:
    # Concatenate first, so that duplicate rows from different chunks have the same columns.
    rows = pl.concat(map(deserialise_rows, job.chunks), how="diagonal", rechunk=False)
    batches = (Records(job.metadata.kind, part) for part in rows.iter_slices(BATCH_ROWS))
    return replace(combine([job.metadata, *batches]), credits=job.metadata.credits)
