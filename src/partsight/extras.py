"""Libraries that are not in the base install, and what to say when one is missing."""

import sys
from importlib import import_module
from importlib.metadata import distribution
from types import ModuleType

from partsight.errors import PartsightError


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with `extra`, or raise an error that says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise PartsightError(
            f"{error.name} is not installed. Run: {_install_command(extra)}\n"
            f'In Partsight\'s folder, pip install ".[{extra}]" does the same.'
        ) from error


def _install_command(extra: str) -> str:
    """Return a command that names the libraries, as Partsight's own source may not be at hand."""
    installed = distribution("partsight")
    requirements = (line.replace('"', "'").partition(";") for line in installed.requires or ())
    libraries = " ".join(
        f'"{library.strip()}"' for library, _, marker in requirements if f"extra == '{extra}'" in marker
    )
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    if (installed.read_text("INSTALLER") or "").strip() == "uv":  # its environments have no pip
        return f"uv pip install --python {python} {libraries}"
    return f"{python} -m pip install {libraries}"
