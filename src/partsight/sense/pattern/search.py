"""The search of one frame for one view, from the votes to a pose at full precision."""

import math

import numpy as np

from partsight.sense.pattern.descent import OUTLINE, QUICK, THOROUGH, UTMOST, Effort, descend
from partsight.sense.pattern.disambiguation import Candidate, disambiguate
from partsight.sense.pattern.symmetry import ROUND
from partsight.sense.pattern.view import View
from partsight.sense.pattern.voting import Voters

_SAFE_MARGIN = 0.07
_BARE = 0.2  # of the pattern's contrast; a frame with less is an empty belt, and gets no second look
_MOST_HOPS = 6
_MOST_RETRY_POSITIONS = 450_000
_NUDGES = 2.5 * (np.arange(-3, 4) + 1j * np.arange(-3, 4)[:, None]).ravel()


def search(view: View, pyramid: list[np.ndarray], count: int, limit: float) -> list[Candidate]:
    """Up to `count` places, best first. A thorough search follows if a quick one leaves doubt."""
    quick, outline, fine = view.voters
    tried = _room(view, pyramid, QUICK, count)
    votes = quick.propose(pyramid, tried + THOROUGH.proposals)
    poses = _follow(view, pyramid, quick, votes[:tried], QUICK, count)
    found = _places(view, pyramid, poses, count, limit, last_try=False)
    if sum(place.clear and place.score >= limit + _SAFE_MARGIN for place in found) == count:
        return found
    if view.whole.contrast(pyramid) < _BARE * view.contrast:
        return found
    # A bold cover can push the right pose far down the list.
    hopefuls = [poses, _follow(view, pyramid, quick, votes[tried:], QUICK, count)]
    retries = [(outline, OUTLINE)]
    if pyramid[0].size / fine.shrink**2 <= _MOST_RETRY_POSITIONS:
        retries.append((fine, THOROUGH))
    for voters, usual in retries:
        effort = UTMOST if view.lookalikes.deceptive else usual
        votes = voters.propose(pyramid, _room(view, pyramid, effort, count))
        hopefuls.append(_follow(view, pyramid, voters, votes, effort, count))
    poses = np.vstack([*hopefuls, *(place.pose for place in found)])
    return _places(view, pyramid, poses, count, limit, last_try=True)


def finish(view: View, pyramid: list[np.ndarray], candidate: Candidate) -> tuple[np.ndarray, int]:
    """The pose at full precision, and the symmetry that is left open."""
    pose = candidate.pose if candidate.exact else _polish(view, pyramid, candidate.pose)
    if view.symmetry.order == 1:
        return pose, 1
    pose, left_open = view.symmetry.resolve(pyramid, pose)
    return (pose if left_open == ROUND else _polish(view, pyramid, pose)), left_open


def _polish(view: View, pyramid: list[np.ndarray], pose: np.ndarray) -> np.ndarray:
    for cells in view.fine or [view.whole]:
        pose = cells.fit(pyramid, pose[None], 8, view.scales, softness=0.02)[0][0]
    return pose


def _room(view: View, pyramid: list[np.ndarray], effort: Effort, count: int) -> int:
    crowding = int(pyramid[0].size / view.size**2 / 4)
    return effort.proposals + crowding + 16 * (count - 1)


def _follow(
    view: View, pyramid: list[np.ndarray], voters: Voters, votes: np.ndarray, effort: Effort, count: int
) -> np.ndarray:
    levels = [cells for cells in view.coarse[:-1] if cells.level <= round(math.log2(voters.shrink))]
    fitted = descend(view, pyramid, votes, [*levels, view.whole], effort, count)
    if not effort.nudged or not len(fitted):
        return fitted
    # A shadow can drag the fit off on coarse levels, so it is tried again nearby, at the taught size.
    centre, turn = fitted[0]
    nearby = np.column_stack(
        [centre + _NUDGES * 2**view.whole.level, np.full(len(_NUDGES), turn / abs(turn))]
    )
    return np.vstack([fitted, descend(view, pyramid, nearby, [view.whole] * 2, effort)])


def _places(
    view: View, pyramid: list[np.ndarray], poses: np.ndarray, count: int, limit: float, last_try: bool
) -> list[Candidate]:
    correlations, overlaps = view.whole.fit(pyramid, poses)[1], view.ruler.overlaps
    roam = count == 1 or view.lookalikes.deceptive
    unclaimed = np.ones(len(poses), bool)
    found: list[Candidate] = []
    for index in np.argsort(-view.whole.evidence(correlations), kind="stable"):
        if unclaimed[index] and len(found) < count:
            rivals = overlaps(poses, poses[index])
            promising = correlations[index] @ view.whole.weights > limit / 2
            winner = disambiguate(
                view, pyramid, poses[rivals], _MOST_HOPS if promising else 0, last_try, roam
            )
            unclaimed &= ~rivals & ~overlaps(poses, winner.pose)
            if not any(overlaps(winner.pose, other.pose) for other in found):
                found.append(winner)
    return found
