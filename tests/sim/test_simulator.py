import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image

import geopipe
from builders import contents, refusal
from geopipe.core.classes import Sward
from geopipe_sim import plants
from geopipe_sim.cutouts import load_materials
from geopipe_sim.render import Light, render
from geopipe_sim.sward import SwardSpec, draw_sward


def draw(seed=0, materials=None, **spec):
    return draw_sward(
        np.random.default_rng(seed), SwardSpec(**{"shape": (160, 160)} | spec), materials
    )


def test_a_seed_gives_the_same_files_again(tmp_path):
    digests = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        geopipe.simulate("sward", tmp_path / name, seed=seed, count=2, size_px=64)
        digests.append(sorted(contents(tmp_path / name).values()))
    assert digests[0] == digests[1] != digests[2]


def test_shares_and_density_are_what_was_asked(swards):
    covers = [sward.cover(Sward.CLOVER) for sward in swards]
    assert covers[0] == 0 and covers[1] + 0.1 < covers[2]
    assert draw(clover_share=1, weed_share=0, plants_m2=2000).cover(Sward.GRASS) == 0
    assert draw(plants_m2=10).cover(Sward.SOIL) > 0.9
    assert draw(plants_m2=3000).cover(Sward.SOIL) < 0.3
    assert (
        np.mean(
            [draw(seed, weed_share=1 / 8, plants_m2=2000).cover(Sward.WEED) for seed in range(5)]
        )
        > 0.04
    )


def test_the_mask_is_exactly_what_hides_the_soil_and_leaves_shade_it():
    rng = np.random.default_rng(0)
    leaves = plants.clover(rng, rng.uniform(0, 100, (4, 2)), np.array([100, 0.6, 0.6]))
    blue_soil = np.broadcast_to(np.float32([0, 0, 1]), (200, 200, 3))
    rgb, labels = render(rng, blue_soil, leaves, (), Light(0.5, (3, 3), 0.4, 0), pixel_mm=0.5)
    assert (
        (rgb[..., 1] > 0) == (labels == Sward.CLOVER)
    ).all() and 0.1 < labels.mean() / Sward.CLOVER < 0.9
    assert rgb[labels == Sward.SOIL, 2].min() < 0.5 < rgb[labels == Sward.SOIL, 2].max()


def test_flowers_are_pale_clover():
    def pale_clover(flowers):
        """The median of several, since glare on one picture's leaves is pale too."""
        pictures = [
            draw(seed, clover_share=1, plants_m2=2500, flowers=flowers) for seed in range(9)
        ]
        return np.median(
            [
                (
                    (each.rgb.min(axis=2) > 0.8 * each.rgb.max(axis=2))
                    & (each.mask == Sward.CLOVER)
                ).sum()
                for each in pictures
            ]
        )

    assert pale_clover(True) > 1.5 * pale_clover(False)


def test_cut_outs_replace_the_procedural_plants(tmp_path):
    (tmp_path / "White clover").mkdir()
    Image.new("RGBA", (40, 40), (0, 0, 0, 0)).save(tmp_path / "White clover" / "a.png")
    spec = {"clover_share": 1, "weed_share": 0, "plants_m2": 800, "flowers": False}
    assert draw(materials=load_materials([tmp_path], None), **spec).cover(Sward.CLOVER) == 0
    Image.new("RGBA", (40, 40), (50, 120, 40, 255)).save(tmp_path / "White clover" / "a.png")
    assert draw(materials=load_materials([tmp_path], None), **spec).cover(Sward.CLOVER) > 0.3
    Image.new("RGB", (40, 40)).save(tmp_path / "b.png")
    assert "RGBA" in refusal(load_materials, [tmp_path], None)


def test_a_field_is_mapped_close_to_its_truth(tmp_path, out):
    truth = geopipe.simulate("field", tmp_path / "field", size_m=(2.56, 1.28), size_px=128)
    with rasterio.open(tmp_path / "field" / "truth.tif") as raster:
        assert raster.read(1)[:10, :20].mean() == pytest.approx(truth["clover_cover"][0], abs=1e-4)
    cells = geopipe.map(tmp_path / "field" / "field.tif", out, measure="clover")
    assert cells["clover_cover"][0] == pytest.approx(truth["clover_cover"][0], abs=0.06)


def test_a_cart_runs_tags_hold_its_true_positions(out):
    truth = geopipe.simulate("cart", out, count=7, size_px=32, size_m=20)
    pd.testing.assert_frame_equal(
        pd.DataFrame(geopipe.inspect(out / "photos"))[["latitude", "longitude"]],
        truth[["latitude", "longitude"]],
        atol=1e-8,
        rtol=0,
    )
