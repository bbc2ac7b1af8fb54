import pytest
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.landmarks.categories import (
    infer_categories,
    infer_keyword_categories,
    infer_poi_categories,
)
from beatenpath.landmarks.landmark import Category

EXAMPLES = {
    "religious": "churches|chiesediroma|Chiesa di San Rocco|Frauenkirche|"
    "amenity=place_of_worship|浅草寺",
    "museum": "Musée d'Orsay|MUSEUMS|Public galleries|Rijksmuseum|Muzeum Narodowe|"
    "Museum of the Old Bridge",
    "square": "Piazza del Duomo|Church Street|Museumplein|Plaza Mayor|Place du Château|"
    "piazzediroma",
    "ancient": "templiantichidiroma|archaeological_site|Théâtre antique|roman ruins",
    "family": "Amusement|theme_park",
    "park": "hydepark|Parks and spaces|Jardim da Estrela",
    "architecture": "Tower Bridge|Structures",
    "transport": "Colosseo (metropolitana di Roma)|Museum Station|Gare de Lyon",
    "historic": "historic=yes|Castillo de San Jorge",
    "food": "Antico Caffè Greco",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [(text, category) for category, texts in EXAMPLES.items() for text in texts.split("|")],
)
def test_infer_categories_returns_primary_category_first(text, expected):
    assert infer_categories([text])[0] == expected


@pytest.mark.parametrize("category", Category)
def test_category_value_maps_to_same_category(category):
    assert infer_categories([category.value])[0] is category


@pytest.mark.parametrize(
    "text",
    [
        "romar.xcampitelli",
        "romaz.xvtorremaura",
        "Università (zona di Roma)",
        "Hotel Duomo",
        "parking",
        "freedom",
        "party",
        "portugal",
        "",
    ],
)
def test_infer_categories_is_empty_for_districts_and_partial_matches(text):
    assert infer_categories([text]) == ()


@pytest.mark.parametrize(
    ("name", "labels", "expected"),
    [
        ("Piazza del Campidoglio", ["museidiroma", "chiesediroma"], ("square",)),
        ("Colosseo", ["lineab(metropolitanadiroma)"], ("ancient",)),
        ("Teatro di Marcello", ["architettureantichediroma"], ("ancient", "architecture")),
        ("Basilica Ulpia", ["foridiroma", "chiesediroma"], ("ancient", "architecture")),
        ("Basilica di San Clemente", ["mitreidiroma"], ("religious", "architecture", "ancient")),
        ("Basilica Lateranense", [], ("religious", "architecture")),
        ("Madison Square Garden", ["stadium"], ("sport", "park")),
    ],
)
def test_infer_poi_categories_combines_name_and_labels(name, labels, expected):
    assert infer_poi_categories(name, labels) == expected


@given(st.lists(st.text()))
def test_infer_categories_has_no_duplicates_for_any_text(words):
    categories = infer_categories(["art", *words])
    assert categories[0] is Category.ART
    assert len(set(categories)) == len(categories)


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ("églises cathédrales catedrales mezquitas abbazie Kapellen", ("religious",)),
        ("châteaux castillos Schlösser", ("historic",)),
        ("ponts puentes Brücken Türme", ("architecture",)),
        ("parques plages", ("park", "water")),
        ("places tours parties barn", ()),
    ],
)
def test_infer_keyword_categories_matches_non_english_plurals(keywords, expected):
    primary_categories = (
        category for word in keywords.split() for category in infer_keyword_categories(word)[:1]
    )
    assert tuple(dict.fromkeys(primary_categories)) == expected
    assert not expected or all(map(infer_keyword_categories, keywords.split()))
