"""The results of "Explainable Data Mining Framework of Identifying Root Causes of Rocket Engine Anomalies".

The pressurization plant stands in for its first case, and a synthetic fleet for its second. The scores that
stand in for experts' are model-labelled. The product's own reports hold most of the figures.
"""

import functools

import numpy as np
from article import main
from scipy import stats

import lrejax
from lrejax.report.rootcause import write_rootcause_report
from lrejax.rootcause.dependence import relevance
from lrejax.rootcause.noise import MAPPED, noise_study
from lrejax.rootcause.selection import fuse, select
from lrejax.telemetry.spectra import short_time_spectrum

# isort: split
import fleet
import noise_study as example
import root_causes


@functools.cache
def case(samples):
    return example.simulated_case(3000, samples)


def noise(article):
    flight = lrejax.simulate(lrejax.load_engine("pressurization"))
    with article.figure("figure-5", "The pressure in the fuel tank, under bang-bang control") as (axes,):
        axes.plot(flight.time, flight["fuel_tank.ullage_pressure"] / 1e3)
        axes.set(xlabel="Time (s)", ylabel="kPa")
    study = example.report(case(article.size(256, 1024)), article.folder / "figures-8-to-11.html", 1000)
    rows = [(name, ranks.astype(int).tolist(), study.distance(name)) for name, ranks in study.ranks.items()]
    article.table("table-3", "The ranks of the four true causes", ("Method", "Ranks", "Distance"), rows)
    with article.figure("figure-7", "The distance of each method's ranks from the true ones") as (axes,):
        axes.bar(list(study.ranks), [study.distance(name) for name in study.ranks])


def gain(article):
    """When the hybrid beats data alone: with fewer flights, and with knowledge that is right or worthless.

    Right knowledge is the root of each input's total index, which is on the scale of a correlation.
    """
    table, leaks, indices, scores = case(article.size(256, 1024))
    causes, random, draws = np.argsort(-indices)[:4], np.random.default_rng(0), article.size(40, 200)
    written, right = scores.knowledge, np.sqrt(indices.clip(0, 1))

    def distance(found):
        return np.linalg.norm(stats.rankdata(-np.asarray(found))[causes] - np.arange(1, 5))

    rows = []
    for count in (30, 124, 400):
        found = []
        for _ in range(draws):
            flights = random.permutation(len(leaks))[:count]
            data = relevance(table[flights], leaks[flights])
            hybrids = (fuse(data, known, 0.5) for known in (written, right, random.permutation(written)))
            found.append([distance(each) for each in (data, *hybrids)])
        errors = np.std(found, axis=0) / np.sqrt(len(found))
        rows.append([count, *(f"{m:.1f} ± {e:.1f}" for m, e in zip(np.mean(found, 0), errors, strict=True))])
    header = ("Flights", "Data alone", "Hybrid, as written", "Right", "Shuffled")
    article.table("gain", f"Distance from the true ranks at w = 0.5, over {draws} draws", header, rows)
    print(f"Knowledge as written lies at {distance(written):.1f}.")
    # The same graph, with each input's strongest link set so that its path has the right score.
    onward = (scores.model * scores.to_observed).max(axis=1)
    links = np.outer(right / right.max(), np.arange(len(onward)) == onward.argmax())
    study = noise_study(scores._replace(to_system=links), list(causes))
    print(f"With right knowledge it is best in {np.mean(study.over_better[MAPPED] < 0):.0%} of the noise.")


def vibration(article):
    table, knowledge = root_causes.untitled(fleet.make_fleet()), root_causes.written_knowledge()
    with article.figure("figure-13", "Two synthetic accelerometer records", 1, 2, sharey=True) as axes:
        for each, amplitude in zip(axes, (20, 120), strict=True):
            record = fleet.accelerometer(np.random.default_rng(0), amplitude, 30_500 * np.pi / 30)
            spectrum = short_time_spectrum(record, 0.1)
            each.plot(spectrum.frequency, spectrum.amplitude.max(axis=0), lw=0.7)
            each.set(title=f"Combustion at {amplitude} g", xlabel="Hz", ylabel="Highest amplitude (g)")
    result = lrejax.find_root_causes(table, "vibration", knowledge, quick=not article.is_full)
    scores, names = result.scores, np.array(result.fleet.features)
    with article.figure("figure-14", "The first 15 of forward selection, and their scores", 2, 2) as axes:
        for each, weight in zip(axes, (0.0, 0.4, 0.7, 1.0), strict=True):
            order = select(scores.data, scores.knowledge, weight, result.problem.redundancy, 15)[::-1]
            each.barh(names[order], fuse(scores.data.values, scores.knowledge.values, weight)[order])
            each.set(title=f"w = {weight:g}")
            each.tick_params(labelsize="x-small")
    weights = np.arange(11) / 10
    fused = np.asarray(fuse(scores.data.values, scores.knowledge.values, weights[:, None]))
    with article.figure("figure-15", "Spearman's correlation of the ranking with that at w = 1") as (axes,):
        axes.plot(weights, agreement := stats.spearmanr(fused.T).statistic[-1], "o-")
        axes.set(xlabel="w")
    change = lrejax.before_and_after(table["vibration"], fleet.improved_fleet()["vibration [g]"])
    write_rootcause_report(result, article.folder / "figures-16-to-23.html", change)
    errors, between = result.search.errors, np.corrcoef(result.explained.T)
    facts = {
        "Spearman's correlation at w = 0": agreement[0],
        "Largest difference in rank": float((scores.data_rank - scores.knowledge_rank).abs().max()),
        "Least error at each w": dict(
            zip(result.search.grid.weights, errors.min(axis=1).round(3).tolist(), strict=True)
        ),
        "Chosen w": result.search.weight,
        "Selected, by Shapley value": ", ".join(result.selected),
        "Their trends": [round(cause.trend, 2) for cause in result.causes],
        "Their ranks by knowledge": scores.knowledge_rank[result.selected].tolist(),
        "Their mean correlation": np.abs(between[np.triu_indices(len(between), 1)]).mean(),
        "Error on unseen engines": result.verdict.test_rmse,
        "That of a constant": result.verdict.constant_rmse,
        "The change": change,
    }
    article.table("figures-15-to-23", "In numbers", ("Figure", "Value"), facts.items())


if __name__ == "__main__":
    main(__doc__, noise, gain, vibration)
