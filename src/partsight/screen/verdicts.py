"""A result in words and shapes."""

from collections.abc import Sequence

from nicegui import ui

from partsight.render.overlay import parts_summary, summary
from partsight.result import Measurement, Result, TaskResult, Verdict
from partsight.screen.widgets import SHAPES, WORDS, address_of, badge, group, link, text
from partsight.screen.wording import plain
from partsight.station.history.records import Record
from partsight.tasks.kinds import KINDS

_MOST_MEASUREMENTS = 6


def banner(result: Result) -> None:
    """Add the verdict in letters that can be read from across the line."""
    with group(f"verdict {result.verdict}"):
        with group("word"):
            ui.icon(SHAPES[result.verdict])
            text(WORDS[result.verdict])
        sorted_to = f"to bin {result.bin}" if result.bin else ""
        text(parts_summary(result) if len(result.parts) > 1 else plain(result.reason) or sorted_to, "reason")


def places(records: Sequence[Record], here: Record | None = None) -> None:
    """Add the verdict of each place in a tray. If one part is `here`, the others link to their own pages."""
    with group("places"):
        for record in records:
            classes = f"place {record.verdict}" + " chosen" * bool(here and here.id == record.id)
            with link(address_of("/part", id=record.id), classes) if here else group(classes):
                ui.icon(SHAPES[record.verdict])
                text(str(record.place))


def row(verdict: Verdict, reason: str) -> ui.element:
    """Add a small verdict with its reason."""
    with group("spread") as element:
        badge(verdict)
        text(plain(reason), "grow")
    return element


def task_rows(result: Result) -> None:
    """Add a row for each task of the result's worst part."""
    for task in result.tasks:
        with group(f"task {task.verdict}"):
            ui.icon(SHAPES[task.verdict])
            text(task.name, "name")
            text(plain(summary(task)), "gist")
        if task.kind in KINDS and KINDS[task.kind].Settings.has_limit:
            _meter(task)
        for check in sorted(task.measurements, key=lambda check: check.in_tolerance)[:_MOST_MEASUREMENTS]:
            with group("measurement" if check.in_tolerance else "measurement out"):
                text(check.name, "name")
                text(_limits(check), "quiet")
                text("not found" if check.value is None else f"{check.value:.2f} {check.unit}", "value")


def _limits(check: Measurement) -> str:
    if check.low is None:
        return "no tolerance" if check.high is None else f"at most {check.high:.2f}"
    return f"at least {check.low:.2f}" if check.high is None else f"{check.low:.2f} to {check.high:.2f}"


def _meter(task: TaskResult) -> None:
    """Add a bar for the score, with the limit in its middle."""
    if task.score is not None and task.limit:
        group(f"meter {task.verdict}").style(f"--share: {min(100, 50 * task.score / task.limit):.0f}%")
