"""How many units meet a specification, and which tolerance matters: a Monte Carlo study of steady points."""

from scipy import stats

import lrejax

engine = lrejax.load_engine("pressure_fed")


def operate(unit, key):
    return lrejax.steady(unit, outputs=["thrust", "mixture_ratio"])


tolerances = {
    "ox_injector.area": "2 %",
    "fuel_injector.area": "2 %",
    "fuel_tank.pressure": ("31 bar", "33 bar"),
    "chamber.efficiency": stats.beta(460, 40),
}
study = lrejax.monte_carlo(engine, operate, 50_000, vary=tolerances, seed=1)
assert study.results.status.ok.all()

table = study.to_pandas()
accepted = (abs(table["thrust"] / engine.design.point["thrust"] - 1) < 0.03).mean()
print(table[["thrust", "mixture_ratio"]].describe(percentiles=[0.01, 0.5, 0.99]))
print(f"\n{accepted:.1%} of the units give their rated thrust within 3%. Its correlations are:")
print(table[list(tolerances)].corrwith(table["thrust"]).round(2).to_string())
