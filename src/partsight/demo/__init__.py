"""A first look, on a simulated line: in the terminal (`tour`) or on the screen (`live`)."""
