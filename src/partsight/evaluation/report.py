"""One self-contained HTML page, to print and sign."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jinja2
import numpy as np

from partsight import __version__
from partsight.evaluation import wording
from partsight.evaluation.metrics import Confusion, Rate
from partsight.evaluation.summary import Evaluation
from partsight.evaluation.trials import Trial
from partsight.jobs.lessons import counted
from partsight.jobs.storage.store import now

_WIDEST_MATRIX = 18  # columns that fit a printed page


class Dot(NamedTuple):
    """One trial in the plot of scores."""

    x: float  # both from 0 to 1
    y: float
    trial: Trial


@dataclass(frozen=True)
class Plot:
    """The scores of all trials in two rows, with the limit across them."""

    axis: str
    rows: dict[str, list[Dot]]
    limit: float
    limit_text: str
    ticks: list[tuple[float, str]]


def render_report(evaluation: Evaluation) -> str:
    """Return the report as HTML."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["base64"] = lambda data: b64encode(data).decode()
    pages.tests["rate"] = lambda value: isinstance(value, Rate)
    contents = evaluation.examiner.contents
    return pages.get_template("report.html").render(
        evaluation=evaluation,
        revision=contents.revision,
        examples={name: counted(contents.examples_of(name)) for name in contents.settings.tasks},
        method=wording.method(evaluation),
        sections=wording.sections(evaluation),
        tradeoff=wording.tradeoff_rows(evaluation),
        tradeoff_note=wording.tradeoff_note(evaluation),
        decision=wording.decision(evaluation),
        matrix=_matrix(evaluation.confusion),
        mix_ups=Counter(
            (trial.truth, trial.answer) for trial in evaluation.trials if trial.truth != trial.answer
        ),
        plot=_plot(evaluation),
        version=__version__,
        made=now(),
    )


def _matrix(confusion: Confusion) -> dict[str, object] | None:
    """Return the rows and columns that are not empty, or None if they are too wide to print."""
    rows, columns = (np.flatnonzero(confusion.counts.sum(axis=axis)).tolist() for axis in (1, 0))
    return {"rows": rows, "columns": columns} if len(columns) <= _WIDEST_MATRIX else None


def _plot(evaluation: Evaluation) -> Plot | None:
    trials, settings = evaluation.trials, evaluation.examiner.settings
    if sure := [(trial.confidence, trial) for trial in trials if trial.confidence is not None]:
        least = getattr(settings, "least_confidence", 0)
        rows = {
            name: _dots([pair for pair in sure if pair[1].misnamed == wrong])
            for name, wrong in (("right label", False), ("wrong label", True))
        }
        ticks = [(step / 5, f"{step / 5:.0%}") for step in range(6)]
        return Plot("Confidence in the best label", rows, least, f"review under {least:.0%}", ticks)
    scored = [(trial.score / trial.limit, trial) for trial in trials if trial.score and trial.limit]
    if not scored:
        return None
    # Folds have limits of their own, so only shares of the limit can be set side by side.
    unit = 1.0 if evaluation.folds else scored[0][1].limit or 1.0
    low, high = np.log(
        [min(min(pair[0] for pair in scored), 0.8) / 1.05, max(max(pair[0] for pair in scored), 1.25) * 1.05]
    )

    def place(share: float) -> float:
        return float((np.log(share) - low) / (high - low))

    rows = {
        name: _dots([(place(share), trial) for share, trial in scored if trial.good == good])
        for name, good in (("good parts", True), ("bad parts", False))
    }
    marks = sorted({float(f"{share * unit:.2g}") for share in np.exp(np.linspace(low, high, 9)[1:-1])})
    ticks = [(place(mark / unit), f"{mark:g}") for mark in marks]
    axis = "Score over its fold's limit" if evaluation.folds else "Score"
    return Plot(f"{axis} (logarithmic)", rows, place(1), f"limit {unit:.3g}", ticks)


def _dots(placed: Sequence[tuple[float, Trial]]) -> list[Dot]:
    heights = np.random.default_rng(0).random(len(placed))
    return [Dot(x, float(y), trial) for (x, trial), y in zip(placed, heights, strict=True)]
