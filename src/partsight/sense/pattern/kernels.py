"""The locator's inner loops. Points and gradients are complex numbers, x + iy."""

import numpy as np
from numba import njit

from partsight.sense.pattern.spline import spline_gradient
from partsight.sense.simd import above, accumulate, both, greatest, load, repeat, store

LANES = 128  # positions that are tallied at once
_VOTES_PER_BYTE = 8
_LONGEST_STEP = 1.0
_SETTLED = 0.004


@njit(cache=True, nogil=True)
def best_votes(responses: np.ndarray, offsets: np.ndarray, positions: int) -> tuple[np.ndarray, np.ndarray]:
    """Return for each position the largest sum of `responses` over one row of `offsets`, and that row.

    It reads up to `LANES` bytes past the last position.
    """
    best = np.zeros(positions + LANES, np.uint16)
    winner = np.zeros(positions + LANES, np.uint16)
    for start in range(0, positions, LANES):
        window = responses[start:]
        for row in range(len(offsets)):
            total = repeat(np.uint16(0), LANES)
            for group in range(offsets.shape[1] // _VOTES_PER_BYTE):
                partial = repeat(np.uint8(0), LANES)
                for k in range(_VOTES_PER_BYTE):
                    offset = offsets[row, np.uint64(group * _VOTES_PER_BYTE + k)]
                    partial = accumulate(partial, load(window, offset, LANES))
                total = accumulate(total, partial)
            leader = load(best, start, LANES)
            store(best, start, greatest(leader, total))
            turn = both(above(total, leader), repeat(np.uint16(row), LANES))
            store(winner, start, greatest(load(winner, start, LANES), turn))
    return best[:positions], winner[:positions]


@njit(cache=True, nogil=True)
def recount(
    responses: np.ndarray, offsets: np.ndarray, positions: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Return the sum of `responses` at each of the positions, over its own row of `offsets`."""
    totals = np.zeros(len(positions), np.uint16)
    for index, position in enumerate(positions):
        total = 0
        for offset in offsets[rows[index]]:
            total += responses[np.uint64(position) + offset]
        totals[index] = total
    return totals


@njit(cache=True, nogil=True, fastmath=True)
def sample_gradients(
    image: np.ndarray, points: np.ndarray, centre: complex, turn: complex, out: np.ndarray
) -> None:
    """Write the gradient at centre + turn × point into `out`, or 0 where that is outside the image."""
    height, width = image.shape
    pixels, pairs, places = image.ravel(), out.view(np.float32), points.view(np.float64)
    starts, phases = np.empty(len(points), np.int32), np.empty((2, len(points)), np.float32)
    # The addresses have a loop of their own, which can then be vectorised.
    for k in range(len(points)):
        u, v = places[np.uint64(2 * k)], places[np.uint64(2 * k + 1)]
        x, y = centre.real + turn.real * u - turn.imag * v, centre.imag + turn.imag * u + turn.real * v
        column, row = np.floor(x), np.floor(y)
        inside = (x >= 1) & (x < width - 2) & (y >= 1) & (y < height - 2)
        starts[k] = np.int32((row - 1) * width + column - 1 if inside else -1.0)
        phases[0, k], phases[1, k] = x - column, y - row
    for k in range(len(points)):
        dx = dy = np.float32(0)
        if starts[k] >= 0:
            dx, dy = spline_gradient(pixels, starts[k], width, phases[0, k], phases[1, k])
        pairs[np.uint64(2 * k)], pairs[np.uint64(2 * k + 1)] = dx, dy


@njit(inline="always", fastmath=True)
def _solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Solve a positive definite system in place."""
    for i in range(4):
        for j in range(4):
            if j != i:
                ratio = matrix[j, i] / matrix[i, i]
                vector[j] -= ratio * vector[i]
                for k in range(4):
                    matrix[j, k] -= ratio * matrix[i, k]
    for i in range(4):
        vector[i] /= matrix[i, i]


@njit(cache=True, nogil=True, fastmath=True)
def fit_poses(
    image: np.ndarray,
    points: np.ndarray,
    basis: np.ndarray,
    curvature: np.ndarray,
    weights: np.ndarray,
    along: np.ndarray,
    poses: np.ndarray,
    radius: float,
    steps: int,
    softness: float,
    scales: tuple[float, float],
) -> np.ndarray:
    """Move each (centre, turn) in `poses` uphill by Gauss-Newton steps; return each cell's correlation.

    A cell counts by the inverse of its residual variance plus `softness`, so covered cells drop out.
    Unless `along` is empty, only the part of each gradient in that direction is compared.
    """
    cells, size = points.shape
    correlations = np.zeros((len(poses), cells), np.float32)
    sampled = np.empty((cells, size), np.complex64)
    seen = sampled.view(np.float32)
    matrix, step = np.empty((4, 4)), np.empty(4)
    for p in range(len(poses)):
        centre, turn = poses[p, 0], poses[p, 1]
        for remaining in range(steps, -1, -1):
            sample_gradients(image, points.ravel(), centre, turn, sampled.ravel())
            back = np.complex64(turn.conjugate())
            matrix[:], step[:] = 0, 0
            for cell in range(cells):
                if len(along):
                    for k in range(size):
                        way = along[cell, k] * back.conjugate()
                        sampled[cell, k] = way * (sampled[cell, k] * way.conjugate()).real
                across = down = np.float32(0)
                for k in range(size):
                    across += seen[cell, 2 * k]
                    down += seen[cell, 2 * k + 1]
                across, down = across * np.float32(1 / size), down * np.float32(1 / size)
                for k in range(size):
                    x, y = seen[cell, 2 * k] - across, seen[cell, 2 * k + 1] - down
                    seen[cell, 2 * k] = x * back.real - y * back.imag
                    seen[cell, 2 * k + 1] = x * back.imag + y * back.real
                energy = match = dx = dy = grow = spin = np.float32(0)
                for k in range(2 * size):
                    value = seen[cell, k]
                    energy += value * value
                    match += value * basis[cell, 0, k]
                    dx += value * basis[cell, 1, k]
                    dy += value * basis[cell, 2, k]
                    grow += value * basis[cell, 3, k]
                    spin += value * basis[cell, 4, k]
                norm = np.sqrt(energy + 1e-4 * size)
                correlation = match / norm
                correlations[p, cell] = correlation
                likeness = max(correlation, 0.2)
                trust = weights[cell] * likeness / (1 - likeness * likeness + softness)
                for i, pull in enumerate((dx, dy, grow, spin)):
                    step[i] += trust * pull / norm
                    for j in range(4):
                        matrix[i, j] += trust * likeness * curvature[cell, i, j]
            if remaining == 0:
                break
            # Damping holds still whatever the pattern leaves free, such as the turn of a circle.
            damping = 0.003 * (matrix[0, 0] + matrix[1, 1]) + 1e-9
            for i in range(4):
                matrix[i, i] += damping
            _solve(matrix, step)
            shift, twist = complex(step[0], step[1]), complex(step[2], step[3])
            length = abs(shift) + abs(twist)
            shorten = _LONGEST_STEP / max(length, _LONGEST_STEP)
            turn /= 1 + shorten * twist / radius
            turn *= min(max(abs(turn), scales[0]), scales[1]) / abs(turn)
            centre -= turn * shorten * shift
            if length < max(_SETTLED, softness / 10):
                break
        poses[p, 0], poses[p, 1] = centre, turn
    return correlations
