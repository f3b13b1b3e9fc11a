"""The locator: taught once, then asked where the pattern is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from partsight.result import Box
from partsight.sense.grey import require_grey
from partsight.sense.pattern.cells import build_pyramid
from partsight.sense.pattern.crowd import search
from partsight.sense.pattern.disambiguation import Candidate
from partsight.sense.pattern.model import PatternModel
from partsight.sense.pattern.saturation import through_saturation
from partsight.sense.pattern.search import finish
from partsight.sense.pattern.templates import box_centre, teach_state
from partsight.sense.pose import Pose

_HIGH_LIMIT = 0.47


@dataclass(frozen=True)
class Match:
    """One copy of the pattern in a frame."""

    pose: Pose
    score: float
    """1 for a perfect copy, about 0.6 with a fifth covered, and about 0.2 for something else."""
    symmetry: int
    """1 if the angle is certain. If n, it is known only up to turns of 360°/n; if `ROUND`, not at all."""

    def is_certain(self, symmetry: int = 1) -> bool:
        """Return whether the angle is known, for a part that has this symmetry by design."""
        return bool(self.symmetry) and symmetry % self.symmetry == 0


@dataclass(frozen=True)
class Finding:
    """All that a search of one frame found."""

    matches: tuple[Match, ...]
    score: float
    """The best score in the frame, also when that was too low for a match."""
    reason: str = ""
    """Why there are fewer matches than were asked for."""
    unplaced: int = 0
    """Copies that are there but have no pose, such as one that is turned over."""

    @property
    def best(self) -> Match | None:
        return self.matches[0] if self.matches else None


class Locator:
    """Finds a taught pattern. It is immutable, so threads may share it; `state` gives an exact copy."""

    def __init__(self, state: Mapping[str, np.ndarray]) -> None:
        self._state = {name: np.array(values) for name, values in state.items()}
        mask, centre = self._state["mask"], complex(*self._state["centre"])
        noise, scale_range = float(self._state["noise"]), float(self._state["scale_range"])
        self._models = [
            PatternModel(patch, mask, centre, noise, scale_range) for patch in self._state["patches"]
        ]

    @classmethod
    def teach(
        cls,
        images: Sequence[np.ndarray],
        box: Box | None = None,
        mask: np.ndarray | None = None,
        scale_range: float = 0.1,
    ) -> "Locator":
        """Learn what `box` (X, Y, W, H) and `mask` mark in the first image; the others are aligned to it.

        Without a box the mask's bounds serve, and without either the whole image does.
        """
        return cls(teach_state(images, box, mask, scale_range))

    def state(self) -> dict[str, np.ndarray]:
        return {name: values.copy() for name, values in self._state.items()}

    @property
    def box(self) -> Box:
        return tuple(self._state["box"].tolist())

    @property
    def origin(self) -> tuple[float, float]:
        """The box's centre in the first image: `pose.matrix(origin)` maps that image onto a frame."""
        return box_centre(self.box)

    @property
    def skipped(self) -> list[int]:
        """Which taught images were left out because the pattern could not be found in them."""
        return self._state["skipped"].tolist()

    @property
    def symmetry(self) -> int:
        """The symmetry at a glance. A notch or mark may still settle the angle: see `Match.symmetry`."""
        return self._models[0].symmetry.order

    @property
    def advice(self) -> str:
        """What would make the lesson more dependable, or nothing if it is sound."""
        if self._models[0].similarity.ambiguous:
            return "the pattern looks much the same a little way along, so its pose may be left in doubt"
        if self._models[0].min_score >= _HIGH_LIMIT:
            return "the box holds few features, so it has to match closely; a larger one is more tolerant"
        return ""

    @property
    def min_score(self) -> float:
        """The default limit, which is higher for a pattern with few features."""
        return max(model.min_score for model in self._models)

    def find(self, image: np.ndarray, count: int = 1, min_score: float | None = None) -> Finding:
        """Return up to `count` copies of the pattern, best first."""
        require_grey(image)
        limit = self.min_score if min_score is None else min_score
        if count < 1:
            raise ValueError(f"the number of copies to find must be at least 1, not {count}")
        if not 0 < limit <= 1:
            raise ValueError(f"the least score must be above 0 and at most 1, not {limit}")
        pyramid = build_pyramid(image, self._models[0].depth)
        found = [(place, model) for model in self._models for place in search(model, pyramid, count, limit)]
        found += [
            pair for place, model in found for pair in through_saturation(model, pyramid, place, count, limit)
        ]
        found.sort(key=lambda pair: -pair[0].score)
        matches: list[Match] = []
        reasons, unplaced = [], 0
        for place, model in _one_a_part(found)[:count]:
            where = f" at {place.pose[0].real:.0f}, {place.pose[0].imag:.0f}" if count > 1 else ""
            if place.score < limit:
                reasons.append(f"{_not_found(matches)} (score {place.score:.2f}, needs {limit:.2f})")
            elif not place.clear:
                reasons.append(f"the pattern{where} fits about equally well in more than one pose")
                unplaced += not model.similarity.runs_on  # one that runs on also fits further along itself
            elif model.mirror.fits_better(pyramid, place.pose):
                reasons.append(f"the pattern{where} is mirrored, as if the part were turned over")
                unplaced += 1
            else:
                pose, symmetry = finish(model, pyramid, place)
                matches.append(Match(Pose.from_complex(*pose), place.score, symmetry))
        reason = "" if len(matches) == count else next(iter(reasons), _not_found(matches))
        return Finding(tuple(matches), max(found[0][0].score, 0.0) if found else 0.0, reason, unplaced)


def _one_a_part(found: list[tuple[Candidate, PatternModel]]) -> list[tuple[Candidate, PatternModel]]:
    """Keep the first place of each part that several models find. One model's places all differ."""
    kept: list[tuple[Candidate, PatternModel]] = []
    for place, model in found:
        if not any(by is not model and model.metric.overlaps(place.pose, other.pose) for other, by in kept):
            kept.append((place, model))
    return kept


def _not_found(matches: Sequence[Match]) -> str:
    return "no further copy was found" if matches else "the pattern was not found"
