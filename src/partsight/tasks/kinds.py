"""The kinds of task, by the name that job.toml gives them."""

from partsight.tasks.base import Task
from partsight.tasks.classify.task import ClassifyTask
from partsight.tasks.defects.task import DefectsTask

KINDS: dict[str, type[Task]] = {"classify": ClassifyTask, "defects": DefectsTask}
DEFAULT_NAMES = {"classify": "type", "defects": "surface"}
