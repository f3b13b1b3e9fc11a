"""How much memory a job's learning takes."""

import numpy as np

from partsight.jobs.snapshot import Snapshot
from partsight.jobs.storage.example_source import JobCache


def learned_bytes(snapshot: Snapshot) -> int:
    """Return the size of the arrays that its tasks hold, without the networks that all jobs share."""
    pending: list[object] = [step.task for step in snapshot.tasks.values()]
    seen, total = set(), 0
    while pending:
        if id(value := pending.pop()) in seen or isinstance(value, JobCache):
            continue
        seen.add(id(value))
        if isinstance(value, np.ndarray):
            if isinstance(value.base, np.ndarray):
                pending.append(value.base)
            else:
                total += value.nbytes
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list | tuple):
            pending += value
        elif type(value).__module__.startswith("partsight."):
            pending += getattr(value, "__dict__", {}).values()
            pending += [getattr(value, name, None) for name in getattr(value, "__slots__", ())]
    return total
