from partsight.cli.simulating import simulate


def lay_out(folder):
    simulate("two-views", folder / "plates", count=10)
