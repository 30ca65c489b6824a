"""Spot spraying: python benchmarks/spots.py [docks] [meadow] [speed]."""

import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from PIL import Image
from rasterio.transform import from_origin

import geopipe
from harness import DATA, TILED, WORK, command, fresh, table

UTM, WEST, NORTH = "EPSG:32629", 553_000, 5_817_000
SPRAY = {"rule": "spot", "base_rate": 200, "unit": "L/ha", "product": "Spray"}
TILE_PX, APART_PX, TILE_M = 640, 768, 0.0035
SLIVER_PX = 25  # a box this near a tile's edge is the tip of a dock on the next


def write_mosaic(name, pixels, pixel_m):
    place, path = from_origin(WEST, NORTH, pixel_m, pixel_m), WORK / f"{name}.tif"
    profile = TILED | ({"photometric": "rgb", "alpha": "yes"} if pixels.shape[2] == 4 else {})
    WORK.mkdir(exist_ok=True)
    with rasterio.open(
        path, "w", "GTiff", *pixels.shape[1::-1], pixels.shape[2], UTM, place, "uint8", **profile
    ) as file:
        file.write(pixels.transpose(2, 0, 1))
    return path


def tiles_as_field(part, side=7):
    """Its survey's folder, and the labelled docks' centres. The tiles lie apart, as the parts of one field."""
    folder = DATA / "air" / "docks" / part
    paths = sorted((folder / "images").iterdir())[: side**2]
    rgba, corners = np.zeros((side * APART_PX, side * APART_PX, 4), np.uint8), {}
    for number, path in enumerate(paths):
        top, left = corners[path.name] = APART_PX * np.array(divmod(number, side))
        rgba[top : top + TILE_PX, left : left + TILE_PX] = Image.open(path).convert("RGBA")
    y, x = (TILE_M * np.array(list(corners.values()))).T
    tiles = shapely.box(
        WEST + x, NORTH - y - TILE_PX * TILE_M, WEST + x + TILE_PX * TILE_M, NORTH - y
    )
    field = gpd.GeoDataFrame(geometry=[shapely.MultiPolygon(list(tiles))], crs=UTM)
    geopipe.map(
        write_mosaic("docks", rgba, TILE_M), fresh("docks"), measure="docks", boundary=field
    )
    points = pd.read_csv(folder / "points.csv")
    y, x = (TILE_M * (points[["y", "x"]].to_numpy() + np.stack(points["image"].map(corners)))).T
    is_inner = (points[["x", "y"]] - TILE_PX / 2).abs().max(axis=1) < TILE_PX / 2 - SLIVER_PX
    places = gpd.points_from_xy(WEST + x, NORTH - y)
    return WORK / "docks", gpd.GeoDataFrame({"is_inner": is_inner}, geometry=places, crs=UTM)


def docks():
    (survey, centres), rows = tiles_as_field("test"), []
    for width, margin in ((0.1, 0), (0.25, 0), (0.5, 0.35)):
        zones = geopipe.prescribe(survey, **SPRAY, target="docks", width=width, margin=margin)
        on = zones[zones["product_rate"] > 0]
        is_reached = centres.intersects(on.union_all())
        shares = (
            is_reached.mean(),
            is_reached[centres["is_inner"]].mean(),
            on.area.sum() / zones.area.sum(),
        )
        rows.append((width, margin, *shares))
    reached = f"Of {len(centres)} boxes, reached", f"Of the {centres['is_inner'].sum()} inner ones"
    table(("Section, m", "Margin, m", *reached, "Ground sprayed"), rows)


def meadow():
    """Its labels say only which squares of 1.3 m a dock touches."""
    folder = DATA / "air" / "meadow"
    geopipe.map(folder / "meadow.tif", survey := fresh("meadow"), measure="docks")
    zones = geopipe.prescribe(survey, **SPRAY, target="docks", width=0.25, margin=0)
    on, patches = (
        zones[zones["product_rate"] > 0],
        pd.read_csv(folder / "patches.csv").query("dock == 1"),
    )
    with rasterio.open(folder / "meadow.tif") as file:
        corners = [
            file.transform @ (patches["x"] + step, patches["y"] + step)
            for step in (0, patches["size"])
        ]
    reached = shapely.intersects(on.union_all(), shapely.box(*corners[0], *corners[1])).sum()
    table(
        ("Squares with a dock", "Reached", "Ground sprayed"),
        [(len(patches), reached, on.area.sum() / zones.area.sum())],
    )


def speed():
    """Ten hectares of stubble with 20,000 weeds that stand apart."""
    rgb, rng = np.full((3160, 3160, 3), (150, 125, 95), np.uint8), np.random.default_rng(0)
    places = rng.choice(158**2, 20_000, replace=False)
    rgb[
        places // 158 * 20 + rng.integers(2, 8, 20_000),
        places % 158 * 20 + rng.integers(2, 8, 20_000),
    ] = 50, 140, 40
    geopipe.map(write_mosaic("stubble", rgb, 0.1), survey := fresh("stubble"), measure="vegetation")
    options = [
        each for name, value in SPRAY.items() for each in ("--" + name.replace("_", "-"), value)
    ]
    options += ["--target", "green", "--margin", 0.1, "--width", 0.5]
    rows = []
    for formats in ("shapefile,isoxml", "trimble", "cnh"):
        seconds = command("prescribe", survey, *options, "--export", formats).seconds
        zones = gpd.read_file(survey / "prescription.gpkg", layer="zones")
        on = zones[zones["product_rate"] > 0]
        rows.append(
            (
                formats,
                len(on),
                on.area.sum() / zones.area.sum(),
                seconds,
                command("export", survey).seconds,
            )
        )
    table(("Formats", "Patches", "Ground sprayed", "prescribe, s", "export, s"), rows)


if __name__ == "__main__":
    parts = {"docks": docks, "meadow": meadow, "speed": speed}
    for part in sys.argv[1:] or parts:
        parts[part]()
