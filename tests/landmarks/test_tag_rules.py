from beatenpath.landmarks.tag_counts import TagStatistics
from beatenpath.landmarks.tag_scoring import find_name_fragments


def test_substring_is_fragment_unless_core_name_or_twice_as_common():
    people_by_key = {"placedebellecour": 5, "bellecour": 5, "belle": 10, "cour": 11, "other": 3}
    tags = [TagStatistics(key, people, 1, 1, 1, 1) for key, people in people_by_key.items()]
    assert find_name_fragments(tags) == {"belle"}
