"""The two learners: a tree that names classes, and one that estimates values."""

import json
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from partsight.learn.amnesic import amnesic_mean
from partsight.learn.ihdr import kernels, storage
from partsight.learn.ihdr.growth import Settings, TreeBuilder
from partsight.learn.ihdr.nodes import Leaf, Node, Prototypes, prototypes_under, walk, without_stale

LARGEST_VALUE = 1e15  # squared distances have to fit float32
OWN_SHARE = 0.4


class Match(NamedTuple):
    """A class tree's answer."""

    label: str
    distance: float  # to the nearest prototype
    rival_distance: float  # to the nearest one of another label; infinite if the search met none


class Estimate(NamedTuple):
    """A regression tree's answer."""

    output: np.ndarray
    distance: float  # to the nearest prototype


def _vector(values: ArrayLike, name: str, size: int | None, dtype: type) -> np.ndarray:
    vector = np.asarray(values)
    if vector.ndim != 1 or not vector.size or vector.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be one row of numbers, not {vector.dtype} of shape {vector.shape}.")
    if size not in (None, len(vector)):
        raise ValueError(f"{name} has {len(vector)} values, but the tree was taught {size}.")
    if not float(np.abs(vector).max()) <= LARGEST_VALUE:
        raise ValueError(f"{name} must be finite and at most {LARGEST_VALUE:g} in size.")
    return vector.astype(dtype)


class _Tree:
    """All attributes are immutable and `learn` only rebinds them, so copies share their memory."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.samples_seen = 0
        self._root: Node | None = None
        self._inputs: int | None = None
        self._outputs: int | None = None

    def __len__(self) -> int:
        """Return the number of prototypes."""
        return self._root.size if self._root else 0

    @property
    def depth(self) -> int:
        return self._root.height if self._root else 0

    def copy(self) -> Self:
        """Return an independent tree, in constant time."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def forget(self, max_age: int) -> None:
        """Drop the prototypes that none of the last `max_age` samples added or renewed."""
        if max_age < 1:
            raise ValueError(f"max_age must be at least 1, not {max_age}.")
        if self._root:
            self._root = without_stale(self._root, self.samples_seen - max_age)

    def keep_newest(self, count: int, output: float) -> None:
        """Of the prototypes with this output, or label's index, drop all but the `count` last renewed."""
        if self._root:
            leaves = [node.prototypes for node in walk(self._root) if isinstance(node, Leaf)]
            stamps = np.concatenate([leaf.stamps[(leaf.outputs == output).all(axis=1)] for leaf in leaves])
            if len(stamps) > count:
                self._root = without_stale(self._root, np.sort(stamps)[-count], output)

    def held_out_distances(self) -> np.ndarray:
        """Return each prototype's distance to the nearest other, as a familiar new sample would have."""
        if not self._root:
            return np.empty(0)
        searches = (self._search(x)[0] for x in prototypes_under(self._root).x)
        nearest = np.array([squares.min(where=squares > 0, initial=np.inf) for squares in searches])
        return np.sqrt(nearest[np.isfinite(nearest)])

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = storage.to_arrays(self._root) if self._root else {}
        return arrays | {"settings": np.array(astuple(self.settings)), "seen": np.array([self.samples_seen])}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        tree = cls()
        try:
            tree._restore(dict(arrays))
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"These arrays are not a saved {cls.__name__}: {error}") from error
        return tree

    def __reduce__(self) -> tuple[Any, ...]:
        # Nodes hold addresses, which must not be copied as numbers.
        return self.from_arrays, (self.to_arrays(),)

    def _restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.settings = Settings(*arrays["settings"].tolist())
        self.samples_seen = int(arrays["seen"][0])
        if self.samples_seen:
            self._root = storage.from_arrays(arrays)
            self._inputs, self._outputs = arrays["x"].shape[1], arrays["outputs"].shape[1]

    def _targets(self, prototypes: Prototypes) -> np.ndarray:
        raise NotImplementedError

    def _input(self, x: ArrayLike) -> np.ndarray:
        return _vector(x, "A sample", self._inputs, np.float32)

    def _insert(self, x: np.ndarray, output: np.ndarray) -> None:
        sample = Prototypes(x[None], output[None], np.ones(1, np.int64), np.array([self.samples_seen]))
        self._inputs, self._outputs = len(x), len(output)
        builder = TreeBuilder(self.settings, self._targets)
        self._root = builder.insert(self._root, sample) if self._root else Leaf(sample)
        self.samples_seen += 1

    def _search(self, x: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the squared distances and the outputs of the prototypes in the leaves reached."""
        root = self._root  # keeps the nodes alive while the search runs without the GIL
        if root is None or self._outputs is None:
            raise ValueError("The tree has not been taught anything yet.")
        # A small tree stays in the processor's cache, so searching all of it costs little and is exact.
        enough = root.size if root.size <= 2 * self.settings.search_width else self.settings.search_width
        room = enough + root.largest_leaf
        squares, outputs = np.empty(room), np.empty((room, self._outputs))
        found = kernels.search(root.header, self._input(x), enough, squares, outputs)
        return squares[:found], outputs[:found]


class ClassTree(_Tree):
    """IHDR for labels. A new label may arrive at any time."""

    labels: tuple[str, ...] = ()
    _class_means: tuple[np.ndarray, ...] = ()
    _class_counts: tuple[int, ...] = ()

    def learn(self, x: ArrayLike, label: str) -> None:
        x = self._input(x)
        if not isinstance(label, str):
            raise ValueError(f"A label must be a string, not {label!r}.")
        labels, means, counts = list(self.labels), list(self._class_means), list(self._class_counts)
        if label not in labels:
            labels, means, counts = [*labels, label], [*means, x], [*counts, 0]
        number = labels.index(label)
        counts[number] += 1
        means[number] = amnesic_mean(means[number], x, counts[number])
        self.labels, self._class_means, self._class_counts = tuple(labels), tuple(means), tuple(counts)
        self._insert(x, np.array([number], np.float64))

    def query(self, x: ArrayLike) -> Match:
        squares, outputs = self._search(x)
        numbers, nearest = outputs[:, 0], squares.argmin()
        rival = squares.min(where=numbers != numbers[nearest], initial=np.inf)
        return Match(self.labels[int(numbers[nearest])], float(squares[nearest]) ** 0.5, float(rival) ** 0.5)

    def distances(self, x: ArrayLike) -> dict[str, float]:
        """To the nearest prototype of each label that the search meets."""
        squares, outputs = self._search(x)
        nearest = np.full(len(self.labels), np.inf)
        np.minimum.at(nearest, outputs[:, 0].astype(int), squares)
        return {
            label: square**0.5
            for label, square in zip(self.labels, nearest.tolist(), strict=True)
            if square < np.inf
        }

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {
            # Bytes, because formats such as safetensors hold no strings.
            "labels": np.frombuffer(json.dumps(self.labels).encode(), np.uint8),
            "class_means": np.array(self._class_means, np.float32),
            "class_counts": np.array(self._class_counts, np.int64),
        }

    def _restore(self, arrays: dict[str, np.ndarray]) -> None:
        super()._restore(arrays)
        self.labels = tuple(json.loads(arrays["labels"].tobytes()))
        self._class_counts = tuple(arrays["class_counts"].tolist())
        means = arrays["class_means"].reshape(len(self.labels), self._inputs or 0)
        self._class_means = tuple(means.astype(np.float32))

    def _targets(self, prototypes: Prototypes) -> np.ndarray:
        """Return the class mean, moved towards the sample so that a large class can be split as well."""
        means = np.array([self._class_means[int(number)] for number in prototypes.outputs[:, 0]])
        return means + OWN_SHARE * (prototypes.x - means)


class RegressionTree(_Tree):
    """IHDR for one or more values. With a `period`, such as 360, they are angles that wrap there."""

    def __init__(self, settings: Settings | None = None, period: float | None = None) -> None:
        super().__init__(settings)
        if period is not None and not 0 < period < np.inf:
            raise ValueError(f"period must be a positive number, not {period}.")
        self.period = period

    def learn(self, x: ArrayLike, y: ArrayLike) -> None:
        self._insert(self._input(x), _vector(np.atleast_1d(y), "An output", self._outputs, np.float64))

    def query(self, x: ArrayLike) -> Estimate:
        """Interpolate between the nearest prototype and the nearest one with another output."""
        squares, outputs = self._search(x)
        order = np.argsort(squares, kind="stable")
        rank = int((outputs[order] != outputs[order[0]]).any(axis=1).argmax())
        two = order[[0, rank]]
        distances, (first, second) = np.sqrt(squares[two]), outputs[two]
        # Where a value was taught repeatedly, much of the nearest distance is noise, so it counts for less.
        pulls = squares[two] if rank > 1 else distances
        share = pulls[0] / pulls.sum() if pulls.any() else 0.5
        step = second - first
        if self.period is None:
            return Estimate(first + share * step, float(distances[0]))
        step = (step + self.period / 2) % self.period - self.period / 2
        # Views over a quarter turn apart are look-alikes, not neighbours: the angle between fits neither.
        angle = first + share * np.where(np.abs(step) <= self.period / 4, step, 0)
        # Twice, because the remainder of a tiny negative angle rounds up to the period.
        return Estimate(angle % self.period % self.period, float(distances[0]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {"period": np.array([self.period or 0.0])}

    def _restore(self, arrays: dict[str, np.ndarray]) -> None:
        super()._restore(arrays)
        self.period = float(arrays["period"][0]) or None

    def _targets(self, prototypes: Prototypes) -> np.ndarray:
        if self.period is None:
            return prototypes.outputs.astype(np.float32)
        turns = prototypes.outputs * (2 * np.pi / self.period)
        return np.hstack([np.cos(turns), np.sin(turns)], dtype=np.float32)
