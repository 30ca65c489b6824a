"""Products' rates and amounts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geopipe.prescription.products import PRODUCTS, Dosing


@given(st.sampled_from(list(PRODUCTS.values())), st.floats(0, 500), st.booleans())
def test_rates_and_amounts_agree_in_any_unit(product, n_kg_ha, us_units):
    dosing = Dosing(product, product.rate_unit(us_units))
    rate = dosing.product_rate(n_kg_ha)
    assert dosing.dose(rate) == pytest.approx(n_kg_ha)
    assert dosing.amount(n_kg_ha) == pytest.approx(rate * (2.4710538 if us_units else 1))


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
    assert Dosing(PRODUCTS[name], unit).product_rate(46) == pytest.approx(expected, rel=1e-4)
