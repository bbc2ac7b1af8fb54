"""Runs training jobs on a Dask cluster. This module needs the `cluster` extra."""

import time
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from beatenpath.errors import BeatenPathError
from beatenpath.optional_dependencies import require_extra
from beatenpath.training.jobs import JobFailure, JobResult, TrainingJob, run_job

with require_extra("cluster"):
    import dask
    from distributed import Client, KilledWorker

# Long enough for an autoscaling cluster to start its first node.
WORKER_TIMEOUT_S = 600.0
# Interval between checks for finished jobs and new workers.
POLL_INTERVAL_S = 0.1
# Dask recomputes a result that is lost with its worker.
_ACTIVE_STATUSES = ("pending", "lost")
_SCHEDULER_LOST_MESSAGE = "The connection to the Dask scheduler was lost."


@contextmanager
def open_executor(address: str) -> Iterator["DaskExecutor"]:
    """Connect to the Dask scheduler at `address`, and yield an executor for it.

    Raises:
        BeatenPathError: If the connection fails.
    """
    # Rows are embedded in the task deliberately: the scheduler retains them until the task
    # completes, whereas scattered data is lost with its worker.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError) as error:
            raise BeatenPathError(
                f"Cannot connect to the Dask scheduler at {address}: {error}"
            ) from None
        with client:
            yield DaskExecutor(client)


class DaskExecutor:
    """Submits training jobs through a Dask client."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def run_jobs(self, jobs: Iterable[TrainingJob]) -> Iterator[JobResult]:
        """Yield the results of `jobs` in completion order, consuming one per free worker thread.

        Raises:
            BeatenPathError: If the scheduler connection is lost, or the cluster has no worker for
                `WORKER_TIMEOUT_S`.
        """
        retry_jobs: list[TrainingJob] = []
        for job, outcome in self._submit_and_poll(iter(jobs)):
            if outcome is None:
                retry_jobs.append(job)
            else:
                yield outcome
        # Dask fails every task assigned to a killed worker, so each is retried in isolation.
        for retry_job in retry_jobs:
            for job, outcome in self._submit_and_poll(iter([retry_job])):
                yield outcome or JobFailure(
                    job.city_id, "Every worker that ran the job died, probably out of memory."
                )

    def _submit_and_poll(
        self, jobs: Iterator[TrainingJob]
    ) -> Iterator[tuple[TrainingJob, JobResult | None]]:
        job_by_future: dict[Any, TrainingJob] = {}
        while True:
            slot_count = self._wait_for_slots()
            while len(job_by_future) < slot_count and (job := next(jobs, None)):
                key = f"train-{job.city_id}-{uuid.uuid4().hex}"
                job_by_future[self._client.submit(run_job, job, key=key)] = job
            if not job_by_future:
                return
            time.sleep(POLL_INTERVAL_S)
            for future in [
                future for future in job_by_future if future.status not in _ACTIVE_STATUSES
            ]:
                job = job_by_future.pop(future)
                yield job, _get_job_result(job, future)

    def _wait_for_slots(self) -> int:
        deadline = time.monotonic() + WORKER_TIMEOUT_S
        while not (slot_count := self._count_slots()):
            if time.monotonic() > deadline:
                raise BeatenPathError(
                    f"Timed out after {WORKER_TIMEOUT_S:.0f} s: the Dask cluster has no workers."
                )
            time.sleep(POLL_INTERVAL_S)
        return slot_count

    def _count_slots(self) -> int:
        if self._client.status == "running":
            with suppress(OSError):
                return sum(self._client.nthreads().values())
        raise BeatenPathError(_SCHEDULER_LOST_MESSAGE)


def _get_job_result(job: TrainingJob, future: Any) -> JobResult | None:
    """Return the result of `future`, or None if Dask reports `KilledWorker`."""
    try:
        outcome: JobResult = future.result()
    except KilledWorker:
        return None
    except CancelledError:
        raise BeatenPathError(_SCHEDULER_LOST_MESSAGE) from None
    except Exception as error:  # `run_job` does not raise, so the job did not start.
        return JobFailure(
            job.city_id,
            f"Dask could not run the job: {type(error).__name__}. The scheduler and the workers "
            "need the same version of Beaten Path as this machine.",
        )
    return outcome
