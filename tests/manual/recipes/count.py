"""Simulated kits of washers. The page gives the boxes of the first."""

from samples import save
from simulated_things import scene


def lay_out(folder):
    for seed, (name, count) in enumerate({"kit": 3, "empty": 0, "full-kit": 4, "short-kit": 3}.items()):
        save(folder / f"{name}.png", scene(seed, count, holes=2, light=0.05)[0])
