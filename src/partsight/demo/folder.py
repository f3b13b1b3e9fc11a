"""The demo's own folder, which each run replaces."""

import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from partsight.errors import JobError
from partsight.station.settings import LOCK_FILE

STATION_FOLDER, TRAY_FOLDER, VIEWS_FOLDER = "station", "tray", "two-cameras"
_MARKER = "README.txt"
_NOTE = "Made by `partsight demo`, which replaces this folder each time. All parts are simulated.\n"


def clear_folder(folder: Path) -> None:
    """Empty the folder of an earlier demo, or make it. Raise if it holds anything else."""
    if folder.exists() and any(folder.iterdir()):
        if not (folder / _MARKER).is_file() or (folder / _MARKER).read_bytes() != _NOTE.encode():
            raise JobError(f"{folder} holds other files. Name another folder with --out.")
        try:
            with FileLock(folder / STATION_FOLDER / "data" / LOCK_FILE, timeout=0):
                pass
        except Timeout:
            raise JobError(f"A demo is running in {folder}. Stop it, or name another with --out.") from None
        for old in ("job", STATION_FOLDER, TRAY_FOLDER, VIEWS_FOLDER):
            shutil.rmtree(folder / old, ignore_errors=True)
        for picture in [*folder.glob("part-*.png"), *folder.glob("mistake-*.png")]:
            picture.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_bytes(_NOTE.encode())
