"""What the station remembers: parts, their images, and who did what."""
