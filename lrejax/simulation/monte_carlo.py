"""`monte_carlo`: any function of an engine, over many units drawn from distributions."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from lrejax.batching.jobs import Job
from lrejax.compiler.kept import digest
from lrejax.engine.design import Design
from lrejax.engine.engine import Engine
from lrejax.engine.scatter import scatter
from lrejax.errors import InputError, unknown_name
from lrejax.simulation.distributions import sampler
from lrejax.simulation.results import Firing, Result, SteadyPoint
from lrejax.storage import PathLike
from lrejax.telemetry.tabular import Tabular

MOST_MEMBERS, MOST_BYTES_IN_MEMORY = 10**9, 2**32


class Study(Tabular):
    """`inputs` holds the SI values that were drawn, by path, and `results` what the function returned.

    Every array has a first axis of members. A study with a folder reads them when they are first used.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        if job.folder is None:
            self._whole = job.gather()
        else:
            for _ in job:
                pass

    def __len__(self) -> int:
        return self._job.count

    def __repr__(self) -> str:
        return f"Study({len(self):,} members)"

    @functools.cached_property
    def _whole(self) -> tuple[dict[str, np.ndarray], Any]:
        return self._job.gather()

    @property
    def inputs(self) -> dict[str, np.ndarray]:
        return self._whole[0]

    @property
    def results(self) -> Any:
        return self._whole[1]

    def parts(self) -> Iterator[tuple[dict[str, np.ndarray], Any]]:
        """The inputs and results a part at a time, in order, for a study that does not fit in memory."""
        yield from [self._whole] if self._job.folder is None else (pair for _, pair in self._job)

    def to_pandas(self) -> Any:
        """A row per member: its inputs, each result that is one number, and its status if it has one."""
        import pandas as pd

        tables = (pd.DataFrame(inputs | _columns(results)) for inputs, results in self.parts())
        return pd.concat(tables, ignore_index=True).rename_axis("member")

    def to_xarray(self) -> Any:
        """The table of `to_pandas`. Where the function gave a firing, it has the outputs over `time` too."""
        table = super().to_xarray()
        if isinstance(self.results, Result):
            table = table.set_coords("status").assign(self.results.to_xarray())
        return table

    def plot(self, *names: str) -> Any:
        """A plotly figure of these results: their spread, or for firings the first members' traces."""
        from lrejax.telemetry.plots import levels

        if isinstance(self.results, SteadyPoint | Firing):
            return self.results.plot(*names)
        if not (columns := _columns(self.results)):
            raise InputError("The function gave no result that is one number, and no firing.")
        for name in set(names) - set(columns):
            raise unknown_name("result", name, columns)
        return levels(repr(self), columns, {name: name for name in names or columns})


def _columns(results: Any) -> dict[str, Any]:
    if isinstance(results, Result):
        return _columns({path: results[path] for path in results.paths}) | {"status": results.status.message}
    return {
        jax.tree_util.keystr(path, simple=True, separator=".") or "result": leaf
        for path, leaf in jax.tree.leaves_with_path(results)
        if leaf.ndim == 1
    }


@dataclass(frozen=True)
class _Member:
    """One member's inputs and results. Calls whose members compare equal share one compilation."""

    engine: Engine = field(compare=False)
    identity: tuple[Design, str]
    function: Callable[[Engine, Array], Any]
    paths: tuple[str, ...]

    def __call__(self, index: Array, draws: dict[str, Array] | None, seed: Array) -> tuple[dict, Any]:
        scatter_key, key = jax.random.split(jax.random.fold_in(jax.random.key(seed), index))
        unit = scatter(self.engine, scatter_key) if draws is None else self.engine.set(draws)
        return {path: unit[path] for path in self.paths}, self.function(unit, key)


def monte_carlo(
    engine: Engine,
    function: Callable[[Engine, Array], Any],
    count: int,
    *,
    vary: Mapping[str, Any] | None = None,
    seed: int = 0,
    folder: PathLike | None = None,
    progress: Callable[[int], Any] = int,
    size: int | None = None,
) -> Study:
    """`function(unit, key)` for `count` units of an engine. It is traced, and returns any pytree of arrays.

    `vary` gives each path a spread as in `[scatter]` ("2 %"), two ends to draw evenly between, a SciPy
    distribution, or an array with a value per member. By default the engine's `[scatter]` applies. A member's
    draws and its `key` depend on the seed and its index alone. One that fails is NaN, with its status.

    With a `folder` the results go to disk as they come, the same call resumes, and hosts share the work.
    `progress` is told how many members each finished part holds. `size` is members per device and part.
    """
    if not (1 <= count <= MOST_MEMBERS and count == int(count) and 0 <= seed < 2**32):
        raise InputError(f"Give from 1 to {MOST_MEMBERS:,} members, and a seed from 0 to 2^32 - 1.")
    count, design = int(count), engine.design
    samplers = {path: sampler(engine, path, given, count, seed) for path, given in (vary or {}).items()}
    paths = tuple(design.unit_scatter | design.run_scatter if vary is None else vary)
    if vary is None and not paths:
        raise InputError(f"{engine.name} has no [scatter]. Name the parameters to vary.")

    def members(indices: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray] | None]:
        draws = {path: draw(indices) for path, draw in samplers.items()}
        return indices.astype(np.uint32), None if vary is None else draws

    member = _Member(engine, (design, digest(engine)), function, paths)
    job = Job(member, count, members, shared=(np.uint32(seed),), size=size, progress=progress)
    if folder is not None:
        # Each study has a folder of its own, so a changed one cannot pick up another's results.
        given = [values for values in (vary or {}).values() if isinstance(values, np.ndarray | Array)]
        sample = members(np.arange(min(count, 1024)))
        job.folder = Path(folder) / digest(job.program_digest, count, seed, sample, given)
    elif job.result_bytes > MOST_BYTES_IN_MEMORY:
        raise InputError(
            f"The results take {job.result_bytes / 1e9:,.1f} GB. Give a folder, or return fewer outputs."
        )
    return Study(job)
