"""Matching the views that a job judges with those that a station has cameras for."""

from collections.abc import Collection, Sequence

from partsight.pipeline.capture import is_one_for_one
from partsight.result import MAIN_VIEW
from partsight.station.cameras.settings import JobSetup


def view_problem(cameras: Collection[str], views: Sequence[str], setup: JobSetup) -> str:
    """Return why these cameras cannot serve a job with these views, or "" if they can."""
    lacking = [] if is_one_for_one(cameras, views) else [view for view in views if view not in cameras]
    if lacking == [MAIN_VIEW]:
        return f"the job has a task without a view; give it one of {', '.join(cameras)}"
    if lacking:
        return f"the job needs the view {lacking[0]}, but the station has no [cameras.{lacking[0]}]"
    if unknown := [view for view in setup.cameras or () if view not in (*cameras, *views)]:
        return f"the job's setup.toml has [cameras.{unknown[0]}], but there is no such view"
    return ""
