"""A share's error is bounded and skewed, from one photo through to the rate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geopipe
from builders import box, make_survey, to_degrees
from geopipe.core.shares import Z_90, angle_sd, from_angle, share_at, share_sd, to_angle
from geopipe.inference.loading import load_model
from geopipe.measures.clover.measure import AIR, CLOSE
from geopipe.measures.clover.windows import spread_windows
from geopipe.prescription.rules import load_rule
from geopipe_models.fitting import fit_errors

shares = st.floats(0, 1)


@given(shares, st.floats(0.001, 0.6))
def test_an_interval_holds_its_estimate_within_the_bounds(share, spread):
    sd = share_sd(share, spread)
    assert angle_sd(share, sd) == pytest.approx(spread, rel=1e-4)
    assert (
        0
        <= share_at(share, sd, -Z_90)
        <= share + 1e-12
        <= share_at(share, sd, Z_90) + 2e-12
        <= 1.001
    )


@pytest.mark.parametrize("name", ["clover", CLOSE, AIR])
def test_two_percent_is_far_surer_than_thirty(name):
    readings = np.array([0.02, 0.3])
    sd = load_model(name).card.errors["clover_fraction"].total_sd(readings)
    low, high = (share_at(readings, sd, z) for z in (-Z_90, Z_90))
    assert (high - low)[0] < 0.5 * (high - low)[1]
    assert high[0] - 0.02 > 2 * (0.02 - low[0])


def test_a_fitted_error_covers_new_photos_and_grows_with_disagreement():
    rng = np.random.default_rng(0)
    estimate, apart = rng.uniform(0.1, 0.9, 4000), rng.choice([0, 0.15], 4000)
    true = from_angle(to_angle(estimate) + rng.normal(0, np.hypot(0.05, 0.8 * apart * np.pi / 2)))
    table = pd.DataFrame(
        {"clover_fraction": estimate, "clover_fraction_true": true, "clover_disagreement": apart}
    ).assign(group=np.arange(4000) % 9, is_lucerne=False)
    sd = fit_errors(table[:2000], 0.5)["clover_fraction"].total_sd(estimate, apart)
    is_inside = (share_at(estimate, sd, -Z_90) <= true) & (true <= share_at(estimate, sd, Z_90))
    for level in (0, 0.15):
        assert is_inside[2000:][apart[2000:] == level].mean() == pytest.approx(0.9, abs=0.03)


@given(shares, st.floats(0, 0.4), st.sampled_from(["clover-grazed", "clover-cut"]))
def test_doubt_moves_a_rate_only_towards_the_base_rate(share, sd, name):
    sure, unsure = load_rule(name).rates_kg_ha(np.full(2, share), np.array([0, sd]), 27)
    assert sure - 1e-9 <= unsure <= 27


def test_a_calibrated_share_is_surest_near_zero(tmp_path, out):
    errors = {"clover_fraction": {"floor": 0.2, "is_share": True}}
    make_survey(out, [box(0, 0, 120, 40)], lambda x, y: x / 240, sd=0.02, extra={"errors": errors})
    east_m = np.linspace(12.5, 112.5, 11)
    longitude, latitude = to_degrees(east_m, np.full(11, 12.5))
    true = from_angle(to_angle(east_m / 240) + np.resize([0.21, 0.01], 11))
    pd.DataFrame({"lat": latitude, "lon": longitude, "clover_fraction": true}).to_csv(
        tmp_path / "s.csv"
    )
    cells = geopipe.calibrate(out, tmp_path / "s.csv").sort_values("clover_fraction")
    assert (cells["clover_fraction_low"] <= cells["clover_fraction"]).all()
    poorest, middling = cells.iloc[0], cells.iloc[len(cells) // 2]
    assert (
        poorest["clover_fraction_high"] - poorest["clover_fraction"]
        > poorest["clover_fraction"] - poorest["clover_fraction_low"]
    )
    assert middling["clover_fraction_sd"] == pytest.approx(share_sd(0.25, 0.11) / 3, rel=0.25)


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(1, 16))
def test_windows_stay_inside_and_with_no_limit_miss_nothing(rows, columns, most):
    is_read = np.zeros((rows, columns), bool)
    for window in spread_windows((rows, columns), 224, None):
        is_read[window] = True
    few = spread_windows((rows, columns), 224, most)
    assert is_read.all() and 1 <= len(few) <= most
    assert {is_read[window].shape for window in few} == {(min(rows, 224), min(columns, 224))}
