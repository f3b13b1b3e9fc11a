"""Running `partsight inspect` as a process that a test can interrupt, and reading what it leaves."""

import json
import os
import subprocess
import sys
import time

import psutil
import pyarrow.parquet as pq

PATIENCE = 120


def start(*arguments, **environment):
    command = [sys.executable, "-m", "partsight", "inspect", "--json", *map(str, arguments)]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env=os.environ | environment,
        start_new_session=True,
    )


def finish(process):
    """The rest of its results, and its messages."""
    results, messages = [json.loads(line) for line in process.stdout], process.stderr.read()
    process.wait(PATIENCE)
    assert "Traceback" not in messages, messages
    return results, messages


def until(condition):
    deadline = time.perf_counter() + PATIENCE
    while not (value := condition()):
        assert time.perf_counter() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def timeless(results):
    """All that must be the same wherever an image is inspected."""
    return [
        {name: value for name, value in each.items() if name not in ("ms", "path", "overlay")}
        for each in results
    ]


def by_name(results):
    return sorted(timeless(results), key=lambda each: (each["image"], each["page"] or 0))


def rows(folder):
    return pq.read_table(folder).to_pylist()
