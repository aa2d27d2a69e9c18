"""Naming the fault: learned classifiers, and inversion of the engine's model."""
