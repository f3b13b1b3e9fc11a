"""The kinds of task, by the name that job.toml gives them."""

from partsight.tasks.base import Task
from partsight.tasks.classify.task import ClassifyTask
from partsight.tasks.defects.task import DefectsTask
from partsight.tasks.locate import LocateTask
from partsight.tasks.measure.task import MeasureTask

KINDS: dict[str, type[Task]] = {
    "locate": LocateTask,
    "classify": ClassifyTask,
    "defects": DefectsTask,
    "measure": MeasureTask,
}
