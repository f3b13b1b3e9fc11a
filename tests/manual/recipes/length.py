from bars import bolt
from samples import save


def lay_out(folder):
    for seed, length in enumerate((160, 160.3, 159.8, 160.1, 159.9)):
        save(folder / f"bolts/{seed}.png", bolt(length, 70 * seed, seed))
    for number, length in enumerate((159.7, 160.0, 160.4)):
        for trial in range(2):
            save(folder / f"study/good/bolt{number}_trial{trial}.png", bolt(length, 50 * trial + number, 9))
    save(folder / "study/short/bolt3.png", bolt(154, 25))
