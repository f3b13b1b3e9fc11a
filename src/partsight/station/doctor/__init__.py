"""Checking a station's PC, cameras, links and job, and saying what to do about each problem."""
