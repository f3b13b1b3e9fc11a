"""How long a data folder of format 1 takes to open for the first time, with a million made-up parts.

python -m benchmarks.station.upgrade [PARTS]
"""

import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from partsight.station.settings import settings_for
from partsight.station.station import Station

FIXTURE = Path(__file__).parents[2] / "tests" / "station" / "fixtures" / "format-1"


def main(parts: int, folder: Path) -> None:
    settings = settings_for(shutil.copytree(FIXTURE, folder / "old") / "station.toml")
    with closing(sqlite3.connect(path := settings.data / "station.sqlite")) as database, database:
        # Copies of the fixture's parts. One in twenty has a cause with figures, which the upgrade rewrites.
        database.execute(
            """WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?),
               pair AS MATERIALIZED (SELECT cause != '' AS is_rare, * FROM parts
                        WHERE cause = '' OR cause LIKE 'the image is %' GROUP BY 1)
               INSERT INTO parts SELECT NULL, time + 3 * n, job, n, source, verdict, cause, fault, cycle_ms,
               shadow, version, result FROM numbers CROSS JOIN pair ON is_rare = (n % 20 = 0)""",
            (parts,),
        )
    wall, cpu = time.perf_counter(), time.process_time()
    station = Station(settings)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    size = path.stat().st_size / 1e6
    print(f"{station.history.last_id()} parts in {size:.0f} MB: {wall:.1f} s, of which {cpu:.1f} s of CPU")
    station.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000, Path(temporary))
