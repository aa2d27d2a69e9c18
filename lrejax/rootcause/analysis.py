"""`find_root_causes`: from a fleet's table to the measurements that drive an anomaly, with a verdict."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from scipy import stats

from lrejax.errors import InputError
from lrejax.rootcause import explanation
from lrejax.rootcause.checkpoint import Checkpoint
from lrejax.rootcause.confounding import Confounding
from lrejax.rootcause.dependence import redundancy
from lrejax.rootcause.fleet import Fleet, prepare_fleet, read_fleet
from lrejax.rootcause.knowledge import Knowledge, Mechanism
from lrejax.rootcause.knowledge_files import load_knowledge
from lrejax.rootcause.models import MEMBERS, Model, is_relative
from lrejax.rootcause.search import QUICK, Grid, Problem, Search, search
from lrejax.rootcause.verdict import OUTER_FOLDS, OUTER_TRIALS, Verdict, outer_test, stability
from lrejax.storage import PathLike
from lrejax.telemetry.tabular import Tabular

if TYPE_CHECKING:
    import shap

_MOST_EXPLAINED, _MOST_EVALUATIONS, _FEWEST_BACKGROUND, _REFITS = 400, 2**23, 32, 100
_FAINTEST_PATH = 0.01


class Cause(NamedTuple):
    """`importance` is the mean size of its Shapley values, in the target's unit.

    `trend` is the correlation of those values with the feature: near 1 where more of it raises the target.
    `mechanism` is None where the graph has no path as strong as 0.01.
    """

    feature: str
    importance: float
    trend: float
    stability: float
    data_score: float
    knowledge_score: float | None
    mechanism: Mechanism | None


@dataclass(frozen=True, eq=False, repr=False)
class RootCauses(Tabular):
    """Unless `supported`, the selected features predict no better than chance and are no evidence.

    `model` takes the columns named in `inputs`, and was fitted to every engine. `candidates` indexes the
    features that the search could choose: those that do not merely share a batch or a drift with the target.
    """

    fleet: Fleet
    knowledge: Knowledge | None
    problem: Problem
    search: Search
    verdict: Verdict
    model: Model
    seed: int
    candidates: np.ndarray

    def __repr__(self) -> str:
        return f"RootCauses({self.fleet.target!r}, supported={self.supported}, selected={self.selected})"

    @property
    def supported(self) -> bool:
        return self.verdict.supported

    @property
    def relative(self) -> bool:
        """Whether the errors are shares of the target. If not, they are in its unit."""
        return self.problem.relative

    @property
    def inputs(self) -> list[str]:
        return [self.fleet.features[index] for index in self.search.subset]

    @property
    def confounded(self) -> list[str]:
        """The features that are no `candidates`."""
        return [name for index, name in enumerate(self.fleet.features) if index not in self.candidates]

    @property
    def selected(self) -> list[str]:
        """The most important first."""
        return [cause.feature for cause in self.causes]

    @functools.cached_property
    def explained(self) -> np.ndarray:
        """The model's inputs for every engine, or for a random sample of a large fleet."""
        order = np.random.default_rng(self.seed).permutation(len(self.fleet.outcome))
        return self.fleet.values[np.sort(order[:_MOST_EXPLAINED])][:, self.search.subset]

    @functools.cached_property
    def contributions(self) -> tuple[np.ndarray, float]:
        """The Shapley values of the rows of `explained`, and the level that they start from."""
        rows = self.explained
        count = max(_MOST_EVALUATIONS // (len(rows) * 2 ** rows.shape[1]), _FEWEST_BACKGROUND)
        background = np.random.default_rng(self.seed).permutation(rows)[:count]
        return explanation.shapley_values(self.model, rows, background, self.seed)

    def shapley(self) -> "shap.Explanation":
        return explanation.as_explanation(*self.contributions, self.explained, self.inputs)

    @functools.cached_property
    def scores(self) -> pd.DataFrame:
        """Each feature's `data` and `knowledge` score, its rank by each, and its `stability`."""
        table = {"data": self.problem.relevance(np.ones(len(self.fleet.outcome), bool))}
        table |= {"knowledge": self.problem.knowledge} if self.knowledge else {}
        table |= {f"{name}_rank": stats.rankdata(-values) for name, values in table.items()}
        return pd.DataFrame(
            table | {"stability": stability(self.problem, self.search, self.seed, self.candidates)},
            self.fleet.features,
        )

    def disagreements(self, count: int = 10) -> pd.DataFrame:
        """The rows of `scores` whose two ranks lie furthest apart. Without a graph there are none."""
        if self.knowledge is None:
            return self.scores[:0]
        gaps = (self.scores.data_rank - self.scores.knowledge_rank).abs()
        return self.scores.loc[gaps[gaps > 0].nlargest(count).index]

    @functools.cached_property
    def causes(self) -> list[Cause]:
        causes = []
        for name, values, shares in zip(self.inputs, self.explained.T, self.contributions[0].T, strict=True):
            scores = self.scores.loc[name]
            trend = float(np.corrcoef(values, shares)[0, 1]) if np.ptp(values) and np.ptp(shares) else 0.0
            mechanism = self.knowledge and self.knowledge.mechanism(name, self.fleet.target)
            mechanism = mechanism if mechanism and mechanism.strength >= _FAINTEST_PATH else None
            figures = scores["stability"], scores["data"], scores.get("knowledge")
            causes.append(Cause(name, float(np.abs(shares).mean()), trend, *figures, mechanism))
        return sorted(causes, key=lambda cause: -cause.importance)

    @functools.cached_property
    def _refits(self) -> Model:
        """Networks fitted to bootstrap samples of the fleet, with the same features and settings."""
        engines, random = len(self.fleet.outcome), np.random.default_rng(self.seed)
        draws = random.multinomial(engines, np.full(engines, 1 / engines), (_REFITS // MEMBERS, MEMBERS))
        models = [
            self.problem.model(self.search.subset, each, self.search.training, self.seed) for each in draws
        ]
        return jax.tree.map(lambda *parts: np.concatenate(parts), *models)

    def partial_dependence(self, feature: str) -> explanation.Dependence:
        if feature not in self.inputs:
            raise InputError(f"'{feature}' is not among the selected features: {', '.join(self.inputs)}.")
        place = self.inputs.index(feature)
        return explanation.partial_dependence(self.model, self._refits.each, self.explained, place)

    def to_pandas(self) -> pd.DataFrame:
        """A row for each of `causes`."""
        return pd.DataFrame(self.causes).set_index("feature").drop(columns="mechanism")

    def plot(self) -> Any:
        """A plotly figure of the selected features' importance, under the verdict."""
        title = "Supported" if self.supported else "Not supported: no evidence of a cause"
        return self.to_pandas().plot.bar(backend="plotly", y="importance", title=title)

    def to_json(self) -> dict[str, Any]:
        return {
            "target": self.fleet.target,
            "supported": self.supported,
            "selected": self.selected,
            "test_rmse": self.verdict.test_rmse,
            "constant_rmse": self.verdict.constant_rmse,
            "error": "relative" if self.relative else "absolute",
            "p_value": self.verdict.p_value,
            "confounders": list(self.verdict.confounders),
            "confounded": self.confounded,
            "fusion_weight": self.search.weight,
            "network": self.search.training._asdict(),
            "causes": [
                c._asdict() | {"mechanism": c.mechanism and list(c.mechanism.nodes)} for c in self.causes
            ],
            "disagreements": self.disagreements().reset_index(names="feature").to_dict("records"),
            "engines": len(self.fleet.outcome),
            "left_out": self.fleet.left_out,
            "notes": list(self.fleet.notes),
        }


def problem_of(fleet: Fleet, knowledge: Knowledge | None) -> Problem:
    scores = np.zeros(len(fleet.features))
    if knowledge is not None:
        knowledge.check_columns([*fleet.features, *fleet.left_out, fleet.target], fleet.target)
        if not (scores := knowledge.scores(fleet.features, fleet.target)).any():
            raise InputError(
                f"No path in the knowledge graph leads from a column to '{fleet.target}'. Edges run from "
                "cause to effect, and an engine supplies those from its parameters to its outputs."
            )
    return Problem(fleet.values, fleet.outcome, is_relative(fleet.outcome), scores, redundancy(fleet.values))


def find_root_causes(
    table: pd.DataFrame | PathLike,
    target: str,
    knowledge: Knowledge | PathLike | None = None,
    *,
    quick: bool = False,
    grid: Grid | None = None,
    ignore: Iterable[str] = (),
    unit: str | None = None,
    seed: int = 0,
    checkpoint: PathLike | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> RootCauses:
    """Which columns of a table, with a row for each engine, drive the column `target`.

    `quick` searches a small grid in place of the paper's, and `grid` one of your own. `ignore` names columns
    to leave out, and rows that share a value of the column `unit` are averaged. Finished work is kept in the
    file `checkpoint` and resumed from it. `progress` is told the share that is done.
    """
    table = table if isinstance(table, pd.DataFrame) else read_fleet(table)
    fleet = prepare_fleet(table, target, [ignore] if isinstance(ignore, str) else ignore, unit)
    graph = knowledge if knowledge is None or isinstance(knowledge, Knowledge) else load_knowledge(knowledge)
    problem, finished, done = problem_of(fleet, graph), Checkpoint(checkpoint), 0
    grid = (grid or (QUICK if quick else Grid())).limited(len(fleet.features), graph is not None)
    outer = replace(grid, trials=min(grid.trials, OUTER_TRIALS))
    total = (OUTER_FOLDS * outer.trials + grid.trials) * len(grid.weights) * len(grid.lengths)

    def advance(trials: int) -> None:
        nonlocal done
        done += trials
        progress(done / total)

    confounding = Confounding.find(fleet.outcome, fleet.groupings)

    def search_on(rows: np.ndarray, grid: Grid) -> Search:
        kept = confounding.candidates(fleet.values, fleet.outcome, rows)
        found = search(problem.among(kept), rows, grid.limited(len(kept), True), seed, finished, advance)
        return replace(found, subset=kept[found.subset])

    verdict = outer_test(problem, functools.partial(search_on, grid=outer), seed, confounding)
    best = search_on(everyone := np.ones(len(fleet.outcome), bool), grid)
    model = problem.model(best.subset, everyone, best.training, seed)
    candidates = confounding.candidates(fleet.values, fleet.outcome, everyone)
    return RootCauses(fleet, graph, problem, best, verdict, model, seed, candidates)
