"""Reading the exports of labelling tools. `dataset.read_dataset` is the way in."""
