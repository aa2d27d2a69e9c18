"""Steady points, firings and data sets."""
