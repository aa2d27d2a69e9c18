"""The flight of a launch vehicle, which `simulate` runs for any file that names an `engine`."""
