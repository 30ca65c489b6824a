"""A surface model, or one of the ground."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import note
from geopipe.core.units import M_PER_FT
from geopipe.imagery.ortho import (
    MOST_ELEVATION,
    Ortho,
    describe_ortho,
    open_raster,
    sample_of,
    true_samples,
)

_FAR_FROM_ZERO_M = 10.0


def usual_level_m(ortho: Ortho) -> float:
    levels_m = true_samples(ortho, sample_of(ortho), ortho.bands[0])
    return float(np.median(levels_m)) if levels_m.size else np.nan


def read_elevations(path: Path, role: str) -> Ortho:
    """In metres. A file that names no unit is taken to use that of its CRS."""
    ortho = describe_ortho(str(path.absolute()))
    if ortho.bands[1:] not in ((), ("alpha",)) or sample_of(ortho).itemsize == 1:
        raise GeopipeError(
            f"{path} is a picture, not one band of elevations. Export the surface model's own values as a GeoTIFF."
        )
    with open_raster(ortho.paths[0]) as dataset:
        unit = (dataset.units[0] or ortho.crs.axis_info[-1].unit_name).casefold()
    is_in_feet = any(word in unit for word in ("ft", "foot", "feet"))
    if is_in_feet:
        note(f"The elevations in {path.name} were taken to be in feet.")
    factor, (scale, offset) = M_PER_FT if is_in_feet else 1.0, ortho.scaling[0]
    scaling = ((factor * scale, factor * offset), *ortho.scaling[1:])
    ortho = replace(ortho, bands=(role, *ortho.bands[1:]), scaling=scaling)
    # Stitchers and warpers fill the edges with zero, and often do not say so.
    no_zeros = replace(ortho, nodata=(0, *ortho.nodata[1:]))
    is_declared = ortho.nodata[0] is not None and abs(ortho.nodata[0]) < MOST_ELEVATION
    return (
        no_zeros if not is_declared and abs(usual_level_m(no_zeros)) > _FAR_FROM_ZERO_M else ortho
    )
