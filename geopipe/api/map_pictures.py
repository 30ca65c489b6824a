"""A run's masks, annotated pictures and plant positions."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from geopipe.api.map_observing import Observed
from geopipe.api.map_request import MapRequest
from geopipe.core.tables import write_csv
from geopipe.core.types import Array, Progress
from geopipe.export.overlays import save_picture, with_classes, with_plants
from geopipe.export.rasters import write_class_mask
from geopipe.export.webmap import MOST_THUMBNAILS
from geopipe.imagery.mosaic import MosaicReader
from geopipe.imagery.photo import decode, rescale
from geopipe.inference.blocks import block_grid
from geopipe.measures import docks
from geopipe.measures.measure import ModelMeasure
from geopipe.measures.stand import Stand
from geopipe.survey.mosaic_plants import plant_tiles
from geopipe.survey.observe_mosaic import Observations

ItemT = TypeVar("ItemT")

_ANNOTATED_BY_DEFAULT = 6
_ANNOTATED_BLOCKS = 50
_POINT_ARRAYS = {"stand": "plants", "docks": "docks"}
_RINGS_M = {"plants": 0.03, "docks": 0.2}
_CSV_BATCH = 200


def _spread(items: Sequence[ItemT], most: int) -> list[ItemT]:
    return [
        items[index]
        for index in np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).astype(int))
    ]


def thumbnails(observed: Observed) -> dict[str, Array]:
    placed = _spread(
        [record for record in observed.records if record.photo.position], MOST_THUMBNAILS
    )
    found = {
        record.photo.name: observed.photo_store.get(record.key, "thumbnail") for record in placed
    }
    return {name: picture for name, picture in found.items() if picture is not None}


def _write_plant_table(path: Path, observed: Observed) -> None:
    counted = [
        (record, array)
        for record in observed.records
        for name, array in _POINT_ARRAYS.items()
        if name in record.sums
    ]
    for start in range(0, len(counted), _CSV_BATCH):
        batch = counted[start : start + _CSV_BATCH]
        parts = [np.asarray(observed.photo_store.get(record.key, array)) for record, array in batch]
        x, y, confidence, is_crop = np.concatenate(parts).T
        images, arrays = np.repeat(
            [(record.photo.name, array) for record, array in batch],
            [len(part) for part in parts],
            axis=0,
        ).T
        table = {
            "image": images,
            "x": x.round(1),
            "y": y.round(1),
            "label": np.where(arrays == "docks", docks.LABEL, np.where(is_crop, "crop", "weed")),
            "confidence": confidence.round(3),
        }
        write_csv(pd.DataFrame(table), path, append=start > 0)


def _annotate_docks(folder: Path, run: Observations, most: int) -> None:
    reader = MosaicReader(run.mosaic)
    for number, (_, grid, points) in enumerate(_spread(list(run.each("points")), most), start=1):
        if pixels := reader.read(grid):
            picture = with_plants(
                pixels.colour, points[:, :2], points[:, 3], _RINGS_M["docks"] / grid.pixel_m
            )
            save_picture(
                folder / f"docks_{number:02d}_E{grid.west_m:.0f}_N{grid.north_m:.0f}.jpg", picture
            )


def _annotate_blocks(folder: Path, run: Observations, stand: Stand, most: int) -> None:
    reader = MosaicReader(run.mosaic)
    chosen = _spread([block for block, _, _ in run.each("points")], most)
    for number, (block, tile, _) in enumerate(plant_tiles(run, stand.crop, None, chosen), start=1):
        grid = block_grid(run.plan.grid, block)
        if pixels := reader.read(grid):
            points_px = np.column_stack(~grid.transform @ tuple(tile.points_m.T))
            picture = with_plants(
                pixels.colour, points_px, tile.is_crop, _RINGS_M["plants"] / grid.pixel_m
            )
            save_picture(
                folder / f"plants_{number:02d}_E{grid.west_m:.0f}_N{grid.north_m:.0f}.jpg", picture
            )


def write_pictures(
    folder: Path, request: MapRequest, observed: Observed, progress: Progress
) -> None:
    is_asked = request.options.masks
    overlays = folder / "overlays"
    _write_plant_table(folder / "plants.csv", observed)
    most_blocks = _ANNOTATED_BLOCKS if is_asked else _ANNOTATED_BY_DEFAULT
    for run in observed.runs:
        if isinstance(run.measure, Stand):
            _annotate_blocks(overlays, run, run.measure, most_blocks)
        elif isinstance(run.measure, docks.Docks):
            _annotate_docks(overlays, run, most_blocks)
        elif is_asked and run.measure.name in ("clover", "cover") and len(run.plan):
            write_class_mask(folder / "masks" / f"{run.measure.name}_classes.tif", run)
    segmenters = [
        each
        for each in request.measures
        if isinstance(each, ModelMeasure) and each.name in ("clover", "cover")
    ]
    records = [record for record in observed.records if record.sums]
    records = (
        records
        if is_asked
        else _spread(
            [record for record in records if _POINT_ARRAYS.keys() & record.sums],
            _ANNOTATED_BY_DEFAULT,
        )
    )
    for done, record in enumerate(records, start=1):
        photo = record.photo
        for array, ring_m in _RINGS_M.items():
            if (points := observed.photo_store.get(record.key, array)) is not None and photo.gsd_m:
                marked = with_plants(
                    decode(photo.path)[..., :3], points[:, :2], points[:, 3], ring_m / photo.gsd_m
                )
                save_picture(overlays / f"{photo.name}.{array}.jpg", marked)
        if (classes := observed.photo_store.get(record.key, "classes")) is not None:
            rgb = rescale(decode(photo.path, classes.shape[::-1])[..., :3], classes.shape[::-1])
            save_picture(
                overlays / f"{photo.name}.classes.jpg",
                with_classes(rgb, classes, segmenters[0].model.card.classes),
            )
        progress("Drawing overlays", done, len(records))
