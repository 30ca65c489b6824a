"""A survey's exclusions, to and from its folder."""

from pathlib import Path

import geopandas as gpd
from pyproj import CRS

from geopipe.core.errors import UnreadableFileError
from geopipe.core.geometry import mended
from geopipe.export.gis.geopackage import write_layer
from geopipe.export.gis.survey_files import PRESCRIPTION, read_zones
from geopipe.prescription.exclusions import exclusion_table
from geopipe.prescription.reasons import EXCLUDED
from geopipe.prescription.record import PrescriptionRecord
from geopipe.survey.evidence.home import EXCLUSIONS, Evidence


def read_exclusions(folder: Path, record: PrescriptionRecord | None, crs: CRS) -> gpd.GeoDataFrame:
    """A prescription of 0.2.0 holds its own only as zones."""
    if (stored := Evidence(folder).exclusions) is not None:
        stored = stored.to_crs(crs)
        return stored.set_geometry(stored.geometry.map(mended), crs=crs) if len(stored) else stored
    if record and set(record.exclusions or ()) - set(record.farm.exclusions if record.farm else ()):
        raise UnreadableFileError(
            f"{folder / EXCLUSIONS} is missing. Put it back, or prescribe with `clear_exclusions` and give them again."
        )
    if record and record.exclusions is None and (folder / PRESCRIPTION).exists():
        zones = read_zones(folder).to_crs(crs)
        return exclusion_table(
            "earlier exclusions", 0, zones.geometry[zones["basis"] == EXCLUDED].to_numpy(), crs
        )
    return exclusion_table("", 0, [], crs)


def stage_exclusions(staging: Path, exclusions: gpd.GeoDataFrame) -> None:
    if len(exclusions):
        write_layer(staging / EXCLUSIONS, "exclusions", exclusions)


def rescue_exclusions(folder: Path, staging: Path, record: PrescriptionRecord | None) -> None:
    """Before a prescription goes, so that the exclusions of one that 0.2.0 wrote stay."""
    is_only_in_zones = (folder / PRESCRIPTION).exists() and not (folder / EXCLUSIONS).exists()
    if record and record.exclusions is None and is_only_in_zones:
        stage_exclusions(staging, read_exclusions(folder, record, read_zones(folder).crs))
