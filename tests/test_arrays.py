import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from beatenpath.arrays import argsort_smallest


@given(st.lists(st.integers(0, 5)), st.integers(0, 12))
def test_argsort_smallest_equals_stable_sort_prefix(values, count):
    expected = sorted(range(len(values)), key=values.__getitem__)[:count]
    assert argsort_smallest(np.array(values, float), count).tolist() == expected
