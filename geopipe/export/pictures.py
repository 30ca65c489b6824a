"""A run's masks, annotated pictures and plant positions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from geopipe.core.progress import Progress
from geopipe.core.tables import write_csv
from geopipe.core.types import Array
from geopipe.export.evidence import MOST_THUMBNAILS, OVERLAYS
from geopipe.export.gis.fine_rasters import write_class_mask
from geopipe.export.overlays import save_picture, with_classes, with_plants
from geopipe.imagery.mosaic import MosaicReader
from geopipe.imagery.photo import decode, rescale
from geopipe.inference.blocks import block_grid
from geopipe.measures.declarations import PLANTS, Points
from geopipe.measures.measure import Measure
from geopipe.measures.registry import derived_layer
from geopipe.observe.mosaics import Observations
from geopipe.observe.observed import Observed
from geopipe.observe.photos import PhotoRecord, photo_size_px

_ANNOTATED_BY_DEFAULT = 6
_ANNOTATED_BLOCKS = 50
_CSV_BATCH = 200


def _spread[ItemT](items: Sequence[ItemT], most: int) -> list[ItemT]:
    return [
        items[index]
        for index in np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).astype(int))
    ]


def thumbnails(observed: Observed) -> dict[str, Array]:
    placed = _spread(
        [record for record in observed.records if record.photo.position], MOST_THUMBNAILS
    )
    found = {record.photo.name: record.get("thumbnail") for record in placed}
    return {name: picture for name, picture in found.items() if picture is not None}


def write_plant_table(
    folder: Path, records: Sequence[PhotoRecord], measures: Sequence[Measure]
) -> None:
    counted = [
        (record, each.name)
        for record in records
        for each in measures
        if each.points and each.name in record.sums
    ]
    for start in range(0, len(counted), _CSV_BATCH):
        batch = counted[start : start + _CSV_BATCH]
        points, labels = (
            [np.asarray(record.get(array, name)) for record, name in batch]
            for array in ("points", "labels")
        )
        x, y, confidence = np.concatenate(points).T
        table = {
            "image": np.repeat([record.photo.name for record, _ in batch], list(map(len, points))),
            "x": x.round(1),
            "y": y.round(1),
            "label": np.concatenate(labels),
            "confidence": confidence.round(3),
        }
        write_csv(pd.DataFrame(table), folder / "plants.csv", append=start > 0)


def _is_main(labels: Array) -> Array:
    layer = derived_layer(PLANTS)
    return np.asarray(labels == next(iter(layer.by_label if layer else ()), None))


def _annotate_blocks(folder: Path, run: Observations, points: Points, most: int) -> None:
    reader = MosaicReader(run.mosaic)
    chosen = _spread([block for block, _, _ in run.each("points")], most)
    for number, tally in enumerate(run.measure.tally_blocks(run, chosen, None), start=1):
        grid = block_grid(run.plan.grid, tally.block)
        if pixels := reader.read(grid):
            points_px = np.column_stack(~grid.transform @ tuple(tally.points_m.T))
            picture = with_plants(
                pixels.colour, points_px, _is_main(tally.labels), points.ring_m / grid.pixel_m
            )
            save_picture(
                folder / f"{points.name}_{number:02d}_E{grid.west_m:.0f}_N{grid.north_m:.0f}.jpg",
                picture,
            )


def _annotate_photo(folder: Path, record: PhotoRecord, measure: Measure, with_masks: bool) -> None:
    photo = record.photo
    if measure.points and photo.gsd_m:
        points, labels = (
            np.asarray(record.get(name, measure.name)) for name in ("points", "labels")
        )
        ring_px = measure.points.ring_m / photo.gsd_m
        marked = with_plants(decode(photo.path)[..., :3], points[:, :2], _is_main(labels), ring_px)
        save_picture(folder / f"{photo.name}.{measure.points.name}.jpg", marked)
    if with_masks and (classes := record.get("classes", measure.name)) is not None:
        size_px = photo_size_px(photo, measure)
        rgb = rescale(decode(photo.path, size_px)[..., :3], size_px)
        save_picture(
            folder / f"{photo.name}.classes.jpg", with_classes(rgb, classes, measure.classes)
        )


def write_pictures(
    folder: Path,
    measures: Sequence[Measure],
    observed: Observed,
    with_masks: bool,
    progress: Progress,
) -> None:
    """Without `with_masks`, only a few pictures of counted plants are drawn."""
    overlays = folder / OVERLAYS
    for run in observed.runs:
        if points := run.measure.points:
            _annotate_blocks(
                overlays, run, points, _ANNOTATED_BLOCKS if with_masks else _ANNOTATED_BY_DEFAULT
            )
        if with_masks and run.measure.classes and len(run.plan):
            write_class_mask(folder / "masks" / f"{run.measure.name}_classes.tif", run)
    drawn = {each.name: each for each in measures if each.points or (with_masks and each.classes)}
    records = [record for record in observed.records if drawn.keys() & record.sums]
    records = records if with_masks else _spread(records, _ANNOTATED_BY_DEFAULT)
    for done, record in enumerate(records, start=1):
        for name in drawn.keys() & record.sums:
            _annotate_photo(overlays, record, drawn[name], with_masks)
        progress("Drawing overlays", done, len(records))
