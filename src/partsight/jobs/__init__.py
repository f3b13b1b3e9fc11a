"""Jobs: their settings, their store of examples and revisions, and the one inspection path."""
