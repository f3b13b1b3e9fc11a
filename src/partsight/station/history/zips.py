"""What a station's backup and a job's export share: copying files that are in use, and safe unpacking."""

import json
import os
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from filelock import FileLock, Timeout

from partsight import __version__
from partsight.jobs import settings as job_settings
from partsight.jobs.storage.store import FILE_NAME
from partsight.permissions import is_writable
from partsight.sqlite import SqliteFile
from partsight.station.faults import StationError, StorageError
from partsight.station.history.images import SPARE_BYTES
from partsight.station.history.records import iso_time
from partsight.station.jobs.folders import SETUP_FILE

JOB_TEXTS = (job_settings.FILE_NAME, SETUP_FILE)
MOST_TEXT_BYTES = 1_000_000
DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError)
"""What reading a file raises if it is damaged, encrypted, or of another kind."""


def new_zip(file: IO[bytes], manifest: str, format: int, **more: object) -> ZipFile:
    """Return an open ZIP file that begins with a manifest of its format and time."""
    archive = ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False)
    fields = {"format": format, "version": __version__, "time": iso_time(time.time())}
    archive.writestr(manifest, json.dumps(fields | more))
    return archive


def add_job(archive: ZipFile, job: Path, name: str, scratch: Path) -> None:
    """Add a job's files as of one moment, in a folder of this `name`."""

    def texts() -> dict[str, bytes]:
        return {file: (job / file).read_bytes() for file in JOB_TEXTS if (job / file).exists()}

    before, after = None, texts()
    while before != after:  # a job.toml of another moment would count as an edit by hand
        copy = copy_database(job / FILE_NAME, scratch)
        before, after = after, texts()
    archive.write(copy, f"{name}/{FILE_NAME}", ZIP_STORED)
    for file, text in after.items():
        archive.writestr(f"{name}/{file}", text)


def copy_database(path: Path, scratch: Path) -> Path:
    """Return a copy as of one moment, which lasts until the next call."""
    (copy := scratch / "copy.sqlite").unlink(missing_ok=True)
    with closing(SqliteFile(path, not (is_writable(path) and is_writable(path.parent)))) as database:
        database.copy_to(copy)
    return copy


def checked_manifest(archive: ZipFile, manifest: str, newest_format: int, *needed: str) -> dict[str, Any]:
    """Return the manifest. Raise unless the file has all that is `needed`, and is safe to unpack."""
    if missing := {manifest, *needed} - set(archive.namelist()):
        raise BadZipFile(f"it has no {min(missing)}")
    if outside := next(filter(leaves_its_folder, archive.namelist()), None):
        raise BadZipFile(f"{outside!r} would lie outside its folder")
    with archive.open(manifest) as file:
        fields = json.loads(file.read(MOST_TEXT_BYTES))
    if fields["format"] > newest_format:
        raise StationError(f"This file is from Partsight {fields['version']}; upgrade to use it.")
    return fields


def unpack(archive: ZipFile, names: list[str], folder: Path) -> list[Path]:
    """Return the paths of these entries, once they are in the folder and on the disk."""
    require_room(folder, sum(archive.getinfo(name).file_size for name in names))
    paths = [Path(archive.extract(name, folder)) for name in names]
    for path in filter(Path.is_file, paths):
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    return paths


def leaves_its_folder(name: str) -> bool:
    path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
    return bool(path.anchor) or ".." in path.parts


def require_room(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free < size + SPARE_BYTES:
        raise StorageError(
            f"This needs {(size + SPARE_BYTES) / 1e6:.0f} MB free on the disk of {folder.parent}."
        )


@contextmanager
def scratch_folder(folder: Path, work: str) -> Iterator[Path]:
    """Yield an empty folder of a fixed name, so that what a killed run left there is cleared away."""
    try:
        with FileLock(f"{folder}.lock", timeout=0):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    except Timeout:
        raise StationError(f"Another {work} is under way. Try again when it has ended.") from None
