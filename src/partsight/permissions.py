"""File permissions that hold on Windows too, where `os.access` and modes know nothing of access lists."""

import logging
import os
import subprocess
import sys
import uuid
from pathlib import Path

_IS_WINDOWS = sys.platform == "win32"
_TRUSTED = ("S-1-3-4", "S-1-5-18", "S-1-5-32-544")  # the owner, the system and the administrators


def is_writable(path: Path) -> bool:
    """Return whether this process may write to a file, or make files in a folder."""
    if not (allowed := os.access(path, os.W_OK)) or not _IS_WINDOWS:
        return allowed  # trying it out would make a POSIX process lose its SQLite locks on the file
    try:
        if path.is_dir():
            (probe := path / f".{uuid.uuid4().hex}.tmp").touch()
            probe.unlink()
        else:
            path.open("r+b").close()
    except OSError as error:
        return not isinstance(error, PermissionError)
    return True


def make_private_file(path: Path) -> None:
    """Create a file for a secret, or take an existing one, and keep other users from reading it."""
    path.touch(mode=0o600)
    _restrict(path, 0o600, "F")


def make_private_folder(path: Path) -> None:
    """Create a folder that other users cannot enter. One that exists stays as its owner has set it."""
    if not path.is_dir():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _restrict(path, 0o700, "(OI)(CI)F")


def _restrict(path: Path, mode: int, rights: str) -> None:
    try:
        if _IS_WINDOWS:
            program = Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "icacls.exe")
            grants = [f"*{account}:{rights}" for account in _TRUSTED]
            command = [str(program), str(path.absolute()), "/inheritance:r", "/grant:r", *grants]
            subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
        else:
            path.chmod(mode)
    except (OSError, subprocess.CalledProcessError):  # as on a FAT drive, which has no permissions
        logging.getLogger(__name__).warning("Other users of this PC may be able to read %s.", path)
