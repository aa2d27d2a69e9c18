"""Writes lrejax/thermo/data/species.json: NASA's seven-term polynomials, from Cantera's package.

Run with the `tables` extra installed: python scripts/make_species.py
"""

import json
from pathlib import Path

import cantera

from lrejax.storage import write_text

TARGET = Path(__file__).parents[1] / "lrejax" / "thermo" / "data" / "species.json"
SOURCE = "McBride, Gordon and Reno, NASA TM-4513 (1993), as nasa_gas.yaml and nasa_condensed.yaml of Cantera"
GASES = (
    *("H2", "H", "O2", "O", "OH", "H2O", "HO2", "H2O2"),
    *("CO", "CO2", "HCO", "CH3", "CH4", "C2H2,acetylene", "C2H4", "C2H6"),
    *("N2", "N", "NO", "NO2", "NH3", "HCN", "HNC"),
)
CONDENSED = ("C(gr)", "H2O(s)", "H2O(L)")


def entry(species):
    switch, *terms = species.thermo.coeffs.tolist()
    return {
        "atoms": species.composition,
        "temperatures": [species.thermo.min_temp, switch, species.thermo.max_temp],
        "cold": terms[7:],
        "hot": terms[:7],
    }


def main():
    files = ("nasa_gas.yaml", "nasa_condensed.yaml")
    known = {species.name: species for file in files for species in cantera.Species.list_from_file(file)}
    content = {
        "format": 1,
        "source": SOURCE,
        "gases": {name.split(",")[0]: entry(known[name]) for name in GASES},
        "condensed": {name: entry(known[name]) for name in CONDENSED},
    }
    write_text(TARGET, json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    main()
