import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """Vibration rises with the bore, and less steeply falls with the gap."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        random.normal(10, 1, (90, 5)).round(2), columns=["mass", "gap", "bore", "fit", "lift"]
    )
    exponent = 0.3 * (table.bore - 10) - 0.18 * (table.gap - 10) + random.normal(0, 0.08, 90)
    return table.assign(vibration=(40 * np.exp(exponent)).round(2))
