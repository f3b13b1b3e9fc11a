"""From pixels to millimetres on the plane of the part."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from partsight.sense.gauging.circles import Circle, circle_through
from partsight.sense.gauging.lines import Line, line_through
from partsight.sense.gauging.profiles import as_complex
from partsight.sense.grey import require_grey

_WORST_FIT = 1.0  # pixels
_LENGTHS = {"plane": (8,), "lens": (0, 5), "frame": (0, 2)}


@dataclass(frozen=True)
class Calibration:
    """A map from pixels to millimetres. Both have x to the right and y down, so angles keep their sense."""

    plane: tuple[float, ...]
    """The homography from corrected pixels to millimetres, by rows, without its final 1."""
    lens: tuple[float, ...] = ()
    """x, y, R, k1, k2: a pixel at distance r from (x, y) is moved out to r (1 + k1 (r/R)² + k2 (r/R)⁴)."""
    frame: tuple[int, ...] = ()
    """The width and height of the frames that it is valid for, if known."""
    error: float = 0.0
    """The root mean square misfit of the chessboard's corners, in millimetres."""

    def __post_init__(self) -> None:
        for name, lengths in _LENGTHS.items():
            values = tuple(getattr(self, name))
            if len(values) not in lengths or not all(math.isfinite(value) for value in values):
                raise ValueError(f"a calibration's {name} must be {lengths[-1]} finite numbers")
            object.__setattr__(self, name, values)
        if np.linalg.det(np.reshape([*self.plane, 1], (3, 3))) == 0 or (self.lens and self.lens[2] <= 0):
            raise ValueError("this calibration maps the frame onto nothing")

    @classmethod
    def from_length(cls, pixels: float, millimetres: float) -> "Calibration":
        """Return a plain scale, which is right for a camera that looks squarely through a good lens."""
        if not (0 < pixels < math.inf and 0 < millimetres < math.inf):
            raise ValueError("a known length must be above 0, in pixels and in millimetres")
        scale = float(millimetres / pixels)
        return cls((scale, 0.0, 0.0, 0.0, scale, 0.0, 0.0, 0.0))

    @classmethod
    def from_chessboard(cls, image: np.ndarray, corners: tuple[int, int], square_mm: float) -> "Calibration":
        """Return the fit to a board with these inner corners across and down, at the part's height."""
        require_grey(image)
        if min(corners) < 4 or not 0 < square_mm < math.inf:
            raise ValueError("a chessboard needs at least 4×4 inner corners, and squares of more than 0 mm")
        if max(corners) > max(image.shape) / 2:
            raise ValueError(f"an image of this size cannot show {max(corners):,} corners in a row")
        pixels, board = _board_points(image, corners)
        plane, lens = _fit(pixels, board * square_mm, image.shape)
        misfit = _to_plane(pixels, plane, lens) - board * square_mm
        error = float(np.sqrt((misfit**2).sum(axis=1).mean()))
        if error > _WORST_FIT * square_mm * np.ptp(board, axis=0).sum() / np.ptp(pixels, axis=0).sum():
            raise ValueError(
                f"the chessboard's corners fit only to {error:.2g} mm: is it flat, and in focus?"
            )
        return cls(tuple(plane.tolist()), tuple(lens.tolist()), image.shape[::-1], error)

    def as_settings(self) -> dict[str, Any]:
        """Return plain numbers for a TOML table. `Calibration(**settings)` restores it."""
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
            if value
        }

    def check_frame(self, image: np.ndarray) -> None:
        """Raise a ValueError if the image has another size than the chessboard's had."""
        if self.frame and self.frame != image.shape[1::-1]:
            raise ValueError(
                f"the calibration is for frames of {self.frame[0]}×{self.frame[1]} px,"
                f" not {image.shape[1]}×{image.shape[0]}"
            )

    def to_mm(self, points: ArrayLike) -> np.ndarray:
        """Return one (x, y) point, or an array of them, in millimetres."""
        return _to_plane(np.asarray(points, float), np.array(self.plane), np.array(self.lens))

    def circle(self, circle: Circle) -> Circle:
        """Return the circle fitted anew in millimetres, since a tilted camera shifts its centre."""
        return circle_through(as_complex(self.to_mm(circle.points)), circle.coverage, circle.polarity)

    def line(self, line: Line) -> Line:
        """Return the line fitted anew in millimetres."""
        return line_through(as_complex(self.to_mm(line.points)), line.coverage, line.polarity)


def _to_plane(points: np.ndarray, plane: np.ndarray, lens: np.ndarray) -> np.ndarray:
    if len(lens):
        offsets = points - lens[:2]
        squared = (offsets**2).sum(axis=-1, keepdims=True) / lens[2] ** 2
        points = points + offsets * squared * (lens[3] + lens[4] * squared)
    matrix = np.append(plane, 1).reshape(3, 3)
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def _board_points(image: np.ndarray, corners: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners in pixels, and in squares along the board's axes nearest to the image's."""
    found, pixels = cv2.findChessboardCornersSB(
        image, corners, flags=cv2.CALIB_CB_EXHAUSTIVE | cv2.CALIB_CB_ACCURACY
    )
    if not found:
        raise ValueError(
            f"no chessboard with {corners[0]}×{corners[1]} inner corners was found:"
            " count the points where four squares meet, and keep the whole board in view"
        )
    grid: np.ndarray = pixels.astype(float).reshape(corners[1], corners[0], 2)
    across = grid[0, -1] - grid[0, 0]
    if abs(across[0]) < abs(across[1]):
        grid = grid.transpose(1, 0, 2)
    grid = grid[
        :: 1 if grid[-1, 0, 1] > grid[0, 0, 1] else -1, :: 1 if grid[0, -1, 0] > grid[0, 0, 0] else -1
    ]
    rows, columns = np.indices(grid.shape[:2])
    return grid.reshape(-1, 2), np.column_stack([columns.ravel(), rows.ravel()]).astype(float)


def _fit(pixels: np.ndarray, board: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import least_squares

    middle, radius = (np.array(shape[::-1]) - 1) / 2, math.hypot(*shape) / 2
    pixel_mm = np.ptp(board, axis=0).sum() / np.ptp(pixels, axis=0).sum()

    def lens(values: np.ndarray) -> np.ndarray:
        return np.array([*(middle + radius * values[8:10]), radius, *values[10:]])

    def residuals(values: np.ndarray) -> np.ndarray:
        misfit = (_to_plane(pixels, values[:8], lens(values)) - board).ravel() / pixel_mm
        # A weak pull towards a plain, centred lens keeps what one view cannot tell from running wild.
        return np.concatenate([misfit, values[8:] * [1, 1, 0.1, 2]])

    start = np.concatenate([cv2.findHomography(pixels, board)[0].ravel()[:8], np.zeros(4)])
    values = least_squares(residuals, start, x_scale="jac").x
    return values[:8], lens(values)
