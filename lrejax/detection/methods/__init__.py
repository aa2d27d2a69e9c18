"""The detection methods, one to a file. `base.Method` says what a new one must provide."""
