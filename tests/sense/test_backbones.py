import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from samples import good, save

from partsight.sense.backbones import networks
from partsight.sense.backbones.sessions import session


def inspect(job, image, **environment):
    command = [sys.executable, "-X", "importtime", "-m", "partsight", "inspect", job.path, image, "--json"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_the_portable_graph_agrees_with_the_one_on_bytes():
    pixels, positions = good(0)[:154, :140], networks._positions(11, 10)
    quick, portable = (
        networks._run(session("dinov2", "dinov2-small", (7,), each), pixels, positions=positions)[0]
        for each in (False, True)
    )
    assert np.corrcoef(quick.ravel(), portable.ravel())[0, 1] > 0.98


def test_a_provider_that_is_not_installed_is_named_and_passes_nothing(taught, tmp_path):
    done = inspect(taught, save(tmp_path / "a.png", good(0)), PARTSIGHT_PROVIDER="Abacus")
    assert (done.returncode, done.stdout) == (2, "")
    assert "AbacusExecutionProvider is not installed" in done.stderr and "CPUExecutionProvider" in done.stderr


def test_built_graphs_are_kept_and_a_damaged_one_is_built_again(taught, tmp_path):
    image, cache = save(tmp_path / "a.png", good(50)), tmp_path / "cache"
    hub = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
    places = {"XDG_CACHE_HOME": str(cache), "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(cache), "HF_HOME": hub}
    first, second = (inspect(taught, image, **places) for _ in range(2))
    for graph in cache.rglob("graphs/*"):
        graph.write_bytes(graph.read_bytes()[:-9] + bytes(range(9)))
    third = inspect(taught, image, **places)
    assert ["onnx.helper" in each.stderr for each in (first, second, third)] == [True, False, True]
    assert len({each.stdout.partition('"tasks"')[2] for each in (first, second, third)}) == 1
