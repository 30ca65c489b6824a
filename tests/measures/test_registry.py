"""A new measure is one file. Nothing else in the product knows of this one."""

import base64
import json
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
from pypdf import PdfReader

import geopipe
from builders import (
    GREEN,
    NORTH,
    ROOT,
    WEST,
    rate_at,
    refusal,
    to_degrees,
    write_ortho,
    write_photo,
)
from geopipe.core.quantities import share
from geopipe.inference.blocks import Tiling
from geopipe.inference.card import ErrorModel
from geopipe.measures import registry
from geopipe.measures.choose import offered
from geopipe.measures.findings import Reading
from geopipe.measures.measure import Measure
from geopipe.measures.planes import ratio, where_seen
from geopipe.options.mapping import MapOptions


@dataclass(frozen=True)
class Poppies(Measure):
    name = "poppies"
    quantities = {"poppy_share": share("Poppies", "brown", is_sampled=True)}
    sums = ("observed_m2", "red_m2")
    errors = {"poppy_share": ErrorModel(floor=0.05)}

    def tiling(self, native_pixel_m, sampled):
        return Tiling(native_pixel_m, (256, 256))

    def observe(self, pixels, core):
        return Reading(where_seen(pixels.valid[core], [pixels.colour[core][..., 0] > 200]))

    def estimate(self, sums):
        return pd.DataFrame({"poppy_share": ratio(sums["red_m2"], sums["observed_m2"])})


@pytest.fixture
def poppies(monkeypatch):
    monkeypatch.setattr(registry, "_kinds", registry.kinds())
    registry.register(Poppies)


def meadow():
    """Six 10 m strips, with 0%, 10% ... 50% poppies."""
    rgb = np.full((200, 600, 3), GREEN, np.uint8)
    rows, columns = np.ogrid[:200, :600]
    rgb[(rows + columns) % 10 < columns // 100] = (230, 20, 20)
    return rgb


def test_a_toy_measure_gets_every_output(tmp_path, out, poppies):
    cells = geopipe.map(write_ortho(tmp_path / "a.tif", meadow(), 0.1), out, measure="poppies")
    assert rate_at(cells, 32, 7, "poppy_share") == pytest.approx(0.3, abs=0.002)
    assert rate_at(cells, 32, 7, "poppy_share_sd") == pytest.approx(0.035, abs=0.001)
    with rasterio.open(out / "rasters" / "poppy_share.tif") as raster:
        assert raster.descriptions == ("Poppies (share of ground)",)
        assert next(raster.sample([(WEST + 52, NORTH - 7)]))[0] == pytest.approx(0.5, abs=0.002)
    styles = pyogrio.read_dataframe(out / "survey.gpkg", "layer_styles").set_index("f_table_name")
    assert 'attr="poppy_share"' in styles.at["cells", "styleQML"]
    (data,) = re.findall(r"bytesOf\('(.+?)'\)", (out / "map.html").read_text(encoding="utf-8"))
    assert json.loads(base64.b64decode(data))["cells"]["layers"][0]["title"].startswith("Poppies")
    rule = {"rule": "more-where-low", "column": "poppy_share", "base_rate": 40, "width": 10}
    assert geopipe.prescribe(out, **rule)["provisional"].all()

    longitude, latitude = to_degrees(np.arange(2, 60, 10), np.full(6, 7))
    counted = np.arange(6) / 10 + [0.11, 0.09, 0.1, 0.1, 0.09, 0.11]
    samples = pd.DataFrame({"Lat": latitude, "Lon": longitude, "Poppy share": counted})
    assert rate_at(geopipe.calibrate(out, samples), 32, 7, "poppy_share") == pytest.approx(
        0.4, abs=0.005
    )
    zones = geopipe.prescribe(out, **rule)
    assert rate_at(zones, 2, 7) > 40 > rate_at(zones, 58, 7) and not zones["provisional"].any()
    assert "Poppies: 35" in " ".join(
        page.extract_text() for page in PdfReader(geopipe.report(out)).pages
    )


def test_a_toy_measure_reads_photos_and_plots(tmp_path, out, poppies):
    for strip in (1, 4):
        write_photo(tmp_path / "run" / f"{strip}.png", meadow()[:, 100 * strip : 100 * strip + 100])
    plots = pd.DataFrame({"image": ["1.png", "4.png"], "plot": ["thin", "thick"]})
    geopipe.map(tmp_path / "run", out, measure="poppies,vegetation", gsd_mm=5, photo_table=plots)
    assert geopipe.read_survey(out).plots["poppy_share"].tolist() == pytest.approx([0.1, 0.4])


def test_without_its_file_it_is_not_a_measure(tmp_path, out):
    ortho = write_ortho(tmp_path / "a.tif", meadow(), 0.1)
    assert "'poppies' is not a measure" in refusal(geopipe.map, ortho, out, measure="poppies")


def test_the_help_lists_every_measure():
    assert MapOptions.declared["measure"].help == f"Any of {','.join(offered())}."


def test_no_code_outside_the_measures_names_one_or_its_columns():
    names = {name for kind in registry.kinds().values() for name in (kind.name, *kind.quantities)}
    found = {
        (path.name, word)
        for path in (ROOT / "geopipe").rglob("*.py")
        if "measures" not in path.parts and "options" not in path.parts
        for word in re.findall(r'"(\w+)"', path.read_text(encoding="utf-8"))
        if word in names - {"ndvi", "ndre"}  # imagery's layers have those names too
    }
    assert found == {
        ("demo.py", "clover"),  # what the demo happens to map
        ("demo.py", "clover_cover"),
        ("demo_farm.py", "stand"),
        ("deepness.py", "cover"),  # the task in a foreign model's card
        ("overlays.py", "clover"),  # a class of masks
        ("photo_tables.py", "height"),  # a heading of users' tables
        ("photos.py", "height_m"),  # the option for a camera's height
        ("rules.py", "spacing_cv"),  # a key of rule files
        ("simulation.py", "stand"),  # a kind of simulated picture
    }
