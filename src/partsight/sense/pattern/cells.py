"""A pattern at one resolution: a grid of cells, each compared with the frame by its own correlation.

Every cell has its own gain and its own mean gradient, so uneven light changes nothing, and a cover
costs only the cells under it. Poses are rows of (centre, turn) in full-size pixels.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

_MOST_CELLS_ACROSS = 12
_SMALLEST_CELL = 5
_POINTS_PER_CELL = 64
_SMOOTHING = cv2.getGaussianKernel(5, 0.8, cv2.CV_32F)
# What white noise of deviation 1 leaves in the gradient at full size; each halving leaves 0.6 of that.
_NOISE_GRADIENT = 0.26
_FAINTEST_GRADIENT = 0.1
_FAVOUR = 10
_EXPLAINED = 0.7
_EDGE_REACH = 4.0  # full-size pixels over which an edge's direction is averaged
_EVERY_WAY = np.empty((0, 0), np.complex64)


def build_pyramid(image: np.ndarray, depth: int) -> list[np.ndarray]:
    """Return the image and `depth` halvings of it. Pixel i of level k lies on pixel i × 2^k."""
    levels = [cv2.sepFilter2D(image, cv2.CV_32F, _SMOOTHING, _SMOOTHING)]
    for _ in range(depth):
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def gradients(image: np.ndarray) -> list[np.ndarray]:
    """Return the slopes along x and along y, in grey levels a pixel."""
    return [cv2.Sobel(image, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0)]


def unexplained(correlations: np.ndarray, explained: np.ndarray | float) -> np.ndarray:
    """Return the correlations, with 0 for each cell that would match about as well without its part."""
    return np.where(explained > _EXPLAINED * correlations, 0, correlations)


@dataclass(frozen=True)
class Cells:
    """The pattern's gradients on one level of the pyramid, cut into cells."""

    level: int
    points: np.ndarray  # cell × point, from the pattern's centre, in this level's pixels
    basis: np.ndarray  # cell × (the unit gradient field, then its change with each of four motions) × value
    curvature: np.ndarray
    weights: np.ndarray
    radius: float
    along: np.ndarray  # cell × point: the one direction in which gradients are compared, or empty for all

    @cached_property
    def centres(self) -> np.ndarray:
        """Each cell's offset from the pattern's centre, in full-size pixels."""
        return self.points.mean(axis=1) * 2**self.level

    def fit(
        self,
        pyramid: list[np.ndarray],
        poses: np.ndarray,
        steps: int = 0,
        scales: tuple[float, float] = (1.0, 1.0),
        softness: float = 0.5,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the poses after up to `steps` improvements, and each cell's correlation at each pose."""
        from partsight.sense.pattern.kernels import fit_poses

        to_full_size = np.array([2.0**self.level, 1.0])
        moved = np.ascontiguousarray(poses / to_full_size, np.complex128)
        arrays = (self.points, self.basis, self.curvature, self.weights, self.along)
        correlations = fit_poses(pyramid[self.level], *arrays, moved, self.radius, steps, softness, scales)
        return moved * to_full_size, correlations

    def score(self, pyramid: list[np.ndarray], poses: np.ndarray) -> np.ndarray:
        return self.fit(pyramid, poses)[1] @ self.weights

    def evidence(self, correlations: np.ndarray, favour_best: bool = False) -> np.ndarray:
        """Return a kind of log likelihood, which tells a perfect fit from a good one better than the score.

        Favouring the best cells lets a perfect fit that is partly covered beat a good one that is not.
        """
        likelihoods = -np.log(1.01 - np.clip(correlations, 0, 1))
        if favour_best:
            return (likelihoods**_FAVOUR @ self.weights) ** (1 / _FAVOUR)
        return likelihoods @ self.weights

    def support(
        self,
        pyramid: list[np.ndarray],
        pose: np.ndarray,
        free_to_turn: bool = False,
        explained: np.ndarray | float = 0.0,
    ) -> float:
        """Return how well the matching cells pin the pose in its worst direction, from 0 to 1.

        Chance matches lie along one edge or arc, and so leave some motion unchecked. Each cell may
        slip by a pixel, as features do from piece to piece, but only a close match counts for much.
        `explained` is the correlation that other parts in the frame account for; see `unexplained`.
        """
        slips = 2**self.level * np.array([0, 1, 1j, -1, -1j])
        correlations = unexplained(
            self.fit(pyramid, pose + slips[:, None] * [1, 0])[1].max(axis=0), explained
        )
        motions = 3 if free_to_turn else 4
        curvature = self.curvature[:, :motions, :motions].astype(float)
        shares = self.weights / (curvature[:, 0, 0] + curvature[:, 1, 1] + 1e-9)
        taught = curvature.T @ shares + 1e-6 * np.eye(motions)
        seen = curvature.T @ (shares * np.maximum(correlations, 0) ** 4)
        return float(np.sqrt(np.clip(np.linalg.eigvals(np.linalg.solve(taught, seen)).real.min(), 0, 1)))

    def contrast(self, pyramid: list[np.ndarray], inside: np.ndarray) -> float:
        """Return the sharpest detail on this level, inside a mask of the level's size."""
        return cv2.norm(cv2.Laplacian(pyramid[self.level], cv2.CV_32F, ksize=3), cv2.NORM_INF, inside)

    def subset(self, chosen: np.ndarray, weights: np.ndarray) -> "Cells":
        return replace(
            self,
            points=self.points[chosen],
            basis=self.basis[chosen],
            curvature=self.curvature[chosen],
            along=self.along[chosen] if len(self.along) else self.along,
            weights=(weights / weights.sum()).astype(np.float32),
        )


def cut_cells(
    pyramid: list[np.ndarray], mask: np.ndarray, centre: complex, level: int, noise: float
) -> Cells | None:
    """Return the cells inside `mask` that show more than noise, or None if there are fewer than three."""
    image = pyramid[level]
    where, strength = _choose_points(image, _inside(mask, level))
    if not len(where):
        return None
    noise_energy = (_NOISE_GRADIENT * noise * 0.6**level) ** 2
    energy = np.maximum(strength - 1.3 * noise_energy, 0)
    typical = np.sqrt((energy**2).sum() / max(energy.sum(), 1e-12))
    weights = np.minimum(np.sqrt(energy) / max(0.6 * typical, 1e-6), 1)
    useful = (weights > 0.12) & (energy > _FAINTEST_GRADIENT**2)
    if np.count_nonzero(useful & (strength > max(4 * noise_energy, (2 * _FAINTEST_GRADIENT) ** 2))) < 3:
        return None
    where, weights = where[useful], weights[useful]
    points = where - centre / 2**level
    radius = float(np.sqrt(np.average((np.abs(points) ** 2).mean(axis=1), weights=weights)))
    basis, curvature = _motion_basis(image, where, points / radius, radius, _EVERY_WAY)
    shares = (weights / weights.sum()).astype(np.float32)
    return Cells(level, points, basis, curvature, shares, radius, _EVERY_WAY)


def cut_grain(pyramid: list[np.ndarray], mask: np.ndarray, centre: complex, level: int) -> Cells | None:
    """Return cells that see only how the pattern changes along its own edges, which a smooth rim does not."""
    image, inside = pyramid[level], _inside(mask, level)
    where, _ = _choose_points(image, inside)
    gx, gy = gradients(image)
    # Squaring makes the two flanks of a ridge agree on its direction.
    real, imag = (
        cv2.GaussianBlur(part, (0, 0), _EDGE_REACH / 2**level) for part in (gx * gx - gy * gy, 2 * gx * gy)
    )
    at = where.imag.astype(int), where.real.astype(int)
    along = (1j * np.exp(0.5j * np.arctan2(imag[at], real[at]))).astype(np.complex64)
    strength = (gx[at] * along.real + gy[at] * along.imag).std(axis=1)
    useful = strength > _FAINTEST_GRADIENT
    if np.count_nonzero(useful) < 3:
        return None
    where, along, strength = where[useful], along[useful], strength[useful]
    points, weights = where - centre / 2**level, np.minimum(strength, np.quantile(strength, 0.75))
    radius = float(np.sqrt((np.abs(points) ** 2).mean()))
    basis, curvature = _motion_basis(image, where, points / radius, radius, along)
    return Cells(level, points, basis, curvature, (weights / weights.sum()).astype(np.float32), radius, along)


def _inside(mask: np.ndarray, level: int) -> np.ndarray:
    inside = mask[:: 2**level, :: 2**level] > 0
    inside[:1], inside[-2:], inside[:, :1], inside[:, -2:] = False, False, False, False
    return inside


def _choose_points(image: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return equally many points in each cell, and the variance of each cell's gradient."""
    left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
    side = max(_SMALLEST_CELL, round(np.sqrt(inside.sum()) / _MOST_CELLS_ACROSS))
    count = min(side * side, _POINTS_PER_CELL)
    rows, columns = np.broadcast_arrays(
        _spans(top, height, side)[:, None, :, None], _spans(left, width, side)[None, :, None, :]
    )
    rows, columns = rows.reshape(-1, side * side), columns.reshape(-1, side * side)
    filled = inside[rows, columns].mean(axis=1) >= 0.5
    rows, columns = rows[filled], columns[filled]
    gx, gy = gradients(image)
    strength = gx[rows, columns].var(axis=1) + gy[rows, columns].var(axis=1)
    where = columns + 1j * rows
    if count < side * side:
        # Half the points go where a shift shows most; the rest are spread, so the cell keeps its contrast.
        rank = np.abs(cv2.Laplacian(image, cv2.CV_32F, ksize=3))[rows, columns]
        rank[:, np.random.default_rng(0).permutation(side * side)[: count // 2]] = np.inf
        where = np.take_along_axis(where, np.sort(np.argpartition(-rank, count, axis=1)[:, :count]), axis=1)
    return where, strength


def _spans(start: int, length: int, side: int) -> np.ndarray:
    """Return runs of `side` pixels that tile a length evenly."""
    firsts = np.linspace(0, max(length - side, 0), max(1, round(length / side))).round().astype(int)
    return start + np.minimum(firsts[:, None] + np.arange(side), max(length - 1, 0))


def _motion_basis(
    image: np.ndarray, where: np.ndarray, arm: np.ndarray, radius: float, along: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    from partsight.sense.pattern.kernels import sample_gradients

    def gradient(shift: complex) -> np.ndarray:
        sampled = np.empty(where.shape, np.complex64)
        sample_gradients(image, where.ravel(), shift, 1 + 0j, sampled.ravel())
        return sampled

    field = gradient(0j)
    along_x, along_y = (2 * (gradient(axis / 4) - gradient(-axis / 4)) for axis in (1 + 0j, 1j))
    # On the image's rim one side of the difference is outside.
    rim = (where.real < 2) | (where.imag < 2)
    along_x[rim] = along_y[rim] = 0
    grow = along_x * arm.real + along_y * arm.imag
    spin = along_y * arm.real - along_x * arm.imag - 1j * field / radius
    fields = np.stack([field, along_x, along_y, grow, spin], axis=1).astype(np.complex64)
    if len(along):
        fields = along[:, None] * (fields * along[:, None].conjugate()).real
    basis = (fields - fields.mean(axis=2, keepdims=True)).view(np.float32)
    basis /= np.linalg.norm(basis[:, :1], axis=2, keepdims=True) + 1e-9
    # A change that only alters the cell's contrast says nothing about the pose.
    basis[:, 1:] -= (basis[:, 1:] * basis[:, :1]).sum(axis=2, keepdims=True) * basis[:, :1]
    return basis, basis[:, 1:] @ basis[:, 1:].transpose(0, 2, 1)
