"""A job with its known parts in one ZIP file, to take it to another station or to copy it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP_STORED, BadZipFile, ZipFile

from pydantic import BaseModel, Field

from partsight.errors import JobError, PartsightError
from partsight.jobs.job import Job
from partsight.jobs.storage.store import FILE_NAME, FORMAT_VERSION
from partsight.sqlite import SqliteFile
from partsight.station.accounts.access import Person
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import StationError, is_disk_failure
from partsight.station.history import zips
from partsight.station.jobs.folders import read_setup, write_setup
from partsight.station.jobs.names import free_name
from partsight.station.release.known_parts import KnownPart
from partsight.station.runtime.frames import pack, unpack
from partsight.station.station import Station

MOST_BYTES = 10**10  # of the file, and of what it holds
_MOST_PART_BYTES = 500 * 10**6
_MANIFEST, _FORMAT, _JOB = "export.json", 1, "job"


class _Part(BaseModel):
    file: str
    name: str = Field(max_length=1000)
    good: bool
    views: str | None  # as `pack` gives them


class _Manifest(BaseModel):
    name: str = Field(max_length=1000)
    known_parts: list[_Part]


def export_job(station: Station, by: Person, name: str, file: IO[bytes]) -> None:
    """Write a job, as it is at one moment, into an open file."""
    by.must_be_engineer("export a job")
    _write(station, name, file)
    station.audit.add(by.name, "job", "exported", name)


def import_job(station: Station, by: Person, file: IO[bytes], name: str | None = None) -> str:
    """Add an exported job, whole or not at all. Without a `name` it gets its own, or one like it."""
    by.must_be_engineer("import a job")
    return _add(station, by, file, name, "imported from a file of")


def copy_job(station: Station, by: Person, original: str, name: str) -> None:
    by.must_be_engineer("copy a job")
    station.jobs.claim(name)  # before the long work
    with TemporaryFile(prefix=".", dir=station.settings.data) as file:
        _write(station, original, file)
        _add(station, by, file, name, "copied from")


def _write(station: Station, name: str, file: IO[bytes]) -> None:
    with station.jobs.using(name) as folder:
        known = [part for part in station.releases.known_parts(name) if not part.taught]
        packed = {f"known/{index}": pack(part.image) for index, part in enumerate(known, 1)}
        parts = [
            _Part(file=entry, name=part.name, good=part.good, views=views)
            for part, (entry, (_, views)) in zip(known, packed.items(), strict=True)
        ]
        manifest = _Manifest(name=name, known_parts=parts).model_dump()
        with zips.scratch_folder(station.settings.data / ".export", "export or copy") as scratch:
            size = 2 * (folder / FILE_NAME).stat().st_size + sum(len(data) for data, _ in packed.values())
            zips.require_room(scratch, size)
            with zips.new_zip(file, _MANIFEST, _FORMAT, **manifest) as archive:
                zips.add_job(archive, folder, _JOB, scratch)
                for entry, (data, _) in packed.items():
                    archive.writestr(entry, data, ZIP_STORED)


def _add(station: Station, by: Person, file: IO[bytes], name: str | None, origin: str) -> str:
    """The folder comes last, so that a kill leaves only rows under a free name, which `claim` deletes."""
    jobs = station.jobs
    station.settings.jobs.mkdir(parents=True, exist_ok=True)
    with zips.scratch_folder(station.settings.jobs / ".import", "import or copy") as scratch:
        with _refusing_damage(scratch):
            exported, setup, known = _unpack(file, scratch)
        with jobs.records.lock:
            jobs.claim(name := name or free_name(exported, jobs.taken_names()))
            station.drafts.close(name)
            write_setup(scratch / _JOB, setup.model_copy(update={"number": jobs.free_number()}))
            try:
                with Job.open(scratch / _JOB) as job:
                    for part in known:
                        station.releases.add_known(by, name, job, part)
                (scratch / _JOB).rename(station.settings.jobs / name)
            except Exception:
                jobs.records.forget(name)
                raise
    station.audit.add(by.name, "job", f"{origin} {exported}", name)
    return name


def _unpack(file: IO[bytes], scratch: Path) -> tuple[str, JobSetup, list[KnownPart]]:
    """Put the job's files into the scratch folder. Return its name, its setup and its known parts."""
    with ZipFile(file) as archive:
        if "backup.json" in archive.namelist():
            raise BadZipFile("it is the backup of a whole station")
        database = f"{_JOB}/{FILE_NAME}"
        manifest = _Manifest.model_validate(zips.checked_manifest(archive, _MANIFEST, _FORMAT, database))
        texts = [entry for name in zips.JOB_TEXTS if (entry := f"{_JOB}/{name}") in archive.namelist()]
        parts = [part.file for part in manifest.known_parts]
        for entries, most in (
            *(([text], zips.MOST_TEXT_BYTES) for text in texts),
            *(([part], _MOST_PART_BYTES) for part in parts),
            ([database, *parts], MOST_BYTES),
        ):
            if sum(archive.getinfo(entry).file_size for entry in entries) > most:
                raise BadZipFile(f"{entries[0]} is larger than {most // 10**6:,} MB")
        zips.unpack(archive, [database, *texts], scratch)
        known = [
            KnownPart.added(unpack(archive.read(part.file), part.views), part.good, part.name)
            for part in manifest.known_parts
        ]
    with closing(SqliteFile(scratch / database)) as opened:
        if opened.version() > FORMAT_VERSION:
            raise StationError("This job was made by a newer Partsight; upgrade to use it.")
        if opened.run("PRAGMA quick_check(1)") != [("ok",)]:
            raise JobError("its examples are damaged")
    with Job.open(scratch / _JOB) as job:
        job.contents.settings  # noqa: B018 (reading them checks them)
        try:
            job.require_images()
        except JobError:
            raise JobError("some of its images are lost") from None
    return manifest.name, read_setup(scratch / _JOB), known


@contextmanager
def _refusing_damage(scratch: Path) -> Iterator[None]:
    try:
        yield
    except (*zips.DAMAGE, AttributeError, PartsightError) as error:
        if is_disk_failure(error) or (isinstance(error, StationError) and str(scratch) not in str(error)):
            raise
        # The other messages are for programmers, or name the scratch folder.
        is_plain = type(error) in (BadZipFile, JobError) and str(scratch) not in str(error)
        why = str(error).rstrip(".") if is_plain else "a file in it is damaged"
        raise StationError(f"This is not a whole export of a job: {why}. Nothing was added.") from error
