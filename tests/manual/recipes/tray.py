from partsight.cli.simulating import simulate


def lay_out(folder):
    simulate("trays", folder / "trays", count=1)
