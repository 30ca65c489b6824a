"""Simulated pictures and stands on disk, in layouts that `train`, `evaluate` and `map` read."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from PIL import Image

from geopipe.core.classes import Sward
from geopipe.core.errors import GeopipeError
from geopipe.core.progress import Progress
from geopipe.core.types import Array
from geopipe.inference.workers import in_order
from geopipe_sim.cutouts import Materials
from geopipe_sim.georeference import NORTH_WEST_M, UTM, ground_grid, write_boundary, write_tiles
from geopipe_sim.stand import Planting, StandSpec, photograph_stand, plant_stand
from geopipe_sim.sward import Picture, SwardSpec, draw_sward

MAX_STAND_M2 = 2500
MAX_STAND_PIXELS = 2_000_000_000
_STAND_TILE_PX = 512
_MAX_STAND_PHOTO_PX = 2048


@dataclass(frozen=True)
class Job:
    folder: Path
    seed: int
    materials: Materials
    progress: Progress

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def save(self, name: str, pixels: Array) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(self.folder / name, compress_level=1)


def covers(picture: Picture) -> dict[str, float]:
    return {f"{label.name.lower()}_cover": picture.cover(label) for label in Sward}


def write_swards(job: Job, spec: SwardSpec, count: int) -> pd.DataFrame:
    def write(index: int) -> dict[str, object]:
        picture, name = draw_sward(job.rng(index), spec, job.materials), f"sward_{index:05d}.png"
        job.save(f"images/{name}", picture.rgb)
        job.save(f"masks/{name}", picture.mask)
        return {"image": name, "gsd_mm": spec.gsd_mm, **covers(picture)}

    return pd.DataFrame(in_order(write, range(count), job.progress, "Drawing swards"))


def _plants(planting: Planting) -> pd.DataFrame:
    """Those inside the ground, in mm from its top left corner."""
    is_inside = ((planting.centres_mm >= 0) & (planting.centres_mm < planting.size_mm)).all(axis=1)
    x, y = planting.centres_mm.T
    return pd.DataFrame({"x": x, "y": y, "label": np.where(planting.is_crop, "crop", "weed")})[
        is_inside
    ]


def _stand_truth(planting: Planting) -> dict[str, float]:
    labels = _plants(planting)["label"]
    plants, area_m2 = int((labels == "crop").sum()), planting.size_mm[0] * planting.size_mm[1] / 1e6
    return {
        "plants": plants,
        "weeds": len(labels) - plants,
        "plants_m2": plants / area_m2,
        "row_spacing_m": planting.drill.row_spacing_mm / 1000,
    }


def write_stands(
    job: Job, spec: StandSpec, shape: tuple[int, int], gsd_mm: float, count: int
) -> pd.DataFrame:
    if not 32 <= min(shape) <= max(shape) <= _MAX_STAND_PHOTO_PX:
        raise GeopipeError(
            f"A stand photo's sides must be from 32 to {_MAX_STAND_PHOTO_PX} pixels."
        )

    def write(index: int) -> tuple[dict[str, object], pd.DataFrame]:
        rng, name = job.rng(index), f"stand_{index:05d}.png"
        planting = plant_stand(rng, spec, (shape[1] * gsd_mm, shape[0] * gsd_mm), job.materials)
        job.save(
            f"images/{name}", photograph_stand(rng, planting, (0, 0), shape, gsd_mm, job.materials)
        )
        plants = _plants(planting)
        points = plants.assign(image=name, x=plants["x"] / gsd_mm, y=plants["y"] / gsd_mm)
        return {"image": name, "gsd_mm": gsd_mm, **_stand_truth(planting)}, points

    rows, points = zip(*in_order(write, range(count), job.progress, "Drawing stands"), strict=True)
    pd.concat(points)[["image", "x", "y", "label"]].round(2).to_csv(
        job.folder / "points.csv", index=False
    )
    return pd.DataFrame(rows)


def write_stand_field(
    job: Job, spec: StandSpec, size_m: tuple[float, float], gsd_mm: float
) -> pd.DataFrame:
    """Rows run unbroken across the field; the seedbed repeats from tile to tile."""
    grid = ground_grid(size_m, gsd_mm / 1000)
    if (
        max(size_m) ** 2 > 4 * MAX_STAND_M2
        or size_m[0] * size_m[1] > MAX_STAND_M2
        or grid.rows * grid.columns > MAX_STAND_PIXELS
    ):
        raise GeopipeError(
            f"A simulated stand can be up to {MAX_STAND_M2:,} m², 100 m long and 2 gigapixels."
        )
    planting = plant_stand(
        job.rng(0), spec, (grid.columns * gsd_mm, grid.rows * gsd_mm), job.materials
    )

    def draw(row: int, column: int) -> Array:
        corner_mm = (column * _STAND_TILE_PX * gsd_mm, row * _STAND_TILE_PX * gsd_mm)
        return photograph_stand(
            job.rng(1), planting, corner_mm, (_STAND_TILE_PX, _STAND_TILE_PX), gsd_mm, job.materials
        )

    write_tiles(
        job.folder / "field.tif", grid, (_STAND_TILE_PX, _STAND_TILE_PX), draw, job.progress
    )
    write_boundary(job.folder, grid.box)
    plants = _plants(planting)
    places = gpd.points_from_xy(
        NORTH_WEST_M[0] + plants["x"] / 1000, NORTH_WEST_M[1] - plants["y"] / 1000
    )
    gpd.GeoDataFrame(plants[["label"]], geometry=places, crs=UTM).to_file(
        job.folder / "field.gpkg", layer="plants", index=False
    )
    return pd.DataFrame([_stand_truth(planting)])
