"""Chemical equilibrium and fluid properties."""
