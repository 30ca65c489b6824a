"""What goes on the USB stick, one folder for each format. Rates are product, not nitrogen."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import geopandas as gpd
import numpy as np
import pyogrio
import rasterio
import shapefile
import shapely
from pyogrio.errors import DataLayerError, DataSourceError, FeatureError

from geopipe.core.errors import GeopipeError
from geopipe.core.files import for_ogr
from geopipe.core.geodesy import WGS84
from geopipe.core.geometry import polygon_parts
from geopipe.core.notes import note
from geopipe.export.colours import zone_colours
from geopipe.export.isoxml import IsoxmlStyle, write_isoxml
from geopipe.export.names import file_stems, xml_text
from geopipe.export.rate_grid import in_degrees, rate_grid
from geopipe.prescription.totals import Prescription

_AGRAS_MOST_BYTES = 10_000_000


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
FORMATS = ("isoxml", *TERMINALS, "agras", "geojson", "kml")
_SPELLINGS = {"johndeere": "deere", "shp": "shapefile", "dji": "agras", "djiagras": "agras"}


def parse_formats(names: Sequence[str]) -> list[str]:
    plain = [name.lower().replace("-", "").replace("_", "").replace(" ", "") for name in names]
    formats = (
        list(FORMATS) if "all" in plain else [_SPELLINGS.get(name, name) for name in plain if name]
    )
    if unknown := [name for name in formats if name not in FORMATS]:
        raise GeopipeError(
            f"'{unknown[0]}' is not an export format. Choose from {', '.join(FORMATS)} or all."
        )
    return list(dict.fromkeys(formats))


def most_polygons(formats: Sequence[str]) -> int | None:
    limits = [TERMINALS[name].most_polygons for name in formats if name in TERMINALS]
    return min(filter(None, limits), default=None)


def _write(frame: gpd.GeoDataFrame, path: Path, **options: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with for_ogr(path) as target:
            pyogrio.write_dataframe(frame.reset_index(drop=True), target, **options)
    except (DataSourceError, DataLayerError, FeatureError) as error:
        raise OSError(str(error)) from error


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


def _write_shapefiles(folder: Path, zones: gpd.GeoDataFrame, stem: str, terminal: Terminal) -> None:
    if not terminal.takes_holes:
        zones = zones.set_geometry(
            [shapely.GeometryCollection(_without_holes(zone)) for zone in zones.geometry],
            crs=zones.crs,
        ).explode()
    if terminal.most_polygons and len(zones) > terminal.most_polygons:
        raise GeopipeError(
            f"{len(zones):,} zones are more than the {terminal.most_polygons:,} that this terminal takes. Merge some, or prescribe with a larger --min-area."
        )
    parts = in_degrees(zones).explode()
    for name in terminal.folders:
        _write_shapefile(folder / name / f"{stem}.shp", parts)


def _write_shapefile(path: Path, zones: gpd.GeoDataFrame) -> None:
    """With pyshp, since pyogrio makes every number 24 characters wide, with 15 decimals."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with shapefile.Writer(path, shapefile.POLYGON) as writer:
        writer.field("RATE", "N", 10, 2)
        writer.field("UNIT", "C", 10)
        writer.field("N_KG_HA", "N", 10, 2)
        for zone in zones.to_dict("records"):
            writer.shape(zone["geometry"].__geo_interface__)
            writer.record(zone["product_rate"], zone["product_unit"], zone["n_kg_ha"])
    path.with_suffix(".prj").write_text(WGS84.to_wkt("WKT1_ESRI"), encoding="ascii")
    path.with_suffix(".cpg").write_text("UTF-8", encoding="ascii")


def _stick(terminal: Terminal, index: int, count: int) -> str:
    """The folder of the `index`th of `count` prescriptions, where one stick cannot take them all."""
    most = terminal.most_prescriptions
    return f"stick_{index // most + 1}" if most and count > most else ""


def _write_agras(
    folder: Path, zones: gpd.GeoDataFrame, field: gpd.GeoDataFrame, stem: str, n_kg_per_unit: float
) -> None:
    """Always per hectare: the raster carries no unit, and DJI's import asks for hectares."""
    _write(
        in_degrees(field)[["geometry"]].assign(NAME=stem),
        folder / "DJI" / "Shapefile" / f"{stem}.shp",
    )
    which, transform = rate_grid(zones)
    rates = np.append(zones["n_kg_ha"] / n_kg_per_unit, 0).astype(np.float32)[which]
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


def _write_kml(path: Path, zones: gpd.GeoDataFrame) -> None:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    colours = zone_colours(zones["n_kg_ha"])
    for zone in in_degrees(zones).explode().to_dict("records"):
        mark = SubElement(document, "Placemark")
        SubElement(mark, "name").text = xml_text(
            f"{zone['field']}: {zone['product_rate']:g} {zone['product_unit']}"
        )
        style = SubElement(mark, "Style")
        # Our own balloon: Google Earth's default one renders names as HTML.
        SubElement(
            SubElement(style, "BalloonStyle"), "text"
        ).text = "$[product_rate] $[product_unit]"
        SubElement(SubElement(style, "PolyStyle"), "color").text = (
            "c0" + bytes.fromhex(colours[zone["n_kg_ha"]][1:])[::-1].hex()
        )
        data = SubElement(mark, "ExtendedData")
        for name in ("field", "n_kg_ha", "product_rate", "product_unit"):
            SubElement(SubElement(data, "Data", name=name), "value").text = xml_text(
                str(zone[name])
            )
        polygon = SubElement(mark, "Polygon")
        for index, ring in enumerate(shapely.get_rings(zone["geometry"])):
            line = SubElement(
                SubElement(polygon, "innerBoundaryIs" if index else "outerBoundaryIs"), "LinearRing"
            )
            SubElement(line, "coordinates").text = " ".join(
                f"{x:.9f},{y:.9f}" for x, y in ring.coords
            )
    path.parent.mkdir(parents=True)
    ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)


def write_machine_files(
    folder: Path,
    prescription: Prescription,
    fields: gpd.GeoDataFrame,
    formats: Sequence[str],
    style: IsoxmlStyle,
    client: str,
    farm: str,
) -> None:
    tasks = prescription.tasks()
    stems = file_stems([name for name, _ in tasks])
    for name in formats:
        if name == "isoxml":
            write_isoxml(folder / name, prescription, fields, style, client, farm)
        elif name == "geojson":
            _write(
                in_degrees(prescription.zones),
                folder / name / "prescription.geojson",
                RFC7946="YES",
                COORDINATE_PRECISION="9",
            )
        elif name == "kml":
            _write_kml(folder / name / "prescription.kml", prescription.zones)
        for index, (stem, (field, zones)) in enumerate(zip(stems, tasks, strict=True)):
            if name == "agras":
                _write_agras(
                    folder / name,
                    zones,
                    fields[fields["field"] == field],
                    stem,
                    prescription.product.n_kg_per_unit,
                )
            elif name in TERMINALS:
                stick = _stick(TERMINALS[name], index, len(tasks))
                _write_shapefiles(folder / name / stick, zones, stem, TERMINALS[name])
        if name in TERMINALS and _stick(TERMINALS[name], 0, len(tasks)):
            note(
                f"A {name} terminal takes {TERMINALS[name].most_prescriptions} prescriptions at a time, so rx/{name} has a folder for each stick."
            )
