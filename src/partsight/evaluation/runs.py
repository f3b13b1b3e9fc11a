"""Evaluating a job on labelled images, or on its own examples by cross-validation. The job is only read."""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from partsight.errors import ImageError, JobError
from partsight.evaluation.defect_names import Defect
from partsight.evaluation.effective_settings import settings_in_effect
from partsight.evaluation.memory import learned_bytes
from partsight.evaluation.parts import MOST_COMPARED, REPEAT_NAME, name_pattern, part_name, same_parts
from partsight.evaluation.summary import Evaluation
from partsight.evaluation.trials import Examiner, Trial, with_picture
from partsight.images import ImageSource, encode_png, page_numbers, read_bytes, read_image
from partsight.jobs import settings
from partsight.jobs.importers.dataset import Dataset, read_dataset
from partsight.jobs.importers.documents import with_sidecar
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, pixel_hash
from partsight.jobs.snapshot import Contents, Snapshot
from partsight.jobs.storage.example_source import Progress, with_progress
from partsight.jobs.teaching.rasterising import rasterise
from partsight.jobs.teaching.regions import loaded
from partsight.pipeline.capture import decode
from partsight.sense.likeness import grain
from partsight.tasks.base import Example
from partsight.tasks.labels import superclass


@dataclass(frozen=True)
class Options:
    task: str | None = None
    part_names: str = REPEAT_NAME  # a regular expression that finds a part's name in a file's
    landmark: str | None = None  # the superclass of the views that show one
    pictures: bool = False  # of the mistakes
    progress: Progress | None = None
    accept: Mapping[str, Fraction] = field(default_factory=dict)  # the most of each rate


def labelled_images(path: Path, label: str | None = None) -> list[Item]:
    """Subfolders or an export give the labels. Of a tree with a teaching and a test half, the test half."""
    return labelled_dataset(path, label).items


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


def evaluate(job: Job, items: Sequence[Item], options: Options | None = None) -> Evaluation:
    options, snapshot = options or Options(), job.snapshot()
    items = [with_sidecar(item) for item in items]
    examiner = Examiner.of(snapshot.contents, options.task, {each.label for each in items if each.label})
    pattern, taught = (
        name_pattern(options.part_names),
        {each.pixel_hash for each in snapshot.contents.examples},
    )
    trials, names, grains, skipped = [], [], [], []
    for item in with_progress(items, "Inspecting", options.progress):
        try:
            if item.problem and not (item.label and examiner.classifies):
                raise ImageError(item.problem)
            if item.label is None:
                raise ImageError("it has no label")
            truth, pages = examiner.spelling(item.label), list(_pages(item))
            marked = [_defects_of(item, page, pixels.shape, examiner) for _, _, pixels, page in pages]
            for (name, source, pixels, _), defects in zip(pages, marked, strict=True):
                trial = _try(examiner, snapshot, name, truth, source, options.pictures, defects)
                trials.append(replace(trial, taught=pixel_hash(pixels) in taught))
                names.append(part_name(item.name or str(item), pattern))
                if len(items) <= MOST_COMPARED and trial.verdict != "error":
                    grains.append(grain(snapshot.contents.brightness[snapshot.views[0]].as_8_bit(pixels)))
        except ImageError as error:
            # Counted as rejects, unreadable files would flatter the job.
            skipped.append(f"{item}: {error}")
    if not trials:
        raise JobError("\n".join(["No image could be evaluated.", *skipped[:10]]))
    labels, grains = [trial.truth for trial in trials], grains if len(grains) == len(trials) else []
    parts = same_parts(labels, names, [] if any(names) else grains)
    is_known = _shots_of_taught_parts(job, snapshot, pattern, labels, names, grains)
    return Evaluation(
        job.path.name,
        snapshot.state,
        examiner,
        tuple(replace(each, part=int(part)) for each, part in zip(trials, parts, strict=True)),
        learned_bytes(snapshot),
        settings_in_effect(snapshot),
        options.accept,
        landmark=options.landmark and examiner.spelling(options.landmark),
        skipped=tuple(skipped),
        other_shots=int((is_known & ~np.array([trial.taught for trial in trials])).sum()),
        limit=next((trial.limit for trial in trials if trial.limit_decides), None),
    )


def cross_validate(job: Job, folds: int = 5, options: Options | None = None) -> Evaluation:
    """Each example that a person labelled is put to the job as it would be without that example's fold."""
    options, snapshot = options or Options(), job.snapshot()
    contents = snapshot.contents
    examiner = replace(Examiner.of(contents, options.task, ()), alone=True)
    if examiner.task is None or examiner.settings is None:
        raise JobError("Cross-validation needs one `defects` or `classify` task: give --task, or a folder.")
    if folds < 2:
        raise JobError("Cross-validation needs at least 2 folds.")
    examples = [each for each in contents.examples_of(examiner.task) if not each.self_taught]
    if not examples:
        raise JobError(f"The task {examiner.task!r} has no examples yet.")
    job.require_images()
    pattern = name_pattern(options.part_names)
    parts = same_parts(
        [each.label for each in examples],
        [part_name(each.name, pattern) for each in examples],
        [grain(snapshot.pixels(job.file(each.file), each.page)) for each in examples],
    )
    fold_of = _deal(examples, parts, folds, keep_lone=examiner.classifies)
    if len(set(parts[fold_of >= 0])) < 2:
        raise JobError("Cross-validation needs examples of at least two distinct parts with one label.")
    trials, teaching_ms = {}, []
    # One cache serves every fold, so that each image's features are worked out once.
    with job.scratch_learner(options.progress) as learn:
        for fold in np.unique(fold_of[fold_of >= 0]):
            held_out = np.flatnonzero(fold_of == fold).tolist()
            began = time.perf_counter()
            taught = learn(_without(snapshot, {examples[index].id for index in held_out}))
            step = taught.tasks[examiner.task]
            teaching_ms.append(1000 * (time.perf_counter() - began) / len(step.examples))
            if not (examiner.classifies or step.task.ready):
                raise JobError(
                    "Without one fold, too few distinct good parts are left to judge by. "
                    "Teach more of them, raise --folds, or evaluate on a folder."
                )
            taught.warm_up()
            for index in with_progress(held_out, f"Fold {fold + 1}: inspecting", options.progress):
                example = examples[index]
                defects = [Defect(each.label, loaded(each, job.file).bounds) for each in example.regions]
                image = job.image_of(example)
                trial = _try(examiner, taught, str(example), example.label, image, options.pictures, defects)
                trials[index] = replace(trial, part=int(parts[index]))
    return Evaluation(
        job.path.name,
        snapshot.state,
        examiner,
        tuple(trials[index] for index in sorted(trials)),
        learned_bytes(snapshot),
        settings_in_effect(snapshot),
        options.accept,
        landmark=options.landmark and examiner.spelling(options.landmark),
        folds=len(teaching_ms),
        teaching_ms=teaching_ms[0],
        untested=len(examples) - len(trials),
        limit=_limit_of(job, snapshot, examiner, examples),
    )


def _without(snapshot: Snapshot, held_out: Collection[int]) -> Contents:
    """Return the job less some examples, with its automatic choices kept as they are deployed."""
    revision = snapshot.contents.revision
    text = revision.settings
    for name, step in snapshot.tasks.items():
        is_handed_over = step.route and step.route.route == "learner"
        text = settings.changed(
            text, name, step.task.chosen_settings() | ({"rule": None} if is_handed_over else {})
        )
    # Without their trials, the examples that are left cannot earn a hand-over that the job has not.
    kept = (
        replace(example, tried=False) for example in snapshot.contents.examples if example.id not in held_out
    )
    return Contents(replace(revision, settings=text), tuple(kept))


def _limit_of(job: Job, snapshot: Snapshot, examiner: Examiner, examples: Sequence[Example]) -> float | None:
    trials = (_try(examiner, snapshot, "", each.label, job.image_of(each), False) for each in examples)
    return next((trial.limit for trial in trials if trial.limit), None)


def _deal(examples: Sequence[Example], parts: np.ndarray, folds: int, keep_lone: bool) -> np.ndarray:
    """Each example's fold, with parts whole and labels spread evenly. The only part of a class gets -1."""
    members, parts_of = defaultdict(list), defaultdict(set)
    for index, (example, part) in enumerate(zip(examples, parts, strict=True)):
        members[part].append(index)
        parts_of[superclass(example.label)].add(part)
    lone = {part for each in parts_of.values() if keep_lone and len(each) == 1 for part in each}
    fold_of, dealt = np.full(len(examples), -1), Counter[tuple[int, str]]()
    for part in sorted(members.keys() - lone, key=lambda part: (-len(members[part]), part)):
        label = examples[members[part][0]].label
        levels = label, f"{superclass(label)}/", "/"
        fold = min(range(min(folds, len(members))), key=lambda fold: [dealt[fold, each] for each in levels])
        fold_of[members[part]] = fold
        dealt.update({(fold, each): len(members[part]) for each in levels})
    return fold_of


def _shots_of_taught_parts(
    job: Job,
    snapshot: Snapshot,
    pattern: re.Pattern[str],
    labels: Sequence[str],
    names: Sequence[str | None],
    grains: Sequence[np.ndarray],
) -> np.ndarray:
    """Return whether each image shows the same part as an example, by its name or its fine detail."""
    examples = [example for example in snapshot.contents.examples if not example.self_taught]
    taught_grains = []
    if grains and len(examples) <= MOST_COMPARED:
        with suppress(JobError):  # the learned state may outlive a lost image
            taught_grains = [
                grain(snapshot.pixels(job.file(example.file), example.page)) for example in examples
            ]
    parts = same_parts(
        [*labels, *(example.label for example in examples)],
        [*names, *(part_name(example.name, pattern) for example in examples)],
        [*grains, *taught_grains] if taught_grains else [],
    )
    return np.isin(parts[: len(labels)], parts[len(labels) :])


def _pages(item: Item) -> Iterator[tuple[str, ImageSource, np.ndarray, int | None]]:
    """Each page's name, what to inspect so that decoding is timed too, its pixels and its number."""
    name = item.name or str(item)
    if isinstance(item.image, np.ndarray):
        yield name, item.image, decode(item.image), None
        return
    data = read_bytes(item.image)
    for page in page_numbers(data):
        pixels = decode(data, page)
        yield (name, data, pixels, page) if page is None else (f"{name}, page {page}", pixels, pixels, page)


def _defects_of(item: Item, page: int | None, shape: tuple[int, ...], examiner: Examiner) -> list[Defect]:
    """Return the defects that are marked on one page of an image."""
    label = examiner.spelling(item.label or "")
    if not examiner.counts_defects:
        return []
    if examiner.passes(label):
        if item.drawing and item.from_files:
            raise ImageError(f"it is labelled {label}, but {item.drawing.source} marks a defect on it")
        return []
    if not (item.box or item.mask is not None or item.regions or item.drawing):
        return []
    data = (
        encode_png(read_image(item.image)) if isinstance(item.image, np.ndarray) else read_bytes(item.image)
    )
    rasters = rasterise(item, data, page, shape)
    return [Defect(examiner.spelling(raster.label or label), raster.bounds) for raster in rasters]


def _try(
    examiner: Examiner,
    snapshot: Snapshot,
    name: str,
    truth: str,
    image: ImageSource,
    pictures: bool,
    defects: Sequence[Defect] = (),
) -> Trial:
    result = snapshot.inspect(image)
    trial = examiner.mark(name, truth, result, defects)
    drawable = pictures and trial.mistake and result.tasks
    return with_picture(trial, snapshot.pixels(image), result) if drawable else trial
