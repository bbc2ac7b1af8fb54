import scipy.linalg  # noqa: F401  Loads the BLAS libraries.
from threadpoolctl import threadpool_info, threadpool_limits

from beatenpath.training.blas import limit_blas_threads


def get_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_thread_limit_is_restored_only_when_last_overlapping_caller_exits():
    with threadpool_limits(2, user_api="blas"):
        first, second = limit_blas_threads(), limit_blas_threads()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert get_thread_counts() == {1}
        assert get_thread_counts() == {2}
