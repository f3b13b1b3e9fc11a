"""The Limit page's chart: the scores of parts, above the false rejects and escapes at every limit."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from partsight.screen.charts import AMBER, AXIS, GREEN, INK, LABELS, LEGEND, RED, Options, rules

_LEAST_UNIT = 0.05


def limit_chart(
    rows: Mapping[str, tuple[Sequence[float], str]],
    good: np.ndarray,
    bad: np.ndarray,
    limits: Mapping[str, float],
) -> Options:
    """Return a row of dots in its colour for each of `rows`, over the error rates of `good` and `bad`.

    The first of `limits` is drawn as the one that counts. The axis is even near it and logarithmic far
    from it, so that a blatant defect neither squeezes the rest nor leaves the chart.
    """
    unit = max(next(iter(limits.values())) - 1, _LEAST_UNIT)

    def at(score: float) -> float:
        return round(math.asinh((score - 1) / unit), 4)

    rows = {name: row for name, row in reversed(list(rows.items())) if len(row[0])}
    every = [*limits.values(), *(score for scores, _ in rows.values() for score in scores)]
    ends = math.floor(2 * at(min(every)) - 0.2) / 2, math.ceil(2 * at(max(every)) + 0.2) / 2
    scores_axis = AXIS | {"min": ends[0], "max": ends[1]}
    ticks = LABELS | {":formatter": f"x => (1 + {unit} * Math.sinh(x)).toPrecision(3)"}
    ticks |= {"showMinLabel": False, "showMaxLabel": False}
    dots = [
        {"type": "scatter", "name": name, "color": colour, "symbolSize": 10, "itemStyle": {"opacity": 0.75}}
        # The golden ratio spreads equal scores evenly over the row.
        | {"data": [[at(score), row + 0.2 + 0.6 * (index * 0.618 % 1)] for index, score in enumerate(scores)]}
        for row, (name, (scores, colour)) in enumerate(rows.items())
    ]
    lower = {"xAxisIndex": 1, "yAxisIndex": 2}
    curves = [
        {"type": "line", "name": name, "color": colour, "step": "end", "symbol": "none", **lower}
        | {
            "data": _shares([ends[0], *sorted(map(at, scores)), ends[1]], falls),
            "areaStyle": {"opacity": 0.12},
        }
        for name, colour, scores, falls in (
            ("Good parts rejected", GREEN, good, True),
            ("Bad parts passed", RED, bad, False),
        )
        if len(scores)
    ]
    styles = (INK, "solid"), (AMBER, "dashed")
    marks = [
        (at(limit), f"{name} {limit:.2f}", colour, dashes)
        for (name, limit), (colour, dashes) in zip(limits.items(), styles, strict=False)
    ]
    unlabelled = rules([(place, " ", colour, dashes) for place, _, colour, dashes in marks])
    sides = {"left": 118, "right": 24, "outerBoundsMode": "none"}
    return {
        "grid": [sides | {"top": 46, "bottom": "46%"}, sides | {"top": "58%", "bottom": 56}],
        "legend": LEGEND | {"data": [curve["name"] for curve in curves]},
        "xAxis": [
            scores_axis | {"axisLabel": {"show": False}, "axisTick": {"show": False}},
            scores_axis | {"gridIndex": 1, "axisLabel": ticks},
        ],
        "yAxis": [
            {"show": False, "min": 0, "max": len(rows)},
            {"type": "category", "position": "left", "data": list(rows), "axisLabel": LABELS | {"color": INK}}
            | {"axisLine": {"show": False}, "splitLine": AXIS["splitLine"] | {"show": True}},
            AXIS
            | {"gridIndex": 1, "min": 0, "max": 100, "interval": 50, "axisLine": {"show": False}}
            | {"axisLabel": LABELS | {"formatter": "{value}%"}, "axisTick": {"show": False}},
        ],
        "series": [
            *dots,
            *curves,
            {"type": "scatter", "markLine": rules(marks, stagger=18)},
            {"type": "scatter", "markLine": unlabelled, **lower},
        ],
    }


def _shares(places: Sequence[float], falls: bool) -> list[list[float]]:
    """Return the percentage of scores up to each place, or beyond it. The two ends are no scores."""
    passed = 100 * np.minimum(np.arange(len(places)) / (len(places) - 2), 1)
    return np.column_stack([places, 100 - passed if falls else passed]).round(4).tolist()
