"""How a lesson becomes examples and settings."""
