import numpy as np
import pandas as pd
import pytest

import geopipe
from builders import (
    SUMMER,
    box,
    contents,
    make_survey,
    refusal,
    summary_of,
    to_degrees,
    write_photo,
)
from geopipe.survey.calibration.correction import fit_samples

EAST_M = np.array([12.5, 37.5, 62.5, 87.5, 112.5])
MASSES = [f"dm_{part}_kg_ha" for part in ("clover", "grass", "dead", "green", "total")]


def samples(path, **columns):
    longitude, latitude = to_degrees(EAST_M, np.full(5, 12.5))
    table = pd.DataFrame({"Lat": latitude, "Lon": longitude}).assign(**columns)
    table.to_excel(path, index=False) if path.suffix == ".xlsx" else table.to_csv(path, index=False)
    return path


@pytest.fixture
def survey(out):
    return make_survey(out, [box(0, 0, 120, 40)], lambda x, y: 0.1 + x / 500, sd=0.12)


def test_five_samples_take_out_a_sites_offset_and_repeating_does_not_compound(tmp_path, survey):
    raw = geopipe.read_survey(survey).cells
    geopipe.prescribe(survey, **SUMMER)
    true = EAST_M / 500 + 0.03 + np.array([0.01, -0.01, 0, -0.01, 0.01])
    for path, columns in (
        (tmp_path / "s.csv", {"clover_fraction": true}),
        (tmp_path / "s.xlsx", {"Clover %": 100 * true}),
    ):
        cells = geopipe.calibrate(survey, samples(path, **columns))
        assert cells["clover_fraction"].to_numpy() == pytest.approx(
            raw["clover_fraction"].to_numpy() - 0.07, abs=1e-6
        )
        assert cells["clover_fraction_raw"].tolist() == raw["clover_fraction"].tolist()
        assert cells["clover_fraction_sd"].between(0.01, 0.1).all()
    fit = summary_of(survey)["calibration"]["clover_fraction"]
    assert fit["leave_one_out_rmse"] < 0.02 < 0.07 < fit["raw_rmse"]
    assert (survey / "calibration.png").exists() and not (survey / "rx").exists()
    assert not geopipe.prescribe(survey, **SUMMER)["provisional"].any()


def test_bad_samples_change_nothing(tmp_path, survey):
    before = contents(survey)
    for columns, options, cause in [
        ({"clover_fraction": [0.1, 0.2, 0.3, 0.2, None]}, {}, "needs 5 samples"),
        ({"clover_fraction": [10, 20, 30, 20, 10]}, {}, "from 0 to 1"),
        ({"clover_fraction": 0.2, "Lat": -8.2, "Lon": 52.5}, {}, "swapped"),
        ({"dm_total_kg_ha": 1500}, {}, "cutting"),
        ({"dm_total_kg_ha": 1500, "cutting_height_cm": [0, 4, 4, 4, 4]}, {}, "mixes"),
        ({"plate_height": 8}, {"cutting_height_cm": 4}, "`plate_equation`"),
        (
            {"plate_height": 8},
            {"cutting_height_cm": 4, "plate_equation": "140,500"},
            "none of which this survey maps",
        ),
    ]:
        assert cause in refusal(
            geopipe.calibrate, survey, samples(tmp_path / "s.csv", **columns), **options
        )
    assert contents(survey) == before


def test_a_plate_meter_calibrates_mass_only_and_sets_its_height(tmp_path, out, swards):
    for index in range(5):
        write_photo(
            tmp_path / "run" / f"{index}.jpg", swards[index % 3].rgb[:300, index:], (10 * index, 0)
        )
    options = {"measure": "clover,biomass", "gsd_mm": 1}
    geopipe.map(tmp_path / "run", out, **options)
    raw = geopipe.read_survey(out).photos
    pd.DataFrame(
        {"photo": raw["image"], "plate": (raw["dm_total_kg_ha"] - 600 - 100) / 140}
    ).to_csv(tmp_path / "s.csv", index=False)
    geopipe.calibrate(out, tmp_path / "s.csv", plate_equation=(140, 100), cutting_height_cm=4)
    geopipe.map(tmp_path / "run", out, **options, cell=10)  # the same imagery keeps its calibration
    photos = geopipe.read_survey(out).photos
    assert photos["dm_total_kg_ha"].to_numpy() == pytest.approx(
        raw["dm_total_kg_ha"].to_numpy() - 600
    )
    assert photos[MASSES[:3]].sum(axis=1).to_numpy() == pytest.approx(
        photos["dm_total_kg_ha"].to_numpy()
    )
    assert photos["clover_fraction"].tolist() == pytest.approx(raw["clover_fraction"].tolist())
    assert summary_of(out)["cutting_height_cm"] == 4
    assert geopipe.prescribe(out, **SUMMER)["provisional"].all()
    geopipe.map(tmp_path / "run", out, measure="clover", gsd_mm=1.1)
    assert "calibration" not in summary_of(out) and "are kept" in summary_of(out)["notes"][-1]


def test_cuts_correct_swards_of_one_look_more_than_those_of_another(tmp_path, out, swards):
    for index in range(12):
        write_photo(
            tmp_path / "run" / f"{index:02d}.jpg",
            swards[index // 4].rgb[index:, index:][:300, :690],
            (10 * index + 2, 2),
        )
    raw_cells = geopipe.map(tmp_path / "run", out, measure="biomass", gsd_mm=1)
    raw = geopipe.read_survey(out).photos
    # The look whose reading lies between the other two is the heavy one, so no line can fit.
    look = np.arange(12) // 4
    is_heavy = look == raw["dm_total_kg_ha"].groupby(look).mean().argsort().iloc[1]
    true = raw["dm_total_kg_ha"] + 40 + 900 * is_heavy
    is_cut = np.arange(12) % 4 > 0
    pd.DataFrame({"image": raw["image"], "dm_total_kg_ha": true})[is_cut].to_csv(tmp_path / "s.csv")
    cells = geopipe.calibrate(out, tmp_path / "s.csv", cutting_height_cm=0)
    assert geopipe.read_survey(out).photos["dm_total_kg_ha"][~is_cut].to_numpy() == pytest.approx(
        true[~is_cut], abs=150
    )
    gains = (cells["dm_total_kg_ha"] - raw_cells["dm_total_kg_ha"])[
        cells["source"] == "measured"
    ].to_numpy()
    assert gains[is_heavy].mean() > gains[~is_heavy].mean() + 500
    again = geopipe.map(tmp_path / "run", out, measure="biomass", gsd_mm=1)
    assert again["dm_total_kg_ha"].to_numpy() == pytest.approx(cells["dm_total_kg_ha"].to_numpy())


def fitted(raw, true):
    return fit_samples("clover_fraction", np.array(raw), np.array(true), np.empty((len(raw), 0)))


@pytest.mark.parametrize("count", [5, 8, 20])
def test_shuffled_samples_seldom_bear_a_survey_out_and_true_ones_do(count):
    rng = np.random.default_rng(count)
    verdicts = []
    for _ in range(200):
        true = rng.permutation(np.linspace(0.03, 0.5, count))
        raw = (0.8 * true + rng.normal(0.05, 0.04, count)).clip(0, 1)
        verdicts.append(
            [
                fitted(raw, each).supports("clover_fraction")
                for each in (true, rng.permutation(true))
            ]
        )
    right, shuffled = np.mean(verdicts, axis=0)
    assert right > 0.95 and shuffled < 0.08


def test_an_even_sward_is_borne_out_when_all_errors_are_small():
    assert fitted([0.08, 0.07, 0.09, 0.06, 0.08], [0.02, 0.04, 0.01, 0.03, 0.0]).supports(
        "clover_fraction"
    )


def test_wrong_samples_leave_it_provisional_and_a_useless_fit_is_not_applied(tmp_path, survey):
    raw = geopipe.read_survey(survey).cells["clover_fraction"]
    estimates = 0.1 + EAST_M / 500
    geopipe.calibrate(
        survey, samples(tmp_path / "s.csv", clover_fraction=estimates[[3, 0, 4, 2, 1]] + 0.1)
    )
    assert geopipe.prescribe(survey, **SUMMER)["provisional"].all()
    noisy = estimates + np.array([0.1, -0.1, 0, -0.1, 0.1])
    cells = geopipe.calibrate(survey, samples(tmp_path / "s.csv", clover_fraction=noisy))
    assert cells["clover_fraction"].tolist() == raw.tolist()
    assert geopipe.prescribe(survey, **SUMMER)["provisional"].all()
    copied = samples(tmp_path / "s.csv", clover_fraction=estimates.round(2))
    assert "own estimate" in refusal(geopipe.calibrate, survey, copied)


def test_samples_are_kept_and_fitted_again_for_the_same_visit_only(tmp_path, out, swards):
    def photograph(day):
        for index in range(6):
            rgb = swards[index % 3].rgb[:224, 40 * index :][:, :224]
            write_photo(
                tmp_path / "run" / f"{index}.jpg",
                rgb,
                (10 * index, 0),
                taken=f"2027:06:{day} 10:00:00",
            )

    def mapped(gsd_mm):
        geopipe.map(tmp_path / "run", out, measure="clover", gsd_mm=gsd_mm)
        return geopipe.read_survey(out).photos["clover_fraction"]

    photograph("01")
    true = (0.8 * mapped(2.5) + 0.2).round(3)
    pd.DataFrame({"image": range(6), "clover_fraction": true}).to_csv(
        tmp_path / "s.csv", index=False
    )
    geopipe.calibrate(out, tmp_path / "s.csv")
    assert (out / "samples" / "01-s.csv").read_bytes() == (tmp_path / "s.csv").read_bytes()
    (tmp_path / "s.csv").unlink()
    first = summary_of(out)["calibration"]["clover_fraction"]
    assert mapped(1).mean() == pytest.approx(true.mean(), abs=0.01)
    assert summary_of(out)["calibration"]["clover_fraction"]["raw"] != pytest.approx(
        first["raw"], abs=0.02
    )
    photograph("28")
    mapped(1)
    assert "calibration" not in summary_of(out) and "another visit" in summary_of(out)["notes"][0]
