"""An evaluation's figures in words, the same on the terminal and in the report."""

from partsight.evaluation.capability import GaugeFigures
from partsight.evaluation.metrics import Rate
from partsight.evaluation.summary import Evaluation
from partsight.evaluation.tradeoff import OperatingPoint, shortlist

Rows = dict[str, Rate | str]


def method(evaluation: Evaluation) -> str:
    """Return what was tested, and on what."""
    examiner, count, images = evaluation.examiner, len(evaluation.trials), len(evaluation.images)
    whose = f"the task {examiner.task}" if examiner.alone else "the whole job"
    if evaluation.folds:
        return f"Cross-validation of {whose} on {count} of its examples, in {evaluation.folds} folds"
    return f"Verdicts of {whose} on {f'{count} parts in ' * (count > images)}{images} labelled images"


def tradeoff_rows(evaluation: Evaluation) -> dict[str, OperatingPoint]:
    """Return the rows of the trade-off table, each by its limit as text."""
    limit = evaluation.limit
    return {
        f"{limit:.3f} (now)" if point.limit == limit else f"{point.limit}": point
        for point in (shortlist(evaluation.tradeoff, limit) if limit else [])
    }


def tradeoff_note(evaluation: Evaluation) -> str:
    """Return the warning that goes under the trade-off table."""
    scaled = "Each fold's scores are scaled to the job's limit. " if evaluation.folds else ""
    return f"{scaled}A limit that is chosen from these images has to be tested on others."


def decision(evaluation: Evaluation) -> str:
    """Return whether the job met the acceptance criterion."""
    if not evaluation.is_complete and all(check.is_met for check in evaluation.acceptance):
        return "Not accepted, since files were left out or missing"
    return "Accepted" if evaluation.is_accepted else "Not accepted"


def sections(evaluation: Evaluation) -> dict[str, Rows]:
    """Return the figures by section and by name. What does not apply is left out."""
    rates, angles, ms = evaluation.rates, evaluation.angle_errors, evaluation.ms
    landmark, study, auroc = evaluation.landmark_errors, evaluation.agreement, evaluation.auroc
    has_subclasses = any("/" in trial.truth for trial in evaluation.trials)
    found: dict[str, dict[str, Rate | str | None]] = {
        "Sorting": {
            "False accept: a bad part escaped (FN)": rates.false_accept,
            "False reject: a good part stopped (FP)": rates.false_reject,
            "True accept (TN)": rates.true_accept,
            "True reject (TP)": rates.true_reject,
            "Wrong either way": rates.error,
            "Sent to review, counted as rejected": evaluation.review,
            "AUROC": None if auroc is None else f"{auroc:.4f}",
        },
        "Labels": {
            "Best label right": evaluation.accuracy,
            "Right down to the subclass": evaluation.subclass_accuracy,
            "Right side, other label (FSC)": rates.false_subclass,
            "Wrong side, same subclass (FC)": rates.false_class if has_subclasses else None,
            "Error of the angle": f"median {angles['median']:.1f}°, mean {angles['mean']:.1f}°"
            if angles
            else None,
        },
    }
    if pixels := evaluation.pixels:
        found["Pixels"] = {
            "Pixel AUROC of the anomaly maps": f"{pixels.auroc:.4f}",
            "IoU of the outlines and the masks": f"{pixels.iou:.4f}",
            "Images counted: good, or with masks": str(pixels.images),
        }
    for task, checks in evaluation.gauges.items():
        found |= {f"Check {check} of {task}": _gauge_rows(figures) for check, figures in checks.items()}
    if landmark:
        found["Landmark"] = {
            "Missed (A)": landmark.missed,
            "Falsely seen (B)": landmark.falsely_seen,
            "Seen at the wrong angle (C)": landmark.seen_at_wrong_angle,
            "Absent, at the wrong angle (D)": landmark.absent_at_wrong_angle,
        }
    if study:
        found["Attribute agreement study"] = {
            "Effectiveness: parts right every time": study.effectiveness,
            "Repeatability: parts judged alike every time": study.repeatability,
            "Miss rate": study.miss_rate,
            "False alarm rate": study.false_alarm_rate,
            "Kappa against the reference": "needs good and bad parts"
            if study.kappa is None
            else f"{study.kappa:.3f}",
        }
    found["Time and memory"] = {
        "Inspecting an image": "median {median:.1f} ms, 95% within {p95:.1f}, longest {longest:.1f}".format(
            **ms
        ),
        "Teaching an example": f"{evaluation.teaching_ms:.0f} ms" if evaluation.teaching_ms else None,
        "Learned state in memory": f"{evaluation.learned_bytes / 1e6:.1f} MB",
    }
    return {title: {name: value for name, value in rows.items() if value} for title, rows in found.items()}


def _gauge_rows(figures: GaugeFigures) -> dict[str, Rate | str | None]:
    def shown(value: float | None, form: str, unit: str = f" {figures.unit}") -> str | None:
        return None if value is None else f"{value:{form}}{unit}"

    limits = "none yet" if figures.low is None else f"{figures.low:.3f} to {shown(figures.high, '.3f')}"
    return {
        "Limits": limits,
        "Good parts that gave a value": f"{figures.measured} of {figures.measured + figures.missing}",
        "Mean": shown(figures.mean, ".3f"),
        "Standard deviation": shown(figures.deviation, ".4f"),
        "Cp": shown(figures.cp, ".2f", ""),
        "Cpk": shown(figures.cpk, ".2f", ""),
        "Standard deviation of repeats": shown(figures.repeat_deviation, ".4f"),
        "Repeatability: 6 of those over the tolerance": shown(figures.repeatability, ".1%", ""),
    }
