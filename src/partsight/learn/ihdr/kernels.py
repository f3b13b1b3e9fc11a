"""The compiled loops: distances, Gram-Schmidt and the search of a whole tree.

The search walks the nodes through their headers: int64 arrays holding the sizes and addresses of a node's
arrays, then the addresses of its children's headers. Nodes never change and own all that they point to,
so holding the root keeps every address valid.
"""

from typing import Any

import numpy as np
from numba import carray, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

ROW_COUNT, ROWS, TABLE, CHILD_COUNT, CHILDREN = range(5)
MOST_CLUSTERS = 100

compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")


def make_header(rows: np.ndarray, table: np.ndarray, children: list[int]) -> np.ndarray:
    """Return a node's header, from contiguous matrices of float32 `rows` and a float64 `table`."""
    return np.array([len(rows), rows.ctypes.data, table.ctypes.data, len(children), *children], np.int64)


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), generate


@compiled
def squared_distances(rows: np.ndarray, x: np.ndarray, out: np.ndarray) -> np.ndarray:
    for row in range(len(rows)):
        total = np.float32(0)
        for column in range(len(x)):
            gap = rows[row, column] - x[column]
            total += gap * gap
        out[row] = total
    return out


@compiled
def gram_schmidt(vectors: np.ndarray, shortest: float) -> int:
    """Overwrite the first rows with an orthonormal basis of all the rows; return how many those are."""
    rank, size = 0, vectors.shape[1]
    for vector in vectors:
        for _ in range(2):  # the second pass removes what rounding left of the first
            for axis in range(rank):
                along = 0.0
                for column in range(size):
                    along += vector[column] * vectors[axis, column]
                for column in range(size):
                    vector[column] -= along * vectors[axis, column]
        length = 0.0
        for column in range(size):
            length += vector[column] * vector[column]
        length = np.sqrt(length)
        if length > shortest:
            for column in range(size):
                vectors[rank, column] = vector[column] / length
            rank += 1
    return rank


@compiled
def sdnll(frame: np.ndarray, gaussians: np.ndarray, x: np.ndarray, z: np.ndarray, out: np.ndarray) -> int:
    """Write the distance to each cluster into `out`, and return the nearest. `z` is working space.

    `frame` is the centre and then the axes. A row of `gaussians` is a cluster's mean, its whitening matrix
    and half its log determinant.
    """
    rank = len(frame) - 1
    for axis in range(rank):
        along = np.float32(0)
        for column in range(len(x)):
            along += (x[column] - frame[0, column]) * frame[axis + 1, column]
        z[axis] = along
    nearest = 0
    for cluster in range(len(gaussians)):
        total = gaussians[cluster, -1]
        for row in range(rank):
            whitened = 0.0
            for axis in range(row + 1):
                whitened += gaussians[cluster, rank * (row + 1) + axis] * (z[axis] - gaussians[cluster, axis])
            total += 0.5 * whitened * whitened
        out[cluster] = total
        if total < out[nearest]:
            nearest = cluster
    return nearest


@compiled
def search(root: np.ndarray, x: np.ndarray, enough: int, distances: np.ndarray, outputs: np.ndarray) -> int:
    """Visit leaves, likeliest first, until `enough` prototypes are compared; return how many were.

    Their squared distances and outputs are written out. Likelihoods of different nodes are not comparable,
    so a path costs the sum of what it loses against the best child at each node.
    """
    costs, addresses = [0.0], [np.int64(root.ctypes.data)]
    work = np.empty((2, MOST_CLUSTERS))
    found = 0
    while found < enough and len(costs):
        best = 0
        for candidate in range(len(costs)):
            if costs[candidate] < costs[best]:
                best = candidate
        cost, address = costs[best], addresses[best]
        costs[best], addresses[best] = costs[-1], addresses[-1]
        costs.pop()
        addresses.pop()
        header = carray(_pointer(address), CHILDREN, np.int64)
        count, child_count = header[ROW_COUNT], header[CHILD_COUNT]
        rows = carray(_pointer(header[ROWS]), (count, len(x)), np.float32)
        if child_count:
            children = carray(_pointer(address + 8 * CHILDREN), child_count, np.int64)
            gaussians = carray(_pointer(header[TABLE]), (child_count, count * (count - 1) + 1), np.float64)
            nearest = sdnll(rows, gaussians, x, work[0], work[1])
            for child in range(child_count):
                costs.append(cost + work[1, child] - work[1, nearest] + (1e-9 if child != nearest else 0.0))
                addresses.append(children[child])
        else:
            table = carray(_pointer(header[TABLE]), (count, outputs.shape[1]), np.float64)
            squared_distances(rows, x, distances[found:])
            for row in range(count):
                for column in range(outputs.shape[1]):
                    outputs[found + row, column] = table[row, column]
            found += count
    return found
