"""The exhaustive step: every position, angle and scale, on a frame shrunk until the pattern is tiny."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from partsight.sense.pattern.cells import gradients
from partsight.sense.pose import Pose

_DIRECTIONS = 16
_VOTERS = 128
_FULL_VOTE = 15  # for or against; eight votes fit a byte
_SCREENING = 4
_RECOUNTED = 0.125  # of the positions
_TURN_STEP = 1.1  # shrunk pixels that a typical voter moves from one angle to the next
_SCALE_STEP = 0.08
_OUTLINE_SCALE_STEP = 0.24  # a blurred outline changes little with its size
_COMPASS = np.exp(2j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS).astype(np.complex64)


@dataclass(frozen=True)
class VotingTemplates:
    """For each turn of the pattern, its strongest points and the direction of the gradient at each."""

    shrink: float
    evened: bool
    turns: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    directions: np.ndarray
    reach: int

    def propose(
        self, pyramid: list[np.ndarray], count: int | None = None, sectors: int = 1, screened: bool = False
    ) -> np.ndarray:
        """Return the `count` best poses in each of `sectors` ranges of angle, best first.

        If `screened`, a quarter of the points choose each position's turn, and all vote only on the best.
        """
        from partsight.sense.pattern.kernels import best_votes, recount

        image, _, ratio = _direction_field(pyramid, self.shrink, self.evened)
        height, width = (int((side - 1) / ratio) + 1 for side in image.shape[:2])
        responses = self._responses(_resample(image, Pose(0, 0, 0, ratio), (0, 0), (width, height)))
        plane, stride, flat = responses[0].size, responses.shape[2], responses.ravel()
        offsets = (self.directions * plane + self.rows * stride + self.columns).astype(np.uint64)
        poses = []
        for chosen in np.array_split(np.arange(len(offsets)), sectors):
            votes, winner = best_votes(
                flat, offsets[chosen, :: _SCREENING if screened else 1], height * stride
            )
            if screened:
                leading = np.flatnonzero(votes >= np.quantile(votes[::7], 1 - _RECOUNTED))
                votes[leading] = recount(flat, offsets[chosen], leading, winner[leading])
            tally = np.ascontiguousarray(votes.reshape(height, stride)[:, :width])
            is_peak = tally == cv2.dilate(tally, np.ones((3, 3), np.uint8))
            row, column = np.nonzero(is_peak & (tally > _FULL_VOTE * _VOTERS))
            best = np.argsort(~tally[row, column], kind="stable")[:count]
            row, column = row[best], column[best]
            turns = self.turns[chosen[winner[row * stride + column]]]
            poses.append(np.column_stack([(column + 1j * row) * self.shrink, turns]))
        return np.concatenate(poses)

    def _responses(self, image: np.ndarray) -> np.ndarray:
        """Return how well the gradient agrees with each direction, from 0 to twice `_FULL_VOTE`.

        One margin serves as both ends of a row. Spare rows at the end let the kernel read ahead.
        """
        from partsight.sense.pattern.kernels import LANES

        field = _as_complex(image)
        strength = np.abs(field)
        field *= _FULL_VOTE / (strength + 0.25 * cv2.blur(strength, (5, 5)) + 0.02)
        height, width = field.shape
        rows = height + 2 * self.reach + 3 + LANES // (width + self.reach)
        responses = np.full((_DIRECTIONS, rows, width + self.reach), _FULL_VOTE, np.uint8)
        inside, half = responses[:, self.reach : self.reach + height, self.reach :], _DIRECTIONS // 2
        agreement = (
            _COMPASS[:half].view(np.float32).reshape(half, 2) @ field.view(np.float32).reshape(-1, 2).T
        )
        inside[:half] = cv2.convertScaleAbs(agreement, beta=_FULL_VOTE).reshape(half, height, width)
        inside[half:] = 2 * _FULL_VOTE - inside[:half]
        return responses


def make_voting_templates(
    pyramid: list[np.ndarray],
    mask: np.ndarray,
    centre: complex,
    shrink: float,
    evened: bool,
    radius: float,
    scale_range: float,
) -> VotingTemplates:
    """Return a template for each angle and scale. `radius` is the features' usual distance from `centre`."""
    image, strengths, ratio = _direction_field(pyramid, shrink, evened)
    rows, columns = np.nonzero(mask[::2, ::2])
    reach = math.ceil(np.abs(2 * (columns + 1j * rows) - centre).max() * (1 + scale_range) / shrink) + 2
    size, middle = (2 * reach + 1, 2 * reach + 1), (reach, reach)
    angles = np.linspace(
        0, 360, 4 * max(6, math.ceil(np.pi / 2 * radius / shrink / _TURN_STEP)), endpoint=False
    )
    bands = 2 * math.ceil(max(scale_range / (_SCALE_STEP if evened else _OUTLINE_SCALE_STEP) - 0.5, 0)) + 1
    scales = 1 + scale_range * (2 * np.arange(bands) + 1 - bands) / bands
    turns, chosen, directions = [], [], []
    for angle in angles:
        for scale in scales:
            on_level = Pose(centre.real * ratio / shrink, centre.imag * ratio / shrink, -angle, ratio / scale)
            field = _as_complex(_resample(image, on_level, middle, size)) * np.complex64(
                Pose(0, 0, angle).turn
            )
            contrast = _resample(strengths, on_level, middle, size)
            inside = _resample(mask, Pose(centre.real, centre.imag, -angle, shrink / scale), middle, size) > 0
            strength = np.abs(field)
            # Contrast counts only by its root, so that the voters are spread and no one cover silences all.
            merit = (inside * strength * (np.sqrt(contrast) if evened else 1)).ravel()
            best = np.argsort(-merit, kind="stable")[:_VOTERS]
            best = np.resize(best[merit[best] >= 0.25 * merit[best[: _VOTERS // 8]].min()], _VOTERS)
            turns.append(Pose(0, 0, angle, scale).turn)
            chosen.append(best)
            directions.append(np.angle(field.ravel()[best]))
    compass = np.rint(np.array(directions) * _DIRECTIONS / (2 * np.pi)).astype(int) % _DIRECTIONS
    rows, columns = np.divmod(np.array(chosen), size[0])
    return VotingTemplates(shrink, evened, np.array(turns), rows, columns, compass, reach)


def _direction_field(
    pyramid: list[np.ndarray], shrink: float, evened: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the gradients of the nearest larger level, their strength, and the shrinking left to do.

    Evening out the contrast before any blurring keeps a bright cover from drowning its surroundings.
    Leaving it favours the outline, which is what one piece shares with the next.
    """
    level = int(math.log2(shrink))
    ratio = shrink / 2**level
    gx, gy = gradients(pyramid[level])
    strength = cv2.magnitude(gx, gy)
    scale = 1 / (strength + cv2.blur(strength, (5, 5)) + 0.05) if evened else 1
    field = cv2.merge([gx * scale, gy * scale])
    side = 2 * round(3 * ratio) + 1
    return cv2.GaussianBlur(field, (0, 0), 0.5 * ratio) - cv2.blur(field, (side, side)), strength, ratio


def _resample(
    image: np.ndarray, pose: Pose, origin: tuple[float, float], size: tuple[int, int]
) -> np.ndarray:
    return cv2.warpAffine(image, pose.matrix(origin), size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _as_complex(field: np.ndarray) -> np.ndarray:
    return field.view(np.complex64)[..., 0]
