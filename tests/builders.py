"""Small inputs with known answers."""

import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import ExifTags, Image
from pyproj import Transformer

import geopipe
from geopipe.core.folder import open_output
from geopipe.export.gis.survey_files import write_survey
from geopipe.survey.cells import make_cells
from geopipe.survey.ground_totals import with_totals
from geopipe.survey.summary import Summary
from geopipe.survey.survey import Survey

UTM = "EPSG:32629"
WEST, NORTH = 553_000.0, 5_817_000.0
GREEN, BROWN = (40, 140, 30), (130, 100, 80)
DATA = Path(os.environ.get("GEOPIPE_DATA", Path(__file__).parents[2] / "shared" / "data"))
TESTS = Path(__file__).parent
ROOT, NODE_MODULES = TESTS.parent, TESTS / "node_modules"
SUMMER = {"rule": "clover-grazed", "base_rate": 27, "date": "2027-06-15"}

real_data = pytest.mark.skipif(not DATA.exists(), reason="the real imagery is not here")


def needs(is_there, what):
    """Skip without an outside program, except in CI, which must install them all."""
    return pytest.mark.skipif(not is_there and not os.environ.get("CI"), reason=f"needs {what}")


def stated(pattern, page="README.md"):
    """A figure in the docs."""
    (found,) = re.findall(pattern, (ROOT / page).read_text(encoding="utf-8"))
    return float(found)


def to_degrees(east_m, south_m):
    return Transformer.from_crs(UTM, 4326, always_xy=True).transform(WEST + east_m, NORTH - south_m)


def box(west_m, top_m, east_m, bottom_m):
    """In metres east and south of the common corner."""
    return shapely.box(WEST + west_m, NORTH - bottom_m, WEST + east_m, NORTH - top_m)


def half_green(rows=200, columns=400):
    """Plants on the west half, soil on the east."""
    rgb = np.full((rows, columns, 3), BROWN, np.uint8)
    rgb[:, : columns // 2] = GREEN
    return rgb


def write_ortho(path, pixels, gsd_m=0.05, east_m=0, crs=UTM, transform=None, **profile):
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    transform = transform or Affine(gsd_m, 0, WEST + east_m, 0, -gsd_m, NORTH)
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, **profile
    ) as dataset:
        dataset.write(bands)
    return path


def write_photo(path, rgb, place_m=None, taken=None, xmp=None, orientation=None, **tags):
    exif = Image.Exif()
    for name, value in (tags | ({"DateTimeOriginal": taken} if taken else {})).items():
        (exif if name in ("Make", "Model") else exif.get_ifd(ExifTags.IFD.Exif))[
            ExifTags.Base[name]
        ] = value
    if orientation:
        exif[ExifTags.Base.Orientation] = orientation
    if place_m is not None:
        longitude, latitude = (0, 0) if place_m == "null island" else to_degrees(*place_m)
        parts = [
            (float(int(abs(d))), float(int(abs(d) * 60 % 60)), abs(d) * 3600 % 60)
            for d in (latitude, longitude)
        ]
        exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: parts[0], 3: "W", 4: parts[1]})
    extra = {}
    if xmp:
        attributes = " ".join(f'd:{name}="{value}"' for name, value in xmp.items())
        extra["xmp"] = (
            f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><Description xmlns:d="urn:d" {attributes}/></x:xmpmeta>'.encode()
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path, quality=95, exif=exif, **extra)
    return path


def part_green(share, size=(48, 64)):
    """A photo whose canopy cover is `share`."""
    rgb = np.full((*size, 3), BROWN, np.uint8)
    rgb[:, : round(share * size[1])] = GREEN
    return rgb


def write_areas(path, shapes, crs=UTM, **columns):
    gpd.GeoDataFrame(columns, geometry=list(shapes), crs=UTM).to_crs(crs).to_file(
        path, driver="KML" if path.suffix == ".kml" else None
    )
    return path


def make_survey(
    folder,
    shapes,
    values,
    column="clover_fraction",
    sd=0.0,
    crs=UTM,
    extra=None,
    parts=None,
    **attributes,
):
    """A survey folder in which `column` is `values(east_m, south_m)`, and each of `parts` a share of it."""
    attributes.setdefault("field", [f"F{number}" for number in range(len(shapes))])
    fields = gpd.GeoDataFrame(attributes, geometry=list(shapes), crs=crs)
    cells = make_cells(fields, 5.0).reset_index(drop=True)
    east_m, south_m = cells.centroid.x.to_numpy() - WEST, NORTH - cells.centroid.y.to_numpy()
    cells = cells.assign(
        observed_m2=cells.area,
        source="measured",
        **{column: values(east_m, south_m), f"{column}_sd": sd},
    )
    for name, share in (parts or {}).items():
        cells = cells.assign(**{name: share * cells[column], f"{name}_sd": share * sd})
    summary = {
        "format_version": 1,
        "created": "2027-06-01",
        "settings": {"cell_m": 5.0},
        "errors": {column: {"floor": sd}},
        "notes": [],
    }
    with open_output(folder) as output:
        write_survey(
            output.staging, with_totals(Survey(Summary(**summary | (extra or {})), fields, cells))
        )
        output.publish()
    return folder


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text(encoding="utf-8"))


def rate_at(zones, east_m, south_m, column="n_kg_ha"):
    (rate,) = zones.to_crs(UTM).loc[
        lambda frame: frame.contains(shapely.Point(WEST + east_m, NORTH - south_m)), column
    ]
    return rate


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".geopipe" not in path.parts)
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def refusal(verb, *arguments, **options):
    with pytest.raises(geopipe.GeopipeError) as caught:
        verb(*arguments, **options)
    return str(caught.value)


def run(*arguments, **options):
    command = [sys.executable, "-m", "geopipe", *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, encoding="utf-8", check=False, **options
    )


def edit_zones(out, change):
    zones = gpd.read_file(out / "prescription.gpkg", layer="zones")
    change(zones).to_file(out / "prescription.gpkg", layer="zones")
