"""Pictures and tables of results. Nothing here decides anything."""
