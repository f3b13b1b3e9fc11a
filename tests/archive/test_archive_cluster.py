"""`inspect --ray` on two nodes on loopback, which have neither the job nor the weights."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
from archive.archive_kit import by_name, finish, rows, start, until

import partsight
from partsight import PartsightError

# Loaded by the nodes' Python, so that opening a file with this name kills the process, as a decoder might.
POISON = """
import os, sys

sys.addaudithook(lambda event, it: event == "open" and str(it[0]).endswith("poison.png") and os._exit(1))
"""


ON_LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this keeps every process on 127.0.0.1
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
}


class Cluster(NamedTuple):
    address: str
    second_node: psutil.Process
    home: Path

    def inspect(self, *arguments):
        return start(*arguments, "--ray", self.address, **ON_LOOPBACK)


@pytest.fixture(scope="module")
def cluster():
    if not find_spec("ray") or sys.platform != "linux":
        assert not os.environ.get("CI"), "Ray must be installed in CI"
        pytest.skip("needs the extra `ray`, on Linux")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:  # short, for its Unix sockets
        # Even with usage statistics off, a head node without this file asks the cloud providers' metadata
        # addresses where it is, and one with a report URL reports that they are off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        Path(home, "sitecustomize.py").write_text(POISON)
        environment = ON_LOOPBACK | {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
            "HF_HUB_OFFLINE": "1",
            "PARTSIGHT_ARITHMETIC": "another CPU",
            "HOME": home,
            "RAY_TMPDIR": home,
            "PATH": os.environ["PATH"],
            "PYTHONPATH": os.pathsep.join([home, str(Path(partsight.__file__).parents[1])]),
        }
        command = [sys.executable, Path(__file__).with_name("two_nodes.py")]
        nodes = psutil.Popen(command, env=environment, cwd=home, stdout=subprocess.PIPE, text=True)
        try:
            address, second = nodes.stdout.readline().split()
            yield Cluster(address, psutil.Process(int(second)), Path(home))
        finally:
            kill_with_children(nodes)
            nodes.communicate()


@pytest.fixture
def job(taught_folder, tmp_path):
    """A job with a network, whose weights the nodes have to be sent."""
    return shutil.copytree(taught_folder, tmp_path / "job")


def kill_with_children(parent):
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def is_inspecting(node):
    with suppress(psutil.NoSuchProcess):
        return any("ray::Map" in "".join(child.cmdline()) for child in node.children(recursive=True))


def test_every_page_gets_one_row_though_the_driver_a_node_and_workers_die(cluster, job, images, tmp_path):
    import fcntl

    lots = sorted(images.iterdir())[:4]
    one_by_one, _ = finish(start(job, *lots, "--workers", 1))
    run = cluster.inspect(job, *lots, "--parquet", out := tmp_path / "out")
    # It cannot finish first, as it stalls once this small pipe is full.
    fcntl.fcntl(run.stdout, fcntl.F_SETPIPE_SZ, 4096)
    until(lambda: any(out.glob("*.parquet")) or run.poll() is not None)
    run.kill()
    _, messages = run.communicate()
    assert run.returncode == -signal.SIGKILL, messages
    assert 0 < (kept := len(rows(out))) < len(one_by_one)
    until(lambda: not is_inspecting(cluster.second_node))
    left_by_the_kill = set(cluster.home.glob("ray/partsight-*"))

    poison = shutil.copy(images / "00" / "1.png", tmp_path / "poison.png")
    run = cluster.inspect(job, *lots, poison, "--parquet", out)
    until(lambda: is_inspecting(cluster.second_node) or run.poll() is not None)
    job.rename(tmp_path / "out of the workers' reach")
    kill_with_children(cluster.second_node)
    results, messages = finish(run)
    assert run.returncode == 1 and f"{kept} were already" in messages
    assert len(results) == len(one_by_one) + 1 - kept
    (crashed,) = (row for row in rows(out) if row["image"] == str(poison))
    assert crashed["verdict"] == "error" and "died" in crashed["reason"]
    assert by_name(row for row in rows(out) if row != crashed) == by_name(one_by_one)
    assert left_by_the_kill and set(cluster.home.glob("ray/partsight-*")) == left_by_the_kill


@pytest.mark.usefixtures("cluster")
def test_it_joins_only_a_running_cluster_and_never_starts_one(monkeypatch):
    from partsight.archive.cluster import inspect_on_cluster

    monkeypatch.setattr("ray.init", pytest.fail)
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in ("local", "auto", "", f"127.0.0.1:{deaf.getsockname()[1]}"):
            with pytest.raises(PartsightError, match=r"HOST:PORT of a running cluster|Cannot join"):
                next(inspect_on_cluster(address, None, [], iter([])))
