"""Which of the rival poses in one place is right, and whether it wins clearly."""

from dataclasses import dataclass

import numpy as np

from partsight.sense.pattern.descent import QUICK, THOROUGH, descend
from partsight.sense.pattern.model import PatternModel
from partsight.sense.pattern.poses import SAME_POSE, compose

_CLEAR_LEAD = 0.1
_SWEPT_LEAD = 0.25
_GRAIN_RATIO = 2.0  # how many times better than in any other pose the grain must agree
_LEAST_GRAIN = 0.12  # mean squared correlation; chance reaches about 0.07
_BROAD_CREDIT = 0.12
_BROAD_RATIO = 1.5
_OWN_SHARE = 0.8


@dataclass(frozen=True)
class Candidate:
    """The best pose in one place of the frame."""

    pose: np.ndarray
    score: float
    clear: bool  # whether it beats every other pose in the same place, symmetric turns aside
    exact: bool = False  # fitted by the grain; a further fit to the edges could only slide it along them


def disambiguate(
    model: PatternModel, pyramid: list[np.ndarray], poses: np.ndarray, hops: int, last_try: bool, crowd: bool
) -> Candidate:
    """Suppose the best pose is one of the pattern's lookalikes, and try where the truth would then be.

    In a `crowd`, the winner stays in this place, and a pose that belongs to another part is no rival.
    """
    similarity = model.similarity
    thorough = last_try or similarity.ambiguous
    levels = model.coarse[-2:] + (
        [] if similarity.deciding_cells is model.whole else [similarity.deciding_cells]
    )
    evidence = similarity.evidence(pyramid, poses)
    for hop in range(hops):
        moves = (
            np.vstack([similarity.from_lookalikes, similarity.valley])
            if thorough and not hop
            else similarity.from_lookalikes
        )
        if not len(moves):
            break
        leader = evidence.argmax()
        tried = descend(
            model, pyramid, compose(poses[leader], moves), levels, THOROUGH if thorough else QUICK
        )
        tried = (
            tried if similarity.runs_on or not crowd else tried[model.metric.overlaps(tried, poses[leader])]
        )
        poses = np.concatenate([poses, tried])
        evidence = np.concatenate([evidence, similarity.evidence(pyramid, tried)])
        if evidence.max() < evidence[leader] + 0.02:
            break
    winner = _winner(model, pyramid, poses, evidence, swept=False, crowd=crowd)
    if winner.clear or not (similarity.ambiguous and hops and last_try):
        return winner
    swept, stops = _sweep_valley(model, pyramid, winner.pose)
    poses, evidence = (
        np.vstack([poses, swept]),
        np.concatenate([evidence, similarity.evidence(pyramid, swept)]),
    )
    winner = _winner(model, pyramid, poses, evidence, swept=True, crowd=crowd)
    if winner.clear or not model.grain:
        return winner
    return _by_grain(model, pyramid, np.vstack([poses, stops, _voted_stops(model, pyramid)])) or winner


def is_own_part(
    model: PatternModel, pyramid: list[np.ndarray], pose: np.ndarray, parts: np.ndarray, limit: float
) -> bool:
    """Return whether a pose reaches the limit by edges that the other `parts` do not explain.

    If it lies on one of them, it must also owe most of its score to those edges.
    """
    explained = model.explained(model.whole, pose[None], parts)[0]
    own = model.whole.support(pyramid, pose, model.is_round, explained)
    if own < limit or not model.metric.overlaps(parts, pose).any():
        return own >= limit
    return own >= _OWN_SHARE * model.whole.support(pyramid, pose, model.is_round)


def _winner(
    model: PatternModel,
    pyramid: list[np.ndarray],
    poses: np.ndarray,
    evidence: np.ndarray,
    swept: bool,
    crowd: bool,
) -> Candidate:
    similarity, best = model.similarity, poses[evidence.argmax()]
    rivals = model.metric.apart(poses, best) > 1.5 * model.same_pose
    # A fit further off is another copy, unless the pattern is known to run on.
    roams = similarity.runs_on if crowd else similarity.ambiguous
    rivals &= roams | model.metric.overlaps(poses, best)
    score = model.whole.support(pyramid, best, model.is_round)
    close = rivals & (evidence >= evidence.max() - (2 * _SWEPT_LEAD if swept else _CLEAR_LEAD))
    if not roams and score >= model.min_score:
        for index in np.flatnonzero(close)[np.argsort(-evidence[close])]:
            if not (
                (not similarity.ambiguous and _loses_in_outline(model, pyramid, poses[index], best))
                or (crowd and is_own_part(model, pyramid, poses[index], best[None], model.min_score))
            ):
                break
            rivals[index] = False
    lead = evidence.max() - evidence[rivals].max(initial=0)
    told = (
        not similarity.ambiguous
        or similarity.deciding_cells.score(pyramid, best[None])[0] > similarity.least_deciding
    )
    # The best of hundreds of stops leads a little by chance; a wide lead needs no deciding cells.
    clear = bool(lead > (_SWEPT_LEAD if told else 2 * _SWEPT_LEAD) if swept else told and lead > _CLEAR_LEAD)
    if clear and not similarity.ambiguous and model.whole.level:
        # A tilted piece still agrees in its broad shape. Only on a small box does chance do that too.
        broad = model.coarse[-2:][0].support(pyramid, best, model.is_round)
        score = float(np.clip(broad, score, score + _BROAD_CREDIT))
    return Candidate(best, score, clear)


def _loses_in_outline(
    model: PatternModel, pyramid: list[np.ndarray], rival: np.ndarray, best: np.ndarray
) -> bool:
    """Return whether a rival that ties in its detail is under the limit, and far behind in broad shape.

    A piece of another batch differs in its detail, so a few crisp edges in a wrong pose can tie with it.
    """
    if not model.whole.level or model.whole.support(pyramid, rival, model.is_round) >= model.min_score:
        return False
    broad = model.coarse[-2:][0]
    theirs, ours = broad.evidence(broad.fit(pyramid, np.array([rival, best]))[1])
    return bool(ours > _BROAD_RATIO * theirs)


def _sweep_valley(
    model: PatternModel, pyramid: list[np.ndarray], pose: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Show the fine cells every stop along the valley, because a cover misleads the coarse levels.

    Returns the best poses, and all the stops.
    """
    similarity, valley = model.similarity, model.similarity.valley
    # The stop that fits best at a glance shows where the valley really runs.
    for stops, levels in (
        (valley[::4], model.coarse),
        (valley[::8], model.coarse),
        (valley, model.coarse[-2:]),
    ):
        poses = compose(pose, stops)
        for cells in levels:
            poses, correlations = cells.fit(pyramid, poses, 4, model.scales, 0.03)
        pose = poses[model.whole.evidence(correlations).argmax()]
    poses = stops = np.vstack(
        [poses, model.whole.fit(pyramid, compose(pose, valley), 3, model.scales, 0.03)[0]]
    )
    for steps, room in ((2, THOROUGH.proposals), (12, THOROUGH.finalists)):
        poses, correlations = similarity.deciding_cells.fit(pyramid, poses, steps, model.scales, 0.03)
        poses = poses[
            np.argsort(
                -similarity.deciding_cells.evidence(correlations, similarity.favour_best), kind="stable"
            )
        ]
        poses = poses[model.metric.distinct(poses, SAME_POSE / 2)][:room]
    return poses, stops


def _voted_stops(model: PatternModel, pyramid: list[np.ndarray]) -> np.ndarray:
    """Return stops around the best votes at every angle, since a long valley strays from its ideal path."""
    poses, valley = model.templates[0].propose(pyramid, 2, sectors=24), model.similarity.valley
    for cells in model.coarse:
        poses = cells.fit(pyramid, poses, 4, model.scales, 0.03)[0]
    middle = len(valley) // 2
    poses = compose(poses[:, None], valley[middle - 4 : middle + 4]).reshape(-1, 2)
    return model.whole.fit(pyramid, poses, 2, model.scales, 0.03)[0]


def _by_grain(model: PatternModel, pyramid: list[np.ndarray], poses: np.ndarray) -> Candidate | None:
    """Return the pose that the faint marks along the edges single out, if there is one."""
    for cells, steps in ((model.grain[0], 3), (model.grain[-1], 8)):
        poses, correlations = cells.fit(pyramid, poses, steps, model.scales)
        agreement = np.maximum(correlations, 0) ** 2 @ cells.weights
        order = np.argsort(-agreement, kind="stable")
        order = order[model.metric.distinct(poses[order], SAME_POSE / 2)][: THOROUGH.proposals]
        poses, agreement = poses[order], agreement[order]
    rivals = model.metric.apart(poses, poses[0]) > 1.5 * model.same_pose
    if agreement[0] < max(_GRAIN_RATIO * agreement[rivals].max(initial=0), _LEAST_GRAIN):
        return None
    return Candidate(poses[0], model.whole.support(pyramid, poses[0], model.is_round), clear=True, exact=True)
