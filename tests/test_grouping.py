import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.group_statistics import compute_group_quantiles, compute_person_weighted_quantiles


@given(st.lists(st.tuples(st.integers(0, 4), st.floats(-100, 100))), st.floats(0, 1))
def test_group_quantiles_match_numpy(rows, quantile):
    keys = np.array([key for key, _ in rows], dtype=np.int64)
    values = np.array([value for _, value in rows])
    unique_keys, quantiles, counts = compute_group_quantiles(keys, values, quantile)
    assert unique_keys.tolist() == sorted(set(keys.tolist()))
    assert counts.tolist() == [(keys == key).sum() for key in unique_keys]
    expected = [np.quantile(values[keys == key], quantile) for key in unique_keys]
    assert quantiles == pytest.approx(expected, abs=1e-9)


def test_person_weighted_quantile_counts_each_person_once():
    people = np.array([0] * 100 + [1, 2])
    values = np.array([900.0] * 100 + [10, 20])
    _, medians, counts = compute_person_weighted_quantiles(
        np.zeros(102, dtype=np.int64), people, values, 0.5
    )
    assert (medians.tolist(), counts.tolist()) == ([20], [3])
