"""Teaching: which task a lesson is for, and what that task said of each part before it learned it."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

from partsight.errors import JobError
from partsight.jobs.default_task import likely_tasks, only_task
from partsight.jobs.importers.documents import with_sidecar
from partsight.jobs.lessons import Item, counted
from partsight.jobs.settings import JOB_KEYS, parse
from partsight.jobs.snapshot import Snapshot
from partsight.jobs.storage.example_source import with_progress
from partsight.jobs.teaching.anchors import require_same_anchors
from partsight.jobs.teaching.staging import StagedRevision
from partsight.result import MAIN_VIEW
from partsight.sense.brightness import depth_of
from partsight.tasks.base import Example
from partsight.tasks.kinds import KINDS, guess_kind, keys_for_lesson, known_kind, may_become
from partsight.tasks.labels import clean_name, is_good
from partsight.tasks.settings import LearningSettings, TaskSettings, clean_view


def teach(
    staged: StagedRevision,
    items: Sequence[Item],
    task: str | None,
    kind: str | None,
    values: Mapping[str, Any],
    strict: bool,
) -> None:
    """Stage items for the task that is named or that they fit, and set its keys to `values`."""
    values, items = dict(values), [_with_label(with_sidecar(item)) for item in items]
    keys = list(values)
    staged.configure(None, {key: values.pop(key) for key in JOB_KEYS if key in values})
    labels = {clean_name(item.label) for item in items if item.label is not None}
    name = choose_task(staged, task, kind, labels, values)
    settings, has_examples = staged.task_settings(name), bool(staged.base.examples_of(name))
    if not settings.label_is_given:
        items = [replace(item, label=item.label or settings.default_label(name)) for item in items]
    # Teaching a doubted example again, by itself, confirms its label. Teaching its whole folder does not.
    doubted = staged.before().tasks[name].task.unconfirmed() if len(items) == 1 and has_examples else set()
    fresh = staged.add(name, with_progress(items, "Opening", staged.progress), strict, doubted)
    _require_one_depth(staged, name, fresh)
    known = sum((name, example.image) in staged.examples for example in fresh)
    one_by_one = isinstance(settings, LearningSettings) and settings.rule is not None
    snapshot = staged.before() if fresh and (one_by_one or has_examples) else None
    checked = with_progress(fresh, "Checking", staged.progress)
    if snapshot and not one_by_one:
        tried = [_tried(snapshot, example) for example in checked]
        checked = iter(snapshot.tasks[name].task.as_one_lesson(tried))
    for example in checked:
        if snapshot and one_by_one:
            # The hand-over needs every part to meet a learner that knows all before it.
            snapshot = staged.learned(snapshot)
            example = _tried(snapshot, example)
        staged.keep(example)
    if settings.wants_proposal and fresh:
        staged.configure(name, staged.learned().tasks[name].task.proposed_settings(fresh))
    staged.drop(_discredited(staged, fresh))
    require_same_anchors(staged)
    corrected = f", correcting {known}" if known else ""
    staged.summary = f"taught {counted(fresh)}{corrected}" if fresh else settings_summary(staged, keys)


def settings_summary(staged: StagedRevision, keys: Sequence[str]) -> str:
    """Return what a change of these keys has done to the staged revision, in the words of the screen."""
    if staged.task and staged.task not in staged.base.settings.tasks:
        return f"added the task {staged.task}"
    settings = staged.task_settings(staged.task) if staged.task else TaskSettings
    *others, last = dict.fromkeys(f"the {settings.name_of(key)}" for key in keys or ["kind"])
    listed = f"{', '.join(others)} and {last}" if others else last
    return f"changed {listed} of {staged.task or 'the job'}"


def _with_label(item: Item) -> Item:
    return replace(item, label=item.names[0]) if item.label is None and item.names else item


def choose_task(
    staged: StagedRevision, name: str | None, kind: str | None, labels: set[str], values: Mapping[str, Any]
) -> str:
    """Return the task that a lesson is for, made if need be, with `values` set."""
    kind, tasks = None if kind is None else known_kind(kind), parse(staged.settings).tasks
    view = None if values.get("view") is None else known_view(values["view"])
    if name is None:
        name = _usual_task(staged, kind, labels, view) or _free_name(
            kind or guess_kind(labels, values), view, tasks
        )
    task = tasks.get(name := clean_name(name, "task name"))
    if task and kind not in (None, task.kind) and not may_become(task, kind or ""):
        raise JobError(f"The task {name!r} is of kind {task.kind}; name a new one with --task.")
    if task and labels and view and task.view not in (None, view):
        raise JobError(f"The task {name!r} judges the view {task.view}; name another one with --task.")
    keys = keys_for_lesson(task, kind, labels, values)
    if not task and not KINDS[keys["kind"]].Settings.gives_pose:
        leaders = [
            leader
            for leader, settings in tasks.items()
            if settings.gives_pose and not settings.when and view in (None, settings.view_name)
        ]
        keys = {"kind": keys["kind"], "follows": next(iter(leaders), None), **keys}
    if not task and not view and len(views := parse(staged.settings).views) > 1:
        raise JobError(f"Name the view of the new task with --view; the job has {' and '.join(views)}.")
    if not task and not view and not keys.get("follows") and views != [MAIN_VIEW]:
        keys["view"] = views[0]
    staged.configure(name, keys)
    staged.task = name
    return name


def known_view(name: object) -> str:
    """Return a view's name as job.toml has it."""
    try:
        return clean_view(str(name))
    except ValueError as error:
        raise JobError(f"{name!r} cannot be a view: {error}.") from None


def _free_name(kind: str, view: str | None, tasks: Container[str]) -> str:
    usual = KINDS[kind].default_name
    return f"{view}-{usual}" if view and usual in tasks else usual


def _usual_task(staged: StagedRevision, kind: str | None, labels: set[str], view: str | None) -> str | None:
    tasks = {
        name: task for name, task in parse(staged.settings).tasks.items() if view in (None, task.view_name)
    }
    if kind:
        same = [name for name, task in tasks.items() if task.kind == kind]
        return only_task(
            same or [name for name, task in tasks.items() if len(tasks) == 1 and may_become(task, kind)]
        )
    return only_task(likely_tasks(staged.base, labels, view) if labels else list(tasks))


def _require_one_depth(staged: StagedRevision, task: str, fresh: Sequence[Example]) -> None:
    """On one scale with full 16-bit images, good 12-bit ones would be learned as black."""
    settings = parse(staged.settings)
    view = settings.tasks[task].view_name
    if view in settings.brightness or not any(example.span for example in fresh):
        return
    depths = {
        example: depth_of(example.span[1])
        for example in (*staged.examples.values(), *fresh)
        if example.span and settings.tasks[example.task].view_name == view
    }
    deepest = max(depths, key=depths.__getitem__)
    for example, depth in depths.items():
        is_new = not (example.id and deepest.id)
        if is_new and is_good(example.label) and 8 < depth <= depths[deepest] - 4:
            raise JobError(
                f"{example.name or 'A good image'} holds {depth}-bit values and {deepest.name or 'another'} "
                f"{depths[deepest]}-bit ones, so the first would be learned as black. Save all alike. "
                f'If it is that dark, run `partsight set JOB "brightness=[0,{2 ** depths[deepest] - 1}]"`.'
            )


def _tried(snapshot: Snapshot, example: Example) -> Example:
    brightness = snapshot.contents.brightness[snapshot.contents.view_of(example.task)]
    black, white = brightness.scale
    if example.span and not (brightness.is_known and black <= example.span[0] <= example.span[1] <= white):
        return example  # it is about to change the brightness scale
    return snapshot.tasks[example.task].tried_on(example)


def _discredited(staged: StagedRevision, fresh: Sequence[Example]) -> list[Example]:
    """An escape shows that the task's judgement was off, and with it what the task taught itself."""
    settings = staged.contents().settings.tasks[staged.task or ""]
    if not isinstance(settings, LearningSettings):
        return []
    kept = [staged.examples[example.task, example.image] for example in fresh]
    escaped = any(
        example.answer and settings.passes(example.answer) and not settings.passes(example.label)
        for example in kept
    )
    return [
        example
        for example in staged.examples.values()
        if escaped and example.self_taught and example.task == staged.task
    ]
