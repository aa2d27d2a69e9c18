"""Runs, readers, channel maps and signal processing. Does not import JAX."""
