"""Running sessions of the graphs. Built graphs are kept on disk, since building is most of a cold start."""

import hashlib
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from partsight.cache import Cache
from partsight.sense.backbones.runtime import CPU, start_session, thread_count
from partsight.sense.backbones.weights import load_tensors, source_of

_MOST_GRAPHS = 24
_GRAPH_SOURCES = ("architectures.py", "graph.py", "weights.py")


def session(architecture: str, weights: str | None, *options: Hashable, provider: str = CPU) -> Any:
    """Return a session of the graph that the function `architecture` builds from `weights` and `options`."""
    return _session(architecture, weights, options, provider, thread_count())


@cache
def _session(
    architecture: str, weights: str | None, options: tuple[Hashable, ...], provider: str, threads: int
) -> Any:
    sources = [Path(__file__).with_name(file).read_bytes() for file in _GRAPH_SOURCES]
    key = hashlib.sha256(
        repr((architecture, weights and source_of(weights), options, sources)).encode()
    ).hexdigest()
    graphs = Cache(user_cache_path("partsight", appauthor=False) / "graphs", most_files=_MOST_GRAPHS)
    if (graph := graphs.load(key)) is None:
        from partsight.sense.backbones import architectures  # onnx is slow to import

        tensors = [load_tensors(weights)] if weights else []
        graph = np.frombuffer(getattr(architectures, architecture)(*tensors, *options), np.uint8)
        graphs.save(key, graph)
    return start_session(graph.tobytes(), provider, threads)
