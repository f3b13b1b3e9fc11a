"""The defects task on every public defect set: its accuracy, and what each of its scorers is worth.

PARTSIGHT_DATA=... python -m benchmarks.defects.accuracy accuracy|ablation good|few|all
PARTSIGHT_DATA=... python -m benchmarks.defects.accuracy strangers
"""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.jobs.classes import defect_figures, row, taught
from benchmarks.real_images import defect_sets, drawn, labelled
from partsight import read_image
from partsight.evaluation.metrics import auroc
from partsight.images import without_idle_colour
from partsight.jobs.lessons import Item
from partsight.learn.patches.config import CONFIG
from partsight.tasks.defects.scorers import Values
from partsight.tasks.defects.scoring import Detector

PROTOCOLS = {"good": (16, 0), "few": (16, 5), "all": (None, None)}  # good and bad examples
FIGURES = ("AUROC", "false rejects %", "escapes %")


def teaching_sets(options: argparse.Namespace) -> Iterator[tuple[str, list[Item]]]:
    good, bad = PROTOCOLS[options.protocol]
    for name in options.sets or defect_sets():
        items = sorted(drawn(name, good, bad, options.draw), key=lambda item: (item.label, item.image))
        if bad == 0 or any(item.label != "good" for item in items):
            yield name, items


def accuracy(options: argparse.Namespace) -> None:
    row("set", *FIGURES)
    found = []
    for name, items in teaching_sets(options):
        with taught(items, preset=options.preset) as job:
            found.append(defect_figures(job, name))
        row(name, *found[-1])
    row("mean", *np.mean(found, axis=0))


def ablation(options: argparse.Namespace) -> None:
    """Switch each scorer off in turn. The weights and the limit are fitted again without it."""
    found: dict[str, list[list[float]]] = {"none": [], **{scorer.name: [] for scorer in CONFIG.scorers}}
    for name, items in teaching_sets(options):
        tests = labelled(name, "test")
        is_good = np.array([item.label == "good" for item in tests])
        with taught(items, preset=options.preset) as job:
            task = job.snapshot().tasks["surface"].task
            features = (task.extractor.extract(without_idle_colour(read_image(item.image))) for item in tests)
            values = [task.detector.scorers.measure(patches).values for patches in features]
            for off, figures in found.items():
                figures.append(_figures(Detector(task.model, task.settings, {off}), values, is_good))
    row("switched off", *FIGURES)
    for off, figures in found.items():
        row(off, *np.mean(figures, axis=0))


def _figures(detector: Detector, values: Sequence[Values], is_good: np.ndarray) -> list[float]:
    scores = np.array([detector.score(value) for value in values])
    good, bad = scores[is_good], scores[~is_good]
    return [
        100 * auroc(good, bad),
        100 * np.mean(good > detector.limit),
        100 * np.mean(bad <= detector.limit),
    ]


def strangers(options: argparse.Namespace) -> None:
    """Show each job good parts of all the other sets, and count those that score within its limit."""
    row("job", "other products", "within the limit")
    names = defect_sets()
    for name, items in teaching_sets(options):
        others = [item for other in names if other != name for item in drawn(other, 2)]
        with taught(items, preset=options.preset) as job:
            results = [job.inspect(item.image).tasks[0] for item in others]
        row(name, len(results), sum(result.score <= result.limit for result in results))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (accuracy, ablation, strangers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("protocol", choices=PROTOCOLS, nargs="?", default="good")
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--draw", type=int, default=0, help="which disjoint teaching set")
    parser.add_argument("--preset", choices=["default", "fast"], default="default")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
