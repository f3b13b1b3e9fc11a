"""Areas, ignore boxes and landmarks are drawn on one example, so that example has to stay."""

from partsight.errors import JobError
from partsight.jobs.teaching.staging import StagedRevision


def require_same_anchors(staged: StagedRevision) -> None:
    """Raise if a staged revision takes away an example that coordinates are drawn on.

    On another image the same numbers would mark another part of the part, and nothing would say so.
    """
    before, after = staged.base, staged.contents()
    for name, task in after.settings.tasks.items():
        if task.follows and task.has_geometry:
            leader = after.settings.tasks[task.follows]
            old, new = (
                leader.reference_among(contents.examples_of(task.follows)) for contents in (before, after)
            )
            if old and (not new or new.image != old.image):
                raise JobError(
                    f"The regions of {name} are drawn on {old}, which this would replace as the pattern of "
                    f"{task.follows}. Remove the task {name} first, or clear what is drawn for it."
                )
        boxes = getattr(task, "ignore", None)
        if boxes and boxes == getattr(before.settings.tasks.get(name), "ignore", None):
            anchor = staged.before().tasks[name].task.anchor
            if anchor and anchor not in after.examples_of(name):
                raise JobError(
                    f"The ignored areas of {name} are drawn on {anchor}, and turn with the part. "
                    "Clear them before you forget or relabel that example."
                )
