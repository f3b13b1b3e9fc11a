"""Moves that change a pattern little: along an arc, a stripe or a thread."""

from dataclasses import dataclass

import numpy as np

from partsight.sense.pattern.cells import Cells
from partsight.sense.pattern.poses import SAME_POSE, PoseMetric, compose, continued, inverse
from partsight.sense.pattern.symmetry import ALIKE
from partsight.sense.pattern.voting import VotingTemplates

_SLIDE = 3  # pixels of the cells' level
_UNCHANGED = 0.97
_FAINT_DIFFERENCE = 0.45
_MOSTLY_ALIKE = 0.35
_DECIDING_MARGIN = 0.22
_LEAST_SCORE = 0.4
_AMPLE_CELLS = 80
_AMPLE_SIZE = 80  # pixels
_LOOKALIKE_SCORE = 0.35
_MOST_LOOKALIKES = 8
_SLID_LOOKALIKE = 16  # pixels of the scoring level
_UNMOVED = np.array([0j, 1])


@dataclass(frozen=True)
class SelfSimilarity:
    """The wrong poses that resemble the right one, and how to tell them from it."""

    ambiguous: bool  # a pose that is no symmetric turn looks much like the right one
    runs_on: bool  # and such poses lead away, as along an arc, and do not just turn the part where it lies
    from_lookalikes: np.ndarray  # the moves from each mistaken pose to the right one
    valley: np.ndarray  # stops along the path on which the pattern changes least
    deciding_cells: Cells  # the cells that tell those poses apart
    least_deciding: float  # what those cells must score to rule them out
    favour_best: bool

    def evidence(self, pyramid: list[np.ndarray], poses: np.ndarray) -> np.ndarray:
        return self.deciding_cells.evidence(self.deciding_cells.fit(pyramid, poses)[1], self.favour_best)


def find_lookalikes(
    pyramid: list[np.ndarray], home: np.ndarray, templates: VotingTemplates, levels: list[Cells]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the moves from `home` after which the taught image still fits, best first, and their scores."""
    poses = templates.propose(pyramid, 4, sectors=24)
    for cells in levels:
        if cells is levels[-1]:
            # Votes have no peak along a ridge, so poses slid along the plainest way are added.
            slid = continued(_weakest_motion(cells), _SLID_LOOKALIKE, 6)[[0, 1, -2, -1]]
            poses = np.vstack([poses, compose(home, slid)])
        poses, correlations = cells.fit(pyramid, poses, 6)
        scores = correlations @ cells.weights
        poses, scores = poses[scores > _LOOKALIKE_SCORE], scores[scores > _LOOKALIKE_SCORE]
    order = np.argsort(-scores, kind="stable")
    return poses[order] - [home[0], 0], scores[order]


def study_self_similarity(
    pyramid: list[np.ndarray],
    home: np.ndarray,
    lookalikes: np.ndarray,
    scores: np.ndarray,
    levels: list[Cells],
    detail: Cells,
    metric: PoseMetric,
    size: float,
) -> SelfSimilarity:
    """Study the `lookalikes` that the pattern's symmetry does not explain."""
    whole = levels[-1]
    same = SAME_POSE * 2**whole.level
    others = (
        metric.distinct(lookalikes, same)
        & (metric.apart(lookalikes, _UNMOVED) > same)
        & metric.overlaps(lookalikes, _UNMOVED)
    )
    lookalikes, scores = lookalikes[others][:_MOST_LOOKALIKES], scores[others][:_MOST_LOOKALIKES]
    # Along stripes, a cover's edge can hold the fit a few pixels from the truth.
    slips = continued(_weakest_motion(whole), _SLID_LOOKALIKE / 3, 4)
    slips = slips[whole.score(pyramid, compose(home, slips)) > _LOOKALIKE_SCORE]
    if ambiguous := bool(len(lookalikes) and scores[0] >= ALIKE):
        deciding, least_deciding = _deciding_cells(detail, pyramid, home, lookalikes[scores >= ALIKE])
        move, reach, steps = lookalikes[0], 5.0, 256
    else:
        deciding, least_deciding = whole, -1.0
        move, reach, steps = _weakest_motion(levels[-2:][0]), 1.2, 128
    valley = continued(move, reach * size / (abs(move[0]) + metric.radius * abs(move[1] - 1)), steps)
    from_lookalikes = np.vstack([inverse(lookalikes), slips])
    runs_on = ambiguous and not metric.overlaps(valley, _UNMOVED).all()
    favour_best = ambiguous and deciding is detail
    return SelfSimilarity(ambiguous, runs_on, from_lookalikes, valley, deciding, least_deciding, favour_best)


def _weakest_motion(cells: Cells) -> np.ndarray:
    """Return the small rigid move that the cells notice least."""
    rigid = np.ix_(*[np.array([0, 1, 3])] * 2)
    dx, dy, spin = np.linalg.eigh(np.tensordot(cells.weights, cells.curvature, 1)[rigid])[1][:, 0].tolist()
    return np.array([complex(dx, dy) * 2**cells.level, np.exp(1j * spin / cells.radius)])


def slides_freely(cells: Cells, pyramid: list[np.ndarray], home: np.ndarray) -> bool:
    """Return whether some shift leaves the pattern unchanged, as along parallel edges."""
    shifts = _SLIDE * 2**cells.level * np.exp(2j * np.pi * np.arange(90) / 90)
    correlations = cells.fit(pyramid, home + shifts[:, None] * [1, 0])[1]
    # Of opposite shifts, one keeps a cell at the image's rim inside it.
    return bool((np.maximum(correlations[:45], correlations[45:]) @ cells.weights).max() > _UNCHANGED)


def least_score(
    cells: Cells, pyramid: list[np.ndarray], home: np.ndarray, size: float, is_round: bool
) -> float:
    """Return a limit above chance, which scores more on few cells, a small box or a plain edge."""
    scarcity = max(_AMPLE_CELLS * float(np.square(cells.weights).sum()), 1.0)
    # Slid a little, the pattern shows what its edges would score without the feature that fixes them.
    ends = compose(home, continued(_weakest_motion(cells), 2 * _SLIDE, 2))
    slid = 0.0 if is_round else max(cells.support(pyramid, pose) for pose in ends)
    smallness = max(1 - size / _AMPLE_SIZE, 0.0)
    return min(_LEAST_SCORE * scarcity**0.25 + smallness * (0.2 + 0.6 * max(slid - 0.45, 0.0)), 0.85)


def _deciding_cells(
    cells: Cells, pyramid: list[np.ndarray], home: np.ndarray, lookalikes: np.ndarray
) -> tuple[Cells, float]:
    """Return the cells weighted by how they differ in `lookalikes`, and the score that rules those out."""
    correlations = cells.fit(pyramid, compose(home, np.vstack([lookalikes, inverse(lookalikes)])), 2)[1]
    # Not the mean, since some lookalikes carry a cell off the taught patch.
    usual = np.quantile(correlations, 0.75, axis=0)
    deciding = cells.subset(np.arange(len(usual)), cells.weights * (1.02 - np.clip(usual, 0, 1)))
    mistaken = float(usual @ deciding.weights)
    # Faint or widespread differences are best judged by all the cells, of which a cover hides few.
    if mistaken > _FAINT_DIFFERENCE or float((usual > 0.95) @ cells.weights) < _MOSTLY_ALIKE:
        return cells, -1.0
    return deciding, mistaken + _DECIDING_MARGIN
