"""Simulated parts with a GS1 Data Matrix."""

from samples import save
from simulated_things import marked, symbol


def part(serial, product="09506000134352"):
    return marked(
        symbol(f"(01){product}(21){serial}", module=9, dots=True, gs1=True), size=(320, 280), seed=serial
    )


def lay_out(folder):
    save(folder / "marks/1.png", part(410))
    save(folder / "marks/2.png", part(411))
    save(folder / "new-part.png", part(412))
    save(folder / "other-product.png", part(413, "09506000134369"))
    save(folder / "unmarked.png", marked(size=(320, 280)))
