import polars as pl

from beatenpath.reading.record_kind import RecordKind
from beatenpath.reading.records import Records
from beatenpath.store.serialisation import encode_model
from beatenpath.training.city_partitioning import open_partitioned_input
from beatenpath.training.jobs import TrainingJob, run_job
from beatenpath.training.pipeline import DEFAULT_SETTINGS, train
from beatenpath.training.spill import serialise_rows
from testkit.simulated_tracks import TrackSettings, make_grid_landmarks, simulate_track
from tests.training.synthetic_inputs import LYON, PISA, make_city_photos


def make_city_tracks(centre):
    landmarks = make_grid_landmarks(6, 400, centre=centre)
    walks = (simulate_track(landmarks, TrackSettings(interval_s=60), seed) for seed in range(12))
    return pl.concat(
        pl.DataFrame(vars(walk.fixes)).select(
            pl.lit(f"walker {number}").alias("person"),
            "latitude",
            "longitude",
            pl.col("time_s").cast(pl.Int64),
            "accuracy_m",
        )
        for number, walk in enumerate(walks)
    )


def make_job(metadata, chunks):
    return TrainingJob("pisa", metadata, tuple(chunks), (), DEFAULT_SETTINGS, None)


def test_partitioned_tracks_preserve_record_kind_and_credits():
    pisa = Records(RecordKind.TRACKS, make_city_tracks(PISA), credits=frozenset({"Walking club"}))
    with open_partitioned_input(
        [pisa, Records(RecordKind.TRACKS, make_city_tracks(LYON))], min_people=10
    ) as partitioned:
        chunks = {city.name.id: tuple(city.read_chunks()) for city in partitioned.cities}
    assert chunks.keys() == {"pisa", "lyon"}
    city = run_job(make_job(partitioned.metadata, chunks["pisa"]))
    assert city.credits == ("Walking club",)
    assert encode_model(city) == encode_model(train("pisa", pisa))


def test_duplicates_are_dropped_across_chunks_with_different_columns():
    rows = make_city_photos(PISA)
    wider = rows.head(5).with_columns(url=pl.lit(None, pl.String))
    wider = wider.with_columns(author="url", licence="url", page_url="url")
    city = run_job(
        make_job(
            Records(RecordKind.PHOTOS, rows.clear()), [serialise_rows(rows), serialise_rows(wider)]
        )
    )
    assert city.summary.rows_dropped["duplicate"] == 5


def test_job_repr_contains_only_city_id():
    rows = make_city_photos(PISA)
    assert (
        repr(make_job(Records(RecordKind.PHOTOS, rows), [serialise_rows(rows)]))
        == "TrainingJob(city_id='pisa')"
    )
