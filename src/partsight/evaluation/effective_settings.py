"""The settings that a job runs with: those in job.toml, the defaults, and what it chose by itself."""

import json
from typing import Any, NamedTuple

from partsight.jobs.snapshot import Snapshot


class TaskInEffect(NamedTuple):
    """One task's settings, with where each value comes from."""

    keys: dict[str, Any]  # all that have a value
    origins: dict[str, str]  # by key: set, default, or chosen from the examples
    learned: list[str]  # as `partsight show` gives it

    @property
    def rows(self) -> list[tuple[str, str, str]]:
        """Each key with its value as text, and its origin."""
        return [
            (
                key,
                value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
                self.origins[key],
            )
            for key, value in self.keys.items()
        ]


def settings_in_effect(snapshot: Snapshot) -> dict[str, TaskInEffect]:
    """Return the settings of each task, by its name."""
    tasks = {}
    for name, step in snapshot.tasks.items():
        settings = step.settings
        keys = json.loads(settings.model_dump_json(by_alias=True, exclude_none=True))
        written = settings.model_dump(by_alias=True, exclude_unset=True).keys()
        if written & set(settings.alternatives):  # the others do not count then
            keys = {
                key: value
                for key, value in keys.items()
                if key in written or key not in settings.alternatives
            }
        origins = {key: "set" if key in written else "default" for key in keys}
        chosen = {key: value for key, value in step.task.chosen_settings().items() if value != keys.get(key)}
        origins |= dict.fromkeys(chosen, "chosen from the examples")
        tasks[name] = TaskInEffect(keys | chosen, origins, snapshot.describe(name))
    return tasks
