"""A folder of overlays, in which no two parts of a run share a name."""

from pathlib import Path

from partsight.archive.scratch import ScratchTable
from partsight.jobs.importers.folders import OVERLAY_ENDING


def is_overlay(path: Path, folder: Path) -> bool:
    """Return whether a file is one that a run saved in this folder."""
    return path.name.endswith(OVERLAY_ENDING) and path.resolve().parent == folder.resolve()


class OverlayFolder:
    """Gives each overlay of a run a name of its own."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        # Each name that is taken, with the last number that its namesakes were given.
        self._taken = ScratchTable()

    def save(self, image: Path, page: int | None, png: bytes) -> str:
        """Save an overlay, and return the file's name."""
        stem = image.stem[:200] + (f"-page{page}" if page else "")
        plain = (start + OVERLAY_ENDING for start in (stem, f"{image.parent.name}-{stem}"))
        name = next(filter(self._is_free, plain), None) or self._numbered(stem)
        self.reserve(name)
        (self._folder / name).write_bytes(png)
        return name

    def reserve(self, name: str) -> None:
        """Keep a name that an earlier run has used."""
        self._taken.set(name.casefold(), "1")

    def release(self, name: str) -> None:
        """Delete the picture of a result that is about to be replaced, and free its name."""
        (self._folder / Path(name).name).unlink(missing_ok=True)
        self._taken.set(name.casefold(), "")

    def close(self) -> None:
        self._taken.close()

    def _is_free(self, name: str) -> bool:
        return not self._taken.get(name.casefold())

    def _numbered(self, stem: str) -> str:
        # Counting from 2 each time would be quadratic where every part's file has the same name.
        first = f"{stem}{OVERLAY_ENDING}".casefold()
        number = int(self._taken.get(first) or 1) + 1
        while not self._is_free(name := f"{stem}-{number}{OVERLAY_ENDING}"):
            number += 1
        self._taken.set(first, str(number))
        return name
