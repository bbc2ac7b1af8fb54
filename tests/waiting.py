"""Polling for conditions that another thread or process makes true."""

import time


def wait_until(condition, description="the condition", timeout_s=30, interval_s=0.01):
    """Call `condition` every `interval_s` seconds, and return its first truthy result.

    Raises:
        AssertionError: `timeout_s` elapsed. Not `TimeoutError`, which is an `OSError` that the
            code under test could handle as its own.
    """
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() >= deadline:
            raise AssertionError(f"Timed out after {timeout_s} s waiting for {description}.")
        time.sleep(interval_s)
    return result
