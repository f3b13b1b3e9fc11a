"""A whole station in one ZIP file, laid out as the folder that it is restored to."""

import json
import os
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import tomlkit
from filelock import FileLock, Timeout

from partsight import __version__
from partsight.jobs import settings as job_settings
from partsight.jobs.storage.store import FILE_NAME
from partsight.permissions import is_writable, make_private_file, make_private_folder
from partsight.sqlite import SqliteFile
from partsight.station.accounts.access import CREDENTIALS_FILE
from partsight.station.faults import StationError, StorageError
from partsight.station.history import migrations
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
from partsight.station.history.images import SPARE_BYTES
from partsight.station.history.records import iso_time
from partsight.station.jobs.catalog import SETUP_FILE
from partsight.station.settings import StationSettings

_MANIFEST, _FORMAT = "backup.json", 1
_SETTINGS, _DATA, _JOBS = "station.toml", "station-data", "jobs"
_HISTORY, _IMAGES = "station.sqlite", "images.sqlite"
_PASSING_FILES = (".sqlite", "-wal", "-shm", ".lock", ".zip", CREDENTIALS_FILE)


def backup_name() -> str:
    """Return a file name with the present date and time."""
    return time.strftime("partsight-%Y-%m-%d-%H%M%S.zip")


def save_backup(settings: StationSettings, source: Path | None, target: Path, images: bool = True) -> Path:
    """Back a station up into a ZIP file or a folder, and return the file. It appears only when whole."""
    target = target / backup_name() if target.is_dir() else target
    if target.suffix.casefold() != ".zip" or not target.parent.is_dir():
        raise StationError(f"Give a folder that exists, or a .zip file in one, and not {target}.")
    with _scratch(target.with_name(".partsight-backup")) as scratch:
        make_private_file(partial := scratch / target.name)
        with partial.open("wb") as file:
            _write(settings, source, file, scratch, images)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    return target


def write_backup(
    settings: StationSettings, source: Path | None, file: IO[bytes], images: bool = True
) -> None:
    """Write a backup into an open file. `source` is the station.toml, if the station has one."""
    with _scratch(settings.data / ".backup") as scratch:
        _write(settings, source, file, scratch, images)


def restore_backup(backup: Path, folder: Path, by: str) -> Path:
    """Unpack a backup into a new or empty folder, whole or not at all, and return its station.toml."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise StationError(
            f"{folder} is not empty. Restore into a new folder, so that nothing is overwritten."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        with ZipFile(backup) as archive, _scratch(folder.with_name(f".{folder.name}.restoring")) as scratch:
            made = _checked_time(archive)
            _require_room(scratch, sum(entry.file_size for entry in archive.infolist()))
            (unpacked := scratch / "station").mkdir()
            make_private_folder(unpacked / _DATA)
            for entry in archive.infolist():
                path = Path(archive.extract(entry, unpacked))
                if path.is_file() and not entry.filename.startswith((f"{_DATA}/", f"{_JOBS}/")):
                    make_private_file(path)  # the settings may hold passwords, and the rest are keys
            with closing(Database(unpacked / _DATA / _HISTORY, migrations.HISTORY)) as database:
                Audit(database).add(by, "backup", f"restored the backup of {made}")
            if folder.exists():
                folder.rmdir()
            unpacked.rename(folder)
    except (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise StationError(f"{backup} is not a whole backup of a station: {error}.") from error
    return folder / _SETTINGS


def _write(
    settings: StationSettings, source: Path | None, file: IO[bytes], scratch: Path, images: bool
) -> None:
    """The history comes first, so that each revision and image that it names is in the later copies."""
    if not (settings.data / _HISTORY).exists():
        raise StationError(f"There is nothing to back up yet: no station has run with {settings.data}.")
    records = [path for name in (_HISTORY, _IMAGES)[: 1 + images] if (path := settings.data / name).exists()]
    jobs = sorted(settings.jobs.glob(f"*/{FILE_NAME}"))
    sizes = [path.stat().st_size for path in (*records, *jobs)]
    _require_room(scratch, sum(sizes) + max(sizes))
    manifest = {"format": _FORMAT, "version": __version__, "time": iso_time(time.time())}
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest))
        archive.writestr(_SETTINGS, _portable_settings(settings, source))
        for path in records:
            _copy_database(path, copy := scratch / "copy.sqlite")
            archive.write(copy, f"{_DATA}/{path.name}", ZIP_STORED if path.name == _IMAGES else None)
        for path, name in _other_files(settings, source).items():
            archive.write(path, name)
        for path in jobs:
            _add_job(archive, path.parent, scratch / "copy.sqlite")


def _add_job(archive: ZipFile, job: Path, copy: Path) -> None:
    def texts() -> dict[str, bytes]:
        names = (job_settings.FILE_NAME, SETUP_FILE)
        return {name: (job / name).read_bytes() for name in names if (job / name).exists()}

    before, after = None, texts()
    while before != after:  # a job.toml of another moment would count as an edit by hand
        _copy_database(job / FILE_NAME, copy)
        before, after = after, texts()
    archive.write(copy, f"{_JOBS}/{job.name}/{FILE_NAME}", ZIP_STORED)
    for name, text in after.items():
        archive.writestr(f"{_JOBS}/{job.name}/{name}", text)


def _copy_database(path: Path, copy: Path) -> None:
    copy.unlink(missing_ok=True)
    with closing(SqliteFile(path, not (is_writable(path) and is_writable(path.parent)))) as database:
        database.copy_to(copy)


def _portable_settings(settings: StationSettings, source: Path | None) -> str:
    document = tomlkit.parse(job_settings.read_text(source) or "") if source else tomlkit.document()
    document.update({"jobs": _JOBS, "data": _DATA} | ({"job": settings.job} if settings.job else {}))
    return tomlkit.dumps(document)


def _other_files(settings: StationSettings, source: Path | None) -> dict[Path, str]:
    """Return the data folder's small files, and the certificates that are named beside station.toml."""
    files = {
        path: f"{_DATA}/{path.name}"
        for path in settings.data.iterdir()
        if path.is_file() and not path.name.startswith(".") and not path.name.endswith(_PASSING_FILES)
    }
    for table in settings.model_dump(exclude={"camera", "cameras"}).values():
        for path in table.values() if source and isinstance(table, dict) else ():
            if source and isinstance(path, Path) and path.is_file() and path.is_relative_to(source.parent):
                name = path.relative_to(source.parent).as_posix()
                files |= {} if _leaves_its_folder(name) else {path: name}
    return files


def _checked_time(archive: ZipFile) -> str:
    """Return when a backup was made. Raise if it is not one that this version can safely unpack."""
    if missing := {_MANIFEST, _SETTINGS, f"{_DATA}/{_HISTORY}"} - set(archive.namelist()):
        raise BadZipFile(f"it has no {min(missing)}")
    if outside := next(filter(_leaves_its_folder, archive.namelist()), None):
        raise BadZipFile(f"{outside!r} would lie outside its folder")
    with archive.open(_MANIFEST) as file:
        manifest = json.loads(file.read(10_000))
    if manifest["format"] > _FORMAT:
        raise StationError(f"This backup is from Partsight {manifest['version']}; upgrade to restore it.")
    return str(manifest["time"])


def _leaves_its_folder(name: str) -> bool:
    path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
    return bool(path.anchor) or ".." in path.parts


def _require_room(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free < size + SPARE_BYTES:
        raise StorageError(
            f"This needs {(size + SPARE_BYTES) / 1e6:.0f} MB free on the disk of {folder.parent}."
        )


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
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
        raise StationError(
            f"Another backup is at work in {folder.parent}. Try again when it has ended."
        ) from None
