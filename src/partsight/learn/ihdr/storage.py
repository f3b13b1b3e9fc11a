"""A tree as a few flat arrays, and back."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np

from partsight.learn.ihdr.clusters import Clusters
from partsight.learn.ihdr.kernels import MOST_CLUSTERS
from partsight.learn.ihdr.nodes import Branch, Leaf, Node, Prototypes, prototypes_under, walk

CLUSTER_FIELDS = [field.name for field in fields(Clusters)]


def to_arrays(root: Node) -> dict[str, np.ndarray]:
    nodes = list(walk(root))
    layout = [
        (0, node.size, node.retry_at, 0, 0)
        if isinstance(node, Leaf)
        else (
            len(node.children),
            len(node.clusters.frame) - 1,
            node.grown_from,
            node.frozen,
            node.clusters.y_means.shape[1],
        )
        for node in nodes
    ]
    arrays = {"layout": np.array(layout, np.int64), **prototypes_under(root)._asdict()}
    for name in CLUSTER_FIELDS:
        parts = [getattr(node.clusters, name).ravel() for node in nodes if isinstance(node, Branch)]
        arrays[f"cluster_{name}"] = np.concatenate(parts) if parts else np.empty(0)
    return arrays


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Node:
    """Every array is given its type and shape here, because the search reads them unchecked."""
    (total, inputs), (_, outputs) = arrays["x"].shape, arrays["outputs"].shape
    unread: dict[str, np.ndarray] = {name: np.ravel(values) for name, values in arrays.items()}

    def read(name: str, dtype: type, *shape: int) -> np.ndarray:
        values, unread[name] = np.split(unread[name], [np.prod(shape)])
        return values.reshape(shape).astype(dtype)

    stack: list[Node] = []
    for children, rows, mark, frozen, targets in arrays["layout"].tolist():
        if children == 0 and rows > 0:
            x, y = read("x", np.float32, rows, inputs), read("outputs", np.float64, rows, outputs)
            stack.append(
                Leaf(Prototypes(x, y, read("counts", np.int64, rows), read("stamps", np.int64, rows)), mark)
            )
        elif 0 <= rows < children <= min(len(stack), MOST_CLUSTERS):
            clusters = Clusters(
                read("cluster_counts", np.int64, children),
                read("cluster_x_means", np.float32, children, inputs),
                read("cluster_y_means", np.float32, children, targets),
                read("cluster_frame", np.float32, rows + 1, inputs),
                read("cluster_covariances", np.float64, children, rows, rows),
            )
            stack[-children:] = [Branch(clusters, stack[-children:], bool(frozen), mark)]
        else:
            raise ValueError("a node has an impossible size")
    if len(stack) != 1 or stack[0].size != total:
        raise ValueError("its nodes do not make one tree")
    return stack[0]
