"""Is this run normal? Firing review and detectors, with no engine model."""
