"""In plain words: what a job's examples prove, and what to show it next."""

from partsight.jobs.snapshot import Snapshot
from partsight.tasks.base import ENOUGH_GOOD, Advice


def findings(snapshot: Snapshot) -> list[Advice]:
    """Return the advice of every task, and of the job as a whole."""
    if not snapshot.tasks:
        return [Advice("missing", f"Show it good parts: about {ENOUGH_GOOD}.")]
    found = []
    for name, step in snapshot.tasks.items():
        found += [
            Advice(state, f"{name[:1].upper()}{name[1:]}: {text}") for state, text in step.task.advice()
        ]
        if lost := len(step.examples) - len(step.task.examples):
            found.append(Advice("advice", f"The part was not found in {lost} of the examples of {name}."))
    if not any(step.settings.has_limit for step in snapshot.tasks.values()):
        found.append(Advice("advice", "Nothing checks the surface. Add a surface check if it matters."))
    return found
