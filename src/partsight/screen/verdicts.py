"""A result in words and shapes."""

import re

from nicegui import ui

from partsight.render.overlay import summary
from partsight.result import Result, TaskResult, Verdict
from partsight.screen.widgets import SHAPES, WORDS, badge, group, text
from partsight.tasks.defects.regions import UNKNOWN

_MOST_MEASUREMENTS = 6


def plain(reason: str) -> str:
    """Also with a score after it, as on a region."""
    return re.sub(rf"^{UNKNOWN}(?= [\d.]+$|$)", "unknown defect", reason)


def banner(result: Result) -> None:
    with group(f"verdict {result.verdict}"):
        with group("word"):
            ui.icon(SHAPES[result.verdict])
            text(WORDS[result.verdict])
        sorted_to = f"to bin {result.bin}" if result.bin else ""
        text(plain(result.reason) or sorted_to, "reason")


def row(verdict: Verdict, reason: str) -> ui.element:
    with group("spread") as element:
        badge(verdict)
        text(plain(reason), "grow")
    return element


def task_rows(result: Result) -> None:
    for task in result.tasks:
        with group(f"task {task.verdict}"):
            ui.icon(SHAPES[task.verdict])
            text(task.name, "name")
            text(summary(task), "gist")
        if task.kind == "defects":
            _meter(task)
        for each in sorted(task.measurements, key=lambda each: each.in_tolerance)[:_MOST_MEASUREMENTS]:
            with group("measurement" if each.in_tolerance else "measurement out"):
                text(each.name, "name")
                text("no tolerance" if each.low is None else f"{each.low:.2f} to {each.high:.2f}", "quiet")
                text("not found" if each.value is None else f"{each.value:.2f} {each.unit}", "value")


def _meter(task: TaskResult) -> None:
    """The limit stands in the middle."""
    if task.score is not None and task.limit:
        group(f"meter {task.verdict}").style(f"--share: {min(100, 50 * task.score / task.limit):.0f}%")
