"""Studies of the built-in `pressurization` plant: its switch times, its valve's wear, and a simpler model."""

from lrejax.simulation.pressurization.simplified import Cycle, cycle_inputs, simplified_cycle
from lrejax.simulation.pressurization.switches import switch_times
from lrejax.simulation.pressurization.wear import INPUTS, KEY_INPUTS, Wear, latin_hypercube, ranges, wear

__all__ = [
    "INPUTS",
    "KEY_INPUTS",
    "Cycle",
    "Wear",
    "cycle_inputs",
    "latin_hypercube",
    "ranges",
    "simplified_cycle",
    "switch_times",
    "wear",
]
