"""A rate raster and a boundary for DJI's spreading drones."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio

from geopipe.core.errors import GeopipeError
from geopipe.export.machine.names import file_stems
from geopipe.export.machine.ogr import write_vector
from geopipe.export.machine.rate_grid import in_degrees, rate_grid
from geopipe.prescription.prescription import Prescription, doses
from geopipe.prescription.record import Terms

_AGRAS_MOST_BYTES = 10_000_000


def _write_field(
    folder: Path, zones: gpd.GeoDataFrame, field: gpd.GeoDataFrame, stem: str, terms: Terms
) -> None:
    """Always per hectare: the raster carries no unit, and DJI's import asks for hectares."""
    write_vector(
        in_degrees(field)[["geometry"]].assign(NAME=stem),
        folder / "DJI" / "Shapefile" / f"{stem}.shp",
    )
    which, transform = rate_grid(zones, terms)
    rates = np.append(terms.dosing.metric_rate(doses(zones)), 0).astype(np.float32)[which]
    with rasterio.MemoryFile() as memory:
        with memory.open(
            "GTiff",
            rates.shape[1],
            rates.shape[0],
            1,
            "EPSG:4326",
            transform,
            "float32",
            compress="lzw",
        ) as dataset:
            dataset.write(rates, 1)
        data = memory.read()
    if len(data) > _AGRAS_MOST_BYTES:
        raise GeopipeError(
            f"The Agras raster of {stem} is over DJI's 10 MB. Split the field in its boundary file."
        )
    path = folder / "DJI" / "Rx" / f"{stem}.tif"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    world = (transform.a, 0, 0, transform.e, *transform @ (0.5, 0.5))
    path.with_suffix(".tfw").write_text(
        "".join(f"{value:.12f}\n" for value in world), encoding="ascii"
    )


def write_agras(folder: Path, prescription: Prescription, fields: gpd.GeoDataFrame) -> None:
    tasks = prescription.tasks()
    for stem, (name, zones) in zip(file_stems([name for name, _ in tasks]), tasks, strict=True):
        _write_field(folder, zones, fields[fields["field"] == name], stem, prescription.record)
