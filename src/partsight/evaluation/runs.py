"""Evaluating a job on labelled images, or on its own examples by cross-validation. The job is only read."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partsight.errors import ImageError, JobError
from partsight.evaluation.memory import learned_bytes
from partsight.evaluation.parts import MOST_COMPARED, REPEAT_NAME, name_pattern, part_name, same_parts
from partsight.evaluation.summary import Evaluation
from partsight.evaluation.trials import Examiner, Trial, with_picture
from partsight.images import ImageSource, page_numbers, read_bytes
from partsight.jobs import settings
from partsight.jobs.folders import find_examples
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item, pixel_hash
from partsight.jobs.library import Progress, with_progress
from partsight.jobs.snapshot import Contents, Snapshot, decode
from partsight.sense.likeness import grain
from partsight.tasks.base import Example
from partsight.tasks.labels import clean_name, superclass


@dataclass(frozen=True)
class Options:
    task: str | None = None
    part_names: str = REPEAT_NAME  # a regular expression that finds a part's name in a file's
    landmark: str | None = None  # the superclass of the views that show one
    pictures: bool = False  # of the mistakes
    progress: Progress | None = None


def labelled_images(path: Path, label: str | None = None) -> list[Item]:
    """Subfolders give the labels. Of a tree with a teaching half and a test half, only the test half."""
    items = find_examples([path], label, to_test=True)
    if not any(each.label for each in items):
        raise JobError("The images have no label: give --label, or sort them into subfolders.")
    root = path if path.is_dir() else path.parent
    names = [Path(str(each)).relative_to(root).as_posix() for each in items]
    return [
        replace(each, name=name if each.label == "test" else name.removeprefix("test/"))
        for each, name in zip(items, names, strict=True)
    ]


def evaluate(job: Job, items: Sequence[Item], options: Options | None = None) -> Evaluation:
    options, snapshot = options or Options(), job.snapshot()
    examiner = Examiner.of(snapshot.contents, options.task, {each.label for each in items if each.label})
    pattern, taught = name_pattern(options.part_names), {each.image for each in snapshot.contents.examples}
    trials, names, grains, skipped = [], [], [], []
    for item in with_progress(items, "Inspecting", options.progress):
        try:
            if item.label is None:
                raise ImageError("it has no label")
            for name, source, pixels in list(_pages(item)):
                trial = _try(examiner, snapshot, name, clean_name(item.label), source, options.pictures)
                trials.append(replace(trial, taught=pixel_hash(pixels) in taught))
                names.append(part_name(item.name or str(item), pattern))
                if len(items) <= MOST_COMPARED and trial.verdict != "error":
                    grains.append(grain(snapshot.contents.as_8_bit(pixels)))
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
        landmark=options.landmark,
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
                trial = _try(
                    examiner, taught, str(example), example.label, job.image_of(example), options.pictures
                )
                trials[index] = replace(trial, part=int(parts[index]))
    return Evaluation(
        job.path.name,
        snapshot.state,
        examiner,
        tuple(trials[index] for index in sorted(trials)),
        learned_bytes(snapshot),
        landmark=options.landmark,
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


def _pages(item: Item) -> Iterator[tuple[str, ImageSource, np.ndarray]]:
    """Each page's name, what to inspect so that decoding is timed too, and its pixels."""
    name = item.name or str(item)
    if isinstance(item.image, np.ndarray):
        yield name, item.image, decode(item.image)
        return
    data = read_bytes(item.image)
    for page in page_numbers(data):
        pixels = decode(data, page)
        yield (name, data, pixels) if page is None else (f"{name}, page {page}", pixels, pixels)


def _try(
    examiner: Examiner, snapshot: Snapshot, name: str, truth: str, image: ImageSource, pictures: bool
) -> Trial:
    result = snapshot.inspect(image)
    trial = examiner.mark(name, truth, result)
    drawable = pictures and trial.mistake and result.tasks
    return with_picture(trial, snapshot.pixels(image), result) if drawable else trial
