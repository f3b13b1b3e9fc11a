"""For each kind of task: a lesson, a part that passes and one that must not. All are simulated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from samples import finish, goods, surface
from simulated_parts import picture
from simulated_things import boxed, marked, scene, symbol
from toy_kind import dull, glaring

from partsight import Item
from partsight.simulator.parts import Plate


class Sample(NamedTuple):
    items: list[Item]
    keys: dict
    good: np.ndarray
    bad: np.ndarray


def defects():
    return Sample(goods(10), {"preset": "fast"}, surface(3).image, surface(90, "scratch").image)


def classify():
    items = [Item(finish(name, seed), name) for name in ("milled", "turned") for seed in range(4)]
    return Sample(items, {"preset": "fast", "passing": ["milled"]}, finish("milled", 1), finish("turned", 9))


def locate():
    return Sample([Item(picture(Plate()), None)], {}, picture(Plate(), 40.0), picture(None))


def measure():
    master = picture(Plate())
    return Sample([Item(master, None)], {"tolerance": 1}, master, picture(None))


def count():
    items = [boxed(*scene(0, 4))]
    return Sample(items, {"low": 4, "high": 4}, scene(1, 4)[0], scene(2, 3)[0])


def code():
    taught, good, bad = (marked(symbol(text)) for text in ("SN-1", "SN-2", "=1+1"))
    return Sample([Item(taught, None)], {"expect": r"SN-\d+", "serial": True}, good, bad)


def glare():
    return Sample([Item(dull(seed), None) for seed in range(3)], {}, dull(5), glaring(6))


SAMPLES: dict[str, Callable[[], Sample]] = {
    "defects": defects,
    "classify": classify,
    "locate": locate,
    "measure": measure,
    "count": count,
    "code": code,
    "glare": glare,
}
