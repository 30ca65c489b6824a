"""Zones with the user's own rates, and products in their own units."""

from itertools import combinations

import geopandas as gpd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geopipe
from builders import (
    SUMMER,
    UTM,
    box,
    contents,
    edit_zones,
    make_survey,
    rate_at,
    refusal,
    run,
    summary_of,
)
from farms import clover_visit, make_farm, words_of, write_rows
from geopipe.core.units import RATE_UNITS
from geopipe.prescription.management_zones import natural_breaks
from geopipe.prescription.products import Dosing, Product, find_unit

ZONES = {"rule": "zones", "column": "ndvi", "width": 10}
LIME = ZONES | {"unit": "t/ha", "product": "Lime"}
PLACES = [(east_m, 25) for east_m in (15, 105, 185)]


@pytest.fixture
def banded(out):
    """A tenth is poor, six tenths middling and the rest rich, each rising a little to the east."""

    def ndvi(east_m, _):
        return np.select([east_m < 20, east_m < 140], [0.2, 0.5], 0.8) + east_m / 10_000

    return make_survey(out, [box(0, 0, 100, 60), box(100, 0, 200, 60)], ndvi, "ndvi")


def rates_in(zones):
    return [rate_at(zones, *place, "product_rate") for place in PLACES]


@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.integers(1, 9)),
        min_size=5,
        max_size=9,
        unique_by=lambda pair: pair[0],
    ),
    st.integers(2, 4),
)
def test_natural_breaks_leave_the_least_scatter(pairs, count):
    values, areas = np.array(sorted(pairs), float).T

    def scatter(breaks):
        classes = np.searchsorted(breaks, values)
        means = np.bincount(classes, values * areas) / np.bincount(classes, areas)
        return areas @ (values - means[classes]) ** 2

    least = min(map(scatter, combinations(values[:-1], count - 1)))
    assert scatter(natural_breaks(values[::-1], areas[::-1], count)) == pytest.approx(least)


def test_without_rates_the_zones_are_shown_and_nothing_is_replaced(banded):
    geopipe.prescribe(banded, **LIME, rates="5,2.5,0")
    before = contents(banded)
    natural, equal = (
        geopipe.prescribe(banded, **ZONES, breaks=each) for each in ("natural", "equal-area")
    )
    assert natural.groupby("zone")["area_ha"].sum().tolist() == pytest.approx([0.12, 0.72, 0.36])
    assert natural.groupby("zone")["mean"].first().tolist() == pytest.approx(
        [0.201, 0.508, 0.817], abs=1e-3
    )
    assert equal.groupby("zone")["area_ha"].sum().tolist() == pytest.approx([0.4] * 3, abs=0.05)
    assert before.items() <= contents(banded).items() and (banded / "management_zones.png").exists()
    shown = run(
        "prescribe", banded, "--rule", "zones", "--column", "ndvi", "--zones", 2, "--width", 10
    ).stdout
    assert "Zone 2: 0.36 ha, mean 0.82" in shown and "Zone 3" not in shown


def test_the_zones_that_were_shown_get_the_rates_as_typed(out):
    rng = np.random.default_rng(0)
    make_survey(
        out, [box(0, 0, 150, 120)], lambda x, y: x / 300 + rng.normal(0, 0.1, len(x)), "ndvi"
    )
    options, rates = ZONES | {"min_area": 400, "zones": 6}, [33.3, 5, 80, 0, 41.25, 60]
    shown, zones = geopipe.prescribe(out, **options), geopipe.prescribe(out, **options, rates=rates)
    assert zones.groupby("n_kg_ha")["area_ha"].sum().to_dict() == pytest.approx(
        {rates[zone - 1]: area for zone, area in shown.groupby("zone")["area_ha"].sum().items()}
    )
    assert zones.area.min() > 399 and zones.area.sum() == pytest.approx(18_000)


def test_ground_with_no_estimate_gets_the_middle_rate_or_the_base_rate(out):
    make_survey(out, [box(0, 0, 200, 60)], lambda x, y: np.where(x < 50, np.nan, x / 250), "ndvi")
    for options, wanted in (({}, 0), ({"base_rate": 1.5}, 1.5)):
        zones = geopipe.prescribe(out, **LIME, rates=[3, 0, 1], **options)
        assert [rate_at(zones, 25, 25, name) for name in ("product_rate", "basis")] == [
            wanted,
            "no estimate",
        ]


def test_exclusions_limits_totals_and_prices_work_in_the_products_unit(banded):
    pond = gpd.GeoDataFrame(geometry=[box(50, 10, 60, 20)], crs=UTM)
    zones = geopipe.prescribe(
        banded, **LIME, rates=[5, 2.5, 0.4], exclude=pond, max_rate=4, spreader_min=1, price=30
    )
    record = summary_of(banded)["prescription"]
    assert rates_in(zones) == [4, 2.5, 0] and rate_at(zones, 55, 15, "product_rate") == 0
    assert record["total_product"] == pytest.approx(4 * 0.12 + 2.5 * 0.71)
    assert record["cost"] == pytest.approx(30 * record["total_product"])
    words = words_of(geopipe.report(banded))
    assert (
        "Zones: Lime" in words
        and "Order 2.3 t of Lime" in words
        and "kg N" not in words
        and "nan" not in words
    )
    zones = geopipe.prescribe(banded, **LIME, rates=[6, 3, 0], total_product=1.5)
    assert 1.4 < zones["product_rate"] @ zones["area_ha"] <= 1.5


def test_a_relative_rule_keeps_a_seed_total_and_edits_are_in_seeds(banded):
    options = {"rule": "more-where-high", "column": "ndvi", "base_rate": 80_000, "price": 2}
    zones = geopipe.prescribe(banded, **options, unit="Seeds per hectare", product="Maize")
    assert (zones["product_rate"] % 1000 == 0).all() and zones["product_rate"].nunique() > 2
    assert summary_of(banded)["prescription"]["cost"] == pytest.approx(2 * 80 * 1.2, rel=0.01)
    edit_zones(banded, lambda zones: zones.assign(product_rate=zones["product_rate"] + 1))
    assert rates_in(geopipe.reexport(banded)) == [rate + 1 for rate in rates_in(zones)]
    edit_zones(banded, lambda zones: zones.assign(n_kg_ha=30))
    assert "product_rate" in refusal(geopipe.reexport, banded)


def test_nitrogens_limits_hold_for_its_zones_and_not_for_lime(farm):
    make_farm(farm, yearly_cap=100, preset="ireland-a", product="uan28", price=400, width=20)
    write_rows(farm / "applications.csv", "2027-03-01,Hill,70,CAN,")
    survey = clover_visit(farm, "2027-06-01", [0.1, 0.2, 0.3])
    options = {"rule": "zones", "column": "clover_fraction", "rates": [200, 50, 20]}
    zones = geopipe.prescribe(survey, **options, date="2027-06-02")
    assert [rate_at(zones, east_m, 50) for east_m in (50, 200, 350)] == [30, 50, 20]
    lime = options | {"unit": "kg/ha", "product": "Lime", "date": "2027-12-01"}
    assert "spread?" in refusal(geopipe.prescribe, survey, **lime)
    geopipe.applied(survey)
    assert "is nitrogen" in refusal(geopipe.prescribe, survey, **lime | {"product": "Urea"})
    geopipe.prescribe(survey, **lime)
    assert rate_at(geopipe.reexport(survey), 50, 50, "product_rate") == 200
    assert summary_of(survey)["prescription"].get("cost") is None
    assert "ledger is of nitrogen" in refusal(geopipe.applied, survey)


def test_a_boundarys_nitrogen_attributes_leave_another_product_alone(out):
    shapes = [box(0, 0, 100, 60), box(100, 0, 150, 60)]
    make_survey(out, shapes, lambda x, y: x / 250, "ndvi", max_rate=[2, 2], skip=["no", "yes"])
    zones = geopipe.prescribe(out, **LIME, rates=[3, 4])
    assert [rate_at(zones, east_m, 25, "product_rate") for east_m in (5, 95, 125)] == [3, 4, 0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (LIME | {"rates": [2500, 5000]}, "over 100 t/ha is too much"),
        (ZONES | {"rates": [900, 30]}, "over 500 kg N/ha"),
        (LIME | {"rates": [1, 2], "zones": 3}, "one for each"),
        (LIME | {"rates": [1, 2], "unit": "bushels"}, "Choose from kg/ha"),
        (LIME | {"rates": [1, 2], "product": None}, "name the `product`"),
        (LIME | {"rates": [1, 2], "n_percent": 18}, "Leave out `n_percent`"),
        (ZONES | {"column": None}, "needs the `column`"),
        (ZONES | {"column": "ph"}, "lacks"),
        (ZONES | {"width": 100, "zones": 4}, "too few different values"),
        (SUMMER | {"rates": [1, 2]}, "go with"),
    ],
)
def test_mistakes_are_named(banded, options, cause):
    assert cause in refusal(geopipe.prescribe, banded, **options)


@given(st.sampled_from(list(RATE_UNITS)), st.floats(0.01, 1e5))
def test_a_rate_over_one_of_its_own_areas_is_that_amount(unit, rate):
    dosing = Dosing(Product("Any", 0), find_unit(unit.upper()))
    area_ha = {"ha": 1, "ac": 0.40468564, "m2": 1e-4}[unit.split("/")[1]]
    assert dosing.amount(rate * area_ha) == pytest.approx(rate) == dosing.product_rate(rate)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rates": "30,000,32,500", "unit": "seeds/ac"}, "no separator"),
        ({"rates": "30,500,32,500", "unit": "seeds/ac"}, "30 seeds/ac is too little"),
        ({"rates": [0.001, 0.002, 0.004]}, "two decimals"),
        ({"rates": [5, 2, 1], "yearly_cap": 2}, "count nitrogen"),
    ],
)
def test_rates_that_would_be_misread_are_refused(banded, options, cause):
    assert cause in refusal(geopipe.prescribe, banded, **LIME | options)


def test_the_command_says_when_limits_change_the_typed_rates(banded):
    typed = (f"--{name}={value}" for name, value in LIME.items())
    said = run(
        "prescribe", banded, *typed, "--rates=5,2.5,1", "--max-rate=4", "--min-rate=2"
    ).stdout
    assert "asked at 5 t/ha" in said and "The files hold 2, 2.5, 4 t/ha" in said
