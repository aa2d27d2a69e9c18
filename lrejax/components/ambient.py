"""The air or vacuum around the engine."""

from lrejax.components.base import Node, Scalar
from lrejax.components.declarations import parameter
from lrejax.components.flow_laws import PRESSURE_FLOOR, smooth_positive
from lrejax.units import STANDARD_ATMOSPHERE


class Ambient(Node, kind="ambient"):
    """Takes any flow. Every engine has one, named `ambient`."""

    pressure = parameter("Pa", "Absolute pressure", STANDARD_ATMOSPHERE, closed=True, shown=True)
    temperature = parameter("K", "Temperature", 293.15, shown=True)
    density = None

    @property
    def driving_pressure(self) -> Scalar:
        """What flow works against. It has the floor of a volume's pressure, so that a chamber can empty."""
        return smooth_positive(self.pressure, PRESSURE_FLOOR)

    def limits(self) -> dict[str, Scalar]:
        return {}
