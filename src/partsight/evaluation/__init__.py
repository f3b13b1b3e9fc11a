"""How well a job does, and what teaching it will take."""
