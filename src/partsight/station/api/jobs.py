"""The station's jobs: making, managing, switching and releasing them."""

from functools import partial
from tempfile import TemporaryFile

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from partsight.station.api.downloads import zip_response
from partsight.station.api.guard import Caller, TheStation
from partsight.station.api.inputs import CAPTURE_BODY, CaptureBody, Name, Number
from partsight.station.cameras.settings import JobSetup
from partsight.station.history.zips import require_room
from partsight.station.jobs.managing import rename_job, set_number
from partsight.station.jobs.overview import Overview, overview
from partsight.station.jobs.transfer import MOST_BYTES, copy_job, export_job, import_job
from partsight.station.release.evidence import Evidence
from partsight.station.release.releases import AddedPart
from partsight.station.station import StationStatus

router = APIRouter(prefix="/api/jobs", tags=["jobs"])
_ZIP_BODY = {
    "requestBody": {
        "description": "The exported file itself, not a form.",
        "required": True,
        "content": {"application/zip": {"schema": {"type": "string", "format": "binary"}}},
    }
}


@router.get("")
def jobs(station: TheStation) -> list[Overview]:
    """All the jobs in the station's folder, also the archived ones."""
    return [overview(station, name) for name in station.jobs.names()]


@router.post("", status_code=201, openapi_extra=_ZIP_BODY, max_body_size=MOST_BYTES)
async def import_(
    request: Request, station: TheStation, caller: Caller, name: Name | None = None
) -> Overview:
    """Add an exported job. Without a `name` it keeps its own, with a number added if that is taken."""
    caller.must_be_engineer("import a job")  # before the upload
    with TemporaryFile(prefix=".", dir=station.settings.data) as file:
        async for piece in request.stream():
            require_room(station.settings.data, len(piece))
            await run_in_threadpool(file.write, piece)
        return await run_in_threadpool(lambda: overview(station, import_job(station, caller, file, name)))


@router.post("/{job}", status_code=201)
def create(station: TheStation, caller: Caller, job: str) -> JobSetup:
    """Make an empty job with the next free number."""
    station.jobs.create(caller, job)
    return station.jobs.setup(job)


@router.get("/{job}/export")
def export(station: TheStation, caller: Caller, job: str) -> StreamingResponse:
    """A ZIP file of the job with its draft, camera settings and known parts."""
    return zip_response(f"{job}.zip", partial(export_job, station, caller, job), station.settings.data)


@router.post("/{job}/copy", status_code=201)
def copy(station: TheStation, caller: Caller, job: str, name: Name) -> Overview:
    """Make a copy, which has the next free number and is not released."""
    copy_job(station, caller, job, name)
    return overview(station, name)


@router.post("/{job}/rename")
def rename(station: TheStation, caller: Caller, job: str, name: Name) -> Overview:
    """Rename a job that is not on the line. Its release, known parts, corrections and history follow."""
    rename_job(station, caller, job, name)
    return overview(station, name)


@router.put("/{job}/number", status_code=204)
def renumber(station: TheStation, caller: Caller, job: str, number: int | None = None) -> None:
    """Set the number by which the PLC asks for the job. Without one, the PLC cannot ask for it."""
    set_number(station, caller, job, number)


@router.put("/{job}/archived", status_code=204)
def archive(station: TheStation, caller: Caller, job: str) -> None:
    """Put a job that is not on the line into the archive, from where it cannot be run."""
    station.jobs.set_archived(caller, job, True)


@router.delete("/{job}/archived", status_code=204)
def bring_back(station: TheStation, caller: Caller, job: str) -> None:
    station.jobs.set_archived(caller, job, False)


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
