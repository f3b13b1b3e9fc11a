"""How far a frame's light and focus may lie from those of the examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from partsight.pipeline.statistics import WHITE, FrameStatistics

DARK = "the frame is darker than the examples; check the light, and that a part is there"
BRIGHT = "the frame is overexposed; check the light, and that a part is there"
BLANK = "the frame is blank; check that a part is there"
BLURRED = "the frame is blurred; check the focus"
MISSING_ROWS = "rows of the frame are missing; check the camera or the file"

_BENIGN = 1.22  # a change of light by this factor is no reason to doubt a verdict
_ABOVE_BLACK = 20  # darker grey levels are mostly the sensor's offset, and do not follow the light
_MOST_BURNT = 0.1  # of the frame, beyond what is nearly white in the examples
_MOST_BLACK_ROWS = 0.05  # of the frame; a shifted picture may have a thin black border


@dataclass(frozen=True)
class Margins:
    """Factors by which a frame may lie beyond the most extreme example."""

    darker: float
    brighter: float
    sharpness: float
    fine: float  # beyond the usual example
    coarse: float
    spread: float  # further room, in standard deviations of the examples


TO_PASS = Margins(darker=1.75, brighter=1.55, sharpness=1.5, fine=1.75, coarse=3.0, spread=0.4)
# A frame that is only somewhat off can show that a part is good, but not that it is bad.
TO_FAIL = Margins(darker=_BENIGN, brighter=_BENIGN, sharpness=1.35, fine=1.5, coarse=2.5, spread=0.0)
# An example has to be far off to be left out, since teaching is how a job gets used to other light.
TO_TEACH = Margins(darker=3.5, brighter=2.2, sharpness=1.8, fine=2.0, coarse=4.0, spread=2.0)
_FEWEST_TO_COMPARE = 3
_FEWEST_OF_A_SHADE = 4
_MOST_SPREAD = 0.35  # or many black examples would excuse each other


class Limits:
    """The range of some examples' statistics, or with `robust` only their median."""

    def __init__(self, examples: Sequence[FrameStatistics], robust: bool = False) -> None:
        def known(name: str) -> np.ndarray:
            values = np.array([getattr(example, name) for example in examples])
            return np.median(values, axis=0, keepdims=True) if robust else values

        def spread(values: Sequence[float]) -> float:
            logs = np.log(values)
            if robust:
                return min(1.48 * float(np.median(np.abs(logs - np.median(logs)))), _MOST_SPREAD)
            return float(logs.std())

        self._levels = known("levels")
        self._usual_levels = np.median(self._levels, axis=0, keepdims=True)
        self._light_spread = spread([example.light for example in examples])
        self._most_clipped = known("nearly_clipped").max()
        self._usual_fine = np.median(known("fine"))
        self._sharpness = known("sharpness").min()
        self._sharpness_spread = spread([example.sharpness for example in examples])
        self._coarse = known("coarse").min()
        self._coarse_spread = spread([example.coarse for example in examples])
        self._flat_rows = known("flat_rows").max()
        self._black_edge = bool(known("black_edge").any())
        self._dimmest, self._brightest = known("light").min(), known("light").max()
        self._shades = [] if robust else [Limits(group) for group in _shades(examples)]

    def problem(self, frame: FrameStatistics, margins: Margins, throughout: bool = False) -> str:
        """Return why the frame's picture cannot be judged, or "" if it can."""
        return self.light_problem(frame, margins, throughout) or self._detail_problem(frame, margins)

    def light_problem(self, frame: FrameStatistics, margins: Margins, throughout: bool = False) -> str:
        """Return the cause if a frame is too dark or bright. Light moves most levels, and a stain few.

        A missing part may move most too, so `throughout` asks that the background has changed as well.
        """
        room = np.exp(margins.spread * self._light_spread)
        for cause, factor in ((DARK, 1 / (margins.darker * room)), (BRIGHT, margins.brighter * room)):
            if _has_changed(frame.levels, self._levels, factor, throughout):
                return cause
        # Examples of several shades or exposures allow much. They still do not vouch for a frame whose
        # highlights are dimmer than any of theirs, or for one that is burnt out.
        dim = frame.levels[-1] * margins.darker * room < self._levels[:, -1].min()
        if dim and _has_changed(frame.levels, self._usual_levels, 1 / _BENIGN, throughout):
            return DARK
        burnt = frame.clipped > self._most_clipped + _MOST_BURNT
        return BRIGHT if burnt and _has_changed(frame.levels, self._usual_levels, _BENIGN, throughout) else ""

    def _detail_problem(self, frame: FrameStatistics, margins: Margins) -> str:
        # A smooth grade of one shade must not vouch for a blurred picture of a rough grade of another.
        if causes := [
            shade._detail_problem(frame, margins)
            for shade in self._shades
            if shade._dimmest / _BENIGN <= frame.light <= shade._brightest * _BENIGN
        ]:
            return causes[0] if all(causes) else ""
        if frame.coarse * margins.coarse * np.exp(margins.spread * self._coarse_spread) < self._coarse:
            return BLANK
        factor = margins.sharpness * np.exp(margins.spread * self._sharpness_spread)
        # A large defect adds coarse detail, but takes none of the fine away.
        soft = frame.sharpness * factor < self._sharpness and frame.fine * margins.fine < self._usual_fine
        return BLURRED if soft else ""

    def rows_problem(self, frame: FrameStatistics, zero_tail: bool = False) -> str:
        """Return the cause if rows are missing. `zero_tail` says that the file ends in zeros."""
        allowed = 0 if zero_tail else _MOST_BLACK_ROWS * frame.size[1]
        blackened = frame.black_rows > allowed and not self._black_edge
        return MISSING_ROWS if blackened or (zero_tail and frame.cut_rows > 1.5 * self._flat_rows) else ""


def outliers(examples: Sequence[FrameStatistics]) -> list[str]:
    """Return why each example of one label is unfit to learn from, or "" if it is fit."""
    if len(examples) < _FEWEST_TO_COMPARE:
        return [""] * len(examples)
    usual = Limits(examples, robust=True)
    causes = [
        usual.problem(example, TO_TEACH, throughout=True) or usual.rows_problem(example)
        for example in examples
    ]
    # Where the examples vary by degrees, the last ones belong with the rest.
    while any(causes) and not all(causes):
        kept = Limits([example for example, cause in zip(examples, causes, strict=True) if not cause])
        remaining = [
            cause if cause and (kept.problem(example, TO_FAIL) or kept.rows_problem(example)) else ""
            for example, cause in zip(examples, causes, strict=True)
        ]
        if remaining == causes:
            return causes
        causes = remaining
    return [""] * len(examples)


def _shades(examples: Sequence[FrameStatistics]) -> list[list[FrameStatistics]]:
    """Return the examples in groups by their light, if they fall into several clear ones."""
    ordered = sorted(examples, key=lambda example: example.light)
    gaps = [
        index for index in range(1, len(ordered)) if ordered[index].light > _BENIGN * ordered[index - 1].light
    ]
    groups = [ordered[start:end] for start, end in pairwise([0, *gaps, len(ordered)])]
    return groups if gaps and min(map(len, groups)) >= _FEWEST_OF_A_SHADE else []


def _has_changed(levels: np.ndarray, known: np.ndarray, factor: float, throughout: bool) -> bool:
    """Whether the levels are past `factor` times those of every example, each a row of `known`."""
    telling = known >= np.clip(known[:, -1:], 1, _ABOVE_BLACK)
    if factor < 1:
        past = levels < known * factor
    else:
        telling &= known * _BENIGN < WHITE
        past = (levels > known * factor) | (levels >= WHITE)
    count, needed = (past & telling).sum(axis=1), telling.sum(axis=1)
    return bool((count > (np.maximum(needed - 1, 0) if throughout else needed / 2)).all())
