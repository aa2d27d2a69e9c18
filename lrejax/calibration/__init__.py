"""Fitting the parameters of an engine to runs."""
