"""The links that a station's settings ask for."""

from partsight.extras import import_extra
from partsight.station.links.handshake import Handshake
from partsight.station.links.server import LinkServer
from partsight.station.settings import StationSettings


def plc_links(settings: StationSettings, handshake: Handshake) -> list[LinkServer]:
    """Return a link, not yet started, for each PLC table in the settings."""
    links = []
    if settings.modbus:
        module = import_extra("partsight.station.links.modbus", "modbus")
        links.append(module.ModbusLink(settings.modbus, handshake))
    if settings.opcua:
        module = import_extra("partsight.station.links.opcua", "opcua")
        links.append(module.OpcUaLink(settings.opcua, handshake, settings.data))
    return links
