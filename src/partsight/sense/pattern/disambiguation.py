"""Which of the rival poses in one place is right, and whether it wins clearly."""

from dataclasses import dataclass

import numpy as np

from partsight.sense.pattern.descent import QUICK, THOROUGH, descend
from partsight.sense.pattern.poses import SAME_POSE, compose
from partsight.sense.pattern.view import View

_CLEAR_LEAD = 0.1
_SWEPT_LEAD = 0.25
_GRAIN_RATIO = 2.0  # how many times better than in any other pose the grain must agree
_LEAST_GRAIN = 0.12  # mean squared correlation; chance reaches about 0.07
_BROAD_CREDIT = 0.12


@dataclass(frozen=True)
class Candidate:
    pose: np.ndarray
    score: float
    clear: bool  # whether it beats every other pose in the same place, symmetric turns aside
    exact: bool = False  # fitted by the grain; a further fit to the edges could only slide it along them


def disambiguate(
    view: View, pyramid: list[np.ndarray], poses: np.ndarray, hops: int, last_try: bool, roam: bool
) -> Candidate:
    """Suppose the best pose is one of the pattern's lookalikes, and try where the truth would then be."""
    known = view.lookalikes
    thorough = last_try or known.deceptive
    levels = view.coarse[-2:] + ([] if known.judge is view.whole else [known.judge])
    evidence = known.evidence(pyramid, poses)
    for hop in range(hops):
        moves = np.vstack([known.from_twins, known.valley]) if thorough and not hop else known.from_twins
        if not len(moves):
            break
        leader = evidence.argmax()
        tried = descend(view, pyramid, compose(poses[leader], moves), levels, THOROUGH if thorough else QUICK)
        tried = tried if roam else tried[view.ruler.overlaps(tried, poses[leader])]
        poses = np.concatenate([poses, tried])
        evidence = np.concatenate([evidence, known.evidence(pyramid, tried)])
        if evidence.max() < evidence[leader] + 0.02:
            break
    winner = _winner(view, pyramid, poses, evidence, swept=False)
    if winner.clear or not (known.deceptive and hops and last_try):
        return winner
    swept, stops = _sweep_valley(view, pyramid, winner.pose)
    poses, evidence = np.vstack([poses, swept]), np.concatenate([evidence, known.evidence(pyramid, swept)])
    winner = _winner(view, pyramid, poses, evidence, swept=True)
    if winner.clear or not view.grain:
        return winner
    return _by_grain(view, pyramid, np.vstack([poses, stops, _voted_stops(view, pyramid)])) or winner


def _winner(
    view: View, pyramid: list[np.ndarray], poses: np.ndarray, evidence: np.ndarray, swept: bool
) -> Candidate:
    known, best = view.lookalikes, poses[evidence.argmax()]
    rivals = view.ruler.apart(poses, best) > 1.5 * view.same_pose
    # A fit further off is another copy, unless the pattern is known to run on.
    rivals &= known.deceptive | view.ruler.overlaps(poses, best)
    score = view.whole.support(pyramid, best, view.is_round)
    lead = evidence.max() - evidence[rivals].max(initial=0)
    told = not known.deceptive or known.judge.score(pyramid, best[None])[0] > known.least_telling
    # The best of hundreds of stops leads a little by chance; a wide lead needs no telling cells.
    clear = bool(lead > (_SWEPT_LEAD if told else 2 * _SWEPT_LEAD) if swept else told and lead > _CLEAR_LEAD)
    if clear and not known.deceptive and view.whole.level:
        # A tilted piece still agrees in its broad shape. Only on a small box does chance do that too.
        broad = view.coarse[-2:][0].support(pyramid, best, view.is_round)
        score = float(np.clip(broad, score, score + _BROAD_CREDIT))
    return Candidate(best, score, clear)


def _sweep_valley(view: View, pyramid: list[np.ndarray], pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A cover misleads the coarse levels, so the fine cells get to see every stop along the valley.

    Returns the best poses, and all the stops.
    """
    known, valley = view.lookalikes, view.lookalikes.valley
    # The stop that fits best at a glance shows where the valley really runs.
    for stops, levels in ((valley[::4], view.coarse), (valley[::8], view.coarse), (valley, view.coarse[-2:])):
        poses = compose(pose, stops)
        for cells in levels:
            poses, correlations = cells.fit(pyramid, poses, 4, view.scales, 0.03)
        pose = poses[view.whole.evidence(correlations).argmax()]
    poses = stops = np.vstack(
        [poses, view.whole.fit(pyramid, compose(pose, valley), 3, view.scales, 0.03)[0]]
    )
    for steps, room in ((2, THOROUGH.proposals), (12, THOROUGH.finalists)):
        poses, correlations = known.judge.fit(pyramid, poses, steps, view.scales, 0.03)
        poses = poses[np.argsort(-known.judge.evidence(correlations, known.favour_best), kind="stable")]
        poses = poses[view.ruler.distinct(poses, SAME_POSE / 2)][:room]
    return poses, stops


def _voted_stops(view: View, pyramid: list[np.ndarray]) -> np.ndarray:
    """Stops around the best votes at every angle, since a long valley strays from its ideal path."""
    poses, valley = view.voters[0].propose(pyramid, 2, sectors=24), view.lookalikes.valley
    for cells in view.coarse:
        poses = cells.fit(pyramid, poses, 4, view.scales, 0.03)[0]
    middle = len(valley) // 2
    poses = compose(poses[:, None], valley[middle - 4 : middle + 4]).reshape(-1, 2)
    return view.whole.fit(pyramid, poses, 2, view.scales, 0.03)[0]


def _by_grain(view: View, pyramid: list[np.ndarray], poses: np.ndarray) -> Candidate | None:
    """The pose that the faint marks along the edges single out, if there is one."""
    for cells, steps in ((view.grain[0], 3), (view.grain[-1], 8)):
        poses, correlations = cells.fit(pyramid, poses, steps, view.scales)
        agreement = np.maximum(correlations, 0) ** 2 @ cells.weights
        order = np.argsort(-agreement, kind="stable")
        order = order[view.ruler.distinct(poses[order], SAME_POSE / 2)][: THOROUGH.proposals]
        poses, agreement = poses[order], agreement[order]
    rivals = view.ruler.apart(poses, poses[0]) > 1.5 * view.same_pose
    if agreement[0] < max(_GRAIN_RATIO * agreement[rivals].max(initial=0), _LEAST_GRAIN):
        return None
    return Candidate(poses[0], view.whole.support(pyramid, poses[0], view.is_round), clear=True, exact=True)
