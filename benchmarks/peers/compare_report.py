"""The tables and the plot of `peers/compare.py`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

DEFECT_SETS = ("screw", "kolektor", "magnetic-tile", "bottle")
CLASS_SETS = ("neu-steel", "kth-tips")
TIMED_SET = "bottle"  # in colour, and with exactly 64 good images
COUNTS = (1, 4, 16, None)
DETECTORS = (
    "Partsight",
    "Partsight fast",
    "PatchCore",
    "PatchCore OpenVINO",
    "AnomalyDINO 252",
    "AnomalyDINO 448",
)
CLASSIFIERS = ("Partsight", "Partsight dense LIRA", "ResNet-50")
Rows = list[dict[str, Any]]


def values(rows: Rows, figure: str, sets: tuple[str, ...], **key: object) -> np.ndarray:
    """Empty unless every one of the sets has been measured."""
    found = [row for row in rows if figure in row and row.get("set") in sets and key.items() <= row.items()]
    return np.array([row[figure] for row in found] if {row["set"] for row in found} == set(sets) else [])


def mean(rows: Rows, figure: str, sets: tuple[str, ...], **key: object) -> float:
    by_set = [values(rows, figure, (name,), **key) for name in sets]
    return float(np.mean([entry.mean() for entry in by_set])) if all(map(len, by_set)) else np.nan


def milliseconds(rows: Rows, sets: tuple[str, ...], quantile: float = 0.5, **key: object) -> float:
    times = values(rows, "ms", sets, **key)
    return float(np.quantile(times, quantile)) if len(times) else np.nan


def table(title: str, heads: list[str], lines: list[list[Any]]) -> str:
    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return "all" if value is None else str(value)
        return (
            "" if np.isnan(value) else f"{value:,.{2 if value < 1 and value else 1 if value <= 100 else 0}f}"
        )

    measured = [
        line for line in lines if any(isinstance(point, float) and np.isfinite(point) for point in line)
    ]
    body = ["| " + " | ".join(map(cell, line)) + " |" for line in (heads, ["---"] * len(heads), *measured)]
    return "\n".join([f"## {title}", "", *body, ""])


def tables(rows: Rows) -> Iterator[str]:
    others = {
        "false_rejects": "false rejects %",
        "escapes": "escapes %",
        "hits": "hits %",
        "overlap": "IoU %",
    }
    yield table(
        "Defects",
        ["good images", "method", *DEFECT_SETS, "mean", *others.values()],
        [
            [count, method]
            + [mean(rows, "auroc", (name,), method=method, count=count) for name in DEFECT_SETS]
            + [mean(rows, figure, DEFECT_SETS, method=method, count=count) for figure in ("auroc", *others)]
            for count in COUNTS
            for method in DETECTORS
        ],
    )
    yield table(
        "Partsight's default limit",
        ["good images", "set", "false rejects %", "escapes %"],
        [
            [count, name]
            + [
                mean(rows, figure, (name,), method="Partsight", count=count)
                for figure in ("false_rejects", "escapes")
            ]
            for count in COUNTS[2:]
            for name in DEFECT_SETS
        ],
    )
    yield table(
        "Defects: median ms an image, from 16 good images",
        ["method", *DEFECT_SETS, "all four", "99th percentile", "times PatchCore's speed"],
        [
            [method]
            + [milliseconds(rows, (name,), method=method, count=16) for name in DEFECT_SETS]
            + [milliseconds(rows, DEFECT_SETS, share, method=method, count=16) for share in (0.5, 0.99)]
            + [
                milliseconds(rows, DEFECT_SETS, method="PatchCore", count=16)
                / milliseconds(rows, DEFECT_SETS, method=method, count=16)
            ]
            for method in DETECTORS
        ],
    )
    yield table(
        "Classes: right %",
        ["a class", "method", *CLASS_SETS],
        [
            [count, method]
            + [mean(rows, "right", (name,), method=method, count=count) for name in CLASS_SETS]
            for count in COUNTS
            for method in CLASSIFIERS
        ],
    )
    for name, methods in ((TIMED_SET, DETECTORS), (CLASS_SETS[0], CLASSIFIERS)):
        yield table(
            f"Cost on {name}",
            ["examples", "method", "s to teach", "median ms", "99th percentile", "peak MB"],
            [
                [count, method, mean(rows, "teach_s", (name,), method=method, count=count)]
                + [milliseconds(rows, (name,), share, method=method, count=count) for share in (0.5, 0.99)]
                + [mean(rows, "megabytes", (name,), method=method, count=count)]
                for count in COUNTS
                for method in methods
            ],
        )
    yield table(
        "Starting",
        ["command", "s"],
        [[row["command"], row["seconds"]] for row in rows if row["part"] == "start"],
    )
    yield table(
        "Install",
        ["package", "MB", "of which for GPUs"],
        [
            [row["package"], row["megabytes"], float(row["for_gpus"])]
            for row in rows
            if row["part"] == "install"
        ],
    )


def plot(rows: Rows) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = (
        (DETECTORS, DEFECT_SETS, "auroc", "Defects, from 16 good images", "mean AUROC on four sets, %"),
        (CLASSIFIERS, CLASS_SETS, "right", "Classes, from 16 images each", "right on two sets, %"),
    )
    for axes, (methods, sets, measure, title, label) in zip(figure.subplots(1, 2), panels, strict=True):
        for method in methods:
            point = (
                milliseconds(rows, sets, method=method, count=16),
                mean(rows, measure, sets, method=method, count=16),
            )
            axes.plot(
                *point, "o", markersize=9, color="#0b6bcb" if method.startswith("Partsight") else "#888888"
            )
            offset = (0, -18) if method == "PatchCore OpenVINO" else (0, 9)
            axes.annotate(method, point, offset, textcoords="offset points", ha="center", fontsize=9)
        axes.set(xscale="log", title=title, xlabel="median ms an image", ylabel=label)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.2, 0.15)
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def report(rows: Rows, folder: Path) -> None:
    (folder / "tables.md").write_text("\n".join(tables(rows)))
    if {"speed", "accuracy"} <= {row["part"] for row in rows}:
        plot(rows).savefig(folder / "accuracy-time.png", dpi=110)
