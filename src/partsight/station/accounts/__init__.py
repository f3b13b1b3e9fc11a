"""Who may use the station, and how the station proves who it is."""
