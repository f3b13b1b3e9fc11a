"""Cameras that follow the GenICam standard, through pylon or Aravis."""
