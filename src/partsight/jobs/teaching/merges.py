"""The changes that come from elsewhere in the job's file: an older revision, or the draft."""

from collections.abc import Iterable

from partsight.errors import JobError
from partsight.jobs.storage import drafts
from partsight.jobs.storage.journal import contents_at
from partsight.jobs.storage.merging import merge
from partsight.jobs.storage.store import Store
from partsight.jobs.teaching.anchors import require_same_anchors
from partsight.jobs.teaching.staging import StagedRevision
from partsight.tasks.base import Example

_MOST_LISTED = 6


def revert(staged: StagedRevision, store: Store, number: int) -> None:
    """Take back one revision, and keep what later ones have changed."""
    made = contents_at(store, number)
    if not number:
        raise JobError("There is nothing to undo.")
    clash = JobError("That cannot be undone by itself any more, as a later change has built on it.")
    try:
        merged = merge(made, contents_at(store, number - 1), staged.base)
    except JobError as error:
        raise clash from error
    if merged.has_conflict:
        raise clash
    _take(staged, merged.settings, merged.examples)
    if number != staged.base.revision.number:
        require_same_anchors(staged)
    staged.summary = f"took back revision {number} ({made.revision.summary})"


def apply_draft(staged: StagedRevision, store: Store) -> None:
    """Take over all that the job's draft has changed, and empty it in the same transaction."""
    drafted, summaries = (
        drafts.drafted(store, staged.base),
        [change.summary for change in drafts.changes(store)],
    )
    _take(staged, drafted.revision.settings, drafted.examples)
    rest = [f"{len(summaries) - _MOST_LISTED} more"] * (len(summaries) > _MOST_LISTED)
    staged.summary = "; ".join(summaries[:_MOST_LISTED] + rest)
    drafts.drop(store)


def _take(staged: StagedRevision, settings: str, examples: Iterable[Example]) -> None:
    staged.settings = settings
    staged.examples = {(example.task, example.image): example for example in examples}
