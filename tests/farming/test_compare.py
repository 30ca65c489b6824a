"""The change between two surveys."""

import geopandas as gpd
import numpy as np
import pytest

import geopipe
from builders import (
    DATA,
    box,
    contents,
    half_green,
    rate_at,
    real_data,
    refusal,
    summary_of,
    write_areas,
    write_ortho,
)
from farms import COVER, clover_visit, visit, words_of

CHANGE = f"{COVER}_change"
ERROR = {"floor": 600.0, "site_share": 0.98}


def test_change_is_later_less_earlier_and_marked_only_beyond_the_noise(tmp_path, out):
    first = visit(tmp_path, "2027-06-01", [2000, 2000, 3000], error=ERROR)
    second = visit(tmp_path, "2027-06-15", [2900, 2100, 1600], error=ERROR)
    cells = geopipe.compare(first, second, out)
    places = [(east_m, 52) for east_m in (52, 202, 352)]
    assert [rate_at(cells, *place, CHANGE) for place in places] == pytest.approx([900, 100, -1400])
    assert [rate_at(cells, *place, f"{COVER}_changed") for place in places] == [1, 0, -1]
    assert 170 < cells[f"{CHANGE}_sd"].max() < 300  # 850, if nothing cancelled
    for layer in ("rose", "fell"):
        assert gpd.read_file(out / "survey.gpkg", layer=layer)["area_ha"].sum() == pytest.approx(1)
    assert geopipe.read_survey(out).summary.means[CHANGE] == pytest.approx(-75)
    assert (out / "rasters" / f"{CHANGE}.tif").exists() and (out / "map.html").exists()
    assert "assumed to keep 95% of that error" in words_of(geopipe.report(out))
    zones = geopipe.prescribe(out, rule="more-where-low", column=CHANGE, base_rate=30)
    assert zones["provisional"].all()


def test_no_bias_cancels_without_days_or_between_models(tmp_path, out):
    def model(letter):
        return {"biomass": {"name": letter, "sha256": letter, "device": "cpu"}}

    first = visit(tmp_path, "2027-06-01", [2000] * 3, error=ERROR, models=model("a"))
    for name, day, letter in (("undated", None, "a"), ("tuned", "2027-06-08", "b")):
        later = visit(tmp_path, day, [2900] * 3, name=name, error=ERROR, models=model(letter))
        assert geopipe.compare(first, later, out)[f"{CHANGE}_sd"].mean() == pytest.approx(
            600 * 2**0.5
        )


def test_other_cell_sizes_and_extents(tmp_path, out):
    rgb = half_green(400, 800)
    geopipe.map(write_ortho(tmp_path / "a.tif", rgb), tmp_path / "a", measure="vegetation", cell=2)
    later = write_ortho(
        tmp_path / "b.tif", half_green(200, 400)[:, :1].repeat(400, axis=1), 0.1, east_m=10
    )
    geopipe.map(later, tmp_path / "b", measure="vegetation", cell=5)
    cells = geopipe.compare(tmp_path / "a", tmp_path / "b", out)
    found = [rate_at(cells, east_m, 7, "canopy_cover_change") for east_m in (12, 32, 47)]
    assert found == pytest.approx([0, 1, np.nan], abs=0.01, nan_ok=True)


def test_noise_alone_is_seldom_marked(tmp_path, out):
    rng = np.random.default_rng(0)
    surveys = [
        visit(tmp_path, day, lambda x, _: rng.normal(2000, 200, len(x)))
        for day in ("2027-06-01", "2027-06-08")
    ]
    assert geopipe.compare(*surveys, out)[f"{COVER}_changed"].abs().mean() == pytest.approx(
        0.1, abs=0.03
    )


def test_what_cannot_be_compared_is_refused_and_nothing_is_lost(tmp_path, out):
    first, second = (visit(tmp_path, day, [2000] * 3) for day in ("2027-06-01", "2027-06-08"))
    clover = clover_visit(tmp_path, "2027-06-09")
    far = visit(tmp_path, "2027-06-10", [2000], shapes={"Far": box(900, 0, 950, 50)})
    before = contents(tmp_path)
    for arguments, cause in (
        ((second, first, out), "earlier one first"),
        ((first, clover, out), "no measure in common"),
        ((first, far, out), "no measured ground in common"),
        ((first, second, second), "would be lost"),
    ):
        assert cause in refusal(geopipe.compare, *arguments)
    assert contents(tmp_path) == before and not out.exists()


@real_data
def test_a_real_potato_crop_grows_between_two_flights(tmp_path, out):
    flights = sorted((DATA / "orthos" / "potato_season").glob("*RGB*.tif"))[:2]
    for number, path in enumerate(flights):
        geopipe.map(path, tmp_path / str(number), measure="vegetation", cell=1 + number)
    geopipe.compare(tmp_path / "0", tmp_path / "1", out)
    changed = summary_of(out)["comparison"]["columns"]["canopy_cover"]
    assert changed["rose_ha"] > 10 * changed["fell_ha"] and changed["rose_ha"] > 0.02


def test_another_boundary_alone_is_no_change(tmp_path, out):
    rgb = half_green(600, 800)
    rgb[:, :140] = rgb[0, -1]
    ortho = write_ortho(tmp_path / "a.tif", rgb)
    boundary = write_areas(tmp_path / "b.gpkg", [box(7, 2, 33, 28)])
    for name, shapes in (("whole", None), ("fenced", boundary)):
        geopipe.map(ortho, tmp_path / name, measure="vegetation", boundary=shapes)
    for pair in (("whole", "fenced"), ("fenced", "whole")):
        changed = geopipe.compare(*(tmp_path / name for name in pair), out)["canopy_cover_changed"]
        assert changed.count() == 16 and not changed.any()
