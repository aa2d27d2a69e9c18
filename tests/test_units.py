import pytest

from lrejax.errors import InputError
from lrejax.units import _SIZES, _registry, to_si


def test_the_sizes_of_common_units_are_pints():
    for sizes in _SIZES:
        for unit, size in sizes.items():
            assert _registry().Quantity(1.0, unit).to_base_units().magnitude == pytest.approx(size, rel=1e-14)


def test_a_decimal_comma_is_named():
    with pytest.raises(InputError, match="decimal point"):
        to_si("31,9 bar", "Pa")
