import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import good, save

from partsight import Job
from partsight.errors import PartsightError
from partsight.learn.patches.encoding import KEY_ZERO
from partsight.sense.backbones import networks
from partsight.sense.backbones.runtime import CPU, arithmetic, start_session
from partsight.sense.backbones.sessions import session


def inspect(job, image, **environment):
    command = [sys.executable, "-X", "importtime", "-m", "partsight", "inspect", job.path, image, "--json"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_the_portable_graph_agrees_with_the_one_on_bytes():
    pixels, positions = good(0)[:154, :140], networks._positions(11, 10)
    quick, portable = (
        networks._run(session("dinov2", "dinov2-small", (7,), is_portable), pixels, positions=positions)[0]
        for is_portable in (False, True)
    )
    assert np.corrcoef(quick.ravel(), portable.ravel())[0, 1] > 0.98


def test_the_search_on_bytes_is_exact_at_the_ends_of_its_range():
    """Without VNNI, pairs of products are added in 16 bits, which full bytes would overflow."""
    queries = np.repeat(np.array([[1], [2 * KEY_ZERO - 1]], np.uint8), 64, axis=1)
    columns = (queries.T - np.int16(KEY_ZERO)).astype(np.int8, order="C")
    inputs = {"queries": queries, "columns": columns, "offsets": np.zeros(2, np.float32)}
    (products,) = session("closeness", None, KEY_ZERO).run(None, inputs)
    assert (products == (queries.astype(int) - KEY_ZERO) @ columns).all()


def test_the_arithmetic_names_the_widest_vector_unit(monkeypatch):
    features = np._core._multiarray_umath.__cpu_features__
    present = [name for name in ("NEON", "SSE2", "AVX", "AVX2", "AVX512F") if features.get(name)]
    assert arithmetic().removesuffix(" with VNNI") == present[-1]
    monkeypatch.setenv("PARTSIGHT_ARITHMETIC", "the driver's")
    assert arithmetic() == "the driver's"


def test_a_provider_that_is_not_installed_is_named_and_passes_nothing(taught, tmp_path):
    done = inspect(taught, save(tmp_path / "a.png", good(0)), PARTSIGHT_PROVIDER="Abacus")
    assert (done.returncode, done.stdout) == (2, "")
    assert "AbacusExecutionProvider is not installed" in done.stderr and "CPUExecutionProvider" in done.stderr


def test_a_runtime_that_does_not_load_names_its_usual_cause(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(PartsightError, match="Visual C"):
        start_session(b"", CPU, 1)


def test_built_graphs_are_kept_and_a_damaged_one_is_built_again(taught, tmp_path):
    image, cache = save(tmp_path / "a.png", good(50)), tmp_path / "cache"
    hub = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
    places = {"XDG_CACHE_HOME": str(cache), "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(cache), "HF_HOME": hub}
    first, second = (inspect(taught, image, **places) for _ in range(2))
    for graph in cache.rglob("graphs/*"):
        graph.write_bytes(graph.read_bytes()[:-9] + bytes(range(9)))
    third = inspect(taught, image, **places)
    assert ["onnx.helper" in done.stderr for done in (first, second, third)] == [True, False, True]
    assert len({done.stdout.partition('"tasks"')[2] for done in (first, second, third)}) == 1


def test_another_arithmetic_gives_another_state_hash_at_the_same_revision(taught, monkeypatch):
    here = taught.inspect(good(50))
    monkeypatch.setenv("PARTSIGHT_ARITHMETIC", "another CPU")
    with Job.open(taught.path) as moved:
        there = moved.inspect(good(50))
    assert there.state != here.state and (there.revision, there.verdict) == (here.revision, here.verdict)
