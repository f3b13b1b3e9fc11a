"""A whole station in one ZIP file, laid out as the folder that it is restored to."""

import os
import time
from contextlib import closing
from pathlib import Path
from typing import IO
from zipfile import ZIP_STORED, ZipFile

import tomlkit

from partsight.jobs import settings as job_settings
from partsight.jobs.storage.store import FILE_NAME
from partsight.permissions import make_private_file, make_private_folder
from partsight.station.accounts.access import CREDENTIALS_FILE
from partsight.station.faults import StationError
from partsight.station.history import migrations, zips
from partsight.station.history.audit import Audit
from partsight.station.history.database import Database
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
    with zips.scratch_folder(target.with_name(".partsight-backup"), "backup") as scratch:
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
    with zips.scratch_folder(settings.data / ".backup", "backup") as scratch:
        _write(settings, source, file, scratch, images)


def restore_backup(backup: Path, folder: Path, by: str) -> Path:
    """Unpack a backup into a new or empty folder, whole or not at all, and return its station.toml."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise StationError(
            f"{folder} is not empty. Restore into a new folder, so that nothing is overwritten."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    restoring = zips.scratch_folder(folder.with_name(f".{folder.name}.restoring"), "restore")
    try:
        with ZipFile(backup) as archive, restoring as scratch:
            made = zips.checked_manifest(archive, _MANIFEST, _FORMAT, _SETTINGS, f"{_DATA}/{_HISTORY}")[
                "time"
            ]
            (unpacked := scratch / "station").mkdir()
            make_private_folder(unpacked / _DATA)
            for path in zips.unpack(archive, archive.namelist(), unpacked):
                if path.is_file() and path.relative_to(unpacked).parts[0] not in (_DATA, _JOBS):
                    make_private_file(path)  # the settings may hold passwords, and the rest are keys
            with closing(Database(unpacked / _DATA / _HISTORY, migrations.HISTORY)) as database:
                Audit(database).add(by, "backup", f"restored the backup of {made}")
            if folder.exists():
                folder.rmdir()
            unpacked.rename(folder)
    except zips.DAMAGE as error:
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
    zips.require_room(scratch, sum(sizes) + max(sizes))
    with zips.new_zip(file, _MANIFEST, _FORMAT) as archive:
        archive.writestr(_SETTINGS, _portable_settings(settings, source))
        for path in records:
            copy = zips.copy_database(path, scratch)
            archive.write(copy, f"{_DATA}/{path.name}", ZIP_STORED if path.name == _IMAGES else None)
        for path, name in _other_files(settings, source).items():
            archive.write(path, name)
        for path in jobs:
            zips.add_job(archive, path.parent, f"{_JOBS}/{path.parent.name}", scratch)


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
                files |= {} if zips.leaves_its_folder(name) else {path: name}
    return files
