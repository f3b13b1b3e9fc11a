"""Evaluating a job on labelled images, or on its own examples by cross-validation. The job is only read."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from partsight.errors import ImageError, JobError
from partsight.evaluation.captures import paired, read_pages
from partsight.evaluation.effective_settings import settings_in_effect
from partsight.evaluation.folds import deal, without
from partsight.evaluation.memory import learned_bytes
from partsight.evaluation.parts import MOST_COMPARED, REPEAT_NAME, Shot, name_pattern, part_name, same_parts
from partsight.evaluation.scoring import Scoring
from partsight.evaluation.summary import Evaluation
from partsight.evaluation.trials import Examiner, Trial
from partsight.jobs.importers.dataset import Dataset, read_dataset
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, pixel_hash
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.storage.example_source import Progress, with_progress
from partsight.sense.likeness import grain
from partsight.tasks.base import Example, Frame


@dataclass(frozen=True)
class Options:
    """What `partsight evaluate` takes as options."""

    task: str | None = None
    part_names: str = REPEAT_NAME  # a regular expression that finds a part's name in a file's
    landmark: str | None = None  # the superclass of the views that show one
    pictures: bool = False  # of the mistakes
    progress: Progress | None = None
    accept: Mapping[str, Fraction] = field(default_factory=dict)  # the most of each rate


def labelled_images(path: str | os.PathLike[str], label: str | None = None) -> list[Item]:
    """Return the images of labelled subfolders or an export. Of a split tree, the test half is taken."""
    return labelled_dataset(Path(path), label).items


def labelled_dataset(path: Path, label: str | None = None) -> Dataset:
    """Return what `labelled_images` does, with notes on how it was read."""
    dataset = read_dataset([path], label, to_test=True)
    dataset.require_labels()
    root = path if path.is_dir() else path.parent
    names = [Path(os.path.relpath(str(item), root)).as_posix().removeprefix("../") for item in dataset.items]
    items = [
        replace(item, name=name if item.label == "test" else name.removeprefix("test/"))
        for item, name in zip(dataset.items, names, strict=True)
    ]
    return replace(dataset, items=items)


def evaluate(
    job: Job, items: Iterable[Item] | str | os.PathLike[str], options: Options | None = None
) -> Evaluation:
    """Inspect labelled images, and return the job's error rates and other figures.

    Args:
        job: The job to test. It is not changed.
        items: The images with their labels, or the path of a labelled folder or an export. For a job with
            several views, each item's name or path tells its view, as in `0412_top.png`.
        options: The task to test, an acceptance criterion, and so on.
    """
    options, snapshot = options or Options(), job.snapshot()
    listed = labelled_images(items) if isinstance(items, str | os.PathLike) else list(items)
    contents, groups = snapshot.contents, paired(listed, snapshot.views)
    labels = {item.label for group in groups for item in group.values() if item.label}
    examiner, pattern = Examiner.of(contents, options.task, labels), name_pattern(options.part_names)
    may_have_masks = any(
        item.mask is not None or item.regions or item.drawing for group in groups for item in group.values()
    )
    scoring = Scoring(examiner, options.pictures, may_have_masks)
    taught = {example.pixel_hash for example in contents.examples}
    trials: list[Trial] = []
    shots: list[Shot] = []
    skipped, view = [], examiner.view
    for group in with_progress(groups, "Inspecting", options.progress):
        try:
            for capture in list(read_pages(group, examiner)):
                own = scoring.of_capture(capture, snapshot)
                is_taught = any(pixel_hash(pixels) in taught for pixels in capture.pixels.values())
                trials += [replace(trial, image=len(shots), taught=is_taught) for trial in own]
                is_compared = len(groups) <= MOST_COMPARED and own[0].verdict != "error"
                detail = grain(snapshot.pixels(capture.pixels[view], None, view)) if is_compared else None
                shots.append(Shot(capture.label, part_name(capture.name, pattern, view), detail))
        except ImageError as error:
            # Counted as rejects, unreadable files would flatter the job.
            skipped.append(f"{' with '.join(map(str, group.values()))}: {error}")
    if not trials:
        raise JobError("\n".join(["No image could be evaluated.", *skipped[:10]]))
    is_named = any(shot.name for shot in shots)
    parts = same_parts([shot._replace(grain=None) for shot in shots] if is_named else shots).certain
    is_known = _shows_taught_part(shots, job, snapshot, examiner, options)
    return _evaluation(
        job,
        snapshot,
        scoring,
        options,
        [replace(trial, part=int(parts[trial.image])) for trial in trials],
        skipped=tuple(skipped),
        incomplete=sum("" not in group and len(group) < len(snapshot.views) for group in groups),
        other_shots=len({trial.image for trial in trials if is_known[trial.image] and not trial.taught}),
        limit=next((trial.limit for trial in trials if trial.limit_decides), None),
    )


def cross_validate(job: Job, folds: int = 5, options: Options | None = None) -> Evaluation:
    """Put each example that a person labelled to the job as it would be without that example's fold.

    Args:
        job: The job to test. It is not changed.
        folds: How many groups the examples are dealt into.
        options: The task to test, an acceptance criterion, and so on.
    """
    options, snapshot = options or Options(), job.snapshot()
    examiner = replace(Examiner.of(snapshot.contents, options.task, ()), alone=True)
    if examiner.task is None or examiner.settings is None:
        raise JobError("Cross-validation needs one `defects` or `classify` task: give --task, or a folder.")
    if folds < 2:
        raise JobError("Cross-validation needs at least 2 folds.")
    examples = [
        example for example in snapshot.contents.examples_of(examiner.task) if not example.self_taught
    ]
    if not examples:
        raise JobError(f"The task {examiner.task!r} has no examples yet.")
    job.require_images()
    images = _by_image(examples)
    # Trays of one design look alike, so only their names and exact copies join them.
    parts, repeats = same_parts(_shots_of(images, job, snapshot, options, True), trusted=bool(examiner.tray))
    fold_of = deal([[example.label for example in own] for own in images], parts, folds, examiner.classifies)
    if len(set(parts[fold_of >= 0])) < 2:
        needed = "two trays" if examiner.tray else "two distinct parts"
        raise JobError(f"Cross-validation needs examples of at least {needed} with one label.")
    has_masks = any(region.mask for example in examples for region in example.regions)
    scoring = Scoring(examiner, options.pictures, has_masks)
    trials, teaching_ms = list[Trial](), []
    # One cache serves every fold, so that each image's features are worked out once.
    with job.scratch_learner(options.progress) as learn:
        for fold in np.unique(fold_of[fold_of >= 0]):
            held_out, began = np.flatnonzero(fold_of == fold).tolist(), time.perf_counter()
            ids = {example.id for index in held_out for example in images[index]}
            taught = learn(without(snapshot, ids, examiner.view))
            step = taught.tasks[examiner.task]
            teaching_ms.append(1000 * (time.perf_counter() - began) / len(step.examples))
            if not (examiner.classifies or step.task.ready):
                raise JobError(
                    "Without one fold, too few distinct good parts are left to judge by. "
                    "Teach more of them, raise --folds, or evaluate on a folder."
                )
            taught.warm_up()
            for index in with_progress(held_out, f"Fold {fold + 1}: inspecting", options.progress):
                own = scoring.of_examples(images[index], job, taught)
                trials += [replace(trial, image=index, part=int(repeats[index])) for trial in own]
    return _evaluation(
        job,
        snapshot,
        scoring,
        options,
        sorted(trials, key=lambda trial: trial.image),
        folds=len(teaching_ms),
        teaching_ms=teaching_ms[0],
        untested=len(examples) - len(trials),
        limit=_limit_of(job, snapshot, examiner, images) if examiner.settings.has_limit else None,
    )


def _evaluation(
    job: Job, snapshot: Snapshot, scoring: Scoring, options: Options, trials: Sequence[Trial], **figures: Any
) -> Evaluation:
    return Evaluation(
        job.path.name,
        snapshot.state,
        scoring.examiner,
        tuple(trials),
        learned_bytes(snapshot),
        settings_in_effect(snapshot),
        options.accept,
        landmark=options.landmark and scoring.examiner.spelling(options.landmark),
        pixels=scoring.pixels.scores(),
        whole_trays=scoring.whole_trays,
        **figures,
    )


def _by_image(examples: Iterable[Example]) -> list[list[Example]]:
    """Return the examples in groups that share an image, as the parts of a tray do."""
    images = defaultdict(list)
    for example in examples:
        images[example.pixel_hash].append(example)
    return list(images.values())


def _limit_of(
    job: Job, snapshot: Snapshot, examiner: Examiner, images: Sequence[Sequence[Example]]
) -> float | None:
    """Return the limit that the job itself has, from the first example that it judges."""
    step = snapshot.tasks[examiner.task or ""]
    frames = (
        step.located(Frame(snapshot.pixels(job.image_of(example), None, examiner.view)), example.centre)
        for example, *_ in images
    )
    crops = (
        Frame(step.fixture.place(frame).crop(frame.pixels)) if step.fixture else frame for frame in frames
    )
    return next(filter(None, (step.task.inspect(crop).limit for crop in crops)), None)


def _shots_of(
    images: Sequence[Sequence[Example]], job: Job, snapshot: Snapshot, options: Options, compare: bool
) -> list[Shot]:
    shots, pattern = [], name_pattern(options.part_names)
    for example, *others in images:
        view, detail = snapshot.contents.view_of(example.task), None
        with suppress(JobError):  # the learned state may outlive a lost image
            detail = grain(snapshot.pixels(job.file(example.file), example.page, view)) if compare else None
        label = min(other.label for other in (example, *others))
        shots.append(Shot(label, part_name(example.name, pattern, view), detail))
    return shots


def _shows_taught_part(
    shots: Sequence[Shot], job: Job, snapshot: Snapshot, examiner: Examiner, options: Options
) -> np.ndarray:
    """Return whether each image shows the same part as an example, by its name or its fine detail."""
    contents = snapshot.contents
    images = _by_image(
        example
        for example in contents.examples
        if not example.self_taught and contents.view_of(example.task) == examiner.view
    )
    compare = len(images) <= MOST_COMPARED and any(shot.grain is not None for shot in shots)
    known = _shots_of(images, job, snapshot, options, compare)
    parts = same_parts([*known, *shots], trusted=bool(examiner.tray)).certain
    return np.isin(parts[len(known) :], parts[: len(known)])
