"""The changes that come from elsewhere in the job's file: an older revision, or the draft."""

from collections.abc import Iterable

from partsight.errors import JobError
from partsight.jobs.storage import drafts
from partsight.jobs.storage.journal import contents_at
from partsight.jobs.storage.merging import merge
from partsight.jobs.storage.store import Store
from partsight.jobs.teaching.anchors import require_same_anchors
from partsight.jobs.teaching.draft import Draft
from partsight.tasks.base import Example

_MOST_LISTED = 6


def revert(draft: Draft, store: Store, number: int) -> None:
    """Take back one revision, and keep what later ones have changed."""
    made = contents_at(store, number)
    if not number:
        raise JobError("There is nothing to undo.")
    clash = JobError("That cannot be undone by itself any more, as a later change has built on it.")
    try:
        merged = merge(made, contents_at(store, number - 1), draft.base)
    except JobError as error:
        raise clash from error
    if merged.has_conflict:
        raise clash
    _take(draft, merged.settings, merged.examples)
    if number != draft.base.revision.number:
        require_same_anchors(draft)
    draft.summary = f"took back revision {number} ({made.revision.summary})"


def apply_draft(draft: Draft, store: Store) -> None:
    """Take over all that the job's draft has changed, and empty it in the same transaction."""
    drafted, summaries = (
        drafts.drafted(store, draft.base),
        [change.summary for change in drafts.changes(store)],
    )
    _take(draft, drafted.revision.settings, drafted.examples)
    rest = [f"{len(summaries) - _MOST_LISTED} more"] * (len(summaries) > _MOST_LISTED)
    draft.summary = "; ".join(summaries[:_MOST_LISTED] + rest)
    drafts.drop(store)


def _take(draft: Draft, settings: str, examples: Iterable[Example]) -> None:
    draft.settings = settings
    draft.examples = {(example.task, example.image): example for example in examples}
