"""A whole field with a known clover pattern, as an orthomosaic or a cart run.

The ground is paved with a few dozen patches of known cover, each place taking the one nearest to
the pattern. The truth is that of the patches, so it is exact.
"""

import math
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from PIL import ExifTags, Image

from geopipe.core.classes import Sward
from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, transformer
from geopipe.core.types import Array
from geopipe.inference.workers import in_order
from geopipe_sim.datasets import Job, covers
from geopipe_sim.georeference import NORTH_WEST_M, UTM, ground_grid, write_boundary, write_tiles
from geopipe_sim.noise import smooth_noise
from geopipe_sim.sward import Picture, SwardSpec, draw_sward

MAX_FIELD_PIXELS = 20_000_000_000
MAX_PAVERS = 25_000_000
_PATCHES = 24
_MEAN_RGB = np.array([88, 125, 62])
_START = datetime(2026, 6, 10, 10, 0, 0)


@dataclass(frozen=True)
class Paving:
    patches: list[Picture]
    choice: Array
    """Each place's patch, as (row, column)."""
    transform: Affine

    def rgb(self, row: int, column: int) -> Array:
        """Flipped from place to place, which leaves the cover as it is."""
        return self.patches[int(self.choice[row, column])].rgb[
            :: 1 - 2 * (column % 2), :: 1 - 2 * (row % 2)
        ]


def _pave(job: Job, spec: SwardSpec, size_m: tuple[float, float]) -> Paving:
    patch_m = np.array(spec.shape) * spec.gsd_mm / 1000
    shape = (math.ceil(size_m[1] / patch_m[0] + 1e-3), math.ceil(size_m[0] / patch_m[1] + 1e-3))
    if math.prod(shape) > MAX_PAVERS:
        raise GeopipeError(
            f"That field needs over {MAX_PAVERS:,} patches. Make it smaller, or raise `size_px`."
        )
    mean_share = 0.2 if spec.clover_share is None else spec.clover_share
    lush = replace(
        spec,
        plants_m2=spec.plants_m2 or 2200,
        weed_share=0.02 if spec.weed_share is None else spec.weed_share,
    )
    shares = np.linspace(0, min(2.5 * mean_share, 1), _PATCHES).tolist()

    def draw(index: int) -> Picture:
        patch = draw_sward(
            job.rng(0, index), replace(lush, clover_share=shares[index]), job.materials
        )
        # One day's light for the whole field.
        rgb = (patch.rgb * (_MEAN_RGB / patch.rgb.mean(axis=(0, 1)))).clip(0, 255).astype(np.uint8)
        return replace(patch, rgb=rgb)

    patches = sorted(
        in_order(draw, range(_PATCHES), job.progress, "Drawing swards"),
        key=lambda patch: patch.cover(Sward.CLOVER),
    )
    pattern = smooth_noise(job.rng(1), shape, max(shape) / 3) + 0.3 * smooth_noise(
        job.rng(2), shape, max(shape) / 9
    )
    level = 0.4 + 0.33 * (pattern - pattern.mean()) / (pattern.std() + 1e-9)
    choice = (level * _PATCHES).clip(0, _PATCHES - 1).astype(np.uint8)
    transform = Affine(patch_m[1], 0, NORTH_WEST_M[0], 0, -patch_m[0], NORTH_WEST_M[1])
    truth = pd.DataFrame(map(covers, patches))[
        ["clover_cover", "grass_cover", "weed_cover", "soil_cover"]
    ]
    with rasterio.open(
        job.folder / "truth.tif",
        "w",
        "GTiff",
        shape[1],
        shape[0],
        4,
        UTM.to_wkt(),
        transform,
        "float32",
        compress="deflate",
    ) as dataset:
        dataset.write(truth.to_numpy(np.float32).T[:, choice])
        dataset.descriptions = tuple(truth.columns)
    return Paving(patches, choice, transform)


def write_orthomosaic(job: Job, spec: SwardSpec, size_m: tuple[float, float]) -> pd.DataFrame:
    grid = ground_grid(size_m, spec.gsd_mm / 1000)
    if grid.rows * grid.columns > MAX_FIELD_PIXELS:
        raise GeopipeError(
            f"That field is over {MAX_FIELD_PIXELS // 10**9} gigapixels, the limit. Make it smaller, or simulate a cart run."
        )
    paving = _pave(job, spec, size_m)
    write_tiles(job.folder / "field.tif", grid, spec.shape, paving.rgb, job.progress)
    write_boundary(job.folder, grid.box)
    heights, widths = (
        (total - np.arange(count) * side).clip(0, side)
        for total, count, side in zip(grid.shape, paving.choice.shape, spec.shape, strict=True)
    )
    shares = np.bincount(paving.choice.ravel(), np.outer(heights, widths).ravel(), _PATCHES) / (
        grid.rows * grid.columns
    )
    return (shares @ pd.DataFrame(map(covers, paving.patches))).to_frame().T


def _exif(longitude: float, latitude: float, taken: datetime) -> Image.Exif:
    def sexagesimal(degrees: float) -> tuple[float, float, float]:
        minutes, seconds = divmod(abs(degrees) * 3600, 60)
        return *divmod(minutes, 60), round(seconds, 5)

    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(
        {
            1: "NS"[latitude < 0],
            2: sexagesimal(latitude),
            3: "EW"[longitude < 0],
            4: sexagesimal(longitude),
        }
    )
    return exif


def write_cart_run(
    job: Job, spec: SwardSpec, size_m: tuple[float, float], count: int
) -> pd.DataFrame:
    """Geotagged photos at even steps along a path to and fro, in a field with one corner cut off."""
    paving = _pave(job, spec, size_m)
    corners = (
        np.array([(0, 0), (0.8, 0), (1, 0.35), (1, 1), (0, 1)]) * size_m * (1, -1) + NORTH_WEST_M
    )
    field = shapely.Polygon(corners)
    write_boundary(job.folder, field)
    west, south, east, north = field.bounds
    lanes = max(round(math.sqrt(count * size_m[1] / size_m[0])), 1)
    passes = [
        shapely.LineString([(west, y), (east, y)]) & field.buffer(-min(size_m) / 50)
        for y in south + (np.arange(lanes) + 0.5) * (north - south) / lanes
    ]
    path = shapely.MultiLineString(
        [line.reverse() if index % 2 else line for index, line in enumerate(passes) if line.length]
    )
    (job.folder / "photos").mkdir()
    truths = [covers(patch) for patch in paving.patches]
    rows = []
    for index, point in enumerate(
        shapely.line_interpolate_point(path, (np.arange(count) + 0.5) / count, normalized=True)
    ):
        column, row = (int(value) for value in ~paving.transform @ (point.x, point.y))
        longitude, latitude = transformer(UTM, WGS84).transform(
            *paving.transform @ (column + 0.5, row + 0.5)
        )
        name, exif = (
            f"IMG_{index + 1:05d}.jpg",
            _exif(longitude, latitude, _START + timedelta(seconds=8 * index)),
        )
        Image.fromarray(paving.rgb(row, column)).save(
            job.folder / "photos" / name, quality=92, exif=exif
        )
        rows.append(
            {
                "image": name,
                "latitude": latitude,
                "longitude": longitude,
                "gsd_mm": spec.gsd_mm,
                **truths[paving.choice[row, column]],
            }
        )
        job.progress("Writing photos", index + 1, count)
    return pd.DataFrame(rows)
