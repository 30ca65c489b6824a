"""A survey and its prescription, to and from their folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from geopipe.core.errors import UnreadableFileError
from geopipe.core.files import for_ogr
from geopipe.core.folder import settle
from geopipe.core.geodesy import WGS84
from geopipe.core.grid import Bounds
from geopipe.core.manifest import STATE
from geopipe.core.records import write_json
from geopipe.core.tables import write_csv
from geopipe.export.colours import marks_of
from geopipe.export.evidence import derived_layers
from geopipe.export.gis.geopackage import write_layer
from geopipe.export.gis.rasters import write_cell_rasters
from geopipe.export.gis.styles import layer_style
from geopipe.measures.declarations import PLANTS
from geopipe.prescription.edits import WRITTEN_RATE
from geopipe.prescription.prescription import doses
from geopipe.survey.cells import with_keys
from geopipe.survey.evidence.home import Evidence
from geopipe.survey.summary import FORMAT_VERSION, Summary
from geopipe.survey.survey import Survey

SURVEY, PRESCRIPTION, SUMMARY = "survey.gpkg", "prescription.gpkg", "summary.json"
SHOWN_ZONES, INDEX_MAPS, REPORT = "management_zones", "index_maps", "report.pdf"
PRESCRIPTION_FILES = (PRESCRIPTION, "prescription.qml", "rx/*", REPORT, f"{SHOWN_ZONES}.*")
"""Out of date once the survey changes."""
_LOOKS = f"{STATE}/looks.npz"
SURVEY_FILES = (
    *PRESCRIPTION_FILES, SURVEY, "photos.csv", "plots.csv", "plants.csv", "rasters/*", "masks/*.tif",
    "overlays/*", f"{INDEX_MAPS}/*", "map.html", "calibration.png", f"{STATE}/*.npz", f"{STATE}/preview.tif", f"{STATE}/plants.*", f"{STATE}/given/*",
)  # fmt: skip
"""All that a new mapping run outdates."""


def write_survey(folder: Path, survey: Survey) -> None:
    """Layers that the GeoPackage already has, and that are not the survey's own, are kept."""
    marks = marks_of(survey)
    for name in ("cells", "fields", "plots"):
        if (frame := getattr(survey, name)) is not None:
            write_layer(folder / SURVEY, name, frame, marks=marks)
    if survey.cells is not None:
        write_cell_rasters(folder / "rasters", survey.cells, survey.summary.settings.cell_m, marks)
    if survey.plots is not None:
        write_csv(survey.plots, folder / "plots.csv")
    if survey.photos is not None:
        write_csv(survey.photos, folder / "photos.csv")
        is_placed = survey.photos.geometry.notna()
        if is_placed.any():
            write_layer(folder / SURVEY, "photos", survey.photos[is_placed], marks=marks)
        if not is_placed.all():
            write_layer(
                folder / SURVEY,
                "unplaced_photos",
                pd.DataFrame(survey.photos[~is_placed].drop(columns="geometry")),
            )
    for name, frame in derived_layers(survey).items():
        write_layer(folder / SURVEY, name, frame)
    if survey.looks is not None:
        (folder / STATE).mkdir(exist_ok=True)
        np.savez(
            folder / _LOOKS, names=np.array(survey.looks.index, str), looks=survey.looks.to_numpy()
        )
    write_json(folder / SUMMARY, survey.summary)


def read_summary(folder: Path) -> Summary:
    settle(folder)
    try:
        stored = json.loads((folder / SUMMARY).read_text(encoding="utf-8-sig"))
        if (version := stored["format_version"]) != FORMAT_VERSION:
            raise UnreadableFileError(
                f"{folder} was written in format {version}, by a newer geopipe. Upgrade geopipe."
            )
        return Summary.model_validate(stored)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UnreadableFileError(
            f"{folder} holds no survey. Run `geopipe map` with -o {folder} first."
        ) from error


@contextmanager
def _opened(path: Path, remedy: str) -> Iterator[Path]:
    try:
        with for_ogr(path) as source:
            yield source
    except (DataSourceError, DataLayerError) as error:
        raise UnreadableFileError(
            f"{path} is missing or damaged. Run `geopipe {remedy}` first."
        ) from error


def _read_layers(path: Path, names: tuple[str, ...], remedy: str) -> dict[str, Any]:
    with _opened(path, remedy) as source:
        present = [name for name, _ in pyogrio.list_layers(source) if name in names]
        if not present:
            raise DataLayerError(path)
        return {name: pyogrio.read_dataframe(source, name, fid_as_index=True) for name in present}


def read_survey(folder: Path) -> Survey:
    summary = read_summary(folder)
    layers = _read_layers(
        folder / SURVEY, ("cells", "fields", "plots", "photos", "unplaced_photos"), "map"
    )
    if (unplaced := layers.pop("unplaced_photos", None)) is not None:
        placed = layers.get("photos")
        empty = gpd.GeoSeries(
            [None] * len(unplaced), unplaced.index, crs=WGS84 if placed is None else placed.crs
        )
        layers["photos"] = pd.concat([placed, gpd.GeoDataFrame(unplaced, geometry=empty)])
    frames = {name: frame.reset_index(drop=True) for name, frame in layers.items()}
    if (folder / _LOOKS).exists():
        with np.load(folder / _LOOKS, allow_pickle=False) as arrays:
            frames["looks"] = pd.DataFrame(arrays["looks"], arrays["names"])
    if "cells" in frames and "cell_x" not in frames["cells"]:  # as 0.2.0 wrote it
        frames["cells"] = with_keys(frames["cells"], summary.settings.cell_m)
    return Survey(summary, **frames, evidence=Evidence(folder))


def read_layer(
    folder: Path,
    name: str,
    columns: list[str] | None = None,
    bounds: Bounds | None = None,
    most: int | None = None,
) -> gpd.GeoDataFrame:
    """Part of one of a survey's layers, where the whole survey would take too long."""
    with _opened(folder / SURVEY, "map") as source:
        return pyogrio.read_dataframe(source, name, columns=columns, bbox=bounds, max_features=most)


def read_plants(path: Path) -> gpd.GeoDataFrame | None:
    """The `plants` layer of a survey's GeoPackage as it is now, if it can be read."""
    try:
        return _read_layers(path, (PLANTS,), "map")[PLANTS]
    except UnreadableFileError:
        return None


def write_zones(folder: Path, zones: gpd.GeoDataFrame) -> None:
    zones = zones.assign(**{WRITTEN_RATE: doses(zones)})
    write_layer(folder / PRESCRIPTION, "zones", zones, hidden=[WRITTEN_RATE])
    (folder / "prescription.qml").write_text(
        layer_style("zones", zones, [WRITTEN_RATE]), encoding="utf-8"
    )


def read_zones(folder: Path) -> gpd.GeoDataFrame:
    """As they are now, edits included, indexed by their fid."""
    zones = _read_layers(folder / PRESCRIPTION, ("zones",), "prescribe")["zones"]
    if missing := {"n_kg_ha", "product_rate", "product_unit", "basis", WRITTEN_RATE} - set(
        zones.columns
    ):
        raise UnreadableFileError(
            f"{folder / PRESCRIPTION} has lost its {', '.join(sorted(missing))} column. Run `geopipe prescribe` again."
        )
    return zones
