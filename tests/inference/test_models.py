"""One contract for every shipped model."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image

import geopipe
from builders import DATA, part_green, real_data, refusal, stated, write_ortho, write_photo
from geopipe.inference.cuda import BatchingEngine
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.loading import SHIPPED, SHIPPED_FOLDER, load_model
from geopipe.measures.registry import estimate_columns

MASSES = [f"dm_{part}_kg_ha" for part in ("clover", "grass", "dead", "green", "total")]
COVERS = ["clover_cover", "grass_cover", "weed_cover", "soil_cover"]
every_model = pytest.mark.parametrize("name", SHIPPED)


@pytest.fixture
def pictures(name, swards, stand_field):
    rgb = (
        np.asarray(Image.open(stand_field / "field.tif"))[:320, :704]
        if name == "stand"
        else swards[1].rgb
    )
    if name == "biomass":
        rgb = np.asarray(Image.fromarray(rgb).resize((700, 350)))
    return [rgb, rgb[::-1].copy()]


@every_model
def test_a_model_describes_itself(name):
    card = load_model(name).card
    assert name.startswith(card.task) and card.gsd_range_m[0] < card.gsd_m < card.gsd_range_m[1]
    assert card.errors and card.credits and card.licence == "CC BY-SA 4.0"
    assert b"site-packages" not in load_model(name).weights.read_bytes()


def test_the_weights_fit_in_the_wheel():
    assert sum(path.stat().st_size for path in SHIPPED_FOLDER.rglob("*")) < 95e6


@every_model
def test_reduced_precision_and_the_gpu_path_agree_with_float32(name, pictures):
    model = load_model(name)
    exact = np.stack([load_engine(model, Device(exact=True))(picture) for picture in pictures])
    fast = np.stack([load_engine(model, Device())(picture) for picture in pictures])
    # The GPU's code, in half precision and batches, on the provider that every machine has.
    with ThreadPoolExecutor(2) as threads:
        batched = np.stack(
            list(threads.map(BatchingEngine(model, False, "CPUExecutionProvider"), pictures))
        )
    for other in (fast, batched):
        assert np.abs(other - exact).mean() < 0.06 * exact.std()


@pytest.mark.parametrize(
    ("name", "coarsest_mm"), [("clover", 6), ("biomass", 3), ("stand", 10), ("docks", 10)]
)
def test_imagery_that_is_too_coarse_is_refused(tmp_path, out, name, coarsest_mm):
    message = refusal(
        geopipe.map, write_ortho(tmp_path / "a.tif", part_green(0.5), 0.02), out, measure=name
    )
    assert f"needs {coarsest_mm:g} mm" in message and "vegetation" in message and not out.exists()


@every_model
def test_a_photo_and_an_orthomosaic_of_the_same_ground_agree(tmp_path, name, swards, stand_field):
    gsd_m = load_model(name).card.gsd_m
    rgb = (
        np.asarray(Image.open(stand_field / "field.tif"))[:760, :760]
        if name == "stand"
        else swards[1].rgb[:300, :700]
    )
    Image.fromarray(rgb).save(tmp_path / "a.png")
    photo = geopipe.map(
        tmp_path / "a.png", tmp_path / "photo", model=SHIPPED_FOLDER / name, gsd_mm=1000 * gsd_m
    )
    cells = geopipe.map(write_ortho(tmp_path / "a.tif", rgb, gsd_m), tmp_path / "ortho", model=name)
    columns = estimate_columns(cells.columns)
    assert columns == estimate_columns(photo.columns) and cells[f"{columns[0]}_sd"][0] > 0
    assert cells[columns[0]][0] == pytest.approx(photo[columns[0]][0], rel=0.08)


@pytest.mark.parametrize(("name", "side_px"), [("clover-close", 224), ("clover-air", 126)])
def test_the_second_reader_agrees_on_every_engine(swards, name, side_px):
    second, window = load_model(name).second, swards[1].rgb[:side_px, :side_px].copy()
    exact = load_engine(second, Device(exact=True))(window)
    assert exact.shape == (4, side_px // 14, side_px // 14) and exact.sum(axis=0) == pytest.approx(
        1, abs=1e-4
    )
    for engine in (
        load_engine(second, Device()),
        BatchingEngine(second, False, "CPUExecutionProvider"),
    ):
        assert np.abs(engine(window) - exact).mean() < 0.06 * exact.std()


def test_a_newer_format_is_refused_by_name(tmp_path):
    card = json.loads((SHIPPED_FOLDER / "clover" / "card.json").read_text(encoding="utf-8"))
    (tmp_path / "card.json").write_text(json.dumps(card | {"format_version": 2}))
    (tmp_path / "weights.onnx").touch()
    assert "upgrade geopipe" in refusal(load_model, tmp_path)


def test_clover_has_no_seams_and_its_mask_matches_its_cells(tmp_path, swards):
    path = write_ortho(
        tmp_path / "a.tif", np.tile(np.vstack([sward.rgb for sward in swards]), (1, 4, 1)), 0.001
    )
    whole, small = (
        geopipe.map(path, tmp_path / str(side), measure="clover", cell=1, block_px=side, masks=True)
        for side in (1024, 256)
    )
    assert (
        whole[[*COVERS, "clover_fraction"]] - small[[*COVERS, "clover_fraction"]]
    ).abs().max().max() < 0.006
    assert whole[COVERS].sum(axis=1).to_numpy() == pytest.approx(1)
    assert whole["unsure_share"].between(0.001, 0.9).all()
    with rasterio.open(tmp_path / "256" / "masks" / "clover_classes.tif") as raster:
        assert (
            raster.read(1)[:, :352] == np.vstack([sward.mask for sward in swards])[::2, ::2]
        ).mean() > 0.65


def test_masses_add_up_and_agree_with_the_clover_share(tmp_path, out, swards):
    for index, sward in enumerate(swards):
        write_photo(
            tmp_path / "run" / f"{index}.jpg",
            sward.rgb if index else np.rot90(sward.rgb)[:500].copy(),
            (20 * index, 0),
        )
    geopipe.map(tmp_path / "run", out, measure="clover,biomass", gsd_mm=1, masks=True)
    survey = geopipe.read_survey(out)
    for frame in (survey.photos, survey.cells):
        clover, grass, dead, green, total = frame[MASSES].to_numpy().T
        assert (frame[MASSES] >= 0).all().all() and (total > 200).all()
        assert (green, total) == (pytest.approx(clover + grass), pytest.approx(green + dead))
        assert clover / green == pytest.approx(frame["clover_fraction"].to_numpy())
    assert survey.summary["cutting_height_cm"] == 0 and len(list((out / "overlays").iterdir())) == 3


def test_height_and_ndvi_come_from_a_table_or_from_rasters(tmp_path, swards):
    rgb = swards[1].rgb[:300, :700]
    for name in ("short", "tall"):
        Image.fromarray(rgb).save(tmp_path / f"{name}.png")
    (tmp_path / "t.csv").write_text("image;NDVI;height_cm\nshort;0,8;3\ntall;0,8;20\n")
    photos = geopipe.map(
        [tmp_path / "short.png", tmp_path / "tall.png"],
        tmp_path / "photos",
        measure="biomass",
        gsd_mm=1,
        photo_table=tmp_path / "t.csv",
    )
    short, tall = photos["dm_total_kg_ha"]
    assert tall > 1.3 * short
    bands = [
        write_ortho(tmp_path / f"a_{band}.tif", np.full((20, 20), value, "float32"))
        for band, value in (("red", 0.05), ("nir", 0.45))
    ]
    height = write_ortho(tmp_path / "chm.tif", np.full((20, 20), 0.2, "float32"))
    cells = geopipe.map(
        [write_ortho(tmp_path / "a.tif", rgb, 0.001), *bands],
        tmp_path / "ortho",
        measure="biomass",
        canopy_height=height,
    )
    assert cells["dm_total_kg_ha"][0] == pytest.approx(tall, rel=0.02)
    plain, with_nir = (
        geopipe.map([tmp_path / "a.tif", *extra], tmp_path / f"{len(extra)}", measure="biomass")
        for extra in ([], bands)
    )
    assert with_nir["dm_total_kg_ha"][0] == plain["dm_total_kg_ha"][0]


def test_what_is_not_pasture_gets_no_estimate(tmp_path, out, swards):
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[:300, :700]
    ripples = np.sin(rows / 5 + 2 * np.sin(columns / 31))[..., None]
    scenes = {
        "road": 95
        + rng.normal(0, 18, (300, 700, 1))
        + np.zeros(3)
        + 130 * (abs(columns - 350) < 50)[..., None],
        "water": (50, 95, 80) + 14 * ripples + rng.normal(0, 2, (300, 700, 3)),
        "infrared": swards[1].rgb[:300, :700, [1, 0, 2]],
    }
    for name, rgb in scenes.items():
        write_photo(tmp_path / "run" / f"{name}.jpg", rgb.clip(0, 255).astype("uint8"))
    write_photo(tmp_path / "run" / "pasture.jpg", swards[1].rgb)
    photos = geopipe.map(tmp_path / "run", out, measure="clover,biomass", gsd_mm=1).set_index(
        "image"
    )
    assert photos.loc["pasture.jpg", ["clover_fraction", "dm_total_kg_ha"]].notna().all()
    strange = photos.drop("pasture.jpg")
    assert (
        strange[["clover_fraction", "dm_total_kg_ha"]].isna().all().all()
        and strange["note"].notna().all()
    )


@real_data
def test_real_pasture_from_least_to_most_clover_gets_less_and_less_nitrogen(tmp_path):
    quadrats = pd.read_csv(DATA / "pasture" / "quadrats.csv").assign(
        share=lambda table: table["Dry_Clover_g"] / table["GDM_g"]
    )
    lucerne, others = (
        quadrats[(quadrats["Species"] == "Lucerne") == is_lucerne].sort_values("share")
        for is_lucerne in (True, False)
    )
    pictures = [
        np.asarray(
            Image.open(DATA / "pasture" / "train" / name).resize((700, 300), Image.Resampling.BOX)
        )
        for name in (*others["image"], *lucerne["image"])
    ]
    for index, rgb in enumerate(pictures):
        write_photo(
            tmp_path / "run" / f"{index:02d}.jpg",
            rgb,
            (index // 4 * 10 + 2, index % 4 * 10 + 2) if index < len(others) else None,
        )
    # 21 columns of four: the same order from west to east.
    ortho = write_ortho(
        tmp_path / "a.tif",
        np.hstack([np.vstack(pictures[start : start + 4]) for start in range(0, 84, 4)]),
        0.001,
        tiled=True,
    )
    for name, inputs, options, width in (
        ("cart", tmp_path / "run", {"gsd_mm": 1}, 12),
        ("ortho", ortho, {"cell": 0.6}, 1.2),
    ):
        geopipe.map(inputs, tmp_path / name, measure="clover", **options)
        zones = geopipe.prescribe(
            tmp_path / name, rule="clover-grazed", base_rate=27, date="2027-06-15", width=width
        )
        west, _, east, _ = zones.total_bounds
        poor, rich = (
            zones.clip((start, 0, start + (east - west) / 5, 1e7))
            for start in (west, east - (east - west) / 5)
        )
        assert np.average(poor["n_kg_ha"], weights=poor.area) > 20
        assert np.average(rich["n_kg_ha"], weights=rich.area) < 8
    found = pd.read_csv(tmp_path / "cart" / "photos.csv").sort_values("image")["clover_fraction"]
    assert found.notna().sum() == 94
    misses = found.to_numpy()[: len(others)] - others["share"].to_numpy()
    assert 100 * np.sqrt(np.mean(misses**2)) < stated(r"RMSE ([\d.]+) points")
