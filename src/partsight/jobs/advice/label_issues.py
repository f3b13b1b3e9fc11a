"""Examples whose label is likely wrong, going by what the job makes of each without it."""

from partsight.jobs.snapshot import Snapshot


def find_label_issues(snapshot: Snapshot) -> dict[int, str]:
    """Return the reason for each, by the example's number."""
    return {id: reason for step in snapshot.tasks.values() for id, reason in step.task.label_issues().items()}
