"""The findings of a run as one COCO file, for a person to correct in a labelling tool."""

import os
from collections.abc import Sequence
from pathlib import Path

from partsight.errors import ImageError, PartsightError
from partsight.images import read_image
from partsight.jobs.exporters.coco import CocoWriter
from partsight.jobs.importers.coco import FINDINGS
from partsight.result import Result


class CocoFindings:
    """Collects a run's results, and writes them as one file at the end."""

    def __init__(self, path: Path, roots: Sequence[Path]) -> None:
        if path.suffix.casefold() != ".json" or path.is_dir():
            raise PartsightError(f"COCO is a JSON file, so {path} cannot be its name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._coco = path, CocoWriter(FINDINGS)
        folders = [(root if root.is_dir() else root.parent).absolute() for root in roots]
        self._root = Path(os.path.commonpath(folders))
        self.left_out = 0

    def add(self, result: Result) -> None:
        """List a result's images with the regions that stopped it.

        COCO takes an image without annotations for good, so only one that passed is listed that way.
        """
        if not result.views:
            self._add(result.image, result, None)
        for view in result.views:
            self._add(view.image, result, view.name)

    def _add(self, path: str | None, result: Result, view: str | None) -> None:
        image = Path(path or "").absolute()
        try:
            shape = read_image(image).shape  # it refuses a file of several pages, which COCO cannot list
        except ImageError:
            self.left_out += 1
            return
        self._coco.add_image(image.relative_to(self._root).as_posix(), shape)
        stopping = [task for task in result.tasks_in(view) if task.verdict != "pass"]
        regions = [region for task in stopping for region in task.regions]
        for region in regions:
            self._coco.add_outline(region.label, region.box, region.outline, score=region.score)
        if not regions and (stopping or result.verdict == "error"):
            self._coco.add_image_label(result.verdict)

    def write(self) -> None:
        """Write the file."""
        self._coco.write(self._path)
