"""A definition file into a sized, immutable engine, with its faults and sensors."""
