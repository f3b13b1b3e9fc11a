"""How a sample changes the tree: insertion, merging, spawning and freezing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from partsight.learn.amnesic import amnesic_mean
from partsight.learn.ihdr.clusters import Clusters, group_outputs, squared_distances
from partsight.learn.ihdr.kernels import MOST_CLUSTERS
from partsight.learn.ihdr.nodes import Branch, Leaf, Node, Prototypes, join, prototypes_under

SAMPLES_PER_PARAMETER = 3.5
PLASTIC_LEVELS = 2


@dataclass(frozen=True)
class Settings:
    """The shape of a tree, and how widely it is searched."""

    clusters: int = 6  # the most children of a node
    leaf_size: int = 100  # the prototypes at which a leaf splits
    search_width: int = 400  # a query visits leaves until it has compared this many prototypes

    def __post_init__(self) -> None:
        for name, least in [("clusters", 2), ("leaf_size", 2), ("search_width", 1)]:
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < least:
                raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
        if self.clusters > MOST_CLUSTERS:
            raise ValueError(f"clusters must be at most {MOST_CLUSTERS}, not {self.clusters}.")


@dataclass(frozen=True)
class TreeBuilder:
    """Makes the new nodes that a sample calls for, and shares the rest."""

    settings: Settings
    targets: Callable[[Prototypes], np.ndarray]  # the float32 vectors by which prototypes are clustered

    def insert(self, node: Node, sample: Prototypes) -> Node:
        if isinstance(node, Leaf):
            return self.grow(self._added_or_merged(node.prototypes, sample), node.retry_at)
        x, clusters, children = sample.x[0], node.clusters, list(node.children)
        if not node.frozen:
            y = self.targets(sample)[0]
            if len(children) < self.settings.clusters and clusters.is_new_output(y):
                return Branch(clusters.with_new_pair(x, y), [*children, Leaf(sample)], False, node.grown_from)
            clusters = clusters.with_sample(x, y)
        chosen = clusters.route(x)
        children[chosen] = self.insert(children[chosen], sample)
        branch = Branch(clusters, children, node.frozen, node.grown_from)
        if branch.height > math.log2(branch.size) + 1 and branch.size >= 2 * branch.grown_from:
            # A stream that drifts one way would otherwise grow a chain, and every query would walk it.
            return self.grow(prototypes_under(branch))
        if not branch.frozen and branch.height > PLASTIC_LEVELS:
            # Its boundaries moved after prototypes were stored, so put each where a query will look.
            return self._divide(prototypes_under(branch), clusters, frozen=True) or branch
        return branch

    def grow(self, prototypes: Prototypes, retry_at: int = 0) -> Node:
        """Return a leaf, or a subtree if the prototypes are enough to estimate one."""
        samples, most = int(prototypes.counts.sum()), self.settings.clusters
        full = len(prototypes.x) >= self.settings.leaf_size
        if samples < retry_at or not (full or 2 * (samples - most) / most**2 > SAMPLES_PER_PARAMETER):
            return Leaf(prototypes, retry_at)
        y = self.targets(prototypes)
        groups = group_outputs(y, prototypes.counts, most)
        clusters = Clusters.of_groups(prototypes.x, y, prototypes.counts, groups)
        return self._divide(prototypes, clusters, frozen=False) or Leaf(prototypes, retry_at=2 * samples)

    def _divide(self, prototypes: Prototypes, clusters: Clusters, frozen: bool) -> Branch | None:
        routes = np.array([clusters.route(x) for x in prototypes.x])
        used = np.unique(routes).tolist()
        if len(used) < 2:
            return None
        if len(used) < len(clusters.counts):
            return self._divide(prototypes, clusters.only(used), frozen)
        children = [self.grow(prototypes.take(routes == route)) for route in used]
        frozen = frozen or max(child.height for child in children) >= PLASTIC_LEVELS
        return Branch(clusters, children, frozen, len(routes))

    def _added_or_merged(self, prototypes: Prototypes, sample: Prototypes) -> Prototypes:
        distances = squared_distances(prototypes.x, sample.x[0])
        distances[(prototypes.outputs != sample.outputs).any(axis=1)] = np.inf
        nearest = distances.argmin()
        full = len(distances) >= 2 * self.settings.leaf_size  # so splitting it has failed twice
        if distances[nearest] == np.inf or (distances[nearest] > 0 and not full):
            return join([prototypes, sample])
        merged = join([prototypes])
        merged.counts[nearest] += 1
        merged.stamps[nearest] = sample.stamps[0]
        merged.x[nearest] = amnesic_mean(merged.x[nearest], sample.x[0], merged.counts[nearest])
        return merged
