"""The CPU time of searches and totals in a history of a million made-up parts, one every three seconds.

python -m benchmarks.station.history [PARTS]
"""

import random
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from partsight.station.history.database import Database
from partsight.station.history.parts import Filter, History
from partsight.station.history.records import Record


def main(parts: int, database: Database) -> None:
    history, chance, now = History(database), random.Random(0), time.time()
    result = {"tasks": ["as long as a usual result" * 16]}
    with database.writing():
        for number in range(parts):
            job = "rare" if number < 100 else f"job {number // 200_000}"
            cause = chance.choice(["scratch", "pit", "stain"]) if chance.random() < 0.05 else ""
            verdict, spots = ("fail", [(cause, number % 32, number % 31)]) if cause else ("pass", [])
            at = now - 3 * (parts - number)
            record = Record(None, at, job, str(number), "plc", verdict, cause, 0, 20, False, "0", result)
            history.add(replace(record, serial=f"SN-{number:07}"), spots)
    database.checkpoint()
    totals, month = history.totals, now - 30 * 86400
    for name, ask in {
        "newest 100": lambda: history.search(),
        "one part ID": lambda: history.search(Filter("job 0", part_id="777")),
        "one serial": lambda: history.search(Filter(serial="SN-0000777")),
        "10,000 serials in a job": lambda: history.search(Filter("job 0", serial="SN-001")),
        "100,000 old serials": lambda: history.search(Filter(serial="SN-00")),
        "all serials": lambda: history.search(Filter(serial="S")),
        "an old job's passes": lambda: history.search(Filter("rare", "pass")),
        "a verdict that never came": lambda: history.search(Filter("job 0", "error")),
        "one cause in a month": lambda: history.search(Filter(cause="pit", since=month)),
        "counts of all time": totals.counts,
        "a month's trend by the hour": lambda: totals.trend(since=month),
        "a day's trend by the minute": lambda: totals.trend(since=now - 86400, step=60),
        "causes of all time": totals.causes,
        "defect map": lambda: totals.defect_map("job 0"),
    }.items():
        began = time.process_time()
        ask()
        print(f"{name:<30}{1000 * (time.process_time() - began):7.1f} ms")
    print(f"{database.path.stat().st_size / parts:.0f} bytes a part")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder, "h.sqlite"))) as opened:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000, opened)
