"""The locator's inner loops. Points and gradients are complex numbers, x + iy."""

import numpy as np
from numba import njit

VOTES_PER_BYTE = 8
_TILE = 2048
_LONGEST_STEP = 1.0
_SETTLED = 0.004
_BLOCK = 64
_THREE, _SIX, _TWELFTH = np.float32(3), np.float32(6), np.float32(1 / 12)


@njit(cache=True, nogil=True)
def best_votes(responses: np.ndarray, offsets: np.ndarray, positions: int) -> tuple[np.ndarray, np.ndarray]:
    """For each position, the largest sum of `responses` over one row of `offsets`, and which row it was."""
    best = np.full(positions, -32768, np.int16)
    winner = np.zeros(positions, np.int16)
    total = np.empty(_TILE, np.int16)
    for start in range(0, positions, _TILE):
        # Unsigned indices spare the test for negative ones, which would stop the loops vectorising.
        first = np.uint64(start)
        length = np.uint64(min(_TILE, positions - start))
        for row in range(len(offsets)):
            total[:] = 0
            for k in range(0, offsets.shape[1], VOTES_PER_BYTE):
                a, b = first + offsets[row, k], first + offsets[row, k + 1]
                c, d = first + offsets[row, k + 2], first + offsets[row, k + 3]
                e, f = first + offsets[row, k + 4], first + offsets[row, k + 5]
                g, h = first + offsets[row, k + 6], first + offsets[row, k + 7]
                for i in range(length):
                    half = responses[a + i] + responses[b + i] + responses[c + i] + responses[d + i]
                    rest = responses[e + i] + responses[f + i] + responses[g + i] + responses[h + i]
                    total[i] += np.int8(half + rest)
            for i in range(length):
                winner[first + i] = np.int16(row) if total[i] > best[first + i] else winner[first + i]
                best[first + i] = max(total[i], best[first + i])
    return best, winner


@njit(inline="always", fastmath=True)
def _spline(t: np.float32, a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> tuple:
    """Six times the value, and twice the slope, of the cubic B-spline over four pixels."""
    linear, square, cubic = c - a, a + c - (b + b), d - a + _THREE * (b - c)
    value = square + _SIX * b + t * (_THREE * (linear + t * square) + t * t * cubic)
    return value, linear + t * (square + square + t * cubic)


@njit(cache=True, nogil=True, fastmath=True)
def sample_gradients(
    image: np.ndarray, points: np.ndarray, centre: complex, turn: complex, out: np.ndarray
) -> None:
    """The gradient at centre + turn × point. A B-spline blurs alike at every sub-pixel phase, so has no bias.

    Pixels are fetched in one loop and combined in another, which can then be vectorised.
    """
    height, width = image.shape
    pixels, pairs = image.ravel(), out.view(np.float32)
    block = np.empty((18, _BLOCK), np.float32)
    for start in range(0, len(points), _BLOCK):
        length = min(_BLOCK, len(points) - start)
        for k in range(length):
            at = centre + turn * points[np.uint64(start + k)]
            if 1 <= at.real < width - 2 and 1 <= at.imag < height - 2:
                column, row = int(at.real), int(at.imag)
                block[16, k], block[17, k] = at.real - column, at.imag - row
                for j in range(4):
                    for i in range(4):
                        block[4 * j + i, k] = pixels[np.uint64((row + j - 1) * width + column + i - 1)]
            else:
                for j in range(18):
                    block[j, k] = 0
        for k in range(length):
            across, down = block[16, k], block[17, k]
            value0, slope0 = _spline(across, block[0, k], block[1, k], block[2, k], block[3, k])
            value1, slope1 = _spline(across, block[4, k], block[5, k], block[6, k], block[7, k])
            value2, slope2 = _spline(across, block[8, k], block[9, k], block[10, k], block[11, k])
            value3, slope3 = _spline(across, block[12, k], block[13, k], block[14, k], block[15, k])
            pairs[np.uint64(2 * (start + k))] = _spline(down, slope0, slope1, slope2, slope3)[0] * _TWELFTH
            pairs[np.uint64(2 * (start + k) + 1)] = (
                _spline(down, value0, value1, value2, value3)[1] * _TWELFTH
            )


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
                mean = np.complex64(0)
                for k in range(size):
                    mean += sampled[cell, k]
                mean *= np.float32(1 / size)
                for k in range(size):
                    sampled[cell, k] = (sampled[cell, k] - mean) * back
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
