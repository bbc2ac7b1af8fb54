from beatenpath.plurals import format_count


def test_format_count_uses_singular_only_for_one():
    assert [format_count(count, "stop") for count in (0, 1, 1200)] == [
        "0 stops",
        "1 stop",
        "1,200 stops",
    ]
    assert [format_count(count, "fix", "fixes") for count in (1, 2)] == ["1 fix", "2 fixes"]
