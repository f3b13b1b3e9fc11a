"""Text that can be stored and sent."""


def storable(text: str) -> str:
    """Return text as valid Unicode, which SQLite and JSON need and a file's name need not be."""
    return text.encode(errors="backslashreplace").decode()
