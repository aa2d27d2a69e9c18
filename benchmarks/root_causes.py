"""How well `rootcause` finds planted causes, and how seldom it finds one in noise. All data is synthetic.

python benchmarks/root_causes.py selection   # 20 fleets: the selector alone, at fixed fusion weights
python benchmarks/root_causes.py fleets      # the same fleets through the search of --quick
python benchmarks/root_causes.py noise       # 40 pure-noise targets under --quick
python benchmarks/root_causes.py quick       # the CPU time of the example's command, with its report
python benchmarks/root_causes.py full        # the CPU time of the 154 by 200 search and its outer test

--jobs spreads the cases over processes, and --keep FOLDER keeps finished ones, so that a run resumes.
"""

import argparse
import functools
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import lrejax
from lrejax.rootcause.analysis import problem_of
from lrejax.rootcause.explanation import shapley_values
from lrejax.rootcause.fleet import prepare_fleet
from lrejax.rootcause.search import QUICK, search
from lrejax.rootcause.selection import select
from lrejax.storage import write_text

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import fleet

CAUSES, KEPT, GAINS, LEAD = 4, 6, (0.30, 0.18, 0.14), 1.5
EXPERTS = ("as written", "informed", "right", "noisy", "shuffled")


@functools.cache
def written_knowledge():
    with tempfile.TemporaryDirectory() as folder:
        write_text(path := Path(folder) / "knowledge.toml", fleet.knowledge_text())
        return lrejax.load_knowledge(path)


def knowledge(experts, seed, planted):
    """As written, the scores know nothing of the planted cause. Informed: those of the other performance
    parameters are halved. Noisy: each is off by a deviation of 0.3. Shuffled: measurements swap links.
    Right: each measurement leads straight to the target, with the size of its true effect.
    """
    graph, random = nx.DiGraph(written_knowledge().graph), np.random.default_rng([seed, 1])
    if experts == "informed":
        for path in fleet.PERFORMANCE.keys() - planted.keys():
            graph.edges[path, "vibration"]["weight"] /= 2
    if experts == "right":
        effects, graph = fleet.true_effects(planted).abs(), nx.DiGraph()
        graph.add_weighted_edges_from((k, "vibration", x) for k, x in (effects / effects.max()).items())
    if experts == "noisy":
        for _, _, edge in graph.edges(data=True):
            if edge["source"] == "experts":
                edge["weight"] = float(np.clip(edge["weight"] + random.normal(0, 0.3), 0, 1))
    if experts == "shuffled":
        graph = nx.relabel_nodes(
            graph, dict(zip(fleet.NAMES, random.permutation(fleet.NAMES).tolist(), strict=True))
        )
    return lrejax.Knowledge(graph)


def untitled(table):
    return table.rename(columns=lambda title: title.partition(" [")[0])


def planted_fleet(seed):
    """Three random performance parameters drive vibration, drawn until one measurement clearly leads.

    The true causes are the four measurements with the largest effects in a fleet of 3,968.
    """
    random = np.random.default_rng([seed, 0])
    while True:
        paths = random.choice(list(fleet.PERFORMANCE), len(GAINS), replace=False)
        planted = dict(zip(paths, GAINS * random.choice([-1, 1], len(GAINS)), strict=True))
        effects = fleet.true_effects(planted).abs().nlargest(CAUSES)
        if effects.iloc[0] >= LEAD * effects.iloc[1]:
            return untitled(fleet.make_fleet(1000 + seed, planted)), list(effects.index), planted


def marks(chosen, causes):
    return {"found": len(set(chosen) & set(causes)), "kept": len(chosen), "first": chosen[0] == causes[0]}


def selection(seed, _):
    table, causes, planted = planted_fleet(seed)

    problem = problem_of(prepare_fleet(table, "vibration"), None)
    data = problem.relevance(np.ones(fleet.ENGINES, bool))

    def selected(scores, weight):
        return marks([fleet.NAMES[i] for i in select(data, scores, weight, problem.redundancy, KEPT)], causes)

    rows = [{"method": "data alone", **selected(0, 0)}]
    for experts in EXPERTS:
        scores = knowledge(experts, seed, planted).scores(fleet.NAMES, "vibration")
        alone = [fleet.NAMES[index] for index in np.argsort(-scores)[:KEPT]]
        rows.append({"method": f"knowledge alone, {experts}", **marks(alone, causes)})
        rows += [{"method": f"hybrid {w}, {experts}", **selected(scores, w)} for w in (0.2, 0.5, 0.8)]
    return rows


def fleets(seed, _):
    """The search of --quick chooses the weight and the length, and Shapley values give the order."""
    table, causes, planted = planted_fleet(seed)
    prepared, everyone, results = prepare_fleet(table, "vibration"), np.ones(fleet.ENGINES, bool), []
    graphs = {"data alone": None} | {f"hybrid, {e}": knowledge(e, seed, planted) for e in EXPERTS}
    for name, graph in graphs.items():
        problem = problem_of(prepared, graph)
        best = search(problem, everyone, QUICK.limited(len(fleet.NAMES), graph is not None))
        model = problem.model(best.subset, everyone, best.training, 0)
        inputs = problem.values[:, best.subset]
        shares, _ = shapley_values(model, inputs, inputs[:32])
        chosen = [fleet.NAMES[best.subset[place]] for place in np.argsort(-np.abs(shares).mean(axis=0))]
        results.append({"method": name, **marks(chosen, causes), "weight": best.weight})
    return results


def noise(seed, _):
    """Half the targets are skewed and positive, as vibration is, and half are normal about zero."""
    table, draws = untitled(fleet.make_fleet()), np.random.default_rng([seed, 2]).normal(size=fleet.ENGINES)
    table["vibration"] = draws if seed % 2 else 30 * np.exp(0.35 * draws)
    verdict = lrejax.find_root_causes(table, "vibration", written_knowledge(), quick=True).verdict
    ratio = verdict.test_rmse / verdict.constant_rmse
    return [
        {"method": "noise", "supported": verdict.supported, "p_value": verdict.p_value, "error_ratio": ratio}
    ]


def quick(_, folder):
    fleet.main(folder)
    command = "rootcause fleet.csv --target vibration --knowledge knowledge.toml --after after.csv --quick"
    for _ in range(2):  # The first run compiles.
        start = sum(os.times()[2:4])
        words = [sys.executable, "-m", "lrejax", *command.split(), "--report", "report.html"]
        subprocess.run(words, cwd=folder, check=True)
    return [{"method": "quick", "cpu_seconds": sum(os.times()[2:4]) - start}]


def full(_, folder):
    table, graph = untitled(fleet.make_fleet()), written_knowledge()
    start, wall = time.process_time(), time.perf_counter()
    result = lrejax.find_root_causes(table, "vibration", graph, checkpoint=folder / "full.npz")
    times = {"cpu_seconds": time.process_time() - start, "wall_seconds": time.perf_counter() - wall}
    errors = {"test_rmse": result.verdict.test_rmse, "constant_rmse": result.verdict.constant_rmse}
    causes = list(fleet.true_effects(fleet.PLANTED).abs().nlargest(CAUSES).index)
    return [
        {
            "method": "full",
            **times,
            **errors,
            **marks(result.selected, causes),
            "subsets": result.search.tuned,
        }
    ]


CASES = {
    "selection": (selection, 20),
    "fleets": (fleets, 20),
    "noise": (noise, 40),
    "quick": (quick, 1),
    "full": (full, 1),
}


def kept(case, folder, seed):
    lrejax.keep_compilations()
    if not (path := folder / f"{case}-{seed}.json").exists():
        write_text(path, json.dumps(CASES[case][0](seed, folder)))
    return json.loads(path.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, help="more or fewer fleets or targets")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + (options.count or CASES[options.case][1]))
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool,
    ):
        parts = pool.map(functools.partial(kept, options.case, options.keep or Path(scratch)), seeds)
        results = pd.DataFrame(
            [row | {"seed": seed} for seed, part in zip(seeds, parts, strict=True) for row in part]
        )
    print(
        results.drop(columns="seed").groupby("method", sort=False).agg(["mean", "sem"]).round(3).to_string()
    )
    if options.case in ("selection", "fleets"):
        found = results.pivot(index="seed", columns="method", values="found")
        gains = found.sub(found["data alone"], axis=0).agg(["mean", "sem"]).T
        print(f"\nCauses found beyond data alone, fleet by fleet:\n{gains.round(2).to_string()}")
    if options.case == "noise":
        print(f"{results.supported.sum()} of {len(results)} supported. Least p: {results.p_value.min():.3f}.")


if __name__ == "__main__":
    main()
