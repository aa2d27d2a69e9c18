"""JAX's process-wide settings. Importing this module does not import JAX."""

import os
import sys
from pathlib import Path

from lrejax.errors import LrejaxError

_CACHE_BYTES = 2**30


def enable_64_bit() -> None:
    if "jax" in sys.modules:
        sys.modules["jax"].config.update("jax_enable_x64", True)
    else:
        os.environ["JAX_ENABLE_X64"] = "1"


def require_64_bit() -> None:
    import jax

    if jax.dtypes.canonicalize_dtype(float) != "float64":
        raise LrejaxError("The simulators need JAX's 64-bit mode. Do not turn jax_enable_x64 off.")


def use_cores(count: int | None = None) -> None:
    """Makes each CPU core (or `count` of them) a JAX device, so that `batch` spreads over them.

    Call it before JAX computes anything.
    """
    import jax

    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        jax.config.update("jax_num_cpu_devices", count or usable or 1)
    except RuntimeError as error:
        raise LrejaxError("Call lrejax.use_cores() before JAX computes anything.") from error


def cache_folder() -> Path:
    """Where property tables and compiled code are kept between runs: `LREJAX_CACHE`, or the user's cache."""
    import platformdirs

    return Path(os.environ.get("LREJAX_CACHE") or platformdirs.user_cache_dir("lrejax"))


def prepare_for_command() -> None:
    """What the command line does before it simulates."""
    use_cores()
    keep_compilations()


def keep_compilations() -> None:
    """Keeps compiled code on disk, so that a repeated command does not compile again."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
