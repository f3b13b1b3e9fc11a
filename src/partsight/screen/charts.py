"""The pages' charts, as options for ECharts. It draws on a canvas, so labels stay text."""

import time
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from nicegui import ui

from partsight.station.history.totals import Counts

GREEN, RED, AMBER, BLUE, INK, QUIET = "#4ade80", "#ff6b6b", "#fbbf24", "#6cb6ff", "#e9eef5", "#9aa8ba"
_LABELS = {"color": QUIET, "fontSize": 13, "hideOverlap": True}
_AXIS = {"axisLabel": _LABELS, "splitLine": {"lineStyle": {"color": "#2c3644"}}}
_ARROW = {"symbol": "triangle", "symbolRotate": -90, "symbolSize": 14}
_MOST_CAUSES = 7
Options = dict[str, Any]


def chart(options: Options) -> ui.echart:
    """Add a chart in the pages' style."""
    usual = {"animation": False, "backgroundColor": "transparent"}
    margins = {"left": 8, "right": 16, "top": 28, "bottom": 8, "containLabel": True}
    return ui.echart(usual | options | {"grid": margins | options.get("grid", {})}).classes("chart")


def trend(steps: Mapping[int, Counts], step: int, drift_alarms: Sequence[float]) -> Options:
    """Return the reject rate over time, with a rule at each drift alarm."""
    shares = [[_clock(at), round(100 * (1 - (counts.passed_share or 0)), 2)] for at, counts in steps.items()]
    times = [*steps, *drift_alarms]
    return {
        "useUTC": True,
        "xAxis": {
            "type": "time",
            "min": _clock(min(times) - step),
            "max": _clock(max(times) + step),
            "minInterval": 60_000,
            "axisLabel": _LABELS,
        },
        "yAxis": _AXIS | {"min": 0, "axisLabel": _LABELS | {"formatter": "{value}%"}},
        "series": {
            "type": "line",
            "data": shares,
            "color": RED,
            "symbolSize": 6 if len(shares) < 60 else 0,
            "areaStyle": {"opacity": 0.12},
            "markLine": _rules([(_clock(at), "drift", AMBER, "dashed") for at in drift_alarms]),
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
            "axisLabel": _LABELS | {"color": INK, "width": 100, "overflow": "truncate"},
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


def scores(rows: Mapping[str, tuple[Sequence[float], str]], limit: float, proposed: float | None) -> Options:
    """Return a row of dots for each group. Scores far over the limit are arrows at the right edge."""
    edge = round(2.5 * max(limit, proposed or 0) - 1.5 + 0.05, 1)
    every = [limit, proposed or limit, *(score for values, _ in rows.values() for score in values)]
    rules = [(limit, f"limit {limit:.2f}", INK, "solid")]
    rules += [(proposed, f"new {proposed:.2f}\n\n\n", AMBER, "dashed")] if proposed else []
    dots = [
        {
            "type": "scatter",
            "name": name,
            "color": colour,
            "symbolSize": 11,
            "itemStyle": {"opacity": 0.75},
            # The golden ratio spreads equal scores evenly over the row.
            "data": [
                {"value": [min(score, edge), row + 0.6 * (index * 0.618 % 1)]}
                | (_ARROW if score > edge else {})
                for index, score in enumerate(values)
            ],
        }
        for row, (name, (values, colour)) in enumerate(reversed(list(rows.items())))
    ]
    return {
        "grid": {"top": 48, "bottom": 44},
        "legend": {
            "bottom": 0,
            "data": list(rows),
            "selectedMode": False,
            "textStyle": {"color": INK, "fontSize": 14},
        },
        "xAxis": _AXIS | {"min": int(10 * min(every) - 0.5) / 10, "max": edge},
        "yAxis": {"show": False, "min": -0.2, "max": len(rows) - 0.2},
        "series": [*dots, {"type": "scatter", "markLine": _rules(rules)}],
    }


def _clock(seconds: float) -> float:
    """Return the milliseconds that read as the station's own time when shown in UTC."""
    return 1000 * (seconds + time.localtime(seconds).tm_gmtoff)


def _rules(rules: Sequence[tuple[float, str, str, str]]) -> Options:
    return {
        "symbol": "none",
        "silent": True,
        "precision": 4,
        "data": [
            {
                "xAxis": at,
                "label": {"formatter": words, "color": colour, "fontSize": 14},
                "lineStyle": {"color": colour, "type": dashes, "width": 2},
            }
            for at, words, colour, dashes in rules
        ],
    }
