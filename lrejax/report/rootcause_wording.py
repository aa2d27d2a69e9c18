"""A root-cause analysis in sentences, the same on the command line and in the report."""

from typing import TYPE_CHECKING

from lrejax.report.page import number
from lrejax.report.wording import listed
from lrejax.rootcause.columns import COPY
from lrejax.rootcause.verdict import SIGNIFICANCE

if TYPE_CHECKING:
    from lrejax.rootcause.analysis import RootCauses
    from lrejax.rootcause.change import Change

_CLEAR_TREND = 0.7


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"


def error(result: "RootCauses", value: float) -> str:
    unit = result.fleet.units.get(result.fleet.target, "")
    return f"{number(100 * value, 3)}%" if result.relative else f"{number(value, 3)} {unit}".strip()


def verdict(result: "RootCauses") -> tuple[str, str]:
    """A headline, and the figures behind it."""
    test, target = result.verdict, result.fleet.target
    figures = (
        f"On engines that the search never saw, the error is {error(result, test.test_rmse)}, against "
        f"{error(result, test.constant_rmse)} for a constant ({_p(test.p_value)}; support needs p < 0.01)."
    )
    if shared := " and with ".join(test.confounders):
        figures += f" The test allows for {target} varying with {shared}."
    if copies := [name for name, reason in result.fleet.left_out.items() if reason == COPY]:
        figures += f" Left out as a copy of {target}: {listed(copies)}."
    if result.supported:
        return f"Supported: {target} depends most on {result.selected[0]}.", figures
    if test.overall_p_value < SIGNIFICANCE:
        return f"Not supported: {target} and what seems to predict it both vary with {shared}.", figures
    return f"Not supported: these measurements do not predict {target} reliably.", figures


def trend(value: float) -> str:
    return "raises it" if value > _CLEAR_TREND else "lowers it" if value < -_CLEAR_TREND else "either way"


def notes(result: "RootCauses") -> list[str]:
    """What was done to the table before the search."""
    fleet, by_reason = result.fleet, dict[str, list[str]]()
    for name, reason in fleet.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    lines = [f"Columns left out ({reason}): {listed(names)}." for reason, names in by_reason.items()]
    if result.confounded:
        lines.append(
            f"Not searched, as they only share the target's batches or drift: {listed(result.confounded)}."
        )
    if not result.relative:
        lines.append(f"'{fleet.target}' nears or crosses zero, so errors are in its unit and not in percent.")
    unscored = [
        name for name, score in zip(fleet.features, result.problem.knowledge, strict=True) if not score
    ]
    if result.knowledge and unscored:
        lines.append(f"The graph has no path to '{fleet.target}' from: {listed(unscored)}.")
    return [*lines, *fleet.notes]


def change(result: "Change") -> str:
    direction = "lower" if result.chance_lower > 0.5 else "higher"
    finding = f"is {direction}" if result.p_value < 0.05 else "shows no clear difference"
    return (
        f"After the change the target {finding} (Mann-Whitney, {_p(result.p_value)}). The typical shift is "
        f"{number(result.shift, 3)}, and a later engine lies below an earlier one {result.chance_lower:.0%} "
        "of the time."
    )
