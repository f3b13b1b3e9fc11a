"""Small pictures of simulated parts, and the command line in this process."""

from functools import cache

from typer.testing import CliRunner

from partsight.cli import app
from partsight.simulator.optics import Optics
from partsight.simulator.scene import photograph

SCALE = 3.0  # pixels to the millimetre
OPTICS = Optics(320, 320, SCALE)


@cache
def shot(part, angle=0.0, place=0j, optics=OPTICS):
    return photograph(part, place, angle, optics=optics, seed=part.seed if part else 0)


def picture(part, angle=0.0, place=0j, optics=OPTICS):
    return shot(part, angle, place, optics).image


def pixel(place):
    """Where a place on the upright part is in its picture."""
    at = complex(OPTICS.to_pixels(place))
    return [at.real, at.imag]


def box_around(place, side):
    x, y = pixel(place)
    return round(x - side / 2), round(y - side / 2), side, side


def partsight(*words, **options):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False, **options)


def task_of(result, name):
    return next((task for task in result.tasks if task.name == name), None)
