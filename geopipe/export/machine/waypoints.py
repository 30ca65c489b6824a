"""Points to walk or fly to."""

from pathlib import Path

import geopandas as gpd

from geopipe.core.tables import write_csv
from geopipe.export.machine.names import xml_text
from geopipe.export.machine.ogr import write_kml, write_vector


def write_waypoints(stem: Path, points: gpd.GeoDataFrame, height_m: float | None) -> None:
    """As CSV, GPX and KML. `points` are in WGS84, with a `name` and a `field`."""
    table = points.assign(latitude=points.geometry.y.round(7), longitude=points.geometry.x.round(7))
    write_csv(
        table.assign(height_m=round(height_m, 1)) if height_m else table, stem.with_suffix(".csv")
    )
    named = points[["name", "geometry"]]
    write_vector(
        named.assign(desc=points["field"].map(xml_text)), stem.with_suffix(".gpx"), driver="GPX"
    )
    write_kml(named.rename(columns={"name": "Name"}), stem.with_suffix(".kml"))
