"""How a worker's fault reaches the launcher. A runner passes on only the text of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import BaseModel

from genpilot.io.storage import STAGING
from genpilot.ports import GenPilotError, JobError, UsageError
from genpilot.transforms.job import Job


class _Fault(BaseModel):
    of_usage: bool
    message: str


_here: dict[str, _Fault] = {}  # By job, for workers in this process whose storage is what failed.


@contextmanager
def storage_faults(job: Job) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JobError(f"The output folder {job.output} cannot be used: {error}.") from error


@contextmanager
def reported(job: Job) -> Iterator[None]:
    """Around a worker's step."""
    try:
        with storage_faults(job):
            yield
    except GenPilotError as error:
        _here[job.id] = _Fault(of_usage=isinstance(error, UsageError), message=str(error))
        with suppress(OSError):
            job.folder.replace(_path(job), _here[job.id].model_dump_json().encode())
        raise


def take_fault(job: Job) -> GenPilotError | None:
    """The latest that a worker reported, which is then forgotten."""
    fault = _here.pop(job.id, None)
    with suppress(OSError):
        fault = fault or _Fault.model_validate_json(job.folder.read(_path(job)))
        job.folder.delete(_path(job))
    return (UsageError if fault.of_usage else JobError)(fault.message) if fault else None


def _path(job: Job) -> str:
    return f"{STAGING}/fault-{job.id}.json"
