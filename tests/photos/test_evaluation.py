import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

from beatenpath.errors import InputError
from beatenpath.evaluation.photos import experiment, tuning
from beatenpath.evaluation.photos.capture_intervals import (
    CaptureIntervalModel,
    load_capture_intervals,
)
from beatenpath.evaluation.photos.guidebook_check import check_guidebook
from beatenpath.evaluation.photos.image_dataset import ImageDataset
from beatenpath.evaluation.photos.metrics import PhotoPredictions
from beatenpath.evaluation.photos.simulated_albums import LANDMARK_RADIUS_M, PACKED_RADIUS_M
from beatenpath.guide import Guide
from beatenpath_services.cli.commands import app
from tests.cities import train_simulated_rome
from tests.photos.samples import draw_image, get_guide, get_landmark, serialise_image


def test_prediction_metrics_match_worked_example():
    predictions = PhotoPredictions(
        album_indices=np.array([0, 0, 0, 1, 1, 2]),
        at_landmark=np.array([1, 1, 1, 1, 0, 0], dtype=bool),
        correct=np.array([1, 1, 0, 0, 0, 0], dtype=bool),
        confidence=np.array([1.0, 0.25, 0.25, 0.75, 0.05, 0.75]),
    )
    assert predictions.overall_accuracy == 2 / 4
    assert predictions.accuracy_by_album.tolist() == [2 / 3, 0]
    # Photo 0 is assigned correctly, and photo 4 is correctly left unknown.
    assert predictions.open_set_accuracy == 2 / 6
    assert predictions.calibration_error == pytest.approx((0.5 + 1.5 + 0.05) / 6)


def test_platt_scaling_recovers_known_coefficients():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 4, 20_000)
    correct = rng.random(len(log_odds)) < 1 / (1 + np.exp(1 - log_odds / 2))
    predictions = PhotoPredictions(
        np.zeros(len(log_odds)), correct, correct, 1 / (1 + np.exp(-log_odds))
    )
    assert tuning.fit_platt_scaling(predictions) == pytest.approx((0.5, -1), abs=0.06)


def test_interval_model_fit_segments_photos_by_landmark():
    landmarks = np.repeat([0, -1, 1, 2], [12, 2, 12, 12])
    pauses_s = np.where(np.diff(landmarks), 900, np.where(landmarks[1:] < 0, 70, 5))
    four_photo_trip = np.arange(4) * 30.0, np.full(4, 3)
    interval_model = CaptureIntervalModel.fit(
        [(np.append(0, pauses_s.cumsum()), landmarks), four_photo_trip]
    )
    assert (interval_model.photos_at_landmark[0], interval_model.photos_at_landmark[25]) == (4, 12)
    assert (set(interval_model.photos_elsewhere), set(interval_model.gaps_s)) == ({2}, {900})
    assert [set(intervals_s) for intervals_s in interval_model.pauses_s] == [{70}, {30}, {5}]
    assert interval_model.halts_on_the_way == 1 / 2


def test_sample_captures_uses_intervals_bounded_below_by_walking_time():
    interval_model = CaptureIntervalModel([2], [1], [[10], [], []], [100], halts_on_the_way=1)
    poi_ids, times_s = zip(
        *interval_model.sample_captures("abc", [0, 600], np.random.default_rng(0)), strict=True
    )
    assert poi_ids == ("a", "a", None, "b", "b", None, "c", "c")
    assert np.diff(times_s).tolist() == [10, 100, 100, 10, 300, 300, 10]


@pytest.mark.parametrize("radius_m", [PACKED_RADIUS_M, LANDMARK_RADIUS_M])
def test_interval_model_refit_on_samples_matches_original(radius_m):
    original = load_capture_intervals(radius_m)
    captures = list(
        original.sample_captures(range(1, 2001), np.zeros(1999), np.random.default_rng(0))
    )
    landmarks, times_s = np.array([(poi_id or -1, time_s) for poi_id, time_s in captures]).T
    refitted = CaptureIntervalModel.fit([(times_s, landmarks)])
    assert refitted.halts_on_the_way == pytest.approx(original.halts_on_the_way, abs=0.04)
    for name in ("photos_at_landmark", "gaps_s", "pauses_s"):
        actual, expected = (np.log1p(getattr(model, name)).mean() for model in (refitted, original))
        assert actual == pytest.approx(expected, abs=0.1)


def test_split_in_half_returns_disjoint_datasets():
    dataset = ImageDataset({"a": list("abcde"), "b": list("fghi")}, list("jklmn"))
    first, second = dataset.split_in_half()
    assert sorted(first.paths + second.paths) == dataset.paths
    assert [len(paths) for paths in second.landmark_images.values()] == [2, 2]


def test_guidebook_check_outscores_random_walks_and_rejects_other_cities():
    results = check_guidebook(Guide(train_simulated_rome()), walk_count=10)
    assert len(results) == 7
    assert all(
        result.probability > 2 * result.walks["any landmarks"][0] for result in results.values()
    )
    with pytest.raises(InputError, match="Rome, got town"):
        check_guidebook(get_guide())


@pytest.mark.system
def test_evaluate_photos_command_tunes_settings_and_prints_tables(
    reference_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(experiment, "TEST_ALBUM_COUNT", 5)
    monkeypatch.setattr(experiment, "TUNING_ALBUM_COUNT", 1)
    rows = [f"p{n},P{n},{','.join(map(str, get_landmark(f'p{n}').location))}" for n in range(4)]
    (tmp_path / "places.csv").write_text("\n".join(["id,name,latitude,longitude", *rows]))
    for directory in ("others", "albums/mine"):
        (tmp_path / directory).mkdir(parents=True)
    for seed in range(16):
        (tmp_path / "others" / f"{seed}.jpg").write_bytes(serialise_image(draw_image(None, seed)))
        landmark_number = seed // 4
        capture_time = datetime(2026, 5, 1, landmark_number, tzinfo=UTC) + timedelta(seconds=seed)
        content = serialise_image(
            draw_image(landmark_number, seed),
            "JPEG",
            capture_time,
            get_landmark(f"p{landmark_number}").location,
        )
        (tmp_path / "albums/mine" / f"{seed}.jpg").write_bytes(content)
    command = ["evaluate", "photos", str(reference_directory), "--encoder", "classic"]
    for option, name in {
        "places": "places.csv",
        "others": "others",
        "albums": "albums",
        "cache": "cache",
    }.items():
        command += [f"--{option}", str(tmp_path / name)]

    result = CliRunner().invoke(app, [*command, "--tune", "--json"], catch_exceptions=False)
    report = json.loads(result.stdout)["photos"]
    accuracy = {
        name: method_result["overall"]
        for name, method_result in report["simulated"]["accuracy"].items()
    }
    assert report["share_showing_no_landmark"] > 0.5
    assert accuracy["Burst-HMM"] > accuracy["NN"] + 0.1
    sweep, chosen_s = report["simulated"]["sweep"], report["settings"]["Burst-HMM"]["bandwidth_s"]
    assert sweep["7680"] < sweep[f"{chosen_s:.0f}"] == accuracy["Burst-HMM"]
    assert list(report["by_city_size"]) == ["4", "204"]
    assert report["albums"]["mine"]["accuracy"]["NN"]["overall"] == 1
    assert report["half_hidden"]["mine"]["default"]["median_m"] < 5
    output = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert "Album mine" in output
    assert "Burst-HMM by bandwidth" in output
