"""The pages of a station, for someone who stands at the line."""
