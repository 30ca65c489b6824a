import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import geopipe
from builders import NORTH, UTM, WEST, box, summary_of, write_ortho
from geopipe.measures.stand.crops import load_crop
from geopipe.measures.stand.replanting import replant_patches
from geopipe.measures.stand.summary import StandSummary
from geopipe.survey.cells import make_cells, with_keys

SOYBEAN = load_crop("soybean")


def patches(bare, cell_m, field=None):

    fields = gpd.GeoDataFrame({"field": ["A"]}, geometry=[field or box(0, 0, 30, 30)], crs=UTM)
    cells = with_keys(make_cells(fields, cell_m).reset_index(drop=True), cell_m)
    is_bare = cells.centroid.within(bare)
    cells = cells.assign(
        plants_m2=np.where(is_bare, 0, 30.0),
        row_spacing_m=np.where(is_bare, np.nan, 0.5),
        gap_share=np.where(is_bare, np.nan, 0.02),
    )
    return replant_patches(
        cells, StandSummary(settings={"cell_m": cell_m}, crop=SOYBEAN.model_dump())
    )


@given(st.integers(1, 14), st.integers(1, 14), st.sampled_from([0.5, 1]))
def test_a_bare_patch_is_replanted_if_the_drill_fits(width_m, length_m, cell_m):
    found = patches(box(5, 5, 5 + width_m, 5 + length_m), cell_m)
    if min(width_m, length_m) < 3 or width_m * length_m < 18:
        assert found.empty
    elif min(width_m, length_m) > 4:
        (patch,) = found.itertuples()
        assert (
            patch.area_ha * 1e4
            == pytest.approx(patch.geometry.area)
            == pytest.approx(width_m * length_m, rel=0.05)
        )
        assert patch.gap_m == pytest.approx(patch.geometry.area / 0.5) and patch.plants_m2 == 0


def test_a_patch_ends_at_the_boundary():
    field = shapely.Point(WEST, NORTH).buffer(22)
    (patch,) = patches(box(-30, 0, 30, 30), 5, field).geometry
    assert patch.area == pytest.approx(field.area / 2, rel=0.01) and field.buffer(0.001).covers(
        patch
    )


@pytest.mark.parametrize(
    ("crop", "target_acre", "least_ha"),
    [("soybean", 100_000, 124_000), ("maize", 35_000, 49_400), ("beet", 41_600, 50_000)],
)
def test_the_presets_hold_the_published_stands(crop, target_acre, least_ha):
    preset = load_crop(crop)
    assert preset.target_plants_m2 * 4046.856 == pytest.approx(target_acre, rel=0.005)
    assert preset.reseed_below_plants_m2 * 1e4 == pytest.approx(least_ha, rel=0.005)


def test_a_mosaic_with_a_failed_half_gives_its_area_and_gaps(tmp_path, out, stand_field):

    sown = np.asarray(Image.open(stand_field / "field.tif"))[:1000, :1500]
    bare = np.full_like(sown, np.median(sown, axis=(0, 1)))
    mosaic = write_ortho(tmp_path / "a.tif", np.hstack([sown, bare]), 0.004)
    cells = geopipe.map(mosaic, out, measure="stand", crop="soybean", cell=2)
    (patch,) = gpd.read_file(out / "survey.gpkg", layer="replant").itertuples()
    assert patch.geometry.symmetric_difference(box(6, 0, 12, 4)).area < 1
    assert patch.gap_m == pytest.approx(24 / 0.38, rel=0.05)
    assert summary_of(out)["totals"]["replant_ha"] == pytest.approx(patch.area_ha)
    assert cells["plants_ha"].to_numpy() == pytest.approx(
        2.47105 * cells["plants_acre"].to_numpy(), rel=1e-5
    )
    gaps_m = gpd.read_file(out / "survey.gpkg", layer="gaps").clip(box(0, 0, 6, 4)).length.sum()
    assert cells["gap_share"][cells.centroid.x < WEST + 6].mean() == pytest.approx(
        gaps_m / (24 / 0.38), abs=0.05
    )
