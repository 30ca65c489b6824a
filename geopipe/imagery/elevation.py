"""A surface model, or one of the ground."""

from dataclasses import replace
from pathlib import Path

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import note
from geopipe.core.units import M_PER_FT
from geopipe.imagery.ortho import Ortho, describe_ortho, open_raster, sample_of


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
    return replace(ortho, bands=(role, *ortho.bands[1:]), scaling=scaling)
