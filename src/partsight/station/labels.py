"""What a label means for the gate."""

from partsight.tasks.classify.settings import ClassifySettings
from partsight.tasks.labels import is_good
from partsight.tasks.settings import TaskSettings


def lets_through(task: TaskSettings, label: str) -> bool | None:
    """Whether a part with this label passes the task. None if the task does not go by labels."""
    if isinstance(task, ClassifySettings):
        return task.passes(label)
    return is_good(label) if task.kind == "defects" else None
