"""JAX's process-wide settings. Importing this module does not import JAX."""

import gc
import os
import re
import sys
from pathlib import Path

from lrejax.errors import InputError, LrejaxError

CACHE_BYTES = 2**30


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

    # JAX keys compiled code on this path too, so every spelling of it must come to one.
    return Path(os.environ.get("LREJAX_CACHE") or platformdirs.user_cache_dir("lrejax")).resolve()


def join_hosts() -> None:
    """Joins the other processes of a job, if `LREJAX_COORDINATOR` gives the first one's HOST:PORT.

    Their number is `LREJAX_PROCESSES` or Slurm's, and this one's is `LREJAX_PROCESS` or Slurm's. Without a
    coordinator it does nothing. Call it after `use_cores`, and before JAX computes anything.
    """
    if not (address := os.environ.get("LREJAX_COORDINATOR")):
        return
    count = os.environ.get("LREJAX_PROCESSES") or os.environ.get("SLURM_NTASKS", "")
    number = os.environ.get("LREJAX_PROCESS") or os.environ.get("SLURM_PROCID", "")
    host = re.fullmatch(r"(.+):\d+", address)
    if not (host and count.isdecimal() and number.isdecimal() and int(number) < int(count)):
        raise InputError(
            "Several hosts need LREJAX_COORDINATOR=HOST:PORT, LREJAX_PROCESSES=N and LREJAX_PROCESS from 0 "
            "to N - 1. Under Slurm, the first is enough."
        )
    import jax

    # Results pass through files, so no host opens a port for collectives, and SIGTERM still ends a job.
    jax.config.update("jax_cpu_collectives_implementation", None)
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            address,
            int(count),
            int(number),
            cluster_detection_method="deactivate",
            coordinator_bind_address=address if host[1] in ("127.0.0.1", "localhost", "[::1]") else None,
        )
    except RuntimeError as error:
        raise LrejaxError(f"The hosts could not be joined at {address}: {error}") from error
    # Once the hosts know each other's devices they part, since JAX would end them all if one were lost.
    jax.devices()
    jax.distributed.shutdown()


def prepare_for_command() -> None:
    """What the command line does before it simulates."""
    import jax

    use_cores()
    keep_compilations()
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    collect_garbage_rarely()


def collect_garbage_rarely() -> None:
    """Tracing makes millions of objects that live on, and Python would search them again and again."""
    gc.set_threshold(100_000)


def keep_compilations() -> None:
    """Keeps compiled code on disk, so that a repeated command does not compile again."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
