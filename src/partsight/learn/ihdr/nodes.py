"""The tree's nodes. They never change: learning makes new ones along one path and shares the rest."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from partsight.learn.ihdr.clusters import Clusters
from partsight.learn.ihdr.kernels import make_header


class Prototypes(NamedTuple):
    """The stored samples of a leaf."""

    x: np.ndarray  # float32, a row each
    outputs: np.ndarray  # float64, a row each: a class's number, or the values to regress
    counts: np.ndarray  # samples merged into each
    stamps: np.ndarray  # the sample clock when each was last taught

    def take(self, chosen: np.ndarray) -> "Prototypes":
        return Prototypes(*(field[chosen] for field in self))


def join(parts: Sequence[Prototypes]) -> Prototypes:
    return Prototypes(*map(np.concatenate, zip(*parts, strict=True)))


class Leaf:
    """A node that holds prototypes."""

    height = 0

    def __init__(self, prototypes: Prototypes, retry_at: int = 0) -> None:
        self.prototypes = prototypes
        self.retry_at = retry_at  # after a failed split, the sample count at which to try again
        self.size = self.largest_leaf = len(prototypes.x)
        self.header = make_header(prototypes.x, prototypes.outputs, [])
        self.address = self.header.ctypes.data


class Branch:
    """A node that routes a sample to one of its children."""

    def __init__(self, clusters: Clusters, children: Sequence["Node"], frozen: bool, grown_from: int) -> None:
        self.clusters = clusters
        self.children = tuple(children)
        self.frozen = frozen
        self.grown_from = grown_from  # how many prototypes it had when it was made
        self.size: int = sum(child.size for child in children)
        self.height: int = 1 + max(child.height for child in children)
        self.largest_leaf: int = max(child.largest_leaf for child in children)
        self.header = make_header(clusters.frame, clusters.gaussians, [child.address for child in children])
        self.address: int = self.header.ctypes.data


Node = Leaf | Branch


def walk(node: Node) -> Iterator[Node]:
    """Yield every node, children before their parent."""
    if isinstance(node, Branch):
        for child in node.children:
            yield from walk(child)
    yield node


def prototypes_under(node: Node) -> Prototypes:
    return join([leaf.prototypes for leaf in walk(node) if isinstance(leaf, Leaf)])


def without_stale(node: Node, oldest_stamp: int, output: float | None = None) -> Node | None:
    """Drop older prototypes, and with them emptied subtrees, their clusters and branches left one child.

    With an `output`, prototypes of other outputs stay.
    """
    if isinstance(node, Leaf):
        fresh = node.prototypes.stamps >= oldest_stamp
        if output is not None:
            fresh |= (node.prototypes.outputs != output).any(axis=1)
        if fresh.all():
            return node
        return Leaf(node.prototypes.take(fresh)) if fresh.any() else None
    pruned = [without_stale(child, oldest_stamp, output) for child in node.children]
    if all(new is old for new, old in zip(pruned, node.children, strict=True)):
        return node
    kept = {index: child for index, child in enumerate(pruned) if child is not None}
    if len(kept) < 2:
        return next(iter(kept.values()), None)
    clusters = node.clusters if len(kept) == len(pruned) else node.clusters.only(list(kept))
    return Branch(clusters, list(kept.values()), node.frozen, node.grown_from)
