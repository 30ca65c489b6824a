import numpy as np
import pytest

import geopipe
from builders import (
    BROWN,
    GREEN,
    NORTH,
    WEST,
    box,
    part_green,
    summary_of,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe.survey.spatial.fusion import interpolate
from geopipe.survey.spatial.kriging import Places


def run_of(folder, places, shares):
    for index, (place, share) in enumerate(zip(places, shares, strict=True)):
        write_photo(folder / f"{index}.jpg", part_green(share), tuple(place))
    return folder


def test_fences_keep_paddocks_apart(tmp_path, out):
    places = np.random.default_rng(0).uniform(2, (98, 48), (30, 2))
    farm = write_areas(
        tmp_path / "b.gpkg",
        [box(x, 0, x + 50, 50) for x in (0, 50, 100)],
        name=["low", "high", "unsampled"],
    )
    run = run_of(tmp_path / "run", places, np.where(places[:, 0] < 50, 0.125, 0.75))
    fields = geopipe.map(
        run, out, measure="vegetation", gsd_mm=10, boundary=farm, all_fields=True
    ).groupby("field")["canopy_cover"]
    assert fields.get_group("low").to_numpy() == pytest.approx(0.125, abs=0.01)
    assert fields.get_group("high").to_numpy() == pytest.approx(0.75, abs=0.01)
    assert fields.get_group("unsampled").isna().all()


@pytest.mark.parametrize("count", [1, 5, 40])
def test_photos_along_one_line(tmp_path, out, count):
    east_m = (np.arange(count) + 0.5) * 100 / count
    run = run_of(tmp_path / "run", [(x, 2.5) for x in east_m], east_m / 100)
    cells = geopipe.map(
        run,
        out,
        measure="vegetation",
        gsd_mm=10,
        boundary=write_areas(tmp_path / "b.gpkg", [box(0, 0, 100, 300)]),
    )
    south_m = NORTH - cells.centroid.y
    assert cells["canopy_cover"][south_m > 60].isna().all()
    known = cells.dropna(subset="canopy_cover")
    south_m = south_m[known.index]
    assert known["canopy_cover"].between(0, 1).all()
    assert (
        known["canopy_cover_sd"][known["source"] == "measured"].mean()
        < known["canopy_cover_sd"][south_m > 30].mean()
    )
    if count > 1:
        line = known[south_m < 5]
        assert np.corrcoef(line.centroid.x, line["canopy_cover"])[0, 1] > 0.95
        assert summary_of(out)["interpolation"]["canopy_cover"]["leave_one_out_rmse"] < 0.3


@pytest.mark.parametrize(
    ("likeness", "verdict"), [(1.0, "used"), (0.0, "not used: it did not help")]
)
def test_a_coarse_orthomosaic_is_used_only_if_it_helps(tmp_path, out, swards, likeness, verdict):
    rng = np.random.default_rng(1)
    is_rich, is_other = rng.random((2, 8, 8)) < 0.5
    looks_rich = is_rich if likeness else is_other
    write_ortho(
        tmp_path / "a.tif",
        np.where(looks_rich[..., None], GREEN, BROWN).astype("uint8").repeat(20, 0).repeat(20, 1),
        0.5,
    )
    for index, (east_m, south_m) in enumerate(rng.uniform(0.5, 79.5, (45, 2))):
        sward = swards[2 * is_rich[int(south_m / 10), int(east_m / 10)]]
        write_photo(tmp_path / "run" / f"{index}.jpg", sward.rgb[:160, :160], (east_m, south_m))
    cells = geopipe.map([tmp_path / "a.tif", tmp_path / "run"], out, measure="clover", gsd_mm=1)
    assert summary_of(out)["interpolation"]["clover_fraction"]["orthomosaic"] == verdict
    assert cells[["clover_cover", "grass_cover", "weed_cover", "soil_cover"]].sum(
        axis=1
    ).to_numpy() == pytest.approx(1)
    if likeness:
        truth = is_rich[
            ((NORTH - cells.centroid.y) // 10).astype(int),
            ((cells.centroid.x - WEST) // 10).astype(int),
        ]
        assert cells["clover_fraction"][truth].min() > cells["clover_fraction"][~truth].max()


def test_kriging_is_near_the_best_possible_and_honest_about_it():
    rng = np.random.default_rng(0)
    ratios, inside = [], []
    for _ in range(4):
        xy = rng.uniform(0, 316, (700, 2))
        covariance = 0.15**2 * np.exp(-np.linalg.norm(xy[:, None] - xy, axis=2) / 100)
        truth = 0.3 + np.linalg.cholesky(covariance) @ rng.standard_normal(700)
        seen = truth[:200] + 0.08 * rng.standard_normal(200)
        best = 0.3 + covariance[200:, :200] @ np.linalg.solve(
            covariance[:200, :200] + 0.08**2 * np.eye(200), seen - 0.3
        )
        places = Places(xy, np.zeros(700, int))
        result = interpolate(
            places[np.arange(200)], seen[:, None], np.array([0.1]), places[np.arange(200, 700)], 5
        )
        errors = result.mean[:, 0] - truth[200:]
        ratios.append(np.std(errors) / np.std(best - truth[200:]))
        inside.append(np.mean(np.abs(errors) < 1.645 * result.sd[:, 0]))
    assert np.mean(ratios) < 1.1
    assert 0.85 < np.mean(inside) < 0.95


def test_thousands_of_photos_are_kriged_in_tiles_without_steps():
    xy = np.random.default_rng(0).uniform(0, 400, (3000, 2))
    targets = np.column_stack([np.arange(5, 395.0), np.full(390, 200.0)])
    result = interpolate(
        Places(xy, np.zeros(3000, int)),
        np.sin(xy[:, :1] / 40),
        np.array([0.1]),
        Places(targets, np.zeros(390, int)),
        5,
    )
    assert result.mean == pytest.approx(np.sin(targets[:, :1] / 40), abs=0.03)
