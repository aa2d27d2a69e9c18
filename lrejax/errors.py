"""The errors that lrejax raises on purpose. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class LrejaxError(Exception):
    """Base of every error below. The command line prints its message and exits with status 2."""


class InputError(LrejaxError, ValueError):
    """A file, name or value that the user gave cannot be used."""


class SolveError(LrejaxError, RuntimeError):
    """A solve failed, or its answer lies outside the physical range of the model."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, offering the nearest ones."""
    names = list(known)
    if nearest := difflib.get_close_matches(name, names, n=3, cutoff=0.6):
        return InputError(f"Unknown {what} '{name}'. Nearest: {', '.join(nearest)}.")
    listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    return InputError(f"Unknown {what} '{name}'. Known: {listed or 'none'}.")
