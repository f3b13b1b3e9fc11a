"""The `count` kind: counts things like those that were boxed."""
