"""One appearance of the pattern, and the coarse-to-fine search for it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from partsight.sense.pattern.burn import burn_level
from partsight.sense.pattern.cells import Cells, build_pyramid, cut_cells, cut_grain
from partsight.sense.pattern.lookalikes import (
    continued,
    inverse,
    least_score,
    slides_freely,
    telling_cells,
    weakest_motion,
)
from partsight.sense.pattern.mirror import study_mirror
from partsight.sense.pattern.symmetry import ALIKE, ROUND, Symmetry, compose, find_symmetry
from partsight.sense.pattern.voting import Voters, choose_voters

# The pattern's size in pixels at each vote, and whether contrast is evened. The first is the quick one.
_VOTES = ((20, True), (20, False), (34, True))
_SCORING_SIZE = 56  # the pattern is scored on the smallest level where it spans this many pixels
_SAFE_MARGIN = 0.07
_CLEAR_LEAD = 0.1
_SWEPT_LEAD = 0.25
_GRAIN_RATIO = 2.0  # how many times better than in any other pose the grain must agree
_LEAST_GRAIN = 0.12  # mean squared correlation; chance reaches about 0.07
_BROAD_CREDIT = 0.12
_BARE = 0.2  # of the pattern's contrast; a frame with less is an empty belt, and gets no second look
_SAME_POSE = 2.0  # pixels of the level at hand
_OVERLAP = 1.6  # in deviations of the mask, which is a little under half a side of a box
_TWIN_SCORE = 0.35
_MOST_TWINS = 8
_SLID_TWIN = 16  # pixels of the scoring level
_MOST_HOPS = 6
_MOST_RETRY_POSITIONS = 450_000
_NUDGES = 2.5 * (np.arange(-3, 4) + 1j * np.arange(-3, 4)[:, None]).ravel()
_UNMOVED = np.array([0j, 1])


@dataclass(frozen=True)
class _Effort:
    proposals: int
    finalists: int
    steps: int
    cut: float  # poses with less than this share of the leader's evidence are dropped
    nudged: bool = False


_QUICK = _Effort(proposals=40, finalists=4, steps=2, cut=0.5)
_OUTLINE = _Effort(proposals=12, finalists=4, steps=3, cut=0.3, nudged=True)
_THOROUGH = _Effort(proposals=64, finalists=10, steps=3, cut=0.3)
_UTMOST = replace(_THOROUGH, nudged=True)


@dataclass(frozen=True)
class Candidate:
    pose: np.ndarray
    score: float
    clear: bool  # whether it beats every other pose in the same place, symmetric turns aside
    exact: bool = False  # fitted by the grain; a further fit to the edges could only slide it along them


class View:
    def __init__(
        self, patch: np.ndarray, mask: np.ndarray, centre: complex, noise: float, scale_range: float
    ) -> None:
        self._lesson = (patch, mask, centre, noise, scale_range)
        self.size = math.sqrt(np.count_nonzero(mask))
        self._inverse_spread = np.linalg.inv(np.cov(np.nonzero(mask.T)) + np.eye(2))
        shrinks = [max(self.size / size, 1.0) for size, _ in _VOTES]
        self.depth = round(math.log2(shrinks[0]))
        # A little beyond the range, so that a part at its very end is still fitted freely.
        self._scales = (1 - 1.3 * scale_range, 1 + 1.3 * scale_range)
        pyramid, home = build_pyramid(patch, self.depth), np.array([centre, 1])
        cuts = [cut_cells(pyramid, mask, centre, level, noise) for level in range(self.depth, -1, -1)]
        scoring_level = int(math.log2(max(self.size / _SCORING_SIZE, 1)))
        self._coarse = [cells for cells in cuts if cells and cells.level >= scoring_level]
        self._fine = [cells for cells in cuts if cells and cells.level < scoring_level]
        if not self._coarse or self._coarse[-1].level != scoring_level:
            raise ValueError("the box shows nothing to locate by: draw it around edges, holes or marks")
        self._whole = self._coarse[-1]
        self._detail = self._fine[0] if self._fine else self._whole
        if slides_freely(self._whole, pyramid, home):
            raise ValueError(
                "the box shows only parallel edges, and could slide along them: include a corner or a mark"
            )
        self._radius = self._whole.radius * 2**scoring_level
        self._voters = [
            choose_voters(pyramid, mask, centre, shrink, evened, self._radius, scale_range)
            for shrink, (_, evened) in zip(shrinks, _VOTES, strict=True)
        ]
        self.symmetry = Symmetry()
        self._study_lookalikes(pyramid, home)
        levels = (self._whole.level, self._detail.level) if self.deceptive else ()
        self._grain = [cells for level in levels if (cells := cut_grain(pyramid, mask, centre, level))]
        self._contrast = self._whole.contrast(pyramid, mask)
        self.mirror = study_mirror(patch, mask, centre, noise, self._voters[0], self._coarse)
        self.min_score = least_score(self._whole, pyramid, home, self.size, self.symmetry.order == ROUND)

    def search(self, pyramid: list[np.ndarray], count: int, limit: float) -> list[Candidate]:
        """Up to `count` places, best first. A thorough search follows if a quick one leaves doubt."""
        quick, outline, fine = self._voters
        votes = quick.propose(pyramid, (tried := self._room(pyramid, _QUICK, count)) + _THOROUGH.proposals)
        poses = self._follow(pyramid, quick, votes[:tried], _QUICK, count)
        found = self._places(pyramid, poses, count, limit, last_try=False)
        if sum(place.clear and place.score >= limit + _SAFE_MARGIN for place in found) == count:
            return found
        if self._whole.contrast(pyramid) < _BARE * self._contrast:
            return found
        # A bold cover can push the right pose far down the list.
        poses = np.vstack([poses, self._follow(pyramid, quick, votes[tried:], _QUICK, count)])
        efforts = (_UTMOST, _UTMOST) if self.deceptive else (_OUTLINE, _THOROUGH)
        poses = np.vstack([poses, self._propose(pyramid, outline, efforts[0], count)])
        if pyramid[0].size / fine.shrink**2 <= _MOST_RETRY_POSITIONS:
            poses = np.vstack([poses, self._propose(pyramid, fine, efforts[1], count)])
        poses = np.vstack([poses, *(place.pose for place in found)])
        return self._places(pyramid, poses, count, limit, last_try=True)

    def through_burn(
        self, pyramid: list[np.ndarray], candidate: Candidate, count: int, limit: float
    ) -> tuple[Candidate, "View"]:
        """A second opinion on a low score, from the pattern burnt out as far as the frame is there."""
        patch, mask, centre, noise, scale_range = self._lesson
        if candidate.score >= limit or not candidate.clear:
            return candidate, self
        level = burn_level(build_pyramid(patch, 0)[0], mask, centre, pyramid[0], candidate.pose)
        if level is None:
            return candidate, self
        try:
            burnt = View(np.minimum(patch, level), mask, centre, noise, scale_range)
        except ValueError:
            return candidate, self
        if (burnt.deceptive and not self.deceptive) or burnt.symmetry.order != self.symmetry.order:
            return candidate, self
        # Less is left to go by, so chance scores higher.
        handicap = max(burnt.min_score - self.min_score, 0.0)
        for other in burnt.search(pyramid, count, limit + handicap):
            same = self._apart(other.pose, candidate.pose) < _SAME_POSE * 2**self._whole.level
            if same and other.clear and other.score - handicap >= limit:
                return replace(other, score=other.score - handicap), burnt
        return candidate, self

    def finish(self, pyramid: list[np.ndarray], candidate: Candidate) -> tuple[np.ndarray, int]:
        """The pose at full precision, and the symmetry that is left open."""
        pose = candidate.pose if candidate.exact else self._polish(pyramid, candidate.pose)
        if self.symmetry.order == 1:
            return pose, 1
        pose, left_open = self.symmetry.resolve(pyramid, pose)
        return (pose if left_open == ROUND else self._polish(pyramid, pose)), left_open

    def overlaps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether poses are rival readings of one part, rather than two parts."""
        shift = self._shift(first, second) / second[..., 1]
        pairs = np.stack([shift.real, shift.imag], axis=-1)
        return (pairs @ self._inverse_spread * pairs).sum(axis=-1) < _OVERLAP**2

    def _polish(self, pyramid: list[np.ndarray], pose: np.ndarray) -> np.ndarray:
        for cells in self._fine or [self._whole]:
            pose = cells.fit(pyramid, pose[None], 8, self._scales, softness=0.02)[0][0]
        return pose

    def _propose(self, pyramid: list[np.ndarray], voters: Voters, effort: _Effort, count: int) -> np.ndarray:
        votes = voters.propose(pyramid, self._room(pyramid, effort, count))
        return self._follow(pyramid, voters, votes, effort, count)

    def _room(self, pyramid: list[np.ndarray], effort: _Effort, count: int) -> int:
        crowding = int(pyramid[0].size / self.size**2 / 4)
        return effort.proposals + crowding + 16 * (count - 1)

    def _follow(
        self, pyramid: list[np.ndarray], voters: Voters, poses: np.ndarray, effort: _Effort, count: int
    ) -> np.ndarray:
        levels = [cells for cells in self._coarse[:-1] if cells.level <= round(math.log2(voters.shrink))]
        fitted = self._descend(pyramid, poses, [*levels, self._whole], effort, count)
        if not effort.nudged or not len(fitted):
            return fitted
        # A shadow can drag the fit off on coarse levels, so it is tried again nearby, at the taught size.
        centre, turn = fitted[0]
        nearby = np.column_stack(
            [centre + _NUDGES * 2**self._whole.level, np.full(len(_NUDGES), turn / abs(turn))]
        )
        return np.vstack([fitted, self._descend(pyramid, nearby, [self._whole] * 2, effort)])

    def _descend(
        self,
        pyramid: list[np.ndarray],
        poses: np.ndarray,
        levels: list[Cells],
        effort: _Effort,
        count: int = 1,
    ) -> np.ndarray:
        """Fit the poses on ever finer levels, with fewer on each."""
        for index, cells in enumerate(levels):
            steps = 8 if index == len(levels) - 1 else effort.steps
            softness = 0.03 if self._favour_best else 0.2
            poses, correlations = cells.fit(pyramid, poses, steps, self._scales, softness)
            evidence = cells.evidence(correlations, self._favour_best)
            # Only a single part has a leader to compare with: further copies may be much fainter.
            hopeful = np.count_nonzero(evidence >= (count == 1) * effort.cut * evidence.max(initial=0))
            poses = poses[np.argsort(-evidence, kind="stable")[:hopeful]]
            room = (effort.finalists + 2 * (count - 1)) * 4 ** max(len(levels) - index - 2, 0)
            poses = poses[self._distinct(poses, _SAME_POSE / 2 * 2**cells.level)][:room]
        return poses

    def _places(
        self, pyramid: list[np.ndarray], poses: np.ndarray, count: int, limit: float, last_try: bool
    ) -> list[Candidate]:
        correlations = self._whole.fit(pyramid, poses)[1]
        unclaimed = np.ones(len(poses), bool)
        found: list[Candidate] = []
        for index in np.argsort(-self._whole.evidence(correlations), kind="stable"):
            if unclaimed[index] and len(found) < count:
                rivals = self.overlaps(poses, poses[index])
                promising = correlations[index] @ self._whole.weights > limit / 2
                hops = _MOST_HOPS if promising else 0
                winner = self._contest(pyramid, poses[rivals], hops, last_try, count == 1 or self.deceptive)
                unclaimed &= ~rivals & ~self.overlaps(poses, winner.pose)
                if not any(self.overlaps(winner.pose, other.pose) for other in found):
                    found.append(winner)
        return found

    def _contest(
        self, pyramid: list[np.ndarray], poses: np.ndarray, hops: int, last_try: bool, roam: bool
    ) -> Candidate:
        """Suppose the best pose is one of the pattern's lookalikes, and try where the truth would then be."""
        judge, thorough = self._judge, last_try or self.deceptive
        levels = self._coarse[-2:] + ([] if judge is self._whole else [judge])
        evidence = judge.evidence(judge.fit(pyramid, poses)[1], self._favour_best)
        for hop in range(hops):
            moves = np.vstack([self._from_twins, self._valley]) if thorough and not hop else self._from_twins
            if not len(moves):
                break
            leader = evidence.argmax()
            tried = self._descend(
                pyramid, compose(poses[leader], moves), levels, _THOROUGH if thorough else _QUICK
            )
            tried = tried if roam else tried[self.overlaps(tried, poses[leader])]
            poses = np.concatenate([poses, tried])
            evidence = np.concatenate(
                [evidence, judge.evidence(judge.fit(pyramid, tried)[1], self._favour_best)]
            )
            if evidence.max() < evidence[leader] + 0.02:
                break
        winner = self._winner(pyramid, poses, evidence, swept=False)
        if winner.clear or not (self.deceptive and hops and last_try):
            return winner
        swept, stops = self._sweep_valley(pyramid, winner.pose)
        evidence = np.concatenate([evidence, judge.evidence(judge.fit(pyramid, swept)[1], self._favour_best)])
        winner = self._winner(pyramid, poses := np.vstack([poses, swept]), evidence, swept=True)
        if winner.clear or not self._grain:
            return winner
        return self._by_grain(pyramid, np.vstack([poses, stops, self._voted_stops(pyramid)])) or winner

    def _voted_stops(self, pyramid: list[np.ndarray]) -> np.ndarray:
        """Stops around the best votes at every angle, since a long valley strays from its ideal path."""
        poses = self._voters[0].propose(pyramid, 2, sectors=24)
        for cells in self._coarse:
            poses = cells.fit(pyramid, poses, 4, self._scales, 0.03)[0]
        middle = len(self._valley) // 2
        poses = compose(poses[:, None], self._valley[middle - 4 : middle + 4]).reshape(-1, 2)
        return self._whole.fit(pyramid, poses, 2, self._scales, 0.03)[0]

    def _by_grain(self, pyramid: list[np.ndarray], poses: np.ndarray) -> Candidate | None:
        """The pose that the faint marks along the edges single out, if there is one."""
        for cells, steps in ((self._grain[0], 3), (self._grain[-1], 8)):
            poses, correlations = cells.fit(pyramid, poses, steps, self._scales)
            agreement = np.maximum(correlations, 0) ** 2 @ cells.weights
            order = np.argsort(-agreement, kind="stable")
            order = order[self._distinct(poses[order], _SAME_POSE / 2)][: _THOROUGH.proposals]
            poses, agreement = poses[order], agreement[order]
        rivals = self._apart(poses, poses[0]) > 1.5 * _SAME_POSE * 2**self._whole.level
        if agreement[0] < max(_GRAIN_RATIO * agreement[rivals].max(initial=0), _LEAST_GRAIN):
            return None
        score = self._whole.support(pyramid, poses[0], self.symmetry.order == ROUND)
        return Candidate(poses[0], score, clear=True, exact=True)

    def _sweep_valley(self, pyramid: list[np.ndarray], pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A cover misleads the coarse levels, so the fine cells get to see every stop along the valley.

        Returns the best poses, and all the stops.
        """
        # The stop that fits best at a glance shows where the valley really runs.
        for stops in (self._valley[::4], self._valley[::8], self._valley):
            poses = compose(pose, stops)
            for cells in self._coarse[-2:] if stops is self._valley else self._coarse:
                poses, correlations = cells.fit(pyramid, poses, 4, self._scales, 0.03)
            pose = poses[self._whole.evidence(correlations).argmax()]
        poses = stops = np.vstack(
            [poses, self._whole.fit(pyramid, compose(pose, self._valley), 3, self._scales, 0.03)[0]]
        )
        for steps, room in ((2, _THOROUGH.proposals), (12, _THOROUGH.finalists)):
            poses, correlations = self._judge.fit(pyramid, poses, steps, self._scales, 0.03)
            poses = poses[np.argsort(-self._judge.evidence(correlations, self._favour_best), kind="stable")]
            poses = poses[self._distinct(poses, _SAME_POSE / 2)][:room]
        return poses, stops

    def _winner(
        self, pyramid: list[np.ndarray], poses: np.ndarray, evidence: np.ndarray, swept: bool
    ) -> Candidate:
        best = poses[evidence.argmax()]
        rivals = self._apart(poses, best) > 1.5 * _SAME_POSE * 2**self._whole.level
        # A fit further off is another copy, unless the pattern is known to run on.
        rivals &= self.deceptive | self.overlaps(poses, best)
        score = self._whole.support(pyramid, best, is_round := self.symmetry.order == ROUND)
        lead = evidence.max() - evidence[rivals].max(initial=0)
        told = not self.deceptive or self._judge.score(pyramid, best[None])[0] > self._least_telling
        # The best of hundreds of stops leads a little by chance; a wide lead needs no telling cells.
        clear = bool(lead > ((_SWEPT_LEAD if told else 2 * _SWEPT_LEAD) if swept else _CLEAR_LEAD))
        clear = clear and bool(told or swept)
        if clear and not self.deceptive and self._whole.level:
            # A tilted piece still agrees in its broad shape. Only on a small box does chance do that too.
            broad = self._coarse[-2:][0].support(pyramid, best, is_round)
            score = float(np.clip(broad, score, score + _BROAD_CREDIT))
        return Candidate(best, score, clear)

    def _study_lookalikes(self, pyramid: list[np.ndarray], home: np.ndarray) -> None:
        """Search the taught image itself for the poses that could be mistaken for the right one."""
        poses = self._voters[0].propose(pyramid, 4, sectors=24)
        for cells in self._coarse:
            if cells is self._whole:
                # Votes have no peak along a ridge, so poses slid along the plainest way are added.
                slid = continued(weakest_motion(cells), _SLID_TWIN, 6)[[0, 1, -2, -1]]
                poses = np.vstack([poses, compose(home, slid)])
            poses, correlations = cells.fit(pyramid, poses, 6)
            scores = correlations @ cells.weights
            poses, scores = poses[scores > _TWIN_SCORE], scores[scores > _TWIN_SCORE]
        order, same = np.argsort(-scores, kind="stable"), _SAME_POSE * 2**self._whole.level
        twins, scores = poses[order] - [home[0], 0], scores[order]
        alike = self._distinct(twins, same) & (scores >= ALIKE)
        self.symmetry = find_symmetry(pyramid, home, twins[alike], self._whole, self._detail)
        others = (
            self._distinct(twins, same)
            & (self._apart(twins, _UNMOVED) > same)
            & self.overlaps(twins, _UNMOVED)
        )
        twins, scores = twins[others][:_MOST_TWINS], scores[others]
        # Along stripes, a cover's edge can hold the fit a few pixels from the truth.
        slips = continued(weakest_motion(self._whole), _SLID_TWIN / 3, 4)
        slips = slips[self._whole.score(pyramid, compose(home, slips)) > _TWIN_SCORE]
        self._from_twins = np.vstack([inverse(twins), slips])
        self.deceptive = bool(len(twins) and scores[0] >= ALIKE)
        self._judge, self._least_telling = self._whole, -1.0
        if self.deceptive:
            close = twins[scores[: len(twins)] >= ALIKE]
            self._judge, self._least_telling = telling_cells(self._detail, pyramid, home, close)
        self._favour_best = self.deceptive and self._judge is self._detail
        move, reach, steps = (
            (twins[0], 5.0, 256) if self.deceptive else (weakest_motion(self._coarse[-2:][0]), 1.2, 128)
        )
        self._valley = continued(
            move, reach * self.size / (abs(move[0]) + self._radius * abs(move[1] - 1)), steps
        )

    def _shift(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first[..., 0] - second[..., 0] + self.symmetry.pivot * (first[..., 1] - second[..., 1])

    def _apart(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """How far the pattern's features move between poses, in pixels, symmetric turns aside."""
        order = self.symmetry.order
        turn = np.angle((first[..., 1] / second[..., 1]) ** order) / max(order, 1)
        return np.abs(self._shift(first, second)) + self._radius * np.abs(turn)

    def _distinct(self, poses: np.ndarray, distance: float) -> np.ndarray:
        """Which poses have no earlier one within `distance`."""
        return np.triu(self._apart(poses[:, None], poses) < distance, 1).sum(axis=0) == 0
