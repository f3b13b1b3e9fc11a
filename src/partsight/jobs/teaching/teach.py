"""Teaching: which task a lesson is for, and what that task said of each part before it learned it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from partsight.errors import JobError
from partsight.jobs.importers.documents import with_sidecar
from partsight.jobs.lessons import Draft, Item, counted
from partsight.jobs.settings import JOB_KEYS, parse
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.storage.example_source import with_progress
from partsight.jobs.storage.repository import JobRepository
from partsight.jobs.teaching.anchors import require_same_anchors
from partsight.sense.brightness import depth_of
from partsight.tasks.base import Example
from partsight.tasks.kinds import KINDS
from partsight.tasks.labels import clean_name, is_good, superclass
from partsight.tasks.measure.gauge import propose
from partsight.tasks.measure.settings import MeasureSettings
from partsight.tasks.settings import LearningSettings

_OF_CLASSES = ("ridge", "ihdr", "lira")


def teach(
    repository: JobRepository,
    draft: Draft,
    items: Sequence[Item],
    task: str | None,
    kind: str | None,
    values: Mapping[str, Any],
    strict: bool,
) -> None:
    values, items = dict(values), [_with_label(with_sidecar(item)) for item in items]
    draft.configure(None, {key: values.pop(key) for key in JOB_KEYS if key in values})
    labels = {clean_name(each.label) for each in items if each.label is not None}
    name = choose_task(draft, task, kind, labels, values)
    settings = parse(draft.settings).tasks[name]
    if not isinstance(settings, LearningSettings):
        default = "good" if settings.kind == "measure" else name
        items = [replace(each, label=each.label or default) for each in items]
    # Teaching a doubted example again, by itself, confirms its label. Teaching its whole folder does not.
    may_confirm = len(items) == 1 and draft.base.examples_of(name)
    doubted = repository.snapshot_of(draft.base).tasks[name].task.unconfirmed() if may_confirm else set()
    fresh = draft.add(name, with_progress(items, "Opening", repository.cache.progress), strict, doubted)
    _require_one_depth(draft, fresh)
    known = sum((name, each.image) in draft.examples for each in fresh)
    one_by_one = isinstance(settings, LearningSettings) and settings.rule is not None
    snapshot = (
        repository.snapshot_of(draft.base) if fresh and (one_by_one or draft.base.examples_of(name)) else None
    )
    checked = with_progress(fresh, "Checking", repository.cache.progress)
    if snapshot and not one_by_one:
        checked = iter(snapshot.tasks[name].task.as_one_lesson([_tried(snapshot, each) for each in checked]))
    for example in checked:
        if snapshot and one_by_one:
            # The hand-over needs every part to meet a learner that knows all before it.
            snapshot = Snapshot(draft.contents(), repository.cache, snapshot)
            example = _tried(snapshot, example)
        draft.keep(example)
    if isinstance(settings, MeasureSettings) and not settings.checks and not settings.landmarks and fresh:
        _propose_checks(repository, draft, max(fresh, key=lambda each: is_good(each.label)))
    draft.drop(_discredited(draft, fresh))
    require_same_anchors(repository, draft)
    corrected = f", correcting {known}" if known else ""
    draft.summary = f"taught {counted(fresh)}{corrected}" if fresh else f"set {', '.join(values) or 'kind'}"


def _with_label(item: Item) -> Item:
    return replace(item, label=item.names[0]) if item.label is None and item.names else item


def choose_task(
    draft: Draft, name: str | None, kind: str | None, labels: set[str], values: Mapping[str, Any]
) -> str:
    """The task that a lesson is for, made if need be, with `values` set."""
    kind = None if kind is None else str(kind).strip().casefold()
    if kind is not None and kind not in KINDS:
        raise JobError(f"There is no kind {kind!r}; choose from {', '.join(KINDS)}.")
    tasks = parse(draft.settings).tasks
    learner, features = (str(values.get(key)).strip().casefold() for key in ("learner", "features"))
    of_classes = "field" in values or learner in _OF_CLASSES or features == "lira"
    wanted = kind or ("defects" if any(map(is_good, labels)) and not of_classes else "classify")
    sorts = of_classes or "pass" in values  # either settles that it is no defects task in the making
    name = (
        _usual_task(draft, kind, labels) or KINDS[wanted].default_name
        if name is None
        else clean_name(name, "task name")
    )
    guessing = name not in tasks or getattr(tasks[name], "kind_guessed", False)
    if (wanted if guessing else tasks[name].kind) == "defects" and "pass" in values:
        values = dict(values)
        if not all(is_good(str(each)) for each in np.atleast_1d(values.pop("pass"))):
            raise JobError(
                "In a defects task only good parts pass. To pass other labels, add --kind classify."
            )
    if name not in tasks:
        leaders = [each for each, task in tasks.items() if getattr(task, "count", 0) == 1 and not task.when]
        follows = leaders[0] if leaders and wanted != "locate" else None
        guessed = kind is None and wanted == "classify" and not sorts
        draft.configure(name, {"kind": wanted, "kind_guessed": guessed or None, "follows": follows, **values})
    elif guessing and (kind or sorts or wanted == "defects"):
        draft.configure(name, {"kind": wanted, "kind_guessed": None, **values})
    elif kind not in (None, tasks[name].kind):
        raise JobError(f"The task {name!r} is of kind {tasks[name].kind}; name a new one with --task.")
    else:
        draft.configure(name, values)
    draft.task = name
    return name


def _usual_task(draft: Draft, kind: str | None, labels: set[str]) -> str | None:
    tasks = parse(draft.settings).tasks
    if kind:
        fitting = [name for name, task in tasks.items() if task.kind == kind]
        fitting = fitting or [
            name
            for name, task in tasks.items()
            if kind == "defects" and len(tasks) == 1 and getattr(task, "kind_guessed", False)
        ]
    elif labels:
        fitting = [name for name, task in tasks.items() if isinstance(task, LearningSettings)]
        wanted = {superclass(label).casefold() for label in labels}
        knowing = [
            name
            for name in fitting
            if len(fitting) > 1
            and wanted & {superclass(each.label).casefold() for each in draft.base.examples_of(name)}
        ]
        fitting = knowing or fitting
    else:
        fitting = list(tasks)
    if len(fitting) > 1:
        raise JobError(f"Name the task with --task; it could be {' or '.join(fitting)}.")
    return fitting[0] if fitting else None


def _require_one_depth(draft: Draft, fresh: Sequence[Example]) -> None:
    """On one scale with full 16-bit images, good 12-bit ones would be learned as black."""
    if parse(draft.settings).brightness or not any(each.span for each in fresh):
        return
    depths = {each: depth_of(each.span[1]) for each in (*draft.examples.values(), *fresh) if each.span}
    deepest = max(depths, key=depths.__getitem__)
    for example, depth in depths.items():
        is_new = not (example.id and deepest.id)
        if is_new and is_good(example.label) and 8 < depth <= depths[deepest] - 4:
            raise JobError(
                f"{example.name or 'A good image'} holds {depth}-bit values and {deepest.name or 'another'} "
                f"{depths[deepest]}-bit ones, so the first would be learned as black. Save all alike or, "
                f'if it is that dark, add --set "brightness=[0,{2 ** depths[deepest] - 1}]".'
            )


def _tried(snapshot: Snapshot, example: Example) -> Example:
    black, white = snapshot.contents.scale
    if example.span and not (
        snapshot.contents.has_scale and black <= example.span[0] <= example.span[1] <= white
    ):
        return example  # it is about to change the brightness scale
    return snapshot.tasks[example.task].tried_on(example)


def _discredited(draft: Draft, fresh: Sequence[Example]) -> list[Example]:
    """An escape shows that the task's judgement was off, and with it what the task taught itself."""
    settings = draft.contents().settings.tasks[draft.task or ""]
    if not isinstance(settings, LearningSettings):
        return []
    kept = [draft.examples[each.task, each.image] for each in fresh]
    escaped = any(
        each.answer and settings.passes(each.answer) and not settings.passes(each.label) for each in kept
    )
    return [
        each for each in draft.examples.values() if escaped and each.self_taught and each.task == draft.task
    ]


def _propose_checks(repository: JobRepository, draft: Draft, example: Example) -> None:
    step = Snapshot(draft.contents(), repository.cache, repository.snapshot_of(draft.base)).tasks[
        example.task
    ]
    frame, leader = step.task.source.frame(example), step.settings.follows
    if leader and leader not in frame.placed:
        raise JobError(f"{leader} cannot be located in {example.name or 'the image'}.")
    proposal = propose(frame, frame.placed[leader] if leader else np.eye(3), example.box)
    if not proposal["checks"]:
        raise JobError(
            f"{example.name or 'The image'} shows no clear circle. Write landmarks and checks in job.toml."
        )
    draft.configure(example.task, proposal)
