from bars import cover, on_belt
from samples import save


def lay_out(folder):
    def lever(colour, angle=0, seed=0):
        return on_belt(cover(160, 40, angle), seed, colour)

    save(folder / "master.png", lever((180, 40, 40)))
    for seed, red in enumerate((178, 181, 183, 179)):
        save(folder / f"levers/{seed}.png", lever((red, 40, 40), 50 * seed, seed + 1))
    save(folder / "trial/good/7.png", lever((182, 41, 39), 120, 7))
    save(folder / "trial/faded/8.png", lever((185, 70, 60), 15, 8))
