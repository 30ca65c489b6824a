"""A survey's exclusions, to and from its folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
from pyproj import CRS

from geopipe.core.errors import UnreadableFileError
from geopipe.core.vectors import mended, read_layers
from geopipe.export.geopackage import write_layer
from geopipe.export.survey_files import PRESCRIPTION, read_zones
from geopipe.prescription.exclusions import exclusion_table
from geopipe.prescription.reasons import EXCLUDED

EXCLUSIONS = "exclusions.gpkg"


def read_exclusions(folder: Path, summary: Mapping[str, Any], crs: CRS) -> gpd.GeoDataFrame:
    """With any that were drawn into the file. A prescription of 0.2.0 holds its own only as zones."""
    record = summary.get("prescription", {})
    if (folder / EXCLUSIONS).exists():
        if not (layers := read_layers(folder / EXCLUSIONS, only="exclusions")):
            raise UnreadableFileError(
                f"{folder / EXCLUSIONS} has lost its exclusions layer. Prescribe with --clear-exclusions, and give them again."
            )
        stored = layers[0][1].reindex(columns=["source", "buffer_m", "geometry"]).to_crs(crs)
        return stored.set_geometry(stored.geometry.map(mended), crs=crs) if len(stored) else stored
    if record.get("exclusions"):
        raise UnreadableFileError(
            f"{folder / EXCLUSIONS} is missing. Put it back, or prescribe with --clear-exclusions and give them again."
        )
    if record and "exclusions" not in record and (folder / PRESCRIPTION).exists():
        zones = read_zones(folder).to_crs(crs)
        return exclusion_table(
            "earlier exclusions", 0, zones.geometry[zones["basis"] == EXCLUDED].to_numpy(), crs
        )
    return exclusion_table("", 0, [], crs)


def stage_exclusions(staging: Path, exclusions: gpd.GeoDataFrame) -> None:
    if len(exclusions):
        write_layer(staging / EXCLUSIONS, "exclusions", exclusions)


def rescue_exclusions(folder: Path, staging: Path, summary: Mapping[str, Any]) -> None:
    """Before a prescription goes, so that the exclusions of one that 0.2.0 wrote stay."""
    record = summary.get("prescription", {})
    is_only_in_zones = (folder / PRESCRIPTION).exists() and not (folder / EXCLUSIONS).exists()
    if record and "exclusions" not in record and is_only_in_zones:
        stage_exclusions(staging, read_exclusions(folder, summary, read_zones(folder).crs))
