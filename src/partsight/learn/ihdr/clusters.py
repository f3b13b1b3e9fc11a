"""A node's paired input and output clusters, their discriminating subspace and its blended distance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partsight.learn.amnesic import amnesic_mean
from partsight.learn.ihdr import kernels

SAMPLES_TO_TRUST = 21  # 1 / alpha + 1, with alpha = 0.05
NEW_CLUSTER_GAP = 0.1  # of the mean distance between output clusters
SHORTEST_RESIDUAL = 1e-5  # of the longest vector; float32 means carry noise near 1e-7


def squared_distances(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    return kernels.squared_distances(rows, x, np.empty(len(rows)))


def blend_weights(samples: int, clusters: int) -> np.ndarray:
    """Return the shares of the Euclidean, Mahalanobis and Gaussian models, by samples per parameter."""
    spare = max(2 * (samples - clusters) / clusters, 0)
    euclidean = min(max((samples - 1) * (clusters - 1), 1), SAMPLES_TO_TRUST)
    support = np.array([euclidean, min(spare, SAMPLES_TO_TRUST), spare / clusters])
    return support / support.sum()


def discriminant_frame(x_means: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the clusters' centre, then orthonormal axes of the subspace through their means."""
    centre = counts @ x_means / counts.sum()
    vectors = x_means - centre
    longest = np.sqrt(np.einsum("ij,ij->i", vectors, vectors).max())
    rank = min(kernels.gram_schmidt(vectors, SHORTEST_RESIDUAL * longest), len(counts) - 1)
    return np.concatenate([centre[None], vectors[:rank]], dtype=np.float32)


def project(frame: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,kj->ik", x - frame[0], frame[1:]).astype(np.float64)


def group_shares(groups: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's total weight, and each member's share of it."""
    membership = (groups == np.unique(groups)[:, None]) * weights
    totals = membership.sum(axis=1)
    return totals, (membership / totals[:, None]).astype(np.float32)


def group_means(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    # Not `@`: BLAS would wake its threads, which on a busy PC takes far longer than the sum.
    return np.einsum("ij,jk->ik", shares, values)


@dataclass(frozen=True, eq=False)
class Clusters:
    """A node's pairs of input and output clusters, and the subspace in which it routes."""

    counts: np.ndarray
    x_means: np.ndarray
    y_means: np.ndarray
    frame: np.ndarray
    covariances: np.ndarray  # within the frame's subspace

    @classmethod
    def of_groups(cls, x: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> "Clusters":
        counts, shares = group_shares(groups, weights)
        x_means = group_means(shares, x)
        frame = discriminant_frame(x_means, counts)
        offsets = project(frame, x) - project(frame, x_means)[:, None]
        covariances = (shares[:, :, None] * offsets).mT @ offsets
        return cls(counts, x_means, group_means(shares, y), frame, covariances)

    @cached_property
    def gaussians(self) -> np.ndarray:
        """Each cluster's blended model, laid out for `kernels.sdnll`."""
        clusters, rank, samples = len(self.counts), len(self.frame) - 1, self.counts.sum()
        means = project(self.frame, self.x_means)
        within = np.einsum("i,ijk->jk", self.counts / samples, self.covariances)
        variance = max(within.trace() / max(rank, 1), 1e-6 * np.vdot(means, means) / clusters, 1e-30)
        sphere = variance * np.eye(rank)
        own = np.where(self.counts[:, None, None] > 1, self.covariances, sphere)
        euclidean, mahalanobis, gaussian = blend_weights(samples, clusters)
        roots = np.linalg.cholesky((euclidean + 1e-6) * sphere + mahalanobis * within + gaussian * own)
        half_log_det = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        return np.hstack([means, np.linalg.inv(roots).reshape(clusters, -1), half_log_det])

    def route(self, x: np.ndarray) -> int:
        """Return the cluster nearest to `x` by size-dependent negative log-likelihood."""
        return kernels.sdnll(self.frame, self.gaussians, x, *np.empty((2, len(self.counts))))

    def is_new_output(self, y: np.ndarray) -> bool:
        gaps = np.sqrt([squared_distances(self.y_means, mean) for mean in self.y_means])
        typical_gap = gaps.sum() / (gaps.size - len(gaps))
        return bool(np.sqrt(squared_distances(self.y_means, y).min()) > NEW_CLUSTER_GAP * typical_gap)

    def with_new_pair(self, x: np.ndarray, y: np.ndarray) -> "Clusters":
        covariances = np.pad(self.covariances, [(0, 1), (0, 0), (0, 0)])
        x_means, y_means = np.vstack([self.x_means, x]), np.vstack([self.y_means, y])
        return self._reframed(np.append(self.counts, 1), x_means, y_means, covariances)

    def with_sample(self, x: np.ndarray, y: np.ndarray) -> "Clusters":
        """Return the clusters after a sample. Its output picks the pair of clusters that moves."""
        pair = squared_distances(self.y_means, y).argmin()
        counts, x_means, y_means = self.counts.copy(), self.x_means.copy(), self.y_means.copy()
        counts[pair] += 1
        x_means[pair] = amnesic_mean(x_means[pair], x, counts[pair])
        y_means[pair] = amnesic_mean(y_means[pair], y, counts[pair])
        offset = (self.frame[1:] @ (x - x_means[pair])).astype(np.float64)
        covariances = self.covariances.copy()
        covariances[pair] = amnesic_mean(covariances[pair], np.outer(offset, offset), counts[pair])
        return self._reframed(counts, x_means, y_means, covariances)

    def only(self, kept: list[int]) -> "Clusters":
        return self._reframed(
            self.counts[kept], self.x_means[kept], self.y_means[kept], self.covariances[kept]
        )

    def _reframed(
        self, counts: np.ndarray, x_means: np.ndarray, y_means: np.ndarray, covariances: np.ndarray
    ) -> "Clusters":
        frame = discriminant_frame(x_means, counts)
        turn = (frame[1:] @ self.frame[1:].T).astype(np.float64)
        return Clusters(counts, x_means, y_means, frame, turn @ covariances @ turn.T)


def group_outputs(y: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Return each output's group, by weighted k-means from farthest-first seeds. Equal ones share it."""
    seeds = [int(weights.argmax())]
    gaps = squared_distances(y, y[seeds[0]])
    while len(seeds) < most and gaps.max() > 0:
        seeds.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, squared_distances(y, y[seeds[-1]]))
    means, groups = y[seeds], np.full(len(y), -1)
    for _ in range(8):
        previous, groups = groups, np.argmin([squared_distances(y, mean) for mean in means], axis=0)
        if np.array_equal(previous, groups):
            break
        means = group_means(group_shares(groups, weights)[1], y)
    return groups
