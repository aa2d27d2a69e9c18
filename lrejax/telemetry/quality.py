"""What is wrong with a run's data, as opposed to its hardware."""

from lrejax.telemetry.finding import Finding
from lrejax.telemetry.run import Run


def assess(run: Run) -> list[Finding]:
    return list(run.notes)
