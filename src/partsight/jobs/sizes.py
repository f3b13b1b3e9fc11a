"""Whether a task can judge an image of this size, going by the sizes of its examples."""

from contextlib import suppress
from dataclasses import replace

from partsight.errors import JobError
from partsight.result import TaskResult
from partsight.tasks.base import Example, Library
from partsight.tasks.defects.task import DefectsTask
from partsight.tasks.settings import LearningSettings
from partsight.tasks.step import Step

Size = tuple[int, int]

_SAME = 1.05  # sides within this factor count as unchanged
# The whole image is scaled to one grid. Past these factors its defects vanish, or it is another view.
_MOST_SCALED = 2.1
_MOST_STRETCHED = 1.6


class SizeCheck:
    """Examples are opened only until one vouches for the size, which is nearly always the first."""

    def __init__(self, step: Step, library: Library, previous: "SizeCheck | None") -> None:
        self._step, self._library = step, library
        settings = step.settings
        # A located part and sliding fields keep their scale in an image of any size.
        self._applies = (
            isinstance(settings, LearningSettings)
            and not settings.follows
            and not getattr(settings, "field", None)
        )
        self._has_boxes = any(getattr(settings, key, None) for key in ("area", "ignore"))
        known = previous._sizes.copy() if previous else {}
        self._sizes: dict[str, Size | None] = {
            each.image: known[each.image] for each in step.examples if each.image in known
        }

    def warm_up(self) -> None:
        for example in self._step.examples[: self._applies]:
            self._size_of(example)

    def applied(self, result: TaskResult, shape: tuple[int, ...]) -> TaskResult:
        """The result, or `review` with the reason."""
        size, sizes = (shape[1], shape[0]), set(filter(None, self._sizes.copy().values()))
        if not self._applies or size in sizes:
            return result
        task = self._step.task
        # Framing crops a window of so many pixels: around the part any size will do, but no other zoom.
        framed = isinstance(task, DefectsTask) and task.ready and task.reader.framing.window is not None
        if framed and result.verdict == "pass" and not self._has_boxes:
            return result
        exact = self._has_boxes or framed
        for example in self._step.examples:
            if (seen := self._size_of(example)) and seen not in sizes:
                sizes.add(seen)
            if seen and self._fits(size, sizes, exact):
                return result
        if not sizes:
            return result
        widths, heights = (
            " to ".join(map(str, sorted({min(sides), max(sides)}))) for sides in zip(*sizes, strict=True)
        )
        reason = f"the image is {size[0]}×{size[1]} px, but the examples are {widths} wide and {heights} high"
        return replace(result, verdict="review", reason=reason, bin=None, unfit=True)

    def _fits(self, size: Size, sizes: set[Size], exact: bool) -> bool:
        widths, heights = zip(*sizes, strict=True)
        scaled = _SAME if exact else _MOST_SCALED
        # Texture tells a class at any shape, but part of a surface does not vouch for the rest.
        return (
            _near(size[0], widths, scaled)
            and _near(size[1], heights, scaled)
            and (
                self._step.settings.kind != "defects"
                or _near(size[0] / size[1], tuple(width / height for width, height in sizes), _MOST_STRETCHED)
            )
        )

    def _size_of(self, example: Example) -> Size | None:
        if example.image not in self._sizes:
            size = None
            with suppress(JobError):  # the learned state may outlive a lost image
                height, width = self._library.frame(example).pixels.shape[:2]
                size = width, height
            self._sizes[example.image] = size
        return self._sizes[example.image]


def _near(value: float, known: tuple[float, ...], factor: float) -> bool:
    """The more the examples vary, the further the next image may lie from them."""
    reach = factor * (max(known) / min(known)) ** 0.5
    return min(known) / reach <= value <= max(known) * reach
