"""The sensory mapping: from pixels to attended fields and their features."""
