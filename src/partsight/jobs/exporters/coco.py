"""Writing COCO, which labelling tools import."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from partsight.cache import replace_file
from partsight.jobs.teaching.rasterising import Raster
from partsight.result import Box


class CocoWriter:
    """Builds a COCO file one image after another."""

    def __init__(self, description: str) -> None:
        self._description = description
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []
        self._categories: dict[str, int] = {}

    def add_image(self, name: str, shape: tuple[int, ...]) -> None:
        """Add an image, to which the annotations that follow belong."""
        id = len(self._images) + 1
        self._images.append({"id": id, "file_name": name, "width": shape[1], "height": shape[0]})

    def add_region(self, raster: Raster) -> None:
        """Add a region to the last image."""
        if raster.mask is None or raster.polygon:
            self.add_outline(raster.label or "", raster.bounds, raster.polygon)
        else:
            runs = {"size": list(raster.mask.shape), "counts": _runs(raster.mask)}
            # In COCO, run lengths go with `iscrowd`.
            self._add(raster.label or "", raster.bounds, np.count_nonzero(raster.mask), runs, iscrowd=1)

    def add_outline(self, label: str, box: Box, points: Iterable[tuple[int, int]] = (), **more: Any) -> None:
        """Add a polygon, or without points a box."""
        if len(corners := np.array(list(points), int)) < 3:
            self._add(label, box, box[2] * box[3], [], **more)
        else:
            x, y = corners.T
            area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
            self._add(label, box, area, [corners.ravel().tolist()], **more)

    def add_image_label(self, label: str) -> None:
        """Label the last image as a whole. COCO has no tags, so a box around it stands for one."""
        self.add_outline(label, (0, 0, self._images[-1]["width"], self._images[-1]["height"]))

    def write(self, path: Path) -> None:
        document = {
            "info": {"description": self._description},
            "licenses": [],
            "categories": [
                {"id": id, "name": name, "supercategory": ""} for name, id in self._categories.items()
            ],
            "images": self._images,
            "annotations": self._annotations,
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, json.dumps(document).encode())

    def _add(self, label: str, box: Box, area: Any, segmentation: object, **more: Any) -> None:
        self._annotations.append(
            {
                "id": len(self._annotations) + 1,
                "image_id": len(self._images),
                "category_id": self._categories.setdefault(label, len(self._categories) + 1),
                "bbox": list(box),
                "area": float(area),
                "segmentation": segmentation,
                "iscrowd": 0,
            }
            | more
        )


def _runs(mask: np.ndarray) -> list[int]:
    """Return the lengths of the runs, column by column, beginning with the background."""
    changes = np.flatnonzero(np.diff(mask.ravel("F") != 0, prepend=False))
    return np.diff(changes, prepend=0, append=mask.size).tolist()
