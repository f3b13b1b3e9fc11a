"""Building the links that a station's settings ask for."""

from partsight.extras import import_extra
from partsight.station.faults import StationError
from partsight.station.links.base import Link
from partsight.station.links.handshake import Handshake
from partsight.station.links.settings import ClientSettings
from partsight.station.settings import StationSettings


def plc_links(settings: StationSettings, handshake: Handshake) -> list[Link]:
    """Return a `Link`, not yet started, for each PLC table in the settings."""
    tables = settings.plc_tables
    if len(polled := [f"[{name}]" for name in tables if isinstance(tables[name], ClientSettings)]) > 1:
        raise StationError(f"A station answers to one PLC, so keep only one of {' and '.join(polled)}.")
    links = []
    for name, table in tables.items():
        module, _, link = table.link.partition(":")
        links.append(getattr(import_extra(module, name), link)(table, handshake, settings.data))
    return links
