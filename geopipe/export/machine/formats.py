"""What goes on the USB stick, one folder for each format. Rates are product, not nitrogen."""

from collections.abc import Callable, Sequence
from pathlib import Path

import geopandas as gpd

from geopipe.core.errors import GeopipeError
from geopipe.export.colours import zone_colours
from geopipe.export.machine.agras import write_agras
from geopipe.export.machine.isoxml import write_isoxml
from geopipe.export.machine.ogr import write_kml, write_vector
from geopipe.export.machine.rate_grid import in_degrees
from geopipe.export.machine.shapefiles import TERMINALS, Terminal, write_for_terminal
from geopipe.options.prescribing import ExportSettings
from geopipe.prescription.prescription import Prescription, doses

Writer = Callable[[Path, Prescription, gpd.GeoDataFrame, ExportSettings], None]
"""Takes its own folder, the prescription, the fields and the settings."""


def _write_geojson(folder: Path, prescription: Prescription, *_: object) -> None:
    write_vector(
        in_degrees(prescription.zones),
        folder / "prescription.geojson",
        RFC7946="YES",
        COORDINATE_PRECISION="9",
    )


def _write_kml(folder: Path, prescription: Prescription, *_: object) -> None:
    zones = in_degrees(prescription.zones).explode(ignore_index=True)
    colours = doses(zones).map(zone_colours(doses(zones)))
    shown = zones[["field", "n_kg_ha", "product_rate", "product_unit", "geometry"]].assign(
        Name=zones["field"]
        + zones["product_rate"].map(": {:.10g} ".format)
        + zones["product_unit"],
        OGR_STYLE="BRUSH(fc:" + colours + "c0)",
    )
    write_kml(shown, folder / "prescription.kml")


def _for(terminal: Terminal) -> Writer:
    return lambda folder, prescription, *_: write_for_terminal(folder, prescription, terminal)


FORMATS: dict[str, Writer] = {
    "isoxml": write_isoxml,
    **{name: _for(terminal) for name, terminal in TERMINALS.items()},
    "agras": lambda folder, prescription, fields, _: write_agras(folder, prescription, fields),
    "geojson": _write_geojson,
    "kml": _write_kml,
}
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


def write_machine_files(
    folder: Path, prescription: Prescription, fields: gpd.GeoDataFrame, settings: ExportSettings
) -> None:
    for name in parse_formats(settings.export):
        FORMATS[name](folder / name, prescription, fields, settings)
