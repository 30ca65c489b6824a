"""Shapefiles, laid out as each make of terminal wants them."""

from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapefile
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84
from geopipe.core.geometry import polygon_parts
from geopipe.core.notes import note
from geopipe.core.records import plain
from geopipe.export.machine.names import file_stems
from geopipe.export.machine.rate_grid import in_degrees
from geopipe.prescription.prescription import Prescription


@dataclass(frozen=True)
class Terminal:
    folders: tuple[str, ...] = ("",)
    most_polygons: int | None = None
    takes_holes: bool = True
    most_prescriptions: int | None = None


TERMINALS = {
    "shapefile": Terminal(),
    "deere": Terminal(("Rx",)),
    "trimble": Terminal(("AgGPS/Prescriptions", "AgData/Prescriptions"), takes_holes=False),
    "agleader": Terminal(),
    "cnh": Terminal(("Shapefile", ""), most_polygons=1000, most_prescriptions=10),
}


def _without_holes(polygon: shapely.Polygon) -> list[shapely.Polygon]:
    """Cut from north to south through a hole, and so on, until none is left."""
    if not polygon.interiors:
        return [polygon]
    cut = shapely.Polygon(polygon.interiors[len(polygon.interiors) // 2]).representative_point().x
    west, south, east, north = polygon.buffer(1).bounds
    halves = polygon_parts(
        shapely.intersection(polygon, shapely.box([west, cut], south, [cut, east], north))
    )
    return [part for half in halves for part in _without_holes(half)]


def _write_shapefile(path: Path, zones: gpd.GeoDataFrame) -> None:
    """With pyshp, since pyogrio makes every number 24 characters wide, with 15 decimals."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with shapefile.Writer(path, shapefile.POLYGON) as writer:
        writer.field("RATE", "N", 10, 2)
        writer.field("UNIT", "C", 10)
        writer.field("N_KG_HA", "N", 10, 2)
        oriented = zones.orient_polygons(exterior_cw=True)
        rings, owners = shapely.get_rings(oriented.to_numpy(), return_index=True)
        points = np.split(
            shapely.get_coordinates(rings), shapely.get_num_coordinates(rings).cumsum()[:-1]
        )
        own_rings = groupby(zip(owners.tolist(), points, strict=True), itemgetter(0))
        for zone, (_, own) in zip(zones.to_dict("records"), own_rings, strict=True):
            writer.poly([ring.tolist() for _, ring in own])
            writer.record(zone["product_rate"], zone["product_unit"], plain(zone["n_kg_ha"]))
    path.with_suffix(".prj").write_text(WGS84.to_wkt("WKT1_ESRI"), encoding="ascii")
    path.with_suffix(".cpg").write_text("UTF-8", encoding="ascii")


def _write_shapefiles(folder: Path, zones: gpd.GeoDataFrame, stem: str, terminal: Terminal) -> None:
    if not terminal.takes_holes:
        zones = zones.set_geometry(
            [shapely.GeometryCollection(_without_holes(zone)) for zone in zones.geometry],
            crs=zones.crs,
        ).explode()
    if terminal.most_polygons and len(zones) > terminal.most_polygons:
        raise GeopipeError(
            f"{len(zones):,} zones are more than the {terminal.most_polygons:,} that this terminal takes. Merge some, or prescribe with a larger `min_area`."
        )
    parts = in_degrees(zones).explode()
    parts = parts[~parts.is_empty]
    for name in terminal.folders:
        _write_shapefile(folder / name / f"{stem}.shp", parts)


def _stick(terminal: Terminal, index: int, count: int) -> str:
    """The folder of the `index`th of `count` prescriptions, where one stick cannot take them all."""
    most = terminal.most_prescriptions
    return f"stick_{index // most + 1}" if most and count > most else ""


def write_for_terminal(folder: Path, prescription: Prescription, terminal: Terminal) -> None:
    tasks = prescription.tasks()
    stems = file_stems([name for name, _ in tasks])
    for index, (stem, (_, zones)) in enumerate(zip(stems, tasks, strict=True)):
        _write_shapefiles(folder / _stick(terminal, index, len(tasks)), zones, stem, terminal)
    if _stick(terminal, 0, len(tasks)):
        note(
            f"A {folder.name} terminal takes {terminal.most_prescriptions} prescriptions at a time, so rx/{folder.name} has a folder for each stick."
        )
