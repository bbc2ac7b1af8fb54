from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.durations import HOUR_S
from beatenpath.geo import Location, compute_distance_m, offset_coordinates
from beatenpath.guide import Guide
from beatenpath.photos import locator as locator_module
from beatenpath.photos.album import Photo
from beatenpath.photos.burst_sequence import BurstSequence
from beatenpath.photos.encoder import EncoderKind, normalise_vectors
from beatenpath.photos.hmm import run_forward_backward
from beatenpath.photos.index import build_index
from beatenpath.photos.locator import PhotoLocator
from beatenpath.photos.settings import SETTINGS, LocateMethod, LocateSettings, TransitionKind
from beatenpath.simulation.cities import generate_city
from beatenpath.simulation.people import simulate_visits
from beatenpath.training.pipeline import train
from beatenpath.traveller import Position, Traveller, Visit
from tests.cities import train_synthetic_city
from tests.photos.samples import (
    ENCODER_SPEC,
    NOON_S,
    build_synthetic_index,
    get_guide,
    get_landmark,
    get_locator,
    make_landmark_vector,
    make_noise_vector,
)

SETTINGS_BY_METHOD = SETTINGS[EncoderKind.DINOV2]


def make_photo(vector, offset_s=None, location=None):
    return Photo(
        f"at {offset_s}", vector, None if offset_s is None else NOON_S + offset_s, location
    )


def locate_landmark_ids(photos, settings=None):
    return [
        located_photo.landmark and located_photo.landmark.id
        for located_photo in get_locator().locate_photos(photos, settings).photos
    ]


def predict_landmark_ids(photos, settings):
    """Return the top landmark id per photo at any confidence; `photos` must be sorted by time."""
    predictions, _ = get_locator().predict_landmarks(
        BurstSequence(photos, settings.bandwidth_s), settings
    )
    return [get_guide().city.landmarks[landmark_index].id for landmark_index in predictions]


def compute_reference_likelihood(vectors, settings):
    """Compute the burst likelihood of Chen and Grauman (2011) with explicit loops."""
    index = build_synthetic_index()
    landmark_indices, votes = index.resolve_landmarks(get_guide().lookup), np.zeros(12)
    for vector in vectors:
        distances = 1 - index.vectors.astype(np.float32) @ vector
        for row in np.argsort(distances)[: settings.neighbours]:
            votes[landmark_indices[row]] += np.exp(-settings.sharpness * distances[row])
    return votes / votes.sum() + settings.smoothing


def assert_matches_posteriors(photos, settings, posteriors):
    located = get_locator().locate_photos(photos, settings).photos
    landmarks = get_guide().city.landmarks
    assert predict_landmark_ids(photos, settings) == [
        landmarks[landmark_index].id for landmark_index in posteriors.argmax(1)
    ]
    assert [located_photo.confidence for located_photo in located] == pytest.approx(
        posteriors.max(1), abs=1e-3
    )


def test_burst_likelihood_pools_neighbours_of_all_photos():
    settings = LocateSettings(bandwidth_s=60, neighbours=5, sharpness=3, smoothing=0.02)
    vectors = [
        make_landmark_vector(1, 0),
        make_landmark_vector(2, 0),
        make_landmark_vector(2, 1),
        make_noise_vector(0),
    ]
    likelihood = compute_reference_likelihood(vectors, settings)
    # The locator adds a background state, whose likelihood is the smoothing term alone.
    posterior = likelihood / (likelihood.sum() + settings.smoothing)
    photos = [make_photo(vector, offset_s) for offset_s, vector in enumerate(vectors)]
    assert_matches_posteriors(photos, settings, np.tile(posterior, (4, 1)))


def test_burst_hmm_equals_image_hmm_at_zero_bandwidth():
    settings = replace(SETTINGS_BY_METHOD[LocateMethod.BURST_HMM], bandwidth_s=0)
    vectors = [
        make_landmark_vector(1, 0),
        make_noise_vector(0),
        make_noise_vector(1),
        make_landmark_vector(5, 0),
        make_noise_vector(2),
        make_landmark_vector(7, 0),
    ]
    model, landmarks = get_guide().predictor.get_model(), get_guide().city.landmarks
    moves = model.compute_step_probabilities(
        Traveller(), Position(landmarks[0].location), np.arange(12)
    )
    expected = run_forward_backward(
        model.compute_next_probabilities(Traveller(), None),
        [settings.stay * np.eye(12) + (1 - settings.stay) * moves[1:]] * 5,
        np.array([compute_reference_likelihood([vector], settings) for vector in vectors]),
    )
    assert_matches_posteriors(
        [make_photo(vector, row // 2) for row, vector in enumerate(vectors)], settings, expected
    )


def test_nn_method_assigns_label_of_nearest_reference():
    vectors = [make_noise_vector(seed) for seed in range(6)]
    index = build_synthetic_index()
    nearest = (np.array(vectors) @ index.vectors.T).argmax(axis=1)
    photos = [make_photo(vector, offset_s) for offset_s, vector in enumerate(vectors)]
    assert locate_landmark_ids(photos, SETTINGS_BY_METHOD[LocateMethod.NN]) == [
        index.landmark_ids[index.labels[row]] for row in nearest
    ]


def test_transition_prior_resolves_visually_ambiguous_photo():
    landmarks = get_guide().city.landmarks
    origin = get_landmark("p0")
    probabilities = (
        get_guide()
        .predictor.get_model()
        .compute_next_probabilities(
            Traveller(), Position(origin.location, landmarks.index_by_id["p0"])
        )
    )
    _, rare, *_, frequent = (
        int(landmarks[landmark_index].id[1:]) for landmark_index in np.argsort(probabilities)
    )
    ambiguous_vector = normalise_vectors(
        make_landmark_vector(frequent, 0) + 1.05 * make_landmark_vector(rare, 0)
    )
    photos = [make_photo(make_landmark_vector(0, 0), 0), make_photo(ambiguous_vector, HOUR_S)]
    no_transitions = LocateSettings(neighbours=16, sharpness=5)
    for settings, expected in (
        (no_transitions, rare),
        (replace(no_transitions, paths=TransitionKind.MARKOV), frequent),
    ):
        assert predict_landmark_ids(photos, settings)[1] == f"p{expected}"


def test_int_hmm_propagates_landmark_only_across_short_gap():
    def predict_after_gap(gap_s):
        photos = [make_photo(make_landmark_vector(3, 0), 0), make_photo(None, gap_s)]
        return predict_landmark_ids(photos, SETTINGS_BY_METHOD[LocateMethod.INT_HMM])[1]

    assert predict_after_gap(20) == "p3"
    assert predict_after_gap(3 * HOUR_S) != "p3"


def test_unmatched_photo_inherits_burst_landmark_and_is_unknown_when_isolated():
    photos = [
        make_photo(make_noise_vector(0), 0),
        make_photo(make_landmark_vector(4, 0), 20),
        make_photo(make_noise_vector(1), 45),
    ]
    assert locate_landmark_ids([*photos, make_photo(make_noise_vector(2), 2 * HOUR_S)]) == [
        "p4",
        "p4",
        "p4",
        None,
    ]


@pytest.mark.parametrize("numbers", [[0], [0, 1], range(12)])
def test_unmatched_burst_is_unknown_at_any_index_size(numbers):
    album = PhotoLocator(get_guide(), build_synthetic_index(numbers)).locate_photos(
        [make_photo(make_noise_vector(seed), 10 * seed) for seed in range(40)]
    )
    assert all(
        located_photo.landmark is None and located_photo.confidence < 0.5
        for located_photo in album.photos
    )
    assert album.visits == ()


def test_locator_assigns_only_matched_bursts_in_large_city():
    large_guide = Guide(train_synthetic_city(200))
    landmarks = large_guide.city.landmarks
    landmark_indices = np.repeat(np.arange(len(landmarks)), 4)
    vectors = np.array(
        [make_landmark_vector(number, 500 + row % 4) for row, number in enumerate(landmark_indices)]
    )
    index = build_index(
        ENCODER_SPEC,
        vectors,
        landmarks.points[landmark_indices],
        [landmarks[n].id for n in landmark_indices],
    )
    rare = len(landmarks) - 1
    photos = [
        make_photo(make_noise_vector(0), 0),
        make_photo(make_landmark_vector(rare, 0), 30),
        make_photo(make_noise_vector(1), 3 * HOUR_S),
    ]
    album = PhotoLocator(large_guide, index).locate_photos(
        [*photos, make_photo(make_landmark_vector(150, 0))]
    )
    expected = [landmarks[rare], landmarks[rare], None, landmarks[150]]
    assert [located_photo.landmark for located_photo in album.photos] == expected


@pytest.mark.parametrize("kind", EncoderKind)
def test_dominant_landmark_is_not_assigned_without_match(kind):
    simulated_city = generate_city(5)
    simulated_city = replace(
        simulated_city, popularity=np.array([30.0, 1, 1, 1, 1]), interests=("all",) * 5
    )
    city = train("town", simulate_visits(simulated_city, 100), simulated_city.places)
    skewed_locator = PhotoLocator(Guide(city), build_synthetic_index(range(5)))
    assert (
        skewed_locator.locate_photos(
            [make_photo(make_noise_vector(0))], SETTINGS[kind][LocateMethod.DEFAULT]
        ).visits
        == ()
    )


def test_geotagged_photo_determines_landmark_of_adjacent_photo():
    location = get_landmark("p6").location
    geotagged, adjacent = (
        get_locator()
        .locate_photos(
            [
                make_photo(make_landmark_vector(2, 0), 0, location),
                make_photo(make_noise_vector(0), 15),
            ]
        )
        .photos
    )
    assert (geotagged.landmark.id, geotagged.confidence, geotagged.has_gps) == ("p6", 1, True)
    assert (adjacent.landmark.id, adjacent.has_gps) == ("p6", False)
    assert compute_distance_m(adjacent.location.point, location.point) < 1


def test_visual_match_is_rejected_when_recent_gps_is_distant():
    home = Location(*map(float, offset_coordinates(*get_landmark("p0").location, 300_000, 0)))
    photos = [make_photo(None, 0, home), make_photo(make_landmark_vector(0, 0), 600)]
    assert locate_landmark_ids(photos) == [None, None]
    assert locate_landmark_ids(
        [photos[0], make_photo(make_landmark_vector(0, 0), 24 * HOUR_S)]
    ) == [None, "p0"]


@pytest.mark.parametrize(
    ("offset_s", "expected_m"), [(300, 2), (600, 200), (900, 398), (18_000, None)]
)
def test_position_estimate_favours_anchor_nearest_in_time(offset_s, expected_m):
    start = Location(10.0, 10.0)
    end = Location(*map(float, offset_coordinates(*start, 400, 0)))
    photos = [
        make_photo(make_noise_vector(0), offset_s),
        make_photo(None, 0, start),
        make_photo(None, 1200, end),
    ]
    estimate = get_locator().locate_photos(photos).photos[0].location
    assert (estimate and compute_distance_m(estimate.point, start.point)) == pytest.approx(
        expected_m, abs=1
    )


def test_position_estimate_uses_landmark_centre_when_anchors_are_stale():
    location = get_landmark("p3").location
    distant_location = Location(*map(float, offset_coordinates(*location, 900, 0)))
    located_photo = (
        get_locator()
        .locate_photos(
            [make_photo(make_landmark_vector(3, 0), 1800), make_photo(None, 0, distant_location)]
        )
        .photos[0]
    )
    assert located_photo.location == pytest.approx(location)


@pytest.mark.parametrize(("outside_m", "visit_count"), [(200, 1), (5000, 2)])
def test_visit_ends_when_gps_position_is_distant(outside_m, visit_count):
    landmarks = get_guide().city.landmarks
    northernmost = landmarks[
        int(np.argmax([candidate.location.latitude for candidate in landmarks]))
    ]
    distant_location = Location(
        *map(float, offset_coordinates(*northernmost.location, outside_m, 0))
    )
    locations = northernmost.location, distant_location, northernmost.location
    album = get_locator().locate_photos(
        [make_photo(None, hour * HOUR_S, location) for hour, location in enumerate(locations)]
    )
    assert album.photos[1].landmark is None
    assert [visit.landmark_id for visit in album.visits] == [northernmost.id] * visit_count


def test_visits_span_first_to_last_photo_and_split_after_long_gap():
    captures = [(1, 0), (1, 900), (2, 3000), (2, 30 * HOUR_S), (1, None), (9, None), (9, None)]
    photos = [
        make_photo(make_landmark_vector(number, seed), offset_s)
        for seed, (number, offset_s) in enumerate(captures)
    ]
    assert get_locator().locate_photos(photos).visits == (
        Visit("p9"),
        Visit("p1", NOON_S, NOON_S + 900),
        Visit("p2", NOON_S + 3000, NOON_S + 3000),
        Visit("p2", NOON_S + 30 * HOUR_S, NOON_S + 30 * HOUR_S),
    )


def test_untimed_photos_are_located_independently():
    assert locate_landmark_ids(
        [
            make_photo(make_landmark_vector(1, 0)),
            make_photo(make_noise_vector(0)),
            make_photo(make_landmark_vector(1, 1)),
        ]
    ) == ["p1", None, "p1"]


def test_state_selection_keeps_best_matches_at_max_states(monkeypatch):
    monkeypatch.setattr(locator_module, "MAX_STATES", 2)
    assert locate_landmark_ids(
        [make_photo(make_landmark_vector(11, 0), 0), make_photo(make_landmark_vector(8, 0), HOUR_S)]
    ) == ["p11", "p8"]


PHOTO_STRATEGY = st.tuples(
    st.integers(0, 11), st.sampled_from(["view", "nothing", "gps", "untimed"])
)


@given(
    st.dictionaries(st.integers(0, 50_000), PHOTO_STRATEGY, max_size=12),
    st.sampled_from(LocateMethod),
)
def test_locate_photos_is_valid_and_order_invariant_for_any_album(captures, method):
    photos = [
        Photo(
            str(offset_s),
            make_noise_vector(offset_s) if kind == "nothing" else make_landmark_vector(number, 0),
            None if kind == "untimed" else NOON_S + offset_s,
            get_landmark(f"p{number}").location if kind == "gps" else None,
        )
        for offset_s, (number, kind) in captures.items()
    ]
    forward = get_locator().locate_photos(photos, SETTINGS_BY_METHOD[method])
    backward = get_locator().locate_photos(photos[::-1], SETTINGS_BY_METHOD[method])
    assert [located_photo.name for located_photo in forward.photos] == [
        located_photo.name for located_photo in photos
    ]
    assert forward.visits == backward.visits
    for located_photo, reversed_photo in zip(forward.photos, backward.photos[::-1], strict=True):
        assert 0 <= located_photo.confidence <= 1
        assert located_photo.confidence == pytest.approx(reversed_photo.confidence, abs=1e-4)
        assert (located_photo.landmark is not None) == (located_photo.confidence >= 0.5)
