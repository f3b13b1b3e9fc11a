"""Learning to find the centres of things from a few boxed images."""
