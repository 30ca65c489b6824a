"""Calibration as farmers do it: plate-meter walks, fresh weights, and a farm's earlier cuts."""

import os
import time

import numpy as np
import pandas as pd
import pytest

import geopipe
from builders import box, rate_at, refusal, summary_of, to_degrees
from farms import COVER, make_farm, visit, words_of

SHAPES = {f"P{number + 1}": box(50 * number, 0, 50 * number + 50, 50) for number in range(6)}
READ = np.array([1500, 1800, 2100, 2400, 2700, 3000])
ERROR = {"floor": 600.0, "site_share": 0.8}
SCATTER = np.array([60, -60, -40, 40, 30, -30])


def mapped(farm, day):
    return visit(farm, day, READ, shapes=SHAPES, error=ERROR)


def cuts(**columns):
    count = len(next(iter(columns.values())))
    longitude, latitude = to_degrees(25 + 50 * np.arange(count), np.full(count, 25))
    return pd.DataFrame({"lat": latitude, "lon": longitude, **columns})


def level(survey):
    return summary_of(survey)["totals"]["means"][COVER] - READ.mean()


def test_a_plate_meter_walk_by_paddock_takes_the_farms_equation_and_height(tmp_path, farm):
    survey = mapped(
        make_farm(farm, SHAPES, plate_equation="250,-1000", cutting_height_cm=4), "2027-06-01"
    )
    true = READ - 1300 + SCATTER
    rows = [
        f"01/06/2027;p{number + 1};{(kg + 1000) / 250:.2f}".replace(".", ",")
        for number, kg in enumerate(true)
    ]
    walk = tmp_path / "walk.csv"
    walk.write_text(
        "\n".join(["Date;Paddock;Plate reading", "24/05/2027;P1;30", *rows, "01/06/2027;Other;9"])
    )
    geopipe.calibrate(survey, walk)
    assert level(survey) == pytest.approx(-1300) and summary_of(survey)["cutting_height_cm"] == 4
    zones = geopipe.prescribe(survey, rule="feed-deficit", base_rate=30, date="2027-06-02")
    assert 15 <= rate_at(zones, 25, 25) <= 30 and rate_at(zones, 275, 25) == 0
    assert "6 walked paddocks" in words_of(geopipe.report(survey))


def test_fresh_weights_and_a_tables_own_height(farm):
    """200 g from a quarter of a square metre, at 16% dry matter, is 1,280 kg DM/ha."""
    survey = mapped(make_farm(farm, SHAPES, cutting_height_cm=4), "2027-06-01")
    fresh = {"Fresh weight (g)": [200, 250, 300, 350, 400, 450], "cutting_height_cm": 3.5}
    assert "`dm_percent`" in refusal(geopipe.calibrate, survey, cuts(**fresh), quadrat_m2=0.25)
    for table, options in (
        (cuts(**fresh), {"dm_percent": 16}),
        (cuts(**fresh, **{"DM %": 16}), {}),
    ):
        geopipe.calibrate(survey, table, quadrat_m2=0.25, **options)
        fit = summary_of(survey)["calibration"][COVER]
        assert fit["true"][0] == pytest.approx(1280) and fit["cutting_height_cm"] == 3.5


def test_earlier_cuts_count_for_less_as_they_age(tmp_path):
    levels = []
    for day in ("2027-05-08", "2027-07-15"):
        farm = make_farm(tmp_path / day, SHAPES, cutting_height_cm=0)
        geopipe.calibrate(mapped(farm, "2027-05-01"), cuts(dm_total_kg_ha=READ + 600 + 4 * SCATTER))
        geopipe.calibrate(later := mapped(farm, day), cuts(dm_total_kg_ha=READ[:2] + 400))
        levels.append(level(later))
        assert geopipe.prescribe(later, rule="feed-deficit", base_rate=30, date=day)[
            "provisional"
        ].all()
    assert 400 < levels[1] < levels[0] - 10 < 590
    assert "needs 5 samples" in refusal(
        geopipe.calibrate, mapped(farm, "2027-11-30"), cuts(dm_total_kg_ha=READ[:2])
    )


def test_cuts_that_come_late_reach_every_later_result(farm):
    make_farm(farm, SHAPES, cutting_height_cm=0)
    before, first, later = (mapped(farm, day) for day in ("2027-04-24", "2027-05-01", "2027-05-08"))
    geopipe.calibrate(first, cuts(dm_total_kg_ha=READ + 600 + SCATTER))
    means = geopipe.season(farm).groupby("date")[COVER].mean() - READ.mean()
    assert means.tolist() == pytest.approx([0, 600, 600], abs=1)
    assert geopipe.compare(first, later, farm / "change")[f"{COVER}_change"].abs().max() < 1
    geopipe.prescribe(later, rule="feed-deficit", base_rate=30, date="2027-05-09")
    assert [level(each) for each in (before, later)] == pytest.approx([0, 600], abs=1)
    assert "6 samples from earlier visits" in words_of(geopipe.report(later))


def test_late_cuts_cannot_bury_a_prescription_that_may_have_been_spread(farm):
    survey = mapped(make_farm(farm, SHAPES, cutting_height_cm=0), "2025-06-01")
    geopipe.prescribe(survey, rule="feed-deficit", base_rate=30, date="2025-06-02")
    os.utime(survey / "prescription.gpkg", (0, time.time() - 3 * 86_400))
    table = cuts(dm_total_kg_ha=READ + 600 + SCATTER)
    assert "spread?" in refusal(geopipe.calibrate, survey, table)
    geopipe.applied(survey)
    geopipe.calibrate(survey, table)
    assert level(survey) == pytest.approx(600)


def test_two_cuts_do_not_narrow_a_far_paddocks_interval_past_the_truth(farm):
    make_farm(farm, SHAPES, cutting_height_cm=4)
    geopipe.calibrate(mapped(farm, "2027-05-01"), cuts(dm_total_kg_ha=READ - 1300 + SCATTER))
    later = visit(farm, "2027-05-15", READ + 700, shapes=SHAPES, error=ERROR)
    geopipe.calibrate(later, cuts(dm_total_kg_ha=(READ - 600 + SCATTER)[:2]))
    rows = geopipe.season(farm).tail(6)
    assert ((rows[COVER] - (READ - 600)).abs() < 1.645 * rows[f"{COVER}_sd"]).all()
