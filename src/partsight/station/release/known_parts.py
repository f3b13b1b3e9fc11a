"""The parts that a revision is checked on: those that a person added, and a sample of the job's examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from partsight.errors import ImageError
from partsight.images import read_image
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Contents, Snapshot
from partsight.jobs.storage.store import file_hash
from partsight.pipeline.capture import images_by_view
from partsight.station.history.text import storable
from partsight.station.runtime.frames import Frames, pack, unpack
from partsight.tasks.base import Example
from partsight.tasks.labels import superclass
from partsight.tasks.settings import TaskSettings

# Every revision waits for these, so a large job is sampled.
_MOST_GOOD_EXAMPLES, _MOST_BAD_EXAMPLES = 8, 32


@dataclass(frozen=True)
class KnownPart:
    """A capture that is known to be good or bad, as a whole or in one view or at one place."""

    hash: str
    name: str
    good: bool
    taught: bool  # it was taken from the job's own examples, and not added by a person
    image: Frames
    view: str | None = None  # the only one that it is known about
    centre: tuple[int, int] | None = None  # of the only part of a tray that it is known about

    @classmethod
    def added(cls, image: Frames, good: bool, title: str = "") -> "KnownPart":
        """Return a part that a person gives as a check. Raise if an image cannot be read."""
        for frame in image.values() if isinstance(image, dict) else [image]:
            read_image(frame)
        data, views = pack(dict(sorted(image.items())) if isinstance(image, dict) else image)
        hash = file_hash(data)
        return cls(hash, storable(title) or f"part {hash[:8]}", good, False, unpack(data, views))

    def require_views(self, job: Contents) -> None:
        """Raise unless it has an image of each view, as a bad part would be stopped for the lack alone."""
        try:
            images_by_view(self.image, job.settings.views)
        except ImageError as error:
            raise ImageError(f"{self.name} cannot be a known part: {error}.") from None


def is_reject(task: TaskSettings, label: str) -> bool:
    """Return whether a label says that its part is bad. The name of a thing to count does not."""
    return task.label_is_given and label in task.result_labels([label]) and not task.passes(label)


def candidates(job: Job, snapshot: Snapshot, added: Sequence[KnownPart]) -> list[KnownPart]:
    """Return the parts that a release of a snapshot would be checked on."""
    return list({part.hash: part for part in (*own_examples(job, snapshot.contents), *added)}.values())


def own_examples(job: Job, contents: Contents) -> Iterator[KnownPart]:
    """Yield a sample of a job's examples.

    An example shows one view. Good examples stand in for the others, so that the job can be run on it.
    """
    tasks, views, image_of = contents.settings.tasks, contents.settings.views, cache(job.image_of)
    bad = {
        example.image: example
        for example in contents.examples
        if is_reject(tasks[example.task], example.label)
    }
    flawed = {*bad, *(example.pixel_hash for example in bad.values())}  # a tray with a bad part is not good
    flawed |= {
        example.image for example in contents.examples if tasks[example.task].is_out_of_limits(example)
    }
    good = {example.image: example for example in contents.examples if example.image not in flawed}
    for group, most in ((bad, _MOST_BAD_EXAMPLES), (good, _MOST_GOOD_EXAMPLES)):
        for example in _newest_of_each_label(list(group.values()))[:most]:
            data, view = image_of(example), contents.view_of(example.task)
            frames: Frames = data
            if len(views) > 1:
                others = _stand_ins(example, contents, flawed)
                frames = {name: image_of(other) for name, other in (others | {view: example}).items()}
            hash = file_hash(data + str(example.centre or "").encode())
            name, own_view = f"{example.label}: {example}", view if len(views) > 1 else None
            yield KnownPart(hash, name, group is good, True, frames, own_view, example.centre)


def _stand_ins(example: Example, contents: Contents, flawed: set[str]) -> dict[str, Example]:
    """Return an example for each view: one that meets this example's task's `when`, or else a good one."""
    when = contents.settings.tasks[example.task].when

    def fitness(other: Example) -> tuple[bool, bool]:
        is_called_for = bool({other.label, superclass(other.label)} & set(when.get(other.task, ())))
        return is_called_for, other.pixel_hash not in flawed

    return {contents.view_of(other.task): other for other in sorted(contents.examples, key=fitness)}


def _newest_of_each_label(examples: Sequence[Example]) -> list[Example]:
    """Tasks and labels take turns, so that a sample leaves none out."""
    by_label: dict[tuple[str, str], list[Example]] = {}
    for example in reversed(examples):
        by_label.setdefault((example.task, example.label), []).append(example)
    turns = [(turn, example) for group in by_label.values() for turn, example in enumerate(group)]
    return [example for _, example in sorted(turns, key=lambda pair: pair[0])]
