"""Areas, ignore boxes and landmarks are drawn on one example, so that example has to stay."""

from partsight.errors import JobError
from partsight.jobs.lessons import Draft
from partsight.jobs.storage.repository import JobRepository
from partsight.tasks.locate import reference_of


def require_same_anchors(repository: JobRepository, draft: Draft) -> None:
    """On another image the same numbers would mark another part of the part, and nothing would say so."""
    before, after = draft.base, draft.contents()
    for name, task in after.settings.tasks.items():
        if task.follows and any(getattr(task, key, None) for key in ("area", "ignore", "landmarks")):
            old, new = (reference_of(each.examples_of(task.follows)) for each in (before, after))
            if old and (not new or new.image != old.image):
                raise JobError(
                    f"The regions of {name} are drawn on {old}, which this would replace as the pattern of "
                    f"{task.follows}. First clear its area, ignore and landmarks, or forget the task {name}."
                )
        boxes = getattr(task, "ignore", None)
        if boxes and boxes == getattr(before.settings.tasks.get(name), "ignore", None):
            anchor = repository.snapshot_of(before).tasks[name].task.anchor
            if anchor and anchor not in after.examples_of(name):
                raise JobError(
                    f"The ignore boxes of {name} are drawn on {anchor}, and turn with the part. "
                    "Clear them before you forget or relabel that example."
                )
