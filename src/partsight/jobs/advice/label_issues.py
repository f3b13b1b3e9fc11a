"""Examples whose label is likely wrong, going by what the job makes of each without it."""

from partsight.jobs.snapshot import Snapshot
from partsight.tasks.classify.task import ClassifyTask
from partsight.tasks.defects.task import DefectsTask
from partsight.tasks.labels import is_good, superclass


def find_label_issues(snapshot: Snapshot) -> dict[int, str]:
    """The reason for each, by the example's number."""
    found: dict[int, str] = {}
    for step in snapshot.tasks.values():
        if isinstance(task := step.task, ClassifyTask):
            for each in task.examples:
                guess = task.held_out_labels.get(each.key) or each.answer
                if guess and superclass(guess) != superclass(each.label):
                    found[each.id] = f"It looks like “{guess}”."
        elif isinstance(task, DefectsTask) and task.ready:
            passing = set(task.detector.passing_defects())
            for each in task.examples:
                if each.image in passing and each.answer in (None, "good"):
                    found[each.id] = "It looks like the good examples."
                elif each.corrects and is_good(each.label):
                    found[each.id] = "The job rejected it, until it was taught as good."
                elif each.image in task.unconfirmed():
                    found[each.id] = "It is unlike the other good examples."
    return found
