"""A station's counters and levels, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from prometheus_client.registry import Collector

from partsight.station.faults import Fault
from partsight.station.history.totals import Counts
from partsight.station.station import Station


class Metrics(Collector):
    """Reads the station's figures at each scrape."""

    def __init__(self, station: Station) -> None:
        self._station = station

    def collect(self) -> Iterator[Metric]:
        station, status = self._station, self._station.status()
        verdicts = Counts.of([]).verdicts | dict(station.recorder.verdicts)
        # From zero, or `increase()` would miss the first fault of each kind.
        faults = {fault.name.lower(): 0 for fault in Fault if fault} | dict(station.recorder.faults)
        for name, label, counts in (("parts", "verdict", verdicts), ("faults", "fault", faults)):
            family = CounterMetricFamily(f"partsight_{name}", f"Parts by {label}.", labels=[label])
            for value, count in counts.items():
                family.add_metric([value], count)
            yield family
        yield SummaryMetricFamily(
            "partsight_cycle_seconds",
            "Trigger to result.",
            sum(verdicts.values()),
            station.recorder.cycle_seconds,
        )
        for name, meaning, level in (
            ("ready", "Whether a part could be judged.", status.ready),
            ("error_code", "Why not, as the PLC reads it.", status.error_code),
            ("alarms", "Standing alarms.", len(status.alarms)),
            ("revision", "The job's revision in use.", status.revision or 0),
            ("image_bytes", "The size of the kept images.", station.images.bytes_used),
            ("mqtt_waiting", "Results yet to reach the broker.", station.mqtt.waiting if station.mqtt else 0),
        ):
            yield GaugeMetricFamily(f"partsight_{name}", meaning, level)
