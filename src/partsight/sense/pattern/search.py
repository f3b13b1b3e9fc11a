"""The search of one frame for one part, from the votes to a pose at full precision."""

import math

import cv2
import numpy as np

from partsight.sense.pattern.descent import OUTLINE, QUICK, THOROUGH, UTMOST, Effort, descend
from partsight.sense.pattern.disambiguation import Candidate, disambiguate
from partsight.sense.pattern.model import PatternModel
from partsight.sense.pattern.poses import NO_POSES
from partsight.sense.pattern.symmetry import ROUND
from partsight.sense.pattern.voting import VotingTemplates

_SAFE_MARGIN = 0.07
_BARE = 0.2  # of the pattern's contrast; a frame with less is an empty belt, and gets no second look
_MOST_HOPS = 6
_MOST_RETRY_POSITIONS = 450_000
_VOTES_A_PART = 8  # the high votes that lie on or beside a part that is found already
_NUDGES = 2.5 * (np.arange(-3, 4) + 1j * np.arange(-3, 4)[:, None]).ravel()


class Search:
    """The steps of searching one frame. Each vote is taken once, when it is first needed."""

    def __init__(
        self, model: PatternModel, pyramid: list[np.ndarray], limit: float, crowd: bool = False
    ) -> None:
        self.model, self.pyramid, self.limit, self._crowd = model, pyramid, limit, crowd
        self.votes = model.templates[0].propose(pyramid)
        self._retry_votes: dict[int, np.ndarray] = {}

    def best(self) -> Candidate | None:
        """Return the best place. A thorough search follows if a quick one leaves doubt."""
        tried = self.room(QUICK)
        poses = self.follow(self.votes[:tried], QUICK)
        place = self.settle(poses, last_try=False)
        if self.is_safe(place) or self.is_bare():
            return place
        # A bold cover can push the right pose far down the list.
        further = self.follow(self.votes[tried : tried + THOROUGH.proposals], QUICK)
        return self.settle(np.vstack([poses, further, self.retry(), place.pose if place else NO_POSES]), True)

    def is_safe(self, place: Candidate | None) -> bool:
        return bool(place and place.clear and place.score >= self.limit + _SAFE_MARGIN)

    def is_bare(self, parts: np.ndarray = NO_POSES) -> bool:
        """Return whether the frame, apart from these parts, has too little contrast to show the pattern."""
        model, step = self.model, 2**self.model.whole.level
        outside = np.ones(self.pyramid[model.whole.level].shape, np.uint8)
        for centre, turn in parts:
            corners = np.rint((centre + turn * model.hull)[:, None].view(float) / step).astype(np.int32)
            cv2.fillConvexPoly(outside, corners, 0)
        return (
            model.whole.contrast(self.pyramid, cv2.erode(outside, np.ones((7, 7)))) < _BARE * model.contrast
        )

    def room(self, effort: Effort, parts: np.ndarray = NO_POSES) -> int:
        """Return how many votes to follow: more in a large frame, where chance has more tries."""
        return (
            effort.proposals + int(self.pyramid[0].size / self.model.size**2 / 4) + _VOTES_A_PART * len(parts)
        )

    def retry(self, parts: np.ndarray = NO_POSES) -> np.ndarray:
        """Return the finalists of a vote that favours the outline, and of one for fine texture."""
        model, finalists = self.model, []
        for index, usual in ((1, OUTLINE), (2, THOROUGH)):
            templates, effort = model.templates[index], UTMOST if model.similarity.ambiguous else usual
            if usual is OUTLINE or self.pyramid[0].size / templates.shrink**2 <= _MOST_RETRY_POSITIONS:
                if index not in self._retry_votes:
                    screened = usual is THOROUGH and not model.similarity.ambiguous
                    self._retry_votes[index] = templates.propose(self.pyramid, screened=screened)
                votes = self._retry_votes[index][: self.room(effort, parts)]
                finalists.append(self.follow(votes, effort, parts, templates))
        return np.vstack(finalists)

    def follow(
        self,
        votes: np.ndarray,
        effort: Effort,
        parts: np.ndarray = NO_POSES,
        templates: VotingTemplates | None = None,
    ) -> np.ndarray:
        """Return the best poses that the votes lead to, apart from the `parts` found so far."""
        model, whole = self.model, self.model.whole
        coarsest = round(math.log2((templates or model.templates[0]).shrink))
        levels = [cells for cells in model.coarse[:-1] if cells.level <= coarsest]
        fitted = descend(model, self.pyramid, votes, [*levels, whole], effort, parts)
        if not effort.nudged or not len(fitted):
            return fitted
        # A shadow can drag the fit off on coarse levels, so it is tried again nearby, at the taught size.
        centre, turn = fitted[0]
        nearby = np.column_stack([centre + _NUDGES * 2**whole.level, np.full(len(_NUDGES), turn / abs(turn))])
        return np.vstack([fitted, descend(model, self.pyramid, nearby, [model.sparse, whole], effort, parts)])

    def settle(self, poses: np.ndarray, last_try: bool) -> Candidate | None:
        """Return the winner in the place of the best of these poses."""
        if not len(poses):
            return None
        model, correlations = self.model, self.model.whole.fit(self.pyramid, poses)[1]
        leader = int(model.whole.evidence(correlations).argmax())
        hops = _MOST_HOPS if correlations[leader] @ model.whole.weights > self.limit / 2 else 0
        rivals = poses[model.metric.overlaps(poses, poses[leader])]
        return disambiguate(model, self.pyramid, rivals, hops, last_try, self._crowd)


def finish(model: PatternModel, pyramid: list[np.ndarray], candidate: Candidate) -> tuple[np.ndarray, int]:
    """Return the pose at full precision, and the symmetry that is left open."""
    pose = candidate.pose if candidate.exact else _polish(model, pyramid, candidate.pose)
    if model.symmetry.order == 1:
        return pose, 1
    pose, left_open = model.symmetry.resolve(pyramid, pose)
    return (pose if left_open == ROUND else _polish(model, pyramid, pose)), left_open


def _polish(model: PatternModel, pyramid: list[np.ndarray], pose: np.ndarray) -> np.ndarray:
    for cells in model.fine or [model.whole]:
        pose = cells.fit(pyramid, pose[None], 8, model.scales, softness=0.02)[0][0]
    return pose
