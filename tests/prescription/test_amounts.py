"""Products' rates and amounts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geopipe.prescription.products import PRODUCTS


@given(st.sampled_from(list(PRODUCTS.values())), st.floats(0, 500), st.booleans())
def test_rates_and_amounts_agree_in_any_unit(product, n_kg_ha, us_units):
    unit = product.rate_unit(us_units)
    rate = product.rate(n_kg_ha, unit)
    assert product.n_kg_ha(rate, unit) == pytest.approx(n_kg_ha)
    assert product.amount(n_kg_ha, unit) == pytest.approx(rate * (2.4710538 if us_units else 1))


@pytest.mark.parametrize(
    ("name", "unit", "expected"),
    [
        ("urea", "kg/ha", 100),
        ("urea", "lb/ac", 89.218),
        ("uan28", "L/ha", 128.05),
        ("uan28", "gal/ac", 13.689),
    ],
)
def test_46_kg_of_nitrogen_a_hectare(name, unit, expected):
    assert PRODUCTS[name].rate(46, unit) == pytest.approx(expected, rel=1e-4)
