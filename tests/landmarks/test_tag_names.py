import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beatenpath.landmarks.text_normalisation import make_match_key
from beatenpath.landmarks.word_segmentation import TagSegmenter
from beatenpath.training.discovery import find_landmarks
from tests.landmarks.synthetic_records import (
    make_location,
    make_photo_cluster,
    make_photo_records,
    make_place,
)

BACKGROUND_CLUSTERS = [
    make_photo_cluster(
        make_location(2000 * n), 20, ["lyon", f"zone{'abcd'[n]}"], first_person=100 * n
    )
    for n in (1, 2, 3)
]


def find_central_landmarks(*clusters):
    landmarks = find_landmarks(make_photo_records(*clusters, *BACKGROUND_CLUSTERS)).landmarks
    return [
        landmark
        for landmark in landmarks
        if landmark.location.latitude < make_location(1000).latitude
    ]


def test_naming_ignores_city_camera_and_photographer_tags():
    noise = ["lyon", "nikond7000", "uploaded:by=instagram", "2014", "xproii", "sunset"]
    (landmark,) = find_central_landmarks(
        make_photo_cluster(make_location(), 20, noise),
        make_photo_cluster(make_location(), 4, ["placedesterreaux"], first_person=20),
        make_photo_cluster(
            make_location(), 1, ["jeandupont"], first_person=30, photos_per_person=300
        ),
    )
    assert (landmark.name, landmark.tags) == ("Place des Terreaux", ("placedesterreaux",))
    assert landmark.categories == ("square",)


def test_naming_ignores_event_tags():
    event = make_photo_cluster(make_location(), 30, ["nuitssonores"], days_apart=0)
    (landmark,) = find_central_landmarks(
        event, make_photo_cluster(make_location(), 6, ["sucrière"], first_person=40)
    )
    assert landmark.name == "Sucrière"


@pytest.mark.parametrize(("taggers", "others"), [(2, 10), (4, 100)])
def test_naming_ignores_tag_below_min_people_or_min_share(taggers, others):
    (landmark,) = find_central_landmarks(
        make_photo_cluster(make_location(), taggers, ["secret"]),
        make_photo_cluster(make_location(), others, ["lyon"], first_person=500),
    )
    assert (landmark.name, landmark.tags) == ("Photo spot 1", ())


def test_name_variants_are_counted_together():
    variants = ["églisesaintnizier", "églisesaintnizier", "saintnizierchurch"]
    (landmark,) = find_central_landmarks(
        *(
            make_photo_cluster(make_location(), 1, [tag], first_person=n)
            for n, tag in enumerate(variants)
        )
    )
    assert landmark.name == "Église Saint Nizier"


def test_nearby_clusters_with_same_name_are_merged():
    landmarks = find_central_landmarks(
        make_photo_cluster(make_location(), 40, ["zwinger"]),
        make_photo_cluster(make_location(0, 115), 25, ["zwinger"], first_person=40),
    )
    assert [(landmark.name, landmark.visitors) for landmark in landmarks] == [("Zwinger", 65)]


def test_cluster_keeps_distinct_name_when_tagged_with_neighbour_name():
    terrace = (
        make_photo_cluster(make_location(0, 150), 12, ["frauenkirche"], first_person=60),
        make_photo_cluster(make_location(0, 150), 8, ["neumarkt"], first_person=80),
    )
    landmarks = find_central_landmarks(
        make_photo_cluster(make_location(), 60, ["frauenkirche"]), *terrace
    )
    assert [landmark.name for landmark in landmarks] == ["Frauenkirche", "Neumarkt"]


def test_unnamed_landmark_is_named_by_direction_from_neighbour():
    landmarks = find_central_landmarks(
        make_photo_cluster(make_location(), 30, ["zwinger"]),
        make_photo_cluster(make_location(0, -400), 10, first_person=40),
    )
    assert landmarks[1].name == "Photo spot west of Zwinger"


@pytest.mark.parametrize(
    ("tag", "other_tags", "expected"),
    [
        ("basiliquenotredamedefourvière", "", "Basilique Notre Dame de Fourvière"),
        ("parcdelatêtedor", "tete", "Parc de la Tête d'Or"),
        ("placedelacomédie", "", "Place de la Comédie"),
        ("hôteldeville", "", "Hôtel de Ville"),
        ("croixrousse", "croix rousse", "Croix Rousse"),
        ("bellecour", "belle", "Bellecour"),
        ("pontoise", "", "Pontoise"),
        ("piazzadispagna", "", "Piazza di Spagna"),
        ("castelsantangelo", "", "Castel Sant'Angelo"),
        ("plazamayor", "", "Plaza Mayor"),
        ("towerbridge", "", "Tower Bridge"),
        ("britishmuseum", "", "British Museum"),
        ("trafalgarsquare", "", "Trafalgar Square"),
        ("statueofliberty", "", "Statue of Liberty"),
        ("frauenkirche", "frauen kirche", "Frauenkirche"),
        ("semperoper", "semper oper", "Semperoper"),
        ("brühlscheterrasse", "", "Brühlsche Terrasse"),
        ("pragerstrase", "", "Prager Straße"),
        ("GoldenGate", "", "Golden Gate"),
        ("musée d'orsay", "", "Musée d'Orsay"),
        ("浅草寺", "", "浅草寺"),
    ],
)
def test_format_name_segments_and_capitalises_tag(tag, other_tags, expected):
    words = set(other_tags.split())
    assert TagSegmenter(words, words).format_name(tag) == expected


@given(st.text("abdeilnoprstuéß' -_", max_size=30))
def test_format_name_preserves_letters(tag):
    name = TagSegmenter({"tete"}, {"tete"}).format_name(tag)
    assert make_match_key(name).replace("ss", "s") == make_match_key(tag).replace("ss", "s")


def test_cluster_merges_into_nearby_poi_when_tagged_with_poi_name():
    clusters = (
        make_photo_cluster(make_location(), 10),
        make_photo_cluster(make_location(0, 130), 20, ["zwinger"], 4, first_person=10),
    )
    landmarks = find_landmarks(
        make_photo_records(*clusters, *BACKGROUND_CLUSTERS), [make_place("z", "Zwinger")]
    ).landmarks
    assert [
        (landmark.id, landmark.visitors) for landmark in landmarks if "Zwinger" in landmark.name
    ] == [("z", 30)]


@settings(max_examples=15)
@given(st.lists(st.text(max_size=80) | st.sampled_from(["nikon", "#museum", "a:b=c"]), max_size=3))
def test_landmark_name_is_non_empty_for_any_tags(tags):
    records = make_photo_records(
        make_photo_cluster(make_location(), 5, tags),
        make_photo_cluster(make_location(900), 9, first_person=5),
    )
    assert all(landmark.name.strip() for landmark in find_landmarks(records).landmarks)
