"""Made-up parts with one measurement, to fill a history with."""

from partsight.result import Measurement, Result, TaskResult
from partsight.station.history.records import Record


def measured(job, at, values, unit="mm", nominal=20, tolerance=0.1, source="plc"):
    """Returns the records of one capture, which is a tray if there are several values."""
    records, places = [], len(values)
    for index, value in enumerate(values):
        fits = value is not None and abs(value - nominal) <= tolerance
        check = Measurement("bore", value, unit, nominal, nominal - tolerance, nominal + tolerance, fits)
        verdict, reason = ("pass", "") if fits else ("fail", f"bore is {value} {unit}")
        task = TaskResult("size", "measure", verdict, reason, measurements=(check,))
        result = Result(verdict=verdict, reason=reason, revision=1, state="", ms=1, tasks=(task,)).to_dict()
        row = None, at, job, None, source, verdict, "" if fits else "bore", 0, 20, False, "0", result
        records.append(Record(*row, place=index + 1 if places > 1 else None, places=places))
    return records
