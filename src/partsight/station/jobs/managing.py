"""Giving a job another name or number."""

from pydantic import ValidationError

from partsight.station.accounts.access import Person
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import StationError
from partsight.station.jobs.folders import MOST_NUMBER
from partsight.station.station import Station


def rename_job(station: Station, by: Person, name: str, new: str) -> None:
    """Rename a job's folder. Its release, known parts, corrections and history follow it."""
    by.must_be_engineer("rename a job")
    jobs, records = station.jobs, station.jobs.records
    with records.lock:
        records.end_rename()
        folder = jobs.folder(name)
        if new == name:
            return
        if station.settings.data == folder.with_name(f"{name}.station"):
            raise StationError(f"The station was started on the folder of {name}, so it keeps its name.")
        jobs.claim(new, renamed=name)
        if new not in records.former_names and records.has_history(new):
            raise StationError(f"The history has parts of an earlier job called {new}. Choose another name.")
        with jobs.off_the_line(name, "renamed"):
            records.begin_rename(name, new, by.name)
        try:
            station.drafts.close(name)
            jobs.close(name)
            folder.rename(folder.with_name(new))
        except OSError as error:
            raise StationError(
                f"{name} was not renamed: {error.strerror}. Another program may be using its folder."
            ) from error
        finally:
            records.end_rename()


def set_number(station: Station, by: Person, name: str, number: int | None) -> None:
    """Set the number by which the PLC asks for a job, and keep its camera settings."""
    try:
        setup = JobSetup.model_validate(station.jobs.setup(name).model_dump() | {"number": number})
    except ValidationError:
        raise StationError(f"A job's number is a whole number from 1 to {MOST_NUMBER}.") from None
    station.jobs.set_setup(by, name, setup)
