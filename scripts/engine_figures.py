"""Draws the schematic and the default firing of built-in engines, for their pages in docs/engines/.

python scripts/engine_figures.py NAME [NAME ...] [--only schematic] [--folder FOLDER]
"""

import argparse
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import lrejax
from lrejax.components import Chamber, Jacket, Pump, Shaft, Tank, Valve
from lrejax.engine.catalog import built_in_plants
from lrejax.report.figures import COLOURS
from lrejax.report.schematic import schematic
from lrejax.runtime import keep_compilations
from lrejax.storage import write_text
from lrejax.units import convert


def panels(engine):
    """The title, the unit and the paths of each plot that this engine has something for."""
    design = engine.design

    def each(kind, quantity):
        return [f"{name}.{quantity}" for name, part in design.network.parts.items() if part.is_a(kind)]

    if engine.name in built_in_plants() or not each(Chamber, "pressure"):
        return [(name, sensor.unit, [sensor.path]) for name, sensor in design.sensors.items()]
    feeds = each(Pump, "outlet_pressure") or [
        name for name in design.sensors if name.endswith("pressure") and name not in each(Chamber, "pressure")
    ]
    plots = [
        ("Thrust", "kN" if design.point["thrust"] > 5e3 else "N", ["thrust"]),
        ("Combustion pressure", "MPa", each(Chamber, "pressure")),
        ("Gas temperature", "K", each(Chamber, "temperature")),
        ("Flow from the tanks", "kg/s", each(Tank, "flow")),
        ("Feed pressure", "MPa", feeds),
        ("Shaft speed", "rpm", each(Shaft, "speed")),
        ("Cooling", "K", each(Jacket, "wall_temperature") + each(Jacket, "temperature")),
        ("Valve position", "%", each(Valve, "position")),
    ]
    return [plot for plot in plots if plot[2]]


def firing_figure(engine):
    firing, plots = lrejax.simulate(engine), panels(engine)
    rows = math.ceil(len(plots) / 2)
    figure = Figure(figsize=(11, 2.3 * rows), dpi=90, layout="constrained")
    grid = figure.subplots(rows, 2, squeeze=False)
    for axes, (title, unit, paths) in zip(grid.flat, plots, strict=False):
        axes.set_prop_cycle(color=COLOURS)
        for path in paths:
            values = convert(np.asarray(firing[path]), engine.unit(path), unit)
            axes.plot(firing.time, values, label=path if title == "Cooling" else path.split(".")[0], lw=1.3)
        axes.set_title(f"{title} ({unit})" if unit else title, loc="left", fontsize=10)
        axes.grid(color="#edf0f4")
        axes.margins(x=0)
        axes.tick_params(labelsize=9)
        axes.spines[["top", "right"]].set_visible(False)
        if len(paths) > 1:
            axes.legend(fontsize=8, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    for axes in grid.flat[len(plots) - 2 : len(plots)]:
        axes.set_xlabel("Time (s)", fontsize=9)
    for axes in grid.flat[len(plots) :]:
        axes.remove()
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", metavar="NAME")
    parser.add_argument("--only", choices=["schematic", "firing"])
    parser.add_argument("--folder", type=Path, default=Path(__file__).parents[1] / "docs" / "engines")
    arguments = parser.parse_args()
    keep_compilations()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        try:
            draw(lrejax.load_engine(name), arguments.folder, arguments.only)
        except lrejax.LrejaxError as error:
            parser.exit(1, f"{error}\n")


def draw(engine, folder, only=None):
    if only != "firing":
        write_text(path := folder / f"{engine.name}-schematic.svg", schematic(engine))
        print(path)
    if only != "schematic":
        firing_figure(engine).savefig(path := folder / f"{engine.name}-firing.png")
        # A palette makes the file a third of the size.
        Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
        print(path)


if __name__ == "__main__":
    main()
