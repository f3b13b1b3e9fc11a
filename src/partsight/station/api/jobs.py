"""The station's jobs: making, switching and releasing them."""

from fastapi import APIRouter

from partsight.station.api.guard import Caller, TheStation
from partsight.station.api.inputs import CAPTURE_BODY, CaptureBody, Name, Number
from partsight.station.cameras.settings import JobSetup
from partsight.station.jobs.catalog import Listing
from partsight.station.release.evidence import Evidence
from partsight.station.release.releases import AddedPart
from partsight.station.station import StationStatus

router = APIRouter(prefix="/api/jobs", tags=["jobs"])


@router.get("")
def jobs(station: TheStation) -> list[Listing]:
    """All the jobs in the station's folder."""
    return station.jobs.listings()


@router.post("/{job}", status_code=201)
def create(station: TheStation, caller: Caller, job: str) -> JobSetup:
    """Make an empty job with the next free number."""
    station.jobs.create(caller, job)
    return station.jobs.setup(job)


@router.post("/{job}/activate")
def activate(station: TheStation, caller: Caller, job: str) -> StationStatus:
    """Change to this job. The reply comes once it is ready to inspect."""
    station.jobs.switch(caller, job)
    return station.status()


@router.get("/{job}/setup")
def setup(station: TheStation, job: str) -> JobSetup:
    """The job's number and camera settings."""
    return station.jobs.setup(job)


@router.put("/{job}/setup", status_code=204)
def set_setup(station: TheStation, caller: Caller, job: str, setup: JobSetup) -> None:
    station.jobs.set_setup(caller, job, setup)


@router.get("/{job}/evidence")
def evidence(station: TheStation, job: str) -> Evidence:
    """How the newest revision does on the known good and bad parts."""
    return station.jobs.evidence(job)


@router.post("/{job}/release")
def release(
    station: TheStation, caller: Caller, job: str, revision: Number, without_bad_parts: bool = False
) -> Evidence:
    """Let the job drive the gate. `revision` is that of the evidence which you have looked at.

    `without_bad_parts` confirms the release of a job that has never met one.
    """
    return station.jobs.release(caller, job, revision, without_bad_parts=without_bad_parts)


@router.delete("/{job}/release", status_code=204)
def withdraw(station: TheStation, caller: Caller, job: str) -> None:
    """Take the job's release back."""
    station.jobs.withdraw(caller, job)


@router.get("/{job}/known")
def known_parts(station: TheStation, job: str) -> list[AddedPart]:
    """The parts that were added as checks."""
    return station.jobs.known(job)


@router.post("/{job}/known", status_code=201, openapi_extra=CAPTURE_BODY)
def add_known_part(
    station: TheStation, caller: Caller, job: str, image: CaptureBody, good: bool, name: Name = ""
) -> dict[str, str]:
    """Add a part that every revision is checked on, without being taught."""
    return {"hash": station.jobs.add_known(caller, job, image, good, name)}


@router.delete("/{job}/known/{hash}", status_code=204)
def remove_known_part(station: TheStation, caller: Caller, job: str, hash: str) -> None:
    station.jobs.remove_known(caller, job, hash)
