import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from partsight import PartsightError
from partsight.extras import import_extra

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
NEEDS = {
    "basler": ("partsight.station.cameras.basler", "pypylon"),
    "logix": ("partsight.station.links.logix", "pylogix"),
    "s7": ("partsight.station.links.s7", "snap7"),
    "modbus": ("partsight.station.links.modbus", "pymodbus"),
    "mqtt": ("partsight.station.links.mqtt", "paho"),
    "opcua": ("partsight.station.links.opcua", "asyncua"),
    "parquet": ("partsight.archive.parquet", "pyarrow"),
    "ray": ("partsight.archive.cluster", "ray"),
}


@pytest.mark.parametrize(("extra", "libraries"), PROJECT["optional-dependencies"].items())
def test_a_missing_extra_names_the_command_that_installs_it(monkeypatch, extra, libraries):
    module, library = NEEDS[extra]
    monkeypatch.delitem(sys.modules, module, raising=False)
    for name in [library, *(each for each in sys.modules if each.startswith(f"{library}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(PartsightError) as refusal:
        import_extra(module, extra)
    command, in_a_clone = str(refusal.value).splitlines()
    assert "pip install" in command and f'pip install ".[{extra}]"' in in_a_clone
    named = [each for each in command.split('"')[1::2] if each != sys.executable]
    assert set(map(Requirement, named)) == set(map(Requirement, libraries))
