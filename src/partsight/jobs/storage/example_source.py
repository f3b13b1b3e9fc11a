"""A task's examples as pixels, and its cache."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from partsight.cache import Cache
from partsight.errors import JobError, PartsightError
from partsight.images import read_image, without_idle_colour
from partsight.jobs.storage.store import Store
from partsight.pipeline.routes import PythonRule
from partsight.sense.backbones.runtime import arithmetic, backbone_provider
from partsight.sense.brightness import Scale
from partsight.sense.resampling import box_slices
from partsight.tasks.base import Example, Frame, MarkedRegion, digest

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many

# Raise this whenever the same examples would give other scores. Jobs then relearn, as a new revision.
ALGORITHM = 3
_MOST_FEATURE_BYTES = 2**30
_MOST_STATES = 3


class JobCache:
    """The caches and rules that all the tasks of one job share."""

    def __init__(self, folder: Path, store: Store, progress: Progress | None) -> None:
        self.store, self.progress, self.folder = store, progress, folder / "cache"
        self.rules: dict[str, PythonRule] = {}
        self.features = Cache(self.folder / "features", most_bytes=_MOST_FEATURE_BYTES)
        self.decoded: tuple[str, np.ndarray] | None = None  # the last image, as a lesson needs it often
        self.unsaved: dict[str, Callable[[], None]] = {}

    def save(self, task: str) -> None:
        """Write the task's newest learned state, if that is still to do."""
        if write := self.unsaved.pop(task, None):
            write()


class StoredExamples:
    """The `ExampleSource` of a task, on its job's store and cache."""

    def __init__(self, cache: JobCache, task: str, scale: Scale) -> None:
        self._cache, self._task, self._scale = cache, task, scale
        self._states = Cache(cache.folder / f"task-{digest(task)[:8]}", most_files=_MOST_STATES)
        self.key = digest(ALGORITHM, backbone_provider(), arithmetic(), tuple(scale))

    def frame(self, example: Example) -> Frame:
        decoded = self._cache.decoded
        if not decoded or decoded[0] != example.pixel_hash:
            pixels = without_idle_colour(self._read(example, example.file, example.page))
            decoded = self._cache.decoded = example.pixel_hash, pixels
        return Frame(self._scale.apply(decoded[1], strict=False))

    def region(self, example: Example) -> np.ndarray | None:
        masks = (self._mask(example, region) for region in example.regions)
        return reduce(np.maximum, masks) if example.regions else None

    def _mask(self, example: Example, region: MarkedRegion) -> np.ndarray:
        if region.mask:
            return self._read(example, region.mask)
        assert region.box
        mask = np.zeros(self.frame(example).pixels.shape[:2], np.uint8)
        mask[box_slices(region.box)] = 255
        return mask

    def remember(self, key: tuple[object, ...], compute: Callable[[], T], classes: Sequence[type] = ()) -> T:
        name = digest(self.key, *key)
        if (value := self._cache.features.load(name, classes)) is None:
            self._cache.features.save(name, value := compute())
        return value

    def load_state(self, key: str, classes: Sequence[type]) -> Any | None:
        return self._states.load(key, classes)

    def save_state(self, key: str, state: Callable[[], object], now: bool) -> None:
        self._cache.unsaved[self._task] = lambda: self._states.save(key, state())
        if now:
            self._cache.save(self._task)

    def progress(self, items: Sequence[T], doing: str) -> Iterator[T]:
        return with_progress(items, doing, self._cache.progress)

    def _read(self, example: Example, file: str, page: int | None = None) -> np.ndarray:
        try:
            return read_image(self._cache.store.file(file), page or 1)
        except PartsightError as error:
            raise JobError(
                f"{example}: {error}. Drop it with `partsight forget JOB {example.id}`."
            ) from error


def with_progress(items: Sequence[T], doing: str, progress: Progress | None) -> Iterator[T]:
    """Yield the items, and report each one that is done."""
    for done, item in enumerate(items, 1):
        yield item
        if progress:
            progress(doing, done, len(items))
