import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from partsight.sense.backbones import runtime


@pytest.mark.parametrize(("cores", "shared"), [(1, 1), (2, 1), (5, 2), (8, 4)])
def test_other_threads_get_half_the_cores_until_the_line_has_stood_for_a_while(monkeypatch, cores, shared):
    now = 100.0
    monkeypatch.setenv("PARTSIGHT_THREADS", str(cores))
    monkeypatch.setattr(runtime.with_priority, "_until", 0.0)
    monkeypatch.setattr(time, "perf_counter", lambda: now)
    with ThreadPoolExecutor(1) as lessons:
        assert lessons.submit(runtime.thread_count).result() == cores
        with runtime.with_priority():
            assert runtime.thread_count() == cores
            assert lessons.submit(runtime.thread_count).result() == shared
        now += 9
        assert lessons.submit(runtime.thread_count).result() == shared
        now += 2
        assert lessons.submit(runtime.thread_count).result() == cores
