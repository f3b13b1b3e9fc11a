"""The pages' charts, as options for ECharts. It draws on a canvas, so labels stay text."""

import time
from bisect import bisect
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from nicegui import ui

from partsight.evaluation.control_limits import ControlLimits
from partsight.station.history.measurements import Reading
from partsight.station.history.trend import Trend

GREEN, RED, AMBER, BLUE, INK, QUIET = "#4ade80", "#ff6b6b", "#fbbf24", "#6cb6ff", "#e9eef5", "#9aa8ba"
LABELS = {"color": QUIET, "fontSize": 13, "lineHeight": 16, "hideOverlap": True}
AXIS: dict[str, Any] = {"axisLabel": LABELS, "splitLine": {"lineStyle": {"color": "#2c3644"}}}
LEGEND = {"bottom": 0, "selectedMode": False, "textStyle": {"color": INK, "fontSize": 14}}
_MOST_CAUSES, _DAY = 7, 86400
Options = dict[str, Any]


def chart(options: Options) -> ui.echart:
    """Add a chart in the pages' style."""
    usual = {"animation": False, "backgroundColor": "transparent"}
    margins = {"left": 8, "right": 16, "top": 28, "bottom": 8, "containLabel": True}
    grid = options.get("grid", {})
    grid = grid if isinstance(grid, list) else margins | grid
    return ui.echart(usual | options | {"grid": grid}).classes("chart")


def trend(trend: Trend) -> Options:
    """Return the reject rate over time, with a gap where no part came and a rule at each drift alarm."""
    starts = list(trend.counts)
    shares = [
        round(100 * (1 - (counts.passed_share or 0)), 2) if counts else None
        for counts in trend.counts.values()
    ]
    alarms = {max(0, bisect(starts, at) - 1) for at in trend.drift_alarms}
    top = {"max": 100, "interval": 50} if max(filter(None, shares), default=0) > 75 else {}  # and not 120%
    # The middle of a step names its day, even where steps do not start at midnight.
    by_day = [time.strftime("%Y-%m-%d", time.localtime(start + _DAY / 2)) for start in starts]
    return {
        "grid": {"right": 28},
        "xAxis": _times(starts) | ({"data": by_day} if trend.step >= _DAY else {}),
        "yAxis": AXIS | {"min": 0, "splitNumber": 3, "axisLabel": LABELS | {"formatter": "{value}%"}} | top,
        "series": {
            "type": "line",
            "data": shares,
            "color": RED,
            "symbol": "circle",
            "symbolSize": 5,
            "showAllSymbol": True,
            "areaStyle": {"opacity": 0.12},
            "markLine": rules([(index, "drift", AMBER, "dashed") for index in sorted(alarms)]),
        },
    }


def pareto(causes: Mapping[str, int]) -> Options:
    """Return a Pareto chart of causes, which come with the commonest first."""
    bars = list(causes.items())[:_MOST_CAUSES]
    total = sum(causes.values())
    bars += [("all others", rest)] if (rest := total - sum(parts for _, parts in bars)) else []
    so_far = accumulate(parts for _, parts in bars)
    return {
        "grid": {"top": 0, "right": 110},
        "xAxis": {"show": False},
        "yAxis": {
            "type": "category",
            "inverse": True,
            "data": [name for name, _ in bars],
            "axisLabel": LABELS | {"color": INK, "width": 100, "overflow": "truncate"},
        },
        "series": {
            "type": "bar",
            "color": BLUE,
            "barMaxWidth": 26,
            "label": {"show": True, "position": "right", "color": QUIET, "fontSize": 13},
            "data": [
                {"value": parts, "label": {"formatter": f"{parts:,} · Σ {summed / total:.0%}"}}
                for (_, parts), summed in zip(bars, so_far, strict=True)
            ],
        },
    }


def control(
    subgroups: Sequence[Sequence[Reading]], values: Sequence[np.ndarray], limits: ControlLimits | None
) -> Options:
    """Return a control chart of each subgroup's `values`. Every point holds the id of a part to open."""
    means, singles, marks = [], [], []
    for index, (readings, own) in enumerate(zip(subgroups, values, strict=True)):
        furthest = readings[int(np.abs(own - (limits.centre if limits else 0)).argmax())]
        means.append(point := {"value": [index, float(own.mean())], "part": furthest.record.id})
        marks += [point] if limits and limits.excludes(own.mean()) else []
        singles += [
            {"value": [index, value], "part": reading.record.id}
            | ({"itemStyle": {"color": RED}, "symbolSize": 9} if reading.is_out_of_tolerance else {})
            for reading, value in zip(readings, own.tolist(), strict=True)
        ]
    checks = [readings[-1].measurement for readings in subgroups]
    lines = [
        ("Tolerance", RED, "solid", [getattr(check, side) for check in checks]) for side in ("low", "high")
    ]
    if limits:
        lines += [("Control limits", AMBER, "dashed", [at] * len(checks)) for at in (limits.low, limits.high)]
        lines += [("Centre", QUIET, "solid", [limits.centre] * len(checks))]
    lines = [line for line in lines if any(at is not None for at in line[3])]
    dots = {
        "type": "line",
        "symbol": "circle",
        "showAllSymbol": True,
        "symbolSize": 7 if len(means) < 150 else 4,
    }
    series = [
        dots | {"name": "Mean" if len(singles) > len(means) else "Value", "color": BLUE, "data": means},
        {"type": "scatter", "name": "Parts", "color": QUIET, "symbolSize": 3, "z": 4, "data": singles},
        {
            "type": "scatter",
            "name": "Out of control",
            "color": AMBER,
            "symbol": "diamond",
            "symbolSize": 18,
            "data": marks,
        },
        *(
            {"type": "line", "name": name, "color": colour, "data": levels, "step": "middle", "silent": True}
            | {"symbol": "none", "lineStyle": {"type": dashes, "width": 1.5}}
            for name, colour, dashes, levels in lines
        ),
    ]
    named = [one["name"] for one in series if one["name"] != "Parts" or len(singles) > len(means)]
    return {
        "grid": {"top": 12, "right": 28, "bottom": 40},
        "legend": LEGEND | {"data": list(dict.fromkeys(named))},
        "xAxis": _times([readings[0].record.time for readings in subgroups]),
        "yAxis": AXIS | {"scale": True},
        "series": series,
    }


def _times(moments: Sequence[float]) -> Options:
    """Return an axis with a place for each moment. Its labels are made here, in the station's time zone."""
    length = moments[-1] - moments[0]
    pattern = "%m-%d %H:%M" if length > _DAY + 3600 else "%H:%M" if length > 600 else "%H:%M:%S"
    labels = [time.strftime(pattern, time.localtime(moment)) for moment in moments]
    return {"type": "category", "data": labels, "axisLabel": LABELS | {"padding": [0, 6], "margin": 12}}


def rules(lines: Sequence[tuple[float, str, str, str]], stagger: int = 0) -> Options:
    """Return upright lines, given each one's place, words, colour and dashes.

    Each label stands `stagger` pixels above the one before.
    """
    return {
        "symbol": "none",
        "silent": True,
        "precision": 4,
        "data": [
            {
                "xAxis": at,
                "label": {
                    "formatter": words,
                    "color": colour,
                    "fontSize": 14,
                    "distance": 5 + stagger * index,
                },
                "lineStyle": {"color": colour, "type": dashes, "width": 2},
            }
            for index, (at, words, colour, dashes) in enumerate(lines)
        ],
    }
