"""Text that can be stored and sent."""


def storable(text: str) -> str:
    """A file's name need not be valid Unicode, but what SQLite and JSON hold must be."""
    return text.encode(errors="backslashreplace").decode()
