"""Diagnosis by inverting the engine's model. It needs no example of any fault."""
