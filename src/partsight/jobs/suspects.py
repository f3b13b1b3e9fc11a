"""Examples whose label is likely wrong, going by what the job makes of each without it."""

import numpy as np

from partsight.jobs.counterparts import pixels_of, placement_of
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.sense.likeness import grain
from partsight.tasks.classify.task import ClassifyTask
from partsight.tasks.defects.task import DefectsTask
from partsight.tasks.labels import is_good, superclass

_FAR = 5  # robust deviations of the logarithm of the held-out scores
_MOST_TRACED, _MOST_TWINS = 5, 24


def likely_wrong(job: Job, snapshot: Snapshot) -> dict[int, str]:
    """The reason for each, by the example's number."""
    found: dict[int, str] = {}
    for step in snapshot.tasks.values():
        if isinstance(task := step.task, ClassifyTask):
            for each in task.examples:
                guess = task.held_out_labels.get(each.key) or each.answer
                if guess and superclass(guess) != superclass(each.label):
                    found[each.id] = f"It looks like “{guess}”."
        elif isinstance(task, DefectsTask) and task.ready:
            unconfirmed = set(task.judge.unconfirmed())
            for each in task.examples:
                if each.image in unconfirmed and each.answer in (None, "good"):
                    found[each.id] = "It looks like the good examples."
                elif each.corrects and is_good(each.label):
                    found[each.id] = "The job rejected it, until it was taught as good."
            found |= dict.fromkeys(_outliers(job, snapshot, task), "It is unlike the other good examples.")
    return found


def _outliers(job: Job, snapshot: Snapshot, task: DefectsTask) -> list[int]:
    known = task.knowledge
    if not known or not len(task.held_out_scores):
        return []
    logs = np.log(np.maximum(task.held_out_scores, 1e-9))
    excess = logs - np.median(logs)
    # One wrong example lifts the scores of some right ones, though far less than its own.
    least = max(_FAR * max(0.03, 1.4826 * np.median(np.abs(excess))), excess.max() / 2)
    worst = [each for each in np.argsort(-excess)[:_MOST_TRACED] if excess[each] > least]
    goods, ids = [each for each in task.examples if is_good(each.label)], []
    for group in (known.held_out[each].group for each in worst):
        if group not in known.shots.groups:
            continue
        first = int((known.shots.groups == group).argmax())  # later, if examples before it were not learned
        for example in goods[first:][:_MOST_TWINS]:
            pixels = pixels_of(job, snapshot, example)
            view = placement_of(snapshot, task.name, pixels).crop(pixels)
            if known.shots.group_of(grain(view)) == group:
                ids.append(example.id)
                break
    return ids
