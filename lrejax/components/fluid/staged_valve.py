"""A valve that the engine's own pressure moves from its start position to its running position."""

from typing import Any

from lrejax.components.base import Scalar
from lrejax.components.declarations import FailureMode, parameter, port
from lrejax.components.fluid.flow_laws import smooth_step
from lrejax.components.fluid.valve import Valve


def _position(meaning: str, default: float) -> Any:
    return parameter("", meaning, default, high=1.0, closed=True)


class StagedValve(Valve, kind="staged_valve"):
    """Its command takes it from `idle_position` to `start_position`, and its pilot on to `run_position`.

    So a start follows the engine's progress, and not the clock. It moves back when the pilot falls again.
    """

    pilot = port(None, "The path of the output that moves it, usually a pump's pressure")
    threshold = parameter("pilot", "Value of the pilot at which it leaves its start position")
    band = parameter("pilot", "Further rise of the pilot that takes it to its running position")
    idle_position = _position("Position with no command; 1 for a valve that is normally open", 0.0)
    start_position = _position("Position once commanded, with the pilot under its threshold", 0.0)
    run_position = _position("Position once commanded, with the pilot past its band", 1.0)

    failure_modes = {name: Valve.failure_modes[name] for name in ("blockage", "late", "slow")} | {
        "stays_idle": FailureMode("command", -1, "It falls short of its command; at size 1 it stays idle")
    }

    @property
    def target(self) -> Scalar:
        rise = smooth_step((self.pilot - self.threshold) / self.band)
        staged = self.start_position + rise * (self.run_position - self.start_position)
        return self.idle_position + self.command * (staged - self.idle_position)

    def at_rest(self) -> dict[str, Scalar]:
        commanded = self.idle_position + self.command * (self.start_position - self.idle_position)
        return {"position": self.response * commanded}


class VentValve(StagedValve, kind="vent_valve"):
    """A staged valve that stands open until commanded and is shut in mainstage, as a cooldown valve is."""

    area = parameter("m^2", "Effective flow area when wide open, CdA", closed=True)
    idle_position = _position("Position with no command", 1.0)
    run_position = _position("Position once commanded, with the pilot past its band", 0.0)

    normally_closed = True
