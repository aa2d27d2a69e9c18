"""One kind of hardware per file."""
