"""The threads that take a part from its trigger to its recorded result."""
