"""A rough design point from the figures in the file, for the sizing to start from."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from lrejax.components import Pump, Tank, Turbine, Volume
from lrejax.engine.network import Network
from lrejax.engine.parts import flow_order
from lrejax.engine.pressure_guess import guess_pressures, rough_flow
from lrejax.errors import InputError
from lrejax.thermo.fluids import CombustionGas

_EXHAUST_SPEED = 3000.0  # m/s, to turn a design thrust into a flow


def as_number(widened: Any) -> float:
    return float(np.ravel(widened)[0])


class Guess:
    """`widen` makes an array of a number, so that JAX compiles each operation for one shape only."""

    def __init__(self, network: Network, targets: Mapping[str, float], widen: Callable[[float], Any]) -> None:
        self.network, self.targets, self.widen = network, targets, widen
        self.branches = {name: part for name, part in network.parts.items() if part.carries_flow}
        self.volumes = [name for name in flow_order(network.parts) if network.parts[name].is_a(Volume)]
        self.values = dict(network.given) | {
            path: 0.0 for path, state in network.states.items() if state.trim
        }
        # The pressure of a tank with an ullage is no parameter.
        given = self._assemble()
        tanks = (f"{name}.pressure" for name, part in network.parts.items() if part.is_a(Tank))
        self.values |= {path: as_number(given[path]) for path in tanks}

    def make(self) -> dict[str, float]:
        """Every steady state and sized parameter."""
        self._pressures()
        oxidizer, fuel = self._flows()
        flows = {
            name: max(flow, 1e-4 * np.max(oxidizer + fuel))
            for name, flow in zip(self.branches, oxidizer + fuel, strict=True)
        }
        for name in self.volumes:
            entering = self._incidence(name) > 0
            flows[name] = sum(flows[branch] for branch in np.array(list(self.branches))[entering])
            if f"{name}.oxidizer_fraction" in self.network.states:
                share = oxidizer[entering].sum() / (oxidizer + fuel)[entering].sum()
                self.values[f"{name}.oxidizer_fraction"] = float(np.clip(share, 0.02, 0.99))
            self.values[f"{name}.enthalpy"] = self._enthalpy(name, flows)
        components = self._assemble().components
        for name in self.network.parts:
            for key, value in components[name].estimate(flows.get(name, 0.0)).items():
                self.values.setdefault(f"{name}.{key}", self.targets.get(f"{name}.{key}", as_number(value)))
        return self.values

    def _assemble(self) -> Any:
        return self.network.assemble({path: self.widen(x) for path, x in self.values.items()}, settled=True)

    def _incidence(self, node: str) -> np.ndarray:
        ends = [
            (part.ports["outlet"] == node, part.ports["inlet"] == node) for part in self.branches.values()
        ]
        return np.array([entering - leaving for entering, leaving in ends], float)

    def _pressures(self) -> None:
        stated = {
            path.removesuffix(".pressure"): x
            for path, x in (self.values | dict(self.targets)).items()
            if path.endswith(".pressure")
        }
        self.pressures = guess_pressures(self.network, stated, self.volumes)
        self.values |= {f"{name}._pressure": self.pressures[name] for name in self.volumes}

    def _flows(self) -> tuple[np.ndarray, np.ndarray]:
        """The flows of oxidiser and of fuel in each branch that best fit conservation and the design."""
        from scipy.optimize import lsq_linear

        names, parts = list(self.branches), self.network.parts
        none = np.zeros(len(names))
        # Each row weighs the oxidiser's flows and the fuel's, then gives their wanted sum and its weight.
        rows: list[tuple[Any, Any, float, float]] = []
        for name in self.volumes:
            incidence = self._incidence(name)
            rows += [(incidence, none, 0.0, 100.0), (none, incidence, 0.0, 100.0)]
            if (ratio := self.targets.get(f"{name}.mixture_ratio")) is not None:
                rows.append((1.0 * (incidence > 0), -ratio * (incidence > 0), 0.0, 10.0))
        drawn = -sum(self._incidence(name) for name, part in parts.items() if part.is_a(Tank))
        if "mixture_ratio" in self.targets:
            rows.append((drawn, -self.targets["mixture_ratio"] * drawn, 0.0, 10.0))
        if (total := self.targets.get("flow", self.targets.get("thrust", 0) / _EXHAUST_SPEED)) > 0:
            rows.append((drawn, drawn, total, 10.0))
        for name, single in zip(names, np.eye(len(names)), strict=True):
            facts = parts[self.branches[name].ports["inlet"]].facts
            if (share := facts.get("oxidizer_fraction")) is not None:
                rows.append(((1 - share) * single, share * single, 0.0, 100.0))
            if (flow := self.targets.get(f"{name}.flow")) is not None:
                rows.append((single, single, flow, 10.0))
            elif (flow := rough_flow(self.network, name, self.pressures)) is not None:
                rows.append((single, single, flow, 0.1))
            # Without other figures, parallel paths share a flow evenly.
            rows += [(single, none, 0.0, 1e-3), (none, single, 0.0, 1e-3)]
        rows += [
            (-self._incidence(name), -self._incidence(name), self.targets[f"{name}.flow"], 10.0)
            for name, part in parts.items()
            if part.is_a(Tank) and f"{name}.flow" in self.targets
        ]
        rows += [(surplus, surplus, 0.0, 1.0) for surplus in self._hydraulic_drives()]
        rows.append((drawn, -2 * drawn, 0.0, 0.01))
        matrix = np.array([weight * np.concatenate([oxidizer, fuel]) for oxidizer, fuel, _, weight in rows])
        if not (sides := np.array([weight * flow for _, _, flow, weight in rows])).any():
            raise InputError("design: Nothing sets the engine's size. Give its thrust, a flow or an area.")
        oxidizer, fuel = lsq_linear(matrix, sides, bounds=(0, np.inf), method="bvls").x.reshape(2, -1)
        return oxidizer, fuel

    def _hydraulic_drives(self) -> Iterator[np.ndarray]:
        """For each turbine straight off a pump's outlet: its flow, less what its shaft's pumps need of it."""
        pumps = {name: part.ports for name, part in self.branches.items() if part.is_a(Pump)}
        for name, part in self.branches.items():
            if part.is_a(Turbine) and any(ports["outlet"] == part.ports["inlet"] for ports in pumps.values()):
                given = max(self._drop(name), 1.0) * self.values[f"{name}.efficiency"]
                shares = {
                    pump: self._drop(pump) / self.values[f"{pump}.efficiency"] / given
                    for pump, ports in pumps.items()
                    if ports["shaft"] == part.ports["shaft"]
                }
                yield np.array([(other == name) + shares.get(other, 0.0) for other in self.branches])

    def _drop(self, branch: str) -> float:
        ports = self.branches[branch].ports
        return self.pressures[ports["inlet"]] - self.pressures[ports["outlet"]]

    def _enthalpy(self, name: str, flows: Mapping[str, float]) -> float:
        fluid, assembly = self.network.parts[name].facts["fluid"], self._assemble()
        temperature = self.targets.get(f"{name}.temperature")
        if temperature is not None and not isinstance(fluid, CombustionGas):
            return as_number(fluid.enthalpy(self.widen(self.pressures[name]), self.widen(temperature)))
        carried = 0.0
        for branch, part in self.branches.items():
            inlet = part.ports["inlet"]
            if part.ports["outlet"] == name and (
                inlet not in self.volumes or f"{inlet}.enthalpy" in self.values
            ):
                enthalpy = as_number(assembly[f"{inlet}.enthalpy"])
                if part.is_a(Pump):
                    rise = self.pressures[name] - self.pressures[inlet]
                    enthalpy += rise / (fluid.propellant.density * self.values[f"{branch}.efficiency"])
                carried += flows[branch] * enthalpy
        return carried / flows[name]
